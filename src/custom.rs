//! Custom serializers: full control of one type's shape, written once for both formats.
//!
//! One overrides a `#[serializable]` type wherever that appears. For a type with no serde impls, or a
//! generic one, name this module on the field: `#[serde(with = "scylla_ser::custom")]`. Meeting such a
//! generic marked type anywhere else is an error.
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
use std::sync::{Arc, OnceLock, PoisonError, RwLock};

use foldhash::HashMap;
use serde::{Deserializer, Serialize, Serializer};

use crate::error::{Error, ErrorKind, Result};
use crate::graph::ReferenceTable;
use crate::limits::Depth;
use crate::read::{self, Reader};
use crate::session::{Session, raise_de};
use crate::settings::Settings;
use crate::stack::with_stack_for;
use crate::tokens::{TokenReader, TokenWriter, ValueReader, ValueWriter};
use crate::write::{self, Writer};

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
    settings: Settings,
    depth: u16,
}

impl Context {
    fn new(session: &Session, depth: Depth) -> Self {
        Self { settings: Settings::of(session), depth: depth.level() }
    }

    /// The call's settings, or the defaults under another format.
    pub fn settings(&self) -> Settings {
        self.settings.clone()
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
type Read = dyn Fn(&mut ValueReader<'_, '_>, &Context, &mut dyn Any) -> Result<()> + Send + Sync;

/// A [`CustomSerializer`] with its type erased.
pub(crate) struct Registered {
    type_name: &'static str,
    write: Box<Write>,
    read: Box<Read>,
}

/// Made by the first call of [`register`], so that other programs never take its lock.
static GLOBAL: OnceLock<RwLock<HashMap<TypeId, Arc<Registered>>>> = OnceLock::new();

/// Registers a serializer for every call in the process, in place of any earlier one for `T`. One
/// on the [`Settings`] wins over it.
pub fn register<T: 'static>(serializer: impl CustomSerializer<T>) {
    let registered = Arc::new(Registered::new(serializer));
    let mut global = GLOBAL.get_or_init(RwLock::default).write().unwrap_or_else(PoisonError::into_inner);
    global.insert(TypeId::of::<T>(), registered);
}

/// False if the call surely has no custom serializer.
#[inline]
pub(crate) fn has_any(session: &Session) -> bool {
    session.extensions.is_some() || GLOBAL.get().is_some()
}

#[inline]
fn find(session: &Session, for_type: TypeId) -> Option<Arc<Registered>> {
    if has_any(session) { look_up(session, for_type) } else { None }
}

fn look_up(session: &Session, for_type: TypeId) -> Option<Arc<Registered>> {
    if let Some(local) = session.extensions.as_ref().and_then(|added| added.get::<Arc<Registered>>(for_type))
    {
        return Some(Arc::clone(local));
    }
    global(for_type)
}

fn global(for_type: TypeId) -> Option<Arc<Registered>> {
    GLOBAL.get()?.read().unwrap_or_else(PoisonError::into_inner).get(&for_type).cloned()
}

/// Whether the call has a custom serializer for this type, which must then stay off every quick path.
#[inline]
pub(crate) fn is_overridden(session: &Session, for_type: TypeId) -> bool {
    find(session, for_type).is_some()
}

/// Writes a marked value with its custom serializer, if the call has one.
///
/// Only a type with no parameters is sure to be `Any`, so the macro supplies that view of it.
#[inline]
pub(crate) fn write_override(value: &dyn Any, writer: &mut Writer) -> Option<Result<()>> {
    Some(find(writer.session(), value.type_id())?.save(value, writer))
}

/// Whether every call has a custom serializer for this type, even one under another format.
#[inline]
pub(crate) fn is_registered(for_type: TypeId) -> bool {
    GLOBAL.get().is_some() && global(for_type).is_some()
}

/// Fails if the call has a custom serializer for this instance of a generic marked type. Such a type may
/// borrow, so it cannot be passed on as `Any`.
#[inline]
pub(crate) fn refuse_generic(session: &Session, for_type: TypeId) -> Result<()> {
    find(session, for_type).map_or(Ok(()), |registered| Err(session.fatal(registered.generic())))
}

/// Fills `slot`, an `Option` of a type that [`is_overridden`], with its custom serializer. A generic type
/// has no slot.
pub(crate) fn read_override(
    for_type: TypeId,
    slot: Option<&mut dyn Any>,
    reader: &mut Reader<'_, '_>,
) -> Result<()> {
    let registered = find(reader.session(), for_type).ok_or_else(|| unregistered("this type"))?;
    registered.load(slot.ok_or_else(|| reader.session().fatal(registered.generic()))?, reader)
}

#[cold]
fn unregistered(name: &str) -> Error {
    let message = format!(
        "no custom serializer is registered for {name}; use Settings::serializer or custom::register"
    );
    Error::new(ErrorKind::UnknownType, message)
}

/// Writes a field with the serializer registered for its type.
pub fn serialize<T: 'static, S: Serializer>(field: &T, serializer: S) -> Result<S::Ok, S::Error> {
    write::serialize(serializer, |writer| {
        write_override(field, writer).unwrap_or_else(|| Err(unregistered(type_name::<T>())))
    })
}

