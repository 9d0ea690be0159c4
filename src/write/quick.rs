//! Writing a field or an element of a marked type with no word to the writer.

use super::known::Mode;
use super::sites::Head;
use super::{Layout, Site, Writer};
use crate::binary::{Encoded, Output, tag};
use crate::limits::Depth;

/// Writes a value that needs nothing but room in the buffer. Each method returns whether it did.
pub struct Quick<'w> {
    out: &'w mut Output,
    heads: &'w [Option<Head>],
    mode: Mode,
    depth: Depth,
}

impl<'w> Quick<'w> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn new(mode: Mode, writer: &'w mut Writer) -> Self {
        Self { out: &mut writer.out, heads: &writer.state.heads, mode, depth: writer.depth }
    }

    /// For one of several values.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn reborrow(&mut self) -> Quick<'_> {
        Quick { out: self.out, ..*self }
    }

    /// A marked struct with its stamp, if `write_fields` can write all that are not `skipped`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn record(
        mut self,
        layout: &Layout,
        skipped: u32,
        write_fields: impl FnOnce(&mut Self) -> bool,
    ) -> bool {
        let start = self.out.len();
        let head = layout.place(skipped).and_then(|place| layout.site.find_joined(place, self.heads));
        let is_opened = matches!(self.mode, Mode::Wide | Mode::Narrow)
            && self.depth.has_room(2)
            && head.is_some_and(|head| head.try_put(self.out));
        if !is_opened {
            return false;
        }
        self.depth.descend_with_room(1);
        let is_written = write_fields(&mut self);
        if !is_written {
            self.out.truncate(start);
        }
        is_written
    }

    /// A number or a boolean, if it `is_some`, and otherwise null. Nothing here branches on that.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn number(
        self,
        is_some: bool,
        wide: Encoded,
        narrow: impl FnOnce() -> Option<Encoded>,
    ) -> bool {
        let or_null = |encoded: Encoded| {
            let keeps = u8::from(is_some).wrapping_neg();
            Encoded::new(encoded.tag & keeps, encoded.bits, encoded.width & usize::from(keeps))
        };
        match self.mode {
            Mode::Wide => self.out.try_put(or_null(wide)),
            Mode::Narrow => narrow().is_some_and(|narrow| self.out.try_put(or_null(narrow))),
            _ => false,
        }
    }

    /// A value that is nothing but this tag.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn tag(self, tag: u8) -> bool {
        matches!(self.mode, Mode::Wide | Mode::Narrow) && self.out.try_put(Encoded::new(tag, 0, 0))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn empty_map(self) -> bool {
        matches!(self.mode, Mode::Wide | Mode::Narrow) && self.out.try_put(Encoded::new(tag::MAP, 0, 1))
    }

    /// The variant at `index` of a marked enum, which has no payload.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn variant(self, names: &Site, index: u32) -> bool {
        matches!(self.mode, Mode::Wide | Mode::Narrow)
            && names.find_joined(index, self.heads).is_some_and(|head| head.try_put(self.out))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn string(self, text: &str) -> bool {
        matches!(self.mode, Mode::Wide | Mode::Narrow)
            && self.out.try_put_string(tag::STRING, text, self.mode == Mode::Narrow)
    }
}
