//! The binary deserializer. Each request has a short path for what our writer would have stored,
//! and otherwise goes by tokens.

use byteorder::{ByteOrder, LittleEndian};
use serde::de::value::BorrowedStrDeserializer;
use serde::de::{self, Expected, Unexpected, Visitor};

use super::access::{Exact, Items, Run, Variant};
use super::detour::Detour;
use super::entries::{Entries, Opened, Prefixed};
use super::input::Input;
use super::lookahead::Keys;
use super::tag;
use super::token::{Token, decimal_text};
use crate::envelope::protocol::{RAW_JSON, Request};
use crate::envelope::{Layer, Plain, Strip, skip_if_foreign_only};
use crate::error::{Error, Result};
use crate::index::Index;
use crate::limits::{Depth, Expansion};
use crate::options::Options;
use crate::value::Number;

/// Reads one document within the running session.
pub struct Reader<'de> {
    pub(super) input: Input<'de>,
    pub(super) depth: Depth,
    pub(super) expansion: Expansion,
    /// An object whose named markers an envelope has taken.
    pub(super) entered: Option<(usize, Layer)>,
    pub(super) index: Option<Box<Index>>,
    pub(super) source_shared: bool,
    /// The input may go on with other documents.
    pub(super) may_be_followed: bool,
    pub(super) reporting: bool,
    dotnet: bool,
}

/// Fails unless `offset` is the end of `bytes`.
#[inline]
pub(super) fn end(bytes: &[u8], offset: usize) -> Result<()> {
    match bytes.len() - offset {
        0 => Ok(()),
        left => Err(Error::syntax(format_args!("{left} trailing bytes follow the value")).at_offset(offset)),
    }
}

/// Restores the depth when dropped. Doing so in any other way would cost a copy of the value read.
pub(super) struct Inside<'a, 'de> {
    pub de: &'a mut Reader<'de>,
    outer: Depth,
}

impl Drop for Inside<'_, '_> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn drop(&mut self) {
        self.de.depth = self.outer;
    }
}

/// What a request for a sequence found, with the opening token taken.
enum Found<'de> {
    Array(Option<usize>),
    Run(u8, &'de [u8]),
}

impl<'de> Reader<'de> {
    #[inline]
    pub(crate) fn new(bytes: &'de [u8], options: &Options) -> Self {
        Self {
            input: Input::new(bytes),
            depth: Depth::new(options.max_depth),
            expansion: Expansion::new(bytes.len(), options),
            entered: None,
            index: None,
            source_shared: false,
            may_be_followed: false,
            reporting: options.reporting,
            dotnet: options.dotnet,
        }
    }

    /// Fails unless the whole input has been read.
    #[inline]
    pub(crate) fn end(&self) -> Result<()> {
        end(self.input.whole, self.offset())
    }

    /// Adds what is known of the whole document to an error.
    #[cold]
    pub(crate) fn explain(&self, error: Error) -> Error {
        let copied = self.index.is_some() || self.source_shared;
        if copied { error.among_references() } else { error }.at_offset(0)
    }

    #[inline]
    pub(super) fn offset(&self) -> usize {
        self.input.offset()
    }

