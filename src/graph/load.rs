//! Reading one pointer as the document streams by.
//!
//! This handles definitions, references to finished pointees, and weak links up to an open cell.
//! On anything else it gives up the outermost pointer and has [`planned`] build that instead.

use std::fmt;
use std::marker::PhantomData;

use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, Visitor};

use super::table::{Loader, Status, loader};
use super::target::{Ops, Target};
use super::{planned, stand_in};
use crate::envelope::{Header, Id, Layer, Marker, Peeked, Resume, Want, enter, is_binary, peek, protocol};
use crate::error::{Error, Result};
use crate::session::{self, Mode, Place};
use crate::stack::with_pointee_stack;

pub(super) enum Linked<P, W> {
    Strong(P),
    Weak(W),
    Dead,
}

pub(super) type Found<P, K> = Linked<P, <K as Target<P>>::Weak>;

#[inline]
pub(super) fn load<'de, P: Clone + 'static, K: Target<P>, D: Deserializer<'de>>(
    weak: bool,
    deserializer: D,
) -> Result<Found<P, K>, D::Error> {
    if session::mode() != Mode::Tracking {
        return load_untracked::<P, K, D>(weak, deserializer);
    }
    let link = Link::<P, K> { weak, target: PhantomData };
    let read = if is_binary::<D>() {
        deserializer.deserialize_newtype_struct(protocol::POINTER, link)
    } else {
        peek(deserializer, Want::Id, link)
    };
    read.or_else(|error| match retry::<P, K>() {
        Some(rebuilt) => rebuilt.map_err(Error::into_de),
        None => Err(error),
    })
}

#[cold]
fn retry<P: Clone + 'static, K: Target<P>>() -> Option<Result<Found<P, K>>> {
    let id = loader(|loader| Some(loader.nodes[loader.attempt.retry.take()?].id.clone()))?;
    Some(planned::link::<P, K>(&id, false, Place::default()))
}

#[inline(never)]
fn load_untracked<'de, P: Clone + 'static, K: Target<P>, D: Deserializer<'de>>(
    weak: bool,
    deserializer: D,
) -> Result<Found<P, K>, D::Error> {
    if is_binary::<D>() && session::mode() == Mode::Idle {
        return deserializer.deserialize_newtype_struct(protocol::SCOPE, Scoped::<P, K>(weak, PhantomData));
    }
    if !weak {
        return K::load(deserializer).map(|content| Linked::Strong(K::wrap(content)));
    }
    match <Option<IgnoredAny> as serde::Deserialize>::deserialize(deserializer)? {
        None => Ok(Linked::Dead),
        Some(_) => {
            Err(Error::reference("another format cannot load a live Weak; wrap the value in graph::Scope")
                .into_de())
        }
    }
}

struct Scoped<P, K>(bool, PhantomData<(P, K)>);

impl<'de, P: Clone + 'static, K: Target<P>> Visitor<'de> for Scoped<P, K> {
    type Value = Found<P, K>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a pointer")
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        load::<P, K, D>(self.0, deserializer)
    }
}

struct Link<P, K> {
    weak: bool,
    target: PhantomData<(P, K)>,
}

#[inline]
fn place() -> Place {
    session::current(|current| current.place.get())
}

/// The binary format's short way in.
impl<'de, P: Clone + 'static, K: Target<P>> Visitor<'de> for Link<P, K> {
    type Value = Found<P, K>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a pointer")
    }

    #[inline]
    fn visit_u64<E: serde::de::Error>(self, id: u64) -> Result<Self::Value, E> {
        self.refer(&Id::Number(id), place()).map_err(Error::into_de)
    }

    #[inline]
    fn visit_newtype_struct<D: Deserializer<'de>>(self, pointee: D) -> Result<Self::Value, D::Error> {
        let place = place();
        let id = Id::Number(place.id);
        match session::state(|state| state.loader.begin(&id, Ops::of::<P, K>(), place, state.report.len())) {
            Some(node) => finish::<P, K, _>(node, with_pointee_stack(|| K::load(pointee))),
            None => self.pass(&id, place, pointee),
        }
    }

    fn visit_some<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        Peeked(self).visit_some(deserializer)
    }
}

