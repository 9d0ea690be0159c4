//! Writing a field or an element of a marked type with no word to the writer.

use super::known::Mode;
use super::sites::Head;
use super::{Layout, Site, Writer};
use crate::binary::{Encoded, store_string, tag};
use crate::limits::Depth;

/// Writes values that need nothing but room in the buffer. Each method returns whether it did. The values count only once
/// they are [kept](Quick::keep), so a struct may fail halfway. Nothing must be kept after that.
pub struct Quick<'w> {
    /// What is left of the room at hand, and the offset at which that ends.
    room: &'w mut [u8],
    limit: usize,
    /// Where the output ends.
    end: &'w mut usize,
    heads: &'w [Option<Head>],
    is_compact: bool,
    depth: Depth,
}

impl<'w> Quick<'w> {
    /// `None` unless the writer's `mode` allows it.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn new(mode: Mode, writer: &'w mut Writer) -> Option<Self> {
        if !matches!(mode, Mode::Wide | Mode::Narrow) {
            return None;
        }
        let ((room, end), is_compact) = (writer.out.at_hand()?, mode == Mode::Narrow);
        Some(Self {
            limit: *end + room.len(),
            room,
            end,
            heads: &writer.state.heads,
            is_compact,
            depth: writer.depth,
        })
    }

    /// Adds what has been written to the output. It returns true, and so can end a chain of the other methods.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn keep(&mut self) -> bool {
        *self.end = self.limit - self.room.len();
        true
    }

    /// Lets `store` write to the next `N` bytes, if they are at hand, and passes as many as it gives.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn put<const N: usize>(&mut self, store: impl FnOnce(&mut [u8; N]) -> usize) -> bool {
        let Some(window) = self.room.first_chunk_mut() else { return false };
        let len = store(window);
        self.room.split_off_mut(..len).is_some()
    }

    /// A number or a boolean, if it `is_some`, and otherwise null. Nothing here branches on that.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn number(
        &mut self,
        is_some: bool,
        wide: Encoded,
        narrow: impl FnOnce() -> Option<Encoded>,
    ) -> bool {
        let or_null = |encoded: Encoded| {
            let keeps = u8::from(is_some).wrapping_neg();
            Encoded::new(encoded.tag & keeps, encoded.bits, encoded.width & usize::from(keeps))
        };
        if !self.is_compact {
            return self.encoded(or_null(wide));
        }
        narrow().is_some_and(|narrow| self.encoded(or_null(narrow)))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn encoded(&mut self, encoded: Encoded) -> bool {
        self.put(|window| encoded.store(window))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn head(&mut self, site: &Site, place: u32) -> bool {
        let Some(head) = site.find_joined(place, self.heads) else { return false };
        self.put(|window| head.store(window))
    }

    /// A value that is nothing but this tag.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn tag(&mut self, tag: u8) -> bool {
        self.encoded(Encoded::new(tag, 0, 0))
    }

    /// What comes before `len` values that hold no others.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn array(&mut self, len: usize) -> bool {
        Encoded::short(tag::ARRAYS, len).is_some_and(|head| self.encoded(head))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn empty_map(&mut self) -> bool {
        self.encoded(Encoded::new(tag::MAP, 0, 1))
    }

    /// The variant at `index` of a marked enum, which has no payload.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn variant(&mut self, names: &Site, index: u32) -> bool {
        self.head(names, index)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn string(&mut self, text: &str) -> bool {
        let len = store_string(self.room, tag::STRING, text, self.is_compact);
        len != 0 && self.room.split_off_mut(..len).is_some()
    }

    /// A `Some` that needs no tag, if `write` can write its value.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn some(&mut self, write: impl FnOnce(&mut Self) -> bool) -> bool {
        let outer = self.depth;
        let is_written = self.depth.try_option() && write(self);
        self.depth = outer;
        is_written
    }

    /// A marked struct with its stamp, if `write_fields` can write all that are not `skipped`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn record(
        &mut self,
        layout: &Layout,
        skipped: u32,
        write_fields: impl FnOnce(&mut Self) -> bool,
    ) -> bool {
        let (Some(place), outer) = (layout.place(skipped), self.depth) else { return false };
        if !(outer.has_room(2) && self.head(&layout.site, place)) {
            return false;
        }
        self.depth.descend_with_room(1);
        let is_written = write_fields(self);
        self.depth = outer;
        is_written
    }
}
