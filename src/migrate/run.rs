//! Bringing one stored value up to today's version.

use std::any::{Any, TypeId, type_name};
use std::sync::Arc;

use serde::Deserializer;

use super::convert::{Input, Stage};
use super::info::Form;
use super::marked::{LoadBody, Outcome};
use super::report::note_step;
use super::zeros::restoring_zeros;
use super::{Routes, Step, StepInfo, StepKind, TypeInfo};
use crate::error::{Error, ErrorKind, Result};
use crate::extensions::Extensions;
use crate::stack::with_pointee_stack;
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
    /// Data that may be another type's must not be made to fit.
    pub at_most: Missing,
}

impl Stored {
    #[inline]
    pub const fn new(version: u64, named: bool) -> Self {
        Self { version, named, positional: false, at_most: Missing::Mended }
    }
}

/// What becomes of a field that was not stored, from the strictest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Missing {
    /// serde's own rules hold.
    Refused,
    /// It is zero, if `skip_defaults` could have left it out.
    MayBeZero,
    /// It takes its type's default, since a `with` step will mend it.
    Mended,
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

/// Reads today's fields.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn read_body<'de, T: LoadBody<'de>, D: Deserializer<'de>>(
    missing: Missing,
    body: D,
) -> Result<T, D::Error> {
    let _outer = RestoreMissing::set(missing);
    T::load_body(body)
}

/// Restoring it in any other way would cost a copy of the value read.
struct RestoreMissing(Missing);

impl RestoreMissing {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn set(missing: Missing) -> Self {
        Self(session::current(|current| current.missing.replace(missing)))
    }
}

impl Drop for RestoreMissing {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn drop(&mut self) {
        session::current(|current| current.missing.set(self.0));
    }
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
    /// The value is a map key, which JSON quotes.
    key: bool,
    added: &'a [(StepInfo, AddedStep)],
}

