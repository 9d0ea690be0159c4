//! The wrapper around serde_json's deserializer.

use std::any::type_name;

use serde::de::value::BorrowedStrDeserializer;
use serde::de::{self, Deserialize, Deserializer, Unexpected, Visitor};
use serde_json::value::RawValue;

use super::access::{Container, Integer, Optional, Scalar};
use super::cursor::position_in;
use super::document::{Document, Parser};
use crate::envelope::protocol::{self, Request};
use crate::envelope::{
    DOTNET_HINT, Layer, Marker, Plain, Strip, Unwrap, Want, is_type, skip_if_foreign_only,
};
use crate::error::{Error, Result};
use crate::graph;
use crate::session::Place;
use crate::value::{Number, Value, Width};

/// The deserializer of one value. `D` is always serde_json's.
pub(super) struct Reader<'a, 'de, D> {
    inner: D,
    document: &'a mut Document<'de>,
    /// The envelope that has taken its markers from this value.
    entered: Option<Layer>,
}

impl<'a, 'de, D: Deserializer<'de>> Reader<'a, 'de, D> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn new(inner: D, document: &'a mut Document<'de>) -> Self {
        Self { inner, document, entered: None }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn within(self, entered: Option<Layer>) -> Self {
        Self { entered, ..self }
    }

    /// Takes the value as text.
    #[inline]
    fn raw(self) -> Result<(&'de str, &'a mut Document<'de>)> {
        let raw = self.document.ours(<&RawValue>::deserialize(self.inner))?.get();
        self.document.cursor.passed(raw, 0);
        Ok((raw, self.document))
    }

    /// Passes this value and reads the one at `target` in its place.
    #[cold]
    fn read_instead<T>(
        self,
        target: usize,
        read: impl FnOnce(Reader<'_, 'de, &mut Parser<'de>>) -> Result<T>,
    ) -> Result<T> {
        let (_, document) = self.raw()?;
        document.jump(target, |reader| {
            reader.document.depth.wrap()?;
            read(reader)
        })
    }

    #[inline]
    fn container<V: Visitor<'de>>(
        self,
        strip: Strip,
        name: &'static str,
        visitor: V,
        parse: impl FnOnce(D, Container<'_, 'de, V>) -> Result<V::Value, D::Error>,
    ) -> Result<V::Value> {
        self.document.cursor.count_token();
        let strip = strip.with(Strip::entered(self.entered));
        let read =
            parse(self.inner, Container { visitor, document: self.document, strip, name, variants: false });
        self.document.ours(read)
    }

    fn unwrap<V: Visitor<'de>>(self, marker: Marker, visitor: V) -> Result<V::Value> {
        self.within(None).container(Strip::default(), "", Unwrap(marker, visitor), |inner, visitor| {
            inner.deserialize_map(visitor)
        })
    }

    #[inline]
    fn scalar<V: Visitor<'de>>(
        self,
        visitor: V,
        parse: impl FnOnce(D, Scalar<'_, 'de, V>) -> Result<V::Value, D::Error>,
    ) -> Result<V::Value> {
        self.document.cursor.count_token();
        let read = parse(self.inner, Scalar { visitor, document: self.document });
        self.document.ours(read)
    }

    /// Reads a number from its text, which keeps all 128 bits of an integer.
    #[inline]
    fn number<V: Visitor<'de>>(
        self,
        visitor: V,
        visit: impl FnOnce(Number, V) -> Result<V::Value>,
    ) -> Result<V::Value> {
        let (raw, _) = self.raw()?;
        match Number::parse(raw).or_else(|| non_finite(raw)) {
            Some(number) => visit(number, visitor),
            None => Err(not_a_number(raw, &visitor)),
        }
    }

    fn serve<V: Visitor<'de>>(self, request: Request, visitor: V) -> Result<V::Value> {
        let strip = Strip::entered(self.entered);
        match request {
            Request::Peek(want) => {
                let header = strip.remaining(self.document.header(want));
                if want == Want::Id {
                    self.document.share_source();
                }
                let (offset, level) = (self.document.cursor.next_offset(), self.document.depth.level());
                protocol::answer(header, Place { offset: Some(offset), level, ..Place::default() });
                let text = self.document.cursor.text();
                visitor.visit_some(self).map_err(|error| error.at(|| position_in(text, offset)))
            }
            // serde_json cannot go on after an error, and the graph code may give up and retry.
            Request::Enter(Layer::Pointer) if graph::is_outermost() => {
                let start = self.document.cursor.next_offset();
                self.raw()?.1.jump(start, |reader| reader.enter(Layer::Pointer, visitor))
            }
            Request::Enter(layer) => self.enter(layer, visitor),
            Request::Follow => {
                let header = self.document.header(Want::Version);
                let id = header.followed()?;
                let target = self.document.definition(id, true)?.ok_or_else(|| id.undefined())?;
                self.read_instead(target, |reader| visitor.visit_some(reader))
            }
            _ => {
                protocol::note_level(self.document.depth.level());
                visitor.visit_newtype_struct(self)
            }
        }
    }

    fn enter<V: Visitor<'de>>(self, layer: Layer, visitor: V) -> Result<V::Value> {
        let header = Strip::entered(self.entered).remaining(self.document.header(layer.want()));
        match header.payload(layer) {
            Some(marker) => self.unwrap(marker, visitor),
            None => visitor.visit_some(self.within(Some(layer))),
        }
    }
}

