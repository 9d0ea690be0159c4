//! Building any graph from its [definitions](super::definitions), owners after what they own.
//!
//! A strong link builds its pointee on the spot. A link to something unfinished gets a
//! [stand-in](super::stand_in). A chain that recurses too far is unwound, and taken up again from
//! its far end.

use std::any::TypeId;

use foldhash::HashMap;

use super::definitions::{defined_node, definition_of};
use super::load::{Found, Linked, interruption, read_content};
use super::table::{Loader, Status, loader};
use super::target::{Ops, Target};
use super::{relink, stand_in};
use crate::envelope::Id;
use crate::error::{Error, Result};
use crate::session::{self, CopyDepth, Place};
use crate::stack::with_pointee_stack;
use crate::value::Context;

/// Pointees that may be open on the call stack. It doubles for a node each time that is unwound.
const RECURSION: usize = 64;

/// Why the reads in progress are being unwound. It is kept here because `untagged` swallows errors.
#[derive(Clone, Copy)]
enum Interruption {
    TooDeep,
    /// They need this immutable node, which is itself waiting for them.
    Needs(usize),
}

#[derive(Default)]
pub(super) struct Plan {
    running: bool,
    recursion_left: usize,
    interruption: Option<Interruption>,
    /// The nodes whose reads were unwound, innermost first.
    unwound: Vec<usize>,
    /// Nodes that cannot be built while another is open.
    blocked: HashMap<usize, usize>,
    /// Remembered, or `untagged` variants would try a failing chain in every combination.
    failed: HashMap<(usize, TypeId), Error>,
    /// Nodes that were linked to but not built.
    waiting: Vec<usize>,
    pub round: Round,
}

/// What one outermost pointer's build leaves for [`relink`].
#[derive(Default)]
pub(super) struct Round {
    /// In the order they were finished.
    pub finished: Vec<usize>,
    /// Immutable nodes that had a stand-in, with where that is held.
    pub replaced: Vec<(usize, u32)>,
    /// A stand-in went into a collection that may have hashed or ordered it.
    pub keyed: bool,
}

impl Plan {
    pub fn is_interrupted(&self) -> bool {
        self.interruption.is_some()
    }

    /// Notes a new stand-in. A cell's is the cell itself, so it must be filled in the end.
    pub fn stood_in(&mut self, node: usize, cell: bool) {
        if cell {
            self.waiting.push(node);
        }
    }
}

impl Loader {
    pub(super) fn plan(&mut self) -> &mut Plan {
        self.plan.get_or_insert_default()
    }

    /// The open node that `node` is waiting for, if any.
    fn blocker(&mut self, node: usize) -> Option<usize> {
        let blocker =
            if self.nodes[node].status == Status::Open { node } else { *self.plan().blocked.get(&node)? };
        (self.nodes[blocker].status == Status::Open).then_some(blocker)
    }
}

pub(super) fn link<P: Clone + 'static, K: Target<P>>(
    id: &Id,
    weak: bool,
    place: Place,
) -> Result<Found<P, K>> {
    let (ops, node) = (Ops::of::<P, K>(), defined_node(id)?);
    if !loader(|loader| loader.plan().running) {
        rebuild(id, ops)?;
    }
    loop {
        let (status, blocker) = loader(|loader| {
            if loader.plan().is_interrupted() {
                return Err(interruption());
            }
            loader.check_kind(node, ops).map(|()| (loader.nodes[node].status, loader.blocker(node)))
        })?;
        if status == Status::Done {
            return loader(|loader| {
                let early =
                    loader.cyclic.get(&node).filter(|_| weak).and_then(|weak| weak.downcast_ref().cloned());
                early
                    .map(Linked::Weak)
                    .or_else(|| loader.pointer::<P, K>(node).map(Linked::Strong))
                    .ok_or_else(|| id.undefined())
            });
        }
        // A weak link builds nothing, unless its pointee could not be linked to any other way.
        if (weak && (K::CELL || K::CYCLIC)) || (blocker.is_some() && (K::CELL || weak)) {
            let pointer = stand_in::of_definition::<P, K>(node)?;
            loader(|loader| {
                let plan = loader.plan();
                plan.round.keyed |= place.keyed && !weak;
                plan.waiting.extend((!K::CELL).then_some(node));
            });
            return Ok(Linked::Strong(pointer));
        }
        if let Some(blocker) = blocker {
            loader(|loader| loader.plan().interruption = Some(Interruption::Needs(blocker)));
            return Err(interruption());
        }
        // Whether it is now done or blocked, go round again.
        open_and_build(node, ops)?;
    }
}