impl<'a> Migration<'a> {
    /// Finds the steps for a value that is not at today's version.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn plan(
        info: &'static TypeInfo,
        type_id: TypeId,
        stored: Stored,
        extensions: Option<&'a Extensions>,
    ) -> Result<(Self, &'a [Step])> {
        let added = extensions.and_then(|extensions| extensions.steps.get(&type_id));
        let migration = Self { info, stored, key: false, added: added.map_or(&[], |added| &added.steps) };
        let routes = added.map_or_else(|| info.routes(), |added| &added.routes);
        let Some(steps @ [first, ..]) =
            u32::try_from(stored.version).ok().and_then(|version| routes.from(version))
        else {
            return Err(migration.fail(unreachable_version(info, stored.version)));
        };
        if stored.positional && (first.info.kind != StepKind::Convert || first.added) {
            let cause =
                "this format stores no field names, so only a declared `convert` step can read its old data";
            return Err(migration.step_failed(first.info, cause));
        }
        Ok((migration, steps))
    }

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

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn conclude<R>(&self, step: Step, outcome: Outcome<R>) -> Result<R> {
        if session::options().reporting {
            note_step(self.info.name(), step.info);
        }
        outcome.map_err(|cause| self.step_failed(step.info, &cause))
    }

    #[inline]
    fn added(&self, step: Step) -> Option<&AddedStep> {
        step.added.then(|| &self.added[step.index].1)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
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

    fn edit(
        &self,
        step: Step,
        mut document: Value,
        declared: fn(usize, &mut Value) -> Outcome<()>,
    ) -> Result<Value> {
        let has_links = graph::make_links_opaque(&mut document);
        let mut outcome = match self.added(step) {
            Some(AddedStep::Edit(edit)) => edit(&mut document),
            _ => declared(step.index, &mut document),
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
    fn unquoted(&self, document: Value) -> Value {
        let is_wrapper = matches!(self.info.declared.form, Form::Wrapper(_));
        let text = document.as_str().filter(|text| !is_wrapper && text.starts_with(['{', '[']) && self.key);
        text.and_then(|text| TextKey::transient(text).parsed().ok()).unwrap_or(document)
    }

    #[inline]
    fn missing(&self, with_steps: &[Step]) -> Missing {
        self.stored.at_most.min(if with_steps.is_empty() { Missing::MayBeZero } else { Missing::Mended })
    }

    fn context(&self) -> Context {
        Context { key: self.key, ..Context::new() }
    }

    #[inline(never)]
    fn document<T>(&self, step: Step, stage: Stage<T>) -> Result<Value> {
        stage.into_document()?.map_err(|cause| self.step_failed(step.info, &cause))
    }

    /// Runs the steps that are left after the data has been taken from its format.
    #[inline(never)]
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
                    Stage::Document(self.edit(*step, self.document(*step, stage)?, T::edit)?)
                }
                (_, Some(AddedStep::Convert(convert)), stage) => {
                    let document = self.document(*step, stage)?;
                    Stage::Today(self.conclude(*step, filled(None, |slot| convert(document, slot))?)?)
                }
                // Never taken: it keeps the arms below out of the build of a type with no such step.
                (_, _, stage) if const { !T::RESHAPES } => stage,
                (_, _, Stage::Old(old)) => {
                    self.conclude(*step, T::convert::<Reader>(step.index, Input::Old(old))?)?
                }
                (_, _, stage) => {
                    let document = self.document(*step, stage)?;
                    let converted = restoring_zeros((type_name::<T>(), step.index), document, |document| {
                        T::convert(step.index, Input::Stored(self.context().reader(document)))
                    })?;
                    self.conclude(*step, converted)?
                }
            };
            (steps, last) = (rest, *step);
        }
        let value = match stage {
            Stage::Today(value) => value,
            stage => read_body(self.missing(steps), self.context().reader(self.document(last, stage)?))?,
        };
        self.with(steps, value)
    }

    #[inline]
    fn run<'de, T: LoadBody<'de>, D: Deserializer<'de>>(
        &self,
        steps: &[Step],
        body: D,
    ) -> Result<T, D::Error> {
        let [first, rest @ ..] = steps else { return read_body(self.missing(steps), body) };
        let migrated = match first.info.kind {
            StepKind::With => self.with(steps, read_body(self.missing(steps), body)?),
            StepKind::Convert if T::RESHAPES && !first.added && !session::options().omits_zeros() => {
                let converted = T::convert(first.index, Input::Stored(body))?;
                self.conclude(*first, converted).and_then(|stage| self.rest(rest, stage, *first))
            }
            _ => {
                let (document, key) = capture(body)?;
                let this = Self { key, ..*self };
                with_pointee_stack(|| this.rest(steps, Stage::Document(this.unquoted(document)), *first))
            }
        };
        migrated.map_err(Error::into_de)
    }
}

/// Lets an added step, which knows `T` only as `Any`, work on one.
fn filled<'de, T: LoadBody<'de>>(
    mut slot: Option<T>,
    step: impl FnOnce(&mut dyn Any) -> Result<Outcome<()>>,
) -> Result<Outcome<T>> {
    let outcome = T::slot_as_any(&mut slot).map(step).transpose()?;
    Ok(outcome.unwrap_or(Ok(())).and_then(|()| slot.ok_or_else(|| "the step is for another type".into())))
}

/// Reads a value's body, without its markers, and migrates it.
#[inline(never)]
pub(crate) fn load_version<'de, T: LoadBody<'de>, D: Deserializer<'de>>(
    stored: Stored,
    body: D,
) -> Result<T, D::Error> {
    let info = T::type_info();
    if stored.version == u64::from(info.version()) {
        return read_body(stored.at_most.min(Missing::MayBeZero), body);
    }
    let extensions = session::extensions();
    match Migration::plan(info, typeid::of::<T>(), stored, extensions.as_deref()) {
        Ok((migration, steps)) => migration.run(steps, body),
        Err(error) => Err(error.into_de()),
    }
}
