//! `#[polymorphic]`, on a trait and on its impls.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use serde_derive_internals::ungroup;
use syn::parse::Parser;
use syn::{Error, Item, ItemImpl, ItemTrait, Result, Type, parse_quote};

use crate::arguments;
use crate::registration::{private, register};

/// The argument for the library's own impls, and for their trait, which finds them in the static `BUILT_IN`.
/// Impls that are registered as usual are linked into every program.
const BUILT_IN: &str = "__built_in";

fn auto_traits() -> [TokenStream; 4] {
    let (send, sync) = (quote!(+ ::core::marker::Send), quote!(+ ::core::marker::Sync));
    [quote!(), send.clone(), sync.clone(), quote!(#send #sync)]
}

pub fn expand(arguments: TokenStream, item: Item) -> Result<TokenStream> {
    let private = private();
    let (item, support) = match item {
        Item::Trait(item) if arguments.to_string() == BUILT_IN => on_trait(item, &quote!(&BUILT_IN))?,
        Item::Trait(_) if !arguments.is_empty() => {
            return Err(Error::new_spanned(arguments, "names go on the impls; a trait takes no arguments"));
        }
        Item::Trait(item) => on_trait(item, &quote!(&[]))?,
        Item::Impl(item) => on_impl(arguments, item)?,
        other => {
            return Err(Error::new_spanned(other, "#[polymorphic] goes on a trait and on each `impl` of it"));
        }
    };
    Ok(quote! {
        #item

        #[doc(hidden)]
        #[allow(non_local_definitions, unused_imports, unused_qualifications, clippy::needless_borrow)]
        const _: () = {
            use #private as __scylla;
            use #private::{lookup::*, serde as __serde};
            #support
        };
    })
}

fn on_trait(mut item: ItemTrait, built_in: &TokenStream) -> Result<(TokenStream, TokenStream)> {
    if !item.generics.params.is_empty() {
        return Err(Error::new_spanned(
            item.generics,
            "a #[polymorphic] trait cannot be generic; declare one trait for each instantiation",
        ));
    }
    let private = private();
    item.items.push(parse_quote! {
        /// If this is reported missing, put `#[scylla_ser::polymorphic]` on the impl.
        #[doc(hidden)]
        fn put_polymorphic_on_this_impl(&self, writer: &mut #private::ObjectWriter) -> #private::ObjectWritten;
    });
    let (name, text) = (&item.ident, item.ident.to_string());
    let objects = auto_traits().map(|auto| {
        quote! {
            impl<'a> __serde::Serialize for dyn #name #auto + 'a {
                #[inline]
                fn serialize<__S: __serde::Serializer>(&self, serializer: __S) -> ::core::result::Result<__S::Ok, __S::Error> {
                    __scylla::save_object(|writer| #name::put_polymorphic_on_this_impl(self, writer), serializer)
                }
            }

            impl<'de> __serde::Deserialize<'de> for ::std::boxed::Box<dyn #name #auto> {
                #[inline]
                fn deserialize<__D: __serde::Deserializer<'de>>(deserializer: __D) -> ::core::result::Result<Self, __D::Error> {
                    __scylla::load_object(deserializer)
                }
            }

            impl __scylla::Polymorphic for dyn #name #auto {
                #[inline]
                fn table() -> &'static __scylla::TraitTable {
                    &__TABLE
                }
            }

            impl<__T: #name #auto + 'static> __scylla::Holds<__T> for dyn #name #auto {
                fn boxed(value: ::std::boxed::Box<__T>) -> ::std::boxed::Box<Self> {
                    value
                }

                fn dead() -> (::std::rc::Weak<Self>, ::std::sync::Weak<Self>) {
                    (::std::rc::Weak::<__T>::new() as _, ::std::sync::Weak::<__T>::new() as _)
                }
            }

            impl __scylla::Unsized for dyn #name #auto {}

            impl __scylla::Immutable for dyn #name #auto {
                type Target = __scylla::ObjectTarget;
            }
        }
    });
    let support = quote! {
        static __TABLE: __scylla::TraitTable = __scylla::TraitTable::new(#text, #built_in);
        #(#objects)*
    };
    Ok((item.into_token_stream(), support))
}

