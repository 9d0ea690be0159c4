//! Finding two keys of a map that a changed type has made equal. The map would silently drop one of the entries.
//!
//! A map that we fill ourselves tells us. Any other is filled by its own `Deserialize`, which does not, so there the steps
//! of a key say what they have made of it.

use std::any::TypeId;

use foldhash::HashSet;

use super::de::drops_duplicates;
use super::{Load, Reader, Shows};
use crate::error::Result;

/// A marked type, and the bytes that one of its values would be saved as.
type KeyIdentity = (TypeId, Vec<u8>);

/// What has happened to the key that is being read.
#[derive(Default)]
pub(crate) struct KeyChange {
    /// Steps have made it into this.
    pub migrated: Option<KeyIdentity>,
    /// It has fallen to `#[serde(other)]`, so it may well equal another.
    pub is_unknown: bool,
    /// It has a link to something unfinished, so its map will be filled once more.
    pub is_unfinished: bool,
    /// An untagged enum is trying a variant, and a step has run on data that names its type.
    pub has_named_step: bool,
}

impl Load {
    pub(crate) fn note_key_change(&self, note: impl FnOnce(&mut KeyChange)) {
        note(&mut self.rare().key_change.borrow_mut());
    }

    pub(super) fn note_unknown_variant(&self) {
        self.rare().has_unknown_variant.set(true);
        self.note_key_change(|key| key.is_unknown = true);
    }

    /// Called for a link in a key. What it leads to may have been read elsewhere, and have had an unknown variant.
    #[inline]
    pub(crate) fn note_link_in_key(&self) {
        if self.has_rare() && self.rare().has_unknown_variant.get() {
            self.note_key_change(|key| key.is_unknown = true);
        }
    }

    /// Called before a key, since what has been noted so far is of a value that was none.
    #[inline]
    pub(super) fn forget_key_change(&self) {
        if self.has_rare() {
            self.take_key_change();
        }
    }

    #[inline(never)]
    fn take_key_change(&self) -> KeyChange {
        self.rare().key_change.take()
    }
}

/// What is known of the keys of one map.
#[derive(Default)]
pub(super) struct KeyWatch {
    /// The name of the map's type.
    map: &'static str,
    start: usize,
    /// Of the current key.
    pub is_unknown: bool,
    /// Of any key so far.
    pub has_named_step: bool,
    has_unfinished_key: bool,
    merges: Option<Box<Merges>>,
}

#[derive(Default)]
struct Merges {
    /// What steps have made of the keys so far.
    migrated: HashSet<KeyIdentity>,
    /// How many entries are lost by that account.
    by_steps: usize,
    /// How many the map says that it has lost.
    in_map: usize,
    /// How many keys were saved equal to an earlier one, as two dead links are. No change is to blame for those.
    stored_twins: Option<usize>,
}

impl KeyWatch {
    /// `reader` stands at the map.
    #[inline]
    pub fn begin(&mut self, map: &'static str, reader: &Reader<'_, '_>) {
        (self.map, self.start) = (map, reader.offset());
    }

    /// Called behind each key. Returns whether steps have made the same of it as of an earlier one.
    #[inline]
    pub fn loses_entry(&mut self, reader: &Reader<'_, '_>) -> bool {
        reader.load.has_rare() && self.is_migrated_twice(reader)
    }

    #[inline(never)]
    fn is_migrated_twice(&mut self, reader: &Reader<'_, '_>) -> bool {
        let change = reader.load.take_key_change();
        self.is_unknown = change.is_unknown;
        self.has_unfinished_key |= change.is_unfinished;
        self.has_named_step |= change.has_named_step;
        let Some(identity) = change.migrated else { return false };
        if change.is_unknown || change.is_unfinished || !drops_duplicates(self.map) {
            return false;
        }
        let merges = self.merges.get_or_insert_default();
        if merges.migrated.insert(identity) {
            return false;
        }
        merges.by_steps += 1;
        let lost = merges.by_steps;
        self.is_made_by_change(lost, reader)
    }

    /// Called when the map has `lost` entries, none with an unknown key. Returns whether that is an error.
    #[cold]
    pub fn is_merge(&mut self, lost: usize, reader: &Reader<'_, '_>) -> bool {
        let merges = self.merges.get_or_insert_default();
        merges.in_map += lost;
        let lost = merges.in_map;
        !self.has_unfinished_key && self.is_made_by_change(lost, reader)
    }

    /// Whether a change is to blame for one of the entries that have been `lost`.
    #[cold]
    fn is_made_by_change(&mut self, lost: usize, reader: &Reader<'_, '_>) -> bool {
        let count = || count_twins(&mut reader.at(self.start)).unwrap_or(0);
        !reader.load.is_cutting()
            && lost > *self.merges.get_or_insert_default().stored_twins.get_or_insert_with(count)
    }
}

/// How many keys of the map that `reader` stands at are stored just as an earlier one.
fn count_twins(reader: &mut Reader<'_, '_>) -> Result<usize> {
    let (mut entries, mut seen, mut twins) = (reader.entries(Shows::All, &"a map")?, HashSet::default(), 0);
    while entries.next()?.is_some() {
        entries.stand_at_key();
        if !seen.insert(format!("{:?}", entries.reader.capture()?)) {
            twins += 1;
        }
        entries.stand_at_value();
        entries.reader.look_past()?;
    }
    Ok(twins)
}
