//! A folder of saves, as a game's menu shows it.

use std::cmp::Reverse;
use std::fs::{self, DirEntry};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::Serialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use super::atomic::retry_while_busy;
use super::temporary::remove_leftovers;
use super::turn::Turn;
use super::{SlotName, Snapshot, backup_path, is_intact, write_atomically};
use crate::error::{Error, ErrorKind, Result};
use crate::settings::Settings;

/// A folder of named saves and autosaves, which the first save creates. See the
/// [guide](crate::guide::files#slots).
///
/// It holds only a path and settings, so a clone can go to another thread.
#[derive(Clone, Debug)]
pub struct Slots {
    folder: PathBuf,
    settings: Settings,
    kept_autosaves: usize,
}

/// One entry of [`Slots::list`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SlotInfo<S> {
    /// What to load or delete it by.
    pub name: SlotName,
    /// When its file was last written.
    pub modified: SystemTime,
    /// The size of its file in bytes.
    pub size: u64,
    /// What [`Settings::load_summary`] gives for it.
    pub summary: Result<Option<S>>,
}

impl<S> SlotInfo<S> {
    /// Whether its header, length or summary is damaged, or it is JSON text that is cut off or has a mistake.
    /// [`Slots::verify`] checks the rest.
    ///
    /// A slot from a later build, or with another key, is not damaged, though its summary is an error.
    pub fn is_damaged(&self) -> bool {
        self.summary
            .as_ref()
            .is_err_and(|error| matches!(error.kind(), ErrorKind::Corrupt | ErrorKind::Syntax))
    }
}

fn is_missing(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::NotFound
}

/// Removes a file, and says whether it was there.
fn remove(path: &Path) -> Result<bool> {
    match retry_while_busy(|| fs::remove_file(path)) {
        Ok(()) => Ok(true),
        Err(error) if is_missing(&error) => Ok(false),
        Err(error) => Err(Error::io(format_args!("delete {}", path.display()), error)),
    }
}

/// A wrong clock or a copy can change a file's time, so an autosave counts as no newer than any that followed it.
fn newest_first<S>(mut slots: Vec<SlotInfo<S>>) -> Vec<SlotInfo<S>> {
    slots.sort_by(|a, b| b.name.cmp(&a.name));
    let mut timed = Vec::with_capacity(slots.len());
    let mut next_autosave: Option<SystemTime> = None;
    for slot in slots {
        let mut time = slot.modified;
        if let SlotName::Autosave(_) = slot.name {
            time = time.min(next_autosave.unwrap_or(time));
            next_autosave = Some(time);
        }
        timed.push((time, slot));
    }
    // The sort is stable, so slots with one time stay in the order of their names.
    timed.sort_by_key(|(time, _)| Reverse(*time));
    timed.into_iter().map(|(_, slot)| slot).collect()
}

impl Slots {
    /// The slots in `folder`, to be saved and loaded with `settings`.
    pub fn new(folder: impl Into<PathBuf>, settings: Settings) -> Self {
        Self { folder: folder.into(), settings, kept_autosaves: 3 }
    }

    /// How many autosaves to keep. The default is 3, and the newest is always kept. Damaged ones do not count.
    #[must_use]
    pub fn keep_autosaves(self, count: usize) -> Self {
        Self { kept_autosaves: count.max(1), ..self }
    }

    /// The folder.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The settings, to take a [`Snapshot`] with.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The file of a slot, for any call that takes a path. It fails only if the name is too long.
    pub fn path(&self, name: impl Into<SlotName>) -> Result<PathBuf> {
        Ok(self.folder.join(name.into().file_name()?))
    }

    /// Saves `value` and its summary in a slot, as [`Settings::save`] does.
    pub fn save<T, S>(&self, name: impl Into<SlotName>, value: &T, summary: &S) -> Result<()>
    where
        T: Serialize + DeserializeOwned,
        S: Serialize + DeserializeOwned,
    {
        self.write(name, self.settings.snapshot(value)?.with_summary(self.settings.snapshot(summary)?))
    }

    /// Saves `value` and its summary as a new autosave, then deletes the oldest beyond those to be kept.
    pub fn autosave<T, S>(&self, value: &T, summary: &S) -> Result<SlotName>
    where
        T: Serialize + DeserializeOwned,
        S: Serialize + DeserializeOwned,
    {
        self.write_autosave(self.settings.snapshot(value)?.with_summary(self.settings.snapshot(summary)?))
    }

    /// As [`Slots::save`], for a snapshot that may have been taken on another thread.
    ///
    /// Take it with [`Slots::settings`]. It is refused if its own differ in the key, or in how they load.
    pub fn write(&self, name: impl Into<SlotName>, mut snapshot: Snapshot) -> Result<()> {
        let path = self.path(name)?;
        self.require_own(&snapshot)?;
        snapshot.settings.options.keep_backup |= self.settings.options.keep_backup;
        fs::create_dir_all(&self.folder).map_err(|error| self.folder_error("create", error))?;
        snapshot.write(path)
    }

