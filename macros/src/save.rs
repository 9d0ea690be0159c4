//! `impl Serialize`: serde's derive on a hidden twin, inside our envelope.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use serde_derive_internals::ast::{Data, Field, Style, Variant};

use crate::bounds::{self, Direction, Header};
use crate::model::{Model, bracketed, quoted, twin_item};
use crate::shape;

struct Twin<'a> {
    model: &'a Model<'a>,
    header: Header,
    /// One `SaveField` impl for each field that may hold pointers.
    helpers: Vec<TokenStream>,
}

fn write_field(field: &Field) -> TokenStream {
    match field.attrs.serialize_with() {
        Some(function) => quote!(#function(__field, __serializer)),
        None => {
            let shape = shape::shape(field.ty);
            quote!(__scylla::save_with(#shape, __field, __serializer))
        }
    }
}

impl Twin<'_> {
    fn helper(&mut self, field: &Field, kept: bool) -> TokenStream {
        let Header { parameters, where_clause, .. } = &self.header;
        let (this, ty, index, write) = (self.model.this(), field.ty, self.helpers.len(), write_field(field));
        self.helpers.push(quote! {
            impl #parameters __scylla::SaveField<#ty, #index> for #this #where_clause {
                #[inline]
                fn save<__S: __serde::Serializer>(__field: &#ty, __serializer: __S) -> ::core::result::Result<__S::Ok, __S::Error> {
                    #write
                }
            }
        });
        let path = if kept {
            quote!(__scylla::keep::<#this, #ty, #index, _>)
        } else {
            quote!(<#this as __scylla::SaveField<#ty, #index>>::save)
        };
        let path = quoted(path);
        quote!(serialize_with = #path,)
    }

    fn field(&mut self, field: &Field, variant: Option<&Variant>) -> TokenStream {
        let (attrs, ty, name) = (&field.attrs, field.ty, field.original.ident.iter());
        let written = !attrs.skip_serializing()
            && variant.is_none_or(|variant| {
                !variant.attrs.skip_serializing() && variant.attrs.serialize_with().is_none()
            });
        let mut options = TokenStream::new();
        if attrs.skip_serializing() {
            options.extend(quote!(skip_serializing,));
        }
        if field.original.ident.is_some() {
            let stored = &attrs.name().serialize_name().value;
            options.extend(if attrs.flatten() { quote!(flatten,) } else { quote!(rename = #stored,) });
        }
        if let Some(test) = attrs.skip_serializing_if().map(quoted) {
            options.extend(quote!(skip_serializing_if = #test,));
        }
        let kept = variant.is_some()
            && field.original.ident.is_some()
            && !attrs.flatten()
            && !self.model.is_omissible(field);
        if written && (kept || !shape::is_simple(ty) || attrs.serialize_with().is_some()) {
            options.extend(self.helper(field, kept));
        }
        quote!(#[serde(#options)] #(#name:)* #ty)
    }

    fn fields(&mut self, style: Style, fields: &[Field], variant: Option<&Variant>) -> TokenStream {
        bracketed(style, fields.iter().map(|field| self.field(field, variant)))
    }

    fn variant(&mut self, variant: &Variant) -> TokenStream {
        let (attrs, name) = (&variant.attrs, &variant.ident);
        let stored = &attrs.name().serialize_name().value;
        let skip = attrs.skip_serializing().then(|| quote!(skip_serializing,));
        let untagged = attrs.untagged().then(|| quote!(untagged,));
        let with = attrs.serialize_with().map(quoted).into_iter();
        let fields = self.fields(variant.style, &variant.fields, Some(variant));
        quote!(#[serde(rename = #stored, #skip #untagged #(serialize_with = #with)*)] #name #fields)
    }

    /// The body of `save_body`, and the items that it needs.
    fn body(&mut self) -> (TokenStream, TokenStream) {
        let container = &self.model.serde;
        if let Some(ty) = container.attrs.type_into() {
            let (shape, converted) = (
                shape::shape(ty),
                quote!(::core::convert::Into::<#ty>::into(::core::clone::Clone::clone(self))),
            );
            return (quote!(__scylla::save_with(#shape, &#converted, __serializer)), quote!());
        }
        if let Some(field) = self.model.transparent_field() {
            let (member, write) = (&field.member, write_field(field));
            return (quote!({ let __field = &self.#member; #write }), quote!());
        }
        let body = match &container.data {
            Data::Struct(style, fields) => self.fields(*style, fields, None),
            Data::Enum(variants) => {
                let variants = variants.iter().map(|variant| self.variant(variant));
                quote!({ #(#variants),* })
            }
        };
        let attributes = self
            .model
            .twin_attributes(&container.attrs.name().serialize_name().value, self.header.added.clone());
        let (remote, packed) =
            (container.ident.to_string(), container.attrs.is_packed().then(|| quote!(#[repr(C, packed)])));
        let item = twin_item(container, &format_ident!("__Saved"), body);
        let twin = quote!(#[derive(__serde::Serialize)] #attributes #[serde(remote = #remote)] #packed #item);
        (quote!(__Saved::serialize(self, __serializer)), twin)
    }
}

fn omits(model: &Model) -> Option<TokenStream> {
    let fields = model.inline_fields().filter(|_| !model.serde.attrs.is_packed())?;
    let arms = fields
        .iter()
        .filter(|field| model.is_omissible(field) && !field.attrs.skip_serializing())
        .map(|field| {
            let (stored, member, ty) = (&field.attrs.name().serialize_name().value, &field.member, field.ty);
            quote!((__key == #stored && (&&&__scylla::Of::<#ty>::NEW).omits(&self.#member)))
        });
    Some(quote! {
        fn omits(&self, __key: &str) -> bool {
            #(#arms ||)* false
        }
    })
}

pub fn expand(model: &Model) -> TokenStream {
    let mut twin = Twin { model, header: bounds::header(model, Direction::Save), helpers: Vec::new() };
    let (body, item) = twin.body();
    let (Header { parameters, where_clause, .. }, helpers) = (twin.header, twin.helpers);
    let (this, omits) = (model.this(), omits(model));
    quote! {
        use __scylla::SaveOnly as __OneWay;

        #item
        #(#helpers)*

        #[automatically_derived]
        impl #parameters __scylla::SaveBody for #this #where_clause {
            #[inline]
            fn save_body<__S: __serde::Serializer>(&self, __serializer: __S) -> ::core::result::Result<__S::Ok, __S::Error> {
                #body
            }

            #omits
        }

        #[automatically_derived]
        impl #parameters __serde::Serialize for #this #where_clause {
            #[inline]
            fn serialize<__S: __serde::Serializer>(&self, __serializer: __S) -> ::core::result::Result<__S::Ok, __S::Error> {
                __scylla::save_marked(self, __serializer)
            }
        }
    }
}
