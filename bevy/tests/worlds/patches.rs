//! Names, versions and registration.

use bevy_transform::components::{GlobalTransform, Transform};

use crate::common::*;

#[derive(Component, Serialize, Deserialize)]
struct Fuse {
    time: u32,
}

#[serializable(version = 2, old_names = ["Fuse"])]
#[migration(from = 1, to = 2, adds = [], with = |timer| Self { time: timer.time * 1000 })]
#[derive(Component, Serialize, Deserialize, Debug, PartialEq)]
struct Countdown {
    time: u32,
}

#[test]
fn a_renamed_component_is_migrated_once_in_both_forms_of_a_column() {
    for (count, settings) in
        [1, 1200].into_iter().flat_map(|count| both_formats().map(|settings| (count, settings)))
    {
        let mut old = game();
        old.save_component::<Fuse>().use_settings(settings.clone());
        old.world_mut().spawn_batch((0..count).map(|_| (Save, Fuse { time: 5 })));

        let mut new = game();
        let report = new.save_component::<Countdown>().use_settings(settings).load(&old.save());
        assert_eq!(report.migrations.steps[0].count, count);
        let bytes = new.save();
        assert!(new.load(&bytes).migrations.steps.is_empty());
        let mut all = new.world_mut().query::<&Countdown>();
        assert_eq!(all.iter(new.world()).filter(|timer| timer.time == 5000).count(), count);
    }
}

#[test]
fn a_resource_is_renamed_and_migrated_with_a_context() {
    struct Rate(u32);

    #[serializable(version = 2)]
    #[migration(from = 1, to = 2, context = Rate, convert = |points: u32, rate| Self { coins: points * rate.0 })]
    #[derive(Resource, Serialize, Deserialize)]
    struct Wallet {
        coins: u32,
    }

    let bytes = game().insert_resource(Score(4)).save();
    let mut new = bare_game();
    new.rename_saved("Score", "Points").rename_saved("Points", "Wallet").save_resource::<Wallet>();
    new.use_settings(Settings::compact_binary().step_context(Rate(10))).load(&bytes);
    assert_eq!(new.world().resource::<Wallet>().coins, 40);
}

#[test]
fn an_absent_resource_is_removed_and_a_newer_one_is_left() {
    #[derive(Resource, Serialize, Deserialize)]
    struct Paused;

    let (without_score, before_score) = (game().save(), bare_game().save());
    let mut app = game();
    assert_eq!(app.insert_resource(Score(1)).load(&before_score).missing_resources, ["Score"]);
    assert_eq!(app.world().get_resource(), Some(&Score(1)));
    app.load(&without_score);
    assert_eq!(app.world().get_resource::<Score>(), None);

    for settings in both_formats() {
        let bytes = app.save_resource::<Paused>().insert_resource(Paused).use_settings(settings).save();
        app.world_mut().remove_resource::<Paused>();
        app.load(&bytes);
        assert!(app.world().contains_resource::<Paused>());
    }
}

#[test]
fn engine_types_register_like_any_other() {
    let mut app = game();
    app.save_component::<Transform>()
        .save_component::<ChildOf>()
        .spawn("rock", Transform::from_xyz(1.0, 2.0, 3.0));
    let bytes = app.save();
    app.load(&bytes);
    assert_eq!(app.get("rock"), Some(&Transform::from_xyz(1.0, 2.0, 3.0)));
    assert!(app.get::<GlobalTransform>("rock").is_some());
    assert_eq!(document(&bytes)["components"]["Transform"][0]["value"]["translation"][2], 3.0);
}

#[test]
fn a_mistake_in_a_registration_fails_every_save_and_load() {
    #[derive(Component, Serialize, Deserialize)]
    #[serde(rename = "Health")]
    struct Namesake;

    #[derive(Component, Serialize, Deserialize)]
    #[serde(transparent)]
    struct Nameless(u8);

    let refusal = |register: fn(&mut App) -> &mut App| {
        let mut app = bare_game();
        register(app.save_component::<Health>());
        assert_eq!(
            app.world_mut().load_from_bytes(&game().save()).unwrap_err().kind(),
            ErrorKind::UnknownType
        );
        app.refusal()
    };
    assert_mentions(&refusal(App::save_component::<Namesake>), &["`Health` has two meanings"]);
    assert_mentions(&refusal(|app| app.retire_saved("Health")), &["`Health` has two meanings"]);
    assert_mentions(&refusal(|app| app.save_component::<Fuse>().save_component::<Countdown>()), &["`Fuse`"]);
    assert_mentions(&refusal(|app| app.save_component_as::<Health>("Hp")), &["`Health`", "`Hp`"]);
    assert_mentions(&refusal(App::save_component::<Nameless>), &["Nameless", "save_component_as"]);
    assert_mentions(&refusal(|app| app.rename_saved("Hp", "Helth")), &["`Hp` is renamed to `Helth`"]);
    assert_mentions(&refusal(|app| app.rename_saved("A", "B").rename_saved("B", "A")), &["`A` is renamed"]);
    assert_mentions(&refusal(App::save_component::<Likes>), &["save_relationship"]);
    assert_mentions(&refusal(App::save_component::<Score>), &["save_resource"]);

    let mut app = game();
    app.save_component_as::<Namesake>("$type").save_component::<Namesake>();
    assert_mentions(&app.refusal(), &["`$type`"]);
}

#[test]
fn any_text_can_be_a_name() {
    for settings in both_formats() {
        let mut app = bare_game();
        app.save_component_as::<Health>("$type")
            .save_component_as::<Fuse>("$ref")
            .save_resource_as::<Score>("$id");
        app.use_settings(settings).insert_resource(Score(2)).spawn("odd", (Health(1), Fuse { time: 3 }));
        let bytes = app.save();
        app.insert_resource(Score(0)).load(&bytes);
        assert_eq!((app.get("odd"), app.world().resource()), (Some(&Health(1)), &Score(2)));
    }
}

#[test]
fn a_component_that_would_load_as_something_else_is_refused() {
    #[derive(Component, Serialize, Deserialize)]
    #[serde(untagged)]
    enum Reward {
        Gold { gold: u32 },
        Chest { gold: u32, gems: u32 },
    }

    let mut app = game();
    app.save_component_as::<Reward>("Reward").spawn("chest", Reward::Chest { gold: 1, gems: 2 });
    assert_mentions(&app.refusal(), &["would not load as it is now", "components.Reward"]);
}

#[test]
fn a_panic_in_a_saved_type_is_an_error() {
    #[serializable(version = 2, old_names = ["Health"])]
    #[migration(from = 1, to = 2, convert = |health: u32| Self { share: 100 / health })]
    #[derive(Component, Serialize, Deserialize)]
    struct Wounds {
        share: u32,
    }

    #[derive(Component, Deserialize)]
    struct Unwritable;

    impl Serialize for Unwritable {
        fn serialize<S: serde::Serializer>(&self, _: S) -> Result<S::Ok, S::Error> {
            panic!("a careless impl")
        }
    }

    let mut old = game();
    old.spawn("corpse", Health(0));
    let error = bare_game().save_component::<Wounds>().world_mut().load_from_bytes(&old.save()).unwrap_err();
    assert_mentions(error.message(), &["panicked", "divide by zero"]);

    old.save_component::<Unwritable>().spawn("odd", Unwritable);
    assert_mentions(&old.refusal(), &["panicked", "a careless impl"]);
}
