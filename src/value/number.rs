//! A number of any width that either format can store.

use std::fmt;

use serde::de::{self, Unexpected, Visitor};
use serde::{Serialize, Serializer};

/// A number in a [`Value`](crate::Value). It remembers the width it was stored with.
///
/// Integers are equal when their values are, and so are floats, with NaN equal to itself. An
/// integer never equals a float. JSON keeps an `f32`'s digits and not its width, so it equals the
/// `f64` that is written the same: `0.1f32` equals `0.1`.
#[derive(Clone, Copy)]
pub struct Number(pub(crate) Width);

/// The 128-bit kinds are halved so that a `Value` needs only eight-byte alignment.
#[derive(Clone, Copy)]
#[repr(u64)]
pub(crate) enum Width {
    U8(u8),
    U16(u16),
    U32(u32),
    U64(u64),
    U128(u64, u64),
    I8(i8),
    I16(i16),
    I32(i32),
    I64(i64),
    I128(u64, u64),
    F32(f32),
    F64(f64),
    /// A JSON number in an `edit` step: the nearest `f64`, and where the step's load keeps its digits.
    Spelled(f64, u32),
}

#[derive(Clone, Copy)]
enum Exact {
    NotNegative(u128),
    Negative(i128),
    Float(f64),
}

fn join(low: u64, high: u64) -> u128 {
    u128::from(high) << 64 | u128::from(low)
}

/// Calls one of twelve methods, by the number's width.
macro_rules! by_width {
    ($number:expr, $on:ident: $u8:ident $u16:ident $u32:ident $u64:ident $u128:ident
        $i8:ident $i16:ident $i32:ident $i64:ident $i128:ident $f32:ident $f64:ident) => {
        match $number.0 {
            Width::U8(n) => $on.$u8(n),
            Width::U16(n) => $on.$u16(n),
            Width::U32(n) => $on.$u32(n),
            Width::U64(n) => $on.$u64(n),
            Width::U128(low, high) => $on.$u128(join(low, high)),
            Width::I8(n) => $on.$i8(n),
            Width::I16(n) => $on.$i16(n),
            Width::I32(n) => $on.$i32(n),
            Width::I64(n) => $on.$i64(n),
            Width::I128(low, high) => $on.$i128(join(low, high) as i128),
            Width::F32(n) => $on.$f32(n),
            Width::F64(n) | Width::Spelled(n, _) => $on.$f64(n),
        }
    };
}

impl Number {
    #[inline]
    fn exact(self) -> Exact {
        let signed = |n: i128| u128::try_from(n).map_or(Exact::Negative(n), Exact::NotNegative);
        match self.0 {
            Width::U8(n) => Exact::NotNegative(n.into()),
            Width::U16(n) => Exact::NotNegative(n.into()),
            Width::U32(n) => Exact::NotNegative(n.into()),
            Width::U64(n) => Exact::NotNegative(n.into()),
            Width::U128(low, high) => Exact::NotNegative(join(low, high)),
            Width::I8(n) => signed(n.into()),
            Width::I16(n) => signed(n.into()),
            Width::I32(n) => signed(n.into()),
            Width::I64(n) => signed(n.into()),
            Width::I128(low, high) => signed(join(low, high) as i128),
            Width::F32(n) => Exact::Float(n.into()),
            Width::F64(n) | Width::Spelled(n, _) => Exact::Float(n),
        }
    }

    /// The number as a `T`, if it is an integer that fits.
    #[inline]
    pub fn as_integer<T: TryFrom<u128> + TryFrom<i128>>(self) -> Option<T> {
        match self.exact() {
            Exact::NotNegative(n) => n.try_into().ok(),
            Exact::Negative(n) => n.try_into().ok(),
            Exact::Float(_) => None,
        }
    }

    /// The number as an `i64`, if it is an integer that fits.
    pub fn as_i64(self) -> Option<i64> {
        self.as_integer()
    }

