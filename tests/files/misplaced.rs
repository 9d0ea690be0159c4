//! A save is refused if a value would load into another field, or into none, though its shape stays the same.

use std::collections::{BTreeMap, HashMap};
use std::marker::PhantomData;
use std::rc::Rc;

use scylla_ser::graph::Shared;
use scylla_ser::{ErrorKind, Value, serializable};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize, Serializer};

use crate::check::{passes, refusals};
use crate::common::*;

#[track_caller]
fn is_refused<T: Serialize + DeserializeOwned>(value: &T, path: &str, words: &str) {
    for settings in usual_settings() {
        for error in refusals(&settings, value) {
            assert_error(&error, ErrorKind::Data, path, &[words]);
        }
    }
}

/// It comes back in another order, so the bytes of a save that holds it settle nothing.
fn shuffled() -> HashMap<u8, u8> {
    (0..50).map(|key| (key, key)).collect()
}

#[derive(Serialize, Deserialize)]
struct Flat<T> {
    #[serde(flatten)]
    inner: T,
}

#[serializable]
#[derive(Serialize, Deserialize, Clone)]
struct Purse {
    #[serde(rename(serialize = "coins"), default)]
    gold: u32,
}

#[test]
fn a_marked_field_that_is_read_under_another_name_is_refused() {
    #[serializable]
    #[derive(Serialize, Deserialize)]
    enum Deed {
        Paid {
            #[serde(rename(deserialize = "payee"))]
            to: Option<String>,
        },
    }

    is_refused(&Purse { gold: 900 }, "coins", "read under another");
    is_refused(&Flat { inner: Purse { gold: 900 } }, "coins", "read under another");
    is_refused(&vec![Purse { gold: 900 }; 20], "[0].coins", "read under another");
    is_refused(&Deed::Paid { to: Some("Ada".into()) }, "Paid.to", "read under another");
    passes(&(Purse { gold: 0 }, shuffled()));
}

#[test]
fn a_plain_field_that_is_read_in_another_case_is_refused() {
    #[derive(Serialize, Deserialize, Clone)]
    #[serde(rename_all(serialize = "PascalCase"))]
    struct Bank {
        #[serde(default)]
        gold_coins: u32,
    }

    is_refused(&Bank { gold_coins: 900 }, "GoldCoins", "read under another");
    is_refused(&vec![Bank { gold_coins: 900 }; 20], "[0].GoldCoins", "read under another");
    passes(&(Bank { gold_coins: 0 }, shuffled()));
}

#[test]
fn crossed_names_are_refused() {
    #[serializable]
    #[derive(Serialize, Deserialize)]
    struct Marked {
        #[serde(rename(serialize = "y"))]
        x: u8,
        #[serde(rename(serialize = "x"))]
        y: u8,
    }
    #[derive(Serialize, Deserialize, Clone)]
    struct Plain {
        #[serde(rename(serialize = "y"))]
        x: u8,
        #[serde(rename(serialize = "x"))]
        y: u8,
    }

    is_refused(&Marked { x: 1, y: 2 }, "y", "read under another");
    is_refused(&Plain { x: 1, y: 2 }, "", "`x` and `y` would load with each other's values");
    is_refused(&(vec![Plain { x: 1, y: 2 }; 20], shuffled()), "", "each other's values");
    passes(&(Marked { x: 1, y: 1 }, Plain { x: 1, y: 1 }, shuffled()));
}

#[test]
fn a_written_name_may_be_read_through_an_alias_or_not_at_all() {
    #[serializable]
    #[derive(Serialize)]
    struct Receipt {
        #[serde(rename(serialize = "Gold"))]
        gold: u32,
    }
    #[serializable]
    #[derive(Serialize, Deserialize)]
    struct Shop {
        #[serde(rename(serialize = "Gold"), alias = "Gold", default)]
        gold: u32,
        #[serde(skip_deserializing)]
        receipts: Vec<Receipt>,
    }
    #[derive(Serialize, Deserialize)]
    struct Stall {
        #[serde(rename(serialize = "Gold"), alias = "Gold", default)]
        gold: u32,
        #[serde(skip_deserializing)]
        visits: u32,
        #[serde(skip_serializing, default, rename = "password")]
        _password: String,
    }

    let shop = Shop { gold: 900, receipts: vec![Receipt { gold: 5 }] };
    passes(&Stall { gold: 900, visits: 3, _password: "sesame".into() });
    passes(&shop);
    assert_eq!(binary().unpack::<Shop>(&binary().pack(&shop).unwrap()).unwrap().gold, 900);
}

