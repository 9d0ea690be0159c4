//! The numbers that stand for entities in a save.
//!
//! An entity keeps its number from save to save, and no number is used twice. So links inside data that this build
//! cannot read stay right without being touched, and two saves of one game compare well.
//!
//! Inside a component, a number is held as the `Entity` with those bits. Bevy stores an index inverted, so a small
//! number has an index that no world reaches. A mapper can therefore tell what it has mapped already, which it must,
//! since it meets a shared pointee once for each holder.

use std::sync::{Arc, Mutex, PoisonError};

use bevy_ecs::prelude::*;
use bevy_platform::collections::HashMap;
use scylla_ser::{Error, ErrorKind, Result};

use crate::layout::{LoadedDocument, MapWith};

/// No `Entity` has the bits 0, and 1 is `Entity::PLACEHOLDER`.
const FIRST_NUMBER: u64 = 2;
/// This bit is set in every entity that a world can have, and clear in every number.
const LIVE_BIT: u64 = 1 << 31;

/// Whether `entity` holds a number.
pub(crate) fn is_number(entity: Entity) -> bool {
    entity.to_bits() & LIVE_BIT == 0 && u64::from(entity.to_bits() as u32) >= FIRST_NUMBER
}

/// The lowest number that is not below `bits`.
fn number_from(bits: u64) -> Option<Entity> {
    let low_half = u64::from(u32::MAX);
    let bits = if bits & LIVE_BIT == 0 { bits } else { (bits | low_half).checked_add(1)? };
    Entity::try_from_bits(bits.max((bits & !low_half) + FIRST_NUMBER))
}

/// Saves that are in flight share it. A load gives the world a new one.
#[derive(Resource, Clone, Default)]
pub(crate) struct EntityNumbers(Arc<Mutex<Table>>);

/// Dead entities may all have one index, and would then collide in an `EntityHashMap`.
#[derive(Default)]
struct Table {
    /// Those of the last load. They are never forgotten, since data of unknown types may link to them.
    loaded: HashMap<Entity, Entity>,
    /// The others that the last save had or linked to.
    later: HashMap<Entity, Entity>,
    next: u64,
}

impl EntityNumbers {
    /// The numbers after a load. `loaded` has each new entity with its number, and `next` is the save's counter.
    pub fn after_load(loaded: HashMap<Entity, Entity>, next: u64) -> Self {
        // A save that was edited by hand may have numbers beyond its counter.
        let highest = loaded.values().map(|number| number.to_bits()).max().unwrap_or(0);
        let next = next.max(highest.saturating_add(1));
        Self(Arc::new(Mutex::new(Table { loaded, later: HashMap::new(), next })))
    }

    /// Replaces every entity that the document lists or that `map_entities` visits with its number.
    pub fn number(&self, document: &mut LoadedDocument) -> Result<()> {
        // A link that was made up from bits must not pass for a number. It stays as far from any world.
        document.map_links(&mut MapWith(|link: Entity| {
            if is_number(link) { Entity::from_bits(link.to_bits() | LIVE_BIT) } else { link }
        }));

        let mut table = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let mut in_use = HashMap::with_capacity(document.entities.len().saturating_sub(table.loaded.len()));
        let mut has_run_out = false;
        let mut mapper = MapWith(|entity: Entity| {
            if entity == Entity::PLACEHOLDER || is_number(entity) {
                return entity;
            }
            if let Some(&number) = table.loaded.get(&entity) {
                return number;
            }
            *in_use.entry(entity).or_insert_with(|| {
                let number = table.later.get(&entity).copied().or_else(|| table.take_next());
                has_run_out |= number.is_none();
                number.unwrap_or(Entity::PLACEHOLDER)
            })
        });
        document.map_owners(&mut mapper);
        document.map_links(&mut mapper);
        if has_run_out {
            return Err(Error::new(
                ErrorKind::Limit,
                "the save that was loaded has used up the entity numbers",
            ));
        }
        table.later = in_use;
        document.header.next_entity = table.next.max(FIRST_NUMBER);
        Ok(())
    }
}

impl Table {
    fn take_next(&mut self) -> Option<Entity> {
        let number = number_from(self.next)?;
        self.next = number.to_bits() + 1;
        Some(number)
    }
}
