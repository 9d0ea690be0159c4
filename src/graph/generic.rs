//! Pointers that a marked type holds through a type parameter.
//!
//! Generic code cannot find their shape. With serde's `rc` feature on they have impls all the same, which
//! would copy them, so the save is refused. Only its name can tell what a parameter is.

use std::any::type_name;

use crate::error::{Error, Result};

const POINTERS: [&str; 4] = ["alloc::rc::Rc", "alloc::rc::Weak", "alloc::sync::Arc", "alloc::sync::Weak"];

/// Whether the type whose name begins like this writes its parameters by their own serde impls.
#[inline]
fn is_container(name: &str) -> bool {
    let is_known = name.starts_with("alloc::")
        || name.starts_with("core::")
        || name.starts_with("std::")
        || name.starts_with("indexmap::")
        || name.starts_with("lock_api::");
    is_known && !name.starts_with("core::marker::")
}

/// Fails if `T` is one of std's pointers, or holds one in std's containers.
#[inline]
pub fn refuse_pointers<T: ?Sized>() -> Result<()> {
    let name = type_name::<T>();
    let may_hold =
        is_container(name) || name.starts_with('(') || name.starts_with('[') || name.starts_with('&');
    if may_hold && name.ends_with(['>', ')', ']']) && holds_pointer(name) {
        return Err(refusal(name));
    }
    Ok(())
}

fn holds_pointer(name: &str) -> bool {
    // How many of the enclosing types are, or lie inside, one that is not a container.
    let mut sealed = 0usize;
    for part in name.split_inclusive(['<', '>']) {
        let Some(before) = part.strip_suffix('<') else {
            sealed = sealed.saturating_sub(1);
            continue;
        };
        let path = before.rsplit([' ', '(', '[', '&']).next().unwrap_or(before);
        if sealed == 0 && POINTERS.contains(&path) {
            return true;
        }
        sealed += usize::from(sealed > 0 || !is_container(path));
    }
    false
}

#[cold]
fn refusal(name: &str) -> Error {
    Error::reference(format_args!(
        "a generic type cannot keep the identity of the pointers in its parameter {name}; wrap each in \
         graph::Shared or graph::SharedCell, or spell the pointer out in the type's fields"
    ))
}

#[cfg(test)]
mod tests {
    use std::marker::PhantomData;
    use std::rc::{self, Rc};
    use std::sync::{self, Arc};

    use super::refuse_pointers;
    use crate::graph::Shared;

    #[test]
    fn pointers_are_known_by_the_names_that_std_gives_them() {
        assert!(refuse_pointers::<Rc<u8>>().is_err() && refuse_pointers::<Arc<str>>().is_err());
        assert!(refuse_pointers::<Vec<(Shared<Rc<u8>>, rc::Weak<u8>)>>().is_err());
        assert!(refuse_pointers::<[Option<sync::Weak<u8>>; 2]>().is_err());
        assert!(refuse_pointers::<(String, Vec<Shared<Rc<u8>>>, PhantomData<Rc<u8>>)>().is_ok());
    }
}
