//! The fields that a plain struct is expected to name.
//!
//! serde names a struct's fields one at a time, and any impl may name others for the next value. So each name is
//! compared with the one that had its place before. That is quickest in a list which the record can hold on to while
//! the writer changes, so the lists belong to the program and not to a writer.

use std::sync::{LazyLock, Mutex, PoisonError};

use foldhash::HashMap;

/// A hand-written impl can name more sets of fields than are worth keeping. Further ones are written more slowly.
const MOST_LISTS: usize = 4096;

/// The names that a struct has given or skipped, in order.
pub(super) struct FieldList {
    names: [&'static str; FieldList::CAPACITY],
    len: usize,
    /// Unless this is [`Naming::Listed`], the list is empty, and only stands for that.
    pub naming: Naming,
}

/// What becomes of a record's names.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Naming {
    /// So far they are those of its list.
    Listed,
    /// They are gathered among the writer's open fields, to find its layout by.
    Gathered,
    /// It is an object of its own, with its names spelled out.
    Spelled,
    /// The same, but its names are not worth numbering, since later ones will have a layout.
    First,
    /// Its fields join those of another value's object.
    Merged,
    /// They go straight to the printer. So far none could be a marker, so it is not among the writer's open objects.
    Printed,
}

/// What fills the rest of a list. No field's name has its address.
const NO_NAME: &str = {
    static BYTES: [u8; 1] = *b"-";
    match str::from_utf8(&BYTES) {
        Ok(text) => text,
        Err(_) => unreachable!(),
    }
};

/// The address and the length of each name.
type Identity = Box<[(usize, usize)]>;

impl FieldList {
    /// One bit of a `u64` can say whether a field is skipped.
    pub const CAPACITY: usize = 64;

    /// For a struct of which nothing is expected.
    pub const NONE: &Self = &Self::empty(Naming::Listed);
    pub const GATHERED: &Self = &Self::empty(Naming::Gathered);
    pub const SPELLED: &Self = &Self::empty(Naming::Spelled);
    pub const FIRST: &Self = &Self::empty(Naming::First);
    pub const MERGED: &Self = &Self::empty(Naming::Merged);
    pub const PRINTED: &Self = &Self::empty(Naming::Printed);

    const fn empty(naming: Naming) -> Self {
        Self { names: [NO_NAME; _], len: usize::MAX, naming }
    }

    /// The list of these very `names`. Half of all lists are kept for those that are the `is_first` of their struct.
    #[cold]
    pub fn of(names: impl ExactSizeIterator<Item = &'static str> + Clone, is_first: bool) -> &'static Self {
        static LISTS: LazyLock<Mutex<HashMap<Identity, &'static FieldList>>> = LazyLock::new(Mutex::default);
        let identity: Identity = names.clone().map(|name| (name.as_ptr().addr(), name.len())).collect();
        let mut lists = LISTS.lock().unwrap_or_else(PoisonError::into_inner);
        if lists.len() >= if is_first { MOST_LISTS } else { MOST_LISTS / 2 } {
            return lists.get(&identity).copied().unwrap_or(Self::NONE);
        }
        lists.entry(identity).or_insert_with(|| {
            let mut list = Self { len: names.len(), ..Self::empty(Naming::Listed) };
            // A name that may be a marker must be looked at each time.
            for (place, name) in list.names.iter_mut().zip(names.take_while(|name| !name.starts_with('$'))) {
                *place = name;
            }
            Box::leak(Box::new(list))
        })
    }

    /// Whether the field at `index` is this very string.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn has_at(&self, index: usize, name: &'static str) -> bool {
        index < Self::CAPACITY && std::ptr::eq(self.names[index], name)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn has_len(&self, len: usize) -> bool {
        self.len == len
    }

    /// The first `len` names.
    pub fn names(&self, len: usize) -> impl Iterator<Item = &'static str> {
        self.names.iter().take(len).copied()
    }
}
