//! What the code that the macro generates is made of: shapes for its fields, tables of its names, and the
//! code that reads by those tables.
//!
//! Nothing here knows of versions. [`migrate`](crate::migrate) settles those, and then asks for the body.

mod body;
mod direct;
mod edited;
mod enums;
mod live;
mod rows;
mod shape;
mod slot;
mod spelled;
mod structs;
mod terms;

use std::any::TypeId;

pub use body::{Body, Field, Fields, Need, Style, Tagging, Variants};
pub(crate) use direct::get_option;
pub use direct::{Decode, Direct, Encode, Native};
pub(crate) use edited::Edited;
pub(crate) use live::load_body;
pub(crate) use rows::RowVisitor;
pub use rows::{LoadRow, get_from_row, put_in_row};
pub use shape::{Borrowing, Get, Plain, Put, put};
pub(crate) use slot::lift;
pub use slot::{Fallback, HasDefault, HasNeither, HasZero, Holder, Input, Live, Of, Slot, Slots, unfilled};
pub(crate) use spelled::{has_just, read_just};
pub(crate) use terms::{Renamed, Renames, Terms};

use crate::binary::tag;
use crate::error::Result;
use crate::read::Reader;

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
        Body::Enum(variants) => enums::Choice { variants, type_id, terms, build }.read(reader),
    }
}

/// Reads the field at `index` of a body that `try_in_order` has opened.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn get_field<'de, T, M: Get<'de, T>>(
    _: M,
    reader: &mut Reader<'_, 'de>,
    fields: &Fields,
    index: usize,
) -> Result<T> {
    let rest = reader.input.rest;
    match M::get(reader) {
        Ok(value) => Ok(value),
        Err(error) => Err(fields.locate(error, reader, rest, index)),
    }
}

/// Opens a body if it is known to hold just today's fields, in order, and gives its variant. If not, the
/// reader may have moved.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn try_in_order(reader: &mut Reader<'_, '_>, body: &Body) -> Option<usize> {
    match body {
        Body::Struct(fields) => try_fields(reader, fields).then_some(0),
        Body::Enum(variants) => try_variant(reader, variants),
    }
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn try_fields(reader: &mut Reader<'_, '_>, fields: &Fields) -> bool {
    match fields.style {
        Style::Struct => reader.try_record(fields.address()) && reader.depth.enter().is_ok(),
        Style::Tuple => {
            tag::ARRAYS.tag(fields.fields.len()).is_some_and(|tag| reader.input.eat(tag))
                && reader.depth.enter().is_ok()
        }
        Style::Newtype | Style::Transparent => true,
        Style::Unit => reader.input.eat(tag::NULL),
    }
}

fn try_variant(reader: &mut Reader<'_, '_>, variants: &Variants) -> Option<usize> {
    if !matches!(variants.tagging, Tagging::External) || variants.has_untagged() {
        return None;
    }
    let (name, has_payload) = reader.try_variant(variants.names)?;
    let index = variants.places[name];
    let fields = &variants.variants[index];
    let is_open = match has_payload {
        true => reader.depth.enter().is_ok() && try_fields(reader, fields),
        false => fields.style == Style::Unit,
    };
    is_open.then_some(index)
}
