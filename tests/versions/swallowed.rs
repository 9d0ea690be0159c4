//! User code that swallows an error, or does not read its value, must not shift the values behind it.

use std::collections::BTreeMap;
use std::fmt::{self, Debug, Formatter};
use std::sync::atomic::{AtomicUsize, Ordering};

use scylla_ser::{Settings, serializable};
use serde::de::{DeserializeOwned, EnumAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use crate::common::usual_settings;

/// A `T`, or nothing if the stored value is none.
#[derive(Debug, Clone, PartialEq)]
struct Lax<T>(Option<T>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Lax<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(T::deserialize(deserializer).ok()))
    }
}

macro_rules! holders {
    ($module:ident: $(#[$mark:meta])*) => {
        mod $module {
            use super::*;

            $(#[$mark])* #[derive(Serialize, Deserialize, Debug, Clone, PartialEq)]
            pub struct Pair<T> { pub first: T, pub second: String }

            $(#[$mark])* #[derive(Serialize, Deserialize, Debug, Clone, PartialEq)]
            #[serde(tag = "kind", content = "with")]
            pub enum Adjacent<T> { Pair { first: T, second: String } }

            $(#[$mark])* #[derive(Serialize, Deserialize, Debug, Clone, PartialEq)]
            #[serde(tag = "kind")]
            pub enum Internal<T> { Pair { first: T, second: String } }

            $(#[$mark])* #[derive(Serialize, Deserialize, Debug, Clone, PartialEq)]
            pub enum External<T> { Pair(T, String), One(T) }

            pub type All<T> = (Pair<T>, Adjacent<T>, Internal<T>, [External<T>; 2], BTreeMap<u8, T>, Vec<T>);

            pub fn all<T: Clone>(value: T) -> Vec<All<T>> {
                let (first, second) = (|| value.clone(), || "behind".to_owned());
                let all = (
                    Pair { first: first(), second: second() },
                    Adjacent::Pair { first: first(), second: second() },
                    Internal::Pair { first: first(), second: second() },
                    [External::Pair(first(), second()), External::One(first())],
                    [(1, first()), (2, first())].into(),
                    vec![first(); 9],
                );
                vec![all; 5]
            }
        }
    };
}

holders!(plain:);
holders!(marked: #[serializable]);

/// Requires that `stored` loads as `expected` in every holder, and that all values around it load.
#[track_caller]
fn loads_as<T: DeserializeOwned + Clone + PartialEq + Debug>(stored: impl Serialize + Clone, expected: T) {
    for settings in usual_settings() {
        let bytes = settings.serialize(&marked::all(stored.clone())).unwrap();
        assert_eq!(
            settings.deserialize::<Vec<marked::All<T>>>(&bytes).unwrap(),
            marked::all(expected.clone())
        );
        let bytes = settings.serialize(&plain::all(stored.clone())).unwrap();
        assert_eq!(settings.deserialize::<Vec<plain::All<T>>>(&bytes).unwrap(), plain::all(expected.clone()));
    }
}

/// Requires that `stored` is no `T`, and that all values around it load.
#[track_caller]
fn is_passed_over<T: DeserializeOwned + Clone + PartialEq + Debug>(stored: impl Serialize + Clone) {
    loads_as(stored, Lax::<T>(None));
}

#[test]
fn a_value_of_another_kind_is_passed_whole() {
    is_passed_over::<u8>(vec!["a", "b"]);
    is_passed_over::<String>(plain::Pair { first: 1, second: "a".into() });
    is_passed_over::<Vec<u8>>(BTreeMap::from([("a", 1)]));
    is_passed_over::<BTreeMap<u8, u8>>((1, 2));
    is_passed_over::<plain::External<u8>>((1, 2));
    is_passed_over::<marked::External<u8>>((1, 2));
}

#[test]
fn a_value_that_fails_halfway_is_passed_whole() {
    is_passed_over::<Vec<u8>>((1, "two", 3));
    is_passed_over::<Vec<u8>>(vec![1u16, 300, 2]);
    is_passed_over::<(u8, u8)>((1, 2, 3, "four"));
    is_passed_over::<Vec<(u8, u8)>>([vec![(1u16, 2u16); 9], vec![(300, 2); 3]].concat());
    is_passed_over::<BTreeMap<String, u8>>(BTreeMap::from([("a", 300), ("b", 1)]));
    is_passed_over::<plain::Pair<u8>>(plain::Pair { first: 300, second: "a".into() });
    is_passed_over::<marked::Pair<u8>>(marked::Pair { first: 300, second: "a".into() });
    is_passed_over::<plain::External<u8>>(plain::External::Pair(300, "a".into()));
    is_passed_over::<marked::Internal<u8>>(marked::Internal::Pair { first: 300, second: "a".into() });
}

#[test]
fn a_value_whose_deserializer_is_ignored_is_passed_whole() {
    #[derive(Debug, Clone, PartialEq)]
    struct Ignored;

    impl<'de> Deserialize<'de> for Ignored {
        fn deserialize<D: Deserializer<'de>>(_: D) -> Result<Self, D::Error> {
            Ok(Self)
        }
    }
    fn check(stored: impl Serialize + Clone) {
        loads_as(stored.clone(), Ignored);
        loads_as((stored.clone(), 7), (Ignored, 7));
        loads_as(Some(stored), Some(Ignored));
    }
    check(1);
    check("a");
    check(["a", "b"]);
    check(plain::Pair { first: 1, second: "a".into() });
    check(marked::Pair { first: 1, second: "a".into() });
}

#[test]
fn a_payload_that_a_visitor_leaves_unread_is_passed_whole() {
    /// The name of a variant, as a hand-written enum with no payloads reads it.
    #[derive(Debug, Clone, PartialEq)]
    struct Name(String);

    impl<'de> Visitor<'de> for Name {
        type Value = Self;

        fn expecting(&self, f: &mut Formatter<'_>) -> fmt::Result {
            f.write_str("a variant")
        }

        fn visit_enum<A: EnumAccess<'de>>(self, data: A) -> Result<Self, A::Error> {
            data.variant().map(|(name, _)| Self(name))
        }
    }

    impl<'de> Deserialize<'de> for Name {
        fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
            deserializer.deserialize_enum("External", &["Pair", "One"], Self(String::new()))
        }
    }
    let (one, pair) = (plain::External::One(5), plain::External::Pair(5, "a".into()));
    loads_as((one, 7), (Name("One".into()), 7));
    loads_as((pair, 7), (Name("Pair".into()), 7));
}

#[test]
fn a_forgotten_deserializer_does_not_loop_in_an_array_of_unknown_length() {
    static CALLS: AtomicUsize = AtomicUsize::new(0);
    struct Forgetful;

    impl<'de> Deserialize<'de> for Forgetful {
        fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
            assert!(CALLS.fetch_add(1, Ordering::Relaxed) < 100, "the same element comes again and again");
            std::mem::forget(deserializer);
            Ok(Self)
        }
    }
    let (list, _) = Settings::default().deserialize_with_report::<Vec<Forgetful>>(b"[1,[2],3]").unwrap();
    assert_eq!(list.len(), 3);
}

#[test]
fn a_swallowed_error_does_not_hide_that_the_data_is_cut_off() {
    let bytes = scylla_ser::to_vec_tagged(&(1, ["a", "b"], "c")).unwrap();
    for len in 0..bytes.len() {
        assert!(
            scylla_ser::from_slice_tagged::<(u8, Vec<Lax<u8>>, Lax<u8>)>(&bytes[..len]).is_err(),
            "{len} bytes"
        );
    }
    let open_array = [19];
    assert!(scylla_ser::from_slice_tagged::<Vec<Lax<u8>>>(&open_array).is_err());
}
