//! Printing sequences of numbers, and of rows that differ only in their numbers.

use super::Printer;
use crate::binary::{Column, tag, with_number};

/// What stands for a number in the text of a first row. JSON escapes this byte wherever else it occurs.
const COLUMN: u8 = 0;

/// The text that all rows of a sequence share.
pub(crate) struct RowText<'c> {
    /// From the comma in front of a row to its end.
    text: Vec<u8>,
    columns: &'c [Column],
    /// Where the text has each of those.
    places: Vec<usize>,
}

impl Printer {
    /// Whether the text of a row is the same around any numbers.
    pub fn prints_rows_alike(&self) -> bool {
        !self.skip_defaults
    }

    /// Prints a number of a first row as a column.
    pub fn column(&mut self) {
        self.begin_value();
        self.out.push(COLUMN);
        self.end_value();
    }

    /// Gives the text from `start` on, which has these `columns`, and puts the numbers of `row` in their places.
    pub fn first_row<'c>(&mut self, start: usize, columns: &'c [Column], row: &[u8]) -> RowText<'c> {
        let text = [b",", &self.out[start..]].concat();
        let text = RowText { places: memchr::memchr_iter(COLUMN, &text).collect(), text, columns };
        self.out.truncate(start);
        self.rows(&text, row.chunks_exact(row.len()));
        self.out.remove(start);
        text
    }

    /// Prints further elements of the open array.
    pub fn rows(
        &mut self,
        RowText { text, columns, places }: &RowText<'_>,
        rows: std::slice::ChunksExact<'_, u8>,
    ) {
        for row in rows {
            let mut start = 0;
            for (column, &place) in columns.iter().zip(places) {
                self.out.extend_from_slice(&text[start..place]);
                self.column_value(column.kind, &row[column.offset.into()..]);
                start = place + 1;
            }
            self.out.extend_from_slice(&text[start..]);
        }
    }

    /// Prints an array of numbers with the tag `element`, given as their bits. Gives their count.
    pub fn numbers(&mut self, element: u8, numbers: &mut dyn Iterator<Item = u64>) -> usize {
        let mut count = 0;
        self.open_array();
        for bits in numbers {
            self.begin_value();
            self.column_value(element, &bits.to_le_bytes());
            count += 1;
        }
        self.close();
        count
    }

    /// Appends the number or the boolean that `bytes` begin with.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn column_value(&mut self, kind: u8, bytes: &[u8]) {
        if kind == tag::BOOL {
            return self.scalar(&(bytes[0] != 0));
        }
        with_number(
            kind,
            bytes,
            #[cfg_attr(not(debug_assertions), inline(always))]
            |number| self.digits(number),
        );
    }
}
