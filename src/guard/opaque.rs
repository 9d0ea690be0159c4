//! Finding renames where serde shows no shape, from a sample as it was stored and as it saves again.

use std::collections::{BTreeSet, HashMap};

use super::follow::renamed;
use crate::markers::Marker;
use crate::value::{Object, Value};

pub(super) struct Search<'a> {
    pub problems: &'a mut BTreeSet<String>,
    /// Says whether the load ignores the entries with a key. Without it, migrated values are passed over.
    pub is_ignored: Option<&'a dyn Fn(&str) -> bool>,
}

impl Search<'_> {
    /// Compares two values, which steps have come between if they are `migrated`.
    pub fn compare(&mut self, stored: &Value, again: &Value, path: &str, migrated: bool) {
        let (Some(old), Some(new)) = (stored.as_object(), again.as_object()) else {
            return stored
                .iter()
                .zip(again.iter())
                .for_each(|(old, new)| self.compare(old, new, path, migrated));
        };
        let version = |value: &Value| value.marker(Marker::Version).and_then(Value::as_u64).unwrap_or(1);
        let migrated = migrated || version(stored) != version(again);
        if (migrated && self.is_ignored.is_none())
            || stored.marker(Marker::Ref).or(again.marker(Marker::Ref)).is_some()
        {
            return;
        }
        let path = again.marker(Marker::Type).and_then(Value::as_str).unwrap_or(path);
        let (old_entries, new_entries) = (by_key(old), by_key(new));
        let added: Vec<_> = new
            .iter()
            .filter(|(key, _)| !key.is_marker() && !old_entries.contains_key(&key.to_string()))
            .collect();
        // Sets come back in any order, so objects with no key in common may be different members.
        let is_related = new.len() > added.len();
        for (key, value) in old {
            let name = key.to_string();
            match new_entries.get(&name) {
                Some(new) if key.is_marker() => self.compare(value, new, path, migrated),
                Some(new) => self.compare(value, new, &format!("{path}.{key}"), migrated),
                None if key.is_marker()
                    || value.is_null()
                    || !is_related
                    || added.iter().any(|(_, moved)| *moved == value) => {}
                None => {
                    // A step may have given a value to a field that is really new.
                    let may_be_it = |other: &Value| {
                        other.is_null()
                            || (!migrated && std::mem::discriminant(other) == std::mem::discriminant(value))
                    };
                    let is_known =
                        self.problems.iter().any(|problem| problem.contains(&format!(".{key} seems ")));
                    if let Some((successor, _)) = added.iter().find(|(_, other)| may_be_it(other))
                        && (!migrated
                            || (!is_known && self.is_ignored.is_some_and(|is_ignored| is_ignored(&name))))
                    {
                        self.problems.insert(renamed(&format!("{path}.{key}"), &successor.to_string()));
                    }
                }
            }
        }
    }
}

fn by_key(object: &Object) -> HashMap<String, &Value> {
    object.iter().map(|(key, value)| (key.to_string(), value)).collect()
}
