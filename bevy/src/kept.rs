//! The data of types that are not registered.

use std::collections::BTreeMap;

use bevy_ecs::entity::EntityHashSet;
use bevy_ecs::prelude::*;
use scylla_ser::poly::UnknownValue;

use crate::layout::{LoadedDocument, Rows, UnclaimedResource};
use crate::registry::Registry;

/// The components and resources of the last load whose types are not registered, such as those of a removed mod.
///
/// Each save writes them again. A component is dropped once its entity is no longer saved.
#[derive(Resource, Default, Debug)]
pub struct KeptData {
    pub(crate) components: BTreeMap<String, Rows<UnknownValue>>,
    pub(crate) resources: BTreeMap<String, UnclaimedResource>,
    /// By stored name: the entities that a save lists in `without` if they lack that component.
    pub(crate) without: BTreeMap<String, Vec<Entity>>,
}

impl KeptData {
    /// Takes out of a document what no registered type claims.
    pub(crate) fn take_from(document: &mut LoadedDocument, registry: &Registry) -> Self {
        let mut kept = Self::default();
        for (name, column) in &mut document.components {
            kept.components.extend(column.take_unclaimed().map(|rows| (name.clone(), rows)));
        }
        for (name, resource) in &mut document.resources {
            kept.resources.extend(resource.take_unclaimed().map(|resource| (name.clone(), resource)));
        }
        document.components.retain(|name, _| !kept.components.contains_key(name));
        document.resources.retain(|name, _| !kept.resources.contains_key(name));

        // A kept component may require any other that its entity has, or is known to be without.
        let holders: EntityHashSet =
            kept.components.values().flat_map(|rows| &rows.entities).copied().collect();
        let present = document.components.iter().map(|(name, column)| (name, column.entities()));
        let absent = document.without.iter().map(|(name, entities)| (name, entities.as_slice()));
        for (name, entities) in present.chain(absent) {
            let is_unknown = registry.component(name).is_none();
            let entities = entities.iter().filter(|entity| is_unknown || holders.contains(*entity));
            kept.without.entry(name.clone()).or_default().extend(entities);
        }
        kept
    }

    /// The components that were loaded for `entity`, each with its stored name.
    pub fn components_of(&self, entity: Entity) -> impl Iterator<Item = (&str, &UnknownValue)> {
        self.components.iter().filter_map(move |(name, rows)| {
            let (_, value) = rows.iter().find(|(owner, _)| *owner == entity)?;
            Some((name.as_str(), value))
        })
    }

    /// The resources, each with its stored name.
    pub fn resources(&self) -> impl Iterator<Item = (&str, &UnknownValue)> {
        self.resources.iter().filter_map(|(name, resource)| Some((name.as_str(), resource.0.as_ref()?)))
    }

    /// Forgets all of it. Call this when a new game starts, or that game's saves inherit the kept resources.
    pub fn clear(&mut self) {
        *self = Self::default();
    }
}
