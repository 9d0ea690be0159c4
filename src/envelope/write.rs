//! Writing markers as ordinary entries.

use serde::ser::{self, Impossible, Serialize, SerializeMap, SerializeStruct, Serializer};

use super::identify::is_inline;
use super::keys::{KeyPlan, Marker, Reserved, VersionKeys};
use super::{Kind, is_binary, is_key, probe, protocol, shares_object};
use crate::error::Error;
use crate::options::Options;
use crate::session;

/// What a marked type or a trait object says about itself, in one string so that the binary
/// format can recognise it by address: `"\0s"`, a form letter, the version, a space, the name.
///
/// The letter is `s` if fields stand beside the markers and `w` if the payload is under `$value`.
/// It is a capital if the name must be stored whatever the settings. Version 0 means none.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Stamp {
    pub text: &'static str,
    pub name: &'static str,
    pub version: u32,
}

impl Stamp {
    /// The text for a trait object. Those of marked types come from the macro.
    pub fn object_text(name: &str, version: u32, wrapped: bool) -> String {
        format!("\0s{}{version} {name}", if wrapped { 'W' } else { 'S' })
    }

    pub fn parse(text: &'static str) -> Self {
        let (version, name) = text.get(3..).and_then(|rest| rest.split_once(' ')).unwrap_or_default();
        Self { text, name, version: version.parse().unwrap_or(0) }
    }

    /// Whether data stored under this name, or none, is surely this type's.
    pub fn owns(self, name: Option<&str>) -> bool {
        // An unnamed envelope around a wrapper may be that of the type inside it.
        name.map_or(!Self::wraps(self.text), |name| name == self.name)
    }

    #[inline]
    pub const fn wraps(text: &str) -> bool {
        matches!(text.as_bytes(), [_, _, b'w' | b'W', ..])
    }

    #[inline]
    pub fn is_object(text: &str) -> bool {
        matches!(text.as_bytes().get(2), Some(b'S' | b'W'))
    }

    /// The `$type` and `$version` to store under these settings.
    #[inline]
    pub fn markers(self, options: &Options, as_key: bool) -> (Option<&'static str>, Option<u32>) {
        let object = Self::is_object(self.text);
        let bare = as_key && !object && self.version == 1;
        let name = object || (options.type_info && !bare);
        let version = self.version > 1 || (self.version == 1 && options.version_info && !bare);
        (name.then_some(self.name), version.then_some(self.version))
    }

    /// Whether a payload with no markers of its own still needs an envelope, because it begins
    /// with another type's.
    #[inline]
    pub fn needs_shield<T: Serialize + ?Sized>(text: &str, payload: &T) -> bool {
        Self::wraps(text) && matches!(probe(payload), Kind::Typed | Kind::Pointer | Kind::Lookalike)
    }
}

/// Says by its stored name whether to leave out a marked struct's field.
pub(crate) type Omit<'a> = &'a dyn Fn(&str) -> bool;

/// A field that `skip_nulls` must leave alone. JSON drops only a bare `None`.
pub(crate) struct Kept<'a, T: ?Sized>(pub &'a T);

impl<T: Serialize + ?Sized> Serialize for Kept<'_, T> {
    #[inline]
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if !is_binary::<S>() && session::options().omits_fields() {
            return serializer.serialize_newtype_struct("Kept", self.0);
        }
        self.0.serialize(serializer)
    }
}

#[derive(Clone, Copy, Default)]
struct Markers<'a> {
    omit: Option<Omit<'a>>,
    id: Option<u32>,
    /// With the marker that it goes under: `$type`, or `$of` in another type's object.
    type_name: Option<(Marker, &'static str)>,
    version: Option<u32>,
}

impl Markers<'_> {
    #[inline]
    fn of<S>(stamp: Stamp) -> Self {
        // The object may be another type's too, whose own keys may include `$type`.
        if shares_object::<S>() && !Stamp::is_object(stamp.text) {
            let type_name = Some((Marker::Of, stamp.name));
            return Self { type_name, version: Some(stamp.version), ..Self::default() };
        }
        let (name, version) = stamp.markers(&session::options(), is_key::<S>());
        Self { type_name: Some(Marker::Type).zip(name), version, ..Self::default() }
    }

    #[inline]
    fn len(self) -> usize {
        usize::from(self.id.is_some())
            + usize::from(self.type_name.is_some())
            + usize::from(self.version.is_some())
    }

    #[inline]
    fn open<S: Serializer>(
        self,
        serializer: S,
        name: &'static str,
        len: usize,
    ) -> Result<S::SerializeStruct, S::Error> {
        let mut fields = serializer.serialize_struct(name, len + self.len())?;
        if let Some(id) = self.id {
            fields.serialize_field(Marker::Id.key(), &id)?;
        }
        if let Some((marker, name)) = self.type_name {
            fields.serialize_field(marker.key(), name)?;
        }
        if let Some(version) = self.version {
            fields.serialize_field(Marker::Version.key(), &version)?;
        }
        Ok(fields)
    }

    #[inline]
    fn wrap<S: Serializer, T: Serialize + ?Sized>(
        self,
        name: &'static str,
        payload: &T,
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        let mut fields = self.open(serializer, name, 1)?;
        fields.serialize_field(Marker::Value.key(), payload)?;
        fields.end()
    }
}

