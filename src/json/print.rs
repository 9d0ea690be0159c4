//! The sink that prints JSON. serde_json spells the strings and numbers.

use serde::Serialize;

use super::names::Names;
use crate::error::{Error, Result};
use crate::event::{Container, Event, Omit, Sink};
use crate::markers::{self, JSON_NUMBER, KeyPlan, RAW_JSON, Spelling, spells_option};
use crate::stack::with_stack_for;
use crate::value::{Number, Value, Width};

pub(crate) struct Printer {
    pub out: Vec<u8>,
    pub skip_nulls: bool,
    pub skip_defaults: bool,
    indent: Option<Box<str>>,
    names: Names,
    /// The innermost array or object, or the whole text.
    current: Frame,
    enclosing: Vec<Frame>,
    /// The `Some`s around the next value.
    somes: usize,
    /// How many map keys are being printed. They go on one line.
    keys: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Root,
    Array,
    Object,
    /// One of serde_json's types that only pose as structs, and hold JSON text.
    Raw,
}

#[derive(Clone, Copy)]
struct Frame {
    kind: Kind,
    /// It lies in the object of its variant, which ends with it.
    in_variant: bool,
    count: usize,
    in_key: bool,
    /// Where the current entry starts, with its comma; and where its key and its value do.
    entry_at: usize,
    key_at: usize,
    value_at: usize,
    plan: KeyPlan,
    omit: Omit,
}

impl Frame {
    fn new(kind: Kind, in_variant: bool) -> Self {
        let (plan, omit) = (KeyPlan::Plain, Omit::Never);
        Self { kind, in_variant, count: 0, in_key: false, entry_at: 0, key_at: 0, value_at: 0, plan, omit }
    }
}

impl Printer {
    /// A printer that appends to `out`, on lines of their own if there is an `indent`.
    pub fn new(out: Vec<u8>, indent: Option<&str>) -> Self {
        Self {
            out,
            skip_nulls: false,
            skip_defaults: false,
            indent: indent.map(Box::from),
            names: Names::default(),
            current: Frame::new(Kind::Root, false),
            enclosing: Vec::new(),
            somes: 0,
            keys: 0,
        }
    }

