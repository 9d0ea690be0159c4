//! The types that call the writer and the reader with no serde in between: numbers, strings, marked types,
//! and std's simplest containers of those.

use std::cell::OnceCell;
use std::fmt;
use std::marker::PhantomData;

use serde::de::{self, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use super::{Get, Put};
use crate::binary::{tag, utf8};
use crate::error::{Error, Result};
use crate::limits::Depth;
use crate::read::{Elements, Items, Optional, Read, Reader, Wants};
use crate::write::Writer;

/// A count comes from the input, so it may reserve only this many bytes.
const MOST_RESERVED: usize = 1 << 20;

pub trait Encode {
    fn encode(&self, writer: &mut Writer) -> Result<()>;

    #[inline]
    fn encode_all(values: &[Self], writer: &mut Writer) -> Result<()>
    where
        Self: Sized,
    {
        encode_items(writer.seq(Some(values.len()))?, values)
    }
}

#[inline]
fn encode_items<T: Encode>(mut items: crate::write::Items<'_>, values: &[T]) -> Result<()> {
    for value in values {
        items.item(|writer| value.encode(writer))?;
    }
    items.close()
}

pub trait Decode<'de>: Sized {
    fn decode(reader: &mut Reader<'_, 'de>) -> Result<Self>;

    /// Reads it from another format.
    fn decode_from<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error>;

    /// The numbers of a run, if `element` is the tag of this type.
    #[inline]
    fn decode_run(_element: u8, _bytes: &[u8]) -> Option<Vec<Self>> {
        None
    }
}

/// A type that has the shape [`Direct`].
pub trait Native {}

impl<T: Encode + for<'de> Decode<'de>> Native for T {}

#[derive(Clone, Copy, Default)]
pub struct Direct;

impl<T: Encode> Put<T> for Direct {
    #[inline]
    fn put(value: &T, writer: &mut Writer) -> Result<()> {
        value.encode(writer)
    }
}

impl<'de, T: Decode<'de>> Get<'de, T> for Direct {
    #[inline]
    fn get(reader: &mut Reader<'_, 'de>) -> Result<T> {
        T::decode(reader)
    }

    #[inline]
    fn load<D: Deserializer<'de>>(deserializer: D) -> Result<T, D::Error> {
        T::decode_from(deserializer)
    }
}

/// Lets serde's containers read what [`Decode::decode_from`] does.
struct Decoded<T>(T);

impl<'de, T: Decode<'de>> Deserialize<'de> for Decoded<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        T::decode_from(deserializer).map(Self)
    }
}

macro_rules! scalars {
    ($($type:ty $(: $tag:ident)? $(, or $quick:expr)?;)*) => {$(
        impl Encode for $type {
            #[inline]
            fn encode(&self, writer: &mut Writer) -> Result<()> {
                self.serialize(writer)
            }

            fn encode_all(values: &[Self], writer: &mut Writer) -> Result<()> {
                values.serialize(writer)
            }
        }

        impl<'de> Decode<'de> for $type {
            #[inline]
            fn decode(reader: &mut Reader<'_, 'de>) -> Result<Self> {
                #[inline(never)]
                fn otherwise(reader: &mut Reader<'_, '_>) -> Result<$type> {
                    Deserialize::deserialize(reader.source())
                }

                $(if let Some(bytes) = reader.input.payload_of(tag::$tag) {
                    return Ok(Self::from_le_bytes(*bytes));
                })?
                $(if let Some(value) = $quick(reader) {
                    return Ok(value);
                })?
                otherwise(reader)
            }

            fn decode_from<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                Self::deserialize(deserializer)
            }

            $(fn decode_run(element: u8, bytes: &[u8]) -> Option<Vec<Self>> {
                let numbers = bytes.as_chunks().0.iter().map(|number| Self::from_le_bytes(*number));
                (element == tag::$tag).then(|| numbers.collect())
            })?
        }
    )*};
}

#[inline]
fn flag(reader: &mut Reader<'_, '_>) -> Option<bool> {
    reader.input.flag()
}

#[inline]
fn short_float(reader: &mut Reader<'_, '_>) -> Option<f32> {
    reader.input.short_float()
}

fn short_string(reader: &mut Reader<'_, '_>) -> Option<String> {
    let mut input = reader.input;
    let text = utf8(input.short_string()?).ok()?;
    reader.input.rest = input.rest;
    Some(text.to_owned())
}

scalars! {
    u8: U8; u16: U16; u32: U32; u64: U64; i8: I8; i16: I16; i32: I32; i64: I64; f64: F64;
    f32: F32, or short_float; bool, or flag; String, or short_string;
    u128; i128; usize; isize; char;
}

impl<T: Encode> Encode for Box<T> {
    #[inline]
    fn encode(&self, writer: &mut Writer) -> Result<()> {
        (**self).encode(writer)
    }
}

impl<'de, T: Decode<'de>> Decode<'de> for Box<T> {
    fn decode(reader: &mut Reader<'_, 'de>) -> Result<Self> {
        T::decode(reader).map(Self::new)
    }

    fn decode_from<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        T::decode_from(deserializer).map(Self::new)
    }
}

impl<T: Encode> Encode for Option<T> {
    #[inline]
    fn encode(&self, writer: &mut Writer) -> Result<()> {
        match self {
            Some(value) => writer.some(|writer| value.encode(writer)),
            None => writer.none(),
        }
    }
}

impl<'de, T: Decode<'de>> Decode<'de> for Option<T> {
    fn decode(reader: &mut Reader<'_, 'de>) -> Result<Self> {
        get_option::<T, Direct>(reader)
    }

    fn decode_from<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Option::<Decoded<T>>::deserialize(deserializer)?.map(|decoded| decoded.0))
    }
}

