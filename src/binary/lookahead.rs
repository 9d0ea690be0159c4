//! Finding markers that are stored as named entries, and definitions by their id.
//!
//! Our own writer mostly uses prefix tags. Named markers come from the token writer, from a
//! converted JSON document, and from types that were written through erased-serde.

use std::ops::Range;

use foldhash::HashMap;

use super::input::Input;
use super::tag;
use super::token::Token;
use crate::envelope::{Header, Id, Marker};
use crate::error::Result;
use crate::index::Index;

/// The keys of an object whose opening token has been taken.
pub(crate) enum Keys {
    Open,
    Counted(usize),
    Fields(Range<usize>),
}

impl Keys {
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
    pub fn next<'de>(&mut self, input: &mut Input<'de>) -> Result<Option<Option<&'de str>>> {
        if self.eat_end(input) {
            return Ok(None);
        }
        match self {
            Self::Fields(fields) => return Ok(fields.next().map(|at| Some(input.fields[at]))),
            Self::Counted(left) => *left -= 1,
            Self::Open => {}
        }
        input.string().map(Some)
    }

    /// Whether no entry is left. Takes the end tag, if there is one.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn eat_end(&mut self, input: &mut Input<'_>) -> bool {
        if matches!(self, Self::Open) && input.eat(tag::END_OBJECT) {
            *self = Self::Counted(0);
        }
        self.is_empty()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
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

fn record_marker(input: &mut Input<'_>, header: &mut Header, marker: Marker) -> Result<()> {
    match input.peek_token()? {
        Token::Number(number) => header.record(marker, Some(number), None),
        Token::Text(text) => header.record(marker, None, Some(text)),
        _ => header.record(marker, None, None),
    }
    Ok(())
}

/// Reads the markers that lead the next value, and stops in front of a `$value` payload. The flag
/// says whether the object may have more.
pub(super) fn leading(input: &mut Input<'_>, header: &mut Header) -> Result<bool> {
    let token = input.token()?;
    let Some(mut keys) = Keys::of(&token) else { return Ok(false) };
    if matches!(token, Token::Record { layout, .. } if !input.layouts[layout].has_dollars) {
        return Ok(false);
    }
    while let Some(key) = keys.next(input)? {
        let Some(marker) = key.and_then(Marker::of) else { return Ok(true) };
        record_marker(input, header, marker)?;
        if matches!(marker, Marker::Value | Marker::Values) || header.reference.is_some() {
            return Ok(keys.len() != Some(0));
        }
        input.skip()?;
    }
    Ok(false)
}

enum Frame {
    /// Values owed, or `None` until an end tag.
    Values(Option<usize>),
    Object {
        start: usize,
        keys: Keys,
    },
}

/// Walks the whole document once.
pub(super) fn index(input: &mut Input<'_>) -> Result<Index> {
    let mut headers = HashMap::<usize, Header>::default();
    let mut definitions = Vec::new();
    let mut frames = vec![Frame::Values(Some(1))];
    while let Some(frame) = frames.last_mut() {
        let has_value = match frame {
            Frame::Values(Some(0)) => false,
            Frame::Values(Some(owed)) => {
                *owed -= 1;
                true
            }
            Frame::Values(None) => !input.eat(tag::END_ARRAY),
            Frame::Object { start, keys } => match keys.next(input)? {
                Some(None) => {
                    frames.push(Frame::Values(Some(2)));
                    continue;
                }
                Some(Some(key)) => {
                    if let Some(marker) = Marker::of(key) {
                        record_marker(input, headers.entry(*start).or_default(), marker)?;
                    }
                    true
                }
                None => false,
            },
        };
        if !has_value {
            frames.pop();
            continue;
        }
        let start = input.offset();
        if input.peek().is_some_and(|tag| tag::FIXED_SIZE[usize::from(tag)] != 0 || tag == tag::STRING) {
            input.skip()?;
            continue;
        }
        let token = input.token()?;
        if let Token::Id(id) = token {
            definitions.push((Id::Number(id), start));
        }
        match (Keys::of(&token), &token) {
            (Some(keys), _) => frames.push(Frame::Object { start, keys }),
            (_, Token::Array(None)) => frames.push(Frame::Values(None)),
            (_, Token::EndArray | Token::EndObject) => return Err(token.misplaced()),
            _ if token.contents() > 0 => frames.push(Frame::Values(Some(token.contents()))),
            _ => {}
        }
    }
    Ok(Index::new(headers, definitions))
}
