//! Writing arrays, maps and records.

use serde::ser::{Serialize, SerializeMap};

use super::layouts::Fields;
use super::output::Output;
use super::ser::{NOWHERE, Writer};
use super::tables::{Kind, REMEMBERED_KEYS};
use super::{runs, tag};
use crate::compound::{impl_fields, impl_items};
use crate::envelope::{Marker, Reserved, VersionKeys, protocol, text_of};
use crate::error::{Error, Result};
use crate::limits::Depth;
use crate::value::{Number, under_key};

#[cold]
pub(super) fn wrong_length(announced: usize) -> Error {
    Error::data(format_args!("a collection announced {announced} elements and gave another number"))
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn enter_payload(depth: &mut Depth, is_variant: bool) -> Result<()> {
    if is_variant { depth.enter() } else { Ok(()) }
}

#[cold]
fn under_variant(error: Error, variant: Option<&str>) -> Error {
    match variant {
        Some(variant) => error.in_key(variant),
        None => error,
    }
}

pub struct Items<'s> {
    pub(super) ser: &'s mut Writer,
    outer: Depth,
    start: usize,
    body: usize,
    announced: Option<usize>,
    written: usize,
    variant: Option<&'static str>,
}

impl<'s> Items<'s> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn open(
        ser: &'s mut Writer,
        len: Option<usize>,
        variant: Option<&'static str>,
    ) -> Result<Self> {
        let outer =
            ser.enter(|depth| enter_payload(depth, variant.is_some()).and_then(|()| depth.enter()))?;
        let start = ser.out.len();
        match len {
            Some(len) => ser.out.short(tag::ARRAYS, len),
            None => ser.out.push(tag::START_ARRAY),
        }
        Ok(Self { body: ser.out.len(), ser, outer, start, announced: len, written: 0, variant })
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn item<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        if let Err(error) = value.serialize(&mut *self.ser) {
            return Err(under_variant(error.in_index(self.written), self.variant));
        }
        self.written += 1;
        Ok(())
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn close(&mut self) -> Result<()> {
        if let Some(announced) = self.announced.filter(|&announced| announced != self.written) {
            return Err(wrong_length(announced));
        }
        let packed = runs::repack(&mut self.ser.out, self.start, self.body, self.written, self.ser.compact);
        if !packed && self.announced.is_none() {
            self.ser.out.push(tag::END_ARRAY);
        }
        self.ser.depth = self.outer;
        Ok(())
    }
}

