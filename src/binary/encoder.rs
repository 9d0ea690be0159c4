//! Making a document in memory, for the reader to read: from JSON, a `Value` or another format.
//!
//! Its containers state their size, so that looking ahead costs nothing.

use super::{Encoded, Output, tag};
use crate::markers::Reserved;
use crate::stack::with_stack_for;
use crate::value::{Key, Number, Object, Value, Width};

#[derive(Default)]
pub(crate) struct Encoder {
    pub out: Output,
}

impl Encoder {
    /// Opens an array or an object, and gives its offset.
    #[inline]
    pub fn open(&mut self, is_object: bool) -> usize {
        let start = self.out.len();
        self.out.number(if is_object { tag::SIZED_OBJECT } else { tag::SIZED_ARRAY }, 0, 4);
        start
    }

    #[inline]
    pub fn close(&mut self, start: usize) {
        let is_array = self.out.byte_at(start) == Some(tag::SIZED_ARRAY);
        self.out.push(if is_array { tag::END_ARRAY } else { tag::END_OBJECT });
        let size = u32::try_from(self.out.len() - start).unwrap_or(0);
        self.out.written_mut()[start + 1..start + 5].copy_from_slice(&size.to_le_bytes());
    }

    /// Notes that the object at `start` has this key.
    #[inline]
    pub fn note_key(&mut self, start: usize, key: &str) {
        if Reserved::parse(key).is_some() {
            self.out.written_mut()[start] = tag::SIZED_ENVELOPE;
        }
    }

    /// Adds a key of the object at `start`. One that `is_literal` is the user's, whatever it looks like.
    pub fn key(&mut self, start: usize, key: &str, is_literal: bool) {
        self.note_key(start, key);
        match Reserved::parse(key) {
            Some(_) if is_literal => self.text(&format!("${key}"), None),
            _ => self.text(key, None),
        }
    }

    /// Adds a string, which the caller's input may have at `place`.
    #[inline]
    pub fn text(&mut self, text: &str, place: Option<usize>) {
        let place = place.and_then(|place| place.try_into().ok());
        self.out.string(if place.is_some() { tag::LENT_STRING } else { tag::STRING }, text, false);
        self.lent_at(place);
    }

    /// The same for the first `len` bytes of `padded`, unless their `place` is too far on to be noted.
    #[inline]
    pub fn try_lent_text(&mut self, padded: &[u8; 32], len: usize, place: usize) -> bool {
        let Ok(place) = place.try_into() else { return false };
        self.out.padded_string(tag::LENT_STRING, padded, len);
        self.lent_at(Some(place));
        true
    }

    pub fn bytes(&mut self, bytes: &[u8], place: Option<usize>) {
        let place = place.and_then(|place| place.try_into().ok());
        self.out.sized(if place.is_some() { tag::LENT_BYTES } else { tag::BYTES }, bytes);
        self.lent_at(place);
    }

    #[inline]
    fn lent_at(&mut self, place: Option<u32>) {
        if let Some(place) = place {
            self.out.extend(&place.to_le_bytes());
        }
    }

    /// Adds a JSON number. Any but a plain integer keeps its digits, since only its reader knows how to
    /// round them.
    #[inline]
    pub fn lexeme(&mut self, json: &str) {
        match json.parse() {
            Ok(integer) if json != "-0" => self.out.put(Encoded::narrow_signed(integer)),
            _ => self.out.string(tag::LEXEME, json, false),
        }
    }

    /// Adds a value. `digits` holds the spellings of its [`Width::Spelled`] numbers.
    pub fn value(&mut self, value: &Value, digits: &[Box<str>]) {
        match value {
            Value::Null => self.out.push(tag::NULL),
            Value::Bool(flag) => self.out.push(tag::FALSE + u8::from(*flag)),
            Value::Number(number) => self.number(*number, digits),
            Value::String(text) => self.text(text, None),
            Value::Bytes(bytes) => self.bytes(bytes, None),
            Value::Some(inner) => {
                self.out.push(tag::SOME);
                with_stack_for(0, || self.value(inner, digits));
            }
            Value::Array(items) => {
                let start = self.open(false);
                with_stack_for(0, || items.iter().for_each(|item| self.value(item, digits)));
                self.close(start);
            }
            Value::Object(object) => match object.as_link() {
                Some(id) => self.out.put(Encoded::id(tag::REF, id)),
                None => with_stack_for(0, || self.entries(object, Key::is_literal, digits)),
            },
        }
    }

    /// Adds an object. The keys that pass `is_literal` get an escape if they have the shape of a marker.
    pub fn entries(&mut self, entries: &Object, is_literal: fn(&Key) -> bool, digits: &[Box<str>]) {
        let start = self.open(true);
        for (key, value) in entries {
            match key.as_other() {
                Some(key) => self.value(key, digits),
                None => self.key(start, key.as_str().unwrap_or_default(), is_literal(key)),
            }
            self.value(value, digits);
        }
        self.close(start);
    }

    fn number(&mut self, number: Number, digits: &[Box<str>]) {
        if let Width::Spelled(nearest, at) = number.0
            // A step may have kept the number from another value, whose digits are gone.
            && let Some(lexeme) = digits.get(at as usize).filter(|lexeme| lexeme.parse() == Ok(nearest))
        {
            return self.out.sized(tag::LEXEME, lexeme.as_bytes());
        }
        self.out.any_number(number);
    }
}
