//! Save files, their container, the frozen formats and the schema guard.

#[path = "../common/mod.rs"]
mod common;
mod container;
mod disk;
mod frozen;
#[cfg(feature = "guard")]
mod guard;
mod resave;
mod specimen;
