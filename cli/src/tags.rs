//! A binary document as a tree that keeps every tag, which a `Value` does not. See docs/binary-format.md.
//!
//! Names, layouts and stamps are numbered afresh as the tree is written, so any part can be taken out.

use std::collections::HashMap;
use std::rc::Rc;

pub const DECIMAL: u8 = 12;
pub const CHAR: u8 = 13;
pub const SOME: u8 = 23;
pub const VARIANT: u8 = 27;
pub const ID: u8 = 28;
const START_OBJECT: u8 = 16;
const END_OBJECT: u8 = 17;
const START_ARRAY: u8 = 19;
const END_ARRAY: u8 = 20;
const MAP: u8 = 25;
const RUN: u8 = 26;
const ROWS: u8 = 46;
const COLUMN: u8 = 47;

/// In the order of their defining tags.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Table {
    Names,
    Layouts,
    Stamps,
}

impl Table {
    /// The tag after this one refers to a number.
    fn defining_tag(self) -> u8 {
        128 + 2 * self as u8
    }

    /// The tag that refers to number 1, and how many such tags there are.
    fn short_tags(self) -> (u8, usize) {
        [(192, 24), (160, 32), (136, 16)][self as usize]
    }
}

#[derive(PartialEq, Eq, Hash)]
pub struct Definition {
    pub table: Table,
    number: usize,
    /// What follows the number.
    pub body: Vec<u8>,
    values: usize,
}

/// What stands in front of a node's children.
#[derive(Clone, PartialEq)]
pub enum Head {
    /// A tag and its payload: a scalar, or the start of a `Some`, a variant or a pointee.
    Tag(u8, Vec<u8>),
    Defined(Rc<Definition>),
    Array,
    ArrayWithEnd,
    /// An array whose elements had this tag.
    Run(u8),
    /// An array whose first elements had this template.
    Rows(Rc<Node>),
    /// Keys and values alternate.
    Map,
    Object,
}

#[derive(Clone, PartialEq)]
pub struct Node {
    pub head: Head,
    pub children: Vec<Node>,
}

/// The size of a tag's payload, if the tag alone tells it.
pub fn width(tag: u8) -> Option<usize> {
    Some(match tag {
        0 | 30 | 31 | 64..=127 | 134 => 0,
        1..=3 => 1,
        4 | 5 | COLUMN => 2,
        33 | 35..=44 | 58..=63 => 3,
        6 | 7 | 10 | CHAR | 135 => 4,
        8 | 9 | 11 => 8,
        DECIMAL | 21 | 22 => 16,
        216..=247 => usize::from(tag - 216),
        _ => return None,
    })
}

impl Node {
    pub fn scalar(tag: u8, payload: &[u8]) -> Self {
        Self { head: Head::Tag(tag, payload.to_vec()), children: Vec::new() }
    }

    /// The tree of a document that the library has read, and so has found within its limits.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        Parser { rest: bytes, tables: HashMap::new() }.value()
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let (mut numbers, mut out) = (Numbers::default(), Vec::new());
        write(self, &mut numbers, &mut out);
        out
    }

    /// The element that this template makes of a row.
    fn filled(&self, row: &[u8]) -> Option<Self> {
        if let Head::Tag(COLUMN, column) = &self.head {
            let &[kind, offset] = column.first_chunk()?;
            return Some(Self::scalar(kind, row.get(offset.into()..)?.get(..width(kind)?)?));
        }
        let children = self.children.iter().map(|child| child.filled(row)).collect::<Option<_>>()?;
        Some(Self { head: self.head.clone(), children })
    }

    /// The row of an element, if it fits this template.
    fn row(&self, element: &Self) -> Option<Vec<u8>> {
        if let (Head::Tag(COLUMN, column), Head::Tag(tag, payload)) = (&self.head, &element.head) {
            return (column.first() == Some(tag)).then(|| payload.clone());
        }
        if self.head != element.head || self.children.len() != element.children.len() {
            return None;
        }
        let parts = self.children.iter().zip(&element.children).map(|(part, child)| part.row(child));
        Some(parts.collect::<Option<Vec<_>>>()?.concat())
    }
}

