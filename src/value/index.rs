//! `value["key"]` and `value[0]`.

use std::ops;

use super::Value;

/// What a [`Value`] can be indexed by: a string for objects, a `usize` for arrays. It is sealed.
pub trait Index: Sealed {}

impl<T: Sealed + ?Sized> Index for T {}

pub trait Sealed {
    #[doc(hidden)]
    fn find<'v>(&self, value: &'v Value) -> Option<&'v Value>;
    #[doc(hidden)]
    fn find_mut<'v>(&self, value: &'v mut Value) -> Option<&'v mut Value>;
    #[doc(hidden)]
    fn find_or_add<'v>(&self, value: &'v mut Value) -> &'v mut Value;
}

impl Sealed for usize {
    fn find<'v>(&self, value: &'v Value) -> Option<&'v Value> {
        value.as_array().map_or_else(|| value.byte_value(*self), |items| items.get(*self))
    }

    fn find_mut<'v>(&self, value: &'v mut Value) -> Option<&'v mut Value> {
        value.as_array_mut()?.get_mut(*self)
    }

    fn find_or_add<'v>(&self, value: &'v mut Value) -> &'v mut Value {
        value.spell_out_bytes();
        let Value::Array(items) = value else {
            *value = Value::Array(Vec::new());
            return self.find_or_add(value);
        };
        if items.len() <= *self {
            items.resize(self.saturating_add(1), Value::Null);
        }
        &mut items[*self]
    }
}

macro_rules! by_key {
    ($($type:ty),*) => {$(
        impl Sealed for $type {
            fn find<'v>(&self, value: &'v Value) -> Option<&'v Value> {
                value.as_object()?.get(self)
            }

            fn find_mut<'v>(&self, value: &'v mut Value) -> Option<&'v mut Value> {
                value.as_object_mut()?.get_mut(self)
            }

            fn find_or_add<'v>(&self, value: &'v mut Value) -> &'v mut Value {
                value.force_object().entry(self)
            }
        }
    )*};
}

by_key!(&str, String, &String);

impl<I: Index> ops::Index<I> for Value {
    type Output = Value;

    fn index(&self, index: I) -> &Value {
        static NULL: Value = Value::Null;
        index.find(self).unwrap_or(&NULL)
    }
}

/// Adds the key, or pads the array with nulls up to the position.
///
/// # Panics
///
/// If no `Vec` can be that long. Use [`Value::get_mut`] for a position that comes from the data.
impl<I: Index> ops::IndexMut<I> for Value {
    fn index_mut(&mut self, index: I) -> &mut Value {
        index.find_or_add(self)
    }
}
