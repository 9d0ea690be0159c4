//! One load, and the documents that it reads.

use std::any::TypeId;
use std::cell::{Cell, OnceCell, RefCell};
use std::rc::{Rc, Weak};
use std::sync::Arc;
use std::thread::LocalKey;

use foldhash::HashMap;
use serde::de::IgnoredAny;

use super::handover::Handover;
use super::index::Index;
use super::verdicts::Verdicts;
use super::{Cut, Reader};
use crate::binary::{Input, Tables};
use crate::error::{Error, Position, Result};
use crate::json;
use crate::limits::{Depth, Expansion};
use crate::markers::Id;
use crate::options::Options;
use crate::report::{Happening, Journal};
use crate::session::{Call, Running, Session, Slot};
use crate::value::Value;

/// Where a document's bytes came from.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Origin {
    /// They are the caller's.
    Stored,
    /// The caller's JSON text, whose strings it `lends`.
    Json { lends: bool },
    /// What another deserializer showed.
    Buffered,
    /// A `Value`, tokens, or the text of a key.
    Made,
}

pub(crate) struct Document {
    /// Empty if the bytes are the caller's.
    owned: Vec<u8>,
    pub tables: RefCell<Tables>,
    pub origin: Origin,
    /// Whether its offsets mean something to the user.
    pub has_positions: bool,
    /// Whether a key that a map gets twice is an error. Only people write such documents.
    pub refuses_duplicates: bool,
    /// Whether it may come from JSON, which stores NaN and the keys of maps as strings.
    pub quotes_numbers: bool,
    /// Another format wrote it, so only the keys beside markers have escapes.
    pub has_bare_keys: bool,
    pub is_human_readable: bool,
    /// It is a part of serde's buffer, which may be read out of order or twice, in a load without ids.
    pub is_replayed: bool,
    /// Other documents may follow it in the same bytes.
    pub may_be_followed: bool,
    pub(super) index: OnceCell<Result<Index>>,
    /// The bytes passed so far in looking ahead.
    pub(super) looked_ahead: Cell<usize>,
    /// Tells it from every other of its load, also from those that are gone. The main one has 0.
    pub number: usize,
    this: Weak<Self>,
}

impl Document {
    #[inline]
    pub fn new(origin: Origin, owned: Vec<u8>) -> Self {
        let mut tables = Tables::default();
        tables.is_transcoded = origin != Origin::Stored;
        Self {
            owned,
            tables: RefCell::new(tables),
            origin,
            has_positions: matches!(origin, Origin::Stored | Origin::Json { .. }),
            refuses_duplicates: matches!(origin, Origin::Json { .. }),
            quotes_numbers: origin != Origin::Stored,
            has_bare_keys: false,
            is_human_readable: true,
            is_replayed: false,
            may_be_followed: false,
            index: OnceCell::new(),
            looked_ahead: Cell::new(0),
            number: 0,
            this: Weak::new(),
        }
    }

    /// Makes it a document beside the load's main one.
    pub fn derived(self) -> Rc<Self> {
        thread_local!(static MADE: Cell<usize> = const { Cell::new(0) });
        let number = MADE.get().wrapping_add(1);
        MADE.set(number);
        Rc::new_cyclic(|this| Self { this: this.clone(), number, ..self })
    }

    /// A document for what was made out of a part of this one.
    pub fn derive(&self, bytes: Vec<u8>) -> Rc<Self> {
        let Self { quotes_numbers, has_bare_keys, is_human_readable, .. } = *self;
        Self { quotes_numbers, has_bare_keys, is_human_readable, ..Self::new(Origin::Made, bytes) }.derived()
    }

    /// The document for a key that holds JSON, if it does.
    pub fn of_key(text: &str, max_depth: u16) -> Option<Rc<Self>> {
        let json::Transcoded { bytes, fault } = json::transcode(text, false, max_depth);
        fault.is_none().then(|| Self::new(Origin::Made, bytes).derived())
    }

    #[inline]
    pub(super) fn shared(&self) -> Option<Rc<Self>> {
        self.this.upgrade()
    }

