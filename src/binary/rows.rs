//! Reading a typed run: rows of bare numbers, and one template that says what each row is.
//!
//! A template is an ordinary value with a column tag in place of each number. An [`Input`] that stands in it
//! takes the numbers from its current row, so whatever can read a value can read a row.

use std::any::TypeId;
use std::rc::Rc;

use super::tables::Holes;
use super::{Input, Span, Token, tag};
use crate::error::{Error, Result};

/// The most tags in a template, and the most for each of its columns. They bound how far a run can expand.
const MAX_TAGS: usize = 255;
const MAX_TAGS_PER_COLUMN: usize = 8;

/// How many templates a document's tables remember.
const REMEMBERED: usize = 16;

/// What an [`Input`] has as its row outside a run.
pub const NO_ROW: usize = usize::MAX;

/// Where the parts of a run lie.
#[derive(Clone, Copy, Debug)]
pub struct Rows {
    pub first_row: usize,
    pub stride: usize,
    pub count: usize,
    /// How many elements with tags of their own follow the template.
    pub more: usize,
    pub template: usize,
    pub end: usize,
}

impl Rows {
    /// The length of the whole sequence.
    pub fn len(&self) -> usize {
        self.count + self.more
    }

    /// Makes `input` stand at an element, or at the index of the length behind the last. Past the rows, the
    /// element before must have just been read.
    #[inline]
    pub fn stand_at(&self, index: usize, input: &mut Input<'_>) {
        if index < self.count {
            input.seek(self.template);
            input.row = self.first_row + index * self.stride;
        } else if index == self.count {
            input.seek(self.end);
            input.row = NO_ROW;
        }
    }
}

/// How many values a template may have for its rows to be read quickly.
pub const MAX_PARTS: usize = 64;

/// The values of a template in their order, each before those that it holds. The second half is unknown, so that
/// the sum of two places needs no test.
pub type Parts = [Part; 2 * MAX_PARTS];

/// One value of a template, with what readers had found out about it when the template was parsed.
#[derive(Clone, Copy)]
pub struct Part {
    /// A bit for the tag of each primitive that holds every number of this column, or one of the constants.
    pub fits: u16,
    /// Where a column lies in its row.
    pub offset: u8,
    /// How many values it holds.
    pub len: u8,
    /// The sign bit of a column's integers.
    pub sign: u32,
    /// All bits of a column's integers. For other parts, see the constants.
    pub word: u64,
}

impl Part {
    pub const ARRAY: u16 = 1 << 12;
    /// The word is the place of its visitor among the template's.
    pub const PLAIN: u16 = 1 << 13;
    /// The word is the address of the type.
    pub const MARKED: u16 = 1 << 14;
    /// The same for a struct that is old or lacks fields. In front of those comes a part whose word is their
    /// holes, and whose sign is the version.
    pub const CHANGED: u16 = 1 << 15;
    /// In place of those holes: its one value is a plain struct, which a `convert` step may take.
    pub const OLD_TYPE: u64 = u64::MAX;

    const UNKNOWN: Self = Self { fits: 0, offset: 0, len: 0, sign: 0, word: 0 };

    /// A column whose numbers have the tag `kind`.
    const fn column(kind: u8, offset: u8) -> Self {
        let Some(width) = tag::column_width(kind) else { return Self::UNKNOWN };
        let (mut fits, mut primitive) = (0, tag::BOOL);
        while primitive <= tag::F64 {
            let is_wider = matches!(tag::width(primitive), Some(wide) if width < wide);
            let are_integers = tag::is_integer(kind) && tag::is_integer(primitive);
            let keeps_sign = tag::is_signed(primitive) || !tag::is_signed(kind);
            if kind == primitive || (are_integers && is_wider && keeps_sign) {
                fits |= 1 << primitive;
            }
            primitive += 1;
        }
        let sign = if tag::is_signed(kind) && width < 8 { 1 << (8 * width - 1) } else { 0 };
        Self { fits, offset, len: 0, sign, word: u64::MAX >> (64 - 8 * width) }
    }