struct Parser<'a> {
    rest: &'a [u8],
    tables: HashMap<(Table, usize), Rc<Definition>>,
}

impl<'a> Parser<'a> {
    fn take(&mut self, len: usize) -> Option<&'a [u8]> {
        self.rest.split_off(..len)
    }

    fn byte(&mut self) -> Option<u8> {
        self.rest.split_off_first().copied()
    }

    fn varint(&mut self) -> Option<usize> {
        let mut number = 0u64;
        for shift in (0..64).step_by(7) {
            let byte = self.byte()?;
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return number.try_into().ok();
            }
        }
        None
    }

    fn text(&mut self) -> Option<&'a [u8]> {
        let len = self.varint()?;
        self.take(len)
    }

    fn taken_since(&self, start: &[u8]) -> Vec<u8> {
        start[..start.len() - self.rest.len()].to_vec()
    }

    fn definition(&mut self, table: Table) -> Option<Rc<Definition>> {
        let (number, start) = (self.varint()?, self.rest);
        let (texts, values) = match table {
            Table::Names => (1, 0),
            Table::Layouts => self.varint().map(|fields| (fields, fields))?,
            Table::Stamps => {
                let (flags, _version) = (self.byte()?, self.varint()?);
                (usize::from(flags & 2 != 0), 1)
            }
        };
        for _ in 0..texts {
            self.text()?;
        }
        let definition = Rc::new(Definition { table, number, body: self.taken_since(start), values });
        self.tables.entry((table, number)).or_insert_with(|| definition.clone());
        Some(definition)
    }

    /// What a tag of one of the tables stands for.
    fn defined(&mut self, tag: u8) -> Option<Rc<Definition>> {
        for table in [Table::Names, Table::Layouts, Table::Stamps] {
            let (first, count) = table.short_tags();
            let number = match tag {
                _ if tag == table.defining_tag() => return self.definition(table),
                _ if tag == table.defining_tag() + 1 => self.varint()?,
                _ if usize::from(tag.wrapping_sub(first)) < count => usize::from(tag - first) + 1,
                _ => continue,
            };
            return self.tables.get(&(table, number)).cloned();
        }
        None
    }

    fn values(&mut self, count: usize) -> Option<Vec<Node>> {
        (0..count).map(|_| self.value()).collect()
    }

    fn until(&mut self, end: u8, head: Head) -> Option<Node> {
        let mut children = Vec::new();
        while *self.rest.first()? != end {
            children.push(self.value()?);
        }
        self.byte().map(|_| Node { head, children })
    }

    fn run(&mut self) -> Option<Node> {
        let (kind, count) = (self.byte()?, self.varint()?);
        let elements = (0..count).map(|_| Some(Node::scalar(kind, self.take(width(kind)?)?)));
        Some(Node { head: Head::Run(kind), children: elements.collect::<Option<_>>()? })
    }

    fn rows(&mut self) -> Option<Node> {
        let (stride, count) = (usize::from(self.byte()?).max(1), self.varint()?);
        let (rows, further) = (self.take(stride.checked_mul(count)?)?, self.varint()?);
        while let Some(&tag @ (130 | 132)) = self.rest.first() {
            self.byte().and_then(|_| self.defined(tag))?;
        }
        let template = self.value()?;
        let mut children: Vec<_> =
            rows.chunks(stride).map(|row| template.filled(row)).collect::<Option<_>>()?;
        children.extend(self.values(further)?);
        Some(Node { head: Head::Rows(Rc::new(template)), children })
    }

    fn value(&mut self) -> Option<Node> {
        let (tag, start) = (self.byte()?, self.rest);
        if let Some(width) = width(tag) {
            return Some(Node::scalar(tag, self.take(width)?));
        }
        let (head, count) = match tag {
            14 | 15 | 18 => (self.text().map(|_| Head::Tag(tag, self.taken_since(start)))?, 0),
            ID | 29 => {
                (self.varint().map(|_| Head::Tag(tag, self.taken_since(start)))?, usize::from(tag == ID))
            }
            SOME => (Head::Tag(tag, Vec::new()), 1),
            VARIANT => (Head::Tag(tag, Vec::new()), 2),
            24 => (Head::Array, self.varint()?),
            152..=159 => (Head::Array, usize::from(tag - 152)),
            MAP => (Head::Map, self.varint()?.checked_mul(2)?),
            START_OBJECT => return self.until(END_OBJECT, Head::Object),
            START_ARRAY => return self.until(END_ARRAY, Head::ArrayWithEnd),
            RUN => return self.run(),
            ROWS => return self.rows(),
            _ => {
                self.defined(tag).map(|definition| (Head::Defined(definition.clone()), definition.values))?
            }
        };
        Some(Node { head, children: self.values(count)? })
    }
}

