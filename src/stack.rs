//! Making sure of enough stack, whatever thread a call runs on.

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
