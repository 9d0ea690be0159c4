//! The calls that save and load.

use bevy_ecs::prelude::*;
use scylla_ser::file::{SlotName, Snapshot};
use scylla_ser::{Result, Settings};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::apply::apply;
use crate::context::Context;
use crate::events::SaveTarget;
use crate::panics::without_panic;
use crate::report::LoadReport;
use crate::requests::{Request, finish_all, submit};

/// Serializes a save's summary.
pub(crate) type Summary = Box<dyn FnOnce(&Settings) -> Result<Snapshot> + Send + Sync>;

/// A command that saves the world as it is when the command is applied. After a load that is still under way, it
/// waits, and saves the loaded world.
///
/// It ends in [`Saved`](crate::Saved), [`SavedBytes`](crate::SavedBytes) or [`SaveFailed`](crate::SaveFailed).
#[must_use = "a command does nothing until it is queued"]
pub struct SaveWorld {
    pub(crate) target: SaveTarget,
    pub(crate) summary: Option<Summary>,
}

impl SaveWorld {
    /// Saves in the slot with this name.
    pub fn slot(name: impl Into<SlotName>) -> Self {
        Self { target: SaveTarget::Slot(name.into()), summary: None }
    }

    /// Saves as a new autosave, and then deletes the oldest beyond those that are kept.
    pub fn autosave() -> Self {
        Self { target: SaveTarget::Autosave, summary: None }
    }

    /// Saves to bytes, for the web, a cloud or a console's storage.
    pub fn bytes() -> Self {
        Self { target: SaveTarget::Bytes, summary: None }
    }

    /// Stores `summary` in front of the world, where a menu reads it by itself.
    pub fn with_summary<S: Serialize + DeserializeOwned + Send + Sync + 'static>(self, summary: S) -> Self {
        Self { summary: Some(Box::new(move |settings| settings.snapshot(&summary))), ..self }
    }
}

impl Command for SaveWorld {
    type Out = ();

    fn apply(self, world: &mut World) {
        submit(world, Request::Save(self));
    }
}

pub(crate) enum LoadSource {
    Slot(SlotName),
    Bytes(Vec<u8>),
}

/// A command that reads a save on the I/O pool, after every save that was asked for before it. A later frame then
/// replaces the saved entities, in [`SaveSystems`](crate::SaveSystems).
///
/// It ends in [`Loaded`](crate::Loaded) or [`LoadFailed`](crate::LoadFailed).
#[must_use = "a command does nothing until it is queued"]
pub struct LoadWorld {
    pub(crate) source: LoadSource,
}

impl LoadWorld {
    /// Loads the slot with this name.
    pub fn slot(name: impl Into<SlotName>) -> Self {
        Self { source: LoadSource::Slot(name.into()) }
    }

    /// Loads from the bytes of a save.
    pub fn bytes(bytes: impl Into<Vec<u8>>) -> Self {
        Self { source: LoadSource::Bytes(bytes.into()) }
    }
}

impl Command for LoadWorld {
    type Out = ();

    fn apply(self, world: &mut World) {
        submit(world, Request::Load(self));
    }
}

/// Short forms of the commands [`SaveWorld`] and [`LoadWorld`].
pub trait SaveCommandsExt {
    /// Queues [`SaveWorld::slot`].
    fn save_slot(&mut self, name: impl Into<SlotName>);

    /// Queues [`SaveWorld::autosave`].
    fn autosave(&mut self);

    /// Queues [`LoadWorld::slot`].
    fn load_slot(&mut self, name: impl Into<SlotName>);
}

impl SaveCommandsExt for Commands<'_, '_> {
    fn save_slot(&mut self, name: impl Into<SlotName>) {
        self.queue(SaveWorld::slot(name));
    }

    fn autosave(&mut self) {
        self.queue(SaveWorld::autosave());
    }

    fn load_slot(&mut self, name: impl Into<SlotName>) {
        self.queue(LoadWorld::slot(name));
    }
}

/// Saving and loading at once on the calling thread, for rollback, tools and tests.
pub trait SaveWorldExt {
    /// The bytes that a slot's file would hold. No event is sent.
    ///
    /// # Errors
    ///
    /// If the world would not load back the same.
    fn save_to_bytes(&mut self) -> Result<Vec<u8>>;

    /// Replaces the saved entities and resources with those in `bytes`. No event is sent.
    ///
    /// # Errors
    ///
    /// If the save is damaged or does not fit today's types. The world is then as it was.
    fn load_from_bytes(&mut self, bytes: &[u8]) -> Result<LoadReport>;

    /// Blocks until the save and load commands that have been queued so far are done, and sends their events.
    fn wait_for_saves(&mut self);
}

impl SaveWorldExt for World {
    fn save_to_bytes(&mut self) -> Result<Vec<u8>> {
        let context = Context::of(self)?;
        let captured = context.capture(self)?;
        without_panic(|| context.finish(captured)?.pack())
    }

    fn load_from_bytes(&mut self, bytes: &[u8]) -> Result<LoadReport> {
        let context = Context::of(self)?;
        let source = Snapshot::open(bytes.to_vec(), &context.config.settings)?;
        let parsed = without_panic(|| context.parse(&source))?;
        Ok(apply(self, parsed))
    }

    fn wait_for_saves(&mut self) {
        self.flush();
        finish_all(self);
    }
}
