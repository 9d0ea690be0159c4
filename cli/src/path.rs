//! Paths such as `party[2].level`, `prices["long sword"]` and `#57.level`.

use std::fmt::Write;

use scylla_ser::Value;
use scylla_ser::markers::{SOME, VALUE, VALUES};
use scylla_ser::value::Key;

use crate::Result;
use crate::document::{Document, is_payload, label, marker};

pub fn push_key(path: &mut String, key: &Key) {
    if is_payload(key) {
        return;
    }
    let label = label(key);
    if label.is_empty() || !label.chars().all(|c| c.is_alphanumeric() || "_-$".contains(c)) {
        _ = write!(path, "[{}]", Value::from(&*label));
    } else {
        _ = write!(path, "{}{label}", if path.is_empty() { "" } else { "." });
    }
}

pub fn push_index(path: &mut String, index: usize) {
    _ = write!(path, "[{index}]");
}

/// The root's path is empty, and is shown as a dot.
pub fn shown(path: &str) -> &str {
    if path.is_empty() { "." } else { path }
}

/// Splits off the first key or index.
fn first_step(path: &str) -> Option<(String, &str)> {
    let Some(inside) = path.strip_prefix('[') else {
        let path = path.strip_prefix('.').unwrap_or(path);
        let (name, rest) = path.split_at(path.find(['.', '[']).unwrap_or(path.len()));
        return (!name.is_empty()).then(|| (name.into(), rest));
    };
    if !inside.starts_with('"') {
        return inside.split_once(']').map(|(index, rest)| (index.into(), rest));
    }
    let mut strings = serde_json::Deserializer::from_str(inside).into_iter();
    Some((strings.next()?.ok()?, inside[strings.byte_offset()..].strip_prefix(']')?))
}

fn child(document: &Document, parent: &'static Value, step: &str) -> Result<&'static Value> {
    let mut parent = document.follow(parent);
    // Payloads may wrap each other, even in a ring.
    for _ in 0..u16::MAX {
        let found = match parent {
            Value::Array(items) => step.parse().ok().and_then(|index: usize| items.get(index)),
            Value::Object(object) => {
                object.iter().rfind(|(key, _)| label(key) == step).map(|(_, value)| value)
            }
            Value::Some(inner) if step == SOME => Some(&**inner),
            _ => None,
        };
        match (found, marker(parent, &[VALUE, VALUES])) {
            (Some(found), _) => return Ok(found),
            (None, Some(payload)) => parent = document.follow(payload),
            (None, None) => break,
        }
    }
    Err(match parent {
        Value::Array(items) => format!("has {} elements, so there is no [{step}]", items.len()),
        Value::Object(object) => {
            let mut keys: Vec<_> = object.keys().take(31).map(label).collect();
            if let Some(last) = keys.get_mut(30) {
                *last = "...".into();
            }
            format!("has no `{step}`; its keys are: {}", keys.join(", "))
        }
        Value::Bytes(_) => "is bytes, which `get` and `set` take only as a whole".into(),
        _ => "is not an array or an object".into(),
    }
    .into())
}

/// What is stored at `path`. Pointers are followed on the way, but not at the end.
pub fn find(document: &Document, path: &str) -> Result<&'static Value> {
    let invalid = || format!("`{path}` is not a path; write it as party[2].level or prices[\"long sword\"]");
    let (mut value, mut rest) = (document.root, if path == "." { "" } else { path });
    if path.starts_with('#') {
        let (id, after) = first_step(path).ok_or_else(invalid)?;
        let found = id[1..].parse().ok().and_then(|id| document.pointees.get(&id));
        (value, rest) = (found.ok_or_else(|| format!("nothing has the `$id` {}", &id[1..]))?, after);
    }
    while !rest.is_empty() {
        let (step, after) = first_step(rest).ok_or_else(invalid)?;
        let reached = shown(&path[..path.len() - rest.len()]);
        value = child(document, value, &step).map_err(|problem| format!("`{reached}` {problem}"))?;
        rest = after;
    }
    Ok(value)
}
