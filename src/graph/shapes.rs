//! Reaching the pointers inside a field. A shape is a type with no data that mirrors the field's
//! type: `Seq(Strong(InCell(Plain)))` for `Vec<Rc<RefCell<T>>>`.

use std::fmt;
use std::marker::PhantomData;

use serde::de::{self, MapAccess, SeqAccess, Visitor};
use serde::ser::{SerializeTuple, Serializer};
use serde::{Deserialize, Deserializer, Serialize};

use super::target::Cell;
use crate::error::{Error, ErrorKind};
use crate::session::{self, Mode};

#[diagnostic::on_unimplemented(
    message = "scylla_ser cannot save `{T}`",
    note = "it must implement Serialize, and a pointee must own its data",
    note = "for a pointer in a container that is not std's, use `graph::Shared` or `graph::SharedCell` in its place"
)]
pub trait Save<T: ?Sized> {
    /// `optional` says that the holder could be built without this value.
    fn save<S: Serializer>(value: &T, optional: bool, serializer: S) -> Result<S::Ok, S::Error>;

    /// Whether this is a pointer that `References::Ignore` leaves out.
    #[inline]
    fn is_ignored(_: &T) -> bool {
        false
    }

    /// Moves weak links from stand-ins to the finished values.
    fn patch(_: &mut T) {}
}

#[diagnostic::on_unimplemented(
    message = "scylla_ser cannot load `{T}`",
    note = "it must implement Deserialize, and a pointee must own its data",
    note = "for a pointer in a container that is not std's, use `graph::Shared` or `graph::SharedCell` in its place"
)]
pub trait Load<'de, T> {
    fn load<D: Deserializer<'de>>(deserializer: D) -> Result<T, D::Error>;
}

pub(super) struct Saving<'a, M, T: ?Sized> {
    value: &'a T,
    optional: bool,
    shape: PhantomData<M>,
}

impl<'a, M, T: ?Sized> Saving<'a, M, T> {
    #[inline]
    pub fn new(value: &'a T) -> Self {
        Self { value, optional: false, shape: PhantomData }
    }

    #[inline]
    fn optional(value: &'a T) -> Self {
        Self { value, optional: true, shape: PhantomData }
    }
}

impl<M: Save<T>, T: ?Sized> Serialize for Saving<'_, M, T> {
    #[inline]
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        M::save(self.value, self.optional, serializer)
    }
}

struct Loaded<M, T>(T, PhantomData<M>);

impl<'de, M: Load<'de, T>, T> Deserialize<'de> for Loaded<M, T> {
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
    /// No pointers, or none that are this field's business.
    Plain;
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

impl<T: Serialize + ?Sized> Save<T> for Plain {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn save<S: Serializer>(value: &T, _: bool, serializer: S) -> Result<S::Ok, S::Error> {
        value.serialize(serializer)
    }
}

impl<'de, T: Deserialize<'de>> Load<'de, T> for Plain {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn load<D: Deserializer<'de>>(deserializer: D) -> Result<T, D::Error> {
        T::deserialize(deserializer)
    }
}

impl<T: Serialize + ?Sized> Save<T> for SaveOnly {
    fn save<S: Serializer>(value: &T, _: bool, serializer: S) -> Result<S::Ok, S::Error> {
        value.serialize(serializer)
    }
}

impl<'de, T> Load<'de, T> for SaveOnly {
    fn load<D: Deserializer<'de>>(_: D) -> Result<T, D::Error> {
        Err(Error::new(ErrorKind::Unsupported, "the pointee does not implement Deserialize").into_de())
    }
}

impl<T: ?Sized> Save<T> for LoadOnly {
    fn save<S: Serializer>(_: &T, _: bool, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_unit()
    }
}

impl<'de, T: Deserialize<'de>> Load<'de, T> for LoadOnly {
    fn load<D: Deserializer<'de>>(deserializer: D) -> Result<T, D::Error> {
        T::deserialize(deserializer)
    }
}

