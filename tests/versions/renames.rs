//! `renames` steps, alone and among the other kinds.

use std::collections::BTreeMap;

use scylla_ser::migrate::{StepKind, TypeInfo};
use scylla_ser::{ErrorKind, Settings, from_json, serializable};
use serde::{Deserialize, Serialize};

use crate::common::*;

#[serializable(version = 3)]
#[migration(from = 1, to = 2, renames = [("hp", "life"), ("gold", "coins")])]
#[migration(from = 2, to = 3, renames = [("life", "health")])]
#[derive(Serialize, Deserialize, Debug, PartialEq)]
struct Hero {
    health: u32,
    coins: Option<u32>,
}

const HERO: Hero = Hero { health: 40, coins: Some(900) };

#[test]
fn each_version_is_read_by_its_own_names() {
    #[derive(Serialize, Clone)]
    struct Launch {
        gold: u32,
        hp: u32,
    }

    let second = stored(r#"{"$version":2,"life":40,"coins":900}"#);
    let party = (vec![Launch { gold: 900, hp: 40 }; 3], [&second; 3], [HERO; 3]);
    loads_as(&party, &[[HERO; 3], [HERO; 3], [HERO; 3]]);
}

#[test]
fn an_old_name_means_nothing_in_later_data() {
    let late = stored(r#"{"$version":2,"hp":40}"#);
    fails_to_load::<Hero>(&late, ErrorKind::Data, "", &["missing field `health`"]);
    loads_as(&stored(r#"{"$version":3,"health":40,"gold":1}"#), &Hero { health: 40, coins: None });
}

#[test]
fn the_step_is_described_and_reported() {
    assert!(TypeInfo::of::<Hero>().steps().iter().all(|step| step.kind == StepKind::Renames));
    let old = br#"{"$version":2,"life":40,"luck":1}"#;
    let (_, report) = Settings::default().deserialize_with_report::<Hero>(old).unwrap();
    assert_eq!(
        report.to_string(),
        "migrated 1 Hero from version 2 to 3 (renames)\nignored `luck` in 1 Hero\n"
    );
}

#[test]
fn one_layout_is_read_by_other_names_at_another_version() {
    #[serializable(version = 2)]
    #[migration(from = 1, to = 2, renames = [("left", "right"), ("right", "left")])]
    #[derive(Serialize, Deserialize, Debug, PartialEq, Clone, Copy)]
    struct Hands {
        left: u8,
        right: u8,
    }
    #[derive(Serialize, Clone, Copy)]
    #[serde(rename = "Hands")]
    struct Mirrored {
        left: u8,
        right: u8,
    }

    let (old, new) = (Mirrored { left: 2, right: 1 }, Hands { left: 1, right: 2 });
    loads_as(&(old, old, new, old, new), &[new; 5]);
}

#[test]
fn a_freed_name_may_go_to_a_new_field() {
    #[serializable(version = 3)]
    #[migration(from = 1, to = 2, renames = [("speed", "walk")])]
    #[migration(from = 2, to = 3, adds = ["speed"], with = |old| Self { speed: old.speed + 1, ..old })]
    #[derive(Deserialize, Debug, PartialEq)]
    struct Horse {
        walk: u8,
        speed: u8,
    }

    loads_as(&stored(r#"{"speed":5}"#), &Horse { walk: 5, speed: 1 });
}

#[test]
fn it_may_follow_a_with_step() {
    #[serializable(version = 3)]
    #[migration(from = 1, to = 2, adds = ["vigour"], with = |old| Self { vigour: old.health * 2, ..old })]
    #[migration(from = 2, to = 3, renames = [("hp", "health"), ("stamina", "vigour")])]
    #[derive(Deserialize, Debug, PartialEq)]
    struct Scout {
        health: u8,
        vigour: u8,
    }

    loads_as(&stored(r#"{"hp":4}"#), &Scout { health: 4, vigour: 8 });
    loads_as(&stored(r#"{"$version":2,"hp":4,"stamina":1}"#), &Scout { health: 4, vigour: 1 });
}

#[test]
fn later_edit_and_convert_steps_see_the_new_names() {
    #[derive(Deserialize)]
    struct Fourth {
        d: u8,
    }
    #[derive(Serialize)]
    struct Fifth {
        e: u8,
    }
    #[serializable(version = 6)]
    #[migration(from = 1, to = 2, renames = [("a", "b")])]
    #[migration(from = 2, to = 3, edit = |old| old.rename("b", "c").then_some(()).ok_or("no b"))]
    #[migration(from = 3, to = 4, renames = [("c", "d")])]
    #[migration(from = 4, to = 5, convert = |old: Fourth| Fifth { e: old.d + 1 })]
    #[migration(from = 5, to = 6, renames = [("e", "f")])]
    #[derive(Deserialize, Debug, PartialEq)]
    struct Restless {
        f: u8,
    }

    let saves = stored(
        r#"[{"a":1},{"$version":2,"b":1},{"$version":3,"c":1},{"$version":4,"d":1},{"$version":5,"e":2}]"#,
    );
    loads_as(&saves, &[2; 5].map(|f| Restless { f }));
}

#[test]
fn variants_are_renamed_under_every_kind_of_tag() {
    macro_rules! renames_variants {
        ($(#[$tag:meta])? $old:literal) => {{
            #[serializable(version = 2)]
            #[migration(from = 1, to = 2, renames = [("Mage", "Wizard"), ("Idle", "Resting")])]
            #[derive(Serialize, Deserialize, Debug, PartialEq)]
            $(#[$tag])?
            enum Class {
                Resting,
                Wizard { school: u8 },
                Mage { school: u8 },
            }
            loads_as(&stored($old), &[Class::Resting, Class::Wizard { school: 2 }]);
            round_trips(&Class::Mage { school: 2 });
        }};
    }
    renames_variants!(r#"["Idle",{"Mage":{"school":2}}]"#);
    renames_variants!(
        #[serde(tag = "t")]
        r#"[{"t":"Idle"},{"t":"Mage","school":2}]"#
    );
    renames_variants!(
        #[serde(tag = "t", content = "c")]
        r#"[{"t":"Idle"},{"t":"Mage","c":{"school":2}}]"#
    );
}

#[test]
fn a_variants_field_is_renamed_in_that_variant_only() {
    #[serializable(version = 2)]
    #[migration(from = 1, to = 2, renames = [("Cast.cost", "Cast.mana")])]
    #[derive(Deserialize, Debug, PartialEq)]
    enum Order {
        Cast { mana: u8 },
        Buy { cost: u8 },
    }

    let old = stored(r#"[{"Cast":{"cost":1}},{"Buy":{"cost":2}}]"#);
    loads_as(&old, &[Order::Cast { mana: 1 }, Order::Buy { cost: 2 }]);
}

#[test]
fn a_flattened_type_takes_its_old_names_from_its_parents_keys() {
    #[serializable]
    #[derive(Deserialize, Debug, PartialEq)]
    struct Player {
        #[serde(flatten)]
        hero: Hero,
        #[serde(flatten)]
        rest: BTreeMap<String, u32>,
    }

    let old = stored(r#"{"$of":"Hero","$version":1,"hp":40,"gold":900,"luck":1}"#);
    loads_as(&old, &Player { hero: HERO, rest: [("luck".into(), 1)].into() });
}

#[test]
fn a_name_that_a_struct_and_its_flattened_field_both_claim_is_an_error() {
    macro_rules! refuses {
        ($old:literal, $version:literal, $($step:meta),*) => {{
            #[serializable(version = $version)]
            $(#[$step])*
            #[derive(Deserialize, Debug)]
            #[allow(dead_code, reason = "it never loads")]
            struct Unit {
                level: u8,
                #[serde(flatten)]
                gun: Gun,
            }
            for error in load_errors::<Unit>(&stored($old)) {
                assert_error(&error, ErrorKind::Migration, "", &["`level` may belong to"]);
            }
        }};
    }
    #[serializable(version = 2)]
    #[migration(from = 1, to = 2, renames = [("level", "tier")])]
    #[derive(Deserialize, Debug)]
    #[allow(dead_code, reason = "it never loads")]
    struct Gun {
        tier: Option<u8>,
    }

    refuses!(
        r#"{"rank":1,"$of":"Gun","$version":1,"level":9}"#,
        2,
        migration(from = 1, to = 2, renames = [("rank", "level")])
    );
    refuses!(
        r#"{"rank":1,"$of":"Gun","$version":1,"level":9}"#,
        3,
        migration(from = 1, to = 2, renames = [("rank", "level")]),
        migration(from = 2, to = 3, edit = |_| ())
    );
    refuses!(
        r#"{"$of":"Gun","$version":1,"level":9}"#,
        2,
        migration(from = 1, to = 2, adds = ["level"], with = |unit| unit)
    );
}

#[test]
fn a_renamed_field_still_borrows() {
    #[serializable(version = 2)]
    #[migration(from = 1, to = 2, renames = [("title", "name")])]
    #[derive(Deserialize)]
    struct View<'a> {
        name: &'a str,
    }

    assert_eq!(from_json::<View>(r#"{"title":"old"}"#).unwrap().name, "old");
    let bytes = binary().serialize(&stored(r#"{"title":"old"}"#)).unwrap();
    assert_eq!(binary().deserialize::<View>(&bytes).unwrap().name, "old");
}

#[test]
fn other_formats_rename_too() {
    assert_eq!(serde_json::from_str::<Hero>(r#"{"hp":40,"gold":900}"#).unwrap(), HERO);
    assert_eq!(serde_json::from_str::<Hero>(r#"{"life":40,"coins":900,"$version":2}"#).unwrap(), HERO);
    assert_eq!(toml::from_str::<Hero>("hp = 40\ngold = 900").unwrap(), HERO);
}

#[test]
fn a_removed_field_never_passes_for_the_one_that_got_its_name() {
    macro_rules! replaces {
        ($version:literal $(, $step:meta)?) => {{
            #[serializable(version = $version)]
            #[migration(from = 1, to = 2, renames = [("nickname", "title")])]
            #[migration(from = 2, to = 3, renames = [("title", "name")])]
            $(#[$step])?
            #[derive(Deserialize, Debug, PartialEq)]
            struct Pet {
                name: Option<String>,
            }
            let pet = |name: Option<&str>| Pet { name: name.map(Into::into) };
            for (old, name) in [
                (r#"{"name":"removed","title":"removed too"}"#, None),
                (r#"{"name":"removed","nickname":"Rex","title":"removed too"}"#, Some("Rex")),
                (r#"{"$version":2,"name":"removed"}"#, None),
                (r#"{"$version":2,"title":"Rex","name":"removed"}"#, Some("Rex")),
            ] {
                loads_as(&stored(old), &pet(name));
                assert_eq!(serde_json::from_str::<Pet>(old).unwrap(), pet(name), "{old}");
            }
            #[derive(Serialize, Clone, Copy)]
            struct Record {
                name: &'static str,
            }
            loads_as(&[Record { name: "removed" }; 3], &[None; 3].map(pet));
        }};
    }
    replaces!(3);
    replaces!(4, migration(from = 3, to = 4, edit = |_| ()));
}

#[test]
fn a_replaced_field_is_reported() {
    let (hero, report) =
        Settings::default().deserialize_with_report::<Hero>(br#"{"hp":40,"coins":3}"#).unwrap();
    assert_eq!((hero.coins, report.ignored_fields[0].field.as_str()), (None, "coins"));

    #[serializable(version = 3)]
    #[migration(from = 1, to = 2, renames = [("nickname", "name")])]
    #[migration(from = 2, to = 3, edit = |_| ())]
    #[derive(Deserialize)]
    struct Pet {
        name: String,
    }
    let old = br#"{"name":"dog","nickname":"Rex"}"#;
    let (pet, report) = Settings::default().deserialize_with_report::<Pet>(old).unwrap();
    assert_eq!((pet.name.as_str(), report.ignored_fields[0].field.as_str()), ("Rex", "name"));
}

#[test]
fn merged_variants_each_keep_their_own_renames() {
    macro_rules! merges {
        ($version:literal $(, $step:meta)?) => {{
            #[serializable(version = $version)]
            #[migration(from = 1, to = 2, renames = [("Run", "Move"), ("Run.goal", "Move.to")])]
            $(#[$step])?
            #[derive(Deserialize, Debug, PartialEq)]
            enum Order {
                Move { to: Option<u8> },
            }
            let old = stored(r#"[{"Run":{"goal":1,"to":9}},{"Run":{"to":9}},{"Move":{"to":2,"goal":9}}]"#);
            loads_as(&old, &[Some(1), None, Some(2)].map(|to| Order::Move { to }));
        }};
    }
    merges!(2);
    merges!(3, migration(from = 2, to = 3, edit = |_| ()));
}

#[test]
fn a_variant_stored_under_an_alias_is_not_taken_for_the_one_whose_name_it_got() {
    #[serializable(version = 2)]
    #[migration(from = 1, to = 2, renames = [("Knight", "Squire"), ("Knight.rank", "Squire.year")])]
    #[derive(Deserialize, Debug, PartialEq)]
    enum Rank {
        Squire {
            year: u8,
        },
        #[serde(alias = "Lord")]
        Knight {
            rank: Option<u8>,
        },
    }

    let old = stored(r#"[{"Knight":{"rank":1}},{"Lord":{"rank":2}}]"#);
    loads_as(&old, &[Rank::Squire { year: 1 }, Rank::Knight { rank: Some(2) }]);
}

#[test]
fn a_flattened_variant_is_renamed_with_its_fields() {
    #[serializable(version = 2)]
    #[migration(from = 1, to = 2, renames = [("Run", "Move"), ("Run.goal", "Move.to")])]
    #[derive(Deserialize, Debug, PartialEq)]
    enum Order {
        Move { to: u8 },
    }
    #[serializable]
    #[derive(Deserialize, Debug, PartialEq)]
    struct Unit {
        #[serde(flatten)]
        order: Order,
    }

    let old = stored(r#"[{"Run":{"goal":1}},{"Move":{"to":1}}]"#);
    loads_as(&old, &[1; 2].map(|to| Unit { order: Order::Move { to } }));
}
