//! The table of a load: the pointees met so far, and the order in which to let go of them.

use std::any::{Any, TypeId};
use std::cell::{RefCell, RefMut};

use foldhash::{HashMap, HashSet};

use super::hidden_sets::{SetSearch, Suspect};
use super::kept::Keeping;
use super::stand_in::StandIns;
use super::target::{Erased, Kind, Target};
use super::watch::Watch;
use crate::error::{Error, Result};
use crate::markers::Id;
use crate::read::{IdPlace, IdTable, LinkMark, Load, Reader};

/// A node's place in [`Loader::nodes`].
pub(super) type Index = IdPlace;

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Status {
    #[default]
    Unread,
    Open,
    Done,
}

/// What the pointer of a node leads to.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Filling {
    /// Its stand-in, or once it is done its value.
    #[default]
    Own,
    /// Data of its own that a step must not see: a sketch, or what an earlier pass made.
    Provisional,
    /// Another node's data.
    Blank,
}

/// One pointee. A link in a large graph waits for this to be fetched from memory, so it is kept small.
#[derive(Default)]
pub(super) struct Node {
    /// It is erased, since cloning a pointer of the user's is the user's code.
    pub pointer: Option<Erased>,
    /// Set by whoever first opens the node or gives it a pointer.
    pub kind: Option<&'static Kind>,
    /// The entry of [`Loader::held`] at which to let go of the pointer.
    held_at: u32,
    pub status: Status,
    pub filling: Filling,
    /// A strong link led to it before it was done, so it may be on a cycle.
    pub is_owned_early: bool,
    /// It is done, and nothing that it leads to was unfinished when it was read.
    pub is_settled: bool,
}

/// A node that is being read, and the state of the table at the time when it was opened.
pub(super) struct Open {
    pub node: Index,
    /// The offset of its definition, if that is known to lie in the main document.
    pub start: Option<usize>,
    /// How many bytes of that have been read for blanks.
    pub bytes_lent: usize,
    /// It, or one of the nodes around it, is not a cell.
    pub is_under_immutable: bool,
    held: u32,
    links_before: LinkMark,
    oldest_replaced: u32,
}

/// Puts back what a cell held before, which breaks any cycle through it.
struct Undo {
    swap_back: Box<dyn FnOnce()>,
    node: Index,
    /// The cell's entries of [`Loader::held`], before it was filled and after.
    held_at: [u32; 2],
}

/// What has happened under the current outermost pointer.
#[derive(Default)]
pub(super) struct Round {
    /// The nodes that are not settled, in the order in which they were finished.
    pub finished: Vec<Index>,
    /// The stand-ins of immutable nodes, which cannot be filled in place.
    pub replaced: Vec<(Index, Erased)>,
    /// An immutable node has got a stand-in.
    pub has_immutable: bool,
    /// A strong link leads to one.
    pub has_strong_stand_in: bool,
    /// The nodes with a collection that may have hashed or ordered a stand-in.
    pub keyed: HashSet<Index>,
    /// The nodes that may have such a collection [where the reader could not see it](super::hidden_sets).
    pub suspects: Vec<Suspect>,
    /// A step may have looked at one.
    pub has_stepped: bool,
}

#[derive(Default)]
pub(super) struct Loader {
    pub nodes: IdTable<Node>,
    /// A node for each time that it got a pointer or new content. Each value, once any undo has run, points
    /// only to earlier entries, so letting go from the end never recurses down a chain.
    held: Vec<Index>,
    /// The earliest entry of `held` that has been superseded since the innermost node was opened.
    oldest_replaced: u32,
    undo: Vec<Undo>,
    /// The length of `held` when a value was last handed to the caller.
    delivered: u32,
    /// Outermost first.
    pub open: Vec<Open>,
    /// How many nodes have a kind.
    pub met: usize,
    /// How many nodes have a pointer and are not done.
    pub unfinished: usize,
    /// Nodes that were linked to before they were read.
    pub waiting: Vec<Index>,
    /// How many definitions are being read out of their turn, one inside the other.
    pub seeks: usize,
    /// The offset up to which links have been [fetched ahead](super::prefetch).
    pub prefetched_to: usize,
    /// A link since then has led to a node that is probably not in the cache.
    pub has_far_link: bool,
    pub round: Round,
    pub is_rebuilding: bool,
    /// Sets and maps are being filled for the last time, and their keys lead to whole values.
    pub has_last_keys: bool,
    /// Remembered, or `untagged` variants would try a failing chain in every combination.
    pub failed: HashMap<(Index, TypeId), Error>,
    /// When ids are not stored: where each pointee starts, in the order of their count.
    pub counted: Vec<Option<usize>>,
    /// The first count that [may be wrong](super::counts).
    pub first_doubtful: Option<u64>,
    /// The highest number that a reference has named.
    pub highest_link: u64,
    /// How many pointers migration steps have handed back.
    pub adopted: u64,
    /// The weak pointers of the nodes that are inside `new_cyclic`.
    pub cyclic: HashMap<Index, Box<dyn Any>>,
    pub set_search: SetSearch,
    pub stand_ins: StandIns,
    pub watch: Watch,
    pub keeping: Option<Keeping>,
}

