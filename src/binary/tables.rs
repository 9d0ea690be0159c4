//! The names, layouts and stamps that a document has defined, and what readers have learned about each.
//!
//! They hold offsets and no references, so that one set can serve every reader of the document.

use std::any::TypeId;
use std::cell::Cell;
use std::ops::Range;
use std::rc::Rc;

use smol_str::SmolStr;

use super::keys::begins_plain_key;
use super::rows::Template;
use super::{StoredStamp, tag};
use crate::error::{Error, Result};
use crate::limits::Expansion;
use crate::markers::Reserved;
use crate::value::Key;

/// A name of up to this many bytes takes no time to speak of, however often it is looked up.
pub(super) const LONG_NAME: usize = 256;

/// Where a text lies in the document.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Span {
    pub start: usize,
    pub len: usize,
}

impl Span {
    #[inline]
    pub fn bytes(self, whole: &[u8]) -> &[u8] {
        whole.get(self.start..self.start + self.len).unwrap_or_default()
    }
}

/// For each field of a layout, its place in a reader's own list, or [`Tables::UNKNOWN`].
pub(crate) type Plan = Rc<[u32]>;

/// The fields of a marked type that a layout lacks, and those of them that a step has added.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Holes(u64);

impl Holes {
    /// It lacks nothing.
    pub const NONE: Self = Self(0);

    pub(crate) fn bits(self) -> u64 {
        self.0
    }

    #[inline]
    pub(crate) fn from_bits(bits: u64) -> Self {
        Self(bits)
    }

    pub(crate) fn add(&mut self, bit: u32, is_added: bool) {
        self.0 |= u64::from(bit) | if is_added { u64::from(bit) << 32 } else { 0 };
    }

    /// Whether the field with this bit is absent.
    #[inline]
    pub fn has(self, bit: u32) -> bool {
        self.0 as u32 & bit != 0
    }

    /// Which of the holes a step has added.
    #[inline]
    pub(crate) fn added(self) -> u32 {
        (self.0 >> 32) as u32
    }
}

#[derive(Clone, Default)]
pub(crate) struct Layout {
    pub defined: bool,
    pub has_dollars: bool,
    pub fields: Range<usize>,
    /// The bytes of those of its names that are [long](LONG_NAME).
    pub long_names: usize,
    /// The address of the table of a marked type that has these fields in this order, and what else it has.
    pub exact_table: usize,
    pub holes: Holes,
    /// The same for data of an older version, with that version.
    pub old_table: (usize, u64),
    pub old_holes: Holes,
    /// The visitor of a plain type that has just these fields, in this order.
    pub exact_visitor: Option<TypeId>,
    /// Each plain type that has read it by name, and how that may read it.
    pub visitors: Vec<(TypeId, Reading)>,
    /// The untagged enums, and the places of their variants, that need a field which it lacks.
    pub misfits: Vec<(TypeId, usize)>,
    /// By two numbers that identify the reader's list.
    pub plans: Vec<((usize, usize), Plan)>,
    /// Set once a reader of any value has asked.
    pub names: Option<Rc<FieldNames>>,
}

impl Layout {
    /// How `visitor` may read it, if that is known.
    #[inline]
    pub fn reading_of(&self, visitor: TypeId) -> Option<Reading> {
        self.visitors.iter().find(|(known, _)| *known == visitor).map(|(_, reading)| *reading)
    }
}

/// The names of a layout's fields.
pub(crate) struct FieldNames {
    /// As a `Value` has them.
    pub keys: Box<[Key]>,
    pub spans: Box<[Span]>,
    /// The length of all of them.
    pub bytes: usize,
}

/// How a plain struct may be shown the fields of a layout.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Reading {
    Position,
    /// Each with its place among the struct's own. Those rise, and each has a bit here.
    Index(u64),
    Name,
}

pub(crate) struct Name {
    pub text: Span,
    /// The same, which need not be checked for UTF-8 again.
    pub checked: SmolStr,
    /// As a key, it is surely neither a marker nor JSON.
    pub is_plain_key: bool,
    pub reserved: Option<Reserved>,
    /// The address of the last list of variants that it was found in, and its place there.
    pub variant: (usize, usize),
}

#[derive(Clone, Copy)]
pub(crate) struct Stamp {
    pub stored: StoredStamp,
    /// The address of the marked struct whose older version it is known to be.
    pub outdated: usize,
    pub outdated_table: usize,
    /// Whether it has one of that struct's names, and not just one that no other type has.
    pub names_outdated: bool,
    /// The address of the marked type that it is known to belong to, with that type's version and form.
    pub current: usize,
    /// The address of that type's table, if it is a struct or a tuple.
    pub current_table: usize,
    /// The address of the last trait that it was looked up for, and its place among that trait's types.
    pub implementation: (usize, usize),
}

