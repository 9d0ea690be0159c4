//! Keeping an object whose type this build does not have.

use std::marker::PhantomData;

use serde::de::DeserializeSeed;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::object::{self, Polymorphic};
use crate::envelope::{Header, Marker, Resume, Want, follow, peek};
use crate::error::Error;
use crate::session;
use crate::value::{OpenEnded, Value};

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
/// Saving it fails if it holds pointers, since what they shared with the rest of the old save
/// cannot be kept.
#[derive(Clone, Debug, PartialEq)]
pub struct UnknownObject(Value);

impl UnknownObject {
    /// Its `$type`.
    pub fn type_name(&self) -> &str {
        self.0[Marker::Type.name()].as_str().unwrap_or_default()
    }

    /// All of it, markers included.
    pub fn stored(&self) -> &Value {
        &self.0
    }

    /// Whether it holds pointers, and so cannot be saved.
    pub fn has_pointers(&self) -> bool {
        self.0.has_ids()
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
            Self::Unknown(object) if object.has_pointers() && session::mode().is_saving() => {
                Err(Error::reference(format_args!(
                    "the unknown object `{}` holds pointers, which cannot be kept right without its type; drop \
                     such objects (see UnknownObject::has_pointers), or install the type again",
                    object.type_name(),
                ))
                .into_ser())
            }
            Self::Unknown(object) => OpenEnded(&object.0).serialize(serializer),
        }
    }
}

struct Load<T: ?Sized>(PhantomData<T>);

impl<'de, T: Polymorphic + ?Sized> DeserializeSeed<'de> for Load<T> {
    type Value = MaybeKnown<T>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        peek(deserializer, Want::Type, self)
    }
}

impl<'de, T: Polymorphic + ?Sized> Resume<'de> for Load<T> {
    type Value = MaybeKnown<T>;

    fn resume<D: Deserializer<'de>>(self, header: Header, deserializer: D) -> Result<Self::Value, D::Error> {
        match object::find::<T>(&header).map_err(Error::into_de)? {
            _ if header.reference.is_some() => follow(deserializer, self),
            Some(implementation) => {
                object::read(implementation, &header, deserializer).map(MaybeKnown::Known)
            }
            None if header.type_name.is_none() => Err(T::table().unknown(None).into_de()),
            None => Value::deserialize(deserializer).map(|stored| MaybeKnown::Unknown(UnknownObject(stored))),
        }
    }
}

impl<'de, T: Polymorphic + ?Sized> Deserialize<'de> for MaybeKnown<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        session::trace(session::Traced::Object(T::table()));
        Load(PhantomData).deserialize(deserializer)
    }
}
