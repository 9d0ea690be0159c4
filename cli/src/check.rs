//! The checks that need no types: ids, references and versions.

use std::collections::{BTreeSet, HashSet};

use scylla_ser::value::Object;
use scylla_ser::{Value, markers};

pub struct Counts {
    pub pointees: usize,
    pub references: usize,
}

#[derive(Default)]
struct Checker {
    ids: HashSet<u64>,
    referred: BTreeSet<u64>,
    references: usize,
    problems: Vec<String>,
}

/// An id that is not a number may be the user's own data, such as a URL.
fn id(value: &Value) -> Option<u64> {
    value.as_u64().or_else(|| value.as_str()?.parse().ok())
}

impl Checker {
    fn value(&mut self, value: &Value, in_key: bool) {
        match value {
            Value::Object(object) => self.object(object, in_key),
            _ => value.iter().for_each(|item| self.value(item, in_key)),
        }
    }

    /// In a key's text, what looks like a marker may be a string that the user wrote.
    fn object(&mut self, object: &Object, in_key: bool) {
        let mut seen = HashSet::new();
        let typed = object.keys().any(|key| key.is_marker() && *key == markers::TYPE);
        for (key, value) in object {
            match (key.as_str().filter(|_| key.is_marker()), id(value)) {
                (Some(markers::ID), Some(id)) if !self.ids.insert(id) && !in_key => {
                    self.problems.push(format!("duplicate `$id` {id}"))
                }
                (Some(markers::REF), Some(id)) if !in_key => {
                    self.referred.insert(id);
                    self.references += 1;
                }
                (Some(markers::VERSION), _)
                    if typed
                        && !in_key
                        && !value
                            .as_f64()
                            .is_some_and(|version| version >= 1.0 && version.fract() == 0.0) =>
                {
                    self.problems.push(format!("`$version` is {value}, not a whole number from 1"));
                }
                _ => {}
            }
            match key.as_str() {
                Some(text) if text.starts_with(['{', '[']) => {
                    scylla_ser::from_json(text).iter().for_each(|key| self.value(key, true))
                }
                Some(_) => {}
                None => self.value(&key.to_value(), in_key),
            }
            if !in_key && key.as_str().is_some_and(|text| !seen.insert((text, key.is_marker()))) {
                self.problems.push(format!("duplicate key `{key}`"));
            }
            self.value(value, in_key);
        }
    }
}

pub fn check(document: &Value) -> Result<Counts, String> {
    let mut checker = Checker::default();
    checker.value(document, false);
    let dangling = checker.referred.iter().filter(|id| !checker.ids.contains(id));
    checker.problems.extend(dangling.map(|id| format!("`$ref` {id} has no `$id`")));
    match checker.problems.len() {
        0 => Ok(Counts { pointees: checker.ids.len(), references: checker.references }),
        1..=5 => Err(checker.problems.join("; ")),
        count => Err(format!("{}; and {} more", checker.problems[..5].join("; "), count - 5)),
    }
}
