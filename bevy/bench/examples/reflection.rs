//! Shows what Bevy's own saving by reflection does with a type that has a migration step.

use std::error::Error;

use bevy_ecs::prelude::*;
use bevy_reflect::{GetTypeRegistration, Reflect, ReflectDeserialize, ReflectSerialize, TypeRegistry};
use scylla_ser::serializable;
use scylla_ser_bevy::Save;
use scylla_ser_bevy_bench::{load_by_reflection, save_by_reflection};
use serde::{Deserialize, Serialize};

/// Defines two releases of one component, the second with a step that turns seconds into milliseconds.
macro_rules! releases {
    ($first:ident, $second:ident, $($reflected:ident),*) => {
        #[serializable]
        #[derive(Component, Reflect, Serialize, Deserialize)]
        #[reflect($($reflected),*)]
        #[type_path = "game"]
        #[type_name = "Fuse"]
        struct $first {
            time: u32,
        }

        #[serializable(version = 2)]
        #[migration(from = 1, to = 2, adds = [], with = |fuse| Self { time: fuse.time * 1000 })]
        #[derive(Component, Reflect, Serialize, Deserialize)]
        #[reflect($($reflected),*)]
        #[type_path = "game"]
        #[type_name = "Fuse"]
        struct $second {
            time: u32,
        }
    };
}

releases!(OldByFields, NewByFields, Component);
releases!(OldBySerde, NewBySerde, Component, Serialize, Deserialize);

fn only<T: GetTypeRegistration>() -> TypeRegistry {
    let mut types = TypeRegistry::new();
    types.register::<T>();
    types
}

fn saved<T: Component + GetTypeRegistration>(component: T) -> Result<String, Box<dyn Error>> {
    let mut world = World::new();
    world.spawn((Save, component));
    save_by_reflection(&mut world, &only::<T>())
}

fn loaded<T: Component + GetTypeRegistration>(
    text: &str,
    time: fn(&T) -> u32,
) -> Result<u32, Box<dyn Error>> {
    let mut world = World::new();
    load_by_reflection(&mut world, &only::<T>(), text)?;
    Ok(time(world.query::<&T>().single(&world)?))
}

fn main() -> Result<(), Box<dyn Error>> {
    println!("A step is to turn 5 into 5000.");
    let by_fields = saved(OldByFields { time: 5 })?;
    println!("#[reflect(Component)]: {:?}", loaded::<NewByFields>(&by_fields, |fuse| fuse.time));
    let by_serde =
        saved(OldBySerde { time: 5 }).and_then(|text| loaded::<NewBySerde>(&text, |fuse| fuse.time));
    println!("#[reflect(Component, Serialize, Deserialize)]: {by_serde:?}");
    let removed = load_by_reflection(&mut World::new(), &TypeRegistry::new(), &by_fields);
    println!("With the type removed: {:?}", removed.map_err(|error| error.to_string()));
    Ok(())
}
