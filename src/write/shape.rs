//! The serializer for the rows of a typed run. It takes numbers, booleans, and structs and tuples of those.
//!
//! Each call is one step. The first row records its steps, and every other row must repeat them exactly.

use std::cell::Cell;
use std::fmt::Display;
use std::mem::needs_drop;

use serde::ser::{self, Impossible, Serialize, Serializer};

use super::handover::HANDOVER;
use crate::binary::{Column, tag};
use crate::identify::is_type;
use crate::markers::MARKED_ROW;
use crate::short_text::PackedName;

pub(super) const MAX_STEPS: usize = 64;

/// A row is shorter than this.
const MAX_BYTES: usize = 256;

/// Any number at any offset that a [`Cursor`] can give lies within this many bytes.
pub(super) const WINDOW: usize = 2 * MAX_BYTES + 8;

/// A `Value` has every name once for each row. Longer ones could exceed the default `max_expansion`.
const NAME_BYTES_PER_COLUMN: usize = 48;

// What a step is, if it is not the tag of a number or the address of a marked type.
const STRUCT: usize = 64;
const TUPLE: usize = 65;

/// Its size is a power of two, so that one shift finds both its parts.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Step {
    kind: usize,
    /// For the field of a plain struct, its name.
    name: PackedName,
}

/// What all rows of a run have in common. It is too large to make for each, so what lies beyond its steps is left from
/// earlier runs.
pub(super) struct Shape {
    /// The second half is unused, so that no step that a [`Cursor`] can give needs a test.
    steps: [Step; 2 * MAX_STEPS],
    name_bytes: usize,
    columns: [Column; MAX_STEPS],
    column_count: usize,
    first_row: [u8; WINDOW],
    stride: u8,
    /// The first element is no row, but writes itself to the writer.
    pub is_own: bool,
    /// How much the first element gave that no row can hold: in options, strings and collections.
    given: Option<usize>,
}

thread_local! {
    static SPARE: Cell<Option<Box<Shape>>> = const { Cell::new(None) };
}

impl Shape {
    /// The one that the thread has used last, or else a new one.
    #[inline(never)]
    pub fn take_spare() -> Box<Self> {
        SPARE.try_with(Cell::take).ok().flatten().unwrap_or_else(Self::new)
    }

    #[inline(never)]
    pub fn keep_spare(self: Box<Self>) {
        _ = SPARE.try_with(|spare| spare.set(Some(self)));
    }

    #[cold]
    fn new() -> Box<Self> {
        Box::new(Self {
            steps: [Step { kind: 0, name: PackedName::of("") }; _],
            name_bytes: 0,
            columns: [Column::default(); MAX_STEPS],
            column_count: 0,
            first_row: [0; WINDOW],
            stride: 0,
            is_own: false,
            given: None,
        })
    }

    /// Takes the shape of `first`, and returns whether that can be a row.
    #[inline]
    pub fn learn<T: Serialize>(&mut self, first: &T) -> bool {
        (self.name_bytes, self.column_count, self.is_own, self.given) = (0, 0, false, None);
        let Ok(Passed { end, fits: true }) = first.serialize(Row { target: self, at: Cursor(0) }) else {
            return false;
        };
        self.stride = end.offset() as u8;
        // Single numbers have a run of their own, and a reader takes only so many tags for each column.
        let is_number = end.step() == 1 && self.columns[0].kind != tag::BOOL;
        !is_number && end.step() <= 4 * self.column_count
    }

    /// Whether the names in a row are short enough for a run, if those of its marked types have `marked` bytes.
    #[inline]
    pub fn has_short_names(&self, marked: usize) -> bool {
        self.name_bytes + marked <= NAME_BYTES_PER_COLUMN * self.column_count
    }

    /// Whether `first`, which is no row, gave away something that it cannot give again.
    #[inline]
    pub fn has_used_up<T: Serialize>(&mut self, first: &T) -> bool {
        let Some(before) = self.given.take() else { return false };
        self.learn(first);
        self.given != Some(before)
    }