    #[inline]
    pub(super) fn bytes<'a>(&'a self, lender: Lender<'a, '_>) -> &'a [u8] {
        if self.origin == Origin::Stored { lender.stored } else { &self.owned }
    }
}

/// What values may borrow from.
#[derive(Clone, Copy, Default)]
pub(crate) struct Lender<'a, 'de> {
    /// The caller's input. Empty under serde's buffer, which cannot pass it on.
    pub input: &'de [u8],
    /// The same, or under serde's buffer a copy of it.
    pub stored: &'a [u8],
    /// The strings that another deserializer has lent.
    pub pieces: &'a [&'de [u8]],
}

impl<'de> Lender<'de, 'de> {
    #[inline]
    pub fn of(input: &'de [u8]) -> Self {
        Self { input, stored: input, pieces: &[] }
    }
}

impl<'de> Reader<'_, 'de> {
    /// The same bytes in the caller's input, if it has them.
    #[inline]
    pub(super) fn lend(&self, part: &[u8]) -> Option<&'de [u8]> {
        let start = match self.document.origin {
            Origin::Stored => self.input.offset_of(part),
            Origin::Json { lends: true } => self.input.lent_place(part)?,
            Origin::Buffered => return self.lender.pieces.get(self.input.lent_place(part)?).copied(),
            Origin::Json { lends: false } | Origin::Made => return None,
        };
        self.lender.input.get(start..)?.get(..part.len())
    }

    /// The JSON text of the next value, if the document is the caller's text.
    pub(super) fn raw_json(&self) -> Option<&'de str> {
        if !matches!(self.document.origin, Origin::Json { .. }) || self.lender.input.is_empty() {
            return None;
        }
        let rest = self.lender.input.get(self.load.text_offset(self.lender.input, self.offset())..)?;
        let mut values = serde_json::Deserializer::from_slice(rest).into_iter::<IgnoredAny>();
        values.next()?.ok()?;
        str::from_utf8(rest.get(..values.byte_offset())?).ok()
    }
}

type Hook = fn(&Reader<'_, '_>) -> Result<()>;

/// Counts the links that may lead to something unfinished. A value that adds none is whole, and so is all behind it.
#[derive(Default)]
pub(crate) struct LooseLinks(Cell<usize>);

/// The count of [`LooseLinks`] before a value was read.
#[derive(Clone, Copy)]
pub(crate) struct LinkMark(usize);

impl LooseLinks {
    #[inline]
    pub fn add_if(&self, is_loose: bool) {
        self.0.update(|count| count.wrapping_add(is_loose.into()));
    }

    #[inline]
    pub fn mark(&self) -> LinkMark {
        LinkMark(self.0.get())
    }

    #[inline]
    pub fn has_grown_since(&self, mark: LinkMark) -> bool {
        self.0.get() != mark.0
    }
}

pub(crate) struct Load {
    pub session: Session,
    pub main: Document,
    pub expansion: Expansion,
    /// Set while a stand-in is being read.
    pub cut: Cell<Option<Cut>>,
    /// Set once a link has led to an unfinished pointee. It runs before a value goes to code that is not ours.
    pub before_return: Cell<Option<Hook>>,
    pub loose_links: LooseLinks,
    /// The depth at which serde last began to buffer a value, from which reading it anew goes on.
    pub buffered_at: Cell<Depth>,
    /// The `$version` among the keys of the last plain struct with flattened fields.
    pub flattened_version: Cell<Option<u64>>,
    /// Counts the steps that the reader has run, which leaves out those of rows.
    pub steps_run: Cell<usize>,
    pub(super) handover: Handover,
    pub(super) verdicts: Verdicts,
    /// Kept only for those who ask.
    journal: Option<Box<RefCell<Journal>>>,
    rare: OnceCell<Box<Rare>>,
}

/// Names the type that a `convert` step reads: by the marked type, and the version that the step starts from.
pub(crate) type OldType = (TypeId, u32);

/// An untagged enum, and the value that it has been tried on.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct TriedAt {
    pub type_id: TypeId,
    pub document: usize,
    pub offset: usize,
    /// In a run, all rows have one offset.
    pub row: usize,
    /// For an object that is shared, the entries that others had taken.
    pub taken: u128,
}

