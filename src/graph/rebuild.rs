//! Moving links off the stand-ins of immutable values, which cannot be filled in place.
//!
//! A `Weak` in a cell is patched. A strong link, or a bare `Weak` as `new_cyclic` makes, needs its holder
//! built once more, now that every cell exists. That also sorts sets again, now that their members are whole.

use foldhash::{HashMap, HashSet};

use super::load::{definition, in_definition};
use super::loader::{self, Filling, Index, Round, Status, loader};
use super::saver::Saver;
use super::stand_in::{Purpose, ReadPointee, read_own, with_content};
use super::target::{Erased, Kind, Target};
use super::watch::Digest;
use super::{hidden_sets, key_check, order, watch};
use crate::error::{Error, ErrorKind, Result};
use crate::event::Discard;
use crate::read::Reader;
use crate::session::Links;
use crate::stack::with_stack_for;
use crate::write::Writer;

/// Each pass but the first only follows from finding more bare weak links.
const MAX_PASSES: usize = 8;

/// By node: how many weak links its stand-in had from values that have been replaced themselves.
type OldLinks = HashMap<Index, usize>;

pub(super) type Work<'a> = &'a mut dyn FnMut() -> Result<()>;

/// Ends a round in which every node is done.
pub(super) fn finish(reader: &Reader<'_, '_>) -> Result<()> {
    hidden_sets::find(reader);
    let round = std::mem::take(&mut loader(reader).round);
    let mut targets = HashSet::default();
    // With a strong stand-in the order is not yet one in which `new_cyclic` could be nested.
    if !round.has_strong_stand_in {
        targets.extend(patch(reader, &round, &OldLinks::default())?);
        if targets.is_empty() && round.keyed.is_empty() {
            return Ok(());
        }
    }
    // Steps should find stored data behind their links once more. But a set needs the finished values there,
    // and so does an immutable value that must be built before a cell that it owns.
    let hides_results = round.has_stepped && round.keyed.is_empty() && !round.has_strong_stand_in;
    let checked = if round.has_stepped && !hides_results { &round.finished[..] } else { &[] };
    let (first, reported) = (Digest::of_each(reader, checked)?, reader.load.journal_len());
    if let Some((&node, _)) = checked.iter().zip(&first).find(|(_, digest)| digest.is_unwritten) {
        let name = (kind_of(reader, node)?.name)();
        return Err(Error::new(
            ErrorKind::Migration,
            format!(
                "a {name} must be built twice, for the sake of a set or an immutable value that links back to \
                 it; derive Serialize for the pointee, so that the load can check that the migration steps \
                 give the same result both times"
            ),
        ));
    }
    let doubtful = immutable_with_sets(reader, &round)?;
    let with_stand_ins = Digest::of_each(reader, &doubtful)?;
    loader(reader).is_rebuilding = true;
    loader(reader).has_last_keys = round.replaced.is_empty();
    let rebuilt = rebuild_until_linked(reader, &round, targets, hides_results);
    loader(reader).is_rebuilding = false;
    loader(reader).has_last_keys = false;
    reader.load.forget_since(reported);
    rebuilt?;
    if !doubtful.is_empty() {
        // A pointee that is itself a set is asked by its holder.
        key_check::check(reader, &round.finished)?;
        check_members(reader, &doubtful, &with_stand_ins)?;
    }
    if first.iter().zip(Digest::of_each(reader, checked)?).all(|(first, second)| first.is_kept_by(&second)) {
        return Ok(());
    }
    Err(Error::new(
        ErrorKind::Migration,
        "a value had to be built twice, for the sake of a set or an immutable value that links back to it, and \
         a migration step gave another result the second time; such a step must not be random, or read through \
         a link what a step changes, so make that change in the step of the root, or after the load",
    ))
}

/// The nodes whose sets cannot be filled once more, when all that they lead to is finished.
fn immutable_with_sets(reader: &Reader<'_, '_>, round: &Round) -> Result<Vec<Index>> {
    let mut nodes = Vec::new();
    for &node in round.finished.iter().filter(|node| round.keyed.contains(node)) {
        if !kind_of(reader, node)?.is_cell {
            nodes.push(node);
        }
    }
    Ok(nodes)
}

