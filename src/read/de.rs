//! The reader as a serde deserializer, for the types that are not marked.

use std::any::type_name;
use std::cell::OnceCell;
use std::mem::ManuallyDrop;

use serde::de::{self, Expected, Visitor};

use super::any::show_any;
use super::fields::{Outside, visit_fields};
use super::handover::{HANDOVER, is_list_of_pointers};
use super::items::VisitedItems;
use super::json_types::raw_json;
use super::map_entries::MapEntries;
use super::number_lists::{try_number_list, try_point_list};
use super::open_scalars::OpenScalars;
use super::optional::Optional;
use super::scalar::Hint;
use super::variant::Variant;
use super::{Branch, Elements, MARKER_FIELDS, Reader, Wants};
use crate::binary::{Input, Token, tag};
use crate::error::{Error, Result};
use crate::identify::{is_serdes_vec_visitor, may_be_derived, takes_all};
use crate::limits::Depth;
use crate::markers::RAW_JSON;

type Names = &'static [&'static str];

/// The reader's next value. If the user's code drops it unread, the value is passed, so that it is not taken for the
/// one behind it. Each request therefore begins by disarming the drop. No method can do that, since the reader cannot be
/// moved out.
pub(crate) struct Source<'r, 'a, 'de>(pub(super) &'r mut Reader<'a, 'de>);

impl Drop for Source<'_, '_, '_> {
    #[inline]
    fn drop(&mut self) {
        self.0.pass_again(self.0.input.rest);
    }
}

/// Whether a collection with this name may order or hash its elements.
#[inline]
pub(crate) fn may_be_keyed(collection: &str) -> bool {
    !(collection.starts_with("alloc::vec::Vec<")
        || collection.starts_with("alloc::boxed::Box<[")
        || collection.starts_with("alloc::collections::vec_deque::")
        || collection.starts_with("alloc::collections::linked_list::")
        || collection.starts_with("smallvec::SmallVec<")
        || collection.starts_with("arrayvec::arrayvec::ArrayVec<"))
}

/// Whether the type with this name would silently keep one of two entries with the same key.
#[inline]
pub(super) fn drops_duplicates(map: &str) -> bool {
    has_own_order(map) || map.starts_with("indexmap::map::")
}

/// Whether the map with this name is known to forget the order in which its entries were added.
#[inline]
pub(crate) fn has_own_order(map: &str) -> bool {
    let modules = ["std::collections::hash::map::", "alloc::collections::btree::map::", "hashbrown::map::"];
    modules.iter().any(|module| map.starts_with(module))
}

