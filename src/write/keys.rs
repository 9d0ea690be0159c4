//! Objects whose keys are spelled out, and the escapes that keep users' keys apart from markers.

use std::any::type_name;
use std::borrow::Cow;
use std::rc::Rc;

use serde::Serialize;

use super::names::{Names, REMEMBERED_KEYS};
use super::recording::Part;
use super::{NOWHERE, Note, Quick, Writer, wrong_length};
use crate::binary::{Encoded, tag};
use crate::error::{Error, Result};
use crate::event::{Container, Event, Omit};
use crate::identify::is_type;
use crate::limits::Depth;
use crate::markers::{KeyPlan, Marker, Reserved, Spelling};
use crate::options::Options;
use crate::session::{self, Links, Session};
use crate::value::Builder;

/// An open object.
#[derive(Default)]
pub(super) struct Object {
    pub start: usize,
    /// How many types have their markers among its keys. Each adds a `$` to the reserved keys after them.
    pub types: usize,
    /// It has an `$id` among its keys.
    pub has_id: bool,
    /// It is a map, and no struct with flattened fields.
    is_map: bool,
    /// For `$version` and for `$of`: a bit for each count of `$` that has been stored.
    seen: [u64; 2],
}

impl Object {
    /// One of a sink's, which begins with a `$type` and a `$version`.
    #[inline]
    pub fn behind_markers() -> Self {
        Self { types: 1, seen: [1 << 1, 0], ..Self::default() }
    }

    /// Refuses an object in which two types compete for `$version` or `$of`.
    fn meet(&mut self, stored: Reserved) -> Result<()> {
        let seen = match stored.marker {
            Marker::Version => &mut self.seen[0],
            Marker::Of => &mut self.seen[1],
            _ => return Ok(()),
        };
        let bit = 1u64.checked_shl(stored.dollars as u32).unwrap_or(0);
        if *seen & bit != 0 {
            return Err(Error::data(
                "two `$version` or `$of` keys in one object could not be told apart; flatten at most one \
                 #[serializable] type into a struct, before any flattened map, and give it no sibling key of \
                 those names",
            ));
        }
        *seen |= bit;
        Ok(())
    }
}

impl Writer {
    #[inline]
    pub(super) fn open_object(&mut self, container: Container) -> Result<()> {
        let is_map = matches!(container, Container::Map(Some(_)));
        self.state.objects.push(Object { start: self.out.len(), is_map, ..Object::default() });
        self.state.at_key = false;
        match container {
            _ if self.has_sink() => return self.emit(Event::Start(container)),
            Container::Map(Some(len)) => self.out.counted(tag::MAP, len),
            _ => self.out.push(tag::START_OBJECT),
        }
        Ok(())
    }

    #[inline]
    pub(super) fn close_object(&mut self, has_end_tag: bool) -> Result<()> {
        self.state.objects.pop();
        if has_end_tag && !self.has_sink() {
            self.out.push(tag::END_OBJECT);
        }
        self.emit(Event::End)
    }

