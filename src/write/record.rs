//! Writing a struct whose layout shows only as its fields are written.

use super::field_list::{FieldList, Naming};
use super::keys::Object;
use super::layouts::{Field, LayoutId};
use super::names::{Known, Static};
use super::{Numbers, Writer, under_key, under_variant};
use crate::binary::{Encoded, Output, tag};
use crate::error::{Error, Result};
use crate::event::{Container, Event, Omit, VariantName};
use crate::hint::rarely;
use crate::limits::Depth;
use crate::markers::{JSON_NUMBER, KeyPlan, Spelling};
use crate::value::Number;

/// A struct that is being written.
pub struct Record<'w> {
    pub(crate) writer: &'w mut Writer,
    outer: Depth,
    start: usize,
    name: &'static str,
    /// The tag at `start` is that of this layout. If it has no number, one byte has been kept there.
    expected: Known,
    progress: Progress,
    is_variant: bool,
}

/// The fields that a record has named so far.
#[derive(Clone, Copy)]
struct Progress {
    list: &'static FieldList,
    count: usize,
    /// The bits of those that it skipped, while it has a list.
    skipped: u64,
}

impl Progress {
    #[inline]
    fn new(list: &'static FieldList) -> Self {
        Self { list, count: 0, skipped: 0 }
    }
}

/// A field that is not on its record's list, in one register. With an `Option<Omit>` it would be a pair, and take two.
#[derive(Clone, Copy)]
struct Unlisted {
    /// It matters only while the record has a list, and is then small.
    index: u8,
    is_skipped: bool,
    omit: Omit,
}

impl Writer {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn record(&mut self, name: &'static str) -> Result<Record<'_>> {
        self.open_record(name, || Container::Struct(name))
    }

    /// A struct whose fields are not all known, since some are flattened.
    pub fn open_ended_record(&mut self) -> Result<Record<'_>> {
        let outer = self.depth;
        let progress = Progress::new(self.begin_named(Container::Map(None))?);
        Ok(Record {
            writer: self,
            outer,
            start: 0,
            name: "",
            expected: Known::NONE,
            progress,
            is_variant: false,
        })
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn variant_record(&mut self, variant: VariantName) -> Result<Record<'_>> {
        let is_named = self.begin_variant(&variant, None)?;
        let outer = self.enter(Depth::enter)?;
        let container =
            || if is_named { Container::Struct(variant.name) } else { Container::StructVariant(variant) };
        let record = self.open_record(variant.name, container)?;
        Ok(Record { outer, is_variant: true, ..record })
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn open_record(
        &mut self,
        name: &'static str,
        container: impl FnOnce() -> Container,
    ) -> Result<Record<'_>> {
        let (outer, start) = (self.depth, self.out.len());
        let (expected, list) = match self.state.names.recent(Static::fields_of(name)) {
            Some(recent) if recent.head.try_put(&mut self.out) => {
                let expected = recent.known;
                self.depth.enter_object()?;
                (expected, expected.list)
            }
            _ => {
                rarely();
                let mut expected = Known::NONE;
                let list = self.open_other_record(name, &container(), &mut expected)?;
                (expected, list)
            }
        };
        let progress = Progress::new(list);
        Ok(Record { writer: self, outer, start, name, expected, progress, is_variant: false })
    }

