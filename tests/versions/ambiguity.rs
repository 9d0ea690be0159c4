//! Data that one type could mistake for its own.

use scylla_ser::{ErrorKind, Settings, from_json, serializable, to_json};
use serde::{Deserialize, Serialize};

use crate::common::*;

#[serializable(version = 2)]
#[migration(from = 1, to = 2, adds = ["weight"], with = |old| Self { edge: old.edge * 100, ..old })]
#[derive(Serialize, Deserialize, Debug, PartialEq)]
struct Axe {
    edge: u32,
    weight: u32,
}

#[serializable]
#[derive(Serialize, Deserialize, Debug, PartialEq)]
struct Bow {
    range: u32,
}

#[serializable]
#[derive(Serialize, Deserialize, Debug, PartialEq)]
struct Sling {
    range: u32,
}

const AXE: Axe = Axe { edge: 1, weight: 0 };

#[derive(Serialize)]
struct UnmarkedAxeHolder {
    level: u8,
    #[serde(flatten)]
    axe: Axe,
}

#[derive(Serialize, Deserialize, Debug, PartialEq)]
#[serde(untagged)]
enum Loot {
    Axe(Axe),
    Bow(Bow),
    Sling(Sling),
    Note { text: String },
    Chip { edge: u32, text: String },
}

fn marking_presets() -> [Settings; 4] {
    [Settings::default(), Settings::default().skip_defaults(true), binary(), Settings::compact_binary()]
}

