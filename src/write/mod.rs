//! The one typed writer. Every type is compiled against it, and against nothing else of ours.
//!
//! It writes the binary format. For JSON, a `Value` or another format it has a [`Sink`] instead, and its
//! buffer is suspended, so each call falls through to a slow path that makes an [`Event`].

/// Methods of a serializer that asks a value one question, and fails with `$error` at any other call.
macro_rules! refuse {
    (@numbers $error:expr; $ok:ty) => {
        refuse! { $error;
            serialize_u8(u8) -> $ok; serialize_u16(u16) -> $ok; serialize_u32(u32) -> $ok; serialize_u64(u64) -> $ok;
            serialize_i8(i8) -> $ok; serialize_i16(i16) -> $ok; serialize_i32(i32) -> $ok; serialize_i64(i64) -> $ok;
            serialize_f32(f32) -> $ok; serialize_f64(f64) -> $ok; serialize_bool(bool) -> $ok;
        }
    };
    (@other_leaves $error:expr; $ok:ty) => {
        refuse! { $error; serialize_str(&str) -> $ok; serialize_bytes(&[u8]) -> $ok; serialize_some<V>(&V) -> $ok; }
        refuse! { @fixed_leaves $error; $ok }
    };
    (@fixed_leaves $error:expr; $ok:ty) => {
        refuse! { $error;
            serialize_char(char) -> $ok; serialize_none() -> $ok; serialize_unit() -> $ok;
            serialize_unit_variant(Name, u32, Name) -> $ok; serialize_newtype_variant<V>(Name, u32, Name, &V) -> $ok;
        }
    };
    (@sequences_and_variants $error:expr; $never:ty) => {
        refuse! { $error;
            serialize_seq(Option<usize>) -> $never; serialize_tuple_variant(Name, u32, Name, usize) -> $never;
            serialize_struct_variant(Name, u32, Name, usize) -> $never;
        }
    };
    ($error:expr; $($method:ident$(<$value:ident>)?($($argument:ty),*) -> $output:ty;)*) => {$(
        #[inline]
        fn $method$(<$value: Serialize + ?Sized>)?(self, $(_: $argument),*) -> Result<$output, Self::Error> {
            Err($error)
        }
    )*};
}

mod bits;
mod envelope;
mod field_list;
mod guest;
mod handover;
mod items;
mod keys;
mod known;
mod layouts;
mod lent;
mod names;
mod notes;
mod probe;
mod quick;
mod record;
mod recording;
mod rows;
mod scalars;
mod ser;
mod shape;
mod sites;

use std::any::Any;
use std::cell::Cell;
use std::rc::Rc;
use std::thread::LocalKey;

pub(crate) use bits::bits_of;
pub use envelope::Stamp;
pub use guest::GuestRecord;
pub(crate) use guest::WriteFields;
pub use handover::serialize;
pub(crate) use handover::serialize_in_scope;
pub use items::Items;
pub use keys::Entries;
pub use known::{FieldAt, KnownRecord, Layout, Opened};
pub(crate) use notes::{Note, Notes};
pub(crate) use probe::has_fields;
pub use quick::Quick;
pub use record::Record;
pub(crate) use ser::TupleVariant;
pub(crate) use shape::{is_bare_row, is_first_row, is_row, no_row};
pub use sites::Site;

use crate::binary::Output;
use crate::error::{Error, Result};
use crate::event::{Event, Sink, VariantName};
use crate::json::Printer;
use crate::limits::Depth;
use crate::options::{Format, Options};
use crate::session::{self, Call, Running, Session, Slot, under_key};
use crate::value::{Builder, Value};

const NOWHERE: usize = usize::MAX - 1;

/// Writes one document.
pub struct Writer {
    out: Output,
    pub(crate) depth: Depth,
    /// Where the map key being written starts.
    key_at: usize,
    numbers: Numbers,
    /// Apart from the rest, which is then quick to hand over.
    state: Box<State>,
}

/// How numbers and booleans are written.
#[derive(Clone, Copy, PartialEq)]
enum Numbers {
    Wide,
    /// In the fewest bytes, as are the lengths of strings.
    Narrow,
    /// As the columns of a run's template.
    Columns,
    /// As events for the sink.
    Events,
}