fn non_finite(raw: &str) -> Option<Number> {
    Number::non_finite(raw.strip_prefix('"')?.strip_suffix('"')?).map(Number::from)
}

#[cold]
fn not_a_number(raw: &str, expected: &dyn de::Expected) -> Error {
    let found = match raw.as_bytes().first() {
        Some(b'"') => Unexpected::Str(raw.trim_matches('"')),
        Some(b'[') => Unexpected::Seq,
        Some(b'{') => Unexpected::Map,
        Some(b't' | b'f') => Unexpected::Bool(raw == "true"),
        Some(b'n') => Unexpected::Other("null"),
        _ => return Error::data(format_args!("number out of range: {raw} does not fit {expected}")),
    };
    de::Error::invalid_type(found, expected)
}

/// serde_json does not say what range it means.
#[cold]
fn too_large(error: Error, float: &str) -> Error {
    if error.message() == "number out of range" {
        error.with_hint(&format!("it does not fit {float}"))
    } else {
        error
    }
}

macro_rules! integers {
    ($($method:ident)*) => {$(
        #[inline]
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            self.scalar(Integer(visitor), |inner, visitor| inner.deserialize_i64(visitor))
        }
    )*};
}

macro_rules! floats {
    ($($method:ident: $type:literal => $visit:ident)*) => {$(
        #[inline]
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            if !self.document.at_bare_float() {
                return self.number(visitor, Number::$visit);
            }
            self.scalar(visitor, |inner, visitor| inner.$method(visitor)).map_err(|error| too_large(error, $type))
        }
    )*};
}

macro_rules! scalars {
    ($($method:ident => $theirs:ident)*) => {$(
        #[inline]
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            self.scalar(visitor, |inner, visitor| inner.$theirs(visitor))
        }
    )*};
}

