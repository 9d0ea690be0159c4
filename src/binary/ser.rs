//! The binary serializer: scalars, names and markers. Containers are in `compounds`.

use serde::ser::{self, Serialize};

use super::compounds::{Entries, Items, Record};
use super::output::Output;
use super::tables::{Kind, Tables};
use super::{direct, runs, tag};
use crate::envelope::protocol::{self, Request};
use crate::envelope::{KeyPlan, Marker, Stamp};
use crate::error::{Error, Result};

use crate::limits::Depth;
use crate::options::Options;

/// Writes one document within the running session. It owns its buffer, which spares each write a load.
pub struct Writer {
    pub(super) out: Vec<u8>,
    pub(super) depth: Depth,
    pub(super) compact: bool,
    /// Where the map key being written starts.
    pub(super) key_at: usize,
    /// That key's map has too many for any to be remembered until it comes again.
    pub(super) in_large_map: bool,
    /// The marker that the last key was.
    pub(super) key_marker: Option<Marker>,
    /// Where the value of a `$type` entry starts.
    pub(super) type_at: usize,
    /// Map keys are numbered only past this offset, which small messages never reach.
    numbering_from: usize,
    /// The keys `$id` and `$ref` are the user's, and not those of a document being transcoded.
    pub(super) escapes_ids: bool,
    pub(super) tables: Tables,
}

pub(super) const NOWHERE: usize = usize::MAX;

/// Appends `value` within the running session.
#[inline]
pub(crate) fn write<T: Serialize + ?Sized>(out: &mut Vec<u8>, value: &T, options: &Options) -> Result<()> {
    let mut borrowing = Borrowing(Writer::new(std::mem::take(out), options), out);
    value.serialize(&mut borrowing.0)
}

/// Gives a buffer back, even after a panic.
struct Borrowing<'a>(Writer, &'a mut Vec<u8>);

impl Drop for Borrowing<'_> {
    #[inline]
    fn drop(&mut self) {
        std::mem::swap(self.1, &mut self.0.out);
    }
}

impl Writer {
    /// A writer that appends to `out`.
    #[inline]
    pub(super) fn new(out: Vec<u8>, options: &Options) -> Self {
        Self {
            numbering_from: out.len() + 256,
            out,
            depth: Depth::new(options.max_depth),
            compact: options.skip_defaults,
            key_at: NOWHERE,
            in_large_map: false,
            key_marker: None,
            type_at: NOWHERE,
            escapes_ids: true,
            tables: Tables::default(),
        }
    }

    /// Goes deeper by `step`, and gives the depth to come back to.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn enter(&mut self, step: impl FnOnce(&mut Depth) -> Result<()>) -> Result<Depth> {
        let outer = self.depth;
        step(&mut self.depth).map(|()| outer)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn nested<T: Serialize + ?Sized>(
        &mut self,
        step: impl FnOnce(&mut Depth) -> Result<()>,
        value: &T,
    ) -> Result<()> {
        let outer = self.enter(step)?;
        let written = value.serialize(&mut *self);
        self.depth = outer;
        written
    }

    /// Whether a key is stored with one more `$`. Notes the marker that it is otherwise.
    #[inline]
    pub(super) fn escapes(&mut self, key: &str) -> bool {
        match KeyPlan::of(key) {
            KeyPlan::Plain => false,
            KeyPlan::Marker(marker) => {
                self.key_marker = Some(marker);
                false
            }
            KeyPlan::Escape => true,
            // A layout is shared by all values, so the value under the key cannot decide.
            KeyPlan::EscapeIfId => self.escapes_ids,
        }
    }

    #[inline]
    fn key(&mut self, key: &str) {
        if self.escapes(key) {
            return self.out.sized(tag::PROPERTY_NAME, format!("${key}").as_bytes());
        }
        if self.in_large_map {
            self.string(tag::PROPERTY_NAME, key)
        } else {
            self.repeatable(tag::PROPERTY_NAME, key)
        }
    }

    #[inline]
    fn repeatable(&mut self, plain_tag: u8, text: &str) {
        let number = (self.out.len() > self.numbering_from).then(|| self.tables.key_number(text)).flatten();
        self.name(plain_tag, text, number);
    }

