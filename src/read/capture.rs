//! Reading a stored value into a [`Value`], markers and all, and making a document of it again.

use std::borrow::Cow;
use std::rc::Rc;

use super::drafts::Shared;
use super::{Document, EntryKey, Envelope, Reader, Shows};
use crate::binary::{
    Encoder, FieldNames, Input, Keys, NO_ROW, Output, Token, decimal_text, short_id, tag, utf8, with_number,
};
use crate::error::{Error, Result};
use crate::limits::Depth;
use crate::markers::{Id, RAW_JSON};
use crate::session::under_key;
use crate::value::{Key, Link, Number, Object, Value, Width};

/// Decoding a value of up to this many bytes costs no more than deferring it.
const MOST_UNDEFERRED: usize = 8;
/// A count comes from the input, so it may reserve only this many elements.
const MOST_RESERVED: usize = 4096;
/// What to reserve where there is no count.
const FIRST_RESERVED: usize = 4;

#[derive(Clone, Copy, Default)]
pub(crate) struct Capture<'c> {
    /// Set if the value will be read again: it then keeps all digits, and has references for pointers.
    shared: Option<&'c Shared>,
    /// Whether the large entries of the outermost object are deferred.
    defers: bool,
}

impl<'c> Capture<'c> {
    /// For an `edit` step, whose result is read in place of the value.
    #[inline]
    pub fn for_edit(reader: &Reader<'c, '_>) -> Self {
        Self::sharing(&reader.load.drafts().shared)
    }

    #[inline]
    pub(super) fn sharing(shared: &'c Shared) -> Self {
        Self { shared: Some(shared), defers: false }
    }

    /// Leaves each large entry of an object undecoded until it is asked for.
    #[inline]
    pub fn deferring(self) -> Self {
        Self { defers: true, ..self }
    }

    pub fn value(self, reader: &mut Reader<'_, '_>) -> Result<Value> {
        let mut value = Value::Null;
        if try_scalar(&mut reader.input, &mut value) { Ok(value) } else { self.other_value(reader) }
    }

    /// Takes a value that [`try_scalar`] has left.
    fn other_value(self, reader: &mut Reader<'_, '_>) -> Result<Value> {
        if self.shared.is_some()
            && let Some(names) = reader.input.plain_record()
        {
            return self.record(reader, &names);
        }
        if let Some(link) = self.shared.and_then(|shared| shared.link.as_ref())
            && reader.input.peek() == Some(tag::REF)
            && let Some((id, rest)) = short_id(reader.input.rest)
        {
            reader.input.rest = rest;
            return reference(reader, link, id);
        }
        let is_object =
            reader.view().is_some() || !matches!(reader.input.peek(), Some(..tag::START_OBJECT) | None);
        if !is_object {
            return self.after_markers(reader);
        }
        let mut branch = reader.branch();
        if branch.reads_dotnet() {
            branch.pass_needless_markers()?;
        }
        let is_typed = branch.view().is_some_and(|view| view.types > 0);
        let (id, some) = match branch.envelope(false)? {
            Envelope::Id(id) | Envelope::Ref(id) => (Some(Id::Number(id)), None),
            Envelope::Named(markers) if !is_typed => (markers.reference.or(markers.id), markers.some),
            _ => (None, None),
        };
        if let (Some(Id::Number(id)), Some(link)) = (id, self.shared.and_then(|shared| shared.link.as_ref()))
        {
            return branch.look_past().and_then(|()| reference(&branch, link, id));
        }
        if let Some(inner) = some.filter(|_| !branch.document.has_bare_keys) {
            branch.go_under(inner)?;
            return self.inner(&mut branch).map(Value::some);
        }
        self.after_markers(&mut branch)
    }

    fn after_markers(self, reader: &mut Reader<'_, '_>) -> Result<Value> {
        if reader.is_at_array() && reader.input.peek() != Some(tag::BYTES) {
            return self.array(reader);
        }
        let mut end = reader.clone();
        let value = match end.token()? {
            Token::Null => Value::Null,
            Token::Bool(flag) => flag.into(),
            Token::Number(number) => number.into(),
            Token::Lexeme(digits) => self.number(digits)?.into(),
            Token::Decimal(bytes) => decimal_text(bytes).into(),
            Token::Char(c) => c.into(),
            Token::Text(text) => reader.load.expansion.value(text.len()).map(|()| text.into())?,
            Token::Bytes(bytes) => Value::Bytes(bytes.to_vec()),
            Token::Some => self.inner(end.inside(Depth::wrap)?.reader)?.some(),
            _ => return self.object(reader),
        };
        reader.input = end.input;
        Ok(value)
    }

