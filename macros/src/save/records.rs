//! The code that writes named fields: as a record with a known layout where it can, and otherwise one by one.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use serde_derive_internals::ast::Field;

use super::Saver;
use super::fields::{bare_value, binding, stored, value};
use super::quick::{Entry, QuickField, flat_record, in_groups};
use crate::model::or_return;
use crate::{shape, tables};

/// The code for fields that [`has_layout`] accepts.
struct KnownRecord<'a> {
    layout: syn::Ident,
    /// How many of its keys come before those of the guest, if it has one.
    guest_place: Option<usize>,
    /// Gives the bits of the fields that are left out, if any can be.
    skipped: Option<TokenStream>,
    /// Writes the fields of what is `__opened`, but for those that are `__skipped`.
    fields: TokenStream,
    entries: Vec<Entry<'a>>,
}

/// A field that the type does not declare: the tag or the content of a variant.
pub(super) struct Lead<'a> {
    pub key: &'a str,
    /// Writes it to `__writer`.
    pub value: TokenStream,
}

impl Lead<'_> {
    fn may_be_marker(&self) -> bool {
        self.key.starts_with('$')
    }

    /// Adds it to a `__record` whose names are spelled out.
    pub(super) fn entry(&self) -> TokenStream {
        let Self { key, value } = self;
        quote!(__record.field(#key, __scylla::Omit::Never, |__writer| #value)?;)
    }
}

/// What a record holds.
#[derive(Clone, Copy)]
pub(super) struct Members<'a> {
    pub leads: &'a [Lead<'a>],
    pub fields: &'a [Field<'a>],
    /// The index of the field that has no key, and adds its own fields to the record.
    pub guest: Option<usize>,
}

impl<'a> Members<'a> {
    pub(super) fn of(fields: &'a [Field<'a>]) -> Self {
        Self { leads: &[], fields, guest: None }
    }
}

pub(super) fn flattens(fields: &[Field]) -> bool {
    stored(fields).any(|(_, field)| field.attrs.flatten())
}

/// Whether the keys are known before any value is written, and none of them could be taken for a marker.
pub(super) fn has_layout(fields: &[Field]) -> bool {
    !flattens(fields) && has_plain_keys(fields)
}

