//! A test that fails when a change to your types would break old saves. Needs the `guard` feature.
//! See the [guide](crate::guide::schema_guard).

mod compare;
mod follow;
mod hooks;
mod opaque;
mod sample;
mod schema;
mod survey;
mod tracer;

use std::collections::BTreeSet;
use std::marker::PhantomData;
use std::path::{Path, PathBuf};

use serde::de::{DeserializeOwned, DeserializeSeed};
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::file::{Snapshot, write_atomically};
use crate::options::Format;
use crate::report::Report;
use crate::settings::Settings;
use crate::value::Value;
use follow::Follower;
pub(crate) use hooks::{Traced, is_tracing, trace_instead};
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
const COPIED: &str = "Pointers that are shared now would load as separate copies. Mark the type that holds them with \
    #[serializable], or use graph::Shared. If that is intended, run the test once with SCYLLA_GUARD=accept.";
const UNRECORDED: &str =
    "Nothing is written in CI. Run the test on your own machine and commit the new files.";

/// One schema that the game has had. Its samples lie beside it.
#[derive(Serialize, Deserialize)]
struct Record {
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    accepted: BTreeSet<String>,
    schema: Schema,
}

/// What today's types have made of an old document.
struct Reloaded {
    /// As they store it.
    again: Result<Value>,
    report: Report,
}

/// A type that the guard traces and loads.
struct Root<'a> {
    trace: &'a dyn Fn(Tracer<'_>),
    reload: &'a dyn Fn(&Snapshot, &Settings) -> Result<Reloaded>,
}

fn reload<S, T>(seed: S, snapshot: &Snapshot, settings: &Settings) -> Result<Reloaded>
where
    S: for<'de> DeserializeSeed<'de, Value = T>,
    T: Serialize,
{
    let (value, report) = snapshot.load_seed_with_report(seed)?;
    Ok(Reloaded { again: settings.snapshot_unchecked(&value).and_then(|again| again.load()), report })
}

