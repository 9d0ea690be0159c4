//! Writing arrays, maps and records.

use serde::ser::{Serialize, SerializeMap};

use super::output::Output;
use super::ser::{NOWHERE, Serializer};
use super::tables::{Kind, REMEMBERED_KEYS, UNLISTED};
use super::{runs, tag};
use crate::compound::{impl_fields, impl_items};
use crate::envelope::{Marker, VersionKeys, protocol};
use crate::error::{Error, Result};
use crate::limits::Depth;
use crate::value::under_key;

#[cold]
pub(super) fn wrong_length(announced: usize) -> Error {
    Error::data(format_args!("a collection announced {announced} elements and gave another number"))
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn enter_payload(depth: &mut Depth, variant: Option<&str>) -> Result<()> {
    if variant.is_some() { depth.enter() } else { Ok(()) }
}

#[cold]
fn under_variant(error: Error, variant: Option<&str>) -> Error {
    match variant {
        Some(variant) => error.in_key(variant),
        None => error,
    }
}

pub struct Items<'s, 'a> {
    ser: &'s mut Serializer<'a>,
    outer: Depth,
    start: usize,
    body: usize,
    announced: Option<usize>,
    written: usize,
    variant: Option<&'static str>,
}

impl<'s, 'a> Items<'s, 'a> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn open(
        ser: &'s mut Serializer<'a>,
        len: Option<usize>,
        variant: Option<&'static str>,
    ) -> Result<Self> {
        let outer = ser.enter(|depth| enter_payload(depth, variant).and_then(|()| depth.enter()))?;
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
            return Err(self
                .ser
                .abandon(self.outer, under_variant(error.in_index(self.written), self.variant)));
        }
        self.written += 1;
        Ok(())
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn close(self) -> Result<()> {
        if let Some(announced) = self.announced.filter(|&announced| announced != self.written) {
            return Err(self.ser.abandon(self.outer, wrong_length(announced)));
        }
        let packed = runs::repack(self.ser.out, self.start, self.body, self.written, self.ser.compact);
        if !packed && self.announced.is_none() {
            self.ser.out.push(tag::END_ARRAY);
        }
        self.ser.leave(self.outer)
    }
}

impl_items!(['s, 'a] Items<'s, 'a>, (), item, close);

impl Serializer<'_> {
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

    #[inline(never)]
    fn unpredicted_field(&mut self, step: u32, field: &'static str) -> u32 {
        let escape = self.escapes(field);
        if step != UNLISTED {
            return self.tables.advance(step, field, escape);
        }
        self.out.counted(tag::PROPERTY_NAME, field.len() + usize::from(escape));
        if escape {
            self.out.push(b'$');
        }
        self.out.extend_from_slice(field.as_bytes());
        UNLISTED
    }

    /// Writes the value of a field whose name starts with `$`.
    #[inline(never)]
    fn dollar_field<T: Serialize + ?Sized>(&mut self, field: &'static str, value: &T) -> Result<()> {
        self.escapes(field);
        let Some(marker) = self.key_marker.take() else {
            return value.serialize(self).map_err(|error| error.in_key(field));
        };
        self.meet_marker(marker)?;
        let written = value.serialize(&mut *self);
        self.type_at = NOWHERE;
        written
    }

    #[inline(never)]
    fn unlisted_struct(&mut self, name: &'static str) -> u32 {
        self.tables.number(name, Kind::Struct).map_or(UNLISTED, |(root, _)| root)
    }

    /// Puts a record's tag in the `reserved` bytes at `start`, making room if it is longer.
    #[inline(never)]
    fn finish_record(&mut self, root: u32, last: u32, start: usize, reserved: u8) {
        if root == UNLISTED {
            return self.out.push(tag::END_OBJECT);
        }
        if let (2, Some(layout @ 33..0x80)) = (reserved, self.tables.layout(last, start)) {
            return self.out[start..start + 2].copy_from_slice(&[tag::RECORD, layout as u8]);
        }
        let mut record_tag = Vec::new();
        self.tables.record_tag(root, last, start, &mut record_tag);
        self.out.splice(start..start + usize::from(reserved), record_tag);
    }
}

