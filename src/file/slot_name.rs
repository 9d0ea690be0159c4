//! The name of a slot, and the name of its file.

use std::fmt;

use crate::error::{Error, Result, printable};

const NAMED: &str = "slot-";
const AUTOSAVE: &str = "auto-";
const EXTENSION: &str = ".save";

/// File systems allow 255 bytes, and a backup's name has four more than its save's.
const MAX_FILE_NAME: usize = 251;

/// Which of the [`Slots`](super::Slots) is meant. A string converts into a named one.
///
/// It displays with control characters escaped.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum SlotName {
    /// A slot that the game or the player has named. Any text of up to 48 UTF-16 units will do.
    Named(String),
    /// An autosave. Each has a higher number than those before it.
    Autosave(u64),
}

impl SlotName {
    /// A name that no other slot's file has, even where file names ignore case and Unicode's forms. The
    /// prefix keeps it from being a device, such as `con`.
    pub(super) fn file_name(&self) -> Result<String> {
        let name = match self {
            Self::Autosave(number) => return Ok(format!("{AUTOSAVE}{number}{EXTENSION}")),
            Self::Named(name) => name,
        };
        let mut file_name = NAMED.to_owned();
        for unit in name.encode_utf16() {
            match char::from_u32(unit.into()) {
                Some(c @ ('a'..='z' | '0'..='9' | '-')) => file_name.push(c),
                Some(c @ 'A'..='Z') => file_name.extend(['+', c.to_ascii_lowercase()]),
                Some(' ') => file_name.push('_'),
                _ => file_name += &format!("%{unit:04x}"),
            }
        }
        file_name += EXTENSION;
        if file_name.len() > MAX_FILE_NAME {
            let name = printable(name, 20);
            return Err(Error::data(format_args!("the slot name `{name}` is too long; 48 characters fit")));
        }
        Ok(file_name)
    }

    /// The slot whose file has this name, if any has.
    pub(super) fn of_file(file_name: &str) -> Option<Self> {
        let stem = file_name.strip_suffix(EXTENSION)?;
        let name = match stem.strip_prefix(AUTOSAVE) {
            Some(number) => Self::Autosave(number.parse().ok()?),
            None => Self::Named(unescape(stem.strip_prefix(NAMED)?)?),
        };
        // Another spelling would be listed under a name that does not lead back to it.
        (name.file_name().ok()? == file_name).then_some(name)
    }
}

fn unescape(escaped: &str) -> Option<String> {
    let (mut units, mut rest) = (Vec::new(), escaped.as_bytes());
    while let Some(&byte) = rest.split_off_first() {
        units.push(match byte {
            b'+' => rest.split_off_first()?.to_ascii_uppercase().into(),
            b'_' => b' '.into(),
            b'%' => u16::from_str_radix(str::from_utf8(rest.split_off(..4)?).ok()?, 16).ok()?,
            _ => byte.into(),
        });
    }
    String::from_utf16(&units).ok()
}

impl From<&str> for SlotName {
    fn from(name: &str) -> Self {
        Self::Named(name.into())
    }
}

impl From<String> for SlotName {
    fn from(name: String) -> Self {
        Self::Named(name)
    }
}

impl From<&String> for SlotName {
    fn from(name: &String) -> Self {
        Self::Named(name.clone())
    }
}

impl From<&SlotName> for SlotName {
    fn from(name: &SlotName) -> Self {
        name.clone()
    }
}

impl fmt::Display for SlotName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Named(name) => f.pad(&printable(name, usize::MAX)),
            Self::Autosave(number) => f.pad(&format!("Autosave {number}")),
        }
    }
}
