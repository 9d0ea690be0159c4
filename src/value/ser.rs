//! Writing a [`Value`] to any serializer.

use serde::ser::{Serialize, SerializeMap, Serializer};

use super::key::Repr;
use super::{Key, Object, Value};
use crate::envelope::{KeyPlan, Marker, Reserved};
use crate::error::Error;
use crate::graph;

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Writing { value: self, ids_are_live: false }.serialize(serializer)
    }
}

impl Serialize for Object {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Writing { value: &Value::Null, ids_are_live: false }.object(self, Some(self.len()), serializer)
    }
}

impl Serialize for Key {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.to_value().serialize(serializer)
    }
}

/// A value whose ids were given out by the running save.
pub(crate) struct AsStored<'a>(pub &'a Value);

impl Serialize for AsStored<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Writing { value: self.0, ids_are_live: true }.serialize(serializer)
    }
}

/// An object written as a struct would be, so that a pointer's `$id` joins its markers.
pub(crate) struct OpenEnded<'a>(pub &'a Value);

impl Serialize for OpenEnded<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let writing = Writing { value: self.0, ids_are_live: false };
        match self.0 {
            Value::Object(object) => writing.object(object, None, serializer),
            _ => writing.serialize(serializer),
        }
    }
}

#[derive(Clone, Copy)]
struct Writing<'a> {
    value: &'a Value,
    ids_are_live: bool,
}

impl<'a> Writing<'a> {
    fn child(self, value: &'a Value) -> Self {
        Self { value, ..self }
    }

    fn object<S: Serializer>(
        self,
        object: &'a Object,
        len: Option<usize>,
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        let mut enveloped = None;
        let mut map = serializer.serialize_map(len)?;
        for (key, value) in object {
            let text = match &key.0 {
                Repr::Other(key) => {
                    map.serialize_entry(&self.child(key), &self.child(value))?;
                    continue;
                }
                Repr::Name(text) if !text.starts_with('$') => text,
                _ => self
                    .stored_key(key, value, *enveloped.get_or_insert_with(|| object.has_markers()))
                    .map_err(Error::into_ser)?,
            };
            map.serialize_entry(text, &self.child(value))?;
        }
        map.end()
    }

    /// The key to hand to a format, which escapes what it knows to need that.
    fn stored_key(self, key: &'a Key, value: &Value, enveloped: bool) -> Result<&'a str, Error> {
        let text = key.as_str().unwrap_or_default();
        match (key.marker(), &key.0, Reserved::parse(text)) {
            (Some(marker), ..) => {
                if matches!(marker, Marker::Id | Marker::Ref) && value.is_id() && !self.ids_are_live {
                    graph::note_stored_ids();
                }
                Ok(marker.key())
            }
            (None, Repr::Name(_), Some(reserved))
                if enveloped || matches!(KeyPlan::of(text), KeyPlan::Marker(_)) =>
            {
                reserved.escaped()
            }
            _ => Ok(text),
        }
    }
}

impl Serialize for Writing<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.value {
            Value::Null => serializer.serialize_unit(),
            Value::Bool(flag) => serializer.serialize_bool(*flag),
            Value::Number(number) => number.serialize(serializer),
            Value::String(text) => serializer.serialize_str(text),
            Value::Bytes(bytes) => serializer.serialize_bytes(bytes),
            Value::Array(items) => serializer.collect_seq(items.iter().map(|item| self.child(item))),
            Value::Object(object) => self.object(object, Some(object.len()), serializer),
            Value::Some(inner) => serializer.serialize_some(&self.child(inner)),
        }
    }
}
