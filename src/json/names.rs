//! The JSON of the names of fields, variants and types that a printer has printed before.

/// A name with its quotes and its colon, padded so that copying it takes no call.
#[derive(Clone, Copy, Default)]
struct Printed {
    name: &'static str,
    json: [u8; 31],
    len: u8,
}

#[derive(Default)]
pub(super) struct Names(Option<Box<[Printed; Self::SLOTS]>>);

impl Names {
    const SLOTS: usize = 256;

    /// A shorter text is not worth the table.
    const LEAST_OUTPUT: usize = 1024;

    #[inline]
    fn slot(name: &str) -> usize {
        ((name.as_ptr().addr() as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15)
            >> (u64::BITS - Self::SLOTS.ilog2())) as usize
    }

    /// Appends `name` and a colon if they are at hand, and returns whether they were.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn try_print(&self, name: &'static str, out: &mut Vec<u8>) -> bool {
        let printed = self.0.as_ref().map(|table| &table[Self::slot(name)]);
        let Some(printed) = printed.filter(|printed| std::ptr::eq(printed.name, name) && printed.len != 0)
        else {
            return false;
        };
        let end = out.len() + usize::from(printed.len);
        out.extend_from_slice(&printed.json);
        out.truncate(end);
        true
    }

    /// Remembers that `name` has been printed from `start` to the end of `out`.
    pub fn remember(&mut self, name: &'static str, out: &[u8], start: usize) {
        let mut printed = Printed { name, len: (out.len() - start) as u8, ..Printed::default() };
        if let Some(json) = printed.json.get_mut(..out.len() - start).filter(|_| start >= Self::LEAST_OUTPUT)
        {
            json.copy_from_slice(&out[start..]);
            self.0.get_or_insert_with(|| Box::new([Printed::default(); _]))[Self::slot(name)] = printed;
        }
    }
}
