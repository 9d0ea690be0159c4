//! Finding the variant of a marked enum, in each of serde's four representations.

use std::any::TypeId;
use std::cell::{Cell, OnceCell};

use serde::de;

use super::slot::fill_missing;
use super::structs::Stored;
use super::terms::Terms;
use super::{Build, Fields, Input, Kind, MarkerKeys, Slots, Style, Tagging, Variants, try_host};
use crate::binary::tables::Layout;
use crate::binary::{Keys, tag};
use crate::error::{Error, Result};
use crate::read::{Branch, Capture, Entry, EntryKey, Fit, Reader, Sharing, TriedAt, View, Wants};
use crate::session::under_key;
use crate::value::Value;

/// Reads one value of an enum.
pub(super) struct Choice<'c, 'de> {
    pub variants: &'static Variants,
    pub type_id: TypeId,
    pub terms: Terms<'c>,
    pub build: Build<'c, 'de>,
}

impl<'de> Choice<'_, 'de> {
    pub fn read(&mut self, reader: &mut Reader<'_, 'de>) -> Result<()> {
        let before = reader.input;
        if let Some(outcome) = self.try_guest(reader) {
            return outcome;
        }
        reader.input = before;
        let mut branch = reader.branch();
        if let Some(index) = branch.made_up_variant(self.variants.variants.len())? {
            return self.payload(index, &mut branch, true);
        }
        if self.variants.has_untagged() { self.by_trial(&mut branch) } else { self.tagged(&mut branch) }
    }

    /// Reads a variant with an internal tag that holds a marked struct, if it is just as today's types would write it.
    fn try_guest(&mut self, reader: &mut Reader<'_, 'de>) -> Option<Result<()>> {
        let (variants, input) = (self.variants, &mut reader.input);
        let Tagging::Internal(tag) = variants.tagging else { return None };
        let is_ordinary =
            !variants.has_untagged() && self.terms.renames.is_empty() && !reader.load.is_cutting();
        let mut keys = is_ordinary.then(|| Keys::try_shared_object(input)).flatten()?;
        if !keys.eat_text(input, tag) {
            return None;
        }
        let (_, index) = variants.find_by(|name| input.eat_text(name))?;
        let fields = Some(&variants.variants[index]).filter(|fields| fields.style == Style::Newtype)?;
        try_host(reader, (keys, MarkerKeys::BARE), (index, fields), &[tag], self.build)
    }

    fn payload(&mut self, index: usize, reader: &mut Reader<'_, 'de>, has_payload: bool) -> Result<()> {
        let fields = &self.variants.variants[index];
        let terms = Terms { is_doubtful: index >= self.variants.tagged, is_bare: false, ..self.terms };
        // Data that may be another type's is not made to fit.
        let may_change = !self.terms.is_doubtful && reader.may_change_variant_kind();
        if may_change && !has_payload && fields.style != Style::Unit {
            return (self.build)(index, &mut Absent { reader, fields, terms });
        }
        let is_tagged_unit = fields.style == Style::Unit && index < self.variants.tagged;
        let has_payload = match may_change && has_payload && is_tagged_unit {
            true if self.variants.other == Some(index) => reader.drop_payload().map(|()| false)?,
            true if !fields.denies_unknown => reader.drop_fields().map(|()| false)?,
            _ => has_payload,
        };
        (self.build)(index, &mut Stored { reader, fields, terms, has_payload })
    }

    /// The same, for a payload that lies under `key`.
    fn payload_under(&mut self, key: &str, index: usize, reader: &mut Reader<'_, 'de>) -> Result<()> {
        let start = reader.offset();
        self.payload(index, reader, true).map_err(|error| under_key(reader.locate(error, start), key))
    }

    fn tagged(&mut self, reader: &mut Reader<'_, 'de>) -> Result<()> {
        let key = OnceCell::new();
        match self.variants.tagging {
            Tagging::External => self.external(reader),
            _ if reader.is_at_array() => self.positional(reader),
            Tagging::Internal(tag) => self.internal(&mut reader.plain(Wants::Flattened, &key)?, tag),
            Tagging::Adjacent(keys) => self.adjacent(&mut reader.plain(Wants::Names(keys), &key)?, keys),
        }
    }

    fn external(&mut self, reader: &mut Reader<'_, 'de>) -> Result<()> {
        let (key, renamed) = (OnceCell::new(), self.rename_flattened(reader));
        let (mut branch, chosen) = reader.variant(self.variants.names, &key, &self.variants.expecting)?;
        let stored = renamed.filter(|(_, new)| *new == chosen.name).map_or(chosen.name, |(old, _)| old);
        let index = self.variant_named(stored, &branch)?;
        if chosen.has_payload {
            return self.payload_under(chosen.name, index, &mut branch);
        }
        self.payload(index, &mut branch, false)
    }

    /// Among other entries a variant is found by today's name. Gives its old and new name, if they differ.
    fn rename_flattened<'a>(&self, reader: &Reader<'a, 'de>) -> Option<(&'a str, &'static str)> {
        reader.view().filter(|view| view.sharing == Sharing::Flatten)?.left().find_map(|entry| {
            let old = reader.name_of(&entry.get())?;
            let new = self.terms.renamed_variant(old)?;
            entry.set(entry.get().with_key(EntryKey::Static(new)));
            Some((old, new))
        })
    }

    /// The place of the variant that was stored as `name`.
    fn variant_named(&mut self, name: &str, reader: &Reader<'_, '_>) -> Result<usize> {
        let today = self.terms.renamed_variant(name).unwrap_or(name);
        let index = self.variants.find(today)?;
        if self.variants.other == Some(index) && !self.variants.names.contains(&today) {
            reader.report_unknown_variant(self.variants.name, name);
        }
        self.terms.meet_variant(name, &self.variants.variants[index]);
        Ok(index)
    }

    /// Lists the object, and takes its tag. Gives the place of the variant that the tag names.
    fn take_tag(&mut self, branch: &mut Branch<'_, '_, '_, 'de>, tag: &'static str) -> Result<usize> {
        if !branch.list()? {
            return Err(branch.mismatch(&self.variants.expecting));
        }
        let entry = take_entry(branch, tag)?.ok_or_else(|| <Error as de::Error>::missing_field(tag))?;
        let value = branch.value_of(&entry);
        self.variant_at(&value).map_err(|error| under_key(value.locate(error, value.offset()), tag))
    }

    /// The place of the variant that a tag names.
    fn variant_at(&mut self, tag: &Reader<'_, 'de>) -> Result<usize> {
        if let Some(name) = tag.discriminator() {
            return self.variant_named(&name, tag);
        }
        match tag.peek_text() {
            Some(name) => self.variant_named(name, tag),
            None => self.numbered(tag).ok_or_else(|| tag.mismatch(&"the name of a variant")),
        }
    }

    /// Reads the form that a format with no field names gives a tagged variant: the tag, and then the rest.
    fn positional(&mut self, reader: &mut Reader<'_, 'de>) -> Result<()> {
        let mut rest = Capture::for_edit(reader).value(reader)?;
        let Some(elements) = rest.as_array_mut().filter(|elements| !elements.is_empty()) else {
            return Err(de::Error::invalid_length(0, &self.variants.expecting));
        };
        let index =
            self.variant_at(&reader.within(&*Capture::document(reader, &elements.remove(0), false)?))?;
        let is_unit = self.variants.variants[index].style == Style::Unit;
        let payload = match (self.variants.tagging, &elements[..]) {
            (Tagging::Internal(_), []) if is_unit => &Value::Null,
            (Tagging::Adjacent(_), []) if is_unit && !reader.document().is_human_readable => &Value::Null,
            (Tagging::Adjacent(_), [_]) => &rest[0],
            (Tagging::Adjacent(_), other) => {
                return Err(de::Error::invalid_length(other.len() + 1, &self.variants.expecting));
            }
            _ => &rest,
        };
        self.payload(index, &mut reader.within(&*Capture::document(reader, payload, false)?), true)
    }

    /// serde takes a number under an internal tag for the place of a variant, except from the text of another format.
    fn numbered(&self, tag: &Reader<'_, 'de>) -> Option<usize> {
        let is_foreign_text = tag.document().has_bare_keys && tag.document().is_human_readable;
        let takes_numbers = matches!(self.variants.tagging, Tagging::Internal(_)) && !is_foreign_text;
        let number = tag.input.peek_token().ok()?.number().filter(|_| takes_numbers)?;
        usize::try_from(number.as_u64()?)
            .ok()
            .filter(|&place| place < self.variants.tagged)
            .or(self.variants.other)
    }

    fn internal(&mut self, branch: &mut Branch<'_, '_, '_, 'de>, tag: &'static str) -> Result<()> {
        let index = self.take_tag(branch, tag)?;
        branch.enter_view()?;
        if let Some(view) = branch.view_mut().filter(|view| view.sharing == Sharing::Own) {
            view.sharing = Sharing::Tag;
        }
        self.payload(index, branch, true)
    }

    fn adjacent(
        &mut self,
        branch: &mut Branch<'_, '_, '_, 'de>,
        keys: &'static [&'static str; 2],
    ) -> Result<()> {
        let [tag, content] = *keys;
        let index = self.take_tag(branch, tag)?;
        branch.enter_view()?;
        let (fields, stored) = (&self.variants.variants[index], take_entry(branch, content)?);
        if let Some(view) =
            branch.view().filter(|view| fields.denies_unknown && view.sharing != Sharing::Flatten)
            && let Some(entry) = view.left().map(Cell::get).find(|entry| entry.reserved.is_none())
        {
            return Err(de::Error::unknown_field(branch.name_of(&entry).unwrap_or_default(), keys));
        }
        match (stored, fields.style) {
            (Some(entry), _) => self.payload_under(content, index, &mut branch.value_of(&entry)),
            (_, Style::Unit) => self.payload(index, branch, false),
            (_, Style::Newtype) => self.payload(index, &mut branch.missing(content), true),
            _ => self.payload(index, branch, false).map_err(|_| de::Error::missing_field(content)),
        }
    }

    /// Tries the tagged variants, if there are any, and then each untagged one.
    fn by_trial(&mut self, reader: &mut Reader<'_, 'de>) -> Result<()> {
        let (rare, variants) = (reader.load.rare(), self.variants);
        // An enclosing trial may fail and read this value again, which must not start the search anew.
        let taken = reader.view().map_or(Some(0), View::taken_bits);
        let place =
            taken.filter(|_| rare.trials.get() > 0 && !reader.load.is_cutting()).map(|taken| TriedAt {
                type_id: self.type_id,
                document: reader.document().number,
                offset: reader.offset(),
                row: reader.input.row,
                taken,
            });
        let known = place.and_then(|place| rare.choices.borrow().get(&place).copied());
        rare.trials.update(|trials| trials + 1);
        let outer = rare.is_lenient.get();
        let fitted = match known {
            Some(Some(Fit { variant, is_lenient })) => {
                self.first_fit(reader, variant..variant + 1, is_lenient)
            }
            Some(None) => Ok(None),
            None => self.search(reader),
        };
        rare.is_lenient.set(outer);
        rare.trials.update(|trials| trials - 1);
        let fitted = fitted?;
        match place {
            Some(place) => _ = rare.choices.borrow_mut().insert(place, fitted),
            None if rare.trials.get() == 0 => _ = rare.choices.take(),
            None => {}
        }
        fitted.map(drop).ok_or_else(|| Error::data(variants.expecting))
    }

    fn search(&mut self, reader: &mut Reader<'_, 'de>) -> Result<Option<Fit>> {
        let candidates = self.variants.tagged.saturating_sub(1)..self.variants.variants.len();
        match self.first_fit(reader, candidates.clone(), false)? {
            // Binary that was converted from JSON has some numbers as text. That is the last thing to suspect.
            None if !reader.document().quotes_numbers => self.first_fit(reader, candidates, true),
            fitted => Ok(fitted),
        }
    }

    /// The last tagged variant stands for all of those.
    fn first_fit(
        &mut self,
        reader: &mut Reader<'_, 'de>,
        candidates: std::ops::Range<usize>,
        is_lenient: bool,
    ) -> Result<Option<Fit>> {
        reader.load.rare().is_lenient.set(is_lenient);
        let (terms, kind) = (self.terms, Kind::stored(reader));
        for index in candidates {
            if self.is_ruled_out(index, kind, reader) {
                continue;
            }
            let (mut trial, journal) = (reader.clone(), reader.load.journal_len());
            trial.put_on_trial();
            let mut read = || match index < self.variants.tagged {
                true => self.tagged(&mut trial),
                false => self.payload(index, &mut trial, true),
            };
            let outcome = match reader.view() {
                Some(view) => view.attempt(read),
                None => read(),
            };
            self.terms = terms;
            match outcome {
                Ok(()) => {
                    reader.input = trial.input;
                    return Ok(Some(Fit { variant: index, is_lenient }));
                }
                Err(error) if reader.is_final(&error) => return Err(error),
                Err(error) => {
                    reader.load.forget_since(journal);
                    self.note_misfit(index, &error, reader);
                }
            }
        }
        Ok(None)
    }

    /// Whether the variant at `index` is sure to decline the next value, which is of this `kind`.
    fn is_ruled_out(&self, index: usize, kind: Kind, reader: &Reader<'_, '_>) -> bool {
        // A step may rename what a variant holds into something else.
        if index < self.variants.tagged || !self.terms.renames.is_empty() {
            return false;
        }
        let is_misfit = |layout: &mut Layout| layout.misfits.contains(&(self.type_id, index));
        kind.rules_out(&self.variants.variants[index]) || self.with_layout(reader, is_misfit) == Some(true)
    }

    /// Remembers if a variant has declined a record for lack of a field, as it then will all of that layout.
    fn note_misfit(&self, index: usize, error: &Error, reader: &Reader<'_, '_>) {
        let fields = &self.variants.variants[index];
        let has_own_keys = index >= self.variants.tagged && fields.style == Style::Struct && !fields.flattens;
        if has_own_keys && error.missing_root_field().is_some() {
            self.with_layout(reader, |layout| layout.misfits.push((self.type_id, index)));
        }
    }

    /// Runs `work` on the layout of the next value, if that is a record with no markers that is read as today's.
    fn with_layout<R>(&self, reader: &Reader<'_, '_>, work: impl FnOnce(&mut Layout) -> R) -> Option<R> {
        let (number, _) = reader.input.peek_short(tag::RECORDS).filter(|_| self.terms.version == 0)?;
        let mut tables = reader.input.tables.borrow_mut();
        tables.layouts.get_mut(number).filter(|layout| layout.defined && !layout.has_dollars).map(work)
    }
}