/// For each table, the numbers that have been written.
type Numbers<'a> = [HashMap<&'a Definition, usize>; 3];

fn write_varint(mut number: usize, out: &mut Vec<u8>) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

fn write_counted(tag: u8, count: usize, out: &mut Vec<u8>) {
    out.push(tag);
    write_varint(count, out);
}

/// Writes a definition, unless it has a number already, which it then gives.
fn define<'a>(definition: &'a Definition, numbers: &mut Numbers<'a>, out: &mut Vec<u8>) -> Option<usize> {
    let known = &mut numbers[definition.table as usize];
    if let Some(&number) = known.get(definition) {
        return Some(number);
    }
    let number = if definition.number == 0 { 0 } else { known.len() + 1 };
    if number != 0 {
        known.insert(definition, number);
    }
    write_counted(definition.table.defining_tag(), number, out);
    out.extend(&definition.body);
    None
}

fn define_all<'a>(template: &'a Node, numbers: &mut Numbers<'a>, out: &mut Vec<u8>) {
    if let Head::Defined(definition) = &template.head {
        define(definition, numbers, out);
    }
    template.children.iter().for_each(|child| define_all(child, numbers, out));
}

fn write_array_head(len: usize, out: &mut Vec<u8>) {
    if len < 8 { out.push(152 + len as u8) } else { write_counted(24, len, out) }
}

fn write<'a>(node: &'a Node, numbers: &mut Numbers<'a>, out: &mut Vec<u8>) {
    let mut children = &node.children[..];
    match &node.head {
        Head::Tag(tag, payload) => out.extend([*tag].iter().chain(payload)),
        Head::Defined(definition) => {
            let (first, count) = definition.table.short_tags();
            match define(definition, numbers, out) {
                Some(number) if number <= count => out.push(first + (number - 1) as u8),
                Some(number) => write_counted(definition.table.defining_tag() + 1, number, out),
                None => {}
            }
        }
        Head::Array => write_array_head(children.len(), out),
        Head::ArrayWithEnd => out.push(START_ARRAY),
        Head::Map => write_counted(MAP, children.len() / 2, out),
        Head::Object => out.push(START_OBJECT),
        Head::Run(kind) => {
            let payloads = children.iter().map(|child| match &child.head {
                Head::Tag(tag, payload) if tag == kind => Some(&payload[..]),
                _ => None,
            });
            if let Some(payloads) = payloads.collect::<Option<Vec<_>>>() {
                out.push(RUN);
                write_counted(*kind, children.len(), out);
                return out.extend(payloads.concat());
            }
            write_array_head(children.len(), out);
        }
        Head::Rows(template) => {
            // From the first element that no longer fits, each has tags of its own.
            let rows: Vec<_> = children.iter().map_while(|child| template.row(child)).collect();
            if let Some(first) = rows.first() {
                children = &children[rows.len()..];
                out.push(ROWS);
                write_counted(first.len() as u8, rows.len(), out);
                out.extend(rows.concat());
                write_varint(children.len(), out);
                define_all(template, numbers, out);
                write(template, numbers, out);
            } else {
                write_array_head(children.len(), out);
            }
        }
    }
    children.iter().for_each(|child| write(child, numbers, out));
    match node.head {
        Head::ArrayWithEnd => out.push(END_ARRAY),
        Head::Object => out.push(END_OBJECT),
        _ => {}
    }
}
