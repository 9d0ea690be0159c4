//! Replacing a file so that a crash leaves the old one or the new one.

use std::fs::{self, File, Metadata};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use super::temporary::Temporary;

/// How long Windows may keep a file from us before the call fails.
const PATIENCE: Duration = Duration::from_secs(2);

/// Whether Windows refused because the file is open elsewhere, which it also reports as access denied.
pub(super) fn is_busy(error: &io::Error) -> bool {
    const ACCESS_DENIED: i32 = 5;
    const SHARING_VIOLATION: i32 = 32;
    cfg!(windows) && matches!(error.raw_os_error(), Some(ACCESS_DENIED | SHARING_VIOLATION))
}

/// Tries again while a reader, a virus scanner or a cloud client holds the file.
pub(super) fn retry_while_busy<T>(mut attempt: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    let mut since = None;
    loop {
        match attempt() {
            Err(error) if is_busy(&error) && since.get_or_insert_with(Instant::now).elapsed() < PATIENCE => {
                // A reader in a loop leaves only short gaps, so many tries serve better than long waits.
                std::thread::sleep(Duration::from_millis(1));
            }
            outcome => return outcome,
        }
    }
}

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

/// Windows sets a file's attributes as it creates it.
#[cfg(unix)]
fn copy_permissions(model: &Metadata, file: &File) -> io::Result<()> {
    use std::os::unix::fs::{MetadataExt, fchown};
    // Only root may give a file away, and only root can have replaced another's.
    _ = fchown(file, Some(model.uid()), Some(model.gid()));
    // A memory card has one mode for all its files, and may refuse even that one.
    if file.metadata()?.permissions() == model.permissions() {
        return Ok(());
    }
    file.set_permissions(model.permissions())
}

fn sync(file: &File) -> io::Result<()> {
    let synced = file.sync_all();
    // There `sync_all` also empties the drive's cache, which a network share refuses to do.
    #[cfg(target_vendor = "apple")]
    if let Err(error) = &synced
        && let Some(rustix::io::Errno::NOTSUP | rustix::io::Errno::NOTTY | rustix::io::Errno::INVAL) =
            rustix::io::Errno::from_io_error(error)
    {
        return Ok(rustix::fs::fsync(file)?);
    }
    synced
}

/// Writes `bytes` at `path`, with the permissions of the file at `model` if there is one.
pub(super) fn replace(path: &Path, bytes: &[u8], model: &Path) -> io::Result<()> {
    let target = resolve(path)?;
    let is_special = fs::metadata(&target).is_ok_and(|old| !old.is_file());
    let (Some(folder), Some(name), false) = (target.parent(), target.file_name(), is_special) else {
        return Err(io::Error::new(io::ErrorKind::InvalidInput, "it is not a regular file"));
    };
    let model: Option<Metadata> = fs::metadata(model).ok();
    let mut temporary = Temporary::create(folder, name, model.as_ref())?;
    temporary.file.write_all(bytes)?;
    #[cfg(unix)]
    if let Some(model) = &model {
        copy_permissions(model, &temporary.file)?;
    }
    // A file system's own clock ticks too slowly to tell which of two quick saves is the newer.
    _ = temporary.file.set_modified(SystemTime::now());
    sync(&temporary.file)?;
    temporary.rename(&target)?;
    // The file has been replaced, so nothing may fail from here on: the caller takes an error to mean
    // that the old one is still there. Some folders cannot be opened, and some file systems sync none.
    #[cfg(unix)]
    if let Ok(folder) = File::open(folder) {
        _ = sync(&folder);
    }
    Ok(())
}
