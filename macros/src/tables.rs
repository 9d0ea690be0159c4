//! A marked type as it is read: its structs or variants, and the constant tables that describe them.

use proc_macro2::{Literal, TokenStream};
use quote::quote;
use serde_derive_internals::ast::{Data, Field, Style, Variant};
use serde_derive_internals::attr::TagType;

use crate::model::{Model, is_required};
use crate::shape;

/// The struct itself, or one variant.
pub struct Group<'a> {
    pub variant: Option<&'a Variant<'a>>,
    pub style: Style,
    pub fields: &'a [Field<'a>],
    /// One other type stands for all its fields: that of `from`, or what a variant's function returns.
    pub is_adapted: bool,
}

impl<'a> Group<'a> {
    /// The tagged variants come first, and those that are never read are left out.
    pub fn all(model: &'a Model<'a>) -> Vec<Self> {
        let variants = match &model.serde.data {
            _ if model.read_as().is_some() => {
                return vec![Self { variant: None, style: Style::Newtype, fields: &[], is_adapted: true }];
            }
            Data::Struct(style, fields) => {
                return vec![Self { variant: None, style: *style, fields, is_adapted: false }];
            }
            Data::Enum(variants) => variants.iter().filter(|variant| !variant.attrs.skip_deserializing()),
        };
        let group = |variant: &'a Variant<'a>| {
            let is_adapted = variant.attrs.deserialize_with().is_some();
            let style = match variant.style {
                _ if is_adapted => Style::Newtype,
                Style::Newtype if variant.fields[0].attrs.skip_deserializing() => Style::Unit,
                style => style,
            };
            Self { variant: Some(variant), style, fields: &variant.fields, is_adapted }
        };
        variants.map(group).collect()
    }

    pub fn is_read(&self, model: &Model, field: &Field) -> bool {
        match model.transparent_field() {
            Some(stored) => stored.member == field.member,
            None => !field.attrs.skip_deserializing() || matches!(self.style, Style::Newtype),
        }
    }

    /// Whether generated code gives the field a value when it is not stored.
    pub fn is_defaulted(&self, model: &Model, field: &Field) -> bool {
        let is_alone = matches!(self.style, Style::Newtype) || model.transparent_field().is_some();
        model.has_default(field) && !field.attrs.flatten() && !is_alone
    }

    /// For each field that is read, its bit among the holes of a record. That is 0 unless it may be absent.
    pub fn holes(&self, model: &Model) -> Vec<u32> {
        // That would have to be made for every record.
        let has_container_default = !model.serde.attrs.default().is_none();
        let may_be_absent = |field: &Field| {
            let (attrs, name) = (&field.attrs, &field.attrs.name().deserialize_name().value);
            let is_added =
                model.arguments.steps.iter().flat_map(|step| &step.adds).any(|added| added.value() == *name);
            let is_ordinary = !attrs.flatten() && !is_required(field) && attrs.deserialize_with().is_none();
            let is_optional = is_added || attrs.skip_serializing_if().is_some() || shape::is_option(field.ty);
            matches!(self.style, Style::Struct)
                && !has_container_default
                && (self.is_defaulted(model, field) || (is_ordinary && is_optional))
        };
        let mut bits = (0..u32::BITS).map(|bit| 1 << bit);
        let read = self.fields.iter().filter(|field| !self.is_adapted && self.is_read(model, field));
        read.map(|field| if may_be_absent(field) { bits.next().unwrap_or(0) } else { 0 }).collect()
    }

