//! Shapes: how one field is written and read. A shape is a unit struct that the macro picks by type.

use std::borrow::Cow;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Kind, PackedRow};
use crate::error::Result;
use crate::event::Omit;
use crate::read::Reader;
use crate::value::Value;
use crate::write::{FieldAt, GuestRecord, KnownRecord, Layout, Quick, Writer, no_row};

/// `Self` is a way to write a `T`.
pub trait Put<T: ?Sized> {
    fn put(value: &T, writer: &mut Writer) -> Result<()>;

    /// The same where the holder could be built without the value.
    #[inline]
    fn put_optional(value: &T, writer: &mut Writer) -> Result<()> {
        Self::put(value, writer)
    }

    /// Gives the value to the serializer of a row.
    #[inline]
    fn put_in_row<S: Serializer>(_: &T, row: S) -> Result<S::Ok, S::Error> {
        no_row(row)
    }

    /// Writes the value if that is quickly done, and returns whether it did.
    #[inline]
    fn try_put(_: &T, _: &mut Quick<'_>) -> bool {
        false
    }

    /// See `Encode::is_flat`.
    #[inline]
    fn is_flat() -> bool {
        false
    }

    #[inline]
    fn try_put_flat(_: &T, _: &mut Quick<'_>) -> bool {
        false
    }

    /// The value, if it is a marked struct whose fields can join another record.
    #[inline]
    fn as_guest<'v>(_: &'v T, _: &Writer) -> Option<GuestRecord<'v>> {
        None
    }
}

/// `Self` is a way to read a `T`.
pub trait Get<'de, T> {
    const KIND: Kind = Kind::Unknown;

    #[inline]
    fn get(reader: &mut Reader<'_, 'de>) -> Result<T> {
        Self::load(reader.source())
    }

    /// See `Decode::of_scalar`.
    #[inline]
    fn of_scalar(_: &Value) -> Option<T> {
        None
    }

    /// See `Decode::packed_width`.
    #[inline]
    fn packed_width() -> Option<usize> {
        None
    }

    #[inline]
    fn unpack(_: &mut PackedRow<'_>) -> Option<T> {
        None
    }

    /// Reads it from another format, as it comes.
    fn load<D: Deserializer<'de>>(deserializer: D) -> Result<T, D::Error>;
}

/// Through the type's serde impls.
#[derive(Clone, Copy, Default)]
pub struct Plain;

impl<T: Serialize + ?Sized> Put<T> for Plain {
    #[inline]
    fn put(value: &T, writer: &mut Writer) -> Result<()> {
        value.serialize(writer)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn put_in_row<S: Serializer>(value: &T, row: S) -> Result<S::Ok, S::Error> {
        value.serialize(row)
    }
}

impl<'de, T: Deserialize<'de>> Get<'de, T> for Plain {
    #[inline]
    fn load<D: Deserializer<'de>>(deserializer: D) -> Result<T, D::Error> {
        T::deserialize(deserializer)
    }
}

/// `#[serde(borrow)]` on a `Cow`.
#[derive(Clone, Copy, Default)]
pub struct Borrowing;

macro_rules! borrow {
    ($($type:ty),*) => {$(
        impl<'de: 'a, 'a> Get<'de, Cow<'a, $type>> for Borrowing {
            fn load<D: Deserializer<'de>>(deserializer: D) -> Result<Cow<'a, $type>, D::Error> {
                #[derive(Deserialize)]
                #[serde(transparent)]
                struct Borrowed<'a>(#[serde(borrow)] Cow<'a, $type>);

                Borrowed::deserialize(deserializer).map(|borrowed| borrowed.0)
            }
        }
    )*};
}

borrow!(str, [u8]);

/// Writes a field. It comes before its shape, so that its type is known when the shape is looked up.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn put<T: ?Sized, M: Put<T>>(field: &T, _: M, writer: &mut Writer) -> Result<()> {
    M::put(field, writer)
}

/// Whether a field of the type `T` is flat.
#[inline]
pub fn is_flat<T: ?Sized, M: Put<T>>(_: M) -> bool {
    M::is_flat()
}

/// Writes the next of several flat fields if that is quickly done, and returns whether it did.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn try_put_flat<T: ?Sized, M: Put<T>>(field: &T, _: M, quick: &mut Quick<'_>) -> bool {
    M::try_put_flat(field, quick)
}

/// See `Put::as_guest`.
#[inline]
pub fn as_guest<'v, T: ?Sized, M: Put<T>>(field: &'v T, _: M, writer: &Writer) -> Option<GuestRecord<'v>> {
    M::as_guest(field, writer)
}

/// Writes the field at `index` of a record.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn put_field<T: ?Sized, M: Put<T>>(
    field: &T,
    _: M,
    record: &mut KnownRecord<'_>,
    index: u32,
    omit: Omit,
) -> Result<()> {
    let (writer, layout, at) = record.place(index, omit);
    put_field_at::<T, M>(field, writer, layout, at)
}

/// Out of line, so that all fields of one type share it.
#[inline(never)]
fn put_field_at<T: ?Sized, M: Put<T>>(
    field: &T,
    writer: &mut Writer,
    layout: &'static Layout,
    at: FieldAt,
) -> Result<()> {
    if !at.is_named && writer.try_quickly(|quick| M::try_put(field, quick)) {
        return Ok(());
    }
    writer.begin_known_field(layout, at)?;
    layout.locate(at, M::put(field, writer))
}