/// A [`Root`] that needs no seed.
type Included = (fn(Tracer<'_>), fn(&Snapshot, &Settings) -> Result<Reloaded>);

/// A folder of sample saves, one for each schema that a game has had.
#[derive(Clone, Debug)]
pub struct Guard {
    folder: PathBuf,
    /// `None` if the game has not said in which format it saves.
    settings: Option<Settings>,
    recording: Recording,
    included: Vec<Included>,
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
        Self { folder: folder.as_ref().to_owned(), settings: None, recording, included: Vec::new() }
    }

    /// The game's own settings, for their format, aliases, steps, contexts and custom serializers.
    #[must_use]
    pub fn settings(self, settings: Settings) -> Self {
        Self { settings: Some(settings), ..self }
    }

    /// Overrides what the environment says about writing.
    #[must_use]
    pub fn recording(self, recording: Recording) -> Self {
        Self { recording, ..self }
    }

    /// Guards `T` too. This is for a type that the root does not show, such as a component that a seed
    /// chooses by its key.
    #[must_use]
    pub fn include<T: Serialize + DeserializeOwned>(mut self) -> Self {
        self.included.push((
            |tracer| _ = tracer.trace(PhantomData::<T>),
            |snapshot, settings| reload(PhantomData::<T>, snapshot, settings),
        ));
        self
    }

    /// Compares today's `T` with every recorded schema, and loads every sample into it. If the
    /// schema is new, records it with `sample`.
    pub fn check<T: Serialize + DeserializeOwned>(&self, sample: &T) -> std::result::Result<(), Failure> {
        self.check_seed(|| PhantomData::<T>, sample)
    }

    /// As [`Guard::check`], for a value that loads with a seed. It calls `seed` for each of its many loads.
    /// What a seed gives must serialize as `sample` does.
    pub fn check_seed<S, T>(
        &self,
        seed: impl Fn() -> S,
        sample: &(impl Serialize + ?Sized),
    ) -> std::result::Result<(), Failure>
    where
        S: for<'de> DeserializeSeed<'de, Value = T>,
        T: Serialize,
    {
        let root = Root {
            trace: &|tracer| _ = tracer.trace(seed()),
            reload: &|snapshot, settings| reload(seed(), snapshot, settings),
        };
        self.check_root(root, &|settings| settings.pack_seed(seed(), sample))
    }

    fn check_root(
        &self,
        root: Root<'_>,
        pack: &dyn Fn(Settings) -> Result<Vec<u8>>,
    ) -> std::result::Result<(), Failure> {
        let included = self.included.iter().map(|(trace, reload)| Root { trace, reload });
        let roots: Vec<_> = [root].into_iter().chain(included).collect();
        let settings = self.settings.clone().unwrap_or_default();
        let today = survey::schema_of(&settings, &roots.iter().map(|root| root.trace).collect::<Vec<_>>());
        let records = self.records()?;
        let is_new = |problem: &String| records.iter().all(|(_, record)| !record.accepted.contains(problem));

        let (mut changes, mut broken) = (BTreeSet::new(), Vec::new());
        for (at, (number, record)) in records.iter().enumerate() {
            let later = records[at + 1..].iter().map(|(_, record)| &record.schema).collect();
            let follower = Follower {
                old: &record.schema,
                later,
                new: &today,
                roots: &roots,
                settings: settings.clone(),
                sample: None,
            };
            changes.extend(self.follow(*number, follower, &mut broken).into_iter().filter(is_new));
        }
        let accepts = self.recording == Recording::Accept;
        if !broken.is_empty() || (!changes.is_empty() && !accepts) {
            return Err(Failure { problems: changes.into_iter().chain(broken).collect(), advice: HARMFUL });
        }
        let may_write = self.recording != Recording::Never;
        if changes.is_empty() && records.iter().any(|(_, record)| record.schema.is_same_as(&today, may_write))
        {
            return Ok(());
        }
        let copied = today
            .copied
            .iter()
            .map(|place| format!("{place} holds a pointer that serde's `rc` feature copies"));
        let copied: BTreeSet<_> = copied.filter(is_new).collect();
        if !copied.is_empty() && !accepts {
            return Err(Failure { problems: copied.into_iter().collect(), advice: COPIED });
        }
        if !may_write {
            let problem = format!("{} has no sample of today's schema", self.folder.display());
            return Err(Failure { problems: vec![problem], advice: UNRECORDED });
        }
        changes.extend(copied);
        let number = records.last().map_or(1, |(number, _)| number + 1);
        Ok(self.record(number, &Record { accepted: changes, schema: today }, pack)?)
    }

    /// Loads the samples of one record, and gives the harmful changes since. Adds the samples that are `broken`.
    fn follow(&self, number: u32, mut follower: Follower<'_>, broken: &mut Vec<String>) -> BTreeSet<String> {
        let (settings, mut samples) = (follower.settings.clone(), Vec::new());
        let paths = [Format::Json, Format::Binary].map(|format| self.sample_path(number, format));
        if paths.iter().all(|path| !path.exists()) {
            broken.push(format!("{} is missing", paths[1].display()));
        }
        for path in paths.iter().filter(|path| path.exists()) {
            let reloaded = Snapshot::read(path, &settings).and_then(|snapshot| {
                let settings = settings.clone().format(snapshot.format());
                let again = (follower.roots[0].reload)(&snapshot, &settings)?.again;
                Ok((snapshot.load::<Value>()?, again, settings))
            });
            match reloaded {
                Ok((stored, Ok(again), settings)) => samples.push((stored, again, settings)),
                Ok((_, Err(error), _)) => {
                    broken.push(format!("{} loads, but cannot be saved again: {error}", path.display()))
                }
                Err(error) => broken.push(format!("{} no longer loads: {error}", path.display())),
            }
        }
        // The steps are followed in the game's own format, if there is such a sample.
        samples.sort_by_key(|(.., sample)| sample.get_format() != settings.get_format());
        if let Some((stored, again, settings)) = samples.first().cloned() {
            (follower.sample, follower.settings) = (Some((stored, again)), settings);
        }
        let mut problems = follower.problems();
        let is_ignored = |key: &str| follower.ignores(key);
        // Steps leave so much open that only the patch that is being made is searched through them.
        let is_ignored = follower.later.is_empty().then_some(&is_ignored as &dyn Fn(&str) -> bool);
        let mut search = opaque::Search { problems: &mut problems, is_ignored };
        for (stored, again, _) in &samples {
            search.compare(stored, again, &follower.new.get(0).name, false);
        }
        problems
    }

    fn sample_path(&self, number: u32, format: Format) -> PathBuf {
        self.folder.join(format!("{number:03}.{}", if format == Format::Json { "json" } else { "save" }))
    }

    fn records(&self) -> Result<Vec<(u32, Record)>> {
        let failed = |error| Error::io(format_args!("list {}", self.folder.display()), error);
        let mut records = Vec::new();
        if !self.folder.exists() {
            return Ok(records);
        }
        for entry in self.folder.read_dir().map_err(failed)? {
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

    fn record(&self, number: u32, record: &Record, pack: &dyn Fn(Settings) -> Result<Vec<u8>>) -> Result<()> {
        let settings = self.settings.clone().unwrap_or_default().pretty(true).keep_backup(false);
        let own = self.settings.as_ref().map_or(Format::Binary, Settings::get_format);
        let mut files = Vec::new();
        for format in [Format::Json, Format::Binary] {
            // Only the game's own format has to work, and a game that saves in binary owes nothing to JSON.
            if format == own {
                files.push((format, pack(settings.clone().format(format))?));
            } else if format == Format::Binary || self.settings.is_none() {
                files.extend(pack(settings.clone().format(format)).ok().map(|file| (format, file)));
            }
        }
        std::fs::create_dir_all(&self.folder)
            .map_err(|error| Error::io(format_args!("create {}", self.folder.display()), error))?;
        for (format, file) in files {
            write_atomically(self.sample_path(number, format), &file)?;
        }
        Settings::readable_json().save(self.folder.join(format!("{number:03}.schema.json")), record)
    }
}
