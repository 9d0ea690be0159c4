//! Fetching the nodes that the next links lead to, many at once.
//!
//! In a large cross-linked graph each link waits for memory twice: for its entry in the table, and for the
//! counts of its pointee. The processor overlaps such waits only if they lie close together in the program.

use std::hint::black_box;
use std::rc::Rc;

use super::loader::Loader;
use super::saver::Saver;
use crate::binary::{short_id, tag};
use crate::read::Reader;
use crate::session::Links;
use crate::write::Writer;

/// A link to one of this many latest nodes probably finds it in the cache.
const RECENT: u64 = 4096;
/// How many bytes of the document are searched at a time.
const WINDOW: usize = 512;

/// How many links of a collection a save fetches at a time.
pub(super) const BATCH: usize = 8;

/// Fetches what a save knows of the next few `addresses`.
#[inline]
pub(super) fn ids_of(addresses: impl Iterator<Item = usize>, writer: &Writer) {
    let session = writer.session();
    if session.links == Links::Tracked && session.has_graph() {
        let saver = session.graph::<Saver>();
        black_box(addresses.take(BATCH).fold(0, |all, address| all ^ saver.ids.get_or_zero(address)));
    }
}

/// Called for a link to the node `number`, which `reader` stands behind.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn after_link(loader: &mut Loader, number: u64, reader: &Reader<'_, '_>) {
    loader.has_far_link |= number.saturating_add(RECENT) < loader.met as u64;
    ahead_of(loader, reader);
}

/// Called at a definition too, since an `edit` step's links are read from a small document of their own.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn ahead_of(loader: &mut Loader, reader: &Reader<'_, '_>) {
    if loader.has_far_link & (reader.offset() >= loader.prefetched_to) && reader.main_offset().is_some() {
        (loader.prefetched_to, loader.has_far_link) = (reader.offset() + WINDOW, false);
        touch(loader, reader);
    }
}

/// The bytes are not parsed. One that only looks like a tag costs a needless fetch, and nothing else.
#[inline(never)]
fn touch(loader: &Loader, reader: &Reader<'_, '_>) {
    let bytes = &reader.input.rest[..reader.input.rest.len().min(WINDOW)];
    // Ids lie too close together for a search that stops at each.
    let (mut places, mut found) = ([0u16; WINDOW], 0);
    for (at, &byte) in bytes.iter().enumerate() {
        places[found % WINDOW] = at as u16;
        found += usize::from(byte == tag::ID || byte == tag::REF);
    }
    let (mut numbers, mut len) = ([0; WINDOW / 4], 0);
    let ids = places[..found].iter().filter_map(|&at| short_id(&bytes[at.into()..]));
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
    if loader.watch.is_looking {
        touch_definitions(loader, reader, &numbers[..len]);
    }
}

/// A node with no pointer is about to get a stand-in, which is read from its definition.
fn touch_definitions(loader: &Loader, reader: &Reader<'_, '_>, numbers: &[u64]) {
    let is_new = |number: &&u64| loader.nodes.numbered(**number).is_none_or(|node| node.pointer.is_none());
    let starts = || numbers.iter().filter(is_new).filter_map(|&number| reader.indexed_start(number));
    black_box(starts().count());
    black_box(starts().filter_map(|start| reader.input.whole.get(start)).fold(0, |all, byte| all ^ byte));
}
