//! The changes between two documents, whatever their formats, key order and ids.
//!
//! Two pointees are taken for the same one when the same place leads to both. They are compared from a
//! queue, so a long chain needs no deep recursion and each pointee is reported under a short path.

use std::collections::{HashMap, HashSet, VecDeque};
use std::hash::BuildHasher;

use foldhash::quality::FixedState;
use scylla_ser::Value;
use scylla_ser::markers::{ID, REF, TYPE};
use scylla_ser::value::{Key, Number};

use crate::align::{self, Pair};
use crate::digits;
use crate::document::{Document, brief, children, fields, is_marker, keep, label, marker, pointer_key};
use crate::path::{push_index, push_key, shown};
use crate::twins::Graph;

const OLD: usize = 0;
const NEW: usize = 1;

/// A pointee with a longer path than this is called by its id in the old document.
const MAX_PATH: usize = 200;

type Both = [&'static Value; 2];

#[derive(Clone, Copy, Default)]
pub struct Rules {
    /// JSON has strings for NaN and the infinities.
    pub involves_json: bool,
    /// Binary does not keep how a float was spelled.
    pub involves_binary: bool,
    pub ignores_order: bool,
}

/// What is put off, in the order in which it is taken up. The earlier kinds are the surer guides to which
/// pointee is which: an enemy is better known by an unchanged place in a list than as someone's target.
#[derive(Clone, Copy)]
enum Later {
    AlikePointers,
    UnlikePointers,
    PointerKeys,
}

struct Differ<'a> {
    documents: [&'a Document; 2],
    rules: Rules,
    /// For each document, by id: the pointee's place in `paths`, once it has been paired.
    paired: [HashMap<u64, usize>; 2],
    paths: Vec<String>,
    /// What [`Graph::matches`] has found, if it has been asked.
    twins: HashMap<(usize, u64), usize>,
    /// Whether hashes alone decide what is compared with what.
    matches_by_hash: bool,
    queues: [VecDeque<(Both, String)>; 3],
    path: String,
    lines: Vec<String>,
}

pub fn hash(value: impl std::hash::Hash) -> u64 {
    FixedState::default().hash_one(value)
}

/// A float counts at the precision of an `f32`, since JSON keeps only the digits of one. With `is_precise`,
/// which is slower, an `f64` that can equal no `f32` counts in full.
fn hash_number(number: Number, is_precise: bool) -> u64 {
    let (wide, narrow) = (number.as_f64(), number.as_f64() as f32);
    let is_narrow = || {
        f64::from(narrow) == wide
            || [narrow, narrow.next_down(), narrow.next_up()].map(Number::from).contains(&number)
    };
    match number.as_integer::<i128>() {
        None if is_precise && wide.is_finite() && !is_narrow() => {
            if wide.fract() == 0.0 && wide.abs() < 1e38 { hash(wide as i128) } else { hash(wide.to_bits()) }
        }
        Some(large) if large.unsigned_abs() > 1 << 24 => hash(large),
        _ if number.as_f64().is_finite() => hash((number.as_f64() as f32).to_bits()),
        _ => hash(number.to_string()),
    }
}

fn same_number(old: Number, new: Number) -> bool {
    const EXACT: f64 = (1u64 << 53) as f64;
    let (x, y) = (old.as_f64(), new.as_f64());
    match (old.is_float(), new.is_float()) {
        (false, false) => old == new,
        (true, true) => x.to_bits() == y.to_bits() || (x != 0.0 && old == new),
        _ => x.to_bits() == y.to_bits() && x.abs() < EXACT,
    }
}

impl Differ<'_> {
    /// Whether the two are equal without regard to pointers or order, as most values are.
    fn are_identical(&self, old: &Value, new: &Value) -> bool {
        match (old, new) {
            (Value::Number(old), Value::Number(new)) => same_number(*old, *new),
            (Value::Array(old), Value::Array(new)) => {
                old.len() == new.len() && old.iter().zip(new).all(|(old, new)| self.are_identical(old, new))
            }
            (Value::Object(old), Value::Object(new)) => {
                old.len() == new.len()
                    && old.iter().zip(new).all(|((old_key, old), (new_key, new))| {
                        self.are_same_key(old_key, new_key) && self.are_identical(old, new)
                    })
            }
            (Value::Some(old), Value::Some(new)) => self.are_identical(old, new),
            (Value::Bytes(bytes), Value::Array(items)) | (Value::Array(items), Value::Bytes(bytes)) => {
                items.iter().map(Value::as_u64).eq(bytes.iter().map(|&byte| Some(byte.into())))
            }
            (Value::Number(number), Value::String(text)) | (Value::String(text), Value::Number(number)) => {
                self.as_float(text).is_some_and(|float| same_number(float, *number))
                    || (self.rules.involves_json
                        && !number.as_f64().is_finite()
                        && number.to_string() == *text)
            }
            (Value::String(old), Value::String(new)) => {
                old == new || digits::carried(old).is_some_and(|old| Some(old) == digits::carried(new))
            }
            _ => old == new,
        }
    }

    fn as_float(&self, text: &str) -> Option<Number> {
        digits::carried_float(text).filter(|_| self.rules.involves_binary).map(Number::from)
    }

    fn are_same_key(&self, old: &Key, new: &Key) -> bool {
        old == new
            && old.is_marker() == new.is_marker()
            && !is_marker(old, &[ID, REF])
            && !(self.documents[OLD].has_pointer_keys && pointer_key(old).is_some())
    }

    /// Equal values have equal hashes. A pointer counts as its pair, or else as what lies directly behind it.
    fn fingerprint(&self, side: usize, value: &Value, follows: bool) -> u64 {
        match self.documents[side].pointee(value) {
            None => self.fingerprint_contents(side, value, follows),
            Some(_) if !follows => 0,
            Some((id, pointee)) => match (self.paired[side].get(&id), self.twins.get(&(side, id))) {
                (Some(pair), _) => hash(("pair", pair)),
                (None, Some(twins)) => hash(("twins", twins)),
                (None, None) => self.fingerprint_contents(side, pointee, false),
            },
        }
    }

    fn graph(&self) -> Graph {
        let mut graph = Graph::default();
        for side in [OLD, NEW] {
            let mut pointees: Vec<_> = self.documents[side].pointees.iter().collect();
            pointees.sort_unstable_by_key(|&(id, _)| id);
            for &(&id, _) in &pointees {
                let node = graph.add(side, 0);
                graph.pointees.insert((side, id), node);
            }
            for (&id, pointee) in pointees {
                let node = graph.pointees[&(side, id)];
                self.add_contents(&mut graph, (side, node), pointee);
            }
            let root = graph.add(side, 1);
            self.add_part(&mut graph, (side, root), 0, self.documents[side].root);
        }
        graph
    }

    /// Adds what a node has at one key or index, whose hash is `step`.
    fn add_part(&self, graph: &mut Graph, (side, parent): (usize, usize), step: u64, value: &Value) {
        if let Some((id, _)) = self.documents[side].pointee(value) {
            graph.join(parent, graph.pointees[&(side, id)], step);
        } else if matches!(value, Value::Array(_) | Value::Object(_) | Value::Some(_))
            && self.holds_pointer(side, value)
        {
            let node = graph.add(side, 2);
            graph.join(parent, node, step);
            self.add_contents(graph, (side, node), value);
        } else {
            graph.fill(parent, hash((step, self.fingerprint(side, value, false))));
        }
    }

    fn holds_pointer(&self, side: usize, value: &Value) -> bool {
        self.documents[side].pointee(value).is_some()
            || fields(value).any(|(key, _)| self.pointer_key(side, key).is_some())
            || children(value).any(|child| self.holds_pointer(side, child))
    }

    fn add_contents(&self, graph: &mut Graph, (side, node): (usize, usize), value: &Value) {
        if value.as_object().is_none() {
            for (at, item) in children(value).enumerate() {
                self.add_part(
                    graph,
                    (side, node),
                    if self.rules.ignores_order { 0 } else { at as u64 },
                    item,
                );
            }
        }
        for (key, value) in fields(value) {
            let Some(key) = self.pointer_key(side, key) else {
                self.add_part(graph, (side, node), hash(label(key)), value);
                continue;
            };
            let entry = graph.add(side, 3);
            graph.join(node, entry, 0);
            self.add_part(graph, (side, entry), 0, &key);
            self.add_part(graph, (side, entry), 1, value);
        }
    }

    fn fingerprint_contents(&self, side: usize, value: &Value, follows: bool) -> u64 {
        let sum = |sum: u64, part: u64| sum.wrapping_add(hash(part));
        let append =
            |so_far, item| if self.rules.ignores_order { sum(so_far, item) } else { hash((so_far, item)) };
        match value {
            Value::Null => 1,
            Value::Bool(flag) => hash(flag),
            Value::Number(number) => hash_number(*number, self.matches_by_hash),
            Value::String(text) => match self.as_float(text) {
                Some(float) => hash_number(float, self.matches_by_hash),
                None => digits::carried(text).map_or_else(|| hash(text), hash),
            },
            Value::Bytes(bytes) => bytes.iter().map(|&byte| hash_number(byte.into(), false)).fold(2, append),
            Value::Array(items) => {
                items.iter().map(|item| self.fingerprint(side, item, follows)).fold(2, append)
            }
            Value::Some(inner) => hash(self.fingerprint(side, inner, follows)),
            Value::Object(_) => {
                let entry = |(key, value)| {
                    hash((self.fingerprint_key(side, key, follows), self.fingerprint(side, value, follows)))
                };
                fields(value).map(entry).fold(3, sum)
            }
        }
    }

    fn fingerprint_key(&self, side: usize, key: &Key, follows: bool) -> u64 {
        match self.pointer_key(side, key) {
            Some(key) => self.fingerprint(side, &key, follows),
            None => hash(label(key)),
        }
    }

    fn pointer_key(&self, side: usize, key: &Key) -> Option<Value> {
        self.documents[side].has_pointer_keys.then(|| pointer_key(key))?
    }

    fn note(&mut self, change: impl std::fmt::Display) {
        self.lines.push(format!("{}: {change}", shown(&self.path)));
    }

    fn describe(&self, side: usize, value: &'static Value) -> String {
        let pair = self.documents[side].pointee(value).and_then(|(id, _)| self.paired[side].get(&id));
        match pair {
            Some(&pair) => format!("link to {}", shown(&self.paths[pair])),
            None => brief(self.documents[side].follow(value)),
        }
    }

    fn note_replaced(&mut self, [old, new]: Both) {
        self.note(format_args!("{} -> {}", self.describe(OLD, old), self.describe(NEW, new)));
    }

    /// Compares what two documents have at a place inside the current one, which `step` adds to the path.
    fn inside(
        &mut self,
        old: Option<&'static Value>,
        new: Option<&'static Value>,
        step: impl FnOnce(&mut String),
    ) {
        if old.zip(new).is_some_and(|(old, new)| self.are_identical(old, new)) {
            return;
        }
        let outer = self.path.len();
        step(&mut self.path);
        match (old, new) {
            (Some(old), Some(new)) => self.values([old, new]),
            (Some(old), None) => self.note(format_args!("removed {}", self.describe(OLD, old))),
            (None, Some(new)) => self.note(format_args!("added {}", self.describe(NEW, new))),
            (None, None) => {}
        }
        self.path.truncate(outer);
    }

    fn put_off(&mut self, kind: Later, both: Both) {
        self.queues[kind as usize].push_back((both, self.path.clone()));
    }

    fn values(&mut self, both: Both) {
        match [OLD, NEW].map(|side| self.documents[side].pointee(both[side])) {
            [None, None] => self.contents(both),
            [Some((old_id, old)), Some((new_id, new))] => {
                let pair = self.paired[OLD].get(&old_id);
                if pair.is_none() || pair != self.paired[NEW].get(&new_id) {
                    let are_alike = self.fingerprint_contents(OLD, old, false)
                        == self.fingerprint_contents(NEW, new, false);
                    self.put_off(if are_alike { Later::AlikePointers } else { Later::UnlikePointers }, both);
                }
            }
            _ => self.note_replaced(both),
        }
    }

    fn pointers(&mut self, both: Both) {
        let [Some((old_id, old)), Some((new_id, new))] =
            [OLD, NEW].map(|side| self.documents[side].pointee(both[side]))
        else {
            return;
        };
        match (self.paired[OLD].get(&old_id), self.paired[NEW].get(&new_id)) {
            (None, None) => {
                if self.path.len() > MAX_PATH {
                    self.path = format!("#{old_id}");
                }
                self.paired[OLD].insert(old_id, self.paths.len());
                self.paired[NEW].insert(new_id, self.paths.len());
                self.paths.push(self.path.clone());
                self.contents([old, new]);
            }
            (old_pair, new_pair) if old_pair != new_pair => self.note_replaced(both),
            _ => {}
        }
    }

    fn contents(&mut self, both: Both) {
        let has_pointer_keys =
            |side: usize| fields(both[side]).any(|(key, _)| self.pointer_key(side, key).is_some());
        match both {
            [Value::Array(old), Value::Array(new)] => self.arrays(old, new),
            [Value::Some(old), Value::Some(new)] => self.inside(Some(old), Some(new), |_| {}),
            [Value::Object(_), Value::Object(_)] if has_pointer_keys(OLD) && has_pointer_keys(NEW) => {
                self.put_off(Later::PointerKeys, both);
            }
            [Value::Object(_), Value::Object(_)] if !are_other_kinds(both) => self.objects(both),
            [Value::Bytes(old), Value::Bytes(new)] => {
                let same = old.iter().zip(new).take_while(|(old, new)| old == new).count();
                self.note(format_args!(
                    "{} bytes -> {} bytes, which differ from byte {same}",
                    old.len(),
                    new.len()
                ));
            }
            _ => self.note_replaced(both),
        }
    }

    fn objects(&mut self, both: Both) {
        let [old, new] = both.map(|object| fields(object).collect::<Vec<_>>());
        let [old_names, new_names] = [(OLD, &old), (NEW, &new)].map(|(side, entries)| {
            let name = |&(key, _): &(&'static Key, _)| match self.pointer_key(side, key) {
                Some(key) => Err(self.fingerprint(side, &key, true)),
                None => Ok(label(key)),
            };
            entries.iter().map(name).collect::<Vec<_>>()
        });
        let pairs = match old_names == new_names {
            true => (0..old.len()).map(|at| (Some(at), Some(at))).collect(),
            false => align::by_identity(&old_names, &new_names),
        };
        for (old_at, new_at) in pairs {
            let (old, new) = (old_at.map(|at| old[at]), new_at.map(|at| new[at]));
            let Some((key, _)) = old.or(new) else { continue };
            if let Some(old_key) = old.and_then(|(key, _)| self.pointer_key(OLD, key))
                && let Some(new_key) = new.and_then(|(key, _)| self.pointer_key(NEW, key))
            {
                self.inside(Some(keep(old_key)), Some(keep(new_key)), |path| push_key(path, key));
            }
            self.inside(old.map(|(_, value)| value), new.map(|(_, value)| value), |path| push_key(path, key));
        }
    }

    fn arrays(&mut self, old: &'static [Value], new: &'static [Value]) {
        let pairs = if old.len() == new.len() && !self.rules.ignores_order {
            self.pair_in_place(old, new)
        } else {
            let [old, new] = [(OLD, old), (NEW, new)].map(|(side, items)| self.fingerprints(side, items));
            match self.rules.ignores_order {
                true => align::join_leftovers(align::by_identity(&old, &new)),
                false => align::in_order(&old, &new),
            }
        };
        for (old_at, new_at) in pairs {
            let index = new_at.or(old_at).unwrap_or_default();
            self.inside(old_at.map(|at| &old[at]), new_at.map(|at| &new[at]), |path| push_index(path, index));
        }
    }

    fn fingerprints<'v>(&self, side: usize, items: impl IntoIterator<Item = &'v Value>) -> Vec<u64> {
        items.into_iter().map(|item| self.fingerprint(side, item, true)).collect()
    }

    /// The elements that may differ, paired by position, unless they have only been shuffled as a set's are.
    fn pair_in_place(&mut self, old: &[Value], new: &[Value]) -> Vec<Pair> {
        let places: Vec<_> = (0..old.len()).filter(|&at| !self.are_identical(&old[at], &new[at])).collect();
        // Two that have changed places, such as a pawn and an empty square, say more as two changes.
        if places.len() > 2 {
            let [old, new] = [(OLD, old), (NEW, new)]
                .map(|(side, items)| self.fingerprints(side, places.iter().map(|&at| &items[at])));
            let has_moves = old.iter().zip(&new).filter(|(old, new)| old != new).count() > 2;
            let pairs = if has_moves { align::by_identity(&old, &new) } else { Vec::new() };
            if pairs.len() == places.len() {
                self.note("in another order");
                let place = |at: Option<usize>| at.map(|at| places[at]);
                return pairs.into_iter().map(|(old, new)| (place(old), place(new))).collect();
            }
        }
        places.into_iter().map(|at| (Some(at), Some(at))).collect()
    }
}

