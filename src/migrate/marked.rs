//! What the macro implements for a marked type, and the little that is compiled for each such type.

use std::any::{Any, TypeId, type_name};
use std::marker::PhantomData;

use serde::de::MapAccess;
use serde::ser::SerializeTupleStruct;
use serde::{Deserializer, Serializer};

use super::claim::Subject;
use super::convert::{Argument, Old, Stage, Supply};
use super::load::Opening;
use super::{Marked, StepKind, TypeInfo, foreign, load};
use crate::codec::{
    Body, Decode, FieldSource, Guest, Holes, Input, Kind, OpenBody, Scalars, declined, store, unfilled,
};
use crate::custom;
use crate::error::Result;
use crate::event::VariantName;
use crate::limits::Depth;
use crate::markers::MARKED_ROW;
use crate::read::{
    Reader, Receive, ScalarType, is_cell, is_stream, looks_like_cell, looks_like_reader, looks_like_stream,
    with_reader_for,
};
use crate::session::{Session, raise_de};
use crate::stack::{SMALL_VALUE, with_stack_for};
use crate::value::Value;
use crate::write::{
    self, GuestRecord, Layout, Opened, Site, WriteFields, Writer, is_bare_row, is_first_row, no_row,
};

/// A failed step's cause, if it failed.
pub type Outcome<T> = Result<T, String>;

/// How to write the type. Code that is compiled only once takes it as a trait object.
pub trait SaveBody {
    /// Writes the value without its markers.
    fn save_body(&self, writer: &mut Writer) -> Result<()>;

    /// The value, unless the type has parameters.
    fn as_concrete(&self) -> Option<&dyn Any> {
        None
    }
}

/// The quicker ways to write some types.
pub trait SaveQuickly: Marked + SaveBody {
    /// Set if its body is nothing but a record with this layout, which the next two methods then write.
    const LAYOUT: Option<&'static Layout> = None;

    /// The bits of the fields that it leaves out.
    #[inline]
    fn skipped_fields(&self) -> u32 {
        0
    }

    fn save_fields(&self, _: &mut Writer, _: Opened, _skipped: u32) -> Result<()> {
        Ok(())
    }

    /// False if the type's fields show that it cannot be a row.
    const SAVES_ROWS: bool = false;

    /// Adds the fields to a row.
    fn save_row<R: SerializeTupleStruct>(&self, _: &mut R) -> Result<(), R::Error> {
        Ok(())
    }
}

/// How to build the type, and its steps by their index. Only where it `IS_LIVE` is there code for other
/// formats.
pub trait LoadBody<'de>: Marked + Decode<'de> {
    const BODY: &'static Body;

    /// How many fields it reads out of a row. 0 if they show that it is no row.
    const ROW_FIELDS: usize = 0;

    /// Whether a row can do without any of them.
    const HAS_HOLES: bool = false;

    /// How many bytes its fields but for the holes take in a row, if they are packed.
    #[inline]
    fn width_without(_: Holes) -> Option<usize> {
        None
    }

    /// Whether all its fields are spelled as numbers, booleans and strings, or options of those.
    const HAS_ONLY_SCALARS: bool;

    /// Builds the struct, or the variant at a place, out of fields that come in their order.
    fn read_in_order<S: FieldSource<'de>>(variant: usize, source: &mut S) -> Result<Self, S::Error>;