    fn field(&self, model: &Model, field: &Field, hole: u32) -> TokenStream {
        let (attrs, name) = (&field.attrs, &field.attrs.name().deserialize_name().value);
        let aliases = attrs.aliases().iter().map(|alias| &alias.value).filter(|alias| *alias != name);
        let need = if attrs.flatten() {
            quote!(Flattened)
        } else if is_required(field) {
            quote!(Required)
        } else if self.is_defaulted(model, field) {
            quote!(Defaulted)
        } else if attrs.deserialize_with().is_some() {
            quote!(Adapted)
        } else if self.variant.is_none() && matches!(self.style, Style::Struct) && model.is_omissible(field) {
            quote!(Omissible)
        } else {
            quote!(Ordinary)
        };
        quote!(__scylla::Field { name: #name, aliases: &[#(#aliases),*], need: __scylla::Need::#need, hole: #hole })
    }

    /// A function that gives the kind of the one field among those that are `read` which has no key around it.
    fn inner_kind(&self, model: &Model, read: &[&Field]) -> TokenStream {
        let is_internal = matches!(model.serde.attrs.tag(), TagType::Internal { .. });
        let is_wrapper = matches!(self.style, Style::Newtype) || model.transparent_field().is_some();
        let is_bare = |field: &&&Field| match self.variant {
            Some(variant) => {
                matches!(self.style, Style::Newtype) && (is_internal || model.is_untagged(variant))
            }
            None => field.attrs.flatten() || (is_wrapper && !model.arguments.steps.is_empty()),
        };
        match read.iter().filter(is_bare).collect::<Vec<_>>()[..] {
            // A static cannot name the type's parameters.
            [field] if field.attrs.deserialize_with().is_none() && !model.is_generic(field.ty) => {
                let (ty, shape) = (field.ty, shape::shape(field.ty));
                quote!(|| __scylla::kind_of::<#ty, _>(#shape))
            }
            _ => quote!(__scylla::unknown_kind),
        }
    }

    fn table(&self, model: &Model) -> TokenStream {
        let (attrs, ident) = (&model.serde.attrs, &model.serde.ident);
        let read: Vec<_> =
            self.fields.iter().filter(|field| !self.is_adapted && self.is_read(model, field)).collect();
        let is_transparent =
            self.variant.is_none() && (self.is_adapted || model.transparent_field().is_some());
        let style = if is_transparent { quote!(Transparent) } else { style_name(self.style) };
        let kind = match self.style {
            _ if is_transparent => "",
            Style::Struct => "struct",
            Style::Tuple => "tuple",
            Style::Newtype => "newtype",
            Style::Unit => "unit",
        };
        let expecting = match (self.variant, self.style) {
            (Some(variant), Style::Tuple) => {
                format!("tuple variant {ident}::{} with {} elements", variant.ident, read.len())
            }
            (Some(variant), _) => format!("{kind} variant {ident}::{}", variant.ident),
            (None, Style::Struct) => format!("struct {ident}"),
            (None, Style::Tuple) => format!("tuple struct {ident} with {} elements", read.len()),
            (None, _) => format!("{kind} struct {ident}"),
        };
        let expecting = attrs.expecting().filter(|_| self.variant.is_none()).unwrap_or(&expecting);
        let name =
            &self.variant.map_or(attrs.name(), |variant| variant.attrs.name()).deserialize_name().value;
        let tag = match attrs.tag() {
            TagType::Internal { tag } if self.variant.is_none() => quote!(Some(#tag)),
            _ => quote!(None),
        };
        let under = match (self.variant, attrs.tag()) {
            (Some(_), TagType::External) => quote!(Some(#name)),
            (Some(_), TagType::Adjacent { content, .. }) => quote!(Some(#content)),
            _ => quote!(None),
        };
        let keys = read.iter().filter(|field| !field.attrs.flatten()).flat_map(|field| field.attrs.aliases());
        let (keys, fields) = (
            keys.map(|key| &key.value),
            read.iter().zip(self.holes(model)).map(|(field, hole)| self.field(model, field, hole)),
        );
        let (is_variant, denies_unknown) = (self.variant.is_some(), attrs.deny_unknown_fields());
        let flattens = read.iter().any(|field| field.attrs.flatten());
        let inner = self.inner_kind(model, &read);
        let names: Vec<_> =
            read.iter().map(|field| field.attrs.name().deserialize_name().value.as_str()).collect();
        let is_plain = !flattens && !names.iter().any(|name| name.starts_with('$'));
        let definition = if is_plain { definition(&names) } else { Literal::byte_string(&[]) };
        quote!(__scylla::Fields {
            name: #name,
            is_variant: #is_variant,
            under: ::core::option::Option::#under,
            style: __scylla::Style::#style,
            fields: &[#(#fields),*],
            keys: &[#(#keys),*],
            tag: ::core::option::Option::#tag,
            denies_unknown: #denies_unknown,
            flattens: #flattens,
            inner: #inner,
            expecting: #expecting,
            definition: #definition,
        })
    }
}

/// The library's name for a style.
pub fn style_name(style: Style) -> TokenStream {
    match style {
        Style::Struct => quote!(Struct),
        Style::Tuple => quote!(Tuple),
        Style::Newtype => quote!(Newtype),
        Style::Unit => quote!(Unit),
    }
}

/// A count and names, as the definition of a layout stores them.
pub fn definition(names: &[&str]) -> Literal {
    fn varint(mut number: usize, bytes: &mut Vec<u8>) {
        while number >= 0x80 {
            bytes.push(number as u8 | 0x80);
            number >>= 7;
        }
        bytes.push(number as u8);
    }
    let mut bytes = Vec::new();
    varint(names.len(), &mut bytes);
    for name in names {
        varint(name.len(), &mut bytes);
        bytes.extend_from_slice(name.as_bytes());
    }
    Literal::byte_string(&bytes)
}

/// The statics `__BODY`, and `__FIELDS` with one table for each group.
pub fn expand(model: &Model, groups: &[Group]) -> TokenStream {
    let (tables, count) = (groups.iter().map(|group| group.table(model)), groups.len());
    let fields = quote!(static __FIELDS: [__scylla::Fields; #count] = [#(#tables),*];);
    if matches!(model.serde.data, Data::Struct(..)) || model.read_as().is_some() {
        return quote!(#fields static __BODY: __scylla::Body = __scylla::Body::Struct(&__FIELDS[0]););
    }
    let (attrs, ident) = (&model.serde.attrs, &model.serde.ident);
    let variants = groups.iter().filter_map(|group| group.variant).enumerate();
    let tagged: Vec<_> = variants.filter(|(_, variant)| !model.is_untagged(variant)).collect();
    let names = tagged
        .iter()
        .flat_map(|(place, variant)| variant.attrs.aliases().iter().map(move |name| (&name.value, place)));
    let (names, places): (Vec<_>, Vec<&usize>) = names.unzip();
    let other = tagged
        .iter()
        .find(|(_, variant)| variant.attrs.other())
        .map_or(quote!(None), |(place, _)| quote!(Some(#place)));
    let (tagging, kind) = match attrs.tag() {
        TagType::External | TagType::None => (quote!(External), ""),
        TagType::Internal { tag } => (quote!(Internal(#tag)), "internally tagged "),
        TagType::Adjacent { tag, content } => (quote!(Adjacent(&[#tag, #content])), "adjacently tagged "),
    };
    let expecting = match tagged.len() < count {
        true => format!("data did not match any variant of untagged enum {ident}"),
        false => format!("{kind}enum {ident}"),
    };
    let (expecting, name) = (attrs.expecting().unwrap_or(&expecting), &attrs.name().deserialize_name().value);
    let (tagged, name_count) = (tagged.len(), names.len());
    quote! {
        #fields
        // The reader knows this list by its address, so it must not be merged with an equal one.
        static __NAMES: [&str; #name_count] = [#(#names),*];
        static __BODY: __scylla::Body = __scylla::Body::Enum(__scylla::Variants {
            name: #name,
            tagging: __scylla::Tagging::#tagging,
            variants: &__FIELDS,
            tagged: #tagged,
            names: &__NAMES,
            places: &[#(#places),*],
            other: ::core::option::Option::#other,
            expecting: #expecting,
        });
    }
}
