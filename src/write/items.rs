//! Writing sequences and tuples.

use std::any::type_name;

use super::{Destination, Numbers, Site, Writer, under_variant, wrong_length};
use crate::binary::{Encoded, runs, tag};
use crate::error::{Error, Result};
use crate::event::{Collection, Container, Event, VariantName};
use crate::hint::rarely;
use crate::json::Printer;
use crate::limits::Depth;
use crate::session;

/// An array that is being written.
pub struct Items<'w> {
    pub(crate) writer: &'w mut Writer,
    outer: Depth,
    /// Where its tag starts, and where its elements do.
    start: usize,
    body: usize,
    announced: Option<usize>,
    written: usize,
    variant: Option<&'static str>,
}

impl Writer {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn seq(&mut self, len: Option<usize>) -> Result<Items<'_>> {
        self.items(len, || Container::Seq(len))
    }

    /// The same for a collection of the type `C`, so that the graph loader can tell a list from a set.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn seq_of<C: ?Sized>(&mut self, len: Option<usize>) -> Result<Items<'_>> {
        if self.out.is_suspended() {
            self.announce_collection(type_name::<C>());
        }
        self.seq(len)
    }

    #[inline(never)]
    fn announce_collection(&mut self, name: &str) {
        const LISTS: [&str; 4] =
            ["[", "alloc::vec::Vec<", "alloc::collections::vec_deque::", "alloc::collections::linked_list::"];
        let Destination::Other(sink) = &mut self.state.destination else { return };
        let name = name.trim_start_matches('&');
        if LISTS.iter().any(|list| name.starts_with(list)) {
            return sink.expect_collection(Collection::List);
        }
        // The path of a set's iterator names the set too.
        let path = name.split_once('<').map_or(name, |(path, _)| path);
        if ["Set", "::set::", "BinaryHeap"].iter().any(|word| path.contains(word)) {
            sink.expect_collection(Collection::Set);
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn tuple(&mut self, len: usize) -> Result<Items<'_>> {
        self.items(Some(len), || Container::Tuple)
    }

    #[inline]
    pub fn tuple_struct(&mut self, name: &'static str, len: usize) -> Result<Items<'_>> {
        self.items(Some(len), || Container::TupleStruct(name))
    }

    #[inline]
    pub fn tuple_variant(
        &mut self,
        variant: VariantName,
        site: Option<&Site>,
        len: usize,
    ) -> Result<Items<'_>> {
        let is_named = self.begin_variant(&variant, site)?;
        let outer = self.enter(Depth::enter)?;
        let container = || if is_named { Container::Tuple } else { Container::TupleVariant(variant) };
        let items = self.items(Some(len), container)?;
        Ok(Items { outer, variant: Some(variant.name), ..items })
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn items(&mut self, len: Option<usize>, container: impl FnOnce() -> Container) -> Result<Items<'_>> {
        let mut start = self.out.len();
        if !len.and_then(|len| Encoded::short(tag::ARRAYS, len)).is_some_and(|head| self.out.try_put(head)) {
            rarely();
            start = self.open_array(len, &container())?;
        }
        let outer = self.enter(Depth::enter)?;
        Ok(Items {
            body: self.out.len(),
            writer: self,
            outer,
            start,
            announced: len,
            written: 0,
            variant: None,
        })
    }

    /// The array of a run at `start`, which has `len` elements in all.
    pub(super) fn items_behind_rows(&mut self, start: usize, len: usize) -> Result<Items<'_>> {
        let outer = self.enter(Depth::enter)?;
        Ok(Items { writer: self, outer, start, body: start, announced: Some(len), written: 0, variant: None })
    }

    /// Gives the offset of its tag.
    #[inline(never)]
    fn open_array(&mut self, len: Option<usize>, container: &Container) -> Result<usize> {
        if let Some(printer) = self.ready_printer().filter(|_| container.variant().is_none()) {
            printer.open_array();
            return Ok(0);
        }
        self.begin_value("a sequence")?;
        let start = self.out.len();
        match len {
            _ if self.has_sink() => self.emit(Event::Start(*container))?,
            Some(len) => self.out.short(tag::ARRAYS, len),
            None => self.out.push(tag::START_ARRAY),
        }
        Ok(start)
    }

    #[inline(never)]
    fn close_array(&mut self, start: usize, body: usize, announced: Option<usize>, len: usize) -> Result<()> {
        if let Some(announced) = announced.filter(|&announced| announced != len) {
            return Err(wrong_length(announced));
        }
        if self.has_sink() {
            return self.emit(Event::End);
        }
        self.close_binary_array(start, body, announced, len);
        Ok(())
    }

    #[inline(never)]
    fn close_binary_array(&mut self, start: usize, body: usize, announced: Option<usize>, len: usize) {
        let packed = len >= runs::MIN_REPACKED && self.repack(start, body, len);
        if !packed && announced.is_none() {
            self.out.push(tag::END_ARRAY);
        }
    }

    /// Whether the next value can be a run.
    #[inline]
    pub(super) fn takes_runs(&self) -> bool {
        !self.out.is_suspended() && self.numbers != Numbers::Columns
    }

    /// The printer, if the next value goes to it with nothing in front, and is no part of a template.
    #[inline]
    pub(super) fn run_printer(&mut self) -> Option<&mut Printer> {
        if self.numbers == Numbers::Events { self.ready_printer() } else { None }
    }

    /// Whether [`Writer::numbers`] can write the next value.
    #[inline]
    pub(crate) fn takes_numbers(&mut self) -> bool {
        self.takes_runs() || self.run_printer().is_some()
    }

    /// Writes `len` numbers with the tag `element`, given as their bits: as a run, or to the printer.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn numbers(
        &mut self,
        element: u8,
        len: usize,
        mut numbers: impl Iterator<Item = u64>,
    ) -> Result<()> {
        let start = self.out.len();
        { self.depth }.enter()?;
        if self.out.is_suspended() {
            return self.print_numbers(element, len, &mut numbers);
        }
        if !runs::write(&mut self.out, element, len, numbers) {
            return Err(wrong_length(len));
        }
        if self.is_compact() && !matches!(element, tag::F32 | tag::F64) {
            runs::narrow(&mut self.out, start, element, len);
        }
        Ok(())
    }

    #[inline(never)]
    fn print_numbers(
        &mut self,
        element: u8,
        len: usize,
        numbers: &mut dyn Iterator<Item = u64>,
    ) -> Result<()> {
        let printed = self.printer().map_or(0, |printer| printer.numbers(element, numbers));
        if printed == len { Ok(()) } else { Err(wrong_length(len)) }
    }
}

#[cold]
fn under_index(error: Error, index: usize, variant: Option<&str>) -> Error {
    under_variant(session::under_index(error, index), variant)
}

impl Items<'_> {
    /// Counts elements that have been written in another way.
    #[inline]
    pub(crate) fn count(&mut self, elements: usize) {
        self.written += elements;
    }

    /// Adds the next element to the path of an error.
    #[inline]
    pub(super) fn locate(&self, outcome: Result<()>) -> Result<()> {
        outcome.map_err(|error| under_index(error, self.written, self.variant))
    }

    /// Adds the element that `write` writes.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn item(&mut self, write: impl FnOnce(&mut Writer) -> Result<()>) -> Result<()> {
        if let Err(error) = write(self.writer) {
            return Err(under_index(error, self.written, self.variant));
        }
        self.written += 1;
        Ok(())
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn close(&mut self) -> Result<()> {
        self.writer.depth = self.outer;
        if self.announced == Some(self.written)
            && self.written < runs::MIN_REPACKED
            && !self.writer.out.is_suspended()
        {
            return Ok(());
        }
        self.writer.close_array(self.start, self.body, self.announced, self.written)
    }
}
