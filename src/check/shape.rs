//! A hash of a binary document's shape: its names, its kinds of value and how many there are of each.
//!
//! The hash of a container is made from the sum of its children's, so order does not count. A pointer
//! hashes the same whether it holds its pointee or refers to it, and each pointee is added once, at the
//! end. Markers hash as the entries that JSON would have, since binary has two spellings for them.

use std::mem::discriminant;
use std::ops::Range;

use foldhash::HashMap;

use super::leeway::Leeway;
use super::misnamed::Contents;
use super::node::{Kind, Node, Role, Step, Summary, entry_hash, hash};
use crate::binary::{Input, Keys, Rows, StoredStamp, Token, number_from, tag};
use crate::error::Result;
use crate::markers::{self, Id, Marker, Reserved};
use crate::stack::with_stack_for;
use crate::value::{Number, Width};
use crate::write::Note;

pub(super) struct Shape {
    pub hash: u64,
    /// Empty unless they were asked for. The root is the last.
    pub nodes: Vec<Node>,
    pub names: Vec<String>,
    /// The nodes of the pointees that count.
    pub pointees: Vec<usize>,
    /// For each entry that was taken for a skipped field: the number that the leeway has for that.
    pub exempted: Vec<usize>,
    /// Those of the fields that may be crossed.
    pub contents: Contents,
}

/// An entry of an object that is still open.
pub(super) struct Entry<'a> {
    pub name: &'a str,
    pub summary: Summary,
    /// The hash of its scalars, if they may count.
    contents: u64,
    /// Its parts of [`Walker::links`] and [`Walker::exempted`].
    links: Range<usize>,
    exempted: Range<usize>,
    node: usize,
}

struct Pointee {
    hash: u64,
    /// The pointers in it that count.
    links: Vec<Option<Id>>,
    node: usize,
}

struct Walker<'a> {
    input: Input<'a>,
    /// Those that have not been met yet.
    notes: &'a [(usize, Note)],
    leeway: &'a Leeway<'a>,
    /// Whether the value lies in a `Value`, whose numbers, bytes and keys JSON stores in another kind.
    is_dynamic: bool,
    /// The tag of every element, inside a run.
    run_element: Option<u8>,
    /// The pointers met in the open pointees. Those in exempt values are struck out.
    links: Vec<Option<Id>>,
    /// The skipped fields met so far. Those inside others are struck out, since no load gets there.
    exempted: Vec<Option<usize>>,
    pointees: HashMap<Id, Pointee>,
    entries: Vec<Entry<'a>>,
    has_misnamed: bool,
    /// Inside an entry whose scalars may count: the sum of their hashes so far.
    scalars: Option<u64>,
    contents: Contents,
    keeps_nodes: bool,
    nodes: Vec<Node>,
    names: Vec<String>,
    /// The hash of a value whose tag says all about its shape, by that tag, or 0 until one has been met.
    leaves: [u64; 256],
    /// The hashes of the names of the layouts' fields.
    field_names: Vec<u64>,
}

impl Shape {
    pub fn of(bytes: &[u8], notes: &[(usize, Note)], leeway: &Leeway<'_>, keeps_nodes: bool) -> Result<Self> {
        let tables = Default::default();
        let mut walker = Walker {
            input: Input::new(bytes, &tables),
            notes,
            leeway,
            is_dynamic: false,
            run_element: None,
            links: Vec::new(),
            exempted: Vec::new(),
            pointees: HashMap::default(),
            entries: Vec::new(),
            has_misnamed: notes.iter().any(|(_, note)| *note == Note::Misnamed),
            scalars: None,
            contents: Contents::default(),
            keeps_nodes,
            nodes: Vec::new(),
            names: Vec::new(),
            leaves: [0; 256],
            field_names: Vec::new(),
        };
        let mut sum = walker.child(Step::Through, false)?.hash();
        // A pointee counts unless only exempt values lead to it.
        let (mut due, mut pointees) = (walker.links, Vec::new());
        while let Some(link) = due.pop() {
            if let Some(pointee) = link.and_then(|id| walker.pointees.remove(&id)) {
                sum = sum.wrapping_add(hash(pointee.hash));
                due.extend(pointee.links);
                pointees.extend(keeps_nodes.then_some(pointee.node));
            }
        }
        pointees.sort_unstable();
        let exempted = walker.exempted.into_iter().flatten().collect();
        Ok(Self {
            hash: sum,
            nodes: walker.nodes,
            names: walker.names,
            pointees,
            exempted,
            contents: walker.contents,
        })
    }
}

