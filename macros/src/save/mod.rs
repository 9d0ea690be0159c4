//! `impl Serialize`, and the code that writes the type's fields.

mod fields;
mod quick;
mod records;

use proc_macro2::TokenStream;
use quote::quote;
use serde_derive_internals::ast::{Data, Field, Style, Variant};
use serde_derive_internals::attr::TagType;

use self::fields::{binding, elements, key_checks, value};
use self::records::{Lead, Members, flattens, has_layout};
use crate::bounds::{self, Direction, Header};
use crate::model::Model;
use crate::{rows, shape};

struct Saver<'a> {
    model: &'a Model<'a>,
    /// One for each layout, and one for the names of the variants.
    statics: Vec<TokenStream>,
    /// For each layout among those: its code, if it may be shared.
    layouts: Vec<Option<String>>,
    /// The items of `impl SaveQuickly` for a struct that is nothing but a known record.
    record_items: Option<TokenStream>,
    /// Those of `impl Encode`, if it may be flat too.
    flat_items: Option<TokenStream>,
}

impl Saver<'_> {
    fn structure(&mut self, style: Style, fields: &[Field]) -> TokenStream {
        let attrs = &self.model.serde.attrs;
        let name = &attrs.name().serialize_name().value;
        let bindings = fields.iter().enumerate().map(|(index, field)| {
            let (binding, member) = (binding(index), &field.member);
            let is_copied = attrs.is_packed() && !field.attrs.skip_serializing();
            match (is_copied, attrs.is_packed()) {
                (true, _) => quote!(let #binding = &{ self.#member };),
                (false, true) => quote!(),
                (false, false) => quote!(let #binding = &self.#member;),
            }
        });
        let transparent = fields.iter().enumerate().find(|(_, field)| {
            self.model.transparent_field().is_some_and(|stored| stored.member == field.member)
        });
        let bindings = quote!(#(#bindings)*);
        let is_only_a_record = matches!(attrs.tag(), TagType::External)
            && has_layout(fields)
            && self.model.read_as().is_none()
            && self.model.serde.generics.type_params().next().is_none();
        let write = match (transparent, style) {
            (Some((index, field)), _) => value(index, field),
            (_, Style::Struct) if is_only_a_record => self.whole_record(fields, name, &bindings),
            (_, Style::Struct) => {
                let tag = match attrs.tag() {
                    TagType::Internal { tag } => Some(Lead { key: tag, value: quote!(__writer.str(#name)) }),
                    _ => None,
                };
                self.record(tag.as_slice(), fields, name, false)
            }
            (_, Style::Tuple) => elements(fields, &quote!(__writer.tuple_struct(#name, __len))),
            (_, Style::Newtype) => {
                let value = value(0, &fields[0]);
                quote!({ __writer.newtype(#name)?; #value })
            }
            (_, Style::Unit) => quote!(__writer.unit_struct(#name)),
        };
        let key_checks = key_checks(fields);
        quote!(#bindings #key_checks #write)
    }

    /// Writes a variant's payload with nothing around it. A struct bears the `name`.
    fn content(&mut self, variant: &Variant, name: &str) -> TokenStream {
        let (fields, attrs) = (&variant.fields, &variant.attrs);
        let write = match (attrs.serialize_with(), style_of(variant)) {
            (Some(function), _) => {
                let bindings = (0..fields.len()).map(binding);
                quote!(#function(#(#bindings,)* &mut *__writer))
            }
            (_, Style::Struct) => self.record(&[], fields, name, true),
            (_, Style::Tuple) => elements(fields, &quote!(__writer.tuple(__len))),
            (_, Style::Newtype) => value(0, &fields[0]),
            (_, Style::Unit) => quote!(__writer.unit()),
        };
        if attrs.deserialize_with().is_some() { quote!({ __writer.opaque()?; #write }) } else { write }
    }

    /// Writes one variant.
    fn variant(&mut self, index: u32, variant: &Variant) -> TokenStream {
        let (container, fields) = (&self.model.serde, &variant.fields);
        let (owner, name) =
            (&container.attrs.name().serialize_name().value, &variant.attrs.name().serialize_name().value);
        let (named, site) = (self.named(index, variant), quote!(::core::option::Option::Some(&__SITE)));
        if variant.attrs.skip_serializing() {
            let path = format!("{}::{}", container.ident, variant.ident);
            return quote!(::core::result::Result::Err(__scylla::skipped_variant(#path)));
        }
        if self.model.is_untagged(variant) {
            let content = self.content(variant, owner);
            return quote!({ __writer.untagged(#index)?; #content });
        }
        let internal_tag = quote!(__writer.variant_tag(&#named, &__SITE));
        match (container.attrs.tag(), style_of(variant)) {
            (TagType::Internal { tag }, Style::Newtype) => {
                let (leads, content) =
                    ([Lead { key: tag, value: internal_tag }], self.content(variant, name));
                let tag = leads[0].entry();
                let spelled = quote!({
                    let mut __record = __writer.open_ended_record()?;
                    #tag
                    __record.payload(|__writer| #content)?;
                    __record.close()
                });
                let is_adapted =
                    variant.attrs.serialize_with().or(variant.attrs.deserialize_with()).is_some();
                let members = Members { leads: &leads, fields, guest: (!is_adapted).then_some(0) };
                self.hosting(members, owner, true, &spelled)
            }
            (TagType::Internal { tag }, style) => {
                let fields = if matches!(style, Style::Unit) { &[] } else { &fields[..] };
                self.record(&[Lead { key: tag, value: internal_tag }], fields, owner, true)
            }
            (TagType::Adjacent { tag, content: key }, style) => {
                let mut leads = vec![Lead { key: tag, value: quote!(__writer.unit_variant(&#named, #site)) }];
                if !matches!(style, Style::Unit) {
                    leads.push(Lead { key, value: self.content(variant, name) });
                }
                self.record(&leads, &[], owner, true)
            }
            (_, Style::Unit) => quote!(__writer.unit_variant(&#named, #site)),
            (_, Style::Tuple) => elements(fields, &quote!(__writer.tuple_variant(#named, #site, __len))),
            (_, Style::Struct) if has_layout(fields) => {
                self.known_record(Members::of(fields), name, Some(&named), true)
            }
            (_, Style::Struct) if !flattens(fields) => {
                let entries = self.entries(fields, true);
                quote!({ let mut __record = __writer.variant_record(#named)?; #entries __record.close() })
            }
            (_, Style::Struct | Style::Newtype) => {
                let content = self.content(variant, name);
                quote!(__writer.newtype_variant(#named, #site, |__writer| #content))
            }
        }
    }

    /// If the type is an enum of nothing but names, the expression for the index of `self`. A table then
    /// spares it a jump that is hard to predict.
    fn name_index(&self) -> Option<TokenStream> {
        let variants = self.model.only_names()?;
        let (idents, indexes) = (variants.iter().map(|variant| &variant.ident), 0..variants.len() as u32);
        Some(quote!(match *self { #(Self::#idents => #indexes,)* }))
    }

    fn named(&self, index: u32, variant: &Variant) -> TokenStream {
        let owner = &self.model.serde.attrs.name().serialize_name().value;
        let name = &variant.attrs.name().serialize_name().value;
        quote!(__scylla::VariantName { owner: #owner, index: #index, name: #name })
    }

    fn body(&mut self) -> TokenStream {
        let container = &self.model.serde;
        if let Some(ty) = container.attrs.type_into() {
            let shape = shape::shape(ty);
            return quote! {
                let __stored = ::core::convert::Into::<#ty>::into(::core::clone::Clone::clone(self));
                __scylla::put(&__stored, #shape, __writer)
            };
        }
        let variants = match &container.data {
            Data::Struct(style, fields) => return self.structure(*style, fields),
            Data::Enum(variants) => variants,
        };
        let (count, sites) = (variants.len(), variants.len() as u32);
        self.statics.push(quote!(static __SITE: __scylla::Site = __scylla::Site::new(#sites);));
        if let Some(index) = self.name_index() {
            let named = variants.iter().zip(0..).map(|(variant, index)| self.named(index, variant));
            return quote! {
                static __VARIANTS: [__scylla::VariantName; #count] = [#(#named),*];
                __scylla::save_name::<Self>(__writer, &__SITE, &__VARIANTS[(#index) as usize])
            };
        }
        let arms = variants.iter().zip(0..).map(|(variant, index)| {
            let (ident, members) = (&variant.ident, variant.fields.iter().map(|field| &field.member));
            let (bindings, write) = ((0..variant.fields.len()).map(binding), self.variant(index, variant));
            let key_checks = key_checks(&variant.fields);
            quote!(Self::#ident { #(#members: ref #bindings),* } => { #key_checks #write })
        });
        quote!(match *self { #(#arms)* })
    }
}

/// How a variant is stored.
fn style_of(variant: &Variant) -> Style {
    match variant.style {
        _ if variant.attrs.serialize_with().is_some() => Style::Newtype,
        Style::Newtype if variant.fields[0].attrs.skip_serializing() => Style::Unit,
        style => style,
    }
}

pub fn expand(model: &Model) -> TokenStream {
    let mut saver =
        Saver { model, statics: Vec::new(), layouts: Vec::new(), record_items: None, flat_items: None };
    let quick_name = saver.name_index().map(|index| {
        quote! {
            #[inline]
            fn is_flat() -> bool {
                true
            }

            #[inline]
            fn try_encode(&self, __quick: &mut __scylla::Quick<'_>) -> bool {
                __quick.variant(&__SITE, #index)
            }
        }
    });
    let (body, this) = (saver.body(), model.this());
    let Saver { statics, record_items, flat_items, .. } = saver;
    let as_guest = record_items.is_some().then(|| {
        quote! {
            #[inline]
            fn as_guest(&self, __writer: &__scylla::Writer) -> ::core::option::Option<__scylla::GuestRecord<'_>> {
                __scylla::guest_record(self, __writer)
            }
        }
    });
    let Header { parameters, where_clause } = bounds::header(model, Direction::Save);
    let opaque = model.read_as().map(|_| quote!(__writer.opaque()?;));
    let (container, row) = (&model.serde, rows::save(model));
    let is_shaped =
        |field: &&Field| !field.attrs.skip_serializing() && field.attrs.serialize_with().is_none();
    let shaped = container.data.all_fields().filter(is_shaped).map(|field| field.ty);
    let written: Vec<_> = container.attrs.type_into().map_or_else(|| shaped.collect(), |ty| vec![ty]);
    let checks = written.into_iter().map(|ty| shape::parameter_checks(ty, container.generics));
    let as_any = container.generics.params.is_empty().then(|| {
        quote! {
            fn as_concrete(&self) -> ::core::option::Option<&dyn ::core::any::Any> {
                ::core::option::Option::Some(self)
            }
        }
    });
    let inline = rows::inline(model);
    let in_row = row.is_some().then(|| {
        quote! {
            const ENCODES_ROWS: bool = <Self as __scylla::SaveQuickly>::SAVES_ROWS;

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn encode_in_row<__S: __serde::Serializer>(&self, __row: __S) -> ::core::result::Result<__S::Ok, __S::Error> {
                __scylla::save_in_row(self, __row)
            }
        }
    });
    quote! {
        use __scylla::SaveOnly as __OneWay;

        #(#statics)*

        #[automatically_derived]
        impl #parameters __scylla::SaveBody for #this #where_clause {
            fn save_body(&self, __writer: &mut __scylla::Writer) -> __scylla::Result<()> {
                #(#checks)*
                #opaque
                #body
            }

            #as_any
        }

        #[automatically_derived]
        impl #parameters __scylla::SaveQuickly for #this #where_clause {
            #record_items
            #row
        }

        #[automatically_derived]
        impl #parameters __scylla::Encode for #this #where_clause {
            #[inline]
            fn encode(&self, __writer: &mut __scylla::Writer) -> __scylla::Result<()> {
                __scylla::save_marked(self, __writer)
            }

            #in_row
            #quick_name
            #flat_items
            #as_guest
        }

        #[automatically_derived]
        impl #parameters __serde::Serialize for #this #where_clause {
            #inline
            fn serialize<__S: __serde::Serializer>(&self, __serializer: __S) -> ::core::result::Result<__S::Ok, __S::Error> {
                __scylla::serialize_marked(self, __serializer)
            }
        }
    }
}
