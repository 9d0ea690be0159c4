//! std's maps. We fill them ourselves, since serde's code would not say that two keys were equal.

use std::any::type_name;
use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::hash::{BuildHasher, Hash};
use std::marker::PhantomData;

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use super::direct::most_reserved;
use super::{Decode, Direct, Encode, Get, Plain, Put, Shaped, declined};
use crate::error::Result;
use crate::read::{MapEntries, Reader, is_stream, looks_like_stream};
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

/// Reads an entry whose key and value have the shapes `KM` and `VM`.
#[inline]
pub(crate) fn next_entry<'de, K, V, KM: Get<'de, K>, VM: Get<'de, V>>(
    entries: &mut MapEntries<'_, '_, 'de>,
) -> Result<Option<(K, V)>> {
    // A key's `Hash` or `Ord` may look behind its links.
    match entries.key(|reader| reader.read_to_show(KM::get))? {
        Some(key) => Ok(Some((key, entries.value(VM::get)?))),
        None => Ok(None),
    }
}

/// A `HashMap` or a `BTreeMap`.
pub trait StdMap: Default {
    type Key;
    type Value;

    /// Called before each entry, with the number of all that the input claims.
    fn make_room(&mut self, _stored: usize) {}

    fn has(&self, key: &Self::Key) -> bool;

    /// Returns whether the key is new.
    fn add(&mut self, key: Self::Key, value: Self::Value) -> bool;
}

impl<K: Eq + Hash, V, S: BuildHasher + Default> StdMap for HashMap<K, V, S> {
    type Key = K;
    type Value = V;

    #[inline]
    fn make_room(&mut self, stored: usize) {
        if self.len() == self.capacity() {
            // Growing hashes every key again. So the more entries have been real, the further the claim is believed.
            let believed = most_reserved::<(K, V)>().max(self.len().saturating_mul(7));
            self.reserve(stored.saturating_sub(self.len()).min(believed));
        }
    }

    fn has(&self, key: &K) -> bool {
        self.contains_key(key)
    }

    #[inline]
    fn add(&mut self, key: K, value: V) -> bool {
        self.insert(key, value).is_none()
    }
}

impl<K: Ord, V> StdMap for BTreeMap<K, V> {
    type Key = K;
    type Value = V;

    fn has(&self, key: &K) -> bool {
        self.contains_key(key)
    }

    #[inline]
    fn add(&mut self, key: K, value: V) -> bool {
        self.insert(key, value).is_none()
    }
}

/// Reads a map whose keys and values have the shape `M`.
fn read<'de, C: StdMap, M: Get<'de, C::Key> + Get<'de, C::Value>>(reader: &mut Reader<'_, 'de>) -> Result<C> {
    let mut map = C::default();
    reader.read_map(type_name::<C>(), &mut |entries| {
        let (stored, mut unknown) = (entries.len().unwrap_or(0), Vec::new());
        while let Some((key, value)) = next_entry::<_, _, M, M>(entries)? {
            map.make_room(stored);
            if entries.is_key_unknown() {
                unknown.push((key, value));
            } else if !map.add(key, value) {
                entries.lose(1)?;
            }
        }
        // A removed variant does not replace what was saved under the variant that takes its place.
        while let Some((key, value)) = unknown.pop() {
            if !map.has(&key) {
                map.add(key, value);
            }
        }
        Ok(())
    })?;
    Ok(map)
}

/// The same from any deserializer.
#[inline]
fn load<'de, C, M, D: Deserializer<'de>>(deserializer: D) -> Result<C, D::Error>
where
    C: StdMap + Deserialize<'de>,
    M: Get<'de, C::Key> + Get<'de, C::Value>,
{
    if const { looks_like_stream::<D>() } && is_stream::<D>() {
        return deserializer.deserialize_map(StreamVisitor::<C, M>(PhantomData)).map(|Distinct(map)| map);
    }
    C::deserialize(deserializer)
}

/// A map that has had no key twice. The stream does not take it for one whose keys it must compare.
struct Distinct<C>(C);

/// Leaves a map with two equal keys to the reader, which knows why they are equal.
struct StreamVisitor<C, M>(PhantomData<(C, M)>);

impl<'de, C: StdMap, M: Get<'de, C::Key> + Get<'de, C::Value>> Visitor<'de> for StreamVisitor<C, M> {
    type Value = Distinct<C>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Distinct<C>, A::Error> {
        let mut map = C::default();
        while let Some((key, value)) = entries.next_entry_seed(Shaped::<_, M>::NEW, Shaped::<_, M>::NEW)? {
            if !map.add(key, value) {
                return Err(declined());
            }
        }
        Ok(Distinct(map))
    }
}

/// The shape of a map whose keys and values go through their serde impls.
#[derive(Clone, Copy, Default)]
pub struct PlainEntries;

impl<C: Serialize> Put<C> for PlainEntries {
    #[inline]
    fn put(map: &C, writer: &mut Writer) -> Result<()> {
        Plain::put(map, writer)
    }
}

impl<'de, C> Get<'de, C> for PlainEntries
where
    C: StdMap<Key: Deserialize<'de>, Value: Deserialize<'de>> + Deserialize<'de>,
{
    #[inline]
    fn get(reader: &mut Reader<'_, 'de>) -> Result<C> {
        read::<C, Plain>(reader)
    }

    fn load<D: Deserializer<'de>>(deserializer: D) -> Result<C, D::Error> {
        load::<C, Plain, D>(deserializer)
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
    #[inline]
    fn decode(reader: &mut Reader<'_, 'de>) -> Result<Self> {
        read::<Self, Direct>(reader)
    }

    fn decode_from<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        load::<Self, Direct, D>(deserializer)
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
    #[inline]
    fn decode(reader: &mut Reader<'_, 'de>) -> Result<Self> {
        read::<Self, Direct>(reader)
    }

    fn decode_from<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        load::<Self, Direct, D>(deserializer)
    }
}
