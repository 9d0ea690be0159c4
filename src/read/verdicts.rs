//! Taking a tag that is already known to be just what a marked type expects.
//!
//! The document's tables hold what has been found out. The tags of one byte have it again in an array, which
//! takes one comparison to ask.

use std::cell::Cell;

use super::Reader;
use crate::binary::tables::Holes;
use crate::binary::tag;
use crate::limits::Depth;

const FIRST_TAG: u8 = tag::STAMPS.first;

/// What the short tags of a load's main document are known to mean.
pub(super) struct Verdicts {
    /// For each stamp and record: the address of a type or of its fields, or 0.
    addresses: [Cell<usize>; (tag::NAMES.first - FIRST_TAG) as usize],
    /// For each name.
    variants: [Cell<KnownVariant>; tag::NAMES.count as usize],
    /// For each stamp.
    scalar_types: [Cell<ScalarType>; tag::STAMPS.count as usize],
}

/// A marked type of scalars, which a plain holder can read without handing the reader over.
#[derive(Clone, Copy)]
pub(crate) struct ScalarType {
    /// The address of the type, or 0.
    pub owner: usize,
    /// The address of the table of its fields, or of its variants.
    pub table: usize,
    pub is_enum: bool,
}

/// The tags in front of a variant's fields.
#[derive(Clone, Copy)]
struct KnownVariant {
    /// The address of its enum's table, or 0.
    owner: usize,
    place: u32,
    /// The `len` bytes of those tags, and the bits that they take up.
    opening: u32,
    mask: u32,
    len: u8,
    /// How many levels they enter.
    levels: u8,
}

impl Verdicts {
    pub const fn new() -> Self {
        const UNKNOWN: KnownVariant =
            KnownVariant { owner: 0, place: 0, opening: 0, mask: 0, len: 0, levels: 0 };
        Self {
            addresses: [const { Cell::new(0) }; _],
            variants: [const { Cell::new(UNKNOWN) }; _],
            scalar_types: [const { Cell::new(ScalarType { owner: 0, table: 0, is_enum: false }) }; _],
        }
    }
}

