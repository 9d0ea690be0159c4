//! Appending tags and payloads to a buffer.

use std::ops::Range;

use super::Encoded;
use super::short_strings::{store_name, store_string, store_string_here};
use super::tag::{self, Short};
use crate::value::{Number, Width};

/// How many bytes an output has ready at the least.
pub(crate) const LEAST_ROOM: usize = 256;
/// The largest buffer that an output keeps from one document to the next.
const MOST_KEPT: usize = 2048;

/// A buffer that is filled ahead of its end, so that a write is one test and plain stores.
#[derive(Default)]
pub(crate) struct Output {
    bytes: Vec<u8>,
    end: usize,
}

impl Output {
    const SUSPENDED: usize = usize::MAX;

    /// An output that appends to `bytes`.
    #[inline]
    pub fn new(bytes: Vec<u8>) -> Self {
        Self { end: bytes.len(), bytes }
    }

    /// Begins a document that [`Output::finish`] will put into `out`. It overwrites a buffer, which then need not be
    /// zeroed first: its own, or a large one that `out` has.
    #[inline]
    pub fn restart(&mut self, out: &mut Vec<u8>) {
        if out.capacity() > MOST_KEPT {
            std::mem::swap(&mut self.bytes, out);
        }
        self.end = 0;
        // So a small message takes every quick path.
        if self.bytes.len() < LEAST_ROOM {
            self.grow(0);
        }
    }

    /// Puts the document in place of what `out` holds. A small one is copied, so that the buffer serves the next too.
    #[inline]
    pub fn finish(&mut self, out: &mut Vec<u8>) {
        let len = self.written().len();
        if self.bytes.capacity() > MOST_KEPT {
            std::mem::swap(&mut self.bytes, out);
            out.truncate(len);
        } else if out.capacity() < len {
            *out = self.bytes[..len].to_vec();
        } else {
            self.bytes[..len].clone_into(out);
        }
    }

    #[inline]
    pub fn into_bytes(mut self) -> Vec<u8> {
        self.bytes.truncate(self.end);
        self.bytes
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.end
    }

    #[inline]
    pub fn written(&self) -> &[u8] {
        // An error or a panic may have left it suspended.
        &self.bytes[..self.end.min(self.bytes.len())]
    }

    /// The byte at `offset`, which means nothing unless it has been written.
    #[inline]
    pub fn byte_at(&self, offset: usize) -> Option<u8> {
        self.bytes.get(offset).copied()
    }

    pub fn written_mut(&mut self) -> &mut [u8] {
        &mut self.bytes[..self.end]
    }

    /// Makes every `try_` method fail until [`Output::resume`] is given the result. The writer's quick
    /// paths thus need no test of their own for when it must do something else.
    pub fn suspend(&mut self) -> usize {
        std::mem::replace(&mut self.end, Self::SUSPENDED)
    }

    pub fn resume(&mut self, end: usize) {
        self.end = end;
    }

    #[inline]
    pub fn is_suspended(&self) -> bool {
        self.end == Self::SUSPENDED
    }

