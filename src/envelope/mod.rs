//! Markers such as `$id` and `$version`: writing and stripping them over any serde format.

mod foreign;
mod header;
mod identify;
mod keys;
mod probe;
pub(crate) mod protocol;
mod read;
mod strip;
mod write;

pub(crate) use foreign::{Attempt, Stream, read_foreign};
pub(crate) use header::{Header, Id, Want};
pub(crate) use identify::{
    is_binary, is_derived, is_erased, is_flattened, is_flattening, is_foreign_only, is_key, is_missing_field,
    is_ours, is_type, shares_object, skip_if_foreign_only,
};
pub(crate) use keys::{KeyPlan, Marker, Reserved, VersionKeys, is_literal, is_numeric_id};
pub(crate) use probe::{Kind, answer_probe, is_probe, number_bits, probe, probe_as_is, text_of};
pub(crate) use read::{Layer, Peeked, Resume, Unwrap, enter, follow, may_look_ahead, peek, resume_from};
pub(crate) use strip::{DOTNET_HINT, Plain, Strip};
pub(crate) use write::{Kept, Omit, Stamp, write_inline, write_pointer, write_reference, write_wrapped};
