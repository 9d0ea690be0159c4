//! Writing a marked struct and its host as one record: a struct that flattens it, or a variant with an internal tag.
//!
//! The keys of both are known before any value is written, so in binary they can have a layout like any others.

use super::known::define_names;
use super::names::Static;
use super::{KnownRecord, Layout, Numbers, Opened, Stamp, Writer};
use crate::binary::Output;
use crate::error::Result;
use crate::markers::{OF, VERSION};

/// A marked struct that is nothing but a record.
#[derive(Clone, Copy)]
pub struct GuestRecord<'v> {
    pub(crate) stamp: &'static Stamp<'static>,
    pub(crate) layout: &'static Layout,
    /// The bits of the fields that it leaves out.
    pub(crate) skipped: u32,
    pub(crate) value: &'v dyn WriteFields,
}

pub(crate) trait WriteFields {
    fn write_fields(&self, writer: &mut Writer, opened: Opened, skipped: u32) -> Result<()>;
}

impl Writer {
    /// Opens the record of a `host` whose `guest` comes before the field at `place`, if there is a guest and the next
    /// value can be a record. No other type may be that layout's guest.
    #[inline]
    pub fn try_host(
        &mut self,
        (host, skipped): (&'static Layout, u32),
        place: usize,
        guest: Option<GuestRecord<'_>>,
    ) -> Option<Opened> {
        let guest = guest?;
        let (own_bits, guest_bits) = (u16::try_from(skipped).ok()?, u16::try_from(guest.skipped).ok()?);
        if self.out.is_suspended() || self.numbers == Numbers::Columns || !self.depth.has_room(2) {
            return None;
        }
        let all_skipped = u32::from(own_bits) | u32::from(guest_bits) << u16::BITS;
        let (site, item) = ((all_skipped == 0).then_some((&host.site, 0)), Static::layout(host, all_skipped));
        if !self.try_head(site, || item) {
            self.put_layout(item, &|out| define(out, (host, skipped), place, guest));
        }
        Some(self.enter_known())
    }
}

fn define(out: &mut Output, (host, skipped): (&Layout, u32), place: usize, guest: GuestRecord<'_>) {
    let before = host.fields[..place].iter().filter(|(_, bit)| skipped & bit == 0).count();
    let (own, guests) = (host.stored_names(skipped), guest.layout.stored_names(guest.skipped));
    define_names(out, own.clone().take(before).chain([OF, VERSION]).chain(guests).chain(own.skip(before)));
}

impl KnownRecord<'_> {
    /// Adds the markers and the fields of the guest for which [`Writer::try_host`] has opened it.
    #[inline]
    pub fn guest(&mut self, guest: Option<GuestRecord<'_>>) -> Result<()> {
        let (Some(guest), (writer, opened)) = (guest, self.shared()) else { return Ok(()) };
        writer.str(guest.stamp.name)?;
        writer.small_integer(guest.stamp.version)?;
        guest.value.write_fields(writer, opened, guest.skipped)
    }
}
