//! Writing a struct of a marked type, whose layout is known before its fields are written.

use super::names::{Known, Static};
use super::record::under_field;
use super::{Numbers, Quick, Site, Stamp, Writer};
use crate::binary::{Output, tag};
use crate::error::{Error, Result};
use crate::event::{Container, Event, Omit, VariantName};
use crate::hint::rarely;
use crate::limits::Depth;
use crate::options::Options;

/// One struct or struct variant of a marked type. Its address is what the writer knows it by.
pub struct Layout {
    pub name: &'static str,
    pub is_variant: bool,
    /// The names of its fields, none of which begins with `$`, and the bit that says if one is skipped.
    pub fields: &'static [(&'static str, u32)],
    /// The count and the names of all of them, as a definition stores those.
    pub definition: &'static [u8],
    /// With a place for each set of skipped fields that is below `Layout::SITES`.
    pub site: Site,
}

impl Layout {
    const SITES: u32 = 16;

    /// The site for a layout in which this many fields may be skipped.
    pub const fn site(skippable: u32) -> Site {
        Site::new(if skippable < Self::SITES.ilog2() { 1 << skippable } else { Self::SITES })
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn place(&self, skipped: u32) -> Option<u32> {
        (skipped < Self::SITES).then_some(skipped)
    }

    /// The names of the fields that are not `skipped`.
    pub(super) fn stored_names(&self, skipped: u32) -> impl Iterator<Item = &'static str> + Clone {
        self.fields.iter().filter(move |(_, bit)| skipped & bit == 0).map(|(name, _)| *name)
    }
}

/// How the fields of a record are written.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mode {
    Wide,
    Narrow,
    /// Without names, but never by [`Quick`].
    Careful,
    /// With names, into an object of its own.
    Spelled,
    /// With names, into the object of another value.
    Merged,
    /// With names, straight to the printer. None can be a marker, so it is not among the writer's open objects.
    Printed,
}

/// A struct whose tags have been written. It is passed in registers.
#[derive(Clone, Copy)]
pub struct Opened {
    outer: Depth,
    mode: Mode,
}

/// A struct with a [`Layout`] whose fields are being written.
pub struct KnownRecord<'w> {
    writer: &'w mut Writer,
    layout: &'static Layout,
    outer: Depth,
    mode: Mode,
}

impl Writer {
    /// The mode for values that lie at the current depth, and in no key.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn mode(&self) -> Mode {
        // `Quick` does not count an enum or an empty collection.
        if self.depth.has_room(1) { self.roomy_mode() } else { Mode::Careful }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn roomy_mode(&self) -> Mode {
        match self.numbers {
            Numbers::Wide => Mode::Wide,
            Numbers::Narrow => Mode::Narrow,
            Numbers::Columns | Numbers::Events => Mode::Careful,
        }
    }