    /// The number as a `u64`, if it is an integer that fits.
    pub fn as_u64(self) -> Option<u64> {
        self.as_integer()
    }

    /// The number as an integer, if it is one. `5.0` will do.
    #[inline]
    pub(crate) fn whole(self) -> Option<Self> {
        /// From here on a float may be the rounding of another integer.
        const EXACT: f64 = (1u64 << 53) as f64;
        match self.exact() {
            Exact::Float(n) => (n.fract() == 0.0 && n.abs() < EXACT).then(|| (n as i64).into()),
            _ => Some(self),
        }
    }

    pub(crate) fn as_whole(self) -> Option<u64> {
        self.whole()?.as_u64()
    }

    /// The nearest `f32`, unless the number is too large for one.
    #[inline]
    pub(crate) fn as_f32(self) -> Option<f32> {
        let wide = match (self.0, self.exact()) {
            (Width::F32(n), _) => return Some(n),
            // By way of an f64, a large integer would be rounded twice.
            (_, Exact::NotNegative(n)) => return Some(n as f32).filter(|narrow| narrow.is_finite()),
            (_, Exact::Negative(n)) => return Some(n as f32),
            (_, Exact::Float(wide)) => wide,
        };
        // An f32 that went through JSON and f64 can land halfway between two f32s. Its digits
        // say which one it was.
        let halfway = wide.to_bits() & 0x1fff_ffff == 0x1000_0000;
        let narrow = if halfway { wide.to_string().parse().unwrap_or(wide as f32) } else { wide as f32 };
        (narrow.is_finite() || !wide.is_finite()).then_some(narrow)
    }

    /// The nearest `f64`.
    #[inline]
    pub fn as_f64(self) -> f64 {
        match self.exact() {
            Exact::NotNegative(n) => n as f64,
            Exact::Negative(n) => n as f64,
            Exact::Float(n) => n,
        }
    }

    /// Whether it was stored as a float, whole or not.
    pub fn is_float(self) -> bool {
        matches!(self.0, Width::F32(_) | Width::F64(_) | Width::Spelled(..))
    }

    /// Parses a JSON number. Integers stay exact up to 128 bits.
    #[inline]
    pub(crate) fn parse(text: &str) -> Option<Self> {
        text.parse::<u64>().map_or_else(|_| Self::parse_other(text), |n| Some(n.into()))
    }

    /// As [`Number::parse`], if it takes at most 64 bits and is written just so.
    pub(crate) fn from_exact_json(text: &str) -> Option<Self> {
        let number =
            Self::parse(text).filter(|number| !matches!(number.0, Width::U128(..) | Width::I128(..)))?;
        serde_json::to_string(&number).is_ok_and(|written| written == text).then_some(number)
    }

    fn parse_other(text: &str) -> Option<Self> {
        let whole = text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-') && text != "-0";
        let integer = || {
            let small = text.parse::<i64>().map(Self::from);
            small
                .or_else(|_| text.parse::<u128>().map(Self::from))
                .or_else(|_| text.parse::<i128>().map(Self::from))
                .ok()
        };
        let float = || text.parse::<f64>().ok().filter(|n| n.is_finite()).map(Self::from);
        whole.then(integer).flatten().or_else(float)
    }

