//! The fields of a marked type, as serde's derive sees them on its hidden twin.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::marker::PhantomData;

use serde::de::{self, IgnoredAny};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::convert::Of;
use super::{Marked, Missing, TypeInfo};
use crate::envelope::{Kept, is_missing_field};
use crate::graph::shapes::Save;
use crate::session;

/// How the `N`th field of `Self` is written.
pub trait SaveField<T: ?Sized, const N: usize> {
    fn save<S: Serializer>(field: &T, serializer: S) -> Result<S::Ok, S::Error>;
}

/// How the `N`th field of `Self` is read.
pub trait LoadField<'de, T, const N: usize> {
    /// Whether a missing field is an error without asking its type, as an `Option` would say `None`.
    const INSISTS: bool;

    fn load<D: Deserializer<'de>>(deserializer: D) -> Result<T, D::Error>;

    /// What a missing field holds, if the running load allows one to be missing.
    fn fallback() -> Option<T>;
}

/// Stands for the owner of a field whose type is a number, `bool` or `String`, or such in a `Vec`
/// or `Option`. It saves the compiler an impl for each.
pub struct Primitive;

impl<'de, T: Deserialize<'de> + Default> LoadField<'de, T, 0> for Primitive {
    const INSISTS: bool = false;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn load<D: Deserializer<'de>>(deserializer: D) -> Result<T, D::Error> {
        T::deserialize(deserializer)
    }

    fn fallback() -> Option<T> {
        (is_mending() || restores_zeros()).then(T::default)
    }
}

pub struct Field<Owner, T, const N: usize>(pub T, PhantomData<fn() -> Owner>);

impl<'de, Owner: LoadField<'de, T, N>, T, const N: usize> Deserialize<'de> for Field<Owner, T, N> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if is_missing_field::<D>() {
            if let Some(value) = Owner::fallback() {
                return Ok(Self(value, PhantomData));
            } else if Owner::INSISTS {
                deserializer.deserialize_any(IgnoredAny)?;
                return Err(de::Error::custom("missing field"));
            }
        }
        Owner::load(deserializer).map(|value| Self(value, PhantomData))
    }
}

/// A field that may be absent. Generated code applies its default afterwards.
pub struct Maybe<Owner, T, const N: usize>(pub Option<T>, PhantomData<fn() -> Owner>);

impl<Owner, T, const N: usize> Default for Maybe<Owner, T, N> {
    #[inline]
    fn default() -> Self {
        Self(None, PhantomData)
    }
}

impl<'de, Owner: LoadField<'de, T, N>, T, const N: usize> Deserialize<'de> for Maybe<Owner, T, N> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Owner::load(deserializer).map(|value| Self(Some(value), PhantomData))
    }
}

impl<Owner, T, const N: usize> Maybe<Owner, T, N> {
    /// For the element at `index` of a tuple struct or variant.
    #[inline]
    pub fn or_fallback<'de, E: de::Error>(self, index: usize, expected: &str) -> Result<T, E>
    where
        Owner: LoadField<'de, T, N>,
    {
        self.0.or_else(Owner::fallback).ok_or_else(|| E::invalid_length(index, &expected))
    }
}

fn is_mending() -> bool {
    session::current(|current| current.missing.get()) == Missing::Mended
}

fn restores_zeros() -> bool {
    session::options().omits_zeros() && session::current(|current| current.missing.get()) != Missing::Refused
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn save_with<M: Save<T>, T: ?Sized, S: Serializer>(
    _: M,
    field: &T,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    M::save(field, false, serializer)
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn load_with<'de, M: crate::graph::shapes::Load<'de, T>, T, D: Deserializer<'de>>(
    _: M,
    deserializer: D,
) -> Result<T, D::Error> {
    M::load(deserializer)
}

/// Writes a variant's field that would not read back the same if `skip_nulls` left it out.
pub fn keep<Owner: SaveField<T, N>, T: ?Sized, const N: usize, S: Serializer>(
    field: &T,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    struct Saved<'a, Owner, T: ?Sized, const N: usize>(&'a T, PhantomData<Owner>);

    impl<Owner: SaveField<T, N>, T: ?Sized, const N: usize> Serialize for Saved<'_, Owner, T, N> {
        fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            Owner::save(self.0, serializer)
        }
    }

    Kept(&Saved::<Owner, T, N>(field, PhantomData)).serialize(serializer)
}

