//! Writing markers: as prefix tags in binary, and otherwise as entries of the object that follows.
//!
//! Whether that object is the value's own or one made for the purpose shows only at the value's first
//! call. Until then the markers are [`Pending`], and so is a request to flatten the value.

use smol_str::SmolStr;

use super::keys::Object;
use super::names::{Known, Static};
use super::{Note, Record, Site, Writer};
use crate::binary::{Encoded, Input, tag};
use crate::error::{Error, Result};
use crate::event::{Container, Event, Sink};
use crate::limits::Depth;
use crate::markers::{Marker, spells_envelope};
use crate::options::Options;
use crate::session::Links;

/// What a marked type or a trait object says about itself. Its address is what the writer knows it by.
#[derive(Clone, Copy)]
pub struct Stamp<'a> {
    pub name: &'a str,
    /// 0 if it has none.
    pub version: u64,
    /// The payload lies under `$value`, even if it is a struct.
    pub wraps: bool,
    /// It is a trait object's, so its name is stored whatever the settings.
    pub is_object: bool,
}

/// The markers of one type, as they are to be stored.
struct TypeMarkers<Name = SmolStr> {
    name: Option<(Marker, Name)>,
    version: Option<u64>,
}

#[derive(Clone, Copy)]
pub(super) struct Merge {
    /// Where the output was when it was suspended.
    end: usize,
    /// The open object is an enum's, and holds its internal tag.
    under_tag: bool,
}

#[derive(Default)]
pub(super) struct Pending {
    /// Whether any of the others is set.
    any: bool,
    id: Option<u32>,
    of_type: Option<TypeMarkers>,
    /// The next value's entries are to join the open object.
    merge: Option<Merge>,
    /// A wrapper has stored no markers. It needs an envelope after all, if the next value has one.
    shield: bool,
    /// The name for an envelope that is made for the purpose.
    envelope_name: &'static str,
}

impl Pending {
    #[inline]
    pub fn is_empty(&self) -> bool {
        !self.any
    }

    /// Whether the next value is a `flatten` field.
    #[inline]
    pub fn is_flattened(&self) -> bool {
        self.merge.is_some_and(|merge| !merge.under_tag)
    }

    fn has_markers(&self) -> bool {
        self.id.is_some() || self.of_type.is_some()
    }
}

/// What [`Writer::close_envelope`] restores.
struct Outside {
    depth: Depth,
    objects: usize,
    types: usize,
}

impl Writer {
    /// Called before any value that is not an object.
    #[inline]
    pub(super) fn begin_value(&mut self, kind: &str) -> Result<()> {
        self.begin_value_but_key(kind)?;
        self.state.at_key = false;
        Ok(())
    }

    /// The same for a value that may be a map's key as it is.
    #[inline]
    pub(super) fn begin_value_but_key(&mut self, kind: &str) -> Result<()> {
        if self.state.pending.any { self.begin_pending_value(kind) } else { Ok(()) }
    }

    fn begin_pending_value(&mut self, kind: &str) -> Result<()> {
        if self.state.pending.has_markers() {
            return self.wrap();
        }
        match std::mem::take(&mut self.state.pending).merge {
            None => Ok(()),
            Some(merge) => Err(self.cannot_merge(merge, kind)),
        }
    }

    #[cold]
    fn cannot_merge(&mut self, merge: Merge, kind: &str) -> Error {
        self.out.resume(merge.end);
        match merge.under_tag {
            true => Error::data(format_args!("cannot serialize tagged newtype variant containing {kind}")),
            false => Error::data(format_args!("can only flatten structs and maps (got {kind})")),
        }
    }

    /// Called before an option or a newtype. Returns false if it is flattened, and so is left out.
    pub(super) fn begin_invisible(&mut self) -> Result<bool> {
        if self.state.pending.has_markers() {
            self.wrap()?;
        }
        Ok(self.state.pending.merge.is_none())
    }

    pub(super) fn refuse_option_under_tag(&mut self) -> Result<()> {
        match self.state.pending.merge {
            Some(merge) if merge.under_tag && !self.state.pending.has_markers() => {
                Err(self.cannot_merge(merge, "an optional"))
            }
            _ => Ok(()),
        }
    }

    /// If the next value is flattened and has no markers, lets it add its entry or none, and returns true.
    #[inline]
    pub(super) fn end_merge(&mut self) -> bool {
        let Some(merge) = self.state.pending.merge.filter(|_| !self.state.pending.has_markers()) else {
            return false;
        };
        self.out.resume(merge.end);
        self.state.pending = Pending::default();
        true
    }

