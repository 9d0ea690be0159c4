//! What must hold for any input at all: no panic, and what loads also saves and loads again the
//! same. The fuzz targets and the seeded mutation test share these checks.

use scylla_ser::file::Snapshot;
use scylla_ser::tokens::{BinaryReader, JsonReader, Token, TokenReader};
use scylla_ser::{Error, ErrorKind, Format, Settings, Value};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::specimen::{Camp, Land, Plain, World};

/// A load may leave a `Weak` to something that only an ignored field owned, and a `Value` keeps
/// duplicate keys and keys with any number of `$`.
pub fn is_fair_refusal(error: &Error) -> bool {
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

/// Loads `input` as a document, as plain data, as typed runs and as graphs.
fn resaves_as_any(settings: &Settings, input: &[u8]) -> bool {
    resaves::<Value>(settings, input)
        | resaves::<Plain>(settings, input)
        | resaves::<Land>(settings, input)
        | resaves::<World>(settings, input)
        | resaves::<Camp>(settings, input)
}

fn in_binary() -> Settings {
    Settings::default().format(Format::Binary)
}

pub fn binary(input: &[u8]) -> bool {
    resaves_as_any(&in_binary(), input) | rereads(BinaryReader::new(input))
}

pub fn json(input: &[u8]) -> bool {
    let dotnet = Settings::default().dotnet(true).alias("1", "Blade");
    resaves_as_any(&Settings::default(), input)
        | resaves::<World>(&dotnet, input)
        | dotnet.deserialize::<Value>(input).is_ok()
        | str::from_utf8(input).is_ok_and(|text| rereads(JsonReader::new(text)))
}

/// Mends a container's length and checksums, so that changes reach what lies behind them.
fn mend(file: &mut [u8]) {
    const HAS_SUMMARY: u8 = 8;
    let Some(body_len) = file.len().checked_sub(30) else { return };
    file[18..26].copy_from_slice(&(body_len as u64).to_le_bytes());
    if let Some(&summary_len) = file[30..].first_chunk().filter(|_| file[9] & HAS_SUMMARY != 0)
        && let Some(document) = file.get(42 + u32::from_le_bytes(summary_len) as usize..)
    {
        let (summary_end, of_document) = (file.len() - document.len(), crc32fast::hash(document));
        file[34..38].copy_from_slice(&of_document.to_le_bytes());
        let of_summary = crc32fast::hash(&[&file[..26], &file[30..38], &file[42..summary_end]].concat());
        file[38..42].copy_from_slice(&of_summary.to_le_bytes());
    }
    let checksum = crc32fast::hash(&[&file[..26], &file[30..]].concat());
    file[26..30].copy_from_slice(&checksum.to_le_bytes());
}

/// Opens `input` as a file: as it is, which may be a bare document, and as a mended container.
pub fn container(input: &[u8]) -> bool {
    let mut mended = input.to_vec();
    mend(&mut mended);
    opens(input) | opens(&mended)
}

fn opens(file: &[u8]) -> bool {
    #[derive(Deserialize)]
    struct Leading {
        #[serde(rename = "flags")]
        _flags: Option<Value>,
    }
    let settings = Settings::compact_binary().max_input(1 << 24);
    #[cfg(feature = "encryption")]
    let settings = match file.get(9) {
        Some(flags) if flags & 4 != 0 && file.starts_with(b"\xf9SCYLLA") => settings.encryption_key([7; 32]),
        _ => settings,
    };
    _ = settings.peek::<Leading>(file);
    let summary_alone = settings.unpack_summary::<Value>(file);
    let Ok(snapshot) = Snapshot::open(file.to_vec(), &settings) else { return false };
    if let Some(Ok(summary)) = snapshot.summary().map(Snapshot::load::<Value>) {
        let alone = summary_alone.expect("the summary of a sound file loads by itself");
        assert_eq!(alone.map(|alone| alone.to_string()), Some(summary.to_string()));
    }
    snapshot.load::<Value>().map(|loaded| saves_and_loads(&settings, &loaded)).is_ok()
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
        saves_and_loads(&in_binary(), &value);
    }
    reader.reset();
    assert_eq!(read_tokens(&mut reader).ok(), count);
    count.is_some()
}
