//! Changes and forms in which two readings compete.

use std::cell::Cell;
use std::collections::BTreeMap;

use scylla_ser::{ErrorKind, Value, from_json, serializable};
use serde::{Deserialize, Deserializer, Serialize};

use crate::common::*;

#[test]
fn a_flattened_untagged_unit_variant_takes_no_other_variants_keys() {
    #[serializable]
    #[derive(Deserialize, Debug, PartialEq)]
    #[serde(untagged)]
    enum Place {
        Nowhere,
        At { x: u32 },
    }
    #[serializable]
    #[derive(Deserialize, Debug, PartialEq)]
    struct Unit {
        id: u32,
        #[serde(flatten)]
        place: Place,
    }

    loads_as(&stored(r#"{"id":1,"x":5}"#), &Unit { id: 1, place: Place::At { x: 5 } });
}

#[test]
fn a_wrappers_renames_reach_what_it_holds_in_other_formats_too() {
    #[derive(Deserialize, Debug, PartialEq)]
    enum Rank {
        Squire,
        Knight,
    }
    #[serializable(version = 2)]
    #[migration(from = 1, to = 2, renames = [("Knight", "Squire"), ("Lord", "Knight")])]
    #[derive(Deserialize, Debug, PartialEq)]
    struct Title(Rank);

    let old = r#"{"$type":"Title","$version":1,"$value":"Knight"}"#;
    loads_as(&stored(old), &Title(Rank::Squire));
    assert_eq!(serde_json::from_str::<Title>(old).unwrap(), Title(Rank::Squire));
}

#[test]
fn text_that_looks_like_json_stays_text_in_serdes_buffer() {
    #[serializable]
    #[derive(Serialize, Deserialize, Debug, PartialEq)]
    struct Spot {
        x: u32,
    }
    #[derive(Serialize, Deserialize, Debug, PartialEq)]
    #[serde(untagged)]
    enum Note {
        Spot(Spot),
        Text(String),
    }

    round_trips(&Note::Text(r#"{"x":1}"#.into()));
}

#[test]
fn merged_variants_keep_their_own_renames_and_are_refused_by_position() {
    #[serializable]
    #[derive(Serialize)]
    enum Old {
        Dog { x: u32 },
        Wolf { y: u32 },
    }
    #[serializable(version = 3, old_names = ["Old"])]
    #[migration(from = 1, to = 2, renames = [("Dog.x", "Dog.y")])]
    #[migration(from = 2, to = 3, renames = [("Wolf", "Dog")])]
    #[derive(Deserialize, Debug, PartialEq)]
    enum Beast {
        Dog { y: Option<u32> },
    }

    let (old, new) = ([Old::Dog { x: 5 }, Old::Wolf { y: 6 }], [5, 6].map(|y| Beast::Dog { y: Some(y) }));
    loads_as(&[&old; 3], &[0; 3].map(|_| [5, 6].map(|y| Beast::Dog { y: Some(y) })));
    assert_eq!(serde_json::from_str::<[Beast; 2]>(&serde_json::to_string(&old).unwrap()).unwrap(), new);
    assert!(postcard::from_bytes::<Beast>(&postcard::to_stdvec(&old[0]).unwrap()).is_err());
}

#[test]
fn an_internal_tag_loads_from_a_format_that_stores_structs_as_arrays() {
    #[serializable]
    #[derive(Serialize, Deserialize, Debug, PartialEq)]
    #[serde(tag = "kind")]
    enum Order {
        Wait,
        Move { x: u32 },
    }

    let orders = [Order::Wait, Order::Move { x: 1 }];
    assert_eq!(rmp_serde::from_slice::<[Order; 2]>(&rmp_serde::to_vec(&orders).unwrap()).unwrap(), orders);
}

#[test]
fn numbers_spelled_as_text_do_not_make_a_recursive_untagged_enum_exponential() {
    thread_local! {
        static READS: Cell<usize> = const { Cell::new(0) };
    }
    fn counted<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Box<Link>>, D::Error> {
        READS.set(READS.get() + 1);
        Option::deserialize(deserializer)
    }
    #[serializable]
    #[derive(Deserialize)]
    #[serde(untagged)]
    #[allow(dead_code, reason = "only the reads are counted")]
    enum Link {
        Weighted {
            #[serde(deserialize_with = "counted")]
            next: Option<Box<Link>>,
            weight: f64,
        },
    }

    let json = (0..14).fold("null".to_owned(), |next, _| format!(r#"{{"next":{next},"weight":"NaN"}}"#));
    binary().deserialize::<Link>(&binary().serialize(&stored(&json)).unwrap()).map(drop).unwrap();
    assert!((14..1000).contains(&READS.get()), "14 levels took {} reads", READS.get());
    assert_eq!(from_json::<Link>("1").map(drop).unwrap_err().kind(), ErrorKind::Data);
}

/// A plain holder, whose contents serde reads from its own buffer.
#[derive(Serialize, Deserialize, Debug, PartialEq)]
#[serde(tag = "kind")]
enum Buffered<T> {
    Holds { inner: T },
}

#[test]
fn a_flattened_none_stays_none_under_a_plain_holder() {
    #[serializable]
    #[derive(Serialize, Deserialize, Debug, PartialEq)]
    struct Mount {
        #[serde(default)]
        speed: u32,
    }
    #[serializable]
    #[derive(Serialize, Deserialize, Debug, PartialEq)]
    struct Rider {
        #[serde(flatten)]
        mount: Option<Mount>,
        level: u8,
    }
    round_trips(&Buffered::Holds { inner: Rider { mount: None, level: 1 } });
    round_trips(&Buffered::Holds { inner: Rider { mount: Some(Mount { speed: 0 }), level: 1 } });
}

#[test]
fn text_that_spells_a_number_stays_text_behind_an_edit_or_a_buffer() {
    #[serializable]
    #[derive(Serialize, Deserialize, Debug, PartialEq)]
    #[serde(untagged)]
    enum Variable {
        Number(f64),
        Text(String),
        ByNumber(BTreeMap<u8, u8>),
        ByText(BTreeMap<String, u8>),
    }
    #[serializable(version = 2)]
    #[migration(from = 1, to = 2, edit = |quest| quest["moved"] = quest["stock"].take())]
    #[derive(Deserialize)]
    struct Quest {
        moved: Variable,
    }
    for variable in [Variable::Text("Infinity".into()), Variable::ByText([("1".into(), 2)].into())] {
        let old = binary().serialize(&BTreeMap::from([("stock", &variable)])).unwrap();
        assert_eq!(binary().deserialize::<Quest>(&old).unwrap().moved, variable);
        let held = Buffered::Holds { inner: variable };
        assert_eq!(binary().deserialize::<Buffered<_>>(&binary().serialize(&held).unwrap()).unwrap(), held);
    }
}

#[test]
fn an_edit_step_treats_bytes_as_it_does_an_array() {
    #[derive(Serialize)]
    struct Before {
        #[serde(with = "serde_bytes")]
        tiles: Vec<u8>,
    }
    #[serializable(version = 2)]
    #[migration(from = 1, to = 2, edit = |map| {
        map["sum"] = map["tiles"].iter().filter_map(Value::as_u64).sum::<u64>().into();
        map["last"] = map.get("tiles").and_then(|tiles| tiles.get(2)).cloned().into();
        map["copy"] = map["tiles"].clone();
        map["copy"][0] = 9.into();
        for tile in map["tiles"].iter_mut() {
            *tile = tile.as_u64().map(|tile| tile + 10).into();
        }
    })]
    #[derive(Deserialize, Debug, PartialEq)]
    struct After {
        #[serde(with = "serde_bytes")]
        tiles: Vec<u8>,
        copy: Vec<u8>,
        sum: u8,
        last: u8,
    }
    let expected = After { tiles: vec![11, 12, 13], copy: vec![9, 2, 3], sum: 6, last: 3 };
    loads_as(&Before { tiles: vec![1, 2, 3] }, &expected);
}

#[test]
fn a_parents_edit_step_renames_the_variant_of_a_marked_enum() {
    #[serializable]
    #[derive(Serialize, Deserialize, Debug, PartialEq)]
    enum Job {
        Mine(u8),
        Farm(u8),
        Idle,
        Rest,
    }
    #[serializable(version = 2)]
    #[migration(from = 1, to = 2, edit = |jobs| for job in jobs.iter_mut() {
        job.rename_variant("Mine", "Farm");
        job.rename_variant("Idle", "Rest");
    })]
    #[derive(Deserialize, Debug, PartialEq)]
    struct Jobs(Vec<Job>);

    loads_as(&[Job::Mine(3), Job::Idle], &Jobs(vec![Job::Farm(3), Job::Rest]));
}

