//! What must hold for any input at all: no panic, and what loads also saves and loads again the
//! same. The fuzz targets and the seeded mutation test share these checks.

use scylla_ser::tokens::{BinaryReader, JsonReader, Token, TokenReader};
use scylla_ser::{Error, ErrorKind, Format, Settings, Value};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::specimen::{Camp, Land, Plain, World};

/// A load may leave a `Weak` to something that only an ignored field owned, and a `Value` keeps
/// duplicate keys and keys with any number of `$`.
fn is_fair_refusal(error: &Error) -> bool {
    error.kind() == ErrorKind::Reference
        || ["two `$version`", "a key beside markers"].iter().any(|start| error.message().starts_with(start))
}

/// Returns whether `input` loaded.
fn resaves<T: Serialize + DeserializeOwned>(settings: &Settings, input: &[u8]) -> bool {
    settings.deserialize::<T>(input).map(|loaded| saves_and_loads(settings, &loaded)).is_ok()
}

fn saves_and_loads<T: Serialize + DeserializeOwned>(settings: &Settings, loaded: &T) {
    for settings in [settings.clone(), settings.clone().skip_defaults(true)] {
        let saved = match settings.serialize(loaded) {
            Ok(saved) => saved,
            Err(error) if is_fair_refusal(&error) => continue,
            Err(error) => panic!("what loaded does not save: {error}"),
        };
        let again: T = settings.deserialize(&saved).expect("what was saved loads");
        assert_eq!(settings.serialize(&again).expect("it saves a second time"), saved);
    }
}

fn binary() -> Settings {
    Settings::default().format(Format::Binary)
}

pub fn binary_value(input: &[u8]) -> bool {
    resaves::<Value>(&binary(), input)
}

pub fn binary_typed(input: &[u8]) -> bool {
    resaves::<Plain>(&binary(), input) | resaves::<Land>(&binary(), input)
}

pub fn binary_graph(input: &[u8]) -> bool {
    resaves::<World>(&binary(), input) | resaves::<Camp>(&binary(), input)
}

pub fn json_envelopes(input: &[u8]) -> bool {
    let (json, dotnet) = (Settings::default(), Settings::default().dotnet(true));
    resaves::<Value>(&json, input)
        | resaves::<Plain>(&json, input)
        | resaves::<World>(&json, input)
        | resaves::<Camp>(&json, input)
        | dotnet.deserialize::<World>(input).is_ok()
}

/// Mends the body's length and the checksum, so that changes reach what lies behind them.
pub fn container(input: &[u8]) -> bool {
    let mut file = input.to_vec();
    if let Some(body_len) = file.len().checked_sub(30) {
        file[18..26].copy_from_slice(&(body_len as u64).to_le_bytes());
        let checksum = crc32fast::hash(&[&file[..26], &file[30..]].concat());
        file[26..30].copy_from_slice(&checksum.to_le_bytes());
    }
    let settings = Settings::compact_binary().max_input(1 << 24);
    #[cfg(feature = "encryption")]
    let settings = match file.get(9) {
        Some(flags) if flags & 4 != 0 => settings.encryption_key([7; 32]),
        _ => settings,
    };
    settings.unpack::<Value>(&file).map(|loaded| saves_and_loads(&settings, &loaded)).is_ok()
}

/// Returns how many tokens there were.
fn read_tokens(reader: &mut impl TokenReader) -> scylla_ser::Result<usize> {
    let mut count = 0;
    while let Some(token) = reader.peek()? {
        match token {
            Token::Null => reader.read_null(),
            Token::Boolean => reader.read_bool().map(drop),
            Token::Integer | Token::Float => reader.read_number_lexeme().map(drop),
            Token::String => reader.read_string().map(drop),
            Token::Bytes => reader.read_bytes().map(drop),
            Token::StartObject => reader.read_start_object(),
            Token::EndObject => reader.read_end_object(),
            Token::PropertyName => reader.read_name().map(drop),
            Token::StartArray => reader.read_start_array(),
            Token::EndArray => reader.read_end_array(),
        }
        .expect("a token reads as the kind that it was peeked as");
        count += 1;
    }
    Ok(count)
}

fn rereads(mut reader: impl TokenReader) -> bool {
    let count = read_tokens(&mut reader).ok();
    reader.reset();
    _ = reader.array_len();
    _ = reader.skip();
    reader.reset();
    if let Ok(value) = reader.read_value::<Value>() {
        saves_and_loads(&binary(), &value);
    }
    reader.reset();
    assert_eq!(read_tokens(&mut reader).ok(), count);
    count.is_some()
}

pub fn token_readers(input: &[u8]) -> bool {
    rereads(BinaryReader::new(input)) | str::from_utf8(input).is_ok_and(|text| rereads(JsonReader::new(text)))
}
