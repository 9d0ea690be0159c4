//! Writing and reading a document token by token, in either format.
//!
//! Code written against [`TokenWriter`] and [`TokenReader`] serves both, and mixes with serde
//! through `write_value` and `read_value`. Names are as the document stores them, markers included.
//!
//! ```
//! use scylla_ser::tokens::{BinaryReader, BinaryWriter, Token, TokenReader, TokenWriter};
//!
//! let mut writer = BinaryWriter::new();
//! writer.write_start_object()?;
//! writer.write_name("hp")?;
//! writer.write_i32(75)?;
//! writer.write_name("bag")?;
//! writer.write_value(&["sword", "potion"])?;
//! writer.write_end_object()?;
//! let bytes = writer.finish()?;
//!
//! let mut reader = BinaryReader::new(&bytes);
//! let mut hp = 0;
//! reader.read_start_object()?;
//! while reader.peek()? != Some(Token::EndObject) {
//!     match reader.read_name()?.as_str() {
//!         "hp" => hp = reader.read_i32()?,
//!         _ => reader.skip()?,
//!     }
//! }
//! reader.read_end_object()?;
//! assert_eq!(hp, 75);
//! # Ok::<(), scylla_ser::Error>(())
//! ```

mod binary;
mod item;
mod json;
mod reader;
mod tape;
mod value;
mod writer;

pub use binary::{BinaryReader, BinaryWriter};
pub use item::Token;
pub use json::{JsonReader, JsonWriter};
pub use reader::TokenReader;
pub(crate) use value::{ValueReader, ValueWriter};
pub use writer::TokenWriter;
