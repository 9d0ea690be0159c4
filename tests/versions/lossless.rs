//! A marked type loses nothing under its own `flatten`, `untagged` or tags, where serde's buffer
//! would.

use std::cell::Cell;
use std::collections::BTreeMap;

use scylla_ser::{ErrorKind, Position, Settings, from_json, serializable};
use serde::{Deserialize, Deserializer, Serialize};

use crate::common::*;

/// All that serde's buffer loses.
#[derive(Serialize, Deserialize, Debug)]
struct Fragile {
    coins: u128,
    debt: i128,
    ratio: f64,
    tiny: f32,
    slots: BTreeMap<(u8, bool), u8>,
}

fn fragile() -> Fragile {
    Fragile {
        coins: u128::MAX,
        debt: i128::MIN,
        ratio: f64::NAN,
        tiny: 7.038531e-26,
        slots: [((1, true), 2)].into(),
    }
}

#[serializable]
#[derive(Serialize, Deserialize, Debug)]
#[serde(tag = "kind")]
enum Internal {
    Paid { coins: u128 },
    Holds(Fragile),
}

#[serializable]
#[derive(Serialize, Deserialize, Debug)]
struct Flat {
    level: u8,
    #[serde(flatten)]
    bank: Option<Fragile>,
}

#[test]
fn an_internal_tag_loses_nothing() {
    let events = [Internal::Paid { coins: 5 }, Internal::Holds(fragile())];
    loads_like(&events, &events);
}

#[test]
fn an_adjacent_tag_loses_nothing_even_after_its_content() {
    #[serializable]
    #[derive(Serialize, Deserialize, Debug)]
    #[serde(tag = "t", content = "c")]
    enum Adjacent {
        Holds(Fragile),
    }

    loads_like(&Adjacent::Holds(fragile()), &Adjacent::Holds(fragile()));
}

#[test]
fn an_untagged_enum_loses_nothing() {
    #[serializable]
    #[derive(Serialize, Deserialize, Debug)]
    #[serde(untagged)]
    enum Untagged {
        Small(u8),
        Large(u128),
        Holds(Fragile),
    }

    let values = [Untagged::Small(1), Untagged::Large(u128::MAX), Untagged::Holds(fragile())];
    loads_like(&values, &values);
}

#[test]
fn flatten_loses_nothing() {
    let heroes = [Flat { level: 1, bank: Some(fragile()) }, Flat { level: 2, bank: None }];
    loads_like(&heroes, &heroes);
}

#[test]
fn a_fault_under_a_tag_has_its_own_path_and_line() {
    let error = from_json::<Internal>("{\n\"coins\": -1,\n\"kind\": \"Paid\"\n}").unwrap_err();
    assert_error(&error, ErrorKind::Data, "coins", &["-1"]);
    assert!(matches!(error.position(), Some(Position::Text { line: 2, .. })), "{error}");
}

#[test]
fn a_recursive_untagged_enum_is_not_read_once_for_each_choice_of_variants() {
    thread_local! {
        static READS: Cell<usize> = const { Cell::new(0) };
    }
    fn counted<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Box<Rule>, D::Error> {
        READS.set(READS.get() + 1);
        Box::deserialize(deserializer)
    }
    #[serializable]
    #[derive(Serialize, Deserialize)]
    #[serde(untagged)]
    enum Rule {
        AtLeast {
            #[serde(deserialize_with = "counted")]
            inner: Box<Rule>,
            min: u8,
        },
        AtMost {
            #[serde(deserialize_with = "counted")]
            inner: Box<Rule>,
            max: u8,
        },
        Roll(u8),
    }

    let rule = (0..14).fold(Rule::Roll(1), |inner, _| Rule::AtMost { inner: inner.into(), max: 1 });
    Settings::compact_binary().pack(&rule).unwrap();
    assert!((14..1000).contains(&READS.get()), "14 levels took {} reads", READS.get());
}
