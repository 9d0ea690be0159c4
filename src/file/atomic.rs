//! Replacing a file so that a crash leaves the old one or the new one.
//!
//! The temporary file has a name that only we use and is locked while in use, so the next save
//! can tell a killed save's leftover from a user's file or a save in progress.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

const SUFFIX: &str = ".scylla-tmp";
const RANDOM_CHARS: usize = 6;

/// The file that writing to `path` would reach. It need not exist.
fn resolve(path: &Path) -> io::Result<PathBuf> {
    let mut path = std::path::absolute(path)?;
    for _ in 0..40 {
        match fs::read_link(&path) {
            Ok(target) => path = path.parent().unwrap_or(&path).join(target),
            Err(_) => return Ok(path),
        }
    }
    Err(io::Error::other("too many levels of symbolic links"))
}

fn remove_leftovers(folder: &Path, prefix: &str) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let name = entry.file_name();
        let random = name.to_str().and_then(|name| name.strip_prefix(prefix)?.strip_suffix(SUFFIX));
        if random.is_some_and(|random| random.len() == RANDOM_CHARS)
            && entry.file_type().is_ok_and(|kind| kind.is_file())
            && let Ok(file) = File::open(entry.path())
            && file.try_lock().is_ok()
        {
            _ = fs::remove_file(entry.path());
        }
    }
}

/// Writes `bytes` at `path`, with the permissions of the file at `model` if there is one.
pub(super) fn replace(path: &Path, bytes: &[u8], model: &Path) -> io::Result<()> {
    let target = resolve(path)?;
    let is_special = fs::metadata(&target).is_ok_and(|old| !old.is_file());
    let (Some(folder), Some(name), false) = (target.parent(), target.file_name(), is_special) else {
        return Err(io::Error::new(io::ErrorKind::InvalidInput, "it is not a regular file"));
    };
    // A hash, since the name itself may be as long as names can be.
    let prefix = format!(".{:08x}.", crc32fast::hash(name.as_encoded_bytes()));
    remove_leftovers(folder, &prefix);

    let (model, prefix) = (fs::metadata(model).ok(), OsString::from(prefix));
    let mut builder = tempfile::Builder::new();
    builder.prefix(&prefix).rand_bytes(RANDOM_CHARS).suffix(SUFFIX);
    #[cfg(unix)]
    if model.is_none() {
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
    }
    let mut temporary = loop {
        let temporary = builder.tempfile_in(folder)?;
        // Another save may have taken it for a leftover before it was locked.
        if temporary.as_file().lock().is_err() || temporary.path().exists() {
            break temporary;
        }
    };
    temporary.write_all(bytes)?;
    if let Some(model) = model {
        #[cfg(unix)]
        {
            use std::os::unix::fs::{MetadataExt, fchown};
            // Only root may give a file away, and only root can have replaced another's.
            _ = fchown(temporary.as_file(), Some(model.uid()), Some(model.gid()));
        }
        temporary.as_file().set_permissions(model.permissions())?;
    }
    temporary.as_file().sync_all()?;
    temporary.persist(&target)?;
    // The file has been replaced, so nothing may fail from here on: the caller takes an error to mean
    // that the old one is still there. Some folders cannot be opened, and some file systems sync none.
    #[cfg(unix)]
    if let Ok(folder) = File::open(folder) {
        _ = folder.sync_all();
    }
    Ok(())
}
