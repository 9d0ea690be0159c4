//! `impl Deserialize`, and the code that builds the type out of its fields.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use serde_derive_internals::ast::{Field, Style};
use serde_derive_internals::attr::TagType;

use crate::bounds::{self, Direction, Header};
use crate::model::{Model, SERDE_PRIVATE, default_of, or_return, quoted};
use crate::tables::{self, Group};
use crate::{rows, shape, steps};

struct Loader<'a> {
    model: &'a Model<'a>,
    header: Header,
    /// One shape for each `deserialize_with`.
    adapters: Vec<TokenStream>,
}

/// One thing that is read: a field, or what stands for all of them.
struct Part {
    ty: TokenStream,
    shape: TokenStream,
    /// Its value if it was not stored.
    default: Option<TokenStream>,
}

impl Loader<'_> {
    fn adapter(&mut self, ty: &TokenStream, function: &syn::ExprPath) -> TokenStream {
        let (Header { parameters, where_clause }, this, index) =
            (&self.header, self.model.this(), self.adapters.len());
        self.adapters.push(quote! {
            impl #parameters __scylla::Get<'de, #ty> for __With<#this, #index> #where_clause {
                fn load<__D: __serde::Deserializer<'de>>(__deserializer: __D) -> ::core::result::Result<#ty, __D::Error> {
                    #function(__deserializer)
                }
            }
        });
        quote!(__With::<#this, #index>(::core::marker::PhantomData))
    }

    fn parts(&mut self, group: &Group) -> Vec<Part> {
        if let Some(ty) = self.model.read_as() {
            return vec![Part { ty: quote!(#ty), shape: shape::shape(ty), default: None }];
        }
        if let Some(function) = group.variant.and_then(|variant| variant.attrs.deserialize_with()) {
            let types = group.fields.iter().map(|field| field.ty);
            let ty = if group.fields.len() == 1 { quote!(#(#types)*) } else { quote!((#(#types),*)) };
            return vec![Part { shape: self.adapter(&ty, function), ty, default: None }];
        }
        let model = self.model;
        let part = |field: &Field| {
            let ty = field.ty;
            let shape = match field.attrs.deserialize_with() {
                Some(function) if quoted(function).contains(SERDE_PRIVATE) => quote!(__scylla::Borrowing),
                Some(function) => self.adapter(&quote!(#ty), function),
                None => shape::shape(ty),
            };
            Part {
                ty: quote!(#ty),
                shape,
                default: group.is_defaulted(model, field).then(|| default(model, field)),
            }
        };
        group.fields.iter().filter(|field| group.is_read(model, field)).map(part).collect()
    }

    /// The value, given one expression for each part. A conversion first runs `prepare`, and fails with an `error`.
    fn construct(
        &self,
        group: &Group,
        mut values: impl Iterator<Item = TokenStream>,
        error: &TokenStream,
        prepare: &TokenStream,
    ) -> TokenStream {
        if let Some(ty) = self.model.read_as() {
            return quote! {{
                let __stored: #ty = #(#values)*;
                if __scylla::may_hold_links::<#ty>() { #prepare?; }
                ::core::convert::TryFrom::try_from(__stored).map_err(<#error as __serde::de::Error>::custom)?
            }};
        }
        let path = group.variant.map(|variant| &variant.ident).into_iter();
        let members = group.fields.iter().map(|field| &field.member);
        if group.is_adapted {
            let bindings: Vec<_> =
                (0..group.fields.len()).map(|index| format_ident!("__field{index}")).collect();
            let pattern = if bindings.len() == 1 { quote!(#(#bindings)*) } else { quote!((#(#bindings),*)) };
            return quote!({ let #pattern = #(#values)*; Self #(::#path)* { #(#members: #bindings),* } });
        }
        let values = group.fields.iter().map(|field| match group.is_read(self.model, field) {
            true => values.next().unwrap_or_default(),
            false => default(self.model, field),
        });
        quote!(Self #(::#path)* { #(#members: #values),* })
    }

    /// The group's block of `read_in_order`, if it can be stored so.
    fn in_order(&self, place: usize, group: &Group, parts: &[Part]) -> Option<TokenStream> {
        let is_internal = matches!(self.model.serde.attrs.tag(), TagType::Internal { .. });
        let shares_object = is_internal && matches!(group.style, Style::Newtype);
        let is_opened = |variant| !self.model.is_untagged(variant) && !shares_object;
        let flattens =
            group.fields.iter().any(|field| field.attrs.flatten() && group.is_read(self.model, field));
        if !group.variant.is_none_or(is_opened) || flattens {
            return None;
        }
        let holes = group.holes(self.model);
        let values = parts.iter().enumerate().map(|(index, Part { ty, shape, default })| {
            let read = or_return(quote!(__S::take::<#ty, _>(__source, #shape, __fields, #index)));
            let Some(hole @ 1..) = holes.get(index) else { return read };
            let absent = default.clone().unwrap_or_else(|| {
                let of = quote!(__scylla::Of::<#ty>::NEW);
                let fallback = quote!((#of.fallback(), #of.omit()));
                or_return(quote!(__S::fill_hole::<#ty, _>(__source, #shape, #fallback, __fields, #index)))
            });
            quote!(if __S::lacks(__source, __fields, #index, #hole) { #absent } else { #read })
        });
        let value =
            self.construct(group, values, &quote!(__S::Error), &quote!(__S::before_user_code(__source)));
        let skips = group.fields.iter().any(|field| !group.is_read(self.model, field));
        let default = skips.then(|| self.container_default());
        let block = quote!({ let __fields = &__FIELDS[#place]; #default ::core::result::Result::Ok(#value) });
        if group.variant.is_none() || parts.is_empty() {
            return Some(block);
        }
        let style = tables::style_name(group.style);
        Some(quote!({
            if const { __scylla::holds_variant::<__S>(__scylla::Style::#style) } #block
            else { ::core::result::Result::Err(__scylla::declined()) }
        }))
    }

    /// The items of `impl LoadBody` for a struct that may be a row.
    fn row_items(&self, group: &Group, parts: &[Part]) -> Option<TokenStream> {
        rows::fields(self.model)?;
        let holes = group.holes(self.model);
        let (len, has_holes) = (parts.len(), holes.iter().any(|&hole| hole != 0));
        let (types, shapes) = (parts.iter().map(|part| &part.ty), parts.iter().map(|part| &part.shape));
        let only_step = steps::only_step(self.model);
        Some(quote! {
            const ROW_FIELDS: usize = #len;
            const HAS_HOLES: bool = #has_holes;

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn width_without(_holes: __scylla::Holes) -> ::core::option::Option<usize> {
                ::core::option::Option::Some(
                    0 #(+ if _holes.has(#holes) { 0 } else { __scylla::packed_width::<#types, _>(#shapes)? })*
                )
            }

            #only_step
        })
    }

    /// The group's block of `build`.
    fn by_table(&self, group: &Group, parts: &[Part]) -> TokenStream {
        let slots: Vec<_> = (0..parts.len()).map(|index| format_ident!("__slot{index}")).collect();
        let holders = parts.iter().map(|Part { ty, shape, .. }| {
            let fallback = match group.style {
                Style::Struct | Style::Tuple => quote!(__scylla::Of::<#ty>::NEW.fallback()),
                Style::Newtype | Style::Unit => quote!(__scylla::Fallback::None),
            };
            quote!(__scylla::Holder::<#ty, _, __IS_LIVE> { value: ::core::option::Option::None, fallback: #fallback, shape: #shape })
        });
        let needed: Vec<_> = parts
            .iter()
            .zip(&slots)
            .filter(|(part, _)| part.default.is_none())
            .map(|(_, slot)| slot)
            .collect();
        let values = parts.iter().zip(&slots).map(|(part, slot)| match &part.default {
            Some(default) => {
                quote!(match #slot.value { ::core::option::Option::Some(__value) => __value, _ => #default })
            }
            None => quote!(#slot),
        });
        let value =
            self.construct(group, values, &quote!(__scylla::Error), &quote!(__input.before_user_code()));
        let default = self.container_default();
        let fill = or_return(quote!(__input.fill(&mut [#(&mut #slots),*])));
        quote!({
            #(let mut #slots = #holders;)*
            #fill;
            let (#(::core::option::Option::Some(#needed),)*) = (#(#needed.value,)*) else {
                return ::core::result::Result::Err(__scylla::unfilled());
            };
            #default
            ::core::result::Result::Ok(#value)
        })
    }

    fn container_default(&self) -> Option<TokenStream> {
        let default =
            default_of(self.model.serde.attrs.default()).filter(|_| self.model.read_as().is_none())?;
        Some(quote!(let __default: Self = #default;))
    }
}

/// The items of `impl Decode` by which a struct that may be a row takes the bytes of one.
fn unpack() -> TokenStream {
    quote! {
        #[cfg_attr(not(debug_assertions), inline(always))]
        fn packed_width() -> ::core::option::Option<usize> {
            __scylla::width_of_fields::<Self>()
        }

        #[cfg_attr(not(debug_assertions), inline(always))]
        fn unpack(__row: &mut __scylla::PackedRow<'_>) -> ::core::option::Option<Self> {
            __scylla::unpack_fields::<Self>(__row, __scylla::Holes::NONE)
        }
    }
}

/// Whether it is a variant or a struct with named fields, and reads nothing but scalars.
fn has_only_scalars(model: &Model, group: &Group) -> bool {
    let is_scalar = |field: &Field| {
        field.attrs.deserialize_with().is_none() && !field.attrs.flatten() && shape::is_scalar(field.ty)
    };
    let has_known_opening = match group.variant {
        Some(variant) => !model.is_untagged(variant),
        None => model.inline_fields().is_some(),
    };
    let mut read = group.fields.iter().filter(|field| group.is_read(model, field));
    has_known_opening && !group.is_adapted && read.all(is_scalar)
}

/// The value of a field that is not read.
fn default(model: &Model, field: &Field) -> TokenStream {
    let member = &field.member;
    default_of(field.attrs.default()).unwrap_or_else(|| match model.serde.attrs.default().is_none() {
        true => quote!(::core::marker::PhantomData),
        false => quote!(__default.#member),
    })
}

/// Runs the block of the group at `__variant`, and fails if that has none.
fn by_variant(blocks: &[Option<TokenStream>]) -> TokenStream {
    if let [Some(only)] = blocks {
        return only.clone();
    }
    let arm =
        |(place, block): (usize, &Option<TokenStream>)| block.as_ref().map(|block| quote!(#place => #block));
    let arms = blocks.iter().enumerate().filter_map(arm);
    quote!(match __variant { #(#arms)* _ => ::core::result::Result::Err(__scylla::declined()) })
}

/// The items of `impl Decode` that use the reader.
fn decode(model: &Model, groups: &[Group]) -> TokenStream {
    let names = groups.iter().map(|group| Some(&group.variant.filter(|_| !group.is_adapted)?.ident));
    let names = model.only_names().and_then(|_| names.collect::<Option<Vec<_>>>()).unwrap_or_default();
    let Some((last, others)) = names.split_last() else {
        return quote! {
            fn decode(__reader: &mut __scylla::Reader<'_, 'de>) -> __scylla::Result<Self> {
                __scylla::load_marked(__reader)
            }
        };
    };
    // With no arm that fails, the match becomes a table, and not a jump that is hard to predict.
    let places = 0..others.len();
    quote! {
        #[inline]
        fn decode(__reader: &mut __scylla::Reader<'_, 'de>) -> __scylla::Result<Self> {
            __scylla::load_name(__reader)
        }

        #[inline]
        fn try_decode(__reader: &mut __scylla::Reader<'_, 'de>) -> ::core::option::Option<Self> {
            let __place = __scylla::try_name::<Self>(__reader)?;
            ::core::option::Option::Some(match __place { #(#places => Self::#others,)* _ => Self::#last })
        }
    }
}

pub fn expand(model: &Model) -> TokenStream {
    let mut loader = Loader { model, header: bounds::header(model, Direction::Load), adapters: Vec::new() };
    let (groups, mut in_order, mut by_table) = (Group::all(model), Vec::new(), Vec::new());
    let (mut row_items, inline) = (None, rows::inline(model));
    for (place, group) in groups.iter().enumerate() {
        let parts = loader.parts(group);
        if group.variant.is_none() {
            row_items = loader.row_items(group, &parts);
        }
        in_order.push(loader.in_order(place, group, &parts));
        by_table.push(Some(loader.by_table(group, &parts)));
    }
    let (Header { parameters, where_clause }, adapters) = (loader.header, loader.adapters);
    let (this, steps, tables) = (model.this(), steps::expand(model), tables::expand(model, &groups));
    let (in_order, by_table) = (by_variant(&in_order), by_variant(&by_table));
    let only_scalars = groups.iter().all(|group| has_only_scalars(model, group));
    let (decode, unpacking) = (decode(model, &groups), row_items.is_some().then(unpack));
    let is_struct = model.inline_fields().is_some() && model.read_as().is_none();
    let kind = is_struct.then(|| {
        quote!(
            const KIND: __scylla::Kind = __scylla::kind_of_struct::<Self>();
        )
    });
    let with = (!adapters.is_empty()).then(|| {
        quote!(
            struct __With<T, const N: usize>(::core::marker::PhantomData<fn() -> T>);
        )
    });
    quote! {
        use __scylla::LoadOnly as __OneWay;

        #tables
        #with
        #(#adapters)*

        #[automatically_derived]
        impl #parameters __scylla::LoadBody<'de> for #this #where_clause {
            const BODY: &'static __scylla::Body = &__BODY;
            #row_items
            const HAS_ONLY_SCALARS: bool = #only_scalars;

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn read_in_order<__S: __scylla::FieldSource<'de>>(__variant: usize, __source: &mut __S) -> ::core::result::Result<Self, __S::Error> {
                #in_order
            }

            fn build<const __IS_LIVE: bool>(__variant: usize, __input: &mut dyn __scylla::Input<'de>) -> __scylla::Result<Self> {
                #by_table
            }

            #steps
        }

        #[automatically_derived]
        impl #parameters __scylla::Decode<'de> for #this #where_clause {
            #kind

            #decode

            #unpacking

            #inline
            fn decode_from<__D: __serde::Deserializer<'de>>(__deserializer: __D) -> ::core::result::Result<Self, __D::Error> {
                __scylla::deserialize_marked(__deserializer)
            }
        }

        #[automatically_derived]
        impl #parameters __serde::Deserialize<'de> for #this #where_clause {
            #inline
            fn deserialize<__D: __serde::Deserializer<'de>>(__deserializer: __D) -> ::core::result::Result<Self, __D::Error> {
                __scylla::deserialize_marked(__deserializer)
            }
        }
    }
}
