//! Reading one pointer.
//!
//! | The link | What it gets |
//! |---|---|
//! | To a finished node | A clone of the pointer |
//! | Strong, to an unread node | That node, read at once from wherever it is [defined](super::order) |
//! | Weak, to an unfinished cell | The cell, with a blank in it until its definition has been read |
//! | To any other unfinished node | A [stand-in](super::stand_in) from the node's own stored data |

use std::cell::OnceCell;

use super::loader::{self, Index, Opened, Status, loader};
use super::target::{Kind, Target};
use super::{order, stand_in, watch};
use crate::binary::tag;
use crate::error::{Error, Result};
use crate::limits::Depth;
use crate::markers::{Id, Marker, may_spell_pointer, spells_envelope};
use crate::read::{Branch, Envelope, Reader};
use crate::session::Links;
use crate::stack::{with_stack, with_stack_for};

pub(super) enum Linked<P, W> {
    Strong(P),
    Weak(W),
    Dead,
}

pub(super) type Found<P, K> = Linked<P, <K as Target<P>>::Weak>;

#[inline]
pub(super) fn load<P: Clone + 'static, K: Target<P>>(
    reader: &mut Reader<'_, '_>,
    weak: bool,
) -> Result<Found<P, K>> {
    if weak && reader.input.eat(tag::NULL) {
        return Ok(Linked::Dead);
    }
    let is_ordinary = reader.session().links == Links::Tracked
        && !reader.load.is_cutting()
        && !reader.depth.is_keyed()
        && !reader.is_on_trial();
    let (start, mut input) = (reader.main_offset(), reader.input);
    if is_ordinary && input.eat(tag::REF) {
        let id = Id::Number(input.varint()?);
        reader.input = input;
        return refer::<P, K>(reader, &id, weak);
    }
    if !(is_ordinary && input.eat(tag::ID)) {
        return load_otherwise::<P, K>(reader, weak);
    }
    let id = Id::Number(input.varint()?);
    let Some((node, opened)) = begin(reader, &id, Kind::of::<P, K>(), start)? else {
        // It has been read out of its turn, or by another variant.
        reader.pass_definition(&id)?;
        return refer::<P, K>(reader, &id, weak);
    };
    let outer = reader.depth;
    reader.input = input;
    let read = reader.depth.enter_pointee().and_then(|()| read_node::<P, K>(reader, node));
    reader.depth = outer;
    end::<P, K>(reader, node, opened, read).map(Linked::Strong)
}

/// Opens the node of a definition that has been met, unless it has been met before.
#[inline]
fn begin(
    reader: &Reader<'_, '_>,
    id: &Id,
    kind: &'static Kind,
    start: Option<usize>,
) -> Result<Option<(Index, Opened)>> {
    let mut loader = loader(reader);
    let node = loader.node(id);
    if loader.nodes[node].status != Status::Unread || loader.is_rebuilding {
        return Ok(None);
    }
    loader.check_kind(node, kind)?;
    loader.nodes[node].start = start;
    Ok(Some((node, loader.open(node, kind))))
}

#[inline]
fn end<P: Clone + 'static, K: Target<P>>(
    reader: &Reader<'_, '_>,
    node: Index,
    opened: Opened,
    read: Result<P>,
) -> Result<P> {
    let pointer = loader::close(reader, node, opened, read)?;
    if order::end_round_if_outermost(reader)? { current::<P, K>(reader, node) } else { Ok(pointer) }
}

