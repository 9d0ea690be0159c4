//! What one tag and its payload mean.

use std::ops::Range;

use byteorder::{ByteOrder, LittleEndian};
use serde::de::{self, Expected, Unexpected};

use super::{Rows, Span, tag};
use crate::error::Error;
use crate::markers::Id;
use crate::value::Number;

/// One tag and its payload. A container's contents follow as further tokens.
#[derive(Clone, Debug)]
pub(crate) enum Token<'a> {
    Null,
    Bool(bool),
    Number(Number),
    /// A JSON number, as it is spelled.
    Lexeme(&'a str),
    Decimal(&'a [u8; 16]),
    Char(char),
    Text(&'a str),
    Bytes(&'a [u8]),
    /// Before one value.
    Some,
    /// With its length, unless an end tag closes it.
    Array(Option<usize>),
    Map(Option<usize>),
    EndArray,
    EndObject,
    /// Before one value for each of these entries of [`Tables::fields`](super::Tables::fields).
    Record {
        layout: usize,
        fields: Range<usize>,
    },
    /// The elements' tag, and all their payloads.
    Run(u8, &'a [u8]),
    /// Before those of its elements that are no rows.
    Rows(Rows),
    /// Before a name and one value.
    Variant,
    Stamp(StoredStamp),
    Id(u64),
    Ref(u64),
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct StoredStamp {
    pub name: Option<Span>,
    pub version: Option<u64>,
    pub wraps: bool,
}

#[inline]
pub(crate) fn number_from(tag: u8, bytes: &[u8]) -> Number {
    with_number(tag, bytes, |number| number)
}

/// The same for a caller that stores the number. Each width then has a store of its own, and needs no copy.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn with_number<R>(tag: u8, bytes: &[u8], take: impl FnOnce(Number) -> R) -> R {
    match tag {
        tag::U8 => take(bytes[0].into()),
        tag::I8 => take((bytes[0] as i8).into()),
        tag::U16 => take(LittleEndian::read_u16(bytes).into()),
        tag::I16 => take(LittleEndian::read_i16(bytes).into()),
        tag::U24 => take(LittleEndian::read_u24(bytes).into()),
        tag::U32 => take(LittleEndian::read_u32(bytes).into()),
        tag::I32 => take(LittleEndian::read_i32(bytes).into()),
        tag::U64 => take(LittleEndian::read_u64(bytes).into()),
        tag::I64 => take(LittleEndian::read_i64(bytes).into()),
        tag::F32 => take(LittleEndian::read_f32(bytes).into()),
        _ => take(LittleEndian::read_f64(bytes).into()),
    }
}

/// Spells out .NET's decimal: a 96-bit integer, then a word with the scale and sign.
pub(crate) fn decimal_text(bytes: &[u8; 16]) -> String {
    let (mantissa, scale, negative) =
        (LittleEndian::read_uint128(bytes, 12), usize::from(bytes[14]), bytes[15] >= 0x80);
    let mut text = format!("{mantissa:0width$}", width = scale + 1);
    if scale > 0 {
        text.insert(text.len() - scale, '.');
    }
    if negative {
        text.insert(0, '-');
    }
    text
}

impl Token<'_> {
    /// How many values follow as part of this one, where no end tag closes it.
    #[inline]
    pub fn contents(&self) -> usize {
        match self {
            Self::Some | Self::Stamp(_) | Self::Id(_) => 1,
            Self::Variant => 2,
            Self::Array(Some(len)) | Self::Rows(Rows { more: len, .. }) => *len,
            Self::Map(Some(len)) => len.saturating_mul(2),
            Self::Record { fields, .. } => fields.len(),
            _ => 0,
        }
    }

    /// The number that this is, in any spelling but a string.
    pub fn number(&self) -> Option<Number> {
        match self {
            Self::Number(number) => Some(*number),
            Self::Lexeme(text) => Number::parse(text),
            Self::Decimal(bytes) => Number::parse(&decimal_text(bytes)),
            _ => None,
        }
    }

    /// The id that this would be under `$id` or `$ref`.
    pub fn id(&self) -> Option<Id> {
        match self {
            Self::Text(text) => Some(Id::from_text(text)),
            // The writer takes `-0.0` for the user's own, and does not escape its key.
            _ => {
                self.number().filter(|number| number.as_f64().is_sign_positive())?.as_whole().map(Id::Number)
            }
        }
    }

    #[cold]
    pub fn misplaced(&self) -> Error {
        let what = if matches!(self, Self::EndArray) { "an array" } else { "an object" };
        Error::syntax(format_args!("the end of {what} stands where a value should"))
    }

    /// The error for finding this token in place of something else.
    #[cold]
    pub fn mismatch(&self, expected: &dyn Expected) -> Error {
        let found = match *self {
            Self::EndArray | Self::EndObject => return self.misplaced(),
            Self::Null => Unexpected::Other("null"),
            Self::Bool(flag) => Unexpected::Bool(flag),
            Self::Number(number) => number.unexpected(),
            Self::Lexeme(text) => {
                Number::parse(text).map_or(Unexpected::Other(text), |number| number.unexpected())
            }
            Self::Decimal(_) => Unexpected::Other("a decimal"),
            Self::Char(c) => Unexpected::Char(c),
            Self::Text(text) => Unexpected::Str(text),
            Self::Bytes(bytes) => Unexpected::Bytes(bytes),
            Self::Array(_) | Self::Run(..) | Self::Rows(_) => Unexpected::Seq,
            Self::Variant => Unexpected::Enum,
            Self::Some => Unexpected::Option,
            _ => Unexpected::Map,
        };
        de::Error::invalid_type(found, expected)
    }
}
