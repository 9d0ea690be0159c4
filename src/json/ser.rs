//! Writing JSON with serde_json's formatter, into a buffer that can be amended afterwards.

use std::io;

use serde::ser::{self, Serialize, SerializeMap, Serializer as _};
use serde_json::ser::Formatter;

use crate::compound::impl_compounds;
use crate::envelope::protocol::{self, Request};
use crate::envelope::{KeyPlan, Marker, VersionKeys, is_type, text_of};
use crate::error::{Error, Result};
use crate::limits::Depth;
use crate::options::Options;
use crate::value::{Number, under_key};

/// The formatter for a map key, which goes on one line.
pub(crate) struct KeyStyle;

impl Formatter for KeyStyle {}

pub(crate) struct Serializer<'a, F> {
    out: &'a mut Vec<u8>,
    formatter: F,
    depth: Depth,
    skip_nulls: bool,
    /// The last null written.
    null: Null,
    /// When writing a key: what to do about the last string.
    plan: KeyPlan,
}

#[derive(Clone, Copy)]
struct Null {
    at: usize,
    /// The `Some`s around it.
    somes: usize,
    /// It is a field's own `None`, which reads the same when left out.
    omissible: bool,
}

const NO_NULL: Null = Null { at: usize::MAX, somes: 0, omissible: false };

/// Writing to a `Vec` cannot fail.
#[cfg_attr(not(debug_assertions), inline(always))]
fn infallible<E: Into<io::Error>>(result: Result<(), E>) {
    debug_assert!(result.is_ok());
}

impl<'a, F: Formatter> Serializer<'a, F> {
    #[inline]
    pub fn new(out: &'a mut Vec<u8>, formatter: F, options: &Options) -> Self {
        let (depth, skip_nulls) = (Depth::new(options.max_depth), options.skip_nulls);
        Self { out, formatter, depth, skip_nulls, null: NO_NULL, plan: KeyPlan::Plain }
    }

    #[inline]
    fn string(&mut self, text: &str) {
        infallible(serde_json::Serializer::new(&mut *self.out).serialize_str(text));
    }

    /// Once inlined, the test for characters that need escapes folds away.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn field_name(&mut self, name: &'static str) {
        if name.bytes().fold(false, |escapes, byte| escapes | matches!(byte, ..0x20 | b'"' | b'\\')) {
            return self.string(name);
        }
        infallible(self.formatter.begin_string(self.out));
        infallible(self.formatter.write_string_fragment(self.out, name));
        infallible(self.formatter.end_string(self.out));
    }

    #[inline]
    fn null(&mut self, omissible: bool) -> Result<()> {
        self.null = Null { at: self.out.len(), somes: 0, omissible };
        infallible(self.formatter.write_null(self.out));
        Ok(())
    }

    /// Writes a null inside one or more `{"$some":...}`.
    #[cold]
    fn nested_null(&mut self, somes: usize) {
        let Some(inner) = somes.checked_sub(1) else {
            return infallible(self.formatter.write_null(self.out));
        };
        self.open_single(Marker::Some.name());
        self.nested_null(inner);
        self.close_single();
    }

    #[inline]
    fn begin_value(&mut self) {
        infallible(self.formatter.end_object_key(self.out));
        infallible(self.formatter.begin_object_value(self.out));
    }

    /// Opens an object that has one entry, and gives the offset of its key.
    #[inline]
    fn open_single(&mut self, key: &str) -> usize {
        infallible(self.formatter.begin_object(self.out));
        infallible(self.formatter.begin_object_key(self.out, true));
        let key_at = self.out.len();
        self.string(key);
        self.begin_value();
        key_at
    }

    #[inline]
    fn close_single(&mut self) {
        infallible(self.formatter.end_object_value(self.out));
        infallible(self.formatter.end_object(self.out));
    }

    /// Gives the key at `key_at` one more `$`, if its plan and the value at `value_at` call for it.
    #[inline]
    fn escape(&mut self, plan: KeyPlan, key_at: usize, value_at: usize) {
        let is_id = || {
            let value = &self.out[value_at..];
            let digits = value.strip_prefix(b"\"").and_then(|text| text.strip_suffix(b"\""));
            let whole =
                || str::from_utf8(value).ok().and_then(Number::parse).and_then(Number::as_whole).is_some();
            match digits {
                Some(digits) => !digits.is_empty() && digits.iter().all(u8::is_ascii_digit),
                None => value.first().is_some_and(u8::is_ascii_digit) && whole(),
            }
        };
        if plan == KeyPlan::Escape || (plan == KeyPlan::EscapeIfId && is_id()) {
            self.out.insert(key_at + 1, b'$');
            self.null = NO_NULL;
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn open<'s>(&'s mut self, object: bool, variant: Option<&'static str>) -> Result<Open<'s, 'a, F>> {
        let outer = self.depth;
        let variant = variant.map(|name| self.open_variant(name)).transpose()?;
        if object {
            self.depth.enter_object()?;
            infallible(self.formatter.begin_object(self.out));
        } else {
            self.depth.enter()?;
            infallible(self.formatter.begin_array(self.out));
        }
        Ok(Open {
            ser: self,
            outer,
            variant,
            written: 0,
            key: (KeyPlan::Plain, 0),
            versions: VersionKeys::default(),
            raw: false,
        })
    }

    #[inline]
    fn open_variant(&mut self, name: &'static str) -> Result<Variant> {
        self.depth.enter()?;
        Ok(Variant { name, key_at: self.open_single(name), value_at: self.out.len() })
    }

    fn close_variant(&mut self, variant: Variant) {
        self.escape(KeyPlan::of(variant.name), variant.key_at, variant.value_at);
        self.close_single();
    }

    fn float(&mut self, number: f64) -> Result<()> {
        self.string(Number::non_finite_name(number));
        Ok(())
    }
}

