//! The quick path for a struct or a variant out of JSON that has only today's keys, in order.

use super::slot::fill_missing;
use super::structs::Stored;
use super::{Build, Fields, Input, Slots, Style, Tagging, Terms, Variants};
use crate::binary::{self, tag};
use crate::error::Result;
use crate::limits::Depth;
use crate::read::Reader;
use crate::session::under_key;

/// A bit for each field that is stored.
#[derive(Clone, Copy)]
pub(crate) struct InOrder(u64);

impl InOrder {
    /// `None` unless the rest of an object has nothing but entries for the fields, in their order.
    #[inline]
    pub fn of(mut input: binary::Input<'_>, fields: &Fields) -> Option<Self> {
        if fields.flattens || fields.fields.len() > u64::BITS as usize {
            return None;
        }
        let mut stored = 0;
        for (index, field) in fields.fields.iter().enumerate() {
            if input.eat_transcoded_text(field.name) {
                stored |= input.skip_transcoded().then_some(1 << index)?;
            }
        }
        input.eat(tag::END_OBJECT).then_some(Self(stored))
    }

    /// Reads such a rest of an object.
    pub(super) fn fill<'de>(
        self,
        reader: &mut Reader<'_, 'de>,
        fields: &Fields,
        slots: Slots<'_, '_, 'de>,
        terms: &Terms<'_>,
    ) -> Result<()> {
        let inside = reader.inside(Depth::enter)?;
        let (reader, is_stored) = (&mut *inside.reader, |index: usize| self.0 & 1 << index != 0);
        for (index, slot) in slots.iter_mut().enumerate().filter(|(index, _)| is_stored(*index)) {
            reader.input.skip_transcoded();
            let start = reader.offset();
            slot.read(reader)
                .map_err(|error| under_key(reader.locate(error, start), fields.fields[index].name))?;
        }
        reader.input.eat(tag::END_OBJECT);
        if self.0.count_ones() as usize == slots.len() {
            return Ok(());
        }
        for (index, slot) in slots.iter_mut().enumerate().filter(|(index, _)| !is_stored(*index)) {
            fill_missing(reader, fields, index, *slot, terms, true)?;
        }
        Ok(())
    }

    /// Builds a struct of today's version out of it.
    pub fn read<'de>(
        self,
        reader: &mut Reader<'_, 'de>,
        fields: &Fields,
        build: Build<'_, 'de>,
    ) -> Result<()> {
        build(0, &mut Spelled { reader, fields, order: self })
    }
}

struct Spelled<'r, 'a, 'de> {
    reader: &'r mut Reader<'a, 'de>,
    fields: &'r Fields,
    order: InOrder,
}

impl<'de> Input<'de> for Spelled<'_, '_, 'de> {
    fn fill(&mut self, slots: Slots<'_, '_, 'de>) -> Result<()> {
        self.order.fill(self.reader, self.fields, slots, &Terms::CURRENT)
    }

    fn before_user_code(&mut self) -> Result<()> {
        crate::graph::before_user_code(self.reader)
    }
}

/// Reads a variant with an external tag, if it has one of today's names and today's kind of payload.
pub(super) fn try_variant<'de>(
    reader: &mut Reader<'_, 'de>,
    variants: &'static Variants,
    terms: Terms<'_>,
    build: Build<'_, 'de>,
) -> Option<Result<()>> {
    let is_external = matches!(variants.tagging, Tagging::External) && !variants.has_untagged();
    if !is_external || !terms.renames.is_empty() || reader.load.is_cutting() || reader.is_at_key() {
        return None;
    }
    let mut input = reader.input;
    let has_payload = input.eat_unmarked_object();
    let name = variants.names.iter().position(|name| input.eat_transcoded_text(name))?;
    let (index, payload) = (variants.places[name], input);
    let fields = &variants.variants[index];
    if has_payload == (fields.style == Style::Unit)
        || (has_payload && !(input.skip_transcoded() && input.eat(tag::END_OBJECT)))
    {
        return None;
    }
    let terms = Terms { is_doubtful: false, is_bare: false, ..terms };
    reader.input = payload;
    let outcome = if has_payload {
        reader.inside(Depth::enter).and_then(|inside| {
            build(index, &mut Stored { reader: inside.reader, fields, terms, has_payload }).map_err(|error| {
                under_key(inside.reader.locate(error, payload.offset()), variants.names[name])
            })
        })
    } else {
        build(index, &mut Stored { reader, fields, terms, has_payload })
    };
    reader.input = input;
    Some(outcome)
}
