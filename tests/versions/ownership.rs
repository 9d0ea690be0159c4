//! A `$version` reaches the type that it belongs to, once. The axe's step multiplies by ten, so a
//! step that runs twice, or never, shows.

use std::collections::BTreeMap;

use scylla_ser::{ErrorKind, serializable};
use serde::{Deserialize, Serialize};

use crate::common::*;

#[serializable(version = 2)]
#[migration(from = 1, to = 2, adds = [], with = |old| Self { edge: old.edge * 10 })]
#[derive(Serialize, Deserialize, Debug, PartialEq)]
struct Axe {
    edge: u32,
}

const AXE: Axe = Axe { edge: 3 };

#[serializable(version = 3)]
#[migration(from = 1, to = 2, edit = |pet| _ = pet.rename("hp", "health"))]
#[migration(from = 2, to = 3, adds = [], with = |same| same)]
#[derive(Serialize, Deserialize, Debug, PartialEq)]
struct Pet {
    health: u32,
}

#[derive(Serialize, Deserialize, Debug, PartialEq)]
struct PlainHolder<T> {
    level: u8,
    #[serde(flatten)]
    held: T,
}

#[serializable]
#[derive(Serialize, Deserialize, Debug, PartialEq)]
struct MarkedHolder<T> {
    level: u8,
    #[serde(flatten)]
    held: T,
}

#[test]
fn a_flattened_none_stays_none_whatever_steps_its_type_has() {
    round_trips(&PlainHolder::<Option<Pet>> { level: 1, held: None });
    round_trips(&MarkedHolder::<Option<Pet>> { level: 1, held: None });
}

