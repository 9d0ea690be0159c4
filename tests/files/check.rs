//! `save`, `pack` and `snapshot` refuse a value that would load as another, and no other.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering};

use scylla_ser::{Error, Settings, serializable};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::common::*;

#[track_caller]
pub fn passes<T: Serialize + DeserializeOwned>(value: &T) {
    for settings in presets() {
        if let Err(error) = settings.pack(value).and(settings.snapshot(value).and_then(|copy| copy.pack())) {
            panic!("{error} under {settings:?}");
        }
    }
}

/// The errors of `save`, `pack` and `snapshot`, which must leave the old file as it was.
#[track_caller]
pub fn refusals<T: Serialize + DeserializeOwned>(settings: &Settings, value: &T) -> [Error; 3] {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("slot");
    std::fs::write(&path, "1").unwrap();
    let errors = [
        settings.save(&path, value).expect_err("`save` took it"),
        settings.pack(value).expect_err("`pack` took it"),
        settings.snapshot(value).and_then(|copy| copy.write(&path)).expect_err("`snapshot` took it"),
    ];
    assert_eq!(std::fs::read(&path).unwrap(), b"1");
    errors
}

/// Requires a refusal at `path` or beneath it, which says to mark the type.
#[track_caller]
fn is_refused<T: Serialize + DeserializeOwned>(settings: &Settings, value: &T, path: &str) {
    for error in refusals(settings, value) {
        assert!(error.path().starts_with(path), "{path:?} is not the path of: {error}");
        assert!(error.message().to_lowercase().contains("mark the type"), "{error}");
    }
}

#[derive(Serialize, Deserialize)]
struct Game<T> {
    turn: u8,
    party: Vec<T>,
}

fn game<T>(member: T) -> Game<T> {
    Game { turn: 1, party: vec![member] }
}

#[test]
fn hash_maps_and_sets_may_come_back_in_another_order() {
    let mixed = |key: u32| (key.to_string(), key.is_multiple_of(3).then(|| vec![key; key as usize % 5]));
    let map: HashMap<_, _> = (0..200).map(mixed).collect();
    let set: HashSet<_> = (0..200).map(mixed).collect();
    let nested: HashMap<u8, HashSet<u32>> = (0..20).map(|key| (key, (0..key.into()).collect())).collect();
    passes(&(map, set, nested));
}

#[test]
fn pointers_in_hash_maps_may_be_defined_at_other_places() {
    type Route = Rc<Vec<u32>>;
    #[serializable]
    #[derive(Serialize, Deserialize)]
    struct Atlas {
        by_number: HashMap<u32, Route>,
        by_name: HashMap<String, (u8, Option<Route>)>,
        all: HashSet<Route>,
    }

    let routes: Vec<_> = (0..7).map(|length| Rc::new((0..length).collect::<Vec<_>>())).collect();
    passes(&Atlas {
        by_number: (0..100).map(|key| (key, routes[key as usize % 5].clone())).collect(),
        by_name: (0..100).map(|key| (key.to_string(), (1, routes.get(key % 9).cloned()))).collect(),
        all: routes.into_iter().collect(),
    });
}

#[test]
fn a_timestamp_may_differ_at_each_writing() {
    /// Grows fast enough to take another width each time.
    fn now<S: Serializer>(_: &u64, serializer: S) -> Result<S::Ok, S::Error> {
        static WRITINGS: AtomicU64 = AtomicU64::new(0);
        serializer.serialize_u64(1 << (WRITINGS.fetch_add(9, Ordering::Relaxed) % 64))
    }
    #[derive(Serialize, Deserialize)]
    struct Slot {
        #[serde(serialize_with = "now")]
        saved_at: u64,
    }

    passes(&game(Slot { saved_at: 0 }));
}

#[test]
fn a_load_may_normalise_a_scalar() {
    fn trimmed<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
        String::deserialize(deserializer).map(|text| text.trim().to_owned())
    }
    fn clamped<'de, D: Deserializer<'de>>(deserializer: D) -> Result<i32, D::Error> {
        i32::deserialize(deserializer).map(|number| number.max(0))
    }
    #[derive(Serialize, Deserialize)]
    struct Player {
        #[serde(deserialize_with = "trimmed")]
        name: String,
        #[serde(deserialize_with = "clamped")]
        health: i32,
    }

    passes(&[" Ada ", " "].map(|name| Player { name: name.into(), health: -500 }));
}

