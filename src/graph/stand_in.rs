//! What a link leads to while its pointee is unfinished.
//!
//! Safe Rust has no empty `Rc`, and pointees need no `Default`. So their place is taken by stored data, read
//! with its links [cut](crate::read::Cut).
//!
//! | Name | The data | Its links |
//! |---|---|---|
//! | Stand-in | The node's own | Those to finished nodes stay |
//! | Sketch | The node's own | Only those that it cannot do without stay, and none leads into the unfinished graph |
//! | Blank | A sketch of any node of its type, used over and over | The same |
//!
//! A blank costs next to nothing, but is [replaced](super::watch) before the user's code can reach it.

use std::any::{Any, TypeId};
use std::cell::RefCell;

use foldhash::HashMap;

use super::load::{Found, Linked, current, definition, in_definition};
use super::loader::{self, Filling, Index, Loader, Status, loader};
use super::target::{Erased, Kind, Target};
use super::{order, watch};
use crate::error::{Error, ErrorKind, Result};
use crate::markers::Id;
use crate::read::{Cut, Load, Reader};
use crate::report::Happening;
use crate::stack::{with_stack, with_stack_for};

/// One more than the most variants of an enum that are tried in place of the stored one.
const ATTEMPTS: u16 = 33;
/// How many stand-ins may be read one inside the other, through links that cannot be cut.
const MAX_NESTED: usize = 64;
/// The same for sketches.
const MAX_NESTED_SKETCHES: usize = 16;
/// A blank is made before its id is known to be defined. These keep what that costs in proportion to the input.
const MAX_BYTES_LENT: usize = 1024;
const MIN_BYTES_PER_BLANK: usize = 128;
const MAX_BLANK_SIZE: usize = 1024;

/// How many blanks of one type are kept for another use.
const MAX_SPARES: usize = 256;

/// Reads a pointee, and keeps it.
pub(super) type ReadPointee<'r> = &'r mut dyn FnMut(&mut Reader<'_, '_>) -> Result<()>;
/// Runs its argument on a reader that stands at a pointee.
pub(super) type FindPointee<'r> = &'r mut dyn FnMut(ReadPointee<'_>) -> Result<()>;

/// Why a definition is read with links cut.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Purpose {
    #[default]
    StandIn,
    Sketch,
    /// To find its strong links. Nothing is cut, and each leads to a sketch.
    Scout,
}

#[derive(Default)]
pub(super) struct StandIns {
    purpose: Purpose,
    /// The nodes whose stand-ins or sketches are being read.
    reading: Vec<Index>,
    /// The attempt that the last sketch of a scouted link took.
    last_attempt: u16,
    /// The strong links to unread nodes that scouting has found.
    scouted: Vec<(Index, &'static Kind)>,
    /// The sketches of nodes that have not been scouted yet, each with how many deep they nest.
    sketches: HashMap<(Index, TypeId), (Erased, usize)>,
    /// How deep the sketches that are being read have nested so far.
    deepest: usize,
    /// For each type of content: a `Vec` of the blanks that filled cells have given back.
    spares: Vec<Box<dyn Any>>,
    /// What the nodes have reported that were read for good in the middle of a stand-in.
    reports: Vec<Happening>,
    /// The nodes that have been given a blank.
    blanks: Vec<Index>,
    /// The nodes that have been given a [provisional](Filling::Provisional) filling.
    pub provisional: Vec<Index>,
}

impl StandIns {
    /// Whether one is being read. Only a pointee with no links is read for good meanwhile.
    pub fn is_reading(&self) -> bool {
        !self.reading.is_empty()
    }

    #[inline]
    fn spares<C: 'static>(&mut self) -> Option<&mut Vec<C>> {
        self.spares.iter_mut().find_map(|spares| spares.downcast_mut())
    }
}

