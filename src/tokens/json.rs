//! Tokens in JSON.

use std::fmt;

use serde::Serialize;
use serde::de::IgnoredAny;

use super::item::{Item, Token};
use super::reader::{HasTape, TokenReader};
use super::tape::{Origin, Tape};
use super::writer::{Output, Sink, Slot, put_all};
use crate::binary::decimal_text;
use crate::error::{Error, Result};
use crate::event::{Event, Sink as _};
use crate::json::{self, Printer, position_in};
use crate::settings::Settings;
use crate::value::{Key, Value};

/// Writes one JSON value with the calls of [`TokenWriter`](super::TokenWriter).
#[derive(Default)]
pub struct JsonWriter(Output);

impl JsonWriter {
    /// A writer with the default settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// A writer that indents, and writes serde values, as `settings` say.
    pub fn with_settings(settings: &Settings) -> Self {
        Self(Output::new(settings))
    }

    /// Discards what has been written.
    pub fn reset(&mut self) {
        *self = Self::with_settings(&self.0.settings);
    }

    /// The text. Fails unless it is one whole value.
    pub fn finish(self) -> Result<String> {
        let whole = self.0.order.check_finished().map_err(|error| self.locate(error));
        whole.and_then(|()| json::into_text(self.0.finish()?))
    }

    fn locate(&self, error: Error) -> Error {
        let text = String::from_utf8_lossy(&self.0.bytes);
        error.at(|| position_in(&text, text.len()))
    }

    /// Writes the punctuation that comes before `token`.
    fn lead_up_to(&mut self, token: Token) -> Result<()> {
        let (nesting, is_end) = (self.0.order.nesting(), matches!(token, Token::EndObject | Token::EndArray));
        let accepted = match self.0.order.slot() {
            (Slot::Root, false) => {
                Err(Error::syntax(format_args!("cannot write {token:?} here: the JSON value is complete")))
            }
            _ => self.0.order.accept(token, self.0.settings.options.max_depth),
        };
        let (slot, first) = accepted.map_err(|error| self.locate(error))?;
        let (out, indent) = (&mut self.0.bytes, self.0.settings.indentation()?);
        match slot {
            Slot::Entry => out.extend_from_slice(if indent.is_some() { b": " } else { b":" }),
            Slot::Element | Slot::Name if !(first && is_end) => {
                out.extend((!first && !is_end).then_some(b','));
                if let Some(indent) = indent {
                    out.push(b'\n');
                    (0..nesting - usize::from(is_end)).for_each(|_| out.extend_from_slice(indent.as_bytes()));
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn raw(&mut self, text: &str) -> Result<()> {
        self.0.bytes.extend_from_slice(text.as_bytes());
        Ok(())
    }

    fn scalar(&mut self, event: Event<'_>) -> Result<()> {
        let mut printer = Printer::new(std::mem::take(&mut self.0.bytes), None);
        let printed = printer.put(event);
        self.0.bytes = printer.out;
        printed
    }
}

impl Sink for JsonWriter {
    fn put(&mut self, item: Item<'_>) -> Result<()> {
        if let Item::Bytes(bytes) = &item {
            return put_all(self, bytes[..].into());
        }
        self.lead_up_to(item.token())?;
        match item {
            Item::Null | Item::Bytes(_) => self.raw("null"),
            Item::Bool(flag) => self.scalar(Event::Bool(flag)),
            Item::Number(number) => self.scalar(Event::Number(number)),
            Item::Lexeme(text) => self.raw(&text),
            Item::Decimal(bytes) => self.raw(&decimal_text(&bytes)),
            Item::Char(c) => self.scalar(Event::Char(c)),
            Item::Text(text) => self.scalar(Event::Text(&text)),
            Item::Name(key) => self.scalar(Event::Text(key.as_str().unwrap_or_default())),
            Item::StartObject => self.raw("{"),
            Item::EndObject => self.raw("}"),
            Item::StartArray => self.raw("["),
            Item::EndArray => self.raw("]"),
        }
    }

    fn put_serde<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        let stored = self.0.stored(&|writer| value.serialize(writer)).map_err(|error| self.locate(error))?;
        put_all(self, stored)
    }

    fn put_json(&mut self, text: &str, _: Value) -> Result<()> {
        self.put(Item::Lexeme(text.trim_start_matches('\u{feff}').into()))
    }
}

/// Reads JSON text with the calls of [`TokenReader`]. Several values may follow each other.
///
/// The text is split into tokens at once. A fault in it is reported when reading gets there.
pub struct JsonReader<'a>(Tape<'a>);

impl<'a> JsonReader<'a> {
    /// A reader with the default settings. For part of a buffer, pass a slice of it.
    pub fn new(text: &'a str) -> Self {
        Self::with_settings(text, &Settings::default())
    }

    /// A reader with the limits of `settings`, which also reads serde values with them.
    pub fn with_settings(text: &'a str, settings: &Settings) -> Self {
        let text = text.trim_start_matches('\u{feff}');
        let invalid =
            serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>().find_map(Result::err);
        let valid = invalid
            .as_ref()
            .map_or(text.len(), |error| json::offset_of(error, text) + usize::from(error.is_eof()));
        let mut tape = Tape::new(Origin::Json(text), text.len(), settings.clone());
        let split = json::tokens(text).take_while(|token| token.end <= valid).try_for_each(|token| {
            let item = item(&text[token.clone()], text[token.end..].trim_start().starts_with(':'));
            item.and_then(|item| tape.push(item, token.start))
                .map_err(|error| error.at(|| position_in(text, token.start)))
        });
        tape.failure = invalid.map(|error| json::from_serde_json(&error, text)).or(split.err());
        Self(tape)
    }
}

fn item(token: &str, is_name: bool) -> Result<Item<'_>> {
    let invalid = || Error::syntax(format_args!("invalid token {token}"));
    Ok(match token {
        "{" => Item::StartObject,
        "}" => Item::EndObject,
        "[" => Item::StartArray,
        "]" => Item::EndArray,
        "null" => Item::Null,
        "true" | "false" => Item::Bool(token == "true"),
        _ if token.starts_with('"') => {
            let text = json::unquote(token).ok_or_else(invalid)?;
            if is_name { Item::Name(Key::shown(&text)) } else { Item::Text(text) }
        }
        _ if token.parse::<f64>().is_ok() => Item::Lexeme(token.into()),
        _ => return Err(invalid()),
    })
}

impl HasTape for JsonReader<'_> {
    fn with_tape<R>(&mut self, work: impl FnOnce(&mut Tape<'_>) -> R) -> R {
        work(&mut self.0)
    }
}

impl TokenReader for JsonReader<'_> {}

impl fmt::Debug for JsonReader<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JsonReader").finish_non_exhaustive()
    }
}

impl fmt::Debug for JsonWriter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JsonWriter").finish_non_exhaustive()
    }
}