    /// The parts for a run of single numbers with the tag `element`, of which only the first counts.
    #[inline]
    pub fn of_number(element: u8) -> &'static Parts {
        static COLUMNS: [Part; 2 * MAX_PARTS + 16] = {
            let (mut columns, mut kind) = ([Part::UNKNOWN; _], tag::U8);
            while kind <= tag::F64 {
                columns[kind as usize] = Part::column(kind, 0);
                kind += 1;
            }
            columns
        };
        COLUMNS[usize::from(element % 16)..].first_chunk().expect("the list has 16 to spare")
    }
}

/// A template that has been found well-formed.
pub struct Template {
    bytes: Span,
    stride: usize,
    /// How deep its values nest.
    pub levels: usize,
    /// Whether a marked type in it is of an old version.
    pub has_steps: bool,
    pub parts: Parts,
    pub visitors: Vec<TypeId>,
}

struct Parser<'i, 'a> {
    input: &'i mut Input<'a>,
    parts: Vec<Part>,
    visitors: Vec<TypeId>,
    has_steps: bool,
    tags: usize,
    columns: usize,
    stride: usize,
    levels: usize,
}

#[cold]
fn malformed(problem: &str) -> Error {
    Error::syntax(format_args!("the template of a run {problem}"))
}

impl<'a> Parser<'_, 'a> {
    /// Takes a tag that is no column. Gives its token, and the number of a stamp.
    fn token(&mut self) -> Result<(Token<'a>, usize)> {
        self.tags += 1;
        let is_allowed = self
            .input
            .peek()
            .is_none_or(|tag| [tag::ARRAYS, tag::RECORDS, tag::STAMPS].iter().any(|family| family.has(tag)));
        if !is_allowed {
            return Err(malformed("holds more than arrays, records, stamps and columns"));
        } else if self.tags > MAX_TAGS {
            return Err(malformed("has too many tags"));
        }
        let stamp = self.input.peek_numbered(tag::STAMPS).map_or(0, |(number, _)| number);
        Ok((self.input.token()?, stamp))
    }

    fn column(&mut self, kind: u8, offset: u8) -> Result<()> {
        let width = tag::column_width(kind).filter(|_| usize::from(offset) == self.stride);
        self.stride +=
            width.ok_or_else(|| malformed("has a column of no known kind, or out of its place"))?;
        (self.tags, self.columns) = (self.tags + 1, self.columns + 1);
        self.parts.push(Part::column(kind, offset));
        Ok(())
    }

    /// Parses the next value, which lies `level` levels down.
    fn value(&mut self, level: usize) -> Result<()> {
        self.levels = self.levels.max(level);
        if let Some(&[kind, offset]) = self.input.payload_of(tag::COLUMN) {
            return self.column(kind, offset);
        }
        let (token, stamp) = self.token()?;
        let (place, mut len) = (self.parts.len(), token.contents());
        self.parts.push(Part::UNKNOWN);
        let (fits, word) = match token {
            Token::Array(_) => (Part::ARRAY, 0),
            Token::Record { layout, .. } => {
                let visitor = self.input.tables.borrow().layouts[layout].exact_visitor;
                self.visitors.extend(visitor);
                visitor.map_or((0, 0), |_| (Part::PLAIN, self.visitors.len() - 1))
            }
            _ => self.marked(stamp, level == 0, &mut len)?,
        };
        self.parts[place] = Part { fits, word: word as u64, len: len as u8, ..Part::UNKNOWN };
        (0..len).try_for_each(|_| self.value(level + 1))
    }

    /// Finds whose the stamp that has just been taken is. A struct or a tuple has the `len` values of its
    /// content as its own. Steps run in place only on a whole row, since a row that is read again by its tags
    /// would repeat those of its earlier parts.
    fn marked(&mut self, stamp: usize, is_whole_row: bool, len: &mut usize) -> Result<(u16, usize)> {
        let stamp = self.input.tables.borrow().stamps[stamp - 1];
        let is_at_array = self.input.peek().is_some_and(|tag| tag::ARRAYS.has(tag));
        if stamp.current != 0 && stamp.current_table == 0 {
            return Ok((Part::MARKED, stamp.current));
        } else if stamp.current != 0 && stamp.stored.wraps && is_at_array {
            *len = self.token()?.0.contents();
            return Ok((Part::MARKED, stamp.current));
        }
        let layout = self.input.peek_numbered(tag::RECORDS).filter(|_| !stamp.stored.wraps);
        let Some((layout, _)) = layout else { return Ok((0, 0)) };
        let (before, tags) = (*self.input, self.tags);
        *len = self.token()?.0.contents();
        let (layout, version) =
            (&self.input.tables.borrow().layouts[layout], stamp.stored.version.unwrap_or(1));
        let (owner, holes) = if stamp.current != 0 && layout.exact_table == stamp.current_table {
            (stamp.current, layout.holes)
        } else if !is_whole_row {
            return Ok((0, 0));
        } else if stamp.outdated != 0 && layout.old_table == (stamp.outdated_table, version) {
            self.has_steps = true;
            (stamp.outdated, layout.old_holes)
        } else if stamp.outdated != 0 && layout.exact_visitor.is_some() {
            // A `convert` step may read the whole record as a plain type.
            (*self.input, self.tags, *len, self.has_steps) = (before, tags, 1, true);
            (stamp.outdated, Holes::from_bits(Part::OLD_TYPE))
        } else {
            return Ok((0, 0));
        };
        if owner == stamp.current && holes == Holes::NONE {
            return Ok((Part::MARKED, owner));
        }
        self.parts.push(Part { word: holes.bits(), sign: version as u32, ..Part::UNKNOWN });
        Ok((Part::CHANGED, owner))
    }
}

