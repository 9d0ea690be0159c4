//! The data of types that are not registered.

use std::collections::BTreeMap;

use bevy_ecs::prelude::*;
use scylla_ser::poly::UnknownValue;

use crate::layout::{Rows, UnclaimedResource};

/// The components and resources of the last load whose types are not registered, such as those of a removed mod.
///
/// Each save writes them again. A component is dropped once its entity is no longer saved.
#[derive(Resource, Default, Debug)]
pub struct KeptData {
    pub(crate) components: BTreeMap<String, Rows<UnknownValue>>,
    pub(crate) resources: BTreeMap<String, UnclaimedResource>,
    pub(crate) without: BTreeMap<String, Vec<Entity>>,
}

impl KeptData {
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