/// Builds `node`, or marks it as blocked.
fn open_and_build(node: usize, ops: &'static Ops) -> Result<()> {
    let too_deep = loader(|loader| {
        if let Some(error) = loader.plan().failed.get(&(node, (ops.pointer_type)())) {
            return Err(error.clone());
        }
        (loader.nodes[node].status, loader.nodes[node].ops) = (Status::Open, Some(ops));
        let plan = loader.plan();
        match plan.recursion_left.checked_sub(1) {
            Some(left) => plan.recursion_left = left,
            None => plan.interruption = Some(Interruption::TooDeep),
        }
        Ok(plan.is_interrupted())
    })?;
    let built = if too_deep { Err(interruption()) } else { with_pointee_stack(|| (ops.build)(node)) };
    let mut linked_to = false;
    let outcome = loader(|loader| {
        loader.plan().recursion_left += usize::from(!too_deep);
        let Err(error) = built else { return Ok(()) };
        let interrupted = loader.plan().interruption;
        if let Some(Interruption::TooDeep) = interrupted {
            loader.plan().unwound.push(node);
            return Err(error);
        }
        loader.nodes[node].status = Status::Unread;
        linked_to = loader.nodes[node].held.is_some();
        if !linked_to {
            loader.nodes[node].ops = None;
        }
        let plan = loader.plan();
        plan.interruption = None;
        let error = match interrupted {
            Some(Interruption::Needs(blocker)) if blocker != node => {
                plan.blocked.insert(node, blocker);
                return Ok(());
            }
            Some(_) => Error::reference(
                "a strong cycle has no cell directly behind any of its pointers, so it cannot be rebuilt; make \
                 one link a Weak, or point to a RefCell, Mutex or RwLock",
            ),
            None => error,
        };
        plan.failed.insert((node, (ops.pointer_type)()), error.clone());
        Err(error)
    });
    // Others hold its stand-in, so the load cannot go on without it.
    outcome.map_err(|error| if linked_to { session::fatal(error) } else { error })
}

pub(super) fn read_definition<P: Clone + 'static, K: Target<P>>(node: usize) -> Result<K::Content> {
    // A pointee is counted afresh, even if a copy led to it.
    let _depth = CopyDepth::set(None);
    let content = read_content::<P, K, _>(Context::new().reader(definition_of(node)?))?;
    if loader(|loader| loader.plan().is_interrupted()) { Err(interruption()) } else { Ok(content) }
}

pub(super) fn build<P: Clone + 'static, K: Target<P>>(node: usize) -> Result<()> {
    let content = read_definition::<P, K>(node)?;
    match loader(|loader| loader.pointer::<P, K>(node)).filter(|_| K::CELL) {
        Some(cell) => stand_in::fill::<P, K>(node, &cell, content)?,
        None => {
            stand_in::check_untouched(node)?;
            finish_with::<P, K>(node, K::wrap(content));
        }
    }
    loader(|loader| loader.plan().round.finished.push(node));
    Ok(())
}

pub(super) fn finish_with<P: Clone + 'static, K: Target<P>>(node: usize, pointer: P) {
    let erased = K::erase(pointer);
    loader(|loader| {
        let replaced = loader.nodes[node].held.map(|held| (node, held));
        loader.plan().round.replaced.extend(replaced);
        loader.hold(node, Ops::of::<P, K>(), erased);
        loader.nodes[node].status = Status::Done;
    });
}

/// Builds `root` and all that it owns, with a stack of our own.
fn drive(root: usize, ops: &'static Ops) -> Result<()> {
    let mut stack = vec![(root, ops, RECURSION)];
    // A failure fails each owner in turn. The first says the most, and keeps the path short.
    let mut failure: Option<Error> = None;
    while let Some((node, ops, recursion)) = stack.pop() {
        loader(|loader| loader.plan().recursion_left = recursion);
        let built = open_and_build(node, ops);
        loader(|loader| {
            let plan = loader.plan();
            let (unwound, interrupted) =
                (std::mem::take(&mut plan.unwound), plan.interruption.take().is_some());
            match built {
                Err(error) if !interrupted => {
                    plan.failed.insert((node, (ops.pointer_type)()), failure.get_or_insert(error).clone());
                }
                _ => failure = None,
            }
            for open in unwound.into_iter().rev() {
                let recursion = if open == node { recursion.saturating_mul(2) } else { RECURSION };
                stack.extend(loader.nodes[open].ops.map(|ops| (open, ops, recursion)));
            }
        });
    }
    failure.map_or(Ok(()), Err)
}

/// Builds the pointee `id` and everything that it links to, so that the caller gets a finished graph.
pub(super) fn rebuild(id: &Id, ops: &'static Ops) -> Result<()> {
    let root = defined_node(id)?;
    if loader(|loader| loader.check_kind(root, ops).map(|()| loader.nodes[root].status == Status::Done))? {
        return Ok(());
    }
    loader(|loader| loader.plan().running = true);
    let built = drive(root, ops);
    let rest = finish_round().map_err(session::fatal);
    loader(|loader| loader.plan().running = false);
    built.and(rest)
}

fn finish_round() -> Result<()> {
    while let Some(node) = loader(|loader| loader.plan().waiting.pop()) {
        if let Some(ops) =
            loader(|loader| loader.nodes[node].ops.filter(|_| loader.nodes[node].status != Status::Done))
        {
            drive(node, ops)?;
        }
    }
    relink::finish(loader(|loader| std::mem::take(&mut loader.plan().round)))
}
