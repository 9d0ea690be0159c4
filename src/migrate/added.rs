//! Steps that are added on the settings. They know their type only as `Any`.

use std::any::Any;
use std::fmt::Display;
use std::sync::Arc;

use serde::de::DeserializeOwned;

use super::convert::Argument;
use super::marked::Outcome;
use super::{Routes, Step, StepInfo, TypeInfo};
use crate::error::Result;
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
        let added =
            self.steps.iter().enumerate().map(|(index, &(info, _))| Step { info, index, added: true });
        self.routes = Routes::to(self.info.version(), added.rev().chain(self.info.declared_steps()));
    }
}
