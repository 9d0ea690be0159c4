//! The markers of one object, gathered.

use std::fmt;

use smol_str::SmolStr;

use super::keys::Marker;
use super::{Layer, Plain};
use crate::error::{Error, Result};
use crate::session;
use crate::value::Number;

/// A pointee's name within one document. `7` and `"7"` are the same id.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub(crate) enum Id {
    Number(u64),
    Text(SmolStr),
}

impl Id {
    pub fn from_text(text: &str) -> Self {
        match text.parse() {
            Ok(number) if super::is_numeric_id(text) => Self::Number(number),
            _ => Self::Text(text.into()),
        }
    }

    /// Other ids count only where a pointer asks for them, since they may be a user's URLs.
    pub fn is_numeric(&self) -> bool {
        matches!(self, Self::Number(_))
    }

    #[cold]
    pub fn undefined(&self) -> Error {
        Error::reference(format_args!("`$ref` {self} has no `$id` anywhere in the document"))
    }

    #[cold]
    pub fn duplicate(&self) -> Error {
        Error::reference(format_args!("duplicate `$id` {self}: two objects have it"))
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => write!(f, "{number}"),
            Self::Text(text) => write!(f, "{text:?}"),
        }
    }
}

/// Which marker a reader of envelopes cannot do without.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Want {
    Id,
    Type,
    Version,
    /// The version, and whose it is.
    Owner,
    /// Whether there is a `$value`.
    Payload,
}

#[derive(Clone, Default, Debug)]
pub(crate) struct Header {
    pub id: Option<Id>,
    pub reference: Option<Id>,
    pub type_name: Option<SmolStr>,
    pub version: Option<u64>,
    /// The type whose `version` that is, in an object that it shares.
    pub flattened: Option<SmolStr>,
    /// The payload lies under `$value`.
    pub wrapped: bool,
    /// The payload lies under .NET's `$values`.
    pub listed: bool,
    /// A marker that came twice or held the wrong kind of value.
    pub malformed: Option<Marker>,
    /// The object may be another type's too: it is read out of serde's buffer.
    pub shared: bool,
    /// The value is null, not an object.
    pub null: bool,
}

impl Header {
    /// Records a marker whose value was a whole number, a string, or neither.
    pub fn record(&mut self, marker: Marker, number: Option<Number>, text: Option<&str>) {
        fn once<T>(slot: &mut Option<T>, value: Option<T>) -> bool {
            let sound = slot.is_none() && value.is_some();
            *slot = slot.take().or(value);
            sound
        }
        let number = number.and_then(Number::as_whole);
        let id = || number.map(Id::Number).or_else(|| text.map(Id::from_text));
        let sound = match marker {
            Marker::Id => once(&mut self.id, id()),
            Marker::Ref => once(&mut self.reference, id()),
            Marker::Type => once(&mut self.type_name, text.map(SmolStr::new)),
            Marker::Of => once(&mut self.flattened, text.map(SmolStr::new)),
            Marker::Version => once(&mut self.version, number),
            Marker::Value => !std::mem::replace(&mut self.wrapped, true),
            Marker::Values => !std::mem::replace(&mut self.listed, true),
            Marker::Defs | Marker::Some => true,
        };
        if !sound {
            self.malformed = Some(marker);
        }
    }

    /// Whether these leading markers make it needless to look for later ones.
    pub fn satisfies(&self, want: Want) -> bool {
        self.reference.is_some()
            || match want {
                // Whose `$value` it is depends on whether a type's markers follow.
                Want::Id => self.id.is_some() && (!self.wrapped || self.is_typed()),
                Want::Type => self.type_name.is_some() && (self.wrapped || self.version.is_some()),
                Want::Payload => self.wrapped || self.version.is_some(),
                Want::Version => self.version.is_some(),
                Want::Owner => {
                    self.version.is_some() && (self.type_name.is_some() || self.flattened.is_some())
                }
            }
    }

    /// Whether a marked type or a trait object wrote markers here.
    pub fn is_typed(&self) -> bool {
        self.type_name.is_some() || self.version.is_some()
    }

    /// The id that a request to follow a reference is about.
    pub fn followed(&self) -> Result<&Id> {
        self.reference.as_ref().ok_or_else(|| Error::reference("expected a `$ref`"))
    }

    /// The definition of which a reader of plain data should read a copy.
    pub fn copied(&self, how: Plain, fields: &[&str]) -> Option<&Id> {
        self.reference.as_ref().filter(|_| how != Plain::Shows && !fields.contains(&Marker::Ref.name()))
    }

    /// Whether a reader of plain data should read the payload, and not this object.
    pub fn unwrapped(&self, how: Plain, fields: &[&str]) -> bool {
        let ours = self.wrapped
            && !fields.contains(&Marker::Value.name())
            && (self.id.is_some() || self.version.is_some());
        (ours && how == Plain::Unwraps) || (self.listed && session::options().dotnet)
    }

    /// The marker under which the payload of `layer` lies, unless its fields stand beside the markers.
    pub fn payload(&self, layer: Layer) -> Option<Marker> {
        if self.listed {
            return Some(Marker::Values);
        }
        (self.wrapped && (layer == Layer::Type || !self.is_typed())).then_some(Marker::Value)
    }

    pub fn check(&self, markers: &[Marker]) -> Result<()> {
        let Some(marker) = self.malformed.filter(|marker| markers.contains(marker)) else {
            return Ok(());
        };
        let holding = match marker {
            Marker::Version => ", with a whole number",
            Marker::Type => ", with a string",
            Marker::Id | Marker::Ref => ", with a whole number or a string",
            _ => "",
        };
        Err(Error::data(format_args!(
            "invalid or duplicate `{}`: it must appear once{holding}",
            marker.name()
        )))
    }
}
