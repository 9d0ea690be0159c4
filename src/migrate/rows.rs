//! Reading a marked value out of one row of a typed run, and running the steps that need no reader.

use std::fmt;
use std::marker::PhantomData;

use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

use super::StepKind;
use super::convert::{FromRow, Stage};
use super::marked::LoadBody;
use crate::binary::Part;
use crate::codec::{Holes, PackedRow, Positional, declined};
use crate::markers::{MARKED_ROW, PACKED_ROW};

#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn load<'de, T: LoadBody<'de>, D: Deserializer<'de>>(cell: D) -> Result<T, D::Error> {
    // As in `marked::deserialize`, this keeps the compiler from walking the fields of a type that is no row.
    let read: fn(D) -> Result<T, D::Error> = const { if T::ROW_FIELDS > 0 { read_row } else { decline_row } };
    read(cell)
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn read_row<'de, T: LoadBody<'de>, D: Deserializer<'de>>(cell: D) -> Result<T, D::Error> {
    match T::packed_width() {
        // The instances of a generic type have one address between them.
        Some(width) if !T::IS_GENERIC => {
            cell.deserialize_tuple_struct(PACKED_ROW, width, Current(PhantomData))
        }
        _ => Current(PhantomData).visit_newtype_struct(cell),
    }
}

#[inline]
fn decline_row<'de, T, D: Deserializer<'de>>(cell: D) -> Result<T, D::Error> {
    cell.deserialize_any(IgnoredAny).and_then(|_| Err(declined()))
}

struct Current<T>(PhantomData<T>);

impl<'de, T: LoadBody<'de>> Visitor<'de> for Current<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a row")
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn visit_seq<R: SeqAccess<'de>>(self, row: R) -> Result<T, R::Error> {
        // One test of the length spares one for each field.
        if row.size_hint() != Some(T::ROW_FIELDS) {
            return Err(declined());
        }
        T::read_in_order(0, &mut Positional { elements: row, holes: Holes::NONE })
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn visit_newtype_struct<D: Deserializer<'de>>(self, cell: D) -> Result<T, D::Error> {
        cell.deserialize_tuple_struct(MARKED_ROW, T::type_info().address(), self)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn visit_bytes<E: de::Error>(self, row: &[u8]) -> Result<T, E> {
        T::unpack(&mut PackedRow(row)).ok_or_else(declined)
    }

    /// The row is old, or lacks fields.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn visit_map<A: MapAccess<'de>>(self, mut row: A) -> Result<T, A::Error> {
        if const { T::MENDS || T::HAS_HOLES || T::CONVERTS } {
            let bits: u128 = row.next_key()?.ok_or_else(declined)?;
            if bits as u64 == Part::OLD_TYPE {
                return row.next_value_seed(Converted((bits >> 64) as u32, PhantomData));
            }
            let value = row.next_value_seed(Changed(Holes::from_bits(bits as u64), PhantomData))?;
            return mend(value, (bits >> 64) as u32).ok_or_else(declined);
        }
        Err(declined())
    }
}

/// Runs the steps from `version`.
#[cfg_attr(not(debug_assertions), inline(always))]
fn mend<'de, T: LoadBody<'de>>(mut value: T, version: u32) -> Option<T> {
    for step in T::type_info().routes().from(version)? {
        match step.info.kind {
            StepKind::Renames => {}
            StepKind::With => {
                let mut slot = Some(value);
                T::with(step.index, &mut slot).ok()?;
                value = slot?;
            }
            _ => return None,
        }
    }
    Some(value)
}

struct Changed<T>(Holes, PhantomData<T>);

impl<'de, T: LoadBody<'de>> DeserializeSeed<'de> for Changed<T> {
    type Value = T;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn deserialize<D: Deserializer<'de>>(self, fields: D) -> Result<T, D::Error> {
        fields.deserialize_seq(self)
    }
}

impl<'de, T: LoadBody<'de>> Visitor<'de> for Changed<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the fields of a row")
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn visit_seq<R: SeqAccess<'de>>(self, row: R) -> Result<T, R::Error> {
        T::read_in_order(0, &mut Positional { elements: row, holes: self.0 })
    }
}

/// Runs the steps from this version, if they begin with a `convert` to today's type.
struct Converted<T>(u32, PhantomData<T>);

impl<'de, T: LoadBody<'de>> DeserializeSeed<'de> for Converted<T> {
    type Value = T;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn deserialize<D: Deserializer<'de>>(self, old: D) -> Result<T, D::Error> {
        if const { T::CONVERTS } { old.deserialize_seq(self) } else { Err(declined()) }
    }
}

impl<'de, T: LoadBody<'de>> Visitor<'de> for Converted<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a row of an old type")
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn visit_seq<R: SeqAccess<'de>>(self, row: R) -> Result<T, R::Error> {
        let Some([step, rest @ ..]) = T::type_info().routes().from(self.0) else { return Err(declined()) };
        if step.info.kind != StepKind::Convert || rest.iter().any(|later| later.info.kind.reshapes()) {
            return Err(declined());
        }
        match T::convert::<false>(step.index, &mut FromRow(row)) {
            Ok(Ok(Stage::Today(value))) if rest.is_empty() => Ok(value),
            Ok(Ok(Stage::Today(value))) => mend(value, step.info.to).ok_or_else(declined),
            _ => Err(declined()),
        }
    }
}
