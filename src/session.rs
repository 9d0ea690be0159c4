//! What one save or load knows, and how it crosses code that has no room for it.
//!
//! The writer and the reader hold their session. A thread-local is needed only because serde gives a
//! type nothing but its serializer, and under `flatten` or `untagged` not even ours.

use std::any::Any;
use std::cell::{Cell, OnceCell, RefCell, RefMut};
use std::mem::ManuallyDrop;
use std::rc::Rc;
use std::sync::Arc;
use std::thread::LocalKey;

use crate::dotnet::TypeName;
use crate::error::{Error, Result};
use crate::extensions::Extensions;
use crate::limits::{DEPTH_CEILING, Depth};
use crate::options::Options;

/// What pointers do when they are written.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Links {
    /// They keep their identity.
    Tracked,
    /// They are written as their pointees: another format, outside any scope.
    Copied,
    /// They write their address, so that a change to the value that holds them shows.
    Addresses,
    /// The same, and weak links to stand-ins move to the finished values.
    Patched,
    /// They become references into the running load.
    Relinked,
}

pub(crate) struct Session {
    pub options: Options,
    pub extensions: Option<Arc<Extensions>>,
    pub links: Links,
    /// Whether a save can throw its output away and start again.
    pub rewinds: bool,
    /// Whether the writer keeps notes for the check of a save.
    pub takes_notes: bool,
    /// Whether an element is being tried as a row, or for taking the writer. What it gives is thrown away,
    /// so it must take no ids.
    pub is_trying: Cell<bool>,
    /// The bytes of the names that the marked types in the first row of a run have.
    pub marked_row_names: Cell<usize>,
    /// The pointers written into a buffer, and the ids that have reached the document from any buffer.
    pub buffered_links: Cell<(usize, usize)>,
    /// The depth at the root. Working it out from the options each time would show in a small message.
    pub root_depth: Depth,
    /// The depth at the innermost pointee being written, from which a writer of a buffer goes on.
    pub depth: Cell<Depth>,
    /// The table of pointees, made when the first is met.
    graph: OnceCell<Box<dyn Any>>,
    /// An error that must fail the call even if `untagged` swallows it.
    fatal: Cell<Option<Error>>,
    /// Whether a value could not be passed, so that the call must fail even if no error gets out.
    pub has_met_damage: Cell<bool>,
}

impl Session {
    #[inline]
    pub fn new(options: Options, extensions: Option<Arc<Extensions>>) -> Self {
        let root_depth = Depth::new(options.max_depth);
        Self {
            options,
            extensions,
            links: Links::Tracked,
            rewinds: false,
            takes_notes: false,
            is_trying: Cell::new(false),
            marked_row_names: Cell::new(0),
            buffered_links: Cell::new((0, 0)),
            root_depth,
            depth: Cell::new(root_depth),
            graph: OnceCell::new(),
            fatal: Cell::new(None),
            has_met_damage: Cell::new(false),
        }
    }

    /// The session of a call under another format, which sets its own limits.
    pub fn foreign(links: Links) -> Self {
        Self::new(Options { max_depth: DEPTH_CEILING, ..Options::DEFAULT }, None).with_links(links)
    }

    #[inline]
    pub fn with_links(self, links: Links) -> Self {
        Self { links, ..self }
    }

    #[inline]
    pub fn rewinding(self, takes_notes: bool) -> Self {
        Self { rewinds: true, takes_notes, ..self }
    }

    /// The table of pointees. No code of the user's may run or drop while it is borrowed.
    #[inline]
    pub fn graph<G: Default + 'static>(&self) -> RefMut<'_, G> {
        self.graph_or(G::default).borrow_mut()
    }

    /// The same, not borrowed yet. `new` makes it if this is the first pointer.
    #[inline]
    pub fn graph_or<G: 'static>(&self, new: impl FnOnce() -> G) -> &RefCell<G> {
        let graph = self.graph.get_or_init(|| Box::new(RefCell::new(new())));
        graph.downcast_ref().expect("a session either saves or loads")
    }

    /// Whether the call has met a pointer.
    #[inline]
    pub fn has_graph(&self) -> bool {
        self.graph.get().is_some()
    }

    /// Whether it holds nothing of one call or of its settings, but for the options.
    #[inline]
    pub fn is_blank(&self) -> bool {
        self.extensions.is_none() && !self.has_graph() && self.buffered_links.get() == (0, 0)
    }

    /// The names that the settings give to one that was stored as `old`.
    pub fn aliases_of<'a>(&'a self, old: &'a str) -> impl Iterator<Item = &'a str> {
        self.extensions.iter().flat_map(move |extensions| extensions.aliases_of(old))
    }

    /// The names of the types that a stored `$type` may mean, the likeliest first.
    pub fn meanings_of<'a>(&'a self, stored: &'a str) -> impl Iterator<Item = &'a str> {
        let class = if self.options.dotnet { TypeName::of(stored).class() } else { None };
        let names = [stored].into_iter().chain(class);
        names.flat_map(|name| [name].into_iter().chain(self.aliases_of(name)))
    }

    /// Makes `error` fail the whole call, whoever catches it on the way.
    #[cold]
    pub fn fatal(&self, error: Error) -> Error {
        self.fatal.set(self.fatal.take().or_else(|| Some(error.clone())));
        error
    }

    /// Runs `serialize` on an element that is only [being tried](Self::is_trying), and whose failure is none of the save's.
    #[inline]
    pub fn trying<R>(&self, serialize: impl FnOnce() -> R) -> R {
        self.is_trying.set(true);
        let outcome = serialize();
        self.is_trying.set(false);
        outcome
    }

    /// Runs `work`, whose errors the caller deals with even if they are fatal.
    pub fn tolerantly<R>(&self, work: impl FnOnce() -> R) -> R {
        let earlier = self.fatal.take();
        let result = work();
        self.fatal.set(earlier);
        result
    }

    pub fn has_failed(&self) -> bool {
        let fatal = self.fatal.take();
        let failed = fatal.is_some();
        self.fatal.set(fatal);
        failed
    }

    /// Turns the outcome of the call into a failure if a fatal error was swallowed on its way out.
    #[inline]
    pub fn verdict(&self, outcome: Result<()>) -> Result<()> {
        match (outcome, self.fatal.take(), self.has_met_damage.take()) {
            (Ok(()), None, false) => Ok(()),
            (outcome, fatal, _) => Err(failure(outcome.map_err(recover).err(), fatal)),
        }
    }
}

