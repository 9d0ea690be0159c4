//! Where in the text serde_json has got to, which it does not tell.
//!
//! Borrowed strings and raw values give their place away. Between those, only the tokens are
//! counted, and they are stepped over again if someone asks for the position. Nothing here judges
//! the text: serde_json does that.

use crate::error::Position;

#[derive(Clone, Copy)]
pub(super) struct Cursor<'de> {
    text: &'de str,
    /// An offset between two tokens.
    anchor: usize,
    /// Tokens begun since the anchor: keys, scalars and opening brackets.
    begun: usize,
    /// Where the last token before the anchor starts.
    last: usize,
}

impl<'de> Cursor<'de> {
    pub fn new(text: &'de str, offset: usize) -> Self {
        Self { text, anchor: offset, begun: 0, last: offset }
    }

    #[inline]
    pub fn text(&self) -> &'de str {
        self.text
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn count_token(&mut self) {
        self.begun += 1;
    }

    /// Notes that serde_json has just read `part` of the text, with `quotes` bytes on each side.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn passed(&mut self, part: &'de str, quotes: usize) {
        let start = part.as_ptr().addr().wrapping_sub(self.text.as_ptr().addr());
        (self.last, self.anchor, self.begun) =
            (start.wrapping_sub(quotes), start.wrapping_add(part.len() + quotes), 0);
    }

    /// Whether a look ahead has no tokens to step over first.
    #[inline]
    pub fn is_current(&self) -> bool {
        self.begun == 0
    }

    /// The offset of the next token.
    #[inline]
    pub fn next_offset(&mut self) -> usize {
        let bytes = self.text.as_bytes();
        for _ in 0..std::mem::take(&mut self.begun) {
            self.last = next_token(bytes, self.anchor);
            self.anchor = token_end(bytes, self.last);
        }
        next_token(bytes, self.anchor)
    }

    /// The text from the next token on.
    #[inline]
    pub fn ahead(&mut self) -> &'de [u8] {
        let offset = self.next_offset();
        self.text.as_bytes().get(offset..).unwrap_or_default()
    }

    /// The offset of the token begun last.
    pub fn last_offset(&mut self) -> usize {
        self.next_offset();
        self.last
    }
}

#[inline]
fn skip_while(bytes: &[u8], mut at: usize, test: impl Fn(u8) -> bool) -> usize {
    while bytes.get(at).is_some_and(|&byte| test(byte)) {
        at += 1;
    }
    at
}

#[inline]
pub(super) fn skip_space(bytes: &[u8], at: usize) -> usize {
    skip_while(bytes, at, |byte| matches!(byte, b' ' | b'\t' | b'\n' | b'\r'))
}

#[inline]
fn is_separator(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\n' | b'\r' | b',' | b':' | b']' | b'}')
}

#[inline]
fn next_token(bytes: &[u8], at: usize) -> usize {
    skip_while(bytes, at, is_separator)
}

/// The end of the string, scalar or opening bracket at `at`.
#[inline]
pub(super) fn token_end(bytes: &[u8], mut at: usize) -> usize {
    match bytes.get(at) {
        Some(b'{' | b'[') => at + 1,
        Some(b'"') => loop {
            at = skip_while(bytes, at + 1, |byte| byte != b'"' && byte != b'\\') + 1;
            if bytes.get(at - 1) != Some(&b'\\') {
                return at.min(bytes.len());
            }
        },
        _ => skip_while(bytes, at, |byte| !is_separator(byte) && !matches!(byte, b'"' | b'[' | b'{')),
    }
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
