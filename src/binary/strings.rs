//! Taking strings, with quick ways for the short ones.

use super::{Input, Token, tag, utf8};
use crate::error::Result;

/// Most strings fit a [`Padded`] of this size.
const SHORT_WINDOW: usize = 32;

/// A string with zeros behind it. Checking that for UTF-8 does not branch on the length, which is hard to predict.
#[repr(align(16))]
struct Padded<const N: usize>([u8; N]);

impl<const N: usize> Padded<N> {
    /// The first `len` of the `bytes`, if those are enough to copy a whole window.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn of(bytes: &[u8], len: usize) -> Option<Self> {
        static MASKS: [[u8; 128]; 2] = [[0xff; 128], [0; 128]];

        let window = bytes.first_chunk::<N>().filter(|_| len <= N)?;
        let mask = &MASKS.as_flattened()[MASKS[0].len() - len..][..N];
        // `array::from_fn` would be left out of line.
        let mut padded = [0; N];
        for at in 0..N {
            padded[at] = window[at] & mask[at];
        }
        Some(Self(padded))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn text(&self, len: usize) -> Option<&str> {
        str::from_utf8(&self.0).ok()?.get(..len)
    }
}

impl<'a> Input<'a> {
    /// Where the caller's input has `part`, if that is the payload of a lent string or lent bytes.
    pub fn lent_place(&self, part: &[u8]) -> Option<usize> {
        let start = self.offset_of(part);
        let tag = self.whole.get(start.checked_sub(2 + part.len().max(1).ilog2() as usize / 7)?)?;
        let place = self.whole.get(start + part.len()..)?.first_chunk()?;
        matches!(*tag, tag::LENT_STRING | tag::LENT_BYTES).then(|| u32::from_le_bytes(*place) as usize)
    }

    /// Takes the next value if it is a string, however stored.
    #[inline]
    pub fn string(&mut self) -> Result<Option<&'a str>> {
        if let Some(bytes) = self.short_string() {
            return utf8(bytes).map(Some);
        }
        let is_string = self.peek().is_some_and(|tag| {
            matches!(tag, tag::STRING | tag::PROPERTY_NAME | tag::NAME | tag::DEFINE_NAME | tag::LENT_STRING)
                || tag::NAMES.number(tag).or(tag::STRINGS.number(tag)).is_some()
        });
        match is_string.then(|| self.token()).transpose()? {
            Some(Token::Text(text)) => Ok(Some(text)),
            _ => Ok(None),
        }
    }

    /// Takes the next value if it is a string of under 128 bytes that is spelled out.
    #[inline]
    pub fn short_string(&mut self) -> Option<&'a [u8]> {
        let (len, rest) = match *self.rest {
            [tag::STRING | tag::PROPERTY_NAME, len @ ..0x80, ref rest @ ..] => (usize::from(len), rest),
            [tag::LENT_STRING, len @ ..0x80, ref rest @ ..] if self.tables.borrow().is_transcoded => {
                let (bytes, rest) = rest.split_at_checked(len.into())?;
                self.rest = rest.get(size_of::<u32>()..)?;
                return Some(bytes);
            }
            [tag, ref rest @ ..] => (tag::STRINGS.number(tag)?, rest),
            [] => return None,
        };
        let (bytes, rest) = rest.split_at_checked(len)?;
        self.rest = rest;
        Some(bytes)
    }

    /// Takes the next value if it is such a string and valid, and shows it to `take`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn with_short_string<T>(&mut self, take: impl FnOnce(&str) -> T) -> Option<T> {
        let mut behind = *self;
        let bytes = behind.short_string()?;
        let made = with_text(&self.whole[self.offset_of(bytes)..], bytes.len(), take)?;
        self.rest = behind.rest;
        Some(made)
    }

    /// The same in a box with zeros behind it, if it has the most usual form and length. Also gives its length.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn padded_string(&mut self) -> Option<(Box<str>, usize)> {
        /// glibc gives out no smaller block, and other allocators hardly do.
        const LEAST_BLOCK: usize = 24;

        let window = self.rest.first_chunk::<{ 2 + SHORT_WINDOW }>()?;
        let (head, len) = match *window {
            [tag::STRING | tag::PROPERTY_NAME, len, ..] => (2, len.into()),
            [tag, ..] => (1, tag::STRINGS.number(tag)?),
        };
        let 1..=LEAST_BLOCK = len else { return None };
        // A copy of a constant length takes no call, and no branch that is hard to predict.
        let text = Box::from(Padded::<SHORT_WINDOW>::of(&window[head..], len)?.text(LEAST_BLOCK)?);
        self.rest = &self.rest[head + len..];
        Some((text, len))
    }
}

/// Shows the first `len` of the `bytes` to `take`, if they are valid.
#[cfg_attr(not(debug_assertions), inline(always))]
fn with_text<T>(bytes: &[u8], len: usize, take: impl FnOnce(&str) -> T) -> Option<T> {
    let (short, long);
    let text = if let Some(padded) = Padded::<SHORT_WINDOW>::of(bytes, len) {
        short = padded;
        short.text(len)
    } else if let Some(padded) = Padded::<128>::of(bytes, len) {
        long = padded;
        long.text(len)
    } else {
        str::from_utf8(bytes.get(..len)?).ok()
    };
    text.map(take)
}
