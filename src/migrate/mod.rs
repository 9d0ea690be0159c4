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

pub use info::{Concrete, FieldInfo, Marked, StepInfo, StepKind, TypeInfo, find_type, marked_types};
pub(crate) use marked::note_flattened_version;
pub use report::{IgnoredField, Report, StepRun};
pub(crate) use report::{Journal, note_field};
pub(crate) use route::{Routes, Step};
pub(crate) use run::{
    AddedStep, AddedSteps, Missing, OldType, Stored, load_version, restoring_zeros, unreachable_version,
};
