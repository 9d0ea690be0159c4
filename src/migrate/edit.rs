//! A stored value as a [`Value`], between the steps that work on one.

use std::cell::Cell;

use super::load;
use super::marked::{Outcome, Target};
use crate::codec::{Body, Edited, Renamed, Renames, Tagging, Terms, Variants, contested_key};
use crate::error::Result;
use crate::read::{Capture, Load, Read, Reader, Sharing, View};
use crate::value::{EditingKey, Key, Value};

pub(super) struct Draft {
    pub value: Value,
    /// Its keys stood beside a type's markers.
    pub is_typed: bool,
    /// A step made it, so it has nothing of an object that the stored value shares.
    is_written: bool,
    /// It is a map's key that JSON has quoted.
    is_quoted_key: bool,
}

impl Draft {
    /// Takes the value that the reader stands at.
    pub fn of_stored(reader: &mut Reader<'_, '_>) -> Result<Self> {
        Self::captured(Capture::for_edit(reader), reader)
    }

    /// The same for a step that may leave most of it alone.
    #[inline]
    pub fn deferred(reader: &mut Reader<'_, '_>) -> Result<Self> {
        Self::captured(Capture::for_edit(reader).deferring(), reader)
    }

    #[inline]
    fn captured(capture: Capture<'_>, reader: &mut Reader<'_, '_>) -> Result<Self> {
        let (view, is_key) = (reader.view().cloned(), reader.is_at_key());
        let value = match &view {
            // Looking at a shared object must not count as a use of its entries.
            Some(view) => view.unchanged(|| capture.value(reader))?,
            None => capture.value(reader)?,
        };
        let is_quoted_key = is_key && value.is_string() && reader.document().quotes_numbers;
        Ok(Self {
            value,
            is_typed: view.is_some_and(|view| view.types > 0),
            is_written: false,
            is_quoted_key,
        })
    }

    /// The draft of a value that a step returned. One that `is_marked` has its own markers taken off.
    pub fn of_written(value: &Value, is_marked: bool, reader: &Reader<'_, '_>) -> Result<Self> {
        let document = Capture::document(reader, value, false)?;
        let mut written = reader.within(&document);
        let mut branch = written.branch();
        if is_marked {
            let envelope = branch.envelope(true)?;
            branch.enter_type(&envelope)?;
        }
        Ok(Self { is_written: true, ..Self::of_stored(&mut branch)? })
    }

    #[inline]
    pub fn edit(&mut self, load: &Load, edit: impl FnOnce(&mut Value) -> Outcome<()>) -> Result<Outcome<()>> {
        const ENTERED: &str = "the step looked or wrote into a pointer, which it may only move, copy or drop; \
                               give the pointee its own step";
        let _editing_key = self.is_quoted_key.then(EditingKey::begin);
        let outcome = edit(&mut self.value);
        load.check_decoded()?;
        Ok(if load.drafts().entered_pointer() { Err(ENTERED.into()) } else { outcome })
    }

    /// Reads the draft as today's type, in place of the value that `stored` stood at.
    pub fn read_body<'de>(
        &self,
        stored: &Reader<'_, 'de>,
        target: &mut dyn Target<'de>,
        terms: Terms<'_>,
    ) -> Result<()> {
        let is_alone = stored.view().is_none_or(|view| view.sharing == Sharing::Own && !view.is_entered);
        if let (Body::Struct(fields), true) = (target.subject().body, is_alone)
            && let Some(mut edited) = Edited::new(stored, &self.value, fields, terms)
        {
            return target.build(0, &mut edited);
        }
        self.read(stored, &mut |reader| load::read_body(reader, target, terms))
    }

    /// Runs `read` on the draft, in place of the value that `stored` stood at.
    pub fn read<'de>(&self, stored: &Reader<'_, 'de>, read: Read<'_, 'de>) -> Result<()> {
        let document = Capture::document(stored, &self.value, self.is_typed)?;
        let mut reader = stored.within(&document);
        let shared = stored.view().filter(|_| !self.is_written);
        if shared.is_none() && !self.is_typed {
            if self.value.is_string() && stored.was_at_key() {
                reader.expect_key();
            }
            return read(&mut reader);
        }
        let mut branch = reader.branch();
        branch.list()?;
        if let Some(view) = branch.view_mut() {
            view.types = usize::from(self.is_typed);
            (view.sharing, view.is_entered) =
                shared.map_or((Sharing::Own, false), |view| (view.sharing, view.is_entered));
        }
        let edited = (*branch).clone();
        read(&mut branch)?;
        if shared.is_some() {
            pass_on_takings(stored, &edited);
        }
        Ok(())
    }
}

