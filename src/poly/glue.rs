//! What the code generated for an `impl` chooses between by method lookup: a marked type or a plain one,
//! `Send` and `Sync` or not.

use std::any::{Any, TypeId, type_name};
use std::marker::PhantomData;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::table::{Form, Implementation, Loaded};
use crate::codec::{Decode, Encode, Of};
use crate::custom;
use crate::error::{Error, ErrorKind, Result};
use crate::migrate::{SaveQuickly, TypeInfo};
use crate::read::{Envelope, Reader};
use crate::stack::{SMALL_VALUE, with_stack_for};
use crate::write::{Writer, has_fields};

#[inline]
fn write_stamped(
    implementation: &'static Implementation,
    form: Form,
    writer: &mut Writer,
    write: &dyn Fn(&mut Writer) -> Result<()>,
) -> Result<()> {
    let stamp = implementation.stamp(form)?;
    if writer.try_stamp(stamp, None) { writer.after_stamp(true, write) } else { writer.stamped(stamp, write) }
}

/// Reads a value of any size, and gives it in a box.
#[inline]
fn boxed<T: 'static>(read: impl FnOnce() -> Result<T>) -> Result<Loaded> {
    let read = || read().map(|value| Box::new(value) as Loaded);
    if size_of::<T>() <= SMALL_VALUE { read() } else { with_stack_for(size_of::<T>(), read) }
}

/// Reads a type that knows nothing of the markers around it. `check` is given its stored version.
fn read_payload<T: DeserializeOwned + 'static>(
    reader: &mut Reader<'_, '_>,
    check: fn(u64) -> Result<()>,
) -> Result<Loaded> {
    if reader.try_first_version() {
        return boxed(|| T::deserialize(reader.source()));
    }
    let mut branch = reader.branch();
    let envelope = branch.envelope(true)?;
    let version = match &envelope {
        Envelope::Stamp(stamp, _) => stamp.version,
        Envelope::Named(markers) => markers.version.filter(|_| markers.flattened.is_none()),
        _ => None,
    };
    check(version.unwrap_or(1)).map_err(|error| branch.session().fatal(error))?;
    branch.enter_type(&envelope)?;
    boxed(|| T::deserialize(branch.source()))
}

pub trait MarkedObject<T: SaveQuickly + Encode + DeserializeOwned + for<'de> Decode<'de> + 'static> {
    fn object_info(&self) -> Option<&'static TypeInfo> {
        Some(T::type_info())
    }

    #[inline]
    fn write_object(
        &self,
        value: &T,
        implementation: &'static Implementation,
        writer: &mut Writer,
    ) -> Result<()> {
        if custom::is_overridden(writer.session(), TypeId::of::<T>()) {
            return write_stamped(implementation, Form::Custom, writer, &|writer| value.encode(writer));
        }
        let form = if T::WRAPS { Form::Wrapped } else { Form::Fields };
        write_stamped(implementation, form, writer, &|writer| value.save_body(writer))
    }

    #[inline]
    fn read_object(&self, reader: &mut Reader<'_, '_>) -> Result<Loaded> {
        if custom::is_overridden(reader.session(), TypeId::of::<T>()) {
            return read_payload::<T>(reader, |_| Ok(()));
        }
        boxed(|| T::decode(reader))
    }
}

impl<T: SaveQuickly + Encode + DeserializeOwned + for<'de> Decode<'de> + 'static> MarkedObject<T> for &Of<T> {}

pub trait PlainObject<T> {
    fn object_info(&self) -> Option<&'static TypeInfo> {
        None
    }

    #[inline]
    fn write_object(
        &self,
        value: &T,
        implementation: &'static Implementation,
        writer: &mut Writer,
    ) -> Result<()>
    where
        T: Serialize,
    {
        let form = if has_fields(value) { Form::Fields } else { Form::Wrapped };
        write_stamped(implementation, form, writer, &|writer| value.serialize(writer))
    }

    #[inline]
    fn read_object(&self, reader: &mut Reader<'_, '_>) -> Result<Loaded>
    where
        T: DeserializeOwned + 'static,
    {
        read_payload::<T>(
            reader,
            |version| if version > 1 { Err(too_new(type_name::<T>(), version)) } else { Ok(()) },
        )
    }
}

impl<T> PlainObject<T> for Of<T> {}

#[cold]
fn too_new(name: &str, version: u64) -> Error {
    let message = format!(
        "{name} is stored at version {version}, but this build knows only version 1; update the game"
    );
    Error::new(ErrorKind::NewerVersion, message)
}

/// Lets the schema guard see what a `T` asks for. Without the guard, that would only slow the build.
pub fn trace<T: DeserializeOwned>(deserializer: &mut dyn erased_serde::Deserializer<'_>) {
    #[cfg(feature = "guard")]
    drop(T::deserialize(deserializer));
    #[cfg(not(feature = "guard"))]
    let _ = (deserializer, PhantomData::<T>);
}

/// The `dyn` type `U`, and a concrete type `T`. A trait's macro implements this for each of its
/// `dyn` types and every `T` that coerces to it.
pub trait Holds<T> {
    fn boxed(value: Box<T>) -> Box<Self>;
    fn dead() -> (std::rc::Weak<Self>, std::sync::Weak<Self>);
}

pub struct Coercion<U: ?Sized, T>(PhantomData<fn(&U, T)>);

impl<U: ?Sized, T> Coercion<U, T> {
    pub const NEW: Self = Self(PhantomData);
}

pub trait Coerces<U: Holds<T> + ?Sized + 'static, T> {
    #[inline]
    fn deliver(&self, value: &mut Option<Box<T>>, slot: &mut dyn Any) {
        if value.is_some()
            && let Some(slot) = slot.downcast_mut::<Option<Box<U>>>()
        {
            *slot = value.take().map(U::boxed);
        }
    }

    fn deliver_dead(&self, slot: &mut dyn Any) {
        if let Some(slot) = slot.downcast_mut() {
            *slot = Some(U::dead().0);
        } else if let Some(slot) = slot.downcast_mut() {
            *slot = Some(U::dead().1);
        }
    }
}

impl<U: Holds<T> + ?Sized + 'static, T> Coerces<U, T> for &Coercion<U, T> {}

pub trait DoesNotCoerce<T> {
    fn deliver(&self, _: &mut Option<Box<T>>, _: &mut dyn Any) {}

    fn deliver_dead(&self, _: &mut dyn Any) {}
}

impl<U: ?Sized, T> DoesNotCoerce<T> for Coercion<U, T> {}
