//! Showing a record to a [`Value`](crate::Value), with keys that are checked once for each layout.

use std::rc::Rc;

use serde::de::{DeserializeSeed, IntoDeserializer, MapAccess};

use super::name::{Name, NameSource};
use super::{Inside, Reader};
use crate::binary::tag;
use crate::error::{Error, Result};
use crate::limits::Depth;
use crate::markers::{TYPE, VERSION};
use crate::session::under_key;
use crate::value::Key;

/// The entries of a record that has no reserved key, led by those of its stamp.
pub(super) struct RecordEntries<'r, 'a, 'de> {
    inside: Inside<'r, 'a, 'de>,
    /// These two are taken as they are shown.
    type_name: Option<&'a str>,
    version: Option<u64>,
    keys: Rc<[Key]>,
    shown: usize,
}

impl<'a, 'de> Reader<'a, 'de> {
    /// Opens the next value if it is such a record.
    #[inline]
    pub(super) fn try_record_entries(&mut self) -> Result<Option<RecordEntries<'_, 'a, 'de>>> {
        let (mut input, mut type_name, mut version) = (self.input, None, None);
        if let Some(number) = input.short(tag::STAMPS) {
            let stamp = input.tables.borrow().stamps.get(number.wrapping_sub(1)).map(|stamp| stamp.stored);
            let Some(stamp) = stamp.filter(|stamp| !stamp.wraps) else { return Ok(None) };
            (type_name, version) = (stamp.name, stamp.version);
        }
        let Some(keys) = input.plain_record() else { return Ok(None) };
        let name_bytes: usize = keys.iter().filter_map(Key::as_str).map(str::len).sum();
        self.load.expansion.name(name_bytes + type_name.map_or(0, |name| name.len))?;
        self.input = input;
        let type_name = type_name.map(|name| input.text_at(name));
        Ok(Some(RecordEntries { inside: self.inside(Depth::enter)?, type_name, version, keys, shown: 0 }))
    }
}

impl<'de> MapAccess<'de> for RecordEntries<'_, '_, 'de> {
    type Error = Error;

    #[inline]
    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>> {
        let name = if self.type_name.is_some() {
            TYPE
        } else if self.version.is_some() {
            VERSION
        } else {
            let Some(key) = self.keys.get(self.shown) else { return Ok(None) };
            self.shown += 1;
            key.as_str().unwrap_or_default()
        };
        seed.deserialize(NameSource::new(&Name::Transient(name))).map(Some)
    }

    #[inline]
    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value> {
        if let Some(name) = self.type_name.take() {
            return seed.deserialize(name.into_deserializer());
        }
        if let Some(version) = self.version.take() {
            return seed.deserialize(version.into_deserializer());
        }
        let reader = &mut *self.inside.reader;
        let start = reader.offset();
        seed.deserialize(reader.source()).map_err(|error| {
            let key = self.keys.get(self.shown.wrapping_sub(1)).and_then(Key::as_str);
            under_key(reader.locate(error, start), key.unwrap_or_default())
        })
    }

    #[inline]
    fn size_hint(&self) -> Option<usize> {
        let markers = usize::from(self.type_name.is_some()) + usize::from(self.version.is_some());
        Some(markers + self.keys.len() - self.shown)
    }
}
