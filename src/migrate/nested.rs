//! [`Value::migrate_to`]: running a nested value's steps early, for an `edit` step that reaches into it.

use serde::Serialize;

use super::claim::{Stored, Subject};
use super::edit::Draft;
use super::marked::{LoadBody, Making, Target};
use super::run::{Migration, Source, Stage, renames_of, split};
use super::{Routes, Step, StepKind, find_type, load, unreachable_version};
use crate::codec::{Body, Tagging, Terms, unfilled};
use crate::error::{Error, ErrorKind, Result};
use crate::graph;
use crate::limits::Depth;
use crate::markers::{self, Marker};
use crate::read::{Capture, Load, Reader, within_load};
use crate::stack::with_stack_for;
use crate::value::{Key, Object, Value};

/// A `#[serializable]` type that derives both `Serialize` and `Deserialize`, and borrows nothing.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a #[serializable] type that derives Serialize and Deserialize, and borrows nothing"
)]
pub trait Migratable: Serialize + for<'de> LoadBody<'de> {}

impl<T: Serialize + for<'de> LoadBody<'de>> Migratable for T {}

/// A target whose value can be written again.
trait Writable<'de>: Target<'de> {
    fn written(&self, reader: &Reader<'_, 'de>) -> Result<Value>;
}

impl<'de, T: Migratable> Writable<'de> for Making<T, false> {
    fn written(&self, reader: &Reader<'_, 'de>) -> Result<Value> {
        graph::relink(self.0.as_ref().ok_or_else(unfilled)?, reader)
    }
}

impl Value {
    /// Brings this stored `T` up to `version`, and gives its data: a struct's object, or the payload of any
    /// other type. The steps above `version` still run when it loads. Null is left alone, as for a `None`.
    ///
    /// A nested value migrates after its parent, so an `edit` step finds it at whatever version the player
    /// last saved. Call this before reaching into it. See the [guide](crate::guide::versioning#steps-across-types).
    ///
    /// # Errors
    ///
    /// If it is stored at a later version, no steps lead to `version`, a step fails, or it is a pointer.
    pub fn migrate_to<T: Migratable>(&mut self, version: u32) -> Result<&mut Value> {
        if self.is_null() {
            return Ok(self);
        }
        let is_there = self.marker(Marker::Type).is_some_and(|name| name == T::type_info().name())
            && self.marker(Marker::Version).is_some_and(|stored| *stored == version);
        if !is_there {
            within_load(Load::running(), true, &mut |load| {
                migrate(self, version, &mut load.linked_reader(), &mut Making::<T, false>(None))
            })?;
        }
        Ok(if self.marker(Marker::Value).is_some() { &mut self[markers::VALUE] } else { self })
    }
}

#[cold]
fn cannot(subject: Subject, version: u32, cause: impl std::fmt::Display) -> Error {
    let name = subject.info.name();
    Error::new(ErrorKind::Migration, format_args!("cannot bring {name} to version {version}: {cause}"))
}

fn migrate<'de>(
    value: &mut Value,
    version: u32,
    reader: &mut Reader<'_, 'de>,
    target: &mut dyn Writable<'de>,
) -> Result<()> {
    let subject = target.subject();
    if value.marker(Marker::Ref).is_some() {
        return Err(cannot(subject, version, "it is behind a pointer, which a step may not enter"));
    }
    if value.marker(Marker::Of).and_then(Value::as_str).is_some_and(|name| subject.info.answers_to(name)) {
        return Err(cannot(
            subject,
            version,
            "it is flattened, so its fields cannot be told from its parent's",
        ));
    }
    // It is in memory already, so only its total nesting is bounded.
    reader.depth = Depth::total_only(reader.session().options.max_depth);
    let document = Capture::document(reader, value, false)?;
    let mut reader = reader.within(&document);
    let mut branch = reader.branch();
    let stored = load::pass_markers(&mut branch, subject)?;
    let nested = Nested { subject, stored, version, migration: Migration::new(subject, stored, branch.load) };
    let draft = with_stack_for(0, || nested.run(&mut branch, target))?;
    // A trait object may store the type under a name of its own.
    let name = value.marker(Marker::Type).and_then(Value::as_str);
    let name = name.filter(|name| stored.has_markers && find_type(name).is_none());
    *value = nested.with_markers(name.unwrap_or(subject.info.name()), draft);
    Ok(())
}

