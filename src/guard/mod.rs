//! A test that fails when a change to your types would break old saves. Needs the `guard` feature.
//! See the [guide](crate::guide::schema_guard).

mod compare;
mod hooks;
mod schema;
mod survey;
mod tracer;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::file::write_atomically;
use crate::options::Format;
use crate::settings::Settings;
use crate::value::Value;
pub(crate) use hooks::{Traced, is_tracing};
use schema::Schema;
pub(crate) use tracer::Tracer;

/// Checks today's `T` against every sample in `folder`, and adds `sample` if the schema is new.
///
/// # Panics
///
/// If [`Guard::check`] fails, with its message.
#[track_caller]
pub fn assert_old_saves_load<T: Serialize + DeserializeOwned>(folder: impl AsRef<Path>, sample: &T) {
    if let Err(failure) = Guard::new(folder).check(sample) {
        panic!("{failure}");
    }
}

/// What a check may write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Recording {
    /// Nothing. A schema with no sample yet is a failure. The default when `CI` is set.
    Never,
    /// A sample for a new schema that breaks nothing. The default.
    Harmless,
    /// A sample for a new schema, with a note that its problems are intended. The default when
    /// `SCYLLA_GUARD` is `accept` and `CI` is not set.
    Accept,
}

/// Why a check failed.
#[derive(Clone, thiserror::Error)]
#[error("{}\n{advice}", problems.iter().map(|problem| format!("- {problem}")).collect::<Vec<_>>().join("\n"))]
pub struct Failure {
    problems: Vec<String>,
    advice: &'static str,
}

impl Failure {
    /// One sentence for each problem.
    pub fn problems(&self) -> &[String] {
        &self.problems
    }
}

/// The same as `Display`, so that `unwrap` prints it well.
impl std::fmt::Debug for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "\n{self}")
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { problems: vec![error.to_string()], advice: "The guard could not do its check." }
    }
}

const HARMFUL: &str = "Old saves would lose data. Raise the version of the #[serializable] type that holds the change and add \
    a #[migration] step, or use #[serde(alias)] for a rename. If the loss is intended, run the test once with \
    SCYLLA_GUARD=accept and commit the new files. To stop supporting an old schema, delete its files.";
const UNRECORDED: &str =
    "Nothing is written in CI. Run the test on your own machine and commit the new files.";

/// One schema that the game has had. Its samples lie beside it.
#[derive(Serialize, Deserialize)]
struct Record {
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    accepted: BTreeSet<String>,
    schema: Schema,
}

/// A folder of sample saves, one for each schema that a game has had.
#[derive(Clone, Debug)]
pub struct Guard {
    folder: PathBuf,
    settings: Settings,
    recording: Recording,
}

impl Guard {
    /// A guard over `folder`, which is created when the first sample is written.
    pub fn new(folder: impl AsRef<Path>) -> Self {
        let in_ci = std::env::var("CI").is_ok_and(|value| !matches!(value.as_str(), "" | "0" | "false"));
        let accept = std::env::var("SCYLLA_GUARD").is_ok_and(|value| value == "accept");
        let recording = match (in_ci, accept) {
            (true, _) => Recording::Never,
            (_, true) => Recording::Accept,
            _ => Recording::Harmless,
        };
        Self { folder: folder.as_ref().to_owned(), settings: Settings::default(), recording }
    }

    /// The game's own settings, for their aliases, steps and custom serializers.
    #[must_use]
    pub fn settings(self, settings: Settings) -> Self {
        Self { settings, ..self }
    }

    /// Overrides what the environment says about writing.
    #[must_use]
    pub fn recording(self, recording: Recording) -> Self {
        Self { recording, ..self }
    }

    /// Compares today's `T` with every recorded schema, and loads every sample into it. If the
    /// schema is new, records it with `sample`.
    pub fn check<T: Serialize + DeserializeOwned>(&self, sample: &T) -> std::result::Result<(), Failure> {
        let (today, records) = (survey::schema_of::<T>(&self.settings), self.records()?);
        let (mut changes, mut broken) = (BTreeSet::new(), Vec::new());
        for (number, record) in &records {
            changes.extend(compare::problems(&record.schema, &today));
            for path in self.samples(*number) {
                match self.reload::<T>(&path) {
                    Ok((stored, again)) => {
                        compare::lost_values(&stored, &again, &today.types[0].name, &mut changes)
                    }
                    Err(error) => broken.push(format!("{} no longer loads: {error}", path.display())),
                }
            }
        }
        changes.retain(|change| !records.iter().any(|(_, record)| record.accepted.contains(change)));
        if !broken.is_empty() || (!changes.is_empty() && self.recording != Recording::Accept) {
            return Err(Failure { problems: changes.into_iter().chain(broken).collect(), advice: HARMFUL });
        }
        if changes.is_empty() && records.iter().any(|(_, record)| record.schema.is_same_as(&today)) {
            return Ok(());
        }
        if self.recording == Recording::Never {
            let problem = format!("{} has no sample of today's schema", self.folder.display());
            return Err(Failure { problems: vec![problem], advice: UNRECORDED });
        }
        let number = records.last().map_or(1, |(number, _)| number + 1);
        Ok(self.record(number, &Record { accepted: changes, schema: today }, sample)?)
    }

    fn samples(&self, number: u32) -> [PathBuf; 2] {
        ["json", "save"].map(|extension| self.folder.join(format!("{number:03}.{extension}")))
    }

    fn records(&self) -> Result<Vec<(u32, Record)>> {
        let failed = |error| Error::io(format_args!("list {}", self.folder.display()), error);
        let mut records = Vec::new();
        for entry in self
            .folder
            .exists()
            .then(|| self.folder.read_dir())
            .transpose()
            .map_err(failed)?
            .into_iter()
            .flatten()
        {
            let path = entry.map_err(failed)?.path();
            let number =
                path.file_name().and_then(|name| name.to_str()?.strip_suffix(".schema.json")?.parse().ok());
            if let Some(number) = number {
                records.push((number, crate::load(path)?));
            }
        }
        records.sort_by_key(|(number, _)| *number);
        Ok(records)
    }

    /// A sample as it is stored, and as today's types would store it.
    fn reload<T: Serialize + DeserializeOwned>(&self, path: &Path) -> Result<(Value, Value)> {
        let snapshot = crate::file::Snapshot::read(path, &self.settings)?;
        let again =
            self.settings.clone().format(snapshot.format()).snapshot_unchecked(&snapshot.load::<T>()?)?;
        Ok((snapshot.load()?, again.load()?))
    }

    fn record<T: Serialize + DeserializeOwned>(
        &self,
        number: u32,
        record: &Record,
        sample: &T,
    ) -> Result<()> {
        let settings = self.settings.clone().pretty(true).keep_backup(false);
        let files = [
            settings.clone().format(Format::Json).pack(sample)?,
            settings.format(Format::Binary).pack(sample)?,
        ];
        std::fs::create_dir_all(&self.folder)
            .map_err(|error| Error::io(format_args!("create {}", self.folder.display()), error))?;
        self.samples(number)
            .iter()
            .zip(files)
            .try_for_each(|(path, bytes)| write_atomically(path, &bytes))?;
        Settings::readable_json().save(self.folder.join(format!("{number:03}.schema.json")), record)
    }
}
