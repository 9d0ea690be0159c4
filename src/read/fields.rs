//! A plain struct's fields, as serde's visitors take them.

use std::any::{TypeId, type_name};
use std::mem::{ManuallyDrop, discriminant};

use serde::de::value::BytesDeserializer;
use serde::de::{self, DeserializeSeed, IgnoredAny, MapAccess, Visitor};

use super::de::enveloped_struct;
use super::name::{IndexSource, Name, NameSource};
use super::scalar::Scalar;
use super::{Declined, Entries, EntryKey, Reader, Shows};
use crate::binary::{Input, Plan, Reading, Tables, Token, tag, utf8};
use crate::error::{Error, Result};
use crate::identify::{is_derived, is_derived_key, is_type};
use crate::limits::Depth;
use crate::report::Happening;
use crate::session;

impl<'a, 'de> Reader<'a, 'de> {
    /// Takes the next tag if it opens a record that this visitor may read by position.
    #[inline]
    pub(super) fn try_positional(&mut self, visitor: TypeId) -> bool {
        let Some((number, rest)) = self.input.peek_short(tag::RECORDS) else { return false };
        let is_positional = self.input.tables.borrow().layouts.get(number).is_some_and(|layout| {
            // The instances of a generic struct have one layout between them.
            layout.exact_visitor.is_some_and(|first| {
                first == visitor || layout.visitors.contains(&(visitor, Reading::Position))
            })
        });
        if is_positional {
            self.input.rest = rest;
        }
        is_positional
    }

    /// Takes the next tag if it opens a record that this visitor may read by index. Gives its layout, and a bit for the
    /// index of each of its fields.
    #[inline]
    fn try_indexed(&mut self, visitor: TypeId) -> Option<(usize, u64)> {
        let (number, rest) = self.input.peek_short(tag::RECORDS)?;
        let reading = self.input.tables.borrow().layouts.get(number)?.reading_of(visitor)?;
        let Reading::Index(indexes) = reading else { return None };
        self.input.rest = rest;
        Some((number, indexes))
    }

    /// If the next value is a record with no reserved key: its layout, and the plan by which the list
    /// that `key` identifies reads it. `find` gives the places of the stored names in that list.
    pub(crate) fn plan(
        &mut self,
        key: (usize, usize),
        find: &dyn Fn(&[&str]) -> Vec<Option<usize>>,
    ) -> Option<(usize, Plan)> {
        let (number, behind) = self.peek_numbered(tag::RECORDS).or_else(|| self.peek_definition())?;
        let mut tables = self.input.tables.borrow_mut();
        let Tables { layouts, fields, .. } = &mut *tables;
        // Long names are read one by one, and charged for each time.
        let layout = layouts
            .get_mut(number)
            .filter(|layout| layout.defined && !layout.has_dollars && layout.long_names == 0)?;
        self.input = behind;
        if let Some((_, plan)) = layout.plans.iter().find(|(known, _)| *known == key) {
            return Some((number, plan.clone()));
        }
        let names: Vec<&str> =
            fields[layout.fields.clone()].iter().map(|name| behind.text_at(*name)).collect();
        let plan: Plan =
            find(&names).into_iter().map(|place| place.map_or(Tables::UNKNOWN, |at| at as u32)).collect();
        layout.plans.push((key, plan.clone()));
        Some((number, plan))
    }

    /// The number of the layout that the next tag defines, if it does, and the input behind that.
    fn peek_definition(&self) -> Option<(usize, Input<'a>)> {
        let mut input = self.input;
        match (input.peek() == Some(tag::DEFINE_RECORD)).then(|| input.token()) {
            Some(Ok(Token::Record { layout, .. })) => Some((layout, input)),
            _ => None,
        }
    }

    /// The stored name of the field at `position` of a layout.
    pub(crate) fn layout_field(&self, layout: usize, position: usize) -> &'a str {
        let first = self.input.tables.borrow().layouts[layout].fields.start;
        self.input.field(first + position)
    }

    /// Reports a stored field that is not among the `known` ones of its struct.
    pub(crate) fn report_ignored(
        &self,
        type_name: &'static str,
        field: &str,
        known: &'static [&'static str],
    ) {
        self.load.report(|| Happening::Ignored { type_name, field: field.into(), known });
    }
}

/// What is known of the markers around a struct.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Outside {
    Unknown,
    /// The reader has passed any, and stands at an object.
    Passed,
}

