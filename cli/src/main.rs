//! The `scylla-ser` command: looks inside save files without the game's types.

#![forbid(unsafe_code)]

mod align;
mod check;
mod convert;
mod diff;
mod digits;
mod document;
mod input;
mod path;
mod retag;
mod set;
mod show;
mod stats;
mod tags;
mod terminal;
mod twins;

use std::error::Error;
use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::thread;

use clap::{Parser, Subcommand};
use scylla_ser::file::{Snapshot, write_atomically};
use scylla_ser::{Format, Settings};

use document::Document;
use input::{Input, Options, is_standard_stream};
use terminal::{complain, escape_text};

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

/// Looks inside scylla_ser save files, without the game's types.
///
/// Exits with 0 on success, 1 if a save cannot be read or written or fails its check, and 2 on a
/// usage error. `diff` exits with 0 if the saves are equal, 1 if they differ, and 2 on any trouble.
#[derive(Parser)]
#[command(name = "scylla-ser", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Print a save as readable JSON
    Show {
        #[command(flatten)]
        input: Input,
        /// Sort keys and number ids in that order, so that one state has one text
        #[arg(long)]
        sort_keys: bool,
        /// In arrays of more than N elements, print N scalars or one short record a line [default N: 16]
        #[arg(long, value_name = "N", num_args = 0..=1, require_equals = true, default_missing_value = "16")]
        fold: Option<NonZeroUsize>,
    },
    /// Print one line for each change between two saves, whatever their formats, key order and ids
    Diff {
        /// The earlier save
        old: PathBuf,
        /// The later save
        new: PathBuf,
        /// Ignore the order of arrays, as for a game that saves hash sets
        #[arg(long)]
        ignore_order: bool,
        #[command(flatten)]
        options: Options,
    },
    /// Print one value of a save as JSON
    Get {
        /// A save in any format, or - for standard input
        save: PathBuf,
        /// Where the value is, such as party[2].level
        path: String,
        #[command(flatten)]
        options: Options,
    },
    /// Change one value of a save, keeping its container and all else
    Set {
        /// The save to change, or - to copy standard input to standard output
        save: PathBuf,
        /// Where the value is, such as party[2].level
        path: String,
        /// The new value
        #[arg(allow_negative_numbers = true)]
        json: String,
        #[command(flatten)]
        options: Options,
    },
    /// Convert a save between JSON and binary
    Convert(convert::Convert),
    /// Verify a save's checksum, structure and references
    Check(Input),
    /// List the types and versions in a save, and the fields that take the bytes
    Stats {
        #[command(flatten)]
        input: Input,
        /// How many fields to list
        #[arg(long, default_value_t = 20)]
        top: usize,
    },
}

/// Walking a document recurses, and the depth limit may be raised to thousands.
fn spawn<'scope, T: Send + 'scope>(
    scope: &'scope thread::Scope<'scope, '_>,
    work: impl FnOnce() -> Result<T> + Send + 'scope,
) -> impl FnOnce() -> Result<T> {
    let worker = thread::Builder::new().stack_size(256 << 20).spawn_scoped(scope, work);
    || worker?.join().unwrap_or(Err("internal error".into()))
}

fn print(bytes: impl AsRef<[u8]>) -> Result<()> {
    let mut out = io::stdout().lock();
    match out.write_all(bytes.as_ref()).and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(format!("cannot write the output: {error}").into())
        }
        _ => Ok(()),
    }
}

/// `is_escaped` says that the bytes are text with no control characters from a save.
fn write_output(path: &Path, bytes: &[u8], is_escaped: bool) -> Result<()> {
    if !is_standard_stream(path) {
        return Ok(write_atomically(path, bytes)?);
    }
    if !is_escaped && io::stdout().is_terminal() {
        return Err("this output would garble the terminal; name an output file, or redirect it".into());
    }
    print(bytes)
}

fn show(input: &Input, sort_keys: bool, fold: Option<NonZeroUsize>) -> Result<()> {
    let mut root = document::load_exactly(&input.open()?)?;
    if sort_keys {
        root = show::sorted(&Document::new(root));
    }
    let text = input.options.readable(document::keep(root))?;
    print(fold.map(|per_line| show::fold(&text, per_line.get())).unwrap_or(text))
}