    fn build<const IS_LIVE: bool>(variant: usize, input: &mut dyn Input<'de>) -> Result<Self>;

    /// The index and the kind of the step that leads straight from `version` to today's, and so is the whole chain.
    #[inline]
    fn only_step(_version: u32) -> Option<(usize, StepKind)> {
        None
    }

    /// The value, if the type has steps and can be saved.
    fn saveable(&self) -> Option<&dyn SaveBody> {
        None
    }

    fn edit(_step: usize, _document: &mut Value) -> Outcome<()> {
        Ok(())
    }

    fn with(_step: usize, _slot: &mut Option<Self>) -> Outcome<()> {
        Ok(())
    }

    /// Whether a `with` step may look behind a link. Only a closure can show that it does not.
    fn may_follow_links(_step: usize) -> bool {
        true
    }

    fn convert<const IS_LIVE: bool>(_step: usize, _: &mut impl Supply<'de>) -> Result<Outcome<Stage<Self>>> {
        Err(unfilled())
    }
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn save<T: SaveQuickly>(value: &T, writer: &mut Writer) -> Result<()> {
    // All instances of a generic type have one stamp, so knowing that says nothing of this one.
    if const { T::IS_GENERIC } {
        custom::refuse_generic(writer.session(), typeid::of::<T>())?;
    }
    if let Some(layout) = const { T::LAYOUT } {
        let skipped = value.skipped_fields();
        let opened = writer.try_stamped_record(layout, skipped);
        return match opened.or_else(|| try_spelled_record(T::type_info(), writer, layout, skipped)) {
            Some(opened) => value.save_fields(writer, opened, skipped),
            None => save_other_record(T::type_info(), value, writer, layout, skipped),
        };
    }
    let stamp = &T::type_info().declared.stamp;
    if writer.try_stamp(stamp, Some(&T::type_info().site)) {
        if const { T::WRAPS } {
            return writer.after_stamp(true, |writer| value.save_body(writer));
        }
        return value.save_body(writer);
    }
    save_otherwise(T::type_info(), value, writer)
}

/// The body of a type that has this `layout`.
#[inline]
pub fn save_record<T: SaveQuickly>(value: &T, layout: &'static Layout, writer: &mut Writer) -> Result<()> {
    let skipped = value.skipped_fields();
    let opened = writer.known_record(layout, skipped)?;
    value.save_fields(writer, opened, skipped)
}

/// The value as a guest, if it is nothing but a record and has no custom serializer.
#[inline]
pub fn guest_record<'v, T: SaveQuickly>(value: &'v T, writer: &Writer) -> Option<GuestRecord<'v>> {
    let layout =
        const { T::LAYOUT }.filter(|_| !custom::is_overridden(writer.session(), typeid::of::<T>()))?;
    Some(GuestRecord {
        stamp: &T::type_info().declared.stamp,
        layout,
        skipped: value.skipped_fields(),
        value,
    })
}

impl<T: SaveQuickly> WriteFields for T {
    fn write_fields(&self, writer: &mut Writer, opened: Opened, skipped: u32) -> Result<()> {
        self.save_fields(writer, opened, skipped)
    }
}

/// A marked type's `Serialize`.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn serialize<T: SaveQuickly, S: Serializer>(value: &T, serializer: S) -> Result<S::Ok, S::Error> {
    if const { size_of::<S::Error>() == 0 } && is_bare_row::<S>() {
        return save_in_row(value, serializer);
    }
    write::serialize(serializer, |writer| save(value, writer))
}

/// Gives a marked value to the serializer of a row.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn save_in_row<T: SaveQuickly, S: Serializer>(value: &T, row: S) -> Result<S::Ok, S::Error> {
    if const { !T::SAVES_ROWS } || (is_first_row::<S>() && !may_be_in_row(T::type_info(), typeid::of::<T>()))
    {
        return no_row(row);
    }
    let mut fields = row.serialize_tuple_struct(MARKED_ROW, T::type_info().address())?;
    value.save_row(&mut fields)?;
    fields.end()
}

/// Tells the running save of a type in a run's first row. One with a custom serializer cannot be there.
fn may_be_in_row(info: &TypeInfo, type_id: TypeId) -> bool {
    let Some(session) = write::running() else { return true };
    let names = info.name().len() + info.declared.fields.iter().map(|field| field.name.len()).sum::<usize>();
    session.marked_row_names.update(|before| before + names);
    !custom::is_overridden(&session, type_id)
}

/// Opens a struct whose markers and names are spelled out: in JSON, or as the first of its type.
#[cold]
fn try_spelled_record(
    info: &'static TypeInfo,
    writer: &mut Writer,
    layout: &'static Layout,
    skipped: u32,
) -> Option<Opened> {
    let stamp = &info.declared.stamp;
    if custom::has_any(writer.session()) {
        None
    } else if writer.has_sink() {
        writer.try_printed_record(stamp)
    } else if skipped == 0 {
        writer.try_first_record(stamp, layout)
    } else {
        None
    }
}

