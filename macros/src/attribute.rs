//! `#[serializable]` itself: it swaps serde's derives for ours.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use syn::punctuated::Punctuated;
use syn::{DeriveInput, Meta, Path, Token, parse_quote};

use crate::registration::private;

#[derive(Default)]
struct Swap {
    /// Keep the user's `use serde::Serialize` from turning unused.
    imports: Vec<TokenStream>,
    derives_deserialize: bool,
}

impl Swap {
    fn visit(&mut self, meta: &mut Meta, conditions: &[TokenStream]) {
        let Meta::List(list) = meta else { return };
        if list.path.is_ident("cfg_attr") {
            let mut tokens = list.tokens.clone().into_iter();
            let is_comma = |token: &proc_macro2::TokenTree| matches!(token, proc_macro2::TokenTree::Punct(p) if p.as_char() == ',');
            let condition: TokenStream = tokens.by_ref().take_while(|token| !is_comma(token)).collect();
            let parser = Punctuated::<Meta, Token![,]>::parse_terminated;
            let Ok(mut inner) = syn::parse::Parser::parse2(parser, tokens.collect()) else { return };
            let conditions = [conditions, std::slice::from_ref(&condition)].concat();
            inner.iter_mut().for_each(|meta| self.visit(meta, &conditions));
            list.tokens = quote!(#condition, #inner);
        } else if list.path.segments.last().is_some_and(|last| last.ident == "derive") {
            let Ok(mut derives) = list.parse_args_with(Punctuated::<Path, Token![,]>::parse_terminated)
            else {
                return;
            };
            let private = private();
            for derive in &mut derives {
                let ours: Path = match derive.segments.last() {
                    Some(last) if last.ident == "Serialize" => parse_quote!(#private::SerializeMarked),
                    Some(last) if last.ident == "Deserialize" => {
                        self.derives_deserialize = true;
                        parse_quote!(#private::DeserializeMarked)
                    }
                    _ => continue,
                };
                // rkyv's derives have the same names.
                if derive.segments.first().is_some_and(|first| first.ident == "rkyv") {
                    continue;
                }
                self.imports.push(quote!(#(#[cfg(#conditions)])* #[allow(unused_imports)] use #derive as _;));
                *derive = ours;
            }
            list.tokens = derives.into_token_stream();
        }
    }
}

pub fn expand(arguments: TokenStream, mut item: DeriveInput) -> TokenStream {
    let mut swap = Swap::default();
    item.attrs.iter_mut().for_each(|attribute| swap.visit(&mut attribute.meta, &[]));
    let imports = swap.imports;
    if imports.is_empty() {
        item.attrs.retain(|attribute| !attribute.path().is_ident("migration"));
        let message = "#[serializable] must stand above #[derive(Serialize, Deserialize)]; move it up, or add the derive";
        let error = syn::Error::new(Span::call_site(), message).into_compile_error();
        return quote!(#error #item);
    }
    let private = private();
    // A derive is not shown the others.
    let write_only = (!swap.derives_deserialize).then(|| quote!(#[scylla_write_only]));
    quote! {
        #[derive(#private::Marked)]
        #[scylla_type(#arguments)]
        #write_only
        #item

        const _: () = { #(#imports)* };
    }
}