#[test]
fn a_struct_may_be_written_in_another_order_with_a_scalar_that_changes() {
    #[derive(Deserialize)]
    struct Slot {
        level: u8,
        writings: u8,
    }
    impl Serialize for Slot {
        fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            #[derive(Serialize)]
            struct Written {
                writings: u8,
                level: u8,
            }
            Written { writings: self.writings + 1, level: self.level }.serialize(serializer)
        }
    }

    passes(&Slot { level: 2, writings: 0 });
}

#[derive(Serialize, Deserialize)]
struct Stats {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    hp: Option<u32>,
}

#[derive(Serialize, Deserialize)]
struct PlainUnit<M> {
    #[serde(flatten)]
    stats: Stats,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    mana: Option<u32>,
    #[serde(flatten)]
    rest: M,
}

#[serializable]
#[derive(Serialize, Deserialize)]
struct MarkedUnit {
    #[serde(flatten)]
    stats: Stats,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    mana: Option<u32>,
    #[serde(flatten)]
    rest: HashMap<String, u32>,
}

fn plain_unit<M>(rest: M) -> PlainUnit<M> {
    PlainUnit { stats: Stats { hp: None }, mana: None, rest }
}

fn marked_unit(keys: &[&str]) -> MarkedUnit {
    let rest = keys.iter().map(|&key| (key.to_owned(), 4)).collect();
    MarkedUnit { stats: Stats { hp: None }, mana: None, rest }
}

#[test]
fn a_key_of_a_flattened_map_that_would_load_into_a_field_is_refused() {
    for key in ["hp", "mana"] {
        let words = "would load into the field";
        is_refused(&plain_unit(BTreeMap::from([(key.to_owned(), 4u32)])), key, words);
        is_refused(&plain_unit::<Value>(stored(&format!(r#"{{"{key}":4}}"#))), key, words);
        is_refused(&marked_unit(&["luck", key, "wit"]), key, words);
        is_refused(&Flat { inner: marked_unit(&[key]) }, key, words);
    }
}

#[test]
fn such_a_key_is_also_refused_behind_a_trait_object() {
    #[scylla_ser::polymorphic]
    trait Recruit {}
    #[derive(Serialize, Deserialize)]
    struct Scout {
        #[serde(default, skip_serializing_if = "Option::is_none")]
        mana: Option<u32>,
        #[serde(flatten)]
        rest: HashMap<String, u32>,
    }
    #[scylla_ser::polymorphic]
    impl Recruit for Scout {}

    let scout = |mana, keys: &[&str]| -> Box<dyn Recruit> {
        Box::new(Scout { mana, rest: keys.iter().map(|&key| (key.to_owned(), 4)).collect() })
    };
    is_refused(&scout(None, &["luck", "mana"]), "mana", "would load into the field");
    passes(&scout(Some(3), &["luck", "wit", "charm"]));
    passes(&scout(None, &["luck", "wit", "charm"]));
}

#[test]
fn other_keys_of_a_flattened_map_pass_wherever_their_pointee_is_defined() {
    type Units = (Shared<Rc<MarkedUnit>>, Shared<Rc<PlainUnit<HashMap<String, u32>>>>);
    #[derive(Serialize, Deserialize)]
    enum Holder {
        Direct(Units),
        Recorded(Flat<Recorded>),
    }
    #[serializable]
    #[derive(Serialize, Deserialize)]
    struct Recorded {
        units: Units,
    }

    let unit = || marked_unit(&["luck", "wit", "charm"]);
    let (marked, plain) = (Rc::new(unit()), Rc::new(plain_unit(unit().rest)));
    let holder = |key: u8| {
        let units = (Shared(marked.clone()), Shared(plain.clone()));
        if key < 5 { Holder::Direct(units) } else { Holder::Recorded(Flat { inner: Recorded { units } }) }
    };
    for _ in 0..10 {
        let holders: HashMap<u8, Holder> = (0..10).map(|key| (key, holder(key))).collect();
        for settings in usual_settings() {
            settings.pack(&holders).unwrap();
        }
    }
}

#[test]
fn a_type_that_is_only_written_may_be_loaded_as_another() {
    #[serializable]
    #[derive(Serialize)]
    struct Ledger {
        #[serde(rename(serialize = "coins"))]
        gold: u32,
    }
    mod loaded {
        #[scylla_ser::serializable]
        #[derive(serde::Serialize, serde::Deserialize)]
        pub struct Ledger {
            pub coins: u32,
        }
    }

    let file = binary().pack_seed(PhantomData::<loaded::Ledger>, &Ledger { gold: 900 }).unwrap();
    assert_eq!(binary().unpack::<loaded::Ledger>(&file).unwrap().coins, 900);
}
