//! Telling serializers, deserializers and visitors apart, which serde has no words for.
//!
//! serde renames its private types now and then, so their names are learned from small derived types.

use std::any::{TypeId, type_name};
use std::sync::LazyLock;

use serde::de::{self, IgnoredAny, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::error::Error;
use crate::value::{Value, ValueVisitor};

/// Whether `T` is `U`, but for lifetimes.
#[inline]
pub(crate) fn is_type<T: ?Sized, U: ?Sized + 'static>() -> bool {
    typeid::of::<T>() == TypeId::of::<U>()
}

/// Whether a format with the error type `E` is one of ours, or an adapter or a buffer on top of one.
#[inline]
pub(crate) fn is_our_error<E>() -> bool {
    is_type::<E, Error>()
}

/// Whether a format with the error type `E` may be on top of ours. erased-serde hides what it wraps.
pub(crate) fn may_be_ours<E>() -> bool {
    is_our_error::<E>() || type_name::<E>().starts_with("erased_serde::")
}

/// Whether `F` is the public binary serializer or deserializer, or a [`Value`]. Each is a call of its own.
#[inline]
pub(crate) fn is_standalone<F>() -> bool {
    type_name::<F>().starts_with("&mut scylla_ser::standalone::")
        || is_type::<F, Value>()
        || is_type::<F, &'static Value>()
}

/// Whether `F` writes or reads map keys, in a format whose keys are strings.
pub(crate) fn is_key<F>() -> bool {
    let path = without_parameters(type_name::<F>());
    path.rsplit("::").next().is_some_and(|name| name.contains("Key"))
}

/// RON takes only Rust's identifiers as field names.
pub(crate) fn is_ron<F>() -> bool {
    type_name::<F>().contains("ron::ser::") || type_name::<F>().contains("ron::de::")
}

/// How serde's derive came to call a type with this serializer or deserializer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Caller {
    /// For a `flatten` field.
    Flatten,
    /// For a variant under an internal tag. When reading, also for whatever else it has buffered.
    Tag,
    /// For a variant of an untagged enum, or a value inside one.
    Untagged,
    /// It is a format's own.
    Format,
}

impl Caller {
    pub fn of<F>() -> Self {
        let name = without_parameters(type_name::<F>());
        CALLERS.iter().find(|(learned, _)| *learned == name).map_or(Self::Format, |(_, caller)| *caller)
    }
}

/// Whether the visitor with this `type_name` was written by serde's derive.
pub(crate) fn is_derived(visitor: &str) -> bool {
    // The quick test spares std's maps the search for their parameters.
    !visitor.starts_with("serde") && without_last_parameters(visitor).ends_with(*DERIVED_VISITOR)
}

/// Whether `K` is the derive's type for the names of fields, to which a name's bytes mean the same as its text. Should
/// serde rename it, a struct is only read more slowly.
#[inline]
pub(crate) fn is_derived_key<K>() -> bool {
    type_name::<K>().ends_with("::deserialize::__Field")
}

/// Whether the visitor with this `type_name` may be one of the derive's, inside an adapter or erased.
pub(crate) fn may_be_derived(visitor: &str) -> bool {
    !visitor.starts_with("serde_core::")
        && (is_derived(visitor) || visitor.contains(*DERIVED_VISITOR) || is_erased(visitor))
}

/// Whether the visitor with this `type_name` is serde's own or the derive's, and so asks for each key as text.
#[inline]
pub(crate) fn takes_keys_as_text(visitor: &str) -> bool {
    visitor.starts_with("serde::") || visitor.starts_with("serde_core::") || is_derived(visitor)
}

/// Whether `V` is known to ask for elements or entries until none is left. Its value can then be returned from where it was
/// made, since no check has to come in between.
///
/// The caller must rule out a first key that begins with `$`. serde_json stops at those of its `RawValue` and `Number`.
#[inline]
pub(crate) fn takes_all<'de, V: Visitor<'de>>() -> bool {
    let visitor = type_name::<V>();
    is_serdes_vec_visitor::<V>()
        || (is_type::<V::Value, serde_json::Value>() && visitor.starts_with("serde_json::value::"))
        || is_type::<V, ValueVisitor>()
}

/// Whether `V` is serde's own visitor for a `Vec`, which only collects what it is shown.
#[inline]
pub(crate) fn is_serdes_vec_visitor<'de, V: Visitor<'de>>() -> bool {
    type_name::<V::Value>().starts_with("alloc::vec::Vec<")
        && ["serde::", "serde_core::"].iter().any(|name| type_name::<V>().starts_with(name))
}

