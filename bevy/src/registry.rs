//! The types that an app saves, and which stored name means which of them.

use std::any::TypeId;
use std::collections::BTreeMap;
use std::sync::Arc;

use bevy_ecs::component::ComponentId;
use bevy_ecs::prelude::*;
use scylla_ser::erased::{DynSeed, DynSerialize};
use scylla_ser::{Error, ErrorKind, Result};
use serde::de::MapAccess;

use crate::capture::LiveColumn;
use crate::layout::{Column, DocumentSeed, Section, StoredResource, UnclaimedResource, UnclaimedRows};
use crate::positions::WorldPositions;

/// A registered component or relationship.
#[derive(Clone)]
pub(crate) struct ComponentType {
    pub name: &'static str,
    pub id: ComponentId,
    pub gather: for<'w> fn(&'w World, &WorldPositions<'_>) -> LiveColumn<'w>,
    /// The column of those of these entities that have the component.
    pub rows_of: for<'w> fn(&'w World, &[Entity]) -> Box<dyn DynSerialize + 'w>,
    pub value_of: fn(&World, Entity) -> Option<&dyn DynSerialize>,
    pub relationship: Option<RelationshipType>,
    pub seed: DynSeed<Box<dyn Column>>,
    /// Loads the short form only, whose shape the guard can see.
    #[cfg(feature = "guard")]
    pub guard_seed: DynSeed<Box<dyn Column>>,
}

/// What only a relationship has.
#[derive(Clone, Copy)]
pub(crate) struct RelationshipType {
    pub allows_self: bool,
    pub is_one_to_one: bool,
    /// Whether it is `ChildOf`, on whose cycles Bevy's own systems would hang.
    pub is_hierarchy: bool,
    pub restore_order: fn(&mut World, &[Entity]),
}

/// A registered resource.
#[derive(Clone)]
pub(crate) struct ResourceType {
    pub name: &'static str,
    pub gather: fn(&World) -> Box<dyn DynSerialize + '_>,
    pub seed: DynSeed<Box<dyn StoredResource>>,
}

/// What a stored name stands for.
#[derive(Clone, Copy, PartialEq)]
enum Meaning {
    /// The component at this index.
    Component(usize),
    /// The resource at this index.
    Resource(usize),
    /// Whatever this other name stands for.
    Renamed(&'static str),
    Retired,
}

/// It is shared with saves and loads that are in flight.
#[derive(Resource, Clone, Default)]
pub(crate) struct SharedRegistry(pub Arc<Registry>);

#[derive(Clone, Default)]
pub(crate) struct Registry {
    /// In the order of their registration.
    pub components: Vec<ComponentType>,
    pub resources: Vec<ResourceType>,
    meanings: BTreeMap<&'static str, Meaning>,
    names: BTreeMap<TypeId, &'static str>,
    /// The first mistake in a registration. It fails every save and load.
    mistake: Option<String>,
}

impl Registry {
    /// The name that a type is registered under.
    pub fn name_of(&self, type_id: TypeId) -> Option<&'static str> {
        self.names.get(&type_id).copied()
    }

    pub fn add_component(&mut self, type_id: TypeId, component: ComponentType) {
        self.names.insert(type_id, component.name);
        self.define(component.name, Meaning::Component(self.components.len()));
        self.components.push(component);
    }

    pub fn add_resource(&mut self, type_id: TypeId, resource: ResourceType) {
        self.names.insert(type_id, resource.name);
        self.define(resource.name, Meaning::Resource(self.resources.len()));
        self.resources.push(resource);
    }

    pub fn rename(&mut self, old: &'static str, new: &'static str) {
        self.define(old, Meaning::Renamed(new));
    }

    pub fn retire(&mut self, name: &'static str) {
        self.define(name, Meaning::Retired);
    }

    fn define(&mut self, name: &'static str, meaning: Meaning) {
        if *self.meanings.entry(name).or_insert(meaning) != meaning {
            self.refuse(format!(
                "`{name}` has two meanings among the saved, renamed and retired types; give one type another \
                 name, with an alias or a call such as `save_component_as`"
            ));
        }
    }

    /// Notes a mistake in a registration.
    pub fn refuse(&mut self, mistake: String) {
        log::error!("no world can be saved or loaded: {mistake}");
        self.mistake.get_or_insert(mistake);
    }

    /// Fails if a registration was mistaken.
    pub fn check(&self) -> Result<()> {
        if let Some(mistake) = &self.mistake {
            return Err(Error::new(ErrorKind::UnknownType, mistake));
        }
        // A rename may come before its type, so this cannot be seen when it is registered.
        for (old, meaning) in &self.meanings {
            if let Meaning::Renamed(new) = meaning
                && self.resolve(new).is_none()
            {
                let mistake =
                    format!("`{old}` is renamed to `{new}`, which is neither registered nor retired");
                return Err(Error::new(ErrorKind::UnknownType, mistake));
            }
        }
        Ok(())
    }

    /// Follows renames. A name on a circle of them stands for nothing.
    fn resolve(&self, mut name: &str) -> Option<Meaning> {
        for _ in 0..self.meanings.len() {
            match *self.meanings.get(name)? {
                Meaning::Renamed(new) => name = new,
                meaning => return Some(meaning),
            }
        }
        None
    }

    /// The component that is or was stored under `name`.
    pub fn component(&self, name: &str) -> Option<&ComponentType> {
        match self.resolve(name)? {
            Meaning::Component(index) => self.components.get(index),
            _ => None,
        }
    }

    /// The resource that is or was stored under `name`.
    pub fn resource(&self, name: &str) -> Option<&ResourceType> {
        match self.resolve(name)? {
            Meaning::Resource(index) => self.resources.get(index),
            _ => None,
        }
    }

    pub fn is_retired(&self, name: &str) -> bool {
        self.resolve(name) == Some(Meaning::Retired)
    }

    /// Every name that has a meaning.
    #[cfg(feature = "guard")]
    pub fn stored_names(&self) -> impl Iterator<Item = &'static str> {
        self.meanings.keys().copied()
    }

    /// The seed that loads a document into these types.
    pub fn seed(&self) -> DocumentSeed<ComponentSection<'_>, ResourceSection<'_>> {
        DocumentSeed { components: ComponentSection(self), resources: ResourceSection(self) }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct ComponentSection<'r>(&'r Registry);

impl Section for ComponentSection<'_> {
    type Entry = Box<dyn Column>;

    fn read<'de, A: MapAccess<'de>>(self, name: &str, entries: &mut A) -> Result<Self::Entry, A::Error> {
        match self.0.component(name) {
            Some(component) => entries.next_value_seed(&component.seed),
            None => Ok(Box::new(entries.next_value::<UnclaimedRows>()?)),
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct ResourceSection<'r>(&'r Registry);

impl Section for ResourceSection<'_> {
    type Entry = Box<dyn StoredResource>;

    fn read<'de, A: MapAccess<'de>>(self, name: &str, entries: &mut A) -> Result<Self::Entry, A::Error> {
        match self.0.resource(name) {
            Some(resource) => entries.next_value_seed(&resource.seed),
            None => Ok(Box::new(entries.next_value::<UnclaimedResource>()?)),
        }
    }
}
