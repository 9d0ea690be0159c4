//! Reading JSON straight from serde_json, which is quicker than transcoding it.
//!
//! This path knows no rule of the format. At any error, and at anything that the reader treats in its own
//! way, it gives up, and the reader reads the text from the start. So it decides no result by itself.
//!
//! Every `$` in the text must be that of a marker which a marked type has found to be its own, and today's.

use std::any::type_name;
use std::borrow::Cow;
use std::cell::Cell;
use std::fmt;
use std::sync::LazyLock;

use serde::Deserialize;
use serde::de::value::CowStrDeserializer;
use serde::de::{
    self, DeserializeSeed, Deserializer, EnumAccess, IgnoredAny, MapAccess, SeqAccess, VariantAccess, Visitor,
};
use serde_json::de::StrRead;

use super::Load;
use super::any::DECIMAL;
use super::de::drops_duplicates;
use super::handover::{ReaderMark, looks_like_reader};
use super::json_types::json_keeps_digits;
use super::seen::KeyHashes;
use crate::error::{Error, Result};
use crate::extensions::Extensions;
use crate::identify::{is_type, may_be_ours};
use crate::options::Options;
use crate::stack::with_stack;
use crate::value::{Key, Number, Object, Value};

type Names = &'static [&'static str];

#[derive(Clone, Copy, PartialEq)]
enum Attempt {
    None,
    Running,
    /// Whatever it gives is thrown away, even if a type has swallowed the error.
    GivenUp,
}

thread_local! {
    static ATTEMPT: Cell<Attempt> = const { Cell::new(Attempt::None) };
    static LEVELS_LEFT: Cell<u16> = const { Cell::new(0) };
    /// How many `$` of the text no marked type has accounted for.
    static MARKERS_LEFT: Cell<usize> = const { Cell::new(0) };
}

/// Ends the attempt, also if the user's code panics.
struct Running;

impl Drop for Running {
    fn drop(&mut self) {
        ATTEMPT.set(Attempt::None);
    }
}

/// The value of `text`, if this path is sure of it.
pub(crate) fn try_stream<'de, T: Deserialize<'de>>(
    text: &'de str,
    options: &Options,
    extensions: Option<&Extensions>,
) -> Option<T> {
    let _running = begin(text, options, extensions)?;
    let mut parser = serde_json::Deserializer::from_str(text);
    let value = with_stack(options.max_depth, || T::deserialize(Stream::new(&mut parser))).ok()?;
    (ATTEMPT.get() == Attempt::Running && MARKERS_LEFT.get() == 0 && parser.end().is_ok()).then_some(value)
}

fn begin(text: &str, options: &Options, extensions: Option<&Extensions>) -> Option<Running> {
    static KEEPS_DIGITS: LazyLock<bool> = LazyLock::new(json_keeps_digits);
    // Even with no markers, .NET spells some values in ways that only the reader knows.
    if options.dotnet || *KEEPS_DIGITS || ATTEMPT.get() != Attempt::None || Load::running().is_some() {
        return None;
    }
    let markers = count_markers(text.as_bytes())?;
    if markers > 0 && extensions.is_some_and(Extensions::affects_marked_types) {
        return None;
    }
    ATTEMPT.set(Attempt::Running);
    LEVELS_LEFT.set(options.max_depth);
    MARKERS_LEFT.set(markers);
    Some(Running)
}

/// How many `$` the text has, unless it can be seen that they are not all the markers of marked types.
fn count_markers(text: &[u8]) -> Option<usize> {
    let (mut types, mut versions, mut values) = (0, 0, 0);
    for at in memchr::memchr2_iter(b'$', b'\\', text) {
        match &text[at..] {
            rest if rest.starts_with(b"$type\"") => types += 1,
            rest if rest.starts_with(b"$version\"") => versions += 1,
            rest if rest.starts_with(b"$value\"") => values += 1,
            rest if rest.starts_with(b"$") || rest.starts_with(br"\u0024") => return None,
            _ => {}
        }
    }
    (types == versions && values <= types).then_some(types + versions + values)
}

/// Called by a marked type that has this many markers, each with one `$`.
#[inline]
pub(crate) fn account_for_markers(count: usize) {
    MARKERS_LEFT.set(MARKERS_LEFT.get().wrapping_sub(count));
}

