//! An object as the list of entries that JSON would have, however it is stored.
//!
//! Several readers can share the list: a pointer and its pointee, an enum and its variant, a struct and
//! its flattened fields. Each takes the entries that are its own.

use std::cell::Cell;
use std::rc::Rc;

use smol_str::SmolStr;

use super::{Place, Reader};
use crate::binary::{Input, Keys, Span, Token, begins_plain_key, tag};
use crate::dotnet;
use crate::error::{Error, Result};
use crate::markers::{Id, Marker, Reserved, Spelling};

#[derive(Clone, Copy)]
pub(crate) enum EntryKey {
    Text(Span),
    Static(&'static str),
    /// Not a string, and stored at this offset.
    Other(usize),
}

/// Where an entry's value is.
#[derive(Clone, Copy)]
pub(super) enum Held {
    At(usize),
    /// In a prefix tag.
    Number(u64),
    Text(Span),
}

#[derive(Clone, Copy)]
pub(crate) struct Entry {
    pub key: EntryKey,
    /// If the key has the shape of a marker: that, with as many `$` as JSON would have.
    pub reserved: Option<Reserved>,
    pub(super) value: Held,
    pub is_taken: bool,
    /// A flattened map has been shown it.
    pub is_seen: bool,
}

impl Entry {
    fn marker(marker: Marker, value: Held) -> Self {
        let reserved = Some(Reserved { marker, dollars: 1 });
        Self { key: EntryKey::Static(marker.name()), reserved, value, is_taken: false, is_seen: false }
    }

    pub fn with_key(self, key: EntryKey) -> Self {
        Self { key, reserved: None, ..self }
    }

    pub fn seen(self) -> Self {
        Self { is_seen: true, ..self }
    }

    pub fn taken(self) -> Self {
        Self { is_taken: true, ..self }
    }

    /// The marker that it is to a reader that has passed the markers of `types` types.
    #[inline]
    pub fn as_marker(&self, types: usize) -> Option<Marker> {
        let Reserved { marker, dollars } = self.reserved?;
        // A flattened type may have markers, but no flattened pointer is ever saved.
        let may_be_inner = marker.describes_type() || marker == Marker::Value;
        (dollars == types + 1 && (types == 0 || may_be_inner)).then_some(marker)
    }

    /// The key for such a reader to see, with its escapes taken off. `None` if it is a marker that has
    /// been passed.
    pub fn shown_key(&self, types: usize, has_bare_keys: bool) -> Option<EntryKey> {
        let Some(reserved) = self.reserved else { return Some(self.key) };
        let escapes = types.max(usize::from(!has_bare_keys));
        if reserved.dollars <= escapes {
            return (types == 0).then_some(self.key);
        }
        let shown = Reserved { dollars: reserved.dollars - escapes, ..reserved };
        let may_be_inner = types > 0 && (shown.marker.describes_type() || shown.marker == Marker::Value);
        let spelling = if may_be_inner || escapes == 0 { Spelling::Stored } else { Spelling::Literal };
        Some(match (shown.spelled(spelling), self.key) {
            (Some(text), _) => EntryKey::Static(text),
            (None, EntryKey::Text(span)) => {
                EntryKey::Text(Span { start: span.start + escapes, len: span.len - escapes })
            }
            (None, key) => key,
        })
    }
}

/// Reads the entries of an object one by one. Prefix tags and variants count as objects.
pub(super) struct Walk {
    /// The entries that prefix tags stand for, last first. The last is the key of the one value that
    /// follows, if that is not a struct.
    prefix: Vec<Entry>,
    pub keys: Keys,
    under_id: bool,
    under_stamp: bool,
}

impl Walk {
    #[inline]
    pub fn of_keys(keys: Keys) -> Self {
        Self { prefix: Vec::new(), keys, under_id: false, under_stamp: false }
    }

