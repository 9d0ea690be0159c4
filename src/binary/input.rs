//! Splitting binary input into tokens, and the tables that its definitions fill.

use std::any::TypeId;
use std::ops::Range;

use byteorder::{ByteOrder, LittleEndian};

use super::lookahead::Keys;
use super::tag;
use super::token::{StoredStamp, Token, number_from};
use crate::envelope::is_derived;
use crate::error::{Error, Result};

/// The marked type that a stored stamp is known to belong to, by its visitor.
#[derive(Clone, Copy, Default)]
pub(super) struct StampOwner {
    pub at_same_version: Option<TypeId>,
    pub at_other_version: Option<TypeId>,
}

#[derive(Clone, Default)]
pub(super) struct Layout {
    pub defined: bool,
    pub has_dollars: bool,
    pub fields: Range<usize>,
    /// The bytes of all its names.
    pub weight: usize,
    /// The first visitor that may read it by position.
    owner: Option<TypeId>,
    /// Each visitor that has read it by name, and whether that may read it by position.
    readers: Vec<(TypeId, bool)>,
}

impl Layout {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn is_owned_by(&self, visitor: TypeId) -> bool {
        self.owner.is_some_and(|owner| owner == visitor || self.is_shared_with(visitor))
    }

    /// The instances of a generic struct have one layout between them.
    #[cold]
    fn is_shared_with(&self, visitor: TypeId) -> bool {
        self.readers.contains(&(visitor, true))
    }
}

pub(crate) struct Input<'de> {
    pub(super) rest: &'de [u8],
    pub(super) whole: &'de [u8],
    pub(super) layouts: Vec<Layout>,
    pub(crate) fields: Vec<&'de str>,
    /// Each layout numbered 0, by its offset, and where its names are. Reading one again adds none.
    unnumbered: Vec<(usize, usize)>,
    pub(super) names: Vec<&'de str>,
    pub(super) stamps: Vec<(StoredStamp<'de>, StampOwner)>,
}

#[cold]
pub(super) fn cut_off() -> Error {
    Error::syntax("unexpected end of input: the data is cut off")
}

#[inline]
pub(super) fn utf8(bytes: &[u8]) -> Result<&str> {
    str::from_utf8(bytes).map_err(|_| Error::syntax("a string is not valid UTF-8"))
}

#[cold]
fn undefined(what: &str, number: usize) -> Error {
    Error::syntax(format_args!("{what} {number} is used but was never defined"))
}

/// Adds an entry to a table whose numbers rise one by one. Reading a span again changes nothing.
fn define<T>(table: &mut Vec<T>, number: usize, entry: T, what: &str) -> Result<()> {
    if number > table.len() + 1 || number > tag::MAX_TABLE {
        return Err(Error::syntax(format_args!("{what} {number} is defined out of order")));
    }
    if number == table.len() + 1 {
        table.push(entry);
    }
    Ok(())
}

impl<'de> Input<'de> {
    #[inline]
    pub fn new(bytes: &'de [u8]) -> Self {
        Self {
            rest: bytes,
            whole: bytes,
            layouts: Vec::new(),
            fields: Vec::new(),
            unnumbered: Vec::new(),
            names: Vec::new(),
            stamps: Vec::new(),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn offset(&self) -> usize {
        self.whole.len() - self.rest.len()
    }

    #[inline]
    pub fn seek(&mut self, offset: usize) {
        self.rest = self.whole.get(offset..).unwrap_or_default();
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn peek(&self) -> Option<u8> {
        self.rest.first().copied()
    }

    /// Takes the next byte if it is `tag`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn eat(&mut self, tag: u8) -> bool {
        self.payload_of::<0>(tag).is_some()
    }

    /// Takes the next value if it has this tag, and gives its payload.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn payload_of<const N: usize>(&mut self, tag: u8) -> Option<&'de [u8; N]> {
        if self.rest.len() <= N || self.rest[0] != tag {
            return None;
        }
        let (payload, rest) = self.rest[1..].split_first_chunk()?;
        self.rest = rest;
        Some(payload)
    }

    /// Takes the next tag if it is in `family` with a number under 128, and gives that number.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn short(&mut self, family: tag::Short) -> Option<usize> {
        let (number, rest) = self.peek_short(family)?;
        self.rest = rest;
        Some(number)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn peek_short(&self, family: tag::Short) -> Option<(usize, &'de [u8])> {
        let (&tag, rest) = self.rest.split_first()?;
        match (family.number(tag), rest) {
            (Some(number), _) => Some((number, rest)),
            (None, [number @ ..0x80, rest @ ..]) if tag == family.long => Some((usize::from(*number), rest)),
            _ => None,
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn take(&mut self, len: usize) -> Result<&'de [u8]> {
        self.rest.split_off(..len).ok_or_else(cut_off)
    }

    #[inline]
    fn array<const N: usize>(&mut self) -> Result<&'de [u8; N]> {
        let (bytes, rest) = self.rest.split_first_chunk().ok_or_else(cut_off)?;
        self.rest = rest;
        Ok(bytes)
    }

    #[inline]
    pub(super) fn varint(&mut self) -> Result<u64> {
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
    fn index(&mut self) -> Result<usize> {
        Ok(usize::try_from(self.varint()?).unwrap_or(usize::MAX))
    }

    /// A count of things that take at least a byte each.
    #[inline]
    fn count(&mut self) -> Result<usize> {
        Some(self.index()?).filter(|&count| count <= self.rest.len()).ok_or_else(cut_off)
    }

    #[inline]
    fn sized(&mut self) -> Result<&'de [u8]> {
        let len = self.index()?;
        self.take(len)
    }

    #[inline]
    fn text(&mut self) -> Result<&'de str> {
        utf8(self.sized()?)
    }

