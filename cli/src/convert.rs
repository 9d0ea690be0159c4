//! Writing a save in another format, unless that is sure to spoil it.

use std::collections::HashMap;
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use scylla_ser::file::Snapshot;
use scylla_ser::markers::{TYPE, VERSION};
use scylla_ser::{Format, Settings, Value};

use crate::check::check;
use crate::diff::{Rules, diff};
use crate::document::{Document, fields, marker, walk};
use crate::input::{Input, with_key};
use crate::terminal::warn;
use crate::{Result, digits, write_output};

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

/// Warns of what only the game's types could settle.
fn warn_of_doubts(source: &Snapshot, root: &Value, to: Target) {
    if source.format() == Format::Binary {
        if to == Target::Json && needs_binary(root) {
            warn(
                "JSON has only strings for this save's NaN, infinities or keys, which do not load under a plain \
                 type's `flatten`, `untagged` or tag; to mend a save, use `scylla-ser set`",
            );
        }
    } else if to != Target::Json && leaves_fields_out(root) {
        warn(
            "some objects lack fields that others of their type have; JSON saved with skip_defaults loads only as JSON",
        );
    }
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
            (Target::Bare, true) => {
                return Err("a bare document cannot be compressed or encrypted; use --to binary".into());
            }
            _ => {
                let format = if to == Target::Json { Format::Json } else { Format::Binary };
                // A `Value` has no `char` or decimal, so a document that keeps its format keeps its bytes.
                let is_kept = format == source.format();
                let bare = if is_kept {
                    source.bytes().to_vec()
                } else {
                    settings.serialize(&source.load::<Value>()?)?
                };
                if has_container {
                    let mut snapshot = Snapshot::from_bytes(bare, format, &settings);
                    if let Some(summary) = source.summary() {
                        // It gets the output's key, like the document.
                        let summary =
                            Snapshot::from_bytes(summary.bytes().to_vec(), summary.format(), &settings);
                        snapshot = snapshot.with_summary(summary);
                    }
                    snapshot.pack()?
                } else {
                    bare
                }
            }
        };
        let written = Document::load(&Snapshot::open(bytes.clone(), &settings)?)?;
        if !self.force {
            if source.format() == Format::Json
                && to != Target::Json
                && let Some(number) = digits::first_rounded(source.bytes())
            {
                return Err(format!("{number} would be rounded; to write it anyway, use --force").into());
            }
            refuse_faults(&document, &written)?;
        }
        warn_of_doubts(&source, document.root, to);
        if source.summary().is_some() && !has_container {
            warn("the summary is left out, since only a container has a place for one");
        }
        write_output(&self.output, &bytes, to == Target::Json && !has_container)
    }
}

fn refuse_faults(source: &Document, written: &Document) -> Result<()> {
    let finding = check(written).findings.first().map(ToString::to_string);
    let change = || {
        diff(source, written, Rules { involves_json: true, involves_binary: true, ignores_order: false })
            .into_iter()
            .next()
    };
    match finding.or_else(change) {
        None => Ok(()),
        Some(fault) => Err(format!(
            "the output would not load as it should, so it was not written: {fault}; to write it anyway, use --force"
        )
        .into()),
    }
}