    /// The string to store for a key that begins with `$`. `in_object` is false for a layout's field.
    pub(super) fn stored_key<'k>(&mut self, key: &'k str, in_object: bool) -> Result<Cow<'k, str>> {
        let Some(reserved) = Reserved::parse(key) else { return Ok(key.into()) };
        let (has_sink, state) = (self.has_sink(), &mut *self.state);
        if state.is_root && Spelling::of(key) == Some(Spelling::Pointer) {
            state.session.buffered_links.update(|(written, arrived)| (written, arrived + 1));
        }
        let mut layout = Object::default();
        let object = state.objects.last_mut().filter(|_| in_object).unwrap_or(&mut layout);
        let plan = KeyPlan::of(key);
        let may_be_taken = match reserved.marker {
            // A load with these settings drops what .NET says of a dictionary.
            Marker::Type | Marker::Version => object.is_map && state.session.options.dotnet,
            // And it follows a reference that is no number.
            Marker::Ref if object.is_map && state.session.options.dotnet => true,
            marker => object.has_id && !marker.describes_type(),
        };
        let is_shielded = may_be_taken && !Spelling::is_stored(key);
        let added = object.types.max(is_shielded.into());
        let stored = match plan {
            _ if added > 0 => reserved.escaped(added)?.into(),
            // A layout is shared by all values, so the value under the key cannot decide.
            KeyPlan::Escape | KeyPlan::EscapeIfId
                if !has_sink && (state.escapes_ids || plan == KeyPlan::Escape) =>
            {
                reserved.escaped(1).map_or_else(|_| format!("${key}").into(), Cow::Borrowed)
            }
            _ => key.into(),
        };
        object.meet(Reserved {
            dollars: reserved.dollars + added.max((plan == KeyPlan::Escape).into()),
            ..reserved
        })?;
        if let (0, KeyPlan::Marker(marker)) = (added, plan) {
            self.depth.meet(marker)?;
        }
        Ok(stored)
    }

    /// As [`Writer::stored_key`], for a field.
    pub(super) fn stored_field(&mut self, name: &'static str, in_object: bool) -> Result<&'static str> {
        match self.stored_key(name, in_object)? {
            Cow::Borrowed(stored) => Ok(stored),
            Cow::Owned(_) => Err(Error::data("a field's name begins with too many `$`; rename it")),
        }
    }

    /// Writes the name of a field of the open object.
    #[inline]
    pub(super) fn spelled_field(&mut self, name: &'static str, omit: Omit) -> Result<()> {
        let stored = if name.starts_with('$') { self.stored_field(name, true)? } else { name };
        self.stored_name(stored, omit)
    }

    #[inline]
    pub(super) fn stored_name(&mut self, stored: &'static str, omit: Omit) -> Result<()> {
        if self.has_sink() {
            return self.emit(Event::Field(stored, omit));
        }
        self.repeatable(stored)
    }

    /// Writes a marker's key, with a `$` for each type that the open object already has.
    pub(super) fn marker_key(&mut self, marker: Marker) -> Result<()> {
        let mut key = marker.key();
        if let Some(object) = self.state.objects.last_mut() {
            if object.types > 0 {
                key = Reserved { marker, dollars: 1 }.escaped(object.types)?;
            }
            object.meet(Reserved { marker, dollars: 1 + object.types })?;
        }
        if matches!(marker, Marker::Id | Marker::Ref) {
            key = self.link_key(marker);
        }
        self.stored_name(key, Omit::Never)
    }

    /// The key for the `$id` or `$ref` of a pointer.
    pub(crate) fn link_key(&self, marker: Marker) -> &'static str {
        if self.state.is_root {
            return marker.key();
        }
        self.state.session.buffered_links.update(|(written, arrived)| (written + 1, arrived));
        marker.pointer_key()
    }

    #[inline]
    pub(crate) fn is_at_key(&self) -> bool {
        self.state.at_key || self.out.len() == self.key_at
    }

    /// Writes a map key that is a string.
    pub(super) fn text_key(&mut self, key: &str) -> Result<()> {
        let stored = if key.starts_with('$') { self.stored_key(key, true)? } else { key.into() };
        if self.has_sink() {
            self.state.at_key = false;
            return self.emit(Event::Text(&stored));
        }
        if !self.state.names.in_large_map {
            return self.repeatable(&stored);
        }
        self.spell_out(tag::PROPERTY_NAME, &stored);
        Ok(())
    }

    /// The same where there is no sink.
    #[inline(never)]
    pub(super) fn binary_key(&mut self, key: &str) -> Result<()> {
        if key.starts_with('$') {
            return self.text_key(key);
        }
        if !self.state.names.in_large_map {
            return self.repeatable(key);
        }
        let is_written = self.out.try_put_string_here(tag::PROPERTY_NAME, key, self.is_compact());
        if is_written { Ok(()) } else { self.text_key(key) }
    }

    /// Writes a key that gets a number if it comes again.
    #[inline(never)]
    fn repeatable(&mut self, key: &str) -> Result<()> {
        let Some(number) = self.state.names.expected_key(key) else { return self.unexpected_key(key) };
        let is_written =
            tag::NAMES.tag(number.into()).is_some_and(|tag| self.out.try_put_word(tag.into(), 1));
        if is_written { Ok(()) } else { self.numbered_key(number) }
    }

    #[inline(never)]
    fn numbered_key(&mut self, number: u16) -> Result<()> {
        self.out.short(tag::NAMES, number.into());
        Ok(())
    }

    #[inline(never)]
    fn unexpected_key(&mut self, key: &str) -> Result<()> {
        let names = &mut self.state.names;
        match (self.out.len() > Names::NUMBERING_FROM).then(|| names.key_number(key)).flatten() {
            Some((number, false)) => self.out.short(tag::NAMES, number.into()),
            Some((number, true)) => {
                self.out.counted(tag::DEFINE_NAME, number.into());
                self.out.text(key.as_bytes());
            }
            None => self.spell_out(tag::PROPERTY_NAME, key),
        }
        Ok(())
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn map(&mut self, len: Option<usize>) -> Result<Entries<'_>> {
        let outer = self.depth;
        // A plain struct with flattened fields is a map that does not say its length.
        let notes_keys =
            self.state.session.takes_notes && (len.is_none() || self.state.pending.is_flattened());
        let is_merged = self.begin_map(len)?;
        Ok(Entries { writer: self, outer, announced: len, written: 0, is_merged, notes_keys })
    }

    /// Returns true if its entries join the open object.
    #[inline(never)]
    fn begin_map(&mut self, len: Option<usize>) -> Result<bool> {
        let start = self.out.len();
        if let Some(len @ ..0x80) = len
            && self.out.try_put(Encoded::new(tag::MAP, len as u64, 1))
        {
            self.state.objects.push(Object { start, is_map: true, ..Object::default() });
            return self.depth.enter_object().map(|()| false);
        }
        self.begin_object(Container::Map(len))
    }
}

