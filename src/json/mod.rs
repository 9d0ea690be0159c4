//! The JSON layer. serde_json parses and prints; this adds what it would refuse or lose.

mod errors;
mod frame;
mod names;
mod print;
mod progress;
mod rows;
mod scan;
mod transcode;

use std::borrow::Cow;
use std::fmt;

pub(crate) use errors::{from_serde_json, offset_of};
pub(crate) use print::{Printer, key_text};
pub(crate) use scan::{position_in, tokens, unquote};
pub(crate) use transcode::{Transcoded, places, transcode};

use crate::error::{Error, Result};
use crate::value::Value;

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

/// Prints JSON; `{:#}` indents it.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut printer = Printer::new(Vec::new(), f.alternate().then_some("  "));
        match printer.value(self).and_then(|()| into_text(printer.out)) {
            Ok(text) => f.write_str(&text),
            Err(error) => write!(f, "<{error}>"),
        }
    }
}
