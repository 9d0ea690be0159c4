//! The quick path for an object that a marked struct shares with a host: with a struct that flattens it, or with the
//! internal tag of a variant that holds it.
//!
//! It serves an object that is just as today's types would write it, which then needs no view. A first pass over the keys
//! makes sure of that before any value is read.

use super::spelled::InOrder;
use super::{Build, Fields, Input, Kind, Need, Slots, Terms};
use crate::binary::{Keys, tag};
use crate::error::Result;
use crate::limits::Depth;
use crate::markers::{OF, VERSION};
use crate::read::Reader;
use crate::session::Session;

/// A marked struct with named fields.
#[derive(Clone, Copy)]
pub struct Guest {
    pub(crate) fields: &'static Fields,
    /// Its name and today's version, unless the call reads it in another way.
    pub(crate) markers: fn(&Session) -> Option<(&'static str, u32)>,
}

impl Guest {
    /// Whether it may have keys that look like markers, as any flattened field may.
    pub(crate) fn has_odd_keys(self) -> bool {
        self.fields.flattens || self.fields.keys.iter().any(|key| is_odd(key))
    }
}

fn is_odd(key: &str) -> bool {
    key.starts_with('$')
}

/// How the keys `$of` and `$version` of a guest are stored.
#[derive(Clone, Copy)]
pub(crate) struct MarkerKeys(&'static str, &'static str);

impl MarkerKeys {
    pub const BARE: Self = Self(OF, VERSION);
    /// In JSON, behind the markers of the host.
    pub const ESCAPED: Self = Self("$$of", "$$version");
}

/// The guest of the struct or variant with these `fields`, if its host's `keys` leave it all of its own.
fn guest_of(fields: &Fields, keys: &[&str]) -> Option<Guest> {
    let Kind::Struct(guest) = (fields.inner)() else { return None };
    let is_contested = |key: &&str| is_odd(key) || guest.fields.keys.contains(key);
    let fits = !guest.has_odd_keys() && !keys.iter().any(is_contested);
    fits.then_some(guest)
}

/// Where the parts of a shared object lie, and which fields they hold.
struct Parts {
    start: usize,
    /// The host's fields in front of the guest, and behind it.
    own: [InOrder; 2],
    /// Behind the guest's markers.
    guest_start: usize,
    guest: InOrder,
}

impl Parts {
    /// Passes the rest of an object, if it has the `host`'s fields with this `guest` at `place`.
    #[inline]
    fn of(
        reader: &mut Reader<'_, '_>,
        (mut keys, markers): (Keys, MarkerKeys),
        (host, place): (&Fields, usize),
        guest: Guest,
    ) -> Option<Self> {
        let (start, (name, version)) = (reader.offset(), (guest.markers)(reader.session())?);
        let before = InOrder::pass(reader, &mut keys, host, 0..place, true)?;
        let input = &mut reader.input;
        let is_current = keys.eat_text(input, markers.0)
            && input.eat_text(name)
            && keys.eat_text(input, markers.1)
            && input.narrowed() == Some(version.into());
        let (guest_start, passes_values) = (is_current.then(|| reader.offset())?, matches!(keys, Keys::Open));
        let guest =
            InOrder::pass(reader, &mut keys, guest.fields, 0..guest.fields.fields.len(), passes_values)?;
        let after = InOrder::pass(reader, &mut keys, host, place + 1..host.fields.len(), passes_values)?;
        keys.eat_end(&mut reader.input).then_some(Self { start, own: [before, after], guest_start, guest })
    }
}

/// Reads the rest of an object as the struct, or the `variant`, with these `fields`, if it shares the object with one
/// guest. The keys that the host `takes` are its own, or its tag. If it gives `None`, the reader may have moved.
pub(crate) fn try_host<'de>(
    reader: &mut Reader<'_, 'de>,
    keys: (Keys, MarkerKeys),
    (variant, fields): (usize, &Fields),
    takes: &[&str],
    build: Build<'_, 'de>,
) -> Option<Result<()>> {
    let guest = guest_of(fields, takes)?;
    // The guest of a variant is its only field.
    let place = fields.fields.iter().position(|field| field.need == Need::Flattened).unwrap_or(0);
    let parts = Parts::of(reader, keys, (fields, place), guest)?;
    Some(
        reader
            .inside(Depth::enter)
            .and_then(|inside| build(variant, &mut Shared { reader: inside.reader, fields, place, parts })),
    )
}

/// The fields of a host.
struct Shared<'r, 'a, 'de> {
    reader: &'r mut Reader<'a, 'de>,
    fields: &'r Fields,
    /// The place of the guest's slot.
    place: usize,
    parts: Parts,
}

impl<'de> Input<'de> for Shared<'_, '_, 'de> {
    fn fill(&mut self, slots: Slots<'_, '_, 'de>) -> Result<()> {
        let Self { reader, fields, place, parts: Parts { start, own: [before, after], guest_start, guest } } =
            self;
        reader.input.seek(*start);
        before.read_entries(reader, fields, slots)?;
        reader.stand_at_fields(*guest_start, guest.0);
        slots[*place].read(reader)?;
        after.read_entries(reader, fields, slots)?;
        if guest.0.have_keys {
            reader.input.eat(tag::END_OBJECT);
        }
        if !fields.flattens {
            return Ok(());
        }
        before.and(*after).fill_absent(reader, fields, slots, &Terms::CURRENT)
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
