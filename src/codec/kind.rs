//! What kind of value a type takes, as far as that is known without reading one.

use super::{Fields, Get, Guest, Style};
use crate::binary::tag;
use crate::read::Reader;
use crate::value::Number;

#[derive(Clone, Copy)]
pub enum Kind {
    Unknown,
    Bool,
    Number,
    Text,
    List,
    /// The fields of a variant.
    Object,
    /// A marked struct with named fields. It rules nothing out, since a step may make one out of any value.
    Struct(Guest),
}

/// The kind that the shape `M` reads for a `T`.
#[inline]
pub fn kind_of<'de, T, M: Get<'de, T>>(_: M) -> Kind {
    M::KIND
}

/// For a table whose struct or variant has no inner type to ask.
pub fn unknown_kind() -> Kind {
    Kind::Unknown
}

impl Kind {
    /// The kind of the next value, if no type of another kind could read that.
    pub(super) fn stored(reader: &Reader<'_, '_>) -> Self {
        let mut input = reader.input;
        // A key may spell any value, and so may what is cut.
        let Some(first) = input.peek().filter(|_| !reader.is_at_key() && !reader.load.is_cutting()) else {
            return Self::Unknown;
        };
        if input.flag().is_some() {
            Self::Bool
        } else if input.narrowed().is_some() || input.wide_number().is_some() || input.short_float().is_some()
        {
            Self::Number
        } else if let Some(text) = input.short_string() {
            // JSON spells a float that is not finite as a string.
            let may_be_float = matches!(text.first(), Some(b'N' | b'I' | b'-'));
            if may_be_float && str::from_utf8(text).ok().and_then(Number::non_finite).is_some() {
                Self::Unknown
            } else {
                Self::Text
            }
        } else if tag::ARRAYS.has(first) || first == tag::SIZED_ARRAY {
            Self::List
        } else if reader.is_at_unmarked_object() {
            Self::Object
        } else {
            Self::Unknown
        }
    }

    /// Whether the untagged variant with these `fields` is sure to decline a value of this kind. It then need not be
    /// tried, which would make an error.
    pub(super) fn rules_out(self, fields: &Fields) -> bool {
        let taken = match fields.style {
            Style::Struct => Self::Object,
            Style::Tuple => Self::List,
            Style::Newtype | Style::Transparent => (fields.inner)(),
            Style::Unit => return !matches!(self, Self::Unknown),
        };
        !matches!((self, taken), (Self::Unknown, _) | (_, Self::Unknown | Self::Struct(_)))
            && std::mem::discriminant(&self) != std::mem::discriminant(&taken)
    }
}
