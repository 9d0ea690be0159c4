//! What generated code uses. None of it is public API.

pub use scylla_ser_macros::{DeserializeMarked, Marked, SerializeMarked};
pub use {serde, typetag};

pub use crate::graph::adapters::Immutable;
pub use crate::graph::infer::{Pick, Unsized, must_keep_identity, must_reach_pointers};
pub use crate::graph::shapes::{
    Array, Either, Guarded, InBox, LoadOnly, Map, Optional, Plain, SaveOnly, Seq, Strong, Weakly,
};
pub use crate::graph::target::{Boxed, Fixed, InCell};
pub use crate::migrate::convert::{
    Input, Of, Returned, Stage, before_step, edit_step, not_finished, not_opaque, raise, with_step,
};
pub use crate::migrate::field::{
    Borrow, Field, LoadField, Maybe, Primitive, SaveField, has_pointers, keep, load_with, save_with,
};
pub use crate::migrate::info::{Declared, Form};
pub use crate::migrate::marked::{LoadBody, Outcome, SaveBody, load as load_marked, save as save_marked};
pub use crate::migrate::{Concrete, FieldInfo, Marked, StepInfo, StepKind, TypeInfo};
pub use crate::poly::Polymorphic;
pub use crate::poly::glue::{Coercion, Holds};
pub use crate::poly::object::{Payload, load as load_object, save as save_object};
pub use crate::poly::table::{Implementation, TraitTable};
pub use crate::registry::{Entry, Registration};
pub use crate::value::Value;

/// The traits that generated code chooses between by method lookup.
pub mod lookup {
    pub use crate::graph::infer::{
        PickBoxes as _, PickCells as _, PickOneWayBoxes as _, PickOneWayCells as _, PickOneWayValues as _,
        PickPlain as _, PickValues as _,
    };
    pub use crate::migrate::convert::{
        Fallible as _, Infallible as _, IsFinished as _, IsOpaque as _, IsStorable as _, ReadMarked as _,
        ReadPlain as _,
    };
    pub use crate::migrate::field::{
        HasDefault as _, HasNeither as _, HasZero as _, IsMarked as _, IsUnmarked as _,
    };
    pub use crate::poly::glue::{Coerces as _, DoesNotCoerce as _, MarkedObject as _, PlainObject as _};
}
