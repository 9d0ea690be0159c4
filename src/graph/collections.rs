//! The [shapes](super::shapes) of sequences, sets and maps that hold pointers.

use std::any::type_name;
use std::cell::OnceCell;
use std::fmt;
use std::marker::PhantomData;

use serde::Deserializer;
use serde::de::{MapAccess, SeqAccess, Visitor};

use super::prefetch;
use super::shapes::{Loaded, Map, Reach, Seq};
use crate::codec::{Get, Put, declined, next_entry};
use crate::error::Result;
use crate::limits::Depth;
use crate::read::{
    Elements, Items, Reader, Wants, has_own_order, is_reader, is_stream, looks_like_reader,
    looks_like_stream, may_be_keyed, with_reader,
};
use crate::write::Writer;

// Sequences, sets and maps go by std's traits, which lets in the likes of `IndexMap` too. The shapes ask
// for the two traits below and not for `&C: IntoIterator`, which the compiler would try to prove before it
// knows `C`, and never finish beside a user's `impl IntoIterator for &Wrapper<T> where &T: IntoIterator`.

/// A collection that lends its elements.
pub trait Sequence {
    type Element;

    fn put_elements<M: Put<Self::Element> + Reach<Self::Element>>(&self, writer: &mut Writer) -> Result<()>;
}

impl<C: ?Sized, T> Sequence for C
where
    for<'a> &'a C: IntoIterator<Item = &'a T>,
{
    type Element = T;

    #[inline]
    fn put_elements<M: Put<T> + Reach<T>>(&self, writer: &mut Writer) -> Result<()> {
        let (elements, mut ahead) = (self.into_iter(), self.into_iter());
        let mut seq = writer.seq_of::<C>(exact_len(&elements))?;
        for (at, element) in elements.enumerate() {
            if let Some(fetch) = M::PREFETCH.filter(|_| at % prefetch::BATCH == 0) {
                prefetch::ids_of(ahead.by_ref().map(fetch), seq.writer);
            }
            seq.item(|writer| M::put_optional(element, writer))?;
        }
        seq.close()
    }
}

/// A collection that lends its keys and values.
pub trait Mapping {
    type Key;
    type Value;

    fn count(&self) -> usize;

    fn put_entries<KM: Put<Self::Key>, VM: Put<Self::Value>>(&self, writer: &mut Writer) -> Result<()>;
}

impl<C, K, V> Mapping for C
where
    for<'a> &'a C: IntoIterator<Item = (&'a K, &'a V)>,
{
    type Key = K;
    type Value = V;

    fn count(&self) -> usize {
        self.into_iter().count()
    }

    fn put_entries<KM: Put<K>, VM: Put<V>>(&self, writer: &mut Writer) -> Result<()> {
        let entries = self.into_iter();
        let mut map = writer.map(exact_len(&entries))?;
        for (key, value) in entries {
            map.entry(|writer| KM::put_optional(key, writer), |writer| VM::put_optional(value, writer))?;
        }
        map.close()
    }
}

#[inline]
fn exact_len(items: &impl Iterator) -> Option<usize> {
    let (least, most) = items.size_hint();
    most.filter(|&most| most == least)
}

impl<C: Sequence + ?Sized, M: Put<C::Element> + Reach<C::Element>> Put<C> for Seq<M> {
    #[inline]
    fn put(collection: &C, writer: &mut Writer) -> Result<()> {
        collection.put_elements::<M>(writer)
    }
}

pub(super) struct Collect<C, M>(pub PhantomData<(C, M)>);

/// A hint comes from the input, so it may reserve only a little.
#[inline]
fn with_hint<T>(hint: Option<usize>) -> Vec<T> {
    Vec::with_capacity(hint.unwrap_or(0).min(64 * 1024 / size_of::<T>().max(1)))
}

impl<'de, C: FromIterator<C::Item> + IntoIterator, M: Get<'de, C::Item>> Visitor<'de> for Collect<C, Seq<M>> {
    type Value = C;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a sequence")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<C, A::Error> {
        let mut items = with_hint(seq.size_hint());
        while let Some(Loaded::<M, _>(item, _)) = seq.next_element()? {
            items.push(item);
        }
        Ok(items.into_iter().collect())
    }
}

#[inline]
fn read_elements<'de, T, M: Get<'de, T>>(reader: &mut Reader<'_, 'de>, len: Option<usize>) -> Result<Vec<T>> {
    let inside = reader.inside(Depth::enter)?;
    let (mut items, mut read) = (Items::new(inside.reader, len, &[]), with_hint(len));
    while items.advance() {
        let start = items.reader.offset();
        match M::get(items.reader) {
            Ok(item) => read.push(item),
            Err(error) => return Err(items.locate(error, start)),
        }
    }
    Ok(read)
}