impl<T, M: Save<T>> Save<Option<T>> for Optional<M> {
    #[inline]
    fn save<S: Serializer>(value: &Option<T>, _: bool, serializer: S) -> Result<S::Ok, S::Error> {
        match value {
            Some(inner) if !M::is_ignored(inner) => {
                serializer.serialize_some(&Saving::<M, T>::optional(inner))
            }
            _ => serializer.serialize_none(),
        }
    }

    fn patch(value: &mut Option<T>) {
        value.iter_mut().for_each(M::patch);
    }
}

impl<'de, T, M: Load<'de, T>> Load<'de, Option<T>> for Optional<M> {
    #[inline]
    fn load<D: Deserializer<'de>>(deserializer: D) -> Result<Option<T>, D::Error> {
        Option::<Loaded<M, T>>::deserialize(deserializer).map(|loaded| loaded.map(|loaded| loaded.0))
    }
}

impl<T, M: Save<T>> Save<Box<T>> for InBox<M> {
    fn save<S: Serializer>(value: &Box<T>, optional: bool, serializer: S) -> Result<S::Ok, S::Error> {
        M::save(value, optional, serializer)
    }

    fn is_ignored(value: &Box<T>) -> bool {
        M::is_ignored(value)
    }
}

impl<'de, T, M: Load<'de, T>> Load<'de, Box<T>> for InBox<M> {
    fn load<D: Deserializer<'de>>(deserializer: D) -> Result<Box<T>, D::Error> {
        M::load(deserializer).map(Box::new)
    }
}

impl<C: Cell, M: Save<C::Inner>> Save<C> for Guarded<M> {
    fn save<S: Serializer>(cell: &C, optional: bool, serializer: S) -> Result<S::Ok, S::Error> {
        if session::mode() == Mode::Patching {
            cell.update(M::patch);
        }
        M::save(&*cell.read().map_err(Error::into_ser)?, optional, serializer)
    }
}

impl<'de, C: Cell, M: Load<'de, C::Inner>> Load<'de, C> for Guarded<M> {
    fn load<D: Deserializer<'de>>(deserializer: D) -> Result<C, D::Error> {
        M::load(deserializer).map(C::new)
    }
}

// Sequences, sets and maps go by std's traits, which lets in the likes of `IndexMap` too.

impl<C: ?Sized, T, M: Save<T>> Save<C> for Seq<M>
where
    for<'a> &'a C: IntoIterator<Item = &'a T>,
{
    #[inline]
    fn save<S: Serializer>(items: &C, _: bool, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(items.into_iter().map(Saving::<M, T>::optional))
    }
}

struct Collect<C, M>(PhantomData<(C, M)>);

/// A hint comes from the input, so it may reserve only a little.
fn with_hint<T>(hint: Option<usize>) -> Vec<T> {
    Vec::with_capacity(hint.unwrap_or(0).min(4096))
}

impl<'de, C: FromIterator<C::Item> + IntoIterator, M: Load<'de, C::Item>> Visitor<'de>
    for Collect<C, Seq<M>>
{
    type Value = C;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a sequence")
    }

    #[inline]
    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<C, A::Error> {
        let mut items = with_hint(seq.size_hint());
        while let Some(Loaded::<M, _>(item, _)) = seq.next_element()? {
            items.push(item);
        }
        Ok(items.into_iter().collect())
    }
}

impl<'de, C: FromIterator<C::Item> + IntoIterator, M: Load<'de, C::Item>> Load<'de, C> for Seq<M> {
    #[inline]
    fn load<D: Deserializer<'de>>(deserializer: D) -> Result<C, D::Error> {
        deserializer.deserialize_seq(Collect::<C, Self>(PhantomData))
    }
}

impl<C, K, V, KM: Save<K>, VM: Save<V>> Save<C> for Map<KM, VM>
where
    for<'a> &'a C: IntoIterator<Item = (&'a K, &'a V)>,
{
    fn save<S: Serializer>(map: &C, _: bool, serializer: S) -> Result<S::Ok, S::Error> {
        let entries = map.into_iter();
        serializer.collect_map(
            entries.map(|(key, value)| (Saving::<KM, K>::optional(key), Saving::<VM, V>::optional(value))),
        )
    }
}

