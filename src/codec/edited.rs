//! Reading a struct's fields from the object that an `edit` step has left.
//!
//! An entry that the step has not changed is read where it is stored, so its size costs nothing.

use serde::de;

use super::slot::fill_missing;
use super::structs::meet_unknown;
use super::{Field, Fields, Input, Slots, Style, Terms};
use crate::error::{Error, Result};
use crate::read::{Capture, DocumentCopy, Reader};
use crate::session::under_key;
use crate::value::{Key, Object, Value};

pub(crate) struct Edited<'r, 'a, 'de> {
    /// Of the document that the object came from.
    reader: &'r Reader<'a, 'de>,
    object: &'r Object,
    fields: &'static Fields,
    terms: Terms<'r>,
    /// It has just today's fields, in order, and none is deferred.
    is_in_order: bool,
}

impl<'r, 'a, 'de> Edited<'r, 'a, 'de> {
    /// `None` unless every key is plainly a name, and no other type reads any.
    #[inline]
    pub fn new(
        reader: &'r Reader<'a, 'de>,
        value: &'r Value,
        fields: &'static Fields,
        terms: Terms<'r>,
    ) -> Option<Self> {
        let object = value.as_object()?;
        if fields.style != Style::Struct || fields.flattens || terms.is_doubtful {
            return None;
        }
        let is_own =
            |((key, value), field): (&(Key, Value), &Field)| key.is_named(field.name) && !value.is_deferred();
        let is_in_order = terms.renames.is_empty()
            && object.len() == fields.fields.len()
            && object.0.iter().zip(fields.fields).all(is_own);
        let is_plain = |key: &Key| key.as_str().is_some_and(|name| !name.starts_with('$'));
        (is_in_order || object.keys().all(is_plain)).then_some(Self {
            reader,
            object,
            fields,
            terms,
            is_in_order,
        })
    }

    fn fill_in_order(&self, slots: Slots<'_, '_, 'de>) -> Result<()> {
        let document = Capture::encode(self.reader, self.object.0.iter().map(|(_, value)| value), false)?;
        let mut made = self.reader.within(&document);
        made.depth.enter()?;
        for (slot, field) in slots.iter_mut().zip(self.fields.fields) {
            slot.read(&mut made).map_err(|error| under_key(error, field.name))?;
        }
        Ok(())
    }
}

impl<'de> Input<'de> for Edited<'_, '_, 'de> {
    fn fill(&mut self, slots: Slots<'_, '_, 'de>) -> Result<()> {
        if self.is_in_order {
            return self.fill_in_order(slots);
        }
        let Self { reader, object, fields, terms, .. } = *self;
        let copy = reader.load.drafts().copy_numbered(reader.document().number);
        let stored_at = |value: &Value| value.offset_in::<DocumentCopy>(copy.as_deref()?);
        let changed = object.0.iter().filter(|(_, value)| stored_at(value).is_none());
        let document = Capture::encode(reader, changed.map(|(_, value)| value.decoded()), false)?;
        let mut made = reader.within(&document);
        made.depth.enter()?;

        for (position, (key, value)) in object.0.iter().enumerate() {
            let (key, mut stored) = (key.as_str().unwrap_or_default(), None);
            let depth = made.depth;
            let reader = match stored_at(value) {
                Some(offset) => stored.insert(reader.at(offset)),
                None => &mut made,
            };
            reader.depth = depth;
            let start = reader.offset();
            match terms.field_name(None, key).and_then(|name| fields.find(name, position)) {
                Some(index) if slots[index].is_filled() => {
                    return Err(<Error as de::Error>::duplicate_field(fields.fields[index].name));
                }
                Some(index) => {
                    slots[index].read(reader).map_err(|error| under_key(reader.locate(error, start), key))?
                }
                None => meet_unknown(reader, fields, key).and_then(|()| reader.look_past())?,
            }
        }
        for (index, slot) in slots.iter_mut().enumerate().filter(|(_, slot)| !slot.is_filled()) {
            fill_missing(&made, fields, index, *slot, &terms, true)?;
        }
        Ok(())
    }

    fn before_user_code(&mut self) -> Result<()> {
        crate::graph::before_user_code(self.reader)
    }
}
