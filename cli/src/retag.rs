//! Giving a binary document new contents, with its old tags wherever they can hold them.

use std::collections::HashMap;

use scylla_ser::value::{Key, Number, Object};
use scylla_ser::{Settings, Value};

use crate::document::{is_exactly, label};
use crate::tags::{CHAR, DECIMAL, Head, ID, Node, SOME, Table, VARIANT, width};

/// Makes `node`, which reads as `old`, read as `new`.
pub fn update(node: &mut Node, old: &Value, new: &Value) -> Option<()> {
    match (old, new) {
        _ if is_exactly(old, new) => {}
        (Value::Array(old), Value::Array(new)) => update_array(node, old, new)?,
        (Value::Object(old), Value::Object(new)) => update_object(node, old, new)?,
        (Value::Some(old), Value::Some(new)) => update(node.children.last_mut()?, old, new)?,
        _ => *node = tagged_like(node, new).or_else(|| fresh(new))?,
    }
    Some(())
}

fn update_array(node: &mut Node, old: &[Value], new: &[Value]) -> Option<()> {
    let are_same = |&(old, new): &(&Value, &Value)| is_exactly(old, new);
    let start = old.iter().zip(new).take_while(are_same).count();
    let end = old[start..].iter().rev().zip(new[start..].iter().rev()).take_while(are_same).count();
    // One change in place has moved nothing, and its element may be large.
    let may_have_moved =
        if old.len() == new.len() && start + end + 1 == old.len() { 0..0 } else { start..old.len() - end };
    let places: HashMap<_, _> = may_have_moved.map(|at| (old[at].to_string(), at)).collect();
    let mut changed = Vec::new();
    for (at, item) in new.iter().enumerate().take(new.len() - end).skip(start) {
        let moved =
            if places.is_empty() || old.get(at) == Some(item) { None } else { places.get(&item.to_string()) };
        let model = moved.copied().unwrap_or(at.min(old.len().saturating_sub(1)));
        changed.push(modelled(node.children.get(model).zip(old.get(model)), item)?);
    }
    node.children.get(start..old.len() - end)?;
    node.children.splice(start..old.len() - end, changed);
    Some(())
}

fn is_struct(node: &Node) -> bool {
    match &node.head {
        Head::Defined(definition) => definition.table == Table::Layouts,
        head => *head == Head::Object,
    }
}

/// The node that has an object's entries, beneath any id and stamp.
fn body(node: &mut Node) -> &mut Node {
    let is_stamp = |node: &Node| matches!(&node.head, Head::Defined(found) if found.table == Table::Stamps);
    let merges = match (&node.head, &node.children[..]) {
        (Head::Tag(ID, _), [inner]) => is_stamp(inner) || is_struct(inner),
        (Head::Defined(stamp), [inner]) if is_stamp(node) => stamp.body[0] & 1 == 0 && is_struct(inner),
        _ => false,
    };
    if merges { body(&mut node.children[0]) } else { node }
}

fn update_object(node: &mut Node, old: &Object, new: &Object) -> Option<()> {
    let was_map = node.head == Head::Map;
    let body = body(node);
    let has_keys = matches!(body.head, Head::Map | Head::Object | Head::Tag(VARIANT, _));
    let stride = 1 + usize::from(has_keys);
    // The entries before these are markers that tags stand for.
    let markers = old.len().checked_sub(body.children.len() / stride)?;
    let both = || old.iter().zip(new);
    let has_same_shape = old.len() == new.len()
        && both().all(|((old, _), (new, _))| old == new && old.is_marker() == new.is_marker())
        && both().take(markers).all(|((_, old), (_, new))| is_exactly(old, new));
    if has_same_shape {
        let is_wrapper = !has_keys && !is_struct(body);
        for (entry, ((_, old), (_, new))) in body.children.chunks_mut(stride).zip(both().skip(markers)) {
            let value = entry.last_mut()?;
            let was_struct = is_struct(value);
            update(value, old, new)?;
            // Beneath an id or a stamp, a struct would merge with the markers. A map stays their `$value`.
            if is_wrapper && !was_struct && value.head == Head::Object {
                value.head = Head::Map;
            }
        }
        return Some(());
    }
    let entries = old.iter().skip(markers).zip(body.children.chunks(stride));
    let models: HashMap<_, _> = entries.map(|((key, value), nodes)| (label(key), (nodes, value))).collect();
    let first_key = body.children.first().filter(|_| has_keys);
    let mut children = Vec::new();
    for (key, value) in new {
        let model = models.get(&label(key));
        children.push(match model {
            // Whether a reserved key is escaped depends on the tags in front of it.
            Some(([stored, _], _)) if !label(key).starts_with('$') => stored.clone(),
            _ => {
                first_key.and_then(|first| tagged_like(first, &key.to_value())).or_else(|| fresh_key(key))?
            }
        });
        children.push(modelled(model.and_then(|&(nodes, old)| Some((nodes.last()?, old))), value)?);
    }
    *node = Node { head: if was_map { Head::Map } else { Head::Object }, children };
    Some(())
}

