//! How marked types and their fields take part in a typed run.
//!
//! Both ways they go through serde's traits, so that marked and plain types can hold each other in one row.

use std::marker::PhantomData;

use serde::de::{self, DeserializeSeed, Deserializer, SeqAccess};
use serde::ser::{Serialize, SerializeTupleStruct, Serializer};

use super::{Fallback, Get, Holes, Put};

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

/// The value of a field that a row lacks, if that needs no reader.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn fill_row_hole<'de, T, R: SeqAccess<'de>>(
    fallback: Fallback<T>,
    _: &R,
    bit: u32,
    holes: Holes,
) -> Result<T, R::Error> {
    match fallback {
        Fallback::Zero(make) | Fallback::Default(make) if holes.added() & bit != 0 => Ok(make()),
        _ => Err(de::Error::custom("the row lacks a field")),
    }
}

/// A type that can be made of the values in a row.
pub trait LoadRow<'de>: Sized {
    /// How many fields it reads. 0 if they show that it is no row.
    const ROW_FIELDS: usize = 0;

    /// Whether it can do without any of them.
    const HAS_HOLES: bool = false;

    fn load_row<R: SeqAccess<'de>>(_: R, _: Holes) -> Result<Self, R::Error> {
        Err(de::Error::custom("the type is no row"))
    }
}
