//! Finding the variant of an externally tagged enum.

use std::any::type_name;
use std::cell::OnceCell;
use std::rc::Rc;

use serde::de::{
    self, DeserializeSeed, Deserializer, EnumAccess, Expected, Unexpected, VariantAccess, Visitor,
};

use super::name::{Name, NameSource};
use super::view::{Held, Walk};
use super::{Branch, Document, Reader, Sharing, Shows, View, Wants};
use crate::binary::{Token, tag};
use crate::error::{Error, Result};
use crate::limits::Depth;
use crate::report::Happening;
use crate::session;

type Names = &'static [&'static str];

/// The variant that was stored. If it has a payload, the reader stands at that.
#[derive(Clone, Copy)]
pub(crate) struct Chosen<'a> {
    pub name: &'a str,
    pub has_payload: bool,
}

impl<'a, 'de> Reader<'a, 'de> {
    /// Takes the name of the next variant, if that is known to be among `names`. Gives its place there,
    /// and whether a payload follows.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn try_variant(&mut self, names: Names) -> Option<(usize, bool)> {
        let mut input = self.input;
        let has_payload = input.eat(tag::VARIANT);
        let number = input.short(tag::NAMES)?;
        let (list, index) = input.tables.borrow().names.get(number.wrapping_sub(1))?.variant;
        if list != names.as_ptr().addr() || index >= names.len() || self.load.is_cutting() {
            return None;
        }
        self.input.rest = input.rest;
        Some((index, has_payload))
    }

    /// Finds the variant, however it is stored. The branch stands at its payload, one level down.
    pub(crate) fn variant<'h>(
        &mut self,
        names: Names,
        key: &'h OnceCell<Rc<Document>>,
        expected: &dyn Expected,
    ) -> Result<(Branch<'_, 'a, 'h, 'de>, Chosen<'h>)>
    where
        'a: 'h,
    {
        let mut branch = self.branch();
        branch.unquote(key, |text| text.starts_with('{') && !names.contains(&text))?;
        branch.unwrap(Wants::Names(names))?;
        let (name, has_payload) = match branch.made_up_variant(names.len())? {
            Some(index) => (names[index], true),
            None => branch.variant_name(names, expected)?,
        };
        if has_payload {
            branch.depth.enter()?;
        }
        Ok((branch, Chosen { name, has_payload }))
    }
}

impl<'h> Branch<'_, '_, 'h, '_> {
    /// The variant to read in place of the stored one, if any. The branch then makes up its payload.
    pub fn made_up_variant(&mut self, count: usize) -> Result<Option<usize>> {
        let attempt = self.load.cut.get().map_or(0, |cut| usize::from(cut.attempt));
        let index = match self.is_blank() {
            true => 0,
            false if (1..=count).contains(&attempt) && self.holds_unfinished()? => attempt - 1,
            false => return Ok(None),
        };
        self.switch_to(self.blank()).map(|()| Some(index).filter(|&index| index < count))
    }

    fn variant_name(&mut self, names: Names, expected: &dyn Expected) -> Result<(&'h str, bool)> {
        if let Some(view) = self.view().cloned() {
            return self.variant_in(&view, names, expected).map(|name| (name, true));
        }
        let has_payload = self.input.eat(tag::VARIANT);
        let number = self.input.peek_short(tag::NAMES);
        if let Some(name) = self.peek_text() {
            self.skip()?;
            if let Some(((number, _), index)) = number.zip(names.iter().position(|known| *known == name)) {
                self.input.tables.borrow_mut().names[number - 1].variant = (names.as_ptr().addr(), index);
            }
            return Ok((name, has_payload));
        } else if has_payload {
            return Err(Error::syntax("a variant's name is not a string"));
        }

        // JSON and the token writer store it as an object with one entry.
        let mut end = (**self).clone();
        let token = end.token()?;
        let mut walk = Walk::of(token.clone(), &mut end.input)?.ok_or_else(|| token.mismatch(expected))?;
        let entry = walk.next(&mut end.input)?.ok_or_else(no_entry)?;
        let name = self.name_of(&entry).ok_or_else(|| Error::data("a variant's name is not a string"))?;
        if let Held::At(_) = entry.value {
            end.look_past()?;
        }
        if walk.next(&mut end.input)?.is_some() {
            return Err(Error::too_many_entries());
        }
        self.switch_to(self.value_of(&entry)).map(|()| (name, true))
    }

    fn variant_in(&mut self, view: &View, names: Names, expected: &dyn Expected) -> Result<&'h str> {
        let name_of = |entry: &&std::cell::Cell<super::Entry>| self.name_of(&entry.get());
        let is_known = |entry: &_| name_of(entry).is_some_and(|name| names.contains(&name));
        let is_data = |entry: &_| {
            is_known(entry) || (name_of(entry).is_some() && entry.get().as_marker(view.types).is_none())
        };
        let found = match view.sharing {
            Sharing::Flatten => view.left().find(is_known),
            _ if view.left().filter(is_data).count() > 1 => return Err(Error::too_many_entries()),
            _ => view.left().find(is_data),
        };
        let Some((entry, name)) = found.and_then(|entry| Some((entry, name_of(&entry)?))) else {
            return Err(match view.sharing {
                Sharing::Flatten => {
                    Error::data(format_args!("no variant of {expected} found in flattened data"))
                }
                _ => no_entry(),
            });
        };
        View::take(entry);
        self.switch_to(self.value_of(&entry.get())).map(|()| name)
    }
}

