//! Steps that are added on the settings. They know their type only as `Any`.

use std::any::Any;
use std::fmt::Display;
use std::sync::Arc;

use serde::de::DeserializeOwned;

use super::convert::{Argument, Supply};
use super::marked::Outcome;
use super::route::misplaced_with;
use super::{Routes, Step, StepInfo, StepKind, TypeInfo, unreachable_version};
use crate::error::{Error, ErrorKind, Result};
use crate::value::Value;

type Edit = dyn Fn(&mut Value) -> Outcome<()> + Send + Sync;
/// Works on an `Option<T>`.
type With = dyn Fn(&mut dyn Any) -> Outcome<()> + Send + Sync;
/// Fills an `Option<T>`.
type Convert = dyn Fn(&mut Argument<'_, '_, '_>, &mut dyn Any) -> Result<Outcome<()>> + Send + Sync;

#[derive(Clone)]
pub(crate) enum AddedStep {
    Edit(Arc<Edit>),
    Convert(Arc<Convert>),
    With(Arc<With>),
}

impl AddedStep {
    pub fn edit<E: Display>(step: impl Fn(&mut Value) -> Result<(), E> + Send + Sync + 'static) -> Self {
        Self::Edit(Arc::new(move |document| step(document).map_err(|cause| cause.to_string())))
    }

    pub fn with<T: 'static, E: Display>(step: impl Fn(T) -> Result<T, E> + Send + Sync + 'static) -> Self {
        Self::With(Arc::new(move |slot| {
            let Some(slot) = slot.downcast_mut::<Option<T>>() else { return Ok(()) };
            *slot = slot.take().map(&step).transpose().map_err(|cause| cause.to_string())?;
            Ok(())
        }))
    }

    pub fn convert<Old: DeserializeOwned, T: 'static, E: Display>(
        step: impl Fn(Old) -> Result<T, E> + Send + Sync + 'static,
    ) -> Self {
        Self::Convert(Arc::new(move |argument, slot| {
            let old = argument.read(|source| Old::deserialize(source.reader.source()))?;
            let Some(slot) = slot.downcast_mut::<Option<T>>() else { return Ok(Ok(())) };
            Ok(step(old).map(|value| *slot = Some(value)).map_err(|cause| cause.to_string()))
        }))
    }
}

/// Those of one type.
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
        self.routes = Routes::to(self.info.version(), self.all());
    }

    /// These steps and the declared ones. Those that win a tie come first.
    pub fn all(&self) -> impl Iterator<Item = Step> {
        let added =
            self.steps.iter().enumerate().map(|(index, &(info, _))| Step { info, index, added: true });
        added.rev().chain(self.info.declared_steps())
    }

    /// The error for a version that has no route.
    #[cold]
    pub fn no_route(&self, stored: u64) -> Error {
        let from = u32::try_from(stored).unwrap_or(0);
        let Some((with, later)) = misplaced_with(from, self.info.version(), self.all()) else {
            return unreachable_version(self.info, stored);
        };
        let (name, kind) = (self.info.name(), if later.kind == StepKind::Edit { "edit" } else { "convert" });
        let message = format!(
            "cannot migrate {name} from version {stored}: the `with` step from version {} to {} loads it as \
             today's type, so the `{kind}` step from version {} to {} cannot follow; make the first an `edit` step",
            with.from, with.to, later.from, later.to
        );
        Error::new(ErrorKind::Migration, message)
    }
}
