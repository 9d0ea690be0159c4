//! The sink that prints JSON. serde_json spells the strings and numbers.

use std::collections::HashMap;

use serde::Serialize;
use serde::de::IgnoredAny;

use super::frame::{Entry, Frame};
use super::names::Names;
use crate::error::{Error, Result};
use crate::event::{Container, Event, Omit, Sink};
use crate::markers::{self, JSON_NUMBER, KeyPlan, RAW_JSON, Spelling, spells_option};
use crate::options::Options;
use crate::stack::with_stack_for;
use crate::value::{Number, Value, Width};

pub(crate) struct Printer {
    pub out: Vec<u8>,
    skip_nulls: bool,
    pub(super) skip_defaults: bool,
    lines: Option<Lines>,
    /// It prints one line, and leaves nothing out.
    is_bare: bool,
    names: Names,
    /// The innermost array or object, or the whole text.
    current: Frame,
    enclosing: Vec<Frame>,
    /// The entry that is being printed, if the current frame watches it, and those that enclosing frames watch.
    entry: Entry,
    enclosing_entries: Vec<Entry>,
    /// The `Some`s around the next value.
    somes: usize,
    /// How many map keys are being printed. They go on one line.
    keys: usize,
}

/// A line break, and the indents of the deepest line so far.
struct Lines {
    indent: Box<str>,
    longest: String,
}

impl Printer {
    /// A printer that appends to `out`, on lines of their own if there is an `indent`.
    pub fn new(out: Vec<u8>, indent: Option<&str>) -> Self {
        Self {
            out,
            skip_nulls: false,
            skip_defaults: false,
            lines: indent.map(|indent| Lines { indent: indent.into(), longest: "\n".into() }),
            is_bare: indent.is_none(),
            names: Names::default(),
            current: Frame(Frame::ROOT),
            enclosing: Vec::new(),
            entry: Entry::PLAIN,
            enclosing_entries: Vec::new(),
            somes: 0,
            keys: 0,
        }
    }

    /// Makes it leave out what the `options` ask for.
    pub fn skipping(self, options: &Options) -> Self {
        let Options { skip_nulls, skip_defaults, .. } = *options;
        Self { skip_nulls, skip_defaults, is_bare: self.is_bare && !skip_nulls && !skip_defaults, ..self }
    }

