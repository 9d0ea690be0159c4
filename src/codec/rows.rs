//! How the fields of a marked type are written into a typed run.
//!
//! They go through serde's traits, so that marked and plain types can hold each other in one row.

use std::marker::PhantomData;

use serde::ser::{Serialize, SerializeTupleStruct, Serializer};

use super::Put;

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
