//! The deserializer whose input is a [`Value`].
//!
//! The value may have come from JSON without its type hints, so this reader accepts what the JSON
//! reader would: `"NaN"` for a float, quoted keys, `5.0` for an integer.

use std::any::type_name;
use std::vec;

use serde::de::{
    self, DeserializeSeed, Deserializer, EnumAccess, MapAccess, SeqAccess, Unexpected, VariantAccess, Visitor,
};
use serde::forward_to_deserialize_any;

use super::{Context, Cut, Key, Number, Object, Value};
use crate::envelope::protocol::{self, RAW_JSON, Request};
use crate::envelope::{DOTNET_HINT, Layer, Marker, Plain, Strip, skip_if_foreign_only};
use crate::error::{Error, Result};
use crate::filler::{self, Filler};
use crate::session::{self, Place};
use crate::text_key::TextKey;
use crate::{graph, migrate};

pub(crate) struct Reader {
    pub(super) value: Value,
    pub(super) context: Context,
}

impl Reader {
    /// Goes to the data that a type with no envelope should see.
    #[inline]
    fn plain(self, how: Plain, fields: &[&str]) -> Result<Self> {
        match &self.value {
            Value::Object(object) if object.has_markers() => self.past_markers(how, fields),
            _ => Ok(self),
        }
    }

    fn past_markers(mut self, how: Plain, fields: &[&str]) -> Result<Self> {
        while let Value::Object(object) = &mut self.value {
            let header = object.header();
            let moved = header.reference.as_ref().filter(|_| object.link() == Some(true));
            self.value = match moved.or(header.copied(how, fields).filter(|id| id.is_numeric())) {
                Some(id) => {
                    self.context.copied = true;
                    graph::copy_definition(id)?
                }
                None if header.unwrapped(how, fields) => header
                    .payload(Layer::Type)
                    .and_then(|marker| object.take_marker(marker))
                    .unwrap_or_default(),
                None => {
                    if how == Plain::Follows && header.id.is_some_and(|id| id.is_numeric()) {
                        object.take_marker(Marker::Id);
                    }
                    break;
                }
            };
            self.context.depth.wrap()?;
        }
        Ok(self)
    }

    /// A copy of what a pointer leads to.
    pub fn into_pointee(mut self) -> Result<Value> {
        if let Some(id) = self.value.header().reference {
            self.value = graph::copy_definition(&id)?;
        }
        Ok(self.enter(Layer::Pointer).value)
    }

    fn enter(mut self, layer: Layer) -> Self {
        let Value::Object(object) = &mut self.value else { return self };
        let header = object.header();
        if let Some(payload) = header.payload(layer).and_then(|marker| object.take_marker(marker)) {
            self.value = payload;
            return self;
        }
        let taken = |marker| layer == Layer::Type || marker == Marker::Id;
        object.0.retain(|(key, _)| !key.marker().is_some_and(taken));
        for (key, _) in &mut object.0 {
            match layer {
                Layer::Type => key.unescape(),
                Layer::Pointer if !header.is_typed() => key.unescape_for_pointer(),
                Layer::Pointer => {}
            }
        }
        self
    }

    #[inline]
    fn number<'de, V: Visitor<'de>>(
        self,
        visitor: V,
        visit: fn(Number, V) -> Result<V::Value>,
    ) -> Result<V::Value> {
        let reader = self.plain(Plain::Unwraps, &[])?;
        let number = match &reader.value {
            Value::Number(number) => Some(*number),
            Value::String(text) if reader.context.key => TextKey::transient(text).number(),
            Value::String(text) => Number::non_finite(text).map(Number::from),
            _ => None,
        };
        match number {
            Some(number) => visit(number, visitor),
            None => Err(de::Error::invalid_type(reader.value.unexpected(), &visitor)),
        }
    }

    /// In a key, a string where something else is wanted is that thing's JSON.
    fn unquoted(mut self) -> Result<Self> {
        if let (true, Value::String(text)) = (self.context.key, &self.value) {
            self.value = TextKey::transient(text).parsed()?;
            self.context.key = false;
        }
        Ok(self)
    }