fn on_impl(arguments: TokenStream, mut item: ItemImpl) -> Result<(TokenStream, TokenStream)> {
    let (mut name, mut old_names, mut is_built_in) = (None, None, false);
    let parser = syn::meta::parser(|meta| match meta.path.require_ident()?.to_string().as_str() {
        "name" => arguments::set(&mut name, &meta, arguments::name(&meta)?),
        "old_names" => arguments::set(&mut old_names, &meta, arguments::names(&meta)?),
        BUILT_IN => {
            is_built_in = true;
            Ok(())
        }
        _ => Err(meta.error("expected `name = \"Name\"` or `old_names = [\"Name\"]`")),
    });
    parser.parse2(arguments)?;
    let old_names = old_names.unwrap_or_default();
    let Some((object, _)) = item.trait_.clone() else {
        return Err(Error::new_spanned(&item.self_ty, "#[polymorphic] goes on `impl Trait for Type`"));
    };
    if !item.generics.params.is_empty() {
        let message = "a generic impl cannot be registered; write one for each instantiation, as in \
                       #[polymorphic(name = \"StackOfU32\")] impl Item for Stack<u32>";
        return Err(Error::new_spanned(item.generics, message));
    }
    let this = item.self_ty.clone();
    let last = if let Type::Path(path) = ungroup(&this) { path.path.segments.last() } else { None };
    let bare_name = match (last, &name) {
        (_, Some(name)) => name.clone(),
        (Some(last), None) if last.arguments.is_none() => syn::ext::IdentExt::unraw(&last.ident).to_string(),
        _ => {
            return Err(Error::new_spanned(
                this,
                "this type needs a name of its own to be stored under: #[polymorphic(name = \"...\")]",
            ));
        }
    };
    let given_name = name.map_or(quote!(None), |name| quote!(Some(#name)));
    let rust_name = this.to_token_stream().to_string().replace(' ', "");
    let private = private();
    let coercions = auto_traits().map(|auto| quote!((&&__scylla::Coercion::<dyn #object #auto, #this>::NEW)));
    let registration = (!is_built_in).then(register);
    let support = quote! {
        static __IMPLEMENTATION: __scylla::Implementation = __scylla::Implementation {
            table: <dyn #object as __scylla::Polymorphic>::table,
            rust_name: ::core::concat!(::core::module_path!(), "::", #rust_name),
            given_name: ::core::option::Option::#given_name,
            bare_name: #bare_name,
            old_names: &[#(#old_names),*],
            type_info: || (&&__scylla::ObjectOf::<#this>::NEW).object_info(),
            read: |reader| (&&__scylla::ObjectOf::<#this>::NEW).read_object(reader),
            trace: __scylla::trace_object::<#this>,
            deliver: |loaded, slot| {
                let mut value = loaded.downcast::<#this>().ok();
                #(#coercions.deliver(&mut value, slot);)*
            },
            dead: |slot| { #(#coercions.deliver_dead(slot);)* },
            stamps: ::std::sync::OnceLock::new(),
        };

        impl __scylla::Implements<dyn #object> for #this {
            #[inline]
            fn implementation() -> &'static __scylla::Implementation {
                &__IMPLEMENTATION
            }
        }

        #registration
    };
    item.items.push(parse_quote! {
        #[doc(hidden)]
        #[allow(unused_imports, unused_qualifications, clippy::needless_borrow)]
        fn put_polymorphic_on_this_impl(&self, writer: &mut #private::ObjectWriter) -> #private::ObjectWritten {
            use #private::lookup::*;
            let implementation = <Self as #private::Implements<dyn #object>>::implementation();
            (&&#private::ObjectOf::<Self>::NEW).write_object(self, implementation, writer)
        }
    });
    Ok((item.into_token_stream(), support))
}
