//! The expression for a field's shape, which tells the library where the pointers in it are.
//!
//! Where the source shows pointers inside containers, the shape is spelled out. Every other part
//! may be an alias, and is left to trait lookup. That needs `__OneWay` in scope: the leaf shape for
//! a pointee that has only the serde trait being derived.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use serde_derive_internals::ungroup;
use syn::spanned::Spanned;
use syn::visit::{self, Visit};
use syn::{GenericArgument, Generics, PathArguments, Type};

const NUMBERS: [&str; 10] = ["u8", "u16", "u32", "u64", "i8", "i16", "i32", "i64", "f32", "f64"];
const CELLS: [&str; 3] = ["RefCell", "Mutex", "RwLock"];
const SEQUENCES: [&str; 8] =
    ["Vec", "VecDeque", "LinkedList", "BinaryHeap", "HashSet", "BTreeSet", "IndexSet", "FxHashSet"];
const MAPS: [&str; 4] = ["HashMap", "BTreeMap", "IndexMap", "FxHashMap"];
/// These hold their pointer rightly, or hold nothing.
const SEALED: [&str; 4] = ["Shared", "SharedCell", "PhantomData", "Scope"];

/// The last name in a type's path, and its type arguments.
fn parts(ty: &Type) -> Option<(String, Vec<&Type>)> {
    let Type::Path(path) = ungroup(ty) else { return None };
    let last = path.path.segments.last()?;
    let PathArguments::AngleBracketed(arguments) = &last.arguments else {
        return Some((last.ident.to_string(), Vec::new()));
    };
    let types = arguments
        .args
        .iter()
        .filter_map(|argument| if let GenericArgument::Type(ty) = argument { Some(ty) } else { None });
    Some((last.ident.to_string(), types.collect()))
}

pub fn is_pointer(ty: &Type) -> bool {
    parts(ty).is_some_and(|(name, arguments)| {
        ["Rc", "Arc", "Weak"].contains(&name.as_str()) && !arguments.is_empty()
    })
}

fn is_cell(ty: &Type) -> bool {
    parts(ty).is_some_and(|(name, _)| CELLS.contains(&name.as_str()))
}

pub fn is_option(ty: &Type) -> bool {
    parts(ty).is_some_and(|(name, _)| name == "Option")
}

/// The parts of `ty` that are spelled as pointers.
fn shown_pointers(ty: &Type) -> Vec<&Type> {
    struct Finder<'a>(Vec<&'a Type>);

    impl<'a> Visit<'a> for Finder<'a> {
        fn visit_type(&mut self, ty: &'a Type) {
            if is_pointer(ty) {
                self.0.push(ty);
            }
            if !parts(ty).is_some_and(|(name, _)| SEALED.contains(&name.as_str())) {
                visit::visit_type(self, ty);
            }
        }
    }

    let mut finder = Finder(Vec::new());
    finder.visit_type(ty);
    finder.0
}

pub fn shows_pointer(ty: &Type) -> bool {
    !shown_pointers(ty).is_empty()
}

