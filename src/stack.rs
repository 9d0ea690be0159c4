//! Making sure of enough stack, without asking the system how much a thread has.
//!
//! Like any library, a call takes it that its thread has room for a document of the default depth. It
//! measures how far it has gone beyond its own start, and moves to a further stack when chains of
//! pointers, large values or a raised depth limit would take it past [`THREAD_ROOM`].

use std::cell::Cell;

/// Stack for one level of a typed value. Unoptimised builds use several times as much.
const STACK_PER_LEVEL: usize = if cfg!(debug_assertions) { 24 * 1024 } else { 4 * 1024 };

/// How many copies of a value the frames that read it may hold.
const COPIES: usize = if cfg!(debug_assertions) { 96 } else { 48 };

/// The copies of a value up to this size fit the stack that its level has anyway.
pub(crate) const SMALL_VALUE: usize = 256;

const DEFAULT_DEPTH: u16 = 64;

/// What a further stack keeps beyond its room, for a document of the default depth. Read without types,
/// that nests up to four times as deep, in frames of under half the size.
const RESERVE: usize = 2 * DEFAULT_DEPTH as usize * STACK_PER_LEVEL;

/// The room on the thread's own stack. An unoptimised build could fill a thread with one document.
const THREAD_ROOM: usize = if cfg!(debug_assertions) { 0 } else { 64 * 1024 };

/// The least room on a further stack.
const FURTHER_ROOM: usize = 3 * RESERVE;

thread_local! {
    /// The address at which the room on the current stack ends, or 0 outside a call. Stacks grow down.
    static END_OF_ROOM: Cell<usize> = const { Cell::new(0) };
}

/// Puts back the end of the room, also after a panic.
struct Restore(usize);

impl Drop for Restore {
    #[inline]
    fn drop(&mut self) {
        END_OF_ROOM.set(self.0);
    }
}

#[inline]
fn stack_address() -> usize {
    let local = 0u8;
    (&raw const local).addr()
}

/// Runs `work` with stack enough for a whole document.
#[inline]
pub(crate) fn with_stack<R>(max_depth: u16, work: impl FnOnce() -> R) -> R {
    with_room(2 * usize::from(max_depth.saturating_sub(DEFAULT_DEPTH)) * STACK_PER_LEVEL, work)
}

/// Runs `work` with stack enough for one more pointee, or other value, of `size` bytes.
#[inline]
pub(crate) fn with_stack_for<R>(size: usize, work: impl FnOnce() -> R) -> R {
    // The closure stays where it is made. Moving it so soon afterwards would stall the processor.
    let work = &mut Some(work);
    with_room(size.saturating_mul(COPIES), || out_of_line(work))
}

/// Keeps the copies that `work` makes out of the frame that tests for room.
#[inline(never)]
fn out_of_line<R>(work: &mut Option<impl FnOnce() -> R>) -> R {
    work.take().expect("it runs once")()
}

#[inline]
fn with_room<R>(needed: usize, work: impl FnOnce() -> R) -> R {
    let (here, outer) = (stack_address(), Restore(END_OF_ROOM.get()));
    let end = if outer.0 == 0 { here.saturating_sub(THREAD_ROOM).max(1) } else { outer.0 };
    if here.saturating_sub(needed) <= end {
        return on_further_stack(needed, work);
    }
    END_OF_ROOM.set(end);
    work()
}

#[cold]
#[inline(never)]
fn on_further_stack<R>(needed: usize, work: impl FnOnce() -> R) -> R {
    let room = needed.saturating_mul(2).max(FURTHER_ROOM);
    let (mut work, mut outcome) = (Some(work), None);
    switch(room.saturating_add(RESERVE), &mut || {
        END_OF_ROOM.set(stack_address().saturating_sub(room).max(1));
        outcome = work.take().map(|work| work());
    });
    outcome.expect("`switch` runs its closure")
}

#[cfg(any(
    all(windows, target_arch = "x86_64"),
    all(unix, any(target_arch = "x86_64", target_arch = "aarch64", target_arch = "arm"))
))]
fn switch(size: usize, work: &mut dyn FnMut()) {
    use corosensei::stack::DefaultStack;

    /// The largest stack that a thread keeps for its next use.
    const KEPT: usize = 8 * RESERVE;
    thread_local! {
        /// With its size. Without it, each of many large pointees would ask the system for a stack.
        static SPARE: Cell<Option<(usize, DefaultStack)>> = const { Cell::new(None) };
    }
    // Miri cannot change stacks, and its own has no end.
    if cfg!(miri) {
        return work();
    }
    let spare = SPARE.try_with(Cell::take).ok().flatten().filter(|(spare, _)| *spare >= size);
    let Some((size, mut stack)) = spare.or_else(|| Some((size, DefaultStack::new(size).ok()?))) else {
        // The size allows for the worst case, so the stack that we are on may well do.
        return work();
    };
    corosensei::on_stack(&mut stack, work);
    if size <= KEPT {
        _ = SPARE.try_with(|spare| spare.set(Some((size, stack))));
    }
}

#[cfg(not(any(
    all(windows, target_arch = "x86_64"),
    all(unix, any(target_arch = "x86_64", target_arch = "aarch64", target_arch = "arm"))
)))]
fn switch(size: usize, work: &mut dyn FnMut()) {
    stacker::grow(size, work);
}
