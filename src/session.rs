//! Per-call state.
//!
//! serde hands a type nothing but its serializer, and under `flatten` or `untagged` not even ours.
//! So what a call knows lives in this one thread-local, from [`Session::open`] until the session
//! drops. Sessions nest.

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;
use std::sync::Arc;

use crate::binary::{Errand, Lent};
use crate::envelope::Header;
use crate::error::{Error, Result};
use crate::extensions::Extensions;
use crate::graph::{Loader, Saver};
use crate::limits::Depth;
use crate::migrate::{Journal, Missing, OldType, TypeInfo};
use crate::options::Options;
use crate::poly::table::TraitTable;
use crate::stack::with_stack;
use crate::value::Value;

/// What pointers do when they are serialized.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Mode {
    /// No call is running.
    Idle,
    /// They keep their identity.
    Tracking,
    /// They are written as their pointees: another format, outside any scope.
    Copying,
    /// They only say that they are pointers.
    Probing,
    /// They write their address, so that a change to the value holding them shows.
    Fingerprinting,
    /// Weak links to stand-ins move to the finished values.
    Patching,
    /// They become references into the running load.
    Relinking,
    /// No value exists: the schema guard is asking types what they would read.
    Tracing,
}

impl Mode {
    /// Whether what is being serialized will be stored.
    pub fn is_saving(self) -> bool {
        matches!(self, Self::Idle | Self::Tracking | Self::Copying)
    }
}

/// What a format tells the graph code about the pointer that it has just met.
#[derive(Clone, Copy, Default)]
pub(crate) struct Place {
    pub id: u64,
    pub offset: Option<usize>,
    /// Levels between the pointer and the pointee that holds it.
    pub level: u16,
    /// The pointer lies in a collection that may order or hash it.
    pub keyed: bool,
}

