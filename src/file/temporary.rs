//! The file that a save is written to, before it takes the place of the old one.
//!
//! Its name follows from the target's, so the next save finds a killed one's leftover without listing
//! the folder. A save holds its file until the rename, and only the holder may rename or remove it.

use std::ffi::OsStr;
use std::fs::{self, File, Metadata, OpenOptions, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::atomic::{is_busy, retry_while_busy};

/// Saves to one path that overlap each take the next free number. This many are searched for leftovers.
const SEARCHED: usize = 8;

/// Where files cannot be locked, as on Android, one that nothing has written to for this long is a leftover.
const ABANDONED_AFTER: Duration = Duration::from_secs(60);

pub(super) struct Temporary {
    pub file: File,
    /// `None` once it has been renamed.
    path: Option<PathBuf>,
}

fn path_of(folder: &Path, target: &OsStr, number: usize) -> PathBuf {
    // A hash, since the name itself may be as long as names can be.
    folder.join(format!(".{:08x}.{number}.scylla-tmp", crc32fast::hash(target.as_encoded_bytes())))
}

impl Temporary {
    /// A new file in `folder`, to replace the one named `target`, whose metadata is `model`.
    pub fn create(folder: &Path, target: &OsStr, model: Option<&Metadata>) -> io::Result<Self> {
        remove_leftovers(folder, target);
        let mut number = 0;
        loop {
            let path = path_of(folder, target, number);
            match options(model).create_new(true).open(&path) {
                // Another save has taken it for a leftover before it was locked.
                Ok(file) if number < SEARCHED && !claim(&file, &path) => {}
                Ok(file) => return Ok(Self { file, path: Some(path) }),
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                // Windows keeps the name of a removed file until its last reader has closed it.
                Err(error) if is_busy(&error) && number < SEARCHED => {}
                Err(error) => return Err(error),
            }
            number += 1;
        }
    }

    pub fn rename(mut self, target: &Path) -> io::Result<()> {
        let path = self.own_path().ok_or_else(|| io::Error::other("its temporary file was removed"))?;
        retry_while_busy(|| fs::rename(path, target))?;
        self.path = None;
        Ok(())
    }

    fn own_path(&self) -> Option<&Path> {
        self.path.as_deref().filter(|path| is_at(&self.file, path))
    }
}

impl Drop for Temporary {
    fn drop(&mut self) {
        if let Some(path) = self.own_path() {
            _ = fs::remove_file(path);
        }
    }
}

/// Holds a new file, and says whether that was in time.
fn claim(file: &File, path: &Path) -> bool {
    !matches!(hold(file), Err(TryLockError::WouldBlock)) && is_at(file, path)
}

/// Removes what killed saves to the file named `target` have left.
pub(super) fn remove_leftovers(folder: &Path, target: &OsStr) {
    for path in (0..SEARCHED).map(|number| path_of(folder, target, number)) {
        if fs::symlink_metadata(&path).is_ok_and(|found| found.is_file())
            && let Ok(file) = options(None).read(true).write(cfg!(windows)).open(&path)
            && is_abandoned(&file, hold(&file))
            && is_at(&file, &path)
        {
            _ = fs::remove_file(&path);
        }
    }
}

fn is_abandoned(file: &File, held: Result<(), TryLockError>) -> bool {
    match held {
        Ok(()) => true,
        Err(TryLockError::WouldBlock) => false,
        Err(TryLockError::Error(_)) => file.metadata().and_then(|found| found.modified()).is_ok_and(|time| {
            // A clock that was put back makes an old file look new.
            time.elapsed().unwrap_or_else(|ahead| ahead.duration()) > ABANDONED_AFTER
        }),
    }
}

/// On Windows, opening the file has shut other writers out. A lock would shut readers out too.
fn hold(file: &File) -> Result<(), TryLockError> {
    if cfg!(windows) { Ok(()) } else { file.try_lock() }
}

/// Whether `path` still leads to `file`.
#[cfg(unix)]
fn is_at(file: &File, path: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    let identity = |found: Metadata| (found.dev(), found.ino());
    file.metadata().map(identity).ok() == fs::symlink_metadata(path).map(identity).ok()
}

/// Windows opens and holds a file in one step, so no other save can have come between.
#[cfg(not(unix))]
fn is_at(_: &File, _: &Path) -> bool {
    true
}

#[cfg_attr(not(any(unix, windows)), expect(unused_variables))]
fn options(model: Option<&Metadata>) -> OpenOptions {
    let mut options = OpenOptions::new();
    options.write(true);
    // The model may be private, so the file is too until it gets the model's permissions.
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, if model.is_some() { 0o600 } else { 0o666 });
    #[cfg(windows)]
    {
        use std::os::windows::fs::{MetadataExt, OpenOptionsExt};
        const SHARE_READ_AND_DELETE: u32 = 0x1 | 0x4;
        const HIDDEN_SYSTEM_AND_NOT_INDEXED: u32 = 0x2 | 0x4 | 0x2000;
        options.share_mode(SHARE_READ_AND_DELETE);
        options.attributes(model.map_or(0, MetadataExt::file_attributes) & HIDDEN_SYSTEM_AND_NOT_INDEXED);
    }
    options
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use super::*;

    #[test]
    fn without_locks_only_an_old_file_is_a_leftover() {
        let file = tempfile::tempfile().unwrap();
        let unsupported = || Err(TryLockError::Error(io::ErrorKind::Unsupported.into()));
        assert!(!is_abandoned(&file, unsupported()));
        file.set_modified(SystemTime::now() - 2 * ABANDONED_AFTER).unwrap();
        assert!(is_abandoned(&file, unsupported()) && !is_abandoned(&file, Err(TryLockError::WouldBlock)));
    }
}
