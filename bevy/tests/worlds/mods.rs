//! Components and resources whose types come and go.

use std::sync::{Arc, Mutex};

use scylla_ser_bevy::KeptData;

use crate::common::*;

#[serializable(version = 2)]
#[migration(from = 1, to = 2, adds = [], with = |curse| Self { power: 0, ..curse })]
#[derive(Component, Serialize, Deserialize)]
struct Curse {
    #[entities]
    victims: Vec<Entity>,
    power: u64,
    mana: Arc<Mutex<u32>>,
}

#[serializable]
#[derive(Component, Serialize, Deserialize)]
struct Well(Arc<Mutex<u32>>);

#[derive(Resource, MapEntities, Serialize, Deserialize)]
struct Coven(#[entities] Entity);

fn plain_game(settings: &Settings) -> App {
    let mut app = bare_game();
    app.save_component::<Well>().use_settings(settings.clone()).crowd();
    app
}

fn modded_game(settings: &Settings) -> App {
    let mut app = plain_game(settings);
    app.save_component::<Curse>().save_relationship::<Likes>().save_resource::<Coven>();
    app
}

fn modded_save(settings: &Settings) -> Vec<u8> {
    let mut app = modded_game(settings);
    let mana = Arc::new(Mutex::new(1));
    let [cow, frog] = ["cow", "frog"].map(|name| app.spawn(name, ()));
    let unsaved = app.world_mut().spawn_empty().id();
    app.spawn("apprentice", Curse { victims: vec![], power: 0, mana: mana.clone() });
    let witch = app.spawn("witch", Curse { victims: vec![cow, frog, unsaved], power: 2, mana: mana.clone() });
    let well = app.spawn("well", Well(mana));
    for fan in [well, cow] {
        app.world_mut().entity_mut(fan).insert(Likes { whom: witch, how_much: 1 });
    }
    app.insert_resource(Coven(witch)).save()
}

#[test]
fn the_data_of_a_removed_mod_is_right_after_many_saves_without_it() {
    for settings in both_formats() {
        let mut bytes = modded_save(&settings);
        for round in 0..4 {
            let mut app = plain_game(&settings);
            let report = app.load(&bytes);
            assert_eq!(report.kept_components["Likes"], 2);
            assert_eq!(report.kept_resources, ["Coven"]);
            if round == 1 {
                for entity in ["frog", "apprentice"].map(|name| app.find(name)) {
                    app.world_mut().despawn(entity);
                }
            }
            app.spawn(&format!("newcomer {round}"), ());
            *app.get::<Well>("well").unwrap().0.lock().unwrap() += 1;
            app.save();
            bytes = app.save();
        }

        let mut app = modded_game(&settings);
        assert!(app.load(&bytes).kept_components.is_empty());
        let curse = app.get::<Curse>("witch").unwrap();
        assert_eq!((curse.victims[0], curse.power), (app.find("cow"), 2));
        assert!(curse.victims[1..].iter().all(|victim| app.world().get_entity(*victim).is_err()));
        assert!(Arc::ptr_eq(&curse.mana, &app.get::<Well>("well").unwrap().0));
        assert_eq!(*curse.mana.lock().unwrap(), 5);
        assert_eq!(app.sources::<LikedBy>("witch"), ["well", "cow"]);
        assert_eq!(app.world().resource::<Coven>().0, app.find("witch"));
    }
}

#[test]
fn kept_data_shares_pointers_when_the_pool_has_loaded_it() {
    let settings = Settings::compact_binary();
    let mut app = plain_game(&settings);
    app.world_mut().commands().queue(LoadWorld::bytes(modded_save(&settings)));
    while drain::<Loaded>(&mut app).is_empty() {
        app.update();
        assert!(drain::<LoadFailed>(&mut app).is_empty());
    }
    let mut modded = modded_game(&settings);
    modded.load(&app.save());
    assert!(Arc::ptr_eq(&modded.get::<Curse>("witch").unwrap().mana, &modded.get::<Well>("well").unwrap().0));
}

#[test]
fn a_long_column_is_kept() {
    let mut modded = game();
    let boss = modded.spawn("boss", ());
    modded.world_mut().spawn_batch((0..3000).map(|_| (Save, Health(1), Target(boss))));
    let bytes = modded.save();
    let mut plain = bare_game();
    assert_eq!(plain.load(&bytes).kept_components["Target"], 3000);
    modded.load(&plain.save());
    assert_eq!(modded.save(), bytes);
}

#[test]
fn a_retired_type_is_dropped_and_reported() {
    let settings = Settings::compact_binary();
    let mut app = plain_game(&settings);
    let report = app.retire_saved("Curse").retire_saved("Coven").load(&modded_save(&settings));
    assert_eq!(
        report.to_string(),
        "loaded 5 entities\nkept 2 of the unknown component `Likes`\ndropped 1 of the retired type `Coven`\n\
         dropped 2 of the retired type `Curse`\n"
    );
    assert_eq!(*app.get::<Well>("well").unwrap().0.lock().unwrap(), 1);
    let text = document(&app.save()).to_string();
    assert!(!text.contains("Curse") && !text.contains("Coven"));
}

#[test]
fn kept_data_can_be_read_and_cleared() {
    let settings = Settings::compact_binary();
    let mut app = plain_game(&settings);
    app.load(&modded_save(&settings));
    let kept = app.world().resource::<KeptData>();
    let (name, curse) = kept.components_of(app.find("witch")).next().unwrap();
    assert_eq!((name, curse.stored()["power"].as_u64()), ("Curse", Some(2)));
    assert_eq!(kept.resources().map(|(name, _)| name).collect::<Vec<_>>(), ["Coven"]);

    assert_mentions(&app.save_component::<Curse>().refusal(), &["`Curse` was registered after a load"]);
    app.world_mut().resource_mut::<KeptData>().clear();
    assert!(!document(&app.save()).to_string().contains("Coven"));
}

#[test]
fn a_rename_that_comes_a_patch_late_recovers_the_kept_values() {
    let mut first = game();
    first.spawn("untouched", Health(1));
    first.spawn("healed", Health(2));

    let mut forgetful = bare_game();
    forgetful.save_component_as::<Health>("Armour").load(&first.save());
    let healed = forgetful.find("healed");
    forgetful.world_mut().entity_mut(healed).insert(Health(50));

    let mut mended = bare_game();
    mended.save_component_as::<Health>("Armour").rename_saved("Health", "Armour").load(&forgetful.save());
    assert_eq!(["untouched", "healed"].map(|name| mended.get::<Health>(name).unwrap().0), [1, 50]);
}

#[test]
fn a_requirement_stays_removed_whether_the_mod_was_there_at_the_time_or_not() {
    #[derive(Component, Serialize, Deserialize)]
    #[require(Health(100))]
    struct Knight;

    let mut modded = game();
    modded.save_component::<Knight>();
    let [early, ..] = ["early", "late", "revived"].map(|name| modded.spawn(name, Knight));
    for corpse in [early, modded.find("revived")] {
        modded.world_mut().entity_mut(corpse).remove::<Health>();
    }

    let mut plain = game();
    plain.load(&modded.save());
    let [late, revived] = ["late", "revived"].map(|name| plain.find(name));
    plain.world_mut().entity_mut(late).remove::<Health>();
    plain.world_mut().entity_mut(revived).insert(Health(1));
    let bytes = plain.save();
    plain.load(&bytes);

    modded.load(&plain.save());
    assert_eq!(["early", "late", "revived"].map(|name| modded.get(name)), [None, None, Some(&Health(1))]);
}

#[test]
fn a_rename_that_comes_a_patch_late_recovers_a_kept_resource_unless_there_is_a_newer_one() {
    for (newer, expected) in [(None, 7), (Some(8), 8)] {
        let mut forgetful = bare_game();
        forgetful.save_resource_as::<Score>("Points").load(&game().insert_resource(Score(7)).save());
        if let Some(newer) = newer {
            forgetful.insert_resource(Score(newer));
        }
        let mut mended = bare_game();
        mended.save_resource_as::<Score>("Points").rename_saved("Score", "Points").load(&forgetful.save());
        assert_eq!(mended.world().get_resource(), Some(&Score(expected)));
    }
}

#[test]
fn a_kept_infinity_passes_through_both_formats() {
    #[derive(Component, Serialize, Deserialize)]
    struct Reach(f32);

    let mut modded = game();
    modded.save_component::<Reach>().spawn("archer", Reach(f32::INFINITY));
    let mut bytes = modded.save();
    for settings in both_formats().into_iter().rev() {
        let mut plain = game();
        plain.use_settings(settings).load(&bytes);
        bytes = plain.save();
        modded.load(&bytes);
        assert_eq!(modded.get::<Reach>("archer").unwrap().0, f32::INFINITY);
    }
}