#[test]
fn an_untagged_variant_is_not_made_to_fit_an_earlier_one() {
    let note = Loot::Note { text: "a".into() };
    let loot = vec![Loot::Axe(AXE), Loot::Bow(Bow { range: 0 }), Loot::Sling(Sling { range: 1 }), note];
    for settings in marking_presets() {
        assert_eq!(settings.deserialize::<Vec<Loot>>(&settings.serialize(&loot).unwrap()).unwrap(), loot);
    }
    round_trips(&Loot::Bow(Bow { range: 1 }));
    assert!(matches!(from_json(r#"{"edge":1,"text":"a"}"#).unwrap(), Loot::Note { .. }));
    for old in [r#"{"edge":1}"#, r#"{"$version":1,"edge":1}"#, r#"{"$type":"Axe","edge":1,"gone":2}"#] {
        assert_eq!(from_json::<Loot>(old).unwrap(), Loot::Axe(Axe { edge: 100, weight: 0 }));
    }
}

#[test]
fn a_flattened_none_stays_none() {
    #[derive(Serialize, Deserialize, Debug, PartialEq)]
    struct Hand<T> {
        side: u8,
        #[serde(flatten)]
        held: Option<T>,
    }

    let hands = (
        Hand::<Axe> { side: 1, held: None },
        Hand::<Bow> { side: 1, held: None },
        Hand { side: 1, held: Some(Bow { range: 0 }) },
    );
    for settings in marking_presets() {
        assert_eq!(hands, settings.deserialize(&settings.serialize(&hands).unwrap()).unwrap());
    }
    assert_eq!(
        from_json::<Hand<Axe>>(r#"{"side":1,"edge":1}"#).unwrap().held,
        Some(Axe { edge: 100, weight: 0 })
    );
}

#[test]
fn a_flattened_types_version_stays_its_own_as_the_parent_changes() {
    #[serializable(version = 2)]
    #[migration(from = 1, to = 2, adds = [], with = |old| Self { level: old.level + 1, ..old })]
    #[derive(Serialize, Deserialize, Debug, PartialEq)]
    struct Dwarf {
        level: u8,
        #[serde(flatten)]
        axe: Axe,
    }

    #[serializable(version = 3)]
    #[migration(from = 2, to = 3, edit = |old| old.nest("axe", ["$version", "edge", "weight"]))]
    #[derive(Serialize, Deserialize, Debug, PartialEq)]
    struct Nested {
        level: u8,
        axe: Axe,
    }

    for settings in marking_presets() {
        let old = settings.serialize(&UnmarkedAxeHolder { level: 1, axe: AXE }).unwrap();
        let dwarf: Dwarf = settings.deserialize(&old).unwrap();
        assert_eq!(dwarf, Dwarf { level: 2, axe: AXE });
        let nested: Nested = settings.deserialize(&settings.serialize(&dwarf).unwrap()).unwrap();
        assert_eq!(nested, Nested { level: 2, axe: AXE });
    }
}

#[test]
fn a_parent_marked_later_leaves_the_version_of_a_type_flattened_at_any_depth() {
    type Held = Axe;
    #[derive(Serialize, Deserialize, Debug, PartialEq)]
    struct Hand {
        #[serde(flatten)]
        held: Held,
    }
    #[derive(Serialize)]
    struct Unmarked {
        level: u8,
        #[serde(flatten)]
        hand: Hand,
    }
    #[serializable(version = 2)]
    #[migration(from = 1, to = 2, adds = [], with = |old| Self { level: old.level + 1, ..old })]
    #[derive(Serialize, Deserialize, Debug, PartialEq)]
    struct Elf {
        level: u8,
        #[serde(flatten)]
        hand: Hand,
    }

    let (old, elf) =
        (Unmarked { level: 1, hand: Hand { held: AXE } }, Elf { level: 2, hand: Hand { held: AXE } });
    loads_as(&old, &elf);
    round_trips(&elf);
    assert_eq!(elf, serde_json::from_str(&serde_json::to_string(&old).unwrap()).unwrap());
    assert_eq!(elf, from_json(r#"{"$version":2,"level":1,"edge":1,"weight":0,"$of":"Axe"}"#).unwrap());
}

#[test]
fn an_internally_tagged_enum_marked_later_leaves_its_payloads_version() {
    #[derive(Serialize)]
    #[serde(tag = "kind")]
    enum Unmarked {
        Old(Axe),
    }
    #[serializable(version = 2)]
    #[migration(from = 1, to = 2, edit = |old| _ = old["kind"].rename_variant("Old", "New"))]
    #[derive(Serialize, Deserialize, Debug, PartialEq)]
    #[serde(tag = "kind")]
    enum Tool {
        New(Axe),
    }

    loads_as(&Unmarked::Old(AXE), &Tool::New(AXE));
    round_trips(&Tool::New(AXE));
}

#[serializable(version = 2)]
#[migration(from = 1, to = 2, edit = |old| old["edge"] = 100.into())]
#[derive(Serialize, Deserialize, Debug, PartialEq)]
struct Knife {
    edge: u32,
}

#[test]
fn a_flattened_type_may_be_renamed_but_refuses_anothers_alias() {
    #[serializable(alias = "Spear")]
    #[derive(Serialize)]
    struct Pike;
    #[derive(Deserialize, Debug)]
    struct Belt {
        #[serde(flatten)]
        knife: Knife,
    }

    let belt = |name: &str| from_json::<Belt>(&format!(r#"{{"$of":"{name}","$version":2,"edge":1}}"#));
    assert_eq!(belt("Dagger").unwrap().knife, Knife { edge: 1 });
    assert_error(&belt("Spear").unwrap_err(), ErrorKind::UnknownType, "", &["`Spear`", "old_names"]);
}

#[test]
fn a_flattened_types_keys_stay_its_own_around_another_that_is_flattened_deeper() {
    #[derive(Serialize, Deserialize, Debug, PartialEq)]
    struct Belt {
        #[serde(flatten)]
        knife: Knife,
        pouch: Option<Box<Belt>>,
        #[serde(flatten)]
        rest: std::collections::BTreeMap<String, u8>,
    }

    let belt = |pouch| Belt { knife: Knife { edge: 1 }, pouch, rest: [("coins".into(), 3)].into() };
    round_trips(&belt(Some(belt(None).into())));
}

#[test]
fn a_marked_type_that_becomes_flattened_keeps_its_version() {
    #[derive(Deserialize, Debug, PartialEq)]
    struct Slot {
        #[serde(flatten)]
        axe: Axe,
        #[serde(default)]
        count: u8,
    }

    let (shared, slots) =
        (scylla_ser::graph::Shared(std::rc::Rc::new(AXE)), [0; 3].map(|count| Slot { axe: AXE, count }));
    loads_as(&[AXE; 3], &slots);
    loads_as(&[&shared; 3], &slots);
}

#[test]
fn a_parent_that_takes_in_a_flattened_types_fields_does_not_take_its_version() {
    #[serializable(version = 2)]
    #[migration(from = 1, to = 2, adds = [], with = |old| Self { level: old.level + 1, ..old })]
    #[derive(Deserialize, Debug, PartialEq)]
    struct Merged {
        level: u8,
        edge: u32,
    }
    #[serializable]
    #[derive(Deserialize, Debug, PartialEq)]
    struct Unchanged {
        level: u8,
        #[serde(flatten)]
        axe: Axe,
    }

    let old = UnmarkedAxeHolder { level: 1, axe: AXE };
    loads_as(&old, &Merged { level: 2, edge: 1 });
    let json = serde_json::to_string(&old).unwrap();
    assert_eq!(serde_json::from_str::<Unchanged>(&json).unwrap(), Unchanged { level: 1, axe: AXE });
}

#[test]
fn a_sibling_key_named_like_a_flattened_types_marker_is_refused() {
    #[derive(Serialize)]
    struct Crowded {
        #[serde(flatten)]
        axe: Axe,
        #[serde(flatten)]
        rest: std::collections::BTreeMap<&'static str, u8>,
    }

    for key in ["$of", "$version"] {
        for settings in marking_presets() {
            let error = settings.serialize(&Crowded { axe: AXE, rest: [(key, 1)].into() }).unwrap_err();
            assert!(error.message().contains("could not be told apart"), "{error}");
        }
    }
}

#[test]
fn an_edited_string_is_not_taken_for_a_quoted_key() {
    #[serializable(version = 2)]
    #[migration(from = 1, to = 2, edit = |_| ())]
    #[derive(Serialize, Deserialize, Debug, PartialEq, Eq, PartialOrd, Ord)]
    struct Nick<T>(T);

    loads_as(&Some("null"), &Nick(Some("null".to_owned())));
    let keyed = std::collections::BTreeMap::from([(Nick(5u8), 1u8)]);
    loads_as(&std::collections::BTreeMap::from([(5u8, 1u8)]), &keyed);
    assert_eq!(keyed, serde_json::from_str(r#"{"5":1}"#).unwrap());
}

#[test]
fn nested_old_values_with_omitted_zeros_are_read_a_bounded_number_of_times() {
    #[derive(Deserialize)]
    struct Old {
        hp: u32,
        name: String,
        next: Option<Box<Chain>>,
    }

    #[serializable(version = 2)]
    #[migration(from = 1, to = 2, convert = |old: Old| Chain(old.hp + old.name.len() as u32 + old.next.map_or(0, |next| next.0) + 1))]
    #[derive(Deserialize)]
    struct Chain(u32);

    let json = r#"{"$version":1,"next":"#.repeat(40) + "null" + &"}".repeat(40);
    assert_eq!(Settings::default().skip_defaults(true).deserialize::<Chain>(json.as_bytes()).unwrap().0, 40);
}

#[test]
fn compact_binary_settings_excuse_no_field_in_a_json_file() {
    let json = to_json(&Bow { range: 1 }).unwrap().replace("range", "rnage");
    let error = Settings::compact_binary().unpack::<Bow>(json.as_bytes()).unwrap_err();
    assert!(error.message().contains("missing field `range`"), "{error}");
}
