//! What the user's code may see and do while the graph is unfinished.
//!
//! It must find each node's own data behind every link, and a step must not change a stand-in.

use std::hash::{BuildHasher, Hash, Hasher};
use std::rc::Rc;

use foldhash::HashMap;
use foldhash::quality::FixedState;
use serde::Serialize;

use super::loader::{Index, Status, loader};
use super::order;
use super::saver::Saver;
use crate::error::{Error, ErrorKind, Result};
use crate::event::{Event, Sink};
use crate::markers::Id;
use crate::options::Options;
use crate::read::Reader;
use crate::session::{self, Links, Session};
use crate::stack::with_stack;
use crate::value::{Builder, Value};
use crate::write::{self, Writer};

#[derive(Default)]
pub(super) struct Watch {
    /// The user's code has been shown unfinished nodes, and probably will be again, so blanks would not pay.
    pub is_looking: bool,
    /// The nodes whose stand-ins no step has had a chance to change.
    unchecked: Vec<Index>,
    fingerprints: HashMap<Index, u64>,
    /// Kept from one fingerprint to the next.
    writer: Option<Box<Writer>>,
}

/// Asks the reader to call [`settle`] before it returns a value to code that is not ours.
#[inline]
pub(super) fn note_unfinished(reader: &Reader<'_, '_>) {
    reader.load.before_return.set(Some(settle));
}

pub(super) fn note_stand_in(reader: &Reader<'_, '_>, node: Index) {
    loader(reader).watch.unchecked.push(node);
    note_unfinished(reader);
}

/// Gives every blank its own node's data. Outside any pointee, that is the finished value.
fn settle(reader: &Reader<'_, '_>) -> Result<()> {
    let mut table = loader(reader);
    if table.unfinished == 0 || reader.load.is_cutting() || table.stand_ins.is_reading() {
        return Ok(());
    } else if table.open.is_empty() {
        drop(table);
        return order::finish_round(reader);
    }
    table.watch.is_looking = true;
    let blanks = std::mem::take(&mut table.stand_ins.blanks);
    drop(table);
    for node in blanks {
        let table = loader(reader);
        let kind = table.nodes[node].kind.filter(|_| table.nodes[node].is_blank);
        drop(table);
        if let Some(kind) = kind {
            (kind.stand_in)(reader, node).map_err(|error| reader.session().fatal(error))?;
        }
    }
    Ok(())
}

/// Called when a link to `id` has been read for a collection that may hash or order it.
pub(super) fn before_keying(reader: &Reader<'_, '_>, id: &Id, weak: bool) -> Result<()> {
    let mut table = loader(reader);
    let is_leaf = table.find(id).is_some_and(|node| table.nodes[node].is_leaf);
    let is_whole = table.unfinished == 0 && table.round.replaced.is_empty();
    if is_leaf || is_whole || reader.load.is_cutting() {
        return Ok(());
    }
    if !table.open.is_empty() {
        let is_unfinished = table.find(id).is_some_and(|node| table.nodes[node].status != Status::Done);
        table.round.has_keyed = true;
        table.round.has_unfinished_key |= is_unfinished && !weak;
    }
    drop(table);
    settle(reader)
}

/// Called before a step or a conversion is given a value that has just been read.
#[inline]
pub(crate) fn before_user_code(reader: &Reader<'_, '_>) -> Result<()> {
    if reader.load.before_return.get().is_none() || reader.load.is_cutting() {
        return Ok(());
    }
    settle(reader)?;
    let mut table = loader(reader);
    table.round.has_stepped |= table.unfinished > 0 || !table.round.replaced.is_empty();
    drop(table);
    take_fingerprints(reader)
}

/// Records the stand-ins as they are, just before a step could change them.
fn take_fingerprints(reader: &Reader<'_, '_>) -> Result<()> {
    loop {
        let mut table = loader(reader);
        let Some(node) = table.watch.unchecked.pop() else { return Ok(()) };
        let is_stand_in = table.nodes[node].status != Status::Done && table.erased(node).is_some();
        drop(table);
        if is_stand_in {
            let fingerprint = fingerprint(reader, node)?;
            loader(reader).watch.fingerprints.insert(node, fingerprint);
        }
    }
}

/// Fails if a step has changed the stand-in that is about to be replaced.
#[inline]
pub(super) fn check_untouched(reader: &Reader<'_, '_>, node: Index) -> Result<()> {
    if loader(reader).watch.fingerprints.is_empty() { Ok(()) } else { compare_fingerprint(reader, node) }
}

