//! A `$ref` where today's type has a plain value.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::rc::Rc;

use scylla_ser::graph::Shared;
use scylla_ser::serializable;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::common::*;

#[test]
fn a_reference_to_any_plain_value_is_a_copy_or_an_error() {
    fn check<T: Serialize + DeserializeOwned + Debug + Clone + 'static>(value: T) {
        let shared = Shared(Rc::new(value.clone()));
        let old = (shared.clone(), shared.clone());
        never_loads_wrongly(&old, &(shared, value.clone()));
        never_loads_wrongly(&old, &(value.clone(), value));
    }
    check(BTreeMap::from([("axe".to_owned(), 50u32)]));
    check(vec![1u32, 2]);
    check(Some(5u32));
    check(None::<BTreeMap<String, u32>>);
    check(7u32);
    check(String::from("Moor"));
}

#[test]
fn a_json_value_in_the_place_of_a_pointer_gets_a_copy() {
    use serde_json::{Value, json};

    for value in [json!({"power": 9, "$ref": 1, "$id": 2}), json!([1, {"$ref": 1}]), json!(7), json!(null)] {
        let shared = Shared(Rc::new(value.clone()));
        let old = Two { left: shared.clone(), right: vec![shared] };
        loads_as(&old, &Two { left: value.clone(), right: vec![value.clone()] });
        each_load(&old, |new: Two<Shared<Rc<Value>>, Vec<Shared<Rc<Value>>>>| {
            assert_eq!(*new.right[0].0, value)
        });
    }
}

#[test]
fn a_json_value_keeps_keys_that_only_look_like_a_pointers() {
    use serde_json::{Value, json};

    let (left, right) = (json!({"$id": 7, "n": 1}), json!({"$ref": "12", "title": "t"}));
    let text = json!({"left": left, "right": right}).to_string();
    assert_eq!(scylla_ser::from_json::<Two<Value, Value>>(&text).unwrap(), Two { left, right });
}

#[test]
fn a_json_value_shows_the_pointers_inside_it_as_they_are_stored() {
    use serde_json::{Value, json};

    let shared = Shared(Rc::new(7));
    let stored = json!([{"$id": 1, "$value": 7}, {"$ref": 1}]);
    let pair = [shared.clone(), shared.clone()];
    for settings in usual_settings() {
        let read =
            |bytes: scylla_ser::Result<Vec<u8>>| settings.deserialize::<Value>(&bytes.unwrap()).unwrap();
        assert_eq!(read(settings.serialize(&pair)), stored);
        assert_eq!(read(settings.serialize(&shared)), stored[0]);
        let field = settings.serialize(&Two { left: 0, right: &pair }).unwrap();
        assert_eq!(settings.deserialize::<Two<u8, Value>>(&field).unwrap().right, stored);
    }
}

#[test]
fn a_reference_under_an_internal_tag_is_copied() {
    #[derive(Serialize, Deserialize, Debug, PartialEq, Default)]
    #[serde(default)]
    struct Stats {
        power: u32,
    }
    #[serializable]
    #[derive(Serialize)]
    #[serde(tag = "kind")]
    enum Old {
        Duel { left: Rc<Stats>, right: Rc<Stats> },
    }
    #[serializable]
    #[derive(Deserialize, Debug, PartialEq)]
    #[serde(tag = "kind")]
    enum New {
        Duel { left: Stats, right: Stats },
    }

    let stats = Rc::new(Stats { power: 9 });
    loads_as(
        &Old::Duel { left: stats.clone(), right: stats },
        &New::Duel { left: Stats { power: 9 }, right: Stats { power: 9 } },
    );
}

#[derive(Serialize, Deserialize, Debug, PartialEq, Default, Clone)]
#[serde(default)]
struct Stats {
    power: u32,
}

#[derive(Serialize, Deserialize, Debug, PartialEq)]
struct Two<L, R> {
    left: L,
    right: R,
}

#[derive(Serialize, Deserialize, Debug, PartialEq)]
struct Flattened<T> {
    #[serde(flatten)]
    inner: T,
}

