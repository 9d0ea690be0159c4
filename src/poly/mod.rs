//! Trait objects. See the [guide](crate::guide::trait_objects).

mod bag;
#[doc(hidden)]
pub(crate) mod glue;
pub(crate) mod object;
#[doc(hidden)]
pub(crate) mod table;
mod unknown;

pub use bag::{Bag, BagValue};
pub use object::Polymorphic;
pub(crate) use table::{Implementation, dead_weak, duplicate_names};
pub use unknown::{MaybeKnown, UnknownObject};
