//! The one typed reader. Every type is compiled against it, and against nothing else of ours.
//!
//! It reads the binary format. JSON, a `Value` and what serde has buffered are transcoded to that first.
//! Each request has a quick path for what our writer would have stored. Everything else goes through a
//! [`Branch`], which is where markers are understood.

mod any;
mod branch;
mod buffer;
mod capture;
mod cell;
mod cut;
mod de;
mod dotnet;
mod drafts;
mod entries;
mod fields;
mod handover;
mod ids;
mod index;
mod items;
mod json_types;
mod load;
mod map_entries;
mod merged_keys;
mod name;
mod number_lists;
mod open_scalars;
mod optional;
mod path;
mod record_keys;
mod recovery;
mod rows;
mod scalar;
mod seal;
mod seen;
mod stream;
mod variant;
mod verdicts;
mod view;

use std::rc::Rc;

pub(crate) use branch::{Branch, Envelope, Wants};
pub(crate) use buffer::{Buffer, MARKER_FIELDS, within_load};
pub(crate) use capture::Capture;
pub(crate) use cell::{Declined, MarkedPart, is_cell, looks_like_cell, may_be_row};
pub(crate) use cut::Cut;
pub(crate) use de::{Source, has_own_order, may_be_keyed};
pub(crate) use drafts::DocumentCopy;
pub(crate) use entries::{Entries, Shows};
pub(crate) use handover::{
    Read, Receive, in_scope, is_human_readable, is_reader, joined, looks_like_reader, with_reader,
    with_reader_for,
};
pub(crate) use ids::{IdPlace, IdTable};
pub(crate) use items::{Elements, Items};
pub(crate) use load::{Document, Fit, Lender, LinkMark, Load, OldType, Origin, TriedAt};
pub(crate) use map_entries::MapEntries;
pub(crate) use number_lists::{RunNumber, try_point_list};
pub(crate) use optional::Optional;
pub(crate) use rows::Run;
pub(crate) use stream::{account_for_markers, is_stream, looks_like_stream, refuse_stream, try_stream};
pub(crate) use verdicts::ScalarType;
pub(crate) use view::{Entry, EntryKey, Markers, Sharing, View};

use crate::binary::{Input, NO_ROW, Span, Token, tag};
use crate::error::{Error, Result};
use crate::limits::Depth;
use crate::session::{self, Session};
use crate::value::Number;

const NOWHERE: usize = usize::MAX;

/// A place in a document. Strings may be borrowed from the caller's input, which lives for `'de`.
#[derive(Clone)]
pub struct Reader<'a, 'de> {
    pub(crate) input: Input<'a>,
    pub(crate) load: &'a Load,
    document: &'a Document,
    /// Only the load's main document has any.
    verdicts: Option<&'a verdicts::Verdicts>,
    lender: Lender<'a, 'de>,
    pub(crate) depth: Depth,
    /// The offset of a map's key, where a string may be the JSON of something else.
    key_at: usize,
    /// The offset of a value that is being tried, and so may be another type's.
    trial_at: usize,
    place: Place,
}

/// What is to be read. Unless that is the next value, the input is empty, so that no quick path applies.
#[derive(Clone, Default)]
enum Place {
    #[default]
    Next,
    /// A name that has no tag of its own in front.
    Text(Span),
    Static(&'static str),
    /// A number out of a prefix tag, or out of a run.
    Number(Number),
    /// A part of a pointer's marker, inside this many newtypes.
    Sealed(seal::Sealed, u8),
    /// What is left of an object.
    View(View),
    /// Entries of an open object, which a marked struct is about to read.
    Fields(StoredFields),
    /// A field that was not stored.
    Missing(&'static str),
    /// Any value will do.
    Blank,
}

/// The fields of a marked struct that some entries hold.
#[derive(Clone, Copy)]
pub(crate) struct StoredFields {
    pub bits: u64,
    /// False in a record, where a layout has the keys.
    pub have_keys: bool,
}

impl<'a, 'de> Reader<'a, 'de> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn new(load: &'a Load, document: &'a Document, lender: Lender<'a, 'de>) -> Self {
        Self {
            input: Input::new(document.bytes(lender), &document.tables),
            load,
            document,
            verdicts: std::ptr::eq(document, &load.main).then_some(&load.verdicts),
            lender,
            depth: load.session.root_depth,
            key_at: NOWHERE,
            trial_at: NOWHERE,
            place: Place::Next,
        }
    }

    /// A reader of the start of another document of the load, which goes on from this depth.
    pub(crate) fn within<'b>(&self, document: &'b Document) -> Reader<'b, 'de>
    where
        'a: 'b,
    {
        Reader { depth: self.depth, ..Reader::new(self.load, document, self.lender) }
    }

    /// A reader of the value at `offset` of this document.
    pub(crate) fn at(&self, offset: usize) -> Self {
        Self { input: self.input.at(offset), key_at: NOWHERE, trial_at: NOWHERE, place: Place::Next, ..*self }
    }

    /// A reader that gives `None` to an option, and otherwise says that the field `name` is missing.
    pub(crate) fn missing(&self, name: &'static str) -> Self {
        let mut reader = self.at(self.offset());
        reader.divert(Place::Missing(name));
        reader
    }

    /// A reader that makes up whatever is asked for: ones, which `NonZero` takes, and empty collections.
    pub(crate) fn blank(&self) -> Self {
        let mut reader = self.at(self.offset());
        reader.divert(Place::Blank);
        reader
    }

    /// A reader of a string that is in no document.
    pub(crate) fn of_text(&self, text: &'static str) -> Self {
        let mut reader = self.at(self.offset());
        reader.divert(Place::Static(text));
        reader
    }

    fn divert(&mut self, place: Place) {
        (self.input.rest, self.place) = (&self.input.rest[..0], place);
    }

