//! Fields of plain structs that are written under one name and read under another.
//!
//! serde does not say which written name belongs to which field, so only two patterns can be told from a field
//! that is skipped or normalised on purpose. A marked type needs neither, since the macro notes such a field.

use foldhash::HashMap;

use crate::error::Error;
use crate::report::Happening;

pub(super) const CURE: &str = "use one name in both directions, or add the written one as a #[serde(alias)]";

/// The one of the `known` names that differs from a skipped `field` only in case and separators.
pub(super) fn respelling(field: &str, known: &[&'static str]) -> Option<&'static str> {
    fn letters(name: &str) -> impl Iterator<Item = char> {
        name.chars().filter(|c| !matches!(c, '_' | '-')).flat_map(char::to_lowercase)
    }
    known.iter().copied().find(|name| letters(name).eq(letters(field)))
}

/// The fields of each struct that was written in another order than it declares, as crossed names cause.
pub(super) fn reordered_structs(journal: &[(Happening, usize)]) -> Vec<&'static [&'static str]> {
    let mut structs = Vec::new();
    for (happening, _) in journal {
        if let Happening::Reordered { known } = happening
            && !structs.contains(known)
        {
            structs.push(*known);
        }
    }
    structs
}

/// By the name of an entry: the sum of the hashes of all its values in a document.
pub(super) type Contents = HashMap<&'static str, u64>;

/// Fails if the `fields` of a struct would have the same contents between them, but under other names.
pub(super) fn refuse_exchange(fields: &[&str], saved: &Contents, loaded: &Contents) -> Result<(), Error> {
    let (mut changed, mut balance) = (Vec::new(), 0u64);
    for field in fields {
        let [before, after] = [saved, loaded].map(|contents| contents.get(*field).copied().unwrap_or(0));
        if before != after {
            changed.push(format!("`{field}`"));
            balance = balance.wrapping_add(after).wrapping_sub(before);
        }
    }
    if changed.is_empty() || balance != 0 {
        return Ok(());
    }
    let message = format!("the fields {} would load with each other's values", changed.join(" and "));
    Err(Error::data(message).with_hint("use one name for each in both directions"))
}
