//! Changes and forms in which two readings compete.

use std::cell::Cell;

use scylla_ser::{ErrorKind, from_json, serializable};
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