impl<'a, 'de> Reader<'a, 'de> {
    /// Opens the next value as a map of the type with this name, and requires that `read` takes all of it.
    pub(crate) fn read_map(
        &mut self,
        map: &'static str,
        read: &mut dyn FnMut(&mut MapEntries<'_, '_, 'de>) -> Result<()>,
    ) -> Result<()> {
        let mut open = |reader: &mut Reader<'_, 'de>| {
            let mut entries = MapEntries::unopened(reader, false);
            entries.open(map, &"a map")?;
            read(&mut entries)?;
            entries.entries.end()
        };
        if let [tag::MAP, 0, rest @ ..] = self.input.rest
            && self.depth.has_room(1)
        {
            self.input.rest = rest;
            return Ok(());
        }
        if self.is_at_plain_object() {
            return open(self);
        }
        let key = OnceCell::new();
        open(&mut *self.plain(Wants::Map, &key)?)
    }

    /// Whether the next value is an object that can be seen at a glance to have no envelope.
    #[inline]
    pub(super) fn is_at_plain_object(&self) -> bool {
        match *self.input.rest {
            [tag::START_OBJECT, tag::PROPERTY_NAME, 1..0x80, first, ..] => first != b'$',
            _ => self.is_at_other_plain_object(),
        }
    }

    #[inline(never)]
    fn is_at_other_plain_object(&self) -> bool {
        match *self.input.rest {
            [tag::START_OBJECT, ref rest @ ..] => Input { rest, ..self.input }.is_at_plain_key(),
            [tag::SIZED_OBJECT, ..] | [tag::MAP, 0, ..] => true,
            [tag::MAP, ..0x80, ref rest @ ..] if Input { rest, ..self.input }.is_at_plain_key() => true,
            [tag::MAP, ..] => !self.may_have_markers(false),
            [tag, ..] if tag::RECORDS.number(tag).is_some() => self.is_at_unmarked_object(),
            _ => false,
        }
    }

    /// Whether the next value is a `Some` as JSON and the token writer spell it.
    #[inline]
    pub(super) fn is_at_named_some(&self) -> bool {
        let key = match self.input.rest {
            [tag::START_OBJECT, key @ ..] | [tag::SIZED_ENVELOPE, _, _, _, _, key @ ..] => key,
            _ => return false,
        };
        matches!(key, [_, 5, b'$', b's', b'o', b'm', b'e', ..]) && !self.document.has_bare_keys
    }
}

#[inline]
pub(super) fn visit_items<'de, V: Visitor<'de>>(
    reader: &mut Reader<'_, 'de>,
    len: Option<usize>,
    fields: Names,
    visitor: V,
) -> Result<V::Value> {
    let items = &mut VisitedItems::enter(reader, len, fields)?.items;
    if takes_all::<V>() {
        return visitor.visit_seq(items);
    }
    let value = visitor.visit_seq(&mut *items)?;
    items.end().map(|()| value)
}

/// Reads a map of the type with this name, or a plain struct that `flattens` some of its fields.
fn visit_entries<'de, V: Visitor<'de>>(
    reader: &mut Reader<'_, 'de>,
    flattens: bool,
    map: &'static str,
    visitor: V,
) -> Result<V::Value> {
    let mut entries = MapEntries::unopened(reader, flattens);
    entries.open(map, &visitor)?;
    entries.visit(visitor)
}

/// Reads a sequence whose tag was not plainly that of an array. A tuple has a `len`.
#[inline(never)]
fn other_sequence<'de, V: Visitor<'de>>(
    reader: &mut Reader<'_, 'de>,
    len: Option<usize>,
    visitor: V,
) -> Result<V::Value> {
    reader.whole(|reader| {
        let key = OnceCell::new();
        let mut branch = reader.plain(Wants::Other, &key)?;
        match branch.elements(len, &visitor)? {
            Elements::Tagged(len) => visit_items(&mut branch, len, &[], visitor),
            run => branch.visit_run(run, visitor),
        }
    })
}

/// Reads a plain struct that may have markers, or be stored as an array.
#[cold]
pub(super) fn enveloped_struct<'de, V: Visitor<'de>>(
    reader: &mut Reader<'_, 'de>,
    name: &'static str,
    fields: Names,
    visitor: V,
) -> Result<V::Value> {
    reader.whole(|reader| {
        let key = OnceCell::new();
        let mut branch = reader.struct_branch(fields, &key)?;
        match branch.struct_len(fields.len(), &visitor)? {
            Some(len) => visit_items(&mut branch, len, fields, visitor),
            None => visit_fields(&mut branch, name, fields, Outside::Passed, visitor),
        }
    })
}

impl<'a, 'de> Reader<'a, 'de> {
    fn struct_branch<'h>(
        &mut self,
        fields: Names,
        key: &'h OnceCell<std::rc::Rc<super::Document>>,
    ) -> Result<Branch<'_, 'a, 'h, 'de>>
    where
        'a: 'h,
    {
        if !std::ptr::eq(fields, &MARKER_FIELDS) {
            return self.plain(Wants::Names(fields), key);
        }
        // A marked type is asking through an adapter, and must see its markers.
        let mut branch = self.branch();
        branch.unquote(key, |_| true)?;
        Ok(branch)
    }

    /// If a struct is stored as an array, opens that and gives its length.
    fn struct_len(&mut self, fields: usize, expected: &dyn Expected) -> Result<Option<Option<usize>>> {
        if !self.is_blank() && !self.is_at_array() {
            return Ok(None);
        }
        match self.elements(Some(fields), expected)? {
            Elements::Tagged(len) => Ok(Some(len)),
            Elements::Run(..) | Elements::Rows(_) => {
                Err(de::Error::invalid_type(de::Unexpected::Seq, expected))
            }
        }
    }
}

#[inline(never)]
fn hand_over_out_of_line<'de, V: Visitor<'de>>(reader: &mut Reader<'_, 'de>, visitor: V) -> Result<V::Value> {
    reader.hand_over(visitor)
}

#[inline(never)]
fn other_option<'de, V: Visitor<'de>>(reader: &mut Reader<'_, 'de>, visitor: V) -> Result<V::Value> {
    let key = OnceCell::new();
    match reader.optional(&key)? {
        Optional::None => visitor.visit_none(),
        Optional::Some(mut branch) => visitor.visit_some(branch.source()),
    }
}

macro_rules! integers {
    ($($method:ident: $tag:ident $type:ty => $visit:ident,)*) => {$(
        #[inline]
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            let reader = &mut *ManuallyDrop::new(self).0;
            match reader.input.payload_of(tag::$tag) {
                Some(bytes) => visitor.$visit(<$type>::from_le_bytes(*bytes)),
                None => other_integer(reader, visitor),
            }
        }
    )*};
}

