//! Walking the contents of arrays, runs, objects and variants.

use serde::de::value::{BorrowedStrDeserializer, U64Deserializer};
use serde::de::{
    self, DeserializeSeed, Deserializer as _, EnumAccess, MapAccess, SeqAccess, VariantAccess, Visitor,
};

use super::de::Reader;
use super::input::{Token, number_from};
use super::lookahead::Keys;
use super::tag;
use crate::envelope::{Marker, Reserved, Strip};
use crate::error::{Error, Result};
use crate::migrate;
use crate::text_key::TextKey;
use crate::value::Number;

#[cold]
fn too_long(read: usize) -> Error {
    Error::data(format_args!("invalid length: more than the {read} elements that the type takes"))
}

/// The elements of an array, or the fields of a record read by position.
pub(super) struct Items<'a, 'de> {
    de: &'a mut Reader<'de>,
    /// 0 if the array is `open`.
    len: usize,
    /// An end tag is still to come.
    open: bool,
    read: usize,
    fields: &'static [&'static str],
}

impl<'a, 'de> Items<'a, 'de> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn new(de: &'a mut Reader<'de>, len: Option<usize>, fields: &'static [&'static str]) -> Result<Self> {
        let mut depth = de.depth;
        depth.enter()?;
        de.depth = depth;
        Ok(Self { de, len: len.unwrap_or(0), open: len.is_none(), read: 0, fields })
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn at_end(&mut self) -> bool {
        if self.read < self.len {
            return false;
        }
        self.open = self.open && !self.de.input.eat(tag::END_ARRAY);
        !self.open
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn end(mut self) -> Result<()> {
        if self.at_end() { Ok(()) } else { Err(too_long(self.read)) }
    }
}

#[cold]
fn locate(error: Error, fields: &[&str], index: usize, offset: usize) -> Error {
    match fields.get(index) {
        Some(field) => error.at_offset(offset).in_key(field),
        None => error.at_offset(offset).in_index(index),
    }
}

// On the reference, since serde's own impl for `&mut A` does not get inlined.
impl<'de> SeqAccess<'de> for &mut Items<'_, 'de> {
    type Error = Error;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<Option<T::Value>> {
        if self.at_end() {
            return Ok(None);
        }
        let left = self.de.input.rest.len();
        self.read += 1;
        match seed.deserialize(&mut *self.de) {
            Ok(value) => Ok(Some(value)),
            Err(error) => Err(locate(error, self.fields, self.read - 1, self.de.input.whole.len() - left)),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn next_element<T: de::Deserialize<'de>>(&mut self) -> Result<Option<T>> {
        self.next_element_seed(std::marker::PhantomData)
    }

    #[inline]
    fn size_hint(&self) -> Option<usize> {
        (!self.open).then(|| self.len.saturating_sub(self.read))
    }
}

pub(super) struct Run<'de> {
    element: u8,
    width: usize,
    rest: &'de [u8],
    all: &'de [u8],
    offset: usize,
}

impl<'de> Run<'de> {
    #[inline]
    pub fn visit<V: Visitor<'de>>(
        element: u8,
        bytes: &'de [u8],
        offset: usize,
        visitor: V,
    ) -> Result<V::Value> {
        let mut run =
            Self { element, width: tag::width(element).unwrap_or(8), rest: bytes, all: bytes, offset };
        let value = visitor.visit_seq(&mut run)?;
        if run.rest.is_empty() { Ok(value) } else { Err(too_long(run.taken() / run.width)) }
    }

    fn taken(&self) -> usize {
        self.all.len() - self.rest.len()
    }
}

impl<'de> SeqAccess<'de> for &mut Run<'de> {
    type Error = Error;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<Option<T::Value>> {
        let Some(bytes) = self.rest.split_off(..self.width) else { return Ok(None) };
        match seed.deserialize(Element { tag: self.element, bytes, options: 0 }) {
            Ok(value) => Ok(Some(value)),
            Err(error) => {
                let before = self.taken() - self.width;
                Err(locate(error, &[], before / self.width, self.offset + before))
            }
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn next_element<T: de::Deserialize<'de>>(&mut self) -> Result<Option<T>> {
        self.next_element_seed(std::marker::PhantomData)
    }

    #[inline]
    fn size_hint(&self) -> Option<usize> {
        Some(self.rest.len() / self.width)
    }
}

