//! serde_json's own types, which ask for JSON text in a way of their own.

use std::borrow::Cow;

use serde::de::{self, Visitor};

use super::Reader;
use super::name::{Name, NameSource};
use crate::binary::Encoder;
use crate::error::{Error, Result};
use crate::markers::{JSON_NUMBER, RAW_JSON};

/// Whether serde_json is built with `arbitrary_precision`, under which its own types keep every digit.
pub(super) fn json_keeps_digits() -> bool {
    serde_json::from_str::<serde_json::Number>("1.10").is_ok_and(|number| number.to_string() == "1.10")
}

/// Gives serde_json's `RawValue` the one entry that it asks for.
#[cold]
pub(super) fn raw_json<'de, V: Visitor<'de>>(reader: &mut Reader<'_, 'de>, visitor: V) -> Result<V::Value> {
    visitor.visit_map(OneEntry { key: Some(RAW_JSON), text: reader.raw_text()? })
}

/// Reads a `serde_json::Value` that is no part of another. It shows the pointers inside it as they are stored, and
/// so does one that is the whole document. But where it takes a pointer's place, it gets a copy of the pointee.
#[cold]
pub(super) fn outermost_json_value<'de, V: Visitor<'de>>(
    reader: &mut Reader<'_, 'de>,
    visitor: V,
) -> Result<V::Value> {
    let is_document = reader.depth.level() == 0 && reader.depth.enclosing() == 0;
    let mut branch = reader.branch();
    if !is_document {
        branch.pass_pointer()?;
    }
    branch.depth.enter_json_value();
    de::Deserializer::deserialize_any(branch.source(), visitor)
}

/// How serde_json's own types are given JSON text.
struct OneEntry<'de> {
    key: Option<&'static str>,
    text: Cow<'de, str>,
}

impl<'de> de::MapAccess<'de> for OneEntry<'de> {
    type Error = Error;

    fn next_key_seed<K: de::DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>> {
        self.key.take().map(|key| seed.deserialize(NameSource::new(&Name::Lent(key)))).transpose()
    }

    fn next_value_seed<S: de::DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value> {
        seed.deserialize(NameSource::new(&match &self.text {
            Cow::Borrowed(text) => Name::Lent(text),
            Cow::Owned(text) => Name::Transient(text),
        }))
    }
}

/// Shows the digits as a map that lies in a document, so that no visitor is compiled for one more kind.
#[cold]
pub(super) fn digits_for_serde_json<'de, V: Visitor<'de>>(
    reader: &Reader<'_, 'de>,
    digits: &str,
    visitor: V,
) -> Result<V::Value> {
    let mut encoder = Encoder::default();
    encoder.value(&[(JSON_NUMBER, digits)].into_iter().collect(), &[]);
    de::Deserializer::deserialize_any(
        reader.within(&reader.document.derive(encoder.out.into_bytes())).source(),
        visitor,
    )
}
