//! Reading a stored value into a [`Value`], markers and all, and making a document of it again.

use std::borrow::Cow;
use std::rc::Rc;

use super::{Document, EntryKey, Envelope, Reader, Shows};
use crate::binary::{Encoder, Input, Keys, Token, decimal_text, utf8};
use crate::error::{Error, Result};
use crate::limits::Depth;
use crate::markers::{Id, RAW_JSON};
use crate::session::Links;
use crate::value::{Key, Link, Number, Object, Value, Width};

#[derive(Default)]
pub(crate) struct Capture {
    /// If set, pointers become references that cannot be entered.
    pub link: Option<Link>,
    /// If set, gathers the digits that no `Number` holds, for [`Capture::document`] to put back.
    digits: Option<Vec<Box<str>>>,
}

impl Capture {
    /// For an `edit` step, whose result is read in place of the value.
    pub fn for_edit(reader: &Reader<'_, '_>) -> Self {
        Self {
            link: (reader.session().links == Links::Tracked).then(Link::default),
            digits: Some(Vec::new()),
        }
    }

    pub fn value(&mut self, reader: &mut Reader<'_, '_>) -> Result<Value> {
        let is_object = reader.view().is_some()
            || !matches!(reader.input.peek(), Some(..crate::binary::tag::START_OBJECT) | None);
        if !is_object {
            return self.after_markers(reader);
        }
        let mut branch = reader.branch();
        let is_typed = branch.view().is_some_and(|view| view.types > 0);
        let (id, some) = match branch.envelope(false)? {
            Envelope::Id(id) | Envelope::Ref(id) => (Some(Id::Number(id)), None),
            Envelope::Named(markers) if !is_typed => (markers.reference.or(markers.id), markers.some),
            _ => (None, None),
        };
        if let (Some(Id::Number(id)), Some(link)) = (id, &self.link) {
            branch.look_past()?;
            return Ok(Object(vec![(Key::link(link), id.into())]).into());
        }
        if let Some(inner) = some.filter(|_| !branch.document.has_bare_keys) {
            branch.go_under(inner)?;
            return self.value(&mut branch).map(Value::some);
        }
        self.after_markers(&mut branch)
    }

    fn after_markers(&mut self, reader: &mut Reader<'_, '_>) -> Result<Value> {
        if reader.is_at_array() && reader.input.peek() != Some(crate::binary::tag::BYTES) {
            return self.array(reader);
        }
        let mut end = reader.clone();
        let value = match end.token()? {
            Token::Null => Value::Null,
            Token::Bool(flag) => flag.into(),
            Token::Number(number) => number.into(),
            Token::Lexeme(digits) => self.number(digits)?.into(),
            Token::Decimal(bytes) => decimal_text(bytes).into(),
            Token::Char(c) => c.into(),
            Token::Text(text) => text.into(),
            Token::Bytes(bytes) => Value::Bytes(bytes.to_vec()),
            Token::Some => self.value(end.inside(Depth::wrap)?.reader)?.some(),
            _ => return self.object(reader),
        };
        reader.input = end.input;
        Ok(value)
    }

    fn number(&mut self, text: &str) -> Result<Number> {
        let number = Number::parse(text).ok_or_else(|| super::scalar::out_of_range(&text, &"f64"))?;
        match &mut self.digits {
            Some(digits) if number.is_float() && Number::from_exact_json(text).is_none() => {
                digits.push(text.into());
                Ok(Number(Width::Spelled(number.as_f64(), digits.len() as u32 - 1)))
            }
            _ => Ok(number),
        }
    }

    fn array(&mut self, reader: &mut Reader<'_, '_>) -> Result<Value> {
        let elements = match reader.token()? {
            Token::Run(element, bytes) => {
                return Ok(Value::Array(
                    super::Elements::Run(element, bytes).numbers().map(Value::from).collect(),
                ));
            }
            Token::Rows(rows) => super::Elements::Rows(rows),
            Token::Array(len) => super::Elements::Tagged(len),
            token => return Err(token.mismatch(&"a sequence")),
        };
        let mut items = Vec::new();
        reader.each_element(elements, &mut |_, reader| {
            items.push(self.value(reader)?);
            Ok(true)
        })?;
        Ok(Value::Array(items))
    }

    fn object(&mut self, reader: &mut Reader<'_, '_>) -> Result<Value> {
        let mut entries = reader.entries(Shows::All, &"any value")?;
        entries.refuse_duplicates();
        let mut object = Vec::new();
        while let Some(key) = entries.next()? {
            let key = match (key, entries.reader.key_text(key)) {
                (EntryKey::Static(_) | EntryKey::Text(_), Some(text)) => Key::shown(text),
                _ => {
                    entries.stand_at_key();
                    let is_some = entries.reader.input.eat(crate::binary::tag::SOME);
                    let key = self.value(entries.reader)?;
                    Key::from(if is_some { Value::Some(key.into()) } else { key })
                }
            };
            entries.stand_at_value();
            let start = entries.reader.offset();
            object.push((key, self.value(entries.reader).map_err(|error| entries.locate(error, start))?));
        }
        entries.reader.depth.check().map(|()| Object(object).into())
    }

    /// A document of `value`, beside the reader's. If it `is_typed`, its keys are as they would be beside a
    /// type's markers.
    pub fn document(&self, reader: &Reader<'_, '_>, value: &Value, is_typed: bool) -> Rc<Document> {
        let (mut encoder, digits) = (Encoder::default(), self.digits.as_deref().unwrap_or_default());
        match value {
            Value::Object(object) if is_typed => encoder.entries(object, |_| true, digits),
            _ => encoder.value(value, digits),
        }
        reader.document.derive(encoder.out.into_bytes())
    }
}

impl<'a, 'de> Reader<'a, 'de> {
    /// Takes the next value as it is stored.
    pub(crate) fn capture(&mut self) -> Result<Value> {
        Capture::default().value(self)
    }

    /// If the next value is a `RawValue` as binary stores one: its text, and the input behind it.
    fn stored_raw_text(&self) -> Option<(&'a str, Input<'a>)> {
        let mut input = self.input;
        let mut keys = Keys::of(&input.token().ok()?)?;
        if keys.next(&mut input).ok()?? != Some(RAW_JSON) {
            return None;
        }
        let text = input.string().ok()??;
        keys.eat_end(&mut input).then_some((text, input))
    }

    /// Takes the next value as JSON text.
    pub(super) fn raw_text(&mut self) -> Result<Cow<'de, str>> {
        if let Some((text, behind)) = self.stored_raw_text() {
            self.input = behind;
            let lent = self.lend(text.as_bytes()).map(utf8).transpose()?;
            return Ok(lent.map_or_else(|| Cow::Owned(text.to_owned()), Cow::Borrowed));
        }
        if let Some(text) = self.raw_json().filter(|_| self.input.peek().is_some()) {
            return self.skip().map(|()| Cow::Borrowed(text));
        }
        let value = self.capture()?;
        // A search for markers may have listed the object before it got here.
        match value.get(RAW_JSON).and_then(Value::as_str) {
            Some(text) => Ok(Cow::Owned(text.to_owned())),
            None => serde_json::to_string(&value).map(Cow::Owned).map_err(Error::custom),
        }
    }
}
