//! Trait objects. See the [guide](crate::guide::trait_objects).

mod bag;
#[doc(hidden)]
mod glue;
mod object;
#[doc(hidden)]
pub(crate) mod table;
mod unknown;

pub use bag::{Bag, BagValue};
pub use object::{Implements, Polymorphic, register};
pub(crate) use table::{Implementation, dead_weak, duplicate_names};
pub use unknown::{MaybeKnown, UnknownObject, UnknownValue};

/// What generated code uses.
#[doc(hidden)]
pub mod generated {
    pub use super::glue::{Coercion, Holds, trace as trace_object};
    pub use super::object::{Implements, Polymorphic, load as load_object, save as save_object};
    pub use super::table::{Implementation, TraitTable};

    /// What the hidden method of a trait takes.
    pub type ObjectWriter = crate::write::Writer;
    /// What it gives.
    pub type ObjectWritten = crate::error::Result<()>;
    /// What is asked whether a type is marked.
    pub type ObjectOf<T> = crate::codec::Of<T>;
    /// How a pointer to the `dyn` type is built.
    pub type ObjectTarget = crate::graph::generated::Boxed<crate::codec::Plain>;

    /// The traits that it chooses between by method lookup.
    pub mod lookup {
        pub use crate::poly::glue::{Coerces as _, DoesNotCoerce as _, MarkedObject as _, PlainObject as _};
    }
}
