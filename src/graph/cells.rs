//! The cells that a pointer can lead to, and how to read one without a deadlock.

use std::cell::RefCell;
use std::ops::Deref;
use std::sync::{Mutex, RwLock, TryLockError, TryLockResult};
use std::time::Duration;

use super::saver::Saver;
use crate::error::{Error, Result};
use crate::session::Links;
use crate::write;

/// `RefCell`, `Mutex` or `RwLock`.
pub trait Cell {
    type Inner;
    /// Whether another thread may hold it.
    const LOCKS: bool;

    fn new(inner: Self::Inner) -> Self;
    fn read(&self) -> Result<impl Deref<Target = Self::Inner>>;
    /// Does nothing if the cell is in use.
    fn update<R>(&self, change: impl FnOnce(&mut Self::Inner) -> R) -> Option<R>;
}

impl<T> Cell for RefCell<T> {
    type Inner = T;
    const LOCKS: bool = false;

    #[inline]
    fn new(inner: T) -> Self {
        Self::new(inner)
    }

    #[inline]
    fn read(&self) -> Result<impl Deref<Target = T>> {
        self.try_borrow()
            .map_err(|_| Error::reference("a RefCell is mutably borrowed; drop the borrow before saving"))
    }

    #[inline]
    fn update<R>(&self, change: impl FnOnce(&mut T) -> R) -> Option<R> {
        Some(change(&mut *self.try_borrow_mut().ok()?))
    }
}

/// Never blocks for good: the holder may be this thread, or be waiting for a lock that we hold.
fn acquire<G>(mut attempt: impl FnMut() -> TryLockResult<G>) -> Result<G> {
    for tries in 0.. {
        match attempt() {
            Ok(guard) => return Ok(guard),
            Err(TryLockError::WouldBlock) => wait_for_lock(tries)?,
            Err(TryLockError::Poisoned(_)) => break,
        }
    }
    Err(Error::reference(
        "a lock is poisoned, so its value may be half changed; call clear_poison to save it anyway",
    ))
}

macro_rules! locks {
    ($($lock:ident: $read:ident, $write:ident;)*) => {$(
        impl<T> Cell for $lock<T> {
            type Inner = T;
            const LOCKS: bool = true;

            fn new(inner: T) -> Self {
                Self::new(inner)
            }

            fn read(&self) -> Result<impl Deref<Target = T>> {
                acquire(|| self.$read())
            }

            fn update<R>(&self, change: impl FnOnce(&mut T) -> R) -> Option<R> {
                Some(change(&mut *self.$write().ok()?))
            }
        }
    )*};
}

locks! {
    Mutex: try_lock, try_lock;
    RwLock: try_read, try_write;
}

#[cfg(feature = "parking_lot")]
macro_rules! parking_locks {
    ($($lock:ident: $read:ident, $write:ident;)*) => {$(
        impl<T> Cell for parking_lot::$lock<T> {
            type Inner = T;
            const LOCKS: bool = true;

            fn new(inner: T) -> Self {
                Self::new(inner)
            }

            fn read(&self) -> Result<impl Deref<Target = T>> {
                acquire(|| self.$read().ok_or(TryLockError::WouldBlock))
            }

            fn update<R>(&self, change: impl FnOnce(&mut T) -> R) -> Option<R> {
                Some(change(&mut *self.$write()?))
            }
        }
    )*};
}

#[cfg(feature = "parking_lot")]
parking_locks! {
    Mutex: try_lock, try_lock;
    RwLock: try_read, try_write;
}

/// Called between tries at a lock. Fails when it is time to stop waiting.
#[cold]
fn wait_for_lock(tries: u32) -> Result<()> {
    const SPINS: u32 = 200;
    const NAPS: u32 = 2000;
    // The holder may be waiting for a lock further up. Start over, and hold one at a time.
    let starts_over = tries == SPINS
        && write::running().is_some_and(|session| {
            let can_rewind = session.links == Links::Tracked && session.rewinds && session.options.emit_ids;
            can_rewind && session.graph::<Saver>().meet_contention()
        });
    if starts_over || tries > SPINS + NAPS || cfg!(target_family = "wasm") {
        return Err(Error::reference("a lock stayed held for two seconds; drop its guard before saving"));
    }
    if tries < SPINS {
        std::thread::yield_now();
    } else {
        std::thread::sleep(Duration::from_millis(1));
    }
    Ok(())
}