    /// The same for a struct whose tag is not at hand. Gives the list to go on by.
    ///
    /// Every struct in JSON and in a small message comes this way. So here and below, their cases have functions that make
    /// no call before their end, and so save no registers.
    #[inline(never)]
    fn open_other_record(
        &mut self,
        name: &'static str,
        container: &Container,
        expected: &mut Known,
    ) -> Result<&'static FieldList> {
        if self.out.is_suspended() {
            self.open_suspended_record(container)
        } else {
            self.open_first_record(name, expected)
        }
    }

    /// Opens a struct that goes to a sink, or joins another value's object.
    #[inline(never)]
    fn open_suspended_record(&mut self, container: &Container) -> Result<&'static FieldList> {
        if self.try_print_struct(container) {
            return self.depth.enter_object().map(|()| FieldList::PRINTED);
        }
        self.begin_named(*container)
    }

    /// Opens a struct in binary, quickly if it is the first of its kind.
    #[inline(never)]
    fn open_first_record(&mut self, name: &'static str, expected: &mut Known) -> Result<&'static FieldList> {
        let is_ordinary = self.out.has_room()
            && self.depth.has_room(1)
            && self.numbers != Numbers::Columns
            && !may_be_json_number(name);
        if !(is_ordinary && self.state.names.is_plainly_first(name)) {
            return self.open_binary_record(name, expected);
        }
        self.depth.descend_with_room(1);
        self.out.try_put_word(tag::START_OBJECT.into(), 1);
        Ok(FieldList::FIRST)
    }

    /// Opens any struct in binary.
    #[inline(never)]
    fn open_binary_record(&mut self, name: &'static str, expected: &mut Known) -> Result<&'static FieldList> {
        self.depth.enter_object()?;
        if name == JSON_NUMBER || self.is_first_meeting(Static::Struct(name)) {
            self.out.push(tag::START_OBJECT);
            return Ok(FieldList::FIRST);
        }
        match self.state.names.get(Static::fields_of(name)) {
            Some(known) => {
                self.state.names.set(Static::fields_of(name), known, tag::RECORDS);
                self.out.short(tag::RECORDS, known.number.into());
                *expected = known;
            }
            None => self.out.push(tag::START_OBJECT),
        }
        Ok(expected.list)
    }

    /// Opens a struct whose names are spelled out, here or in the object that it joins.
    #[inline]
    fn begin_named(&mut self, container: Container) -> Result<&'static FieldList> {
        Ok(if self.begin_object(container)? { FieldList::MERGED } else { FieldList::SPELLED })
    }

    /// Opens a struct or a struct variant, if it goes to the printer with nothing in front.
    #[inline]
    fn try_print_struct(&mut self, container: &Container) -> bool {
        match (self.ready_printer(), container) {
            (Some(printer), Container::Struct(name)) if !name.starts_with('$') => printer.open_object(),
            (Some(printer), Container::StructVariant(variant)) => printer.open_struct_variant(variant.name),
            _ => return false,
        }
        true
    }

    /// Names or skips a field that `list` does not have at its place, and gives the list to go on by.
    #[inline(never)]
    fn other_field(
        &mut self,
        name: &'static str,
        field: Unlisted,
        list: &'static FieldList,
        skipped: u64,
    ) -> Result<&'static FieldList> {
        let is_written = match list.naming {
            _ if field.is_skipped => false,
            Naming::Printed => {
                !name.starts_with('$') && self.printer().is_some_and(|printer| printer.try_field(name))
            }
            Naming::First => self.out.try_put_name(name),
            _ => return self.named_field(name, field, list, skipped),
        };
        if is_written { Ok(list) } else { self.unusual_field(name, field, list, skipped) }
    }

    #[inline(never)]
    fn named_field(
        &mut self,
        name: &'static str,
        field: Unlisted,
        list: &'static FieldList,
        skipped: u64,
    ) -> Result<&'static FieldList> {
        if matches!(list.naming, Naming::Spelled | Naming::Merged) && !field.is_skipped && !self.has_sink() {
            return self.spelled_field(name, field.omit).map(|()| list);
        }
        self.unusual_field(name, field, list, skipped)
    }

    #[inline(never)]
    fn unusual_field(
        &mut self,
        name: &'static str,
        field: Unlisted,
        list: &'static FieldList,
        skipped: u64,
    ) -> Result<&'static FieldList> {
        match (list.naming, (!field.is_skipped).then_some(field.omit)) {
            (Naming::Listed, _) => {
                let (layouts, index) = (&mut self.state.layouts, field.index.into());
                if let Some(detour) = layouts.detour(list, index, name) {
                    return Ok(detour);
                }
                layouts.open_listed(list, index, skipped);
                return self.unusual_field(name, field, FieldList::GATHERED, skipped);
            }
            (Naming::Gathered, omit) => {
                let is_skipped = omit.is_none();
                let name = if is_skipped { name } else { self.stored_record_field(name)? };
                self.state.layouts.open_fields.push(Field { name, is_skipped });
            }
            (Naming::Spelled, None) => self.emit(Event::SkippedField(name))?,
            (Naming::First | Naming::Merged | Naming::Printed, None) => {}
            (Naming::First, Some(_)) => {
                let stored = self.stored_record_field(name)?;
                self.out.string(tag::PROPERTY_NAME, stored, false);
            }
            (Naming::Printed, Some(omit)) if name.starts_with('$') => {
                self.state.objects.push(Object::default());
                return self.spelled_field(name, omit).map(|()| FieldList::SPELLED);
            }
            (Naming::Spelled | Naming::Merged | Naming::Printed, Some(omit)) => {
                match self.ready_printer().filter(|_| !name.starts_with('$')) {
                    Some(printer) => printer.field(name, omit),
                    None => self.spelled_field(name, omit)?,
                }
            }
        }
        Ok(list)
    }

    #[inline]
    fn stored_record_field(&mut self, name: &'static str) -> Result<&'static str> {
        if name.starts_with('$') { self.stored_field(name, false) } else { Ok(name) }
    }

    /// Ends a record whose layout is not the one that was expected.
    #[inline(never)]
    fn close_other_record(
        &mut self,
        name: &'static str,
        start: usize,
        ending: &(Known, Progress),
    ) -> Result<()> {
        let is_closed = match ending.1.list.naming {
            Naming::First => !may_be_json_number(name) && self.out.try_put_word(tag::END_OBJECT.into(), 1),
            Naming::Printed => return self.emit(Event::End),
            _ => false,
        };
        if is_closed { Ok(()) } else { self.close_any_record(name, start, ending) }
    }

    #[inline(never)]
    fn close_any_record(
        &mut self,
        name: &'static str,
        start: usize,
        (expected, progress): &(Known, Progress),
    ) -> Result<()> {
        match progress.list.naming {
            Naming::Merged | Naming::Printed => {}
            Naming::Spelled => return self.close_object(true),
            Naming::First if name == JSON_NUMBER => return self.close_json_number(start),
            Naming::First => self.out.push(tag::END_OBJECT),
            Naming::Listed if progress.count > 0 || expected.number != 0 => {
                self.close_listed(name, start, expected, progress)
            }
            Naming::Listed | Naming::Gathered => self.close_gathered(name, start, expected, progress.count),
        }
        Ok(())
    }

    #[inline(never)]
    fn close_listed(&mut self, name: &'static str, start: usize, expected: &Known, progress: &Progress) {
        let layout = self.state.layouts.find_listed(name, progress.list, progress.count, progress.skipped);
        self.correct_tag(start, expected.number, layout);
    }

    /// Ends a record that has the last `count` of the open fields, and lets later ones have a list for those.
    #[inline(never)]
    fn close_gathered(&mut self, name: &'static str, start: usize, expected: &Known, count: usize) {
        let first = self.state.layouts.open_fields.len().saturating_sub(count);
        let layout = self.state.layouts.find_open(name, first);
        let number = self.correct_tag(start, expected.number, layout);
        let state = &mut *self.state;
        match state.names.get(Static::fields_of(name)) {
            Some(known) => state.layouts.learn_detour(known.list, first),
            None if number == 0 => {}
            None => {
                let fields = &state.layouts.open_fields[first..];
                let list = FieldList::of(fields.iter().map(|field| field.name), true);
                let listed = fields.iter().take(FieldList::CAPACITY).enumerate();
                let skipped = listed.map(|(at, field)| u64::from(field.is_skipped) << at).sum();
                state.names.set(Static::fields_of(name), Known { number, list, skipped }, tag::RECORDS);
            }
        }
        state.layouts.open_fields.truncate(first);
    }

    /// Puts the tag of `layout` in place of that of the `expected` one at `start`, and gives its number.
    fn correct_tag(&mut self, start: usize, expected: u16, layout: LayoutId) -> u16 {
        let kept = match tag::RECORDS.tag(expected.max(1).into()) {
            Some(_) => start..start + 1,
            None => start..start + 2 + expected.ilog2() as usize / 7,
        };
        let state = &mut *self.state;
        let number = match state.layouts.number(layout, start) {
            Some(number) => number,
            None => {
                // The definitions of a template come before all of it.
                let is_in_template = self.numbers == Numbers::Columns;
                let defined_at = if is_in_template { state.template.run_start } else { start };
                let (number, definition) = state.layouts.define(layout, defined_at);
                if !is_in_template {
                    self.replace(kept, definition.written());
                    return number;
                }
                state.template.definitions.extend(definition.written());
                number
            }
        };
        match Encoded::short(tag::RECORDS, number.into()) {
            Some(head) => self.replace(kept, &[head.tag, head.bits as u8][..=head.width]),
            None => {
                let mut head = Output::default();
                head.short(tag::RECORDS, number.into());
                self.replace(kept, head.written());
            }
        }
        number
    }

    /// Stores serde_json's `arbitrary_precision` digits as a number, if that loses none. So a save does
    /// not depend on whether some crate has switched that feature on.
    #[cold]
    fn close_json_number(&mut self, start: usize) -> Result<()> {
        let tables = Default::default();
        let value = self.out.written().get(start + 3 + JSON_NUMBER.len()..).unwrap_or_default();
        let digits = crate::binary::Input::new(value, &tables).string().ok().flatten();
        let Some(number) = digits.and_then(Number::from_exact_json) else {
            self.out.push(tag::END_OBJECT);
            return Ok(());
        };
        self.replace(start..self.out.len(), &[]);
        serde::Serialize::serialize(&number, self)
    }
}

