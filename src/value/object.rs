//! Entries in stored order.

use std::collections::HashMap;
use std::iter::FusedIterator;
use std::{fmt, slice, vec};

use super::key::Repr;
use super::{Key, Value};
use crate::markers::{Marker, may_spell_pointer};

/// The entries of a struct or map, in stored order.
///
/// A lookup walks the entries, which suits records; iterate over large maps. If a document repeats
/// a key, every entry is kept and lookups find the last. Order does not matter to `==`.
#[derive(Clone, Default)]
pub struct Object(
    /// A value here may be a deferred one. The methods show only real values.
    pub(crate) Vec<(Key, Value)>,
);

impl Object {
    /// An object with no entries.
    pub fn new() -> Self {
        Self::default()
    }

    /// The number of entries.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there are no entries.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    fn position(&self, key: &str) -> Option<usize> {
        // Looking for a marker is how a step tells what a value is.
        if !key.starts_with('$') {
            self.note_entered();
        }
        self.0.iter().rposition(|(stored, _)| stored.matches(key))
    }

    /// Whether an entry has this key.
    pub fn contains_key(&self, key: &str) -> bool {
        self.position(key).is_some()
    }

    /// The value under `key`.
    pub fn get(&self, key: &str) -> Option<&Value> {
        self.position(key).map(|at| self.0[at].1.decoded())
    }

    /// The value under `key`, to change.
    pub fn get_mut(&mut self, key: &str) -> Option<&mut Value> {
        self.position(key).map(|at| self.0[at].1.decoded_mut())
    }

    /// The value under `key`, added as null if absent.
    pub(super) fn entry(&mut self, key: &str) -> &mut Value {
        let at = self.position(key).unwrap_or_else(|| {
            self.0.push((key.into(), Value::Null));
            self.0.len() - 1
        });
        self.0[at].1.decoded_mut()
    }

    /// Sets `key`, in place if it exists and last otherwise. Returns what it held.
    pub fn insert(&mut self, key: impl AsRef<str>, value: impl Into<Value>) -> Option<Value> {
        if let Some(slot) = self.get_mut(key.as_ref()) {
            return Some(std::mem::replace(slot, value.into()));
        }
        self.push(key.as_ref(), value.into());
        None
    }

    /// Adds an entry without looking for its key, which may be any value.
    #[inline]
    pub fn push(&mut self, key: impl Into<Key>, value: Value) {
        self.note_entered();
        self.0.push((key.into(), value));
    }

    /// Takes out the value under `key`. The other entries keep their order.
    pub fn remove(&mut self, key: &str) -> Option<Value> {
        let (_, value) = self.0.remove(self.position(key)?);
        self.0.retain(|(stored, _)| !stored.matches(key));
        Some(value.into_decoded())
    }

    /// Renames a key in place, replacing any entry called `new`. Returns whether `old` was there.
    pub fn rename(&mut self, old: &str, new: &str) -> bool {
        let Some(at) = self.position(old) else { return false };
        let has_new = old != new && self.0.iter().any(|(stored, _)| stored.matches(new));
        self.0[at].0 = new.into();
        if has_new {
            let mut places = 0..;
            self.0.retain(|(stored, _)| places.next() == Some(at) || !stored.matches(new));
        }
        true
    }

    /// Keeps the entries for which `keep` is true.
    pub fn retain(&mut self, mut keep: impl FnMut(&Key, &mut Value) -> bool) {
        self.0.retain_mut(|(key, value)| keep(key, value.decoded_mut()));
    }

    /// The entries, in order.
    pub fn iter(&self) -> Iter<'_> {
        Iter(self.0.iter())
    }

    /// The entries, in order, with values to change.
    pub fn iter_mut(&mut self) -> IterMut<'_> {
        IterMut(self.0.iter_mut())
    }

    /// The keys, in order.
    pub fn keys(&self) -> impl DoubleEndedIterator<Item = &Key> + ExactSizeIterator {
        self.0.iter().map(|(key, _)| key)
    }

    /// The values, in order.
    pub fn values(&self) -> impl DoubleEndedIterator<Item = &Value> + ExactSizeIterator {
        self.iter().map(|(_, value)| value)
    }

    /// The values, in order, to change.
    pub fn values_mut(&mut self) -> impl DoubleEndedIterator<Item = &mut Value> + ExactSizeIterator {
        self.iter_mut().map(|(_, value)| value)
    }

    /// The keys that are not strings and so may hold pointers, and all the values.
    pub(crate) fn children_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        self.0.iter_mut().flat_map(|(key, value)| {
            let key = if let Repr::Other(key) = &mut key.0 { Some(&mut **key) } else { None };
            key.into_iter().chain([value.decoded_mut()])
        })
    }

    pub(crate) fn children(&self) -> impl Iterator<Item = &Value> {
        self.iter().flat_map(|(key, value)| key.as_other().into_iter().chain([value]))
    }

    #[inline]
    pub(crate) fn has_markers(&self) -> bool {
        self.0.iter().any(|(key, _)| matches!(key.0, Repr::Stored(_) | Repr::Link(_)))
    }

    /// The keys that hold JSON text with what may be a pointer in it.
    pub(crate) fn pointer_keys(&self) -> impl Iterator<Item = &str> {
        let keys = self.keys().filter_map(Key::as_str);
        keys.filter(|key| may_spell_pointer(key))
    }

    /// What lies under `$value`, if the object has nothing but markers.
    pub(super) fn wrapped_mut(&mut self) -> Option<&mut Value> {
        if !self.keys().all(Key::is_marker) {
            return None;
        }
        let (_, wrapped) = self.0.iter_mut().find(|(key, _)| key.marker() == Some(Marker::Value))?;
        Some(wrapped.decoded_mut())
    }

    pub(crate) fn take_marker(&mut self, marker: Marker) -> Option<Value> {
        let at = self.0.iter().position(|(key, _)| key.marker() == Some(marker))?;
        Some(self.0.remove(at).1.into_decoded())
    }

    /// Its id, if it is a pointer that an `edit` step has been shown, and has a small one.
    #[inline]
    pub(crate) fn as_link(&self) -> Option<u32> {
        let [(Key(Repr::Link(_)), id)] = &self.0[..] else { return None };
        id.as_u64()?.try_into().ok()
    }

    /// Notes that an `edit` step looked for an entry here, if this is a pointer.
    #[inline]
    pub(super) fn note_entered(&self) {
        if let Some((Key(Repr::Link(link)), _)) = self.0.first() {
            link.enter();
        }
    }
}

