//! Turning a run into a `Vec` of numbers, or of points, at once.

use serde::de::Visitor;

use super::Reader;
use crate::binary::{Input, Part, Rows, tag};
use crate::identify::is_serdes_vec_visitor;

/// A number that a run can hold.
pub(crate) trait RunNumber: Sized {
    /// The numbers of a run, if `element` is the tag of this type or of a common narrower one.
    fn list(element: u8, bytes: &[u8]) -> Option<Vec<Self>>;
}

#[inline]
fn numbers<T, const WIDTH: usize>(bytes: &[u8], number: impl Fn([u8; WIDTH]) -> T) -> Vec<T> {
    bytes.as_chunks().0.iter().map(|bytes| number(*bytes)).collect()
}

macro_rules! run_numbers {
    ($($type:ty: $tag:ident),*) => {
        $(impl RunNumber for $type {
            // Inlined into a large caller, the loop does not become a copy.
            #[inline(never)]
            fn list(element: u8, bytes: &[u8]) -> Option<Vec<Self>> {
                let is_narrowed = || Part::of_number(element)[0].fits & 1 << tag::$tag != 0;
                match element {
                    _ if element == tag::$tag => Some(numbers(bytes, Self::from_le_bytes)),
                    tag::U8 if is_narrowed() => Some(numbers(bytes, |bytes| u8::from_le_bytes(bytes) as Self)),
                    tag::U16 if is_narrowed() => Some(numbers(bytes, |bytes| u16::from_le_bytes(bytes) as Self)),
                    _ => None,
                }
            }
        })*

        /// The run as an `L`, if that is a `Vec` of numbers.
        #[inline]
        fn list_of_any_numbers<L>(element: u8, bytes: &[u8]) -> Option<L> {
            let mut list = None;
            $(if let Ok(list) = castaway::cast!(&mut list, &mut Option<Vec<$type>>) {
                *list = RunNumber::list(element, bytes);
            })*
            list
        }
    };
}

run_numbers!(u8: U8, u16: U16, u32: U32, u64: U64, i8: I8, i16: I16, i32: I32, i64: I64, f32: F32, f64: F64);

/// What `V` would make of a run one number at a time, if it is serde's own visitor for a `Vec` of numbers.
#[inline]
pub(super) fn try_number_list<'de, V: Visitor<'de>>(element: u8, bytes: &[u8]) -> Option<V::Value> {
    if const { size_of::<V::Value>() != size_of::<Vec<u8>>() } {
        return None;
    }
    if is_serdes_vec_visitor::<V>() { list_of_any_numbers(element, bytes) } else { None }
}

/// The rows as arrays of `N` floats, if that is just what they hold.
#[inline(never)]
fn points<T, const WIDTH: usize, const N: usize>(
    input: Input<'_>,
    rows: Rows,
    (kind, float): (u8, impl Fn([u8; WIDTH]) -> T),
) -> Option<Vec<[T; N]>> {
    let (&opening, columns) = input.whole[rows.template..rows.end].split_first()?;
    let are_floats = columns.as_chunks::<3>().0.iter().all(|column| column[..2] == [tag::COLUMN, kind]);
    if Some(opening) != tag::ARRAYS.tag(N) || !are_floats || rows.stride != N * WIDTH || rows.more > 0 {
        return None;
    }
    let floats = input.whole[rows.first_row..][..rows.count * rows.stride].as_chunks().0;
    Some(floats.as_chunks::<N>().0.iter().map(|point| point.map(&float)).collect())
}

/// The `rows` that the reader has just passed as an `L`, if that is a `Vec` of two, three or four floats each.
#[inline]
pub(crate) fn try_point_list<L>(reader: &Reader<'_, '_>, rows: Rows) -> Option<L> {
    if const { size_of::<L>() != size_of::<Vec<u8>>() } || !reader.depth.has_room(2) {
        return None;
    }
    let mut list = None;
    macro_rules! try_points {
        ($($type:ident $tag:ident: $($len:literal)*;)*) => {$($(
            if let Ok(list) = castaway::cast!(&mut list, &mut Option<Vec<[$type; $len]>>) {
                *list = points(reader.input, rows, (tag::$tag, $type::from_le_bytes));
            }
        )*)*};
    }
    try_points! { f32 F32: 2 3 4; f64 F64: 2 3 4; }
    list
}
