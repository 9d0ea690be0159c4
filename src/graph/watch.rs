//! What the user's code may see and do while the graph is unfinished.
//!
//! It must find each node's own data behind every link, and a step must not change a stand-in.

use std::cell::RefCell;
use std::hash::{BuildHasher, Hash};
use std::num::NonZeroU64;
use std::rc::Rc;

use foldhash::quality::FixedState;

use super::loader::{self, Filling, Index, Loader, Status, loader};
use super::saver::Saver;
use super::target::Kind;
use super::{hidden_sets, order, stand_in};
use crate::error::{Error, ErrorKind, Result};
use crate::event::{Event, Sink};
use crate::identify::is_type;
use crate::options::Options;
use crate::read::{IdTable, LinkMark, Reader};
use crate::session::{self, Links, Session};
use crate::stack::with_stack;
use crate::value::{Number, Width};
use crate::write::{self, Writer};

#[derive(Default)]
pub(super) struct Watch {
    /// The user's code has been shown unfinished nodes, and probably will be again, so blanks would not pay.
    pub is_looking: bool,
    /// The nodes whose stand-ins no step has had a chance to change.
    unchecked: Vec<Index>,
    /// Under the number of each node's place.
    fingerprints: Option<IdTable<Option<NonZeroU64>>>,
    /// Kept from one fingerprint to the next.
    writer: Option<Box<Writer>>,
}

/// Asks the reader to call [`settle`] before it returns a value to code that is not ours.
#[inline]
pub(super) fn note_unfinished(reader: &Reader<'_, '_>) {
    reader.load.before_return.set(Some(settle));
}

pub(super) fn note_stand_in(reader: &Reader<'_, '_>, node: Index, kind: &Kind) {
    let mut loader = loader(reader);
    loader.round.has_immutable |= !kind.is_cell;
    loader.watch.unchecked.push(node);
    note_unfinished(reader);
}

/// Gives every unfinished cell its stand-in. Outside any pointee, it gets the finished value.
fn settle(reader: &Reader<'_, '_>) -> Result<()> {
    let mut table = loader(reader);
    if reader.load.is_cutting() || table.stand_ins.is_reading() {
        return Ok(());
    }
    hidden_sets::note_holder(reader, &mut table);
    if table.unfinished == 0 {
        return Ok(());
    } else if table.open.is_empty() {
        drop(table);
        return order::finish_round(reader);
    }
    table.watch.is_looking = true;
    drop(table);
    stand_in::sketch_blanks(reader)?;
    let provisional = std::mem::take(&mut loader(reader).stand_ins.provisional);
    for node in provisional {
        let table = loader(reader);
        let kind = table.nodes[node].kind.filter(|_| table.nodes[node].filling != Filling::Own);
        drop(table);
        if let Some(kind) = kind {
            stand_in::provide(reader, node, kind).map_err(|error| reader.session().fatal(error))?;
        }
    }
    Ok(())
}

/// Called when a link to `node` has been read for a collection that may hash or order it.
pub(super) fn before_keying(reader: &Reader<'_, '_>, node: Index) -> Result<()> {
    let mut table = loader(reader);
    if !table.nodes[node].is_settled && !table.is_whole() {
        let holder = table.open.last().map(|open| open.node);
        table.round.keyed.extend(holder);
        // Inside `new_cyclic`, weak links are dead.
        let is_unfinished = holder.is_some() && !(table.has_last_keys && table.cyclic.is_empty());
        drop(table);
        settle(reader)?;
        reader.load.note_key_change(|key| key.is_unfinished |= is_unfinished);
    }
    reader.load.note_link_in_key();
    Ok(())
}

impl Loader {
    /// Whether no link leads to a stand-in.
    pub fn is_whole(&self) -> bool {
        self.unfinished == 0 && self.round.replaced.is_empty()
    }
}

/// Called before a conversion is given a value that has just been read.
#[inline]
pub(crate) fn before_user_code(reader: &Reader<'_, '_>) -> Result<()> {
    if reader.load.before_return.get().is_none() { Ok(()) } else { show_stand_ins(reader, false) }
}

