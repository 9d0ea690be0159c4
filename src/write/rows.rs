//! Writing a sequence of fixed-size records as a typed run.
//!
//! The first element is traced into a [`Shape`]. Each later one is held against that while its numbers are
//! copied, and the first that differs ends the rows. The template is the first element written as usual,
//! with column tags in place of its numbers.

use serde::Serialize;

use super::shape::{MAX_STEPS, Shape, WINDOW};
use super::{Items, Numbers, Writer, wrong_length};
use crate::binary::{Column, Output, narrow, tag};
use crate::error::{Error, Result};

/// Shorter sequences are not worth a template.
const MIN_ROWS: usize = 8;

/// Rows are written in blocks, so that zeroing and filling both happen in the cache.
const BLOCK: usize = 128;

/// What the writer keeps while it writes a template.
#[derive(Default)]
pub(super) struct Template {
    /// The columns still to come, last first.
    columns: Vec<Column>,
    /// The layouts and stamps that it is the first to use.
    pub definitions: Output,
    /// A record that began before this offset cannot use those.
    pub run_start: usize,
    spare_shape: Option<Box<Shape>>,
}

/// A run whose rows are being written.
struct Run {
    start: usize,
    first_row: usize,
    len: usize,
    rows: usize,
}

/// Fills `room` with rows, for as long as a whole window is left. Gives how many bytes those take, and the element
/// that did not fit, if any.
#[inline(never)]
fn fill<I: Iterator<Item: Serialize>>(
    shape: &Shape,
    room: &mut [u8],
    items: &mut I,
) -> (usize, Option<I::Item>) {
    let mut end = 0;
    while let Some(window) = room.get_mut(end..).and_then(<[u8]>::first_chunk_mut) {
        match items.next() {
            Some(item) if shape.fill(&item, window) => end += shape.stride(),
            other => return (end, other),
        }
    }
    (end, None)
}

impl Writer {
    /// Writes a sequence, as rows if it can be. `open` opens it otherwise, and `write` writes an element
    /// with its tags. If it `LENDS`, that is all that the element's `Serialize` does.
    #[inline]
    pub(crate) fn rows_or_items<const LENDS: bool, I: Iterator<Item: Serialize>>(
        &mut self,
        len: Option<usize>,
        mut items: I,
        open: impl FnOnce(&mut Self) -> Result<Items<'_>>,
        write: impl Fn(&I::Item, &mut Self) -> Result<()>,
    ) -> Result<()> {
        let mut next = items.next();
        let (mut rest, is_own) = match len {
            Some(len @ MIN_ROWS..) if self.takes_rows() => {
                self.begin_rows(len, &mut next, &mut items, open, &write)?
            }
            _ => (open(self)?, false),
        };
        if const { LENDS } && is_own {
            next = rest.lend_to(next, &mut items)?;
        }
        while let Some(item) = next {
            rest.item(|writer| write(&item, writer))?;
            next = items.next();
        }
        rest.close()
    }

    /// Opens a sequence, and writes the elements from `next` on for as long as they are rows. Also says
    /// whether the first writes itself to the writer.
    #[inline(never)]
    fn begin_rows<I: Iterator<Item: Serialize>>(
        &mut self,
        len: usize,
        next: &mut Option<I::Item>,
        items: &mut I,
        open: impl FnOnce(&mut Self) -> Result<Items<'_>>,
        write: &dyn Fn(&I::Item, &mut Self) -> Result<()>,
    ) -> Result<(Items<'_>, bool)> {
        let mut shape = self.state.template.spare_shape.take().unwrap_or_else(Shape::new);
        self.session().is_trying.set(true);
        self.session().marked_row_names.set(0);
        let is_row = |first: &mut I::Item| {
            shape.learn(first) && shape.has_short_names(self.session().marked_row_names.get())
        };
        let Some(first) = next.take_if(is_row) else {
            let is_used_up = next.as_ref().is_some_and(|first| shape.has_used_up(first));
            self.session().is_trying.set(false);
            let is_own = self.state.template.spare_shape.insert(shape).is_own;
            return if is_used_up { Err(changed()) } else { Ok((open(self)?, is_own)) };
        };
        let mut run = self.open_rows(&shape, len);
        while run.rows < len {
            let count = BLOCK.min(len - run.rows);
            let filled;
            let room = self.out.room((count - 1) * shape.stride() + WINDOW);
            (filled, *next) = fill(&shape, room, items);
            self.out.advance(filled);
            if filled < count * shape.stride() {
                run.rows += filled / shape.stride();
                break;
            }
            run.rows += count;
        }
        self.session().is_trying.set(false);
        *next = next.take().or_else(|| items.next());
        Ok((self.close_rows(&run, shape, &|writer| write(&first, writer))?, false))
    }

