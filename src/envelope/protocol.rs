//! How envelopes ask our own formats for lookahead and fast paths.
//!
//! A request is a newtype struct whose name starts with a NUL, which no Rust type's does. It is
//! only made of serializers and deserializers known to be ours, or hidden behind erased-serde.
//!
//! | Request | The format |
//! |---|---|
//! | `PEEK_*` | leaves the next value's [`Header`] in the session and calls `visit_some`, having consumed nothing |
//! | `ENTER_*` | takes off one layer of markers and calls `visit_some` on what they enclose |
//! | `FOLLOW` | calls `visit_some` on the definition that a `$ref` names, to read a copy |
//! | `POINTER` (binary) | calls `visit_u64` for a reference, `visit_newtype_struct` inside a definition, else acts as `PEEK_ID` |
//! | a stamp (binary) | calls `visit_newtype_struct` inside that very stamp, else acts as `PEEK_VERSION` |
//!
//! When writing binary, a stamp wraps its payload as a newtype struct, and `POINTER` names a newtype
//! variant (a definition) or a unit variant (a reference) whose index is the id.

use super::{Header, Layer, Want};
use crate::session::{self, Place};

pub(crate) const PEEK_ID: &str = "\0i";
pub(crate) const PEEK_TYPE: &str = "\0t";
pub(crate) const PEEK_VERSION: &str = "\0v";
pub(crate) const ENTER_POINTER: &str = "\0P";
pub(crate) const ENTER_TYPE: &str = "\0T";
pub(crate) const FOLLOW: &str = "\0f";
pub(crate) const POINTER: &str = "\0p";
/// Asks a reader of a `Value` to hand it over whole, through the session.
pub(crate) const CAPTURE: &str = "\0c";
/// In place of a struct's name: its visitor is derived, although erased-serde hides that.
pub(crate) const DERIVED: &str = "\0d";
/// Tells the format to note its depth in the session, for a custom serializer.
pub(crate) const LEVEL: &str = "\0l";
/// Tells a serializer or deserializer that is used on its own to open its session.
pub(crate) const SCOPE: &str = "\0S";

#[derive(Clone, Copy)]
pub(crate) enum Request {
    Peek(Want),
    Enter(Layer),
    Follow,
    Pointer,
    Level,
    Scope,
    Stamp,
}

impl Request {
    #[inline(always)]
    pub fn of(name: &str) -> Option<Self> {
        let [0, code, ..] = *name.as_bytes() else { return None };
        Some(match code {
            b'i' => Self::Peek(Want::Id),
            b't' => Self::Peek(Want::Type),
            b'v' => Self::Peek(Want::Version),
            b'P' => Self::Enter(Layer::Pointer),
            b'T' => Self::Enter(Layer::Type),
            b'f' => Self::Follow,
            b'p' => Self::Pointer,
            b'l' => Self::Level,
            b'S' => Self::Scope,
            b's' => Self::Stamp,
            _ => return None,
        })
    }
}

/// A format's answer to a peek.
pub(crate) fn answer(header: Header, place: Place) {
    session::current(|current| current.place.set(place));
    session::state(|state| state.header = header);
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
