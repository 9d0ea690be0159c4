//! The calls on `App` that say what is saved.

use std::any::{TypeId, type_name};
use std::sync::Arc;

use bevy_app::App;
use bevy_ecs::component::ComponentId;
use bevy_ecs::prelude::*;
use bevy_ecs::relationship::{Relationship, RelationshipSourceCollection};
use bevy_ecs::resource::IS_RESOURCE;
use scylla_ser::erased::DynSeed;
use scylla_ser::migrate::StoredNames;

use crate::Saveable;
use crate::apply::restore_order;
use crate::capture::{gather_components, gather_relationships, rows_of, value_of};
use crate::layout::{RelationshipRows, ResourceValue, Rows};
use crate::numbers::FIRST_NUMBER;
use crate::registry::{ComponentType, Registry, RelationshipType, ResourceType, SharedRegistry};

/// Registers the types that are saved. These calls may come before or after [`SavePlugin`](crate::SavePlugin), and
/// registering a type again does nothing.
///
/// A type is stored under its `#[serializable]` alias or name, or else under the name that it gives to serde. A
/// mistake, such as two types with one name, is logged at once and fails every save and load.
pub trait SaveAppExt {
    /// Saves this component on every entity that has [`Save`](crate::Save).
    fn save_component<C: Saveable>(&mut self) -> &mut Self;

