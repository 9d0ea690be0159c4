//! Walking the entries of objects.

use std::any::TypeId;
use std::ops::Range;

use serde::de::value::{BorrowedStrDeserializer, U64Deserializer};
use serde::de::{self, DeserializeSeed, Expected, MapAccess, Visitor};

use super::de::Reader;
use super::detour::Detour;
use super::lookahead::Keys;
use super::token::Token;
use crate::envelope::{Marker, Plain, Reserved, Strip};
use crate::error::{Error, Result};
use crate::migrate;
use crate::text_key::TextKey;

/// The entries of a map, or of a struct read by name.
pub(super) struct Entries<'a, 'de> {
    pub de: &'a mut Reader<'de>,
    /// Entries of [`Input::fields`](super::Input::fields) that can be shown as they are, in place of `keys`.
    plain: Range<usize>,
    keys: Keys,
    strip: Strip,
    /// The struct's name, for the report of fields that it did not take.
    name: &'static str,
    /// The current key, for an error's path.
    key: Current<'de>,
    /// The struct's fields that have not come yet, while all come in order.
    expected: &'static [&'static str],
    /// 0 unless the object is a record.
    layout: usize,
    pub way_back: Detour,
}

/// What stood where a struct or a map was asked for.
pub(super) enum Opened {
    Object,
    /// With its length, unless an end tag closes it.
    Array(Option<usize>),
}

#[derive(Clone, Copy)]
enum Current<'de> {
    Text(&'de str),
    /// Not a string, and stored at this offset.
    At(usize),
    Marker,
}

