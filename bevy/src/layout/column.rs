//! Loaded components and resources behind trait objects: one box for each type, and none for each value.

use bevy_ecs::component::Component;
use bevy_ecs::entity::{Entity, EntityMapper};
use bevy_ecs::relationship::Relationship;
use bevy_ecs::resource::Resource;
use bevy_ecs::world::World;
use scylla_ser::erased::DynSerialize;
use scylla_ser::poly::UnknownValue;
use serde::{Deserialize, Serialize, Serializer};

use super::Rows;

/// Takes an entity, the loaded value for it and the one that it has, and says whether to keep the loaded one.
pub(crate) type Keep<'k> = &'k mut dyn FnMut(Entity, &dyn DynSerialize, &dyn DynSerialize) -> bool;

/// The loaded components of one type.
pub(crate) trait Column: DynSerialize + Send {
    fn entities_mut(&mut self) -> &mut Vec<Entity>;

    fn map_links(&mut self, mapper: &mut dyn EntityMapper);

    /// Sorts the rows, as far as their order means nothing.
    fn sort(&mut self);

    /// Keeps only the first `len` rows.
    #[cfg(feature = "guard")]
    fn truncate(&mut self, len: usize);

    /// Drops the rows that `keep` declines, and those whose entities have no such component.
    fn retain(&mut self, world: &World, keep: Keep<'_>);

    /// Puts the components on their entities.
    fn insert(self: Box<Self>, world: &mut World) -> Inserted;
}

/// What has become of a column.
pub(crate) enum Inserted {
    All,
    /// All but this many relationships, whose targets are not in the world.
    AllBut(usize),
    /// Nothing, since no registered type has its name.
    Unclaimed(Rows<UnknownValue>),
}

impl<T: Component + Serialize> Column for Rows<T> {
    fn entities_mut(&mut self) -> &mut Vec<Entity> {
        &mut self.entities
    }

    fn map_links(&mut self, mut mapper: &mut dyn EntityMapper) {
        for value in &mut self.values {
            T::map_entities(value, &mut mapper);
        }
    }

    fn sort(&mut self) {
        self.sort_by_key(|entity, _| entity);
    }

    #[cfg(feature = "guard")]
    fn truncate(&mut self, len: usize) {
        self.keep_first(len);
    }

    fn retain(&mut self, world: &World, keep: Keep<'_>) {
        let is_kept = |(entity, value): &(Entity, T)| {
            world.get::<T>(*entity).is_some_and(|live| keep(*entity, value, live))
        };
        *self = std::mem::take(self).into_pairs().filter(is_kept).collect();
    }

    fn insert(self: Box<Self>, world: &mut World) -> Inserted {
        // It fails only for entities that the game's own observers have despawned, and inserts the rest.
        _ = world.try_insert_batch(self.into_pairs());
        Inserted::All
    }
}

/// Rows in the order in which their targets list them.
#[derive(Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct RelationshipRows<R>(pub Rows<R>);

impl<R: Relationship + Serialize> Column for RelationshipRows<R> {
    fn entities_mut(&mut self) -> &mut Vec<Entity> {
        &mut self.0.entities
    }

    fn map_links(&mut self, mapper: &mut dyn EntityMapper) {
        self.0.map_links(mapper);
    }

    fn sort(&mut self) {
        self.0.sort_by_key(|_, relationship| relationship.get());
    }

    #[cfg(feature = "guard")]
    fn truncate(&mut self, len: usize) {
        self.0.truncate(len);
    }

    fn retain(&mut self, world: &World, keep: Keep<'_>) {
        self.0.retain(world, keep);
    }

    fn insert(self: Box<Self>, world: &mut World) -> Inserted {
        let stored = self.0.len();
        let has_target = |(_, relationship): &(Entity, R)| world.get_entity(relationship.get()).is_ok();
        let linked: Rows<R> = self.0.into_pairs().filter(has_target).collect();
        let dropped = stored - linked.len();
        Box::new(linked).insert(world);
        Inserted::AllBut(dropped)
    }
}

/// Rows of a type that is not registered, or is retired.
#[derive(Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct UnclaimedRows(pub Rows<UnknownValue>);

impl Column for UnclaimedRows {
    fn entities_mut(&mut self) -> &mut Vec<Entity> {
        &mut self.0.entities
    }

    /// Its links are numbers already, and an entity keeps its number from save to save.
    fn map_links(&mut self, _: &mut dyn EntityMapper) {}

    /// It may be a relationship.
    fn sort(&mut self) {}

    #[cfg(feature = "guard")]
    fn truncate(&mut self, len: usize) {
        self.0.keep_first(len);
    }

    /// The world has nothing to compare these with.
    fn retain(&mut self, _: &World, _: Keep<'_>) {}

    fn insert(self: Box<Self>, _: &mut World) -> Inserted {
        Inserted::Unclaimed(self.0)
    }
}

impl<T: Component + Serialize> From<Rows<T>> for Box<dyn Column> {
    fn from(rows: Rows<T>) -> Self {
        Box::new(rows)
    }
}

impl<R: Relationship + Serialize> From<RelationshipRows<R>> for Box<dyn Column> {
    fn from(rows: RelationshipRows<R>) -> Self {
        Box::new(rows)
    }
}

impl Serialize for dyn Column {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Serialize::serialize(self as &dyn DynSerialize, serializer)
    }
}

/// A loaded resource, or the fact that the world had none of its type.
pub(crate) trait StoredResource: DynSerialize + Send {
    fn map_links(&mut self, mapper: &mut dyn EntityMapper);

    /// Makes the world have what the save has. Gives the stored value back if no registered type has its name.
    fn restore(self: Box<Self>, world: &mut World) -> Option<UnclaimedResource>;
}

/// The [`StoredResource`] of a registered type.
#[derive(Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct ResourceValue<R>(Option<R>);

impl<R: Resource + Serialize> StoredResource for ResourceValue<R> {
    fn map_links(&mut self, mut mapper: &mut dyn EntityMapper) {
        if let Some(resource) = &mut self.0 {
            R::map_entities(resource, &mut mapper);
        }
    }

    fn restore(self: Box<Self>, world: &mut World) -> Option<UnclaimedResource> {
        match self.0 {
            Some(resource) => world.insert_resource(resource),
            None => drop(world.remove_resource::<R>()),
        }
        None
    }
}

/// The [`StoredResource`] of a type that is not registered, or is retired.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct UnclaimedResource(pub Option<UnknownValue>);

impl StoredResource for UnclaimedResource {
    fn map_links(&mut self, _: &mut dyn EntityMapper) {}

    fn restore(self: Box<Self>, _: &mut World) -> Option<UnclaimedResource> {
        Some(*self)
    }
}

impl<R: Resource + Serialize> From<ResourceValue<R>> for Box<dyn StoredResource> {
    fn from(resource: ResourceValue<R>) -> Self {
        Box::new(resource)
    }
}

impl Serialize for dyn StoredResource {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Serialize::serialize(self as &dyn DynSerialize, serializer)
    }
}
