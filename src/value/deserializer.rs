//! A [`Value`] as a deserializer. Each call is a load of its own, as in [`from_value`](crate::from_value).

use std::borrow::Borrow;

use serde::de::{Deserializer, IntoDeserializer, Visitor};

use super::Value;
use crate::calls::not_read_once;
use crate::error::{Error, Result};
use crate::read::Source;
use crate::settings::Settings;

fn load<'de, T>(
    document: impl Borrow<Value>,
    read: impl FnOnce(Source<'_, '_, 'de>) -> Result<T>,
) -> Result<T> {
    let (mut read, mut value) = (Some(read), None);
    Settings::default().read_value(document, &mut |reader| {
        value = Some(read.take().ok_or_else(not_read_once)?(reader.source())?);
        Ok(())
    })?;
    value.ok_or_else(not_read_once)
}

type Name = &'static str;

macro_rules! to_reader {
    ($($method:ident($($argument:ident: $type:ty),*))*) => {$(
        fn $method<V: Visitor<'de>>(self, $($argument: $type,)* visitor: V) -> Result<V::Value> {
            load(self, |source| source.$method($($argument,)* visitor))
        }
    )*};
}

macro_rules! deserializer {
    ($($type:ty),*) => {$(
        /// Loads with the default settings, and runs steps and follows pointers as for a file. Strings cannot
        /// be borrowed. [`Settings::from_value_seed`] takes other settings.
        impl<'de> Deserializer<'de> for $type {
            type Error = Error;

            to_reader! {
                deserialize_any() deserialize_ignored_any() deserialize_identifier() deserialize_bool()
                deserialize_u8() deserialize_u16() deserialize_u32() deserialize_u64() deserialize_u128()
                deserialize_i8() deserialize_i16() deserialize_i32() deserialize_i64() deserialize_i128()
                deserialize_f32() deserialize_f64() deserialize_char() deserialize_str() deserialize_string()
                deserialize_bytes() deserialize_byte_buf() deserialize_option() deserialize_unit()
                deserialize_seq() deserialize_map() deserialize_tuple(len: usize)
                deserialize_unit_struct(name: Name) deserialize_newtype_struct(name: Name)
                deserialize_tuple_struct(name: Name, len: usize)
                deserialize_struct(name: Name, fields: &'static [Name])
                deserialize_enum(name: Name, variants: &'static [Name])
            }
        }

        impl<'de> IntoDeserializer<'de, Error> for $type {
            type Deserializer = Self;

            fn into_deserializer(self) -> Self {
                self
            }
        }
    )*};
}

deserializer!(Value, &Value);
