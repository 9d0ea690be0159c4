//! The `Serialize` and `Deserialize` of a marked type.

use std::fmt;
use std::marker::PhantomData;

use serde::de::{DeserializeSeed, Deserializer, MapAccess, Visitor};
use serde::{Serialize, Serializer};

use super::convert::Stage;
use super::info::{Declared, Form, Marked, StepKind, find_type};
use super::owner::Owner;
use super::run::{self, Missing, load_version};
use crate::envelope::{
    Attempt, Header, Kind, Layer, Omit, Peeked, Resume, Stamp, Stream, Want, answer_probe, enter, follow,
    is_binary, is_probe, peek, protocol, read_foreign, write_stamped,
};
use crate::error::Error;
use crate::session::{Mode, Traced};
use crate::value::{Context, Object, Value, capture};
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
pub fn save<T: SaveBody, S: Serializer>(value: &T, serializer: S) -> Result<S::Ok, S::Error> {
    if custom::any_registered() {
        if needs_scope::<S>() {
            return serializer.serialize_newtype_struct(protocol::SCOPE, &Scoped(value));
        } else if let Some((custom, value)) = custom::overriding::<T>().zip(T::as_any(value)) {
            return custom.save(value, serializer);
        }
    }
    if is_probe::<S>() {
        return answer_probe(Kind::Typed, serializer);
    }
    let info = T::type_info();
    let stamp = Stamp { text: T::STAMP, name: info.name(), version: info.version() };
    let omits = |key: &str| value.omits(key);
    let omit = (!is_binary::<S>() && session::options().omits_fields()).then_some::<Omit<'_>>(&omits);
    write_stamped(stamp, omit, &Body(value), serializer)
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn load<'de, T: LoadBody<'de>, D: Deserializer<'de>>(deserializer: D) -> Result<T, D::Error> {
    if custom::any_registered() {
        if needs_scope::<D>() {
            return deserializer.deserialize_newtype_struct(protocol::SCOPE, Scoped(PhantomData));
        } else if let Some(custom) = custom::overriding::<T>() {
            return custom.load(T::slot_as_any, deserializer);
        }
    }
    if is_binary::<D>() {
        return deserializer.deserialize_newtype_struct(T::STAMP, Load::NEW);
    }
    if session::trace(|| Traced::Marked(T::type_info())) {
        return run::read_body(Missing::MayBeZero, deserializer);
    }
    peek(deserializer, Want::Version, Load::NEW)
}

struct Load<T> {
    at_most: Missing,
    target: PhantomData<T>,
}

impl<T> Load<T> {
    const NEW: Self = Self { at_most: Missing::Mended, target: PhantomData };
}

/// A serializer or deserializer that is used on its own has no session until it is asked for one.
#[inline]
fn needs_scope<Format>() -> bool {
    is_binary::<Format>() && session::mode() == Mode::Idle
}

struct Scoped<T>(T);

impl<T: SaveBody> Serialize for Scoped<&T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        save(self.0, serializer)
    }
}

impl<'de, T: LoadBody<'de>> Visitor<'de> for Scoped<PhantomData<T>> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(T::type_info().rust_name())
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, deserializer: D) -> Result<T, D::Error> {
        load(deserializer)
    }
}

/// The binary format's short way in.
impl<'de, T: LoadBody<'de>> Visitor<'de> for Load<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(T::type_info().rust_name())
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn visit_newtype_struct<D: Deserializer<'de>>(self, body: D) -> Result<T, D::Error> {
        run::read_body(Missing::MayBeZero, body)
    }

    #[inline]
    fn visit_map<A: MapAccess<'de>>(self, mut stamp: A) -> Result<T, A::Error> {
        let (name, version) = protocol::read_stamp(&mut stamp)?;
        let stored = run::Stored::new(version.unwrap_or(1), !name.is_empty());
        stamp.next_value_seed(AtVersion(stored, PhantomData))
    }

    #[inline]
    fn visit_some<D: Deserializer<'de>>(self, deserializer: D) -> Result<T, D::Error> {
        Peeked(self).visit_some(deserializer)
    }
}

impl<'de, T: LoadBody<'de>> DeserializeSeed<'de> for Load<T> {
    type Value = T;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<T, D::Error> {
        peek(deserializer, Want::Version, self)
    }
}

struct AtVersion<T>(run::Stored, PhantomData<T>);

impl<'de, T: LoadBody<'de>> DeserializeSeed<'de> for AtVersion<T> {
    type Value = T;

    #[inline]
    fn deserialize<D: Deserializer<'de>>(self, body: D) -> Result<T, D::Error> {
        load_version(self.0, body)
    }
}

fn reshapes<'de, T: LoadBody<'de>>() -> bool {
    T::RESHAPES || session::extensions().is_some_and(|extensions| extensions.steps_for::<T>().is_some())
}