#[serializable(version = 2)]
#[migration(from = 1, to = 2, adds = [], with = |old| old)]
#[derive(Serialize, Deserialize, Debug, PartialEq)]
struct Foal {
    health: u32,
}

#[test]
fn a_type_does_not_skip_its_steps_for_the_version_of_one_that_it_used_to_wrap() {
    #[serializable(version = 2)]
    #[migration(from = 1, to = 2, convert = |foal: Foal| Self { foals: vec![foal] })]
    #[derive(Deserialize)]
    #[expect(dead_code, reason = "it never loads")]
    struct Stable {
        #[serde(default)]
        foals: Vec<Foal>,
    }
    for error in load_errors::<Vec<Stable>>(&[Foal { health: 9 }]) {
        assert_error(&error, ErrorKind::UnknownType, "[0]", &["Stable", "Foal"]);
    }
}

#[test]
fn a_convert_step_does_not_skip_the_steps_of_the_type_that_it_takes() {
    #[derive(Serialize)]
    struct Before {
        health: u32,
    }
    #[serializable(version = 2)]
    #[migration(from = 1, to = 2, convert = |foal: Foal| Self { health: foal.health })]
    #[derive(Deserialize)]
    #[expect(dead_code, reason = "it never loads")]
    struct Stall {
        health: u32,
    }
    for error in load_errors::<Vec<Stall>>(&(0..20).map(|health| Before { health }).collect::<Vec<_>>()) {
        assert_error(&error, ErrorKind::Migration, "[0]", &["Foal", "steps of its own", "a copy"]);
    }
}

#[test]
fn a_type_does_not_take_the_version_of_one_that_it_used_to_flatten() {
    #[derive(Serialize, Deserialize)]
    struct Before {
        #[serde(flatten)]
        foal: Foal,
        hay: u32,
    }
    #[serializable(version = 2)]
    #[migration(from = 1, to = 2, convert = |old: Before| Self { foal: Some(old.foal), hay: old.hay })]
    #[derive(Deserialize, Debug, PartialEq)]
    struct Paddock {
        foal: Option<Foal>,
        hay: u32,
    }
    let old = Before { foal: Foal { health: 9 }, hay: 1 };
    loads_as(&old, &Paddock { foal: Some(Foal { health: 9 }), hay: 1 });
    for error in load_errors::<Buffered<Paddock>>(&Buffered::Holds { inner: old }) {
        assert_error(&error, ErrorKind::UnknownType, "", &["Foal", "mark the type around it"]);
    }
}