#[derive(Serialize, Deserialize, Debug, PartialEq)]
#[serde(tag = "kind")]
enum Tagged<T> {
    Only(T),
}

#[derive(Serialize, Deserialize, Debug, PartialEq)]
#[serde(untagged)]
enum Untagged<T> {
    Only(T),
}

/// Calls `$check` with `$old` and `$new` under each plain type that has serde buffer its contents.
macro_rules! in_each_buffer {
    ($check:ident, $old:expr, $new:expr) => {
        $check(&[Flattened { inner: $old }], &[Flattened { inner: $new }]);
        $check(&[Tagged::Only($old)], &[Tagged::Only($new)]);
        $check(&[Untagged::Only($old)], &[Untagged::Only($new)]);
        $check(&[Untagged::Only(Tagged::Only($old))], &[Untagged::Only(Tagged::Only($new))]);
    };
}

#[test]
fn a_pointer_in_serdes_buffer_never_loads_as_a_default_or_an_entry() {
    #[derive(Serialize, Deserialize, Debug, PartialEq, Eq, PartialOrd, Ord, Clone)]
    struct Name(String);
    #[derive(Serialize, Deserialize, Debug, Clone)]
    struct Newtype<T>(T);

    fn check<T: Serialize + DeserializeOwned + Debug + Clone + 'static>(value: T) {
        let (shared, copy) = (Shared(Rc::new(value.clone())), || value.clone());
        let old = || Two { left: shared.clone(), right: shared.clone() };
        in_each_buffer!(never_loads_wrongly, old(), Two { left: copy(), right: copy() });
        in_each_buffer!(never_loads_wrongly, old(), Two { left: shared.clone(), right: copy() });
        in_each_buffer!(never_loads_wrongly, old(), Two { left: copy(), right: shared.clone() });
    }
    check(Stats { power: 9 });
    check(Some(Stats { power: 9 }));
    check(Newtype(Stats { power: 9 }));
    check(Shared(Rc::new(Stats { power: 9 })));
    check(BTreeMap::from([("axe".to_owned(), 50u32)]));
    check(BTreeMap::from([(Name("axe".to_owned()), Newtype(Some(50u32)))]));
    check(serde_json::json!({ "axe": 50 }));
    check(vec![1u32, 2]);
    check(7u32);
}

