//! The serializer for the rows of a typed run. It takes numbers, booleans, and structs and tuples of those.
//!
//! Each call is one step. The first row records its steps, and every other row must repeat them exactly.

use std::fmt::Display;
use std::mem::needs_drop;

use serde::ser::{self, Impossible, Serialize, Serializer};

use crate::binary::{Column, tag};
use crate::identify::is_type;
use crate::markers::MARKED_ROW;

pub(super) const MAX_STEPS: usize = 64;

/// Any number at any offset that a byte can give lies within this many bytes.
pub(super) const WINDOW: usize = 256 + 8;

// What a step is, if it is not the tag of a number or the address of a marked type.
const STRUCT: usize = 64;
const TUPLE: usize = 65;

/// What all rows of a run have in common.
pub(super) struct Shape {
    steps: [usize; MAX_STEPS],
    /// For the field of a plain struct, its name.
    names: [&'static str; MAX_STEPS],
    columns: [Column; MAX_STEPS],
    column_count: usize,
    first_row: [u8; WINDOW],
    stride: u8,
}

impl Shape {
    /// The shape of `first`, if that can be a row.
    #[inline]
    pub fn of<T: Serialize>(first: &T) -> Option<Self> {
        let mut shape = Self {
            steps: [0; MAX_STEPS],
            names: [""; MAX_STEPS],
            columns: [Column { kind: 0, offset: 0 }; MAX_STEPS],
            column_count: 0,
            first_row: [0; WINDOW],
            stride: 0,
        };
        let end = first.serialize(Row { target: &mut shape, at: Cursor::default() }).ok()?;
        shape.stride = end.offset;
        // Single numbers have a run of their own, and a reader takes only so many tags for each column.
        let is_number = end.step == 1 && shape.columns[0].kind != tag::BOOL;
        (!is_number && usize::from(end.step) <= 4 * shape.column_count).then_some(shape)
    }

    /// Writes `item` at the start of `window`, and returns whether it has this shape.
    #[inline]
    pub fn fill<T: Serialize>(&self, item: &T, window: &mut [u8; WINDOW]) -> bool {
        item.serialize(Row { target: &mut Filling { shape: self, window }, at: Cursor::default() }).is_ok()
    }

    #[inline]
    pub fn stride(&self) -> usize {
        self.stride.into()
    }

    pub fn columns(&self) -> &[Column] {
        &self.columns[..self.column_count]
    }

    pub fn first_row(&self) -> &[u8] {
        &self.first_row[..self.stride()]
    }
}

/// Whether `S` is the serializer of a row, or an adapter on top of it.
#[inline]
pub(crate) fn is_row<S: Serializer>() -> bool {
    is_type::<S::Error, NoRow>()
}

/// Whether `S` is that of a run's first row.
#[inline]
pub(crate) fn is_first_row<S>() -> bool {
    is_type::<S, Row<'static, Shape>>()
}

/// Says that a value cannot be part of a row.
#[inline]
pub fn no_row<S: Serializer>() -> Result<S::Ok, S::Error> {
    Err(ser::Error::custom(NoRow))
}

/// A value's own failure shows again when it is written with its tags.
#[derive(Debug, thiserror::Error)]
#[error("the value is no row")]
struct NoRow;

impl ser::Error for NoRow {
    #[inline]
    fn custom<T: Display>(_: T) -> Self {
        Self
    }
}

#[inline]
fn require(condition: bool) -> Result<(), NoRow> {
    if condition { Ok(()) } else { Err(NoRow) }
}

/// How far a row has come. It is passed by value, so that it folds to constants once a type is inlined.
#[derive(Clone, Copy, Default)]
struct Cursor {
    step: u8,
    offset: u8,
}

impl Cursor {
    #[inline]
    fn index(self) -> usize {
        usize::from(self.step) % MAX_STEPS
    }
}

/// Records the steps of a row, or compares them.
trait Target {
    fn step(&mut self, at: Cursor, step: usize) -> Result<(), NoRow>;