/// Reads an option whose value has the shape `M`.
#[inline]
pub(crate) fn get_option<'de, T, M: Get<'de, T>>(reader: &mut Reader<'_, 'de>) -> Result<Option<T>> {
    if reader.input.eat(tag::NULL) {
        return Ok(None);
    }
    if reader.is_at_plain_some() {
        return M::get(reader.inside(Depth::enter_option)?.reader).map(Some);
    }
    let mut value = None;
    other_option(reader, &mut |reader| M::get(reader).map(|read| value = Some(read)))?;
    Ok(value)
}

fn other_option<'de>(reader: &mut Reader<'_, 'de>, read: Read<'_, 'de>) -> Result<()> {
    let key = OnceCell::new();
    match reader.optional(&key)? {
        Optional::None => Ok(()),
        Optional::Some(mut branch) => read(&mut branch),
    }
}

impl<T: Encode> Encode for Vec<T> {
    #[inline]
    fn encode(&self, writer: &mut Writer) -> Result<()> {
        T::encode_all(self, writer)
    }
}

impl<'de, T: Decode<'de>> Decode<'de> for Vec<T> {
    fn decode(reader: &mut Reader<'_, 'de>) -> Result<Self> {
        decode_all(reader, None)
    }

    fn decode_from<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Vec::<Decoded<T>>::deserialize(deserializer)?.into_iter().map(|decoded| decoded.0).collect())
    }
}

/// Reads a collection, or an array of `len` elements.
fn decode_all<'de, T: Decode<'de>>(reader: &mut Reader<'_, 'de>, len: Option<usize>) -> Result<Vec<T>> {
    let mut values = Vec::new();
    let mut read = |reader: &mut Reader<'_, 'de>, elements: Elements<'_>| {
        let count = match elements {
            Elements::Tagged(count) => count,
            Elements::Run(element, bytes) => {
                { reader.depth }.enter()?;
                let Some(run) = T::decode_run(element, bytes) else { return Ok(false) };
                values = run;
                return Ok(true);
            }
        };
        values.reserve_exact(count.unwrap_or(0).min(MOST_RESERVED / size_of::<T>().max(1)));
        let inside = reader.inside(Depth::enter)?;
        let mut items = Items::new(inside.reader, count, &[]);
        while items.advance() {
            let rest = items.reader.input.rest;
            match T::decode(items.reader) {
                Ok(value) => values.push(value),
                Err(error) => return Err(items.locate(error, items.reader.input.offset_of(rest))),
            }
        }
        Ok(true)
    };
    read_elements(reader, len, &mut read)?;
    Ok(values)
}

type ReadElements<'r, 'de> = &'r mut dyn FnMut(&mut Reader<'_, 'de>, Elements<'_>) -> Result<bool>;

/// Opens an array for `read`. If that declines a run, it is given the same numbers with tags.
fn read_elements<'de>(
    reader: &mut Reader<'_, 'de>,
    len: Option<usize>,
    read: ReadElements<'_, 'de>,
) -> Result<()> {
    if let Some(count) = reader.try_array() {
        return read(reader, Elements::Tagged(Some(count))).map(drop);
    }
    let mut open = |reader: &mut Reader<'_, 'de>| {
        let elements = reader.elements(len, &"a sequence")?;
        if read(reader, elements)? {
            return Ok(());
        }
        let (document, count) = reader.with_tags(elements);
        read(&mut reader.within(&document), Elements::Tagged(Some(count))).map(drop)
    };
    if reader.is_at_array() {
        return open(reader);
    }
    let key = OnceCell::new();
    open(&mut *reader.plain(Wants::Other, &key)?)
}

impl<T: Encode, const N: usize> Encode for [T; N] {
    fn encode(&self, writer: &mut Writer) -> Result<()> {
        encode_items(writer.tuple(N)?, self)
    }
}

impl<'de, T: Decode<'de>, const N: usize> Decode<'de> for [T; N] {
    fn decode(reader: &mut Reader<'_, 'de>) -> Result<Self> {
        // A short array is not worth an allocation.
        if N > 16 || !tag::ARRAYS.tag(N).is_some_and(|tag| reader.input.eat(tag)) {
            return decode_all(reader, Some(N))?
                .try_into()
                .map_err(|values: Vec<T>| wrong_length(values.len(), N));
        }
        let inside = reader.inside(Depth::enter)?;
        let mut items = Items::new(inside.reader, Some(N), &[]);
        let mut values = [const { None }; N];
        for value in &mut values {
            items.advance();
            let start = items.reader.offset();
            *value = Some(T::decode(items.reader).map_err(|error| items.locate(error, start))?);
        }
        Ok(values.map(|value| value.expect("the loop has filled every element")))
    }

    fn decode_from<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_tuple(N, ArrayVisitor(PhantomData))
    }
}

#[cold]
fn wrong_length(stored: usize, len: usize) -> Error {
    if stored > len {
        return Error::too_many_elements(len);
    }
    de::Error::invalid_length(stored, &format!("an array of length {len}").as_str())
}

struct ArrayVisitor<T, const N: usize>(PhantomData<T>);

impl<'de, T: Decode<'de>, const N: usize> Visitor<'de> for ArrayVisitor<T, N> {
    type Value = [T; N];

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "an array of length {N}")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<[T; N], A::Error> {
        let mut values = Vec::with_capacity(N);
        while values.len() < N
            && let Some(Decoded(value)) = seq.next_element()?
        {
            values.push(value);
        }
        values.try_into().map_err(|values: Vec<T>| de::Error::invalid_length(values.len(), &self))
    }
}
