//! Building a [`Value`] from any deserializer.

use std::fmt;

use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};

use super::{Key, Number, Object, Value};
use crate::markers::JSON_NUMBER;

impl<'de> Deserialize<'de> for Value {
    #[inline]
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ValueVisitor)
    }
}

impl<'de> Deserialize<'de> for Object {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            Value::Object(object) => Ok(object),
            other => Err(de::Error::invalid_type(other.unexpected(), &"an object")),
        }
    }
}

impl<'de> Deserialize<'de> for Number {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = Value::deserialize(deserializer)?;
        let number = value.as_number().or_else(|| value.as_f64().map(Self::from));
        number.ok_or_else(|| de::Error::invalid_type(value.unexpected(), &"a number"))
    }
}

/// A hint comes from the input, so it may reserve only a little.
fn cautious(hint: Option<usize>) -> usize {
    hint.unwrap_or(0).min(256)
}

pub(crate) struct ValueVisitor;

macro_rules! visit_into {
    ($($method:ident($type:ty))*) => {$(
        #[inline]
        fn $method<E: de::Error>(self, value: $type) -> Result<Self::Value, E> {
            Ok(Value::from(value).into())
        }
    )*};
}

macro_rules! visit_scalars {
    () => {
        visit_into! {
            visit_bool(bool) visit_f32(f32) visit_f64(f64)
            visit_u8(u8) visit_u16(u16) visit_u32(u32) visit_u64(u64) visit_u128(u128)
            visit_i8(i8) visit_i16(i16) visit_i32(i32) visit_i64(i64) visit_i128(i128)
        }

        fn visit_bytes<E: de::Error>(self, bytes: &[u8]) -> Result<Self::Value, E> {
            Ok(Value::Bytes(bytes.to_vec()).into())
        }

        fn visit_unit<E: de::Error>(self) -> Result<Self::Value, E> {
            Ok(Value::Null.into())
        }

        fn visit_none<E: de::Error>(self) -> Result<Self::Value, E> {
            Ok(Value::Null.into())
        }
    };
}

impl<'de> Visitor<'de> for ValueVisitor {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    visit_scalars!();
    visit_into!(visit_str(&str) visit_string(String));

    fn visit_some<D: Deserializer<'de>>(self, inner: D) -> Result<Value, D::Error> {
        Value::deserialize(inner).map(Value::some)
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, inner: D) -> Result<Value, D::Error> {
        Value::deserialize(inner)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Value, A::Error> {
        let mut items = Vec::with_capacity(cautious(seq.size_hint()));
        while let Some(item) = seq.next_element()? {
            items.push(item);
        }
        Ok(Value::Array(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Value, A::Error> {
        let mut entries: Vec<(Key, Value)> = Vec::with_capacity(cautious(map.size_hint()));
        while let Some(key) = map.next_key()? {
            entries.push((key, map.next_value()?));
        }
        if let [(key, Value::String(digits))] = &entries[..]
            && key.as_str() == Some(JSON_NUMBER)
            && let Some(number) = Number::parse(digits)
        {
            return Ok(number.into());
        }
        Ok(Object(entries).into())
    }
}

impl<'de> Deserialize<'de> for Key {
    #[inline]
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(KeyVisitor)
    }
}

struct KeyVisitor;

impl<'de> Visitor<'de> for KeyVisitor {
    type Value = Key;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any key")
    }

    visit_scalars!();

    #[inline]
    fn visit_str<E: de::Error>(self, text: &str) -> Result<Key, E> {
        Ok(Key::shown(text))
    }

    /// Always spelled out, since the key `Some("null")` must not read as `None`.
    fn visit_some<D: Deserializer<'de>>(self, inner: D) -> Result<Key, D::Error> {
        Ok(Key::other(Value::Some(Box::new(Value::deserialize(inner)?))))
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, inner: D) -> Result<Key, D::Error> {
        Key::deserialize(inner)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, seq: A) -> Result<Key, A::Error> {
        ValueVisitor.visit_seq(seq).map(Key::from)
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Key, A::Error> {
        ValueVisitor.visit_map(map).map(Key::from)
    }
}