fn modelled(model: Option<(&Node, &Value)>, new: &Value) -> Option<Node> {
    let Some((node, old)) = model else { return fresh(new) };
    let mut node = node.clone();
    update(&mut node, old, new).map(|()| node)
}

/// `new` as the kind of scalar that `model` is, if that holds it.
fn tagged_like(model: &Node, new: &Value) -> Option<Node> {
    let Head::Tag(tag, _) = model.head else { return None };
    let bits: u128 = match (tag, new) {
        (1, Value::Bool(flag)) => (*flag).into(),
        (2..=9 | 33, Value::Number(number)) => {
            let (integer, bits): (i128, _) = (number.as_integer()?, 8 * width(tag)?);
            let least = if matches!(tag, 3 | 4 | 6 | 8) { -1 << (bits - 1) } else { 0 };
            (least..least + (1 << bits)).contains(&integer).then_some(integer as u128)?
        }
        (10, Value::Number(number)) => as_f32(*number)?.to_bits().into(),
        (35..=44 | 58..=63, Value::Number(number)) => return fresh(&as_f32(*number)?.into()),
        (11, Value::Number(number)) if number.is_float() => number.as_f64().to_bits().into(),
        (21, Value::Number(number)) => number.as_integer::<i128>()? as u128,
        (22, Value::Number(number)) => number.as_integer()?,
        (CHAR, Value::String(text)) => text.parse::<char>().ok()?.into(),
        (DECIMAL, Value::String(text)) => decimal(text)?,
        _ => return None,
    };
    Some(Node::scalar(tag, &bits.to_le_bytes()[..width(tag)?]))
}

fn as_f32(number: Number) -> Option<f32> {
    let narrow = number.as_f64() as f32;
    (Number::from(narrow) == number).then_some(narrow)
}

/// .NET's layout: a 96-bit integer, then a word with the scale and the sign.
fn decimal(text: &str) -> Option<u128> {
    let digits = text.strip_prefix('-').unwrap_or(text);
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let integer: u128 = [whole, fraction].concat().parse().ok()?;
    let (scale, sign) = (fraction.len() as u128, u128::from(text.starts_with('-')));
    (integer >> 96 == 0 && scale <= 28).then_some(integer | scale << 112 | sign << 127)
}

fn fresh_key(key: &Key) -> Option<Node> {
    fresh(&if key.as_str().is_some() { Value::from(&*label(key)) } else { key.to_value() })
}

/// A value that replaces nothing of its kind. Its markers are stored as ordinary keys.
fn fresh(value: &Value) -> Option<Node> {
    let (head, children): (_, Option<_>) = match value {
        Value::Array(items) => (Head::Array, items.iter().map(fresh).collect()),
        Value::Object(entries) => {
            (Head::Object, entries.iter().flat_map(|(key, value)| [fresh_key(key), fresh(value)]).collect())
        }
        Value::Some(inner) => (Head::Tag(SOME, Vec::new()), fresh(inner).map(|inner| vec![inner])),
        scalar => return Node::parse(&Settings::compact_binary().serialize(scalar).ok()?),
    };
    Some(Node { head, children: children? })
}
