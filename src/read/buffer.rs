//! Making a document out of what another deserializer shows, so that the reader can look ahead in it.

use std::fmt;
use std::rc::Rc;

use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

use super::handover::Read;
use super::{Document, Lender, Load, Origin, Reader};
use crate::binary::{Encoder, tag};
use crate::error::Result;
use crate::identify::{Caller, is_our_error, may_be_ours};
use crate::limits::DEPTH_CEILING;
use crate::markers::{JSON_NUMBER, Spelling, spells_envelope};
use crate::session::{Links, Session};
use crate::stack::{with_stack, with_stack_for};

/// The fields that a marked type asks another deserializer for. Our reader then shows every marker. Formats
/// that store no lengths take the count for the struct's, and no real struct is this long.
pub(crate) static MARKER_FIELDS: [&str; 512] = [""; 512];

pub(crate) struct Buffer<'de> {
    pub encoder: Encoder,
    /// The strings and bytes that the deserializer has lent.
    pieces: Vec<&'de [u8]>,
    /// The load whose reader the values come from.
    joined: Option<Rc<Load>>,
    has_bare_keys: bool,
    is_human_readable: bool,
    is_replayed: bool,
}

impl<'de> Buffer<'de> {
    /// A buffer for the value of another format.
    pub fn apart(is_human_readable: bool) -> Self {
        Self {
            encoder: Encoder::default(),
            pieces: Vec::new(),
            joined: None,
            has_bare_keys: true,
            is_human_readable,
            is_replayed: false,
        }
    }

    /// A buffer that joins the running load, if it `may`.
    pub fn joining(may: bool, is_human_readable: bool) -> Self {
        match Load::running().filter(|_| may) {
            Some(load) => Self { joined: Some(Rc::clone(&load)), ..Self::for_load(&load, is_human_readable) },
            None => Self::apart(is_human_readable),
        }
    }