    fn number(self, text: &str) -> Result<Number> {
        let number = Number::parse(text).ok_or_else(|| super::scalar::out_of_range(&text, &"f64"))?;
        match self.shared {
            Some(shared) if number.is_float() && Number::from_exact_json(text).is_none() => {
                let mut digits = shared.digits();
                digits.push(text.into());
                Ok(Number(Width::Spelled(number.as_f64(), digits.len() as u32 - 1)))
            }
            _ => Ok(number),
        }
    }

    fn array(self, reader: &mut Reader<'_, '_>) -> Result<Value> {
        let elements = match reader.token()? {
            Token::Run(element, bytes) => {
                let mut items = Vec::new();
                reserve(reader, &mut items, bytes.len() / tag::width(element).unwrap_or(1))?;
                items.extend(super::Elements::Run(element, bytes).numbers().map(Value::from));
                return Ok(Value::Array(items));
            }
            Token::Rows(rows) => super::Elements::Rows(rows),
            Token::Array(len) => super::Elements::Tagged(len),
            token => return Err(token.mismatch(&"a sequence")),
        };
        let mut items = Vec::new();
        if let super::Elements::Tagged(len) = elements {
            reserve(reader, &mut items, len.unwrap_or(FIRST_RESERVED).min(MOST_RESERVED))?;
        }
        reader.each_element(elements, &mut |_, reader| {
            reserve(reader, &mut items, 1)?;
            let position = items.len();
            items.push(Value::Null);
            Self { defers: false, ..self }.entry(reader, &mut items[position]).map(|()| true)
        })?;
        Ok(Value::Array(items))
    }

    fn object(self, reader: &mut Reader<'_, '_>) -> Result<Value> {
        let listed = reader.view().map_or(0, |view| view.left().count());
        let mut entries = reader.entries(Shows::All, &"any value")?;
        entries.refuse_duplicates();
        let mut object = Vec::new();
        while let Some(key) = entries.next()? {
            let key = match (key, entries.reader.key_text(key)) {
                (EntryKey::Static(_) | EntryKey::Text(_), Some(text)) => Key::shown(text),
                _ => {
                    entries.stand_at_key();
                    let is_some = entries.reader.input.eat(tag::SOME);
                    let key = self.inner(entries.reader)?;
                    Key::from(if is_some { Value::Some(key.into()) } else { key })
                }
            };
            entries.reader.load.expansion.value(key.as_str().map_or(0, str::len))?;
            let more = if object.is_empty() { listed.max(FIRST_RESERVED) } else { 1 };
            reserve(entries.reader, &mut object, more)?;
            entries.stand_at_value();
            let start = entries.reader.offset();
            let position = object.len();
            object.push((key, Value::Null));
            let (_, value) = &mut object[position];
            self.entry(entries.reader, value).map_err(|error| entries.locate(error, start))?;
        }
        entries.reader.depth.check().map(|()| Object(object).into())
    }

    /// The same for a record, whose keys are made once.
    fn record(
        self,
        reader: &mut Reader<'_, '_>,
        FieldNames { keys, bytes, .. }: &FieldNames,
    ) -> Result<Value> {
        let inside = reader.inside(Depth::enter)?;
        // A step often adds a field.
        let (reader, capacity) = (&mut *inside.reader, keys.len() + 1);
        let name_bytes = *bytes;
        reader.load.expansion.name(name_bytes)?;
        reader.load.expansion.value(name_bytes + capacity * size_of::<(Key, Value)>())?;
        let mut object = Vec::with_capacity(capacity);
        object.extend(keys.iter().map(|key| (key.clone(), Value::Null)));
        for (key, value) in &mut object {
            let rest = reader.input.rest;
            self.entry(reader, value).map_err(|error| {
                let error = reader.locate(error, reader.input.offset_of(rest));
                under_key(error, key.as_str().unwrap_or_default())
            })?;
        }
        Ok(Object(object).into())
    }

