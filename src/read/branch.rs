//! Finding a value's markers, and going past them: under `$value`, or to the definition of a `$ref`.

use std::cell::{Cell, OnceCell};
use std::ops::{Deref, DerefMut};
use std::rc::Rc;

use super::view::Held;
use super::{Document, Entry, Markers, NOWHERE, Place, Reader, Sharing, View};
use crate::binary::{Input, Keys, StoredStamp, Token, tag};
use crate::error::Result;
use crate::markers::{Id, Marker};

/// A reader that may wander off. When it is dropped, the one that it came from stands behind the value.
pub(crate) struct Branch<'r, 'a, 'h, 'de> {
    reader: Reader<'h, 'de>,
    /// Until the branch leaves its place.
    trunk: Option<&'r mut Input<'a>>,
}

/// The outermost markers of a value.
pub(crate) enum Envelope {
    None,
    Id(u64),
    Ref(u64),
    /// With whether the value lies under `$value`.
    Stamp(StoredStamp, bool),
    /// They are keys. The branch now stands at a view of the object, and there may be none after all.
    Named(Markers),
}

/// What a type with no envelope is asking for.
#[derive(Clone, Copy)]
pub(crate) enum Wants {
    /// A struct or an enum, with its own names, which may look like markers.
    Names(&'static [&'static str]),
    Map,
    /// A struct with flattened fields, one of which may be a marked type.
    Flattened,
    Other,
}

impl<'a, 'de> Reader<'a, 'de> {
    #[inline]
    pub(crate) fn branch<'h>(&mut self) -> Branch<'_, 'a, 'h, 'de>
    where
        'a: 'h,
    {
        let reader = self.clone();
        Branch { reader, trunk: matches!(self.place, Place::Next).then_some(&mut self.input) }
    }

    /// A branch that stands at the data that a type with no envelope should see. `key` keeps the
    /// document that is made if the value is a key's text.
    pub(crate) fn plain<'h>(
        &mut self,
        wants: Wants,
        key: &'h OnceCell<Rc<Document>>,
    ) -> Result<Branch<'_, 'a, 'h, 'de>>
    where
        'a: 'h,
    {
        let mut branch = self.branch();
        branch.unquote(key, |text| !matches!(wants, Wants::Names(names) if names.contains(&text)))?;
        branch.unwrap(wants)?;
        Ok(branch)
    }

    /// Whether the next value is an object that may have a reserved key. Where finding out would take a
    /// search, it looks only at the first key unless it is `thorough`.
    #[inline]
    pub(super) fn may_have_markers(&self, thorough: bool) -> bool {
        may_have_markers(self.input, thorough)
    }

    /// Whether the next value is an object that is known to have none.
    pub(crate) fn is_at_unmarked_object(&self) -> bool {
        let is_record = self.input.peek_short(tag::RECORDS).is_some_and(|(number, _)| {
            self.input
                .tables
                .borrow()
                .layouts
                .get(number)
                .is_some_and(|layout| layout.defined && !layout.has_dollars)
        });
        is_record || self.input.peek() == Some(tag::SIZED_OBJECT)
    }
}

#[inline]
fn may_have_markers(mut input: Input<'_>, thorough: bool) -> bool {
    match input.peek() {
        Some(tag::SIZED_ENVELOPE) => true,
        Some(tag::START_OBJECT) if thorough => true,
        Some(tag::START_OBJECT | tag::MAP | tag::DEFINE_RECORD | tag::RECORD) => {
            has_dollar(&mut input, thorough)
        }
        Some(tag) => tag::RECORDS.number(tag).is_some() && has_dollar(&mut input, thorough),
        None => false,
    }
}

fn has_dollar(input: &mut Input<'_>, thorough: bool) -> bool {
    match input.token() {
        Ok(Token::Record { layout: layout @ 1.., .. }) => input.tables.borrow().layouts[layout].has_dollars,
        Ok(Token::Record { fields, .. }) => {
            input.tables.borrow().fields[fields].iter().any(|name| name.bytes(input.whole).starts_with(b"$"))
        }
        Ok(_) if thorough => true,
        Ok(token) => {
            let first = Keys::of(&token).and_then(|mut keys| keys.next(input).ok().flatten().flatten());
            first.is_some_and(|key| key.starts_with('$'))
        }
        Err(_) => false,
    }
}