fn has_plain_keys(fields: &[Field]) -> bool {
    let skippable = stored(fields).filter(|(_, field)| field.attrs.skip_serializing_if().is_some());
    let has_odd_key =
        stored(fields).any(|(_, field)| field.attrs.name().serialize_name().value.starts_with('$'));
    !has_odd_key && skippable.count() <= u32::BITS as usize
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
    pub(super) fn known_record(
        &mut self,
        members: Members,
        name: &str,
        variant: Option<&TokenStream>,
        in_variant: bool,
    ) -> TokenStream {
        let KnownRecord { layout, skipped, fields, .. } =
            self.parts_of_record(members, name, variant.is_some(), in_variant);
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
    pub(super) fn whole_record(
        &mut self,
        fields: &[Field],
        name: &str,
        bindings: &TokenStream,
    ) -> TokenStream {
        let KnownRecord { layout, skipped, fields, entries, .. } =
            self.parts_of_record(Members::of(fields), name, false, false);
        let skipped = skipped.into_iter();
        self.flat_items = flat_record(&entries, &layout, bindings);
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

    fn parts_of_record<'a>(
        &mut self,
        Members { leads, fields, guest }: Members<'a>,
        name: &str,
        is_variant: bool,
        in_variant: bool,
    ) -> KnownRecord<'a> {
        let (mut bits, mut names) = (Vec::new(), Vec::new());
        let (mut tests, mut entries, mut guest_place) = (Vec::new(), Vec::new(), None);
        for (Lead { key, value }, place) in leads.iter().zip(0u32..) {
            let write = or_return(quote!(__record.field(#place, __scylla::Omit::Never, |__writer| #value)));
            entries.push(Entry { write: quote!(#write;), quick: None });
            bits.push(0);
            names.push(*key);
        }
        for (index, field) in stored(fields) {
            if guest == Some(index) {
                guest_place = Some(names.len());
                let write = or_return(quote!(__record.guest(__guest)));
                entries.push(Entry { write: quote!(#write;), quick: None });
                continue;
            }
            let place = names.len() as u32;
            let (attrs, binding, omit) = (&field.attrs, binding(index), self.omit(field, in_variant));
            let is_adapted = attrs.serialize_with().or(attrs.deserialize_with()).is_some();
            let has_shape = !is_adapted && !self.model.is_misnamed(field);
            let mut write = if !has_shape {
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
                write = quote!(if __skipped & #bit == 0 { #write } else { __record.skip(#name)?; });
            }
            let quick = has_shape.then_some(QuickField { ty: field.ty, binding, bit });
            entries.push(Entry { write: quote!(#write;), quick });
            bits.push(bit);
            names.push(name);
        }
        let (definition, skippable) = (tables::definition(&names), tests.len() as u32);
        let layout = self.layout_static(
            guest.is_none(),
            quote! {
                __scylla::Layout {
                    name: #name,
                    is_variant: #is_variant,
                    fields: &[#((#names, #bits)),*],
                    definition: #definition,
                    site: __scylla::Layout::site(#skippable),
                }
            },
        );
        let writes = in_groups(&entries);
        let fields = quote! {
            let mut __record = __writer.fields_of(&#layout, __opened);
            #writes
            __record.close()
        };
        let skipped = (!tests.is_empty()).then(|| quote!(#(#tests)|*));
        KnownRecord { layout, guest_place, skipped, fields, entries }
    }

    /// The name of a static that holds this layout. If it `is_whole`, variants with equal ones share it, and so a
    /// number in a document.
    fn layout_static(&mut self, is_whole: bool, layout: TokenStream) -> syn::Ident {
        let spelled = is_whole.then(|| layout.to_string());
        let known = self.layouts.iter().position(|known| is_whole && *known == spelled);
        let name = format_ident!("__LAYOUT{}", known.unwrap_or(self.layouts.len()));
        if known.is_none() {
            self.layouts.push(spelled);
            self.statics.push(quote!(static #name: __scylla::Layout = #layout;));
        }
        name
    }

    /// Adds the named fields to `__record`, one by one.
    pub(super) fn entries(&self, fields: &[Field], in_variant: bool) -> TokenStream {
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
    pub(super) fn record(
        &mut self,
        leads: &[Lead],
        fields: &[Field],
        name: &str,
        in_variant: bool,
    ) -> TokenStream {
        let members = Members { leads, fields, guest: None };
        if has_layout(fields) && !leads.iter().any(Lead::may_be_marker) {
            return self.known_record(members, name, None, in_variant);
        }
        let open = if flattens(fields) { quote!(open_ended_record()) } else { quote!(record(#name)) };
        let (leading, entries) = (leads.iter().map(Lead::entry), self.entries(fields, in_variant));
        let spelled = quote!({ let mut __record = __writer.#open?; #(#leading)* #entries __record.close() });
        match stored(fields).filter(|(_, field)| field.attrs.flatten()).collect::<Vec<_>>()[..] {
            [(index, _)] => {
                self.hosting(Members { guest: Some(index), ..members }, name, in_variant, &spelled)
            }
            _ => spelled,
        }
    }

    /// Writes one record if the guest among the `members` turns out to be a marked struct, and `otherwise` if not.
    pub(super) fn hosting(
        &mut self,
        members: Members,
        name: &str,
        in_variant: bool,
        otherwise: &TokenStream,
    ) -> TokenStream {
        let Some(index) = members.guest else { return otherwise.clone() };
        let (field, binding) = (&members.fields[index], binding(index));
        let attrs = &field.attrs;
        let is_adapted =
            attrs.serialize_with().or(attrs.deserialize_with()).or(attrs.skip_serializing_if()).is_some();
        // The layout is a static, and so must have the same guest in all instances of a generic type.
        if is_adapted
            || self.model.is_generic(field.ty)
            || self.model.is_misnamed(field)
            || !has_plain_keys(members.fields)
            || members.leads.iter().any(Lead::may_be_marker)
        {
            return otherwise.clone();
        }
        let KnownRecord { layout, guest_place, skipped, fields, .. } =
            self.parts_of_record(members, name, false, in_variant);
        let (shape, skipped) = (shape::shape(field.ty), skipped.unwrap_or_else(|| quote!(0u32)));
        quote!({
            let (__guest, __skipped) = (__scylla::as_guest(#binding, #shape, __writer), #skipped);
            match __writer.try_host((&#layout, __skipped), #guest_place, __guest) {
                ::core::option::Option::Some(__opened) => { #fields }
                ::core::option::Option::None => #otherwise,
            }
        })
    }
}
