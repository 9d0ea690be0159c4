//! The `scylla-ser` command: looks inside save files without the game's types.

#![forbid(unsafe_code)]

mod check;
mod stats;
mod terminal;

use std::error::Error;
use std::io::{self, IsTerminal, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{Args, Parser, Subcommand, ValueEnum};
use scylla_ser::file::{Snapshot, write_atomically};
use scylla_ser::{Format, Settings, Value};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Looks inside scylla_ser save files, without the game's types.
///
/// Exits with 0 on success, 1 if a save cannot be read or written or fails its check, and 2 on a
/// usage error.
#[derive(Parser)]
#[command(name = "scylla-ser", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Print a save as readable JSON
    Show(Input),
    /// Convert a save between JSON and binary
    Convert {
        #[command(flatten)]
        input: Input,
        /// The file to write, or - for standard output. It is replaced only on success.
        #[arg(default_value = "-")]
        output: PathBuf,
        /// What to write [default: by the output's extension if that is .json, else the input's opposite]
        #[arg(long)]
        to: Option<Target>,
        /// Compress the output
        #[arg(long)]
        compress: bool,
        /// Encrypt the output with the key in this file
        #[arg(long, value_name = "FILE")]
        encrypt_with: Option<PathBuf>,
    },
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

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Target {
    /// Indented JSON text
    Json,
    /// A save file: compact binary in a checksummed container
    Binary,
    /// A bare binary document, as from_slice_tagged reads
    Bare,
}

#[derive(Args)]
struct Input {
    /// A save in any format, or - for standard input
    #[arg(default_value = "-")]
    input: PathBuf,
    /// Decrypt the input with the key in this file: 32 bytes, or 64 hexadecimal digits
    #[arg(long, value_name = "FILE")]
    key_file: Option<PathBuf>,
    /// The depth limit
    #[arg(long, default_value_t = 256, value_name = "LEVELS")]
    max_depth: usize,
    /// The size limit
    #[arg(long, default_value_t = 1 << 30, value_name = "BYTES")]
    max_input: u64,
}

fn with_key(settings: Settings, key_file: Option<&PathBuf>) -> Result<Settings> {
    let Some(path) = key_file else { return Ok(settings) };
    let bytes = std::fs::read(path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    let key = bytes[..].try_into().or_else(|_| hex::FromHex::from_hex(bytes.trim_ascii()));
    let key = key.map_err(|_| format!("{} must hold 32 bytes, or 64 hexadecimal digits", path.display()))?;
    Ok(settings.encryption_key(key))
}

impl Input {
    fn limits(&self, settings: Settings) -> Settings {
        settings.max_depth(self.max_depth).max_input(self.max_input)
    }

    fn open(&self) -> Result<Snapshot> {
        let settings = with_key(self.limits(Settings::default()), self.key_file.as_ref())?;
        if self.input != Path::new("-") {
            return Ok(Snapshot::read(&self.input, &settings)?);
        }
        let mut bytes = Vec::new();
        // Twice the limit leaves room for a container, whose document the library then measures.
        io::stdin().take(self.max_input.saturating_mul(2).saturating_add(128)).read_to_end(&mut bytes)?;
        Ok(Snapshot::open(bytes, &settings)?)
    }

    fn readable(&self, document: &Value) -> Result<Vec<u8>> {
        let json = self.limits(Settings::readable_json().indent("  ")).serialize(document)?;
        Ok((terminal::escape_json(str::from_utf8(&json)?) + "\n").into_bytes())
    }
}

fn print(bytes: &[u8]) -> Result<()> {
    let mut out = io::stdout().lock();
    match out.write_all(bytes).and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(format!("cannot write the output: {error}").into())
        }
        _ => Ok(()),
    }
}

fn convert(
    input: &Input,
    output: &Path,
    to: Option<Target>,
    compress: bool,
    key: Option<&PathBuf>,
) -> Result<()> {
    let snapshot = input.open()?;
    let document: Value = snapshot.load()?;
    let named_json = output.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"));
    let to = to.unwrap_or(if named_json || snapshot.format() == Format::Binary {
        Target::Json
    } else {
        Target::Binary
    });
    let preset = if to == Target::Json { Settings::default() } else { Settings::compact_binary() };
    let settings = with_key(input.limits(preset).compress(compress), key)?;
    let (bytes, is_text) = match (to, compress || key.is_some()) {
        (Target::Json, false) => (input.readable(&document)?, true),
        (Target::Bare, false) => (settings.serialize(&document)?, false),
        (Target::Bare, true) => {
            return Err("a bare document cannot be compressed or encrypted; use --to binary".into());
        }
        _ => (settings.pack(&document)?, false),
    };
    if output != Path::new("-") {
        return Ok(write_atomically(output, &bytes)?);
    }
    if !is_text && io::stdout().is_terminal() {
        return Err("binary output would garble the terminal; name an output file, or redirect it".into());
    }
    print(&bytes)
}

fn run(command: Command) -> Result<()> {
    match command {
        Command::Show(input) => print(&input.readable(&input.open()?.load()?)?),
        Command::Convert { input, output, to, compress, encrypt_with } => {
            convert(&input, &output, to, compress, encrypt_with.as_ref())
        }
        Command::Check(input) => {
            let snapshot = input.open()?;
            let check::Counts { pointees, references } = check::check(&snapshot.load()?)?;
            let checksum = if snapshot.has_checksum() { "checksum matches" } else { "no checksum" };
            print(
                format!(
                    "ok: {:?}, {checksum}, {pointees} pointees, {references} references\n",
                    snapshot.format()
                )
                .as_bytes(),
            )
        }
        Command::Stats { input, top } => {
            print(stats::report(&input.open()?, &input.limits(Settings::default()), top)?.as_bytes())
        }
    }
}

fn main() -> ExitCode {
    let command = Cli::parse().command;
    // Walking a document recurses, and the depth limit may be raised to thousands.
    let worker = std::thread::Builder::new()
        .stack_size(256 << 20)
        .spawn(|| run(command).map_err(|error| error.to_string()));
    let outcome = worker
        .map_err(|error| error.to_string())
        .and_then(|worker| worker.join().unwrap_or(Err("internal error".into())));
    let Err(message) = outcome else { return ExitCode::SUCCESS };
    let message = message
        .replace("Settings::max_depth", "--max-depth")
        .replace("Settings::max_input", "--max-input")
        .replace("Settings::encryption_key", "--key-file")
        .replace("load it with settings that have no key", "leave out --key-file");
    _ = writeln!(io::stderr(), "scylla-ser: {}", terminal::escape_text(&message));
    ExitCode::FAILURE
}