/// One number of a run.
struct Element<'de> {
    tag: u8,
    bytes: &'de [u8],
    options: u8,
}

macro_rules! elements {
    ($($method:ident: $tag:ident $type:ty => $visit:ident else $convert:ident,)*) => {$(
        #[cfg_attr(not(debug_assertions), inline(always))]
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            match self.bytes.first_chunk() {
                Some(bytes) if self.tag == tag::$tag => visitor.$visit(<$type>::from_le_bytes(*bytes)),
                _ => Number::$convert(number_from(self.tag, self.bytes), visitor),
            }
        }
    )*};
}

impl<'de> de::Deserializer<'de> for Element<'de> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        number_from(self.tag, self.bytes).visit(visitor)
    }

    elements! {
        deserialize_u8: U8 u8 => visit_u8 else visit_integer,
        deserialize_u16: U16 u16 => visit_u16 else visit_integer,
        deserialize_u32: U32 u32 => visit_u32 else visit_integer,
        deserialize_u64: U64 u64 => visit_u64 else visit_integer,
        deserialize_i8: I8 i8 => visit_i8 else visit_integer,
        deserialize_i16: I16 i16 => visit_i16 else visit_integer,
        deserialize_i32: I32 i32 => visit_i32 else visit_integer,
        deserialize_i64: I64 i64 => visit_i64 else visit_integer,
        deserialize_f32: F32 f32 => visit_f32 else visit_f32,
        deserialize_f64: F64 f64 => visit_f64 else visit_f64,
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        // A type such as `struct List(Option<Box<List>>)` would ask without end.
        let options = self.options.checked_add(1).ok_or_else(|| Error::data("options nest without end"))?;
        visitor.visit_some(Self { options, ..self })
    }

    #[inline]
    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &'static str, visitor: V) -> Result<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    serde::forward_to_deserialize_any! {
        bool i128 u128 char str string bytes byte_buf unit unit_struct seq tuple tuple_struct map struct enum
        identifier ignored_any
    }
}

/// The entries of a map, or of a struct read by name.
pub(super) struct Entries<'a, 'de> {
    pub de: &'a mut Reader<'de>,
    keys: Keys,
    strip: Strip,
    /// The struct's name, for the report of fields that it did not take.
    name: &'static str,
    /// The current key, for an error's path.
    key: Current<'de>,
    /// The struct's fields that have not come yet, while all come in order.
    expected: &'static [&'static str],
}

#[derive(Clone, Copy)]
enum Current<'de> {
    Text(&'de str),
    /// Not a string, and stored at this offset.
    At(usize),
    Marker,
}

impl<'a, 'de> Entries<'a, 'de> {
    #[inline]
    pub fn new(de: &'a mut Reader<'de>, keys: Keys, strip: Strip, name: &'static str) -> Self {
        Self { de, keys, strip, name, key: Current::Marker, expected: strip.fields.unwrap_or_default() }
    }

