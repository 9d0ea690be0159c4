//! Reading a marked value straight from serde_json, if it is just as today's type would write it.
//!
//! Any error here only makes the [stream](crate::read::try_stream) give up, and the reader then reads the whole text.

use std::fmt;
use std::marker::PhantomData;

use serde::de::{
    self, Deserialize, DeserializeSeed, Deserializer, EnumAccess, MapAccess, SeqAccess, VariantAccess,
    Visitor,
};

use super::TypeInfo;
use super::marked::LoadBody;
use crate::codec::{
    Body, Fallback, FieldSource, Fields, Get, Holes, Positional, Shaped, Style, Tagging, Variants, declined,
};
use crate::custom;
use crate::event::Omit;
use crate::markers::{TYPE, VALUE, VERSION};
use crate::read::account_for_markers;
use crate::short_text::is_name;
use crate::stack::{SMALL_VALUE, with_stack_for};

#[inline]
pub(super) fn load<'de, T: LoadBody<'de>, D: Deserializer<'de>>(stream: D) -> Result<T, D::Error> {
    if custom::is_registered(typeid::of::<T>()) {
        return Err(declined());
    }
    let read = || stream.deserialize_struct("", &[], Envelope(PhantomData));
    if const { size_of::<T>() > SMALL_VALUE } { with_stack_for(size_of::<T>(), read) } else { read() }
}

/// The entries of an object, with the next key read ahead.
struct Keyed<'de, A> {
    entries: A,
    key: Option<&'de str>,
}

impl<'de, A: MapAccess<'de>> Keyed<'de, A> {
    #[inline]
    fn new(mut entries: A) -> Result<Self, A::Error> {
        Ok(Self { key: entries.next_key()?, entries })
    }

    #[inline]
    fn is_at(&self, key: &str) -> bool {
        self.key.is_some_and(|next| is_name(next.as_bytes(), key))
    }

    /// Reads the next entry, which must have this key.
    #[inline]
    fn entry<S: DeserializeSeed<'de>>(&mut self, key: &str, seed: S) -> Result<S::Value, A::Error> {
        if !self.is_at(key) {
            return Err(declined());
        }
        let value = self.entries.next_value_seed(seed)?;
        self.key = self.entries.next_key()?;
        Ok(value)
    }

    /// Requires today's markers of a type.
    fn pass_markers(&mut self, info: &TypeInfo) -> Result<(), A::Error> {
        let name: &str = self.entry(TYPE, PhantomData)?;
        let version: u32 = self.entry(VERSION, PhantomData)?;
        if version != info.version() || !is_name(name.as_bytes(), info.name()) {
            return Err(declined());
        }
        account_for_markers(if info.has_fields() { 2 } else { 3 });
        Ok(())
    }

    /// Gives the `value` that was made of the entries, if none is left.
    #[inline]
    fn end<T>(&self, value: T) -> Result<T, A::Error> {
        if self.key.is_none() { Ok(value) } else { Err(declined()) }
    }

    /// Makes the struct or variant at `place` out of all the entries that are left.
    #[inline]
    fn fields<T: LoadBody<'de>>(mut self, place: usize) -> Result<T, A::Error> {
        let value = T::read_in_order(place, &mut self)?;
        self.end(value)
    }
}

impl<'de, A: MapAccess<'de>> FieldSource<'de> for Keyed<'de, A> {
    type Error = A::Error;

    const VARIANT_STYLE: Option<Style> = Some(Style::Struct);

    #[inline]
    fn take<T, M: Get<'de, T>>(&mut self, _: M, fields: &Fields, index: usize) -> Result<T, A::Error> {
        self.entry(fields.fields[index].name, Shaped::<T, M>::NEW)
    }

    #[inline]
    fn lacks(&self, fields: &Fields, index: usize, _: u32) -> bool {
        !self.is_at(fields.fields[index].name)
    }

    #[inline]
    fn fill_hole<T, M: Get<'de, T>>(
        &self,
        _: M,
        fallback: (Fallback<T>, Omit),
        _: &Fields,
        _: usize,
    ) -> Result<T, A::Error> {
        match fallback {
            (Fallback::Zero(none), Omit::None) => Ok(none()),
            _ => Err(declined()),
        }
    }
}

/// The one field of a newtype.
struct Alone<D>(Option<D>);

impl<'de, D: Deserializer<'de>> FieldSource<'de> for Alone<D> {
    type Error = D::Error;

    const VARIANT_STYLE: Option<Style> = Some(Style::Newtype);

    #[inline]
    fn take<T, M: Get<'de, T>>(&mut self, _: M, _: &Fields, _: usize) -> Result<T, D::Error> {
        M::load(self.0.take().ok_or_else(declined)?)
    }
}

/// What a unit is made of.
struct Nothing<E>(PhantomData<E>);

impl<'de, E: de::Error> FieldSource<'de> for Nothing<E> {
    type Error = E;

    const VARIANT_STYLE: Option<Style> = Some(Style::Unit);

    fn take<T, M: Get<'de, T>>(&mut self, _: M, _: &Fields, _: usize) -> Result<T, E> {
        Err(declined())
    }
}

#[inline]
fn unit<'de, T: LoadBody<'de>, E: de::Error>(place: usize) -> Result<T, E> {
    T::read_in_order(place, &mut Nothing(PhantomData))
}