    /// For the value whose first token has been taken. `None` if that is no object.
    pub fn of<'a>(mut token: Token<'a>, input: &mut Input<'a>) -> Result<Option<Self>> {
        if let Some(keys) = Keys::of(&token) {
            return Ok(Some(Self::of_keys(keys)));
        }
        let (mut walk, mut wraps) = (Self::of_keys(Keys::NONE), false);
        if let Token::Id(id) = token {
            walk.prefix.push(Entry::marker(Marker::Id, Held::Number(id)));
            walk.under_id = true;
            if let Token::Stamp(_) = input.peek_token()? {
                token = input.token()?;
            }
        }
        match token {
            Token::Id(_) => {}
            Token::Stamp(stamp) => {
                walk.prefix.extend(stamp.name.map(|name| Entry::marker(Marker::Type, Held::Text(name))));
                walk.prefix.extend(
                    stamp.version.map(|version| Entry::marker(Marker::Version, Held::Number(version))),
                );
                (walk.under_stamp, wraps) = (true, stamp.wraps);
            }
            Token::Ref(id) => {
                walk.prefix.push(Entry::marker(Marker::Ref, Held::Number(id)));
                return Ok(Some(walk));
            }
            Token::Variant => {
                let name =
                    input.string()?.ok_or_else(|| Error::syntax("a variant's name is not a string"))?;
                // It is always the user's, exactly as stored.
                let reserved = Reserved::parse(name).map(|key| Reserved { dollars: key.dollars + 1, ..key });
                let (key, value) = (EntryKey::Text(input.span_of(name)), Held::At(input.offset()));
                walk.prefix.push(Entry { key, reserved, value, is_taken: false, is_seen: false });
                return Ok(Some(walk));
            }
            _ => return Ok(None),
        }
        if !wraps && input.at_fields() {
            walk.keys = Keys::of(&input.token()?).unwrap_or(Keys::NONE);
        } else {
            walk.prefix.push(Entry::marker(Marker::Value, Held::At(input.offset())));
        }
        walk.prefix.reverse();
        Ok(Some(walk))
    }

    /// Shows a stamp's name as `$of`, for a struct that has flattened the stamp's type since.
    pub fn name_as_flattened(&mut self) {
        if let Some(entry) = self.prefix.iter_mut().find(|entry| entry.as_marker(0) == Some(Marker::Type)) {
            *entry = Entry::marker(Marker::Of, entry.value);
        }
    }

    /// Leaves the input at the entry's value, or at its key if that is not a string.
    #[inline]
    pub fn next(&mut self, input: &mut Input<'_>) -> Result<Option<Entry>> {
        if let Some(entry) = self.prefix.pop() {
            return Ok(Some(entry));
        }
        let (key, mut reserved) = match self.keys.next_known(input) {
            Some((span, reserved)) => (EntryKey::Text(span), reserved),
            None => match self.keys.next(input)? {
                Some(Some(key)) => (EntryKey::Text(input.span_of(key)), Reserved::parse(key)),
                Some(None) => (EntryKey::Other(input.offset()), None),
                None => return Ok(None),
            },
        };
        if let Some(Reserved { marker, dollars: dollars @ 1 }) = &mut reserved
            && (self.under_stamp || (self.under_id && !marker.describes_type()))
        {
            *dollars = 2;
        }
        Ok(Some(Entry { key, reserved, value: Held::At(input.offset()), is_taken: false, is_seen: false }))
    }

    /// Counts the next key if it is stored in place, and is surely no marker.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn try_plain_key(&mut self, input: &Input<'_>) -> bool {
        let has_entry = match self.keys {
            Keys::Counted(left) => left > 0,
            Keys::Open => self.prefix.is_empty(),
            Keys::Fields(_) => false,
        };
        let is_plain = has_entry && input.is_at_plain_key();
        if let (true, Keys::Counted(left)) = (is_plain, &mut self.keys) {
            *left -= 1;
        }
        is_plain
    }

    /// Takes the next key if it is the name of a record's field that no reader takes for anything but text.
    #[inline]
    pub fn next_plain_field(&mut self, input: &Input<'_>) -> Option<Span> {
        let Keys::Fields(fields) = &mut self.keys else { return None };
        let name = input.tables.borrow().fields[fields.clone().next().filter(|_| self.prefix.is_empty())?];
        if name.bytes(input.whole).first().is_some_and(|first| !begins_plain_key(*first)) {
            return None;
        }
        fields.start += 1;
        Some(name)
    }

    #[inline]
    pub fn try_end(&mut self, input: &mut Input<'_>) -> bool {
        self.prefix.is_empty() && self.keys.eat_end(input)
    }

    pub fn len(&self) -> Option<usize> {
        Some(self.prefix.len() + self.keys.len()?)
    }
}

/// Who else reads the entries.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Sharing {
    /// No one, but for the envelopes around it.
    Own,
    /// An enum, which has taken its tag.
    Tag,
    /// A struct that it is flattened into, and that struct's other fields.
    Flatten,
}

#[derive(Clone)]
pub(crate) struct View {
    pub entries: Rc<[Cell<Entry>]>,
    /// How many types' markers the reader has passed.
    pub types: usize,
    pub sharing: Sharing,
    /// Whether the object has been counted as a level.
    pub is_entered: bool,
}

