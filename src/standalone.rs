//! The serializer and deserializer that users drive. Each root value is a document of its own, with
//! a session that is open while it is written or read.

use std::fmt;
use std::rc::Rc;
use std::sync::Arc;

use serde::de::{self, Visitor};
use serde::ser::{self, Serialize};

use crate::calls::{ReadRoot, check_end, finish_save, not_read_once, run_load};
use crate::error::{Error, Result};
use crate::extensions::Extensions;
use crate::graph;
use crate::limits::Expansion;
use crate::options::{Format, Options};
use crate::read::{Document, Load, Origin, Source};
use crate::session::{self, Session};
use crate::stack::with_stack;
use crate::write::{self, Entries, Items, Record, TupleVariant, Writer};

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
        let session = Rc::new(Session::new(self.options, self.extensions.clone()));
        let writer = self.writer.insert(Writer::binary(&session).transcoding());
        Ok(Root { open: within(&session, || open(writer))?, session, out: self.out })
    }

    fn whole(&mut self, write: impl FnOnce(&mut Writer) -> Result<()>) -> Result<()> {
        let Root { open: writer, session, out } = self.open(Ok)?;
        let written = within(&session, || write(writer));
        finish(writer, written, out)
    }
}

impl fmt::Debug for Serializer<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Serializer").finish_non_exhaustive()
    }
}

/// Runs one of the user's calls. Between those, the save is not the running one.
fn within<R>(session: &Rc<Session>, work: impl FnOnce() -> Result<R>) -> Result<R> {
    let _running = write::run(session);
    with_stack(session.options.max_depth, work).map_err(session::recover)
}

fn finish(writer: &mut Writer, written: Result<()>, out: &mut Vec<u8>) -> Result<()> {
    finish_save(writer.session(), written)?;
    out.extend_from_slice(writer.written());
    Ok(())
}

/// A root that is a sequence, struct or map.
pub struct Root<'s, C> {
    open: C,
    session: Rc<Session>,
    out: &'s mut Vec<u8>,
}

/// Implements one of serde's traits for a [`Root`], by that of the compound which it has open.
macro_rules! forward {
    ($trait:ident for $compound:ident, |$open:ident| $writer:expr;
     $($method:ident$(<$($generic:ident),+>)?($($argument:ident: $type:ty),+))+) => {
        impl<'s> ser::$trait for Root<'s, $compound<'s>> {
            type Ok = ();
            type Error = Error;

            $(fn $method$(<$($generic: Serialize + ?Sized),+>)?(&mut self, $($argument: $type),+) -> Result<()> {
                within(&self.session, || ser::$trait::$method(&mut self.open, $($argument),+))
            })+

            fn end(self) -> Result<()> {
                let mut $open = self.open;
                let closed = within(&self.session, || $open.close());
                finish($writer, closed, self.out)
            }
        }
    };
}

forward!(SerializeSeq for Items, |open| open.writer; serialize_element<T>(value: &T));
forward!(SerializeTuple for Items, |open| open.writer; serialize_element<T>(value: &T));
forward!(SerializeTupleStruct for Items, |open| open.writer; serialize_field<T>(value: &T));
forward!(SerializeTupleVariant for TupleVariant, |open| open.writer(); serialize_field<T>(value: &T));
forward! {
    SerializeStruct for Record, |open| open.writer;
    serialize_field<T>(name: Name, value: &T) skip_field(name: Name)
}
forward! {
    SerializeStructVariant for Record, |open| open.writer;
    serialize_field<T>(name: Name, value: &T) skip_field(name: Name)
}
forward! {
    SerializeMap for Entries, |open| open.writer;
    serialize_key<K>(key: &K) serialize_value<V>(value: &V) serialize_entry<K, V>(key: &K, value: &V)
}

macro_rules! to_writer {
    ($how:ident: $($method:ident$(<$generic:ident>)?($($argument:ident: $type:ty),*) -> $output:ty;)*) => {$(
        fn $method$(<$generic: Serialize + ?Sized>)?(self, $($argument: $type),*) -> Result<$output> {
            self.$how(|writer| ser::Serializer::$method(writer, $($argument),*))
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
    type SerializeTupleVariant = Root<'s, TupleVariant<'s>>;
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
        serialize_tuple_variant(name: Name, index: u32, variant: Name, len: usize) -> Self::SerializeTupleVariant;
        serialize_map(len: Option<usize>) -> Self::SerializeMap;
        serialize_struct(name: Name, len: usize) -> Self::SerializeStruct;
        serialize_struct_variant(name: Name, index: u32, variant: Name, len: usize) -> Self::SerializeStruct;
    }

    fn collect_seq<I: IntoIterator<Item: Serialize>>(self, items: I) -> Result<()> {
        self.whole(|writer| ser::Serializer::collect_seq(writer, items))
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
            expansion: Expansion::new(bytes.len(), bytes.len(), options.max_expansion),
            options: Options { format: Format::Binary, ..options },
            extensions,
        }
    }

    /// Fails unless the whole input has been read.
    pub fn end(&self) -> Result<()> {
        check_end(self.bytes, self.offset)
    }

    /// How many bytes have been read.
    pub fn offset(&self) -> usize {
        self.offset
    }

    fn whole<T>(&mut self, read: impl FnOnce(Source<'_, '_, 'de>) -> Result<T>) -> Result<T> {
        let (mut read, mut value) = (Some(read), None);
        self.read_root(&mut |reader| {
            value = Some(read.take().ok_or_else(not_read_once)?(reader.source())?);
            Ok(())
        })?;
        value.ok_or_else(not_read_once)
    }

    fn read_root(&mut self, root: ReadRoot<'_, 'de>) -> Result<()> {
        let rest = &self.bytes[self.offset..];
        let mut document = Document::new(Origin::Stored, Vec::new());
        document.may_be_followed = true;
        let session = Session::new(self.options, self.extensions.clone());
        let load = Rc::new(Load::new(session, document, rest.len(), rest.len()));
        load.expansion.resume(&self.expansion);
        let mut len = 0;
        let read = run_load(&load, rest, &mut |reader| root(reader).map(|()| len = reader.offset()));
        if let Err(error) = read {
            graph::abandon_load(&load);
            return Err(error.offset_by(self.offset));
        }
        self.offset += len;
        self.expansion.resume(&load.expansion);
        Ok(())
    }
}

impl fmt::Debug for Deserializer<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Deserializer").finish_non_exhaustive()
    }
}

macro_rules! to_reader {
    ($($method:ident($($argument:ident: $type:ty),*))*) => {$(
        fn $method<V: Visitor<'de>>(self, $($argument: $type,)* visitor: V) -> Result<V::Value> {
            self.whole(|source| de::Deserializer::$method(source, $($argument,)* visitor))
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
