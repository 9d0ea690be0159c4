//! Long chains and wide webs, on a small stack. `SCYLLA_TEST_SCALE=20` gives the full sizes.

use std::rc::Rc;

use scylla_ser::graph::{Shared, SharedCell};
use scylla_ser::{ErrorKind, Settings, serializable};
use serde::{Deserialize, Serialize};

use crate::common::*;
use crate::{ALIVE, Back, Counted, Link, link};

/// A twentieth of `full`, unless the environment asks for more.
fn size(full: usize) -> usize {
    full * std::env::var("SCYLLA_TEST_SCALE").map_or(1, |scale| scale.parse().unwrap()) / 20
}

#[serializable]
#[derive(Serialize, Deserialize)]
struct Node {
    number: usize,
    owned: Vec<Link<Node>>,
    seen: Vec<Back<Node>>,
    life: Counted,
}

fn nodes(count: usize) -> Vec<Link<Node>> {
    (0..count)
        .map(|number| link(Node { number, owned: vec![], seen: vec![], life: Counted::new() }))
        .collect()
}

/// Lists what `roots` own, by number, and unlinks it so that dropping does not recurse.
fn dismantle(mut roots: Vec<Link<Node>>) -> Vec<(usize, Vec<usize>, Vec<usize>)> {
    let (mut found, mut listed) = (std::collections::HashMap::new(), Vec::new());
    while let Some(node) = roots.pop() {
        if found.insert(Rc::as_ptr(&node), node.clone()).is_none() {
            let node = node.borrow();
            let seen = node.seen.iter().map(|other| other.upgrade().unwrap().borrow().number);
            listed.push((
                node.number,
                node.owned.iter().map(|other| other.borrow().number).collect(),
                seen.collect(),
            ));
            roots.extend(node.owned.iter().cloned());
        }
    }
    found.values().for_each(|node| node.borrow_mut().owned.clear());
    listed.sort();
    listed
}

fn nesting(json: &[u8]) -> i32 {
    let steps = json.iter().map(|byte| i32::from(b"[{".contains(byte)) - i32::from(b"]}".contains(byte)));
    steps.scan(0, |depth, step| Some(std::mem::replace(depth, *depth + step))).max().unwrap()
}

/// Saves the first `roots` of `nodes`, loads them, and then fails a load half way.
fn survives(build: fn() -> (Vec<Link<Node>>, usize)) {
    on_small_stack(move || {
        let (nodes, roots) = build();
        let roots: Vec<_> = nodes[..roots].iter().cloned().map(SharedCell).collect();
        let formats = [Settings::default(), Settings::compact_binary()];
        let sound = formats.each_ref().map(|settings| settings.serialize(&roots).unwrap());
        nodes[nodes.len() / 2].borrow_mut().life.0 = false;
        let poisoned = formats.each_ref().map(|settings| settings.serialize(&roots).unwrap());
        assert!(nesting(&sound[0]) < 256);
        drop(roots);
        let expected = dismantle(nodes);
        for ((settings, sound), poisoned) in formats.iter().zip(sound).zip(poisoned) {
            let loaded: Vec<SharedCell<Link<Node>>> = settings.deserialize(&sound).unwrap();
            assert!(dismantle(loaded.into_iter().map(|root| root.0).collect()) == expected);
            let error = settings.deserialize::<Vec<SharedCell<Link<Node>>>>(&poisoned).err().unwrap();
            assert_eq!((error.kind(), error.message(), ALIVE.get()), (ErrorKind::Data, "poisoned", 0));
        }
    });
}

#[test]
fn a_doubly_linked_list() {
    survives(|| {
        let nodes = nodes(size(1_000_000));
        for pair in nodes.windows(2) {
            pair[0].borrow_mut().owned.push(pair[1].clone());
            pair[1].borrow_mut().seen.push(Rc::downgrade(&pair[0]));
        }
        (nodes, 1)
    });
}

#[test]
fn a_strongly_linked_grid() {
    survives(|| {
        let side = size(300 * 300).isqrt();
        let nodes = nodes(side * side);
        for (at, node) in nodes.iter().enumerate() {
            let around = [
                (at % side > 0).then(|| at - 1),
                (at % side + 1 < side).then(|| at + 1),
                at.checked_sub(side),
                Some(at + side),
            ];
            node.borrow_mut().owned = around.into_iter().filter_map(|at| nodes.get(at?).cloned()).collect();
        }
        (nodes, 1)
    });
}

