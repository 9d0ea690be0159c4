//! Writing what a `convert` step has returned, for an `edit` step to go on with.

use serde::Serialize;

use super::loader::{Status, loader};
use super::saver::Saver;
use super::watch::scratch_session;
use crate::error::Result;
use crate::event::{Event, Sink};
use crate::limits::Expansion;
use crate::read::Reader;
use crate::session::{self, Links};
use crate::value::{Builder, Value};
use crate::write::{self, Writer};

/// Writes a loaded value between two steps. Its pointers become references that the load resolves.
pub(crate) fn relink<T: Serialize + ?Sized>(value: &T, reader: &Reader<'_, '_>) -> Result<Value> {
    relink_written(reader, &|writer| value.serialize(writer))
}

fn relink_written(reader: &Reader<'_, '_>, write: &dyn Fn(&mut Writer) -> Result<()>) -> Result<Value> {
    let session = scratch_session(reader, Links::Relinked);
    // No document that was saved has ids this large.
    let first = u64::MAX - loader(reader).adopted;
    session.graph::<Saver>().first_adopted = first;
    let _running = write::run(&session);
    let sink = Charged { builder: Builder::default(), expansion: reader.load.expansion.clone() };
    let mut writer = Writer::to_sink(sink, &session).complete();
    write(&mut writer).map_err(session::recover)?;
    let Charged { builder, expansion } = writer.sink().ok_or_else(crate::codec::unfilled)?;
    reader.load.expansion.resume(expansion);
    let adopted = std::mem::take(&mut session.graph::<Saver>().adopted);
    let mut table = loader(reader);
    table.adopted += adopted.len() as u64;
    for (id, (pointer, kind)) in (0..=first).rev().zip(adopted) {
        let node = table.nodes.place_number(id);
        table.forget(node);
        table.hold(node, kind, pointer).status = Status::Done;
    }
    Ok(builder.finished.take())
}

/// Builds a `Value` within a load's limit.
struct Charged {
    builder: Builder,
    expansion: Expansion,
}

impl Sink for Charged {
    fn put(&mut self, event: Event<'_>) -> Result<()> {
        // A container starts with room for four entries, and each of those takes two values' worth.
        let values = if matches!(event, Event::Start(_)) { 8 } else { 1 };
        self.expansion.value(values * size_of::<Value>())?;
        self.builder.put(event)
    }
}
