//! Writing a struct whose layout shows only as its fields are written.

use super::names::{Known, Static};
use super::{Numbers, Writer, under_key, under_variant};
use crate::binary::{Encoded, Output, tag};
use crate::error::{Error, Result};
use crate::event::{Container, Event, Omit, VariantName};
use crate::hint::rarely;
use crate::limits::Depth;
use crate::markers::{JSON_NUMBER, KeyPlan, Spelling};
use crate::value::Number;

// What a record has in place of a node of the writer's layouts.

/// It is an object of its own, with its names spelled out.
const SPELLED: u32 = u32::MAX - 1;
/// The same, but its names are not worth numbering, since later ones will have a layout.
const FIRST: u32 = u32::MAX - 2;
/// Its fields join those of another value's object.
const MERGED: u32 = u32::MAX - 3;

/// A struct that is being written.
pub struct Record<'w> {
    pub(crate) writer: &'w mut Writer,
    outer: Depth,
    start: usize,
    item: Static,
    node: u32,
    /// The layout whose tag has been written at `start`. With 0, one byte has been kept there.
    predicted: u16,
    variant: Option<&'static str>,
}

impl Writer {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn record(&mut self, name: &'static str) -> Result<Record<'_>> {
        self.open_record(Static::Struct(name), || Container::Struct(name))
    }

    /// A struct whose fields are not all known, since some are flattened.
    pub fn open_ended_record(&mut self) -> Result<Record<'_>> {
        let outer = self.depth;
        let node = if self.begin_object(Container::Map(None))? { MERGED } else { SPELLED };
        Ok(Record {
            writer: self,
            outer,
            start: 0,
            item: Static::Struct(""),
            node,
            predicted: 0,
            variant: None,
        })
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn variant_record(&mut self, variant: VariantName) -> Result<Record<'_>> {
        let is_named = self.begin_variant(&variant, None)?;
        let outer = self.enter(Depth::enter)?;
        let container =
            || if is_named { Container::Struct(variant.name) } else { Container::StructVariant(variant) };
        let record = self.open_record(Static::Struct(variant.name), container)?;
        Ok(Record { outer, variant: Some(variant.name), ..record })
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn open_record(&mut self, item: Static, container: impl FnOnce() -> Container) -> Result<Record<'_>> {
        let (outer, mut start) = (self.depth, self.out.len());
        let known = match self.state.names.recent(item) {
            Some(recent) if self.out.try_put_word(recent.head, (recent.head >> 24) as usize) => {
                let known = recent.known;
                self.depth.enter_object()?;
                known
            }
            _ => {
                rarely();
                self.open_other_record(item, &container(), &mut start)?
            }
        };
        Ok(Record {
            writer: self,
            outer,
            start,
            item,
            node: known.root,
            predicted: known.number,
            variant: None,
        })
    }

    #[inline(never)]
    fn open_other_record(&mut self, item: Static, container: &Container, start: &mut usize) -> Result<Known> {
        let spelled = |root| Ok(Known { number: 0, root });
        if self.out.is_suspended() {
            return spelled(if self.begin_object(*container)? { MERGED } else { SPELLED });
        }
        *start = self.out.len();
        self.depth.enter_object()?;
        if item == Static::Struct(JSON_NUMBER) || self.is_first_meeting(item) {
            self.out.push(tag::START_OBJECT);
            return spelled(FIRST);
        }
        let state = &mut *self.state;
        let known =
            state.names.get(item).unwrap_or_else(|| Known { number: 0, root: state.layouts.add(None) });
        state.names.set(item, known, tag::RECORDS);
        match known.number {
            0 => self.out.push(tag::START_OBJECT),
            number => self.out.short(tag::RECORDS, number.into()),
        }
        Ok(known)
    }

