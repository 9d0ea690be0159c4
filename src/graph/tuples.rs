//! The [shapes](super::shapes) of tuples and arrays that hold pointers, and of arrays that are too long for serde.

use std::marker::PhantomData;

use serde::{Deserialize, Deserializer, de};

use super::collections::Collect;
use super::shapes::{Array, Loaded, Reach, Seq};
use super::watch::may_hold_links;
use crate::codec::{Get, Put, open_array, unfilled};
use crate::error::Result;
use crate::read::Reader;
use crate::write::Writer;

type ReadPart<'r, 'de> = &'r mut dyn FnMut(usize, &mut Reader<'_, 'de>) -> Result<()>;

fn too_few<E: de::Error>(stored: usize, len: usize) -> E {
    E::invalid_length(stored, &format!("{len} elements").as_str())
}

/// Calls `read` for each of exactly `len` elements. serde's code for that would count as the user's, who must not find
/// a blank behind a link.
fn read_parts<'de>(reader: &mut Reader<'_, 'de>, len: usize, read: ReadPart<'_, 'de>) -> Result<()> {
    open_array(reader, Some(len), &mut |reader, elements| {
        let stored = reader.each_element(elements, &mut |index, reader| {
            if index < len { read(index, reader).map(|()| true) } else { Ok(false) }
        })?;
        if stored < len { Err(too_few(stored, len)) } else { Ok(()) }
    })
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
    fn get(reader: &mut Reader<'_, 'de>) -> Result<[T; N]> {
        // serde's visitor is the quick way through a typed run.
        if !may_hold_links::<T>() {
            return Self::load(reader.source());
        }
        let mut items = Vec::with_capacity(N);
        read_parts(reader, N, &mut |_, reader| M::get(reader).map(|item| items.push(item)))?;
        items.try_into().map_err(|_| unfilled())
    }

    fn load<D: Deserializer<'de>>(deserializer: D) -> Result<[T; N], D::Error> {
        let items = deserializer.deserialize_tuple(N, Collect::<Vec<T>, Seq<M>>(PhantomData))?;
        items.try_into().map_err(|items: Vec<T>| too_few(items.len(), N))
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
            fn get(reader: &mut Reader<'_, 'de>) -> Result<($($type,)*)> {
                let mut parts = ($(None::<$type>,)*);
                read_parts(reader, $len, &mut |index, reader| {
                    $(if index == $at {
                        parts.$at = Some($shape::get(reader)?);
                    })*
                    Ok(())
                })?;
                Ok(($(parts.$at.ok_or_else(unfilled)?,)*))
            }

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
