//! Naming the library, and adding an impl to its registry.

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

/// What tells this run of the compiler from the others that make up a program.
///
/// A package's library, binaries and tests can share a crate name, a version and even a source file.
/// Cargo gives each its own `-C metadata`; the variables serve build systems that pass none.
fn compilation() -> String {
    let variables = ["CARGO_CRATE_NAME", "CARGO_PKG_VERSION", "CARGO_BIN_NAME"].map(std::env::var);
    let arguments = std::env::args_os().filter_map(|argument| argument.into_string().ok());
    let metadata = arguments.filter_map(|argument| Some(argument.split_once("metadata=")?.1.to_owned()));
    variables.into_iter().flatten().chain(metadata).collect::<Vec<_>>().join(" ")
}

/// A constant expression for a name that no other registration has. typetag refuses shared names.
fn unique_name() -> TokenStream {
    // One call of a user's macro may declare many impls, which then have one place in the source.
    static COUNT: AtomicUsize = AtomicUsize::new(0);
    let suffix = format!(" #{} {}", COUNT.fetch_add(1, Ordering::Relaxed), compilation());
    quote! {
        ::core::concat!(
            ::core::module_path!(), " ", ::core::file!(), ":", ::core::line!(), ":", ::core::column!(), #suffix
        )
    }
}

/// Lists the static `__IMPLEMENTATION`.
pub fn register() -> TokenStream {
    let name = unique_name();
    quote! {
        use __scylla::typetag;

        struct __Registration;

        impl<'de> __serde::Deserialize<'de> for __Registration {
            fn deserialize<__D: __serde::Deserializer<'de>>(_: __D) -> ::core::result::Result<Self, __D::Error> {
                ::core::result::Result::Ok(Self)
            }
        }

        #[typetag::deserialize(name = #name)]
        impl __scylla::Registration for __Registration {
            fn implementation(&self) -> &'static __scylla::Implementation {
                &__IMPLEMENTATION
            }
        }
    }
}