/// The fields of a variant that had none when it was stored.
struct Absent<'r, 'a, 'de> {
    reader: &'r Reader<'a, 'de>,
    fields: &'static Fields,
    terms: Terms<'r>,
}

impl<'de> Input<'de> for Absent<'_, '_, 'de> {
    fn fill(&mut self, slots: Slots<'_, '_, 'de>) -> Result<()> {
        let Self { reader, fields, terms } = self;
        // A flattened field is not filled in, so it would stay empty.
        let is_filled = !fields.flattens
            && slots
                .iter_mut()
                .enumerate()
                .all(|(at, slot)| fill_missing(reader, fields, at, *slot, terms, true).is_ok());
        if is_filled {
            Ok(())
        } else {
            Err(de::Error::invalid_type(de::Unexpected::UnitVariant, &fields.expecting))
        }
    }

    fn before_user_code(&mut self) -> Result<()> {
        crate::graph::before_user_code(self.reader)
    }
}

/// Takes the entry under `key` out of the reader's view.
fn take_entry(reader: &Reader<'_, '_>, key: &'static str) -> Result<Option<Entry>> {
    let Some(view) = reader.view() else { return Ok(None) };
    let mut found = view.left().filter(|entry| reader.name_of(&entry.get()) == Some(key));
    let Some(entry) = found.next() else { return Ok(None) };
    if found.next().is_some() {
        return Err(de::Error::duplicate_field(key));
    }
    View::take(entry);
    Ok(Some(entry.get()))
}
