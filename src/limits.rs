//! The depth and expansion limits, counted the same way by every reader and writer.

use std::cell::Cell;

use crate::error::{Error, ErrorKind, Result};
use crate::markers::Marker;

/// Deeper values could not even be dropped on an ordinary thread.
pub(crate) const DEPTH_CEILING: u16 = 4096;

// The largest count, of options, must fit 16 bits.
const _: () = assert!(6 * DEPTH_CEILING <= i16::MAX as u16);
const _: () = assert!((DEPTH_CEILING as i64) < IN_JSON_VALUE);

/// How much deeper a document may still go. Callers save a copy on the way in and restore it on
/// the way out.
///
/// Four 16-bit counts share one word, so that the copy takes one register. Only the
/// highest, [`LEVELS`], ever goes below zero, so none borrows from another.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Depth(i64);

/// The shift of the limit itself.
const MAX: u32 = 0;
/// A spare bit of the limit's count. See [`Depth::is_keyed`].
const KEYED: i64 = 1 << 14;
/// Another. See [`Depth::is_in_json_value`].
const IN_JSON_VALUE: i64 = 1 << 13;
/// Nesting left for what is not a level: envelopes and enclosing pointees.
const SPARE: u32 = 16;
/// Options left. They leave no trace in a document, but a type can nest them without end.
const OPTIONS: u32 = 32;
/// Structs, sequences, maps and enum payloads left in the current pointee.
const LEVELS: u32 = 48;

impl Depth {
    #[inline]
    pub fn new(max_depth: u16) -> Self {
        let max = max_depth.min(DEPTH_CEILING) as i16;
        Self::of(max, Self::all_spare(max), 2 * Self::all_spare(max))
    }

    #[inline]
    fn of(max: i16, spare: i16, options: i16) -> Self {
        let [max, spare, options] = [max, spare, options].map(i64::from);
        Self(max << MAX | spare << SPARE | options << OPTIONS | max << LEVELS)
    }

    #[inline]
    fn get(self, count: u32) -> i16 {
        ((self.0 & !(KEYED | IN_JSON_VALUE)) >> count) as i16
    }

    #[inline]
    fn lower(&mut self, count: u32, by: i16) {
        self.0 = self.0.wrapping_sub(i64::from(by) << count);
    }

    #[inline]
    fn spend(&mut self, count: u32, by: i16) -> Result<()> {
        if self.get(count) < by {
            return Err(self.exceeded());
        }
        self.lower(count, by);
        Ok(())
    }

    /// Keeps a document under 256 nested containers at the default depth.
    #[inline]
    fn all_spare(max: i16) -> i16 {
        max.max(64).saturating_mul(3) - 1
    }

    /// A depth that bounds only total nesting, for reading markers in any order without types.
    #[inline]
    pub fn total_only(max_depth: u16) -> Self {
        let depth = Self::new(max_depth);
        let total = depth.get(MAX) + depth.get(SPARE);
        Self::of(total, total, depth.get(OPTIONS))
    }

    /// Whether the value lies in a collection that may order or hash it. The flag is kept here so that
    /// it is restored with the depth.
    #[inline]
    pub fn is_keyed(self) -> bool {
        self.0 & KEYED != 0
    }

    #[inline]
    pub fn set_keyed(&mut self, keyed: bool) {
        self.0 = if keyed { self.0 | KEYED } else { self.0 & !KEYED };
    }

    /// Whether the value is a part of a `serde_json::Value`, which shows the pointers in it as they are stored.
    #[inline]
    pub fn is_in_json_value(self) -> bool {
        self.0 & IN_JSON_VALUE != 0
    }

    #[inline]
    pub fn enter_json_value(&mut self) {
        self.0 |= IN_JSON_VALUE;
    }

    /// Levels entered in the current pointee.
    #[inline]
    pub fn level(self) -> u16 {
        (self.get(MAX) - self.get(LEVELS)).max(0) as u16
    }

    /// The nesting that encloses the current pointee.
    #[inline]
    pub fn enclosing(self) -> u16 {
        Self::all_spare(self.get(MAX)).saturating_sub(self.get(SPARE)).max(0) as u16
    }

    #[inline]
    pub fn enter(&mut self) -> Result<()> {
        self.lower(LEVELS, 1);
        self.check()
    }

    #[inline]
    pub fn descend(&mut self, levels: usize) -> Result<()> {
        self.spend(LEVELS, levels.try_into().unwrap_or(i16::MAX))
    }

    /// The same where [`Depth::has_room`] has been asked.
    #[inline]
    pub fn descend_with_room(&mut self, levels: u8) {
        self.lower(LEVELS, levels.into());
    }

    /// Enters an object, which may yet turn out to be an envelope and so no level. It must be
    /// checked again at its end.
    #[inline]
    pub fn enter_object(&mut self) -> Result<()> {
        self.check()?;
        self.lower(LEVELS, 1);
        Ok(())
    }

    #[inline]
    pub fn check(self) -> Result<()> {
        if self.0 < 0 { Err(self.exceeded()) } else { Ok(()) }
    }

    /// Whether this many levels are left, and room for one envelope.
    #[inline]
    pub fn has_room(self, levels: i64) -> bool {
        self.0 >= levels << LEVELS && self.0 & (0xffff << SPARE) != 0
    }

    /// Enters something that nests but is no level.
    #[inline]
    pub fn wrap(&mut self) -> Result<()> {
        self.spend(SPARE, 1)
    }