    /// Goes one `step` deeper until the result is dropped.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn inside(&mut self, step: impl FnOnce(&mut Depth) -> Result<()>) -> Result<Inside<'_, 'de>> {
        let (outer, mut inner) = (self.depth, self.depth);
        step(&mut inner)?;
        self.depth = inner;
        Ok(Inside { de: self, outer })
    }

    /// Reads the elements of an array, and then goes back the way that led to it.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn items<V: Visitor<'de>>(
        &mut self,
        len: Option<usize>,
        fields: &'static [&'static str],
        way_back: Detour,
        visitor: V,
    ) -> Result<V::Value> {
        let mut items = Items::new(self, len, fields)?;
        let value = visitor.visit_seq(&mut items)?;
        items.end()?;
        self.come_back(way_back);
        Ok(value)
    }

    #[inline(never)]
    fn run<V: Visitor<'de>>(
        &mut self,
        element: u8,
        bytes: &'de [u8],
        way_back: Detour,
        visitor: V,
    ) -> Result<V::Value> {
        let (mut depth, offset) = (self.depth, self.offset() - bytes.len());
        self.come_back(way_back);
        depth.enter()?;
        Run::visit(element, bytes, offset, visitor)
    }

    /// Reads an object whose opening token has been taken.
    #[inline]
    fn entries<V: Visitor<'de>>(&mut self, keys: Keys, strip: Strip, visitor: V) -> Result<V::Value> {
        let mut entries = Entries::new(self, keys, strip);
        entries.de.depth.enter_object()?;
        entries.visit(visitor)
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
    #[inline(never)]
    pub(super) fn token(&mut self) -> Result<Token<'de>> {
        self.token_inlined()
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn token_inlined(&mut self) -> Result<Token<'de>> {
        let token = self.input.token_inlined()?;
        if let Token::Text(text) = token {
            self.expansion.spend(text.len())?;
        }
        Ok(token)
    }

    #[inline(never)]
    fn other_integer<V: Visitor<'de>>(&mut self, visitor: V) -> Result<V::Value> {
        match self.input.narrowed() {
            Some(number) => visitor.visit_i64(number),
            None => self.other_number(visitor, Number::visit_integer),
        }
    }

    #[inline(never)]
    fn other_float<V: Visitor<'de>>(
        &mut self,
        visitor: V,
        visit: fn(Number, V) -> Result<V::Value>,
    ) -> Result<V::Value> {
        if self.input.eat(tag::F32_ZERO) {
            visit(0f32.into(), visitor)
        } else if let Some(bytes) = self.input.payload_of(tag::F64_AS_F32) {
            visit(f64::from(f32::from_le_bytes(*bytes)).into(), visitor)
        } else {
            self.other_number(visitor, visit)
        }
    }

    #[cold]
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

    /// Opens the array that a request for a sequence is to read.
    #[inline(never)]
    fn find_array(&mut self, expected: &dyn Expected) -> Result<(Found<'de>, Detour)> {
        let plain = matches!(self.input.peek(), Some(tag::RUN | tag::ARRAY | tag::START_ARRAY));
        let way_back = if plain { self.here() } else { self.detour(Plain::Unwraps, &[])? };
        let found = match self.token()? {
            Token::Array(len) => Found::Array(len),
            Token::Run(element, bytes) => Found::Run(element, bytes),
            Token::Bytes(bytes) => Found::Run(tag::U8, bytes),
            token => return Err(token.mismatch(expected)),
        };
        Ok((found, way_back))
    }

    /// Reads a struct whose layout is not known to be its own.
    #[inline(never)]
    fn other_struct<V: Visitor<'de>>(
        &mut self,
        name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        let mut entries = Entries::new(self, Keys::Counted(0), Strip::of_struct(fields));
        match entries.open(Plain::Unwraps, name, &visitor)? {
            Opened::Object => entries.visit(visitor),
            Opened::Array(len) => entries.de.items(len, fields, entries.way_back, visitor),
        }
    }

    /// Reads a sequence, whose tag has been taken if its length is `known`. It shows the visitor an
    /// array in one place only, so that the elements are inlined into that.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn sequence<V: Visitor<'de>>(&mut self, known: Option<usize>, visitor: V) -> Result<V::Value> {
        let (len, way_back) = match known {
            Some(len) => (Some(len), self.here()),
            None => match self.find_array(&visitor)? {
                (Found::Array(len), way_back) => (len, way_back),
                (Found::Run(element, bytes), way_back) => return self.run(element, bytes, way_back, visitor),
            },
        };
        self.items(len, &[], way_back, visitor)
    }

    #[inline(never)]
    fn other_tuple<V: Visitor<'de>>(&mut self, visitor: V) -> Result<V::Value> {
        self.sequence(None, visitor)
    }

    #[inline(never)]
    fn other_enum<V: Visitor<'de>>(
        &mut self,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        let mut entries = Entries::new(self, Keys::Counted(0), Strip::of_struct(variants));
        let value = match entries.open_variant(&visitor)? {
            (name, true) => visitor.visit_enum(Variant { de: entries.de, name })?,
            (name, false) => visitor.visit_enum(BorrowedStrDeserializer::<Error>::new(name))?,
        };
        entries.check_end()?;
        entries.de.come_back(entries.way_back);
        Ok(value)
    }

    #[inline]
    pub(super) fn variant_name(&mut self) -> Result<&'de str> {
        self.input.string()?.ok_or_else(|| Error::syntax("a variant's name is not a string"))
    }

    #[inline]
    fn variant<V: Visitor<'de>>(&mut self, visitor: V) -> Result<V::Value> {
        let name = self.variant_name()?;
        visitor.visit_enum(Variant { de: self.inside(Depth::enter)?.de, name })
    }
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn visit_scalar<'de, V: Visitor<'de>>(token: Token<'de>, visitor: V) -> Result<V::Value> {
    match token {
        Token::Null => visitor.visit_unit(),
        Token::Bool(flag) => visitor.visit_bool(flag),
        Token::Number(number) => number.visit(visitor),
        Token::Decimal(bytes) => visitor.visit_string(decimal_text(bytes)),
        Token::Char(c) => visitor.visit_char(c),
        Token::Text(text) => visitor.visit_borrowed_str(text),
        Token::Bytes(bytes) => visitor.visit_borrowed_bytes(bytes),
        _ => Err(token.mismatch(&visitor)),
    }
}

