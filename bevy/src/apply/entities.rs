//! Despawning the saved entities of a world, and spawning those of a save.

use bevy_ecs::entity::EntityHashSet;
use bevy_ecs::entity_disabling::Disabled;
use bevy_ecs::prelude::*;
use bevy_ecs::query::Allow;
use bevy_ecs::resource::IsResource;
use bevy_platform::collections::HashMap;

use crate::Save;
use crate::capture::saved_entities;
use crate::layout::{LoadedDocument, MapWith};
use crate::numbers::{EntityNumbers, is_number};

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

/// The entity that stands for each number of a save, in both directions.
pub(super) struct Spawned {
    by_number: HashMap<Entity, Entity>,
    numbers: HashMap<Entity, Entity>,
}

impl Spawned {
    /// Spawns an entity for each of these numbers.
    pub fn new(world: &mut World, numbers: &[Entity]) -> Self {
        let entities: Vec<Entity> = world.spawn_batch(std::iter::repeat_n(Save, numbers.len())).collect();
        let pairs = numbers.iter().copied().zip(entities);
        Self {
            by_number: pairs.clone().collect(),
            numbers: pairs.map(|(number, entity)| (entity, number)).collect(),
        }
    }

    /// Puts entities in place of the document's numbers. A link to any other number gets one that is despawned.
    pub fn map(&mut self, world: &mut World, document: &mut LoadedDocument) {
        let mut mapper = MapWith(|stored: Entity| {
            let is_mapped = !is_number(stored) && self.numbers.contains_key(&stored);
            if is_mapped || stored == Entity::PLACEHOLDER {
                return stored;
            }
            *self.by_number.entry(stored).or_insert_with(|| {
                let dead = world.spawn_empty();
                let entity = dead.id();
                dead.despawn();
                self.numbers.insert(entity, stored);
                entity
            })
        });
        document.map_owners(&mut mapper);
        document.map_links(&mut mapper);
    }

    /// How many entities there are, with the despawned ones.
    pub fn count(&self) -> usize {
        self.by_number.len()
    }

    /// The numbers for later saves. `next` is the counter of this one.
    pub fn into_numbers(mut self, next: u64) -> EntityNumbers {
        // Only an edited save has links that are no numbers.
        self.numbers.retain(|_, number| is_number(*number));
        EntityNumbers::after_load(self.numbers, next)
    }
}

/// Disables those of the `loaded` entities that were `disabled`, and no others. It comes last in a load, so that the
/// queries of observers have found them.
pub(super) fn restore_disabled(world: &mut World, loaded: &[Entity], disabled: Vec<Entity>) {
    // A component may require `Disabled`, and the game may have enabled its entity since.
    let mut to_enable: EntityHashSet = world.query_filtered::<Entity, With<Disabled>>().iter(world).collect();
    for entity in &disabled {
        to_enable.remove(entity);
    }
    for entity in loaded.iter().filter(|entity| to_enable.contains(*entity)) {
        if let Ok(mut entity) = world.get_entity_mut(*entity) {
            entity.remove::<Disabled>();
        }
    }
    _ = world.try_insert_batch_if_new(disabled.into_iter().map(|entity| (entity, Disabled)));
}