    /// As [`Slots::autosave`], for a snapshot. Calls that overlap take turns, and each gets its own number.
    pub fn write_autosave(&self, snapshot: Snapshot) -> Result<SlotName> {
        self.require_own(&snapshot)?;
        // The test load runs the game's code, so it comes before others are made to wait.
        let bytes = snapshot.pack()?;
        fs::create_dir_all(&self.folder).map_err(|error| self.folder_error("create", error))?;
        let _turn = Turn::take(&self.folder).map_err(|error| self.folder_error("lock", error))?;
        // Numbers decide what is oldest, since a player's clock may be wrong.
        let mut earlier = Vec::new();
        for (name, _) in self.entries()? {
            if let SlotName::Autosave(number) = name {
                earlier.push(number);
            }
        }
        earlier.sort_unstable_by_key(|&number| Reverse(number));
        let number = earlier.first().unwrap_or(&0).checked_add(1);
        let number =
            number.ok_or_else(|| Error::data("the newest autosave has the last number; delete it"))?;
        write_atomically(self.path(SlotName::Autosave(number))?, &bytes)?;
        self.rotate(&earlier);
        Ok(SlotName::Autosave(number))
    }

    fn require_own(&self, snapshot: &Snapshot) -> Result<()> {
        snapshot.require_agreement(&self.settings, "take it with Slots::settings")
    }

    /// Deletes the `earlier` autosaves, which come newest first, from where enough intact ones have been found.
    fn rotate(&self, earlier: &[u64]) {
        if earlier.len() < self.kept_autosaves {
            return;
        }
        // The one that has just been written.
        let mut intact = 1;
        for &number in earlier {
            let name = SlotName::Autosave(number);
            if intact == self.kept_autosaves {
                // The save has succeeded, and the next one will try this again.
                _ = self.delete(name);
            } else if self.is_intact(name) {
                intact += 1;
            }
        }
    }

    /// False also for a file that cannot be read now, since nobody knows that it could replace an older one.
    fn is_intact(&self, name: SlotName) -> bool {
        let Ok(path) = self.path(name) else { return false };
        retry_while_busy(|| fs::read(&path)).is_ok_and(|file| is_intact(&file, &self.settings))
    }

    /// Loads a slot, as [`Settings::load`] does.
    pub fn load<T: DeserializeOwned>(&self, name: impl Into<SlotName>) -> Result<T> {
        self.read(name)?.load()
    }

    /// Reads, verifies, decrypts and decompresses a slot, and leaves loading it to another thread.
    pub fn read(&self, name: impl Into<SlotName>) -> Result<Snapshot> {
        Snapshot::read(self.path(name)?, &self.settings)
    }

    /// Checks that all of a slot is intact, without building its value.
    pub fn verify(&self, name: impl Into<SlotName>) -> Result<()> {
        self.load::<IgnoredAny>(name).map(drop)
    }

    /// Deletes a slot and its backup, and says whether the slot was there.
    pub fn delete(&self, name: impl Into<SlotName>) -> Result<bool> {
        let path = self.path(name)?;
        let existed = remove(&path)?;
        remove(&backup_path(&path))?;
        remove_leftovers(&self.folder, path.file_name().unwrap_or_default());
        Ok(existed)
    }

    /// Every slot with its summary, newest first. It fails only if the folder cannot be listed.
    ///
    /// Autosaves are always in the order of their numbers, whatever the times of their files.
    pub fn list<S: DeserializeOwned>(&self) -> Result<Vec<SlotInfo<S>>> {
        let mut slots = Vec::new();
        for (name, entry) in self.entries()? {
            let path = entry.path();
            let (modified, size) = match fs::metadata(&path) {
                Ok(found) if found.is_file() => (found.modified().ok(), found.len()),
                Err(error) if !is_missing(&error) => (None, 0),
                // It is a folder, or has been deleted since.
                _ => continue,
            };
            let modified = modified.unwrap_or(SystemTime::UNIX_EPOCH);
            slots.push(SlotInfo { name, modified, size, summary: self.settings.load_summary(&path) });
        }
        Ok(newest_first(slots))
    }

    fn entries(&self) -> Result<Vec<(SlotName, DirEntry)>> {
        let entries = match fs::read_dir(&self.folder).and_then(Iterator::collect) {
            Err(error) if is_missing(&error) => Vec::new(),
            entries => entries.map_err(|error| self.folder_error("list", error))?,
        };
        let named = |entry: DirEntry| Some((SlotName::of_file(entry.file_name().to_str()?)?, entry));
        Ok(entries.into_iter().filter_map(named).collect())
    }

    fn folder_error(&self, doing: &str, error: io::Error) -> Error {
        Error::io(format_args!("{doing} {}", self.folder.display()), error)
    }
}