    /// As [`save_component`](Self::save_component), under a name of your choice. Each instance of a generic type
    /// needs one.
    fn save_component_as<C: Saveable>(&mut self, name: &'static str) -> &mut Self;

    /// Saves this relationship. A load rebuilds its target, in the same order. The plugin registers `ChildOf`.
    fn save_relationship<R: Relationship + Saveable>(&mut self) -> &mut Self;

    /// As [`save_relationship`](Self::save_relationship), under a name of your choice.
    fn save_relationship_as<R: Relationship + Saveable>(&mut self, name: &'static str) -> &mut Self;

    /// Saves this resource, or the fact that the world has none.
    fn save_resource<R: Resource + Saveable>(&mut self) -> &mut Self;

    /// As [`save_resource`](Self::save_resource), under a name of your choice.
    fn save_resource_as<R: Resource + Saveable>(&mut self, name: &'static str) -> &mut Self;

    /// Loads what is stored under `old` as the type that is registered under `new`. A marked type's `old_names`
    /// do the same. Every save and load fails if `new` is neither registered, renamed nor retired.
    fn rename_saved(&mut self, old: &'static str, new: &'static str) -> &mut Self;

    /// Drops the components or the resource that are stored under `name`, where a load would otherwise keep them.
    fn retire_saved(&mut self, name: &'static str) -> &mut Self;
}

impl SaveAppExt for App {
    fn save_component<C: Saveable>(&mut self) -> &mut Self {
        register::<C>(self, None, add_component::<C>)
    }

    fn save_component_as<C: Saveable>(&mut self, name: &'static str) -> &mut Self {
        register::<C>(self, Some(name), add_component::<C>)
    }

    fn save_relationship<R: Relationship + Saveable>(&mut self) -> &mut Self {
        register::<R>(self, None, add_relationship::<R>)
    }

    fn save_relationship_as<R: Relationship + Saveable>(&mut self, name: &'static str) -> &mut Self {
        register::<R>(self, Some(name), add_relationship::<R>)
    }

    fn save_resource<R: Resource + Saveable>(&mut self) -> &mut Self {
        register::<R>(self, None, add_resource::<R>)
    }

    fn save_resource_as<R: Resource + Saveable>(&mut self, name: &'static str) -> &mut Self {
        register::<R>(self, Some(name), add_resource::<R>)
    }

    fn rename_saved(&mut self, old: &'static str, new: &'static str) -> &mut Self {
        registry_mut(self).rename(old, new);
        self
    }

    fn retire_saved(&mut self, name: &'static str) -> &mut Self {
        registry_mut(self).retire(name);
        self
    }
}

fn registry_mut(app: &mut App) -> &mut Registry {
    Arc::make_mut(&mut app.world_mut().get_resource_or_init::<SharedRegistry>().into_inner().0)
}

/// What is known of a type when it is added to the registry.
#[derive(Clone, Copy)]
struct Candidate {
    name: &'static str,
    id: ComponentId,
    is_resource: bool,
}

/// Settles the names of `T`, and has `add` do the rest. `type_name` appears only in messages.
fn register<'a, T: Saveable>(
    app: &'a mut App,
    chosen_name: Option<&'static str>,
    add: fn(&mut Registry, Candidate),
) -> &'a mut App {
    let id = app.world_mut().register_component::<T>();
    let required = app.world().get_required_components_by_id(id);
    let is_resource = required.is_some_and(|required| required.iter_ids().any(|id| id == IS_RESOURCE));
    let own = StoredNames::of::<T>();
    // `Name` is stored as a bare string, so serde has no name for it.
    let engine_name = (TypeId::of::<T>() == TypeId::of::<Name>()).then_some("Name");

    let registry = registry_mut(app);
    let name = chosen_name.or(own.map(|own| own.name)).or(engine_name);
    match (name, registry.name_of(TypeId::of::<T>())) {
        (Some(name), Some(earlier)) if name != earlier => {
            registry.refuse(format!("{} is registered both as `{earlier}` and as `{name}`", type_name::<T>()));
        }
        (_, Some(_)) => {}
        (None, None) => registry.refuse(format!(
            "{} gives serde no name; mark it #[serializable], or name it with a call such as `save_component_as`",
            type_name::<T>()
        )),
        (Some(name), None) => {
            add(registry, Candidate { name, id, is_resource });
            // Under another name it may be one instance of a generic type, and the old names are not its alone.
            for old in own.filter(|own| own.name == name).into_iter().flat_map(|own| own.old_names) {
                registry.rename(old, name);
            }
        }
    }
    app
}

fn add_component<C: Saveable>(registry: &mut Registry, candidate: Candidate) {
    let Candidate { name, id, is_resource } = candidate;
    if is_resource {
        return registry.refuse(format!("`{name}` is a resource; register it with `save_resource`"));
    }
    if C::relationship_accessor().is_some() {
        return registry.refuse(format!(
            "`{name}` is part of a relationship; register the relationship with `save_relationship`, which \
             keeps its order and rebuilds its target"
        ));
    }
    let component = ComponentType {
        name,
        id,
        gather: gather_components::<C>,
        rows_of: rows_of::<C>,
        value_of: value_of::<C>,
        relationship: None,
        seed: DynSeed::new::<Rows<C>>(),
        #[cfg(feature = "guard")]
        guard_seed: DynSeed::new::<crate::layout::Pairs<C>>(),
    };
    registry.add_component(TypeId::of::<C>(), component);
}

fn add_relationship<R: Relationship + Saveable>(registry: &mut Registry, candidate: Candidate) {
    // A collection shows that it holds only one source by naming the one that another would displace.
    let mut sources = <R::RelationshipTarget as RelationshipTarget>::Collection::new();
    sources.add(Entity::from_bits(FIRST_NUMBER));
    let relationship = RelationshipType {
        allows_self: R::ALLOW_SELF_REFERENTIAL,
        is_one_to_one: sources.source_to_remove_before_add().is_some(),
        is_hierarchy: TypeId::of::<R>() == TypeId::of::<ChildOf>(),
        restore_order: restore_order::<R>,
    };
    let component = ComponentType {
        name: candidate.name,
        id: candidate.id,
        gather: gather_relationships::<R>,
        rows_of: rows_of::<R>,
        value_of: value_of::<R>,
        relationship: Some(relationship),
        seed: DynSeed::new::<RelationshipRows<R>>(),
        #[cfg(feature = "guard")]
        guard_seed: DynSeed::new::<crate::layout::Pairs<R>>(),
    };
    registry.add_component(TypeId::of::<R>(), component);
}

fn add_resource<R: Resource + Saveable>(registry: &mut Registry, candidate: Candidate) {
    let resource = ResourceType {
        name: candidate.name,
        gather: |world| Box::new(world.get_resource::<R>()),
        seed: DynSeed::new::<ResourceValue<R>>(),
    };
    registry.add_resource(TypeId::of::<R>(), resource);
}
