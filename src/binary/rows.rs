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

/// One value of a template, with what readers had found out about it when the template was parsed.
#[derive(Clone, Copy, Default)]
pub struct Part {
    /// A bit for the tag of each primitive that holds every number of this column, or [`Part::ARRAY`].
    pub fits: u16,
    /// Where a column lies in its row.
    pub offset: u8,
    /// The places of the parts that it holds.
    pub first_child: u8,
    pub children: u8,
    /// The bits of a column's integers, and the one that is their sign.
    pub mask: u64,
    pub sign: u64,
    /// The address of the marked type whose current data it is.
    pub owner: usize,
    /// The plain type that may read it by position.
    pub visitor: Option<TypeId>,
}

impl Part {
    pub const ARRAY: u16 = 1 << 15;

    /// A column whose numbers have the tag `kind`.
    #[inline]
    pub fn column(kind: u8, offset: u8) -> Self {
        let bits = 8 * tag::column_width(kind).unwrap_or(8);
        let sign = if tag::is_signed(kind) { 1 << (bits - 1) } else { 0 };
        let fits = FITS.get(usize::from(kind)).copied().unwrap_or(0);
        Self { fits, offset, mask: u64::MAX >> (64 - bits), sign, ..Self::default() }
    }
}

/// [`Part::fits`], by the tag of a column's numbers.
static FITS: [u16; tag::U24 as usize + 1] = {
    let mut fits = [0; tag::U24 as usize + 1];
    let mut kind = 0;
    while kind <= tag::U24 {
        let mut primitive = tag::BOOL;
        while primitive <= tag::F64 {
            let is_wider = match (tag::column_width(kind), tag::width(primitive)) {
                (Some(narrow), Some(wide)) => narrow < wide,
                _ => false,
            };
            let are_integers = tag::is_integer(kind) && tag::is_integer(primitive);
            let keeps_sign = tag::is_signed(primitive) || !tag::is_signed(kind);
            if kind == primitive || (are_integers && is_wider && keeps_sign) {
                fits[kind as usize] |= 1 << primitive;
            }
            primitive += 1;
        }
        kind += 1;
    }
    fits
};

/// A template that has been found well-formed.
#[derive(Clone)]
pub struct Template {
    bytes: Span,
    stride: usize,
    /// How deep its values nest.
    pub levels: usize,
    /// The whole value first.
    pub parts: Rc<[Part]>,
}

struct Parser<'i, 'a> {
    input: &'i mut Input<'a>,
    parts: Vec<Part>,
    tags: usize,
    columns: usize,
    stride: usize,
    levels: usize,
}

#[cold]
fn malformed(problem: &str) -> Error {
    Error::syntax(format_args!("the template of a run {problem}"))
}

impl Parser<'_, '_> {
    /// Takes a tag that is no column. Gives its token, and the number of a stamp.
    fn token(&mut self) -> Result<(Token<'_>, usize)> {
        self.tags += 1;
        let is_allowed = self
            .input
            .peek()
            .is_none_or(|tag| [tag::ARRAYS, tag::RECORDS, tag::STAMPS].iter().any(|family| family.has(tag)));
        if !is_allowed {
            return Err(malformed("holds more than arrays, records, stamps and columns"));
        }
        let stamp = self.input.peek_numbered(tag::STAMPS).map_or(0, |(number, _)| number);
        Ok((self.input.token()?, stamp))
    }

    fn column(&mut self, kind: u8, offset: u8) -> Result<Part> {
        let width = tag::column_width(kind).filter(|_| usize::from(offset) == self.stride);
        self.stride +=
            width.ok_or_else(|| malformed("has a column of no known kind, or out of its place"))?;
        (self.tags, self.columns) = (self.tags + 1, self.columns + 1);
        Ok(Part::column(kind, offset))
    }

    /// Parses the next value, which lies `level` levels down.
    fn part(&mut self, level: usize) -> Result<Part> {
        self.levels = self.levels.max(level);
        if let Some(&[kind, offset]) = self.input.payload_of(tag::COLUMN) {
            return self.column(kind, offset);
        }
        let tables = self.input.tables;
        match self.token()? {
            (Token::Array(Some(len)), _) => Ok(Part { fits: Part::ARRAY, ..self.holder(len, level)? }),
            (Token::Record { layout, fields }, _) => {
                let visitor = tables.borrow().layouts[layout].exact_visitor;
                Ok(Part { visitor, ..self.holder(fields.len(), level)? })
            }
            (_, number) => {
                let stamp = tables.borrow().stamps[number - 1];
                let layout = self.input.peek_numbered(tag::RECORDS).map(|(layout, _)| layout);
                let holder = self.holder(1, level)?;
                let content = self.parts[usize::from(holder.first_child)];
                // A marked struct or tuple has the children of its content as its own.
                let has_own_fields = match layout {
                    _ if stamp.current_table == 0 => return Ok(Part { owner: stamp.current, ..holder }),
                    Some(layout) => {
                        let layout = &tables.borrow().layouts[layout];
                        layout.exact_table == stamp.current_table && layout.holes == Holes::NONE
                    }
                    None => stamp.stored.wraps && content.fits == Part::ARRAY,
                };
                let owner = if has_own_fields { stamp.current } else { 0 };
                Ok(Part { owner, first_child: content.first_child, children: content.children, ..holder })
            }
        }
    }

    /// Parses the `len` values that a tag holds.
    fn holder(&mut self, len: usize, level: usize) -> Result<Part> {
        let first = self.parts.len();
        if len > MAX_TAGS - first {
            return Err(malformed("has too many tags"));
        }
        self.parts.resize(first + len, Part::default());
        for child in first..first + len {
            self.parts[child] = self.part(level + 1)?;
        }
        Ok(Part { first_child: first as u8, children: len as u8, ..Part::default() })
    }
}

impl Input<'_> {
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
    pub fn template(&mut self, stride: usize) -> Result<Template> {
        let is_next = |known: &&Template| {
            known.stride == stride && self.rest.starts_with(known.bytes.bytes(self.whole))
        };
        let known = self.tables.borrow().templates.iter().rev().find(is_next).cloned();
        match known {
            Some(known) => self.take(known.bytes.len).map(|_| known),
            None => self.fresh_template(stride),
        }
    }

    /// The same, with what readers have found out since it was last parsed.
    pub fn fresh_template(&mut self, stride: usize) -> Result<Template> {
        let (start, parts) = (self.offset(), vec![Part::default()]);
        let mut parser = Parser { input: self, parts, tags: 0, columns: 0, stride: 0, levels: 0 };
        parser.parts[0] = parser.part(0)?;
        if stride == 0 || parser.stride != stride || parser.tags > parser.columns * MAX_TAGS_PER_COLUMN {
            return Err(malformed("does not fit its rows"));
        }
        let (levels, parts) = (parser.levels, parser.parts.into());
        let template = Template { bytes: Span { start, len: self.offset() - start }, stride, levels, parts };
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
    pub(super) fn peek_column(&self) -> Option<(u8, &[u8])> {
        let [tag::COLUMN, kind, offset, ..] = *self.rest else { return None };
        Some((kind, self.whole.get(self.row.saturating_add(offset.into())..)?))
    }
}