/// Shows the next value to the visitor of a plain struct by its names.
#[inline(never)]
pub(super) fn visit_fields<'de, V: Visitor<'de>>(
    reader: &mut Reader<'_, 'de>,
    name: &'static str,
    fields: &'static [&'static str],
    outside: Outside,
    visitor: V,
) -> Result<V::Value> {
    if outside == Outside::Unknown && !reader.is_at_plain_object() {
        return enveloped_struct(reader, name, fields, visitor);
    }
    // `Reader::whole` would cost a copy of the struct.
    let rest = reader.input.rest;
    let mut access = Fields::unopened(name, fields);
    let error = match access.open(reader, typeid::of::<V>(), &visitor) {
        Err(error) => error,
        // A value that would be dropped if `end` panicked could not stay in registers.
        Ok(()) => match visitor.visit_map(&mut access).map(ManuallyDrop::new) {
            Err(error) => access.refused(error),
            Ok(value) => match access.end(typeid::of::<V>(), type_name::<V>()) {
                Err(error) => {
                    drop(ManuallyDrop::into_inner(value));
                    error
                }
                Ok(()) => {
                    // It holds nothing any more, which a drop would have to find out.
                    std::mem::forget(access);
                    return Ok(ManuallyDrop::into_inner(value));
                }
            },
        },
    };
    drop(access);
    Err(reader.recover(rest, error))
}

/// The fields of a plain struct that is read by name.
struct Fields<'r, 'a, 'de> {
    name: &'static str,
    fields: &'static [&'static str],
    stored: Stored<'r, 'a, 'de>,
    /// How many keys have been shown.
    shown: usize,
    shows_all: bool,
    /// A key has been shown, and its value has not been asked for.
    is_at_value: bool,
    /// In an object that is spelled out, the key that was shown last. It has not been checked for UTF-8.
    spelled_key: &'a [u8],
    /// How the visitor may read the record, if that is known.
    reading: Option<Reading>,
    /// If it may read them by index: a bit for the index of each field that is still to be shown.
    indexes: u64,
    /// Until its way is known, how many keys have turned out the same by their index as by their name.
    same_by_index: usize,
    /// In a load that reports: the place among `fields` of the last key that was not where it was expected.
    last_place: usize,
}

enum Stored<'r, 'a, 'de> {
    /// The reader stands inside the struct, and has had the depth `outer` outside it.
    Opened {
        reader: &'r mut Reader<'a, 'de>,
        outer: Depth,
        keys: Keys,
    },
    Object(Box<Entries<'r, 'a, 'de>>),
    /// Between one of these and the other.
    Moving,
}

/// Where the keys of a struct come from.
enum Keys {
    /// An object with an end tag, whose keys so far have been plain names that are spelled out.
    Spelled,
    /// A record whose keys are shown by their indexes.
    Indexed {
        layout: usize,
    },
    Planned {
        layout: usize,
        plan: Plan,
    },
}

impl Drop for Fields<'_, '_, '_> {
    #[inline]
    fn drop(&mut self) {
        if let Stored::Opened { reader, outer, .. } = &mut self.stored {
            reader.depth = *outer;
        }
    }
}

impl<'r, 'a, 'de> Stored<'r, 'a, 'de> {
    /// Enters a record whose tag has been taken.
    #[inline]
    fn record(reader: &'r mut Reader<'a, 'de>, keys: Keys) -> Result<Self> {
        let outer = reader.descend(Depth::enter)?;
        Ok(Self::Opened { reader, outer, keys })
    }

    /// Takes the place of [`Stored::Moving`]. An assignment would first have to find out that nothing is to be dropped.
    #[inline]
    fn begin(&mut self, opened: Self) {
        std::mem::forget(std::mem::replace(self, opened));
    }

    #[inline(never)]
    fn reader_of_entry(&mut self) -> Result<&mut Reader<'a, 'de>> {
        let Self::Object(entries) = self else { return Err(Error::too_many_entries()) };
        entries.stand_at_value();
        Ok(entries.reader)
    }
}

