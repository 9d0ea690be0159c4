//! Reading a marked type's fields from another format as they come, by the same tables.
//!
//! The format is behind erased-serde, so none of this is compiled again for a type or a format.

use std::any::TypeId;
use std::fmt;

use serde::de::{
    self, DeserializeSeed, Deserializer, EnumAccess, IgnoredAny, MapAccess, SeqAccess, VariantAccess, Visitor,
};

use super::slot::fill_missing;
use super::structs::meet_unknown;
use super::terms::Terms;
use super::{Body, Build, Fields, Input, Live, Need, Slot, Slots, Style, Tagging, Variants, lift};
use crate::error::{Error, Result};
use crate::read::{Buffer, Reader};
use crate::session::raise_de;

/// Reads a body from `live`. The `reader` stands nowhere, and is there for its load.
pub(crate) fn load_body<'de>(
    live: Live<'_, 'de>,
    reader: &Reader<'_, 'de>,
    (body, type_id): (&'static Body, TypeId),
    terms: Terms<'_>,
    build: Build<'_, 'de>,
) -> Result<()> {
    let context = Context { reader, terms };
    let flattens = |variants: &Variants| variants.variants.iter().any(|variant| variant.flattens);
    match body {
        // Only the reader can rename what lies inside another type, or tell merged variants apart.
        Body::Struct(fields)
            if !fields.flattens && (fields.style == Style::Struct || terms.renames.is_empty()) =>
        {
            build(0, &mut Whole { live, fields, context })
        }
        Body::Enum(variants)
            if !variants.has_untagged() && !flattens(variants) && !terms.renames_variant_fields() =>
        {
            let visitor = Enum { variants, context, build };
            match variants.tagging {
                Tagging::External => {
                    live.deserialize_enum(variants.name, variants.names, visitor).map_err(lift)
                }
                Tagging::Adjacent(keys) if !reader.load.main.is_human_readable => {
                    live.deserialize_struct(variants.name, keys, visitor).map_err(lift)
                }
                _ => buffered(live, reader, (body, type_id), terms, visitor.build),
            }
        }
        _ => buffered(live, reader, (body, type_id), terms, build),
    }
}

/// These forms need to look ahead.
fn buffered<'de>(
    live: Live<'_, 'de>,
    reader: &Reader<'_, 'de>,
    subject: (&'static Body, TypeId),
    terms: Terms<'_>,
    build: Build<'_, 'de>,
) -> Result<()> {
    let mut buffer = Buffer::for_load(reader.load, reader.load.main.is_human_readable);
    buffer.add(live).map_err(lift)?;
    buffer.read_in(reader.load, &mut |reader| super::read_body(reader, subject, terms, build))
}

#[derive(Clone, Copy)]
struct Context<'c, 'a, 'de> {
    reader: &'c Reader<'a, 'de>,
    terms: Terms<'c>,
}

/// Fields that are all of a deserializer's value.
struct Whole<'c, 'l, 'a, 'de> {
    live: Live<'l, 'de>,
    fields: &'static Fields,
    context: Context<'c, 'a, 'de>,
}

impl<'de> Input<'de> for Whole<'_, '_, '_, 'de> {
    fn fill(&mut self, slots: Slots<'_, '_, 'de>) -> Result<()> {
        let (live, fields, len) = (&mut *self.live, self.fields, slots.len());
        let visitor = Filler { fields, slots, context: self.context };
        match (fields.style, fields.is_variant) {
            (Style::Struct, _) => live.deserialize_struct(fields.name, fields.keys, visitor),
            (Style::Tuple, false) => live.deserialize_tuple_struct(fields.name, len, visitor),
            (Style::Tuple, true) => live.deserialize_tuple(len, visitor),
            (Style::Newtype, false) => live.deserialize_newtype_struct(fields.name, visitor),
            (Style::Newtype | Style::Transparent, _) => visitor.visit_newtype_struct(live),
            (Style::Unit, _) => live.deserialize_unit_struct(fields.name, visitor),
        }
        .map_err(lift)
    }

    fn before_user_code(&mut self) -> Result<()> {
        crate::graph::before_user_code(self.context.reader)
    }
}

