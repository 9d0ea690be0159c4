//! A deserializer with no input, for when any value of a type will do.

use serde::de::value::{MapDeserializer, SeqDeserializer, StrDeserializer};
use serde::de::{DeserializeSeed, Deserializer, EnumAccess, IntoDeserializer, VariantAccess, Visitor};

use crate::error::{Error, Result};
use crate::identify::is_type;

/// Gives ones, which `NonZero` takes, empty collections, and each enum's first variant.
#[derive(Clone, Copy, Default)]
pub(crate) struct Filler {
    depth: u8,
}

/// Whether `D` is the filler, which cannot make up a marked type's markers.
pub(crate) fn is_filler<D>() -> bool {
    is_type::<D, Filler>()
}

impl Filler {
    fn deeper(self) -> Result<Self> {
        if self.depth == 32 {
            Err(Error::data("this type has no small value"))
        } else {
            Ok(Self { depth: self.depth + 1 })
        }
    }
}

macro_rules! fill {
    ($($($method:ident)* => $visit:ident($($value:expr)?),)*) => {$(
        fill!(@each [$($method)*] $visit [$($value)?]);
    )*};
    (@each [$($method:ident)*] $visit:ident $value:tt) => {$(fill!(@one $method $visit $value);)*};
    (@one $method:ident $visit:ident [$($value:expr)?]) => {
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            visitor.$visit($($value)?)
        }
    };
}

impl<'de> Deserializer<'de> for Filler {
    type Error = Error;

    fill! {
        deserialize_any deserialize_unit deserialize_ignored_any => visit_unit(),
        deserialize_bool => visit_bool(false),
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_u128
        deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_i128
        deserialize_f32 deserialize_f64 => visit_u8(1),
        deserialize_char => visit_char('1'),
        // The string that is most often parsed.
        deserialize_str deserialize_string deserialize_identifier => visit_str("00000000-0000-0000-0000-000000000001"),
        deserialize_bytes deserialize_byte_buf => visit_bytes(&[]),
        deserialize_option => visit_none(),
        deserialize_seq => visit_seq(SeqDeserializer::new(std::iter::empty::<Self>())),
        deserialize_map => visit_map(MapDeserializer::new(std::iter::empty::<(Self, Self)>())),
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(self, _: &'static str, visitor: V) -> Result<V::Value> {
        visitor.visit_unit()
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &'static str, visitor: V) -> Result<V::Value> {
        visitor.visit_newtype_struct(self.deeper()?)
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value> {
        visitor.visit_seq(SeqDeserializer::new(std::iter::repeat_n(self.deeper()?, len)))
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        len: usize,
        visitor: V,
    ) -> Result<V::Value> {
        self.deserialize_tuple(len, visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        self.deserialize_tuple(fields.len(), visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        visitor.visit_enum(Variant(variants.first().unwrap_or(&""), self.deeper()?))
    }
}

impl IntoDeserializer<'_, Error> for Filler {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

/// The named variant, with a made-up payload.
pub(crate) struct Variant(pub &'static str, pub Filler);

impl<'de> EnumAccess<'de> for Variant {
    type Error = Error;
    type Variant = Filler;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Filler)> {
        Ok((seed.deserialize(StrDeserializer::<Error>::new(self.0))?, self.1))
    }
}

impl<'de> VariantAccess<'de> for Filler {
    type Error = Error;

    fn unit_variant(self) -> Result<()> {
        Ok(())
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value> {
        seed.deserialize(self)
    }

    fn tuple_variant<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value> {
        self.deserialize_tuple(len, visitor)
    }

    fn struct_variant<V: Visitor<'de>>(
        self,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        self.deserialize_tuple(fields.len(), visitor)
    }
}
