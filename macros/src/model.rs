//! A marked type with serde's attributes and ours parsed, and checked against each other.

use proc_macro2::{Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use serde_derive_internals::ast::{Container, Data, Field, Style, Variant};
use serde_derive_internals::attr::{self, TagType};
use serde_derive_internals::{Ctxt, Derive, replace_receiver};
use syn::ext::IdentExt;
use syn::{DeriveInput, Error, Result, Type};

use crate::arguments::{self, Arguments, Kind};
use crate::{registration, shape};

pub struct Model<'a> {
    pub serde: Container<'a>,
    pub arguments: Arguments,
    pub private: TokenStream,
}

/// What serde's parser calls its private module, which shows in the paths that it adds itself.
pub const SERDE_PRIVATE: &str = "__serde_private";

pub fn is_required(field: &Field) -> bool {
    arguments::is_required(&field.original.attrs).unwrap_or(false)
}

impl<'a> Model<'a> {
    pub fn with(item: TokenStream, expand: fn(&Model) -> TokenStream) -> Result<TokenStream> {
        let mut input: DeriveInput = syn::parse2(item)?;
        replace_receiver(&mut input);
        let errors = Ctxt::new();
        let serde = Container::from_ast(
            &errors,
            &input,
            Derive::Deserialize,
            &Ident::new(SERDE_PRIVATE, Span::call_site()),
        );
        errors.check()?;
        let serde = serde.ok_or_else(|| Error::new_spanned(&input.ident, crate::NOT_A_TYPE))?;
        let model =
            Model { serde, arguments: Arguments::parse(&input.attrs)?, private: registration::private() };
        model.check_placement()?;
        model.check()?;
        crate::tuples::check(&model)?;
        crate::names::check(&model)?;
        let expanded = expand(&model);
        let private = &model.private;
        Ok(quote! {
            #[doc(hidden)]
            #[allow(const_item_mutation, dead_code, deprecated, non_camel_case_types, unused_imports, unused_qualifications, unused_variables, unused_mut, unreachable_code, unreachable_patterns, irrefutable_let_patterns, clippy::needless_borrow, clippy::type_complexity)]
            const _: () = {
                use #private as __scylla;
                use #private::{lookup::*, serde as __serde};
                #expanded
            };
        })
    }

    fn check_placement(&self) -> Result<()> {
        let variants = match &self.serde.data {
            Data::Enum(variants) => &variants[..],
            Data::Struct(..) => &[],
        };
        let variants = || variants.iter().map(|variant| &variant.original.attrs);
        for attributes in variants().chain([&self.serde.original.attrs]) {
            arguments::refuse_misplaced(attributes, "scylla", "#[scylla(required)] goes on a field")?;
        }
        for attributes in variants().chain(self.serde.data.all_fields().map(|field| &field.original.attrs)) {
            arguments::refuse_misplaced(
                attributes,
                "migration",
                "#[migration] goes on the type, below #[serializable]",
            )?;
        }
        Ok(())
    }

    fn check(&self) -> Result<()> {
        let (attrs, name) = (&self.serde.attrs, &self.serde.ident);
        if attrs.remote().is_some() || !matches!(attrs.identifier(), attr::Identifier::No) {
            return Err(Error::new_spanned(
                name,
                "#[serializable] cannot mark a `remote` or identifier type; mark a wrapper around it",
            ));
        }
        let converts = attrs.type_from().or(attrs.type_try_from()).is_some() && attrs.type_into().is_some();
        for field in self.serde.data.all_fields() {
            let (required, attrs) = (arguments::is_required(&field.original.attrs)?, &field.attrs);
            let adapted = (attrs.skip_serializing() || attrs.serialize_with().is_some())
                && (attrs.skip_deserializing() || attrs.deserialize_with().is_some());
            let problem = if required
                && (attrs.skip_serializing()
                    || attrs.skip_deserializing()
                    || attrs.skip_serializing_if().is_some())
            {
                "a required field must always be stored; remove #[scylla(required)] or the `skip` attribute"
            } else if required && (!attrs.default().is_none() || attrs.flatten()) {
                "a required field cannot have a default or be flattened; remove #[scylla(required)] or the other attribute"
            } else if attrs.flatten() && !adapted && shape::is_pointer(shape::innermost_holder(field.ty)) {
                "a flattened pointer cannot keep its identity; remove `flatten`"
            } else if self.has_step(Kind::Edit)
                && !attrs.skip_deserializing()
                && matches!(field.ty, Type::Reference(_))
            {
                "an `edit` step rewrites the data, so this field could not borrow from it; use `Cow` or a `convert` step"
            } else if let Some(part) = shape::unreachable_pointer(field.ty).filter(|_| !adapted && !converts)
            {
                return Err(Error::new_spanned(
                    part,
                    "scylla_ser cannot reach the pointer inside this type, so it would lose its identity; wrap the \
                     pointer in `graph::Shared` or `graph::SharedCell`, or give the field #[serde(with)] or #[serde(skip)]",
                ));
            } else {
                continue;
            };
            return Err(Error::new_spanned(field.original, problem));
        }
        Ok(())
    }

