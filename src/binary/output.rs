//! Appending tags and payloads to a buffer.

use byteorder::{ByteOrder, LittleEndian};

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

pub(crate) trait Output {
    fn bytes(&mut self) -> &mut Vec<u8>;

    /// A tag and the low `width` bytes of `bits`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn number(&mut self, tag: u8, bits: u64, width: usize) {
        let encoded = u128::from(bits) << 8 | u128::from(tag);
        self.bytes().extend_from_slice(&encoded.to_le_bytes()[..=width]);
    }

    fn wide_number(&mut self, tag: u8, bits: u128) {
        let mut encoded = [tag; 17];
        LittleEndian::write_u128(&mut encoded[1..], bits);
        self.bytes().extend_from_slice(&encoded);
    }

    /// Unsigned LEB128.
    #[inline]
    fn varint(&mut self, mut number: usize) {
        while number >= 0x80 {
            self.bytes().push(number as u8 | 0x80);
            number >>= 7;
        }
        self.bytes().push(number as u8);
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn counted(&mut self, tag: u8, count: usize) {
        if count < 0x80 {
            self.bytes().extend_from_slice(&[tag, count as u8]);
        } else {
            self.long_counted(tag, count);
        }
    }

    #[inline(never)]
    fn long_counted(&mut self, tag: u8, count: usize) {
        self.bytes().push(tag);
        self.varint(count);
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn short(&mut self, family: Short, number: usize) {
        match family.tag(number) {
            Some(tag) => self.bytes().push(tag),
            None => self.counted(family.long, number),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn sized(&mut self, tag: u8, data: &[u8]) {
        self.counted(tag, data.len());
        self.bytes().extend_from_slice(data);
    }

    fn text(&mut self, text: &str) {
        self.varint(text.len());
        self.bytes().extend_from_slice(text.as_bytes());
    }

    /// An integer in the fewest bytes. Its size is hard to predict, so nothing here branches on it.
    #[inline]
    fn narrow_unsigned(&mut self, number: u64) {
        let (tag, width) = NARROWEST[(number | 1).ilog2() as usize];
        self.number_of_any_width(if width == 0 { tag + number as u8 } else { tag }, number, width.into());
    }

    /// As [`Output::number`], for a width that is not a constant.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn number_of_any_width(&mut self, tag: u8, bits: u64, width: usize) {
        let end = self.bytes().len() + 1 + width;
        self.number(tag, bits, 8);
        self.bytes().truncate(end);
    }

    #[inline]
    fn narrow_f32(&mut self, number: f32) {
        let tag = tag::TAG_OF_FLOAT[(number.to_bits() >> 24) as usize];
        match number.to_bits() {
            0 => self.bytes().push(tag::F32_ZERO),
            bits => self.number_of_any_width(tag, bits.into(), 3 + usize::from(tag == tag::F32)),
        }
    }

    #[inline]
    fn narrow_f64(&mut self, number: f64) {
        if number.to_bits() == 0 {
            self.bytes().push(tag::F32_ZERO);
        } else if f64::from(number as f32) == number {
            self.number(tag::F64_AS_F32, (number as f32).to_bits().into(), 4);
        } else {
            self.number(tag::F64, number.to_bits(), 8);
        }
    }

    #[inline]
    fn narrow_signed(&mut self, number: i64) {
        match number {
            0.. => self.narrow_unsigned(number as u64),
            -0x80.. => self.number(tag::I8, number as u64, 1),
            -0x8000.. => self.number(tag::I16, number as u64, 2),
            -0x8000_0000.. => self.number(tag::I32, number as u64, 4),
            _ => self.number(tag::I64, number as u64, 8),
        }
    }
}

impl Output for Vec<u8> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn bytes(&mut self) -> &mut Vec<u8> {
        self
    }
}
