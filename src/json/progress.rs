//! How far a faulty text is sound, and the path to the place where it stops being so.

use std::ops::Range;

use super::scan::{position_in, tokens, unquote};
use crate::error::Error;
use crate::limits::Depth;
use crate::markers::Reserved;

/// An array or object that has not ended.
struct Open {
    is_object: bool,
    /// How many values it has so far.
    count: usize,
    /// Where the text has the key that awaits its value.
    key: Option<Range<usize>>,
}

pub(super) struct Progress<'t> {
    text: &'t str,
    open: Vec<Open>,
    /// Whether the fault is a closing bracket.
    is_closing: bool,
    /// Where the root ends, or else its last whole entry.
    pub whole_to: usize,
}

impl<'t> Progress<'t> {
    /// Follows the tokens that end before `valid_to`.
    #[cold]
    pub fn of(text: &'t str, valid_to: usize) -> Self {
        let is_closing = matches!(text.as_bytes().get(valid_to), Some(b']' | b'}'));
        let mut progress = Self { text, open: Vec::new(), is_closing, whole_to: 0 };
        for token in tokens(text) {
            // At a cut, a number or a word may be only the start of a longer one.
            let may_be_cut = token.end == text.len() && !text.ends_with(['"', '[', '{']);
            let Some(json) = text.get(token.clone()).filter(|_| token.end <= valid_to && !may_be_cut) else {
                break;
            };
            if json.starts_with('"') && unquote(json).is_none() {
                break;
            }
            progress.pass(json, token);
        }
        progress
    }

    fn pass(&mut self, json: &str, token: Range<usize>) {
        let end = token.end;
        match (json, self.open.last_mut()) {
            ("[" | "{", _) => {
                if self.open.is_empty() {
                    self.whole_to = end;
                }
                return self.open.push(Open { is_object: json == "{", count: 0, key: None });
            }
            ("]" | "}", _) => _ = self.open.pop(),
            (_, Some(Open { is_object: true, key: key @ None, .. })) if json.starts_with('"') => {
                return *key = Some(token);
            }
            _ => {}
        }
        if let Some(outer) = self.open.last_mut() {
            (outer.count, outer.key) = (outer.count + 1, None);
        }
        if self.open.len() <= 1 {
            self.whole_to = end;
        }
    }

    /// Adds the path to a fault at the point that has been reached.
    pub fn locate(&self, mut fault: Error, max_depth: u16) -> Error {
        if let Err(too_deep) = Depth::total_only(max_depth).descend(self.open.len()) {
            return too_deep.at(|| position_in(self.text, 0));
        }
        for (inward, open) in self.open.iter().rev().enumerate() {
            fault = match &open.key {
                Some(key) => match unquote(&self.text[key.clone()]) {
                    Some(key) if Reserved::parse(&key).is_none() => fault.in_key(key),
                    _ => fault,
                },
                None if open.is_object || (inward == 0 && self.is_closing) => fault,
                None => fault.in_index(open.count),
            };
        }
        fault
    }
}