/// Fails if a set in one of `nodes` took two members for equal that it `first` told apart.
fn check_members(reader: &Reader<'_, '_>, nodes: &[Index], first: &[Digest]) -> Result<()> {
    let last = Digest::of_each(reader, nodes)?;
    match (0..nodes.len()).find(|&at| last[at].links < first[at].links) {
        Some(at) => Err(key_check::lost_keys(reader, nodes[at])),
        None => Ok(()),
    }
}

fn rebuild_until_linked(
    reader: &Reader<'_, '_>,
    first: &Round,
    mut targets: HashSet<Index>,
    hides_results: bool,
) -> Result<()> {
    let mut nodes = first.finished.clone();
    for _ in 0..MAX_PASSES {
        let old_links = reopen(reader, &nodes, hides_results);
        rebuild(reader, &nodes, &targets, &first.keyed)?;
        let round = std::mem::take(&mut loader(reader).round);
        let (unlinked, known) = (patch(reader, &round, &old_links)?, targets.len());
        if unlinked.is_empty() {
            return refill_sets(reader, &round, &first.keyed);
        }
        targets.extend(unlinked);
        if targets.len() == known {
            break;
        }
        nodes = round.finished;
    }
    Err(Error::reference(
        "a Weak that leads back to an unsized value cannot be rebuilt unless it is in a cell; use RefCell<Weak<_>>",
    ))
}

/// Reads the cells that have sets once more if immutable values have moved, since a key may lead to one.
fn refill_sets(reader: &Reader<'_, '_>, last: &Round, keyed: &HashSet<Index>) -> Result<()> {
    if last.replaced.is_empty() {
        return Ok(());
    }
    loader(reader).has_last_keys = true;
    for &node in last.finished.iter().filter(|node| keyed.contains(node)) {
        if kind_of(reader, node)?.is_cell {
            reopen(reader, &[node], false);
            rebuild_one(reader, node)?;
        }
    }
    // No node has got a new pointer, so nothing is left to put right.
    let round = std::mem::take(&mut loader(reader).round);
    drop(round);
    Ok(())
}

fn kind_of(reader: &Reader<'_, '_>, node: Index) -> Result<&'static Kind> {
    let loader = loader(reader);
    loader.nodes[node].kind.ok_or_else(|| loader.nodes.id_at(node).undefined())
}

/// Makes `nodes` unread. Unless it `hides_results`, their values become their stand-ins.
fn reopen(reader: &Reader<'_, '_>, nodes: &[Index], hides_results: bool) -> OldLinks {
    let mut old_links = OldLinks::default();
    for &node in nodes {
        let mut loader = loader(reader);
        let Some((pointer, kind)) = loader.pointee(node) else { continue };
        loader.reopen(node);
        match (kind.is_cell, hides_results) {
            (true, true) => {
                loader.nodes[node].filling = Filling::Provisional;
                loader.stand_ins.provisional.push(node);
            }
            (true, false) => loader.nodes[node].is_owned_early = true,
            (false, true) => loader.retire(node),
            (false, false) => {
                drop(loader);
                old_links.insert(node, (kind.weak_count)(pointer));
            }
        }
    }
    old_links
}

/// Moves the weak links in cells off the round's stand-ins. Gives the nodes whose stand-ins still have some.
fn patch(reader: &Reader<'_, '_>, round: &Round, old_links: &OldLinks) -> Result<Vec<Index>> {
    let linked = || {
        round.replaced.iter().filter_map(|(node, stand_in)| {
            let kind = loader(reader).nodes[*node].kind?;
            let is_linked = (kind.weak_count)(stand_in.clone()) > old_links.get(node).copied().unwrap_or(0);
            is_linked.then(|| (*node, (kind.address)(stand_in.clone())))
        })
    };
    let finished = |(node, address)| Some((address, loader(reader).nodes[node].pointer.clone()?));
    let patches: HashMap<usize, Erased> = linked().filter_map(finished).collect();
    if patches.is_empty() {
        return Ok(Vec::new());
    }
    let session = watch::scratch_session(reader, Links::Patched);
    session.graph::<Saver>().patches = patches;
    let mut writer = Writer::to_sink(Discard, &session);
    for &node in &round.finished {
        watch::walk(reader, node, &mut writer)?;
    }
    Ok(linked().map(|(node, _)| node).collect())
}

