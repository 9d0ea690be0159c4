//! Writing one pointer.

use std::collections::VecDeque;
use std::marker::PhantomData;

use serde::ser::{SerializeSeq, SerializeStruct};
use serde::{Serialize, Serializer};

use super::relink;
use super::saver::{Action, Link};
use super::target::{Ops, Target, WithPointee};
use crate::envelope::{
    Kind, Marker, answer_probe, is_binary, is_flattening, protocol, write_pointer, write_reference,
};
use crate::error::Error;
use crate::session::{self, Mode};
use crate::stack::with_pointee_stack;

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
        ops: Ops::of::<P, K>(),
        weak: hold == Hold::Weak,
        optional: hold == Hold::Optional,
        locks: K::LOCKS,
        empty: K::is_empty(pointer),
    }
}

#[inline]
pub(super) fn save<P: Clone + 'static, K: Target<P>, S: Serializer>(
    pointer: &P,
    hold: Hold,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    if session::mode() != Mode::Tracking {
        return save_untracked::<P, K, S>(pointer, hold, serializer);
    }
    if is_flattening::<S>() {
        return Err(Error::reference(
            "a flattened pointer cannot keep its identity; store it under a field name",
        )
        .into_ser());
    }
    let (options, enclosing) = session::current(|current| (current.options.get(), current.enclosing.get()));
    let link = link::<P, K>(pointer, hold);
    let action =
        session::state(|state| state.saver.meet(&link, &options, enclosing, || K::erase(pointer.clone())));
    match action.map_err(Error::into_ser)? {
        Action::Null => serializer.serialize_unit(),
        Action::Refer(id) => write_reference(id, serializer),
        Action::Define { id, numbered } => define::<P, K, S>(pointer, id, numbered, serializer),
        Action::Queue(id) => {
            enqueue::<P, K>(pointer, id);
            write_reference(id, serializer)
        }
        Action::StartList(id) => {
            enqueue::<P, K>(pointer, id);
            write_list(id, serializer)
        }
    }
}

#[inline]
fn define<P: Clone + 'static, K: Target<P>, S: Serializer>(
    pointer: &P,
    id: u32,
    numbered: bool,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    let enclosing = session::current(|current| current.enclosing.get());
    let opened = session::state(|state| state.saver.open(id));
    let written =
        with_pointee_stack(|| K::with_pointee(pointer, Write { id: numbered.then_some(id), serializer }));
    session::state(|state| state.saver.close(id, opened));
    protocol::note_enclosing(enclosing);
    written.map_err(Error::into_ser)?
}

struct Write<S> {
    id: Option<u32>,
    serializer: S,
}

impl<S: Serializer> WithPointee for Write<S> {
    type Output = Result<S::Ok, S::Error>;

    #[inline]
    fn call<T: Serialize + ?Sized>(self, pointee: &T) -> Self::Output {
        match self.id {
            Some(id) => write_pointer(id, pointee, self.serializer),
            None => crate::envelope::Kept(pointee).serialize(self.serializer),
        }
    }
}

struct Definition<P, K> {
    pointer: P,
    id: u32,
    target: PhantomData<K>,
}

impl<P: Clone + 'static, K: Target<P>> Serialize for Definition<P, K> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        define::<P, K, S>(&self.pointer, self.id, true, serializer)
    }
}

#[inline(never)]
fn enqueue<P: Clone + 'static, K: Target<P>>(pointer: &P, id: u32) {
    let definition = Box::new(Definition::<P, K> { pointer: pointer.clone(), id, target: PhantomData });
    session::state(|state| state.saver.queue.get_or_insert_with(VecDeque::new).push_back(definition));
}

#[cold]
fn write_list<S: Serializer>(id: u32, serializer: S) -> Result<S::Ok, S::Error> {
    let mut envelope = serializer.serialize_struct("Ref", 2)?;
    envelope.serialize_field(Marker::Ref.key(), &id)?;
    envelope.serialize_field(Marker::Defs.key(), &Queue)?;
    envelope.end()
}

/// The queued definitions, which queue more as they are written.
struct Queue;

impl Serialize for Queue {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut list = serializer.serialize_seq(None)?;
        while let Some(definition) = session::state(|state| state.saver.queue.as_mut()?.pop_front()) {
            list.serialize_element(&definition)?;
        }
        session::state(|state| state.saver.queue = None);
        list.end()
    }
}

/// A pointer as a value, to be written again inside a request.
struct Again<'a, P, K>(&'a P, Hold, PhantomData<K>);

impl<P: Clone + 'static, K: Target<P>> Serialize for Again<'_, P, K> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        save::<P, K, S>(self.0, self.1, serializer)
    }
}

#[inline(never)]
fn save_untracked<P: Clone + 'static, K: Target<P>, S: Serializer>(
    pointer: &P,
    hold: Hold,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    match session::mode() {
        Mode::Probing => answer_probe(Kind::Pointer, serializer),
        Mode::Fingerprinting | Mode::Patching => K::address(pointer).serialize(serializer),
        Mode::Relinking => {
            let mut reference = serializer.serialize_struct("Ref", 1)?;
            reference.serialize_field(Marker::Ref.key(), &relink::adopt::<P, K>(pointer))?;
            reference.end()
        }
        Mode::Idle if is_binary::<S>() => {
            serializer.serialize_newtype_struct(protocol::SCOPE, &Again::<P, K>(pointer, hold, PhantomData))
        }
        Mode::Idle | Mode::Copying | Mode::Tracking | Mode::Tracing => session::ensure(|| {
            let link = link::<P, K>(pointer, hold);
            session::state(|state| state.saver.begin_copy(&link)).map_err(Error::into_ser)?;
            let written = with_pointee_stack(|| K::with_pointee(pointer, Write { id: None, serializer }));
            session::state(|state| state.saver.end_copy(link.address));
            written.map_err(Error::into_ser)?
        }),
    }
}
