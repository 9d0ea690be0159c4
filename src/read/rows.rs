//! Walking a run, whether of single numbers or of rows.

use std::any::TypeId;
use std::cell::OnceCell;
use std::marker::PhantomData;
use std::rc::Rc;

use serde::de::{Deserialize, DeserializeSeed, SeqAccess, Visitor};

use super::cell::{Cell, Declined, Known, Row, WINDOW, may_be_row};
use super::{Elements, Inside, Place, Reader};
use crate::binary::{NO_ROW, Part, Parts, Rows, Template, number_from, tag};
use crate::error::{Error, Result};
use crate::hint::rarely;
use crate::limits::Depth;
use crate::session;

/// After this many rows that a [`Cell`] has declined, the rest are not offered to one. The first teaches the
/// tables what fits, and the second fetches that.
const MOST_DECLINED: u8 = 3;

/// What the cells of a run borrow.
#[derive(Default)]
struct Lent {
    /// The parts of its template: as they were known, and once its first row has been read.
    known: OnceCell<Rc<Template>>,
    fresh: OnceCell<Rc<Template>>,
    /// The end of the input with zeros behind it, for the rows that have no whole window there.
    tail: OnceCell<[u8; 2 * WINDOW]>,
}

/// What takes the reader from one element of a run to the next.
struct Walk<'r, 't, 'a, 'de> {
    inside: Inside<'r, 'a, 'de>,
    rows: Rows,
    /// For a run of single numbers, their tag.
    element: Option<u8>,
    lent: &'t Lent,
    whole: &'t [u8],
    known: Known<'t>,
    /// How many elements had been read when [`Run::ahead`] had the length `offered`.
    read: usize,
    offered: usize,
    /// The rows below this one are offered to a cell first.
    quick_rows: usize,
    declined: u8,
}

/// The elements of a run. It is passed by value, so that a loop over them keeps it in registers.
pub(crate) struct Run<'w, 'r, 't, 'a, 'de> {
    /// The bytes from the next row on. Only if they fill a window is that row offered to a cell.
    ahead: &'t [u8],
    stride: u8,
    known: Known<'t>,
    /// The stride, once a cell has served a row by what is `known`, and else 0.
    served_stride: u8,
    walk: &'w mut Walk<'r, 't, 'a, 'de>,
}

