//! What one pass over a document finds out, for readers that must look ahead or follow a link.

use std::rc::Rc;

use foldhash::{HashMap, HashSet};

use super::{Document, IdTable, Lender, Load, Origin, Place, Reader};
use crate::binary::{Input, Keys, Tables, Token, short_id, tag};
use crate::error::{Error, Result};
use crate::markers::{Id, Marker, may_spell_pointer};
use crate::session::Links;

/// A value this long is worth an entry that says where it ends.
const LONG_VALUE: usize = 512;
/// No type reads anything that is nested this many times as deep as the limit, counting every marker.
const FRAMES_PER_LEVEL: usize = 32;

/// Where an id is defined.
#[derive(Clone, Copy)]
struct Definition {
    start: usize,
    /// Counted from 1: the key whose text it lies in.
    key: u32,
    /// It holds no pointers.
    is_leaf: bool,
    is_duplicate: bool,
}

#[derive(Default)]
pub(super) struct Index {
    definitions: IdTable<Option<Definition>>,
    /// The keys that hold JSON with definitions in it.
    keys: Vec<Rc<Document>>,
    ends: HashMap<usize, usize>,
    /// How many ids are defined.
    len: usize,
    /// An id that is surely a marker, and is defined twice.
    duplicate: Option<Id>,
    /// The ids under `$ref` keys.
    referred_to: HashSet<Id>,
}

/// A value whose contents have not all been passed.
struct Frame {
    start: usize,
    /// Values still to come before the next key or the end. `usize::MAX` until an end tag.
    owed: usize,
    keys: Option<Keys>,
    id: Option<Id>,
    /// How many pointers came before its contents.
    pointers: usize,
}

struct Indexer<'i> {
    index: &'i mut Index,
    load: &'i Load,
    key: u32,
    pointers: usize,
}

