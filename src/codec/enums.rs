//! Finding the variant of a marked enum, in each of serde's four representations.

use std::any::TypeId;
use std::cell::{Cell, OnceCell};

use serde::de;

use super::structs::Stored;
use super::terms::Terms;
use super::{Build, Style, Tagging, Variants};
use crate::error::{Error, Result};
use crate::read::{Branch, Entry, Origin, Reader, Sharing, View, Wants};
use crate::session::under_key;

/// Reads one value of an enum.
pub(super) struct Choice<'c, 'de> {
    pub variants: &'static Variants,
    pub type_id: TypeId,
    pub terms: Terms<'c>,
    pub build: Build<'c, 'de>,
}

impl<'de> Choice<'_, 'de> {
    pub fn read(&mut self, reader: &mut Reader<'_, 'de>) -> Result<()> {
        let mut branch = reader.branch();
        if let Some(index) = branch.made_up_variant(self.variants.variants.len())? {
            return self.payload(index, &mut branch, true);
        }
        if self.variants.has_untagged() { self.by_trial(&mut branch) } else { self.tagged(&mut branch) }
    }

    fn payload(&mut self, index: usize, reader: &mut Reader<'_, 'de>, has_payload: bool) -> Result<()> {
        let fields = &self.variants.variants[index];
        let terms = Terms { is_doubtful: index >= self.variants.tagged, is_bare: false, ..self.terms };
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
            Tagging::Internal(tag) => self.internal(&mut reader.plain(Wants::Flattened, &key)?, tag),
            Tagging::Adjacent(keys) => self.adjacent(&mut reader.plain(Wants::Names(keys), &key)?, keys),
        }
    }

    fn external(&mut self, reader: &mut Reader<'_, 'de>) -> Result<()> {
        // Among other entries it is found by today's name.
        let is_flattened = reader.view().is_some_and(|view| view.sharing == Sharing::Flatten);
        if is_flattened {
            self.terms.rename_entries(reader, None);
        }
        let key = OnceCell::new();
        let (mut branch, chosen) = reader.variant(self.variants.names, &key, &self.variants.expecting)?;
        let index = self.variants.find(if is_flattened {
            chosen.name
        } else {
            self.terms.renamed(None, chosen.name)
        })?;
        if chosen.has_payload {
            return self.payload_under(chosen.name, index, &mut branch);
        }
        self.payload(index, &mut branch, false)
    }

    /// Lists the object, and takes its tag. Gives the place of the variant that the tag names.
    fn take_tag(&self, branch: &mut Branch<'_, '_, '_, 'de>, tag: &'static str) -> Result<usize> {
        if !branch.list()? {
            return Err(branch.mismatch(&self.variants.expecting));
        }
        let entry = take_entry(branch, tag)?.ok_or_else(|| <Error as de::Error>::missing_field(tag))?;
        let value = branch.value_of(&entry);
        let found = match value.peek_text() {
            Some(name) => self.variants.find(self.terms.renamed(None, name)),
            None => self.numbered(&value).ok_or_else(|| value.mismatch(&"the name of a variant")),
        };
        found.map_err(|error| under_key(value.locate(error, value.offset()), tag))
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
            _ => Err(de::Error::missing_field(content)),
        }
    }

    /// Tries the tagged variants, if there are any, and then each untagged one.
    fn by_trial(&mut self, reader: &mut Reader<'_, 'de>) -> Result<()> {
        let (rare, variants) = (reader.load.rare(), self.variants);
        // An enclosing trial may fail and read this value again, which must not start the search anew.
        let is_own = reader.view().is_none_or(|view| view.sharing == Sharing::Own);
        let place = (rare.trials.get() > 0 && is_own && !reader.load.is_cutting())
            .then(|| (self.type_id, reader.document().number, reader.offset()));
        let candidates = match place.and_then(|place| rare.choices.borrow().get(&place).copied()) {
            Some(Some(fitted)) => fitted..fitted + 1,
            Some(None) => 0..0,
            None => variants.tagged.saturating_sub(1)..variants.variants.len(),
        };
        rare.trials.update(|trials| trials + 1);
        let outer = rare.is_lenient.replace(false);
        let mut fitted = self.first_fit(reader, candidates.clone());
        // Binary that was converted from JSON has some numbers as text. That is the last thing to suspect.
        if matches!(fitted, Ok(None)) && reader.document().origin == Origin::Stored {
            rare.is_lenient.set(true);
            fitted = self.first_fit(reader, candidates);
        }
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

    /// The last tagged variant stands for all of those.
    fn first_fit(
        &mut self,
        reader: &mut Reader<'_, 'de>,
        candidates: std::ops::Range<usize>,
    ) -> Result<Option<usize>> {
        for index in candidates {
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
            match outcome {
                Ok(()) => {
                    reader.input = trial.input;
                    return Ok(Some(index));
                }
                Err(error) if reader.is_final(&error) => return Err(error),
                Err(_) => reader.load.forget_since(journal),
            }
        }
        Ok(None)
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
