//! The part of a load that needs the world: replacing the saved entities and resources.

mod compare;
mod entities;
mod insert;
mod record;
mod undo;

use std::mem::take;

use bevy_ecs::prelude::*;

use crate::context::Parsed;
use crate::kept::KeptData;
use crate::report::LoadReport;
use entities::{Spawned, despawn_saved, restore_disabled};
use insert::insert_all;
pub(crate) use insert::restore_order;
use record::Record;
use undo::undo_changes;

/// The world has this resource only while a load replaces its entities.
///
/// Hooks and observers run during a load as at any other time. One that should not, such as one that spawns a
/// saved weapon for each new monster, can look for this.
#[derive(Resource, Debug)]
#[non_exhaustive]
pub struct ApplyingSave;

/// Replaces what is saved in `world`.
pub(crate) fn apply(world: &mut World, parsed: Parsed) -> LoadReport {
    let Parsed { mut document, positions, mut report, context } = parsed;
    world.insert_resource(ApplyingSave);
    despawn_saved(world);
    let mut spawned = Spawned::new(world, positions);
    spawned.map(world, &mut document);
    report.entities = take(&mut document.entities);
    report.dead_links += spawned.dead_count();
    let (header, disabled) = (take(&mut document.header), take(&mut document.disabled));

    let record = Record::of(&document, &context);
    let mut kept = KeptData::take_from(&mut document, &context.registry);
    insert_all(world, &context.registry, document);
    report.overridden = undo_changes(world, &record, &mut kept);
    if restore_disabled(world, &report.entities, disabled) {
        report.overridden = undo_changes(world, &record, &mut kept);
    }
    for name in &report.overridden {
        log::error!("a hook or observer keeps changing `{name}`, so it was not loaded as it was saved");
    }

    world.insert_resource(spawned.into_numbers(header.next_entity));
    world.insert_resource(kept);
    world.remove_resource::<ApplyingSave>();
    report
}