#[inline(never)]
fn save_other_record(
    info: &'static TypeInfo,
    value: &dyn SaveBody,
    writer: &mut Writer,
    layout: &'static Layout,
    skipped: u32,
) -> Result<()> {
    if !writer.try_stamp(&info.declared.stamp, Some(&info.site)) {
        return save_otherwise(info, value, writer);
    }
    writer.learn_stamped_record(&info.site, layout, skipped);
    value.save_body(writer)
}

/// A type with a custom serializer never gets a stamp, so it always comes here.
fn save_otherwise(info: &'static TypeInfo, value: &dyn SaveBody, writer: &mut Writer) -> Result<()> {
    if custom::has_any(writer.session())
        && let Some(outcome) = value.as_concrete().and_then(|value| custom::write_override(value, writer))
    {
        return outcome;
    }
    writer.stamped(&info.declared.stamp, &|writer| value.save_body(writer))
}

/// Writes the body of an enum that has only names, and lets `Quick::variant` write later ones.
#[inline]
pub fn save_name<T: Marked>(writer: &mut Writer, names: &Site, variant: &VariantName) -> Result<()> {
    writer.unit_variant(variant, Some(names))?;
    writer.learn_joined((&T::type_info().site, 0), (names, variant.index));
    Ok(())
}

/// The error for a variant with `skip_serializing`.
#[cold]
pub fn skipped_variant(name: &str) -> crate::Error {
    crate::Error::data(format_args!("the enum variant {name} cannot be serialized"))
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn load<'de, T: LoadBody<'de>>(reader: &mut Reader<'_, 'de>) -> Result<T> {
    if const { size_of::<T>() > SMALL_VALUE } {
        return with_stack_for(size_of::<T>(), || load_here(reader));
    }
    load_here(reader)
}

/// The same for an enum that has only names.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn load_name<'de, T: LoadBody<'de>>(reader: &mut Reader<'_, 'de>) -> Result<T> {
    #[inline(never)]
    fn in_any_form<'de, T: LoadBody<'de>>(reader: &mut Reader<'_, 'de>) -> Result<T> {
        load_here(reader)
    }

    match T::try_decode(reader) {
        Some(name) => Ok(name),
        None => in_any_form(reader),
    }
}

/// Takes the next value if it is known to be one of today's names of such an enum, and gives the place of its variant.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn try_name<'de, T: LoadBody<'de>>(reader: &mut Reader<'_, 'de>) -> Option<usize> {
    let Opening::Variant(variants) = (const { Opening::of(T::BODY) }) else { return None };
    reader.try_stamped_name(T::type_info().address(), variants.address())
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn load_here<'de, T: LoadBody<'de>>(reader: &mut Reader<'_, 'de>) -> Result<T> {
    let outer = reader.depth;
    match try_open::<T>(reader) {
        Some((variant, holes)) => {
            T::read_in_order(variant, &mut OpenBody { reader: Restore(reader, outer).0, holes })
        }
        None => load_otherwise(reader),
    }
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn try_open<'de, T: LoadBody<'de>>(reader: &mut Reader<'_, 'de>) -> Option<(usize, Holes)> {
    load::try_in_order(reader, T::type_info(), const { (Opening::of(T::BODY), T::WRAPS) }, typeid::of::<T>)
}

/// Restores the depth when dropped. Doing so in any other way would cost a copy of the value read.
struct Restore<'r, 'a, 'de>(&'r mut Reader<'a, 'de>, Depth);

impl Drop for Restore<'_, '_, '_> {
    #[inline]
    fn drop(&mut self) {
        self.0.depth = self.1;
    }
}

#[inline(never)]
fn load_otherwise<'de, T: LoadBody<'de>>(reader: &mut Reader<'_, 'de>) -> Result<T> {
    let mut making = Making::<T, false>(None);
    match (load::read(reader, &mut making), making.0) {
        (Ok(()), Some(value)) => Ok(value),
        (outcome, _) => Err(outcome.err().unwrap_or_else(unfilled)),
    }
}

