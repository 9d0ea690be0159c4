//! Saves and loads a hecs world through hecs's own serde support, with a seed.

use hecs::serialize::row::{self, DeserializeContext, SerializeContext, try_serialize};
use hecs::{Entity, EntityBuilder, EntityRef, World};
use scylla_ser::{Settings, serializable};
use serde::de::{DeserializeSeed, MapAccess};
use serde::ser::SerializeMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

#[derive(Serialize, Deserialize, Debug, PartialEq)]
struct Position(glam::Vec3);

/// A component can have versions like any other type.
#[serializable(version = 1)]
#[derive(Serialize, Deserialize, Debug, PartialEq)]
struct Target {
    entity: Entity,
}

#[derive(Serialize, Deserialize)]
enum Component {
    Position,
    Target,
}

struct Components;

impl SerializeContext for Components {
    fn serialize_entity<S: SerializeMap>(
        &mut self,
        entity: EntityRef<'_>,
        mut map: S,
    ) -> Result<S::Ok, S::Error> {
        try_serialize::<Position, _, _>(&entity, &Component::Position, &mut map)?;
        try_serialize::<Target, _, _>(&entity, &Component::Target, &mut map)?;
        map.end()
    }
}

impl DeserializeContext for Components {
    fn deserialize_entity<'de, M: MapAccess<'de>>(
        &mut self,
        mut map: M,
        entity: &mut EntityBuilder,
    ) -> Result<(), M::Error> {
        while let Some(component) = map.next_key()? {
            match component {
                Component::Position => entity.add(map.next_value::<Position>()?),
                Component::Target => entity.add(map.next_value::<Target>()?),
            };
        }
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for Components {
    type Value = World;

    fn deserialize<D: Deserializer<'de>>(mut self, deserializer: D) -> Result<World, D::Error> {
        row::deserialize(&mut self, deserializer)
    }
}

struct Saved<'a>(&'a World);

impl Serialize for Saved<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        row::serialize(self.0, &mut Components, serializer)
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut world = World::new();
    let deer = world.spawn((Position(glam::vec3(1.0, 2.0, 3.0)),));
    let wolf = world.spawn((Position(glam::Vec3::ZERO), Target { entity: deer }));

    for settings in [Settings::default(), Settings::compact_binary()] {
        let bytes = settings.serialize(&Saved(&world))?;
        let loaded = settings.deserialize_seed(Components, &bytes)?;
        let prey = loaded.get::<&Target>(wolf)?.entity;
        assert_eq!(*loaded.get::<&Position>(prey)?, *world.get::<&Position>(deer)?);
        println!("{:?}: {} entities in {} bytes", settings.get_format(), loaded.len(), bytes.len());
    }
    Ok(())
}
