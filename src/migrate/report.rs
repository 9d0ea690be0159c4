//! What a load did, for those who ask.

use std::collections::BTreeMap;
use std::fmt;

use smol_str::SmolStr;

use super::{StepInfo, StepKind};
use crate::error::printable;
use crate::session;

/// The steps that a load ran, and the stored fields that no type took.
///
/// Fields are not listed for a struct with flattened fields or inside an untagged or internally
/// tagged enum, where serde drops them itself.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
    /// By type, then version.
    pub steps: Vec<StepRun>,
    /// By type, then field.
    pub ignored_fields: Vec<IgnoredField>,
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
        Ok(())
    }
}

enum Event {
    Step(&'static str, StepInfo),
    Ignored(&'static str, SmolStr),
}

/// A list and not a tally, so that a read which is made again can be taken back.
#[derive(Default)]
pub(crate) struct Journal(Vec<Event>);

impl Journal {
    #[inline]
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn truncate(&mut self, len: usize) {
        self.0.truncate(len);
    }

    pub fn report(&self) -> Report {
        let (mut steps, mut fields) = (BTreeMap::new(), BTreeMap::new());
        for event in &self.0 {
            *match event {
                Event::Step(name, step) => steps.entry((*name, step.from, step.to, step.kind)).or_insert(0),
                Event::Ignored(name, field) => fields.entry((*name, field)).or_insert(0),
            } += 1;
        }
        Report {
            steps: steps
                .into_iter()
                .map(|((type_name, from, to, kind), count)| StepRun { type_name, from, to, kind, count })
                .collect(),
            ignored_fields: fields
                .into_iter()
                .map(|((type_name, field), count)| IgnoredField {
                    type_name,
                    field: field.to_string(),
                    count,
                })
                .collect(),
        }
    }
}

/// Called, when reporting, for each step that runs.
#[cold]
pub(super) fn note_step(type_name: &'static str, step: StepInfo) {
    session::state(|state| state.report.0.push(Event::Step(type_name, step)));
}

/// Called, when reporting, for each key that a struct is shown.
#[cold]
pub(crate) fn note_field(type_name: &'static str, fields: &[&str], key: &str) {
    if !fields.contains(&key) {
        session::state(|state| state.report.0.push(Event::Ignored(type_name, key.into())));
    }
}