/// A value whose type says whether `pointer` is std's, or only has the name of one.
fn origin(pointer: &Type) -> TokenStream {
    quote!((&&__scylla::Spelled::<#pointer>::NEW).origin())
}

/// `ty` without the options and boxes around it, which leave no trace in a document.
pub fn innermost_holder(ty: &Type) -> &Type {
    match parts(ty) {
        Some((name, arguments)) if (name == "Option" || name == "Box") && arguments.len() == 1 => {
            innermost_holder(arguments[0])
        }
        _ => ty,
    }
}

/// As [`innermost_holder`], and without pointers and cells too.
pub fn innermost(ty: &Type) -> &Type {
    let ty = innermost_holder(ty);
    match parts(ty) {
        Some((name, arguments))
            if (is_pointer(ty) || CELLS.contains(&name.as_str())) && arguments.len() == 1 =>
        {
            innermost(arguments[0])
        }
        _ => ty,
    }
}

fn is_unsized(ty: &Type) -> bool {
    matches!(ungroup(ty), Type::Slice(_) | Type::TraitObject(_))
        || parts(ty).is_some_and(|(name, _)| ["str", "Path", "CStr", "OsStr"].contains(&name.as_str()))
}

/// The part of `ty` that shows a pointer but is no container that we know.
pub fn unreachable_pointer(ty: &Type) -> Option<&Type> {
    try_shape(ty).err().filter(|part| shows_pointer(part))
}

/// Whether `ty` has an array that may be too long for serde, and is not just numbers in simple containers.
/// Those have a shape of their own, whatever their length.
fn shows_long_array(ty: &Type) -> bool {
    struct Finder(bool);

    impl Visit<'_> for Finder {
        fn visit_type_array(&mut self, array: &syn::TypeArray) {
            let is_short = match &array.len {
                syn::Expr::Lit(syn::ExprLit { lit: syn::Lit::Int(len), .. }) => {
                    len.base10_parse().is_ok_and(|len: u8| len <= 32)
                }
                _ => false,
            };
            self.0 |= !is_short;
            visit::visit_type_array(self, array);
        }
    }

    let mut finder = Finder(false);
    finder.visit_type(ty);
    finder.0 && !holds_only_numbers(ty)
}

fn holds_only_numbers(ty: &Type) -> bool {
    match (ungroup(ty), parts(ty)) {
        (Type::Array(array), _) => holds_only_numbers(&array.elem),
        (_, Some((name, arguments))) => match arguments[..] {
            [inner] => ["Vec", "Option", "Box"].contains(&name.as_str()) && holds_only_numbers(inner),
            _ => NUMBERS.contains(&name.as_str()),
        },
        _ => false,
    }
}

/// Whether `ty` is spelled as a number, a boolean or a string, or as an option of one.
pub fn is_scalar(ty: &Type) -> bool {
    let Some((name, arguments)) = parts(ty) else { return false };
    match arguments[..] {
        [inner] => name == "Option" && is_scalar(inner),
        _ => NUMBERS.contains(&name.as_str()) || ["usize", "bool", "String"].contains(&name.as_str()),
    }
}

/// Whether `ty` may be a scalar, a list of strings, a marked type or an option of one, as far as its spelling shows.
pub fn may_be_flat(ty: &Type) -> bool {
    match parts(ty).as_ref().map(|(name, arguments)| (name.as_str(), &arguments[..])) {
        Some(("Option", [inner])) => may_be_flat(inner),
        Some(("Vec", [element])) => parts(element).is_some_and(|(name, _)| name == "String"),
        Some((_, arguments)) => arguments.is_empty(),
        None => false,
    }
}

/// Whether `ty` may hold nothing but numbers and booleans, as far as its spelling shows.
pub fn may_be_numbers(ty: &Type) -> bool {
    match (ungroup(ty), parts(ty)) {
        (Type::Array(array), _) => may_be_numbers(&array.elem),
        (Type::Tuple(tuple), _) => tuple.elems.iter().all(may_be_numbers),
        (_, Some((name, _))) => {
            !is_container(&name) && !shows_pointer(ty) && !["String", "Cow", "char"].contains(&name.as_str())
        }
        _ => false,
    }
}

/// Whether `ty` may be a set or a map, or hold one in place. Only its spelling is asked, to keep the build quick.
pub fn may_hold_keys(ty: &Type) -> bool {
    if let Type::Array(array) = ungroup(ty) {
        return may_hold_keys(&array.elem);
    }
    match parts(ty) {
        Some((name, arguments))
            if ["Option", "Vec", "VecDeque", "Box", "Rc", "Arc"].contains(&name.as_str()) =>
        {
            // A cell behind a pointer is a pointee of its own, which the loader can fill again.
            arguments.into_iter().any(|inner| may_hold_keys(inner) && !(is_pointer(ty) && is_cell(inner)))
        }
        Some((name, _)) => ["Set", "Map", "Heap"].iter().any(|end| name.ends_with(end)) || is_cell(ty),
        None => false,
    }
}

fn has_lifetime(ty: &Type) -> bool {
    struct Finder(bool);

    impl Visit<'_> for Finder {
        fn visit_lifetime(&mut self, _: &syn::Lifetime) {
            self.0 = true;
        }
    }

    let mut finder = Finder(false);
    finder.visit_type(ty);
    finder.0
}

pub fn shape(ty: &Type) -> TokenStream {
    try_shape(ty).unwrap_or_else(|_| quote!(__scylla::Plain))
}