    /// For the next value, which is no key.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn quick(&mut self) -> Option<Quick<'_>> {
        Quick::new(self.mode(), self)
    }

    /// Writes the next value, which is no key, if `write` can.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn try_quickly(&mut self, write: impl FnOnce(&mut Quick<'_>) -> bool) -> bool {
        let Some(mut quick) = self.quick() else { return false };
        write(&mut quick) && quick.keep()
    }

    /// Opens a struct. `skipped` has the bits of the fields that it leaves out.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn known_record(&mut self, layout: &'static Layout, skipped: u32) -> Result<Opened> {
        let outer = self.depth;
        Ok(Opened { outer, mode: self.open_known(layout, skipped, None)? })
    }

    /// The same with the type's stamp in front, if those tags are at hand together.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn try_stamped_record(&mut self, layout: &'static Layout, skipped: u32) -> Option<Opened> {
        let mut depth = self.depth;
        let head = layout.site.find_joined(layout.place(skipped)?, &self.state.heads)?;
        if !depth.has_room(2) || self.out.len() == self.key_at || !head.try_put(&mut self.out) {
            return None;
        }
        depth.descend_with_room(1);
        Some(Opened { outer: std::mem::replace(&mut self.depth, depth), mode: self.roomy_mode() })
    }

    /// The same for the first struct of its type, which defines both without numbers. A small message has no others.
    #[inline]
    pub(crate) fn try_first_record(
        &mut self,
        stamp: &'static Stamp<'static>,
        layout: &'static Layout,
    ) -> Option<Opened> {
        let (outer, state) = (self.depth, &mut *self.state);
        let (version @ ..0x80, len @ ..0x80) = (stamp.version, stamp.name.len()) else { return None };
        let is_ordinary = !self.out.is_suspended()
            && state.options.type_info
            && state.options.version_info
            && self.numbers != Numbers::Columns
            && self.out.len() != self.key_at
            && outer.has_room(2);
        if !is_ordinary || !state.names.are_first_meetings([Static::table(stamp), Static::table(layout)]) {
            return None;
        }
        let head = [tag::DEFINE_STAMP, 0, tag::STAMP_NAMED, version as u8, len as u8];
        self.out.extend_behind(head, stamp.name.as_bytes());
        self.out.extend_behind([tag::DEFINE_RECORD, 0], layout.definition);
        Some(self.enter_known())
    }

    /// The same in JSON, for a struct with nothing in front.
    #[inline]
    pub(crate) fn try_printed_record(&mut self, stamp: &'static Stamp<'static>) -> Option<Opened> {
        let Options { type_info, version_info, .. } = self.state.options;
        let is_ordinary = type_info && version_info && self.depth.has_room(1);
        self.ready_printer().filter(|_| is_ordinary)?.open_marked(stamp.name, stamp.version, false);
        Some(Opened { mode: Mode::Printed, ..self.enter_known() })
    }

    /// Prepares [`Writer::try_stamped_record`] for a type whose stamp has this site.
    pub(crate) fn learn_stamped_record(&mut self, stamp: &Site, layout: &'static Layout, skipped: u32) {
        if let Some(place) = layout.place(skipped) {
            self.learn_joined((stamp, 0), (&layout.site, place));
        }
    }

    /// Opens a struct variant.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn known_variant(
        &mut self,
        (variant, site): (&'static VariantName, &Site),
        layout: &'static Layout,
        skipped: u32,
    ) -> Result<Opened> {
        let outer = self.depth;
        let head = layout.place(skipped).and_then(|place| layout.site.find_joined(place, &self.state.heads));
        if outer.has_room(3) && head.is_some_and(|head| head.try_put_behind(tag::VARIANT, &mut self.out)) {
            self.depth.descend_with_room(2);
            return Ok(Opened { outer, mode: self.roomy_mode() });
        }
        rarely();
        Ok(Opened { outer, mode: self.open_other_variant(variant, site, layout, skipped)? })
    }

    #[inline(never)]
    fn open_other_variant(
        &mut self,
        variant: &'static VariantName,
        site: &Site,
        layout: &'static Layout,
        skipped: u32,
    ) -> Result<Mode> {
        if self.depth.has_room(2)
            && let Some(printer) = self.ready_printer()
        {
            printer.open_struct_variant(variant.name);
            self.depth.descend_with_room(2);
            return Ok(Mode::Printed);
        }
        let is_named = self.begin_variant(variant, Some(site))?;
        self.depth.enter()?;
        let mode = self.open_known(layout, skipped, Some(variant).filter(|_| !is_named))?;
        if let Some(place) = layout.place(skipped) {
            self.learn_joined((site, variant.index), (&layout.site, place));
        }
        Ok(mode)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn fields_of(&mut self, layout: &'static Layout, Opened { outer, mode }: Opened) -> KnownRecord<'_> {
        KnownRecord { writer: self, layout, outer, mode }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn open_known(
        &mut self,
        layout: &'static Layout,
        skipped: u32,
        variant: Option<&VariantName>,
    ) -> Result<Mode> {
        let site = layout.place(skipped).map(|place| (&layout.site, place));
        let mut depth = self.depth;
        if depth.has_room(2) && self.try_head(site, || Static::layout(layout, skipped)) {
            depth.descend_with_room(1);
            self.depth = depth;
            return Ok(self.roomy_mode());
        }
        rarely();
        self.open_other_known(layout, skipped, variant)
    }

    /// `variant` is one that a sink has yet to be told of.
    #[inline(never)]
    fn open_other_known(
        &mut self,
        layout: &'static Layout,
        skipped: u32,
        variant: Option<&VariantName>,
    ) -> Result<Mode> {
        if self.out.is_suspended() {
            // Most structs in JSON join the object that holds their markers.
            if variant.is_none() && self.end_merge() {
                return Ok(Mode::Merged);
            }
            let container =
                variant.map_or(Container::Struct(layout.name), |name| Container::StructVariant(*name));
            return Ok(if self.begin_object(container)? { Mode::Merged } else { Mode::Spelled });
        }
        self.depth.enter()?;
        self.put_layout(Static::layout(layout, skipped), &|out| match skipped {
            0 => out.extend(layout.definition),
            _ => define_names(out, layout.stored_names(skipped)),
        });
        Ok(self.mode())
    }

    /// Writes the tag of the layout `item`. If that is new, `define` adds its count and its names.
    #[inline]
    pub(super) fn put_layout(&mut self, item: Static, define: &dyn Fn(&mut Output)) {
        if let Some(known) = self.state.names.get(item) {
            self.state.names.set(item, known, tag::RECORDS);
            return self.out.short(tag::RECORDS, known.number.into());
        }
        let number = if self.is_first_meeting(item) { 0 } else { self.state.layouts.add_number() };
        if number != 0 {
            self.state.names.set(item, Known::numbered(number), tag::RECORDS);
        }
        let out = self.definitions(tag::RECORDS, number);
        out.counted(tag::DEFINE_RECORD, number.into());
        define(out);
    }

    /// Enters a record whose tag has been written, where [`Depth::has_room`] has been asked.
    #[inline]
    pub(super) fn enter_known(&mut self) -> Opened {
        let outer = self.depth;
        self.depth.descend_with_room(1);
        Opened { outer, mode: self.roomy_mode() }
    }
}

pub(super) fn define_names<'n>(out: &mut Output, names: impl Iterator<Item = &'n str> + Clone) {
    out.varint(names.clone().count() as u64);
    names.for_each(|name| out.text(name.as_bytes()));
}

/// One field of a record, in few enough bytes for a register.
#[derive(Clone, Copy)]
pub struct FieldAt {
    index: u32,
    omit: Omit,
    pub(crate) is_named: bool,
}

impl Writer {
    /// Begins a field that [`Quick`] could not write.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn begin_known_field(&mut self, layout: &'static Layout, field: FieldAt) -> Result<()> {
        if field.is_named { self.name_known_field(layout, field) } else { Ok(()) }
    }

    #[inline(never)]
    fn name_known_field(&mut self, layout: &'static Layout, field: FieldAt) -> Result<()> {
        let (name, _) = layout.fields[field.index as usize];
        if self.ready_printer().is_some_and(|printer| printer.try_field(name)) {
            return Ok(());
        }
        self.name_unusual_field(name, field.omit)
    }

    #[inline(never)]
    fn name_unusual_field(&mut self, name: &'static str, omit: Omit) -> Result<()> {
        match self.ready_printer() {
            Some(printer) => printer.field(name, omit),
            None => self.stored_name(name, omit)?,
        }
        Ok(())
    }
}

