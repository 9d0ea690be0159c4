//! The plugin, and where and how it saves.

use std::path::{Path, PathBuf};

use bevy_app::{App, Last, OnAppExitSystems, Plugin, PreUpdate};
use bevy_ecs::prelude::*;
use scylla_ser::file::Slots;
use scylla_ser::{Error, ErrorKind, Result, Settings};

use crate::events::{LoadFailed, Loaded, SaveFailed, Saved, SavedBytes};
use crate::kept::KeptData;
use crate::register::SaveAppExt;
use crate::requests::{Requests, deliver, finish_on_exit};

/// Lets an app save and load its world.
#[derive(Clone, Debug)]
pub struct SavePlugin(SaveConfig);

impl SavePlugin {
    /// Keeps the slots in `<game>/saves`, in the platform's folder for the data of applications.
    pub fn new(game: impl AsRef<Path>) -> Self {
        Self::with_folder(dirs::data_dir().map(|data| data.join(game).join("saves")))
    }

    /// Keeps the slots in `folder`, which the first save creates.
    pub fn in_folder(folder: impl Into<PathBuf>) -> Self {
        Self::with_folder(Some(folder.into()))
    }

    fn with_folder(folder: Option<PathBuf>) -> Self {
        Self(SaveConfig { folder, settings: Settings::compact_binary().compress(true), kept_autosaves: 3 })
    }

    /// Sets [`SaveConfig::settings`].
    #[must_use]
    pub fn settings(self, settings: Settings) -> Self {
        Self(SaveConfig { settings, ..self.0 })
    }

    /// Sets [`SaveConfig::kept_autosaves`].
    #[must_use]
    pub fn keep_autosaves(self, count: usize) -> Self {
        Self(SaveConfig { kept_autosaves: count, ..self.0 })
    }
}

impl Plugin for SavePlugin {
    fn build(&self, app: &mut App) {
        app.insert_resource(self.0.clone())
            .init_resource::<Requests>()
            .init_resource::<KeptData>()
            .add_message::<Saved>()
            .add_message::<SavedBytes>()
            .add_message::<SaveFailed>()
            .add_message::<Loaded>()
            .add_message::<LoadFailed>()
            .save_relationship_as::<ChildOf>("ChildOf")
            .add_systems(PreUpdate, deliver.in_set(SaveSystems))
            .add_systems(Last, finish_on_exit.after(OnAppExitSystems));
    }
}

/// The system in `PreUpdate` that applies a load, and sends the events of the saves and loads that are done.
#[derive(SystemSet, Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SaveSystems;

/// Where and how the world is saved. A change applies to the saves and loads that start after it.
#[derive(Resource, Clone, Debug)]
#[non_exhaustive]
pub struct SaveConfig {
    /// The folder of the slots. It is `None` on a platform that has no data folder, such as the web.
    pub folder: Option<PathBuf>,
    /// The format, limits, key, added steps and their contexts. The default is compact binary, compressed.
    pub settings: Settings,
    /// How many autosaves are kept. The default is 3.
    pub kept_autosaves: usize,
}

impl SaveConfig {
    /// The slots, for a menu to list, verify and delete.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Unsupported`] if there is no folder.
    pub fn slots(&self) -> Result<Slots> {
        let Some(folder) = &self.folder else {
            let message = "this platform has no data folder; use SavePlugin::in_folder, or save to bytes";
            return Err(Error::new(ErrorKind::Unsupported, message));
        };
        Ok(Slots::new(folder, self.settings.clone()).keep_autosaves(self.kept_autosaves))
    }
}
