//! `#[serializable]` on every kind of type, beside serde's attributes.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt::Debug;
use std::marker::PhantomData;

use scylla_ser::{ErrorKind, Value, from_json, serializable, to_json};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::common::*;

/// Declares the same items plain and marked, and checks that the marked ones store the same data.
macro_rules! same_as_plain {
    ($($test:ident: { $($item:item)* } => $value:expr;)*) => {$(
        #[test]
        fn $test() {
            let plain = {
                $(#[derive(Serialize, Deserialize, Debug, PartialEq)] $item)*
                to_json(&$value).unwrap()
            };
            $(#[serializable] #[derive(Serialize, Deserialize, Debug, PartialEq)] $item)*
            check(&$value, &plain);
        }
    )*};
}

fn check<T: Serialize + DeserializeOwned + Debug + PartialEq>(value: &T, plain: &str) {
    round_trips(value);
    let bare = scylla_ser::Settings::default().type_info(false).version_info(false);
    assert_eq!(String::from_utf8(bare.serialize(value).unwrap()).unwrap(), plain);
    loads_as(&from_json::<Value>(plain).unwrap(), value);
    assert_eq!(&serde_json::from_str::<T>(plain).unwrap(), value);
    assert_eq!(&serde_json::from_str::<T>(&serde_json::to_string(value).unwrap()).unwrap(), value);
}

mod as_text {
    pub fn serialize<S: serde::Serializer>(number: &u8, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(number)
    }

    pub fn deserialize<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<u8, D::Error> {
        <String as serde::Deserialize>::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

#[derive(Serialize, Deserialize, Debug, PartialEq, Default)]
struct Inner {
    a: u8,
}

same_as_plain! {
    structs_of_every_style: {
        struct Unit;
        struct Empty {}
        struct Newtype(Option<u8>);
        struct Tuple(u8, #[serde(skip)] u8, String);
        struct Recursive { r#type: Option<Box<Self>> }
    } => (Unit, Empty {}, Newtype(None), Tuple(1, 0, "a".into()), Recursive { r#type: Some(Recursive { r#type: None }.into()) });

    enums_in_every_representation: {
        #[serde(rename_all = "snake_case", rename_all_fields = "UPPERCASE")]
        enum External { NoData, #[serde(alias = "one")] One(u8), Two(u8, u8), Named { x: u8 }, #[serde(with = "as_text")] Text(u8) }
        #[serde(tag = "$type")]
        enum Internal { Unit, Holds(Inner), Named { x: u8 }, #[serde(other)] Other }
        #[serde(tag = "t", content = "c")]
        enum Adjacent { Unit, One(u8), Two(u8, u8) }
        #[serde(untagged)]
        enum Untagged { Named { x: u8 }, Other { y: u8 }, Three(u8, u8, u8), Two(u8, u8), Text(String), Unit }
    } => (
        [External::NoData, External::One(1), External::Two(1, 2), External::Named { x: 1 }, External::Text(7)],
        [Internal::Unit, Internal::Holds(Inner { a: 1 }), Internal::Named { x: 1 }, Internal::Other],
        [Adjacent::Unit, Adjacent::One(1), Adjacent::Two(1, 2)],
        [Untagged::Other { y: 1 }, Untagged::Two(1, 2), Untagged::Text("5".into()), Untagged::Unit],
    );

    field_attributes: {
        #[serde(rename_all = "camelCase", deny_unknown_fields)]
        struct Fields {
            long_name: u8,
            #[serde(rename = "other", alias = "older")]
            renamed: u8,
            #[serde(default, skip_serializing_if = "Vec::is_empty")]
            list: Vec<u8>,
            #[serde(with = "as_text")]
            text: u8,
            #[serde(skip)]
            cache: PhantomData<std::rc::Rc<u8>>,
            #[cfg(any())]
            absent: Missing,
            #[cfg_attr(all(), serde(rename = "conditional"))]
            present: u8,
        }
        struct Flat { #[serde(flatten)] inner: Inner, #[serde(flatten)] rest: BTreeMap<String, u8> }
        #[serde(transparent)]
        struct Transparent { inner: Inner, #[serde(skip)] cache: u8 }
        #[serde(tag = "kind")]
        struct Tagged { a: u8 }
    } => (
        Fields { long_name: 1, renamed: 2, list: vec![], text: 3, cache: PhantomData, present: 4 },
        Flat { inner: Inner { a: 1 }, rest: [("b".into(), 2)].into() },
        Transparent { inner: Inner { a: 1 }, cache: 0 },
        Tagged { a: 1 },
    );

    generics: {
        struct Pair<A, B = u8, const N: usize = 1> where A: Clone { a: A, #[serde(default)] b: Vec<B>, marker: PhantomData<[u8; N]> }
        enum Tree<T> { Leaf(T), Fork(Vec<Tree<T>>) }
        #[serde(bound = "T: Serialize + DeserializeOwned")]
        struct Bounded<T>(Vec<T>);
        struct Projected<I: Iterator> { item: I::Item }
    } => (
        Pair::<_, u8, 2> { a: 1, b: vec![2], marker: PhantomData },
        Tree::Fork(vec![Tree::Leaf('x')]),
        Bounded(vec![1]),
        Projected::<std::ops::Range<u8>> { item: 3 },
    );
}

#[test]
fn conversions_and_container_defaults() {
    #[serializable(version = 2)]
    #[migration(from = 1, to = 2, adds = [], with = |even| Even(even.0 + 2))]
    #[derive(Serialize, Deserialize, Debug, PartialEq, Clone)]
    #[serde(try_from = "u8", into = "u8")]
    struct Even(u8);
    impl TryFrom<u8> for Even {
        type Error = &'static str;

        fn try_from(number: u8) -> Result<Self, Self::Error> {
            number.is_multiple_of(2).then_some(Self(number)).ok_or("odd")
        }
    }
    impl From<Even> for u8 {
        fn from(even: Even) -> Self {
            even.0
        }
    }
    #[serializable]
    #[cfg_attr(all(), derive(Serialize, serde::Deserialize))]
    #[derive(Debug, PartialEq)]
    #[serde(default = "Options::usual")]
    struct Options {
        volume: u8,
        even: Even,
    }
    impl Options {
        fn usual() -> Self {
            Self { volume: 9, even: Even(4) }
        }
    }
    round_trips(&Options { volume: 0, even: Even(2) });
    loads_as(&BTreeMap::from([("even", 2)]), &Options::usual());
    fails_to_load::<Even>(&3, ErrorKind::Data, "", &["odd"]);
}

#[test]
fn marked_types_borrow() {
    #[serializable(version = 2)]
    #[migration(from = 1, to = 2, convert = |old: Old<'a>| View { name: old.title, note: "".into() })]
    #[derive(Serialize, Deserialize)]
    struct View<'a> {
        name: &'a str,
        #[serde(borrow)]
        note: Cow<'a, str>,
    }
    #[derive(Serialize, Deserialize)]
    struct Old<'a> {
        title: &'a str,
    }
    let view = View { name: "a", note: "b".into() };
    for (_, settings, bytes) in routes(&view) {
        assert!(matches!(
            settings.deserialize(&bytes).unwrap(),
            View { name: "a", note: Cow::Borrowed("b") }
        ));
    }
    assert_eq!(from_json::<View>(r#"{"title":"old"}"#).unwrap().name, "old");
    assert_eq!(serde_json::from_str::<View>(&serde_json::to_string(&view).unwrap()).unwrap().name, "a");
}

#[test]
fn calling_deserialize_on_the_type_migrates() {
    #[serializable(version = 2)]
    #[migration(from = 1, to = 2, adds = ["set"], with = |_| Flag { set: true })]
    #[derive(Serialize, Deserialize)]
    struct Flag {
        set: bool,
    }
    assert!(Flag::deserialize(serde_json::json!({})).unwrap().set);
}

#[test]
fn two_flattened_marked_types_are_refused() {
    #[serializable]
    #[derive(Serialize)]
    struct Part {}
    #[derive(Serialize)]
    struct Whole {
        #[serde(flatten)]
        a: Part,
        #[serde(flatten)]
        b: Part,
    }
    fails_to_save(&Whole { a: Part {}, b: Part {} }, ErrorKind::Data, "", &["at most one"]);
}
