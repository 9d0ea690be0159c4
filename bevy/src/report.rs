//! What a load did.

use std::collections::BTreeMap;
use std::fmt;

use bevy_ecs::entity::Entity;
use scylla_ser::migrate::Report;

/// What a load did. It displays as one line for each finding.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct LoadReport {
    /// The entities that it spawned.
    pub entities: Vec<Entity>,
    /// The steps that ran, and the fields, variants and trait objects that no type took.
    pub migrations: Report,
    /// By stored name: how many components have no registered type, and are in [`KeptData`](crate::KeptData).
    pub kept_components: BTreeMap<String, usize>,
    /// The resources that have no registered type, and are in [`KeptData`](crate::KeptData).
    pub kept_resources: Vec<String>,
    /// By stored name: how many values of a retired type were dropped.
    pub retired: BTreeMap<String, usize>,
    /// The registered resources that are newer than the save. They were left as they were.
    pub missing_resources: Vec<&'static str>,
    /// How many entities are linked to but are not in the save. Each such link leads to a despawned entity.
    pub dead_links: usize,
    /// How many relationships were left out, since their targets are not in the save.
    pub dropped_relationships: usize,
    /// The stored names of the types that are not as they were saved, since a hook or observer changes them again
    /// whenever the load inserts or removes them.
    pub overridden: Vec<String>,
}

impl fmt::Display for LoadReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "loaded {} entities", self.entities.len())?;
        write!(f, "{}", self.migrations)?;
        for (name, count) in &self.kept_components {
            writeln!(f, "kept {count} of the unknown component `{}`", name.escape_debug())?;
        }
        for name in &self.kept_resources {
            writeln!(f, "kept the unknown resource `{}`", name.escape_debug())?;
        }
        for (name, count) in &self.retired {
            writeln!(f, "dropped {count} of the retired type `{name}`")?;
        }
        for name in &self.missing_resources {
            writeln!(f, "left the resource `{name}` as it was, since the save is older")?;
        }
        if self.dead_links > 0 {
            writeln!(f, "found links to {} entities that were not saved", self.dead_links)?;
        }
        if self.dropped_relationships > 0 {
            writeln!(
                f,
                "dropped {} relationships to entities that were not saved",
                self.dropped_relationships
            )?;
        }
        for name in &self.overridden {
            writeln!(f, "could not keep a hook or observer from changing `{name}`")?;
        }
        Ok(())
    }
}
