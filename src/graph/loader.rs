//! The table of a load: the pointees met so far, and the order in which to let go of them.

use std::any::{Any, TypeId};
use std::cell::RefMut;

use foldhash::HashMap;

use super::kept::Keeping;
use super::stand_in::StandIns;
use super::target::{Erased, Kind, Target};
use super::watch::Watch;
use crate::error::{Error, Result};
use crate::markers::{Id, IdMap};
use crate::read::{Load, Reader};

/// A node's place in [`Loader::nodes`].
pub(super) type Index = usize;

#[derive(Clone, Copy, PartialEq, Debug)]
pub(super) enum Status {
    Unread,
    Open,
    Done,
}

/// One pointee.
pub(super) struct Node {
    pub id: Id,
    pub status: Status,
    /// Set by whoever first opens the node or gives it a pointer.
    pub kind: Option<&'static Kind>,
    /// Its place in [`Loader::held`]. Until the node is done, that pointer leads to a stand-in.
    held: Option<u32>,
    /// How many pointers were held before its first.
    first_held: u32,
    /// Its cell holds another node's data for now.
    pub is_blank: bool,
    /// A strong link led to it before it was done, so it may be on a cycle.
    pub is_owned_early: bool,
    /// It is done, and holds no pointers.
    pub is_leaf: bool,
    /// How many blanks have been read from its definition.
    pub blanks_given: u8,
    /// The offset of its definition, once it has been opened in the main document.
    pub start: Option<usize>,
}

/// The state of the table at the time when a node was opened.
#[derive(Clone, Copy)]
pub(super) struct Opened {
    finished: usize,
    held: usize,
    undo: usize,
    links: usize,
}

/// What has happened under the current outermost pointer.
#[derive(Default)]
pub(super) struct Round {
    /// The nodes that hold pointers, in the order in which they were finished.
    pub finished: Vec<Index>,
    /// The stand-ins of immutable nodes, which cannot be filled in place.
    pub replaced: Vec<(Index, Erased)>,
    /// A collection may have hashed or ordered a stand-in.
    pub has_keyed: bool,
    /// The key itself was one.
    pub has_unfinished_key: bool,
    /// A step or a conversion may have looked at a stand-in.
    pub has_stepped: bool,
    /// A strong link leads to the stand-in of an immutable node.
    pub has_strong_stand_in: bool,
}

#[derive(Default)]
pub(super) struct Loader {
    pub nodes: Vec<Node>,
    by_id: IdMap<u32>,
    /// Every pointer made. Each value, once any undo has run, points only to earlier entries, so
    /// letting go from the end never recurses down a chain.
    held: Vec<Option<Erased>>,
    /// Each puts back what a cell held before, which breaks every cycle. With the cell's earlier entry.
    undo: Vec<(Box<dyn FnOnce()>, u32)>,
    /// The lengths of `held` and `undo` when a value was last handed to the caller.
    delivered: (usize, usize),
    /// The nodes being read, outermost first.
    pub open: Vec<Index>,
    pub open_immutables: usize,
    /// How many nodes have a pointer and are not done.
    pub unfinished: usize,
    /// Nodes that were linked to before they were read.
    pub waiting: Vec<Index>,
    /// How many pointers have been read.
    pub links: usize,
    /// How many definitions are being read out of their turn, one inside the other.
    pub seeks: usize,
    pub round: Round,
    pub is_rebuilding: bool,
    /// Remembered, or `untagged` variants would try a failing chain in every combination.
    pub failed: HashMap<(Index, TypeId), Error>,
    /// When ids are not stored: the nodes, in the order of their count.
    pub counted: Vec<Index>,
    /// How many pointers migration steps have handed back.
    pub adopted: u64,
    /// The weak pointers of the nodes that are inside `new_cyclic`.
    pub cyclic: HashMap<Index, Box<dyn Any>>,
    pub stand_ins: StandIns,
    pub watch: Watch,
    pub keeping: Option<Keeping>,
}

/// The table of the reader's load. No code of the user's may run or drop while it is borrowed.
#[inline]
pub(super) fn loader<'a>(reader: &Reader<'a, '_>) -> RefMut<'a, Loader> {
    reader.session().graph()
}

impl Loader {
    #[inline]
    pub fn find(&self, id: &Id) -> Option<Index> {
        self.by_id.get(id).map(|&node| node as Index)
    }

    #[inline]
    pub fn node(&mut self, id: &Id) -> Index {
        self.find(id).unwrap_or_else(|| self.add(id))
    }

