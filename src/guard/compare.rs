//! Which differences between an old schema and today's would lose data.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::schema::{Member, Route, Schema, Shape, Type};
use crate::codec::{Body, Fields, Need, Style, Terms};
use crate::markers::Marker;
use crate::value::{Object, Value};

struct Comparison<'a> {
    old: &'a Schema,
    new: &'a Schema,
    visited: HashSet<(usize, usize)>,
    problems: BTreeSet<String>,
}

/// One sentence for each harmful change.
pub(super) fn problems(old: &Schema, new: &Schema) -> BTreeSet<String> {
    let mut comparison = Comparison { old, new, visited: HashSet::new(), problems: BTreeSet::new() };
    comparison.compare(0, 0, "the root");
    // A version bump excuses a type's own changes, but not those of the marked types inside it.
    let only = |schema: &Schema, name: &str| {
        let mut named = (0..schema.types.len())
            .filter(|&at| schema.types[at].marked.as_ref().is_some_and(|marked| marked.name == name));
        named.next().filter(|_| named.next().is_none())
    };
    for name in old.types.iter().filter_map(|ty| Some(&ty.marked.as_ref()?.name)) {
        if let Some((old, new)) = only(old, name).zip(only(new, name)) {
            comparison.compare(old, new, name);
        }
    }
    comparison.problems
}

/// The least and greatest integer that a scalar holds exactly.
fn range(scalar: &str) -> Option<(i128, u128)> {
    let (kind, bits) = scalar.split_at_checked(1)?;
    let unused = 128u32.checked_sub(bits.parse().ok()?)?;
    match (kind, bits) {
        ("u", _) => Some((0, u128::MAX.checked_shr(unused)?)),
        ("i", _) => Some((i128::MIN.checked_shr(unused)?, u128::MAX.checked_shr(unused + 1)?)),
        ("f", "32") => Some((-(1 << 24), 1 << 24)),
        ("f", "64") => Some((-(1 << 53), 1 << 53)),
        _ => None,
    }
}

fn widens(old: &str, new: &str) -> bool {
    let contained = range(old).zip(range(new)).is_some_and(|(old, new)| new.0 <= old.0 && old.1 <= new.1);
    old == new
        || (old, new) == ("char", "string")
        || (contained && (!old.starts_with('f') || new.starts_with('f')))
}

fn find(members: &[Member], name: &str) -> Option<usize> {
    members.iter().find(|(member, _)| member == name).map(|(_, index)| *index)
}

fn describe(ty: &Type) -> &str {
    match &ty.shape {
        _ if !ty.name.is_empty() => &ty.name,
        Shape::Scalar(name) => name,
        Shape::Option(_) => "an option",
        Shape::Seq(_) => "a sequence",
        Shape::Map(..) => "a map",
        Shape::Tuple(_) => "a tuple",
        _ => "a struct",
    }
}

/// Those of today's `fields` that must be stored, and that data of the `old` shape does not have.
fn lacking_fields(fields: &Fields, terms: &Terms<'_>, old: &Shape, new: &Shape) -> Vec<String> {
    let lacking: Vec<_> = match (fields.style, old, new) {
        (Style::Struct, Shape::Struct { fields: old, .. }, Shape::Struct { required, .. }) => {
            let stored: Vec<_> =
                old.iter().filter_map(|(name, _)| terms.field_name(terms.variant_of(fields), name)).collect();
            let needed = fields.fields.iter().filter(|field| required.iter().any(|name| name == field.name));
            needed
                .filter(|field| !stored.iter().any(|key| *key == field.name || field.aliases.contains(key)))
                .collect()
        }
        (Style::Tuple, Shape::Tuple(old), _) => {
            fields.fields.iter().skip(old.len()).filter(|field| field.need != Need::Defaulted).collect()
        }
        _ => Vec::new(),
    };
    lacking.iter().map(|field| field.name.to_owned()).collect()
}

