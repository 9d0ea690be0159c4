//! A scene tree and a cross-linked world, at two sizes, current and with a step on every node.

use std::cell::RefCell;
use std::rc::{Rc, Weak};
use std::time::Instant;

use scylla_ser::graph::SharedCell;
use scylla_ser::{from_slice_tagged, serializable, to_vec_tagged};
use scylla_ser_benches::records::{many, word};
use scylla_ser_benches::{Bench, duration, fory, pair, print_table};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

const COUNT: usize = 100_000;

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
    #[migration(from = 1, to = 2, renames = [("health", "hp")])]
    Renamed { hp }

    #[serializable(version = 2, alias = "Entity")]
    #[migration(from = 1, to = 2, edit = |entity| _ = entity.rename("health", "hp"))]
    Edited { hp }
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

/// One write and one read. A million nodes take too long for criterion's ten samples.
fn once<T: Serialize + DeserializeOwned>(name: &str, value: T) -> Vec<String> {
    let start = Instant::now();
    let bytes = to_vec_tagged(&value).unwrap();
    let written = Instant::now();
    let loaded: T = from_slice_tagged(&bytes).unwrap();
    let [write, read] = [written - start, written.elapsed()].map(|time| duration(time.as_nanos() as f64));
    // Freeing them would scatter the next workload's nodes over the heap.
    std::mem::forget((value, loaded));
    vec![name.to_owned(), write, read]
}

fn main() {
    let mut large = Vec::new();
    for count in [COUNT, 10 * COUNT] {
        let tree = SharedCell(scene!(count, Node, std::convert::identity));
        large.push(once(&format!("scene tree of {count}"), tree));
        large.push(once(&format!("cross-linked world of {count}"), world(count)));
    }
    print_table(&["One run", "Write", "Read"], large);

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
    let steps = migrate!("with" With, "renames" Renamed, "edit" Edited);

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
    let migrated = steps
        .map(|(step, read)| row(format!("cross-linked world, by `{step}`"), "-".into(), read, "-".into()));
    print_table(
        &["100,000 nodes", "Write", "Read", "Read over the tree's", "Fory's time over ours, write / read"],
        current.chain(migrated),
    );
}
