//! Showing a marked struct or variant of scalars to its own `Deserialize`, which then does not need the reader.

use serde::de::{DeserializeSeed, IntoDeserializer, MapAccess};

use super::Reader;
use crate::error::{Error, Result};
use crate::identify::is_type;

/// A struct or variant whose tags have been taken, and which has all of today's fields in order.
///
/// It poses as a map. The one key is the place of the variant, and each value is the next field.
pub(super) struct OpenScalars<'r, 'a, 'de> {
    reader: &'r mut Reader<'a, 'de>,
    /// The input in front of the tags.
    before: &'a [u8],
    variant: usize,
}

impl<'r, 'a, 'de> OpenScalars<'r, 'a, 'de> {
    /// Opens the next value if it is known to have today's form of the marked type whose address is `owner`.
    /// Otherwise gives the reader back.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn open(reader: &'r mut Reader<'a, 'de>, owner: usize) -> Result<Self, &'r mut Reader<'a, 'de>> {
        let before = reader.input.rest;
        match reader.try_scalars(owner) {
            Some(variant) => Ok(Self { reader, before, variant }),
            None => Err(reader),
        }
    }
}

/// Places the error of the field that began at `field`, and passes the whole value that began at `before`.
#[cold]
fn fail<'a>(reader: &mut Reader<'a, '_>, before: &'a [u8], field: &[u8], error: Error) -> Error {
    let error = reader.locate(error, reader.input.offset_of(field));
    reader.recover(before, error)
}

/// A box comes back in a register. A `String` would make the quick way go through memory too, and stall.
#[inline(never)]
fn other_string<'de, V: DeserializeSeed<'de>>(
    reader: &mut Reader<'_, 'de>,
    seed: V,
) -> Result<Box<V::Value>> {
    seed.deserialize(reader.source()).map(Box::new)
}

impl<'de> MapAccess<'de> for OpenScalars<'_, '_, 'de> {
    type Error = Error;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>> {
        seed.deserialize(self.variant.into_deserializer()).map(Some)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value> {
        let field = self.reader.input.rest;
        let outcome = if !is_type::<V::Value, String>() {
            seed.deserialize(self.reader.source())
        } else if let Some(text) = self.reader.owned_string() {
            seed.deserialize(text.into_deserializer())
        } else {
            other_string(self.reader, seed).map(|boxed| *boxed)
        };
        match outcome {
            Ok(value) => Ok(value),
            Err(error) => Err(fail(self.reader, self.before, field, error)),
        }
    }
}