#[cold]
fn no_entry() -> Error {
    Error::data("an object that holds a variant needs one entry, and this has none")
}

/// The place of a variant's payload. When dropped, it passes one that the visitor has not read, which would otherwise be
/// taken for the value behind it.
struct Payload<'r, 'a, 'de> {
    reader: &'r mut Reader<'a, 'de>,
    /// Empty if the variant has none.
    start: &'a [u8],
}

impl<'r, 'a, 'de> Payload<'r, 'a, 'de> {
    #[inline]
    fn at(reader: &'r mut Reader<'a, 'de>, has_payload: bool) -> Self {
        let start = if has_payload { reader.input.rest } else { &[] };
        Self { reader, start }
    }
}

impl Drop for Payload<'_, '_, '_> {
    #[inline]
    fn drop(&mut self) {
        self.reader.pass_if_unread(self.start);
    }
}

/// A variant, as serde's visitors take it.
pub(super) struct Variant<'r, 'a, 'de> {
    pub reader: &'r mut Reader<'a, 'de>,
    pub name: &'r str,
    pub has_payload: bool,
    /// The enum's Rust name, if it has no such variant.
    unknown_to: Option<&'static str>,
}

impl<'r, 'a, 'de> Variant<'r, 'a, 'de> {
    #[inline]
    pub fn visit<V: Visitor<'de>>(
        reader: &'r mut Reader<'a, 'de>,
        names: Names,
        visitor: V,
    ) -> Result<V::Value> {
        let Some((index, has_payload)) = reader.try_variant(names) else {
            return Self::visit_otherwise(reader, names, visitor);
        };
        let inside = reader.inside(|depth: &mut Depth| if has_payload { depth.enter() } else { Ok(()) })?;
        let payload = Payload::at(inside.reader, has_payload);
        visitor.visit_enum(Variant {
            reader: payload.reader,
            name: names[index],
            has_payload,
            unknown_to: None,
        })
    }

    #[inline(never)]
    fn visit_otherwise<V: Visitor<'de>>(
        reader: &mut Reader<'a, 'de>,
        names: Names,
        visitor: V,
    ) -> Result<V::Value> {
        reader.whole(|reader| {
            let key = OnceCell::new();
            let (mut branch, Chosen { name, has_payload }) = reader.variant(names, &key, &visitor)?;
            let unknown_to = (!names.contains(&name)).then(type_name::<V::Value>);
            let payload = Payload::at(&mut branch, has_payload);
            visitor.visit_enum(Variant { reader: payload.reader, name, has_payload, unknown_to })
        })
    }

    #[inline]
    fn payload<T>(self, read: impl FnOnce(&mut Reader<'a, 'de>) -> Result<T>) -> Result<T> {
        let start = self.reader.offset();
        read(self.reader).map_err(|error| session::under_key(self.reader.locate(error, start), self.name))
    }

    /// Reads the payload of a variant of this `kind`. If it was stored as its name alone, the document `empty`
    /// stands in, or with none a missing field.
    #[inline]
    fn contents<T>(
        self,
        kind: &str,
        empty: &[u8],
        read: impl FnOnce(&mut Reader<'_, 'de>) -> Result<T>,
    ) -> Result<T> {
        if self.has_payload {
            return self.payload(read);
        }
        let (mut read, mut value) = (Some(read), None);
        self.reader.read_absent(empty, &mut |reader| value = read.take().and_then(|read| read(reader).ok()));
        value.ok_or_else(|| de::Error::invalid_type(Unexpected::UnitVariant, &kind))
    }

    /// Reads a unit variant that was not stored as one, or not under its own name. Taking `self` would have each
    /// arm of a derived visitor copy that.
    #[cold]
    fn other_unit(
        reader: &'r mut Reader<'a, 'de>,
        name: &'r str,
        has_payload: bool,
        unknown_to: Option<&'static str>,
    ) -> Result<()> {
        let variant = Self { reader, name, has_payload, unknown_to };
        let Some(owner) = unknown_to else { return variant.payload(Reader::drop_fields) };
        let path = owner.split('<').next().unwrap_or(owner);
        variant.reader.report_unknown_variant(path.rsplit("::").next().unwrap_or(path), name);
        if has_payload { variant.payload(Reader::drop_payload) } else { Ok(()) }
    }
}