macro_rules! integers {
    ($($method:ident: $tag:ident $type:ty => $visit:ident,)*) => {$(
        #[cfg_attr(not(debug_assertions), inline(always))]
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            if let Some(bytes) = self.input.payload_of(tag::$tag) {
                return visitor.$visit(<$type>::from_le_bytes(*bytes));
            }
            self.other_integer(visitor)
        }
    )*};
}

impl<'de> de::Deserializer<'de> for &mut Reader<'de> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        skip_if_foreign_only!(self, visitor: V);
        if self.input.at_named_some() {
            return self.named_some(visitor);
        }
        let start = self.offset();
        let token = self.token_inlined()?;
        if let Some(keys) = Keys::of(&token) {
            return self.entries(keys, self.strip_at(start), visitor);
        }
        match token {
            Token::Some => visitor.visit_some(&mut *self.inside(Depth::wrap)?.de),
            Token::Array(len) => self.items(len, &[], self.here(), visitor),
            Token::Run(element, bytes) => self.run(element, bytes, self.here(), visitor),
            Token::Variant | Token::Stamp(_) | Token::Id(_) | Token::Ref(_) => {
                let way_back = self.here();
                let read = Prefixed::visit(self, token, false, visitor);
                self.come_back(way_back);
                read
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
        let whole = self.input.payload_of::<4>(tag::F32).map(|bytes| LittleEndian::read_f32(bytes));
        match whole.or_else(|| self.input.short_float()) {
            Some(number) => visitor.visit_f32(number),
            None => self.other_float(visitor, Number::visit_f32),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.input.payload_of::<8>(tag::F64) {
            Some(bytes) => visitor.visit_f64(LittleEndian::read_f64(bytes)),
            None => self.other_float(visitor, Number::visit_f64),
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
            Token::Array(_) | Token::Run(..) => self.other_tuple(visitor),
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
        visitor.visit_some(&mut *self.inside(Depth::enter_option)?.de)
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
            // Its visitor has no size, which keeps this arm out of the build of marked types.
            None if const { size_of::<V>() == 0 } && name == RAW_JSON => self.deserialize_map(visitor),
            None => visitor.visit_newtype_struct(self),
        }
    }

    #[inline]
    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let known = self.input.short(tag::ARRAYS);
        self.sequence(known, visitor)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn deserialize_tuple<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value> {
        if !tag::ARRAYS.tag(len).is_some_and(|tag| self.input.eat(tag)) {
            return self.other_tuple(visitor);
        }
        let inside = self.inside(Depth::enter)?;
        let mut items = Exact::new(inside.de, len, &[]);
        let value = visitor.visit_seq(&mut items)?;
        items.end().map(|()| value)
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
        if strip.flattens
            && !self.input.at_fields()
            && let Some((stamp, way_back)) = self.find_stamp()?
        {
            let value = Prefixed::visit(self, stamp, true, visitor)?;
            self.come_back(way_back);
            return Ok(value);
        }
        let mut entries = Entries::new(self, Keys::Counted(0), strip);
        match entries.open(how, "", &visitor)? {
            Opened::Object => entries.visit(visitor),
            Opened::Array(_) => Err(de::Error::invalid_type(Unexpected::Seq, &visitor)),
        }
    }

    #[inline]
    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        skip_if_foreign_only!(self, visitor: V);
        if !self.input.eat_layout(typeid::of::<V>()) {
            return self.other_struct(name, fields, visitor);
        }
        visitor.visit_seq(&mut Exact::new(self.inside(Depth::enter)?.de, fields.len(), fields))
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
