//! The serializer whose output is a [`Value`].

use serde::ser::{self, Serialize, Serializer};

use super::key::Repr;
use super::{Key, Number, Object, Value};
use crate::envelope::{KeyPlan, Kind, Marker, Reserved, probe, protocol};
use crate::error::{Error, Result};
use crate::limits::Depth;
use crate::session::{self, Mode, Session};

/// Serializes `value` within the running session.
pub(crate) fn build<T: Serialize + ?Sized>(value: &T) -> Result<Value> {
    build_at(value, 0)
}

/// As [`build`], for a value that will lie `level` levels down.
pub(crate) fn build_at<T: Serialize + ?Sized>(value: &T, level: u16) -> Result<Value> {
    let mut depth = Depth::total_only(session::options().max_depth);
    depth.descend(level.into())?;
    value.serialize(Writer(depth))
}

#[derive(Clone, Copy)]
struct Writer(Depth);

impl Writer {
    fn deeper(mut self) -> Result<Self> {
        self.0.enter()?;
        Ok(self)
    }

    fn open(self, variant: Option<&'static str>) -> Result<Open> {
        let inner = if variant.is_some() { self.deeper()?.deeper()? } else { self.deeper()? };
        Ok(Open { inner, variant, items: Vec::new(), entries: Object::new(), key: None })
    }
}

/// The key that a reader would show for one written as `text`.
fn key_of(text: &str, verbatim: bool) -> Key {
    match Reserved::parse(text) {
        Some(Reserved { dollars: 1, .. }) if verbatim => Key(Repr::Stored(text.into())),
        Some(_) if verbatim => Key::literal(&text[1..]),
        _ => text.into(),
    }
}

fn with_variant(variant: Option<&str>, payload: Value) -> Value {
    match variant {
        Some(name) => Object(vec![(Key::literal(name), payload)]).into(),
        None => payload,
    }
}

macro_rules! scalars {
    ($($method:ident($type:ty))*) => {$(
        fn $method(self, value: $type) -> Result<Value> {
            Ok(value.into())
        }
    )*};
}

impl Serializer for Writer {
    type Ok = Value;
    type Error = Error;
    type SerializeSeq = Open;
    type SerializeTuple = Open;
    type SerializeTupleStruct = Open;
    type SerializeTupleVariant = Open;
    type SerializeMap = Open;
    type SerializeStruct = Open;
    type SerializeStructVariant = Open;

    scalars! {
        serialize_bool(bool) serialize_char(char) serialize_str(&str)
        serialize_u8(u8) serialize_u16(u16) serialize_u32(u32) serialize_u64(u64) serialize_u128(u128)
        serialize_i8(i8) serialize_i16(i16) serialize_i32(i32) serialize_i64(i64) serialize_i128(i128)
        serialize_f32(f32) serialize_f64(f64)
    }

    fn serialize_bytes(self, bytes: &[u8]) -> Result<Value> {
        Ok(Value::Bytes(bytes.to_vec()))
    }

    fn serialize_none(self) -> Result<Value> {
        Ok(Value::Null)
    }

    fn serialize_some<T: Serialize + ?Sized>(mut self, value: &T) -> Result<Value> {
        self.0.enter_option()?;
        value.serialize(self).map(Value::some)
    }

    fn serialize_unit(self) -> Result<Value> {
        Ok(Value::Null)
    }

    fn serialize_unit_struct(self, _: &'static str) -> Result<Value> {
        Ok(Value::Null)
    }

    fn serialize_unit_variant(self, _: &'static str, _: u32, variant: &'static str) -> Result<Value> {
        Ok(variant.into())
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, name: &'static str, value: &T) -> Result<Value> {
        if name == protocol::LEVEL {
            protocol::note_level(self.0.level());
        }
        value.serialize(self)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        value: &T,
    ) -> Result<Value> {
        let payload = value.serialize(self.deeper()?).map_err(|error| error.in_key(variant))?;
        Ok(with_variant(Some(variant), payload))
    }

    fn serialize_seq(self, _: Option<usize>) -> Result<Open> {
        self.open(None)
    }

    fn serialize_tuple(self, _: usize) -> Result<Open> {
        self.open(None)
    }

    fn serialize_tuple_struct(self, _: &'static str, _: usize) -> Result<Open> {
        self.open(None)
    }

    fn serialize_tuple_variant(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        _: usize,
    ) -> Result<Open> {
        self.open(Some(variant))
    }

    fn serialize_map(self, _: Option<usize>) -> Result<Open> {
        self.open(None)
    }

    fn serialize_struct(self, _: &'static str, _: usize) -> Result<Open> {
        self.open(None)
    }

    fn serialize_struct_variant(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        _: usize,
    ) -> Result<Open> {
        self.open(Some(variant))
    }
}

struct Open {
    inner: Writer,
    variant: Option<&'static str>,
    items: Vec<Value>,
    entries: Object,
    key: Option<Key>,
}

impl Open {
    fn item<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        let item = value.serialize(self.inner).map_err(|error| error.in_index(self.items.len()))?;
        self.items.push(item);
        Ok(())
    }

    fn entry<T: Serialize + ?Sized>(&mut self, key: Key, value: &T) -> Result<()> {
        if key.marker() == Some(Marker::Id) {
            let outer = session::current(|current| current.enclosing.get());
            protocol::note_enclosing(self.inner.0.level().max(outer + 1));
        }
        let hidden = key.marker().is_some();
        let value =
            value.serialize(self.inner).map_err(|error| if hidden { error } else { error.in_key(&key) })?;
        self.entries.push(key, value);
        Ok(())
    }

    fn field<T: Serialize + ?Sized>(&mut self, name: &'static str, value: &T) -> Result<()> {
        self.entry(key_of(name, KeyPlan::is_verbatim(name)), value)
    }

    fn array(self) -> Result<Value> {
        Ok(with_variant(self.variant, Value::Array(self.items)))
    }

    fn object(self) -> Result<Value> {
        let digits = self.entries.get(protocol::JSON_NUMBER).and_then(Value::as_str);
        match digits.and_then(Number::parse) {
            Some(number) if self.entries.len() == 1 => Ok(number.into()),
            _ => Ok(with_variant(self.variant, self.entries.into())),
        }
    }
}

crate::compound::impl_compounds!([] Open, Value, item, array, field, object);

impl ser::SerializeMap for Open {
    type Ok = Value;
    type Error = Error;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<()> {
        self.key = Some(match key.serialize(self.inner)? {
            Value::String(text) if Reserved::parse(&text).is_some() => {
                key_of(&text, matches!(probe(key), Kind::Reserved { verbatim: true, .. }))
            }
            other => other.into(),
        });
        Ok(())
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        let key = self.key.take().ok_or_else(|| Error::data("a map's value came before its key"))?;
        self.entry(key, value)
    }

    fn end(self) -> Result<Value> {
        self.object()
    }
}

/// Records that `error` lies under a map's key.
#[cold]
pub(crate) fn under_key<K: Serialize + ?Sized>(error: Error, key: &K) -> Error {
    let _scratch = Session::open(session::options(), Mode::Copying);
    match build(key).map(Key::from) {
        Ok(name) if !matches!(probe(key), Kind::Reserved { verbatim: true, .. }) => error.in_key(name),
        _ => error,
    }
}
