//! What versions and trait objects cost.

use scylla_ser::{from_slice_tagged, polymorphic, serializable, to_vec_tagged};
use scylla_ser_benches::records::{Record, many, record, word};
use scylla_ser_benches::{Bench, duration, pair, print_table};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

const COUNT: usize = 100_000;

macro_rules! records {
    ($($(#[$attribute:meta])* $name:ident { $health:ident })*) => {$(
        $(#[$attribute])*
        #[derive(Serialize, Deserialize)]
        struct $name { id: u32, kind: u8, level: u16, $health: i32, x: f32, y: f32, alive: bool, owner: u64 }
    )*};
}

records! {
    #[serializable(alias = "Unit")]
    Marked { health }

    #[serializable(version = 2, alias = "Unit")]
    #[migration(from = 1, to = 2, adds = [], with = |unit| With { health: unit.health * 2, ..unit })]
    With { health }

    #[serializable(version = 2, alias = "Unit")]
    #[migration(from = 1, to = 2, edit = |unit| unit.rename("health", "hp"))]
    Edited { hp }

    #[serializable(version = 2, alias = "Unit")]
    #[migration(from = 1, to = 2, renames = [("health", "hp")])]
    Renamed { hp }

    #[serializable(version = 2, alias = "Unit")]
    #[migration(from = 1, to = 2, convert = |Record { id, kind, level, health, x, y, alive, owner }| Converted { id, kind, level, hp: health, x, y, alive, owner })]
    Converted { hp }
}

/// The usual reason for a `with` step: the old data lacks a field.
#[serializable(version = 2, alias = "Unit")]
#[migration(from = 1, to = 2, adds = ["stamina"], with = |unit| Grown { stamina: unit.health * 2, ..unit })]
#[derive(Serialize, Deserialize)]
struct Grown {
    id: u32,
    kind: u8,
    level: u16,
    health: i32,
    stamina: i32,
    x: f32,
    y: f32,
    alive: bool,
    owner: u64,
}

fn ours<T: Serialize + DeserializeOwned>(bench: &mut Bench, workload: &str, codec: &'static str, value: &T) {
    let bytes = to_vec_tagged(value).unwrap();
    bench.codec(
        workload,
        codec,
        || to_vec_tagged(value).ok(),
        |bytes| from_slice_tagged(bytes).ok(),
        |loaded: &T| to_vec_tagged(loaded).unwrap() == bytes,
    );
}

fn versions(bench: &mut Bench) -> Vec<Vec<String>> {
    let plain: Vec<Record> = many(COUNT, record);
    let marked: Vec<Marked> = from_slice_tagged(&to_vec_tagged(&plain).unwrap()).unwrap();
    ours(bench, "marked", "scylla plain", &plain);
    ours(bench, "marked", "scylla", &marked);
    let (old, current) = (
        to_vec_tagged(&marked).unwrap(),
        bench.figures("marked", "scylla").map_or(f64::NAN, |figures| figures.read),
    );
    macro_rules! migrate {
        ($($name:literal $type:ty),*) => {
            vec![$({
                let time = bench.time("marked", $name, || from_slice_tagged::<Vec<$type>>(&old).unwrap());
                vec![$name.into(), duration(time), format!("{:.2}", time / current)]
            }),*]
        };
    }
    migrate!("renames" Renamed, "with" With, "with, adding a field" Grown, "convert" Converted, "edit" Edited)
}

#[serializable(alias = "Save")]
#[derive(Serialize, Deserialize)]
struct Save {
    turn: u32,
    units: Vec<(String, Record)>,
}

#[serializable(version = 2, alias = "Save")]
#[migration(from = 1, to = 2, edit = |save| save.rename("turn", "day"))]
#[derive(Serialize, Deserialize)]
struct EditedSave {
    day: u32,
    units: Vec<(String, Record)>,
}

/// One `edit` at the root, which leaves the bulk of the save alone.
fn root_edit(bench: &mut Bench) -> Vec<String> {
    let old = to_vec_tagged(&Save { turn: 1, units: many(COUNT, |rng| (word(rng), record(rng))) }).unwrap();
    // glibc keeps freed memory only up to twice its largest block so far. Without this one, the smaller load would run on
    // used pages and the larger on fresh ones.
    drop(std::hint::black_box(Vec::<u8>::with_capacity(30 << 20)));
    let current = bench.time("root", "current", || from_slice_tagged::<Save>(&old).unwrap());
    let time = bench.time("root", "edit", || from_slice_tagged::<EditedSave>(&old).unwrap());
    vec!["one edit at the root".into(), duration(time), format!("{:.2}", time / current)]
}

#[polymorphic]
trait Item {}

#[typetag::serde]
trait TaggedItem {}

macro_rules! items {
    ($($name:ident $fields:tt)*) => {$(
        #[derive(Serialize, Deserialize)]
        struct $name $fields
        #[polymorphic]
        impl Item for $name {}
        #[typetag::serde]
        impl TaggedItem for $name {}
    )*};
}

items! {
    Weapon { name: String, damage: u32, durability: f32, two_handed: bool }
    Potion { healing: f32, charges: u8, poisoned: bool }
    Armour { name: String, defence: u16, weight: f32, slot: u8 }
}

macro_rules! loot {
    ($trait:ident) => {
        many::<Box<dyn $trait>, Vec<_>>(COUNT, |rng| match rng.u8(..3) {
            0 => Box::new(Weapon {
                name: word(rng),
                damage: rng.u32(..500),
                durability: rng.f32(),
                two_handed: rng.bool(),
            }),
            1 => Box::new(Potion { healing: rng.f32(), charges: rng.u8(..9), poisoned: rng.bool() }),
            _ => Box::new(Armour {
                name: word(rng),
                defence: rng.u16(..500),
                weight: rng.f32(),
                slot: rng.u8(..6),
            }),
        })
    };
}

fn objects(bench: &mut Bench) {
    ours(bench, "trait objects", "scylla", &loot!(Item));
    let tagged = loot!(TaggedItem);
    let bytes = bincode::serialize(&tagged).unwrap();
    let equal = |loaded: &Vec<Box<dyn TaggedItem>>| bincode::serialize(loaded).unwrap() == bytes;
    bench.codec(
        "trait objects",
        "typetag over bincode",
        || bincode::serialize(&tagged).ok(),
        |bytes| bincode::deserialize(bytes).ok(),
        equal,
    );
    bench.codec(
        "trait objects",
        "typetag over rmp-serde",
        || rmp_serde::to_vec_named(&tagged).ok(),
        |bytes| rmp_serde::from_slice(bytes).ok(),
        equal,
    );
}

fn main() {
    let mut bench = Bench::default();
    let mut migrations = versions(&mut bench);
    migrations.push(root_edit(&mut bench));
    objects(&mut bench);

    let comparisons = [
        ("marked", "scylla plain"),
        ("trait objects", "typetag over bincode"),
        ("trait objects", "typetag over rmp-serde"),
    ];
    let rows = comparisons.into_iter().filter_map(|(workload, peer)| {
        let (ours, ratios) = (bench.figures(workload, "scylla")?, bench.ratios(workload, "scylla", &[peer]));
        let size = ratios.map_or("-".into(), |[.., size]| format!("{:.2}", 1.0 / size));
        Some(vec![
            workload.into(),
            duration(ours.write),
            duration(ours.read),
            peer.into(),
            pair(ratios),
            size,
        ])
    });
    print_table(
        &["100,000 of", "Write", "Read", "Peer", "Its time over ours, write / read", "Our size over its"],
        rows,
    );
    print_table(&["100,000 old records, by", "Read", "Over a current load"], migrations);
}
