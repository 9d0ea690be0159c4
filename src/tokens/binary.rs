//! Tokens in the binary format.

use std::fmt;

use serde::Serialize;

use super::item::{Item, into_stored};
use super::reader::{HasTape, TokenReader};
use super::tape::{Origin, Tape};
use super::writer::{Output, Sink, put_all};
use crate::binary::{self, Input, Keys, Rows, Span, Token, tag};
use crate::error::{Error, Result};
use crate::limits::Expansion;
use crate::markers::{Marker, Reserved};
use crate::settings::Settings;
use crate::stack::with_stack;
use crate::value::{Key, Number, Value, Width};

/// Writes binary with the calls of [`TokenWriter`](super::TokenWriter), using only tags 0 to 20.
/// Several values may follow each other.
#[derive(Default)]
pub struct BinaryWriter(Output, binary::Output);

impl BinaryWriter {
    /// A writer with the default settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// A writer that writes serde values as `settings` say, though never compactly.
    pub fn with_settings(settings: &Settings) -> Self {
        Self(Output::new(&settings.clone().format(crate::Format::Binary)), binary::Output::default())
    }

    /// Discards what has been written.
    pub fn reset(&mut self) {
        *self = Self::with_settings(&self.0.settings);
    }

    /// The bytes. Fails unless they are whole values.
    pub fn finish(mut self) -> Result<Vec<u8>> {
        let len = self.1.len();
        self.0.bytes = self.1.into_bytes();
        self.0.finish().map_err(|error| error.at_offset(len))
    }
}

/// The same number in a width that tags 0 to 20 have.
fn narrowed(number: Number) -> Result<Number> {
    match number.0 {
        Width::U128(..) | Width::I128(..) => {
            number.as_u64().map(Number::from).or(number.as_i64().map(Number::from)).ok_or_else(|| {
                Error::data(format_args!(
                    "{number} needs more than 64 bits, which tags 0 to 20 do not have; use to_vec_tagged"
                ))
            })
        }
        _ => Ok(number),
    }
}

impl Sink for BinaryWriter {
    fn put(&mut self, item: Item<'_>) -> Result<()> {
        let Self(Output { order, settings, .. }, out) = self;
        let item =
            if let Item::Number(number) = item { narrowed(number).map(Item::Number) } else { Ok(item) };
        let accepted =
            item.and_then(|item| order.accept(item.token(), settings.options.max_depth).map(|_| item));
        let item = accepted.map_err(|error| error.at_offset(out.len()))?;
        match item {
            Item::Null => out.push(tag::NULL),
            Item::Bool(flag) => out.number(tag::BOOL, flag.into(), 1),
            Item::Number(number) => out.any_number(number),
            Item::Decimal(bytes) => out.wide_number(tag::DECIMAL, u128::from_le_bytes(bytes)),
            Item::Char(c) => out.number(tag::CHAR, c.into(), 4),
            Item::Lexeme(text) => out.sized(tag::STRING, text.as_bytes()),
            Item::Text(text) => out.sized(tag::STRING, text.as_bytes()),
            Item::Bytes(bytes) => out.sized(tag::BYTES, &bytes),
            Item::Name(key) => out.sized(tag::PROPERTY_NAME, key.as_str().unwrap_or_default().as_bytes()),
            Item::StartObject => out.push(tag::START_OBJECT),
            Item::EndObject => out.push(tag::END_OBJECT),
            Item::StartArray => out.push(tag::START_ARRAY),
            Item::EndArray => out.push(tag::END_ARRAY),
        }
        Ok(())
    }

    fn put_serde<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        let stored = self
            .0
            .stored(&|writer| value.serialize(writer))
            .map_err(|error| error.at_offset(self.1.len()))?;
        put_all(self, stored)
    }

    fn put_json(&mut self, _: &str, parsed: Value) -> Result<()> {
        put_all(self, into_stored(parsed)?)
    }
}

/// Reads binary with the calls of [`TokenReader`]. Several documents may follow each other.
///
/// Layouts, runs, variants and markers read as the plain objects and arrays that JSON would have.
/// The bytes are split into tokens at once. A fault in them is reported when reading gets there.
pub struct BinaryReader<'a>(Tape<'a>);

