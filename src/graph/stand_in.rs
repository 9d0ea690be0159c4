//! What a link leads to while its pointee is unfinished.
//!
//! Safe Rust has no empty `Rc`, and pointees need no `Default`. So a stand-in is stored data, read
//! with its links [cut](crate::value::Cut).

use std::any::Any;

use foldhash::{HashMap, HashSet};

use super::definitions::{Part, defined_node, definition_of};
use super::load::{Found, Linked, read_content};
use super::table::{Status, loader};
use super::target::{Ops, Target};
use crate::envelope::Id;
use crate::error::{Error, ErrorKind, Result};
use crate::session::{self, Mode};
use crate::stack::{with_pointee_stack, with_stack};
use crate::value::{Context, Cut, Value};

/// One more than the most variants of an enum that are tried in place of the stored one.
const ATTEMPTS: u16 = 33;

/// Contents for one kind of cell, passed from one open cell to the next.
struct Spares {
    ops: &'static Ops,
    template: Value,
    /// A `Vec` of the content type.
    contents: Box<dyn Any>,
}

#[derive(Default)]
pub(super) struct StandIns {
    /// Set while a stand-in is being read.
    pub cut: Option<Cut>,
    /// Nodes whose stand-ins are being read.
    reading: HashSet<usize>,
    spares: Vec<Spares>,
    /// Nodes whose stand-ins no migration step has had a chance to change.
    unchecked: Vec<usize>,
    fingerprints: HashMap<usize, Value>,
}

impl StandIns {
    #[inline]
    pub fn has_unchecked(&self) -> bool {
        !self.unchecked.is_empty()
    }
}

#[inline]
pub(crate) fn is_standing_in() -> bool {
    session::has_state() && loader(|loader| loader.stand_ins.cut.is_some())
}

/// Whether `value` holds a pointer that a stand-in had better do without.
pub(crate) fn holds_unfinished(value: &Value) -> bool {
    value.any(&mut |value| {
        let Some(object) = value.as_object() else { return false };
        let in_key = object.pointer_keys().next().is_some();
        let header = object.header();
        in_key
            || header.reference.or(header.id).is_some_and(|id| {
                loader(|loader| match loader.find(&id) {
                    None => id.is_numeric(),
                    Some(node) => {
                        let leaf = loader.plan.is_some()
                            && loader.definition(node).is_some_and(|definition| definition.leaf);
                        loader.nodes[node].status != Status::Done && !leaf
                    }
                })
            })
    })
}

/// Reads `stored` with its links cut, trying other variants where the stored ones need a link.
fn read_cut<P: Clone + 'static, K: Target<P>>(stored: &Value) -> Result<K::Content> {
    let outer = loader(|loader| loader.stand_ins.cut);
    let read = |cut| {
        let reported = session::state(|state| {
            state.loader.stand_ins.cut = Some(cut);
            state.report.len()
        });
        let reader = Context { cut: Some(cut), ..Context::new() }.reader(stored.clone());
        let content = with_pointee_stack(|| {
            if stored.header().id.is_some() { read_content::<P, K, _>(reader) } else { K::load(reader) }
        });
        session::state(|state| {
            state.loader.stand_ins.cut = outer;
            state.report.truncate(reported);
        });
        content
    };
    if let Some(cut) = outer {
        return read(cut);
    }
    read(Cut { attempt: 0 })
        .or_else(|first| (1..ATTEMPTS).find_map(|attempt| read(Cut { attempt }).ok()).ok_or(first))
}

fn hold<P: Clone + 'static, K: Target<P>>(node: usize, content: K::Content) -> P {
    let pointer = K::wrap(content);
    let erased = K::erase(pointer.clone());
    loader(|loader| loader.hold(node, Ops::of::<P, K>(), erased));
    pointer
}

