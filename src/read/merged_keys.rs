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
#[derive(Default, PartialEq)]
pub(crate) enum KeyChange {
    #[default]
    None,
    /// Steps have made it into this.
    Migrated(KeyIdentity),
    /// It may well equal another: it has fallen to `#[serde(other)]`, or has a link to something unfinished.
    Excused,
}

impl Load {
    pub(crate) fn note_key_change(&self, change: KeyChange) {
        let mut noted = self.rare().key_change.borrow_mut();
        if *noted != KeyChange::Excused {
            *noted = change;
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
    has_excused_key: bool,
    /// The map was saved with one key twice, as two dead links are. No change is to blame then.
    has_stored_twins: bool,
    /// What steps have made of the keys so far.
    migrated: Option<Box<HashSet<KeyIdentity>>>,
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
        self.has_excused_key |= change == KeyChange::Excused;
        let KeyChange::Migrated(identity) = change else { return false };
        drops_duplicates(self.map)
            && !self.migrated.get_or_insert_default().insert(identity)
            && self.is_made_by_change(reader)
    }

    /// Called if the map had the current key already. Returns whether that is an error.
    #[cold]
    pub fn is_merge(&mut self, reader: &Reader<'_, '_>) -> bool {
        // The excused key may be either of the two.
        !self.has_excused_key && self.is_made_by_change(reader)
    }

    /// Whether a change is to blame that the current key equals an earlier one.
    #[cold]
    fn is_made_by_change(&mut self, reader: &Reader<'_, '_>) -> bool {
        if self.has_stored_twins || reader.load.is_cutting() {
            return false;
        }
        self.has_stored_twins = has_twins(&mut reader.at(self.start)).unwrap_or(false);
        !self.has_stored_twins
    }
}

/// Whether the map that `reader` stands at is stored with one key twice.
fn has_twins(reader: &mut Reader<'_, '_>) -> Result<bool> {
    let (mut entries, mut seen) = (reader.entries(Shows::All, &"a map")?, HashSet::default());
    while entries.next()?.is_some() {
        entries.stand_at_key();
        if !seen.insert(format!("{:?}", entries.reader.capture()?)) {
            return Ok(true);
        }
        entries.stand_at_value();
        entries.reader.look_past()?;
    }
    Ok(false)
}
