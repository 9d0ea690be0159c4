//! A map's entries, as serde's visitors take them.

use serde::de::{self, DeserializeSeed, MapAccess, Visitor};

use super::de::drops_duplicates;
use super::merged_keys::KeyWatch;
use super::{Entries, Reader, Shows};
use crate::binary::Token;
use crate::error::{Error, ErrorKind, Result};
use crate::identify::is_erased;
use crate::limits::Depth;

/// The entries of a map, whose keys may be of any type.
pub(crate) struct MapEntries<'r, 'a, 'de> {
    pub entries: Entries<'r, 'a, 'de>,
    /// The visitor is a struct's with flattened fields, one of which may ask for the `$version`.
    pub flattens: bool,
    keys: KeyWatch,
}

impl<'r, 'a, 'de> MapEntries<'r, 'a, 'de> {
    /// See [`Entries::unopened`].
    #[inline]
    pub fn unopened(reader: &'r mut Reader<'a, 'de>, flattens: bool) -> Self {
        Self { entries: Entries::unopened(reader), flattens, keys: KeyWatch::default() }
    }

    /// Opens the next value as a map of the type with this name, or as a plain struct with flattened fields.
    #[inline(never)]
    pub fn open(&mut self, map: &'static str, expected: &dyn de::Expected) -> Result<()> {
        self.keys.begin(map, self.entries.reader);
        let entries = &mut self.entries;
        if !self.flattens && entries.reader.load.is_cutting() && entries.reader.cuts()? {
            return entries.open_empty();
        }
        // An erased visitor may be a map's, which must not be given a dictionary's `$type`.
        let is_erased_map =
            entries.reader.reads_dotnet() && is_erased(map) && !expected.to_string().starts_with("struct ");
        entries.open(Shows::Entries { flattens: self.flattens && !is_erased_map }, expected)?;
        if self.flattens {
            entries.name_as_flattened();
        } else if entries.reader.document.refuses_duplicates && drops_duplicates(map) {
            entries.refuse_duplicates();
        }
        Ok(())
    }

    /// Opens the next value for a visitor of any value, behind its `first` token if that has been taken. If it
    /// `seals`, see [`seal`](super::seal).
    #[inline]
    pub fn open_any(
        &mut self,
        first: Option<&Token<'a>>,
        seals: fn() -> bool,
        expected: &dyn de::Expected,
    ) -> Result<()> {
        let entries = &mut self.entries;
        entries.reader.load.buffered_at.set(entries.reader.depth);
        entries.seal_links_if(seals);
        match first {
            Some(token) => entries.open_after(token, Shows::All, expected),
            None => entries.open(Shows::All, expected),
        }
    }

    #[inline]
    pub fn visit<V: Visitor<'de>>(&mut self, visitor: V) -> Result<V::Value> {
        let value = visitor.visit_map(&mut *self)?;
        self.entries.end().map(|()| value)
    }

    #[inline(never)]
    fn other_key(&mut self) -> Result<bool> {
        if self.entries.try_plain_field() {
            return Ok(true);
        }
        if !self.entries.try_end() && self.entries.next()?.is_some() {
            self.entries.stand_at_key();
            return Ok(true);
        }
        if self.flattens {
            self.entries.reader.load.flattened_version.set(self.entries.version);
        }
        // A visitor that `takes_all` is not followed by `Entries::end`, which would check the depth.
        self.entries.reader.depth.check().map(|()| false)
    }

    /// Moves to the next entry, if there is one, and reads its key.
    #[inline]
    pub fn key<K>(&mut self, read: impl FnOnce(&mut Reader<'a, 'de>) -> Result<K>) -> Result<Option<K>> {
        if !self.entries.try_plain_key() && !self.other_key()? {
            return Ok(None);
        }
        let reader = &mut *self.entries.reader;
        reader.expect_key();
        reader.load.forget_key_change();
        let keyed = |depth: &mut Depth| {
            depth.set_keyed(true);
            Ok(())
        };
        let key = read(reader.inside(keyed)?.reader);
        match key {
            Ok(_) if self.keys.loses_entry(self.entries.reader) => Err(self.merged_keys()),
            Ok(key) => Ok(Some(key)),
            Err(error) => Err(self.entries.at_key(error)),
        }
    }

    /// Whether the current key has fallen to `#[serde(other)]`. Such keys may merge, so a map that says what it
    /// [has lost](Self::lose) adds their entries last.
    #[inline]
    pub fn is_key_unknown(&self) -> bool {
        self.keys.is_unknown
    }

    /// Called by a map that has no room for this many entries, since it had their keys already.
    #[cold]
    pub fn lose(&mut self, entries: usize) -> Result<()> {
        if self.keys.is_merge(entries, self.entries.reader) { Err(self.merged_keys()) } else { Ok(()) }
    }

    #[cold]
    fn merged_keys(&self) -> Error {
        let error = Error::new(
            ErrorKind::Migration,
            "two keys of this map load as the same key, so one entry would be lost; if a patch has merged them, \
             combine the entries in a `convert` step of the type that holds the map",
        );
        let reader = &*self.entries.reader;
        // An untagged enum has only guessed that this is the map's type, unless a key has named its own.
        let is_guess = reader.load.is_trying() && !self.keys.has_named_step;
        self.entries.at_key(if is_guess { error } else { reader.session().fatal(error) })
    }

    #[inline]
    pub fn value<V>(&mut self, read: impl FnOnce(&mut Reader<'a, 'de>) -> Result<V>) -> Result<V> {
        self.entries.stand_at_value();
        let start = self.entries.reader.offset();
        read(self.entries.reader).map_err(|error| self.entries.locate(error, start))
    }

    #[inline]
    pub fn len(&self) -> Option<usize> {
        self.entries.exact_len()
    }
}

impl<'de> MapAccess<'de> for &mut MapEntries<'_, '_, 'de> {
    type Error = Error;

    #[inline]
    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>> {
        self.key(|reader| seed.deserialize(reader.source()))
    }

    #[inline]
    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value> {
        self.value(|reader| seed.deserialize(reader.source()))
    }

    #[inline]
    fn size_hint(&self) -> Option<usize> {
        self.len()
    }
}