/// Reads a pointer however it is stored.
#[inline(never)]
fn load_otherwise<P: Clone + 'static, K: Target<P>>(
    reader: &mut Reader<'_, '_>,
    weak: bool,
) -> Result<Found<P, K>> {
    if reader.is_missing() {
        reader.skip()?;
    } else if weak && reader.is_blank() {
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
    let envelope = branch.envelope(branch.session().links == Links::Tracked)?;
    let (found, id) = match marker_of(&envelope)? {
        Some((marker, id)) if is_pointer_marker(&branch, &id) => {
            (load_marked::<P, K>(&mut branch, &envelope, marker, &id, start, weak)?, Some(id))
        }
        _ => load_unmarked::<P, K>(&mut branch, start, weak, is_keyed)?,
    };
    if is_keyed && let Some(id) = id {
        watch::before_keying(&branch, &id, weak)?;
    }
    Ok(found)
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

/// Under another format, outside any scope, the only ids are those of pointers that a step has handed back.
fn is_pointer_marker(reader: &Reader<'_, '_>, id: &Id) -> bool {
    reader.session().links == Links::Tracked || loader(reader).find(id).is_some()
}

fn load_marked<P: Clone + 'static, K: Target<P>>(
    branch: &mut Branch<'_, '_, '_, '_>,
    envelope: &Envelope,
    marker: Marker,
    id: &Id,
    start: Option<usize>,
    weak: bool,
) -> Result<Found<P, K>> {
    let is_definition = marker == Marker::Id && !branch.load.is_cutting();
    if is_definition && let Some((node, opened)) = begin(branch, id, Kind::of::<P, K>(), start)? {
        let read = branch.enter_pointee(envelope).and_then(|()| read_node::<P, K>(branch, node));
        return end::<P, K>(branch, node, opened, read).map(Linked::Strong);
    }
    if is_definition {
        branch.pass_definition(id)?
    } else {
        branch.look_past()?
    }
    if branch.load.is_cutting() {
        stand_in::link::<P, K>(branch, id, weak)
    } else {
        refer::<P, K>(branch, id, weak)
    }
}

/// Reads a pointee that has no id. If ids are not stored at all, also gives the one that it has by count.
fn load_unmarked<P: Clone + 'static, K: Target<P>>(
    reader: &mut Reader<'_, '_>,
    start: Option<usize>,
    weak: bool,
    is_keyed: bool,
) -> Result<(Found<P, K>, Option<Id>)> {
    let session = reader.session();
    if weak && session.links != Links::Tracked {
        return Err(no_scope());
    }
    if session.options.emit_ids || reader.load.is_cutting() || reader.is_blank() {
        reader.depth.set_keyed(is_keyed);
        // A type such as `struct Loop(Rc<Loop>)` would ask without end.
        reader.depth.enter_option()?;
        let pointer = with_stack_for(size_of::<K::Content>(), || K::get(reader).map(K::wrap))?;
        return Ok((Linked::Strong(pointer), None));
    }
    reader.depth.enter_option()?;
    let (id, node, opened) = open_by_count(reader, Kind::of::<P, K>(), start);
    let read = read_node::<P, K>(reader, node);
    Ok((Linked::Strong(end::<P, K>(reader, node, opened, read)?), Some(id)))
}

fn open_by_count(reader: &Reader<'_, '_>, kind: &'static Kind, start: Option<usize>) -> (Id, Index, Opened) {
    let mut loader = loader(reader);
    // An untagged enum may have gone back, and then counts the same pointees again.
    while let Some(last) = loader.counted.last().map(|&node| &loader.nodes[node])
        && start.is_some()
        && last.start >= start
        && last.status != Status::Open
    {
        loader.counted.pop();
    }
    let id = Id::Number(loader.counted.len() as u64 + 1);
    let node = loader.add(&id);
    loader.counted.push(node);
    loader.nodes[node].start = start;
    (id, node, loader.open(node, kind))
}

#[cold]
pub(super) fn no_scope() -> Error {
    Error::reference("another format cannot load a live Weak; wrap the value in graph::Scope")
}

/// Reads the content of an open node, which `reader` stands at, and finishes the node.
#[inline]
fn read_node<P: Clone + 'static, K: Target<P>>(reader: &mut Reader<'_, '_>, node: Index) -> Result<P> {
    with_stack_for(size_of::<K::Content>(), || {
        reader.expect_pointee::<K::Content>();
        let content = K::get(reader)?;
        let early = loader(reader).shared(node);
        if let Some(early) = early {
            watch::check_untouched(reader, node)?;
            if K::CELL
                && let Some(cell) = K::recover(&early)
            {
                return stand_in::fill::<P, K>(reader, node, &cell, content).map(|()| cell);
            }
        }
        let pointer = K::wrap(content);
        let erased = K::erase(pointer.clone());
        loader(reader).hold_finished(node, Kind::of::<P, K>(), erased);
        Ok(pointer)
    })
}

/// A reader of the definition of a node, and whether that holds no pointers. Its depth starts afresh.
pub(super) fn definition<'a, 'de>(reader: &Reader<'a, 'de>, node: Index) -> Result<(Reader<'a, 'de>, bool)> {
    let (id, start, is_counted) = {
        let loader = loader(reader);
        (loader.nodes[node].id.clone(), loader.nodes[node].start, !loader.counted.is_empty())
    };
    let (mut definition, is_leaf) = match (is_counted, start) {
        (true, Some(start)) => (reader.within(&reader.load.main).at(start), false),
        (true, None) => return Err(reader.session().fatal(unreachable_by_count())),
        (false, _) => reader.find_definition(&id)?.ok_or_else(|| reader.undefined(&id))?,
    };
    definition.depth = Depth::new(reader.session().options.max_depth);
    Ok((definition, is_leaf))
}

#[cold]
fn unreachable_by_count() -> Error {
    Error::reference(
        "without ids, a link can only lead back, and not out of serde's buffer or an edit step; use emit_ids(true)",
    )
}

