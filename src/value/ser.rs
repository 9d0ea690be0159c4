//! Writing a [`Value`] to any serializer.

use std::borrow::Cow;

use serde::ser::{Serialize, SerializeMap, Serializer};

use super::{Key, Object, Value};
use crate::error::Result;
use crate::identify::is_our_error;
use crate::markers::{KeyPlan, Marker, Reserved};
use crate::stack::with_stack_for;

/// The name of a newtype that tells our writer that the numbers inside may load with another width.
pub(crate) const DYNAMIC: &str = "\0dynamic";

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if is_our_error::<S::Error>() {
            return serializer.serialize_newtype_struct(DYNAMIC, &Part(self));
        }
        Part(self).serialize(serializer)
    }
}

impl Serialize for Object {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let has_markers = self.has_markers();
        let mut map = serializer.serialize_map(Some(self.len()))?;
        for (key, value) in self {
            match key.as_other() {
                Some(key) => map.serialize_entry(&Part(key), &Part(value))?,
                None => {
                    let text = key.to_write(value, has_markers).map_err(serde::ser::Error::custom)?;
                    // The check of a save would take a bare `str` for the name of a field.
                    map.serialize_entry(&Cow::Borrowed(text), &Part(value))?;
                }
            }
        }
        map.end()
    }
}

impl Serialize for Key {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.to_value().serialize(serializer)
    }
}

impl Key {
    /// The string to hand to a format, which escapes what it knows to need that.
    pub(crate) fn to_write(&self, value: &Value, beside_markers: bool) -> Result<&str> {
        let text = self.as_str().unwrap_or_default();
        let Some(reserved) = Reserved::parse(text) else { return Ok(text) };
        match self.marker() {
            Some(marker @ (Marker::Id | Marker::Ref)) if value.is_id() => Ok(marker.pointer_key()),
            Some(marker) => Ok(marker.key()),
            None if self.is_literal()
                && (beside_markers || matches!(KeyPlan::of(text), KeyPlan::Marker(_))) =>
            {
                reserved.escaped(1)
            }
            None => Ok(text),
        }
    }
}

/// A value inside the outermost one.
struct Part<'a>(&'a Value);

impl Serialize for Part<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::Null => serializer.serialize_unit(),
            Value::Bool(flag) => serializer.serialize_bool(*flag),
            Value::Number(number) => number.serialize(serializer),
            Value::String(text) => serializer.serialize_str(text),
            Value::Bytes(bytes) => serializer.serialize_bytes(bytes),
            // A value may nest four times as deep as a typed one, in frames as large.
            Value::Array(items) => with_stack_for(0, || serializer.collect_seq(items.iter().map(Part))),
            Value::Object(object) => with_stack_for(0, || object.serialize(serializer)),
            Value::Some(inner) => serializer.serialize_some(&Part(inner)),
        }
    }
}
