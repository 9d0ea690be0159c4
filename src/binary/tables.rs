//! The writer's memory of layouts, names and stamps that it has already defined.
//!
//! Lookups go by a string's address first and by its text on a miss, so the bytes written never
//! depend on where a string lies.

use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::fast::FixedState;

use super::output::Output;
use super::tag;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Kind {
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

/// The fields written so far of some struct. Together the steps form one tree per struct name.
#[derive(Clone, Copy, Default)]
struct Step {
    /// The field that came next last time, and the step that it led to.
    likely: Address,
    likely_next: u32,
    /// The number of the layout that ends here, or 0.
    layout: u16,
    /// On a root: the bytes that the last record's tag took.
    tag_len: u8,
    defined_at: usize,
}

struct Indexes {
    recent: [(Address, u32); 256],
    by_text: HashMap<(Kind, &'static str), u32>,
    /// For each step, its parent and the stored name of the field that leads to it.
    edges: Vec<(u32, Box<str>)>,
    children: HashMap<(u32, &'static str, bool), u32>,
    /// Map keys met lately, by hash, with their number once they have one.
    keys: [(u32, u32); REMEMBERED_KEYS],
    names: Vec<Box<str>>,
    layouts: usize,
    stamps: usize,
}

/// No step: the struct is written with its names.
pub(super) const UNLISTED: u32 = u32::MAX;
const ROOT: u32 = u32::MAX;
pub(super) const REMEMBERED_KEYS: usize = 256;

#[derive(Default)]
pub(super) struct Tables {
    /// What was met once. A small message gets no further, and so allocates nothing.
    first_met: [Option<&'static str>; 8],
    steps: Vec<Step>,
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

    fn indexes(&mut self) -> &mut Indexes {
        self.indexes.get_or_insert_with(|| {
            Box::new(Indexes {
                recent: [Default::default(); 256],
                by_text: HashMap::default(),
                edges: Vec::new(),
                children: HashMap::default(),
                keys: [(0, 0); REMEMBERED_KEYS],
                names: Vec::new(),
                layouts: 0,
                stamps: 0,
            })
        })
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
            (None, Kind::Struct) => self.add_step(ROOT, Box::default()),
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

    fn add_step(&mut self, parent: u32, stored: Box<str>) -> u32 {
        self.indexes().edges.push((parent, stored));
        self.steps.push(Step { tag_len: 1, ..Step::default() });
        self.steps.len() as u32 - 1
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn tag_len(&self, root: u32) -> u8 {
        self.steps.get(root as usize).map_or(1, |step| step.tag_len)
    }

    /// The step after `field`, if that is the field that came last time.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn predicted(&self, step: u32, field: &'static str) -> Option<u32> {
        let step = self.steps.get(step as usize)?;
        (step.likely == Address(field.as_ptr().addr(), field.len())).then_some(step.likely_next)
    }

    pub fn advance(&mut self, step: u32, field: &'static str, escape: bool) -> u32 {
        let next = match self.indexes().children.get(&(step, field, escape)) {
            Some(&next) => next,
            None => {
                let next =
                    self.add_step(step, if escape { format!("${field}").into() } else { field.into() });
                self.indexes().children.insert((step, field, escape), next);
                next
            }
        };
        let step = &mut self.steps[step as usize];
        (step.likely, step.likely_next) = (Address(field.as_ptr().addr(), field.len()), next);
        next
    }

    /// The layout that ends at `step`, if a reader will know it by offset `start`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn layout(&self, step: u32, start: usize) -> Option<usize> {
        let step = self.steps.get(step as usize)?;
        (step.layout != 0 && step.defined_at <= start).then_some(step.layout.into())
    }

    /// The tag of a record at `start` that ended at `last`, defining its layout if need be.
    pub fn record_tag(&mut self, root: u32, last: u32, start: usize, tag: &mut Vec<u8>) {
        if let Some(layout) = self.layout(last, start) {
            tag.short(tag::RECORDS, layout);
            self.steps[root as usize].tag_len = tag.len() as u8;
            return;
        }
        // A record inside this one may have defined the layout, too late for a reader.
        let layout = match self.steps[last as usize].layout {
            0 => next_number(&mut self.indexes().layouts).unwrap_or(0) as u16,
            layout => layout,
        };
        let step = &mut self.steps[last as usize];
        (step.layout, step.defined_at) = (layout, start);
        let edges = &self.indexes().edges;
        let path = std::iter::successors(edges.get(last as usize), |(parent, _)| edges.get(*parent as usize));
        let fields: Vec<_> = path.filter(|(parent, _)| *parent != ROOT).collect();
        tag.counted(tag::DEFINE_RECORD, layout.into());
        tag.varint(fields.len());
        fields.iter().rev().for_each(|(_, name)| tag.text(name));
    }
}

fn next_number(count: &mut usize) -> Option<u32> {
    (*count < tag::MAX_TABLE).then(|| {
        *count += 1;
        *count as u32
    })
}
