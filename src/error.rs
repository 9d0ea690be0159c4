//! The one error type.

use std::any::TypeId;
use std::cell::Cell;
use std::fmt::{self, Display, Write};
use std::io;
use std::sync::Arc;

/// The result of every fallible call in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, broadly enough to branch on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A file, reader or writer failed.
    Io,
    /// The input is not well-formed in its format.
    Syntax,
    /// The input is well-formed but does not fit the type, or a value cannot be stored.
    Data,
    /// A limit was passed. The message names the setter that raises it.
    Limit,
    /// The data was written by a later build than this one.
    NewerVersion,
    /// Old data has no path to today's version, or a step failed.
    Migration,
    /// A pointer cannot be stored or rebuilt.
    Reference,
    /// A `$type` or a custom serializer is not registered, or a name is registered twice.
    UnknownType,
    /// A save file is damaged.
    Corrupt,
    /// The key is wrong, missing, or was given for a file that is not encrypted.
    Key,
    /// The file needs a cargo feature that this build lacks.
    Unsupported,
}

/// A place in the input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Position {
    /// In JSON text.
    Text {
        /// The line, from 1.
        line: usize,
        /// The character within the line, from 1.
        column: usize,
    },
    /// In binary data: the byte offset, from 0.
    Offset(usize),
}

/// A failed save or load: what is wrong, where, and what to do about it.
#[derive(Clone, thiserror::Error)]
#[error(transparent)]
pub struct Error(Box<Detail>);

#[derive(Clone, Debug)]
struct Detail {
    kind: ErrorKind,
    message: String,
    path: String,
    /// The offset of the value that the path starts from, if that is not the one being read.
    anchor: Option<usize>,
    position: Option<Position>,
    io: Option<Arc<io::Error>>,
    missing_field: Option<&'static str>,
}

/// Messages and paths quote the input, which may be huge.
const MAX_MESSAGE_CHARS: usize = 2000;
const MAX_KEY_CHARS: usize = 80;

impl Error {
    /// The category of the failure.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// Where in the value it happened, such as `party[2].level`. Empty at the root.
    pub fn path(&self) -> &str {
        &self.0.path
    }

    /// Where in the input it happened. `None` when saving.
    pub fn position(&self) -> Option<Position> {
        self.0.position
    }

    /// The message alone, without path and position.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// For [`ErrorKind::Io`], the system's own category, such as `NotFound`.
    pub fn io_kind(&self) -> Option<io::ErrorKind> {
        self.0.io.as_ref().map(|error| error.kind())
    }

    /// An error of kind [`ErrorKind::Data`], as a custom serializer may need to return.
    #[cold]
    pub fn custom(message: impl Display) -> Self {
        Self::data(message)
    }

    /// An error of any kind, for a crate that saves and loads on top of this one.
    #[cold]
    pub fn new(kind: ErrorKind, message: impl Display) -> Self {
        Self(Box::new(Detail {
            kind,
            message: printable(message, MAX_MESSAGE_CHARS),
            path: String::new(),
            anchor: None,
            position: None,
            io: None,
            missing_field: None,
        }))
    }

    #[cold]
    pub(crate) fn syntax(message: impl Display) -> Self {
        Self::new(ErrorKind::Syntax, message)
    }

    #[cold]
    pub(crate) fn data(message: impl Display) -> Self {
        Self::new(ErrorKind::Data, message)
    }

    /// A visitor stopped after `read` elements of a longer sequence.
    #[cold]
    pub(crate) fn too_many_elements(read: usize) -> Self {
        Self::data(format_args!("invalid length: more than the {read} elements that the type takes"))
    }

    #[cold]
    pub(crate) fn too_many_entries() -> Self {
        Self::data("invalid length: more entries than the type takes")
    }

    #[cold]
    pub(crate) fn reference(message: impl Display) -> Self {
        Self::new(ErrorKind::Reference, message)
    }

    #[cold]
    pub(crate) fn io(doing: impl Display, source: io::Error) -> Self {
        let mut error = Self::new(ErrorKind::Io, format_args!("cannot {doing}: {source}"));
        error.0.io = Some(Arc::new(source));
        error
    }

    /// Records that the failure lies under `key`. Called as the error travels outward.
    #[cold]
    pub(crate) fn in_key(self, key: impl Display) -> Self {
        self.under(printable(key, MAX_KEY_CHARS))
    }

    #[cold]
    pub(crate) fn in_index(self, index: usize) -> Self {
        self.under(format!("[{index}]"))
    }

    /// Says that the path so far starts from the value at `offset`, so that the values being read add
    /// nothing to it. The innermost anchor wins.
    #[cold]
    pub(crate) fn anchored(mut self, offset: Option<usize>) -> Self {
        self.0.anchor = self.0.anchor.or(offset);
        self
    }

    pub(crate) fn take_anchor(&mut self) -> Option<usize> {
        self.0.anchor.take()
    }

    fn under(mut self, mut segment: String) -> Self {
        if self.0.anchor.is_some() {
            return self;
        }
        if !self.0.path.is_empty() && !self.0.path.starts_with('[') {
            segment.push('.');
        }
        self.0.path.insert_str(0, &segment);
        if let Some((end, _)) = self.0.path.char_indices().nth(MAX_MESSAGE_CHARS) {
            self.0.path.replace_range(end.., "...");
        }
        self
    }