    fn name(&mut self, at: Cursor, name: &'static str) -> Result<(), NoRow>;

    /// The place for the row's bytes, once a number with this tag has been found to belong `at` there.
    fn number(&mut self, at: Cursor, kind: u8) -> Result<&mut [u8; WINDOW], NoRow>;
}

impl Target for Shape {
    fn step(&mut self, at: Cursor, step: usize) -> Result<(), NoRow> {
        *self.steps.get_mut(usize::from(at.step)).ok_or(NoRow)? = step;
        Ok(())
    }

    fn name(&mut self, at: Cursor, name: &'static str) -> Result<(), NoRow> {
        *self.names.get_mut(usize::from(at.step)).ok_or(NoRow)? = name;
        require(!name.starts_with('$'))
    }

    fn number(&mut self, at: Cursor, kind: u8) -> Result<&mut [u8; WINDOW], NoRow> {
        self.step(at, kind.into())?;
        let column = Column { kind, offset: at.offset };
        require(usize::from(at.offset) + column.width() <= u8::MAX.into())?;
        self.columns[self.column_count] = column;
        self.column_count += 1;
        Ok(&mut self.first_row)
    }
}

struct Filling<'a> {
    shape: &'a Shape,
    window: &'a mut [u8; WINDOW],
}

impl Target for Filling<'_> {
    #[inline]
    fn step(&mut self, at: Cursor, step: usize) -> Result<(), NoRow> {
        require(self.shape.steps[at.index()] == step)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn name(&mut self, at: Cursor, name: &'static str) -> Result<(), NoRow> {
        require(name == self.shape.names[at.index()])
    }

    #[inline]
    fn number(&mut self, at: Cursor, kind: u8) -> Result<&mut [u8; WINDOW], NoRow> {
        self.step(at, kind.into()).map(|()| &mut *self.window)
    }
}

struct Row<'t, T> {
    target: &'t mut T,
    at: Cursor,
}

/// A struct or a tuple. Its step says how many parts it has, so equal steps end at the same place.
struct Parts<'t, T> {
    row: Row<'t, T>,
    /// `None` for a marked type, whose parts are always the same.
    left: Option<usize>,
}

impl<'t, T: Target> Row<'t, T> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn number<const WIDTH: usize>(self, kind: u8, bytes: [u8; WIDTH]) -> Result<Cursor, NoRow> {
        let (Cursor { step, offset }, window) = (self.at, self.target.number(self.at, kind)?);
        window[offset.into()..][..WIDTH].copy_from_slice(&bytes);
        Ok(Cursor { step: step.wrapping_add(1), offset: offset.wrapping_add(WIDTH as u8) })
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn open(mut self, step: usize, left: Option<usize>) -> Result<Parts<'t, T>, NoRow> {
        self.target.step(self.at, step)?;
        self.at.step = self.at.step.wrapping_add(1);
        Ok(Parts { row: self, left })
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn open_plain(self, kind: usize, len: usize) -> Result<Parts<'t, T>, NoRow> {
        require(len < MAX_STEPS)?;
        self.open(kind + 2 * len, Some(len))
    }
}

impl<T: Target> Parts<'_, T> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn add<V: Serialize + ?Sized>(&mut self, value: &V) -> Result<(), NoRow> {
        // This keeps strings, collections and all that they hold from being compiled for rows.
        if const { needs_drop::<V>() } {
            Err(NoRow)
        } else {
            self.left = self.left.map(|left| left.wrapping_sub(1));
            self.row.at = value.serialize(Row { target: &mut *self.row.target, at: self.row.at })?;
            Ok(())
        }
    }

    #[inline]
    fn close(self) -> Result<Cursor, NoRow> {
        require(self.left.is_none_or(|left| left == 0)).map(|()| self.row.at)
    }
}

type Never = Impossible<Cursor, NoRow>;
type Name = &'static str;

macro_rules! numbers {
    ($($method:ident($type:ty) => $tag:ident,)*) => {$(
        #[cfg_attr(not(debug_assertions), inline(always))]
        fn $method(self, number: $type) -> Result<Cursor, NoRow> {
            self.number(tag::$tag, number.to_le_bytes())
        }
    )*};
}

