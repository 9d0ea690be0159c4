//! One token, with and without its data.

use std::borrow::Cow;

use smol_str::SmolStr;

use crate::error::Result;
use crate::markers::{KeyPlan, Marker};
use crate::value::{Key, Number, Object, Value};

/// The kind of the next thing in a document.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Token {
    /// A null.
    Null,
    /// `true` or `false`.
    Boolean,
    /// An integer of any width.
    Integer,
    /// A float or a decimal.
    Float,
    /// A string or a `char`.
    String,
    /// Raw bytes. JSON has none, and stores an array.
    Bytes,
    /// The start of an object.
    StartObject,
    /// The end of an object.
    EndObject,
    /// The name of an object's entry.
    PropertyName,
    /// The start of an array.
    StartArray,
    /// The end of an array.
    EndArray,
}

#[derive(Clone)]
pub enum Item<'a> {
    Null,
    Bool(bool),
    Number(Number),
    /// A JSON number, as it is spelled.
    Lexeme(SmolStr),
    /// In .NET's layout.
    Decimal([u8; 16]),
    Char(char),
    Text(Cow<'a, str>),
    Bytes(Cow<'a, [u8]>),
    Name(Key),
    StartObject,
    EndObject,
    StartArray,
    EndArray,
}

impl Item<'_> {
    #[inline]
    pub(super) fn token(&self) -> Token {
        match self {
            Self::Null => Token::Null,
            Self::Bool(_) => Token::Boolean,
            Self::Number(number) if !number.is_float() => Token::Integer,
            Self::Lexeme(text) if !text.contains(['.', 'e', 'E']) => Token::Integer,
            Self::Number(_) | Self::Lexeme(_) | Self::Decimal(_) => Token::Float,
            Self::Char(_) | Self::Text(_) => Token::String,
            Self::Bytes(_) => Token::Bytes,
            Self::Name(_) => Token::PropertyName,
            Self::StartObject => Token::StartObject,
            Self::EndObject => Token::EndObject,
            Self::StartArray => Token::StartArray,
            Self::EndArray => Token::EndArray,
        }
    }
}

/// Unlike a closure, it can be inlined for each kind of token, which is then made where it stays.
pub(super) trait TakesItems {
    fn take_item(&mut self, item: Item<'static>) -> Result<()>;
}

/// Takes a value apart into its tokens.
pub(super) fn each_item(value: Value, taker: &mut impl TakesItems) -> Result<()> {
    match value {
        Value::Null => taker.take_item(Item::Null),
        Value::Bool(flag) => taker.take_item(Item::Bool(flag)),
        Value::Number(number) => taker.take_item(Item::Number(number)),
        Value::String(text) => taker.take_item(Item::Text(text.into())),
        Value::Bytes(bytes) => taker.take_item(Item::Bytes(bytes.into())),
        Value::Some(inner) => {
            each_item([(Key::shown(Marker::Some.name()), *inner)].into_iter().collect(), taker)
        }
        Value::Array(items) => {
            taker.take_item(Item::StartArray)?;
            items.into_iter().try_for_each(|item| each_item(item, taker))?;
            taker.take_item(Item::EndArray)
        }
        Value::Object(object) => {
            taker.take_item(Item::StartObject)?;
            object.into_iter().try_for_each(|(key, value)| {
                taker.take_item(Item::Name(key)).and_then(|()| each_item(value, taker))
            })?;
            taker.take_item(Item::EndObject)
        }
    }
}

/// Makes every key a string, escaped as a document stores it.
pub(super) fn into_stored(mut value: Value) -> Result<Value> {
    if let Value::Object(object) = &mut value {
        let (beside_markers, entries) = (object.has_markers(), std::mem::take(object));
        for (key, value) in entries {
            object.push(stored_key(key, beside_markers, &value)?, value);
        }
    }
    for child in value.iter_mut() {
        *child = into_stored(child.take())?;
    }
    Ok(value)
}

fn stored_key(key: Key, beside_markers: bool, value: &Value) -> Result<Key> {
    if let Some(other) = key.as_other() {
        return Ok(Key::shown(&crate::json::key_text(other)?));
    }
    let text = key.as_str().unwrap_or_default();
    let needs_escape = match KeyPlan::of(text) {
        KeyPlan::Plain => false,
        KeyPlan::EscapeIfId => beside_markers || value.is_id(),
        KeyPlan::Marker(_) | KeyPlan::Escape => true,
    };
    Ok(if needs_escape && key.is_literal() { Key::shown(&format!("${text}")) } else { key })
}

/// Puts tokens together into a value. They must come in a valid order.
#[derive(Default)]
pub(super) struct Builder {
    /// The innermost open container, and the key that awaits its value there.
    open: Option<(Value, Option<Key>)>,
    /// Those around it. Most values have none, and so need no allocation.
    outer: Vec<(Value, Option<Key>)>,
    pub finished: Option<Value>,
}

impl Builder {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn put(&mut self, item: Item<'_>) {
        let value = match item {
            Item::Null => Value::Null,
            Item::Bool(flag) => flag.into(),
            Item::Number(number) => number.into(),
            Item::Lexeme(text) => Number::parse(&text).map_or_else(|| text.as_str().into(), Value::from),
            Item::Decimal(bytes) => crate::binary::decimal_text(&bytes).into(),
            Item::Char(c) => c.into(),
            Item::Text(text) => text.into(),
            Item::Bytes(bytes) => Value::Bytes(bytes.into()),
            Item::Name(key) => {
                if let Some((_, waiting)) = &mut self.open {
                    *waiting = Some(key);
                }
                return;
            }
            Item::StartObject => return self.enter(Object::new().into()),
            Item::StartArray => return self.enter(Value::Array(Vec::new())),
            Item::EndObject | Item::EndArray => {
                let (mut value, _) = std::mem::replace(&mut self.open, self.outer.pop()).unwrap_or_default();
                let inner = value.as_object_mut().and_then(|object| object.take_marker(Marker::Some));
                inner.map_or(value, |inner| Value::Some(Box::new(inner)))
            }
        };
        self.put_value(value);
    }

    #[inline]
    fn enter(&mut self, container: Value) {
        if let Some(outer) = self.open.replace((container, None)) {
            self.outer.push(outer);
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn put_value(&mut self, value: Value) {
        match &mut self.open {
            Some((Value::Array(items), _)) => items.push(value),
            Some((Value::Object(object), key)) => object.push(key.take().unwrap_or_else(|| "".into()), value),
            _ => self.finished = Some(value),
        }
    }
}
