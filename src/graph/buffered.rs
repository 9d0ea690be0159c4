//! What serde's buffer hides from the loader: its sets, and the order of its pointees.
//!
//! That buffer gives out each value alone, so a link in it cannot tell whether it goes into a set. The pointee
//! that holds the link is therefore written once it is finished, which shows its collections.

use super::loader::{Loader, loader};
use super::watch;
use crate::error::{Error, Result};
use crate::event::{Container, Event, Sink};
use crate::markers::Id;
use crate::read::{Origin, Reader};
use crate::session::Links;
use crate::write::Writer;

/// Notes the innermost open node, if `reader` has read a part of it from a buffer while links were unfinished.
pub(super) fn note_holder(reader: &Reader<'_, '_>, loader: &mut Loader) {
    // Under a scope the main document is a buffer too, but the reader sees its collections.
    let is_buffered = reader.document().origin == Origin::Buffered && reader.document().number != 0;
    if is_buffered
        && !loader.is_whole()
        && let Some(open) = loader.open.last()
        && loader.round.buffered.last() != Some(&open.node)
    {
        loader.round.buffered.push(open.node);
    }
}

/// Marks as keyed those of the noted nodes that have a link in a set or in the key of a map.
pub(super) fn find_sets(reader: &Reader<'_, '_>) {
    let mut holders = std::mem::take(&mut loader(reader).round.buffered);
    if holders.is_empty() {
        return;
    }
    holders.sort_unstable();
    holders.dedup();
    let session = watch::scratch_session(reader, Links::Addresses);
    let mut writer = Writer::to_sink(SetFinder::default(), &session);
    for node in holders {
        if loader(reader).nodes[node].is_settled {
            continue;
        }
        // A pointee that cannot be written may hold a set too.
        let has_failed = watch::walk(reader, node, &mut writer).is_err();
        if has_failed || writer.sink::<SetFinder>().is_some_and(|finder| finder.has_found) {
            loader(reader).round.keyed.insert(node);
            writer = Writer::to_sink(SetFinder::default(), &session);
        }
    }
}

/// Called when ids are not stored, before the pointee that `reader` stands at is counted.
pub(super) fn note_count(reader: &Reader<'_, '_>, loader: &mut Loader) {
    if !reader.document().is_replayed {
        return;
    }
    // A flattened field is read after its later siblings, so their counts are doubtful too.
    let first = match loader.open.last().map(|open| loader.nodes.id_at(open.node)) {
        Some(Id::Number(holder)) => holder + 1,
        _ => 1,
    };
    loader.first_doubtful = Some(loader.first_doubtful.map_or(first, |earlier| earlier.min(first)));
}

/// Fails if a reference has relied on a count that serde's buffer may have upset.
pub(super) fn check_counts(loader: &Loader) -> Result<()> {
    if loader.first_doubtful.is_none_or(|first| loader.highest_link < first) {
        return Ok(());
    }
    Err(Error::reference(
        "without ids, a link may lead to the wrong pointee once a plain type's `flatten`, `untagged` or `tag` \
         has held one; mark that type with #[serializable], or use emit_ids(true)",
    ))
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
        finder.has_found = true;
    }
}

/// Looks for a link in a key, or in a sequence that is not known to be a list.
#[derive(Default)]
struct SetFinder {
    /// For each open container or key: whether it, or one around it, may be hashed or ordered.
    keyed: Vec<bool>,
    is_list_next: bool,
    is_link_next: bool,
    has_found: bool,
}

impl Sink for SetFinder {
    fn put(&mut self, event: Event<'_>) -> Result<()> {
        let is_keyed = self.keyed.last() == Some(&true);
        match event {
            Event::Start(Container::Seq(_)) => {
                let is_list = std::mem::take(&mut self.is_list_next);
                self.keyed.push(is_keyed || !is_list);
            }
            Event::Start(_) => self.keyed.push(is_keyed),
            Event::Key => self.keyed.push(true),
            Event::End | Event::EndKey => _ = self.keyed.pop(),
            Event::Number(_) => self.has_found |= std::mem::take(&mut self.is_link_next) && is_keyed,
            _ => {}
        }
        Ok(())
    }

    fn expect_list(&mut self) {
        self.is_list_next = true;
    }
}
