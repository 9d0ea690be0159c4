//! The code that writes single fields, and the elements of a tuple.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use serde_derive_internals::ast::Field;

use crate::model::{SERDE_PRIVATE, quoted};
use crate::shape;

/// The name by which generated code knows a reference to the field at `index`.
pub(super) fn binding(index: usize) -> syn::Ident {
    format_ident!("__field{index}")
}

/// Writes one field to `__writer`.
pub(super) fn bare_value(index: usize, field: &Field) -> TokenStream {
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
pub(super) fn value(index: usize, field: &Field) -> TokenStream {
    let (write, attrs) = (bare_value(index, field), &field.attrs);
    let is_adapted =
        attrs.deserialize_with().is_some_and(|function| !quoted(function).contains(SERDE_PRIVATE));
    if is_adapted { quote!({ __writer.opaque()?; #write }) } else { write }
}

pub(super) fn stored<'a>(fields: &'a [Field<'a>]) -> impl Iterator<Item = (usize, &'a Field<'a>)> {
    fields.iter().enumerate().filter(|(_, field)| !field.attrs.skip_serializing())
}

/// Lets the graph loader ask the sets and maps among the fields whether they find their keys.
pub(super) fn key_checks(fields: &[Field]) -> TokenStream {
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

/// Writes the elements of a tuple. `open` takes their count as `__len`.
pub(super) fn elements(fields: &[Field], open: &TokenStream) -> TokenStream {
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
