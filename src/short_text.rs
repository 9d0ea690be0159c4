//! Comparing short texts, such as the names of fields.

/// Whether `bytes` begins with `name`. Calling `memcmp` would cost more than the few bytes of a name do.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn starts_with(bytes: &[u8], name: &str) -> bool {
    let (name, len) = (name.as_bytes(), name.len());
    let Some(found) = bytes.get(..len) else { return false };
    match len {
        1..4 => found[0] == name[0] && found[len / 2] == name[len / 2] && found[len - 1] == name[len - 1],
        4..8 => found[..4] == name[..4] && found[len - 4..] == name[len - 4..],
        8..=16 => found[..8] == name[..8] && found[len - 8..] == name[len - 8..],
        _ => found == name,
    }
}

/// Whether `bytes` are just those of `name`.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn is_name(bytes: &[u8], name: &str) -> bool {
    bytes.len() == name.len() && starts_with(bytes, name)
}
