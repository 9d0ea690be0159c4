//! The keys that the library reserves, for tools that read its documents.

// A user's key that could be taken for a marker is stored with one more `$`. Between a type and its
// format, though, keys pass through serde's own buffers as bare strings, with no room for a flag. Those
// buffers do keep a borrowed string's address, so the address is the flag: see `Spelling`.

use std::fmt;

use smol_str::SmolStr;

use crate::error::{Error, Result};

/// Names a pointee.
pub const ID: &str = "$id";
/// Refers to a pointee by its [`ID`].
pub const REF: &str = "$ref";
/// The name of a marked type or a trait object's type.
pub const TYPE: &str = "$type";
/// A marked type's version.
pub const VERSION: &str = "$version";
/// Beside the [`VERSION`] of a flattened type: that type's name.
pub const OF: &str = "$of";
/// Holds a payload that is not a struct.
pub const VALUE: &str = "$value";
/// Holds a list in a .NET document.
pub const VALUES: &str = "$values";
/// Beside a [`REF`]: the flat definitions of a long chain.
pub const DEFS: &str = "$defs";
/// Holds a `Some` that would otherwise read as `None`.
pub const SOME: &str = "$some";

/// serde_json's name for the text of a `RawValue`. It is written as a struct with one field, both so named.
pub(crate) const RAW_JSON: &str = "$serde_json::private::RawValue";
/// The same for the digits of its `Number`, under `arbitrary_precision`.
pub(crate) const JSON_NUMBER: &str = "$serde_json::private::Number";

/// In a row, a marked type poses as a tuple struct with this name, and with its address as the length.
pub(crate) const MARKED_ROW: &str = "\0marked";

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

const NAMES: [&str; 9] = [ID, REF, OF, TYPE, VERSION, VALUE, VALUES, DEFS, SOME];

impl Marker {
    #[inline]
    pub const fn name(self) -> &'static str {
        NAMES[self as usize]
    }

    /// The key under which this marker is written.
    #[inline]
    pub fn key(self) -> &'static str {
        static KEYS: [&str; NAMES.len()] = {
            let (mut keys, mut row) = (NAMES, 0);
            while row < NAMES.len() {
                let (_, key) = SPELLINGS[Spelling::Stored as usize][row].split_at(MAX_DOLLARS - 1);
                if let Ok(key) = str::from_utf8(key.split_at(NAMES[row].len()).0) {
                    keys[row] = key;
                }
                row += 1;
            }
            keys
        };
        KEYS[self as usize]
    }

    /// The same for the `$id` or `$ref` of a real pointer, which a save counts.
    pub fn pointer_key(self) -> &'static str {
        Reserved { marker: self, dollars: 1 }.spelled(Spelling::Pointer).unwrap_or(self.name())
    }

    /// Whether it says what type an object is, and so belongs to that type even beside an `$id`.
    pub fn describes_type(self) -> bool {
        matches!(self, Self::Of | Self::Type | Self::Version)
    }

    /// The marker that a stored key stands for.
    #[inline]
    pub fn of(stored: &str) -> Option<Self> {
        Reserved::parse(stored).filter(|key| key.dollars == 1).map(|key| key.marker)
    }
}

/// What the address of a reserved key says about it.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Spelling {
    /// It is already as a document stores it.
    Stored,
    /// The same, and it is a pointer's.
    Pointer,
    /// A reader has vouched that it is the user's, and no marker.
    Literal,
}

const MAX_DOLLARS: usize = 32;
const ROW: usize = MAX_DOLLARS + 8;

/// For each spelling and marker, a run of `$` and the marker's name.
static SPELLINGS: [[[u8; ROW]; NAMES.len()]; 3] = {
    let mut table = [[b'$'; ROW]; NAMES.len()];
    let mut row = 0;
    while row < NAMES.len() {
        let name = NAMES[row].as_bytes();
        let mut at = 1;
        while at < name.len() {
            table[row][MAX_DOLLARS + at - 1] = name[at];
            at += 1;
        }
        row += 1;
    }
    [table; 3]
};

