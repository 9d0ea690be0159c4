//! The `Serialize` and `Deserialize` of a trait object.

use std::cell::OnceCell;

use serde::{Deserializer, Serializer};

use super::table::{Implementation, TraitTable};
use crate::binary::tag;
use crate::error::{Error, ErrorKind, Result};
use crate::markers::{Id, Marker, spells_envelope};
use crate::read::{self, Branch, Envelope, Reader};
use crate::write::{self, Writer};

/// The `dyn` type of a `#[polymorphic]` trait, with or without `Send` and `Sync`. Only the macro may
/// implement it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not the `dyn` type of a #[scylla_ser::polymorphic] trait"
)]
pub trait Polymorphic: 'static {
    #[doc(hidden)]
    fn table() -> &'static TraitTable;
}

/// A type with a `#[polymorphic]` impl of the trait whose `dyn` type is `T`. Only the macro may implement it.
#[diagnostic::on_unimplemented(message = "`{Self}` has no #[scylla_ser::polymorphic] impl for `{T}`")]
pub trait Implements<T: ?Sized> {
    #[doc(hidden)]
    fn implementation() -> &'static Implementation;
}

/// Registers the `#[polymorphic]` impl of a trait for `Type`, as in `register::<dyn Item, Sword>()`.
///
/// The linker gathers most impls. This is for those that it drops, and for those that are loaded later.
/// See the [guide](crate::guide::trait_objects#registering-by-a-call). Registering a type again does nothing.
///
/// # Errors
///
/// [`ErrorKind::UnknownType`], if this would add a type with a name that another has for the trait.
pub fn register<T: Polymorphic + ?Sized, Type: Implements<T>>() -> Result<()> {
    T::table().register(Type::implementation())
}

/// `write` is the trait's hidden method, which cannot be generic over the serializer.
#[inline]
#[doc(hidden)]
pub fn save<S: Serializer>(
    write: impl Fn(&mut Writer) -> Result<()>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    write::serialize(serializer, write)
}

#[inline]
#[doc(hidden)]
pub fn load<'de, T: Polymorphic + ?Sized, D: Deserializer<'de>>(deserializer: D) -> Result<Box<T>, D::Error> {
    #[cfg(feature = "guard")]
    if crate::guard::is_tracing() {
        return Err(crate::guard::Traced::Object(T::table()).report(deserializer));
    }
    read::with_reader(deserializer, |reader| {
        read_object(reader, |known| known, |name, _, _| Err(T::table().unknown(name)))
    })
}

/// Reads an object of a registered type, or else calls `other` with its `$type` and its markers.
#[inline]
pub(super) fn read_object<T: Polymorphic + ?Sized, R>(
    reader: &mut Reader<'_, '_>,
    known: impl FnOnce(Box<T>) -> R,
    other: impl FnOnce(Option<&str>, &mut Branch<'_, '_, '_, '_>, &Envelope) -> Result<R>,
) -> Result<R> {
    if let Some(implementation) = known_stamp(reader, T::table()) {
        return read_as(implementation, reader).map(known);
    }
    let key = OnceCell::new();
    let mut branch = reader.branch();
    branch.unquote(&key, spells_envelope)?;
    let envelope = go_to_type(&mut branch)?;
    let name = match &envelope {
        Envelope::Stamp(stamp, _) => stamp.name.map(|name| branch.input.text_at(name)),
        Envelope::Named(markers) => markers.type_name.as_deref(),
        _ => None,
    };
    match find(&branch, T::table(), name)? {
        Some(implementation) => read_as(implementation, &mut branch).map(known),
        None => other(name, &mut branch, &envelope),
    }
}

/// The implementation that the next stamp has been found to name.
#[inline]
fn known_stamp(reader: &Reader<'_, '_>, table: &'static TraitTable) -> Option<&'static Implementation> {
    let (number, _) = reader.peek_numbered(tag::STAMPS)?;
    let (address, place) = reader.input.tables.borrow().stamps.get(number.wrapping_sub(1))?.implementation;
    if address == table.address() { table.at(place) } else { None }
}

/// Finds the implementation with a stored name, and notes it with the next stamp.
fn find(
    reader: &Reader<'_, '_>,
    table: &'static TraitTable,
    name: Option<&str>,
) -> Result<Option<&'static Implementation>> {
    let Some(name) = name else { return Ok(None) };
    let found = table.find(name, reader.session())?;
    if let Some(found) = found
        && let Some((number, _)) = reader.peek_numbered(tag::STAMPS)
        && let Some(place) = table.place_of(found)
        && let Some(stamp) = reader.input.tables.borrow_mut().stamps.get_mut(number.wrapping_sub(1))
    {
        stamp.implementation = (table.address(), place);
    }
    Ok(found)
}

/// Goes past the markers of any pointers that the object was stored behind.
fn go_to_type(branch: &mut Branch<'_, '_, '_, '_>) -> Result<Envelope> {
    loop {
        let envelope = branch.envelope(true)?;
        match &envelope {
            Envelope::Id(_) => branch.enter_pointee(&envelope)?,
            Envelope::Ref(id) => branch.follow(&Id::Number(*id))?,
            Envelope::Named(markers) => {
                markers.check(&[Marker::Type, Marker::Version, Marker::Value])?;
                match &markers.reference {
                    // Any other id may be a user's URL.
                    Some(id) if id.is_numeric() || branch.find_definition(id)?.is_some() => {
                        branch.follow(id)?
                    }
                    _ if markers.id.as_ref().is_some_and(Id::is_numeric) => {
                        branch.enter_pointee(&envelope)?
                    }
                    _ => return Ok(envelope),
                }
            }
            Envelope::None | Envelope::Stamp(..) => return Ok(envelope),
        }
    }
}

fn read_as<T: Polymorphic + ?Sized>(
    implementation: &'static Implementation,
    reader: &mut Reader<'_, '_>,
) -> Result<Box<T>> {
    // The name has been matched, though it may not be one that the type itself knows.
    reader.end_trial();
    // A trait object may hold another with no struct in between.
    let loaded = (implementation.read)(reader.inside(crate::limits::Depth::enter_option)?.reader)?;
    let mut object: Option<Box<T>> = None;
    (implementation.deliver)(loaded, &mut object);
    object.ok_or_else(|| {
        let (name, trait_name) = (implementation.name(), T::table().name());
        let message =
            format!("`{name}` implements {trait_name}, but is not Send or Sync as this field requires");
        Error::new(ErrorKind::UnknownType, message)
    })
}