#[derive(Clone, Copy)]
struct Variant {
    name: &'static str,
    key_at: usize,
    value_at: usize,
}

macro_rules! scalars {
    ($($method:ident($type:ty) => $write:ident,)*) => {$(
        #[inline]
        fn $method(self, value: $type) -> Result<()> {
            infallible(self.formatter.$write(self.out, value));
            Ok(())
        }
    )*};
}

impl<'s, 'a, F: Formatter> ser::Serializer for &'s mut Serializer<'a, F> {
    type Ok = ();
    type Error = Error;
    type SerializeSeq = Open<'s, 'a, F>;
    type SerializeTuple = Open<'s, 'a, F>;
    type SerializeTupleStruct = Open<'s, 'a, F>;
    type SerializeTupleVariant = Open<'s, 'a, F>;
    type SerializeMap = Open<'s, 'a, F>;
    type SerializeStruct = Open<'s, 'a, F>;
    type SerializeStructVariant = Open<'s, 'a, F>;

    scalars! {
        serialize_bool(bool) => write_bool,
        serialize_u8(u8) => write_u8, serialize_u16(u16) => write_u16, serialize_u32(u32) => write_u32,
        serialize_u64(u64) => write_u64, serialize_u128(u128) => write_u128,
        serialize_i8(i8) => write_i8, serialize_i16(i16) => write_i16, serialize_i32(i32) => write_i32,
        serialize_i64(i64) => write_i64, serialize_i128(i128) => write_i128,
    }

    #[inline]
    fn serialize_f32(self, number: f32) -> Result<()> {
        if !number.is_finite() {
            return self.float(number.into());
        }
        infallible(self.formatter.write_f32(self.out, number));
        Ok(())
    }

    #[inline]
    fn serialize_f64(self, number: f64) -> Result<()> {
        if !number.is_finite() {
            return self.float(number);
        }
        infallible(self.formatter.write_f64(self.out, number));
        Ok(())
    }

    fn serialize_char(self, c: char) -> Result<()> {
        self.serialize_str(c.encode_utf8(&mut [0; 4]))
    }

    #[inline]
    fn serialize_str(self, text: &str) -> Result<()> {
        if is_type::<F, KeyStyle>() {
            self.plan = KeyPlan::of(text);
        }
        self.string(text);
        Ok(())
    }

    fn serialize_bytes(self, bytes: &[u8]) -> Result<()> {
        { self.depth }.enter()?;
        infallible(self.formatter.write_byte_array(self.out, bytes));
        Ok(())
    }

    #[inline]
    fn serialize_none(self) -> Result<()> {
        self.null(true)
    }

