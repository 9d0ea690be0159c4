//! The quick path for a struct or a variant whose keys are spelled out, as in JSON, and are today's in order.

use std::ops::Range;

use super::slot::fill_missing;
use super::structs::Stored;
use super::{Build, Fields, Input, Slots, Style, Tagging, Terms, Variants};
use crate::binary::{self, Keys, tag};
use crate::error::Result;
use crate::limits::Depth;
use crate::read::{Reader, StoredFields};
use crate::session::under_key;

/// Which fields the next entries of an object hold, in their order.
#[derive(Clone, Copy)]
pub(crate) struct InOrder(pub StoredFields);

impl InOrder {
    /// `None` unless the rest of an object has nothing but entries for the fields, in their order.
    #[inline]
    pub fn of(mut input: binary::Input<'_>, fields: &Fields) -> Option<Self> {
        if fields.flattens || fields.fields.len() > u64::BITS as usize {
            return None;
        }
        let mut stored = 0;
        for (index, field) in fields.fields.iter().enumerate() {
            if input.eat_transcoded_text(field.name) {
                stored |= input.skip_transcoded().then_some(1 << index)?;
            }
        }
        input.eat(tag::END_OBJECT).then_some(Self(StoredFields { bits: stored, have_keys: true }))
    }

    /// Passes the next entries, in any document, for as long as they are for the fields at `places` in their order. In a
    /// record it can do so without the values.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn pass(
        reader: &mut Reader<'_, '_>,
        keys: &mut Keys,
        fields: &Fields,
        places: Range<usize>,
        passes_values: bool,
    ) -> Option<Self> {
        let mut bits = 0;
        for index in places {
            if keys.eat_text(&mut reader.input, fields.fields[index].name) {
                if passes_values {
                    reader.look_past().ok()?;
                }
                bits |= 1u64.checked_shl(index as u32)?;
            }
        }
        Some(Self(StoredFields { bits, have_keys: matches!(keys, Keys::Open) }))
    }

    pub(super) fn and(self, other: Self) -> Self {
        Self(StoredFields { bits: self.0.bits | other.0.bits, ..self.0 })
    }

    /// Reads the rest of an object that [`InOrder::of`] has accepted.
    pub(super) fn fill<'de>(
        self,
        reader: &mut Reader<'_, 'de>,
        fields: &Fields,
        slots: Slots<'_, '_, 'de>,
        terms: &Terms<'_>,
    ) -> Result<()> {
        let inside = reader.inside(Depth::enter)?;
        self.read_entries(inside.reader, fields, slots)?;
        inside.reader.input.eat(tag::END_OBJECT);
        self.fill_absent(inside.reader, fields, slots, terms)
    }

    /// Reads the stored fields out of the next entries.
    #[inline]
    pub(super) fn read_entries<'de>(
        self,
        reader: &mut Reader<'_, 'de>,
        fields: &Fields,
        slots: Slots<'_, '_, 'de>,
    ) -> Result<()> {
        let mut left = self.0.bits;
        while left != 0 {
            let index = left.trailing_zeros() as usize;
            left &= left - 1;
            if self.0.have_keys {
                reader.input.skip_transcoded();
            }
            let start = reader.offset();
            slots[index]
                .read(reader)
                .map_err(|error| under_key(reader.locate(error, start), fields.fields[index].name))?;
        }
        Ok(())
    }

    #[inline]
    pub(super) fn fill_absent<'de>(
        self,
        reader: &Reader<'_, 'de>,
        fields: &Fields,
        slots: Slots<'_, '_, 'de>,
        terms: &Terms<'_>,
    ) -> Result<()> {
        // A host has one slot that no key fills.
        if self.0.bits.count_ones() as usize + usize::from(fields.flattens) == slots.len() {
            return Ok(());
        }
        let is_stored =
            |index: usize| self.0.bits.checked_shr(index as u32).is_some_and(|bits| bits & 1 != 0);
        for (index, slot) in slots.iter_mut().enumerate().filter(|(index, _)| !is_stored(*index)) {
            fill_missing(reader, fields, index, *slot, terms, true)?;
        }
        Ok(())
    }

    /// Builds a struct of today's version out of it.
    pub fn read<'de>(
        self,
        reader: &mut Reader<'_, 'de>,
        fields: &Fields,
        build: Build<'_, 'de>,
    ) -> Result<()> {
        build(0, &mut Spelled { reader, fields, order: self, terms: Terms::CURRENT })
    }
}

struct Spelled<'r, 'a, 'de> {
    reader: &'r mut Reader<'a, 'de>,
    fields: &'r Fields,
    order: InOrder,
    terms: Terms<'r>,
}

impl<'de> Input<'de> for Spelled<'_, '_, 'de> {
    fn fill(&mut self, slots: Slots<'_, '_, 'de>) -> Result<()> {
        self.order.fill(self.reader, self.fields, slots, &self.terms)
    }

    fn before_user_code(&mut self) -> Result<()> {
        crate::graph::before_user_code(self.reader)
    }
}

/// Reads a tagged variant out of JSON, if it has one of today's names and today's kind of payload.
pub(super) fn try_variant<'de>(
    reader: &mut Reader<'_, 'de>,
    variants: &'static Variants,
    terms: Terms<'_>,
    build: Build<'_, 'de>,
) -> Option<Result<()>> {
    if variants.has_untagged() || !terms.renames.is_empty() || reader.load.is_cutting() || reader.is_at_key()
    {
        return None;
    }
    let mut input = reader.input;
    let is_object = input.eat_unmarked_object();
    if let Tagging::Internal(tag) | Tagging::Adjacent(&[tag, _]) = variants.tagging
        && !(is_object && input.eat_transcoded_text(tag))
    {
        return None;
    }
    let (name, index) = variants.find_by(|name| input.eat_transcoded_text(name))?;
    let terms = Terms { is_doubtful: false, is_bare: false, ..terms };
    let fields = &variants.variants[index];
    let is_unit = fields.style == Style::Unit;
    let key = match variants.tagging {
        Tagging::External if is_object == is_unit => return None,
        Tagging::External => name,
        Tagging::Internal(_) if fields.style == Style::Struct => {
            let order = InOrder::of(input, fields)?;
            reader.input = input;
            return Some(build(index, &mut Spelled { reader, fields, order, terms }));
        }
        Tagging::Internal(tag) => Some(tag).filter(|_| is_unit)?,
        Tagging::Adjacent(&[_, content]) => {
            Some(content).filter(|_| is_unit || input.eat_transcoded_text(content))?
        }
    };
    let payload = input;
    if is_object && !((is_unit || input.skip_transcoded()) && input.eat(tag::END_OBJECT)) {
        return None;
    }
    reader.input = payload;
    let enter = |depth: &mut Depth| if is_object { depth.enter() } else { Ok(()) };
    let outcome = reader.inside(enter).and_then(|inside| {
        build(index, &mut Stored { reader: inside.reader, fields, terms, has_payload: !is_unit })
            .map_err(|error| under_key(inside.reader.locate(error, payload.offset()), key))
    });
    reader.input = input;
    Some(outcome)
}
