//! Taking keys that are spelled out and known beforehand, as in the first struct of its kind and in JSON.

use super::{Input, begins_plain_key, tag};
use crate::markers;
use crate::short_text::{is_name, starts_with};

impl<'a> Input<'a> {
    /// Takes the next key if it is `name`, spelled out.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn eat_property(&mut self, name: &str) -> bool {
        let len @ ..0x80 = name.len() else { return false };
        let Some((key, rest)) = self.rest.split_at_checked(2 + len) else { return false };
        let is_same = key[..2] == [tag::PROPERTY_NAME, len as u8] && is_name(&key[2..], name);
        if is_same {
            self.rest = rest;
        }
        is_same
    }

    /// Takes the next tag if it opens an object that has an end tag, and is not known to have markers.
    #[inline]
    pub fn eat_open_object(&mut self) -> bool {
        self.eat(tag::START_OBJECT) || self.eat_unmarked_object()
    }

    /// Takes the next tag if it opens an object of a transcoded document that has no reserved key.
    #[inline]
    pub fn eat_unmarked_object(&mut self) -> bool {
        self.eat_sized(tag::SIZED_OBJECT)
    }

    /// The same for one that has a reserved key.
    #[inline]
    pub fn eat_transcoded_envelope(&mut self) -> bool {
        self.eat_sized(tag::SIZED_ENVELOPE)
    }

    /// Takes the next two entries of a transcoded object, and returns whether they give this `$type` and `$version`.
    #[inline]
    pub fn eat_transcoded_markers(&mut self, name: &str, version: u32) -> bool {
        self.eat_transcoded_text(markers::TYPE)
            && self.eat_transcoded_text(name)
            && self.eat_transcoded_text(markers::VERSION)
            && self.narrowed() == Some(version.into())
    }

    /// Takes the next tag if it opens an array of a transcoded document, which has an end tag.
    #[inline]
    pub fn eat_transcoded_array(&mut self) -> bool {
        self.eat_sized(tag::SIZED_ARRAY)
    }

    #[inline]
    pub(super) fn eat_sized(&mut self, tag: u8) -> bool {
        self.peek() == Some(tag) && self.tables.borrow().is_transcoded && self.payload_of::<4>(tag).is_some()
    }

    /// Takes the next key if it is `name` as it stands, which is no marker.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn eat_key(&mut self, name: &str) -> bool {
        !name.starts_with('$') && (self.eat_property(name) || self.eat_transcoded_text(name))
    }

    /// The next key and what lies behind it, if it is a short name as binary spells it out, and surely neither a marker
    /// nor JSON.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn peek_plain_property(&self) -> Option<(&'a [u8], &'a [u8])> {
        let [tag::PROPERTY_NAME, len @ ..0x80, ref rest @ ..] = *self.rest else { return None };
        let (name, rest) = rest.split_at_checked(len.into())?;
        begins_plain_key(*name.first()?).then_some((name, rest))
    }

    /// Takes the next value if it is `text`, as a transcoded document stores that.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn eat_transcoded_text(&mut self, text: &str) -> bool {
        let [tag::STRING | tag::LENT_STRING, len @ ..0x80, rest @ ..] = self.rest else { return false };
        usize::from(*len) == text.len() && starts_with(rest, text) && self.skip_transcoded()
    }

    /// Takes the next value if it is `text`, as a numbered name or a short string.
    #[inline(never)]
    pub fn eat_text(&mut self, text: &str) -> bool {
        let mut behind = *self;
        let found = match behind.short(tag::NAMES) {
            Some(number) => {
                self.tables.borrow().names.get(number.wrapping_sub(1)).map(|name| name.text.bytes(self.whole))
            }
            None => behind.short_string(),
        };
        let is_same = found.is_some_and(|found| is_name(found, text));
        if is_same {
            self.rest = behind.rest;
        }
        is_same
    }

    /// Passes the next value, which is likely to be a transcoded one, and returns whether it could.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn skip_transcoded(&mut self) -> bool {
        self.skip_private_scalar() || self.skip_at_once() || self.skip_slowly()
    }

    /// Passes the next value of a transcoded document, if it is a short string or number with a private tag.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn skip_private_scalar(&mut self) -> bool {
        let size = match *self.rest {
            [tag::LENT_STRING, len @ ..0x80, ..] => 2 + usize::from(len) + size_of::<u32>(),
            [tag::LEXEME, len @ ..0x80, ..] => 2 + usize::from(len),
            _ => return false,
        };
        self.rest.split_off(..size).is_some()
    }

    #[inline(never)]
    fn skip_slowly(&mut self) -> bool {
        self.skip().is_ok()
    }
}