#[test]
fn a_field_that_is_only_written_may_come_back_empty() {
    #[derive(Serialize, Deserialize)]
    struct Plain {
        #[serde(skip_deserializing)]
        log: Vec<String>,
        level: u8,
    }
    #[serializable]
    #[derive(Serialize, Deserialize)]
    struct Marked {
        #[serde(skip_deserializing)]
        best: Option<BTreeMap<u8, u8>>,
        level: u8,
    }

    passes(&game(Plain { log: vec!["born".into()], level: 1 }));
    passes(&game(Marked { best: Some([(1, 2)].into()), level: 1 }));
}

#[test]
fn a_struct_that_only_looks_like_one_with_a_skipped_field_is_still_checked() {
    #[derive(Serialize, Deserialize)]
    struct Skipping {
        level: u8,
        #[serde(skip_deserializing)]
        log: Vec<Skipping>,
    }
    #[derive(Serialize, Deserialize)]
    struct Lossy {
        level: u8,
        #[serde(deserialize_with = "unexpired")]
        log: Vec<u8>,
    }
    #[derive(Serialize, Deserialize)]
    struct Larger {
        gold: u8,
        level: u8,
        #[serde(deserialize_with = "unexpired")]
        log: Vec<u8>,
    }

    let quiet = || Skipping { level: 1, log: vec![] };
    let larger = |log| (Skipping { level: 1, log: vec![quiet()] }, Larger { gold: 1, level: 1, log });
    passes(&larger(vec![1, 2]));
    for settings in usual_settings() {
        is_refused(&settings, &(quiet(), Lossy { level: 1, log: vec![0, 1] }), "[1].log");
        is_refused(&settings, &larger(vec![0, 1]), "[1].log");
    }
}

fn unexpired<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
    Vec::deserialize(deserializer).map(|turns: Vec<u8>| turns.into_iter().filter(|&left| left > 0).collect())
}

#[test]
fn a_marked_type_may_drop_entries_as_it_loads() {
    #[serializable]
    #[derive(Serialize, Deserialize, Clone)]
    #[serde(from = "BTreeMap<String, u8>", into = "BTreeMap<String, u8>")]
    struct Buffs(BTreeMap<String, u8>);
    impl From<BTreeMap<String, u8>> for Buffs {
        fn from(turns: BTreeMap<String, u8>) -> Self {
            Self(turns.into_iter().filter(|&(_, left)| left > 0).collect())
        }
    }
    impl From<Buffs> for BTreeMap<String, u8> {
        fn from(buffs: Buffs) -> Self {
            buffs.0
        }
    }
    #[serializable]
    #[derive(Serialize, Deserialize)]
    struct Curses {
        #[serde(deserialize_with = "unexpired")]
        turns: Vec<u8>,
    }

    passes(&game(Buffs([("haste".into(), 0), ("shield".into(), 2)].into())));
    passes(&game(Curses { turns: vec![0, 2] }));
}

#[derive(Serialize, Deserialize)]
struct Bank {
    coins: u128,
}

/// serde's buffer holds no `u128`, so a `Some` loads as `None`.
#[derive(Serialize, Deserialize)]
struct Merchant {
    level: u8,
    #[serde(flatten)]
    bank: Option<Bank>,
}

const MERCHANT: Merchant = Merchant { level: 1, bank: Some(Bank { coins: 5 }) };

/// The settings that store a small `u128` as any small number. Under the others the load fails.
fn narrowing_settings() -> [Settings; 2] {
    [Settings::compact_binary(), Settings::default()]
}

#[test]
fn a_flattened_some_that_would_load_as_none_is_refused() {
    for settings in narrowing_settings() {
        is_refused(&settings, &game(MERCHANT), "party[0]");
    }
    for error in refusals(&binary(), &game(MERCHANT)) {
        assert!(error.path().starts_with("party[0]"), "{error}");
    }
}

#[test]
fn marking_the_type_cures_it() {
    #[serializable]
    #[derive(Serialize, Deserialize)]
    struct Marked {
        level: u8,
        #[serde(flatten)]
        bank: Option<Bank>,
    }

    passes(&game(Marked { level: 1, bank: MERCHANT.bank }));
}

#[test]
fn a_plain_type_that_would_lose_an_element_is_refused() {
    #[derive(Serialize, Deserialize)]
    struct Curses {
        #[serde(deserialize_with = "unexpired")]
        turns: Vec<u8>,
    }

    for settings in usual_settings() {
        is_refused(&settings, &game(Curses { turns: vec![0, 2] }), "party[0].turns");
    }
}

