//! Finding the sets that the reader has not seen being filled.
//!
//! serde's buffer gives out each value alone, and the user's code may collect a list into a set. So a link cannot
//! always tell whether it goes into one. The pointee that holds such a link is written once it is finished, which
//! shows its collections.

use super::loader::{Index, Loader, loader};
use super::watch;
use crate::error::Result;
use crate::event::{Collection, Container, Event, Sink};
use crate::read::{Origin, Reader};
use crate::session::Links;
use crate::write::Writer;

/// A node that has shown unfinished links to code that is not ours.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Suspect {
    node: Index,
    /// The reader has seen none of the collections around those links, so any of them may be a set.
    is_buffered: bool,
}

/// The writer of the last search, which the next uses again.
#[derive(Default)]
pub(super) struct SetSearch(Option<Box<Writer>>);

/// Notes the innermost open node. Called before a part of it goes to code that is not ours.
pub(super) fn note_holder(reader: &Reader<'_, '_>, loader: &mut Loader) {
    let Some(open) = loader.open.last().filter(|_| !loader.is_whole()) else { return };
    // Under a scope the main document is a buffer too, but the reader sees its collections.
    let is_buffered = reader.document().origin == Origin::Buffered && reader.document().number != 0;
    let suspect = Suspect { node: open.node, is_buffered };
    if loader.round.suspects.last() != Some(&suspect) {
        loader.round.suspects.push(suspect);
    }
}

/// Marks as keyed those of the noted nodes that have a link in a set or in the key of a map.
pub(super) fn find(reader: &Reader<'_, '_>) {
    let mut suspects = std::mem::take(&mut loader(reader).round.suspects);
    suspects.sort_unstable();
    suspects.dedup();
    for suspect in suspects.drain(..) {
        let table = loader(reader);
        let is_decided = table.nodes[suspect.node].is_settled || table.round.keyed.contains(&suspect.node);
        drop(table);
        if !is_decided && has_set(reader, suspect) {
            loader(reader).round.keyed.insert(suspect.node);
        }
    }
    loader(reader).round.suspects = suspects;
}

fn has_set(reader: &Reader<'_, '_>, Suspect { node, is_buffered }: Suspect) -> bool {
    let kept = loader(reader).set_search.0.take();
    let mut writer = kept.unwrap_or_else(|| {
        Box::new(Writer::to_sink(SetFinder::default(), &watch::scratch_session(reader, Links::Addresses)))
    });
    if let Some(finder) = writer.sink::<SetFinder>() {
        (finder.doubts_all, finder.has_found) = (is_buffered, false);
    }
    if watch::walk(reader, node, &mut writer).is_err() {
        return is_buffered;
    }
    let has_found = writer.sink::<SetFinder>().is_some_and(|finder| finder.has_found);
    loader(reader).set_search.0 = Some(writer);
    has_found
}

/// Says that the next value that `writer` gets stands for a link.
pub(super) fn expect_link(writer: &mut Writer) {
    if let Some(finder) = writer.sink::<SetFinder>() {
        finder.is_link_next = true;
    }
}

/// Called in place of writing a pointee that has no `Serialize`, and so may hold a set.
pub(super) fn note_unwritten(writer: &mut Writer) {
    if let Some(finder) = writer.sink::<SetFinder>() {
        finder.has_found |= finder.doubts_all;
    }
}

/// Looks for a link in a key or in a set.
#[derive(Default)]
struct SetFinder {
    /// Whatever is not known to be a list counts as a set.
    doubts_all: bool,
    /// For each open container or key: whether it, or one around it, may be hashed or ordered.
    keyed: Vec<bool>,
    next_collection: Option<Collection>,
    is_link_next: bool,
    has_found: bool,
}

impl Sink for SetFinder {
    fn put(&mut self, event: Event<'_>) -> Result<()> {
        let is_keyed = self.keyed.last() == Some(&true);
        match event {
            Event::Start(Container::Seq(_)) => {
                let is_set = match self.next_collection.take() {
                    Some(Collection::Set) => true,
                    Some(Collection::List) => false,
                    None => self.doubts_all,
                };
                self.keyed.push(is_keyed || is_set);
            }
            Event::Start(_) => self.keyed.push(is_keyed),
            Event::Key => self.keyed.push(true),
            Event::End | Event::EndKey => _ = self.keyed.pop(),
            Event::Number(_) => self.has_found |= std::mem::take(&mut self.is_link_next) && is_keyed,
            _ => {}
        }
        Ok(())
    }

    fn expect_collection(&mut self, collection: Collection) {
        self.next_collection = Some(collection);
    }
}