/// Whether the struct, or any variant, has this style. No code is compiled for the others.
const fn has_style(body: &Body, style: Style) -> bool {
    let mut all = body.all_fields();
    while let [fields, rest @ ..] = all {
        if fields.style as u8 == style as u8 {
            return true;
        }
        all = rest;
    }
    false
}

/// Visits the object that has a type's markers.
struct Envelope<T>(PhantomData<T>);

impl<'de, T: LoadBody<'de>> Visitor<'de> for Envelope<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a marked value")
    }

    fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<T, A::Error> {
        let mut entries = Keyed::new(entries)?;
        entries.pass_markers(T::type_info())?;
        if const { !T::WRAPS && has_style(T::BODY, Style::Struct) } {
            return entries.fields(0);
        }
        let value = if const { !T::WRAPS } {
            return Err(declined());
        } else if const { matches!(T::BODY, Body::Struct(_)) } {
            entries.entry(VALUE, Payload(0, PhantomData))?
        } else {
            entries.entry(VALUE, Tagged(PhantomData))?
        };
        entries.end(value)
    }
}

/// Reads the fields of the struct or variant at a place, where they are a value of their own.
struct Payload<T>(usize, PhantomData<T>);

impl<'de, T: LoadBody<'de>> DeserializeSeed<'de> for Payload<T> {
    type Value = T;

    #[inline]
    fn deserialize<D: Deserializer<'de>>(self, stream: D) -> Result<T, D::Error> {
        let fields = &T::BODY.all_fields()[self.0];
        match fields.style {
            Style::Struct => stream.deserialize_struct("", &[], self),
            Style::Tuple => stream.deserialize_tuple(fields.fields.len(), self),
            Style::Newtype | Style::Transparent => {
                if const { has_style(T::BODY, Style::Newtype) || has_style(T::BODY, Style::Transparent) } {
                    return T::read_in_order(self.0, &mut Alone(Some(stream)));
                }
                Err(declined())
            }
            Style::Unit => <()>::deserialize(stream).and_then(|()| unit(self.0)),
        }
    }
}

impl<'de, T: LoadBody<'de>> Visitor<'de> for Payload<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("fields")
    }

    #[inline]
    fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<T, A::Error> {
        if const { has_style(T::BODY, Style::Struct) } {
            return Keyed::new(entries)?.fields(self.0);
        }
        Err(declined())
    }

    #[inline]
    fn visit_seq<A: SeqAccess<'de>>(self, elements: A) -> Result<T, A::Error> {
        // serde_json also shows an array to a struct.
        if const { has_style(T::BODY, Style::Tuple) } && T::BODY.all_fields()[self.0].style == Style::Tuple {
            return T::read_in_order(self.0, &mut Positional { elements, holes: Holes::NONE });
        }
        Err(declined())
    }
}

/// Reads an enum whose variants all have a tag.
struct Tagged<T>(PhantomData<T>);

/// The variants of an enum, unless any has no tag.
const fn tagged_variants(body: &Body) -> Option<&Variants> {
    match body {
        Body::Enum(variants) if !variants.has_untagged() => Some(variants),
        Body::Enum(_) | Body::Struct(_) => None,
    }
}

const fn has_external_tag(body: &Body) -> bool {
    matches!(tagged_variants(body), Some(Variants { tagging: Tagging::External, .. }))
}

/// The place and the style of the variant with this name.
fn find_variant<E: de::Error>(body: &Body, name: &str) -> Result<(usize, Style), E> {
    let variants = tagged_variants(body).ok_or_else(declined)?;
    let place = variants.place_of(name).ok_or_else(declined)?;
    Ok((place, variants.variants[place].style))
}

impl<'de, T: LoadBody<'de>> DeserializeSeed<'de> for Tagged<T> {
    type Value = T;

    #[inline]
    fn deserialize<D: Deserializer<'de>>(self, stream: D) -> Result<T, D::Error> {
        if const { has_external_tag(T::BODY) } {
            stream.deserialize_enum("", &[], self)
        } else if const { tagged_variants(T::BODY).is_some() } {
            stream.deserialize_struct("", &[], self)
        } else {
            Err(declined())
        }
    }
}

impl<'de, T: LoadBody<'de>> Visitor<'de> for Tagged<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a variant")
    }

    #[inline]
    fn visit_enum<A: EnumAccess<'de>>(self, variant: A) -> Result<T, A::Error> {
        let (name, payload) = variant.variant()?;
        match find_variant(T::BODY, name)? {
            (place, Style::Unit) => payload.unit_variant().and_then(|()| unit(place)),
            // JSON stores every other kind of payload as it does a newtype's.
            (place, _) => payload.newtype_variant_seed(Payload(place, PhantomData)),
        }
    }

    fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<T, A::Error> {
        let (tag, content) = match tagged_variants(T::BODY).map(|variants| variants.tagging) {
            Some(Tagging::Internal(tag)) => (tag, None),
            Some(Tagging::Adjacent(&[tag, content])) => (tag, Some(content)),
            Some(Tagging::External) | None => return Err(declined()),
        };
        let mut entries = Keyed::new(entries)?;
        let (place, style) = find_variant(T::BODY, entries.entry(tag, PhantomData)?)?;
        let value = match (style, content) {
            (Style::Unit, _) => unit(place)?,
            (_, Some(content)) => entries.entry(content, Payload(place, PhantomData))?,
            (Style::Struct, None) => return entries.fields(place),
            (_, None) => return Err(declined()),
        };
        entries.end(value)
    }
}