impl<'a, 'de> Entries<'a, 'de> {
    /// For an object whose opening token has been taken.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn new(de: &'a mut Reader<'de>, keys: Keys, strip: Strip) -> Self {
        let (way_back, key) = (de.here(), Current::Marker);
        Self { de, plain: 0..0, keys, strip, name: "", key, expected: &[], layout: 0, way_back }
    }

    /// Opens the object that a request for a struct or a map is to read, and enters it.
    ///
    /// It fills in `self` because returning this much would cost more than reading a small struct.
    #[inline(never)]
    pub fn open(&mut self, how: Plain, name: &'static str, expected: &dyn Expected) -> Result<Opened> {
        let (de, fields) = (&mut *self.de, self.strip.fields.unwrap_or_default());
        let mut start = de.offset();
        match de.input.plain_object() {
            Some((keys, layout)) => (self.keys, self.layout) = (keys, layout),
            None => {
                self.way_back = de.detour(how, fields)?;
                start = de.offset();
                let token = de.token()?;
                match (Keys::of(&token), token) {
                    (Some(keys), Token::Record { layout, .. }) => (self.keys, self.layout) = (keys, layout),
                    (Some(keys), _) => self.keys = keys,
                    (_, Token::Array(len)) => return Ok(Opened::Array(len)),
                    (_, token) => return Err(token.mismatch(expected)),
                }
            }
        }
        if de.entered.is_some() {
            self.strip = self.strip.with(de.strip_at(start));
        }
        self.name = name;
        if !de.reporting {
            let layout = de.input.layouts.get(self.layout).filter(|_| self.layout != 0);
            match layout.filter(|layout| !layout.has_dollars && de.expansion.try_spend(layout.weight)) {
                Some(layout) => (self.plain, self.keys) = (layout.fields.clone(), Keys::Counted(0)),
                None if matches!(self.keys, Keys::Open) => self.expected = fields,
                None => {}
            }
        }
        de.depth.enter_object().map(|()| Opened::Object)
    }

    /// Shows an object that has been entered to `visitor`, and leaves it.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn visit<V: Visitor<'de>>(&mut self, visitor: V) -> Result<V::Value> {
        let value = visitor.visit_map(&mut *self)?;
        self.end(typeid::of::<V>(), std::any::type_name::<V>())?;
        Ok(value)
    }

    /// Takes the next key if it can be seen at a glance to be the user's own text.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn ordinary_key(&mut self) -> Option<&'de str> {
        let key = match self.plain.next() {
            Some(at) => *self.de.input.fields.get(at)?,
            None => {
                let (&key, later) = self.expected.split_first()?;
                if key.starts_with('$') || !self.de.input.eat_property(key) {
                    return None;
                }
                self.expected = later;
                key
            }
        };
        self.key = Current::Text(key);
        Some(key)
    }

    /// As [`Keys::next`], with the key as the visitor is to see it.
    #[inline(never)]
    fn next(&mut self) -> Result<Option<Option<&'de str>>> {
        loop {
            let Some(key) = self.keys.next(&mut self.de.input)? else { return Ok(None) };
            let Some(stored) = key else {
                self.key = Current::At(self.de.offset());
                return Ok(Some(None));
            };
            self.de.expansion.spend(stored.len())?;
            self.key = Current::Text(stored);
            let shown = match Reserved::parse(stored) {
                None => Some(stored),
                Some(reserved) => self.reserved(stored, reserved)?,
            };
            if let Some(shown) = shown {
                if let (true, Some(fields)) = (self.de.reporting, self.strip.fields) {
                    migrate::note_field(self.name, fields, shown);
                }
                return Ok(Some(Some(shown)));
            }
        }
    }

    #[cold]
    fn reserved(&mut self, stored: &'de str, reserved: Reserved) -> Result<Option<&'de str>> {
        let number = match self.de.input.peek_token()? {
            Token::Number(number) => Strip::whole_number(Some(number), None),
            Token::Text(text) => Strip::whole_number(None, Some(text)),
            _ => None,
        };
        if reserved.dollars == 1 && !self.strip.shields(reserved.marker) {
            self.key = Current::Marker;
            self.de.depth.meet(reserved.marker)?;
            if matches!(reserved.marker, Marker::Id | Marker::Ref) {
                self.de.share_source();
            }
        }
        let shown = self.strip.present(stored, reserved, number);
        if shown.is_none() {
            self.de.input.skip()?;
        }
        Ok(shown)
    }

    /// Skipped markers would make the count too high, and transcoders pass it on as exact.
    #[inline]
    fn exact_len(&self) -> Option<usize> {
        Some(self.keys.len()? + self.plain.len()).filter(|_| !self.strip.hides_any())
    }

    /// Opens a variant that lies under markers or, as the token writer and converted JSON store it, is
    /// an object with one entry. Gives its name, and whether a payload follows.
    pub fn open_variant(&mut self, expected: &dyn Expected) -> Result<(&'de str, bool)> {
        self.way_back = self.de.detour(Plain::Unwraps, self.strip.fields.unwrap_or_default())?;
        self.strip = self.de.strip_at(self.de.offset()).with(self.strip);
        let token = self.de.token()?;
        let name = match (Keys::of(&token), token) {
            (_, Token::Text(name)) => return Ok((name, false)),
            (_, Token::Variant) => self.de.depth.enter().and_then(|()| self.de.variant_name())?,
            (Some(keys), _) => {
                self.keys = keys;
                self.de.depth.enter_object()?;
                let key = self.next()?.ok_or_else(|| de::Error::invalid_length(0, expected))?;
                key.ok_or_else(|| Error::data("a variant's name is not a string"))?
            }
            (_, token) => return Err(token.mismatch(expected)),
        };
        Ok((name, true))
    }

    #[inline]
    pub fn check_end(&mut self) -> Result<()> {
        if !self.plain.is_empty() || (!self.keys.is_empty() && self.next()?.is_some()) {
            return Err(Error::too_many_entries());
        }
        self.de.depth.check()
    }

    #[inline(never)]
    fn end(&mut self, visitor: TypeId, visitor_name: &str) -> Result<()> {
        self.check_end()?;
        self.de.come_back(self.way_back);
        if let (1.., Some(fields)) = (self.layout, self.strip.fields) {
            self.de.input.note_reader(self.layout, fields, visitor, visitor_name);
        }
        Ok(())
    }

    #[cold]
    fn locate(&mut self, error: Error, offset: usize) -> Error {
        let error = error.at_offset(offset);
        match self.key {
            Current::Marker => error,
            Current::Text(key) => error.in_key(key),
            Current::At(key) => {
                let here = self.de.offset();
                self.de.input.seek(key);
                let token = self.de.input.token();
                self.de.input.seek(here);
                match token {
                    Ok(Token::Number(number)) => error.in_key(number),
                    Ok(Token::Bool(flag)) => error.in_key(flag),
                    Ok(Token::Char(c)) => error.in_key(c),
                    _ => error.in_key("?"),
                }
            }
        }
    }
}

