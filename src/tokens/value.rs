//! The writer and reader that a custom serializer is given. They go through a [`Value`], and so
//! work under any format.

use std::rc::Rc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::item::{Builder, Item, Token};
use super::reader::{HasTape, TokenReader};
use super::tape::{Origin, Tape};
use super::writer::{Order, Sink};
use crate::calls::WriteRoot;
use crate::error::Result;
use crate::limits::Depth;
use crate::markers::{Id, Marker};
use crate::read::{Envelope, Reader};
use crate::session::{self, Session};
use crate::settings::Settings;
use crate::value::{self, Value};
use crate::write::Writer;

pub(crate) struct ValueWriter {
    builder: Builder,
    order: Order,
    session: Rc<Session>,
    depth: Depth,
}

impl ValueWriter {
    pub fn new(session: &Rc<Session>, depth: Depth) -> Self {
        Self { builder: Builder::default(), order: Order::default(), session: Rc::clone(session), depth }
    }

    /// `None` unless exactly one whole value was written.
    pub fn finish(self) -> Option<Value> {
        self.builder.finished.filter(|_| self.order.roots == 1 && self.order.nesting() == 0)
    }

    fn put_written(&mut self, write: WriteRoot<'_>) -> Result<()> {
        let mut depth = self.depth;
        match self.order.nesting() {
            // Or a serializer that hands its own type back would never stop.
            0 => depth.wrap()?,
            nesting => depth.descend(nesting)?,
        }
        let writer = Writer::part_to_sink(value::Builder::default(), &self.session, depth).complete();
        let value = writer.into_value(write)?;
        self.order.accept(Token::Null, 0).map(|_| self.builder.put_value(value))
    }
}

impl Sink for ValueWriter {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn put(&mut self, item: Item<'_>) -> Result<()> {
        self.order.accept(item.token(), self.session.options.max_depth)?;
        self.builder.put(item);
        Ok(())
    }

    fn put_serde<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        self.put_written(&|writer| value.serialize(writer))
    }

    fn put_json(&mut self, _: &str, parsed: Value) -> Result<()> {
        self.put_serde(&parsed)
    }
}

pub(crate) struct ValueReader<'a, 'de> {
    /// Stands at the value.
    start: Reader<'a, 'de>,
    /// Made on first use.
    tape: Option<Tape<'static>>,
    /// The whole value, if it is a pointer. Tokens are those of a copy of its pointee, so that a field
    /// may stop being a pointer, but `read_value` must see the pointer itself.
    pointer: Option<Value>,
}

/// Makes a tape of `value` in `place`, since one is too large to move.
fn put_tape<'p>(
    place: &'p mut Option<Tape<'static>>,
    value: Result<Value>,
    session: &Session,
) -> &'p mut Tape<'static> {
    let tape = place.insert(Tape::new(Origin::Call, 0, Settings::of(session)));
    tape.failure = value.and_then(|value| tape.push_value(value)).err();
    tape
}

/// A copy of what the pointer that `reader` stands at leads to.
fn pointee(mut reader: Reader<'_, '_>) -> Result<Value> {
    let mut branch = reader.branch();
    let mut envelope = branch.envelope(true)?;
    let reference = match &envelope {
        Envelope::Ref(id) => Some(Id::Number(*id)),
        Envelope::Named(markers) => markers.reference.clone(),
        _ => None,
    };
    if let Some(id) = reference {
        branch.follow(&id)?;
        envelope = branch.envelope(true)?;
    }
    branch.enter_pointee(&envelope)?;
    branch.capture()
}

impl<'a, 'de> ValueReader<'a, 'de> {
    /// One for the next value of `reader`, which [`ValueReader::take`] must then be given.
    #[inline]
    pub fn at(reader: &Reader<'a, 'de>) -> Self {
        Self { start: reader.clone(), tape: None, pointer: None }
    }

    pub fn take(&mut self, reader: &mut Reader<'a, 'de>) -> Result<()> {
        let value = reader.capture()?;
        if value.marker(Marker::Ref).or(value.marker(Marker::Id)).is_some_and(Value::is_id) {
            self.pointer = Some(value);
        } else {
            put_tape(&mut self.tape, Ok(value), reader.session());
        }
        Ok(())
    }

    pub fn is_at_end(&mut self) -> bool {
        self.with_tape(|tape| matches!(tape.peek(), Ok(None)))
    }
}

impl HasTape for ValueReader<'_, '_> {
    fn with_tape<R>(&mut self, work: impl FnOnce(&mut Tape<'_>) -> R) -> R {
        work(match &mut self.tape {
            Some(tape) => tape,
            none => put_tape(none, pointee(self.start.clone()), self.start.session()),
        })
    }
}

impl TokenReader for ValueReader<'_, '_> {
    fn read_value<T: DeserializeOwned>(&mut self) -> Result<T> {
        if let Some(pointer) = self.pointer.take_if(|_| self.tape.as_ref().is_none_or(Tape::is_at_start)) {
            put_tape(&mut self.tape, Ok(pointer), self.start.session());
        }
        let start = self.start.clone();
        let read = |bytes| {
            let document = start.document().derive(bytes);
            let mut reader = start.within(&document);
            // Or a serializer that asks for its own type would never stop.
            reader.depth.wrap()?;
            T::deserialize(reader.source()).map_err(session::recover)
        };
        self.with_tape(|tape| tape.read_encoded(read))
    }
}