/// Says whether the saves are equal.
fn diff(old: &Path, new: &Path, ignores_order: bool, options: &Options) -> Result<bool> {
    let load = |path: &Path| {
        let snapshot = options.part_of(options.open(path, true)?)?;
        let document = Document::load(&snapshot).map_err(|error| format!("{}: {error}", path.display()))?;
        if document.has_duplicate_ids {
            return Err(
                format!("{} has a duplicate `$id`; `scylla-ser check` finds it", path.display()).into()
            );
        }
        Ok((document, snapshot.format() == Format::Json))
    };
    let (old, new) = thread::scope(|scope| {
        let (old, new) = (spawn(scope, || load(old)), load(new));
        (old(), new)
    });
    let ((old, old_is_json), (new, new_is_json)) = (old?, new?);
    let lines = diff::diff(
        &old,
        &new,
        diff::Rules {
            involves_json: old_is_json || new_is_json,
            involves_binary: !(old_is_json && new_is_json),
            ignores_order,
        },
    );
    print(lines.iter().map(|line| escape_text(line) + "\n").collect::<String>())?;
    Ok(lines.is_empty())
}

fn get(save: &Path, path: &str, options: &Options) -> Result<()> {
    let document = Document::load(&options.part_of(options.open(save, false)?)?)?;
    print(options.readable(document::unwrapped(document.follow(path::find(&document, path)?)))?)
}

fn set(file: &Path, path: &str, json: &str, options: &Options) -> Result<()> {
    const BYTE_ORDER_MARK: &[u8; 3] = b"\xef\xbb\xbf";
    let save = options.open(file, false)?;
    let settings = options.settings()?.compress(save.is_compressed());
    let part = options.part_of(save.clone())?;
    let (bare, change) = set::set(&part, path, json, &settings)?;
    let bytes = if save.has_checksum() {
        let changed = Snapshot::from_bytes(bare, part.format(), &settings);
        match save.summary() {
            None => changed,
            Some(summary) if !options.summary => changed.with_summary(summary.clone()),
            Some(_) => {
                Snapshot::from_bytes(save.bytes().to_vec(), save.format(), &settings).with_summary(changed)
            }
        }
        .pack()?
    } else {
        let mut start = [0; 3];
        let is_read = File::open(file).and_then(|mut file| file.read_exact(&mut start)).is_ok();
        let has_mark = is_read && start == *BYTE_ORDER_MARK && save.format() == Format::Json;
        if has_mark { [BYTE_ORDER_MARK, &bare[..]].concat() } else { bare }
    };
    write_output(file, &bytes, false)?;
    if is_standard_stream(file) { Ok(()) } else { print(escape_text(&change) + "\n") }
}

/// Says whether the save is sound.
fn check(input: &Input) -> Result<bool> {
    let snapshot = input.open()?;
    let document = Document::load(&snapshot)?;
    let report = check::check(&document);
    let mut findings: Vec<_> = report.findings.iter().map(ToString::to_string).collect();
    if let Some(summary) = snapshot.summary() {
        let summary = Document::load(summary).map_err(|error| format!("in the summary: {error}"))?;
        findings.extend(
            check::check(&summary).findings.iter().map(|finding| format!("in the summary, {finding}")),
        );
    }
    findings.iter().for_each(|finding| complain(finding));
    if findings.is_empty() {
        let checksum = if snapshot.has_checksum() { "checksum matches" } else { "no checksum" };
        let (format, pointees, references) = (snapshot.format(), document.pointees.len(), report.references);
        print(format!("ok: {format:?}, {checksum}, {pointees} pointees, {references} references\n"))?;
    }
    Ok(findings.is_empty())
}

/// Says whether to exit with 0.
fn run(command: &Command) -> Result<bool> {
    match command {
        Command::Diff { old, new, ignore_order, options } => return diff(old, new, *ignore_order, options),
        Command::Check(input) => return check(input),
        Command::Show { input, sort_keys, fold } => show(input, *sort_keys, *fold)?,
        Command::Get { save, path, options } => get(save, path, options)?,
        Command::Set { save, path, json, options } => set(save, path, json, options)?,
        Command::Convert(convert) => convert.run()?,
        Command::Stats { input, top } => {
            print(stats::report(&input.open()?, &input.options.limits(Settings::default()), *top)?)?;
        }
    }
    Ok(true)
}

fn main() -> ExitCode {
    let command = Cli::parse().command;
    match thread::scope(|scope| spawn(scope, || run(&command))()) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            let message = error
                .to_string()
                .replace("Settings::max_depth", "--max-depth")
                .replace("Settings::max_input", "--max-input")
                .replace("Settings::encryption_key", "--key-file")
                .replace("load it with settings that have no key", "leave out --key-file");
            complain(&message);
            ExitCode::from(if matches!(command, Command::Diff { .. }) { 2 } else { 1 })
        }
    }
}
