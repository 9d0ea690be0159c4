//! What a link leads to while its pointee is unfinished.
//!
//! Safe Rust has no empty `Rc`, and pointees need no `Default`. So their place is taken by stored data, read
//! with its links [cut](crate::read::Cut). A *stand-in* is the node's own data. A *blank* is that of any
//! node of its type, and costs next to nothing, but is [replaced](super::watch) before the user's code runs.

use std::any::Any;

use foldhash::{HashMap, HashSet};

use super::load::{Found, Linked, definition, read_content};
use super::loader::{self, Index, Status, loader};
use super::target::{Erased, Kind, Target};
use super::watch;
use crate::error::{Error, ErrorKind, Result};
use crate::limits::Depth;
use crate::markers::Id;
use crate::read::{Cut, Reader};
use crate::report::Happening;
use crate::stack::{with_stack, with_stack_for};

/// One more than the most variants of an enum that are tried in place of the stored one.
const ATTEMPTS: u16 = 33;
/// How many stand-ins may be read one inside the other, through links that cannot be cut.
const MAX_NESTED: usize = 64;
/// The same for sketches, which nothing depends on.
const MAX_NESTED_SKETCHES: usize = 4;
/// A blank is made before its id is known to be defined. These keep what that costs in proportion to the input.
const BLANKS_PER_NODE: u8 = 8;
const MAX_BLANK_SIZE: usize = 1024;

/// Why a definition is read with links cut.
#[derive(Clone, Copy, Default, PartialEq)]
enum Purpose {
    #[default]
    StandIn,
    /// Any value of the type will do, so every link is cut that can be.
    Sketch,
    /// To find its strong links. Nothing is cut, and each leads to a sketch.
    Scout,
}

