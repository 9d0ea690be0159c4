//! The part of a save that needs the world: finding what is saved, and serializing it.

use std::collections::{BTreeMap, BTreeSet};

use bevy_ecs::archetype::Archetype;
use bevy_ecs::component::ComponentId;
use bevy_ecs::entity::EntityHashSet;
use bevy_ecs::entity_disabling::Disabled;
use bevy_ecs::prelude::*;
use bevy_ecs::relationship::{Relationship, RelationshipAccessor};
use bevy_ecs::resource::{IS_RESOURCE, IsResource};
use scylla_ser::erased::DynSerialize;
use scylla_ser::{Error, ErrorKind, Result};
use serde::Serialize;

use crate::Save;
use crate::kept::KeptData;
use crate::layout::{Document, Header, Rows};
use crate::positions::WorldPositions;
use crate::registry::Registry;

type Borrowed<'w> = Box<dyn DynSerialize + 'w>;

/// A document that borrows from the world, and has no numbers yet. Its `entities` and the links in its values are
/// the world's own entities, and its other lists have positions in `entities`.
pub(crate) type LiveDocument<'w> = Document<Borrowed<'w>, Borrowed<'w>>;

/// The components of one type, borrowed from the world.
pub(crate) struct LiveColumn<'w> {
    rows: Borrowed<'w>,
    len: usize,
}

impl<'w> LiveColumn<'w> {
    fn new<T: Serialize>(mut rows: Rows<&'w T>, positions: &WorldPositions<'_>) -> Self {
        positions.replace(&mut rows.entities);
        Self { len: rows.len(), rows: Box::new(rows) }
    }
}

/// The archetypes whose entities are saved. Unlike a query, this finds disabled ones too.
fn saved_archetypes(world: &World) -> impl Iterator<Item = &Archetype> {
    let marker = world.component_id::<Save>();
    world.archetypes().iter().filter(move |archetype| {
        marker.is_some_and(|marker| archetype.contains(marker)) && !archetype.contains(IS_RESOURCE)
    })
}

fn entities_of(archetype: &Archetype) -> impl Iterator<Item = Entity> {
    archetype.entities().iter().map(|entity| entity.id())
}

/// Every entity that is saved.
pub(crate) fn saved_entities(world: &World) -> Vec<Entity> {
    saved_archetypes(world).flat_map(entities_of).collect()
}

/// The saved entities that have this component.
fn saved_entities_with(world: &World, id: ComponentId) -> impl Iterator<Item = Entity> {
    saved_archetypes(world).filter(move |archetype| archetype.contains(id)).flat_map(entities_of)
}

fn is_saved(entity: EntityRef<'_>) -> bool {
    entity.contains::<Save>() && !entity.contains_id(IS_RESOURCE)
}

/// Every `T` on a saved entity.
fn saved_rows<T: Component>(world: &World) -> Rows<&T> {
    let query = world.try_query_filtered::<(Entity, &T), (With<Save>, Without<IsResource>)>();
    let (Some(mut query), Some(id)) = (query, world.component_id::<T>()) else { return Rows::default() };
    let mut rows: Rows<&T> = query.iter(world).collect();

    // A query is the quickest way, but it leaves out the entities that are disabled.
    let matched: BTreeSet<_> = query.matched_archetypes().collect();
    let is_left_out = |archetype: &&Archetype| archetype.contains(id) && !matched.contains(&archetype.id());
    let disabled = saved_archetypes(world).filter(is_left_out).flat_map(entities_of);
    rows.extend(disabled.filter_map(|entity| Some((entity, world.get::<T>(entity)?))));
    rows
}

/// The column of those of these entities that have a `C`.
pub(crate) fn rows_of<'w, C: Component + Serialize>(world: &'w World, entities: &[Entity]) -> Borrowed<'w> {
    let rows = entities.iter().filter_map(|&entity| Some((entity, world.get::<C>(entity)?)));
    Box::new(rows.collect::<Rows<&C>>())
}

pub(crate) fn value_of<C: Component + Serialize>(world: &World, entity: Entity) -> Option<&dyn DynSerialize> {
    Some(world.get::<C>(entity)?)
}

pub(crate) fn gather_components<'w, C: Component + Serialize>(
    world: &'w World,
    positions: &WorldPositions<'_>,
) -> LiveColumn<'w> {
    LiveColumn::new(saved_rows::<C>(world), positions)
}

/// Gathers the sources of each target in the order that the target has them, which a load then inserts them in.
pub(crate) fn gather_relationships<'w, R: Relationship + Serialize>(
    world: &'w World,
    positions: &WorldPositions<'_>,
) -> LiveColumn<'w> {
    let mut ordered = Rows::default();
    for (target, sources) in saved_rows::<R::RelationshipTarget>(world).into_pairs() {
        ordered.extend(sources.iter().filter_map(|source| {
            let entity = world.get_entity(source).ok().filter(|entity| is_saved(*entity))?;
            Some((source, entity.get::<R>().filter(|relationship| relationship.get() == target)?))
        }));
    }
    let all = saved_rows::<R>(world);
    if ordered.len() != all.len() {
        // Some targets are not saved, or do not list their sources exactly once.
        let mut seen = EntityHashSet::new();
        ordered =
            ordered.into_pairs().chain(all.into_pairs()).filter(|(source, _)| seen.insert(*source)).collect();
    }
    LiveColumn::new(ordered, positions)
}