    /// Takes the next key if it can be seen at a glance to be the user's own text.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn ordinary_key(&mut self) -> Option<&'de str> {
        let key = match &mut self.keys {
            _ if self.de.reporting => return None,
            Keys::Fields(fields) => {
                let key = *self.de.input.fields.get(fields.clone().next()?)?;
                if key.starts_with('$') || !self.de.expansion.try_spend(key.len()) {
                    return None;
                }
                fields.start += 1;
                key
            }
            Keys::Open => {
                let (&key, later) = self.expected.split_first()?;
                if key.starts_with('$') || !self.de.input.eat_property(key) {
                    return None;
                }
                self.expected = later;
                key
            }
            Keys::Counted(_) => return None,
        };
        self.key = Current::Text(key);
        Some(key)
    }

    /// As [`Keys::next`], with the key as the visitor is to see it.
    #[inline]
    fn next(&mut self) -> Result<Option<Option<&'de str>>> {
        loop {
            let Some(key) = self.keys.next(&mut self.de.input)? else { return Ok(None) };
            let Some(stored) = key else {
                self.key = Current::At(self.de.offset());
                return Ok(Some(None));
            };
            self.de.expansion.spend(stored.len())?;
            self.key = Current::Text(stored);
            let shown = match Reserved::parse(stored) {
                None => Some(stored),
                Some(reserved) => self.reserved(stored, reserved)?,
            };
            if let Some(shown) = shown {
                if let (true, Some(fields)) = (self.de.reporting, self.strip.fields) {
                    migrate::note_field(self.name, fields, shown);
                }
                return Ok(Some(Some(shown)));
            }
        }
    }

    #[cold]
    fn reserved(&mut self, stored: &'de str, reserved: Reserved) -> Result<Option<&'de str>> {
        let number = match self.de.input.peek_token()? {
            Token::Number(number) => number.as_u64(),
            Token::Text(text) => text.parse().ok(),
            _ => None,
        };
        if reserved.dollars == 1 && !self.strip.shields(reserved.marker) {
            self.key = Current::Marker;
            self.de.depth.meet(reserved.marker)?;
            if matches!(reserved.marker, Marker::Id | Marker::Ref) {
                self.de.share_source();
            }
        }
        let shown = self.strip.present(stored, reserved, number);
        if shown.is_none() {
            self.de.input.skip()?;
        }
        Ok(shown)
    }

    /// Skipped markers would make the count too high, and transcoders pass it on as exact.
    #[inline]
    fn exact_len(&self) -> Option<usize> {
        self.keys.len().filter(|_| !self.strip.hides_any())
    }

    pub fn next_name(&mut self) -> Result<Option<&'de str>> {
        self.next()?.map(|key| key.ok_or_else(|| Error::data("a variant's name is not a string"))).transpose()
    }

    #[inline]
    pub fn end(mut self) -> Result<()> {
        if self.keys.len() != Some(0) && self.next()?.is_some() {
            return Err(Error::data("invalid length: more entries than the type takes"));
        }
        self.de.depth.check()
    }

    #[cold]
    fn locate(&mut self, error: Error, offset: usize) -> Error {
        let error = error.at_offset(offset);
        match self.key {
            Current::Marker => error,
            Current::Text(key) => error.in_key(key),
            Current::At(key) => {
                let here = self.de.offset();
                self.de.input.seek(key);
                let token = self.de.input.token();
                self.de.input.seek(here);
                match token {
                    Ok(Token::Number(number)) => error.in_key(number),
                    Ok(Token::Bool(flag)) => error.in_key(flag),
                    Ok(Token::Char(c)) => error.in_key(c),
                    _ => error.in_key("?"),
                }
            }
        }
    }
}

