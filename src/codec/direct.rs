//! The types that call the writer and the reader with no serde in between: numbers, strings, marked types,
//! and std's simplest containers of those.

use std::cell::OnceCell;
use std::fmt;
use std::marker::PhantomData;

use serde::de::{self, SeqAccess, Visitor};
use serde::ser::SerializeTuple;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::rows::InRow;
use super::{Get, Put};
use crate::binary::{Input, Part, runs, tag, utf8};
use crate::error::{Error, Result};
use crate::limits::Depth;
use crate::read::{Elements, Items, Optional, Read, Reader, Run, Wants, may_be_row};
use crate::write::{self, Writer, no_row};

/// A count comes from the input, so it may reserve only this many bytes.
const MOST_RESERVED: usize = 1 << 20;

/// An array of up to this length is not worth an allocation.
const SHORT_ARRAY: usize = 32;

pub trait Encode: Sized {
    /// False if no value of it can be part of a row.
    const ENCODES_ROWS: bool = false;

    fn encode(&self, writer: &mut Writer) -> Result<()>;

    /// Gives the value to the serializer of a row.
    #[inline]
    fn encode_in_row<S: Serializer>(&self, _: S) -> Result<S::Ok, S::Error> {
        no_row::<S>()
    }

    /// Writes an array, which `open` opens unless it is a run.
    #[inline]
    fn encode_all(values: &[Self], writer: &mut Writer, open: Open) -> Result<()> {
        encode_items(values, writer, open)
    }
}

type Open = fn(&mut Writer, usize) -> Result<write::Items<'_>>;

#[inline]
fn encode_items<T: Encode>(values: &[T], writer: &mut Writer, open: Open) -> Result<()> {
    let len = values.len();
    if const { T::ENCODES_ROWS } {
        let values = values.iter().map(InRow::<T, Direct>::new);
        return writer.rows_or_items(
            Some(len),
            values,
            |writer| open(writer, len),
            |value, writer| value.0.encode(writer),
        );
    }
    encode_tagged(values, open(writer, len)?)
}

#[inline]
fn encode_tagged<T: Encode>(values: &[T], mut items: write::Items<'_>) -> Result<()> {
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

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn put_in_row<S: Serializer>(value: &T, row: S) -> Result<S::Ok, S::Error> {
        value.encode_in_row(row)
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
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        T::decode_from(deserializer).map(Self)
    }
}

macro_rules! scalars {
    ($($type:ty $(: $tag:ident)? $(, or $quick:expr)?, else $usual:expr;)*) => {$(
        impl Encode for $type {
            const ENCODES_ROWS: bool = may_be_row::<Self>();

            #[inline]
            fn encode(&self, writer: &mut Writer) -> Result<()> {
                self.serialize(writer)
            }

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn encode_in_row<S: Serializer>(&self, row: S) -> Result<S::Ok, S::Error> {
                self.serialize(row)
            }

            $(fn encode_all(values: &[Self], writer: &mut Writer, open: Open) -> Result<()> {
                if values.is_empty() || !writer.takes_runs() {
                    return encode_items(values, writer, open);
                }
                writer.run(tag::$tag, values.len(), values.iter().map(write::bits_of))
            })?
        }

        impl<'de> Decode<'de> for $type {
            #[inline]
            fn decode(reader: &mut Reader<'_, 'de>) -> Result<Self> {
                #[inline(never)]
                fn otherwise(reader: &mut Reader<'_, '_>) -> Result<$type> {
                    match $usual(&mut reader.input) {
                        Some(value) => Ok(value),
                        None => Deserialize::deserialize(reader.source()),
                    }
                }

                $(if let Some(bytes) = reader.input.payload_of(tag::$tag) {
                    return Ok(Self::from_le_bytes(*bytes));
                })?
                $(if let Some(value) = $quick(&mut reader.input) {
                    return Ok(value);
                })?
                otherwise(reader)
            }

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn decode_from<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                Self::deserialize(deserializer)
            }

            $(fn decode_run(element: u8, bytes: &[u8]) -> Option<Vec<Self>> {
                let is_narrowed = tag::is_integer(tag::$tag) && Part::column(element, 0).fits & 1 << tag::$tag != 0;
                match element {
                    _ if element == tag::$tag => Some(numbers(bytes, Self::from_le_bytes)),
                    tag::U8 if is_narrowed => Some(numbers(bytes, |bytes| u8::from_le_bytes(bytes) as Self)),
                    tag::U16 if is_narrowed => Some(numbers(bytes, |bytes| u16::from_le_bytes(bytes) as Self)),
                    _ => None,
                }
            })?
        }
    )*};
}

#[inline]
fn numbers<T, const WIDTH: usize>(bytes: &[u8], number: impl Fn([u8; WIDTH]) -> T) -> Vec<T> {
    bytes.as_chunks().0.iter().map(|bytes| number(*bytes)).collect()
}

#[inline]
fn integer<T: TryFrom<i64>>(input: &mut Input<'_>) -> Option<T> {
    let rest = input.rest;
    let integer = T::try_from(input.integer()?).ok();
    if integer.is_none() {
        input.rest = rest;
    }
    integer
}

fn short_string(input: &mut Input<'_>) -> Option<String> {
    let mut behind = *input;
    let text = utf8(behind.short_string()?).ok()?;
    input.rest = behind.rest;
    Some(text.to_owned())
}

