//! Turning a run into a `Vec` of numbers at once.

use serde::de::Visitor;

use crate::binary::{Part, tag};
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
