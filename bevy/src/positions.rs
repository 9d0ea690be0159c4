//! Where each entity stands in a save's list of entities.
//!
//! Every row of every column names an entity, so a hash for each would cost more than reading the values does.

use bevy_ecs::archetype::Archetype;
use bevy_ecs::prelude::*;
use bevy_platform::collections::HashMap;

use crate::numbers::FIRST_NUMBER;

/// The positions of a world's saved entities, which follow from where the world stores them.
pub(crate) struct WorldPositions<'w> {
    world: &'w World,
    /// By archetype: the position of its first entity.
    starts: Vec<u64>,
}

impl<'w> WorldPositions<'w> {
    /// For the list that has the entities of these archetypes, one after the other.
    pub fn new(world: &'w World, archetypes: impl Iterator<Item = &'w Archetype>) -> Self {
        let (mut starts, mut next) = (vec![0; world.archetypes().len()], 0);
        for archetype in archetypes {
            starts[archetype.id().index()] = next;
            next += u64::from(archetype.len());
        }
        Self { world, starts }
    }

    /// Replaces each of these saved entities with its position, counted from the first number. Positions mostly
    /// follow each other, so they are written as a few ranges.
    pub fn replace(&self, entities: &mut [Entity]) {
        for entity in entities {
            if let Ok(location) = self.world.entities().get_spawned(*entity) {
                let start = self.starts[location.archetype_id.index()];
                *entity =
                    Entity::from_bits(FIRST_NUMBER + start + u64::from(location.archetype_row.index_u32()));
            }
        }
    }

    /// The position that [`replace`](Self::replace) has put in place of an entity.
    pub fn position_in(replaced: Entity) -> usize {
        (replaced.to_bits() - FIRST_NUMBER) as usize
    }
}

/// The positions of a save's numbers.
pub(crate) struct NumberPositions {
    numbers: Vec<Entity>,
    by_number: HashMap<Entity, usize>,
    /// The position after the one that was found last.
    next: usize,
}

impl NumberPositions {
    /// The error is a number that is listed twice.
    pub fn new(numbers: Vec<Entity>) -> Result<Self, Entity> {
        let mut by_number = HashMap::with_capacity(numbers.len());
        for (position, &number) in numbers.iter().enumerate() {
            if by_number.insert(number, position).is_some() {
                return Err(number);
            }
        }
        Ok(Self { numbers, by_number, next: 0 })
    }

    pub fn numbers(&self) -> &[Entity] {
        &self.numbers
    }

    pub fn contains(&self, number: Entity) -> bool {
        self.by_number.contains_key(&number)
    }

    /// It is quick when numbers are asked for in the order of the list.
    pub fn find(&mut self, number: Entity) -> Option<usize> {
        let is_next = self.numbers.get(self.next) == Some(&number);
        let position = if is_next { self.next } else { *self.by_number.get(&number)? };
        self.next = position + 1;
        Some(position)
    }
}
