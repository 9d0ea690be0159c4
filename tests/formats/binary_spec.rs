//! The examples in docs/binary-format.md.

use std::collections::BTreeMap;
use std::rc::Rc;

use scylla_ser::graph::Shared;
use scylla_ser::{Settings, Value, from_slice_tagged, serializable, to_vec_tagged};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize, Clone, Copy)]
struct P {
    x: u8,
}

#[derive(Serialize, Clone, Copy)]
enum E {
    A,
    B(u8),
}

#[serializable(version = 2)]
#[derive(Serialize, Clone, Copy)]
struct M(u8);

fn compact(value: &impl Serialize) -> Vec<u8> {
    Settings::compact_binary().serialize(value).unwrap()
}

#[test]
fn the_specification_shows_the_real_bytes() {
    let shared = Shared(Rc::new(7u8));
    macro_rules! tagged {
        ($value:expr) => {
            to_vec_tagged(&$value).unwrap()
        };
    }
    let written = [
        tagged!(75i32),
        tagged!((true, 'é', "hi")),
        tagged!(P { x: 1 }),
        tagged!([P { x: 1 }, P { x: 2 }, P { x: 3 }]),
        tagged!(vec![1u16, 2]),
        tagged!(Some(None::<u8>)),
        tagged!(BTreeMap::from([(1u8, -1i8)])),
        tagged!([E::A, E::A, E::A, E::B(1)]),
        tagged!([M(1), M(2), M(3)]),
        tagged!(vec![P { x: 7 }; 8]),
        tagged!([shared.clone(), shared]),
        compact(&(75i32, 5u64, false, "hi", 0.0f64, 1.5f64, 1.5f32)),
    ];
    let specification = include_str!("../../docs/binary-format.md");
    let examples =
        specification.split("## Examples").nth(1).unwrap().lines().filter(|line| line.starts_with("| `"));
    let rows: Vec<Vec<&str>> = examples.map(|line| line.split('`').collect()).collect();
    assert_eq!(rows.len(), written.len());
    for (row, written) in rows.iter().zip(written) {
        let stated: Vec<u8> = row[3].split(' ').map(|byte| u8::from_str_radix(byte, 16).unwrap()).collect();
        assert_eq!(stated, written, "{}: {written:02x?}", row[1]);
        assert_eq!(from_slice_tagged::<Value>(&stated).unwrap().to_string(), row[5]);
    }
}

#[test]
fn a_megabyte_of_bytes_takes_a_megabyte() {
    let bytes: Vec<u8> = (0..1_000_000u32).map(|n| n as u8).collect();
    let erased: &dyn erased_serde::Serialize = &bytes;
    for stored in
        [to_vec_tagged(&bytes).unwrap(), to_vec_tagged(erased).unwrap(), compact(&bytes), compact(&erased)]
    {
        assert_eq!(stored.len(), 1_000_005);
        assert_eq!(from_slice_tagged::<&[u8]>(&stored).unwrap(), bytes);
    }
}

#[test]
fn derived_structs_are_read_by_position() {
    /// Has the name that serde's derive gives its visitors.
    struct __Visitor;

    impl<'de> serde::de::Visitor<'de> for __Visitor {
        type Value = Spy;

        fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("a spy")
        }

        fn visit_seq<A: serde::de::SeqAccess<'de>>(self, mut seq: A) -> Result<Spy, A::Error> {
            seq.next_element::<u8>().map(|_| Spy("position"))
        }

        fn visit_map<A: serde::de::MapAccess<'de>>(self, mut map: A) -> Result<Spy, A::Error> {
            map.next_entry::<&str, u8>().map(|_| Spy("name"))
        }
    }

    struct Spy(&'static str);

    impl<'de> Deserialize<'de> for Spy {
        fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
            deserializer.deserialize_struct("P", &["x"], __Visitor)
        }
    }

    let spies: [Spy; 4] = from_slice_tagged(&to_vec_tagged(&[P { x: 1 }; 4]).unwrap()).unwrap();
    assert_eq!(spies.map(|spy| spy.0), ["name", "name", "position", "position"]);
}

#[test]
fn the_public_serializer_and_deserializer_transcode_and_erase() {
    let json = r#"{"a":[1,-2,3.5,null,{"$ref":1}],"b":{"$id":1,"$value":"x"}}"#;
    let mut bytes = Vec::new();
    serde_transcode::transcode(
        &mut serde_json::Deserializer::from_str(json),
        &mut scylla_ser::binary::Serializer::new(&mut bytes),
    )
    .unwrap();
    let mut text = Vec::new();
    serde_transcode::transcode(
        &mut scylla_ser::binary::Deserializer::new(&bytes),
        &mut serde_json::Serializer::new(&mut text),
    )
    .unwrap();
    assert_eq!(String::from_utf8(text).unwrap(), json);

    let mut deserializer = scylla_ser::binary::Deserializer::new(&bytes);
    let value: Value =
        erased_serde::deserialize(&mut <dyn erased_serde::Deserializer>::erase(&mut deserializer)).unwrap();
    assert_eq!(value.to_string(), json);
}

#[test]
fn compact_numbers_keep_their_bits_in_every_size() {
    let settings = scylla_ser::Settings::compact_binary();
    for high in 0..=255u32 {
        let (float, integer) = (f32::from_bits(high << 24 | 0x12_3456), u64::MAX >> (high % 64));
        let bytes = settings.serialize(&(float, integer)).unwrap();
        let (loaded, same): (f32, u64) = settings.deserialize(&bytes).unwrap();
        assert_eq!((loaded.to_bits(), same), (float.to_bits(), integer));
        assert_eq!(
            settings.serialize(&settings.deserialize::<scylla_ser::Value>(&bytes).unwrap()).unwrap(),
            bytes
        );
        settings.deserialize::<serde::de::IgnoredAny>(&bytes).unwrap();
    }
}