    /// Names a field that was not predicted, and gives the record's next node.
    #[inline(never)]
    fn other_field(&mut self, node: u32, name: &'static str, omit: Omit) -> Result<u32> {
        let is_named = match node {
            // A small message has nothing but the first struct of each kind.
            FIRST => self.out.try_put_name(name),
            _ => {
                !name.starts_with('$')
                    && self.ready_printer().is_some_and(|printer| printer.try_field(name, omit))
            }
        };
        if is_named { Ok(node) } else { self.unusual_field(node, name, omit) }
    }

    #[inline(never)]
    fn unusual_field(&mut self, node: u32, name: &'static str, omit: Omit) -> Result<u32> {
        if let Some(printer) = self.ready_printer().filter(|_| !name.starts_with('$')) {
            printer.field(name, omit);
            return Ok(node);
        }
        if let SPELLED | MERGED = node {
            return self.spelled_field(name, omit).map(|()| node);
        }
        let stored = if name.starts_with('$') { self.stored_field(name, false)? } else { name };
        if node != FIRST {
            return Ok(self.state.layouts.step(node, stored));
        }
        self.out.string(tag::PROPERTY_NAME, stored, false);
        Ok(node)
    }

    /// Ends a record whose layout is not the one that was predicted.
    #[inline(never)]
    fn close_other_record(&mut self, item: Static, start: usize, node: u32, predicted: u16) -> Result<()> {
        match node {
            MERGED => {}
            SPELLED => return self.close_object(true),
            FIRST if item == Static::Struct(JSON_NUMBER) => return self.close_json_number(start),
            FIRST => self.out.push(tag::END_OBJECT),
            _ => self.correct_tag(item, start, node, predicted),
        }
        Ok(())
    }

    fn correct_tag(&mut self, item: Static, start: usize, node: u32, predicted: u16) {
        let kept = match tag::RECORDS.tag(predicted.max(1).into()) {
            Some(_) => 1,
            None => 2 + predicted.ilog2() as usize / 7,
        };
        let state = &mut *self.state;
        let number = match state.layouts.number(node, start) {
            Some(number) => number,
            None => {
                // The definitions of a template come before all of it.
                let is_in_template = self.numbers == Numbers::Columns;
                let defined_at = if is_in_template { state.template.run_start } else { start };
                let (number, definition) = state.layouts.define(node, defined_at);
                if let Some(known @ Known { number: 0, .. }) = state.names.get(item) {
                    state.names.set(item, Known { number, ..known }, tag::RECORDS);
                }
                if !is_in_template {
                    return self.replace(start..start + kept, definition.written());
                }
                state.template.definitions.extend(definition.written());
                number
            }
        };
        match Encoded::short(tag::RECORDS, number.into()) {
            Some(head) => self.replace(start..start + kept, &[head.tag, head.bits as u8][..=head.width]),
            None => {
                let mut head = Output::default();
                head.short(tag::RECORDS, number.into());
                self.replace(start..start + kept, head.written());
            }
        }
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
        self.node = match self.writer.state.layouts.predicted(self.node, name) {
            Some(next) => next,
            None => {
                rarely();
                self.writer.other_field(self.node, name, omit)?
            }
        };
        Ok(())
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn locate(&self, error: Error, name: &str) -> Error {
        under_field(error, name, self.variant)
    }

    /// Adds the field that holds a variant's name, or a struct's.
    pub fn tag(&mut self, key: &'static str, name: &'static str) -> Result<()> {
        self.field(key, Omit::Never, |writer| writer.str(name))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn skip(&mut self, name: &'static str) -> Result<()> {
        if self.node == SPELLED { self.writer.emit(Event::SkippedField(name)) } else { Ok(()) }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn close(&mut self) -> Result<()> {
        std::mem::replace(&mut self.writer.depth, self.outer).check()?;
        if self.predicted != 0 && self.writer.state.layouts.ends_with(self.node, self.predicted) {
            return Ok(());
        }
        rarely();
        self.writer.close_other_record(self.item, self.start, self.node, self.predicted)
    }
}
