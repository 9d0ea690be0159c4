//! What the check of a save costs, beyond the test load.

use std::collections::HashMap;

use scylla_ser::{Format, Settings, serializable};
use scylla_ser_benches::records::{many, word};
use scylla_ser_benches::{Bench, duration, print_table};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

#[serializable]
#[derive(Serialize, Deserialize)]
struct Unit {
    name: String,
    level: u32,
    x: f32,
    y: f32,
}

fn unit(rng: &mut fastrand::Rng) -> Unit {
    Unit { name: word(rng), level: rng.u32(..100), x: rng.f32(), y: rng.f32() }
}

fn rows<T: Serialize + DeserializeOwned>(
    bench: &mut Bench,
    bytes: &str,
    count: usize,
    value: &T,
) -> [Vec<String>; 2] {
    [("binary", Format::Binary), ("JSON", Format::Json)].map(|(name, format)| {
        let workload = format!("{count} units, {bytes} bytes, {name}");
        let checked = Settings::compact_binary().format(format);
        let load_only = checked.clone().check_shape(false);
        let write = bench.time(&workload, "serialize", || checked.serialize(value).unwrap());
        let without = bench.time(&workload, "test load", || load_only.pack(value).unwrap());
        let with = bench.time(&workload, "full check", || checked.pack(value).unwrap());
        let added = with - without;
        let mut row = vec![workload];
        row.extend([write, without, with, added / count as f64].map(duration));
        row.push(format!("{:.2}", added / write));
        row
    })
}

fn main() {
    let mut bench = Bench::default();
    let list: Vec<Unit> = many(100_000, unit);
    let mut table = Vec::from(rows(&mut bench, "equal", list.len(), &list));
    for count in [10_000, 100_000] {
        // A loaded hash map has another order, so its bytes differ and the shapes must be compared.
        let map: HashMap<u64, Unit> = many(count, |rng| (rng.u64(..), unit(rng)));
        table.extend(rows(&mut bench, "unequal", count, &map));
    }
    let header = [
        "Workload",
        "`serialize`",
        "`pack`, test load only",
        "`pack`",
        "Added for each unit",
        "Added, in serializations",
    ];
    print_table(&header, table);
}
