//! The `Serialize` and `Deserialize` of a trait object.

use std::fmt;
use std::marker::PhantomData;

use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, Visitor};
use serde::ser::{self, Serializer};

use super::table::{Implementation, TraitTable};
use crate::envelope::{
    Header, Kind, Layer, Marker, Omit, Peeked, Resume, Stamp, Want, answer_probe, enter, follow, is_binary,
    is_probe, peek, protocol, write_inline, write_wrapped,
};
use crate::error::Error;
use crate::{binary, session};

/// The `dyn` type of a `#[polymorphic]` trait, with or without `Send` and `Sync`. Only the macro may
/// implement it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not the `dyn` type of a #[scylla_ser::polymorphic] trait"
)]
pub trait Polymorphic: 'static {
    #[doc(hidden)]
    fn table() -> &'static TraitTable;
}

/// What a trait object holds.
#[doc(hidden)]
pub struct Payload<'a> {
    pub(super) implementation: &'static Implementation,
    pub(super) value: &'a dyn binary::Object,
    /// Whether it goes under `$value`.
    pub(super) wrapped: bool,
    pub(super) custom: bool,
    pub(super) omit: Option<Omit<'a>>,
}

/// `lend` is the trait's hidden method, which cannot be generic over the serializer.
#[inline]
#[doc(hidden)]
pub fn save<S: Serializer>(
    lend: impl FnOnce(&mut dyn FnMut(Payload<'_>)),
    serializer: S,
) -> Result<S::Ok, S::Error> {
    if is_probe::<S>() {
        return answer_probe(Kind::Typed, serializer);
    }
    let (mut serializer, mut written) = (Some(serializer), None);
    lend(&mut |payload| written = serializer.take().map(|serializer| write(payload, serializer)));
    written.unwrap_or_else(|| Err(ser::Error::custom("a trait object gave no payload")))
}

#[inline]
fn write<S: Serializer>(payload: Payload<'_>, serializer: S) -> Result<S::Ok, S::Error> {
    let text = payload.implementation.stamp(payload.wrapped, payload.custom).map_err(Error::into_ser)?;
    if is_binary::<S>() {
        return serializer.serialize_newtype_struct(text, &binary::Direct(payload.value));
    }
    let value: &dyn erased_serde::Serialize = payload.value;
    match Stamp::wraps(text) {
        true => write_wrapped(Stamp::parse(text), value, serializer),
        false => write_inline(Stamp::parse(text), payload.omit, value, serializer),
    }
}

#[inline]
#[doc(hidden)]
pub fn load<'de, T: Polymorphic + ?Sized, D: Deserializer<'de>>(deserializer: D) -> Result<Box<T>, D::Error> {
    session::trace(session::Traced::Object(T::table()));
    Object(PhantomData).deserialize(deserializer)
}

struct Object<T: ?Sized>(PhantomData<T>);

impl<'de, T: Polymorphic + ?Sized> DeserializeSeed<'de> for Object<T> {
    type Value = Box<T>;

    #[inline]
    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Box<T>, D::Error> {
        if is_binary::<D>() {
            return deserializer.deserialize_newtype_struct(protocol::OBJECT, self);
        }
        peek(deserializer, Want::Type, self)
    }
}

/// The binary format's short way in.
impl<'de, T: Polymorphic + ?Sized> Visitor<'de> for Object<T> {
    type Value = Box<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a dyn {}", T::table().name())
    }

    #[inline]
    fn visit_map<A: MapAccess<'de>>(self, mut stamp: A) -> Result<Box<T>, A::Error> {
        let (name, version) = protocol::read_stamp(&mut stamp)?;
        let found =
            T::table().find(name).and_then(|found| found.ok_or_else(|| T::table().unknown(Some(name))));
        let implementation = found.map_err(Error::into_de)?;
        stamp.next_value_seed(Body { implementation, version, object: PhantomData })
    }

    fn visit_some<D: Deserializer<'de>>(self, deserializer: D) -> Result<Box<T>, D::Error> {
        Peeked(self).visit_some(deserializer)
    }
}

impl<'de, T: Polymorphic + ?Sized> Resume<'de> for Object<T> {
    type Value = Box<T>;

    #[inline]
    fn resume<D: Deserializer<'de>>(self, header: Header, deserializer: D) -> Result<Box<T>, D::Error> {
        if header.reference.is_some() {
            return follow(deserializer, self);
        }
        match find::<T>(&header).map_err(Error::into_de)? {
            Some(implementation) => read(implementation, &header, deserializer),
            None => Err(T::table().unknown(header.type_name.as_deref()).into_de()),
        }
    }
}

#[inline]
pub(super) fn find<T: Polymorphic + ?Sized>(
    header: &Header,
) -> Result<Option<&'static Implementation>, Error> {
    header.check(&[Marker::Type, Marker::Version, Marker::Value])?;
    header.type_name.as_ref().map_or(Ok(None), |name| T::table().find(name))
}

#[inline]
pub(super) fn read<'de, T: Polymorphic + ?Sized, D: Deserializer<'de>>(
    implementation: &'static Implementation,
    header: &Header,
    deserializer: D,
) -> Result<Box<T>, D::Error> {
    let body = Body { implementation, version: header.version, object: PhantomData };
    if header.version.is_none() && header.wrapped && (implementation.type_info)().is_some() {
        // With its keys sorted, an object has its `$version` after its `$value`.
        return peek(deserializer, Want::Version, body);
    }
    enter(deserializer, Layer::Type, body)
}

struct Body<T: ?Sized> {
    implementation: &'static Implementation,
    version: Option<u64>,
    object: PhantomData<T>,
}

impl<'de, T: Polymorphic + ?Sized> Resume<'de> for Body<T> {
    type Value = Box<T>;

    fn resume<D: Deserializer<'de>>(self, header: Header, deserializer: D) -> Result<Box<T>, D::Error> {
        header.check(&[Marker::Version]).map_err(Error::into_de)?;
        enter(deserializer, Layer::Type, Self { version: header.version, ..self })
    }
}

impl<'de, T: Polymorphic + ?Sized> DeserializeSeed<'de> for Body<T> {
    type Value = Box<T>;

    #[inline]
    fn deserialize<D: Deserializer<'de>>(self, body: D) -> Result<Box<T>, D::Error> {
        let (implementation, version) = (self.implementation, self.version.unwrap_or(1));
        let loaded = if is_binary::<D>() {
            binary::read_with(implementation.load_binary, version, body)?
        } else {
            let mut body = <dyn erased_serde::Deserializer>::erase(body);
            (implementation.load)(version, &mut body).map_err(de::Error::custom)?
        };
        let mut object: Option<Box<T>> = None;
        (implementation.deliver)(loaded, &mut object);
        object.ok_or_else(|| {
            let (name, trait_name) = (self.implementation.name(), T::table().name());
            let message =
                format!("`{name}` implements {trait_name}, but is not Send or Sync as this field requires");
            Error::new(crate::ErrorKind::UnknownType, message).into_de()
        })
    }
}
