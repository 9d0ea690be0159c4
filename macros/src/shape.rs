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
use syn::{GenericArgument, PathArguments, Type};

const CELLS: [&str; 3] = ["RefCell", "Mutex", "RwLock"];
const SEQUENCES: [&str; 8] =
    ["Vec", "VecDeque", "LinkedList", "BinaryHeap", "HashSet", "BTreeSet", "IndexSet", "FxHashSet"];
const MAPS: [&str; 4] = ["HashMap", "BTreeMap", "IndexMap", "FxHashMap"];
/// These hold their pointer rightly, or hold nothing.
const SEALED: [&str; 4] = ["Shared", "SharedCell", "PhantomData", "Scope"];
const PRIMITIVES: [&str; 16] = [
    "bool", "u8", "u16", "u32", "u64", "u128", "usize", "i8", "i16", "i32", "i64", "i128", "isize", "f32",
    "f64", "String",
];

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

fn is_primitive(ty: &Type) -> bool {
    matches!(ungroup(ty), Type::Path(path) if PRIMITIVES.iter().any(|name| path.path.is_ident(name)))
}

/// Whether `ty` is a primitive, or only such in `Vec`s and `Option`s.
pub fn is_simple(ty: &Type) -> bool {
    let is_bare = matches!(ungroup(ty), Type::Path(path) if path.path.segments.len() == 1);
    match parts(ty) {
        Some((name, arguments)) if is_bare && (name == "Vec" || name == "Option") && arguments.len() == 1 => {
            is_simple(arguments[0])
        }
        _ => is_primitive(ty),
    }
}

pub fn is_pointer(ty: &Type) -> bool {
    parts(ty).is_some_and(|(name, arguments)| {
        ["Rc", "Arc", "Weak"].contains(&name.as_str()) && !arguments.is_empty()
    })
}

pub fn shows_pointer(ty: &Type) -> bool {
    struct Finder(bool);

    impl<'a> Visit<'a> for Finder {
        fn visit_type(&mut self, ty: &'a Type) {
            self.0 |= is_pointer(ty);
            if !parts(ty).is_some_and(|(name, _)| SEALED.contains(&name.as_str())) {
                visit::visit_type(self, ty);
            }
        }
    }

    let mut finder = Finder(false);
    finder.visit_type(ty);
    finder.0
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
    try_shape(ty).err()
}

pub fn shape(ty: &Type) -> TokenStream {
    try_shape(ty).unwrap_or_else(|_| quote!(__scylla::Plain))
}

fn try_shape(ty: &Type) -> Result<TokenStream, &Type> {
    let ty = ungroup(ty);
    let picked = quote!((&&&&&&&__scylla::Pick::<#ty, __OneWay>::NEW).shape());
    if is_simple(ty) {
        return Ok(quote!(__scylla::Plain));
    } else if !shows_pointer(ty) {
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
        _ => parts(ty).ok_or(ty)?,
    };
    let (constructor, count) = match (name.as_str(), arguments.first()) {
        (_, Some(pointee)) if is_pointer(ty) => {
            let strength = if name == "Weak" { quote!(Weakly) } else { quote!(Strong) };
            let (target, content) = match parts(pointee) {
                _ if !shows_pointer(pointee) => {
                    return Ok(quote_spanned!(ty.span()=> __scylla::must_keep_identity(#picked)));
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
        _ => return Ok(quote_spanned!(ty.span()=> __scylla::must_reach_pointers(#picked))),
    };
    let shapes =
        arguments.get(..count).ok_or(ty)?.iter().map(|ty| try_shape(ty)).collect::<Result<Vec<_>, _>>()?;
    Ok(quote!(__scylla::#constructor(#(#shapes),*)))
}
