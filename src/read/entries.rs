//! Walking the entries of an object, as a type with no envelope sees them.

use serde::de::Expected;

use super::dotnet::is_dotnet_marker;
use super::seal::Sealed;
use super::seen::SeenKeys;
use super::view::{Held, Walk};
use super::{Entry, EntryKey, NOWHERE, Place, Reader, Sharing, View};
use crate::binary::{Keys, Token};
use crate::dotnet;
use crate::error::{Error, Result};
use crate::limits::Depth;
use crate::markers::{Id, Marker, Spelling, may_spell_pointer};
use crate::session;
use crate::short_text::is_name;

/// Which of the markers among the keys are shown.
#[derive(Clone, Copy)]
pub(crate) enum Shows {
    /// All, to a reader of any value.
    All,
    /// Those that are among a struct's fields. If it is flattened, it sees nothing but its fields.
    Fields(&'static [&'static str]),
    /// All but a pointer's `$id`, and what .NET says of a dictionary. They are a map's, or those of a plain
    /// struct that `flattens` some of its fields.
    Entries { flattens: bool },
}

enum Rest {
    Walk(Walk),
    /// With the index of the next entry.
    View(View, usize),
}

pub(crate) struct Entries<'r, 'a, 'de> {
    pub reader: &'r mut Reader<'a, 'de>,
    rest: Rest,
    shows: Shows,
    /// The current entry, with its key as it is shown.
    current: Entry,
    /// Where the walk goes on, while the reader stands elsewhere.
    resume_at: usize,
    /// The keys so far, if one that comes twice is an error.
    seen: Option<SeenKeys<(&'a str, bool)>>,
    outer: Depth,
    /// What the reader stood at, if that was a view.
    outer_place: Option<(Place, usize)>,
    /// The `$version` that has been shown.
    pub version: Option<u64>,
    /// Whether a pointer's markers are to be [sealed](super::seal). Few objects have any, so it is asked late.
    seals: fn() -> bool,
    /// What is sealed of the current entry.
    sealed: Option<Sealed>,
    has_sealed_id: bool,
}

impl<'a, 'de> Reader<'a, 'de> {
    /// Opens the next value as an object, and enters it until the result is dropped.
    #[inline]
    pub(crate) fn entries(&mut self, shows: Shows, expected: &dyn Expected) -> Result<Entries<'_, 'a, 'de>> {
        let mut entries = Entries::unopened(self);
        entries.open(shows, expected)?;
        Ok(entries)
    }
}

impl<'r, 'a, 'de> Entries<'r, 'a, 'de> {
    /// It has no entries until it is opened. It is too large to move, so hot paths do that where it will stay.
    #[inline]
    pub fn unopened(reader: &'r mut Reader<'a, 'de>) -> Self {
        Self {
            outer: reader.depth,
            reader,
            rest: Rest::Walk(Walk::of_keys(Keys::NONE)),
            shows: Shows::All,
            current: Entry {
                key: EntryKey::Static(""),
                reserved: None,
                value: Held::Number(0),
                is_taken: false,
                is_seen: false,
            },
            resume_at: NOWHERE,
            seen: None,
            outer_place: None,
            version: None,
            seals: || false,
            sealed: None,
            has_sealed_id: false,
        }
    }

    /// Opens the next value as an object, and enters it.
    #[inline]
    pub fn open(&mut self, shows: Shows, expected: &dyn Expected) -> Result<()> {
        if let (Rest::Walk(walk), Some(keys)) = (&mut self.rest, Keys::try_open(&mut self.reader.input)) {
            (walk.keys, self.shows) = (keys, shows);
            return self.reader.depth.enter_object();
        }
        if self.reader.is_blank() {
            return self.open_empty();
        }
        let token = self.reader.token()?;
        self.open_after(&token, shows, expected)
    }

    /// The same for a value whose first token has been taken.
    pub(super) fn open_after(
        &mut self,
        token: &Token<'a>,
        shows: Shows,
        expected: &dyn Expected,
    ) -> Result<()> {
        self.shows = shows;
        let reader = &mut *self.reader;
        if let Place::View(view) = &reader.place {
            self.rest = Rest::View(view.clone(), 0);
            self.outer_place = Some((reader.place.clone(), reader.offset()));
            return if view.is_entered { Ok(()) } else { reader.depth.enter_object() };
        }
        self.rest =
            Rest::Walk(Walk::of(token.clone(), &mut reader.input)?.ok_or_else(|| token.mismatch(expected))?);
        reader.depth.enter_object()
    }

    /// Enters an object that has no entries.
    pub(super) fn open_empty(&mut self) -> Result<()> {
        self.reader.depth.enter_object()
    }

