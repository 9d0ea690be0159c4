//! Reading one pointer.
//!
//! | The link | What it gets |
//! |---|---|
//! | To a finished node | A clone of the pointer |
//! | Strong, to an unread node | That node, read at once from wherever it is [defined](super::order) |
//! | Weak, to an unfinished cell | The cell, with a blank in it until its definition has been read |
//! | To any other unfinished node | A [stand-in](super::stand_in) from the node's own stored data |

use std::cell::{OnceCell, RefCell};

use super::loader::{self, Index, Loader, Status, loader, table};
use super::spelled::SpelledPointer;
use super::target::{Erased, Kind, Target};
use super::{counts, order, prefetch, stand_in, watch};
use crate::binary::{Input, short_id, tag};
use crate::codec;
use crate::error::{Error, Result};
use crate::markers::{Id, Marker, may_spell_pointer, spells_envelope};
use crate::read::{Branch, Envelope, Load, Reader};
use crate::session::{self, Links};
use crate::stack::{with_stack, with_stack_for};

pub(super) enum Linked<P, W> {
    Strong(P),
    Weak(W),
    Dead,
}

pub(super) type Found<P, K> = Linked<P, <K as Target<P>>::Weak>;

#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn load<P: Clone + 'static, K: Target<P>>(
    reader: &mut Reader<'_, '_>,
    weak: bool,
) -> Result<Found<P, K>> {
    let is_ordinary = reader.session().links == Links::Tracked
        && !reader.load.is_cutting()
        && !reader.depth.is_keyed()
        && !reader.is_on_trial();
    if is_ordinary && reader.input.peek() == Some(tag::REF) {
        let (number, table) = (take_id(&mut reader.input)?, table(reader));
        let mut loader = table.borrow_mut();
        prefetch::after_link(&mut loader, number, reader);
        loader.highest_link = loader.highest_link.max(number);
        let ready = ready_pointer(&loader, number, K::CELL, weak, reader.load);
        drop(loader);
        return match ready.and_then(K::recover) {
            Some(pointer) => Ok(Linked::Strong(pointer)),
            None => {
                let node = table.borrow_mut().nodes.place_number(number);
                refer::<P, K>(reader, table, node, weak)
            }
        };
    }
    if is_ordinary && reader.input.peek() == Some(tag::ID) {
        load_numbered::<P, K>(reader, weak)
    } else {
        load_otherwise::<P, K>(reader, weak)
    }
}

/// Takes the tag of an id or a reference, and gives its number.
#[cfg_attr(not(debug_assertions), inline(always))]
fn take_id(input: &mut Input<'_>) -> Result<u64> {
    let Some((number, rest)) = short_id(input.rest) else {
        return take_long_id(input);
    };
    input.rest = rest;
    Ok(number)
}

#[inline(never)]
fn take_long_id(input: &mut Input<'_>) -> Result<u64> {
    input.take(1).and_then(|_| input.varint())
}

/// The pointer for a link, if one look at the table finds it.
#[cfg_attr(not(debug_assertions), inline(always))]
fn ready_pointer(loader: &Loader, number: u64, is_cell: bool, weak: bool, load: &Load) -> Option<Erased> {
    let node = loader.nodes.numbered(number)?;
    if node.kind?.is_cell != is_cell || !((weak && is_cell) || node.status == Status::Done) {
        return None;
    }
    let pointer = node.pointer.clone()?;
    load.loose_links.add_if(!node.is_settled);
    Some(pointer)
}

/// Reads a definition that begins with the tag of an id.
#[inline(never)]
fn load_numbered<P: Clone + 'static, K: Target<P>>(
    reader: &mut Reader<'_, '_>,
    weak: bool,
) -> Result<Found<P, K>> {
    let (start, mut input, table) = (reader.main_offset(), reader.input, table(reader));
    let number = take_id(&mut input)?;
    let mut loader = table.borrow_mut();
    prefetch::ahead_of(&mut loader, reader);
    let node = loader.nodes.place_number(number);
    let is_opened = begin(&mut loader, node, Kind::of::<P, K>(), start, reader.load)?;
    drop(loader);
    if !is_opened {
        reader.pass_definition(&Id::Number(number))?;
        return refer::<P, K>(reader, table, node, weak);
    }
    let outer = reader.depth;
    reader.input.rest = input.rest;
    let read = reader.depth.enter_pointee().and_then(|()| read_node::<P, K>(reader, table, node));
    reader.depth = outer;
    end::<P, K>(reader, table, node, read).map(Linked::Strong)
}

