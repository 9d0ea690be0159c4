//! The depth and expansion limits, counted the same way by every reader and writer.

use crate::envelope::Marker;
use crate::error::{Error, ErrorKind, Result};
use crate::options::Options;

/// Deeper values could not even be dropped on an ordinary thread.
pub(crate) const DEPTH_CEILING: u16 = 4096;

/// How much deeper a document may still go. Callers save a copy on the way in and restore it on
/// the way out.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Depth {
    /// Structs, sequences, maps and enum payloads left in the current pointee.
    levels: i16,
    /// Nesting left for what is not a level: envelopes and enclosing pointees.
    spare: i16,
    /// Options left. They leave no trace in a document, but a type can nest them without end.
    options: i16,
    max: i16,
}

impl Depth {
    #[inline]
    pub fn new(max_depth: u16) -> Self {
        let max = max_depth.min(DEPTH_CEILING) as i16;
        Self { levels: max, spare: Self::all_spare(max), options: 2 * Self::all_spare(max), max }
    }

    /// Keeps a document under 256 nested containers at the default depth.
    #[inline]
    fn all_spare(max: i16) -> i16 {
        3 * max.max(64) - 1
    }

    /// A depth that bounds only total nesting, for reading markers in any order without types.
    pub fn total_only(max_depth: u16) -> Self {
        let depth = Self::new(max_depth);
        let max = depth.max + depth.spare;
        Self { levels: max, spare: max, max, ..depth }
    }

    /// Levels entered in the current pointee.
    #[inline]
    pub fn level(self) -> u16 {
        (self.max - self.levels).max(0) as u16
    }

    /// The nesting that encloses the current pointee.
    #[inline]
    pub fn enclosing(self) -> u16 {
        (Self::all_spare(self.max) - self.spare).max(0) as u16
    }

    #[inline]
    pub fn enter(&mut self) -> Result<()> {
        self.levels -= 1;
        self.check()
    }

    pub fn descend(&mut self, levels: usize) -> Result<()> {
        self.levels = self.levels.saturating_sub(levels.try_into().unwrap_or(i16::MAX));
        self.check()
    }

    /// Enters an object, which may yet turn out to be an envelope and so no level. It must be
    /// checked again at its end.
    #[inline]
    pub fn enter_object(&mut self) -> Result<()> {
        self.check()?;
        self.levels -= 1;
        Ok(())
    }

    #[inline]
    pub fn check(self) -> Result<()> {
        if self.levels < 0 { Err(self.exceeded()) } else { Ok(()) }
    }

    /// Enters something that nests but is no level.
    #[inline]
    pub fn wrap(&mut self) -> Result<()> {
        self.spend(1)
    }

    #[inline]
    pub fn enter_option(&mut self) -> Result<()> {
        self.options -= 1;
        if self.options < 0 { Err(self.exceeded()) } else { Ok(()) }
    }

    /// Whether a null may be stored inside this many `Some`s.
    pub fn check_somes(mut self, somes: usize) -> Result<()> {
        self.spend(somes.try_into().unwrap_or(i16::MAX))
    }

    /// Starts the count afresh for a pointee.
    #[inline]
    pub fn enter_pointee(&mut self) -> Result<()> {
        self.spend((self.max - self.levels).max(1))?;
        self.levels = self.max;
        Ok(())
    }

    /// Accounts for a marker among the keys of the object just entered.
    pub fn meet(&mut self, marker: Marker) -> Result<()> {
        match marker {
            Marker::Type | Marker::Version => Ok(()),
            Marker::Id => {
                self.levels += 1;
                self.enter_pointee()?;
                self.enter_object()
            }
            Marker::Ref | Marker::Value | Marker::Values | Marker::Defs | Marker::Some => {
                self.levels += 1;
                self.wrap()
            }
        }
    }

    #[inline]
    fn spend(&mut self, nesting: i16) -> Result<()> {
        self.spare -= nesting;
        if self.spare < 0 { Err(self.exceeded()) } else { Ok(()) }
    }

    #[cold]
    fn exceeded(self) -> Error {
        let max = self.max;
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

/// Stack for one level of a typed value. Unoptimised builds use several times as much.
const STACK_PER_LEVEL: usize = if cfg!(debug_assertions) { 24 * 1024 } else { 4 * 1024 };

/// Runs `work` with stack enough for a whole document. Read without types, that nests up to four
/// times `max_depth`, in frames of under half the size.
#[inline]
pub(crate) fn with_stack<R>(max_depth: u16, work: impl FnOnce() -> R) -> R {
    let needed = 2 * usize::from(max_depth.max(64)) * STACK_PER_LEVEL;
    stacker::maybe_grow(needed, 2 * needed, work)
}

/// Runs `work` with stack enough for one more pointee.
#[inline]
pub(crate) fn with_pointee_stack<R>(work: impl FnOnce() -> R) -> R {
    let needed = 64 * STACK_PER_LEVEL;
    stacker::maybe_grow(needed, 8 * needed, work)
}
