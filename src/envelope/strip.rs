//! What a format's reader does about the markers that it meets among an object's keys.

use std::any::type_name;

use super::{Header, Layer, Marker, Reserved, is_derived, protocol};
use crate::value::Number;

pub(crate) const DOTNET_HINT: &str =
    "this looks like a .NET document, which loads with Settings::dotnet(true)";

/// What a request for plain data does about an envelope.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Plain {
    /// Shows it, as a map does.
    Shows,
    /// Follows a `$ref`, but keeps `$value` for a flattened field.
    Follows,
    /// Follows a `$ref` and unwraps `$value`.
    Unwraps,
}

/// Which markers are hidden from the visitor of one object.
#[derive(Clone, Copy, Default, Debug)]
pub(crate) struct Strip {
    /// A type's envelope has taken every marker, so what is left is one level less escaped.
    all: bool,
    /// A pointer has taken `$id`.
    id: bool,
    /// An `$id` with a number is not the visitor's: a dictionary from .NET, or a struct.
    numeric_id: bool,
    /// The visitor is a struct's with flattened fields.
    pub flattens: bool,
    /// The `$version` that it has been shown.
    pub version: Option<u32>,
    /// The visitor is a struct's, and wants only the markers among these fields.
    pub fields: Option<&'static [&'static str]>,
    /// Binary keeps markers in prefixes, and stores the keys beneath them unescaped.
    pub under_id: bool,
    pub under_stamp: bool,
}

impl Strip {
    #[inline]
    pub fn entered(layer: Option<Layer>) -> Self {
        Self { all: layer == Some(Layer::Type), id: layer == Some(Layer::Pointer), ..Self::default() }
    }

    #[inline]
    pub fn of_struct(fields: &'static [&'static str]) -> Self {
        Self { fields: Some(fields), ..Self::default() }
    }

    #[inline]
    pub fn of_map<V>(dotnet: bool) -> (Plain, Self) {
        let flattens = is_derived(type_name::<V>());
        let numeric_id = flattens || dotnet;
        (
            if numeric_id { Plain::Follows } else { Plain::Shows },
            Self { flattens, numeric_id, ..Self::default() },
        )
    }

    #[inline]
    pub fn with(self, entered: Self) -> Self {
        Self { all: entered.all, id: entered.id, ..self }
    }

    #[inline]
    pub fn hides_any(self) -> bool {
        self.all || self.id || self.numeric_id || self.fields.is_some()
    }

    /// Whether a key that looks like `marker` is in fact the user's.
    pub fn shields(self, marker: Marker) -> bool {
        self.under_stamp || (self.under_id && !marker.describes_type())
    }

    /// What an inner envelope still finds of `header`.
    pub fn remaining(self, header: Header) -> Header {
        match self {
            Self { all: true, .. } => Header::default(),
            Self { id: true, .. } => Header { id: None, ..header },
            _ => header,
        }
    }

    /// The key to show for a stored one, or `None` to skip its entry. `number` is the entry's
    /// value if that is a whole number, quoted or not.
    pub fn present<'a>(&mut self, stored: &'a str, key: Reserved, number: Option<u64>) -> Option<&'a str> {
        let shown = if key.dollars > 1 {
            let literal = Reserved { dollars: key.dollars - 1, ..key }.literal();
            literal.filter(|_| !self.all).unwrap_or(&stored[1..])
        } else if self.shields(key.marker) {
            key.literal().unwrap_or(stored)
        } else {
            let unwanted = self.fields.is_some_and(|fields| !fields.contains(&stored));
            let own_id = key.marker == Marker::Id && (self.id || (self.numeric_id && number.is_some()));
            (!self.all && !own_id && !unwanted).then_some(stored)?
        };
        if self.flattens && self.version.is_none() && shown == Marker::Version.name() {
            self.version = number.and_then(|version| version.try_into().ok());
        }
        Some(shown)
    }

    /// Called when the visitor has been shown the last key.
    #[inline]
    pub fn end(&self) {
        if self.flattens {
            protocol::note_flattened_version(self.version.map(u64::from));
        }
    }

    /// The `number` for [`Strip::present`], given an entry's value as a number or a string.
    pub fn whole_number(number: Option<Number>, text: Option<&str>) -> Option<u64> {
        let digits = || text.filter(|text| super::is_numeric_id(text))?.parse().ok();
        number.and_then(Number::as_whole).or_else(digits)
    }
}