    /// Digits for the only `f32`s whose shortest ones, read as an `f64` first, round to a neighbour.
    #[inline]
    pub(crate) fn long_digits(float: f32) -> Option<&'static str> {
        match float.to_bits() {
            0x15ae_43fd => Some("7.0385307e-26"),
            0x95ae_43fd => Some("-7.0385307e-26"),
            _ => None,
        }
    }

    /// The float that JSON spells as this string.
    pub(crate) fn non_finite(text: &str) -> Option<f64> {
        match text {
            "NaN" => Some(f64::NAN),
            "Infinity" => Some(f64::INFINITY),
            "-Infinity" => Some(f64::NEG_INFINITY),
            _ => None,
        }
    }

    pub(crate) fn non_finite_name(float: f64) -> &'static str {
        match float {
            f64::INFINITY => "Infinity",
            f64::NEG_INFINITY => "-Infinity",
            _ => "NaN",
        }
    }

    /// How serde's messages describe it.
    pub(crate) fn unexpected(self) -> Unexpected<'static> {
        let integer = self.as_u64().map(Unexpected::Unsigned).or(self.as_i64().map(Unexpected::Signed));
        integer.unwrap_or(Unexpected::Float(self.as_f64()))
    }

    /// Shows a visitor the number as it was stored.
    #[inline]
    pub(crate) fn visit<'de, V: Visitor<'de>, E: de::Error>(self, visitor: V) -> Result<V::Value, E> {
        by_width!(self, visitor: visit_u8 visit_u16 visit_u32 visit_u64 visit_u128
            visit_i8 visit_i16 visit_i32 visit_i64 visit_i128 visit_f32 visit_f64)
    }

    /// The number for a visitor that asked for an integer: of 64 bits if that holds it. `5.0` will do.
    pub(crate) fn for_integer(self) -> Self {
        let whole = self.whole().unwrap_or(self);
        whole.as_u64().map(Self::from).or(whole.as_i64().map(Self::from)).unwrap_or(whole)
    }
}

macro_rules! from_primitive {
    ($($type:ty => |$n:ident| $width:expr,)*) => {$(
        impl From<$type> for Number {
            #[inline]
            fn from($n: $type) -> Self {
                Self($width)
            }
        }
    )*};
}

from_primitive! {
    u8 => |n| Width::U8(n),
    u16 => |n| Width::U16(n),
    u32 => |n| Width::U32(n),
    u64 => |n| Width::U64(n),
    usize => |n| Width::U64(n as u64),
    u128 => |n| Width::U128(n as u64, (n >> 64) as u64),
    i8 => |n| Width::I8(n),
    i16 => |n| Width::I16(n),
    i32 => |n| Width::I32(n),
    i64 => |n| Width::I64(n),
    isize => |n| Width::I64(n as i64),
    i128 => |n| Width::I128(n as u64, (n >> 64) as u64),
    f32 => |n| Width::F32(n),
    f64 => |n| Width::F64(n),
}

impl PartialEq for Number {
    fn eq(&self, other: &Self) -> bool {
        match (self.0, other.0) {
            (Width::F32(narrow), Width::F64(wide) | Width::Spelled(wide, _))
            | (Width::F64(wide) | Width::Spelled(wide, _), Width::F32(narrow))
                if narrow.is_finite() =>
            {
                return Self::long_digits(narrow).map_or_else(|| narrow.to_string(), String::from).parse()
                    == Ok(wide);
            }
            _ => {}
        }
        match (self.exact(), other.exact()) {
            (Exact::NotNegative(a), Exact::NotNegative(b)) => a == b,
            (Exact::Negative(a), Exact::Negative(b)) => a == b,
            (Exact::Float(a), Exact::Float(b)) => a == b || (a.is_nan() && b.is_nan()),
            _ => false,
        }
    }
}

impl Eq for Number {}

impl Serialize for Number {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        by_width!(self, serializer: serialize_u8 serialize_u16 serialize_u32 serialize_u64
            serialize_u128 serialize_i8 serialize_i16 serialize_i32 serialize_i64 serialize_i128
            serialize_f32 serialize_f64)
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.0, self.exact()) {
            (_, Exact::NotNegative(n)) => write!(f, "{n}"),
            (_, Exact::Negative(n)) => write!(f, "{n}"),
            (_, Exact::Float(n)) if !n.is_finite() => f.write_str(Self::non_finite_name(n)),
            (Width::F32(n), _) => write!(f, "{n:?}"),
            (_, Exact::Float(n)) => write!(f, "{n:?}"),
        }
    }
}

impl fmt::Debug for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
