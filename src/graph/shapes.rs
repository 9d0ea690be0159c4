//! Reaching the pointers inside a field. A shape is a type with no data that mirrors the field's
//! type: `Seq(Strong(InCell(Plain)))` for `Vec<Rc<RefCell<T>>>`.

use std::any::type_name;
use std::cell::OnceCell;
use std::fmt;
use std::marker::PhantomData;

use serde::de::{self, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use super::cells::Cell;
use super::prefetch;
use crate::codec::{Direct, Get, Plain, Put};
use crate::error::{Error, ErrorKind, Result};
use crate::event::VariantName;
use crate::limits::Depth;
use crate::read::{Elements, Items, Reader, Wants, may_be_keyed};
use crate::session::{Links, raise_de};
use crate::write::Writer;

/// What the shapes around a pointer must be able to ask of it.
pub trait Reach<T: ?Sized> {
    /// For a link that may lead anywhere in memory: starts to fetch its pointee, and gives the address of that.
    const PREFETCH: Option<fn(&T) -> usize> = None;

    /// Whether this is a pointer that `References::Ignore` leaves out.
    #[inline]
    fn is_ignored(_: &T, _: &Writer) -> bool {
        false
    }

    /// Moves weak links from stand-ins to the finished values.
    fn patch(_: &mut T, _: &Writer) {}
}

/// A value that is read by its shape, inside a container that serde reads.
struct Loaded<M, T>(T, PhantomData<M>);

impl<'de, M: Get<'de, T>, T> Deserialize<'de> for Loaded<M, T> {
    #[inline]
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        M::load(deserializer).map(|value| Self(value, PhantomData))
    }
}

macro_rules! shapes {
    ($($(#[$doc:meta])* $name:ident$(<$($part:ident),*>)?;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Default)]
        pub struct $name$(<$($part),*>($(pub $part),*))?;
    )*};
}

shapes! {
    /// A pointee with no `Deserialize`. The save cannot test that it would load.
    SaveOnly;
    /// A pointee with no `Serialize`. The load cannot see whether a step changed it.
    LoadOnly;
    Optional<M>;
    InBox<M>;
    /// A `RefCell`, `Mutex` or `RwLock` that is not itself behind the pointer.
    Guarded<M>;
    Seq<M>;
    Array<M>;
    Map<K, V>;
    /// A `Result`.
    Either<T, E>;
    /// An `Rc` or `Arc`, with its `Target`.
    Strong<K>;
    /// Either `Weak`, likewise.
    Weakly<K>;
}

macro_rules! opaque {
    ($($shape:ty: $($part:ident)*;)*) => {$(impl<T: ?Sized, $($part),*> Reach<T> for $shape {})*};
}

opaque! {
    Plain:; Direct:; SaveOnly:; LoadOnly:;
    Guarded<M>: M; Seq<M>: M; Array<M>: M; Map<K, V>: K V; Either<A, B>: A B;
}

impl<T: Serialize + ?Sized> Put<T> for SaveOnly {
    fn put(value: &T, writer: &mut Writer) -> Result<()> {
        value.serialize(writer)
    }
}

#[cold]
fn cannot_load() -> Error {
    Error::new(ErrorKind::Unsupported, "the pointee does not implement Deserialize")
}

impl<'de, T> Get<'de, T> for SaveOnly {
    fn load<D: Deserializer<'de>>(_: D) -> Result<T, D::Error> {
        Err(raise_de(cannot_load()))
    }
}

impl<T: ?Sized> Put<T> for LoadOnly {
    fn put(_: &T, writer: &mut Writer) -> Result<()> {
        super::watch::note_unwritten(writer);
        super::hidden_sets::note_unwritten(writer);
        writer.unit()
    }
}

impl<'de, T: Deserialize<'de>> Get<'de, T> for LoadOnly {
    fn load<D: Deserializer<'de>>(deserializer: D) -> Result<T, D::Error> {
        T::deserialize(deserializer)
    }
}

