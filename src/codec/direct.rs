//! The types that call the writer and the reader with no serde in between: numbers, strings, marked types,
//! and std's simplest containers of those.

use std::cell::OnceCell;
use std::fmt;
use std::marker::PhantomData;

use serde::de::{self, SeqAccess, Visitor};
use serde::ser::SerializeTuple;
use serde::{Deserialize, Deserializer, Serializer};

use super::rows::InRow;
use super::{Get, Kind, PackedRow, Put};
use crate::binary::{runs, tag};
use crate::error::{Error, Result};
use crate::identify::is_type;
use crate::limits::Depth;
use crate::read::{Elements, Items, Optional, Read, Reader, Run, Wants, may_be_row, try_point_list};
use crate::value::Value;
use crate::write::{self, GuestRecord, Quick, Writer, no_row};

/// A count comes from the input, so it may reserve only a megabyte.
pub(super) const fn most_reserved<T>() -> usize {
    (1 << 20) / if size_of::<T>() == 0 { 1 } else { size_of::<T>() }
}

/// An array of up to this length is not worth an allocation.
const SHORT_ARRAY: usize = 32;

pub trait Encode: Sized {
    /// False if no value of it can be part of a row.
    const ENCODES_ROWS: bool = false;

    fn encode(&self, writer: &mut Writer) -> Result<()>;

    /// Gives the value to the serializer of a row.
    #[inline]
    fn encode_in_row<S: Serializer>(&self, row: S) -> Result<S::Ok, S::Error> {
        no_row(row)
    }

    /// Writes the value if that is quickly done, and returns whether it did.
    #[inline]
    fn try_encode(&self, _: &mut Quick<'_>) -> bool {
        false
    }

    /// Whether most values of it are written by [`Encode::try_encode_flat`]: it is a scalar, a name, a list of
    /// strings, or a marked struct or an option of those.
    #[inline]
    fn is_flat() -> bool {
        false
    }

    /// The same as [`Encode::try_encode`] for a flat struct. That takes more code, which only pays in a collection.
    #[inline]
    fn try_encode_record(&self, _: &mut Quick<'_>) -> bool {
        false
    }

    /// Tries both.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn try_encode_flat(&self, quick: &mut Quick<'_>) -> bool {
        self.try_encode(quick) || self.try_encode_record(quick)
    }

    /// See `Put::as_guest`.
    #[inline]
    fn as_guest(&self, _: &Writer) -> Option<GuestRecord<'_>> {
        None
    }

    /// The same as [`Encode::try_encode`] for an option of it.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn try_encode_option(option: &Option<Self>, quick: &mut Quick<'_>) -> bool {
        match option {
            Some(value) => quick.some(|quick| value.try_encode(quick)),
            None => quick.tag(tag::NULL),
        }
    }

    /// The same for a list of it.
    #[inline]
    fn try_encode_list(values: &[Self], quick: &mut Quick<'_>) -> bool {
        values.is_empty() && quick.array(0)
    }

    /// The same as the next key of a map.
    #[inline]
    fn try_encode_key(&self, _: &mut write::Entries<'_>) -> bool {
        false
    }

    /// Writes an array, which `open` opens unless it is a run.
    #[inline]
    fn encode_all(values: &[Self], writer: &mut Writer, open: Open) -> Result<()> {
        encode_items(values, writer, open)
    }
}

pub type Open = fn(&mut Writer, usize) -> Result<write::Items<'_>>;

