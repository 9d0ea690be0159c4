//! Custom serializers: full control of one type's shape, written once for both formats.
//!
//! One overrides a `#[serializable]` type wherever that appears. For a type with no serde impls,
//! name this module on the field: `#[serde(with = "scylla_ser::custom")]`.
//!
//! ```
//! use scylla_ser::custom::{Context, CustomSerializer};
//! use scylla_ser::tokens::{TokenReader, TokenWriter};
//! use scylla_ser::{Result, Settings};
//! use serde::{Deserialize, Serialize};
//!
//! #[derive(Debug, PartialEq)]
//! struct Tint(u8, u8); // from another crate
//!
//! struct AsArray;
//!
//! impl CustomSerializer<Tint> for AsArray {
//!     fn write(&self, tint: &Tint, out: &mut impl TokenWriter, _: &Context) -> Result<()> {
//!         out.write_start_array()?;
//!         out.write_u8(tint.0)?;
//!         out.write_u8(tint.1)?;
//!         out.write_end_array()
//!     }
//!
//!     fn read(&self, input: &mut impl TokenReader, _: &Context) -> Result<Tint> {
//!         input.read_start_array()?;
//!         let tint = Tint(input.read_u8()?, input.read_u8()?);
//!         input.read_end_array()?;
//!         Ok(tint)
//!     }
//! }
//!
//! #[derive(Serialize, Deserialize, Debug, PartialEq)]
//! struct Lamp {
//!     #[serde(with = "scylla_ser::custom")]
//!     tint: Tint,
//! }
//!
//! let settings = Settings::default().serializer(AsArray);
//! let json = settings.serialize(&Lamp { tint: Tint(3, 4) })?;
//! assert_eq!(json, br#"{"tint":[3,4]}"#);
//! assert_eq!(settings.deserialize::<Lamp>(&json)?, Lamp { tint: Tint(3, 4) });
//! # Ok::<(), scylla_ser::Error>(())
//! ```

use std::any::{Any, TypeId, type_name};
use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, PoisonError, RwLock};

use foldhash::HashMap;
use serde::de::Visitor;
use serde::{Deserializer, Serialize, Serializer};

use crate::envelope::{is_ours, protocol};
use crate::error::{Error, ErrorKind, Result};
use crate::graph::ReferenceTable;
use crate::session::{self, Mode};
use crate::settings::Settings;
use crate::tokens::{TokenReader, TokenWriter, ValueReader, ValueWriter};
use crate::value::{AsStored, Value, capture};

/// Writes and reads a `T` as tokens. It must write and read exactly one value.
///
/// It replaces a marked type's markers and migrations too, so the shape is yours to keep loading.
pub trait CustomSerializer<T>: Send + Sync + 'static {
    /// Writes `value`. [`TokenWriter::write_value`] hands a part back to serde.
    fn write(&self, value: &T, writer: &mut impl TokenWriter, context: &Context) -> Result<()>;

    /// Reads what `write` wrote. [`TokenReader::read_value`] hands a part back to serde.
    fn read(&self, reader: &mut impl TokenReader, context: &Context) -> Result<T>;
}

/// What a [`CustomSerializer`] may know about the call that it serves.
#[derive(Debug)]
pub struct Context {
    depth: u16,
}

impl Context {
    /// The call's settings, or the defaults under another format.
    pub fn settings(&self) -> Settings {
        Settings::of_session()
    }

    /// How many levels enclose the value.
    pub fn depth(&self) -> usize {
        self.depth.into()
    }

    /// The call's table of pointees, unless it runs under another format outside any scope.
    pub fn references(&self) -> Option<ReferenceTable> {
        ReferenceTable::current()
    }
}

type Write = dyn Fn(&dyn Any, &mut ValueWriter, &Context) -> Result<()> + Send + Sync;
/// Fills an `Option<T>`.
type Read = dyn Fn(&mut ValueReader, &Context, &mut dyn Any) -> Result<()> + Send + Sync;

pub(crate) struct Registered {
    type_name: &'static str,
    write: Box<Write>,
    read: Box<Read>,
}

static GLOBAL: LazyLock<RwLock<HashMap<TypeId, Arc<Registered>>>> = LazyLock::new(RwLock::default);
/// Whether this process has ever made a [`Registered`]. Until then, marked types look no further.
static ANY_REGISTERED: AtomicBool = AtomicBool::new(false);

/// Registers a serializer for every call in the process, in place of any earlier one for `T`. One
/// on the [`Settings`] wins over it.
pub fn register<T: 'static>(serializer: impl CustomSerializer<T>) {
    let registered = Registered::new(serializer);
    GLOBAL.write().unwrap_or_else(PoisonError::into_inner).insert(TypeId::of::<T>(), registered);
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn any_registered() -> bool {
    ANY_REGISTERED.load(Ordering::Relaxed)
}

