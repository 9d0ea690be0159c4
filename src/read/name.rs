//! Showing the name of a field or a variant to a visitor.

use serde::de::{self, Visitor};

use super::handover::ReaderMark;
use crate::error::{Error, Result};

/// The name of a field or a variant.
#[derive(Clone, Copy)]
pub(super) enum Name<'a, 'de> {
    Lent(&'de str),
    Transient(&'a str),
}

/// A name as a deserializer.
pub(super) struct NameSource<'n, 'a, 'de>(&'n Name<'a, 'de>, ReaderMark);

impl<'n, 'a, 'de> NameSource<'n, 'a, 'de> {
    #[inline]
    pub fn new(name: &'n Name<'a, 'de>) -> Self {
        Self(name, ReaderMark)
    }

    #[inline]
    fn text(&self) -> &str {
        match *self.0 {
            Name::Lent(text) => text,
            Name::Transient(text) => text,
        }
    }
}

impl<'de> de::Deserializer<'de> for NameSource<'_, '_, 'de> {
    type Error = Error;

    #[inline]
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match *self.0 {
            Name::Lent(text) => visitor.visit_borrowed_str(text),
            Name::Transient(text) => visitor.visit_str(text),
        }
    }

    #[inline]
    fn deserialize_identifier<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_str(self.text())
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &'static str, visitor: V) -> Result<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        visitor.visit_enum(de::value::StrDeserializer::new(self.text()))
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option unit
        unit_struct seq tuple tuple_struct map struct ignored_any
    }
}

/// The index of a field as a deserializer.
pub(super) struct IndexSource(u64, ReaderMark);

impl IndexSource {
    #[inline]
    pub fn new(index: u32) -> Self {
        Self(index.into(), ReaderMark)
    }
}

impl<'de> de::Deserializer<'de> for IndexSource {
    type Error = Error;

    #[inline]
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_u64(self.0)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option unit
        unit_struct newtype_struct seq tuple tuple_struct map struct enum identifier ignored_any
    }
}
