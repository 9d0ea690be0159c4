//! Saves and loads 100,000 entities with five components each, with this crate and with `DynamicWorld` in RON.

use std::error::Error;
use std::time::Duration;

use bevy_app::App;
use bevy_ecs::prelude::*;
use bevy_reflect::{Reflect, TypeRegistry};
use bevy_transform::components::Transform;
use cpu_time::{ProcessTime, ThreadTime};
use scylla_ser::serializable;
use scylla_ser_bevy::prelude::*;
use scylla_ser_bevy_bench::{load_by_reflection, save_by_reflection};
use serde::{Deserialize, Serialize};

const ENTITIES: usize = 100_000;
const ROUNDS: usize = 5;

#[serializable]
#[derive(Component, Reflect, Serialize, Deserialize)]
#[reflect(Component)]
struct Health {
    current: u32,
    max: u32,
}

#[serializable]
#[derive(Component, Reflect, Serialize, Deserialize)]
#[reflect(Component)]
struct Velocity {
    x: f32,
    y: f32,
    z: f32,
}

#[derive(Component, Reflect, Serialize, Deserialize)]
#[reflect(Component)]
struct Target(#[entities] Entity);

fn empty_game() -> App {
    let mut app = App::new();
    app.add_plugins(SavePlugin::new("scylla_ser_bevy_bench"))
        .save_component::<Transform>()
        .save_component::<Name>()
        .save_component::<Health>()
        .save_component::<Velocity>()
        .save_component::<Target>();
    app.update();
    app
}

fn reflected_types() -> TypeRegistry {
    let mut types = TypeRegistry::new();
    types.register::<Transform>();
    types.register::<Name>();
    types.register::<Health>();
    types.register::<Velocity>();
    types.register::<Target>();
    types
}

fn full_game() -> App {
    let (mut app, mut random) = (empty_game(), fastrand::Rng::with_seed(1));
    let world = app.world_mut();
    let entities: Vec<Entity> = world.spawn_batch(std::iter::repeat_n(Save, ENTITIES)).collect();
    for (index, &entity) in entities.iter().enumerate() {
        let [x, y, z, dx, dy, dz] = [1000.0, 1000.0, 1000.0, 5.0, 5.0, 5.0].map(|most| random.f32() * most);
        world.entity_mut(entity).insert((
            Transform::from_xyz(x, y, z),
            Name::new(format!("Unit {index}")),
            Health { current: random.u32(1..=100), max: 100 },
            Velocity { x: dx, y: dy, z: dz },
            Target(entities[random.usize(..ENTITIES)]),
        ));
    }
    app
}

/// A sum over every entity and its target, which only a right load gives again.
fn checksum(world: &mut World) -> u64 {
    let mut units = world.query::<(&Transform, &Name, &Health, &Velocity, &Target)>();
    let of_unit =
        |(transform, name, health, velocity, target): (&Transform, &Name, &Health, &Velocity, &Target)| {
            let target_health = world.get::<Health>(target.0).map_or(0, |health| health.current);
            let floats = transform.translation.x.to_bits() ^ velocity.z.to_bits();
            u64::from(floats) + name.len() as u64 + u64::from(health.current * target_health)
        };
    units.iter(world).map(of_unit).sum()
}

/// The least CPU time that something has taken.
#[derive(Clone, Copy)]
struct Best(Duration);

impl Best {
    fn add(&mut self, time: Duration) {
        self.0 = self.0.min(time);
    }

    /// Times `work` on this thread.
    fn time<T>(&mut self, work: impl FnOnce() -> T) -> T {
        let start = ThreadTime::now();
        let result = work();
        self.add(start.elapsed());
        result
    }

    fn milliseconds(self) -> f64 {
        self.0.as_secs_f64() * 1000.0
    }
}

/// Loads by a command. Gives the CPU time of all threads, and that of the frame that applies the load.
fn time_load(app: &mut App, bytes: &[u8]) -> [Duration; 2] {
    let load_start = ProcessTime::now();
    app.world_mut().commands().queue(LoadWorld::bytes(bytes));
    app.world_mut().flush();
    loop {
        std::thread::sleep(Duration::from_millis(16));
        let frame_start = ThreadTime::now();
        app.update();
        assert!(app.world().resource::<Messages<LoadFailed>>().is_empty());
        if app.world_mut().resource_mut::<Messages<Loaded>>().drain().count() > 0 {
            let frame = frame_start.elapsed();
            return [load_start.elapsed(), frame];
        }
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let (mut game, types) = (full_game(), reflected_types());
    let expected = checksum(game.world_mut());
    let [mut our_save, mut our_load, mut ron_save, mut ron_load] = [Best(Duration::MAX); 4];
    let [mut save_frame, mut load_frame, mut replace_frame] = [Best(Duration::MAX); 3];
    let (mut bytes, mut text) = (Vec::new(), String::new());

    for _ in 0..ROUNDS {
        bytes = our_save.time(|| game.world_mut().save_to_bytes())?;
        text = ron_save.time(|| save_by_reflection(game.world_mut(), &types))?;

        let mut ours = empty_game();
        let [all, frame] = time_load(&mut ours, &bytes);
        our_load.add(all);
        load_frame.add(frame);
        assert_eq!(checksum(ours.world_mut()), expected);
        let mut theirs = empty_game();
        ron_load.time(|| load_by_reflection(theirs.world_mut(), &types, &text))?;
        assert_eq!(checksum(theirs.world_mut()), expected);

        game.world_mut().commands().queue(SaveWorld::bytes());
        save_frame.time(|| game.world_mut().flush());
        game.world_mut().wait_for_saves();
        let [_, frame] = time_load(&mut ours, &bytes);
        replace_frame.add(frame);
    }

    println!("| | scylla_ser_bevy | DynamicWorld, RON | Ratio |\n|---|---|---|---|");
    for (what, ours, theirs) in [
        ("Save, all of it", our_save, ron_save),
        ("Save, main thread", save_frame, ron_save),
        ("Load, all of it", our_load, ron_load),
        ("Load, main thread", load_frame, ron_load),
    ] {
        let (ours, theirs) = (ours.milliseconds(), theirs.milliseconds());
        println!("| {what} | {ours:.1} ms | {theirs:.0} ms | {:.1} |", theirs / ours);
    }
    let (ours, theirs) = (bytes.len() as f64 / 1e6, text.len() as f64 / 1e6);
    println!("| Size | {ours:.2} MB | {theirs:.1} MB | {:.1} |", theirs / ours);
    println!(
        "\nA load that first despawns as many entities: {:.1} ms on the main thread",
        replace_frame.milliseconds()
    );
    Ok(())
}
