//! Reading a row whose numbers lie just as a marked type has them, with no look at the template.
//!
//! A type is packed if it is a number, a boolean, or an array or a marked struct of packed types. It then asks for the
//! same numbers in every row, so what has held for one row of a run holds for all.

use super::{FieldSource, Fields, Get, Holes, Style};
use crate::read::Declined;

/// The bytes of such a row from its next number on.
pub struct PackedRow<'b>(pub(crate) &'b [u8]);

impl PackedRow<'_> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn number<const WIDTH: usize>(&mut self) -> Option<[u8; WIDTH]> {
        let (bytes, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(*bytes)
    }
}

/// The fields of a struct in such a row, which are all but the `holes`.
pub(crate) struct PackedFields<'r, 'b> {
    pub row: &'r mut PackedRow<'b>,
    pub holes: Holes,
}

impl<'de> FieldSource<'de> for PackedFields<'_, '_> {
    type Error = Declined;

    const VARIANT_STYLE: Option<Style> = Some(Style::Tuple);

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn take<T, M: Get<'de, T>>(&mut self, _: M, _: &Fields, _: usize) -> Result<T, Declined> {
        M::unpack(self.row).ok_or(Declined)
    }

    #[inline]
    fn holes(&self) -> Holes {
        self.holes
    }
}

/// The width in bytes of a `T` with the shape `M`, if that is packed.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn packed_width<'de, T, M: Get<'de, T>>(_: M) -> Option<usize> {
    M::packed_width()
}
