//! Undoing what hooks and observers have done to loaded values.
//!
//! An observer that gives each new monster full health cannot tell a loaded one from a new one. Saved types need
//! no `Clone`, so if any value has been changed, the save is read a second time for a spare.

use bevy_ecs::change_detection::{ComponentTicks, Tick};
use bevy_ecs::component::ComponentId;
use bevy_ecs::prelude::*;
use scylla_ser::binary::Outline;
use scylla_ser::erased::DynSerialize;
use scylla_ser::{Settings, Value};

use super::insert::{Inserter, columns_in_order, resources_in_order};
use crate::capture::saved_entities_with;
use crate::context::Context;
use crate::layout::{Inserted, LoadedDocument};

/// Gives each loaded component and resource that has been changed its saved value again.
pub(super) fn undo_changes(
    world: &mut World,
    inserter: &mut Inserter<'_>,
    context: &Context,
    read_spare: impl FnOnce(&mut World) -> Option<LoadedDocument>,
) {
    if !inserter.ticks.iter().any(|(id, tick)| has_changed(world, *id, *tick)) {
        return;
    }
    let Some(mut spare) = read_spare(world) else { return };
    let mut judge = Judge { settings: context.wide_settings(), renews_pointers: false };
    judge.renews_pointers = has_changed_pointers(world, &mut spare, inserter, context, &judge);

    for (name, mut column) in columns_in_order(world, &context.registry, spare.components) {
        let id = context.registry.component(&name).map(|component| component.id);
        column.retain(world, &mut |entity, saved, live| {
            judge.must_replace(saved, live, is_touched(world, inserter, entity, id))
        });
        if let Inserted::Unclaimed(rows) = column.insert(world)
            && let Some(kept) = inserter.kept.components.get_mut(&name).filter(|_| judge.renews_pointers)
        {
            *kept = rows;
        }
    }
    // The hooks have now run for some components again, so resources are looked at last.
    world.flush();
    for (name, saved) in resources_in_order(&context.registry, spare.resources) {
        let must_replace = match context.registry.resource(&name) {
            Some(resource) => {
                let is_touched =
                    is_touched(world, inserter, holder_of(world, resource.id), Some(resource.id));
                judge.must_replace(&*saved, &*(resource.gather)(world), is_touched)
            }
            None => judge.renews_pointers,
        };
        if must_replace
            && let Some(unclaimed) = saved.restore(world)
            && let Some(kept) = inserter.kept.resources.get_mut(&name)
        {
            *kept = unclaimed;
        }
    }
}

/// The entity that a resource is on, if there is one.
fn holder_of(world: &World, resource: ComponentId) -> Entity {
    world.resource_entities().get(resource).unwrap_or(Entity::PLACEHOLDER)
}

fn ticks_of(world: &World, entity: Entity, id: ComponentId) -> Option<ComponentTicks> {
    world.get_entity(entity).ok()?.get_change_ticks_by_id(id)
}

/// Whether any saved value of this type has been accessed mutably or replaced since it was `inserted`.
fn has_changed(world: &World, id: ComponentId, inserted: Tick) -> bool {
    let mut holders = saved_entities_with(world, id).chain([holder_of(world, id)]);
    holders.any(|entity| ticks_of(world, entity, id).is_some_and(|ticks| ticks.changed != inserted))
}

/// The same for one value.
fn is_touched(world: &World, inserter: &Inserter<'_>, entity: Entity, id: Option<ComponentId>) -> bool {
    let Some(id) = id else { return false };
    ticks_of(world, entity, id).is_some_and(|ticks| inserter.ticks.get(&id) != Some(&ticks.changed))
}

/// Whether a value that is to be replaced holds a shared pointer.
fn has_changed_pointers(
    world: &World,
    spare: &mut LoadedDocument,
    inserter: &Inserter<'_>,
    context: &Context,
    judge: &Judge,
) -> bool {
    let mut found = false;
    let mut look = |entity, id, saved: &dyn DynSerialize, live: &dyn DynSerialize| {
        found = found
            || (is_touched(world, inserter, entity, id)
                && judge.has_pointers(saved)
                && judge.differs(saved, live));
    };
    for (name, column) in &mut spare.components {
        let id = context.registry.component(name).map(|component| component.id);
        column.retain(world, &mut |entity, saved, live| {
            look(entity, id, saved, live);
            true
        });
    }
    for (name, saved) in &spare.resources {
        if let Some(resource) = context.registry.resource(name) {
            look(holder_of(world, resource.id), Some(resource.id), &**saved, &*(resource.gather)(world));
        }
    }
    found
}

/// Decides which values are replaced by their spares.
struct Judge {
    settings: Settings,
    /// The spares share pointers only with each other. So if one that has any is used, all such must be.
    renews_pointers: bool,
}

impl Judge {
    /// A value that would be stored the same is left alone, since a hook may have filled its skipped fields.
    fn must_replace(&self, saved: &dyn DynSerialize, live: &dyn DynSerialize, is_touched: bool) -> bool {
        (is_touched && self.differs(saved, live)) || (self.renews_pointers && self.has_pointers(saved))
    }

    fn differs(&self, saved: &dyn DynSerialize, live: &dyn DynSerialize) -> bool {
        let settings = self.settings.clone().drop_outside_links(true);
        let (Ok(saved), Ok(live)) = (settings.serialize(saved), settings.serialize(live)) else {
            return true;
        };
        // Values also compare equal when a hash map has another order.
        saved != live
            && settings.deserialize::<Value>(&saved).ok() != settings.deserialize::<Value>(&live).ok()
    }

    /// A lone `Weak` cannot be serialized, and is a pointer too.
    fn has_pointers(&self, value: &dyn DynSerialize) -> bool {
        let bytes = self.settings.clone().drop_outside_links(false).serialize(value);
        !bytes.and_then(|bytes| Outline::of(&bytes)).is_ok_and(|outline| outline.pointees == 0)
    }
}