    /// Leaves a struct only the markers that are among its fields.
    fn fields(self, name: &'static str, fields: &'static [&'static str]) -> Result<Self> {
        let mut reader = self.unquoted()?.plain(Plain::Unwraps, fields)?;
        if let Value::Object(object) = &mut reader.value {
            if object.has_markers() {
                object.retain(|key, _| key.marker().is_none_or(|marker| fields.contains(&marker.name())));
            }
            if session::options().reporting && !reader.context.flattened {
                object.keys().filter_map(Key::as_str).for_each(|key| migrate::note_field(name, fields, key));
            }
        }
        Ok(reader)
    }

    fn peeked(mut self) -> Result<Self> {
        if self.context.key && self.value.as_str().is_some_and(TextKey::is_envelope) {
            self = self.unquoted()?;
        }
        protocol::answer(self.value.header(), Place { keyed: self.context.keyed, ..Place::default() });
        Ok(self)
    }

    /// The one entry that serde_json's `RawValue` asks for. Binary stores it so; JSON's has been parsed.
    fn raw_json(mut self) -> Self {
        let text = self.value.remove(RAW_JSON).unwrap_or_else(|| self.value.to_string().into());
        self.context.reader([(RAW_JSON, text)].into_iter().collect())
    }

    fn hand_over(self) {
        session::state(|state| state.captured = (self.value, self.context.key));
    }

    fn visit<'de, V: Visitor<'de>>(mut self, visitor: V) -> Result<V::Value> {
        match self.value {
            Value::Null => visitor.visit_unit(),
            Value::Bool(flag) => visitor.visit_bool(flag),
            Value::Number(number) => number.visit(visitor),
            Value::String(text) => visitor.visit_string(text),
            Value::Bytes(bytes) => visitor.visit_byte_buf(bytes),
            Value::Some(inner) => {
                self.context.depth.wrap()?;
                visitor.visit_some(self.context.reader(*inner))
            }
            Value::Array(_) => self.array(visitor),
            Value::Object(_) => self.object(None, visitor),
        }
    }

    #[cold]
    fn mismatch(self, expected: &dyn de::Expected) -> Error {
        de::Error::invalid_type(self.value.unexpected(), expected)
    }

    fn into_items(self, expected: &dyn de::Expected) -> Result<Items> {
        let items = match self.value {
            Value::Array(items) => items,
            Value::Bytes(bytes) => bytes.into_iter().map(Value::from).collect(),
            _ => return Err(self.mismatch(expected)),
        };
        Ok(Items { len: items.len(), items: items.into_iter(), context: self.context.inside()? })
    }

    fn array<'de, V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let mut items = self.into_items(&visitor)?;
        let _depth = items.context.publish();
        let value = visitor.visit_seq(&mut items)?;
        match items.items.len() {
            0 => Ok(value),
            _ => Err(de::Error::invalid_length(items.len, &"fewer elements")),
        }
    }

    /// For a struct with flattened fields, `flattened` holds the `$version` among its keys.
    fn object<'de, V: Visitor<'de>>(self, flattened: Option<Option<u64>>, visitor: V) -> Result<V::Value> {
        let Value::Object(object) = self.value else { return Err(self.mismatch(&visitor)) };
        let context = self.context.inside()?;
        let _depth = context.publish();
        visitor.visit_map(Entries { entries: object.into_iter(), current: None, context, flattened })
    }

    /// Empties a collection that holds an unfinished pointer.
    fn cut(mut self) -> Self {
        if self.context.cuts(&self.value) {
            match &mut self.value {
                Value::Array(items) => items.clear(),
                Value::Object(object) => object.0.clear(),
                _ => {}
            }
        }
        self
    }
}

macro_rules! numbers {
    ($($method:ident => $visit:ident,)*) => {$(
        #[inline]
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            self.number(visitor, Number::$visit)
        }
    )*};
}

impl<'de> Deserializer<'de> for Reader {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(mut self, visitor: V) -> Result<V::Value> {
        skip_if_foreign_only!(self, visitor: V);
        if let Some(cut) = self.context.cut {
            // With no type to go by, guess that lists may be empty, and later that links may be null.
            let is_link = self.value.header().reference.is_some();
            if is_link && cut.attempt > 0 && self.context.cuts(&self.value) {
                return visitor.visit_unit();
            } else if is_link {
                return self.visit(visitor);
            } else if self.value.is_array() {
                self = self.cut();
            }
        }
        self.plain(Plain::Shows, &[])?.visit(visitor)
    }

