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

use super::{Place, Reader};
use crate::binary::{Span, Token};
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

impl<'a> Reader<'a, '_> {
    /// Takes one layer off a sealed value, and returns whether the reader stood at one.
    #[inline]
    pub(super) fn unseal(&mut self) -> bool {
        let Place::Sealed(sealed, layers) = self.place else { return false };
        self.place = if layers > 1 { Place::Sealed(sealed, layers - 1) } else { sealed.opened() };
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