    #[inline]
    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<()> {
        let (outer, start) = (self.depth, self.out.len());
        self.depth.enter_option()?;
        value.serialize(&mut *self)?;
        self.depth = outer;
        if self.null.at == start {
            self.null = Null { at: start, somes: self.null.somes + 1, omissible: false };
            self.depth.check_somes(self.null.somes)?;
            self.out.truncate(start);
            self.nested_null(self.null.somes);
        } else if is_type::<F, KeyStyle>() {
            // Keys lose their quotes, after which these would read as another option.
            let text = &self.out[start..];
            if text == br#""null""#
                || text.starts_with(br#""{\"$some\":"#)
                || text.starts_with(br#"{"$some":"#)
            {
                self.out.splice(start..start, *br#"{"$some":"#);
                self.out.push(b'}');
            }
        }
        Ok(())
    }

    #[inline]
    fn serialize_unit(self) -> Result<()> {
        self.null(false)
    }

    #[inline]
    fn serialize_unit_struct(self, _: &'static str) -> Result<()> {
        self.null(false)
    }

    #[inline]
    fn serialize_unit_variant(self, _: &'static str, _: u32, variant: &'static str) -> Result<()> {
        self.serialize_str(variant)
    }

    #[inline]
    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, name: &'static str, value: &T) -> Result<()> {
        if Request::of(name).is_some() {
            protocol::note_level(self.depth.level());
        }
        value.serialize(&mut *self)?;
        self.null.omissible = false;
        Ok(())
    }

    #[inline]
    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        _: u32,
        name: &'static str,
        value: &T,
    ) -> Result<()> {
        let outer = self.depth;
        let variant = self.open_variant(name)?;
        value.serialize(&mut *self).map_err(|error| error.in_key(name))?;
        self.close_variant(variant);
        self.depth = outer;
        Ok(())
    }

    #[inline]
    fn serialize_seq(self, _: Option<usize>) -> Result<Self::SerializeSeq> {
        self.open(false, None)
    }

    #[inline]
    fn serialize_tuple(self, _: usize) -> Result<Self::SerializeSeq> {
        self.open(false, None)
    }

    #[inline]
    fn serialize_tuple_struct(self, _: &'static str, _: usize) -> Result<Self::SerializeSeq> {
        self.open(false, None)
    }

    #[inline]
    fn serialize_tuple_variant(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        _: usize,
    ) -> Result<Self::SerializeSeq> {
        self.open(false, Some(variant))
    }

    #[inline]
    fn serialize_map(self, _: Option<usize>) -> Result<Self::SerializeMap> {
        self.open(true, None)
    }

    #[inline]
    fn serialize_struct(self, name: &'static str, _: usize) -> Result<Self::SerializeMap> {
        // serde_json's `RawValue`, and its `Number` under `arbitrary_precision`.
        if name.starts_with("$serde_json::private::") {
            let (outer, key, versions) = (self.depth, (KeyPlan::Plain, 0), VersionKeys::default());
            return Ok(Open { ser: self, outer, variant: None, written: 0, key, versions, raw: true });
        }
        self.open(true, None)
    }

    #[inline]
    fn serialize_struct_variant(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        _: usize,
    ) -> Result<Self::SerializeMap> {
        self.open(true, Some(variant))
    }
}

/// An array or object that is being written.
pub(crate) struct Open<'s, 'a, F> {
    ser: &'s mut Serializer<'a, F>,
    outer: Depth,
    variant: Option<Variant>,
    written: usize,
    /// The plan and offset of the map key that awaits its value.
    key: (KeyPlan, usize),
    versions: VersionKeys,
    /// Not an object, but JSON text in a struct's clothes.
    raw: bool,
}

impl<F: Formatter> Open<'_, '_, F> {
    #[cold]
    fn under_variant(&self, error: Error) -> Error {
        match self.variant {
            Some(variant) => error.in_key(variant.name),
            None => error,
        }
    }

    #[cold]
    fn under_field(&self, error: Error, key: &str) -> Error {
        let is_marker = KeyPlan::is_verbatim(key) && KeyPlan::of(key) != KeyPlan::Plain;
        self.under_variant(if is_marker { error } else { error.in_key(key) })
    }

    #[inline]
    fn item<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        infallible(self.ser.formatter.begin_array_value(self.ser.out, self.written == 0));
        value.serialize(&mut *self.ser).map_err(|error| self.under_variant(error.in_index(self.written)))?;
        infallible(self.ser.formatter.end_array_value(self.ser.out));
        self.written += 1;
        Ok(())
    }

    #[cold]
    fn meet(&mut self, marker: Marker) -> Result<()> {
        self.versions.meet(marker)?;
        self.ser.depth.meet(marker)?;
        if marker == Marker::Id {
            protocol::note_enclosing(self.ser.depth.enclosing());
        }
        Ok(())
    }

