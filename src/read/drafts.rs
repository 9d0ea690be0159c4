//! What a load keeps for its `edit` steps, so that they decode only the entries that they touch.
//!
//! A [`Value`] cannot borrow, so a deferred entry leads to a copy of its document. The running load knows that
//! document's tables. A step that takes an entry to another thread, or keeps it, pays for a load of its own.

use std::cell::RefCell;
use std::panic::AssertUnwindSafe;
use std::rc::{Rc, Weak};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use super::{Capture, Document, Lender, Load, Origin, Reader};
use crate::error::{Error, Result};
use crate::limits::Depth;
use crate::options::Options;
use crate::session::{Links, Session};
use crate::stack::with_stack;
use crate::value::{Decoder, Link, Value};

pub(crate) struct Drafts {
    pub(super) shared: Arc<Shared>,
    /// With its number, each document that has been copied and may still be read.
    copies: RefCell<Vec<Copied>>,
}

type Copied = (usize, Weak<Document>, Arc<DocumentCopy>);

/// The part that values lead to.
pub(super) struct Shared {
    options: Options,
    /// If set, pointers become references that cannot be entered.
    pub link: Option<Link>,
    /// The digits that no `Number` holds.
    digits: Mutex<Vec<Box<str>>>,
    /// Why a deferred value could not be decoded. Whoever asked for it got null.
    failure: AssertUnwindSafe<OnceLock<Error>>,
}

impl Shared {
    pub fn digits(&self) -> MutexGuard<'_, Vec<Box<str>>> {
        self.digits.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(crate) struct DocumentCopy {
    bytes: Arc<[u8]>,
    origin: Origin,
    has_bare_keys: bool,
    shared: Arc<Shared>,
}

impl Load {
    #[inline]
    pub fn drafts(&self) -> &Drafts {
        self.rare().drafts.get_or_init(|| {
            let link = (self.session.links == Links::Tracked).then(Link::default);
            let shared = Shared {
                options: self.session.options,
                link,
                digits: Mutex::default(),
                failure: AssertUnwindSafe::default(),
            };
            Drafts { shared: Arc::new(shared), copies: RefCell::default() }
        })
    }

    /// A reader that stands nowhere, and can follow the links that `edit` steps have been shown.
    pub fn linked_reader(&self) -> Reader<'_, 'static> {
        Reader::new(self, &self.main, Lender { stored: self.kept_input(), ..Lender::default() })
    }

    /// Fails if a step has been given null in place of a value.
    #[inline]
    pub fn check_decoded(&self) -> Result<()> {
        self.drafts().shared.failure.get().map_or(Ok(()), |error| Err(self.session.fatal(error.clone())))
    }
}

impl Drafts {
    /// Whether a step has entered a pointer since this was last asked.
    #[inline]
    pub fn entered_pointer(&self) -> bool {
        self.shared.link.as_ref().is_some_and(Link::was_entered)
    }

    /// Whether any value may be a deferred one.
    #[inline]
    pub fn has_deferred(&self) -> bool {
        !self.copies.borrow().is_empty()
    }

    #[inline]
    pub fn copy_numbered(&self, number: usize) -> Option<Arc<DocumentCopy>> {
        self.copies.borrow().iter().find(|(known, ..)| *known == number).map(|(.., copy)| Arc::clone(copy))
    }

    /// The copy of the reader's document.
    pub(super) fn copy(&self, reader: &Reader<'_, '_>) -> Arc<DocumentCopy> {
        let Document { number, origin, has_bare_keys, .. } = *reader.document;
        self.copy_numbered(number).unwrap_or_else(|| {
            let (whole, shared) = (reader.input.whole, Arc::clone(&self.shared));
            let bytes = if origin == Origin::Stored {
                Arc::clone(reader.load.input_copy(whole))
            } else {
                whole.into()
            };
            let copy = Arc::new(DocumentCopy { bytes, origin, has_bare_keys, shared });
            let document = reader.derived_document().as_ref().map_or_else(Weak::new, Rc::downgrade);
            let mut copies = self.copies.borrow_mut();
            copies.retain(|(number, document, _)| *number == 0 || document.strong_count() > 0);
            copies.push((number, document, Arc::clone(&copy)));
            copy
        })
    }
}

impl DocumentCopy {
    fn reader<'a>(&'a self, load: &'a Load, document: &'a Document) -> Reader<'a, 'static> {
        // Any other document has its own bytes.
        let stored = if self.origin == Origin::Stored { &self.bytes } else { load.kept_input() };
        Reader::new(load, document, Lender { stored, ..Lender::default() })
    }

    fn read(&self, load: &Load, document: &Document, offset: usize, depth: Depth) -> Result<Value> {
        let mut reader = self.reader(load, document).at(offset);
        reader.depth = depth;
        Capture::sharing(&self.shared).value(&mut reader).map_err(|error| reader.locate(error, offset))
    }

    /// `None` unless the running load is the one that made this copy, and still has the document.
    fn read_in_running_load(&self, offset: usize, depth: Depth) -> Option<Result<Value>> {
        let load = Load::running()?;
        let copies = load.drafts().copies.borrow();
        let (number, document, _) = copies.iter().find(|(.., copy)| std::ptr::eq(&**copy, self))?;
        let document = if *number == 0 { None } else { Some(document.upgrade()?) };
        drop(copies);
        Some(self.read(&load, document.as_deref().unwrap_or(&load.main), offset, depth))
    }

    fn read_alone(&self, offset: usize, depth: Depth) -> Result<Value> {
        let (options, len) = (self.shared.options, self.bytes.len());
        let owned = if self.origin == Origin::Stored { Vec::new() } else { self.bytes.to_vec() };
        let mut document = Document::new(self.origin, owned);
        document.has_bare_keys = self.has_bare_keys;
        let load = Load::new(Session::new(options, None), document, len, len);
        // The value may use whatever is defined in front of it. A fault further on is not this value's.
        _ = self.reader(&load, &load.main).skip();
        with_stack(options.max_depth, || self.read(&load, &load.main, offset, depth))
    }
}

impl Decoder for DocumentCopy {
    fn decode(&self, offset: usize, depth: Depth) -> Value {
        let decoded =
            self.read_in_running_load(offset, depth).unwrap_or_else(|| self.read_alone(offset, depth));
        decoded.unwrap_or_else(|error| {
            self.shared.failure.get_or_init(|| error);
            Value::Null
        })
    }
}
