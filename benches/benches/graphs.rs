//! A scene tree and a cross-linked world, at two sizes, current and with a step on every node.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::{Cell, RefCell};
use std::process::Command;
use std::rc::{Rc, Weak};
use std::time::Instant;

use scylla_ser::graph::SharedCell;
use scylla_ser::{from_slice_tagged, serializable, to_vec_tagged};
use scylla_ser_benches::records::{many, word};
use scylla_ser_benches::{Bench, duration, fory, pair, print_table};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

const COUNT: usize = 100_000;
/// The variable that makes this program time one workload at one size.
const SIZE: &str = "SCYLLA_BENCH_SIZE";

/// The system's allocator, which counts bytes while [`HELD`] is set.
struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

thread_local! {
    /// The bytes that are allocated now, and the most that have been.
    static HELD: Cell<Option<(isize, isize)>> = const { Cell::new(None) };
}

#[inline]
fn count(bytes: isize) {
    if let Some((now, peak)) = HELD.get() {
        HELD.set(Some((now + bytes, peak.max(now + bytes))));
    }
}

// SAFETY: every call goes on to `System` unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as isize);
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        count(-(layout.size() as isize));
        unsafe { System.dealloc(block, layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        count(size as isize - layout.size() as isize);
        unsafe { System.realloc(block, layout, size) }
    }
}

type Link<T> = SharedCell<Rc<RefCell<T>>>;

#[serializable]
#[derive(Serialize, Deserialize)]
struct Node {
    name: String,
    x: f32,
    y: f32,
    z: f32,
    parent: Weak<RefCell<Node>>,
    children: Vec<Rc<RefCell<Node>>>,
}

#[derive(fory::ForyStruct)]
struct ForyNode {
    name: String,
    x: f32,
    y: f32,
    z: f32,
    parent: fory::RcWeak<RefCell<ForyNode>>,
    children: Vec<Rc<RefCell<ForyNode>>>,
}

/// A tree in which each node has five children.
macro_rules! scene {
    ($count:expr, $node:ident, $weak:expr) => {{
        let nodes: Vec<_> = many($count, |rng| {
            Rc::new(RefCell::new($node {
                name: word(rng),
                x: rng.f32(),
                y: rng.f32(),
                z: rng.f32(),
                parent: Default::default(),
                children: vec![],
            }))
        });
        for (at, node) in nodes.iter().enumerate().skip(1) {
            node.borrow_mut().parent = $weak(Rc::downgrade(&nodes[(at - 1) / 5]));
            nodes[(at - 1) / 5].borrow_mut().children.push(node.clone());
        }
        nodes[0].clone()
    }};
}

