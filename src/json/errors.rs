//! Turning serde_json's errors into ours.

use super::scan::position_in;
use crate::error::Error;

/// Names the slip that serde_json has found in `text`.
#[cold]
pub(crate) fn from_serde_json(error: &serde_json::Error, text: &str) -> Error {
    let full = error.to_string();
    let message = full.rsplit_once(" at line ").map_or(&full[..], |(message, _)| message);
    let offset = offset_of(error, text);
    let (before, after) = text.as_bytes().split_at(offset);
    let message = match after {
        _ if text.trim().is_empty() => "unexpected end of input: the text is empty".to_owned(),
        _ if error.is_eof() => {
            format!("unexpected end of input ({message}): the text is cut off")
        }
        [b'/', b'/' | b'*', ..] | [b'#', ..] => "JSON does not allow a comment; remove it".to_owned(),
        [b']' | b'}', ..] if before.trim_ascii_end().ends_with(b",") => {
            "JSON does not allow a trailing comma; remove it".to_owned()
        }
        [b',', rest @ ..] if rest.trim_ascii().is_empty() && message == "trailing characters" => {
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

/// The offset of the last byte that serde_json looked at.
pub(crate) fn offset_of(error: &serde_json::Error, text: &str) -> usize {
    let line_start = match error.line() {
        line @ 2.. => memchr::memchr_iter(b'\n', text.as_bytes()).nth(line - 2).map_or(0, |at| at + 1),
        _ => 0,
    };
    (line_start + error.column()).saturating_sub(1).min(text.len())
}