/// Borrows everything that is saved.
pub(crate) fn gather<'w>(world: &'w World, registry: &Registry) -> Result<LiveDocument<'w>> {
    let positions = WorldPositions::new(world, saved_archetypes(world));
    let disabled = world.component_id::<Disabled>();
    let mut document = LiveDocument {
        header: Header::default(),
        entities: saved_entities(world),
        disabled: disabled.into_iter().flat_map(|id| saved_entities_with(world, id)).collect(),
        resources: BTreeMap::new(),
        components: BTreeMap::new(),
        without: removed_requirements(world, registry)?,
        row_count: 0,
    };
    for resource in &registry.resources {
        document.resources.insert(resource.name.to_owned(), (resource.gather)(world));
    }
    for component in &registry.components {
        add_column(&mut document, component.name, (component.gather)(world, &positions));
    }
    if let Some(kept) = world.get_resource::<KeptData>() {
        add_kept(&mut document, kept, world, registry, &positions)?;
    }
    for entities in document.without.values_mut().chain([&mut document.disabled]) {
        positions.replace(entities);
    }
    Ok(document)
}

fn add_column<'w>(document: &mut LiveDocument<'w>, name: &str, column: LiveColumn<'w>) {
    if column.len > 0 {
        document.row_count += column.len;
        document.components.insert(name.to_owned(), column.rows);
    }
}

/// By saved component: the entities from which the game has removed it, though a load would add it as required.
fn removed_requirements(world: &World, registry: &Registry) -> Result<BTreeMap<String, Vec<Entity>>> {
    let names: BTreeMap<ComponentId, &str> =
        registry.components.iter().map(|component| (component.id, component.name)).collect();
    let mut without = BTreeMap::<String, Vec<Entity>>::new();
    for archetype in saved_archetypes(world).filter(|archetype| !archetype.is_empty()) {
        let mut lacking = BTreeSet::new();
        for id in archetype.iter_components() {
            let requirements =
                world.get_required_components_by_id(id).into_iter().flat_map(|all| all.iter_ids());
            for required in requirements.filter(|required| !archetype.contains(*required)) {
                match (names.get(&required), names.get(&id)) {
                    (Some(name), _) => _ = lacking.insert(*name),
                    (None, Some(requirer)) => check_unsaved_requirement(world, requirer, required)?,
                    (None, None) => {}
                }
            }
        }
        for name in lacking {
            without.entry(name.to_owned()).or_default().extend(entities_of(archetype));
        }
    }
    Ok(without)
}

/// A type that is not registered has no stored name, so a save cannot say that it was removed.
fn check_unsaved_requirement(world: &World, requirer: &str, required: ComponentId) -> Result<()> {
    let Some(info) = world.components().get_info(required) else { return Ok(()) };
    // `disabled` has the one, and Bevy itself removes the target of a relationship once it is empty.
    let is_target =
        matches!(info.relationship_accessor(), Some(RelationshipAccessor::RelationshipTarget { .. }));
    if world.component_id::<Disabled>() == Some(required) || is_target {
        return Ok(());
    }
    Err(Error::new(
        ErrorKind::UnknownType,
        format_args!(
            "`{requirer}` requires a component that is not registered and has been removed from an entity, so a \
             load would bring it back; register it with `save_component`, or have an observer add it in place of \
             #[require] (it is {})",
            info.name()
        ),
    ))
}

/// Adds the data of unknown types, as far as its entities are still saved.
fn add_kept<'w>(
    document: &mut LiveDocument<'w>,
    kept: &'w KeptData,
    world: &World,
    registry: &Registry,
    positions: &WorldPositions<'_>,
) -> Result<()> {
    let is_still_saved = |entity: Entity| world.get_entity(entity).is_ok_and(is_saved);
    for (name, resource) in kept.resources.iter().filter(|(name, _)| !registry.is_retired(name)) {
        if registry.resource(name).is_none() {
            document.resources.insert(name.clone(), Box::new(resource));
        } else if resource.0.is_some() {
            return Err(registered_late(name));
        }
    }
    for (name, rows) in kept.components.iter().filter(|(name, _)| !registry.is_retired(name)) {
        let rows: Rows<_> = rows.iter().filter(|(entity, _)| is_still_saved(*entity)).collect();
        if !rows.is_empty() && registry.component(name).is_some() {
            return Err(registered_late(name));
        }
        add_column(document, name, LiveColumn::new(rows, positions));
    }
    for (name, entities) in kept.without.iter().filter(|(name, _)| !registry.is_retired(name)) {
        let component = registry.component(name);
        let lacks_it =
            |entity| component.is_none_or(|component| (component.value_of)(world, entity).is_none());
        let lacking: Vec<Entity> =
            entities.iter().copied().filter(|entity| is_still_saved(*entity) && lacks_it(*entity)).collect();
        if !lacking.is_empty() {
            let name = component.map_or(name.as_str(), |component| component.name);
            let listed = document.without.entry(name.to_owned()).or_default();
            listed.extend(lacking);
            listed.sort_unstable();
            listed.dedup();
        }
    }
    Ok(())
}

fn registered_late(name: &str) -> Error {
    Error::new(
        ErrorKind::UnknownType,
        format_args!(
            "`{name}` was registered after a load had kept its data as unknown; register it before the load, or \
             drop that data with KeptData::clear"
        ),
    )
}
