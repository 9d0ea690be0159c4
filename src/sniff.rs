//! Telling from bytes which format they are in, to load a file or to explain an error.

use serde::de::IgnoredAny;

use crate::binary::Input;
use crate::error::{Error, ErrorKind};
use crate::json;

/// Whether `bytes` are exactly one binary value.
pub(crate) fn is_binary_document(bytes: &[u8]) -> bool {
    let tables = Default::default();
    let mut input = Input::new(bytes, &tables);
    input.skip().is_ok() && input.peek().is_none()
}

/// Whether a file with no container is to be read as binary.
pub(crate) fn is_binary_file(bytes: &[u8]) -> bool {
    // A few short texts are binary values too: the first byte of a byte-order mark opens a string.
    let is_short_json = || {
        bytes.len() <= 32
            && json::decode(bytes).is_ok_and(|text| {
                matches!(text.trim(), "{" | "[") || serde_json::from_str::<IgnoredAny>(&text).is_ok()
            })
    };
    // Damaged binary should get a binary error.
    let has_controls = || {
        encoding_rs::Encoding::for_bom(bytes).is_none()
            && !matches!(bytes.trim_ascii_start(), [b'{' | b'[', ..])
            && bytes.iter().any(|byte| byte.is_ascii_control() && !byte.is_ascii_whitespace())
    };
    if is_binary_document(bytes) { !is_short_json() } else { has_controls() }
}

/// Whether a file with no container is neither a whole document nor JSON that someone has mistyped.
/// Most likely it was a container, until something else was written over its start.
#[cold]
pub(crate) fn is_damaged(bytes: &[u8]) -> bool {
    const SECTOR: usize = 512;
    const STRAY_CONTROLS: usize = 3;
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    let text = text.trim();
    let first_sector = &text.as_bytes()[..text.len().min(SECTOR)];
    // A comment or a slip may come before the first brace, but a key then follows soon.
    let begins_as_json =
        text.starts_with(['{', '[', '"', '/']) || first_sector.windows(2).any(|pair| pair == b"\":");
    // An editor may use the wrong encoding or leave a stray control, but it keeps the last brace.
    let controls = text.bytes().filter(|byte| byte.is_ascii_control() && !byte.is_ascii_whitespace()).count();
    let goes_on_as_text =
        (controls == 0 && !is_malformed) || (controls <= STRAY_CONTROLS && text.ends_with(['}', ']', '"']));
    let is_whole = || is_binary_document(bytes) || serde_json::from_str::<IgnoredAny>(text).is_ok();
    !(begins_as_json && goes_on_as_text || is_whole())
}

const IS_CONTAINER: &str =
    "this is a save file's container, not a bare document; read it with load or Settings::unpack";

#[cold]
pub(crate) fn explain_json(error: Error, bytes: &[u8]) -> Error {
    match bytes {
        _ if error.kind() != ErrorKind::Syntax => error,
        _ if crate::file::is_container(bytes) => error.reworded(ErrorKind::Syntax, IS_CONTAINER),
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => {
            error.with_hint("it is UTF-16, which load and deserialize_from can read")
        }
        // One letter is a small integer too, but far more likely a slip.
        _ if is_binary_document(bytes) && !bytes.iter().all(u8::is_ascii_graphic) => error.reworded(
            ErrorKind::Syntax,
            "this is tagged binary, not JSON; read it with from_slice_tagged or Format::Binary",
        ),
        _ => error,
    }
}

#[cold]
pub(crate) fn explain_binary(error: Error, bytes: &[u8]) -> Error {
    let is_json = || {
        json::decode(bytes).is_ok_and(|text| {
            serde_json::from_str::<IgnoredAny>(&text).is_ok()
                || text.trim_start().starts_with(['{', '[']) && text.len() > 1
        })
    };
    if crate::file::is_container(bytes) {
        error.reworded(ErrorKind::Syntax, IS_CONTAINER)
    } else if !is_binary_document(bytes) && is_json() {
        error.reworded(
            ErrorKind::Syntax,
            "this is JSON text, not tagged binary; read it with from_json or Format::Json",
        )
    } else {
        error
    }
}