#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "guard"), expect(dead_code, reason = "only the guard reads these"))]
pub(crate) enum Traced {
    Marked(&'static TypeInfo),
    Object(&'static TraitTable),
}

/// Whether the schema guard is tracing. If so, tells it about the type being asked.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn trace(what: Traced) -> bool {
    let tracing = cfg!(feature = "guard") && mode() == Mode::Tracing;
    if tracing {
        state(|state| _ = state.traced.get_or_insert(what));
    }
    tracing
}

/// The part that most calls never need, allocated on first use.
#[derive(Default)]
pub(crate) struct State {
    pub extensions: Option<Arc<Extensions>>,
    pub saver: Saver,
    pub loader: Loader,
    pub report: Journal,
    /// A format's answer to a request for lookahead.
    pub header: Header,
    /// A reader's answer to a request for its whole value, and whether that is a map key.
    pub captured: (Value, bool),
    /// A trait object's read from binary, on its way to the format and back.
    pub errand: Option<Errand>,
    /// The binary writer, likewise.
    pub lent: Option<Lent>,
    /// The fields that old types have been found to lack, with their zeros.
    pub zeros: Vec<(OldType, &'static str, Value)>,
    /// The `$version` met among the keys of a struct with flattened fields.
    pub flattened_version: Option<u64>,
    /// While tracing: what the type being asked is, beyond what serde tells.
    pub traced: Option<Traced>,
    /// An error that must fail the call even if `untagged` swallows it.
    fatal: Option<Error>,
    parked: Option<(String, Error)>,
}

pub(crate) struct Current {
    pub options: Cell<Options>,
    pub mode: Cell<Mode>,
    pub place: Cell<Place>,
    /// The nesting around the pointee being written.
    pub enclosing: Cell<u16>,
    /// The depth at which a custom serializer was called.
    pub level: Cell<u16>,
    /// Inside a `$ref` copy: the depth from which a value that is read anew goes on.
    pub copy_depth: Cell<Option<Depth>>,
    /// What the marked type being read does about a missing field.
    pub missing: Cell<Missing>,
    // Empty between calls, so it needs no destructor and stays usable while a thread shuts down.
    state: ManuallyDrop<RefCell<Option<Box<State>>>>,
}

thread_local! {
    static CURRENT: Current = const {
        Current {
            options: Cell::new(Options::DEFAULT),
            mode: Cell::new(Mode::Idle),
            place: Cell::new(Place { id: 0, offset: None, level: 0, keyed: false }),
            enclosing: Cell::new(0),
            level: Cell::new(0),
            copy_depth: Cell::new(None),
            missing: Cell::new(Missing::MayBeZero),
            state: ManuallyDrop::new(RefCell::new(None)),
        }
    };
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn current<R>(read: impl FnOnce(&Current) -> R) -> R {
    // `with` is the same, but does not get inlined.
    CURRENT.try_with(read).expect("a thread-local with no destructor is always there")
}

#[inline]
pub(crate) fn options() -> Options {
    current(|current| current.options.get())
}

#[inline]
pub(crate) fn mode() -> Mode {
    current(|current| current.mode.get())
}

/// Gives `change` the running call's state. It must not run or drop anything of the user's.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn state<R>(change: impl FnOnce(&mut State) -> R) -> R {
    current(|current| {
        debug_assert!(current.mode.get() != Mode::Idle, "state outside a session would leak");
        change(current.state.borrow_mut().get_or_insert_with(new_state))
    })
}

/// Whether the call has needed any [`State`].
#[inline]
pub(crate) fn has_state() -> bool {
    current(|current| current.state.borrow().is_some())
}

#[cold]
fn new_state() -> Box<State> {
    Box::default()
}

#[inline]
pub(crate) fn extensions() -> Option<Arc<Extensions>> {
    if options().extended { state(|state| state.extensions.clone()) } else { None }
}

/// Makes `error` fail the whole call, whoever catches it on the way.
#[cold]
pub(crate) fn fatal(error: Error) -> Error {
    if mode() != Mode::Idle {
        state(|state| _ = state.fatal.get_or_insert_with(|| error.clone()));
    }
    error
}

pub(crate) fn park_error(text: &str, error: impl FnOnce() -> Error) {
    if mode() != Mode::Idle {
        current(|current| {
            // Taken while one error is being worded from another, which needs no parking.
            if let Ok(mut state) = current.state.try_borrow_mut() {
                state.get_or_insert_with(new_state).parked = Some((text.to_owned(), error()));
            }
        });
    }
}

pub(crate) fn reclaim_error(text: &str) -> Option<Error> {
    current(|current| {
        let mut state = current.state.try_borrow_mut().ok()?;
        let (_, error) = state.as_mut()?.parked.take_if(|(parked, _)| parked == text)?;
        Some(error)
    })
}

/// Runs `work` in another mode of the same session.
#[inline]
pub(crate) fn in_mode<R>(mode: Mode, work: impl FnOnce() -> R) -> R {
    struct Restore(Mode);
    impl Drop for Restore {
        #[inline]
        fn drop(&mut self) {
            current(|current| current.mode.set(self.0));
        }
    }
    let _restore = Restore(current(|current| current.mode.replace(mode)));
    work()
}

/// Holds [`Current::copy_depth`] at a value until it is dropped.
pub(crate) struct CopyDepth(Option<Depth>);

impl CopyDepth {
    pub fn set(depth: Option<Depth>) -> Self {
        Self(current(|current| current.copy_depth.replace(depth)))
    }
}

impl Drop for CopyDepth {
    fn drop(&mut self) {
        current(|current| current.copy_depth.set(self.0));
    }
}

/// Runs `work` with settings that leave nothing out.
pub(crate) fn complete<R>(work: impl FnOnce() -> R) -> R {
    let outer = options();
    let all =
        Options { skip_nulls: false, skip_defaults: false, type_info: true, version_info: true, ..outer };
    current(|current| current.options.set(all));
    let result = work();
    current(|current| current.options.set(outer));
    result
}

/// Runs `work` in the running session, or in one of its own under another format.
pub(crate) fn ensure<R>(work: impl FnOnce() -> R) -> R {
    let _session = (mode() == Mode::Idle).then(|| Session::open(Options::DEFAULT, Mode::Copying));
    work()
}

/// What one call keeps in the thread-local.
struct Frame {
    options: Options,
    mode: Mode,
    enclosing: u16,
    level: u16,
    copy_depth: Option<Depth>,
    state: Option<Box<State>>,
}

impl Frame {
    #[inline]
    fn new(options: Options, mode: Mode) -> Self {
        Self { options, mode, enclosing: 0, level: 0, copy_depth: None, state: None }
    }

