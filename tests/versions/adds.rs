//! Only the fields that a step declares are filled in.

use scylla_ser::{ErrorKind, Settings, serializable};
use serde::{Deserialize, Serialize};

use crate::common::*;

#[serializable(version = 3)]
#[migration(from = 1, to = 2, adds = ["stamina"], with = |old| Self { stamina: old.stamina + 5, ..old })]
#[migration(from = 2, to = 3, adds = ["mana"], with = |old| Self { mana: old.mana + 7, ..old })]
#[derive(Serialize, Deserialize, Debug, PartialEq)]
struct Hero {
    coins: u32,
    stamina: u32,
    mana: u32,
}

#[test]
fn listed_fields_are_filled_in() {
    loads_as(&stored(r#"{"coins":900}"#), &Hero { coins: 900, stamina: 5, mana: 7 });
    loads_as(&stored(r#"{"$version":2,"coins":900,"stamina":1}"#), &Hero { coins: 900, stamina: 1, mana: 7 });
}

#[test]
fn a_listed_field_that_is_stored_keeps_its_value() {
    loads_as(&stored(r#"{"coins":900,"mana":10}"#), &Hero { coins: 900, stamina: 5, mana: 17 });
}

#[test]
fn a_step_does_not_hide_a_forgotten_rename() {
    fails_to_load::<Hero>(&stored(r#"{"gold":900}"#), ErrorKind::Data, "", &["missing field `coins`"]);
}

#[test]
fn a_step_that_the_data_is_past_excuses_nothing() {
    let missing = |json, words| fails_to_load::<Hero>(&stored(json), ErrorKind::Data, "", &[words]);
    missing(r#"{"$version":2,"coins":900}"#, "missing field `stamina`");
    missing(r#"{"$version":3,"coins":900,"stamina":1}"#, "missing field `mana`");
}

#[test]
fn a_step_that_a_jump_bypasses_still_counts() {
    #[serializable(version = 3)]
    #[migration(from = 1, to = 2, adds = ["hull"], with = |old| Self { hull: 1, ..old })]
    #[migration(from = 2, to = 3, adds = ["sails"], with = |old| Self { sails: 1, ..old })]
    #[migration(from = 1, to = 3, adds = [], with = |old| Self { sails: 9, ..old })]
    #[derive(Deserialize, Debug, PartialEq)]
    struct Ship {
        hull: u8,
        sails: u8,
    }

    loads_as(&stored("{}"), &Ship { hull: 0, sails: 9 });
}

#[test]
fn options_and_serde_defaults_need_no_listing() {
    #[serializable(version = 2)]
    #[migration(from = 1, to = 2, adds = [], with = |same| same)]
    #[derive(Deserialize, Debug, PartialEq)]
    struct Options {
        nickname: Option<String>,
        #[serde(default)]
        volume: u8,
    }

    loads_as(&stored("{}"), &Options { nickname: None, volume: 0 });
}

#[test]
fn a_variants_fields_and_elements_are_listed_by_their_stored_names() {
    #[serializable(version = 2)]
    #[migration(from = 1, to = 2, adds = ["cast.manaCost", "walk.2"], with = |same| same)]
    #[derive(Deserialize, Debug, PartialEq)]
    #[serde(rename_all = "lowercase", rename_all_fields = "camelCase")]
    enum Order {
        Cast { spell: u8, mana_cost: u8 },
        Pray { mana_cost: u8 },
        Walk(u8, u8, u8),
        Jump(u8, u8, u8),
    }

    loads_as(
        &stored(r#"[{"cast":{"spell":1}},{"walk":[1,2]}]"#),
        &[Order::Cast { spell: 1, mana_cost: 0 }, Order::Walk(1, 2, 0)],
    );
    let refused = [
        (r#"{"pray":{}}"#, "missing field `manaCost`"),
        (r#"{"jump":[1,2]}"#, "invalid length 2"),
        (r#"{"walk":[1]}"#, "invalid length 1"),
    ];
    for (json, words) in refused {
        for error in load_errors::<Order>(&stored(json)) {
            assert!(error.message().contains(words), "{json}: {error}");
        }
    }
}

#[test]
fn a_parents_list_excuses_nothing_in_the_types_that_it_holds() {
    #[derive(Deserialize, Default)]
    struct Mount {
        #[expect(dead_code, reason = "it never loads")]
        stamina: u8,
    }
    #[serializable(version = 2)]
    #[migration(from = 1, to = 2, adds = ["stamina"], with = |same| same)]
    #[derive(Deserialize)]
    #[allow(dead_code, reason = "it never loads")]
    struct Rider {
        stamina: u8,
        mount: Mount,
    }

    fails_to_load::<Rider>(
        &stored(r#"{"mount":{}}"#),
        ErrorKind::Data,
        "mount",
        &["missing field `stamina`"],
    );
}

#[test]
fn a_step_on_settings_takes_the_same_list() {
    #[serializable(version = 2)]
    #[derive(Deserialize, Debug, PartialEq)]
    struct Relic {
        power: u8,
        charges: u8,
    }

    let recharge = |old: Relic| Ok(Relic { charges: 3, ..old });
    for preset in [Settings::default(), binary(), Settings::compact_binary()] {
        let old = preset.serialize(&stored(r#"{"power":2}"#)).unwrap();
        let listed = preset.clone().with_step(1, 2, &["charges"], recharge);
        assert_eq!(listed.deserialize::<Relic>(&old).unwrap(), Relic { power: 2, charges: 3 });
        let error = preset.with_step(1, 2, &[], recharge).deserialize::<Relic>(&old).unwrap_err();
        assert_error(&error, ErrorKind::Data, "", &["missing field `charges`"]);
    }
}

#[test]
fn other_formats_fill_in_the_same_fields() {
    let hero = Hero { coins: 900, stamina: 5, mana: 7 };
    assert_eq!(serde_json::from_str::<Hero>(r#"{"coins":900}"#).unwrap(), hero);
    assert_eq!(toml::from_str::<Hero>("coins = 900").unwrap(), hero);
    let error = serde_json::from_str::<Hero>(r#"{"gold":900}"#).unwrap_err();
    assert!(error.to_string().contains("missing field `coins`"), "{error}");
}
