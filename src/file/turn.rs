//! Taking turns at a folder, among threads and among processes.

use std::fs::{File, TryLockError};
use std::io;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// How long another process may take. It may have been stopped, and never finish.
const PATIENCE: Duration = Duration::from_secs(30);

/// One for all folders, since two paths may lead to the same, and not every system can lock files.
static THREADS: Mutex<()> = Mutex::new(());

/// The turn ends when this is dropped, or the process dies.
pub(super) struct Turn {
    _among_processes: Option<File>,
    _among_threads: MutexGuard<'static, ()>,
}

impl Turn {
    pub fn take(folder: &Path) -> io::Result<Self> {
        let among_threads = THREADS.lock().unwrap_or_else(PoisonError::into_inner);
        let since = Instant::now();
        loop {
            match try_lock(folder) {
                Err(TryLockError::WouldBlock) if since.elapsed() > PATIENCE => {
                    return Err(io::Error::new(io::ErrorKind::TimedOut, "another process is saving there"));
                }
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(1)),
                // A folder that cannot be locked at all must still take saves.
                locked => return Ok(Self { _among_processes: locked.ok(), _among_threads: among_threads }),
            }
        }
    }
}

#[cfg(not(windows))]
fn try_lock(folder: &Path) -> Result<File, TryLockError> {
    let folder = File::open(folder).map_err(TryLockError::Error)?;
    folder.try_lock().map(|()| folder)
}

/// Windows locks no folders, so a file that nobody else may open stands in.
#[cfg(windows)]
fn try_lock(folder: &Path) -> Result<File, TryLockError> {
    use std::os::windows::fs::OpenOptionsExt;
    const DELETE_ON_CLOSE: u32 = 0x0400_0000;
    let mut options = File::options();
    options.write(true).create(true).truncate(true).share_mode(0).custom_flags(DELETE_ON_CLOSE);
    options.open(folder.join(".scylla-lock")).map_err(|error| {
        if super::atomic::is_busy(&error) { TryLockError::WouldBlock } else { TryLockError::Error(error) }
    })
}
