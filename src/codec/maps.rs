//! std's maps, where their keys and values call the writer and the reader directly.

use std::any::type_name;
use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, Hash};

use serde::{Deserialize, Deserializer};

use super::direct::most_reserved;
use super::{Decode, Encode};
use crate::error::Result;
use crate::read::{MapEntries, Reader};
use crate::write::{Quick, Writer};

#[inline]
fn encode_entries<'m, K: Encode + 'm, V: Encode + 'm>(
    entries: impl ExactSizeIterator<Item = (&'m K, &'m V)>,
    writer: &mut Writer,
) -> Result<()> {
    let mut map = writer.map(Some(entries.len()))?;
    for (key, value) in entries {
        map.note_key(key)?;
        if !key.try_encode_key(&mut map) {
            map.key(|writer| key.encode(writer))?;
        }
        if !map.writer.try_quickly(|quick| value.try_encode_flat(quick)) {
            map.value(&|writer| key.encode(writer), |writer| value.encode(writer))?;
        }
    }
    map.close()
}

#[inline]
fn next_entry<'de, K: Decode<'de>, V: Decode<'de>>(
    entries: &mut MapEntries<'_, '_, 'de>,
) -> Result<Option<(K, V)>> {
    // A key's `Hash` or `Ord` may look behind its links.
    let key = entries.key(|reader| K::decode(reader).and_then(|key| reader.before_return().map(|()| key)))?;
    match key {
        Some(key) => Ok(Some((key, entries.value(V::decode)?))),
        None => Ok(None),
    }
}

impl<K: Encode, V: Encode, S> Encode for HashMap<K, V, S> {
    fn encode(&self, writer: &mut Writer) -> Result<()> {
        encode_entries(self.iter(), writer)
    }

    #[inline]
    fn try_encode(&self, quick: &mut Quick<'_>) -> bool {
        self.is_empty() && quick.empty_map()
    }
}

impl<'de, K: Decode<'de> + Eq + Hash, V: Decode<'de>, S: BuildHasher + Default> Decode<'de>
    for HashMap<K, V, S>
where
    Self: Deserialize<'de>,
{
    fn decode(reader: &mut Reader<'_, 'de>) -> Result<Self> {
        let mut map = Self::default();
        reader.read_map(type_name::<Self>(), &mut |entries| {
            map.reserve(entries.len().unwrap_or(0).min(most_reserved::<(K, V)>()));
            while let Some((key, value)) = next_entry(entries)? {
                if map.insert(key, value).is_some() {
                    entries.meet_equal_key()?;
                }
            }
            Ok(())
        })?;
        Ok(map)
    }

    fn decode_from<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::deserialize(deserializer)
    }
}

impl<K: Encode, V: Encode> Encode for BTreeMap<K, V> {
    fn encode(&self, writer: &mut Writer) -> Result<()> {
        encode_entries(self.iter(), writer)
    }

    #[inline]
    fn try_encode(&self, quick: &mut Quick<'_>) -> bool {
        self.is_empty() && quick.empty_map()
    }
}

impl<'de, K: Decode<'de> + Ord, V: Decode<'de>> Decode<'de> for BTreeMap<K, V>
where
    Self: Deserialize<'de>,
{
    fn decode(reader: &mut Reader<'_, 'de>) -> Result<Self> {
        let mut map = Self::new();
        reader.read_map(type_name::<Self>(), &mut |entries| {
            while let Some((key, value)) = next_entry(entries)? {
                if map.insert(key, value).is_some() {
                    entries.meet_equal_key()?;
                }
            }
            Ok(())
        })?;
        Ok(map)
    }

    fn decode_from<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::deserialize(deserializer)
    }
}
