//! Showing a value to a visitor that has not said what kind it expects.

use std::any::type_name;

use serde::de::Visitor;

use super::de::visit_items;
use super::json_types::{digits_for_serde_json, json_keeps_digits, outermost_json_value};
use super::map_entries::MapEntries;
use super::scalar::{Hint, Scalar, out_of_range};
use super::{Elements, Envelope, Reader};
use crate::binary::{Token, number_from, tag};
use crate::error::{Error, Result};
use crate::identify::{is_type, may_be_buffer, takes_all, takes_keys_as_text};
use crate::limits::Depth;
use crate::value::{Number, Value, Width};

/// The name of a type that must be shown a JSON number's digits.
pub(super) const DECIMAL: &str = "rust_decimal::decimal::Decimal";

/// Shows the next value as the kind that it is.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn show_any<'de, V: Visitor<'de>>(reader: &mut Reader<'_, 'de>, visitor: V) -> Result<V::Value> {
    // Most values are shown without making a token of them.
    if let Some(flag) = reader.input.flag() {
        return visitor.visit_bool(flag);
    } else if reader.input.eat(tag::NULL) {
        return visitor.visit_unit();
    } else if let Some(small) = reader.input.small_integer() {
        return visitor.visit_u8(small);
    } else if let Some((kind, payload)) = reader.input.wide_number() {
        return number_from(kind, payload).visit(visitor);
    } else if let Some(float) = reader.input.short_float() {
        return visitor.visit_f32(float);
    } else if reader.input.peek() != Some(tag::MAP)
        && let Some(text) = reader.lent_string()
    {
        return visitor.visit_borrowed_str(text);
    } else if reader.is_at_named_some() {
        return other_any_some(reader, visitor);
    }
    reader.whole(|reader| {
        if is_type::<V::Value, serde_json::Value>() && !reader.depth.is_in_json_value() {
            return outermost_json_value(reader, visitor);
        }
        if reader.reads_dotnet() { any_of_dotnet(reader, visitor) } else { visit_any(reader, visitor) }
    })
}

/// The same for a value that is no plain scalar.
fn visit_any<'de, V: Visitor<'de>>(reader: &mut Reader<'_, 'de>, visitor: V) -> Result<V::Value> {
    if reader.unseal() {
        return visitor.visit_newtype_struct(reader.source());
    }
    let is_value = is_type::<V::Value, Value>();
    if (is_value || (reader.input.peek_short(tag::RECORDS).is_some() && takes_keys_as_text(type_name::<V>())))
        && let Some(mut entries) = reader.try_record_entries(!is_value)?
    {
        if takes_all::<V>() {
            return visitor.visit_map(&mut entries);
        }
        let value = visitor.visit_map(&mut entries)?;
        return entries.end().map(|()| value);
    }
    if reader.is_at_plain_map() {
        let mut map = MapEntries::unopened(reader, false);
        map.open_any(None, may_be_buffer::<V::Value>, &visitor)?;
        return if takes_all::<V>() { visitor.visit_map(&mut map) } else { map.visit(visitor) };
    }
    let token = reader.any_token()?;
    let scalar = match token {
        Token::Null => Scalar::Unit,
        Token::Bool(flag) => Scalar::Bool(flag),
        Token::Number(number) => Scalar::Number(number),
        Token::Text(text) => reader.text(text),
        Token::Lexeme(digits)
            if type_name::<V::Value>().starts_with("serde_json::") && json_keeps_digits() =>
        {
            return digits_for_serde_json(reader, digits, visitor);
        }
        Token::Lexeme(digits) => reader.any_lexeme(digits, type_name::<V::Value>(), is_value)?,
        Token::Decimal(_) | Token::Char(_) | Token::Bytes(_) => {
            reader.scalar_of(token, Hint::Str, false, &visitor)?
        }
        Token::Some => return visitor.visit_some(reader.inside(Depth::wrap)?.reader.source()),
        Token::Array(len) => return visit_items(reader, len, &[], visitor),
        Token::Run(element, bytes) => return reader.visit_run(Elements::Run(element, bytes), visitor),
        Token::Rows(rows) => return reader.visit_run(Elements::Rows(rows), visitor),
        _ => {
            let mut map = MapEntries::unopened(reader, false);
            map.open_any(Some(&token), may_be_buffer::<V::Value>, &visitor)?;
            return map.visit(visitor);
        }
    };
    scalar.visit(visitor)
}

#[cold]
fn any_of_dotnet<'de, V: Visitor<'de>>(reader: &mut Reader<'_, 'de>, visitor: V) -> Result<V::Value> {
    let mut branch = reader.branch();
    branch.pass_needless_markers()?;
    visit_any(&mut branch, visitor)
}

#[cold]
fn other_any_some<'de, V: Visitor<'de>>(reader: &mut Reader<'_, 'de>, visitor: V) -> Result<V::Value> {
    let mut branch = reader.branch();
    match branch.envelope(false)? {
        Envelope::Named(super::Markers { some: Some(inner), .. }) => branch.go_under(inner)?,
        _ => return Err(Error::syntax("a `$some` holds no value")),
    }
    visitor.visit_some(branch.source())
}

impl<'a, 'de> Reader<'a, 'de> {
    /// Whether the next value is a small map that is to be read whole, and does not begin with a reserved key.
    #[inline]
    fn is_at_plain_map(&self) -> bool {
        let mut input = self.input;
        input.short_map().is_some_and(|len| len == 0 || input.is_at_plain_key()) && !self.load.is_cutting()
    }

    /// The scalar to show for a JSON number to a visitor that makes a `target` out of any value.
    fn any_lexeme(&self, digits: &'a str, target: &str, is_value: bool) -> Result<Scalar<'a, 'de>> {
        // Its visitor would take an f64 too, and lose digits.
        if target == DECIMAL {
            return Ok(Scalar::Text(digits));
        }
        let number = Number::parse(digits).ok_or_else(|| out_of_range(&digits, &"f64"))?;
        // Most visitors have no 128-bit methods, and serde_json gives them a float.
        let is_wide = matches!(number.0, Width::U128(..) | Width::I128(..));
        Ok(Scalar::Number(if is_wide && !is_value { number.as_f64().into() } else { number }))
    }

    /// For a stand-in, whose type is not known here: lists may be empty, and later links may be null.
    #[cold]
    fn cuts_any(&mut self) -> Result<Option<Token<'a>>> {
        if self.is_at_array() {
            return Ok(self.cuts()?.then_some(Token::Array(Some(0))));
        }
        let is_link = match self.clone().branch().envelope(false)? {
            Envelope::Ref(_) => true,
            Envelope::Named(markers) => markers.reference.is_some(),
            _ => false,
        };
        let is_retry = self.load.cut.get().is_some_and(|cut| cut.attempt > 0);
        Ok((is_link && is_retry && self.cuts()?).then_some(Token::Null))
    }

    /// The token by which a value of any kind is shown. A view gives that of a map.
    #[inline]
    fn any_token(&mut self) -> Result<Token<'a>> {
        if self.load.is_cutting()
            && let Some(token) = self.cuts_any()?
        {
            return Ok(token);
        }
        match self.input.short(tag::ARRAYS) {
            Some(len) => Ok(Token::Array(Some(len))),
            None => self.token(),
        }
    }
}
