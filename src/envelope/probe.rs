//! Finding out what kind of thing a value serializes as, without writing it.

use std::fmt::{self, Display};

use serde::ser::{self, Impossible, Serialize, Serializer};

use super::identify::is_type;
use super::keys::{KeyPlan, Reserved};
use crate::session::{self, Mode};

#[derive(Clone, Copy, PartialEq, Eq, Debug, thiserror::Error)]
pub(crate) enum Kind {
    /// A struct, or the open-ended map that one with flattened fields writes.
    Fields,
    /// A marked type or a trait object.
    Typed,
    Pointer,
    /// Not an envelope itself, but stored bare it would read as one.
    Lookalike,
    /// A number of at most 64 bits, with those bits.
    Number(u64),
    /// A string that, as a key, has the shape of a marker.
    Reserved {
        key: Reserved,
        verbatim: bool,
    },
    Other,
}

/// Stops at the value's first call, so derived types cost nothing once optimised.
#[inline]
pub(crate) fn probe<T: Serialize + ?Sized>(value: &T) -> Kind {
    session::in_mode(Mode::Probing, || probe_as_is(value))
}

/// As [`probe`] without telling the session, for a value that is known to hold no pointer.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn probe_as_is<T: Serialize + ?Sized>(value: &T) -> Kind {
    let (Ok(kind) | Err(kind)) = value.serialize(Probe { patience: 16, text: None });
    kind
}

/// The text of a value that is a string. A serializer of its own for this would be compiled for
/// every type that might be one.
pub(crate) fn text_of<T: Serialize + ?Sized>(value: &T) -> Option<String> {
    let mut text = None;
    _ = value.serialize(Probe { patience: 0, text: Some(&mut text) });
    text
}

/// The bits of a value that is known by its type to be a primitive number.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn number_bits<T: Serialize + ?Sized>(number: &T) -> u64 {
    match probe_as_is(number) {
        Kind::Number(bits) => bits,
        _ => 0,
    }
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn is_probe<S>() -> bool {
    is_type::<S, Probe<'static>>()
}

/// What an envelope returns to a probe, in place of doing its work.
#[inline]
pub(crate) fn answer_probe<S: Serializer>(kind: Kind, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_unit_struct(match kind {
        Kind::Pointer => POINTER,
        Kind::Typed => TYPED,
        _ => LOOKALIKE,
    })
}

const POINTER: &str = "\0pointer";
const LOOKALIKE: &str = "\0lookalike";
const TYPED: &str = "\0typed";

impl Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

impl ser::Error for Kind {
    // A value's own failure shows again when it is really written.
    fn custom<T: Display>(_: T) -> Self {
        Self::Other
    }
}

struct Probe<'a> {
    patience: u8,
    text: Option<&'a mut Option<String>>,
}

type Never = Impossible<Kind, Kind>;

macro_rules! other {
    ($($method:ident($($argument:ty),*) -> $output:ty;)*) => {$(
        #[inline]
        fn $method(self, $(_: $argument),*) -> Result<$output, Kind> {
            Err(Kind::Other)
        }
    )*};
}

macro_rules! numbers {
    ($($method:ident($type:ty) $(.$bits:ident)?)*) => {$(
        #[cfg_attr(not(debug_assertions), inline(always))]
        fn $method(self, number: $type) -> Result<Kind, Kind> {
            Ok(Kind::Number(number$(.$bits())? as u64))
        }
    )*};
}

impl Serializer for Probe<'_> {
    type Ok = Kind;
    type Error = Kind;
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

    other! {
        serialize_bool(bool) -> Kind;
        serialize_char(char) -> Kind;
        serialize_bytes(&[u8]) -> Kind;
        serialize_none() -> Kind;
        serialize_unit() -> Kind;
        serialize_seq(Option<usize>) -> Never;
        serialize_tuple(usize) -> Never;
        serialize_tuple_struct(&'static str, usize) -> Never;
        serialize_tuple_variant(&'static str, u32, &'static str, usize) -> Never;
        serialize_struct_variant(&'static str, u32, &'static str, usize) -> Never;
    }

    #[inline]
    fn serialize_str(self, text: &str) -> Result<Kind, Kind> {
        if let Some(slot) = self.text {
            *slot = Some(text.to_owned());
        }
        Ok(match Reserved::parse(text) {
            Some(key) => Kind::Reserved { key, verbatim: KeyPlan::is_verbatim(text) },
            None if text.starts_with("{\"$") => Kind::Lookalike,
            None => Kind::Other,
        })
    }

    #[inline]
    fn serialize_unit_variant(self, _: &'static str, _: u32, name: &'static str) -> Result<Kind, Kind> {
        self.serialize_str(name)
    }

    #[inline]
    fn serialize_unit_struct(self, name: &'static str) -> Result<Kind, Kind> {
        Ok(match name {
            POINTER => Kind::Pointer,
            TYPED => Kind::Typed,
            LOOKALIKE => Kind::Lookalike,
            _ => Kind::Other,
        })
    }

    /// Options and newtypes leave no trace in a document, so markers inside them would show.
    #[inline]
    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<Kind, Kind> {
        // A type such as `struct List(Option<Box<List>>)` can go on like this without end.
        let Some(patience) = self.patience.checked_sub(1) else { return Ok(Kind::Lookalike) };
        Ok(match value.serialize(Self { patience, ..self }) {
            Ok(Kind::Fields | Kind::Other | Kind::Number(_)) | Err(_) => Kind::Other,
            Ok(key @ Kind::Reserved { .. }) => key,
            Ok(_) => Kind::Lookalike,
        })
    }

    #[inline]
    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        value: &T,
    ) -> Result<Kind, Kind> {
        self.serialize_some(value)
    }

    #[inline]
    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        _: u32,
        _: &'static str,
        _: &T,
    ) -> Result<Kind, Kind> {
        Err(Kind::Other)
    }

    #[inline]
    fn serialize_map(self, len: Option<usize>) -> Result<Never, Kind> {
        Err(if len.is_none() { Kind::Fields } else { Kind::Other })
    }

    #[inline]
    fn serialize_struct(self, name: &'static str, _: usize) -> Result<Never, Kind> {
        // serde_json's numbers and raw values only pose as structs.
        Err(if name.starts_with("$serde_json::") { Kind::Other } else { Kind::Fields })
    }
}
