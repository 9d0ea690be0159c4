//! Changing one value of a document, and as few of its bytes as can be.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use scylla_ser::file::Snapshot;
use scylla_ser::markers::{ID, OF, REF, TYPE, VALUE, VALUES, VERSION};
use scylla_ser::tokens::{JsonReader, Token, TokenReader};
use scylla_ser::value::{Key, Number, Object};
use scylla_ser::{Format, Settings, Value, from_json};

use crate::check::check;
use crate::document::{
    Document, brief, children, children_mut, id_under, is_exactly, is_marker, label, load_exactly, marker,
};
use crate::tags::Node;
use crate::{Result, digits, path, retag};

const CANNOT_HOLD: &str = "the save cannot hold that value there";
const TYPE_MARKERS: &[&str] = &[TYPE, OF, VERSION];

/// What `new` is to replace, given that a path has led to `found`.
fn target(document: &Document, mut found: &'static Value, new: &Value) -> &'static Value {
    if new.is_null() || id_under(new, REF).is_some() {
        return found;
    }
    // Payloads may wrap each other, even in a ring.
    for _ in 0..u16::MAX {
        found = document.follow(found);
        let states_markers = marker(new, &[ID]).is_some()
            || (marker(found, TYPE_MARKERS).is_some() && marker(new, TYPE_MARKERS).is_some());
        match marker(found, &[VALUE, VALUES]) {
            Some(payload) if !states_markers => found = payload,
            _ => break,
        }
    }
    found
}

/// Without its version a value would be migrated again, and without its id it would lose its links.
fn keep_markers(old: &Value, new: Value) -> Value {
    if new.is_null() || id_under(&new, REF).is_some() {
        return new;
    }
    let is_lost = |key: &Key| {
        [&[ID][..], TYPE_MARKERS].iter().any(|names| is_marker(key, names) && marker(&new, names).is_none())
    };
    let entries = old.as_object().into_iter().flatten();
    let mut kept: Object =
        entries.filter(|(key, _)| is_lost(key)).map(|(key, value)| (key.clone(), value.clone())).collect();
    match new {
        _ if kept.is_empty() => return new,
        Value::Object(entries) => kept.extend(entries),
        payload => kept.push(VALUE, payload),
    }
    kept.into()
}

/// Gives `new`, which came as JSON, those of the kinds in `old` that only binary has.
fn restore_kinds(old: &Value, new: &mut Value) {
    match (old, &mut *new) {
        (Value::Number(number), _) if number.is_float() => {
            let float = new.as_f64().map(Value::from);
            if let Some(float) = float {
                *new = if float == *old && number.as_f64() != 0.0 { old.clone() } else { float };
            }
        }
        (Value::Bytes(_), Value::Array(items)) => {
            if let Some(bytes) = items.iter().map(|item| item.as_u64()?.try_into().ok()).collect() {
                *new = Value::Bytes(bytes);
            }
        }
        (Value::Array(old), Value::Array(items)) => {
            // An element that has only moved is its own model, since its neighbours may be of other kinds.
            let by_text: HashMap<_, _> = old.iter().map(|item| (item.to_string(), item)).collect();
            for (at, item) in items.iter_mut().enumerate() {
                let text = item.to_string();
                let in_place = old.get(at).or(old.last());
                let moved = by_text.get(&text).copied();
                if let Some(model) = in_place.filter(|old| old.to_string() == text).or(moved).or(in_place) {
                    restore_kinds(model, item);
                }
            }
        }
        (Value::Object(old), Value::Object(entries)) => {
            let by_label: HashMap<_, _> = old.iter().map(|entry| (label(entry.0), entry)).collect();
            let has_text_keys = old.keys().all(|key| key.as_str().is_some());
            for (mut key, mut value) in std::mem::take(entries) {
                if let Some(&(old_key, old)) = by_label.get(&*label(&key)) {
                    key = old_key.clone();
                    restore_kinds(old, &mut value);
                } else if !has_text_keys && let Ok(parsed) = from_json::<Value>(&label(&key)) {
                    key = parsed.into();
                }
                entries.push(key, value);
            }
        }
        _ => {}
    }
}

/// The position of each step from `value` down to `target`, innermost first.
fn route(value: &Value, target: &Value) -> Option<Vec<usize>> {
    if std::ptr::eq(value, target) {
        return Some(Vec::new());
    }
    let (at, mut steps) =
        children(value).enumerate().find_map(|(at, child)| Some((at, route(child, target)?)))?;
    steps.push(at);
    Some(steps)
}

/// Where the value at the end of a route lies in a JSON text.
fn span(text: &str, route: &[usize], settings: &Settings) -> Result<Range<usize>> {
    let mut reader = JsonReader::with_settings(text, settings);
    for &position in route {
        let is_object = reader.peek()? == Some(Token::StartObject);
        if is_object { reader.read_start_object() } else { reader.read_start_array() }?;
        (0..position).try_for_each(|_| reader.skip())?;
        if is_object {
            reader.read_name()?;
        }
    }
    let start = reader.offset();
    reader.skip()?;
    let with_punctuation = text.get(start..reader.offset()).ok_or(CANNOT_HOLD)?;
    Ok(start..start + with_punctuation.trim_end_matches([',', ' ', '\t', '\r', '\n']).len())
}

/// The bare document with `json` at `path`, and a line that says what has changed.
pub fn set(snapshot: &Snapshot, path: &str, json: &str, settings: &Settings) -> Result<(Vec<u8>, String)> {
    let mut given: Value = settings.deserialize(json.as_bytes()).map_err(|error| {
        format!("the new value is not JSON: {error}; a string needs its quotes, as in '\"Ada\"'")
    })?;
    let format = snapshot.format();
    if format == Format::Json {
        digits::keep(&mut given, json.as_bytes());
    }
    let document = Document::load(snapshot)?;
    let old = target(&document, path::find(&document, path)?, &given);
    let mut route =
        route(document.root, old).ok_or("that value is stored in the key of a map; set the map")?;
    route.reverse();

    let mut new = keep_markers(old, given.clone());
    let text =
        if is_exactly(&new, &given) { json.trim().to_owned() } else { digits::restore(&new.to_string()) };
    if format == Format::Binary {
        if let Some(number) = digits::first_rounded(json.as_bytes())
            && !old.as_number().is_some_and(Number::is_float)
        {
            return Err(
                format!("binary would round {number}; give fewer digits, or a decimal in quotes").into()
            );
        }
        restore_kinds(old, &mut new);
    }
    let change = format!("{}: {} -> {}", path::shown(path), brief(old), brief(&new));
    let mut root = document.root.clone();
    let place = route.iter().try_fold(&mut root, |parent, &position| children_mut(parent).nth(position));
    *place.ok_or("internal error")? = new;

    let expected = Document::new(root);
    let known: HashSet<_> = check(&document).findings.into_iter().map(|finding| finding.problem).collect();
    if let Some(finding) = check(&expected).findings.iter().find(|finding| !known.contains(&finding.problem))
    {
        return Err(format!("the save would not load, so it was not changed: {finding}").into());
    }
    let bytes = if format == Format::Json {
        let old_text = str::from_utf8(snapshot.bytes())?;
        let span = span(old_text, &route, settings)?;
        [&old_text[..span.start], &text, &old_text[span.end..]].concat().into_bytes()
    } else {
        let mut tree = Node::parse(snapshot.bytes()).ok_or(CANNOT_HOLD)?;
        retag::update(&mut tree, document.root, expected.root).ok_or(CANNOT_HOLD)?;
        tree.to_bytes()
    };
    let written = Snapshot::from_bytes(bytes, format, settings);
    if !is_exactly(&load_exactly(&written)?, expected.root) {
        return Err(CANNOT_HOLD.into());
    }
    Ok((written.bytes().to_vec(), change))
}
