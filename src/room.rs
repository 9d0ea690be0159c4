//! Room for a new document, by the size of the thread's last one.
//!
//! A game saves much the same value again and again. Growing the buffer step by step would copy it each time.

use std::cell::Cell;

/// A smaller document grows in too few steps for them to matter.
const LEAST_FORESEEN: usize = 16 * 1024;
/// Allocators move a larger buffer without copying it.
const MOST_FORESEEN: usize = 32 * 1024 * 1024;

thread_local! {
    static LAST_LEN: Cell<usize> = const { Cell::new(0) };
}

/// Makes room in a new `buffer` for a document that [`fit`] will be given.
#[inline]
pub(crate) fn foresee(buffer: &mut Vec<u8>) {
    let last_len = LAST_LEN.get();
    if last_len >= LEAST_FORESEEN {
        // It may have grown a little. Without the room, it is written all the same.
        _ = buffer.try_reserve_exact((last_len + last_len / 8).min(MOST_FORESEEN));
    }
}

/// Gives back the room that a `document` has not needed.
#[inline]
pub(crate) fn fit(document: &mut Vec<u8>) {
    LAST_LEN.set(document.len());
    if document.capacity() >= LEAST_FORESEEN && document.len() < document.capacity() / 4 {
        document.shrink_to_fit();
    }
}
