//! The methods that call a type's migration steps by their index.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;

use crate::arguments::{Arguments, Kind, Step};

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

fn convert(step: &Step, arguments: &Arguments) -> TokenStream {
    let function = &step.function;
    let next = || arguments.steps.iter().filter(|next| next.from == step.to).map(|next| next.kind);
    let must_go_on = next().next().is_some() && next().all(|kind| kind != Kind::With);
    let checks =
        [(must_go_on, quote!(not_finished)), (next().all(|kind| kind != Kind::Convert), quote!(not_opaque))];
    let checks = checks
        .into_iter()
        .filter(|(applies, _)| *applies)
        .map(|(_, check)| quote_spanned!(at(step)=> __scylla::#check(&__kind);));
    // Only a type that an earlier step returned needs to be `'static`.
    let chained =
        arguments.steps.iter().any(|earlier| earlier.kind == Kind::Convert && earlier.to == step.from);
    let reread = quote!(__old.into_reader().and_then(|__reader| (&&__of).read(__reader)));
    let from_old = if chained { quote!(__old.downcast(&__of).or_else(|__old| #reread)) } else { reread };
    let call = call(step, quote!(__step), quote!(__old));
    quote! {{
        let __step = #function;
        let __of = __scylla::Of::argument(&__step);
        let __old = match __input {
            __scylla::Input::Stored(__body) => (&&__of).read(__body)?,
            __scylla::Input::Old(__old) => #from_old.map_err(__scylla::raise::<__D::Error>)?,
        };
        __scylla::before_step::<__D::Error>()?;
        #call.map(|__new| {
            let (__stage, __kind) = (&&&__scylla::Returned::<Self, _>::of(&__new)).stage(__new);
            #(#checks)*
            __stage
        })
    }}
}

pub fn expand(arguments: &Arguments) -> TokenStream {
    // The last arm takes any index, so that none is left to panic on.
    let dispatch = |kind: Kind, arm: &dyn Fn(&Step) -> TokenStream| {
        let steps: Vec<_> =
            arguments.steps.iter().enumerate().filter(|(_, step)| step.kind == kind).collect();
        let ((_, last), others) = steps.split_last()?;
        let (indexes, arms, last) =
            (others.iter().map(|(index, _)| index), others.iter().map(|(_, step)| arm(step)), arm(last));
        Some(quote!(match __index { #(#indexes => #arms,)* _ => #last }))
    };
    let typed = |step: &Step, helper: TokenStream| {
        let function = &step.function;
        quote_spanned!(at(step)=> (__scylla::#helper(#function)))
    };
    let edit = dispatch(Kind::Edit, &|step| call(step, typed(step, quote!(edit_step)), quote!(__document)))
        .into_iter();
    let with = dispatch(Kind::With, &|step| {
        call(step, typed(step, quote!(with_step::<Self, _, _>)), quote!(__value))
    })
    .into_iter();
    let converts = dispatch(Kind::Convert, &|step| convert(step, arguments)).into_iter();
    let reshapes = arguments.steps.iter().any(|step| step.kind != Kind::With);
    quote! {
        const RESHAPES: bool = #reshapes;

        #(fn edit(__index: usize, __document: &mut __scylla::Value) -> __scylla::Outcome<()> {
            #edit
        })*

        #(#[inline]
        fn with(__index: usize, __value: Self) -> __scylla::Outcome<Self> {
            #with
        })*

        #(#[inline]
        fn convert<__D: __serde::Deserializer<'de>>(
            __index: usize,
            __input: __scylla::Input<__D>,
        ) -> ::core::result::Result<__scylla::Outcome<__scylla::Stage<Self>>, __D::Error> {
            ::core::result::Result::Ok(#converts)
        })*
    }
}
