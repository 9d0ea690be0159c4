//! The schema guard on an `App`. The first release's world is empty, so only the types can show a change.

use scylla_ser_bevy::guard::{Guard, Recording, check};
use tempfile::TempDir;

use crate::common::*;

#[derive(Component, Serialize, Deserialize)]
struct Pet {
    name: Option<String>,
    age: u32,
}

#[derive(Resource, Serialize, Deserialize)]
enum Weather {
    Sun,
    Rain,
}

fn checked(folder: &TempDir, app: &mut App) -> String {
    let outcome = check(Guard::new(folder.path()).recording(Recording::Harmless), app);
    outcome.err().map(|failure| failure.problems().join("\n")).unwrap_or_default()
}

/// What the guard says of a second release, which also has the types of [`game`].
fn problems_of(patch: impl FnOnce(&mut App) -> &mut App) -> String {
    let folder = TempDir::new().unwrap();
    assert_eq!(checked(&folder, game().save_component::<Pet>().save_resource::<Weather>()), "");
    checked(&folder, patch(&mut game()))
}

#[test]
fn the_same_types_in_another_order_record_nothing_new() {
    let folder = TempDir::new().unwrap();
    let mut first = game();
    first.save_component::<Pet>().save_resource::<Weather>();
    first.world_mut().spawn_batch((0..1100).map(|health| (Save, Health(health))));
    assert_eq!(checked(&folder, &mut first), "");
    let guard = Guard::new(folder.path()).recording(Recording::Never);
    check(guard, game().save_resource::<Weather>().save_component::<Pet>()).unwrap();
}

#[test]
fn a_type_that_is_gone_must_be_renamed_or_retired() {
    let without_pet = problems_of(App::save_resource::<Weather>);
    assert_mentions(&without_pet, &["`Pet` is no longer registered", "retire_saved"]);
    assert_mentions(&problems_of(App::save_component::<Pet>), &["`Weather` is no longer registered"]);
    assert_eq!(problems_of(|app| app.retire_saved("Pet").retire_saved("Weather")), "");
    let renamed = problems_of(|app| {
        app.save_resource::<Weather>().save_component_as::<Pet>("Animal").rename_saved("Pet", "Animal")
    });
    assert_eq!(renamed, "");
}

#[test]
fn a_change_that_loses_data_fails_also_across_a_rename() {
    #[serializable(old_names = ["Pet"])]
    #[derive(Component, Serialize, Deserialize)]
    struct Companion {
        nickname: Option<String>,
        age: u8,
    }

    #[derive(Resource, Serialize, Deserialize)]
    #[serde(rename = "Weather")]
    enum DryWeather {
        Sun,
    }

    let problems = problems_of(|app| app.save_component::<Companion>().save_resource::<DryWeather>());
    assert_mentions(
        &problems,
        &["name seems to be renamed to `nickname`", "age changed from u32 to u8", "`Rain`"],
    );
}

#[test]
fn an_edit_step_is_followed() {
    #[serializable(version = 2)]
    #[migration(from = 1, to = 2, edit = |pet| pet.rename("name", "nickname"))]
    #[derive(Component, Serialize, Deserialize)]
    struct Careful {
        nickname: Option<String>,
        age: u32,
    }

    #[serializable(version = 2)]
    #[migration(from = 1, to = 2, edit = |pet| pet.rename("nmae", "nickname"))]
    #[derive(Component, Serialize, Deserialize)]
    struct Hasty {
        nickname: Option<String>,
        age: u32,
    }

    assert_eq!(problems_of(|app| app.save_component_as::<Careful>("Pet").save_resource::<Weather>()), "");
    let hasty = problems_of(|app| app.save_component_as::<Hasty>("Pet").save_resource::<Weather>());
    assert_mentions(&hasty, &["name seems to be renamed to `nickname`"]);
}

#[test]
fn a_patch_that_forgets_the_entities_attribute_fails() {
    #[derive(Component, Serialize, Deserialize)]
    #[serde(rename = "Target")]
    struct Careless(Entity);

    let (folder, mut first) = (TempDir::new().unwrap(), bare_game());
    let prey = first.save_component::<Target>().spawn("prey", ());
    first.spawn("hunter", Target(prey));
    assert_eq!(checked(&folder, &mut first), "");
    assert_eq!(checked(&folder, bare_game().save_component::<Target>()), "");
    let problems = checked(&folder, bare_game().save_component::<Careless>());
    assert_mentions(&problems, &["components.Target", "#[entities]"]);
}