#[derive(Default)]
pub(crate) struct Tables {
    pub layouts: Vec<Layout>,
    pub fields: Vec<Span>,
    pub names: Vec<Name>,
    pub stamps: Vec<Stamp>,
    /// Those of the latest runs.
    pub(super) templates: Vec<Rc<Template>>,
    /// The fields of each layout numbered 0, by its offset. Reading one again adds none.
    unnumbered: std::collections::BTreeMap<usize, Range<usize>>,
    /// Whether the document was made in memory, and so may have the private tags.
    pub is_transcoded: bool,
    /// The limit for looking up long names, in a document that a load reads.
    pub max_expansion: Option<u32>,
    /// The bytes of long names that have been looked up.
    looked_up: Cell<usize>,
}

/// Adds an entry to a table whose numbers rise one by one. Reading a span again changes nothing.
fn define<T>(table: &mut Vec<T>, number: usize, entry: impl FnOnce() -> T, what: &str) -> Result<()> {
    if number > table.len() + 1 || number > tag::MAX_TABLE {
        return Err(Error::syntax(format_args!("{what} {number} is defined out of order")));
    }
    if number == table.len() + 1 {
        table.push(entry());
    }
    Ok(())
}

impl Tables {
    pub const UNKNOWN: u32 = u32::MAX;

    #[inline]
    pub fn is_empty(&self) -> bool {
        let Self { layouts, fields, names, stamps, templates, unnumbered, .. } = self;
        layouts.len() + fields.len() + names.len() + stamps.len() + templates.len() + unnumbered.len() == 0
    }

    /// Forgets the document, and keeps the limit.
    pub fn clear(&mut self) {
        *self = Self { max_expansion: self.max_expansion, ..Self::default() };
    }

    /// Charges for long names that one tag stands for. A reader goes over a name even if it shows it to no one.
    #[cold]
    pub(super) fn charge_lookup(&self, bytes: usize, document_len: usize) -> Result<()> {
        let Some(multiple) = self.max_expansion else { return Ok(()) };
        self.looked_up.set(self.looked_up.get().saturating_add(bytes));
        Expansion::check_lookups(self.looked_up.get(), document_len, multiple)
    }

    /// How many values follow `tag`, if it is a short one of an array, a record, a stamp or a name.
    #[inline]
    pub(super) fn contents(&self, tag: u8) -> Option<usize> {
        if let Some(number) = tag::RECORDS.number(tag) {
            self.layouts.get(number).filter(|layout| layout.defined).map(|layout| layout.fields.len())
        } else if let Some(number) = tag::STAMPS.number(tag) {
            (number <= self.stamps.len()).then_some(1)
        } else if let Some(number) = tag::NAMES.number(tag) {
            (number <= self.names.len()).then_some(0)
        } else {
            tag::ARRAYS.number(tag)
        }
    }

    pub(super) fn define_name(&mut self, number: usize, text: Span, name: &str) -> Result<()> {
        let is_plain_key = name.bytes().next().is_some_and(begins_plain_key);
        define(
            &mut self.names,
            number,
            || Name {
                text,
                checked: name.into(),
                is_plain_key,
                reserved: Reserved::parse(name),
                variant: (0, 0),
            },
            "name",
        )
    }

    pub(super) fn define_stamp(&mut self, number: usize, stored: StoredStamp) -> Result<()> {
        define(
            &mut self.stamps,
            number,
            || Stamp {
                stored,
                outdated: 0,
                outdated_table: 0,
                names_outdated: false,
                current: 0,
                current_table: 0,
                implementation: (0, 0),
            },
            "stamp",
        )
    }

    /// Defines the layout at `offset`, whose names have been added from `first` on. Gives their range.
    pub(super) fn define_layout(
        &mut self,
        number: usize,
        offset: usize,
        first: usize,
        whole: &[u8],
    ) -> Result<Range<usize>> {
        if number > tag::MAX_TABLE {
            return Err(Error::syntax(format_args!("layout number {number} is too large")));
        }
        let added = first..self.fields.len();
        if number == 0 {
            let fields = self.unnumbered.entry(offset).or_insert(added.clone()).clone();
            if fields != added {
                self.fields.truncate(first);
            }
            return Ok(fields);
        }
        // Layouts are numbered as their records end, so an outer one comes out of order.
        if self.layouts.len() <= number {
            self.layouts.resize(number + 1, Layout::default());
        }
        let names = |range: Range<usize>| self.fields[range].iter().map(|name| name.bytes(whole));
        if !self.layouts[number].defined {
            let has_dollars = names(added.clone()).any(|name| name.starts_with(b"$"));
            let long_names = names(added.clone()).map(<[u8]>::len).filter(|&len| len > LONG_NAME).sum();
            self.layouts[number] =
                Layout { defined: true, has_dollars, fields: added, long_names, ..Layout::default() };
        } else if names(self.layouts[number].fields.clone()).eq(names(added)) {
            self.fields.truncate(first);
        } else {
            return Err(Error::syntax(format_args!("layout {number} is defined twice, differently")));
        }
        Ok(self.layouts[number].fields.clone())
    }
}
