//! Learning a type's [`Schema`] from what its `Deserialize` asks for.
//!
//! A visitor can be used once, so each pass walks a path of choices down to one part, notes that
//! part's request, and stops. No value is needed to get there, so every variant is seen, and types
//! that refuse made-up data (a `Uuid`) are no obstacle.

use std::any::type_name;
use std::cell::RefCell;
use std::collections::{HashMap, VecDeque};

use serde::de::value::{MapDeserializer, StrDeserializer};
use serde::de::{
    DeserializeOwned, DeserializeSeed, Deserializer, EnumAccess, MapAccess, SeqAccess, VariantAccess, Visitor,
};

use super::schema::{Marked, Schema, Shape, Type};
use crate::error::{Error, Result};
use crate::filler::Filler;
use crate::migrate::TypeInfo;
use crate::poly::table::Implementation;
use crate::session::{self, Mode, Traced};
use crate::settings::Settings;

/// Only a type that nests itself with no struct or enum in between goes this deep.
const MAX_PATH: usize = 256;

/// What one part asked for.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Request {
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

struct Sighting {
    request: Request,
    /// The visitor's own name, which tells apart the instances of a generic type.
    visitor: &'static str,
    traced: Option<Traced>,
}

#[derive(Clone, Copy)]
struct Tracer<'a> {
    path: &'a [usize],
    /// For a struct at the end of the path: the fields to give it, to see which it then misses.
    given: &'a [String],
    seen: &'a RefCell<Option<Sighting>>,
}

fn stop() -> Error {
    Error::data("traced")
}

