//! How a value that writes itself to the [`Writer`] implements serde's `Serialize`.
//!
//! Generic code cannot downcast its serializer. If that is the writer, a reserved call makes it put
//! itself in a thread-local, where the value finds it. For any other serializer, the value is recorded
//! and played back.

use std::rc::Rc;

use serde::ser::{Serialize, SerializeTupleVariant, Serializer};

use super::recording::Recording;
use super::{Writer, is_row, lent, no_row};
use crate::error::{Error, Result};
use crate::event::Container;
use crate::identify::{Caller, is_key, is_our_error, is_standalone, is_type, knows_if_readable, may_be_ours};
use crate::limits::Depth;
use crate::session::{self, Links, Session, Slot, raise_ser};
use crate::stack::with_stack;

pub(super) const HANDOVER: &str = "\0handover";

thread_local! {
    static HANDED_OVER: Slot<Box<Writer>> = const { Slot::new() };
}

type Write<'a> = &'a dyn Fn(&mut Writer) -> Result<()>;

impl Writer {
    /// Moves the writer into a box, and leaves a blank one in its place.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn move_out(&mut self) -> Box<Self> {
        let mut other = self.state.spares.pop().unwrap_or_else(|| self.new_spare());
        std::mem::swap(self, &mut other);
        other
    }

    /// Undoes that, and says how the writes in between went.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn move_back(&mut self, other: Option<Box<Self>>) -> Result<()> {
        let Some(mut other) = other else { return Err(not_handed_over()) };
        std::mem::swap(self, &mut other);
        self.state.spares.push(other);
        self.state.failure.take().map_or(Ok(()), Err)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn hand_over(&mut self) {
        session::replace(&HANDED_OVER, Some(self.move_out()));
    }

    #[cold]
    fn new_spare(&self) -> Box<Self> {
        Box::new(Self::binary(&self.state.session))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn take_back(&mut self) -> Result<()> {
        self.move_back(session::replace(&HANDED_OVER, None))
    }
}

#[cold]
fn not_handed_over() -> Error {
    Error::data("the writer was not handed over")
}

/// Gives `serializer` the value that `write` writes.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn serialize<S: Serializer>(
    serializer: S,
    write: impl Fn(&mut Writer) -> Result<()>,
) -> Result<S::Ok, S::Error> {
    if const { size_of::<S::Error>() == 0 } {
        if lent::is_lent::<S>() {
            return lent::write_to(serializer, write);
        }
        return if is_row::<S>() { no_row(serializer) } else { serialize_elsewhere(serializer, &write) };
    }
    if !is_type::<S, &mut Writer>() {
        return serialize_elsewhere(serializer, &write);
    }
    let request = serializer.serialize_tuple_variant(HANDOVER, 0, "", 0)?;
    if let Some(mut writer) = session::replace(&HANDED_OVER, None) {
        if let Err(error) = write(&mut writer) {
            writer.state.failure = Some(error);
        }
        session::replace(&HANDED_OVER, Some(writer));
    }
    request.end()
}

#[inline(never)]
fn serialize_elsewhere<S: Serializer>(serializer: S, write: Write<'_>) -> Result<S::Ok, S::Error> {
    if lent::is_over_lent::<S>() {
        return Err(only_tried());
    }
    if super::probe::leads_to_probe::<S>() {
        return super::probe::answer(serializer);
    }
    // The public serializer opens its session at its first call.
    if is_standalone::<S>() || (is_our_error::<S::Error>() && super::running().is_none()) {
        return serializer.serialize_newtype_struct("\0open", &Opened(write));
    }
    play_back(serializer, write)
}

#[cold]
fn only_tried<E: serde::ser::Error>() -> E {
    E::custom("the value must be written as usual")
}

struct Opened<'a>(Write<'a>);

impl Serialize for Opened<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if is_type::<S, &mut Writer>() {
            serialize(serializer, self.0)
        } else {
            play_back(serializer, self.0)
        }
    }
}

/// The running save, if `S` leads to its writer. A side call to another format must not take its ids.
fn joined<S: Serializer>() -> Option<Rc<Session>> {
    super::running().filter(|_| may_be_ours::<S::Error>())
}

fn play_back<S: Serializer>(serializer: S, write: Write<'_>) -> Result<S::Ok, S::Error> {
    let session = joined::<S>().unwrap_or_else(|| Rc::new(Session::foreign(Links::Copied)));
    // erased-serde hides that the serializer is one that only tries the value.
    if session.is_trying.get() {
        return Err(only_tried());
    }
    let mut writer =
        Writer::part_to_sink(Recording::for_save(&session.options), &session, session.depth.get());
    writer.state.is_human_readable = !knows_if_readable::<S>() || serializer.is_human_readable();
    writer.state.at_key = is_key::<S>();
    record(writer, Caller::of::<S>(), write).map_err(raise_ser)?.play_back(serializer)
}

/// As [`serialize`], but under another format pointers keep their identity. `begin` and `check` are
/// called at the two ends of that save.
pub(crate) fn serialize_in_scope<S: Serializer, T: Serialize>(
    serializer: S,
    value: &T,
    begin: fn(&Session),
    check: fn(&Session) -> Result<()>,
) -> Result<S::Ok, S::Error> {
    if is_standalone::<S>() || joined::<S>().is_some_and(|session| session.links != Links::Copied) {
        return value.serialize(serializer);
    }
    let session = Rc::new(Session::foreign(Links::Tracked));
    begin(&session);
    let mut writer = Writer::to_sink(Recording::default(), &session);
    writer.state.is_human_readable = !knows_if_readable::<S>() || serializer.is_human_readable();
    let recording = record(writer, Caller::Format, &|writer| value.serialize(writer));
    recording
        .and_then(|recording| check(&session).map(|()| recording))
        .map_err(raise_ser)?
        .play_back(serializer)
}

fn record(mut writer: Writer, caller: Caller, write: Write<'_>) -> Result<Recording> {
    let session = Rc::clone(writer.session());
    let _running = super::run(&session);
    let shares_object = matches!(caller, Caller::Flatten | Caller::Tag);
    let outer: Depth = session.depth.get();
    with_stack(0, || {
        if !shares_object {
            return write(&mut writer);
        }
        // serde will add the entries of this map to the object that it has open.
        writer.open_object(Container::Map(None))?;
        writer.merge_next(caller == Caller::Tag);
        write(&mut writer)?;
        writer.close_object(true)
    })
    .map_err(session::recover)?;
    session.depth.set(outer);
    Ok(writer.sink::<Recording>().map(std::mem::take).unwrap_or_default().into_struct_if(shares_object))
}
