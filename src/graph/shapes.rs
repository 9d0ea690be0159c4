//! Reaching the pointers inside a field. A shape is a type with no data that mirrors the field's
//! type: `Seq(Strong(InCell(Plain)))` for `Vec<Rc<RefCell<T>>>`.

use std::marker::PhantomData;

use serde::{Deserialize, Deserializer, Serialize};

use super::cells::Cell;
use crate::codec::{Direct, Get, Plain, PlainEntries, Put};
use crate::error::{Error, ErrorKind, Result};
use crate::event::VariantName;
use crate::read::Reader;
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
pub(super) struct Loaded<M, T>(pub T, pub PhantomData<M>);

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
    Plain:; PlainEntries:; Direct:; SaveOnly:; LoadOnly:;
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