    numbers! {
        deserialize_u8 => visit_integer, deserialize_u16 => visit_integer, deserialize_u32 => visit_integer,
        deserialize_u64 => visit_integer, deserialize_u128 => visit_integer,
        deserialize_i8 => visit_integer, deserialize_i16 => visit_integer, deserialize_i32 => visit_integer,
        deserialize_i64 => visit_integer, deserialize_i128 => visit_integer,
        deserialize_f32 => visit_f32, deserialize_f64 => visit_f64,
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.unquoted()?.deserialize_string(visitor)
    }

    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match &self.value {
            Value::Object(_) if self.context.flattened => visitor.visit_unit(),
            _ => self.deserialize_bool(visitor),
        }
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(self, _: &'static str, visitor: V) -> Result<V::Value> {
        match &self.value {
            // What an internal tag leaves of a unit struct.
            Value::Object(object) if object.is_empty() => visitor.visit_unit(),
            _ => self.deserialize_unit(visitor),
        }
    }

    #[inline]
    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.plain(Plain::Unwraps, &[])?.visit(visitor)
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_string(visitor)
    }

    fn deserialize_char<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_string(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(mut self, visitor: V) -> Result<V::Value> {
        self.context.depth.enter_option()?;
        match self.value {
            Value::Null => visitor.visit_none(),
            _ if self.context.cuts(&self.value) => visitor.visit_none(),
            Value::Some(inner) => visitor.visit_some(self.context.reader(*inner)),
            Value::String(text) if self.context.key => TextKey::transient(&text).deserialize_option(visitor),
            _ => visitor.visit_some(self),
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        mut self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value> {
        match Request::of(name) {
            Some(Request::Peek(_)) => visitor.visit_some(self.peeked()?),
            Some(Request::Enter(layer)) => visitor.visit_some(self.enter(layer)),
            Some(Request::Follow) => {
                self.context.depth.wrap()?;
                self.context.copied = true;
                let _depth = self.context.publish();
                visitor
                    .visit_some(self.context.reader(graph::copy_definition(self.value.header().followed()?)?))
            }
            Some(Request::Level) => {
                protocol::note_level(self.context.depth.level());
                visitor.visit_newtype_struct(self)
            }
            None if name == RAW_JSON => self.raw_json().object(None, visitor),
            _ if name == protocol::CAPTURE => {
                self.hand_over();
                visitor.visit_unit()
            }
            _ => visitor.visit_newtype_struct(self),
        }
    }

    fn deserialize_seq<V: Visitor<'de>>(mut self, visitor: V) -> Result<V::Value> {
        let collection = type_name::<V::Value>();
        self.context.keyed |=
            !collection.starts_with("alloc::vec::Vec<") && !collection.starts_with("erased_serde::");
        let reader = self.unquoted()?.plain(Plain::Unwraps, &[])?;
        if reader.value.is_object() && reader.value.header().listed {
            return Err(<Error as de::Error>::invalid_type(Unexpected::Map, &visitor).with_hint(DOTNET_HINT));
        }
        reader.cut().array(visitor)
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value> {
        self.unquoted()?.plain(Plain::Unwraps, &[])?.array(visitor)
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        len: usize,
        visitor: V,
    ) -> Result<V::Value> {
        self.deserialize_tuple(len, visitor)
    }

    fn deserialize_byte_buf<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let mut reader = self.unquoted()?.plain(Plain::Unwraps, &[])?;
        let as_byte = |item: &Value| item.as_number()?.as_integer::<u8>();
        if let Some(bytes) = reader.value.as_array().and_then(|items| items.iter().map(as_byte).collect()) {
            reader.value = Value::Bytes(bytes);
        }
        reader.visit(visitor)
    }

    fn deserialize_bytes<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_byte_buf(visitor)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let (how, Strip { flattens, .. }) = Strip::of_map::<V>(session::options().dotnet);
        let reader = self.unquoted()?.plain(how, &[])?;
        let version = flattens.then(|| reader.value.header().version);
        if flattens { reader } else { reader.cut() }.object(version, visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        skip_if_foreign_only!(self, visitor: V);
        let reader = self.fields(name, fields)?;
        if reader.value.is_array() { reader.array(visitor) } else { reader.object(None, visitor) }
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        let quoted =
            self.value.as_str().is_some_and(|text| text.starts_with('{') && !variants.contains(&text));
        let reader = if quoted { self.unquoted()? } else { self }.plain(Plain::Unwraps, variants)?;
        let context = reader.context;
        if let Some(Cut { attempt: attempt @ 1.. }) = context.cut
            && context.cuts(&reader.value)
            && let Some(other) = variants.get(usize::from(attempt - 1))
        {
            return visitor.visit_enum(filler::Variant(other, Filler::default()));
        }
        let (key, payload) = match reader.value {
            Value::String(name) => return visitor.visit_enum(de::value::StringDeserializer::new(name)),
            Value::Object(Object(mut entries)) if entries.len() == 1 || context.flattened => {
                let is_variant = |key: &Key| key.as_str().is_some_and(|key| variants.contains(&key));
                let at = entries.iter().position(|(key, _)| is_variant(key)).unwrap_or(0);
                if entries.is_empty() {
                    return Err(de::Error::invalid_length(0, &visitor));
                }
                entries.swap_remove(at)
            }
            _ => return Err(de::Error::invalid_type(reader.value.unexpected(), &visitor)),
        };
        let context = context.inside()?;
        let _depth = context.publish();
        visitor.visit_enum(Variant { key: &key, payload: context.reader(payload) })
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_unit()
    }

    forward_to_deserialize_any! { identifier }
}

struct Items {
    items: vec::IntoIter<Value>,
    len: usize,
    context: Context,
}

impl<'de> SeqAccess<'de> for Items {
    type Error = Error;

    #[inline(never)]
    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<Option<T::Value>> {
        let Some(item) = self.items.next() else { return Ok(None) };
        let read = seed.deserialize(self.context.reader(item));
        read.map(Some).map_err(|error| error.in_index(self.len - self.items.len() - 1))
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.items.len())
    }
}