    #[inline]
    fn name(&self, number: usize) -> Result<Token<'de>> {
        let name = self.names.get(number.wrapping_sub(1));
        name.map(|name| Token::Text(name)).ok_or_else(|| undefined("name", number))
    }

    fn stamp(&self, number: usize) -> Result<Token<'de>> {
        let stamp = self.stamps.get(number.wrapping_sub(1));
        stamp.map(|(stamp, _)| Token::Stamp(*stamp)).ok_or_else(|| undefined("stamp", number))
    }

    #[inline]
    fn record(&self, number: usize) -> Result<Token<'de>> {
        match self.layouts.get(number) {
            Some(layout) if layout.defined && number != 0 => {
                Ok(Token::Record { layout: number, fields: layout.fields.clone() })
            }
            _ => Err(undefined("layout", number)),
        }
    }

    /// Layouts are numbered as their records end, so an outer one comes out of order.
    #[cold]
    fn define_record(&mut self) -> Result<Token<'de>> {
        let (start, number, mut first) = (self.offset(), self.index()?, self.fields.len());
        if number > tag::MAX_TABLE {
            return Err(Error::syntax(format_args!("layout number {number} is too large")));
        }
        for _ in 0..self.count()? {
            let name = self.text()?;
            self.fields.push(name);
        }
        if self.layouts.len() <= number {
            self.layouts.resize(number + 1, Layout::default());
        }
        let layout = &mut self.layouts[number];
        if layout.defined && number != 0 {
            let same = self.fields[layout.fields.clone()] == self.fields[first..];
            self.fields.truncate(first);
            if !same {
                return Err(Error::syntax(format_args!("layout {number} is defined twice, differently")));
            }
        } else {
            let mut end = self.fields.len();
            if number == 0 {
                match self.unnumbered.binary_search_by_key(&start, |(offset, _)| *offset) {
                    Ok(known) => {
                        self.fields.truncate(first);
                        (first, end) = (self.unnumbered[known].1, self.unnumbered[known].1 + end - first);
                    }
                    Err(at) => self.unnumbered.insert(at, (start, first)),
                }
            }
            let weight = self.fields[first..end].iter().map(|name| name.len()).sum();
            let has_dollars = self.fields[first..end].iter().any(|name| name.starts_with('$'));
            *layout = Layout { defined: true, has_dollars, weight, fields: first..end, ..Layout::default() };
        }
        Ok(Token::Record { layout: number, fields: layout.fields.clone() })
    }

    #[cold]
    fn define_stamp(&mut self) -> Result<Token<'de>> {
        let (number, [flags], version) = (self.index()?, *self.array()?, self.varint()?);
        if flags > tag::STAMP_WRAPS | tag::STAMP_NAMED {
            return Err(newer(format_args!("stamp flags {flags}")));
        }
        let name = if flags & tag::STAMP_NAMED == 0 { None } else { Some(self.text()?) };
        let stamp = StoredStamp {
            name,
            version: (version != 0).then_some(version),
            wraps: flags & tag::STAMP_WRAPS != 0,
        };
        define(&mut self.stamps, number, (stamp, StampOwner::default()), "stamp")?;
        Ok(Token::Stamp(stamp))
    }

    pub(super) fn run(&mut self) -> Result<(u8, &'de [u8])> {
        let [element] = *self.array()?;
        let width = tag::width(element).ok_or_else(|| newer(format_args!("run of tag {element}")))?;
        let len = self.count()?.checked_mul(width).ok_or_else(cut_off)?;
        Ok((element, self.take(len)?))
    }

    pub fn token(&mut self) -> Result<Token<'de>> {
        self.token_inlined()
    }

    /// For a caller that acts on every kind of token, which is then never built.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn token_inlined(&mut self) -> Result<Token<'de>> {
        let [tag] = *self.array()?;
        Ok(match tag {
            tag::NULL => Token::Null,
            tag::BOOL => match *self.array()? {
                [flag @ (0 | 1)] => Token::Bool(flag == 1),
                [other] => return Err(Error::syntax(format_args!("a boolean is 0 or 1, not {other}"))),
            },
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
            tag::VARIANT => Token::Variant,
            tag::ID => Token::Id(self.varint()?),
            tag::REF => Token::Ref(self.varint()?),
            tag::DEFINE_NAME => {
                let (number, name) = (self.index()?, self.text()?);
                define(&mut self.names, number, name, "name")?;
                Token::Text(name)
            }
            tag::DEFINE_RECORD => return self.define_record(),
            tag::DEFINE_STAMP => return self.define_stamp(),
            tag::NAME => return self.index().and_then(|number| self.name(number)),
            tag::RECORD => return self.index().and_then(|number| self.record(number)),
            tag::STAMP => return self.index().and_then(|number| self.stamp(number)),
            _ => return self.short_token(tag),
        })
    }

    #[inline]
    fn short_token(&mut self, tag: u8) -> Result<Token<'de>> {
        if let Some(number) = tag::SMALL_INTEGERS.number(tag) {
            Ok(Token::Number((number as u8).into()))
        } else if let Some(number) = tag::NAMES.number(tag) {
            self.name(number)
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

    /// Takes the next value if it is a string, however stored.
    #[inline]
    pub(super) fn string(&mut self) -> Result<Option<&'de str>> {
        if let Some(number) = self.short(tag::NAMES) {
            let name = self.names.get(number.wrapping_sub(1));
            return name.map(|name| Some(*name)).ok_or_else(|| undefined("name", number));
        }
        let len = match (self.short(tag::STRINGS), self.peek()) {
            (Some(len), _) => len,
            (None, Some(tag::PROPERTY_NAME | tag::STRING)) => {
                self.rest = &self.rest[1..];
                self.index()?
            }
            (None, Some(tag::NAME | tag::DEFINE_NAME)) => {
                return self
                    .token()
                    .map(|token| if let Token::Text(text) = token { Some(text) } else { None });
            }
            _ => return Ok(None),
        };
        utf8(self.take(len)?).map(Some)
    }

    /// Takes the next tag if it opens a record that this visitor may read by position.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn eat_layout(&mut self, visitor: TypeId) -> bool {
        let Some((number, rest)) = self.peek_short(tag::RECORDS) else { return false };
        let positional = self.layouts.get(number).is_some_and(|layout| layout.is_owned_by(visitor));
        if positional {
            self.rest = rest;
        }
        positional
    }

    /// Notes that a struct has read a record by name. If the names were just its own, and so none
    /// was an alias of another, it reads later ones by position. Only a derived visitor is sure to
    /// take a sequence, and a failed try could not be undone.
    #[inline]
    pub(super) fn note_reader(&mut self, number: usize, fields: &[&str], visitor: TypeId, name: &str) {
        let layout = &mut self.layouts[number];
        if layout.readers.iter().all(|(known, _)| *known != visitor) {
            let positional =
                !layout.has_dollars && self.fields[layout.fields.clone()] == *fields && is_derived(name);
            layout.readers.push((visitor, positional));
            layout.owner = layout.owner.or(positional.then_some(visitor));
        }
    }

    /// Takes the next key if it is `name`, spelled out.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn eat_property(&mut self, name: &str) -> bool {
        let [tag::PROPERTY_NAME, len @ ..0x80, rest @ ..] = self.rest else { return false };
        // A loop, since calling `memcmp` costs more than these few bytes do.
        let same = usize::from(*len) == name.len()
            && rest.len() >= name.len()
            && name.bytes().zip(rest).all(|(expected, &found)| expected == found);
        if same {
            self.rest = &rest[name.len()..];
        }
        same
    }

    /// Takes the next value if it is an integer as the compact preset narrows it.
    #[inline]
    pub(super) fn narrowed(&mut self) -> Option<i64> {
        let (number, rest) = match *self.rest {
            [tag::U8, number, ref rest @ ..] => (number.into(), rest),
            [tag::I8, number, ref rest @ ..] => ((number as i8).into(), rest),
            [tag::U16, low, high, ref rest @ ..] => (u16::from_le_bytes([low, high]).into(), rest),
            [tag::I16, low, high, ref rest @ ..] => (i16::from_le_bytes([low, high]).into(), rest),
            [tag::U24, a, b, c, ref rest @ ..] => (u32::from_le_bytes([a, b, c, 0]).into(), rest),
            [tag::U32, a, b, c, d, ref rest @ ..] => (u32::from_le_bytes([a, b, c, d]).into(), rest),
            [tag, ref rest @ ..] => (tag::SMALL_INTEGERS.number(tag)? as i64, rest),
            [] => return None,
        };
        self.rest = rest;
        Some(number)
    }

    /// Takes the next value if it is an `f32` with its highest byte in its tag.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn short_float(&mut self) -> Option<f32> {
        let (bytes, rest) = self.rest.split_first_chunk()?;
        let high = u32::from(tag::FLOAT_OF_TAG[usize::from(bytes[0])]);
        (high != 0).then(|| {
            self.rest = rest;
            f32::from_bits(high << 24 | u32::from_le_bytes(*bytes) >> 8)
        })
    }

    /// Whether a `Some` comes next as the token writer spells it: `{"$some": ...}`.
    #[inline]
    pub(super) fn at_named_some(&self) -> bool {
        matches!(self.rest, [tag::START_OBJECT, tag::PROPERTY_NAME, 5, b'$', b's', b'o', b'm', b'e', ..])
    }

    /// Whether a struct comes next, whose fields would stand beside any markers.
    #[inline]
    pub fn at_fields(&self) -> bool {
        self.peek().is_some_and(|tag| {
            matches!(tag, tag::START_OBJECT | tag::RECORD | tag::DEFINE_RECORD)
                || tag::RECORDS.number(tag).is_some()
        })
    }

    /// Opens the next object if it can be seen at a glance not to begin with a marker. Gives its keys,
    /// and its layout or 0.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn plain_object(&mut self) -> Option<(Keys, usize)> {
        let (keys, layout, tag_len) = match *self.rest {
            [tag::START_OBJECT, tag::PROPERTY_NAME, 1..0x80, first, ..] if first != b'$' => {
                (Keys::Open, 0, 1)
            }
            [tag::START_OBJECT, tag::END_OBJECT, ..] => (Keys::Open, 0, 1),
            [tag::MAP, 0, ..] => (Keys::Counted(0), 0, 2),
            [tag::MAP, len @ ..0x80, ref key @ ..] if key.len() >= len.into() && self.is_plain_key(key) => {
                (Keys::Counted(len.into()), 0, 2)
            }
            _ => {
                let (number, rest) = self.peek_short(tag::RECORDS).filter(|(number, _)| *number != 0)?;
                let layout =
                    self.layouts.get(number).filter(|layout| layout.defined && !layout.has_dollars)?;
                (Keys::Fields(layout.fields.clone()), number, self.rest.len() - rest.len())
            }
        };
        self.rest = &self.rest[tag_len..];
        Some((keys, layout))
    }

    #[inline]
    fn is_plain_key(&self, key: &[u8]) -> bool {
        match *key {
            [tag::PROPERTY_NAME, 1..0x80, first, ..] => first != b'$',
            [tag, ..] => {
                let name = tag::NAMES.number(tag).and_then(|number| self.names.get(number - 1));
                name.is_some_and(|name| !name.starts_with('$'))
            }
            [] => false,
        }
    }

    /// The next token, without taking it.
    pub fn peek_token(&mut self) -> Result<Token<'de>> {
        let rest = self.rest;
        let token = self.token();
        self.rest = rest;
        token
    }

    /// Passes one value, without recursing. Definitions inside it still count.
    pub fn skip(&mut self) -> Result<()> {
        // Values still owed to counted containers, and the same for each open-ended one entered.
        let mut owed = 1usize;
        let mut open = Vec::new();
        while owed > 0 || !open.is_empty() {
            let start = self.offset();
            let size = tag::FIXED_SIZE[usize::from(self.peek().ok_or_else(cut_off)?)];
            let contents = if size != 0 {
                self.take(size.into()).map(|_| 0)?
            } else if let Some(len) = self.short(tag::STRINGS) {
                self.take(len).map(|_| 0)?
            } else {
                match self.token().map_err(|error| error.at_offset(start))? {
                    opening @ (Token::Array(None) | Token::Map(None)) => {
                        open.push((owed.saturating_sub(1), matches!(opening, Token::Map(_))));
                        owed = 0;
                        continue;
                    }
                    closing @ (Token::EndArray | Token::EndObject) => match open.pop() {
                        Some((outer, is_map))
                            if owed == 0 && is_map == matches!(closing, Token::EndObject) =>
                        {
                            owed = outer;
                            continue;
                        }
                        _ => return Err(closing.misplaced().at_offset(start)),
                    },
                    token => token.contents(),
                }
            };
            owed = owed.saturating_sub(1).saturating_add(contents);
        }
        Ok(())
    }
}

#[cold]
fn newer(what: std::fmt::Arguments<'_>) -> Error {
    Error::syntax(format_args!(
        "unknown {what}: the data is damaged, or was written by a newer version of scylla_ser"
    ))
}