/// The pointer of an unfinished node, holding that node's own stored data.
fn own<P: Clone + 'static, K: Target<P>>(node: usize, stored: impl FnOnce() -> Result<Value>) -> Result<P> {
    if let Some(pointer) =
        loader(|loader| loader.check_kind(node, Ops::of::<P, K>()).map(|()| loader.pointer::<P, K>(node)))?
    {
        return Ok(pointer);
    }
    if !loader(|loader| loader.stand_ins.reading.insert(node)) {
        return Err(Error::reference(
            "every link on this cycle is needed to build its holder, so there is no place to start; put one \
             in an Option, a collection or an enum that has a variant without it",
        ));
    }
    let content = stored().and_then(|stored| read_cut::<P, K>(&stored));
    loader(|loader| loader.stand_ins.reading.remove(&node));
    let pointer = hold::<P, K>(node, content?);
    loader(|loader| {
        loader.stand_ins.unchecked.push(node);
        loader.plan.iter_mut().for_each(|plan| plan.stood_in(node, K::CELL));
    });
    Ok(pointer)
}

pub(super) fn of_definition<P: Clone + 'static, K: Target<P>>(node: usize) -> Result<P> {
    own::<P, K>(node, || definition_of(node))
}

/// A link met while reading a stand-in, in a place that cannot be cut.
pub(super) fn link<P: Clone + 'static, K: Target<P>>(id: &Id, weak: bool) -> Result<Found<P, K>> {
    let (done, planning) = loader(|loader| {
        let node = loader.find(id).filter(|&node| loader.nodes[node].status == Status::Done);
        (node.and_then(|node| loader.pointer::<P, K>(node)), loader.plan.is_some())
    });
    match done {
        Some(pointer) => Ok(Linked::Strong(pointer)),
        None if weak => Ok(Linked::Dead),
        None if planning => of_definition::<P, K>(defined_node(id)?).map(Linked::Strong),
        None => Err(id.undefined()),
    }
}

fn read_source(offset: Option<usize>, part: Part) -> Result<Value> {
    match (loader(|loader| loader.source.clone()), offset) {
        (Some(source), Some(offset)) => {
            with_stack(session::options().max_depth, || source.read(offset, part))
        }
        _ => Err(Error::reference(
            "without ids, a link back cannot be followed under flatten, untagged or an edit step",
        )),
    }
}

/// A link in a document without ids. No plan can be made for one, so it must lead back.
pub(super) fn link_by_count<P: Clone + 'static, K: Target<P>>(id: &Id) -> Result<P> {
    let (node, offset) = loader(|loader| {
        let node = loader
            .find(id)
            .filter(|&node| loader.nodes[node].status != Status::Unread)
            .ok_or_else(|| id.undefined())?;
        loader.check_kind(node, Ops::of::<P, K>())?;
        let open = loader.attempt.open.iter().rfind(|(open, _)| *open == node);
        match open {
            Some(_) if !K::CELL => {
                Err(Error::reference("without ids, a link can only lead back to a cell or a finished value"))
            }
            _ => Ok((node, open.and_then(|(_, offset)| *offset))),
        }
    })?;
    own::<P, K>(node, || read_source(offset, Part::Whole))
}

fn with_spares<P: Clone + 'static, K: Target<P>, R>(
    spares: &mut [Spares],
    change: impl FnOnce(&mut Vec<K::Content>, &Value) -> R,
) -> Option<R> {
    let spares = spares.iter_mut().find(|spares| spares.ops.same_kind(Ops::of::<P, K>()))?;
    Some(change(spares.contents.downcast_mut()?, &spares.template))
}

/// Gives an open cell a pointer that holds some other cell's data, which costs next to nothing.
/// Nothing may look behind it until it is filled.
#[inline]
pub(super) fn lend<P: Clone + 'static, K: Target<P>>(node: usize) -> Option<P> {
    let spare =
        loader(|loader| with_spares::<P, K, _>(&mut loader.stand_ins.spares, |contents, _| contents.pop()));
    let content = spare.flatten().or_else(new_spare::<P, K>)?;
    loader(|loader| loader.attempt.lent += 1);
    Some(hold::<P, K>(node, content))
}

