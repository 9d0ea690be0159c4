//! The bounds on a marked type's impls, inferred as serde's derive would.

use std::collections::BTreeMap;

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use serde_derive_internals::ast::{Data, Field};
use serde_derive_internals::attr;
use syn::visit::{self, Visit};
use syn::{Generics, Type, TypePath, WherePredicate, parse_quote};

use crate::model::Model;
use crate::shape;

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Save,
    Load,
}

/// The type parameters in a type, or their associated types, and whether a pointer leads to each.
struct Uses<'a> {
    generics: &'a Generics,
    behind_pointer: bool,
    found: BTreeMap<String, (TypePath, bool)>,
}

impl<'ast> Visit<'ast> for Uses<'_> {
    fn visit_type(&mut self, ty: &'ast Type) {
        let outer = self.behind_pointer;
        self.behind_pointer |= shape::is_pointer(ty);
        match ty {
            Type::Path(path) if path.path.segments.last().is_some_and(|last| last.ident == "PhantomData") => {
            }
            Type::Path(path)
                if self.generics.type_params().any(|param| {
                    path.path.segments.first().is_some_and(|first| first.ident == param.ident)
                }) =>
            {
                self.found.entry(path.to_token_stream().to_string()).or_insert((path.clone(), false)).1 |=
                    self.behind_pointer;
            }
            _ => visit::visit_type(self, ty),
        }
        self.behind_pointer = outer;
    }
}

fn uses<'a>(
    generics: &Generics,
    fields: impl Iterator<Item = &'a Field<'a>>,
) -> impl Iterator<Item = (TypePath, bool)> {
    let mut uses = Uses { generics, behind_pointer: false, found: BTreeMap::new() };
    fields.for_each(|field| uses.visit_type(field.ty));
    uses.found.into_values()
}

fn predicates(model: &Model, direction: Direction) -> Vec<WherePredicate> {
    let (container, saving) = (&model.serde, direction == Direction::Save);
    let mut given: Vec<WherePredicate> = Vec::new();
    let mut inferred: Vec<&Field> = Vec::new();
    let groups: Vec<(Option<&attr::Variant>, &[Field])> = match &container.data {
        Data::Struct(_, fields) => vec![(None, fields)],
        Data::Enum(variants) => {
            variants.iter().map(|variant| (Some(&variant.attrs), &variant.fields[..])).collect()
        }
    };
    macro_rules! is_inferred {
        ($attrs:expr) => {{
            let bound = if saving { $attrs.ser_bound() } else { $attrs.de_bound() };
            given.extend(bound.into_iter().flatten().cloned());
            let skipped = if saving { $attrs.skip_serializing() } else { $attrs.skip_deserializing() };
            let adapted = if saving { $attrs.serialize_with() } else { $attrs.deserialize_with() };
            bound.is_none() && !skipped && adapted.is_none()
        }};
    }
    for (variant, fields) in groups {
        let variant_inferred = variant.is_none_or(|variant| is_inferred!(variant));
        inferred.extend(fields.iter().filter(|field| is_inferred!(field.attrs) && variant_inferred));
    }
    if !saving {
        let borrowed = container.data.all_fields().filter(|field| !field.attrs.skip_deserializing());
        given.extend(
            borrowed
                .flat_map(|field| field.attrs.borrowed_lifetimes())
                .map(|lifetime| parse_quote!('de: #lifetime)),
        );
    }
    if let Some(bound) = if saving { container.attrs.ser_bound() } else { container.attrs.de_bound() } {
        return [given, bound.to_vec()].concat();
    }
    given.extend(uses(container.generics, inferred.into_iter()).map(
        |(ty, behind_pointer)| -> WherePredicate {
            match (behind_pointer, saving) {
                (true, _) => parse_quote!(#ty: __serde::Serialize + __serde::de::DeserializeOwned + 'static),
                (false, true) => parse_quote!(#ty: __serde::Serialize),
                (false, false) => parse_quote!(#ty: __serde::Deserialize<'de>),
            }
        },
    ));
    if !saving {
        let defaulted = container
            .data
            .all_fields()
            .filter(|field| matches!(field.attrs.default(), attr::Default::Default));
        given.extend(
            uses(container.generics, defaulted).map(|(ty, _)| parse_quote!(#ty: ::core::default::Default)),
        );
        if let attr::Default::Default = container.attrs.default() {
            let this = model.this();
            given.push(parse_quote!(#this: ::core::default::Default));
        }
    }
    given
}

/// The pieces of an `impl` header.
pub struct Header {
    pub parameters: TokenStream,
    pub where_clause: TokenStream,
}

pub fn header(model: &Model, direction: Direction) -> Header {
    let (mut generics, added) = (model.serde.generics.clone(), predicates(model, direction));
    if direction == Direction::Load {
        generics.params.insert(0, parse_quote!('de));
    }
    generics.make_where_clause().predicates.extend(added);
    let (parameters, _, where_clause) = generics.split_for_impl();
    Header { parameters: quote!(#parameters), where_clause: quote!(#where_clause) }
}
