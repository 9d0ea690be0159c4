//! The JSON of the names of fields, variants and types that a printer has printed before.

use crate::hint::rarely;

/// A name as it begins a later entry: with a comma, its quotes and a colon. It is padded, so that copying it
/// takes no call.
#[derive(Clone, Copy, Default)]
struct Printed {
    /// The address and the length of the name.
    name: (usize, usize),
    json: [u8; Printed::ROOM + 1],
    len: u8,
}

impl Printed {
    const ROOM: usize = 30;

    #[inline]
    fn is_of(&self, name: &str) -> bool {
        self.name == (name.as_ptr().addr(), name.len())
    }
}

#[derive(Default)]
pub(super) struct Names {
    table: Option<Box<[Printed; Self::SLOTS]>>,
    /// How many names have been printed without it.
    spelled: u8,
}

impl Names {
    const SLOTS: usize = 256;

    /// Fewer names are not worth the table.
    const LEAST_NAMES: u8 = 64;

    #[inline]
    fn slot(name: &str) -> usize {
        ((name.as_ptr().addr() as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15)
            >> (u64::BITS - Self::SLOTS.ilog2())) as usize
    }

    /// Appends a comma if asked, `name` and a colon, if those are at hand and `out` has room. Returns whether it did.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn try_print(&self, has_comma: bool, name: &'static str, out: &mut Vec<u8>) -> bool {
        let Some(table) = &self.table else { return false };
        // Two ways, so that two names which share a slot do not evict each other forever.
        let slot = Self::slot(name);
        let mut printed = &table[slot];
        if !printed.is_of(name) {
            rarely();
            printed = &table[slot ^ 1];
            if !printed.is_of(name) {
                return false;
            }
        }
        if out.capacity() - out.len() < Printed::ROOM {
            return false;
        }
        let end = out.len() + usize::from(printed.len) + usize::from(has_comma);
        out.extend_from_slice(&printed.json[usize::from(!has_comma)..][..Printed::ROOM]);
        out.truncate(end);
        true
    }

    /// Remembers that `name` has been printed as `json`.
    pub fn remember(&mut self, name: &'static str, json: &[u8]) {
        self.spelled = self.spelled.saturating_add(1);
        if self.spelled < Self::LEAST_NAMES || json.len() >= Printed::ROOM {
            return;
        }
        let mut printed =
            Printed { name: (name.as_ptr().addr(), name.len()), json: [b','; _], len: json.len() as u8 };
        printed.json[1..][..json.len()].copy_from_slice(json);
        let (table, slot) =
            (self.table.get_or_insert_with(|| Box::new([Printed::default(); _])), Self::slot(name));
        if table[slot].len != 0 && !table[slot].is_of(name) {
            table[slot ^ 1] = table[slot];
        }
        table[slot] = printed;
    }
}