impl Indexer<'_> {
    fn walk(&mut self, input: &mut Input<'_>) -> Result<()> {
        let mut frame = Frame { start: 0, owed: 1, keys: None, id: None, pointers: 0 };
        let (mut enclosing, depth) = (Vec::new(), self.load.session.root_depth);
        let max_frames = FRAMES_PER_LEVEL * usize::from(self.load.session.options.max_depth.max(64));
        loop {
            if frame.owed == usize::MAX && input.eat(tag::END_ARRAY) {
                frame.owed = 0;
            }
            if frame.owed == 0 && !self.next_key(&mut frame, input)? {
                self.close(&frame, input.offset());
                let Some(outer) = enclosing.pop() else { return Ok(()) };
                frame = outer;
                continue;
            }
            frame.owed -= usize::from(frame.owed != usize::MAX);
            if let Some(inner) = self.open(input)? {
                enclosing.push(std::mem::replace(&mut frame, inner));
                if enclosing.len() > max_frames {
                    return { depth }.descend(enclosing.len());
                }
            }
        }
    }

    /// Takes the next token, and gives a frame if contents follow it.
    #[inline]
    fn open(&mut self, input: &mut Input<'_>) -> Result<Option<Frame>> {
        let start = input.offset();
        if input.peek().is_some_and(|tag| tag < tag::SIZED_ARRAY) && input.skip_at_once() {
            return Ok(None);
        }
        if input.eat(tag::REF) {
            self.pointers += 1;
            return input.varint().map(|_| None);
        }
        if input.peek() == Some(tag::ID) && self.pass_small_definition(input) {
            return Ok(None);
        }
        let token = input.token()?;
        let (mut owed, mut keys, mut id) = (token.contents(), None, None);
        match token {
            Token::Id(number) => (id, self.pointers) = (Some(Id::Number(number)), self.pointers + 1),
            Token::Array(None) => owed = usize::MAX,
            Token::Record { layout: layout @ 1.., .. }
                if !input.tables.borrow().layouts[layout].has_dollars => {}
            Token::Map(_) | Token::Record { .. } => (owed, keys) = (0, Keys::of(&token)),
            Token::EndArray | Token::EndObject => return Err(token.misplaced()),
            _ => {}
        }
        Ok((owed > 0 || keys.is_some()).then_some(Frame { start, owed, keys, id, pointers: self.pointers }))
    }

    /// Passes a definition if it is short and has no other inside it, as most are, and returns whether it did.
    #[inline]
    fn pass_small_definition(&mut self, input: &mut Input<'_>) -> bool {
        let Some((number, rest)) = short_id(input.rest) else { return false };
        let mut inside = Input { rest: &rest[..rest.len().min(LONG_VALUE)], ..*input };
        let mut links = 0;
        let may_pass = |tag: u8, tables: &Tables| {
            links += usize::from(tag == tag::REF);
            let layout = tag::RECORDS.number(tag).and_then(|number| tables.layouts.get(number));
            tag != tag::ID && !layout.is_some_and(|layout| layout.has_dollars)
        };
        if inside.skip_usual(1, may_pass) > 0 {
            return false;
        }
        self.pointers += 1 + links;
        self.define(&Id::Number(number), input.offset(), links == 0);
        input.seek(inside.offset());
        true
    }

    /// Takes the next key of an object, and returns whether there was one.
    fn next_key(&mut self, frame: &mut Frame, input: &mut Input<'_>) -> Result<bool> {
        let Some(key) = frame.keys.as_mut().map(|keys| keys.next(input)).transpose()?.flatten() else {
            return Ok(false);
        };
        frame.owed = if key.is_some() { 1 } else { 2 };
        self.load.expansion.name(key.map_or(0, str::len))?;
        match key.map(|key| (key, Marker::of(key))) {
            Some((_, Some(Marker::Id))) if frame.id.is_none() => {
                frame.id = input.peek_token()?.id();
                (self.pointers, frame.pointers) = (self.pointers + 1, frame.pointers + 1);
            }
            Some((_, Some(Marker::Ref))) => {
                self.pointers += 1;
                self.index.referred_to.extend(input.peek_token()?.id());
            }
            Some((key, None)) if may_spell_pointer(key) => self.walk_key(key)?,
            _ => {}
        }
        Ok(true)
    }

    /// JSON stores a key that is not a string as its text, pointers and all.
    fn walk_key(&mut self, text: &str) -> Result<()> {
        let Some(document) = Document::of_key(text, self.load.session.options.max_depth) else {
            return Ok(());
        };
        self.pointers += 1;
        let (kept, defined) = (self.index.keys.len(), self.index.len);
        self.index.keys.push(Rc::clone(&document));
        // Each level doubles the escapes, so keys nest little.
        let mut inner = Indexer { index: self.index, load: self.load, key: kept as u32 + 1, pointers: 0 };
        inner.walk(&mut Input::new(document.bytes(Lender::default()), &document.tables))?;
        if self.index.len == defined {
            self.index.keys.truncate(kept);
        }
        Ok(())
    }

    #[inline]
    fn close(&mut self, frame: &Frame, end: usize) {
        if self.key == 0 && end - frame.start >= LONG_VALUE {
            self.index.ends.insert(frame.start, end);
        }
        if let Some(id) = &frame.id {
            self.define(id, frame.start, frame.pointers == self.pointers);
        }
    }

    #[inline]
    fn define(&mut self, id: &Id, start: usize, is_leaf: bool) {
        let mut definition = Definition { start, key: self.key, is_leaf, is_duplicate: false };
        // One in a key's text may be the user's own string, so any other wins over it.
        let place = self.index.definitions.place(id);
        match self.index.definitions[place] {
            Some(known) if known.key == 0 && self.key != 0 => return,
            Some(known) if (known.key == 0) == (self.key == 0) => definition.is_duplicate = true,
            _ => {}
        }
        if definition.is_duplicate && self.key == 0 && id.is_numeric() {
            self.index.duplicate.get_or_insert_with(|| id.clone());
        }
        self.index.len += usize::from(self.index.definitions[place].replace(definition).is_none());
    }
}

