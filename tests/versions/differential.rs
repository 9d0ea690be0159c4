//! Each combination of serde attributes means the same on a marked type as on a plain one: the same
//! payload, and the same outcome for that payload and for every small change to it.

use std::collections::BTreeMap;
use std::fmt::Debug;

use scylla_ser::{Settings, Value, serializable};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use crate::common::*;

/// One declaration and its values, with the types erased.
struct Subject {
    /// Each value as `Debug` prints it, and as stored without markers in JSON and in binary.
    samples: Vec<(String, String, Value)>,
    /// What a JSON document loads as by each route, or `None` for an error.
    load: fn(&str) -> [Option<String>; 3],
}

fn subject<T: Serialize + DeserializeOwned + Debug>(values: &[T]) -> Subject {
    let bare = |settings: Settings| settings.type_info(false).version_info(false);
    let sample = |value: &T| {
        let json = String::from_utf8(bare(Settings::default()).serialize(value).unwrap()).unwrap();
        let document = binary().deserialize(&bare(binary()).serialize(value).unwrap()).unwrap();
        (format!("{value:?}"), json, document)
    };
    let load = |json: &str| {
        let loaded = [
            scylla_ser::from_json::<T>(json).ok(),
            binary().deserialize(&binary().serialize(&stored(json)).unwrap()).ok(),
            serde_json::from_str(json).ok(),
        ];
        loaded.map(|loaded| loaded.map(|value| format!("{value:?}")))
    };
    Subject { samples: values.iter().map(sample).collect(), load }
}

/// Every document that differs from `document` in one place.
fn neighbours(document: &Json) -> Vec<Json> {
    let mut found = vec![json!(null), json!(7), json!(-1), json!("7"), json!([]), json!({})];
    let mut change = |edit: &dyn Fn(&mut Json)| {
        let mut changed = document.clone();
        edit(&mut changed);
        found.push(changed);
    };
    match document {
        Json::Object(entries) => {
            change(&|object| object["unknown"] = json!(1));
            for (key, value) in entries {
                change(&|object| _ = object.as_object_mut().unwrap().remove(key));
                change(&|object| object["older"] = value.clone());
                change(&|object| object["older"] = object.as_object_mut().unwrap().remove(key).unwrap());
                for other in neighbours(value) {
                    change(&|object| object[key] = other.clone());
                }
            }
        }
        Json::Array(items) => {
            change(&|array| array.as_array_mut().unwrap().push(json!(1)));
            change(&|array| _ = array.as_array_mut().unwrap().pop());
            for (at, item) in items.iter().enumerate() {
                for other in neighbours(item) {
                    change(&|array| array[at] = other.clone());
                }
            }
        }
        Json::String(_) => change(&|text| *text = json!("older")),
        _ => {}
    }
    found
}

fn compare(plain: Subject, marked: Subject) {
    assert_eq!(marked.samples, plain.samples);
    let mut differences = Vec::new();
    for (_, json, _) in &plain.samples {
        assert!((plain.load)(json).iter().all(Option::is_some), "the sample {json} does not load");
        let changed = neighbours(&serde_json::from_str(json).unwrap());
        for json in changed.iter().map(Json::to_string).chain([json.clone()]) {
            let (plain, marked) = ((plain.load)(&json), (marked.load)(&json));
            // serde drops the entries of a flattened option that does not load. A marked type leaves them
            // to the map beside it.
            let keeps_hue = marked
                .iter()
                .flatten()
                .any(|loaded| loaded.contains("tint: None") && loaded.contains("\"hue\""));
            // A unit variant drops the fields that it once had, but only where serde leaves that to the reader.
            let drops_fields = json.contains(":{\"")
                && plain
                    .iter()
                    .chain(&marked)
                    .flatten()
                    .all(|loaded| loaded == "NoData" || loaded == "Other");
            if plain != marked && !keeps_hue && !drops_fields {
                differences.push(format!("{json}\n  plain:  {plain:?}\n  marked: {marked:?}"));
            }
        }
    }
    differences.sort();
    differences.dedup();
    assert!(differences.is_empty(), "{} differences:\n{:.4000}", differences.len(), differences.join("\n"));
}