struct Nested<'a> {
    subject: Subject,
    stored: Stored,
    /// The version that is asked for.
    version: u32,
    migration: Migration<'a>,
}

impl Nested<'_> {
    fn cannot(&self, cause: impl std::fmt::Display) -> Error {
        cannot(self.subject, self.version, cause)
    }

    /// The steps to the version that is asked for, and those from there to today's.
    fn routes(&self) -> Result<(Vec<Step>, Vec<Step>)> {
        let (info, stored) = (self.subject.info, self.stored.version);
        if stored > info.version().into() {
            return Err(self.migration.fail(unreachable_version(info, stored)));
        } else if stored > self.version.into() {
            return Err(self.cannot(format_args!(
                "it is stored at version {stored}; name the last version that it had before this step was added"
            )));
        }
        let usual = self.migration.route()?;
        if let Some(last) = usual.iter().position(|step| step.info.to == self.version) {
            return Ok((usual[..=last].to_vec(), usual[last + 1..].to_vec()));
        }
        let between = |from, to| match Routes::to(to, self.migration.steps().into_iter()).from(from) {
            Some(route) => Ok(route.to_vec()),
            None => Err(self.cannot(format_args!("no steps lead from version {from} to version {to}"))),
        };
        Ok((between(stored as u32, self.version)?, between(self.version, info.version())?))
    }

    fn run<'de>(&self, reader: &mut Reader<'_, 'de>, target: &mut dyn Writable<'de>) -> Result<Draft> {
        let (route, rest) = self.routes()?;
        let (early, late) = split(&route);
        let mut stage = Stage::Draft(Draft::of_stored(reader)?);
        for &step in early {
            stage = self.migration.reshape(step, stage, &mut Source { reader, live: None }, target)?;
        }
        if let Stage::Today = stage {
            late.iter().try_for_each(|&step| self.migration.mend(step, reader, target))?;
            return self.as_at_version(&rest, reader, target);
        }
        for &step in late.iter().filter(|step| step.info.kind == StepKind::Renames) {
            stage = self.migration.reshape(step, stage, &mut Source { reader, live: None }, target)?;
        }
        let mut draft = match (stage, route.last()) {
            (Stage::Draft(draft), _) => draft,
            (stage, last) => self.migration.draft(*last.ok_or_else(unfilled)?, stage, reader)?,
        };
        let mending: Vec<_> = late.iter().filter(|step| step.info.kind == StepKind::With).collect();
        // Once it has the new version, nothing would fill in what these steps add.
        let passed = self.stored.version + 1..=self.version.into();
        let adds = self
            .migration
            .steps()
            .iter()
            .any(|step| !step.info.adds.is_empty() && passed.contains(&step.info.to.into()));
        let is_readable = split(&rest).0.is_empty();
        if mending.is_empty() && !(adds && is_readable) {
            return Ok(draft);
        } else if !is_readable {
            return Err(
                self.cannot("a `with` step leads there, which no `edit` or `convert` step can follow")
            );
        }

        // A `with` step needs today's type. That lacks the fields that have been moved out since, so only what
        // the steps change is taken over.
        let (journal, renames) = (reader.load.journal_len(), renames_of(&rest));
        let is_added = |variant: Option<&str>, field: &str| self.migration.adds(variant, field);
        let terms = Terms { version: self.version, is_added: &is_added, renames: &renames, ..Terms::CURRENT };
        let typed_steps = reader.load.rare().typed_steps.get();
        draft.read_body(reader, target, terms)?;
        // The copy shares its pointees with the real value, whose own load will run those steps again.
        if reader.load.rare().typed_steps.get() != typed_steps && draft.value.has_ids() {
            return Err(self.cannot(
                "a `with` step leads there, and the steps of values inside would run twice on shared data; \
                 name a version before that step",
            ));
        }
        reader.load.forget_since(journal);
        let before = self.as_at_version(&rest, reader, target)?;
        mending.into_iter().try_for_each(|&step| self.migration.mend(step, reader, target))?;
        let after = self.as_at_version(&rest, reader, target)?;
        self.take_over(&mut draft, &before.value, after);
        Ok(draft)
    }

    /// The target's value, with the names that it had before the `rest` of the steps.
    fn as_at_version<'de>(
        &self,
        rest: &[Step],
        reader: &Reader<'_, 'de>,
        target: &dyn Writable<'de>,
    ) -> Result<Draft> {
        let mut draft = Draft::of_written(&target.written(reader)?, true, reader)?;
        for step in renames_of(rest).into_iter().rev() {
            let Some(object) = draft.value.as_object_mut().filter(|_| self.subject.info.has_fields()) else {
                return Err(self.cannot(
                    "a step loads it as today's type, and its later `renames` cannot be undone; name a version \
                     after those",
                ));
            };
            object.0.retain_mut(|(key, _)| match step.iter().find(|(_, new)| key == new) {
                Some((old, _)) => {
                    *key = Key::literal(old);
                    true
                }
                // A field that has been given a freed name did not exist yet.
                None => step.iter().all(|(old, _)| key != old),
            });
        }
        Ok(draft)
    }

    fn take_over(&self, draft: &mut Draft, before: &Value, after: Draft) {
        let levels = match self.subject.body {
            Body::Enum(variants) if !matches!(variants.tagging, Tagging::Internal(_)) => 2,
            Body::Enum(_) => 1,
            Body::Struct(fields) => {
                // The field would come twice if it were stored under an alias.
                for field in fields.fields.iter().filter(|field| after.value.get(field.name).is_some()) {
                    field.aliases.iter().for_each(|alias| _ = draft.value.rename(alias, field.name));
                }
                1
            }
        };
        if has_plain_keys(before) && has_plain_keys(&after.value) {
            take_changes(&mut draft.value, before, after.value, levels);
        } else {
            *draft = after;
        }
    }

    /// The value as it is stored at the version that was asked for.
    fn with_markers(&self, name: &str, Draft { value, is_typed, .. }: Draft) -> Value {
        let mut object = Object::new();
        object.push(markers::TYPE, name.into());
        object.push(markers::VERSION, self.version.into());
        match value {
            Value::Object(fields)
                if self.subject.info.has_fields() && (is_typed || !fields.has_markers()) =>
            {
                // Beside these markers, those of a flattened field are spelled as the user's own keys are.
                object.extend(
                    fields
                        .into_iter()
                        .map(|(key, value)| (key.as_str().map_or(key.clone(), Key::literal), value)),
                );
            }
            payload => object.push(markers::VALUE, payload),
        }
        object.into()
    }
}

/// Whether it is an object with no markers. One with markers has data that is only right at its own version.
fn has_plain_keys(value: &Value) -> bool {
    value
        .as_object()
        .is_some_and(|object| object.keys().all(|key| key.as_str().is_some_and(|key| !key.starts_with('$'))))
}

/// Makes the changes from `before` to `after` in `stored`, which loaded as `before`. For some `levels` of
/// objects it does so entry by entry, and adds the entries that the load filled in.
fn take_changes(stored: &mut Value, before: &Value, after: Value, levels: u8) {
    match after {
        Value::Object(after)
            if levels > 0 && stored.is_object() && has_plain_keys(before) && !after.has_markers() =>
        {
            for key in before.as_object().into_iter().flat_map(Object::keys).filter_map(Key::as_str) {
                if !after.contains_key(key) {
                    stored.remove(key);
                }
            }
            for (key, after) in after {
                let key = key.to_string();
                match (stored.get_mut(&key), before.get(&key)) {
                    (Some(stored), Some(before)) => take_changes(stored, before, after, levels - 1),
                    _ => _ = stored.insert(key, after),
                }
            }
        }
        after if after != *before => *stored = after,
        _ => {}
    }
}