    /// Makes a key that comes twice an error, in a document that people may have edited.
    pub fn refuse_duplicates(&mut self) {
        self.seen = self.reader.document.refuses_duplicates.then(SeenKeys::new);
    }

    #[inline]
    pub(super) fn seal_links_if(&mut self, seals: fn() -> bool) {
        self.seals = seals;
    }

    pub(super) fn name_as_flattened(&mut self) {
        if let Rest::Walk(walk) = &mut self.rest {
            walk.name_as_flattened();
        }
    }

    /// Moves to the next entry if its key is stored in place and is surely no marker. The reader then
    /// stands at that key.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn try_plain_key(&mut self) -> bool {
        let Rest::Walk(walk) = &mut self.rest else { return false };
        let is_next =
            self.resume_at == NOWHERE && self.seen.is_none() && walk.try_plain_key(&self.reader.input);
        if is_next {
            (self.current.key, self.current.reserved) = (EntryKey::Other(self.reader.offset()), None);
        }
        is_next
    }

    /// Whether it can be seen at a glance that no entry is left. The reader then stands behind the object.
    #[inline]
    pub(super) fn try_end(&mut self) -> bool {
        let Rest::Walk(walk) = &mut self.rest else { return false };
        self.resume_at == NOWHERE && walk.try_end(&mut self.reader.input)
    }

    /// Moves to the next entry if it is a field of a record, and is surely no marker. The reader then stands at
    /// its name.
    #[inline]
    pub(super) fn try_plain_field(&mut self) -> bool {
        let Rest::Walk(walk) = &mut self.rest else { return false };
        let Some(name) = walk.next_plain_field(&self.reader.input) else { return false };
        let value = if self.resume_at == NOWHERE { self.reader.offset() } else { self.resume_at };
        (self.current.key, self.current.reserved, self.current.value) =
            (EntryKey::Text(name), None, Held::At(value));
        self.stand_elsewhere(Place::Text(name));
        true
    }

    /// Takes the next key if it is the field `name`: spelled out as in the first struct of its kind, or in a view.
    #[inline]
    pub(crate) fn try_field(&mut self, name: &'static str) -> bool {
        if name.starts_with('$') {
            return false;
        }
        let is_next = match &mut self.rest {
            Rest::Walk(walk) => {
                matches!(walk.keys, Keys::Open)
                    && self.resume_at == NOWHERE
                    && self.reader.input.eat_property(name)
            }
            Rest::View(view, next) => {
                let Some(at) = view.first_left(*next) else { return false };
                let entry = view.entries[at].get();
                let is_next = self.reader.key_bytes(entry.key).is_some_and(|key| is_name(key, name));
                if is_next {
                    View::take(&view.entries[at]);
                    (*next, self.current) = (at + 1, entry);
                }
                return is_next;
            }
        };
        if is_next {
            (self.current.key, self.current.reserved) = (EntryKey::Static(name), None);
        }
        is_next
    }

    /// Moves to the next entry that is shown, and gives its key.
    pub fn next(&mut self) -> Result<Option<EntryKey>> {
        while let Some((entry, types)) = self.next_stored()? {
            let shown = entry.shown_key(types, self.reader.document.has_bare_keys);
            self.current = Entry { key: shown.unwrap_or(entry.key), reserved: None, ..entry };
            if shown.is_some() && self.is_shown(&entry, types)? {
                self.check_key()?;
                return Ok(shown);
            }
            if let (Rest::Walk(_), Held::At(_)) = (&self.rest, entry.value) {
                self.reader.input.skip()?;
            }
        }
        Ok(None)
    }

    #[inline]
    fn next_stored(&mut self) -> Result<Option<(Entry, usize)>> {
        match &mut self.rest {
            Rest::Walk(walk) => {
                if self.resume_at != NOWHERE {
                    self.reader.go_to(std::mem::replace(&mut self.resume_at, NOWHERE));
                }
                Ok(walk.next(&mut self.reader.input)?.map(|entry| (entry, 0)))
            }
            Rest::View(view, next) => {
                let found = view.first_left(*next);
                *next = found.map_or(view.entries.len(), |at| at + 1);
                Ok(found.map(|at| (view.entries[at].get(), view.types)))
            }
        }
    }

    #[inline]
    fn is_shown(&mut self, entry: &Entry, types: usize) -> Result<bool> {
        if let (Shows::Fields(fields), Rest::View(view, next)) = (self.shows, &self.rest) {
            let key = self.reader.key_bytes(self.current.key);
            let is_own = key.is_some_and(|key| fields.iter().any(|field| is_name(key, field)));
            if is_own {
                View::take(&view.entries[next - 1]);
            } else if view.sharing == Sharing::Flatten {
                return Ok(false);
            }
        } else if let Rest::View(view, next) = &self.rest {
            view.entries[next - 1].set(entry.seen());
        }
        match entry.as_marker(types) {
            Some(marker) => self.is_marker_shown(marker, types),
            None => Ok(true),
        }
    }

    fn is_marker_shown(&mut self, marker: Marker, types: usize) -> Result<bool> {
        let token = self.reader.first_token(self.current.value)?;
        if marker == Marker::Version {
            self.version = self.version.or(token.number().and_then(|number| number.as_whole()));
        }
        if types > 0 {
            return Ok(true);
        }
        self.current.reserved = Some(crate::markers::Reserved { marker, dollars: 1 });
        let is_shown = match self.shows {
            Shows::All => true,
            Shows::Fields(fields) => fields.contains(&marker.name()),
            Shows::Entries { flattens } => self.is_entry(marker, &token, flattens)?,
        };
        if is_shown && matches!(marker, Marker::Id | Marker::Ref) {
            self.reader.load.keep_input(self.reader.lender.stored);
        }
        self.sealed = self.seal_for(marker, &token);
        if self.sealed.is_some() {
            self.has_sealed_id |= marker == Marker::Id;
            self.reader.load.expansion.value(Sealed::SIZE)?;
        }
        // The same markers of a type and of a pointer count the same, however they are stored.
        self.reader.depth.meet(marker).map(|()| is_shown)
    }

    /// What to seal of a marker, if it is surely a pointer's.
    fn seal_for(&self, marker: Marker, value: &Token<'a>) -> Option<Sealed> {
        let sealed = match (marker, value.id(), value) {
            (Marker::Value, ..) if self.has_sealed_id => Sealed::Key(marker.name()),
            (Marker::Ref, Some(Id::Number(_)), _) => Sealed::Key(marker.name()),
            (Marker::Id, Some(Id::Number(id)), Token::Number(_) | Token::Lexeme(_)) => Sealed::Id(id),
            (Marker::Id, Some(Id::Number(_)), Token::Text(id)) if self.reader.reads_dotnet() => {
                Sealed::TextId(self.reader.input.span_of(id))
            }
            _ => return None,
        };
        (!self.reader.document.has_bare_keys && (self.seals)()).then_some(sealed)
    }

    /// Whether a key that may be a marker is one of the entries of a map, or of a struct that `flattens`.
    fn is_entry(&self, marker: Marker, value: &Token<'_>, flattens: bool) -> Result<bool> {
        let reader = &*self.reader;
        if reader.document.has_bare_keys {
            return Ok(true);
        }
        if marker == Marker::Id && value.id().is_some_and(|id| id.is_numeric()) {
            // In a map, one in a string may be the user's.
            return Ok(matches!(value, Token::Text(_)) && !flattens && !reader.reads_dotnet());
        }
        if !reader.reads_dotnet() {
            Ok(true)
        } else if flattens {
            // A flattened enum or trait object may go by the name of the game's class.
            Ok(!reader.is_needless(marker, value)?)
        } else {
            Ok(!reader.describes_dictionary(marker, value))
        }
    }

    #[inline]
    fn check_key(&mut self) -> Result<()> {
        let EntryKey::Text(span) = self.current.key else { return self.check_duplicate() };
        self.reader.load.expansion.name(span.len)?;
        if matches!(self.reader.input.whole.get(span.start), Some(b'{' | b'['))
            && may_spell_pointer(self.reader.input.text_at(span))
        {
            self.reader.load.keep_input(self.reader.lender.stored);
        }
        self.check_duplicate()
    }

    #[inline]
    fn check_duplicate(&mut self) -> Result<()> {
        let Some(seen) = &mut self.seen else { return Ok(()) };
        match self.reader.key_text(self.current.key) {
            // A reader of any value keeps a marker apart from a user's key that looks like it.
            Some(key)
                if !seen.insert((
                    key,
                    matches!(self.shows, Shows::All) && Spelling::of(key) == Some(Spelling::Literal),
                )) =>
            {
                Err(self.at_key(Error::data(format_args!("duplicate key `{key}`; remove one of the two"))))
            }
            _ => Ok(()),
        }
    }

    /// The current entry of a view, with its key as it is shown.
    pub fn current(&self) -> Entry {
        self.current
    }

    /// Whether the current key is a marker.
    pub fn marker(&self) -> Option<Marker> {
        self.current.reserved.map(|reserved| reserved.marker)
    }

    /// Makes the reader stand at the current key.
    pub(crate) fn stand_at_key(&mut self) {
        if let (Some(sealed @ Sealed::Key(_)), Some(_)) = (self.sealed, self.marker()) {
            return self.stand_elsewhere(sealed.place());
        }
        match self.current.key {
            EntryKey::Other(offset) => self.reader.go_to(offset),
            EntryKey::Text(span) => self.stand_elsewhere(Place::Text(span)),
            EntryKey::Static(text) => self.stand_elsewhere(Place::Static(text)),
        }
    }

    fn stand_elsewhere(&mut self, place: Place) {
        if self.resume_at == NOWHERE && matches!(self.rest, Rest::Walk(_)) {
            self.resume_at = self.reader.offset();
        }
        self.reader.divert(place);
    }

    /// Makes the reader stand at the current value. A key that is not a string must have been read.
    #[inline]
    pub fn stand_at_value(&mut self) {
        self.reader.key_at = NOWHERE;
        let is_in_place = matches!(self.current.key, EntryKey::Other(_)) || self.current.reserved.is_none();
        if !(is_in_place && self.resume_at == NOWHERE && matches!(self.rest, Rest::Walk(_))) {
            self.move_to_value();
        }
    }

    fn move_to_value(&mut self) {
        if let (Some(sealed @ (Sealed::Id(_) | Sealed::TextId(_))), Some(_)) = (self.sealed, self.marker()) {
            if let (Held::At(offset), Rest::Walk(_)) = (self.current.value, &self.rest) {
                // The id is one token, and has been read once already.
                let mut behind = self.reader.input.at(offset);
                _ = behind.token();
                self.resume_at = behind.offset();
            }
            return self.stand_elsewhere(sealed.place());
        }
        match self.current.value {
            Held::At(offset) => {
                self.resume_at = NOWHERE;
                self.reader.go_to(offset);
            }
            Held::Number(number) => self.stand_elsewhere(Place::Number(number.into())),
            Held::Text(span) => self.stand_elsewhere(Place::Text(span)),
        }
    }

    /// Skipped markers would make the count too high, and transcoders pass it on as exact.
    #[inline]
    pub(super) fn exact_len(&self) -> Option<usize> {
        match (&self.rest, self.shows) {
            (Rest::Walk(walk), Shows::All) => walk.len(),
            (Rest::Walk(walk), Shows::Entries { flattens: false }) if !self.reader.reads_dotnet() => {
                walk.len()
            }
            _ => None,
        }
    }

    /// Fails unless the visitor has been shown every entry.
    #[inline]
    pub fn end(&mut self) -> Result<()> {
        let is_shared = matches!(&self.rest, Rest::View(view, _) if view.sharing == Sharing::Flatten);
        if !self.try_end() && !is_shared && self.next()?.is_some() {
            return Err(Error::too_many_entries());
        }
        self.reader.depth.check()
    }

    /// Says that an error lies in the current key.
    #[cold]
    pub fn at_key(&self, error: Error) -> Error {
        let start = match self.current.key {
            EntryKey::Text(span) if self.reader.document.origin != super::Origin::Stored => span.start,
            EntryKey::Other(offset) => offset,
            _ => self.reader.offset(),
        };
        let is_dotnet_bool = matches!(self.reader.key_text(self.current.key), Some("True" | "False"))
            && error.message().ends_with("a boolean");
        let error = if is_dotnet_bool { error.with_hint(dotnet::HINT) } else { self.with_hint(error) };
        self.reader.locate(error, start)
    }

    fn with_hint(&self, error: Error) -> Error {
        let is_dotnet = match (self.marker(), self.reader.first_token(self.current.value)) {
            (Some(marker), Ok(value)) => is_dotnet_marker(marker, &value),
            _ => false,
        };
        let is_map = matches!(self.shows, Shows::Entries { .. });
        if is_map && is_dotnet && !self.reader.reads_dotnet() { error.with_hint(dotnet::HINT) } else { error }
    }

    /// Adds the current entry, whose value begins at `start`, to an error.
    #[cold]
    pub fn locate(&self, error: Error, start: usize) -> Error {
        let error = self.reader.locate(self.with_hint(error), start);
        if self.marker().is_some() && !matches!(self.shows, Shows::Entries { .. }) {
            return error;
        }
        session::under_key(error, &self.reader.key_in_path(self.current.key))
    }
}

impl Drop for Entries<'_, '_, '_> {
    #[inline]
    fn drop(&mut self) {
        self.reader.depth = self.outer;
        if let Some((place, offset)) = self.outer_place.take() {
            self.reader.go_to(offset);
            self.reader.divert(place);
        }
    }
}
