//! A small document in front of a save, which a menu reads in place of the whole.

use std::io::{Read, Seek};
use std::path::Path;

use serde::de::DeserializeOwned;

use super::{Snapshot, container, in_file, open_file, read_error};
use crate::error::Result;
use crate::settings::Settings;

impl Snapshot {
    /// Stores `summary` in front of the document, where [`Settings::load_summary`] reads it by itself.
    ///
    /// It is checked when this snapshot is, and is encrypted with this snapshot's key. It is not
    /// compressed. A summary has no summary of its own.
    ///
    /// Take both with the same settings. Packing fails if they differ in the key, or in how they load.
    pub fn with_summary(mut self, summary: Self) -> Self {
        self.summary = Some(Box::new(Self { summary: None, ..summary }));
        self
    }

    /// The summary, if there is one.
    pub fn summary(&self) -> Option<&Self> {
        self.summary.as_deref()
    }

    /// Reads the summary of the file at `path`.
    pub(super) fn read_summary(path: &Path, settings: &Settings) -> Result<Option<Self>> {
        let (mut file, len) = open_file(path)?;
        let front = Self::leading_summary(&mut file, len, settings).map_err(|error| in_file(path, error))?;
        if front.is_some() {
            return Ok(front);
        }
        file.rewind().map_err(|error| read_error(path, error))?;
        Self::read_opened(file, len, path, settings)?.into_summary().map_err(|error| in_file(path, error))
    }

    fn leading_summary(file: &mut dyn Read, len: u64, settings: &Settings) -> Result<Option<Self>> {
        let summary = container::read_summary(file, len, settings)?;
        Ok(summary.map(|summary| Self::verified(summary, settings)))
    }

    /// The header of a damaged save may be gone, and with it the sign that there was a summary. A file that
    /// never had one may be cut off.
    fn into_summary(self) -> Result<Option<Self>> {
        self.require_whole()?;
        Ok(self.summary.map(|summary| *summary))
    }
}

impl Settings {
    /// Loads the [summary](Snapshot::with_summary) of the save at `path`, migrating it as any value.
    ///
    /// It verifies the header, the file's length and the summary, and reads nothing else. A save with no
    /// summary gives `None`, after all of it has been read.
    ///
    /// # Errors
    ///
    /// Those of [`Settings::load`].
    pub fn load_summary<S: DeserializeOwned>(&self, path: impl AsRef<Path>) -> Result<Option<S>> {
        Snapshot::read_summary(path.as_ref(), self)?.map(|summary| summary.load()).transpose()
    }

    /// As [`Settings::load_summary`], from a file's bytes.
    pub fn unpack_summary<S: DeserializeOwned>(&self, bytes: &[u8]) -> Result<Option<S>> {
        let summary = match Snapshot::leading_summary(&mut &*bytes, bytes.len() as u64, self)? {
            None => Snapshot::open(bytes.to_vec(), self)?.into_summary()?,
            found => found,
        };
        summary.map(|summary| summary.load()).transpose()
    }
}
