//! [`Value`], the document tree of both formats.

mod build;
mod bytes;
mod convert;
mod de;
mod deferred;
mod deserializer;
mod index;
mod key;
mod key_text;
mod number;
mod object;
mod ser;

use std::fmt;

pub(crate) use build::Builder;
pub(crate) use de::ValueVisitor;
pub(crate) use deferred::Decoder;
pub use index::Index;
pub use key::Key;
pub(crate) use key::Link;
pub(crate) use key_text::EditingKey;
pub use number::Number;
pub(crate) use number::Width;
pub use object::{IntoIter, Iter, IterMut, Object};
pub(crate) use ser::DYNAMIC;
use serde::de::Unexpected;

use crate::markers::{Marker, is_numeric_id};

/// Anything that either format can store, without the types that wrote it.
///
/// It is what an `edit` migration rewrites, and a way to look into or convert any save. Markers
/// such as `$type` appear as ordinary keys, and are written back as markers. An enum is a string,
/// or an object with one entry.
///
/// Nothing here panics on a value of the wrong kind. Reading gives `None` or null, and writing by
/// index replaces the value with an object or array.
///
/// A `Value` and a reference to one are deserializers, so a seed can load from a document.
///
/// Its `repr` makes it quicker to move, and is no promise of a layout.
///
/// ```
/// use scylla_ser::Value;
///
/// let mut hero: Value = scylla_ser::from_json(r#"{"hp":7,"x":1,"y":2}"#)?;
/// hero.rename("hp", "health");
/// hero.nest("position", ["x", "y"]);
/// assert_eq!(hero["position"]["y"], 2);
/// assert_eq!(hero.to_string(), r#"{"health":7,"position":{"x":1,"y":2}}"#);
/// # Ok::<(), scylla_ser::Error>(())
/// ```
#[derive(Clone, Default, PartialEq, Eq)]
#[repr(u64)]
pub enum Value {
    /// `None` or `()`.
    #[default]
    Null,
    /// `true` or `false`.
    Bool(bool),
    /// An integer or float.
    Number(Number),
    /// A string, a `char`, or a variant with no payload.
    String(String),
    /// Raw bytes. JSON stores them as an array, and they can be indexed and iterated like one.
    Bytes(Vec<u8>),
    /// A sequence or tuple.
    Array(Vec<Value>),
    /// A struct, a map, or a variant with a payload.
    Object(Object),
    /// A `Some` that would otherwise read as `None`, such as `Some(None)`.
    Some(Box<Value>),
}

impl Value {
    /// The value, if it is a boolean.
    #[inline]
    pub fn as_bool(&self) -> Option<bool> {
        if let Self::Bool(flag) = self { Some(*flag) } else { self.flag_in_key() }
    }

    /// The value, if it is a number.
    #[inline]
    pub fn as_number(&self) -> Option<Number> {
        if let Self::Number(number) = self { Some(*number) } else { self.number_in_key() }
    }

    /// The value, if it is an integer that fits.
    #[inline]
    pub fn as_i64(&self) -> Option<i64> {
        self.as_number()?.as_i64()
    }

    /// The value, if it is an integer that fits.
    #[inline]
    pub fn as_u64(&self) -> Option<u64> {
        self.as_number()?.as_u64()
    }

    /// The value, if it is a string.
    #[inline]
    pub fn as_str(&self) -> Option<&str> {
        self.note_read();
        if let Self::String(text) = self { Some(text) } else { None }
    }

    /// The elements, if it is an array. [`Value::iter`] also gives those of bytes.
    #[inline]
    pub fn as_array(&self) -> Option<&Vec<Value>> {
        self.note_read();
        if let Self::Array(items) = self { Some(items) } else { None }
    }

    /// The elements to change, if it is an array. Bytes become one.
    #[inline]
    pub fn as_array_mut(&mut self) -> Option<&mut Vec<Value>> {
        self.note_read();
        self.spell_out_bytes();
        if let Self::Array(items) = self { Some(items) } else { None }
    }

    /// The entries, if it is an object.
    #[inline]
    pub fn as_object(&self) -> Option<&Object> {
        if let Self::Object(object) = self { Some(object) } else { None }
    }

    /// The entries to change, if it is an object.
    #[inline]
    pub fn as_object_mut(&mut self) -> Option<&mut Object> {
        if let Self::Object(object) = self { Some(object) } else { None }
    }

    /// Notes that an `edit` step took this for data, if it is a pointer.
    #[inline]
    fn note_read(&self) {
        if let Self::Object(object) = self {
            object.note_entered();
        }
    }

    /// The value, if it is a number or JSON's spelling of NaN or an infinity.
    pub fn as_f64(&self) -> Option<f64> {
        self.as_number().map(Number::as_f64).or_else(|| Number::non_finite(self.as_str()?))
    }

    /// Whether it is null.
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// Whether it is a boolean.
    pub fn is_boolean(&self) -> bool {
        matches!(self, Self::Bool(_)) || (self.is_string() && self.flag_in_key().is_some())
    }

    /// Whether it is a number.
    pub fn is_number(&self) -> bool {
        matches!(self, Self::Number(_)) || (self.is_string() && self.number_in_key().is_some())
    }

    /// Whether it is a string.
    pub fn is_string(&self) -> bool {
        matches!(self, Self::String(_))
    }

    /// Whether it is an array.
    pub fn is_array(&self) -> bool {
        matches!(self, Self::Array(_))
    }

    /// Whether it is an object.
    pub fn is_object(&self) -> bool {
        matches!(self, Self::Object(_))
    }