impl<'de, T: LoadBody<'de>> Resume<'de> for Load<T> {
    type Value = T;

    fn resume<D: Deserializer<'de>>(self, header: Header, deserializer: D) -> Result<T, D::Error> {
        if !T::type_info().may_lend_version(&header) {
            return self.read(header, deserializer);
        }
        // Had this type been marked, the field's version would stand escaped beside its own.
        let (document, _) = capture(deserializer)?;
        let header = if document.get("$$version").is_some() { header } else { Header::default() };
        self.read(header, Context::new().reader(document)).map_err(Error::into_de)
    }

    fn without_lookahead<D: Deserializer<'de>>(self, deserializer: D) -> Result<T, D::Error> {
        read_foreign(deserializer, self)
    }
}

impl<'de, T: LoadBody<'de>> Load<T> {
    fn read<D: Deserializer<'de>>(self, header: Header, deserializer: D) -> Result<T, D::Error> {
        let at_most = self.at_most;
        match T::type_info().owner(&header, reshapes::<T>()).map_err(Error::into_de)? {
            Owner::Reference => follow(deserializer, self),
            Owner::This(stored) if header.is_typed() || header.wrapped => {
                enter(deserializer, Layer::Type, AtVersion(run::Stored { at_most, ..stored }, PhantomData))
            }
            Owner::This(_) | Owner::Inner => {
                load_version(run::Stored { at_most, ..run::Stored::new(1, false) }, deserializer)
            }
        }
    }
}

/// Called by a format that meets `$version` among the keys of a struct with flattened fields.
pub(crate) fn note_flattened_version(version: u64) {
    if session::mode() != session::Mode::Idle {
        session::state(|state| state.flattened_version = Some(version));
    }
}

impl<'de, T: LoadBody<'de>> Stream<'de> for Load<T> {
    fn stored_struct(&self, flattened: bool) -> Option<(&'static str, &'static [&'static str])> {
        let Declared { serde_name, form, version, .. } = T::type_info().declared;
        // serde lets a flattened field either take the keys that it names, or see all and take none.
        // Old data may have any keys, so take only if the format has shown the data to be current.
        let seen = (flattened && session::has_state())
            .then(|| session::state(|state| state.flattened_version.take()));
        let current = seen.flatten() == Some(version.into());
        let keys = match form {
            Form::Struct(keys) if current || !reshapes::<T>() => keys.or((!flattened).then_some(&[])),
            Form::Struct(_) => None,
            Form::Wrapped | Form::Wrapper(_) => current.then_some(&["$version", "$value"][..]),
        };
        keys.map(|keys| (serde_name, keys))
    }

    fn attempt(self, attempt: Attempt, header: &Header, entries: Option<&Object>) -> Result<Self, Error> {
        let info = T::type_info();
        let name = header.type_name.as_deref();
        if name.is_some_and(|name| info.answers_to(name) || info.was_renamed_from(name)) {
            return Ok(self);
        }
        if let (Some(name), Ok(Owner::This(_))) = (name, info.owner(header, reshapes::<T>())) {
            info.refuse_as(name, find_type(name).filter(|_| attempt == Attempt::Untagged))?;
        }
        // An `edit` or `convert` step may read any keys at all.
        let first_step =
            u32::try_from(header.version.unwrap_or(1)).ok().and_then(|version| info.routes().from(version));
        let reshaped = reshapes::<T>()
            && first_step.is_none_or(|steps| steps.iter().any(|step| step.info.kind != StepKind::With));
        let flattened = attempt == Attempt::Flattened;
        let at_most = match entries.map(|entries| info.count_keys(entries)) {
            _ if reshaped || (flattened && header.is_typed()) => Missing::Mended,
            Some(None) => Missing::Mended,
            Some(Some((_, 1..))) if !flattened => Missing::Refused,
            Some(Some((1.., _))) => Missing::Mended,
            _ if header.is_typed() || !session::options().version_info => Missing::MayBeZero,
            _ => Missing::Refused,
        };
        Ok(Self { at_most, ..self })
    }

    fn has_fields(&self) -> bool {
        matches!(T::type_info().declared.form, Form::Struct(_))
    }

    fn late_version(&self) -> fn(u64) -> Error {
        |version| run::unreachable_version(T::type_info(), version)
    }

    fn can_stream(&self, header: &Header, attempt: Option<Attempt>) -> bool {
        let info = T::type_info();
        let settled = header.version.is_some() || (info.version() == 1 && !header.wrapped);
        // Whether unnamed data that may lack fields is this type's shows only in all its keys.
        let lacking =
            header.version.unwrap_or(1) != u64::from(info.version()) || session::options().omits_zeros();
        let doubtful =
            attempt == Some(Attempt::Untagged) && lacking && header.type_name.as_deref() != Some(info.name());
        settled
            && !doubtful
            && !info.may_lend_version(header)
            && header.wrapped != self.has_fields()
            && matches!(info.owner(header, false), Ok(Owner::This(_)))
    }

    fn stream<D: Deserializer<'de>>(
        self,
        header: &Header,
        positional: bool,
        payload: D,
    ) -> Result<T, D::Error> {
        let info = T::type_info();
        let name = header.type_name.as_deref();
        let named = name.is_some_and(|name| info.answers_to(name));
        if let Some(name) = name.filter(|_| !named) {
            info.refuse_other_alias(name).map_err(Error::into_de)?;
        }
        load_version(
            run::Stored { version: header.version.unwrap_or(1), named, positional, at_most: self.at_most },
            payload,
        )
    }
}
