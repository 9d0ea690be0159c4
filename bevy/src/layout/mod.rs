//! A world as a document. LAYOUT.md specifies it, and none of its names may change.

mod column;
mod entities;
mod read;
mod resource;
mod rows;
mod values;

use std::collections::BTreeMap;

use bevy_ecs::entity::Entity;
use serde::ser::SerializeStruct;
use serde::{Deserialize, Serialize, Serializer};

pub(crate) use column::{Column, RelationshipRows, UnclaimedRows};
use entities::{EntityList, StoredEntities};
pub(crate) use read::{DocumentSeed, Section};
pub(crate) use resource::{ResourceValue, StoredResource, UnclaimedResource};
pub(crate) use rows::Rows;
#[cfg(feature = "guard")]
pub(crate) use rows::{MOST_PAIRS, Pairs};
use values::MapWith;
pub(crate) use values::Values;

/// The root's keys, in the order in which they are written.
const FIELDS: &[&str] = &["header", "entities", "disabled", "resources", "components", "without"];

/// Its version is that of the whole layout. It comes first, so a later layout fails before anything is read.
#[scylla_ser::serializable(alias = "BevyWorld")]
#[derive(Serialize, Deserialize, Clone, Default)]
pub(crate) struct Header {
    /// No entity of this save, or of one that it descends from, has this number or a higher one.
    pub next_entity: u64,
}

/// Everything in a save. `C` is a column of components and `R` is a resource, either borrowed or loaded.
pub(crate) struct Document<C, R> {
    pub header: Header,
    pub entities: Vec<Entity>,
    pub disabled: Vec<Entity>,
    pub resources: BTreeMap<String, R>,
    pub components: BTreeMap<String, C>,
    /// By component: the entities that lack it, though another of their components requires it.
    pub without: BTreeMap<String, Vec<Entity>>,
    /// The number of components in all columns.
    pub row_count: usize,
}

/// A document that has been loaded, and is in no world yet.
pub(crate) type LoadedDocument = Document<Box<dyn Column>, Box<dyn StoredResource>>;

impl<C: Serialize, R: Serialize> Serialize for Document<C, R> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut root = serializer.serialize_struct("World", FIELDS.len())?;
        root.serialize_field("header", &self.header)?;
        // A reader takes ranges only for as many entities as there are rows, so that they cannot be a bomb.
        if self.entities.len() <= self.row_count {
            root.serialize_field("entities", &EntityList(&self.entities))?;
        } else {
            root.serialize_field("entities", &self.entities)?;
        }
        root.serialize_field("disabled", &self.disabled)?;
        root.serialize_field("resources", &self.resources)?;
        root.serialize_field("components", &self.components)?;
        root.serialize_field("without", &self.without)?;
        root.end()
    }
}

impl LoadedDocument {
    /// Maps the entities that the columns, `disabled` and `without` list.
    pub fn map_owners(&mut self, mut map: impl FnMut(Entity) -> Entity) {
        let columns = self.components.values_mut().map(|column| column.entities_mut());
        let others = self.without.values_mut().chain([&mut self.disabled]).map(Vec::as_mut_slice);
        for list in columns.chain(others) {
            for entity in list {
                *entity = map(*entity);
            }
        }
    }

    /// Maps the entities inside components and resources. One behind a shared pointer is met once for each holder.
    pub fn map_links(&mut self, map: impl FnMut(Entity) -> Entity) {
        let mapper = &mut MapWith(map);
        for resource in self.resources.values_mut() {
            resource.map_links(mapper);
        }
        for column in self.components.values_mut() {
            column.map_links(mapper);
        }
    }

    /// Puts everything in an order that does not depend on how the world stores it.
    pub fn sort(&mut self) {
        self.entities.sort_unstable();
        self.disabled.sort_unstable();
        for entities in self.without.values_mut() {
            entities.sort_unstable();
        }
        for column in self.components.values_mut() {
            column.sort();
        }
    }
}
