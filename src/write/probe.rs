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

    refuse! { @numbers Answer::Other; () }
    refuse! { @other_leaves Answer::Other; () }
    refuse! { @sequences_and_variants Answer::Other; Never }
    refuse! { Answer::Other;
        serialize_unit_struct(Name) -> (); serialize_newtype_struct<T>(Name, &T) -> ();
        serialize_tuple(usize) -> Never; serialize_tuple_struct(Name, usize) -> Never;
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
