//! Walking the elements of arrays and runs.

use serde::de::{self, DeserializeSeed, Expected, SeqAccess};

use super::{NOWHERE, Reader};
use crate::binary::{Rows, Token, number_from, tag};
use crate::error::{Error, Result};
use crate::limits::Depth;
use crate::session;

type Names = &'static [&'static str];

/// An array whose opening token has been taken.
#[derive(Clone, Copy)]
pub(crate) enum Elements<'a> {
    /// With its length, unless an end tag closes it.
    Tagged(Option<usize>),
    /// The elements' tag, and all their payloads.
    Run(u8, &'a [u8]),
    Rows(Rows),
}

impl<'a, 'de> Reader<'a, 'de> {
    /// Takes the next tag if it plainly opens an array that is not a run, and gives its length.
    #[inline]
    pub(crate) fn try_array(&mut self) -> Option<usize> {
        if self.load.is_cutting() { None } else { self.input.short(tag::ARRAYS) }
    }

    /// Whether the next value is an array with no markers around it.
    #[inline]
    pub(crate) fn is_at_array(&self) -> bool {
        self.input.peek().is_some_and(|tag| {
            matches!(
                tag,
                tag::ARRAY | tag::START_ARRAY | tag::RUN | tag::ROWS | tag::BYTES | tag::SIZED_ARRAY
            ) || tag::ARRAYS.number(tag).is_some()
        })
    }

    /// Opens the next value as an array. Only a collection has no `len`, and may do without its elements.
    pub(crate) fn elements(&mut self, len: Option<usize>, expected: &dyn Expected) -> Result<Elements<'a>> {
        if self.is_blank() || (len.is_none() && self.cuts()?) {
            return Ok(Elements::Tagged(Some(len.unwrap_or(0))));
        }
        if self.input.eat_transcoded_array() {
            return Ok(Elements::Tagged(None));
        }
        match self.token()? {
            Token::Array(len) => Ok(Elements::Tagged(len)),
            Token::Run(element, bytes) => Ok(Elements::Run(element, bytes)),
            Token::Rows(rows) => Ok(Elements::Rows(rows)),
            Token::Bytes(bytes) => Ok(Elements::Run(tag::U8, bytes)),
            token => Err(self.hint_at_payload(token.mismatch(expected))),
        }
    }

    /// Calls `read` for each element, until that returns false. Gives how many it read.
    pub(crate) fn each_element(
        &mut self,
        elements: Elements<'_>,
        read: &mut dyn FnMut(usize, &mut Reader<'_, 'de>) -> Result<bool>,
    ) -> Result<usize> {
        let Elements::Tagged(len) = elements else {
            let mut index = 0;
            self.read_run(elements, &mut |mut run| {
                let mut is_read = true;
                while is_read && run.next(&mut |reader| read(index, reader).map(|read| is_read = read))? {
                    index += 1;
                }
                if is_read { Ok(()) } else { Err(Error::too_many_elements(index - 1)) }
            })?;
            return Ok(index);
        };
        let inside = self.inside(Depth::enter)?;
        let mut items = Items::new(inside.reader, len, &[]);
        while items.advance() {
            let (index, start) = (items.read - 1, items.reader.offset());
            if !read(index, items.reader).map_err(|error| items.locate(error, start))? {
                return Err(Error::too_many_elements(index));
            }
        }
        Ok(items.read)
    }
}

impl<'a> Elements<'a> {
    /// The numbers of a run.
    pub fn numbers(self) -> impl Iterator<Item = crate::value::Number> + 'a {
        let (element, bytes) =
            if let Self::Run(element, bytes) = self { (element, bytes) } else { (tag::U8, &[][..]) };
        bytes.chunks_exact(tag::width(element).unwrap_or(8)).map(move |payload| number_from(element, payload))
    }
}

/// The elements of an array, or the fields of a record that is read by position.
pub(crate) struct Items<'r, 'a, 'de> {
    pub reader: &'r mut Reader<'a, 'de>,
    len: usize,
    read: usize,
    /// An end tag is still to come.
    is_open: bool,
    /// In an open array, the offset of the element that was given out last.
    last_start: usize,
    fields: Names,
}

