//! Writing and reading a trait object's data without erased-serde.
//!
//! Generic code cannot name the format that it was given, so the two meet through the session. The
//! writer travels to the object, and a blank one stands in its place meanwhile. To the reader, the
//! object's type sends a function.

use std::any::Any;
use std::mem::swap;

use serde::de::{self, IgnoredAny};
use serde::{Deserializer, Serialize, Serializer};

use super::de::Reader;
use super::ser::Writer;
use crate::envelope::{probe_as_is, protocol};
use crate::error::Result;
use crate::options::Options;
use crate::session;

/// A value behind `dyn` that every format can write, and the binary one at full speed.
pub trait Object: erased_serde::Serialize {
    fn write(&self, writer: &mut Writer) -> Result<()>;
}

impl<T: Serialize> Object for T {
    fn write(&self, writer: &mut Writer) -> Result<()> {
        self.serialize(writer)
    }
}

/// A writer on its way to an object or back, with how the writing went.
pub(crate) type Lent = Box<(Writer, Result<()>)>;

/// To be given to the binary format only.
pub(crate) struct Direct<'a>(pub &'a dyn Object);

impl Serialize for Direct<'_> {
    #[inline]
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_newtype_struct(protocol::DIRECT, &Borrower(self.0))
    }
}

struct Borrower<'a>(&'a dyn Object);

impl Serialize for Borrower<'_> {
    #[inline]
    fn serialize<S: Serializer>(&self, unused: S) -> Result<S::Ok, S::Error> {
        let mut lent = take();
        lent.1 = self.0.write(&mut lent.0);
        put(lent);
        unused.serialize_unit()
    }
}

#[inline]
fn take() -> Lent {
    let spare = session::state(|state| state.lent.take());
    spare.unwrap_or_else(|| Box::new((Writer::new(Vec::new(), &Options::DEFAULT), Ok(()))))
}

#[inline]
fn put(lent: Lent) {
    session::state(|state| state.lent = Some(lent));
}

/// The writer's answer to [`protocol::DIRECT`].
#[inline]
pub(super) fn lend<T: Serialize + ?Sized>(writer: &mut Writer, borrower: &T) -> Result<()> {
    send(writer);
    probe_as_is(borrower);
    receive(writer)
}

#[inline]
fn send(writer: &mut Writer) {
    let mut lent = take();
    swap(writer, &mut lent.0);
    put(lent);
}

#[inline]
fn receive(writer: &mut Writer) -> Result<()> {
    let mut lent = take();
    swap(writer, &mut lent.0);
    let written = std::mem::replace(&mut lent.1, Ok(()));
    put(lent);
    written
}

/// Reads a payload that is stored at a version.
type Read = fn(u64, &mut Reader<'_>) -> Result<Box<dyn Any>>;

/// A read on its way to the reader or back.
pub(crate) enum Errand {
    Asked(Read, u64),
    Done(Box<dyn Any>),
}

/// Has `reader`, which must be the binary format's, call `read`.
#[inline]
pub(crate) fn read_with<'de, D: Deserializer<'de>>(
    read: Read,
    version: u64,
    reader: D,
) -> Result<Box<dyn Any>, D::Error> {
    session::state(|state| state.errand = Some(Errand::Asked(read, version)));
    reader.deserialize_newtype_struct(protocol::DIRECT, IgnoredAny)?;
    match session::state(|state| state.errand.take()) {
        Some(Errand::Done(loaded)) => Ok(loaded),
        _ => Err(de::Error::custom("a trait object was not read")),
    }
}

/// The reader's answer to [`protocol::DIRECT`].
#[inline]
pub(super) fn read(reader: &mut Reader<'_>) -> Result<()> {
    if let Some(Errand::Asked(read, version)) = session::state(|state| state.errand.take()) {
        let loaded = read(version, reader)?;
        session::state(|state| state.errand = Some(Errand::Done(loaded)));
    }
    Ok(())
}
