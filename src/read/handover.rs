//! How a type that reads itself from the [`Reader`] implements serde's `Deserialize`.
//!
//! Generic code cannot downcast its deserializer. If that is the reader, a reserved call makes it leave its
//! place with the running load and lend the input, and a reader is put together again from those.

use std::any::{TypeId, type_name};
use std::cell::Cell;
use std::convert::Infallible;
use std::fmt;
use std::rc::Rc;

use serde::de::{self, Deserializer, MapAccess, Visitor};

use super::{Buffer, Document, Lender, LinkMark, Load, NOWHERE, Place, Reader, Source};
use crate::binary::Input;
use crate::error::{Error, Result};
use crate::identify::{
    is_key, is_serdes_vec_visitor, is_standalone, is_type, knows_if_readable, may_be_ours,
};
use crate::limits::Depth;
use crate::session::raise_de;

pub(crate) const HANDOVER: &str = "\0handover";

pub(crate) type Read<'r, 'de> = &'r mut dyn FnMut(&mut Reader<'_, 'de>) -> Result<()>;

/// Gives our deserializers a layout that [`looks_like_reader`] can see at compile time.
pub(super) struct ReaderMark;

impl Drop for ReaderMark {
    #[inline]
    fn drop(&mut self) {}
}

/// Whether `D` may be one of the reader's own deserializers. It spares a program that has only those the
/// code for other formats. Any other that passes is buffered, which is right too.
pub(crate) const fn looks_like_reader<'de, D: Deserializer<'de>>() -> bool {
    size_of::<D>() == size_of::<usize>()
        && std::mem::needs_drop::<D>()
        && size_of::<Option<D::Error>>() == size_of::<usize>()
}

/// Whether `D` can hand the reader over.
#[inline]
pub(crate) fn is_reader<D>() -> bool {
    is_type::<D, Source<'static, 'static, 'static>>() || is_standalone::<D>()
}

/// The running load, if `D` leads to its reader. A side call to another format must not join it.
pub(crate) fn joined<'de, D: Deserializer<'de>>() -> Option<Rc<Load>> {
    Load::running().filter(|_| may_be_ours::<D::Error>())
}

pub(crate) fn is_human_readable<'de, D: Deserializer<'de>>(deserializer: &D) -> bool {
    match joined::<D>() {
        Some(load) => load.main.is_human_readable,
        None => !knows_if_readable::<D>() || deserializer.is_human_readable(),
    }
}

/// Whether `V` is serde's own visitor for a `Vec` of `graph::Shared` or `graph::SharedCell`.
#[inline]
pub(super) fn is_list_of_pointers<'de, V: Visitor<'de>>() -> bool {
    type_name::<V::Value>().starts_with("alloc::vec::Vec<scylla_ser::graph::adapters::Shared")
        && is_serdes_vec_visitor::<V>()
}

/// A reader without what it borrows.
pub(super) struct Handover {
    offset: Cell<usize>,
    row: Cell<usize>,
    depth: Cell<Depth>,
    key_at: Cell<usize>,
    trial_at: Cell<usize>,
    /// Whether the two below are set. For the next value of the main document they are not.
    is_elsewhere: Cell<bool>,
    place: Cell<Place>,
    document: Cell<Option<Rc<Document>>>,
    /// The value goes into a list that is returned as a whole.
    is_postponed: Cell<bool>,
    /// The type and the offset of the pointee that a pointer began to read last.
    pointee: Cell<Option<(TypeId, usize)>>,
}

impl Handover {
    #[inline]
    pub fn new() -> Self {
        Self {
            offset: Cell::new(0),
            row: Cell::new(0),
            depth: Cell::new(Depth::new(0)),
            key_at: Cell::new(NOWHERE),
            trial_at: Cell::new(NOWHERE),
            is_elsewhere: Cell::new(false),
            place: Cell::default(),
            document: Cell::new(None),
            is_postponed: Cell::new(false),
            pointee: Cell::new(None),
        }
    }
}

