//! Walking the elements of arrays and runs.

use serde::de::{self, DeserializeSeed, Expected, SeqAccess, Unexpected, Visitor};

use super::scalar::{Hint, fit};
use super::{Place, Reader};
use crate::binary::{Token, number_from, tag};
use crate::error::{Error, Result};
use crate::session;

pub(crate) const DOTNET_HINT: &str =
    "this looks like a .NET document, which loads with Settings::dotnet(true)";

/// An array whose opening token has been taken.
#[derive(Clone, Copy)]
pub(crate) enum Elements<'a> {
    /// With its length, unless an end tag closes it.
    Tagged(Option<usize>),
    /// The elements' tag, and all their payloads.
    Run(u8, &'a [u8]),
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
            matches!(tag, tag::ARRAY | tag::START_ARRAY | tag::RUN | tag::BYTES | tag::SIZED_ARRAY)
                || tag::ARRAYS.number(tag).is_some()
        })
    }

    /// Opens the next value as an array. Only a collection has no `len`, and may do without its elements.
    pub(crate) fn elements(&mut self, len: Option<usize>, expected: &dyn Expected) -> Result<Elements<'a>> {
        if self.is_blank() || (len.is_none() && self.cuts()?) {
            return Ok(Elements::Tagged(Some(len.unwrap_or(0))));
        }
        if let Place::View(view) = &self.place
            && self.markers_in(view)?.values.is_some()
        {
            return Err(<Error as de::Error>::invalid_type(Unexpected::Map, expected).with_hint(DOTNET_HINT));
        }
        match self.token()? {
            Token::Array(len) => Ok(Elements::Tagged(len)),
            Token::Run(element, bytes) => Ok(Elements::Run(element, bytes)),
            Token::Bytes(bytes) => Ok(Elements::Run(tag::U8, bytes)),
            token => Err(token.mismatch(expected)),
        }
    }

    /// A document of the numbers of a run with their tags, so that any type can read them, and their count.
    pub(crate) fn with_tags(&self, run: Elements<'_>) -> (std::rc::Rc<super::Document>, usize) {
        let mut tagged = crate::binary::Output::default();
        let len = run.numbers().inspect(|number| tagged.any_number(*number)).count();
        (self.document.derive(tagged.into_bytes()), len)
    }

    /// Calls `read` for each element, until that returns false. Gives how many it read.
    pub(crate) fn each_element(
        &mut self,
        elements: Elements<'_>,
        read: &mut dyn FnMut(usize, &mut Reader<'_, 'de>) -> Result<bool>,
    ) -> Result<usize> {
        let Elements::Tagged(len) = elements else {
            let (document, len) = self.with_tags(elements);
            return self.within(&document).each_element(Elements::Tagged(Some(len)), read);
        };
        let inside = self.inside(crate::limits::Depth::enter)?;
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
    fields: &'static [&'static str],
}