#[test]
fn cross_linked_entities() {
    survives(|| {
        let (nodes, mut rng) = (nodes(size(200_000)), fastrand::Rng::with_seed(1));
        for node in &nodes {
            node.borrow_mut().seen =
                (0..3).map(|_| Rc::downgrade(&nodes[rng.usize(..nodes.len())])).collect();
        }
        let count = nodes.len();
        (nodes, count)
    });
}

#[test]
fn an_immutable_list_passes_the_test_load_and_may_be_dropped_by_the_loader() {
    #[serializable]
    #[derive(Serialize, Deserialize)]
    enum List {
        Cons(Counted, Rc<List>),
        Nil,
    }
    on_small_stack(|| {
        let mut list = (0..size(1_000_000))
            .fold(Rc::new(List::Nil), |tail, _| Rc::new(List::Cons(Counted::new(), tail)));
        let bytes = Settings::compact_binary().serialize(&Shared(list.clone())).unwrap();
        let alive = ALIVE.get();
        Settings::compact_binary().pack(&Shared(list.clone())).unwrap();
        // Nothing owns what a lone weak link leads to.
        assert!(
            scylla_ser::from_slice_tagged::<Shared<std::rc::Weak<List>>>(&bytes).unwrap().upgrade().is_none()
        );
        assert_eq!(ALIVE.get(), alive);
        while let Ok(List::Cons(_, tail)) = Rc::try_unwrap(list) {
            list = tail;
        }
    });
}

#[test]
fn deep_pointees_keep_json_under_256_levels() {
    #[serializable]
    #[derive(Serialize, Deserialize)]
    struct Well {
        deeper: Option<Box<Well>>,
        next: Option<Rc<Well>>,
    }
    for depth in [1, 19, 28, 55, 56, 57, 64] {
        let well = |next| {
            (1..depth)
                .fold(Well { deeper: None, next }, |inner, _| Well { deeper: Some(inner.into()), next: None })
        };
        let wells = (0..8).fold(well(None), |next, _| well(Some(Rc::new(next))));
        assert!(nesting(scylla_ser::to_json(&wells).unwrap().as_bytes()) < 256);
        for settings in presets() {
            settings.pack(&wells).unwrap();
        }
    }
}

#[test]
fn a_chain_of_large_pointees_does_not_overflow_the_stack() {
    /// Saves and loads a chain whose nodes each take `2048 * LAYERS` bytes.
    macro_rules! survives {
        ($layers:literal, $length:literal) => {{
            #[serializable]
            #[derive(Serialize, Deserialize)]
            struct Chunk {
                blocks: [[[u16; 32]; 32]; $layers],
                next: Option<Link<Chunk>>,
            }
            let chunk = |next| Some(link(Chunk { blocks: [[[1; 32]; 32]; $layers], next }));
            let first = SharedCell((0..$length).fold(None, |next, _| chunk(next)).unwrap());
            let settings = Settings::compact_binary();
            let loaded: SharedCell<Link<Chunk>> = settings.unpack(&settings.pack(&first).unwrap()).unwrap();
            let chain = std::iter::successors(Some(loaded.0), |chunk| chunk.borrow().next.clone());
            assert_eq!(chain.filter(|chunk| chunk.borrow().blocks[0][31][31] == 1).count(), $length);
        }};
    }
    if is_own_process("a_chain_of_large_pointees", |_| ()) {
        on_small_stack(|| survives!(8, 30));
        on_small_stack(|| survives!(32, 100));
    }
}

#[test]
fn a_large_plain_pointee_without_an_id_loads_from_json_on_a_small_stack() {
    #[derive(Deserialize)]
    struct Blocks([[[[u16; 32]; 32]; 32]; 4]);

    #[serializable]
    #[derive(Deserialize)]
    struct Chunk {
        blocks: Rc<Blocks>,
    }

    if is_own_process("a_large_plain_pointee", |_| ()) {
        let blocks = serde_json::to_string(&vec![vec![vec![vec![1; 32]; 32]; 32]; 4]).unwrap();
        let json = format!(r#"{{"$type":"Chunk","$version":1,"blocks":{blocks}}}"#);
        on_small_stack(move || {
            let chunk: Chunk = Settings::default().emit_ids(false).deserialize(json.as_bytes()).unwrap();
            assert_eq!(chunk.blocks.0[3][31][31][31], 1);
        });
    }
}