#[inline]
pub(super) fn encode_items<T: Encode>(values: &[T], writer: &mut Writer, open: Open) -> Result<()> {
    let len = values.len();
    if const { T::ENCODES_ROWS } {
        let values = values.iter().map(InRow::<T, Direct>::new);
        return writer.rows_or_items::<false, _>(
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
    let mut rest = values;
    while !rest.is_empty() {
        let left = rest.len();
        if let Some(mut quick) = items.writer.quick() {
            while let [value, later @ ..] = rest
                && value.try_encode_flat(&mut quick)
                && quick.keep()
            {
                rest = later;
            }
        }
        items.count(left - rest.len());
        if let Some(value) = rest.split_off_first() {
            items.item(|writer| value.encode(writer))?;
        }
    }
    items.close()
}

pub trait Decode<'de>: Sized {
    const KIND: Kind = Kind::Unknown;

    fn decode(reader: &mut Reader<'_, 'de>) -> Result<Self>;

    /// Reads a number, a boolean or a name in its usual form, or else leaves the input as it is.
    #[inline]
    fn try_decode(_: &mut Reader<'_, 'de>) -> Option<Self> {
        None
    }

    /// What the reader would make of a number, a boolean or a string that an `edit` step has left, if that is plain to see.
    #[inline]
    fn of_scalar(_: &Value) -> Option<Self> {
        None
    }

    /// How many bytes [`Decode::unpack`] takes, if the type is packed.
    #[inline]
    fn packed_width() -> Option<usize> {
        None
    }

    #[inline]
    fn unpack(_: &mut PackedRow<'_>) -> Option<Self> {
        None
    }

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

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn try_put(value: &T, quick: &mut Quick<'_>) -> bool {
        value.try_encode(quick)
    }

    #[inline]
    fn is_flat() -> bool {
        T::is_flat()
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn try_put_flat(value: &T, quick: &mut Quick<'_>) -> bool {
        value.try_encode_flat(quick)
    }

    #[inline]
    fn as_guest<'v>(value: &'v T, writer: &Writer) -> Option<GuestRecord<'v>> {
        value.as_guest(writer)
    }
}

impl<'de, T: Decode<'de>> Get<'de, T> for Direct {
    const KIND: Kind = T::KIND;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn get(reader: &mut Reader<'_, 'de>) -> Result<T> {
        T::decode(reader)
    }

    #[inline]
    fn of_scalar(value: &Value) -> Option<T> {
        T::of_scalar(value)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn packed_width() -> Option<usize> {
        T::packed_width()
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn unpack(row: &mut PackedRow<'_>) -> Option<T> {
        T::unpack(row)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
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

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn try_encode(&self, quick: &mut Quick<'_>) -> bool {
        T::try_encode_option(self, quick)
    }

    #[inline]
    fn is_flat() -> bool {
        T::is_flat()
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn try_encode_flat(&self, quick: &mut Quick<'_>) -> bool {
        self.try_encode(quick)
            || matches!(self, Some(value) if quick.some(|quick| value.try_encode_record(quick)))
    }

    /// A null in a `Some` needs a tag for that.
    #[inline]
    fn try_encode_option(option: &Option<Option<T>>, quick: &mut Quick<'_>) -> bool {
        option.is_none() && quick.tag(tag::NULL)
    }
}

impl<'de, T: Decode<'de>> Decode<'de> for Option<T> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn decode(reader: &mut Reader<'_, 'de>) -> Result<Self> {
        if reader.input.eat(tag::NULL) {
            return Ok(None);
        }
        match T::try_decode(reader) {
            Some(value) => Ok(Some(value)),
            None => get_option::<T, Direct>(reader),
        }
    }

    #[inline]
    fn of_scalar(value: &Value) -> Option<Self> {
        if value.is_null() { Some(None) } else { T::of_scalar(value).map(Some) }
    }

    #[inline]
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
        T::encode_all(self, writer, |writer, len| writer.seq_of::<Self>(Some(len)))
    }

    #[inline]
    fn try_encode(&self, quick: &mut Quick<'_>) -> bool {
        T::try_encode_list(self, quick)
    }

    #[inline]
    fn is_flat() -> bool {
        is_type::<T, String>()
    }
}

impl<'de, T: Decode<'de>> Decode<'de> for Vec<T> {
    const KIND: Kind = Kind::List;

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
        None => {
            let mut input = reader.input;
            match input.short_run().and_then(|(element, bytes)| T::decode_run(element, bytes)) {
                Some(numbers) if reader.depth.has_room(1) => {
                    reader.input.rest = input.rest;
                    Ok(numbers)
                }
                _ => decode_other(reader, len),
            }
        }
    }
}

