//! The constant table of a marked type's fields and variants, as they are read.

use super::Kind;
use crate::error::{Error, Result};
use crate::read::Reader;
use crate::session::{under_index, under_key};
use crate::short_text::is_name;

type Names = &'static [&'static str];

pub enum Body {
    Struct(&'static Fields),
    Enum(Variants),
}

/// The fields of one struct or variant, but for those that are never read.
pub struct Fields {
    /// The name that serde knows the struct by. For a variant, its stored name.
    pub name: &'static str,
    pub is_variant: bool,
    /// The key that a variant's fields lie under: its name, or the content key of an adjacent tag.
    pub under: Option<&'static str>,
    pub style: Style,
    pub fields: &'static [Field],
    /// Every key that it takes, with aliases.
    pub keys: Names,
    /// The key that a struct stores its own name under.
    pub tag: Option<&'static str>,
    pub denies_unknown: bool,
    pub flattens: bool,
    /// The kind of its one flattened field, of what a wrapper with steps holds, or of what a newtype variant holds that is
    /// untagged or has an internal tag.
    pub inner: fn() -> Kind,
    pub expecting: &'static str,
    /// The count and the names of the fields, as the definition of a layout stores those.
    pub definition: &'static [u8],
}

#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    Struct,
    Tuple,
    Newtype,
    /// It is stored as its one field, with no word to the format.
    Transparent,
    Unit,
}

pub struct Field {
    /// For an element of a tuple, its position.
    pub name: &'static str,
    pub aliases: Names,
    pub need: Need,
    /// Its bit among the [`Holes`](super::Holes), or 0 if code that reads in order cannot do without it.
    pub hole: u32,
}

/// What it means when a field was not stored.
#[derive(Clone, Copy, PartialEq)]
pub enum Need {
    /// An `Option` is `None`, and a step may have added it.
    Ordinary,
    /// The same, and `skip_defaults` may have left it out.
    Omissible,
    /// A step may have added it. Its `deserialize_with` is not asked.
    Adapted,
    /// Generated code has a default for it.
    Defaulted,
    Required,
    /// It has no key of its own.
    Flattened,
}

pub struct Variants {
    pub name: &'static str,
    pub tagging: Tagging,
    /// The tagged ones first.
    pub variants: &'static [Fields],
    pub tagged: usize,
    /// The names and aliases of the tagged ones, and for each the place of its variant.
    pub names: Names,
    pub places: &'static [usize],
    /// The variant with `#[serde(other)]`.
    pub other: Option<usize>,
    pub expecting: &'static str,
}

#[derive(Clone, Copy)]
pub enum Tagging {
    External,
    Internal(&'static str),
    /// The keys of the tag and of the content.
    Adjacent(&'static [&'static str; 2]),
}

impl Body {
    /// Those of the struct, or of each variant by its place.
    #[inline]
    pub(crate) const fn all_fields(&self) -> &'static [Fields] {
        match self {
            Self::Struct(fields) => std::slice::from_ref(fields),
            Self::Enum(variants) => variants.variants,
        }
    }
}

impl Fields {
    #[inline]
    pub(crate) fn address(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    /// The place of the field with this key, which is `likely` the one after the last.
    #[inline]
    pub(crate) fn find(&self, key: &str, likely: usize) -> Option<usize> {
        let has_key = |field: &Field| {
            field.need != Need::Flattened
                && (is_name(key.as_bytes(), field.name) || field.aliases.contains(&key))
        };
        if self.fields.get(likely).is_some_and(has_key) {
            Some(likely)
        } else {
            self.fields.iter().position(has_key)
        }
    }

    /// What steps put in front of the names of these fields.
    pub(crate) fn variant(&self) -> Option<&'static str> {
        self.is_variant.then_some(self.name)
    }

    /// Says that an error lies in the field at `index`, whose value begins at `rest`.
    #[cold]
    pub(crate) fn locate(&self, error: Error, reader: &Reader<'_, '_>, rest: &[u8], index: usize) -> Error {
        self.under_field(reader.locate(error, reader.input.offset_of(rest)), index)
    }

    /// Adds to the path of an error the field at `index`, and the key that it lies under.
    #[cold]
    pub(crate) fn under_field(&self, error: Error, index: usize) -> Error {
        let error = match self.style {
            Style::Struct => under_key(error, self.fields[index].name),
            Style::Tuple => under_index(error, index),
            Style::Newtype | Style::Transparent | Style::Unit => error,
        };
        match self.under {
            Some(key) => under_key(error, key),
            None => error,
        }
    }
}

impl Variants {
    #[inline]
    pub(crate) fn address(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    /// The first name or alias of a tagged variant that `is_wanted`, and the place of its variant.
    #[inline]
    pub(crate) fn find_by(
        &self,
        mut is_wanted: impl FnMut(&'static str) -> bool,
    ) -> Option<(&'static str, usize)> {
        self.names.iter().position(|name| is_wanted(name)).map(|at| (self.names[at], self.places[at]))
    }

    /// The place of the tagged variant with this name or alias.
    #[inline]
    pub(crate) fn place_of(&self, name: &str) -> Option<usize> {
        self.find_by(|known| is_name(name.as_bytes(), known)).map(|(_, place)| place)
    }

    /// The same, or else that of the variant which takes any other name.
    pub(crate) fn find(&self, name: &str) -> Result<usize> {
        self.place_of(name).or(self.other).ok_or_else(|| serde::de::Error::unknown_variant(name, self.names))
    }

    pub(crate) const fn has_untagged(&self) -> bool {
        self.tagged < self.variants.len()
    }
}