/// Opens the node of a definition, unless that has been read out of its turn, or by another variant.
#[cfg_attr(not(debug_assertions), inline(always))]
fn begin(
    loader: &mut Loader,
    node: Index,
    kind: &'static Kind,
    start: Option<usize>,
    load: &Load,
) -> Result<bool> {
    if loader.nodes[node].status != Status::Unread || loader.is_rebuilding {
        return Ok(false);
    }
    loader.check_kind(node, kind)?;
    loader.open(node, kind, start, load);
    Ok(true)
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn end<P: Clone + 'static, K: Target<P>>(
    reader: &Reader<'_, '_>,
    table: &RefCell<Loader>,
    node: Index,
    read: Result<P>,
) -> Result<P> {
    let pointer = read.map_err(|error| loader::close_failed(reader, error))?;
    table.borrow_mut().close(reader.load);
    if order::end_round_if_outermost(reader, table)? { current::<P, K>(reader, node) } else { Ok(pointer) }
}

/// Reads a pointer however it is stored.
#[inline(never)]
fn load_otherwise<P: Clone + 'static, K: Target<P>>(
    reader: &mut Reader<'_, '_>,
    weak: bool,
) -> Result<Found<P, K>> {
    if reader.is_missing() {
        reader.skip()?;
    } else if weak && (reader.is_blank() || reader.input.eat(tag::NULL)) {
        return Ok(Linked::Dead);
    }
    let (key, is_keyed, start) = (OnceCell::new(), reader.depth.is_keyed(), reader.main_offset());
    let mut branch = reader.branch();
    branch.unquote(&key, |text| {
        (spells_envelope(text) && may_spell_pointer(text)) || (weak && text == "null")
    })?;
    if weak && branch.input.eat(tag::NULL) {
        return Ok(Linked::Dead);
    }
    // Only the outermost link of a key needs the care that is taken below.
    branch.depth.set_keyed(false);
    let table = table(&branch);
    let (node, is_opened) = match meet(&mut branch, (Kind::of::<P, K>(), K::takes()), start, weak)? {
        Met::Link(node) if branch.load.is_cutting() => return stand_in::link::<P, K>(&branch, node, weak),
        Met::Link(node) => (node, false),
        Met::Opened(node) => (node, true),
        Met::Unshared => {
            branch.depth.set_keyed(is_keyed);
            let pointer = with_stack_for(size_of::<K::Content>(), || K::get(&mut branch).map(K::wrap))?;
            return Ok(Linked::Strong(pointer));
        }
    };
    let found = if is_opened {
        let read = read_node::<P, K>(&mut branch, table, node);
        Linked::Strong(end::<P, K>(&branch, table, node, read)?)
    } else {
        refer::<P, K>(&branch, table, node, weak)?
    };
    if is_keyed {
        watch::before_keying(&branch, node)?;
    }
    Ok(found)
}

/// What is stored for a pointer.
enum Met {
    /// A definition, whose node is now open. The reader stands at the pointee.
    Opened(Index),
    /// A reference, or a definition that is not to be read here. The reader has passed it.
    Link(Index),
    /// A pointee that no link can lead to.
    Unshared,
}

