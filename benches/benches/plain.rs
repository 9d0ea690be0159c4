//! Plain data, against other formats.

#[path = "../../examples/openciv3/model.rs"]
#[expect(dead_code, reason = "the later tile is not timed here")]
mod openciv3;

use std::collections::{BTreeMap, HashMap};

use scylla_ser::Settings;
use scylla_ser_benches::records::*;
use scylla_ser_benches::{Bench, duration, fory, geometric_mean, pair, portable, print_table, real_file};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

portable! {
    #[serde(rename_all = "camelCase")]
    struct Block {
        id: u32, name: String, display_name: String, hardness: f32, resistance: f32, stack_size: u8, diggable: bool,
        material: String, transparent: bool, emit_light: u8, filter_light: u8, default_state: u32, min_state_id: u32,
        max_state_id: u32, states: Vec<BlockState>, harvest_tools: Option<BTreeMap<String, bool>>, drops: Vec<u32>,
        bounding_box: String,
    }
    struct BlockState { name: String, #[serde(rename = "type")] kind: String, num_values: u32, values: Option<Vec<String>> }

    struct Canada { features: Vec<Feature> }
    struct Feature { properties: HashMap<String, String>, geometry: Geometry }
    struct Geometry { #[serde(rename = "type")] kind: String, coordinates: Vec<Vec<[f64; 2]>> }
}

const SELF_DESCRIBING: [&str; 3] = ["rmp-serde", "cbor4ii", "pot"];

fn self_describing<T: Serialize + DeserializeOwned + PartialEq>(bench: &mut Bench, name: &str, value: &T) {
    let (equal, compact) = (|loaded: &T| loaded == value, Settings::compact_binary());
    bench.codec(
        name,
        "scylla",
        || scylla_ser::to_vec_tagged(value).ok(),
        |bytes| scylla_ser::from_slice_tagged(bytes).ok(),
        equal,
    );
    bench.codec(
        name,
        "rmp-serde",
        || rmp_serde::to_vec_named(value).ok(),
        |bytes| rmp_serde::from_slice(bytes).ok(),
        equal,
    );
    bench.codec(
        name,
        "cbor4ii",
        || cbor4ii::serde::to_vec(Vec::new(), value).ok(),
        |bytes| cbor4ii::serde::from_slice(bytes).ok(),
        equal,
    );
    bench.codec(name, "pot", || pot::to_vec(value).ok(), |bytes| pot::from_slice(bytes).ok(), equal);
    bench.codec(
        name,
        "scylla compact",
        || compact.serialize(value).ok(),
        |bytes| scylla_ser::from_slice_tagged(bytes).ok(),
        equal,
    );
    // Both start from bytes, and so check the UTF-8 once.
    let (ours, theirs) = (|| scylla_ser::to_json(value).ok(), || serde_json::to_string(value).ok());
    bench.codec(
        name,
        "scylla json",
        || ours().map(String::into_bytes),
        |bytes| scylla_ser::from_json(str::from_utf8(bytes).ok()?).ok(),
        equal,
    );
    bench.codec(
        name,
        "serde_json",
        || theirs().map(String::into_bytes),
        |bytes| serde_json::from_str(str::from_utf8(bytes).ok()?).ok(),
        equal,
    );
}

fn all<T>(bench: &mut Bench, name: &str, value: T, fory: fory::Fory)
where
    T: Serialize
        + DeserializeOwned
        + PartialEq
        + fory::Serializer<Target = T>
        + savefile::Serialize
        + savefile::Deserialize,
{
    let equal = |loaded: &T| *loaded == value;
    self_describing(bench, name, &value);
    bench.codec(name, "Fory", || fory.serialize(&value).ok(), |bytes| fory.deserialize(bytes).ok(), equal);
    bench.codec(
        name,
        "postcard",
        || postcard::to_stdvec(&value).ok(),
        |bytes| postcard::from_bytes(bytes).ok(),
        equal,
    );
    bench.codec(
        name,
        "bincode",
        || bincode::serialize(&value).ok(),
        |bytes| bincode::deserialize(bytes).ok(),
        equal,
    );
    let save = || {
        let mut bytes = Vec::new();
        savefile::Serializer::save_noschema(&mut bytes, 0, &value).ok().map(|()| bytes)
    };
    bench.codec(
        name,
        "savefile",
        save,
        |mut bytes| savefile::Deserializer::load_noschema(&mut bytes, 0).ok(),
        equal,
    );
}

fn real_files(bench: &mut Bench) {
    if let Some(text) = real_file("openciv3-save.json") {
        use openciv3::*;
        let fory = fory!(false; Empty, ExtraInfo, Overlays, Bonus, Tile, Terrain, Resource, Unit, Experience, Map, GameData, Save);
        all(bench, "OpenCiv3 save", serde_json::from_str::<Save>(&text).unwrap(), fory);
        self_describing(bench, "dynamic values", &serde_json::from_str::<serde_json::Value>(&text).unwrap());
    }
    if let Some(text) = real_file("minecraft-blocks.json") {
        all(
            bench,
            "Minecraft blocks",
            serde_json::from_str::<Vec<Block>>(&text).unwrap(),
            fory!(false; BlockState, Block),
        );
    }
    if let Some(text) = real_file("canada.json") {
        all(
            bench,
            "canada",
            serde_json::from_str::<Canada>(&text).unwrap(),
            fory!(false; Geometry, Feature, Canada),
        );
    }
}

fn generated(bench: &mut Bench) {
    all(bench, "players", many::<_, Vec<_>>(2000, player), fory!(false; Rarity, Vec3, Item, Player));
    all(bench, "records", many::<_, Vec<_>>(50_000, record), fory!(false; Record));
    let mesh: Vec<_> =
        many(30_000, |rng| Triangle { v0: vec3(rng), v1: vec3(rng), v2: vec3(rng), normal: vec3(rng) });
    all(bench, "mesh", mesh, fory!(false; Vec3, Triangle));
    let (heights, tiles) = (many(100_000, |rng| rng.f32()), many(100_000, |rng| rng.u16(..900)));
    let arrays = Arrays {
        heights,
        tiles,
        fog: many(100_000, |rng| rng.u8(..)),
        stamps: many(20_000, |rng| rng.u64(..)),
    };
    all(bench, "number arrays", arrays, fory!(false; Arrays));
    let maps = Maps {
        by_name: many(20_000, |rng| (word(rng), rng.u32(..))),
        by_id: many(20_001, |rng| (rng.u32(..), vec3(rng))),
    };
    all(bench, "maps", maps, fory!(false; Vec3, Maps));
    let position = Vec3 { x: 1.5, y: -20.25, z: 300.0 };
    let message = Message {
        sender: "Ada".into(),
        text: "Meet me at the north gate".into(),
        tick: 123_456,
        position,
        urgent: true,
    };
    all(bench, "one message", message, fory!(false; Vec3, Message));
}

fn main() {
    let mut bench = Bench::default();
    real_files(&mut bench);
    generated(&mut bench);

    let records = ["OpenCiv3 save", "Minecraft blocks", "players", "records", "mesh"];
    let large = [&records[..], &["canada", "number arrays", "maps"]].concat();
    let workloads = [&large[..], &["dynamic values", "one message"]].concat();
    let workloads =
        || workloads.iter().filter_map(|&workload| Some((workload, bench.figures(workload, "scylla")?)));
    let table = |header: &[&str], columns: &[(&str, &[&str])]| {
        let rows = workloads().map(|(workload, _)| {
            let cells = columns.iter().map(|(ours, peers)| pair(bench.ratios(workload, ours, peers)));
            [workload.to_owned()].into_iter().chain(cells).collect()
        });
        let mean = columns.iter().map(|(ours, peers)| {
            pair(geometric_mean(large.iter().filter_map(|workload| bench.ratios(workload, ours, peers))))
        });
        print_table(
            header,
            rows.chain([["**mean of the first eight**".to_owned()].into_iter().chain(mean).collect()]),
        );
    };
    println!("\nThe peer's time over ours, write / read:");
    table(
        &[
            "Workload",
            "Fastest self-describing",
            "rmp-serde",
            "Fory",
            "Fory, to compact",
            "serde_json, to our JSON",
        ],
        &[
            ("scylla", &SELF_DESCRIBING),
            ("scylla", &["rmp-serde"]),
            ("scylla", &["Fory"]),
            ("scylla compact", &["Fory"]),
            ("scylla json", &["serde_json"]),
        ],
    );
    table(
        &["Workload", "postcard", "bincode", "savefile"],
        &[("scylla", &["postcard"]), ("scylla", &["bincode"]), ("scylla", &["savefile"])],
    );

    let size = |workload, ours, peer| bench.ratios(workload, ours, &[peer]).map(|[.., size]| [1.0 / size; 3]);
    let sizes = [("scylla", "rmp-serde"), ("scylla compact", "Fory")];
    let shown = |ratio: Option<[f64; 3]>| ratio.map_or("-".into(), |[size, ..]| format!("{size:.2}"));
    let rows = workloads().map(|(workload, ours)| {
        let own = [workload.to_owned(), duration(ours.write), duration(ours.read), ours.bytes.to_string()];
        own.into_iter().chain(sizes.map(|(ours, peer)| shown(size(workload, ours, peer)))).collect()
    });
    let mean = sizes.map(|(ours, peer)| {
        shown(geometric_mean(records.iter().filter_map(|workload| size(workload, ours, peer))))
    });
    let mean = ["**mean of the first five**", "", "", ""].map(String::from).into_iter().chain(mean).collect();
    print_table(
        &["Workload", "Write", "Read", "Bytes", "Size over rmp-serde's", "Compact size over Fory's"],
        rows.chain([mean]),
    );
}
