//! Whole calls: opening a session, running a format, and the checks at the end.

use std::io::{Read, Write};
use std::marker::PhantomData;
use std::rc::Rc;

use serde::de::{DeserializeOwned, DeserializeSeed};
use serde::{Deserialize, Serialize};

use crate::binary::{self, BinarySource};
use crate::error::{Error, ErrorKind, Result};
use crate::graph::{self, Source, ValueSource};
use crate::json::{self, JsonSource};
use crate::migrate::Report;
use crate::options::{Format, Options};
use crate::session::{self, Session};
use crate::settings::Settings;
use crate::sniff::{explain_binary, explain_json};
use crate::stack::with_stack;
use crate::value::{self, AsStored, Context, Value};

/// A second pass finds a fault's path or works around it. Only other threads make more necessary.
const PASSES: usize = 5;

/// A document, as the format that reads it wants it.
#[derive(Clone, Copy)]
pub(crate) enum Document<'de> {
    Json(&'de str),
    Binary(&'de [u8]),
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
        let mut out = Vec::with_capacity(256);
        self.serialize_append(&mut out, value).map(|()| out)
    }

    /// Appends `value` to `out`, so that a buffer can be used again. On failure `out` is unchanged.
    #[inline]
    pub fn serialize_append<T: Serialize + ?Sized>(&self, out: &mut Vec<u8>, value: &T) -> Result<()> {
        match self.options.format {
            Format::Json => self.write_json(out, value),
            Format::Binary => self.write_binary(out, value),
        }
    }

    /// Writes `value` to `writer` and flushes it. Nothing is written unless all of it can be.
    pub fn serialize_into<T: Serialize + ?Sized>(&self, mut writer: impl Write, value: &T) -> Result<()> {
        let bytes = self.serialize(value)?;
        writer.write_all(&bytes).and_then(|()| writer.flush()).map_err(|error| Error::io("write", error))
    }

    #[inline]
    pub(crate) fn write_binary<T: Serialize + ?Sized>(&self, out: &mut Vec<u8>, value: &T) -> Result<()> {
        let write = |out: &mut Vec<u8>| binary::write(out, value, &self.options);
        self.write(out, write, |bytes| Ok(Rc::new(BinarySource::new(bytes))))
    }

    #[inline]
    pub(crate) fn write_json<T: Serialize + ?Sized>(&self, out: &mut Vec<u8>, value: &T) -> Result<()> {
        let indent = self.indentation()?;
        let write = |out: &mut Vec<u8>| json::write(out, value, &self.options, indent);
        self.write(out, write, |bytes| Ok(Rc::new(JsonSource(json::text_of(bytes)?.into()))))
    }

    #[inline]
    fn write(
        &self,
        out: &mut Vec<u8>,
        write: impl Fn(&mut Vec<u8>) -> Result<()>,
        reread: fn(&[u8]) -> Result<Rc<dyn Source>>,
    ) -> Result<()> {
        let (start, _session) =
            (out.len(), Session::start(Options { rewinds: true, ..self.options }, &self.extensions));
        for pass in 1.. {
            let written = with_stack(self.options.max_depth, || write(out));
            let again = match session::has_state() {
                true => graph::review_save(written, pass == PASSES, || reread(&out[start..])),
                false => written.map(|()| false),
            };
            if !matches!(again, Ok(false)) {
                out.truncate(start);
            }
            if !again? {
                break;
            }
        }
        Ok(())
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
        self.deserialize_seed(PhantomData, bytes)
    }

    /// As [`Settings::deserialize`], with a seed. The seed runs once.
    #[inline]
    pub fn deserialize_seed<'de, S: DeserializeSeed<'de>>(
        &self,
        seed: S,
        bytes: &'de [u8],
    ) -> Result<S::Value> {
        self.read(self.document(bytes)?, seed)
    }

    /// As [`Settings::deserialize`], and says which steps ran and which stored fields no type took.
    pub fn deserialize_with_report<'de, T: Deserialize<'de>>(&self, bytes: &'de [u8]) -> Result<(T, Report)> {
        self.read_with_report(self.document(bytes)?)
    }

    /// Reads `reader` to its end, then a value from that. JSON may be UTF-16 with a byte-order mark.
    pub fn deserialize_from<T: DeserializeOwned>(&self, reader: impl Read) -> Result<T> {
        let bytes = self.read_to_end(reader, 0, "read")?;
        match self.options.format {
            Format::Json => self.read(
                Document::Json(&json::decode(&bytes).map_err(|error| explain_json(error, &bytes))?),
                PhantomData,
            ),
            Format::Binary => self.read(Document::Binary(&bytes), PhantomData),
        }
    }

    /// `spare` bytes are allowed past the limit.
    pub(crate) fn read_to_end(
        &self,
        reader: impl Read,
        spare: u64,
        doing: impl std::fmt::Display,
    ) -> Result<Vec<u8>> {
        let (mut bytes, limit) = (Vec::new(), self.options.max_input.saturating_add(spare));
        reader
            .take(limit.saturating_add(1))
            .read_to_end(&mut bytes)
            .map_err(|error| Error::io(doing, error))?;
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
    pub(crate) fn document<'de>(&self, bytes: &'de [u8]) -> Result<Document<'de>> {
        match self.options.format {
            Format::Json => {
                json::text_of(bytes).map(Document::Json).map_err(|error| explain_json(error, bytes))
            }
            Format::Binary => Ok(Document::Binary(bytes)),
        }
    }

    #[inline]
    pub(crate) fn read<'de, S: DeserializeSeed<'de>>(
        &self,
        document: Document<'de>,
        seed: S,
    ) -> Result<S::Value> {
        let (session, options) = self.begin_read(document, false);
        session.finish_load(document.read(&options, seed))
    }

    pub(crate) fn read_with_report<'de, T: Deserialize<'de>>(
        &self,
        document: Document<'de>,
    ) -> Result<(T, Report)> {
        let (session, options) = self.begin_read(document, true);
        let value = session.finish_load(document.read(&options, PhantomData))?;
        Ok((value, session::state(|state| state.report.report())))
    }

    /// Loads a `T` only to see that it loads, and frees all of it, cycles too.
    pub(crate) fn test_load<T: DeserializeOwned>(&self, document: Document<'_>) -> Result<()> {
        let (session, options) = self.begin_read(document, false);
        session.verdict(document.read(&options, PhantomData::<T>).map(drop))
    }

    #[inline]
    pub(crate) fn begin_read(&self, document: Document<'_>, reporting: bool) -> (Session, Options) {
        let format = if matches!(document, Document::Json(_)) { Format::Json } else { Format::Binary };
        // In binary settings `skip_defaults` leaves no field out, so it must not excuse a missing one.
        let skip_defaults = self.options.skip_defaults && self.options.format == format;
        let options = Options { format, reporting, skip_defaults, ..self.options };
        (Session::start(options, &self.extensions), options)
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
        let _session = self.clone().format(Format::Binary).session();
        let built = with_stack(self.options.max_depth, || {
            let built = value::build(value)?;
            // Only a format counts levels as a save does.
            binary::write(&mut Vec::new(), &AsStored(&built), &self.options).map(|()| built)
        })?;
        if session::has_state() { graph::check_saved().map(|()| built) } else { Ok(built) }
    }

    /// Loads a `T` from a document, migrating it as from a file.
    pub fn from_value<T: DeserializeOwned>(&self, document: Value) -> Result<T> {
        let session = self.session();
        let read = with_stack(self.options.max_depth, || {
            if document.has_ids() {
                graph::offer_source(|| Rc::new(ValueSource(document.clone())));
            }
            T::deserialize(Context::new().reader(document))
        });
        session.finish_load(read)
    }
}

impl<'de> Document<'de> {
    #[inline]
    pub(crate) fn read<S: DeserializeSeed<'de>>(self, options: &Options, seed: S) -> Result<S::Value> {
        match self {
            Self::Json(text) => read_json(text, options, seed),
            Self::Binary(bytes) => read_binary(bytes, options, seed),
        }
    }
}

// These two stay apart, so that a program that uses one format compiles only that one.

#[inline]
pub(crate) fn read_json<'de, S: DeserializeSeed<'de>>(
    text: &'de str,
    options: &Options,
    seed: S,
) -> Result<S::Value> {
    with_stack(options.max_depth, || json::read(text, options, seed))
        .map_err(|error| explain_json(error, text.as_bytes()))
}

#[inline]
pub(crate) fn read_binary<'de, S: DeserializeSeed<'de>>(
    bytes: &'de [u8],
    options: &Options,
    seed: S,
) -> Result<S::Value> {
    let mut deserializer = binary::Reader::new(bytes, options);
    let read = with_stack(options.max_depth, || seed.deserialize(&mut deserializer));
    read.and_then(|value| deserializer.end().map(|()| value))
        .map_err(|error| explain_binary(deserializer.explain(error), bytes))
}