#[test]
fn a_reference_in_the_buffer_of_serde_with_never_loads_as_a_default() {
    #[serde_with::serde_as]
    #[derive(Deserialize, Debug)]
    #[allow(dead_code, reason = "only `Debug` reads it")]
    struct Picked(#[serde_as(as = "serde_with::PickFirst<(_, _)>")] Stats);

    let (stats, copy) = (Shared(Rc::new(Stats { power: 9 })), || Picked(Stats { power: 9 }));
    never_loads_wrongly(&[stats.clone(), stats], &[copy(), copy()]);
}

#[test]
fn a_reference_in_a_buffer_is_not_skipped_like_a_mismatch() {
    #[serde_with::serde_as]
    #[derive(Deserialize)]
    struct Skipping(#[serde_as(as = "serde_with::VecSkipError<_>")] Vec<Stats>);
    #[serde_with::serde_as]
    #[derive(Deserialize)]
    struct Defaulting(#[serde_as(as = "Vec<serde_with::DefaultOnError>")] Vec<Stats>);
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Either<L, R> {
        Left(L),
        Right(R),
    }

    let stats = Shared(Rc::new(Stats { power: 9 }));
    let list = [stats.clone(), stats.clone()];
    let errors = [
        load_errors::<Skipping>(&list),
        load_errors::<Defaulting>(&list),
        load_errors::<Vec<Either<Stats, serde::de::IgnoredAny>>>(&list),
        load_errors::<Flattened<Option<Two<Stats, Stats>>>>(&Two { left: stats.clone(), right: stats }),
    ];
    for error in errors.as_flattened() {
        assert!(error.message().contains("keep the pointer"), "{error}");
    }

    // A refusal does no harm if a later variant reads the pointer, and it does not outlast its load.
    each_load(&list, |list: Vec<Either<Vec<u8>, Either<BTreeMap<String, u8>, Shared<Rc<Stats>>>>>| {
        assert!(
            list.iter().all(|one| matches!(one, Either::Right(Either::Right(stats)) if stats.power == 9))
        );
    });
    each_load(&[Stats { power: 9 }], |Skipping(list)| assert_eq!(list, [Stats { power: 9 }]));
    each_load(&["weak"], |Defaulting(list)| assert_eq!(list, [Stats::default()]));
}

#[test]
fn the_error_for_a_reference_in_serdes_buffer_names_the_cure() {
    let stats = Shared(Rc::new(Stats { power: 9 }));
    let old = Tagged::Only(Two { left: stats.clone(), right: stats });
    for error in load_errors::<Tagged<Two<Stats, Stats>>>(&old) {
        assert!(error.message().contains("#[serializable]"), "{error}");
    }
}

#[test]
fn serdes_buffer_may_hold_a_pointer_that_is_ignored_or_read_as_a_struct() {
    #[derive(Deserialize, Debug, PartialEq)]
    struct Left<T> {
        left: T,
    }
    #[serializable]
    #[derive(Deserialize, Debug, PartialEq)]
    struct Marked {
        power: u32,
    }
    // Behind an `edit` step, a definition is a reference too.
    fn loads_directly_as<T: DeserializeOwned + PartialEq + Debug>(old: &impl Serialize, expected: &T) {
        for settings in usual_settings() {
            assert_eq!(&settings.deserialize::<T>(&settings.serialize(old).unwrap()).unwrap(), expected);
        }
    }

    let stats = Shared(Rc::new(Stats { power: 9 }));
    let old = || Two { left: stats.clone(), right: stats.clone() };
    in_each_buffer!(loads_directly_as, old(), Left { left: Stats { power: 9 } });
    in_each_buffer!(loads_as, old(), Left { left: stats.clone() });
    in_each_buffer!(loads_as, old(), Two { left: Marked { power: 9 }, right: Marked { power: 9 } });
}

#[test]
fn a_key_of_the_users_that_looks_like_a_link_passes_through_serdes_buffer() {
    let map = || BTreeMap::from([("$ref".to_owned(), 1u32), ("$id".to_owned(), 1), ("$value".to_owned(), 1)]);
    in_each_buffer!(loads_as, Two { left: map(), right: 1 }, Two { left: map(), right: 1 });
}

#[test]
fn without_ids_a_save_is_refused_if_serdes_buffer_upsets_the_count() {
    type Number = Shared<Rc<u8>>;
    #[derive(Serialize, Deserialize, Debug)]
    #[serde(untagged)]
    enum Retried {
        Flag(Two<Number, bool>),
        Text(Two<Number, String>),
    }
    #[derive(Serialize, Deserialize, Debug)]
    struct Reordered {
        #[serde(flatten)]
        first: Two<Number, ()>,
        second: Number,
        link: Number,
    }
    fn saves<T: Serialize + DeserializeOwned + Debug>(value: T) -> [bool; 3] {
        usual_settings().map(|settings| settings.emit_ids(false)).map(|settings| {
            let loaded = settings.pack(&value).map(|file| settings.unpack::<T>(&file).unwrap());
            match &loaded {
                Ok(loaded) => assert_eq!(format!("{loaded:?}"), format!("{value:?}")),
                Err(error) => assert!(error.message().contains("emit_ids(true)"), "{error}"),
            }
            loaded.is_ok()
        })
    }

    let [one, two, three] = [1, 2, 3].map(|number| move || Shared(Rc::new(number)));
    let (retried, shared) = (|| Retried::Text(Two { left: one(), right: "a".into() }), three());
    assert_eq!(saves((retried(), two(), shared.clone(), shared.clone())), [false; 3]);
    let first = Two { left: shared.clone(), right: () };
    assert_eq!(saves(Reordered { first, second: two(), link: shared.clone() }), [false; 3]);
    assert_eq!(saves(Flattened { inner: Two { left: shared.clone(), right: shared } }), [true; 3]);
    assert_eq!(saves((retried(), two(), three())), [true; 3]);
}