fn try_shape(ty: &Type) -> Result<TokenStream, &Type> {
    let ty = ungroup(ty);
    let pick = quote!(__scylla::Pick::<#ty, __OneWay>::NEW);
    // Method lookup ignores lifetimes, and so would take a type that borrows for one that can be read from any input.
    let picked = if has_lifetime(ty) { quote!((*#pick).shape()) } else { quote!(#pick.shape()) };
    if !shows_pointer(ty) && !shows_long_array(ty) {
        return Ok(picked);
    }
    let (name, arguments) = match ty {
        Type::Paren(inner) => return try_shape(&inner.elem),
        Type::Array(array) => ("[N]".to_owned(), vec![&*array.elem]),
        Type::Slice(slice) => ("Vec".to_owned(), vec![&*slice.elem]),
        Type::Tuple(tuple) if tuple.elems.len() <= 8 => {
            let shapes = tuple.elems.iter().map(try_shape).collect::<Result<Vec<_>, _>>()?;
            return Ok(quote!((#(#shapes,)*)));
        }
        _ if !shows_pointer(ty) && parts(ty).is_none() => return Ok(picked),
        _ => parts(ty).ok_or(ty)?,
    };
    let (constructor, count) = match (name.as_str(), arguments.first()) {
        (_, Some(pointee)) if is_pointer(ty) => {
            let strength = if name == "Weak" { quote!(Weakly) } else { quote!(Strong) };
            let (target, content) = match parts(pointee) {
                _ if !shows_pointer(pointee) && !shows_long_array(pointee) => {
                    let origin = origin(ty);
                    return Ok(quote_spanned!(ty.span()=> __scylla::must_keep_identity(#origin, #picked)));
                }
                Some((cell, inner)) if CELLS.contains(&cell.as_str()) && inner.len() == 1 => {
                    (quote!(InCell), inner[0])
                }
                _ if is_unsized(pointee) => (quote!(Boxed), *pointee),
                _ => (quote!(Fixed), *pointee),
            };
            let content = try_shape(content)?;
            return Ok(quote!(__scylla::#strength(__scylla::#target(#content))));
        }
        ("Box", Some(slice @ Type::Slice(_))) => return try_shape(slice),
        ("Box", _) => (quote!(InBox), 1),
        ("Option", _) => (quote!(Optional), 1),
        ("Result", _) => (quote!(Either), 2),
        ("[N]", _) => (quote!(Array), 1),
        (name, _) if CELLS.contains(&name) => (quote!(Guarded), 1),
        (name, _) if SEQUENCES.contains(&name) => (quote!(Seq), 1),
        (name, _) if MAPS.contains(&name) => (quote!(Map), 2),
        // Perhaps an alias with parameters.
        _ => {
            let require = |shape, pointer| {
                let origin = origin(pointer);
                quote_spanned!(ty.span()=> __scylla::must_reach_pointers(#origin, #shape))
            };
            return Ok(shown_pointers(ty).into_iter().fold(picked, require));
        }
    };
    let shapes =
        arguments.get(..count).ok_or(ty)?.iter().map(|ty| try_shape(ty)).collect::<Result<Vec<_>, _>>()?;
    Ok(quote!(__scylla::#constructor(#(#shapes),*)))
}

/// Statements that fail if a type parameter is a pointer which a field of type `ty` would copy.
pub fn parameter_checks(ty: &Type, generics: &Generics) -> TokenStream {
    let inner = match ungroup(ty) {
        Type::Path(path) if generics.type_params().any(|parameter| path.path.is_ident(&parameter.ident)) => {
            return quote!(__scylla::refuse_pointers::<#ty>()?;);
        }
        Type::Paren(inner) => vec![&*inner.elem],
        Type::Reference(reference) => vec![&*reference.elem],
        Type::Array(array) => vec![&*array.elem],
        Type::Slice(slice) => vec![&*slice.elem],
        Type::Tuple(tuple) => tuple.elems.iter().collect(),
        // Any other type with parameters is marked, and checks them itself, or is serde's business.
        _ => parts(ty).filter(|(name, _)| is_pointer(ty) || is_container(name)).unwrap_or_default().1,
    };
    inner.into_iter().map(|ty| parameter_checks(ty, generics)).collect()
}

fn is_container(name: &str) -> bool {
    [&["Option", "Box", "Result"][..], &CELLS, &SEQUENCES, &MAPS].iter().any(|names| names.contains(&name))
}
