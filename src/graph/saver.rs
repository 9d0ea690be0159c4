//! The table of a save: which address has which id, and whether the result could be loaded.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;
use std::rc::Rc;
use std::time::Duration;

use foldhash::{HashMap, HashSet};

use super::definitions::Source;
use super::planned;
use super::target::{Erased, Ops};
use crate::envelope::Id;
use crate::error::{Error, ErrorKind, Result};
use crate::options::{Options, References};
use crate::session::{self, Mode, Session};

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
    /// With the number of cells that were open before it.
    Open(u32),
    /// Written, but it may be on a cycle.
    Closed,
    /// Written, with all that it owns.
    Settled,
}

struct Node {
    /// Holding the pointer keeps its address from being reused.
    pointer: Erased,
    ops: &'static Ops,
    status: Status,
}

/// What an earlier pass over the same value found out.
#[derive(Default)]
struct Hindsight {
    /// Targets of weak links that nothing in the save owns.
    outside: HashSet<usize>,
    /// A target whose links the loader could not rebuild.
    refused: Option<(usize, Error)>,
    /// Other threads are using the locks, so hold only one at a time.
    one_lock: bool,
    held: Vec<Node>,
}

#[derive(Default)]
pub(crate) struct Saver {
    ids: HashMap<usize, u32>,
    nodes: Vec<Node>,
    open: usize,
    open_cells: u32,
    /// Counts links to pointees that are not settled.
    loose_ends: u32,
    wanted: usize,
    /// Definitions still to go into the `$defs` list that is being written, if one is.
    pub(super) queue: Option<VecDeque<Box<dyn erased_serde::Serialize>>>,
    /// Pointees that only a test load can vouch for.
    suspects: Vec<u32>,
    stored_ids: bool,
    /// A write failed after ids were given out, so some may have no definition.
    pub spoiled: bool,
    contended: bool,
    hindsight: Hindsight,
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
    pub ops: &'static Ops,
    pub weak: bool,
    pub optional: bool,
    pub locks: bool,
    pub empty: bool,
}

#[cold]
fn refusal(link: &Link, problem: &str) -> Error {
    Error::reference(format_args!("cannot save this {}: {problem}", (link.ops.name)()))
}

const OUTSIDE: &str = "a live Weak leads to something that nothing in the save owns; save its owner too, \
    mark the field #[serde(skip)], or save or serialize with Settings::drop_outside_links(true)";
const FORWARD: &str =
    "with emit_ids(false) a link can only lead back to a cell or a finished value; use emit_ids(true)";
const IMMUTABLE_CYCLE: &str = "it is on a strong cycle with no cell directly behind any pointer, which cannot be \
    rebuilt; make one link a Weak, or point to a RefCell, Mutex or RwLock (with graph::cell in a plain type)";

impl Saver {
    pub(super) fn len(&self) -> usize {
        self.nodes.len()
    }

    pub fn is_empty(&self) -> bool {
        self.nodes.is_empty()
    }

