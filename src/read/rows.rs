//! Walking a run, whether of single numbers or of rows.

use std::any::TypeId;
use std::cell::OnceCell;
use std::marker::PhantomData;
use std::rc::Rc;

use serde::de::{Deserialize, DeserializeSeed, SeqAccess, Visitor};

use super::cell::{Cell, Declined, Known, Row, may_be_row};
use super::{Elements, Inside, Place, Reader};
use crate::binary::{NO_ROW, Part, Parts, Rows, Template, number_from, tag};
use crate::error::{Error, Result};
use crate::hint::rarely;
use crate::limits::Depth;
use crate::session;

/// After this many rows that a [`Cell`] has declined, the rest are not offered to one. The first teaches the
/// tables what fits, and the second fetches that.
const MOST_DECLINED: u8 = 3;

/// Keeps the parts of a run's template: as they were known, and once its first row has been read.
#[derive(Default)]
struct Templates {
    known: OnceCell<Rc<Template>>,
    fresh: OnceCell<Rc<Template>>,
}

/// What takes the reader from one element of a run to the next.
struct Walk<'r, 't, 'a, 'de> {
    inside: Inside<'r, 'a, 'de>,
    rows: Rows,
    /// For a run of single numbers, their tag.
    element: Option<u8>,
    templates: &'t Templates,
    known: Known<'t>,
    read: usize,
    /// The rows below this one are offered to a cell first.
    quick_rows: usize,
    declined: u8,
}

/// The elements of a run. It is passed by value, so that a loop over them keeps it in registers.
pub(crate) struct Run<'w, 'r, 't, 'a, 'de> {
    whole: &'a [u8],
    /// Where the next row lies, if there is one.
    offset: usize,
    stride: usize,
    read: usize,
    quick_rows: usize,
    known: Known<'t>,
    walk: &'w mut Walk<'r, 't, 'a, 'de>,
}

type ReadRun<'f, 'a, 'de> = &'f mut dyn FnMut(Run<'_, '_, '_, 'a, 'de>) -> Result<()>;

impl<'a, 'de> Reader<'a, 'de> {
    /// Enters a run whose token has been taken, and requires that `read` takes all its elements.
    pub(crate) fn read_run(&mut self, elements: Elements<'_>, read: ReadRun<'_, 'a, 'de>) -> Result<()> {
        let (templates, input) = (Templates::default(), self.input);
        let (rows, element) = match elements {
            Elements::Rows(rows) => (rows, None),
            Elements::Run(element, bytes) => {
                let (stride, end) = (tag::width(element).unwrap_or(8), input.offset());
                let (first_row, count) = (input.offset_of(bytes), bytes.len() >> stride.ilog2());
                (Rows { first_row, stride, count, more: 0, template: end, end }, Some(element))
            }
            Elements::Tagged(_) => return Err(Error::data("an array was taken for a run")),
        };
        let (inside, templates) = (self.inside(Depth::enter)?, &templates);
        let (known, quick_rows) =
            (Known { parts: Part::of_number(element.unwrap_or(0)), visitors: &[] }, rows.count);
        let mut walk = Walk { inside, rows, element, templates, known, read: 0, quick_rows, declined: 0 };
        if element.is_none() {
            walk.follow(&templates.known, input.at(rows.template).template(rows.stride)?);
        }
        read(Run {
            whole: input.whole,
            offset: rows.first_row,
            stride: rows.stride,
            read: 0,
            quick_rows: walk.quick_rows,
            known: walk.known,
            walk: &mut walk,
        })?;
        if walk.read == rows.len() { Ok(()) } else { Err(Error::too_many_elements(walk.read)) }
    }

    #[inline(never)]
    pub(super) fn visit_run<V: Visitor<'de>>(
        &mut self,
        elements: Elements<'_>,
        visitor: V,
    ) -> Result<V::Value> {
        let (mut visitor, mut value) = (Some(visitor), None);
        self.read_run(elements, &mut |run| {
            value = visitor.take().map(|visitor| visitor.visit_seq(run)).transpose()?;
            Ok(())
        })?;
        value.ok_or_else(|| Error::data("a run was not read"))
    }
}

