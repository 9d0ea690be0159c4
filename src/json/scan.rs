//! Finding the tokens of a text. Nothing here judges it: serde_json does that.

use std::borrow::Cow;

use crate::error::Position;

#[inline]
fn skip_while(bytes: &[u8], mut at: usize, test: impl Fn(u8) -> bool) -> usize {
    while bytes.get(at).is_some_and(|&byte| test(byte)) {
        at += 1;
    }
    at
}

#[inline]
fn is_separator(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\n' | b'\r' | b',' | b':' | b']' | b'}')
}

/// The place of the next `"` or `\`. Most strings are too short for memchr to make up for its call.
#[inline]
pub(super) fn quote_or_backslash(bytes: &[u8], mut at: usize) -> usize {
    const ONES: u64 = u64::MAX / 0xff;
    while let Some(word) = bytes.get(at..).and_then(<[u8]>::first_chunk).copied().map(u64::from_le_bytes) {
        // The highest bit of the first byte that is equal, and perhaps of later ones.
        let equal_to = |byte: u8| (word ^ (ONES * u64::from(byte))).wrapping_sub(ONES) & !word & (ONES << 7);
        match equal_to(b'"') | equal_to(b'\\') {
            0 => at += 8,
            found => return at + found.trailing_zeros() as usize / 8,
        }
    }
    skip_while(bytes, at, |byte| byte != b'"' && byte != b'\\')
}

/// The end of the string, scalar or opening bracket at `at`.
#[inline]
pub(super) fn token_end(bytes: &[u8], mut at: usize) -> usize {
    match bytes.get(at) {
        Some(b'{' | b'[') => at + 1,
        Some(b'"') => loop {
            at = quote_or_backslash(bytes, at + 1) + 1;
            if bytes.get(at - 1) != Some(&b'\\') {
                return at.min(bytes.len());
            }
        },
        _ => skip_while(bytes, at, |byte| !is_separator(byte) && !matches!(byte, b'"' | b'[' | b'{')),
    }
}

/// Whether a colon is the next thing from `at` on.
#[inline]
pub(super) fn is_key_end(bytes: &[u8], at: usize) -> bool {
    bytes.get(skip_while(bytes, at, |byte| byte.is_ascii_whitespace())) == Some(&b':')
}

/// The extent of every bracket, string and scalar.
pub(crate) fn tokens(text: &str) -> impl Iterator<Item = std::ops::Range<usize>> {
    let (bytes, mut end) = (text.as_bytes(), 0);
    std::iter::from_fn(move || {
        let start = skip_while(bytes, end, |byte| is_separator(byte) && !matches!(byte, b']' | b'}'));
        end = token_end(bytes, start).max(start + 1);
        (start < bytes.len()).then_some(start..end)
    })
}

pub(crate) fn position_in(text: &str, offset: usize) -> Position {
    let before = text.as_bytes().get(..offset).unwrap_or(text.as_bytes());
    let line_start = memchr::memrchr(b'\n', before).map_or(0, |at| at + 1);
    let characters = before[line_start..].iter().filter(|&&byte| byte & 0xc0 != 0x80).count();
    Position::Text { line: memchr::memchr_iter(b'\n', before).count() + 1, column: characters + 1 }
}

/// The string that a token spells, if it is a valid one.
#[inline]
pub(crate) fn unquote(token: &str) -> Option<Cow<'_, str>> {
    let inner = token.strip_prefix('"')?.strip_suffix('"')?;
    if quote_or_backslash(token.as_bytes(), 1) < token.len() - 1 {
        serde_json::from_str(token).ok().map(Cow::Owned)
    } else {
        Some(inner.into())
    }
}