impl<'a> BinaryReader<'a> {
    /// A reader with the default settings. For part of a buffer, pass a slice of it.
    pub fn new(bytes: &'a [u8]) -> Self {
        Self::with_settings(bytes, &Settings::default())
    }

    /// A reader with the limits of `settings`, which also reads serde values with them.
    pub fn with_settings(bytes: &'a [u8], settings: &Settings) -> Self {
        let mut tape = Tape::new(Origin::Binary, bytes.len(), settings.clone().format(crate::Format::Binary));
        let expansion = Expansion::new(bytes.len(), bytes.len(), settings.options.max_expansion);
        let mut offset = 0;
        while offset < bytes.len() && tape.failure.is_none() {
            // Each document has tables of its own.
            let tables = Default::default();
            let input = Input::new(bytes, &tables).at(offset);
            let mut splitter =
                Splitter { input, bytes, tape: &mut tape, expansion: &expansion, start: offset };
            let split = with_stack(settings.options.max_depth, || splitter.value());
            offset = splitter.input.offset();
            tape.failure = split.err().map(|error| error.at_offset(splitter.start));
        }
        Self(tape)
    }
}

/// Splits one document, whose tables live for `'t`.
struct Splitter<'t, 'a> {
    input: Input<'t>,
    /// The same input, for as long as the tape has it.
    bytes: &'a [u8],
    tape: &'t mut Tape<'a>,
    expansion: &'t Expansion,
    /// Where the token being split starts.
    start: usize,
}

/// The prefix tags in front of an object. Binary stores the keys beneath them unescaped.
#[derive(Clone, Copy, Default)]
struct Prefixes {
    has_id: bool,
    has_stamp: bool,
}

impl Prefixes {
    fn shield(self, marker: Marker) -> bool {
        self.has_stamp || (self.has_id && !marker.describes_type())
    }
}