#[cold]
fn new_spare<P: Clone + 'static, K: Target<P>>() -> Option<K::Content> {
    let ops = Ops::of::<P, K>();
    let known =
        loader(|loader| with_spares::<P, K, _>(&mut loader.stand_ins.spares, |_, template| template.clone()));
    let template = known.or_else(|| {
        // The innermost open cell of this kind has the least beneath it to skip.
        let offset = loader(|loader| {
            let same =
                |(node, _): &&(usize, _)| loader.nodes[*node].ops.is_some_and(|open| open.same_kind(ops));
            loader.attempt.open.iter().rfind(same)?.1
        });
        let template = read_source(offset, Part::Shallow).ok()?;
        let spares = Spares { ops, template: template.clone(), contents: Box::new(Vec::<K::Content>::new()) };
        loader(|loader| loader.stand_ins.spares.push(spares));
        Some(template)
    })?;
    read_cut::<P, K>(&template).ok()
}

/// Finishes a streamed cell that was linked to while open.
#[inline]
pub(super) fn fill_streamed<P: Clone + 'static, K: Target<P>>(
    node: usize,
    pointer: &P,
    mut content: K::Content,
) -> Result<()> {
    if !session::options().emit_ids {
        return fill::<P, K>(node, pointer, content);
    }
    swap::<P, K>(pointer, &mut content)?;
    let mut spare = Some(content);
    loader(|loader| {
        loader.attempt.lent -= 1;
        loader.nodes[node].status = Status::Done;
        loader.refilled(node, None);
        with_spares::<P, K, _>(&mut loader.stand_ins.spares, |contents, _| contents.extend(spare.take()));
    });
    Ok(())
}

#[inline]
fn swap<P: Clone + 'static, K: Target<P>>(pointer: &P, content: &mut K::Content) -> Result<()> {
    if K::swap(pointer, content) {
        Ok(())
    } else {
        Err(Error::reference("a cell is still borrowed, so it cannot be filled"))
    }
}

/// Puts a cell's real content in, and keeps what it held in case the load fails.
pub(super) fn fill<P: Clone + 'static, K: Target<P>>(
    node: usize,
    pointer: &P,
    mut content: K::Content,
) -> Result<()> {
    check_untouched(node)?;
    swap::<P, K>(pointer, &mut content)?;
    let pointer = pointer.clone();
    let undo = Box::new(move || _ = K::swap(&pointer, &mut content));
    loader(|loader| {
        loader.nodes[node].status = Status::Done;
        loader.refilled(node, Some(undo));
    });
    Ok(())
}

fn fingerprint(node: usize) -> Result<Option<Value>> {
    let held = loader(|loader| {
        loader.nodes[node]
            .ops
            .filter(|_| loader.nodes[node].status != Status::Done)
            .zip(loader.erased(node).cloned())
    });
    held.map(|(ops, pointer)| session::in_mode(Mode::Fingerprinting, || (ops.walk)(&pointer))).transpose()
}

/// Records the stand-ins as they are, just before a step could change them.
#[cold]
pub(super) fn take_fingerprints() -> Result<()> {
    for node in loader(|loader| std::mem::take(&mut loader.stand_ins.unchecked)) {
        if let Some(print) = fingerprint(node)? {
            loader(|loader| loader.stand_ins.fingerprints.insert(node, print));
        }
    }
    Ok(())
}

/// Fails if a step changed the stand-in that is about to be replaced.
pub(super) fn check_untouched(node: usize) -> Result<()> {
    let before = loader(|loader| loader.stand_ins.fingerprints.remove(&node));
    if before.is_none() || before == fingerprint(node)? {
        return Ok(());
    }
    Err(session::fatal(Error::new(
        ErrorKind::Migration,
        "a migration step wrote through a link back to a value that was still loading, and the change would \
         be lost; make the change in that value's own step",
    )))
}