impl<'de, C, K, V, KM: Load<'de, K>, VM: Load<'de, V>> Visitor<'de> for Collect<C, Map<KM, VM>>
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

impl<'de, C, K, V, KM: Load<'de, K>, VM: Load<'de, V>> Load<'de, C> for Map<KM, VM>
where
    C: FromIterator<(K, V)> + IntoIterator<Item = (K, V)>,
{
    fn load<D: Deserializer<'de>>(deserializer: D) -> Result<C, D::Error> {
        deserializer.deserialize_map(Collect::<C, Self>(PhantomData))
    }
}

impl<T, M: Save<T>, const N: usize> Save<[T; N]> for Array<M> {
    fn save<S: Serializer>(items: &[T; N], _: bool, serializer: S) -> Result<S::Ok, S::Error> {
        let mut tuple = serializer.serialize_tuple(N)?;
        items.iter().try_for_each(|item| tuple.serialize_element(&Saving::<M, T>::new(item)))?;
        tuple.end()
    }
}

impl<'de, T, M: Load<'de, T>, const N: usize> Load<'de, [T; N]> for Array<M> {
    fn load<D: Deserializer<'de>>(deserializer: D) -> Result<[T; N], D::Error> {
        let items = deserializer.deserialize_tuple(N, Collect::<Vec<T>, Seq<M>>(PhantomData))?;
        items.try_into().map_err(|items: Vec<T>| {
            de::Error::invalid_length(items.len(), &format!("{N} elements").as_str())
        })
    }
}

macro_rules! tuples {
    ($(($($at:tt $type:ident $shape:ident),*))*) => {$(
        impl<$($type, $shape: Save<$type>),*> Save<($($type,)*)> for ($($shape,)*) {
            fn save<S: Serializer>(tuple: &($($type,)*), _: bool, serializer: S) -> Result<S::Ok, S::Error> {
                ($(Saving::<$shape, $type>::new(&tuple.$at),)*).serialize(serializer)
            }
        }

        impl<'de, $($type, $shape: Load<'de, $type>),*> Load<'de, ($($type,)*)> for ($($shape,)*) {
            fn load<D: Deserializer<'de>>(deserializer: D) -> Result<($($type,)*), D::Error> {
                <($(Loaded<$shape, $type>,)*)>::deserialize(deserializer).map(|tuple| ($(tuple.$at.0,)*))
            }
        }
    )*};
}

tuples! {
    (0 T0 M0)
    (0 T0 M0, 1 T1 M1)
    (0 T0 M0, 1 T1 M1, 2 T2 M2)
    (0 T0 M0, 1 T1 M1, 2 T2 M2, 3 T3 M3)
    (0 T0 M0, 1 T1 M1, 2 T2 M2, 3 T3 M3, 4 T4 M4)
    (0 T0 M0, 1 T1 M1, 2 T2 M2, 3 T3 M3, 4 T4 M4, 5 T5 M5)
    (0 T0 M0, 1 T1 M1, 2 T2 M2, 3 T3 M3, 4 T4 M4, 5 T5 M5, 6 T6 M6)
    (0 T0 M0, 1 T1 M1, 2 T2 M2, 3 T3 M3, 4 T4 M4, 5 T5 M5, 6 T6 M6, 7 T7 M7)
}

impl<T, E, TM: Save<T>, EM: Save<E>> Save<Result<T, E>> for Either<TM, EM> {
    fn save<S: Serializer>(result: &Result<T, E>, _: bool, serializer: S) -> Result<S::Ok, S::Error> {
        result.as_ref().map(Saving::<TM, T>::new).map_err(Saving::<EM, E>::new).serialize(serializer)
    }
}

impl<'de, T, E, TM: Load<'de, T>, EM: Load<'de, E>> Load<'de, Result<T, E>> for Either<TM, EM> {
    fn load<D: Deserializer<'de>>(deserializer: D) -> Result<Result<T, E>, D::Error> {
        let result = Result::<Loaded<TM, T>, Loaded<EM, E>>::deserialize(deserializer)?;
        Ok(result.map(|value| value.0).map_err(|error| error.0))
    }
}
