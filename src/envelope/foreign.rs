//! Reading a marked type from a format with no lookahead: other crates' and serde's own buffer.
//!
//! Where the markers lead, the fields are streamed and keep their type hints and borrows.
//! Anything else is buffered as a [`Value`], which has lookahead.

use std::fmt;
use std::marker::PhantomData;

use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

use super::identify::{ForeignOnly, is_foreign_only, is_untagged, may_be_shared};
use super::{Header, Marker, Resume, is_flattened, is_key, resume_from};
use crate::error::Error;
use crate::value::{Context, Key, Object, Value, ValueVisitor};

/// serde tries a type on data that may not be its own: for each variant of an untagged enum, and
/// for a flattened `Option`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Attempt {
    Untagged,
    Flattened,
}

impl Attempt {
    fn of<D>() -> Option<Self> {
        is_untagged::<D>().then_some(Self::Untagged).or(is_flattened::<D>().then_some(Self::Flattened))
    }
}

/// A marked type's side of the read.
pub(crate) trait Stream<'de>: Resume<'de> + Sized {
    /// Refuses another type's data, and readies itself for data that may be so.
    fn attempt(self, attempt: Attempt, header: &Header, entries: Option<&Object>) -> Result<Self, Error>;

    /// The struct to ask the format for, or `None` if the stored value may be of any kind.
    fn stored_struct(&self, flattened: bool) -> Option<(&'static str, &'static [&'static str])>;

    /// Whether today's version is stored as fields beside its markers.
    fn has_fields(&self) -> bool;

    /// The error for a `$version` found only after the payload was read as version 1.
    fn late_version(&self) -> fn(u64) -> Error;

    /// Whether the payload can be read as it comes, given these leading markers.
    fn can_stream(&self, header: &Header, attempt: Option<Attempt>) -> bool;

    /// Reads the payload. A `positional` format stores no names.
    fn stream<D: Deserializer<'de>>(
        self,
        header: &Header,
        positional: bool,
        payload: D,
    ) -> Result<Self::Value, D::Error>;
}

/// Formats that store no lengths take the count of names as a struct's length. No real struct is
/// this long, which tells those formats from ones that store it.
static ANY_FIELDS: [&str; 512] = [""; 512];

#[inline(never)]
pub(crate) fn read_foreign<'de, D: Deserializer<'de>, S: Stream<'de>>(
    deserializer: D,
    then: S,
) -> Result<S::Value, D::Error> {
    let flattened = is_flattened::<D>();
    let stored = then.stored_struct(flattened);
    const { assert!(is_foreign_only::<Leading<S, D>>()) };
    let visitor =
        |as_struct| Leading::<S, D> { then, as_struct, source: PhantomData, _mark: ForeignOnly([0; 59]) };
    match stored {
        Some((name, fields)) if flattened => deserializer.deserialize_struct(name, fields, visitor(true)),
        Some((name, _)) if !is_key::<D>() => {
            deserializer.deserialize_struct(name, &ANY_FIELDS, visitor(true))
        }
        _ if deserializer.is_human_readable() => deserializer.deserialize_any(visitor(false)),
        _ => deserializer.deserialize_struct("Versioned", &ANY_FIELDS, visitor(true)),
    }
}

struct Leading<S, D> {
    then: S,
    /// A struct was asked for, so a sequence is one stored by position.
    as_struct: bool,
    source: PhantomData<D>,
    _mark: ForeignOnly,
}

impl<'de, S: Stream<'de>, D: Deserializer<'de>> Leading<S, D> {
    fn buffered<E: de::Error>(self, value: Value) -> Result<S::Value, E> {
        let then =
            self.ready(&Header { shared: may_be_shared::<D>(), ..value.header() }, value.as_object())?;
        resume_from::<D, S>(value, then).map_err(Error::into_de)
    }

    fn ready<E: de::Error>(self, header: &Header, entries: Option<&Object>) -> Result<S, E> {
        match Attempt::of::<D>() {
            Some(attempt) => self.then.attempt(attempt, header, entries).map_err(Error::into_de),
            None => Ok(self.then),
        }
    }
}

macro_rules! bare {
    ($($method:ident($($value:ident: $type:ty)?);)*) => {$(
        fn $method<E: de::Error>(self $(, $value: $type)?) -> Result<S::Value, E> {
            self.buffered(ValueVisitor.$method::<E>($($value)?)?)
        }
    )*};
}