fn compare_fingerprint(reader: &Reader<'_, '_>, node: Index) -> Result<()> {
    let Some(before) = loader(reader).watch.fingerprints.remove(&node) else { return Ok(()) };
    if loader(reader).erased(node).is_none() || before == fingerprint(reader, node)? {
        return Ok(());
    }
    Err(reader.session().fatal(Error::new(
        ErrorKind::Migration,
        "a migration step wrote through a link back to a value that was still loading, and the change would \
         be lost; make the change in that value's own step",
    )))
}

fn fingerprint(reader: &Reader<'_, '_>, node: Index) -> Result<u64> {
    let kept = loader(reader).watch.writer.take();
    let mut writer =
        kept.unwrap_or_else(|| Box::new(hashing_writer(&scratch_session(reader, Links::Addresses))));
    walk(reader, node, &mut writer)?;
    let fingerprint = writer.sink::<Fingerprint>().map_or(0, |sink| std::mem::take(sink).ordered);
    loader(reader).watch.writer = Some(writer);
    Ok(fingerprint)
}

/// A hash of the data of finished nodes, which ignores where their links lead and the order of their sets.
pub(super) fn digest(reader: &Reader<'_, '_>, nodes: &[Index]) -> Result<u64> {
    let session = scratch_session(reader, Links::Addresses);
    session.graph::<Saver>().hides_addresses = true;
    let (mut writer, mut digest) = (hashing_writer(&session), 0);
    for &node in nodes {
        walk(reader, node, &mut writer)?;
        let unordered = writer.sink::<Fingerprint>().map_or(0, |sink| std::mem::take(sink).unordered);
        digest = FixedState::default().hash_one((digest, unordered));
    }
    Ok(digest)
}

/// Two hashes of all that has been written.
#[derive(Default)]
struct Fingerprint {
    ordered: u64,
    unordered: u64,
}

impl Sink for Fingerprint {
    fn put(&mut self, event: Event<'_>) -> Result<()> {
        let mut hasher = FixedState::default().build_hasher();
        std::mem::discriminant(&event).hash(&mut hasher);
        match event {
            Event::Bool(flag) => flag.hash(&mut hasher),
            Event::Number(number) => {
                (number.as_f64().to_bits(), number.as_integer::<i128>()).hash(&mut hasher)
            }
            Event::Char(c) => c.hash(&mut hasher),
            Event::Text(text) | Event::Field(text, _) => text.hash(&mut hasher),
            Event::Bytes(bytes) => bytes.hash(&mut hasher),
            Event::UnitVariant(variant) => variant.index.hash(&mut hasher),
            Event::Start(container) => container.variant().map(|variant| variant.index).hash(&mut hasher),
            _ => {}
        }
        self.unordered = self.unordered.wrapping_add(hasher.finish());
        self.ordered = FixedState::default().hash_one((self.ordered, hasher.finish()));
        Ok(())
    }
}

/// A save of the load's own, in which pointers act as `links` says.
pub(super) fn scratch_session(reader: &Reader<'_, '_>, links: Links) -> Rc<Session> {
    let session = reader.session();
    let options = Options { max_depth: session.options.max_depth, ..Options::DEFAULT };
    Rc::new(Session::new(options, session.extensions.clone()).with_links(links))
}

pub(super) fn hashing_writer(session: &Rc<Session>) -> Writer {
    Writer::to_sink(Fingerprint::default(), session)
}

/// Writes the pointee that a node has now.
pub(super) fn walk(reader: &Reader<'_, '_>, node: Index, writer: &mut Writer) -> Result<()> {
    let table = loader(reader);
    let (Some(pointer), Some(kind)) = (table.shared(node), table.nodes[node].kind) else { return Ok(()) };
    drop(table);
    let _running = write::run(writer.session());
    with_stack(reader.session().options.max_depth, || (kind.put)(&pointer, writer)).map_err(session::recover)
}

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
    let value = Writer::to_sink(Builder::default(), &session).complete().into_value(write)?;
    let adopted = std::mem::take(&mut session.graph::<Saver>().adopted);
    let mut table = loader(reader);
    table.adopted += adopted.len() as u64;
    for (id, (pointer, kind)) in (0..=first).rev().zip(adopted) {
        let node = table.add(&Id::Number(id));
        table.hold_finished(node, kind, pointer);
    }
    Ok(value)
}
