//! The tagged little-endian binary format, specified in [`guide::binary_format`](crate::guide::binary_format).
//!
//! Most code calls [`to_vec_tagged`](crate::to_vec_tagged) and
//! [`from_slice_tagged`](crate::from_slice_tagged). The types here are for serde-transcode,
//! erased-serde and `DeserializeSeed`.
//!
//! ```
//! use scylla_ser::binary::{Deserializer, Serializer};
//! use serde::{Deserialize, Serialize};
//!
//! let mut bytes = Vec::new();
//! (75i32, "sword").serialize(&mut Serializer::new(&mut bytes))?;
//!
//! let mut deserializer = Deserializer::new(&bytes);
//! assert_eq!(<(i32, &str)>::deserialize(&mut deserializer)?, (75, "sword"));
//! deserializer.end()?;
//! # Ok::<(), scylla_ser::Error>(())
//! ```

mod access;
mod compounds;
mod de;
mod detour;
mod direct;
mod entries;
mod input;
mod layouts;
mod lookahead;
mod markers;
mod output;
mod runs;
mod ser;
mod source;
mod standalone;
mod tables;
pub(crate) mod tag;
mod token;

pub(crate) use de::Reader;
pub(crate) use direct::{Direct, Errand, Lent, Object, read_with};
pub(crate) use input::Input;
pub(crate) use lookahead::Keys;
pub(crate) use output::Output;
pub(crate) use ser::write;
pub(crate) use source::BinarySource;
pub use standalone::{Deserializer, Serializer};
pub(crate) use token::{Token, decimal_text, number_from};