#[derive(Default)]
pub(super) struct StandIns {
    purpose: Purpose,
    /// The nodes whose stand-ins or sketches are being read.
    reading: HashSet<Index>,
    /// The attempt that the last sketch of a scouted link took.
    last_attempt: u16,
    /// The strong links to unread nodes that scouting has found.
    scouted: Vec<(Index, &'static Kind)>,
    /// The sketches of nodes that have not been scouted yet, each with how many deep they nest.
    sketches: HashMap<Index, (Erased, usize)>,
    /// How deep the sketches that are being read have nested so far.
    deepest: usize,
    /// By kind of cell: a `Vec` of the blanks that filled cells have given back.
    spares: Vec<(&'static Kind, Box<dyn Any>)>,
    /// What the nodes have reported that were read for good in the middle of a stand-in.
    reports: Vec<Happening>,
    /// The nodes that have been given a blank.
    pub blanks: Vec<Index>,
    /// An immutable node has got one in this round.
    pub has_immutable: bool,
}

impl StandIns {
    /// Whether one is being read. Only a pointee with no links is read for good meanwhile.
    pub fn is_reading(&self) -> bool {
        !self.reading.is_empty()
    }

    #[inline]
    fn spares<C: 'static>(&mut self, kind: &'static Kind) -> Option<&mut Vec<C>> {
        let known = self.spares.iter().position(|(known, _)| known.is(kind));
        if known.is_none() {
            self.spares.push((kind, Box::new(Vec::<C>::new())));
        }
        let at = known.unwrap_or(self.spares.len() - 1);
        self.spares[at].1.downcast_mut()
    }
}

/// Whether a stand-in had better do without the pointee `id`.
fn is_unfinished(reader: &Reader<'_, '_>, id: &Id) -> Result<bool> {
    let loader = loader(reader);
    if loader.find(id).is_some_and(|node| loader.nodes[node].status == Status::Done) {
        return Ok(false);
    } else if !loader.counted.is_empty() {
        return Ok(true);
    }
    drop(loader);
    // An id that is not defined and is no number is the user's own data.
    Ok(reader.outline_of(id)?.map_or(id.is_numeric(), |(_, is_leaf)| !is_leaf))
}

/// Runs `read` with links cut. What it reports is forgotten, and no error of its fails the load by itself.
fn cutting<T>(
    reader: &Reader<'_, '_>,
    purpose: Purpose,
    attempt: u16,
    read: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let is_unfinished: fn(&Reader<'_, '_>, &Id) -> Result<bool> = match purpose {
        Purpose::StandIn => is_unfinished,
        Purpose::Sketch => |_, id| Ok(id.is_numeric()),
        Purpose::Scout => |_, _| Ok(false),
    };
    let (load, reported) = (reader.load, reader.load.journal_len());
    let outer_cut = load.cut.replace(Some(Cut { attempt, is_unfinished }));
    let outer_purpose = std::mem::replace(&mut loader(reader).stand_ins.purpose, purpose);
    let outcome = load.session.tolerantly(read);
    loader(reader).stand_ins.purpose = outer_purpose;
    load.cut.set(outer_cut);
    load.forget_since(reported);
    if outer_cut.is_none() && load.is_reporting() {
        for happening in std::mem::take(&mut loader(reader).stand_ins.reports) {
            load.report(|| happening);
        }
    }
    outcome
}

/// Runs `read` with links cut, trying other variants where the stored ones need a link.
fn attempts<T>(
    reader: &Reader<'_, '_>,
    purpose: Purpose,
    first: u16,
    read: impl Fn() -> Result<T>,
) -> Result<(T, u16)> {
    let first_error = match cutting(reader, purpose, first, &read) {
        Ok(value) => return Ok((value, first)),
        Err(error) if error.kind() == ErrorKind::Syntax => return Err(error),
        Err(error) => crate::session::recover(error),
    };
    for attempt in (0..ATTEMPTS).filter(|&attempt| attempt != first) {
        if let Ok(value) = cutting(reader, purpose, attempt, &read) {
            return Ok((value, attempt));
        }
    }
    Err(first_error)
}

/// Reads a node's definition in whatever way links are being cut.
fn read_once<P: Clone + 'static, K: Target<P>>(
    reader: &Reader<'_, '_>,
    node: Index,
    limit: usize,
) -> Result<K::Content> {
    let is_free = {
        let reading = &mut loader(reader).stand_ins.reading;
        reading.len() < limit && reading.insert(node)
    };
    if !is_free {
        return Err(Error::reference(
            "every link on this cycle is needed to build its holder, so there is no place to start; put one \
             in an Option, a collection or an enum that has a variant without it",
        ));
    }
    let content =
        definition(reader, node).and_then(|(mut definition, _)| read_content::<P, K>(&mut definition));
    loader(reader).stand_ins.reading.remove(&node);
    content
}

/// The content of a node's stand-in. The caller sees to the stack.
pub(super) fn read_own<P: Clone + 'static, K: Target<P>>(
    reader: &Reader<'_, '_>,
    node: Index,
) -> Result<K::Content> {
    let read = || read_once::<P, K>(reader, node, MAX_NESTED);
    if reader.load.is_cutting() {
        return read();
    }
    // An id that is not defined fails the load, whoever asks.
    let failed = |error| definition(reader, node).err().unwrap_or(error);
    attempts(reader, Purpose::StandIn, 0, read).map(|(content, _)| content).map_err(failed)
}

fn with_room<P: Clone + 'static, K: Target<P>, T>(reader: &Reader<'_, '_>, work: impl FnOnce() -> T) -> T {
    with_stack(reader.session().options.max_depth, || with_stack_for(size_of::<K::Content>(), work))
}

/// The pointer of an unfinished node, holding that node's own stored data.
pub(super) fn own<P: Clone + 'static, K: Target<P>>(reader: &Reader<'_, '_>, node: Index) -> Result<P> {
    let known = loader::pointer::<P, K>(reader, node);
    let is_blank = loader(reader).nodes[node].is_blank;
    if !is_blank && let Some(pointer) = known {
        return Ok(pointer);
    }
    let pointer = with_room::<P, K, _>(reader, || {
        let mut content = read_own::<P, K>(reader, node)?;
        if let Some(cell) = known {
            swap::<P, K>(&cell, &mut content)?;
            loader(reader).refilled(node, None);
            return Ok(cell);
        }
        let pointer = K::wrap(content);
        let erased = K::erase(pointer.clone());
        loader(reader).hold_unfinished(node, Kind::of::<P, K>(), erased);
        Ok::<_, Error>(pointer)
    })?;
    loader(reader).stand_ins.has_immutable |= !K::CELL;
    watch::note_stand_in(reader, node);
    Ok(pointer)
}

