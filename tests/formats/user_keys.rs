use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use scylla_ser::{ErrorKind, Value, serializable, to_json};
use serde::{Deserialize, Serialize};

use crate::common::*;

fn lookalikes() -> BTreeMap<String, u32> {
    let names = [
        "$id", "$$id", "$ref", "$type", "$$type", "$version", "$value", "$values", "$defs", "$some", "$other",
    ];
    names.into_iter().map(String::from).zip(1..).collect()
}

#[test]
fn only_keys_that_could_be_taken_for_markers_are_escaped() {
    assert_eq!(
        to_json(&lookalikes()).unwrap(),
        r#"{"$$$id":2,"$$$type":5,"$defs":9,"$$id":1,"$other":11,"$$ref":3,"$$some":10,"$type":4,"$value":7,"$values":8,"$version":6}"#
    );
    let schema = serde_json::json!({"$id": "https://example.com/a", "$ref": "#/$defs/b", "$defs": {"b": {"$type": "x"}}});
    assert_eq!(to_json(&schema).unwrap(), schema.to_string());
    round_trips(&schema);
    round_trips(&lookalikes());
}

#[test]
fn a_map_keeps_a_reference_that_is_no_id_even_if_another_map_has_it_under_id() {
    let entry = |key: &str| BTreeMap::from([(key.to_owned(), "sword".to_owned())]);
    let maps = vec![entry("$id"), entry("$ref")];
    round_trips(&maps);
    let dotnet = scylla_ser::Settings::default().dotnet(true);
    assert_eq!(
        dotnet.deserialize::<Vec<BTreeMap<String, String>>>(&dotnet.serialize(&maps).unwrap()).unwrap(),
        maps
    );

    let minus_zero = |key: &str| BTreeMap::from([(key.to_owned(), -0.0), ("a".to_owned(), 1.0)]);
    round_trips(&[minus_zero("$id"), minus_zero("$ref")]);
}

#[serializable(version = 1)]
#[derive(Serialize, Deserialize, Debug, PartialEq, Clone)]
#[serde(deny_unknown_fields)]
struct Renamed {
    #[serde(rename = "$ref")]
    reference: u32,
    #[serde(rename = "$type")]
    kind: String,
    #[serde(rename = "$$id")]
    id: u32,
    text: String,
}

fn renamed() -> Renamed {
    Renamed { reference: 1, kind: "mine".into(), id: 2, text: "NaN".into() }
}

#[serializable]
#[derive(Serialize, Deserialize, Debug, PartialEq, Clone)]
struct Open {
    #[serde(flatten)]
    rest: BTreeMap<String, u32>,
}

#[derive(Serialize, Deserialize, Debug, PartialEq, Clone)]
#[serde(deny_unknown_fields)]
struct PlainRenamed {
    #[serde(rename = "$id")]
    id: u32,
    #[serde(rename = "$value")]
    value: u32,
    #[serde(rename = "$type")]
    kind: u32,
}

#[derive(Serialize, Deserialize, Debug, PartialEq, Clone)]
#[serde(tag = "$type")]
enum Tagged {
    Marked(Small),
    Fields { renamed: Renamed, map: BTreeMap<String, u32> },
}

#[serializable(version = 1)]
#[derive(Serialize, Deserialize, Debug, PartialEq, Clone)]
struct Small {
    n: u8,
}

#[serializable]
#[derive(Serialize, Deserialize, Debug, PartialEq)]
struct Everything {
    renamed: [Rc<Renamed>; 3],
    open: Rc<RefCell<Open>>,
    plain: [Rc<PlainRenamed>; 2],
    tagged: Vec<Rc<Tagged>>,
    map: Rc<BTreeMap<String, u32>>,
    value: Value,
}

#[test]
fn lookalike_keys_come_back_beside_real_markers() {
    assert_eq!(
        to_json(&renamed()).unwrap(),
        r#"{"$type":"Renamed","$version":1,"$$ref":1,"$$type":"mine","$$$id":2,"text":"NaN"}"#
    );
    let shared = Rc::new(renamed());
    let everything = Everything {
        renamed: [shared.clone(), Rc::new(renamed()), shared],
        open: Rc::new(RefCell::new(Open { rest: lookalikes() })),
        plain: [1, 2].map(|id| Rc::new(PlainRenamed { id, value: 5, kind: 6 })),
        tagged: vec![
            Tagged::Marked(Small { n: 1 }).into(),
            Tagged::Fields { renamed: renamed(), map: lookalikes() }.into(),
        ],
        map: Rc::new(lookalikes()),
        value: [("$id", 1), ("$ref", 1)].into_iter().collect(),
    };
    round_trips(&everything);
}

#[test]
fn lookalike_keys_come_back_under_other_formats() {
    let value = (renamed(), Open { rest: lookalikes() });
    assert_eq!(
        serde_json::from_str::<(Renamed, Open)>(&serde_json::to_string(&value).unwrap()).unwrap(),
        value
    );
}

#[test]
fn markers_neither_leak_into_a_flattened_map_nor_count_as_unknown_fields() {
    #[serializable(version = 2)]
    #[migration(from = 1, to = 2, edit = |_| ())]
    #[derive(Serialize, Deserialize, Debug, PartialEq)]
    struct Edited {
        m: u8,
    }
    #[derive(Serialize, Deserialize, Debug, PartialEq)]
    struct Beside<T> {
        #[serde(flatten)]
        marked: T,
        #[serde(flatten)]
        rest: BTreeMap<String, u32>,
    }
    #[derive(Serialize, Deserialize, Debug, PartialEq)]
    #[serde(deny_unknown_fields)]
    struct Strict<T> {
        #[serde(flatten)]
        marked: T,
    }
    let rest = || [("$type".to_owned(), 1), ("z".to_owned(), 2)].into();
    round_trips(&Beside { marked: Small { n: 1 }, rest: rest() });
    round_trips(&Beside { marked: Edited { m: 1 }, rest: rest() });
    round_trips(&(Strict { marked: Small { n: 1 } }, Strict { marked: Edited { m: 1 } }));
    for settings in presets() {
        let error = settings.serialize(&Beside { marked: Small { n: 1 }, rest: lookalikes() }).unwrap_err();
        assert!(error.kind() == ErrorKind::Data && error.message().contains("two `$version`"), "{error}");
    }
}

#[test]
fn fields_named_like_an_envelope_are_not_unwrapped() {
    #[derive(Serialize, Deserialize, Debug, PartialEq)]
    struct Reading {
        #[serde(rename = "$version")]
        version: u8,
        #[serde(rename = "$value")]
        value: u8,
    }

    round_trips(&[1, 2, 3].map(|value| Reading { version: 1, value }));
}

#[test]
fn a_flattened_id_that_only_looks_like_a_number_is_kept() {
    #[derive(Serialize, Deserialize, Debug, PartialEq)]
    struct Notes {
        #[serde(flatten)]
        rest: BTreeMap<String, String>,
    }
    round_trips(&Notes { rest: [("$id".into(), "+5".into()), ("$of".into(), "mine".into())].into() });
}

#[test]
fn a_key_beside_markers_is_refused_past_31_dollars() {
    let open = |dollars| Open { rest: [("$".repeat(dollars) + "ref", 2)].into() };
    round_trips(&open(31));
    assert!(to_json(&open(32)).unwrap_err().message().contains("at most 31 `$`"));
}
