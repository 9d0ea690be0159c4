//! Undoing what hooks and observers have done to loaded values.
//!
//! An observer that gives each new monster full health cannot tell a loaded one from a new one. Most values are simply
//! written back in place. One that is missing or immutable has to be inserted, which runs the game's code again, so
//! the world is then looked at anew. The undo ends with a round in which none of that code has run.

use std::collections::BTreeSet;

use bevy_ecs::prelude::*;

use super::compare::Comparison;
use super::insert::insert_all;
use super::record::Record;
use crate::kept::KeptData;
use crate::layout::LoadedDocument;

/// How often components are inserted or removed while the game's observers answer by changing them again.
const ROUNDS: usize = 4;

/// Makes the world have what the `record` has. Gives the stored names of the types for which the game prevents that.
pub(super) fn undo_changes(world: &mut World, record: &Record<'_>, kept: &mut KeptData) -> Vec<String> {
    let registry = &record.context.registry;
    remove_requirements(world, record);
    let mut rounds_left = ROUNDS;
    let overridden = loop {
        let to_insert = write_back(world, record, kept);
        let mut differing = present_requirements(world, record);
        if let Some(spares) = &to_insert {
            differing.extend(spares.components.keys().chain(spares.resources.keys()).cloned());
        }
        if differing.is_empty() || rounds_left == 0 {
            break differing;
        }
        rounds_left -= 1;
        if let Some(spares) = to_insert {
            insert_all(world, registry, spares);
        }
        remove_requirements(world, record);
    };
    for (name, sources) in &record.owners {
        if let Some(relationship) = registry.component(name).and_then(|component| component.relationship) {
            (relationship.restore_order)(world, sources);
        }
    }
    overridden.into_iter().collect()
}

/// Writes changed values back in place, and gives those that have to be inserted.
fn write_back(world: &mut World, record: &Record<'_>, kept: &mut KeptData) -> Option<LoadedDocument> {
    let mut spares = record.spares_if_changed(world, kept).unwrap_or_else(|error| {
        log::error!("the loaded world cannot be saved, so what observers have changed in it stays: {error}");
        None
    })?;
    let registry = &record.context.registry;
    let spare_kept = KeptData::take_from(&mut spares, registry);
    for column in spares.components.values_mut() {
        column.retain_existing(|entity| world.get_entity(entity).is_ok());
    }
    let comparison = Comparison::new(world, registry, &record.settings, &spares);
    comparison.retain_needed(&mut spares);
    if comparison.renews_pointers {
        *kept = spare_kept;
    }
    spares.resources.retain(|_, resource| !resource.swap(world));
    spares.components.retain(|_, column| {
        column.overwrite(world);
        !column.entities().is_empty()
    });
    Some(spares)
}

/// Removes the required components that the saved world was without.
fn remove_requirements(world: &mut World, record: &Record<'_>) {
    for (name, entities) in &record.without {
        let Some(component) = record.context.registry.component(name) else { continue };
        for &entity in entities {
            if let Ok(mut entity) = world.get_entity_mut(entity) {
                entity.remove_by_id(component.id);
            }
        }
    }
    world.flush();
}

/// The stored names of those that an entity has nevertheless.
fn present_requirements(world: &World, record: &Record<'_>) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for (name, entities) in &record.without {
        let Some(component) = record.context.registry.component(name) else { continue };
        if entities.iter().any(|entity| (component.value_of)(world, *entity).is_some()) {
            names.insert(name.clone());
        }
    }
    names
}
