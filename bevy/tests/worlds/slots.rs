//! Commands, events, the I/O pool and the disk.

use std::sync::{Condvar, Mutex};
use std::thread::{self, ThreadId};

use bevy_app::{AppExit, Last, OnAppExitSystems};
use scylla_ser::file::SlotName;
use scylla_ser_bevy::SaveTarget;
use tempfile::TempDir;

use crate::common::*;

fn game_in(folder: &TempDir) -> App {
    let mut app = game();
    app.world_mut().resource_mut::<SaveConfig>().folder = Some(folder.path().join("saves"));
    app
}

/// Applies commands as the end of a system does.
fn command(app: &mut App, queue: impl FnOnce(&mut Commands<'_, '_>)) {
    queue(&mut app.world_mut().commands());
    app.world_mut().flush();
}

fn score_in(folder: &TempDir, slot: impl Into<SlotName>) -> u32 {
    let mut app = game_in(folder);
    command(&mut app, |commands| commands.load_slot(slot));
    app.world_mut().wait_for_saves();
    app.world().resource::<Score>().0
}

#[test]
fn saves_and_loads_in_one_frame_take_effect_in_order() {
    let folder = TempDir::new().unwrap();
    let mut app = game_in(&folder);
    for score in 1..=20 {
        command(app.insert_resource(Score(score)), |commands| commands.save_slot("quick"));
    }
    command(app.insert_resource(Score(99)), |commands| {
        commands.load_slot("quick");
        commands.save_slot("copy");
    });
    let mut saved = Vec::new();
    while saved.len() < 21 {
        app.update();
        saved.extend(drain::<Saved>(&mut app));
        assert!(drain::<SaveFailed>(&mut app).is_empty());
    }
    assert_eq!(saved[20].slot, "copy".into());
    assert_eq!((app.world().resource::<Score>().0, score_in(&folder, "copy")), (20, 20));
}

#[test]
fn the_frame_only_serializes() {
    static CHECKED_ON: Mutex<Option<ThreadId>> = Mutex::new(None);
    static CHECKED: Condvar = Condvar::new();

    #[derive(Resource, Serialize, Deserialize)]
    #[serde(from = "()")]
    struct Spy;

    impl From<()> for Spy {
        fn from((): ()) -> Self {
            CHECKED_ON.lock().unwrap().get_or_insert(thread::current().id());
            CHECKED.notify_all();
            Self
        }
    }

    let mut app = game();
    app.save_resource_as::<Spy>("Spy").insert_resource(Spy);
    command(&mut app, |commands| commands.queue(SaveWorld::bytes()));
    let checked_on = *CHECKED.wait_while(CHECKED_ON.lock().unwrap(), |thread| thread.is_none()).unwrap();
    assert_ne!(checked_on, Some(thread::current().id()));
}

#[test]
fn a_save_in_the_last_frame_is_written_and_announced() {
    let folder = TempDir::new().unwrap();
    let mut app = game_in(&folder);
    app.add_systems(Last, (|mut commands: Commands| commands.save_slot("exit")).in_set(OnAppExitSystems));
    // Even a game that answers each save with another gets to exit.
    app.add_observer(|_: On<Saved>, mut commands: Commands| commands.autosave());
    app.insert_resource(Score(7)).world_mut().write_message(AppExit::Success);
    app.update();
    assert_eq!(drain::<Saved>(&mut app).len(), 1);
    assert_eq!((score_in(&folder, "exit"), score_in(&folder, SlotName::Autosave(1))), (7, 7));
}

#[test]
fn dropping_the_app_finishes_its_saves() {
    let folder = TempDir::new().unwrap();
    let mut app = game_in(&folder);
    for score in 1..=5 {
        command(app.insert_resource(Score(score)), |commands| commands.save_slot("quick"));
    }
    drop(app);
    assert_eq!(score_in(&folder, "quick"), 5);
}

#[test]
fn autosaves_rotate_and_a_menu_lists_their_summaries() {
    let folder = TempDir::new().unwrap();
    let mut app = App::new();
    app.add_plugins(SavePlugin::in_folder(folder.path()).keep_autosaves(2));
    for minutes in 1..=4u32 {
        command(&mut app, |commands| commands.queue(SaveWorld::autosave().with_summary(minutes)));
    }
    app.world_mut().wait_for_saves();
    assert_eq!(drain::<Saved>(&mut app)[3].slot, SlotName::Autosave(4));
    let menu = app.world().resource::<SaveConfig>().slots().unwrap().list::<u32>().unwrap();
    assert_eq!(menu.into_iter().map(|slot| slot.summary.unwrap()).collect::<Vec<_>>(), [Some(4), Some(3)]);
}

#[test]
fn a_refused_save_leaves_the_slot_and_a_missing_slot_fails_the_load() {
    #[derive(Component, Serialize, Deserialize)]
    struct Careless(Entity);

    let folder = TempDir::new().unwrap();
    let mut app = game_in(&folder);
    command(app.save_component::<Careless>().insert_resource(Score(1)), |commands| commands.save_slot("a"));
    let other = app.insert_resource(Score(2)).spawn("other", ());
    app.spawn("careless", Careless(other));
    command(&mut app, |commands| {
        commands.save_slot("a");
        commands.load_slot("b");
    });
    app.world_mut().wait_for_saves();

    let (save, load) = (&drain::<SaveFailed>(&mut app)[0], &drain::<LoadFailed>(&mut app)[0]);
    assert_eq!((&save.target, save.error.kind()), (&SaveTarget::Slot("a".into()), ErrorKind::Reference));
    assert_eq!((&load.slot, load.error.io_kind()), (&Some("b".into()), Some(std::io::ErrorKind::NotFound)));
    assert_eq!((score_in(&folder, "a"), app.find("other")), (1, other));
}

#[test]
fn a_step_that_panics_fails_only_its_own_load() {
    #[serializable(version = 2)]
    #[migration(from = 1, to = 2, edit = |_| -> () { panic!("a careless step") })]
    #[derive(Component, Serialize, Deserialize)]
    struct Brittle(u32);

    let mut old = game();
    old.spawn("hero", Health(1));
    let mut app = bare_game();
    command(app.save_component_as::<Brittle>("Health"), |commands| {
        commands.queue(LoadWorld::bytes(old.save()));
        commands.queue(SaveWorld::bytes());
    });
    app.world_mut().wait_for_saves();
    assert_mentions(drain::<LoadFailed>(&mut app)[0].error.message(), &["a careless step"]);
    assert_eq!(drain::<SavedBytes>(&mut app).len(), 1);
}

#[test]
fn slots_are_in_the_data_folder_if_the_platform_has_one() {
    let mut app = App::new();
    app.add_plugins(SavePlugin::new("my_game"));
    let mut config = app.world_mut().resource_mut::<SaveConfig>();
    assert_eq!(config.folder.take(), dirs::data_dir().map(|data| data.join("my_game/saves")));
    command(&mut app, |commands| commands.autosave());
    app.world_mut().wait_for_saves();
    assert_eq!(drain::<SaveFailed>(&mut app)[0].error.kind(), ErrorKind::Unsupported);
}
