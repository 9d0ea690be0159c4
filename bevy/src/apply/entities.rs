//! Despawning the saved entities of a world, and spawning those of a save.

use bevy_ecs::entity::{EntityHashMap, EntityHashSet};
use bevy_ecs::entity_disabling::Disabled;
use bevy_ecs::prelude::*;
use bevy_ecs::query::Allow;
use bevy_ecs::resource::IsResource;
use bevy_platform::collections::HashMap;

use crate::Save;
use crate::capture::saved_entities;
use crate::layout::LoadedDocument;
use crate::numbers::{EntityNumbers, is_number};
use crate::positions::NumberPositions;

/// How often the saved entities are despawned while the game's observers answer by spawning others.
const DESPAWN_ROUNDS: usize = 16;

pub(super) fn despawn_saved(world: &mut World) {
    for _ in 0..DESPAWN_ROUNDS {
        // One by one, each parent would despawn its children in a nested call, and a long chain has no room for that.
        world.despawn_all::<(With<Save>, Allow<Disabled>, Without<IsResource>)>();
        let left = saved_entities(world);
        if left.is_empty() {
            return;
        }
        // These are new, or are disabled by a component of the game's own.
        for entity in left {
            _ = world.try_despawn(entity);
        }
    }
}

/// The entity that stands for each number of a save.
pub(super) struct Spawned {
    positions: NumberPositions,
    entities: Vec<Entity>,
    /// For links to what the save does not have.
    dead: HashMap<Entity, Entity>,
    /// The way back, from all of these entities.
    numbers: EntityHashMap<Entity>,
}

impl Spawned {
    /// Spawns an entity for each number.
    pub fn new(world: &mut World, positions: NumberPositions) -> Self {
        let entities: Vec<Entity> =
            world.spawn_batch(std::iter::repeat_n(Save, positions.numbers().len())).collect();
        let numbers = entities.iter().copied().zip(positions.numbers().iter().copied()).collect();
        Self { positions, entities, dead: HashMap::new(), numbers }
    }

    /// Puts entities in place of the document's numbers.
    pub fn map(&mut self, world: &mut World, document: &mut LoadedDocument) {
        document.entities.clone_from(&self.entities);
        document.map_owners(|number| self.entity_for(number, world));
        // One that is no number is the placeholder, or is behind a shared pointer and has been mapped already.
        document.map_links(|link| if is_number(link) { self.entity_for(link, world) } else { link });
        // They are despawned only now, so that each has an index of its own, which is what an entity is hashed by.
        for &entity in self.dead.values() {
            _ = world.try_despawn(entity);
        }
    }

    /// A number that the save does not have gets an entity that is despawned, and so can never be another's.
    fn entity_for(&mut self, number: Entity, world: &mut World) -> Entity {
        if let Some(position) = self.positions.find(number) {
            return self.entities[position];
        }
        *self.dead.entry(number).or_insert_with(|| {
            let entity = world.spawn_empty().id();
            self.numbers.insert(entity, number);
            entity
        })
    }

    pub fn dead_count(&self) -> usize {
        self.dead.len()
    }

    /// The numbers for later saves. `next` is the counter of this one.
    pub fn into_numbers(self, next: u64) -> EntityNumbers {
        EntityNumbers::after_load(self.numbers, next)
    }
}

/// Disables those of the `loaded` entities that were `disabled`, and no others. It comes late in a load, so that the
/// queries of observers have found them. Says whether it has changed any.
pub(super) fn restore_disabled(world: &mut World, loaded: &[Entity], disabled: Vec<Entity>) -> bool {
    // A component may require `Disabled`, and the game may have enabled its entity since.
    let mut to_enable: EntityHashSet = world.query_filtered::<Entity, With<Disabled>>().iter(world).collect();
    for entity in &disabled {
        to_enable.remove(entity);
    }
    let mut has_changed = !disabled.is_empty();
    for entity in loaded.iter().filter(|entity| to_enable.contains(*entity)) {
        if let Ok(mut entity) = world.get_entity_mut(*entity) {
            entity.remove::<Disabled>();
            has_changed = true;
        }
    }
    _ = world.try_insert_batch_if_new(disabled.into_iter().map(|entity| (entity, Disabled)));
    world.flush();
    has_changed
}
