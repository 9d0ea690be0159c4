//! The depth and expansion limits, counted the same way by every reader and writer.

use crate::envelope::Marker;
use crate::error::{Error, ErrorKind, Result};
use crate::options::Options;

/// Deeper values could not even be dropped on an ordinary thread.
pub(crate) const DEPTH_CEILING: u16 = 4096;

// The largest count, of options, must fit 16 bits.
const _: () = assert!(6 * DEPTH_CEILING <= i16::MAX as u16);

/// How much deeper a document may still go. Callers save a copy on the way in and restore it on
/// the way out.
///
/// Four 16-bit counts share one word, so that the copy takes one register. Only the
/// highest, [`LEVELS`], ever goes below zero, so none borrows from another.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Depth(i64);

/// The shift of the limit itself.
const MAX: u32 = 0;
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
        (self.0 >> count) as i16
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

    pub fn descend(&mut self, levels: usize) -> Result<()> {
        self.spend(LEVELS, levels.try_into().unwrap_or(i16::MAX))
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

    /// Enters something that nests but is no level.
    #[inline]
    pub fn wrap(&mut self) -> Result<()> {
        self.spend(SPARE, 1)
    }

    #[inline]
    pub fn enter_option(&mut self) -> Result<()> {
        self.spend(OPTIONS, 1)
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

/// Bytes that `$ref` copies and repeated names may still produce.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Expansion(usize);

impl Expansion {
    /// Small inputs count as this size, so that they may expand by a useful amount.
    const MIN_INPUT: usize = 64 * 1024;

    #[inline]
    pub fn new(input_len: usize, options: &Options) -> Self {
        Self(input_len.max(Self::MIN_INPUT).saturating_mul(options.max_expansion as usize))
    }

    #[inline]
    pub fn spend(&mut self, bytes: usize) -> Result<()> {
        if self.try_spend(bytes) { Ok(()) } else { Err(Self::exceeded()) }
    }

    #[inline]
    pub fn try_spend(&mut self, bytes: usize) -> bool {
        self.0.checked_sub(bytes).map(|left| self.0 = left).is_some()
    }

    #[cold]
    fn exceeded() -> Error {
        Error::new(
            ErrorKind::Limit,
            "copies and repeated names expand the input past the limit; raise it with \
             Settings::max_expansion",
        )
    }
}
