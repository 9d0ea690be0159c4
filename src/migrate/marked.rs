//! The `Serialize` and `Deserialize` of a marked type.

use std::fmt;
use std::marker::PhantomData;

use serde::de::{DeserializeSeed, Deserializer, MapAccess, Visitor};
use serde::{Serialize, Serializer};

use super::convert::Stage;
use super::info::Marked;
use super::owner::{Claimant, Owner};
use super::run::{self, Missing, Stored, load_version};
use crate::envelope::{
    Attempt, Header, Kind, Resume, Stamp, Stream, answer_probe, is_binary, is_probe, may_look_ahead,
    protocol, read_foreign, write_inline, write_wrapped,
};
use crate::error::Error;
use crate::session::{Mode, Traced};
use crate::value::{Object, Value};
use crate::{custom, session};

/// What serde's derive wrote for the type.
pub trait SaveBody: Marked {
    fn save_body<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error>;

    /// Whether the field under `key` may be left out of JSON.
    fn omits(&self, _key: &str) -> bool {
        false
    }
}

/// A failed step's cause, if it failed.
pub type Outcome<T> = Result<T, String>;

/// What serde's derive wrote for the type, and its steps by their index.
pub trait LoadBody<'de>: Marked + Sized {
    /// Whether any declared step is an `edit` or a `convert`.
    const RESHAPES: bool;

    fn load_body<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error>;

    fn edit(_step: usize, _document: &mut Value) -> Outcome<()> {
        Ok(())
    }

    fn with(_step: usize, value: Self) -> Outcome<Self> {
        Ok(value)
    }

    fn convert<D: Deserializer<'de>>(
        _step: usize,
        _input: super::convert::Input<D>,
    ) -> Result<Outcome<Stage<Self>>, D::Error> {
        Ok(Err(String::new()))
    }
}

pub(crate) struct Body<'a, T: ?Sized>(pub &'a T);

impl<T: SaveBody + ?Sized> Serialize for Body<'_, T> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.save_body(serializer)
    }
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn save<T: SaveBody + Serialize, S: Serializer>(value: &T, serializer: S) -> Result<S::Ok, S::Error> {
    if custom::any_registered() {
        if needs_scope::<S>() {
            return serializer.serialize_newtype_struct(protocol::SCOPE, value);
        } else if let Some((custom, value)) = custom::overriding::<T>().zip(T::as_any(value)) {
            return custom.save(value, serializer);
        }
    }
    if is_probe::<S>() {
        return answer_probe(Kind::Typed, serializer);
    }
    if is_binary::<S>() {
        return serializer.serialize_newtype_struct(T::STAMP, &Body(value));
    }
    let stamp = Stamp { text: T::STAMP, name: T::type_info().name(), version: T::type_info().version() };
    if const { Stamp::wraps(T::STAMP) } {
        write_wrapped(stamp, &Body(value), serializer)
    } else {
        write_inline(stamp, Some(&|key: &str| value.omits(key)), &Body(value), serializer)
    }
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn load<'de, T: LoadBody<'de>, D: Deserializer<'de>>(deserializer: D) -> Result<T, D::Error> {
    if is_binary::<D>() && !custom::any_registered() {
        return deserializer.deserialize_newtype_struct(T::STAMP, Ask(Asked::Stamp, PhantomData));
    }
    load_otherwise(deserializer)
}

#[inline(never)]
fn load_otherwise<'de, T: LoadBody<'de>, D: Deserializer<'de>>(deserializer: D) -> Result<T, D::Error> {
    let asked = if custom::any_registered() && needs_scope::<D>() {
        Asked::Scope
    } else if let Some(custom) = custom::overriding::<T>() {
        return custom.load(T::slot_as_any, deserializer);
    } else if is_binary::<D>() {
        Asked::Stamp
    } else if session::trace(Traced::Marked(T::type_info())) {
        return run::read_body(Missing::MayBeZero, deserializer);
    } else if may_look_ahead::<D>() {
        Asked::Peek
    } else {
        return read_foreign(deserializer, Load::NEW);
    };
    Ask(asked, PhantomData).make(deserializer)
}

/// A serializer or deserializer that is used on its own has no session until it is asked for one.
#[inline]
fn needs_scope<Format>() -> bool {
    is_binary::<Format>() && session::mode() == Mode::Idle
}

#[inline]
fn claimant<T: Marked>() -> Claimant {
    Claimant { info: T::type_info(), type_id: typeid::of::<T>() }
}

/// The requests of the [`protocol`] that a marked type makes.
#[derive(Clone, Copy)]
enum Asked {
    Stamp,
    Peek,
    Scope,
    Follow,
    Enter(Stored),
}