impl<'de> MapAccess<'de> for &mut Entries<'_, 'de> {
    type Error = Error;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>> {
        let start = self.de.offset();
        let next = match self.ordinary_key() {
            Some(key) => Ok(Some(Some(key))),
            None if self.keys.eat_end(&mut self.de.input) => Ok(None),
            None => self.next(),
        };
        let key = match next {
            Ok(None) => {
                self.expected = &[];
                self.strip.end();
                return Ok(None);
            }
            Ok(Some(Some(text))) => seed.deserialize(TextKey::borrowed(text)),
            // A derived struct would take a number for the index of a field.
            Ok(Some(None)) if self.strip.fields.is_some() => {
                Err(Error::data("a field's name is not a string"))
            }
            Ok(Some(None)) => seed.deserialize(&mut *self.de),
            Err(error) => Err(error),
        };
        key.map(Some).map_err(|error| error.at_offset(start))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value> {
        let start = self.de.offset();
        seed.deserialize(&mut *self.de).map_err(|error| self.locate(error, start))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn next_key<K: de::Deserialize<'de>>(&mut self) -> Result<Option<K>> {
        self.next_key_seed(std::marker::PhantomData)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn next_value<V: de::Deserialize<'de>>(&mut self) -> Result<V> {
        self.next_value_seed(std::marker::PhantomData)
    }

    #[inline]
    fn size_hint(&self) -> Option<usize> {
        self.exact_len()
    }
}

/// Shows prefix tags, and variants, as the object that JSON would have stored.
pub(super) struct Prefixed<'a, 'de> {
    /// In the order they are shown, each with its number or text.
    markers: [Option<(Marker, u64, &'de str)>; 3],
    shown: Option<(Marker, u64, &'de str)>,
    /// The key of the one value that follows, if it is not a struct.
    payload: Option<&'de str>,
    fields: Entries<'a, 'de>,
}

impl<'a, 'de> Prefixed<'a, 'de> {
    /// If the visitor `flattens` fields, a stamp is that of one of them, stored before it was flattened.
    pub fn visit<V: Visitor<'de>>(
        de: &'a mut Reader<'de>,
        mut token: Token<'de>,
        flattens: bool,
        visitor: V,
    ) -> Result<V::Value> {
        let (mut markers, mut payload, mut wraps) = ([None; 3], None, false);
        let mut strip = Strip::default();
        strip.flattens = flattens;
        if let Token::Id(id) = token {
            de.share_source();
            de.depth.enter_pointee()?;
            (markers[0], strip.under_id) = (Some((Marker::Id, id, "")), true);
            if let stamp @ Token::Stamp(_) = de.input.peek_token()? {
                de.input.token()?;
                token = stamp;
            }
        }
        let mut keys = Keys::Counted(0);
        match token {
            Token::Ref(id) => {
                de.share_source();
                markers[0] = Some((Marker::Ref, id, ""));
            }
            Token::Variant => {
                let name = de.variant_name()?;
                de.expansion.spend(name.len())?;
                de.depth.enter()?;
                payload = Some(Reserved::parse(name).and_then(Reserved::literal).unwrap_or(name));
            }
            _ => {
                if let Token::Stamp(stamp) = token {
                    de.expansion.spend(stamp.name.map_or(0, str::len))?;
                    markers[1] =
                        stamp.name.map(|name| (if flattens { Marker::Of } else { Marker::Type }, 0, name));
                    strip.version = stamp.version.and_then(|version| version.try_into().ok());
                    markers[2] = stamp.version.map(|version| (Marker::Version, version, ""));
                    (wraps, strip.under_stamp) = (stamp.wraps, true);
                }
                if !wraps && de.input.at_fields() {
                    de.depth.enter()?;
                    keys = Keys::of(&de.input.token()?).unwrap_or(keys);
                } else {
                    de.depth.wrap()?;
                    payload = Some(Marker::Value.name());
                }
            }
        }
        let mut prefixed = Self { markers, shown: None, payload, fields: Entries::new(de, keys, strip) };
        let value = visitor.visit_map(&mut prefixed)?;
        if prefixed.payload.is_some() {
            return Err(Error::too_many_entries());
        }
        prefixed.fields.check_end().map(|()| value)
    }
}

impl<'de> MapAccess<'de> for Prefixed<'_, 'de> {
    type Error = Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>> {
        self.shown = self.markers.iter_mut().find_map(Option::take);
        let key = self.shown.map(|(marker, ..)| marker.name()).or_else(|| self.payload.take());
        let Some(key) = key else { return (&mut self.fields).next_key_seed(seed) };
        self.fields.key = if Marker::of(key).is_some() { Current::Marker } else { Current::Text(key) };
        seed.deserialize(TextKey::borrowed(key)).map(Some)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value> {
        match self.shown.take() {
            Some((Marker::Type | Marker::Of, _, name)) => {
                seed.deserialize(BorrowedStrDeserializer::new(name))
            }
            Some((_, number, _)) => seed.deserialize(U64Deserializer::new(number)),
            None => (&mut self.fields).next_value_seed(seed),
        }
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.markers.iter().flatten().count() + self.payload.iter().len() + self.fields.exact_len()?)
    }
}
