//! How a game hears of a save or load. Each of these is triggered for observers, and also written as a message.

use bevy_ecs::prelude::*;
use scylla_ser::Error;
use scylla_ser::file::SlotName;

use crate::report::LoadReport;

/// Where a save was to go.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SaveTarget {
    /// The slot with this name.
    Slot(SlotName),
    /// A new autosave.
    Autosave,
    /// A [`SavedBytes`] event.
    Bytes,
}

/// A save is on the disk.
#[derive(Event, Message, Clone, Debug)]
#[non_exhaustive]
pub struct Saved {
    /// Its slot. For an autosave, this has the number that it got.
    pub slot: SlotName,
}

/// A save to bytes is done.
#[derive(Event, Message, Clone, Debug)]
#[non_exhaustive]
pub struct SavedBytes {
    /// What a slot's file would hold.
    pub bytes: Vec<u8>,
}

/// A save was refused, or could not be written. The slot is as it was.
#[derive(Event, Message, Clone, Debug)]
#[non_exhaustive]
pub struct SaveFailed {
    /// Where it was to go.
    pub target: SaveTarget,
    /// Why it failed.
    pub error: Error,
}

/// A load has replaced the saved entities and resources.
#[derive(Event, Message, Clone, Debug)]
#[non_exhaustive]
pub struct Loaded {
    /// Its slot, or `None` if it came from bytes.
    pub slot: Option<SlotName>,
    /// What it did.
    pub report: LoadReport,
}

/// A load failed. The world is as it was.
#[derive(Event, Message, Clone, Debug)]
#[non_exhaustive]
pub struct LoadFailed {
    /// Its slot, or `None` if it came from bytes.
    pub slot: Option<SlotName>,
    /// Why it failed.
    pub error: Error,
}

/// Writes `event` as a message, triggers it, and applies the commands of its observers.
pub(crate) fn announce<E>(world: &mut World, event: E)
where
    E: Message + Clone + for<'a> Event<Trigger<'a>: Default>,
{
    world.write_message(event.clone());
    world.trigger(event);
    world.flush();
}
