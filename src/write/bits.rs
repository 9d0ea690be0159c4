//! Seeing through serde that the elements of a sequence are primitive numbers.

use serde::ser::{Impossible, Serialize, Serializer};

use crate::binary::tag;
use crate::identify::is_type;

/// The tag of `T` or `&T`, if that is a number that may stand in a run.
#[inline]
pub(super) fn tag_of<T>() -> Option<u8> {
    macro_rules! first_of {
        ($($type:ty => $tag:ident),*) => {
            $(if is_type::<T, $type>() || is_type::<T, &$type>() { Some(tag::$tag) } else)* { None }
        };
    }
    first_of!(u8 => U8, i8 => I8, u16 => U16, i16 => I16, u32 => U32, i32 => I32,
        u64 => U64, i64 => I64, usize => U64, isize => I64, f32 => F32, f64 => F64)
}

/// The bits of a value that [`tag_of`] has found to be a number.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn bits_of<T: Serialize>(number: T) -> u64 {
    number.serialize(Bits).unwrap_or(0)
}

struct Bits;

type Error = std::fmt::Error;
type Never = Impossible<u64, Error>;
type Name = &'static str;

macro_rules! numbers {
    ($($method:ident($type:ty) $(.$bits:ident)?)*) => {$(
        #[inline]
        fn $method(self, number: $type) -> Result<u64, Error> {
            Ok(number$(.$bits())? as u64)
        }
    )*};
}

impl Serializer for Bits {
    type Ok = u64;
    type Error = Error;
    type SerializeSeq = Never;
    type SerializeTuple = Never;
    type SerializeTupleStruct = Never;
    type SerializeTupleVariant = Never;
    type SerializeMap = Never;
    type SerializeStruct = Never;
    type SerializeStructVariant = Never;

    numbers! {
        serialize_u8(u8) serialize_u16(u16) serialize_u32(u32) serialize_u64(u64)
        serialize_i8(i8) serialize_i16(i16) serialize_i32(i32) serialize_i64(i64)
        serialize_f32(f32).to_bits serialize_f64(f64).to_bits
    }

    refuse! { @other_leaves std::fmt::Error; u64 }
    refuse! { @sequences_and_variants std::fmt::Error; Never }
    refuse! { std::fmt::Error;
        serialize_bool(bool) -> u64; serialize_unit_struct(Name) -> u64; serialize_newtype_struct<T>(Name, &T) -> u64;
        serialize_tuple(usize) -> Never; serialize_tuple_struct(Name, usize) -> Never;
        serialize_map(Option<usize>) -> Never; serialize_struct(Name, usize) -> Never;
    }
}
