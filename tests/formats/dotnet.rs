//! Documents as .NET's and Unity's serializers write them, under `dotnet(true)`.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Debug;
use std::rc::Rc;

use indexmap::IndexMap;
use scylla_ser::poly::{Bag, BagValue};
use scylla_ser::{ErrorKind, Settings, Value, polymorphic, serializable};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_with::base64::Base64;

use crate::common::*;

const DICTIONARY: &str =
    "System.Collections.Generic.Dictionary`2[[System.String, mscorlib],[System.String, mscorlib]], mscorlib";
const LIST: &str = "System.Collections.Generic.List`1[[System.Int32, mscorlib]], mscorlib";

fn dotnet() -> Settings {
    Settings::default().dotnet(true)
}

/// Requires that `json` loads by every route as a value that `Debug` prints as `expected`.
#[track_caller]
fn loads<T: DeserializeOwned + Debug>(json: &str, expected: &str) {
    loads_with::<T>(&dotnet(), json, expected);
}

#[track_caller]
fn loads_with<T: DeserializeOwned + Debug>(settings: &Settings, json: &str, expected: &str) {
    each_import(settings, json.as_bytes(), |loaded: T| assert_eq!(format!("{loaded:?}"), expected));
}

/// Holds a value that serde has buffered before its type reads it.
#[derive(Deserialize)]
#[serde(untagged)]
enum Buffered<T> {
    Only(T),
}

impl<T: Debug> Debug for Buffered<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self::Only(inner) = self;
        inner.fmt(f)
    }
}

#[polymorphic]
trait Shape: Debug {}

#[serializable(version = 2)]
#[migration(from = 1, to = 2, adds = [], with = |old| Self { size: old.size * 10 })]
#[derive(Serialize, Deserialize, Debug)]
struct Circle {
    size: u32,
}

#[serializable]
#[derive(Serialize, Deserialize, Debug)]
struct Square {
    size: u32,
}

#[derive(Serialize, Deserialize, Debug)]
struct Polygon(Vec<u32>);

#[polymorphic]
impl Shape for Circle {}
#[polymorphic]
impl Shape for Square {}
#[polymorphic]
impl Shape for Polygon {}
#[polymorphic]
impl BagValue for Square {}

#[serializable]
#[derive(Deserialize, Debug)]
#[serde(untagged)]
#[expect(dead_code, reason = "it is only printed")]
enum Either {
    Round(Circle),
    Angular(Square),
}