/// Makes a request and takes the answer. One type does so for all, since a format's answers are
/// compiled anew for each visitor.
struct Ask<T>(Asked, PhantomData<T>);

impl<'de, T: LoadBody<'de>> Ask<T> {
    #[inline(never)]
    fn make<D: Deserializer<'de>>(self, deserializer: D) -> Result<T, D::Error> {
        let request = match self.0 {
            Asked::Stamp => T::STAMP,
            Asked::Peek => protocol::peek_for(claimant::<T>().want()),
            Asked::Scope => protocol::SCOPE,
            Asked::Follow => protocol::FOLLOW,
            Asked::Enter(_) => protocol::ENTER_TYPE,
        };
        deserializer.deserialize_newtype_struct(request, self)
    }
}

impl<'de, T: LoadBody<'de>> Visitor<'de> for Ask<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(T::type_info().rust_name())
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn visit_newtype_struct<D: Deserializer<'de>>(self, deserializer: D) -> Result<T, D::Error> {
        match self.0 {
            Asked::Stamp => run::read_body(Missing::MayBeZero, deserializer),
            Asked::Scope => load_otherwise(deserializer),
            // Behind erased-serde there was another format after all.
            _ => read_foreign(deserializer, Load::NEW),
        }
    }

    #[inline]
    fn visit_map<A: MapAccess<'de>>(self, mut stamp: A) -> Result<T, A::Error> {
        let (name, version) = protocol::read_stamp(&mut stamp)?;
        stamp.next_value_seed(AtVersion(Stored::new(version.unwrap_or(1), !name.is_empty()), PhantomData))
    }

    #[inline]
    fn visit_some<D: Deserializer<'de>>(self, deserializer: D) -> Result<T, D::Error> {
        match self.0 {
            Asked::Enter(stored) => load_version(stored, deserializer),
            Asked::Follow => load_otherwise(deserializer),
            _ => Load::NEW.resume(protocol::take_answer(), deserializer),
        }
    }
}

struct AtVersion<T>(Stored, PhantomData<T>);

impl<'de, T: LoadBody<'de>> DeserializeSeed<'de> for AtVersion<T> {
    type Value = T;

    #[inline]
    fn deserialize<D: Deserializer<'de>>(self, body: D) -> Result<T, D::Error> {
        load_version(self.0, body)
    }
}

/// Reads a value whose markers are known, making it fit at most this far.
struct Load<T>(Missing, PhantomData<T>);

impl<T> Load<T> {
    const NEW: Self = Self(Missing::Mended, PhantomData);
}

impl<'de, T: LoadBody<'de>> Resume<'de> for Load<T> {
    type Value = T;

    #[inline(never)]
    fn resume<D: Deserializer<'de>>(self, header: Header, deserializer: D) -> Result<T, D::Error> {
        let at_most = self.0;
        let asked = match claimant::<T>().owner(&header) {
            Ok(Owner::Reference) => Asked::Follow,
            Ok(Owner::This(stored)) if header.is_typed() || header.wrapped => {
                Asked::Enter(Stored { at_most, ..stored })
            }
            Ok(Owner::This(_) | Owner::Inner) => {
                return load_version(Stored { at_most, ..Stored::new(1, false) }, deserializer);
            }
            Err(error) => return Err(error.into_de()),
        };
        Ask(asked, PhantomData).make(deserializer)
    }
}

impl<'de, T: LoadBody<'de>> Stream<'de> for Load<T> {
    fn stored_struct(&self, flattened: bool) -> Option<(&'static str, &'static [&'static str])> {
        claimant::<T>().stored_struct(flattened)
    }

    fn attempt(self, attempt: Attempt, header: &Header, entries: Option<&Object>) -> Result<Self, Error> {
        Ok(Self(claimant::<T>().attempt(attempt, header, entries)?, PhantomData))
    }

    fn has_fields(&self) -> bool {
        T::type_info().has_fields()
    }

    fn late_version(&self) -> fn(u64) -> Error {
        |version| run::unreachable_version(T::type_info(), version)
    }

    fn can_stream(&self, header: &Header, attempt: Option<Attempt>) -> bool {
        claimant::<T>().can_stream(header, attempt)
    }

    fn stream<D: Deserializer<'de>>(
        self,
        header: &Header,
        positional: bool,
        payload: D,
    ) -> Result<T, D::Error> {
        let stored = T::type_info().stored(header).map_err(Error::into_de)?;
        load_version(Stored { positional, at_most: self.0, ..stored }, payload)
    }
}
