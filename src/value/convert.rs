//! `From` and `==` between [`Value`] and Rust's own types.

use std::borrow::Cow;

use super::{Key, Number, Object, Value};

macro_rules! from {
    ($($type:ty => |$value:pat_param| $result:expr,)*) => {$(
        impl From<$type> for Value {
            #[inline]
            fn from($value: $type) -> Self {
                $result
            }
        }
    )*};
}

from! {
    () => |()| Self::Null,
    bool => |flag| Self::Bool(flag),
    char => |c| Self::String(c.into()),
    &str => |text| Self::String(text.into()),
    String => |text| Self::String(text),
    Cow<'_, str> => |text| Self::String(text.into()),
    Number => |number| Self::Number(number),
    Object => |object| Self::Object(object),
}

macro_rules! equal_to {
    ($($type:ty => |$value:ident, $other:ident| $test:expr,)*) => {$(
        impl PartialEq<$type> for Value {
            fn eq(&self, $other: &$type) -> bool {
                let $value = self;
                $test
            }
        }

        impl PartialEq<Value> for $type {
            fn eq(&self, value: &Value) -> bool {
                value == self
            }
        }
    )*};
}

equal_to! {
    bool => |value, flag| value.as_bool() == Some(*flag),
    str => |value, text| value.as_str() == Some(text),
    &str => |value, text| value.as_str() == Some(text),
    String => |value, text| value.as_str() == Some(text),
}

macro_rules! numbers {
    ($($type:ty)*) => {
        from! { $($type => |number| Self::Number(number.into()),)* }
        equal_to! { $($type => |value, number| value.as_number() == Some((*number).into()),)* }
    };
}

numbers!(u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize f32 f64);

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(option: Option<T>) -> Self {
        option.map_or(Self::Null, |value| value.into().some())
    }
}

impl<T: Into<Value>> From<Vec<T>> for Value {
    fn from(items: Vec<T>) -> Self {
        items.into_iter().collect()
    }
}

impl<T: Into<Value>, const N: usize> From<[T; N]> for Value {
    fn from(items: [T; N]) -> Self {
        items.into_iter().collect()
    }
}

impl<T: Into<Value> + Clone> From<&[T]> for Value {
    fn from(items: &[T]) -> Self {
        items.iter().cloned().collect()
    }
}

impl<T: Into<Value>> FromIterator<T> for Value {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self::Array(items.into_iter().map(Into::into).collect())
    }
}

impl<K: Into<Key>, V: Into<Value>> FromIterator<(K, V)> for Value {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        Self::Object(entries.into_iter().collect())
    }
}
