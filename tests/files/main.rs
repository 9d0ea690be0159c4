//! Save files, their container, the frozen formats and the schema guard.

#[path = "../common/mod.rs"]
mod common;
mod container;
mod disk;
mod frozen;
mod resave;
mod specimen;
#[cfg(feature = "guard")]
mod guard;
