//! Walking a run, whether of single numbers or of rows.

use std::marker::PhantomData;
use std::rc::Rc;

use serde::de::{Deserialize, DeserializeSeed, SeqAccess, Visitor};

use super::cell::{Cell, Declined, Row, WINDOW, may_be_row};
use super::{Elements, Inside, Place, Reader};
use crate::binary::{NO_ROW, Part, Rows, number_from, tag};
use crate::error::{Error, Result};
use crate::limits::Depth;
use crate::session;

/// After this many rows that a [`Cell`] has declined, the rest are not offered to one. The first teaches the
/// tables what fits, and the second fetches that.
const MOST_DECLINED: u8 = 3;

pub(crate) struct Run<'r, 'a, 'de> {
    inside: Inside<'r, 'a, 'de>,
    whole: &'a [u8],
    rows: Rows,
    /// For a run of single numbers, their tag.
    element: Option<u8>,
    root: Part,
    parts: Option<Rc<[Part]>>,
    read: usize,
    /// The rows below this one are offered to a cell first.
    quick_rows: usize,
    declined: u8,
}

impl<'r, 'a, 'de> Run<'r, 'a, 'de> {
    /// Enters a run whose token has been taken.
    #[inline]
    pub fn open(reader: &'r mut Reader<'a, 'de>, elements: Elements<'_>) -> Result<Self> {
        let inside = reader.inside(Depth::enter)?;
        let input = inside.reader.input;
        let (rows, element) = match elements {
            Elements::Rows(rows) => (rows, None),
            Elements::Run(element, bytes) => {
                let (stride, end) = (tag::width(element).unwrap_or(8), input.offset());
                let (first_row, count) = (input.offset_of(bytes), bytes.len() >> stride.ilog2());
                (Rows { first_row, stride, count, more: 0, template: end, end }, Some(element))
            }
            Elements::Tagged(_) => return Err(Error::data("an array was taken for a run")),
        };
        let root = element.map_or_else(Part::default, |element| Part::column(element, 0));
        let (whole, quick_rows) = (input.whole, rows.count);
        let mut run =
            Self { inside, whole, rows, element, root, parts: None, read: 0, quick_rows, declined: 0 };
        if element.is_none() {
            run.fetch_template(false)?;
        }
        Ok(run)
    }

    fn fetch_template(&mut self, is_fresh: bool) -> Result<()> {
        let (mut input, stride) = (self.inside.reader.input.at(self.rows.template), self.rows.stride);
        let template = if is_fresh { input.fresh_template(stride)? } else { input.template(stride)? };
        // Cells do not count levels, so near the limit only the reader can tell.
        if { self.inside.reader.depth }.descend(template.levels).is_err() {
            self.quick_rows = 0;
        }
        (self.root, self.parts) = (template.parts[0], Some(template.parts));
        Ok(())
    }

    #[inline(never)]
    pub fn visit<V: Visitor<'de>>(
        reader: &'r mut Reader<'a, 'de>,
        elements: Elements<'_>,
        visitor: V,
    ) -> Result<V::Value> {
        let mut run = Self::open(reader, elements)?;
        let value = visitor.visit_seq(&mut run)?;
        if run.left() == 0 { Ok(value) } else { Err(Error::too_many_elements(run.read)) }
    }

    #[inline]
    pub fn left(&self) -> usize {
        self.rows.len() - self.read
    }

    /// How many bytes of input stand for each element that is left, at the least.
    #[inline]
    pub fn stride(&self) -> usize {
        if self.rows.more == 0 { self.rows.stride } else { 1 }
    }

    /// Reads the next element if it is a row, and `read` takes it from a cell.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn next_quickly<T>(&mut self, read: impl FnOnce(Cell<'_>) -> Result<T, Declined>) -> Option<T> {
        if self.read >= self.quick_rows {
            return None;
        }
        let rest = self.whole.get(self.rows.first_row + self.read * self.rows.stride..)?;
        let padded;
        let window = match rest.first_chunk() {
            Some(window) => window,
            None => {
                padded = pad(rest);
                &padded
            }
        };
        let row = Row { window, parts: self.parts.as_deref().unwrap_or_default(), is_declined: false.into() };
        let value = read(Cell::new(&row, &self.root)).ok().filter(|_| !row.is_declined.get())?;
        self.read += 1;
        Some(value)
    }

    /// Reads the next element with the reader, if there is one.
    #[inline(never)]
    pub fn next<T>(&mut self, read: impl FnOnce(&mut Reader<'a, 'de>) -> Result<T>) -> Result<Option<T>> {
        if !self.advance()? {
            return Ok(None);
        }
        let start = self.inside.reader.offset();
        read(self.inside.reader).map(Some).map_err(|error| self.locate(error, start))
    }

    fn advance(&mut self) -> Result<bool> {
        if self.left() == 0 {
            return Ok(false);
        }
        if self.read < self.quick_rows {
            self.declined += 1;
            match self.declined {
                2 if self.element.is_none() => self.fetch_template(true)?,
                MOST_DECLINED => self.quick_rows = 0,
                _ => {}
            }
        }
        let reader = &mut *self.inside.reader;
        reader.place = Place::Next;
        self.rows.stand_at(self.read, &mut reader.input);
        if let Some(element) = self.element {
            reader.divert(Place::Number(number_from(element, &self.whole[reader.input.row..])));
        }
        self.read += 1;
        Ok(true)
    }

    #[cold]
    fn locate(&self, error: Error, start: usize) -> Error {
        session::under_index(self.inside.reader.locate(error, start), self.read - 1)
    }
}

#[cold]
fn pad(rest: &[u8]) -> [u8; WINDOW] {
    let mut padded = [0; WINDOW];
    padded[..rest.len()].copy_from_slice(rest);
    padded
}

impl Drop for Run<'_, '_, '_> {
    #[inline]
    fn drop(&mut self) {
        if self.read <= self.rows.count {
            self.inside.reader.go_to(self.rows.end);
            self.inside.reader.input.row = NO_ROW;
        }
    }
}

impl<'de> SeqAccess<'de> for &mut Run<'_, '_, 'de> {
    type Error = Error;

    /// A seed runs only once, so it cannot be offered a cell first.
    #[inline]
    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        self.next(|reader| seed.deserialize(reader.source()))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn next_element<T: Deserialize<'de>>(&mut self) -> Result<Option<T>> {
        if const { may_be_row::<T>() }
            && let Some(value) = self.next_quickly(|cell| T::deserialize(cell))
        {
            return Ok(Some(value));
        }
        self.next_element_seed(PhantomData)
    }

    #[inline]
    fn size_hint(&self) -> Option<usize> {
        Some(self.left())
    }
}