    /// The same for none or one of those, where [`Depth::has_room`] has been asked.
    #[inline]
    pub fn wrap_with_room(&mut self, envelopes: u8) {
        self.lower(SPARE, envelopes.into());
    }

    #[inline]
    pub fn enter_option(&mut self) -> Result<()> {
        self.spend(OPTIONS, 1)
    }

    /// The same if there is room, and returns whether there was.
    #[inline]
    pub fn try_option(&mut self) -> bool {
        let has_room = self.get(OPTIONS) > 0;
        self.lower(OPTIONS, has_room.into());
        has_room
    }

    /// Whether a null may be stored inside this many `Some`s.
    pub fn check_somes(mut self, somes: usize) -> Result<()> {
        self.spend(SPARE, somes.try_into().unwrap_or(i16::MAX))
    }

    /// Starts the count afresh for a pointee.
    #[inline]
    pub fn enter_pointee(&mut self) -> Result<()> {
        let entered = self.get(MAX) - self.get(LEVELS);
        self.lower(LEVELS, -entered);
        self.spend(SPARE, entered.max(1))
    }

    /// Accounts for a marker among the keys of the object just entered.
    pub fn meet(&mut self, marker: Marker) -> Result<()> {
        match marker {
            Marker::Of | Marker::Type | Marker::Version => Ok(()),
            Marker::Id => {
                self.lower(LEVELS, -1);
                self.enter_pointee()?;
                self.enter_object()
            }
            Marker::Ref | Marker::Value | Marker::Values | Marker::Defs | Marker::Some => {
                self.lower(LEVELS, -1);
                self.wrap()
            }
        }
    }

    #[cold]
    fn exceeded(self) -> Error {
        let max = self.get(MAX);
        Error::new(
            ErrorKind::Limit,
            format_args!(
                "the value nests deeper than the depth limit of {max} allows; raise it with \
                 Settings::max_depth (up to {DEPTH_CEILING})"
            ),
        )
    }
}

/// Bytes that one load may still produce by repeating parts of its input.
#[derive(Clone, Debug)]
pub(crate) struct Expansion {
    names: Cell<usize>,
    copies: Cell<usize>,
    values: Cell<usize>,
}

impl Expansion {
    /// Small inputs count as this size, so that they may expand by a useful amount.
    const MIN_INPUT: usize = 64 * 1024;
    /// For its names, a compressed document counts as at most this many times its file.
    const MAX_RATIO: usize = 64;
    /// What a copied value is taken to need in memory, beside its bytes.
    const VALUE_SIZE: usize = 32;
    /// For the `Value`s that a load makes by itself, a file counts as this many times its size. Only one that
    /// is compressed almost as far as LZ4 goes can run out.
    const VALUE_RATIO: usize = 100;
    const MIN_FILE: usize = 8 * 1024;
    /// How often a name may be looked up for each time that it may be shown, since readers look ahead.
    const LOOKUPS_PER_NAME: usize = 8;

    /// `file_len` is less than `document_len` if the document was compressed.
    #[inline]
    pub fn new(document_len: usize, file_len: usize, multiple: u32) -> Self {
        let budget = |len: usize| Cell::new(len.max(Self::MIN_INPUT).saturating_mul(multiple as usize));
        Self {
            names: budget(document_len.min(file_len.saturating_mul(Self::MAX_RATIO))),
            copies: budget(document_len.min(file_len)),
            values: budget(file_len.max(Self::MIN_FILE).saturating_mul(Self::VALUE_RATIO)),
        }
    }

    /// Begins again, for a document of `len` bytes that was not compressed.
    #[inline]
    pub fn restart(&self, len: usize, multiple: u32) {
        // All small ones count alike, and with constants little is left to work out.
        let is_small = len <= Self::MIN_FILE;
        self.resume(&if is_small { Self::new(0, 0, multiple) } else { Self::new(len, len, multiple) });
    }

    /// Charges for a name that is shown again.
    #[inline]
    pub fn name(&self, bytes: usize) -> Result<()> {
        Self::spend(&self.names, bytes)
    }

    /// Fails if so many `bytes` of long names are too many to look up in a document.
    pub fn check_lookups(bytes: usize, document_len: usize, multiple: u32) -> Result<()> {
        let allowed = document_len.max(Self::MIN_INPUT).saturating_mul(multiple as usize);
        if bytes / Self::LOOKUPS_PER_NAME > allowed { Err(Self::exceeded()) } else { Ok(()) }
    }

    /// Charges for a `$ref` that is read as a copy.
    pub fn copy(&self, bytes: usize, values: usize) -> Result<()> {
        Self::spend(&self.copies, bytes.saturating_add(values.saturating_mul(Self::VALUE_SIZE)))
    }

    /// Charges for the memory of a `Value` that is made for a step or an unknown object.
    #[inline]
    pub fn value(&self, bytes: usize) -> Result<()> {
        Self::spend(&self.values, bytes)
    }

    /// Goes on from where `earlier` stopped.
    #[inline]
    pub fn resume(&self, earlier: &Self) {
        self.names.set(earlier.names.get());
        self.copies.set(earlier.copies.get());
        self.values.set(earlier.values.get());
    }

    #[inline]
    fn spend(budget: &Cell<usize>, bytes: usize) -> Result<()> {
        match budget.get().checked_sub(bytes) {
            Some(left) => budget.set(left),
            None => return Err(Self::exceeded()),
        }
        Ok(())
    }

    #[cold]
    fn exceeded() -> Error {
        Error::new(
            ErrorKind::Limit,
            "copies, repeated names or untyped values expand the input past the limit; raise it with \
             Settings::max_expansion",
        )
    }
}