impl<'r, 'a, 'de> Fields<'r, 'a, 'de> {
    /// It is made where it will stay and opened there, since it is too large to move.
    #[inline]
    pub fn unopened(name: &'static str, fields: &'static [&'static str]) -> Self {
        let (stored, reading) = (Stored::Moving, Some(Reading::Name));
        Self {
            name,
            fields,
            stored,
            shown: 0,
            shows_all: false,
            is_at_value: false,
            spelled_key: &[],
            reading,
            indexes: 0,
            same_by_index: 0,
            last_place: 0,
        }
    }

    #[inline(never)]
    pub fn open(
        &mut self,
        reader: &'r mut Reader<'a, 'de>,
        visitor: TypeId,
        expected: &dyn de::Expected,
    ) -> Result<()> {
        // A marked type is asking through an adapter, and does its own matching.
        self.shows_all = std::ptr::eq(self.fields, &super::MARKER_FIELDS);
        if self.shows_all || !reader.input.eat_open_object() {
            return self.open_indexed(reader, visitor, expected);
        }
        let outer = reader.depth;
        reader.depth.enter_object()?;
        self.stored.begin(Stored::Opened { reader, outer, keys: Keys::Spelled });
        Ok(())
    }

    #[inline(never)]
    fn open_indexed(
        &mut self,
        reader: &'r mut Reader<'a, 'de>,
        visitor: TypeId,
        expected: &dyn de::Expected,
    ) -> Result<()> {
        let Some((layout, indexes)) = reader.try_indexed(visitor) else {
            return self.open_other(reader, visitor, expected);
        };
        self.indexes = indexes;
        self.stored.begin(Stored::record(reader, Keys::Indexed { layout })?);
        Ok(())
    }

    #[inline(never)]
    fn open_other(
        &mut self,
        reader: &'r mut Reader<'a, 'de>,
        visitor: TypeId,
        expected: &dyn de::Expected,
    ) -> Result<()> {
        let fields = self.fields;
        let find =
            |names: &[&str]| names.iter().map(|name| fields.iter().position(|field| field == name)).collect();
        self.stored = if self.shows_all {
            self.fields = &[];
            Stored::Object(reader.entries(Shows::All, expected)?.into())
        } else if let Some((layout, plan)) = reader.plan((fields.as_ptr().addr(), fields.len()), &find) {
            self.reading = reader.input.tables.borrow().layouts[layout].reading_of(visitor);
            Stored::record(reader, Keys::Planned { layout, plan })?
        } else {
            Stored::Object(reader.entries(Shows::Fields(fields), expected)?.into())
        };
        Ok(())
    }

    #[inline]
    fn reader(&mut self) -> Result<&mut Reader<'a, 'de>> {
        match &mut self.stored {
            Stored::Opened { reader, .. } => Ok(reader),
            other => other.reader_of_entry(),
        }
    }

    /// Goes on with an object whose next key needs a closer look.
    #[cold]
    fn leave_spelled(&mut self) -> Result<()> {
        if let Stored::Opened { reader, outer, .. } = std::mem::replace(&mut self.stored, Stored::Moving) {
            reader.depth = outer;
            let mut entries = Box::new(Entries::unopened(reader));
            entries.open_after(&Token::Map(None), Shows::Fields(self.fields), &"")?;
            self.stored = Stored::Object(entries);
        }
        Ok(())
    }

    /// Takes the next key if it is a short name that is spelled out, `K` takes its bytes, and no report asks what becomes
    /// of it.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn try_spelled_key<K: de::Deserialize<'de>>(&mut self) -> Option<K> {
        let Stored::Opened { reader, keys: Keys::Spelled, .. } = &mut self.stored else { return None };
        let (name, rest) = reader.input.peek_plain_property().filter(|_| !reader.load.is_reporting())?;
        let key = K::deserialize(BytesDeserializer::<Declined>::new(name)).ok()?;
        (reader.input.rest, self.spelled_key) = (rest, name);
        (self.shown, self.is_at_value) = (self.shown + 1, true);
        Some(key)
    }

    #[inline]
    fn is_at_end(&self) -> bool {
        match &self.stored {
            Stored::Opened { reader, keys: Keys::Spelled, .. } => {
                reader.input.peek() == Some(tag::END_OBJECT)
            }
            Stored::Opened { keys: Keys::Indexed { .. }, .. } => self.indexes == 0,
            _ => false,
        }
    }

    /// Takes the next key. Most likely it is the visitor's next.
    #[inline(never)]
    fn next(&mut self) -> Result<Option<Name<'a, 'de>>> {
        if let Stored::Opened { reader, keys: Keys::Spelled, .. } = &mut self.stored
            && let Some(field) = self.fields.get(self.shown)
            && reader.input.eat_key(field)
        {
            (self.shown, self.spelled_key) = (self.shown + 1, field.as_bytes());
            return Ok(Some(Name::Lent(field)));
        }
        self.other_name()
    }

