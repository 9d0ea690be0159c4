//! Shared and cyclic `Rc` and `Arc` graphs. See the [guide](crate::guide::graphs).
//!
//! Pointer fields of a `#[serializable]` type need nothing from here. Plain types name an adapter
//! with `#[serde(with = "...")]`, and each adapter reaches through std's containers:
//!
//! | The pointers lead to | Adapter | As a root, or in another container |
//! |---|---|---|
//! | a `RefCell`, `Mutex` or `RwLock` | [`cell`] | [`SharedCell`] |
//! | an immutable `T`, `str`, `[T]` or `dyn Trait` | [`shared`] | [`Shared`] |
//! | a `dyn Trait` that uses typetag directly | [`boxed`] | |
//!
//! A pointer type of your own implements [`SharedPointer`].

pub(crate) mod adapters;
mod custom;
mod definitions;
#[doc(hidden)]
pub(crate) mod infer;
mod link;
mod load;
mod planned;
mod relink;
mod save;
mod saver;
#[doc(hidden)]
pub(crate) mod shapes;
mod stand_in;
mod table;
#[doc(hidden)]
pub(crate) mod target;

pub use adapters::{Scope, Shared, SharedCell, boxed, cell, shared};
pub use custom::{ReferenceTable, SharedPointer};
pub(crate) use definitions::{Part, Source, ValueSource, copy_definition, make_links_opaque, offer_source};
pub(crate) use load::{before_step, is_outermost, is_retrying};
pub(crate) use saver::{Saver, check_saved, note_stored_ids, review_save};
pub(crate) use stand_in::{holds_unfinished, is_standing_in};
pub(crate) use table::Loader;
