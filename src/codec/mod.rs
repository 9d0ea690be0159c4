//! What the code that the macro generates is made of: shapes for its fields, tables of its names, and the
//! code that reads by those tables.
//!
//! Nothing here knows of versions. [`migrate`](crate::migrate) settles those, and then asks for the body.

mod body;
mod direct;
mod edited;
mod enums;
mod guest;
mod in_order;
mod kind;
mod known;
mod live;
mod maps;
mod packed;
mod rows;
mod scalars;
mod shape;
mod slot;
mod spelled;
mod structs;
mod terms;

use std::any::TypeId;

pub use body::{Body, Field, Fields, Need, Style, Tagging, Variants};
pub use direct::{Decode, Direct, Encode, Native};
pub(crate) use direct::{get_option, open_array};
pub(crate) use edited::Edited;
pub use guest::Guest;
pub(crate) use guest::{MarkerKeys, try_guest, try_host};
pub use in_order::{FieldSource, declined, holds_variant};
pub(crate) use in_order::{OpenBody, Positional, Scalars, Shaped};
pub use kind::{Kind, kind_of, unknown_kind};
pub(crate) use known::{try_fields, try_variant};
pub(crate) use live::load_body;
pub(crate) use maps::next_entry;
pub use maps::{PlainEntries, StdMap};
pub(crate) use packed::PackedFields;
pub use packed::{PackedRow, packed_width};
pub use rows::put_in_row;
pub use shape::{Borrowing, Get, Plain, Put, as_guest, is_flat, put, put_field, try_put_flat};
pub use slot::{Fallback, HasDefault, HasNeither, HasZero, Holder, Input, Live, Of, Slot, Slots, unfilled};
pub(crate) use slot::{lift, store};
pub(crate) use spelled::InOrder;
pub(crate) use terms::{Renamed, Renames, Terms, contested_key};

pub use crate::binary::tables::Holes;
use crate::error::Result;
use crate::read::{Origin, Reader};

/// Builds the variant at a place, or a struct, out of an input.
pub(crate) type Build<'b, 'de> = &'b mut dyn FnMut(usize, &mut dyn Input<'de>) -> Result<()>;

/// Reads the body of a marked type, whose markers the reader has passed.
pub(crate) fn read_body<'de>(
    reader: &mut Reader<'_, 'de>,
    (body, type_id): (&'static Body, TypeId),
    terms: Terms<'_>,
    build: Build<'_, 'de>,
) -> Result<()> {
    match body {
        Body::Struct(fields) => build(0, &mut structs::Stored { reader, fields, terms, has_payload: true }),
        Body::Enum(variants) => {
            let is_transcoded = reader.document().origin != Origin::Stored;
            match is_transcoded.then(|| spelled::try_variant(reader, variants, terms, build)).flatten() {
                Some(outcome) => outcome,
                None => enums::Choice { variants, type_id, terms, build }.read(reader),
            }
        }
    }
}
