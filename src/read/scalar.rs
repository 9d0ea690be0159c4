//! Reading a value that holds no others, in whatever way it is stored.

use serde::de::{Expected, Visitor};

use super::{Place, Reader, Wants};
use crate::binary::{Token, decimal_text, tag};
use crate::error::{Error, Result};
use crate::value::{Number, Width};

/// What was asked for. A number is rounded to suit, and a key's text is parsed.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Hint {
    Integer,
    /// An integer, for which no float will do.
    Exact,
    F32,
    F64,
    Bool,
    Unit,
    Char,
    /// A string that need not be borrowed.
    String,
    Str,
    Bytes,
}

pub(super) enum Scalar<'a, 'de> {
    Unit,
    Bool(bool),
    Number(Number),
    Char(char),
    Text(&'a str),
    LentText(&'de str),
    OwnedText(String),
    Bytes(&'a [u8]),
    LentBytes(&'de [u8]),
}

impl<'de> Scalar<'_, 'de> {
    #[inline]
    pub fn visit<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self {
            Self::Unit => visitor.visit_unit(),
            Self::Bool(flag) => visitor.visit_bool(flag),
            Self::Number(number) => number.visit(visitor),
            Self::Char(c) => visitor.visit_char(c),
            Self::Text(text) => visitor.visit_str(text),
            Self::LentText(text) => visitor.visit_borrowed_str(text),
            Self::OwnedText(text) => visitor.visit_string(text),
            Self::Bytes(bytes) => visitor.visit_bytes(bytes),
            Self::LentBytes(bytes) => visitor.visit_borrowed_bytes(bytes),
        }
    }
}

/// The number to show a visitor that asked for an integer or a float.
pub(super) fn fit(number: Number, hint: Hint) -> Result<Number> {
    match hint {
        Hint::Integer => Ok(number.for_integer()),
        Hint::F32 => number.as_f32().map(Number::from).ok_or_else(|| out_of_range(&number, &"f32")),
        Hint::F64 => Ok(number.as_f64().into()),
        _ => Ok(number),
    }
}

#[cold]
pub(super) fn out_of_range(number: &dyn std::fmt::Display, expected: &dyn Expected) -> Error {
    Error::data(format_args!("number out of range: {number} does not fit {expected}"))
}

#[cold]
fn needs_base64() -> Error {
    Error::data(
        "expected bytes, found a string; .NET writes bytes in base64, so read them with serde_with's Base64",
    )
}

/// `5` for `5.0`, so that a whole number keeps the digits that a float would round.
fn without_zero_fraction(digits: &str) -> &str {
    match digits.split_once('.') {
        Some((whole, fraction)) if fraction.bytes().all(|digit| digit == b'0') => whole,
        _ => digits,
    }
}

/// The number that JSON spells as `digits`, rounded only once.
fn parse(digits: &str, hint: Hint, expected: &dyn Expected) -> Result<Number> {
    let number = match hint {
        Hint::F32 => digits.parse::<f32>().ok().filter(|float| float.is_finite()).map(Number::from),
        Hint::F64 => digits.parse::<f64>().ok().filter(|float| float.is_finite()).map(Number::from),
        Hint::Integer => Number::parse(without_zero_fraction(digits)),
        _ => Number::parse(digits),
    };
    fit(number.ok_or_else(|| out_of_range(&digits, expected))?, hint)
}

impl<'a, 'de> Reader<'a, 'de> {
    /// If a numbered name comes next: its bytes, which have been charged, and the input behind it.
    #[inline]
    fn peek_name(&self) -> Option<(&'a [u8], &'a [u8])> {
        let (number, rest) = self.input.peek_short(tag::NAMES)?;
        let name = self.input.tables.borrow().names.get(number.wrapping_sub(1))?.text;
        self.load.expansion.name(name.len).ok().map(|()| (name.bytes(self.input.whole), rest))
    }

    /// Takes the next value if it is a short string or a numbered name.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn owned_string(&mut self) -> Option<String> {
        let mut len = usize::MAX;
        let mut text = self.boxed_string(&mut len)?.into_string();
        text.truncate(len);
        Some(text)
    }

    /// The same, with whatever lies beyond `len` still to be cut off. A box is returned in registers, where a
    /// `String` would go through memory and stall its caller.
    #[inline(never)]
    fn boxed_string(&mut self, len: &mut usize) -> Option<Box<str>> {
        let Some((text, unpadded)) = self.input.padded_string() else {
            return match self.input.peek_short(tag::NAMES) {
                Some((number, rest)) => self.boxed_name(number, rest),
                None => self.other_boxed_string(),
            };
        };
        *len = unpadded;
        Some(text)
    }

    #[inline(never)]
    fn other_boxed_string(&mut self) -> Option<Box<str>> {
        self.input.with_short_string(|text| text.into())
    }

    #[inline(never)]
    fn boxed_name(&mut self, number: usize, rest: &'a [u8]) -> Option<Box<str>> {
        let tables = self.input.tables.borrow();
        let name = tables.names.get(number.wrapping_sub(1))?.checked.as_str();
        self.load.expansion.name(name.len()).ok()?;
        self.input.rest = rest;
        Some(name.into())
    }

    /// The same, if the caller's input has it to lend.
    #[inline(never)]
    pub(super) fn lent_string(&mut self) -> Option<&'de str> {
        if let Place::Text(span) = self.place {
            let text = str::from_utf8(self.lend(span.bytes(self.input.whole))?).ok()?;
            return self.load.expansion.name(text.len()).ok().map(|()| text);
        }
        let mut input = self.input;
        let (bytes, rest) =
            input.short_string().map(|bytes| (bytes, input.rest)).or_else(|| self.peek_name())?;
        let text = str::from_utf8(self.lend(bytes)?).ok()?;
        self.input.rest = rest;
        Some(text)
    }