/// Whether `D` may be a [`Stream`]. Only then is a marked type compiled for it.
pub(crate) const fn looks_like_stream<'de, D: Deserializer<'de>>() -> bool {
    looks_like_reader::<D>() && align_of::<D>() == 1
}

#[inline]
pub(crate) fn is_stream<D>() -> bool {
    is_type::<D, Stream<&'static mut serde_json::Deserializer<StrRead<'static>>>>()
}

#[cold]
fn give_up<E: de::Error>() -> E {
    ATTEMPT.set(Attempt::GivenUp);
    E::custom("this value is left to the reader")
}

/// Called by whatever needs a load. Fails if the deserializer `D` is on top of this path, which has none.
pub(crate) fn refuse_stream<'de, D: Deserializer<'de>>() -> Result<(), D::Error> {
    let is_streaming =
        ATTEMPT.get() != Attempt::None && may_be_ours::<D::Error>() && Load::running().is_none();
    if is_streaming { Err(give_up()) } else { Ok(()) }
}

/// Whether a `T` is left to the reader for its size. Each layer here and in serde_json has copies of it on the stack.
const fn is_large<T>() -> bool {
    size_of::<T>() > 4096
}

/// Passes a value between serde_json and the type, which have different errors.
#[inline]
fn pass<T, From, To: de::Error>(outcome: Result<T, From>) -> Result<T, To> {
    match outcome {
        Ok(value) => Ok(value),
        Err(error) => Err(give_up_at(error)),
    }
}

/// It drops the `error` too, which in line would keep serde_json's own functions from being inlined.
#[cold]
#[inline(never)]
fn give_up_at<From, To: de::Error>(error: From) -> To {
    drop(error);
    give_up()
}

/// One level of nesting, until it is dropped.
struct Level(u16);

impl Level {
    #[inline]
    fn enter<E: de::Error>() -> Result<Self, E> {
        let left = LEVELS_LEFT.get();
        LEVELS_LEFT.set(left.checked_sub(1).ok_or_else(give_up)?);
        Ok(Self(left))
    }
}

impl Drop for Level {
    #[inline]
    fn drop(&mut self) {
        LEVELS_LEFT.set(self.0);
    }
}

/// One of serde_json's accessors.
struct Access<A>(A);

/// serde_json's deserializer. Its alignment is what [`looks_like_stream`] sees.
#[repr(Rust, packed)]
struct Stream<D>(D, ReaderMark);

impl<D> Stream<D> {
    #[inline]
    fn new(inner: D) -> Self {
        Self(inner, ReaderMark)
    }
}

/// The type's visitor. The keys of a struct need no care.
struct Wrapped<V, const IS_STRUCT: bool = false>(V);

macro_rules! forward {
    ($($method:ident($($argument:ident: $type:ty),*))*) => {$(
        #[inline]
        fn $method<V: Visitor<'de>>(self, $($argument: $type,)* visitor: V) -> Result<V::Value> {
            if const { is_large::<V::Value>() } {
                return Err(give_up());
            }
            pass(self.0.$method($($argument,)* Wrapped::<V>(visitor)))
        }
    )*};
}