/// A link that is met while links are being cut, in a place that cannot do without it.
pub(super) fn link<P: Clone + 'static, K: Target<P>>(
    reader: &Reader<'_, '_>,
    id: &Id,
    weak: bool,
) -> Result<Found<P, K>> {
    let kind = Kind::of::<P, K>();
    let mut loader = loader(reader);
    let node = loader.node(id);
    let (status, purpose) = (loader.nodes[node].status, loader.stand_ins.purpose);
    if weak && (status != Status::Done || purpose != Purpose::StandIn) {
        return Ok(Linked::Dead);
    }
    loader.check_kind(node, kind)?;
    loader.nodes[node].is_owned_early |= status != Status::Done && purpose == Purpose::StandIn;
    drop(loader);
    if status == Status::Done
        && let Some(pointer) = loader::pointer::<P, K>(reader, node)
    {
        return Ok(Linked::Strong(pointer));
    }
    let pointer = match purpose {
        Purpose::StandIn => leaf_or_own::<P, K>(reader, node),
        Purpose::Sketch => sketch::<P, K>(reader, node),
        Purpose::Scout => scouted_link::<P, K>(reader, node),
    };
    pointer.map(Linked::Strong)
}

/// A pointee that holds no pointers has nothing to cut, so it is read for good.
fn leaf_or_own<P: Clone + 'static, K: Target<P>>(reader: &Reader<'_, '_>, node: Index) -> Result<P> {
    let is_unread = loader(reader).nodes[node].status == Status::Unread;
    if is_unread && definition(reader, node)?.1 {
        let (cut, reported) = (reader.load.cut.take(), reader.load.journal_len());
        let read = super::order::read_now(reader, node, Kind::of::<P, K>());
        reader.load.cut.set(cut);
        read?;
        loader(reader).stand_ins.reports.extend(reader.load.take_journal_since(reported));
    }
    own::<P, K>(reader, node)
}

/// A pointer to any value of the node's type. It is kept, since many links may lead to one large node.
fn sketch<P: Clone + 'static, K: Target<P>>(reader: &Reader<'_, '_>, node: Index) -> Result<P> {
    let mut table = loader(reader);
    let stand_ins = &mut table.stand_ins;
    let (depth, outer) = (stand_ins.reading.len(), stand_ins.deepest);
    // Sketches that held each other without a bound could not be dropped.
    let known =
        stand_ins.sketches.get(&node).filter(|(_, height)| depth + height <= MAX_NESTED_SKETCHES).cloned();
    stand_ins.deepest = depth + known.as_ref().map_or(1, |(_, height)| *height);
    drop(table);
    let pointer = match known.and_then(|(erased, _)| K::recover(&erased)) {
        Some(pointer) => Ok(pointer),
        None => {
            with_room::<P, K, _>(reader, || read_once::<P, K>(reader, node, MAX_NESTED_SKETCHES).map(K::wrap))
        }
    };
    let erased = pointer.as_ref().ok().cloned().map(K::erase);
    let mut table = loader(reader);
    let height = table.stand_ins.deepest - depth;
    table.stand_ins.deepest = if erased.is_some() { outer.max(depth + height) } else { outer };
    let replaced = erased.and_then(|erased| table.stand_ins.sketches.insert(node, (erased, height)));
    drop(table);
    drop(replaced);
    pointer
}

fn scouted_link<P: Clone + 'static, K: Target<P>>(reader: &Reader<'_, '_>, node: Index) -> Result<P> {
    loader(reader).stand_ins.scouted.push((node, Kind::of::<P, K>()));
    let first = loader(reader).stand_ins.last_attempt;
    let (pointer, attempt) = attempts(reader, Purpose::Sketch, first, || sketch::<P, K>(reader, node))?;
    loader(reader).stand_ins.last_attempt = attempt;
    Ok(pointer)
}

