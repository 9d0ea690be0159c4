//! Which entries of a document are fields that the load has skipped, and so may come back with other contents.
//!
//! A document does not name plain types, so the keys beside an entry have to tell. The load has counted the
//! fields that it skipped. If more entries than that fit, some belong to a struct that only looks the same.

use foldhash::HashMap;

use super::misnamed::{reordered_structs, respelling};
use super::node::Kind;
use super::shape::Entry;
use crate::report::Happening;

/// What may differ between the two documents, beyond what their notes say.
pub(super) struct Leeway<'j> {
    numbers: HashMap<&'j str, usize>,
    fields: Vec<Skipped>,
    /// The width of an integer follows from its value.
    pub is_compact: bool,
    /// The fields of the structs whose names may be crossed.
    pub reordered: Vec<&'static [&'static str]>,
}

/// The skipped fields that have one name.
#[derive(Default)]
struct Skipped {
    /// The fields that their structs do have.
    structs: Vec<&'static [&'static str]>,
    count: usize,
    fit: Fit,
    /// A field of one of those structs that has this name in another case.
    respelling: Option<&'static str>,
}

/// Which objects are taken for one of those structs.
#[derive(Clone, Copy, Default, PartialEq)]
enum Fit {
    /// Also one that has more keys, as when the struct is flattened.
    #[default]
    Shared,
    /// One with no key that the struct lacks.
    Own,
    None,
}

impl<'j> Leeway<'j> {
    pub fn new(journal: &'j [(Happening, usize)], is_compact: bool) -> Self {
        let (mut numbers, mut fields) = (HashMap::default(), Vec::<Skipped>::new());
        for (happening, count) in journal {
            let Happening::Ignored { field, known, .. } = happening else { continue };
            let number = *numbers.entry(field.as_str()).or_insert_with(|| {
                fields.push(Skipped::default());
                fields.len() - 1
            });
            fields[number].count += count;
            if !fields[number].structs.contains(known) {
                fields[number].structs.push(known);
                fields[number].respelling = fields[number].respelling.or(respelling(field, known));
            }
        }
        Self { numbers, fields, is_compact, reordered: reordered_structs(journal) }
    }

    /// The name under which the load may have looked for the entry `name`, which it then skipped.
    pub fn respelling(&self, name: &str) -> Option<&'static str> {
        self.fields[*self.numbers.get(name)?].respelling
    }

    /// `name`, if it is that of a field which may be crossed with another.
    pub fn reordered_field(&self, name: &str) -> Option<&'static str> {
        self.reordered.iter().copied().flatten().copied().find(|field| *field == name)
    }

    /// Whether the load has skipped no field, and met none out of order.
    pub fn is_empty(&self) -> bool {
        self.fields.is_empty() && self.reordered.is_empty()
    }

    /// The number of the skipped field that the entry `name` among these `entries` is taken for, if any.
    pub fn skipped(&self, name: &str, entries: &[Entry<'_>]) -> Option<usize> {
        let number = *self.numbers.get(name)?;
        let Skipped { structs, fit, .. } = &self.fields[number];
        let fits = |known: &&[&str]| {
            let is_own = |entry: &Entry<'_>| {
                let is_tag = entry.summary.kind == Kind::Variant;
                is_tag
                    || entry.name.starts_with('$')
                    || known.contains(&entry.name)
                    || self.numbers.contains_key(entry.name)
            };
            let is_present = |name: &&str| entries.iter().any(|entry| entry.name == *name);
            entries.iter().all(is_own)
                || (*fit == Fit::Shared && !known.is_empty() && known.iter().all(is_present))
        };
        (*fit != Fit::None && structs.iter().any(fits)).then_some(number)
    }

    /// Grows stricter with each field that was `exempted` more often than skipped. Returns whether any was.
    pub fn tighten(&mut self, exempted: &[usize]) -> bool {
        let mut counts = vec![0; self.fields.len()];
        for &number in exempted {
            counts[number] += 1;
        }
        let mut is_stricter = false;
        for (field, _) in self.fields.iter_mut().zip(counts).filter(|(field, count)| *count > field.count) {
            field.fit = if field.fit == Fit::Shared { Fit::Own } else { Fit::None };
            is_stricter = true;
        }
        is_stricter
    }
}