/// `#[serde(borrow)]` on a `Cow`.
pub trait Borrow<'de>: Sized {
    fn borrow<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error>;
}

macro_rules! borrow {
    ($($type:ty),*) => {$(
        impl<'de: 'a, 'a> Borrow<'de> for Cow<'a, $type> {
            fn borrow<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                #[derive(Deserialize)]
                #[serde(transparent)]
                struct Borrowed<'a>(#[serde(borrow)] Cow<'a, $type>);

                Borrowed::deserialize(deserializer).map(|borrowed| borrowed.0)
            }
        }
    )*};
}

borrow!(str, [u8]);

/// A type whose `Default` is what `skip_defaults` calls zero. Only std's are known to be so.
pub trait Zero: Default {
    /// Whether `skip_nulls` alone leaves it out too.
    const NULL: bool = false;

    fn is_zero(&self) -> bool;
}

macro_rules! zero {
    ($([$($generics:tt)*] $($type:ty),* => |$value:ident| $test:expr;)*) => {$(
        zero!(@each [$($generics)*] |$value| $test; $($type),*);
    )*};
    (@each $generics:tt |$value:ident| $test:expr; $($type:ty),*) => {$(zero!(@one $generics $type, |$value| $test);)*};
    (@one [$($generics:tt)*] $type:ty, |$value:ident| $test:expr) => {
        impl<$($generics)*> Zero for $type {
            fn is_zero(&self) -> bool {
                let $value = self;
                $test
            }
        }
    };
}

zero! {
    [] u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize => |number| *number == 0;
    [] f32, f64 => |number| number.to_bits() == 0;
    [] bool => |flag| !flag;
    [] String, &str, Cow<'_, str>, Box<str> => |text| text.is_empty();
    [T] Vec<T>, VecDeque<T>, BTreeSet<T>, Box<[T]> => |items| items.is_empty();
    [T, S: Default] HashSet<T, S> => |items| items.is_empty();
    [K, V] BTreeMap<K, V> => |map| map.is_empty();
    [K, V, S: Default] HashMap<K, V, S> => |map| map.is_empty();
}

impl<T> Zero for Option<T> {
    const NULL: bool = true;

    fn is_zero(&self) -> bool {
        self.is_none()
    }
}

pub trait HasZero<T: Zero> {
    fn omits(&self, field: &T) -> bool {
        (T::NULL || session::options().omits_zeros()) && field.is_zero()
    }

    fn fallback(&self, omissible: bool) -> Option<T> {
        (is_mending() || (omissible && restores_zeros())).then(T::default)
    }
}

impl<T: Zero> HasZero<T> for &&Of<T> {}

pub trait HasDefault<T: Default> {
    fn omits(&self, _: &T) -> bool {
        false
    }

    fn fallback(&self, _: bool) -> Option<T> {
        is_mending().then(T::default)
    }
}

impl<T: Default> HasDefault<T> for &Of<T> {}

pub trait HasNeither<T> {
    fn omits(&self, _: &T) -> bool {
        false
    }

    fn fallback(&self, _: bool) -> Option<T> {
        None
    }
}

impl<T> HasNeither<T> for Of<T> {}

pub trait IsMarked<T: Marked> {
    fn marked(&self) -> Option<&'static TypeInfo> {
        Some(T::type_info())
    }
}

impl<T: Marked> IsMarked<T> for &Of<T> {}

pub trait IsUnmarked {
    fn marked(&self) -> Option<&'static TypeInfo> {
        None
    }
}

impl<T: ?Sized> IsUnmarked for Of<T> {}

/// Whether a shape has pointers in it.
pub fn has_pointers<M: 'static>(_: M) -> bool {
    !crate::envelope::is_type::<M, crate::graph::shapes::Plain>()
}
