//! Reading only the start of a save, for a menu of save slots.

use std::fmt;
use std::path::Path;

use serde::de::value::{MapAccessDeserializer, StrDeserializer, UnitDeserializer};
use serde::de::{DeserializeOwned, DeserializeSeed, Deserializer, MapAccess, Visitor};

use crate::calls::check_end;
use crate::error::{Error, Result};
use crate::file::Snapshot;
use crate::identify::is_type;
use crate::markers::{Id, Marker};
use crate::options::Format;
use crate::read::{Branch, Envelope, Reader};
use crate::session::raise_de;
use crate::settings::Settings;
use crate::value::Key;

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
        peek(&Snapshot::open(bytes.to_vec(), self)?)
    }

    /// As [`Settings::peek`], for a file. Its checksum is still verified.
    pub fn peek_file<T: DeserializeOwned>(&self, path: impl AsRef<Path>) -> Result<Peek<T>> {
        peek(&Snapshot::read(path, self)?)
    }
}

fn peek<T: DeserializeOwned>(snapshot: &Snapshot) -> Result<Peek<T>> {
    let loading = snapshot.loading(false)?;
    let mut found = None;
    let read = loading.read_start(&mut |reader| {
        let mut root = reader.branch();
        let (type_name, version) = enter_root(&mut root)?;
        let (fields, is_complete) = if is_type::<T, ()>() {
            // Only markers show that this is a document at all. Without them it must be read to its end.
            if type_name.is_none() && version.is_none() {
                root.skip()?;
                if snapshot.format() == Format::Binary && !snapshot.has_checksum() {
                    check_end(snapshot.bytes(), root.offset())?;
                }
            }
            (T::deserialize(UnitDeserializer::<Error>::new())?, version.is_some())
        } else {
            leading_fields(&mut root)?
        };
        found = Some((Peek { type_name, version: version.unwrap_or(1), fields }, is_complete));
        Ok(())
    });
    let peeked = match (read.and_then(|()| found.ok_or_else(enough)), &loading.fault) {
        // What was not found may have stood behind the fault in the text.
        (Ok((_, false)) | Err(_), Some(fault)) => Err(loading.fail(fault.clone())),
        (found, _) => found.map(|(peek, _)| peek),
    };
    peeked.map_err(|error| snapshot.blame_damage(error))
}

/// Goes past the root's markers, and gives its type and version.
fn enter_root(root: &mut Branch<'_, '_, '_, '_>) -> Result<(Option<String>, Option<u32>)> {
    loop {
        // Markers may stand anywhere in an object, but in one that is cut off only those in front count.
        let envelope = root.envelope(true).or_else(|_| root.envelope(false))?;
        let (type_name, version) = match &envelope {
            Envelope::None => return Ok((None, None)),
            Envelope::Ref(id) => {
                root.follow(&Id::Number(*id))?;
                continue;
            }
            Envelope::Id(_) => {
                root.enter_pointee(&envelope)?;
                continue;
            }
            Envelope::Stamp(stamp, _) => {
                (stamp.name.map(|name| root.input.text_at(name).to_owned()), stamp.version)
            }
            Envelope::Named(markers) => {
                if let Some(id) = markers.reference.as_ref().filter(|id| id.is_numeric()) {
                    root.follow(id)?;
                    continue;
                }
                if markers.id.as_ref().is_some_and(Id::is_numeric) {
                    root.enter_pointee(&envelope)?;
                    continue;
                }
                markers.check(&[Marker::Type, Marker::Version])?;
                if !markers.is_typed() {
                    return Ok((None, None));
                }
                (markers.type_name.as_deref().map(str::to_owned), markers.version)
            }
        };
        let version = version.map(u32::try_from).transpose();
        let version = version.map_err(|_| Error::data("invalid `$version`: it has more than 32 bits"))?;
        return root.enter_type(&envelope).map(|()| (type_name, version));
    }
}

/// Reads the fields of `T`, and says whether every one of them was found.
fn leading_fields<T: DeserializeOwned>(reader: &mut Reader<'_, '_>) -> Result<(T, bool)> {
    // A visitor cannot stop half way, so the read ends in an error once `found` is set.
    let mut found = None;
    let stopped = reader.source().deserialize_map(Body(&mut found));
    found.ok_or_else(|| stopped.err().unwrap_or_else(enough))
}

fn enough() -> Error {
    Error::data("the leading fields have been read")
}

struct Body<'a, T>(&'a mut Option<(T, bool)>);

impl<'de, T: DeserializeOwned> Visitor<'de> for Body<'_, T> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a struct")
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<(), A::Error> {
        let mut wanted = Vec::new();
        _ = T::deserialize(FieldNames(&mut wanted));
        let mut leading = Leading { map, wanted: (!wanted.is_empty()).then_some(wanted) };
        let fields = T::deserialize(MapAccessDeserializer::new(&mut leading))?;
        *self.0 = Some((fields, leading.wanted.is_some_and(|wanted| wanted.is_empty())));
        Err(raise_de(enough()))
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
        let Some(wanted) = &mut self.wanted else { return self.map.next_key_seed(seed) };
        if wanted.is_empty() {
            return Ok(None);
        }
        let Some(key) = self.map.next_key::<Key>()? else { return Ok(None) };
        wanted.retain(|field| key != *field);
        seed.deserialize(StrDeserializer::new(&key.to_string())).map(Some)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, A::Error> {
        self.map.next_value_seed(seed)
    }
}