impl<T, M: Reach<T>> Reach<Option<T>> for Optional<M> {
    fn patch(value: &mut Option<T>, writer: &Writer) {
        if let Some(inner) = value {
            M::patch(inner, writer);
        }
    }
}

impl<T, M: Put<T> + Reach<T>> Put<Option<T>> for Optional<M> {
    #[inline]
    fn put(value: &Option<T>, writer: &mut Writer) -> Result<()> {
        match value {
            Some(inner) if !M::is_ignored(inner, writer) => {
                writer.some(|writer| M::put_optional(inner, writer))
            }
            _ => writer.none(),
        }
    }
}

impl<'de, T, M: Get<'de, T>> Get<'de, Option<T>> for Optional<M> {
    #[inline]
    fn get(reader: &mut Reader<'_, 'de>) -> Result<Option<T>> {
        crate::codec::get_option::<T, M>(reader)
    }

    fn load<D: Deserializer<'de>>(deserializer: D) -> Result<Option<T>, D::Error> {
        Option::<Loaded<M, T>>::deserialize(deserializer).map(|loaded| loaded.map(|loaded| loaded.0))
    }
}

impl<T, M: Reach<T>> Reach<Box<T>> for InBox<M> {
    fn is_ignored(value: &Box<T>, writer: &Writer) -> bool {
        M::is_ignored(value, writer)
    }
}

impl<T, M: Put<T>> Put<Box<T>> for InBox<M> {
    fn put(value: &Box<T>, writer: &mut Writer) -> Result<()> {
        M::put(value, writer)
    }

    fn put_optional(value: &Box<T>, writer: &mut Writer) -> Result<()> {
        M::put_optional(value, writer)
    }
}

impl<'de, T, M: Get<'de, T>> Get<'de, Box<T>> for InBox<M> {
    fn get(reader: &mut Reader<'_, 'de>) -> Result<Box<T>> {
        M::get(reader).map(Box::new)
    }

    fn load<D: Deserializer<'de>>(deserializer: D) -> Result<Box<T>, D::Error> {
        M::load(deserializer).map(Box::new)
    }
}

impl<M> Guarded<M> {
    fn write<C: Cell>(
        cell: &C,
        writer: &mut Writer,
        put: fn(&C::Inner, &mut Writer) -> Result<()>,
    ) -> Result<()>
    where
        M: Reach<C::Inner>,
    {
        if writer.session().links == Links::Patched {
            cell.update(|inner| M::patch(inner, writer));
        }
        put(&*cell.read()?, writer)
    }
}

impl<C: Cell, M: Put<C::Inner> + Reach<C::Inner>> Put<C> for Guarded<M> {
    fn put(cell: &C, writer: &mut Writer) -> Result<()> {
        Self::write(cell, writer, M::put)
    }

    fn put_optional(cell: &C, writer: &mut Writer) -> Result<()> {
        Self::write(cell, writer, M::put_optional)
    }
}

impl<'de, C: Cell, M: Get<'de, C::Inner>> Get<'de, C> for Guarded<M> {
    fn get(reader: &mut Reader<'_, 'de>) -> Result<C> {
        M::get(reader).map(C::new)
    }

    fn load<D: Deserializer<'de>>(deserializer: D) -> Result<C, D::Error> {
        M::load(deserializer).map(C::new)
    }
}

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

    fn put_entries<KM: Put<Self::Key>, VM: Put<Self::Value>>(&self, writer: &mut Writer) -> Result<()>;
}

impl<C, K, V> Mapping for C
where
    for<'a> &'a C: IntoIterator<Item = (&'a K, &'a V)>,
{
    type Key = K;
    type Value = V;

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

struct Collect<C, M>(PhantomData<(C, M)>);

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

impl<'de, C, K, V, KM: Get<'de, K>, VM: Get<'de, V>> Visitor<'de> for Collect<C, Map<KM, VM>>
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
        Ok(entries.into_iter().collect())
    }
}

