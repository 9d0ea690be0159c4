//! Finding out which of the spare values the world needs.

use bevy_ecs::prelude::*;
use scylla_ser::binary::Outline;
use scylla_ser::erased::DynSerialize;
use scylla_ser::{Settings, Value};

use crate::layout::{Column, LoadedDocument};
use crate::registry::{ComponentType, Registry};

/// Compares spares with the world's values by how they would be stored. A value that would be stored the same is left
/// alone, since a hook may have filled its skipped fields.
pub(super) struct Comparison<'a> {
    world: &'a World,
    registry: &'a Registry,
    settings: &'a Settings,
    /// The spares share pointers only with each other. So if one that has any is needed, all such are.
    pub renews_pointers: bool,
}

impl<'a> Comparison<'a> {
    pub fn new(
        world: &'a World,
        registry: &'a Registry,
        settings: &'a Settings,
        spares: &LoadedDocument,
    ) -> Self {
        let mut comparison = Self { world, registry, settings, renews_pointers: false };
        comparison.renews_pointers = comparison.have_pointers_changed(spares);
        comparison
    }

    /// Drops the spares that the world does not need.
    pub fn retain_needed(&self, spares: &mut LoadedDocument) {
        spares.resources.retain(|name, spare| {
            let live = self.registry.resource(name).map(|resource| (resource.gather)(self.world));
            live.is_some_and(|live| self.is_needed(&**spare, &*live))
        });
        spares.components.retain(|name, column| {
            let Some(component) = self.registry.component(name) else { return false };
            if !self.is_needed(&**column, &*(component.rows_of)(self.world, column.entities())) {
                return false;
            }
            let is_needed = self.needed_rows(&**column, component);
            column.retain(&|row| is_needed[row]);
            true
        });
    }

    fn needed_rows(&self, column: &dyn Column, component: &ComponentType) -> Vec<bool> {
        let is_needed = |(row, entity): (usize, &Entity)| {
            (component.value_of)(self.world, *entity)
                .is_none_or(|live| self.is_needed(column.value(row), live))
        };
        column.entities().iter().enumerate().map(is_needed).collect()
    }

    /// The types with pointers are compared all together, which also shows whether they still share them.
    fn have_pointers_changed(&self, spares: &LoadedDocument) -> bool {
        let (mut saved, mut live) = (Vec::<&dyn DynSerialize>::new(), Vec::new());
        for (name, column) in &spares.components {
            if let Some(component) = self.registry.component(name).filter(|_| self.has_pointers(&**column)) {
                saved.push(&**column);
                live.push((component.rows_of)(self.world, column.entities()));
            }
        }
        for (name, spare) in &spares.resources {
            if let Some(resource) = self.registry.resource(name).filter(|_| self.has_pointers(&**spare)) {
                saved.push(&**spare);
                live.push((resource.gather)(self.world));
            }
        }
        self.differs(&saved, &live)
    }

    fn is_needed(&self, spare: &dyn DynSerialize, live: &dyn DynSerialize) -> bool {
        (self.renews_pointers && self.has_pointers(spare)) || self.differs(spare, live)
    }

    fn differs(&self, spare: &dyn DynSerialize, live: &dyn DynSerialize) -> bool {
        let (Ok(spare), Ok(live)) = (self.settings.serialize(spare), self.settings.serialize(live)) else {
            return true;
        };
        if spare == live {
            return false;
        }
        // Values also compare equal when a hash map has another order.
        match (self.settings.deserialize::<Value>(&spare), self.settings.deserialize::<Value>(&live)) {
            (Ok(spare), Ok(live)) => spare != live,
            _ => true,
        }
    }

    /// A lone `Weak` cannot be serialized, and is a pointer too.
    fn has_pointers(&self, value: &dyn DynSerialize) -> bool {
        let bytes = self.settings.clone().drop_outside_links(false).serialize(value);
        !bytes.and_then(|bytes| Outline::of(&bytes)).is_ok_and(|outline| outline.pointees == 0)
    }
}
