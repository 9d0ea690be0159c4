//! `impl Marked`: the type's name, version, fields and steps.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use serde_derive_internals::ast::{Data, Style};
use syn::Type;

use crate::arguments::Kind;
use crate::model::{Model, is_required};
use crate::shape;

/// The types whose markers may stand where this type's own would.
fn held<'a>(model: &'a Model) -> Vec<&'a Type> {
    let (attrs, fields) = (&model.serde.attrs, model.serde.data.all_fields());
    match (attrs.type_into().or(model.read_as()), model.transparent_field(), &model.serde.data) {
        (Some(ty), ..) => vec![ty],
        (_, Some(field), _) => vec![field.ty],
        (.., Data::Struct(Style::Newtype, fields)) => vec![fields[0].ty],
        (.., Data::Struct(..)) => {
            fields.filter(|field| field.attrs.flatten()).map(|field| field.ty).collect()
        }
        (.., Data::Enum(variants)) => {
            let bare = variants
                .iter()
                .filter(|variant| model.is_untagged(variant) && matches!(variant.style, Style::Newtype));
            bare.map(|variant| variant.fields[0].ty).collect()
        }
    }
}

fn form(model: &Model) -> TokenStream {
    if let Some(fields) = model.inline_fields() {
        if fields.iter().any(|field| field.attrs.flatten()) || model.read_as().is_some() {
            return quote!(Struct(::core::option::Option::None));
        }
        let stored = fields.iter().filter(|field| !field.attrs.skip_deserializing());
        let keys: Vec<_> = stored.flat_map(|field| field.attrs.aliases()).map(|alias| &alias.value).collect();
        // Another format shows such a key as it is stored, escaped.
        let escaped = keys.iter().filter(|key| key.starts_with('$')).map(|key| format!("${key}"));
        return quote!(Struct(::core::option::Option::Some(&["$of", "$version", #(#keys,)* #(#escaped,)*])));
    }
    let is_wrapper = match &model.serde.data {
        _ if model.serde.attrs.type_into().is_some() || model.transparent_field().is_some() => true,
        Data::Struct(style, _) => matches!(style, Style::Newtype),
        Data::Enum(variants) => variants.iter().any(|variant| model.is_untagged(variant)),
    };
    if is_wrapper { quote!(Wrapper) } else { quote!(Wrapped) }
}

pub fn expand(model: &Model) -> TokenStream {
    let (arguments, this, rust_name) = (&model.arguments, model.this(), model.rust_name());
    let (parameters, _, where_clause) = model.serde.generics.split_for_impl();
    let (version, old_names, form) = (arguments.version, &arguments.old_names, form(model));
    let serde_name = &model.serde.attrs.name().deserialize_name().value;
    let alias = arguments.alias.as_ref().map_or(quote!(None), |alias| quote!(Some(#alias)));
    let (wraps, converts) = (model.inline_fields().is_none(), model.has_step(Kind::Convert));
    let (name, long_version) = (arguments.alias.as_ref().unwrap_or(&rust_name), u64::from(version));
    let mends = model.has_step(Kind::With) || model.has_step(Kind::Renames);
    // A static cannot name the type's parameters.
    let held = held(model).into_iter().map(shape::innermost).filter(|ty| !model.is_generic(ty));
    let fields = model.struct_fields().iter().filter(|field| !field.attrs.skip_serializing()).map(|field| {
        let (name, required) = (&field.attrs.name().serialize_name().value, is_required(field));
        let rust_name = field.member.to_token_stream().to_string().replace("r#", "");
        quote!(__scylla::FieldInfo::new(#name, #rust_name, #required))
    });
    let steps = arguments.steps.iter().map(|step| {
        let (from, to) = (step.from, step.to);
        let kind = step.kind.path();
        let (adds, renames) = (&step.adds, step.renames.iter().map(|(old, new)| quote!((#old, #new))));
        quote!(__scylla::StepInfo::new(#from, #to, #kind).adding(&[#(#adds),*]).renaming(&[#(#renames),*]))
    });
    let has_steps = !arguments.steps.is_empty();
    let is_generic = !model.serde.generics.params.is_empty();
    let (as_any, concrete) = match is_generic {
        false => (quote!(::core::option::Option::Some(_value)), quote!(impl __scylla::Concrete for #this {})),
        true => (quote!(::core::option::Option::None), quote!()),
    };
    quote! {
        static __INFO: __scylla::TypeInfo = __scylla::TypeInfo::new(__scylla::Declared {
            rust_name: #rust_name,
            serde_name: #serde_name,
            alias: ::core::option::Option::#alias,
            old_names: &[#(#old_names),*],
            version: #version,
            stamp: __scylla::Stamp { name: #name, version: #long_version, wraps: #wraps, is_object: false },
            form: __scylla::Form::#form,
            held: &[#(|| (&&__scylla::Of::<#held>::NEW).marked()),*],
            fields: &[#(#fields),*],
            steps: &[#(#steps),*],
        });

        #[automatically_derived]
        impl #parameters __scylla::Marked for #this #where_clause {
            const WRAPS: bool = #wraps;
            const HAS_STEPS: bool = #has_steps;
            const CONVERTS: bool = #converts;
            const MENDS: bool = #mends;
            const IS_GENERIC: bool = #is_generic;

            #[inline]
            fn type_info() -> &'static __scylla::TypeInfo {
                &__INFO
            }

            fn slot_as_any(_value: &mut ::core::option::Option<Self>) -> ::core::option::Option<&mut dyn ::core::any::Any> {
                #as_any
            }
        }

        #concrete
        __scylla::inventory::submit!(__scylla::LinkedType(&__INFO));
    }
}
