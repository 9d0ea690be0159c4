//! The writer as a serde serializer, for the types that are not marked.

use serde::ser::{self, Serialize};

use super::handover::HANDOVER;
use super::{Entries, Items, Record, Writer, bits};
use crate::error::{Error, Result};
use crate::event::{Omit, VariantName};

type Name = &'static str;

macro_rules! scalars {
    ($($method:ident($type:ty) => $write:ident),*) => {$(
        #[cfg_attr(not(debug_assertions), inline(always))]
        fn $method(self, value: $type) -> Result<()> {
            self.$write(value.into())
        }
    )*};
}

impl<'w> ser::Serializer for &'w mut Writer {
    type Ok = ();
    type Error = Error;
    type SerializeSeq = Items<'w>;
    type SerializeTuple = Items<'w>;
    type SerializeTupleStruct = Items<'w>;
    type SerializeTupleVariant = TupleVariant<'w>;
    type SerializeMap = Entries<'w>;
    type SerializeStruct = Record<'w>;
    type SerializeStructVariant = Record<'w>;

    scalars! {
        serialize_u8(u8) => u8, serialize_u16(u16) => u16, serialize_u32(u32) => u32, serialize_u64(u64) => u64,
        serialize_i8(i8) => i8, serialize_i16(i16) => i16, serialize_i32(i32) => i32, serialize_i64(i64) => i64,
        serialize_u128(u128) => wide_integer, serialize_i128(i128) => wide_integer,
        serialize_f32(f32) => f32, serialize_f64(f64) => f64, serialize_bool(bool) => bool,
        serialize_char(char) => char, serialize_str(&str) => str, serialize_bytes(&[u8]) => bytes
    }

    #[inline]
    fn serialize_none(self) -> Result<()> {
        self.none()
    }

    #[inline]
    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<()> {
        self.some(|writer| value.serialize(writer))
    }

    #[inline]
    fn serialize_unit(self) -> Result<()> {
        self.unit()
    }

    fn serialize_unit_struct(self, name: Name) -> Result<()> {
        self.unit_struct(name)
    }

    #[inline]
    fn serialize_unit_variant(self, owner: Name, index: u32, name: Name) -> Result<()> {
        self.state.unit_variant = VariantName { owner, index, name };
        self.plain_unit_variant()
    }

    #[inline]
    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, name: Name, value: &T) -> Result<()> {
        self.newtype(name)?;
        value.serialize(self)
    }

    #[inline]
    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        owner: Name,
        index: u32,
        name: Name,
        value: &T,
    ) -> Result<()> {
        self.newtype_variant(VariantName { owner, index, name }, None, |writer| value.serialize(writer))
    }

    #[inline]
    fn serialize_seq(self, len: Option<usize>) -> Result<Items<'w>> {
        self.seq(len)
    }

    #[inline]
    fn collect_seq<I: IntoIterator<Item: Serialize>>(self, items: I) -> Result<()> {
        let items = items.into_iter();
        let (least, most) = items.size_hint();
        let len = most.filter(|&most| most == least);
        if let (Some(element), Some(len @ 1..)) = (bits::tag_of::<I::Item>(), len)
            && self.takes_numbers()
        {
            return self.numbers(element, len, items.map(bits::bits_of));
        }
        if len == Some(0) && self.try_quickly(|quick| quick.array(0)) {
            return if items.count() == 0 { Ok(()) } else { Err(super::wrong_length(0)) };
        }
        self.rows_or_items::<true, _>(
            len,
            items,
            |writer| writer.seq_of::<I>(len),
            |item, writer| item.serialize(writer),
        )
    }

    #[inline]
    fn serialize_tuple(self, len: usize) -> Result<Items<'w>> {
        self.tuple(len)
    }

    #[inline]
    fn serialize_tuple_struct(self, name: Name, len: usize) -> Result<Items<'w>> {
        self.tuple_struct(name, len)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn serialize_tuple_variant(
        self,
        owner: Name,
        index: u32,
        name: Name,
        len: usize,
    ) -> Result<TupleVariant<'w>> {
        if owner == HANDOVER {
            self.hand_over();
            return Ok(TupleVariant::HandedOver(self));
        }
        self.tuple_variant(VariantName { owner, index, name }, None, len).map(TupleVariant::Items)
    }

    #[inline]
    fn serialize_map(self, len: Option<usize>) -> Result<Entries<'w>> {
        self.map(len)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn serialize_struct(self, name: Name, _: usize) -> Result<Record<'w>> {
        self.record(name)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn serialize_struct_variant(self, owner: Name, index: u32, name: Name, _: usize) -> Result<Record<'w>> {
        self.variant_record(VariantName { owner, index, name })
    }

    fn is_human_readable(&self) -> bool {
        self.state.is_human_readable
    }
}

