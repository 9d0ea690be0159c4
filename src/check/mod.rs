//! The check of a save: that it loads, and that what it loads as has the shape of what was saved.
//!
//! The original and the loaded value are both written in binary. Equal bytes settle most saves. For the
//! rest, [`shape`] hashes both in a way that ignores order and the values of scalars, and only if those
//! differ does [`difference`] look for the place. Values count in a field that is [`misnamed`].

mod difference;
mod leeway;
mod misnamed;
mod node;
mod shape;
mod types;

use std::marker::PhantomData;

use serde::Serialize;
use serde::de::{DeserializeOwned, DeserializeSeed};

use crate::calls::{Loading, Stored, WriteRoot, seeded};
use crate::error::{Error, ErrorKind, Result};
use crate::graph;
use crate::options::Format;
use crate::read::Load;
use crate::report::Happening;
use crate::settings::Settings;
use crate::write::Notes;
use leeway::Leeway;
use shape::Shape;

const CURE: &str = "mark the type with #[serializable] if it is plain, make its attributes for saving and loading \
                    agree, or switch this check off with Settings::check_shape";

/// The writer asks for a little room beyond what it writes, which must not make its buffer move.
const WRITER_ROOM: usize = 512;

/// Compares a loaded value, which the closure writes, with the original.
pub(crate) type Compare<'c> = &'c mut dyn FnMut(WriteRoot<'_>) -> Result<()>;

/// Loads a value, has it compared, and drops it.
pub(crate) type TestLoad = fn(&Loading<'_>, Compare<'_>) -> Result<()>;

/// The [`TestLoad`] of a `T`. It is all of the check that is compiled for each type.
pub(crate) fn test_load<T: Serialize + DeserializeOwned>(
    loading: &Loading<'_>,
    compare: Compare<'_>,
) -> Result<()> {
    test_load_seed(PhantomData::<T>, loading, compare).map(drop)
}

pub(crate) fn test_load_seed<'de, S: DeserializeSeed<'de, Value: Serialize>>(
    seed: S,
    loading: &Loading<'de>,
    compare: Compare<'_>,
) -> Result<S::Value> {
    let loaded = seeded(seed, |root| loading.read(root)).map_err(would_not_load)?;
    compare(&|writer| loaded.serialize(writer))?;
    Ok(loaded)
}

/// What a snapshot keeps until it is checked.
#[derive(Clone)]
pub(crate) struct Check {
    test_load: TestLoad,
    original: Original,
}

impl Check {
    /// Writes the document of a save to `out`, and keeps what its check will need.
    pub fn write(
        settings: &Settings,
        out: &mut Vec<u8>,
        root: WriteRoot<'_>,
        test_load: TestLoad,
    ) -> Result<Self> {
        Ok(Self { test_load, original: Original::write(settings, out, root)? })
    }

    /// Checks the document, whose file will have `file_len` bytes. It writes the loaded value over `spare`.
    pub fn run(
        &self,
        settings: &Settings,
        stored: Stored<'_>,
        file_len: usize,
        spare: Vec<u8>,
    ) -> Result<()> {
        self.original.check(settings, stored, file_len, spare, self.test_load)
    }
}

/// What is known of the value that was saved, beyond its document.
#[derive(Clone)]
pub(crate) struct Original {
    /// The value in binary, if the save itself is JSON. That has one text for `NaN` and `"NaN"`.
    binary: Option<Vec<u8>>,
    notes: Notes,
}

impl Original {
    /// Writes the document of a save to `out`.
    pub fn write(settings: &Settings, out: &mut Vec<u8>, root: WriteRoot<'_>) -> Result<Self> {
        let (checks_shape, is_binary) =
            (settings.options.check_shape, settings.options.format == Format::Binary);
        let (mut notes, mut binary) = (Notes::default(), None);
        settings.write(out, (checks_shape && is_binary).then_some(&mut notes), root)?;
        if checks_shape && !is_binary {
            in_binary(settings).write(binary.insert(Vec::new()), Some(&mut notes), root)?;
        }
        Ok(Self { binary, notes })
    }

    /// As [`Check::run`].
    pub fn check<'de>(
        &self,
        settings: &Settings,
        stored: Stored<'de>,
        file_len: usize,
        mut spare: Vec<u8>,
        test_load: impl FnOnce(&Loading<'de>, Compare<'_>) -> Result<()>,
    ) -> Result<()> {
        let checks_shape = settings.options.check_shape;
        let loading = Loading::new(settings, stored, file_len, checks_shape);
        let original = self.binary.as_deref().unwrap_or(stored.bytes());
        let checked = test_load(&loading, &mut |loaded| {
            if !checks_shape {
                return Ok(());
            }
            self.compare(settings, original, loaded, &mut spare, &loading.load).map_err(would_change)
        });
        // The copy has been dropped, but its cycles would keep it alive.
        graph::abandon_load(&loading.load);
        checked
    }

    fn compare(
        &self,
        settings: &Settings,
        original: &[u8],
        loaded: WriteRoot<'_>,
        bytes: &mut Vec<u8>,
        load: &Load,
    ) -> Result<()> {
        let journal = &load.take_journal();
        for (happening, _) in journal {
            if let Happening::Step { type_name, from, .. } = happening {
                return Err(Error::data(format_args!(
                    "{type_name} would be taken for version {from} and migrated again, because what encloses it \
                     hides its version; {CURE}"
                )));
            }
        }
        // A link whose target the load has lost is to show as a difference, which has a path.
        let settings = in_binary(settings).drop_outside_links(true);
        bytes.reserve((original.len() + WRITER_ROOM).saturating_sub(bytes.len()));
        let mut notes = Notes::default();
        settings.write(bytes, Some(&mut notes), loaded)?;
        if *bytes == original && notes == self.notes {
            return Ok(());
        }
        graph::check_counts(load)?;
        let mut leeway = Leeway::new(journal, settings.options.skip_defaults);
        let mut saved = Shape::of(original, &self.notes, &leeway, false)?;
        while leeway.tighten(&saved.exempted) {
            saved = Shape::of(original, &self.notes, &leeway, false)?;
        }
        let copy = Shape::of(bytes, &notes, &leeway, false)?;
        if saved.hash == copy.hash {
            for fields in &leeway.reordered {
                misnamed::refuse_exchange(fields, &saved.contents, &copy.contents)?;
            }
            return Ok(());
        }
        let saved = Shape::of(original, &self.notes, &leeway, true)?;
        Err(difference::find(&saved, &Shape::of(bytes, &notes, &leeway, true)?))
    }
}

/// The settings in which the two values are compared.
fn in_binary(settings: &Settings) -> Settings {
    match settings.options.format {
        Format::Binary => settings.clone(),
        Format::Json => settings.clone().format(Format::Binary).skip_defaults(false),
    }
}

#[cold]
fn would_not_load(error: Error) -> Error {
    // What was written from a type and does not fit that type has mostly passed through serde's buffer.
    let hint = "if a plain type has `flatten`, `untagged` or a tag here, mark the type with #[serializable]";
    refusal(
        "this save would not load",
        if error.kind() == ErrorKind::Data { error.with_hint(hint) } else { error },
    )
}

#[cold]
fn would_change(error: Error) -> Error {
    refusal("this save would not load as it is now", error)
}

fn refusal(reason: &str, error: Error) -> Error {
    let (kind, message) = (error.kind(), format!("{reason}, so it was not written: {}", error.message()));
    error.reworded(kind, message)
}