    pub fn has_step(&self, kind: Kind) -> bool {
        self.arguments.steps.iter().any(|step| step.kind == kind)
    }

    pub fn rust_name(&self) -> String {
        self.serde.ident.unraw().to_string()
    }

    /// The type with its parameters.
    pub fn this(&self) -> TokenStream {
        let (name, (_, parameters, _)) = (&self.serde.ident, self.serde.generics.split_for_impl());
        quote!(#name #parameters)
    }

    /// The field that a `transparent` struct is stored as.
    pub fn transparent_field(&self) -> Option<&Field<'a>> {
        let Data::Struct(_, fields) = &self.serde.data else { return None };
        fields.iter().find(|field| field.attrs.transparent())
    }

    /// The fields of a struct. An enum has none.
    pub fn struct_fields(&self) -> &[Field<'a>] {
        match &self.serde.data {
            Data::Struct(_, fields) => fields,
            Data::Enum(_) => &[],
        }
    }

    /// The named fields, if they stand beside the markers.
    pub fn inline_fields(&self) -> Option<&[Field<'a>]> {
        match &self.serde.data {
            Data::Struct(Style::Struct, fields)
                if self.transparent_field().is_none() && self.serde.attrs.type_into().is_none() =>
            {
                Some(fields)
            }
            _ => None,
        }
    }

    pub fn has_default(&self, field: &Field) -> bool {
        !is_required(field) && (!field.attrs.default().is_none() || !self.serde.attrs.default().is_none())
    }

    /// Whether a field reads back as zero when it is left out of JSON.
    pub fn is_omissible(&self, field: &Field) -> bool {
        let attrs = &field.attrs;
        let adapted =
            attrs.serialize_with().is_some() || attrs.deserialize_with().is_some() || attrs.flatten();
        !(self.has_default(field) || is_required(field) || adapted || self.read_as().is_some())
    }

    /// Whether a field is both written and read, but is not read under the name that it is written under.
    pub fn is_misnamed(&self, field: &Field) -> bool {
        let (attrs, outer) = (&field.attrs, &self.serde.original.attrs);
        let is_write_only = outer.iter().any(|attribute| attribute.path().is_ident("scylla_write_only"));
        let goes_both_ways = !is_write_only && !attrs.skip_serializing() && !attrs.skip_deserializing();
        let has_key = field.original.ident.is_some() && !attrs.flatten();
        let written = &attrs.name().serialize_name().value;
        goes_both_ways && has_key && attrs.aliases().iter().all(|read| read.value != *written)
    }

    /// The type that it is converted from.
    pub fn read_as(&self) -> Option<&Type> {
        self.serde.attrs.type_from().or(self.serde.attrs.type_try_from())
    }

    pub fn is_untagged(&self, variant: &Variant) -> bool {
        variant.attrs.untagged() || matches!(self.serde.attrs.tag(), TagType::None)
    }

    /// The variants of an enum that is stored as nothing but their names.
    pub fn only_names(&self) -> Option<&[Variant<'_>]> {
        let (attrs, Data::Enum(variants)) = (&self.serde.attrs, &self.serde.data) else { return None };
        let is_name = |variant: &Variant| {
            matches!(variant.style, Style::Unit)
                && variant.attrs.serialize_with().is_none()
                && !variant.attrs.skip_serializing()
                && !self.is_untagged(variant)
        };
        let is_as_declared =
            matches!(attrs.tag(), TagType::External) && attrs.type_into().or(self.read_as()).is_none();
        (is_as_declared && !variants.is_empty() && variants.iter().all(is_name)).then_some(variants)
    }

    /// Whether `ty` mentions one of the type's parameters.
    pub fn is_generic(&self, ty: &Type) -> bool {
        fn mentions(tokens: TokenStream, names: &[&Ident]) -> bool {
            tokens.into_iter().any(|token| match token {
                TokenTree::Ident(ident) => names.contains(&&ident),
                TokenTree::Group(group) => mentions(group.stream(), names),
                TokenTree::Punct(_) | TokenTree::Literal(_) => false,
            })
        }
        let generics = self.serde.generics;
        let types = generics.type_params().map(|parameter| &parameter.ident);
        let lifetimes = generics.lifetimes().map(|parameter| &parameter.lifetime.ident);
        let constants = generics.const_params().map(|parameter| &parameter.ident);
        mentions(ty.to_token_stream(), &types.chain(lifetimes).chain(constants).collect::<Vec<_>>())
    }
}

/// Tokens as the string that serde's attributes take.
pub fn quoted(tokens: impl ToTokens) -> String {
    tokens.to_token_stream().to_string()
}

/// The expression for a default, if there is one.
pub fn default_of(default: &attr::Default) -> Option<TokenStream> {
    match default {
        attr::Default::None => None,
        attr::Default::Default => Some(quote!(::core::default::Default::default())),
        attr::Default::Path(path) => Some(quote!(#path())),
    }
}

/// `outcome?`, in a spelling that takes the compiler less time.
pub fn or_return(outcome: TokenStream) -> TokenStream {
    quote!(match #outcome {
        ::core::result::Result::Ok(__value) => __value,
        ::core::result::Result::Err(__error) => return ::core::result::Result::Err(__error),
    })
}