/// Whether a stand-in had better do without the pointee `id`.
fn is_unfinished(reader: &Reader<'_, '_>, id: &Id) -> Result<bool> {
    let loader = loader(reader);
    let entry = loader.nodes.find(id).map(|node| &loader.nodes[node]);
    // A pointee that holds no pointers is read at once, and so never has a stand-in.
    let has_stand_in = entry.is_some_and(|entry| entry.pointer.is_some() && entry.filling == Filling::Own);
    if entry.is_some_and(|entry| entry.status == Status::Done) {
        return Ok(false);
    } else if has_stand_in || !loader.counted.is_empty() {
        return Ok(true);
    }
    drop(loader);
    // An id that is not defined and is no number is the user's own data.
    Ok(reader.outline_of(id)?.map_or(id.is_numeric(), |(_, is_leaf)| !is_leaf))
}

/// Runs `read` with links cut. What it reports is forgotten, and no error of its fails the load by itself.
fn cutting(
    reader: &Reader<'_, '_>,
    purpose: Purpose,
    attempt: u16,
    read: &mut dyn FnMut() -> Result<()>,
) -> Result<()> {
    let is_unfinished: fn(&Reader<'_, '_>, &Id) -> Result<bool> = match purpose {
        Purpose::StandIn => is_unfinished,
        Purpose::Sketch => |_, id| Ok(id.is_numeric()),
        Purpose::Scout => |_, _| Ok(false),
    };
    let (load, table, reported) = (reader.load, loader::table(reader), reader.load.journal_len());
    let outer_cut = load.cut.replace(Some(Cut { attempt, is_unfinished }));
    let outer_purpose = std::mem::replace(&mut table.borrow_mut().stand_ins.purpose, purpose);
    let outcome = load.session.tolerantly(read);
    table.borrow_mut().stand_ins.purpose = outer_purpose;
    load.cut.set(outer_cut);
    load.forget_since(reported);
    if outer_cut.is_none() && load.is_reporting() {
        for happening in std::mem::take(&mut table.borrow_mut().stand_ins.reports) {
            load.report(|| happening);
        }
    }
    outcome
}

/// Runs `read` with links cut, trying other variants where the stored ones need a link. Gives the attempt
/// that worked.
fn attempts(
    reader: &Reader<'_, '_>,
    purpose: Purpose,
    first: u16,
    read: &mut dyn FnMut() -> Result<()>,
) -> Result<u16> {
    let first_error = match cutting(reader, purpose, first, read) {
        Ok(()) => return Ok(first),
        Err(error) if error.kind() == ErrorKind::Syntax => return Err(error),
        Err(error) => crate::session::recover(error),
    };
    (0..ATTEMPTS)
        .find(|&attempt| attempt != first && cutting(reader, purpose, attempt, read).is_ok())
        .ok_or(first_error)
}

/// Reads a node's definition in whatever way links are being cut.
fn read_once(reader: &Reader<'_, '_>, node: Index, read: ReadPointee<'_>) -> Result<()> {
    let table = loader::table(reader);
    let mut loader = table.borrow_mut();
    let StandIns { reading, purpose, .. } = &mut loader.stand_ins;
    let limit = if *purpose == Purpose::StandIn { MAX_NESTED } else { MAX_NESTED_SKETCHES };
    if reading.len() >= limit || reading.contains(&node) {
        return Err(Error::reference(
            "every link on this cycle is needed to build its holder, so there is no place to start; put one \
             in an Option, a collection or an enum that has a variant without it",
        ));
    }
    reading.push(node);
    drop(loader);
    let read = definition(reader, node).and_then(|(mut definition, _)| in_definition(&mut definition, read));
    table.borrow_mut().stand_ins.reading.pop();
    read
}

/// Runs `read` on a node's own stored data, with links cut for `purpose` unless they already are.
pub(super) fn read_own(
    reader: &Reader<'_, '_>,
    node: Index,
    purpose: Purpose,
    read: ReadPointee<'_>,
) -> Result<()> {
    with_stack(reader.session().options.max_depth, || {
        if reader.load.is_cutting() {
            return read_once(reader, node, read);
        }
        let Err(error) = attempts(reader, purpose, 0, &mut || read_once(reader, node, read)) else {
            return Ok(());
        };
        // An id that is not defined fails the load, whoever asks.
        definition(reader, node)?;
        Err(error)
    })
}

