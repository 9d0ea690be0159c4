//! The shapes of the pointers themselves.

use std::any::type_name;
use std::hint::black_box;

use serde::Deserializer;
use serde::de::{Deserialize, IgnoredAny};

use super::kept;
use super::load::{self, Linked};
use super::save::{self, Hold};
use super::saver::Saver;
use super::shapes::{Reach, Strong, Weakly};
use super::target::{Kind, Pointer, Target, WeakPointer};
use crate::codec::{Get, Put};
use crate::error::{Error, ErrorKind, Result};
use crate::identify::is_our_error;
use crate::options::References;
use crate::read::{self, Reader};
use crate::session::{Links, Session, raise_de};
use crate::stack::with_stack_for;
use crate::write::Writer;

#[inline]
fn ignores_repeats(session: &Session) -> bool {
    session.options.references == References::Ignore && session.links == Links::Tracked
}

/// Whether `D` leads to our reader, and so may hold ids.
#[inline]
fn has_ids<'de, D: Deserializer<'de>>() -> bool {
    #[cfg(feature = "guard")]
    if crate::guard::is_tracing() {
        return false;
    }
    read::is_reader::<D>() || read::joined::<D>().is_some() || is_around_standalone::<D>()
}

/// Whether `D` is an adapter or serde's buffer on top of the public binary deserializer, between its loads.
fn is_around_standalone<'de, D: Deserializer<'de>>() -> bool {
    is_our_error::<D::Error>() && !type_name::<D>().starts_with("scylla_ser::")
}

#[inline]
fn load_on_reader<'de, T, M: Get<'de, T>, D: Deserializer<'de>>(deserializer: D) -> Result<T, D::Error> {
    const HINT: &str = "serde has buffered the root past the end of its load, so mark its type with \
                        #[serializable], or load it as a graph::Scope";
    if read::is_reader::<D>() || read::joined::<D>().is_some() {
        return read::with_reader(deserializer, M::get);
    }
    let explain =
        |error: Error| if error.kind() == ErrorKind::Reference { error.with_hint(HINT) } else { error };
    let mut value = None;
    read::in_scope(deserializer, &mut |reader| {
        M::get(reader).map(|read| value = Some(read)).map_err(explain)
    })?;
    value.ok_or_else(|| raise_de(Error::data("the deserializer gave no value")))
}

impl<P: Clone + 'static, K: Target<P>> Reach<P> for Strong<K> {
    #[inline]
    fn is_ignored(pointer: &P, writer: &Writer) -> bool {
        ignores_repeats(writer.session()) && {
            let address = K::address(pointer);
            writer.session().graph::<Saver>().id_of(address).is_some()
        }
    }
}

impl<P: Clone + 'static, K: Target<P>> Put<P> for Strong<K> {
    #[inline]
    fn put(pointer: &P, writer: &mut Writer) -> Result<()> {
        save::save::<P, K>(pointer, Hold::Strong, writer)
    }

    #[inline]
    fn put_optional(pointer: &P, writer: &mut Writer) -> Result<()> {
        save::save::<P, K>(pointer, Hold::Optional, writer)
    }
}

impl<'de, P: Clone + 'static, K: Target<P>> Get<'de, P> for Strong<K> {
    #[inline]
    fn get(reader: &mut Reader<'_, 'de>) -> Result<P> {
        match load::load::<P, K>(reader, false)? {
            Linked::Strong(pointer) => Ok(pointer),
            Linked::Weak(_) | Linked::Dead => Err(Error::reference("a strong pointer cannot be null")),
        }
    }

    fn load<D: Deserializer<'de>>(deserializer: D) -> Result<P, D::Error> {
        if has_ids::<D>() {
            load_on_reader::<P, Self, D>(deserializer)
        } else {
            with_stack_for(size_of::<K::Content>(), || K::load(deserializer).map(K::wrap))
        }
    }
}

#[cold]
fn no_dead_weak() -> Error {
    Error::reference(
        "a dead Weak<dyn Trait> can only be made for a #[polymorphic] trait; use that, or an Option",
    )
}

impl<W: WeakPointer, K: Target<W::Strong, Weak = W>> Reach<W> for Weakly<K> {
    const PREFETCH: Option<fn(&W) -> usize> = Some(|weak| {
        black_box(weak.strong_count());
        weak.address()
    });

    #[inline]
    fn is_ignored(weak: &W, writer: &Writer) -> bool {
        ignores_repeats(writer.session()) && W::Strong::upgrade(weak).is_some()
    }

    fn patch(weak: &mut W, writer: &Writer) {
        let Some(stand_in) = W::Strong::upgrade(weak) else { return };
        let finished = writer.session().graph::<Saver>().patches.get(&K::address(&stand_in)).cloned();
        if let Some(pointer) = finished.and_then(K::recover) {
            *weak = K::downgrade(&pointer);
        }
    }
}

impl<W: WeakPointer, K: Target<W::Strong, Weak = W>> Put<W> for Weakly<K> {
    #[inline]
    fn put(weak: &W, writer: &mut Writer) -> Result<()> {
        if let Some(id) = save::known_cell(weak.address(), Kind::of::<_, K>(), writer) {
            return writer.refuse_flattened_pointer().and_then(|()| writer.reference(id));
        }
        match W::Strong::upgrade(weak) {
            Some(pointer) => save::save::<_, K>(&pointer, Hold::Weak, writer),
            None if K::dead().is_some() => kept::write_dead(weak.address(), writer),
            None => Err(no_dead_weak()),
        }
    }
}

impl<'de, W: WeakPointer, K: Target<W::Strong, Weak = W>> Get<'de, W> for Weakly<K> {
    #[inline]
    fn get(reader: &mut Reader<'_, 'de>) -> Result<W> {
        match load::load::<_, K>(reader, true)? {
            Linked::Strong(pointer) => Ok(K::downgrade(&pointer)),
            Linked::Weak(weak) => Ok(weak),
            Linked::Dead => K::dead().ok_or_else(no_dead_weak),
        }
    }

    fn load<D: Deserializer<'de>>(deserializer: D) -> Result<W, D::Error> {
        if has_ids::<D>() {
            return load_on_reader::<W, Self, D>(deserializer);
        }
        match Option::<IgnoredAny>::deserialize(deserializer)? {
            None => K::dead().ok_or_else(|| raise_de(no_dead_weak())),
            Some(_) => Err(raise_de(load::no_scope())),
        }
    }
}
