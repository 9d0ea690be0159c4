//! Reading the fields of one struct or variant by its table, whatever their order and form.

use std::cell::OnceCell;

use serde::de::{self, Unexpected};

use super::slot::fill_missing;
use super::terms::Terms;
use super::{Fields, Holes, InOrder, Input, Need, Slots, Style};
use crate::binary::Plan;
use crate::error::{Error, Result};
use crate::limits::Depth;
use crate::markers::Reserved;
use crate::read::{Branch, Entries, Entry, Reader, Sharing, Shows, Wants};
use crate::session::under_key;

/// The fields that a reader stands at.
pub(super) struct Stored<'r, 'a, 'de> {
    pub reader: &'r mut Reader<'a, 'de>,
    pub fields: &'static Fields,
    pub terms: Terms<'r>,
    /// False for a variant that is stored as its name alone.
    pub has_payload: bool,
}

impl<'de> Input<'de> for Stored<'_, '_, 'de> {
    fn fill(&mut self, slots: Slots<'_, '_, 'de>) -> Result<()> {
        let (fields, terms) = (self.fields, &self.terms);
        match (fields.style, slots) {
            (Style::Unit, _) if !self.has_payload => Ok(()),
            // An untagged unit variant must not pass for whatever object it shares.
            (Style::Unit, _) if fields.is_variant && terms.is_doubtful && self.reader.view().is_some() => {
                Err(self.reader.mismatch(&fields.expecting))
            }
            (_, _) if !self.has_payload => {
                Err(de::Error::invalid_type(Unexpected::UnitVariant, &fields.expecting))
            }
            (Style::Newtype | Style::Transparent, [slot]) if terms.renames.is_empty() => {
                slot.read(self.reader)
            }
            (Style::Newtype | Style::Transparent, [slot]) => {
                let mut branch = self.reader.branch();
                rename_in_place(&mut branch, fields, terms)?;
                slot.read(&mut branch)
            }
            (Style::Struct, slots) => by_name(self.reader, fields, slots, terms),
            (Style::Tuple, slots) => {
                let key = OnceCell::new();
                by_position(&mut *self.reader.plain(Wants::Other, &key)?, fields, slots, terms)
            }
            _ if fields.is_variant => self.reader.unit(),
            _ => self.reader.unit_struct(),
        }
    }

    fn before_user_code(&mut self) -> Result<()> {
        crate::graph::before_user_code(self.reader)
    }
}

/// Renames the keys, or the variant, of a plain value that a wrapper holds.
fn rename_in_place(branch: &mut Branch<'_, '_, '_, '_>, fields: &Fields, terms: &Terms<'_>) -> Result<()> {
    if branch.list()? {
        terms.rename_entries(branch, fields)?;
    }
    match branch.peek_text().filter(|_| !fields.is_variant).and_then(|name| terms.renamed_variant(name)) {
        Some(new) => branch.switch_to(branch.of_text(new)),
        None => Ok(()),
    }
}

fn by_position<'de>(
    reader: &mut Reader<'_, 'de>,
    fields: &Fields,
    slots: Slots<'_, '_, 'de>,
    terms: &Terms<'_>,
) -> Result<()> {
    let elements = reader.elements(Some(slots.len()), &fields.expecting)?;
    let stored = reader.each_element(elements, &mut |index, reader| match slots.get_mut(index) {
        Some(slot) => slot.read(reader).map(|()| true),
        None => Ok(false),
    })?;
    for (index, slot) in slots.iter_mut().enumerate().skip(stored) {
        if fields.style == Style::Struct && fields.fields[index].need != Need::Defaulted {
            return Err(de::Error::invalid_length(index, &fields.expecting));
        }
        fill_missing(reader, fields, index, *slot, terms, !terms.is_doubtful)?;
    }
    Ok(())
}

fn by_name<'de>(
    reader: &mut Reader<'_, 'de>,
    fields: &'static Fields,
    slots: Slots<'_, '_, 'de>,
    terms: &Terms<'_>,
) -> Result<()> {
    let mut input = reader.input;
    if !fields.flattens
        && let Some((layout, plan)) = plan(reader, fields, terms)
    {
        // Data that has just these fields leaves nothing to doubt.
        if !terms.is_doubtful || plan.iter().copied().eq(0..fields.fields.len() as u32) {
            return by_plan(reader, layout, &plan, fields, slots, terms);
        }
        reader.input = input;
    }
    if !terms.is_doubtful
        && terms.renames.is_empty()
        && input.eat_unmarked_object()
        && let Some(order) = InOrder::of(input, fields)
    {
        reader.input = input;
        return order.fill(reader, fields, slots, terms);
    }
    if reader.is_blank() {
        return slots.iter_mut().try_for_each(|slot| slot.read(reader));
    }
    let key = OnceCell::new();
    let mut branch =
        reader.plain(if fields.flattens { Wants::Flattened } else { Wants::Names(fields.keys) }, &key)?;
    if branch.is_at_array() && !fields.flattens && !(terms.is_doubtful && fields.is_variant) {
        return by_position(&mut branch, fields, slots, terms);
    }
    if fields.flattens || terms.is_doubtful || !terms.renames.is_empty() {
        if !branch.list()? {
            return Err(branch.mismatch(&fields.expecting));
        }
        terms.rename_entries(&branch, fields)?;
    }
    if terms.is_doubtful {
        fill_absent(&branch, fields, slots, terms)?;
    }
    if fields.flattens {
        return with_flattened(&mut branch, fields, slots, terms);
    }
    by_key(&mut branch, fields, slots)?;
    fill_rest(&branch, fields, slots, terms)
}