/// Whether a visitor that makes a `T` may be filling serde's buffer, or the like of it in typetag or serde_with.
pub(crate) fn may_be_buffer<T>() -> bool {
    let name = type_name::<T>();
    name.contains(*BUFFER)
        || name.starts_with("typetag::content::")
        || name.starts_with("serde_with::content::")
        || is_erased(name)
}

/// Whether the type with this `type_name` is erased-serde's, which hides what it stands for.
pub(crate) fn is_erased(name: &str) -> bool {
    name.contains("erased_serde::")
}

/// Whether the format `F` may be asked if it is human-readable. serde_test panics at the question, since it
/// takes it for a sign that the type has two forms.
pub(crate) fn knows_if_readable<F>() -> bool {
    !type_name::<F>().starts_with("&mut serde_test::")
}

fn without_parameters(name: &str) -> &str {
    name.split('<').next().unwrap_or(name)
}

fn without_last_parameters(name: &str) -> &str {
    let mut open = 0;
    for (at, byte) in name.bytes().enumerate().rev() {
        let is_arrow = name.as_bytes()[..at].ends_with(b"-");
        open += i32::from(byte == b'>' && !is_arrow) - i32::from(byte == b'<');
        if open == 0 {
            return if byte == b'<' { &name[..at] } else { name };
        }
    }
    name
}

/// Remembers the name of the type that it was given to.
#[derive(Default)]
struct Spy(std::cell::Cell<&'static str>);

impl Serialize for Spy {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.set(type_name::<S>());
        serializer.serialize_unit()
    }
}

impl<'de> Deserialize<'de> for Spy {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        IgnoredAny::deserialize(deserializer).map(|_| Self(type_name::<D>().into()))
    }
}

#[derive(Serialize, Deserialize, Default)]
struct Flattened {
    #[serde(flatten)]
    spy: Spy,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "tag")]
enum Tagged {
    Holds(Spy),
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Untagged {
    Holds(Spy),
}

static CALLERS: LazyLock<Vec<(&'static str, Caller)>> = LazyLock::new(|| {
    fn read<T: de::DeserializeOwned>() -> Option<T> {
        let entries = [("tag", "Holds")].into_iter();
        T::deserialize(de::value::MapDeserializer::<_, Error>::new(entries)).ok()
    }
    let mut callers = Vec::new();
    let mut learn = |spy: &Spy, caller| callers.push((without_parameters(spy.0.get()), caller));
    if let Some(flattened) = read::<Flattened>() {
        learn(&flattened.spy, Caller::Flatten);
        _ = serde_json::to_vec(&flattened);
        learn(&flattened.spy, Caller::Flatten);
    }
    if let Some(tagged @ Tagged::Holds(spy)) = &read::<Tagged>() {
        learn(spy, Caller::Tag);
        _ = serde_json::to_vec(tagged);
        learn(spy, Caller::Tag);
    }
    if let Some(Untagged::Holds(spy)) = &read::<Untagged>() {
        learn(spy, Caller::Untagged);
    }
    callers
});

/// Remembers the names of the visitor that it was given to, and of what that makes.
#[derive(Default)]
struct VisitorSpy {
    visitor: &'static str,
    value: &'static str,
}

impl VisitorSpy {
    fn on<T: de::DeserializeOwned>() -> Self {
        let mut spy = Self::default();
        _ = T::deserialize(&mut spy);
        spy
    }
}

impl<'de> Deserializer<'de> for &mut VisitorSpy {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Error> {
        (self.visitor, self.value) = (type_name::<V>(), type_name::<V::Value>());
        Err(Error::data("only the visitor's name was wanted"))
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit unit_struct
        newtype_struct seq tuple tuple_struct map struct enum identifier ignored_any
    }
}

/// The last part of the path of a derived visitor, with its `::`.
static DERIVED_VISITOR: LazyLock<&'static str> = LazyLock::new(|| {
    let path = without_last_parameters(VisitorSpy::on::<Flattened>().visitor);
    &path[path.rfind("::").unwrap_or(0)..]
});

/// The path of serde's buffer.
static BUFFER: LazyLock<&'static str> =
    LazyLock::new(|| without_parameters(VisitorSpy::on::<Untagged>().value));
