//! The quick path for an object that a marked struct shares with a host: with a struct that flattens it, or with the
//! internal tag of a variant that holds it.
//!
//! It serves an object that is just as today's types would write it, which then needs no view. A first pass over the keys
//! makes sure of that before any value is read.

use std::ops::Range;

use super::spelled::InOrder;
use super::{Build, Fields, Input, Kind, Need, Slots, Terms};
use crate::binary::Keys;
use crate::error::Result;
use crate::limits::Depth;
use crate::markers::{OF, VERSION};
use crate::read::{Read, Reader};
use crate::session::Session;

/// A marked struct with named fields.
#[derive(Clone, Copy)]
pub struct Guest {
    pub(crate) fields: &'static Fields,
    /// Its name and today's version, unless the call reads it in another way.
    pub(crate) markers: fn(&Session) -> Option<(&'static str, u32)>,
}

/// How the keys `$of` and `$version` of a guest are stored.
#[derive(Clone, Copy)]
pub(crate) struct MarkerKeys(&'static str, &'static str);

impl MarkerKeys {
    pub const BARE: Self = Self(OF, VERSION);
    /// In JSON, behind the markers of the host.
    pub const ESCAPED: Self = Self("$$of", "$$version");
}

/// Some entries of an object, which are for fields in their order.
#[derive(Clone, Copy)]
struct Stretch {
    start: usize,
    order: InOrder,
}

impl Stretch {
    #[inline]
    fn pass(
        reader: &mut Reader<'_, '_>,
        keys: &mut Keys,
        fields: &Fields,
        places: Range<usize>,
    ) -> Option<Self> {
        Some(Self { start: reader.offset(), order: InOrder::pass(reader, keys, fields, places)? })
    }

    #[inline]
    fn read<'de>(
        self,
        reader: &mut Reader<'_, 'de>,
        fields: &Fields,
        slots: Slots<'_, '_, 'de>,
    ) -> Result<()> {
        reader.go_to(self.start);
        self.order.read_entries(reader, fields, slots)
    }
}

/// The guest of the struct or variant with these `fields`, if its host's `keys` leave it all of its own.
fn guest_of(fields: &Fields, keys: &[&str]) -> Option<Guest> {
    let Kind::Struct(guest) = (fields.inner)() else { return None };
    let is_odd = |key: &&str| key.starts_with('$');
    let is_contested = |key: &&str| is_odd(key) || guest.fields.keys.contains(key);
    let fits =
        !guest.fields.flattens && !guest.fields.keys.iter().any(is_odd) && !keys.iter().any(is_contested);
    fits.then_some(guest)
}

impl Guest {
    /// Passes its markers and its fields.
    fn pass(self, reader: &mut Reader<'_, '_>, keys: &mut Keys, markers: MarkerKeys) -> Option<Stretch> {
        let ((name, version), input) = ((self.markers)(reader.session())?, &mut reader.input);
        let is_current = keys.eat_text(input, markers.0)
            && input.eat_text(name)
            && keys.eat_text(input, markers.1)
            && input.narrowed() == Some(version.into());
        if is_current { Stretch::pass(reader, keys, self.fields, 0..self.fields.fields.len()) } else { None }
    }
}

/// Reads the rest of an object as a struct that flattens one guest. If it gives `None`, the reader may have moved.
pub(crate) fn try_host<'de>(
    reader: &mut Reader<'_, 'de>,
    (mut keys, markers): (Keys, MarkerKeys),
    fields: &Fields,
    build: Build<'_, 'de>,
) -> Option<Result<()>> {
    let guest = guest_of(fields, fields.keys)?;
    let place = fields.fields.iter().position(|field| field.need == Need::Flattened)?;
    let before = Stretch::pass(reader, &mut keys, fields, 0..place)?;
    let guest = guest.pass(reader, &mut keys, markers)?;
    let after = Stretch::pass(reader, &mut keys, fields, place + 1..fields.fields.len())?;
    read_object(reader, keys, &mut |reader| {
        build(0, &mut Shared { reader, own: Some((fields, [before, after])), place, guest })
    })
}

/// The same for the variant at `index`, whose payload is a guest. The reader stands behind the entry of its `tag`.
pub(super) fn try_payload<'de>(
    reader: &mut Reader<'_, 'de>,
    mut keys: Keys,
    (index, fields): (usize, &Fields),
    tag: &str,
    build: Build<'_, 'de>,
) -> Option<Result<()>> {
    let guest = guest_of(fields, &[tag])?.pass(reader, &mut keys, MarkerKeys::BARE)?;
    read_object(reader, keys, &mut |reader| build(index, &mut Shared { reader, own: None, place: 0, guest }))
}

/// If the object ends here, runs `read` inside it and goes on behind it.
fn read_object<'de>(reader: &mut Reader<'_, 'de>, mut keys: Keys, read: Read<'_, 'de>) -> Option<Result<()>> {
    let end = keys.eat_end(&mut reader.input).then(|| reader.offset())?;
    let outcome = reader.inside(Depth::enter).and_then(|inside| read(inside.reader));
    reader.go_to(end);
    Some(outcome)
}

/// The fields of a host.
struct Shared<'r, 'a, 'de> {
    reader: &'r mut Reader<'a, 'de>,
    /// Those in front of the guest, and those behind it.
    own: Option<(&'r Fields, [Stretch; 2])>,
    /// The place of the guest's slot.
    place: usize,
    guest: Stretch,
}

impl<'de> Input<'de> for Shared<'_, '_, 'de> {
    fn fill(&mut self, slots: Slots<'_, '_, 'de>) -> Result<()> {
        let Self { reader, place, guest, .. } = self;
        if let Some((fields, [before, _])) = self.own {
            before.read(reader, fields, slots)?;
        }
        reader.stand_at_fields(guest.start, guest.order.0);
        slots[*place].read(reader)?;
        let Some((fields, [before, after])) = self.own else { return Ok(()) };
        after.read(reader, fields, slots)?;
        before.order.and(after.order).fill_absent(reader, fields, slots, &Terms::CURRENT)
    }

    fn before_user_code(&mut self) -> Result<()> {
        crate::graph::before_user_code(self.reader)
    }
}

/// Builds a guest, if its host has made the reader stand at its fields.
#[inline]
pub(crate) fn try_guest<'de>(
    reader: &mut Reader<'_, 'de>,
    fields: &Fields,
    build: Build<'_, 'de>,
) -> Option<Result<()>> {
    let order = InOrder(reader.take_fields()?);
    Some(build(0, &mut Own { reader, fields, order }))
}

/// The fields of a guest.
struct Own<'r, 'a, 'de> {
    reader: &'r mut Reader<'a, 'de>,
    fields: &'r Fields,
    order: InOrder,
}

impl<'de> Input<'de> for Own<'_, '_, 'de> {
    fn fill(&mut self, slots: Slots<'_, '_, 'de>) -> Result<()> {
        self.order.read_entries(self.reader, self.fields, slots)?;
        self.order.fill_absent(self.reader, self.fields, slots, &Terms::CURRENT)
    }

    fn before_user_code(&mut self) -> Result<()> {
        crate::graph::before_user_code(self.reader)
    }
}
