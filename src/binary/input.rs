//! Splitting binary input into tokens.

use std::cell::RefCell;

use byteorder::{ByteOrder, LittleEndian};

use super::tables::LONG_NAME;
use super::{NO_ROW, Span, StoredStamp, Tables, Token, number_from, tag};
use crate::error::{Error, Result};

/// A place in a document. Copies of it share the document's tables.
#[derive(Clone, Copy)]
pub(crate) struct Input<'a> {
    pub rest: &'a [u8],
    pub whole: &'a [u8],
    pub tables: &'a RefCell<Tables>,
    /// In the template of a run, the offset of the row that its columns stand for.
    pub row: usize,
}

#[cold]
fn cut_off() -> Error {
    Error::syntax("unexpected end of input: the data is cut off")
}

#[inline]
pub(crate) fn utf8(bytes: &[u8]) -> Result<&str> {
    str::from_utf8(bytes).map_err(|_| Error::syntax("a string is not valid UTF-8"))
}

/// The number behind the tag that `bytes` begins with, and the rest, if it takes at most three bytes.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn short_id(bytes: &[u8]) -> Option<(u64, &[u8])> {
    let low = |byte: u8| u64::from(byte & 0x7f);
    match *bytes {
        [_, a @ ..0x80, ref rest @ ..] => Some((low(a), rest)),
        [_, a, b @ ..0x80, ref rest @ ..] => Some((low(a) | low(b) << 7, rest)),
        [_, a, b, c @ ..0x80, ref rest @ ..] => Some((low(a) | low(b) << 7 | low(c) << 14, rest)),
        _ => None,
    }
}

fn boolean<'a>(byte: u8) -> Result<Token<'a>> {
    match byte {
        0 | 1 => Ok(Token::Bool(byte == 1)),
        _ => Err(Error::syntax(format_args!("a boolean is 0 or 1, not {byte}"))),
    }
}

#[cold]
fn undefined(what: &str, number: usize) -> Error {
    Error::syntax(format_args!("{what} {number} is used but was never defined"))
}

impl<'a> Input<'a> {
    #[inline]
    pub fn new(bytes: &'a [u8], tables: &'a RefCell<Tables>) -> Self {
        Self { rest: bytes, whole: bytes, tables, row: NO_ROW }
    }

    #[inline]
    pub fn offset(&self) -> usize {
        self.offset_of(self.rest)
    }

    /// Where `part` of the document begins.
    #[inline]
    pub fn offset_of(&self, part: &[u8]) -> usize {
        part.as_ptr().addr().wrapping_sub(self.whole.as_ptr().addr())
    }

    pub fn span_of(&self, text: &str) -> Span {
        Span { start: self.offset_of(text.as_bytes()), len: text.len() }
    }

