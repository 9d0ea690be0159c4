//! How envelopes ask our own formats for lookahead and fast paths.
//!
//! A request is a newtype struct whose name starts with a NUL, which no Rust type's does. It is
//! only made of serializers and deserializers known to be ours, or hidden behind erased-serde.
//!
//! | Request | The format |
//! |---|---|
//! | `PEEK` | leaves the next value's [`Header`] in the session and calls `visit_some`, having consumed nothing |
//! | `ENTER_*` | takes off one layer of markers and calls `visit_some` on what they enclose |
//! | `FOLLOW` | calls `visit_some` on the definition that a `$ref` names, to read a copy |
//! | `POINTER` (binary) | calls `visit_u64` for a reference, `visit_newtype_struct` inside a definition, else acts as `PEEK` |
//! | a stamp (binary) | calls `visit_newtype_struct` inside that very stamp, `visit_map` (see [`read_stamp`]) inside one of another version, else acts as `PEEK` |
//! | `OBJECT` (binary) | calls `visit_map` inside a stamp that has a name, else acts as `PEEK` |
//!
//! `CAPTURE`, `DIRECT`, `LEVEL` and `SCOPE` are described at their constants.
//!
//! When writing binary, a stamp wraps its payload as a newtype struct, and `POINTER` names a newtype
//! variant (a definition) or a unit variant (a reference) whose index is the id.

use serde::de::MapAccess;

use super::{Header, Layer, Want};
use crate::session::{self, Mode, Place};

pub(crate) const ENTER_POINTER: &str = "\0P";
pub(crate) const ENTER_TYPE: &str = "\0T";
pub(crate) const FOLLOW: &str = "\0f";
pub(crate) const POINTER: &str = "\0p";
pub(crate) const OBJECT: &str = "\0o";
/// Asks a reader of a `Value` to hand it over whole, through the session.
pub(crate) const CAPTURE: &str = "\0c";
/// Asks the binary reader or writer to lend itself to a trait object's type, which spares it erased-serde.
pub(crate) const DIRECT: &str = "\0d";
/// Tells the format to note its depth in the session, for a custom serializer.
pub(crate) const LEVEL: &str = "\0l";
/// Tells a serializer or deserializer that is used on its own to open its session.
pub(crate) const SCOPE: &str = "\0S";

/// serde_json's own requests: for the text of a `RawValue`, and under `arbitrary_precision` for the
/// digits of a `Number`. Each is written as a struct with one field, both of this name.
pub(crate) const RAW_JSON: &str = "$serde_json::private::RawValue";
pub(crate) const JSON_NUMBER: &str = "$serde_json::private::Number";

/// The `PEEK` request that asks for this much.
#[inline]
pub(crate) fn peek_for(want: Want) -> &'static str {
    match want {
        Want::Id => "\0i",
        Want::Type => "\0t",
        Want::Version | Want::Payload => "\0v",
        Want::Owner => "\0w",
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Request {
    Peek(Want),
    Enter(Layer),
    Follow,
    Pointer,
    Object,
    Direct,
    Level,
    Scope,
    Stamp,
}

impl Request {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn of(name: &str) -> Option<Self> {
        let [0, code, ..] = *name.as_bytes() else { return None };
        Some(match code {
            b'i' => Self::Peek(Want::Id),
            b't' => Self::Peek(Want::Type),
            b'v' => Self::Peek(Want::Version),
            b'w' => Self::Peek(Want::Owner),
            b'P' => Self::Enter(Layer::Pointer),
            b'T' => Self::Enter(Layer::Type),
            b'f' => Self::Follow,
            b'p' => Self::Pointer,
            b'o' => Self::Object,
            b'd' => Self::Direct,
            b'l' => Self::Level,
            b'S' => Self::Scope,
            b's' => Self::Stamp,
            _ => return None,
        })
    }
}

/// A stamp's name, which may be empty, and version. They come as two keys, and the one value is
/// what the stamp encloses.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn read_stamp<'de, A: MapAccess<'de>>(stamp: &mut A) -> Result<(&'de str, Option<u64>), A::Error> {
    Ok((stamp.next_key()?.unwrap_or_default(), stamp.next_key()?))
}

/// A format's answer to a peek.
pub(crate) fn answer(header: Header, place: Place) {
    session::current(|current| current.place.set(place));
    session::state(|state| state.header = header);
}

pub(crate) fn answer_no_markers() {
    answer(Header::default(), Place::default());
}

#[inline]
pub(crate) fn note_level(level: u16) {
    session::current(|current| current.level.set(level));
}

#[inline]
pub(crate) fn note_enclosing(nesting: u16) {
    session::current(|current| current.enclosing.set(nesting));
}

#[inline]
pub(crate) fn take_answer() -> Header {
    session::state(|state| std::mem::take(&mut state.header))
}

/// Called by a format at the end of a struct with flattened fields, with the `$version` among its keys.
#[inline]
pub(crate) fn note_flattened_version(version: Option<u64>) {
    if session::has_state() || (version.is_some() && session::mode() != Mode::Idle) {
        session::state(|state| state.flattened_version = version);
    }
}

pub(crate) fn take_flattened_version() -> Option<u64> {
    session::has_state().then(|| session::state(|state| state.flattened_version.take())).flatten()
}
