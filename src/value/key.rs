//! The key of an object's entry.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use smol_str::SmolStr;

use super::deferred::Deferred;
use super::{Number, Value};
use crate::markers::{Marker, Reserved, Spelling};
use crate::short_text::is_name;

/// The key of an entry in an [`Object`](super::Object): a string, or in binary any value.
pub struct Key(pub(super) Repr);

impl Clone for Key {
    #[inline]
    fn clone(&self) -> Self {
        Self(if let Repr::Name(text) = &self.0 { Repr::Name(text.clone()) } else { self.0.clone() })
    }
}

#[derive(Clone)]
#[repr(u64)]
pub(super) enum Repr {
    /// The user's, even if it looks like a marker.
    Name(SmolStr),
    /// Has the shape of a marker, and is as the document stores it.
    Stored(SmolStr),
    /// The `$ref` of a pointer that an `edit` may move but not enter.
    Link(Link),
    Other(Box<Value>),
    /// No key at all. Its object stands for this value.
    Deferred(Box<Deferred>),
}

/// Shared by the pointers that a load's `edit` steps are shown. It records whether a step entered any.
#[derive(Clone, Default)]
pub(crate) struct Link(Arc<AtomicBool>);

impl Link {
    pub(super) fn enter(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    /// Whether a pointer has been entered since this was last asked.
    #[inline]
    pub fn was_entered(&self) -> bool {
        self.0.load(Ordering::Relaxed) && self.0.swap(false, Ordering::Relaxed)
    }
}

impl Key {
    /// The key's text, unless it is not a string.
    #[inline]
    pub fn as_str(&self) -> Option<&str> {
        match &self.0 {
            Repr::Name(text) | Repr::Stored(text) => Some(text),
            Repr::Link(_) => Some(Marker::Ref.name()),
            Repr::Other(_) | Repr::Deferred(_) => None,
        }
    }

    /// Whether the key is one of the [`markers`](crate::markers), and not a user's that looks like one.
    pub fn is_marker(&self) -> bool {
        self.marker().is_some()
    }

    /// The key as a value.
    pub fn to_value(&self) -> Value {
        match &self.0 {
            Repr::Other(value) => (**value).clone(),
            _ => self.as_str().into(),
        }
    }

    /// A key as a deserializer showed it.
    #[inline]
    pub(crate) fn shown(text: &str) -> Self {
        match Reserved::parse(text).filter(|_| Spelling::of(text) != Some(Spelling::Literal)) {
            // Each marked value has two of these, which need no copy.
            Some(Reserved { marker, dollars: 1 }) => Self(Repr::Stored(SmolStr::new_static(marker.name()))),
            Some(_) => Self(Repr::Stored(text.into())),
            None => Self::literal(text),
        }
    }

    /// A key that is the user's whatever it looks like.
    #[inline]
    pub(crate) fn literal(text: &str) -> Self {
        Self(Repr::Name(text.into()))
    }

    /// The key that a reader would show for one stored like this.
    pub(crate) fn into_read(self) -> Self {
        match &self.0 {
            Repr::Stored(text) if text.starts_with("$$") => Self::literal(&text[1..]),
            _ => self,
        }
    }

    /// The key that a reader would show for one that the writer gave as `text`.
    pub(super) fn written(text: &str) -> Self {
        if Spelling::is_stored(text) { Self::shown(text).into_read() } else { text.into() }
    }

    pub(crate) fn link(link: &Link) -> Self {
        Self(Repr::Link(link.clone()))
    }

    /// A key that is not a string.
    pub(crate) fn other(key: Value) -> Self {
        Self(Repr::Other(Box::new(key)))
    }

    /// The key, if it is not a string.
    pub(crate) fn as_other(&self) -> Option<&Value> {
        if let Repr::Other(key) = &self.0 { Some(key) } else { None }
    }

    /// Whether it is the user's, whatever it looks like.
    #[inline]
    pub(crate) fn is_literal(&self) -> bool {
        matches!(self.0, Repr::Name(_))
    }

    #[inline]
    pub(crate) fn marker(&self) -> Option<Marker> {
        match &self.0 {
            Repr::Stored(text) => Marker::of(text),
            Repr::Link(_) => Some(Marker::Ref),
            Repr::Name(_) | Repr::Other(_) | Repr::Deferred(_) => None,
        }
    }

    /// Whether it is this name of the user's.
    #[inline]
    pub(crate) fn is_named(&self, name: &str) -> bool {
        matches!(&self.0, Repr::Name(text) if is_name(text.as_bytes(), name))
    }

    #[inline]
    pub(super) fn matches(&self, name: &str) -> bool {
        if self.is_literal() { self.is_named(name) } else { self.spells(name) }
    }

    /// JSON quotes every key, so `"5"` finds the key 5 too.
    #[cold]
    fn spells(&self, name: &str) -> bool {
        match &self.0 {
            Repr::Other(value) => match **value {
                Value::Number(number) => Number::parse(name) == Some(number),
                Value::Bool(flag) => name.parse() == Ok(flag),
                _ => false,
            },
            _ => self.as_str() == Some(name),
        }
    }
}

/// `$id`, `$ref` and `$some` stay data. The other markers act as they would in a stored document, so
/// an `edit` can turn a struct into a trait object.
impl From<&str> for Key {
    #[inline]
    fn from(text: &str) -> Self {
        match Marker::of(text) {
            None | Some(Marker::Id | Marker::Ref | Marker::Some) => Self::literal(text),
            Some(_) => Self(Repr::Stored(text.into())),
        }
    }
}

impl From<String> for Key {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl From<Value> for Key {
    fn from(value: Value) -> Self {
        match value {
            Value::String(text) => text.into(),
            other => Self(Repr::Other(Box::new(other))),
        }
    }
}

impl PartialEq for Key {
    fn eq(&self, other: &Self) -> bool {
        match (&self.0, &other.0) {
            (Repr::Other(a), Repr::Other(b)) => a == b,
            _ => self.as_str() == other.as_str(),
        }
    }
}

impl Eq for Key {}

impl PartialEq<str> for Key {
    fn eq(&self, name: &str) -> bool {
        self.matches(name)
    }
}

impl PartialEq<&str> for Key {
    fn eq(&self, name: &&str) -> bool {
        self.matches(name)
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Repr::Other(value) => value.fmt(f),
            _ => f.write_str(self.as_str().unwrap_or_default()),
        }
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_value().fmt(f)
    }
}