/// Whether two objects are of unrelated types or variants, and so are one change and not one for each field.
fn are_other_kinds([old, new]: Both) -> bool {
    let is_variant = |value| fields(value).count() == 1;
    let names = |value| fields(value).filter(|(key, _)| !key.is_marker()).map(|(key, _)| label(key));
    let is_unrelated = || names(old).collect::<HashSet<_>>().is_disjoint(&names(new).collect());
    let has_other_type = marker(old, &[TYPE]).zip(marker(new, &[TYPE])).is_some_and(|(old, new)| old != new);
    let are_variants = is_variant(old) && is_variant(new) && names(old).chain(names(new)).count() == 2;
    (has_other_type || are_variants) && is_unrelated()
}

impl<'a> Differ<'a> {
    fn new(documents: [&'a Document; 2], rules: Rules) -> Self {
        Self {
            documents,
            rules,
            paired: Default::default(),
            paths: Vec::new(),
            twins: HashMap::new(),
            matches_by_hash: rules.ignores_order
                || documents.iter().any(|document| document.has_pointer_keys),
            queues: Default::default(),
            path: String::new(),
            lines: Vec::new(),
        }
    }

    fn run(mut self) -> Vec<String> {
        self.inside(Some(self.documents[OLD].root), Some(self.documents[NEW].root), |_| {});
        while let Some((kind, (both, path))) =
            self.queues.iter_mut().enumerate().find_map(|(kind, queue)| Some((kind, queue.pop_front()?)))
        {
            self.path = path;
            if kind == Later::PointerKeys as usize { self.objects(both) } else { self.pointers(both) }
        }
        self.lines
    }
}

/// One line for each change.
pub fn diff(old: &Document, new: &Document, rules: Rules) -> Vec<String> {
    let lines = Differ::new([old, new], rules).run();
    let mut second = Differ::new([old, new], rules);
    if lines.is_empty() || !second.matches_by_hash || old.pointees.is_empty() {
        return lines;
    }
    // Where no place says which pointee is which, look-alikes may have been taken for each other.
    second.twins = second.graph().matches();
    std::cmp::min_by_key(lines, second.run(), Vec::len)
}