    pub fn of<D: Deserializer<'de>>(is_human_readable: bool) -> Self {
        let buffer = Self::joining(may_be_ours::<D::Error>(), is_human_readable);
        // Only a load that counts its pointees needs to know.
        let counts = buffer.joined.as_ref().is_some_and(|load| !load.session.options.emit_ids);
        // serde may read a plain root out of its buffer after the public deserializer's load has ended.
        let is_left_over = buffer.joined.is_none() && is_our_error::<D::Error>();
        Self {
            is_replayed: counts && Caller::of::<D>() != Caller::Format,
            has_bare_keys: buffer.has_bare_keys && !is_left_over,
            ..buffer
        }
    }

    /// A buffer for [`Buffer::read_in`].
    pub fn for_load(load: &Load, is_human_readable: bool) -> Self {
        Self { has_bare_keys: load.main.has_bare_keys, ..Self::apart(is_human_readable) }
    }

    /// Adds the deserializer's value.
    pub fn add<D: Deserializer<'de>>(&mut self, deserializer: D) -> Result<(), D::Error> {
        self.value().deserialize(deserializer)
    }

    /// Takes the next value.
    pub fn value(&mut self) -> Part<'_, 'de> {
        Part { buffer: self, key_of: None }
    }

    /// Takes the next key of the object that was opened at `start`.
    pub fn key(&mut self, start: usize) -> Part<'_, 'de> {
        Part { buffer: self, key_of: Some(start) }
    }

    /// Adds a key that has been read already.
    pub fn add_key(&mut self, start: usize, key: &crate::value::Key) {
        match key.as_other() {
            Some(other) => self.encoder.value(other, &[]),
            None => self.encoder.key(
                start,
                key.as_str().unwrap_or_default(),
                key.is_literal() && !self.has_bare_keys,
            ),
        }
    }

    /// Adds the entries that `map` has left to the object at `start`, and closes that.
    pub fn finish_object<A: MapAccess<'de>>(&mut self, start: usize, mut map: A) -> Result<(), A::Error> {
        while map.next_key_seed(self.key(start))?.is_some() {
            map.next_value_seed(self.value())?;
        }
        self.encoder.close(start);
        self.unwrap_digits(start);
        Ok(())
    }

    /// Under `arbitrary_precision`, serde_json shows a number as an object with its digits.
    fn unwrap_digits(&mut self, start: usize) {
        let entries = &self.encoder.out.written()[start + 5..];
        if entries.get(2..2 + JSON_NUMBER.len()) != Some(JSON_NUMBER.as_bytes()) {
            return;
        }
        let document = Document::new(Origin::Made, Vec::new());
        let mut input = crate::binary::Input::new(entries, &document.tables);
        if let (Ok(Some(JSON_NUMBER)), Ok(Some(digits))) = (input.string(), input.string()) {
            let digits = digits.to_owned();
            self.encoder.out.replace(start..self.encoder.out.len(), &[]);
            self.encoder.lexeme(&digits);
        }
    }

    fn document(&mut self) -> Document {
        let mut document =
            Document::new(Origin::Buffered, std::mem::take(&mut self.encoder).out.into_bytes());
        (document.has_bare_keys, document.is_human_readable) = (self.has_bare_keys, self.is_human_readable);
        document.is_replayed = self.is_replayed;
        document
    }

    /// Runs `read` on what has been added, which may be a map's key.
    pub fn read(mut self, is_key: bool, read: Read<'_, 'de>) -> Result<()> {
        let (joined, is_human_readable) = (self.joined.take(), self.is_human_readable);
        let mut read = |reader: &mut Reader<'_, 'de>| {
            // serde's buffer does not say which of its strings were keys.
            if is_key || reader.peek_text().is_some_and(spells_envelope) {
                reader.expect_key();
            }
            read(reader)
        };
        let mut buffer = Some(self);
        within_load(joined, is_human_readable, &mut |load| {
            buffer.take().map_or(Ok(()), |buffer| buffer.read_in(load, &mut read))
        })
    }

    pub fn read_in(mut self, load: &Load, read: Read<'_, 'de>) -> Result<()> {
        let mut document = self.document();
        document.quotes_numbers = load.main.quotes_numbers;
        let document = document.derived();
        let mut reader = Reader::new(
            load,
            &document,
            Lender { input: &[], stored: load.kept_input(), pieces: &self.pieces },
        );
        let (outer, journal) = (load.buffered_at.get(), load.journal_len());
        reader.depth = outer;
        let outcome = with_stack_for(0, || reader.read_to_show(read));
        load.buffered_at.set(outer);
        // serde may go on to another variant, and then none of this has happened.
        if outcome.is_err() {
            load.forget_since(journal);
        }
        outcome
    }

    /// Runs `read` in a load of its own, in which pointers keep their identity.
    pub fn read_as_scope(mut self, read: Read<'_, 'de>) -> Result<()> {
        let len = self.encoder.out.len();
        let load = Rc::new(Load::new(Session::foreign(Links::Tracked), self.document(), len, len));
        let _running = load.run();
        let mut reader = Reader::new(&load, &load.main, Lender { pieces: &self.pieces, ..Lender::default() });
        let outcome =
            with_stack(DEPTH_CEILING, || read(&mut reader).and_then(|()| crate::graph::finish_load(&reader)));
        let verdict = load.session.verdict(outcome).map_err(|error| reader.complete_path(error));
        verdict.inspect_err(|_| crate::graph::abandon_load(&load))
    }
}

/// Runs `work` in the `joined` load, or else in one for another format.
pub(crate) fn within_load(
    joined: Option<Rc<Load>>,
    is_human_readable: bool,
    work: &mut dyn FnMut(&Load) -> Result<()>,
) -> Result<()> {
    if let Some(load) = joined {
        return work(&load);
    }
    let mut main = Document::new(Origin::Made, Vec::new());
    (main.has_bare_keys, main.is_human_readable) = (true, is_human_readable);
    // Nothing in it is repeated, so nothing needs a limit.
    let load = Rc::new(Load::new(Session::foreign(Links::Copied), main, usize::MAX, usize::MAX));
    let _running = load.run();
    load.session.verdict(work(&load))
}

