//! Random graphs of every pointer kind come back isomorphic.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::{self, Rc};
use std::sync::{self, Arc, Mutex, RwLock};

use fastrand::Rng;
use scylla_ser::serializable;
use serde::{Deserialize, Serialize};

use crate::common::*;

#[serializable]
#[derive(Serialize, Deserialize, Clone)]
enum Edge {
    Cell(Rc<RefCell<Node>>),
    Mutex(Arc<Mutex<Node>>),
    RwLock(Arc<RwLock<Node>>),
    Fixed(Rc<Node>),
    Text(Arc<str>),
    Slice(Rc<[Edge]>),
    WeakCell(rc::Weak<RefCell<Node>>),
    WeakMutex(sync::Weak<Mutex<Node>>),
    WeakFixed(rc::Weak<Node>),
    WeakText(sync::Weak<str>),
}

#[serializable]
#[derive(Serialize, Deserialize, Default)]
struct Node {
    label: u32,
    parent: rc::Weak<RefCell<Node>>,
    edges: RefCell<Vec<Edge>>,
}

impl Edge {
    fn with_node<R>(&self, read: impl FnOnce(&Node) -> R) -> Option<R> {
        match self {
            Self::Cell(node) => Some(read(&node.borrow())),
            Self::Mutex(node) => Some(read(&node.lock().unwrap())),
            Self::RwLock(node) => Some(read(&node.read().unwrap())),
            Self::Fixed(node) => Some(read(node)),
            _ => None,
        }
    }

    fn weak(&self) -> Option<Self> {
        match self {
            Self::Cell(node) => Some(Self::WeakCell(Rc::downgrade(node))),
            Self::Mutex(node) => Some(Self::WeakMutex(Arc::downgrade(node))),
            Self::Fixed(node) => Some(Self::WeakFixed(Rc::downgrade(node))),
            Self::Text(text) => Some(Self::WeakText(Arc::downgrade(text))),
            _ => None,
        }
    }

    fn strong(&self) -> Option<Self> {
        match self {
            Self::WeakCell(weak) => weak.upgrade().map(Self::Cell),
            Self::WeakMutex(weak) => weak.upgrade().map(Self::Mutex),
            Self::WeakFixed(weak) => weak.upgrade().map(Self::Fixed),
            Self::WeakText(weak) => weak.upgrade().map(Self::Text),
            strong => Some(strong.clone()),
        }
    }

    /// The address, and the strong and weak counts.
    fn identity(&self) -> (usize, usize, usize) {
        macro_rules! of {
            ($family:ident, $pointer:ident) => {
                (
                    $family::as_ptr($pointer).addr(),
                    $family::strong_count($pointer),
                    $family::weak_count($pointer),
                )
            };
        }
        match self {
            Self::Cell(p) => of!(Rc, p),
            Self::Mutex(p) => of!(Arc, p),
            Self::RwLock(p) => of!(Arc, p),
            Self::Fixed(p) => of!(Rc, p),
            Self::Text(p) => of!(Arc, p),
            Self::Slice(p) => of!(Rc, p),
            _ => unreachable!("only strong edges are asked"),
        }
    }

    fn is_cell(&self) -> bool {
        matches!(self, Self::Cell(_) | Self::Mutex(_) | Self::RwLock(_))
    }
}

/// Every node is among the roots, in a random order. Immutable nodes own only earlier immutable
/// ones, so each strong cycle has a cell.
#[expect(clippy::arc_with_non_send_sync, reason = "the kinds are mixed on purpose")]
fn graph(rng: &mut Rng, size: u32) -> Vec<Edge> {
    let mut nodes: Vec<Edge> = Vec::new();
    for label in 0..size {
        let node = Node { label, ..Node::default() };
        nodes.push(match rng.u8(..8) {
            0..3 => Edge::Cell(Rc::new(RefCell::new(node))),
            3 => Edge::Mutex(Arc::new(Mutex::new(node))),
            4 => Edge::RwLock(Arc::new(RwLock::new(node))),
            5 => Edge::Fixed(Rc::new(node)),
            6 => Edge::Text(label.to_string().into()),
            _ => Edge::Slice(rng.choose_multiple(nodes.iter().cloned(), 2).into()),
        });
    }
    for (index, node) in nodes.iter().enumerate() {
        for _ in 0..rng.u8(..4) {
            let to = rng.usize(..nodes.len());
            let may_own = node.is_cell() || nodes[to].is_cell() || to < index;
            let edge = if may_own && rng.bool() { Some(nodes[to].clone()) } else { nodes[to].weak() };
            match (node, edge) {
                (Edge::Cell(node), Some(Edge::WeakCell(parent))) if rng.bool() => {
                    node.borrow_mut().parent = parent
                }
                (_, edge) => _ = node.with_node(|node| node.edges.borrow_mut().extend(edge)),
            }
        }
    }
    rng.shuffle(&mut nodes);
    nodes
}

fn describe(roots: &[Edge]) -> Vec<String> {
    let places: HashMap<usize, usize> =
        roots.iter().enumerate().map(|(place, root)| (root.identity().0, place)).collect();
    let name = |edge: &Edge| {
        format!(
            "{:?}{:?}",
            std::mem::discriminant(edge),
            edge.strong().map(|target| places[&target.identity().0])
        )
    };
    let describe = |root: &Edge| {
        let (_, strong, weak) = root.identity();
        let content = match root {
            Edge::Text(text) => text.to_string(),
            Edge::Slice(edges) => edges.iter().map(name).collect(),
            _ => root
                .with_node(|node| {
                    let edges: String = node.edges.borrow().iter().map(name).collect();
                    format!("{} {} {edges}", node.label, name(&Edge::WeakCell(node.parent.clone())))
                })
                .unwrap(),
        };
        format!("{} {strong} {weak} {content}", name(root))
    };
    roots.iter().map(describe).collect()
}

#[test]
fn random_graphs_come_back_isomorphic() {
    for seed in 0..200 {
        println!("seed {seed}");
        let rng = &mut Rng::with_seed(seed);
        let size = if seed % 50 == 0 { 400 } else { rng.u32(1..20) };
        let roots = graph(rng, size);
        let expected = describe(&roots);
        each_load(&roots, |loaded: Vec<Edge>| assert_eq!(describe(&loaded), expected));
    }
}

#[test]
fn damaged_graphs_never_panic() {
    let rng = &mut Rng::with_seed(3);
    let mut failures = 0;
    for _ in 0..15 {
        for (_, settings, bytes) in routes(&graph(rng, 8)) {
            for _ in 0..20 {
                let mut damaged = bytes.clone();
                let digits: Vec<usize> =
                    (0..bytes.len()).filter(|&at| bytes[at] < 10 || bytes[at].is_ascii_digit()).collect();
                damaged[digits[rng.usize(..digits.len())]] ^= rng.u8(1..8);
                failures += usize::from(settings.deserialize::<Vec<Edge>>(&damaged).is_err());
            }
        }
    }
    assert!(failures > 1000, "only {failures} were noticed");
}
