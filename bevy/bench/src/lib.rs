//! Saving and loading as Bevy itself does: by reflection, as a `DynamicWorld` in RON.

use std::any::TypeId;
use std::error::Error;

use bevy_asset::{AssetPath, LoadFromPath, UntypedHandle};
use bevy_ecs::entity::EntityHashMap;
use bevy_ecs::prelude::*;
use bevy_reflect::TypeRegistry;
use bevy_world_serialization::DynamicWorldBuilder;
use bevy_world_serialization::serde::WorldDeserializer;
use scylla_ser_bevy::Save;
use serde::de::DeserializeSeed;

/// The components in `types` of the entities that have [`Save`], as RON.
pub fn save_by_reflection(world: &mut World, types: &TypeRegistry) -> Result<String, Box<dyn Error>> {
    let mut saved = world.query_filtered::<Entity, With<Save>>();
    let extracted = DynamicWorldBuilder::from_world(world, types).extract_entities(saved.iter(world)).build();
    Ok(extracted.serialize(types)?)
}

/// Spawns the entities in `text`.
pub fn load_by_reflection(world: &mut World, types: &TypeRegistry, text: &str) -> Result<(), Box<dyn Error>> {
    let seed = WorldDeserializer { type_registry: types, load_from_path: &mut NoAssets };
    let loaded = seed.deserialize(&mut ron::Deserializer::from_str(text)?)?;
    Ok(loaded.write_to_world_with(world, &mut EntityHashMap::new(), types)?)
}

struct NoAssets;

impl LoadFromPath for NoAssets {
    fn load_from_path_erased(&mut self, type_id: TypeId, _: AssetPath<'static>) -> UntypedHandle {
        UntypedHandle::default_for_type(type_id)
    }
}