/// Gives `run` a closure that reads a pointee, and gives what `then` makes of that.
#[inline]
pub(super) fn with_content<P: Clone + 'static, K: Target<P>, T>(
    run: impl FnOnce(ReadPointee<'_>) -> Result<()>,
    then: impl FnOnce(K::Content) -> Result<T>,
) -> Result<T> {
    with_stack_for(size_of::<K::Content>(), || {
        let mut content = None;
        run(&mut |reader| {
            reader.expect_pointee::<K::Content>();
            with_stack_for(size_of::<K::Content>(), || K::get(reader).map(|read| content = Some(read)))
        })?;
        then(content.ok_or_else(crate::codec::unfilled)?)
    })
}

/// Gives an unfinished node a pointer to its stand-in, unless it has one.
pub(super) fn provide(reader: &Reader<'_, '_>, node: Index, kind: &'static Kind) -> Result<()> {
    // A conversion inside the stand-in can reach all that the finished nodes do.
    sketch_blanks(reader)?;
    let loader = loader(reader);
    if loader.nodes[node].pointer.is_some() && loader.nodes[node].filling == Filling::Own {
        return Ok(());
    }
    drop(loader);
    (kind.stand_in)(reader, node, Purpose::StandIn)?;
    watch::note_stand_in(reader, node, kind);
    Ok(())
}

/// Replaces every blank with a sketch of its own node.
pub(super) fn sketch_blanks(reader: &Reader<'_, '_>) -> Result<()> {
    let blanks = std::mem::take(&mut loader(reader).stand_ins.blanks);
    for node in blanks {
        let mut loader = loader(reader);
        let Some(kind) = loader.nodes[node].kind.filter(|_| loader.nodes[node].filling == Filling::Blank)
        else {
            continue;
        };
        loader.stand_ins.provisional.push(node);
        drop(loader);
        (kind.stand_in)(reader, node, Purpose::Sketch).map_err(|error| reader.session().fatal(error))?;
    }
    Ok(())
}

/// Puts its own stored data behind the pointer of an unfinished node, which gets one if it has none.
pub(super) fn refill<P: Clone + 'static, K: Target<P>>(
    reader: &Reader<'_, '_>,
    node: Index,
    purpose: Purpose,
) -> Result<()> {
    let filling = if purpose == Purpose::StandIn { Filling::Own } else { Filling::Provisional };
    with_content::<P, K, ()>(
        |read| read_own(reader, node, purpose, read),
        |mut content| {
            if let Some(cell) = loader::pointer::<P, K>(reader, node) {
                swap::<P, K>(&cell, &mut content)?;
                loader(reader).refilled(node, filling);
            } else {
                let erased = K::erase(K::wrap(content));
                loader(reader).hold_unfinished(node, Kind::of::<P, K>(), erased, filling);
            }
            Ok(())
        },
    )
}

/// A link that is met while links are being cut, in a place that cannot do without it.
pub(super) fn link<P: Clone + 'static, K: Target<P>>(
    reader: &Reader<'_, '_>,
    node: Index,
    weak: bool,
) -> Result<Found<P, K>> {
    let (kind, loader) = (Kind::of::<P, K>(), loader(reader));
    let (entry, purpose) = (&loader.nodes[node], loader.stand_ins.purpose);
    let is_ready = entry.status == Status::Done && (entry.is_settled || purpose == Purpose::StandIn);
    if weak && !(is_ready && purpose == Purpose::StandIn) {
        return Ok(Linked::Dead);
    }
    loader.check_kind(node, kind)?;
    drop(loader);
    let pointer = match purpose {
        _ if is_ready => current::<P, K>(reader, node)?,
        Purpose::StandIn => {
            read_leaf_or_provide(reader, node, kind).and_then(|()| current::<P, K>(reader, node))?
        }
        Purpose::Sketch => recover::<P, K>(sketch(reader, node, kind)?)?,
        Purpose::Scout => recover::<P, K>(scouted_link(reader, node, kind)?)?,
    };
    Ok(Linked::Strong(pointer))
}

