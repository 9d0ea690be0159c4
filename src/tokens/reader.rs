//! The reader trait.

use serde::de::DeserializeOwned;

use super::item::{Item, Token};
use super::tape::{Origin, Tape};
use crate::binary::decimal_text;
use crate::error::{Error, Position, Result};
use crate::value::Number;

pub trait HasTape {
    #[doc(hidden)]
    fn with_tape<R>(&mut self, work: impl FnOnce(&mut Tape<'_>) -> R) -> R;
}

macro_rules! integers {
    ($($method:ident -> $type:ident)*) => {$(
        #[doc = concat!("Reads an integer of any stored width that fits a `", stringify!($type), "`.")]
        fn $method(&mut self) -> Result<$type> {
            self.with_tape(|tape| tape.take(stringify!($type), integer))
        }
    )*};
}

macro_rules! marks {
    ($($(#[$doc:meta])* $method:ident: $item:ident $what:literal;)*) => {$(
        $(#[$doc])*
        fn $method(&mut self) -> Result<()> {
            self.with_tape(|tape| tape.take($what, |item| matches!(item, Item::$item).then_some(())))
        }
    )*};
}

fn integer<T: TryFrom<u128> + TryFrom<i128>>(item: &Item<'_>) -> Option<T> {
    match item {
        Item::Number(number) => number.as_integer(),
        Item::Lexeme(text) => Number::parse(text)?.whole()?.as_integer(),
        _ => None,
    }
}

#[inline]
fn float(item: &Item<'_>, origin: Origin<'_>) -> Option<Number> {
    match item {
        // Outside binary, a whole float may have lost its point.
        Item::Number(number) if number.is_float() || origin != Origin::Binary => Some(*number),
        Item::Lexeme(text) => text.parse::<f64>().ok().filter(|number| number.is_finite()).map(Number::from),
        Item::Text(text) => Number::non_finite(text).map(Number::from),
        _ => None,
    }
}

fn lexeme(item: &Item<'_>) -> Option<String> {
    match item {
        Item::Number(number) => Some(number.to_string()),
        Item::Lexeme(text) => Some(text.to_string()),
        Item::Decimal(bytes) => Some(decimal_text(bytes)),
        _ => None,
    }
}

/// Reads a document token by token. It is sealed.
///
/// A read of the wrong kind of token is an error with a position, and takes nothing.
pub trait TokenReader: HasTape {
    /// The kind of the next token, or `None` at the end of the input.
    fn peek(&mut self) -> Result<Option<Token>> {
        self.with_tape(|tape| Ok(tape.peek()?.map(Item::token)))
    }

    /// Whether any input is left.
    fn has_more(&mut self) -> bool {
        !matches!(self.peek(), Ok(None))
    }

    /// Where the next token starts. `None` inside a custom serializer.
    fn position(&mut self) -> Option<Position> {
        self.with_tape(|tape| tape.position())
    }

    /// The byte offset at which the next token starts. 0 inside a custom serializer.
    fn offset(&mut self) -> usize {
        self.with_tape(|tape| tape.offset())
    }

    marks! {
        /// Reads a null.
        read_null: Null "null";
        /// Reads the start of an object.
        read_start_object: StartObject "the start of an object";
        /// Reads the end of an object.
        read_end_object: EndObject "the end of an object";
        /// Reads the start of an array.
        read_start_array: StartArray "the start of an array";
        /// Reads the end of an array.
        read_end_array: EndArray "the end of an array";
    }

    integers! {
        read_u8 -> u8 read_u16 -> u16 read_u32 -> u32 read_u64 -> u64 read_u128 -> u128
        read_i8 -> i8 read_i16 -> i16 read_i32 -> i32 read_i64 -> i64 read_i128 -> i128
    }

    /// Reads a boolean.
    fn read_bool(&mut self) -> Result<bool> {
        self.with_tape(|tape| {
            tape.take("a boolean", |item| if let Item::Bool(flag) = item { Some(*flag) } else { None })
        })
    }

    /// Reads a float that fits an `f32`.
    fn read_f32(&mut self) -> Result<f32> {
        self.with_tape(|tape| {
            let origin = tape.origin;
            tape.take("f32", |item| float(item, origin)?.as_f32())
        })
    }

    /// Reads a float.
    fn read_f64(&mut self) -> Result<f64> {
        self.with_tape(|tape| {
            let origin = tape.origin;
            tape.take("f64", |item| float(item, origin).map(Number::as_f64))
        })
    }

    /// Reads a decimal, from any number or from a string that holds one.
    #[cfg(feature = "decimal")]
    fn read_decimal(&mut self) -> Result<rust_decimal::Decimal> {
        use rust_decimal::Decimal;
        let parse = |text: &str| text.parse().or_else(|_| Decimal::from_scientific(text)).ok();
        self.with_tape(|tape| {
            tape.take("a decimal", |item| {
                if let Item::Text(text) = item { parse(text) } else { parse(&lexeme(item)?) }
            })
        })
    }

    /// Reads a number as text: in JSON, exactly as it is spelled.
    fn read_number_lexeme(&mut self) -> Result<String> {
        self.with_tape(|tape| tape.take("a number", lexeme))
    }

    /// Reads a `char`, or a string of one.
    fn read_char(&mut self) -> Result<char> {
        self.with_tape(|tape| {
            tape.take("a char", |item| match item {
                Item::Char(c) => Some(*c),
                Item::Text(text) => text.parse().ok(),
                _ => None,
            })
        })
    }

    /// Reads a string, or a `char` as one.
    fn read_string(&mut self) -> Result<String> {
        self.with_tape(|tape| {
            tape.take("a string", |item| match item {
                Item::Char(c) => Some(c.to_string()),
                Item::Text(text) => Some(text.to_string()),
                _ => None,
            })
        })
    }

    /// Reads bytes, or an array of them.
    fn read_bytes(&mut self) -> Result<Vec<u8>> {
        if self.peek()? == Some(Token::StartArray) {
            return self.read_value();
        }
        self.with_tape(|tape| {
            tape.take("bytes", |item| if let Item::Bytes(bytes) = item { Some(bytes.to_vec()) } else { None })
        })
    }

    /// Reads an entry's name. A key that is not a string reads as its JSON.
    fn read_name(&mut self) -> Result<String> {
        self.with_tape(|tape| {
            tape.take("a name", |item| if let Item::Name(key) = item { Some(key.to_string()) } else { None })
        })
    }

    /// The number of elements in the array that comes next, without reading it.
    fn array_len(&mut self) -> Result<usize> {
        self.with_tape(|tape| tape.array_len())
    }

    /// Passes the next value, or the next name and its value.
    fn skip(&mut self) -> Result<()> {
        self.with_tape(|tape| tape.skip())
    }

    /// Reads the next value with serde. Pointers are shared across calls on one reader.
    fn read_value<T: DeserializeOwned>(&mut self) -> Result<T> {
        self.with_tape(|tape| tape.read_value())
    }

    /// Goes back to the start of the input.
    fn reset(&mut self) {
        self.with_tape(|tape| tape.rewind());
    }

    /// Fails unless the whole input has been read.
    fn end(&mut self) -> Result<()> {
        self.with_tape(|tape| match tape.peek()? {
            None => Ok(()),
            Some(item) => Err(tape.locate(Error::syntax(format_args!(
                "expected the end of the input, found {:?}",
                item.token()
            )))),
        })
    }
}
