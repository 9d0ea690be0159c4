//! Reading a marked value out of one row of a typed run, and running the steps that need no reader.

use std::fmt;
use std::marker::PhantomData;

use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

use super::convert::{FromRow, Stage};
use super::marked::LoadBody;
use super::{StepKind, TypeInfo};
use crate::binary::Part;
use crate::codec::{Holes, PackedFields, PackedRow, Positional, declined};
use crate::markers::MARKED_ROW;
use crate::read::MarkedPart;

#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn load<'de, T: LoadBody<'de>, D: Deserializer<'de>>(cell: D) -> Result<T, D::Error> {
    // As in `marked::deserialize`, this keeps the compiler from walking the fields of a type that is no row.
    let read: fn(D) -> Result<T, D::Error> = const { if T::ROW_FIELDS > 0 { read_row } else { decline_row } };
    read(cell)
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn read_row<'de, T: LoadBody<'de>, D: Deserializer<'de>>(cell: D) -> Result<T, D::Error> {
    cell.deserialize_tuple_struct(MARKED_ROW, T::type_info().address(), FromCell(PhantomData))
}

#[inline]
fn decline_row<'de, T, D: Deserializer<'de>>(cell: D) -> Result<T, D::Error> {
    cell.deserialize_any(IgnoredAny).and_then(|_| Err(declined()))
}

struct FromCell<T>(PhantomData<T>);

impl<'de, T: LoadBody<'de>> Visitor<'de> for FromCell<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a row")
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn visit_map<A: MapAccess<'de>>(self, mut row: A) -> Result<T, A::Error> {
        let part = MarkedPart::from_bits(row.next_key()?.ok_or_else(declined)?);
        if part.is_changed && const { !(T::MENDS || T::HAS_HOLES || T::CONVERTS) } {
            return Err(declined());
        } else if part.holes == Part::OLD_TYPE {
            return row.next_value_seed(Converted(part.version, PhantomData));
        }
        let holes = Holes::from_bits(part.holes);
        // No column is wider than its field. If together they are as wide, each holds just its field's type. But an
        // earlier row says nothing of another instance of a generic type.
        let is_packed = const { !T::IS_GENERIC }
            && part.served_stride != 0
            && T::width_without(holes) == Some(part.served_stride.into());
        let value = match is_packed {
            true => row.next_value_seed(Unpacked(holes, PhantomData))?,
            false => row.next_value_seed(InOrder(holes, PhantomData))?,
        };
        if part.is_changed { mend(value, part.version).ok_or_else(declined) } else { Ok(value) }
    }
}

/// Runs the steps from `version`.
#[cfg_attr(not(debug_assertions), inline(always))]
fn mend<'de, T: LoadBody<'de>>(mut value: T, version: u32) -> Option<T> {
    if let Some((index, kind)) = T::only_step(version) {
        return mend_by(value, index, kind);
    }
    for step in T::type_info().routes().from(version)? {
        value = mend_by(value, step.index, step.info.kind)?;
    }
    Some(value)
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn mend_by<'de, T: LoadBody<'de>>(value: T, index: usize, kind: StepKind) -> Option<T> {
    let mut slot = Some(value);
    match kind {
        StepKind::Renames => {}
        StepKind::With => T::with(index, &mut slot).ok()?,
        StepKind::Edit | StepKind::Convert => return None,
    }
    slot
}

/// Reads the fields of a row but for these holes.
struct InOrder<T>(Holes, PhantomData<T>);

impl<'de, T: LoadBody<'de>> DeserializeSeed<'de> for InOrder<T> {
    type Value = T;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn deserialize<D: Deserializer<'de>>(self, fields: D) -> Result<T, D::Error> {
        fields.deserialize_any(self)
    }
}

impl<'de, T: LoadBody<'de>> Visitor<'de> for InOrder<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the fields of a row")
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn visit_seq<R: SeqAccess<'de>>(self, row: R) -> Result<T, R::Error> {
        // One test of the length spares one for each field.
        if self.0 == Holes::NONE && row.size_hint() != Some(T::ROW_FIELDS) {
            return Err(declined());
        }
        T::read_in_order(0, &mut Positional { elements: row, holes: self.0 })
    }
}

/// The same out of the row's bytes.
struct Unpacked<T>(Holes, PhantomData<T>);

impl<'de, T: LoadBody<'de>> DeserializeSeed<'de> for Unpacked<T> {
    type Value = T;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn deserialize<D: Deserializer<'de>>(self, bytes: D) -> Result<T, D::Error> {
        bytes.deserialize_bytes(self)
    }
}

impl<'de, T: LoadBody<'de>> Visitor<'de> for Unpacked<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the bytes of a row")
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn visit_bytes<E: de::Error>(self, bytes: &[u8]) -> Result<T, E> {
        unpack_fields(&mut PackedRow(bytes), self.0).ok_or_else(declined)
    }
}

/// The width of a marked struct, if it is packed. One with no bytes is not, since no width would show that a row lacks it.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn width_of_fields<'de, T: LoadBody<'de>>() -> Option<usize> {
    T::width_without(Holes::NONE).filter(|&width| width > 0)
}

/// Reads a packed struct that lacks these `holes`.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn unpack_fields<'de, T: LoadBody<'de>>(row: &mut PackedRow<'_>, holes: Holes) -> Option<T> {
    T::read_in_order(0, &mut PackedFields { row, holes }).ok()
}

/// Runs the steps from this version, if they begin with a `convert` to today's type.
struct Converted<T>(u32, PhantomData<T>);

impl<'de, T: LoadBody<'de>> DeserializeSeed<'de> for Converted<T> {
    type Value = T;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn deserialize<D: Deserializer<'de>>(self, old: D) -> Result<T, D::Error> {
        if const { T::CONVERTS } { old.deserialize_any(self) } else { Err(declined()) }
    }
}

impl<'de, T: LoadBody<'de>> Visitor<'de> for Converted<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a row of an old type")
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn visit_seq<R: SeqAccess<'de>>(self, row: R) -> Result<T, R::Error> {
        let (index, next) = match T::only_step(self.0) {
            Some((index, StepKind::Convert)) => (index, None),
            _ => first_conversion(T::type_info(), self.0).ok_or_else(declined)?,
        };
        match T::convert::<false>(index, &mut FromRow(row)) {
            Ok(Ok(Stage::Today(value))) => match next {
                None => Ok(value),
                Some(version) => mend(value, version).ok_or_else(declined),
            },
            _ => Err(declined()),
        }
    }
}

/// The index of the `convert` step that the chain from `version` begins with, if no later step reshapes the data. With
/// it comes the version that any later ones start from.
#[inline]
fn first_conversion(info: &TypeInfo, version: u32) -> Option<(usize, Option<u32>)> {
    let (first, rest) = info.routes().from(version)?.split_first()?;
    let is_in_place =
        first.info.kind == StepKind::Convert && !rest.iter().any(|later| later.info.kind.reshapes());
    is_in_place.then(|| (first.index, rest.first().map(|next| next.info.from)))
}
