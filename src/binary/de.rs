//! The binary deserializer. Each request has a short path for what our writer would have stored,
//! and otherwise goes by tokens.

use std::any::type_name;

use byteorder::{ByteOrder, LittleEndian};
use serde::de::value::BorrowedStrDeserializer;
use serde::de::{self, Visitor};

use super::access::{Entries, Items, Prefixed, Run, Variant};
use super::input::{Input, Token, decimal_text};
use super::lookahead::Keys;
use super::tag;
use crate::envelope::protocol::Request;
use crate::envelope::{Layer, Marker, Plain, Strip, Unwrap, is_derived};
use crate::error::{Error, Result};
use crate::index::Index;
use crate::limits::{Depth, Expansion};
use crate::options::{Format, Options};
use crate::session::Standalone;
use crate::value::Number;

/// Reads one value in the binary format from a slice, from which the value may borrow.
///
/// Pointers keep their identity. Call [`Deserializer::end`] afterwards to refuse trailing bytes.
/// [`Settings::binary_deserializer`](crate::Settings::binary_deserializer) makes one with other
/// settings.
pub struct Deserializer<'de> {
    pub(super) input: Input<'de>,
    pub(super) depth: Depth,
    pub(super) expansion: Expansion,
    /// An object whose named markers an envelope has taken.
    pub(super) entered: Option<(usize, Layer)>,
    pub(super) index: Option<Box<Index>>,
    pub(super) source_shared: bool,
    pub(super) reporting: bool,
    dotnet: bool,
    pub(super) standalone: Option<Box<Standalone>>,
}

impl<'de> Deserializer<'de> {
    /// A deserializer with the default settings.
    pub fn new(bytes: &'de [u8]) -> Self {
        Self::standalone(bytes, Standalone::new(Options { format: Format::Binary, ..Options::DEFAULT }, None))
    }

    /// Fails unless the whole input has been read.
    #[inline]
    pub fn end(&self) -> Result<()> {
        match self.input.rest.len() {
            0 => Ok(()),
            left => Err(Error::syntax(format_args!("{left} trailing bytes follow the value"))
                .at_offset(self.offset())),
        }
    }

    /// How many bytes have been read.
    #[inline]
    pub fn offset(&self) -> usize {
        self.input.offset()
    }

    pub(crate) fn standalone(bytes: &'de [u8], standalone: Box<Standalone>) -> Self {
        let options = standalone.options();
        Self { standalone: Some(standalone), ..Self::in_session(bytes, &options) }
    }

    #[inline]
    pub(crate) fn in_session(bytes: &'de [u8], options: &Options) -> Self {
        Self {
            input: Input::new(bytes),
            depth: Depth::new(options.max_depth),
            expansion: Expansion::new(bytes.len(), options),
            entered: None,
            index: None,
            source_shared: false,
            reporting: options.reporting,
            dotnet: options.dotnet,
            standalone: None,
        }
    }