/// The kind of a marked struct with named fields.
pub const fn kind_of_struct<'de, T: LoadBody<'de>>() -> Kind {
    fn markers<T: Marked>(session: &Session) -> Option<(&'static str, u32)> {
        let info = T::type_info();
        (!custom::is_overridden(session, typeid::of::<T>())).then(|| (info.name(), info.version()))
    }

    match T::BODY {
        Body::Struct(fields) => Kind::Struct(Guest { fields, markers: markers::<T> }),
        Body::Enum(_) => Kind::Unknown,
    }
}

/// A marked type's `Deserialize`.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn deserialize<'de, T: LoadBody<'de>, D: Deserializer<'de>>(deserializer: D) -> Result<T, D::Error> {
    if const { looks_like_cell::<D>() } && is_cell::<D>() {
        return super::rows::load(deserializer);
    }
    // The compiler walks all that a branch names, even behind `if const`. Of this choice it walks only the result.
    let read: fn(D) -> Result<T, D::Error> = const {
        if looks_like_stream::<D>() {
            from_stream
        } else if looks_like_reader::<D>() || looks_like_cell::<D>() {
            from_reader
        } else {
            from_other_format
        }
    };
    read(deserializer)
}

#[inline]
fn from_stream<'de, T: LoadBody<'de>, D: Deserializer<'de>>(deserializer: D) -> Result<T, D::Error> {
    if is_stream::<D>() { super::streamed::load(deserializer) } else { from_reader(deserializer) }
}

#[inline]
fn from_reader<'de, T: LoadBody<'de>, D: Deserializer<'de>>(deserializer: D) -> Result<T, D::Error> {
    with_reader_for(deserializer, Receiving(PhantomData))
}

#[inline]
fn from_other_format<'de, T: LoadBody<'de>, D: Deserializer<'de>>(deserializer: D) -> Result<T, D::Error> {
    #[cfg(feature = "guard")]
    if crate::guard::is_tracing() && !crate::filler::is_filler::<D>() {
        return Err(crate::guard::Traced::marked::<T>().report(deserializer));
    }
    let mut making = Making::<T, true>(None);
    foreign::read(deserializer, &mut making)?;
    making.0.ok_or_else(|| raise_de(unfilled()))
}

struct Receiving<T>(PhantomData<T>);

