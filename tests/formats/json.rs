use std::collections::BTreeMap;

use scylla_ser::{ErrorKind, Position, Settings, from_json, to_json};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::common::*;

#[derive(Serialize, Deserialize, Debug, PartialEq)]
enum Shape {
    Dot,
    Circle(f32),
    Line(i8, u128),
    Box { empty: Vec<u8>, none: BTreeMap<i32, bool> },
}

#[derive(Serialize, Deserialize, Debug, PartialEq)]
struct Level {
    name: String,
    size: u32,
    shapes: Vec<Shape>,
    by_number: BTreeMap<i32, Option<char>>,
    #[serde(with = "serde_bytes")]
    bytes: Vec<u8>,
}

fn level() -> Level {
    let shapes = vec![
        Shape::Dot,
        Shape::Circle(0.1),
        Shape::Line(-1, u128::MAX),
        Shape::Box { empty: vec![], none: [].into() },
    ];
    Level {
        name: "caf\u{e9} \"1\"\n".into(),
        size: 5,
        shapes,
        by_number: [(-1, None), (2, Some('x'))].into(),
        bytes: vec![1, 2],
    }
}

#[test]
fn plain_data_is_byte_for_byte_what_serde_json_writes() {
    assert_eq!(to_json(&level()).unwrap(), serde_json::to_string(&level()).unwrap());
    let pretty = Settings::readable_json().indent("  ").serialize(&level()).unwrap();
    assert_eq!(pretty, serde_json::to_vec_pretty(&level()).unwrap());
    assert_eq!(Settings::readable_json().serialize(&[1]).unwrap(), b"[\n\t1\n]");
    assert_error(
        &Settings::readable_json().indent("--").serialize(&[1]).unwrap_err(),
        ErrorKind::Data,
        "",
        &["indent"],
    );
}

