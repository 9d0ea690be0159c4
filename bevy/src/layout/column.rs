//! Loaded components behind trait objects: one box for each type, and none for each value.

use std::any::Any;

use bevy_ecs::entity::{Entity, EntityMapper};
use bevy_ecs::relationship::Relationship;
use bevy_ecs::world::World;
use scylla_ser::erased::DynSerialize;
use scylla_ser::poly::UnknownValue;
use serde::{Deserialize, Serialize, Serializer};

use super::{Rows, Values};
use crate::Saveable;

/// The loaded components of one type.
pub(crate) trait Column: Values {
    fn entities(&self) -> &[Entity];

    fn entities_mut(&mut self) -> &mut [Entity];

    fn value(&self, row: usize) -> &dyn DynSerialize;

    /// Where each row of a relationship leads. It is empty for any other type.
    fn targets(&self) -> Vec<Entity> {
        Vec::new()
    }

    /// Sorts the rows, as far as their order means nothing.
    fn sort(&mut self);

    /// Keeps the rows whose indexes `keep` accepts.
    fn retain(&mut self, keep: &dyn Fn(usize) -> bool);

    /// Puts the components on their entities, which runs hooks and observers.
    fn insert(self: Box<Self>, world: &mut World);

    /// Writes over the components that the entities have, which runs nothing. The rows that it cannot write remain.
    fn overwrite(&mut self, _: &mut World) {}

    /// Takes the rows out if no registered type has the column's name.
    fn take_unclaimed(&mut self) -> Option<Rows<UnknownValue>> {
        None
    }
}

impl dyn Column {
    /// Keeps the rows whose entities exist, and for a relationship their targets too. Gives how many it has dropped.
    pub fn retain_existing(&mut self, exists: impl Fn(Entity) -> bool) -> usize {
        let mut is_kept: Vec<bool> = self.entities().iter().map(|entity| exists(*entity)).collect();
        for (is_kept, target) in is_kept.iter_mut().zip(self.targets()) {
            *is_kept &= exists(target);
        }
        self.retain(&|row| is_kept[row]);
        is_kept.len() - self.entities().len()
    }
}

impl<T: Saveable> Values for Rows<T> {
    fn map_links(&mut self, mut mapper: &mut dyn EntityMapper) {
        for value in &mut self.values {
            T::map_entities(value, &mut mapper);
        }
    }

    fn as_any(&self, index: usize) -> Option<&dyn Any> {
        Some(self.values.get(index)?)
    }
}

impl<T: Saveable> Column for Rows<T> {
    fn entities(&self) -> &[Entity] {
        &self.entities
    }

    fn entities_mut(&mut self) -> &mut [Entity] {
        &mut self.entities
    }

    fn value(&self, row: usize) -> &dyn DynSerialize {
        &self.values[row]
    }

    fn sort(&mut self) {
        self.sort_by_key(|entity, _| entity);
    }

    fn retain(&mut self, keep: &dyn Fn(usize) -> bool) {
        self.retain_rows(keep);
    }

    fn insert(self: Box<Self>, world: &mut World) {
        // It fails only for entities that the game's own observers have despawned, and inserts the rest.
        _ = world.try_insert_batch(self.into_pairs());
    }

    fn overwrite(&mut self, world: &mut World) {
        for (entity, value) in std::mem::take(self).into_pairs() {
            match T::in_place(world, entity) {
                Some(mut live) => *live = value,
                None => self.extend([(entity, value)]),
            }
        }
    }
}

/// Rows in the order in which their targets list them.
#[derive(Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct RelationshipRows<R>(pub Rows<R>);

impl<R: Relationship + Saveable> Values for RelationshipRows<R> {
    fn map_links(&mut self, mapper: &mut dyn EntityMapper) {
        self.0.map_links(mapper);
    }

    fn as_any(&self, index: usize) -> Option<&dyn Any> {
        self.0.as_any(index)
    }
}

impl<R: Relationship + Saveable> Column for RelationshipRows<R> {
    fn entities(&self) -> &[Entity] {
        &self.0.entities
    }

    fn entities_mut(&mut self) -> &mut [Entity] {
        &mut self.0.entities
    }

    fn value(&self, row: usize) -> &dyn DynSerialize {
        &self.0.values[row]
    }

    fn targets(&self) -> Vec<Entity> {
        self.0.values.iter().map(R::get).collect()
    }

    fn sort(&mut self) {
        self.0.sort_by_key(|_, relationship| relationship.get());
    }

    fn retain(&mut self, keep: &dyn Fn(usize) -> bool) {
        self.0.retain_rows(keep);
    }

    fn insert(self: Box<Self>, world: &mut World) {
        Box::new(self.0).insert(world);
    }
}

/// Rows of a type that is not registered, or is retired.
#[derive(Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct UnclaimedRows(pub Rows<UnknownValue>);

impl Values for UnclaimedRows {
    /// Its links are numbers already, and an entity keeps its number from save to save.
    fn map_links(&mut self, _: &mut dyn EntityMapper) {}
}

impl Column for UnclaimedRows {
    fn entities(&self) -> &[Entity] {
        &self.0.entities
    }

    fn entities_mut(&mut self) -> &mut [Entity] {
        &mut self.0.entities
    }

    fn value(&self, row: usize) -> &dyn DynSerialize {
        &self.0.values[row]
    }

    /// It may be a relationship.
    fn sort(&mut self) {}

    fn retain(&mut self, keep: &dyn Fn(usize) -> bool) {
        self.0.retain_rows(keep);
    }

    /// A world has no place for it.
    fn insert(self: Box<Self>, _: &mut World) {}

    fn take_unclaimed(&mut self) -> Option<Rows<UnknownValue>> {
        Some(std::mem::take(&mut self.0))
    }
}

impl<T: Saveable> From<Rows<T>> for Box<dyn Column> {
    fn from(rows: Rows<T>) -> Self {
        Box::new(rows)
    }
}

impl<R: Relationship + Saveable> From<RelationshipRows<R>> for Box<dyn Column> {
    fn from(rows: RelationshipRows<R>) -> Self {
        Box::new(rows)
    }
}

impl Serialize for dyn Column {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Serialize::serialize(self as &dyn DynSerialize, serializer)
    }
}
