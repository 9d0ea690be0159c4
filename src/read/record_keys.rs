//! Showing a record to a [`Value`](crate::Value) or to serde's buffer, with keys that are checked once for each layout.

use std::rc::Rc;

use serde::de::{DeserializeSeed, IntoDeserializer, MapAccess};

use super::name::{Name, NameSource};
use super::{Inside, Reader};
use crate::binary::{FieldNames, tag};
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
    names: Rc<FieldNames>,
    /// Whether names are borrowed from the caller's input, which costs a check of each.
    lends: bool,
    shown: usize,
}

impl<'a, 'de> Reader<'a, 'de> {
    /// Opens the next value if it is such a record.
    #[inline]
    pub(super) fn try_record_entries(&mut self, lends: bool) -> Result<Option<RecordEntries<'_, 'a, 'de>>> {
        if self.load.is_cutting() {
            return Ok(None);
        }
        let (mut input, mut type_name, mut version) = (self.input, None, None);
        if let Some(number) = input.short(tag::STAMPS) {
            let stamp = input.tables.borrow().stamps.get(number.wrapping_sub(1)).map(|stamp| stamp.stored);
            let Some(stamp) = stamp.filter(|stamp| !stamp.wraps) else { return Ok(None) };
            (type_name, version) = (stamp.name, stamp.version);
        }
        let Some(names) = input.plain_record() else { return Ok(None) };
        self.load.expansion.name(names.bytes + type_name.map_or(0, |name| name.len))?;
        self.load.buffered_at.set(self.depth);
        self.input = input;
        let type_name = type_name.map(|name| input.text_at(name));
        Ok(Some(RecordEntries {
            inside: self.inside(Depth::enter)?,
            type_name,
            version,
            names,
            lends,
            shown: 0,
        }))
    }
}

impl<'de> RecordEntries<'_, '_, 'de> {
    #[inline]
    fn next_name(&mut self) -> Option<Name<'_, 'de>> {
        if self.type_name.is_some() {
            return Some(Name::Lent(TYPE));
        } else if self.version.is_some() {
            return Some(Name::Lent(VERSION));
        }
        let (key, reader) = (self.names.keys.get(self.shown)?, &self.inside.reader);
        let lent =
            self.lends.then(|| reader.lend(self.names.spans[self.shown].bytes(reader.input.whole))).flatten();
        self.shown += 1;
        Some(match lent.map(str::from_utf8) {
            Some(Ok(name)) => Name::Lent(name),
            _ => Name::Transient(key.as_str().unwrap_or_default()),
        })
    }

    /// Fails unless the visitor has been shown every entry.
    #[inline]
    pub fn end(&self) -> Result<()> {
        if self.shown == self.names.keys.len() { Ok(()) } else { Err(Error::too_many_entries()) }
    }
}

impl<'de> MapAccess<'de> for &mut RecordEntries<'_, '_, 'de> {
    type Error = Error;

    #[inline]
    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>> {
        let Some(name) = self.next_name() else { return Ok(None) };
        match seed.deserialize(NameSource::new(&name)) {
            Ok(key) => Ok(Some(key)),
            Err(error) => Err(self.inside.reader.locate(error, self.inside.reader.offset())),
        }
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
            let key = self.names.keys.get(self.shown.wrapping_sub(1)).and_then(Key::as_str);
            under_key(reader.locate(error, start), key.unwrap_or_default())
        })
    }

    #[inline]
    fn size_hint(&self) -> Option<usize> {
        let markers = usize::from(self.type_name.is_some()) + usize::from(self.version.is_some());
        Some(markers + self.names.keys.len() - self.shown)
    }
}
