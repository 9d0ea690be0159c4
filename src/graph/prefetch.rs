//! Fetching the nodes that the next links lead to, many at once.
//!
//! In a large cross-linked graph each link waits for memory twice: for its entry in the table, and for the
//! counts of its pointee. The processor overlaps such waits only if they lie close together in the program.

use std::hint::black_box;
use std::rc::Rc;

use super::loader::Loader;
use crate::binary::{Input, tag};

/// A link to one of this many latest nodes probably finds it in the cache.
const RECENT: u64 = 4096;
/// How many bytes of the document are searched at a time.
const WINDOW: usize = 512;

/// The number behind the tag that `bytes` begins with, and the rest, if it takes at most three bytes.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn short_id(bytes: &[u8]) -> Option<(u64, &[u8])> {
    let low = |byte: u8| u64::from(byte & 0x7f);
    match *bytes {
        [_, a @ ..0x80, ref rest @ ..] => Some((low(a), rest)),
        [_, a, b @ ..0x80, ref rest @ ..] => Some((low(a) | low(b) << 7, rest)),
        [_, a, b, c @ ..0x80, ref rest @ ..] => Some((low(a) | low(b) << 7 | low(c) << 14, rest)),
        _ => None,
    }
}

/// Called for a link to the node `number`, which `input` stands behind.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn ahead_of(loader: &mut Loader, number: u64, input: &Input<'_>) {
    let is_far = number.saturating_add(RECENT) < loader.met as u64;
    if is_far & (input.offset() >= loader.prefetched_to) {
        loader.prefetched_to = input.offset() + WINDOW;
        touch(loader, &input.rest[..input.rest.len().min(WINDOW)]);
    }
}

/// The bytes are not parsed. One that only looks like a tag costs a needless fetch, and nothing else.
#[inline(never)]
fn touch(loader: &Loader, bytes: &[u8]) {
    let (mut numbers, mut len) = ([0; WINDOW / 4], 0);
    let ids = memchr::memchr2_iter(tag::ID, tag::REF, bytes).filter_map(|at| short_id(&bytes[at..]));
    for (slot, (number, _)) in numbers.iter_mut().zip(ids) {
        (*slot, len) = (number, len + 1);
    }
    let nodes = || numbers[..len].iter().filter_map(|&number| loader.nodes.numbered(number));
    black_box(nodes().filter(|node| node.pointer.is_some()).count());
    black_box(
        nodes()
            .filter_map(|node| node.pointer.as_ref())
            .fold(0, |all, pointer| all ^ Rc::weak_count(pointer)),
    );
}
