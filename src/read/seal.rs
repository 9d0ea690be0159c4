//! A pointer's markers in serde's buffer.
//!
//! A plain type that reads from that buffer gets no copy for a `$ref`. A struct would ignore the key and take its
//! defaults, and a map would keep it as an entry. So the markers go into the buffer inside newtypes, which a
//! pointer, a marked type and a `Value` look through, and which a name or a number refuses.
//!
//! | Marker | What is sealed | A plain struct | A map |
//! |---|---|---|---|
//! | `$ref`, or `$value` after `$id` | The key | Fails | Fails |
//! | `$id` | The value | Ignores it, and reads its fields | Fails |

use std::cell::Cell;

use super::{Place, Reader};
use crate::binary::{Span, Token};
use crate::error::{Error, NO_COPY_IN_BUFFER, Result};
use crate::error_count::refused_seals;
use crate::value::Value;

/// Each newtype around a map's keys or values takes one layer off.
const LAYERS: u8 = 3;

#[derive(Clone, Copy)]
pub(super) enum Sealed {
    Key(&'static str),
    Id(u64),
    /// .NET's ids are strings.
    TextId(Span),
}

impl Sealed {
    /// About what the layers take in the buffer.
    pub const SIZE: usize = 2 * LAYERS as usize * size_of::<Value>();

    pub fn place(self) -> Place {
        Place::Sealed(self, LAYERS)
    }

    fn opened(self) -> Place {
        match self {
            Self::Key(key) => Place::Static(key),
            Self::Id(id) => Place::Number(id.into()),
            Self::TextId(span) => Place::Text(span),
        }
    }
}

/// What has become of a load's seals. An untagged enum, a flattened `Option` or an adapter may swallow a refusal.
#[derive(Default)]
pub(crate) struct Seals {
    shown_layers: Cell<usize>,
    opened_layers: Cell<usize>,
    /// The thread's count when the first layer was shown.
    refused_before: Cell<usize>,
}

impl Seals {
    fn note_shown(&self) {
        if self.shown_layers.replace(self.shown_layers.get() + 1) == 0 {
            self.refused_before.set(refused_seals());
        }
    }

    /// Called when one of our own types has looked through a layer.
    pub(super) fn note_opened(&self) {
        self.opened_layers.update(|layers| layers + 1);
    }

    /// Fails if a seal has been refused, unless a later variant has read the pointer after all.
    pub(super) fn check(&self) -> Result<()> {
        let is_any_unread = self.opened_layers.get() < self.shown_layers.get();
        if is_any_unread && refused_seals() != self.refused_before.get() {
            return Err(Error::data(NO_COPY_IN_BUFFER));
        }
        Ok(())
    }
}

impl<'a> Reader<'a, '_> {
    /// Takes one layer off a sealed value, and returns whether the reader stood at one.
    #[inline]
    pub(super) fn unseal(&mut self) -> bool {
        let Place::Sealed(sealed, layers) = self.place else { return false };
        self.place = if layers > 1 { Place::Sealed(sealed, layers - 1) } else { sealed.opened() };
        self.load.rare().seals.note_shown();
        true
    }

    /// A request for a certain kind of value does not come from a buffer, and is shown no seal.
    pub(super) fn sealed_token(&self, sealed: Sealed) -> Token<'a> {
        match sealed {
            Sealed::Key(key) => Token::Text(key),
            Sealed::Id(id) => Token::Number(id.into()),
            Sealed::TextId(span) => Token::Text(self.input.text_at(span)),
        }
    }
}
