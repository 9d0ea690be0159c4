//! Appending tags and payloads to a buffer.

use byteorder::{ByteOrder, LittleEndian};

use super::tag::{self, Short};

pub(crate) trait Output {
    fn bytes(&mut self) -> &mut Vec<u8>;

    /// A tag and the low `width` bytes of `bits`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn number(&mut self, tag: u8, bits: u64, width: usize) {
        let mut encoded = [tag; 9];
        LittleEndian::write_u64(&mut encoded[1..], bits);
        self.bytes().extend_from_slice(&encoded[..=width]);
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

    /// An integer in the fewest bytes.
    #[inline]
    fn narrow_unsigned(&mut self, number: u64) {
        match tag::SMALL_INTEGERS.tag(usize::try_from(number).unwrap_or(usize::MAX)) {
            Some(tag) => self.bytes().push(tag),
            None if number <= u8::MAX.into() => self.number(tag::U8, number, 1),
            None if number <= u16::MAX.into() => self.number(tag::U16, number, 2),
            None if number <= u32::MAX.into() => self.number(tag::U32, number, 4),
            None => self.number(tag::U64, number, 8),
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
