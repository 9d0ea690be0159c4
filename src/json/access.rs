//! The visitors that stand between serde_json and the user's.

use std::any::type_name;
use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use foldhash::HashSet;
use serde::de::value::{BorrowedStrDeserializer, StrDeserializer};
use serde::de::{
    self, DeserializeSeed, Deserializer, EnumAccess, IgnoredAny, MapAccess, SeqAccess, VariantAccess, Visitor,
};

use super::de::Reader;
use super::document::Document;
use super::lookahead;
use crate::envelope::{DOTNET_HINT, Layer, Marker, Reserved, Strip, is_literal};
use crate::error::{Error, Result};
use crate::migrate;
use crate::text_key::TextKey;
use crate::value::Number;

macro_rules! expecting {
    ($($field:tt)*) => {
        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            self.$($field)*.expecting(f)
        }
    };
}

pub(super) struct Scalar<'a, 'de, V> {
    pub visitor: V,
    pub document: &'a mut Document<'de>,
}

macro_rules! pass_on {
    ($($method:ident($($value:ident: $type:ty)?))*) => {$(
        #[cfg_attr(not(debug_assertions), inline(always))]
        fn $method<E: de::Error>(self $(, $value: $type)?) -> Result<V::Value, E> {
            self.document.theirs(self.visitor.$method($($value)?))
        }
    )*};
}

impl<'de, V: Visitor<'de>> Visitor<'de> for Scalar<'_, 'de, V> {
    type Value = V::Value;

    expecting!(visitor);

    pass_on! {
        visit_bool(value: bool) visit_u64(value: u64) visit_i64(value: i64) visit_f64(value: f64)
        visit_str(value: &str) visit_bytes(value: &[u8]) visit_borrowed_bytes(value: &'de [u8]) visit_unit()
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn visit_borrowed_str<E: de::Error>(self, text: &'de str) -> Result<V::Value, E> {
        self.document.cursor.passed(text, 1);
        self.document.theirs(self.visitor.visit_borrowed_str(text))
    }
}

/// Lets `5.0` pass for an integer.
pub(super) struct Integer<V>(pub V);

impl<'de, V: Visitor<'de>> Visitor<'de> for Integer<V> {
    type Value = V::Value;

    expecting!(0);

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn visit_u64<E: de::Error>(self, number: u64) -> Result<V::Value, E> {
        self.0.visit_u64(number)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn visit_i64<E: de::Error>(self, number: i64) -> Result<V::Value, E> {
        self.0.visit_i64(number)
    }

    #[cold]
    fn visit_f64<E: de::Error>(self, number: f64) -> Result<V::Value, E> {
        Number::from(number).visit_integer(self.0)
    }
}

pub(super) struct UnitVariant<V>(pub V);

impl<'de, V: Visitor<'de>> Visitor<'de> for UnitVariant<V> {
    type Value = V::Value;

    expecting!(0);

    fn visit_str<E: de::Error>(self, name: &str) -> Result<V::Value, E> {
        self.0.visit_enum(StrDeserializer::new(name))
    }

    #[inline]
    fn visit_borrowed_str<E: de::Error>(self, name: &'de str) -> Result<V::Value, E> {
        self.0.visit_enum(BorrowedStrDeserializer::new(name))
    }
}

pub(super) struct Optional<'a, 'de, V> {
    pub visitor: V,
    pub document: &'a mut Document<'de>,
    pub entered: Option<Layer>,
}

impl<'de, V: Visitor<'de>> Visitor<'de> for Optional<'_, 'de, V> {
    type Value = V::Value;

    expecting!(visitor);

    #[inline]
    fn visit_none<E: de::Error>(self) -> Result<V::Value, E> {
        self.document.cursor.count_token();
        self.document.theirs(self.visitor.visit_none())
    }

    #[inline]
    fn visit_some<D: Deserializer<'de>>(self, inner: D) -> Result<V::Value, D::Error> {
        let Self { visitor, document, entered } = self;
        let outer = document.depth;
        let read = document
            .depth
            .enter_option()
            .and_then(|()| visitor.visit_some(Reader::new(inner, document).within(entered)));
        document.depth = outer;
        document.theirs(read)
    }
}

/// Hands `seed` our reader in place of serde_json's.
struct Wrapped<'a, 'de, S>(S, &'a mut Document<'de>);

impl<'de, S: DeserializeSeed<'de>> DeserializeSeed<'de> for Wrapped<'_, 'de, S> {
    type Value = S::Value;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn deserialize<D: Deserializer<'de>>(self, inner: D) -> Result<S::Value, D::Error> {
        let read = self.0.deserialize(Reader::new(inner, self.1));
        self.1.theirs(read)
    }
}

