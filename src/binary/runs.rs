//! Arrays of numbers, packed without a tag for each.

use byteorder::{ByteOrder, LittleEndian};
use serde::Serialize;

use super::input::Input;
use super::output::Output;
use super::tag;
use super::token::number_from;
use crate::envelope::{is_type, number_bits};
use crate::value::Number;

/// Shorter arrays are not worth a second look.
const MIN_REPACKED: usize = 8;

/// The tag of `T` or `&T`, if that is a number that may stand in a run.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn tag_of<T>() -> Option<u8> {
    macro_rules! first_of {
        ($($type:ty => $tag:ident),*) => {
            $(if is_type::<T, $type>() || is_type::<T, &$type>() { Some(tag::$tag) } else)* { None }
        };
    }
    first_of!(u8 => U8, i8 => I8, u16 => U16, i16 => I16, u32 => U32, i32 => I32,
        u64 => U64, i64 => I64, usize => U64, isize => I64, f32 => F32, f64 => F64)
}

/// Writes `len` numbers of one primitive type. Returns false if `items` had another length.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn write<T: Serialize>(
    out: &mut Vec<u8>,
    element: u8,
    len: usize,
    mut items: impl Iterator<Item = T>,
) -> bool {
    let width = tag::width(element).unwrap_or(8);
    header(out, element, len);
    let mut written = 0;
    // In blocks, so that zeroing and filling both happen in the cache.
    while written < len {
        let (start, count) = (out.len(), (len - written).min(2048));
        if written == 0 {
            out.reserve(len * width);
        }
        out.resize(start + count * width, 0);
        let filled = out[start..].chunks_exact_mut(width).zip(&mut items).map(|(slot, item)| {
            slot.copy_from_slice(&number_bits(&item).to_le_bytes()[..width]);
        });
        if filled.count() != count {
            return false;
        }
        written += count;
    }
    items.next().is_none()
}

fn header(out: &mut Vec<u8>, element: u8, len: usize) {
    out.extend_from_slice(&[tag::RUN, element]);
    out.varint(len);
}

/// Turns the array at `start`, whose elements lie at `body`, into a run if that loses nothing.
/// This catches what [`tag_of`] cannot see: newtypes, tuples, and numbers behind erased-serde.
#[inline]
pub(super) fn repack(out: &mut Vec<u8>, start: usize, body: usize, len: usize, compact: bool) -> bool {
    len >= MIN_REPACKED
        && (repack_same(out, start, body, len) || (compact && repack_mixed(out, start, body, len)))
}

fn repack_same(out: &mut Vec<u8>, start: usize, body: usize, len: usize) -> bool {
    let element = out[body];
    let Some(width) = tag::width(element) else { return false };
    let tagged = out[body..].chunks_exact(width + 1);
    if out.len() - body != len * (width + 1) || !tagged.clone().all(|number| number[0] == element) {
        return false;
    }
    let mut run = Vec::with_capacity(len * width + 12);
    header(&mut run, element, len);
    tagged.for_each(|number| run.extend_from_slice(&number[1..]));
    out.truncate(start);
    out.append(&mut run);
    true
}

/// The compact preset gives each integer its own width, so they rarely share a tag.
fn repack_mixed(out: &mut Vec<u8>, start: usize, body: usize, len: usize) -> bool {
    let integers = || {
        let mut input = Input::new(&out[body..]);
        (0..len).map(move |_| {
            let wide = |input: &mut Input<'_>| {
                input.payload_of(tag::I32).map(|bytes| i32::from_le_bytes(*bytes).into())
            };
            input.narrowed().or_else(|| wide(&mut input)).map(Number::from)
        })
    };
    let Some(run) = narrowest(integers, len, out.len() - start) else { return false };
    out.truncate(start);
    out.extend_from_slice(&run);
    true
}

/// Narrows the run of `len` integers at `start`.
pub(super) fn narrow(out: &mut Vec<u8>, start: usize, element: u8, len: usize) {
    let Some(width @ 2..) = tag::width(element) else { return };
    let integers =
        || out[out.len() - len * width..].chunks_exact(width).map(|bytes| Some(number_from(element, bytes)));
    if let Some(run) = narrowest(integers, len, out.len() - start) {
        out.truncate(start);
        out.extend_from_slice(&run);
    }
}

/// The smallest run of these numbers, if they are integers and it is under `limit` bytes.
#[inline]
fn narrowest<I: Iterator<Item = Option<Number>>>(
    numbers: impl Fn() -> I,
    len: usize,
    limit: usize,
) -> Option<Vec<u8>> {
    let (least, most) = numbers().try_fold((0i64, 0i64), |(least, most), number| {
        let number = number?.as_i64()?;
        Some((least.min(number), most.max(number)))
    })?;
    let fits = |&(_, low, high): &(u8, i64, i64)| low <= least && most <= high;
    let (element, ..) = [
        (tag::U8, 0, 0xff),
        (tag::I8, -0x80, 0x7f),
        (tag::U16, 0, 0xffff),
        (tag::I16, -0x8000, 0x7fff),
        (tag::U32, 0, 0xffff_ffff),
        (tag::I32, -0x8000_0000, 0x7fff_ffff),
    ]
    .into_iter()
    .find(fits)?;
    let width = tag::width(element)?;
    let mut run = Vec::new();
    header(&mut run, element, len);
    let body = run.len();
    if body + len * width >= limit {
        return None;
    }
    run.resize(body + len * width, 0);
    for (slot, number) in run[body..].chunks_exact_mut(width).zip(numbers()) {
        let mut bytes = [0; 8];
        LittleEndian::write_i64(&mut bytes, number?.as_i64()?);
        slot.iter_mut().zip(bytes).for_each(|(to, from)| *to = from);
    }
    Some(run)
}
