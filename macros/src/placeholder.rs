//! serde's impls for a type that the macro has refused. Without them, each use of the type would add an error of its own
//! and bury the real one. They never run, since the build fails.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{DeriveInput, parse_quote};

use crate::registration::private;

pub fn serialize(item: TokenStream) -> TokenStream {
    let Ok(DeriveInput { ident, generics, .. }) = syn::parse2(item) else { return TokenStream::new() };
    let (private, (parameters, arguments, bounds)) = (private(), generics.split_for_impl());
    quote! {
        impl #parameters #private::serde::Serialize for #ident #arguments #bounds {
            fn serialize<__S>(&self, _: __S) -> ::core::result::Result<__S::Ok, __S::Error>
            where
                __S: #private::serde::Serializer,
            {
                ::core::unreachable!()
            }
        }
    }
}

pub fn deserialize(item: TokenStream) -> TokenStream {
    let Ok(DeriveInput { ident, generics, .. }) = syn::parse2(item) else { return TokenStream::new() };
    let mut with_input = generics.clone();
    with_input.params.insert(0, parse_quote!('__de));
    let ((parameters, ..), (_, arguments, bounds)) = (with_input.split_for_impl(), generics.split_for_impl());
    let private = private();
    quote! {
        impl #parameters #private::serde::Deserialize<'__de> for #ident #arguments #bounds {
            fn deserialize<__D>(_: __D) -> ::core::result::Result<Self, __D::Error>
            where
                __D: #private::serde::Deserializer<'__de>,
            {
                ::core::unreachable!()
            }
        }
    }
}