    /// Begins another text, which overwrites `out`. Of the last, which may have been left half printed, it keeps only
    /// the names.
    #[inline]
    pub fn restart(&mut self, mut out: Vec<u8>) {
        out.clear();
        out.reserve(crate::binary::LEAST_ROOM);
        self.enclosing.clear();
        self.enclosing_entries.clear();
        (self.out, self.current, self.somes, self.keys) = (out, Frame(Frame::ROOT), 0, 0);
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn scalar<T: Serialize + ?Sized>(&mut self, value: &T) {
        let written = value.serialize(&mut serde_json::Serializer::new(&mut self.out));
        debug_assert!(written.is_ok(), "writing to a Vec cannot fail");
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn new_line(&mut self) {
        if !self.is_bare {
            self.indent_line();
        }
    }

    #[inline(never)]
    fn indent_line(&mut self) {
        if let (Some(Lines { indent, longest }), 0) = (&mut self.lines, self.keys) {
            let len = 1 + indent.len() * self.enclosing.len();
            while longest.len() < len {
                longest.push_str(indent);
            }
            self.out.extend_from_slice(&longest.as_bytes()[..len]);
        }
    }

    /// Begins an element or an entry.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn separate(&mut self) {
        if self.current.is(Frame::FILLED) {
            self.out.push(b',');
        } else {
            self.current.set(Frame::FILLED, true);
        }
        self.new_line();
    }

    /// Begins an entry, and watches it.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn begin_entry(&mut self) {
        let (start, is_first) = (self.out.len(), !self.current.is(Frame::FILLED));
        self.separate();
        self.entry = Entry { start, key_at: self.out.len(), is_first, ..Entry::PLAIN };
        self.current.set(Frame::WATCHING, true);
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn after_colon(&mut self) {
        if self.lines.is_some() && self.keys == 0 {
            self.out.push(b' ');
        }
        self.entry.value_at = self.out.len();
    }

    /// Begins a field whose name may be a marker.
    #[inline]
    fn name(&mut self, name: &'static str, omit: Omit) {
        // One of our own markers needs no second look.
        if !name.starts_with('$') || (omit == Omit::Never && Spelling::is_stored(name)) {
            return self.field(name, omit);
        }
        self.other_field(name, omit, KeyPlan::of(name));
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn begin_value(&mut self) {
        self.somes = 0;
        if self.current.is(Frame::ARRAY) {
            self.separate();
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn end_value(&mut self) {
        if self.current.is(Frame::WATCHING) {
            self.amend_entry();
        }
    }

    /// Leaves out or escapes the entry just printed, if its value calls for that.
    #[inline(never)]
    fn amend_entry(&mut self) {
        let Entry { plan, omit, key_at, value_at, is_in_key: false, .. } = self.entry else { return };
        let value = &self.out[value_at..];
        if omit == Omit::Zero
            && self.skip_defaults
            && matches!(value, b"0" | b"0.0" | b"false" | b"\"\"" | b"[]" | b"{}")
        {
            self.drop_entry();
        } else if plan == KeyPlan::Escape || (plan == KeyPlan::EscapeIfId && is_id(value)) {
            self.out.insert(key_at + 1, b'$');
        }
    }

    fn drop_entry(&mut self) {
        self.out.truncate(self.entry.start);
        self.current.set(Frame::FILLED, !self.entry.is_first);
        self.current.set(Frame::WATCHING, false);
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn open(&mut self, frame: Frame) {
        self.begin_value();
        if !frame.is(Frame::RAW) {
            self.out.push(if frame.is(Frame::ARRAY) { b'[' } else { b'{' });
        }
        if self.current.is(Frame::WATCHING) {
            self.keep_entry();
        }
        self.enclosing.push(std::mem::replace(&mut self.current, frame));
    }

    #[inline(never)]
    fn keep_entry(&mut self) {
        self.enclosing_entries.push(self.entry);
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn open_array(&mut self) {
        self.open(Frame(Frame::ARRAY));
    }

    #[inline]
    pub fn open_object(&mut self) {
        self.open(Frame(Frame::OBJECT));
    }

    /// Opens a variant's object, and that of its fields.
    pub fn open_struct_variant(&mut self, name: &'static str) {
        self.open_object();
        if name.starts_with('$') || !self.try_field(name) {
            self.name(name, Omit::Never);
        }
        self.open(Frame(Frame::OBJECT | Frame::IN_VARIANT));
    }

    /// Ends the innermost array or object.
    #[inline(never)]
    pub fn close(&mut self) {
        // With room at hand it makes no call, and so saves no registers.
        let is_plain = self.is_bare && !self.current.is(Frame::RAW) && self.out.len() < self.out.capacity();
        let Some(outer) = self.enclosing.pop_if(|outer| is_plain && !outer.is(Frame::WATCHING)) else {
            return self.close_any();
        };
        let closed = self.current;
        self.out.push(closed.closing_bracket());
        self.current = outer;
        if closed.is(Frame::IN_VARIANT) {
            self.close();
        }
    }

    #[inline(never)]
    fn close_any(&mut self) {
        let Some(outer) = self.enclosing.pop() else { return };
        let closed = std::mem::replace(&mut self.current, outer);
        if closed.is(Frame::FILLED) {
            self.new_line();
        }
        if !closed.is(Frame::RAW) {
            self.out.push(closed.closing_bracket());
        }
        if let Some(entry) = self.enclosing_entries.pop_if(|_| outer.is(Frame::WATCHING)) {
            self.entry = entry;
            self.amend_entry();
        }
        if closed.is(Frame::IN_VARIANT) {
            self.close();
        }
    }

    pub fn start(&mut self, container: &Container) {
        let variant = container.variant();
        if let Some(variant) = variant {
            self.open_object();
            self.name(variant.name, Omit::Never);
        }
        let mut frame = Frame(match *container {
            Container::NewtypeVariant(_) => return,
            Container::Struct(RAW_JSON | JSON_NUMBER) => Frame::RAW,
            _ if container.has_entries() => Frame::OBJECT,
            _ => Frame::ARRAY,
        });
        frame.set(Frame::IN_VARIANT, variant.is_some());
        let somes = if frame.is(Frame::RAW) { self.somes } else { 0 };
        self.open(frame);
        self.somes = somes;
    }

    /// Prints `json` inside one `{"$some":...}` for each `Some` that is waiting.
    fn spell_out_somes(&mut self, json: &[u8]) {
        let somes = self.somes;
        for _ in 0..somes {
            self.open_object();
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

    #[inline]
    fn some(&mut self) {
        self.somes += 1;
    }

    fn none(&mut self) {
        let Entry { omit, plan, .. } =
            if self.current.is(Frame::WATCHING) { self.entry } else { Entry::PLAIN };
        let omitted = match omit {
            Omit::PlainNone => self.skip_nulls && plan == KeyPlan::Plain && !self.is_in_key(),
            Omit::None => self.skip_nulls || self.skip_defaults,
            Omit::Never | Omit::Zero => false,
        };
        match self.somes {
            0 if omitted => self.drop_entry(),
            0 => self.plain(&()),
            _ => self.spell_out_somes(b"null"),
        }
    }

    /// Prints JSON as it is, but for any `Some` that it would hide.
    #[cold]
    fn raw_text(&mut self, json: &str) {
        let is_some = || {
            serde_json::from_str::<HashMap<String, IgnoredAny>>(json)
                .is_ok_and(|keys| keys.contains_key("$some"))
        };
        let hides_somes = self.somes > 0 && (json == "null" || is_some());
        let somes = if hides_somes { self.somes } else { 0 };
        self.out.extend_from_slice(&br#"{"$some":"#.repeat(somes));
        self.out.extend_from_slice(json.as_bytes());
        self.out.extend_from_slice(&b"}".repeat(somes));
        self.somes = 0;
    }

    #[inline]
    pub fn text(&mut self, text: &str) {
        if self.current.is(Frame::RAW | Frame::WATCHING) {
            return self.other_text(text);
        }
        self.begin_value();
        self.scalar(text);
    }

    #[inline(never)]
    fn other_text(&mut self, text: &str) {
        if self.current.is(Frame::RAW) {
            return self.raw_text(text);
        }
        if self.current.is(Frame::WATCHING) && self.entry.is_in_key {
            // A key loses its quotes, after which these would read as another option.
            if self.somes > 0 && spells_option(text) {
                return self.spell_out_somes(serde_json::Value::from(text).to_string().as_bytes());
            }
            self.entry.plan = KeyPlan::of(text);
        }
        self.plain(text);
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn plain<T: Serialize + ?Sized>(&mut self, value: &T) {
        self.begin_value();
        self.scalar(value);
        self.end_value();
    }

    /// Begins a field whose name is no marker.
    #[inline(never)]
    pub fn field(&mut self, name: &'static str, omit: Omit) {
        if !self.try_field(name) {
            self.other_field(name, omit, KeyPlan::Plain);
        }
    }

    /// The same if that takes no call, and returns whether it did.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn try_field(&mut self, name: &'static str) -> bool {
        let is_printed =
            self.is_bare && self.names.try_print(self.current.is(Frame::FILLED), name, &mut self.out);
        if is_printed {
            self.current.set(Frame::FILLED, true);
            self.current.set(Frame::WATCHING, false);
        }
        is_printed
    }

    #[inline(never)]
    fn other_field(&mut self, name: &'static str, omit: Omit, plan: KeyPlan) {
        self.begin_entry();
        self.print_name(name);
        self.after_colon();
        (self.entry.plan, self.entry.omit) = (plan, omit);
        let may_be_omitted = omit != Omit::Never && (self.skip_nulls || self.skip_defaults);
        self.current.set(Frame::WATCHING, may_be_omitted || plan != KeyPlan::Plain);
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
        self.open(Frame(Frame::OBJECT));
        if let (None, Ok(digit @ ..10)) = (&self.lines, u8::try_from(version)) {
            self.out.extend_from_slice(br#""$type":"#);
            self.print_name(name);
            self.out.pop();
            self.out.extend_from_slice(br#","$version":"#);
            self.out.push(b'0' + digit);
            self.current.set(Frame::FILLED, true);
            if wraps {
                self.out.extend_from_slice(br#","$value":"#);
            }
        } else {
            self.field(markers::TYPE, Omit::Never);
            self.static_text(name);
            self.field(markers::VERSION, Omit::Never);
            self.scalar(&version);
            if wraps {
                self.field(markers::VALUE, Omit::Never);
            }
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
        self.names.remember(name, &self.out[start..]);
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn number(&mut self, number: Number) {
        self.begin_value();
        self.digits(number);
        self.end_value();
    }

    /// Appends the text of a number.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn digits(&mut self, number: Number) {
        match number.0 {
            Width::F32(float) if !float.is_finite() => self.non_finite(float.into()),
            Width::F64(float) | Width::Spelled(float, _) if !float.is_finite() => self.non_finite(float),
            Width::F32(float) => match Number::long_digits(float) {
                Some(digits) => self.out.extend_from_slice(digits.as_bytes()),
                None => self.scalar(&float),
            },
            _ => self.scalar(&number),
        }
    }

    #[cold]
    fn non_finite(&mut self, float: f64) {
        self.scalar(Number::non_finite_name(float));
    }

    #[inline(never)]
    fn any_number(&mut self, number: Number) {
        self.number(number);
    }

    fn bytes(&mut self, bytes: &[u8]) {
        self.open_array();
        for byte in bytes {
            self.plain(byte);
        }
        self.close();
    }

    fn key(&mut self) {
        self.begin_entry();
        self.keys += 1;
        self.entry.is_in_key = true;
    }

    fn end_key(&mut self) -> Result<()> {
        self.keys -= 1;
        self.entry.is_in_key = false;
        self.current.set(Frame::WATCHING, self.entry.plan != KeyPlan::Plain);
        let start = self.entry.key_at;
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
        self.out.push(b':');
        self.after_colon();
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
            self.some();
            return self.value(inner);
        }
        if let Value::Object(object) = value {
            self.open_object();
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
            self.open_array();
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
            Event::Number(number) => self.any_number(number),
            Event::Char(c) => self.plain(&c),
            Event::Text(text) => self.text(text),
            Event::UnitVariant(variant) => self.text(variant.name),
            Event::Bytes(bytes) => self.bytes(bytes),
            Event::Some => self.some(),
            // Left out, the field would not read back as this newtype or pointer.
            Event::Newtype(_) | Event::Pointee => self.entry.omit = Omit::Never,
            Event::Start(container) => self.start(&container),
            Event::End => self.close(),
            Event::Field(..) if self.current.is(Frame::RAW) => {}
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
    (printer.current, printer.entry.is_in_key) = (Frame(Frame::WATCHING), true);
    printer.value(key)?;
    let text = super::into_text(printer.out)?;
    match super::unquote(&text) {
        Some(string) => Ok(string.into_owned()),
        None if text.is_empty() => Err(Error::data("a key has no JSON")),
        None => Ok(text),
    }
}