/// The table of the reader's load. No code of the user's may run or drop while it is borrowed.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn table<'a>(reader: &Reader<'a, '_>) -> &'a RefCell<Loader> {
    reader.session().graph_or(|| Loader::new(reader))
}

#[inline]
pub(super) fn loader<'a>(reader: &Reader<'a, '_>) -> RefMut<'a, Loader> {
    table(reader).borrow_mut()
}

impl Loader {
    #[cold]
    fn new(reader: &Reader<'_, '_>) -> Self {
        let mut loader = Self::default();
        loader.nodes = IdTable::for_document(reader.within(&reader.load.main).input.whole.len());
        loader
    }

    /// The node of `id`, if it has been met.
    pub fn find(&self, id: &Id) -> Option<Index> {
        self.nodes.find(id).filter(|&node| self.nodes[node].kind.is_some())
    }

    /// Fails if the node is already something else.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn check_kind(&self, node: Index, kind: &'static Kind) -> Result<()> {
        match self.nodes[node].kind {
            Some(known) if !known.is(kind) => Err(self.two_types(node, known, kind)),
            _ => Ok(()),
        }
    }

    #[cold]
    fn two_types(&self, node: Index, first: &Kind, second: &Kind) -> Error {
        let (id, first, second) = (self.nodes.id_at(node), (first.name)(), (second.name)());
        Error::reference(format_args!("`$id` {id} is read as two types, {first} and {second}"))
    }

    /// The pointer of a node and its kind, if it has them.
    pub fn pointee(&self, node: Index) -> Option<(Erased, &'static Kind)> {
        Some((self.nodes[node].pointer.clone()?, self.nodes[node].kind?))
    }

    /// Gives a node with no pointer one.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn hold(&mut self, node: Index, kind: &'static Kind, pointer: Erased) -> &mut Node {
        let entry = &mut self.nodes[node];
        self.met += usize::from(entry.kind.replace(kind).is_none());
        (entry.pointer, entry.held_at) = (Some(pointer), self.held.len() as u32);
        self.held.push(node);
        entry
    }

    /// Takes its pointer from a node. That stays held, in its old order, until the load ends.
    pub fn retire(&mut self, node: Index) {
        let entry = &mut self.nodes[node];
        let Some(pointer) = entry.pointer.take() else { return };
        self.unfinished -= usize::from(entry.status != Status::Done);
        let held_at = entry.held_at;
        self.oldest_replaced = self.oldest_replaced.min(held_at);
        let retired = Node { pointer: Some(pointer), held_at, ..Node::default() };
        self.held[held_at as usize] = self.nodes.add_unlisted(self.nodes.id_at(node), retired);
    }

    /// Gives an unfinished node its first pointer.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn hold_unfinished(&mut self, node: Index, kind: &'static Kind, pointer: Erased, filling: Filling) {
        self.unfinished += 1;
        let entry = self.hold(node, kind, pointer);
        entry.filling = filling;
        if entry.status == Status::Unread {
            self.waiting.push(node);
        }
    }

    /// Takes its stand-in from an immutable node that is about to be finished.
    pub fn replace_stand_in(&mut self, node: Index) {
        self.round.replaced.extend(self.nodes[node].pointer.clone().map(|stand_in| (node, stand_in)));
        self.retire(node);
    }

    /// Records that a cell has new content.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn refilled(&mut self, node: Index, filling: Filling) {
        let entry = &mut self.nodes[node];
        self.oldest_replaced = self.oldest_replaced.min(entry.held_at);
        (entry.held_at, entry.filling) = (self.held.len() as u32, filling);
        self.held.push(node);
    }

    /// Called before [`Loader::refilled`] for a cell that may be on a cycle from now on.
    pub fn keep_undo(&mut self, node: Index, swap_back: Box<dyn FnOnce()>) {
        self.undo.push(Undo { swap_back, node, held_at: [self.nodes[node].held_at, self.held.len() as u32] });
    }

    /// Takes the undos since `held` had this length. They are to be [`run`] once the table is free.
    fn take_undos(&mut self, held: u32) -> Vec<Undo> {
        let undos = self.undo.split_off(self.undo.partition_point(|undo| undo.held_at[1] < held));
        for undo in undos.iter().rev() {
            self.nodes[undo.node].held_at = undo.held_at[0];
        }
        undos
    }

    /// Makes a finished node unread. Its pointer becomes its stand-in.
    pub fn reopen(&mut self, node: Index) {
        if self.nodes[node].status == Status::Done {
            self.nodes[node].status = Status::Unread;
            self.unfinished += 1;
        }
    }

    /// Marks an unread node as being read, until [`Loader::close`] or [`close_failed`].
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn open(&mut self, node: Index, kind: &'static Kind, start: Option<usize>, load: &Load) {
        let entry = &mut self.nodes[node];
        self.met += usize::from(entry.kind.replace(kind).is_none());
        entry.status = Status::Open;
        let is_under_immutable =
            !kind.is_cell || self.open.last().is_some_and(|open| open.is_under_immutable);
        self.open.push(Open {
            node,
            start,
            bytes_lent: 0,
            is_under_immutable,
            held: self.held.len() as u32,
            links_before: load.loose_links.mark(),
            oldest_replaced: std::mem::replace(&mut self.oldest_replaced, u32::MAX),
        });
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn leave(&mut self) -> Option<Open> {
        let open = self.open.pop()?;
        self.oldest_replaced = self.oldest_replaced.min(open.oldest_replaced);
        Some(open)
    }

    /// Ends the reading of the innermost open node, which has its value.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn close(&mut self, load: &Load) {
        let Some(Open { node, links_before, .. }) = self.leave() else { return };
        let is_settled = !load.loose_links.has_grown_since(links_before);
        let entry = &mut self.nodes[node];
        (entry.status, entry.is_settled) = (Status::Done, is_settled);
        if !is_settled {
            self.round.finished.push(node);
        }
    }

    /// Makes a node unknown again.
    pub fn forget(&mut self, node: Index) {
        self.retire(node);
        self.met -= usize::from(std::mem::take(&mut self.nodes[node]).kind.is_some());
    }
}