impl<'de> EnumAccess<'de> for Variant<'_, '_, 'de> {
    type Error = Error;
    type Variant = Self;

    #[inline]
    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Self)> {
        Ok((seed.deserialize(NameSource::new(&Name::Transient(self.name)))?, self))
    }
}

impl<'de> VariantAccess<'de> for Variant<'_, '_, 'de> {
    type Error = Error;

    #[inline]
    fn unit_variant(self) -> Result<()> {
        let Self { reader, name, has_payload, unknown_to } = self;
        if has_payload || unknown_to.is_some() {
            Self::other_unit(reader, name, has_payload, unknown_to)
        } else {
            Ok(())
        }
    }

    #[inline]
    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value> {
        self.contents("newtype variant", &[], |reader| seed.deserialize(reader.source()))
    }

    #[inline]
    fn tuple_variant<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value> {
        self.contents("tuple variant", &[tag::ARRAY, 0], |reader| {
            reader.source().deserialize_tuple(len, visitor)
        })
    }

    #[inline]
    fn struct_variant<V: Visitor<'de>>(self, fields: Names, visitor: V) -> Result<V::Value> {
        self.contents("struct variant", &[tag::MAP, 0], |reader| {
            reader.source().deserialize_struct("", fields, visitor)
        })
    }
}

impl<'de> Reader<'_, 'de> {
    #[cold]
    fn read_absent(&self, empty: &[u8], read: &mut dyn FnMut(&mut Reader<'_, 'de>)) {
        match empty {
            _ if !self.may_change_variant_kind() => {}
            [] => read(&mut self.missing("")),
            _ => read(&mut self.within(&self.document.derive(empty.to_vec()))),
        }
    }

    /// Whether a variant may load although it has gained or lost its payload. While an untagged enum tries
    /// its variants, that would let one take data that is another's.
    pub(crate) fn may_change_variant_kind(&self) -> bool {
        !self.load.is_trying()
    }

    pub(crate) fn report_unknown_variant(&self, type_name: &'static str, variant: &str) {
        self.load.note_unknown_variant();
        self.load.report(|| Happening::UnknownVariant { type_name, variant: variant.into() });
    }

    /// Passes the payload of a variant that `#[serde(other)]` stands in for.
    pub(crate) fn drop_payload(&mut self) -> Result<()> {
        if self.may_change_variant_kind() { self.skip() } else { self.unit() }
    }

    /// Reads the payload of a unit variant, which may have had fields when it was stored.
    pub(crate) fn drop_fields(&mut self) -> Result<()> {
        let is_object = match self.view() {
            Some(view) => view.sharing == Sharing::Tag,
            None => {
                (self.input.at_fields() || self.input.peek() == Some(tag::MAP))
                    && !self.may_have_markers(false)
            }
        };
        if !is_object || !self.may_change_variant_kind() {
            return self.unit();
        }
        let mut entries = self.entries(Shows::Fields(&[]), &"a unit variant")?;
        while let Some(key) = entries.next()? {
            let name =
                entries.reader.key_text(key).ok_or_else(|| Error::data("a field's name is not a string"))?;
            entries.reader.report_ignored("", name, &[]);
            entries.stand_at_value();
            entries.reader.skip()?;
        }
        Ok(())
    }

    /// Reads a unit. An object that others have taken their part of will do for one.
    pub(crate) fn unit(&mut self) -> Result<()> {
        if self.is_at_unit() { Ok(()) } else { de::Deserialize::deserialize(self.source()) }
    }

    /// The same for a unit struct, which MessagePack stores as an empty array.
    pub(crate) fn unit_struct(&mut self) -> Result<()> {
        let mut input = self.input;
        let is_foreign = self.document.has_bare_keys && !self.document.is_human_readable;
        if is_foreign && matches!(input.token(), Ok(Token::Array(None))) && input.eat(tag::END_ARRAY) {
            self.input = input;
            return Ok(());
        }
        self.unit()
    }

    #[inline]
    pub(super) fn is_at_unit(&mut self) -> bool {
        self.input.eat(tag::NULL)
            || self.view().is_some_and(|view| view.types > 0 || view.sharing != Sharing::Own)
    }

    /// Fails with a message that names the kind of the next value.
    #[cold]
    pub(crate) fn mismatch(&self, expected: &dyn Expected) -> Error {
        self.clone().token().map_or_else(|error| error, |token: Token<'_>| token.mismatch(expected))
    }
}