    pub(super) fn id_of(&self, address: usize) -> Option<u32> {
        self.ids.get(&address).copied()
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn meet(
        &mut self,
        link: &Link,
        options: &Options,
        enclosing: u16,
        erase: impl FnOnce() -> Erased,
    ) -> Result<Action> {
        if link.weak && (options.references != References::Preserve || !self.hindsight.outside.is_empty()) {
            let outside = self.hindsight.outside.contains(&link.address);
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
        let next = u32::try_from(self.nodes.len() + 1)
            .map_err(|_| refusal(link, "a save holds at most 2^32 pointees"))?;
        let id = match self.ids.entry(link.address) {
            Entry::Vacant(slot) => {
                slot.insert(next);
                next
            }
            Entry::Occupied(known) if self.nodes[*known.get() as usize - 1].ops.same_kind(link.ops) => {
                *known.get()
            }
            Entry::Occupied(_) if link.empty && !link.weak => next,
            Entry::Occupied(known) => return Err(two_kinds(link, self.nodes[*known.get() as usize - 1].ops)),
        };
        if id == next {
            self.nodes.push(Node { pointer: erase(), ops: link.ops, status: Status::Wanted });
            self.wanted += 1;
        }
        match self.nodes[id as usize - 1].status {
            Status::Wanted if !link.weak => Ok(self.first_owner(id, link, options, enclosing)),
            Status::Settled if options.references == References::Preserve => Ok(Action::Refer(id)),
            Status::Open(_) | Status::Wanted if link.weak && link.ops.cell && options.emit_ids => {
                Ok(Action::Refer(id))
            }
            status => self.repeat(id, status, link, options).map(|()| Action::Refer(id)),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn first_owner(&mut self, id: u32, link: &Link, options: &Options, enclosing: u16) -> Action {
        self.wanted -= 1;
        // Other formats do not say how deep they are.
        let enclosing = if options.foreign { 4 * self.open } else { enclosing.into() };
        let flat =
            self.queue.is_some() || enclosing > INLINE_NESTING || (link.locks && self.hindsight.one_lock);
        if !flat || !options.emit_ids {
            let strict_tree = options.references != References::Preserve && self.open < UNNUMBERED_POINTEES;
            return Action::Define { id, numbered: options.emit_ids && !strict_tree };
        }
        self.nodes[id as usize - 1].status = Status::Queued;
        self.loose_ends += 1;
        if self.queue.is_some() { Action::Queue(id) } else { Action::StartList(id) }
    }

    fn repeat(&mut self, id: u32, status: Status, link: &Link, options: &Options) -> Result<()> {
        let problem = match (options.references, status) {
            (References::Error, _) => {
                "it is reached a second time, which References::Error forbids; use References::Preserve"
            }
            (References::Ignore, _) => {
                "it is reached a second time, and References::Ignore can only leave it out of an \
                Option or a Weak; use References::Preserve"
            }
            (_, Status::Wanted) if !options.emit_ids => FORWARD,
            (_, Status::Open(_)) if !options.emit_ids && !link.ops.cell => FORWARD,
            (_, Status::Open(cells)) if !link.weak && !link.ops.cell && cells == self.open_cells => {
                IMMUTABLE_CYCLE
            }
            _ => {
                self.loose_ends += u32::from(!link.weak);
                let sure =
                    if link.weak { link.ops.cell || link.ops.cyclic } else { link.ops.cell && link.optional };
                if !sure && options.emit_ids {
                    self.suspects.push(id);
                }
                return match &self.hindsight.refused {
                    Some((address, error)) if !sure && *address == link.address => Err(error.clone()),
                    _ => Ok(()),
                };
            }
        };
        Err(refusal(link, problem))
    }

    /// Marks a pointee as being written. The result must be handed to [`Saver::close`].
    #[inline]
    pub(super) fn open(&mut self, id: u32) -> u32 {
        let node = &mut self.nodes[id as usize - 1];
        node.status = Status::Open(self.open_cells);
        self.open += 1;
        self.open_cells += u32::from(node.ops.cell);
        self.loose_ends
    }

    #[inline]
    pub(super) fn close(&mut self, id: u32, loose_ends: u32) {
        let node = &mut self.nodes[id as usize - 1];
        node.status = if loose_ends == self.loose_ends { Status::Settled } else { Status::Closed };
        self.open -= 1;
        self.open_cells -= u32::from(node.ops.cell);
    }

    /// Outside a scope a pointee is only remembered while it is being written.
    pub(super) fn begin_copy(&mut self, link: &Link) -> Result<()> {
        const NO_SCOPE: &str =
            "another format cannot store a cycle or a live Weak; wrap the value in graph::Scope";
        if link.weak || self.ids.insert(link.address, 0).is_some() {
            Err(refusal(link, NO_SCOPE))
        } else {
            Ok(())
        }
    }

    pub(super) fn end_copy(&mut self, address: usize) {
        self.ids.remove(&address);
    }

    fn outside(&self) -> impl Iterator<Item = &Node> {
        self.nodes
            .iter()
            .take(if self.wanted == 0 { 0 } else { usize::MAX })
            .filter(|node| node.status == Status::Wanted)
    }

    pub fn check(&self) -> Result<()> {
        if self.spoiled {
            return Err(Error::reference("an earlier value with pointers failed to be written; start again"));
        }
        if self.stored_ids && !self.nodes.is_empty() {
            return Err(Error::reference(
                "a Value holds `$id` or `$ref` markers from an earlier document, which would clash with the \
                 pointers in this one; load that part into typed pointers, or remove the markers",
            ));
        }
        match self.outside().next() {
            Some(node) => {
                Err(Error::reference(format_args!("cannot save a link to {}: {OUTSIDE}", (node.ops.name)())))
            }
            None => Ok(()),
        }
    }

    /// The table for another pass.
    fn again(mut self) -> Self {
        let outside: Vec<_> = self.outside().map(|node| (node.ops.address)(&node.pointer)).collect();
        if !self.contended {
            self.hindsight.outside.extend(outside);
        }
        self.hindsight.one_lock |= self.contended;
        self.hindsight.held.append(&mut self.nodes);
        Self { hindsight: self.hindsight, ..Self::default() }
    }

    /// Loads each suspect from the output, and gives the first that fails.
    fn test_load(&self, source: Rc<dyn Source>) -> Option<(usize, Error)> {
        let _session = Session::start(session::options(), &session::extensions());
        super::offer_source(|| source);
        self.suspects.iter().find_map(|&id| {
            let node = &self.nodes[id as usize - 1];
            let error = planned::rebuild(&Id::Number(id.into()), node.ops)
                .err()
                .filter(|error| error.kind() != ErrorKind::Unsupported)?;
            let message = format!(
                "cannot save this {}, since it would not load: {}",
                (node.ops.name)(),
                error.message()
            );
            Some(((node.ops.address)(&node.pointer), Error::reference(message)))
        })
    }
}

#[cold]
fn two_kinds(link: &Link, other: &Ops) -> Error {
    let problem = if (other.pointer_type)() == (link.ops.pointer_type)() {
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

/// Notes that a `Value` is writing ids that this save did not give out.
pub(crate) fn note_stored_ids() {
    if session::mode() == Mode::Tracking {
        session::state(|state| state.saver.stored_ids = true);
    }
}

/// The checks at the end of a save that cannot be written a second time.
pub(crate) fn check_saved() -> Result<()> {
    session::state(|state| state.saver.check())
}

/// The checks at the end of a save. Some faults show only then; a further pass finds their path, or
/// works around them. Returns whether to make one.
pub(crate) fn review_save(
    written: Result<()>,
    last_pass: bool,
    output: impl FnOnce() -> Result<Rc<dyn Source>>,
) -> Result<bool> {
    let mut saver = session::state(|state| std::mem::take(&mut state.saver));
    if last_pass || !(saver.contended || (written.is_ok() && saver.wanted > 0)) {
        written.and_then(|()| saver.check())?;
        let refused = if saver.suspects.is_empty() { None } else { saver.test_load(output()?) };
        match refused {
            None => return Ok(false),
            Some((_, error)) if last_pass => return Err(error),
            refused => saver.hindsight.refused = refused,
        }
    }
    let next = saver.again();
    session::state(|state| state.saver = next);
    Ok(true)
}

/// Called between tries at a lock. Fails when it is time to stop waiting.
#[cold]
pub(super) fn wait_for_lock(tries: u32) -> Result<()> {
    const SPINS: u32 = 200;
    const NAPS: u32 = 2000;
    // The holder may be waiting for a lock further up. Start over, and hold one at a time.
    let options = session::options();
    let start_over = tries == SPINS
        && session::mode() == Mode::Tracking
        && session::state(|state| {
            let saver = &mut state.saver;
            saver.contended |=
                options.rewinds && options.emit_ids && saver.open > 1 && !saver.hindsight.one_lock;
            saver.contended
        });
    if start_over || tries > SPINS + NAPS || cfg!(target_family = "wasm") {
        return Err(Error::reference("a lock stayed held for two seconds; drop its guard before saving"));
    }
    if tries < SPINS {
        std::thread::yield_now()
    } else {
        std::thread::sleep(Duration::from_millis(1))
    }
    Ok(())
}