    /// Opens and enters a struct or a map. Returns true if its entries join the open object instead.
    #[inline]
    pub(super) fn begin_object(&mut self, container: Container) -> Result<bool> {
        let is_struct = match container {
            // serde_json's numbers and raw values only pose as structs.
            Container::Struct(name) => !name.starts_with("$serde_json::"),
            Container::Map(len) => len.is_none(),
            _ => false,
        };
        if !is_struct && self.state.pending.has_markers() {
            self.wrap()?;
        }
        let is_merged = self.open_with_markers(container)?;
        if !is_merged {
            self.depth.enter_object()?;
        }
        Ok(is_merged)
    }

    /// Opens an object, unless the open one is to be joined, and writes the pending markers.
    #[inline]
    fn open_with_markers(&mut self, container: Container) -> Result<bool> {
        if !self.state.pending.any {
            return self.open_object(container).map(|()| false);
        }
        if self.end_merge() {
            return Ok(true);
        }
        let Pending { id, of_type, merge, .. } = std::mem::take(&mut self.state.pending);
        match merge {
            Some(merge) => self.out.resume(merge.end),
            None => self.open_object(container)?,
        }
        if let Some(id) = id {
            self.marker_key(Marker::Id)?;
            self.u32(id)?;
        }
        if let Some(TypeMarkers { name, version }) = &of_type {
            if let Some((marker, name)) = name {
                self.marker_key(*marker)?;
                self.str(name)?;
            }
            if let Some(version) = *version {
                self.marker_key(Marker::Version)?;
                self.small_integer(version)?;
            }
        }
        if let Some(object) = self.state.objects.last_mut() {
            object.has_id |= id.is_some();
            object.types += usize::from(of_type.is_some());
        }
        Ok(merge.is_some())
    }

    /// Writes the pending markers and the key `$value`, so that any value can follow.
    fn wrap(&mut self) -> Result<()> {
        let (name, is_typed) = (self.state.pending.envelope_name, self.state.pending.of_type.is_some());
        self.open_with_markers(Container::Struct(name))?;
        // `$value` is one of the markers just written, and not a key that comes after them.
        if let Some(object) = self.state.objects.last_mut() {
            object.types -= usize::from(is_typed);
        }
        self.marker_key(Marker::Value)
    }

    /// Called before anything that would read as an envelope.
    pub(super) fn raise_shield(&mut self) -> Result<()> {
        if self.state.pending.shield { self.wrap() } else { Ok(()) }
    }

    fn open_envelope(&self) -> Outside {
        let objects = &self.state.objects;
        Outside {
            depth: self.depth,
            objects: objects.len(),
            types: objects.last().map_or(0, |object| object.types),
        }
    }

    /// Closes any object that was made to hold markers.
    fn close_envelope(&mut self, outside: &Outside) -> Result<()> {
        while self.state.objects.len() > outside.objects {
            self.close_object(true)?;
        }
        if let Some(object) = self.state.objects.last_mut() {
            object.types = outside.types;
        }
        self.depth = outside.depth;
        Ok(())
    }