impl<'t, T: Target> Serializer for Row<'t, T> {
    type Ok = Cursor;
    type Error = NoRow;
    type SerializeSeq = Never;
    type SerializeTuple = Parts<'t, T>;
    type SerializeTupleStruct = Parts<'t, T>;
    type SerializeTupleVariant = Never;
    type SerializeMap = Never;
    type SerializeStruct = Parts<'t, T>;
    type SerializeStructVariant = Never;

    numbers! {
        serialize_u8(u8) => U8, serialize_u16(u16) => U16, serialize_u32(u32) => U32, serialize_u64(u64) => U64,
        serialize_i8(i8) => I8, serialize_i16(i16) => I16, serialize_i32(i32) => I32, serialize_i64(i64) => I64,
        serialize_f32(f32) => F32, serialize_f64(f64) => F64,
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn serialize_bool(self, flag: bool) -> Result<Cursor, NoRow> {
        self.number(tag::BOOL, [flag.into()])
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn serialize_newtype_struct<V: Serialize + ?Sized>(self, name: Name, value: &V) -> Result<Cursor, NoRow> {
        // A name like this tells the writer something, which a row cannot hold.
        if const { needs_drop::<V>() } || name.starts_with('\0') { Err(NoRow) } else { value.serialize(self) }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn serialize_tuple(self, len: usize) -> Result<Parts<'t, T>, NoRow> {
        self.open_plain(TUPLE, len)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn serialize_tuple_struct(self, name: Name, len: usize) -> Result<Parts<'t, T>, NoRow> {
        if name == MARKED_ROW { self.open(len, None) } else { self.open_plain(TUPLE, len) }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn serialize_struct(self, _: Name, len: usize) -> Result<Parts<'t, T>, NoRow> {
        self.open_plain(STRUCT, len)
    }

    #[inline]
    fn collect_seq<I>(self, _: I) -> Result<Cursor, NoRow> {
        Err(NoRow)
    }

    #[inline]
    fn collect_map<K, V, I>(self, _: I) -> Result<Cursor, NoRow> {
        Err(NoRow)
    }

    refuse! { NoRow;
        serialize_char(char) -> Cursor; serialize_str(&str) -> Cursor; serialize_bytes(&[u8]) -> Cursor;
        serialize_none() -> Cursor; serialize_some<V>(&V) -> Cursor; serialize_unit() -> Cursor;
        serialize_unit_struct(Name) -> Cursor; serialize_unit_variant(Name, u32, Name) -> Cursor;
        serialize_newtype_variant<V>(Name, u32, Name, &V) -> Cursor;
        serialize_seq(Option<usize>) -> Never; serialize_map(Option<usize>) -> Never;
        serialize_tuple_variant(Name, u32, Name, usize) -> Never;
        serialize_struct_variant(Name, u32, Name, usize) -> Never;
    }
}

macro_rules! elements {
    ($($trait:ident::$method:ident),*) => {$(
        impl<T: Target> ser::$trait for Parts<'_, T> {
            type Ok = Cursor;
            type Error = NoRow;

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn $method<V: Serialize + ?Sized>(&mut self, value: &V) -> Result<(), NoRow> {
                self.add(value)
            }

            #[inline]
            fn end(self) -> Result<Cursor, NoRow> {
                self.close()
            }
        }
    )*};
}

elements!(SerializeTuple::serialize_element, SerializeTupleStruct::serialize_field);

impl<T: Target> ser::SerializeStruct for Parts<'_, T> {
    type Ok = Cursor;
    type Error = NoRow;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn serialize_field<V: Serialize + ?Sized>(&mut self, name: Name, value: &V) -> Result<(), NoRow> {
        self.row.target.name(self.row.at, name)?;
        self.add(value)
    }

    #[inline]
    fn end(self) -> Result<Cursor, NoRow> {
        self.close()
    }
}
