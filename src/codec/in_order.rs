//! Where generated code gets the fields of a struct or a variant, when they are stored in their order.

use std::marker::PhantomData;

use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess};

use super::slot::lift;
use super::{Fallback, Fields, Get, Holes, Style};
use crate::error::{Error, Result};
use crate::event::Omit;
use crate::read::Reader;

/// Gives one field after the other. `index` is always a field's place among the `fields`, and `hole` its bit among the
/// [`Holes`].
pub trait FieldSource<'de> {
    type Error: de::Error;

    /// The only style of variant that it can hold, unless it can hold any. No code is compiled for the others.
    const VARIANT_STYLE: Option<Style>;

    fn take<T, M: Get<'de, T>>(&mut self, shape: M, fields: &Fields, index: usize) -> Result<T, Self::Error>;

    /// The fields that are not stored.
    #[inline]
    fn holes(&self) -> Holes {
        Holes::NONE
    }

    /// Whether the next field is one of those.
    #[inline]
    fn lacks(&self, _: &Fields, _index: usize, hole: u32) -> bool {
        self.holes().has(hole)
    }

    /// The value of such a field, which has no serde default.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn fill_hole<T, M: Get<'de, T>>(
        &self,
        _shape: M,
        (fallback, _): (Fallback<T>, Omit),
        fields: &Fields,
        index: usize,
    ) -> Result<T, Self::Error> {
        match fallback {
            Fallback::Zero(make) | Fallback::Default(make)
                if self.holes().added() & fields.fields[index].hole != 0 =>
            {
                Ok(make())
            }
            _ => Err(declined()),
        }
    }

    /// Called before a conversion sees what has been read.
    #[inline]
    fn before_user_code(&self) -> Result<(), Self::Error> {
        Ok(())
    }
}

/// Whether a source of the type `S` can hold a variant of this style.
pub const fn holds_variant<'de, S: FieldSource<'de>>(style: Style) -> bool {
    match S::VARIANT_STYLE {
        Some(only) => only as u8 == style as u8,
        None => true,
    }
}

/// The error of a quick path that does not find what it expects. The reader then reads the value, and says what is wrong.
#[inline]
pub fn declined<E: de::Error>() -> E {
    E::custom("this value is left to the reader")
}

/// A body that the reader has opened, and that has all its fields but the `holes`.
pub(crate) struct OpenBody<'r, 'a, 'de> {
    pub reader: &'r mut Reader<'a, 'de>,
    pub holes: Holes,
}

impl<'de> FieldSource<'de> for OpenBody<'_, '_, 'de> {
    type Error = Error;

    const VARIANT_STYLE: Option<Style> = None;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn take<T, M: Get<'de, T>>(&mut self, _: M, fields: &Fields, index: usize) -> Result<T> {
        let rest = self.reader.input.rest;
        match M::get(self.reader) {
            Ok(value) => Ok(value),
            Err(error) => Err(fields.locate(error, self.reader, rest, index)),
        }
    }

    #[inline]
    fn holes(&self) -> Holes {
        self.holes
    }

    #[inline]
    fn fill_hole<T, M: Get<'de, T>>(
        &self,
        _: M,
        (fallback, omit): (Fallback<T>, Omit),
        fields: &Fields,
        index: usize,
    ) -> Result<T> {
        let field = &fields.fields[index];
        match fallback {
            Fallback::Zero(make) | Fallback::Default(make)
                if omit == Omit::None || self.holes.added() & field.hole != 0 =>
            {
                Ok(make())
            }
            _ => M::get(&mut self.reader.missing(field.name)),
        }
    }

    #[inline]
    fn before_user_code(&self) -> Result<()> {
        crate::graph::before_user_code(self.reader)
    }
}

/// The elements of a sequence, which are all the fields but the `holes`.
pub(crate) struct Positional<A> {
    pub elements: A,
    pub holes: Holes,
}

impl<'de, A: SeqAccess<'de>> FieldSource<'de> for Positional<A> {
    type Error = A::Error;

    const VARIANT_STYLE: Option<Style> = Some(Style::Tuple);

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn take<T, M: Get<'de, T>>(&mut self, _: M, _: &Fields, _: usize) -> Result<T, A::Error> {
        match self.elements.next_element_seed(Shaped::<T, M>::NEW)? {
            Some(value) => Ok(value),
            None => Err(declined()),
        }
    }

    #[inline]
    fn holes(&self) -> Holes {
        self.holes
    }
}

/// The fields of a type of scalars, which the reader shows as the values of a map.
pub(crate) struct Scalars<A>(pub A);

impl<'de, A: MapAccess<'de>> FieldSource<'de> for Scalars<A> {
    type Error = A::Error;

    const VARIANT_STYLE: Option<Style> = None;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn take<T, M: Get<'de, T>>(&mut self, _: M, fields: &Fields, index: usize) -> Result<T, A::Error> {
        match self.0.next_value_seed(Shaped::<T, M>::NEW) {
            Ok(value) => Ok(value),
            Err(error) => Err(under_field(error, fields, index)),
        }
    }
}

/// Adds a field to the path of an error of the reader's, which generic code cannot tell to be one.
#[cold]
fn under_field<E: de::Error>(error: E, fields: &Fields, index: usize) -> E {
    fields.under_field(lift(error), index).pass_through()
}

/// The seed for a `T` with the shape `M`.
pub(crate) struct Shaped<T, M>(PhantomData<(T, M)>);

impl<T, M> Shaped<T, M> {
    pub const NEW: Self = Self(PhantomData);
}

impl<'de, T, M: Get<'de, T>> DeserializeSeed<'de> for Shaped<T, M> {
    type Value = T;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<T, D::Error> {
        M::load(deserializer)
    }
}