    /// Writes the value of the key at `key_at`, and gives the value's offset.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn value<T: Serialize + ?Sized>(&mut self, plan: KeyPlan, key_at: usize, value: &T) -> Result<usize> {
        if let KeyPlan::Marker(marker) = plan {
            self.meet(marker)?;
        }
        self.ser.begin_value();
        let value_at = self.ser.out.len();
        value.serialize(&mut *self.ser)?;
        if plan != KeyPlan::Plain {
            self.ser.escape(plan, key_at, value_at);
        }
        Ok(value_at)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn field<T: Serialize + ?Sized>(&mut self, key: &'static str, value: &T) -> Result<()> {
        if self.raw {
            return raw_text(self.ser.out, value);
        }
        let (start, plan) = (self.ser.out.len(), KeyPlan::of(key));
        infallible(self.ser.formatter.begin_object_key(self.ser.out, self.written == 0));
        let key_at = self.ser.out.len();
        self.ser.field_name(key);
        let value_at = self.value(plan, key_at, value).map_err(|error| self.under_field(error, key))?;
        let null = self.ser.null;
        if self.ser.skip_nulls && null.at == value_at && null.omissible && plan == KeyPlan::Plain {
            self.ser.out.truncate(start);
            self.ser.null = NO_NULL;
        } else {
            infallible(self.ser.formatter.end_object_value(self.ser.out));
            self.written += 1;
        }
        Ok(())
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn close(self) -> Result<()> {
        if let Some(variant) = self.variant {
            self.ser.close_variant(variant);
        }
        self.ser.depth = self.outer;
        Ok(())
    }

    #[inline]
    fn close_array(self) -> Result<()> {
        infallible(self.ser.formatter.end_array(self.ser.out));
        self.close()
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn close_object(self) -> Result<()> {
        if !self.raw {
            self.ser.depth.check()?;
            infallible(self.ser.formatter.end_object(self.ser.out));
        }
        self.close()
    }
}

#[cold]
fn raw_text<T: Serialize + ?Sized>(out: &mut Vec<u8>, text: &T) -> Result<()> {
    let Some(text) = text_of(text) else { return Err(Error::data("raw JSON must be a string")) };
    out.extend_from_slice(text.as_bytes());
    Ok(())
}

/// Turns the JSON at `start` into a string that holds it.
#[inline(never)]
fn quote(out: &mut Vec<u8>, start: usize) -> Result<()> {
    if memchr::memchr(b'"', &out[start..]).is_none() {
        out.insert(start, b'"');
        out.push(b'"');
        return Ok(());
    }
    let text = super::into_text(out.split_off(start))?;
    serde_json::to_writer(out, &text).map_err(Error::data)
}

impl_compounds!(['s, 'a, F: Formatter] Open<'s, 'a, F>, (), item, close_array, field, close_object);

impl<F: Formatter> SerializeMap for Open<'_, '_, F> {
    type Ok = ();
    type Error = Error;

    #[inline]
    fn serialize_key<K: Serialize + ?Sized>(&mut self, key: &K) -> Result<()> {
        let Serializer { out, formatter, depth, .. } = &mut *self.ser;
        infallible(formatter.begin_object_key(out, self.written == 0));
        let key_at = out.len();
        let mut keys = Serializer {
            out,
            formatter: KeyStyle,
            depth: *depth,
            skip_nulls: false,
            null: NO_NULL,
            plan: KeyPlan::Plain,
        };
        key.serialize(&mut keys)?;
        self.key = (keys.plan, key_at);
        if out.get(key_at) != Some(&b'"') {
            self.key.0 = KeyPlan::Plain;
            quote(out, key_at)?;
        }
        Ok(())
    }

    #[inline]
    fn serialize_value<V: Serialize + ?Sized>(&mut self, value: &V) -> Result<()> {
        self.value(self.key.0, self.key.1, value)?;
        infallible(self.ser.formatter.end_object_value(self.ser.out));
        self.written += 1;
        Ok(())
    }

    #[inline]
    fn serialize_entry<K: Serialize + ?Sized, V: Serialize + ?Sized>(
        &mut self,
        key: &K,
        value: &V,
    ) -> Result<()> {
        self.serialize_key(key)?;
        self.serialize_value(value).map_err(|error| under_key(error, key))
    }

    #[inline]
    fn end(self) -> Result<()> {
        self.close_object()
    }
}
