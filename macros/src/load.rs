//! `impl Deserialize`: serde's derive on a hidden twin whose fields know what to do when missing.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use serde_derive_internals::ast::{Data, Field, Style, Variant};
use serde_derive_internals::attr::TagType;

use crate::bounds::{self, Direction, Header};
use crate::model::{Model, SERDE_PRIVATE, bracketed, default_of, is_required, quoted, twin_item};
use crate::{shape, steps};

struct Twin<'a> {
    model: &'a Model<'a>,
    header: Header,
    /// One `LoadField` impl for each field that is not a primitive.
    helpers: Vec<TokenStream>,
}

/// A field of the twin: how it is declared, and how the real field is made from it.
struct TwinField {
    declaration: TokenStream,
    value: TokenStream,
}

fn read_field(field: &Field) -> TokenStream {
    match field.attrs.deserialize_with() {
        Some(function) if quoted(function).contains(SERDE_PRIVATE) => {
            quote!(__scylla::Borrow::borrow(__deserializer))
        }
        Some(function) => quote!(#function(__deserializer)),
        None => {
            let shape = shape::shape(field.ty);
            quote!(__scylla::load_with(#shape, __deserializer))
        }
    }
}

impl Twin<'_> {
    /// The generic arguments of the wrapper around a field.
    fn wrapper(&mut self, field: &Field, omissible: bool) -> TokenStream {
        let (this, ty, index, required) =
            (self.model.this(), field.ty, self.helpers.len(), is_required(field));
        if field.attrs.skip_deserializing() {
            return quote!(<(), #ty, 0>);
        } else if shape::is_simple(ty) && omissible {
            return quote!(<__scylla::Primitive, #ty, 0>);
        }
        let Header { parameters, where_clause, .. } = &self.header;
        let (read, insists) = (read_field(field), required || field.attrs.deserialize_with().is_some());
        let fallback = match required {
            true => quote!(::core::option::Option::None),
            false => quote!((&&&__scylla::Of::<#ty>::NEW).fallback(#omissible)),
        };
        self.helpers.push(quote! {
            impl #parameters __scylla::LoadField<'de, #ty, #index> for #this #where_clause {
                const INSISTS: bool = #insists;

                #[inline]
                fn load<__D: __serde::Deserializer<'de>>(__deserializer: __D) -> ::core::result::Result<#ty, __D::Error> {
                    #read
                }

                fn fallback() -> ::core::option::Option<#ty> {
                    #fallback
                }
            }
        });
        quote!(<#this, #ty, #index>)
    }

    fn field(&mut self, field: &Field, index: usize, group: &Group) -> TwinField {
        let (attrs, member, binding) = (&field.attrs, &field.member, format_ident!("__field{index}"));
        let name = field.original.ident.iter();
        let mut options = TokenStream::new();
        if attrs.flatten() {
            options.extend(quote!(flatten,));
        } else if field.original.ident.is_some() {
            let stored = &attrs.name().deserialize_name().value;
            let aliases = attrs.aliases().iter().map(|alias| &alias.value).filter(|alias| *alias != stored);
            options.extend(quote!(rename = #stored, #(alias = #aliases,)*));
        }
        if group.adapted {
            let ty = field.ty;
            return TwinField {
                declaration: quote!(#[serde(#options)] #(#name:)* #ty),
                value: quote!(#binding),
            };
        }
        let wrapper = self.wrapper(field, group.omits && self.model.is_omissible(field));
        let defaulted =
            self.model.has_default(field) && !attrs.flatten() && !matches!(group.style, Style::Newtype);
        let value = if defaulted || attrs.skip_deserializing() {
            let default = default_of(attrs.default()).unwrap_or_else(|| quote!(__default.#member));
            Some(quote!(match #binding.0 { ::core::option::Option::Some(__value) => __value, _ => #default }))
        } else {
            group
                .mends_tuple
                .as_ref()
                .map(|expected| quote!(#binding.or_fallback::<__D::Error>(#index, #expected)?))
        };
        options.extend(match (&value, attrs.skip_deserializing()) {
            (_, true) => quote!(skip_deserializing),
            (Some(_), _) => quote!(default),
            (None, _) => quote!(),
        });
        let holder = if value.is_some() { quote!(Maybe) } else { quote!(Field) };
        TwinField {
            declaration: quote!(#[serde(#options)] #(#name:)* __scylla::#holder #wrapper),
            value: value.unwrap_or(quote!(#binding.0)),
        }
    }

    /// The twin's fields in their brackets, and the match arm that turns them into the real ones.
    fn fields(
        &mut self,
        style: Style,
        fields: &[Field],
        variant: Option<&Variant>,
    ) -> (TokenStream, TokenStream) {
        let container = &self.model.serde;
        // An untagged variant must fail inside serde's derive, so that the next one is tried.
        let untagged = variant.is_some_and(|variant| {
            variant.attrs.untagged() || matches!(container.attrs.tag(), TagType::None)
        });
        let expected = format!(
            "{} with {} elements",
            variant.map_or(&container.ident, |variant| &variant.ident),
            fields.len()
        );
        let group = Group {
            style,
            adapted: variant.is_some_and(|variant| {
                variant.attrs.deserialize_with().is_some() || variant.attrs.skip_deserializing()
            }),
            omits: variant.is_none() && matches!(style, Style::Struct),
            mends_tuple: (matches!(style, Style::Tuple) && !untagged).then_some(expected),
        };
        let twins: Vec<_> =
            fields.iter().enumerate().map(|(index, field)| self.field(field, index, &group)).collect();
        let members: Vec<_> = fields.iter().map(|field| &field.member).collect();
        let (bindings, values) = (
            (0..fields.len()).map(|index| format_ident!("__field{index}")),
            twins.iter().map(|twin| &twin.value),
        );
        let path = variant.map(|variant| &variant.ident).map(|name| quote!(::#name));
        let arm =
            quote!(__Loaded #path { #(#members: #bindings),* } => Self #path { #(#members: #values),* });
        (bracketed(style, twins.iter().map(|twin| twin.declaration.clone())), arm)
    }

    fn variant(&mut self, variant: &Variant) -> (TokenStream, TokenStream) {
        let (attrs, name) = (&variant.attrs, &variant.ident);
        let stored = &attrs.name().deserialize_name().value;
        let aliases = attrs.aliases().iter().map(|alias| &alias.value).filter(|alias| *alias != stored);
        let flags = [
            (attrs.skip_deserializing(), quote!(skip_deserializing)),
            (attrs.untagged(), quote!(untagged)),
            (attrs.other(), quote!(other)),
        ];
        let flags = flags.into_iter().filter_map(|(set, flag)| set.then_some(flag));
        let with = attrs.deserialize_with().map(quoted).into_iter();
        let (fields, arm) = self.fields(variant.style, &variant.fields, Some(variant));
        (
            quote!(#[serde(rename = #stored, #(alias = #aliases,)* #(#flags,)* #(deserialize_with = #with)*)] #name #fields),
            arm,
        )
    }

    /// The body of `load_body` for a type that is stored as another.
    fn converted(&self) -> Option<TokenStream> {
        let container = &self.model.serde;
        if let Some(field) = self.model.transparent_field() {
            let read = read_field(field);
            let values = container.data.all_fields().map(|other| {
                let default =
                    default_of(other.attrs.default()).unwrap_or(quote!(::core::marker::PhantomData));
                let (member, value) =
                    (&other.member, if other.member == field.member { quote!(#read?) } else { default });
                quote!(#member: #value)
            });
            return Some(quote!(::core::result::Result::Ok(Self { #(#values),* })));
        }
        let ty = container.attrs.type_from().or(container.attrs.type_try_from())?;
        let shape = shape::shape(ty);
        Some(quote! {
            let __stored: #ty = __scylla::load_with(#shape, __deserializer)?;
            __scylla::before_step::<__D::Error>()?;
            ::core::convert::TryFrom::try_from(__stored).map_err(__serde::de::Error::custom)
        })
    }

    /// The body of `load_body`, and the items that it needs.
    fn body(&mut self) -> (TokenStream, TokenStream) {
        if let Some(body) = self.converted() {
            return (body, quote!());
        }
        let container = &self.model.serde;
        let (body, arms, expecting) = match &container.data {
            Data::Struct(style, fields) => {
                let (fields, arm) = self.fields(*style, fields, None);
                let kind = match style {
                    Style::Struct => "struct",
                    Style::Tuple | Style::Newtype => "tuple struct",
                    Style::Unit => "unit struct",
                };
                (fields, vec![arm], format!("{kind} {}", container.ident))
            }
            Data::Enum(variants) => {
                let (variants, arms): (Vec<_>, _) =
                    variants.iter().map(|variant| self.variant(variant)).unzip();
                let name = &container.ident;
                let expecting = match container.attrs.tag() {
                    TagType::None => format!("data did not match any variant of untagged enum {name}"),
                    _ => format!("enum {name}"),
                };
                (quote!({ #(#variants),* }), arms, expecting)
            }
        };
        let attrs = &container.attrs;
        let attributes =
            self.model.twin_attributes(&attrs.name().deserialize_name().value, self.header.added.clone());
        let strict = attrs.deny_unknown_fields().then(|| quote!(deny_unknown_fields,));
        // Or serde's messages would name the twin.
        let expecting = attrs.expecting().unwrap_or(&expecting);
        let default = default_of(attrs.default()).map(|default| quote!(let __default: Self = #default;));
        let (name, (_, arguments, _)) = (format_ident!("__Loaded"), container.generics.split_for_impl());
        let item = twin_item(container, &name, body);
        let twin = quote!(#[derive(__serde::Deserialize)] #attributes #[serde(#strict expecting = #expecting)] #item);
        let body = quote! {
            let __loaded: __Loaded #arguments = __serde::Deserialize::deserialize(__deserializer)?;
            #default
            #[allow(unreachable_code)]
            ::core::result::Result::Ok(match __loaded { #(#arms),* })
        };
        (body, twin)
    }
}

/// What the fields of one struct or variant share.
struct Group {
    style: Style,
    /// serde reads them all with one function, or never.
    adapted: bool,
    /// JSON may have left out the ones that were zero.
    omits: bool,
    /// What to say was expected, if old data may lack the last elements.
    mends_tuple: Option<String>,
}

pub fn expand(model: &Model) -> TokenStream {
    let mut twin = Twin { model, header: bounds::header(model, Direction::Load), helpers: Vec::new() };
    let (body, item) = twin.body();
    let (Header { parameters, where_clause, .. }, helpers) = (twin.header, twin.helpers);
    let (this, steps) = (model.this(), steps::expand(&model.arguments));
    quote! {
        use __scylla::LoadOnly as __OneWay;

        #item
        #(#helpers)*

        #[automatically_derived]
        impl #parameters __scylla::LoadBody<'de> for #this #where_clause {
            #[inline]
            fn load_body<__D: __serde::Deserializer<'de>>(__deserializer: __D) -> ::core::result::Result<Self, __D::Error> {
                #body
            }

            #steps
        }

        #[automatically_derived]
        impl #parameters __serde::Deserialize<'de> for #this #where_clause {
            #[inline]
            fn deserialize<__D: __serde::Deserializer<'de>>(__deserializer: __D) -> ::core::result::Result<Self, __D::Error> {
                __scylla::load_marked(__deserializer)
            }
        }
    }
}