impl<'a, 'de> Reader<'a, 'de> {
    fn index(&self) -> Result<&'a Index> {
        let index = self.document.index.get_or_init(|| {
            let mut input = self.input.at(0);
            let mut index =
                Index { definitions: IdTable::for_document(input.whole.len()), ..Index::default() };
            let mut indexer = Indexer { index: &mut index, load: self.load, key: 0, pointers: 0 };
            // Under another format, outside any scope, the main document is empty.
            if input.peek().is_some() {
                indexer.walk(&mut input).map_err(|error| self.locate(error, input.offset()))?;
            }
            Ok(index)
        });
        index.as_ref().map_err(Clone::clone)
    }

    /// Passes a value that is also read, now or at another time. Done at every level of a document, that
    /// would take more than linear time, so past a point it asks the index.
    #[inline]
    pub(crate) fn look_past(&mut self) -> Result<()> {
        if !matches!(self.place, Place::Next) || self.input.skip_at_once() { Ok(()) } else { self.look_far() }
    }

    fn look_far(&mut self) -> Result<()> {
        let (start, document) = (self.offset(), self.document);
        if document.origin != Origin::Stored && self.input.skip_private_scalar() {
            return Ok(());
        }
        let asks = document.index.get().is_some() || document.looked_ahead.get() > 2 * self.input.whole.len();
        match asks.then(|| self.index()).transpose()?.and_then(|index| index.ends.get(&start)) {
            Some(&end) => self.input.seek(end),
            None => self.input.skip()?,
        }
        document.looked_ahead.update(|bytes| bytes + self.offset() - start);
        Ok(())
    }

    /// What the index of the main document says of `id`.
    #[inline]
    fn look_up(&self, id: &Id) -> Result<Option<(&'a Index, Definition)>> {
        let index = match self.load.main.index.get() {
            Some(Ok(index)) => index,
            _ => self.within(&self.load.main).index()?,
        };
        if let Some(duplicate) = &index.duplicate {
            return Err(self.session().fatal(duplicate.duplicate()));
        }
        match index.definitions.find(id).and_then(|place| index.definitions[place]) {
            Some(definition) if definition.is_duplicate => Err(self.session().fatal(id.duplicate())),
            found => Ok(found.map(|definition| (index, definition))),
        }
    }

    /// Where the small `number` is defined, if the document has been indexed already.
    #[inline]
    pub(crate) fn indexed_start(&self, number: u64) -> Option<usize> {
        let index = self.document.index.get()?.as_ref().ok()?;
        index.definitions.numbered(number)?.map(|definition| definition.start)
    }

    /// Whether the document has a `$ref` key with this `id`.
    pub(super) fn is_referred_to(&self, id: &Id) -> Result<bool> {
        Ok(self.within(&self.load.main).index()?.referred_to.contains(id))
    }

    /// If `id` is defined: at what offset, and whether it holds no pointers.
    #[inline]
    pub(crate) fn outline_of(&self, id: &Id) -> Result<Option<(usize, bool)>> {
        Ok(self.look_up(id)?.map(|(_, definition)| (definition.start, definition.is_leaf)))
    }

    /// Passes the next value, which is a definition of `id`. Fails if there is another.
    pub(crate) fn pass_definition(&mut self, id: &Id) -> Result<()> {
        self.look_up(id).and_then(|_| self.look_past())
    }

    /// A reader of the main document's definition of `id`, if it has one, and whether that is a leaf.
    pub(crate) fn find_definition(&self, id: &Id) -> Result<Option<(Reader<'a, 'de>, bool)>> {
        let Some((index, definition)) = self.look_up(id)? else { return Ok(None) };
        let mut reader = match definition.key.checked_sub(1) {
            Some(key) => self.within(&index.keys[key as usize]),
            None => self.within(&self.load.main),
        };
        reader.input.seek(definition.start);
        Ok(Some((reader, definition.is_leaf)))
    }

    /// As [`Reader::find_definition`], for an id that must be defined.
    pub(crate) fn definition(&self, id: &Id) -> Result<Reader<'a, 'de>> {
        self.find_definition(id)?.map(|(reader, _)| reader).ok_or_else(|| self.undefined(id))
    }

    #[cold]
    pub(crate) fn undefined(&self, id: &Id) -> Error {
        match self.session().links {
            Links::Tracked => self.session().fatal(id.undefined()),
            _ => id.undefined().with_hint("under another format, wrap the value in graph::Scope"),
        }
    }

    /// The same, charged as a copy.
    pub(crate) fn copy_of(&self, id: &Id) -> Result<Reader<'a, 'de>> {
        let definition = self.definition(id)?;
        let (mut input, mut end) = (definition.input, definition.clone());
        end.look_past()?;
        // The bytes come first, so that counting the values costs nothing once the limit has been passed.
        let charge = |bytes, values| {
            self.load.expansion.copy(bytes, values).map_err(|error| self.session().fatal(error))
        };
        charge(end.offset() - definition.offset(), 0)?;
        let mut values = 0;
        while input.offset() < end.offset() {
            values += match input.token()? {
                // Its numbers may be read into a wider type.
                Token::Run(_, bytes) => 1 + bytes.len() / 4,
                Token::Rows(rows) => 1 + rows.count * (1 + rows.stride / 4),
                _ => 1,
            };
        }
        charge(0, values).map(|()| definition)
    }
}
