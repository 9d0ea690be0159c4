//! Walking the keys of an object, however it is stored.

use std::ops::Range;

use super::{Input, Token, tag};
use crate::error::Result;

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

impl Input<'_> {
    /// Whether the next key is a number, or a string that is surely neither a marker nor JSON.
    #[inline]
    pub fn is_at_plain_key(&self) -> bool {
        let initial = match (self.peek_short(tag::NAMES), self.rest) {
            (Some((number, _)), _) => {
                let names = &self.tables.borrow().names;
                names.get(number.wrapping_sub(1)).and_then(|name| name.checked.bytes().next())
            }
            (_, &[tag::PROPERTY_NAME | tag::STRING, 1..0x80, first, ..]) => Some(first),
            (_, &[tag, first, ..]) if tag::STRINGS.number(tag).is_some() => Some(first),
            (_, &[tag, ..]) => return tag::width(tag).is_some() || tag::SMALL_INTEGERS.number(tag).is_some(),
            _ => None,
        };
        initial.is_some_and(|first| !matches!(first, b'$' | b'{' | b'['))
    }
}