/// The same before a step, which must make the same of a value each time that it is read. The value began at `mark`.
#[inline]
pub(crate) fn before_step(reader: &Reader<'_, '_>, mark: LinkMark) -> Result<()> {
    if reader.load.before_return.get().is_some() && reader.load.loose_links.has_grown_since(mark) {
        return show_stand_ins(reader, true);
    }
    before_blind_step(reader);
    Ok(())
}

/// The same before a step that can reach nothing unfinished, as when it touches no field which
/// [may hold links](may_hold_links). Blanks can stay.
#[inline]
pub(crate) fn before_blind_step(reader: &Reader<'_, '_>) {
    if reader.load.before_return.get().is_none() {
        return;
    }
    let mut loader = loader(reader);
    // A value outside any pointee is never built twice.
    loader.round.has_stepped |= !loader.open.is_empty() && !loader.is_whole();
}

/// False for a string, and for a type that could hold an `Rc`, an `Arc` or a `Weak` only by leaking it.
#[inline]
pub fn may_hold_links<T>() -> bool {
    std::mem::needs_drop::<T>() && !is_type::<T, String>() && !is_type::<T, Option<String>>()
}

/// Records the stand-ins as they are, just before the user's code could change them.
fn show_stand_ins(reader: &Reader<'_, '_>, is_step: bool) -> Result<()> {
    if reader.load.is_cutting() {
        return Ok(());
    }
    settle(reader)?;
    let table = loader::table(reader);
    loop {
        let mut loader = table.borrow_mut();
        loader.round.has_stepped |= is_step && !loader.is_whole();
        let Some(node) = loader.watch.unchecked.pop() else { return Ok(()) };
        let is_stand_in = loader.nodes[node].status != Status::Done && loader.nodes[node].pointer.is_some();
        drop(loader);
        if is_stand_in {
            let fingerprint = fingerprint(reader, node)?;
            *kept_fingerprint(&mut table.borrow_mut(), node) = Some(fingerprint);
        }
    }
}

/// Fails if a step has changed the stand-in that is about to be replaced.
#[inline]
pub(super) fn check_untouched(reader: &Reader<'_, '_>, table: &RefCell<Loader>, node: Index) -> Result<()> {
    if table.borrow().watch.fingerprints.is_none() { Ok(()) } else { compare_fingerprint(reader, node) }
}

fn kept_fingerprint(loader: &mut Loader, node: Index) -> &mut Option<NonZeroU64> {
    let fingerprints = loader.watch.fingerprints.get_or_insert_with(|| loader.nodes.empty_like());
    let place = fingerprints.place_number(node.into());
    &mut fingerprints[place]
}

fn compare_fingerprint(reader: &Reader<'_, '_>, node: Index) -> Result<()> {
    let Some(before) = kept_fingerprint(&mut loader(reader), node).take() else { return Ok(()) };
    if before == fingerprint(reader, node)? {
        return Ok(());
    }
    Err(reader.session().fatal(Error::new(
        ErrorKind::Migration,
        "a migration step wrote through a link back to a value that was still loading, and the change would \
         be lost; make the change in that value's own step",
    )))
}

fn fingerprint(reader: &Reader<'_, '_>, node: Index) -> Result<NonZeroU64> {
    let kept = loader(reader).watch.writer.take();
    let mut writer =
        kept.unwrap_or_else(|| Box::new(Writer::binary(&scratch_session(reader, Links::Addresses))));
    walk(reader, node, &mut writer)?;
    let fingerprint = hash(writer.written());
    // It must forget the names that it has numbered, or the same value would give other bytes the next time.
    if writer.rewind() {
        loader(reader).watch.writer = Some(writer);
    }
    Ok(NonZeroU64::MIN | fingerprint)
}

/// The data of a finished node, apart from where its links lead and from the order of its sets.
pub(super) struct Digest {
    /// It has no `Serialize`, so this says nothing of its data.
    pub is_unwritten: bool,
    pub links: usize,
    /// Sorted.
    parts: Vec<u64>,
}

