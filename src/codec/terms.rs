//! How far stored data may differ from today's fields: what steps have added, and what they have renamed.

use std::cell::Cell;

use super::{Field, Fields};
use crate::error::{Error, ErrorKind, Result};
use crate::read::{EntryKey, Reader, Sharing, View};

/// The pairs of old and new names in one step. A variant's field is `Variant.field`.
pub(crate) type Renames = &'static [(&'static str, &'static str)];

#[derive(Clone, Copy)]
pub(crate) struct Terms<'t> {
    /// The version of the data, which tells one list of `renames` from another.
    pub version: u32,
    /// Says whether a field is in the `adds` of a step since that version.
    pub is_added: &'t dyn Fn(Option<&str>, &str) -> bool,
    /// The steps to apply, in order.
    pub renames: &'t [Renames],
    /// The name that the variant being read had before those steps, if that is known.
    pub stored_variant: Option<&'static str>,
    /// The data may be another type's, and so is not made to fit unless its keys are this one's.
    pub is_doubtful: bool,
    /// It had no markers.
    pub is_bare: bool,
}

/// What `renames` steps make of the name of a stored field.
#[derive(Clone, Copy)]
pub(crate) enum Renamed {
    Kept,
    To(&'static str),
    /// Another field has been given its name, so its own was removed. That holds even if the other was
    /// left out of the file.
    Replaced,
}

impl Terms<'_> {
    pub const CURRENT: Self = Self {
        version: 0,
        is_added: &|_, _| false,
        renames: &[],
        stored_variant: None,
        is_doubtful: false,
        is_bare: false,
    };

    pub fn adds(&self, fields: &Fields, field: &Field) -> bool {
        (self.is_added)(fields.variant(), field.name)
    }

    /// The name that the variant with these fields had before the steps.
    pub fn variant_of(&self, fields: &Fields) -> Option<&'static str> {
        let earlier =
            |name, step: &Renames| step.iter().find(|(_, new)| *new == name).map_or(name, |(old, _)| *old);
        let today = fields.variant()?;
        Some(self.stored_variant.unwrap_or_else(|| self.renames.iter().rev().fold(today, earlier)))
    }

    /// Notes that the variant with these fields was stored as `name`.
    pub fn meet_variant(&mut self, name: &str, fields: &Fields) {
        let mut old_names = self.renames.iter().flat_map(|step| step.iter()).map(|(old, _)| *old);
        self.stored_variant = old_names.find(|old| *old == name);
        if self.stored_variant.is_none() {
            // It may be stored under an alias. Until a step freed its name, that meant another variant.
            let freed = self.renames.iter().rposition(|step| new_name(step, fields.name).is_some());
            self.renames = &self.renames[freed.map_or(0, |at| at + 1)..];
            self.stored_variant = Some(fields.name);
        }
    }

    /// Whether any step renames a field of a variant.
    pub fn renames_variant_fields(&self) -> bool {
        self.renames.iter().flat_map(|step| step.iter()).any(|(old, _)| old.contains('.'))
    }

    /// Today's name for a stored variant, if that is another.
    pub fn renamed_variant(&self, stored: &str) -> Option<&'static str> {
        self.renames.iter().fold(None, |name, step| new_name(step, name.unwrap_or(stored)).or(name))
    }

    /// What becomes of a stored field of a struct, or of the variant that was stored as `variant`.
    pub fn renamed_field(&self, mut variant: Option<&str>, stored: &str) -> Renamed {
        let mut renamed = None;
        for step in self.renames {
            // The pairs of one step apply at once, so that two names can change places.
            let name = renamed.unwrap_or(stored);
            match field_pairs(step, variant).find(|(old, _)| *old == name) {
                Some((_, new)) => renamed = Some(new),
                None if field_pairs(step, variant).any(|(_, new)| new == name) => return Renamed::Replaced,
                None => {}
            }
            variant = variant.map(|name| new_name(step, name).unwrap_or(name));
        }
        renamed.map_or(Renamed::Kept, Renamed::To)
    }

    /// Today's name for such a field, unless it has been replaced.
    pub fn field_name<'n>(&self, variant: Option<&str>, stored: &'n str) -> Option<&'n str> {
        match self.renamed_field(variant, stored) {
            Renamed::Kept => Some(stored),
            Renamed::To(name) => Some(name),
            Renamed::Replaced => None,
        }
    }

    /// Gives today's names to the entries of the reader's view, which hold these `fields`.
    pub fn rename_entries(&self, reader: &Reader<'_, '_>, fields: &Fields) -> Result<()> {
        let Some(view) = reader.view().filter(|_| !self.renames.is_empty()) else { return Ok(()) };
        let variant = self.variant_of(fields);
        let refuse = |key: &str| {
            let error = Error::new(ErrorKind::Migration, contested_key(key));
            Err(if self.is_bare { error } else { reader.session().fatal(error) })
        };
        if view.sharing == Sharing::Flatten && !self.is_bare {
            let taken = view.entries.iter().map(Cell::get).filter(|entry| entry.is_taken);
            for entry in taken.filter(|entry| matches!(entry.key, EntryKey::Text(_))) {
                if let Some(stored) = reader.name_of(&entry)
                    && matches!(self.renamed_field(variant, stored), Renamed::To(_))
                {
                    return refuse(stored);
                }
            }
        }
        for entry in view.left() {
            let Some(stored) = reader.name_of(&entry.get()) else { continue };
            match self.renamed_field(variant, stored) {
                Renamed::Kept => {}
                Renamed::To(name) => entry.set(entry.get().with_key(EntryKey::Static(name))),
                Renamed::Replaced if fields.flattens => return refuse(stored),
                Renamed::Replaced => {
                    reader.report_ignored(
                        if fields.is_variant { "" } else { fields.name },
                        stored,
                        fields.keys,
                    );
                    View::take(entry);
                }
            }
        }
        Ok(())
    }
}

/// Says that a `renames` step has made it unclear whose a key is.
pub(crate) fn contested_key(key: &str) -> String {
    format!(
        "the stored `{key}` may belong to a struct or to a field that it flattens, because a `renames` step moves \
         that name; choose another name, or say whose it is in an `edit` step of the struct"
    )
}

fn new_name(step: Renames, name: &str) -> Option<&'static str> {
    step.iter().find(|(old, _)| *old == name).map(|(_, new)| *new)
}

/// The pairs of one step that are about the fields of `variant`, as that is named before the step. With no
/// variant, all of them.
fn field_pairs(step: Renames, variant: Option<&str>) -> impl Iterator<Item = (&'static str, &'static str)> {
    step.iter().filter_map(move |&(old, new)| {
        let Some(before) = variant else { return Some((old, new)) };
        let ((owner, old), after) = (old.rsplit_once('.')?, new_name(step, before).unwrap_or(before));
        // Where a step merges two variants, each keeps its own pairs.
        let is_anothers = owner != before && (before != after || new_name(step, owner).is_some());
        Some((old, new.strip_prefix(after)?.strip_prefix('.')?)).filter(|_| !is_anothers)
    })
}
