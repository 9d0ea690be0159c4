//! A table from the address of a pointee to its id.
//!
//! It mirrors the heap, page by page. Pointees that lie together are then looked up together, a lookup waits
//! for memory only once, and nothing is moved as the table grows.

use foldhash::HashMap;

/// An `Rc`'s two counts take this much, so hardly any two pointees are closer.
const GRAIN: usize = 16;
const SLOTS: usize = 256;

#[derive(Default)]
pub(super) struct Addresses {
    /// By the bits of an address that do not choose its slot: where its page begins in `slots`.
    pages: HashMap<usize, usize>,
    /// 0 where nothing has an id.
    slots: Vec<u32>,
}

/// The key of an address's page, and its slot there. Any number will do, aligned or not.
#[inline]
fn split(address: usize) -> (usize, usize) {
    (address & !(GRAIN * (SLOTS - 1)), address / GRAIN % SLOTS)
}

impl Addresses {
    #[inline]
    pub fn get(&self, address: usize) -> Option<u32> {
        Some(self.get_or_zero(address)).filter(|&id| id != 0)
    }

    /// The same with no branch on the id, which may still be on its way from memory.
    #[inline]
    pub fn get_or_zero(&self, address: usize) -> u32 {
        let (page, slot) = split(address);
        self.pages.get(&page).map_or(0, |start| self.slots[start + slot])
    }

    /// The id of `address`, which becomes `new` if it has none.
    #[inline]
    pub fn get_or_insert(&mut self, address: usize, new: u32) -> u32 {
        let (page, slot) = split(address);
        let start = self.pages.get(&page).copied().unwrap_or_else(|| self.add_page(page));
        let id = &mut self.slots[start + slot];
        if *id == 0 {
            *id = new;
        }
        *id
    }

    /// Each address with its id.
    pub fn iter(&self) -> impl Iterator<Item = (usize, u32)> {
        let slots = self.pages.iter().flat_map(|(page, &start)| {
            self.slots[start..start + SLOTS]
                .iter()
                .enumerate()
                .map(move |(slot, &id)| (page + slot * GRAIN, id))
        });
        slots.filter(|&(_, id)| id != 0)
    }

    #[inline(never)]
    fn add_page(&mut self, page: usize) -> usize {
        let start = self.slots.len();
        self.slots.resize(start + SLOTS, 0);
        self.pages.insert(page, start);
        start
    }
}