impl Digest {
    pub fn of_each(reader: &Reader<'_, '_>, nodes: &[Index]) -> Result<Vec<Self>> {
        let session = scratch_session(reader, Links::Addresses);
        let mut writer = Writer::to_sink(Hashes::default(), &session);
        let digest = |&node: &Index| {
            session.graph::<Saver>().hidden_links = Some(0);
            walk(reader, node, &mut writer)?;
            let Hashes { mut parts, is_unwritten, .. } =
                writer.sink().map(std::mem::take).unwrap_or_default();
            parts.sort_unstable();
            Ok(Self { is_unwritten, links: session.graph::<Saver>().hidden_links.unwrap_or(0), parts })
        };
        nodes.iter().map(digest).collect()
    }

    /// Whether a `later` reading has the same data. It may have members that a set took for equal at first.
    pub fn is_kept_by(&self, later: &Self) -> bool {
        if later.links <= self.links {
            return self.parts == later.parts;
        }
        let mut later = later.parts.iter();
        self.parts.iter().all(|part| later.any(|other| other == part))
    }
}

/// Hashes what is written.
#[derive(Default)]
struct Hashes {
    /// One for each value, with the name of its field.
    parts: Vec<u64>,
    field: &'static str,
    is_unwritten: bool,
}

/// Called in place of writing a pointee that has no `Serialize`.
pub(super) fn note_unwritten(writer: &mut Writer) {
    if let Some(sink) = writer.sink::<Hashes>() {
        sink.is_unwritten = true;
    }
}

impl Sink for Hashes {
    fn put(&mut self, event: Event<'_>) -> Result<()> {
        let (kind, bits) = match event {
            Event::Field(name, _) => {
                self.field = name;
                return Ok(());
            }
            Event::Number(Number(Width::U64(number))) => (1, number),
            Event::Number(Number(Width::U32(number))) => (1, number.into()),
            Event::Number(Number(Width::I32(number))) => (10, number.cast_unsigned().into()),
            Event::Number(Number(Width::F64(number))) => (11, number.to_bits()),
            Event::Number(Number(Width::F32(number))) => (2, number.to_bits().into()),
            Event::Number(number) => (3, hash((number.as_f64().to_bits(), number.as_integer::<i128>()))),
            Event::Bool(flag) => (4, flag.into()),
            Event::Char(c) => (5, c.into()),
            Event::Text(text) => (6, hash(text)),
            Event::Bytes(bytes) => (7, hash(bytes)),
            Event::UnitVariant(variant) => (8, variant.index.into()),
            Event::Start(container) => (9, container.variant().map_or(0, |variant| variant.index.into())),
            Event::End => (12, 0),
            other => (0, hash(std::mem::discriminant(&other))),
        };
        self.parts.push(hash((std::mem::take(&mut self.field), kind, bits)));
        Ok(())
    }
}

fn hash(data: impl Hash) -> u64 {
    FixedState::default().hash_one(data)
}

/// A save of the load's own, in which pointers act as `links` says.
pub(super) fn scratch_session(reader: &Reader<'_, '_>, links: Links) -> Rc<Session> {
    let session = reader.session();
    let options = Options { max_depth: session.options.max_depth, ..Options::DEFAULT };
    Rc::new(Session::new(options, session.extensions.clone()).with_links(links))
}

/// The bytes that `write` gives, with each pointer as its address.
pub(crate) fn bytes_with_addresses(
    reader: &Reader<'_, '_>,
    write: &dyn Fn(&mut Writer) -> Result<()>,
) -> Result<Vec<u8>> {
    let mut writer = Writer::binary(&scratch_session(reader, Links::Addresses));
    let _running = write::run(writer.session());
    write(&mut writer).map(|()| writer.written().to_vec())
}

/// Writes the pointee that a node has now.
pub(super) fn walk(reader: &Reader<'_, '_>, node: Index, writer: &mut Writer) -> Result<()> {
    let Some((pointer, kind)) = loader(reader).pointee(node) else { return Ok(()) };
    let _running = write::run(writer.session());
    with_stack(reader.session().options.max_depth, || (kind.put)(pointer, writer)).map_err(session::recover)
}
