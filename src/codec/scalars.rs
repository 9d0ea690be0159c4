//! Numbers, booleans and strings as fields of marked types.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::direct::{Open, encode_items};
use super::{Decode, Encode, Kind, PackedRow};
use crate::binary::{Encoded, Input, tag};
use crate::error::Result;
use crate::read::{Reader, RunNumber, may_be_row};
use crate::value::{Number, Value, Width};
use crate::write::{self, Entries, Quick, Writer};

/// The items of [`Encode`] that go through serde.
macro_rules! serializes {
    () => {
        const ENCODES_ROWS: bool = may_be_row::<Self>();

        #[inline]
        fn encode(&self, writer: &mut Writer) -> Result<()> {
            self.serialize(writer)
        }

        #[cfg_attr(not(debug_assertions), inline(always))]
        fn encode_in_row<S: Serializer>(&self, row: S) -> Result<S::Ok, S::Error> {
            self.serialize(row)
        }
    };
}

/// The items of [`Encode`] for a number with these two forms.
macro_rules! has_forms {
    ($number:ident => $wide:expr, $narrow:expr) => {
        #[inline]
        fn is_flat() -> bool {
            true
        }

        #[cfg_attr(not(debug_assertions), inline(always))]
        fn try_encode(&self, quick: &mut Quick<'_>) -> bool {
            Self::try_encode_option(&Some(*self), quick)
        }

        #[cfg_attr(not(debug_assertions), inline(always))]
        fn try_encode_option(option: &Option<Self>, quick: &mut Quick<'_>) -> bool {
            let $number = option.unwrap_or_default();
            quick.number(option.is_some(), $wide, || $narrow)
        }

        #[inline]
        fn try_encode_key(&self, map: &mut Entries<'_>) -> bool {
            map.try_key(|quick| self.try_encode(quick))
        }
    };
}

/// The items of [`Decode`]. It tries each `quick` function in line, and `usual` in a call.
macro_rules! deserializes {
    ($type:ty; $($quick:expr,)* ; $usual:expr) => {
        #[cfg_attr(not(debug_assertions), inline(always))]
        fn decode(reader: &mut Reader<'_, 'de>) -> Result<Self> {
            #[inline(never)]
            fn otherwise(reader: &mut Reader<'_, '_>) -> Result<$type> {
                match $usual(&mut reader.input) {
                    Some(value) => Ok(value),
                    None => in_any_form(reader),
                }
            }

            match Self::try_decode(reader) {
                Some(value) => Ok(value),
                None => otherwise(reader),
            }
        }

        #[cfg_attr(not(debug_assertions), inline(always))]
        fn try_decode(_reader: &mut Reader<'_, 'de>) -> Option<Self> {
            $(if let Some(value) = $quick(&mut _reader.input) {
                return Some(value);
            })*
            None
        }

        #[cfg_attr(not(debug_assertions), inline(always))]
        fn decode_from<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
            Self::deserialize(deserializer)
        }
    };
}

/// The items of [`Decode`] for a number or a boolean that this function makes of its bytes in a row.
macro_rules! unpacks {
    ($of_bytes:expr) => {
        #[inline]
        fn packed_width() -> Option<usize> {
            Some(size_of::<Self>())
        }

        #[cfg_attr(not(debug_assertions), inline(always))]
        fn unpack(row: &mut PackedRow<'_>) -> Option<Self> {
            row.number().and_then($of_bytes)
        }
    };
}

#[cold]
fn in_any_form<'de, T: Deserialize<'de>>(reader: &mut Reader<'_, 'de>) -> Result<T> {
    T::deserialize(reader.source())
}

