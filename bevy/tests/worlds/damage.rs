//! Saves that are damaged, edited or too new.

use crate::common::*;

const SOUND: &str = r#"{"header":{"$type":"BevyWorld","$version":1,"next_entity":4},"entities":[2,3],"disabled":[],
    "resources":{"Score":5},"components":{"Name":[{"entity":2,"value":"a"}],"Target":[{"entity":2,"value":3}]},"without":{}}"#;

fn edited(from: &str, to: &str) -> Vec<u8> {
    assert!(SOUND.contains(from));
    SOUND.replacen(from, to, 1).into_bytes()
}

fn running_game() -> App {
    let mut app = game();
    let hero = app.insert_resource(Score(1)).spawn("hero", Health(1));
    app.spawn("pet", (ChildOf(hero), Target(hero)));
    app
}

#[test]
fn a_bad_save_leaves_the_world_as_it_was() {
    let target = r#"[{"entity":2,"value":3}]"#;
    let faults = [
        (r#""$version":1"#, r#""$version":2"#, "version 2"),
        (r#""value":3"#, r#""value":"three""#, "components.Target[0].value"),
        (r#""value":3"#, r#""value":0"#, "invalid entity"),
        (r#""Score":5"#, r#""Score":-5"#, "resources.Score"),
        (r#""Score":5"#, r#""Score":5,"Score":6"#, "Score"),
        (r#","without":{}"#, "", "`without`"),
        (r#""without":{}"#, r#""without":{"Health":[9]}"#, "not in `entities`"),
        (r#""disabled":[]"#, r#""disabled":[9]"#, "not in `entities`"),
        (r#""disabled":[]"#, r#""disabled":[],"disabled":[]"#, "`disabled`"),
        ("[2,3]", "[3]", "not in `entities`"),
        ("[2,3]", "[2,2]", "lists it again"),
        ("[2,3]", "[1,2]", "not a number that an entity can have"),
        ("[2,3]", "[2,4294967295]", "not a number that an entity can have"),
        ("[2,3]", r#"["2-2000000000"]"#, "more entities"),
        ("[2,3]", r#"["3-2"]"#, "a range"),
        (target, r#"[{"entity":2,"value":3},{"entity":2,"value":3}]"#, "lists it again"),
        (target, r#"{"entities":["2-18446744073709551615"],"values":[3]}"#, "more entities"),
        (target, r#"{"entities":[2],"values":[3,3]}"#, "fewer entities"),
        (r#""disabled":[]"#, r#""disabled":["2-2000000000"]"#, "more entities"),
        (r#""without":{}"#, r#""without":{"A":["2-2000000000"]}"#, "more entities"),
        (r#""without":{}"#, r#""without":{"Target":[2]}"#, "`without` says"),
        (r#""Target":["#, r#""ChildOf":[{"entity":3,"value":2},"#, "its own ancestor"),
        (r#""Target":["#, r#""ChildOf":[{"entity":3,"value":3},"#, "its own target"),
    ];
    let mut app = running_game();
    let (before, hero) = (app.save(), app.find("hero"));
    for (from, to, complaint) in faults {
        let error = app.world_mut().load_from_bytes(&edited(from, to)).unwrap_err();
        assert_mentions(&error.to_string(), &[complaint]);
        assert_eq!(error.kind() == ErrorKind::NewerVersion, complaint == "version 2");
        assert_eq!((app.save(), app.find("hero")), (before.clone(), hero));
    }
}

#[test]
fn a_link_that_is_edited_to_a_live_entity_does_not_reach_it() {
    let crowded_game = || {
        let mut app = game();
        let stranger = app.world_mut().spawn_empty().id();
        (app, stranger)
    };
    let (mut rehearsal, stranger) = crowded_game();
    let loaded = rehearsal.load(SOUND.as_bytes()).entities[1];
    for link in [stranger, loaded] {
        let (mut app, _) = crowded_game();
        let report = app.load(&edited(r#""value":3"#, &format!(r#""value":{}"#, link.to_bits())));
        assert_eq!((app.get("a"), report.dead_links), (Some(&Target(Entity::PLACEHOLDER)), 1));
    }
}

#[test]
fn disabled_and_without_take_ranges() {
    let text = SOUND.replace(r#""disabled":[]"#, r#""disabled":["2-3"]"#);
    let mut app = game();
    app.load(text.replace(r#""without":{}"#, r#""without":{"Gone":["2-3"]}"#).as_bytes());
    let saved = document(&app.save());
    for list in [&saved["disabled"], &saved["without"]["Gone"]] {
        assert_eq!([list[0].as_u64(), list[1].as_u64()], [Some(2), Some(3)]);
    }
}

#[test]
fn a_one_to_one_relationship_loads_only_with_one_source() {
    #[derive(Component, Serialize, Deserialize)]
    #[relationship(relationship_target = Rider)]
    struct Rides(Entity);

    #[derive(Component)]
    #[relationship_target(relationship = Rides)]
    struct Rider(Entity);

    let mut app = game();
    let one = SOUND.replace("Target", "Rides").replace("[2,3]", "[2,3,4]");
    let horse = app.save_relationship::<Rides>().load(one.as_bytes()).entities[1];
    assert_eq!(app.world().get::<Rider>(horse).unwrap().0, app.find("a"));
    let two = one.replace(r#""Rides":["#, r#""Rides":[{"entity":4,"value":3},"#);
    let error = app.world_mut().load_from_bytes(two.as_bytes()).unwrap_err();
    assert_mentions(error.message(), &["`Rides`", "only one source"]);
}

#[test]
fn a_counter_that_is_edited_gives_no_number_twice() {
    for (counter, expected) in [(0, 4), ((1u64 << 31) - 1, (1 << 31) - 1), (1 << 31, (1 << 32) + 2)] {
        let mut app = game();
        app.load(&edited(r#""next_entity":4"#, &format!(r#""next_entity":{counter}"#)));
        app.spawn("new", ());
        let bytes = app.save();
        assert_eq!(document(&bytes)["entities"][2].as_u64(), Some(expected));
        assert_eq!(app.load(&bytes).entities.len(), 3);
    }
    let mut app = game();
    app.load(&edited(r#""next_entity":4"#, &format!(r#""next_entity":{}"#, u64::MAX)));
    app.spawn("new", ());
    assert_mentions(&app.refusal(), &["used up"]);
}

#[test]
fn a_changed_byte_gives_an_error_or_a_world_that_can_be_saved() {
    let mut random = fastrand::Rng::with_seed(1);
    let file = running_game().save();
    let bare = scylla_ser::file::Snapshot::open(file, &Settings::default()).unwrap().bytes().to_vec();
    let (mut app, mut failures) = (running_game(), 0);
    for _ in 0..400 {
        let (before, mut bytes) = (app.save(), bare.clone());
        bytes[random.usize(..bare.len())] = random.u8(..);
        if app.world_mut().load_from_bytes(&bytes).is_err() {
            failures += 1;
            assert_eq!(app.save(), before);
        }
    }
    assert!((1..400).contains(&failures));
}