    /// Writes `item` at the start of `window`, and returns whether it has this shape.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn fill<T: Serialize>(&self, item: &T, window: &mut [u8; WINDOW]) -> bool {
        let row = Row { target: &mut Filling { shape: self, window }, at: Cursor(0) };
        matches!(item.serialize(row), Ok(Passed { fits: true, .. }))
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

/// Whether `S` is the serializer of a row itself.
#[inline]
pub(crate) fn is_bare_row<S>() -> bool {
    is_first_row::<S>() || is_type::<S, Row<'static, Filling<'static>>>()
}

/// Whether `S` is that of a run's first row.
#[inline]
pub(crate) fn is_first_row<S>() -> bool {
    is_type::<S, Row<'static, Shape>>()
}

/// Says that a value cannot be part of a row, since it must write itself to the writer.
#[inline]
pub fn no_row<S: Serializer>(row: S) -> Result<S::Ok, S::Error> {
    row.serialize_unit_struct(HANDOVER)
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

/// How far a row has come, in steps and in bytes. It is passed by value, so that it stays in a register, or
/// folds to a constant once a type is inlined.
#[derive(Clone, Copy)]
struct Cursor(usize);

impl Cursor {
    #[inline]
    fn new(step: usize, offset: usize) -> Self {
        Self(((step % (2 * MAX_STEPS)) << 16) | (offset % (2 * MAX_BYTES)))
    }

    #[inline]
    fn step(self) -> usize {
        (self.0 >> 16) % (2 * MAX_STEPS)
    }

    #[inline]
    fn offset(self) -> usize {
        self.0 % (2 * MAX_BYTES)
    }

    #[inline]
    fn past(self, bytes: usize) -> Self {
        Self::new(self.step() + 1, self.offset() + bytes)
    }

    /// The place of the first part of what is here. In a row that fits, the remainders change nothing. They show the
    /// compiler that the further parts need none, even where their holder is not inlined.
    #[inline]
    fn inside(self) -> Self {
        Self::new(self.step() % MAX_STEPS + 1, self.offset() % MAX_BYTES)
    }
}

/// What became of one value. A misfit is no error, since a way out after every field would keep the compiler
/// from inlining the later ones.
#[derive(Clone, Copy)]
struct Passed {
    end: Cursor,
    fits: bool,
}

/// Records the steps of a row, or compares them. Each method returns whether the step fits.
trait Target {
    fn step(&mut self, at: Cursor, step: usize) -> bool;

    fn name(&mut self, at: Cursor, name: &'static str) -> bool;

    fn number(&mut self, at: Cursor, kind: u8) -> bool;

    fn window(&mut self) -> &mut [u8; WINDOW];

    fn meet_own(&mut self, _: Cursor) {}

    fn meet_other(&mut self, _amount: usize) {}
}

impl Target for Shape {
    fn step(&mut self, at: Cursor, step: usize) -> bool {
        self.steps[..MAX_STEPS].get_mut(at.step()).map(|slot| slot.kind = step).is_some()
    }

    fn name(&mut self, at: Cursor, name: &'static str) -> bool {
        self.name_bytes += name.len();
        self.steps[..MAX_STEPS].get_mut(at.step()).map(|slot| slot.name = PackedName::of(name)).is_some()
            && !name.starts_with('$')
    }

    fn number(&mut self, at: Cursor, kind: u8) -> bool {
        let column = Column { kind, offset: at.offset() as u8 };
        let Some(slot) = self.columns.get_mut(self.column_count) else { return false };
        (*slot, self.column_count) = (column, self.column_count + 1);
        self.step(at, kind.into()) && at.offset() + column.width() < MAX_BYTES
    }

    #[inline]
    fn window(&mut self) -> &mut [u8; WINDOW] {
        &mut self.first_row
    }

    #[inline]
    fn meet_own(&mut self, at: Cursor) {
        self.is_own = at.0 == 0;
    }

    #[inline]
    fn meet_other(&mut self, amount: usize) {
        self.given = Some(self.given.unwrap_or(0).wrapping_add(amount));
    }
}

struct Filling<'a> {
    shape: &'a Shape,
    window: &'a mut [u8; WINDOW],
}

impl Target for Filling<'_> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn step(&mut self, at: Cursor, step: usize) -> bool {
        self.shape.steps[at.step()].kind == step
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn name(&mut self, at: Cursor, name: &'static str) -> bool {
        self.shape.steps[at.step()].name.is(name)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn number(&mut self, at: Cursor, kind: u8) -> bool {
        self.step(at, kind.into())
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn window(&mut self) -> &mut [u8; WINDOW] {
        self.window
    }
}

struct Row<'t, T> {
    target: &'t mut T,
    at: Cursor,
}

/// A struct or a tuple. Its step says how many parts it has, so equal steps end at the same place.
struct Parts<'t, T> {
    row: Row<'t, T>,
    fits: bool,
    /// `None` for a marked type, whose parts are always the same.
    left: Option<usize>,
}

impl<'t, T: Target> Row<'t, T> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn number<const WIDTH: usize>(self, kind: u8, bytes: [u8; WIDTH]) -> Result<Passed, NoRow> {
        let fits = self.target.number(self.at, kind);
        self.target.window()[self.at.offset()..][..WIDTH].copy_from_slice(&bytes);
        Ok(Passed { end: self.at.past(WIDTH), fits })
    }