/// A reserved key has more escapes in one spelling of an envelope than in the other.
fn unescaped(name: &str) -> &str {
    Reserved::parse(name).map_or(name, |reserved| reserved.marker.name())
}

impl<'a> Walker<'a> {
    fn keep_node(&mut self, step: Step, first: usize, summary: Summary) {
        if self.keeps_nodes {
            self.nodes.push(Node { step, first, summary });
        }
    }

    fn keep_name(&mut self, name: impl FnOnce() -> String) -> usize {
        if self.keeps_nodes {
            self.names.push(name());
        }
        self.names.len().wrapping_sub(1)
    }

    fn child(&mut self, step: Step, is_key: bool) -> Result<Summary> {
        let first = self.nodes.len();
        let summary = self.value(is_key)?;
        self.keep_node(step, first, summary);
        Ok(summary)
    }

    /// The same, if only the hash is needed.
    #[inline]
    fn child_hash(&mut self, step: Step, is_key: bool) -> Result<u64> {
        let mut behind = self.input;
        let is_plain =
            !self.keeps_nodes && self.scalars.is_none() && !self.is_dynamic && self.run_element.is_none();
        let leaf = self.input.peek().filter(|&tag| is_plain && tag != tag::COLUMN && behind.skip_at_once());
        let Some(tag) = leaf.filter(|_| !self.has_note_before(behind.offset())) else {
            return self.child(step, is_key).map(Summary::hash);
        };
        if self.leaves[usize::from(tag)] == 0 {
            self.leaves[usize::from(tag)] = self.child(step, is_key)?.hash();
        }
        self.input.rest = behind.rest;
        Ok(self.leaves[usize::from(tag)])
    }

    /// Takes the next note if it is about the value at `start`.
    fn note_at(&mut self, start: usize) -> Option<Note> {
        while let [(offset, note), rest @ ..] = self.notes
            && *offset <= start
        {
            self.notes = rest;
            if *offset == start {
                return Some(*note);
            }
        }
        None
    }

    /// Takes the next note if it is this one, and about what comes next.
    fn eat_note(&mut self, note: Note) -> bool {
        let start = self.input.offset();
        while let [(offset, _), rest @ ..] = self.notes
            && *offset < start
        {
            self.notes = rest;
        }
        let is_next = self.notes.first() == Some(&(start, note));
        self.notes = &self.notes[usize::from(is_next)..];
        is_next
    }

    fn value(&mut self, is_key: bool) -> Result<Summary> {
        let (start, first_link, was_dynamic) = (self.input.offset(), self.links.len(), self.is_dynamic);
        let (mut untagged, mut is_opaque, mut is_variant, mut is_wide, mut pointee) =
            (0, false, false, false, None);
        // The notes after that of a pointee are about what it holds.
        while pointee.is_none()
            && let Some(note) = self.note_at(start)
        {
            match note {
                Note::Opaque => is_opaque = true,
                Note::Dynamic => self.is_dynamic = true,
                Note::Untagged(index) => untagged = index.wrapping_add(untagged),
                Note::Variant => is_variant = true,
                Note::WideZero => is_wide = true,
                Note::Pointee(id) => pointee = Some(Id::Number(id.into())),
                Note::Misnamed | Note::MapKey => {}
            }
        }
        // Only a variant's name gets a number where it is no key.
        is_variant |=
            !is_key && self.run_element.is_none() && self.input.peek().is_some_and(is_numbered_name);
        let summary = match pointee {
            Some(id) => self.pointee(id, |walker| walker.value(is_key))?,
            None => self.unnoted_value(is_variant, is_wide, is_key)?,
        };
        self.is_dynamic = was_dynamic;
        if is_opaque {
            self.links.truncate(first_link);
            return Ok(Summary { untagged, ..Summary::of(Kind::Exempt, 0) });
        }
        Ok(Summary { untagged: summary.untagged.wrapping_add(untagged), ..summary })
    }

