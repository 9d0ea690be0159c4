//! Walking the keys of an object, however it is stored.

use std::ops::Range;
use std::rc::Rc;

use super::tables::LONG_NAME;
use super::{FieldNames, Input, Span, Tables, Token, tag};
use crate::error::Result;
use crate::markers::Reserved;
use crate::short_text::is_name;
use crate::value::Key;

/// The keys of an object whose opening token has been taken.
#[derive(Clone)]
pub(crate) enum Keys {
    Open,
    Counted(usize),
    Fields(Range<usize>),
}

impl Keys {
    pub const NONE: Self = Self::Counted(0);

    #[inline]
    pub fn of(token: &Token<'_>) -> Option<Self> {
        match token {
            Token::Map(None) => Some(Self::Open),
            Token::Map(Some(len)) => Some(Self::Counted(*len)),
            Token::Record { fields, .. } => Some(Self::Fields(fields.clone())),
            _ => None,
        }
    }

    /// Takes the next tag if it opens a small map, or an object that has an end tag.
    #[inline]
    pub fn try_open(input: &mut Input<'_>) -> Option<Self> {
        if input.eat(tag::START_OBJECT) { Some(Self::Open) } else { input.short_map().map(Self::Counted) }
    }

    /// Takes the next tag if it opens a numbered record or an object with an end tag, which may have markers.
    #[inline]
    pub fn try_shared_object(input: &mut Input<'_>) -> Option<Self> {
        let Some((number, behind)) = input.peek_numbered(tag::RECORDS) else {
            return (input.eat(tag::START_OBJECT) || input.eat_sized(tag::SIZED_ENVELOPE))
                .then_some(Self::Open);
        };
        let fields =
            input.tables.borrow().layouts.get(number).filter(|layout| layout.defined)?.fields.clone();
        *input = behind;
        Some(Self::Fields(fields))
    }

    /// Moves to the value of the next entry, if its key is `text`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn eat_text(&mut self, input: &mut Input<'_>, text: &str) -> bool {
        let Self::Fields(fields) = self else { return matches!(self, Self::Open) && input.eat_text(text) };
        let is_next = fields.start < fields.end
            && is_name(input.tables.borrow().fields[fields.start].bytes(input.whole), text);
        fields.start += usize::from(is_next);
        is_next
    }

    /// Moves to the next entry. The inner `None` is a key that is not a string, still to be read.
    #[inline]
    pub fn next<'a>(&mut self, input: &mut Input<'a>) -> Result<Option<Option<&'a str>>> {
        if self.eat_end(input) {
            return Ok(None);
        }
        match self {
            Self::Fields(fields) => return Ok(fields.next().map(|at| Some(input.field(at)))),
            Self::Counted(left) => *left -= 1,
            Self::Open => {}
        }
        input.string().map(Some)
    }

    /// The same if the key's text is known already, which then need not be checked again.
    #[inline]
    pub fn next_known(&mut self, input: &mut Input<'_>) -> Option<(Span, Option<Reserved>)> {
        let tables = input.tables.borrow();
        if let Self::Fields(fields) = self {
            let name = tables.fields[fields.clone().next()?];
            if name.bytes(input.whole).starts_with(b"$") {
                return None;
            }
            fields.start += 1;
            return Some((name, None));
        }
        let (number, rest) = input.peek_short(tag::NAMES)?;
        let name = tables.names.get(number.wrapping_sub(1)).filter(|name| name.text.len <= LONG_NAME)?;
        if let Self::Counted(left) = self {
            *left = left.checked_sub(1)?;
        }
        input.rest = rest;
        Some((name.text, name.reserved))
    }

    /// Whether no entry is left. Takes the end tag, if there is one.
    #[inline]
    pub fn eat_end(&mut self, input: &mut Input<'_>) -> bool {
        if matches!(self, Self::Open) && input.eat(tag::END_OBJECT) {
            *self = Self::NONE;
        }
        self.len() == Some(0)
    }

    #[inline]
    pub fn len(&self) -> Option<usize> {
        match self {
            Self::Open => None,
            Self::Counted(left) => Some(*left),
            Self::Fields(fields) => Some(fields.len()),
        }
    }
}

/// Whether a string with this first byte is surely neither a marker nor JSON.
#[inline]
pub(crate) fn begins_plain_key(first: u8) -> bool {
    !matches!(first, b'$' | b'{' | b'[')
}

impl Input<'_> {
    /// Whether the next key is a number, or a string that is surely neither a marker nor JSON.
    #[inline]
    pub fn is_at_plain_key(&self) -> bool {
        if let Some((number, _)) = self.peek_short(tag::NAMES) {
            return self
                .tables
                .borrow()
                .names
                .get(number.wrapping_sub(1))
                .is_some_and(|name| name.is_plain_key);
        }
        match *self.rest {
            [tag::PROPERTY_NAME | tag::STRING | tag::LENT_STRING, 1..0x80, first, ..] => {
                begins_plain_key(first)
            }
            [tag, ..] if tag::width(tag).is_some() || tag::SMALL_INTEGERS.number(tag).is_some() => true,
            [tag, first, ..] if tag::STRINGS.number(tag).is_some() => begins_plain_key(first),
            _ => false,
        }
    }

    /// Opens the next value if it is a numbered record with no reserved key, and gives its names.
    #[inline]
    pub fn plain_record(&mut self) -> Option<Rc<FieldNames>> {
        let (number, rest) = self.peek_short(tag::RECORDS)?;
        let Tables { layouts, fields, .. } = &mut *self.tables.borrow_mut();
        let layout = layouts.get_mut(number).filter(|layout| layout.defined && !layout.has_dollars)?;
        let names = layout.names.get_or_insert_with(|| self.field_names(&fields[layout.fields.clone()]));
        self.rest = rest;
        Some(Rc::clone(names))
    }

    #[cold]
    fn field_names(&self, spans: &[Span]) -> Rc<FieldNames> {
        Rc::new(FieldNames {
            keys: spans.iter().map(|name| Key::literal(self.text_at(*name))).collect(),
            spans: spans.into(),
            bytes: spans.iter().map(|name| name.len).sum(),
        })
    }
}
