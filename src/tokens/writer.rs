//! The writer trait, and the check that its calls come in a valid order.

use std::rc::Rc;

use serde::Serialize;

use super::item::{Item, TakesItems, Token, each_item, into_stored};
use crate::calls::{WriteRoot, build_value, finish_save};
use crate::error::{Error, Result};
use crate::graph;
use crate::limits::Depth;
use crate::session::Session;
use crate::settings::Settings;
use crate::value::{Key, Value};

pub trait Sink {
    #[doc(hidden)]
    fn put(&mut self, item: Item<'_>) -> Result<()>;
    #[doc(hidden)]
    fn put_serde<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()>;
    #[doc(hidden)]
    fn put_json(&mut self, text: &str, parsed: Value) -> Result<()>;
}

macro_rules! puts {
    ($($(#[$doc:meta])* $method:ident($($argument:ident: $type:ty)?) => $item:expr;)*) => {$(
        $(#[$doc])*
        fn $method(&mut self $(, $argument: $type)?) -> Result<()> {
            self.put($item)
        }
    )*};
}

macro_rules! numbers {
    ($($method:ident($type:ident))*) => {
        puts! {$(
            #[doc = concat!("Writes a `", stringify!($type), "`.")]
            $method(number: $type) => Item::Number(number.into());
        )*}
    };
}

/// Writes a document token by token. It is sealed.
///
/// A call out of place, such as a value where a name is due, is an error and writes nothing.
pub trait TokenWriter: Sink {
    numbers! {
        write_u8(u8) write_u16(u16) write_u32(u32) write_u64(u64)
        write_i8(i8) write_i16(i16) write_i32(i32) write_i64(i64)
        write_f32(f32) write_f64(f64)
    }

    puts! {
        /// Writes a null.
        write_null() => Item::Null;
        /// Writes a boolean.
        write_bool(flag: bool) => Item::Bool(flag);
        /// Writes a `char`.
        write_char(c: char) => Item::Char(c);
        /// Writes a string.
        write_string(text: &str) => Item::Text(text.into());
        /// Writes bytes: in JSON, an array of numbers.
        write_bytes(bytes: &[u8]) => Item::Bytes(bytes.into());
        /// Starts an object.
        write_start_object() => Item::StartObject;
        /// Writes the name of the entry whose value comes next.
        write_name(name: &str) => Item::Name(Key::literal(name));
        /// Ends an object.
        write_end_object() => Item::EndObject;
        /// Starts an array.
        write_start_array() => Item::StartArray;
        /// Ends an array.
        write_end_array() => Item::EndArray;
    }

    /// Writes a decimal with all its digits: in JSON, as a number. From a custom serializer it is
    /// stored as a string.
    #[cfg(feature = "decimal")]
    fn write_decimal(&mut self, number: rust_decimal::Decimal) -> Result<()> {
        // rust_decimal puts the word with the scale and sign first, and .NET puts it last.
        let mut bytes = number.serialize();
        bytes.rotate_left(4);
        self.put(Item::Decimal(bytes))
    }

    /// Writes one value given as JSON text: as it is in JSON, and as its tokens in binary.
    fn write_raw(&mut self, json: &str) -> Result<()> {
        self.put_json(json.trim(), crate::from_json(json)?)
    }

    /// Writes one value with serde. Pointers are shared across calls on one writer.
    fn write_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        self.put_serde(value)
    }
}

impl<W: Sink> TokenWriter for W {}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Slot {
    Root,
    Element,
    Name,
    /// The value of an entry.
    Entry,
}

/// Where the next token goes.
#[derive(Clone)]
pub(super) struct Order {
    /// The next slot, and whether that is the first of its container.
    next: (Slot, bool),
    /// The same for the containers around the innermost. Most values have none, and so need no allocation.
    outer: Vec<(Slot, bool)>,
    pub roots: usize,
}

impl Default for Order {
    #[inline]
    fn default() -> Self {
        Self { next: (Slot::Root, true), outer: Vec::new(), roots: 0 }
    }
}

impl Order {
    #[inline]
    pub fn nesting(&self) -> usize {
        self.outer.len() + usize::from(self.next.0 != Slot::Root)
    }

    #[inline]
    pub fn slot(&self) -> (Slot, bool) {
        self.next
    }

    /// Accepts `token`, and returns the slot that it fills or closes.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn accept(&mut self, token: Token, max_depth: u16) -> Result<(Slot, bool)> {
        let (slot, first) = self.slot();
        let due = match (slot, token) {
            (Slot::Name, Token::PropertyName | Token::EndObject) | (Slot::Element, Token::EndArray) => None,
            (Slot::Name, _) => Some("a name or the end of the object"),
            (Slot::Element, Token::PropertyName | Token::EndObject) => {
                Some("a value or the end of the array")
            }
            (_, Token::PropertyName | Token::EndObject | Token::EndArray) => Some("a value"),
            _ => None,
        };
        if let Some(due) = due {
            return Err(out_of_place(token, due));
        }
        let inner = match token {
            Token::StartObject => Some(Slot::Name),
            Token::StartArray => Some(Slot::Element),
            _ => None,
        };
        if inner.is_some() {
            Depth::total_only(max_depth).descend(self.nesting() + 1)?;
        }
        self.next = match (token, slot) {
            (Token::EndObject | Token::EndArray, _) => self.outer.pop().unwrap_or((Slot::Root, false)),
            (_, Slot::Name) => (Slot::Entry, false),
            (_, Slot::Entry) => (Slot::Name, false),
            (_, Slot::Element | Slot::Root) => (slot, false),
        };
        self.roots += usize::from(slot == Slot::Root);
        if let Some(inner) = inner {
            let behind = std::mem::replace(&mut self.next, (inner, true));
            if slot != Slot::Root {
                self.outer.push(behind);
            }
        }
        Ok((slot, first))
    }

    pub fn check_finished(&self) -> Result<()> {
        match (self.nesting(), self.roots) {
            (0, 0) => Err(Error::syntax("nothing was written")),
            (0, _) => Ok(()),
            (open, _) => Err(Error::syntax(format_args!("{open} objects or arrays are still open"))),
        }
    }
}

#[cold]
fn out_of_place(token: Token, due: &str) -> Error {
    Error::syntax(format_args!("cannot write {token:?} here: {due} is due"))
}

/// What the two public writers share.
#[derive(Default)]
pub(super) struct Output {
    pub bytes: Vec<u8>,
    pub order: Order,
    pub settings: Settings,
    /// Kept from one `write_value` to the next, so that ids stay unique.
    session: Option<Rc<Session>>,
}

impl Output {
    pub fn new(settings: &Settings) -> Self {
        Self { settings: settings.clone(), ..Self::default() }
    }

    /// The value that `root` writes, with its keys as a document stores them.
    pub fn stored(&mut self, root: WriteRoot<'_>) -> Result<Value> {
        self.order.clone().accept(Token::Null, 0)?;
        let session = self.session.get_or_insert_with(|| Rc::new(self.settings.session()));
        into_stored(build_value(session, root).inspect_err(|_| graph::spoil_save(session))?)
    }

    pub fn finish(self) -> Result<Vec<u8>> {
        self.order.check_finished()?;
        self.session.map_or(Ok(()), |session| finish_save(&session, Ok(()))).map(|()| self.bytes)
    }
}

/// Writes a whole value, whose keys are as they are to be stored.
pub(super) fn put_all(sink: &mut impl Sink, stored: Value) -> Result<()> {
    each_item(stored, sink)
}

impl<S: Sink> TakesItems for S {
    #[inline]
    fn take_item(&mut self, item: Item<'static>) -> Result<()> {
        self.put(item)
    }
}