struct State {
    session: Rc<Session>,
    options: Options,
    destination: Destination,
    /// It writes the document itself, and not a part that another writer will take in.
    is_root: bool,
    is_human_readable: bool,
    /// The keys `$id` and `$ref` are the user's, and not those of a document being transcoded.
    escapes_ids: bool,
    names: names::Names,
    /// By [`Site`].
    heads: Vec<Option<sites::Head>>,
    layouts: layouts::Layouts,
    template: rows::Template,
    pending: envelope::Pending,
    /// The open objects whose keys are spelled out.
    objects: Vec<keys::Object>,
    /// With a sink: the next value is a map key.
    at_key: bool,
    /// The plain one that is being written.
    unit_variant: VariantName,
    notes: Notes,
    /// Blank writers, which stand in for this one while it is handed over.
    #[expect(clippy::vec_box, reason = "the box is what gets handed over")]
    spares: Vec<Box<Writer>>,
    /// How the write went for which it was handed over.
    failure: Option<Error>,
}

enum Destination {
    Buffer,
    /// JSON is common enough to be worth calling directly.
    Json(Box<Printer>),
    Other(Box<dyn Sink>),
}

thread_local! {
    static SAVE: Slot<Rc<Session>> = const { Slot::new() };
}

impl Call for Session {
    const RUNNING: &'static LocalKey<Slot<Rc<Self>>> = &SAVE;
}

/// Makes `session` the running save, until the result is dropped.
#[inline]
pub(crate) fn run(session: &Rc<Session>) -> Running<Session> {
    Running::new(session)
}

thread_local! {
    /// The writer of the last call. Making a new one would take most of a small message's time.
    static IDLE: Cell<Option<Box<Writer>>> = const { Cell::new(None) };
}

/// The writer of an earlier call, if it has just these settings.
#[inline]
pub(crate) fn take_idle(options: &Options, takes_notes: bool) -> Option<Box<Writer>> {
    let idle = IDLE.try_with(Cell::take).ok()??;
    (idle.session().options == *options && idle.session().takes_notes == takes_notes).then_some(idle)
}

/// Keeps the writer of a call that has succeeded, if its session has learned nothing.
#[inline]
pub(crate) fn keep_idle(mut writer: Box<Writer>) {
    // A `Serialize` that catches a panic can leave a spare writer in place of the real one.
    let is_own = writer.has_sink() == (writer.state.options.format == Format::Json);
    if is_own && writer.session().is_blank() && writer.rewind() {
        _ = IDLE.try_with(|idle| idle.set(Some(writer)));
    }
}

pub(crate) fn running() -> Option<Rc<Session>> {
    Running::current()
}

impl Writer {
    /// A writer of a binary document.
    #[inline]
    pub(crate) fn binary(session: &Rc<Session>) -> Self {
        let options = session.options;
        let state = Box::new(State {
            session: Rc::clone(session),
            options,
            destination: Destination::Buffer,
            is_root: true,
            is_human_readable: true,
            escapes_ids: true,
            names: names::Names::new(),
            heads: Vec::new(),
            layouts: layouts::Layouts::default(),
            template: rows::Template::default(),
            pending: envelope::Pending::default(),
            objects: Vec::new(),
            at_key: false,
            unit_variant: VariantName { owner: "", index: 0, name: "" },
            notes: Notes::default(),
            spares: Vec::new(),
            failure: None,
        });
        let depth = session.root_depth;
        let numbers = if options.skip_defaults { Numbers::Narrow } else { Numbers::Wide };
        Self { out: Output::default(), depth, key_at: NOWHERE, numbers, state }
    }

    /// Forgets the document, and returns whether the writer is then as good as new.
    #[inline]
    pub(crate) fn rewind(&mut self) -> bool {
        // A `Serialize` that ignores an error can leave a value half written.
        let State { objects, pending, failure, template, .. } = &*self.state;
        if !objects.is_empty() || !pending.is_empty() || failure.is_some() || template.definitions.len() > 0 {
            return false;
        }
        if !self.has_sink() {
            self.out.truncate(0);
        }
        (self.depth, self.key_at) = (self.session().root_depth, NOWHERE);
        self.state.at_key = false;
        self.state.names.clear();
        self.state.heads.clear();
        self.state.layouts.clear();
        true
    }

    /// What a binary writer has written so far.
    #[inline]
    pub(crate) fn written(&self) -> &[u8] {
        self.out.written()
    }

    /// Makes a new or idle writer begin a document for `out`, whose buffer it may take until [`Writer::finish`].
    #[inline]
    pub(crate) fn restart(&mut self, out: &mut Vec<u8>) {
        match self.printer() {
            Some(printer) => printer.restart(std::mem::take(out)),
            None => self.out.restart(out),
        }
    }

    /// A writer whose document goes to `sink`.
    pub(crate) fn to_sink(sink: impl Sink, session: &Rc<Session>) -> Self {
        Self::to(Destination::Other(Box::new(sink)), session)
    }

