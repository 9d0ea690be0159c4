//! The checks that need no types: ids, references, keys and versions.

use std::collections::{HashMap, HashSet};
use std::fmt::{self, Display};

use scylla_ser::Value;
use scylla_ser::markers::{DEFS, ID, REF, TYPE, VERSION};
use scylla_ser::value::{Key, Object};

use crate::document::{Document, brief, children, id_under, is_marker, label, marker};
use crate::path::{push_index, push_key, shown};

/// A fault, at the first place that has it.
pub struct Finding {
    path: String,
    pub problem: String,
    places: usize,
}

impl Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", shown(&self.path), self.problem)?;
        if self.places > 1 { write!(f, " (in {} places)", self.places) } else { Ok(()) }
    }
}

#[derive(Default)]
pub struct Report {
    pub findings: Vec<Finding>,
    pub references: usize,
}

enum Step {
    Key(&'static Key),
    Index(usize),
    /// A definition under `$defs`, which no path of fields leads to directly.
    Pointee(u64),
}

struct Checker<'a> {
    document: &'a Document,
    steps: Vec<Step>,
    report: Report,
    /// The place of each problem among the findings.
    known: HashMap<String, usize>,
}

impl Checker<'_> {
    fn note(&mut self, problem: String) {
        if let Some(&at) = self.known.get(&problem) {
            return self.report.findings[at].places += 1;
        }
        let mut path = String::new();
        for step in &self.steps {
            match step {
                Step::Key(key) => push_key(&mut path, key),
                Step::Index(index) => push_index(&mut path, *index),
                Step::Pointee(id) => path = format!("#{id}"),
            }
        }
        self.known.insert(problem.clone(), self.report.findings.len());
        self.report.findings.push(Finding { path, problem, places: 1 });
    }

    fn inside(&mut self, step: Step, value: &'static Value) {
        self.steps.push(step);
        self.value(value);
        self.steps.pop();
    }

    fn value(&mut self, value: &'static Value) {
        match value {
            Value::Object(object) => {
                self.markers(value);
                self.entries(object);
            }
            Value::Array(items) => {
                let is_defs = matches!(self.steps.last(), Some(Step::Key(key)) if is_marker(key, &[DEFS]));
                for (index, item) in items.iter().enumerate() {
                    let id = is_defs.then(|| id_under(item, ID)).flatten();
                    self.inside(id.map_or(Step::Index(index), Step::Pointee), item);
                }
            }
            Value::Some(_) => children(value).for_each(|inner| self.value(inner)),
            _ => {}
        }
    }

    fn markers(&mut self, value: &'static Value) {
        if let Some(id) = id_under(value, ID)
            && !std::ptr::eq(self.document.pointees[&id], value)
        {
            self.note(format!("duplicate `$id` {id}"));
        }
        if let Some(id) = id_under(value, REF) {
            self.report.references += 1;
            if !self.document.pointees.contains_key(&id) {
                self.note(format!("`$ref` {id} has no `$id`"));
            }
        }
        let is_valid = |version: f64| (1.0..=u32::MAX.into()).contains(&version) && version.fract() == 0.0;
        if let (Some(_), Some(version)) = (marker(value, &[TYPE]), marker(value, &[VERSION]))
            && !version.as_f64().is_some_and(is_valid)
        {
            self.note(format!("`$version` is {}, not a whole number from 1", brief(version)));
        }
    }

    fn entries(&mut self, object: &'static Object) {
        // Binary tells the key 1 from the key "1".
        let mut seen = HashSet::with_capacity(object.len());
        let mut repeated = HashSet::new();
        for (key, value) in object {
            if !seen.insert((label(key), key.as_str().is_some())) && repeated.insert(label(key)) {
                self.note(format!("duplicate key `{key}`"));
            }
            self.inside(Step::Key(key), value);
        }
    }
}

pub fn check(document: &Document) -> Report {
    let mut checker =
        Checker { document, steps: Vec::new(), report: Report::default(), known: HashMap::new() };
    checker.value(document.root);
    checker.report
}
