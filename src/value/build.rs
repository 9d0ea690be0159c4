//! The sink whose output is a [`Value`].

use super::{Key, Number, Object, Value};
use crate::error::Result;
use crate::event::{Container, Event, Sink};
use crate::markers::JSON_NUMBER;

#[derive(Default)]
pub(crate) struct Builder {
    open: Vec<Open>,
    /// The `Some`s around the next value.
    somes: usize,
    pub finished: Value,
}

struct Open {
    container: Container,
    somes: usize,
    items: Vec<Value>,
    entries: Vec<(Key, Value)>,
    /// The key that awaits its value.
    key: Option<Key>,
}

impl Open {
    fn awaits_key(&self) -> bool {
        self.container.has_entries() && self.key.is_none()
    }

    fn finish(mut self) -> Value {
        let content = match self.container {
            Container::NewtypeVariant(_) => self.items.pop().unwrap_or_default(),
            Container::Struct(JSON_NUMBER) => {
                let digits = self.entries.first().and_then(|(_, digits)| digits.as_str());
                digits.and_then(Number::parse).map_or_else(|| Object(self.entries).into(), Value::from)
            }
            container if container.has_entries() => Object(self.entries).into(),
            _ => Value::Array(self.items),
        };
        match self.container.variant() {
            Some(variant) => Object(vec![(Key::literal(variant.name), content)]).into(),
            None => content,
        }
    }
}

impl Builder {
    fn text(&mut self, text: &str) {
        match self.open.last_mut() {
            Some(open) if open.awaits_key() && self.somes == 0 => open.key = Some(Key::written(text)),
            _ => self.value(text.into()),
        }
    }

    fn value(&mut self, mut value: Value) {
        let is_key = self.open.last().is_some_and(Open::awaits_key);
        for _ in 0..std::mem::take(&mut self.somes) {
            // In a key it is always spelled out, since `Some("null")` must not read as `None`.
            value = if is_key { Value::Some(value.into()) } else { value.some() };
        }
        let Some(open) = self.open.last_mut() else { return self.finished = value };
        match open.key.take() {
            Some(key) => open.entries.push((key, value)),
            None if is_key => open.key = Some(value.into()),
            None => open.items.push(value),
        }
    }
}

impl Sink for Builder {
    fn put(&mut self, event: Event<'_>) -> Result<()> {
        match event {
            Event::Unit | Event::UnitStruct(_) | Event::None => self.value(Value::Null),
            Event::Bool(flag) => self.value(flag.into()),
            Event::Number(number) => self.value(number.into()),
            Event::Char(c) => self.value(c.into()),
            Event::Text(text) => self.text(text),
            Event::Field(name, _) => self.text(name),
            Event::UnitVariant(variant) => self.text(variant.name),
            Event::Bytes(bytes) => self.value(Value::Bytes(bytes.to_vec())),
            Event::Some => self.somes += 1,
            Event::Start(container) => {
                let somes = std::mem::take(&mut self.somes);
                self.open.push(Open { container, somes, items: Vec::new(), entries: Vec::new(), key: None });
            }
            Event::End => {
                if let Some(open) = self.open.pop() {
                    self.somes = open.somes;
                    self.value(open.finish());
                }
            }
            Event::Newtype(_) | Event::Pointee | Event::SkippedField(_) | Event::Key | Event::EndKey => {}
        }
        Ok(())
    }
}
