//! Loaded resources behind trait objects.

use std::any::Any;

use bevy_ecs::entity::EntityMapper;
use bevy_ecs::resource::Resource;
use bevy_ecs::world::World;
use scylla_ser::erased::DynSerialize;
use scylla_ser::poly::UnknownValue;
use serde::{Deserialize, Serialize, Serializer};

use super::Values;
use crate::Saveable;

/// A loaded resource, or the fact that the world had none of its type.
pub(crate) trait StoredResource: Values {
    fn is_present(&self) -> bool;

    /// Inserts or removes the resource, which runs hooks and observers.
    fn restore(self: Box<Self>, world: &mut World);

    /// Changes places with the resource that the world has, which runs nothing. Says whether it could.
    fn swap(&mut self, _: &mut World) -> bool {
        false
    }

    /// Takes the value out if no registered type has its name.
    fn take_unclaimed(&mut self) -> Option<UnclaimedResource> {
        None
    }
}

/// The [`StoredResource`] of a registered type.
#[derive(Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct ResourceValue<R>(Option<R>);

impl<R: Resource + Saveable> Values for ResourceValue<R> {
    fn map_links(&mut self, mut mapper: &mut dyn EntityMapper) {
        if let Some(resource) = &mut self.0 {
            R::map_entities(resource, &mut mapper);
        }
    }

    fn as_any(&self, index: usize) -> Option<&dyn Any> {
        Some(self.0.as_slice().get(index)?)
    }
}

impl<R: Resource + Saveable> StoredResource for ResourceValue<R> {
    fn is_present(&self) -> bool {
        self.0.is_some()
    }

    fn restore(self: Box<Self>, world: &mut World) {
        match self.0 {
            Some(resource) => world.insert_resource(resource),
            None => drop(world.remove_resource::<R>()),
        }
    }

    fn swap(&mut self, world: &mut World) -> bool {
        let holder = world.component_id::<R>().and_then(|id| world.resource_entities().get(id));
        let live = holder.and_then(|holder| R::in_place(world, holder));
        let (Some(mut live), Some(stored)) = (live, &mut self.0) else { return false };
        std::mem::swap(&mut *live, stored);
        true
    }
}

/// The [`StoredResource`] of a type that is not registered, or is retired.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct UnclaimedResource(pub Option<UnknownValue>);

impl Values for UnclaimedResource {
    fn map_links(&mut self, _: &mut dyn EntityMapper) {}
}

impl StoredResource for UnclaimedResource {
    fn is_present(&self) -> bool {
        self.0.is_some()
    }

    /// A world has no place for it.
    fn restore(self: Box<Self>, _: &mut World) {}

    fn take_unclaimed(&mut self) -> Option<UnclaimedResource> {
        Some(Self(self.0.take()))
    }
}

impl<R: Resource + Saveable> From<ResourceValue<R>> for Box<dyn StoredResource> {
    fn from(resource: ResourceValue<R>) -> Self {
        Box::new(resource)
    }
}

impl Serialize for dyn StoredResource {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Serialize::serialize(self as &dyn DynSerialize, serializer)
    }
}
