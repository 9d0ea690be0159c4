//! The value that the matrix moves about: its payloads, and each shape that it was ever saved in.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::fmt;
use std::rc::Rc;

use fastrand::Rng;
use scylla_ser::{Value, serializable};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

#[derive(Serialize, Deserialize, Debug, Clone)]
pub enum Payload {
    Nothing,
    Number(i64),
    Wide(u128, i128),
    Floats(f32, f64),
    Text(String),
    Bytes(#[serde(with = "serde_bytes")] Vec<u8>),
    Run(Vec<u16>),
    Options(Option<Option<u8>>, Option<()>),
    NumberKeys(BTreeMap<i32, bool>),
    PairKeys(BTreeMap<(u8, char), u8>),
    MarkerKeys(BTreeMap<String, u8>),
    Record { zero: u8, absent: Option<u8>, empty: Vec<u8> },
    Pointers(Twins),
}

#[serializable]
#[derive(Serialize, Deserialize, Clone)]
pub struct Twins(Rc<u8>, Rc<u8>);

impl fmt::Debug for Twins {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} and {}, shared: {}", self.0, self.1, Rc::ptr_eq(&self.0, &self.1))
    }
}

/// One payload of each kind.
pub fn payloads(rng: &mut Rng) -> Vec<Payload> {
    let marker =
        |rng: &mut Rng| rng.choice(["$id", "$ref", "$type", "$version", "$of", "$value", "$$id"]).unwrap();
    let shared = Rc::new(rng.u8(..));
    vec![
        Payload::Nothing,
        Payload::Number(rng.i64(..) >> rng.u8(..64)),
        Payload::Wide(rng.u128(..), rng.i128(..)),
        Payload::Floats(7.038531e-26, rng.f64()),
        Payload::Floats(f32::NEG_INFINITY, f64::NAN),
        Payload::Text(rng.choice(["", "NaN", "null", "5", "\"\u{1F409}\n"]).unwrap().into()),
        Payload::Bytes(vec![rng.u8(..), 0, 255]),
        Payload::Run((0..9).map(|_| rng.u16(..)).collect()),
        Payload::Options(Some(None), Some(())),
        Payload::NumberKeys([(rng.i32(..), true)].into()),
        Payload::PairKeys([((rng.u8(..), rng.alphabetic()), 1)].into()),
        Payload::MarkerKeys([(marker(rng).into(), 1), (marker(rng).into(), 2)].into()),
        Payload::Record { zero: 0, absent: None, empty: vec![] },
        Payload::Pointers(Twins(shared.clone(), shared)),
    ]
}

#[derive(Deserialize)]
struct First {
    rank: String,
    payload: Payload,
}

#[derive(Serialize)]
struct Second {
    rank: u32,
    payload: Payload,
}

/// Today's type. Each step changes the level, so one that runs twice, or never, shows.
#[serializable(version = 5)]
#[migration(from = 1, to = 2, convert = |First { rank, payload }: First| rank.parse().map(|rank| Second { rank, payload }))]
#[migration(from = 2, to = 3, edit = count_in_tenths)]
#[migration(from = 3, to = 4, renames = [("rank", "level")])]
#[migration(from = 4, to = 5, adds = ["stamina"], with = |old| Self { level: old.level + 1, stamina: 7, ..old })]
#[derive(Serialize, Deserialize, Debug, Clone)]
pub struct Item {
    level: u32,
    stamina: u32,
    #[serde(alias = "cargo")]
    payload: Payload,
    note: Option<String>,
}

fn count_in_tenths(item: &mut Value) -> Result<(), &'static str> {
    item["rank"] = (item["rank"].as_u64().ok_or("no rank")? * 10).into();
    Ok(())
}

impl Item {
    pub fn new(rank: u8, payload: Payload) -> Self {
        Self { level: u32::from(rank) * 10 + 1, stamina: 7, payload, note: None }
    }
}

/// How the type that saved differs from today's.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Change {
    /// Fields have since been reordered, widened, renamed with an alias, and added as an `Option`.
    Harmless,
    FieldRemoved,
    With,
    Renames,
    Edit,
    Convert,
    /// It was not yet marked.
    Marked,
    /// It is from a later build, so nothing but an error is right.
    Newer,
}

impl Change {
    pub const ALL: [Self; 8] = [
        Self::Harmless,
        Self::FieldRemoved,
        Self::With,
        Self::Renames,
        Self::Edit,
        Self::Convert,
        Self::Marked,
        Self::Newer,
    ];
}

/// Writes itself as another build wrote what is today `Item::new(rank, payload)`. One type stands for
/// them all, so the places are compiled once.
#[derive(Clone)]
pub struct OldItem {
    pub change: Change,
    pub rank: u8,
    pub payload: Payload,
}

impl Serialize for OldItem {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        macro_rules! write_as {
            ($(#[$mark:meta])? { $($field:ident: $type:ty = $value:expr),* }) => {{
                $(#[$mark])?
                #[derive(Serialize)]
                struct Item { $($field: $type),* }
                Item { $($field: $value),* }.serialize(serializer)
            }};
        }
        let (rank, tenths, payload) = (self.rank, u16::from(self.rank) * 10, self.payload.clone());
        match self.change {
            Change::Harmless => write_as! {
                #[serializable(version = 5)]
                { cargo: Payload = payload, stamina: u8 = 7, level: u16 = tenths + 1 }
            },
            Change::FieldRemoved => write_as! {
                #[serializable(version = 5)]
                { level: u16 = tenths + 1, spare: Payload = payload.clone(), stamina: u8 = 7, payload: Payload = payload }
            },
            Change::With => write_as! {
                #[serializable(version = 4)]
                { level: u16 = tenths, payload: Payload = payload }
            },
            Change::Renames => write_as! {
                #[serializable(version = 3)]
                { rank: u16 = tenths, payload: Payload = payload }
            },
            Change::Edit => write_as! {
                #[serializable(version = 2)]
                { rank: u8 = rank, payload: Payload = payload }
            },
            Change::Convert => write_as! {
                #[serializable]
                { rank: String = rank.to_string(), payload: Payload = payload }
            },
            Change::Marked => write_as! {
                { rank: String = rank.to_string(), payload: Payload = payload }
            },
            Change::Newer => write_as! {
                #[serializable(version = 6)]
                { level: u16 = 1, stamina: u8 = 1, payload: Payload = payload }
            },
        }
    }
}

/// A pointee must have this impl even to be saved.
impl<'de> Deserialize<'de> for OldItem {
    fn deserialize<D: Deserializer<'de>>(_: D) -> Result<Self, D::Error> {
        Err(serde::de::Error::custom("an old item is only saved"))
    }
}

/// Lets an item be the key of a map with one entry.
macro_rules! all_equal {
    ($($type:ty),*) => {$(
        impl PartialEq for $type {
            fn eq(&self, _: &Self) -> bool {
                true
            }
        }

        impl Eq for $type {}

        impl PartialOrd for $type {
            fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
                Some(self.cmp(other))
            }
        }

        impl Ord for $type {
            fn cmp(&self, _: &Self) -> Ordering {
                Ordering::Equal
            }
        }
    )*};
}

all_equal!(Item, OldItem);
