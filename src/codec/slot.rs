//! The places that generated code offers for a value's fields, and what fills those that were not stored.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::marker::PhantomData;

use serde::de;

use super::terms::Terms;
use super::{Fields, Get, Need, Style};
use crate::error::{Error, Result};
use crate::event::Omit;
use crate::read::Reader;
use crate::session;
use crate::value::Value;

/// Another format's deserializer.
pub type Live<'r, 'de> = &'r mut dyn erased_serde::Deserializer<'de>;

/// One of our errors out of another format's, which may be only its text.
#[cold]
pub(crate) fn lift(error: impl std::fmt::Display) -> Error {
    session::recover(Error::custom(error))
}

/// Puts the value of an `Ok` into an option. A `?` would have two more functions compiled for each type.
macro_rules! store {
    ($place:expr, $outcome:expr) => {
        match $outcome {
            Ok(value) => {
                $place = Some(value);
                Ok(())
            }
            Err(error) => Err(error),
        }
    };
}
pub(crate) use store;

/// The place for one field.
pub trait Slot<'de> {
    fn is_filled(&self) -> bool;

    fn read(&mut self, reader: &mut Reader<'_, 'de>) -> Result<()>;

    fn load(&mut self, live: Live<'_, 'de>) -> Result<()>;

    /// Fills it, if it is empty, with a scalar that needs no reader, and returns whether it did.
    fn fill_with_scalar(&mut self, value: &Value) -> bool;

    /// Shows the schema guard what the field asks for.
    #[cfg(feature = "guard")]
    fn trace(&self, tracer: crate::guard::Tracer<'_>);

    /// Fills it with its type's `Default`, if it has one, and returns whether it did.
    fn fill_in(&mut self, only_with_zero: bool) -> bool;
}

pub type Slots<'s, 'o, 'de> = &'s mut [&'o mut dyn Slot<'de>];

/// Where the fields of one struct or variant come from.
pub trait Input<'de> {
    /// Fills every slot but those that have a default.
    fn fill(&mut self, slots: Slots<'_, '_, 'de>) -> Result<()>;

    /// Called before a conversion sees what has been read.
    fn before_user_code(&mut self) -> Result<()>;
}

/// A slot for a `T` with the shape `M`. Only if it `IS_LIVE` is there code for other formats.
pub struct Holder<T, M, const IS_LIVE: bool> {
    pub value: Option<T>,
    pub fallback: Fallback<T>,
    pub shape: M,
}

impl<'de, T, M: Get<'de, T>, const IS_LIVE: bool> Slot<'de> for Holder<T, M, IS_LIVE> {
    fn is_filled(&self) -> bool {
        self.value.is_some()
    }

    fn read(&mut self, reader: &mut Reader<'_, 'de>) -> Result<()> {
        store!(self.value, M::get(reader))
    }

    fn load(&mut self, live: Live<'_, 'de>) -> Result<()> {
        if const { IS_LIVE } {
            self.value = Some(M::load(live).map_err(lift)?);
        }
        Ok(())
    }

    fn fill_with_scalar(&mut self, value: &Value) -> bool {
        if self.value.is_some() {
            return false;
        }
        self.value = M::of_scalar(value);
        self.value.is_some()
    }

    #[cfg(feature = "guard")]
    fn trace(&self, tracer: crate::guard::Tracer<'_>) {
        if const { IS_LIVE } {
            _ = M::load(tracer);
        }
    }

    fn fill_in(&mut self, only_with_zero: bool) -> bool {
        self.value = match self.fallback {
            Fallback::Zero(make) => Some(make()),
            Fallback::Default(make) if !only_with_zero => Some(make()),
            Fallback::Default(_) | Fallback::None => None,
        };
        self.value.is_some()
    }
}

/// The error for a slot that was left empty, which no [`Input`] does.
#[cold]
pub fn unfilled() -> Error {
    Error::data("a field was not read")
}

/// Deals with the field at `index`, which was not stored. Unless it `may_fill`, serde's own rules hold.
pub(super) fn fill_missing<'de>(
    reader: &Reader<'_, 'de>,
    fields: &Fields,
    index: usize,
    slot: &mut dyn Slot<'de>,
    terms: &Terms<'_>,
    may_fill: bool,
) -> Result<()> {
    let field = &fields.fields[index];
    if matches!(field.need, Need::Defaulted | Need::Flattened) {
        return Ok(());
    }
    if may_fill && field.need != Need::Required {
        let may_be_zero = field.need == Need::Omissible && reader.session().options.omits_zeros();
        if (terms.adds(fields, field) && slot.fill_in(false)) || (may_be_zero && slot.fill_in(true)) {
            return Ok(());
        }
    }
    match field.need {
        _ if fields.style == Style::Tuple => Err(de::Error::invalid_length(index, &fields.expecting)),
        Need::Required | Need::Adapted => Err(de::Error::missing_field(field.name)),
        _ => slot.read(&mut reader.missing(field.name)),
    }
}

/// What a field holds if it may be filled in.
pub enum Fallback<T> {
    None,
    Default(fn() -> T),
    /// Its default is what `skip_defaults` leaves out.
    Zero(fn() -> T),
}

/// A type that generated code asks questions about. Method lookup strips one `&` at a time, and so finds
/// the first answer that applies.
pub struct Of<T: ?Sized>(PhantomData<fn() -> Box<T>>);

impl<T: ?Sized> Of<T> {
    pub const NEW: Self = Self(PhantomData);
}

/// A type whose `Default` is what `skip_defaults` calls zero. Only std's are known to be so.
pub trait Zero: Default {
    const OMIT: Omit = Omit::Zero;
}

macro_rules! zero {
    ($($([$($generics:tt)*])? for $type:ty),*) => {$(impl$(<$($generics)*>)? Zero for $type {})*};
}

zero! {
    for u8, for u16, for u32, for u64, for u128, for usize, for i8, for i16, for i32, for i64, for i128, for isize,
    for f32, for f64, for bool, for String, for &str, for Cow<'_, str>, for Box<str>,
    [T] for Vec<T>, [T] for VecDeque<T>, [T] for BTreeSet<T>, [T] for Box<[T]>, [T, S: Default] for HashSet<T, S>,
    [K, V] for BTreeMap<K, V>, [K, V, S: Default] for HashMap<K, V, S>
}

impl<T> Zero for Option<T> {
    const OMIT: Omit = Omit::None;
}

// Method lookup tries `self`, `&self` and `&mut self` in that order, so these three need no `&` from the caller.

pub trait HasZero<T: Zero>: Sized {
    #[inline]
    fn omit(self) -> Omit {
        T::OMIT
    }

    #[inline]
    fn fallback(self) -> Fallback<T> {
        Fallback::Zero(T::default)
    }
}

impl<T: Zero> HasZero<T> for Of<T> {}

pub trait HasDefault<T: Default> {
    #[inline]
    fn omit(&self) -> Omit {
        Omit::Never
    }

    #[inline]
    fn fallback(&self) -> Fallback<T> {
        Fallback::Default(T::default)
    }
}

impl<T: Default> HasDefault<T> for Of<T> {}

pub trait HasNeither<T> {
    #[inline]
    fn omit(&mut self) -> Omit {
        Omit::Never
    }

    #[inline]
    fn fallback(&mut self) -> Fallback<T> {
        Fallback::None
    }
}

impl<T> HasNeither<T> for Of<T> {}