/// A map that is being written.
pub struct Entries<'w> {
    pub(crate) writer: &'w mut Writer,
    outer: Depth,
    announced: Option<usize>,
    written: usize,
    /// Its entries join those of another value's object.
    is_merged: bool,
    /// Its keys may stand among a struct's fields, from which the check of a save must tell them.
    notes_keys: bool,
}

impl Entries<'_> {
    /// Called before each key.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn note_key<K: ?Sized>(&mut self, key: &K) -> Result<()> {
        if self.notes_keys && is_map_key(key) { self.writer.keep_note(Note::MapKey) } else { Ok(()) }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn key(&mut self, write: impl FnOnce(&mut Writer) -> Result<()>) -> Result<()> {
        let (is_large, writer) = (self.is_large(), &mut *self.writer);
        self.written += 1;
        let has_sink = writer.out.is_suspended();
        if has_sink {
            writer.emit(Event::Key)?;
            writer.state.at_key = true;
        } else {
            writer.key_at = writer.out.len();
            writer.state.names.in_large_map = is_large;
        }
        let written = write(writer);
        writer.key_at = NOWHERE;
        if has_sink && written.is_ok() {
            writer.state.at_key = false;
            return writer.emit(Event::EndKey);
        }
        written
    }

    /// Adds an entry. `key` may run twice.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn entry(
        &mut self,
        key: impl Fn(&mut Writer) -> Result<()>,
        value: impl FnOnce(&mut Writer) -> Result<()>,
    ) -> Result<()> {
        self.key(&key)?;
        self.value(&key, value)
    }

    /// Adds the value for the `key` that has just been written.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn value(
        &mut self,
        key: &dyn Fn(&mut Writer) -> Result<()>,
        value: impl FnOnce(&mut Writer) -> Result<()>,
    ) -> Result<()> {
        value(self.writer).map_err(|error| under_written_key(error, key))
    }

    /// Adds a key that is no string, if `write` can.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn try_key(&mut self, write: impl FnOnce(&mut Quick<'_>) -> bool) -> bool {
        let is_written = self.writer.try_quickly(write);
        self.written += usize::from(is_written);
        is_written
    }

    /// Adds a key in binary, if it is surely no marker.
    #[inline]
    pub(crate) fn try_text_key(&mut self, key: &str) -> bool {
        let (is_large, writer) = (self.is_large(), &mut *self.writer);
        let is_written = match key.starts_with('$') || writer.out.is_suspended() {
            true => false,
            false if is_large => writer.out.try_put_string(tag::PROPERTY_NAME, key, writer.is_compact()),
            false => writer.repeatable(key).is_ok(),
        };
        self.written += usize::from(is_written);
        is_written
    }

    #[inline]
    fn is_large(&self) -> bool {
        self.announced.is_some_and(|len| len > REMEMBERED_KEYS)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn serde_entry<K: Serialize + ?Sized, V: Serialize + ?Sized>(
        &mut self,
        key: &K,
        value: &V,
    ) -> Result<()> {
        self.note_key(key)?;
        self.entry(|writer| key.serialize(writer), |writer| value.serialize(writer))
    }

    #[inline]
    pub(crate) fn close(&mut self) -> Result<()> {
        if let Some(announced) = self.announced.filter(|&announced| announced != self.written) {
            return Err(wrong_length(announced));
        }
        std::mem::replace(&mut self.writer.depth, self.outer).check()?;
        if self.is_merged { Ok(()) } else { self.writer.close_object(self.announced.is_none()) }
    }
}

/// serde gives a field's name as a `str`. A recording brings its own notes.
#[inline]
fn is_map_key<K: ?Sized>(key: &K) -> bool {
    if type_name::<K>().starts_with("dyn erased_serde::") {
        // erased-serde hides a reference to the key, and one to a `str` is wide.
        return size_of_val(key) == size_of::<&String>();
    }
    let is_name = is_type::<K, str>() || is_type::<K, &'static str>();
    !is_name && !is_type::<K, Part<'static>>()
}

/// Adds a map's key to the path of an error.
#[cold]
fn under_written_key(error: Error, key: &dyn Fn(&mut Writer) -> Result<()>) -> Error {
    let error = session::recover(error);
    let scratch = Rc::new(Session::new(Options::DEFAULT, None).with_links(Links::Copied));
    let _running = super::run(&scratch);
    let built = Writer::to_sink(Builder::default(), &scratch).into_value(|writer| {
        let mut map = writer.map(None)?;
        map.entry(key, Writer::unit)?;
        map.close()
    });
    let key = built.ok().and_then(|map| map.as_object()?.keys().next().cloned());
    session::remember(match key {
        Some(key) if !key.is_marker() => error.in_key(key),
        _ => error,
    })
}
