//! Putting loaded components and resources in a world, and setting aside those that no type claims.

use std::collections::BTreeMap;

use bevy_ecs::change_detection::Tick;
use bevy_ecs::component::ComponentId;
use bevy_ecs::prelude::*;

use crate::kept::KeptData;
use crate::layout::{Column, Inserted, StoredResource, UnclaimedResource};
use crate::registry::Registry;
use crate::report::LoadReport;

/// Values by their stored names.
pub(super) type Named<T> = BTreeMap<String, Box<T>>;

pub(super) struct Inserter<'r> {
    registry: &'r Registry,
    /// When each type was inserted. Whatever changes it afterwards has a later tick.
    pub ticks: BTreeMap<ComponentId, Tick>,
    pub kept: KeptData,
    pub report: LoadReport,
}

impl<'r> Inserter<'r> {
    pub fn new(registry: &'r Registry) -> Self {
        Self { registry, ticks: BTreeMap::new(), kept: KeptData::default(), report: LoadReport::default() }
    }

    pub fn insert_resources(&mut self, world: &mut World, resources: Named<dyn StoredResource>) {
        for (name, resource) in resources_in_order(self.registry, resources) {
            let tick = world.change_tick();
            if let Some(unclaimed) = resource.restore(world) {
                self.set_aside_resource(name, unclaimed);
            } else if let Some(registered) = self.registry.resource(&name) {
                self.ticks.insert(registered.id, tick);
                world.increment_change_tick();
            }
        }
        let missing =
            self.registry.resources.iter().filter(|resource| !self.ticks.contains_key(&resource.id));
        self.report.missing_resources = missing.map(|resource| resource.name).collect();
    }

    fn set_aside_resource(&mut self, name: String, resource: UnclaimedResource) {
        let (is_retired, has_value) = (self.registry.is_retired(&name), resource.0.is_some());
        if has_value && is_retired {
            *self.report.retired.entry(name.clone()).or_default() += 1;
        } else if has_value {
            self.report.kept_resources.push(name.clone());
        }
        if !is_retired {
            self.kept.resources.insert(name, resource);
        }
    }

    pub fn insert_components(&mut self, world: &mut World, columns: Named<dyn Column>) {
        for (name, column) in columns_in_order(world, self.registry, columns) {
            if let Some(registered) = self.registry.component(&name) {
                self.ticks.insert(registered.id, world.change_tick());
                // A type's own hook changes a value in the tick of its insertion, so all such values count as changed.
                if registered.has_add_hook {
                    world.increment_change_tick();
                }
            }
            match column.insert(world) {
                Inserted::All => {}
                Inserted::AllBut(dropped) => self.report.dropped_relationships += dropped,
                Inserted::Unclaimed(rows) if rows.is_empty() => {}
                Inserted::Unclaimed(rows) if self.registry.is_retired(&name) => {
                    *self.report.retired.entry(name).or_default() += rows.len();
                }
                Inserted::Unclaimed(rows) => {
                    self.report.kept_components.insert(name.clone(), rows.len());
                    self.kept.components.insert(name, rows);
                }
            }
            world.increment_change_tick();
        }
    }

    /// Removes the required components that the saved world was `without`.
    pub fn remove_requirements(&mut self, world: &mut World, without: BTreeMap<String, Vec<Entity>>) {
        for (name, entities) in without {
            let Some(component) = self.registry.component(&name) else {
                if !self.registry.is_retired(&name) {
                    self.kept.without.insert(name, entities);
                }
                continue;
            };
            for entity in entities {
                if let Ok(mut entity) = world.get_entity_mut(entity) {
                    entity.remove_by_id(component.id);
                }
            }
        }
    }
}

/// A save may have a type under an old name, as kept data, and under today's. Today's comes last, and so wins.
pub(super) fn resources_in_order(
    registry: &Registry,
    resources: Named<dyn StoredResource>,
) -> Vec<(String, Box<dyn StoredResource>)> {
    let mut resources: Vec<_> = resources.into_iter().collect();
    resources.sort_by_key(|(name, _)| registry.resource(name).is_some_and(|resource| resource.name == name));
    resources
}

/// The columns in the order of their types, and as with resources, today's name after any old one.
pub(super) fn columns_in_order(
    world: &World,
    registry: &Registry,
    columns: Named<dyn Column>,
) -> Vec<(String, Box<dyn Column>)> {
    let order = order_of_types(world, registry);
    let mut columns: Vec<_> = columns.into_iter().collect();
    columns.sort_by_cached_key(|(name, _)| {
        let component = registry.component(name)?;
        Some((order.iter().position(|id| *id == component.id), component.name == name))
    });
    columns
}

/// What a component requires comes before it, so that no default stands in for a saved value. Markers come after
/// data, since their observers tend to read it. Otherwise the order is that of registration.
fn order_of_types(world: &World, registry: &Registry) -> Vec<ComponentId> {
    let requirements =
        |id| world.get_required_components_by_id(id).into_iter().flat_map(|all| all.iter_ids());
    let mut registered: Vec<ComponentId> = registry.components.iter().map(|component| component.id).collect();
    registered
        .sort_by_key(|id| world.components().get_info(*id).is_some_and(|info| info.layout().size() == 0));
    let mut order = Vec::new();
    for id in registered {
        // Requirements include indirect ones, so each component has more of them than any that it requires.
        let mut group: Vec<ComponentId> =
            requirements(id).chain([id]).filter(|id| !order.contains(id)).collect();
        group.sort_by_key(|id| requirements(*id).count());
        order.extend(group);
    }
    order
}