    fn unnoted_value(&mut self, is_variant: bool, is_wide: bool, is_key: bool) -> Result<Summary> {
        if let Some(element) = self.run_element {
            let payload = self.input.take(tag::width(element).unwrap_or(8))?;
            self.add_scalar(&Token::Bytes(payload));
            return Ok(self.number(number_from(element, payload)));
        }
        let token = self.input.token()?;
        self.add_scalar(&token);
        Ok(match token {
            Token::Null => Summary::of(Kind::Null, 0),
            Token::Bool(_) => Summary::of(Kind::Bool, 0),
            Token::Number(_) if is_wide => self.number(0f64.into()),
            Token::Number(number) => self.number(number),
            Token::Lexeme(_) | Token::Decimal(_) => Summary::of(Kind::Number, 0),
            Token::Char(_) => Summary::of(Kind::Char, 0),
            Token::Text(name) if is_variant => Summary::of(Kind::Variant, hash(name)),
            Token::Text(_) => Summary::of(Kind::Text, 0),
            Token::Bytes(bytes) if self.is_dynamic => self.run(tag::U8, bytes),
            Token::Bytes(_) => Summary::of(Kind::Bytes, 0),
            Token::Run(element, bytes) if self.has_note_before(self.input.offset()) => {
                self.noted_run(element, bytes)?
            }
            Token::Run(element, bytes) => self.run(element, bytes),
            Token::Ref(id) => self.link(Id::Number(id)),
            token => with_stack_for(0, || self.container(token, is_key))?,
        })
    }

    fn add_scalar(&mut self, token: &Token<'_>) {
        let Some(sum) = &mut self.scalars else { return };
        *sum = sum.wrapping_add(match token {
            Token::Bool(flag) => hash(flag),
            Token::Number(number) => hash(number.to_string()),
            Token::Char(c) => hash(c),
            Token::Text(text) | Token::Lexeme(text) => hash(text),
            Token::Decimal(bytes) => hash(bytes),
            Token::Bytes(bytes) | Token::Run(_, bytes) => hash(bytes),
            _ => 0,
        });
    }

    fn number(&self, number: Number) -> Summary {
        let is_float = matches!(number.0, Width::F32(_) | Width::F64(_));
        let width_counts = !self.is_dynamic && (is_float || !self.leeway.is_compact);
        Summary::of(Kind::Number, if width_counts { hash(discriminant(&number.0)) } else { 0 })
    }

    fn run(&self, element: u8, bytes: &[u8]) -> Summary {
        let len = bytes.len() / tag::width(element).unwrap_or(8);
        let each = self.number(number_from(element, &[0; 8])).hash();
        Summary { len, ..Summary::of(Kind::Array, each.wrapping_mul(len as u64)) }
    }

    /// Whether a note that has not been met yet lies before `end`.
    #[inline]
    fn has_note_before(&self, end: usize) -> bool {
        self.notes.first().is_some_and(|(offset, _)| *offset < end)
    }

    fn noted_run(&mut self, element: u8, bytes: &[u8]) -> Result<Summary> {
        self.input.seek(self.input.offset_of(bytes));
        self.run_element = Some(element);
        let array = self.array(Some(bytes.len() / tag::width(element).unwrap_or(8)));
        self.run_element = None;
        array
    }

    fn link(&mut self, id: Id) -> Summary {
        self.links.push(Some(id));
        Summary::of(Kind::Pointer, 0)
    }

    fn pointee(&mut self, id: Id, walk: impl FnOnce(&mut Self) -> Result<Summary>) -> Result<Summary> {
        let (first, first_link) = (self.nodes.len(), self.links.len());
        let summary = walk(self)?;
        let pointee =
            Pointee { hash: summary.hash(), links: self.links.split_off(first_link), node: self.nodes.len() };
        self.keep_node(Step::Pointee, first, summary);
        self.pointees.insert(id.clone(), pointee);
        Ok(self.link(id))
    }

    fn container(&mut self, token: Token<'a>, is_key: bool) -> Result<Summary> {
        match token {
            Token::Some => Ok(Summary::of(Kind::Some, self.child(Step::Through, false)?.hash())),
            Token::Id(id) => self.pointee(Id::Number(id), |walker| walker.value(false)),
            Token::Stamp(stamp) => self.stamped(stamp, is_key),
            Token::Array(len) => self.array(len),
            Token::Rows(rows) => self.rows(rows),
            Token::Variant => {
                let name = self.input.string()?.unwrap_or_default();
                let step = Step::Name(self.keep_name(|| name.to_owned()));
                Ok(Summary::of(Kind::Variant, hash((name, self.child(step, false)?.hash()))))
            }
            Token::Map(Some(len)) if !self.has_marker_key(len) => self.map(len),
            Token::Record { layout: layout @ 1.., fields }
                if self.counts_only_hashes() && !self.input.tables.borrow().layouts[layout].has_dollars =>
            {
                self.record(fields)
            }
            token => match Keys::of(&token) {
                Some(mut keys) => self.object(&mut keys, self.entries.len(), false),
                None => Err(token.misplaced()),
            },
        }
    }

