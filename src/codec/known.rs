//! Opening a struct or a variant in binary, for generated code to read, if it has only today's fields in their order.

use super::structs::holes;
use super::{Fields, Holes, Style, Tagging, Terms, Variants};
use crate::binary::{Plan, tag};
use crate::read::Reader;

/// Opens a struct or a variant if it is known to hold today's fields in order, and gives those that it
/// lacks. If not, the caller must put back the reader's place and depth.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn try_fields(reader: &mut Reader<'_, '_>, fields: &Fields, style: Style) -> Option<Holes> {
    let holes = match style {
        Style::Struct => reader.try_record(fields.address())?,
        Style::Tuple => {
            tag::ARRAYS.tag(fields.fields.len()).filter(|&tag| reader.input.eat(tag)).map(|_| Holes::NONE)?
        }
        Style::Newtype | Style::Transparent => return Some(Holes::NONE),
        Style::Unit => return reader.input.eat(tag::NULL).then_some(Holes::NONE),
    };
    reader.depth.enter().ok().map(|()| holes)
}

/// The same for an enum whose variants all have a tag. Gives the variant too.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn try_variant(reader: &mut Reader<'_, '_>, variants: &Variants) -> Option<(usize, Holes)> {
    match reader.try_known_variant(variants.address()) {
        Some(index) => Some((index, Holes::NONE)),
        None => try_other_variant(reader, variants),
    }
}

#[inline(never)]
fn try_other_variant(reader: &mut Reader<'_, '_>, variants: &Variants) -> Option<(usize, Holes)> {
    let before = (reader.input.rest, reader.depth);
    let (index, holes) = match variants.tagging {
        Tagging::External => try_external(reader, variants)?,
        Tagging::Internal(tag) => try_internal(reader, variants, tag)?,
        Tagging::Adjacent(keys) => try_adjacent(reader, variants, keys)?,
    };
    if holes == Holes::NONE {
        reader.note_variant(before, variants.address(), index);
    }
    Some((index, holes))
}

fn try_external(reader: &mut Reader<'_, '_>, variants: &Variants) -> Option<(usize, Holes)> {
    let (name, has_payload) = reader.try_variant(variants.names)?;
    let index = *variants.places.get(name)?;
    let fields = variants.variants.get(index)?;
    if !has_payload {
        return (fields.style == Style::Unit).then_some((index, Holes::NONE));
    }
    reader.depth.enter().ok()?;
    Some((index, try_fields(reader, fields, fields.style)?))
}

fn try_internal(reader: &mut Reader<'_, '_>, variants: &Variants, tag: &str) -> Option<(usize, Holes)> {
    let (index, plan) = try_tagged_record(reader, variants, tag, Fields::find)?;
    let fields = &variants.variants[index];
    // Other payloads share the object, and so must be shown a view of it.
    if !matches!(fields.style, Style::Struct | Style::Unit) || fields.flattens {
        return None;
    }
    Some((index, holes(&plan[1..], fields, &Terms::CURRENT)?))
}

fn try_adjacent(
    reader: &mut Reader<'_, '_>,
    variants: &Variants,
    [tag, content]: &[&str; 2],
) -> Option<(usize, Holes)> {
    let (index, plan) = try_tagged_record(reader, variants, tag, |_, key, _| (key == *content).then_some(0))?;
    let fields = &variants.variants[index];
    match plan[1..] {
        [] if fields.style == Style::Unit => Some((index, Holes::NONE)),
        [0] => Some((index, try_fields(reader, fields, fields.style)?)),
        _ => None,
    }
}

/// Enters a record whose first field is the `tag`, and takes that. Gives the place of the variant, and a plan in which
/// `find` has placed the other keys.
fn try_tagged_record(
    reader: &mut Reader<'_, '_>,
    variants: &Variants,
    tag: &str,
    find: impl Fn(&Fields, &str, usize) -> Option<usize>,
) -> Option<(usize, Plan)> {
    /// In the key of a plan, where other plans have a version.
    const TAGGED: usize = usize::MAX;

    let (_, mut behind) = reader.peek_numbered(tag::RECORDS).filter(|_| !reader.load.is_cutting())?;
    let name = behind.string().ok()??;
    let index = variants.place_of(name)?;
    let fields = &variants.variants[index];
    let place = |(at, key): (usize, &&str)| match at.checked_sub(1) {
        Some(likely) => find(fields, key, likely),
        None => (*key == tag).then_some(0),
    };
    let (_, plan) =
        reader.plan((fields.address(), TAGGED), &|keys| keys.iter().enumerate().map(place).collect())?;
    reader.input = behind;
    (plan.first() == Some(&0) && reader.depth.enter().is_ok()).then_some((index, plan))
}
