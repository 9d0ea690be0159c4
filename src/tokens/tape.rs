//! A document split into tokens ahead of time, so that one reader serves every format.

use std::rc::Rc;

use serde::de::DeserializeOwned;

use super::item::{Builder, Item, Token};
use crate::error::{Error, Position, Result};
use crate::graph::{Loader, ValueSource, offer_source};
use crate::limits::Depth;
use crate::session;
use crate::settings::Settings;
use crate::stack::with_stack;
use crate::value::{Context, Value};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Origin<'a> {
    Json(&'a str),
    Binary,
    /// The input of a custom serializer, at this level of the running call.
    Call(u16),
}

struct Entry<'a> {
    item: Item<'a>,
    offset: usize,
    /// How many entries the value that starts here takes. 0 if the input ends inside it.
    span: usize,
}

pub struct Tape<'a> {
    pub(super) origin: Origin<'a>,
    entries: Vec<Entry<'a>>,
    open: Vec<usize>,
    /// The length of the input.
    end: usize,
    /// Why the input could not be split any further.
    pub(super) failure: Option<Error>,
    next: usize,
    settings: Settings,
    /// Kept from one `read_value` to the next, so that they can share pointees.
    loader: Option<Box<Loader>>,
}

impl<'a> Tape<'a> {
    pub(super) fn new(origin: Origin<'a>, end: usize, settings: Settings) -> Self {
        Self {
            origin,
            entries: Vec::new(),
            open: Vec::new(),
            end,
            failure: None,
            next: 0,
            settings,
            loader: None,
        }
    }

    pub(super) fn push(&mut self, item: Item<'a>, offset: usize) -> Result<()> {
        let (index, mut span) = (self.entries.len(), 1);
        match item {
            Item::StartObject | Item::StartArray => {
                Depth::total_only(self.settings.options.max_depth).descend(self.open.len() + 1)?;
                self.open.push(index);
                span = 0;
            }
            Item::EndObject | Item::EndArray => {
                self.open.pop().into_iter().for_each(|start| self.entries[start].span = index + 1 - start);
            }
            _ => {}
        }
        self.entries.push(Entry { item, offset, span });
        Ok(())
    }

    pub(super) fn len(&self) -> usize {
        self.entries.len()
    }

    /// Removes the value that starts at entry `first`, and gives the text of it as a key.
    pub(super) fn take_back_as_key(&mut self, first: usize) -> Result<String> {
        let key = self.value(first)?;
        self.entries.truncate(first);
        crate::json::key_text(&key)
    }

    pub(super) fn is_at_start(&self) -> bool {
        self.next == 0
    }

    pub(super) fn rewind(&mut self) {
        (self.next, self.loader) = (0, None);
    }

    pub(super) fn offset(&self) -> usize {
        self.entries.get(self.next).map_or(self.end, |entry| entry.offset)
    }

    pub(super) fn position(&self) -> Option<Position> {
        match self.origin {
            Origin::Json(text) => Some(crate::json::position_in(text, self.offset())),
            Origin::Binary => Some(Position::Offset(self.offset())),
            Origin::Call(_) => None,
        }
    }

    #[cold]
    pub(super) fn locate(&self, error: Error) -> Error {
        self.position().into_iter().fold(error, |error, position| error.at(|| position))
    }

