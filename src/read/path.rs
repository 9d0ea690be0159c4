//! The path from a document's root to a value in it.
//!
//! An error gains its path on the way out of the values around it. A pointee that is read out of its turn
//! has other values around it than in the document, so its path is looked up here.

use super::view::Held;
use super::{Entry, EntryKey, Reader};
use crate::binary::{Token, tag};
use crate::error::{Error, Result};
use crate::markers::Marker;

enum Step {
    Key(String),
    Index(usize),
}

impl Reader<'_, '_> {
    /// Gives an error that is [anchored](Error::anchored) in the main document its path from the root.
    #[cold]
    pub(crate) fn complete_path(&self, mut error: Error) -> Error {
        let Some(offset) = error.take_anchor() else { return error };
        let steps = self.within(&self.load.main).steps_to(offset).unwrap_or_default();
        for step in steps.into_iter().rev() {
            error = match step {
                Step::Key(key) => error.in_key(key),
                Step::Index(index) => error.in_index(index),
            };
        }
        error
    }

    /// A key as a path shows it.
    pub(crate) fn key_in_path(&self, key: EntryKey) -> String {
        let EntryKey::Other(offset) = key else { return self.key_text(key).unwrap_or_default().to_owned() };
        match self.input.at(offset).token() {
            Ok(Token::Text(text)) => text.to_owned(),
            Ok(Token::Number(number)) => number.to_string(),
            Ok(Token::Bool(flag)) => flag.to_string(),
            Ok(Token::Char(c)) => c.to_string(),
            _ => "?".to_owned(),
        }
    }

    fn steps_to(mut self, target: usize) -> Result<Vec<Step>> {
        let mut steps = Vec::new();
        while self.offset() < target {
            let start = self.offset();
            if let Some(view) = self.list()? {
                let entries = view.entries.iter().map(std::cell::Cell::get);
                let Some((entry, offset)) = last_entry_up_to(entries, target) else { break };
                if matches!(entry.as_marker(0), None | Some(Marker::Defs)) {
                    steps.push(Step::Key(self.key_in_path(entry.shown_key(0, false).unwrap_or(entry.key))));
                }
                self.go_to(offset);
                continue;
            }
            self.go_to(start);
            match self.input.token()? {
                Token::Array(_) => steps.push(Step::Index(self.go_to_element_around(target)?)),
                Token::Some => {}
                _ => break,
            }
        }
        Ok(steps)
    }

    /// Passes the elements that end before `target`, and counts them.
    fn go_to_element_around(&mut self, target: usize) -> Result<usize> {
        let mut index = 0;
        while self.input.peek() != Some(tag::END_ARRAY) {
            let mut behind = self.clone();
            behind.look_past()?;
            if behind.offset() > target {
                break;
            }
            self.input = behind.input;
            index += 1;
        }
        Ok(index)
    }
}

/// The last entry that begins no later than `target`, and where its key or its value does.
fn last_entry_up_to(entries: impl Iterator<Item = Entry>, target: usize) -> Option<(Entry, usize)> {
    let mut last = None;
    for entry in entries {
        match (entry.key, entry.value) {
            (_, Held::At(value)) if value <= target => last = Some((entry, value)),
            (EntryKey::Other(key), _) if key <= target => last = Some((entry, key)),
            _ => {}
        }
    }
    last
}