fn fill_rest<'de>(
    reader: &Reader<'_, 'de>,
    fields: &Fields,
    slots: Slots<'_, '_, 'de>,
    terms: &Terms<'_>,
) -> Result<()> {
    for (index, slot) in slots.iter_mut().enumerate().filter(|(_, slot)| !slot.is_filled()) {
        fill_missing(reader, fields, index, *slot, terms, true)?;
    }
    Ok(())
}

/// Settles the missing fields before any is read, so that data of another type is declined at once.
fn fill_absent<'de>(
    reader: &Reader<'_, 'de>,
    fields: &Fields,
    slots: Slots<'_, '_, 'de>,
    terms: &Terms<'_>,
) -> Result<()> {
    let Some(view) = reader.view() else { return Ok(()) };
    let (mut is_stored, mut has_other_keys) = (vec![false; slots.len()], false);
    for entry in view.left().map(std::cell::Cell::get) {
        let key = reader.name_of(&entry);
        match key.and_then(|key| fields.find(key, 0)) {
            Some(index) => is_stored[index] = true,
            None => has_other_keys |= entry.reserved.is_none() && key != fields.tag.or(Some("\0")),
        }
    }
    let shares = view.sharing == Sharing::Flatten;
    // With no key of its own, only markers or settings that store none can speak for the data.
    let is_vouched =
        is_stored.contains(&true) || !terms.is_bare || (!shares && !reader.session().options.version_info);
    let may_fill = is_vouched && (shares || fields.flattens || !has_other_keys);
    for (index, slot) in slots.iter_mut().enumerate().filter(|(index, _)| !is_stored[*index]) {
        fill_missing(reader, fields, index, *slot, terms, may_fill)?;
    }
    Ok(())
}

/// The plan for the next value, if that is a record. One that can be read in order is noted as such.
fn plan(reader: &mut Reader<'_, '_>, fields: &Fields, terms: &Terms<'_>) -> Option<(usize, Plan)> {
    // Several stored variants may have become this one, each with names of its own.
    if fields.is_variant && !terms.renames.is_empty() {
        return None;
    }
    let version = if terms.renames.is_empty() { 0 } else { terms.version as usize };
    let (layout, plan) = reader.plan((fields.address(), version), &|names| {
        names.iter().enumerate().map(|(at, name)| fields.find(terms.field_name(None, name)?, at)).collect()
    })?;
    if !terms.is_doubtful
        && let Some(holes) = holes(&plan, fields, terms)
    {
        let layout = &mut reader.input.tables.borrow_mut().layouts[layout];
        if terms.renames.is_empty() && holes.added() == 0 {
            (layout.exact_table, layout.holes) = (fields.address(), holes);
        }
        if terms.version != 0 {
            (layout.old_table, layout.old_holes) = ((fields.address(), terms.version.into()), holes);
        }
    }
    Some((layout, plan))
}

/// The fields that a plan lacks, if it has the others in order and generated code can do without these.
pub(super) fn holes(plan: &[u32], fields: &Fields, terms: &Terms<'_>) -> Option<Holes> {
    let (mut holes, mut stored) = (Holes::NONE, plan.iter().peekable());
    for (field, place) in fields.fields.iter().zip(0..) {
        if stored.next_if_eq(&&place).is_none() {
            holes.add(Some(field.hole).filter(|&bit| bit != 0)?, terms.adds(fields, field));
        }
    }
    stored.next().is_none().then_some(holes)
}

fn by_plan<'de>(
    reader: &mut Reader<'_, 'de>,
    layout: usize,
    plan: &Plan,
    fields: &Fields,
    slots: Slots<'_, '_, 'de>,
    terms: &Terms<'_>,
) -> Result<()> {
    let inside = reader.inside(Depth::enter)?;
    let reader = &mut *inside.reader;
    for (position, &index) in plan.iter().enumerate() {
        let start = reader.offset();
        match slots.get_mut(index as usize) {
            Some(slot) if slot.is_filled() => {
                return Err(de::Error::duplicate_field(fields.fields[index as usize].name));
            }
            Some(slot) => slot.read(reader).map_err(|error| {
                under_key(reader.locate(error, start), reader.layout_field(layout, position))
            })?,
            None => {
                if fields.denies_unknown || reader.load.is_reporting() {
                    meet_unknown(reader, fields, reader.layout_field(layout, position))?;
                }
                reader.skip()?;
            }
        }
    }
    fill_rest(reader, fields, slots, terms)
}

