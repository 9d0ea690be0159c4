//! `impl Marked`: the type's name, version, fields and steps.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use serde_derive_internals::ast::{Data, Style};
use serde_derive_internals::attr::TagType;
use syn::Type;

use crate::arguments::Kind;
use crate::model::{Model, is_required};
use crate::{registration, shape};

fn wrapper(model: &Model, inner: &Type) -> TokenStream {
    let innermost = shape::innermost(inner);
    // A static cannot name the type's parameters, so for a generic type go by what shows.
    let (marked, pointers) = if model.serde.generics.params.is_empty() {
        let shape = shape::shape(inner);
        let pointers =
            if shape::shows_pointer(inner) { quote!(true) } else { quote!(__scylla::has_pointers(#shape)) };
        (quote!((&&__scylla::Of::<#innermost>::NEW).marked()), pointers)
    } else {
        (quote!(::core::option::Option::None), shape::shows_pointer(inner).into_token_stream())
    };
    quote!(Wrapper(|| (#marked, #pointers)))
}

fn form(model: &Model) -> TokenStream {
    if let Some(fields) = model.inline_fields() {
        if fields.iter().any(|field| field.attrs.flatten())
            || model.serde.attrs.type_from().or(model.serde.attrs.type_try_from()).is_some()
        {
            return quote!(Struct(::core::option::Option::None));
        }
        let stored = fields.iter().filter(|field| !field.attrs.skip_deserializing());
        let keys: Vec<_> = stored.flat_map(|field| field.attrs.aliases()).map(|alias| &alias.value).collect();
        // Another format shows such a key as it is stored, escaped.
        let escaped = keys.iter().filter(|key| key.starts_with('$')).map(|key| format!("${key}"));
        return quote!(Struct(::core::option::Option::Some(&["$of", "$version", #(#keys,)* #(#escaped,)*])));
    }
    match (model.serde.attrs.type_into(), model.transparent_field(), &model.serde.data) {
        (Some(ty), ..) => wrapper(model, ty),
        (_, Some(field), _) => wrapper(model, field.ty),
        (.., Data::Struct(Style::Newtype, fields)) => wrapper(model, fields[0].ty),
        (.., Data::Enum(variants))
            if matches!(model.serde.attrs.tag(), TagType::None)
                || variants.iter().any(|variant| variant.attrs.untagged()) =>
        {
            quote!(Wrapper(|| (::core::option::Option::None, true)))
        }
        _ => quote!(Wrapped),
    }
}

pub fn expand(model: &Model) -> TokenStream {
    let (arguments, this, rust_name) = (&model.arguments, model.this(), model.rust_name());
    let (parameters, _, where_clause) = model.serde.generics.split_for_impl();
    let (version, old_names, form) = (arguments.version, &arguments.old_names, form(model));
    let serde_name = &model.serde.attrs.name().deserialize_name().value;
    let alias = arguments.alias.as_ref().map_or(quote!(None), |alias| quote!(Some(#alias)));
    let letter = if model.inline_fields().is_some() { 's' } else { 'w' };
    let stamp = format!("\0s{letter}{version} {}", arguments.alias.as_ref().unwrap_or(&rust_name));
    let fields = match &model.serde.data {
        Data::Struct(_, fields) => &fields[..],
        Data::Enum(_) => &[],
    };
    let fields = fields.iter().filter(|field| !field.attrs.skip_serializing()).map(|field| {
        let (name, required) = (&field.attrs.name().serialize_name().value, is_required(field));
        let rust_name = field.member.to_token_stream().to_string().replace("r#", "");
        quote!(__scylla::FieldInfo::new(#name, #rust_name, #required))
    });
    let steps = arguments.steps.iter().map(|step| {
        let (from, to) = (step.from, step.to);
        let kind = match step.kind {
            Kind::Edit => quote!(Edit),
            Kind::Convert => quote!(Convert),
            Kind::With => quote!(With),
        };
        quote!(__scylla::StepInfo::new(#from, #to, __scylla::StepKind::#kind))
    });
    let (as_any, concrete) = match model.serde.generics.params.is_empty() {
        true => (quote!(::core::option::Option::Some(_value)), quote!(impl __scylla::Concrete for #this {})),
        false => (quote!(::core::option::Option::None), quote!()),
    };
    let registration = registration::register(quote!(Type(&__INFO)));
    quote! {
        use __scylla::SaveOnly as __OneWay;

        static __INFO: __scylla::TypeInfo = __scylla::TypeInfo::new(__scylla::Declared {
            rust_name: #rust_name,
            serde_name: #serde_name,
            alias: ::core::option::Option::#alias,
            old_names: &[#(#old_names),*],
            version: #version,
            form: __scylla::Form::#form,
            fields: &[#(#fields),*],
            steps: &[#(#steps),*],
        });

        #[automatically_derived]
        impl #parameters __scylla::Marked for #this #where_clause {
            const STAMP: &'static str = #stamp;

            #[inline]
            fn type_info() -> &'static __scylla::TypeInfo {
                &__INFO
            }

            fn as_any(_value: &Self) -> ::core::option::Option<&dyn ::core::any::Any> {
                #as_any
            }

            fn slot_as_any(_value: &mut ::core::option::Option<Self>) -> ::core::option::Option<&mut dyn ::core::any::Any> {
                #as_any
            }
        }

        #concrete
        #registration
    }
}