    /// An object's entry by key, or an array's element by position.
    pub fn get(&self, index: impl Index) -> Option<&Value> {
        index.find(self)
    }

    /// As [`Value::get`], to change.
    pub fn get_mut(&mut self, index: impl Index) -> Option<&mut Value> {
        index.find_mut(self)
    }

    /// Takes the value, leaving null.
    pub fn take(&mut self) -> Value {
        std::mem::take(self)
    }

    /// Sets an object's entry, and returns what it held.
    pub fn insert(&mut self, key: impl AsRef<str>, value: impl Into<Value>) -> Option<Value> {
        self.force_object().insert(key, value)
    }

    /// Takes out an object's entry.
    pub fn remove(&mut self, key: &str) -> Option<Value> {
        self.as_object_mut()?.remove(key)
    }

    /// Renames an object's key, and returns whether it was there. An absent key is left absent.
    pub fn rename(&mut self, old: &str, new: &str) -> bool {
        self.as_object_mut().is_some_and(|object| object.rename(old, new))
    }

    /// Renames an externally tagged enum's variant, with or without a payload, and returns whether
    /// this was that variant. The enum may be marked. With an internal or adjacent tag, call it on the tag's entry.
    pub fn rename_variant(&mut self, old: &str, new: &str) -> bool {
        if let Some(wrapped) = self.as_object_mut().and_then(Object::wrapped_mut) {
            return wrapped.rename_variant(old, new);
        }
        match self {
            Self::String(name) if name == old => {
                new.clone_into(name);
                true
            }
            Self::Object(object) if object.len() == 1 => object.rename(old, new),
            _ => false,
        }
    }

    /// Moves entries into the object under `key`, which is added if absent.
    pub fn nest<'a>(&mut self, key: &str, entries: impl IntoIterator<Item = &'a str>) {
        let moved: Vec<_> = entries.into_iter().filter_map(|name| Some((name, self.remove(name)?))).collect();
        let nested = self[key].force_object();
        for (name, value) in moved {
            nested.insert(name, value);
        }
    }

    /// An array's elements or an object's values. Empty for anything else.
    pub fn iter(&self) -> impl Iterator<Item = &Value> {
        let values = self.as_object().into_iter().flat_map(Object::values);
        self.as_array().into_iter().flatten().chain(self.byte_values()).chain(values)
    }

    /// As [`Value::iter`], to change.
    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        self.note_read();
        self.spell_out_bytes();
        let (items, object) = match self {
            Self::Array(items) => (Some(items), None),
            Self::Object(object) => (None, Some(object)),
            _ => (None, None),
        };
        items.into_iter().flatten().chain(object.into_iter().flat_map(Object::values_mut))
    }

    fn force_object(&mut self) -> &mut Object {
        match self {
            Self::Object(object) => object,
            other => {
                *other = Object::new().into();
                other.force_object()
            }
        }
    }

    /// `Some(self)`, spelled out only where it would otherwise be lost.
    pub(crate) fn some(self) -> Self {
        if matches!(self, Self::Null | Self::Some(_)) { Self::Some(Box::new(self)) } else { self }
    }

    /// How serde's messages describe it.
    fn unexpected(&self) -> Unexpected<'_> {
        match self {
            Self::Null => Unexpected::Other("null"),
            Self::Bool(flag) => Unexpected::Bool(*flag),
            Self::Number(number) => number.unexpected(),
            Self::String(text) => Unexpected::Str(text),
            Self::Bytes(bytes) => Unexpected::Bytes(bytes),
            Self::Array(_) => Unexpected::Seq,
            Self::Object(_) => Unexpected::Map,
            Self::Some(_) => Unexpected::Option,
        }
    }

    /// The value under a marker, if this is an object that has it.
    pub(crate) fn marker(&self, marker: Marker) -> Option<&Value> {
        self.as_object()?.iter().find(|(key, _)| key.marker() == Some(marker)).map(|(_, value)| value)
    }

    /// Whether `test` holds for this value or any inside it, keys included.
    pub(crate) fn any(&self, test: &mut impl FnMut(&Value) -> bool) -> bool {
        test(self)
            || match self {
                Self::Array(items) => items.iter().any(|item| item.any(test)),
                Self::Object(object) => object.children().any(|child| child.any(test)),
                Self::Some(inner) => inner.any(test),
                _ => false,
            }
    }

    /// Whether it could be taken for an id under `$id` or `$ref`.
    pub(crate) fn is_id(&self) -> bool {
        self.as_number().and_then(Number::as_whole).is_some() || self.as_str().is_some_and(is_numeric_id)
    }

    /// Whether it holds what may be a pointer's markers.
    pub(crate) fn has_ids(&self) -> bool {
        self.any(&mut |value| {
            value.as_object().is_some_and(|object| {
                let is_pointer = |(key, value): (&Key, &Value)| {
                    matches!(key.marker(), Some(Marker::Id | Marker::Ref)) && value.is_id()
                };
                object.iter().any(is_pointer) || object.pointer_keys().next().is_some()
            })
        })
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("null"),
            Self::Bool(flag) => flag.fmt(f),
            Self::Number(number) => number.fmt(f),
            Self::String(text) => text.fmt(f),
            Self::Bytes(bytes) => f.debug_tuple("Bytes").field(bytes).finish(),
            Self::Array(items) => items.fmt(f),
            Self::Object(object) => object.fmt(f),
            Self::Some(inner) => f.debug_tuple("Some").field(inner).finish(),
        }
    }
}
