//! Changing one value of a document, and as few of its bytes as can be.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use scylla_ser::file::Snapshot;
use scylla_ser::markers::{ID, OF, REF, TYPE, VALUE, VALUES, VERSION};
use scylla_ser::tokens::{BinaryReader, BinaryWriter, JsonReader, Token, TokenReader, TokenWriter};
use scylla_ser::value::{Key, Object};
use scylla_ser::{Format, Settings, Value, from_json};

use crate::check::check;
use crate::document::{Document, brief, children, children_mut, id_under, is_marker, label, marker};
use crate::{Result, path};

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
            let models = old.iter().chain(old.last().into_iter().cycle());
            models.zip(items).for_each(|(old, item)| restore_kinds(old, item));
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

/// Where the values along a route lie, from the root inward. Each may end with the punctuation that follows it.
fn spans(mut reader: impl TokenReader, route: &[usize]) -> scylla_ser::Result<Vec<Range<usize>>> {
    let span = |depth: usize| {
        reader.reset();
        for &position in &route[..depth] {
            let is_object = reader.peek()? == Some(Token::StartObject);
            if is_object { reader.read_start_object() } else { reader.read_start_array() }?;
            (0..position).try_for_each(|_| reader.skip())?;
            if is_object {
                reader.read_name()?;
            }
        }
        let start = reader.offset();
        reader.skip().map(|()| start..reader.offset())
    };
    (0..=route.len()).map(span).collect()
}

/// Where the last value on a route lies, if that is in a row of a typed run. Its span is that of its column in the
/// template. See docs/binary-format.md.
fn cell(bytes: &[u8], spans: &[Range<usize>], route: &[usize]) -> Option<Range<usize>> {
    const ROWS: u8 = 46;
    const COLUMN: u8 = 47;
    let &[COLUMN, kind, offset] = bytes.get(spans.last()?.start..)?.first_chunk()? else { return None };
    let (run, row) = spans.iter().zip(route).rfind(|(span, _)| bytes.get(span.start) == Some(&ROWS))?;
    let [_, stride, count @ ..] = &bytes[run.start..] else { return None };
    let rows = run.start + 3 + count.iter().take_while(|&&byte| byte >= 0x80).count();
    let start = rows + row * usize::from(*stride) + usize::from(offset);
    let width = match kind {
        1..=3 => 1,
        4 | 5 => 2,
        33 => 3,
        6 | 7 | 10 => 4,
        _ => 8,
    };
    (start + width <= bytes.len()).then_some(start..start + width)
}

/// The ways to store `value` in binary, in place of `len` bytes.
fn encodings(value: &Value, len: usize, settings: &Settings) -> Vec<Vec<u8>> {
    // In a run a number has no tag, and the width of its neighbours.
    let bare = match (value, len) {
        (Value::Number(number), 4) if number.is_float() => {
            Some((number.as_f64() as f32).to_le_bytes().to_vec())
        }
        (Value::Number(number), 8) if number.is_float() => Some(number.as_f64().to_le_bytes().to_vec()),
        (Value::Number(number), 1..=8) => number.as_integer().map(|n: i128| n.to_le_bytes()[..len].to_vec()),
        (Value::Bool(flag), 1) => Some(vec![u8::from(*flag)]),
        _ => None,
    };
    // Compact binary may number names that the rest of the document has numbered otherwise. Tokens number none.
    let mut tokens = BinaryWriter::with_settings(settings);
    let spelled_out = tokens.write_value(value).and_then(|()| tokens.finish());
    let compact = settings.clone().format(Format::Binary).skip_defaults(true).serialize(value);
    [compact.ok(), bare, spelled_out.ok()].into_iter().flatten().collect()
}

/// Unlike `==`, it minds the order and the kinds of keys.
fn is_exactly(found: &Value, expected: &Value) -> bool {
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
        _ => found == expected,
    }
}

/// The bytes of a document that reads as `expected`, and differs from `snapshot` only along `route`.
///
/// A value in binary may define names for the rest of the document, or lie in a run. So each attempt is read
/// back, and if it is wrong, the next one writes the enclosing value afresh.
fn splice(
    snapshot: &Snapshot,
    route: &[usize],
    expected: &Value,
    json: &str,
    settings: &Settings,
) -> Result<Vec<u8>> {
    let (bytes, format) = (snapshot.bytes(), snapshot.format());
    let attempt = |span: &Range<usize>, replacement: &[u8]| {
        let spliced = [&bytes[..span.start], replacement, &bytes[span.end..]].concat();
        let read = Snapshot::from_bytes(spliced, format, settings);
        read.load().is_ok_and(|found| is_exactly(&found, expected)).then(|| read.bytes().to_vec())
    };
    let spliced = if format == Format::Json {
        let text = str::from_utf8(bytes)?;
        let span = spans(JsonReader::with_settings(text, settings), route)?.pop().unwrap_or_default();
        let punctuation = bytes[span.clone()].iter().rev().take_while(|byte| b", \t\r\n".contains(byte));
        attempt(&(span.start..span.end - punctuation.count()), json.as_bytes())
    } else {
        let mut enclosing = vec![expected];
        for &position in route {
            enclosing.extend(enclosing.last().and_then(|parent| children(parent).nth(position)));
        }
        let mut spans = spans(BinaryReader::with_settings(bytes, settings), route)?;
        if let Some(cell) = cell(bytes, &spans, route) {
            spans[route.len()] = cell;
        }
        spans.iter().zip(enclosing).rev().find_map(|(span, value)| {
            encodings(value, span.len(), settings).iter().find_map(|encoded| attempt(span, encoded))
        })
    };
    Ok(spliced.ok_or("the save cannot hold that value there")?)
}

/// The bare document with `json` at `path`, and a line that says what has changed.
pub fn set(snapshot: &Snapshot, path: &str, json: &str, settings: &Settings) -> Result<(Vec<u8>, String)> {
    let given: Value = settings.deserialize(json.as_bytes()).map_err(|error| {
        format!("the new value is not JSON: {error}; a string needs its quotes, as in '\"Ada\"'")
    })?;
    let document = Document::load(snapshot)?;
    let old = target(&document, path::find(&document, path)?, &given);
    let mut route =
        route(document.root, old).ok_or("that value is stored in the key of a map; set the map")?;
    route.reverse();

    let mut new = keep_markers(old, given.clone());
    // The text as it was given has all the digits of a long decimal.
    let json = if is_exactly(&new, &given) { json.trim().to_owned() } else { new.to_string() };
    if snapshot.format() == Format::Binary {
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
    Ok((splice(snapshot, &route, expected.root, &json, settings)?, change))
}