    /// Reads a scalar, past any markers.
    #[inline(never)]
    pub(super) fn scalar(&mut self, hint: Hint, expected: &dyn Expected) -> Result<Scalar<'a, 'de>> {
        let usual = match hint {
            _ if self.is_blank() => Some(blank(hint)),
            Hint::F32 => self.input.other_f32().map(|float| Scalar::Number(float.into())),
            Hint::F64 => self.input.other_f64().map(|float| Scalar::Number(float.into())),
            Hint::Bool => self.input.column_flag().map(Scalar::Bool),
            _ => None,
        };
        if let Some(scalar) = usual {
            return Ok(scalar);
        }
        let (mut input, is_key) = (self.input, self.is_at_key());
        let is_bare = !matches!(self.place, Place::Next | Place::View(_))
            || input.peek().is_some_and(|tag| matches!(tag, tag::LEXEME | tag::LENT_STRING))
            || (input.peek() < Some(tag::SIZED_ARRAY) && input.skip_at_once());
        if is_bare {
            let token = self.token()?;
            return self.scalar_of(token, hint, is_key, expected);
        }
        let mut branch = self.branch();
        branch.unwrap(Wants::Other)?;
        let token = branch.token()?;
        branch.scalar_of(token, hint, is_key, expected).map_err(|error| branch.hint_at_payload(error))
    }

    pub(super) fn scalar_of(
        &self,
        token: Token<'a>,
        hint: Hint,
        is_key: bool,
        expected: &dyn Expected,
    ) -> Result<Scalar<'a, 'de>> {
        let is_numeric = matches!(hint, Hint::Integer | Hint::F32 | Hint::F64);
        // While variants are tried, a float is no integer, or it would load as another variant.
        let hint = if hint == Hint::Integer && self.load.is_trying() { Hint::Exact } else { hint };
        let spells_floats =
            self.document.quotes_numbers || !self.load.is_trying() || self.load.rare().is_lenient.get();
        Ok(match token {
            Token::Null if hint == Hint::Unit || hint == Hint::Str => Scalar::Unit,
            Token::Bool(flag) => Scalar::Bool(flag),
            Token::Number(number) => Scalar::Number(fit(number, hint)?),
            Token::Lexeme(digits) => Scalar::Number(parse(digits, hint, expected)?),
            Token::Decimal(bytes) if is_numeric => {
                Scalar::Number(parse(&decimal_text(bytes), hint, expected)?)
            }
            Token::Decimal(bytes) => Scalar::OwnedText(decimal_text(bytes)),
            Token::Char(c) => Scalar::Char(c),
            Token::Text(text) => match (hint, text, Number::non_finite(text)) {
                (.., Some(float)) if is_numeric && spells_floats => Scalar::Number(fit(float.into(), hint)?),
                _ if is_key && is_numeric && spells_floats && is_json_number(text) => {
                    Scalar::Number(parse(text, hint, expected)?)
                }
                (Hint::Bool, "true" | "false", _) if is_key => Scalar::Bool(text == "true"),
                (Hint::Bool, "True" | "False", _) if is_key && self.reads_dotnet() => {
                    Scalar::Bool(text == "True")
                }
                // Our writer stores no bytes as text, and the letters of base64 must not pass for the bytes.
                (Hint::Bytes, ..) if self.reads_dotnet() && !is_key => return Err(needs_base64()),
                (Hint::Unit, "null", _) if is_key => Scalar::Unit,
                (Hint::Bytes, ..) if self.document.origin != super::Origin::Stored => {
                    self.bytes(text.as_bytes())
                }
                (Hint::Str | Hint::Bytes, ..) => self.text(text),
                _ => Scalar::Text(text),
            },
            Token::Bytes(bytes) | Token::Run(tag::U8, bytes) if hint == Hint::Bytes => self.bytes(bytes),
            Token::Bytes(bytes) => self.bytes(bytes),
            _ => return Err(token.mismatch(expected)),
        })
    }

    /// A string, borrowed from the caller's input if that has it.
    #[inline]
    pub(super) fn text(&self, text: &'a str) -> Scalar<'a, 'de> {
        if let Place::Static(text) = self.place {
            return Scalar::LentText(text);
        }
        let lent = self.lend(text.as_bytes()).and_then(|bytes| str::from_utf8(bytes).ok());
        lent.map_or(Scalar::Text(text), Scalar::LentText)
    }

    fn bytes(&self, bytes: &'a [u8]) -> Scalar<'a, 'de> {
        self.lend(bytes).map_or(Scalar::Bytes(bytes), Scalar::LentBytes)
    }
}

fn is_json_number(text: &str) -> bool {
    text.starts_with(|c: char| c == '-' || c.is_ascii_digit())
        && text.parse::<f64>().is_ok_and(f64::is_finite)
}

fn blank<'a, 'de>(hint: Hint) -> Scalar<'a, 'de> {
    match hint {
        Hint::Integer | Hint::Exact | Hint::F32 | Hint::F64 => Scalar::Number(Number(Width::U8(1))),
        Hint::Bool => Scalar::Bool(false),
        Hint::Unit => Scalar::Unit,
        Hint::Char => Scalar::Char('1'),
        // The string that is most often parsed.
        Hint::String | Hint::Str => Scalar::LentText("00000000-0000-0000-0000-000000000001"),
        Hint::Bytes => Scalar::LentBytes(&[]),
    }
}