    #[inline]
    fn scalar<T: Serialize + ?Sized>(&mut self, value: &T) {
        let written = value.serialize(&mut serde_json::Serializer::new(&mut self.out));
        debug_assert!(written.is_ok(), "writing to a Vec cannot fail");
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn new_line(&mut self) {
        if self.indent.is_some() {
            self.indent_line();
        }
    }

    fn indent_line(&mut self) {
        if let (Some(indent), 0) = (&self.indent, self.keys) {
            self.out.push(b'\n');
            for _ in 0..self.enclosing.len() {
                self.out.extend_from_slice(indent.as_bytes());
            }
        }
    }

    /// Begins an element or an entry.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn separate(&mut self) {
        self.current.entry_at = self.out.len();
        if self.current.count > 0 {
            self.out.push(b',');
        }
        self.current.count += 1;
        self.new_line();
        self.current.key_at = self.out.len();
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn colon(&mut self) {
        self.out.push(b':');
        self.after_colon();
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn after_colon(&mut self) {
        if self.indent.is_some() && self.keys == 0 {
            self.out.push(b' ');
        }
        self.current.value_at = self.out.len();
    }

    fn name(&mut self, name: &'static str, omit: Omit) {
        self.field(name, omit);
        // One of our own markers needs no second look.
        if omit != Omit::Never || !Spelling::is_stored(name) {
            self.current.plan = KeyPlan::of(name);
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn begin_value(&mut self) {
        self.somes = 0;
        if self.current.kind == Kind::Array {
            self.separate();
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn end_value(&mut self) {
        let Frame { plan, omit, in_key, .. } = self.current;
        if !in_key && (plan != KeyPlan::Plain || (omit == Omit::Zero && self.skip_defaults)) {
            self.amend_entry();
        }
    }

    /// Leaves out or escapes the entry just printed, if its value calls for that.
    #[cold]
    fn amend_entry(&mut self) {
        let Frame { plan, omit, key_at, value_at, .. } = self.current;
        let value = &self.out[value_at..];
        let is_zero = matches!(value, b"0" | b"0.0" | b"false" | b"\"\"" | b"[]" | b"{}");
        if is_zero && omit == Omit::Zero && self.skip_defaults {
            self.drop_entry();
        } else if plan == KeyPlan::Escape || (plan == KeyPlan::EscapeIfId && is_id(value)) {
            self.out.insert(key_at + 1, b'$');
        }
    }

    fn drop_entry(&mut self) {
        self.out.truncate(self.current.entry_at);
        self.current.count -= 1;
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn open(&mut self, kind: Kind, in_variant: bool) {
        self.begin_value();
        match kind {
            Kind::Array => self.out.push(b'['),
            Kind::Object => self.out.push(b'{'),
            Kind::Root | Kind::Raw => {}
        }
        self.enclosing.push(std::mem::replace(&mut self.current, Frame::new(kind, in_variant)));
    }

    fn close(&mut self) {
        let Some(outer) = self.enclosing.pop() else { return };
        let closed = std::mem::replace(&mut self.current, outer);
        if closed.count > 0 {
            self.new_line();
        }
        match closed.kind {
            Kind::Array => self.out.push(b']'),
            Kind::Object => self.out.push(b'}'),
            Kind::Root | Kind::Raw => {}
        }
        self.end_value();
        if closed.in_variant {
            self.close();
        }
    }

    fn start(&mut self, container: Container) {
        let variant = container.variant();
        if let Some(variant) = variant {
            self.open(Kind::Object, false);
            self.name(variant.name, Omit::Never);
        }
        match container {
            Container::NewtypeVariant(_) => {}
            Container::Struct(RAW_JSON | JSON_NUMBER) => self.open(Kind::Raw, false),
            _ if container.has_entries() => self.open(Kind::Object, variant.is_some()),
            _ => self.open(Kind::Array, variant.is_some()),
        }
    }

    /// Prints `json` inside one `{"$some":...}` for each `Some` that is waiting.
    fn spell_out_somes(&mut self, json: &[u8]) {
        let somes = self.somes;
        for _ in 0..somes {
            self.open(Kind::Object, false);
            self.name(markers::Marker::Some.key(), Omit::Never);
        }
        self.begin_value();
        self.out.extend_from_slice(json);
        self.end_value();
        for _ in 0..somes {
            self.close();
        }
    }

    /// Whether the next value is a map's key, or lies anywhere in one.
    #[inline]
    pub fn is_in_key(&self) -> bool {
        self.keys > 0
    }

    fn none(&mut self) {
        let omitted = match self.current.omit {
            Omit::PlainNone => self.skip_nulls && self.current.plan == KeyPlan::Plain && !self.is_in_key(),
            Omit::None => self.skip_nulls || self.skip_defaults,
            Omit::Never | Omit::Zero => false,
        };
        match self.somes {
            0 if omitted => self.drop_entry(),
            0 => self.plain(&()),
            _ => self.spell_out_somes(b"null"),
        }
    }

    fn text(&mut self, text: &str) {
        if self.current.kind == Kind::Raw {
            return self.out.extend_from_slice(text.as_bytes());
        }
        if self.current.in_key {
            // A key loses its quotes, after which these would read as another option.
            if self.somes > 0 && spells_option(text) {
                return self.spell_out_somes(serde_json::Value::from(text).to_string().as_bytes());
            }
            self.current.plan = KeyPlan::of(text);
        }
        self.plain(text);
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn plain<T: Serialize + ?Sized>(&mut self, value: &T) {
        self.begin_value();
        self.scalar(value);
        self.end_value();
    }

    /// Prints a number whose type is known.
    #[inline]
    pub fn primitive<T: Serialize + Into<Number> + Copy>(&mut self, primitive: T) {
        let number: Number = primitive.into();
        let is_ordinary = match number.0 {
            Width::F32(float) => float.is_finite() && Number::long_digits(float).is_none(),
            Width::F64(float) => float.is_finite(),
            _ => true,
        };
        if is_ordinary { self.plain(&primitive) } else { self.number(number) }
    }

    /// Begins a field whose name is no marker.
    #[inline(never)]
    pub fn field(&mut self, name: &'static str, omit: Omit) {
        if !self.try_field(name, omit) {
            self.separate();
            self.print_name(name);
            self.after_colon();
            (self.current.plan, self.current.omit) = (KeyPlan::Plain, omit);
        }
    }

    /// The same if that takes no call, and returns whether it did.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn try_field(&mut self, name: &'static str, omit: Omit) -> bool {
        let (start, frame) = (self.out.len(), &mut self.current);
        let has_comma = frame.count > 0;
        if self.indent.is_some() || !self.names.try_print(has_comma, name, &mut self.out) {
            return false;
        }
        (frame.entry_at, frame.key_at, frame.value_at) =
            (start, start + usize::from(has_comma), self.out.len());
        (frame.count, frame.plan, frame.omit) = (frame.count + 1, KeyPlan::Plain, omit);
        true
    }

    /// Prints a string that the program holds for good, and that is no key.
    #[inline]
    pub fn static_text(&mut self, text: &'static str) {
        self.begin_value();
        self.print_name(text);
        // It has been printed as a key.
        self.out.pop();
        self.end_value();
    }

    /// Opens the object of a marked type, and prints its markers. If it `wraps`, the next value is its `$value`.
    pub fn open_marked(&mut self, name: &'static str, version: u64, wraps: bool) {
        self.open(Kind::Object, false);
        if let (None, Ok(digit @ ..10)) = (&self.indent, u8::try_from(version)) {
            self.out.extend_from_slice(br#""$type":"#);
            self.print_name(name);
            self.out.pop();
            self.out.extend_from_slice(br#","$version":"#);
            self.out.push(b'0' + digit);
            self.current.count = 2;
        } else {
            self.field(markers::TYPE, Omit::Never);
            self.static_text(name);
            self.field(markers::VERSION, Omit::Never);
            self.scalar(&version);
        }
        if wraps {
            self.field(markers::VALUE, Omit::Never);
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn print_name(&mut self, name: &'static str) {
        if !self.names.try_print(false, name, &mut self.out) {
            self.new_name(name);
        }
    }

    #[inline(never)]
    fn new_name(&mut self, name: &'static str) {
        let start = self.out.len();
        self.scalar(name);
        self.out.push(b':');
        self.names.remember(name, &self.out, start);
    }

    fn number(&mut self, number: Number) {
        if number.is_float() && !number.as_f64().is_finite() {
            return self.plain(Number::non_finite_name(number.as_f64()));
        }
        if let Width::F32(float) = number.0
            && let Some(digits) = Number::long_digits(float)
        {
            self.somes = 0;
            return self.spell_out_somes(digits.as_bytes());
        }
        self.plain(&number);
    }

    fn bytes(&mut self, bytes: &[u8]) {
        self.open(Kind::Array, false);
        for byte in bytes {
            self.plain(byte);
        }
        self.close();
    }

    fn key(&mut self) {
        self.separate();
        self.keys += 1;
        (self.current.in_key, self.current.plan, self.current.omit) = (true, KeyPlan::Plain, Omit::Never);
    }

    fn end_key(&mut self) -> Result<()> {
        self.keys -= 1;
        self.current.in_key = false;
        let start = self.current.key_at;
        // Any other key becomes a string that holds its JSON.
        if self.out.get(start) != Some(&b'"') {
            if matches!(self.out.get(start), Some(b'[' | b'{')) && self.out[start..].contains(&b'"') {
                let json = super::into_text(self.out.split_off(start))?;
                self.scalar(&json);
            } else {
                self.out.insert(start, b'"');
                self.out.push(b'"');
            }
        }
        self.colon();
        Ok(())
    }

    /// Prints a value with no limit on its depth.
    pub(super) fn value(&mut self, value: &Value) -> Result<()> {
        match value {
            Value::Null => self.put(Event::Unit),
            Value::Bool(flag) => self.put(Event::Bool(*flag)),
            Value::Number(number) => self.put(Event::Number(*number)),
            Value::String(text) => self.put(Event::Text(text)),
            Value::Bytes(bytes) => self.put(Event::Bytes(bytes)),
            Value::Some(_) | Value::Array(_) | Value::Object(_) => with_stack_for(0, || self.contents(value)),
        }
    }

    fn contents(&mut self, value: &Value) -> Result<()> {
        if let Value::Some(inner) = value {
            self.somes += 1;
            return self.value(inner);
        }
        if let Value::Object(object) = value {
            self.open(Kind::Object, false);
            let has_markers = object.has_markers();
            for (key, value) in object {
                self.key();
                match key.as_other() {
                    Some(key) => self.value(key)?,
                    None => self.text(key.to_write(value, has_markers)?),
                }
                self.end_key()?;
                self.value(value)?;
            }
        } else {
            self.open(Kind::Array, false);
            value.iter().try_for_each(|item| self.value(item))?;
        }
        self.close();
        Ok(())
    }
}

/// Whether this JSON would be taken for an id under `$id` or `$ref`.
fn is_id(json: &[u8]) -> bool {
    let json = str::from_utf8(json).unwrap_or_default();
    match json.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(text) => markers::is_numeric_id(text),
        None => !json.starts_with('-') && Number::parse(json).and_then(Number::as_whole).is_some(),
    }
}

impl Sink for Printer {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn put(&mut self, event: Event<'_>) -> Result<()> {
        match event {
            Event::Unit | Event::UnitStruct(_) => self.spell_out_somes(b"null"),
            Event::None => self.none(),
            Event::Bool(flag) => self.plain(&flag),
            Event::Number(number) => self.number(number),
            Event::Char(c) => self.plain(&c),
            Event::Text(text) => self.text(text),
            Event::UnitVariant(variant) => self.text(variant.name),
            Event::Bytes(bytes) => self.bytes(bytes),
            Event::Some => self.somes += 1,
            // Left out, the field would not read back as this newtype or pointer.
            Event::Newtype(_) | Event::Pointee => self.current.omit = Omit::Never,
            Event::Start(container) => self.start(container),
            Event::End => self.close(),
            Event::Field(..) if self.current.kind == Kind::Raw => {}
            Event::Field(name, omit) => self.name(name, omit),
            Event::SkippedField(_) => {}
            Event::Key => self.key(),
            Event::EndKey => return self.end_key(),
        }
        Ok(())
    }
}

/// The string that JSON stores for a key.
pub(crate) fn key_text(key: &Value) -> Result<String> {
    let mut printer = Printer::new(Vec::new(), None);
    printer.current.in_key = true;
    printer.value(key)?;
    let text = super::into_text(printer.out)?;
    match super::unquote(&text) {
        Some(string) => Ok(string.into_owned()),
        None if text.is_empty() => Err(Error::data("a key has no JSON")),
        None => Ok(text),
    }
}