#[test]
fn a_flattened_option_does_not_swallow_a_newer_version() {
    let newer = stored(r#"{"level":1,"$of":"Axe","$version":3,"edge":3}"#);
    let errors =
        [load_errors::<PlainHolder<Option<Axe>>>(&newer), load_errors::<MarkedHolder<Option<Axe>>>(&newer)];
    for error in errors.as_flattened() {
        assert_eq!(error.kind(), ErrorKind::NewerVersion, "{error}");
    }
}

#[test]
fn a_flattened_option_does_not_swallow_a_fault_in_data_that_names_its_type() {
    let faulty = stored(r#"{"level":1,"$of":"Axe","$version":2,"edge":-3}"#);
    let errors =
        [load_errors::<PlainHolder<Option<Axe>>>(&faulty), load_errors::<MarkedHolder<Option<Axe>>>(&faulty)];
    for error in errors.as_flattened() {
        assert!(error.kind() == ErrorKind::Data && error.message().contains("-3"), "{error}");
    }
}

#[test]
fn a_flattened_type_keeps_its_version_when_its_parent_stores_no_markers() {
    round_trips(&MarkedHolder { level: 1, held: AXE });
}

#[test]
fn a_new_marked_parent_leaves_the_version_to_the_type_that_it_flattens() {
    #[serializable(version = 2)]
    #[migration(from = 1, to = 2, adds = [], with = |same| same)]
    #[derive(Serialize, Deserialize, Debug, PartialEq)]
    struct Weapon {
        #[serde(flatten)]
        axe: Axe,
    }

    for settings in usual_settings() {
        let loaded: Weapon = settings.unpack(&settings.pack(&AXE).unwrap()).unwrap();
        assert_eq!(loaded, Weapon { axe: AXE });
    }
}

#[test]
fn removing_a_marked_wrapper_does_not_migrate_its_content_again() {
    #[serializable]
    #[derive(Serialize, Deserialize)]
    #[serde(transparent)]
    struct Equipped(Axe);

    never_loads_wrongly(&Equipped(AXE), &AXE);
}

#[test]
fn a_marked_key_in_a_flattened_map_is_not_migrated_again() {
    #[serializable(version = 2)]
    #[migration(from = 1, to = 2, adds = [], with = |old| Self(old.0 * 10))]
    #[derive(Serialize, Deserialize, Debug, PartialEq, Eq, PartialOrd, Ord)]
    struct ItemId(u32);

    let counts = || BTreeMap::from([(ItemId(3), 1u8)]);
    let plain = PlainHolder { level: 1, held: counts() };
    never_loads_wrongly(&plain, &plain);
    round_trips(&MarkedHolder { level: 1, held: counts() });
}

#[test]
fn a_flattened_map_does_not_get_the_old_keys_of_its_sibling() {
    mod launch {
        #[scylla_ser::serializable]
        #[derive(serde::Serialize, serde::Deserialize)]
        pub struct Pet {
            pub hp: u32,
        }
    }
    #[serializable]
    #[derive(Serialize, Deserialize, Debug)]
    struct Tamer<P> {
        #[serde(flatten)]
        pet: P,
        #[serde(flatten)]
        rest: BTreeMap<String, serde_json::Value>,
    }

    never_loads_wrongly(
        &Tamer { pet: launch::Pet { hp: 3 }, rest: BTreeMap::new() },
        &Tamer { pet: Pet { health: 3 }, rest: BTreeMap::new() },
    );
}

#[test]
fn a_step_does_not_turn_an_untagged_enum_into_its_first_variant() {
    mod launch {
        #[scylla_ser::serializable]
        #[derive(serde::Serialize)]
        #[serde(untagged)]
        pub enum Reward {
            Item { name: &'static str },
        }
    }
    #[serializable(version = 2)]
    #[migration(from = 1, to = 2, adds = [], with = |same| same)]
    #[derive(Serialize, Deserialize, Debug, PartialEq)]
    #[serde(untagged)]
    enum Reward {
        Gold { amount: u32 },
        Item { name: String },
    }

    loads_as(&launch::Reward::Item { name: "lamp" }, &Reward::Item { name: "lamp".into() });
}

#[test]
fn a_plain_untagged_variant_is_not_taken_for_an_old_marked_one() {
    #[serializable(version = 2)]
    #[migration(from = 1, to = 2, adds = ["damage"], with = |same| same)]
    #[derive(Serialize, Deserialize, Debug)]
    struct Sword {
        name: String,
        damage: u32,
    }
    #[derive(Serialize, Deserialize, Debug)]
    #[serde(untagged)]
    enum Find {
        Sword(Sword),
        Junk { name: String },
    }

    let junk = Find::Junk { name: "bone".into() };
    never_loads_wrongly(&junk, &junk);
}

#[test]
fn an_untagged_enum_does_not_swallow_a_failed_step() {
    #[serializable(version = 2)]
    #[migration(from = 1, to = 2, edit = |_| Err::<(), _>("cursed"))]
    #[derive(Deserialize)]
    struct Idol {}
    #[serializable]
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Find {
        Idol(Idol),
        Junk {},
    }

    let old = stored(r#"{"$type":"Find","$version":1,"$value":{"$type":"Idol","$version":1}}"#);
    fails_to_load::<Find>(&old, ErrorKind::Migration, "", &["cursed"]);
}

#[test]
fn an_adapter_that_skips_faults_does_not_skip_a_newer_version() {
    #[serde_with::serde_as]
    #[derive(Deserialize, Debug, PartialEq)]
    struct Rack(#[serde_as(as = "serde_with::VecSkipError<_>")] Vec<Axe>);

    loads_as(&stored(r#"["rust",{"$type":"Axe","$version":2,"edge":3}]"#), &Rack(vec![AXE]));
    for error in load_errors::<Rack>(&stored(r#"[{"$type":"Axe","$version":3,"edge":3}]"#)) {
        assert_eq!(error.kind(), ErrorKind::NewerVersion, "{error}");
    }
}

#[test]
fn the_document_of_another_type_does_not_load_as_defaults() {
    #[serializable]
    #[derive(Serialize)]
    struct Mixer {
        volume: u32,
        pitch: u32,
    }
    #[serializable]
    #[derive(Deserialize, Debug, PartialEq, Default)]
    #[serde(default)]
    struct Odyssey {
        gold: u32,
    }
    #[serializable]
    #[derive(Deserialize, Debug, PartialEq)]
    struct RenamedMixer {
        volume: u32,
    }

    let mixer = Mixer { volume: 7, pitch: 1 };
    fails_to_load::<Odyssey>(&mixer, ErrorKind::UnknownType, "", &["`Mixer`", "old_names"]);

    // A type may be renamed, whatever has its old name now, and a field may get another type.
    loads_as(&mixer, &RenamedMixer { volume: 7 });
    loads_as(&stored(r#"{"$type":"Mixer","$version":1,"gems":2}"#), &Odyssey::default());
    loads_as(&[mixer], &[Odyssey::default()]);
}

#[test]
fn a_some_in_a_key_does_not_hide_the_version_behind_it() {
    #[serializable(version = 2)]
    #[migration(from = 1, to = 2, edit = |coins| coins["count"] = 0.into())]
    #[derive(Serialize, Deserialize, Debug, PartialEq, Eq, PartialOrd, Ord)]
    struct Coins {
        count: u32,
    }
    #[serializable]
    #[derive(Serialize, Deserialize, Debug, PartialEq, Eq, PartialOrd, Ord)]
    struct Purse(Option<Option<Coins>>);
    fn keys<K: Ord, const N: usize>(keys: [K; N]) -> BTreeMap<K, u8> {
        keys.into_iter().map(|key| (key, 1)).collect()
    }

    let coins = || Coins { count: 900 };
    loads_as(&keys([Some(coins())]), &keys([coins()]));
    loads_as(&keys([Some(Some(coins()))]), &keys([coins()]));
    let held = || [None, Some(None), Some(Some(coins()))];
    loads_as(&keys(held()), &keys(held().map(Purse)));
}

#[test]
fn a_needless_some_does_not_hide_a_flattened_types_version() {
    #[serializable]
    #[derive(Deserialize)]
    struct Rack {
        #[serde(flatten)]
        axe: Axe,
    }
    // A stamp of `Rack`, and then `{"$version": Some(2), "edge": 3}`.
    let stored = b"\x84\x00\x02\x01\x04Rack\x10\x12\x08$version\x17\x02\x02\x12\x04edge\x02\x03\x11";
    assert_eq!(binary().deserialize::<Rack>(stored).unwrap().axe, AXE);
}