    pub(crate) fn to_printer(printer: Printer, session: &Rc<Session>) -> Self {
        Self::to(Destination::Json(Box::new(printer)), session)
    }

    fn to(destination: Destination, session: &Rc<Session>) -> Self {
        let mut writer = Self::binary(session);
        writer.out.suspend();
        (writer.numbers, writer.state.destination) = (Numbers::Events, destination);
        writer
    }

    /// The same for a part, which another writer of the session will take in at `depth`.
    pub(crate) fn part_to_sink(sink: impl Sink, session: &Rc<Session>, depth: Depth) -> Self {
        let mut writer = Self::to_sink(sink, session);
        (writer.depth, writer.state.is_root) = (depth, false);
        writer
    }

    /// Makes it write every marker, whatever the settings.
    pub(crate) fn complete(mut self) -> Self {
        self.state.options = self.state.options.complete();
        self
    }

    /// Makes it store the keys `$id` and `$ref` as they are.
    pub(crate) fn transcoding(mut self) -> Self {
        self.state.escapes_ids = false;
        self
    }

    /// Puts the document of a binary writer or a printer in place of what `out` holds.
    #[inline]
    pub(crate) fn finish(&mut self, out: &mut Vec<u8>) {
        match self.printer() {
            Some(printer) => *out = std::mem::take(&mut printer.out),
            None => self.out.finish(out),
        }
    }

    #[inline]
    pub(crate) fn take_notes(&mut self) -> Notes {
        std::mem::take(&mut self.state.notes)
    }

    #[inline]
    fn printer(&mut self) -> Option<&mut Printer> {
        if let Destination::Json(printer) = &mut self.state.destination { Some(printer) } else { None }
    }

    #[inline]
    pub(crate) fn sink<S: Sink>(&mut self) -> Option<&mut S> {
        let Destination::Other(sink) = &mut self.state.destination else { return None };
        (&mut **sink as &mut dyn Any).downcast_mut()
    }

    /// The printer, if the next value goes to it with nothing in front.
    #[inline]
    fn ready_printer(&mut self) -> Option<&mut Printer> {
        let state = &mut *self.state;
        match &mut state.destination {
            Destination::Json(printer) if state.pending.is_empty() && !printer.is_in_key() => Some(printer),
            _ => None,
        }
    }

    /// The same for a scalar that is printed alike in a key. It is taken to be printed.
    #[inline]
    fn scalar_printer(&mut self) -> Option<&mut Printer> {
        let state = &mut *self.state;
        match &mut state.destination {
            Destination::Json(printer) if state.pending.is_empty() && self.numbers == Numbers::Events => {
                state.at_key = false;
                Some(printer)
            }
            _ => None,
        }
    }

    /// Runs `write` on a writer whose sink is a [`Builder`], and gives what that built.
    pub(crate) fn into_value(mut self, write: impl FnOnce(&mut Self) -> Result<()>) -> Result<Value> {
        write(&mut self).map_err(session::recover)?;
        Ok(self.sink::<Builder>().map(|builder| builder.finished.take()).unwrap_or_default())
    }

    #[inline]
    pub(crate) fn session(&self) -> &Rc<Session> {
        &self.state.session
    }

    /// Goes deeper by `step`, and gives the depth to come back to.
    #[inline]
    fn enter(&mut self, step: impl FnOnce(&mut Depth) -> Result<()>) -> Result<Depth> {
        let outer = self.depth;
        step(&mut self.depth).map(|()| outer)
    }

    #[inline]
    fn is_compact(&self) -> bool {
        self.numbers == Numbers::Narrow
    }

    /// Whether something with a number is met for the first time, and so is spelled out.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn is_first_meeting(&mut self, item: names::Static) -> bool {
        self.numbers != Numbers::Columns && self.state.names.is_first_meeting(item)
    }

    #[inline]
    pub(crate) fn has_sink(&self) -> bool {
        !matches!(self.state.destination, Destination::Buffer)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn emit(&mut self, event: Event<'_>) -> Result<()> {
        match &mut self.state.destination {
            Destination::Json(printer) => printer.put(event),
            Destination::Other(sink) => sink.put(event),
            Destination::Buffer => Ok(()),
        }
    }
}

#[cold]
fn under_variant(error: Error, variant: Option<&str>) -> Error {
    match variant {
        Some(variant) => under_key(error, variant),
        None => error,
    }
}

#[cold]
fn wrong_length(announced: usize) -> Error {
    Error::data(format_args!("a collection announced {announced} elements and gave another number"))
}