/// Reads a sequence whose tag was not plainly that of an array.
#[inline(never)]
fn read_other_elements<'de, T, M: Get<'de, T>>(reader: &mut Reader<'_, 'de>) -> Result<Vec<T>> {
    if reader.cuts_links()? {
        return Ok(Vec::new());
    }
    let key = OnceCell::new();
    let mut branch = reader.plain(Wants::Other, &key)?;
    let run = match branch.elements(None, &"a sequence")? {
        Elements::Tagged(len) => return read_elements::<T, M>(&mut branch, len),
        run => run,
    };
    let mut read = Vec::new();
    branch.each_element(run, &mut |_, reader| M::get(reader).map(|item| read.push(item)).map(|()| true))?;
    Ok(read)
}

impl<'de, C: FromIterator<C::Item> + IntoIterator, M: Get<'de, C::Item>> Get<'de, C> for Seq<M> {
    #[inline]
    fn get(reader: &mut Reader<'_, 'de>) -> Result<C> {
        let inside = reader.inside(|depth| {
            if may_be_keyed(type_name::<C>()) {
                depth.set_keyed(true);
            }
            Ok(())
        })?;
        let items = match inside.reader.try_array() {
            Some(len) => read_elements::<_, M>(inside.reader, Some(len))?,
            None => read_other_elements::<_, M>(inside.reader)?,
        };
        Ok(items.into_iter().collect())
    }

    fn load<D: Deserializer<'de>>(deserializer: D) -> Result<C, D::Error> {
        deserializer.deserialize_seq(Collect::<C, Self>(PhantomData))
    }
}

impl<C: Mapping, KM: Put<C::Key>, VM: Put<C::Value>> Put<C> for Map<KM, VM> {
    fn put(map: &C, writer: &mut Writer) -> Result<()> {
        map.put_entries::<KM, VM>(writer)
    }
}

/// Collects a map, and says how many entries were stored.
struct CollectEntries<'s, C, KM, VM> {
    stored: &'s mut usize,
    types: PhantomData<(C, KM, VM)>,
}

impl<'de, C, K, V, KM: Get<'de, K>, VM: Get<'de, V>> Visitor<'de> for CollectEntries<'_, C, KM, VM>
where
    C: FromIterator<(K, V)> + IntoIterator<Item = (K, V)>,
{
    type Value = C;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<C, A::Error> {
        let mut entries = with_hint(map.size_hint());
        while let Some((Loaded::<KM, K>(key, _), Loaded::<VM, V>(value, _))) = map.next_entry()? {
            entries.push((key, value));
        }
        *self.stored = entries.len();
        Ok(entries.into_iter().collect())
    }
}

/// Adds entries to a map that may keep its order. Each comes with the number of the map's entries that go before it.
#[cold]
fn put_between<C: FromIterator<C::Item> + IntoIterator>(map: C, others: Vec<(usize, C::Item)>) -> C {
    if has_own_order(type_name::<C>()) {
        // Of two equal keys the later stays, which must be the one that the map has already.
        return others.into_iter().map(|(_, entry)| entry).chain(map).collect();
    }
    let (mut rest, mut taken, mut all) = (map.into_iter(), 0, Vec::new());
    for (before, entry) in others {
        all.extend(rest.by_ref().take(before - taken));
        all.push(entry);
        taken = before;
    }
    all.into_iter().chain(rest).collect()
}

impl<'de, C, K, V, KM: Get<'de, K>, VM: Get<'de, V>> Get<'de, C> for Map<KM, VM>
where
    C: FromIterator<(K, V)> + IntoIterator<Item = (K, V)> + Mapping,
{
    fn get(reader: &mut Reader<'_, 'de>) -> Result<C> {
        let mut filled = None;
        reader.read_map(type_name::<C>(), &mut |entries| {
            let (mut known, mut unknown) = (with_hint(entries.len()), Vec::new());
            while let Some(entry) = next_entry::<K, V, KM, VM>(entries)? {
                if entries.is_key_unknown() { unknown.push((known.len(), entry)) } else { known.push(entry) }
            }
            let stored = known.len();
            let map: C = known.into_iter().collect();
            if map.count() < stored {
                entries.lose(stored - map.count())?;
            }
            filled = Some(if unknown.is_empty() { map } else { put_between(map, unknown) });
            Ok(())
        })?;
        Ok(filled.unwrap_or_else(|| std::iter::empty().collect()))
    }

    fn load<D: Deserializer<'de>>(deserializer: D) -> Result<C, D::Error> {
        if const { looks_like_reader::<D>() } && is_reader::<D>() {
            return with_reader(deserializer, Self::get);
        }
        let mut stored = 0;
        let map = deserializer
            .deserialize_map(CollectEntries::<C, KM, VM> { stored: &mut stored, types: PhantomData })?;
        // Only the reader can tell why two keys were equal.
        if const { looks_like_stream::<D>() } && is_stream::<D>() && map.count() < stored {
            return Err(declined());
        }
        Ok(map)
    }
}