    /// Whether the next [`Output::try_put_word`] will succeed.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn has_room(&mut self) -> bool {
        self.window::<8>().is_some()
    }

    /// The next `N` bytes, if they are at hand.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn window<const N: usize>(&mut self) -> Option<&mut [u8; N]> {
        // Without its highest bit, a suspended end is still too large, and the sum needs no test of its own.
        let start = self.end & (usize::MAX >> 1);
        self.bytes.get_mut(start..start + N)?.first_chunk_mut()
    }

    /// Writes a value if there is room at hand.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn try_put(&mut self, encoded: Encoded) -> bool {
        // Taken first, since the compiler must assume that a store to the window changes it.
        let end = self.end;
        let Some(window) = self.window::<9>() else {
            return false;
        };
        self.end = end + encoded.store(window);
        true
    }

    /// The same for the low `len` bytes of `word`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn try_put_word(&mut self, word: u64, len: usize) -> bool {
        let end = self.end;
        let Some(window) = self.window() else {
            return false;
        };
        *window = word.to_le_bytes();
        self.end = end + len;
        true
    }

    /// The same for a string of under 128 bytes. If it `is_compact`, its length may go into its tag.
    #[inline]
    pub fn try_put_string(&mut self, plain_tag: u8, text: &str, is_compact: bool) -> bool {
        self.try_store(|room| store_string(room, plain_tag, text, is_compact))
    }

    /// The same, for a caller that is itself out of line.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn try_put_string_here(&mut self, plain_tag: u8, text: &str, is_compact: bool) -> bool {
        self.try_store(|room| store_string_here(room, plain_tag, text, is_compact))
    }

    /// The same for a field's name that is short and surely no marker.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn try_put_name(&mut self, name: &str) -> bool {
        self.try_store(|room| store_name(room, name))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn try_store(&mut self, store: impl FnOnce(&mut [u8]) -> usize) -> bool {
        let Some((room, end)) = self.at_hand() else { return false };
        let (start, len) = (*end, store(room));
        *end = start + len;
        len != 0
    }

    /// Unless it is suspended: the room that is at hand, and the end, to which the caller adds what it fills of that.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn at_hand(&mut self) -> Option<(&mut [u8], &mut usize)> {
        Some((self.bytes.get_mut(self.end..)?, &mut self.end))
    }

    pub fn reserve(&mut self, len: usize) {
        self.bytes.reserve(self.end.saturating_add(len).saturating_sub(self.bytes.len()));
    }

    #[cold]
    fn grow(&mut self, len: usize) {
        // Zeroing a little at a time keeps the bytes in the cache until they are written.
        let needed = self.end + len;
        let ahead = needed + self.end.clamp(LEAST_ROOM, 8192);
        let within_capacity = self.bytes.capacity() >= needed;
        self.bytes.resize(if within_capacity { ahead.min(self.bytes.capacity()) } else { ahead }, 0);
    }

    /// The next `len` bytes, of which [`Output::advance`] adds as many as the caller has filled.
    #[inline]
    pub fn room(&mut self, len: usize) -> &mut [u8] {
        if self.bytes.len() - self.end < len {
            self.grow(len);
        }
        &mut self.bytes[self.end..self.end + len]
    }

    #[inline]
    pub fn advance(&mut self, len: usize) {
        self.end += len;
    }

    /// Writes any string.
    #[inline]
    pub fn string(&mut self, plain_tag: u8, text: &str, is_compact: bool) {
        if text.len() >= 0x80 {
            return self.sized(plain_tag, text.as_bytes());
        }
        while !self.try_put_string(plain_tag, text, is_compact) {
            self.grow(2 + 0x7f);
        }
    }

    /// Writes the first `len` bytes of `padded` as a string. Copying all of them takes no call and no branch.
    #[inline]
    pub fn padded_string(&mut self, tag: u8, padded: &[u8; 32], len: usize) {
        let room = self.room(2 + padded.len());
        (room[0], room[1]) = (tag, len as u8);
        room[2..].copy_from_slice(padded);
        self.end += 2 + len;
    }

    /// Adds `len` bytes, for the caller to fill.
    #[inline]
    pub fn append(&mut self, len: usize) -> &mut [u8] {
        self.room(len);
        self.end += len;
        &mut self.bytes[self.end - len..self.end]
    }

    #[inline]
    pub fn truncate(&mut self, len: usize) {
        self.end = self.end.min(len);
    }

    #[inline]
    pub fn put(&mut self, encoded: Encoded) {
        while !self.try_put(encoded) {
            self.grow(9);
        }
    }

    #[inline]
    pub fn number(&mut self, tag: u8, bits: u64, width: usize) {
        self.put(Encoded::new(tag, bits, width));
    }

    #[inline]
    pub fn push(&mut self, byte: u8) {
        self.number(byte, 0, 0);
    }

    #[inline]
    pub fn extend(&mut self, data: &[u8]) {
        self.append(data.len()).copy_from_slice(data);
    }

    /// Appends both.
    #[inline]
    pub fn extend_behind<const N: usize>(&mut self, head: [u8; N], data: &[u8]) {
        let (to_head, to_data) = self.append(N + data.len()).split_at_mut(N);
        to_head.copy_from_slice(&head);
        to_data.copy_from_slice(data);
    }

    pub fn wide_number(&mut self, tag: u8, bits: u128) {
        self.push(tag);
        self.extend(&bits.to_le_bytes());
    }

    /// A number at the width that it has.
    pub fn any_number(&mut self, number: Number) {
        let wide = |low: u64, high: u64| u128::from(high) << 64 | u128::from(low);
        match number.0 {
            Width::U8(n) => self.number(tag::U8, n.into(), 1),
            Width::U16(n) => self.number(tag::U16, n.into(), 2),
            Width::U32(n) => self.number(tag::U32, n.into(), 4),
            Width::U64(n) => self.number(tag::U64, n, 8),
            Width::U128(low, high) => self.wide_number(tag::U128, wide(low, high)),
            Width::I8(n) => self.number(tag::I8, n as u64, 1),
            Width::I16(n) => self.number(tag::I16, n as u64, 2),
            Width::I32(n) => self.number(tag::I32, n as u64, 4),
            Width::I64(n) => self.number(tag::I64, n as u64, 8),
            Width::I128(low, high) => self.wide_number(tag::I128, wide(low, high)),
            Width::F32(n) => self.number(tag::F32, n.to_bits().into(), 4),
            Width::F64(n) | Width::Spelled(n, _) => self.number(tag::F64, n.to_bits(), 8),
        }
    }

    /// Unsigned LEB128.
    #[inline]
    pub fn varint(&mut self, mut number: u64) {
        while number >= 0x80 {
            self.push(number as u8 | 0x80);
            number >>= 7;
        }
        self.push(number as u8);
    }

    #[inline]
    pub fn counted(&mut self, tag: u8, count: usize) {
        if count >= 0x80 || !self.try_put(Encoded::new(tag, count as u64, 1)) {
            self.counted_slowly(tag, count);
        }
    }

    #[inline(never)]
    fn counted_slowly(&mut self, tag: u8, count: usize) {
        self.push(tag);
        self.varint(count as u64);
    }

    #[inline]
    pub fn short(&mut self, family: Short, number: usize) {
        match Encoded::short(family, number) {
            Some(encoded) => self.put(encoded),
            None => self.counted(family.long, number),
        }
    }

    #[inline]
    pub fn sized(&mut self, tag: u8, data: &[u8]) {
        self.counted(tag, data.len());
        self.extend(data);
    }

    #[inline]
    pub fn text(&mut self, data: &[u8]) {
        self.varint(data.len() as u64);
        self.extend(data);
    }

    /// Puts `data` in place of the bytes in `range`, moving what follows.
    pub fn replace(&mut self, range: Range<usize>, data: &[u8]) {
        if let ([byte], 1) = (data, range.len()) {
            self.bytes[range.start] = *byte;
            return;
        }
        if data.len() != range.len() {
            let tail = range.end..self.end;
            self.append(data.len().saturating_sub(range.len()));
            self.end = range.start + data.len() + tail.len();
            self.bytes.copy_within(tail, range.start + data.len());
        }
        self.bytes[range.start..range.start + data.len()].copy_from_slice(data);
    }
}