impl<'de> Reader<'_, 'de> {
    #[inline]
    pub(super) fn hand_over<V: Visitor<'de>>(&mut self, visitor: V) -> Result<V::Value> {
        self.leave_place();
        let returning = Returning(self);
        visitor.visit_borrowed_bytes(returning.0.lender.input)
    }

    /// Called when the value since `mark` has been read for code that is not ours, which may look behind its links.
    #[inline]
    fn before_return(&self, mark: LinkMark) -> Result<()> {
        if self.load.loose_links.has_grown_since(mark) { self.settle_links() } else { Ok(()) }
    }

    #[inline(never)]
    fn settle_links(&self) -> Result<()> {
        self.load.before_return.get().map_or(Ok(()), |hook| hook(self))
    }

    /// Reads a value for code that is not ours.
    #[inline]
    pub(crate) fn read_to_show<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let mark = self.load.loose_links.mark();
        let value = read(self)?;
        self.before_return(mark).map(|()| value)
    }

    /// Says that a pointer is about to read the next value as a `T`.
    #[inline]
    pub(crate) fn expect_pointee<T: 'static>(&self) {
        self.load.handover.pointee.set(self.pointee_offset().map(|offset| (TypeId::of::<T>(), offset)));
    }

    /// Called before a `T` is read for its own `Deserialize`. If a pointer has called that, no one else sees
    /// the value.
    #[inline]
    pub(crate) fn is_read_for_pointer<T>(&self) -> bool {
        let pointee = self.load.handover.pointee.get();
        pointee.is_some() && pointee == self.pointee_offset().map(|offset| (typeid::of::<T>(), offset))
    }

    /// Where the next value lies in the load's main document. In JSON a pointee is a view of its pointer's object.
    #[inline]
    fn pointee_offset(&self) -> Option<usize> {
        let is_stored = matches!(self.place, Place::Next | Place::View(_));
        (is_stored && std::ptr::eq(self.document, &self.load.main)).then(|| self.offset())
    }

    /// Reads a list whose elements no one sees before it is whole, so that their links may stay unfinished.
    pub(super) fn return_together<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.read_to_show(|reader| {
            reader.load.handover.is_postponed.set(true);
            let list = read(reader);
            reader.load.handover.is_postponed.set(false);
            list
        })
    }

    #[inline]
    fn leave_place(&self) {
        let handover = &self.load.handover;
        handover.offset.set(self.offset());
        handover.row.set(self.input.row);
        handover.depth.set(self.depth);
        handover.key_at.set(self.key_at);
        handover.trial_at.set(self.trial_at);
        handover.is_elsewhere.set(self.document.number != 0 || !matches!(self.place, Place::Next));
        if handover.is_elsewhere.get() {
            self.leave_odd_place();
        }
    }

    #[cold]
    fn leave_odd_place(&self) {
        self.load.handover.place.set(self.place.clone());
        self.load.handover.document.set(self.derived_document());
    }
}

/// Moves the reader that has been handed over to where its stand-in has got. Doing so in any other way than
/// in a drop would cost a copy of the value read.
struct Returning<'r, 'a, 'de>(&'r mut Reader<'a, 'de>);

impl Drop for Returning<'_, '_, '_> {
    #[inline]
    fn drop(&mut self) {
        if matches!(self.0.place, Place::Next) {
            self.0.input.seek(self.0.load.handover.offset.get());
        }
    }
}

/// What takes the reader.
pub(crate) trait Receive<'de>: Sized {
    type Value;
    /// What [`Receive::try_open`] has found.
    type Opened;

    /// Set for a marked type of scalars, to a function that gives its address. Such a type gains nothing from having the
    /// reader, so once its tags are known it is [shown its fields](super::open_scalars).
    const SCALAR_TYPE: Option<fn() -> usize> = None;

    fn read_scalars<A: MapAccess<'de>>(_fields: A) -> Result<Self::Value, A::Error> {
        Err(de::Error::custom("the value is not made of scalars"))
    }

    /// Whether the value is read for a pointer, which keeps it from all other code.
    fn is_kept(_: &Reader<'_, '_>) -> bool;

    /// Opens the value if it has its usual form. Read apart from the other forms, it is built where it is returned.
    fn try_open(&self, _: &mut Reader<'_, 'de>) -> Option<Self::Opened>;

    fn read_opened(_: Self::Opened, _: &mut Reader<'_, 'de>) -> Result<Self::Value>;

    fn read(self, reader: &mut Reader<'_, 'de>) -> Result<Self::Value>;
}

struct Closure<F>(F);

impl<'de, T, F: FnOnce(&mut Reader<'_, 'de>) -> Result<T>> Receive<'de> for Closure<F> {
    type Value = T;
    type Opened = Infallible;

    #[inline]
    fn is_kept(_: &Reader<'_, '_>) -> bool {
        false
    }

    #[inline]
    fn try_open(&self, _: &mut Reader<'_, 'de>) -> Option<Infallible> {
        None
    }

    #[inline]
    fn read_opened(opened: Infallible, _: &mut Reader<'_, 'de>) -> Result<T> {
        match opened {}
    }

    #[inline]
    fn read(self, reader: &mut Reader<'_, 'de>) -> Result<T> {
        self.0(reader)
    }
}

struct Receiver<R>(R);

