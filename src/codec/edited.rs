//! Reading a struct's fields from the object that an `edit` step has left.
//!
//! An entry that the step has not changed is read where it is stored, so its size costs nothing.

use serde::de;

use super::slot::fill_missing;
use super::structs::meet_unknown;
use super::{Fields, Input, Slots, Style, Terms};
use crate::error::{Error, Result};
use crate::limits::Depth;
use crate::read::{Capture, DocumentCopy, Reader};
use crate::session::under_key;
use crate::value::{Key, Object, Value};

pub(crate) struct Edited<'r, 'a, 'de> {
    /// Of the document that the object came from.
    reader: &'r Reader<'a, 'de>,
    object: &'r Object,
    fields: &'static Fields,
    terms: Terms<'r>,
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
        let is_plain = |key: &Key| key.as_str().is_some_and(|name| !name.starts_with('$'));
        object.keys().all(is_plain).then_some(Self { reader, object, fields, terms })
    }

    /// The place of the field for the entry with this `key` and `position`.
    #[inline]
    fn field_for(&self, key: &Key, position: usize) -> Option<usize> {
        let key = key.as_str()?;
        let name = if self.terms.renames.is_empty() { key } else { self.terms.field_name(None, key)? };
        self.fields.find(name, position)
    }

    /// Fills the slots of the first entries that hold scalars, and gives the bits of their positions.
    fn fill_scalars(&self, slots: Slots<'_, '_, 'de>) -> u64 {
        let mut taken = 0;
        for (position, (key, value)) in self.object.0.iter().enumerate().take(u64::BITS as usize) {
            if !matches!(value, Value::Array(_) | Value::Object(_))
                && let Some(index) = self.field_for(key, position)
            {
                taken |= u64::from(slots[index].fill_with_scalar(value)) << position;
            }
        }
        taken
    }

    /// Reads the entries but for those that are `taken`, at the `depth` inside the object.
    fn read_entries(&self, slots: Slots<'_, '_, 'de>, taken: u64, depth: Depth) -> Result<()> {
        let Self { reader, object, fields, .. } = *self;
        let is_left = |position: usize| position >= u64::BITS as usize || taken >> position & 1 == 0;
        let entries = object.0.iter().enumerate().filter(|(position, _)| is_left(*position));

        let copy = reader.load.drafts().copy_numbered(reader.document().number);
        let stored_at = |value: &Value| value.offset_in::<DocumentCopy>(copy.as_deref()?);
        let changed = entries.clone().map(|(_, (_, value))| value).filter(|value| stored_at(value).is_none());
        let document = match changed.clone().next() {
            Some(_) => Some(Capture::encode(reader, changed.map(Value::decoded), false)?),
            None => None,
        };
        let mut made = reader.within(document.as_deref().unwrap_or(reader.document()));

        for (position, (key, value)) in entries {
            let mut stored = None;
            let reader = match stored_at(value) {
                Some(offset) => stored.insert(reader.at(offset)),
                None => &mut made,
            };
            reader.depth = depth;
            let (start, name) = (reader.offset(), key.as_str().unwrap_or_default());
            match self.field_for(key, position) {
                Some(index) if slots[index].is_filled() => {
                    return Err(<Error as de::Error>::duplicate_field(fields.fields[index].name));
                }
                Some(index) => {
                    slots[index].read(reader).map_err(|error| under_key(reader.locate(error, start), name))?
                }
                None => meet_unknown(reader, fields, name).and_then(|()| reader.look_past())?,
            }
        }
        Ok(())
    }
}

impl<'de> Input<'de> for Edited<'_, '_, 'de> {
    fn fill(&mut self, slots: Slots<'_, '_, 'de>) -> Result<()> {
        let mut depth = self.reader.depth;
        depth.enter()?;
        let taken = self.fill_scalars(slots);
        let scalars = taken.count_ones() as usize;
        if scalars < self.object.len() {
            self.read_entries(slots, taken, depth)?;
        }
        if scalars == slots.len() {
            return Ok(());
        }
        for (index, slot) in slots.iter_mut().enumerate().filter(|(_, slot)| !slot.is_filled()) {
            fill_missing(self.reader, self.fields, index, *slot, &self.terms, true)?;
        }
        Ok(())
    }

    fn before_user_code(&mut self) -> Result<()> {
        crate::graph::before_user_code(self.reader)
    }
}
