//! The table of a save: which address has which id, and whether the result could be loaded.

use std::collections::VecDeque;

use foldhash::{HashMap, HashSet};

use super::addresses::Addresses;
use super::kept::Orphans;
use super::order;
use super::target::{Erased, Kind};
use crate::error::{Error, ErrorKind, Result};
use crate::markers::Id;
use crate::options::{Options, References};
use crate::read::Reader;
use crate::session::Session;

/// Nesting past which pointees go flat into `$defs`. A pointee inside it, the list, and a
/// definition in that, each of the default depth, then stay under 256 levels.
const INLINE_NESTING: usize = 56;
/// Without ids each pointee adds to the depth, so a tree gets them once it turns into a chain.
const UNNUMBERED_POINTEES: usize = 8;

#[derive(Clone, Copy, PartialEq)]
enum Status {
    /// Only weak links have named it so far.
    Wanted,
    Queued,
    Open,
    /// Written, but it may be on a cycle.
    Closed,
    /// Written, with all that it owns.
    Settled,
}

/// What a link needs to know of a pointee. It is small, so that those of a large graph stay in the cache.
#[derive(Clone, Copy)]
struct Node {
    /// A place in [`Saver::kinds`].
    kind: u16,
    status: Status,
}

/// What an earlier pass over the same value found out.
#[derive(Default)]
struct Findings {
    /// Targets of weak links that nothing in the save owns.
    outside: HashSet<usize>,
    /// A target whose links the loader could not rebuild.
    refused: Option<(usize, Error)>,
    /// Other threads are using the locks, so hold only one at a time.
    one_lock: bool,
    /// The pointees that the value owns, if an unknown object has linked to one that it does not.
    owned: Option<HashSet<usize>>,
    held: Vec<Erased>,
}

#[derive(Default)]
pub(super) struct Saver {
    kinds: Vec<&'static Kind>,
    has_several_types: bool,
    pub(super) ids: Addresses,
    /// Both by id, less one. Holding a pointer keeps its address from being reused.
    nodes: Vec<Node>,
    pointers: Vec<Erased>,
    /// The ids of the pointees being written, outermost first.
    open: Vec<u32>,
    /// Counts links to pointees that are not settled.
    loose_ends: u32,
    wanted: usize,
    /// Definitions still to go into the `$defs` list that is being written, if one is.
    pub(super) queue: Option<VecDeque<u32>>,
    /// Pointees that only a test load can vouch for.
    suspects: Vec<u32>,
    /// By address: the ids that unknown objects have given to pointees that no pointer has led to yet.
    promised: HashMap<usize, u32>,
    has_unknown_links: bool,
    pub(super) orphans: Orphans,
    /// A write failed after ids were given out, so some may have no definition.
    spoiled: bool,
    contended: bool,
    /// The save is a [`Scope`](super::Scope) under another format.
    pub(super) is_scope: bool,
    findings: Findings,
    /// Under [`Links::Copied`](crate::session::Links::Copied): the addresses of the pointees being written.
    copying: HashSet<usize>,
    /// Under [`Links::Addresses`](crate::session::Links::Addresses): if set, every pointer is written the
    /// same, and counted here.
    pub(super) hidden_links: Option<usize>,
    /// Under [`Links::Patched`](crate::session::Links::Patched): by the address of a stand-in, the pointer
    /// that takes its place.
    pub(super) patches: HashMap<usize, Erased>,
    /// Under [`Links::Relinked`](crate::session::Links::Relinked): the pointers met. Their ids count down
    /// from `first_adopted`.
    pub(super) adopted: Vec<(Erased, &'static Kind)>,
    pub(super) first_adopted: u64,
}

/// What to write for a pointer.
pub(super) enum Action {
    Null,
    Refer(u32),
    /// The pointee, with its id unless ids are not written.
    Define {
        id: u32,
        numbered: bool,
    },
    /// A reference now, and the definition in the open `$defs` list.
    Queue(u32),
    /// A reference, and a new `$defs` list beside it.
    StartList(u32),
}

pub(super) struct Link {
    pub address: usize,
    pub kind: &'static Kind,
    pub weak: bool,
    pub optional: bool,
    pub locks: bool,
    pub empty: bool,
}

#[cold]
fn refusal(link: &Link, problem: &str) -> Error {
    Error::reference(format_args!("cannot save this {}: {problem}", (link.kind.name)()))
}

const OUTSIDE: &str = "a live Weak leads to something that nothing in the save owns; save its owner too, \
    mark the field #[serde(skip)], or save or serialize with Settings::drop_outside_links(true)";
const FORWARD: &str =
    "with emit_ids(false) a link can only lead back to a cell or a finished value; use emit_ids(true)";
const IMMUTABLE_CYCLE: &str = "it is on a strong cycle with no cell directly behind any pointer, which cannot be \
    rebuilt; make one link a Weak, or point to a RefCell, Mutex or RwLock (with graph::cell in a plain type)";

impl Saver {
    #[inline]
    fn number_of(&mut self, kind: &'static Kind) -> u16 {
        // Two kinds that are one to the table may still write their pointees in different ways.
        let known = self.kinds.iter().rposition(|known| std::ptr::eq(*known, kind));
        known.unwrap_or_else(|| {
            self.has_several_types |= self.kinds.last().is_some_and(|last| !last.is(kind));
            self.kinds.push(kind);
            self.kinds.len() - 1
        }) as u16
    }

