//! How marked types and trait objects tell the [`Tracer`] what they are, which serde has no words for.

use std::any::TypeId;
use std::cell::Cell;

use serde::de::{Deserializer, IgnoredAny};

use super::tracer::{Tracer, stop};
use crate::codec::{Body, Input, Slots};
use crate::error::Result;
use crate::migrate::TypeInfo;
use crate::migrate::marked::LoadBody;
use crate::poly::table::TraitTable;
use crate::session::raise_de;

#[derive(Clone, Copy)]
pub(crate) enum Traced {
    Marked(MarkedType),
    Object(&'static TraitTable),
}

/// One instance of a marked type.
#[derive(Clone, Copy)]
pub(crate) struct MarkedType {
    pub info: &'static TypeInfo,
    pub body: &'static Body,
    pub type_id: TypeId,
    /// Gives the tracer to one field of one variant, and returns whether `skip_defaults` may omit it.
    pub trace_field: fn(usize, usize, Tracer<'_>) -> bool,
}

impl Traced {
    pub fn marked<'de, T: LoadBody<'de>>() -> Self {
        Self::Marked(MarkedType {
            info: T::type_info(),
            body: T::BODY,
            type_id: typeid::of::<T>(),
            trace_field: |variant, index, tracer| {
                let mut field = OneField { index, tracer, has_zero: false };
                _ = T::build::<true>(variant, &mut field);
                field.has_zero
            },
        })
    }

    /// Stands in for the type's `Deserialize`. No value exists, so it gives the error that ends the pass.
    pub fn report<'de, D: Deserializer<'de>>(self, deserializer: D) -> D::Error {
        NOTE.set(Some(self));
        deserializer.deserialize_any(IgnoredAny).err().unwrap_or_else(|| raise_de(stop()))
    }
}

struct OneField<'a> {
    index: usize,
    tracer: Tracer<'a>,
    has_zero: bool,
}

impl<'de> Input<'de> for OneField<'_> {
    fn fill(&mut self, slots: Slots<'_, '_, 'de>) -> Result<()> {
        if let Some(slot) = slots.get_mut(self.index) {
            self.has_zero = slot.fill_in(true);
            slot.trace(self.tracer);
        }
        Err(stop())
    }

    fn before_user_code(&mut self) -> Result<()> {
        Ok(())
    }
}

thread_local! {
    static IS_TRACING: Cell<bool> = const { Cell::new(false) };
    /// What the type that is about to call the tracer has said of itself.
    static NOTE: Cell<Option<Traced>> = const { Cell::new(None) };
    /// What the tracer is to trace in place of the seed that is about to call it.
    static SUBSTITUTE: Cell<Option<fn(Tracer<'_>)>> = const { Cell::new(None) };
}

/// Stands in for a seed that cannot be generic over its deserializer, by having the tracer call `trace`.
pub(crate) fn trace_instead<'de, D: Deserializer<'de>>(trace: fn(Tracer<'_>), deserializer: D) -> D::Error {
    SUBSTITUTE.set(Some(trace));
    let error = deserializer.deserialize_any(IgnoredAny).err();
    SUBSTITUTE.set(None);
    error.unwrap_or_else(|| raise_de(stop()))
}

pub(super) fn take_substitute() -> Option<fn(Tracer<'_>)> {
    SUBSTITUTE.take()
}

/// Whether the guard is asking types what they would read.
pub(crate) fn is_tracing() -> bool {
    IS_TRACING.get()
}

pub(super) fn take_note() -> Option<Traced> {
    NOTE.take()
}

/// Runs one pass of the tracer.
pub(super) fn tracing<R>(pass: impl FnOnce() -> R) -> R {
    struct Restore(bool);

    impl Drop for Restore {
        fn drop(&mut self) {
            IS_TRACING.set(self.0);
            NOTE.set(None);
        }
    }

    let _restore = Restore(IS_TRACING.replace(true));
    pass()
}
