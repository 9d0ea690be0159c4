//! A document's markers, keys and pointers, as they look without the game's types.

use std::borrow::Cow;
use std::collections::HashMap;

use scylla_ser::file::Snapshot;
use scylla_ser::markers::{DEFS, ID, OF, REF, SOME, TYPE, VALUE, VALUES, VERSION};
use scylla_ser::value::{Key, Object};
use scylla_ser::{Format, Result, Value, from_json};

use crate::digits;

/// A document's value, with all the digits of its numbers.
pub fn load_exactly(snapshot: &Snapshot) -> Result<Value> {
    let mut root = snapshot.load()?;
    if snapshot.format() == Format::Json {
        digits::keep(&mut root, snapshot.bytes());
    }
    Ok(root)
}

/// Keeps a value until the process ends, which is quicker than freeing a large one.
pub fn keep(value: Value) -> &'static Value {
    Box::leak(Box::new(value))
}

pub fn is_marker(key: &Key, names: &[&str]) -> bool {
    key.is_marker() && key.as_str().is_some_and(|text| names.contains(&text))
}

/// The value under one of these markers.
pub fn marker<'a>(value: &'a Value, names: &[&str]) -> Option<&'a Value> {
    value.as_object()?.iter().find(|(key, _)| is_marker(key, names)).map(|(_, value)| value)
}

/// The number under `$id` or `$ref`. Any other id may be the user's own data, such as a URL.
pub fn id_under(value: &Value, name: &str) -> Option<u64> {
    let id = marker(value, &[name])?;
    let whole_float = || id.as_f64().filter(|id| id.fract() == 0.0 && *id >= 0.0).map(|id| id as u64);
    id.as_u64().or_else(|| id.as_str()?.parse().ok()).or_else(whole_float)
}

/// Whether the key stands between a value's markers and the value itself. Paths leave it out.
pub fn is_payload(key: &Key) -> bool {
    is_marker(key, &[VALUE, VALUES])
}

/// An object's entries, without those that only say where its pointee is stored.
pub fn fields(value: &Value) -> impl Iterator<Item = (&Key, &Value)> {
    let is_pointer = id_under(value, ID).is_some();
    let entries = value.as_object().into_iter().flatten();
    entries.filter(move |(key, _)| !(is_pointer && is_marker(key, &[ID])))
}

pub fn children(value: &Value) -> impl Iterator<Item = &Value> {
    let inner = if let Value::Some(inner) = value { Some(&**inner) } else { None };
    value.iter().chain(inner)
}

pub fn children_mut(value: &mut Value) -> Box<dyn Iterator<Item = &mut Value> + '_> {
    match value {
        Value::Some(inner) => Box::new(std::iter::once(&mut **inner)),
        _ => Box::new(value.iter_mut()),
    }
}

/// Shows `visit` the value and all that it holds, apart from keys.
pub fn walk<'a>(value: &'a Value, visit: &mut impl FnMut(&'a Value)) {
    visit(value);
    if matches!(value, Value::Array(_) | Value::Object(_) | Value::Some(_)) {
        children(value).for_each(|child| walk(child, visit));
    }
}

/// A key's text, which is the same in both formats. A user's key that looks like a marker gains a `$`.
pub fn label(key: &Key) -> Cow<'_, str> {
    let is_reserved = |text: &str| {
        let names = [ID, REF, OF, TYPE, VERSION, VALUE, VALUES, DEFS, SOME];
        text.starts_with('$') && names.iter().any(|name| name[1..] == *text.trim_start_matches('$'))
    };
    match key.as_str() {
        Some(text) if is_reserved(text) && !key.is_marker() => format!("${text}").into(),
        Some(text) => text.into(),
        None => match key.to_string() {
            // JSON has rules of its own for a key such as `Some("a")`, so ask it.
            quoted if quoted.starts_with('"') => {
                let json = Value::from(Object::from_iter([(key.clone(), Value::Null)])).to_string();
                let read = from_json::<Object>(&json).ok();
                read.and_then(|object| object.keys().next().map(Key::to_string)).unwrap_or(quoted).into()
            }
            text => text.into(),
        },
    }
}

