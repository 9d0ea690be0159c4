//! Making sure of enough stack, whatever thread a call runs on.

/// Stack for one level of a typed value. Unoptimised builds use several times as much.
const STACK_PER_LEVEL: usize = if cfg!(debug_assertions) { 24 * 1024 } else { 4 * 1024 };

/// How many copies of a value the frames that read it may hold.
const COPIES: usize = if cfg!(debug_assertions) { 96 } else { 48 };

/// The copies of a value up to this size fit the stack that its level has anyway.
pub(crate) const SMALL_VALUE: usize = 256;

/// Runs `work` with stack enough for a whole document. Read without types, that nests up to four
/// times `max_depth`, in frames of under half the size.
#[inline]
pub(crate) fn with_stack<R>(max_depth: u16, work: impl FnOnce() -> R) -> R {
    let needed = 2 * usize::from(max_depth.max(64)) * STACK_PER_LEVEL;
    stacker::maybe_grow(needed, 2 * needed, work)
}

/// Runs `work` with stack enough for one more pointee, or other value, of `size` bytes.
#[inline]
pub(crate) fn with_stack_for<R>(size: usize, work: impl FnOnce() -> R) -> R {
    let levels = 64 * STACK_PER_LEVEL;
    let needed = size.saturating_mul(COPIES).saturating_add(levels);
    stacker::maybe_grow(needed, needed.saturating_mul(2).max(8 * levels), || out_of_line(work))
}

/// Keeps the copies that `work` makes out of the frame that tests for room.
#[inline(never)]
fn out_of_line<R>(work: impl FnOnce() -> R) -> R {
    work()
}
