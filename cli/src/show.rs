//! Making the text of a document depend on its state alone, and take fewer lines.

use std::collections::{HashMap, VecDeque};

use scylla_ser::Value;
use scylla_ser::markers::{DEFS, ID, REF, VALUE};
use scylla_ser::value::{Key, Object};

use crate::document::{Document, children_mut, fields, is_marker, label};

/// A pointee that is first met deeper than this goes into a flat list.
const MAX_NESTING: usize = 56;

/// The longest element that is folded into one line.
const MAX_LINE: usize = 200;

/// Markers come first, and numbers in the order of their values.
fn sort_keys(value: &mut Value) {
    if let Value::Object(object) = value {
        let mut entries: Vec<_> = std::mem::take(object).into_iter().collect();
        entries.sort_by_cached_key(|(key, _)| {
            let label = label(key).into_owned();
            (!key.is_marker(), label.parse::<i128>().ok(), label)
        });
        object.extend(entries);
    }
    children_mut(value).for_each(sort_keys);
}

/// Only a document can make a key that is a pointer's marker.
fn pointer_marker(name: &str) -> Key {
    let object = scylla_ser::from_json::<Object>(&format!("{{\"{name}\":1}}")).unwrap_or_default();
    object.keys().next().cloned().unwrap_or_else(|| name.into())
}

struct Numbering<'a> {
    document: &'a Document,
    id: Key,
    reference: Key,
    /// The new id of each old one.
    numbers: HashMap<u64, usize>,
    /// Definitions for the flat list.
    far: VecDeque<Value>,
}

impl Numbering<'_> {
    fn link(&self, id: impl Into<Value>) -> Value {
        Object::from_iter([(self.reference.clone(), id.into())]).into()
    }

    /// A copy with sorted keys, in which every pointer is a bare link.
    fn outline(&self, value: &Value) -> Value {
        match (self.document.pointee(value), value) {
            (Some((id, _)), _) => self.link(id),
            (None, Value::Object(object)) => self.outline_entries(object.iter()).into(),
            (None, Value::Array(items)) => {
                Value::Array(items.iter().map(|item| self.outline(item)).collect())
            }
            (None, Value::Some(inner)) => Value::Some(Box::new(self.outline(inner))),
            (None, scalar) => scalar.clone(),
        }
    }

    fn outline_entries<'v>(&self, entries: impl Iterator<Item = (&'v Key, &'v Value)>) -> Object {
        entries.map(|(key, value)| (key.clone(), self.outline(value))).collect()
    }

    /// Defines each pointee at the first of its shallowest links, and numbers them in that order.
    fn fill(&mut self, root: &mut Value) {
        let mut queue = VecDeque::from([(root, 0)]);
        while let Some((value, depth)) = queue.pop_front() {
            let is_link =
                value.as_object().is_some_and(|object| object.keys().all(|key| is_marker(key, &[REF])));
            if is_link && let Some((id, pointee)) = self.document.pointee(value) {
                let next = self.numbers.len() + 1;
                let number = *self.numbers.entry(id).or_insert(next);
                *value = self.link(number);
                if number != next {
                    continue;
                }
                let mut definition = Value::from(self.outline_entries(fields(pointee)));
                definition
                    .as_object_mut()
                    .into_iter()
                    .for_each(|object| object.push(self.id.clone(), number.into()));
                sort_keys(&mut definition);
                if depth > MAX_NESTING {
                    self.far.push_back(definition);
                    continue;
                }
                *value = definition;
            }
            queue.extend(
                children_mut(value).filter(|child| !is_scalar(child)).map(|child| (child, depth + 1)),
            );
        }
    }
}

fn is_scalar(value: &Value) -> bool {
    !matches!(value, Value::Array(_) | Value::Object(_) | Value::Some(_))
}

/// The document with its keys sorted. Its ids followed the old order, so they are given out again.
pub fn sorted(document: &Document) -> Value {
    // The ids in a key's text cannot be changed, and a duplicate must stay in view.
    if document.has_pointer_keys || document.has_duplicate_ids {
        let mut root = document.root.clone();
        sort_keys(&mut root);
        return root;
    }
    let (id, reference) = (pointer_marker(ID), pointer_marker(REF));
    let mut numbering = Numbering { document, id, reference, numbers: HashMap::new(), far: VecDeque::new() };
    let mut root = numbering.outline(document.root);
    sort_keys(&mut root);
    numbering.fill(&mut root);
    let mut list = Vec::new();
    while let Some(mut definition) = numbering.far.pop_front() {
        numbering.fill(&mut definition);
        list.push(definition);
    }
    if list.is_empty() { root } else { Object::from_iter([(VALUE, root), (DEFS, Value::Array(list))]).into() }
}

/// Rewrites the elements of an array, which begin at `starts` and run to the end of `out`.
fn fold_elements(out: &mut String, starts: &[usize], per_line: usize) {
    let text = out.split_off(starts[0]);
    let ends = starts[1..].iter().map(|end| end - starts[0]).chain([text.len()]);
    let mut in_line = 0;
    for (start, end) in starts.iter().map(|start| start - starts[0]).zip(ends) {
        let element = &text[start..end];
        let is_scalar = !element.trim_start().starts_with(['[', '{']);
        if is_scalar && (1..per_line).contains(&in_line) {
            out.pop();
            out.extend([" ", element.trim_start()]);
            in_line += 1;
            continue;
        }
        in_line = usize::from(is_scalar);
        let joined = element.lines().map(str::trim_start).collect::<Vec<_>>().join(" ");
        let indent = &element[..element.len() - element.trim_start().len()];
        if joined.len() <= MAX_LINE { out.extend([indent, &joined, "\n"]) } else { out.push_str(element) }
    }
}

/// In each array of more than `per_line` elements, puts that many scalars or one short container on a line.
pub fn fold(indented: &str, per_line: usize) -> String {
    let mut out = String::with_capacity(indented.len());
    // For each open container: if it is an array, where its elements begin.
    let mut open: Vec<Option<Vec<usize>>> = Vec::new();
    for line in indented.split_inclusive('\n') {
        if line.trim_start().starts_with([']', '}']) {
            if let Some(starts) = open.pop().flatten().filter(|starts| starts.len() > per_line) {
                fold_elements(&mut out, &starts, per_line);
            }
        } else if let Some(Some(starts)) = open.last_mut() {
            starts.push(out.len());
        }
        out.push_str(line);
        if line.ends_with("[\n") || line.ends_with("{\n") {
            open.push(line.ends_with("[\n").then(Vec::new));
        }
    }
    out
}
