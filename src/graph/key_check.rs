//! Checking that the sets and maps in immutable values find their keys.
//!
//! Such a collection may have been filled inside `new_cyclic`, where a bare `Weak` is dead, or before a value whose
//! address it hashes was built again. Nothing shows what a `Hash` or an `Ord` reads, so the finished collection is
//! asked. That needs its type, which only the code that is generated for a marked holder has.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap, HashMap, HashSet, VecDeque};
use std::hash::{BuildHasher, Hash};
use std::rc::Rc;
use std::sync::{Arc, Mutex, RwLock};

use super::cells::Cell;
use super::loader::{Index, loader};
use super::watch;
use crate::error::{Error, Result};
use crate::event::{Event, Sink};
use crate::read::Reader;
use crate::session::Links;
use crate::write::Writer;

/// A set or a map, or a simple container of those.
pub trait Keyed {
    /// Whether each key lies where a search looks for it. What is in a cell is sorted again first.
    fn finds_keys(&self) -> bool;

    fn sort_again(&mut self);
}

macro_rules! collections {
    ($([$($generics:tt)*] $collection:ty, |$this:ident| $finds_keys:expr;)*) => {$(
        impl<$($generics)*> Keyed for $collection {
            fn finds_keys(&self) -> bool {
                let $this = self;
                $finds_keys
            }

            fn sort_again(&mut self) {
                *self = std::mem::take(self).into_iter().collect();
            }
        }
    )*};
}

collections! {
    [K: Hash + Eq, S: BuildHasher + Default] HashSet<K, S>, |set| set.iter().all(|key| set.contains(key));
    [K: Hash + Eq, V, S: BuildHasher + Default] HashMap<K, V, S>, |map| map.keys().all(|key| map.contains_key(key));
    [K: Ord] BTreeSet<K>, |set| set.iter().is_sorted();
    [K: Ord, V] BTreeMap<K, V>, |map| map.keys().is_sorted();
    [K: Ord] BinaryHeap<K>, |heap| heap.iter().enumerate().skip(1).all(|(at, key)| *key <= heap.as_slice()[(at - 1) / 2]);
}

macro_rules! containers {
    ($([$($generics:tt)*] $container:ty;)*) => {$(
        impl<T: Keyed, $($generics)*> Keyed for $container {
            fn finds_keys(&self) -> bool {
                self.iter().all(T::finds_keys)
            }

            fn sort_again(&mut self) {
                self.iter_mut().for_each(T::sort_again);
            }
        }
    )*};
}

containers! { [] Option<T>; [] Vec<T>; [] VecDeque<T>; [const N: usize] [T; N]; }

impl<T: Keyed> Keyed for Box<T> {
    fn finds_keys(&self) -> bool {
        T::finds_keys(self)
    }

    fn sort_again(&mut self) {
        T::sort_again(self);
    }
}

macro_rules! pointers {
    ($($pointer:ty),*) => {$(
        impl<T: Keyed> Keyed for $pointer {
            fn finds_keys(&self) -> bool {
                T::finds_keys(self)
            }

            /// What is shared cannot be changed.
            fn sort_again(&mut self) {}
        }
    )*};
}

pointers!(Rc<T>, Arc<T>);

macro_rules! cells {
    ($($cell:ty),*) => {$(
        impl<T: Keyed> Keyed for $cell {
            fn finds_keys(&self) -> bool {
                Cell::update(self, mend) == Some(true)
            }

            fn sort_again(&mut self) {
                Cell::update(self, T::sort_again);
            }
        }
    )*};
}

cells!(RefCell<T>, Mutex<T>, RwLock<T>);
#[cfg(feature = "parking_lot")]
cells!(parking_lot::Mutex<T>, parking_lot::RwLock<T>);

/// Sorts a collection again if it needs that, and returns whether it then finds its keys.
fn mend(collection: &mut impl Keyed) -> bool {
    if collection.finds_keys() {
        return true;
    }
    collection.sort_again();
    collection.finds_keys()
}

/// Generated code calls `(&&KeysOf(field)).check_keys(writer)`, which does nothing unless the field is `Keyed`.
pub struct KeysOf<'a, T: ?Sized>(pub &'a T);

pub trait IsKeyed {
    fn check_keys(&self, writer: &mut Writer);
}

impl<T: Keyed> IsKeyed for &KeysOf<'_, T> {
    #[inline]
    fn check_keys(&self, writer: &mut Writer) {
        if let Some(check) = writer.sink::<KeyCheck>() {
            check.has_lost_keys |= !self.0.finds_keys();
        }
    }
}

pub trait IsNotKeyed {
    #[inline]
    fn check_keys(&self, _: &mut Writer) {}
}

impl<T: ?Sized> IsNotKeyed for KeysOf<'_, T> {}

/// Takes a pointee's data, which is written only so that its collections are met.
#[derive(Default)]
struct KeyCheck {
    has_lost_keys: bool,
}

impl Sink for KeyCheck {
    fn put(&mut self, _: Event<'_>) -> Result<()> {
        Ok(())
    }
}

/// Fails unless the collections in these finished nodes find their keys, or can be made to.
pub(super) fn check(reader: &Reader<'_, '_>, nodes: &[Index]) -> Result<()> {
    let mut writer = Writer::to_sink(KeyCheck::default(), &watch::scratch_session(reader, Links::Addresses));
    for &node in nodes {
        watch::walk(reader, node, &mut writer)?;
        if writer.sink::<KeyCheck>().is_some_and(|check| check.has_lost_keys) {
            return Err(lost_keys(reader, node));
        }
    }
    Ok(())
}

#[cold]
pub(super) fn lost_keys(reader: &Reader<'_, '_>, node: Index) -> Error {
    let name = loader(reader).nodes[node].kind.map_or("value", |kind| (kind.name)());
    Error::reference(format_args!(
        "a set or a map in a {name} would lose its keys, since they hash or sort by a link to a value \
         that cannot be finished first; make that link a RefCell<Weak<_>>, or keep the set in an Rc<RefCell<_>>"
    ))
}
