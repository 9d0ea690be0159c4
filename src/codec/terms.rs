//! How far stored data may differ from today's fields: what steps have added, and what they have renamed.

use super::{Field, Fields};
use crate::read::{Entry, EntryKey, Reader};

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
    /// The name that the variant being read was stored under, if that is known.
    pub stored_variant: Option<&'static str>,
    /// The data may be another type's, and so is not made to fit unless its keys are this one's.
    pub is_doubtful: bool,
    /// It had no markers.
    pub is_bare: bool,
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
        self.stored_variant = Some(old_names.find(|old| *old == name).unwrap_or(fields.name));
    }

    /// Whether any step renames a field of a variant.
    pub fn renames_variant_fields(&self) -> bool {
        self.renames.iter().flat_map(|step| step.iter()).any(|(old, _)| old.contains('.'))
    }

    /// Today's name for a stored variant, or a struct's field.
    pub fn renamed<'n>(&self, variant: Option<&str>, name: &'n str) -> &'n str {
        if self.renames.is_empty() {
            return name;
        }
        let mut names = [Some(name)];
        rename(self.renames, variant, &mut names);
        names[0].unwrap_or(name)
    }

    /// Gives today's names to the entries of the reader's view.
    pub fn rename_entries(&self, reader: &Reader<'_, '_>, variant: Option<&str>) {
        let Some(view) = reader.view() else { return };
        let stored: Vec<_> = view.left().map(|entry| (entry, reader.name_of(&entry.get()))).collect();
        let mut names: Vec<_> = stored.iter().map(|(_, name)| *name).collect();
        rename(self.renames, variant, &mut names);
        for ((entry, old), new) in stored.into_iter().zip(names).filter(|((_, old), new)| old != new) {
            let targets = self.renames.iter().flat_map(|step| step.iter());
            let new = new.and_then(|new| {
                targets
                    .filter_map(|(_, target)| target.get(target.len().checked_sub(new.len())?..))
                    .find(|end| *end == new)
            });
            entry.set(match (old, new) {
                (_, Some(new)) => entry.get().with_key(EntryKey::Static(new)),
                _ => Entry::taken(entry.get()),
            });
        }
    }
}

/// The pairs of one step that are about the fields of `variant`, as that is named after the step. With no
/// variant, all of them.
pub(crate) fn pairs_for(
    step: Renames,
    variant: Option<&str>,
) -> impl Iterator<Item = (&'static str, &'static str)> {
    step.iter().filter_map(move |&(old, new)| match variant {
        Some(variant) => Some((old.rsplit_once('.')?.1, new.strip_prefix(variant)?.strip_prefix('.')?)),
        None => Some((old, new)),
    })
}

/// Maps the `names` of one object through `steps`, if any of the `variant` that was stored under that name.
/// One that a renamed entry replaces becomes `None`.
pub(crate) fn rename(steps: &[Renames], mut variant: Option<&str>, names: &mut [Option<&str>]) {
    for step in steps {
        variant = variant.map(|name| step.iter().find(|(old, _)| *old == name).map_or(name, |(_, new)| *new));
        // The pairs of one step apply at once, so that two names can change places.
        let applied: Vec<_> =
            pairs_for(step, variant).filter(|(old, _)| names.contains(&Some(*old))).collect();
        for name in names.iter_mut() {
            if let Some((_, new)) = applied.iter().find(|(old, _)| Some(*old) == *name) {
                *name = Some(new);
            } else if applied.iter().any(|(_, new)| Some(*new) == *name) {
                *name = None;
            }
        }
    }
}