impl<'de, P: Clone + 'static, K: Target<P>> Resume<'de> for Link<P, K> {
    type Value = Found<P, K>;

    fn resume<D: Deserializer<'de>>(self, header: Header, deserializer: D) -> Result<Self::Value, D::Error> {
        let place = place();
        header
            .check(&[Marker::Id, Marker::Ref])
            .map_err(|error| Error::reference(error.message()).into_de())?;
        if let Some(id) = &header.reference {
            return self.pass(id, place, deserializer);
        }
        if self.weak && header.null {
            return deserializer.deserialize_ignored_any(IgnoredAny).map(|_| Linked::Dead);
        }
        let (stored, standing_in) = (header.id.is_some(), stand_in::is_standing_in());
        let counts = !stored && !standing_in && !session::options().emit_ids;
        let counted = counts.then(|| {
            loader(|loader| {
                loader.counted += 1;
                Id::Number(loader.counted)
            })
        });
        // A stand-in for streaming takes copies of the pointees inside it.
        let Some(id) =
            header.id.or(counted).filter(|_| !standing_in || loader(|loader| loader.plan.is_some()))
        else {
            let content = if stored { read_content::<P, K, D>(deserializer) } else { K::load(deserializer) };
            return content.map(|content| Linked::Strong(K::wrap(content)));
        };
        if !loader(|loader| loader.can_begin(&id)) {
            return self.pass(&id, place, deserializer);
        }
        let seed = Definition::<P, K> { id: &id, place, target: PhantomData };
        if stored { enter(deserializer, Layer::Pointer, seed) } else { seed.deserialize(deserializer) }
    }
}

struct Content<P, K>(PhantomData<(P, K)>);

impl<'de, P: Clone + 'static, K: Target<P>> DeserializeSeed<'de> for Content<P, K> {
    type Value = K::Content;

    fn deserialize<D: Deserializer<'de>>(self, pointee: D) -> Result<K::Content, D::Error> {
        K::load(pointee)
    }
}

/// Reads the pointee of an object that has an `$id`.
pub(super) fn read_content<'de, P: Clone + 'static, K: Target<P>, D: Deserializer<'de>>(
    definition: D,
) -> Result<K::Content, D::Error> {
    enter(definition, Layer::Pointer, Content::<P, K>(PhantomData))
}

struct Definition<'a, P, K> {
    id: &'a Id,
    place: Place,
    target: PhantomData<(P, K)>,
}

impl<'de, P: Clone + 'static, K: Target<P>> DeserializeSeed<'de> for Definition<'_, P, K> {
    type Value = Found<P, K>;

    fn deserialize<D: Deserializer<'de>>(self, pointee: D) -> Result<Self::Value, D::Error> {
        let node = session::state(|state| {
            state.loader.begin(self.id, Ops::of::<P, K>(), self.place, state.report.len())
        });
        let node = node.ok_or_else(|| self.id.duplicate().into_de())?;
        finish::<P, K, _>(node, with_pointee_stack(|| K::load(pointee)))
    }
}

impl<P: Clone + 'static, K: Target<P>> Link<P, K> {
    /// Skips a reference, or a definition that is not to be read here, and links to its pointee.
    fn pass<'de, D: Deserializer<'de>>(
        self,
        id: &Id,
        place: Place,
        deserializer: D,
    ) -> Result<Found<P, K>, D::Error> {
        deserializer.deserialize_ignored_any(IgnoredAny)?;
        self.refer(id, place).map_err(Error::into_de)
    }

    #[inline]
    fn refer(self, id: &Id, place: Place) -> Result<Found<P, K>> {
        let ops = Ops::of::<P, K>();
        // Another node's data will do behind a weak link that no collection hashes or orders.
        let may_lend = K::CELL && self.weak && place.level == 1 && place.offset.is_some();
        let known = loader(|loader| {
            let node = loader.find(id).filter(|_| loader.plan.is_none() && loader.stand_ins.cut.is_none())?;
            let usable = loader.nodes[node].status == Status::Done || may_lend;
            loader.nodes[node].ops.filter(|known| usable && known.same_kind(ops))?;
            Some((node, loader.pointer::<P, K>(node)))
        });
        match known {
            Some((_, Some(pointer))) => return Ok(Linked::Strong(pointer)),
            Some((node, None)) if session::options().emit_ids => {
                if let Some(pointer) = stand_in::lend::<P, K>(node) {
                    return Ok(Linked::Strong(pointer));
                }
            }
            _ => {}
        }
        self.refer_the_hard_way(id, place)
    }

    #[inline(never)]
    fn refer_the_hard_way(self, id: &Id, place: Place) -> Result<Found<P, K>> {
        let (streaming, planning) = loader(|loader| (!loader.attempt.open.is_empty(), loader.plan.is_some()));
        if stand_in::is_standing_in() {
            return stand_in::link::<P, K>(id, self.weak);
        } else if !session::options().emit_ids && !planning && loader(|loader| loader.counted > 0) {
            return stand_in::link_by_count::<P, K>(id).map(Linked::Strong);
        } else if streaming {
            return Err(give_up());
        }
        planned::link::<P, K>(id, self.weak, place)
    }
}

