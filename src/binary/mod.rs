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

mod encoded;
mod encoder;
mod input;
mod keys;
mod narrow;
mod numbers;
mod outline;
mod output;
mod rows;
pub(crate) mod runs;
mod short_strings;
mod skip;
mod spelled;
mod strings;
pub(crate) mod tables;
pub(crate) mod tag;
mod token;

pub(crate) use encoded::Encoded;
pub(crate) use encoder::Encoder;
pub(crate) use input::{Input, short_id, utf8};
pub(crate) use keys::{Keys, begins_plain_key};
pub(crate) use narrow::{Column, Spread, narrow};
pub(crate) use output::{LEAST_ROOM, Output};
pub(crate) use rows::{MAX_PARTS, NO_ROW, Part, Parts, Rows, Template};
pub(crate) use short_strings::store_string;
pub(crate) use tables::{FieldNames, Plan, Reading, Span, Tables};
pub(crate) use token::{StoredStamp, Token, decimal_text, number_from, with_number};

pub use outline::Outline;

pub use crate::standalone::{Deserializer, Serializer};
