//! Bringing one stored value up to today's version.

use std::any::Any;
use std::sync::Arc;

use serde::Deserializer;

use super::convert::{Input, Stage};
use super::info::Form;
use super::marked::{LoadBody, Outcome};
use super::report::note_step;
use super::{Routes, Step, StepInfo, StepKind, TypeInfo};
use crate::envelope::is_key;
use crate::error::{Error, ErrorKind, Result};
use crate::text_key::TextKey;
use crate::value::{Context, Reader, Value, capture};
use crate::{graph, session};

/// What the markers said about a value.
#[derive(Clone, Copy)]
pub(crate) struct Stored {
    pub version: u64,
    /// Its `$type` is this type's, so no other variant of an untagged enum is meant.
    pub named: bool,
    /// The format stores no names.
    pub positional: bool,
}

impl Stored {
    pub const UNMARKED: Self = Self { version: 1, named: false, positional: false };
}

type Edit = dyn Fn(&mut Value) -> Outcome<()> + Send + Sync;
/// Works on an `Option<T>`.
type With = dyn Fn(&mut dyn Any) -> Outcome<()> + Send + Sync;
/// Fills an `Option<T>`.
type Convert = dyn Fn(Value, &mut dyn Any) -> Result<Outcome<()>> + Send + Sync;

/// A step that was added on the settings.
#[derive(Clone)]
pub(crate) enum AddedStep {
    Edit(Arc<Edit>),
    Convert(Arc<Convert>),
    With(Arc<With>),
}

#[derive(Clone)]
pub(crate) struct AddedSteps {
    pub info: &'static TypeInfo,
    pub steps: Vec<(StepInfo, AddedStep)>,
    pub routes: Routes,
}

impl AddedSteps {
    pub fn new(info: &'static TypeInfo) -> Self {
        Self { info, steps: Vec::new(), routes: info.routes().clone() }
    }

    /// A step replaces any earlier one between the same versions.
    pub fn add(&mut self, info: StepInfo, step: AddedStep) {
        self.steps.push((info, step));
        let added =
            self.steps.iter().enumerate().map(|(index, &(info, _))| Step { info, index, added: true });
        self.routes = Routes::to(self.info.version(), added.rev().chain(self.info.declared_steps()));
    }
}

/// Reads today's fields. While `mending`, missing ones take their type's default.
#[inline(always)]
pub(super) fn read_body<'de, T: LoadBody<'de>, D: Deserializer<'de>>(
    mending: bool,
    body: D,
) -> Result<T, D::Error> {
    let outer = session::current(|current| current.mending.replace(mending));
    let value = T::load_body(body);
    session::current(|current| current.mending.set(outer));
    value
}

#[cold]
pub(crate) fn unreachable_version(info: &TypeInfo, stored: u64) -> Error {
    let (name, current) = (info.name(), info.version());
    if stored > u64::from(current) {
        let message = format!(
            "{name} is stored at version {stored}, but this build knows only up to version {current}; update the game"
        );
        return Error::new(ErrorKind::NewerVersion, message);
    }
    let message = format!(
        "no migration leads {name} from version {stored} to version {current}; add the missing #[migration] steps"
    );
    Error::new(ErrorKind::Migration, message)
}

struct Migration<'a> {
    info: &'static TypeInfo,
    stored: Stored,
    added: &'a [(StepInfo, AddedStep)],
}

