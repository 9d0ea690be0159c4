//! Finding two keys of a map that migration steps have made equal. The map would silently drop one of the entries.
//!
//! Most maps are filled by their own `Deserialize`, which does not tell. So the steps of a key say what has become of it.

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
    /// A step has run on a part of it. Only a map that we fill ourselves can tell whether it is new.
    Part,
    /// A step has made the whole key into this.
    Whole(KeyIdentity),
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

    #[cold]
    pub(super) fn merged_keys(&self) -> Error {
        self.session.fatal(Error::new(
            ErrorKind::Migration,
            "a migration step has made two keys of this map equal, so one entry would be lost; combine the two \
             entries in a step of the type that holds the map",
        ))
    }
}
