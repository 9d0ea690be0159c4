//! `impl Serialize`, and the code that writes the type's fields.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use serde_derive_internals::ast::{Data, Field, Style, Variant};
use serde_derive_internals::attr::TagType;

use crate::bounds::{self, Direction, Header};
use crate::model::{Model, SERDE_PRIVATE, or_return, quoted};
use crate::{rows, shape, tables};

struct Saver<'a> {
    model: &'a Model<'a>,
    /// One for each layout, and one for the names of the variants.
    statics: Vec<TokenStream>,
    /// The code of each layout among those.
    layouts: Vec<String>,
    /// The items of `impl SaveQuickly` for a struct that is nothing but a known record.
    record_items: Option<TokenStream>,
}

/// The code for fields that [`has_layout`] accepts.
struct KnownRecord {
    layout: syn::Ident,
    /// Gives the bits of the fields that are left out, if any can be.
    skipped: Option<TokenStream>,
    /// Writes the fields of what is `__opened`, but for those that are `__skipped`.
    fields: TokenStream,
}

/// A field that the type does not declare: the tag or the content of a variant.
struct Lead<'a> {
    key: &'a str,
    /// Writes it to `__writer`.
    value: TokenStream,
}

/// The name by which generated code knows a reference to the field at `index`.
fn binding(index: usize) -> syn::Ident {
    format_ident!("__field{index}")
}

