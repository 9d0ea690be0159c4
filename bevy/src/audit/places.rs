//! Where a `u64` of a document stands in its tree.
//!
//! A *place* is a field or item in all the values that have it, such as the second item of each pair in a list. One
//! type reads all that is in one place, so a single trial can speak for it. A document does not name its plain
//! types, so its places are a guess. A wrong guess only makes a trial miss something.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, Hash, Hasher};

use bevy_platform::collections::HashSet;
use bevy_platform::hash::FixedHasher;
use scylla_ser::value::{Key, Object};
use scylla_ser::{Settings, Value};

use super::{set_u64_at, u64_at};

/// A longer array is taken for a list, whose items have one type.
const LONGEST_TUPLE: usize = 12;
/// More different tags than this are taken for data, such as names.
const MOST_VARIANTS: usize = 64;
/// More different keys than this are taken for those of a map.
const MOST_FIELDS: usize = 256;
/// Each place costs a few loads of the document, so a document has only as many places as it fits into this many
/// bytes. Any further ones are merged into those.
const BYTES_TO_LOAD: usize = 32 << 20;
/// A document of any size may have this many places.
const ALWAYS_AFFORDABLE: usize = 32;

/// A suspect is found again in the tree by being given this plus its offset.
const LABEL: u64 = 0xA5C3 << 48;

/// A binary document as a tree, in which some `u64`s can be found by their offsets.
pub(super) struct Tree<'a> {
    document: &'a [u8],
    suspects: &'a [usize],
    /// It is null if the document is beyond a limit. Its suspects then share one place.
    root: Value,
}

/// What [`Tree::blanked`] replaces.
#[derive(Clone, Copy)]
pub(super) enum Blank {
    Suspect,
    /// The array or object that has the suspect as a field or item.
    Holder,
}

impl<'a> Tree<'a> {
    /// `suspects` are offsets, and are sorted.
    pub fn of(document: &'a [u8], suspects: &'a [usize], settings: &Settings) -> Self {
        let mut root = Value::Null;
        if !suspects.is_empty() {
            let mut labelled = document.to_vec();
            for &offset in suspects {
                set_u64_at(&mut labelled, offset, LABEL + offset as u64);
            }
            root = settings.deserialize(&labelled).unwrap_or_default();
        }
        Self { document, suspects, root }
    }

    /// The suspects of each place, in the order of the document.
    pub fn places(&self) -> Vec<Vec<usize>> {
        let mut places = Vec::new();
        self.gather(&[&self.root], &mut places);
        if places.is_empty() && !self.suspects.is_empty() {
            return vec![self.suspects.to_vec()];
        }
        places.sort_unstable();

        let most = (BYTES_TO_LOAD / self.document.len()).max(ALWAYS_AFFORDABLE);
        for (index, place) in places.split_off(most.min(places.len())).into_iter().enumerate() {
            places[index % most].extend(place);
        }
        places
    }

    /// Adds the place that these values share, and all the places inside them.
    fn gather(&self, values: &[&Value], places: &mut Vec<Vec<usize>>) {
        let here: Vec<usize> = values.iter().filter_map(|value| self.suspect_in(value)).collect();
        if !here.is_empty() {
            places.push(here);
        }

        let objects = || values.iter().filter_map(|value| value.as_object());
        let has_variants = are_few(objects().map(variant_of), MOST_VARIANTS);
        let has_fields = are_few(objects().flat_map(Object::keys).map(Key::as_str), MOST_FIELDS);
        let keys: Vec<Value> = objects().flat_map(Object::keys).filter_map(data_of).collect();

        let mut inner = BTreeMap::<Step<'_>, Vec<&Value>>::new();
        let mut add = |step, value| inner.entry(step).or_default().push(value);
        for key in &keys {
            add(Step::Key, key);
        }
        for value in values {
            match value {
                Value::Array(items) => {
                    for (index, item) in items.iter().enumerate() {
                        add(Step::Item((items.len() <= LONGEST_TUPLE).then_some(index)), item);
                    }
                }
                Value::Object(entries) => {
                    let variant = has_variants.then(|| variant_of(entries));
                    for (key, value) in entries {
                        add(Step::Field { variant, name: key.as_str().filter(|_| has_fields) }, value);
                    }
                }
                _ => {}
            }
        }
        for values in inner.values() {
            self.gather(values, places);
        }
    }

    /// The document with bytes that are no text in place of a suspect. Hardly any type takes those, so a load ends
    /// there, and the rest of each list is left out.
    pub fn blanked(&self, suspect: usize, blank: Blank) -> Value {
        self.copy(&self.root, suspect, blank, &mut false)
    }

    fn copy(&self, value: &Value, suspect: usize, blank: Blank, is_done: &mut bool) -> Value {
        let is_suspect = |value: &Value| self.suspect_in(value) == Some(suspect);
        let is_blank = match blank {
            Blank::Suspect => is_suspect(value),
            Blank::Holder => {
                !value.as_object().is_some_and(is_envelope)
                    && value.iter().any(|inner| is_suspect(without_markers(inner)))
            }
        };
        if is_blank {
            *is_done = true;
            return Value::Bytes(vec![0xFF]);
        }
        match value {
            Value::Array(items) => {
                let mut copies = Vec::new();
                for item in items {
                    if *is_done && items.len() > LONGEST_TUPLE {
                        break;
                    }
                    copies.push(self.copy(item, suspect, blank, is_done));
                }
                Value::Array(copies)
            }
            Value::Object(entries) => {
                let mut copies = Object::new();
                for (key, value) in entries {
                    let copied_key = data_of(key).map(|data| self.copy(&data, suspect, blank, is_done));
                    let key = copied_key.map_or_else(|| key.clone(), Key::from);
                    copies.push(key, self.copy(value, suspect, blank, is_done));
                }
                Value::Object(copies)
            }
            _ => match self.suspect_in(value) {
                Some(other) => u64_at(self.document, other).into(),
                None => value.clone(),
            },
        }
    }

    fn suspect_in(&self, value: &Value) -> Option<usize> {
        let offset = usize::try_from(value.as_u64()?.checked_sub(LABEL)?).ok()?;
        self.suspects.binary_search(&offset).is_ok().then_some(offset)
    }
}

/// The value that an object of nothing but markers stands for.
fn without_markers(mut value: &Value) -> &Value {
    while let Some(inner) =
        value.as_object().filter(|object| is_envelope(object)).and_then(|object| object.values().last())
    {
        value = inner;
    }
    value
}

fn is_envelope(object: &Object) -> bool {
    object.keys().all(Key::is_marker)
}

/// A key that is no text, and so may hold a suspect.
fn data_of(key: &Key) -> Option<Value> {
    key.as_str().is_none().then(|| key.to_value())
}

/// The way from a place to one inside it. What is `None` makes no difference.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Step<'v> {
    Item(Option<usize>),
    Key,
    Field { variant: Option<u64>, name: Option<&'v str> },
}

/// A hash of what may tell an object's type or variant: its size, its markers' texts, and a tag, which serde puts first.
fn variant_of(object: &Object) -> u64 {
    let mut hasher = FixedHasher.build_hasher();
    object.len().hash(&mut hasher);
    for (key, value) in object {
        value.as_str().hash(&mut hasher);
        if !key.is_marker() {
            break;
        }
    }
    hasher.finish()
}

fn are_few<T: Hash + Eq>(mut all: impl Iterator<Item = T>, most: usize) -> bool {
    let mut distinct = HashSet::new();
    all.all(|item| !distinct.insert(item) || distinct.len() <= most)
}
