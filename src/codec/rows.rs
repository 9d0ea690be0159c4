//! How marked types and their fields take part in a typed run.
//!
//! Both ways they go through serde's traits, so that marked and plain types can hold each other in one row.

use std::fmt;
use std::marker::PhantomData;

use serde::de::{self, DeserializeSeed, Deserializer, SeqAccess, Visitor};
use serde::ser::{Serialize, SerializeTupleStruct, Serializer};

use super::{Get, Put};

/// A value with the shape `M`, as a part of a row.
pub(crate) struct InRow<'v, T, M>(pub &'v T, PhantomData<M>);

impl<'v, T, M> InRow<'v, T, M> {
    #[inline]
    pub fn new(value: &'v T) -> Self {
        Self(value, PhantomData)
    }
}

impl<T, M: Put<T>> Serialize for InRow<'_, T, M> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn serialize<S: Serializer>(&self, row: S) -> Result<S::Ok, S::Error> {
        M::put_in_row(self.0, row)
    }
}

/// Adds a field to a row.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn put_in_row<T, M: Put<T>, R: SerializeTupleStruct>(
    field: &T,
    _: M,
    row: &mut R,
) -> Result<(), R::Error> {
    row.serialize_field(&InRow::<T, M>::new(field))
}

struct FromRow<T, M>(PhantomData<(T, M)>);

impl<'de, T, M: Get<'de, T>> DeserializeSeed<'de> for FromRow<T, M> {
    type Value = T;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn deserialize<D: Deserializer<'de>>(self, cell: D) -> Result<T, D::Error> {
        M::load(cell)
    }
}

/// Takes a field out of a row.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn get_from_row<'de, T, M: Get<'de, T>, R: SeqAccess<'de>>(_: M, row: &mut R) -> Result<T, R::Error> {
    match row.next_element_seed(FromRow::<T, M>(PhantomData))? {
        Some(value) => Ok(value),
        None => Err(de::Error::custom("the row is too short")),
    }
}

/// Tests the length of a row at once, which spares a test for each field.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn require_len<'de, R: SeqAccess<'de>>(row: &R, len: usize) -> Result<(), R::Error> {
    if row.size_hint() == Some(len) { Ok(()) } else { Err(de::Error::custom("the row has another length")) }
}

/// A type that can be made of the values in a row.
pub trait LoadRow<'de>: Sized {
    /// False if the type's fields show that it cannot.
    const LOADS_ROWS: bool = false;

    fn load_row<R: SeqAccess<'de>>(_: R) -> Result<Self, R::Error> {
        Err(de::Error::custom("the type is no row"))
    }
}

pub(crate) struct RowVisitor<T>(pub PhantomData<T>);

impl<'de, T: LoadRow<'de>> Visitor<'de> for RowVisitor<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a row")
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn visit_seq<R: SeqAccess<'de>>(self, row: R) -> Result<T, R::Error> {
        T::load_row(row)
    }
}