#[derive(Clone, Copy)]
pub(crate) struct Fit {
    pub variant: usize,
    /// It fitted only once text could spell a number.
    pub is_lenient: bool,
}

/// What most loads never need.
#[derive(Default)]
pub(crate) struct Rare {
    /// A copy of the caller's input, for links that are read out of serde's buffer, and for an `edit` step's entries.
    copy: OnceCell<Arc<[u8]>>,
    /// For each token of JSON: its offset in the document, and in the text.
    places: OnceCell<Vec<(usize, usize)>>,
    /// The variant that fitted, if any did.
    pub choices: RefCell<HashMap<TriedAt, Option<Fit>>>,
    /// Whether the innermost of them is on its second round, in which text may spell a number.
    pub is_lenient: Cell<bool>,
    /// Whether the flattened field being read has turned out to be an option.
    pub met_flattened_option: Cell<bool>,
    /// How many untagged enums are trying a variant.
    pub trials: Cell<usize>,
    /// By old type: the fields that `skip_defaults` has been found to leave out, with their zeros.
    pub zeros: RefCell<Vec<(OldType, &'static str, Value)>>,
    /// By marked wrapper and id: whether the pointee is that wrapper, and not what the wrapper points to.
    pub wrapper_pointees: RefCell<HashMap<(TypeId, Id), bool>>,
    /// How many steps have run that are given real pointers.
    pub typed_steps: Cell<usize>,
    /// Whether any value has fallen to `#[serde(other)]`.
    pub(super) has_unknown_variant: Cell<bool>,
    pub(super) key_change: RefCell<super::merged_keys::KeyChange>,
    pub(super) seals: super::seal::Seals,
    pub(super) drafts: OnceCell<super::drafts::Drafts>,
}

thread_local! {
    static LOAD: Slot<Rc<Load>> = const { Slot::new() };
    /// The last load of binary. Making a new one would take most of a small message's time.
    static IDLE: Cell<Option<Rc<Load>>> = const { Cell::new(None) };
}

impl Call for Load {
    const RUNNING: &'static LocalKey<Slot<Rc<Self>>> = &LOAD;
}

impl Load {
    /// The input has `len` bytes, and the file that it came in had `file_len`.
    #[inline]
    pub fn new(session: Session, mut main: Document, len: usize, file_len: usize) -> Self {
        main.tables.get_mut().max_expansion = Some(session.options.max_expansion);
        Self {
            expansion: Expansion::new(len, file_len, session.options.max_expansion),
            buffered_at: Cell::new(session.root_depth),
            handover: Handover::new(),
            verdicts: Verdicts::new(),
            session,
            main,
            cut: Cell::new(None),
            before_return: Cell::new(None),
            loose_links: LooseLinks::default(),
            flattened_version: Cell::new(None),
            steps_run: Cell::new(0),
            journal: None,
            rare: OnceCell::new(),
        }
    }

    /// A load that has ended, ready for `len` bytes of binary, if it has just these options.
    #[inline]
    pub fn take_idle(options: &Options, len: usize) -> Option<Rc<Self>> {
        let idle = IDLE.try_with(Cell::take).ok()?.filter(|idle| idle.session.options == *options)?;
        idle.expansion.restart(len, options.max_expansion);
        Some(idle)
    }

    /// Keeps a load of binary that has succeeded, if it has needed no more than its tables.
    #[inline]
    pub fn keep_idle(mut self: Rc<Self>) {
        let Some(Self {
            session, main, verdicts, buffered_at, flattened_version, journal: None, rare, ..
        }) = Rc::get_mut(&mut self)
        else {
            return;
        };
        if !session.is_blank()
            || rare.get().is_some()
            || main.origin != Origin::Stored
            || main.index.get().is_some()
        {
            return;
        }
        if !main.tables.get_mut().is_empty() {
            main.tables.get_mut().clear();
            *verdicts = Verdicts::new();
        }
        main.looked_ahead.set(0);
        buffered_at.set(session.root_depth);
        flattened_version.set(None);
        _ = IDLE.try_with(|idle| idle.set(Some(self)));
    }

