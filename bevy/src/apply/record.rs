//! The loaded values as they were before any hook or observer saw them.
//!
//! Saved types need neither `Clone` nor `PartialEq`, and change ticks miss what a component's own hook writes. So the
//! values are serialized. That tells whether the world still has them, and gives spares if it does not.

use std::collections::BTreeMap;

use bevy_ecs::prelude::*;
use scylla_ser::file::Snapshot;
use scylla_ser::{Format, Result, Settings};

use crate::capture::LiveDocument;
use crate::context::Context;
use crate::kept::KeptData;
use crate::layout::{Header, LoadedDocument};

pub(super) struct Record<'c> {
    pub context: &'c Context,
    pub settings: Settings,
    /// By stored name: the entities that have the component.
    pub owners: BTreeMap<String, Vec<Entity>>,
    /// By stored name: the entities that must lack it.
    pub without: BTreeMap<String, Vec<Entity>>,
    resources: Vec<String>,
    /// It is an error only if a step has made a value that cannot be saved.
    values: Result<Snapshot>,
}

impl<'c> Record<'c> {
    /// For a document that has the world's entities, and whose header, `entities` and `disabled` have been taken.
    pub fn of(document: &LoadedDocument, context: &'c Context) -> Self {
        let settings = context.wide_settings().drop_outside_links(true);
        let owners =
            document.components.iter().map(|(name, column)| (name.clone(), column.entities().to_vec()));
        Self {
            context,
            owners: owners.collect(),
            without: document.without.clone(),
            resources: document.resources.keys().cloned().collect(),
            values: settings
                .serialize(document)
                .map(|bytes| Snapshot::from_bytes(bytes, Format::Binary, &settings)),
            settings,
        }
    }

    /// A new copy of all the values, unless the world has them unchanged.
    pub fn spares_if_changed(&self, world: &World, kept: &KeptData) -> Result<Option<LoadedDocument>> {
        let values = self.values.as_ref().map_err(Clone::clone)?;
        if self.settings.serialize(&self.live_values(world, kept)).is_ok_and(|live| live == values.bytes()) {
            return Ok(None);
        }
        Ok(Some(self.context.read(values)?.0))
    }

    /// The same document, with what the world has now in place of each value.
    fn live_values<'w>(&self, world: &'w World, kept: &'w KeptData) -> LiveDocument<'w> {
        let registry = &self.context.registry;
        let mut live = LiveDocument {
            header: Header::default(),
            entities: Vec::new(),
            disabled: Vec::new(),
            resources: BTreeMap::new(),
            components: BTreeMap::new(),
            without: self.without.clone(),
            row_count: 0,
        };
        for (name, entities) in &self.owners {
            if let Some(component) = registry.component(name) {
                live.components.insert(name.clone(), (component.rows_of)(world, entities));
            } else if let Some(rows) = kept.components.get(name) {
                live.components.insert(name.clone(), Box::new(rows));
            }
        }
        for name in &self.resources {
            if let Some(resource) = registry.resource(name) {
                live.resources.insert(name.clone(), (resource.gather)(world));
            } else if let Some(resource) = kept.resources.get(name) {
                live.resources.insert(name.clone(), Box::new(resource));
            }
        }
        live
    }
}
