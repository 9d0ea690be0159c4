//! What a save holds, and where its bytes go.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Write;

use scylla_ser::file::Snapshot;
use scylla_ser::tokens::{BinaryReader, JsonReader, Token, TokenReader};
use scylla_ser::{Format, Result, Settings, markers};

use crate::terminal::escape_text;

/// An object with more keys than this is taken for a map, and the rest are counted together.
const MAX_FIELDS: usize = 200;

/// One field, in all the objects that lie at the same path.
#[derive(Default)]
struct Field {
    count: usize,
    bytes: usize,
    inside: HashMap<String, Field>,
}

/// How many objects there are of each type and version.
type Types = BTreeMap<(String, Option<String>), usize>;

impl Field {
    fn measure(&mut self, reader: &mut impl TokenReader, types: &mut Types) -> Result<()> {
        match reader.peek()? {
            Some(Token::StartObject) => self.measure_object(reader, types),
            Some(Token::StartArray) => {
                reader.read_start_array()?;
                while reader.peek()? != Some(Token::EndArray) {
                    self.measure(reader, types)?;
                }
                reader.read_end_array()
            }
            _ => reader.skip(),
        }
    }

    fn measure_object(&mut self, reader: &mut impl TokenReader, types: &mut Types) -> Result<()> {
        let (mut type_name, mut version) = (None, None);
        reader.read_start_object()?;
        while reader.peek()? != Some(Token::EndObject) {
            let start = reader.offset();
            match (reader.read_name()?.as_str(), reader.peek()?) {
                (markers::TYPE, Some(Token::String)) => type_name = Some(reader.read_string()?),
                (markers::VERSION, Some(Token::Integer)) => version = Some(reader.read_number_lexeme()?),
                (
                    markers::ID
                    | markers::REF
                    | markers::OF
                    | markers::VALUE
                    | markers::VALUES
                    | markers::DEFS
                    | markers::SOME,
                    _,
                ) => self.measure(reader, types)?,
                (name, _) => {
                    let name = if self.inside.len() < MAX_FIELDS || self.inside.contains_key(name) {
                        name
                    } else {
                        "*"
                    };
                    let field = self.inside.entry(name.to_owned()).or_default();
                    field.measure(reader, types)?;
                    field.count += 1;
                    field.bytes += reader.offset().saturating_sub(start);
                }
            }
        }
        if type_name.is_some() || version.is_some() {
            *types.entry((type_name.unwrap_or_else(|| "(unnamed)".into()), version)).or_default() += 1;
        }
        reader.read_end_object()
    }

    /// The largest fields at any depth. One is never larger than its parent, so the search is short.
    fn largest(&self, top: usize) -> Vec<(String, &Field)> {
        let mut candidates: Vec<_> = self.inside.iter().map(|(name, field)| (name.clone(), field)).collect();
        let mut listed = Vec::new();
        while listed.len() < top {
            candidates.sort_by(|a, b| (a.1.bytes, &b.0).cmp(&(b.1.bytes, &a.0)));
            let Some((path, field)) = candidates.pop() else { break };
            candidates.extend(field.inside.iter().map(|(name, inner)| (format!("{path}.{name}"), inner)));
            listed.push((path, field));
        }
        listed
    }
}

pub fn report(snapshot: &Snapshot, settings: &Settings, top: usize) -> crate::Result<String> {
    fn measure(mut reader: impl TokenReader) -> Result<(Field, Types)> {
        let (mut root, mut types) = (Field::default(), Types::new());
        root.measure(&mut reader, &mut types)?;
        reader.end().map(|()| (root, types))
    }
    let bytes = snapshot.bytes();
    let (root, types) = match snapshot.format() {
        Format::Json => measure(JsonReader::with_settings(str::from_utf8(bytes)?, settings))?,
        Format::Binary => measure(BinaryReader::with_settings(bytes, settings))?,
    };
    let mut out = format!("{:?} document of {} bytes\n", snapshot.format(), bytes.len());
    if !types.is_empty() {
        writeln!(out, "\n{:>10}  {:>7}  type", "count", "version")?;
    }
    for ((name, version), count) in types {
        writeln!(out, "{count:>10}  {:>7}  {}", version.as_deref().unwrap_or("-"), escape_text(&name))?;
    }
    writeln!(out, "\n{:>10}  {:>7}  {:>10}  field", "bytes", "share", "count")?;
    for (path, field) in root.largest(top) {
        let share = 100.0 * field.bytes as f64 / bytes.len() as f64;
        writeln!(out, "{:>10}  {share:>6.1}%  {:>10}  {}", field.bytes, field.count, escape_text(&path))?;
    }
    Ok(out)
}
