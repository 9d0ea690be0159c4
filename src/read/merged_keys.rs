//! Finding two keys of a map that a changed type has made equal. The map would silently drop one of the entries.
//!
//! A map that we fill ourselves tells us. Any other is filled by its own `Deserialize`, which does not, so there the steps
//! of a key say what they have made of it.

use std::any::TypeId;

use super::Load;
use crate::error::{Error, ErrorKind};

/// A marked type, and the bytes that one of its values would be saved as.
pub(crate) type KeyIdentity = (TypeId, Vec<u8>);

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
}

#[cold]
pub(super) fn merged_keys() -> Error {
    Error::new(
        ErrorKind::Migration,
        "two keys of this map load as the same key, so one entry would be lost; if a patch has merged them, combine \
         the entries in a `convert` step of the type that holds the map",
    )
}