impl<'de, D: Deserializer<'de>> Deserializer<'de> for Reader<'_, 'de, D> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        skip_if_foreign_only!(self, visitor: V);
        match self.document.cursor.ahead().first() {
            // Its visitor would take an f64 too, and lose digits.
            Some(b'-' | b'0'..=b'9') if type_name::<V::Value>() == "rust_decimal::decimal::Decimal" => {
                visitor.visit_str(self.raw()?.0)
            }
            // Under `arbitrary_precision` these keep every digit.
            Some(b'-' | b'0'..=b'9') if type_name::<V::Value>().starts_with("serde_json::") => {
                self.document.cursor.count_token();
                self.document.ours(self.inner.deserialize_any(visitor))
            }
            Some(b'-' | b'0'..=b'9') => {
                self.number(visitor, |number, visitor| match number.0 {
                    // Most visitors have no 128-bit methods, and serde_json gives them a float.
                    Width::U128(..) | Width::I128(..) if !is_type::<V::Value, Value>() => {
                        number.visit_f64(visitor)
                    }
                    _ => number.visit(visitor),
                })
            }
            Some(b'{') if self.document.at_some() => self.unwrap(Marker::Some, visitor),
            Some(b'{' | b'[') => {
                self.container(Strip::default(), "", visitor, |inner, visitor| inner.deserialize_any(visitor))
            }
            _ => self.scalar(visitor, |inner, visitor| inner.deserialize_any(visitor)),
        }
    }

    integers! {
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64
        deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64
    }

    scalars! {
        deserialize_bool => deserialize_bool deserialize_unit => deserialize_unit
        deserialize_char => deserialize_str deserialize_identifier => deserialize_str
        deserialize_str => deserialize_str deserialize_string => deserialize_str
    }

    fn deserialize_u128<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.number(visitor, Number::visit_integer)
    }

    fn deserialize_i128<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_u128(visitor)
    }

    floats!(deserialize_f32: "f32" => visit_f32 deserialize_f64: "f64" => visit_f64);

    fn deserialize_bytes<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.document.cursor.ahead().first() {
            Some(b'"') => self.scalar(visitor, |inner, visitor| inner.deserialize_bytes(visitor)),
            _ => self.deserialize_seq(visitor),
        }
    }

    fn deserialize_byte_buf<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_bytes(visitor)
    }

    #[inline]
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if self.document.at_some() {
            return self.unwrap(Marker::Some, visitor);
        }
        let read = self.inner.deserialize_option(Optional {
            visitor,
            document: self.document,
            entered: self.entered,
        });
        self.document.ours(read)
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(self, _: &'static str, visitor: V) -> Result<V::Value> {
        // An envelope with nothing but its markers.
        if self.entered.is_some() {
            self.deserialize_ignored_any(visitor)
        } else {
            self.deserialize_unit(visitor)
        }
    }

    #[inline]
    fn deserialize_newtype_struct<V: Visitor<'de>>(self, name: &'static str, visitor: V) -> Result<V::Value> {
        match Request::of(name) {
            Some(request) => self.serve(request, visitor),
            // How serde_json itself hands over a `RawValue`.
            None if name == protocol::RAW_JSON => {
                let entry = (BorrowedStrDeserializer::new(name), BorrowedStrDeserializer::new(self.raw()?.0));
                visitor.visit_map(de::value::MapDeserializer::new([entry].into_iter()))
            }
            None => visitor.visit_newtype_struct(self),
        }
    }

    #[inline]
    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if self.document.has_markers && self.document.cursor.ahead().first() == Some(&b'{') {
            if let Some(target) = self.document.detour(Plain::Unwraps, Strip::entered(self.entered))? {
                return self.read_instead(target, |reader| reader.deserialize_seq(visitor));
            }
            if self.document.header(Want::Payload).listed {
                self.document.cursor.count_token();
                return Err(
                    <Error as de::Error>::invalid_type(Unexpected::Map, &visitor).with_hint(DOTNET_HINT)
                );
            }
        }
        self.container(Strip::default(), "", visitor, |inner, visitor| inner.deserialize_seq(visitor))
    }

    #[inline]
    fn deserialize_tuple<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value> {
        self.deserialize_seq(visitor)
    }

    #[inline]
    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: usize,
        visitor: V,
    ) -> Result<V::Value> {
        self.deserialize_seq(visitor)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let (how, strip) = Strip::of_map::<V>(self.document.dotnet);
        match self.document.detour(how, strip.with(Strip::entered(self.entered)))? {
            Some(target) => self.read_instead(target, |reader| reader.deserialize_map(visitor)),
            None => self.container(strip, "", visitor, |inner, visitor| inner.deserialize_map(visitor)),
        }
    }

    #[inline]
    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        skip_if_foreign_only!(self, visitor: V);
        let strip = Strip::of_struct(fields);
        // A type's envelope has dealt with `$ref` and `$value` already.
        let detour = if self.entered == Some(Layer::Type) {
            None
        } else {
            self.document.detour(Plain::Unwraps, strip)?
        };
        match detour {
            Some(target) => {
                self.read_instead(target, |reader| reader.deserialize_struct(name, fields, visitor))
            }
            None => self.container(strip, name, visitor, |inner, visitor| {
                inner.deserialize_struct(name, fields, visitor)
            }),
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        if self.document.cursor.ahead().first() != Some(&b'{') {
            return self.scalar(super::access::UnitVariant(visitor), |inner, visitor| {
                inner.deserialize_str(visitor)
            });
        }
        let strip = Strip::of_struct(variants);
        match self.document.detour(Plain::Unwraps, strip)? {
            Some(target) => {
                self.read_instead(target, |reader| reader.deserialize_enum(name, variants, visitor))
            }
            None => self.container(strip, "", visitor, |inner, visitor| {
                inner.deserialize_map(Container { variants: true, ..visitor })
            }),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.raw()?;
        visitor.visit_unit()
    }
}