    /// Runs `read` one `step` deeper.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn nested<T>(
        &mut self,
        step: impl FnOnce(&mut Depth) -> Result<()>,
        read: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let (outer, mut inner) = (self.depth, self.depth);
        step(&mut inner)?;
        self.depth = inner;
        if self.standalone.is_some() {
            self.enter_standalone();
        }
        let value = read(self);
        self.depth = outer;
        if self.standalone.is_some() {
            self.leave_standalone(value.as_ref().err())?;
        }
        value
    }

    #[cold]
    fn enter_standalone(&mut self) {
        self.standalone.iter_mut().for_each(|standalone| standalone.enter());
    }

    #[cold]
    fn leave_standalone(&mut self, failure: Option<&Error>) -> Result<()> {
        let Some(session) = self.standalone.as_mut().and_then(|standalone| standalone.leave()) else {
            return Ok(());
        };
        self.source_shared = false;
        session
            .finish_load(failure.cloned().map_or(Ok(()), Err))
            .map_err(|error| error.at_offset(self.offset()))
    }

    /// Whether the next struct has just these fields in this order, and if so takes its tag.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn eat_layout(&mut self, fields: &'static [&'static str], visitor: &'static str) -> bool {
        let Some((number, rest)) = self.input.peek_short(tag::RECORDS) else { return false };
        let positional = match self.input.layouts.get(number) {
            Some(layout) if layout.asked_by == (fields.as_ptr().addr(), visitor.as_ptr().addr()) => {
                layout.positional && layout.fields.len() == fields.len()
            }
            _ => self.compare_layout(number, fields, visitor),
        };
        if positional {
            self.input.rest = rest;
        }
        positional
    }

    /// Only a derived visitor is sure to take a sequence, and a failed try cannot be undone.
    #[cold]
    fn compare_layout(
        &mut self,
        number: usize,
        fields: &'static [&'static str],
        visitor: &'static str,
    ) -> bool {
        let Some(layout) = self.input.layouts.get_mut(number).filter(|layout| layout.defined && number != 0)
        else {
            return false;
        };
        layout.asked_by = (fields.as_ptr().addr(), visitor.as_ptr().addr());
        layout.positional =
            !layout.has_dollars && self.input.fields[layout.fields.clone()] == *fields && is_derived(visitor);
        layout.positional
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn items<V: Visitor<'de>>(
        &mut self,
        len: Option<usize>,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        self.nested(Depth::enter, |de| {
            let mut items = Items::new(de, len, fields);
            let value = visitor.visit_seq(&mut items)?;
            items.end()?;
            Ok(value)
        })
    }

    #[inline]
    fn run<V: Visitor<'de>>(&mut self, element: u8, bytes: &'de [u8], visitor: V) -> Result<V::Value> {
        { self.depth }.enter()?;
        Run::visit(element, bytes, self.offset() - bytes.len(), visitor)
    }

    #[inline]
    pub(super) fn entries<V: Visitor<'de>>(
        &mut self,
        keys: Keys,
        strip: Strip,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value> {
        self.nested(Depth::enter_object, |de| {
            let mut entries = Entries::new(de, keys, strip, name);
            let value = visitor.visit_map(&mut entries)?;
            entries.end()?;
            Ok(value)
        })
    }

    /// The next token of plain data, after any markers. For scalars, which need no way back in.
    #[inline(never)]
    fn scalar(&mut self) -> Result<Token<'de>> {
        if self.input.peek() == Some(tag::STRING) {
            return self.token();
        }
        let token = self.input.peek_token()?;
        if !matches!(
            token,
            Token::Id(_) | Token::Ref(_) | Token::Stamp(_) | Token::Map(_) | Token::Record { .. }
        ) {
            return self.token();
        }
        let detour = self.detour(Plain::Unwraps, &[])?;
        let token = self.token();
        self.come_back(detour);
        token
    }

    /// The next token. A repeated name counts against the expansion limit.
    #[inline]
    fn token(&mut self) -> Result<Token<'de>> {
        let token = self.input.token()?;
        if let Token::Text(text) = token {
            self.expansion.spend(text.len())?;
        }
        Ok(token)
    }

    #[inline(never)]
    fn other_number<V: Visitor<'de>>(
        &mut self,
        visitor: V,
        visit: fn(Number, V) -> Result<V::Value>,
    ) -> Result<V::Value> {
        match self.scalar()? {
            Token::Number(number) => visit(number, visitor),
            Token::Decimal(bytes) => visit(Number::parse(&decimal_text(bytes)).unwrap_or(0.into()), visitor),
            Token::Text(text) => match Number::non_finite(text) {
                Some(float) => visit(float.into(), visitor),
                None => visitor.visit_borrowed_str(text),
            },
            token => visit_scalar(token, visitor),
        }
    }

    #[inline(never)]
    fn other_scalar<V: Visitor<'de>>(&mut self, visitor: V) -> Result<V::Value> {
        visit_scalar(self.scalar()?, visitor)
    }

    #[inline(never)]
    fn other_seq<V: Visitor<'de>>(&mut self, visitor: V) -> Result<V::Value> {
        let plain = matches!(self.input.peek(), Some(tag::RUN | tag::ARRAY | tag::START_ARRAY));
        let detour = if plain { None } else { Some(self.detour(Plain::Unwraps, &[])?) };
        let read = match self.token()? {
            Token::Array(len) => self.items(len, &[], visitor),
            Token::Run(element, bytes) => self.run(element, bytes, visitor),
            Token::Bytes(bytes) => self.run(tag::U8, bytes, visitor),
            token => visit_scalar(token, visitor),
        };
        detour.into_iter().for_each(|detour| self.come_back(detour));
        read
    }

    /// Reads a struct by its names, or a map.
    #[inline(never)]
    fn by_name<V: Visitor<'de>>(
        &mut self,
        how: Plain,
        name: &'static str,
        mut strip: Strip,
        visitor: V,
    ) -> Result<V::Value> {
        let fields = strip.fields.unwrap_or_default();
        let detour = if self.input.at_plain_object() { None } else { Some(self.detour(how, fields)?) };
        strip = strip.with(self.strip_at(self.offset()));
        let token = self.token()?;
        let read = match (Keys::of(&token), token) {
            (Some(keys), _) => self.entries(keys, strip, name, visitor),
            (_, Token::Array(len)) if strip.fields.is_some() => self.items(len, fields, visitor),
            (_, token) => visit_scalar(token, visitor),
        };
        detour.into_iter().for_each(|detour| self.come_back(detour));
        read
    }

    #[inline(never)]
    fn other_enum<V: Visitor<'de>>(
        &mut self,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        let detour = self.detour(Plain::Unwraps, variants)?;
        let strip = self.strip_at(self.offset()).with(Strip::of_struct(variants));
        let token = self.token()?;
        let read = match (Keys::of(&token), token) {
            (_, Token::Text(name)) => visitor.visit_enum(BorrowedStrDeserializer::new(name)),
            (_, Token::Variant) => self.variant(visitor),
            // As the token writer and converted JSON store it: an object with one entry.
            (Some(keys), _) => self.nested(Depth::enter_object, |de| {
                let mut entries = Entries::new(de, keys, strip, "");
                let name = entries.next_name()?.ok_or_else(|| de::Error::invalid_length(0, &visitor))?;
                let value = visitor.visit_enum(Variant { de: entries.de, name })?;
                entries.end()?;
                Ok(value)
            }),
            (_, token) => visit_scalar(token, visitor),
        };
        self.come_back(detour);
        read
    }

    #[cold]
    fn named_some<V: Visitor<'de>>(&mut self, visitor: V) -> Result<V::Value> {
        self.input.token()?;
        self.entries(Keys::Open, Strip::default(), "", Unwrap(Marker::Some, visitor))
    }

    #[inline]
    pub(super) fn variant_name(&mut self) -> Result<&'de str> {
        self.input.string()?.ok_or_else(|| Error::syntax("a variant's name is not a string"))
    }

    #[inline]
    fn variant<V: Visitor<'de>>(&mut self, visitor: V) -> Result<V::Value> {
        let name = self.variant_name()?;
        self.nested(Depth::enter, |de| visitor.visit_enum(Variant { de, name }))
    }
}