/// Reads a field with the serializer registered for its type.
pub fn deserialize<'de, T: 'static, D: Deserializer<'de>>(deserializer: D) -> Result<T, D::Error> {
    let mut field = None::<T>;
    read::with_reader(deserializer, |reader| {
        let registered = find(reader.session(), TypeId::of::<T>());
        registered.ok_or_else(|| unregistered(type_name::<T>()))?.load(&mut field, reader)
    })?;
    field.ok_or_else(|| raise_de(unregistered(type_name::<T>())))
}

impl Registered {
    pub fn new<T: 'static>(serializer: impl CustomSerializer<T>) -> Self {
        let writing = Arc::new(serializer);
        let reading = Arc::clone(&writing);
        Self {
            type_name: type_name::<T>(),
            write: Box::new(move |value, writer, context| {
                value.downcast_ref().map_or(Ok(()), |value| writing.write(value, writer, context))
            }),
            read: Box::new(move |reader, context, slot| {
                let value = reading.read(reader, context)?;
                if let Some(slot) = slot.downcast_mut() {
                    *slot = Some(value);
                }
                Ok(())
            }),
        }
    }

    fn save(&self, value: &dyn Any, writer: &mut Writer) -> Result<()> {
        let context = Context::new(writer.session(), writer.depth);
        let mut tokens = ValueWriter::new(writer.session(), writer.depth);
        with_stack_for(0, || (self.write)(value, &mut tokens, &context))?;
        let written = tokens.finish().ok_or_else(|| self.misuse("it must write exactly one whole value"))?;
        writer.opaque()?;
        written.serialize(writer)
    }

    fn load(&self, slot: &mut dyn Any, reader: &mut Reader<'_, '_>) -> Result<()> {
        let context = Context::new(reader.session(), reader.depth);
        let mut tokens = ValueReader::at(reader);
        tokens.take(reader)?;
        with_stack_for(0, || (self.read)(&mut tokens, &context, slot))?;
        if !tokens.is_at_end() {
            return Err(self.misuse("it must read the whole value; skip() passes a part"));
        }
        Ok(())
    }

    #[cold]
    fn generic(&self) -> Error {
        self.misuse(
            "it cannot override a #[serializable] type with generic parameters; put \
             #[serde(with = \"scylla_ser::custom\")] on the field, or wrap the type in one that has none",
        )
    }

    #[cold]
    fn misuse(&self, problem: &str) -> Error {
        Error::data(format_args!("the custom serializer for {} cannot be used: {problem}", self.type_name))
    }
}