#[test]
fn what_serde_json_would_lose_is_spelled_out() {
    assert_eq!(
        to_json(&[f64::NAN, f64::INFINITY, f64::NEG_INFINITY]).unwrap(),
        r#"["NaN","Infinity","-Infinity"]"#
    );
    assert_eq!(
        to_json(&[None, Some(None), Some(Some(()))]).unwrap(),
        r#"[null,{"$some":null},{"$some":{"$some":null}}]"#
    );
    assert_eq!(to_json(&BTreeMap::from([((1, "a"), 2)])).unwrap(), r#"{"[1,\"a\"]":2}"#);
}

#[test]
fn raw_values_pass_through() {
    let raw: (&RawValue, Box<RawValue>) = from_json(r#"[{"a": 1.50}, [ 2 ]]"#).unwrap();
    assert_eq!(to_json(&raw).unwrap(), r#"[{"a": 1.50},[ 2 ]]"#);
}

#[test]
fn a_raw_value_in_an_option_loads_back_whatever_it_holds() {
    for text in ["null", r#"{"$some":2}"#, r#"{ "\u0024some" : null }"#, r#"{"a":"$some"}"#, "1.50"] {
        let raw = Some(Some(RawValue::from_string(text.into()).unwrap()));
        for settings in usual_settings() {
            let loaded: Option<Option<Box<RawValue>>> =
                settings.unpack(&settings.pack(&raw).unwrap()).unwrap();
            assert_eq!(loaded.flatten().unwrap().get(), text);
        }
    }
}

#[test]
fn a_text_that_was_left_half_printed_does_not_change_the_next() {
    use serde::ser::{Error, SerializeMap};

    struct Failing;
    impl Serialize for Failing {
        fn serialize<S: serde::Serializer>(&self, _: S) -> Result<S::Ok, S::Error> {
            Err(Error::custom("no"))
        }
    }
    struct Lenient<K>(K);
    impl<K: Serialize> Serialize for Lenient<K> {
        fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            let mut map = serializer.serialize_map(None)?;
            _ = map.serialize_entry(&self.0, &[Some(Failing)]);
            map.end()
        }
    }
    for settings in [Settings::default(), Settings::readable_json()] {
        let expected = settings.serialize(&level()).unwrap();
        _ = settings.serialize(&Lenient(Failing));
        assert_eq!(settings.serialize(&level()).unwrap(), expected);
        _ = settings.serialize(&Lenient("key"));
        assert_eq!(settings.serialize(&level()).unwrap(), expected);
    }
}

#[test]
fn files_as_people_edit_them_load() {
    let clean = String::from_utf8(Settings::readable_json().serialize(&level()).unwrap()).unwrap();
    let edited =
        format!("\u{feff}{}\r\n", clean.replace('\n', "\r\n").replace("\"size\": 5", "\"\\u0073ize\" : 5.0"));
    assert_eq!(from_json::<Level>(&edited).unwrap(), level());
    let units = || edited.encode_utf16();
    for bytes in [
        edited.clone().into_bytes(),
        units().flat_map(u16::to_le_bytes).collect(),
        units().flat_map(u16::to_be_bytes).collect(),
    ] {
        assert_eq!(Settings::default().deserialize_from::<Level>(&bytes[..]).unwrap(), level());
        assert_eq!(Settings::default().unpack::<Level>(&bytes).unwrap(), level());
    }
}

#[test]
fn slips_are_named_with_their_place() {
    #[derive(Deserialize, Debug)]
    #[expect(dead_code, reason = "it never loads")]
    struct Party {
        heroes: Vec<BTreeMap<String, u8>>,
    }
    let cases = [
        ("{\"heroes\": [\n  // first\n  {}]}", ErrorKind::Syntax, "heroes[0]", "comment", (2, 3)),
        ("{\"heroes\": [\n  {\"hp\": 1,\n  }]}", ErrorKind::Syntax, "heroes[0]", "trailing comma", (3, 3)),
        ("{\"unknown\": [1,], \"heroes\": []}", ErrorKind::Syntax, "unknown", "trailing comma", (1, 16)),
        ("{\"heroes\": [],\n}", ErrorKind::Syntax, "", "trailing comma", (2, 1)),
        ("{\"heroes\": []},\n", ErrorKind::Syntax, "", "trailing comma", (1, 15)),
        (
            "{\"heroes\": [\n  {\"hp\": 1, \"hp\": 2}]}",
            ErrorKind::Data,
            "heroes[0]",
            "duplicate key `hp`",
            (2, 13),
        ),
        ("{\"heroes\": [], \"heroes\": []}", ErrorKind::Data, "", "duplicate field `heroes`", (1, 16)),
        ("{\"heroes\": [{\"é\": 1}, {\"hp\"", ErrorKind::Syntax, "heroes[1].hp", "cut off", (1, 27)),
        ("{\"heroes\": [{\"é\": 300}]}", ErrorKind::Data, "heroes[0].é", "300", (1, 19)),
        ("{'heroes': []}", ErrorKind::Syntax, "", "double quotes", (1, 2)),
        ("{\"heroes\": []} x", ErrorKind::Syntax, "", "trailing", (1, 16)),
        (" ", ErrorKind::Syntax, "", "empty", (1, 1)),
    ];
    for (text, kind, path, cause, (line, column)) in cases {
        let error = from_json::<Party>(text).unwrap_err();
        assert_error(&error, kind, path, &[cause]);
        assert_eq!(error.position(), Some(Position::Text { line, column }), "{error}");
    }
}

#[test]
fn half_a_surrogate_pair_is_refused_in_a_skipped_field_too() {
    #[derive(Deserialize, Debug)]
    struct Hero {
        gold: u8,
    }
    assert_eq!(from_json::<Hero>(r#"{"motto":["\ud83d\ude00",1e999],"gold":3}"#).unwrap().gold, 3);
    let error = from_json::<Hero>(r#"{"motto":["\ud83d"],"gold":3}"#).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Syntax);
}

#[test]
fn a_fence_or_a_bare_non_finite_number_is_named() {
    for (text, cause) in [("```json", "fence"), ("[NaN]", "quote it"), ("[-Infinity]", "quote it")] {
        let error = scylla_ser::from_json::<Vec<f64>>(text).unwrap_err();
        assert!(error.message().contains(cause), "{error}");
    }
}

#[test]
fn a_whole_number_with_a_point_keeps_all_its_digits() {
    let loaded: (u64, i64, u8) = from_json("[18446744073709551615.0, -9007199254740993.00, -0.0]").unwrap();
    assert_eq!(loaded, (u64::MAX, -9_007_199_254_740_993, 0));
    assert!(from_json::<u64>("9007199254740993.5").is_err());
}

#[test]
fn strings_of_every_length_are_borrowed_wherever_they_lie() {
    for len in 0..200 {
        let text = "é$x".repeat(len).chars().take(len).collect::<String>();
        // The marker keeps the text off the streaming path.
        for json in [format!(r#"["$","{text}"]"#), format!(r#"["$" , "{text}" ]{}"#, " ".repeat(40))] {
            assert_eq!(from_json::<[&str; 2]>(&json).unwrap(), ["$", &text]);
        }
    }
}

#[test]
fn integers_of_every_length_keep_their_value() {
    let magnitudes =
        (0..38).flat_map(|digits| [10i128.pow(digits) - 1, 10i128.pow(digits), 10i128.pow(digits) * 9]);
    for number in magnitudes.flat_map(|magnitude| [magnitude, -magnitude]) {
        assert_eq!(from_json::<(&str, i128)>(&format!(r#"["$",{number}]"#)).unwrap().1, number);
    }
    assert!(from_json::<(&str, f64)>(r#"["$",-0]"#).unwrap().1.is_sign_negative());
}

#[test]
fn only_a_key_is_a_marker_however_it_is_spaced() {
    let json = "[{\"$id\" \r\n : 1, \"a\": \"$ref\"}, {\"$ref\"\t:1}, {\"a\":\"$id\"}]";
    let maps: Vec<BTreeMap<String, String>> = from_json(json).unwrap();
    assert_eq!(
        maps.iter().map(|map| (map.len(), map["a"].as_str())).collect::<Vec<_>>(),
        [(1, "$ref"), (1, "$ref"), (1, "$id")]
    );
}

#[test]
fn a_repeated_key_is_found_in_a_map_of_any_size() {
    for len in 1..40 {
        let entries: String = (0..len).map(|at| format!(r#""k{at}":0,"#)).collect();
        let whole: BTreeMap<String, u8> =
            scylla_ser::from_json(&format!(r#"{{{entries}"last":0}}"#)).unwrap();
        assert_eq!(whole.len(), len + 1);
        for repeated in 0..len {
            let json = format!(r#"{{{entries}"k{repeated}":1}}"#);
            let error = scylla_ser::from_json::<BTreeMap<String, u8>>(&json).unwrap_err();
            assert!(error.message().contains(&format!("duplicate key `k{repeated}`")), "{error}");
        }
    }
}

#[test]
fn a_duplicate_key_is_found_for_a_visitor_that_stops_at_the_last_entry() {
    use std::collections::BTreeMap;

    use serde::de::{Deserializer, MapAccess, Visitor};

    struct TwoEntries;

    impl<'de> Visitor<'de> for TwoEntries {
        type Value = BTreeMap<String, u8>;

        fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("two entries")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
            Ok([map.next_entry()?, map.next_entry()?].into_iter().flatten().collect())
        }
    }

    fn two_entries<'de, D: Deserializer<'de>>(deserializer: D) -> Result<BTreeMap<String, u8>, D::Error> {
        deserializer.deserialize_map(TwoEntries)
    }

    #[derive(serde::Deserialize, Debug)]
    struct Pair(#[serde(deserialize_with = "two_entries")] BTreeMap<String, u8>);

    assert_eq!(scylla_ser::from_json::<Pair>(r#"{"a":1,"b":2}"#).unwrap().0.len(), 2);
    let error = scylla_ser::from_json::<Pair>(r#"{"a":1,"a":2}"#).unwrap_err();
    assert!(error.message().contains("duplicate key `a`"), "{error}");
}