impl<'h, 'de> Branch<'_, '_, 'h, 'de> {
    /// Leaves the trunk behind the value that the branch stands at.
    fn leave(&mut self) -> Result<()> {
        if let Some(trunk) = self.trunk.take() {
            let mut end = self.reader.clone();
            end.look_past()?;
            trunk.seek(end.offset());
        }
        Ok(())
    }

    /// Reads what `reader` stands at in place of the value.
    pub fn switch_to(&mut self, reader: Reader<'h, 'de>) -> Result<()> {
        self.leave()?;
        self.carry_trial(|this| *this = Reader { depth: this.depth, ..reader });
        Ok(())
    }

    /// Makes a move within one value, which stays on trial if it was.
    fn carry_trial(&mut self, step: impl FnOnce(&mut Reader<'h, 'de>)) {
        let is_on_trial = self.reader.is_on_trial();
        step(&mut self.reader);
        self.reader.trial_at = if is_on_trial { self.reader.offset() } else { NOWHERE };
    }

    /// Goes to the value under a marker.
    pub fn go_under(&mut self, offset: usize) -> Result<()> {
        self.switch_to(self.reader.at(offset))?;
        self.reader.depth.wrap()
    }

    /// Goes to the definition of `id`, to read a copy.
    pub fn follow(&mut self, id: &Id) -> Result<()> {
        self.switch_to(self.reader.copy_of(id)?)?;
        self.reader.depth.wrap().map_err(|error| {
            error.with_hint("no limit will do if a `$ref` leads back to itself where no pointer is expected")
        })
    }

    /// If the value is a string key that passes `test` and holds JSON, goes to that.
    pub fn unquote(&mut self, key: &'h OnceCell<Rc<Document>>, test: impl Fn(&str) -> bool) -> Result<()> {
        let text =
            self.reader.is_at_key().then(|| self.reader.peek_text()).flatten().filter(|text| test(text));
        match text.and_then(|text| Document::of_key(text, self.reader.session().options.max_depth)) {
            Some(document) => self.switch_to(self.reader.within(key.get_or_init(|| document))),
            None => Ok(()),
        }
    }

    /// Lists the next value, if it is an object, and stands at that view. Returns whether it is one.
    pub fn list(&mut self) -> Result<bool> {
        if !matches!(self.reader.place, Place::Next) {
            return Ok(self.reader.view().is_some());
        }
        let start = self.reader.input;
        let listed = self.reader.list();
        let end = std::mem::replace(&mut self.reader.input, start).offset();
        let Some(view) = listed? else { return Ok(false) };
        if let Some(trunk) = self.trunk.take() {
            trunk.seek(end);
        }
        self.reader.divert(Place::View(view));
        Ok(true)
    }

    /// Looks at the value's outermost markers. See [`Reader::may_have_markers`] for `thorough`.
    pub fn envelope(&mut self, thorough: bool) -> Result<Envelope> {
        if self.reader.may_have_markers(thorough) {
            self.list()?;
        }
        if let Some(view) = self.reader.view() {
            return self.reader.markers_in(view).map(Envelope::Named);
        }
        let mut input = self.reader.input;
        let is_prefix = input.peek().is_some_and(|tag| {
            matches!(tag, tag::ID | tag::REF | tag::STAMP | tag::DEFINE_STAMP)
                || tag::STAMPS.number(tag).is_some()
        });
        Ok(match is_prefix.then(|| input.token()).transpose()? {
            Some(Token::Id(id)) => Envelope::Id(id),
            Some(Token::Ref(id)) => Envelope::Ref(id),
            Some(Token::Stamp(stamp)) => Envelope::Stamp(stamp, stamp.wraps || !input.at_fields()),
            _ => Envelope::None,
        })
    }

    /// Passes the `Some`s that the value begins with if they hide markers, as they may in a map's key, and returns
    /// whether it did. A `Value` has no such `Some`, so an `edit` step would lay those markers bare too late.
    pub fn pass_somes(&mut self, envelope: &Envelope) -> Result<bool> {
        let Some(mut offset) = self.under_some(envelope) else { return Ok(false) };
        let mut depth = self.reader.depth;
        loop {
            depth.wrap()?;
            let mut reader = self.reader.at(offset);
            let mut inner = reader.branch();
            let envelope = inner.envelope(true)?;
            match (inner.under_some(&envelope), envelope) {
                (Some(deeper), _) => offset = deeper,
                (None, Envelope::None) => return Ok(false),
                (None, _) => return self.go_under(offset).map(|()| true),
            }
        }
    }

