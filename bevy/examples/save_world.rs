//! A headless game is played and saved, gets a patch, loads the old save and goes on.

use std::path::Path;

use bevy_app::{App, AppExit, Startup, Update};
use bevy_ecs::prelude::*;
use bevy_transform::components::Transform;
use scylla_ser::serializable;
use scylla_ser_bevy::prelude::*;
use serde::{Deserialize, Serialize};

const SLOT: &str = "Before the bridge";

#[derive(Component, Serialize, Deserialize)]
struct Follows(#[entities] Entity);

#[derive(Resource, Serialize, Deserialize, Default)]
struct Turn(u32);

/// What both releases have.
fn base_game(saves: &Path) -> App {
    let mut app = App::new();
    app.add_plugins(SavePlugin::in_folder(saves))
        .save_component::<Name>()
        .save_component::<Transform>()
        .save_component::<Follows>()
        .save_resource::<Turn>()
        .init_resource::<Turn>()
        .add_observer(|saved: On<Saved>| println!("Saved \"{}\".", saved.slot))
        .add_observer(|failed: On<SaveFailed>, commands: Commands| give_up(&failed.error, commands))
        .add_observer(|failed: On<LoadFailed>, commands: Commands| give_up(&failed.error, commands))
        .set_runner(|mut app| {
            loop {
                app.update();
                if let Some(exit) = app.should_exit() {
                    return exit;
                }
            }
        });
    app
}

fn give_up(error: &scylla_ser::Error, mut commands: Commands) {
    eprintln!("{error}");
    commands.write_message(AppExit::error());
}

fn take_turn(mut turn: ResMut<Turn>, mut walkers: Query<&mut Transform, Without<ChildOf>>) {
    turn.0 += 1;
    for mut transform in &mut walkers {
        transform.translation.x += 1.0;
    }
}

/// Every third turn ends the session. The save is still finished before the app exits.
fn save_and_quit(turn: Res<Turn>, mut commands: Commands) {
    if turn.0.is_multiple_of(3) {
        commands.save_slot(SLOT);
        commands.write_message(AppExit::Success);
    }
}

mod release_1 {
    use super::*;

    #[derive(Component, Serialize, Deserialize)]
    struct Hp {
        points: u32,
    }

    #[derive(Component, Serialize, Deserialize)]
    struct Torch {
        seconds: u32,
    }

    #[derive(Component, Serialize, Deserialize)]
    struct Hunger(u8);

    pub fn play(saves: &Path) -> AppExit {
        base_game(saves)
            .save_component::<Hp>()
            .save_component::<Torch>()
            .save_component::<Hunger>()
            .add_systems(Startup, new_game)
            .add_systems(Update, (take_turn, save_and_quit).chain())
            .run()
    }

    fn new_game(mut commands: Commands) {
        let hero =
            commands.spawn((Save, Name::new("Ada"), Transform::default(), Hp { points: 40 }, Hunger(2))).id();
        commands.spawn((Save, Name::new("Torch"), Torch { seconds: 5 }, ChildOf(hero)));
        commands.spawn((Save, Name::new("Rope"), ChildOf(hero)));
        commands.spawn((Save, Name::new("Dog"), Transform::from_xyz(-2.0, 0.0, 0.0), Follows(hero)));
    }
}

/// `Hp` is now `Health`, a torch counts milliseconds, and `Hunger` is gone.
mod release_2 {
    use super::*;

    #[serializable(old_names = ["Hp"])]
    #[derive(Component, Serialize, Deserialize)]
    struct Health {
        points: u32,
    }

    #[serializable(version = 3)]
    #[migration(from = 1, to = 2, renames = [("seconds", "millis")])]
    #[migration(from = 2, to = 3, adds = [], with = |torch| Self { millis: torch.millis * 1000 })]
    #[derive(Component, Serialize, Deserialize)]
    struct Torch {
        millis: u32,
    }

    pub fn play(saves: &Path) -> AppExit {
        base_game(saves)
            .save_component::<Health>()
            .save_component::<Torch>()
            .add_observer(|loaded: On<Loaded>| print!("{}", loaded.report))
            .add_systems(Startup, |mut commands: Commands| commands.load_slot(SLOT))
            .add_systems(
                Update,
                (take_turn, describe, save_and_quit).chain().run_if(any_with_component::<Save>),
            )
            .run()
    }

    fn describe(
        turn: Res<Turn>,
        hero: Single<(&Name, &Transform, &Health, &Children)>,
        torch: Single<&Torch>,
        follower: Single<(&Name, &Follows)>,
        names: Query<&Name>,
    ) -> Result {
        let (name, transform, health, items) = *hero;
        let items =
            items.iter().map(|item| names.get(item).map(Name::as_str)).collect::<Result<Vec<_>, _>>()?;
        println!(
            "Turn {}: {name} is at {} with {} health and {items:?}. The torch has {} ms. {} follows {}.",
            turn.0,
            transform.translation.x,
            health.points,
            torch.millis,
            follower.0,
            names.get(follower.1.0)?,
        );
        Ok(())
    }
}

fn main() -> Result<AppExit> {
    let saves = tempfile::tempdir()?;
    println!("Release 1 plays three turns.");
    let exit = release_1::play(saves.path());
    if exit.is_error() {
        return Ok(exit);
    }
    println!("\nRelease 2 has a renamed component, a step, and a removed component.");
    Ok(release_2::play(saves.path()))
}
