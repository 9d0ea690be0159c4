//! Bytes as an array of numbers, which is how JSON stores them. An `edit` step then does the same in both formats.

use super::{Number, Value, Width};

/// Each byte as a value that can be lent.
static NUMBERS: [Value; 256] = {
    let (mut numbers, mut byte) = ([const { Value::Null }; 256], 0);
    while byte < numbers.len() {
        // An assignment would drop the null, which a constant cannot do.
        std::mem::forget(std::mem::replace(&mut numbers[byte], Value::Number(Number(Width::U8(byte as u8)))));
        byte += 1;
    }
    numbers
};

impl Value {
    /// Empty unless it holds bytes.
    pub(super) fn byte_values(&self) -> impl Iterator<Item = &Self> {
        let bytes: &[u8] = if let Self::Bytes(bytes) = self { bytes } else { &[] };
        bytes.iter().map(|&byte| &NUMBERS[usize::from(byte)])
    }

    pub(super) fn byte_value(&self, position: usize) -> Option<&Self> {
        let Self::Bytes(bytes) = self else { return None };
        Some(&NUMBERS[usize::from(*bytes.get(position)?)])
    }

    /// Turns bytes into an array, whose elements can be changed.
    #[inline]
    pub(super) fn spell_out_bytes(&mut self) {
        if let Self::Bytes(bytes) = self {
            *self = bytes.iter().copied().collect();
        }
    }
}