impl<'de, T: LoadBody<'de>> Receive<'de> for Receiving<T> {
    type Value = T;
    type Opened = (usize, Holes);

    const SCALAR_TYPE: Option<fn() -> usize> = if T::HAS_ONLY_SCALARS && size_of::<T>() <= SMALL_VALUE {
        Some(|| T::type_info().address())
    } else {
        None
    };

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn read_scalars<A: MapAccess<'de>>(mut fields: A) -> Result<T, A::Error> {
        // As in `deserialize`, this keeps the compiler from walking the fields of any other type.
        let read: fn(usize, &mut Scalars<A>) -> Result<T, A::Error> =
            const { if T::HAS_ONLY_SCALARS { T::read_in_order } else { |_, _| Err(declined()) } };
        let variant = fields.next_key()?.ok_or_else(declined)?;
        read(variant, &mut Scalars(fields))
    }

    #[inline]
    fn is_kept(reader: &Reader<'_, '_>) -> bool {
        reader.is_read_for_pointer::<T>()
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn try_open(&self, reader: &mut Reader<'_, 'de>) -> Option<Self::Opened> {
        if const { size_of::<T>() > SMALL_VALUE } {
            return None;
        }
        let before = reader.input.rest;
        let (variant, holes) = try_open::<T>(reader)?;
        if const { T::HAS_ONLY_SCALARS } {
            let (table, is_enum) = match T::BODY {
                Body::Struct(fields) => (fields.address(), false),
                Body::Enum(variants) => (variants.address(), true),
            };
            reader.note_scalar_type(before, ScalarType { owner: T::type_info().address(), table, is_enum });
        }
        Some((variant, holes))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn read_opened((variant, holes): Self::Opened, reader: &mut Reader<'_, 'de>) -> Result<T> {
        T::read_in_order(variant, &mut OpenBody { reader, holes })
    }

    #[inline]
    fn read(self, reader: &mut Reader<'_, 'de>) -> Result<T> {
        T::decode(reader)
    }
}

/// A marked type and the place for one value of it, for code that is compiled only once.
pub(super) trait Target<'de> {
    fn subject(&self) -> Subject;

    fn build(&mut self, variant: usize, input: &mut dyn Input<'de>) -> Result<()>;

    /// The place as an `Option<T>`, unless the type has parameters.
    fn as_any(&mut self) -> Option<&mut dyn Any>;

    /// Fails for a type that declares no step, which thus has no code for them.
    fn steps(&mut self) -> Result<&mut dyn DeclaredSteps<'de>>;
}

/// The steps of a [`Target`]'s type, by their index.
pub(super) trait DeclaredSteps<'de> {
    /// Reads an old struct that has been opened, and has all its fields in order.
    fn read_in_order(&mut self, holes: Holes, reader: &mut Reader<'_, 'de>) -> Result<()>;

    /// The value that has been read, if its type can be saved.
    fn saveable(&self) -> Option<&dyn SaveBody>;

    fn edit(&self, step: usize, document: &mut Value) -> Outcome<()>;

    fn with(&mut self, step: usize) -> Outcome<()>;

    fn may_follow_links(&self, step: usize) -> bool;

    /// Gives what the step returned, unless that is today's type.
    fn convert(&mut self, step: usize, argument: &mut Argument<'_, '_, 'de>) -> Result<Outcome<Option<Old>>>;
}

pub(super) struct Making<T, const IS_LIVE: bool>(pub Option<T>);

impl<'de, T: LoadBody<'de>, const IS_LIVE: bool> Target<'de> for Making<T, IS_LIVE> {
    fn subject(&self) -> Subject {
        Subject {
            info: T::type_info(),
            body: T::BODY,
            type_id: typeid::of::<T>(),
            type_name: type_name::<T>(),
        }
    }

    fn build(&mut self, variant: usize, input: &mut dyn Input<'de>) -> Result<()> {
        store!(self.0, T::build::<IS_LIVE>(variant, input))
    }

    fn as_any(&mut self) -> Option<&mut dyn Any> {
        T::slot_as_any(&mut self.0)
    }

    fn steps(&mut self) -> Result<&mut dyn DeclaredSteps<'de>> {
        if const { T::HAS_STEPS } { Ok(self) } else { Err(unfilled()) }
    }
}

impl<'de, T: LoadBody<'de>, const IS_LIVE: bool> DeclaredSteps<'de> for Making<T, IS_LIVE> {
    fn read_in_order(&mut self, holes: Holes, reader: &mut Reader<'_, 'de>) -> Result<()> {
        if const { T::MENDS } {
            self.0 = Some(T::read_in_order(0, &mut OpenBody { reader, holes })?);
        }
        Ok(())
    }

    fn saveable(&self) -> Option<&dyn SaveBody> {
        self.0.as_ref()?.saveable()
    }

    fn edit(&self, step: usize, document: &mut Value) -> Outcome<()> {
        T::edit(step, document)
    }

    fn with(&mut self, step: usize) -> Outcome<()> {
        T::with(step, &mut self.0)
    }

    fn may_follow_links(&self, step: usize) -> bool {
        T::may_follow_links(step)
    }

    fn convert(&mut self, step: usize, argument: &mut Argument<'_, '_, 'de>) -> Result<Outcome<Option<Old>>> {
        if const { !T::CONVERTS } {
            return Err(unfilled());
        }
        Ok(match T::convert::<IS_LIVE>(step, argument)? {
            Ok(Stage::Today(value)) => {
                self.0 = Some(value);
                Ok(None)
            }
            Ok(Stage::Old(old)) => Ok(Some(old)),
            Err(cause) => Err(cause),
        })
    }
}