    /// The layouts and stamps of a template must be sure to get numbers.
    fn takes_rows(&self) -> bool {
        self.takes_runs()
            && self.state.layouts.defined().max(self.state.names.stamps()) + MAX_STEPS <= tag::MAX_TABLE
    }

    fn open_rows(&mut self, shape: &Shape, len: usize) -> Run {
        let start = self.out.len();
        self.out.reserve(len.saturating_mul(shape.stride()).saturating_add(2 * WINDOW));
        self.out.number(tag::ROWS, shape.stride() as u64, 1);
        self.out.varint(len as u64);
        let first_row = self.out.len();
        self.out.extend(shape.first_row());
        Run { start, first_row, len, rows: 1 }
    }

    /// Writes the template, and gives the array for the elements that are left.
    fn close_rows(
        &mut self,
        run: &Run,
        shape: Box<Shape>,
        first: &dyn Fn(&mut Self) -> Result<()>,
    ) -> Result<Items<'_>> {
        self.state.template.run_start = run.start;
        let columns = &mut self.state.template.columns;
        columns.clear();
        columns.extend_from_slice(shape.columns());
        if self.numbers == Numbers::Narrow {
            let stride = narrow(&mut self.out, run.first_row, shape.columns(), columns, true);
            self.out.written_mut()[run.start + 1] = stride as u8;
        }
        columns.reverse();
        self.state.template.spare_shape = Some(shape);
        if run.rows != run.len {
            let mut count = Output::default();
            count.varint(run.rows as u64);
            self.out.replace(run.start + 2..run.first_row, count.written());
        }
        self.out.varint(run.len.checked_sub(run.rows).ok_or_else(|| wrong_length(run.len))? as u64);

        let template = self.out.len();
        let mut items = self.items_behind_rows(run.start, run.len)?;
        let numbers = std::mem::replace(&mut items.writer.numbers, Numbers::Columns);
        let written = items.item(first);
        let writer = &mut *items.writer;
        writer.numbers = numbers;
        written?;
        if !writer.state.template.columns.is_empty() {
            return Err(changed());
        }
        let definitions = &mut writer.state.template.definitions;
        if definitions.len() > 0 {
            writer.out.replace(template..template, std::mem::take(definitions).written());
        }
        items.count(run.rows - 1);
        Ok(items)
    }

    /// Where the definition of a stamp or a layout goes. A template has only its number.
    pub(super) fn definitions(&mut self, family: tag::Short, number: u16) -> &mut Output {
        if self.numbers != Numbers::Columns {
            return &mut self.out;
        }
        self.out.short(family, number.into());
        &mut self.state.template.definitions
    }

    /// Writes a number of the first element as a column.
    pub(super) fn column(&mut self) -> Result<()> {
        let Column { kind, offset } = self.state.template.columns.pop().ok_or_else(changed)?;
        self.out.number(tag::COLUMN, u16::from_le_bytes([kind, offset]).into(), 2);
        Ok(())
    }
}

#[cold]
fn changed() -> Error {
    Error::data("an element of a sequence gave other data when it was serialized again")
}
