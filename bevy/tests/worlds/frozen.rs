//! The files in tests/frozen load, and the worlds that they hold are still written the same.

use std::sync::Arc;

use bevy_ecs::entity_disabling::Disabled;
use bevy_transform::components::Transform;

use crate::common::*;

#[serializable]
#[derive(Component, Serialize, Deserialize)]
#[require(Health)]
struct Villager {
    home: Arc<String>,
}

#[derive(Resource, Serialize, Deserialize)]
struct Siege;

fn frozen(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/tests/frozen/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn village_game() -> App {
    let mut app = game();
    app.save_component::<Transform>().save_component::<Villager>().save_resource::<Siege>();
    app
}

#[test]
fn the_village_loads_and_is_written_the_same() {
    for (name, settings) in ["village.save", "village.json"].into_iter().zip(both_formats()) {
        let mut app = village_game();
        assert_eq!(app.insert_resource(Siege).crowd().load(&frozen(name)).dead_links, 1);
        assert_eq!(app.get("mill"), Some(&Transform::from_xyz(1.5, 0.0, -2.0)));
        assert_eq!(app.sources::<Children>("mill"), ["ghost", "ada"]);
        assert_eq!(app.sources::<LikedBy>("mill"), ["ada"]);
        assert_eq!((app.get("ada"), app.get::<Health>("ghost")), (Some(&Health(40)), None));
        assert_eq!(app.get("ada"), Some(&Target(app.find("mill"))));
        assert_eq!(app.get("cat"), Some(&Target(Entity::PLACEHOLDER)));
        assert!(app.world().get_entity(app.get::<Target>("ghost").unwrap().0).is_err());
        assert!(app.get::<Disabled>("ghost").is_some());
        let [ada, ghost] = ["ada", "ghost"].map(|name| &app.get::<Villager>(name).unwrap().home);
        assert!(Arc::ptr_eq(ada, ghost));
        assert_eq!((app.world().resource(), app.world().contains_resource::<Siege>()), (&Score(12), false));

        assert_eq!(document(&app.use_settings(settings.clone()).save()), document(&frozen(name)));
    }
}

#[test]
fn the_herd_loads_and_is_written_the_same() {
    let (mut app, file) = (game(), frozen("herd.save"));
    app.crowd().load(&file);
    let leader = Target(app.find("leader"));
    let mut herd = app.world_mut().query::<(&Health, &Target)>();
    let led = herd.iter(app.world()).filter(|(_, target)| **target == leader);
    let expected = (0..1100).filter(|health| ![3, 500].contains(health));
    assert_eq!(led.map(|(health, _)| health.0).collect::<Vec<_>>(), expected.collect::<Vec<_>>());
    assert_eq!(Settings::default().unpack_summary(&file).unwrap(), Some(95));
    assert_eq!(document(&app.save()), document(&file));
}

#[test]
fn numbers_are_stored_as_typed_runs() {
    let mut app = village_game();
    app.world_mut().spawn_batch((0..2000).map(|x| (Save, Transform::from_xyz(x as f32 + 0.1, 0.2, 0.3))));
    let bytes = app.use_settings(Settings::compact_binary()).save();
    // A `Transform` is ten floats, and here has no tags of its own.
    assert!((2000 * 40..2000 * 40 + 400).contains(&bytes.len()));
}

#[cfg(feature = "asset")]
#[test]
fn the_album_loads_and_is_written_the_same() {
    use crate::assets::{Album, game_with_assets, picture};

    let (mut app, file) = (game_with_assets(), frozen("album.json"));
    app.use_settings(Settings::readable_json()).load(&file);
    let album = app.get::<Album>("album").unwrap();
    assert_eq!(album.cover, picture(&app, "art/atlas.png#Cover"));
    assert_eq!(album.pages, [Some(bevy_asset::Handle::default()), None]);
    assert_eq!(document(&app.save()), document(&file));
}
