//! Reading markers from a format of ours, and falling back to a buffer for any other.

use std::fmt;

use serde::de::{self, Deserialize, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, Visitor};

use super::identify::may_be_shared;
use super::{Header, Marker, Want, is_erased, is_flattened, is_key, is_ours, protocol};
use crate::error::Error;
use crate::session::{self, Mode};
use crate::stack::with_pointee_stack;
use crate::value::{Context, Key, Value};

/// The markers of one owner: an object may hold a pointer's and a type's.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Layer {
    Pointer,
    Type,
}

impl Layer {
    /// What must be known of a header to find this layer's payload.
    pub fn want(self) -> Want {
        match self {
            Self::Pointer => Want::Id,
            Self::Type => Want::Payload,
        }
    }
}

/// What happens once a value's markers are known.
pub(crate) trait Resume<'de> {
    type Value;

    /// `deserializer` still stands before the markers. Use [`enter`] to pass them.
    fn resume<D: Deserializer<'de>>(self, header: Header, deserializer: D) -> Result<Self::Value, D::Error>;

    /// The way in for a deserializer that has no lookahead.
    fn without_lookahead<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error>
    where
        Self: Sized,
    {
        let value = Value::deserialize(deserializer)?;
        resume_from::<D, _>(value, self).map_err(Error::into_de)
    }
}

/// Finds the markers of the next value, wherever they stand among its keys.
#[inline]
pub(crate) fn peek<'de, D: Deserializer<'de>, R: Resume<'de>>(
    deserializer: D,
    want: Want,
    then: R,
) -> Result<R::Value, D::Error> {
    if !may_look_ahead::<D>() {
        return then.without_lookahead(deserializer);
    }
    deserializer.deserialize_newtype_struct(protocol::peek_for(want), Peeked(then))
}

/// Whether to make requests of a `D`. Behind erased-serde there may be another format after all.
#[inline]
pub(crate) fn may_look_ahead<D>() -> bool {
    is_ours::<D>() || (is_erased::<D>() && session::mode() != Mode::Idle)
}

/// Goes on from a value that had to be buffered out of a `D`.
pub(crate) fn resume_from<'de, D, R: Resume<'de>>(value: Value, then: R) -> Result<R::Value, Error> {
    session::ensure(|| {
        let context = Context { key: is_key::<D>(), flattened: is_flattened::<D>(), ..Context::buffered()? };
        protocol::answer_no_markers();
        with_pointee_stack(|| {
            then.resume(Header { shared: may_be_shared::<D>(), ..value.header() }, context.reader(value))
        })
    })
}

pub(crate) struct Peeked<R>(pub R);

impl<'de, R: Resume<'de>> Visitor<'de> for Peeked<R> {
    type Value = R::Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value that may carry markers")
    }

    fn visit_some<D: Deserializer<'de>>(self, deserializer: D) -> Result<R::Value, D::Error> {
        self.0.resume(protocol::take_answer(), deserializer)
    }

    /// Behind erased-serde there was another format after all.
    fn visit_newtype_struct<D: Deserializer<'de>>(self, deserializer: D) -> Result<R::Value, D::Error> {
        self.0.without_lookahead(deserializer)
    }
}

/// Takes off one layer of markers and gives `seed` what they enclose.
#[inline]
pub(crate) fn enter<'de, D: Deserializer<'de>, S: DeserializeSeed<'de>>(
    deserializer: D,
    layer: Layer,
    seed: S,
) -> Result<S::Value, D::Error> {
    let request = match layer {
        Layer::Pointer => protocol::ENTER_POINTER,
        Layer::Type => protocol::ENTER_TYPE,
    };
    deserializer.deserialize_newtype_struct(request, Entered(seed))
}

/// Gives `seed` the definition that the next value, a `$ref`, names.
pub(crate) fn follow<'de, D: Deserializer<'de>, S: DeserializeSeed<'de>>(
    deserializer: D,
    seed: S,
) -> Result<S::Value, D::Error> {
    deserializer.deserialize_newtype_struct(protocol::FOLLOW, Entered(seed))
}

struct Entered<S>(S);

impl<'de, S: DeserializeSeed<'de>> Visitor<'de> for Entered<S> {
    type Value = S::Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the contents of an envelope")
    }

    #[inline]
    fn visit_some<D: Deserializer<'de>>(self, deserializer: D) -> Result<S::Value, D::Error> {
        self.0.deserialize(deserializer)
    }
}

/// For formats: reads an object, and calls `visit_some` on the value under one marker.
pub(crate) struct Unwrap<V>(pub Marker, pub V);

impl<'de, V: Visitor<'de>> Visitor<'de> for Unwrap<V> {
    type Value = V::Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "an object with `{}`", self.0.name())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<V::Value, A::Error> {
        while let Some(key) = map.next_key::<Key>()? {
            if key.marker() == Some(self.0) {
                let value = map.next_value_seed(self)?;
                while map.next_entry::<IgnoredAny, IgnoredAny>()?.is_some() {}
                return Ok(value);
            }
            map.next_value::<IgnoredAny>()?;
        }
        Err(de::Error::missing_field(self.0.name()))
    }
}

impl<'de, V: Visitor<'de>> DeserializeSeed<'de> for Unwrap<V> {
    type Value = V::Value;

    fn deserialize<D: Deserializer<'de>>(self, payload: D) -> Result<V::Value, D::Error> {
        self.1.visit_some(payload)
    }
}
