//! An entry's value that is decoded only if an `edit` step looks at it.
//!
//! [`Value`] has no variant for it, since users match on those. It poses as an object with one special key,
//! and [`Object`] swaps it for the real value before it lets anyone see an entry.

use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::{Arc, OnceLock};

use super::key::Repr;
use super::{Key, Object, Value};
use crate::limits::Depth;

/// A document that values can be decoded from, at any time and on any thread.
pub(crate) trait Decoder: Send + Sync + UnwindSafe + RefUnwindSafe {
    fn decode(&self, offset: usize, depth: Depth) -> Value;
}

#[derive(Clone)]
pub(crate) struct Deferred {
    decoder: Arc<dyn Decoder>,
    offset: usize,
    depth: Depth,
    decoded: OnceLock<Value>,
}

impl Value {
    /// Stands for the value at `offset`. Only an object's entry may hold this.
    pub(crate) fn deferred(decoder: Arc<dyn Decoder>, offset: usize, depth: Depth) -> Self {
        let deferred = Deferred { decoder, offset, depth, decoded: OnceLock::new() };
        Object(vec![(Key(Repr::Deferred(Box::new(deferred))), Self::Null)]).into()
    }

    #[inline]
    fn as_deferred(&self) -> Option<&Deferred> {
        let Self::Object(Object(entries)) = self else { return None };
        if let [(Key(Repr::Deferred(deferred)), _)] = &entries[..] { Some(deferred) } else { None }
    }

    #[inline]
    pub(crate) fn is_deferred(&self) -> bool {
        self.as_deferred().is_some()
    }

    /// Where `decoder` has this value, if it is still as it was stored there.
    #[inline]
    pub(crate) fn offset_in<D: Decoder>(&self, decoder: &D) -> Option<usize> {
        let deferred = self.as_deferred()?;
        std::ptr::addr_eq(Arc::as_ptr(&deferred.decoder), decoder).then_some(deferred.offset)
    }

    /// The value that it stands for, or else itself.
    #[inline]
    pub(crate) fn decoded(&self) -> &Self {
        match self.as_deferred() {
            Some(Deferred { decoder, offset, depth, decoded }) => {
                decoded.get_or_init(|| decoder.decode(*offset, *depth))
            }
            None => self,
        }
    }

    #[inline]
    pub(super) fn decoded_mut(&mut self) -> &mut Self {
        if self.is_deferred() {
            self.decode_in_place();
        }
        self
    }

    #[inline]
    pub(super) fn into_decoded(mut self) -> Self {
        self.decoded_mut();
        self
    }

    #[cold]
    fn decode_in_place(&mut self) {
        self.decoded();
        if let Self::Object(Object(entries)) = self
            && let Some((Key(Repr::Deferred(deferred)), _)) = entries.pop()
        {
            *self = deferred.decoded.into_inner().unwrap_or_default();
        }
    }
}
