//! Writing a save in another format, unless that is sure to spoil it.

use std::collections::HashMap;
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use scylla_ser::file::Snapshot;
use scylla_ser::markers::{TYPE, VERSION};
use scylla_ser::tokens::{JsonReader, Token, TokenReader};
use scylla_ser::{Format, Settings, Value};

use crate::check::check;
use crate::diff::{Rules, diff};
use crate::document::{Document, fields, marker, walk};
use crate::input::{Input, with_key};
use crate::terminal::warn;
use crate::{Result, write_output};

#[derive(Args)]
pub struct Convert {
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
    /// Write the output even if it fails `check`
    #[arg(long)]
    force: bool,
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

/// Whether binary holds what a plain type's `flatten`, `untagged` or tag cannot read from JSON.
fn needs_binary(root: &Value) -> bool {
    let mut found = false;
    walk(root, &mut |value| {
        found |= value.as_number().is_some_and(|number| !number.as_f64().is_finite())
            || fields(value).any(|(key, _)| key.as_str().is_none());
    });
    found
}

/// Whether objects of one type and version have different numbers of fields.
fn leaves_fields_out(root: &Value) -> bool {
    let (mut counts, mut found) = (HashMap::new(), false);
    walk(root, &mut |value| {
        if let Some(name) = marker(value, &[TYPE]).and_then(Value::as_str) {
            let (version, count) = (marker(value, &[VERSION]).and_then(Value::as_u64), fields(value).count());
            found |= *counts.entry((name, version)).or_insert(count) != count;
        }
    });
    found
}

/// The first number of a JSON text with more digits than an `f64` or a 128-bit integer keeps.
fn rounded_number(mut reader: JsonReader<'_>) -> scylla_ser::Result<Option<String>> {
    while let Some(token) = reader.peek()? {
        match token {
            Token::StartObject => reader.read_start_object()?,
            Token::EndObject => reader.read_end_object()?,
            Token::StartArray => reader.read_start_array()?,
            Token::EndArray => reader.read_end_array()?,
            Token::PropertyName => _ = reader.read_name()?,
            Token::Integer | Token::Float => {
                let text = reader.read_number_lexeme()?;
                let digits = text.split(['e', 'E']).next().unwrap_or_default().replace(['-', '.'], "");
                let is_integer = text.parse::<i128>().is_ok() || text.parse::<u128>().is_ok();
                if !is_integer && digits.trim_matches('0').len() > 17 {
                    return Ok(Some(text));
                }
            }
            _ => reader.skip()?,
        }
    }
    Ok(None)
}

/// Warns of what only the game's types could settle.
fn warn_of_doubts(source: &Snapshot, root: &Value, to: Target, limits: &Settings) -> Result<()> {
    if source.format() == Format::Binary {
        if to == Target::Json && needs_binary(root) {
            warn(
                "JSON has only strings for this save's NaN, infinities or keys, which do not load under a plain \
                 type's `flatten`, `untagged` or tag; to mend a save, use `scylla-ser set`",
            );
        }
        return Ok(());
    }
    if to != Target::Json && leaves_fields_out(root) {
        warn(
            "some objects lack fields that others of their type have; JSON saved with skip_defaults loads only as JSON",
        );
    }
    if let Some(number) = rounded_number(JsonReader::with_settings(str::from_utf8(source.bytes())?, limits))?
    {
        warn(format_args!("numbers with more than 17 digits, such as {number}, are rounded"));
    }
    Ok(())
}

impl Convert {
    pub fn run(&self) -> Result<()> {
        let (source, options) = (self.input.open()?, &self.input.options);
        let document = Document::load(&source)?;
        let named_json =
            self.output.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"));
        let is_json = named_json || source.format() == Format::Binary;
        let to = self.to.unwrap_or(if is_json { Target::Json } else { Target::Binary });
        let preset = if to == Target::Json { Settings::default() } else { Settings::compact_binary() };
        let settings = with_key(options.limits(preset).compress(self.compress), self.encrypt_with.as_ref())?;
        let has_container = to == Target::Binary || self.compress || self.encrypt_with.is_some();
        let bytes = match (to, has_container) {
            (Target::Json, false) => options.readable(document.root)?.into_bytes(),
            (Target::Bare, false) => settings.serialize(document.root)?,
            (Target::Bare, true) => {
                return Err("a bare document cannot be compressed or encrypted; use --to binary".into());
            }
            _ => {
                let snapshot = settings.snapshot_unchecked(document.root)?;
                source.summary().cloned().into_iter().fold(snapshot, Snapshot::with_summary).pack()?
            }
        };
        let written = Document::load(&Snapshot::open(bytes.clone(), &settings)?)?;
        if !self.force {
            refuse_faults(&document, &written)?;
        }
        warn_of_doubts(&source, document.root, to, &settings)?;
        if source.summary().is_some() && !has_container {
            warn("the summary is left out, since only a container has a place for one");
        }
        write_output(&self.output, &bytes, to == Target::Json && !has_container)
    }
}

fn refuse_faults(source: &Document, written: &Document) -> Result<()> {
    let finding = check(written).findings.first().map(ToString::to_string);
    let change =
        || diff(source, written, Rules { involves_json: true, ..Rules::default() }).into_iter().next();
    match finding.or_else(change) {
        None => Ok(()),
        Some(fault) => Err(format!(
            "the output would not load as it should, so it was not written: {fault}; to write it anyway, use --force"
        )
        .into()),
    }
}
