//! Random graphs of every pointer kind come back isomorphic.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::hash::{Hash, Hasher};
use std::rc::{self, Rc};
use std::sync::{self, Arc, Mutex, RwLock};

use fastrand::Rng;
use scylla_ser::graph::Shared;
use scylla_ser::poly::MaybeKnown;
use scylla_ser::{Value, polymorphic, serializable, to_json};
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

/// Versions 3 to 6 each need one kind of step, and the earlier ones need several.
#[serializable(version = 7)]
#[migration(from = 1, to = 2, renames = [("first", "second")])]
#[migration(from = 2, to = 3, edit = |node| _ = node.rename("second", "third"))]
#[migration(from = 3, to = 7, convert = |old: Third| old.into_node())]
#[migration(from = 4, to = 7, edit = edit_fourth)]
#[migration(from = 5, to = 7, renames = [("fifth", "label")])]
#[migration(from = 6, to = 7, adds = [], with = |old| Self { label: old.label.wrapping_add(1), ..old })]
#[derive(Serialize, Deserialize, Default)]
struct Node {
    label: u32,
    /// What sets hash. No step changes it.
    name: u32,
    parent: rc::Weak<RefCell<Node>>,
    edges: RefCell<Vec<Edge>>,
    friends: RefCell<HashSet<ByName>>,
    pouch: RefCell<Option<MaybeKnown<dyn Modded>>>,
}

#[serializable]
#[derive(Deserialize)]
struct Third {
    third: u32,
    name: u32,
    parent: rc::Weak<RefCell<Node>>,
    edges: RefCell<Vec<Edge>>,
    friends: RefCell<HashSet<ByName>>,
    pouch: RefCell<Option<MaybeKnown<dyn Modded>>>,
}

impl Third {
    fn into_node(self) -> Node {
        let Self { third, name, parent, edges, friends, pouch } = self;
        Node { label: third.wrapping_add(1), name, parent, edges, friends, pouch }
    }
}

fn edit_fourth(node: &mut Value) -> Result<(), &'static str> {
    let label = node.remove("fourth").and_then(|label| label.as_u64()).ok_or("no label")?;
    node["label"] = (label + 1).into();
    Ok(())
}

/// A link to a `RefCell`, hashed by what it leads to.
#[derive(Serialize, Deserialize)]
struct ByName(Edge);

impl ByName {
    fn name(&self) -> Option<u32> {
        self.0.strong()?.with_node(|node| node.name)
    }
}

impl PartialEq for ByName {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
}

impl Eq for ByName {}

impl Hash for ByName {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name().hash(state);
    }
}

#[polymorphic]
trait Modded {
    fn edge(&self) -> &Edge;
}

#[serializable]
#[derive(Serialize, Deserialize)]
struct Pouch {
    edge: Edge,
}

#[polymorphic]
impl Modded for Pouch {
    fn edge(&self) -> &Edge {
        &self.edge
    }
}

/// Where a graph keeps some of its links, beside `parent` and `edges`.
#[derive(Clone, Copy, PartialEq)]
enum Also {
    Nowhere,
    InSets,
    InObjects,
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
fn graph(rng: &mut Rng, size: u32, also: Also) -> Vec<Edge> {
    let mut nodes: Vec<Edge> = Vec::new();
    for label in 1..=size {
        let node = Node { label, name: label, ..Node::default() };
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
                (_, Some(edge @ (Edge::Cell(_) | Edge::WeakCell(_)))) if also == Also::InSets => {
                    node.with_node(|node| node.friends.borrow_mut().insert(ByName(edge)));
                }
                (_, Some(edge)) if also == Also::InObjects && rng.bool() => {
                    let pouch = MaybeKnown::<dyn Modded>::Known(Box::new(Pouch { edge }));
                    node.with_node(|node| node.pouch.replace(Some(pouch)));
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
                    let parent = name(&Edge::WeakCell(node.parent.clone()));
                    let set = node.friends.borrow();
                    let mut friends: Vec<_> =
                        set.iter().map(|friend| (name(&friend.0), set.contains(friend))).collect();
                    friends.sort();
                    let pouch = node.pouch.borrow().as_ref().map(|pouch| name(pouch.known().unwrap().edge()));
                    format!("{} {} {parent} {edges} {friends:?} {pouch:?}", node.label, node.name)
                })
                .unwrap(),
        };
        format!("{} {strong} {weak} {content}", name(root))
    };
    roots.iter().map(describe).collect()
}

/// Hands `count` graphs to `check`, a few of them large.
fn each_graph(count: u64, also: Also, check: impl Fn(&mut Rng, Vec<Edge>)) {
    for seed in 0..count {
        println!("seed {seed}");
        let rng = &mut Rng::with_seed(seed);
        let size = if seed % 50 == 19 { 150 } else { rng.u32(1..20) };
        let roots = graph(rng, size, also);
        check(rng, roots);
    }
}