fn meet(
    branch: &mut Branch<'_, '_, '_, '_>,
    (kind, takes): (&'static Kind, codec::Kind),
    start: Option<usize>,
    weak: bool,
) -> Result<Met> {
    let is_tracked = branch.session().links == Links::Tracked;
    let spelled = if is_tracked { SpelledPointer::find(branch, takes) } else { None };
    let envelope = match &spelled {
        Some(spelled) => spelled.envelope(),
        None => find_envelope(branch, is_tracked)?,
    };
    // Under another format, outside any scope, the only ids are those of pointers that a step has handed back.
    let is_known = |id: &Id| is_tracked || loader(branch).find(id).is_some();
    let Some((marker, id)) = marker_of(&envelope)?.filter(|(_, id)| is_known(id)) else {
        return meet_unmarked(branch, kind, start, weak);
    };
    let node = loader(branch).nodes.place(&id);
    if let (Marker::Ref, Id::Number(number)) = (marker, &id) {
        let mut loader = loader(branch);
        loader.highest_link = loader.highest_link.max(*number);
    }
    if marker == Marker::Ref || branch.load.is_cutting() {
        return branch.look_past().map(|()| Met::Link(node));
    }
    if !begin(&mut loader(branch), node, kind, start, branch.load)? {
        return branch.pass_definition(&id).map(|()| Met::Link(node));
    }
    let entered = match spelled.and_then(|spelled| spelled.pointee()) {
        Some(pointee) => pointee.enter(branch),
        None => branch.enter_pointee(&envelope),
    };
    entered.map_err(|error| loader::close_failed(branch, error))?;
    Ok(Met::Opened(node))
}

fn find_envelope(branch: &mut Branch<'_, '_, '_, '_>, is_tracked: bool) -> Result<Envelope> {
    let envelope = branch.envelope(is_tracked)?;
    // A key that was an `Option` keeps its `Some`. Without ids, that may be the pointee's own.
    if is_tracked && branch.session().options.emit_ids && branch.pass_somes(&envelope)? {
        return branch.envelope(is_tracked);
    }
    Ok(envelope)
}

/// The `$ref` or `$id` among a value's markers.
fn marker_of(envelope: &Envelope) -> Result<Option<(Marker, Id)>> {
    Ok(match envelope {
        Envelope::Ref(id) => Some((Marker::Ref, Id::Number(*id))),
        Envelope::Id(id) => Some((Marker::Id, Id::Number(*id))),
        Envelope::Named(markers) => {
            markers.check(&[Marker::Id, Marker::Ref]).map_err(|error| Error::reference(error.message()))?;
            let reference = markers.reference.clone().map(|id| (Marker::Ref, id));
            reference.or_else(|| markers.id.clone().map(|id| (Marker::Id, id)))
        }
        Envelope::None | Envelope::Stamp(..) => None,
    })
}

/// Meets a pointee that has no id. If ids are not stored at all, it has one by count.
fn meet_unmarked(
    reader: &mut Reader<'_, '_>,
    kind: &'static Kind,
    start: Option<usize>,
    weak: bool,
) -> Result<Met> {
    let session = reader.session();
    if weak && session.links != Links::Tracked {
        return Err(no_scope());
    }
    // A type such as `struct Loop(Rc<Loop>)` would ask without end.
    reader.depth.enter_option()?;
    if session.options.emit_ids || reader.load.is_cutting() || reader.is_blank() {
        return Ok(Met::Unshared);
    }
    let mut loader = loader(reader);
    if loader.is_rebuilding {
        let node = counted_at(&mut loader, start).ok_or_else(|| session.fatal(unreachable_by_count()))?;
        drop(loader);
        return reader.look_past().map(|()| Met::Link(node));
    }
    counts::note_count(reader, &mut loader);
    // An untagged enum may have gone back, and then counts the same pointees again.
    while start.is_some() && loader.counted.last().is_some_and(|&last| last >= start) {
        let number = loader.counted.len() as u64;
        let last = loader.nodes.place_number(number);
        if loader.nodes[last].status == Status::Open {
            break;
        }
        loader.forget(last);
        loader.counted.pop();
        let Loader { round, nodes, .. } = &mut *loader;
        while round.finished.pop_if(|node| nodes[*node].kind.is_none()).is_some() {}
    }
    loader.counted.push(start);
    let number = loader.counted.len() as u64;
    let node = loader.nodes.place_number(number);
    loader.open(node, kind, start, reader.load);
    Ok(Met::Opened(node))
}

/// The node that has been counted for the pointee at `start`, inside the innermost open one.
fn counted_at(loader: &mut Loader, start: Option<usize>) -> Option<Index> {
    // Where one pointer leads straight to another, both start at the same offset.
    let Id::Number(holder) = loader.nodes.id_at(loader.open.last()?.node) else { return None };
    let later = loader.counted.get(holder as usize..)?;
    let at = later.partition_point(|counted| *counted < start);
    (*later.get(at)? == Some(start?)).then(|| loader.nodes.place_number(holder + at as u64 + 1))
}

#[cold]
pub(super) fn no_scope() -> Error {
    Error::reference("another format cannot load a live Weak; wrap the value in graph::Scope")
}

/// Reads the content of an open node, which `reader` stands at, and finishes the node.
#[cfg_attr(not(debug_assertions), inline(always))]
fn read_node<P: Clone + 'static, K: Target<P>>(
    reader: &mut Reader<'_, '_>,
    table: &RefCell<Loader>,
    node: Index,
) -> Result<P> {
    with_stack_for(size_of::<K::Content>(), || {
        reader.expect_pointee::<K::Content>();
        let content = K::get(reader)?;
        let early = table.borrow().nodes[node].pointer.clone();
        if let Some(early) = early {
            watch::check_untouched(reader, table, node)?;
            if K::CELL
                && let Some(cell) = K::recover(early)
            {
                return stand_in::fill::<P, K>(reader.load, table, node, &cell, content).map(|()| cell);
            }
            table.borrow_mut().replace_stand_in(node);
        }
        let pointer = K::wrap(content);
        let erased = K::erase(pointer.clone());
        table.borrow_mut().hold(node, Kind::of::<P, K>(), erased);
        Ok(pointer)
    })
}