impl_items!(['s] Items<'s>, (), item, close);

impl Writer {
    /// Acts on the key just written being a marker.
    #[cold]
    fn meet_marker(&mut self, marker: Marker) -> Result<()> {
        self.depth.meet(marker)?;
        match marker {
            Marker::Id => protocol::note_enclosing(self.depth.enclosing()),
            Marker::Type => self.type_at = self.out.len(),
            _ => {}
        }
        Ok(())
    }

    /// Writes serde_json's `arbitrary_precision` digits at `start` as a number, if that loses none. So
    /// a save does not depend on whether some crate has switched that feature on.
    #[cold]
    fn json_number(&mut self, start: usize, digits: Option<String>) -> bool {
        let Some(number) = digits.as_deref().and_then(Number::from_exact_json) else { return false };
        self.out.truncate(start);
        number.serialize(self).is_ok()
    }

    /// The name to store for a field whose own starts with `$`.
    #[inline(never)]
    fn dollar_name(&mut self, field: &'static str) -> Result<&'static str> {
        Reserved::parse(field).filter(|_| self.escapes(field)).map_or(Ok(field), Reserved::escaped)
    }

    #[inline(never)]
    fn spell_out(&mut self, field: &str) {
        self.out.sized(tag::PROPERTY_NAME, field.as_bytes());
    }

    /// Writes the value of a field whose name starts with `$`.
    #[inline(never)]
    fn dollar_field<T: Serialize + ?Sized>(&mut self, field: &'static str, value: &T) -> Result<()> {
        let Some(marker) = self.key_marker.take() else {
            return value.serialize(self).map_err(|error| error.in_key(field));
        };
        self.meet_marker(marker)?;
        let written = value.serialize(&mut *self);
        self.type_at = NOWHERE;
        written
    }

    /// Opens a struct, and gives the bytes kept for its tag, or 0 if its names are to be spelled out.
    #[inline(never)]
    fn open_record(&mut self, name: &'static str) -> usize {
        let known = self.tables.recent(name, Kind::Struct);
        let reserved =
            known.or_else(|| Some(self.tables.number(name, Kind::Struct)?.0)).unwrap_or(0) as usize;
        self.out.push(tag::START_OBJECT);
        (1..reserved).for_each(|_| self.out.push(0));
        reserved
    }

    /// Puts a record's tag in the `reserved` bytes at `start`, making room if it is longer.
    #[cold]
    fn close_record(&mut self, name: &'static str, fields: Fields, start: usize, reserved: usize) {
        let Some(layouts) = self.tables.layouts().filter(|_| reserved > 0) else {
            return self.out.push(tag::END_OBJECT);
        };
        let tag = match layouts.number(&fields, start) {
            Some(number) => match (tag::RECORDS.tag(number), &mut self.out[start..start + reserved]) {
                (Some(tag), [slot]) => return *slot = tag,
                (None, [long, slot]) if number < 0x80 => return (*long, *slot) = (tag::RECORD, number as u8),
                _ => {
                    let mut tag = Vec::new();
                    tag.short(tag::RECORDS, number);
                    if tag.len() != reserved {
                        self.tables.expect_tag_len(name, tag.len());
                    }
                    tag
                }
            },
            None => layouts.define(fields, start),
        };
        self.out.splice(start..start + reserved, tag);
    }
}

/// A struct. Its layout is known only at its end, so its tag is filled in then.
pub struct Record<'s> {
    pub(super) ser: &'s mut Writer,
    outer: Depth,
    start: usize,
    /// See [`Writer::open_record`].
    reserved: usize,
    name: &'static str,
    fields: Fields,
    is_variant: bool,
    /// It only posed as a struct, and a number has taken its place.
    replaced: bool,
}

impl<'s> Record<'s> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn open(ser: &'s mut Writer, name: &'static str, is_variant: bool) -> Result<Self> {
        let outer =
            ser.enter(|depth| enter_payload(depth, is_variant).and_then(|()| depth.enter_object()))?;
        let start = ser.out.len();
        let reserved = if ser.tables.recent(name, Kind::Struct) == Some(1) {
            ser.out.push(tag::START_OBJECT);
            1
        } else {
            ser.open_record(name)
        };
        Ok(Self { ser, outer, start, reserved, name, fields: Fields::new(name), is_variant, replaced: false })
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn field<T: Serialize + ?Sized>(&mut self, field: &'static str, value: &T) -> Result<()> {
        if field == protocol::JSON_NUMBER && self.ser.json_number(self.start, text_of(value)) {
            self.replaced = true;
            return Ok(());
        }
        let written = if field.starts_with('$') {
            match self.ser.dollar_name(field) {
                Ok(stored) => {
                    self.name(stored);
                    self.ser.dollar_field(field, value)
                }
                Err(error) => Err(error),
            }
        } else {
            self.name(field);
            value.serialize(&mut *self.ser).map_err(|error| error.in_key(field))
        };
        match written {
            Ok(()) => Ok(()),
            Err(error) => Err(under_variant(error, self.is_variant.then_some(self.name))),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn name(&mut self, stored: &'static str) {
        if self.reserved == 0 {
            self.ser.spell_out(stored);
        }
        self.fields.push(Some(stored), self.ser.tables.layouts());
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn skip(&mut self) {
        self.fields.push(None, self.ser.tables.layouts());
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn close(&mut self) -> Result<()> {
        let Self { ref mut ser, outer, start, reserved, name, fields, .. } = *self;
        if self.replaced {
            ser.depth = outer;
            return Ok(());
        }
        ser.depth.check()?;
        match (
            ser.tables.layouts().and_then(|layouts| layouts.short_tag(&fields, start)),
            ser.out.get_mut(start),
        ) {
            (Some(tag), Some(slot)) if reserved == 1 => *slot = tag,
            _ => ser.close_record(name, fields, start, reserved),
        }
        ser.depth = outer;
        Ok(())
    }
}

impl_fields!(['s] Record<'s>, (), field, close, skip);

pub struct Entries<'s> {
    pub(super) ser: &'s mut Writer,
    outer: Depth,
    announced: Option<usize>,
    written: usize,
    versions: VersionKeys,
}

impl<'s> Entries<'s> {
    #[inline]
    pub(super) fn open(ser: &'s mut Writer, len: Option<usize>) -> Result<Self> {
        let outer = ser.enter(Depth::enter_object)?;
        match len {
            Some(len) => ser.out.counted(tag::MAP, len),
            None => ser.out.push(tag::START_OBJECT),
        }
        Ok(Self { ser, outer, announced: len, written: 0, versions: VersionKeys::default() })
    }

    #[inline]
    fn key<K: Serialize + ?Sized>(&mut self, key: &K) -> Result<()> {
        self.written += 1;
        (self.ser.key_at, self.ser.type_at) = (self.ser.out.len(), NOWHERE);
        self.ser.in_large_map = self.announced.is_some_and(|len| len > REMEMBERED_KEYS);
        let written = key.serialize(&mut *self.ser);
        self.ser.key_at = NOWHERE;
        written?;
        match self.ser.key_marker.take() {
            Some(marker) => self.versions.meet(marker).and_then(|()| self.ser.meet_marker(marker)),
            None => Ok(()),
        }
    }

    #[inline]
    pub(super) fn close(&mut self) -> Result<()> {
        self.ser.type_at = NOWHERE;
        match self.announced {
            None => self.ser.out.push(tag::END_OBJECT),
            Some(announced) if announced != self.written => return Err(wrong_length(announced)),
            Some(_) => {}
        }
        std::mem::replace(&mut self.ser.depth, self.outer).check()
    }
}

impl SerializeMap for Entries<'_> {
    type Ok = ();
    type Error = Error;

    #[inline]
    fn serialize_key<K: Serialize + ?Sized>(&mut self, key: &K) -> Result<()> {
        self.key(key)
    }

    #[inline]
    fn serialize_value<V: Serialize + ?Sized>(&mut self, value: &V) -> Result<()> {
        value.serialize(&mut *self.ser)
    }

    #[inline]
    fn serialize_entry<K: Serialize + ?Sized, V: Serialize + ?Sized>(
        &mut self,
        key: &K,
        value: &V,
    ) -> Result<()> {
        self.serialize_key(key)?;
        self.serialize_value(value).map_err(|error| under_key(error, key))
    }

    #[inline]
    fn end(mut self) -> Result<()> {
        self.close()
    }
}