    /// The offset of what the value holds, if it is stored as a `Some`.
    fn under_some(&self, envelope: &Envelope) -> Option<usize> {
        match envelope {
            Envelope::None if self.reader.input.peek() == Some(tag::SOME) => Some(self.reader.offset() + 1),
            Envelope::Named(markers) if !markers.is_typed() && !self.reader.document.has_bare_keys => {
                markers.some
            }
            _ => None,
        }
    }

    fn take_prefix(&mut self) -> Result<()> {
        let mut input = self.reader.input;
        input.token()?;
        self.carry_trial(|reader| reader.input = input);
        Ok(())
    }

    /// Goes past a pointer's markers, to its pointee.
    pub fn enter_pointee(&mut self, envelope: &Envelope) -> Result<()> {
        let Envelope::Named(markers) = envelope else {
            return self.take_prefix().and_then(|()| self.reader.depth.enter_pointee());
        };
        if let Some(view) = self.reader.view_mut() {
            view.take_markers(|marker| marker == Marker::Id);
            view.is_entered = false;
        }
        self.reader.depth.enter_pointee()?;
        // Beside a type's markers, the payload is that type's.
        let values = markers.values.filter(|_| !(markers.is_typed() && self.reader.reads_dotnet()));
        match values.or(markers.value.filter(|_| !markers.is_typed())) {
            Some(payload) => self.switch_to(self.reader.at(payload)),
            None => Ok(()),
        }
    }

    /// Goes past a type's markers, to its fields or its payload.
    pub fn enter_type(&mut self, envelope: &Envelope) -> Result<()> {
        match envelope {
            Envelope::Stamp(_, wraps) => {
                self.take_prefix()?;
                if *wraps { self.reader.depth.wrap() } else { Ok(()) }
            }
            Envelope::Named(markers) => {
                if let Some(view) = self.reader.view_mut() {
                    // In an object that is shared, other keys of that shape may be the user's.
                    let has_of = markers.flattened.is_some() && view.sharing != Sharing::Own;
                    view.take_markers(|marker| match marker {
                        Marker::Of | Marker::Version | Marker::Value => true,
                        _ => !has_of,
                    });
                    view.types += 1;
                }
                markers.values.or(markers.value).map_or(Ok(()), |payload| self.go_under(payload))
            }
            Envelope::None | Envelope::Id(_) | Envelope::Ref(_) => Ok(()),
        }
    }

    /// Goes past a stamp that an object follows. What a key that looks like a marker means depends on the stamp, so an
    /// object that may have one is listed together with it.
    pub fn enter_stamped_object(&mut self) -> Result<()> {
        let mut behind = self.reader.input;
        behind.token()?;
        if !may_have_markers(behind, true) {
            self.carry_trial(|reader| reader.input = behind);
            return Ok(());
        }
        self.list()?;
        if let Some(view) = self.reader.view_mut() {
            view.take_markers(|_| true);
            view.types += 1;
        }
        Ok(())
    }

    /// Goes past the markers of a type that shares its object, if they are just this `name` and `version`.
    pub fn try_shared_markers(&mut self, name: &str, version: u32) -> bool {
        let Some(view) = self.reader.view().filter(|view| view.sharing != Sharing::Own) else { return false };
        let mut markers = view.left().filter_map(|entry| Some((entry.get().as_marker(view.types)?, entry)));
        let (Some((Marker::Of, of)), Some((Marker::Version, stored_version)), None) =
            (markers.next(), markers.next(), markers.next())
        else {
            return false;
        };
        let value = |entry: &Cell<Entry>| match entry.get().value {
            Held::At(offset) => Some(self.reader.input.at(offset)),
            Held::Number(_) | Held::Text(_) => None,
        };
        let is_current = value(of).and_then(|mut of| of.short_string()) == Some(name.as_bytes())
            && value(stored_version).and_then(|mut stored| stored.narrowed()) == Some(version.into());
        if !is_current {
            return false;
        }
        View::take(of);
        View::take(stored_version);
        drop(markers);
        if let Some(view) = self.reader.view_mut() {
            view.types += 1;
        }
        true
    }

