//! The quick path for a pointer in JSON that is just as our writer prints it, which then needs no view of its object.

use crate::binary::tag;
use crate::codec::{InOrder, Kind};
use crate::error::Result;
use crate::markers;
use crate::read::{Branch, Envelope, Reader};

pub(super) struct SpelledPointer {
    number: u64,
    /// A reference has none.
    pointee: Option<Pointee>,
}

#[derive(Clone, Copy)]
pub(super) struct Pointee {
    offset: usize,
    /// For a marked struct, whose entries follow its markers in the pointer's own object. Any other lies under `$value`.
    fields: Option<InOrder>,
}

impl SpelledPointer {
    /// Looks at the next value, as a pointer to a type that `takes` this kind of value.
    pub fn find(reader: &Reader<'_, '_>, takes: Kind) -> Option<Self> {
        let mut input = reader.input;
        if !input.eat_transcoded_envelope() || reader.is_on_trial() || reader.reads_dotnet() {
            return None;
        }
        let is_reference = input.eat_transcoded_text(markers::REF);
        if !is_reference && !input.eat_transcoded_text(markers::ID) {
            return None;
        }
        let number = u64::try_from(input.narrowed()?).ok()?;
        if is_reference {
            return input.eat(tag::END_OBJECT).then_some(Self { number, pointee: None });
        }
        if input.eat_transcoded_text(markers::VALUE) {
            let pointee = Some(Pointee { offset: input.offset(), fields: None });
            return (input.skip_transcoded() && input.eat(tag::END_OBJECT))
                .then_some(Self { number, pointee });
        }
        let Kind::Struct(guest) = takes else { return None };
        let (name, version) = (guest.markers)(reader.session())?;
        if guest.has_odd_keys() || !input.eat_transcoded_markers(name, version) {
            return None;
        }
        let fields = Some(InOrder::of(input, guest.fields)?);
        Some(Self { number, pointee: Some(Pointee { offset: input.offset(), fields }) })
    }

    pub fn envelope(&self) -> Envelope {
        if self.pointee.is_some() { Envelope::Id(self.number) } else { Envelope::Ref(self.number) }
    }

    pub fn pointee(&self) -> Option<Pointee> {
        self.pointee
    }
}

impl Pointee {
    /// Goes there from the pointer, which `branch` stands at.
    pub fn enter(self, branch: &mut Branch<'_, '_, '_, '_>) -> Result<()> {
        branch.depth.enter_pointee()?;
        branch.switch_to(branch.at(self.offset))?;
        if let Some(InOrder(stored)) = self.fields {
            branch.depth.enter()?;
            branch.stand_at_fields(self.offset, stored);
        }
        Ok(())
    }
}