impl Comparison<'_> {
    /// `place` names the type and field that hold these two.
    fn compare(&mut self, old_index: usize, new_index: usize, place: &str) {
        let (Some(old), Some(new)) = (self.old.types.get(old_index), self.new.types.get(new_index)) else {
            return;
        };
        // Scalars are shared by every field that has one, and each must be named.
        let is_named = !old.name.is_empty() && !new.name.is_empty();
        if (is_named || old.marked.is_some()) && !self.visited.insert((old_index, new_index)) {
            return;
        }
        if let (Shape::Option(inner), false) =
            (&new.shape, matches!(old.shape, Shape::Option(_)) || new.marked.is_some())
        {
            self.visited.remove(&(old_index, new_index));
            return self.compare(old_index, *inner, place);
        }
        let (from, name) = (old.marked.as_ref().map_or(1, |marked| marked.version), describe(new));
        let (to, paths) =
            new.marked.as_ref().map_or((1, &[][..]), |marked| (marked.version, &marked.migrates_from));
        let once_loaded = old.marked.iter().flat_map(|marked| &marked.migrates_from).chain([&from]);
        for lost in once_loaded.filter(|&&version| version != to && !paths.contains(&version)) {
            self.problems.insert(format!("{name} has no migration path from version {lost} to version {to}"));
        }
        if from == to {
            self.compare_shapes(old_index, new_index, place);
        }
        if let Some(route) =
            new.marked.iter().flat_map(|marked| &marked.routes).find(|route| route.from == from)
        {
            self.compare_across(route, name, &old.shape, &new.shape);
        }
    }

    /// Finds the fields that old data lacks even after the steps of `route`.
    fn compare_across(&mut self, route: &Route, owner: &str, old: &Shape, new: &Shape) {
        let terms = Terms { renames: &route.renames, ..Terms::CURRENT };
        let mut lacking = Vec::new();
        match (route.body, old, new) {
            (Body::Struct(fields), ..) => lacking = lacking_fields(fields, &terms, old, new),
            (Body::Enum(variants), Shape::Enum(old), Shape::Enum(new)) => {
                for (stored, old) in old {
                    let name = terms.renamed_variant(stored).unwrap_or(stored);
                    if let (Ok(variant), Some(old), Some(new)) =
                        (variants.find(name), self.old.types.get(*old), find(new, name))
                    {
                        let (fields, mut terms) = (&variants.variants[variant], terms);
                        terms.meet_variant(stored, fields);
                        let names = lacking_fields(fields, &terms, &old.shape, &self.new.types[new].shape);
                        lacking.extend(names.iter().map(|field| format!("{}.{field}", fields.name)));
                    }
                }
            }
            (Body::Enum(_), ..) => {}
        }
        for name in lacking.iter().filter(|name| !route.adds.contains(&name.as_str())) {
            self.problems.insert(format!(
                "{owner}.{name} is new, has no default and is in no step's `adds`, so saves of version {} lack it",
                route.from
            ));
        }
    }

    fn compare_shapes(&mut self, old_index: usize, new_index: usize, place: &str) {
        let (old, new) = (&self.old.types[old_index], &self.new.types[new_index]);
        let owner = if new.name.is_empty() { place } else { &new.name };
        let is_byte = |schema: &Schema, index: usize| {
            schema.types.get(index).is_some_and(|ty| ty.shape == Shape::Scalar("u8".into()))
        };
        match (&old.shape, &new.shape) {
            (Shape::Opaque, _) | (_, Shape::Opaque) => {}
            (Shape::Option(old), Shape::Option(new)) | (Shape::Seq(old), Shape::Seq(new)) => {
                self.compare(*old, *new, place)
            }
            (Shape::Newtype(old), Shape::Newtype(new)) => self.compare(*old, *new, owner),
            (Shape::Newtype(old), _) if *old != old_index => self.compare(*old, new_index, place),
            (_, Shape::Newtype(new)) if *new != new_index => self.compare(old_index, *new, place),
            (Shape::Scalar(old), Shape::Scalar(new)) if widens(old, new) => {}
            (Shape::Seq(item), Shape::Scalar(bytes)) if bytes == "bytes" && is_byte(self.old, *item) => {}
            (Shape::Scalar(bytes), Shape::Seq(item)) if bytes == "bytes" && is_byte(self.new, *item) => {}
            (Shape::Map(old_key, old_value), Shape::Map(new_key, new_value)) => {
                self.compare(*old_key, *new_key, &format!("a key of {place}"));
                self.compare(*old_value, *new_value, place);
            }
            (Shape::Tuple(old), Shape::Tuple(new)) if old.len() == new.len() => {
                old.iter()
                    .zip(new)
                    .enumerate()
                    .for_each(|(at, (old, new))| self.compare(*old, *new, &format!("{owner}.{at}")));
            }
            (Shape::Tuple(old), Shape::Seq(new)) => {
                old.iter().for_each(|old| self.compare(*old, *new, place))
            }
            (Shape::Struct { fields: old, required: was }, Shape::Struct { fields: new, required }) => {
                self.compare_fields(owner, (old, was), (new, required));
            }
            (Shape::Enum(old), Shape::Enum(new)) => self.compare_members(owner, "variant", old, new),
            (Shape::Trait(old), Shape::Trait(new)) => self.compare_members(owner, "type", old, new),
            _ => {
                _ = self.problems.insert(format!(
                    "{place} changed from {} to {}",
                    describe(old),
                    describe(new)
                ))
            }
        }
    }

    fn compare_members(&mut self, owner: &str, kind: &str, old: &[Member], new: &[Member]) {
        for (name, old) in old {
            match find(new, name) {
                Some(new) => self.compare(*old, new, &format!("{owner}::{name}")),
                None => _ = self.problems.insert(format!("{owner} no longer has the {kind} `{name}`")),
            }
        }
    }

    fn compare_fields(
        &mut self,
        owner: &str,
        (old, was): (&[Member], &[String]),
        (new, required): (&[Member], &[String]),
    ) {
        let added: Vec<_> = new.iter().filter(|(name, _)| find(old, name).is_none()).collect();
        let mut explained = Vec::new();
        for (name, old_type) in old {
            if let Some(new_type) = find(new, name) {
                self.compare(*old_type, new_type, &format!("{owner}.{name}"));
            } else if let Some((successor, _)) =
                added.iter().find(|(_, new_type)| self.fits(*old_type, *new_type))
            {
                self.problems.insert(format!(
                    "{owner}.{name} seems to be renamed to `{successor}`, so its stored value is dropped"
                ));
                explained.push(successor);
            }
        }
        // A field that is still read but no longer required may have become another's alias.
        let mut aliases: Vec<_> =
            was.iter().filter(|name| !required.contains(name)).filter_map(|name| find(new, name)).collect();
        for name in required.iter().filter(|name| find(old, name).is_none() && !explained.contains(name)) {
            match aliases.iter().position(|alias| Some(*alias) == find(new, name)) {
                Some(at) => _ = aliases.remove(at),
                None => {
                    _ = self
                        .problems
                        .insert(format!("{owner}.{name} is new and has no default, so old saves lack it"))
                }
            }
        }
    }

    fn fits(&self, old: usize, new: usize) -> bool {
        let mut trial = Comparison { visited: self.visited.clone(), problems: BTreeSet::new(), ..*self };
        trial.compare(old, new, "");
        trial.problems.is_empty()
    }
}