/// The markers of one object, gathered.
#[derive(Clone, Default)]
pub(crate) struct Markers {
    pub id: Option<Id>,
    pub reference: Option<Id>,
    pub type_name: Option<SmolStr>,
    pub version: Option<u64>,
    /// The type whose `version` that is, in an object that it shares.
    pub flattened: Option<SmolStr>,
    /// The offsets of what lies under `$value`, .NET's `$values`, and `$some`.
    pub value: Option<usize>,
    pub values: Option<usize>,
    pub some: Option<usize>,
    /// A marker that came twice or held the wrong kind of value.
    pub malformed: Option<Marker>,
    /// It is sound as .NET writes it, but the settings do not say to read that.
    pub needs_dotnet: bool,
    /// The settings do, and only .NET would have written one of them so.
    pub is_dotnet: bool,
}

impl Markers {
    /// Whether a marked type or a trait object wrote markers here.
    pub fn is_typed(&self) -> bool {
        self.type_name.is_some() || self.version.is_some()
    }

    pub fn check(&self, markers: &[Marker]) -> Result<()> {
        let Some(marker) = self.malformed.filter(|marker| markers.contains(marker)) else { return Ok(()) };
        let holding = match marker {
            Marker::Version => ", with a whole number",
            Marker::Type => ", with a string",
            Marker::Id | Marker::Ref => ", with a whole number or a string",
            _ => "",
        };
        let error = Error::data(format_args!(
            "invalid or duplicate `{}`: it must appear once{holding}",
            marker.name()
        ));
        Err(if self.needs_dotnet { error.with_hint(dotnet::HINT) } else { error })
    }

    /// Records a marker, whose value begins with `token` and, unless that is all of it, lies at `offset`.
    pub fn record(&mut self, marker: Marker, token: &Token<'_>, offset: Option<usize>) {
        fn once<T>(slot: &mut Option<T>, value: Option<T>) -> bool {
            let is_sound = slot.is_none() && value.is_some();
            *slot = slot.take().or(value);
            is_sound
        }
        let text = || if let Token::Text(text) = token { Some(SmolStr::new(text)) } else { None };
        let is_sound = match marker {
            Marker::Id => once(&mut self.id, token.id()),
            Marker::Ref => once(&mut self.reference, token.id()),
            Marker::Type => once(&mut self.type_name, text()),
            Marker::Of => once(&mut self.flattened, text()),
            Marker::Version => once(&mut self.version, token.number().and_then(|number| number.as_whole())),
            Marker::Value => once(&mut self.value, offset),
            Marker::Values => once(&mut self.values, offset),
            Marker::Some => once(&mut self.some, offset),
            Marker::Defs => true,
        };
        if !is_sound {
            self.malformed = Some(marker);
        }
    }
}

impl View {
    /// The entries that no one has taken.
    pub fn left(&self) -> impl Iterator<Item = &Cell<Entry>> {
        self.entries.iter().filter(|entry| !entry.get().is_taken)
    }

    /// The place of the first of those from `start` on.
    #[inline]
    pub(super) fn first_left(&self, start: usize) -> Option<usize> {
        (start..self.entries.len()).find(|&at| !self.entries[at].get().is_taken)
    }

    /// A bit for each entry that has been taken, unless one of those lies too far on.
    pub fn taken_bits(&self) -> Option<u128> {
        let mut taken = self.entries.iter().zip(0..).filter(|(entry, _)| entry.get().is_taken);
        taken.try_fold(0, |bits, (_, at)| Some(bits | 1u128.checked_shl(at)?))
    }

    pub fn take(entry: &Cell<Entry>) {
        entry.set(entry.get().taken());
    }

    /// Takes the markers that pass `test`.
    pub fn take_markers(&self, test: impl Fn(Marker) -> bool) {
        self.left().filter(|entry| entry.get().as_marker(self.types).is_some_and(&test)).for_each(Self::take);
    }

    /// Runs `look`, and then undoes what that has noted in the entries.
    pub fn unchanged<T>(&self, look: impl FnOnce() -> T) -> T {
        let before: Vec<Entry> = self.entries.iter().map(Cell::get).collect();
        let result = look();
        self.entries.iter().zip(before).for_each(|(entry, before)| entry.set(before));
        result
    }

    /// Runs `attempt`, and gives back what that has taken if it fails.
    pub fn attempt<T>(&self, attempt: impl FnOnce() -> Result<T>) -> Result<T> {
        let before: Vec<Entry> = self.entries.iter().map(Cell::get).collect();
        attempt()
            .inspect_err(|_| self.entries.iter().zip(before).for_each(|(entry, before)| entry.set(before)))
    }
}

