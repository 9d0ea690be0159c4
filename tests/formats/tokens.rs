use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use scylla_ser::graph::SharedCell;
use scylla_ser::tokens::{
    BinaryReader, BinaryWriter, JsonReader, JsonWriter, Token, TokenReader, TokenWriter,
};
use scylla_ser::{
    ErrorKind, Position, Result, Settings, from_json, from_slice_tagged, serializable, to_json,
};
use serde::{Deserialize, Serialize};

use crate::common::*;

fn write_all(out: &mut impl TokenWriter) -> Result<()> {
    out.write_start_object()?;
    out.write_name("all")?;
    out.write_start_array()?;
    out.write_null()?;
    out.write_bool(true)?;
    out.write_u8(255)?;
    out.write_i64(i64::MIN)?;
    out.write_f32(0.1)?;
    out.write_f64(f64::NEG_INFINITY)?;
    out.write_char('\u{9f8d}')?;
    out.write_string("a\"b")?;
    out.write_bytes(&[1, 2])?;
    out.write_end_array()?;
    out.write_name("raw")?;
    out.write_raw(r#"{"a":[1.50]}"#)?;
    out.write_name("serde")?;
    out.write_value(&(Some(()), [0u8; 0]))?;
    out.write_end_object()
}

fn read_all(input: &mut impl TokenReader) -> Result<()> {
    input.read_start_object()?;
    assert_eq!((input.read_name()?.as_str(), input.array_len()?), ("all", 9));
    input.read_start_array()?;
    input.read_null()?;
    assert!(input.read_bool()?);
    let wrong =
        [input.read_i8().unwrap_err(), input.read_string().unwrap_err(), input.read_end_array().unwrap_err()];
    assert!(
        wrong.iter().all(|error| error.kind() == ErrorKind::Data && error.position() == input.position())
    );
    assert_eq!((input.read_u8()?, input.peek()?), (255, Some(Token::Integer)));
    assert_eq!(input.read_number_lexeme()?, "-9223372036854775808");
    assert_eq!((input.read_f32()?, input.read_f64()?), (0.1, f64::NEG_INFINITY));
    assert_eq!(
        (input.read_char()?, input.read_string()?, input.read_bytes()?),
        ('\u{9f8d}', "a\"b".into(), vec![1, 2])
    );
    input.read_end_array()?;
    input.skip()?;
    assert_eq!((input.read_name()?, input.read_value()?), ("serde".into(), (Some(()), [0u8; 0])));
    input.read_end_object()?;
    assert_eq!(input.read_null().unwrap_err().kind(), ErrorKind::Syntax);
    input.end()?;
    input.reset();
    assert_eq!(input.peek()?, Some(Token::StartObject));
    Ok(())
}

#[test]
fn one_function_serves_both_formats() -> Result<()> {
    let (mut json, mut binary) = (JsonWriter::new(), BinaryWriter::new());
    write_all(&mut json)?;
    write_all(&mut binary)?;
    let (json, binary) = (json.finish()?, binary.finish()?);
    assert_eq!(
        json,
        r#"{"all":[null,true,255,-9223372036854775808,0.1,"-Infinity","龍","a\"b",[1,2]],"raw":{"a":[1.50]},"serde":[{"$some":null},[]]}"#
    );
    read_all(&mut JsonReader::new(&json))?;
    let padded = [&[9, 9], &binary[..], &[9]].concat();
    read_all(&mut BinaryReader::new(&padded[2..2 + binary.len()]))
}

#[test]
fn a_call_out_of_place_is_an_error_with_a_position() -> Result<()> {
    fn misuse(out: &mut impl TokenWriter) -> Result<Option<Position>> {
        assert!(out.write_name("a").is_err() && out.write_end_array().is_err());
        out.write_start_object()?;
        assert!(
            out.write_end_array().is_err() && out.write_value(&1).is_err() && out.write_raw("{").is_err()
        );
        Ok(out.write_i32(1).unwrap_err().position())
    }
    let (mut json, mut binary) = (JsonWriter::new(), BinaryWriter::new());
    assert_eq!(misuse(&mut json)?, Some(Position::Text { line: 1, column: 2 }));
    assert_eq!(misuse(&mut binary)?, Some(Position::Offset(1)));
    assert_error(&binary.finish().unwrap_err(), ErrorKind::Syntax, "", &["still open"]);
    json.reset();
    json.write_i32(1)?;
    assert!(json.write_i32(2).is_err());
    assert_eq!(json.finish()?, "1");
    Ok(())
}

#[test]
fn a_fault_is_reported_when_reading_gets_there() -> Result<()> {
    let mut reader = JsonReader::new("[1.50, 2 3]");
    reader.read_start_array()?;
    assert_eq!((reader.read_number_lexeme()?, reader.read_u8()?), ("1.50".into(), 2));
    assert_eq!(reader.peek().unwrap_err().position(), Some(Position::Text { line: 1, column: 10 }));
    let mut reader = BinaryReader::new(&[6, 75, 0, 0, 0, 6, 1]);
    assert!(reader.read_f32().is_err());
    assert_eq!(reader.read_i32()?, 75);
    assert_eq!(reader.read_i32().unwrap_err().position(), Some(Position::Offset(5)));
    Ok(())
}

fn copy(input: &mut impl TokenReader, out: &mut impl TokenWriter) -> Result<()> {
    while let Some(token) = input.peek()? {
        match token {
            Token::StartObject => input.read_start_object().and(out.write_start_object()),
            Token::EndObject => input.read_end_object().and(out.write_end_object()),
            Token::StartArray => input.read_start_array().and(out.write_start_array()),
            Token::EndArray => input.read_end_array().and(out.write_end_array()),
            Token::PropertyName => out.write_name(&input.read_name()?),
            Token::Null => input.read_null().and(out.write_null()),
            Token::Boolean => out.write_bool(input.read_bool()?),
            Token::Integer => out.write_i64(input.read_i64()?),
            Token::Float => out.write_f64(input.read_f64()?),
            Token::String => out.write_string(&input.read_string()?),
            Token::Bytes => out.write_bytes(&input.read_bytes()?),
        }?;
    }
    Ok(())
}

#[serializable(version = 1)]
#[derive(Serialize, Deserialize, Debug, PartialEq, Clone)]
enum Kind {
    Flat,
    Tall { height: f64 },
}

#[serializable]
#[derive(Serialize, Deserialize, Debug, PartialEq, Clone)]
struct Tile {
    #[serde(rename = "$type")]
    run: Vec<u16>,
    kinds: [Kind; 2],
    maybe: Option<Option<bool>>,
    by_pair: BTreeMap<(u8, u8), String>,
    shared: Rc<RefCell<Vec<u8>>>,
}

#[test]
fn everything_serde_writes_reads_as_plain_tokens_and_back() -> Result<()> {
    let kinds = [Kind::Flat, Kind::Tall { height: 1.5 }];
    let tiles = vec![
        Tile {
            run: vec![1, 300],
            kinds,
            maybe: Some(None),
            by_pair: [((1, 2), "a".into())].into(),
            shared: Rc::default()
        };
        4
    ];
    for settings in [binary(), Settings::compact_binary()] {
        let (bytes, mut json, mut plain) =
            (settings.serialize(&tiles)?, JsonWriter::new(), BinaryWriter::new());
        copy(&mut BinaryReader::new(&bytes), &mut json)?;
        assert_eq!(json.finish()?, to_json(&tiles)?);
        copy(&mut BinaryReader::new(&bytes), &mut plain)?;
        assert_eq!(from_slice_tagged::<Vec<Tile>>(&plain.finish()?)?, tiles);
    }
    let mut pretty = JsonWriter::with_settings(&Settings::readable_json());
    pretty.write_value(&tiles)?;
    assert_eq!(pretty.finish()?.into_bytes(), Settings::readable_json().serialize(&tiles)?);
    Ok(())
}

#[test]
fn the_binary_writer_uses_only_the_first_tags() -> Result<()> {
    let mut out = BinaryWriter::with_settings(&Settings::compact_binary());
    out.write_value(&(vec![1u8, 2], BTreeMap::from([(1, Some(()))]), 1u128))?;
    assert_eq!(
        out.finish()?,
        *b"\x13\x13\x02\x01\x02\x02\x14\x10\x12\x011\x10\x12\x05$some\x00\x11\x11\x09\x01\0\0\0\0\0\0\0\x14"
    );
    Ok(())
}

#[test]
fn pointers_are_shared_across_calls() -> Result<()> {
    let (cell, mut out) = (SharedCell(Rc::new(RefCell::new(1u8))), JsonWriter::new());
    out.write_start_array()?;
    out.write_value(&cell).and(out.write_value(&cell)).and(out.write_end_array())?;
    let json = out.finish()?;
    let mut input = JsonReader::new(&json);
    input.read_start_array()?;
    type Cell = SharedCell<Rc<RefCell<u8>>>;
    for [a, b] in [[input.read_value()?, input.read_value()?], from_json::<[Cell; 2]>(&json)?] {
        assert!(Rc::ptr_eq(&a, &b));
    }
    Ok(())
}

#[cfg(feature = "decimal")]
#[test]
fn decimals_keep_their_digits_and_have_dotnets_layout() -> Result<()> {
    let price: rust_decimal::Decimal = "-19.990".parse().unwrap();
    let (mut json, mut binary) = (JsonWriter::new(), BinaryWriter::new());
    json.write_decimal(price).and(binary.write_decimal(price))?;
    let (json, binary) = (json.finish()?, binary.finish()?);
    assert_eq!(
        (json.as_str(), &binary[..]),
        ("-19.990", &[12, 0x16, 0x4e, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 3, 0x80][..])
    );
    for read in [
        JsonReader::new(&json).read_decimal()?,
        BinaryReader::new(&binary).read_decimal()?,
        from_json(&json)?,
        from_slice_tagged(&binary)?,
    ] {
        assert_eq!(read.to_string(), "-19.990");
    }
    Ok(())
}

#[test]
fn a_failed_read_keeps_the_pointers_read_before_it() {
    type Cell = SharedCell<Rc<RefCell<u8>>>;
    let mut reader = JsonReader::new(r#"[{"$id":1,"$value":7},{"$id":2,"$value":true},{"$ref":1}]"#);
    reader.read_start_array().unwrap();
    let first: Cell = reader.read_value().unwrap();
    assert!(reader.read_value::<Cell>().is_err());
    reader.skip().unwrap();
    assert!(Rc::ptr_eq(&first.0, &reader.read_value::<Cell>().unwrap().0));
}

#[test]
fn a_value_read_from_tokens_keeps_to_the_depth_limit() {
    let read =
        |depth| JsonReader::new(&("[".repeat(depth) + &"]".repeat(depth))).read_value::<scylla_ser::Value>();
    assert!(read(64).is_ok());
    assert_eq!(read(65).unwrap_err().kind(), ErrorKind::Limit);
}
