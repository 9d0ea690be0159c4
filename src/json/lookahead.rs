//! Finding markers in the text ahead of serde_json, wherever they stand among an object's keys.

use std::borrow::Cow;

use foldhash::HashMap;
use serde::de::IgnoredAny;

use super::cursor::{skip_space, token_end};
use crate::envelope::{Header, Marker};
use crate::index::Index;
use crate::value::Number;

/// Whether any key could be a marker or an escaped one.
pub(super) fn may_hold_markers(text: &str) -> bool {
    let bytes = text.as_bytes();
    memchr::memchr2_iter(b'$', b'\\', bytes).any(|at| match bytes[at] {
        b'$' => bytes[..at].ends_with(b"\""),
        _ => bytes[at..].starts_with(b"\\u0024"),
    })
}

/// Whether any string could be the name of NaN or an infinity.
pub(super) fn may_hold_non_finite(text: &str) -> bool {
    ["NaN\"", "Infinity\""]
        .iter()
        .any(|name| memchr::memmem::find(text.as_bytes(), name.as_bytes()).is_some())
}

/// Whether the value that `ahead` begins with is an object whose first key may be a marker.
#[inline]
pub(super) fn may_lead_with_marker(ahead: &[u8]) -> bool {
    ahead.first() == Some(&b'{') && matches!(ahead[skip_space(ahead, 1)..], [b'"', b'$' | b'\\', ..])
}

pub(crate) fn unquote(token: &str) -> Option<Cow<'_, str>> {
    let inner = token.strip_prefix('"')?.strip_suffix('"')?;
    if inner.contains('\\') { serde_json::from_str(token).ok().map(Cow::Owned) } else { Some(inner.into()) }
}

/// If a marker's key starts at `at`: the marker, and the offset of its value.
pub(super) fn marker_at(text: &str, at: usize) -> Option<(Marker, usize)> {
    let bytes = text.as_bytes();
    let [b'"', b'$' | b'\\', ..] = bytes.get(at..)? else { return None };
    let end = token_end(bytes, at);
    let colon = skip_space(bytes, end);
    let marker = Marker::of(&unquote(text.get(at..end)?)?)?;
    (bytes.get(colon) == Some(&b':')).then(|| (marker, skip_space(bytes, colon + 1)))
}

/// The number or string at `at`, and the offset of its end.
pub(super) fn scalar_at(text: &str, at: usize) -> (Option<Number>, Option<Cow<'_, str>>, usize) {
    let end = token_end(text.as_bytes(), at);
    let token = text.get(at..end).unwrap_or_default();
    (
        token.starts_with(|c: char| c.is_ascii_digit()).then(|| Number::parse(token)).flatten(),
        unquote(token),
        end,
    )
}

/// The end of the value at `at`, if it is well-formed.
pub(super) fn value_end(text: &str, at: usize) -> Option<usize> {
    let mut values = serde_json::Deserializer::from_str(text.get(at..)?).into_iter::<IgnoredAny>();
    values.next()?.ok().map(|_| at + values.byte_offset())
}

pub(super) struct Leading {
    pub header: Header,
    /// The offset of the value under `$value` or `$values`.
    pub payload: Option<usize>,
    /// The object has no other entries.
    pub complete: bool,
}

/// The markers that lead the object at `start`.
pub(super) fn leading(text: &str, start: usize) -> Leading {
    let bytes = text.as_bytes();
    let mut leading = Leading { header: Header::default(), payload: None, complete: false };
    let mut at = skip_space(bytes, start + 1);
    while let Some((marker, value)) = marker_at(text, at) {
        if matches!(marker, Marker::Value | Marker::Values) {
            leading.header.record(marker, None, None);
            leading.payload = Some(value);
            return leading;
        }
        let (number, string, mut end) = scalar_at(text, value);
        leading.header.record(marker, number, string.as_deref());
        if matches!(bytes.get(value), Some(b'{' | b'[')) {
            match leading.header.reference.is_none().then(|| value_end(text, value)).flatten() {
                Some(container_end) => end = container_end,
                None => return leading,
            }
        }
        at = skip_space(bytes, end);
        if bytes.get(at) == Some(&b',') {
            at = skip_space(bytes, at + 1);
        }
    }
    leading.complete = bytes.get(at) == Some(&b'}');
    leading
}

/// Walks the whole text once.
pub(super) fn index(text: &str) -> Index {
    let bytes = text.as_bytes();
    let mut headers = HashMap::<usize, Header>::default();
    let mut open = Vec::new();
    let mut at = 0;
    while let Some(found) = bytes.get(at..).and_then(|rest| memchr::memchr3(b'"', b'{', b'}', rest)) {
        at += found;
        match bytes[at] {
            b'{' => open.push(at),
            b'}' => _ = open.pop(),
            _ => {
                if let (Some((marker, value)), Some(object)) = (marker_at(text, at), open.last()) {
                    let (number, string, _) = scalar_at(text, value);
                    headers.entry(*object).or_default().record(marker, number, string.as_deref());
                }
                at = token_end(bytes, at) - 1;
            }
        }
        at += 1;
    }
    Index::new(headers, Vec::new())
}