#[inline]
fn visit_scalar<'de, V: Visitor<'de>>(token: Token<'de>, visitor: V) -> Result<V::Value> {
    match token {
        Token::Null => visitor.visit_unit(),
        Token::Bool(flag) => visitor.visit_bool(flag),
        Token::Number(number) => number.visit(visitor),
        Token::Decimal(bytes) => visitor.visit_string(decimal_text(bytes)),
        Token::Char(c) => visitor.visit_char(c),
        Token::Text(text) => visitor.visit_borrowed_str(text),
        Token::Bytes(bytes) => visitor.visit_borrowed_bytes(bytes),
        Token::EndArray | Token::EndObject => Err(token.misplaced()),
        _ => Err(de::Error::invalid_type(token.unexpected(), &visitor)),
    }
}

macro_rules! integers {
    ($($method:ident: $tag:ident $type:ty => $visit:ident,)*) => {$(
        #[cfg_attr(not(debug_assertions), inline(always))]
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            if let Some(bytes) = self.input.payload_of(tag::$tag) {
                return visitor.$visit(<$type>::from_le_bytes(*bytes));
            }
            match self.input.narrowed() {
                Some(number) => visitor.visit_i64(number),
                None => self.other_number(visitor, Number::visit_integer),
            }
        }
    )*};
}

