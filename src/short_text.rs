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

/// A name that is to be compared with constants. For a short one that takes neither a branch nor a look at its text.
#[derive(Clone, Copy)]
pub(crate) struct PackedName {
    /// Its length, and then its first bytes.
    words: [u64; 2],
    text: &'static str,
}

impl PackedName {
    const MOST_PACKED: usize = size_of::<[u64; 2]>() - 1;

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn of(text: &'static str) -> Self {
        let (mut bytes, len) = ([0; size_of::<u128>()], text.len().min(Self::MOST_PACKED));
        bytes[0] = text.len().min(u8::MAX.into()) as u8;
        bytes[1..][..len].copy_from_slice(&text.as_bytes()[..len]);
        let bits = u128::from_le_bytes(bytes);
        Self { words: [bits as u64, (bits >> u64::BITS) as u64], text }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn is(&self, name: &'static str) -> bool {
        // Only an optimising compiler packs a constant ahead of time.
        if name.len() > Self::MOST_PACKED || cfg!(debug_assertions) {
            return std::ptr::eq(self.text, name) || self.text == name;
        }
        let [first, second] = Self::of(name).words;
        (self.words[0] == first) & (name.len() < size_of::<u64>() || self.words[1] == second)
    }
}