impl<'t, 'a> Splitter<'t, 'a> {
    fn lasting(&self, part: &[u8]) -> &'a [u8] {
        Span { start: self.input.offset_of(part), len: part.len() }.bytes(self.bytes)
    }

    fn text(&self, text: &str) -> Result<Item<'a>> {
        self.expansion.name(text.len())?;
        binary::utf8(self.lasting(text.as_bytes())).map(|text| Item::Text(text.into()))
    }

    fn push(&mut self, item: Item<'a>) -> Result<()> {
        self.tape.push(item, self.start)
    }

    fn close(&mut self, item: Item<'a>, end_tag: bool) -> Result<()> {
        self.start = self.input.offset() - usize::from(end_tag);
        self.push(item)
    }

    fn name(&mut self, name: &str, escape: bool) -> Result<()> {
        self.expansion.name(name.len())?;
        self.push(Item::Name(if escape { Key::shown(&format!("${name}")) } else { Key::shown(name) }))
    }

    fn marker(&mut self, marker: Marker, value: Option<Item<'a>>) -> Result<()> {
        value.map_or(Ok(()), |value| self.name(marker.name(), false).and_then(|()| self.push(value)))
    }

    fn token(&mut self) -> Result<Token<'t>> {
        self.start = self.input.offset();
        self.input.token()
    }

    fn value(&mut self) -> Result<()> {
        if let Some((kind, payload)) = self.input.wide_number() {
            self.start = self.input.offset_of(payload) - 1;
            return self.tape.push(Item::Number(binary::number_from(kind, payload)), self.start);
        }
        let token = self.token()?;
        let scalar = match token {
            Token::Null => Item::Null,
            Token::Bool(flag) => Item::Bool(flag),
            Token::Number(number) => Item::Number(number),
            Token::Lexeme(text) => Item::Lexeme(text.into()),
            Token::Decimal(bytes) => Item::Decimal(*bytes),
            Token::Char(c) => Item::Char(c),
            Token::Text(text) => self.text(text)?,
            Token::Bytes(bytes) => Item::Bytes(self.lasting(bytes).into()),
            Token::Array(len) => return self.array(len),
            Token::Run(element, bytes) => return self.run(element, bytes),
            Token::Rows(rows) => return self.rows(rows),
            Token::EndArray | Token::EndObject => return Err(token.misplaced()),
            _ => return self.object(token),
        };
        self.tape.push(scalar, self.start)
    }

    fn array(&mut self, len: Option<usize>) -> Result<()> {
        self.push(Item::StartArray)?;
        for _ in 0..len.unwrap_or(usize::MAX) {
            if len.is_none() && self.input.eat(tag::END_ARRAY) {
                break;
            }
            self.value()?;
        }
        self.close(Item::EndArray, len.is_none())
    }

    fn run(&mut self, element: u8, bytes: &[u8]) -> Result<()> {
        self.push(Item::StartArray)?;
        self.start = self.input.offset() - bytes.len();
        for payload in bytes.chunks_exact(tag::width(element).unwrap_or(8)) {
            self.push(Item::Number(binary::number_from(element, payload)))?;
            self.start += payload.len();
        }
        self.push(Item::EndArray)
    }

    fn rows(&mut self, rows: Rows) -> Result<()> {
        self.push(Item::StartArray)?;
        for index in 0..rows.len() {
            rows.stand_at(index, &mut self.input);
            self.value()?;
        }
        rows.stand_at(rows.len(), &mut self.input);
        self.close(Item::EndArray, false)
    }

    fn object(&mut self, mut token: Token<'t>) -> Result<()> {
        self.push(Item::StartObject)?;
        let (mut prefixes, mut wraps) = (Prefixes::default(), false);
        if let Token::Id(id) = token {
            self.marker(Marker::Id, Some(Item::Number(id.into())))?;
            prefixes.has_id = true;
            if let Token::Stamp(_) = self.input.peek_token()? {
                token = self.token()?;
            }
        }
        if let Token::Stamp(stamp) = token {
            let name = stamp.name.map(|name| self.text(self.input.text_at(name))).transpose()?;
            self.marker(Marker::Type, name)?;
            self.marker(Marker::Version, stamp.version.map(|version| Item::Number(version.into())))?;
            (prefixes.has_stamp, wraps) = (true, stamp.wraps);
        }
        if (prefixes.has_id || prefixes.has_stamp) && !wraps && self.input.at_fields() {
            token = self.token()?;
        }
        match (Keys::of(&token), token) {
            (Some(keys), _) => return self.entries(keys, prefixes),
            (_, Token::Ref(id)) => self.marker(Marker::Ref, Some(Item::Number(id.into())))?,
            (_, Token::Variant) => {
                let Token::Text(name) = self.token()? else {
                    return Err(Error::syntax("a variant's name is not a string"));
                };
                self.name(name, Reserved::parse(name).is_some()).and_then(|()| self.value())?;
            }
            (_, Token::Some) => self.name(Marker::Some.name(), false).and_then(|()| self.value())?,
            _ => self.name(Marker::Value.name(), false).and_then(|()| self.value())?,
        }
        self.close(Item::EndObject, false)
    }

    fn entries(&mut self, mut keys: Keys, prefixes: Prefixes) -> Result<()> {
        let end_tag = keys.len().is_none();
        loop {
            self.start = self.input.offset();
            match keys.next(&mut self.input)? {
                None => return self.close(Item::EndObject, end_tag),
                Some(Some(name)) => {
                    self.name(name, Marker::of(name).is_some_and(|marker| prefixes.shield(marker)))?
                }
                Some(None) => {
                    let (first, start) = (self.tape.len(), self.start);
                    self.value()?;
                    let text = self.tape.take_back_as_key(first)?;
                    self.start = start;
                    self.name(&text, false)?;
                }
            }
            self.value()?;
        }
    }
}

impl HasTape for BinaryReader<'_> {
    fn with_tape<R>(&mut self, work: impl FnOnce(&mut Tape<'_>) -> R) -> R {
        work(&mut self.0)
    }
}

impl TokenReader for BinaryReader<'_> {}

impl fmt::Debug for BinaryReader<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BinaryReader").finish_non_exhaustive()
    }
}

impl fmt::Debug for BinaryWriter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BinaryWriter").finish_non_exhaustive()
    }
}