    /// Puts the value of an entry or an element in place of a `null`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn entry(self, reader: &mut Reader<'_, '_>, null: &mut Value) -> Result<()> {
        if !try_scalar(&mut reader.input, null) {
            *null = self.other_entry(reader)?;
        }
        Ok(())
    }

    /// Takes one that [`try_scalar`] has left.
    fn other_entry(self, reader: &mut Reader<'_, '_>) -> Result<Value> {
        // An offset in the template of a run does not say which row is meant.
        if self.defers && !reader.input.rest.is_empty() && reader.input.row == NO_ROW {
            let (start, before) = (reader.offset(), reader.input);
            reader.look_past()?;
            if reader.offset() - start > MOST_UNDEFERRED {
                return Ok(Value::deferred(reader.load.drafts().copy(reader), start, reader.depth));
            }
            reader.input = before;
        }
        Self { defers: false, ..self }.other_value(reader)
    }

    #[inline]
    fn inner(self, reader: &mut Reader<'_, '_>) -> Result<Value> {
        Self { defers: false, ..self }.value(reader)
    }

    /// A document of `value`, beside the reader's. If it `is_typed`, its keys are as they would be beside a
    /// type's markers.
    pub fn document(reader: &Reader<'_, '_>, value: &Value, is_typed: bool) -> Result<Rc<Document>> {
        Self::encode(reader, [value].into_iter(), is_typed)
    }

    /// A document of these values, one after the other.
    pub fn encode<'v>(
        reader: &Reader<'_, '_>,
        values: impl Iterator<Item = &'v Value> + Clone,
        is_typed: bool,
    ) -> Result<Rc<Document>> {
        let (drafts, mut encoder) =
            (reader.load.drafts(), Encoder { out: Output::new(Vec::with_capacity(256)) });
        if drafts.has_deferred() {
            // Decoding may add digits, so it must be over before those are locked.
            values.clone().for_each(|value| _ = value.any(&mut |_| false));
            reader.load.check_decoded()?;
        }
        let digits = drafts.shared.digits();
        for value in values {
            match value {
                Value::Object(object) if is_typed => encoder.entries(object, |_| true, &digits),
                _ => encoder.value(value, &digits),
            }
        }
        Ok(reader.document.derive(encoder.out.into_bytes()))
    }
}

/// What an `edit` step is shown for a pointer.
#[inline]
fn reference(reader: &Reader<'_, '_>, link: &Link, id: u64) -> Result<Value> {
    // A step may ask for a type that holds the pointer, and has no reader to follow it with.
    if !reader.lender.stored.is_empty() {
        reader.load.keep_input(reader.lender.stored);
    }
    reader.load.expansion.value(size_of::<(Key, Value)>())?;
    Ok(Object(vec![(Key::link(link), id.into())]).into())
}

/// Makes room for `more` items, and charges for it. One stored byte can become a `Value` of a hundred.
#[inline]
fn reserve<T>(reader: &Reader<'_, '_>, items: &mut Vec<T>, more: usize) -> Result<()> {
    if items.capacity() - items.len() >= more {
        return Ok(());
    }
    let added = more.max(if items.len() < MOST_RESERVED { items.len() } else { items.len() / 4 });
    reader.load.expansion.value(added.saturating_mul(size_of::<T>()))?;
    items.reserve_exact(added);
    Ok(())
}

/// Puts the next value in place of a `null`, if it is a number, a boolean or a short string as our writer stores those.
///
/// The value is made where it will stay. Moving one that has just been made would stall the processor.
#[cfg_attr(not(debug_assertions), inline(always))]
fn try_scalar(input: &mut Input<'_>, null: &mut Value) -> bool {
    // Nothing is there, which a drop would have to find out.
    let mut put = |value: Value| std::mem::forget(std::mem::replace(null, value));
    if let Some((kind, payload)) = input.column_number().or_else(|| input.wide_number()) {
        with_number(kind, payload, |number| put(number.into()));
    } else if let Some(flag) = input.flag().or_else(|| input.column_flag()) {
        put(flag.into());
    } else if let Some(small) = input.small_integer() {
        put(small.into());
    } else if let Some(float) = input.short_float() {
        put(float.into());
    } else {
        return input.with_short_string(|text| put(text.into())).is_some();
    }
    true
}

impl<'a, 'de> Reader<'a, 'de> {
    /// Takes the next value as it is stored.
    pub(crate) fn capture(&mut self) -> Result<Value> {
        Capture::default().value(self)
    }

    /// If the next value is a `RawValue` as binary stores one: its text, and the input behind it.
    fn stored_raw_text(&self) -> Option<(&'a str, Input<'a>)> {
        let mut input = self.input;
        let mut keys = Keys::of(&input.token().ok()?)?;
        if keys.next(&mut input).ok()?? != Some(RAW_JSON) {
            return None;
        }
        let text = input.string().ok()??;
        keys.eat_end(&mut input).then_some((text, input))
    }

    /// Takes the next value as JSON text.
    pub(super) fn raw_text(&mut self) -> Result<Cow<'de, str>> {
        if let Some((text, behind)) = self.stored_raw_text() {
            self.input = behind;
            let lent = self.lend(text.as_bytes()).map(utf8).transpose()?;
            return Ok(lent.map_or_else(|| Cow::Owned(text.to_owned()), Cow::Borrowed));
        }
        if let Some(text) = self.raw_json().filter(|_| self.input.peek().is_some()) {
            return self.skip().map(|()| Cow::Borrowed(text));
        }
        let value = self.capture()?;
        // A search for markers may have listed the object before it got here.
        match value.get(RAW_JSON).and_then(Value::as_str) {
            Some(text) => Ok(Cow::Owned(text.to_owned())),
            None => serde_json::to_string(&value).map(Cow::Owned).map_err(Error::custom),
        }
    }
}