fn recover<P: Clone + 'static, K: Target<P>>(sketch: Erased) -> Result<P> {
    K::recover(sketch).ok_or_else(crate::codec::unfilled)
}

/// A pointee that holds no pointers has nothing to cut, so it is read for good.
fn read_leaf_or_provide(reader: &Reader<'_, '_>, node: Index, kind: &'static Kind) -> Result<()> {
    let is_unread = loader(reader).nodes[node].status == Status::Unread;
    if !(is_unread && definition(reader, node)?.1) {
        loader(reader).nodes[node].is_owned_early = true;
        return provide(reader, node, kind);
    }
    let (cut, reported) = (reader.load.cut.take(), reader.load.journal_len());
    let read = order::read_now(reader, node, kind);
    reader.load.cut.set(cut);
    read.map(|()| loader(reader).stand_ins.reports.extend(reader.load.take_journal_since(reported)))
}

/// A pointer of its own to a sketch of the node. It is kept, since many links may lead to one large node.
fn sketch(reader: &Reader<'_, '_>, node: Index, kind: &'static Kind) -> Result<Erased> {
    let (key, mut table) = ((node, (kind.pointer_type)()), loader(reader));
    let stand_ins = &mut table.stand_ins;
    let (depth, outer) = (stand_ins.reading.len(), stand_ins.deepest);
    // Sketches that held each other without a bound could not be dropped.
    let known = stand_ins.sketches.get(&key).filter(|(_, height)| depth + height <= MAX_NESTED_SKETCHES);
    if let Some((sketch, height)) = known.cloned() {
        stand_ins.deepest = outer.max(depth + height);
        return Ok(sketch);
    }
    stand_ins.deepest = depth + 1;
    drop(table);
    let sketch = (kind.read)(&mut |read| read_own(reader, node, Purpose::Sketch, read));
    let mut table = loader(reader);
    let deepest = std::mem::replace(&mut table.stand_ins.deepest, outer);
    let sketch = sketch?;
    table.stand_ins.deepest = outer.max(deepest);
    let replaced = table.stand_ins.sketches.insert(key, (sketch.clone(), deepest - depth));
    drop(table);
    drop(replaced);
    Ok(sketch)
}

fn scouted_link(reader: &Reader<'_, '_>, node: Index, kind: &'static Kind) -> Result<Erased> {
    loader(reader).stand_ins.scouted.push((node, kind));
    let (first, mut found) = (loader(reader).stand_ins.last_attempt, None);
    let mut read = || sketch(reader, node, kind).map(|sketch| found = Some(sketch));
    let attempt = attempts(reader, Purpose::Sketch, first, &mut read)?;
    loader(reader).stand_ins.last_attempt = attempt;
    found.ok_or_else(crate::codec::unfilled)
}

/// The strong links of a node to those that are not done, as far as a trial reading finds them.
pub(super) fn scout(reader: &Reader<'_, '_>, node: Index, kind: &Kind) -> Vec<(Index, &'static Kind)> {
    let sketch = loader(reader).stand_ins.sketches.remove(&(node, (kind.pointer_type)()));
    drop(sketch);
    if let Ok((mut definition, false)) = definition(reader, node) {
        // If this fails, so will the real reading, which says why.
        _ = (kind.read)(&mut |read| {
            cutting(reader, Purpose::Scout, 0, &mut || in_definition(&mut definition, read))
        });
    }
    let mut scouted = std::mem::take(&mut loader(reader).stand_ins.scouted);
    // Of the variants of an untagged enum that have read one link, the last is the one that fitted.
    scouted.reverse();
    scouted.dedup_by_key(|(node, _)| *node);
    scouted.reverse();
    scouted
}

