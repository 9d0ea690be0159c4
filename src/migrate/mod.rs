//! Versions and migrations. See the [guide](crate::guide::versioning).
//!
//! This module describes `#[serializable]` types at run time, and reports what a load did.

#[doc(hidden)]
pub(crate) mod convert;
#[doc(hidden)]
pub(crate) mod field;
pub(crate) mod info;
#[doc(hidden)]
pub(crate) mod marked;
mod owner;
mod report;
mod route;
mod run;
mod zeros;

pub use info::{Concrete, FieldInfo, Marked, StepInfo, StepKind, TypeInfo, find_type, marked_types};
pub use report::{IgnoredField, Report, StepRun};
pub(crate) use report::{Journal, note_field};
pub(crate) use route::{Routes, Step};
pub(crate) use run::{AddedStep, AddedSteps, Missing, Stored, load_version, unreachable_version};
pub(crate) use zeros::{OldType, restoring_zeros};
