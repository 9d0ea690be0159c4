//! Keeping an object whose type this build does not have.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::object::{self, Polymorphic};
use crate::error::Result;
use crate::graph::Kept;
use crate::markers::Marker;
use crate::read::Reader;
use crate::report::Happening;
use crate::value::Value;
use crate::write::{self, Note, Stamp, Writer};

/// A `Box<dyn Trait>` that survives the removal of its type, such as an item from a mod that is no
/// longer installed. It is stored exactly as the box would be.
#[derive(Debug)]
pub enum MaybeKnown<T: ?Sized> {
    /// Its type is registered for the trait.
    Known(Box<T>),
    /// It is not, and is kept as it was stored.
    Unknown(UnknownObject),
}

/// A stored object of a type that is not registered.
///
/// Its pointers stay shared, with each other and with the known values that the same load returned. If a
/// save does not own such a value any more, the object gets it back as it was stored.
#[derive(Clone, Debug)]
pub struct UnknownObject {
    stored: Value,
    pointees: Kept,
}

/// Compares what was stored.
impl PartialEq for UnknownObject {
    fn eq(&self, other: &Self) -> bool {
        self.stored == other.stored
    }
}

impl UnknownObject {
    /// Its `$type`.
    pub fn type_name(&self) -> &str {
        self.stored[Marker::Type.name()].as_str().unwrap_or_default()
    }

    /// All of it, markers included.
    pub fn stored(&self) -> &Value {
        &self.stored
    }

    /// Whether it holds pointers. Saving it then needs the default `references` and `emit_ids`.
    pub fn has_pointers(&self) -> bool {
        self.stored.has_ids()
    }

    fn read(name: &str, reader: &mut Reader<'_, '_>) -> Result<Self> {
        let mut stored = reader.capture()?;
        reader.load.report(|| Happening::Unknown(name.into()));
        Ok(Self { pointees: Kept::of(&mut stored, reader)?, stored })
    }

    fn write(&self, writer: &mut Writer) -> Result<()> {
        writer.note(Note::Dynamic)?;
        // In binary, a `$value` among the keys that follow a pointer's id would be the user's.
        let is_pointee = writer.depth.level() == 0 && writer.depth.enclosing() > 0;
        if let Some(payload) = self.stored.marker(Marker::Value).filter(|_| is_pointee) {
            let version = self.stored.marker(Marker::Version).and_then(Value::as_u64).unwrap_or(0);
            let stamp = Stamp { name: self.type_name(), version, wraps: true, is_object: true };
            return writer.stamped_as(stamp, &|writer| self.pointees.write(payload, writer));
        }
        match self.stored.as_object() {
            Some(object) => self.pointees.write_object(object, None, None, writer),
            None => self.pointees.write(&self.stored, writer),
        }
    }
}

/// Any stored value, kept so that a build which has its type can load it later.
///
/// Unlike a [`Value`], it keeps its pointers as an [`UnknownObject`] does. It needs no `$type`, so it suits data
/// whose type is named by something else, such as its key.
#[derive(Clone, Debug)]
pub struct UnknownValue {
    stored: Value,
    pointees: Kept,
}

impl UnknownValue {
    /// All of it, markers included.
    pub fn stored(&self) -> &Value {
        &self.stored
    }
}

impl Serialize for UnknownValue {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        write::serialize(serializer, |writer| {
            writer.note(Note::Dynamic)?;
            self.pointees.write(&self.stored, writer)
        })
    }
}

impl<'de> Deserialize<'de> for UnknownValue {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        crate::read::with_reader(deserializer, |reader| {
            let mut stored = reader.capture()?;
            Ok(Self { pointees: Kept::of(&mut stored, reader)?, stored })
        })
    }
}

impl<T: ?Sized> MaybeKnown<T> {
    /// The object, if its type is known.
    pub fn known(&self) -> Option<&T> {
        match self {
            Self::Known(object) => Some(object),
            Self::Unknown(_) => None,
        }
    }

    /// The object to change, if its type is known.
    pub fn known_mut(&mut self) -> Option<&mut T> {
        match self {
            Self::Known(object) => Some(object),
            Self::Unknown(_) => None,
        }
    }
}

impl<T: ?Sized> From<Box<T>> for MaybeKnown<T> {
    fn from(object: Box<T>) -> Self {
        Self::Known(object)
    }
}

impl<T: Serialize + ?Sized> Serialize for MaybeKnown<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Known(object) => object.serialize(serializer),
            Self::Unknown(object) => write::serialize(serializer, |writer| object.write(writer)),
        }
    }
}

impl<'de, T: Polymorphic + ?Sized> Deserialize<'de> for MaybeKnown<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[cfg(feature = "guard")]
        if crate::guard::is_tracing() {
            return Err(crate::guard::Traced::Object(T::table()).report(deserializer));
        }
        crate::read::with_reader(deserializer, |reader| {
            object::read_object(reader, Self::Known, |name, branch, _| match name {
                Some(name) => UnknownObject::read(name, branch).map(Self::Unknown),
                None => Err(T::table().unknown(None)),
            })
        })
    }
}