/// Whether a struct may be the one that holds serde_json's digits. Comparing more than the lengths would take a call.
#[inline]
fn may_be_json_number(name: &str) -> bool {
    name.len() == JSON_NUMBER.len()
}

#[cold]
pub(super) fn under_field(error: Error, name: &str, variant: Option<&str>) -> Error {
    let is_marker = Spelling::is_stored(name) && KeyPlan::of(name) != KeyPlan::Plain;
    under_variant(if is_marker { error } else { under_key(error, name) }, variant)
}

impl Record<'_> {
    /// Adds the field that `write` writes.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn field(
        &mut self,
        name: &'static str,
        omit: Omit,
        write: impl FnOnce(&mut Writer) -> Result<()>,
    ) -> Result<()> {
        self.name(name, omit)?;
        write(self.writer).map_err(|error| self.locate(error, name))
    }

    /// Begins a field.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn name(&mut self, name: &'static str, omit: Omit) -> Result<()> {
        if !self.is_next_on_list(name) {
            rarely();
            self.leave_list(name, false, omit)?;
        }
        self.progress.count += 1;
        Ok(())
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn is_next_on_list(&self, name: &'static str) -> bool {
        self.progress.list.has_at(self.progress.count, name)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn leave_list(&mut self, name: &'static str, is_skipped: bool, omit: Omit) -> Result<()> {
        let Progress { list, count, skipped } = self.progress;
        let field = Unlisted { index: count as u8, is_skipped, omit };
        self.progress.list = self.writer.other_field(name, field, list, skipped)?;
        Ok(())
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn locate(&self, error: Error, name: &str) -> Error {
        under_field(error, name, self.is_variant.then_some(self.name))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn skip(&mut self, name: &'static str) -> Result<()> {
        if !self.is_next_on_list(name) {
            rarely();
            self.leave_list(name, true, Omit::Never)?;
        }
        self.progress.skipped |= 1 << (self.progress.count % FieldList::CAPACITY);
        self.progress.count += 1;
        Ok(())
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn close(&mut self) -> Result<()> {
        std::mem::replace(&mut self.writer.depth, self.outer).check()?;
        let Progress { list, count, skipped } = self.progress;
        if std::ptr::eq(list, self.expected.list) && list.has_len(count) && skipped == self.expected.skipped {
            return Ok(());
        }
        rarely();
        self.writer.close_other_record(self.name, self.start, &(self.expected, self.progress))
    }
}
