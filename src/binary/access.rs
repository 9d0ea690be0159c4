//! Walking the contents of arrays, runs and variants.

use serde::de::value::BorrowedStrDeserializer;
use serde::de::{self, DeserializeSeed, Deserializer as _, EnumAccess, SeqAccess, VariantAccess, Visitor};

use super::de::Reader;
use super::tag;
use super::token::{Token, number_from};
use crate::envelope::protocol::{self, Request};
use crate::envelope::skip_if_foreign_only;
use crate::error::{Error, Result};
use crate::value::Number;

/// The values of a counted array, or the fields of a record read by position.
pub(super) struct Exact<'a, 'de> {
    de: &'a mut Reader<'de>,
    len: usize,
    read: usize,
    fields: &'static [&'static str],
}

impl<'a, 'de> Exact<'a, 'de> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn new(de: &'a mut Reader<'de>, len: usize, fields: &'static [&'static str]) -> Self {
        Self { de, len, read: 0, fields }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn end(self) -> Result<()> {
        if self.read == self.len { Ok(()) } else { Err(Error::too_many_elements(self.read)) }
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
impl<'de> SeqAccess<'de> for &mut Exact<'_, 'de> {
    type Error = Error;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<Option<T::Value>> {
        if self.read == self.len {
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
        Some(self.len - self.read)
    }
}

/// The elements of any array.
pub(super) struct Items<'a, 'de> {
    counted: Exact<'a, 'de>,
    /// An end tag is still to come.
    open: bool,
}

impl<'a, 'de> Items<'a, 'de> {
    #[inline]
    pub fn new(de: &'a mut Reader<'de>, len: Option<usize>, fields: &'static [&'static str]) -> Result<Self> {
        de.depth.enter()?;
        Ok(Self { counted: Exact::new(de, len.unwrap_or(0), fields), open: len.is_none() })
    }

    #[inline]
    fn look_ahead(&mut self) {
        if self.open {
            self.open = !self.counted.de.input.eat(tag::END_ARRAY);
            self.counted.len = self.counted.read + usize::from(self.open);
        }
    }

    #[inline]
    pub fn end(mut self) -> Result<()> {
        self.look_ahead();
        self.counted.end()
    }
}

impl<'de> SeqAccess<'de> for &mut Items<'_, 'de> {
    type Error = Error;

    #[inline]
    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<Option<T::Value>> {
        self.look_ahead();
        (&mut self.counted).next_element_seed(seed)
    }

    #[inline]
    fn size_hint(&self) -> Option<usize> {
        (!self.open).then(|| self.counted.len - self.counted.read)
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
        if run.rest.is_empty() { Ok(value) } else { Err(Error::too_many_elements(run.taken() / run.width)) }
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

macro_rules! not_a_number {
    ($($method:ident($($argument:ty),*))*) => {$(
        fn $method<V: Visitor<'de>>(self, $(_: $argument,)* visitor: V) -> Result<V::Value> {
            skip_if_foreign_only!(self, visitor: V);
            Err(Token::Number(number_from(self.tag, self.bytes)).mismatch(&visitor))
        }
    )*};
}

impl<'de> de::Deserializer<'de> for Element<'de> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        skip_if_foreign_only!(self, visitor: V);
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
    fn deserialize_newtype_struct<V: Visitor<'de>>(self, name: &'static str, visitor: V) -> Result<V::Value> {
        if !matches!(Request::of(name), Some(Request::Peek(_) | Request::Enter(_))) {
            return visitor.visit_newtype_struct(self);
        }
        protocol::answer_no_markers();
        visitor.visit_some(self)
    }

    not_a_number! {
        deserialize_seq() deserialize_map() deserialize_tuple(usize) deserialize_tuple_struct(&'static str, usize)
        deserialize_struct(&'static str, &'static [&'static str])
        deserialize_enum(&'static str, &'static [&'static str])
    }

    serde::forward_to_deserialize_any! {
        bool i128 u128 char str string bytes byte_buf unit unit_struct identifier ignored_any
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