    #[inline]
    fn name(&mut self, plain_tag: u8, text: &str, number: Option<(u32, bool)>) {
        match number {
            Some((number, false)) => self.out.short(tag::NAMES, number as usize),
            Some((number, true)) => {
                self.out.counted(tag::DEFINE_NAME, number as usize);
                self.out.text(text);
            }
            None => self.string(plain_tag, text),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn string(&mut self, plain_tag: u8, text: &str) {
        match tag::STRINGS.tag(text.len()) {
            Some(tag) if self.compact => {
                self.out.push(tag);
                self.out.extend_from_slice(text.as_bytes());
            }
            _ => self.out.sized(plain_tag, text.as_bytes()),
        }
    }

    #[inline]
    fn variant_name(&mut self, name: &'static str) {
        match self.tables.recent(name, Kind::Name) {
            Some(number) => self.out.short(tag::NAMES, number as usize),
            None => self.unlisted_variant_name(name),
        }
    }

    #[inline(never)]
    fn unlisted_variant_name(&mut self, name: &'static str) {
        let number = self.tables.number(name, Kind::Name);
        self.name(tag::STRING, name, number);
    }

    /// Opens a variant that has a payload.
    #[inline]
    fn variant(&mut self, name: &'static str) {
        self.out.push(tag::VARIANT);
        self.variant_name(name);
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn stamped<T: Serialize + ?Sized>(&mut self, text: &'static str, payload: &T) -> Result<()> {
        match self.tables.recent(text, Kind::Stamp) {
            Some(number) if self.out.len() != self.key_at => self.out.short(tag::STAMPS, number as usize),
            _ => self.unlisted_stamp(text, &|| Stamp::needs_shield(text, payload)),
        }
        // A trait object may hold another with no struct in between.
        if Stamp::wraps(text) || Stamp::is_object(text) {
            return self.nested(Depth::wrap, payload);
        }
        payload.serialize(self)
    }

    #[inline(never)]
    fn unlisted_stamp(&mut self, text: &'static str, needs_shield: &dyn Fn() -> bool) {
        let options = crate::session::options();
        let stamp = Stamp::parse(text);
        let (name, version) = stamp.markers(&options, Stamp::wraps(text) && self.out.len() == self.key_at);
        // A struct keeps even an empty stamp, which says that any `$type` among its keys is the user's.
        let number = match (name, version, Stamp::wraps(text)) {
            (None, None, true) if !needs_shield() => return,
            (None, None, true) => 0,
            _ => match self.tables.number(text, Kind::Stamp) {
                Some((number, false)) => return self.out.short(tag::STAMPS, number as usize),
                Some((number, true)) => number,
                None => 0,
            },
        };
        let flag = |set: bool, flag: u8| if set { flag } else { 0 };
        self.out.counted(tag::DEFINE_STAMP, number as usize);
        self.out.push(flag(Stamp::wraps(text), tag::STAMP_WRAPS) | flag(name.is_some(), tag::STAMP_NAMED));
        self.out.varint(version.unwrap_or(0) as usize);
        name.into_iter().for_each(|name| self.out.text(name));
    }

    #[inline]
    fn run<T: Serialize>(&mut self, element: u8, len: usize, items: impl Iterator<Item = T>) -> Result<()> {
        let start = self.out.len();
        { self.depth }.enter()?;
        if !runs::write(&mut self.out, element, len, items) {
            return Err(super::compounds::wrong_length(len));
        }
        if self.compact && !matches!(element, tag::F32 | tag::F64) {
            runs::narrow(&mut self.out, start, element, len);
        }
        Ok(())
    }
}

macro_rules! integers {
    ($narrow:ident: $($method:ident($type:ty) => $tag:ident),*) => {$(
        #[cfg_attr(not(debug_assertions), inline(always))]
        fn $method(self, number: $type) -> Result<()> {
            if self.compact {
                self.out.$narrow(number.into());
            } else {
                self.out.number(tag::$tag, number as u64, size_of::<$type>());
            }
            Ok(())
        }
    )*};
}

impl<'s> ser::Serializer for &'s mut Writer {
    type Ok = ();
    type Error = Error;
    type SerializeSeq = Items<'s>;
    type SerializeTuple = Items<'s>;
    type SerializeTupleStruct = Items<'s>;
    type SerializeTupleVariant = Items<'s>;
    type SerializeMap = Entries<'s>;
    type SerializeStruct = Record<'s>;
    type SerializeStructVariant = Record<'s>;

    integers!(narrow_unsigned: serialize_u8(u8) => U8, serialize_u16(u16) => U16,
        serialize_u32(u32) => U32, serialize_u64(u64) => U64);
    integers!(narrow_signed: serialize_i8(i8) => I8, serialize_i16(i16) => I16,
        serialize_i32(i32) => I32, serialize_i64(i64) => I64);

    fn serialize_u128(self, number: u128) -> Result<()> {
        match u64::try_from(number) {
            Ok(small) if self.compact => self.out.narrow_unsigned(small),
            _ => self.out.wide_number(tag::U128, number),
        }
        Ok(())
    }

    fn serialize_i128(self, number: i128) -> Result<()> {
        match i64::try_from(number) {
            Ok(small) if self.compact => self.out.narrow_signed(small),
            _ => self.out.wide_number(tag::I128, number as u128),
        }
        Ok(())
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn serialize_bool(self, flag: bool) -> Result<()> {
        if self.compact {
            self.out.push(tag::FALSE + u8::from(flag));
        } else {
            self.out.number(tag::BOOL, flag.into(), 1);
        }
        Ok(())
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn serialize_f32(self, number: f32) -> Result<()> {
        if self.compact {
            self.out.narrow_f32(number);
        } else {
            self.out.number(tag::F32, number.to_bits().into(), 4);
        }
        Ok(())
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn serialize_f64(self, number: f64) -> Result<()> {
        if self.compact {
            self.out.narrow_f64(number);
        } else {
            self.out.number(tag::F64, number.to_bits(), 8);
        }
        Ok(())
    }

    #[inline]
    fn serialize_char(self, c: char) -> Result<()> {
        self.out.number(tag::CHAR, c.into(), 4);
        Ok(())
    }

    #[inline]
    fn serialize_str(self, text: &str) -> Result<()> {
        match self.out.len() {
            at if at == self.key_at => self.key(text),
            at if at == self.type_at => self.repeatable(tag::STRING, text),
            _ => self.string(tag::STRING, text),
        }
        Ok(())
    }

    #[inline]
    fn serialize_bytes(self, bytes: &[u8]) -> Result<()> {
        self.out.sized(tag::BYTES, bytes);
        Ok(())
    }

    #[inline]
    fn serialize_none(self) -> Result<()> {
        self.serialize_unit()
    }

    #[inline]
    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<()> {
        // Readers take a bare string key for JSON's spelling of a key, where "null" is `None`.
        let is_key = self.out.len() == self.key_at;
        if is_key {
            self.out.push(tag::SOME);
        }
        let start = self.out.len();
        self.nested(|depth| if is_key { depth.wrap() } else { depth.enter_option() }, value)?;
        if !is_key && matches!(self.out.get(start), Some(&(tag::NULL | tag::SOME))) {
            self.depth.check_somes(self.out.len() - start)?;
            self.out.insert(start, tag::SOME);
        }
        Ok(())
    }

    #[inline]
    fn serialize_unit(self) -> Result<()> {
        self.out.push(tag::NULL);
        Ok(())
    }

    #[inline]
    fn serialize_unit_struct(self, _: &'static str) -> Result<()> {
        self.serialize_unit()
    }

    #[inline]
    fn serialize_unit_variant(self, name: &'static str, index: u32, variant: &'static str) -> Result<()> {
        if name == protocol::POINTER {
            self.out.counted(tag::REF, index as usize);
        } else if variant.starts_with('$') && self.out.len() == self.key_at {
            self.key(variant);
        } else {
            self.variant_name(variant);
        }
        Ok(())
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, name: &'static str, value: &T) -> Result<()> {
        match Request::of(name) {
            Some(Request::Stamp) => self.stamped(name, value),
            Some(Request::Direct) => direct::lend(self, value),
            Some(_) => {
                protocol::note_level(self.depth.level());
                value.serialize(self)
            }
            None => value.serialize(self),
        }
    }

    #[inline]
    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        name: &'static str,
        index: u32,
        variant: &'static str,
        value: &T,
    ) -> Result<()> {
        if name == protocol::POINTER {
            self.out.counted(tag::ID, index as usize);
            let step = |depth: &mut Depth| {
                depth.enter_pointee().map(|()| protocol::note_enclosing(depth.enclosing()))
            };
            return self.nested(step, value);
        }
        self.variant(variant);
        self.nested(Depth::enter, value).map_err(|error| error.in_key(variant))
    }

    #[inline]
    fn serialize_seq(self, len: Option<usize>) -> Result<Items<'s>> {
        Items::open(self, len, None)
    }

    #[inline]
    fn collect_seq<I: IntoIterator<Item: Serialize>>(self, items: I) -> Result<()> {
        let items = items.into_iter();
        let (least, most) = items.size_hint();
        let len = most.filter(|&most| most == least);
        if let (Some(element), Some(len @ 1..)) = (runs::tag_of::<I::Item>(), len) {
            return self.run(element, len, items);
        }
        let mut seq = Items::open(self, len, None)?;
        for item in items {
            seq.item(&item)?;
        }
        seq.close()
    }

    #[inline]
    fn serialize_tuple(self, len: usize) -> Result<Items<'s>> {
        Items::open(self, Some(len), None)
    }

    #[inline]
    fn serialize_tuple_struct(self, _: &'static str, len: usize) -> Result<Items<'s>> {
        Items::open(self, Some(len), None)
    }

    #[inline]
    fn serialize_tuple_variant(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        len: usize,
    ) -> Result<Items<'s>> {
        self.variant(variant);
        Items::open(self, Some(len), Some(variant))
    }

    #[inline]
    fn serialize_map(self, len: Option<usize>) -> Result<Entries<'s>> {
        Entries::open(self, len)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn serialize_struct(self, name: &'static str, _: usize) -> Result<Record<'s>> {
        Record::open(self, name, false)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn serialize_struct_variant(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        _: usize,
    ) -> Result<Record<'s>> {
        self.variant(variant);
        Record::open(self, variant, true)
    }
}
