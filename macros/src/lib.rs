//! The attribute macros of `scylla_ser`, which documents and re-exports them.

#![forbid(unsafe_code)]

mod arguments;
mod attribute;
mod bounds;
mod info;
mod load;
mod model;
mod names;
mod placeholder;
mod polymorphic;
mod reach;
mod registration;
mod rows;
mod save;
mod shape;
mod steps;
mod tables;
mod tuples;

use proc_macro::TokenStream;

use model::Model;

const NOT_A_TYPE: &str = "#[serializable] goes on a struct or an enum";

fn finish(expanded: syn::Result<proc_macro2::TokenStream>) -> TokenStream {
    expanded.unwrap_or_else(syn::Error::into_compile_error).into()
}

/// Gives a serde type a version, migrations, and pointer fields that keep their identity.
#[proc_macro_attribute]
pub fn serializable(arguments: TokenStream, item: TokenStream) -> TokenStream {
    let item = syn::parse(item).map_err(|error| syn::Error::new(error.span(), NOT_A_TYPE));
    finish(item.map(|item| attribute::expand(arguments.into(), item)))
}

/// Lets the `dyn` type of a trait be saved and loaded. Goes on the trait and on each `impl`.
#[proc_macro_attribute]
pub fn polymorphic(arguments: TokenStream, item: TokenStream) -> TokenStream {
    finish(syn::parse(item).and_then(|item| polymorphic::expand(arguments.into(), item)))
}

// An attribute sees `cfg` and `cfg_attr` unexpanded, so it hands the work to these derives.

#[doc(hidden)]
#[proc_macro_derive(Marked, attributes(scylla_type, scylla_write_only, migration, scylla, serde))]
pub fn derive_marked(item: TokenStream) -> TokenStream {
    finish(Model::with(item.into(), info::expand))
}

#[doc(hidden)]
#[proc_macro_derive(SerializeMarked, attributes(scylla_type, migration, scylla, serde))]
pub fn derive_serialize(item: TokenStream) -> TokenStream {
    // `Marked` reports any error in the type, once.
    Model::with(item.clone().into(), save::expand)
        .unwrap_or_else(|_| placeholder::serialize(item.into()))
        .into()
}

#[doc(hidden)]
#[proc_macro_derive(DeserializeMarked, attributes(scylla_type, migration, scylla, serde))]
pub fn derive_deserialize(item: TokenStream) -> TokenStream {
    Model::with(item.clone().into(), load::expand)
        .unwrap_or_else(|_| placeholder::deserialize(item.into()))
        .into()
}
