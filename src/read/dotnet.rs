//! Markers as Json.NET, System.Text.Json and Unity's FullSerializer write them.

use std::cell::Cell;

use super::view::Held;
use super::{Branch, Entry, Envelope, Markers, Reader, View};
use crate::binary::Token;
use crate::dotnet::{HINT, TypeName};
use crate::error::{Error, Result};
use crate::markers::{Id, Marker, is_numeric_id};

/// FullSerializer's key for a payload that is no object. It is not reserved, so users' keys have no escape
/// from it, and it counts only where no other key could be data.
const CONTENT: &str = "$content";
/// The label that Unity gives the first version of a type.
const FIRST_VERSION: &str = "A";

/// Whether only .NET would write this marker with this value.
pub(super) fn is_dotnet_marker(marker: Marker, value: &Token<'_>) -> bool {
    match (marker, value) {
        (Marker::Id, Token::Text(id)) => is_numeric_id(id),
        (Marker::Type, Token::Text(name)) => TypeName::of(name).is_qualified(),
        (Marker::Version, Token::Text(label)) => *label == FIRST_VERSION,
        _ => false,
    }
}

/// The name that a number stands for where System.Text.Json has stored it as a type's.
fn name_in_digits(value: &Token<'_>) -> Option<String> {
    let number = value.number().filter(|number| !number.is_float())?;
    Some(number.to_string())
}

/// The number of a version that Unity has stored as a label. Other labels say nothing about their order.
fn labelled_version(label: &str) -> Option<u64> {
    match label {
        FIRST_VERSION => Some(1),
        digits if is_numeric_id(digits) => digits.parse().ok(),
        _ => None,
    }
}

impl<'a> Reader<'a, '_> {
    #[inline]
    pub(crate) fn reads_dotnet(&self) -> bool {
        self.session().options.dotnet
    }

    /// The name of a variant, if the next value is a tag that .NET has stored as a number. serde would take
    /// that for the variant's place. The value is not taken.
    #[inline]
    pub(crate) fn discriminator(&self) -> Option<String> {
        if !self.reads_dotnet() || self.is_at_key() {
            return None;
        }
        name_in_digits(&self.input.peek_token().ok()?)
    }

    /// The markers of a view, with .NET's spellings put into ours.
    pub(super) fn dotnet_markers_in(&self, view: &View) -> Result<Markers> {
        let (mut markers, mut content, mut has_data) = (Markers::default(), None, false);
        for entry in view.left().map(Cell::get) {
            let offset = if let Held::At(offset) = entry.value { Some(offset) } else { None };
            let Some(marker) = entry.as_marker(view.types) else {
                match self.key_text(entry.key) {
                    Some(CONTENT) if content.is_none() => content = offset,
                    _ => has_data = true,
                }
                continue;
            };
            let token = self.first_token(entry.value)?;
            markers.is_dotnet |= is_dotnet_marker(marker, &token);
            if let (Marker::Type, Some(digits)) = (marker, name_in_digits(&token)) {
                markers.record(marker, &Token::Text(&digits), offset);
            } else if let (Marker::Version, Token::Text(label)) = (marker, &token)
                && let Some(version) = labelled_version(label)
            {
                markers.record(marker, &Token::Number(version.into()), offset);
            } else {
                markers.record(marker, &token, offset);
            }
        }
        if markers.type_name.as_deref().is_some_and(|name| TypeName::of(name).is_built_in()) {
            // That is how Json.NET boxes bytes.
            markers.values = markers.values.or(markers.value);
        }
        if markers.is_dotnet && !has_data {
            markers.values = markers.values.or(content);
        }
        Ok(markers)
    }

    fn has_alias(&self, name: &str) -> bool {
        self.session().aliases_of(name).next().is_some()
    }

    /// Whether a marker among the keys of a map is .NET's word about that map, and so no entry.
    pub(super) fn describes_dictionary(&self, marker: Marker, value: &Token<'_>) -> bool {
        let has_alias = match (marker, value) {
            (Marker::Type, Token::Text(name)) => self.has_alias(name),
            (Marker::Type, _) => name_in_digits(value).is_some_and(|name| self.has_alias(&name)),
            _ => false,
        };
        has_alias || is_dotnet_marker(marker, value)
    }

    /// Whether no Rust type has a use for a marker: it is the name of one of .NET's own types, or an id that
    /// nothing refers to.
    pub(super) fn is_needless(&self, marker: Marker, value: &Token<'_>) -> Result<bool> {
        match (marker, value) {
            (Marker::Id, Token::Text(id)) if is_numeric_id(id) => {
                Ok(!self.is_referred_to(&Id::from_text(id))?)
            }
            (Marker::Type, Token::Text(name)) => {
                Ok(TypeName::of(name).is_built_in() && !self.has_alias(name))
            }
            _ => Ok(false),
        }
    }

    /// The marker that an entry is, and the first token of its value.
    fn marker_at(&self, entry: &Entry) -> Result<Option<(Marker, Token<'a>)>> {
        let Some(marker) = entry.as_marker(0) else { return Ok(None) };
        Ok(Some((marker, self.first_token(entry.value)?)))
    }

    /// Adds a hint to an error about the view that the reader stands at, if that is a payload in .NET's markers.
    #[cold]
    pub(crate) fn hint_at_payload(&self, error: Error) -> Error {
        let markers = self.view().and_then(|view| self.dotnet_markers_in(view).ok());
        let is_curable = !self.reads_dotnet() && markers.is_some_and(|markers| markers.values.is_some());
        if is_curable { error.with_hint(HINT) } else { error }
    }
}

impl Branch<'_, '_, '_, '_> {
    /// Goes past the markers that a reader of any value would otherwise take for data. Such a reader is an
    /// `edit` step, a `Value`, or serde's buffer.
    #[cold]
    pub(super) fn pass_needless_markers(&mut self) -> Result<()> {
        while let Envelope::Named(markers) = self.envelope(true)? {
            let Some(view) = self.view().filter(|view| markers.is_dotnet && view.types == 0).cloned() else {
                break;
            };
            let mut is_marker_left = false;
            for entry in view.left() {
                match self.marker_at(&entry.get())? {
                    Some((marker, value)) if self.is_needless(marker, &value)? => View::take(entry),
                    // A version that is missing is the first.
                    Some(
                        (Marker::Version, Token::Text(FIRST_VERSION)) | (Marker::Value | Marker::Values, _),
                    ) => {}
                    Some(_) => is_marker_left = true,
                    None => {}
                }
            }
            match markers.values {
                Some(payload) if !is_marker_left => self.go_under(payload)?,
                _ => break,
            }
        }
        Ok(())
    }
}
