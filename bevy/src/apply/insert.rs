//! Putting loaded components and resources in a world, in the order that suits its hooks and observers.

use std::collections::BTreeMap;

use bevy_ecs::component::ComponentId;
use bevy_ecs::entity::{EntityHashMap, EntityHashSet};
use bevy_ecs::lifecycle::{ADD, INSERT};
use bevy_ecs::prelude::*;
use bevy_ecs::relationship::{Relationship, RelationshipSourceCollection};

use crate::layout::LoadedDocument;
use crate::registry::Registry;

/// Inserts the resources and then the columns, and applies the commands of their observers.
pub(super) fn insert_all(world: &mut World, registry: &Registry, document: LoadedDocument) {
    for resource in document.resources.into_values() {
        resource.restore(world);
    }
    let ranks = ranks_of_types(world, registry);
    let mut columns: Vec<_> = document.components.into_iter().collect();
    columns.sort_by_cached_key(|(name, _)| ranks.get(&registry.component(name)?.id));
    for (_, column) in columns {
        column.insert(world);
    }
    world.flush();
}

/// Safe code cannot insert a bundle that is put together at run time, so a load inserts one type after the other.
///
/// What nothing observes comes first, so that observers find it. Markers come after data, since their observers tend
/// to read it. What a component requires comes before it, so that no default stands in for a saved value. Otherwise
/// the order is that of registration.
fn ranks_of_types(world: &World, registry: &Registry) -> BTreeMap<ComponentId, usize> {
    let requirements =
        |id| world.get_required_components_by_id(id).into_iter().flat_map(|all| all.iter_ids());
    let mut registered: Vec<ComponentId> = registry.components.iter().map(|component| component.id).collect();
    registered.sort_by_cached_key(|&id| {
        let is_observed_itself = is_observed(world, id);
        let runs_code = is_observed_itself || requirements(id).any(|required| is_observed(world, required));
        let is_marker = world.components().get_info(id).is_some_and(|info| info.layout().size() == 0);
        (runs_code, is_observed_itself, is_marker)
    });
    let mut ranks = BTreeMap::new();
    for id in registered {
        // Requirements include indirect ones, so each component has more of them than any that it requires.
        let mut group: Vec<ComponentId> = requirements(id).chain([id]).collect();
        group.sort_by_key(|id| requirements(*id).count());
        for id in group {
            let next = ranks.len();
            ranks.entry(id).or_insert(next);
        }
    }
    ranks
}

/// Whether inserting this component runs a hook or an observer, other than Bevy's upkeep of a relationship.
fn is_observed(world: &World, id: ComponentId) -> bool {
    let has_observer = |event| {
        let observers = world.observers().try_get_observers(event);
        observers.is_some_and(|observers| observers.component_observers().contains_key(&id))
    };
    let Some(info) = world.components().get_info(id) else { return false };
    // Bevy shows that a hook is set only by refusing to set another.
    let mut hooks = info.hooks().clone();
    has_observer(ADD)
        || has_observer(INSERT)
        || hooks.try_on_add(|_, _| ()).is_none()
        || (info.relationship_accessor().is_none() && hooks.try_on_insert(|_, _| ()).is_none())
}

/// Gives the targets of these `sources` their order, which an observer upsets if it inserts a relationship again.
/// Any other source keeps its place.
pub(crate) fn restore_order<R: Relationship>(world: &mut World, sources: &[Entity]) {
    let ranks: EntityHashMap<usize> = sources.iter().copied().zip(0..).collect();
    let targets: EntityHashSet =
        sources.iter().filter_map(|source| world.get::<R>(*source)).map(R::get).collect();
    for target in targets {
        let Some(mut related) = world.get_mut::<R::RelationshipTarget>(target) else { continue };
        let mut present: Vec<usize> =
            related.iter().filter_map(|source| ranks.get(&source).copied()).collect();
        if present.is_sorted() {
            continue;
        }
        present.sort_unstable();
        let mut order: Vec<Entity> = related.iter().collect();
        for (place, rank) in order.iter_mut().filter(|source| ranks.contains_key(*source)).zip(present) {
            *place = sources[rank];
        }
        let collection = related.collection_mut_risky();
        collection.clear();
        collection.extend_from_iter(order);
    }
}