/// The error of a call, out of the one that `got_out` and one that was `fatal`. With neither, it has met damage.
#[cold]
fn failure(got_out: Option<Error>, fatal: Option<Error>) -> Error {
    match (got_out, fatal) {
        (None, None) => Error::syntax("the data is damaged or cut off"),
        (Some(error), None) | (None, Some(error)) => error,
        // The error that got out has the fuller path.
        (Some(error), Some(fatal)) if error.kind() == fatal.kind() => error,
        (Some(error), Some(fatal)) => error.reworded(fatal.kind(), fatal.message()),
    }
}

/// A thread-local that is empty between calls. It needs no destructor, and so stays usable while a
/// thread shuts down.
pub(crate) struct Slot<T>(ManuallyDrop<Cell<Option<T>>>);

impl<T> Slot<T> {
    pub const fn new() -> Self {
        Self(ManuallyDrop::new(Cell::new(None)))
    }
}

#[inline]
pub(crate) fn replace<T>(slot: &'static LocalKey<Slot<T>>, value: Option<T>) -> Option<T> {
    // `with` is the same, but does not get inlined.
    slot.try_with(|slot| slot.0.replace(value)).ok().flatten()
}

/// A kind of call, of which one at a time is the running one.
pub(crate) trait Call: Sized + 'static {
    const RUNNING: &'static LocalKey<Slot<Rc<Self>>>;
}

/// Makes a call the running one of its kind, until this is dropped. Calls nest.
pub(crate) struct Running<T: Call> {
    outer: Option<Rc<T>>,
}

impl<T: Call> Running<T> {
    #[inline]
    pub fn new(call: &Rc<T>) -> Self {
        Self { outer: replace(T::RUNNING, Some(Rc::clone(call))) }
    }

    #[inline]
    pub fn current() -> Option<Rc<T>> {
        let call = replace(T::RUNNING, None)?;
        // Nothing is there, which a drop would have to find out.
        std::mem::forget(replace(T::RUNNING, Some(Rc::clone(&call))));
        Some(call)
    }
}

impl<T: Call> Drop for Running<T> {
    #[inline]
    fn drop(&mut self) {
        replace(T::RUNNING, self.outer.take());
    }
}

thread_local! {
    /// The last error that was on its way out. serde's `custom` and erased-serde keep only its text.
    static IN_FLIGHT: Cell<Option<Error>> = const { Cell::new(None) };
}

/// Keeps a copy of an error that may be flattened to text before it is seen again.
#[cold]
pub(crate) fn remember(error: Error) -> Error {
    _ = IN_FLIGHT.try_with(|slot| slot.set(Some(error.clone())));
    error
}

/// The error that this one is the text of, or else this one.
#[cold]
pub(crate) fn recover(error: Error) -> Error {
    match IN_FLIGHT.try_with(Cell::take) {
        Ok(Some(original)) if error.is_text_of(&original) => original,
        _ => error,
    }
}

/// Passes an error through any deserializer.
#[cold]
pub fn raise_de<E: serde::de::Error>(error: Error) -> E {
    match error.missing_root_field() {
        Some(field) if error.position().is_none() => E::missing_field(field),
        _ => E::custom(remember(error)),
    }
}

/// Passes an error through any serializer.
#[cold]
pub(crate) fn raise_ser<E: serde::ser::Error>(error: Error) -> E {
    E::custom(remember(error))
}

/// Adds a step to the path of an error on its way out.
#[cold]
pub fn under_key(error: Error, key: &str) -> Error {
    remember(recover(error).in_key(key))
}

#[cold]
pub(crate) fn under_index(error: Error, index: usize) -> Error {
    remember(recover(error).in_index(index))
}