    /// A text that has been read before.
    #[inline]
    pub fn text_at(&self, span: Span) -> &'a str {
        str::from_utf8(span.bytes(self.whole)).unwrap_or_default()
    }

    /// The name of a layout's field.
    #[inline]
    pub fn field(&self, at: usize) -> &'a str {
        self.text_at(self.tables.borrow().fields[at])
    }

    /// The same document, at `offset`.
    #[inline]
    pub fn at(mut self, offset: usize) -> Self {
        self.seek(offset);
        self
    }

    #[inline]
    pub fn seek(&mut self, offset: usize) {
        self.rest = &self.whole[offset.min(self.whole.len())..];
    }

    #[inline]
    pub fn peek(&self) -> Option<u8> {
        self.rest.first().copied()
    }

    /// Takes the next byte if it is `tag`.
    #[inline]
    pub fn eat(&mut self, tag: u8) -> bool {
        self.payload_of::<0>(tag).is_some()
    }

    /// Takes the next value if it has this tag, and gives its payload.
    #[inline]
    pub fn payload_of<const N: usize>(&mut self, tag: u8) -> Option<&'a [u8; N]> {
        if self.rest.len() <= N || self.rest[0] != tag {
            return None;
        }
        let (payload, rest) = self.rest[1..].split_first_chunk()?;
        self.rest = rest;
        Some(payload)
    }

    /// Takes the next tag if it is in `family` with a number under 128, and gives that number.
    #[inline]
    pub fn short(&mut self, family: tag::Short) -> Option<usize> {
        let (number, rest) = self.peek_short(family)?;
        self.rest = rest;
        Some(number)
    }

    #[inline]
    pub fn peek_short(&self, family: tag::Short) -> Option<(usize, &'a [u8])> {
        let (&tag, rest) = self.rest.split_first()?;
        match (family.number(tag), rest) {
            (Some(number), _) => Some((number, rest)),
            (None, [number @ ..0x80, rest @ ..]) if tag == family.long => Some((usize::from(*number), rest)),
            _ => None,
        }
    }

    /// The number of the stamp or layout that the next tag names, of any size, and the input behind it.
    #[inline]
    pub fn peek_numbered(&self, family: tag::Short) -> Option<(usize, Self)> {
        // Copied as a whole, an input that has just been moved would stall the processor.
        let (number, rest) = self.peek_short(family).or_else(|| self.peek_long(family))?;
        Some((number, Self { rest, ..*self }))
    }

    #[inline]
    fn peek_long(&self, family: tag::Short) -> Option<(usize, &'a [u8])> {
        let mut behind = Self { rest: self.rest.strip_prefix(&[family.long])?, ..*self };
        Some((behind.index().ok()?, behind.rest))
    }

    #[inline]
    pub fn take(&mut self, len: usize) -> Result<&'a [u8]> {
        self.rest.split_off(..len).ok_or_else(cut_off)
    }

    #[inline]
    fn array<const N: usize>(&mut self) -> Result<&'a [u8; N]> {
        let (bytes, rest) = self.rest.split_first_chunk().ok_or_else(cut_off)?;
        self.rest = rest;
        Ok(bytes)
    }

    #[inline]
    pub fn varint(&mut self) -> Result<u64> {
        let mut number = 0;
        for shift in (0..64).step_by(7) {
            let [byte] = *self.array()?;
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 && (shift < 63 || byte < 2) {
                return Ok(number);
            }
        }
        Err(Error::syntax("a length or number takes more than 64 bits"))
    }

    #[inline]
    pub fn index(&mut self) -> Result<usize> {
        Ok(usize::try_from(self.varint()?).unwrap_or(usize::MAX))
    }

    /// A count of things that take at least a byte each.
    #[inline]
    pub fn count(&mut self) -> Result<usize> {
        Some(self.index()?).filter(|&count| count <= self.rest.len()).ok_or_else(cut_off)
    }

    #[inline]
    fn sized(&mut self) -> Result<&'a [u8]> {
        let len = self.index()?;
        self.take(len)
    }

    #[inline]
    fn text(&mut self) -> Result<&'a str> {
        utf8(self.sized()?)
    }

    #[inline]
    fn name(&self, number: usize) -> Result<&'a str> {
        match self.tables.borrow().names.get(number.wrapping_sub(1)) {
            Some(name) => self.charge_if_long(name.text.len).map(|()| self.text_at(name.text)),
            None => Err(undefined("name", number)),
        }
    }

    fn stamp(&self, number: usize) -> Result<Token<'a>> {
        match self.tables.borrow().stamps.get(number.wrapping_sub(1)) {
            Some(stamp) => {
                self.charge_if_long(stamp.stored.name.map_or(0, |name| name.len))?;
                Ok(Token::Stamp(stamp.stored))
            }
            None => Err(undefined("stamp", number)),
        }
    }

    #[inline]
    fn record(&self, number: usize) -> Result<Token<'a>> {
        match self.tables.borrow().layouts.get(number) {
            Some(layout) if layout.defined => {
                self.charge_if_long(layout.long_names)?;
                Ok(Token::Record { layout: number, fields: layout.fields.clone() })
            }
            _ => Err(undefined("layout", number)),
        }
    }

    #[inline]
    fn charge_if_long(&self, name_bytes: usize) -> Result<()> {
        if name_bytes > LONG_NAME {
            self.tables.borrow().charge_lookup(name_bytes, self.whole.len())
        } else {
            Ok(())
        }
    }

    #[cold]
    fn define_record(&mut self) -> Result<Token<'a>> {
        let (offset, layout) = (self.offset(), self.index()?);
        let mut tables = self.tables.borrow_mut();
        let first = tables.fields.len();
        for _ in 0..self.count()? {
            let name = self.text()?;
            tables.fields.push(self.span_of(name));
        }
        Ok(Token::Record { layout, fields: tables.define_layout(layout, offset, first, self.whole)? })
    }

    #[cold]
    fn define_stamp(&mut self) -> Result<Token<'a>> {
        let (number, [flags], version) = (self.index()?, *self.array()?, self.varint()?);
        if flags > tag::STAMP_WRAPS | tag::STAMP_NAMED {
            return Err(newer(format_args!("stamp flags {flags}")));
        }
        let name = if flags & tag::STAMP_NAMED == 0 { None } else { Some(self.text()?) };
        let stamp = StoredStamp {
            name: name.map(|name| self.span_of(name)),
            version: (version != 0).then_some(version),
            wraps: flags & tag::STAMP_WRAPS != 0,
        };
        self.tables.borrow_mut().define_stamp(number, stamp)?;
        Ok(Token::Stamp(stamp))
    }

    /// Takes the next value if it is a run of under 128 numbers.
    #[inline]
    pub fn short_run(&mut self) -> Option<(u8, &'a [u8])> {
        let [tag::RUN, element, len @ ..0x80, ref rest @ ..] = *self.rest else { return None };
        let (bytes, rest) = rest.split_at_checked(usize::from(len) * tag::width(element)?)?;
        self.rest = rest;
        Some((element, bytes))
    }

    pub fn run(&mut self) -> Result<(u8, &'a [u8])> {
        let [element] = *self.array()?;
        let width = tag::width(element).ok_or_else(|| newer(format_args!("run of tag {element}")))?;
        let len = self.count()?.checked_mul(width).ok_or_else(cut_off)?;
        Ok((element, self.take(len)?))
    }

    fn column(&mut self) -> Result<Token<'a>> {
        let [kind, offset] = *self.array()?;
        let start = self.row.saturating_add(offset.into());
        let payload = tag::column_width(kind).and_then(|width| self.whole.get(start..)?.get(..width));
        match (kind, payload) {
            (tag::BOOL, Some(&[flag])) => boolean(flag),
            (_, Some(payload)) => Ok(Token::Number(number_from(kind, payload))),
            (_, None) => Err(Error::syntax("a column stands outside the template of a run")),
        }
    }

    pub fn token(&mut self) -> Result<Token<'a>> {
        let [tag] = *self.array()?;
        Ok(match tag {
            tag::NULL => Token::Null,
            tag::BOOL => return boolean(self.array::<1>()?[0]),
            tag::FALSE | tag::TRUE => Token::Bool(tag == tag::TRUE),
            tag::U8..=tag::F64 => Token::Number(number_from(tag, self.take(tag::width(tag).unwrap_or(8))?)),
            tag::U128 => Token::Number(LittleEndian::read_u128(self.array::<16>()?).into()),
            tag::I128 => Token::Number(LittleEndian::read_i128(self.array::<16>()?).into()),
            tag::U24 => Token::Number(LittleEndian::read_u24(self.array::<3>()?).into()),
            tag::F32_ZERO => Token::Number(0f32.into()),
            tag::F64_AS_F32 => Token::Number(f64::from(LittleEndian::read_f32(self.array::<4>()?)).into()),
            tag::DECIMAL => match self.array::<16>()? {
                bytes @ [.., 0, 0, 0..=28, 0 | 0x80] => Token::Decimal(bytes),
                _ => return Err(Error::syntax("a decimal's scale or sign is invalid")),
            },
            tag::CHAR => match char::from_u32(LittleEndian::read_u32(self.array::<4>()?)) {
                Some(c) => Token::Char(c),
                None => return Err(Error::syntax("a char is not a Unicode scalar value")),
            },
            tag::STRING | tag::PROPERTY_NAME => Token::Text(self.text()?),
            tag::BYTES => Token::Bytes(self.sized()?),
            tag::START_OBJECT => Token::Map(None),
            tag::END_OBJECT => Token::EndObject,
            tag::START_ARRAY => Token::Array(None),
            tag::END_ARRAY => Token::EndArray,
            tag::SOME => Token::Some,
            tag::ARRAY => Token::Array(Some(self.count()?)),
            tag::MAP => Token::Map(Some(self.count()?)),
            tag::RUN => self.run().map(|(element, bytes)| Token::Run(element, bytes))?,
            tag::ROWS => Token::Rows(self.rows()?),
            tag::COLUMN => return self.column(),
            tag::VARIANT => Token::Variant,
            tag::ID => Token::Id(self.varint()?),
            tag::REF => Token::Ref(self.varint()?),
            tag::DEFINE_NAME => {
                let (number, name) = (self.index()?, self.text()?);
                self.tables.borrow_mut().define_name(number, self.span_of(name), name)?;
                Token::Text(name)
            }
            tag::DEFINE_RECORD => return self.define_record(),
            tag::DEFINE_STAMP => return self.define_stamp(),
            tag::NAME => Token::Text(self.index().and_then(|number| self.name(number))?),
            tag::LEXEME.. if self.tables.borrow().is_transcoded => return self.private_token(tag),
            tag::RECORD => return self.index().and_then(|number| self.record(number)),
            tag::STAMP => return self.index().and_then(|number| self.stamp(number)),
            _ => return self.short_token(tag),
        })
    }

    #[inline]
    fn short_token(&mut self, tag: u8) -> Result<Token<'a>> {
        if let Some(number) = tag::SMALL_INTEGERS.number(tag) {
            Ok(Token::Number((number as u8).into()))
        } else if let Some(number) = tag::NAMES.number(tag) {
            self.name(number).map(Token::Text)
        } else if let Some(number) = tag::RECORDS.number(tag) {
            self.record(number)
        } else if let Some(len) = tag::STRINGS.number(tag) {
            utf8(self.take(len)?).map(Token::Text)
        } else if let Some(len) = tag::ARRAYS.number(tag) {
            Ok(Token::Array(Some(len)))
        } else if let Some(number) = tag::STAMPS.number(tag) {
            self.stamp(number)
        } else if let high @ 1.. = tag::FLOAT_OF_TAG[usize::from(tag)] {
            self.array().map(|&[a, b, c]| Token::Number(f32::from_le_bytes([a, b, c, high]).into()))
        } else {
            Err(newer(format_args!("tag {tag}")))
        }
    }

    fn private_token(&mut self, tag: u8) -> Result<Token<'a>> {
        match tag {
            tag::LEXEME => self.text().map(Token::Lexeme),
            tag::LENT_STRING => self.text().and_then(|text| self.take(4).map(|_| Token::Text(text))),
            tag::LENT_BYTES => self.sized().and_then(|bytes| self.take(4).map(|_| Token::Bytes(bytes))),
            tag::SIZED_ARRAY => self.take(4).map(|_| Token::Array(None)),
            _ => self.take(4).map(|_| Token::Map(None)),
        }
    }

    /// Takes the next tag if it opens a map of under 128 entries, and gives their count.
    #[inline]
    pub fn short_map(&mut self) -> Option<usize> {
        let [tag::MAP, len @ ..0x80, ref rest @ ..] = *self.rest else { return None };
        let len = Some(len.into()).filter(|&len| len <= rest.len())?;
        self.rest = rest;
        Some(len)
    }

    /// Whether a struct comes next, whose fields would stand beside any markers.
    #[inline]
    pub fn at_fields(&self) -> bool {
        self.peek().is_some_and(|tag| {
            matches!(
                tag,
                tag::START_OBJECT
                    | tag::RECORD
                    | tag::DEFINE_RECORD
                    | tag::SIZED_OBJECT
                    | tag::SIZED_ENVELOPE
            ) || tag::RECORDS.number(tag).is_some()
        })
    }

    /// The next token, without taking it.
    pub fn peek_token(&self) -> Result<Token<'a>> {
        { *self }.token()
    }
}

#[cold]
fn newer(what: std::fmt::Arguments<'_>) -> Error {
    Error::syntax(format_args!(
        "unknown {what}: the data is damaged, or was written by a newer version of scylla_ser"
    ))
}