    #[inline(never)]
    fn other_name(&mut self) -> Result<Option<Name<'a, 'de>>> {
        let position = self.shown;
        let (reader, key) = match &mut self.stored {
            Stored::Opened { reader, keys: Keys::Planned { layout, plan }, .. } => {
                let Some(&place) = plan.get(position) else { return Ok(None) };
                let key = match self.fields.get(place as usize) {
                    Some(field) => EntryKey::Static(field),
                    None => EntryKey::Text(reader.input.span_of(reader.layout_field(*layout, position))),
                };
                (&**reader, key)
            }
            Stored::Opened { keys: Keys::Spelled, .. } => {
                return self.leave_spelled().and_then(|()| self.other_name());
            }
            Stored::Opened { keys: Keys::Indexed { .. }, .. } | Stored::Moving => return Ok(None),
            Stored::Object(entries) => match self.fields.get(position) {
                Some(field) if self.last_place <= position && entries.try_field(field) => {
                    self.shown += 1;
                    return Ok(Some(Name::Lent(field)));
                }
                _ => match entries.next()? {
                    Some(key) => (&*entries.reader, key),
                    None => return Ok(None),
                },
            },
        };
        self.shown += 1;
        // A derived struct would take a number for the index of a field.
        let text = reader.key_text(key).ok_or_else(|| Error::data("a field's name is not a string"))?;
        if reader.load.is_reporting() && !self.shows_all {
            match self.fields.iter().position(|field| *field == text) {
                None => reader.report_ignored(self.name, text, self.fields),
                Some(place) if place < self.last_place => {
                    reader.load.report(|| Happening::Reordered { known: self.fields });
                }
                Some(place) => self.last_place = place,
            }
        }
        Ok(Some(match (key, reader.text(text)) {
            (EntryKey::Static(text), _) | (_, Scalar::LentText(text)) => Name::Lent(text),
            _ => Name::Transient(text),
        }))
    }

    /// The place among the visitor's names of the record's field at `position`.
    #[inline]
    fn place(&self, position: usize) -> Option<u32> {
        let Stored::Opened { keys: Keys::Planned { plan, .. }, .. } = &self.stored else { return None };
        plan.get(position).copied()
    }

