//! The table of a load: the pointees met so far, and the order in which to let go of them.

use std::any::Any;
use std::rc::Rc;

use foldhash::HashMap;

use super::definitions::{Definitions, Source};
use super::planned::Plan;
use super::stand_in::StandIns;
use super::target::{Erased, Ops, Target};
use crate::envelope::Id;
use crate::error::{Error, Result};
use crate::session;

#[derive(Clone, Copy, PartialEq, Debug)]
pub(super) enum Status {
    Unread,
    Open,
    Done,
}

pub(super) struct Node {
    pub id: Id,
    pub status: Status,
    /// Set by whoever first opens the node or gives it a pointer.
    pub ops: Option<&'static Ops>,
    /// An index into [`Loader::held`]. Until the node is done, this pointer holds a stand-in.
    pub held: Option<u32>,
}

/// The state of the one streaming read of an outermost pointer.
#[derive(Default)]
pub(super) struct Attempt {
    /// The nodes being read, outermost first, each with its offset in the source.
    pub open: Vec<(usize, Option<usize>)>,
    /// The nodes that it has begun.
    pub begun: Vec<usize>,
    /// Open cells that hold another node's data for now.
    pub lent: usize,
    /// It met something that streaming cannot do.
    pub given_up: bool,
    /// A node failed after it was linked to, which matters if that failure is swallowed.
    pub damaged: bool,
    pub report_len: usize,
    /// The outermost node, once the attempt is over and must be made again.
    pub retry: Option<usize>,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Mark {
    undo: usize,
    held: usize,
}

#[derive(Default)]
pub(crate) struct Loader {
    pub(super) nodes: Vec<Node>,
    /// Node numbers plus one, by id, while ids come roughly in order.
    dense: Vec<u32>,
    sparse: HashMap<Id, usize>,
    /// Every pointer made. Each value, once any undo has run, points only to earlier entries, so
    /// letting go from the end never recurses down a chain.
    pub(super) held: Vec<Option<Erased>>,
    /// Entries of cells that were filled later, and so have a second entry.
    early: Vec<u32>,
    /// Each puts a cell's first content back, which breaks every cycle.
    undo: Vec<Box<dyn FnOnce()>>,
    /// Pointers counted, when ids are not stored.
    pub(super) counted: u64,
    pub(super) adopted: u64,
    pub(super) source: Option<Rc<dyn Source>>,
    pub(super) definitions: Option<Definitions>,
    pub(super) attempt: Attempt,
    /// Present once streaming has been given up.
    pub(super) plan: Option<Box<Plan>>,
    pub(super) stand_ins: StandIns,
    /// Weak pointers from `new_cyclic`, by node.
    pub(super) cyclic: HashMap<usize, Box<dyn Any>>,
    /// While patching: the node of each stand-in, by its address.
    pub(super) patches: HashMap<usize, usize>,
    kept: bool,
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn loader<R>(change: impl FnOnce(&mut Loader) -> R) -> R {
    session::state(|state| change(&mut state.loader))
}

impl Loader {
    pub fn keep(&mut self) {
        self.kept = true;
    }

    /// Goes on with the table of an earlier call, and returns a mark for [`Loader::roll_back`].
    pub fn resume(&mut self, earlier: Self) -> Mark {
        *self = earlier;
        Mark { undo: self.undo.len(), held: self.held.len() }
    }

    /// Forgets what a failed call has read, and keeps what earlier ones did.
    pub fn roll_back(&mut self, mark: Mark) {
        self.undo_since(mark.undo);
        for node in 0..self.nodes.len() {
            if self.nodes[node].held.is_none_or(|at| at as usize >= mark.held) {
                self.forget(node);
            }
        }
        (self.attempt, self.stand_ins) = Default::default();
        self.plan = self.plan.take().map(|_| Box::default());
    }

    /// Breaks the cycles made since `mark`.
    fn undo_since(&mut self, mark: usize) {
        self.undo.drain(mark..).rev().for_each(|undo| undo());
        self.early.truncate(mark);
    }

    #[inline]
    pub(super) fn find(&self, id: &Id) -> Option<usize> {
        if let Id::Number(number) = id
            && let Some(node) =
                usize::try_from(*number).ok().and_then(|at| self.dense.get(at)?.checked_sub(1))
        {
            return Some(node as usize);
        }
        if self.sparse.is_empty() { None } else { self.sparse.get(id).copied() }
    }

    #[inline]
    pub(super) fn node(&mut self, id: &Id) -> usize {
        self.find(id).unwrap_or_else(|| {
            let node = self.nodes.len();
            self.nodes.push(Node { id: id.clone(), status: Status::Unread, ops: None, held: None });
            match *id {
                Id::Number(number) if number == self.dense.len() as u64 => self.dense.push(node as u32 + 1),
                Id::Number(number) if number < 4 * node as u64 + 1024 => {
                    self.dense.resize(self.dense.len().max(number as usize + 1), 0);
                    self.dense[number as usize] = node as u32 + 1;
                }
                _ => _ = self.sparse.insert(id.clone(), node),
            }
            node
        })
    }

    /// Fails if the node is already something else.
    #[inline]
    pub(super) fn check_kind(&self, node: usize, ops: &'static Ops) -> Result<()> {
        match self.nodes[node].ops {
            Some(known) if !known.same_kind(ops) => Err(self.two_types(node, known, ops)),
            _ => Ok(()),
        }
    }

    #[cold]
    fn two_types(&self, node: usize, first: &Ops, second: &Ops) -> Error {
        let (id, first, second) = (&self.nodes[node].id, (first.name)(), (second.name)());
        Error::reference(format_args!("`$id` {id} is read as two types, {first} and {second}"))
    }

    #[inline]
    pub(super) fn erased(&self, node: usize) -> Option<&Erased> {
        self.held[self.nodes[node].held? as usize].as_ref()
    }

    #[inline]
    pub(super) fn pointer<P: Clone + 'static, K: Target<P>>(&self, node: usize) -> Option<P> {
        K::recover(self.erased(node)?)
    }

    #[inline]
    pub(super) fn hold(&mut self, node: usize, ops: &'static Ops, pointer: Erased) {
        (self.nodes[node].ops, self.nodes[node].held) = (Some(ops), Some(self.held.len() as u32));
        self.held.push(Some(pointer));
    }

    /// Records that a shared cell was filled. Without an `undo`, its links back are all weak.
    #[inline]
    pub(super) fn refilled(&mut self, node: usize, undo: Option<Box<dyn FnOnce()>>) {
        let Some(first) = self.nodes[node].held.replace(self.held.len() as u32) else { return };
        let pointer = match undo {
            None => self.held[first as usize].take(),
            Some(undo) => {
                self.undo.push(undo);
                self.early.push(first);
                self.held[first as usize].clone()
            }
        };
        self.held.push(pointer);
    }

    /// Makes a node unread again. Its pointer stays held until the load ends.
    pub(super) fn forget(&mut self, node: usize) {
        let node = &mut self.nodes[node];
        (node.status, node.ops, node.held) = (Status::Unread, None, None);
    }
}

impl Drop for Loader {
    fn drop(&mut self) {
        self.stand_ins = StandIns::default();
        if !self.kept {
            self.undo_since(0);
        }
        self.undo.clear();
        self.early.iter().for_each(|&at| self.held[at as usize] = None);
        while self.held.pop().is_some() {}
    }
}
