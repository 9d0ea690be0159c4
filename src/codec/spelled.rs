//! The quick path for a struct out of JSON that has just today's keys, in order.

use super::{Build, Fields, Input, Slots};
use crate::binary::{self, tag};
use crate::error::Result;
use crate::limits::Depth;
use crate::read::Reader;
use crate::session::under_key;

/// Whether the rest of an object is one entry for each of the fields.
pub(crate) fn has_just(mut input: binary::Input<'_>, fields: &Fields) -> bool {
    fields.fields.iter().all(|field| input.eat_transcoded_text(field.name) && input.skip_transcoded())
        && input.eat(tag::END_OBJECT)
}

/// Reads such a rest of an object.
pub(crate) fn read_just<'de>(
    reader: &mut Reader<'_, 'de>,
    fields: &Fields,
    build: Build<'_, 'de>,
) -> Result<()> {
    build(0, &mut Spelled { reader: reader.inside(Depth::enter)?.reader, fields })
}

struct Spelled<'r, 'a, 'de> {
    reader: &'r mut Reader<'a, 'de>,
    fields: &'r Fields,
}

impl<'de> Input<'de> for Spelled<'_, '_, 'de> {
    fn fill(&mut self, slots: Slots<'_, '_, 'de>) -> Result<()> {
        for (field, slot) in self.fields.fields.iter().zip(slots) {
            self.reader.input.skip_transcoded();
            let start = self.reader.offset();
            slot.read(self.reader)
                .map_err(|error| under_key(self.reader.locate(error, start), field.name))?;
        }
        self.reader.input.eat(tag::END_OBJECT);
        Ok(())
    }

    fn before_user_code(&mut self) -> Result<()> {
        crate::graph::before_user_code(self.reader)
    }
}
