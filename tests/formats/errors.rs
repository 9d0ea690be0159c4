use std::collections::BTreeMap;
use std::io;

use scylla_ser::{
    Error, ErrorKind, Position, Settings, Value, from_json, from_slice_tagged, to_json, to_vec_tagged,
};
use serde::{Deserialize, Serialize};

use crate::common::*;

#[derive(Serialize, Deserialize, Debug)]
struct Hero<T> {
    level: T,
}

#[derive(Serialize, Deserialize, Debug)]
struct Save<T> {
    party: Vec<Hero<T>>,
}

fn save() -> Save<i32> {
    Save { party: [1, 2, 3, -4].map(|level| Hero { level }).into() }
}

#[test]
fn an_error_is_one_pointer_and_crosses_threads() {
    fn is_shareable<T: std::error::Error + Send + Sync + 'static>() {}
    is_shareable::<Error>();
    assert_eq!(size_of::<Error>(), size_of::<usize>());
}

#[test]
fn a_message_says_what_and_where() {
    let [json, binary] = load_errors::<Save<u8>>(&save());
    assert_eq!(
        json.to_string(),
        "invalid value: integer `-4`, expected u8 (at party[3].level, line 1 column 56)"
    );
    assert_eq!(binary.to_string(), "invalid value: integer `-4`, expected u8 (at party[3].level, byte 44)");
}

#[test]
fn a_failing_serializer_gets_its_path() {
    struct Broken;
    impl Serialize for Broken {
        fn serialize<S: serde::Serializer>(&self, _: S) -> Result<S::Ok, S::Error> {
            Err(serde::ser::Error::custom("no"))
        }
    }
    let value = BTreeMap::from([("slot", Ok::<_, ()>(Save { party: vec![Hero { level: Broken }] }))]);
    fails_to_save(&value, ErrorKind::Data, "slot.Ok.party[0].level", &["no"]);
}

#[test]
fn bytes_in_the_other_format_say_so() {
    for json in [to_json(&save()).unwrap(), "5".into(), "true".into(), "\u{feff}\n[1]".into(), "\"\"".into()]
    {
        assert_error(
            &from_slice_tagged::<Value>(json.as_bytes()).unwrap_err(),
            ErrorKind::Syntax,
            "",
            &["this is JSON"],
        );
    }
    for bytes in [to_vec_tagged(&save()).unwrap(), to_vec_tagged(&Hero { level: 1u8 }).unwrap()] {
        assert_error(
            &Settings::default().deserialize::<Value>(&bytes).unwrap_err(),
            ErrorKind::Syntax,
            "",
            &["tagged binary"],
        );
    }
    let file = binary().pack(&save()).unwrap();
    assert_error(
        &from_slice_tagged::<Value>(&file).unwrap_err(),
        ErrorKind::Syntax,
        "",
        &["container", "load"],
    );
}

#[test]
fn malformed_binary_is_named() {
    let cases: [(&[u8], &str, usize); 8] = [
        (&[255], "newer version", 0),
        (&[0, 0], "trailing", 1),
        (&[], "cut off", 0),
        (&[24, 0xff, 0xff, 0xff, 0xff, 0x0f], "cut off", 0),
        (&[14, 1, 0xff], "UTF-8", 0),
        (&[1, 2], "boolean", 0),
        (&[160], "layout 1", 0),
        (&[17], "end of an object", 0),
    ];
    for (bytes, cause, offset) in cases {
        let error = from_slice_tagged::<Value>(bytes).unwrap_err();
        assert_error(&error, ErrorKind::Syntax, "", &[cause]);
        assert_eq!(error.position(), Some(Position::Offset(offset)));
    }
}

#[test]
fn the_input_cannot_put_escapes_or_floods_in_a_message() {
    let hostile = format!("\u{1b}[2J{}", "x".repeat(100_000));
    let json = to_json(&BTreeMap::from([(&hostile, &hostile)])).unwrap();
    let text = from_json::<BTreeMap<String, ErrorProne>>(&json).unwrap_err().to_string();
    assert!(!text.contains('\u{1b}') && text.len() < 3000, "{text}");

    #[derive(Deserialize, Debug)]
    enum ErrorProne {}
}

#[test]
fn a_failing_reader_or_writer_is_an_io_error() {
    let error = Settings::default().serialize_into(&mut [0u8; 4][..], &save()).unwrap_err();
    assert_eq!((error.kind(), error.io_kind()), (ErrorKind::Io, Some(io::ErrorKind::WriteZero)));
}