#[cold]
fn give_up() -> Error {
    loader(|loader| loader.attempt.given_up = true);
    interruption()
}

impl Loader {
    /// Whether to read this definition as it streams by. One that is met again is left to the
    /// plan, which also finds out whether it is a duplicate.
    #[inline]
    fn can_begin(&mut self, id: &Id) -> bool {
        let met_again = self.find(id).is_some_and(|node| self.nodes[node].status != Status::Unread);
        if met_again && self.plan.is_none() {
            match self.attempt.open.is_empty() {
                true => self.plan = Some(Box::default()),
                false => self.attempt.given_up = true,
            }
        }
        self.plan.is_none() && !self.attempt.given_up
    }

    #[inline]
    fn begin(&mut self, id: &Id, ops: &'static Ops, place: Place, report_len: usize) -> Option<usize> {
        if !self.can_begin(id) {
            return None;
        }
        let node = self.node(id);
        (self.nodes[node].status, self.nodes[node].ops) = (Status::Open, Some(ops));
        if self.attempt.open.is_empty() {
            self.attempt.begun.clear();
            self.attempt.report_len = report_len;
        }
        self.attempt.open.push((node, place.offset));
        self.attempt.begun.push(node);
        Some(node)
    }
}

/// Ends a definition that [`Loader::begin`] began.
#[inline]
fn finish<P: Clone + 'static, K: Target<P>, E: serde::de::Error>(
    node: usize,
    content: Result<K::Content, E>,
) -> Result<Found<P, K>, E> {
    let (shared, clean) = loader(|loader| {
        loader.attempt.open.pop();
        (loader.pointer::<P, K>(node), !loader.attempt.given_up && !loader.attempt.damaged)
    });
    let pointer = match (content, shared) {
        (Ok(content), None) => {
            let pointer = K::wrap(content);
            let erased = K::erase(pointer.clone());
            loader(|loader| {
                loader.hold(node, Ops::of::<P, K>(), erased);
                loader.nodes[node].status = Status::Done;
            });
            Ok(pointer)
        }
        (Ok(content), Some(pointer)) => {
            stand_in::fill_streamed::<P, K>(node, &pointer, content).map(|()| pointer).map_err(Error::into_de)
        }
        (Err(error), _) => Err(error),
    };
    match pointer {
        Ok(pointer) if clean => Ok(Linked::Strong(pointer)),
        pointer if end_badly(node, pointer.is_ok()) => Err(interruption().into_de()),
        pointer => pointer.map(Linked::Strong),
    }
}

/// Unwinds a read that is to be made again. Users never see it.
#[cold]
pub(super) fn interruption() -> Error {
    Error::reference("this pointer needs a second reading")
}

/// Cleans up after a failure in or under `node`. Returns whether the outermost pointer is to be
/// read again.
#[cold]
fn end_badly(node: usize, succeeded: bool) -> bool {
    session::state(|state| {
        let loader = &mut state.loader;
        if !succeeded {
            loader.attempt.damaged |= loader.nodes[node].held.is_some();
            loader.forget(node);
        }
        if !loader.attempt.open.is_empty() {
            return false;
        }
        let attempt = std::mem::take(&mut loader.attempt);
        let again = attempt.given_up || succeeded;
        if again || attempt.damaged {
            attempt.begun.iter().for_each(|&begun| loader.forget(begun));
            state.report.truncate(attempt.report_len);
        }
        loader.attempt.retry = again.then_some(node);
        again
    })
}

/// Whether a definition that begins now has no other around it.
pub(crate) fn is_outermost() -> bool {
    loader(|loader| loader.attempt.open.is_empty())
}

/// Whether the error on its way out only means that the outermost pointer will be read again.
pub(crate) fn is_retrying() -> bool {
    session::mode() == Mode::Tracking && loader(|loader| loader.attempt.retry.is_some())
}

/// Called before the user's code is shown loaded pointers, as a migration step is. It must find
/// each pointee's own data behind them, and must not change an unfinished one.
#[inline]
pub(crate) fn before_step() -> Result<()> {
    if !session::has_state() || session::mode() != Mode::Tracking {
        return Ok(());
    }
    let (unready, unchecked) = loader(|loader| {
        let interrupted = loader.plan.as_ref().is_some_and(|plan| plan.is_interrupted());
        (loader.attempt.lent > 0 || loader.attempt.given_up || interrupted, loader.stand_ins.has_unchecked())
    });
    match (unready, unchecked) {
        _ if stand_in::is_standing_in() => Ok(()),
        (true, _) if is_outermost() => Err(interruption()),
        (true, _) => Err(give_up()),
        (false, true) => stand_in::take_fingerprints(),
        (false, false) => Ok(()),
    }
}
