//! The serializer and deserializer that users drive. Each root value is a document of its own, with
//! a session that is open while it is written or read.

use std::sync::Arc;

use serde::de::{self, Visitor};
use serde::ser::{self, Serialize, SerializeMap};

use super::compounds::{Entries, Items, Record};
use super::de::Reader;
use super::ser::Writer;
use crate::compound::{impl_fields, impl_items};
use crate::error::{Error, Result};
use crate::extensions::Extensions;
use crate::graph;
use crate::limits::Expansion;
use crate::options::{Format, Options};
use crate::session::{self, Paused, Session};
use crate::stack::with_stack;

/// Appends values in the binary format to a buffer, each as a document of its own. One that fails
/// leaves the buffer as it was.
///
/// Pointers keep their identity. Unlike [`to_vec_tagged`](crate::to_vec_tagged) it cannot write
/// a value a second time, so `drop_outside_links` has no effect, and it stores the keys `$id` and
/// `$ref` as they are, so that a transcoded document keeps its markers.
/// [`Settings::binary_serializer`](crate::Settings::binary_serializer) makes one with other settings.
pub struct Serializer<'a> {
    out: &'a mut Vec<u8>,
    options: Options,
    extensions: Option<Arc<Extensions>>,
    writer: Option<Writer>,
}

impl<'a> Serializer<'a> {
    /// A serializer with the default settings.
    pub fn new(out: &'a mut Vec<u8>) -> Self {
        Self::with(out, Options::DEFAULT, None)
    }

    pub(crate) fn with(out: &'a mut Vec<u8>, options: Options, extensions: Option<Arc<Extensions>>) -> Self {
        Self { out, options: Options { format: Format::Binary, ..options }, extensions, writer: None }
    }

    fn open<'s, C>(&'s mut self, open: impl FnOnce(&'s mut Writer) -> Result<C>) -> Result<Root<'s, C>> {
        let mut session = Paused::new(self.options, &self.extensions);
        let writer = self.writer.insert(Writer::new(Vec::new(), &self.options));
        writer.escapes_ids = false;
        Ok(Root { open: session.run(|| open(writer))?, session, out: self.out })
    }

    fn whole(&mut self, write: impl FnOnce(&mut Writer) -> Result<()>) -> Result<()> {
        let Root { open: writer, mut session, out } = self.open(Ok)?;
        session.run(|| write(writer).and_then(|()| finish(writer, out)))
    }
}

fn finish(writer: &mut Writer, out: &mut Vec<u8>) -> Result<()> {
    if session::has_state() {
        graph::check_saved()?;
    }
    out.append(&mut writer.out);
    Ok(())
}

/// A root that is a sequence, struct or map.
pub struct Root<'s, C> {
    open: C,
    session: Paused,
    out: &'s mut Vec<u8>,
}

macro_rules! closing {
    ($($compound:ident)*) => {$(
        impl<'s> Root<'s, $compound<'s>> {
            fn close(mut self) -> Result<()> {
                self.session.run(|| self.open.close().and_then(|()| finish(self.open.ser, self.out)))
            }
        }
    )*};
}

closing!(Items Record Entries);

impl<'s> Root<'s, Items<'s>> {
    fn item<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        self.session.run(|| self.open.item(value))
    }
}

impl<'s> Root<'s, Record<'s>> {
    fn field<T: Serialize + ?Sized>(&mut self, name: &'static str, value: &T) -> Result<()> {
        self.session.run(|| self.open.field(name, value))
    }

    fn skip(&mut self) {
        self.open.skip();
    }
}

