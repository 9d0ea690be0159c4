//! A map's key as JSON stores it, while an `edit` step works on that key.
//!
//! JSON quotes every key, and only the step knows whether `"5"` was a number or a string. So it may ask for either.

use std::cell::Cell;

use super::{Number, Value};

thread_local! {
    static IS_EDITING_KEY: Cell<bool> = const { Cell::new(false) };
}

/// Makes strings answer for the numbers and booleans that they spell, until this is dropped.
pub(crate) struct EditingKey {
    outer: bool,
}

impl EditingKey {
    pub fn begin() -> Self {
        Self { outer: IS_EDITING_KEY.replace(true) }
    }
}

impl Drop for EditingKey {
    fn drop(&mut self) {
        IS_EDITING_KEY.set(self.outer);
    }
}

impl Value {
    #[cold]
    fn key_text(&self) -> Option<&str> {
        self.as_str().filter(|_| IS_EDITING_KEY.get())
    }

    pub(super) fn number_in_key(&self) -> Option<Number> {
        Number::parse(self.key_text()?)
    }

    pub(super) fn flag_in_key(&self) -> Option<bool> {
        self.key_text()?.parse().ok()
    }
}
