//! The writer's memory of the names and stamps that it has already defined.
//!
//! Lookups go by a string's address first and by its text on a miss, so the bytes written never
//! depend on where a string lies.

use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::fast::FixedState;

use super::layouts::Layouts;
use super::tag;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Kind {
    /// Its number is the length that its records' tags are expected to have.
    Struct,
    Name,
    Stamp,
}

/// A string's identity: equal addresses mean equal text, though not the reverse.
#[derive(Clone, Copy, PartialEq, Default)]
struct Address(usize, usize);

impl Address {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn of(text: &'static str, kind: Kind) -> Self {
        Self(text.as_ptr().addr(), text.len() << 2 | kind as usize)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn slot(self) -> usize {
        ((self.0 as u64 ^ self.1 as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56) as usize
    }
}

struct Indexes {
    recent: [(Address, u32); 256],
    by_text: HashMap<(Kind, &'static str), u32>,
    /// Map keys met lately, by hash, with their number once they have one.
    keys: [(u32, u32); REMEMBERED_KEYS],
    names: Vec<Box<str>>,
    stamps: usize,
    layouts: Layouts,
}

impl Indexes {
    #[cold]
    fn new() -> Box<Self> {
        Box::new(Self {
            recent: [Default::default(); 256],
            by_text: HashMap::default(),
            keys: [(0, 0); REMEMBERED_KEYS],
            names: Vec::new(),
            stamps: 0,
            layouts: Layouts::default(),
        })
    }
}

pub(super) const REMEMBERED_KEYS: usize = 256;

#[derive(Default)]
pub(super) struct Tables {
    /// What was met once. A small message gets no further, and so allocates nothing.
    first_met: [Option<&'static str>; 8],
    indexes: Option<Box<Indexes>>,
}

impl Tables {
    /// Longer names are never numbered, which bounds how far a document can expand.
    const MAX_NAME: usize = 64;

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn recent(&self, text: &'static str, kind: Kind) -> Option<u32> {
        let address = Address::of(text, kind);
        let (known, number) = self.indexes.as_ref()?.recent[address.slot()];
        (known == address).then_some(number)
    }

    #[inline]
    fn indexes(&mut self) -> &mut Indexes {
        self.indexes.get_or_insert_with(Indexes::new)
    }

    #[inline]
    fn is_first_meeting(&mut self, text: &'static str) -> bool {
        for slot in &mut self.first_met {
            match slot {
                Some(met) if *met == text => return false,
                Some(_) => {}
                None => {
                    *slot = Some(text);
                    return true;
                }
            }
        }
        false
    }

    /// The number of `text` and whether it is new, or `None` if it is to be spelled out.
    #[inline]
    pub fn number(&mut self, text: &'static str, kind: Kind) -> Option<(u32, bool)> {
        if self.is_first_meeting(text) { None } else { self.look_up(text, kind) }
    }

    fn look_up(&mut self, text: &'static str, kind: Kind) -> Option<(u32, bool)> {
        let known = self.indexes().by_text.get(&(kind, text)).copied();
        let number = match (known, kind) {
            (Some(number), _) => number,
            (None, Kind::Struct) => 1,
            (None, Kind::Name) => self.add_name(text)?,
            (None, Kind::Stamp) => next_number(&mut self.indexes().stamps)?,
        };
        let (indexes, address) = (self.indexes(), Address::of(text, kind));
        if known.is_none() {
            indexes.by_text.insert((kind, text), number);
        }
        indexes.recent[address.slot()] = (address, number);
        Some((number, known.is_none()))
    }

    fn add_name(&mut self, text: &str) -> Option<u32> {
        let names = &mut self.indexes().names;
        if text.len() > Self::MAX_NAME || names.len() == tag::MAX_TABLE {
            return None;
        }
        names.push(text.into());
        Some(names.len() as u32)
    }

    /// As [`Tables::number`] for a map key. It gets one on being met twice in short order, so maps
    /// of unique keys cost one hash each and no memory.
    #[inline]
    pub fn key_number(&mut self, key: &str) -> Option<(u32, bool)> {
        let hash = FixedState::with_seed(0).hash_one(key);
        let (indexes, slot, check) = (self.indexes(), hash as usize % REMEMBERED_KEYS, (hash >> 32) as u32);
        // Two ways, so that two keys which share a slot do not evict each other forever.
        let Some(slot) = [slot, slot ^ 1].into_iter().find(|&slot| indexes.keys[slot].0 == check) else {
            let spare = if indexes.keys[slot].1 == 0 { slot } else { slot ^ 1 };
            if indexes.keys[spare].1 == 0 || check & 15 == 0 {
                indexes.keys[spare] = (check, 0);
            }
            return None;
        };
        match indexes.keys[slot].1 {
            0 => {
                let number = self.add_name(key)?;
                self.indexes().keys[slot].1 = number;
                Some((number, true))
            }
            number => (*indexes.names[number as usize - 1] == *key).then_some((number, false)),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn layouts(&mut self) -> Option<&mut Layouts> {
        self.indexes.as_mut().map(|indexes| &mut indexes.layouts)
    }

    /// Notes how many bytes a record's tag took, so that the next of its name gets that room.
    pub fn expect_tag_len(&mut self, name: &'static str, len: usize) {
        let (indexes, address) = (self.indexes(), Address::of(name, Kind::Struct));
        indexes.by_text.insert((Kind::Struct, name), len as u32);
        indexes.recent[address.slot()] = (address, len as u32);
    }
}

fn next_number(count: &mut usize) -> Option<u32> {
    (*count < tag::MAX_TABLE).then(|| {
        *count += 1;
        *count as u32
    })
}