    /// The innermost position wins, so outer callers may always offer theirs.
    #[cold]
    pub(crate) fn at(mut self, position: impl FnOnce() -> Position) -> Self {
        self.0.position.get_or_insert_with(position);
        self
    }

    #[cold]
    pub(crate) fn at_offset(self, offset: usize) -> Self {
        self.at(|| Position::Offset(offset))
    }

    /// For an error from a document that begins at offset `start` of a longer input.
    #[cold]
    pub(crate) fn offset_by(mut self, start: usize) -> Self {
        let within = if let Some(Position::Offset(offset)) = self.0.position { offset } else { 0 };
        self.0.position = Some(Position::Offset(start + within));
        self
    }

    /// For errors from a piece of text whose positions mean nothing to the user.
    pub(crate) fn without_position(mut self) -> Self {
        self.0.position = None;
        self
    }

    #[cold]
    pub(crate) fn reworded(mut self, kind: ErrorKind, message: impl Display) -> Self {
        self.0.kind = kind;
        self.0.message = printable(message, MAX_MESSAGE_CHARS);
        self
    }

    #[cold]
    pub(crate) fn with_hint(self, hint: &str) -> Self {
        let (kind, message) = (self.0.kind, format!("{}; {hint}", self.0.message));
        self.reworded(kind, message)
    }

    /// The field that the outermost struct lacked, if that is the failure.
    pub(crate) fn missing_root_field(&self) -> Option<&'static str> {
        self.0.missing_field.filter(|_| self.0.path.is_empty() && self.0.anchor.is_none())
    }

    /// Whether this is what serde's `custom` makes of the text of `original`.
    pub(crate) fn is_text_of(&self, original: &Self) -> bool {
        self.0.kind == ErrorKind::Data
            && self.0.path.is_empty()
            && self.0.position.is_none()
            && self.0.message == printable(original, MAX_MESSAGE_CHARS)
    }
}

/// Escapes what a terminal would act on, and shortens what would flood it.
pub(crate) fn printable(text: impl Display, max_chars: usize) -> String {
    printable_text(&text, max_chars)
}

fn printable_text(shown: &dyn Display, max_chars: usize) -> String {
    // An untagged enum makes an error for each variant that it tries, so the usual one takes one allocation.
    let mut text = String::with_capacity(MAX_KEY_CHARS);
    _ = write!(text, "{shown}");
    let is_plain = text.bytes().fold(true, |all, byte| all & matches!(byte, b' '..=b'~'));
    if is_plain && text.len() <= max_chars {
        return text;
    }
    let mut out = String::new();
    for (count, c) in text.chars().enumerate() {
        if count == max_chars {
            out.push_str("...");
            break;
        }
        if c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            out.extend(c.escape_default());
        } else {
            out.push(c);
        }
    }
    out
}

impl Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text { line, column } => write!(f, "line {line} column {column}"),
            Self::Offset(offset) => write!(f, "byte {offset}"),
        }
    }
}

impl Display for Detail {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        match (self.path.as_str(), self.position) {
            ("", None) => Ok(()),
            ("", Some(position)) => write!(f, " (at {position})"),
            (path, None) => write!(f, " (at {path})"),
            (path, Some(position)) => write!(f, " (at {path}, {position})"),
        }
    }
}

impl std::error::Error for Detail {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.io.as_deref().map(|error| error as _)
    }
}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        Self::new(error.io_kind().unwrap_or(io::ErrorKind::InvalidData), error)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.0.kind)
    }
}

impl serde::ser::Error for Error {
    fn custom<T: Display>(message: T) -> Self {
        Self::data(message)
    }
}

pub(crate) const NO_COPY_IN_BUFFER: &str = "a stored pointer cannot become a plain value under a plain type's \
    `flatten`, `untagged` or `tag`, or under an adapter that buffers; mark that type with #[serializable], or keep \
    the pointer";

/// The message that stands for the error in [`PASSING`].
#[derive(Debug, thiserror::Error)]
#[error("the value was not read")]
struct Passing;

thread_local! {
    static PASSING: Cell<Option<Error>> = const { Cell::new(None) };
}

impl Error {
    /// Gives this very error as an `E`, where generic code cannot tell that `E` is this type.
    #[cold]
    pub(crate) fn pass_through<E: serde::de::Error>(self) -> E {
        _ = PASSING.try_with(|passing| passing.set(Some(self)));
        E::custom(Passing)
    }
}

impl serde::de::Error for Error {
    #[cold]
    fn custom<T: Display>(message: T) -> Self {
        if typeid::of::<T>() == TypeId::of::<Passing>()
            && let Ok(Some(error)) = PASSING.try_with(Cell::take)
        {
            return error;
        }
        let error = Self::data(message);
        crate::error_count::note(&error.0.message);
        error
    }

    #[cold]
    fn invalid_type(found: serde::de::Unexpected<'_>, expected: &dyn serde::de::Expected) -> Self {
        // No document holds a newtype. The reader shows one only as the seal on a pointer's marker.
        if found == serde::de::Unexpected::NewtypeStruct {
            crate::error_count::note_refused_seal();
            return Self::data(NO_COPY_IN_BUFFER);
        }
        serde::de::Error::custom(format_args!("invalid type: {found}, expected {expected}"))
    }

    #[cold]
    fn missing_field(field: &'static str) -> Self {
        let mut error = Self::data(format_args!("missing field `{field}`"));
        error.0.missing_field = Some(field);
        error
    }
}
