//! The writer's memory of the names, stamps and structs that it has met.
//!
//! A lookup goes by address first and by text on a miss, so the bytes never depend on where a string lies.

use std::hash::{BuildHasher, Hash, Hasher};

use foldhash::HashMap;
use foldhash::fast::FixedState;

use super::field_list::FieldList;
use super::sites::Head;
use crate::binary::{Encoded, tag};
use crate::markers::spells_envelope;
use crate::short_text::is_name;

/// Something that the program holds for good, and that a document numbers.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Static {
    Struct(&'static str),
    /// The fields of a plain struct, by the very string that names it. Another copy of that is likely to come with
    /// other copies of the fields' names.
    Fields(NameCopy),
    Variant(&'static str),
    /// A marked type's stamp or layout by its address, and for a layout the fields that are skipped.
    Table(usize, u32),
}

/// A name that is equal only to the very same string.
#[derive(Clone, Copy, Eq)]
pub(super) struct NameCopy(&'static str);

impl PartialEq for NameCopy {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Hash for NameCopy {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        std::ptr::hash(self.0, hasher);
    }
}

/// Unlike a hash of its address, the compiler can work this out.
#[inline]
fn digest(name: &str) -> u32 {
    let byte = |at: usize| name.as_bytes().get(at).copied().unwrap_or(0);
    let len = name.len();
    u32::from_le_bytes([byte(0), byte(len / 2), byte(len.wrapping_sub(2)), byte(len.wrapping_sub(1))])
}

impl Static {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn table<T>(table: &'static T) -> Self {
        Self::layout(table, 0)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn layout<T>(table: &'static T, skipped: u32) -> Self {
        Self::Table(std::ptr::from_ref(table).addr(), skipped)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn fields_of(name: &'static str) -> Self {
        Self::Fields(NameCopy(name))
    }

    /// Equal identities mean the same thing, though not the reverse.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn identity(self) -> (usize, u64) {
        match self {
            Self::Struct(name) => (name.as_ptr().addr(), (name.len() as u64) << 2 | 1),
            Self::Fields(NameCopy(name)) => (name.as_ptr().addr(), (name.len() as u64) << 2),
            Self::Variant(name) => (name.as_ptr().addr(), (name.len() as u64) << 2 | 2),
            Self::Table(address, skipped) => (address, u64::from(skipped) << 2 | 3),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn slot(self) -> usize {
        let (address, kind) = self.identity();
        let mark =
            if let Self::Fields(name) = self { u64::from(digest(name.0)) << 16 } else { address as u64 };
        ((mark ^ kind).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 57) as usize
    }
}

/// What to write for a [`Static`].
#[derive(Clone, Copy)]
pub(super) struct Known {
    /// Its number in the document's table, or 0. For a plain struct, that of its first layout.
    pub number: u16,
    /// For a plain struct, the fields that it named for that layout, and the bits of those that it skipped.
    pub list: &'static FieldList,
    pub skipped: u64,
}

impl Known {
    pub const NONE: Self = Self::numbered(0);

    pub const fn numbered(number: u16) -> Self {
        Self { number, list: FieldList::NONE, skipped: 0 }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Recent {
    identity: (usize, u64),
    pub known: Known,
    pub head: Head,
}

impl Recent {
    const UNUSED: Self =
        Self { identity: (0, 0), known: Known::NONE, head: Head::of(Encoded::new(tag::NULL, 0, 0)) };
}

pub(super) const REMEMBERED_KEYS: usize = 256;

struct Name {
    text: Box<str>,
    /// The number of the key that came after it the last time, or 0.
    next_key: u16,
}

struct Tables {
    recent: [Recent; 128],
    all: HashMap<Static, Known>,
    /// Map keys met lately, by hash, with their number once they have one.
    keys: [(u32, u32); REMEMBERED_KEYS],
    names: Vec<Name>,
    /// The number of the last key that had one, or 0.
    last_key: u16,
    stamps: u16,
}

impl Tables {
    #[cold]
    fn new() -> Box<Self> {
        Box::new(Self {
            recent: [Recent::UNUSED; 128],
            all: HashMap::default(),
            keys: [(0, 0); REMEMBERED_KEYS],
            names: Vec::new(),
            last_key: 0,
            stamps: 0,
        })
    }
}

pub(super) struct Names {
    /// What was met once. A small message gets no further, and so allocates nothing.
    first_met: [Static; 8],
    met: usize,
    tables: Option<Box<Tables>>,
    /// The map being written has too many keys for any to be remembered until it comes again.
    pub in_large_map: bool,
}

impl Names {
    /// Longer names are never numbered, which bounds how far a document can expand.
    const MAX_NAME: usize = 64;
    /// Map keys are numbered only past this offset, which small messages never reach.
    pub const NUMBERING_FROM: usize = 256;

    #[inline]
    pub fn new() -> Self {
        Self { first_met: [Static::Table(0, 0); 8], met: 0, tables: None, in_large_map: false }
    }

    /// The tag for `item`, if it is at hand.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn recent(&self, item: Static) -> Option<&Recent> {
        let recent = &self.tables.as_ref()?.recent;
        let entry = &recent[item.slot()];
        if entry.identity == item.identity() {
            return Some(entry);
        }
        // Two ways, so that two items which share a slot do not evict each other forever.
        Some(&recent[item.slot() ^ 1]).filter(|other| other.identity == item.identity())
    }

    /// False until something has been met twice, and so always with a sink.
    #[inline]
    pub fn has_tables(&self) -> bool {
        self.tables.is_some()
    }

    /// Forgets the document.
    #[inline]
    pub fn clear(&mut self) {
        (self.met, self.in_large_map) = (0, false);
        if self.has_tables() {
            self.tables = None;
        }
    }

    #[inline]
    fn tables(&mut self) -> &mut Tables {
        self.tables.get_or_insert_with(Tables::new)
    }

    /// Whether `item` is one of the first few, and is met for the first time.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn is_first_meeting(&mut self, item: Static) -> bool {
        self.are_first_meetings([item])
    }

    /// The same for a plain struct, if the length of its name is enough to tell.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn is_plainly_first(&mut self, name: &'static str) -> bool {
        let Some((met, [room, ..])) = self.first_met.split_at_mut_checked(self.met) else { return false };
        let may_be_it = |met: &Static| matches!(met, Static::Struct(other) if other.len() == name.len());
        if met.iter().any(may_be_it) {
            return false;
        }
        (*room, self.met) = (Static::Struct(name), self.met + 1);
        true
    }

    /// The same for all of `items`. Unless that holds, none counts as met.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn are_first_meetings<const N: usize>(&mut self, items: [Static; N]) -> bool {
        let Some((met, room)) = self.first_met.split_at_mut_checked(self.met) else { return false };
        let Some(room) = room.first_chunk_mut() else { return false };
        // Loops, since `any` and `contains` would be left out of line.
        for met in met {
            for item in items {
                if item == *met {
                    return false;
                }
            }
        }
        (*room, self.met) = (items, self.met + N);
        true
    }

    #[inline]
    pub fn get(&self, item: Static) -> Option<Known> {
        self.tables.as_ref()?.all.get(&item).copied()
    }

    /// Remembers `item`, whose tag is of `family`.
    pub fn set(&mut self, item: Static, known: Known, family: tag::Short) {
        let tables = self.tables();
        tables.all.insert(item, known);
        if let Some(head) = Encoded::short(family, known.number.into()).filter(|_| known.number != 0) {
            let (slot, recent) = (item.slot(), &mut tables.recent);
            if ![Recent::UNUSED.identity, item.identity()].contains(&recent[slot].identity) {
                recent[slot ^ 1] = recent[slot];
            }
            recent[slot] = Recent { identity: item.identity(), known, head: Head::of(head) };
        }
    }

    pub fn stamps(&self) -> usize {
        self.tables.as_ref().map_or(0, |tables| tables.stamps.into())
    }

    /// The next number for a stamp, or 0 if none is left.
    pub fn add_stamp(&mut self) -> u16 {
        let stamps = &mut self.tables().stamps;
        stamps.checked_add(1).inspect(|next| *stamps = *next).unwrap_or(0)
    }

    /// The number for a new name, if it may have one.
    pub fn add_name(&mut self, text: &str) -> Option<u16> {
        let names = &mut self.tables().names;
        // A wrapper with no markers must be able to see such a text in what it has written.
        if text.len() > Self::MAX_NAME || names.len() == tag::MAX_TABLE || spells_envelope(text) {
            return None;
        }
        names.push(Name { text: text.into(), next_key: 0 });
        Some(names.len() as u16)
    }

    /// The number of a map key, if it follows the same key as it did the last time. Most do.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn expected_key(&mut self, key: &str) -> Option<u16> {
        let Tables { names, last_key, .. } = &mut **self.tables.as_mut()?;
        let name = |number: u16| names.get(usize::from(number).wrapping_sub(1));
        let number = name(*last_key)?.next_key;
        is_name(name(number)?.text.as_bytes(), key).then(|| {
            *last_key = number;
            number
        })
    }

    /// The number of a map key, and whether it is new.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn key_number(&mut self, key: &str) -> Option<(u16, bool)> {
        let found = self.find_key(key);
        let (tables, number) = (self.tables(), found.map_or(0, |(number, _)| number));
        if let Some(last) = tables.names.get_mut(usize::from(tables.last_key).wrapping_sub(1)) {
            last.next_key = number;
        }
        tables.last_key = number;
        found
    }

    /// A key gets a number on being met twice in short order, so maps of unique keys cost one hash each and no memory.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn find_key(&mut self, key: &str) -> Option<(u16, bool)> {
        let hash = FixedState::with_seed(0).hash_one(key);
        let (tables, slot, check) = (self.tables(), hash as usize % REMEMBERED_KEYS, (hash >> 32) as u32);
        let Some(slot) = [slot, slot ^ 1].into_iter().find(|&slot| tables.keys[slot].0 == check) else {
            let spare = if tables.keys[slot].1 == 0 { slot } else { slot ^ 1 };
            if tables.keys[spare].1 == 0 || check & 15 == 0 {
                tables.keys[spare] = (check, 0);
            }
            return None;
        };
        match tables.keys[slot].1 {
            0 => {
                let number = self.add_name(key)?;
                self.tables().keys[slot].1 = number.into();
                Some((number, true))
            }
            number => is_name(tables.names[number as usize - 1].text.as_bytes(), key)
                .then_some((number as u16, false)),
        }
    }
}
