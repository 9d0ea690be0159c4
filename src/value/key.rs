//! The key of an object's entry.

use std::fmt;

use serde::de::DeserializeSeed;
use smol_str::SmolStr;

use super::{Context, Number, Value};
use crate::envelope::{KeyPlan, Marker, Reserved, is_literal};
use crate::error::Result;
use crate::text_key::TextKey;

/// The key of an entry in an [`Object`](super::Object): a string, or in binary any value.
#[derive(Clone)]
pub struct Key(pub(super) Repr);

#[derive(Clone)]
#[repr(u64)]
pub(super) enum Repr {
    /// The user's, even if it looks like a marker.
    Name(SmolStr),
    /// Has the shape of a marker, and is as the document stores it.
    Stored(SmolStr),
    /// A `$ref` that an `edit` may move but not enter. If `moved`, a definition stood here.
    Link {
        moved: bool,
    },
    Other(Box<Value>),
}

impl Key {
    /// The key's text, unless it is not a string.
    #[inline]
    pub fn as_str(&self) -> Option<&str> {
        match &self.0 {
            Repr::Name(text) | Repr::Stored(text) => Some(text),
            Repr::Link { .. } => Some(Marker::Ref.name()),
            Repr::Other(_) => None,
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
        let stored = Reserved::parse(text).is_some() && !is_literal(text);
        Self(if stored { Repr::Stored(text.into()) } else { Repr::Name(text.into()) })
    }

    /// A key that is the user's whatever it looks like.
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

    /// The string that a document stores for this key.
    pub(super) fn into_stored(self, beside_markers: bool, value: &Value) -> Result<Self> {
        let escape = |text: &str| match KeyPlan::of(text) {
            KeyPlan::Plain => false,
            KeyPlan::EscapeIfId => beside_markers || value.is_id(),
            KeyPlan::Marker(_) | KeyPlan::Escape => true,
        };
        Ok(match &self.0 {
            Repr::Name(text) if escape(text) => Self::shown(&format!("${text}")),
            Repr::Other(key) => Self::shown(&crate::json::key_text(key)?),
            _ => self,
        })
    }

    pub(crate) fn link(moved: bool) -> Self {
        Self(Repr::Link { moved })
    }

    #[inline]
    pub(crate) fn marker(&self) -> Option<Marker> {
        match &self.0 {
            Repr::Stored(text) => Marker::of(text),
            Repr::Link { .. } => Some(Marker::Ref),
            Repr::Name(_) | Repr::Other(_) => None,
        }
    }

    /// Removes the `$` that a type's envelope added. What is left may be an inner type's marker.
    #[inline]
    pub(crate) fn unescape(&mut self) {
        match &self.0 {
            Repr::Name(text) if Reserved::parse(text).is_some() => self.0 = Repr::Stored(text.clone()),
            Repr::Stored(text) => self.0 = Repr::Stored(text[1..].into()),
            _ => {}
        }
    }

    /// As [`Key::unescape`] for a pointer's envelope, which leaves a type's markers alone.
    pub(super) fn unescape_for_pointer(&mut self) {
        if let Repr::Stored(text) = &self.0
            && let Some(Reserved { marker, dollars: 2.. }) = Reserved::parse(text)
            && !marker.describes_type()
        {
            *self = Self::literal(&text[1..]);
        }
    }

    /// JSON quotes every key, so `"5"` finds the key 5 too.
    #[inline]
    pub(super) fn matches(&self, name: &str) -> bool {
        match &self.0 {
            Repr::Other(value) => match **value {
                Value::Number(number) => Number::parse(name) == Some(number),
                Value::Bool(flag) => name.parse() == Ok(flag),
                _ => false,
            },
            _ => self.as_str() == Some(name),
        }
    }

    #[inline(never)]
    pub(crate) fn read<'de, K: DeserializeSeed<'de>>(&self, seed: K, context: Context) -> Result<K::Value> {
        let text = match &self.0 {
            Repr::Other(value) => return seed.deserialize(context.in_key().reader((**value).clone())),
            Repr::Name(text) => match Reserved::parse(text).and_then(Reserved::literal) {
                Some(literal) => return seed.deserialize(TextKey::borrowed(literal)),
                None => text,
            },
            Repr::Stored(text) => text.as_str(),
            Repr::Link { .. } => Marker::Ref.name(),
        };
        seed.deserialize(TextKey::transient(text))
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