macro_rules! items {
    ($($trait:ident::$method:ident),*) => {$(
        impl ser::$trait for Items<'_> {
            type Ok = ();
            type Error = Error;

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn $method<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
                self.item(|writer| value.serialize(writer))
            }

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn end(mut self) -> Result<()> {
                self.close()
            }
        }
    )*};
}

items!(
    SerializeSeq::serialize_element,
    SerializeTuple::serialize_element,
    SerializeTupleStruct::serialize_field
);

/// A tuple variant, or the request that poses as one.
pub enum TupleVariant<'w> {
    Items(Items<'w>),
    /// The blank writer that stands in meanwhile.
    HandedOver(&'w mut Writer),
}

impl<'w> TupleVariant<'w> {
    pub(crate) fn writer(&mut self) -> &mut Writer {
        match self {
            Self::Items(items) => items.writer,
            Self::HandedOver(blank) => blank,
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn close(&mut self) -> Result<()> {
        match self {
            Self::Items(items) => items.close(),
            Self::HandedOver(blank) => blank.take_back(),
        }
    }
}

impl ser::SerializeTupleVariant for TupleVariant<'_> {
    type Ok = ();
    type Error = Error;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn serialize_field<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        match self {
            Self::Items(items) => items.item(|writer| value.serialize(writer)),
            Self::HandedOver(_) => Ok(()),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn end(mut self) -> Result<()> {
        self.close()
    }
}

macro_rules! records {
    ($($trait:ident),*) => {$(
        impl ser::$trait for Record<'_> {
            type Ok = ();
            type Error = Error;

            // A derived impl calls this once for each field, so it would else be left out of line.
            #[cfg_attr(not(debug_assertions), inline(always))]
            fn serialize_field<T: Serialize + ?Sized>(&mut self, name: Name, value: &T) -> Result<()> {
                self.name(name, Omit::PlainNone)?;
                value.serialize(&mut *self.writer).map_err(|error| self.locate(error, name))
            }

            #[inline]
            fn skip_field(&mut self, name: Name) -> Result<()> {
                self.skip(name)
            }

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn end(mut self) -> Result<()> {
                self.close()
            }
        }
    )*};
}

records!(SerializeStruct, SerializeStructVariant);

impl ser::SerializeMap for Entries<'_> {
    type Ok = ();
    type Error = Error;

    #[inline]
    fn serialize_key<K: Serialize + ?Sized>(&mut self, key: &K) -> Result<()> {
        self.note_key(key)?;
        self.key(|writer| key.serialize(writer))
    }

    #[inline]
    fn serialize_value<V: Serialize + ?Sized>(&mut self, value: &V) -> Result<()> {
        value.serialize(&mut *self.writer)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn serialize_entry<K: Serialize + ?Sized, V: Serialize + ?Sized>(
        &mut self,
        key: &K,
        value: &V,
    ) -> Result<()> {
        self.serde_entry(key, value)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn end(mut self) -> Result<()> {
        self.close()
    }
}
