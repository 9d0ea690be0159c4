//! What generated code needs to call a step whose types it cannot name.
//!
//! It chooses between cases by method lookup. See [`Of`].

use std::any::{Any, type_name};
use std::fmt::Display;
use std::marker::PhantomData;

use serde::de::SeqAccess;
use serde::{Deserialize, Serialize};

use super::edit::Draft;
use super::info::Marked;
use super::load::Opening;
use super::marked::{LoadBody, Making, Outcome, SaveBody};
use super::run::Source;
use super::zeros::restoring_zeros;
use crate::codec::{Of, OpenBody, Style, Terms, lift, unfilled};
use crate::error::{Error, ErrorKind, Result};
use crate::graph;
use crate::limits::Depth;
use crate::read::{OldType, Reader};
use crate::value::Value;

/// What a `convert` step returned.
pub enum Stage<T> {
    Old(Old),
    Today(T),
}

type ToValue = fn(&dyn Any, &Reader<'_, '_>) -> Result<Value>;

/// An old type, on the way to today's.
pub struct Old {
    value: Box<dyn Any>,
    to_value: Option<ToValue>,
    /// It is marked only for the sake of its pointers, so its markers mean nothing.
    is_marked: bool,
}

fn to_value<T: Serialize + 'static>(old: &dyn Any, reader: &Reader<'_, '_>) -> Result<Value> {
    graph::relink(old.downcast_ref::<T>().ok_or_else(unfilled)?, reader)
}

impl Old {
    pub(super) fn to_draft(&self, reader: &Reader<'_, '_>) -> Result<Outcome<Draft>> {
        let Some(to_value) = self.to_value else {
            return Ok(Err(
                "the `convert` step before it returns a type that does not implement Serialize".into()
            ));
        };
        Draft::of_written(&to_value(&*self.value, reader)?, self.is_marked, reader).map(Ok)
    }
}

/// Where a `convert` step gets its argument: from the step before it, or else from the source.
pub struct Argument<'r, 'a, 'de> {
    pub(super) source: Source<'r, 'a, 'de>,
    pub(super) draft: Option<Draft>,
    pub(super) old: Option<Old>,
    pub(super) step: OldType,
}

/// Gives a `convert` step its argument.
pub trait Supply<'de> {
    /// What the step before returned, if that is the type that this one takes.
    fn take<T: 'static>(&mut self, _: &Of<T>) -> Option<T>;

    /// The stored value. `read` takes it from a source.
    fn read<T: Deserialize<'de>>(
        &mut self,
        read: impl Fn(&mut Source<'_, '_, 'de>) -> Result<T>,
    ) -> Result<T>;
}

/// The argument is the next value of a row in a typed run.
pub(super) struct FromRow<R>(pub R);

impl<'de, R: SeqAccess<'de>> Supply<'de> for FromRow<R> {
    fn take<T: 'static>(&mut self, _: &Of<T>) -> Option<T> {
        None
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn read<T: Deserialize<'de>>(&mut self, _: impl Fn(&mut Source<'_, '_, 'de>) -> Result<T>) -> Result<T> {
        self.0.next_element().ok().flatten().ok_or_else(unfilled)
    }
}

impl<'de> Supply<'de> for Argument<'_, '_, 'de> {
    fn take<T: 'static>(&mut self, _: &Of<T>) -> Option<T> {
        let old = self.old.take_if(|old| old.value.is::<T>())?;
        old.value.downcast().ok().map(|value| *value)
    }

    #[inline]
    fn read<T: Deserialize<'de>>(
        &mut self,
        read: impl Fn(&mut Source<'_, '_, 'de>) -> Result<T>,
    ) -> Result<T> {
        if self.draft.is_none() && self.old.is_none() && !self.source.reader.session().options.omits_zeros() {
            let mark = self.source.reader.load.loose_links.mark();
            let value = read(&mut self.source)?;
            if self.source.reader.load.loose_links.has_grown_since(mark) {
                graph::before_user_code(self.source.reader)?;
            }
            return Ok(value);
        }
        let mut value = None;
        self.fill(type_name::<T>(), &mut |source| read(source).map(|read| value = Some(read)))?;
        value.ok_or_else(unfilled)
    }
}