impl<'de, R: Receive<'de>> Visitor<'de> for Receiver<R> {
    type Value = R::Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the reader")
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn visit_map<A: MapAccess<'de>>(self, fields: A) -> Result<R::Value, A::Error> {
        R::read_scalars(fields)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn visit_borrowed_bytes<E: de::Error>(self, input: &'de [u8]) -> Result<R::Value, E> {
        let Some(load) = Load::running() else {
            return Err(E::custom("the reader was handed over outside its load"));
        };
        let document;
        let handover = &load.handover;
        let mut reader = handover.receive(&load, &load.main, input);
        if handover.is_elsewhere.get() {
            document = handover.document.take();
            handover.go_elsewhere(&mut reader, document.as_deref());
        }
        let is_postponed = handover.is_postponed.replace(false);
        let is_seen = !is_postponed && !R::is_kept(&reader);
        let (start, mark) = (reader.offset(), load.loose_links.mark());
        let give_back = |reader: &mut Reader<'_, 'de>, is_read: bool| {
            if !is_read {
                reader.pass_again(reader.input.at(start).rest);
            }
            let settled = if is_seen && is_read { reader.before_return(mark) } else { Ok(()) };
            handover.is_postponed.set(is_postponed);
            handover.offset.set(reader.offset());
            settled.map_err(Error::pass_through)
        };
        if let Some(opened) = self.0.try_open(&mut reader) {
            let outcome = R::read_opened(opened, &mut reader);
            give_back(&mut reader, outcome.is_ok())?;
            return outcome.map_err(Error::pass_through);
        }
        let outcome = self.0.read(&mut reader);
        give_back(&mut reader, outcome.is_ok())?;
        outcome.map_err(Error::pass_through)
    }
}

impl Handover {
    /// Puts the reader together again, in one expression, since a reader that is changed afterwards is copied.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn receive<'a, 'de: 'a>(
        &self,
        load: &'a Load,
        document: &'a Document,
        input: &'de [u8],
    ) -> Reader<'a, 'de> {
        let stored = if input.is_empty() { load.kept_input() } else { input };
        let lender = Lender { input, stored, pieces: &[] };
        Reader {
            input: Input {
                row: self.row.get(),
                ..Input::new(document.bytes(lender), &document.tables).at(self.offset.get())
            },
            depth: self.depth.get(),
            key_at: self.key_at.get(),
            trial_at: self.trial_at.get(),
            ..Reader::new(load, document, lender)
        }
    }

    /// Moves one that stood in another `document` than the main one, or at something else than a value.
    #[cold]
    fn go_elsewhere<'a, 'de: 'a>(&self, reader: &mut Reader<'a, 'de>, document: Option<&'a Document>) {
        if let Some(document) = document {
            *reader = self.receive(reader.load, document, reader.lender.input);
        }
        match self.place.take() {
            Place::Next => {}
            place => reader.divert(place),
        }
    }
}

/// Runs `read` on a reader of the deserializer's value. Any deserializer but ours is buffered first.
#[inline]
pub(crate) fn with_reader<'de, T, D: Deserializer<'de>>(
    deserializer: D,
    read: impl FnOnce(&mut Reader<'_, 'de>) -> Result<T>,
) -> Result<T, D::Error> {
    with_reader_for(deserializer, Closure(read))
}

/// The same for a marked type's `Deserialize`, which a pointer may have called.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn with_reader_for<'de, R: Receive<'de>, D: Deserializer<'de>>(
    deserializer: D,
    receiver: R,
) -> Result<R::Value, D::Error> {
    if const { R::SCALAR_TYPE.is_some() }
        && let Some(address) = R::SCALAR_TYPE
        && is_type::<D, Source<'static, 'static, 'static>>()
    {
        return deserializer.deserialize_tuple_struct(HANDOVER, address(), Receiver(receiver));
    }
    if is_reader::<D>() {
        return deserializer.deserialize_unit_struct(HANDOVER, Receiver(receiver));
    }
    let (mut receiver, mut value) = (Some(receiver), None);
    with_buffer(deserializer, &mut |reader| {
        value = receiver.take().map(|receiver| receiver.read(reader)).transpose()?;
        Ok(())
    })?;
    value.ok_or_else(|| raise_de(Error::data("the deserializer gave no value")))
}

fn with_buffer<'de, D: Deserializer<'de>>(deserializer: D, read: Read<'_, 'de>) -> Result<(), D::Error> {
    super::refuse_stream::<D>()?;
    let mut buffer = Buffer::of::<D>(is_human_readable(&deserializer));
    buffer.add(deserializer)?;
    buffer.read(is_key::<D>(), read).map_err(raise_de)
}

/// As [`with_reader`], but under another format the pointers in the value keep their identity.
pub(crate) fn in_scope<'de, D: Deserializer<'de>>(
    deserializer: D,
    read: Read<'_, 'de>,
) -> Result<(), D::Error> {
    if is_reader::<D>()
        || joined::<D>().is_some_and(|load| load.session.links == crate::session::Links::Tracked)
    {
        return with_reader(deserializer, read);
    }
    super::refuse_stream::<D>()?;
    let mut buffer = Buffer::apart(is_human_readable(&deserializer));
    buffer.add(deserializer)?;
    buffer.read_as_scope(read).map_err(raise_de)
}
