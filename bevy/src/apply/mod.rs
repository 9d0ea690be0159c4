//! The part of a load that needs the world: replacing the saved entities and resources.

mod entities;
mod insert;
mod undo;

use bevy_ecs::prelude::*;

use crate::context::Parsed;
use crate::layout::LoadedDocument;
use crate::report::LoadReport;
use entities::{Spawned, despawn_saved, restore_disabled};
use insert::Inserter;

/// The world has this resource only while a load replaces its entities.
///
/// Hooks and observers run during a load as at any other time. One that should not, such as one that spawns a
/// saved weapon for each new monster, can look for this.
#[derive(Resource, Debug)]
#[non_exhaustive]
pub struct ApplyingSave;

/// Replaces what is saved in `world`.
pub(crate) fn apply(world: &mut World, parsed: Parsed) -> LoadReport {
    let Parsed { mut document, positions, migrations, source, context } = parsed;
    world.insert_resource(ApplyingSave);
    despawn_saved(world);
    let mut spawned = Spawned::new(world, positions);
    spawned.map(world, &mut document);

    let LoadedDocument { header, entities, disabled, resources, components, without, .. } = document;
    let mut inserter = Inserter::new(&context.registry);
    inserter.insert_resources(world, resources);
    inserter.insert_components(world, components);
    world.flush();
    undo::undo_changes(world, &mut inserter, &context, |world| {
        let mut spare = context.read(&source).ok()?.0;
        spawned.map(world, &mut spare);
        Some(spare)
    });
    inserter.remove_requirements(world, without);
    restore_disabled(world, &entities, disabled);
    world.flush();

    let dead_links = spawned.dead_count();
    world.insert_resource(spawned.into_numbers(header.next_entity));
    world.insert_resource(inserter.kept);
    world.remove_resource::<ApplyingSave>();
    LoadReport { entities, migrations, dead_links, ..inserter.report }
}