    /// Changes places with the running call's.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn swap(&mut self) {
        current(|current| {
            self.options = current.options.replace(self.options);
            self.mode = current.mode.replace(self.mode);
            self.enclosing = current.enclosing.replace(self.enclosing);
            self.level = current.level.replace(self.level);
            self.copy_depth = current.copy_depth.replace(self.copy_depth);
            self.state = current.state.replace(self.state.take());
        });
    }

    #[inline]
    fn tracking(options: Options, extensions: &Option<Arc<Extensions>>) -> Self {
        let mut frame = Self::new(options, Mode::Tracking);
        if extensions.is_some() {
            frame.state.insert(new_state()).extensions.clone_from(extensions);
        }
        frame
    }
}

/// The owner of one call's state. Dropping it brings back the enclosing call's.
pub(crate) struct Session(Frame);

impl Session {
    #[inline]
    fn of(mut frame: Frame) -> Self {
        frame.swap();
        Self(frame)
    }

    #[inline]
    pub fn open(options: Options, mode: Mode) -> Self {
        Self::of(Frame::new(options, mode))
    }

    /// Opens the session of a call that keeps identity.
    #[inline]
    pub fn start(options: Options, extensions: &Option<Arc<Extensions>>) -> Self {
        Self::of(Frame::tracking(options, extensions))
    }

    /// Turns a result into a failure if a fatal error was swallowed on its way out.
    #[inline]
    pub fn verdict<T>(&self, result: Result<T>) -> Result<T> {
        if !has_state() {
            return result;
        }
        match (result, state(|state| state.fatal.take())) {
            (result, None) => result,
            // The error that got out has the fuller path.
            (Err(error), Some(fatal)) if error.kind() == fatal.kind() => Err(error),
            (Err(error), Some(fatal)) => Err(error.reworded(fatal.kind(), fatal.message())),
            (Ok(_), Some(fatal)) => Err(fatal),
        }
    }

    /// Ends a load. Unless it succeeded, the graph that it built is taken apart.
    #[inline]
    pub fn finish_load<T>(&self, result: Result<T>) -> Result<T> {
        let result = self.verdict(result);
        if result.is_ok() && has_state() {
            state(|state| state.loader.keep());
        }
        result
    }
}

impl Drop for Session {
    /// The call's state drops afterwards, since it holds the user's values, whose `Drop` may start a call.
    #[inline]
    fn drop(&mut self) {
        self.0.swap();
    }
}

/// A session that runs only now and then, so that the user may do anything in between.
pub(crate) struct Paused(Frame);

impl Paused {
    /// As [`Session::start`].
    pub fn new(options: Options, extensions: &Option<Arc<Extensions>>) -> Self {
        Self(Frame::tracking(options, extensions))
    }

    pub fn run<R>(&mut self, work: impl FnOnce() -> R) -> R {
        struct Running<'a>(&'a mut Frame);
        impl Drop for Running<'_> {
            fn drop(&mut self) {
                self.0.swap();
            }
        }
        let max_depth = self.0.options.max_depth;
        self.0.swap();
        let _running = Running(&mut self.0);
        with_stack(max_depth, work)
    }
}
