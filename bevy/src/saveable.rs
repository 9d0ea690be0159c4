//! What a type needs in order to be saved.

use bevy_ecs::component::{Immutable, Mutable};
use bevy_ecs::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Every component and resource with `Serialize` and `Deserialize` has this trait. Only generic code needs to name it.
pub trait Saveable: Component + Serialize + DeserializeOwned {
    /// The value that `entity` has, unless the type is immutable. Writing to it runs no hook or observer.
    #[doc(hidden)]
    fn in_place(world: &mut World, entity: Entity) -> Option<Mut<'_, Self>>;
}

impl<C: Component<Mutability: InPlace<C>> + Serialize + DeserializeOwned> Saveable for C {
    fn in_place(world: &mut World, entity: Entity) -> Option<Mut<'_, Self>> {
        C::Mutability::get_mut(world, entity)
    }
}

/// Chooses by a component's mutability. Bevy lends a component mutably only under a bound that says it is mutable.
pub trait InPlace<C> {
    fn get_mut(world: &mut World, entity: Entity) -> Option<Mut<'_, C>>;
}

impl<C: Component<Mutability = Mutable>> InPlace<C> for Mutable {
    fn get_mut(world: &mut World, entity: Entity) -> Option<Mut<'_, C>> {
        world.get_mut(entity)
    }
}

impl<C> InPlace<C> for Immutable {
    fn get_mut(_: &mut World, _: Entity) -> Option<Mut<'_, C>> {
        None
    }
}