/// Writes one field to `__writer`.
fn bare_value(index: usize, field: &Field) -> TokenStream {
    let binding = binding(index);
    match field.attrs.serialize_with() {
        Some(function) => quote!(#function(#binding, &mut *__writer)),
        None => {
            let shape = shape::shape(field.ty);
            quote!(__scylla::put(#binding, #shape, __writer))
        }
    }
}

/// The same, with a note for the check of a save if the user's own code reads it.
fn value(index: usize, field: &Field) -> TokenStream {
    let (write, attrs) = (bare_value(index, field), &field.attrs);
    let is_adapted =
        attrs.deserialize_with().is_some_and(|function| !quoted(function).contains(SERDE_PRIVATE));
    if is_adapted { quote!({ __writer.opaque()?; #write }) } else { write }
}

fn stored<'a>(fields: &'a [Field<'a>]) -> impl Iterator<Item = (usize, &'a Field<'a>)> {
    fields.iter().enumerate().filter(|(_, field)| !field.attrs.skip_serializing())
}

/// Lets the graph loader ask the sets and maps among the fields whether they find their keys.
fn key_checks(fields: &[Field]) -> TokenStream {
    stored(fields).map(|(index, field)| key_check(field.ty, &binding(index).to_token_stream())).collect()
}

/// The same for what `reference` leads to.
fn key_check(ty: &syn::Type, reference: &TokenStream) -> TokenStream {
    if let syn::Type::Tuple(tuple) = ty {
        let places = (0..).map(syn::Index::from);
        return tuple
            .elems
            .iter()
            .zip(places)
            .map(|(ty, at)| key_check(ty, &quote!((&#reference.#at))))
            .collect();
    }
    if shape::may_hold_keys(ty) {
        quote!((&&__scylla::KeysOf(#reference)).check_keys(__writer);)
    } else {
        quote!()
    }
}

fn flattens(fields: &[Field]) -> bool {
    stored(fields).any(|(_, field)| field.attrs.flatten())
}

/// Whether the keys are known before any value is written, and none of them could be taken for a marker.
fn has_layout(fields: &[Field]) -> bool {
    let skippable = stored(fields).filter(|(_, field)| field.attrs.skip_serializing_if().is_some());
    let has_odd_key =
        stored(fields).any(|(_, field)| field.attrs.name().serialize_name().value.starts_with('$'));
    !flattens(fields) && !has_odd_key && skippable.count() <= u32::BITS as usize
}

/// Writes the elements of a tuple. `open` takes their count as `__len`.
fn elements(fields: &[Field], open: &TokenStream) -> TokenStream {
    let (mut counts, mut items) = (Vec::new(), Vec::new());
    for (index, field) in stored(fields) {
        let (value, binding) = (value(index, field), binding(index));
        let is_stored =
            field.attrs.skip_serializing_if().map_or(quote!(true), |test| quote!(!#test(#binding)));
        counts.push(quote!(usize::from(#is_stored)));
        items.push(quote!(if #is_stored { __items.item(|__writer| #value)?; }));
    }
    quote!({
        let __len = 0 #(+ #counts)*;
        let mut __items = #open?;
        #(#items)*
        __items.close()
    })
}

impl Saver<'_> {
    /// As [`value`], for a field that has a key.
    fn named_value(&self, index: usize, field: &Field) -> TokenStream {
        if !self.model.is_misnamed(field) {
            return value(index, field);
        }
        let write = bare_value(index, field);
        quote!({ __writer.misnamed()?; #write })
    }

    fn omit(&self, field: &Field, in_variant: bool) -> TokenStream {
        let ty = field.ty;
        match self.model.is_omissible(field) {
            true if in_variant => quote!(__scylla::Omit::PlainNone),
            true if !self.model.serde.attrs.is_packed() => quote!(__scylla::Of::<#ty>::NEW.omit()),
            _ => quote!(__scylla::Omit::Never),
        }
    }

    /// Writes fields that [`has_layout`] accepts: those of a struct, or of the `variant` with this name.
    fn known_record(
        &mut self,
        (leads, fields): (&[Lead], &[Field]),
        name: &str,
        variant: Option<&TokenStream>,
        in_variant: bool,
    ) -> TokenStream {
        let KnownRecord { layout, skipped, fields } =
            self.parts_of_record((leads, fields), name, variant.is_some(), in_variant);
        let open = or_return(match variant {
            Some(variant) => quote!(__writer.known_variant((&#variant, &__SITE), &#layout, __skipped)),
            None => quote!(__writer.known_record(&#layout, __skipped)),
        });
        let skipped = skipped.unwrap_or_else(|| quote!(0u32));
        quote!({
            let __skipped = #skipped;
            let __opened = #open;
            #fields
        })
    }

    /// The same for a struct that has nothing else, and so can be opened together with its stamp.
    fn whole_record(&mut self, fields: &[Field], name: &str, bindings: &TokenStream) -> TokenStream {
        let KnownRecord { layout, skipped, fields } = self.parts_of_record((&[], fields), name, false, false);
        let skipped = skipped.into_iter();
        self.record_items = Some(quote! {
            const LAYOUT: ::core::option::Option<&'static __scylla::Layout> = ::core::option::Option::Some(&#layout);

            #(#[inline] fn skipped_fields(&self) -> u32 { #bindings #skipped })*

            fn save_fields(&self, __writer: &mut __scylla::Writer, __opened: __scylla::Opened, __skipped: u32) -> __scylla::Result<()> {
                #bindings
                #fields
            }
        });
        quote!(__scylla::save_record(self, &#layout, __writer))
    }

    fn parts_of_record(
        &mut self,
        (leads, fields): (&[Lead], &[Field]),
        name: &str,
        is_variant: bool,
        in_variant: bool,
    ) -> KnownRecord {
        let (mut bits, mut names) = (Vec::new(), Vec::new());
        let (mut tests, mut entries) = (Vec::new(), Vec::new());
        for (Lead { key, value }, place) in leads.iter().zip(0u32..) {
            let write = or_return(quote!(__record.field(#place, __scylla::Omit::Never, |__writer| #value)));
            entries.push(quote!(#write;));
            bits.push(0);
            names.push(*key);
        }
        for ((index, field), place) in stored(fields).zip(leads.len() as u32..) {
            let (attrs, binding, omit) = (&field.attrs, binding(index), self.omit(field, in_variant));
            let is_adapted = attrs.serialize_with().or(attrs.deserialize_with()).is_some();
            let write = if is_adapted || self.model.is_misnamed(field) {
                let value = self.named_value(index, field);
                or_return(quote!(__record.field(#place, #omit, |__writer| #value)))
            } else {
                let shape = shape::shape(field.ty);
                or_return(quote!(__scylla::put_field(#binding, #shape, &mut __record, #place, #omit)))
            };
            let (name, mut bit) = (attrs.name().serialize_name().value.as_str(), 0u32);
            if let Some(test) = attrs.skip_serializing_if() {
                bit = 1 << tests.len();
                tests.push(quote!((if #test(#binding) { #bit } else { 0 })));
                entries.push(quote!(if __skipped & #bit == 0 { #write } else { __record.skip(#name)?; }));
            } else {
                entries.push(quote!(#write;));
            }
            bits.push(bit);
            names.push(name);
        }
        let (definition, skippable) = (tables::definition(&names), tests.len() as u32);
        let layout = self.layout_static(quote! {
            __scylla::Layout {
                name: #name,
                is_variant: #is_variant,
                fields: &[#((#names, #bits)),*],
                definition: #definition,
                site: __scylla::Layout::site(#skippable),
            }
        });
        let fields = quote! {
            let mut __record = __writer.fields_of(&#layout, __opened);
            #(#entries)*
            __record.close()
        };
        KnownRecord { layout, skipped: (!tests.is_empty()).then(|| quote!(#(#tests)|*)), fields }
    }

    /// The name of a static that holds this layout. Variants with equal ones share it, and so a number in a document.
    fn layout_static(&mut self, layout: TokenStream) -> syn::Ident {
        let spelled = layout.to_string();
        let known = self.layouts.iter().position(|known| *known == spelled);
        let name = format_ident!("__LAYOUT{}", known.unwrap_or(self.layouts.len()));
        if known.is_none() {
            self.layouts.push(spelled);
            self.statics.push(quote!(static #name: __scylla::Layout = #layout;));
        }
        name
    }

    /// Adds the named fields to `__record`, one by one.
    fn entries(&self, fields: &[Field], in_variant: bool) -> TokenStream {
        let entries = stored(fields).map(|(index, field)| {
            let (value, binding, omit) =
                (self.named_value(index, field), binding(index), self.omit(field, in_variant));
            let name = &field.attrs.name().serialize_name().value;
            let (write, skip) = match field.attrs.flatten() {
                true => (quote!(__record.flatten(|__writer| #value)?;), quote!()),
                false => (
                    quote!(__record.field(#name, #omit, |__writer| #value)?;),
                    quote!(__record.skip(#name)?;),
                ),
            };
            match field.attrs.skip_serializing_if() {
                Some(test) => quote!(if #test(#binding) { #skip } else { #write }),
                None => write,
            }
        });
        quote!(#(#entries)*)
    }

    /// Writes named fields as an object of their own, behind any `leads`.
    fn record(&mut self, leads: &[Lead], fields: &[Field], name: &str, in_variant: bool) -> TokenStream {
        if has_layout(fields) && !leads.iter().any(|lead| lead.key.starts_with('$')) {
            return self.known_record((leads, fields), name, None, in_variant);
        }
        let open = if flattens(fields) { quote!(open_ended_record()) } else { quote!(record(#name)) };
        let leads = leads.iter().map(
            |Lead { key, value }| quote!(__record.field(#key, __scylla::Omit::Never, |__writer| #value)?;),
        );
        let entries = self.entries(fields, in_variant);
        quote!({ let mut __record = __writer.#open?; #(#leads)* #entries __record.close() })
    }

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
                let content = self.content(variant, name);
                quote!({
                    let mut __record = __writer.open_ended_record()?;
                    __record.field(#tag, __scylla::Omit::Never, |__writer| #internal_tag)?;
                    __record.payload(|__writer| #content)?;
                    __record.close()
                })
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
                self.known_record((&[], fields), name, Some(&named), true)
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
    let mut saver = Saver { model, statics: Vec::new(), layouts: Vec::new(), record_items: None };
    let quick_name = saver.name_index().map(|index| {
        quote! {
            #[inline]
            fn try_encode(&self, __quick: __scylla::Quick<'_>) -> bool {
                __quick.variant(&__SITE, #index)
            }
        }
    });
    let (body, this) = (saver.body(), model.this());
    let Saver { statics, record_items, .. } = saver;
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