    /// Shows the next key by its name.
    #[inline]
    fn key_by_name<K: de::Deserialize<'de>>(&mut self) -> Result<Option<K>> {
        let Some(name) = self.next()? else { return Ok(None) };
        self.is_at_value = true;
        let key = K::deserialize(NameSource::new(&name)).map_err(|error| self.at_key(error))?;
        // A place among the names is a field's index only if no alias comes before it.
        if self.reading.is_none()
            && let Some(index) = self.place(self.shown - 1).filter(|&place| place != Tables::UNKNOWN)
            && let Some(by_index) = key_at::<K>(index)
        {
            self.same_by_index += usize::from(discriminant(&by_index) == discriminant(&key));
        }
        Ok(Some(key))
    }

    /// Fails unless the visitor has been shown every field. If it has, nothing is left to drop.
    #[inline(never)]
    pub fn end(&mut self, visitor: TypeId, visitor_name: &str) -> Result<()> {
        if let Stored::Opened { reader, outer, keys } = &mut self.stored {
            let is_read = match keys {
                Keys::Spelled => reader.input.eat(tag::END_OBJECT),
                Keys::Indexed { .. } => self.indexes == 0,
                Keys::Planned { .. } => false,
            };
            if is_read {
                return std::mem::replace(&mut reader.depth, *outer).check();
            }
        }
        self.end_other(visitor, visitor_name)
    }

    #[inline(never)]
    fn end_other(&mut self, visitor: TypeId, visitor_name: &str) -> Result<()> {
        self.check_rest(visitor, visitor_name)?;
        *self = Self::unopened(self.name, self.fields);
        Ok(())
    }

    /// If the names were just the visitor's own, and so none was an alias of another, it reads later
    /// records by position. Only a derived visitor is sure to take a sequence.
    fn check_rest(&mut self, visitor: TypeId, visitor_name: &str) -> Result<()> {
        let (reader, layout, plan) = match &mut self.stored {
            Stored::Opened { keys: Keys::Spelled, .. } => {
                return self.leave_spelled().and_then(|()| self.check_rest(visitor, visitor_name));
            }
            Stored::Opened { reader, keys: Keys::Planned { layout, plan }, .. }
                if self.shown >= plan.len() =>
            {
                (reader, *layout, plan)
            }
            Stored::Opened { .. } | Stored::Moving => return Err(Error::too_many_entries()),
            Stored::Object(entries) => return entries.end(),
        };
        if self.reading.is_none() {
            let reading = match is_derived(visitor_name) {
                true if plan.iter().copied().eq(0..self.fields.len() as u32) => Reading::Position,
                true if self.same_by_index == plan.len() => {
                    index_bits(plan).map_or(Reading::Name, Reading::Index)
                }
                _ => Reading::Name,
            };
            let layout = &mut reader.input.tables.borrow_mut().layouts[layout];
            if !layout.visitors.contains(&(visitor, reading)) {
                layout.visitors.push((visitor, reading));
            }
            layout.exact_visitor = layout.exact_visitor.or((reading == Reading::Position).then_some(visitor));
        }
        Ok(())
    }

    /// Places an error of the visitor's own. Between a key and its value, it is about that key.
    #[cold]
    pub fn refused(&mut self, error: Error) -> Error {
        if self.is_at_value { self.at_key(error) } else { error }
    }

    #[cold]
    fn at_key(&mut self, error: Error) -> Error {
        match &self.stored {
            Stored::Opened { reader, .. } => reader.locate(error, reader.offset()),
            Stored::Object(entries) => entries.at_key(error),
            Stored::Moving => error,
        }
    }

    #[cold]
    fn locate(&self, error: Error, start: usize) -> Error {
        match &self.stored {
            Stored::Opened { reader, keys, .. } => {
                let field = self.shown.checked_sub(1).map_or("", |at| match keys {
                    Keys::Spelled => str::from_utf8(self.spelled_key).unwrap_or_default(),
                    Keys::Indexed { layout } | Keys::Planned { layout, .. } => {
                        reader.layout_field(*layout, at)
                    }
                });
                session::under_key(reader.locate(error, start), field)
            }
            Stored::Object(entries) => entries.locate(error, start),
            Stored::Moving => error,
        }
    }
}

/// The key of a derived struct's field at `index`. Out of line, its `match` becomes arithmetic and not a jump.
#[inline(never)]
fn key_at<'de, K: de::Deserialize<'de>>(index: u32) -> Option<K> {
    K::deserialize(IndexSource::new(index)).ok()
}

/// A bit for each of the `indexes`, if they rise and are small enough.
fn index_bits(indexes: &[u32]) -> Option<u64> {
    let rises = indexes.is_sorted_by(|earlier, later| earlier < later);
    if rises { indexes.iter().map(|&index| 1u64.checked_shl(index)).sum() } else { None }
}

impl<'de> MapAccess<'de> for &mut Fields<'_, '_, 'de> {
    type Error = Error;

    #[inline]
    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>> {
        if self.is_at_end() {
            return Ok(None);
        }
        let Some(name) = self.next()? else { return Ok(None) };
        self.is_at_value = true;
        seed.deserialize(NameSource::new(&name)).map(Some).map_err(|error| self.at_key(error))
    }

    #[inline]
    fn next_key<K: de::Deserialize<'de>>(&mut self) -> Result<Option<K>> {
        if self.indexes == 0 {
            if is_derived_key::<K>()
                && let Some(key) = self.try_spelled_key()
            {
                return Ok(Some(key));
            }
            return if self.is_at_end() { Ok(None) } else { self.key_by_name() };
        }
        let index = self.indexes.trailing_zeros();
        self.indexes &= self.indexes - 1;
        (self.shown, self.is_at_value) = (self.shown + 1, true);
        Ok(key_at(index))
    }

    // Out of line, all fields of one type share it.
    #[inline(never)]
    fn next_value<V: de::Deserialize<'de>>(&mut self) -> Result<V> {
        // The derive asks for this behind a key that it does not know. One that it knows is valid UTF-8.
        if is_type::<V, IgnoredAny>() {
            utf8(self.spelled_key).map_err(|error| self.at_key(error))?;
        }
        self.next_value_seed(std::marker::PhantomData)
    }

    #[inline]
    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value> {
        self.is_at_value = false;
        let reader = self.reader()?;
        let start = reader.offset();
        seed.deserialize(reader.source()).map_err(|error| self.locate(error, start))
    }
}