/// The payload of an externally tagged variant.
struct Payload<'c, 'a, 'de, A> {
    access: Option<A>,
    fields: &'static Fields,
    context: Context<'c, 'a, 'de>,
}

impl<'de, A: VariantAccess<'de>> Input<'de> for Payload<'_, '_, 'de, A> {
    fn fill(&mut self, slots: Slots<'_, '_, 'de>) -> Result<()> {
        let (Some(access), fields) = (self.access.take(), self.fields) else { return Ok(()) };
        match (fields.style, slots) {
            (Style::Struct, slots) => {
                access.struct_variant(fields.keys, Filler { fields, slots, context: self.context })
            }
            (Style::Tuple, slots) => {
                access.tuple_variant(slots.len(), Filler { fields, slots, context: self.context })
            }
            (_, [slot]) => access.newtype_variant_seed(Seed(*slot)),
            _ => access.unit_variant(),
        }
        .map_err(lift)
    }

    fn before_user_code(&mut self) -> Result<()> {
        crate::graph::before_user_code(self.context.reader)
    }
}

struct Seed<'s, 'de>(&'s mut dyn Slot<'de>);

impl<'de> DeserializeSeed<'de> for Seed<'_, 'de> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        self.0.load(&mut <dyn erased_serde::Deserializer>::erase(deserializer)).map_err(raise_de)
    }
}

/// Looks up a field or a variant by its name, or by its number.
struct Identifier<'f, T>(&'f dyn Fn(&str) -> Result<T>, &'f dyn Fn(usize) -> Option<T>);

impl<'de, T> DeserializeSeed<'de> for Identifier<'_, T> {
    type Value = T;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<T, D::Error> {
        deserializer.deserialize_identifier(self)
    }
}

impl<T> Visitor<'_> for Identifier<'_, T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the name of a field or a variant")
    }

    fn visit_str<E: de::Error>(self, name: &str) -> Result<T, E> {
        self.0(name).map_err(raise_de)
    }

    fn visit_bytes<E: de::Error>(self, name: &[u8]) -> Result<T, E> {
        self.visit_str(&String::from_utf8_lossy(name))
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<T, E> {
        let found = usize::try_from(number).ok().and_then(self.1);
        found.ok_or_else(|| E::invalid_value(de::Unexpected::Unsigned(number), &self))
    }
}

struct Filler<'s, 'o, 'c, 'a, 'de> {
    fields: &'static Fields,
    slots: Slots<'s, 'o, 'de>,
    context: Context<'c, 'a, 'de>,
}

impl<'de> Visitor<'de> for Filler<'_, '_, '_, '_, 'de> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.fields.expecting)
    }

    fn visit_unit<E: de::Error>(self) -> Result<(), E> {
        if self.fields.style == Style::Unit {
            Ok(())
        } else {
            Err(E::invalid_type(de::Unexpected::Unit, &self))
        }
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, inner: D) -> Result<(), D::Error> {
        match (self.fields.style, self.slots) {
            (Style::Newtype | Style::Transparent, [slot]) => Seed(*slot).deserialize(inner),
            _ => Err(de::Error::invalid_type(de::Unexpected::NewtypeStruct, &self.fields.expecting)),
        }
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<(), A::Error> {
        let (fields, Context { reader, terms }) = (self.fields, self.context);
        for (index, slot) in self.slots.iter_mut().enumerate() {
            if seq.next_element_seed(Seed(*slot))?.is_some() {
                continue;
            }
            if fields.style != Style::Tuple && fields.fields[index].need != Need::Defaulted {
                return Err(de::Error::invalid_length(index, &fields.expecting));
            }
            fill_missing(reader, fields, index, *slot, &terms, true).map_err(raise_de)?;
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let (fields, Context { reader, terms }) = (self.fields, self.context);
        if fields.style != Style::Struct {
            return Err(de::Error::invalid_type(de::Unexpected::Map, &self));
        }
        let terms = if fields.is_variant { Terms { renames: &[], ..terms } } else { terms };
        let by_name = |key: &str| match terms.field_name(None, key).and_then(|name| fields.find(name, 0)) {
            None => meet_unknown(reader, fields, key).map(|()| None),
            found => Ok(found),
        };
        let by_number = |index| Some((index < fields.fields.len()).then_some(index));
        while let Some(found) = map.next_key_seed(Identifier(&by_name, &by_number))? {
            match found {
                Some(index) if self.slots[index].is_filled() => {
                    return Err(de::Error::duplicate_field(fields.fields[index].name));
                }
                Some(index) => map.next_value_seed(Seed(self.slots[index]))?,
                None => _ = map.next_value::<IgnoredAny>()?,
            }
        }
        for (index, slot) in self.slots.iter_mut().enumerate().filter(|(_, slot)| !slot.is_filled()) {
            fill_missing(reader, fields, index, *slot, &terms, true).map_err(raise_de)?;
        }
        Ok(())
    }
}

struct Enum<'c, 'b, 'a, 'de> {
    variants: &'static Variants,
    context: Context<'c, 'a, 'de>,
    build: Build<'b, 'de>,
}

impl<'de> Enum<'_, '_, '_, 'de> {
    fn tag(&self) -> Tag<'_> {
        Tag(self.variants, self.context.terms)
    }

    /// Builds a variant whose content was not stored.
    fn unit<E: de::Error>(self, index: usize) -> Result<(), E> {
        Content(self, index).deserialize(de::value::UnitDeserializer::new())
    }
}

