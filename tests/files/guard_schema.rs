//! Every form that a type takes must be traced as the first release traced it.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::{Rc, Weak};
use std::sync::{Arc, Mutex};

use scylla_ser::graph::Shared;
use scylla_ser::guard::{Guard, Recording};
use scylla_ser::poly::MaybeKnown;
use scylla_ser::{polymorphic, serializable};
use serde::{Deserialize, Serialize};

macro_rules! marked {
    ($($item:item)*) => {$(
        #[serializable]
        #[derive(Serialize, Deserialize)]
        $item
    )*};
}

marked! {
    struct Unit;
    struct Newtype(u16);
    struct Tuple(u8, String, Option<Newtype>);
    struct Generic<T> { item: T, items: Vec<T> }
    #[serde(transparent)]
    struct Transparent { inner: Plain }
    #[serde(from = "u32")]
    struct Converted(u32);
    #[serde(rename_all = "camelCase")]
    struct Fields {
        #[serde(alias = "hp", alias = "life")]
        hit_points: u32,
        #[serde(default)]
        defaulted: i8,
        #[scylla(required)]
        required: Option<char>,
        #[serde(skip)]
        _skipped: u8,
        #[serde(with = "serde_bytes")]
        bytes: Vec<u8>,
        no_default: Plain,
        zero: f64,
        text: String,
        array: [u8; 3],
        pair: (bool, Plain),
        boxed: Box<Newtype>,
        set: BTreeSet<i128>,
    }
    enum External { Unit, #[serde(alias = "Old")] Newtype(Plain), Tuple(u8, f32), Struct { a: u8, b: Option<u8>, c: Plain } }
    #[serde(tag = "t")]
    enum Internal { A { a: u8 } }
    #[serde(tag = "t", content = "c")]
    enum Adjacent { A(u8), B }
    #[serde(untagged)]
    enum Untagged { A(u8), B(String) }
    struct Flattening { own: u8, #[serde(flatten)] plain: Plain }
    struct Node {
        parent: Weak<RefCell<Node>>,
        children: Vec<Rc<RefCell<Node>>>,
        name: Rc<str>,
        locked: Option<Arc<Mutex<Plain>>>,
        slice: Rc<[u8]>,
        by_name: BTreeMap<String, Rc<Newtype>>,
        item: Rc<dyn Item>,
    }
    struct Sword { edge: u8, owner: Plain }
}

impl From<u32> for Converted {
    fn from(number: u32) -> Self {
        Self(number)
    }
}

#[serializable(version = 3, alias = "Champion")]
#[migration(from = 1, to = 2, edit = |hero| _ = hero.rename("hp", "health"))]
#[migration(from = 2, to = 3, adds = ["stamina"], with = |hero| hero)]
#[derive(Serialize, Deserialize)]
struct Hero {
    health: u32,
    stamina: u32,
}

#[derive(Serialize, Deserialize)]
struct Plain {
    x: u8,
    y: Option<u8>,
}

#[polymorphic]
trait Item {}

#[polymorphic(old_names = ["Blade"])]
impl Item for Sword {}

#[polymorphic]
impl Item for Plain {}

#[polymorphic(name = "Coins")]
impl Item for Vec<u8> {}

macro_rules! everything {
    ($(#[$attribute:meta])*) => {
        $(#[$attribute])*
        #[derive(Serialize, Deserialize, Default)]
        struct Everything {
            structs: Vec<(Unit, Newtype, Tuple)>,
            generics: Vec<(Generic<u8>, Generic<Plain>)>,
            transparent: Option<Transparent>,
            converted: Option<Converted>,
            fields: Option<Fields>,
            external: Option<External>,
            internal: Option<Internal>,
            adjacent: Option<Adjacent>,
            untagged: Option<Untagged>,
            flattening: Option<Flattening>,
            node: Option<Node>,
            heroes: BTreeMap<u8, Hero>,
            shared: Option<Shared<Rc<Hero>>>,
            items: Vec<Box<dyn Item>>,
            modded: Vec<MaybeKnown<dyn Item>>,
            value: Option<scylla_ser::Value>,
        }
    };
}

everything!(#[serializable]);

#[test]
fn a_folder_of_the_first_release_passes_unchanged() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/frozen/guard");
    Guard::new(folder).recording(Recording::Never).check(&Everything::default()).unwrap();
}

#[test]
fn a_step_that_changes_nothing_raises_no_alarm_in_any_form() {
    everything!(#[serializable(version = 2)] #[migration(from = 1, to = 2, edit = |_| ())]);
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/frozen/guard");
    let failure = Guard::new(folder).recording(Recording::Never).check(&Everything::default()).unwrap_err();
    assert_eq!(failure.problems(), [format!("{folder} has no sample of today's schema")]);
}
