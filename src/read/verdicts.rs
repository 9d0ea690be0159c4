//! Taking a tag that is already known to be just what a marked type expects.
//!
//! The document's tables hold what has been found out. The tags of one byte have it again in an array, which
//! takes one comparison to ask.

use std::cell::Cell;

use super::Reader;
use crate::binary::tables::Holes;
use crate::binary::tag;

const FIRST_TAG: u8 = tag::STAMPS.first;

/// For each short stamp, record and name: the address of what it is known to mean, or 0.
pub(super) type Verdicts = [Cell<usize>; (tag::STRINGS.first - FIRST_TAG) as usize];

impl<'a> Reader<'a, '_> {
    /// The verdict on the tag that `input` begins with, and the input behind that.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn verdict(&self, input: &'a [u8]) -> Option<(&'a Cell<usize>, &'a [u8])> {
        let (tag, rest) = input.split_first()?;
        Some((self.verdicts.get(usize::from(*tag).wrapping_sub(FIRST_TAG.into()))?, rest))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn try_verdict(&mut self, address: usize) -> bool {
        let Some((_, rest)) = self.verdict(self.input.rest).filter(|(known, _)| known.get() == address)
        else {
            return false;
        };
        self.input.rest = rest;
        true
    }

    /// Notes what the tag that `input` begins with means.
    fn note_verdict(&self, input: &'a [u8], address: usize) {
        if let Some((known, _)) = self.verdict(input) {
            known.set(address);
        }
    }

    /// Takes the next stamp if it is known to be today's of the marked type whose address is `owner`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn try_stamp(&mut self, owner: usize) -> bool {
        self.try_verdict(owner) || self.try_other_stamp(owner)
    }

    #[inline(never)]
    fn try_other_stamp(&mut self, owner: usize) -> bool {
        let Some((number, behind)) = self.peek_numbered(tag::STAMPS) else { return false };
        let stamps = &self.input.tables.borrow().stamps;
        let is_current = stamps.get(number.wrapping_sub(1)).is_some_and(|stamp| stamp.current == owner);
        if is_current {
            self.note_verdict(self.input.rest, owner);
            self.input.rest = behind.rest;
        }
        is_current
    }

    /// Takes the next tag if it opens a record that is known to have the fields of the `table` in order, and
    /// gives those that it lacks.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn try_record(&mut self, table: usize) -> Option<Holes> {
        if self.try_verdict(table) { Some(Holes::NONE) } else { self.try_other_record(table) }
    }

    #[inline(never)]
    fn try_other_record(&mut self, table: usize) -> Option<Holes> {
        let (number, behind) = self.peek_numbered(tag::RECORDS)?;
        let layouts = &self.input.tables.borrow().layouts;
        let holes = layouts.get(number).filter(|layout| layout.exact_table == table)?.holes;
        if holes == Holes::NONE {
            self.note_verdict(self.input.rest, table);
        }
        self.input.rest = behind.rest;
        Some(holes)
    }

    /// Whether the next tag is known to open a record with all the fields of the `table` in order. It does not
    /// branch on that tag.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn is_at_whole_record(&self, table: usize) -> bool {
        let place = usize::from(self.input.peek().unwrap_or(tag::NULL)).wrapping_sub(FIRST_TAG.into());
        let nearest = self.verdicts.get(place.min(self.verdicts.len().wrapping_sub(1)));
        nearest.is_some_and(|known| (known.get() == table) & (place < self.verdicts.len()))
    }

    /// As [`Reader::try_record`], for data of an older `version`.
    pub(crate) fn try_old_record(&mut self, table: usize, version: u64) -> Option<Holes> {
        let (number, behind) = self.peek_numbered(tag::RECORDS)?;
        let layouts = &self.input.tables.borrow().layouts;
        let holes = layouts.get(number).filter(|layout| layout.old_table == (table, version))?.old_holes;
        self.input.rest = behind.rest;
        Some(holes)
    }

    /// Takes the next stamp if it has no version above the first, and a record with no reserved key follows.
    #[inline]
    pub(crate) fn try_first_version(&mut self) -> bool {
        let Some((stamp, behind)) = self.peek_numbered(tag::STAMPS) else { return false };
        let (tables, layout) = (self.input.tables.borrow(), behind.peek_short(tag::RECORDS));
        let stamp = tables.stamps.get(stamp.wrapping_sub(1)).map(|stamp| stamp.stored);
        let is_first = stamp.is_some_and(|stamp| !stamp.wraps && stamp.version <= Some(1))
            && layout
                .and_then(|(number, _)| tables.layouts.get(number))
                .is_some_and(|layout| !layout.has_dollars);
        if is_first {
            self.input.rest = behind.rest;
        }
        is_first
    }

    /// As [`Reader::try_variant`], for a list of `names` that has an address of its own.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn try_own_variant(&mut self, names: &'static [&'static str]) -> Option<(usize, bool)> {
        let has_payload = self.input.peek()? == tag::VARIANT;
        // The verdict is the address of the list plus the place, which lies within the list's own bytes.
        if let Some((known, rest)) = self.verdict(self.input.rest.get(usize::from(has_payload)..)?)
            && let place = known.get().wrapping_sub(names.as_ptr().addr())
            && place < names.len()
            && !self.load.is_cutting()
        {
            self.input.rest = rest;
            return Some((place, has_payload));
        }
        self.try_other_variant(names)
    }

    #[inline(never)]
    fn try_other_variant(&mut self, names: &'static [&'static str]) -> Option<(usize, bool)> {
        let before = self.input.rest;
        let (place, has_payload) = self.try_variant(names)?;
        self.note_verdict(&before[usize::from(has_payload)..], names.as_ptr().addr() + place);
        Some((place, has_payload))
    }
}