impl<'de, S: Stream<'de>, D: Deserializer<'de>> Visitor<'de> for Leading<S, D> {
    type Value = S::Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a #[serializable] type")
    }

    bare! {
        visit_bool(value: bool);
        visit_i64(value: i64);
        visit_u64(value: u64);
        visit_i128(value: i128);
        visit_u128(value: u128);
        visit_f32(value: f32);
        visit_f64(value: f64);
        visit_str(value: &str);
        visit_bytes(value: &[u8]);
        visit_unit();
        visit_none();
    }

    fn visit_some<I: Deserializer<'de>>(self, inner: I) -> Result<S::Value, I::Error> {
        self.buffered(ValueVisitor.visit_some(inner)?)
    }

    fn visit_newtype_struct<I: Deserializer<'de>>(self, inner: I) -> Result<S::Value, I::Error> {
        self.buffered(ValueVisitor.visit_newtype_struct(inner)?)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<S::Value, A::Error> {
        if !self.as_struct {
            return self.buffered(ValueVisitor.visit_seq(seq)?);
        }
        let cut_short = || de::Error::custom("a #[serializable] type begins with its name and version");
        let name: String = seq.next_element()?.ok_or_else(cut_short)?;
        let version: u32 = seq.next_element()?.ok_or_else(cut_short)?;
        let header =
            Header { type_name: Some(name.into()), version: Some(version.into()), ..Header::default() };
        let framed = seq.size_hint().is_some_and(|len| len < ANY_FIELDS.len() - 2);
        if framed && self.then.has_fields() {
            return self.then.stream(&header, true, SeqAccessDeserializer::new(seq));
        }
        let payload = Payload { header: &header, positional: true, then: self.then };
        seq.next_element_seed(payload)?.ok_or_else(cut_short)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<S::Value, A::Error> {
        let mut header = Header { shared: may_be_shared::<D>(), ..Header::default() };
        let mut entries = Object::new();
        let mut first = None;
        while let Some(key) = map.next_key::<Key>()? {
            match key.marker() {
                Some(marker @ (Marker::Id | Marker::Of | Marker::Type | Marker::Version)) => {
                    let value: Value = map.next_value()?;
                    header.record(marker, value.as_number(), value.as_str());
                    entries.push(key, value);
                }
                marker => {
                    header.wrapped = marker == Some(Marker::Value);
                    first = Some(key);
                    break;
                }
            }
        }
        let Some(first) = first else { return self.buffered(entries.into()) };
        if (header.wrapped || first.marker().is_none()) && self.then.can_stream(&header, Attempt::of::<D>()) {
            let then = self.ready(&header, None)?;
            if !header.wrapped {
                let late_version = header.version.is_none().then(|| then.late_version());
                let fields = Fields { first: Some(first), map, late_version, lent: false };
                return then.stream(&header, false, MapAccessDeserializer::new(fields));
            }
            let value = map.next_value_seed(Payload { header: &header, positional: false, then })?;
            while map.next_entry::<IgnoredAny, IgnoredAny>()?.is_some() {}
            return Ok(value);
        }
        entries.push(first, map.next_value()?);
        while let Some((key, value)) = map.next_entry::<Key, _>()? {
            entries.push(key, value);
        }
        self.buffered(entries.into())
    }
}

struct Payload<'a, S> {
    header: &'a Header,
    positional: bool,
    then: S,
}

impl<'de, S: Stream<'de>> DeserializeSeed<'de> for Payload<'_, S> {
    type Value = S::Value;

    fn deserialize<D: Deserializer<'de>>(self, payload: D) -> Result<S::Value, D::Error> {
        self.then.stream(self.header, self.positional, payload)
    }
}

/// A struct's own entries, after its leading markers.
struct Fields<A> {
    first: Option<Key>,
    map: A,
    /// Set if the read began on the guess that this is version 1.
    late_version: Option<fn(u64) -> Error>,
    /// An `$of` has shown that the markers here are a flattened field's.
    lent: bool,
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for Fields<A> {
    type Error = A::Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>, A::Error> {
        loop {
            let mut key = match self.first.take() {
                Some(key) => key,
                None => match self.map.next_key::<Key>()? {
                    Some(key) => key,
                    None => return Ok(None),
                },
            };
            match (key.marker(), self.late_version) {
                (None, _) => {
                    key.unescape();
                    let key = key.read(seed, Context::new());
                    return key.map(Some).map_err(Error::into_de);
                }
                (Some(marker @ (Marker::Of | Marker::Version)), Some(_))
                    if self.lent || marker == Marker::Of =>
                {
                    self.lent = true;
                    return key.read(seed, Context::new()).map(Some).map_err(Error::into_de);
                }
                (Some(Marker::Version), Some(refuse)) => match self.map.next_value()? {
                    1 => {}
                    version => return Err(refuse(version).into_de()),
                },
                (Some(_), _) => _ = self.map.next_value::<IgnoredAny>()?,
            }
        }
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, A::Error> {
        self.map.next_value_seed(seed)
    }
}