/// Makes a test for each list of container attributes, which declares the item plain and marked.
macro_rules! under_each {
    ($item:item => $values:expr; $($test:ident: ($($attributes:tt)*),)*) => {$(
        #[test]
        fn $test() {
            let plain = {
                #[derive(Serialize, Deserialize, Debug)]
                #[serde($($attributes)*)]
                $item
                subject(&$values)
            };
            let marked = {
                #[serializable]
                #[derive(Serialize, Deserialize, Debug)]
                #[serde($($attributes)*)]
                $item
                subject(&$values)
            };
            compare(plain, marked);
        }
    )*};
}

mod as_text {
    pub fn serialize<S: serde::Serializer>(number: &u8, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(number)
    }

    pub fn deserialize<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<u8, D::Error> {
        <String as serde::Deserialize>::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

fn three() -> u8 {
    3
}

#[derive(Serialize, Deserialize, Debug, Default)]
struct Point {
    x: u8,
}

#[derive(Serialize, Deserialize, Debug)]
struct Tint {
    hue: u8,
}

#[derive(Serialize, Deserialize, Debug, Default)]
enum Mood {
    #[default]
    Calm,
    Angry(u8),
}

under_each! {
    #[derive(Default)]
    #[allow(dead_code, reason = "only `Debug` reads the skipped fields")]
    struct Fields {
        long_name: u8,
        optional: Option<u8>,
        #[serde(rename = "other", alias = "older")]
        renamed: u8,
        #[serde(default = "three")]
        defaulted: u8,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        list: Vec<u8>,
        #[serde(with = "as_text")]
        text: u8,
        #[serde(default = "three", with = "as_text")]
        defaulted_text: u8,
        #[serde(deserialize_with = "Option::deserialize")]
        demanded: Option<u8>,
        #[serde(skip)]
        cache: u8,
        #[serde(skip, default = "three")]
        seeded_cache: u8,
        #[serde(skip_serializing, default)]
        read_only: u8,
        nested: Point,
    } => [Fields::default(), Fields { optional: Some(1), list: vec![2], text: 4, cache: 5, ..Fields::default() }];
    fields_alone: (),
    fields_in_camel_case: (rename_all = "camelCase"),
    fields_that_deny_unknown_ones: (deny_unknown_fields, rename_all = "SCREAMING-KEBAB-CASE"),
    fields_with_a_container_default: (default),
    fields_with_a_default_that_deny_unknown_ones: (default, deny_unknown_fields),
    fields_under_a_tag: (tag = "kind", rename = "Other"),
}

under_each! {
    #[derive(Default)]
    #[allow(dead_code, reason = "only `Debug` reads the skipped field")]
    struct OneWay {
        #[serde(rename(serialize = "out", deserialize = "older"), default)]
        split: u8,
        #[serde(skip_deserializing)]
        write_only: u8,
        #[serde(serialize_with = "as_text::serialize", skip_deserializing, default = "three")]
        label: u8,
        long_name: Option<u8>,
    } => [OneWay { split: 1, write_only: 2, label: 4, long_name: Some(5) }];
    one_way_fields_alone: (),
    one_way_fields_with_two_cases: (rename_all(serialize = "UPPERCASE", deserialize = "camelCase"), default),
}

under_each! {
    #[derive(Default)]
    struct Flat {
        #[serde(alias = "older")]
        own_field: u8,
        #[serde(flatten)]
        point: Point,
        #[serde(flatten)]
        tint: Option<Tint>,
        #[serde(default = "three")]
        after: u8,
        #[serde(flatten)]
        rest: BTreeMap<String, Json>,
    } => [Flat::default(), Flat { tint: Some(Tint { hue: 1 }), rest: [("y".into(), json!(2))].into(), ..Flat::default() }];
    flattened_fields_alone: (),
    flattened_fields_in_camel_case_with_a_default: (rename_all = "camelCase", default),
    flattened_fields_under_a_tag: (tag = "kind"),
}

under_each! {
    struct Closed {
        own: u8,
        #[serde(flatten)]
        point: Point,
        #[serde(flatten)]
        mood: Mood,
    } => [Closed { own: 1, point: Point { x: 2 }, mood: Mood::Angry(3) }];
    a_flattened_enum_alone: (),
    a_flattened_enum_that_denies_unknown_fields: (deny_unknown_fields),
}

under_each! {
    #[derive(Default)]
    #[allow(dead_code, reason = "only `Debug` reads the skipped field")]
    struct Elements(u8, #[serde(skip)] u8, #[serde(with = "as_text")] u8, #[serde(default = "three")] u8)
    ; => [Elements(1, 2, 4, 5)];
    elements_alone: (),
    elements_with_a_container_default: (default),
}

under_each! {
    struct Wrapper(#[serde(with = "as_text")] u8); => [Wrapper(1)];
    a_newtype_alone: (),
    a_transparent_newtype: (transparent),
}

under_each! {
    #[allow(dead_code, reason = "one variant is there to be skipped")]
    enum Variants {
        #[serde(skip)]
        Hidden,
        #[serde(alias = "older")]
        NoData,
        #[serde(rename = "holds")]
        Holds(Point),
        TwoFields {
            long_name: u8,
            #[serde(default = "three", alias = "older")]
            defaulted: u8,
        },
        #[serde(rename_all = "UPPERCASE")]
        OwnCase {
            #[serde(with = "as_text")]
            text: u8,
            #[serde(skip_serializing_if = "Option::is_none")]
            optional: Option<u8>,
        },
    } => [
        Variants::NoData,
        Variants::Holds(Point { x: 1 }),
        Variants::TwoFields { long_name: 1, defaulted: 2 },
        Variants::OwnCase { text: 1, optional: None },
    ];
    external_tags_alone: (),
    external_tags_renamed_and_closed: (rename_all = "snake_case", rename_all_fields = "camelCase", deny_unknown_fields),
    internal_tags_alone: (tag = "t"),
    internal_tags_renamed_and_closed: (tag = "t", rename_all = "snake_case", rename_all_fields = "camelCase", deny_unknown_fields),
    adjacent_tags_alone: (tag = "t", content = "c"),
    adjacent_tags_renamed_and_closed: (tag = "t", content = "c", rename_all = "snake_case", deny_unknown_fields),
    no_tags_alone: (untagged),
    no_tags_renamed_and_closed: (untagged, rename_all_fields = "camelCase", deny_unknown_fields),
}

under_each! {
    enum Tuples {
        Pair(u8, #[serde(default = "three")] u8),
        #[serde(with = "as_text")]
        Text(u8),
        Maybe(Option<bool>),
    } => [Tuples::Pair(1, 2), Tuples::Text(4), Tuples::Maybe(None), Tuples::Maybe(Some(true))];
    tuple_variants_with_external_tags: (),
    tuple_variants_with_adjacent_tags: (tag = "t", content = "c"),
    tuple_variants_with_no_tags: (untagged),
}

under_each! {
    enum Open {
        Known { x: u8 },
        #[serde(other)]
        Other,
    } => [Open::Known { x: 1 }, Open::Other];
    a_catch_all_with_external_tags: (),
    a_catch_all_with_internal_tags: (tag = "t"),
    a_catch_all_with_adjacent_tags: (tag = "t", content = "c"),
}

under_each! {
    enum Mixed {
        Known { x: u8 },
        #[serde(untagged)]
        Loose { y: u8 },
        #[serde(untagged)]
        Number(u8),
    } => [Mixed::Known { x: 1 }, Mixed::Loose { y: 2 }, Mixed::Number(3)];
    untagged_variants_after_external_tags: (),
    untagged_variants_after_internal_tags: (tag = "t"),
    untagged_variants_after_adjacent_tags: (tag = "t", content = "c"),
}