impl<'de> de::Deserializer<'de> for &mut Deserializer<'de> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if self.input.at_named_some() {
            return self.named_some(visitor);
        }
        let start = self.offset();
        let token = self.token()?;
        if let Some(keys) = Keys::of(&token) {
            return self.entries(keys, self.strip_at(start), "", visitor);
        }
        match token {
            Token::Some => self.nested(Depth::wrap, |de| visitor.visit_some(de)),
            Token::Array(len) => self.items(len, &[], visitor),
            Token::Run(element, bytes) => self.run(element, bytes, visitor),
            Token::Variant | Token::Stamp(_) | Token::Id(_) | Token::Ref(_) => {
                self.nested(|_| Ok(()), |de| Prefixed::visit(de, token, visitor))
            }
            scalar => visit_scalar(scalar, visitor),
        }
    }

    integers! {
        deserialize_u8: U8 u8 => visit_u8, deserialize_u16: U16 u16 => visit_u16,
        deserialize_u32: U32 u32 => visit_u32, deserialize_u64: U64 u64 => visit_u64,
        deserialize_i8: I8 i8 => visit_i8, deserialize_i16: I16 i16 => visit_i16,
        deserialize_i32: I32 i32 => visit_i32, deserialize_i64: I64 i64 => visit_i64,
        deserialize_u128: U128 u128 => visit_u128, deserialize_i128: I128 i128 => visit_i128,
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn deserialize_f32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.input.payload_of::<4>(tag::F32) {
            Some(bytes) => visitor.visit_f32(LittleEndian::read_f32(bytes)),
            None if self.input.eat(tag::F32_ZERO) => visitor.visit_f32(0.0),
            None => self.other_number(visitor, Number::visit_f32),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.input.payload_of::<8>(tag::F64) {
            Some(bytes) => visitor.visit_f64(LittleEndian::read_f64(bytes)),
            None if self.input.eat(tag::F32_ZERO) => visitor.visit_f64(0.0),
            None => self.other_number(visitor, Number::visit_f64),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let (flag, rest) = match self.input.rest {
            [tag::BOOL, flag @ (0 | 1), rest @ ..] => (*flag == 1, rest),
            [tag @ (tag::FALSE | tag::TRUE), rest @ ..] => (*tag == tag::TRUE, rest),
            _ => return self.other_scalar(visitor),
        };
        self.input.rest = rest;
        visitor.visit_bool(flag)
    }

    #[inline]
    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.input.short(tag::STRINGS) {
            Some(len) => visitor.visit_borrowed_str(super::input::utf8(self.input.take(len)?)?),
            None => self.other_scalar(visitor),
        }
    }

    #[inline]
    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_str(visitor)
    }

    fn deserialize_identifier<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_str(visitor)
    }

    fn deserialize_char<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.other_scalar(visitor)
    }

    fn deserialize_bytes<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.input.peek_token()? {
            // So that adding `serde_bytes` to a `Vec<u8>` needs no migration, even to borrow it.
            Token::Run(tag::U8, bytes) | Token::Bytes(bytes) => {
                self.input.token()?;
                visitor.visit_borrowed_bytes(bytes)
            }
            Token::Array(Some(0)) => {
                self.input.token()?;
                visitor.visit_borrowed_bytes(&[])
            }
            Token::Array(_) | Token::Run(..) => self.other_seq(visitor),
            _ => self.other_scalar(visitor),
        }
    }

    fn deserialize_byte_buf<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_bytes(visitor)
    }

    #[inline]
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if self.input.eat(tag::NULL) {
            return visitor.visit_none();
        }
        if !self.input.eat(tag::SOME) && self.input.at_named_some() {
            return self.named_some(visitor);
        }
        self.nested(Depth::enter_option, |de| visitor.visit_some(de))
    }

    #[inline]
    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if self.input.eat(tag::NULL) { visitor.visit_unit() } else { self.other_scalar(visitor) }
    }

    #[inline]
    fn deserialize_unit_struct<V: Visitor<'de>>(self, _: &'static str, visitor: V) -> Result<V::Value> {
        if self.entered.is_some_and(|(at, _)| at == self.offset()) {
            // An envelope with nothing but its markers.
            self.input.skip()?;
            return visitor.visit_unit();
        }
        self.deserialize_unit(visitor)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn deserialize_newtype_struct<V: Visitor<'de>>(self, name: &'static str, visitor: V) -> Result<V::Value> {
        match Request::of(name) {
            Some(request) => self.serve(request, name, visitor),
            None => visitor.visit_newtype_struct(self),
        }
    }

    #[inline]
    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.input.short(tag::ARRAYS) {
            Some(len) => self.items(Some(len), &[], visitor),
            None => self.other_seq(visitor),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn deserialize_tuple<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value> {
        match tag::ARRAYS.tag(len) {
            Some(tag) if self.input.eat(tag) => self.items(Some(len), &[], visitor),
            _ => self.other_seq(visitor),
        }
    }

    #[inline]
    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        len: usize,
        visitor: V,
    ) -> Result<V::Value> {
        self.deserialize_tuple(len, visitor)
    }

    #[inline]
    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let (how, strip) = Strip::of_map::<V>(self.dotnet);
        self.by_name(how, "", strip, visitor)
    }

    #[inline]
    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        if self.eat_layout(fields, type_name::<V>()) {
            return self.items(Some(fields.len()), fields, visitor);
        }
        self.by_name(Plain::Unwraps, name, Strip::of_struct(fields), visitor)
    }

    #[inline]
    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        if self.input.eat(tag::VARIANT) {
            return self.variant(visitor);
        }
        match self.input.string()? {
            Some(name) => visitor.visit_enum(BorrowedStrDeserializer::new(name)),
            None => self.other_enum(variants, visitor),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.input.skip()?;
        visitor.visit_unit()
    }
}