/// The strong links of a node to those that are not done, as far as a trial reading finds them.
pub(super) fn scout(reader: &Reader<'_, '_>, node: Index, kind: &Kind) -> Vec<(Index, &'static Kind)> {
    let sketch = loader(reader).stand_ins.sketches.remove(&node);
    drop(sketch);
    if let Ok((mut definition, false)) = definition(reader, node) {
        // If this fails, so will the real reading, which says why.
        _ = cutting(reader, Purpose::Scout, 0, || (kind.read)(&mut definition));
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
pub(super) fn blank<P: Clone + 'static, K: Target<P>>(reader: &Reader<'_, '_>, node: Index) -> Option<P> {
    if size_of::<K::Content>() > MAX_BLANK_SIZE
        || reader.load.is_trying()
        || !reader.session().options.emit_ids
    {
        return None;
    }
    with_blank::<P, K>(reader, node)
}

#[inline(never)]
fn with_blank<P: Clone + 'static, K: Target<P>>(reader: &Reader<'_, '_>, node: Index) -> Option<P> {
    let (kind, mut table) = (Kind::of::<P, K>(), loader(reader));
    if table.watch.is_looking {
        return None;
    }
    let spare = table.stand_ins.spares::<K::Content>(kind)?.pop();
    drop(table);
    let pointer = K::wrap(spare.or_else(|| new_blank::<P, K>(reader))?);
    let (erased, mut table) = (K::erase(pointer.clone()), loader(reader));
    table.hold_unfinished(node, kind, erased);
    table.nodes[node].is_blank = true;
    table.stand_ins.blanks.push(node);
    watch::note_unfinished(reader);
    Some(pointer)
}

/// Reads a blank from the innermost open node of this kind, which has the least beneath it to pass.
fn new_blank<P: Clone + 'static, K: Target<P>>(reader: &Reader<'_, '_>) -> Option<K::Content> {
    let mut loader = loader(reader);
    let is_same = |node: &Index| loader.nodes[*node].kind.is_some_and(|kind| kind.is(Kind::of::<P, K>()));
    let template = loader.open.iter().rev().take(8).copied().find(is_same)?;
    let template = &mut loader.nodes[template];
    let start = template.start.filter(|_| template.blanks_given < BLANKS_PER_NODE)?;
    template.blanks_given += 1;
    drop(loader);
    let mut definition = reader.within(&reader.load.main).at(start);
    definition.depth = Depth::new(reader.session().options.max_depth);
    with_room::<P, K, _>(reader, || {
        cutting(reader, Purpose::Sketch, 0, || read_content::<P, K>(&mut definition)).ok()
    })
}

#[inline]
fn swap<P: Clone + 'static, K: Target<P>>(pointer: &P, content: &mut K::Content) -> Result<()> {
    if K::swap(pointer, content) {
        Ok(())
    } else {
        Err(Error::reference("a cell is still borrowed, so it cannot be filled"))
    }
}

/// Puts its real content into a cell that was linked to before it was done.
#[inline]
pub(super) fn fill<P: Clone + 'static, K: Target<P>>(
    reader: &Reader<'_, '_>,
    node: Index,
    cell: &P,
    mut content: K::Content,
) -> Result<()> {
    swap::<P, K>(cell, &mut content)?;
    let mut table = loader(reader);
    table.unfinished -= 1;
    table.nodes[node].status = Status::Done;
    if table.nodes[node].is_owned_early {
        drop(table);
        // It may be on a strong cycle now, which a load that fails must break.
        let cell = cell.clone();
        let undo = Box::new(move || _ = K::swap(&cell, &mut content));
        loader(reader).refilled(node, Some(undo));
        return Ok(());
    }
    let was_blank = table.nodes[node].is_blank;
    table.refilled(node, None);
    if table.stand_ins.blanks.last() == Some(&node) {
        table.stand_ins.blanks.pop();
    }
    match table.stand_ins.spares(Kind::of::<P, K>()).filter(|_| was_blank) {
        Some(spares) => spares.push(content),
        // The content's `Drop` is the user's code.
        None => drop(table),
    }
    Ok(())
}
