//! The code that writes several fields at once, with no word to the writer.

use proc_macro2::TokenStream;
use quote::quote;
use syn::Type;

use crate::shape;

/// One part of a record that has a known layout.
pub(super) struct Entry<'a> {
    /// Adds it to `__record`, in any format.
    pub write: TokenStream,
    /// `None` unless it is a field that its shape writes.
    pub quick: Option<QuickField<'a>>,
}

pub(super) struct QuickField<'a> {
    pub ty: &'a Type,
    pub binding: syn::Ident,
    /// Its bit in `__skipped`, or 0 if it is always stored.
    pub bit: u32,
}

impl QuickField<'_> {
    /// Gives it to `__quick`, and says whether that could write it.
    fn attempt(&self) -> TokenStream {
        let (Self { binding, bit, .. }, shape) = (self, shape::shape(self.ty));
        let write = quote!(__scylla::try_put_flat(#binding, #shape, __quick));
        if *bit == 0 { write } else { quote!((__skipped & #bit != 0 || #write)) }
    }
}

impl Entry<'_> {
    fn as_scalar(&self) -> Option<&QuickField<'_>> {
        self.quick.as_ref().filter(|field| shape::is_scalar(field.ty))
    }
}

/// Adds the entries to `__record`. Scalars that follow each other are first tried together.
pub(super) fn in_groups(entries: &[Entry]) -> TokenStream {
    let groups = entries.chunk_by(|entry, next| entry.as_scalar().is_some() == next.as_scalar().is_some());
    let groups = groups.map(|group| {
        let writes = group.iter().map(|entry| &entry.write);
        let attempts: Vec<_> = group.iter().filter_map(Entry::as_scalar).map(QuickField::attempt).collect();
        if attempts.is_empty() {
            return quote!(#(#writes)*);
        }
        quote! {
            let __is_written = match __record.quick() {
                ::core::option::Option::Some(ref mut __quick) => #(#attempts &&)* __quick.keep(),
                ::core::option::Option::None => false,
            };
            if !__is_written {
                #(#writes)*
            }
        }
    });
    groups.collect()
}

/// The items of `impl Encode` by which a collection writes a whole struct at once, if its fields may all be flat.
pub(super) fn flat_record(
    entries: &[Entry],
    layout: &syn::Ident,
    bindings: &TokenStream,
) -> Option<TokenStream> {
    let fields =
        entries.iter().map(|entry| entry.quick.as_ref().filter(|field| shape::may_be_flat(field.ty)));
    let fields: Vec<_> = fields.collect::<Option<_>>()?;
    let (types, shapes) =
        (fields.iter().map(|field| field.ty), fields.iter().map(|field| shape::shape(field.ty)));
    let attempts = fields.iter().map(|field| field.attempt());
    Some(quote! {
        #[inline]
        fn is_flat() -> bool {
            true #(&& __scylla::is_flat::<#types, _>(#shapes))*
        }

        #[inline]
        fn try_encode_record(&self, __quick: &mut __scylla::Quick<'_>) -> bool {
            if !<Self as __scylla::Encode>::is_flat() {
                return false;
            }
            #bindings
            let __skipped = __scylla::SaveQuickly::skipped_fields(self);
            __quick.record(&#layout, __skipped, |__quick| true #(&& #attempts)*)
        }
    })
}
