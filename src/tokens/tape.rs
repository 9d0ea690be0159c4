//! A document split into tokens ahead of time, so that one reader serves every format.

use std::marker::PhantomData;
use std::rc::Rc;

use serde::de::DeserializeOwned;

use super::item::{Builder, Item, TakesItems, Token, each_item};
use crate::binary::{Encoder, tag};
use crate::calls::{ReadRoot, run_load, seeded};
use crate::error::{Error, Position, Result};
use crate::graph;
use crate::limits::Depth;
use crate::read::Load;
use crate::settings::Settings;
use crate::value::Value;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Origin<'a> {
    Json(&'a str),
    Binary,
    /// The input of a custom serializer.
    Call,
}

/// Enough for most values that a custom serializer reads.
const FIRST_ENTRIES: usize = 16;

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
    replay: Option<Replay>,
}

/// The whole tape as a document that types can be read from.
struct Replay {
    load: Rc<Load>,
    /// Where each entry lies in it.
    offsets: Vec<usize>,
}

impl TakesItems for Tape<'_> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn take_item(&mut self, item: Item<'static>) -> Result<()> {
        self.push(item, 0)
    }
}

impl<'a> Tape<'a> {
    #[inline]
    pub(super) fn new(origin: Origin<'a>, end: usize, settings: Settings) -> Self {
        Self {
            origin,
            entries: Vec::with_capacity(FIRST_ENTRIES),
            open: Vec::new(),
            end,
            failure: None,
            next: 0,
            settings,
            replay: None,
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn push(&mut self, item: Item<'a>, offset: usize) -> Result<()> {
        let (index, mut span) = (self.entries.len(), 1);
        match item {
            Item::StartObject | Item::StartArray => {
                Depth::total_only(self.settings.options.max_depth).descend(self.open.len() + 1)?;
                self.open.push(index);
                span = 0;
            }
            Item::EndObject | Item::EndArray => {
                if let Some(start) = self.open.pop() {
                    self.entries[start].span = index + 1 - start;
                }
            }
            _ => {}
        }
        self.entries.push(Entry { item, offset, span });
        Ok(())
    }

    /// Adds the tokens of `value`.
    pub(super) fn push_value(&mut self, value: Value) -> Result<()> {
        each_item(value, self)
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
        (self.next, self.replay) = (0, None);
    }

    pub(super) fn offset(&self) -> usize {
        self.entries.get(self.next).map_or(self.end, |entry| entry.offset)
    }

    pub(super) fn position(&self) -> Option<Position> {
        match self.origin {
            Origin::Json(text) => Some(crate::json::position_in(text, self.offset())),
            Origin::Binary => Some(Position::Offset(self.offset())),
            Origin::Call => None,
        }
    }

    #[cold]
    pub(super) fn locate(&self, error: Error) -> Error {
        match self.position() {
            Some(position) => error.at(|| position),
            None => error,
        }
    }

    #[inline]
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
                Item::Name(key) => Item::Name(key.clone().into_read()),
                item => item.clone(),
            });
        }
        Ok(builder.finished.unwrap_or_default())
    }

    /// Gives `read` the next value as a document of its own, and takes it if that succeeds.
    pub(super) fn read_encoded<T>(&mut self, read: impl FnOnce(Vec<u8>) -> Result<T>) -> Result<T> {
        let (mut encoder, span) = (Encoder::default(), self.span(self.next)?);
        encode(&self.entries[self.next..self.next + span], &mut encoder);
        let value = read(encoder.out.into_bytes())?;
        self.next += span;
        Ok(value)
    }

    pub(super) fn read_value<T: DeserializeOwned>(&mut self) -> Result<T> {
        seeded(PhantomData, |root| self.read_root(root))
    }

    fn read_root(&mut self, root: ReadRoot<'_, '_>) -> Result<()> {
        let span = self.span(self.next)?;
        let Replay { load, offsets } = self.replay.get_or_insert_with(|| {
            // One array holds all the roots, so that a link can lead from one to another.
            let mut encoder = Encoder::default();
            let roots = encoder.open(false);
            let offsets = encode(&self.entries, &mut encoder);
            encoder.close(roots);
            Replay { load: self.settings.load_of_made(encoder.out.into_bytes()), offsets }
        });
        let read = run_load(load, &[], &mut |reader| root(&mut reader.at(offsets[self.next])));
        read.inspect_err(|_| graph::roll_back_load(load)).map_err(|error| self.locate(error))?;
        self.next += span;
        Ok(())
    }
}

/// Adds the entries, closes what they leave open, and gives the offset of each.
fn encode(entries: &[Entry<'_>], encoder: &mut Encoder) -> Vec<usize> {
    let (mut offsets, mut open) = (Vec::with_capacity(entries.len()), Vec::new());
    for Entry { item, .. } in entries {
        offsets.push(encoder.out.len());
        match item {
            Item::Null => encoder.out.push(tag::NULL),
            Item::Bool(flag) => encoder.out.number(tag::BOOL, (*flag).into(), 1),
            Item::Number(number) => encoder.out.any_number(*number),
            Item::Lexeme(text) => encoder.lexeme(text),
            Item::Decimal(bytes) => encoder.out.wide_number(tag::DECIMAL, u128::from_le_bytes(*bytes)),
            Item::Char(c) => encoder.text(c.encode_utf8(&mut [0; 4]), None),
            Item::Text(text) => encoder.text(text, None),
            Item::Bytes(bytes) => encoder.bytes(bytes, None),
            Item::Name(key) => match (key.as_str(), open.last()) {
                (Some(text), Some(&object)) => encoder.key(object, text, key.is_literal()),
                _ => encoder.value(&key.to_value(), &[]),
            },
            Item::StartObject | Item::StartArray => {
                open.push(encoder.open(matches!(item, Item::StartObject)))
            }
            Item::EndObject | Item::EndArray => {
                if let Some(start) = open.pop() {
                    encoder.close(start);
                }
            }
        }
    }
    if let Some(Entry { item: Item::Name(_), .. }) = entries.last() {
        encoder.out.push(tag::NULL);
    }
    while let Some(start) = open.pop() {
        encoder.close(start);
    }
    offsets
}