impl<'de, C, K, V, KM: Get<'de, K>, VM: Get<'de, V>> Get<'de, C> for Map<KM, VM>
where
    C: FromIterator<(K, V)> + IntoIterator<Item = (K, V)>,
{
    fn load<D: Deserializer<'de>>(deserializer: D) -> Result<C, D::Error> {
        deserializer.deserialize_map(Collect::<C, Self>(PhantomData))
    }
}

impl<T, M: Put<T>, const N: usize> Put<[T; N]> for Array<M> {
    fn put(items: &[T; N], writer: &mut Writer) -> Result<()> {
        let mut tuple = writer.tuple(N)?;
        for item in items {
            tuple.item(|writer| M::put(item, writer))?;
        }
        tuple.close()
    }
}

impl<'de, T, M: Get<'de, T>, const N: usize> Get<'de, [T; N]> for Array<M> {
    fn load<D: Deserializer<'de>>(deserializer: D) -> Result<[T; N], D::Error> {
        let items = deserializer.deserialize_tuple(N, Collect::<Vec<T>, Seq<M>>(PhantomData))?;
        items.try_into().map_err(|items: Vec<T>| {
            de::Error::invalid_length(items.len(), &format!("{N} elements").as_str())
        })
    }
}

macro_rules! tuples {
    ($($len:literal ($($at:tt $type:ident $shape:ident),*))*) => {$(
        impl<T: ?Sized, $($shape),*> Reach<T> for ($($shape,)*) {}

        impl<$($type, $shape: Put<$type>),*> Put<($($type,)*)> for ($($shape,)*) {
            fn put(tuple: &($($type,)*), writer: &mut Writer) -> Result<()> {
                let mut items = writer.tuple($len)?;
                $(items.item(|writer| $shape::put(&tuple.$at, writer))?;)*
                items.close()
            }
        }

        impl<'de, $($type, $shape: Get<'de, $type>),*> Get<'de, ($($type,)*)> for ($($shape,)*) {
            fn load<D: Deserializer<'de>>(deserializer: D) -> Result<($($type,)*), D::Error> {
                <($(Loaded<$shape, $type>,)*)>::deserialize(deserializer).map(|tuple| ($(tuple.$at.0,)*))
            }
        }
    )*};
}

tuples! {
    1 (0 T0 M0)
    2 (0 T0 M0, 1 T1 M1)
    3 (0 T0 M0, 1 T1 M1, 2 T2 M2)
    4 (0 T0 M0, 1 T1 M1, 2 T2 M2, 3 T3 M3)
    5 (0 T0 M0, 1 T1 M1, 2 T2 M2, 3 T3 M3, 4 T4 M4)
    6 (0 T0 M0, 1 T1 M1, 2 T2 M2, 3 T3 M3, 4 T4 M4, 5 T5 M5)
    7 (0 T0 M0, 1 T1 M1, 2 T2 M2, 3 T3 M3, 4 T4 M4, 5 T5 M5, 6 T6 M6)
    8 (0 T0 M0, 1 T1 M1, 2 T2 M2, 3 T3 M3, 4 T4 M4, 5 T5 M5, 6 T6 M6, 7 T7 M7)
}

impl<T, E, TM: Put<T>, EM: Put<E>> Put<Result<T, E>> for Either<TM, EM> {
    fn put(result: &Result<T, E>, writer: &mut Writer) -> Result<()> {
        let variant = |index, name| VariantName { owner: "Result", index, name };
        match result {
            Ok(value) => writer.newtype_variant(variant(0, "Ok"), None, |writer| TM::put(value, writer)),
            Err(error) => writer.newtype_variant(variant(1, "Err"), None, |writer| EM::put(error, writer)),
        }
    }
}

impl<'de, T, E, TM: Get<'de, T>, EM: Get<'de, E>> Get<'de, Result<T, E>> for Either<TM, EM> {
    fn load<D: Deserializer<'de>>(deserializer: D) -> Result<Result<T, E>, D::Error> {
        let result = Result::<Loaded<TM, T>, Loaded<EM, E>>::deserialize(deserializer)?;
        Ok(result.map(|value| value.0).map_err(|error| error.0))
    }
}