impl<'de> Argument<'_, '_, 'de> {
    fn fill(
        &mut self,
        type_name: &str,
        read: &mut dyn FnMut(&mut Source<'_, '_, 'de>) -> Result<()>,
    ) -> Result<()> {
        let reader = &mut *self.source.reader;
        let mark = reader.load.loose_links.mark();
        // A type that borrows cannot do so from a draft.
        let restores_zeros =
            reader.session().options.omits_zeros() && self.source.live.is_none() && !type_name.contains('\'');
        let draft = match (self.draft.take(), self.old.take()) {
            (_, Some(old)) => {
                Some(old.to_draft(reader)?.map_err(|cause| Error::new(ErrorKind::Migration, cause))?)
            }
            (None, None) if restores_zeros => Some(Draft::of_stored(reader)?),
            (draft, None) => draft,
        };
        match draft {
            Some(mut draft) => restoring_zeros(self.step, &mut draft, reader, &mut |reader| {
                read(&mut Source { reader, live: None })
            })?,
            None => read(&mut self.source)?,
        }
        graph::before_step(self.source.reader, mark)
    }
}

impl<T> Of<T> {
    /// The type that a step takes.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn argument<R>(_: &impl FnOnce(T) -> R) -> Self {
        Self::NEW
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn value(_: &T) -> Self {
        Self::NEW
    }
}

/// Why a `convert` step cannot read data of the version `from` as its `old` type, if it cannot.
///
/// The old type's own steps do not run. If it has any, it is still in use and has changed since the data was stored.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn unfit_old_type(old: Option<&super::TypeInfo>, from: u32) -> Option<String> {
    old.filter(|old| old.version() != from && !old.steps().is_empty()).map(|old| has_own_steps(old, from))
}

#[cold]
fn has_own_steps(old: &super::TypeInfo, from: u32) -> String {
    let (name, version) = (old.rust_name(), old.version());
    format!(
        "the step takes a {name}, which is at version {version} and has steps of its own that would not run; \
         give it a copy of that type as it was stored at version {from}"
    )
}

pub trait ReadMarked<'de, T: LoadBody<'de>> {
    fn read<const IS_LIVE: bool>(&self, source: &mut Source<'_, '_, 'de>) -> Result<T> {
        if let Opening::Fields(fields, Style::Struct) = const { Opening::of(T::BODY) }
            && source.live.is_none()
            && let Some(holes) = source.reader.try_record(fields.address())
        {
            return T::read_in_order(
                0,
                &mut OpenBody { reader: source.reader.inside(Depth::enter)?.reader, holes },
            );
        }
        let mut making = Making::<T, IS_LIVE>(None);
        source.read_body(&mut making, Terms::CURRENT)?;
        making.0.ok_or_else(unfilled)
    }
}

impl<'de, T: LoadBody<'de>> ReadMarked<'de, T> for &Of<T> {}

pub trait ReadPlain<'de, T> {
    fn read<const IS_LIVE: bool>(&self, source: &mut Source<'_, '_, 'de>) -> Result<T>
    where
        T: Deserialize<'de>,
    {
        if const { IS_LIVE }
            && let Some(live) = &mut source.live
        {
            return T::deserialize(&mut **live).map_err(lift);
        }
        T::deserialize(source.reader.source())
    }
}

impl<T> ReadPlain<'_, T> for Of<T> {}

pub trait IsMarked<T: Marked> {
    fn marked(&self) -> Option<&'static super::TypeInfo> {
        Some(T::type_info())
    }
}

impl<T: Marked> IsMarked<T> for &Of<T> {}

pub trait IsUnmarked {
    fn marked(&self) -> Option<&'static super::TypeInfo> {
        None
    }
}

impl<T: ?Sized> IsUnmarked for Of<T> {}

pub trait IsSaveable<T: SaveBody> {
    fn saveable<'v>(&self, value: &'v T) -> Option<&'v dyn SaveBody> {
        Some(value)
    }
}

impl<T: SaveBody> IsSaveable<T> for &Of<T> {}

pub trait IsLoadOnly<T> {
    fn saveable<'v>(&self, _: &'v T) -> Option<&'v dyn SaveBody> {
        None
    }
}

impl<T> IsLoadOnly<T> for Of<T> {}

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
    fn stage(&self, value: T, _: bool) -> (Stage<T>, Finished) {
        (Stage::Today(value), Finished)
    }
}

impl<T> IsFinished<T> for &&Returned<T, T> {}

pub trait IsStorable<Today, T> {
    fn stage(&self, value: T, is_marked: bool) -> (Stage<Today>, Storable)
    where
        T: Serialize + 'static,
    {
        (Stage::Old(Old { value: Box::new(value), to_value: Some(to_value::<T>), is_marked }), Storable)
    }
}

impl<Today, T: Serialize> IsStorable<Today, T> for &Returned<Today, T> {}

pub trait IsOpaque<Today, T> {
    fn stage(&self, value: T, is_marked: bool) -> (Stage<Today>, Opaque)
    where
        T: 'static,
    {
        (Stage::Old(Old { value: Box::new(value), to_value: None, is_marked }), Opaque)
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

/// What an `edit` step may end in: nothing, or a call such as [`Value::rename`] or [`Value::remove`].
#[diagnostic::on_unimplemented(
    message = "an `edit` step cannot return `{Self}`",
    note = "it changes the value in place; end it with `;`, or return a `Result` whose error implements Display"
)]
pub trait Edited {}

impl Edited for () {}
impl Edited for bool {}
impl Edited for Option<Value> {}

pub fn edited(_: impl Edited) {}

/// Gives a closure its argument's type.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn edit_step<R, F: FnOnce(&mut Value) -> R>(step: F) -> F {
    step
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn with_step<T, R, F: FnOnce(T) -> R>(step: F) -> F {
    step
}
