//! What the writer tells everything that is not the binary format: JSON, `Value` and other formats.
//!
//! Markers have become ordinary entries by then, so a sink knows nothing of versions or pointers.

use crate::error::Result;
use crate::value::Number;

/// One call of serde's data model.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Event<'a> {
    Unit,
    UnitStruct(&'static str),
    None,
    Bool(bool),
    Number(Number),
    Char(char),
    Text(&'a str),
    Bytes(&'a [u8]),
    UnitVariant(VariantName),
    /// Before one value.
    Some,
    /// Before one value.
    Newtype(&'static str),
    /// Before a pointee that has no id.
    Pointee,
    /// Before the contents, which `End` closes.
    Start(Container),
    End,
    /// Before the value of a struct's field.
    Field(&'static str, Omit),
    SkippedField(&'static str),
    /// Before the key of a map's entry.
    Key,
    /// Between that key and its value.
    EndKey,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Container {
    Seq(Option<usize>),
    Tuple,
    TupleStruct(&'static str),
    Map(Option<usize>),
    Struct(&'static str),
    NewtypeVariant(VariantName),
    TupleVariant(VariantName),
    StructVariant(VariantName),
}

impl Container {
    pub fn variant(self) -> Option<VariantName> {
        match self {
            Self::NewtypeVariant(name) | Self::TupleVariant(name) | Self::StructVariant(name) => Some(name),
            _ => None,
        }
    }

    /// Whether it holds entries, and not elements or one value.
    pub fn has_entries(self) -> bool {
        matches!(self, Self::Map(_) | Self::Struct(_) | Self::StructVariant(_))
    }
}

/// A variant, as serde names one.
#[derive(Clone, Copy, Debug)]
pub struct VariantName {
    /// The name of its enum.
    pub owner: &'static str,
    pub index: u32,
    pub name: &'static str,
}

/// When JSON may leave a field out, because it reads back the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Omit {
    Never,
    /// If it is `None`, under `skip_nulls`.
    PlainNone,
    /// If it is `None`, under `skip_nulls` or `skip_defaults`.
    None,
    /// If it is 0, `false` or empty, under `skip_defaults`.
    Zero,
}

pub(crate) trait Sink: std::any::Any {
    fn put(&mut self, event: Event<'_>) -> Result<()>;

    /// Says what the next sequence is known to be.
    fn expect_collection(&mut self, _: Collection) {}
}

#[derive(Clone, Copy)]
pub(crate) enum Collection {
    List,
    /// It hashes or orders its elements.
    Set,
}

/// The sink for a value that is written only so that its pointers are met.
pub(crate) struct Discard;

impl Sink for Discard {
    fn put(&mut self, _: Event<'_>) -> Result<()> {
        Ok(())
    }
}