fn marker(object: &Object, marker: Marker) -> Option<&Value> {
    object.iter().find(|(key, _)| key.marker() == Some(marker)).map(|(_, value)| value)
}

/// Finds renames where serde shows no shape, from a sample as it was stored and as it saves again.
pub(super) fn lost_values(stored: &Value, again: &Value, path: &str, problems: &mut BTreeSet<String>) {
    let (Some(old), Some(new)) = (stored.as_object(), again.as_object()) else {
        return stored.iter().zip(again.iter()).for_each(|(old, new)| lost_values(old, new, path, problems));
    };
    let version = |object| marker(object, Marker::Version).and_then(Value::as_u64).unwrap_or(1);
    if version(old) != version(new) || marker(old, Marker::Ref).or(marker(new, Marker::Ref)).is_some() {
        return;
    }
    let path = marker(new, Marker::Type).and_then(Value::as_str).unwrap_or(path);
    let index =
        |object: &Object| object.keys().map(ToString::to_string).zip(0..).collect::<HashMap<_, usize>>();
    let (old_keys, new_keys, new_values) = (index(old), index(new), new.values().collect::<Vec<_>>());
    let added: Vec<_> = new
        .iter()
        .filter(|(key, _)| key.marker().is_none() && !old_keys.contains_key(&key.to_string()))
        .collect();
    // Sets come back in any order, so objects with no key in common may be different members.
    let related = new.len() > added.len();
    for (key, value) in old {
        match new_keys.get(&key.to_string()) {
            Some(&at) if key.marker().is_some() => lost_values(value, new_values[at], path, problems),
            Some(&at) => lost_values(value, new_values[at], &format!("{path}.{key}"), problems),
            None if key.marker().is_some()
                || value.is_null()
                || !related
                || added.iter().any(|(_, moved)| *moved == value) => {}
            None => {
                let same_kind = |other: &Value| {
                    other.is_null() || std::mem::discriminant(other) == std::mem::discriminant(value)
                };
                if let Some((successor, _)) = added.iter().find(|(_, other)| same_kind(other)) {
                    problems.insert(format!(
                        "{path}.{key} seems to be renamed to `{successor}`, so its stored value is dropped"
                    ));
                }
            }
        }
    }
}