macro_rules! entities {
    ($($(#[$attribute:meta])* $name:ident { $health:ident })*) => {$(
        $(#[$attribute])*
        #[derive(Serialize, Deserialize)]
        struct $name { $health: u32, x: f32, y: f32, friends: Vec<Weak<RefCell<$name>>> }
    )*};
}

entities! {
    #[serializable(alias = "Entity")]
    Entity { health }

    #[serializable(version = 2, alias = "Entity")]
    #[migration(from = 1, to = 2, adds = [], with = |entity| With { health: entity.health * 2, ..entity })]
    With { health }

    #[serializable(version = 2, alias = "Entity")]
    #[migration(from = 1, to = 2, adds = [], with = double_health)]
    WithFunction { health }

    #[serializable(version = 2, alias = "Entity")]
    #[migration(from = 1, to = 2, renames = [("health", "hp")])]
    Renamed { hp }

    #[serializable(version = 2, alias = "Entity")]
    #[migration(from = 1, to = 2, edit = |entity| _ = entity.rename("health", "hp"))]
    Edited { hp }
}

/// The macro cannot see into a function, so the load must take it that this one looks behind links.
fn double_health(entity: WithFunction) -> WithFunction {
    WithFunction { health: entity.health * 2, ..entity }
}

/// A list in which each entity has weak links to three others, picked at random.
fn world(count: usize) -> Vec<Link<Entity>> {
    let world: Vec<_> = many(count, |rng| {
        let entity = Entity { health: rng.u32(..100), x: rng.f32(), y: rng.f32(), friends: vec![] };
        SharedCell(Rc::new(RefCell::new(entity)))
    });
    let mut rng = fastrand::Rng::with_seed(1);
    for entity in &world {
        entity.borrow_mut().friends = (0..3).map(|_| Rc::downgrade(&world[rng.usize(..count)])).collect();
    }
    world
}

fn ours<T: Serialize + DeserializeOwned>(bench: &mut Bench, workload: &str, value: &T) {
    let bytes = to_vec_tagged(value).unwrap();
    bench.codec(
        workload,
        "scylla",
        || to_vec_tagged(value).ok(),
        |bytes| from_slice_tagged(bytes).ok(),
        |loaded: &T| to_vec_tagged(loaded).unwrap() == bytes,
    );
}

/// The nodes under `node` whose link to their parent is right, and `node` itself.
fn linked(node: &Rc<RefCell<ForyNode>>) -> usize {
    let is_linked = |child: &&Rc<RefCell<ForyNode>>| {
        child.borrow().parent.upgrade().is_some_and(|parent| Rc::ptr_eq(&parent, node))
    };
    1 + node.borrow().children.iter().filter(is_linked).map(linked).sum::<usize>()
}

/// The sizes of a load: its file, its value, and what it held beyond that at its peak.
fn memory<T: DeserializeOwned>(name: &str, file: &[u8]) -> Vec<String> {
    HELD.set(Some((0, 0)));
    let _loaded: T = from_slice_tagged(file).unwrap();
    let (value, peak) = HELD.take().unwrap();
    let sizes = [file.len() as isize, value, peak].map(|bytes| format!("{:.1} MB", bytes as f64 / 1e6));
    [&[name.to_owned()], &sizes[..], &[format!("{:.2}", (peak - value) as f64 / file.len() as f64)]].concat()
}

/// The fastest of three runs, in nanoseconds. A million nodes take too long for criterion's ten samples.
fn fastest<R>(work: impl Fn() -> R) -> f64 {
    // Each result is kept, so that every run is on fresh memory, whatever its size.
    let runs = [(); 3].map(|()| {
        let start = Instant::now();
        (work(), start.elapsed())
    });
    runs.iter().map(|(_, time)| time.as_nanos() as f64).fold(f64::NAN, f64::min)
}

/// Prints the times to write and to read `count` nodes of one workload.
fn time_size(workload: &str, count: usize) {
    fn times<T: Serialize + DeserializeOwned>(value: T) {
        let file = to_vec_tagged(&value).unwrap();
        let write = fastest(|| to_vec_tagged(&value).unwrap());
        println!("{write} {}", fastest(|| from_slice_tagged::<T>(&file).unwrap()));
        std::process::exit(0);
    }
    match workload {
        "scene tree" => times(SharedCell(scene!(count, Node, std::convert::identity))),
        _ => times(world(count)),
    }
}

/// Times both sizes, each in a process of its own. A heap from which a million nodes have been freed in no
/// order hands out its blocks in no order, which slows whatever is built next.
fn scaling(workload: &str) -> Vec<String> {
    let [small, large] = [COUNT, 10 * COUNT].map(|count| {
        let mut command = Command::new(std::env::current_exe().unwrap());
        let output = command.env(SIZE, format!("{workload}/{count}")).output().unwrap();
        let times = String::from_utf8(output.stdout).unwrap();
        times.split_whitespace().map(|time| time.parse().unwrap()).collect::<Vec<f64>>()
    });
    let cell = |at: usize| format!("{}, {:.1} times", duration(large[at]), large[at] / small[at]);
    vec![workload.to_owned(), cell(0), cell(1)]
}

fn main() {
    if let Some((workload, count)) = std::env::var(SIZE).ok().as_deref().and_then(|size| size.split_once('/'))
    {
        return time_size(workload, count.parse().unwrap());
    }

    let mut bench = Bench::default();
    ours(&mut bench, "scene tree", &SharedCell(scene!(COUNT, Node, std::convert::identity)));
    ours(&mut bench, "cross-linked world", &world(COUNT));
    let (fory, root) = (fory!(true; ForyNode), scene!(COUNT, ForyNode, fory::RcWeak::from_std));
    bench.codec(
        "scene tree",
        "Fory",
        || fory.serialize(&root).ok(),
        |bytes| fory.deserialize(bytes).ok(),
        |root| linked(root) == COUNT,
    );

    let old = to_vec_tagged(&world(COUNT)).unwrap();
    macro_rules! migrate {
        ($($name:literal $type:ty),*) => {
            [$(($name, bench.time("old world", $name, || from_slice_tagged::<Vec<Link<$type>>>(&old).unwrap()))),*]
        };
    }
    let steps = migrate!("`renames`" Renamed, "a `with` closure" With, "a `with` function" WithFunction, "`edit`" Edited);

    let tree = bench.figures("scene tree", "scylla").map_or(f64::NAN, |figures| figures.read);
    let row = |name: String, write: String, read: f64, fory: String| {
        vec![name, write, duration(read), format!("{:.2}", read / tree), fory]
    };
    let current = bench.results.iter().filter(|result| result.1 == "scylla").map(|(name, _, figures)| {
        row(
            name.clone(),
            duration(figures.write),
            figures.read,
            pair(bench.ratios(name, "scylla", &["Fory"])),
        )
    });
    let migrated =
        steps.map(|(step, read)| row(format!("cross-linked world, by {step}"), "-".into(), read, "-".into()));
    print_table(
        &["100,000 nodes", "Write", "Read", "Read over the tree's", "Fory's time over ours, write / read"],
        current.chain(migrated),
    );

    let tree = to_vec_tagged(&SharedCell(scene!(COUNT, Node, std::convert::identity))).unwrap();
    print_table(
        &["A load of 100,000 nodes", "File", "Value", "Peak", "Peak less the value, over the file"],
        [
            memory::<Link<Node>>("scene tree", &tree),
            memory::<Vec<Link<Entity>>>("cross-linked world", &old),
            memory::<Vec<Link<Renamed>>>("cross-linked world, by `renames`", &old),
            memory::<Vec<Link<With>>>("cross-linked world, by a `with` closure", &old),
            memory::<Vec<Link<WithFunction>>>("cross-linked world, by a `with` function", &old),
            memory::<Vec<Link<Edited>>>("cross-linked world, by `edit`", &old),
        ],
    );
    print_table(
        &["A million nodes, against 100,000", "Write", "Read"],
        ["scene tree", "cross-linked world"].map(scaling),
    );
}