    /// Whether nothing is kept of a field but its hash.
    fn counts_only_hashes(&self) -> bool {
        !self.keeps_nodes && self.leeway.is_empty() && !self.has_misnamed
    }

    /// As [`Walker::object`], for the `fields` of a layout that has no markers.
    fn record(&mut self, fields: Range<usize>) -> Result<Summary> {
        while self.field_names.len() < fields.end {
            self.field_names.push(hash(self.input.field(self.field_names.len())));
        }
        let mut object = Summary::of(Kind::Object, 0);
        for field in fields {
            let value = self.child_hash(Step::Through, false)?;
            object.add(entry_hash(self.field_names[field], value));
        }
        Ok(object)
    }

    /// Whether a map begins with a marker, as that of a `Value` or a custom serializer may.
    fn has_marker_key(&self, len: usize) -> bool {
        len > 0 && matches!({ self.input }.string(), Ok(Some(key)) if Marker::of(key).is_some())
    }

    fn array(&mut self, len: Option<usize>) -> Result<Summary> {
        let mut array = Summary::of(Kind::Array, 0);
        while len.map_or_else(|| !self.input.eat(tag::END_ARRAY), |len| array.len < len) {
            array.add(self.child_hash(Step::Index(array.len), false)?);
        }
        Ok(array)
    }

    fn rows(&mut self, rows: Rows) -> Result<Summary> {
        let mut array = Summary::of(Kind::Array, 0);
        let are_alike = self.counts_only_hashes() && !self.has_note_before(rows.end);
        while array.len < rows.len() {
            rows.stand_at(array.len, &mut self.input);
            array.add(self.child_hash(Step::Index(array.len), false)?);
            if are_alike && array.len == 1 && rows.count > 1 {
                (array.sum, array.len) = (array.sum.wrapping_mul(rows.count as u64), rows.count);
            }
        }
        rows.stand_at(array.len, &mut self.input);
        Ok(array)
    }

    /// The keys of a map are values like any other, so a changed one is no difference.
    fn map(&mut self, len: usize) -> Result<Summary> {
        let mut map = Summary::of(Kind::Map, 0);
        for _ in 0..len {
            let entry = self.map_entry()?;
            map.add(entry);
        }
        Ok(map)
    }

    fn map_entry(&mut self) -> Result<u64> {
        let at_key = self.input;
        let step = Step::Key(self.keep_name(|| key_text(at_key)));
        let key = self.child_hash(step, true)?;
        Ok(hash((if self.is_dynamic { 0 } else { key }, self.child_hash(step, false)?)))
    }

    fn stamped(&mut self, stamp: StoredStamp, is_key: bool) -> Result<Summary> {
        let wraps = stamp.wraps || !self.input.at_fields();
        let step = if wraps {
            Step::Name(self.keep_name(|| Marker::Value.name().to_owned()))
        } else {
            Step::Through
        };
        let (first, content) = (self.nodes.len(), self.value(is_key)?);
        let mut object = content;
        if wraps {
            self.keep_node(step, first, content);
            object = Summary::of(Kind::Object, 0);
            object.add(entry_hash(hash(Marker::Value.name()), content.hash()));
        } else if content.kind == Kind::Exempt {
            return Ok(content);
        }
        if let Some(name) = stamp.name {
            object.add(entry_hash(hash(Marker::Type.name()), type_name(name.bytes(self.input.whole)).hash()));
        }
        if stamp.version.is_some() {
            object.add(entry_hash(hash(Marker::Version.name()), Summary::of(Kind::Number, 0).hash()));
        }
        Ok(object)
    }