impl<'r, 'a, 'de> Items<'r, 'a, 'de> {
    #[inline]
    pub fn new(reader: &'r mut Reader<'a, 'de>, len: Option<usize>, fields: &'static [&'static str]) -> Self {
        Self { reader, len: len.unwrap_or(0), read: 0, is_open: len.is_none(), fields }
    }

    /// Moves to the next element, if there is one.
    #[inline]
    pub fn advance(&mut self) -> bool {
        if self.read == self.len {
            self.is_open = self.is_open && !self.reader.input.eat(tag::END_ARRAY);
            if !self.is_open {
                return false;
            }
            self.len += 1;
        }
        self.read += 1;
        true
    }

    #[inline]
    pub fn end(mut self) -> Result<()> {
        if self.advance() { Err(Error::too_many_elements(self.read - 1)) } else { Ok(()) }
    }

    /// Adds the current element, which begins at `start`, to an error.
    #[inline]
    pub fn locate(&self, error: Error, start: usize) -> Error {
        locate(self.reader, error, self.fields, self.read - 1, start)
    }
}

#[cold]
fn locate(reader: &Reader<'_, '_>, error: Error, fields: &[&str], index: usize, start: usize) -> Error {
    let error = reader.locate(error, start);
    match fields.get(index) {
        Some(field) => session::under_key(error, field),
        None => session::under_index(error, index),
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

/// The numbers of a run.
pub(super) struct Run<'r, 'a, 'de> {
    reader: &'r Reader<'a, 'de>,
    element: u8,
    width: usize,
    rest: &'a [u8],
    all: &'a [u8],
}

impl<'r, 'a, 'de> Run<'r, 'a, 'de> {
    #[inline(never)]
    pub fn visit<V: Visitor<'de>>(
        reader: &'r Reader<'a, 'de>,
        element: u8,
        all: &'a [u8],
        visitor: V,
    ) -> Result<V::Value> {
        { reader.depth }.enter()?;
        let mut run = Self { reader, element, width: tag::width(element).unwrap_or(8), rest: all, all };
        let value = visitor.visit_seq(&mut run)?;
        if run.rest.is_empty() { Ok(value) } else { Err(Error::too_many_elements(run.taken())) }
    }

    fn taken(&self) -> usize {
        (self.all.len() - self.rest.len()) / self.width
    }
}

impl<'de> SeqAccess<'de> for &mut Run<'_, '_, 'de> {
    type Error = Error;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<Option<T::Value>> {
        let Some(bytes) = self.rest.split_off(..self.width) else { return Ok(None) };
        match seed.deserialize(Element::new(&RunNumber {
            tag: self.element,
            bytes,
            options: 0,
            load: self.reader.load,
        })) {
            Ok(value) => Ok(Some(value)),
            Err(error) => {
                Err(locate(self.reader, error, &[], self.taken() - 1, self.reader.input.offset_of(bytes)))
            }
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn next_element<T: de::Deserialize<'de>>(&mut self) -> Result<Option<T>> {
        self.next_element_seed(std::marker::PhantomData)
    }

    #[inline]
    fn size_hint(&self) -> Option<usize> {
        Some(self.rest.len() / self.width)
    }
}

struct RunNumber<'a> {
    tag: u8,
    bytes: &'a [u8],
    options: u8,
    load: &'a super::Load,
}

/// One number of a run, as a deserializer.
struct Element<'a>(&'a RunNumber<'a>, super::handover::ReaderMark);

impl<'a> Element<'a> {
    #[inline]
    fn new(number: &'a RunNumber<'a>) -> Self {
        Self(number, super::handover::ReaderMark)
    }

    fn number(&self) -> crate::value::Number {
        number_from(self.0.tag, self.0.bytes)
    }
}

macro_rules! numbers {
    ($($method:ident: $tag:ident $type:ty => $visit:ident else $hint:ident,)*) => {$(
        #[inline]
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            match self.0.bytes.first_chunk() {
                Some(bytes) if self.0.tag == tag::$tag => visitor.$visit(<$type>::from_le_bytes(*bytes)),
                _ if Hint::$hint == Hint::Integer && self.0.load.is_trying() => self.number().visit(visitor),
                _ => fit(self.number(), Hint::$hint)?.visit(visitor),
            }
        }
    )*};
}

macro_rules! not_a_number {
    ($($method:ident($($argument:ty),*))*) => {$(
        fn $method<V: Visitor<'de>>(self, $(_: $argument,)* visitor: V) -> Result<V::Value> {
            Err(Token::Number(self.number()).mismatch(&visitor))
        }
    )*};
}

impl<'de> de::Deserializer<'de> for Element<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.number().visit(visitor)
    }

    numbers! {
        deserialize_u8: U8 u8 => visit_u8 else Integer, deserialize_u16: U16 u16 => visit_u16 else Integer,
        deserialize_u32: U32 u32 => visit_u32 else Integer, deserialize_u64: U64 u64 => visit_u64 else Integer,
        deserialize_i8: I8 i8 => visit_i8 else Integer, deserialize_i16: I16 i16 => visit_i16 else Integer,
        deserialize_i32: I32 i32 => visit_i32 else Integer, deserialize_i64: I64 i64 => visit_i64 else Integer,
        deserialize_f32: F32 f32 => visit_f32 else F32, deserialize_f64: F64 f64 => visit_f64 else F64,
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        // A type such as `struct List(Option<Box<List>>)` would ask without end.
        let options = self.0.options.checked_add(1).ok_or_else(|| Error::data("options nest without end"))?;
        visitor.visit_some(Element::new(&RunNumber { options, ..*self.0 }))
    }

    #[inline]
    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &'static str, visitor: V) -> Result<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    not_a_number! {
        deserialize_seq() deserialize_map() deserialize_tuple(usize) deserialize_tuple_struct(&'static str, usize)
        deserialize_struct(&'static str, &'static [&'static str])
        deserialize_enum(&'static str, &'static [&'static str])
    }

    serde::forward_to_deserialize_any! {
        bool i128 u128 char str string bytes byte_buf unit unit_struct identifier ignored_any
    }
}