macro_rules! numbers {
    ($($type:ty: $tag:ident, |$number:ident| $narrow:expr, [$($quick:expr)?], $usual:expr, $of_number:expr;)*) => {$(
        impl Encode for $type {
            serializes!();
            has_forms!($number => Encoded::new(tag::$tag, write::bits_of($number), size_of::<Self>()), $narrow);

            fn encode_all(values: &[Self], writer: &mut Writer, open: Open) -> Result<()> {
                if values.is_empty() || !writer.takes_numbers() {
                    return encode_items(values, writer, open);
                }
                writer.numbers(tag::$tag, values.len(), values.iter().map(write::bits_of))
            }
        }

        impl<'de> Decode<'de> for $type {
            const KIND: Kind = Kind::Number;

            deserializes! {
                $type;
                |input: &mut Input<'_>| input.payload_of(tag::$tag).map(|bytes| Self::from_le_bytes(*bytes)),
                $($quick,)?;
                $usual
            }
            unpacks!(|bytes| Some(Self::from_le_bytes(bytes)));

            #[inline]
            fn of_scalar(value: &Value) -> Option<Self> {
                if let Value::Number(number) = value { $of_number(*number) } else { None }
            }

            #[inline]
            fn decode_run(element: u8, bytes: &[u8]) -> Option<Vec<Self>> {
                Self::list(element, bytes)
            }
        }
    )*};
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn integer<T: TryFrom<i64>>(input: &mut Input<'_>) -> Option<T> {
    let rest = input.rest;
    let integer = T::try_from(input.integer()?).ok();
    if integer.is_none() {
        input.rest = rest;
    }
    integer
}

/// The number, unless only the reader can round it, from its digits.
#[inline]
fn unspelled(number: Number) -> Option<Number> {
    if matches!(number.0, Width::Spelled(..)) { None } else { Some(number) }
}

numbers! {
    u8: U8, |n| Some(Encoded::narrow_unsigned(n.into())), [], integer, Number::as_integer;
    u16: U16, |n| Some(Encoded::narrow_unsigned(n.into())), [], integer, Number::as_integer;
    u32: U32, |n| Some(Encoded::narrow_unsigned(n.into())), [], integer, Number::as_integer;
    u64: U64, |n| Some(Encoded::narrow_unsigned(n)), [], integer, Number::as_integer;
    i8: I8, |n| Some(Encoded::narrow_signed(n.into())), [], integer, Number::as_integer;
    i16: I16, |n| Some(Encoded::narrow_signed(n.into())), [], integer, Number::as_integer;
    i32: I32, |n| Some(Encoded::narrow_signed(n.into())), [], integer, Number::as_integer;
    i64: I64, |n| Some(Encoded::narrow_signed(n)), [], integer, Number::as_integer;
    f32: F32, |n| Some(Encoded::narrow_f32(n)), [Input::short_float], Input::other_f32, |number| unspelled(number)?.as_f32();
    // The check of a save needs a note on a zero.
    f64: F64, |n| (n != 0.0).then(|| Encoded::narrow_f64(n)), [], Input::other_f64, |number| unspelled(number).map(Number::as_f64);
}

impl Encode for bool {
    serializes!();
    has_forms!(flag => Encoded::wide_bool(flag), Some(Encoded::narrow_bool(flag)));
}

impl<'de> Decode<'de> for bool {
    const KIND: Kind = Kind::Bool;

    deserializes!(bool; Input::flag,; Input::column_flag);
    unpacks!(|[byte]: [u8; 1]| (byte <= 1).then_some(byte == 1));

    #[inline]
    fn of_scalar(value: &Value) -> Option<Self> {
        if let Value::Bool(flag) = value { Some(*flag) } else { None }
    }
}

impl Encode for usize {
    serializes!();
    has_forms!(n => Encoded::new(tag::U64, n as u64, 8), Some(Encoded::narrow_unsigned(n as u64)));

    fn encode_all(values: &[Self], writer: &mut Writer, open: Open) -> Result<()> {
        if values.is_empty() || !writer.takes_numbers() {
            return encode_items(values, writer, open);
        }
        values.serialize(writer)
    }
}

impl Encode for String {
    serializes!();

    #[inline]
    fn is_flat() -> bool {
        true
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn try_encode(&self, quick: &mut Quick<'_>) -> bool {
        quick.string(self)
    }

    #[inline]
    fn try_encode_list(texts: &[Self], quick: &mut Quick<'_>) -> bool {
        quick.array(texts.len()) && texts.iter().all(|text| quick.string(text))
    }

    #[inline]
    fn try_encode_key(&self, map: &mut Entries<'_>) -> bool {
        map.try_text_key(self)
    }
}

impl<'de> Decode<'de> for String {
    const KIND: Kind = Kind::Text;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn decode(reader: &mut Reader<'_, 'de>) -> Result<Self> {
        // A box comes back in registers. A `String` would make the quick way go through memory too, and stall.
        #[inline(never)]
        fn otherwise(reader: &mut Reader<'_, '_>) -> Result<Box<str>> {
            in_any_form(reader).map(String::into_boxed_str)
        }

        match reader.owned_string() {
            Some(text) => Ok(text),
            None => otherwise(reader).map(String::from),
        }
    }

    #[inline]
    fn of_scalar(value: &Value) -> Option<Self> {
        if let Value::String(text) = value { Some(text.clone()) } else { None }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn decode_from<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::deserialize(deserializer)
    }
}

macro_rules! others {
    ($($type:ty: $usual:expr;)*) => {$(
        impl<'de> Decode<'de> for $type {
            deserializes!($type; ; $usual);
        }
    )*};
}

others! { u128: integer; i128: integer; usize: integer; isize: integer; char: |_| None; }

impl Encode for u128 {
    serializes!();
}

impl Encode for i128 {
    serializes!();
}

impl Encode for isize {
    serializes!();
}

impl Encode for char {
    serializes!();
}