    /// Refuses an `amount` of data, which the value may have given away.
    #[inline]
    fn refuse(self, amount: usize) -> Result<Passed, NoRow> {
        self.target.meet_other(amount);
        Err(NoRow)
    }

    #[inline]
    fn refuse_collection(self, (least, most): (usize, Option<usize>)) -> Result<Passed, NoRow> {
        self.refuse(least.wrapping_add(most.unwrap_or(usize::MAX)))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn open(self, step: usize, left: Option<usize>) -> Result<Parts<'t, T>, NoRow> {
        let fits = self.target.step(self.at, step) & left.is_none_or(|len| len < MAX_STEPS);
        Ok(Parts { row: Row { at: self.at.inside(), ..self }, fits, left })
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn open_plain(self, kind: usize, len: usize) -> Result<Parts<'t, T>, NoRow> {
        self.open(kind.wrapping_add(len << 1), Some(len))
    }
}

impl<T: Target> Parts<'_, T> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn add<V: Serialize + ?Sized>(&mut self, value: &V) -> Result<(), NoRow> {
        // This keeps strings, collections and all that they hold from being compiled for rows.
        if const { needs_drop::<V>() } {
            Err(NoRow)
        } else {
            let (target, at) = (&mut *self.row.target, self.row.at);
            let passed = value.serialize(Row { target, at }).unwrap_or(Passed { end: at, fits: false });
            (self.row.at, self.fits) = (passed.end, self.fits & passed.fits);
            self.left = self.left.map(|left| left.wrapping_sub(1));
            Ok(())
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn close(self) -> Result<Passed, NoRow> {
        Ok(Passed { end: self.row.at, fits: self.fits & self.left.is_none_or(|left| left == 0) })
    }
}

type Never = Impossible<Passed, NoRow>;
type Name = &'static str;

macro_rules! numbers {
    ($($method:ident($type:ty) => $tag:ident,)*) => {$(
        #[cfg_attr(not(debug_assertions), inline(always))]
        fn $method(self, number: $type) -> Result<Passed, NoRow> {
            self.number(tag::$tag, number.to_le_bytes())
        }
    )*};
}

impl<'t, T: Target> Serializer for Row<'t, T> {
    type Ok = Passed;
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
    fn serialize_bool(self, flag: bool) -> Result<Passed, NoRow> {
        self.number(tag::BOOL, [flag.into()])
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn serialize_newtype_struct<V: Serialize + ?Sized>(self, name: Name, value: &V) -> Result<Passed, NoRow> {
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
    fn collect_seq<I: IntoIterator>(self, items: I) -> Result<Passed, NoRow> {
        self.refuse_collection(items.into_iter().size_hint())
    }

    #[inline]
    fn collect_map<K, V, I: IntoIterator>(self, entries: I) -> Result<Passed, NoRow> {
        self.refuse_collection(entries.into_iter().size_hint())
    }

    #[inline]
    fn serialize_some<V: Serialize + ?Sized>(self, _: &V) -> Result<Passed, NoRow> {
        self.refuse(1)
    }

    #[inline]
    fn serialize_str(self, text: &str) -> Result<Passed, NoRow> {
        self.refuse(text.len())
    }

    #[inline]
    fn serialize_bytes(self, bytes: &[u8]) -> Result<Passed, NoRow> {
        self.refuse(bytes.len())
    }

    #[inline]
    fn serialize_unit_struct(self, name: Name) -> Result<Passed, NoRow> {
        if name == HANDOVER {
            self.target.meet_own(self.at);
        }
        Err(NoRow)
    }

    refuse! { @fixed_leaves NoRow; Passed }
    refuse! { @sequences_and_variants NoRow; Never }
    refuse! { NoRow; serialize_map(Option<usize>) -> Never; }
}

macro_rules! elements {
    ($($trait:ident::$method:ident),*) => {$(
        impl<T: Target> ser::$trait for Parts<'_, T> {
            type Ok = Passed;
            type Error = NoRow;

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn $method<V: Serialize + ?Sized>(&mut self, value: &V) -> Result<(), NoRow> {
                self.add(value)
            }

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn end(self) -> Result<Passed, NoRow> {
                self.close()
            }
        }
    )*};
}

elements!(SerializeTuple::serialize_element, SerializeTupleStruct::serialize_field);

impl<T: Target> ser::SerializeStruct for Parts<'_, T> {
    type Ok = Passed;
    type Error = NoRow;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn serialize_field<V: Serialize + ?Sized>(&mut self, name: Name, value: &V) -> Result<(), NoRow> {
        self.fits &= self.row.target.name(self.row.at, name);
        self.add(value)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn end(self) -> Result<Passed, NoRow> {
        self.close()
    }
}