#[test]
fn a_loss_is_found_among_entries_in_another_order() {
    let mut merchants: HashMap<_, _> =
        (0..100).map(|key| (format!("m{key}"), Merchant { level: 1, bank: None })).collect();
    merchants.insert("rich".into(), MERCHANT);
    let game = game(merchants);
    for settings in narrowing_settings() {
        is_refused(&settings, &game, "party[0]");
    }
}

#[test]
fn an_untagged_variant_that_would_load_as_a_smaller_one_is_refused() {
    #[derive(Serialize, Deserialize)]
    #[serde(untagged)]
    enum Find {
        Junk { name: String },
        Sword { name: String, damage: u8 },
    }

    for settings in usual_settings() {
        is_refused(&settings, &game(Find::Sword { name: "Edge".into(), damage: 3 }), "party[0]");
    }
}

#[test]
fn a_number_key_that_json_would_load_as_text_is_refused() {
    #[derive(Serialize, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
    #[serde(untagged)]
    enum Key {
        Slot(u32),
        Name(String),
    }

    let slots = game(BTreeMap::from([(Key::Slot(5), 1u8)]));
    is_refused(&Settings::default(), &slots, "party[0]");
    Settings::compact_binary().pack(&slots).unwrap();
}

#[test]
fn a_nan_that_json_would_load_as_text_is_refused() {
    #[derive(Serialize, Deserialize)]
    #[serde(untagged)]
    enum Stat {
        Number(f64),
        Text(String),
    }

    is_refused(&Settings::default(), &game(Stat::Number(f64::NAN)), "party[0]");
    passes(&game(Stat::Text("NaN".into())));
}

#[test]
fn a_skipped_none_that_would_load_as_its_default_is_refused() {
    fn three() -> Option<u8> {
        Some(3)
    }
    #[derive(Serialize, Deserialize)]
    struct Hero {
        #[serde(default = "three")]
        lives: Option<u8>,
    }

    is_refused(&Settings::default().skip_nulls(true), &game(Hero { lives: None }), "party[0].lives");
}

#[test]
fn a_save_whose_test_load_runs_a_step_is_refused() {
    #[serializable(version = 2)]
    #[migration(from = 1, to = 2, adds = [], with = |old| Self { edge: old.edge * 10 })]
    #[derive(Serialize, Deserialize)]
    struct Axe {
        edge: u32,
    }
    #[derive(Serialize, Deserialize)]
    #[serde(untagged)]
    enum Find {
        Axe(Axe),
        Chip { edge: u32 },
    }

    for settings in usual_settings() {
        for error in refusals(&settings, &game(Find::Chip { edge: 1 })) {
            assert!(error.message().contains("Axe"), "{error}");
        }
    }
}

#[test]
fn a_marked_untagged_variant_that_would_load_as_its_twin_is_refused() {
    #[serializable]
    #[derive(Serialize, Deserialize)]
    #[serde(untagged)]
    enum Amount {
        Gold(u8),
        Gems(u8),
    }

    passes(&game(Amount::Gold(1)));
    for settings in usual_settings() {
        for error in refusals(&settings, &game(Amount::Gems(1))) {
            assert!(error.path().starts_with("party[0]") && error.message().contains("variant"), "{error}");
            assert!(error.message().contains("a tag") && !error.message().contains("mark the"), "{error}");
        }
    }
}

/// This is serde's limit, which the manual states.
#[test]
fn plain_untagged_variants_with_equal_bytes_cannot_be_told_apart() {
    #[derive(Serialize, Deserialize, Debug, PartialEq)]
    #[serde(untagged)]
    enum Amount {
        Gold(u8),
        Gems(u8),
    }

    let file = binary().pack(&Amount::Gems(1)).unwrap();
    assert_eq!(binary().unpack::<Amount>(&file).unwrap(), Amount::Gold(1));
}

#[test]
fn without_the_shape_check_only_the_test_load_remains() {
    #[derive(Serialize, Deserialize)]
    struct Unloadable {
        #[serde(flatten)]
        bank: Bank,
    }

    for settings in narrowing_settings().map(|settings| settings.check_shape(false)) {
        assert!(settings.unpack::<Merchant>(&settings.pack(&MERCHANT).unwrap()).unwrap().bank.is_none());
        for error in refusals(&settings, &Unloadable { bank: Bank { coins: 5 } }) {
            assert!(error.message().contains("would not load"), "{error}");
        }
    }
}

