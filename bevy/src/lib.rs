// The README ends with where its links lead in the repository. These come first, and so win.
//! [bench page]: crate::bench
//! [cli page]: scylla_ser::guide::cli
//! [files page]: scylla_ser::guide::files
//! [layout page]: crate::world_layout
//! [library]: scylla_ser
//! [schema-guard page]: scylla_ser::guide::schema_guard
//! [settings page]: scylla_ser::guide::settings
//! [versioning page]: scylla_ser::guide::versioning
#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod apply;
#[cfg(feature = "asset")]
pub mod asset;
mod audit;
mod capture;
mod commands;
mod context;
mod events;
#[cfg(feature = "guard")]
pub mod guard;
mod kept;
mod layout;
mod numbers;
mod panics;
mod plugin;
mod positions;
mod prune;
mod register;
mod registry;
mod report;
mod requests;
mod saveable;
mod validate;
mod worker;

use bevy_ecs::component::Component;

pub use apply::ApplyingSave;
pub use commands::{LoadWorld, SaveCommandsExt, SaveWorld, SaveWorldExt};
pub use events::{LoadFailed, Loaded, SaveFailed, SaveTarget, Saved, SavedBytes};
pub use kept::KeptData;
pub use plugin::{SaveConfig, SavePlugin, SaveSystems};
pub use register::SaveAppExt;
pub use report::LoadReport;
pub use saveable::Saveable;
pub use scylla_ser;

#[doc = include_str!("../BENCH.md")]
pub mod bench {}

#[doc = include_str!("../LAYOUT.md")]
pub mod world_layout {}

/// What a game needs to save and load.
pub mod prelude {
    pub use crate::{
        LoadFailed, LoadWorld, Loaded, Save, SaveAppExt, SaveCommandsExt, SaveConfig, SaveFailed, SavePlugin,
        SaveWorld, SaveWorldExt, Saved, SavedBytes,
    };
}

/// Marks an entity as part of the save. A load despawns every entity that has it.
///
/// `#[require(Save)]` on a component saves every entity with that component.
#[derive(Component, Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Save;
