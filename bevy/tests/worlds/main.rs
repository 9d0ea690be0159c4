//! All tests, in one binary, since Bevy takes long to link.

#[cfg(feature = "asset")]
mod assets;
mod audit;
mod common;
mod containers;
mod damage;
mod forms;
mod frozen;
#[cfg(feature = "guard")]
mod guard;
mod hooks;
mod links;
mod mods;
mod patches;
mod random;
mod slots;
mod undo;
mod untagged;
