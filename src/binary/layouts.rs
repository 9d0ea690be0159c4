//! The writer's memory of the struct layouts that it has defined.
//!
//! serde names a struct's fields one at a time, so a layout is known only at the struct's end. It is
//! then looked up by a fingerprint of the names. For a derived type the compiler works that out, and
//! keeps the names themselves out of all but the code that defines a new layout.

use std::hash::Hasher;

use foldhash::quality::FoldHasher;
use foldhash::{HashMap, SharedSeed};

use super::output::Output;
use super::tag;

/// Fields are remembered this many at a time.
const GROUP: usize = 4;

/// Only the program's own names are hashed, never its data, so 64 bits do not collide.
#[cfg_attr(not(debug_assertions), inline(always))]
fn fingerprint(name: &'static str, position: usize) -> u64 {
    const SEED: SharedSeed = SharedSeed::from_u64(0);
    let mut hasher = FoldHasher::with_seed(0x243f_6a88_85a3_08d3, &SEED);
    // In pieces that the hasher takes inline.
    for piece in name.as_bytes().chunks(16) {
        hasher.write(piece);
    }
    hasher.write_u64(position as u64);
    hasher.write_u64(name.len() as u64);
    hasher.finish()
}

/// The fields of one struct so far.
#[derive(Clone, Copy)]
pub(super) struct Fields {
    fingerprint: u64,
    /// The fingerprint of all before the current group.
    earlier: u64,
    count: usize,
    /// The current group, last first. `None` is a field that was skipped, or is yet to come.
    group: [Option<&'static str>; GROUP],
}

impl Fields {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn new(struct_name: &'static str) -> Self {
        Self { fingerprint: fingerprint(struct_name, 0), earlier: 0, count: 0, group: [None; GROUP] }
    }

    /// A skipped field is counted too, which keeps the later ones' positions constant.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn push(&mut self, name: Option<&'static str>, layouts: Option<&mut Layouts>) {
        if self.count > 0 && self.count.is_multiple_of(GROUP) {
            if let Some(layouts) = layouts
                && layouts.recent(self.fingerprint).is_none()
            {
                layouts.remember(*self);
            }
            (self.earlier, self.group) = (self.fingerprint, [None; GROUP]);
        }
        self.count += 1;
        let field = fingerprint(name.unwrap_or_default(), 2 * self.count + usize::from(name.is_some()));
        self.fingerprint = self.fingerprint.wrapping_add(field);
        let [third, second, first, _] = self.group;
        self.group = [name, third, second, first];
    }
}

#[derive(Clone, Copy, Default)]
struct Layout {
    fingerprint: u64,
    /// 0 until it is defined.
    number: u16,
    /// Its whole tag, if that is one byte, or else 0.
    short_tag: u8,
    defined_at: usize,
}

pub(super) struct Layouts {
    recent: [Layout; 256],
    /// Every layout, and every whole group that leads to one.
    all: HashMap<u64, (Layout, Fields)>,
    defined: u16,
}

impl Default for Layouts {
    fn default() -> Self {
        Self { recent: [Layout::default(); 256], all: HashMap::default(), defined: 0 }
    }
}

impl Layouts {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn recent(&self, fingerprint: u64) -> Option<&Layout> {
        Some(&self.recent[usize::from(fingerprint as u8)]).filter(|layout| layout.fingerprint == fingerprint)
    }

    #[cold]
    fn remember(&mut self, fields: Fields) -> Layout {
        let fingerprint = fields.fingerprint;
        let (layout, _) =
            *self.all.entry(fingerprint).or_insert((Layout { fingerprint, ..Layout::default() }, fields));
        self.recent[usize::from(fingerprint as u8)] = layout;
        layout
    }

    /// The tag of a record at `start`, if it is one byte and at hand.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn short_tag(&self, fields: &Fields, start: usize) -> Option<u8> {
        let layout = self.recent(fields.fingerprint)?;
        (layout.short_tag != 0 && layout.defined_at <= start).then_some(layout.short_tag)
    }

    /// The number of a record's layout, if a reader will know it by offset `start`.
    #[inline]
    pub fn number(&mut self, fields: &Fields, start: usize) -> Option<usize> {
        let layout = self.recent(fields.fingerprint).copied().unwrap_or_else(|| self.remember(*fields));
        // A record inside this one may have defined the layout, too late for a reader.
        (layout.number != 0 && layout.defined_at <= start).then_some(layout.number.into())
    }

    /// The tag that defines the layout of a record at `start`.
    pub fn define(&mut self, fields: Fields, start: usize) -> Vec<u8> {
        let mut layout = self.remember(fields);
        if layout.number == 0 && usize::from(self.defined) < tag::MAX_TABLE {
            self.defined += 1;
            layout.number = self.defined;
        }
        (layout.short_tag, layout.defined_at) = (tag::RECORDS.tag(layout.number.into()).unwrap_or(0), start);
        self.all.insert(layout.fingerprint, (layout, fields));
        self.remember(fields);

        let groups = std::iter::successors(Some(&fields), |fields| Some(&self.all.get(&fields.earlier)?.1));
        let names: Vec<_> = groups.flat_map(|fields| fields.group).flatten().collect();
        let mut tag = Vec::new();
        tag.counted(tag::DEFINE_RECORD, layout.number.into());
        tag.varint(names.len());
        names.iter().rev().for_each(|name| tag.text(name));
        tag
    }
}