#[track_caller]
fn loads_isomorphic(saved: &impl Serialize, roots: &[Edge]) {
    let expected = describe(roots);
    each_load(saved, |loaded: Vec<Edge>| assert_eq!(describe(&loaded), expected));
}

/// The document that older builds would have saved, with each node at the version that `pick` gives.
fn aged(roots: &[Edge], mut pick: impl FnMut() -> usize) -> Value {
    let json = to_json(roots).unwrap();
    let mut parts = json.split(r#""$version":7,"label":"#);
    let mut old = parts.next().unwrap().to_owned();
    for part in parts {
        let (label, rest) = part.split_once(',').unwrap();
        let version = pick();
        let key = ["first", "second", "third", "fourth", "fifth", "label", "label"][version - 1];
        // The steps from every other version add one.
        let label = label.parse::<u32>().unwrap() - u32::from(!matches!(version, 5 | 7));
        old += &format!(r#""$version":{version},"{key}":{label},{rest}"#);
    }
    assert_eq!(old.contains(r#""name""#), json.contains(r#""$version":7,"label":"#));
    scylla_ser::Settings::default().max_depth(256).deserialize(old.as_bytes()).unwrap()
}

#[test]
fn random_graphs_come_back_isomorphic() {
    each_graph(120, Also::Nowhere, |_, roots| loads_isomorphic(&roots, &roots));
}

#[test]
fn random_graphs_pass_the_check_of_a_save() {
    for also in [Also::Nowhere, Also::InSets, Also::InObjects] {
        each_graph(30, also, |_, roots| {
            for settings in usual_settings() {
                let loaded: Vec<Edge> = settings.unpack(&settings.pack(&roots).unwrap()).unwrap();
                assert_eq!(describe(&loaded), describe(&roots));
            }
        });
    }
}

#[test]
fn random_graphs_survive_a_convert_step_on_every_node() {
    each_graph(30, Also::Nowhere, |_, roots| loads_isomorphic(&aged(&roots, || 3), &roots));
}

#[test]
fn random_graphs_survive_an_edit_step_on_every_node() {
    each_graph(30, Also::Nowhere, |_, roots| loads_isomorphic(&aged(&roots, || 4), &roots));
}

#[test]
fn random_graphs_survive_a_renames_step_on_every_node() {
    each_graph(30, Also::Nowhere, |_, roots| loads_isomorphic(&aged(&roots, || 5), &roots));
}

#[test]
fn random_graphs_survive_a_with_step_on_every_node() {
    each_graph(30, Also::Nowhere, |_, roots| loads_isomorphic(&aged(&roots, || 6), &roots));
}

#[test]
fn random_graphs_survive_a_mix_of_versions() {
    each_graph(50, Also::Nowhere, |rng, roots| loads_isomorphic(&aged(&roots, || rng.usize(1..=7)), &roots));
}

#[test]
fn sets_hashed_by_content_find_their_members_in_random_graphs() {
    each_graph(50, Also::InSets, |_, roots| loads_isomorphic(&roots, &roots));
}

#[test]
fn sets_hashed_by_content_find_their_members_after_steps() {
    each_graph(30, Also::InSets, |rng, roots| loads_isomorphic(&aged(&roots, || rng.usize(1..=7)), &roots));
}

#[test]
fn random_graphs_survive_a_session_without_the_mod_that_holds_their_links() {
    each_graph(50, Also::InObjects, |_, roots| {
        let json = to_json(&roots).unwrap().replace(r#""Pouch""#, r#""Removed""#);
        let saved: Value =
            scylla_ser::Settings::default().max_depth(256).deserialize(json.as_bytes()).unwrap();
        for settings in usual_settings() {
            let mut kept: Vec<Edge> = settings.deserialize(&settings.serialize(&saved).unwrap()).unwrap();
            // Another order and one more pointer change every id.
            kept.reverse();
            let again = settings.pack(&(Shared(Rc::new(0u8)), kept)).unwrap();
            let (_, mut loaded): (Shared<Rc<u8>>, Vec<Edge>) =
                settings.alias("Removed", "Pouch").unpack(&again).unwrap();
            loaded.reverse();
            assert_eq!(describe(&loaded), describe(&roots));
        }
    });
}

#[test]
fn damaged_graphs_never_panic() {
    let rng = &mut Rng::with_seed(3);
    let mut failures = 0;
    for _ in 0..15 {
        for (_, settings, bytes) in routes(&graph(rng, 8, Also::Nowhere)) {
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
