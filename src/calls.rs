//! Whole calls: opening a session, running the writer or the reader, and the checks at the end.
//!
//! A user's type gets here as a closure, so that it is compiled once, whatever the format.

use std::borrow::Borrow;
use std::io;
use std::marker::PhantomData;
use std::rc::Rc;

use serde::de::{DeserializeOwned, DeserializeSeed};
use serde::{Deserialize, Serialize};

use crate::binary::{self, Encoder};
use crate::codec::store;
use crate::error::{Error, ErrorKind, Result};
use crate::graph;
use crate::json::{self, Printer, Transcoded};
use crate::limits::Depth;
use crate::options::{Format, Options};
use crate::read::{Document, Lender, Load, Origin, Reader, try_stream};
use crate::report::Report;
use crate::room;
use crate::session::Session;
use crate::settings::Settings;
use crate::sniff::{explain_binary, explain_json};
use crate::stack::with_stack;
use crate::value::{Builder, Value};
use crate::write::{self, Notes, Writer};

/// A second pass finds a fault's path or works around it. Only other threads make more necessary.
const PASSES: usize = 5;

/// Writes the root value. It may run more than once.
pub(crate) type WriteRoot<'a> = &'a dyn Fn(&mut Writer) -> Result<()>;
/// Reads the root value, and keeps it.
pub(crate) type ReadRoot<'a, 'de> = &'a mut dyn FnMut(&mut Reader<'_, 'de>) -> Result<()>;

/// A document as the caller has it.
#[derive(Clone, Copy)]
pub(crate) enum Stored<'de> {
    Json(&'de str),
    Binary(&'de [u8]),
}

/// Gives `run` a closure that reads with `seed`, and gives the value that it read.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn seeded<'de, S: DeserializeSeed<'de>>(
    seed: S,
    run: impl FnOnce(ReadRoot<'_, 'de>) -> Result<()>,
) -> Result<S::Value> {
    let (mut seed, mut value) = (Some(seed), None);
    run(&mut |reader| store!(value, seed.take().ok_or_else(not_read_once)?.deserialize(reader.source())))?;
    value.ok_or_else(not_read_once)
}

#[cold]
pub(crate) fn not_read_once() -> Error {
    Error::data("the root value was not read exactly once")
}

/// Ends a save, whose root value was `written`.
#[inline]
pub(crate) fn finish_save(session: &Session, written: Result<()>) -> Result<()> {
    session.verdict(written.and_then(|()| graph::check_saved(session)))
}

/// Fails unless `offset` is the end of `bytes`.
#[inline]
pub(crate) fn check_end(bytes: &[u8], offset: usize) -> Result<()> {
    match bytes.len().saturating_sub(offset) {
        0 => Ok(()),
        left => Err(Error::syntax(format_args!("{left} trailing bytes follow the value")).at_offset(offset)),
    }
}

/// Runs `read` on a reader of the main document of `load`, and finishes the pointees that it has met.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn run_load<'de>(load: &Rc<Load>, input: &'de [u8], read: ReadRoot<'_, 'de>) -> Result<()> {
    let _running = load.run();
    let mut reader = Reader::new(load, &load.main, Lender::of(input));
    let outcome = with_stack(load.session.options.max_depth, || {
        read(&mut reader)?;
        load.check_seals()?;
        graph::finish_load(&reader)
    });
    load.session.verdict(outcome).map_err(|error| reader.locate(reader.complete_path(error), 0))
}

/// A load that is about to read a stored document.
pub(crate) struct Loading<'de> {
    pub load: Rc<Load>,
    stored: Stored<'de>,
    /// What is wrong with a JSON text. The entries of the root that precede it can still be read.
    pub fault: Option<Error>,
}

impl<'de> Loading<'de> {
    /// The document came in a file of `file_len` bytes, which is less than its own if it was compressed.
    pub fn new(settings: &Settings, stored: Stored<'de>, file_len: usize, reports: bool) -> Self {
        let (stored, format, main, fault) = match stored {
            Stored::Binary(_) => (stored, Format::Binary, Document::new(Origin::Stored, Vec::new()), None),
            Stored::Json(text) => {
                let text = text.trim_start_matches('\u{feff}');
                let Transcoded { bytes, fault } = json::transcode(text, true, settings.options.max_depth);
                (Stored::Json(text), Format::Json, Document::new(Origin::Json { lends: true }, bytes), fault)
            }
        };
        // In binary settings `skip_defaults` leaves no field out, so it must not excuse a missing one.
        let skip_defaults = settings.options.skip_defaults && settings.options.format == format;
        let options = Options { format, skip_defaults, ..settings.options };
        let session = Session::new(options, settings.extensions.clone());
        let load = Load::new(session, main, stored.bytes().len(), file_len).reporting(reports);
        Self { load: Rc::new(load), stored, fault }
    }

