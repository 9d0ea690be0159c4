//! The code by which a struct of numbers is a row of a typed run.

use proc_macro2::TokenStream;
use quote::quote;
use serde_derive_internals::ast::{Data, Field, Style};
use serde_derive_internals::attr::TagType;

use crate::model::Model;
use crate::shape;

/// The fields, unless the source shows that the type is no fixed-size record.
pub fn fields<'a>(model: &'a Model) -> Option<&'a [Field<'a>]> {
    let attrs = &model.serde.attrs;
    let Data::Struct(Style::Struct | Style::Tuple | Style::Newtype, fields) = &model.serde.data else {
        return None;
    };
    let is_as_declared = matches!(attrs.tag(), TagType::External)
        && attrs.type_into().or(model.read_as()).is_none()
        && !attrs.is_packed()
        && !attrs.transparent();
    let is_number = |field: &Field| {
        let attrs = &field.attrs;
        let is_adapted = attrs.serialize_with().is_some() || attrs.deserialize_with().is_some();
        let is_always_stored = attrs.skip_serializing_if().is_none() && !attrs.flatten();
        !is_adapted
            && is_always_stored
            && !model.is_misnamed(field)
            && !attrs.name().serialize_name().value.starts_with('$')
            && shape::may_be_numbers(field.ty)
    };
    let is_skipped = |field: &Field| field.attrs.skip_serializing() && field.attrs.skip_deserializing();
    let is_stored = |field: &Field| !field.attrs.skip_serializing() && !field.attrs.skip_deserializing();
    let has_numbers = fields
        .iter()
        .all(|field| (fields.len() > 1 && is_skipped(field)) || (is_stored(field) && is_number(field)));
    (is_as_declared && has_numbers).then_some(fields)
}

/// The items of `impl SaveQuickly`.
pub fn save(model: &Model) -> Option<TokenStream> {
    let stored = fields(model)?.iter().filter(|field| !field.attrs.skip_serializing());
    let (members, shapes): (Vec<_>, Vec<_>) =
        stored.map(|field| (&field.member, shape::shape(field.ty))).unzip();
    Some(quote! {
        const SAVES_ROWS: bool = !::core::mem::needs_drop::<Self>();

        #[cfg_attr(not(debug_assertions), inline(always))]
        fn save_row<__R: __serde::ser::SerializeTupleStruct>(&self, __row: &mut __R) -> ::core::result::Result<(), __R::Error> {
            #(__scylla::put_in_row(&self.#members, #shapes, __row)?;)*
            ::core::result::Result::Ok(())
        }
    })
}

/// The attribute for serde's methods. A row is only quick if all its parts are inlined into the loop.
pub fn inline(model: &Model) -> TokenStream {
    match fields(model) {
        Some(_) => quote!(#[cfg_attr(not(debug_assertions), inline(always))]),
        None => quote!(#[inline]),
    }
}