/// A reader of the definition of a node, and whether that holds no pointers. Its depth starts afresh.
pub(super) fn definition<'a, 'de>(reader: &Reader<'a, 'de>, node: Index) -> Result<(Reader<'a, 'de>, bool)> {
    let loader = loader(reader);
    let id = loader.nodes.id_at(node);
    let (mut definition, is_leaf) = if loader.counted.is_empty() {
        drop(loader);
        reader.find_definition(&id)?.ok_or_else(|| reader.undefined(&id))?
    } else {
        let Id::Number(number @ 1..) = id else { return Err(reader.undefined(&id)) };
        let start = usize::try_from(number - 1).ok().and_then(|at| *loader.counted.get(at)?);
        let start = start.ok_or_else(|| reader.session().fatal(unreachable_by_count()))?;
        (reader.within(&reader.load.main).at(start), false)
    };
    definition.depth = reader.session().root_depth;
    Ok((definition, is_leaf))
}

#[cold]
fn unreachable_by_count() -> Error {
    Error::reference(
        "without ids, a pointee cannot be read a second time if an edit step or serde's buffer has held it; \
         mark each type with `flatten`, `untagged` or `tag` around it #[serializable], or use emit_ids(true)",
    )
}

/// Runs `read` on the pointee of the definition that `reader` stands at.
pub(super) fn in_definition<'de>(
    reader: &mut Reader<'_, 'de>,
    read: &mut dyn FnMut(&mut Reader<'_, 'de>) -> Result<()>,
) -> Result<()> {
    let (start, anchor) = (reader.offset(), reader.main_offset());
    let locate =
        |reader: &Reader<'_, '_>, error| reader.locate(session::recover(error).anchored(anchor), start);
    if reader.input.peek() == Some(tag::ID) {
        take_id(&mut reader.input)?;
        reader.depth.enter_pointee()?;
        return read(reader).map_err(|error| locate(reader, error));
    }
    let mut branch = reader.branch();
    if loader(&branch).counted.is_empty() {
        let envelope = branch.envelope(true)?;
        branch.enter_pointee(&envelope)?;
    }
    read(&mut branch).map_err(|error| locate(&branch, error))
}

/// Reads an open node from its definition, wherever that is.
pub(super) fn build<P: Clone + 'static, K: Target<P>>(reader: &Reader<'_, '_>, node: Index) -> Result<()> {
    let ((mut definition, _), table) = (definition(reader, node)?, table(reader));
    if let Some(open) = table.borrow_mut().open.last_mut() {
        open.start = definition.main_offset();
    }
    with_stack(reader.session().options.max_depth, || {
        in_definition(&mut definition, &mut |pointee| read_node::<P, K>(pointee, table, node).map(drop))
    })
}