/// The pointer of a node, if it has one of this type.
pub(super) fn pointer<P: Clone + 'static, K: Target<P>>(reader: &Reader<'_, '_>, node: Index) -> Option<P> {
    let erased = loader(reader).nodes[node].pointer.clone()?;
    K::recover(erased)
}

/// Ends the reading of the innermost open node, with its `outcome`.
pub(super) fn close(reader: &Reader<'_, '_>, outcome: Result<()>) -> Result<()> {
    outcome.map(|()| loader(reader).close(reader.load)).map_err(|error| close_failed(reader, error))
}

/// An untagged enum may go on after this, so nothing that it can still reach may link to the node.
#[cold]
pub(super) fn close_failed(reader: &Reader<'_, '_>, error: Error) -> Error {
    let mut loader = loader(reader);
    let oldest_replaced = loader.oldest_replaced;
    let Some(open) = loader.leave() else { return error };
    let entry = &mut loader.nodes[open.node];
    entry.status = Status::Unread;
    if entry.pointer.is_none() {
        loader.forget(open.node);
        return error;
    }
    let is_linked_from_outside = oldest_replaced.min(entry.held_at) < open.held;
    if is_linked_from_outside || reader.session().has_failed() {
        return reader.session().fatal(error);
    }
    let kept = loader.round.finished.partition_point(|&node| loader.nodes[node].held_at < open.held);
    let undos = loader.take_undos(open.held);
    for node in loader.round.finished.split_off(kept).into_iter().chain([open.node]) {
        loader.forget(node);
    }
    drop(loader);
    run(undos);
    error
}

fn run(undos: Vec<Undo>) {
    for undo in undos.into_iter().rev() {
        (undo.swap_back)();
    }
}

/// Says that what has been loaded is now the caller's.
pub(super) fn deliver(reader: &Reader<'_, '_>) {
    let mut loader = loader(reader);
    loader.delivered = loader.held.len() as u32;
}

/// Frees all that a load has built, cycles too. Whatever it has returned must not be used any more.
pub(crate) fn abandon_load(load: &Load) {
    if load.session.has_graph() {
        let mut loader = std::mem::take(&mut *load.session.graph::<Loader>());
        loader.delivered = 0;
    }
}

/// Forgets what a load has read since it last returned a value, so that it can go on after a failure.
pub(crate) fn roll_back_load(load: &Load) {
    if !load.session.has_graph() {
        return;
    }
    let mut loader = load.session.graph::<Loader>();
    let delivered = loader.delivered;
    let undos = loader.take_undos(delivered);
    for at in delivered as usize..loader.held.len() {
        let node = loader.held[at];
        if loader.nodes[node].kind.is_some() {
            loader.forget(node);
        }
    }
    (loader.seeks, loader.is_rebuilding) = (0, false);
    while let Some(open) = loader.leave() {
        loader.forget(open.node);
    }
    loader.waiting.clear();
    loader.failed.clear();
    let rest = (std::mem::take(&mut loader.round), std::mem::take(&mut loader.stand_ins));
    loader.watch = Watch::default();
    // What has been forgotten need not be looked at again.
    loader.delivered = loader.held.len() as u32;
    drop(loader);
    run(undos);
    drop(rest);
}

impl Drop for Loader {
    fn drop(&mut self) {
        // These point to the nodes, and so must go first.
        (self.stand_ins, self.round) = Default::default();
        run(self.take_undos(self.delivered));
        self.undo.clear();
        for (at, &node) in self.held.iter().enumerate().rev() {
            let entry = &mut self.nodes[node];
            if entry.held_at as usize == at {
                entry.pointer = None;
            }
        }
    }
}