impl Migration<'_> {
    #[cold]
    fn fail(&self, error: Error) -> Error {
        if self.stored.named && !graph::is_standing_in() { session::fatal(error) } else { error }
    }

    #[cold]
    fn step_failed(&self, StepInfo { from, to, .. }: StepInfo, cause: &str) -> Error {
        let name = self.info.name();
        self.fail(Error::new(
            ErrorKind::Migration,
            format_args!("cannot migrate {name} from version {from} to version {to}: {cause}"),
        ))
    }

    #[inline(always)]
    fn conclude<R>(&self, step: Step, outcome: Outcome<R>) -> Result<R> {
        note_step(self.info.name(), step.info);
        outcome.map_err(|cause| self.step_failed(step.info, &cause))
    }

    #[inline]
    fn added(&self, step: Step) -> Option<&AddedStep> {
        step.added.then(|| &self.added[step.index].1)
    }

    #[inline(always)]
    fn with<'de, T: LoadBody<'de>>(&self, steps: &[Step], mut value: T) -> Result<T> {
        // A stand-in shows the data as it is stored.
        if steps.is_empty() || graph::is_standing_in() {
            return Ok(value);
        }
        graph::before_step()?;
        for &step in steps {
            let outcome = match self.added(step) {
                Some(AddedStep::With(with)) => filled(Some(value), |slot| Ok(with(slot)))?,
                _ => T::with(step.index, value),
            };
            value = self.conclude(step, outcome)?;
        }
        Ok(value)
    }

    fn edit<'de, T: LoadBody<'de>>(&self, step: Step, mut document: Value) -> Result<Value> {
        let has_links = graph::make_links_opaque(&mut document);
        let mut outcome = match self.added(step) {
            Some(AddedStep::Edit(edit)) => edit(&mut document),
            _ => T::edit(step.index, &mut document),
        };
        if has_links
            && outcome.is_ok()
            && document.any(&mut |value| {
                value.as_object().is_some_and(|object| object.link().is_some() && object.len() > 1)
            })
        {
            outcome = Err("the step wrote into a pointer, which it may only move, copy or drop; give the pointee its own step".into());
        }
        self.conclude(step, outcome).map(|()| document)
    }

    /// In a JSON key, a struct or a variant with a payload is stored as its text.
    #[inline]
    fn unquoted<D>(&self, document: Value) -> Value {
        let is_wrapper = matches!(self.info.declared.form, Form::Wrapper(_));
        let text =
            document.as_str().filter(|text| !is_wrapper && text.starts_with(['{', '[']) && is_key::<D>());
        text.and_then(|text| TextKey::transient(text).parsed().ok()).unwrap_or(document)
    }

    fn document<T>(&self, step: Step, stage: Stage<T>) -> Result<Value> {
        stage.into_document()?.map_err(|cause| self.step_failed(step.info, &cause))
    }

    /// Runs the steps that are left after the data has been taken from its format.
    fn rest<'de, T: LoadBody<'de>>(
        &self,
        mut steps: &[Step],
        mut stage: Stage<T>,
        mut last: Step,
    ) -> Result<T> {
        while let [step, rest @ ..] = steps
            && step.info.kind != StepKind::With
        {
            stage = match (step.info.kind, self.added(*step), stage) {
                (StepKind::Edit, _, stage) => {
                    Stage::Document(self.edit::<T>(*step, self.document(*step, stage)?)?)
                }
                (_, Some(AddedStep::Convert(convert)), stage) => {
                    let document = self.document(*step, stage)?;
                    Stage::Today(self.conclude(*step, filled(None, |slot| convert(document, slot))?)?)
                }
                (_, _, Stage::Old(old)) => {
                    self.conclude(*step, T::convert::<Reader>(step.index, Input::Old(old))?)?
                }
                (_, _, stage) => {
                    let document = self.document(*step, stage)?;
                    let converted =
                        restoring_zeros(document, |reader| T::convert(step.index, Input::Stored(reader)))?;
                    self.conclude(*step, converted)?
                }
            };
            (steps, last) = (rest, *step);
        }
        let value = match stage {
            Stage::Today(value) => value,
            stage => read_body(!steps.is_empty(), reader(self.document(last, stage)?))?,
        };
        self.with(steps, value)
    }

    #[inline]
    fn run<'de, T: LoadBody<'de>, D: Deserializer<'de>>(
        &self,
        steps: &[Step],
        body: D,
    ) -> Result<T, D::Error> {
        let [first, rest @ ..] = steps else { return read_body(false, body) };
        if self.stored.positional && (first.info.kind != StepKind::Convert || first.added) {
            let cause =
                "this format stores no field names, so only a declared `convert` step can read its old data";
            return Err(self.step_failed(first.info, cause).into_de());
        }
        let migrated = match first.info.kind {
            StepKind::With => self.with(steps, read_body(true, body)?),
            StepKind::Convert if T::RESHAPES && !first.added && !session::options().omits_zeros() => {
                let converted = T::convert(first.index, Input::Stored(body))?;
                self.conclude(*first, converted).and_then(|stage| self.rest(rest, stage, *first))
            }
            _ => self.rest(steps, Stage::Document(self.unquoted::<D>(capture(body)?)), *first),
        };
        migrated.map_err(Error::into_de)
    }
}

/// The value may have been a map key, which JSON quotes.
#[inline]
fn reader(document: Value) -> Reader {
    Context { key: true, ..Context::new() }.reader(document)
}

/// Lets an added step, which knows `T` only as `Any`, work on one.
fn filled<'de, T: LoadBody<'de>>(
    mut slot: Option<T>,
    step: impl FnOnce(&mut dyn Any) -> Result<Outcome<()>>,
) -> Result<Outcome<T>> {
    let outcome = T::slot_as_any(&mut slot).map(step).transpose()?;
    Ok(outcome.unwrap_or(Ok(())).and_then(|()| slot.ok_or_else(|| "the step is for another type".into())))
}

/// An old type may be plain, and so not know that `skip_defaults` left its zero fields out of JSON.
pub(crate) fn restoring_zeros<R>(mut document: Value, read: impl Fn(Reader) -> Result<R>) -> Result<R> {
    if !session::options().omits_zeros() {
        return read(reader(document));
    }
    let mut guess: Option<(&str, usize, Error)> = None;
    loop {
        let error = match read(reader(document.clone())) {
            Ok(value) => return Ok(value),
            Err(error) => error,
        };
        let (field, attempt, missing) = match (error.missing_root_field(), guess) {
            (Some(field), _) if document.get(field).is_none() => (field, 0, error),
            (None, Some((field, attempt, missing))) if error.path() == field => (field, attempt + 1, missing),
            _ => return Err(error),
        };
        let zeros = [
            0u8.into(),
            false.into(),
            "".into(),
            Value::Array(Vec::new()),
            crate::value::Object::new().into(),
        ];
        let Some::<Value>(zero) = zeros.into_iter().nth(attempt) else { return Err(missing) };
        document.insert(field, zero);
        guess = Some((field, attempt, missing));
    }
}

/// Reads a value's body, without its markers, and migrates it.
#[inline]
pub(crate) fn load_version<'de, T: LoadBody<'de>, D: Deserializer<'de>>(
    stored: Stored,
    body: D,
) -> Result<T, D::Error> {
    let info = T::type_info();
    if stored.version == u64::from(info.version()) {
        return read_body(false, body);
    }
    let extensions = session::extensions();
    let added = extensions.as_ref().and_then(|extensions| extensions.steps_for::<T>());
    let migration = Migration { info, stored, added: added.map_or(&[], |added| &added.steps) };
    let routes = added.map_or_else(|| info.routes(), |added| &added.routes);
    match u32::try_from(stored.version).ok().and_then(|version| routes.from(version)) {
        Some(steps) => migration.run(steps, body),
        None => Err(migration.fail(unreachable_version(info, stored.version)).into_de()),
    }
}
