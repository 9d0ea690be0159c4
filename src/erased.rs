//! Saving and loading types that are chosen at run time, as an entity system's components are.
//!
//! erased-serde does the same for any format, with a dynamic call for each field. These make one for the whole
//! value, so it keeps its speed and its typed runs.
//!
//! ```
//! use scylla_ser::erased::{DynSeed, DynSerialize};
//!
//! let settings = scylla_ser::Settings::compact_binary();
//! let value: Box<dyn DynSerialize> = Box::new(7u8);
//! let bytes = settings.serialize(&value)?;
//!
//! let seed: DynSeed<f64> = DynSeed::new::<u8>();
//! assert_eq!(settings.deserialize_seed(&seed, &bytes)?, 7.0);
//! # Ok::<(), scylla_ser::Error>(())
//! ```

use std::fmt;

use serde::de::{DeserializeOwned, DeserializeSeed};
use serde::{Deserializer, Serialize, Serializer};

use crate::error::Result;
pub use crate::error_count::count_errors;
use crate::read::Reader;
use crate::read::with_reader;
use crate::write::{self, Writer};

/// Any `Serialize` type, as a trait object. It is stored exactly as the type itself would be.
pub trait DynSerialize {
    #[doc(hidden)]
    fn write_to(&self, writer: &mut Writer) -> Result<()>;
}

impl<T: Serialize> DynSerialize for T {
    fn write_to(&self, writer: &mut Writer) -> Result<()> {
        self.serialize(writer)
    }
}

impl Serialize for dyn DynSerialize + '_ {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        write::serialize(serializer, |writer| self.write_to(writer))
    }
}

/// Loads one type and gives it as an `R`, which is usually a boxed trait object. A reference to it is a seed.
///
/// The schema guard sees the type that it loads.
pub struct DynSeed<R> {
    read: fn(&mut Reader<'_, '_>) -> Result<R>,
    #[cfg(feature = "guard")]
    trace: fn(crate::guard::Tracer<'_>),
}

impl<R> DynSeed<R> {
    /// The seed that loads a `T`.
    pub fn new<T: DeserializeOwned + Into<R>>() -> Self {
        Self {
            read: |reader| T::deserialize(reader.source()).map(T::into),
            #[cfg(feature = "guard")]
            trace: |tracer| _ = T::deserialize(tracer),
        }
    }
}

impl<R> Clone for DynSeed<R> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<R> Copy for DynSeed<R> {}

impl<R> fmt::Debug for DynSeed<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DynSeed").finish_non_exhaustive()
    }
}

impl<'de, R> DeserializeSeed<'de> for &DynSeed<R> {
    type Value = R;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<R, D::Error> {
        #[cfg(feature = "guard")]
        if crate::guard::is_tracing() {
            return Err(crate::guard::trace_instead(self.trace, deserializer));
        }
        with_reader(deserializer, |reader| (self.read)(reader))
    }
}
