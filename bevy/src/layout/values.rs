//! What loaded columns and resources have in common.

use std::any::Any;

use bevy_ecs::entity::{Entity, EntityMapper};
use scylla_ser::erased::DynSerialize;
use scylla_ser::{Result, Settings};

/// The loaded values of one type.
pub(crate) trait Values: DynSerialize + Send {
    fn map_links(&mut self, mapper: &mut dyn EntityMapper);

    /// The value at this index. There is none if the type is not registered.
    fn as_any(&self, _index: usize) -> Option<&dyn Any> {
        None
    }
}

impl dyn Values + '_ {
    /// Shows each entity that `map_entities` visits.
    pub fn visit_links(&mut self, mut visit: impl FnMut(Entity)) {
        self.map_links(&mut MapWith(|link| {
            visit(link);
            link
        }));
    }

    /// These values as a document of their own.
    pub fn to_bytes(&self, settings: &Settings) -> Result<Vec<u8>> {
        settings.serialize(self as &dyn DynSerialize)
    }
}

/// Makes an [`EntityMapper`] of a closure.
pub(super) struct MapWith<F>(pub F);

impl<F: FnMut(Entity) -> Entity> EntityMapper for MapWith<F> {
    fn get_mapped(&mut self, source: Entity) -> Entity {
        (self.0)(source)
    }

    fn set_mapped(&mut self, _: Entity, _: Entity) {}
}
