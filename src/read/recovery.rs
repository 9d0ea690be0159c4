//! Keeping the reader's place when the user's code swallows an error, or does not read its value at all.
//!
//! A `deserialize_with` may fall back on a default. What it has left of its value must not be read as the next one, so each
//! request that fails passes the whole value before it returns. A deserializer that is not asked at all does so when it is
//! dropped.

use super::Reader;
use crate::error::{Error, ErrorKind, Result};

impl<'a> Reader<'a, '_> {
    /// Runs `read` on the next value, and goes behind that if it fails.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn whole<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let rest = self.input.rest;
        read(self).map_err(|error| self.recover(rest, error))
    }

    /// Goes behind the value that began at `rest` and ran into `error`, and gives that back.
    #[cold]
    pub(super) fn recover(&mut self, rest: &'a [u8], error: Error) -> Error {
        if error.kind() == ErrorKind::Syntax && self.input.offset_of(rest) == self.input.whole.len() {
            self.session().has_met_damage.set(true);
        }
        self.pass_again(rest);
        error
    }

    /// Whether an open array has run into the end of the input before. The first time, its element gets to say so.
    #[inline]
    pub(super) fn has_run_out(&self) -> bool {
        self.input.rest.is_empty() && self.session().has_met_damage.replace(true)
    }

    /// Passes the value at `rest`, if the reader still stands there.
    #[inline]
    pub(super) fn pass_if_unread(&mut self, rest: &'a [u8]) {
        if self.input.rest.len() == rest.len() {
            self.pass_again(rest);
        }
    }

    /// Goes behind the value that began at `rest`. If that is damaged, nothing more can be read.
    #[cold]
    pub(super) fn pass_again(&mut self, rest: &'a [u8]) {
        // The reader stood at something that has been passed already.
        if rest.is_empty() {
            return;
        }
        self.go_to(self.input.offset_of(rest));
        // Finding the same damage again from every level would take quadratic time.
        let has_met_damage = &self.session().has_met_damage;
        if has_met_damage.get() || self.look_past().is_err() {
            has_met_damage.set(true);
            self.input.seek(usize::MAX);
        }
    }
}
