//! What the check of a save costs, beyond the test load.

use std::collections::HashMap;
use std::hint::black_box;
use std::time::{Duration, Instant};

use scylla_ser::{Format, Settings, serializable};
use scylla_ser_benches::records::{many, word};
use scylla_ser_benches::{duration, print_table};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

const TIME_FOR_EACH_ROW: Duration = Duration::from_secs(8);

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

/// The fastest time of each job, in nanoseconds. What the check adds is a small difference between two of them,
/// so they take turns, and whatever else the machine does falls on all alike.
fn fastest<const JOBS: usize>(jobs: [&dyn Fn() -> Vec<u8>; JOBS]) -> [f64; JOBS] {
    let (mut best, begun) = ([f64::INFINITY; JOBS], Instant::now());
    while begun.elapsed() < TIME_FOR_EACH_ROW {
        for (job, best) in jobs.iter().zip(&mut best) {
            // The first run leaves the caches and the heap as this job does.
            job();
            let start = Instant::now();
            let _bytes = black_box(job());
            *best = best.min(start.elapsed().as_nanos() as f64);
        }
    }
    best
}

fn rows<T: Serialize + DeserializeOwned>(bytes: &str, count: usize, value: &T) -> [Vec<String>; 2] {
    [("binary", Format::Binary), ("JSON", Format::Json)].map(|(name, format)| {
        let workload = format!("{count} units, {bytes} bytes, {name}");
        let checked = Settings::compact_binary().format(format);
        let load_only = checked.clone().check_shape(false);
        let serialize = || checked.serialize(value).unwrap();
        let pack_and_load = || load_only.pack(value).unwrap();
        let pack_and_check = || checked.pack(value).unwrap();
        let [write, without, with] = fastest([&serialize, &pack_and_load, &pack_and_check]);
        let added = with - without;
        let mut row = vec![workload];
        row.extend([write, without, with, added / count as f64].map(duration));
        row.push(format!("{:.2}", added / write));
        row
    })
}

fn main() {
    let list: Vec<Unit> = many(100_000, unit);
    let mut table = Vec::from(rows("equal", list.len(), &list));
    for count in [10_000, 100_000] {
        // A loaded hash map has another order, so its bytes differ and the shapes must be compared.
        let map: HashMap<u64, Unit> = many(count, |rng| (rng.u64(..), unit(rng)));
        table.extend(rows("unequal", count, &map));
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
