//! Pointers in plain types, as roots, and under other formats.

use std::ops::{Deref, DerefMut};
use std::rc::{self, Rc};
use std::sync::{self, Arc};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::infer::{Boxes, Cells, Infer, Values};
use super::saver::Saver;
use super::shapes::{Strong, Weakly};
use super::target::{Boxed, Fixed, InCell};
use crate::codec::{Get, Plain, Put};
use crate::error::Error;
use crate::session::{Links, Session, raise_de};
use crate::{read, write};

macro_rules! adapters {
    ($($(#[$doc:meta])* $name:ident: $tier:ident;)*) => {$(
        $(#[$doc])*
        ///
        /// As with any `with` adapter, an `Option` field that may be absent also needs
        /// `#[serde(default)]`.
        pub mod $name {
            use super::*;

            /// Writes the field. `M` is inferred.
            #[inline]
            pub fn serialize<T: Infer<$tier, M>, M: Put<T>, S: Serializer>(field: &T, serializer: S) -> Result<S::Ok, S::Error> {
                write::serialize(serializer, |writer| M::put(field, writer))
            }

            /// Reads the field. `M` is inferred.
            #[inline]
            pub fn deserialize<'de, T: Infer<$tier, M>, M: Get<'de, T>, D: Deserializer<'de>>(deserializer: D) -> Result<T, D::Error> {
                M::load(deserializer)
            }
        }
    )*};
}

adapters! {
    /// `#[serde(with = "scylla_ser::graph::cell")]`, for strong and weak pointers to a `RefCell`,
    /// `Mutex` or `RwLock`.
    cell: Cells;
    /// `#[serde(with = "scylla_ser::graph::shared")]`, for strong and weak pointers to an immutable
    /// `T`, `str`, `[T]` or `dyn Trait`.
    shared: Values;
    /// `#[serde(with = "scylla_ser::graph::boxed")]`, for pointers to any other unsized type that
    /// loads as a `Box`, such as `Path` or a trait that uses typetag directly.
    boxed: Boxes;
}

/// How [`Shared`] builds a pointer to `Self`.
#[doc(hidden)]
pub trait Immutable {
    type Target;
}

impl<T> Immutable for T {
    type Target = Fixed<Plain>;
}

impl Immutable for str {
    type Target = Boxed<Plain>;
}

impl<T> Immutable for [T] {
    type Target = Boxed<Plain>;
}

macro_rules! wrappers {
    ($($(#[$doc:meta])* $name:ident<$parameter:ident>;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name<$parameter>(pub $parameter);

        impl<$parameter> Deref for $name<$parameter> {
            type Target = $parameter;

            fn deref(&self) -> &$parameter {
                &self.0
            }
        }

        impl<$parameter> DerefMut for $name<$parameter> {
            fn deref_mut(&mut self) -> &mut $parameter {
                &mut self.0
            }
        }

        impl<$parameter> From<$parameter> for $name<$parameter> {
            fn from(inner: $parameter) -> Self {
                Self(inner)
            }
        }
    )*};
}

wrappers! {
    /// An `Rc`, `Arc` or `Weak` to an immutable value, as a root or inside any container.
    Shared<P>;
    /// An `Rc`, `Arc` or `Weak` to a `RefCell`, `Mutex` or `RwLock`, as a root or inside any
    /// container.
    SharedCell<P>;
    /// Keeps the identity of the pointers in `T` under another self-describing format.
    ///
    /// Loading buffers the value first. Under our own formats it changes no bytes.
    Scope<T>;
}

macro_rules! pointers {
    ($($pointer:ty => $shape:ident,)*) => {$(
        pointers!(Shared, $pointer, [T: Immutable + ?Sized], $shape<T::Target>);
        pointers!(SharedCell, $pointer, [T], $shape<InCell<Plain>>);
    )*};
    ($wrapper:ident, $pointer:ty, [$($generics:tt)*], $shape:ty) => {
        impl<$($generics)*> Serialize for $wrapper<$pointer>
        where
            $shape: Put<$pointer>,
        {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                write::serialize(serializer, |writer| <$shape>::put(&self.0, writer))
            }
        }

        impl<'de, $($generics)*> Deserialize<'de> for $wrapper<$pointer>
        where
            $shape: Get<'de, $pointer>,
        {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                <$shape>::load(deserializer).map(Self)
            }
        }
    };
}

pointers! { Rc<T> => Strong, Arc<T> => Strong, rc::Weak<T> => Weakly, sync::Weak<T> => Weakly, }

impl<T: Serialize> Serialize for Scope<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let begin = |session: &Session| session.graph::<Saver>().is_scope = true;
        write::serialize_in_scope(serializer, &self.0, begin, super::check_saved)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Scope<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if read::joined::<D>().is_some_and(|load| load.session.links == Links::Tracked) {
            return T::deserialize(deserializer).map(Self);
        }
        let mut value = None;
        read::in_scope(deserializer, &mut |reader| {
            T::deserialize(reader.source()).map(|read| value = Some(read))
        })?;
        value.map(Self).ok_or_else(|| raise_de(Error::data("the deserializer gave no value")))
    }
}
