//! A map key stored as a string.
//!
//! JSON has no other kind, so a key that is not a string is stored as its own JSON text. Binary
//! documents converted from JSON hold such keys too.

use serde::de::value::StrDeserializer;
use serde::de::{self, Deserializer, Unexpected, Visitor};

use crate::envelope::protocol::{self, Request};
use crate::envelope::skip_if_foreign_only;
use crate::error::{Error, Result};
use crate::value::{Context, Number, Value};

#[derive(Clone, Copy)]
pub(crate) struct TextKey<'a, 'de> {
    text: &'a str,
    /// The same text, if it lives as long as the input.
    borrowed: Option<&'de str>,
    options: u8,
}

impl<'a, 'de> TextKey<'a, 'de> {
    #[inline]
    pub fn borrowed(text: &'de str) -> Self
    where
        'de: 'a,
    {
        Self { text, borrowed: Some(text), options: 0 }
    }

    #[inline]
    pub fn transient(text: &'a str) -> Self {
        Self { text, borrowed: None, options: 0 }
    }

    pub fn is_envelope(text: &str) -> bool {
        text.starts_with("{\"$")
    }

    /// Whether the key `Some(text)` must be spelled out, lest it read as another option.
    pub fn is_option(text: &str) -> bool {
        text == "null" || text.starts_with("{\"$some\":")
    }

    #[inline]
    pub fn number(self) -> Option<Number> {
        let is_json = self.text.starts_with(|c: char| c == '-' || c.is_ascii_digit());
        is_json
            .then(|| Number::parse(self.text))
            .flatten()
            .or_else(|| Number::non_finite(self.text).map(Number::from))
    }

    pub fn parsed(self) -> Result<Value> {
        crate::json::parse_key(self.text)
    }

    fn reader(self) -> Result<impl Deserializer<'de, Error = Error>> {
        Ok(Context { keyed: true, ..Context::new() }.reader(self.parsed()?))
    }
}

macro_rules! numbers {
    ($visit:ident: $($method:ident)*) => {$(
        #[inline]
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            match self.number() {
                Some(number) => number.$visit(visitor),
                None => Err(de::Error::invalid_type(Unexpected::Str(self.text), &visitor)),
            }
        }
    )*};
}

macro_rules! from_json_text {
    ($($method:ident($($argument:ident: $type:ty),*))*) => {$(
        fn $method<V: Visitor<'de>>(self, $($argument: $type,)* visitor: V) -> Result<V::Value> {
            skip_if_foreign_only!(self, visitor: V);
            match self.reader() {
                Ok(reader) => reader.$method($($argument,)* visitor),
                Err(error) if error.kind() == crate::ErrorKind::Syntax => self.deserialize_any(visitor),
                Err(error) => Err(error),
            }
        }
    )*};
}

impl<'de> Deserializer<'de> for TextKey<'_, 'de> {
    type Error = Error;

    #[inline]
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        skip_if_foreign_only!(self, visitor: V);
        match self.borrowed {
            Some(text) => visitor.visit_borrowed_str(text),
            None => visitor.visit_str(self.text),
        }
    }

    numbers!(visit_integer: deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_u128);
    numbers!(visit_integer: deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_i128);
    numbers!(visit_f32: deserialize_f32);
    numbers!(visit_f64: deserialize_f64);

    from_json_text! {
        deserialize_bool() deserialize_unit() deserialize_seq() deserialize_map()
        deserialize_bytes() deserialize_byte_buf()
        deserialize_unit_struct(name: &'static str)
        deserialize_tuple(len: usize)
        deserialize_tuple_struct(name: &'static str, len: usize)
        deserialize_struct(name: &'static str, fields: &'static [&'static str])
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if Self::is_option(self.text) {
            return self.reader()?.deserialize_option(visitor);
        }
        // A type such as `struct List(Option<Box<List>>)` would ask without end.
        let options =
            self.options.checked_add(1).ok_or_else(|| Error::data("a key nests options without end"))?;
        visitor.visit_some(Self { options, ..self })
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, name: &'static str, visitor: V) -> Result<V::Value> {
        match Request::of(name) {
            Some(Request::Peek(_)) if Self::is_envelope(self.text) => {
                self.reader()?.deserialize_newtype_struct(name, visitor)
            }
            Some(Request::Peek(_)) => {
                protocol::answer_no_markers();
                visitor.visit_some(self)
            }
            Some(Request::Enter(_)) => visitor.visit_some(self),
            _ => visitor.visit_newtype_struct(self),
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        if self.text.starts_with('{') && !variants.contains(&self.text) {
            return self.reader()?.deserialize_enum(name, variants, visitor);
        }
        visitor.visit_enum(StrDeserializer::new(self.text))
    }

    serde::forward_to_deserialize_any! { char str string identifier ignored_any }
}
