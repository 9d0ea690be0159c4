//! Writing one pointer.

use std::cell::RefCell;
use std::rc::Rc;

use super::saver::{Action, Link, Saver};
use super::target::{Kind, Target};
use super::{hidden_sets, kept};
use crate::error::Result;
use crate::event::Omit;
use crate::markers::Marker;
use crate::session::Links;
use crate::stack::with_stack_for;
use crate::write::Writer;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Hold {
    Strong,
    /// Strong, but the holder could be built without it.
    Optional,
    Weak,
}

#[inline]
fn link<P: Clone + 'static, K: Target<P>>(pointer: &P, hold: Hold) -> Link {
    Link {
        address: K::address(pointer),
        kind: Kind::of::<P, K>(),
        weak: hold == Hold::Weak,
        optional: hold == Hold::Optional,
        locks: K::LOCKS,
        empty: K::is_empty(pointer),
    }
}

#[inline]
pub(super) fn save<P: Clone + 'static, K: Target<P>>(
    pointer: &P,
    hold: Hold,
    writer: &mut Writer,
) -> Result<()> {
    if writer.session().links != Links::Tracked {
        return save_untracked::<P, K>(pointer, hold, writer);
    }
    writer.refuse_flattened_pointer()?;
    let (session, link) = (Rc::clone(writer.session()), link::<P, K>(pointer, hold));
    let (table, erase) = (session.graph_or(Saver::default), || K::erase(pointer.clone()));
    let action = table.borrow_mut().meet(&link, &session.options, writer.depth.enclosing(), erase)?;
    match action {
        Action::Null => kept::write_dead(link.address, writer),
        Action::Refer(id) => writer.reference(id),
        Action::Define { id, numbered } => define::<P, K>(pointer, id, numbered, table, writer),
        Action::Queue(id) => enqueue(id, writer),
        Action::StartList(id) => write_list(id, writer),
    }
}

/// The id for a weak link to a cell that the save holds already, which can be found without fetching the cell.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn known_cell(address: usize, kind: &'static Kind, writer: &Writer) -> Option<u32> {
    let session = writer.session();
    if !kind.is_cell || session.links != Links::Tracked || !session.has_graph() {
        return None;
    }
    let saver = session.graph::<Saver>();
    if saver.is_ordinary(&session.options) { saver.known(address, kind) } else { None }
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn define<P: Clone + 'static, K: Target<P>>(
    pointer: &P,
    id: u32,
    is_numbered: bool,
    table: &RefCell<Saver>,
    writer: &mut Writer,
) -> Result<()> {
    let (opened, outer) = (table.borrow_mut().open(id), writer.session().depth.get());
    let mut inner = writer.depth;
    if is_numbered && inner.enter_pointee().is_ok() {
        writer.session().depth.set(inner);
    }
    let written = with_stack_for(0, || K::define(pointer, id, is_numbered, writer));
    table.borrow_mut().close(id, opened);
    writer.session().depth.set(outer);
    written
}

#[inline(never)]
fn enqueue(id: u32, writer: &mut Writer) -> Result<()> {
    writer.session().graph::<Saver>().queue.get_or_insert_default().push_back(id);
    writer.reference(id)
}

/// Writes a reference, and beside it the queued definitions, which queue more as they are written.
#[cold]
fn write_list(id: u32, writer: &mut Writer) -> Result<()> {
    let session = Rc::clone(writer.session());
    session.graph::<Saver>().queue = Some([id].into());
    writer.begin_pointer()?;
    let key = writer.link_key(Marker::Ref);
    let mut envelope = writer.record("Ref")?;
    envelope.field(key, Omit::Never, |writer| writer.u32(id))?;
    envelope.field(Marker::Defs.key(), Omit::Never, |writer| {
        let mut list = writer.seq(None)?;
        let next = || session.graph::<Saver>().queue.as_mut()?.pop_front();
        while let Some(id) = next() {
            let (pointer, kind) = session.graph::<Saver>().pointee(id);
            list.item(|writer| (kind.define)(pointer, id, session.graph_or(Saver::default), writer))?;
        }
        session.graph::<Saver>().queue = None;
        list.close()
    })?;
    envelope.close()
}

#[inline(never)]
fn save_untracked<P: Clone + 'static, K: Target<P>>(
    pointer: &P,
    hold: Hold,
    writer: &mut Writer,
) -> Result<()> {
    let (session, link) = (Rc::clone(writer.session()), link::<P, K>(pointer, hold));
    match session.links {
        Links::Addresses if session.graph::<Saver>().hide_link() => writer.unit(),
        Links::Addresses | Links::Patched => {
            hidden_sets::expect_link(writer);
            writer.u64(link.address as u64)
        }
        Links::Relinked => {
            let adopted = (K::erase(pointer.clone()), link.kind);
            let mut saver = session.graph::<Saver>();
            let id = saver.first_adopted - saver.adopted.len() as u64;
            saver.adopted.push(adopted);
            drop(saver);
            writer.long_reference(id)
        }
        Links::Copied | Links::Tracked => {
            session.graph::<Saver>().begin_copy(&link)?;
            let written = with_stack_for(0, || K::put(pointer, writer));
            session.graph::<Saver>().end_copy(link.address);
            written
        }
    }
}
