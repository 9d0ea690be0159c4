//! The methods that call a type's migration steps by their index.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use serde_derive_internals::ast::Field;
use syn::spanned::Spanned;

use crate::arguments::{Arguments, Kind, Step};
use crate::model::Model;
use crate::reach;

/// Points errors at the user's function, while local names stay ours even inside their macros.
fn at(step: &Step) -> Span {
    Span::call_site().located_at(step.function.span())
}

/// Calls a step, whose `function` may or may not return a `Result`.
fn call(step: &Step, function: TokenStream, argument: TokenStream) -> TokenStream {
    quote_spanned! {at(step)=> {
        let __returned = #function(#argument);
        (&&__scylla::Of::value(&__returned)).outcome(__returned)
    }}
}

/// The step's function as one of a single `argument`, if it takes a context. That must be in scope.
fn with_context(step: &Step, argument: TokenStream) -> Option<TokenStream> {
    let (function, context) = (&step.function, step.context.as_ref()?);
    Some(quote_spanned!(at(step)=> (__scylla::in_context::<#argument, #context, _>(&__context, #function))))
}

/// Runs `outcome` with the step's context in scope, or fails if the load has none.
fn given_context(step: &Step, outcome: TokenStream) -> TokenStream {
    let Some(context) = &step.context else { return outcome };
    quote! {
        match __scylla::step_context::<#context>() {
            ::core::result::Result::Ok(__context) => #outcome,
            ::core::result::Result::Err(__cause) => ::core::result::Result::Err(__cause),
        }
    }
}

fn convert(step: &Step, arguments: &Arguments) -> TokenStream {
    let function = with_context(step, quote!(_)).unwrap_or_else(|| step.function.to_token_stream());
    let next = || arguments.steps.iter().filter(|next| next.from == step.to).map(|next| next.kind);
    let must_go_on = next().next().is_some() && next().all(Kind::reshapes);
    let checks =
        [(must_go_on, quote!(not_finished)), (next().all(|kind| kind != Kind::Convert), quote!(not_opaque))];
    let checks = checks
        .into_iter()
        .filter(|(applies, _)| *applies)
        .map(|(_, check)| quote_spanned!(at(step)=> __scylla::#check(&__kind);));
    // Only a type that an earlier step returned needs to be `'static`.
    let chained =
        arguments.steps.iter().any(|earlier| earlier.kind == Kind::Convert && earlier.to == step.from);
    let from = step.from;
    let read = quote! {{
        if let ::core::option::Option::Some(__cause) = __scylla::unfit_old_type((&&__of).marked(), #from) {
            return ::core::result::Result::Ok(::core::result::Result::Err(__cause));
        }
        __argument.read(|__source| (&&__of).read::<__IS_LIVE>(__source))?
    }};
    let old = match chained {
        true => {
            quote!(match __argument.take(&__of) { ::core::option::Option::Some(__old) => __old, _ => #read })
        }
        false => read,
    };
    let call = call(step, quote!(__step), quote!(__old));
    quote! {{
        let __step = #function;
        let __of = __scylla::Of::argument(&__step);
        let __old = #old;
        #call.map(|__new| {
            let __is_marked = (&&__scylla::Of::value(&__new)).marked().is_some();
            let (__stage, __kind) = (&&&__scylla::Returned::<Self, _>::of(&__new)).stage(__new, __is_marked);
            #(#checks)*
            __stage
        })
    }}
}

/// An expression for whether a `with` step may look behind a link.
fn may_follow_links(step: &Step, model: &Model) -> TokenStream {
    let Some(touched) = step.function.as_ref().and_then(reach::touched_fields) else { return quote!(true) };
    let fields = model.struct_fields();
    let tests = touched.iter().map(|member| match fields.iter().find(|field| field.member == *member) {
        Some(Field { ty, attrs, .. }) if attrs.deserialize_with().is_none() => {
            quote!(__scylla::may_hold_links::<#ty>())
        }
        // An adapter may leak a pointer into any type. An unknown field is one of what the type dereferences to.
        Some(_) | None => quote!(true),
    });
    quote!((false #(|| #tests)*))
}

/// `LoadBody::only_step`, which only a row asks.
pub fn only_step(model: &Model) -> Option<TokenStream> {
    let Arguments { steps, version, .. } = &model.arguments;
    let last_steps = steps.iter().enumerate().filter(|(_, step)| step.to == *version);
    let arms = last_steps.map(|(index, Step { from, kind, .. })| {
        let kind = kind.path();
        quote!(#from => ::core::option::Option::Some((#index, #kind)))
    });
    (!steps.is_empty()).then(|| {
        quote! {
            #[inline]
            fn only_step(__version: u32) -> ::core::option::Option<(usize, __scylla::StepKind)> {
                match __version { #(#arms,)* _ => ::core::option::Option::None }
            }
        }
    })
}

pub fn expand(model: &Model) -> TokenStream {
    let arguments = &model.arguments;
    // The last arm takes any index, so that none is left to panic on.
    let by_index = |kind: Kind, arm: &dyn Fn(&Step) -> TokenStream| {
        let steps: Vec<_> =
            arguments.steps.iter().enumerate().filter(|(_, step)| step.kind == kind).collect();
        let ((_, last), others) = steps.split_last()?;
        let (indexes, arms, last) =
            (others.iter().map(|(index, _)| index), others.iter().map(|(_, step)| arm(step)), arm(last));
        Some(quote!(match __index { #(#indexes => #arms,)* _ => #last }))
    };
    let dispatch = |kind: Kind, arm: &dyn Fn(&Step) -> TokenStream| {
        by_index(kind, &|step| given_context(step, arm(step)))
    };
    let typed = |step: &Step, helper: TokenStream, argument: TokenStream| {
        let function = &step.function;
        with_context(step, argument)
            .unwrap_or_else(|| quote_spanned!(at(step)=> (__scylla::#helper(#function))))
    };
    let edit = dispatch(Kind::Edit, &|step| {
        let outcome =
            call(step, typed(step, quote!(edit_step), quote!(&mut __scylla::Value)), quote!(__document));
        quote_spanned!(at(step)=> ::core::result::Result::map(#outcome, __scylla::edited))
    })
    .into_iter();
    let with = dispatch(Kind::With, &|step| {
        call(step, typed(step, quote!(with_step::<Self, _, _>), quote!(Self)), quote!(__value))
    })
    .into_iter();
    let follows_links = by_index(Kind::With, &|step| may_follow_links(step, model)).into_iter();
    let converts = dispatch(Kind::Convert, &|step| convert(step, arguments)).into_iter();
    let saveable = (!arguments.steps.is_empty()).then(|| {
        quote! {
            fn saveable(&self) -> ::core::option::Option<&dyn __scylla::SaveBody> {
                (&&__scylla::Of::value(self)).saveable(self)
            }
        }
    });
    quote! {
        #saveable

        #(fn edit(__index: usize, __document: &mut __scylla::Value) -> __scylla::Outcome<()> {
            #edit
        })*

        #(fn with(__index: usize, __slot: &mut ::core::option::Option<Self>) -> __scylla::Outcome<()> {
            if let ::core::option::Option::Some(__value) = __slot.take() {
                let __outcome: __scylla::Outcome<Self> = #with;
                *__slot = ::core::option::Option::Some(__outcome?);
            }
            ::core::result::Result::Ok(())
        })*

        #(fn may_follow_links(__index: usize) -> bool {
            #follows_links
        })*

        #(#[inline] fn convert<const __IS_LIVE: bool>(
            __index: usize,
            __argument: &mut impl __scylla::Supply<'de>,
        ) -> __scylla::Result<__scylla::Outcome<__scylla::Stage<Self>>> {
            ::core::result::Result::Ok(#converts)
        })*
    }
}