#[inline(never)]
fn find(type_id: TypeId) -> Option<Arc<Registered>> {
    let local = session::extensions().and_then(|extensions| extensions.customs.get(&type_id).cloned());
    local.or_else(|| GLOBAL.read().unwrap_or_else(PoisonError::into_inner).get(&type_id).cloned())
}

#[inline]
pub(crate) fn overriding<T>() -> Option<Arc<Registered>> {
    if any_registered() { find(typeid::of::<T>()) } else { None }
}

fn required<T: 'static>() -> Result<Arc<Registered>> {
    overriding::<T>().ok_or_else(|| {
        let name = type_name::<T>();
        let message = format!(
            "no custom serializer is registered for {name}; use Settings::serializer or custom::register"
        );
        Error::new(ErrorKind::UnknownType, message)
    })
}

/// Writes a field with the serializer registered for its type.
pub fn serialize<T: 'static, S: Serializer>(field: &T, serializer: S) -> Result<S::Ok, S::Error> {
    required::<T>().map_err(Error::into_ser)?.save(field, serializer)
}

/// Reads a field with the serializer registered for its type.
pub fn deserialize<'de, T: 'static, D: Deserializer<'de>>(deserializer: D) -> Result<T, D::Error> {
    required::<T>().map_err(Error::into_de)?.load(|slot| Some(slot), deserializer)
}

impl Registered {
    pub fn new<T: 'static>(serializer: impl CustomSerializer<T>) -> Arc<Self> {
        ANY_REGISTERED.store(true, Ordering::Relaxed);
        let writing = Arc::new(serializer);
        let reading = Arc::clone(&writing);
        Arc::new(Self {
            type_name: type_name::<T>(),
            write: Box::new(move |value, writer, context| {
                value.downcast_ref().map_or(Ok(()), |value| writing.write(value, writer, context))
            }),
            read: Box::new(move |reader, context, slot| {
                let value = reading.read(reader, context)?;
                slot.downcast_mut().into_iter().zip([value]).for_each(|(slot, value)| *slot = Some(value));
                Ok(())
            }),
        })
    }

    #[inline(never)]
    pub fn save<S: Serializer>(&self, value: &dyn Any, serializer: S) -> Result<S::Ok, S::Error> {
        let tokens = Tokens { registered: self, value };
        match session::mode() {
            // Whatever it writes goes under `$value`, so there is no need to run it twice.
            Mode::Probing => crate::envelope::answer_probe(crate::envelope::Kind::Lookalike, serializer),
            Mode::Idle if !is_ours::<S>() => session::ensure(|| tokens.serialize(serializer)),
            _ => serializer.serialize_newtype_struct(protocol::LEVEL, &tokens),
        }
    }

    #[inline(never)]
    pub fn load<'de, T, D: Deserializer<'de>>(
        &self,
        as_any: fn(&mut Option<T>) -> Option<&mut dyn Any>,
        deserializer: D,
    ) -> Result<T, D::Error> {
        let mut slot = None;
        let fill = Fill { registered: self, slot: as_any(&mut slot) };
        if is_ours::<D>() {
            deserializer.deserialize_newtype_struct(protocol::LEVEL, fill)
        } else {
            fill.visit_newtype_struct(deserializer)
        }?;
        slot.ok_or_else(|| {
            self.misuse("its type has generic parameters, so it can only be used on fields").into_de()
        })
    }

    #[cold]
    fn misuse(&self, problem: &str) -> Error {
        Error::data(format_args!("the custom serializer for {} cannot be used: {problem}", self.type_name))
    }
}

fn context() -> Context {
    Context { depth: session::current(|current| current.level.get()) }
}

struct Tokens<'a> {
    registered: &'a Registered,
    value: &'a dyn Any,
}

impl Serialize for Tokens<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let context = context();
        let mut writer = ValueWriter::new(context.depth);
        (self.registered.write)(self.value, &mut writer, &context).map_err(Error::into_ser)?;
        let value = writer
            .finish()
            .ok_or_else(|| self.registered.misuse("it must write exactly one whole value").into_ser())?;
        AsStored(&value).serialize(serializer)
    }
}

struct Fill<'a> {
    registered: &'a Registered,
    slot: Option<&'a mut dyn Any>,
}

impl Fill<'_> {
    fn run(self, value: Value, context: &Context) -> Result<()> {
        let mut reader = ValueReader::new(value, context.depth);
        self.slot.map(|slot| (self.registered.read)(&mut reader, context, slot)).transpose()?;
        if reader.is_at_end() {
            Ok(())
        } else {
            Err(self.registered.misuse("it must read the whole value; skip() passes a part"))
        }
    }
}

impl<'de> Visitor<'de> for Fill<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.registered.type_name)
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        let context = context();
        let (value, _) = capture(deserializer)?;
        session::ensure(|| self.run(value, &context)).map_err(Error::into_de)
    }
}