    /// Writes a stamp if its tag is at hand.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn try_stamp(&mut self, stamp: &'static Stamp<'static>, site: Option<&Site>) -> bool {
        let is_bare_key = self.out.len() == self.key_at && stamp.version == 1;
        !is_bare_key && self.try_head(site.map(|site| (site, 0)), || Static::table(stamp))
    }

    /// Writes what follows a stamp that [`Writer::try_stamp`] wrote.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn after_stamp(
        &mut self,
        nests: bool,
        write: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        if !nests {
            return write(self);
        }
        let outer = self.enter(Depth::wrap)?;
        let written = write(self);
        self.depth = outer;
        written
    }

    /// Writes a value with its type's markers.
    pub(crate) fn stamped(
        &mut self,
        stamp: &'static Stamp<'static>,
        write: &dyn Fn(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let Options { type_info, version_info, .. } = self.state.options;
        // As most are, which needs no envelope to be kept open.
        if type_info && version_info && !self.out.is_suspended() && self.out.len() != self.key_at {
            let markers =
                TypeMarkers { name: Some((Marker::Type, stamp.name)), version: Some(stamp.version) };
            self.write_stamp(&markers, stamp.wraps, Some(Static::table(stamp)));
            return self.after_stamp(stamp.wraps || stamp.is_object, write);
        }
        if type_info && version_info && !stamp.is_object && self.ready_printer().is_some() {
            return self.printed(stamp, write);
        }
        // The graph loader's sinks look only at a pointee's data.
        let is_for_loader = self.session().links == Links::Addresses && self.has_sink();
        if is_for_loader && !stamp.is_object && self.state.pending.is_empty() {
            return self.after_stamp(stamp.wraps, write);
        }
        self.with_markers(*stamp, Some(stamp), write)
    }

    /// The same in JSON, for a value with nothing in front. Its object is opened at once, and a struct joins that.
    fn printed(
        &mut self,
        stamp: &'static Stamp<'static>,
        write: &dyn Fn(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let outer = self.enter(|depth| if stamp.wraps { depth.wrap() } else { depth.enter_object() })?;
        if let Some(printer) = self.printer() {
            printer.open_marked(stamp.name, stamp.version, stamp.wraps);
        }
        if !stamp.wraps {
            self.state.objects.push(Object::behind_markers());
            self.merge_next(false);
        }
        write(self)?;
        self.depth = outer;
        if stamp.wraps { self.emit(Event::End) } else { self.close_object(true) }
    }

    /// The same for a type that this program does not have.
    pub(crate) fn stamped_as(
        &mut self,
        stamp: Stamp<'_>,
        write: &dyn Fn(&mut Self) -> Result<()>,
    ) -> Result<()> {
        self.with_markers(stamp, None, write)
    }

    fn with_markers(
        &mut self,
        stamp: Stamp<'_>,
        table: Option<&'static Stamp<'static>>,
        write: &dyn Fn(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let markers = self.markers_of(stamp);
        let is_empty = markers.name.is_none() && markers.version.is_none();
        if self.state.pending.of_type.is_some() || (self.state.pending.shield && !is_empty) {
            self.wrap()?;
        }
        let (outside, start) = (self.open_envelope(), self.out.len());
        // A trait object may hold another with no struct in between.
        if stamp.wraps || stamp.is_object {
            self.depth.wrap()?;
        }
        let is_bare = is_empty && stamp.wraps;
        if self.out.is_suspended() {
            self.hold_markers(markers, is_bare, stamp.wraps, table.map(|table| table.name))?;
        } else if !is_bare {
            // A struct keeps even an empty stamp, which says that any `$type` among its keys is the user's.
            self.write_stamp(&markers, stamp.wraps, table.map(Static::table));
        }
        write(self)?;
        if is_bare && !self.has_sink() && self.begins_with_envelope(start) {
            self.replace(start..start, &[tag::DEFINE_STAMP, 0, tag::STAMP_WRAPS, 0]);
        }
        self.close_envelope(&outside)
    }

    #[inline]
    fn markers_of<'n>(&self, stamp: Stamp<'n>) -> TypeMarkers<&'n str> {
        let Pending { merge, .. } = self.state.pending;
        let version = Some(stamp.version).filter(|&version| version != 0);
        // The object is another type's too, whose own keys may include `$type`.
        if merge.is_some() && !self.state.pending.has_markers() && !stamp.is_object {
            return TypeMarkers { name: Some((Marker::Of, stamp.name)), version };
        }
        let options = &self.state.options;
        let is_in_json_key =
            matches!(&self.state.destination, super::Destination::Json(printer) if printer.is_in_key());
        let is_bare_key = stamp.version == 1
            && !stamp.is_object
            && (self.is_at_key() || is_in_json_key)
            && self.state.pending.id.is_none();
        let has_name = stamp.is_object || (options.type_info && !is_bare_key);
        TypeMarkers {
            name: has_name.then_some((Marker::Type, stamp.name)),
            version: version.filter(|&version| version > 1 || (options.version_info && !is_bare_key)),
        }
    }

    fn hold_markers(
        &mut self,
        TypeMarkers { name: stored_name, version }: TypeMarkers<&str>,
        is_bare: bool,
        wraps: bool,
        name: Option<&'static str>,
    ) -> Result<()> {
        if is_bare && self.state.pending.id.is_some() {
            self.wrap()?;
        }
        let pending = &mut self.state.pending;
        (pending.any, pending.envelope_name, pending.shield) = (true, name.unwrap_or_default(), is_bare);
        if is_bare {
            return Ok(());
        }
        let keep = |text: &str| name.map_or_else(|| text.into(), SmolStr::new_static);
        pending.of_type =
            Some(TypeMarkers { name: stored_name.map(|(marker, text)| (marker, keep(text))), version });
        if wraps { self.wrap() } else { Ok(()) }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn write_stamp(&mut self, markers: &TypeMarkers<&str>, wraps: bool, item: Option<Static>) {
        // As a key the type may have other markers, so that use is never numbered.
        let item = item
            .filter(|_| self.out.len() != self.key_at || markers.version.is_some_and(|version| version > 1));
        let mut number = 0;
        if let Some(item) = item {
            if let Some(known) = self.state.names.get(item) {
                self.state.names.set(item, known, tag::STAMPS);
                return self.out.short(tag::STAMPS, known.number.into());
            }
            number = if self.is_first_meeting(item) { 0 } else { self.state.names.add_stamp() };
            if number != 0 {
                self.state.names.set(item, Known::numbered(number), tag::STAMPS);
            }
        }
        let flag = |set: bool, flag: u8| if set { flag } else { 0 };
        let flags = flag(wraps, tag::STAMP_WRAPS) | flag(markers.name.is_some(), tag::STAMP_NAMED);
        let out = self.definitions(tag::STAMPS, number);
        out.counted(tag::DEFINE_STAMP, number.into());
        out.push(flags);
        out.varint(markers.version.unwrap_or(0));
        if let Some((_, name)) = &markers.name {
            out.text(name.as_bytes());
        }
    }

    fn begins_with_envelope(&self, start: usize) -> bool {
        let tables = Default::default();
        let mut value = Input::new(&self.out.written()[start..], &tables);
        match value.peek() {
            Some(tag::ID | tag::REF | tag::STAMP | tag::DEFINE_STAMP) => true,
            Some(tag) if tag::STAMPS.number(tag).is_some() => true,
            _ => matches!(value.string(), Ok(Some(text)) if spells_envelope(text)),
        }
    }

    /// Writes a pointee under `id`, which is stored only if it `is_numbered`.
    #[inline]
    pub(crate) fn pointee(
        &mut self,
        id: u32,
        is_numbered: bool,
        write: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        if is_numbered && self.out.try_put(Encoded::id(tag::ID, id)) {
            let outer = self.enter(Depth::enter_pointee)?;
            let written = write(self);
            self.depth = outer;
            return written;
        }
        let outside = self.open_pointee(id, is_numbered)?;
        write(self)?;
        self.close_envelope(&outside)
    }

    fn open_pointee(&mut self, id: u32, is_numbered: bool) -> Result<Outside> {
        if self.out.is_suspended() && is_numbered {
            self.begin_pointer()?;
        }
        let outside = self.open_envelope();
        if !is_numbered {
            self.note(Note::Pointee(id))?;
            self.emit(Event::Pointee)?;
        } else {
            if self.out.is_suspended() {
                self.hold_id(id);
            } else {
                self.out.put(Encoded::id(tag::ID, id));
            }
            self.depth.enter_pointee()?;
        }
        Ok(outside)
    }

    fn hold_id(&mut self, id: u32) {
        let pending = &mut self.state.pending;
        (pending.any, pending.id, pending.envelope_name) = (true, Some(id), "Shared");
    }

    pub(crate) fn begin_pointer(&mut self) -> Result<()> {
        if self.state.pending.has_markers() || self.state.pending.shield {
            return self.wrap();
        }
        self.refuse_flattened_pointer()
    }

    #[inline]
    pub(crate) fn refuse_flattened_pointer(&self) -> Result<()> {
        let pending = &self.state.pending;
        match pending.merge {
            Some(Merge { under_tag: false, .. }) if !pending.has_markers() => Err(Error::reference(
                "a flattened pointer cannot keep its identity; store it under a field name",
            )),
            _ => Ok(()),
        }
    }

    #[inline]
    pub(crate) fn reference(&mut self, id: u32) -> Result<()> {
        if self.out.try_put(Encoded::id(tag::REF, id)) {
            return Ok(());
        }
        self.long_reference(id.into())
    }

    pub(crate) fn long_reference(&mut self, id: u64) -> Result<()> {
        if !self.out.is_suspended() {
            self.out.push(tag::REF);
            self.out.varint(id);
            return Ok(());
        }
        self.begin_pointer()?;
        let is_merged = self.open_with_markers(Container::Struct("Ref"))?;
        self.marker_key(Marker::Ref)?;
        self.small_integer(id)?;
        if is_merged { Ok(()) } else { self.close_object(true) }
    }

    /// Writes a marker's number as the `u32` that other formats expect, if it fits one.
    pub(super) fn small_integer(&mut self, number: u64) -> Result<()> {
        // It is no column of a template.
        if let Some(printer) = self.printer() {
            return printer.put(Event::Number(number.into()));
        }
        match u32::try_from(number) {
            Ok(small) => self.u32(small),
            Err(_) => self.u64(number),
        }
    }

    /// Asks that the entries of the next value join the open object.
    pub(super) fn merge_next(&mut self, under_tag: bool) {
        let merge = Some(Merge { end: self.out.suspend(), under_tag });
        self.state.pending = Pending { any: true, merge, ..Pending::default() };
    }
}

impl Record<'_> {
    /// Adds the entries of the value that `write` writes.
    pub fn flatten(&mut self, write: impl FnOnce(&mut Writer) -> Result<()>) -> Result<()> {
        self.writer.merge_next(false);
        write(self.writer)
    }

    /// The same for the payload of a variant with an internal tag.
    pub fn payload(&mut self, write: impl FnOnce(&mut Writer) -> Result<()>) -> Result<()> {
        self.writer.merge_next(true);
        write(self.writer)
    }
}