    /// Adds a pointee that nothing owns yet.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn add(&mut self, pointer: Erased, kind: &'static Kind) {
        let kind = self.number_of(kind);
        self.nodes.push(Node { kind, status: Status::Wanted });
        self.pointers.push(pointer);
        self.wanted += 1;
    }

    #[inline]
    fn node(&mut self, id: u32) -> &mut Node {
        &mut self.nodes[id as usize - 1]
    }

    #[inline]
    fn kind_of(&self, id: u32) -> &'static Kind {
        self.kinds[usize::from(self.nodes[id as usize - 1].kind)]
    }

    /// While all pointees are of one type, the node need not be fetched from memory.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn is_of_kind(&self, id: u32, kind: &'static Kind) -> bool {
        match self.kinds.last() {
            Some(only) if !self.has_several_types => only.is(kind),
            _ => self.kind_of(id).is(kind),
        }
    }

    pub(super) fn len(&self) -> usize {
        self.nodes.len()
    }

    pub(super) fn pointee(&self, id: u32) -> (Erased, &'static Kind) {
        (self.pointers[id as usize - 1].clone(), self.kind_of(id))
    }

    /// The id for an unknown object's link to the pointee at `address`, unless the save does not own that.
    pub(super) fn promise(
        &mut self,
        address: usize,
        stand_in: impl FnOnce() -> (Erased, &'static Kind),
    ) -> Option<u32> {
        if self.findings.owned.as_ref().is_some_and(|owned| !owned.contains(&address)) {
            return None;
        }
        if let Some(id) = self.id_of(address).or(self.promised.get(&address).copied()) {
            self.loose_ends += 1;
            self.has_unknown_links = true;
            return Some(id);
        }
        let ((pointer, kind), id) = (stand_in(), u32::try_from(self.nodes.len() + 1).ok()?);
        self.add(pointer, kind);
        self.promised.insert(address, id);
        self.has_unknown_links = true;
        Some(id)
    }

    /// Gives a pointee the id that an unknown object has used for it.
    #[cold]
    fn keep_promise(&mut self, link: &Link, erase: impl FnOnce() -> Erased) {
        if let Some(id) = self.promised.remove(&link.address) {
            self.node(id).kind = self.number_of(link.kind);
            self.pointers[id as usize - 1] = erase();
            self.ids.get_or_insert(link.address, id);
        }
    }

    /// Notes that a lock is held by someone else. Returns whether another pass would hold fewer at once.
    pub(super) fn meet_contention(&mut self) -> bool {
        self.contended |= self.open.len() > 1 && !self.findings.one_lock;
        self.contended
    }

    /// Counts a link, and returns true, if addresses are not to be written.
    pub(super) fn hide_link(&mut self) -> bool {
        self.hidden_links.as_mut().map(|count| *count += 1).is_some()
    }

    #[inline]
    pub(super) fn id_of(&self, address: usize) -> Option<u32> {
        self.ids.get(address)
    }

    /// Whether a link to a cell needs nothing but an id, as under the default settings.
    #[inline]
    pub(super) fn is_ordinary(&self, options: &Options) -> bool {
        options.references == References::Preserve && options.emit_ids && self.findings.outside.is_empty()
    }

    /// The id of the pointee at `address`, if it has been met as this kind.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn known(&self, address: usize, kind: &'static Kind) -> Option<u32> {
        let id = self.ids.get(address)?;
        self.is_of_kind(id, kind).then_some(id)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn meet(
        &mut self,
        link: &Link,
        options: &Options,
        enclosing: u16,
        erase: impl Fn() -> Erased,
    ) -> Result<Action> {
        if link.weak && (options.references != References::Preserve || !self.findings.outside.is_empty()) {
            let outside = self.findings.outside.contains(&link.address);
            match options.references {
                References::Error => {
                    return Err(refusal(
                        link,
                        "References::Error allows no live Weak; use References::Preserve",
                    ));
                }
                References::Preserve if !outside => {}
                References::Preserve if !options.drop_outside_links => return Err(refusal(link, OUTSIDE)),
                _ => return Ok(Action::Null),
            }
        }
        if !self.promised.is_empty() {
            self.keep_promise(link, &erase);
        }
        let next = u32::try_from(self.nodes.len() + 1)
            .map_err(|_| refusal(link, "a save holds at most 2^32 pointees"))?;
        let mut id = self.ids.get_or_insert(link.address, next);
        if id != next && !self.is_of_kind(id, link.kind) {
            if link.weak || !link.empty {
                return Err(two_kinds(link, self.kind_of(id)));
            }
            id = next;
        }
        if id == next {
            self.add(erase(), link.kind);
        }
        match self.node(id).status {
            Status::Wanted if !link.weak => Ok(self.first_owner(id, link, options, enclosing)),
            _ if link.weak && link.kind.is_cell && options.emit_ids => Ok(Action::Refer(id)),
            Status::Settled if options.references == References::Preserve => Ok(Action::Refer(id)),
            _ => self.repeat(id, link, options).map(|()| Action::Refer(id)),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn first_owner(&mut self, id: u32, link: &Link, options: &Options, enclosing: u16) -> Action {
        self.wanted -= 1;
        // Another format has a limit of its own, and may count levels that ours do not.
        let enclosing = if self.is_scope { 4 * self.open.len() } else { enclosing.into() };
        let flat =
            self.queue.is_some() || enclosing > INLINE_NESTING || (link.locks && self.findings.one_lock);
        if !flat || !options.emit_ids {
            let strict_tree =
                options.references != References::Preserve && self.open.len() < UNNUMBERED_POINTEES;
            return Action::Define { id, numbered: options.emit_ids && !strict_tree };
        }
        self.node(id).status = Status::Queued;
        self.loose_ends += 1;
        if self.queue.is_some() { Action::Queue(id) } else { Action::StartList(id) }
    }

    fn repeat(&mut self, id: u32, link: &Link, options: &Options) -> Result<()> {
        let problem = match (options.references, self.node(id).status) {
            (References::Error, _) => {
                "it is reached a second time, which References::Error forbids; use References::Preserve"
            }
            (References::Ignore, _) => {
                "it is reached a second time, and References::Ignore can only leave it out of an \
                Option or a Weak; use References::Preserve"
            }
            (_, Status::Wanted) if !options.emit_ids => FORWARD,
            (_, Status::Open) if !options.emit_ids && !link.kind.is_cell => FORWARD,
            (_, Status::Open) if !link.weak && self.is_open_without_cell(id) => IMMUTABLE_CYCLE,
            _ => {
                self.loose_ends += u32::from(!link.weak);
                let sure = if link.weak {
                    link.kind.is_cell || link.kind.is_cyclic
                } else {
                    link.kind.is_cell && link.optional
                };
                if !sure && options.emit_ids {
                    self.suspects.push(id);
                }
                return match &self.findings.refused {
                    Some((address, error)) if !sure && *address == link.address => Err(error.clone()),
                    _ => Ok(()),
                };
            }
        };
        Err(refusal(link, problem))
    }

    /// Marks a pointee as being written. The result must be handed to [`Saver::close`].
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn open(&mut self, id: u32) -> u32 {
        self.node(id).status = Status::Open;
        self.open.push(id);
        self.loose_ends
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn close(&mut self, id: u32, loose_ends: u32) {
        self.node(id).status = if loose_ends == self.loose_ends { Status::Settled } else { Status::Closed };
        self.open.pop();
    }

    /// Whether `id` is being written, with no cell between it and the innermost pointee.
    fn is_open_without_cell(&self, id: u32) -> bool {
        self.open.iter().rev().take_while(|&&open| !self.kind_of(open).is_cell).any(|&open| open == id)
    }

    /// Outside a scope a pointee is only remembered while it is being written.
    pub(super) fn begin_copy(&mut self, link: &Link) -> Result<()> {
        const NO_SCOPE: &str =
            "another format cannot store a cycle or a live Weak; wrap the value in graph::Scope";
        if link.weak || !self.copying.insert(link.address) { Err(refusal(link, NO_SCOPE)) } else { Ok(()) }
    }

    pub(super) fn end_copy(&mut self, address: usize) {
        self.copying.remove(&address);
    }

    fn check(&self, has_stored_ids: bool) -> Result<()> {
        if self.spoiled {
            return Err(Error::reference("an earlier value with pointers failed to be written; start again"));
        }
        if has_stored_ids && !self.nodes.is_empty() {
            return Err(Error::reference(
                "a Value holds `$id` or `$ref` markers from an earlier document, which would clash with the \
                 pointers in this one; load that part into typed pointers, or remove the markers",
            ));
        }
        if !self.promised.is_empty() {
            return Err(Error::reference(
                "an unknown object links to something that nothing else in the save owns, and only \
                 Settings::serialize and the functions built on it can store that with the object",
            ));
        }
        match self.nodes.iter().take_while(|_| self.wanted > 0).find(|node| node.status == Status::Wanted) {
            Some(node) => {
                let name = (self.kinds[usize::from(node.kind)].name)();
                Err(Error::reference(format_args!("cannot save a link to {name}: {OUTSIDE}")))
            }
            None => Ok(()),
        }
    }

    /// The table for another pass.
    fn again(mut self) -> Self {
        if !self.contended && self.wanted > 0 {
            let mut owned = HashSet::default();
            for (address, id) in self.ids.iter() {
                let is_owned = self.nodes[id as usize - 1].status != Status::Wanted;
                if !is_owned {
                    self.findings.outside.insert(address);
                } else if self.has_unknown_links {
                    owned.insert(address);
                }
            }
            self.findings.owned = self.has_unknown_links.then_some(owned);
        }
        self.findings.one_lock |= self.contended;
        self.findings.held.append(&mut self.pointers);
        Self { findings: self.findings, orphans: self.orphans.for_next_pass(), ..Self::default() }
    }
}

#[cold]
fn two_kinds(link: &Link, other: &Kind) -> Error {
    let problem = if (other.pointer_type)() == (link.kind.pointer_type)() {
        "it is saved as a cell in one place and as an immutable value in another; use graph::cell or \
         graph::SharedCell for it everywhere"
            .to_owned()
    } else {
        format!(
            "the same allocation is also saved as {}; use one pointer type for it everywhere",
            (other.name)()
        )
    };
    refusal(link, &problem)
}

/// The checks at the end of a save.
#[inline]
pub(crate) fn check_saved(session: &Session) -> Result<()> {
    if !session.has_graph() {
        return Ok(());
    }
    // An id that reached the document out of a buffer, and that no pointer put there, is a `Value`'s.
    let (written, arrived) = session.buffered_links.get();
    session.graph::<Saver>().check(arrived > written)
}

/// Makes the rest of a save fail if a write that has failed may have left ids with no definition.
pub(crate) fn spoil_save(session: &Session) {
    if session.has_graph() {
        let mut saver = session.graph::<Saver>();
        saver.spoiled |= !saver.nodes.is_empty();
    }
}

fn start_over(session: &Session) {
    let saver = std::mem::take(&mut *session.graph::<Saver>());
    let next = saver.again();
    *session.graph::<Saver>() = next;
}

/// Some faults show only at the end of a save. A further pass finds their path, or works around them.
/// Returns whether to make one.
pub(crate) fn review_save(session: &Session, is_written: bool) -> bool {
    let writes_again = session.has_graph() && {
        let saver = session.graph::<Saver>();
        saver.contended || (is_written && (saver.wanted > 0 || saver.orphans.has_lost_link()))
    };
    if writes_again {
        start_over(session);
    }
    writes_again
}

/// Whether the save has links that only [`test_suspects`] can vouch for.
pub(crate) fn has_suspects(session: &Session) -> bool {
    session.has_graph() && !session.graph::<Saver>().suspects.is_empty()
}

/// Loads each doubtful pointee from a `reader` of the output. After a failure, a further pass finds its path.
pub(crate) fn test_suspects(session: &Session, reader: &Reader<'_, '_>) -> Result<()> {
    let suspects = std::mem::take(&mut session.graph::<Saver>().suspects);
    for id in suspects {
        let (pointer, kind) = session.graph::<Saver>().pointee(id);
        let error = match order::load_whole(reader, &Id::Number(id.into()), kind) {
            Ok(()) => continue,
            // A pointee that can only be saved proves nothing, and leaves the load unable to go on.
            Err(error) if error.kind() == ErrorKind::Unsupported => return Ok(()),
            Err(error) => crate::session::recover(error),
        };
        let (name, problem) = ((kind.name)(), error.message());
        let refusal =
            Error::reference(format_args!("cannot save this {name}, since it would not load: {problem}"));
        let refused = Some(((kind.address)(pointer), refusal.clone()));
        session.graph::<Saver>().findings.refused = refused;
        start_over(session);
        return Err(refusal);
    }
    Ok(())
}
