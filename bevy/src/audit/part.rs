//! Columns and resources, which the audit treats alike.

use scylla_ser::Result;
use scylla_ser::erased::DynSeed;
use scylla_ser::file::Snapshot;

use crate::layout::{Column, LoadedDocument, StoredResource, Values};
use crate::registry::Registry;

/// The column or resource of one registered type.
pub(super) struct Part<'a> {
    /// Its path in the document.
    pub name: String,
    pub values: &'a mut dyn Values,
    seed: Seed,
}

enum Seed {
    Column(DynSeed<Box<dyn Column>>),
    Resource(DynSeed<Box<dyn StoredResource>>),
}

pub(super) fn parts_of<'a>(
    document: &'a mut LoadedDocument,
    registry: &'a Registry,
) -> impl Iterator<Item = Part<'a>> {
    let columns = document.components.iter_mut().filter_map(|(name, column)| {
        let seed = Seed::Column(registry.component(name)?.seed);
        Some(Part { name: format!("components.{name}"), values: &mut **column, seed })
    });
    let resources = document.resources.iter_mut().filter_map(|(name, resource)| {
        let seed = Seed::Resource(registry.resource(name)?.seed);
        Some(Part { name: format!("resources.{name}"), values: &mut **resource, seed })
    });
    columns.chain(resources)
}

impl Part<'_> {
    /// Shows the bits of each entity that `map_entities` visits.
    pub fn visit_links(&mut self, mut visit: impl FnMut(u64)) {
        self.values.visit_links(|link| visit(link.to_bits()));
    }

    /// Loads another part of the same type, and lends it to `inspect`.
    pub fn load<R>(&self, stored: &Snapshot, inspect: impl FnOnce(&mut dyn Values) -> R) -> Result<R> {
        match &self.seed {
            Seed::Column(seed) => stored.inspect_seed(seed, |column| inspect(&mut **column)),
            Seed::Resource(seed) => stored.inspect_seed(seed, |resource| inspect(&mut **resource)),
        }
    }
}