/// Gives a cell with no pointer one that holds a blank, if nothing needs to look behind it.
#[inline]
pub(super) fn blank<P: Clone + 'static, K: Target<P>>(
    reader: &Reader<'_, '_>,
    table: &RefCell<Loader>,
    node: Index,
) -> Option<P> {
    if size_of::<K::Content>() > MAX_BLANK_SIZE
        || reader.load.is_trying()
        || !reader.session().options.emit_ids
        || table.borrow().watch.is_looking
    {
        return None;
    }
    let kind = Kind::of::<P, K>();
    let spare = table.borrow_mut().stand_ins.spares().and_then(Vec::pop);
    let pointer = match spare {
        Some(spare) => K::wrap(spare),
        None => K::recover((kind.read)(&mut |read| read_blank(reader, kind, read)).ok()?)?,
    };
    let (erased, mut loader) = (K::erase(pointer.clone()), table.borrow_mut());
    loader.hold_unfinished(node, kind, erased, Filling::Blank);
    loader.stand_ins.blanks.push(node);
    watch::note_unfinished(reader);
    Some(pointer)
}

/// Reads a blank from the innermost open node of this kind, which has the least beneath it to pass.
fn read_blank(reader: &Reader<'_, '_>, kind: &'static Kind, read: ReadPointee<'_>) -> Result<()> {
    let table = loader::table(reader);
    let loader = table.borrow();
    let mut innermost = loader.open.iter().enumerate().rev().take(8);
    let template =
        innermost.find(|(_, open)| loader.nodes[open.node].kind.is_some_and(|known| known.is(kind)));
    let template = template.filter(|(_, open)| open.bytes_lent < MAX_BYTES_LENT);
    let Some((at, start)) = template.and_then(|(at, open)| Some((at, open.start?))) else { return Ok(()) };
    drop(loader);
    let mut definition = reader.within(&reader.load.main).at(start);
    definition.depth = reader.session().root_depth;
    let read = with_stack(reader.session().options.max_depth, || {
        cutting(reader, Purpose::Sketch, 0, &mut || in_definition(&mut definition, read))
    });
    let len = if read.is_ok() { definition.offset() - start } else { MAX_BYTES_LENT };
    table.borrow_mut().open[at].bytes_lent += len.max(MIN_BYTES_PER_BLANK);
    read
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn swap<P: Clone + 'static, K: Target<P>>(pointer: &P, content: &mut K::Content) -> Result<()> {
    if K::swap(pointer, content) {
        Ok(())
    } else {
        Err(Error::reference("a cell is still borrowed, so it cannot be filled"))
    }
}

/// Puts its real content into a cell that was linked to before it was done.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn fill<P: Clone + 'static, K: Target<P>>(
    load: &Load,
    table: &RefCell<Loader>,
    node: Index,
    cell: &P,
    mut content: K::Content,
) -> Result<()> {
    swap::<P, K>(cell, &mut content)?;
    if table.borrow().nodes[node].is_owned_early || table.borrow().is_rebuilding {
        // It may be on a strong cycle now, which a load that fails must break.
        let cell = cell.clone();
        table.borrow_mut().keep_undo(node, Box::new(move || _ = K::swap(&cell, &mut content)));
        load.loose_links.add_if(true);
    } else if table.borrow().nodes[node].filling == Filling::Blank {
        let stand_ins = &mut table.borrow_mut().stand_ins;
        stand_ins.blanks.pop_if(|last| *last == node);
        match stand_ins.spares() {
            Some(spares) if spares.len() < MAX_SPARES => spares.push(content),
            // It is dropped once the table is free.
            Some(_) => {}
            None => stand_ins.spares.push(Box::new(vec![content])),
        }
    }
    let mut loader = table.borrow_mut();
    loader.unfinished -= 1;
    loader.refilled(node, Filling::Own);
    Ok(())
}
