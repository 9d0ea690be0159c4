//! Times codecs side by side under criterion, and prints tables of the results.

pub mod records;
pub mod workloads;

use std::cell::RefCell;
use std::hint::black_box;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use criterion::{Criterion, SamplingMode};

/// A file from the folder named by `SCYLLA_TEST_DATA`, or `None` with a note.
pub fn real_file(name: &str) -> Option<String> {
    let Some(folder) = std::env::var_os("SCYLLA_TEST_DATA") else {
        println!("SCYLLA_TEST_DATA is not set, so {name} is left out");
        return None;
    };
    Some(
        std::fs::read_to_string(PathBuf::from(folder).join("real").join(name))
            .expect("the data folder is complete"),
    )
}

/// One codec's times, in nanoseconds, and its output's size.
#[derive(Clone, Copy)]
pub struct Figures {
    pub write: f64,
    pub read: f64,
    pub bytes: usize,
}

pub struct Bench {
    criterion: Criterion,
    pub results: Vec<(String, &'static str, Figures)>,
}

impl Default for Bench {
    fn default() -> Self {
        let criterion = Criterion::default()
            .warm_up_time(Duration::from_millis(60))
            .measurement_time(Duration::from_millis(250))
            .sample_size(10)
            .nresamples(1001)
            .configure_from_args();
        Self { criterion, results: Vec::new() }
    }
}

impl Bench {
    /// The fastest of criterion's samples, which other work on the machine disturbs least. Dropping
    /// the result is not timed. NaN if the command line filtered it out.
    pub fn time<R>(&mut self, group: &str, name: &str, mut work: impl FnMut() -> R) -> f64 {
        let best = RefCell::new(f64::NAN);
        let mut group = self.criterion.benchmark_group(group);
        group.sampling_mode(SamplingMode::Flat).bench_function(name, |bencher| {
            let start = Instant::now();
            drop(black_box(work()));
            // Reading the clock would swamp a small job, so those run in batches.
            let batch = if start.elapsed() < Duration::from_micros(20) { 64 } else { 1 };
            let mut results = Vec::with_capacity(batch);
            bencher.iter_custom(|runs| {
                let (mut total, batches) = (Duration::ZERO, runs.div_ceil(batch as u64));
                for _ in 0..batches {
                    let start = Instant::now();
                    results.extend((0..batch).map(|_| black_box(work())));
                    total += start.elapsed();
                    results.clear();
                }
                let each = total.as_nanos() as f64 / (batches * batch as u64) as f64;
                best.replace_with(|best| best.min(each));
                Duration::from_nanos((each * runs as f64) as u64)
            });
        });
        group.finish();
        best.into_inner()
    }

    /// Times a codec both ways, unless what it reads back fails `check`.
    pub fn codec<T>(
        &mut self,
        workload: &str,
        codec: &'static str,
        write: impl Fn() -> Option<Vec<u8>>,
        read: impl Fn(&[u8]) -> Option<T>,
        check: impl Fn(&T) -> bool,
    ) {
        let Some(bytes) = write().filter(|bytes| read(bytes).is_some_and(|value| check(&value))) else {
            assert!(!codec.starts_with("scylla"), "{codec} does not round-trip {workload}");
            return println!("{codec} does not round-trip {workload}");
        };
        let write = self.time(workload, &format!("{codec}/write"), write);
        let read = self.time(workload, &format!("{codec}/read"), || read(black_box(&bytes)));
        self.results.push((workload.to_owned(), codec, Figures { write, read, bytes: bytes.len() }));
    }

    pub fn figures(&self, workload: &str, codec: &str) -> Option<Figures> {
        let found = self.results.iter().find(|result| result.0 == workload && result.1 == codec);
        found.map(|result| result.2).filter(|figures| figures.write.is_finite() || figures.read.is_finite())
    }

    /// The best of `peers` over `ours`, for each figure.
    pub fn ratios(&self, workload: &str, ours: &str, peers: &[&str]) -> Option<[f64; 3]> {
        let ours = self.figures(workload, ours)?;
        let peers = peers.iter().filter_map(|peer| self.figures(workload, peer));
        let ratios = peers.map(|peer| {
            [peer.write / ours.write, peer.read / ours.read, peer.bytes as f64 / ours.bytes as f64]
        });
        ratios.reduce(|a, b| std::array::from_fn(|at| a[at].min(b[at])))
    }
}

pub fn duration(nanoseconds: f64) -> String {
    match nanoseconds {
        ..1e3 => format!("{nanoseconds:.0} ns"),
        ..1e6 => format!("{:.1} µs", nanoseconds / 1e3),
        _ => format!("{:.2} ms", nanoseconds / 1e6),
    }
}

pub fn pair(ratios: Option<[f64; 3]>) -> String {
    ratios.map_or("-".into(), |[write, read, _]| format!("{write:.2} / {read:.2}"))
}

pub fn geometric_mean(ratios: impl Iterator<Item = [f64; 3]>) -> Option<[f64; 3]> {
    let all: Vec<_> = ratios.collect();
    let mean = |at: usize| (all.iter().map(|ratio| ratio[at].ln()).sum::<f64>() / all.len() as f64).exp();
    (!all.is_empty()).then(|| std::array::from_fn(mean))
}

pub fn print_table(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) {
    println!("\n| {} |\n|{}", header.join(" | "), "---|".repeat(header.len()));
    rows.into_iter().for_each(|row| println!("| {} |", row.join(" | ")));
}

/// Fory in its compatible mode, which like ours survives changed fields.
#[macro_export]
macro_rules! fory {
    ($track_references:expr; $($type:ty),*) => {{
        let mut fory = fory::Fory::builder()
            .xlang(false)
            .compatible(true)
            .track_ref($track_references)
            .max_dyn_depth(64)
            .max_graph_memory_bytes(1 << 32)
            .build();
        let mut ids = 100..;
        $(fory.register::<$type>(ids.next().unwrap()).unwrap();)*
        fory
    }};
}
