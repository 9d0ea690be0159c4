//! The quick way to read a row of a typed run: a deserializer that only follows the parsed template.
//!
//! It serves what the reader has already found to fit, and declines all else. The row is then read again by
//! the reader, which alone gives errors.

use std::any::TypeId;
use std::fmt::Display;
use std::mem::needs_drop;

use serde::de::value::U128Deserializer;
use serde::de::{self, Deserialize, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

use super::handover::ReaderMark;
use crate::binary::{MAX_PARTS, Part, Parts, tag};
use crate::hint::rarely;
use crate::identify::is_type;
use crate::markers::MARKED_ROW;

/// Any number at any offset that a byte can give lies within this many bytes.
pub(super) const WINDOW: usize = 256 + 8;

/// Whether a `T` may be made of nothing but numbers. Nothing else is compiled for cells.
pub(crate) const fn may_be_row<T>() -> bool {
    !needs_drop::<T>() && size_of::<T>() <= 2 * WINDOW
}

/// Whether `D` may be a [`Cell`]. Any other that passes is buffered, which is right too.
pub(crate) const fn looks_like_cell<'de, D: Deserializer<'de>>() -> bool {
    size_of::<D>() == size_of::<usize>() && needs_drop::<D>() && size_of::<D::Error>() == 0
}

#[inline]
pub(crate) fn is_cell<D>() -> bool {
    is_type::<D, Cell<'static, 'static>>()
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

/// What a cell needs of a template.
#[derive(Clone, Copy)]
pub(super) struct Known<'t> {
    pub parts: &'t Parts,
    pub visitors: &'t [TypeId],
}

pub(super) struct Row<'r> {
    window: &'r [u8; WINDOW],
    known: Known<'r>,
    /// The place of the first part that it has, and how many it has taken. The count folds to a constant.
    first: usize,
    taken: usize,
    /// How many values are left in the innermost struct or tuple.
    left: usize,
    /// Set even if the type swallows the error.
    is_declined: bool,
    /// The length of a row, once a cell has served one by this template. Else, and inside a row, it is 0.
    served_stride: u8,
}

impl<'r> Row<'r> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn new(window: &'r [u8; WINDOW], known: Known<'r>, served_stride: u8) -> Self {
        Self { window, known, first: 0, taken: 0, left: 0, is_declined: false, served_stride }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn cell(&mut self) -> Cell<'_, 'r> {
        Cell(self, ReaderMark)
    }

    /// Whether a value that has been made of its cell is the row's.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn is_read(&self) -> bool {
        !self.is_declined && self.taken != 0
    }
}

/// The next value of a row.
pub struct Cell<'c, 'r>(&'c mut Row<'r>, ReaderMark);

impl<'r> Row<'r> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn decline<T>(&mut self) -> Result<T, Declined> {
        rarely();
        self.is_declined = true;
        Err(Declined)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn take(&mut self) -> &'r Part {
        self.taken += 1;
        &self.known.parts[self.first % MAX_PARTS + (self.taken - 1) % MAX_PARTS]
    }

    /// Takes a column and gives the bytes from it on, if all its numbers fit the primitive with this tag.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn column<const WIDTH: usize>(&mut self, primitive: u8) -> Result<(&'r Part, [u8; WIDTH]), Declined> {
        let part = self.take();
        match self.window[part.offset.into()..].first_chunk() {
            Some(bytes) if part.fits & 1 << primitive != 0 => Ok((part, *bytes)),
            _ => self.decline(),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn integer(&mut self, primitive: u8) -> Result<u64, Declined> {
        let (part, bytes) = self.column(primitive)?;
        let (bits, sign) = (u64::from_le_bytes(bytes) & part.word, u64::from(part.sign));
        Ok(if tag::is_signed(primitive) { (bits ^ sign).wrapping_sub(sign) } else { bits })
    }

    /// Shows the next `len` values, if what holds them is what was asked for.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn visit<'de, V: Visitor<'de>>(
        &mut self,
        is_asked_for: bool,
        len: usize,
        visitor: V,
    ) -> Result<V::Value, Declined> {
        if !is_asked_for {
            return self.decline();
        }
        self.within(
            len,
            #[cfg_attr(not(debug_assertions), inline(always))]
            |children| visitor.visit_seq(children),
        )
    }

    /// Shows a marked struct that has the next `len` values.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn visit_marked<'de, V: Visitor<'de>>(
        &mut self,
        part: MarkedPart,
        len: u8,
        visitor: V,
    ) -> Result<V::Value, Declined> {
        self.within(
            len.into(),
            #[cfg_attr(not(debug_assertions), inline(always))]
            |children| visitor.visit_map(Marked { part, children }),
        )
    }

    /// Requires that `read` takes just the next `len` values.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn within<T>(
        &mut self,
        len: usize,
        read: impl FnOnce(Children<'_, 'r>) -> Result<T, Declined>,
    ) -> Result<T, Declined> {
        // A row of their own, so that their places are constants even where their holder is not inlined.
        let mut inner =
            Row { first: self.first + self.taken, left: len, ..Row::new(self.window, self.known, 0) };
        match read(Children(&mut inner)) {
            Ok(value) if inner.left == 0 && !inner.is_declined => {
                self.taken += inner.taken;
                Ok(value)
            }
            _ => self.decline(),
        }
    }
}

macro_rules! numbers {
    ($($method:ident => $visit:ident(|$cell:ident| $number:expr),)*) => {$(
        #[cfg_attr(not(debug_assertions), inline(always))]
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Declined> {
            let $cell = &mut *self.0;
            visitor.$visit($number)
        }
    )*};
}

type Name = &'static str;

