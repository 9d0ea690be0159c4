//! Writing a sequence of fixed-size records as a typed run.
//!
//! The first element is traced into a [`Shape`]. Each later one is held against that while its numbers are
//! copied, and the first that differs ends the rows. The template is the first element written as usual,
//! with column tags in place of its numbers. JSON has no runs, but its rows are printed from such a template too.

use std::rc::Rc;

use serde::Serialize;

use super::shape::{MAX_STEPS, Shape, WINDOW};
use super::{Destination, Items, Numbers, State, Writer, wrong_length};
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
    /// Room for the rows that are to be printed.
    block: Output,
}

/// Writes the first element as usual.
type First<'a> = &'a dyn Fn(&mut Writer) -> Result<()>;
/// Calls [`fill`] on the next elements.
type Fill<'a> = &'a mut dyn FnMut(&mut [u8]) -> usize;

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

/// Has the rows behind the first filled, until one does not fit or there are `len`. Gives how many there are then.
/// `fill_block` takes the room that it must offer, and gives the bytes that it has filled.
fn in_blocks(shape: &Shape, len: usize, mut fill_block: impl FnMut(usize) -> usize) -> usize {
    let mut rows = 1;
    while rows < len {
        let count = BLOCK.min(len - rows);
        let filled = fill_block((count - 1) * shape.stride() + WINDOW);
        if filled < count * shape.stride() {
            return rows + filled / shape.stride();
        }
        rows += count;
    }
    rows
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
        let (mut shape, session) = (Shape::take_spare(), Rc::clone(self.session()));
        session.marked_row_names.set(0);
        let is_row = |first: &mut I::Item| {
            session.trying(|| shape.learn(first)) && shape.has_short_names(session.marked_row_names.get())
        };
        let Some(first) = next.take_if(is_row) else {
            let is_used_up = next.as_ref().is_some_and(|first| session.trying(|| shape.has_used_up(first)));
            let is_own = shape.is_own;
            shape.keep_spare();
            return if is_used_up { Err(changed()) } else { Ok((open(self)?, is_own)) };
        };
        let mut fill_room = |room: &mut [u8]| {
            let filled;
            (filled, *next) = session.trying(|| fill(&shape, room, items));
            filled
        };
        let rest = self.write_rows(&shape, len, &|writer| write(&first, writer), &mut fill_room)?;
        shape.keep_spare();
        *next = next.take().or_else(|| items.next());
        Ok((rest, false))
    }

    fn takes_rows(&mut self) -> bool {
        if let Some(printer) = self.run_printer() {
            return printer.prints_rows_alike();
        }
        // The layouts and stamps of a template must be sure to get numbers.
        self.takes_runs()
            && self.state.layouts.defined().max(self.state.names.stamps()) + MAX_STEPS <= tag::MAX_TABLE
    }

    /// Writes the `first` of `len` elements and the rows behind it, and gives the array for those that are left.
    fn write_rows(
        &mut self,
        shape: &Shape,
        len: usize,
        first: First<'_>,
        fill: Fill<'_>,
    ) -> Result<Items<'_>> {
        if self.has_sink() {
            return self.print_rows(shape, len, first, fill);
        }
        let mut run = self.open_rows(shape, len);
        run.rows = in_blocks(shape, len, |room| {
            let filled = fill(self.out.room(room));
            self.out.advance(filled);
            filled
        });
        self.close_rows(&run, shape, first)
    }

    /// The same in JSON, where the template is the text of the first element.
    fn print_rows(
        &mut self,
        shape: &Shape,
        len: usize,
        first: First<'_>,
        fill: Fill<'_>,
    ) -> Result<Items<'_>> {
        let mut items = self.seq(Some(len))?;
        let start = items.writer.printer().map_or(0, |printer| printer.out.len());
        items.template(shape.columns(), first)?;
        let State { destination: Destination::Json(printer), template, .. } = &mut *items.writer.state else {
            return Err(changed());
        };
        let text = printer.first_row(start, shape.columns(), shape.first_row());
        let rows = in_blocks(shape, len, |room| {
            let block = template.block.room(room);
            let filled = fill(block);
            printer.rows(&text, block[..filled].chunks_exact(shape.stride()));
            filled
        });
        items.count(rows - 1);
        Ok(items)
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
    fn close_rows(&mut self, run: &Run, shape: &Shape, first: First<'_>) -> Result<Items<'_>> {
        self.state.template.run_start = run.start;
        let mut columns = [Column::default(); MAX_STEPS];
        let columns = &mut columns[..shape.columns().len()];
        columns.copy_from_slice(shape.columns());
        if self.numbers == Numbers::Narrow {
            let stride = narrow(&mut self.out, run.first_row, shape.columns(), columns, true);
            self.out.written_mut()[run.start + 1] = stride as u8;
        }
        if run.rows != run.len {
            let mut count = Output::default();
            count.varint(run.rows as u64);
            self.out.replace(run.start + 2..run.first_row, count.written());
        }
        self.out.varint(run.len.checked_sub(run.rows).ok_or_else(|| wrong_length(run.len))? as u64);

        let template = self.out.len();
        let mut items = self.items_behind_rows(run.start, run.len)?;
        items.template(columns, first)?;
        let writer = &mut *items.writer;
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
        match self.printer() {
            Some(printer) => printer.column(),
            None => self.out.number(tag::COLUMN, u16::from_le_bytes([kind, offset]).into(), 2),
        }
        Ok(())
    }
}

impl Items<'_> {
    /// Adds the `first` element, with these `columns` in place of its numbers.
    fn template(&mut self, columns: &[Column], first: First<'_>) -> Result<()> {
        let to_come = &mut self.writer.state.template.columns;
        to_come.clear();
        to_come.extend(columns.iter().rev());
        let numbers = std::mem::replace(&mut self.writer.numbers, Numbers::Columns);
        let written = self.item(first);
        self.writer.numbers = numbers;
        written?;
        if self.writer.state.template.columns.is_empty() { Ok(()) } else { Err(changed()) }
    }
}

#[cold]
fn changed() -> Error {
    Error::data("an element of a sequence gave other data when it was serialized again")
}