impl<'a> Reader<'a, '_> {
    /// The verdict on the tag that `input` begins with, and the input behind that.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn verdict(&self, input: &'a [u8]) -> Option<(&'a Cell<usize>, &'a [u8])> {
        let (tag, rest) = input.split_first()?;
        Some((self.verdicts?.addresses.get(usize::from(*tag).wrapping_sub(FIRST_TAG.into()))?, rest))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn try_verdict(&mut self, address: usize) -> bool {
        let Some((_, rest)) = self.verdict(self.input.rest).filter(|(known, _)| known.get() == address)
        else {
            return false;
        };
        self.input.rest = rest;
        true
    }

    /// Notes what the tag that `input` begins with means.
    fn note_verdict(&self, input: &'a [u8], address: usize) {
        if let Some((known, _)) = self.verdict(input) {
            known.set(address);
        }
    }

    /// Takes the next stamp if it is known to be today's of the marked type whose address is `owner`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn try_stamp(&mut self, owner: usize) -> bool {
        self.try_verdict(owner) || self.try_other_stamp(owner)
    }

    #[inline(never)]
    fn try_other_stamp(&mut self, owner: usize) -> bool {
        let Some((number, behind)) = self.peek_numbered(tag::STAMPS) else { return false };
        let stamps = &self.input.tables.borrow().stamps;
        let is_current = stamps.get(number.wrapping_sub(1)).is_some_and(|stamp| stamp.current == owner);
        if is_current {
            self.note_verdict(self.input.rest, owner);
            self.input.rest = behind.rest;
        }
        is_current
    }

    /// Takes the next tag if it opens a record that is known to have the fields of the `table` in order, and
    /// gives those that it lacks.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn try_record(&mut self, table: usize) -> Option<Holes> {
        if self.try_verdict(table) { Some(Holes::NONE) } else { self.try_other_record(table) }
    }

    #[inline(never)]
    fn try_other_record(&mut self, table: usize) -> Option<Holes> {
        let (number, behind) = self.peek_numbered(tag::RECORDS)?;
        let layouts = &self.input.tables.borrow().layouts;
        let holes = layouts.get(number).filter(|layout| layout.exact_table == table)?.holes;
        if holes == Holes::NONE {
            self.note_verdict(self.input.rest, table);
        }
        self.input.rest = behind.rest;
        Some(holes)
    }

    /// The verdict on the stamp that `input` begins with, and the input behind that.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn scalar_verdict(&self, input: &'a [u8]) -> Option<(&'a Cell<ScalarType>, &'a [u8])> {
        let (stamp, rest) = input.split_first()?;
        Some((self.verdicts?.scalar_types.get(usize::from(stamp.wrapping_sub(tag::STAMPS.first)))?, rest))
    }

    /// Takes the next tags if they are known to open today's form of the type of scalars whose address is `owner`.
    /// Gives the place of the variant. Scalars do not nest, so the depth is checked and then left as it is.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn try_scalars(&mut self, owner: usize) -> Option<usize> {
        let (known, behind) = self.scalar_verdict(self.input.rest)?;
        let (known, outer) = (known.get(), self.depth);
        if known.owner != owner {
            return None;
        }
        if known.is_enum {
            let variant = self.open_known_variant(behind, known.table, 1);
            self.depth = outer;
            return variant;
        }
        let (record, rest) = self.verdict(behind)?;
        if record.get() != known.table || !outer.has_room(1) {
            return None;
        }
        self.input.rest = rest;
        Some(0)
    }

    /// Notes that the value at `before` has been opened as this type.
    pub(crate) fn note_scalar_type(&self, before: &'a [u8], scalar_type: ScalarType) {
        let has_its_stamp = self.verdict(before).is_some_and(|(stamp, _)| stamp.get() == scalar_type.owner);
        if has_its_stamp && let Some((known, _)) = self.scalar_verdict(before) {
            known.set(scalar_type);
        }
    }

    /// As [`Reader::try_record`], for data of an older `version`.
    pub(crate) fn try_old_record(&mut self, table: usize, version: u64) -> Option<Holes> {
        let (number, behind) = self.peek_numbered(tag::RECORDS)?;
        let layouts = &self.input.tables.borrow().layouts;
        let holes = layouts.get(number).filter(|layout| layout.old_table == (table, version))?.old_holes;
        self.input.rest = behind.rest;
        Some(holes)
    }

    /// Takes the next stamp if it has no version above the first, and a record with no reserved key follows.
    #[inline]
    pub(crate) fn try_first_version(&mut self) -> bool {
        let Some((stamp, behind)) = self.peek_numbered(tag::STAMPS) else { return false };
        let (tables, layout) = (self.input.tables.borrow(), behind.peek_short(tag::RECORDS));
        let stamp = tables.stamps.get(stamp.wrapping_sub(1)).map(|stamp| stamp.stored);
        let is_first = stamp.is_some_and(|stamp| !stamp.wraps && stamp.version <= Some(1))
            && layout
                .and_then(|(number, _)| tables.layouts.get(number))
                .is_some_and(|layout| !layout.has_dollars);
        if is_first {
            self.input.rest = behind.rest;
        }
        is_first
    }

    /// The verdict on the variant that `input` begins with, if its name has a short tag.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn variant_verdict(&self, input: &[u8; 4]) -> Option<&'a Cell<KnownVariant>> {
        // A lower tag may stand in front: that of a variant with a payload, or of a record. A wrong guess only finds
        // a verdict on other bytes.
        let name = input[usize::from(input[0] < tag::NAMES.first)];
        self.verdicts
            .map(|verdicts| &verdicts.variants)?
            .get(usize::from(name.wrapping_sub(tag::NAMES.first)))
    }

    /// Opens the next variant if it is known to be today's of the enum whose address is `owner`, and gives its
    /// place. Which variant comes is hard to predict, so nothing here branches on that.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn try_known_variant(&mut self, owner: usize) -> Option<usize> {
        self.open_known_variant(self.input.rest, owner, 0)
    }

    /// The same behind today's stamp of the enum, whose type has the address `of_type`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn try_stamped_variant(&mut self, of_type: usize, owner: usize) -> Option<usize> {
        let (_, behind) = self.verdict(self.input.rest).filter(|(stamp, _)| stamp.get() == of_type)?;
        self.open_known_variant(behind, owner, 1)
    }

    /// `input` lies in this many `envelopes`, which are entered too.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn open_known_variant(&mut self, input: &'a [u8], owner: usize, envelopes: u8) -> Option<usize> {
        let next = input.first_chunk()?;
        let known = self.variant_verdict(next)?.get();
        let is_same = known.owner == owner && u32::from_le_bytes(*next) & known.mask == known.opening;
        if !is_same || self.load.is_cutting() || !self.depth.has_room(2) {
            return None;
        }
        self.input.rest = input.get(known.len.into()..)?;
        self.depth.descend_with_room(known.levels);
        self.depth.wrap_with_room(envelopes);
        Some(known.place as usize)
    }

    /// Takes the next value if it is known to be a variant with no payload, behind today's stamp of its enum. Gives
    /// its place. The addresses are those of the enum's type and of its variants.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn try_stamped_name(&mut self, of_type: usize, owner: usize) -> Option<usize> {
        let (stamp, [name, rest @ ..]) = self.verdict(self.input.rest)? else { return None };
        let known = self.verdicts?.variants.get(usize::from(name.wrapping_sub(tag::NAMES.first)))?.get();
        let is_same = stamp.get() == of_type && known.owner == owner && known.len == 1;
        if !is_same || self.load.is_cutting() || !self.depth.has_room(0) {
            return None;
        }
        self.input.rest = rest;
        Some(known.place as usize)
    }

    /// Notes that what has been read since the reader stood at `before`, at the depth `outer`, opens the variant
    /// at `place` of the `owner`.
    pub(crate) fn note_variant(&self, (before, outer): (&[u8], Depth), owner: usize, place: usize) {
        let (Some(next), len @ 1..=4) = (before.first_chunk(), before.len() - self.input.rest.len()) else {
            return;
        };
        let (mask, levels) = (u32::MAX >> (32 - 8 * len), (self.depth.level() - outer.level()) as u8);
        let opening = u32::from_le_bytes(*next) & mask;
        if let Some(known) = self.variant_verdict(next) {
            known.set(KnownVariant { owner, place: place as u32, opening, mask, len: len as u8, levels });
        }
    }
}
