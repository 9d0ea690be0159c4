//! Writing a string of under 128 bytes with no call to copy it.
//!
//! Each function writes at the start of the `room`, and gives how many bytes that took. It gives 0 if the string is too long,
//! or the room too small for the longest.

use super::tag;

/// If it `is_compact`, its length may go into its tag.
#[inline(never)]
pub(crate) fn store_string(room: &mut [u8], plain_tag: u8, text: &str, is_compact: bool) -> usize {
    store_string_here(room, plain_tag, text, is_compact)
}

/// The same, for a caller that is itself out of line.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn store_string_here(room: &mut [u8], plain_tag: u8, text: &str, is_compact: bool) -> usize {
    // Most strings have such a length. For them, overlapping words take no branch.
    let (text, len @ 4..=16) = (text.as_bytes(), text.len()) else {
        return store_other_string(room, plain_tag, text, is_compact);
    };
    store(room, plain_tag, len, is_compact, |to| {
        for at in [0, 4, 8, 12].map(|at| (len - 4).min(at)) {
            to[at..at + 4].copy_from_slice(&text[at..at + 4]);
        }
    })
}

/// The same for a field's name that is short and surely no marker. It makes no call.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn store_name(room: &mut [u8], name: &str) -> usize {
    let (name @ [first, ..], len @ ..=16) = (name.as_bytes(), name.len()) else { return 0 };
    if *first == b'$' {
        return 0;
    }
    store(room, tag::PROPERTY_NAME, len, false, |to| match len {
        8.. => copy_ends::<8>(name, to),
        4.. => copy_ends::<4>(name, to),
        2.. => copy_ends::<2>(name, to),
        _ => to[0] = *first,
    })
}

/// For a length that is not from 4 to 16.
#[inline(never)]
fn store_other_string(room: &mut [u8], plain_tag: u8, text: &str, is_compact: bool) -> usize {
    let (text, len @ ..0x80) = (text.as_bytes(), text.len()) else { return 0 };
    store(room, plain_tag, len, is_compact, |to| match len {
        64.. => copy_ends::<64>(text, to),
        32.. => copy_ends::<32>(text, to),
        16.. => copy_ends::<16>(text, to),
        1.. => [0, len / 2, len - 1].into_iter().for_each(|at| to[at] = text[at]),
        0 => {}
    })
}

/// Writes what comes before a string of `len` bytes, and lets `copy` write those.
#[cfg_attr(not(debug_assertions), inline(always))]
fn store(room: &mut [u8], plain_tag: u8, len: usize, is_compact: bool, copy: impl Fn(&mut [u8])) -> usize {
    let Some(window) = room.first_chunk_mut::<{ 2 + 0x7f }>() else { return 0 };
    if is_compact && let Some(short_tag) = tag::STRINGS.tag(len) {
        window[0] = short_tag;
        copy(&mut window[1..]);
        1 + len
    } else {
        (window[0], window[1]) = (plain_tag, len as u8);
        copy(&mut window[2..]);
        2 + len
    }
}

/// Copies the first and the last `N` bytes, which are all of a text of up to twice that length.
#[cfg_attr(not(debug_assertions), inline(always))]
fn copy_ends<const N: usize>(text: &[u8], to: &mut [u8]) {
    let last = text.len() - N;
    to[..N].copy_from_slice(&text[..N]);
    to[last..][..N].copy_from_slice(&text[last..]);
}
