//! Finding out whether a value is a struct, without writing it.

use std::fmt::Display;

use serde::ser::{self, Impossible, Serialize, SerializeStruct, Serializer};

use crate::identify::is_type;

/// Whether `value` is written as fields that can stand beside markers. It stops at the value's first
/// call, so a derived type costs nothing once optimised.
#[inline]
pub(crate) fn has_fields<T: Serialize + ?Sized>(value: &T) -> bool {
    value.serialize(Probe) == Err(Answer::Fields)
}

#[inline]
pub(super) fn leads_to_probe<S: Serializer>() -> bool {
    is_type::<S::Error, Answer>()
}

/// What a value with markers of its own tells a probe. It has fields only under an enum's internal tag.
pub(super) fn answer<S: Serializer>(serializer: S) -> Result<S::Ok, S::Error> {
    if is_type::<S, Probe>() {
        serializer.serialize_unit()
    } else {
        serializer.serialize_struct("", 0)?.end()
    }
}

#[derive(PartialEq, Debug, thiserror::Error)]
enum Answer {
    #[error("a struct")]
    Fields,
    #[error("no struct")]
    Other,
}

impl ser::Error for Answer {
    // A value's own failure shows again when it is really written.
    fn custom<T: Display>(_: T) -> Self {
        Self::Other
    }
}

struct Probe;

type Never = Impossible<(), Answer>;
type Name = &'static str;

impl Serializer for Probe {
    type Ok = ();
    type Error = Answer;
    type SerializeSeq = Never;
    type SerializeTuple = Never;
    type SerializeTupleStruct = Never;
    type SerializeTupleVariant = Never;
    type SerializeMap = Never;
    type SerializeStruct = Never;
    type SerializeStructVariant = Never;

    refuse! { Answer::Other;
        serialize_u8(u8) -> (); serialize_u16(u16) -> (); serialize_u32(u32) -> (); serialize_u64(u64) -> ();
        serialize_i8(i8) -> (); serialize_i16(i16) -> (); serialize_i32(i32) -> (); serialize_i64(i64) -> ();
        serialize_f32(f32) -> (); serialize_f64(f64) -> (); serialize_bool(bool) -> ();
        serialize_char(char) -> (); serialize_str(&str) -> (); serialize_bytes(&[u8]) -> ();
        serialize_none() -> (); serialize_some<T>(&T) -> (); serialize_unit() -> ();
        serialize_unit_struct(Name) -> (); serialize_newtype_struct<T>(Name, &T) -> ();
        serialize_unit_variant(Name, u32, Name) -> (); serialize_newtype_variant<T>(Name, u32, Name, &T) -> ();
        serialize_seq(Option<usize>) -> Never; serialize_tuple(usize) -> Never;
        serialize_tuple_struct(Name, usize) -> Never;
        serialize_tuple_variant(Name, u32, Name, usize) -> Never;
        serialize_struct_variant(Name, u32, Name, usize) -> Never;
    }

    /// A struct with flattened fields is a map that does not say its length.
    #[inline]
    fn serialize_map(self, len: Option<usize>) -> Result<Never, Answer> {
        Err(if len.is_none() { Answer::Fields } else { Answer::Other })
    }

    #[inline]
    fn serialize_struct(self, name: Name, _: usize) -> Result<Never, Answer> {
        // serde_json's numbers and raw values only pose as structs.
        Err(if name.starts_with("$serde_json::") { Answer::Other } else { Answer::Fields })
    }
}
