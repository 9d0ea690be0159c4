//! Opening a save as the options say.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use clap::Args;
use scylla_ser::file::Snapshot;
use scylla_ser::{ErrorKind, Settings, Value};

use crate::{Result, digits, terminal};

#[derive(Args)]
pub struct Input {
    /// A save in any format, or - for standard input
    #[arg(default_value = "-")]
    pub input: PathBuf,
    #[command(flatten)]
    pub options: Options,
}

#[derive(Args)]
pub struct Options {
    /// Work on the save's summary in place of its document
    #[arg(long)]
    pub summary: bool,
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

pub fn is_standard_stream(path: &Path) -> bool {
    path == Path::new("-")
}

pub fn with_key(settings: Settings, key_file: Option<&PathBuf>) -> Result<Settings> {
    let Some(path) = key_file else { return Ok(settings) };
    let bytes = std::fs::read(path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    let key = bytes[..].try_into().or_else(|_| hex::FromHex::from_hex(bytes.trim_ascii()));
    let key = key.map_err(|_| format!("{} must hold 32 bytes, or 64 hexadecimal digits", path.display()))?;
    Ok(settings.encryption_key(key))
}

impl Input {
    pub fn open(&self) -> Result<Snapshot> {
        self.options.part_of(self.options.open(&self.input, false)?)
    }
}

impl Options {
    pub fn limits(&self, settings: Settings) -> Settings {
        settings.max_depth(self.max_depth).max_input(self.max_input)
    }

    /// The limits and the key.
    pub fn settings(&self) -> Result<Settings> {
        with_key(self.limits(Settings::default()), self.key_file.as_ref())
    }

    /// Opens a whole save. With `may_be_plain`, one that is not encrypted opens even though a key was given.
    pub fn open(&self, path: &Path, may_be_plain: bool) -> Result<Snapshot> {
        let mut piped = Vec::new();
        if is_standard_stream(path) {
            // Twice the limit leaves room for a container, whose document the library then measures.
            io::stdin().take(self.max_input.saturating_mul(2).saturating_add(256)).read_to_end(&mut piped)?;
        }
        let open = |settings: &Settings| match is_standard_stream(path) {
            true => Snapshot::open(piped.clone(), settings),
            false => Snapshot::read(path, settings),
        };
        Ok(match open(&self.settings()?) {
            Err(error) if may_be_plain && error.kind() == ErrorKind::Key => {
                open(&self.limits(Settings::default())).map_err(|_| error)
            }
            opened => opened,
        }?)
    }

    /// The summary if that was asked for, and otherwise the save.
    pub fn part_of(&self, save: Snapshot) -> Result<Snapshot> {
        if self.summary { Ok(save.summary().ok_or("the save has no summary")?.clone()) } else { Ok(save) }
    }

    pub fn readable(&self, document: &Value) -> Result<String> {
        let json = self.limits(Settings::readable_json().indent("  ")).serialize(document)?;
        Ok(terminal::escape_json(&digits::restore(str::from_utf8(&json)?)) + "\n")
    }
}