/// Follows a link to a node.
#[inline(never)]
fn refer<P: Clone + 'static, K: Target<P>>(
    reader: &Reader<'_, '_>,
    table: &RefCell<Loader>,
    node: Index,
    weak: bool,
) -> Result<Found<P, K>> {
    let (kind, loader) = (Kind::of::<P, K>(), table.borrow());
    loader.check_kind(node, kind)?;
    let entry = &loader.nodes[node];
    let (has_pointer, is_done) = (entry.pointer.is_some(), entry.status == Status::Done);
    if weak && (K::CELL || K::CYCLIC && loader.cyclic.contains_key(&node)) {
        reader.load.loose_links.add_if(!entry.is_settled);
        if let Some(early) = loader.cyclic.get(&node).and_then(|early| early.downcast_ref()) {
            return Ok(Linked::Weak(K::Weak::clone(early)));
        }
    }
    drop(loader);
    let takes_any_filling = weak && K::CELL;
    if takes_any_filling
        && !has_pointer
        && let Some(cell) = stand_in::blank::<P, K>(reader, table, node)
    {
        return Ok(Linked::Strong(cell));
    }
    if !(is_done || (takes_any_filling && has_pointer)) {
        prepare(reader, node, kind, weak)?;
    }
    reader.load.loose_links.add_if(!table.borrow().nodes[node].is_settled);
    current::<P, K>(reader, node).map(Linked::Strong)
}

/// The pointer that a node has now.
pub(super) fn current<P: Clone + 'static, K: Target<P>>(reader: &Reader<'_, '_>, node: Index) -> Result<P> {
    loader::pointer::<P, K>(reader, node).ok_or_else(|| loader(reader).nodes.id_at(node).undefined())
}

/// Gives an unfinished node a pointer that a link may have: by reading it, or else as a stand-in.
fn prepare(reader: &Reader<'_, '_>, node: Index, kind: &'static Kind, weak: bool) -> Result<()> {
    if is_read_at_once(reader, node, kind, weak)? {
        order::read_now(reader, node, kind)?;
    } else {
        allow_stand_in(&mut loader(reader), node, kind, weak)?;
        stand_in::provide(reader, node, kind)?;
    }
    order::end_round_if_outermost(reader, table(reader)).map(drop)
}

/// Whether a link to an unfinished node makes the load read that node first.
fn is_read_at_once(reader: &Reader<'_, '_>, node: Index, kind: &Kind, weak: bool) -> Result<bool> {
    let loader = loader(reader);
    let (entry, is_outermost) = (&loader.nodes[node], loader.open.is_empty());
    // When a cycle is built again, it is cut at its cells.
    if entry.status == Status::Open || (loader.is_rebuilding && kind.is_cell && entry.is_owned_early) {
        return Ok(false);
    }
    let has_open_immutable = loader.open.last().is_some_and(|open| open.is_under_immutable);
    drop(loader);
    // What a weak link leads to may own the link's holder, which must then be finished first. But a
    // `Weak` to an unsized value may have no other way to get the finished pointer.
    let cannot_wait = !kind.is_cell && !kind.is_cyclic && !has_open_immutable;
    Ok(!weak || is_outermost || cannot_wait || definition(reader, node)?.1)
}

/// Notes what it means that a link gets a stand-in, or fails if that could not be put right.
fn allow_stand_in(loader: &mut Loader, node: Index, kind: &Kind, weak: bool) -> Result<()> {
    if kind.is_cell {
        loader.nodes[node].is_owned_early |= !weak;
    } else if !loader.counted.is_empty() {
        return Err(Error::reference("without ids, a link can only lead back to a cell or a finished value"));
    } else if !weak && loader.is_rebuilding {
        return Err(Error::reference(
            "a strong cycle has no cell directly behind any of its pointers, so it cannot be rebuilt; make \
             one link a Weak, or point to a RefCell, Mutex or RwLock",
        ));
    } else {
        loader.round.has_strong_stand_in |= !weak;
    }
    Ok(())
}
