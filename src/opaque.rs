//! `Debug` for public types whose state would tell a user nothing.

use std::fmt;

use crate::binary::{Deserializer, Serializer};
use crate::tokens::{BinaryReader, BinaryWriter, JsonReader, JsonWriter};

macro_rules! opaque {
    ($($name:ident $(<$lifetime:lifetime>)?),*) => {$(
        impl fmt::Debug for $name $(<$lifetime>)? {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }
    )*};
}

opaque!(Serializer<'_>, Deserializer<'_>, BinaryWriter, BinaryReader<'_>, JsonWriter, JsonReader<'_>);
