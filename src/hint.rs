//! Hints to the optimiser.

/// Tells the compiler that the branch which calls it is seldom taken.
#[cold]
#[inline]
pub(crate) fn rarely() {}