/// Adds one value to a buffer.
pub(crate) struct Part<'b, 'de> {
    buffer: &'b mut Buffer<'de>,
    /// Where the object starts whose key it is.
    key_of: Option<usize>,
}

impl<'de> Part<'_, 'de> {
    fn text(self, text: &str, lent: Option<&'de str>) {
        if let Some(start) = self.key_of.filter(|_| text.starts_with('$')) {
            let is_literal = !self.buffer.has_bare_keys && Spelling::of(text) == Some(Spelling::Literal);
            return self.buffer.encoder.key(start, text, is_literal);
        }
        let place = lent.map(|lent| self.buffer.keep(lent.as_bytes()));
        self.buffer.encoder.text(text, place);
    }
}

impl<'de> Buffer<'de> {
    fn keep(&mut self, piece: &'de [u8]) -> usize {
        self.pieces.push(piece);
        self.pieces.len() - 1
    }
}

impl<'de> DeserializeSeed<'de> for Part<'_, 'de> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

macro_rules! numbers {
    ($($method:ident($type:ty))*) => {$(
        fn $method<E: de::Error>(self, number: $type) -> Result<(), E> {
            self.buffer.encoder.out.any_number(number.into());
            Ok(())
        }
    )*};
}

impl<'de> Visitor<'de> for Part<'_, 'de> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    numbers! {
        visit_u8(u8) visit_u16(u16) visit_u32(u32) visit_u64(u64) visit_u128(u128) visit_f32(f32)
        visit_i8(i8) visit_i16(i16) visit_i32(i32) visit_i64(i64) visit_i128(i128) visit_f64(f64)
    }

    fn visit_bool<E: de::Error>(self, flag: bool) -> Result<(), E> {
        self.buffer.encoder.out.push(tag::FALSE + u8::from(flag));
        Ok(())
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<(), E> {
        self.text(text, None);
        Ok(())
    }

    fn visit_borrowed_str<E: de::Error>(self, text: &'de str) -> Result<(), E> {
        self.text(text, Some(text));
        Ok(())
    }

    fn visit_bytes<E: de::Error>(self, bytes: &[u8]) -> Result<(), E> {
        self.buffer.encoder.bytes(bytes, None);
        Ok(())
    }

    fn visit_borrowed_bytes<E: de::Error>(self, bytes: &'de [u8]) -> Result<(), E> {
        let place = self.buffer.keep(bytes);
        self.buffer.encoder.bytes(bytes, Some(place));
        Ok(())
    }

    fn visit_unit<E: de::Error>(self) -> Result<(), E> {
        self.buffer.encoder.out.push(tag::NULL);
        Ok(())
    }

    fn visit_none<E: de::Error>(self) -> Result<(), E> {
        self.visit_unit()
    }

    fn visit_some<D: Deserializer<'de>>(self, inner: D) -> Result<(), D::Error> {
        self.buffer.encoder.out.push(tag::SOME);
        with_stack_for(0, || self.buffer.add(inner))
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, inner: D) -> Result<(), D::Error> {
        if let Some(load) = &self.buffer.joined {
            load.rare().seals.note_opened();
        }
        self.deserialize(inner)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<(), A::Error> {
        let start = self.buffer.encoder.open(false);
        with_stack_for(0, || {
            while seq.next_element_seed(self.buffer.value())?.is_some() {}
            self.buffer.encoder.close(start);
            Ok(())
        })
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<(), A::Error> {
        let start = self.buffer.encoder.open(true);
        with_stack_for(0, || self.buffer.finish_object(start, map))
    }
}
