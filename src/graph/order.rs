//! Reading definitions out of their turn, each after all that it owns.
//!
//! A strong link reads its pointee on the spot, which recurses. A chain can be too long for that. So past a
//! depth each node is first scouted for its strong links, and those are read before it, from a list.

use std::cell::RefCell;

use super::loader::{self, Index, Loader, Status, loader};
use super::target::Kind;
use super::{hidden_sets, kept, rebuild, stand_in};
use crate::error::{Error, Result};
use crate::markers::Id;
use crate::read::Reader;
use crate::session;

/// How many definitions may be read out of their turn on the call stack. A wasm engine's cannot grow.
const MAX_SEEKS: usize = if cfg!(target_family = "wasm") { 4 } else { 64 };

enum Task {
    Scout(Index, &'static Kind),
    /// The node is open, and what it owns has been read.
    Build(Index, &'static Kind),
}

fn known_failure(reader: &Reader<'_, '_>, node: Index, kind: &Kind) -> Option<Error> {
    let loader = loader(reader);
    if loader.failed.is_empty() { None } else { loader.failed.get(&(node, (kind.pointer_type)())).cloned() }
}

fn remember_failure(reader: &Reader<'_, '_>, node: Index, kind: &Kind, error: Error) -> Error {
    let error = session::recover(error);
    loader(reader).failed.insert((node, (kind.pointer_type)()), error.clone());
    session::remember(error)
}

/// Reads an unread node, and all that it owns.
pub(super) fn read_now(reader: &Reader<'_, '_>, node: Index, kind: &'static Kind) -> Result<()> {
    if let Some(error) = known_failure(reader, node, kind) {
        return Err(error);
    }
    let seeks = loader(reader).seeks;
    let read = if seeks < MAX_SEEKS {
        loader(reader).open(node, kind, None, reader.load);
        loader(reader).seeks = seeks + 1;
        loader::close(reader, (kind.build)(reader, node))
    } else {
        loader(reader).seeks = 0;
        read_from_far_end(reader, node, kind)
    };
    loader(reader).seeks = seeks;
    read.map_err(|error| remember_failure(reader, node, kind, error))
}

/// Scouting only chooses the order. Whatever it misses is read when its link is.
fn read_from_far_end(reader: &Reader<'_, '_>, root: Index, kind: &'static Kind) -> Result<()> {
    let mut tasks = vec![Task::Scout(root, kind)];
    // A failure fails each owner in turn. The first says the most, and keeps the path short.
    let mut failure: Option<Error> = None;
    while let Some(task) = tasks.pop() {
        match task {
            Task::Scout(node, kind) if is_readable(reader, node, kind) && failure.is_none() => {
                loader(reader).open(node, kind, None, reader.load);
                tasks.push(Task::Build(node, kind));
                let owned = stand_in::scout(reader, node, kind);
                tasks.extend(owned.into_iter().rev().map(|(node, kind)| Task::Scout(node, kind)));
            }
            Task::Scout(..) => {}
            Task::Build(node, kind) => {
                failure = match loader::close(reader, (kind.build)(reader, node)) {
                    Ok(()) => None,
                    Err(error) => Some(remember_failure(reader, node, kind, failure.unwrap_or(error))),
                };
            }
        }
    }
    failure.map_or(Ok(()), Err)
}

fn is_readable(reader: &Reader<'_, '_>, node: Index, kind: &'static Kind) -> bool {
    known_failure(reader, node, kind).is_none() && {
        let loader = loader(reader);
        loader.nodes[node].status == Status::Unread && loader.check_kind(node, kind).is_ok()
    }
}

/// Called when a pointer has been read. If no other is around it, the value that holds it can never be
/// read again, so it must be final. Returns whether nodes may have got new pointers.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn end_round_if_outermost(reader: &Reader<'_, '_>, table: &RefCell<Loader>) -> Result<bool> {
    let mut loader = table.borrow_mut();
    if !loader.open.is_empty() {
        return Ok(false);
    }
    if !loader.round.suspects.is_empty() {
        drop(loader);
        hidden_sets::find(reader);
        loader = table.borrow_mut();
    }
    if !loader.round.has_immutable && loader.round.keyed.is_empty() {
        // A cell that is still waiting can be filled in place at any time.
        loader.round.finished.clear();
        loader.round.has_stepped = false;
        return Ok(false);
    }
    drop(loader);
    finish_round(reader).map(|()| true)
}

/// Reads the nodes that links are waiting for, and puts right whatever has been given a stand-in.
pub(super) fn finish_round(reader: &Reader<'_, '_>) -> Result<()> {
    read_waiting(reader).and_then(|()| rebuild::finish(reader)).map_err(|error| reader.session().fatal(error))
}

fn read_waiting(reader: &Reader<'_, '_>) -> Result<()> {
    loop {
        let mut waiting = std::mem::take(&mut loader(reader).waiting);
        if loader(reader).unfinished == 0 || waiting.is_empty() {
            return Ok(());
        }
        waiting.retain(|&node| loader(reader).nodes[node].status == Status::Unread);
        // Reading them in the order of the document is kinder to the cache.
        waiting.sort_by_cached_key(|&node| {
            let id = loader(reader).nodes.id_at(node);
            reader.outline_of(&id).ok().flatten()
        });
        for node in waiting {
            let loader = loader(reader);
            let kind = loader.nodes[node].kind.filter(|_| loader.nodes[node].status == Status::Unread);
            drop(loader);
            if let Some(kind) = kind {
                read_now(reader, node, kind)?;
            }
        }
    }
}

/// Loads the pointee `id` and all that it links to.
pub(super) fn load_whole(reader: &Reader<'_, '_>, id: &Id, kind: &'static Kind) -> Result<()> {
    let node = loader(reader).nodes.place(id);
    if is_readable(reader, node, kind) {
        read_now(reader, node, kind)?;
    }
    finish_round(reader)
}

/// Ends a load whose root value has been read. Definitions in fields that no type took are read now.
#[inline]
pub(crate) fn finish_load(reader: &Reader<'_, '_>) -> Result<()> {
    if !reader.session().has_graph() {
        return Ok(());
    }
    finish_round(reader)?;
    kept::finish(reader)?;
    if !reader.session().has_failed() {
        loader::deliver(reader);
    }
    Ok(())
}