impl Spelling {
    #[inline]
    pub fn of(key: &str) -> Option<Self> {
        let holds = |spelling: &Self| {
            SPELLINGS[*spelling as usize].as_flattened().as_ptr_range().contains(&key.as_ptr())
        };
        [Self::Stored, Self::Pointer, Self::Literal].into_iter().find(holds)
    }

    /// Whether `key` is already as a document stores it.
    #[inline]
    pub fn is_stored(key: &str) -> bool {
        matches!(Self::of(key), Some(Self::Stored | Self::Pointer))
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
        if key.starts_with('$') { Self::parse_dollar_key(key) } else { None }
    }

    fn parse_dollar_key(key: &str) -> Option<Self> {
        let bare = key.trim_start_matches('$');
        let marker = match bare {
            "id" => Marker::Id,
            "ref" => Marker::Ref,
            "of" => Marker::Of,
            "type" => Marker::Type,
            "version" => Marker::Version,
            "value" => Marker::Value,
            "values" => Marker::Values,
            "defs" => Marker::Defs,
            "some" => Marker::Some,
            _ => return None,
        };
        Some(Self { marker, dollars: key.len() - bare.len() })
    }

    /// This key at an address that says `spelling`. `None` if it has too many `$`.
    pub fn spelled(self, spelling: Spelling) -> Option<&'static str> {
        let start = MAX_DOLLARS.checked_sub(self.dollars)?;
        let end = MAX_DOLLARS + self.marker.name().len() - 1;
        str::from_utf8(&SPELLINGS[spelling as usize][self.marker as usize][start..end]).ok()
    }

    /// This key in its stored form, with `more` added `$`.
    pub fn escaped(self, more: usize) -> Result<&'static str> {
        Self { dollars: self.dollars + more, ..self }.spelled(Spelling::Stored).ok_or_else(|| {
            Error::data(format_args!(
                "a key beside markers may begin with at most {} `$`; rename it",
                MAX_DOLLARS - 1
            ))
        })
    }
}

/// What a format does with a key of an object that has no envelope.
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
    #[inline]
    pub fn of(key: &str) -> Self {
        let Some(Reserved { marker, dollars }) = Reserved::parse(key) else { return Self::Plain };
        match (Spelling::is_stored(key), dollars, marker) {
            (true, 1, _) => Self::Marker(marker),
            (true, ..) => Self::Plain,
            (false, 1, Marker::Id | Marker::Ref) => Self::EscapeIfId,
            (false, 1, Marker::Some) | (false, 2.., _) => Self::Escape,
            (false, ..) => Self::Marker(marker),
        }
    }
}

/// Whether `text` is an id as we and .NET write them, and not a URL or other user data.
pub(crate) fn is_numeric_id(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether a string, as a JSON key, would read as a value with markers.
pub(crate) fn spells_envelope(text: &str) -> bool {
    text.starts_with("{\"$")
}

/// Whether a string, as a JSON key, would read as `None` or as a `Some` that is spelled out.
pub(crate) fn spells_option(text: &str) -> bool {
    text == "null" || text.starts_with("{\"$some\":")
}

/// Whether a string key may be the JSON of a value with a pointer in it.
pub(crate) fn may_spell_pointer(text: &str) -> bool {
    text.starts_with(['{', '[']) && (text.contains(ID) || text.contains(REF))
}

/// A pointee's name within one document. `7` and `"7"` are the same id.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub(crate) enum Id {
    Number(u64),
    Text(SmolStr),
}

impl Id {
    pub fn from_text(text: &str) -> Self {
        match text.parse() {
            Ok(number) if is_numeric_id(text) => Self::Number(number),
            _ => Self::Text(text.into()),
        }
    }

    /// Other ids count only where a pointer asks for them, since they may be a user's URLs.
    pub fn is_numeric(&self) -> bool {
        matches!(self, Self::Number(_))
    }

    #[cold]
    pub fn undefined(&self) -> Error {
        Error::reference(format_args!("`$ref` {self} has no `$id` anywhere in the document"))
    }

    #[cold]
    pub fn duplicate(&self) -> Error {
        Error::reference(format_args!("duplicate `$id` {self}: two objects have it"))
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => write!(f, "{number}"),
            Self::Text(text) => write!(f, "{text:?}"),
        }
    }
}