    /// Runs `read`, which need not get to the end of the document.
    pub fn read_start(&self, read: ReadRoot<'_, 'de>) -> Result<()> {
        run_load(&self.load, self.stored.bytes(), read).map_err(|error| self.fail(error))
    }

    /// Reads the whole document.
    pub fn read(&self, read: ReadRoot<'_, 'de>) -> Result<()> {
        if let Some(fault) = &self.fault {
            return Err(self.fail(fault.clone()));
        }
        self.read_start(&mut |reader| {
            read(reader)?;
            match self.stored {
                Stored::Binary(bytes) => check_end(bytes, reader.offset()),
                Stored::Json(_) => Ok(()),
            }
        })
    }

    #[cold]
    pub fn fail(&self, error: Error) -> Error {
        graph::abandon_load(&self.load);
        match self.stored {
            Stored::Json(text) => explain_json(self.load.explain(error, text.as_bytes()), text.as_bytes()),
            Stored::Binary(bytes) => explain_binary(error, bytes),
        }
    }

    pub fn report(&self) -> Report {
        Report::of(&self.load.take_journal())
    }
}

impl<'de> Stored<'de> {
    #[inline]
    pub fn bytes(self) -> &'de [u8] {
        match self {
            Self::Json(text) => text.as_bytes(),
            Self::Binary(bytes) => bytes,
        }
    }
}

impl Settings {
    /// Writes `value` in these settings' format.
    ///
    /// # Errors
    ///
    /// For what could not be loaded: [`ErrorKind::Limit`], [`Reference`](ErrorKind::Reference),
    /// [`UnknownType`](ErrorKind::UnknownType) or [`Data`](ErrorKind::Data). Every other way to save has
    /// these too.
    #[inline]
    pub fn serialize<T: Serialize + ?Sized>(&self, value: &T) -> Result<Vec<u8>> {
        let mut out = Vec::new();
        self.write(&mut out, None, &|writer| value.serialize(writer))?;
        Ok(out)
    }

    /// Appends `value` to `out`, so that a buffer can be used again. On failure `out` is unchanged.
    #[inline]
    pub fn serialize_append<T: Serialize + ?Sized>(&self, out: &mut Vec<u8>, value: &T) -> Result<()> {
        if out.is_empty() {
            return self.write(out, None, &|writer| value.serialize(writer));
        }
        // The writer takes its buffer along, and a `Serialize` that panics would leave `out` without it.
        out.append(&mut self.serialize(value)?);
        Ok(())
    }

    /// Writes `value` to `writer` and flushes it. Nothing is written unless all of it can be.
    pub fn serialize_into<T: Serialize + ?Sized>(&self, mut writer: impl io::Write, value: &T) -> Result<()> {
        let bytes = self.serialize(value)?;
        writer.write_all(&bytes).and_then(|()| writer.flush()).map_err(|error| Error::io("write", error))
    }

    /// Puts a document in place of what `out` holds. One in binary can have `notes` for its check.
    pub(crate) fn write(
        &self,
        out: &mut Vec<u8>,
        notes: Option<&mut Notes>,
        root: WriteRoot<'_>,
    ) -> Result<()> {
        let (takes_notes, is_new_buffer) = (notes.is_some(), out.capacity() == 0);
        if is_new_buffer {
            room::foresee(out);
        }
        let mut writer =
            match write::take_idle(&self.options, takes_notes).filter(|_| self.extensions.is_none()) {
                Some(idle) => idle,
                None => self.writer(&Rc::new(self.session().rewinding(takes_notes)))?,
            };
        let _running = write::run(writer.session());
        let written = self.write_pass(&mut writer, out, root);
        let outcome = if writer.session().has_graph() {
            self.finish_graph(&mut writer, out, root, written)
        } else {
            writer.session().verdict(written)
        };
        outcome.inspect_err(|_| out.clear())?;
        if is_new_buffer {
            room::fit(out);
        }
        if let Some(notes) = notes {
            *notes = writer.take_notes();
        }
        write::keep_idle(writer);
        Ok(())
    }