impl<'r, 'a, 'de> Items<'r, 'a, 'de> {
    #[inline]
    pub fn new(reader: &'r mut Reader<'a, 'de>, len: Option<usize>, fields: Names) -> Self {
        Self { reader, len: len.unwrap_or(0), read: 0, is_open: len.is_none(), last_start: NOWHERE, fields }
    }

    /// Moves to the next element, if there is one.
    #[inline]
    pub fn advance(&mut self) -> bool {
        if self.read == self.len {
            self.is_open = self.is_open && goes_on(self.reader, self.last_start);
            if !self.is_open {
                return false;
            }
            (self.len, self.last_start) = (self.len + 1, self.reader.offset());
        }
        self.read += 1;
        true
    }

    /// Fails if an element is left.
    #[inline]
    pub fn end(&mut self) -> Result<()> {
        if self.advance() { Err(too_many(self.reader, self.read - 1)) } else { Ok(()) }
    }

    /// Adds the current element, which begins at `start`, to an error, and passes it if none of it was read.
    #[inline]
    pub fn locate(&mut self, error: Error, start: usize) -> Error {
        locate(self.reader, error, self.fields, self.read - 1, start)
    }
}

/// Whether an open array has another element. If not, takes its end tag.
#[inline(never)]
fn goes_on(reader: &mut Reader<'_, '_>, last_start: usize) -> bool {
    // A `Deserialize` that neither asks nor drops its deserializer would be given the same element for ever.
    if reader.offset() == last_start {
        reader.pass_again(reader.input.rest);
    }
    !reader.input.eat(tag::END_ARRAY) && !reader.has_run_out()
}

/// The error for the element behind the `read` ones, which is passed.
#[cold]
fn too_many(reader: &mut Reader<'_, '_>, read: usize) -> Error {
    reader.pass_again(reader.input.rest);
    Error::too_many_elements(read)
}

#[cold]
fn locate(reader: &mut Reader<'_, '_>, error: Error, fields: &[&str], index: usize, start: usize) -> Error {
    let error = reader.locate(error, start);
    reader.pass_if_unread(reader.input.at(start).rest);
    match fields.get(index) {
        Some(field) => session::under_key(error, field),
        None => session::under_index(error, index),
    }
}

/// Items that have been entered for a visitor. When dropped, it passes those that a failure has left, and restores the
/// depth. Doing so in any other way would cost a copy of the value read.
pub(super) struct VisitedItems<'r, 'a, 'de> {
    pub items: Items<'r, 'a, 'de>,
    outer: Depth,
}

impl<'r, 'a, 'de> VisitedItems<'r, 'a, 'de> {
    #[inline]
    pub fn enter(reader: &'r mut Reader<'a, 'de>, len: Option<usize>, fields: Names) -> Result<Self> {
        let outer = reader.descend(Depth::enter)?;
        Ok(Self { items: Items::new(reader, len, fields), outer })
    }
}

impl Drop for VisitedItems<'_, '_, '_> {
    #[inline]
    fn drop(&mut self) {
        let Items { reader, len, read, is_open, .. } = &mut self.items;
        if read != len || *is_open {
            pass_elements(reader, *len - *read, *is_open);
        }
        reader.depth = self.outer;
    }
}

/// Passes `count` elements, and if the array `is_open` any more up to its end tag.
#[cold]
fn pass_elements(reader: &mut Reader<'_, '_>, count: usize, is_open: bool) {
    let mut items = Items { is_open, ..Items::new(reader, Some(count), &[]) };
    while items.advance() && !items.reader.input.rest.is_empty() {
        items.reader.pass_again(items.reader.input.rest);
    }
}

// On the reference, since serde's own impl for `&mut A` does not get inlined.
impl<'de> SeqAccess<'de> for &mut Items<'_, '_, 'de> {
    type Error = Error;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<Option<T::Value>> {
        if !self.advance() {
            return Ok(None);
        }
        let rest = self.reader.input.rest;
        match seed.deserialize(self.reader.source()) {
            Ok(value) => Ok(Some(value)),
            Err(error) => Err(self.locate(error, self.reader.input.offset_of(rest))),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn next_element<T: de::Deserialize<'de>>(&mut self) -> Result<Option<T>> {
        self.next_element_seed(std::marker::PhantomData)
    }

    #[inline]
    fn size_hint(&self) -> Option<usize> {
        (!self.is_open).then_some(self.len - self.read)
    }
}
