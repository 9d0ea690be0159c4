//! Every other way in and out, at three sizes.

#[path = "../../examples/openciv3/model.rs"]
#[expect(dead_code, reason = "the later tile is not timed here")]
mod openciv3;

use std::hint::black_box;
use std::time::Instant;

use scylla_ser::custom::{Context, CustomSerializer};
use scylla_ser::tokens::{BinaryReader, BinaryWriter, JsonReader, JsonWriter, TokenReader, TokenWriter};
use scylla_ser::{Format, Result, Settings, Value, serializable};
use scylla_ser_benches::records::{many, word};
use scylla_ser_benches::{Bench, duration, print_table, real_file};
use serde::{Deserialize, Serialize};

macro_rules! units {
    ($($(#[$attribute:meta])* $name:ident)*) => {$(
        $(#[$attribute])*
        #[derive(Serialize, Deserialize)]
        struct $name { name: String, level: u32, x: f32, y: f32 }
    )*};
}

units! {
    #[serializable] Unit
    #[serializable(version = 2)] #[migration(from = 1, to = 2, adds = [], with = |same| same)] With
    #[serializable(version = 2)] #[migration(from = 1, to = 2, edit = |unit| unit["level"] = 1.into())] Edited
    #[serializable(version = 2)] #[migration(from = 1, to = 2, convert = |Unit { name, level, x, y }| Self { name, level, x, y })] Converted
}

fn write_unit(unit: &Unit, out: &mut impl TokenWriter) -> Result<()> {
    out.write_start_array()?;
    out.write_string(&unit.name)?;
    out.write_u32(unit.level)?;
    out.write_f32(unit.x)?;
    out.write_f32(unit.y)?;
    out.write_end_array()
}

fn read_unit(input: &mut impl TokenReader) -> Result<Unit> {
    input.read_start_array()?;
    let unit = Unit {
        name: input.read_string()?,
        level: input.read_u32()?,
        x: input.read_f32()?,
        y: input.read_f32()?,
    };
    input.read_end_array().map(|()| unit)
}

fn write_units<W: TokenWriter>(units: &[Unit], mut out: W) -> Result<W> {
    out.write_start_array()?;
    units.iter().try_for_each(|unit| write_unit(unit, &mut out))?;
    out.write_end_array().map(|()| out)
}

fn read_units(mut input: impl TokenReader) -> Result<Vec<Unit>> {
    let len = input.array_len()?;
    input.read_start_array()?;
    (0..len).map(|_| read_unit(&mut input)).collect()
}

struct AsArray;

impl CustomSerializer<Unit> for AsArray {
    fn write(&self, unit: &Unit, out: &mut impl TokenWriter, _: &Context) -> Result<()> {
        write_unit(unit, out)
    }

    fn read(&self, input: &mut impl TokenReader, _: &Context) -> Result<Unit> {
        read_unit(input)
    }
}

/// Nanoseconds for each unit. Ten samples of a million would take minutes, so that gets the better of two.
fn time_each<R>(bench: &mut Bench, count: usize, name: &str, mut work: impl FnMut() -> R) -> f64 {
    let mut once = || {
        let start = Instant::now();
        let _result = black_box(work());
        start.elapsed().as_nanos() as f64
    };
    let time = if count < 1_000_000 {
        bench.time(&format!("{count} units"), name, work)
    } else {
        once().min(once())
    };
    time / count as f64
}

/// Nanoseconds for each unit, by interface.
fn interfaces(bench: &mut Bench, count: usize) -> Vec<(&'static str, f64)> {
    let units: Vec<Unit> =
        many(count, |rng| Unit { name: word(rng), level: rng.u32(..100), x: rng.f32(), y: rng.f32() });
    let (json, pretty, binary) =
        (Settings::default(), Settings::readable_json(), Settings::default().format(Format::Binary));
    let [text, pretty_text, bytes] =
        [&json, &pretty, &binary].map(|settings| settings.serialize(&units).unwrap());
    let value: Value = binary.deserialize(&bytes).unwrap();
    let reversed = value.iter().map(|unit| {
        unit.as_object()
            .unwrap()
            .iter()
            .rev()
            .map(|(key, value)| (key.clone(), value.clone()))
            .collect::<Value>()
    });
    let markers_last = json.serialize(&reversed.collect::<Value>()).unwrap();
    let token_text = write_units(&units, JsonWriter::new()).unwrap().finish().unwrap();
    let token_bytes = write_units(&units, BinaryWriter::new()).unwrap().finish().unwrap();
    let (folder, custom, mut buffer) =
        (tempfile::tempdir().unwrap(), binary.clone().serializer(AsArray), Vec::new());
    let path = folder.path().join("save");
    scylla_ser::save(&path, &units).unwrap();
    macro_rules! time {
        ($($name:literal: $work:expr,)*) => {
            vec![$(($name, time_each(bench, count, $name, || $work.unwrap()))),*]
        };
    }
    time! {
        "binary, write": binary.serialize(&units),
        "binary, read": binary.deserialize::<Vec<Unit>>(&bytes),
        "binary, into a used buffer": { buffer.clear(); binary.serialize_append(&mut buffer, &units) },
        "binary, into a writer": binary.serialize_into(std::io::sink(), &units),
        "binary, from a reader": binary.deserialize_from::<Vec<Unit>>(&bytes[..]),
        "file, save": scylla_ser::save(&path, &units),
        "file, load": scylla_ser::load::<Vec<Unit>>(&path),
        "JSON, write": json.serialize(&units),
        "JSON, read": json.deserialize::<Vec<Unit>>(&text),
        "JSON, read with markers last": json.deserialize::<Vec<Unit>>(&markers_last),
        "pretty JSON, write": pretty.serialize(&units),
        "pretty JSON, read": json.deserialize::<Vec<Unit>>(&pretty_text),
        "with, from binary": binary.deserialize::<Vec<With>>(&bytes),
        "convert, from binary": binary.deserialize::<Vec<Converted>>(&bytes),
        "edit, from binary": binary.deserialize::<Vec<Edited>>(&bytes),
        "edit, from JSON": json.deserialize::<Vec<Edited>>(&text),
        "Value, to binary": binary.serialize(&value),
        "Value, from binary": binary.deserialize::<Value>(&bytes),
        "Value, from JSON": json.deserialize::<Value>(&text),
        "tokens, write binary": write_units(&units, BinaryWriter::new()),
        "tokens, read binary": read_units(BinaryReader::new(&token_bytes)),
        "tokens, write JSON": write_units(&units, JsonWriter::new()),
        "tokens, read JSON": read_units(JsonReader::new(&token_text)),
        "custom serializer, write": custom.serialize(&units),
        "custom serializer, read": custom.deserialize::<Vec<Unit>>(&token_bytes),
    }
}

fn files(bench: &mut Bench, text: &str) {
    let (save, folder) =
        (scylla_ser::from_json::<openciv3::Save>(text).unwrap(), tempfile::tempdir().unwrap());
    let (path, plain) = (folder.path().join("save"), Settings::compact_binary());
    let variants = [
        ("plain", plain.clone()),
        ("compressed", plain.clone().compress(true)),
        ("encrypted", plain.clone().encryption_key([7; 32])),
        ("both", plain.compress(true).encryption_key([7; 32])),
    ];
    let rows = variants.map(|(name, settings)| {
        settings.save(&path, &save).unwrap();
        let times = [
            bench.time("OpenCiv3 file", &format!("{name}/snapshot"), || settings.snapshot(&save).unwrap()),
            bench.time("OpenCiv3 file", &format!("{name}/save"), || settings.save(&path, &save).unwrap()),
            bench.time("OpenCiv3 file", &format!("{name}/load"), || {
                settings.load::<openciv3::Save>(&path).unwrap()
            }),
        ];
        [name.into(), path.metadata().unwrap().len().to_string()]
            .into_iter()
            .chain(times.map(duration))
            .collect()
    });
    print_table(&["The OpenCiv3 save as a file", "Bytes", "snapshot", "save", "load"], rows);
}

fn main() {
    let mut bench = Bench::default();
    let [small, usual, large] = [10, 10_000, 1_000_000].map(|count| interfaces(&mut bench, count));
    real_file("openciv3-save.json").inspect(|text| files(&mut bench, text));
    let rows = small.iter().zip(usual).zip(large).map(|(((name, small), (_, usual)), (_, large))| {
        [name.to_string()].into_iter().chain([*small, usual, large].map(duration)).collect()
    });
    print_table(&["Time for each record", "Of 10", "Of 10,000", "Of 1,000,000"], rows);
}
