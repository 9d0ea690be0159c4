//! The numbers that stand for entities in a save.
//!
//! An entity keeps its number from save to save, and no number is used twice. So links inside data that this build
//! cannot read stay right without being touched, and two saves of one game compare well.
//!
//! Inside a component, a number is held as the `Entity` with those bits. Bevy stores an index inverted, so a small
//! number has an index that no world reaches. A mapper can therefore tell what it has mapped already, which it must,
//! since it meets a shared pointee once for each holder.

use std::sync::{Arc, Mutex, PoisonError};

use bevy_ecs::entity::EntityHashMap;
use bevy_ecs::prelude::*;
use scylla_ser::{Error, ErrorKind, Result};

use crate::layout::LoadedDocument;
use crate::positions::WorldPositions;

/// No `Entity` has the bits 0, and 1 is `Entity::PLACEHOLDER`.
pub(crate) const FIRST_NUMBER: u64 = 2;
/// This bit is set in every entity that a world can have, and clear in every number.
pub(crate) const LIVE_BIT: u64 = 1 << 31;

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

#[derive(Default)]
struct Table {
    /// Those of the last load. They are never forgotten, since data of unknown types may link to them.
    loaded: EntityHashMap<Entity>,
    /// The others that the last save had or linked to.
    later: EntityHashMap<Given>,
    next: u64,
}

struct Given {
    number: Entity,
    /// Whether the save that is being numbered has met the entity.
    is_in_use: bool,
}

impl EntityNumbers {
    /// The numbers after a load. `loaded` has each new entity with its number, and `next` is the save's counter.
    pub fn after_load(loaded: EntityHashMap<Entity>, next: u64) -> Self {
        // A save that was edited by hand may have numbers beyond its counter.
        let highest = loaded.values().map(|number| number.to_bits()).max().unwrap_or(0);
        let next = next.max(highest.saturating_add(1));
        Self(Arc::new(Mutex::new(Table { loaded, later: EntityHashMap::new(), next })))
    }

    /// Puts numbers in the copy of a [`LiveDocument`](crate::capture::LiveDocument): in its lists, and in the
    /// links that `map_entities` visits.
    pub fn number(&self, document: &mut LoadedDocument) -> Result<()> {
        // A link that was made up from bits must not pass for a number. It stays as far from any world.
        document.map_links(
            |link| if is_number(link) { Entity::from_bits(link.to_bits() | LIVE_BIT) } else { link },
        );

        let mut table = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let mut has_run_out = false;
        let mut number_of = |entity: Entity| {
            let number = table.number_of(entity);
            has_run_out |= number.is_none();
            number.unwrap_or(Entity::PLACEHOLDER)
        };
        let numbers: Vec<Entity> = document.entities.iter().copied().map(&mut number_of).collect();
        document.map_owners(|owner| numbers[WorldPositions::position_in(owner)]);
        document.entities = numbers;
        document.map_links(number_of);

        table.later.retain(|_, given| std::mem::take(&mut given.is_in_use));
        document.header.next_entity = table.next.max(FIRST_NUMBER);
        if has_run_out {
            return Err(Error::new(
                ErrorKind::Limit,
                "the save that was loaded has used up the entity numbers",
            ));
        }
        Ok(())
    }
}

impl Table {
    /// `None` if the entity needs a new number, and there is none left.
    fn number_of(&mut self, entity: Entity) -> Option<Entity> {
        if entity == Entity::PLACEHOLDER || is_number(entity) {
            return Some(entity);
        }
        if let Some(&number) = self.loaded.get(&entity) {
            return Some(number);
        }
        if let Some(given) = self.later.get_mut(&entity) {
            given.is_in_use = true;
            return Some(given.number);
        }
        let number = number_from(self.next)?;
        self.next = number.to_bits() + 1;
        self.later.insert(entity, Given { number, is_in_use: true });
        Some(number)
    }
}