impl<'de> Visitor<'de> for Enum<'_, '_, '_, 'de> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.variants.expecting)
    }

    fn visit_enum<A: EnumAccess<'de>>(self, data: A) -> Result<(), A::Error> {
        let (index, access) = self.tag().choose(data)?;
        let mut payload =
            Payload { access: Some(access), fields: &self.variants.variants[index], context: self.context };
        (self.build)(index, &mut payload).map_err(raise_de)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<(), A::Error> {
        let cut_short = || raise_de(Error::data("an adjacently tagged variant is cut short"));
        let index = seq.next_element_seed(self.tag())?.ok_or_else(cut_short)?;
        if self.variants.variants[index].style == Style::Unit {
            return self.unit(index);
        }
        seq.next_element_seed(Content(self, index))?.ok_or_else(cut_short)
    }

    /// Only formats that people do not edit come here, so the tag leads.
    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        map.next_key::<IgnoredAny>()?
            .ok_or_else(|| raise_de::<A::Error>(Error::data("a variant's tag is missing")))?;
        let index = map.next_value_seed(self.tag())?;
        match map.next_key::<IgnoredAny>()? {
            Some(_) => map.next_value_seed(Content(self, index)),
            None => self.unit(index),
        }
    }
}

/// Reads which variant it is.
struct Tag<'t>(&'static Variants, Terms<'t>);

impl Tag<'_> {
    fn choose<'de, A: EnumAccess<'de>>(self, data: A) -> Result<(usize, A::Variant), A::Error> {
        let Self(variants, terms) = self;
        let by_number = |index| (index < variants.tagged).then_some(index).or(variants.other);
        let by_name = |name: &str| variants.find(terms.renamed_variant(name).unwrap_or(name));
        data.variant_seed(Identifier(&by_name, &by_number))
    }
}

impl<'de> DeserializeSeed<'de> for Tag<'_> {
    type Value = usize;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<usize, D::Error> {
        deserializer.deserialize_enum(self.0.name, self.0.names, self)
    }
}

impl<'de> Visitor<'de> for Tag<'_> {
    type Value = usize;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.expecting)
    }

    fn visit_enum<A: EnumAccess<'de>>(self, data: A) -> Result<usize, A::Error> {
        let (index, access) = self.choose(data)?;
        access.unit_variant().map(|()| index)
    }
}

/// Reads the content of the adjacently tagged variant at this place.
struct Content<'c, 'b, 'a, 'de>(Enum<'c, 'b, 'a, 'de>, usize);

impl<'de> DeserializeSeed<'de> for Content<'_, '_, '_, 'de> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        let Self(Enum { variants, context, build }, index) = self;
        let live = &mut <dyn erased_serde::Deserializer>::erase(deserializer);
        build(index, &mut Whole { live, fields: &variants.variants[index], context }).map_err(raise_de)
    }
}