/// Takes those entries of a shared object that the steps have removed, or the type has taken since.
fn pass_on_takings(stored: &Reader<'_, '_>, edited: &Reader<'_, '_>) {
    let Some(view) = stored.view().filter(|view| view.sharing != Sharing::Own) else { return };
    let left = edited.view().into_iter().flat_map(View::left).map(Cell::get);
    let left: foldhash::HashMap<_, _> = left.map(|entry| (edited.name_of(&entry), entry.is_seen)).collect();
    for entry in view.left().filter(|entry| stored.name_of(&entry.get()).is_some()) {
        match left.get(&stored.name_of(&entry.get())) {
            None => View::take(entry),
            Some(true) => entry.set(entry.get().seen()),
            Some(false) => {}
        }
    }
}

/// Applies a `renames` step to a value that a later step will read.
pub(super) fn rename(value: &mut Value, body: &Body, step: Renames, reader: &Reader<'_, '_>) -> Outcome<()> {
    let terms = Terms { renames: &[step], ..Terms::CURRENT };
    let variants = match body {
        Body::Enum(variants) => variants,
        Body::Struct(fields) => {
            for key in rename_fields(value, &terms, None) {
                if fields.flattens {
                    return Err(contested_key(&key));
                }
                reader.report_ignored(fields.name, &key, fields.keys);
            }
            // A wrapper may hold a plain enum.
            if value.is_string() {
                rename_variant(value, &terms);
            }
            return Ok(());
        }
    };
    let mut owners = step.iter().filter_map(|(_, new)| Some(new.rsplit_once('.')?.0));
    if owners.any(|owner| variants.variants[variants.tagged..].iter().any(|variant| variant.name == owner)) {
        return Err("the data does not say which untagged variant it is, so the later `edit` or `convert` \
                    step must rename these fields itself"
            .into());
    }
    let replaced = if variants.tagged > 0 { rename_tagged(value, variants, &terms) } else { None };
    for key in replaced.unwrap_or_default() {
        if variants.variants.iter().any(|variant| variant.flattens) {
            return Err(contested_key(&key));
        }
        reader.report_ignored("", &key, &[]);
    }
    Ok(())
}

/// The names of the fields that have been dropped because others take those names.
type Replaced = Vec<String>;

fn rename_tagged(value: &mut Value, variants: &Variants, terms: &Terms<'_>) -> Option<Replaced> {
    let (stored, payload) = match variants.tagging {
        Tagging::External => (rename_variant(value, terms)?, value.iter_mut().next()?),
        Tagging::Internal(tag) => (rename_variant(value.get_mut(tag)?, terms)?, value),
        Tagging::Adjacent([tag, content]) => {
            (rename_variant(value.get_mut(*tag)?, terms)?, value.get_mut(*content)?)
        }
    };
    Some(rename_fields(payload, terms, Some(&stored)))
}

/// Gives the name that the variant had.
fn rename_variant(value: &mut Value, terms: &Terms<'_>) -> Option<String> {
    let stored = match &*value {
        Value::Object(object) if object.len() == 1 => object.keys().next()?.as_str()?.to_owned(),
        _ => value.as_str()?.to_owned(),
    };
    if let Some(name) = terms.renamed_variant(&stored) {
        value.rename_variant(&stored, name);
    }
    Some(stored)
}

fn rename_fields(value: &mut Value, terms: &Terms<'_>, variant: Option<&str>) -> Replaced {
    let mut replaced = Replaced::new();
    let Value::Object(object) = value else { return replaced };
    object.0.retain_mut(|(key, _)| {
        match key.as_str().map_or(Renamed::Kept, |name| terms.renamed_field(variant, name)) {
            Renamed::Kept => {}
            Renamed::To(name) => *key = Key::literal(name),
            Renamed::Replaced => {
                replaced.push(key.as_str().unwrap_or_default().to_owned());
                return false;
            }
        }
        true
    });
    replaced
}