type ReadRun<'f, 'a, 'de> = &'f mut dyn FnMut(Run<'_, '_, '_, 'a, 'de>) -> Result<()>;

impl<'a, 'de> Reader<'a, 'de> {
    /// Enters a run whose token has been taken, and requires that `read` takes all its elements.
    pub(crate) fn read_run(&mut self, elements: Elements<'_>, read: ReadRun<'_, 'a, 'de>) -> Result<()> {
        let (lent, input) = (Lent::default(), self.input);
        let (rows, element) = match elements {
            Elements::Rows(rows) => (rows, None),
            Elements::Run(element, bytes) => {
                let (stride, end) = (tag::width(element).unwrap_or(8), input.offset());
                let (first_row, count) = (input.offset_of(bytes), bytes.len() >> stride.ilog2());
                (Rows { first_row, stride, count, more: 0, template: end, end }, Some(element))
            }
            Elements::Tagged(_) => return Err(Error::data("an array was taken for a run")),
        };
        let (inside, lent) = (self.inside(Depth::enter)?, &lent);
        let (known, quick_rows) =
            (Known { parts: Part::of_number(element.unwrap_or(0)), visitors: &[] }, rows.count);
        let mut walk = Walk {
            inside,
            rows,
            element,
            lent,
            whole: input.whole,
            known,
            read: 0,
            offered: 0,
            quick_rows,
            declined: 0,
        };
        if element.is_none() {
            walk.follow(&lent.known, input.at(rows.template).template(rows.stride)?);
        }
        // A row has at most 255 bytes.
        read(Run {
            ahead: walk.offer(),
            stride: rows.stride as u8,
            known: walk.known,
            served_stride: 0,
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

    /// The bytes of the next rows that are offered to a cell, up to the end of the last one's window.
    #[inline]
    fn offer(&mut self) -> &'t [u8] {
        if self.read >= self.quick_rows {
            self.offered = 0;
            return &[];
        }
        let (whole, Rows { first_row, stride, .. }) = (self.whole, self.rows);
        let (start, end) =
            (first_row + self.read * stride, first_row + (self.quick_rows - 1) * stride + WINDOW);
        let ahead = if start + WINDOW <= whole.len() {
            &whole[start..end.min(whole.len())]
        } else {
            let tail_start = whole.len().saturating_sub(WINDOW);
            let tail = self.lent.tail.get_or_init(|| padded(&whole[tail_start..]));
            &tail[start - tail_start..end - tail_start]
        };
        self.offered = ahead.len();
        ahead
    }

    /// Offers further rows, now that cells have left only `ahead` bytes.
    #[inline(never)]
    fn offer_more(&mut self, ahead: usize) -> &'t [u8] {
        self.catch_up(ahead);
        self.offer()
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
                self.follow(&self.lent.fresh, fresh);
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

    /// How many elements have been read if `ahead` bytes are left of those that were offered.
    #[inline]
    fn read_before(&self, ahead: usize) -> usize {
        if ahead == self.offered { self.read } else { self.read + (self.offered - ahead) / self.rows.stride }
    }

    #[inline(never)]
    fn catch_up(&mut self, ahead: usize) {
        (self.read, self.offered) = (self.read_before(ahead), ahead);
    }
}

#[cold]
fn padded(tail: &[u8]) -> [u8; 2 * WINDOW] {
    let mut padded = [0; _];
    padded[..tail.len()].copy_from_slice(tail);
    padded
}

impl Drop for Walk<'_, '_, '_, '_> {
    #[inline]
    fn drop(&mut self) {
        if self.read <= self.rows.count {
            self.inside.reader.go_to(self.rows.end);
            self.inside.reader.input.row = NO_ROW;
        }
        // Only after a failure are there any.
        for _ in self.read.max(self.rows.count)..self.rows.len() {
            self.inside.reader.pass_again(self.inside.reader.input.rest);
        }
    }
}

impl<'t, 'a, 'de> Run<'_, '_, 't, 'a, 'de> {
    #[inline]
    pub fn left(&self) -> usize {
        self.walk.rows.len() - self.walk.read_before(self.ahead.len())
    }

    /// How many bytes of input stand for each element that is left, at the least.
    #[inline]
    pub fn least_size(&self) -> usize {
        if self.walk.rows.more == 0 { self.stride() } else { 1 }
    }

    /// The window of the next row, if that is offered to a cell.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn window(&mut self) -> Option<&'t [u8; WINDOW]> {
        if self.ahead.len() < WINDOW {
            rarely();
            self.ahead = self.walk.offer_more(self.ahead.len());
        }
        self.ahead.first_chunk()
    }

    #[inline]
    pub fn stride(&self) -> usize {
        self.stride.into()
    }

    /// Reads rows for as long as `read` takes them from a cell. Only if they `MAY_BE_PACKED` is it told that it has read
    /// one before, since a loop with both ways in it would be slower for each.
    #[inline]
    pub fn extend_quickly<T, const MAY_BE_PACKED: bool>(
        &mut self,
        values: &mut Vec<T>,
        read: impl Fn(Cell<'_, '_>) -> Result<T, Declined> + Copy,
    ) {
        let Known { parts, visitors } = self.known;
        while self.window().is_some() {
            self.ahead =
                push_rows::<T, MAY_BE_PACKED>(values, self.ahead, self.stride, parts, visitors, read);
            let has_declined = self.ahead.len() >= WINDOW;
            if has_declined {
                return;
            }
        }
    }

    /// Reads the next element with the reader, and returns whether there was one.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn next(&mut self, read: &mut dyn FnMut(&mut Reader<'a, 'de>) -> Result<()>) -> Result<bool> {
        // With nothing offered, the next row for a cell asks for its window.
        self.walk.catch_up(self.ahead.len());
        (self.ahead, self.walk.offered) = (&[], 0);
        let outcome = self.walk.next(read);
        (self.known, self.served_stride) = (self.walk.known, 0);
        outcome
    }
}

/// Gives the bytes that are left. It is a function of its own, so that the compiler knows `parts` to stay the same
/// and tests them only once.
#[inline(never)]
fn push_rows<'t, T, const MAY_BE_PACKED: bool>(
    values: &mut Vec<T>,
    mut ahead: &'t [u8],
    stride: u8,
    parts: &Parts,
    visitors: &[TypeId],
    read: impl Fn(Cell<'_, '_>) -> Result<T, Declined> + Copy,
) -> &'t [u8] {
    let mut served_stride = 0;
    while let Some(window) = ahead.first_chunk() {
        let mut row = Row::new(window, Known { parts, visitors }, served_stride);
        match read(row.cell()) {
            Ok(value) if row.is_read() => values.push(value),
            _ => break,
        }
        (ahead, served_stride) = (&ahead[stride.into()..], if MAY_BE_PACKED { stride } else { 0 });
    }
    ahead
}

impl Drop for Run<'_, '_, '_, '_, '_> {
    #[inline]
    fn drop(&mut self) {
        self.walk.catch_up(self.ahead.len());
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
        let window = self.window();
        let mut row = Row::new(window.unwrap_or(&[0; WINDOW]), self.known, self.served_stride);
        // Both ways leave the value in this one place. Each further move of it would stall the processor.
        let mut outcome = if window.is_some() { T::deserialize(row.cell()) } else { Err(Declined) };
        if outcome.is_ok() && row.is_read() {
            (self.ahead, self.served_stride) = (&self.ahead[self.stride.into()..], self.stride);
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
