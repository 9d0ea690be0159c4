//! The first value of a kind, the second and all later ones take different paths, and must agree.

use std::collections::{BTreeMap, HashMap};

use scylla_ser::{ErrorKind, Settings, from_slice_tagged, serializable, to_vec_tagged};
use serde::ser::SerializeStruct;
use serde::{Deserialize, Serialize, Serializer};

use crate::common::{binary, fails_to_load, fails_to_save, loads_as, round_trips};

macro_rules! marked {
    ($($item:item)*) => {$(#[serializable] #[derive(Serialize, Deserialize, Debug, Clone, PartialEq)] $item)*};
}

macro_rules! plain {
    ($($item:item)*) => {$(#[derive(Serialize, Deserialize, Debug, Clone, PartialEq)] $item)*};
}

fn list<T>(make: impl Fn(u8) -> T) -> Vec<T> {
    (0..130).map(make).collect()
}

marked! {
    #[derive(Eq, Hash, PartialOrd, Ord)]
    enum Mood { Calm, Angry }
    enum Order { Wait, Walk { x: f32, #[serde(skip_serializing_if = "Option::is_none")] y: Option<f32> }, Say(String) }
}

#[test]
fn every_set_of_skipped_fields_comes_back() {
    fn nine() -> u8 {
        9
    }
    macro_rules! check {
        ($declare:ident) => {{
            $declare! {
                struct Sparse {
                    #[serde(skip_serializing_if = "Option::is_none")] a: Option<u8>,
                    #[serde(default, skip_serializing_if = "String::is_empty")] b: String,
                    #[serde(alias = "old")] kept: Option<Option<Mood>>,
                    #[serde(default = "nine", skip_serializing_if = "is_nine")] c: u8,
                    #[serde(skip_serializing_if = "Option::is_none")] d: Option<f64>,
                    #[serde(default, skip_serializing_if = "Vec::is_empty")] e: Vec<bool>,
                }
            }
            round_trips(&list(|n| Sparse {
                a: (n & 1 == 0).then_some(n),
                b: "b".repeat(usize::from(n & 2) * 20),
                kept: [None, Some(None), Some(Some(Mood::Angry))][usize::from(n % 3)].clone(),
                c: 9 + (n & 4),
                d: (n & 8 == 0).then_some(f64::from(n % 2)),
                e: vec![true; usize::from(n & 16)],
            }));
        }};
    }
    fn is_nine(number: &u8) -> bool {
        *number == nine()
    }
    check!(marked);
    check!(plain);
    round_trips(&list(|n| match n % 4 {
        0 => Order::Wait,
        1 => Order::Say("x".repeat(n.into())),
        kind => Order::Walk { x: n.into(), y: (kind == 2).then_some(0.0) },
    }));
}

#[test]
fn a_field_that_a_step_adds_is_filled_only_in_old_data() {
    marked! { struct Old { id: u8 } }
    #[serializable(version = 2, old_names = ["Old"])]
    #[derive(Serialize)]
    struct Lacking {
        id: u8,
    }
    #[serializable(version = 2, old_names = ["Old", "Lacking"])]
    #[migration(from = 1, to = 2, adds = ["mana"], with = |hero| Hero { mana: hero.mana + hero.id, ..hero })]
    #[derive(Serialize, Deserialize, Debug, PartialEq)]
    struct Hero {
        #[serde(default)]
        title: u16,
        mana: u8,
        id: u8,
    }
    let (old, heroes) = (list(|id| Old { id }), list(|id| Hero { title: 0, mana: id, id }));
    loads_as(&old, &heroes);
    let (_, report) = binary().deserialize_with_report::<Vec<Hero>>(&to_vec_tagged(&old).unwrap()).unwrap();
    assert_eq!(report.steps.iter().map(|step| step.count).sum::<usize>(), 130);
    fails_to_load::<(Vec<Hero>, Vec<Hero>)>(
        &(old, list(|id| Lacking { id })),
        ErrorKind::Data,
        "[1][0]",
        &["mana"],
    );
}

#[test]
fn a_step_that_fails_on_a_late_row_names_it() {
    marked! { struct Old { id: u8 } }
    #[serializable(version = 2, old_names = ["Old"])]
    #[migration(from = 1, to = 2, adds = [], with = |new: New| if new.id == 99 { Err("taken") } else { Ok(new) })]
    #[derive(Deserialize)]
    struct New {
        id: u8,
    }
    fails_to_load::<Vec<New>>(&list(|id| Old { id }), ErrorKind::Migration, "[99]", &["taken"]);
}

#[test]
fn maps_in_marked_types_keep_any_key() {
    marked! {
        struct Maps {
            names: HashMap<String, Mood>,
            moods: BTreeMap<Mood, BTreeMap<i8, Option<Option<u8>>>>,
            small: Vec<BTreeMap<String, bool>>,
        }
    }
    let keys = ["$id", "$ref", "$type", "$$version", "", "{}", "null"].map(String::from);
    let names = keys.iter().cloned().chain((0..400).map(|n| n.to_string())).map(|name| (name, Mood::Calm));
    round_trips(&Maps {
        names: names.collect(),
        moods: [(Mood::Angry, [(-1, Some(None)), (5, None)].into()), (Mood::Calm, [].into())].into(),
        small: list(|n| keys[usize::from(n % 7)..].iter().map(|key| (key.clone(), n < 9)).collect()),
    });
}

#[test]
fn a_plain_sequence_may_mix_marked_values_with_others() {
    plain! {
        #[serde(untagged)]
        enum Either { Marked(Mood), Count(u8), Nothing }
    }
    round_trips(&list(|n| match n {
        ..20 | 40.. => Either::Marked(Mood::Calm),
        20 => Either::Nothing,
        _ => Either::Count(n),
    }));
    marked! { enum Partly { Stored, #[serde(skip_serializing)] Not } }
    fails_to_save(
        &list(|n| if n == 30 { Partly::Not } else { Partly::Stored }),
        ErrorKind::Data,
        "[30]",
        &["Not"],
    );
}

#[test]
fn an_element_may_make_a_save_of_its_own() {
    struct Busy(Mood);

    impl Serialize for Busy {
        fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            let side = list(|_| Order::Wait);
            assert_eq!(from_slice_tagged::<Vec<Order>>(&to_vec_tagged(&side).unwrap()).unwrap(), side);
            self.0.serialize(serializer)
        }
    }
    let bytes = to_vec_tagged(&list(|_| Busy(Mood::Angry))).unwrap();
    assert_eq!(bytes, to_vec_tagged(&list(|_| Mood::Angry)).unwrap());
}

#[test]
fn a_call_leaves_nothing_for_the_next() {
    /// Gives up inside a map, and carries on as if nothing had happened.
    struct Careless;

    impl Serialize for Careless {
        fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            marked! { enum Failing { #[serde(skip_serializing)] Always } }
            let mut fields = serializer.serialize_struct("Careless", 1)?;
            _ = fields.serialize_field("map", &BTreeMap::from([(1, Failing::Always)]));
            fields.end()
        }
    }
    let value = (list(|n| Order::Say(n.to_string())), BTreeMap::from([("$id".to_owned(), Mood::Calm)]));
    let on_new_thread = || std::thread::scope(|scope| scope.spawn(|| to_vec_tagged(&value)).join().unwrap());
    for _ in 0..2 {
        let bytes = to_vec_tagged(&value).unwrap();
        assert_eq!(bytes, on_new_thread().unwrap());
        assert_eq!(from_slice_tagged(&bytes).ok(), Some(value.clone()));
        // The same numbers mean other stamps and names here.
        round_trips(&list(|n| if n % 2 == 0 { Mood::Angry } else { Mood::Calm }));
        _ = to_vec_tagged(&Careless);
    }
    assert!(Settings::compact_binary().max_depth(1).serialize(&value).is_err());
}

#[test]
fn a_step_inside_a_row_runs_once() {
    use std::sync::atomic::{AtomicU32, Ordering};
    static NEXT: AtomicU32 = AtomicU32::new(0);

    #[serializable(alias = "numbered part")]
    #[derive(Serialize, Deserialize)]
    struct Before {
        size: u8,
    }
    #[serializable(version = 2, old_names = ["numbered part"])]
    #[migration(from = 1, to = 2, adds = ["serial"], with = number)]
    #[derive(Serialize, Deserialize)]
    struct After {
        size: u8,
        serial: u32,
    }

    fn number(part: After) -> After {
        After { serial: NEXT.fetch_add(1, Ordering::Relaxed), ..part }
    }

    // The second number has become a float, so a row cannot be read in place to its end.
    let bytes = to_vec_tagged(&list(|size| (Before { size }, size))).unwrap();
    let loaded: Vec<(After, f32)> = from_slice_tagged(&bytes).unwrap();
    assert!(loaded.iter().zip(0..).all(|((part, _), serial)| part.serial == serial));
}

#[test]
fn a_skipped_field_may_also_be_flattened() {
    #[serializable]
    #[derive(Serialize, Deserialize, Debug, PartialEq, Clone)]
    struct Cached {
        size: u8,
        #[serde(flatten, skip)]
        cache: BTreeMap<String, u8>,
    }
    round_trips(&list(|size| Cached { size, cache: BTreeMap::new() }));
}

#[test]
fn a_panic_leaves_the_buffer_that_was_appended_to() {
    struct Panicking;
    impl Serialize for Panicking {
        fn serialize<S: Serializer>(&self, _: S) -> Result<S::Ok, S::Error> {
            panic!("on purpose")
        }
    }
    #[serializable]
    #[derive(Serialize)]
    struct Around {
        inner: Panicking,
    }
    let mut out = vec![1, 2, 3];
    let append =
        std::panic::AssertUnwindSafe(|| binary().serialize_append(&mut out, &Around { inner: Panicking }));
    assert!(std::panic::catch_unwind(append).is_err());
    assert_eq!(out, [1, 2, 3]);
}
