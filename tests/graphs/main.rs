//! Shared and cyclic pointers.

#![allow(
    clippy::type_complexity,
    clippy::redundant_allocation,
    clippy::mutable_key_type,
    reason = "odd shapes are the subject"
)]

#[path = "../common/mod.rs"]
mod common;
mod copies;
mod immutable_sets;
mod large;
mod links;
#[cfg(feature = "parking_lot")]
mod locks;
#[cfg(target_os = "linux")]
mod memory;
mod migrations;
mod random;
mod refusals;
mod sets;
mod settings;
mod shapes;

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use serde::{Deserialize, Serialize};

type Link<T> = Rc<RefCell<T>>;
type Back<T> = std::rc::Weak<RefCell<T>>;

fn link<T>(value: T) -> Link<T> {
    Rc::new(RefCell::new(value))
}

/// Makes `$key` compare and hash by its method `key`.
macro_rules! keyed {
    ($key:ty) => {
        impl PartialEq for $key {
            fn eq(&self, other: &Self) -> bool {
                self.key() == other.key()
            }
        }
        impl Eq for $key {}
        impl PartialOrd for $key {
            fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
                Some(self.cmp(other))
            }
        }
        impl Ord for $key {
            fn cmp(&self, other: &Self) -> std::cmp::Ordering {
                self.key().cmp(&other.key())
            }
        }
        impl std::hash::Hash for $key {
            fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
                std::hash::Hash::hash(&self.key(), state);
            }
        }
    };
}
use keyed;

thread_local! {
    static ALIVE: Cell<usize> = const { Cell::new(0) };
}

/// Counts its live instances on this thread, and refuses to load from `false`.
#[derive(Serialize, Deserialize, Debug)]
#[serde(try_from = "bool")]
struct Counted(bool);

impl Counted {
    fn new() -> Self {
        ALIVE.set(ALIVE.get() + 1);
        Self(true)
    }
}

impl TryFrom<bool> for Counted {
    type Error = &'static str;

    fn try_from(loads: bool) -> Result<Self, Self::Error> {
        loads.then(Self::new).ok_or("poisoned")
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        ALIVE.set(ALIVE.get() - 1);
    }
}