/// Writes a struct with a type's markers beside its fields. Binary has a tag for this instead.
#[inline]
pub(crate) fn write_inline<S: Serializer, T: Serialize + ?Sized>(
    stamp: Stamp,
    omit: Option<Omit<'_>>,
    payload: &T,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    let omit = if session::options().omits_fields() { omit } else { None };
    payload.serialize(Inline { markers: Markers { omit, ..Markers::of::<S>(stamp) }, inner: serializer })
}

/// As [`write_inline`], for any payload. It goes under `$value`.
#[inline]
pub(crate) fn write_wrapped<S: Serializer, T: Serialize + ?Sized>(
    stamp: Stamp,
    payload: &T,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    let markers = Markers::of::<S>(stamp);
    // Under a pointer's markers the payload must still be an object.
    if markers.len() == 0 && !is_inline::<S>() && !Stamp::needs_shield(stamp.text, payload) {
        return payload.serialize(serializer);
    }
    markers.wrap(stamp.name, payload, serializer)
}

/// Writes a pointee under `id`.
#[inline]
pub(crate) fn write_pointer<S: Serializer, T: Serialize + ?Sized>(
    id: u32,
    pointee: &T,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    if is_binary::<S>() {
        return serializer.serialize_newtype_variant(protocol::POINTER, id, "", pointee);
    }
    let markers = Markers { id: Some(id), ..Markers::default() };
    match probe(pointee) {
        Kind::Fields | Kind::Typed => pointee.serialize(Inline { markers, inner: serializer }),
        _ => markers.wrap("Shared", pointee, serializer),
    }
}

#[inline]
pub(crate) fn write_reference<S: Serializer>(id: u32, serializer: S) -> Result<S::Ok, S::Error> {
    if is_binary::<S>() {
        return serializer.serialize_unit_variant(protocol::POINTER, id, "");
    }
    let mut fields = serializer.serialize_struct("Ref", 1)?;
    fields.serialize_field(Marker::Ref.key(), &id)?;
    fields.end()
}

/// Puts markers in front of a struct's own fields.
struct Inline<'a, S> {
    markers: Markers<'a>,
    inner: S,
}

struct Fields<'a, F> {
    inner: F,
    omit: Option<Omit<'a>>,
    /// A pointer owns fewer keys than a type does.
    of_pointer: bool,
    versions: VersionKeys,
}

impl<'a, F> Fields<'a, F> {
    #[inline]
    fn new(inner: F, markers: Markers<'a>) -> Self {
        Self { inner, omit: markers.omit, of_pointer: markers.id.is_some(), versions: VersionKeys::default() }
    }

    fn escape_any<K: Serialize + ?Sized>(&mut self, key: &K) -> Result<Option<&'static str>, Error> {
        match probe(key) {
            Kind::Reserved { key, verbatim } => self.escape(key, verbatim),
            _ => Ok(None),
        }
    }

    /// The stored form of a key, if that differs.
    fn escape(&mut self, reserved: Reserved, verbatim: bool) -> Result<Option<&'static str>, Error> {
        if self.of_pointer && (reserved.marker.describes_type() || verbatim) {
            return Ok(None);
        }
        if reserved.dollars == 1 {
            self.versions.meet(reserved.marker)?;
        }
        reserved.escaped().map(Some)
    }
}

impl<F: SerializeStruct> SerializeStruct for Fields<'_, F> {
    type Ok = F::Ok;
    type Error = F::Error;

    #[inline]
    fn serialize_field<T: Serialize + ?Sized>(
        &mut self,
        key: &'static str,
        value: &T,
    ) -> Result<(), F::Error> {
        let stored = match Reserved::parse(key) {
            Some(reserved) => self.escape(reserved, KeyPlan::is_verbatim(key)).map_err(Error::into_ser)?,
            None => None,
        };
        match self.omit {
            None => self.inner.serialize_field(stored.unwrap_or(key), value),
            Some(omit) if omit(key) => self.inner.skip_field(key),
            Some(_) => self.inner.serialize_field(stored.unwrap_or(key), &Kept(value)),
        }
    }

    #[inline]
    fn skip_field(&mut self, key: &'static str) -> Result<(), F::Error> {
        self.inner.skip_field(key)
    }

    #[inline]
    fn end(self) -> Result<F::Ok, F::Error> {
        self.inner.end()
    }
}