impl Tracer<'_> {
    /// The choice to make here and the tracer for what lies beneath, unless the path ends here.
    fn step<V>(self, request: Request) -> Result<(usize, Self)> {
        let traced = session::state(|state| state.traced.take());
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
        visitor.visit_newtype_struct(self.step::<V>(Request::Newtype(name))?.1)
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
        if crate::envelope::is_derived(type_name::<V>()) {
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
            return seed.deserialize(self.tracer).and(Err(stop()));
        };
        self.before = before;
        let filled = seed.deserialize(Filler::default());
        session::state(|state| state.traced = None);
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
        seed.deserialize(self)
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

/// Where a path starts: at the root type, or at one type of a trait.
#[derive(Clone)]
struct Place {
    implementation: Option<&'static Implementation>,
    path: Vec<usize>,
}

struct Survey<'a> {
    settings: &'a Settings,
    root: fn(Tracer<'_>),
    types: Vec<Type>,
    known: HashMap<(Request, &'static str, usize), usize>,
    pending: VecDeque<(usize, Place, Sighting)>,
}

impl Survey<'_> {
    fn look(&self, place: &Place, given: &[String]) -> Option<Sighting> {
        let seen = RefCell::new(None);
        let tracer = Tracer { path: &place.path, given, seen: &seen };
        let info = place.implementation.and_then(|implementation| (implementation.type_info)());
        session::state(|state| state.traced = info.map(Traced::Marked));
        match place.implementation {
            None => (self.root)(tracer),
            Some(implementation) => {
                let version = info.map_or(1, TypeInfo::version).into();
                _ = (implementation.load)(version, &mut <dyn erased_serde::Deserializer>::erase(tracer));
            }
        }
        seen.into_inner()
    }

    /// The index of the type at `place`, which is queued if it is new.
    fn type_at(&mut self, place: Place) -> usize {
        let unseen = Sighting { request: Request::Any, visitor: "", traced: None };
        let sighting = self.look(&place, &[]).filter(|_| place.path.len() < MAX_PATH).unwrap_or(unseen);
        let mut identity = match sighting.traced {
            Some(Traced::Marked(info)) => std::ptr::from_ref(info).addr(),
            Some(Traced::Object(table)) => std::ptr::from_ref(table).addr(),
            None => 0,
        };
        // Behind erased-serde all visitors have one name, so only a struct's or enum's own tells.
        let named = matches!(sighting.request, Request::Struct(..) | Request::Enum(..) | Request::Newtype(_));
        if place.implementation.is_some()
            && identity == 0
            && !named
            && !matches!(sighting.request, Request::Scalar(_))
        {
            identity = usize::MAX - self.types.len();
        }
        let next = self.types.len();
        let index = *self.known.entry((sighting.request.clone(), sighting.visitor, identity)).or_insert(next);
        if index == next {
            self.types.push(Type::default());
            self.pending.push_back((index, place, sighting));
        }
        index
    }

    fn part(&mut self, place: &Place, choice: usize) -> usize {
        self.type_at(Place { path: [&place.path[..], &[choice]].concat(), ..*place })
    }

    fn members(&mut self, place: &Place, names: &[&str]) -> Vec<(String, usize)> {
        names
            .iter()
            .enumerate()
            .map(|(choice, name)| ((*name).to_owned(), self.part(place, choice)))
            .collect()
    }

    /// serde names one missing field at a time.
    fn required(&self, place: &Place) -> Vec<String> {
        let mut required = Vec::new();
        while let Some(Sighting { request: Request::Struct(.., missing), .. }) = self.look(place, &required)
            && let [field] = &missing[..]
            && !required.contains(field)
        {
            required.push(field.clone());
        }
        required
    }

    fn marked(&self, info: &'static TypeInfo) -> Marked {
        let starts = self.settings.routes_of(info).starts().filter(|&start| start < info.version());
        Marked { name: info.name().to_owned(), version: info.version(), migrates_from: starts.collect() }
    }

    fn implementations(&mut self, table: &crate::poly::table::TraitTable) -> Vec<(String, usize)> {
        let mut members = Vec::new();
        let mut implementations: Vec<_> = table.implementations().collect();
        implementations.sort_by_key(|implementation| implementation.name());
        for implementation in implementations {
            let index = self.type_at(Place { implementation: Some(implementation), path: Vec::new() });
            let own: Vec<_> = implementation.old_names().chain([implementation.name()]).collect();
            let aliased = self.settings.extensions.iter().flat_map(|all| {
                all.aliases
                    .keys()
                    .filter(|old| all.aliases_of(old).any(|new| own.contains(&new)))
                    .map(String::as_str)
            });
            members.extend(own.iter().copied().chain(aliased).map(|name| (name.to_owned(), index)));
        }
        members.sort();
        members
    }

    fn describe(&mut self, place: &Place, sighting: Sighting) -> Type {
        let marked = match sighting.traced {
            Some(Traced::Object(table)) => {
                return Type {
                    name: format!("dyn {}", table.name()),
                    marked: None,
                    shape: Shape::Trait(self.implementations(table)),
                };
            }
            Some(Traced::Marked(info)) => Some(self.marked(info)),
            None => None,
        };
        let (name, shape) = match sighting.request {
            Request::Any => ("", Shape::Opaque),
            Request::Scalar(name) => ("", Shape::Scalar(name.to_owned())),
            Request::Option => ("", Shape::Option(self.part(place, 0))),
            Request::Newtype(name) => (name, Shape::Newtype(self.part(place, 0))),
            Request::Seq => ("", Shape::Seq(self.part(place, 0))),
            Request::Map => ("", Shape::Map(self.part(place, 0), self.part(place, 1))),
            Request::Tuple(len) => {
                ("", Shape::Tuple((0..len).map(|choice| self.part(place, choice)).collect()))
            }
            Request::Struct(name, fields, _) => {
                (name, Shape::Struct { fields: self.members(place, fields), required: self.required(place) })
            }
            Request::Enum(name, variants) => (name, Shape::Enum(self.members(place, variants))),
        };
        Type { name: marked.as_ref().map_or(name, |marked| &marked.name).to_owned(), marked, shape }
    }
}

pub(super) fn schema_of<T: DeserializeOwned>(settings: &Settings) -> Schema {
    let _session = settings.session();
    let root = |tracer: Tracer<'_>| _ = T::deserialize(tracer);
    let mut survey =
        Survey { settings, root, types: Vec::new(), known: HashMap::new(), pending: VecDeque::new() };
    session::in_mode(Mode::Tracing, || {
        survey.type_at(Place { implementation: None, path: Vec::new() });
        while let Some((index, place, sighting)) = survey.pending.pop_front() {
            survey.types[index] = survey.describe(&place, sighting);
        }
    });
    Schema { types: survey.types }
}
