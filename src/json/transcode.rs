//! Turning JSON into binary in memory, so that types are only ever read from that.
//!
//! Markers stay named keys, since whether `$type` is one depends on the type that reads it.

use serde::de::IgnoredAny;

use super::errors::{from_serde_json, offset_of};
use super::progress::Progress;
use super::scan::{is_key_end, position_in, quote_or_backslash, token_end, unquote};
use crate::binary::{Encoded, Encoder, tag};
use crate::error::Error;

pub(crate) struct Transcoded {
    pub bytes: Vec<u8>,
    /// What is wrong with the text. The bytes then hold the whole entries of the root that precede it.
    pub fault: Option<Error>,
}

/// The offset of a string with an escape that is not a whole character. serde_json lets those pass unless it
/// decodes them.
struct BrokenString(usize);

/// It takes the text for valid, and on any other gives bytes that mean nothing.
struct Transcoder<'t> {
    text: &'t str,
    encoder: Encoder,
    /// Where the arrays and objects that have not ended have their tags.
    open: Vec<usize>,
    lends: bool,
}

impl<'t> Transcoder<'t> {
    fn new(text: &'t str, lends: bool) -> Self {
        let mut encoder = Encoder::default();
        encoder.out.reserve(text.len() + text.len() / 2);
        Self { text, encoder, open: Vec::new(), lends }
    }

    /// Transcodes the text, and ends whatever that leaves open. `meet` is told where each token begins, in
    /// the bytes and in the text.
    fn run(mut self, mut meet: impl FnMut(usize, usize)) -> Result<Vec<u8>, BrokenString> {
        let (bytes, mut at) = (self.text.as_bytes(), 0);
        while let Some(&first) = bytes.get(at) {
            if first <= b' ' || first == b',' || first == b':' {
                at += 1;
                continue;
            }
            meet(self.encoder.out.len(), at);
            at = match first {
                b'"' => self.string(at)?,
                b'[' | b'{' => {
                    self.open.push(self.encoder.open(first == b'{'));
                    at + 1
                }
                b']' | b'}' => {
                    self.close();
                    at + 1
                }
                b'n' => self.word(tag::NULL, at + "null".len()),
                b't' => self.word(tag::TRUE, at + "true".len()),
                b'f' => self.word(tag::FALSE, at + "false".len()),
                _ => self.number(at),
            };
            // Most tokens have a separator behind them, which would cost a branch that is hard to predict.
            at += usize::from(matches!(bytes.get(at), Some(b',' | b':')));
        }
        while !self.open.is_empty() {
            self.close();
        }
        Ok(self.encoder.out.into_bytes())
    }

    #[inline]
    fn close(&mut self) {
        if let Some(start) = self.open.pop() {
            self.encoder.close(start);
        }
    }

    #[inline]
    fn word(&mut self, tag: u8, end: usize) -> usize {
        self.encoder.out.push(tag);
        end
    }

    /// Adds the number at `start`, and gives its end.
    #[inline]
    fn number(&mut self, start: usize) -> usize {
        /// Any integer with this many digits fits an `i64`.
        const SAFE_DIGITS: usize = 18;
        let bytes = self.text.as_bytes();
        let is_negative = bytes.get(start) == Some(&b'-');
        let first_digit = start + usize::from(is_negative);
        let (mut end, mut magnitude) = (first_digit, 0i64);
        while let Some(digit @ b'0'..=b'9') = bytes.get(end) {
            magnitude = magnitude.wrapping_mul(10).wrapping_add((digit - b'0').into());
            end += 1;
        }
        let is_whole = !matches!(bytes.get(end), Some(b'.' | b'e' | b'E'));
        if is_whole && (1..=SAFE_DIGITS).contains(&(end - first_digit)) && !(is_negative && magnitude == 0) {
            self.encoder.out.put(Encoded::narrow_signed(if is_negative { -magnitude } else { magnitude }));
            return end;
        }
        let end = token_end(bytes, end).max(start + 1);
        match bytes[start..].first_chunk() {
            Some(padded) if !is_whole && end - start <= padded.len() => {
                self.encoder.out.padded_string(tag::LEXEME, padded, end - start);
            }
            _ => self.encoder.lexeme(self.text.get(start..end).unwrap_or_default()),
        }
        end
    }

    /// Adds the string whose quote is at `quote`, and gives its end.
    #[inline]
    fn string(&mut self, quote: usize) -> Result<usize, BrokenString> {
        let (bytes, start) = (self.text.as_bytes(), quote + 1);
        let end = quote_or_backslash(bytes, start);
        let (Some(padded), Some(b'"'), true) = (bytes[start..].first_chunk(), bytes.get(end), self.lends)
        else {
            return self.other_string(quote);
        };
        if end - start > padded.len() || !self.encoder.try_lent_text(padded, end - start, start) {
            return self.other_string(quote);
        }
        if padded[0] == b'$' {
            self.note_if_key(&self.text[start..end], end + 1);
        }
        Ok(end + 1)
    }

    #[inline(never)]
    fn other_string(&mut self, quote: usize) -> Result<usize, BrokenString> {
        let end = token_end(self.text.as_bytes(), quote);
        let token = self.text.get(quote..end).unwrap_or_default();
        let string = unquote(token).ok_or(BrokenString(quote))?;
        // Only a string with no escape is as long as what lies between its quotes.
        let is_lent = self.lends && string.len() + 2 == token.len();
        self.encoder.text(&string, is_lent.then_some(quote + 1));
        self.note_if_key(&string, end);
        Ok(end)
    }

    /// Tells the open object of a string that ends at `end`, if that is one of its keys.
    fn note_if_key(&mut self, string: &str, end: usize) {
        if let Some(&object) = self.open.last()
            && is_key_end(self.text.as_bytes(), end)
        {
            self.encoder.note_key(object, string);
        }
    }
}

/// Transcodes `text`. If it `lends`, strings remember where they lie in it, so that they can be borrowed.
pub(crate) fn transcode(text: &str, lends: bool, max_depth: u16) -> Transcoded {
    let (fault, valid_to) = match serde_json::from_str::<IgnoredAny>(text) {
        Err(error) => (from_serde_json(&error, text), offset_of(&error, text) + usize::from(error.is_eof())),
        Ok(_) => match Transcoder::new(text, lends).run(|_, _| {}) {
            Ok(bytes) => return Transcoded { bytes, fault: None },
            Err(BrokenString(at)) => {
                let fault = Error::syntax("a string has an escape that is not a whole character");
                (fault.at(|| position_in(text, at)), at)
            }
        },
    };
    let progress = Progress::of(text, valid_to);
    let bytes = Transcoder::new(&text[..progress.whole_to], lends).run(|_, _| {}).unwrap_or_default();
    Transcoded { bytes, fault: Some(progress.locate(fault, max_depth)) }
}

/// For each token of a valid `text`: where its transcoded form begins, and where it does itself.
#[cold]
pub(crate) fn places(text: &str, lends: bool) -> Vec<(usize, usize)> {
    let mut places = Vec::new();
    _ = Transcoder::new(text, lends).run(|in_bytes, in_text| places.push((in_bytes, in_text)));
    places
}
