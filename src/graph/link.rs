//! The shapes of the pointers themselves.

use serde::{Deserializer, Serializer};

use super::load::{self, Linked};
use super::relink;
use super::save::{self, Hold};
use super::shapes::{Load, Save, Strong, Weakly};
use super::target::{Pointer, Target, WeakPointer};
use crate::error::Error;
use crate::options::References;
use crate::session::{self, Mode};

impl<P: Clone + 'static, K: Target<P>> Save<P> for Strong<K> {
    #[inline]
    fn save<S: Serializer>(pointer: &P, optional: bool, serializer: S) -> Result<S::Ok, S::Error> {
        save::save::<P, K, S>(pointer, if optional { Hold::Optional } else { Hold::Strong }, serializer)
    }

    #[inline]
    fn is_ignored(pointer: &P) -> bool {
        ignoring() && session::state(|state| state.saver.id_of(K::address(pointer)).is_some())
    }
}

#[inline]
fn ignoring() -> bool {
    session::options().references == References::Ignore && session::mode() == Mode::Tracking
}

impl<'de, P: Clone + 'static, K: Target<P>> Load<'de, P> for Strong<K> {
    #[inline]
    fn load<D: Deserializer<'de>>(deserializer: D) -> Result<P, D::Error> {
        match load::load::<P, K, D>(false, deserializer)? {
            Linked::Strong(pointer) => Ok(pointer),
            Linked::Weak(_) | Linked::Dead => {
                Err(Error::reference("a strong pointer cannot be null").into_de())
            }
        }
    }
}

#[cold]
fn no_dead_weak() -> Error {
    Error::reference(
        "a dead Weak<dyn Trait> can only be made for a #[polymorphic] trait; use that, or an Option",
    )
}

impl<W: WeakPointer, K: Target<W::Strong, Weak = W>> Save<W> for Weakly<K> {
    #[inline]
    fn save<S: Serializer>(weak: &W, _: bool, serializer: S) -> Result<S::Ok, S::Error> {
        match W::Strong::upgrade(weak) {
            Some(pointer) => save::save::<_, K, S>(&pointer, Hold::Weak, serializer),
            None if K::dead().is_some() => serializer.serialize_unit(),
            None => Err(no_dead_weak().into_ser()),
        }
    }

    #[inline]
    fn is_ignored(weak: &W) -> bool {
        ignoring() && W::Strong::upgrade(weak).is_some()
    }

    fn patch(weak: &mut W) {
        let finished = W::Strong::upgrade(weak).and_then(|stand_in| relink::finished::<_, K>(&stand_in));
        if let Some(pointer) = finished {
            *weak = K::downgrade(&pointer);
        }
    }
}

impl<'de, W: WeakPointer, K: Target<W::Strong, Weak = W>> Load<'de, W> for Weakly<K> {
    #[inline]
    fn load<D: Deserializer<'de>>(deserializer: D) -> Result<W, D::Error> {
        match load::load::<_, K, D>(true, deserializer)? {
            Linked::Strong(pointer) => Ok(K::downgrade(&pointer)),
            Linked::Weak(weak) => Ok(weak),
            Linked::Dead => K::dead().ok_or_else(|| no_dead_weak().into_de()),
        }
    }
}
