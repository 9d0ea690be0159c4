//! Saves and loads on their way from a command to an event. They take effect in the order of their commands.

use std::collections::VecDeque;

use bevy_app::AppExit;
use bevy_ecs::prelude::*;
use scylla_ser::Result;
use scylla_ser::file::{SlotName, Snapshot};

use crate::apply::{ApplyingSave, apply};
use crate::commands::{LoadSource, LoadWorld, SaveWorld, Summary};
use crate::context::{Captured, Context, Parsed};
use crate::events::{LoadFailed, Loaded, SaveFailed, SaveTarget, Saved, SavedBytes, announce};
use crate::panics::without_panic;
use crate::worker::Worker;

pub(crate) enum Request {
    Save(SaveWorld),
    Load(LoadWorld),
}

/// What the worker has made of a request.
enum Outcome {
    Saved(Saved),
    SavedBytes(SavedBytes),
    SaveFailed(SaveFailed),
    Read { slot: Option<SlotName>, parsed: Box<Result<Parsed>> },
}

#[derive(Resource, Default)]
pub(crate) struct Requests {
    /// Those that came after a load that is not applied yet. A save among them is to see the loaded world.
    waiting: VecDeque<Request>,
    is_loading: bool,
    worker: Worker<Outcome>,
}

impl Drop for Requests {
    fn drop(&mut self) {
        if self.waiting.iter().any(|request| matches!(request, Request::Save(_))) {
            log::error!(
                "a save was waiting for a load when the app was dropped with no AppExit, and was not made"
            );
        }
    }
}

pub(crate) fn submit(world: &mut World, request: Request) {
    let Some(mut requests) = world.get_resource_mut::<Requests>() else {
        return log::error!("a world cannot be saved or loaded, since the app has no SavePlugin");
    };
    requests.waiting.push_back(request);
    start_waiting(world);
}

/// Starts the requests that wait, up to and including the next load.
fn start_waiting(world: &mut World) {
    while let Some(request) = next_request(world) {
        let context = Context::of(world);
        match request {
            Request::Save(save) => {
                let captured = context.and_then(|context| Ok((context.capture(world)?, context)));
                world.resource::<Requests>().worker.push(move || save_job(save, captured));
            }
            Request::Load(load) => {
                let mut requests = world.resource_mut::<Requests>();
                requests.is_loading = true;
                requests.worker.push(move || load_job(load, context));
            }
        }
    }
}

fn next_request(world: &mut World) -> Option<Request> {
    let is_applying = world.contains_resource::<ApplyingSave>();
    let mut requests = world.get_resource_mut::<Requests>()?;
    if is_applying || requests.is_loading { None } else { requests.waiting.pop_front() }
}

/// Failures are logged here, since an app that is exiting may never see their events.
fn save_job(save: SaveWorld, captured: Result<(Captured, Context)>) -> Outcome {
    let SaveWorld { target, summary } = save;
    let written = captured
        .and_then(|(captured, context)| without_panic(|| write(&target, summary, captured, &context)));
    written.unwrap_or_else(|error| {
        log::error!("the world was not saved: {error}");
        Outcome::SaveFailed(SaveFailed { target, error })
    })
}

fn write(
    target: &SaveTarget,
    summary: Option<Summary>,
    captured: Captured,
    context: &Context,
) -> Result<Outcome> {
    let mut snapshot = context.finish(captured)?;
    if let Some(summary) = summary {
        snapshot = snapshot.with_summary(summary(&context.config.settings)?);
    }
    let slot = match target {
        SaveTarget::Bytes => return Ok(Outcome::SavedBytes(SavedBytes { bytes: snapshot.pack()? })),
        SaveTarget::Autosave => context.config.slots()?.write_autosave(snapshot)?,
        SaveTarget::Slot(slot) => {
            context.config.slots()?.write(slot, snapshot)?;
            slot.clone()
        }
    };
    Ok(Outcome::Saved(Saved { slot }))
}

fn load_job(load: LoadWorld, context: Result<Context>) -> Outcome {
    let slot = match &load.source {
        LoadSource::Slot(slot) => Some(slot.clone()),
        LoadSource::Bytes(_) => None,
    };
    let parsed = without_panic(|| {
        let context = context?;
        let snapshot = match load.source {
            LoadSource::Slot(slot) => context.config.slots()?.read(slot)?,
            LoadSource::Bytes(bytes) => Snapshot::open(bytes, &context.config.settings)?,
        };
        context.parse(&snapshot)
    });
    Outcome::Read { slot, parsed: Box::new(parsed) }
}

/// Applies the load that is ready, if any, and tells the game of all that is done.
pub(crate) fn deliver(world: &mut World) {
    let Some(requests) = world.get_resource::<Requests>() else { return };
    for outcome in requests.worker.take_outcomes() {
        match outcome {
            Outcome::Saved(event) => announce(world, event),
            Outcome::SavedBytes(event) => announce(world, event),
            Outcome::SaveFailed(event) => announce(world, event),
            Outcome::Read { slot, parsed } => finish_load(world, slot, *parsed),
        }
    }
    start_waiting(world);
}

fn finish_load(world: &mut World, slot: Option<SlotName>, parsed: Result<Parsed>) {
    match parsed {
        Ok(parsed) => {
            let report = apply(world, parsed);
            announce(world, Loaded { slot, report });
        }
        Err(error) => {
            log::error!("the world was not loaded: {error}");
            announce(world, LoadFailed { slot, error });
        }
    }
    if let Some(mut requests) = world.get_resource_mut::<Requests>() {
        requests.is_loading = false;
    }
}

/// Blocks until the requests that have been made so far are done and announced.
pub(crate) fn finish_all(world: &mut World) {
    // Each round ends at least one. Observers may add requests for ever, so the rounds are counted first.
    let waiting = world.get_resource::<Requests>().map_or(0, |requests| requests.waiting.len());
    start_waiting(world);
    for _ in 0..=waiting {
        if let Some(requests) = world.get_resource::<Requests>() {
            requests.worker.finish();
        }
        deliver(world);
    }
}

pub(crate) fn finish_on_exit(world: &mut World) {
    if world.get_resource::<Messages<AppExit>>().is_some_and(|exits| !exits.is_empty()) {
        finish_all(world);
        // An observer may have answered with another save, and some runners never drop the app.
        if let Some(requests) = world.get_resource::<Requests>() {
            requests.worker.finish();
        }
    }
}