    /// Gives `id` a new node, in place of any that it had.
    #[inline]
    pub fn add(&mut self, id: &Id) -> Index {
        self.by_id.insert(id, self.nodes.len() as u32);
        self.nodes.push(Node {
            id: id.clone(),
            status: Status::Unread,
            kind: None,
            held: None,
            first_held: 0,
            is_blank: false,
            is_owned_early: false,
            is_leaf: false,
            blanks_given: 0,
            start: None,
        });
        self.nodes.len() - 1
    }

    /// Fails if the node is already something else.
    #[inline]
    pub fn check_kind(&self, node: Index, kind: &'static Kind) -> Result<()> {
        match self.nodes[node].kind {
            Some(known) if !known.is(kind) => Err(self.two_types(node, known, kind)),
            _ => Ok(()),
        }
    }

    #[cold]
    fn two_types(&self, node: Index, first: &Kind, second: &Kind) -> Error {
        let (id, first, second) = (&self.nodes[node].id, (first.name)(), (second.name)());
        Error::reference(format_args!("`$id` {id} is read as two types, {first} and {second}"))
    }

    #[inline]
    pub fn erased(&self, node: Index) -> Option<&Erased> {
        self.held[self.nodes[node].held? as usize].as_ref()
    }

    /// The node's pointer, if it has one. It is erased, since cloning one of the user's is the user's code.
    #[inline]
    pub fn shared(&self, node: Index) -> Option<Erased> {
        self.erased(node).cloned()
    }

    #[inline]
    fn hold(&mut self, node: Index, kind: &'static Kind, pointer: Erased) {
        let (node, at) = (&mut self.nodes[node], self.held.len() as u32);
        if node.held.replace(at).is_none() {
            node.first_held = at;
        }
        node.kind = Some(kind);
        self.held.push(Some(pointer));
    }

    /// Gives an unfinished node its first pointer.
    #[inline]
    pub fn hold_unfinished(&mut self, node: Index, kind: &'static Kind, pointer: Erased) {
        self.hold(node, kind, pointer);
        self.unfinished += 1;
        if self.nodes[node].status == Status::Unread {
            self.waiting.push(node);
        }
    }

    /// Finishes a node with a new pointer.
    #[inline]
    pub fn hold_finished(&mut self, node: Index, kind: &'static Kind, pointer: Erased) {
        if let Some(stand_in) = self.shared(node) {
            self.round.replaced.push((node, stand_in));
            self.unfinished -= 1;
        }
        self.hold(node, kind, pointer);
        self.nodes[node].status = Status::Done;
    }

    /// Records that a cell has new content. Without an `undo`, no strong link leads to it yet.
    #[inline]
    pub fn refilled(&mut self, node: Index, undo: Option<Box<dyn FnOnce()>>) {
        let Some(earlier) = self.nodes[node].held.replace(self.held.len() as u32) else { return };
        let pointer = match undo {
            None => self.held[earlier as usize].take(),
            Some(undo) => {
                self.undo.push((undo, earlier));
                self.held[earlier as usize].clone()
            }
        };
        self.held.push(pointer);
        self.nodes[node].is_blank = false;
    }

    /// Makes a finished node unread. Its pointer becomes its stand-in.
    pub fn reopen(&mut self, node: Index) {
        if self.nodes[node].status == Status::Done {
            self.nodes[node].status = Status::Unread;
            self.unfinished += 1;
        }
    }

    /// Marks an unread node as being read. The result must be handed to [`close`].
    #[inline]
    pub fn open(&mut self, node: Index, kind: &'static Kind) -> Opened {
        (self.nodes[node].status, self.nodes[node].kind) = (Status::Open, Some(kind));
        self.open.push(node);
        self.open_immutables += usize::from(!kind.is_cell);
        self.links += 1;
        let (finished, held, undo) = (self.round.finished.len(), self.held.len(), self.undo.len());
        Opened { finished, held, undo, links: self.links }
    }

    #[inline]
    fn leave(&mut self, node: Index) {
        self.open.pop();
        self.open_immutables -= usize::from(self.nodes[node].kind.is_some_and(|kind| !kind.is_cell));
    }

    /// Makes a node unknown again. Its pointer stays held until the load ends.
    fn forget(&mut self, node: Index) {
        let node = &mut self.nodes[node];
        self.unfinished -= usize::from(node.held.is_some() && node.status != Status::Done);
        (node.status, node.kind, node.held) = (Status::Unread, None, None);
        (node.is_blank, node.is_owned_early, node.is_leaf) = (false, false, false);
    }

    /// Whether the load has made an immutable stand-in, or a collection has looked at any stand-in.
    #[inline]
    pub fn round_needs_work(&self) -> bool {
        self.stand_ins.has_immutable || self.round.has_keyed
    }
}

