//! Lets a trait object's struct be read by position, although erased-serde hides its visitor.

use std::any::type_name;

use serde::de::{Deserializer, Visitor};

use crate::envelope::{is_derived, protocol};

pub(super) struct Hinted<'a, 'de> {
    inner: &'a mut dyn erased_serde::Deserializer<'de>,
    binary: bool,
}

impl<'a, 'de> Hinted<'a, 'de> {
    #[inline]
    pub fn new(inner: &'a mut dyn erased_serde::Deserializer<'de>, binary: bool) -> Self {
        Self { inner, binary }
    }
}

macro_rules! forward {
    ($($method:ident$(($($argument:ident: $type:ty),*))?)*) => {$(
        #[inline]
        fn $method<V: Visitor<'de>>(self, $($($argument: $type,)*)? visitor: V) -> Result<V::Value, Self::Error> {
            self.inner.$method($($($argument,)*)? visitor)
        }
    )*};
}

impl<'de> Deserializer<'de> for Hinted<'_, 'de> {
    type Error = erased_serde::Error;

    #[inline]
    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Self::Error> {
        let name = if self.binary && is_derived(type_name::<V>()) { protocol::DERIVED } else { name };
        self.inner.deserialize_struct(name, fields, visitor)
    }

    fn is_human_readable(&self) -> bool {
        self.inner.is_human_readable()
    }

    forward! {
        deserialize_any deserialize_bool deserialize_char deserialize_f32 deserialize_f64
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_u128
        deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_i128
        deserialize_str deserialize_string deserialize_bytes deserialize_byte_buf deserialize_option
        deserialize_unit deserialize_seq deserialize_map deserialize_identifier deserialize_ignored_any
        deserialize_unit_struct(name: &'static str) deserialize_newtype_struct(name: &'static str)
        deserialize_tuple(len: usize) deserialize_tuple_struct(name: &'static str, len: usize)
        deserialize_enum(name: &'static str, variants: &'static [&'static str])
    }
}