pub(super) struct Container<'a, 'de, V> {
    pub visitor: V,
    pub document: &'a mut Document<'de>,
    pub strip: Strip,
    /// The struct's name, for the report of fields that it did not take.
    pub name: &'static str,
    /// The object is a variant with its payload.
    pub variants: bool,
}

/// Whether the type with this name would silently keep one of two entries with the same key.
#[cfg_attr(not(debug_assertions), inline(always))]
fn drops_duplicates(name: &str) -> bool {
    [
        "std::collections::hash::map::",
        "alloc::collections::btree::map::",
        "indexmap::map::",
        "hashbrown::map::",
    ]
    .iter()
    .any(|module| name.starts_with(module))
}

impl<'de, V: Visitor<'de>> Visitor<'de> for Container<'_, 'de, V> {
    type Value = V::Value;

    expecting!(visitor);

    #[inline]
    fn visit_seq<A: SeqAccess<'de>>(self, inner: A) -> Result<V::Value, A::Error> {
        let Self { visitor, document, .. } = self;
        let outer = document.depth;
        let read = document.depth.enter().and_then(|()| {
            let mut items = Items { inner, document, read: 0, ended: false };
            let value = visitor.visit_seq(&mut items)?;
            if !items.ended && (&mut items).next_element::<IgnoredAny>()?.is_some() {
                return Err(Error::too_many_elements(items.read - 1));
            }
            Ok(value)
        });
        document.depth = outer;
        document.theirs(read)
    }

    #[inline]
    fn visit_map<A: MapAccess<'de>>(self, inner: A) -> Result<V::Value, A::Error> {
        let Self { visitor, document, strip, name, variants } = self;
        let outer = document.depth;
        let read = document.depth.enter_object().and_then(|()| {
            let seen = drops_duplicates(type_name::<V::Value>()).then(HashSet::default);
            let mut entries = Entries {
                inner,
                document,
                strip,
                name,
                key: Cow::Borrowed(""),
                marker: None,
                seen,
                ended: false,
            };
            let value =
                if variants { visitor.visit_enum(&mut entries) } else { visitor.visit_map(&mut entries) }?;
            if !entries.ended && entries.next()? {
                return Err(Error::too_many_entries());
            }
            entries.document.depth.check().map(|()| value)
        });
        document.depth = outer;
        document.theirs(read)
    }
}

struct Items<'a, 'de, A> {
    inner: A,
    document: &'a mut Document<'de>,
    read: usize,
    ended: bool,
}

impl<'de, A: SeqAccess<'de>> SeqAccess<'de> for &mut Items<'_, 'de, A> {
    type Error = Error;

    #[inline]
    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        let read = self.inner.next_element_seed(Wrapped(seed, self.document));
        let item = self.document.ours(read).map_err(|error| error.in_index(self.read))?;
        self.read += 1;
        self.ended = item.is_none();
        Ok(item)
    }
}

struct KeyText;

impl<'de> DeserializeSeed<'de> for KeyText {
    type Value = Cow<'de, str>;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn deserialize<D: Deserializer<'de>>(self, key: D) -> Result<Self::Value, D::Error> {
        key.deserialize_str(self)
    }
}

impl<'de> Visitor<'de> for KeyText {
    type Value = Cow<'de, str>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a key")
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn visit_borrowed_str<E>(self, key: &'de str) -> Result<Self::Value, E> {
        Ok(Cow::Borrowed(key))
    }

    fn visit_str<E>(self, key: &str) -> Result<Self::Value, E> {
        Ok(Cow::Owned(key.into()))
    }
}

struct Entries<'a, 'de, A> {
    inner: A,
    document: &'a mut Document<'de>,
    strip: Strip,
    name: &'static str,
    /// The current key, as the visitor sees it.
    key: Cow<'de, str>,
    /// The marker that it is, and whether that holds a number.
    marker: Option<(Marker, bool)>,
    seen: Option<HashSet<Cow<'de, str>>>,
    ended: bool,
}

