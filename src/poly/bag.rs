//! A map of mixed values that come back as their own types.

use std::any::Any;
use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::object::{self, Implements, Polymorphic};
use super::table::BuiltIn;
use crate::dotnet::TypeName;
use crate::error::Result;
use crate::polymorphic;
use crate::read::{Branch, Envelope};
use crate::value::Value;

/// What a [`Bag`] can hold. Numbers, `bool`, `char`, `String`, `()`, [`Value`], `Bag` and the common
/// `Vec`s are registered. Add a type with `#[polymorphic] impl BagValue for Weapon {}`.
#[polymorphic(__built_in)]
pub trait BagValue: Any + Send + Sync {}

impl dyn BagValue {
    /// The value, if it is a `T`.
    pub fn downcast_ref<T: BagValue>(&self) -> Option<&T> {
        (self as &dyn Any).downcast_ref()
    }

    /// The value to change, if it is a `T`.
    pub fn downcast_mut<T: BagValue>(&mut self) -> Option<&mut T> {
        (self as &mut dyn Any).downcast_mut()
    }

    /// The value itself, if it is a `T`.
    pub fn downcast<T: BagValue>(self: Box<Self>) -> Option<T> {
        (self as Box<dyn Any>).downcast().ok().map(|value| *value)
    }
}

macro_rules! built_in {
    ($($type:ty = $name:literal,)*) => {
        $(
            #[polymorphic(name = $name, __built_in)]
            impl BagValue for $type {}
        )*

        pub(super) const BUILT_IN: [BuiltIn; [$($name),*].len()] = [$(<$type as Implements<dyn BagValue>>::implementation),*];
    };
}

built_in! {
    () = "unit", bool = "bool", char = "char", String = "string", f32 = "f32", f64 = "f64",
    u8 = "u8", u16 = "u16", u32 = "u32", u64 = "u64", u128 = "u128", usize = "usize",
    i8 = "i8", i16 = "i16", i32 = "i32", i64 = "i64", i128 = "i128", isize = "isize",
    Vec<u8> = "u8[]", Vec<i32> = "i32[]", Vec<i64> = "i64[]", Vec<f32> = "f32[]", Vec<f64> = "f64[]",
    Vec<String> = "string[]", Value = "value", Bag = "bag",
}

/// Values of mixed types by name, like C#'s `Dictionary<string, object>`.
///
/// Each is stored with its `$type`. One that has none, as in a file written by hand, loads as
/// `()`, `bool`, `i64`, `u64`, `f64`, `String` or else [`Value`].
///
/// ```
/// let mut bag = scylla_ser::poly::Bag::new();
/// bag.insert("lives", 3u8);
/// bag.insert("motto", String::from("onward"));
///
/// let bag: scylla_ser::poly::Bag = scylla_ser::from_json(&scylla_ser::to_json(&bag)?)?;
/// assert_eq!(bag.get::<u8>("lives"), Some(&3));
/// assert_eq!(bag.get::<i32>("lives"), None);
/// # Ok::<(), scylla_ser::Error>(())
/// ```
#[derive(Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Bag(BTreeMap<String, Entry>);

impl Bag {
    /// An empty bag.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets `name`, and returns what it held.
    pub fn insert(&mut self, name: impl Into<String>, value: impl BagValue) -> Option<Box<dyn BagValue>> {
        self.0.insert(name.into(), Entry(Box::new(value))).map(|entry| entry.0)
    }

    /// The value under `name`, if it is a `T`.
    pub fn get<T: BagValue>(&self, name: &str) -> Option<&T> {
        self.0.get(name)?.0.downcast_ref()
    }

    /// The value under `name` to change, if it is a `T`.
    pub fn get_mut<T: BagValue>(&mut self, name: &str) -> Option<&mut T> {
        self.0.get_mut(name)?.0.downcast_mut()
    }

    /// Takes out the value under `name`.
    pub fn remove(&mut self, name: &str) -> Option<Box<dyn BagValue>> {
        self.0.remove(name).map(|entry| entry.0)
    }

    /// Whether there is a value of any type under `name`.
    pub fn contains_key(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// The number of values.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The names and values, by name.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &dyn BagValue)> {
        self.0.iter().map(|(name, entry)| (name.as_str(), &*entry.0))
    }
}

/// Sets each name, as to what [`Bag::remove`] returned.
impl Extend<(String, Box<dyn BagValue>)> for Bag {
    fn extend<I: IntoIterator<Item = (String, Box<dyn BagValue>)>>(&mut self, entries: I) {
        self.0.extend(entries.into_iter().map(|(name, value)| (name, Entry(value))));
    }
}

impl fmt::Debug for Bag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Bag").field(&self.0.keys()).finish()
    }
}

struct Entry(Box<dyn BagValue>);

impl Serialize for Entry {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Entry {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        crate::read::with_reader(deserializer, |reader| {
            object::read_object(reader, |known| known, read_untyped)
        })
        .map(Self)
    }
}

/// Reads a value with no `$type`, or with that of an array or one of .NET's own classes.
fn read_untyped(
    name: Option<&str>,
    branch: &mut Branch<'_, '_, '_, '_>,
    envelope: &Envelope,
) -> Result<Box<dyn BagValue>> {
    let dotnet = branch.session().options.dotnet;
    if name.is_some_and(|name| !(dotnet && TypeName::of(name).is_built_in())) {
        return Err(<dyn BagValue>::table().unknown(name));
    }
    if dotnet && !matches!(envelope, Envelope::Named(markers) if !markers.is_typed()) {
        branch.enter_type(envelope)?;
    }
    branch.capture().map(untyped)
}

fn untyped(value: Value) -> Box<dyn BagValue> {
    match (value.as_i64(), value.as_u64(), value) {
        (Some(number), ..) => Box::new(number),
        (_, Some(number), _) => Box::new(number),
        (.., Value::Number(number)) if number.is_float() => Box::new(number.as_f64()),
        (.., Value::Null) => Box::new(()),
        (.., Value::Bool(flag)) => Box::new(flag),
        (.., Value::String(text)) => Box::new(text),
        (.., other) => Box::new(other),
    }
}
