//! The quickest way to the tag of a marked type's stamp, layout or variant: an index that the type keeps.

use std::num::NonZeroU64;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::Writer;
use super::names::Static;
use crate::binary::{Encoded, Output};

/// Up to seven bytes of tags, with their count in the highest byte.
#[derive(Clone, Copy)]
pub(super) struct Head(NonZeroU64);

impl Head {
    /// A tag with at most one more byte.
    pub const fn of(encoded: Encoded) -> Self {
        let bits = encoded.tag as u64 | (encoded.bits & 0xff) << 8 | (1 + encoded.width as u64) << 56;
        Self(NonZeroU64::new(bits).expect("its count is not 0"))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn len(self) -> usize {
        (self.0.get() >> 56) as usize
    }

    /// These tags, and then those of `next`.
    fn then(self, next: Self) -> Self {
        const TAGS: u64 = u64::MAX >> 8;
        Self(self.0.saturating_add((next.0.get() << (8 * self.len())) & TAGS | next.0.get() & !TAGS))
    }

    /// Writes it if there is room at hand.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn try_put(self, out: &mut Output) -> bool {
        out.try_put_word(self.0.get(), self.len())
    }

    /// Writes it at the start of `window`, and gives its length.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn store(self, window: &mut [u8; 8]) -> usize {
        *window = self.0.get().to_le_bytes();
        self.len() % window.len()
    }

    /// Writes it with `tag` in front, if there is room at hand.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn try_put_behind(self, tag: u8, out: &mut Output) -> bool {
        out.try_put_word(self.0.get() << 8 | u64::from(tag), 1 + self.len())
    }
}

/// A few places in every writer's list of heads, which a type is given when it first needs them. Each has a twin for
/// the same head joined to the one in front of it: the type's stamp, or for a variant's layout its name.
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
    pub(super) fn find(&self, place: u32, heads: &[Option<Head>]) -> Option<Head> {
        *heads.get((self.first.load(Relaxed) + 2 * place) as usize)?
    }

    /// The twin of the head at `place`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn find_joined(&self, place: u32, heads: &[Option<Head>]) -> Option<Head> {
        *heads.get((self.first.load(Relaxed) + 2 * place + 1) as usize)?
    }

    fn assign(&self) -> u32 {
        static NEXT: AtomicU32 = AtomicU32::new(0);
        if self.first.load(Relaxed) == Self::UNASSIGNED {
            // If another thread is quicker, these places stay unused.
            _ = self.first.compare_exchange(
                Self::UNASSIGNED,
                NEXT.fetch_add(2 * self.len, Relaxed),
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
            None if !self.state.names.has_tables() || self.out.is_suspended() => None,
            None => self.learn_head(site, place, item()),
        }
    }

    /// Writes that tag, if there is one and room for it.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn try_head(&mut self, site: Option<(&Site, u32)>, item: impl FnOnce() -> Static) -> bool {
        self.head(site, item).is_some_and(|head| head.try_put(&mut self.out))
    }

    #[cold]
    fn learn_head(&mut self, site: &Site, place: u32, item: Static) -> Option<Head> {
        let head = self.state.names.recent(item)?.head;
        self.keep_head(site.assign() + 2 * place, head);
        Some(head)
    }

    fn keep_head(&mut self, at: u32, head: Head) {
        let (at, heads) = (at as usize, &mut self.state.heads);
        heads.resize(heads.len().max(at + 1), None);
        heads[at] = Some(head);
    }

    /// Keeps the heads at these two places together as the twin of the `second`, once both have tags.
    #[inline]
    pub(crate) fn learn_joined(&mut self, first: (&Site, u32), second: (&Site, u32)) {
        let ((front, front_place), (site, place), heads) = (first, second, &self.state.heads);
        if site.find_joined(place, heads).is_none()
            && let (Some(front), Some(head)) = (front.find(front_place, heads), site.find(place, heads))
        {
            self.keep_head(site.assign() + 2 * place + 1, front.then(head));
        }
    }
}