impl<'a> Reader<'a, '_> {
    /// The object that is to be read, if it has been listed.
    #[inline]
    pub(crate) fn view(&self) -> Option<&View> {
        if let Place::View(view) = &self.place { Some(view) } else { None }
    }

    pub(crate) fn view_mut(&mut self) -> Option<&mut View> {
        if let Place::View(view) = &mut self.place { Some(view) } else { None }
    }

    /// Lists and passes the next value, if it is an object.
    pub(super) fn list(&mut self) -> Result<Option<View>> {
        let mut input = self.input;
        let Some(mut walk) = Walk::of(input.token()?, &mut input)? else { return Ok(None) };
        self.input = input;
        let mut entries = Vec::with_capacity(8);
        while let Some(mut entry) = walk.next(&mut self.input)? {
            if let EntryKey::Other(_) = entry.key {
                self.look_past()?;
                entry.value = Held::At(self.offset());
            }
            if let Held::At(_) = entry.value {
                self.look_past()?;
            }
            entries.push(Cell::new(entry));
        }
        Ok(Some(View { entries: entries.into(), types: 0, sharing: Sharing::Own, is_entered: false }))
    }

    pub(super) fn markers_in(&self, view: &View) -> Result<Markers> {
        if self.reads_dotnet() {
            return self.dotnet_markers_in(view);
        }
        let mut markers = Markers::default();
        for entry in view.left().map(Cell::get) {
            if let Some(marker) = entry.as_marker(view.types) {
                let offset = if let Held::At(offset) = entry.value { Some(offset) } else { None };
                markers.record(marker, &self.first_token(entry.value)?, offset);
            }
        }
        if markers.malformed.is_some() {
            markers.needs_dotnet = self.dotnet_markers_in(view)?.malformed.is_none();
        }
        Ok(markers)
    }

    /// The token that a marker's value begins with. As in JSON and in a `Value`, a `Some` around it says nothing.
    pub(super) fn first_token(&self, value: Held) -> Result<Token<'a>> {
        match value {
            Held::At(offset) => {
                let mut input = self.input.at(offset);
                while input.eat(tag::SOME) {}
                input.token()
            }
            Held::Number(number) => Ok(Token::Number(number.into())),
            Held::Text(span) => Ok(Token::Text(self.input.text_at(span))),
        }
    }

    /// The text of a key, unless it is not a string.
    #[inline]
    pub(crate) fn key_text(&self, key: EntryKey) -> Option<&'a str> {
        match key {
            EntryKey::Text(span) => Some(self.input.text_at(span)),
            EntryKey::Static(text) => Some(text),
            EntryKey::Other(_) => None,
        }
    }

    /// The same as bytes, which is quicker.
    #[inline]
    pub(crate) fn key_bytes(&self, key: EntryKey) -> Option<&'a [u8]> {
        match key {
            EntryKey::Text(span) => Some(span.bytes(self.input.whole)),
            EntryKey::Static(text) => Some(text.as_bytes()),
            EntryKey::Other(_) => None,
        }
    }

    /// The key of an entry of this reader's view, as the user wrote it, if it is a string and is shown.
    #[inline]
    pub(crate) fn name_of(&self, entry: &Entry) -> Option<&'a str> {
        let types = self.view().map_or(0, |view| view.types);
        self.key_text(entry.shown_key(types, self.document.has_bare_keys)?)
    }

    /// A reader of an entry's value.
    pub(crate) fn value_of(&self, entry: &Entry) -> Self {
        let mut reader = self.at(self.offset());
        reader.stand_at(entry.value);
        reader
    }

    #[inline]
    pub(super) fn stand_at(&mut self, value: Held) {
        match value {
            Held::At(offset) => self.go_to(offset),
            Held::Number(number) => self.divert(Place::Number(number.into())),
            Held::Text(span) => self.divert(Place::Text(span)),
        }
    }

    /// Whether the view has the `$id` of a pointer, and not one of the user's.
    pub(crate) fn is_pointee(&self) -> bool {
        let markers = self.view().and_then(|view| self.markers_in(view).ok());
        !self.document.has_bare_keys
            && markers.is_some_and(|markers| markers.id.is_some_and(|id| id.is_numeric()))
    }

    /// Counts the view as a level, unless one who shares it has.
    pub(crate) fn enter_view(&mut self) -> Result<()> {
        let is_entered = self.view_mut().is_none_or(|view| std::mem::replace(&mut view.is_entered, true));
        if is_entered { Ok(()) } else { self.depth.enter() }
    }
}
