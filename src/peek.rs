//! Reading only the start of a save, for a menu of save slots.

use std::fmt;
use std::marker::PhantomData;
use std::path::Path;

use serde::de::value::MapAccessDeserializer;
use serde::de::{self, DeserializeOwned, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, Visitor};

use crate::calls::Document;
use crate::envelope::{Header, Layer, Marker, Resume, Want, enter, follow, peek};
use crate::error::{Error, Result};
use crate::file::Snapshot;
use crate::settings::Settings;
use crate::value::{Context, Key};

/// The type, version and a few fields of a save's root.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Peek<T = ()> {
    /// The root's `$type`, if it has one.
    pub type_name: Option<String>,
    /// The root's version. Data with none is version 1.
    pub version: u32,
    /// The fields that were asked for, as they are stored.
    pub fields: T,
}

impl Settings {
    /// Reads the root's type and version, and the fields of the plain struct `T`, from a document
    /// or from what [`Settings::pack`] made. Use `()` for no fields.
    ///
    /// Reading stops once `T` has all its fields, so put them first in the root. The root's own
    /// migrations do not run; `#[serde(alias)]` follows a rename.
    ///
    /// ```
    /// #[derive(serde::Deserialize)]
    /// struct Slot {
    ///     title: String,
    /// }
    ///
    /// let save = br#"{"$type":"Game","$version":3,"title":"Act II","world":[1,2,3]}"#;
    /// let slot = scylla_ser::Settings::default().peek::<Slot>(save)?;
    /// assert_eq!((slot.version, slot.fields.title.as_str()), (3, "Act II"));
    /// # Ok::<(), scylla_ser::Error>(())
    /// ```
    pub fn peek<T: DeserializeOwned>(&self, bytes: &[u8]) -> Result<Peek<T>> {
        self.peek_into(Snapshot::open(bytes.to_vec(), self)?.document()?)
    }

    /// As [`Settings::peek`], for a file. Its checksum is still verified.
    pub fn peek_file<T: DeserializeOwned>(&self, path: impl AsRef<Path>) -> Result<Peek<T>> {
        self.peek_into(Snapshot::read(path, self)?.document()?)
    }

    fn peek_into<T: DeserializeOwned>(&self, document: Document<'_>) -> Result<Peek<T>> {
        // No format can stop half way, so the read ends in an error once `found` is set.
        let mut found = None;
        let (session, options) = self.begin_read(document, false);
        let stopped = document.read(&options, Root(&mut found)).err();
        session.finish_load(found.ok_or_else(|| stopped.unwrap_or_else(enough)))
    }
}

fn enough() -> Error {
    Error::data("the leading fields have been read")
}

struct Root<'a, T>(&'a mut Option<Peek<T>>);

impl<'de, T: DeserializeOwned> DeserializeSeed<'de> for Root<'_, T> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, root: D) -> Result<(), D::Error> {
        peek(root, Want::Version, self)
    }
}

impl<'de, T: DeserializeOwned> Resume<'de> for Root<'_, T> {
    type Value = ();

    fn resume<D: Deserializer<'de>>(self, header: Header, root: D) -> Result<(), D::Error> {
        if header.reference.is_some() {
            return follow(root, self);
        }
        header.check(&[Marker::Type, Marker::Version]).map_err(Error::into_de)?;
        let version = u32::try_from(header.version.unwrap_or(1))
            .map_err(|_| Error::data("invalid `$version`: it has more than 32 bits").into_de())?;
        let mut fields = None;
        let stopped = enter(root, Layer::Type, Body(&mut fields, header.is_typed()));
        let type_name = header.type_name.map(Into::into);
        *self.0 = fields.map(|fields| Peek { type_name, version, fields });
        stopped
    }
}

/// With whether the root has markers, which show that it is a document.
struct Body<'a, T>(&'a mut Option<T>, bool);

impl<'de, T: DeserializeOwned> DeserializeSeed<'de> for Body<'_, T> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, body: D) -> Result<(), D::Error> {
        if !crate::envelope::is_type::<T, ()>() {
            return body.deserialize_map(self);
        }
        if !self.1 {
            body.deserialize_ignored_any(IgnoredAny)?;
        }
        *self.0 = T::deserialize(de::value::UnitDeserializer::<Error>::new()).ok();
        Err(enough().into_de())
    }
}

impl<'de, T: DeserializeOwned> Visitor<'de> for Body<'_, T> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a struct")
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<(), A::Error> {
        let mut wanted = Vec::new();
        _ = T::deserialize(FieldNames(&mut wanted));
        let leading = Leading { map, wanted: (!wanted.is_empty()).then_some(wanted) };
        *self.0 = Some(PhantomData.deserialize(MapAccessDeserializer::new(leading))?);
        Err(enough().into_de())
    }
}

/// Learns a struct's field names from its request.
struct FieldNames<'a>(&'a mut Vec<&'static str>);

impl<'de> Deserializer<'de> for FieldNames<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value> {
        Err(enough())
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        _: V,
    ) -> Result<V::Value> {
        self.0.extend(fields);
        Err(enough())
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option unit
        unit_struct newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}

/// Ends once every wanted field has been shown.
struct Leading<A> {
    map: A,
    wanted: Option<Vec<&'static str>>,
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for Leading<A> {
    type Error = A::Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>, A::Error> {
        if self.wanted.as_ref().is_some_and(Vec::is_empty) {
            return Ok(None);
        }
        let Some(key) = self.map.next_key::<Key>()? else { return Ok(None) };
        self.wanted.iter_mut().for_each(|wanted| wanted.retain(|field| key != *field));
        key.read(seed, Context::new()).map(Some).map_err(Error::into_de)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, A::Error> {
        self.map.next_value_seed(seed)
    }
}