macro_rules! iterators {
    ($($(#[$attribute:meta])* $name:ident$(<$life:lifetime>)?($inner:ty), $item:ty, $entry:expr;)*) => {$(
        $(#[$attribute])*
        #[derive(Debug)]
        pub struct $name$(<$life>)?($inner);

        impl$(<$life>)? Iterator for $name$(<$life>)? {
            type Item = $item;

            #[inline]
            fn next(&mut self) -> Option<$item> {
                self.0.next().map($entry)
            }

            fn size_hint(&self) -> (usize, Option<usize>) {
                self.0.size_hint()
            }
        }

        impl$(<$life>)? DoubleEndedIterator for $name$(<$life>)? {
            fn next_back(&mut self) -> Option<$item> {
                self.0.next_back().map($entry)
            }
        }

        impl$(<$life>)? ExactSizeIterator for $name$(<$life>)? {}

        impl$(<$life>)? FusedIterator for $name$(<$life>)? {}
    )*};
}

iterators! {
    /// An iterator over an [`Object`]'s entries.
    #[derive(Clone)]
    Iter<'a>(slice::Iter<'a, (Key, Value)>), (&'a Key, &'a Value), |(key, value)| (key, value.decoded());
    /// An iterator over an [`Object`]'s entries, with values to change.
    IterMut<'a>(slice::IterMut<'a, (Key, Value)>), (&'a Key, &'a mut Value), |(key, value)| (&*key, value.decoded_mut());
    /// An iterator that takes an [`Object`]'s entries.
    #[derive(Clone)]
    IntoIter(vec::IntoIter<(Key, Value)>), (Key, Value), |(key, value)| (key, value.into_decoded());
}

impl IntoIterator for Object {
    type Item = (Key, Value);
    type IntoIter = IntoIter;

    fn into_iter(self) -> IntoIter {
        IntoIter(self.0.into_iter())
    }
}

impl<'a> IntoIterator for &'a Object {
    type Item = (&'a Key, &'a Value);
    type IntoIter = Iter<'a>;

    fn into_iter(self) -> Iter<'a> {
        self.iter()
    }
}

impl<'a> IntoIterator for &'a mut Object {
    type Item = (&'a Key, &'a mut Value);
    type IntoIter = IterMut<'a>;

    fn into_iter(self) -> IterMut<'a> {
        self.iter_mut()
    }
}

impl<K: Into<Key>, V: Into<Value>> FromIterator<(K, V)> for Object {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        Self(entries.into_iter().map(|(key, value)| (key.into(), value.into())).collect())
    }
}

/// Adds entries as [`Object::push`] does.
impl<K: Into<Key>, V: Into<Value>> Extend<(K, V)> for Object {
    fn extend<I: IntoIterator<Item = (K, V)>>(&mut self, entries: I) {
        self.0.extend(Self::from_iter(entries));
    }
}

impl PartialEq for Object {
    fn eq(&self, other: &Self) -> bool {
        fn by_key(object: &Object) -> HashMap<String, &Value> {
            object.iter().map(|(key, value)| (key.to_string(), value)).collect()
        }
        if !self.keys().eq(other.keys()) {
            return by_key(self) == by_key(other);
        }
        // An entry that differs does not count if a later one has its key.
        let mut pairs =
            self.iter().zip(other.values()).enumerate().filter(|(_, ((_, ours), theirs))| ours != theirs);
        let Some(first) = pairs.next() else { return true };
        let last: HashMap<_, _> = self.keys().map(Key::to_string).zip(0..).collect();
        [first].into_iter().chain(pairs).all(|(at, ((key, _), _))| last[&key.to_string()] != at)
    }
}

impl Eq for Object {}

impl fmt::Debug for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self).finish()
    }
}
