//! Comparing two collections of numbers without keeping either.

/// How many numbers there are, and a hash of them that does not depend on their order.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Tally {
    count: usize,
    hash: u64,
}

impl Tally {
    pub fn add(&mut self, bits: u64) {
        // Entities are close to each other, so many sets of them have the same plain sum.
        let mixed = bits.wrapping_mul(0x9E37_79B9_7F4A_7C15);
        self.count += 1;
        self.hash = self.hash.wrapping_add(mixed ^ (mixed >> 29));
    }

    pub fn count(self) -> usize {
        self.count
    }
}