    /// Walks the rest of an object, whose entries so far begin at `first`. After an `$id`, the rest
    /// `is_pointee`.
    fn object(&mut self, keys: &mut Keys, first: usize, is_pointee: bool) -> Result<Summary> {
        let (mut object, mut pointer) = (Summary::of(Kind::Object, 0), None);
        loop {
            let role = if self.eat_note(Note::MapKey) { Role::MapEntry } else { Role::Ordinary };
            let Some(key) = keys.next(&mut self.input)? else { break };
            let Some(name) = key else {
                let entry = self.map_entry()?;
                object.add(entry);
                continue;
            };
            let marker = Marker::of(name);
            let is_link = matches!(marker, Some(Marker::Id | Marker::Ref));
            match (marker, if is_link { self.input.peek_token()?.id() } else { None }) {
                (Some(Marker::Id), Some(id)) if !is_pointee => {
                    self.input.skip()?;
                    pointer =
                        Some(self.pointee(id, |walker| walker.object(keys, walker.entries.len(), true))?);
                }
                (Some(Marker::Ref), Some(id)) => {
                    self.input.skip()?;
                    pointer = Some(self.link(id));
                }
                // Which pointees of a long chain are moved here depends on the order of the walk.
                (Some(Marker::Defs), _) if pointer.is_some() => {
                    let first_link = self.links.len();
                    self.child(Step::Pointee, false)?;
                    self.links.truncate(first_link);
                }
                _ => self.entry(unescaped(name), role)?,
            }
        }
        let summary = match (&self.entries[first..], pointer) {
            ([], Some(pointer)) if object.len == 0 => pointer,
            ([only], None) if is_pointee && only.name == Marker::Value.name() => only.summary,
            _ => self.sum_entries(object, first, pointer),
        };
        self.entries.truncate(first);
        Ok(summary)
    }

    fn entry(&mut self, name: &'a str, role: Role) -> Result<()> {
        let (first_link, first_exempted) = (self.links.len(), self.exempted.len());
        let (is_misnamed, reordered) = (self.eat_note(Note::Misnamed), self.leeway.reordered_field(name));
        let outer = self.scalars;
        if outer.is_some() || is_misnamed || reordered.is_some() || self.leeway.respelling(name).is_some() {
            self.scalars = Some(0);
        }
        let step = Step::Name(self.keep_name(|| name.to_owned()));
        let marker = match name {
            markers::TYPE => self.input.string()?.map(str::as_bytes).map(type_name),
            markers::VERSION if self.input.peek_token()?.number().is_some() => {
                self.input.skip().map(|()| Some(Summary::of(Kind::Number, 0)))?
            }
            _ => None,
        };
        let mut summary = match marker {
            Some(summary) => {
                self.keep_node(step, self.nodes.len(), summary);
                summary
            }
            None => self.child(step, false)?,
        };
        let contents = self.scalars.unwrap_or(0);
        self.scalars = outer.map(|sum| sum.wrapping_add(hash((name, contents))));
        if let Some(field) = reordered {
            let sum = self.contents.entry(field).or_default();
            *sum = sum.wrapping_add(contents);
        }
        summary.role = if is_misnamed { Role::Misnamed(contents) } else { role };
        let (links, node) = (first_link..self.links.len(), self.nodes.len().wrapping_sub(1));
        self.entries.push(Entry {
            name,
            summary,
            contents,
            links,
            exempted: first_exempted..self.exempted.len(),
            node,
        });
        Ok(())
    }

    fn sum_entries(&mut self, mut object: Summary, first: usize, pointer: Option<Summary>) -> Summary {
        let entries = &self.entries[first..];
        for entry in entries {
            let mut summary = entry.summary;
            if let Some(field) = self.leeway.skipped(entry.name, entries) {
                self.exempted[entry.exempted.clone()].fill(None);
                self.exempted.push(Some(field));
                let is_absent = |name: &str| entries.iter().all(|entry| entry.name != name);
                if matches!(summary.role, Role::Misnamed(_))
                    || self.leeway.respelling(entry.name).is_some_and(is_absent)
                {
                    summary.role = Role::Misnamed(entry.contents);
                } else {
                    summary = Summary::of(Kind::Exempt, 0);
                    self.links[entry.links.clone()].fill(None);
                }
            }
            if let Some(node) = self.nodes.get_mut(entry.node) {
                node.summary = summary;
            }
            object.add(entry_hash(hash(entry.name), summary.hash()));
        }
        if let Some(pointer) = pointer {
            object.add(pointer.hash());
        }
        object
    }
}

/// Another `$type` is another variant of a trait object.
fn type_name(name: &[u8]) -> Summary {
    Summary::of(Kind::Variant, hash(name))
}

fn is_numbered_name(tag: u8) -> bool {
    matches!(tag, tag::NAME | tag::DEFINE_NAME) || tag::NAMES.number(tag).is_some()
}

/// How a path shows the key that `input` stands at.
fn key_text(mut input: Input<'_>) -> String {
    match input.token() {
        Ok(Token::Text(text)) => text.to_owned(),
        Ok(Token::Number(number)) => number.to_string(),
        Ok(Token::Bool(flag)) => flag.to_string(),
        Ok(Token::Char(c)) => c.to_string(),
        _ => "?".to_owned(),
    }
}