impl_items!(['s] Root<'s, Items<'s>>, (), item, close);
impl_fields!(['s] Root<'s, Record<'s>>, (), field, close, skip);

impl<'s> SerializeMap for Root<'s, Entries<'s>> {
    type Ok = ();
    type Error = Error;

    fn serialize_key<K: Serialize + ?Sized>(&mut self, key: &K) -> Result<()> {
        self.session.run(|| self.open.serialize_key(key))
    }

    fn serialize_value<V: Serialize + ?Sized>(&mut self, value: &V) -> Result<()> {
        self.session.run(|| self.open.serialize_value(value))
    }

    fn serialize_entry<K: Serialize + ?Sized, V: Serialize + ?Sized>(
        &mut self,
        key: &K,
        value: &V,
    ) -> Result<()> {
        self.session.run(|| self.open.serialize_entry(key, value))
    }

    fn end(self) -> Result<()> {
        self.close()
    }
}

macro_rules! to_writer {
    ($how:ident: $($method:ident$(<$generic:ident>)?($($argument:ident: $type:ty),*) -> $output:ty;)*) => {$(
        fn $method$(<$generic: Serialize + ?Sized>)?(self, $($argument: $type),*) -> Result<$output> {
            self.$how(|writer| writer.$method($($argument),*))
        }
    )*};
}

type Name = &'static str;

impl<'s> ser::Serializer for &'s mut Serializer<'_> {
    type Ok = ();
    type Error = Error;
    type SerializeSeq = Root<'s, Items<'s>>;
    type SerializeTuple = Self::SerializeSeq;
    type SerializeTupleStruct = Self::SerializeSeq;
    type SerializeTupleVariant = Self::SerializeSeq;
    type SerializeMap = Root<'s, Entries<'s>>;
    type SerializeStruct = Root<'s, Record<'s>>;
    type SerializeStructVariant = Self::SerializeStruct;

    to_writer! { whole:
        serialize_u8(value: u8) -> (); serialize_u16(value: u16) -> (); serialize_u32(value: u32) -> ();
        serialize_u64(value: u64) -> (); serialize_u128(value: u128) -> ();
        serialize_i8(value: i8) -> (); serialize_i16(value: i16) -> (); serialize_i32(value: i32) -> ();
        serialize_i64(value: i64) -> (); serialize_i128(value: i128) -> ();
        serialize_f32(value: f32) -> (); serialize_f64(value: f64) -> (); serialize_bool(value: bool) -> ();
        serialize_char(value: char) -> (); serialize_str(value: &str) -> (); serialize_bytes(value: &[u8]) -> ();
        serialize_none() -> (); serialize_some<T>(value: &T) -> ();
        serialize_unit() -> (); serialize_unit_struct(name: Name) -> ();
        serialize_unit_variant(name: Name, index: u32, variant: Name) -> ();
        serialize_newtype_struct<T>(name: Name, value: &T) -> ();
        serialize_newtype_variant<T>(name: Name, index: u32, variant: Name, value: &T) -> ();
    }

    to_writer! { open:
        serialize_seq(len: Option<usize>) -> Self::SerializeSeq;
        serialize_tuple(len: usize) -> Self::SerializeSeq;
        serialize_tuple_struct(name: Name, len: usize) -> Self::SerializeSeq;
        serialize_tuple_variant(name: Name, index: u32, variant: Name, len: usize) -> Self::SerializeSeq;
        serialize_map(len: Option<usize>) -> Self::SerializeMap;
        serialize_struct(name: Name, len: usize) -> Self::SerializeStruct;
        serialize_struct_variant(name: Name, index: u32, variant: Name, len: usize) -> Self::SerializeStruct;
    }

    fn collect_seq<I: IntoIterator<Item: Serialize>>(self, items: I) -> Result<()> {
        self.whole(|writer| writer.collect_seq(items))
    }
}

/// Reads values in the binary format from a slice, from which they may borrow. Each is a document
/// of its own. After a failure it still stands before that value.
///
/// Pointers keep their identity. Call [`Deserializer::end`] afterwards to refuse trailing bytes.
/// [`Settings::binary_deserializer`](crate::Settings::binary_deserializer) makes one with other
/// settings.
#[derive(Clone)]
pub struct Deserializer<'de> {
    bytes: &'de [u8],
    offset: usize,
    expansion: Expansion,
    options: Options,
    extensions: Option<Arc<Extensions>>,
}

impl<'de> Deserializer<'de> {
    /// A deserializer with the default settings.
    pub fn new(bytes: &'de [u8]) -> Self {
        Self::with(bytes, Options::DEFAULT, None)
    }

    pub(crate) fn with(bytes: &'de [u8], options: Options, extensions: Option<Arc<Extensions>>) -> Self {
        Self {
            bytes,
            offset: 0,
            expansion: Expansion::new(bytes.len(), &options),
            options: Options { format: Format::Binary, ..options },
            extensions,
        }
    }

    /// Fails unless the whole input has been read.
    pub fn end(&self) -> Result<()> {
        super::de::end(self.bytes, self.offset)
    }

    /// How many bytes have been read.
    pub fn offset(&self) -> usize {
        self.offset
    }

    fn whole<T>(&mut self, read: impl FnOnce(&mut Reader<'de>) -> Result<T>) -> Result<T> {
        let session = Session::start(self.options, &self.extensions);
        let mut reader = Reader::new(&self.bytes[self.offset..], &self.options);
        (reader.expansion, reader.may_be_followed) = (self.expansion, true);
        let read = with_stack(self.options.max_depth, || read(&mut reader));
        let value = session.finish_load(read).map_err(|error| error.offset_by(self.offset))?;
        (self.offset, self.expansion) = (self.offset + reader.offset(), reader.expansion);
        Ok(value)
    }
}

macro_rules! to_reader {
    ($($method:ident($($argument:ident: $type:ty),*))*) => {$(
        fn $method<V: Visitor<'de>>(self, $($argument: $type,)* visitor: V) -> Result<V::Value> {
            self.whole(|reader| reader.$method($($argument,)* visitor))
        }
    )*};
}

impl<'de> de::Deserializer<'de> for &mut Deserializer<'de> {
    type Error = Error;

    to_reader! {
        deserialize_any() deserialize_ignored_any() deserialize_identifier() deserialize_bool()
        deserialize_u8() deserialize_u16() deserialize_u32() deserialize_u64() deserialize_u128()
        deserialize_i8() deserialize_i16() deserialize_i32() deserialize_i64() deserialize_i128()
        deserialize_f32() deserialize_f64() deserialize_char() deserialize_str() deserialize_string()
        deserialize_bytes() deserialize_byte_buf() deserialize_option() deserialize_unit()
        deserialize_seq() deserialize_map() deserialize_tuple(len: usize)
        deserialize_unit_struct(name: Name) deserialize_newtype_struct(name: Name)
        deserialize_tuple_struct(name: Name, len: usize)
        deserialize_struct(name: Name, fields: &'static [Name])
        deserialize_enum(name: Name, variants: &'static [Name])
    }
}
