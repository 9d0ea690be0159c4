//! Choosing the tag and the payload for a number.

use super::tag::{self, Short};

/// The tag and payload size of an unsigned integer, by its highest bit.
static NARROWEST: [(u8, u8); 64] = {
    let mut table = [(tag::U64, 8); 64];
    let mut bit = 0;
    while bit < 32 {
        table[bit] = match bit {
            ..6 => (tag::SMALL_INTEGERS.first, 0),
            6..8 => (tag::U8, 1),
            8..16 => (tag::U16, 2),
            16..24 => (tag::U24, 3),
            _ => (tag::U32, 4),
        };
        bit += 1;
    }
    table
};

/// A tag, and a payload of the low `width` bytes of `bits`.
#[derive(Clone, Copy)]
pub(crate) struct Encoded {
    pub tag: u8,
    pub bits: u64,
    pub width: usize,
}

impl Encoded {
    #[inline]
    pub const fn new(tag: u8, bits: u64, width: usize) -> Self {
        Self { tag, bits, width }
    }

    /// Writes it at the start of `window`, and gives its length.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn store(self, window: &mut [u8; 9]) -> usize {
        window[0] = self.tag;
        window[1..].copy_from_slice(&self.bits.to_le_bytes());
        1 + self.width
    }

    #[inline]
    pub fn wide_bool(flag: bool) -> Self {
        Self::new(tag::BOOL, flag.into(), 1)
    }

    #[inline]
    pub fn narrow_bool(flag: bool) -> Self {
        Self::new(tag::FALSE + u8::from(flag), 0, 0)
    }

    /// An integer in the fewest bytes. Its size is hard to predict, so nothing here branches on it.
    #[inline]
    pub fn narrow_unsigned(number: u64) -> Self {
        let (tag, width) = NARROWEST[(number | 1).ilog2() as usize];
        Self::new(if width == 0 { tag + number as u8 } else { tag }, number, width.into())
    }

    #[inline]
    pub fn narrow_signed(number: i64) -> Self {
        match number {
            0.. => Self::narrow_unsigned(number as u64),
            -0x80.. => Self::new(tag::I8, number as u64, 1),
            -0x8000.. => Self::new(tag::I16, number as u64, 2),
            -0x8000_0000.. => Self::new(tag::I32, number as u64, 4),
            _ => Self::new(tag::I64, number as u64, 8),
        }
    }

    #[inline]
    pub fn narrow_f32(number: f32) -> Self {
        let tag = tag::TAG_OF_FLOAT[(number.to_bits() >> 24) as usize];
        match number.to_bits() {
            0 => Self::new(tag::F32_ZERO, 0, 0),
            bits => Self::new(tag, bits.into(), 3 + usize::from(tag == tag::F32)),
        }
    }

    #[inline]
    pub fn narrow_f64(number: f64) -> Self {
        if number.to_bits() == 0 {
            Self::new(tag::F32_ZERO, 0, 0)
        } else if f64::from(number as f32) == number {
            Self::new(tag::F64_AS_F32, (number as f32).to_bits().into(), 4)
        } else {
            Self::new(tag::F64, number.to_bits(), 8)
        }
    }

    /// A tag, and `number` as a varint. The size of an id is hard to predict too.
    #[inline]
    pub fn id(tag: u8, number: u32) -> Self {
        let (number, more) = (u64::from(number), (number | 1).ilog2() / 7);
        let groups = (0..5).fold(0, |bits, at| bits | (number >> (7 * at) & 0x7f) << (8 * at));
        Self::new(tag, groups | 0x8080_8080 & ((1 << (8 * more)) - 1), more as usize + 1)
    }

    /// A tag of `family`, if its number takes at most one more byte.
    #[inline]
    pub fn short(family: Short, number: usize) -> Option<Self> {
        match family.tag(number) {
            Some(tag) => Some(Self::new(tag, 0, 0)),
            None => (number < 0x80).then(|| Self::new(family.long, number as u64, 1)),
        }
    }
}
