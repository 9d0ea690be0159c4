//! Each workload, plain and marked, against other formats.

use scylla_ser::Settings;
use scylla_ser_benches::workloads::{LARGE, Peer, Stored, Timer, time_all, twin};
use scylla_ser_benches::{Bench, duration, geometric_mean, pair, print_table, real_file};

const SELF_DESCRIBING: [&str; 3] = ["rmp-serde", "cbor4ii", "pot"];

#[derive(Default)]
struct Workloads {
    bench: Bench,
    names: Vec<&'static str>,
}

/// Times codecs that are each a name, an expression that writes, and a closure that reads.
macro_rules! codecs {
    ($bench:expr, $workload:expr, $value:expr; $($name:expr => $write:expr, $read:expr;)*) => {$(
        $bench.codec($workload, $name, || $write, $read, |loaded| loaded == $value);
    )*};
}

impl Workloads {
    fn ours<T: Stored>(&mut self, name: &str, [tagged, compact, json]: [&'static str; 3], value: &T) {
        let settings = Settings::compact_binary();
        codecs! { self.bench, name, value;
            tagged => scylla_ser::to_vec_tagged(value).ok(), |bytes| scylla_ser::from_slice_tagged::<T>(bytes).ok();
            compact => settings.serialize(value).ok(), |bytes| scylla_ser::from_slice_tagged::<T>(bytes).ok();
            // Like serde_json below it starts from bytes, and so checks the UTF-8 once.
            json => scylla_ser::to_json(value).ok().map(String::into_bytes),
                |bytes| scylla_ser::from_json::<T>(str::from_utf8(bytes).ok()?).ok();
        }
    }

    fn self_describing<T: Stored>(&mut self, name: &'static str, value: &T) {
        self.names.push(name);
        self.ours(name, ["scylla", "scylla compact", "scylla json"], value);
        codecs! { self.bench, name, value;
            "rmp-serde" => rmp_serde::to_vec_named(value).ok(), |bytes| rmp_serde::from_slice::<T>(bytes).ok();
            "cbor4ii" => cbor4ii::serde::to_vec(Vec::new(), value).ok(), |bytes| cbor4ii::serde::from_slice::<T>(bytes).ok();
            "pot" => pot::to_vec(value).ok(), |bytes| pot::from_slice::<T>(bytes).ok();
            "serde_json" => serde_json::to_string(value).ok().map(String::into_bytes),
                |bytes| serde_json::from_str::<T>(str::from_utf8(bytes).ok()?).ok();
        }
    }

    fn peers<T: Peer>(&mut self, name: &str, value: &T, fory: &fory::Fory) {
        let savefile = || {
            let mut bytes = Vec::new();
            savefile::Serializer::save_noschema(&mut bytes, 0, value).ok().map(|()| bytes)
        };
        codecs! { self.bench, name, value;
            "Fory" => fory.serialize(value).ok(), |bytes| fory.deserialize::<T>(bytes).ok();
            "savefile" => savefile(), |mut bytes| savefile::Deserializer::load_noschema::<T>(&mut bytes, 0).ok();
        }
    }

    /// Prints a row for each workload, and the mean of the large ones.
    fn table(
        &self,
        header: &[&str],
        cell: &dyn Fn(&str, usize) -> Option<[f64; 3]>,
        show: fn(Option<[f64; 3]>) -> String,
    ) {
        let row = |name: &str, cell: &dyn Fn(usize) -> Option<[f64; 3]>| {
            [name.to_owned()]
                .into_iter()
                .chain((0..header.len() - 1).map(|column| show(cell(column))))
                .collect()
        };
        let rows = self.names.iter().map(|name| row(name, &|column| cell(name, column)));
        let mean = row("**mean of the first eleven**", &|column| {
            geometric_mean(LARGE.iter().filter_map(|name| cell(name, column)))
        });
        print_table(header, rows.chain([mean]));
    }

    fn ratios(&self, columns: &[(&str, &str, &[&str])]) {
        let header: Vec<_> =
            ["Workload"].into_iter().chain(columns.iter().map(|(title, ..)| *title)).collect();
        self.table(&header, &|name, at| self.bench.ratios(name, columns[at].1, columns[at].2), pair);
    }
}

impl Timer for Workloads {
    fn time<Plain: Stored, Marked: Stored>(
        &mut self,
        name: &'static str,
        plain: &Plain,
        peer: &impl Peer,
        fory: fory::Fory,
    ) {
        let marked: Marked = twin(plain);
        self.ours(name, ["scylla marked", "scylla marked compact", "scylla marked json"], &marked);
        self.peers(name, peer, &fory);
        self.self_describing(name, plain);
        let bytes = scylla_ser::to_vec_tagged(&marked).unwrap();
        codecs! { self.bench, name, plain;
            "postcard" => postcard::to_stdvec(plain).ok(), |bytes| postcard::from_bytes::<Plain>(bytes).ok();
            "bincode" => bincode::serialize(plain).ok(), |bytes| bincode::deserialize::<Plain>(bytes).ok();
            "floor" => Some(bytes.clone()), |_| Some(plain.clone());
        }
    }
}

fn main() {
    let mut workloads = Workloads::default();
    time_all(&mut workloads);
    if let Some(text) = real_file("openciv3-save.json") {
        workloads
            .self_describing("dynamic values", &serde_json::from_str::<serde_json::Value>(&text).unwrap());
    }

    println!("\nMarked types. The peer's time over ours, write / read:");
    workloads.ratios(&[
        ("Fory", "scylla marked", &["Fory"]),
        ("Fory, to compact", "scylla marked compact", &["Fory"]),
        ("Our plain types", "scylla marked", &["scylla"]),
        ("serde_json on the plain types, to our JSON", "scylla marked json", &["serde_json"]),
    ]);
    println!("\nPlain types:");
    workloads.ratios(&[
        ("Fory", "scylla", &["Fory"]),
        ("Fory, to compact", "scylla compact", &["Fory"]),
        ("Fastest self-describing", "scylla", &SELF_DESCRIBING),
        ("serde_json, to our JSON", "scylla json", &["serde_json"]),
    ]);
    workloads.ratios(&[
        ("postcard", "scylla", &["postcard"]),
        ("bincode", "scylla", &["bincode"]),
        ("savefile", "scylla", &["savefile"]),
    ]);

    let bench = &workloads.bench;
    let sizes = [("scylla", "rmp-serde"), ("scylla marked compact", "Fory")];
    workloads.table(
        &["Workload", "Size over rmp-serde's", "Marked compact size over Fory's"],
        &|name, at| bench.ratios(name, sizes[at].0, &[sizes[at].1]),
        |ratios| ratios.map_or("-".into(), |[.., size]| format!("{:.2}", 1.0 / size)),
    );
    let rows = workloads.names.iter().map(|name| {
        let times = ["scylla", "scylla marked", "floor"].map(|codec| match bench.figures(name, codec) {
            Some(figures) => format!("{} / {}", duration(figures.write), duration(figures.read)),
            None => "-".into(),
        });
        [name.to_string()].into_iter().chain(times).collect()
    });
    print_table(&["Workload", "Plain", "Marked", "Copying the bytes / cloning the value"], rows);
}