impl<F: SerializeMap> SerializeMap for Fields<'_, F> {
    type Ok = F::Ok;
    type Error = F::Error;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<(), F::Error> {
        match self.escape_any(key).map_err(Error::into_ser)? {
            Some(stored) => self.inner.serialize_key(stored),
            None => self.inner.serialize_key(key),
        }
    }

    fn serialize_entry<K: Serialize + ?Sized, V: Serialize + ?Sized>(
        &mut self,
        key: &K,
        value: &V,
    ) -> Result<(), F::Error> {
        match self.escape_any(key).map_err(Error::into_ser)? {
            Some(stored) => self.inner.serialize_entry(stored, value),
            None => self.inner.serialize_entry(key, value),
        }
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), F::Error> {
        self.inner.serialize_value(value)
    }

    fn end(self) -> Result<F::Ok, F::Error> {
        self.inner.end()
    }
}

/// A marker as a map key. A variant's name stays `&'static` even in serde's own buffer.
struct IdKey;

impl Serialize for IdKey {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_unit_variant("Marker", 0, Marker::Id.key())
    }
}

#[cold]
fn changed_kind<E: ser::Error>() -> E {
    E::custom("a value serialized as a struct once and as something else the next time")
}

macro_rules! not_a_struct {
    ($($method:ident$(<$generic:ident>)?($($argument:ty),*) -> $output:ty;)*) => {$(
        fn $method$(<$generic: Serialize + ?Sized>)?(self, $(_: $argument),*) -> Result<$output, S::Error> {
            Err(changed_kind())
        }
    )*};
}

type Never<S> = Impossible<<S as Serializer>::Ok, <S as Serializer>::Error>;

impl<'a, S: Serializer> Serializer for Inline<'a, S> {
    type Ok = S::Ok;
    type Error = S::Error;
    type SerializeSeq = Never<S>;
    type SerializeTuple = Never<S>;
    type SerializeTupleStruct = Never<S>;
    type SerializeTupleVariant = Never<S>;
    type SerializeStructVariant = Never<S>;
    type SerializeMap = Fields<'a, S::SerializeMap>;
    type SerializeStruct = Fields<'a, S::SerializeStruct>;

    #[inline]
    fn serialize_struct(self, name: &'static str, len: usize) -> Result<Self::SerializeStruct, S::Error> {
        Ok(Fields::new(self.markers.open(self.inner, name, len)?, self.markers))
    }

    fn serialize_map(self, len: Option<usize>) -> Result<Self::SerializeMap, S::Error> {
        let mut map = self.inner.serialize_map(len.map(|len| len + self.markers.len()))?;
        if let Some(id) = self.markers.id {
            map.serialize_entry(&IdKey, &id)?;
        }
        if let Some((marker, name)) = self.markers.type_name {
            map.serialize_entry(marker.key(), name)?;
        }
        if let Some(version) = self.markers.version {
            map.serialize_entry(Marker::Version.key(), &version)?;
        }
        Ok(Fields::new(map, self.markers))
    }

    fn is_human_readable(&self) -> bool {
        self.inner.is_human_readable()
    }

    not_a_struct! {
        serialize_bool(bool) -> S::Ok;
        serialize_i8(i8) -> S::Ok;
        serialize_i16(i16) -> S::Ok;
        serialize_i32(i32) -> S::Ok;
        serialize_i64(i64) -> S::Ok;
        serialize_u8(u8) -> S::Ok;
        serialize_u16(u16) -> S::Ok;
        serialize_u32(u32) -> S::Ok;
        serialize_u64(u64) -> S::Ok;
        serialize_f32(f32) -> S::Ok;
        serialize_f64(f64) -> S::Ok;
        serialize_char(char) -> S::Ok;
        serialize_str(&str) -> S::Ok;
        serialize_bytes(&[u8]) -> S::Ok;
        serialize_none() -> S::Ok;
        serialize_some<T>(&T) -> S::Ok;
        serialize_unit() -> S::Ok;
        serialize_unit_struct(&'static str) -> S::Ok;
        serialize_unit_variant(&'static str, u32, &'static str) -> S::Ok;
        serialize_newtype_struct<T>(&'static str, &T) -> S::Ok;
        serialize_newtype_variant<T>(&'static str, u32, &'static str, &T) -> S::Ok;
        serialize_seq(Option<usize>) -> Never<S>;
        serialize_tuple(usize) -> Never<S>;
        serialize_tuple_struct(&'static str, usize) -> Never<S>;
        serialize_tuple_variant(&'static str, u32, &'static str, usize) -> Never<S>;
        serialize_struct_variant(&'static str, u32, &'static str, usize) -> Never<S>;
    }
}