impl<'de, D: Deserializer<'de>> Deserializer<'de> for Stream<D> {
    type Error = Error;

    #[inline]
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        // The reader shows these more of a number than serde_json does.
        let is_ours =
            is_type::<V::Value, Value>() || is_type::<V::Value, Number>() || is_type::<V::Value, Object>();
        if is_ours || is_type::<V::Value, Key>() || type_name::<V::Value>() == DECIMAL {
            return Err(give_up());
        }
        pass(self.0.deserialize_any(Wrapped::<V>(visitor)))
    }

    #[inline]
    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        fields: Names,
        visitor: V,
    ) -> Result<V::Value> {
        if const { is_large::<V::Value>() } {
            return Err(give_up());
        }
        pass(self.0.deserialize_struct(name, fields, Wrapped::<V, true>(visitor)))
    }

    /// serde_json's own way of passing a value lets through what the reader refuses, such as half a surrogate pair.
    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_any(IgnoredAny)?;
        visitor.visit_unit()
    }

    forward! {
        deserialize_bool() deserialize_char() deserialize_f32() deserialize_f64()
        deserialize_u8() deserialize_u16() deserialize_u32() deserialize_u64() deserialize_u128()
        deserialize_i8() deserialize_i16() deserialize_i32() deserialize_i64() deserialize_i128()
        deserialize_str() deserialize_string() deserialize_bytes() deserialize_byte_buf() deserialize_identifier()
        deserialize_option() deserialize_unit() deserialize_seq() deserialize_map()
        deserialize_unit_struct(name: &'static str) deserialize_newtype_struct(name: &'static str)
        deserialize_tuple(len: usize) deserialize_tuple_struct(name: &'static str, len: usize)
        deserialize_enum(name: &'static str, variants: Names)
    }
}

macro_rules! seeds {
    ($($name:ident),*) => {$(
        struct $name<S>(S);

        impl<'de, S: DeserializeSeed<'de>> DeserializeSeed<'de> for $name<S> {
            type Value = S::Value;

            #[inline]
            fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<S::Value, D::Error> {
                pass(self.0.deserialize(Stream::new(deserializer)))
            }
        }
    )*};
}

// The type's seeds. The compiler limits how often one function may lie inside itself, so with one wrapper for all of
// them, deeply nested types would not compile.
seeds!(NameSeed, ElementSeed, ValueSeed, PayloadSeed);

macro_rules! scalars {
    ($($method:ident($($value:ident: $type:ty)?))*) => {$(
        #[inline]
        fn $method<E: de::Error>(self $(, $value: $type)?) -> Result<V::Value, E> {
            self.0.$method($($value)?)
        }
    )*};
}

impl<'de, V: Visitor<'de>, const IS_STRUCT: bool> Visitor<'de> for Wrapped<V, IS_STRUCT> {
    type Value = V::Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.expecting(f)
    }

    scalars! {
        visit_bool(value: bool) visit_u64(value: u64) visit_i64(value: i64) visit_f64(value: f64)
        visit_u128(value: u128) visit_i128(value: i128) visit_unit() visit_none()
        visit_str(value: &str) visit_borrowed_str(value: &'de str)
        visit_bytes(value: &[u8]) visit_borrowed_bytes(value: &'de [u8])
    }

    #[inline]
    fn visit_some<D: Deserializer<'de>>(self, inner: D) -> Result<V::Value, D::Error> {
        let _level = Level::enter()?;
        pass(self.0.visit_some(Stream::new(inner)))
    }

    #[inline]
    fn visit_newtype_struct<D: Deserializer<'de>>(self, inner: D) -> Result<V::Value, D::Error> {
        pass(self.0.visit_newtype_struct(Stream::new(inner)))
    }

    #[inline]
    fn visit_seq<A: SeqAccess<'de>>(self, seq: A) -> Result<V::Value, A::Error> {
        let _level = Level::enter()?;
        pass(self.0.visit_seq(Access(seq)))
    }

    #[inline]
    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<V::Value, A::Error> {
        let _level = Level::enter()?;
        if IS_STRUCT {
            return pass(self.0.visit_map(Access(map)));
        }
        let hashes = drops_duplicates(type_name::<V::Value>()).then(KeyHashes::default);
        pass(self.0.visit_map(Map { map, hashes }))
    }

    #[inline]
    fn visit_enum<A: EnumAccess<'de>>(self, data: A) -> Result<V::Value, A::Error> {
        let _level = Level::enter()?;
        pass(self.0.visit_enum(Access(data)))
    }
}

impl<'de, A: SeqAccess<'de>> SeqAccess<'de> for Access<A> {
    type Error = Error;

    #[inline]
    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        if const { is_large::<S::Value>() } {
            return Err(give_up());
        }
        pass(self.0.next_element_seed(ElementSeed(seed)))
    }
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for Access<A> {
    type Error = Error;

    #[inline]
    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        pass(self.0.next_key_seed(NameSeed(seed)))
    }

    #[inline]
    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value> {
        if const { is_large::<S::Value>() } {
            return Err(give_up());
        }
        pass(self.0.next_value_seed(ValueSeed(seed)))
    }
}