#[inline(never)]
fn other_integer<'de, V: Visitor<'de>>(reader: &mut Reader<'_, 'de>, visitor: V) -> Result<V::Value> {
    match reader.input.narrowed() {
        Some(number @ 0..) => visitor.visit_u64(number as u64),
        Some(number) => visitor.visit_i64(number),
        None => other_scalar(reader, Hint::Integer, visitor),
    }
}

#[inline(never)]
fn other_scalar<'de, V: Visitor<'de>>(
    reader: &mut Reader<'_, 'de>,
    hint: Hint,
    visitor: V,
) -> Result<V::Value> {
    reader.whole(|reader| reader.scalar(hint, &visitor))?.visit(visitor)
}

impl<'de> de::Deserializer<'de> for Source<'_, '_, 'de> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let reader = &mut *ManuallyDrop::new(self).0;
        show_any(reader, visitor)
    }

    integers! {
        deserialize_u8: U8 u8 => visit_u8, deserialize_u16: U16 u16 => visit_u16,
        deserialize_u32: U32 u32 => visit_u32, deserialize_u64: U64 u64 => visit_u64,
        deserialize_i8: I8 i8 => visit_i8, deserialize_i16: I16 i16 => visit_i16,
        deserialize_i32: I32 i32 => visit_i32, deserialize_i64: I64 i64 => visit_i64,
        deserialize_u128: U128 u128 => visit_u128, deserialize_i128: I128 i128 => visit_i128,
    }

    #[inline]
    fn deserialize_f32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let reader = &mut *ManuallyDrop::new(self).0;
        let whole = reader.input.payload_of(tag::F32).map(|bytes| f32::from_le_bytes(*bytes));
        match whole.or_else(|| reader.input.short_float()) {
            Some(number) => visitor.visit_f32(number),
            None => other_scalar(reader, Hint::F32, visitor),
        }
    }

    #[inline]
    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let reader = &mut *ManuallyDrop::new(self).0;
        match reader.input.payload_of(tag::F64) {
            Some(bytes) => visitor.visit_f64(f64::from_le_bytes(*bytes)),
            None => other_scalar(reader, Hint::F64, visitor),
        }
    }

    #[inline]
    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let reader = &mut *ManuallyDrop::new(self).0;
        match reader.input.flag() {
            Some(flag) => visitor.visit_bool(flag),
            None => other_scalar(reader, Hint::Bool, visitor),
        }
    }

    #[inline]
    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let reader = &mut *ManuallyDrop::new(self).0;
        match reader.lent_string() {
            Some(text) => visitor.visit_borrowed_str(text),
            None => other_scalar(reader, Hint::Str, visitor),
        }
    }

    #[inline]
    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let reader = &mut *ManuallyDrop::new(self).0;
        match reader.owned_string() {
            Some(text) => visitor.visit_string(text),
            None => other_scalar(reader, Hint::String, visitor),
        }
    }

    fn deserialize_identifier<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let reader = &mut *ManuallyDrop::new(self).0;
        match reader.discriminator() {
            Some(name) => reader.skip().and_then(|()| visitor.visit_str(&name)),
            None => reader.source().deserialize_str(visitor),
        }
    }

    fn deserialize_char<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let reader = &mut *ManuallyDrop::new(self).0;
        other_scalar(reader, Hint::Char, visitor)
    }

    fn deserialize_bytes<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let reader = &mut *ManuallyDrop::new(self).0;
        let key = OnceCell::new();
        let mut branch = reader.plain(Wants::Other, &key)?;
        // So that adding `serde_bytes` to a `Vec<u8>` needs no migration, even to borrow it.
        match branch.input.peek_token() {
            Ok(Token::Array(Some(0))) => branch.skip().and_then(|()| visitor.visit_borrowed_bytes(&[])),
            Ok(Token::Run(tag::U8, _) | Token::Bytes(_)) => other_scalar(&mut branch, Hint::Bytes, visitor),
            _ if branch.is_at_array() => other_sequence(&mut branch, None, visitor),
            _ => other_scalar(&mut branch, Hint::Bytes, visitor),
        }
    }

    fn deserialize_byte_buf<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_bytes(visitor)
    }

    #[inline]
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let reader = &mut *ManuallyDrop::new(self).0;
        if reader.input.eat(tag::NULL) {
            return visitor.visit_none();
        }
        if !reader.is_at_plain_some() {
            return other_option(reader, visitor);
        }
        visitor.visit_some(reader.inside(Depth::enter_option)?.reader.source())
    }

    #[inline]
    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let reader = &mut *ManuallyDrop::new(self).0;
        if reader.is_at_unit() { visitor.visit_unit() } else { other_scalar(reader, Hint::Unit, visitor) }
    }

    #[inline]
    fn deserialize_unit_struct<V: Visitor<'de>>(self, name: &'static str, visitor: V) -> Result<V::Value> {
        let reader = &mut *ManuallyDrop::new(self).0;
        if name == HANDOVER {
            return reader.hand_over(visitor);
        }
        reader.unit_struct()?;
        visitor.visit_unit()
    }

    #[inline]
    fn deserialize_newtype_struct<V: Visitor<'de>>(self, name: &'static str, visitor: V) -> Result<V::Value> {
        let reader = &mut *ManuallyDrop::new(self).0;
        if name == RAW_JSON {
            return raw_json(reader, visitor);
        } else if reader.input.rest.is_empty() && reader.is_missing() {
            reader.skip()?;
        }
        visitor.visit_newtype_struct(reader.source())
    }

    #[inline]
    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let reader = &mut *ManuallyDrop::new(self).0;
        let inside = reader.inside(|depth| {
            if may_be_keyed(type_name::<V::Value>()) {
                depth.set_keyed(true);
            }
            Ok(())
        })?;
        let reader = &mut *inside.reader;
        let len = match reader.try_array() {
            Some(len) => Some(len),
            None if !reader.is_at_array() => return other_sequence(reader, None, visitor),
            None => match reader.elements(None, &visitor)? {
                Elements::Tagged(len) => len,
                run @ Elements::Run(element, bytes) => {
                    return match try_number_list::<V>(element, bytes) {
                        Some(list) => { reader.depth }.enter().map(|()| list),
                        None => reader.visit_run(run, visitor),
                    };
                }
                run @ Elements::Rows(rows) => {
                    let points =
                        if is_serdes_vec_visitor::<V>() { try_point_list(reader, rows) } else { None };
                    return match points {
                        Some(points) => Ok(points),
                        None => reader.visit_run(run, visitor),
                    };
                }
            },
        };
        if is_list_of_pointers::<V>() {
            return reader.return_together(|reader| visit_items(reader, len, &[], visitor));
        }
        visit_items(reader, len, &[], visitor)
    }

    #[inline]
    fn deserialize_tuple<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value> {
        let reader = &mut *ManuallyDrop::new(self).0;
        if !tag::ARRAYS.tag(len).is_some_and(|tag| reader.input.eat(tag)) {
            return other_sequence(reader, Some(len), visitor);
        }
        visit_items(reader, Some(len), &[], visitor)
    }

    #[inline]
    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        len: usize,
        visitor: V,
    ) -> Result<V::Value> {
        let reader = &mut *ManuallyDrop::new(self).0;
        if name != HANDOVER {
            return reader.source().deserialize_tuple(len, visitor);
        }
        // A marked type of scalars gives its address as the length.
        let owner = len;
        match OpenScalars::open(reader, owner) {
            Ok(scalars) => visitor.visit_map(scalars),
            Err(reader) => hand_over_out_of_line(reader, visitor),
        }
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let reader = &mut *ManuallyDrop::new(self).0;
        let (flattens, map) = (may_be_derived(type_name::<V>()), type_name::<V::Value>());
        reader.whole(|reader| {
            if reader.is_at_plain_object() {
                return visit_entries(reader, flattens, map, visitor);
            }
            let key = OnceCell::new();
            let mut branch = reader.plain(if flattens { Wants::Flattened } else { Wants::Map }, &key)?;
            visit_entries(&mut branch, flattens, map, visitor)
        })
    }

    #[inline]
    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        fields: Names,
        visitor: V,
    ) -> Result<V::Value> {
        let reader = &mut *ManuallyDrop::new(self).0;
        if !reader.try_positional(typeid::of::<V>()) {
            return visit_fields(reader, name, fields, Outside::Unknown, visitor);
        }
        // Only a derived visitor reads by position, and it takes every field.
        visitor.visit_seq(&mut VisitedItems::enter(reader, Some(fields.len()), fields)?.items)
    }

    #[inline]
    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: Names,
        visitor: V,
    ) -> Result<V::Value> {
        let reader = &mut *ManuallyDrop::new(self).0;
        Variant::visit(reader, variants, visitor)
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let reader = &mut *ManuallyDrop::new(self).0;
        reader.skip()?;
        visitor.visit_unit()
    }

    fn is_human_readable(&self) -> bool {
        self.0.document.is_human_readable
    }
}
