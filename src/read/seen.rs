//! Finding a key that an object has twice.

use std::hash::{BuildHasher, Hash};

use foldhash::HashSet;
use foldhash::quality::RandomState;

/// Up to this many keys, comparing each costs less than hashing.
const FEW: usize = 16;

/// The keys of an object so far.
pub(super) enum SeenKeys<K> {
    Few(Vec<K>),
    Many(HashSet<K>),
}

impl<K: Eq + Hash> SeenKeys<K> {
    pub fn new() -> Self {
        Self::Few(Vec::new())
    }

    /// Adds a key, and returns whether it is new.
    pub fn insert(&mut self, key: K) -> bool {
        let few = match self {
            Self::Few(few) => few,
            Self::Many(many) => return many.insert(key),
        };
        if few.contains(&key) {
            return false;
        }
        if few.len() < FEW {
            few.reserve_exact(FEW - few.len());
            few.push(key);
        } else {
            *self = Self::Many(few.drain(..).chain([key]).collect());
        }
        true
    }
}

/// The hashes of an object's keys. It is quicker than [`SeenKeys`], but can only show that no key comes twice.
#[derive(Default)]
pub(super) struct KeyHashes {
    hasher: RandomState,
    hashes: Vec<u64>,
}

impl KeyHashes {
    pub fn add(&mut self, key: &str) {
        self.hashes.push(self.hasher.hash_one(key));
    }

    pub fn has_equal_ones(&mut self) -> bool {
        self.hashes.sort_unstable();
        self.hashes.windows(2).any(|pair| pair[0] == pair[1])
    }
}