impl<'t, 'a, 'de> Walk<'_, 't, 'a, 'de> {
    fn follow(&mut self, place: &'t OnceCell<Rc<Template>>, template: Rc<Template>) {
        let template = place.get_or_init(|| template);
        self.known = Known { parts: &template.parts, visitors: &template.visitors };
        let Reader { mut depth, load, .. } = *self.inside.reader;
        // Cells do not count levels, and know only of steps that just run.
        let has_plain_steps = !load.is_reporting() && !load.is_cutting() && load.session.extensions.is_none();
        if depth.descend(template.levels).is_err() || (template.has_steps && !has_plain_steps) {
            self.quick_rows = 0;
        }
    }

    /// Reads the next element with the reader, and returns whether there was one.
    fn next(&mut self, read: &mut dyn FnMut(&mut Reader<'a, 'de>) -> Result<()>) -> Result<bool> {
        let (index, rows) = (self.read, self.rows);
        if index == rows.len() {
            return Ok(false);
        }
        if index < self.quick_rows {
            self.declined += 1;
            if self.declined == MOST_DECLINED {
                self.quick_rows = 0;
            } else if self.declined == 2 && self.element.is_none() {
                let fresh = self.inside.reader.input.at(rows.template).fresh_template(rows.stride)?;
                self.follow(&self.templates.fresh, fresh);
            }
        }
        let reader = &mut *self.inside.reader;
        rows.stand_at(index, &mut reader.input);
        if let Some(element) = self.element {
            reader.divert(Place::Number(number_from(element, &reader.input.whole[reader.input.row..])));
        }
        self.read += 1;
        let start = reader.offset();
        read(reader).map_err(|error| session::under_index(reader.locate(error, start), index))?;
        Ok(true)
    }
}

impl Drop for Walk<'_, '_, '_, '_> {
    #[inline]
    fn drop(&mut self) {
        if self.read <= self.rows.count {
            self.inside.reader.go_to(self.rows.end);
            self.inside.reader.input.row = NO_ROW;
        }
    }
}

impl<'a, 'de> Run<'_, '_, '_, 'a, 'de> {
    #[inline]
    pub fn left(&self) -> usize {
        self.walk.rows.len() - self.read
    }

    /// How many bytes of input stand for each element that is left, at the least.
    #[inline]
    pub fn least_size(&self) -> usize {
        if self.walk.rows.more == 0 { self.stride } else { 1 }
    }

    /// Reads rows for as long as `read` takes them from a cell.
    #[inline]
    pub fn extend_quickly<T>(
        &mut self,
        values: &mut Vec<T>,
        read: impl Fn(Cell<'_, '_>) -> Result<T, Declined> + Copy,
    ) {
        let (before, count) = (values.len(), self.quick_rows.saturating_sub(self.read));
        let Known { parts, visitors } = self.known;
        push_rows(values, self.whole, (self.offset, self.stride, count), parts, visitors, read);
        self.advance(values.len() - before);
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn advance(&mut self, elements: usize) {
        self.read += elements;
        self.offset = self.offset.wrapping_add(elements * self.stride);
    }

    /// Reads the next element with the reader, and returns whether there was one.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn next(&mut self, read: &mut dyn FnMut(&mut Reader<'a, 'de>) -> Result<()>) -> Result<bool> {
        self.walk.read = self.read;
        let outcome = self.walk.next(read);
        self.advance(self.walk.read - self.read);
        (self.quick_rows, self.known) = (self.walk.quick_rows, self.walk.known);
        outcome
    }
}

/// A function of its own, so that the compiler knows `parts` to stay the same and tests them only once.
#[inline(never)]
fn push_rows<T>(
    values: &mut Vec<T>,
    whole: &[u8],
    (first, stride, count): (usize, usize, usize),
    parts: &Parts,
    visitors: &[TypeId],
    read: impl Fn(Cell<'_, '_>) -> Result<T, Declined> + Copy,
) {
    let mut padding = None;
    for index in 0..count {
        let mut row = Row::at(whole, first + index * stride, Known { parts, visitors }, &mut padding);
        match read(row.cell()) {
            Ok(value) if row.is_read() => values.push(value),
            _ => return,
        }
    }
}

impl Drop for Run<'_, '_, '_, '_, '_> {
    #[inline]
    fn drop(&mut self) {
        self.walk.read = self.read;
    }
}

impl<'de> SeqAccess<'de> for Run<'_, '_, '_, '_, 'de> {
    type Error = Error;

    /// A seed runs only once, so it cannot be offered a cell first.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        let (mut seed, mut value) = (Some(seed), None);
        self.next(&mut |reader| {
            value = seed.take().map(|seed| seed.deserialize(reader.source())).transpose()?;
            Ok(())
        })?;
        Ok(value)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn next_element<T: Deserialize<'de>>(&mut self) -> Result<Option<T>> {
        if const { !may_be_row::<T>() } {
            return self.next_element_seed(PhantomData);
        }
        let mut padding = None;
        let mut row = Row::at(self.whole, self.offset, self.known, &mut padding);
        // Both ways leave the value in this one place. Each further move of it would stall the processor.
        let mut outcome =
            if self.read < self.quick_rows { T::deserialize(row.cell()) } else { Err(Declined) };
        if outcome.is_ok() && row.is_read() {
            self.advance(1);
        } else {
            rarely();
            outcome = self.next_element_seed(PhantomData)?.ok_or(Declined);
        }
        Ok(outcome.ok())
    }

    #[inline]
    fn size_hint(&self) -> Option<usize> {
        Some(self.left())
    }
}
