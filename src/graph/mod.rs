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

mod adapters;
mod addresses;
mod cells;
#[doc(hidden)]
mod collections;
mod counts;
mod custom;
mod generic;
mod hidden_sets;
#[doc(hidden)]
mod infer;
mod kept;
#[doc(hidden)]
mod key_check;
mod link;
mod load;
mod loader;
mod order;
mod prefetch;
mod rebuild;
mod relink;
mod save;
mod saver;
#[doc(hidden)]
mod shapes;
mod spelled;
mod stand_in;
#[doc(hidden)]
mod target;
mod tuples;
#[doc(hidden)]
mod watch;

pub use adapters::{Scope, Shared, SharedCell, boxed, cell, shared};
pub(crate) use counts::check_counts;
pub use custom::{ReferenceTable, SharedPointer};
pub(crate) use kept::Kept;
pub(crate) use loader::{abandon_load, roll_back_load};
pub(crate) use order::finish_load;
pub(crate) use relink::relink;
pub(crate) use saver::{check_saved, has_suspects, review_save, spoil_save, test_suspects};
pub(crate) use watch::{before_blind_step, before_step, before_user_code, bytes_with_addresses};

/// What generated code uses.
#[doc(hidden)]
pub mod generated {
    pub use super::adapters::Immutable;
    pub use super::generic::refuse_pointers;
    pub use super::infer::{Pick, Spelled, Unsized, must_keep_identity, must_reach_pointers};
    pub use super::key_check::KeysOf;
    pub use super::shapes::{
        Array, Either, Guarded, InBox, LoadOnly, Map, Optional, SaveOnly, Seq, Strong, Weakly,
    };
    pub use super::target::{Boxed, Fixed, InCell};
    pub use super::watch::may_hold_links;

    /// The traits that it chooses between by method lookup.
    pub mod lookup {
        pub use crate::graph::infer::{
            IsOtherType as _, IsStdPointer as _, PickBoxes as _, PickCells as _, PickDirectCells as _,
            PickOneWayBoxes as _, PickOneWayCells as _, PickOneWayValues as _, PickPlain as _,
            PickPlainEntries as _, PickValues as _,
        };
        pub use crate::graph::key_check::{IsKeyed as _, IsNotKeyed as _};
    }
}