struct Entries {
    entries: super::IntoIter,
    current: Option<(Key, Value)>,
    flattened: Option<Option<u64>>,
    context: Context,
}

impl Entries {
    fn advance(&mut self) {
        self.current = self.entries.next();
        if let (None, Some(version)) = (&self.current, self.flattened) {
            protocol::note_flattened_version(version);
        }
    }
}

impl<'de> MapAccess<'de> for Entries {
    type Error = Error;

    #[inline]
    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>> {
        self.advance();
        self.current.as_ref().map(|(key, _)| key.read(seed, self.context)).transpose()
    }

    #[inline(never)]
    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value> {
        let Some((key, value)) = &mut self.current else {
            return Err(Error::data("a map's value was asked for before its key"));
        };
        let read = seed.deserialize(self.context.reader(value.take()));
        read.map_err(|error| if key.marker().is_some() { error } else { error.in_key(key) })
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.entries.len())
    }
}

struct Variant<'a> {
    key: &'a Key,
    payload: Reader,
}

impl<'de> EnumAccess<'de> for Variant<'_> {
    type Error = Error;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Self)> {
        Ok((self.key.read(seed, self.payload.context)?, self))
    }
}

impl<'de> VariantAccess<'de> for Variant<'_> {
    type Error = Error;

    fn unit_variant(self) -> Result<()> {
        de::Deserialize::deserialize(self.payload).map_err(|error| error.in_key(self.key))
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value> {
        seed.deserialize(self.payload).map_err(|error| error.in_key(self.key))
    }

    fn tuple_variant<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value> {
        self.payload.deserialize_tuple(len, visitor).map_err(|error| error.in_key(self.key))
    }

    fn struct_variant<V: Visitor<'de>>(
        self,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        self.payload.deserialize_struct("", fields, visitor).map_err(|error| error.in_key(self.key))
    }
}