    /// Goes past whatever markers a type with no envelope should not see.
    pub fn unwrap(&mut self, wants: Wants) -> Result<()> {
        if self.reader.view().is_some_and(|view| view.types > 0 || view.sharing == Sharing::Flatten) {
            return Ok(());
        }
        loop {
            let envelope = self.envelope(false)?;
            match &envelope {
                Envelope::None => return Ok(()),
                Envelope::Id(_) => self.enter_pointee(&envelope)?,
                Envelope::Ref(id) => self.follow(&Id::Number(*id))?,
                // It says something that data with no stamp would not, which a flattened field must see.
                Envelope::Stamp(stamp, wraps)
                    if matches!(wants, Wants::Flattened) && (*wraps || stamp.version > Some(1)) =>
                {
                    return Ok(());
                }
                Envelope::Stamp(_, wraps) => {
                    self.enter_type(&envelope)?;
                    if !wraps {
                        return Ok(());
                    }
                }
                Envelope::Named(markers) => {
                    if !self.unwrap_named(markers, wants)? {
                        return Ok(());
                    }
                }
            }
        }
    }

    /// Goes past the markers of a pointer, and of no type, to the pointee or a copy of it. In JSON that others wrote,
    /// keys that only look like those are kept.
    pub fn pass_pointer(&mut self) -> Result<()> {
        while !self.reader.document.has_bare_keys {
            let envelope = self.envelope(false)?;
            match &envelope {
                Envelope::Ref(id) => self.follow(&Id::Number(*id))?,
                Envelope::Id(_) => self.enter_pointee(&envelope)?,
                Envelope::Named(Markers { reference: Some(id @ Id::Number(_)), .. })
                    if self.reader.find_definition(id)?.is_some() =>
                {
                    self.follow(id)?;
                }
                Envelope::Named(Markers { id: Some(id @ Id::Number(_)), value, .. })
                    if value.is_some() || self.reader.is_referred_to(id)? =>
                {
                    self.enter_pointee(&envelope)?;
                }
                _ => break,
            }
        }
        Ok(())
    }

    /// Returns whether the branch has moved.
    fn unwrap_named(&mut self, markers: &Markers, wants: Wants) -> Result<bool> {
        let is_own = |marker: Marker| matches!(wants, Wants::Names(names) if names.contains(&marker.name()));
        let has_bare_keys = self.reader.document.has_bare_keys && !matches!(wants, Wants::Names(_));
        if let Some(id) = markers.reference.as_ref().filter(|_| !is_own(Marker::Ref) && !has_bare_keys) {
            // Any other id may be a user's URL, so it counts only if it stands alone and is defined. In a map, we
            // write just that for the user's own entry.
            let may_be_entry = matches!(wants, Wants::Map | Wants::Flattened) && !self.reader.reads_dotnet();
            let stands_alone = || self.reader.view().is_some_and(|view| view.left().count() == 1);
            if id.is_numeric()
                || (!may_be_entry && stands_alone() && self.reader.find_definition(id)?.is_some())
            {
                return self.follow(id).map(|()| true);
            }
        }
        let is_pointee = markers.id.as_ref().is_some_and(Id::is_numeric) && !has_bare_keys;
        let value_is_ours = match wants {
            Wants::Map => is_pointee,
            Wants::Flattened => is_pointee && !markers.is_typed(),
            // Beside `$of` it is that of a type which shares the object, such as the payload of a tagged variant.
            _ if markers.flattened.is_some() && markers.type_name.is_none() => false,
            _ => (markers.id.is_some() || markers.version.is_some()) && !is_own(Marker::Value),
        };
        let values_are_ours = match wants {
            Wants::Map | Wants::Flattened => markers.is_dotnet || is_pointee,
            _ => !is_own(Marker::Values) && !is_own(Marker::Type),
        };
        let values = markers.values.filter(|_| values_are_ours && self.reader.reads_dotnet());
        match values.or(markers.value.filter(|_| value_is_ours)) {
            Some(payload) => self.go_under(payload).map(|()| true),
            None => Ok(false),
        }
    }
}

impl Drop for Branch<'_, '_, '_, '_> {
    #[inline]
    fn drop(&mut self) {
        if let Some(trunk) = &mut self.trunk {
            trunk.seek(self.reader.offset());
        }
    }
}

impl<'h, 'de> Deref for Branch<'_, '_, 'h, 'de> {
    type Target = Reader<'h, 'de>;

    fn deref(&self) -> &Self::Target {
        &self.reader
    }
}

impl DerefMut for Branch<'_, '_, '_, '_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.reader
    }
}
