//! The quick way to read a row of a typed run: a deserializer that only follows the parsed template.
//!
//! It serves what the reader has already found to fit, and declines all else. The row is then read again by
//! the reader, which alone gives errors.

use std::fmt::Display;
use std::mem::needs_drop;

use serde::de::{self, Deserialize, DeserializeSeed, Deserializer, SeqAccess, Visitor};

use super::handover::ReaderMark;
use crate::binary::{Part, tag};
use crate::identify::is_type;
use crate::markers::MARKED_ROW;

/// Any number at any offset that a byte can give lies within this many bytes.
const WINDOW: usize = 256 + 8;

/// Whether a `T` may be made of nothing but numbers. Nothing else is compiled for cells.
pub(crate) const fn may_be_row<T>() -> bool {
    !needs_drop::<T>() && size_of::<T>() <= 2 * WINDOW
}

/// Whether `D` may be a [`Cell`]. Any other that passes is buffered, which is right too.
pub(crate) const fn looks_like_cell<'de, D: Deserializer<'de>>() -> bool {
    size_of::<D>() == size_of::<Cell<'_>>() && needs_drop::<D>() && size_of::<D::Error>() == 0
}

#[inline]
pub(crate) fn is_cell<D>() -> bool {
    is_type::<D, Cell<'static>>()
}

#[derive(Debug, thiserror::Error)]
#[error("the row must be read by its tags")]
pub struct Declined;

impl de::Error for Declined {
    #[inline]
    fn custom<T: Display>(_: T) -> Self {
        Self
    }
}

struct Row<'r> {
    window: &'r [u8; WINDOW],
    parts: &'r [Part],
    /// Set even if the type swallows the error.
    is_declined: std::cell::Cell<bool>,
}

/// Gives `read` the row that `ahead` begins with.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn read_row<T>(
    ahead: &[u8],
    parts: &[Part],
    read: impl FnOnce(Cell<'_>) -> Result<T, Declined>,
) -> Option<T> {
    let padded;
    let window = match ahead.first_chunk() {
        Some(window) => window,
        None => {
            padded = pad(ahead);
            &padded
        }
    };
    let row = Row { window, parts, is_declined: false.into() };
    match read(Cell(&row, parts.first()?, ReaderMark)) {
        Ok(value) if !row.is_declined.get() => Some(value),
        _ => None,
    }
}

#[cold]
fn pad(rest: &[u8]) -> [u8; WINDOW] {
    let mut padded = [0; WINDOW];
    padded[..rest.len()].copy_from_slice(rest);
    padded
}

/// Tells the compiler that the branch which calls it is seldom taken.
#[cold]
#[inline]
pub(crate) fn rarely() {}

/// One value of a row.
pub struct Cell<'r>(&'r Row<'r>, &'r Part, ReaderMark);

impl Cell<'_> {
    #[inline]
    fn decline<T>(&self) -> Result<T, Declined> {
        rarely();
        self.0.is_declined.set(true);
        Err(Declined)
    }

    /// The bytes from this column on, if every number in it fits the primitive with this tag.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn bytes<const WIDTH: usize>(&self, primitive: u8) -> Result<[u8; WIDTH], Declined> {
        match self.0.window[self.1.offset.into()..].first_chunk() {
            Some(bytes) if self.1.fits & 1 << primitive != 0 => Ok(*bytes),
            _ => self.decline(),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn integer(&self, primitive: u8) -> Result<u64, Declined> {
        let bits = u64::from_le_bytes(self.bytes(primitive)?) & self.1.mask;
        Ok(if tag::is_signed(primitive) { (bits ^ self.1.sign).wrapping_sub(self.1.sign) } else { bits })
    }

    /// Shows the values that it holds, if it is what was asked for.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn visit_children<'de, V: Visitor<'de>>(
        self,
        is_asked_for: bool,
        len: usize,
        visitor: V,
    ) -> Result<V::Value, Declined> {
        let first = usize::from(self.1.first_child);
        let is_asked_for = is_asked_for && usize::from(self.1.children) == len;
        let Some(parts) = self.0.parts.get(first..first + len).filter(|_| is_asked_for) else {
            return self.decline();
        };
        let mut children = Children { row: self.0, parts, read: 0 };
        match visitor.visit_seq(&mut children) {
            Ok(value) if children.read == len => Ok(value),
            _ => self.decline(),
        }
    }
}