/// The key as a value, if it holds a pointer. In JSON such a key is text.
pub fn pointer_key(key: &Key) -> Option<Value> {
    let may_hold = match key.as_str() {
        Some(text) => text.starts_with(['{', '[']),
        None => !key.to_value().is_number(),
    };
    let text = may_hold.then(|| label(key))?;
    (text.contains("\"$id\"") || text.contains("\"$ref\"")).then(|| from_json(&text).ok())?
}

/// A loaded document, and where each of its pointees is defined.
pub struct Document {
    pub root: &'static Value,
    pub pointees: HashMap<u64, &'static Value>,
    pub has_pointer_keys: bool,
    pub has_duplicate_ids: bool,
}

impl Document {
    pub fn load(snapshot: &Snapshot) -> Result<Self> {
        load_exactly(snapshot).map(Self::new)
    }

    pub fn new(root: Value) -> Self {
        let (root, pointees) = (keep(root), HashMap::new());
        let mut document = Self { root, pointees, has_pointer_keys: false, has_duplicate_ids: false };
        let mut keys = Vec::new();
        document.has_duplicate_ids = document.index(root, &mut keys);
        document.has_pointer_keys = !keys.is_empty();
        // In a key's text, what looks like a second definition may be a string that the user wrote.
        while let Some(key) = keys.pop() {
            document.index(keep(key), &mut keys);
        }
        document
    }

    /// Adds the definitions in `value`, and says whether it has met any id again.
    fn index(&mut self, value: &'static Value, keys: &mut Vec<Value>) -> bool {
        let mut repeats = false;
        walk(value, &mut |value| {
            let Value::Object(object) = value else { return };
            keys.extend(object.keys().filter_map(pointer_key));
            if let Some(id) = id_under(value, ID) {
                repeats |= !std::ptr::eq(*self.pointees.entry(id).or_insert(value), value);
            }
        });
        repeats
    }

    /// The id and the definition that `value` leads to, if it is a pointer.
    pub fn pointee(&self, value: &Value) -> Option<(u64, &'static Value)> {
        let is_link = |object: &Object| object.keys().all(|key| is_marker(key, &[REF, DEFS]));
        let id = if is_link(value.as_object()?) { id_under(value, REF) } else { id_under(value, ID) }?;
        Some((id, self.pointees.get(&id)?))
    }

    /// The definition that `value` leads to, or else `value`.
    pub fn follow(&self, value: &'static Value) -> &'static Value {
        self.pointee(value).map_or(value, |(_, definition)| definition)
    }
}

/// A pointee without its `$id`, if that is all that wraps it.
pub fn unwrapped(value: &Value) -> &Value {
    let mut entries = fields(value);
    match (entries.next(), entries.next()) {
        (Some((key, payload)), None) if is_payload(key) => payload,
        _ => value,
    }
}

/// A value's JSON, shortened to fit in a line.
pub fn brief(value: &Value) -> String {
    const MAX_CHARS: usize = 100;
    let mut text = digits::restore(&unwrapped(value).to_string());
    if let Some((end, _)) = text.char_indices().nth(MAX_CHARS) {
        text.replace_range(end.., "...");
    }
    text
}

/// Unlike `==`, it minds the order and the kinds of keys, and the sign of zero.
pub fn is_exactly(found: &Value, expected: &Value) -> bool {
    match (found, expected) {
        (Value::Object(a), Value::Object(b))
            if a.len() != b.len()
                || a.keys().zip(b.keys()).any(|(a, b)| a != b || a.is_marker() != b.is_marker()) =>
        {
            false
        }
        (Value::Array(a), Value::Array(b)) if a.len() != b.len() => false,
        (Value::Object(_), Value::Object(_)) | (Value::Array(_), Value::Array(_)) => {
            found.iter().zip(expected.iter()).all(|(found, expected)| is_exactly(found, expected))
        }
        (Value::Number(a), Value::Number(b)) if a.as_f64() == 0.0 => {
            a == b && a.as_f64().to_bits() == b.as_f64().to_bits()
        }
        _ => found == expected,
    }
}