impl<'a> Input<'a> {
    /// Takes all of a run behind its tag, but for the elements that have tags of their own.
    pub(super) fn rows(&mut self) -> Result<Rows> {
        let (stride, count) = (usize::from(self.take(1)?[0]), self.count()?);
        let first_row = self.offset();
        self.take(count.saturating_mul(stride))?;
        let more = self.count()?;
        while let Some(tag::DEFINE_RECORD | tag::DEFINE_STAMP) = self.peek() {
            self.token()?;
        }
        let template = self.offset();
        self.template(stride)?;
        Ok(Rows { first_row, stride, count, more, template, end: self.offset() })
    }

    /// Takes a template for rows of `stride` bytes.
    pub fn template(&mut self, stride: usize) -> Result<Rc<Template>> {
        let is_next = |known: &&Rc<Template>| {
            known.stride == stride && self.rest.starts_with(known.bytes.bytes(self.whole))
        };
        let known = self.tables.borrow().templates.iter().rev().find(is_next).cloned();
        match known {
            Some(known) => self.take(known.bytes.len).map(|_| known),
            None => self.fresh_template(stride),
        }
    }

    /// The same, with what readers have found out since it was last parsed.
    pub fn fresh_template(&mut self, stride: usize) -> Result<Rc<Template>> {
        let (start, parts, visitors) = (self.offset(), Vec::with_capacity(MAX_PARTS), Vec::new());
        let mut parser = Parser {
            input: self,
            parts,
            visitors,
            has_steps: false,
            tags: 0,
            columns: 0,
            stride: 0,
            levels: 0,
        };
        parser.value(0)?;
        if parser.tags > MAX_TAGS {
            return Err(malformed("has too many tags"));
        } else if stride == 0 || parser.stride != stride || parser.tags > parser.columns * MAX_TAGS_PER_COLUMN
        {
            return Err(malformed("does not fit its rows"));
        }
        let Parser { parts: parsed, visitors, has_steps, levels, .. } = parser;
        let mut parts: Parts = [Part::UNKNOWN; _];
        if let Some(start) = parts[..MAX_PARTS].get_mut(..parsed.len()) {
            start.copy_from_slice(&parsed);
        }
        let bytes = Span { start, len: self.offset() - start };
        let template = Rc::new(Template { bytes, stride, levels, has_steps, parts, visitors });
        let templates = &mut self.tables.borrow_mut().templates;
        templates.retain(|known| known.bytes.bytes(self.whole) != template.bytes.bytes(self.whole));
        if templates.len() == REMEMBERED {
            templates.remove(0);
        }
        templates.push(template.clone());
        Ok(template)
    }

    /// If a column comes next: the tag of its numbers, and the input from its number in the current row on.
    #[inline]
    pub(super) fn peek_column(&self) -> Option<(u8, &'a [u8])> {
        let [tag::COLUMN, kind, offset, ..] = *self.rest else { return None };
        Some((kind, self.whole.get(self.row.saturating_add(offset.into())..)?))
    }
}
