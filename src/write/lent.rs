//! Handing the writer over once for a whole sequence of values that write themselves to it.

use std::fmt::Display;

use serde::ser::{self, Impossible, Serialize, Serializer};

use super::handover::HANDOVER;
use super::{Items, Writer};
use crate::error::Result;
use crate::identify::is_type;
use crate::session::{self, Slot};

thread_local! {
    static LENT: Slot<Box<Writer>> = const { Slot::new() };
}

/// Puts back what an enclosing sequence has lent. Its elements may begin other saves before they take it.
struct Enclosing(Option<Box<Writer>>);

impl Drop for Enclosing {
    fn drop(&mut self) {
        session::replace(&LENT, self.0.take());
    }
}

impl Items<'_> {
    /// Adds `next` and the `items` after it for as long as they take the writer, and gives the first that
    /// does not.
    #[inline]
    pub(super) fn lend_to<I: Iterator<Item: Serialize>>(
        &mut self,
        mut next: Option<I::Item>,
        items: &mut I,
    ) -> Result<Option<I::Item>> {
        let (enclosing, mut written) = (Enclosing(session::replace(&LENT, Some(self.writer.move_out()))), 0);
        self.writer.session().trying(|| {
            while next.as_ref().is_some_and(|item| item.serialize(Lent).is_ok()) {
                (next, written) = (items.next(), written + 1);
            }
        });
        let outcome = self.writer.move_back(session::replace(&LENT, None));
        drop(enclosing);
        self.count(written);
        self.locate(outcome).map(|()| next)
    }
}

#[inline]
pub(super) fn is_lent<S>() -> bool {
    is_type::<S, Lent>()
}

/// Whether `S` is an adapter on top of that.
pub(super) fn is_over_lent<S: Serializer>() -> bool {
    is_type::<S::Error, Unwritten>()
}

/// Runs `write` on the writer that `lent` stands for.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn write_to<S: Serializer>(
    lent: S,
    write: impl Fn(&mut Writer) -> Result<()>,
) -> Result<S::Ok, S::Error> {
    let Some(mut writer) = session::replace(&LENT, None) else { return lent.serialize_unit() };
    writer.session().is_trying.set(false);
    let outcome = write(&mut writer).map_err(|error| writer.state.failure = Some(error));
    writer.session().is_trying.set(true);
    // Nothing is there, which a drop would have to find out.
    std::mem::forget(session::replace(&LENT, Some(writer)));
    if outcome.is_ok() { lent.serialize_unit_struct(HANDOVER) } else { lent.serialize_unit() }
}

#[derive(Debug, thiserror::Error)]
#[error("the value has not been written")]
struct Unwritten;

impl ser::Error for Unwritten {
    // A value's own failure shows again when it is written as usual.
    fn custom<T: Display>(_: T) -> Self {
        Self
    }
}

/// Takes only a value that has written itself.
struct Lent;

type Never = Impossible<(), Unwritten>;
type Name = &'static str;

impl Serializer for Lent {
    type Ok = ();
    type Error = Unwritten;
    type SerializeSeq = Never;
    type SerializeTuple = Never;
    type SerializeTupleStruct = Never;
    type SerializeTupleVariant = Never;
    type SerializeMap = Never;
    type SerializeStruct = Never;
    type SerializeStructVariant = Never;

    #[inline]
    fn serialize_unit_struct(self, name: Name) -> Result<(), Unwritten> {
        if name == HANDOVER { Ok(()) } else { Err(Unwritten) }
    }

    refuse! { @numbers Unwritten; () }
    refuse! { @other_leaves Unwritten; () }
    refuse! { @sequences_and_variants Unwritten; Never }
    refuse! { Unwritten;
        serialize_newtype_struct<T>(Name, &T) -> (); serialize_tuple(usize) -> Never;
        serialize_tuple_struct(Name, usize) -> Never; serialize_struct(Name, usize) -> Never;
        serialize_map(Option<usize>) -> Never;
    }
}
