//! Versions and migrations. See the [guide](crate::guide::versioning).
//!
//! This module describes `#[serializable]` types at run time, and reports what a load did.

mod added;
mod claim;
#[doc(hidden)]
pub(crate) mod context;
#[doc(hidden)]
pub(crate) mod convert;
mod edit;
mod foreign;
pub(crate) mod info;
mod load;
#[doc(hidden)]
pub(crate) mod marked;
mod names;
mod nested;
mod route;
pub(crate) mod rows;
mod run;
mod streamed;
mod zeros;

pub(crate) use added::{AddedStep, AddedSteps};
pub use info::{Concrete, FieldInfo, Marked, StepInfo, TypeInfo, find_type, marked_types};
pub(crate) use marked::SaveQuickly;
pub use names::StoredNames;
pub use nested::Migratable;
pub(crate) use route::{Routes, Step};
pub(crate) use run::unreachable_version;

pub use crate::report::{IgnoredField, Report, StepKind, StepRun, UnknownType, UnknownVariant};