impl<'de> MapAccess<'de> for &mut Entries<'_, 'de> {
    type Error = Error;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>> {
        let start = self.de.offset();
        let next = match self.ordinary_key() {
            Some(key) => Ok(Some(Some(key))),
            None => self.next(),
        };
        let key = match next {
            Ok(None) => return Ok(None),
            Ok(Some(Some(text))) => seed.deserialize(TextKey::borrowed(text)),
            // A derived struct would take a number for the index of a field.
            Ok(Some(None)) if self.strip.fields.is_some() => {
                Err(Error::data("a field's name is not a string"))
            }
            Ok(Some(None)) => seed.deserialize(&mut *self.de),
            Err(error) => Err(error),
        };
        key.map(Some).map_err(|error| error.at_offset(start))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value> {
        let start = self.de.offset();
        seed.deserialize(&mut *self.de).map_err(|error| self.locate(error, start))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn next_key<K: de::Deserialize<'de>>(&mut self) -> Result<Option<K>> {
        self.next_key_seed(std::marker::PhantomData)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn next_value<V: de::Deserialize<'de>>(&mut self) -> Result<V> {
        self.next_value_seed(std::marker::PhantomData)
    }

    #[inline]
    fn size_hint(&self) -> Option<usize> {
        self.exact_len()
    }
}

/// Shows prefix tags, and variants, as the object that JSON would have stored.
pub(super) struct Prefixed<'a, 'de> {
    /// In the order they are shown, each with its number or text.
    markers: [Option<(Marker, u64, &'de str)>; 3],
    shown: Option<(Marker, u64, &'de str)>,
    /// The key of the one value that follows, if it is not a struct.
    payload: Option<&'de str>,
    fields: Entries<'a, 'de>,
}

impl<'a, 'de> Prefixed<'a, 'de> {
    pub fn visit<V: Visitor<'de>>(
        de: &'a mut Reader<'de>,
        mut token: Token<'de>,
        visitor: V,
    ) -> Result<V::Value> {
        let (mut markers, mut payload, mut wraps) = ([None; 3], None, false);
        let mut strip = Strip::default();
        if let Token::Id(id) = token {
            de.share_source();
            de.depth.enter_pointee()?;
            (markers[0], strip.under_id) = (Some((Marker::Id, id, "")), true);
            if let stamp @ Token::Stamp(_) = de.input.peek_token()? {
                de.input.token()?;
                token = stamp;
            }
        }
        let mut keys = Keys::Counted(0);
        match token {
            Token::Ref(id) => {
                de.share_source();
                markers[0] = Some((Marker::Ref, id, ""));
            }
            Token::Variant => {
                let name = de.variant_name()?;
                de.expansion.spend(name.len())?;
                de.depth.enter()?;
                payload = Some(Reserved::parse(name).and_then(Reserved::literal).unwrap_or(name));
            }
            _ => {
                if let Token::Stamp(stamp) = token {
                    de.expansion.spend(stamp.name.map_or(0, str::len))?;
                    markers[1] = stamp.name.map(|name| (Marker::Type, 0, name));
                    markers[2] = stamp.version.map(|version| (Marker::Version, version, ""));
                    (wraps, strip.under_stamp) = (stamp.wraps, true);
                }
                if !wraps && de.input.at_fields() {
                    de.depth.enter()?;
                    keys = Keys::of(&de.input.token()?).unwrap_or(keys);
                } else {
                    if strip.under_stamp {
                        de.depth.wrap()?;
                    }
                    payload = Some(Marker::Value.name());
                }
            }
        }
        let mut prefixed = Self { markers, shown: None, payload, fields: Entries::new(de, keys, strip, "") };
        let value = visitor.visit_map(&mut prefixed)?;
        if prefixed.payload.is_some() {
            return Err(Error::data("invalid length: more entries than the type takes"));
        }
        prefixed.fields.end().map(|()| value)
    }
}

impl<'de> MapAccess<'de> for Prefixed<'_, 'de> {
    type Error = Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>> {
        self.shown = self.markers.iter_mut().find_map(Option::take);
        let key = self.shown.map(|(marker, ..)| marker.name()).or_else(|| self.payload.take());
        let Some(key) = key else { return (&mut self.fields).next_key_seed(seed) };
        self.fields.key = if Marker::of(key).is_some() { Current::Marker } else { Current::Text(key) };
        seed.deserialize(TextKey::borrowed(key)).map(Some)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value> {
        match self.shown.take() {
            Some((Marker::Type, _, name)) => seed.deserialize(BorrowedStrDeserializer::new(name)),
            Some((_, number, _)) => seed.deserialize(U64Deserializer::new(number)),
            None => (&mut self.fields).next_value_seed(seed),
        }
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.markers.iter().flatten().count() + self.payload.iter().len() + self.fields.exact_len()?)
    }
}

/// A variant that has a payload.
pub(super) struct Variant<'a, 'de> {
    pub de: &'a mut Reader<'de>,
    pub name: &'de str,
}

impl<'a, 'de> Variant<'a, 'de> {
    #[inline]
    fn payload<T>(self, read: impl FnOnce(&'a mut Reader<'de>) -> Result<T>) -> Result<T> {
        let start = self.de.offset();
        read(self.de).map_err(|error| error.at_offset(start).in_key(self.name))
    }
}

impl<'de> EnumAccess<'de> for Variant<'_, 'de> {
    type Error = Error;
    type Variant = Self;

    #[inline]
    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Self)> {
        Ok((seed.deserialize(BorrowedStrDeserializer::<Error>::new(self.name))?, self))
    }
}

impl<'de> VariantAccess<'de> for Variant<'_, 'de> {
    type Error = Error;

    fn unit_variant(self) -> Result<()> {
        self.payload(de::Deserialize::deserialize)
    }

    #[inline]
    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value> {
        self.payload(|de| seed.deserialize(de))
    }

    #[inline]
    fn tuple_variant<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value> {
        self.payload(|de| de.deserialize_tuple(len, visitor))
    }

    #[inline]
    fn struct_variant<V: Visitor<'de>>(
        self,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        self.payload(|de| de.deserialize_struct("", fields, visitor))
    }
}
