//! What the check of a save keeps of one value: its kind, its place, and the hash of its shape.

use std::hash::{BuildHasher, Hash};

use foldhash::quality::FixedState;

pub(super) fn hash(parts: impl Hash) -> u64 {
    FixedState::with_seed(0).hash_one(parts)
}

/// The hash of an object's entry, from those of its name and its value.
pub(super) fn entry_hash(name: u64, value: u64) -> u64 {
    hash((name, value))
}

/// What a value is, in the words of an error.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Kind {
    Null,
    Bool,
    Number,
    Char,
    Text,
    Bytes,
    Some,
    Array,
    Map,
    Object,
    Variant,
    Pointer,
    /// The user's own code reads it.
    Exempt,
}

/// What a value is to the object that holds it.
#[derive(Clone, Copy, Hash)]
pub(super) enum Role {
    Ordinary,
    /// It belongs to a flattened map, and not to a field.
    MapEntry,
    /// It is a field that is read under another name. With the hash of its contents, which must not change.
    Misnamed(u64),
}

/// How a value is reached from the one that holds it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Step {
    /// By no name of its own.
    Through,
    Index(usize),
    /// By a name, which lies at this place of the shape's names.
    Name(usize),
    /// By the key of a map, which is no part of the shape.
    Key(usize),
    /// It is a pointee, and so is compared apart from its holder.
    Pointee,
}

/// One value. It comes after the nodes of its contents, which begin at `first`.
pub(super) struct Node {
    pub step: Step,
    pub first: usize,
    pub summary: Summary,
}

#[derive(Clone, Copy)]
pub(super) struct Summary {
    pub kind: Kind,
    /// For a container, the sum over its contents.
    pub sum: u64,
    pub len: usize,
    /// Which variant of an untagged enum it is, or 0.
    pub untagged: u32,
    pub role: Role,
}

impl Summary {
    pub fn of(kind: Kind, sum: u64) -> Self {
        Self { kind, sum, len: 0, untagged: 0, role: Role::Ordinary }
    }

    pub fn add(&mut self, part: u64) {
        (self.sum, self.len) = (self.sum.wrapping_add(part), self.len + 1);
    }

    pub fn hash(self) -> u64 {
        let shape = hash((self.kind, self.sum, self.untagged));
        match self.role {
            Role::Ordinary => shape,
            role => hash((shape, role)),
        }
    }
}
