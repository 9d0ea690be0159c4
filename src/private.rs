//! What generated code uses. None of it is public API.

pub use scylla_ser_macros::{DeserializeMarked, Marked, SerializeMarked};
pub use {inventory, serde, typetag};

pub use crate::codec::{
    Body, Borrowing, Decode, Direct, Encode, Fallback, Field, FieldSource, Fields, Get, Holder, Holes, Input,
    Kind, Need, Of, PackedRow, Plain, Style, Tagging, Variants, as_guest, declined, holds_variant, is_flat,
    kind_of, packed_width, put, put_field, put_in_row, try_put_flat, unfilled, unknown_kind,
};
pub use crate::error::{Error, Result};
pub use crate::event::{Omit, VariantName};
pub use crate::graph::generated::*;
pub use crate::migrate::context::{in_context, step_context};
pub use crate::migrate::convert::{
    Returned, Stage, Supply, edit_step, edited, not_finished, not_opaque, unfit_old_type, with_step,
};
pub use crate::migrate::info::{Declared, Form};
pub use crate::migrate::marked::{
    LoadBody, Outcome, SaveBody, SaveQuickly, deserialize as deserialize_marked, guest_record,
    kind_of_struct, load as load_marked, load_name, save as save_marked, save_in_row, save_name, save_record,
    serialize as serialize_marked, skipped_variant, try_name,
};
pub use crate::migrate::rows::{unpack_fields, width_of_fields};
pub use crate::migrate::{Concrete, FieldInfo, Marked, StepInfo, StepKind, TypeInfo};
pub use crate::poly::generated::*;
pub use crate::read::Reader;
pub use crate::registry::{LinkedType, Registration};
pub use crate::value::Value;
pub use crate::write::{GuestRecord, Layout, Opened, Quick, Site, Stamp, Writer};

/// The traits that generated code chooses between by method lookup.
pub mod lookup {
    pub use crate::codec::{HasDefault as _, HasNeither as _, HasZero as _};
    pub use crate::graph::generated::lookup::*;
    pub use crate::migrate::convert::{
        Fallible as _, Infallible as _, IsFinished as _, IsLoadOnly as _, IsMarked as _, IsOpaque as _,
        IsSaveable as _, IsStorable as _, IsUnmarked as _, ReadMarked as _, ReadPlain as _,
    };
    pub use crate::poly::generated::lookup::*;
}
