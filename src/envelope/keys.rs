//! Marker names, and how users' keys are kept apart from them.
//!
//! A user's key that could be taken for a marker is stored with one more `$`. Between a type and
//! its format, though, keys pass through serde's own buffers as bare strings, with no room for a
//! flag. Those buffers do keep a borrowed string's address, so the address is the flag: a key that
//! lies in [`VERBATIM`] is already in its stored form, and one in [`LITERAL`] is the user's.

use crate::error::{Error, Result};

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub(crate) enum Marker {
    Id,
    Ref,
    Of,
    Type,
    Version,
    Value,
    Values,
    Defs,
    Some,
}

const MARKERS: [Marker; 9] = {
    use Marker::*;
    [Id, Ref, Of, Type, Version, Value, Values, Defs, Some]
};
const NAMES: [&str; 9] = ["$id", "$ref", "$of", "$type", "$version", "$value", "$values", "$defs", "$some"];

const MAX_DOLLARS: usize = 32;
const ROW: usize = MAX_DOLLARS + 8;
type Table = [[u8; ROW]; MARKERS.len()];

/// Each row is a run of `$` and a marker's name. `padding` keeps the two tables from being merged.
const fn table(padding: u8) -> Table {
    let mut table = [[padding; ROW]; MARKERS.len()];
    let mut row = 0;
    while row < MARKERS.len() {
        let name = NAMES[row].as_bytes();
        let mut at = 0;
        while at < MAX_DOLLARS + name.len() - 1 {
            table[row][at] = if at < MAX_DOLLARS { b'$' } else { name[at - MAX_DOLLARS + 1] };
            at += 1;
        }
        row += 1;
    }
    table
}

static VERBATIM: Table = table(b'v');
static LITERAL: Table = table(b'l');

#[inline]
fn lies_in(table: &'static Table, key: &str) -> bool {
    table.as_flattened().as_ptr_range().contains(&key.as_ptr())
}

/// Whether a format has vouched that `key` is the user's and not a marker.
#[inline]
pub(crate) fn is_literal(key: &str) -> bool {
    lies_in(&LITERAL, key)
}

impl Marker {
    #[inline]
    pub const fn name(self) -> &'static str {
        NAMES[self as usize]
    }

    /// The key under which this marker is written.
    #[inline]
    pub fn key(self) -> &'static str {
        Reserved { marker: self, dollars: 1 }.within(&VERBATIM).unwrap_or(self.name())
    }

    /// Whether it says what type an object is, and so belongs to that type even beside an `$id`.
    #[inline]
    pub fn describes_type(self) -> bool {
        matches!(self, Self::Of | Self::Type | Self::Version)
    }

    /// The marker that a stored key stands for.
    #[inline]
    pub fn of(stored: &str) -> Option<Self> {
        Reserved::parse(stored).filter(|key| key.dollars == 1).map(|key| key.marker)
    }
}

/// A key made of one or more `$` and a marker's name.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) struct Reserved {
    pub marker: Marker,
    pub dollars: usize,
}

impl Reserved {
    #[inline]
    pub fn parse(key: &str) -> Option<Self> {
        if key.as_bytes().first() == Some(&b'$') { Self::parse_dollar_key(key) } else { None }
    }

    fn parse_dollar_key(key: &str) -> Option<Self> {
        let bare = key.trim_start_matches('$');
        let marker = MARKERS.into_iter().find(|marker| &marker.name()[1..] == bare)?;
        Some(Self { marker, dollars: key.len() - bare.len() })
    }

    #[inline]
    fn within(self, table: &'static Table) -> Option<&'static str> {
        let end = MAX_DOLLARS + self.marker.name().len() - 1;
        let start = MAX_DOLLARS.checked_sub(self.dollars)?;
        str::from_utf8(&table[self.marker as usize][start..end]).ok()
    }

    /// This key, flagged as the user's.
    pub fn literal(self) -> Option<&'static str> {
        self.within(&LITERAL)
    }

    /// This key in its stored form, with one more `$`.
    pub fn escaped(self) -> Result<&'static str> {
        Self { dollars: self.dollars + 1, ..self }.within(&VERBATIM).ok_or_else(|| {
            Error::data(format_args!(
                "a key beside markers may begin with at most {} `$`; rename it",
                MAX_DOLLARS - 1
            ))
        })
    }
}

/// What a format does with a key that it is given.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum KeyPlan {
    /// Store it as it is.
    Plain,
    /// Store it as it is, and know that readers will see this marker.
    Marker(Marker),
    /// Store it with one more `$`.
    Escape,
    /// A user's `$id` or `$ref`: a marker only to a reader that finds an id under it.
    EscapeIfId,
}

impl KeyPlan {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn of(key: &str) -> Self {
        if key.starts_with('$') { Self::of_dollar_key(key) } else { Self::Plain }
    }

    fn of_dollar_key(key: &str) -> Self {
        let Some(Reserved { marker, dollars }) = Reserved::parse(key) else { return Self::Plain };
        match (lies_in(&VERBATIM, key), dollars, marker) {
            (true, 1, _) => Self::Marker(marker),
            (true, ..) => Self::Plain,
            (false, 1, Marker::Id | Marker::Ref) => Self::EscapeIfId,
            (false, 1, Marker::Some) | (false, 2.., _) => Self::Escape,
            (false, ..) => Self::Marker(marker),
        }
    }

    pub fn is_verbatim(key: &str) -> bool {
        lies_in(&VERBATIM, key)
    }
}

/// Whether `text` is an id as we and .NET write them, and not a URL or other user data.
pub(crate) fn is_numeric_id(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Refuses an object in which two types compete for `$version` or `$of`.
#[derive(Default)]
pub(crate) struct VersionKeys {
    version: bool,
    of: bool,
}

impl VersionKeys {
    pub fn meet(&mut self, marker: Marker) -> Result<()> {
        let seen = match marker {
            Marker::Version => &mut self.version,
            Marker::Of => &mut self.of,
            _ => return Ok(()),
        };
        if std::mem::replace(seen, true) {
            return Err(Error::data(
                "two `$version` or `$of` keys in one object could not be told apart; flatten at most one \
                 #[serializable] type into a struct, before any flattened map, and give it no sibling key of \
                 those names",
            ));
        }
        Ok(())
    }
}
