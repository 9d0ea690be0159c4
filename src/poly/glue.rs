//! What the code generated for an `impl` chooses between, by method lookup as in
//! [`convert`](crate::migrate::convert): a marked type or a plain one, `Send` and `Sync` or not.

use std::any::Any;
use std::marker::PhantomData;

use serde::de::DeserializeOwned;
use serde::{Deserializer, Serialize};

use super::object::Payload;
use super::table::{Implementation, Loaded};
use crate::custom;
use crate::envelope::{Kind, Stamp, probe};
use crate::migrate::convert::Of;
use crate::migrate::marked::{Body, LoadBody, SaveBody};
use crate::migrate::{self, load_version};

fn is_overridden<T>() -> bool {
    custom::overriding::<T>().is_some()
}

pub trait MarkedObject<T: SaveBody + Serialize + DeserializeOwned + for<'de> LoadBody<'de>> {
    #[inline]
    fn lend(&self, value: &T, implementation: &'static Implementation, with: &mut dyn FnMut(Payload<'_>)) {
        if is_overridden::<T>() {
            return with(Payload { implementation, value, wrapped: true, custom: true, omit: None });
        }
        let (wrapped, omit) = (Stamp::wraps(T::STAMP), |key: &str| value.omits(key));
        with(Payload { implementation, value: &Body(value), wrapped, custom: false, omit: Some(&omit) });
    }

    #[inline]
    fn read_object<'de, D: Deserializer<'de>>(&self, version: u64, body: D) -> Result<Loaded, D::Error>
    where
        T: 'static,
    {
        let value: T = if is_overridden::<T>() {
            T::deserialize(body)?
        } else {
            load_version(migrate::Stored::new(version, true), body)?
        };
        Ok(Box::new(value))
    }
}

impl<T: SaveBody + Serialize + DeserializeOwned + for<'de> LoadBody<'de>> MarkedObject<T> for &Of<T> {}

pub trait PlainObject<T> {
    #[inline]
    fn lend(&self, value: &T, implementation: &'static Implementation, with: &mut dyn FnMut(Payload<'_>))
    where
        T: Serialize,
    {
        let wrapped = probe(value) != Kind::Fields;
        with(Payload { implementation, value, wrapped, custom: false, omit: None });
    }

    #[inline]
    fn read_object<'de, D: Deserializer<'de>>(&self, version: u64, body: D) -> Result<Loaded, D::Error>
    where
        T: DeserializeOwned + 'static,
    {
        if version > 1 {
            let name = std::any::type_name::<T>();
            let message = format!(
                "{name} is stored at version {version}, but this build knows only version 1; update the game"
            );
            return Err(crate::Error::new(crate::ErrorKind::NewerVersion, message).into_de());
        }
        Ok(Box::new(T::deserialize(body)?))
    }
}

impl<T> PlainObject<T> for Of<T> {}

/// The `dyn` type `U`, and a concrete type `T`. A trait's macro implements this for each of its
/// `dyn` types and every `T` that coerces to it.
pub trait Holds<T> {
    fn boxed(value: Box<T>) -> Box<Self>;
    fn dead() -> (std::rc::Weak<Self>, std::sync::Weak<Self>);
}

pub struct Coercion<U: ?Sized, T>(PhantomData<fn(&U, T)>);

impl<U: ?Sized, T> Coercion<U, T> {
    pub const NEW: Self = Self(PhantomData);
}

pub trait Coerces<U: Holds<T> + ?Sized + 'static, T> {
    #[inline]
    fn deliver(&self, value: &mut Option<Box<T>>, slot: &mut dyn Any) {
        if value.is_some()
            && let Some(slot) = slot.downcast_mut::<Option<Box<U>>>()
        {
            *slot = value.take().map(U::boxed);
        }
    }

    fn deliver_dead(&self, slot: &mut dyn Any) {
        if let Some(slot) = slot.downcast_mut() {
            *slot = Some(U::dead().0);
        } else if let Some(slot) = slot.downcast_mut() {
            *slot = Some(U::dead().1);
        }
    }
}

impl<U: Holds<T> + ?Sized + 'static, T> Coerces<U, T> for &Coercion<U, T> {}

pub trait DoesNotCoerce<T> {
    fn deliver(&self, _: &mut Option<Box<T>>, _: &mut dyn Any) {}

    fn deliver_dead(&self, _: &mut dyn Any) {}
}

impl<U: ?Sized, T> DoesNotCoerce<T> for Coercion<U, T> {}
