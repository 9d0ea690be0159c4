//! What a load did, for those who ask.

use std::collections::BTreeMap;
use std::fmt;
use std::hash::{Hash, Hasher};

use foldhash::HashMap;
use smol_str::SmolStr;

use crate::error::printable;

/// How a step changes old data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum StepKind {
    /// Rewrites the stored document.
    Edit,
    /// Loads an old type and turns it into a later one.
    Convert,
    /// Mends the value after it is loaded as today's type.
    With,
    /// Gives fields and variants new names.
    Renames,
}

/// The steps that a load ran, and the stored fields that no type took.
///
/// Fields are not listed for a plain struct with flattened fields, or inside a plain enum that is
/// untagged or internally tagged, where serde drops them itself. Mark the type to see those too.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
    /// By type, then version.
    pub steps: Vec<StepRun>,
    /// By type, then field.
    pub ignored_fields: Vec<IgnoredField>,
    /// The objects that a [`MaybeKnown`](crate::poly::MaybeKnown) has kept, by type.
    pub unknown_objects: Vec<UnknownType>,
    /// The variants that a `#[serde(other)]` variant has stood in for, by enum, then name.
    pub unknown_variants: Vec<UnknownVariant>,
}

/// A step that ran.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct StepRun {
    /// The type's stored name.
    pub type_name: &'static str,
    /// The version that it started from.
    pub from: u32,
    /// The version that it led to.
    pub to: u32,
    /// How it got there.
    pub kind: StepKind,
    /// How many values it migrated.
    pub count: usize,
}

/// A stored field that its struct does not have.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct IgnoredField {
    /// The struct's name, as serde knows it. Empty for a struct variant.
    pub type_name: &'static str,
    /// The stored name.
    pub field: String,
    /// How many values had it.
    pub count: usize,
}

/// A `$type` that is not registered, whose objects were kept as they were stored.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct UnknownType {
    /// The stored name.
    pub type_name: String,
    /// How many objects had it.
    pub count: usize,
}

/// A stored variant that its enum does not have. Any payload was dropped.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct UnknownVariant {
    /// The enum's name.
    pub type_name: &'static str,
    /// The stored name.
    pub variant: String,
    /// How many values had it.
    pub count: usize,
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for StepRun { type_name, from, to, kind, count } in &self.steps {
            writeln!(
                f,
                "migrated {count} {type_name} from version {from} to {to} ({})",
                format!("{kind:?}").to_lowercase()
            )?;
        }
        for IgnoredField { type_name, field, count } in &self.ignored_fields {
            writeln!(f, "ignored `{}` in {count} {type_name}", printable(field, 80))?;
        }
        for UnknownType { type_name, count } in &self.unknown_objects {
            writeln!(f, "kept {count} of the unknown type `{}`", printable(type_name, 80))?;
        }
        for UnknownVariant { type_name, variant, count } in &self.unknown_variants {
            writeln!(f, "dropped the unknown variant `{}` in {count} {type_name}", printable(variant, 80))?;
        }
        Ok(())
    }
}

impl Report {
    pub(crate) fn of(tally: &[(Happening, usize)]) -> Self {
        let mut counts = BTreeMap::new();
        for (happening, count) in tally {
            *counts.entry(happening.identity()).or_insert(0) += count;
        }
        let mut report = Self::default();
        for (happening, count) in counts {
            match happening {
                Happening::Step { type_name, from, to, kind } => {
                    report.steps.push(StepRun { type_name, from, to, kind, count });
                }
                Happening::Ignored { type_name, field, .. } => {
                    report.ignored_fields.push(IgnoredField { type_name, field: field.into(), count });
                }
                Happening::Reordered { .. } => {}
                Happening::Unknown(name) => {
                    report.unknown_objects.push(UnknownType { type_name: name.into(), count });
                }
                Happening::UnknownVariant { type_name, variant } => {
                    report.unknown_variants.push(UnknownVariant {
                        type_name,
                        variant: variant.into(),
                        count,
                    });
                }
            }
        }
        report
    }
}

/// One thing that a load did.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Happening {
    Step {
        type_name: &'static str,
        from: u32,
        to: u32,
        kind: StepKind,
    },
    /// A stored field was not among the `known` ones of its struct.
    Ignored {
        type_name: &'static str,
        field: SmolStr,
        known: &'static [&'static str],
    },
    /// A plain struct's fields were stored in another order than these. Only the check of a save asks.
    Reordered {
        known: &'static [&'static str],
    },
    Unknown(SmolStr),
    UnknownVariant {
        type_name: &'static str,
        variant: SmolStr,
    },
}

impl Happening {
    /// Itself, without what a report does not show.
    fn identity(&self) -> Self {
        match self.clone() {
            Self::Ignored { type_name, field, .. } => Self::Ignored { type_name, field, known: &[] },
            other => other,
        }
    }
}

impl Hash for Happening {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Self::Step { type_name, from, .. } => (type_name, from).hash(state),
            Self::Reordered { known } => known.first().hash(state),
            Self::Ignored { field: name, .. }
            | Self::Unknown(name)
            | Self::UnknownVariant { variant: name, .. } => name.hash(state),
        }
    }
}

/// What a load has done so far. It is a list and not a tally, so that a read can be taken back.
///
/// One byte of input can make something happen, so the list holds only a number for each time.
#[derive(Default)]
pub(crate) struct Journal {
    distinct: Vec<Happening>,
    places: HashMap<Happening, u32>,
    /// Places in `distinct`.
    in_order: Vec<u32>,
}

impl Journal {
    pub fn len(&self) -> usize {
        self.in_order.len()
    }

    pub fn push(&mut self, happening: Happening) {
        let place = self.places.entry(happening).or_insert_with_key(|happening| {
            self.distinct.push(happening.clone());
            self.distinct.len() as u32 - 1
        });
        self.in_order.push(*place);
    }

    pub fn truncate(&mut self, len: usize) {
        self.in_order.truncate(len);
    }

    /// Takes out what has happened since the journal had this `len`.
    pub fn split_off(&mut self, len: usize) -> Vec<Happening> {
        self.in_order.drain(len..).map(|place| self.distinct[place as usize].clone()).collect()
    }

    /// Each thing that has happened, and how often.
    pub fn into_tally(self) -> Vec<(Happening, usize)> {
        let mut counts = vec![0; self.distinct.len()];
        for place in self.in_order {
            counts[place as usize] += 1;
        }
        self.distinct.into_iter().zip(counts).filter(|(_, count)| *count > 0).collect()
    }
}