fn decode_items<'de, T: Decode<'de>>(reader: &mut Reader<'_, 'de>, count: Option<usize>) -> Result<Vec<T>> {
    let mut values = Vec::with_capacity(count.unwrap_or(0).min(most_reserved::<T>()));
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
    if !reader.load.is_cutting() && reader.input.eat_transcoded_array() {
        return decode_items(reader, None);
    }
    let mut values = Vec::new();
    open_array(reader, len, &mut |reader, elements| {
        if let Elements::Tagged(count) = elements {
            values = decode_items(reader, count)?;
        } else if let Elements::Run(element, bytes) = elements
            && let Some(numbers) = T::decode_run(element, bytes)
        {
            values = { reader.depth }.enter().map(|()| numbers)?;
        } else if const { may_be_row::<T>() }
            && let Elements::Rows(rows) = elements
            && let Some(points) = try_point_list(reader, rows)
        {
            values = points;
        } else {
            reader.read_run(elements, &mut |run| decode_rows(run, &mut values))?;
        }
        Ok(())
    })?;
    Ok(values)
}

fn decode_rows<'de, T: Decode<'de>>(mut run: Run<'_, '_, '_, '_, 'de>, values: &mut Vec<T>) -> Result<()> {
    // Rows are in the input already, so for a type of about their size the count cannot be a lie.
    let most = if size_of::<T>() <= 8 * run.least_size() { usize::MAX } else { most_reserved::<T>() };
    values.reserve_exact(run.left().min(most));
    loop {
        if const { may_be_row::<T>() } {
            match T::packed_width() == Some(run.stride()) {
                true => run.extend_quickly::<T, true>(values, |cell| T::decode_from(cell)),
                false => run.extend_quickly::<T, false>(values, |cell| T::decode_from(cell)),
            }
        }
        if !run.next(&mut |reader| T::decode(reader).map(|value| values.push(value)))? {
            return Ok(());
        }
    }
}

type ReadElements<'r, 'de> = &'r mut dyn FnMut(&mut Reader<'_, 'de>, Elements<'_>) -> Result<()>;

/// Opens an array for `read`, whatever markers are around it.
pub(crate) fn open_array<'de>(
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
        if tag::ARRAYS.tag(N).is_some_and(|tag| reader.input.eat(tag)) {
            return decode_short_array(reader, Some(N));
        }
        if const { N <= SHORT_ARRAY } && reader.input.eat_transcoded_array() {
            return decode_short_array(reader, None);
        }
        decode_all(reader, Some(N))?.try_into().map_err(|values: Vec<T>| wrong_length(values.len(), N))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn packed_width() -> Option<usize> {
        if N <= SHORT_ARRAY { Some(N * T::packed_width()?) } else { None }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn unpack(row: &mut PackedRow<'_>) -> Option<Self> {
        if const { N > SHORT_ARRAY } {
            return None;
        }
        let mut values = [const { None }; N];
        for value in &mut values {
            *value = Some(T::unpack(row)?);
        }
        Some(filled(values))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn decode_from<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_tuple(N, ArrayVisitor(PhantomData))
    }
}

/// Reads the elements of an array that has been opened. It has a `count` unless an end tag closes it.
#[cfg_attr(not(debug_assertions), inline(always))]
fn decode_short_array<'de, T: Decode<'de>, const N: usize>(
    reader: &mut Reader<'_, 'de>,
    count: Option<usize>,
) -> Result<[T; N]> {
    let inside = reader.inside(Depth::enter)?;
    let mut items = Items::new(inside.reader, count, &[]);
    let mut values = [const { None }; N];
    for (index, value) in values.iter_mut().enumerate() {
        if !items.advance() {
            return Err(wrong_length(index, N));
        }
        let start = items.reader.offset();
        *value = Some(T::decode(items.reader).map_err(|error| items.locate(error, start))?);
    }
    items.end()?;
    Ok(filled(values))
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