/// Refuses or reports a key that no field takes.
pub(super) fn meet_unknown(reader: &Reader<'_, '_>, fields: &Fields, key: &str) -> Result<()> {
    if fields.tag == Some(key) || Reserved::parse(key).is_some() {
        return Ok(());
    }
    if fields.denies_unknown {
        return Err(de::Error::unknown_field(key, fields.keys));
    }
    reader.report_ignored(if fields.is_variant { "" } else { fields.name }, key, fields.keys);
    Ok(())
}

fn by_key<'de>(reader: &mut Reader<'_, 'de>, fields: &Fields, slots: Slots<'_, '_, 'de>) -> Result<()> {
    let mut entries = reader.entries(Shows::Fields(fields.keys), &fields.expecting)?;
    let mut likely = 0;
    while let Some(index) = next_field(&mut entries, fields, likely)? {
        if slots[index].is_filled() {
            return Err(entries.at_key(de::Error::duplicate_field(fields.fields[index].name)));
        }
        entries.stand_at_value();
        let start = entries.reader.offset();
        slots[index].read(entries.reader).map_err(|error| entries.locate(error, start))?;
        likely = index + 1;
    }
    entries.reader.depth.check()
}

/// Moves to the next entry that is a field, and gives its place.
fn next_field(entries: &mut Entries<'_, '_, '_>, fields: &Fields, likely: usize) -> Result<Option<usize>> {
    if fields
        .fields
        .get(likely)
        .is_some_and(|field| field.need != Need::Flattened && entries.try_field(field.name))
    {
        return Ok(Some(likely));
    }
    while let Some(key) = entries.next()? {
        let Some(key) = entries.reader.key_text(key) else {
            return Err(entries.at_key(Error::data("a field's name is not a string")));
        };
        if let Some(index) = fields.find(key, likely) {
            return Ok(Some(index));
        }
        meet_unknown(entries.reader, fields, key).map_err(|error| entries.at_key(error))?;
        entries.stand_at_value();
        entries.reader.skip()?;
    }
    Ok(None)
}

/// Takes the entry of each field that has a key out of the reader's view.
fn take_own_entries(reader: &mut Reader<'_, '_>, fields: &Fields) -> Result<Vec<Option<Entry>>> {
    let mut own = vec![None; fields.fields.len()];
    let mut entries = reader.entries(Shows::Fields(fields.keys), &fields.expecting)?;
    let mut likely = 0;
    while let Some(index) = next_field(&mut entries, fields, likely)? {
        if own[index].replace(entries.current()).is_some() {
            return Err(entries.at_key(de::Error::duplicate_field(fields.fields[index].name)));
        }
        likely = index + 1;
    }
    entries.reader.depth.check().map(|()| own)
}

/// Takes a struct's own keys out of its view, and lets each flattened field take its part of the rest.
fn with_flattened<'de>(
    reader: &mut Reader<'_, 'de>,
    fields: &Fields,
    slots: Slots<'_, '_, 'de>,
    terms: &Terms<'_>,
) -> Result<()> {
    reader.enter_view()?;
    let Some(view) = reader.view_mut() else { return Ok(()) };
    let was_shared = std::mem::replace(&mut view.sharing, Sharing::Flatten) == Sharing::Flatten;
    let view = view.clone();
    view.take_markers(|marker| marker == crate::markers::Marker::Id && reader.is_pointee());
    let own = take_own_entries(reader, fields)?;
    // Where pointees are counted and have no ids, they must be read in the order in which they were written.
    for ((field, slot), entry) in fields.fields.iter().zip(slots.iter_mut()).zip(own) {
        if let Some(entry) = entry {
            let mut value = reader.value_of(&entry);
            let start = value.offset();
            slot.read(&mut value)
                .map_err(|error| under_key(value.locate(error, start), &value.key_in_path(entry.key)))?;
        } else if field.need == Need::Flattened && !reader.try_flattened(&mut |reader| slot.read(reader))? {
            slot.read(&mut reader.missing(field.name))?;
        }
    }
    fill_rest(reader, fields, slots, terms)?;
    if !was_shared {
        // A flattened map takes no entries, so that the next may have them too, but it has kept them.
        for entry in
            view.left().map(std::cell::Cell::get).filter(|entry| fields.denies_unknown || !entry.is_seen)
        {
            reader.name_of(&entry).map(|key| meet_unknown(reader, fields, key)).transpose()?;
        }
    }
    Ok(())
}
