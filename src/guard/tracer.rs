//! A deserializer that learns what one part of a type asks for.
//!
//! A visitor can be used once, so each pass walks a path of choices down to one part, notes that
//! part's request, and stops. No value is needed to get there, so every variant is seen, and types
//! that refuse made-up data (a `Uuid`) are no obstacle.

use std::any::type_name;
use std::cell::{Cell, RefCell};

use serde::de::value::{MapDeserializer, StrDeserializer};
use serde::de::{DeserializeSeed, Deserializer, EnumAccess, MapAccess, SeqAccess, VariantAccess, Visitor};

use super::hooks::{Traced, take_note, take_substitute};
use crate::error::{Error, Result};
use crate::filler::Filler;
use crate::identify::{is_derived, may_be_derived};

/// What one part asked for.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Request {
    Any,
    Scalar(&'static str),
    Option,
    Newtype(&'static str),
    Seq,
    Map,
    Tuple(usize),
    Struct(&'static str, &'static [&'static str], Vec<String>),
    Enum(&'static str, &'static [&'static str]),
}

pub(super) struct Sighting {
    pub request: Request,
    /// The visitor's own name, which tells apart the instances of a generic type.
    pub visitor: &'static str,
    pub traced: Option<Traced>,
}

#[derive(Clone, Copy)]
pub struct Tracer<'a> {
    pub(super) path: &'a [usize],
    /// For a struct at the end of the path: the fields to give it, to see which it then misses.
    pub(super) given: &'a [String],
    pub(super) seen: &'a RefCell<Option<Sighting>>,
    /// Set if the part at the end of the path is a pointer that serde's own impl reads.
    pub(super) is_copied: &'a Cell<bool>,
}

pub(super) fn stop() -> Error {
    Error::data("traced")
}

/// Whether the seed with this name reads a pointer by serde's `rc` feature. Copies of text do no harm.
fn copies_pointer(seed: &str) -> bool {
    let Some(mut value) = seed.strip_prefix("core::marker::PhantomData<") else { return false };
    while let Some(inner) =
        ["core::option::Option<", "alloc::boxed::Box<"].iter().find_map(|outer| value.strip_prefix(outer))
    {
        value = inner;
    }
    let pointers = ["alloc::rc::Rc<", "alloc::rc::Weak<", "alloc::sync::Arc<", "alloc::sync::Weak<"];
    pointers
        .iter()
        .find_map(|pointer| value.strip_prefix(pointer))
        .is_some_and(|pointee| !pointee.starts_with("str>"))
}

impl Tracer<'_> {
    /// Goes on in the part that `seed` reads.
    pub(super) fn trace<'de, S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value> {
        if self.path.is_empty() && copies_pointer(type_name::<S>()) {
            self.is_copied.set(true);
        }
        seed.deserialize(self).and(Err(stop()))
    }

    /// The choice to make here and the tracer for what lies beneath, unless the path ends here.
    fn step<V>(self, request: Request) -> Result<(usize, Self)> {
        let traced = take_note();
        let Some((&choice, path)) = self.path.split_first() else {
            self.seen.borrow_mut().get_or_insert(Sighting { request, visitor: type_name::<V>(), traced });
            return Err(stop());
        };
        Ok((choice, Self { path, ..self }))
    }
}

macro_rules! scalars {
    ($($method:ident $name:literal)*) => {$(
        fn $method<V: Visitor<'de>>(self, _: V) -> Result<V::Value> {
            self.step::<()>(Request::Scalar($name)).and(Err(stop()))
        }
    )*};
}

impl<'de> Deserializer<'de> for Tracer<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value> {
        if let Some(trace) = take_substitute() {
            trace(self);
            return Err(stop());
        }
        self.step::<V>(Request::Any).and(Err(stop()))
    }

    scalars! {
        deserialize_bool "bool" deserialize_char "char" deserialize_f32 "f32" deserialize_f64 "f64"
        deserialize_u8 "u8" deserialize_u16 "u16" deserialize_u32 "u32" deserialize_u64 "u64" deserialize_u128 "u128"
        deserialize_i8 "i8" deserialize_i16 "i16" deserialize_i32 "i32" deserialize_i64 "i64" deserialize_i128 "i128"
        deserialize_str "string" deserialize_string "string" deserialize_identifier "string"
        deserialize_bytes "bytes" deserialize_byte_buf "bytes" deserialize_unit "unit"
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_any(visitor)
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(self, _: &'static str, visitor: V) -> Result<V::Value> {
        self.deserialize_unit(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_some(self.step::<V>(Request::Option)?.1)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, name: &'static str, visitor: V) -> Result<V::Value> {
        if name.starts_with('\0') {
            return self.deserialize_any(visitor);
        }
        let (_, inner) = self.step::<V>(Request::Newtype(name))?;
        // Only as an element does the content show its type.
        if may_be_derived(type_name::<V>()) && !type_name::<V>().contains("erased_serde::") {
            visitor.visit_seq(Parts::new((0, inner), None))
        } else {
            visitor.visit_newtype_struct(inner)
        }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_seq(Parts::new(self.step::<V>(Request::Seq)?, None))
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value> {
        visitor.visit_seq(Parts::new(self.step::<V>(Request::Tuple(len))?, None))
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        len: usize,
        visitor: V,
    ) -> Result<V::Value> {
        self.deserialize_tuple(len, visitor)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if is_derived(type_name::<V>()) {
            return self.deserialize_any(visitor);
        }
        visitor.visit_map(Parts::new(self.step::<V>(Request::Map)?, None))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        if let Ok((choice, inner)) = self.step::<V>(Request::Struct(name, fields, Vec::new())) {
            return visitor.visit_map(Parts::new((0, inner), fields.get(choice).copied()));
        }
        let given = self.given.iter().map(|field| (field.as_str(), Filler::default()));
        let missing = visitor
            .visit_map(MapDeserializer::<_, Error>::new(given))
            .err()
            .and_then(|error| error.missing_root_field());
        if let Some(Sighting { request: Request::Struct(.., required), .. }) = &mut *self.seen.borrow_mut() {
            required.extend(missing.filter(|field| fields.contains(field)).map(str::to_owned));
        }
        Err(stop())
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        let (choice, inner) = self.step::<V>(Request::Enum(name, variants))?;
        visitor.visit_enum(Parts::new((0, inner), variants.get(choice).copied()))
    }
}

/// Made-up parts, and then the one that the path goes on in.
struct Parts<'a> {
    before: usize,
    tracer: Tracer<'a>,
    name: Option<&'static str>,
}

impl<'a> Parts<'a> {
    fn new((before, tracer): (usize, Tracer<'a>), name: Option<&'static str>) -> Self {
        Self { before, tracer, name }
    }

    fn next<'de, S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value> {
        if let Some(name) = self.name.take() {
            return seed.deserialize(StrDeserializer::new(name));
        }
        let Some(before) = self.before.checked_sub(1) else {
            return self.tracer.trace(seed);
        };
        self.before = before;
        let filled = seed.deserialize(Filler::default());
        take_note();
        filled
    }
}

impl<'de> SeqAccess<'de> for Parts<'_> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        self.next(seed).map(Some)
    }
}

impl<'de> MapAccess<'de> for Parts<'_> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        self.next(seed).map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value> {
        self.next(seed)
    }
}

impl<'de, 'a> EnumAccess<'de> for Parts<'a> {
    type Error = Error;
    type Variant = Tracer<'a>;

    fn variant_seed<S: DeserializeSeed<'de>>(mut self, seed: S) -> Result<(S::Value, Tracer<'a>)> {
        Ok((self.next(seed)?, self.tracer))
    }
}

impl<'de> VariantAccess<'de> for Tracer<'_> {
    type Error = Error;

    fn unit_variant(self) -> Result<()> {
        self.step::<()>(Request::Scalar("unit")).and(Err(stop()))
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value> {
        self.trace(seed)
    }

    fn tuple_variant<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value> {
        self.deserialize_tuple(len, visitor)
    }

    fn struct_variant<V: Visitor<'de>>(
        self,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        self.deserialize_struct("", fields, visitor)
    }
}
