//! The writer and reader that a custom serializer is given. They go through a [`Value`], and so
//! work under any format.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::item::{Builder, Item, Token, each_item};
use super::reader::{HasTape, TokenReader};
use super::tape::{Origin, Tape};
use super::writer::{Order, Sink};
use crate::error::Result;
use crate::session;
use crate::settings::Settings;
use crate::value::{Context, Value, build_at};

pub(crate) struct ValueWriter {
    builder: Builder,
    order: Order,
    level: u16,
}

impl ValueWriter {
    pub fn new(level: u16) -> Self {
        Self { builder: Builder::default(), order: Order::default(), level }
    }

    /// `None` unless exactly one whole value was written.
    pub fn finish(self) -> Option<Value> {
        self.builder.finished.filter(|_| self.order.roots == 1 && self.order.nesting() == 0)
    }

    fn put_value(&mut self, value: Value) -> Result<()> {
        self.order.accept(Token::Null, 0).map(|_| self.builder.put_value(value))
    }
}

impl Sink for ValueWriter {
    fn put(&mut self, item: Item<'_>) -> Result<()> {
        self.order.accept(item.token(), session::options().max_depth).map(|_| self.builder.put(item))
    }

    fn put_serde<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        // At least one level, or a serializer that hands its own type back would never stop.
        let level = self.level.saturating_add(self.order.nesting().max(1) as u16);
        self.put_value(session::complete(|| build_at(value, level))?)
    }

    fn put_json(&mut self, _: &str, parsed: Value) -> Result<()> {
        self.put_serde(&parsed)
    }
}

pub(crate) struct ValueReader {
    /// Made on first use.
    tape: Option<Tape<'static>>,
    level: u16,
    /// The whole value, if it is a pointer. Tokens are those of a copy of its pointee, so that a field
    /// may stop being a pointer, but `read_value` must see the pointer itself.
    pointer: Option<Value>,
}

fn tape_of(value: Result<Value>, level: u16) -> Tape<'static> {
    let mut tape = Tape::new(Origin::Call(level), 0, Settings::of_session());
    tape.failure = value.and_then(|value| each_item(value, &mut |item| tape.push(item, 0))).err();
    tape
}

impl ValueReader {
    pub fn new(value: Value, level: u16) -> Self {
        let header = value.header();
        match header.reference.or(header.id).is_some_and(|id| id.is_numeric()) {
            true => Self { tape: None, level, pointer: Some(value) },
            false => Self { tape: Some(tape_of(Ok(value), level)), level, pointer: None },
        }
    }

    pub fn is_at_end(&mut self) -> bool {
        self.with_tape(|tape| matches!(tape.peek(), Ok(None)))
    }
}

impl HasTape for ValueReader {
    fn with_tape<R>(&mut self, work: impl FnOnce(&mut Tape<'_>) -> R) -> R {
        let pointee = || Context::new().reader(self.pointer.clone().unwrap_or_default()).into_pointee();
        work(self.tape.get_or_insert_with(|| tape_of(pointee(), self.level)))
    }
}

impl TokenReader for ValueReader {
    fn read_value<T: DeserializeOwned>(&mut self) -> Result<T> {
        if let Some(pointer) = self.pointer.take_if(|_| self.tape.as_ref().is_none_or(Tape::is_at_start)) {
            self.tape = Some(tape_of(Ok(pointer), self.level));
        }
        self.with_tape(|tape| tape.read_value())
    }
}
