//! The JSON layer. serde_json parses and prints; this adds what it would refuse or lose.

mod access;
mod cursor;
mod de;
mod document;
mod errors;
mod lookahead;
mod ser;

use std::borrow::Cow;

use serde::Serialize;
use serde::de::DeserializeSeed;
use serde_json::ser::{CompactFormatter, PrettyFormatter};

pub(crate) use cursor::{position_in, tokens};
pub(crate) use errors::{from_serde_json, offset_of};
pub(crate) use lookahead::unquote;

use crate::error::{Error, Result};
use crate::graph::{Part, Source};
use crate::limits::Depth;
use crate::options::Options;
use crate::session::{self, Mode, Session};
use crate::stack::with_stack;
use crate::value::Value;
use document::Document;

/// Appends `value` within the running session, on lines of their own if there is an `indent`.
#[inline]
pub(crate) fn write<T: Serialize + ?Sized>(
    out: &mut Vec<u8>,
    value: &T,
    options: &Options,
    indent: Option<&str>,
) -> Result<()> {
    match indent {
        None => value.serialize(&mut ser::Serializer::new(out, CompactFormatter, options)),
        Some(indent) => {
            let formatter = PrettyFormatter::with_indent(indent.as_bytes());
            value.serialize(&mut ser::Serializer::new(out, formatter, options))
        }
    }
}

/// Reads a whole document within the running session.
#[inline]
pub(crate) fn read<'de, S: DeserializeSeed<'de>>(
    text: &'de str,
    options: &Options,
    seed: S,
) -> Result<S::Value> {
    Document::new(text.trim_start_matches('\u{feff}'), options).read_all(seed)
}

pub(crate) fn into_text(bytes: Vec<u8>) -> Result<String> {
    String::from_utf8(bytes).map_err(Error::data)
}

/// The text of UTF-8 bytes.
#[inline]
pub(crate) fn text_of(bytes: &[u8]) -> Result<&str> {
    str::from_utf8(bytes).map_err(|error| {
        let valid = String::from_utf8_lossy(&bytes[..error.valid_up_to()]);
        Error::syntax("the text is not valid UTF-8; save the file as UTF-8")
            .at(|| position_in(&valid, valid.len()))
    })
}

/// The text of a file, which is UTF-16 if a byte-order mark says so.
pub(crate) fn decode(bytes: &[u8]) -> Result<Cow<'_, str>> {
    match encoding_rs::UTF_8.decode(bytes) {
        (text, _, false) => Ok(text),
        (text, encoding, true) => {
            let error = Error::syntax(format_args!(
                "the text is not valid {}; save the file as UTF-8",
                encoding.name()
            ));
            Err(error.at(|| position_in(&text, text.find(char::REPLACEMENT_CHARACTER).unwrap_or(0))))
        }
    }
}

/// The JSON of a value, for people to read.
pub(crate) fn print(value: &Value, pretty: bool) -> Result<String> {
    let options = Options { max_depth: crate::limits::DEPTH_CEILING, ..Options::DEFAULT };
    let _session = Session::open(options, Mode::Copying);
    let mut out = Vec::new();
    let deep = value.deeper_than(64);
    with_stack(if deep { options.max_depth } else { 0 }, || {
        write(&mut out, value, &options, pretty.then_some("  "))
    })?;
    into_text(out)
}

/// The string that JSON stores for a key.
pub(crate) fn key_text(key: &Value) -> Result<String> {
    let mut out = Vec::new();
    key.serialize(&mut ser::Serializer::new(&mut out, ser::KeyStyle, &Options::DEFAULT))?;
    let text = into_text(out)?;
    Ok(unquote(&text).map_or_else(|| text.clone(), Cow::into_owned))
}

/// Parses a map key that holds JSON.
pub(crate) fn parse_key(text: &str) -> Result<Value> {
    let options = session::options();
    Document::for_rereading(text, &options).read_all(Part::Whole).map_err(Error::without_position)
}

/// A copy of a JSON document, for the graph code to read parts of again.
pub(crate) struct JsonSource(pub Box<str>);

impl Source for JsonSource {
    fn len(&self) -> usize {
        self.0.len()
    }

    fn read(&self, offset: usize, part: Part) -> Result<Value> {
        Document::for_rereading(&self.0, &session::options()).jump(offset, |reader| part.deserialize(reader))
    }
}

impl<'de> Document<'de> {
    fn for_rereading(text: &'de str, options: &Options) -> Self {
        let mut document = Self::assuming_markers(text, options, true);
        (document.source_shared, document.depth) = (true, Depth::total_only(options.max_depth));
        document
    }
}