    pub(super) fn peek(&self) -> Result<Option<&Item<'a>>> {
        match (self.entries.get(self.next), &self.failure) {
            (None, Some(failure)) => Err(failure.clone()),
            (entry, _) => Ok(entry.map(|entry| &entry.item)),
        }
    }

    #[cold]
    fn unexpected(&self, expected: &str) -> Error {
        self.locate(match self.peek() {
            Err(failure) => failure,
            Ok(None) => Error::syntax(format_args!("expected {expected}, but the input has ended")),
            Ok(Some(Item::Number(number))) => {
                Error::data(format_args!("expected {expected}, found the number {number}"))
            }
            Ok(Some(Item::Lexeme(number))) => {
                Error::data(format_args!("expected {expected}, found the number {number}"))
            }
            Ok(Some(item)) => Error::data(format_args!("expected {expected}, found {:?}", item.token())),
        })
    }

    /// Takes the next token if `convert` accepts it.
    #[inline]
    pub(super) fn take<T>(
        &mut self,
        expected: &str,
        convert: impl FnOnce(&Item<'a>) -> Option<T>,
    ) -> Result<T> {
        let value = self.peek()?.and_then(convert).ok_or_else(|| self.unexpected(expected))?;
        self.next += 1;
        Ok(value)
    }

    /// How many entries the value at `index` takes.
    fn span(&self, index: usize) -> Result<usize> {
        match self.entries.get(index).map(|entry| (entry.item.token(), entry.span)) {
            None | Some((Token::EndArray | Token::EndObject | Token::PropertyName, _)) => {
                Err(self.unexpected("a value"))
            }
            Some((_, 0)) => Err(self.failure.clone().unwrap_or_else(|| self.unexpected("a whole value"))),
            Some((_, span)) => Ok(span),
        }
    }

    pub(super) fn skip(&mut self) -> Result<()> {
        let named = usize::from(matches!(self.peek()?, Some(Item::Name(_))));
        self.next += named + self.span(self.next + named)?;
        Ok(())
    }

    pub(super) fn array_len(&self) -> Result<usize> {
        if !matches!(self.peek()?, Some(Item::StartArray)) {
            return Err(self.unexpected("the start of an array"));
        }
        let end = self.next + self.span(self.next)? - 1;
        let starts =
            std::iter::successors(Some(self.next + 1), |&at| Some(at + self.entries.get(at)?.span.max(1)));
        Ok(starts.take_while(|&at| at < end).count())
    }

    fn value(&self, start: usize) -> Result<Value> {
        let mut builder = Builder::default();
        for entry in &self.entries[start..start + self.span(start)?] {
            builder.put(match &entry.item {
                Item::Name(key) if !matches!(self.origin, Origin::Call(_)) => {
                    Item::Name(key.clone().into_read())
                }
                item => item.clone(),
            });
        }
        Ok(builder.finished.unwrap_or_default())
    }

    pub(super) fn read_value<T: DeserializeOwned>(&mut self) -> Result<T> {
        let value = self.value(self.next)?;
        let read = match self.origin {
            Origin::Call(level) => {
                let mut context = Context::new();
                context.depth.descend(usize::from(level) + 1)?;
                T::deserialize(context.reader(value))
            }
            _ => self.read_in_own_session(value),
        };
        let read = read.map_err(|error| self.locate(error))?;
        self.skip().map(|()| read)
    }

    fn read_in_own_session<T: DeserializeOwned>(&mut self, value: Value) -> Result<T> {
        // The tape bounds only total nesting. A writer knows which containers count as levels.
        if value.deeper_than(self.settings.options.max_depth.saturating_sub(1).into())
            && let Err(error) = self.settings.serialize(&value)
            && error.kind() == crate::ErrorKind::Limit
        {
            return Err(error);
        }
        let session = self.settings.session();
        let mark = self
            .loader
            .take()
            .map_or_else(Default::default, |loader| session::state(|state| state.loader.resume(*loader)));
        if value.has_ids() {
            offer_source(|| {
                let roots = std::iter::successors(Some(0), |&at| Some(at + self.span(at).ok()?));
                Rc::new(ValueSource(roots.map_while(|at| self.value(at).ok()).collect()))
            });
        }
        let read = session.verdict(with_stack(self.settings.options.max_depth, || {
            T::deserialize(Context::new().reader(value))
        }));
        if session::has_state() {
            let mut loader = session::state(|state| std::mem::take(&mut state.loader));
            loader.keep();
            if read.is_err() {
                loader.roll_back(mark);
            }
            self.loader = Some(Box::new(loader));
        }
        read
    }
}
