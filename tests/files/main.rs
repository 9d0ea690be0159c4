//! Save files, their container, the frozen formats and the schema guard.

mod check;
#[path = "../common/mod.rs"]
mod common;
mod container;
mod disk;
mod forms;
mod frozen;
#[cfg(feature = "guard")]
mod guard;
#[cfg(feature = "guard")]
mod guard_schema;
mod misplaced;
mod resave;
mod seeds;
mod slots;
mod specimen;
mod summaries;