#[test]
fn the_type_of_a_dictionary_is_no_entry() {
    #[serializable]
    #[derive(Deserialize, Debug)]
    #[serde(transparent)]
    #[expect(dead_code, reason = "it is only printed")]
    struct Marked(BTreeMap<String, String>);

    for markers in [
        format!(r#""$type":"{DICTIONARY}""#),
        format!(r#""$id":"1","$type":"{DICTIONARY}""#),
        r#""$type":"Titles, Assembly-CSharp""#.to_owned(),
        r#""$version":"A","$type":"Game.Titles""#.to_owned(),
    ] {
        let json = format!(r#"{{{markers},"1":"one"}}"#);
        loads::<HashMap<String, String>>(&json, r#"{"1": "one"}"#);
        loads::<IndexMap<String, String>>(&json, r#"{"1": "one"}"#);
        loads::<BTreeMap<u8, String>>(&json, r#"{1: "one"}"#);
        loads::<Marked>(&json, r#"Marked({"1": "one"})"#);
        loads::<scylla_ser::graph::Shared<Rc<BTreeMap<u8, String>>>>(&json, r#"Shared({1: "one"})"#);
        loads::<BTreeMap<u8, u8>>(&format!("{{{markers}}}"), "{}");
    }
    loads_with::<BTreeMap<String, u8>>(&dotnet().alias("1", "map"), r#"{"$type":1,"a":2}"#, r#"{"a": 2}"#);
    let named_by_a_binder = r#"{"$type":"titles","a":"b"}"#;
    loads_with::<BTreeMap<String, String>>(
        &dotnet().alias("titles", "map"),
        named_by_a_binder,
        r#"{"a": "b"}"#,
    );
}

#[test]
fn readers_of_any_value_see_only_the_data() {
    #[derive(Deserialize, Debug)]
    #[expect(dead_code, reason = "it is only printed")]
    struct Rest {
        #[serde(flatten)]
        rest: BTreeMap<String, String>,
    }
    let words = format!(r#"{{"$id":"1","$type":"{DICTIONARY}","a":"b"}}"#);
    loads::<Buffered<BTreeMap<String, String>>>(&words, r#"{"a": "b"}"#);
    loads::<Rest>(&words, r#"Rest { rest: {"a": "b"} }"#);

    let json =
        format!(r#"[{words},{{"$id":"2","$type":"{LIST}","$values":[1]}},{{"$id":"3","$values":[]}}]"#);
    each_import(&dotnet(), json.as_bytes(), |value: Value| {
        assert_eq!(value.to_string(), r#"[{"a":"b"},[1],[]]"#)
    });
    each_import(&dotnet(), json.as_bytes(), |value: serde_json::Value| {
        assert_eq!(value.to_string(), r#"[{"a":"b"},[1],[]]"#);
    });
}

#[test]
fn an_edit_step_enters_whatever_is_not_shared() {
    #[serializable(version = 2)]
    #[migration(from = 1, to = 2, edit = |old| {
        old["count"] = old["words"].as_object().unwrap().len().into();
        old["scores"].as_array_mut().unwrap().push(3.into());
    })]
    #[derive(Deserialize)]
    struct Player {
        count: usize,
        scores: Vec<u8>,
        own: Rc<Vec<u8>>,
        same: Rc<Vec<u8>>,
    }
    let json = format!(
        r#"{{"$id":"1","words":{{"$id":"2","$type":"{DICTIONARY}","a":"b"}},
            "scores":{{"$id":"3","$type":"{LIST}","$values":[1,2]}},
            "own":{{"$id":"4","$type":"{LIST}","$values":[7]}},"same":{{"$ref":"4"}}}}"#
    );
    each_import(&dotnet(), json.as_bytes(), |player: Player| {
        assert_eq!((player.count, player.scores, &player.own[..]), (1, vec![1, 2, 3], &[7][..]));
        assert!(Rc::ptr_eq(&player.own, &player.same));
    });
}

#[test]
fn a_users_keys_stay_entries() {
    let map = |entries: &[(&str, &str)]| -> BTreeMap<String, String> {
        entries.iter().map(|&(key, value)| (key.into(), value.into())).collect()
    };
    for settings in presets().map(|settings| settings.dotnet(true)) {
        for entries in [
            map(&[("$type", DICTIONARY), ("$version", "A"), ("$id", "1")]),
            map(&[("$type", "System.Byte[], mscorlib"), ("$value", "AQIE")]),
            map(&[("$type", "Game.Path"), ("$content", "x")]),
            map(&[("$values", "x")]),
        ] {
            let file = settings.pack(&entries).unwrap();
            assert_eq!(settings.unpack::<BTreeMap<String, String>>(&file).unwrap(), entries);
            assert_eq!(settings.unpack::<Value>(&file).unwrap().as_object().unwrap().len(), entries.len());
        }
    }
    for text in ["sword", "app.feed.post", "to be, or not", "1.5"] {
        loads::<BTreeMap<String, String>>(
            &format!(r#"{{"$type":"{text}"}}"#),
            &format!(r#"{{"$type": "{text}"}}"#),
        );
    }
    let without_the_setting: BTreeMap<String, String> =
        scylla_ser::from_json(&format!(r#"{{"$type":"{DICTIONARY}"}}"#)).unwrap();
    assert_eq!(without_the_setting["$type"], DICTIONARY);
}

#[test]
fn boxed_bytes_load_into_a_base64_field() {
    #[serde_with::serde_as]
    #[derive(Deserialize, Debug)]
    #[expect(dead_code, reason = "it is only printed")]
    struct Plain(#[serde_as(as = "Option<Base64>")] Option<Vec<u8>>);

    #[serde_with::serde_as]
    #[serializable]
    #[derive(Deserialize, Debug)]
    #[expect(dead_code, reason = "it is only printed")]
    struct Marked(#[serde_as(as = "Base64")] Vec<u8>);

    for json in [
        r#""AQIE""#,
        r#"{"$type":"System.Byte[], mscorlib","$value":"AQIE"}"#,
        r#"{"$content":"AQIE","$type":"System.Byte[]"}"#,
    ] {
        loads::<Plain>(json, "Plain(Some([1, 2, 4]))");
        loads::<Buffered<Plain>>(json, "Plain(Some([1, 2, 4]))");
        loads::<Marked>(json, "Marked([1, 2, 4])");
        let error = dotnet().deserialize::<serde_bytes::ByteBuf>(json.as_bytes()).unwrap_err();
        assert_error(&error, ErrorKind::Data, "", &["Base64"]);
    }
}

#[test]
fn a_type_in_digits_is_a_name_and_never_a_place() {
    #[derive(Deserialize, Debug)]
    #[serde(tag = "$type")]
    enum Plain {
        #[serde(alias = "1")]
        One,
        #[serde(alias = "0")]
        Zero,
    }
    #[serializable]
    #[derive(Deserialize, Debug)]
    #[serde(tag = "$type")]
    enum Marked {
        #[serde(alias = "1")]
        One,
        #[serde(alias = "0")]
        Zero,
    }
    let json = r#"[{"$id":"1","$type":1,"size":1},{"$type":0,"size":2}]"#;
    let settings = dotnet().alias("1", "Circle").alias("0", "Square");
    loads_with::<Vec<Box<dyn Shape>>>(&settings, json, "[Circle { size: 10 }, Square { size: 2 }]");
    loads_with::<Vec<Either>>(&settings, json, "[Round(Circle { size: 10 }), Angular(Square { size: 2 })]");
    loads::<Vec<Plain>>(json, "[One, Zero]");
    loads::<Vec<Marked>>(json, "[One, Zero]");

    let error = dotnet().deserialize::<Box<dyn Shape>>(br#"{"$type":-7}"#).unwrap_err();
    assert_error(&error, ErrorKind::UnknownType, "", &["`-7`", "Settings::alias"]);
}

#[test]
fn the_name_of_a_class_chooses_among_untagged_variants() {
    let json = r#"{"$type":"Game.Square, Assembly-CSharp","size":2}"#;
    loads::<Either>(json, "Angular(Square { size: 2 })");
    loads::<Buffered<Either>>(json, "Angular(Square { size: 2 })");
}

#[test]
fn an_array_is_not_taken_for_its_element() {
    let json = br#"{"all":{"$type":"Game.Square[], Assembly-CSharp","$values":[4]}}"#;
    each_import(&dotnet(), json, |bag: Bag| assert_eq!(bag.get::<Value>("all").unwrap().to_string(), "[4]"));
}

#[test]
fn a_shared_list_keeps_its_class() {
    #[serializable]
    #[derive(Deserialize)]
    struct Pair(Rc<dyn Shape>, Rc<dyn Shape>);

    let json = br#"[{"$id":"1","$type":"Game.Polygon, Assembly-CSharp","$values":[3,4]},{"$ref":"1"}]"#;
    each_import(&dotnet(), json, |Pair(first, second)| {
        assert_eq!(format!("{first:?}"), "Polygon([3, 4])");
        assert!(Rc::ptr_eq(&first, &second));
    });
}

#[test]
fn boolean_keys_may_have_a_capital() {
    #[serializable]
    #[derive(Deserialize, Debug)]
    #[expect(dead_code, reason = "it is only printed")]
    struct Marked(BTreeMap<bool, u8>);

    let json = r#"{"True":1,"False":0}"#;
    loads::<BTreeMap<bool, u8>>(json, "{false: 0, true: 1}");
    loads::<BTreeMap<Option<bool>, u8>>(json, "{Some(false): 0, Some(true): 1}");
    loads::<Marked>(json, "Marked({false: 0, true: 1})");
    loads::<BTreeMap<String, u8>>(json, r#"{"False": 0, "True": 1}"#);
    assert!(dotnet().deserialize::<bool>(br#""True""#).is_err());
}

#[test]
fn unitys_first_label_is_version_one() {
    let json = r#"{"size":1,"$version":"A","$type":"Game.Circle","$id":"9"}"#;
    loads::<Circle>(json, "Circle { size: 10 }");
    loads::<Buffered<Circle>>(json, "Circle { size: 10 }");
    loads::<Box<dyn Shape>>(json, "Circle { size: 10 }");
    loads::<Circle>(r#"{"size":1,"$version":"2"}"#, "Circle { size: 1 }");
    loads::<Box<dyn Shape>>(r#"{"$content":[3],"$version":"A","$type":"Game.Polygon"}"#, "Polygon([3])");
    loads::<Vec<u8>>(r#"{"$content":[3],"$version":"A"}"#, "[3]");
    loads::<Buffered<Vec<u8>>>(r#"{"$content":[3],"$version":"A"}"#, "[3]");
    assert_eq!(dotnet().peek::<()>(json.as_bytes()).unwrap().version, 1);

    // Its data has changed since the first version, in a way that no label tells.
    let error = dotnet().deserialize::<Circle>(br#"{"size":1,"$version":"B"}"#).unwrap_err();
    assert_error(&error, ErrorKind::Data, "", &["`$version`", "whole number"]);
}

#[test]
fn an_error_that_the_setting_would_cure_says_so() {
    #[track_caller]
    fn hint<T: DeserializeOwned + Debug>(json: &str) {
        let error = scylla_ser::from_json::<T>(json).unwrap_err();
        assert!(error.message().contains("dotnet(true)"), "{error}");
        dotnet().alias("1", "Square").deserialize::<T>(json.as_bytes()).unwrap();
    }
    #[serializable(version = 2)]
    #[migration(from = 1, to = 2, edit = |_| ())]
    #[derive(Deserialize, Debug)]
    #[expect(dead_code, reason = "only loading it matters")]
    struct Edited {
        players: Vec<u8>,
    }
    hint::<Vec<u8>>(r#"{"$id":"1","$values":[1]}"#);
    hint::<Vec<u8>>(r#"{"$content":[1],"$version":"A"}"#);
    hint::<Vec<Edited>>(r#"[{"players":{"$id":"1","$values":[]}}]"#);
    hint::<BTreeMap<u8, u8>>(r#"{"$id":"1","2":3}"#);
    hint::<HashMap<String, u8>>(r#"{"$id":"1","a":3}"#);
    hint::<HashMap<String, u8>>(&format!(r#"{{"$type":"{DICTIONARY}","a":3}}"#));
    hint::<HashMap<bool, u8>>(r#"{"True":3}"#);
    hint::<String>(r#"{"$type":"System.Byte[], mscorlib","$value":"AQIE"}"#);
    hint::<Square>(r#"{"$version":"A","size":1}"#);
    hint::<Box<dyn Shape>>(r#"{"$type":1,"size":1}"#);
    hint::<Box<dyn Shape>>(r#"{"$type":"Game.Square","size":1}"#);
    hint::<Box<dyn Shape>>(r#"{"$type":"Game.Square, Assembly-CSharp","size":1}"#);
}