/// The pointer of a node, if it has one of this type.
#[inline]
pub(super) fn pointer<P: Clone + 'static, K: Target<P>>(reader: &Reader<'_, '_>, node: Index) -> Option<P> {
    let shared = loader(reader).shared(node)?;
    K::recover(&shared)
}

/// Ends the reading of a node, with its `outcome`.
#[inline]
pub(super) fn close<T>(
    reader: &Reader<'_, '_>,
    node: Index,
    opened: Opened,
    outcome: Result<T>,
) -> Result<T> {
    let value = outcome.map_err(|error| close_failed(reader, node, opened, error))?;
    let mut loader = loader(reader);
    loader.leave(node);
    loader.nodes[node].is_leaf = loader.links == opened.links;
    if loader.links != opened.links {
        loader.round.finished.push(node);
    }
    Ok(value)
}

/// An untagged enum may go on after this, so nothing that it can still reach may link to the node.
#[cold]
fn close_failed(reader: &Reader<'_, '_>, node: Index, opened: Opened, error: Error) -> Error {
    let mut loader = loader(reader);
    loader.leave(node);
    loader.nodes[node].status = Status::Unread;
    if loader.nodes[node].held.is_none() {
        loader.forget(node);
        return error;
    }
    let inner = loader.round.finished.get(opened.finished..).unwrap_or_default();
    let is_linked_from_outside = |node: &Index| (loader.nodes[*node].first_held as usize) < opened.held;
    if reader.session().has_failed()
        || is_linked_from_outside(&node)
        || inner.iter().any(is_linked_from_outside)
    {
        return reader.session().fatal(error);
    }
    let kept = loader.round.finished.len() - inner.len();
    for forgotten in loader.round.finished.split_off(kept).into_iter().chain([node]) {
        loader.forget(forgotten);
    }
    let undo = loader.undo.split_off(opened.undo);
    drop(loader);
    run(undo);
    error
}

/// The pointers that some nodes had before they were built again.
pub(super) struct Checkpoint {
    held: Vec<(Index, Option<u32>)>,
    undo: usize,
}

impl Checkpoint {
    pub fn of(reader: &Reader<'_, '_>, nodes: &[Index]) -> Self {
        let loader = loader(reader);
        Self {
            held: nodes.iter().map(|&node| (node, loader.nodes[node].held)).collect(),
            undo: loader.undo.len(),
        }
    }

    /// Gives the nodes those pointers back, and the cells their contents.
    pub fn restore(self, reader: &Reader<'_, '_>) {
        let mut loader = loader(reader);
        for (node, held) in self.held {
            loader.nodes[node].held = held;
        }
        let undo = loader.undo.split_off(self.undo);
        drop(loader);
        run(undo);
    }
}

fn run(undo: Vec<(Box<dyn FnOnce()>, u32)>) {
    for (undo, _) in undo.into_iter().rev() {
        undo();
    }
}

/// Says that what has been loaded is now the caller's.
pub(super) fn deliver(reader: &Reader<'_, '_>) {
    let mut loader = loader(reader);
    loader.delivered = (loader.held.len(), loader.undo.len());
}

/// Frees all that a load has built, cycles too. Whatever it has returned must not be used any more.
pub(crate) fn abandon_load(load: &Load) {
    if load.session.has_graph() {
        let mut loader = std::mem::take(&mut *load.session.graph::<Loader>());
        loader.delivered = (0, 0);
    }
}

/// Forgets what a load has read since it last returned a value, so that it can go on after a failure.
pub(crate) fn roll_back_load(load: &Load) {
    if !load.session.has_graph() {
        return;
    }
    let mut loader = load.session.graph::<Loader>();
    let (held, undo) = loader.delivered;
    for node in 0..loader.nodes.len() {
        if loader.nodes[node].held.is_none() || loader.nodes[node].first_held as usize >= held {
            loader.forget(node);
        }
    }
    (loader.open_immutables, loader.seeks, loader.is_rebuilding) = (0, 0, false);
    loader.open.clear();
    loader.waiting.clear();
    loader.failed.clear();
    let undo = loader.undo.split_off(undo);
    let rest = (std::mem::take(&mut loader.round), std::mem::take(&mut loader.stand_ins));
    loader.watch = Watch::default();
    drop(loader);
    run(undo);
    drop(rest);
}

impl Drop for Loader {
    fn drop(&mut self) {
        // These point into `held`, and so must go first.
        (self.stand_ins, self.round) = Default::default();
        run(self.undo.split_off(self.delivered.1.min(self.undo.len())));
        for (undo, earlier) in self.undo.drain(..) {
            drop(undo);
            self.held[earlier as usize] = None;
        }
        while self.held.pop().is_some() {}
    }
}