impl<'de, A: EnumAccess<'de>> EnumAccess<'de> for Access<A> {
    type Error = Error;
    type Variant = Access<A::Variant>;

    #[inline]
    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Self::Variant)> {
        pass(self.0.variant_seed(NameSeed(seed))).map(|(name, payload)| (name, Access(payload)))
    }
}

impl<'de, A: VariantAccess<'de>> VariantAccess<'de> for Access<A> {
    type Error = Error;

    #[inline]
    fn unit_variant(self) -> Result<()> {
        pass(self.0.unit_variant())
    }

    #[inline]
    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value> {
        pass(self.0.newtype_variant_seed(PayloadSeed(seed)))
    }

    #[inline]
    fn struct_variant<V: Visitor<'de>>(self, fields: Names, visitor: V) -> Result<V::Value> {
        pass(self.0.struct_variant(fields, Wrapped::<V, true>(visitor)))
    }

    forward!(tuple_variant(len: usize));
}

/// The entries of a map, with the hashes of its keys if one that comes twice is an error.
struct Map<A> {
    map: A,
    hashes: Option<KeyHashes>,
}

// Not at its end, which a visitor need not ask for.
impl<A> Drop for Map<A> {
    #[inline]
    fn drop(&mut self) {
        if self.hashes.as_mut().is_some_and(KeyHashes::has_equal_ones) {
            ATTEMPT.set(Attempt::GivenUp);
        }
    }
}

#[derive(Deserialize)]
#[serde(transparent)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'de, A: MapAccess<'de>> MapAccess<'de> for Map<A> {
    type Error = Error;

    #[inline]
    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        let Some(Text(text)) = pass::<_, _, Error>(self.map.next_key())? else { return Ok(None) };
        if let Some(hashes) = &mut self.hashes {
            hashes.add(&text);
        }
        pass(seed.deserialize(KeyText(&text, ReaderMark))).map(Some)
    }

    #[inline]
    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value> {
        if const { is_large::<S::Value>() } {
            return Err(give_up());
        }
        pass(self.map.next_value_seed(ValueSeed(seed)))
    }
}

/// A map's key, which here may be a string, an integer or a unit variant.
struct KeyText<'k, 'de>(&'k Cow<'de, str>, ReaderMark);

macro_rules! keys {
    ($($method:ident)* => $read:ident) => {$(
        #[inline]
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            pass(self.$read(visitor))
        }
    )*};
}

macro_rules! left_to_the_reader {
    ($($method:ident($($type:ty),*))*) => {$(
        fn $method<V: Visitor<'de>>(self, $(_: $type,)* _: V) -> Result<V::Value> {
            Err(give_up())
        }
    )*};
}

impl<'de> KeyText<'_, 'de> {
    #[inline]
    fn text<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.0 {
            Cow::Borrowed(text) => visitor.visit_borrowed_str(text),
            Cow::Owned(text) => visitor.visit_str(text),
        }
    }

    #[inline]
    fn integer<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match (self.0.parse(), self.0.as_bytes().first()) {
            (Ok(number), Some(b'0'..=b'9')) => visitor.visit_u64(number),
            (_, Some(b'-')) => visitor.visit_i64(pass::<_, _, Error>(self.0.parse())?),
            _ => Err(give_up()),
        }
    }
}

impl<'de> Deserializer<'de> for KeyText<'_, 'de> {
    type Error = Error;

    keys! {
        deserialize_any deserialize_str deserialize_string deserialize_char deserialize_identifier
        deserialize_ignored_any => text
    }

    keys! {
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_u128
        deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_i128 => integer
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &'static str, visitor: V) -> Result<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: Names,
        visitor: V,
    ) -> Result<V::Value> {
        if !variants.contains(&self.0.as_ref()) {
            return Err(give_up());
        }
        pass::<_, Error, _>(visitor.visit_enum(CowStrDeserializer::new(self.0.clone())))
    }

    left_to_the_reader! {
        deserialize_bool() deserialize_f32() deserialize_f64() deserialize_bytes() deserialize_byte_buf()
        deserialize_option() deserialize_unit() deserialize_unit_struct(&'static str) deserialize_seq()
        deserialize_tuple(usize) deserialize_tuple_struct(&'static str, usize) deserialize_map()
        deserialize_struct(&'static str, Names)
    }
}