macro_rules! numbers {
    ($($method:ident => $visit:ident(|$cell:ident| $number:expr),)*) => {$(
        #[cfg_attr(not(debug_assertions), inline(always))]
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Declined> {
            let $cell = self;
            visitor.$visit($number)
        }
    )*};
}

type Name = &'static str;

impl<'de> Deserializer<'de> for Cell<'_> {
    type Error = Declined;

    #[inline]
    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Declined> {
        self.decline()
    }

    numbers! {
        deserialize_u8 => visit_u8(|cell| u8::from_le_bytes(cell.bytes(tag::U8)?)),
        deserialize_i8 => visit_i8(|cell| i8::from_le_bytes(cell.bytes(tag::I8)?)),
        deserialize_u16 => visit_u16(|cell| cell.integer(tag::U16)? as u16),
        deserialize_i16 => visit_i16(|cell| cell.integer(tag::I16)? as i16),
        deserialize_u32 => visit_u32(|cell| cell.integer(tag::U32)? as u32),
        deserialize_i32 => visit_i32(|cell| cell.integer(tag::I32)? as i32),
        deserialize_u64 => visit_u64(|cell| cell.integer(tag::U64)?),
        deserialize_i64 => visit_i64(|cell| cell.integer(tag::I64)? as i64),
        deserialize_f32 => visit_f32(|cell| f32::from_le_bytes(cell.bytes(tag::F32)?)),
        deserialize_f64 => visit_f64(|cell| f64::from_le_bytes(cell.bytes(tag::F64)?)),
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Declined> {
        match self.bytes(tag::BOOL)? {
            [flag @ (0 | 1)] => visitor.visit_bool(flag == 1),
            _ => self.decline(),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: Name,
        visitor: V,
    ) -> Result<V::Value, Declined> {
        // serde_json's raw values only pose as newtypes.
        if name.starts_with('$') { self.decline() } else { visitor.visit_newtype_struct(self) }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn deserialize_tuple<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value, Declined> {
        let is_array = self.1.fits == Part::ARRAY;
        self.visit_children(is_array, len, visitor)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        name: Name,
        len: usize,
        visitor: V,
    ) -> Result<V::Value, Declined> {
        if name != MARKED_ROW {
            return self.deserialize_tuple(len, visitor);
        }
        let (is_owner, children) = (self.1.owner == len, self.1.children.into());
        self.visit_children(is_owner, children, visitor)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: Name,
        fields: &'static [Name],
        visitor: V,
    ) -> Result<V::Value, Declined> {
        let is_asked_for = self.1.visitor == Some(typeid::of::<V>());
        self.visit_children(is_asked_for, fields.len(), visitor)
    }

    serde::forward_to_deserialize_any! {
        i128 u128 char str string bytes byte_buf option unit unit_struct seq map enum identifier ignored_any
    }
}

struct Children<'r> {
    row: &'r Row<'r>,
    parts: &'r [Part],
    read: usize,
}

// On the reference, since serde's own impl for `&mut A` does not get inlined.
impl<'de> SeqAccess<'de> for &mut Children<'_> {
    type Error = Declined;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Declined> {
        if const { may_be_row::<S::Value>() }
            && let Some(part) = self.parts.get(self.read)
        {
            self.read += 1;
            return seed.deserialize(Cell(self.row, part, ReaderMark)).map(Some);
        }
        // What a missing element means is for the reader to say.
        rarely();
        self.row.is_declined.set(true);
        Err(Declined)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn next_element<T: Deserialize<'de>>(&mut self) -> Result<Option<T>, Declined> {
        self.next_element_seed(std::marker::PhantomData)
    }

    #[inline]
    fn size_hint(&self) -> Option<usize> {
        Some(self.parts.len() - self.read)
    }
}
