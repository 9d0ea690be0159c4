//! Turning JSON into binary in memory, so that types are only ever read from that.
//!
//! Markers stay named keys, since whether `$type` is one depends on the type that reads it.

use std::borrow::Cow;
use std::ops::Range;

use serde::de::IgnoredAny;

use super::errors::{from_serde_json, offset_of};
use super::scan::{position_in, tokens, unquote};
use crate::binary::{Encoder, tag};
use crate::error::{Error, Result};
use crate::limits::Depth;
use crate::markers::Reserved;

pub(crate) struct Transcoded {
    pub bytes: Vec<u8>,
    /// What is wrong with the text. The bytes then hold the whole entries of the root that precede it.
    pub fault: Option<Error>,
}

/// An array or object that has not ended.
struct Open {
    /// Where its tag is.
    start: usize,
    is_object: bool,
    /// How many values it has so far.
    count: usize,
    /// Where the text has the key that awaits its value.
    key: Option<Range<usize>>,
    /// Where its last whole entry ends.
    whole_to: usize,
}

struct Transcoder<'t> {
    text: &'t str,
    encoder: Encoder,
    open: Vec<Open>,
    lends: bool,
}

impl Transcoder<'_> {
    #[inline]
    fn token(&mut self, token: Range<usize>) -> Result<()> {
        let json = &self.text[token.clone()];
        match json.as_bytes()[0] {
            b'"' => match self.open.last_mut() {
                Some(object) if object.is_object && object.key.is_none() => {
                    object.key = Some(token.clone());
                    let start = object.start;
                    return self.string(token, Some(start));
                }
                _ => self.string(token, None)?,
            },
            bracket @ (b'[' | b'{') => {
                let (start, is_object) = (self.encoder.open(bracket == b'{'), bracket == b'{');
                self.open.push(Open {
                    start,
                    is_object,
                    count: 0,
                    key: None,
                    whole_to: self.encoder.out.len(),
                });
                return Ok(());
            }
            b']' | b'}' => self.close(),
            b'n' => self.encoder.out.push(tag::NULL),
            b't' => self.encoder.out.push(tag::TRUE),
            b'f' => self.encoder.out.push(tag::FALSE),
            _ => self.encoder.lexeme(json),
        }
        if let Some(outer) = self.open.last_mut() {
            (outer.count, outer.key, outer.whole_to) = (outer.count + 1, None, self.encoder.out.len());
        }
        Ok(())
    }

    fn close(&mut self) {
        if let Some(open) = self.open.pop() {
            self.encoder.close(open.start);
        }
    }

    /// Adds a string, which may be a key of the object at `key_of`.
    #[inline]
    fn string(&mut self, token: Range<usize>, key_of: Option<usize>) -> Result<()> {
        let Some(string) = unquote(&self.text[token.clone()]) else {
            let fault = Error::syntax("a string has an escape that is not a whole character");
            return Err(fault.at(|| position_in(self.text, token.start)));
        };
        if let Some(object) = key_of {
            self.encoder.note_key(object, &string);
        }
        self.encoder
            .text(&string, (self.lends && matches!(string, Cow::Borrowed(_))).then_some(token.start + 1));
        Ok(())
    }

    /// Adds the path to a fault at the point that has been reached.
    #[cold]
    fn locate(&self, mut fault: Error, is_closing: bool, max_depth: u16) -> Error {
        if let Err(too_deep) = Depth::total_only(max_depth).descend(self.open.len()) {
            return too_deep.at(|| position_in(self.text, 0));
        }
        for (inward, open) in self.open.iter().rev().enumerate() {
            fault = match &open.key {
                Some(key) => match unquote(&self.text[key.clone()]) {
                    Some(key) if Reserved::parse(&key).is_none() => fault.in_key(key),
                    _ => fault,
                },
                None if open.is_object || (inward == 0 && is_closing) => fault,
                None => fault.in_index(open.count),
            };
        }
        fault
    }
}

/// Transcodes `text`. If it `lends`, strings remember where they lie in it, so that they can be borrowed.
pub(crate) fn transcode(text: &str, lends: bool, max_depth: u16) -> Transcoded {
    let invalid = serde_json::from_str::<IgnoredAny>(text).err();
    let valid_to =
        invalid.as_ref().map_or(text.len(), |error| offset_of(error, text) + usize::from(error.is_eof()));
    let mut transcoder = Transcoder { text, encoder: Encoder::default(), open: Vec::new(), lends };
    transcoder.encoder.out.reserve(text.len() + text.len() / 4);

    let mut fault = invalid.map(|error| from_serde_json(&error, text));
    for token in tokens(text) {
        // At a cut, a number or a word may be only the start of a longer one.
        let may_be_cut = fault.is_some() && token.end == text.len() && !text.ends_with(['"', '[', '{']);
        if token.end > valid_to || may_be_cut {
            break;
        }
        if let Err(error) = transcoder.token(token) {
            fault = fault.or(Some(error));
            break;
        }
    }

    let is_closing = matches!(text.as_bytes().get(valid_to), Some(b']' | b'}'));
    let fault = fault.map(|fault| transcoder.locate(fault, is_closing, max_depth));
    if let Some(root) = transcoder.open.first() {
        transcoder.encoder.out.replace(root.whole_to..transcoder.encoder.out.len(), &[]);
        transcoder.open.truncate(1);
        transcoder.close();
    }
    Transcoded { bytes: transcoder.encoder.out.into_bytes(), fault }
}

/// For each token of a valid `text`: where its transcoded form begins, and where it does itself.
#[cold]
pub(crate) fn places(text: &str, lends: bool) -> Vec<(usize, usize)> {
    let mut transcoder = Transcoder { text, encoder: Encoder::default(), open: Vec::new(), lends };
    let mut places = Vec::new();
    for token in tokens(text) {
        places.push((transcoder.encoder.out.len(), token.start));
        if transcoder.token(token).is_err() {
            break;
        }
    }
    places
}
