//! Turning serde_json's errors into ours.

use std::fmt::Display;

use super::cursor::position_in;
use crate::error::Error;

/// `error` comes from a parser that began at offset `base` of `text`. Only a syntax error gets a
/// position here: serde_json places the others after the value, and we prefer its start.
#[cold]
pub(crate) fn from_serde_json(error: &dyn Display, text: &str, base: usize) -> Error {
    let full = error.to_string();
    let message = full.rsplit_once(" at line ").map_or(&full[..], |(message, _)| message);
    if message.starts_with("invalid type") || message.starts_with("number out of range") {
        return Error::data(message);
    }
    let offset = offset_of(error, text, base);
    let (before, after) = text.as_bytes().split_at(offset);
    let message = match after {
        _ if text.trim().is_empty() => "unexpected end of input: the text is empty".to_owned(),
        _ if message.starts_with("EOF") => {
            format!("unexpected end of input ({message}): the text is cut off")
        }
        [b'/', b'/' | b'*', ..] | [b'#', ..] => "JSON does not allow a comment; remove it".to_owned(),
        [b']' | b'}', ..] if before.trim_ascii_end().ends_with(b",") => {
            "JSON does not allow a trailing comma; remove it".to_owned()
        }
        [b'`', ..] => "JSON does not allow a Markdown fence; remove it".to_owned(),
        [b'N', b'a', b'N', ..] | [b'I', b'n', b'f', ..] => {
            r#"JSON has no such number; quote it, as "NaN", "Infinity" or "-Infinity""#.to_owned()
        }
        [b'\'', ..] => format!("{message}: JSON strings take double quotes"),
        [0xe2, 0x80, 0x9c | 0x9d, ..] => {
            format!("{message}: this is a typographic quote, and JSON takes straight ones")
        }
        _ if text.as_bytes().iter().take(2).any(|&byte| byte == 0) => {
            format!("{message}: the text may be UTF-16 with no byte-order mark; save it as UTF-8")
        }
        _ => message.to_owned(),
    };
    Error::syntax(message).at(|| position_in(text, offset))
}

/// Under a generic `de::Error`, serde_json's line and column show only in its message.
pub(crate) fn offset_of(error: &dyn Display, text: &str, base: usize) -> usize {
    let full = error.to_string();
    let (line, column) =
        full.rsplit_once(" at line ").and_then(|(_, place)| place.split_once(" column ")).unwrap_or_default();
    let rest = text.as_bytes().get(base..).unwrap_or_default();
    let line_start = match line.parse::<usize>() {
        Ok(line @ 2..) => memchr::memchr_iter(b'\n', rest).nth(line - 2).map_or(0, |at| at + 1),
        _ => 0,
    };
    (base + line_start + column.parse::<usize>().unwrap_or(1)).saturating_sub(1).min(text.len())
}