    #[inline]
    pub fn reporting(self, reports: bool) -> Self {
        Self { journal: reports.then(Box::default), ..self }
    }

    /// Makes this the running load, until the result is dropped.
    #[inline]
    pub fn run(self: &Rc<Self>) -> Running<Self> {
        Running::new(self)
    }

    #[inline]
    pub fn running() -> Option<Rc<Self>> {
        Running::current()
    }

    pub fn rare(&self) -> &Rare {
        self.rare.get_or_init(Box::default)
    }

    /// Whether anything has needed that yet.
    #[inline]
    pub(super) fn has_rare(&self) -> bool {
        self.rare.get().is_some()
    }

    /// Fails if a pointer in serde's buffer has been dropped because no copy could be made of it.
    #[inline]
    pub fn check_seals(&self) -> Result<()> {
        self.rare.get().map_or(Ok(()), |rare| rare.seals.check())
    }

    /// Whether an untagged enum is trying a variant. A number must then be of the kind that was stored.
    #[inline]
    pub fn is_trying(&self) -> bool {
        self.rare.get().is_some_and(|rare| rare.trials.get() > 0)
    }

    #[inline]
    pub fn is_cutting(&self) -> bool {
        self.cut.get().is_some()
    }

    #[inline]
    pub fn is_reporting(&self) -> bool {
        self.journal.is_some()
    }

    #[inline]
    pub fn report(&self, happening: impl FnOnce() -> Happening) {
        if let Some(journal) = &self.journal {
            journal.borrow_mut().push(happening());
        }
    }

    /// A mark for [`Load::forget_since`].
    #[inline]
    pub fn journal_len(&self) -> usize {
        self.journal.as_ref().map_or(0, |journal| journal.borrow().len())
    }

    pub fn forget_since(&self, mark: usize) {
        if let Some(journal) = &self.journal {
            journal.borrow_mut().truncate(mark);
        }
    }

    pub fn take_journal_since(&self, mark: usize) -> Vec<Happening> {
        self.journal.as_ref().map(|journal| journal.borrow_mut().split_off(mark)).unwrap_or_default()
    }

    /// Each thing that has happened, and how often.
    pub fn take_journal(&self) -> Vec<(Happening, usize)> {
        self.journal.as_ref().map(|journal| journal.take().into_tally()).unwrap_or_default()
    }

    /// Keeps the input for readers that cannot be given it. Called when serde's buffer may get a link.
    pub(super) fn keep_input(&self, input: &[u8]) {
        if self.main.origin == Origin::Stored {
            self.input_copy(input);
        }
    }

    /// The one copy of the caller's binary `input`.
    pub(super) fn input_copy(&self, input: &[u8]) -> &Arc<[u8]> {
        self.rare().copy.get_or_init(|| {
            // Many small documents in one slice must not each copy all that follow them.
            let mut document = Input::new(input, &self.main.tables);
            let ends_early = self.main.may_be_followed && document.skip().is_ok();
            if ends_early { input[..document.offset()].into() } else { input.into() }
        })
    }

    /// What a reader of serde's buffer has in place of the input.
    pub fn kept_input(&self) -> &[u8] {
        self.rare.get().and_then(|rare| rare.copy.get()).map_or(&[], |copy| copy)
    }

    fn text_offset(&self, text: &[u8], offset: usize) -> usize {
        let lends = self.main.origin == Origin::Json { lends: true };
        let places =
            self.rare().places.get_or_init(|| json::places(str::from_utf8(text).unwrap_or_default(), lends));
        places[..places.partition_point(|(start, _)| *start <= offset)].last().map_or(0, |(_, place)| *place)
    }

    /// Turns the position of an error into one in the caller's input.
    #[cold]
    pub fn explain(&self, error: Error, input: &[u8]) -> Error {
        match (self.main.origin, error.position(), str::from_utf8(input)) {
            (Origin::Json { .. }, Some(Position::Offset(offset)), Ok(text)) => {
                error.without_position().at(|| json::position_in(text, self.text_offset(input, offset)))
            }
            _ => error,
        }
    }
}