#[test]
fn the_check_changes_no_stored_byte() {
    #[serializable]
    #[derive(Serialize, Deserialize)]
    #[serde(untagged)]
    enum Amount {
        Few(u8),
        Many(u16),
    }

    let values: Vec<scylla_ser::Value> = (0..20u32).map(|number| (number * 1000).into()).collect();
    let amounts: Vec<_> = (0..20).map(|number| Amount::Many(300 + number)).collect();
    let mut value = (values, amounts, (0..50).collect::<HashSet<u8>>());
    for settings in presets() {
        assert_eq!(settings.snapshot(&value).unwrap().bytes(), settings.serialize(&value).unwrap());
    }
    passes(&value);
    // It would load as `Few`, though it lies in a packed run.
    value.1[7] = Amount::Many(7);
    assert!(refusals(&binary(), &value).iter().all(|error| error.path() == "[1][7]"));
}

#[test]
fn pointers_in_another_order_pass_however_they_are_spelled() {
    #[derive(Serialize, Deserialize, Clone, Copy, PartialEq, Eq, Hash)]
    enum Slot {
        Head,
        Hand,
        Foot,
    }

    #[serializable]
    #[derive(Serialize, Deserialize)]
    struct Item {
        name: String,
        next: Option<Rc<Item>>,
    }

    #[derive(Serialize, Deserialize)]
    struct Held {
        #[serde(with = "scylla_ser::graph::shared")]
        item: Rc<Item>,
    }

    #[derive(Serialize, Deserialize)]
    #[serde(tag = "kind")]
    enum Holder {
        Bare(#[serde(with = "scylla_ser::graph::shared")] Rc<Item>),
        Named(Held),
    }

    let mut chain = vec![Rc::new(Item { name: "first".into(), next: None })];
    for link in 0..100 {
        chain.push(Rc::new(Item { name: "next".into(), next: Some(chain[link].clone()) }));
    }
    let holder = |at: usize| match at % 2 {
        0 => Holder::Bare(chain[at / 3 * 10].clone()),
        _ => Holder::Named(Held { item: chain[at / 3 * 10].clone() }),
    };
    for _ in 0..10 {
        let slots = |at| {
            HashMap::from([
                (Slot::Head, holder(at)),
                (Slot::Hand, holder(at + 1)),
                (Slot::Foot, holder(at + 2)),
            ])
        };
        let worn: HashMap<_, _> = (0..28).map(|at| (at, slots(at))).collect();
        for settings in usual_settings() {
            settings.pack(&worn).unwrap();
        }
    }
}

#[test]
fn a_save_that_comes_back_equal_is_written_once_more_and_twice_under_json() {
    thread_local! {
        static WRITES: std::cell::Cell<usize> = const { std::cell::Cell::new(0) };
    }
    fn counted<S: Serializer>(gold: &u32, serializer: S) -> Result<S::Ok, S::Error> {
        WRITES.set(WRITES.get() + 1);
        gold.serialize(serializer)
    }
    #[derive(Serialize, Deserialize)]
    struct Purse {
        #[serde(serialize_with = "counted")]
        gold: u32,
    }

    let writes = |settings: Settings| {
        settings.pack(&Purse { gold: 9 }).unwrap();
        WRITES.take()
    };
    assert_eq!(writes(Settings::compact_binary().check_shape(false)), 1);
    assert_eq!(writes(Settings::compact_binary()), 2);
    assert_eq!(writes(Settings::default()), 3);
}

#[test]
fn a_lost_row_is_found_in_a_hash_map_of_runs() {
    #[derive(Serialize, Deserialize)]
    struct Route(#[serde(deserialize_with = "without_origin")] Vec<(u16, f32)>);

    fn without_origin<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<(u16, f32)>, D::Error> {
        Ok(Vec::deserialize(deserializer)?.into_iter().filter(|(x, _)| *x != 0).collect())
    }

    let route = |from: u16| Route((from..from + 20).map(|x| (x * 50, 0.5)).collect());
    passes(&(1..30).map(|from| (from, route(from))).collect::<HashMap<_, _>>());
    let routes = (0..30).map(|from| (from, route(from))).collect::<HashMap<_, _>>();
    is_refused(&Settings::compact_binary(), &routes, "");
}