/// Runs `read` on the pointee of the definition that `reader` stands at.
fn in_definition<'de, T>(
    reader: &mut Reader<'_, 'de>,
    read: impl FnOnce(&mut Reader<'_, 'de>) -> Result<T>,
) -> Result<T> {
    let (start, is_counted) = (reader.offset(), !loader(reader).counted.is_empty());
    if !is_counted && reader.input.eat(tag::ID) {
        reader.input.varint()?;
        reader.depth.enter_pointee()?;
        return read(reader).map_err(|error| reader.locate(error, start));
    }
    let mut branch = reader.branch();
    if !is_counted {
        let envelope = branch.envelope(true)?;
        branch.enter_pointee(&envelope)?;
    }
    read(&mut branch).map_err(|error| branch.locate(error, start))
}

/// Reads the pointee of the definition that `reader` stands at. The caller sees to the stack.
pub(super) fn read_content<P: Clone + 'static, K: Target<P>>(
    reader: &mut Reader<'_, '_>,
) -> Result<K::Content> {
    in_definition(reader, K::get)
}

/// Reads an open node from its definition, wherever that is.
pub(super) fn build<P: Clone + 'static, K: Target<P>>(reader: &Reader<'_, '_>, node: Index) -> Result<()> {
    let (mut definition, _) = definition(reader, node)?;
    loader(reader).nodes[node].start = definition.main_offset();
    with_stack(reader.session().options.max_depth, || {
        in_definition(&mut definition, |pointee| read_node::<P, K>(pointee, node).map(drop))
    })
}

/// Follows a link to the pointee `id`.
#[inline]
fn refer<P: Clone + 'static, K: Target<P>>(
    reader: &Reader<'_, '_>,
    id: &Id,
    weak: bool,
) -> Result<Found<P, K>> {
    let mut loader = loader(reader);
    let node = loader.node(id);
    loader.links += 1;
    loader.check_kind(node, Kind::of::<P, K>())?;
    let is_ready = loader.nodes[node].status == Status::Done || (weak && K::CELL);
    let shared = loader.shared(node).filter(|_| is_ready);
    drop(loader);
    match shared.as_ref().and_then(K::recover) {
        Some(pointer) => Ok(Linked::Strong(pointer)),
        None => refer_to_unfinished::<P, K>(reader, node, weak),
    }
}

#[inline(never)]
fn refer_to_unfinished<P: Clone + 'static, K: Target<P>>(
    reader: &Reader<'_, '_>,
    node: Index,
    weak: bool,
) -> Result<Found<P, K>> {
    let kind = Kind::of::<P, K>();
    if weak
        && K::CELL
        && let Some(cell) = stand_in::blank::<P, K>(reader, node)
    {
        return Ok(Linked::Strong(cell));
    }
    let early =
        loader(reader).cyclic.get(&node).filter(|_| weak).and_then(|early| early.downcast_ref().cloned());
    if let Some(early) = early {
        return Ok(Linked::Weak(early));
    }
    if is_read_at_once(reader, node, kind, weak)? {
        order::read_now(reader, node, kind)?;
    } else {
        allow_stand_in(reader, node, kind, weak)?;
        stand_in::own::<P, K>(reader, node)?;
    }
    order::end_round_if_outermost(reader)?;
    current::<P, K>(reader, node).map(Linked::Strong)
}

/// The pointer that a node has now.
fn current<P: Clone + 'static, K: Target<P>>(reader: &Reader<'_, '_>, node: Index) -> Result<P> {
    loader::pointer::<P, K>(reader, node).ok_or_else(|| loader(reader).nodes[node].id.undefined())
}

/// Whether a link to an unfinished node makes the load read that node first.
fn is_read_at_once(reader: &Reader<'_, '_>, node: Index, kind: &Kind, weak: bool) -> Result<bool> {
    let loader = loader(reader);
    let (status, is_outermost, has_open_immutable) =
        (loader.nodes[node].status, loader.open.is_empty(), loader.open_immutables > 0);
    drop(loader);
    if status == Status::Open {
        return Ok(false);
    }
    // What a weak link leads to may own the link's holder, which must then be finished first. But a
    // `Weak` to an unsized value may have no other way to get the finished pointer.
    let cannot_wait = !kind.is_cell && !kind.is_cyclic && !has_open_immutable;
    Ok(!weak || is_outermost || cannot_wait || definition(reader, node)?.1)
}

/// Notes what it means that a link gets a stand-in, or fails if that could not be put right.
fn allow_stand_in(reader: &Reader<'_, '_>, node: Index, kind: &Kind, weak: bool) -> Result<()> {
    let mut loader = loader(reader);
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