/// A struct. Its layout is known only at its end, so its tag is filled in then.
pub struct Record<'s, 'a> {
    ser: &'s mut Serializer<'a>,
    outer: Depth,
    start: usize,
    reserved: u8,
    root: u32,
    step: u32,
    variant: Option<&'static str>,
}

impl<'s, 'a> Record<'s, 'a> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn open(
        ser: &'s mut Serializer<'a>,
        name: &'static str,
        variant: Option<&'static str>,
    ) -> Result<Self> {
        let outer = ser.enter(|depth| enter_payload(depth, variant).and_then(|()| depth.enter_object()))?;
        let root = match ser.tables.recent(name, Kind::Struct) {
            Some(root) => root,
            None => ser.unlisted_struct(name),
        };
        let (start, reserved) = (ser.out.len(), ser.tables.tag_len(root));
        ser.out.push(tag::START_OBJECT);
        if reserved > 1 {
            ser.out.resize(start + usize::from(reserved), 0);
        }
        Ok(Self { ser, outer, start, reserved, root, step: root, variant })
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn field<T: Serialize + ?Sized>(&mut self, field: &'static str, value: &T) -> Result<()> {
        self.step = match self.ser.tables.predicted(self.step, field) {
            Some(next) => next,
            None => self.ser.unpredicted_field(self.step, field),
        };
        let written = if field.starts_with('$') {
            self.ser.dollar_field(field, value)
        } else {
            value.serialize(&mut *self.ser).map_err(|error| error.in_key(field))
        };
        written.map_err(|error| self.ser.abandon(self.outer, under_variant(error, self.variant)))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn close(self) -> Result<()> {
        let Self { ser, outer, start, reserved, root, step, .. } = self;
        ser.depth.check().map_err(|error| ser.abandon(outer, error))?;
        match (
            ser.tables.layout(step, start).and_then(|layout| tag::RECORDS.tag(layout)),
            ser.out.get_mut(start),
        ) {
            (Some(tag), Some(slot)) if reserved == 1 => *slot = tag,
            _ => ser.finish_record(root, step, start, reserved),
        }
        ser.leave(outer)
    }
}

impl_fields!(['s, 'a] Record<'s, 'a>, (), field, close);

pub struct Entries<'s, 'a> {
    ser: &'s mut Serializer<'a>,
    outer: Depth,
    announced: Option<usize>,
    written: usize,
    versions: VersionKeys,
}

impl<'s, 'a> Entries<'s, 'a> {
    #[inline]
    pub(super) fn open(ser: &'s mut Serializer<'a>, len: Option<usize>) -> Result<Self> {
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
}

impl SerializeMap for Entries<'_, '_> {
    type Ok = ();
    type Error = Error;

    #[inline]
    fn serialize_key<K: Serialize + ?Sized>(&mut self, key: &K) -> Result<()> {
        self.key(key).map_err(|error| self.ser.abandon(self.outer, error))
    }

    #[inline]
    fn serialize_value<V: Serialize + ?Sized>(&mut self, value: &V) -> Result<()> {
        value.serialize(&mut *self.ser).map_err(|error| self.ser.abandon(self.outer, error))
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
    fn end(self) -> Result<()> {
        self.ser.type_at = NOWHERE;
        let counted = match self.announced {
            None => {
                self.ser.out.push(tag::END_OBJECT);
                Ok(())
            }
            Some(announced) if announced != self.written => Err(wrong_length(announced)),
            Some(_) => Ok(()),
        };
        match counted.and(self.ser.depth.check()) {
            Ok(()) => self.ser.leave(self.outer),
            Err(error) => Err(self.ser.abandon(self.outer, error)),
        }
    }
}