scalars! {
    u8: U8, else integer; u16: U16, else integer; u32: U32, else integer; u64: U64, else integer;
    i8: I8, else integer; i16: I16, else integer; i32: I32, else integer; i64: I64, else integer;
    u128, else integer; i128, else integer; usize, else integer; isize, else integer;
    f32: F32, or Input::short_float, else Input::other_f32; f64: F64, else Input::other_f64;
    bool, or Input::flag, else Input::column_flag; String, else short_string; char, else |_| None;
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
        T::encode_all(self, writer, |writer, len| writer.seq(Some(len)))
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
#[inline]
fn decode_all<'de, T: Decode<'de>>(reader: &mut Reader<'_, 'de>, len: Option<usize>) -> Result<Vec<T>> {
    match reader.try_array() {
        Some(0) => { reader.depth }.enter().map(|()| Vec::new()),
        Some(count) => decode_items(reader, Some(count)),
        None => decode_other(reader, len),
    }
}

fn decode_items<'de, T: Decode<'de>>(reader: &mut Reader<'_, 'de>, count: Option<usize>) -> Result<Vec<T>> {
    let mut values = Vec::with_capacity(count.unwrap_or(0).min(MOST_RESERVED / size_of::<T>().max(1)));
    let inside = reader.inside(Depth::enter)?;
    let mut items = Items::new(inside.reader, count, &[]);
    while items.advance() {
        let rest = items.reader.input.rest;
        match T::decode(items.reader) {
            Ok(value) => values.push(value),
            Err(error) => return Err(items.locate(error, items.reader.input.offset_of(rest))),
        }
    }
    Ok(values)
}

#[inline(never)]
fn decode_other<'de, T: Decode<'de>>(reader: &mut Reader<'_, 'de>, len: Option<usize>) -> Result<Vec<T>> {
    let mut values = Vec::new();
    open_array(reader, len, &mut |reader, elements| {
        values = match elements {
            Elements::Tagged(count) => decode_items(reader, count)?,
            Elements::Run(element, bytes) => match T::decode_run(element, bytes) {
                Some(numbers) => { reader.depth }.enter().map(|()| numbers)?,
                None => decode_rows(Run::open(reader, elements)?)?,
            },
            Elements::Rows(_) => decode_rows(Run::open(reader, elements)?)?,
        };
        Ok(())
    })?;
    Ok(values)
}

fn decode_rows<'de, T: Decode<'de>>(mut run: Run<'_, '_, 'de>) -> Result<Vec<T>> {
    // Rows are in the input already, so for a type of about their size the count cannot be a lie.
    let most =
        if size_of::<T>() <= 8 * run.stride() { usize::MAX } else { MOST_RESERVED / size_of::<T>().max(1) };
    let mut values = Vec::with_capacity(run.left().min(most));
    loop {
        if const { may_be_row::<T>() } {
            while let Some(value) = run.next_quickly(|cell| T::decode_from(cell)) {
                values.push(value);
            }
        }
        match run.next(T::decode)? {
            Some(value) => values.push(value),
            None => return Ok(values),
        }
    }
}

type ReadElements<'r, 'de> = &'r mut dyn FnMut(&mut Reader<'_, 'de>, Elements<'_>) -> Result<()>;

/// Opens an array for `read`, whatever markers are around it.
fn open_array<'de>(
    reader: &mut Reader<'_, 'de>,
    len: Option<usize>,
    read: ReadElements<'_, 'de>,
) -> Result<()> {
    let mut open = |reader: &mut Reader<'_, 'de>| {
        let elements = reader.elements(len, &"a sequence")?;
        read(reader, elements)
    };
    if reader.is_at_array() {
        return open(reader);
    }
    let key = OnceCell::new();
    open(&mut *reader.plain(Wants::Other, &key)?)
}

impl<T: Encode, const N: usize> Encode for [T; N] {
    const ENCODES_ROWS: bool = T::ENCODES_ROWS && N <= SHORT_ARRAY;

    fn encode(&self, writer: &mut Writer) -> Result<()> {
        if const { N < runs::MIN_REPACKED } {
            return encode_tagged(self, writer.tuple(N)?);
        }
        T::encode_all(self, writer, Writer::tuple)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn encode_in_row<S: Serializer>(&self, row: S) -> Result<S::Ok, S::Error> {
        let mut tuple = row.serialize_tuple(N)?;
        for value in self {
            tuple.serialize_element(&InRow::<T, Direct>::new(value))?;
        }
        tuple.end()
    }
}

impl<'de, T: Decode<'de>, const N: usize> Decode<'de> for [T; N] {
    fn decode(reader: &mut Reader<'_, 'de>) -> Result<Self> {
        if !tag::ARRAYS.tag(N).is_some_and(|tag| reader.input.eat(tag)) {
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
        Ok(filled(values))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn decode_from<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_tuple(N, ArrayVisitor(PhantomData))
    }
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn filled<T, const N: usize>(mut values: [Option<T>; N]) -> [T; N] {
    std::array::from_fn(|index| values[index].take().expect("a loop has filled every element"))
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

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<[T; N], A::Error> {
        if const { N <= SHORT_ARRAY } {
            let mut values = [const { None }; N];
            for (index, value) in values.iter_mut().enumerate() {
                let Decoded(element) =
                    seq.next_element()?.ok_or_else(|| de::Error::invalid_length(index, &self))?;
                *value = Some(element);
            }
            return Ok(filled(values));
        }
        let mut values = Vec::with_capacity(N);
        while values.len() < N
            && let Some(Decoded(value)) = seq.next_element()?
        {
            values.push(value);
        }
        values.try_into().map_err(|values: Vec<T>| de::Error::invalid_length(values.len(), &self))
    }
}
