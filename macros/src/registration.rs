//! Naming the library, and adding an entry to its registry.

use std::sync::atomic::{AtomicUsize, Ordering};

use proc_macro_crate::{FoundCrate, crate_name};
use proc_macro2::TokenStream;
use quote::{format_ident, quote};

/// The library's hidden module, under whatever name the user's manifest gives the library.
pub fn private() -> TokenStream {
    let name = match crate_name("scylla_ser") {
        Ok(FoundCrate::Name(name)) => format_ident!("{name}"),
        Ok(FoundCrate::Itself) | Err(_) => format_ident!("scylla_ser"),
    };
    quote!(::#name::__private)
}

pub fn register(entry: TokenStream) -> TokenStream {
    // typetag drops entries that share a name, and a macro may declare many types on one line.
    static COUNT: AtomicUsize = AtomicUsize::new(0);
    let count = COUNT.fetch_add(1, Ordering::Relaxed);
    let version = std::env::var("CARGO_PKG_VERSION").unwrap_or_default();
    quote! {
        use __scylla::typetag;

        struct __Registration;

        impl<'de> __serde::Deserialize<'de> for __Registration {
            fn deserialize<__D: __serde::Deserializer<'de>>(_: __D) -> ::core::result::Result<Self, __D::Error> {
                ::core::result::Result::Ok(Self)
            }
        }

        #[typetag::deserialize(name = ::core::concat!(::core::module_path!(), " ", #version, " ", #count))]
        impl __scylla::Registration for __Registration {
            fn entry(&self) -> __scylla::Entry {
                __scylla::Entry::#entry
            }
        }
    }
}
