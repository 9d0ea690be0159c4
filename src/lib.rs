#![doc = guide::links!()]
#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]
#![warn(missing_docs)]

// The macros name this crate, and it uses them itself.
extern crate self as scylla_ser;

pub mod binary;
mod calls;
mod check;
#[doc(hidden)]
mod codec;
pub mod custom;
mod dotnet;
pub mod erased;
mod error;
mod error_count;
#[doc(hidden)]
mod event;
mod extensions;
pub mod file;
mod filler;
pub mod graph;
#[cfg(feature = "guard")]
pub mod guard;
pub mod guide;
mod hint;
mod identify;
mod json;
mod limits;
pub mod markers;
pub mod migrate;
mod options;
mod peek;
pub mod poly;
#[doc(hidden)]
mod read;
#[doc(hidden)]
mod registry;
mod report;
mod room;
mod seeds;
mod session;
mod settings;
mod short_text;
mod sniff;
mod stack;
mod standalone;
pub mod tokens;
pub mod value;
#[doc(hidden)]
mod write;

#[doc(hidden)]
#[path = "private.rs"]
pub mod __private;

use std::marker::PhantomData;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use calls::Stored;

pub use error::{Error, ErrorKind, Position, Result};
pub use options::{Format, References};
pub use peek::Peek;
/// On a trait and on each `impl` of it. See the [guide](guide::trait_objects).
///
/// An `impl` may have `name = "..."`, to be stored under in place of its type's alias or name, and
/// `old_names = ["..."]`.
pub use scylla_ser_macros::polymorphic;
/// Above `#[derive(Serialize, Deserialize)]`. See the guides to [versions](guide::versioning) and
/// [graphs](guide::graphs).
///
/// | Attribute | Meaning |
/// |---|---|
/// | `#[serializable(version = 3)]` | The current version. The default is 1. |
/// | `#[serializable(alias = "Hero")]` | The name stored as `$type`. The default is the type's own. |
/// | `#[serializable(old_names = ["Player"])]` | Names that it was stored under before. |
/// | `#[migration(from = 1, to = 2, adds = ["mana"], with = f)]` | A step: `renames`, `with`, `convert` or `edit`. |
/// | `context = Items` in a step | Its function also takes the `&Items` from [`Settings::step_context`]. |
/// | `#[scylla(required)]` on a field | Its absence is always an error. |
pub use scylla_ser_macros::serializable;
pub use settings::{Settings, StepResult};
pub use value::Value;

/// Writes `value` in the binary format.
#[inline]
pub fn to_vec_tagged<T: Serialize + ?Sized>(value: &T) -> Result<Vec<u8>> {
    settings::BINARY.serialize(value)
}

/// Reads a value in the binary format, compact or not. It may borrow from `bytes`.
#[inline]
pub fn from_slice_tagged<'de, T: Deserialize<'de>>(bytes: &'de [u8]) -> Result<T> {
    settings::BINARY.read(Stored::Binary(bytes), PhantomData)
}

/// Writes `value` as JSON on one line.
#[inline]
pub fn to_json<T: Serialize + ?Sized>(value: &T) -> Result<String> {
    settings::JSON.serialize(value).and_then(json::into_text)
}

/// Reads a value from JSON. It may borrow from `text`.
#[inline]
pub fn from_json<'de, T: Deserialize<'de>>(text: &'de str) -> Result<T> {
    settings::JSON.read_json(text)
}

/// Turns `value` into the document that it would be stored as.
pub fn to_value<T: Serialize + ?Sized>(value: &T) -> Result<Value> {
    Settings::default().to_value(value)
}

/// Loads a `T` from a document, migrating it as from a file.
pub fn from_value<T: DeserializeOwned>(document: Value) -> Result<T> {
    Settings::default().from_value(document)
}

/// Saves `value` at `path` as compact binary with a checksum, after checking that it loads as what
/// was saved. If this fails or the process dies, the old file is left whole.
pub fn save<T: Serialize + DeserializeOwned>(path: impl AsRef<Path>, value: &T) -> Result<()> {
    Settings::compact_binary().save(path, value)
}

/// As [`save`], without the test load.
pub fn save_unchecked<T: Serialize + ?Sized>(path: impl AsRef<Path>, value: &T) -> Result<()> {
    Settings::compact_binary().save_unchecked(path, value)
}

/// Loads a save file in either format.
pub fn load<T: DeserializeOwned>(path: impl AsRef<Path>) -> Result<T> {
    Settings::default().load(path)
}

/// [`Settings::check_types`], with no steps added.
pub fn check_types() -> Result<(), Vec<Error>> {
    Settings::default().check_types()
}
