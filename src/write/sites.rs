//! The quickest way to the tag of a marked type's stamp, layout or variant: an index that the type keeps.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::Writer;
use super::names::Static;

/// A tag and the byte after it, with the count of those that matter in the highest byte. Never 0.
pub(super) type Head = u32;

/// A few places in every writer's list of heads, which a type is given when it first needs them.
pub struct Site {
    first: AtomicU32,
    len: u32,
}

impl Site {
    /// Beyond the end of any list.
    const UNASSIGNED: u32 = 1 << 30;

    pub const fn new(len: u32) -> Self {
        Self { first: AtomicU32::new(Self::UNASSIGNED), len }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn find(&self, place: u32, heads: &[Head]) -> Option<Head> {
        heads.get((self.first.load(Relaxed) + place) as usize).copied().filter(|&head| head != 0)
    }

    fn assign(&self) -> u32 {
        static NEXT: AtomicU32 = AtomicU32::new(0);
        if self.first.load(Relaxed) == Self::UNASSIGNED {
            // If another thread is quicker, these places stay unused.
            _ = self.first.compare_exchange(
                Self::UNASSIGNED,
                NEXT.fetch_add(self.len, Relaxed),
                Relaxed,
                Relaxed,
            );
        }
        self.first.load(Relaxed)
    }
}

impl Writer {
    /// The tag for `item`, if it has one of at most two bytes. `site` is where a marked type keeps it.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn head(&mut self, site: Option<(&Site, u32)>, item: impl FnOnce() -> Static) -> Option<Head> {
        let Some((site, place)) = site else {
            return self.state.names.recent(item()).map(|recent| recent.head);
        };
        match site.find(place, &self.state.heads) {
            Some(head) => Some(head),
            None if !self.state.names.has_tables() => None,
            None => self.learn_head(site, place, item()),
        }
    }

    /// Writes that tag, if there is one and room for it.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn try_head(&mut self, site: Option<(&Site, u32)>, item: impl FnOnce() -> Static) -> bool {
        self.head(site, item).is_some_and(|head| self.out.try_put_word(head, (head >> 24) as usize))
    }

    #[cold]
    fn learn_head(&mut self, site: &Site, place: u32, item: Static) -> Option<Head> {
        let head = self.state.names.recent(item)?.head;
        let (at, heads) = ((site.assign() + place) as usize, &mut self.state.heads);
        heads.resize(heads.len().max(at + 1), 0);
        heads[at] = head;
        Some(head)
    }
}