    /// Writes the root once, and leaves the document in `out`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn write_pass(&self, writer: &mut Writer, out: &mut Vec<u8>, root: WriteRoot<'_>) -> Result<()> {
        writer.session().depth.set(writer.depth);
        writer.restart(out);
        let mut output = Borrower { writer, out, is_kept: false };
        let written = with_stack(self.options.max_depth, || root(output.writer));
        output.is_kept = true;
        written
    }

    /// Ends a save that has met pointers, and whose first pass was `written`. It makes any further ones.
    #[inline(never)]
    fn finish_graph(
        &self,
        writer: &mut Box<Writer>,
        out: &mut Vec<u8>,
        root: WriteRoot<'_>,
        mut written: Result<()>,
    ) -> Result<()> {
        let session = Rc::clone(writer.session());
        for _ in 1..PASSES {
            if graph::review_save(&session, written.is_ok()) {
                // What went wrong in this pass says nothing about the next.
                _ = session.verdict(written);
            } else {
                finish_save(&session, written)?;
                // Otherwise the next pass meets the same error, at its path.
                if self.test_suspects(&session, out).is_ok() {
                    return Ok(());
                }
            }
            session.buffered_links.take();
            *writer = self.writer(&session)?;
            written = self.write_pass(writer, out, root);
        }
        finish_save(&session, written)?;
        self.test_suspects(&session, out)
    }

    /// Loads the pointees whose links may turn out not to be loadable.
    #[inline]
    fn test_suspects(&self, session: &Session, document: &[u8]) -> Result<()> {
        if !graph::has_suspects(session) {
            return Ok(());
        }
        let Loading { load, stored, .. } = Loading::new(self, self.stored(document)?, document.len(), false);
        let _running = load.run();
        let reader = Reader::new(&load, &load.main, Lender::of(stored.bytes()));
        let tested = with_stack(self.options.max_depth, || graph::test_suspects(session, &reader));
        graph::abandon_load(&load);
        tested
    }

    /// A writer of these settings' format.
    #[inline(never)]
    fn writer(&self, session: &Rc<Session>) -> Result<Box<Writer>> {
        if self.options.format == Format::Binary {
            return Ok(Box::new(Writer::binary(session)));
        }
        let printer = Printer::new(Vec::new(), self.indentation()?).skipping(&self.options);
        Ok(Box::new(Writer::to_printer(printer, session)))
    }

    /// Reads a value in these settings' format. It may borrow from `bytes`.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Syntax`] for damaged input, [`Data`](ErrorKind::Data) if it does not fit `T`,
    /// [`NewerVersion`](ErrorKind::NewerVersion) or [`Migration`](ErrorKind::Migration) if no steps lead to
    /// `T`, and [`Reference`](ErrorKind::Reference), [`UnknownType`](ErrorKind::UnknownType) or
    /// [`Limit`](ErrorKind::Limit). Every other way to load has these too.
    #[inline]
    pub fn deserialize<'de, T: Deserialize<'de>>(&self, bytes: &'de [u8]) -> Result<T> {
        match self.stored(bytes)? {
            Stored::Json(text) => self.read_json(text),
            binary => self.read(binary, PhantomData),
        }
    }

    pub(crate) fn read_json<'de, T: Deserialize<'de>>(&self, text: &'de str) -> Result<T> {
        match try_stream(text, &self.options, self.extensions.as_deref()) {
            Some(value) => Ok(value),
            None => self.read(Stored::Json(text), PhantomData),
        }
    }

    /// As [`Settings::deserialize`], with a seed. The seed runs once.
    #[inline]
    pub fn deserialize_seed<'de, S: DeserializeSeed<'de>>(
        &self,
        seed: S,
        bytes: &'de [u8],
    ) -> Result<S::Value> {
        self.read(self.stored(bytes)?, seed)
    }

    /// As [`Settings::deserialize`], and says which steps ran and which stored fields no type took.
    pub fn deserialize_with_report<'de, T: Deserialize<'de>>(&self, bytes: &'de [u8]) -> Result<(T, Report)> {
        self.deserialize_seed_with_report(PhantomData, bytes)
    }

    /// Reads `reader` to its end, then a value from that. JSON may be UTF-16 with a byte-order mark.
    pub fn deserialize_from<T: DeserializeOwned>(&self, mut reader: impl io::Read) -> Result<T> {
        let bytes = self.read_to_end(&mut reader, 0, "read")?;
        if self.options.format == Format::Binary {
            return self.read(Stored::Binary(&bytes), PhantomData);
        }
        let text = json::decode(&bytes).map_err(|error| explain_json(error, &bytes))?;
        self.read_json(&text)
    }

    /// `spare` bytes are allowed past the limit.
    pub(crate) fn read_to_end(&self, reader: &mut dyn io::Read, spare: u64, doing: &str) -> Result<Vec<u8>> {
        let (mut bytes, limit) = (Vec::new(), self.options.max_input.saturating_add(spare));
        let mut limited = io::Read::take(reader, limit.saturating_add(1));
        io::Read::read_to_end(&mut limited, &mut bytes).map_err(|error| Error::io(doing, error))?;
        self.check_size((bytes.len() as u64).saturating_sub(spare)).map(|()| bytes)
    }

    pub(crate) fn check_size(&self, len: u64) -> Result<()> {
        let limit = self.options.max_input;
        if len <= limit {
            return Ok(());
        }
        Err(Error::new(
            ErrorKind::Limit,
            format_args!(
                "the data is larger than the limit of {limit} bytes; raise it with Settings::max_input"
            ),
        ))
    }

    #[inline]
    pub(crate) fn stored<'de>(&self, bytes: &'de [u8]) -> Result<Stored<'de>> {
        match self.options.format {
            Format::Json => {
                json::text_of(bytes).map(Stored::Json).map_err(|error| explain_json(error, bytes))
            }
            Format::Binary => Ok(Stored::Binary(bytes)),
        }
    }

    #[inline]
    pub(crate) fn read<'de, S: DeserializeSeed<'de>>(
        &self,
        stored: Stored<'de>,
        seed: S,
    ) -> Result<S::Value> {
        seeded(seed, |root| match stored {
            Stored::Binary(bytes) => self.read_binary(bytes, root),
            Stored::Json(text) => Loading::new(self, stored, text.len(), false).read(root),
        })
    }

    fn read_binary<'de>(&self, bytes: &'de [u8], root: ReadRoot<'_, 'de>) -> Result<()> {
        let stored = Stored::Binary(bytes);
        let idle = self.extensions.is_none().then(|| Load::take_idle(&self.options, bytes.len())).flatten();
        let load = idle.unwrap_or_else(|| Loading::new(self, stored, bytes.len(), false).load);
        let mut whole =
            |reader: &mut Reader<'_, 'de>| root(reader).and_then(|()| check_end(bytes, reader.offset()));
        match run_load(&load, bytes, &mut whole) {
            Ok(()) => {
                load.keep_idle();
                Ok(())
            }
            Err(error) => Err(Loading { load, stored, fault: None }.fail(error)),
        }
    }

    /// A binary serializer with these settings, whatever their format.
    pub fn binary_serializer<'a>(&self, out: &'a mut Vec<u8>) -> binary::Serializer<'a> {
        binary::Serializer::with(out, self.options, self.extensions.clone())
    }

    /// A binary deserializer with these settings, whatever their format.
    pub fn binary_deserializer<'de>(&self, bytes: &'de [u8]) -> binary::Deserializer<'de> {
        binary::Deserializer::with(bytes, self.options, self.extensions.clone())
    }

    /// Turns `value` into the document that it would be stored as, with nothing left out. So a `Weak`
    /// that leads outside it is an error even with `drop_outside_links`.
    pub fn to_value<T: Serialize + ?Sized>(&self, value: &T) -> Result<Value> {
        let session = Rc::new(self.clone().format(Format::Binary).session());
        let built = build_value(&session, &|writer| value.serialize(writer))?;
        finish_save(&session, Ok(())).map(|()| built)
    }

    /// Loads a `T` from a document, migrating it as from a file.
    pub fn from_value<T: DeserializeOwned>(&self, document: Value) -> Result<T> {
        seeded(PhantomData, |root| self.read_value(document, root))
    }

    pub(crate) fn read_value(&self, document: impl Borrow<Value>, root: ReadRoot<'_, '_>) -> Result<()> {
        let mut encoder = Encoder::default();
        encoder.value(document.borrow(), &[]);
        drop(document);
        let load = self.load_of_made(encoder.out.into_bytes());
        let read = run_load(&load, &[], &mut |reader| {
            // A value is in memory already, so only its total nesting is bounded.
            reader.depth = Depth::total_only(self.options.max_depth);
            root(reader)
        });
        read.inspect_err(|_| graph::abandon_load(&load))
    }

    /// A load of a document that an [`Encoder`] has made.
    pub(crate) fn load_of_made(&self, bytes: Vec<u8>) -> Rc<Load> {
        let len = bytes.len();
        Rc::new(Load::new(self.session(), Document::new(Origin::Made, bytes), len, len))
    }
}

/// Writes a [`Value`] in `session`, which may go on afterwards.
pub(crate) fn build_value(session: &Rc<Session>, root: WriteRoot<'_>) -> Result<Value> {
    let _running = write::run(session);
    let writer = Writer::to_sink(Builder::default(), session);
    let mut built = Value::Null;
    let written = with_stack(session.options.max_depth, || writer.into_value(root));
    session.verdict(written.map(|value| built = value)).map(|()| built)
}

/// A writer that has the caller's buffer, and gives it back even if the user's code panics.
struct Borrower<'a> {
    writer: &'a mut Writer,
    out: &'a mut Vec<u8>,
    is_kept: bool,
}

impl Drop for Borrower<'_> {
    #[inline]
    fn drop(&mut self) {
        self.writer.finish(self.out);
        if !self.is_kept {
            self.out.clear();
        }
    }
}