impl<'de> Deserializer<'de> for Cell<'_, '_> {
    type Error = Declined;

    #[inline]
    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Declined> {
        self.0.decline()
    }

    numbers! {
        deserialize_u8 => visit_u8(|cell| u8::from_le_bytes(cell.column(tag::U8)?.1)),
        deserialize_i8 => visit_i8(|cell| i8::from_le_bytes(cell.column(tag::I8)?.1)),
        deserialize_u16 => visit_u16(|cell| cell.integer(tag::U16)? as u16),
        deserialize_i16 => visit_i16(|cell| cell.integer(tag::I16)? as i16),
        deserialize_u32 => visit_u32(|cell| cell.integer(tag::U32)? as u32),
        deserialize_i32 => visit_i32(|cell| cell.integer(tag::I32)? as i32),
        deserialize_u64 => visit_u64(|cell| cell.integer(tag::U64)?),
        deserialize_i64 => visit_i64(|cell| cell.integer(tag::I64)? as i64),
        deserialize_f32 => visit_f32(|cell| f32::from_le_bytes(cell.column(tag::F32)?.1)),
        deserialize_f64 => visit_f64(|cell| f64::from_le_bytes(cell.column(tag::F64)?.1)),
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Declined> {
        match self.0.column(tag::BOOL)?.1 {
            [flag @ (0 | 1)] => visitor.visit_bool(flag == 1),
            _ => self.0.decline(),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: Name,
        visitor: V,
    ) -> Result<V::Value, Declined> {
        // serde_json's raw values only pose as newtypes.
        if name.starts_with('$') { self.0.decline() } else { visitor.visit_newtype_struct(self) }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn deserialize_tuple<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value, Declined> {
        let part = self.0.take();
        self.0.visit(part.fits == Part::ARRAY && usize::from(part.len) == len, len, visitor)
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
        let (part, served_stride) = (self.0.take(), self.0.served_stride);
        let current = MarkedPart { is_changed: false, served_stride, version: 0, holes: 0 };
        match part.fits {
            Part::MARKED if part.word == len as u64 => self.0.visit_marked(current, part.len, visitor),
            Part::CHANGED if part.word == len as u64 => {
                let Part { sign: version, word: holes, .. } = *self.0.take();
                self.0.visit_marked(
                    MarkedPart { is_changed: true, version, holes, ..current },
                    part.len,
                    visitor,
                )
            }
            _ => self.0.decline(),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: Name,
        fields: &'static [Name],
        visitor: V,
    ) -> Result<V::Value, Declined> {
        let part = self.0.take();
        let is_known = self.0.known.visitors.get(part.word as usize) == Some(&typeid::of::<V>());
        self.0.visit(part.fits == Part::PLAIN && is_known, fields.len(), visitor)
    }

    serde::forward_to_deserialize_any! {
        i128 u128 char str string bytes byte_buf option unit unit_struct seq map enum identifier ignored_any
    }
}

struct Children<'c, 'r>(&'c mut Row<'r>);

impl<'de> SeqAccess<'de> for Children<'_, '_> {
    type Error = Declined;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Declined> {
        if const { may_be_row::<S::Value>() } && self.0.left > 0 {
            let before = self.0.taken;
            self.0.left -= 1;
            let value = seed.deserialize(Cell(self.0, ReaderMark))?;
            // A type that asks for nothing would leave its value to the next.
            return if self.0.taken == before { self.0.decline() } else { Ok(Some(value)) };
        }
        // What a missing element means is for the reader to say.
        self.0.decline()
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn next_element<T: Deserialize<'de>>(&mut self) -> Result<Option<T>, Declined> {
        self.next_element_seed(std::marker::PhantomData)
    }

    #[inline]
    fn size_hint(&self) -> Option<usize> {
        Some(self.0.left)
    }
}

/// What a marked struct is told of its place in a row.
#[derive(Clone, Copy)]
pub(crate) struct MarkedPart {
    /// It is old, or lacks fields. Only then does it have a version and holes.
    pub is_changed: bool,
    /// The length of a row, if the struct is all of it and has read an earlier one by this template. Else 0.
    pub served_stride: u8,
    pub version: u32,
    pub holes: u64,
}

impl MarkedPart {
    /// serde has no other way to pass it.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn bits(self) -> u128 {
        let high =
            u64::from(self.is_changed) << 40 | u64::from(self.served_stride) << 32 | u64::from(self.version);
        u128::from(high) << 64 | u128::from(self.holes)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn from_bits(bits: u128) -> Self {
        let high = (bits >> 64) as u64;
        Self {
            is_changed: high >> 40 != 0,
            served_stride: (high >> 32) as u8,
            version: high as u32,
            holes: bits as u64,
        }
    }
}

/// A marked struct as a map. Its one key has the bits of its [`MarkedPart`], and its value the fields.
struct Marked<'c, 'r> {
    part: MarkedPart,
    children: Children<'c, 'r>,
}

impl<'de> MapAccess<'de> for Marked<'_, '_> {
    type Error = Declined;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>, Declined> {
        seed.deserialize(U128Deserializer::new(self.part.bits())).map(Some)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, Declined> {
        seed.deserialize(Children(self.children.0))
    }
}

/// The fields of a marked struct, one by one. If it has been told a `served_stride` it is the whole row, and may ask for
/// the bytes of that instead.
impl<'de> Deserializer<'de> for Children<'_, '_> {
    type Error = Declined;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Declined> {
        visitor.visit_seq(self)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn deserialize_bytes<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Declined> {
        self.0.left = 0;
        visitor.visit_bytes(self.0.window)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string byte_buf option unit unit_struct
        newtype_struct seq tuple tuple_struct map struct enum identifier ignored_any
    }
}