impl Layout {
    /// Adds a field to the path of any error in writing it.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn locate(&self, field: FieldAt, outcome: Result<()>) -> Result<()> {
        outcome.map_err(|error| self.under_field(field, error))
    }

    #[cold]
    fn under_field(&self, field: FieldAt, error: Error) -> Error {
        under_field(error, self.fields[field.index as usize].0, self.is_variant.then_some(self.name))
    }
}

impl KnownRecord<'_> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn quick(&mut self) -> Option<Quick<'_>> {
        Quick::new(self.mode, self.writer)
    }

    /// The writer, and what a guest that writes its fields into this record takes for having been opened.
    #[inline]
    pub(super) fn shared(&mut self) -> (&mut Writer, Opened) {
        let opened = Opened { outer: self.writer.depth, mode: self.mode };
        (self.writer, opened)
    }

    /// What it takes to write a field.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn place(&mut self, index: u32, omit: Omit) -> (&mut Writer, &'static Layout, FieldAt) {
        let is_named = matches!(self.mode, Mode::Spelled | Mode::Merged | Mode::Printed);
        (self.writer, self.layout, FieldAt { index, omit, is_named })
    }

    /// Adds the field at `index`, which `write` writes.
    #[inline]
    pub fn field(
        &mut self,
        index: u32,
        omit: Omit,
        write: impl FnOnce(&mut Writer) -> Result<()>,
    ) -> Result<()> {
        let (writer, layout, field) = self.place(index, omit);
        writer.begin_known_field(layout, field)?;
        layout.locate(field, write(writer))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn skip(&mut self, name: &'static str) -> Result<()> {
        if self.mode == Mode::Spelled { self.writer.emit_rarely(Event::SkippedField(name)) } else { Ok(()) }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn close(self) -> Result<()> {
        let inner = std::mem::replace(&mut self.writer.depth, self.outer);
        match self.mode {
            Mode::Wide | Mode::Narrow | Mode::Careful => Ok(()),
            Mode::Spelled | Mode::Merged | Mode::Printed => self.writer.close_named(inner, self.mode),
        }
    }
}

impl Writer {
    #[inline(never)]
    fn emit_rarely(&mut self, event: Event<'_>) -> Result<()> {
        self.emit(event)
    }

    #[inline(never)]
    fn close_named(&mut self, inner: Depth, mode: Mode) -> Result<()> {
        inner.check()?;
        match (mode, self.printer()) {
            (Mode::Printed, Some(printer)) => printer.close(),
            (Mode::Spelled, _) => return self.close_object(true),
            _ => {}
        }
        Ok(())
    }
}
