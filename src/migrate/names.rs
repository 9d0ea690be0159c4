//! Asking a type for its name through its `Deserialize`, in code that cannot know whether the type is marked.

use std::cell::Cell;

use serde::de::value::Error as Stop;
use serde::de::{self, Deserialize, Deserializer, Visitor};

use super::TypeInfo;
use crate::identify::is_type;

/// What a type calls itself in stored data. Unlike `type_name`, it does not change with modules or compilers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct StoredNames {
    /// A marked type's [`TypeInfo::name`], or the name that a plain struct or enum gives to serde.
    pub name: &'static str,
    /// A marked type's [`TypeInfo::old_names`].
    pub old_names: &'static [&'static str],
}

impl StoredNames {
    /// The names of `T`. `None` if it gives serde no name, as a string or a plain untagged enum does not.
    ///
    /// A plain type with `transparent` or `from` has the names of the type that it is read as.
    ///
    /// ```
    /// use scylla_ser::migrate::StoredNames;
    ///
    /// #[scylla_ser::serializable(alias = "Weapon", old_names = ["Blade"])]
    /// #[derive(serde::Deserialize)]
    /// struct Sword(u32);
    ///
    /// let names = StoredNames::of::<Sword>().unwrap();
    /// assert_eq!((names.name, names.old_names), ("Weapon", &["Blade"][..]));
    /// ```
    pub fn of<'de, T: Deserialize<'de>>() -> Option<Self> {
        _ = T::deserialize(Inquiry);
        ANSWER.take()
    }
}

thread_local! {
    static ANSWER: Cell<Option<StoredNames>> = const { Cell::new(None) };
}

/// A deserializer that notes the name in the first request, and fails.
struct Inquiry;

#[inline]
pub(super) fn is_inquiry<D>() -> bool {
    is_type::<D, Inquiry>()
}

/// Gives the names of a marked type to the running inquiry, and the error that ends it.
pub(super) fn answer<E: de::Error>(info: &TypeInfo) -> E {
    end_with(Some(StoredNames { name: info.name(), old_names: info.old_names() }))
}

fn end_with<E: de::Error>(names: Option<StoredNames>) -> E {
    ANSWER.set(names);
    E::custom("only the name was asked for")
}

macro_rules! named_requests {
    ($($method:ident($($argument:ty),*);)*) => {$(
        fn $method<V: Visitor<'de>>(self, name: &'static str, $(_: $argument,)* _: V) -> Result<V::Value, Stop> {
            // Reserved names are requests to one particular deserializer.
            let is_reserved = name.is_empty() || name.starts_with(['\0', '$']);
            Err(end_with((!is_reserved).then_some(StoredNames { name, old_names: &[] })))
        }
    )*};
}

impl<'de> Deserializer<'de> for Inquiry {
    type Error = Stop;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Stop> {
        Err(end_with(None))
    }

    named_requests! {
        deserialize_unit_struct();
        deserialize_newtype_struct();
        deserialize_tuple_struct(usize);
        deserialize_struct(&'static [&'static str]);
        deserialize_enum(&'static [&'static str]);
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option unit seq
        tuple map identifier ignored_any
    }
}