/// Builds `nodes` again. The `targets` of bare weak links must have their new pointers before the rest.
fn rebuild(
    reader: &Reader<'_, '_>,
    nodes: &[Index],
    targets: &HashSet<Index>,
    keyed: &HashSet<Index>,
) -> Result<()> {
    let mut cyclic = Vec::new();
    for (at, &node) in nodes.iter().enumerate().rev().filter(|(_, node)| targets.contains(node)) {
        if kind_of(reader, node)?.is_cyclic { cyclic.push(at) } else { rebuild_one(reader, node)? }
    }
    if let Some(&last) = cyclic.first() {
        rebuild_nested(reader, &nodes[..=last], &cyclic, keyed)?;
    }
    nodes.iter().try_for_each(|&node| rebuild_one(reader, node))
}

/// Builds `nodes` in order, with the `new_cyclic` of each `cyclic` one around all that come before it.
/// Those are given by their places, the last first. Inside `new_cyclic` a weak link to its value is dead, so the
/// `keyed` nodes wait until that is over, unless an immutable value owns them.
fn rebuild_nested(
    reader: &Reader<'_, '_>,
    nodes: &[Index],
    cyclic: &[usize],
    keyed: &HashSet<Index>,
) -> Result<()> {
    let mut rest = nodes;
    if let Some((&last, inner)) = cyclic.split_first() {
        let (node, kind) = (nodes[last], kind_of(reader, nodes[last])?);
        let mut first = || rebuild_nested(reader, &nodes[..last], inner, keyed);
        if loader(reader).nodes[node].status == Status::Done {
            with_stack_for(0, first)?;
        } else {
            loader(reader).open(node, kind, None, reader.load);
            loader::close(reader, (kind.build_cyclic)(reader, node, &mut first))?;
        }
        rest = &nodes[last + 1..];
    }
    rest.iter().filter(|node| !keyed.contains(node)).try_for_each(|&node| rebuild_one(reader, node))
}

fn rebuild_one(reader: &Reader<'_, '_>, node: Index) -> Result<()> {
    let is_unread = loader(reader).nodes[node].status == Status::Unread;
    if is_unread { order::read_now(reader, node, kind_of(reader, node)?) } else { Ok(()) }
}

/// Builds an open node inside `new_cyclic`, after the work that comes `first`.
pub(super) fn build_cyclic<P: Clone + 'static, K: Target<P>>(
    reader: &Reader<'_, '_>,
    node: Index,
    first: Work<'_>,
) -> Result<()> {
    let read = |read: ReadPointee<'_>| in_definition(&mut definition(reader, node)?.0, read);
    // `new_cyclic` must be given a value even if the read fails.
    with_content::<P, K, ()>(
        |read| read_own(reader, node, Purpose::StandIn, read),
        |fallback| {
            let mut failure = None;
            let pointer = K::cyclic(|weak| {
                let weak = Box::new(weak.clone());
                loader(reader).cyclic.insert(node, weak);
                first().and_then(|()| with_content::<P, K, _>(read, Ok)).unwrap_or_else(|error| {
                    failure = Some(error);
                    fallback
                })
            });
            loader(reader).cyclic.remove(&node);
            if let Some(erased) = pointer.filter(|_| failure.is_none()).map(K::erase) {
                let mut loader = loader(reader);
                loader.replace_stand_in(node);
                loader.hold(node, Kind::of::<P, K>(), erased);
            }
            failure.map_or(Ok(()), Err)
        },
    )
}