impl<'de, A: MapAccess<'de>> Entries<'_, 'de, A> {
    /// Moves to the next key that the visitor is to see.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn next(&mut self) -> Result<bool> {
        loop {
            let key = self.inner.next_key_seed(KeyText);
            let Some(key) = self.document.ours(key)? else {
                self.ended = true;
                self.strip.end();
                return Ok(false);
            };
            match key {
                Cow::Borrowed(key) => self.document.cursor.passed(key, 1),
                Cow::Owned(_) => self.document.cursor.count_token(),
            }
            (self.key, self.marker) = (key, None);
            if !self.key.starts_with('$') || self.keeps_dollar_key()? {
                return Ok(true);
            }
        }
    }

    #[inline(never)]
    fn keeps_dollar_key(&mut self) -> Result<bool> {
        let Some(reserved) = Reserved::parse(&self.key) else { return Ok(true) };
        let document = &mut *self.document;
        let number = if reserved.marker == Marker::Type {
            None
        } else {
            let (number, text, _) =
                lookahead::scalar_at(document.cursor.text(), document.cursor.next_offset());
            Strip::whole_number(number, text.as_deref())
        };
        if reserved.dollars == 1 {
            self.marker = Some((reserved.marker, number.is_some()));
            document.depth.meet(reserved.marker)?;
            if matches!(reserved.marker, Marker::Id | Marker::Ref) {
                document.share_source();
            }
        }
        let shown = match &self.key {
            Cow::Borrowed(stored) => self.strip.present(stored, reserved, number).map(Cow::Borrowed),
            Cow::Owned(stored) => self.strip.present(stored, reserved, number).map(|shown| {
                let literal =
                    Reserved::parse(shown).filter(|_| is_literal(shown)).and_then(Reserved::literal);
                literal.map_or_else(|| Cow::Owned(shown.into()), Cow::Borrowed)
            }),
        };
        match shown {
            Some(shown) => self.key = shown,
            None => return { self }.next_value::<IgnoredAny>().map(|_| false),
        }
        Ok(true)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn key<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<K::Value> {
        let key = match &self.key {
            Cow::Borrowed(key) => TextKey::borrowed(key),
            Cow::Owned(key) => TextKey::transient(key),
        };
        seed.deserialize(key).map_err(|error| self.with_hint(error))
    }

    #[cold]
    fn with_hint(&self, error: Error) -> Error {
        match self.marker {
            Some((Marker::Id | Marker::Ref, true)) if self.seen.is_some() => error.with_hint(DOTNET_HINT),
            _ => error,
        }
    }

    #[cold]
    fn locate(&self, error: Error) -> Error {
        match self.marker {
            Some(_) if self.seen.is_none() => error,
            _ => self.with_hint(error).in_key(&self.key),
        }
    }
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for &mut Entries<'_, 'de, A> {
    type Error = Error;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>> {
        if !self.next()? {
            return Ok(None);
        }
        if self.seen.as_mut().is_some_and(|seen| !seen.insert(self.key.clone())) {
            return Err(Error::data(format_args!("duplicate key `{}`; remove one of the two", self.key)));
        }
        if let (true, Some(fields)) = (self.document.reporting, self.strip.fields) {
            migrate::note_field(self.name, fields, &self.key);
        }
        self.key(seed).map(Some)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value> {
        let read = self.inner.next_value_seed(Wrapped(seed, self.document));
        self.document.ours(read).map_err(|error| self.locate(error))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn next_key<K: de::Deserialize<'de>>(&mut self) -> Result<Option<K>> {
        self.next_key_seed(PhantomData)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn next_value<V: de::Deserialize<'de>>(&mut self) -> Result<V> {
        self.next_value_seed(PhantomData)
    }
}

impl<'de, A: MapAccess<'de>> EnumAccess<'de> for &mut Entries<'_, 'de, A> {
    type Error = Error;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Self)> {
        if !self.next()? {
            return Err(Error::data("an object that holds a variant needs one entry, and this has none"));
        }
        Ok((self.key(seed)?, self))
    }
}

/// The payload of a tuple variant or, if it has fields, a struct variant.
struct Payload<V>(Option<&'static [&'static str]>, V);

impl<'de, V: Visitor<'de>> DeserializeSeed<'de> for Payload<V> {
    type Value = V::Value;

    fn deserialize<D: Deserializer<'de>>(self, payload: D) -> Result<V::Value, D::Error> {
        match self.0 {
            Some(fields) => payload.deserialize_struct("", fields, self.1),
            None => payload.deserialize_seq(self.1),
        }
    }
}

impl<'de, A: MapAccess<'de>> VariantAccess<'de> for &mut Entries<'_, 'de, A> {
    type Error = Error;

    fn unit_variant(mut self) -> Result<()> {
        self.next_value()
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(mut self, seed: S) -> Result<S::Value> {
        self.next_value_seed(seed)
    }

    fn tuple_variant<V: Visitor<'de>>(mut self, _: usize, visitor: V) -> Result<V::Value> {
        self.next_value_seed(Payload(None, visitor))
    }

    fn struct_variant<V: Visitor<'de>>(
        mut self,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        self.next_value_seed(Payload(Some(fields), visitor))
    }
}