    /// Stands at the entries from `offset` on, which hold the `stored` fields of the marked struct that is read next.
    pub(crate) fn stand_at_fields(&mut self, offset: usize, stored: StoredFields) {
        self.input.seek(offset);
        self.divert(Place::Fields(stored));
    }

    /// If it stands at such entries, goes to the first and says which fields they hold.
    #[inline]
    pub(crate) fn take_fields(&mut self) -> Option<StoredFields> {
        let Place::Fields(stored) = self.place else { return None };
        self.go_to(self.offset());
        Some(stored)
    }

    fn go_to(&mut self, offset: usize) {
        self.place = Place::Next;
        self.input.seek(offset);
    }

    #[inline]
    pub(crate) fn offset(&self) -> usize {
        self.input.offset()
    }

    #[inline]
    pub(crate) fn session(&self) -> &'a Session {
        &self.load.session
    }

    pub(crate) fn document(&self) -> &'a Document {
        self.document
    }

    /// The document, unless it is the load's main one.
    pub(crate) fn derived_document(&self) -> Option<Rc<Document>> {
        self.document.shared()
    }

    /// The offset of the next value, if that lies in the load's main document.
    #[inline]
    pub(crate) fn main_offset(&self) -> Option<usize> {
        (matches!(self.place, Place::Next) && std::ptr::eq(self.document, &self.load.main))
            .then(|| self.offset())
    }

    pub(crate) fn is_blank(&self) -> bool {
        matches!(self.place, Place::Blank)
    }

    pub(crate) fn is_missing(&self) -> bool {
        matches!(self.place, Place::Missing(_))
    }

    pub(crate) fn is_at_key(&self) -> bool {
        self.key_at == self.offset()
    }

    /// Whether the value that has just been passed was a map's key.
    pub(crate) fn was_at_key(&self) -> bool {
        self.key_at != NOWHERE
    }

    /// Says that the next value is a map's key.
    #[inline]
    pub(crate) fn expect_key(&mut self) {
        self.key_at = self.offset();
    }

    pub(crate) fn is_on_trial(&self) -> bool {
        self.trial_at == self.offset()
    }

    /// Says that the next value may be another type's.
    pub(crate) fn put_on_trial(&mut self) {
        self.trial_at = self.offset();
    }

    /// Says that the next value is known to be of the type that will read it.
    pub(crate) fn end_trial(&mut self) {
        self.trial_at = NOWHERE;
    }

    /// The reader as a serde deserializer.
    #[inline]
    pub(crate) fn source(&mut self) -> Source<'_, 'a, 'de> {
        Source(self)
    }

    /// Takes the next token. A repeated name counts against the expansion limit.
    #[inline]
    fn token(&mut self) -> Result<Token<'a>> {
        let token = match self.place {
            Place::Next => self.input.token()?,
            Place::Text(span) => Token::Text(self.input.text_at(span)),
            Place::Static(text) => Token::Text(text),
            Place::Number(number) => Token::Number(number),
            Place::Sealed(sealed, _) => self.sealed_token(sealed),
            Place::View(_) | Place::Fields(_) => Token::Map(None),
            Place::Missing(name) => return Err(serde::de::Error::missing_field(name)),
            Place::Blank => Token::Null,
        };
        if let Token::Text(text) = token {
            self.load.expansion.name(text.len())?;
        }
        Ok(token)
    }

    /// The next value, if it is a string. It is not taken.
    pub(crate) fn peek_text(&self) -> Option<&'a str> {
        match self.place {
            Place::Next => { self.input }.string().ok().flatten(),
            Place::Text(span) => Some(self.input.text_at(span)),
            Place::Static(text) => Some(text),
            _ => None,
        }
    }

    /// Passes the next value.
    #[inline]
    pub(crate) fn skip(&mut self) -> Result<()> {
        match self.place {
            Place::Next => self.input.skip(),
            Place::Missing(_) => self.token().map(drop),
            _ => Ok(()),
        }
    }

    /// Says where in the input an error lies, unless something inside the value at `start` has.
    #[cold]
    pub(crate) fn locate(&self, error: Error, start: usize) -> Error {
        let error = session::recover(error);
        let start = if self.input.row == NO_ROW { start } else { self.input.row };
        session::remember(if self.document.has_positions { error.at_offset(start) } else { error })
    }

    /// The number of the stamp or layout that the next tag names, of any size, and the input behind it.
    #[inline]
    pub(crate) fn peek_numbered(&self, family: tag::Short) -> Option<(usize, Input<'a>)> {
        self.input.peek_numbered(family)
    }
}

/// Restores the depth when dropped. Doing so in any other way would cost a copy of the value read.
pub(crate) struct Inside<'r, 'a, 'de> {
    pub reader: &'r mut Reader<'a, 'de>,
    outer: Depth,
}

impl<'a, 'de> Reader<'a, 'de> {
    /// Goes one `step` deeper until the result is dropped.
    #[inline]
    pub(crate) fn inside(
        &mut self,
        step: impl FnOnce(&mut Depth) -> Result<()>,
    ) -> Result<Inside<'_, 'a, 'de>> {
        let outer = self.descend(step)?;
        Ok(Inside { reader: self, outer })
    }

    /// Goes one `step` deeper, unless that fails. Gives the depth to restore.
    #[inline]
    fn descend(&mut self, step: impl FnOnce(&mut Depth) -> Result<()>) -> Result<Depth> {
        let mut inner = self.depth;
        step(&mut inner)?;
        Ok(std::mem::replace(&mut self.depth, inner))
    }
}

impl Drop for Inside<'_, '_, '_> {
    #[inline]
    fn drop(&mut self) {
        self.reader.depth = self.outer;
    }
}
