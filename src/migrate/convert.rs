//! What generated code needs to call a step whose types it cannot name.
//!
//! It chooses between cases as [`Pick`](crate::graph::infer::Pick) does, by method lookup.

use std::any::Any;
use std::fmt::Display;
use std::marker::PhantomData;

use serde::{Deserialize, Deserializer, Serialize};

use super::marked::{LoadBody, Outcome};
use super::run::{Missing, read_body};
use crate::envelope::{Kind, Layer, enter, probe};
use crate::error::{Error, Result};
use crate::session::{self, Mode};
use crate::value::{Context, Value, build};

/// A value part-way along its chain of steps.
pub enum Stage<T> {
    Document(Value),
    Old(Old),
    Today(T),
}

/// What a `convert` step returned on the way to today's type.
pub struct Old {
    value: Box<dyn Any>,
    to_document: Option<fn(&dyn Any) -> Result<Value>>,
}

impl<T> Stage<T> {
    #[inline]
    pub(super) fn into_document(self) -> Result<Outcome<Value>> {
        match self {
            Self::Document(document) => Ok(Ok(document)),
            Self::Old(Old { value, to_document: Some(to_document) }) => to_document(&*value).map(Ok),
            Self::Old(_) => Ok(Err(
                "the `convert` step before it returns a type that does not implement Serialize".into(),
            )),
            Self::Today(_) => Ok(Err("the `convert` step before it already returns today's type".into())),
        }
    }
}

fn to_document<T: Serialize + 'static>(old: &dyn Any) -> Result<Value> {
    let Some(old) = old.downcast_ref::<T>() else { return Ok(Value::Null) };
    let mode = if session::mode() == Mode::Tracking { Mode::Relinking } else { Mode::Copying };
    session::ensure(|| {
        let document = session::complete(|| session::in_mode(mode, || build(old)))?;
        // An old type is marked only for the sake of its pointers.
        let marked = probe(old) == Kind::Typed && document.header().is_typed();
        if marked { enter(Context::new().reader(document), Layer::Type, PhantomData) } else { Ok(document) }
    })
}

/// Where a `convert` step gets its argument.
pub enum Input<D> {
    Stored(D),
    Old(Old),
}

/// The type that a step takes, or that an expression has.
pub struct Of<T: ?Sized>(PhantomData<fn() -> Box<T>>);

impl<T: ?Sized> Of<T> {
    pub const NEW: Self = Self(PhantomData);
}

impl<T> Of<T> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn argument<R>(_: &impl FnOnce(T) -> R) -> Self {
        Self::NEW
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn value(_: &T) -> Self {
        Self::NEW
    }
}

pub trait ReadMarked<'de, T: LoadBody<'de>> {
    #[inline]
    fn read<D: Deserializer<'de>>(&self, body: D) -> Result<T, D::Error> {
        read_body(Missing::MayBeZero, body)
    }
}

impl<'de, T: LoadBody<'de>> ReadMarked<'de, T> for &Of<T> {}

pub trait ReadPlain<T> {
    #[inline]
    fn read<'de, D: Deserializer<'de>>(&self, body: D) -> Result<T, D::Error>
    where
        T: Deserialize<'de>,
    {
        T::deserialize(body)
    }
}

impl<T> ReadPlain<T> for Of<T> {}

impl Old {
    /// The value, if it is the type that the next step takes.
    pub fn downcast<T: 'static>(self, _: &Of<T>) -> Result<T, Self> {
        self.value.downcast().map(|value| *value).map_err(|value| Self { value, ..self })
    }

    /// The value as a document, for a next step that takes another type.
    pub fn into_reader<'de>(self) -> Result<impl Deserializer<'de, Error = Error>> {
        let document = Stage::<()>::Old(self).into_document()?;
        Ok(Context::new().reader(document.map_err(|cause| Error::new(crate::ErrorKind::Migration, cause))?))
    }
}

/// Passes one of our errors through the deserializer's.
pub fn raise<E: serde::de::Error>(error: Error) -> E {
    error.into_de()
}

/// Called before a step or a `from` conversion sees loaded pointers.
#[inline]
pub fn before_step<E: serde::de::Error>() -> Result<(), E> {
    crate::graph::before_step().map_err(Error::into_de)
}

pub trait Fallible<T, E: Display> {
    #[inline]
    fn outcome(&self, returned: Result<T, E>) -> Outcome<T> {
        returned.map_err(|cause| cause.to_string())
    }
}

impl<T, E: Display> Fallible<T, E> for &Of<Result<T, E>> {}

pub trait Infallible<T> {
    #[inline]
    fn outcome(&self, returned: T) -> Outcome<T> {
        Ok(returned)
    }
}

impl<T> Infallible<T> for Of<T> {}

/// A `convert` step returned today's type.
pub struct Finished;
/// It returned an old type that can be turned into a document.
pub struct Storable;
/// It returned an old type that can only be converted again.
pub struct Opaque;

/// The pair of today's type and what a step returned.
pub struct Returned<Today, T>(PhantomData<fn() -> (Today, T)>);

impl<Today, T> Returned<Today, T> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn of(_: &T) -> Self {
        Self(PhantomData)
    }
}

pub trait IsFinished<T> {
    #[inline]
    fn stage(&self, value: T) -> (Stage<T>, Finished) {
        (Stage::Today(value), Finished)
    }
}

impl<T> IsFinished<T> for &&Returned<T, T> {}

pub trait IsStorable<Today, T> {
    fn stage(&self, value: T) -> (Stage<Today>, Storable)
    where
        T: Serialize + 'static,
    {
        (Stage::Old(Old { value: Box::new(value), to_document: Some(to_document::<T>) }), Storable)
    }
}

impl<Today, T: Serialize> IsStorable<Today, T> for &Returned<Today, T> {}

pub trait IsOpaque<Today, T> {
    fn stage(&self, value: T) -> (Stage<Today>, Opaque)
    where
        T: 'static,
    {
        (Stage::Old(Old { value: Box::new(value), to_document: None }), Opaque)
    }
}

impl<Today, T> IsOpaque<Today, T> for Returned<Today, T> {}

#[diagnostic::on_unimplemented(
    message = "this `convert` step returns today's type, but an `edit` or `convert` step must follow it",
    note = "return the old type of the version that it leads to, or lead straight to the current version"
)]
pub trait NotFinished {}

impl NotFinished for Storable {}
impl NotFinished for Opaque {}

#[diagnostic::on_unimplemented(
    message = "this `convert` step returns an old type that nothing after it can read",
    note = "return Self, or derive Serialize on the old type, or follow it with another `convert` step"
)]
pub trait NotOpaque {}

impl NotOpaque for Finished {}
impl NotOpaque for Storable {}

pub fn not_finished(_: &impl NotFinished) {}

pub fn not_opaque(_: &impl NotOpaque) {}

/// Gives a closure its argument's type.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn edit_step<R, F: FnOnce(&mut Value) -> R>(step: F) -> F {
    step
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn with_step<T, R, F: FnOnce(T) -> R>(step: F) -> F {
    step
}
