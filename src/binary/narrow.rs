//! Narrowing the integers of a run, column by column, once all its rows have been written.

use super::{Output, tag};

/// Rows are worked on in blocks, which stay in the cache.
const BLOCK: usize = 128;

/// The numbers at one place in every row.
#[derive(Clone, Copy, Default)]
pub struct Column {
    pub kind: u8,
    pub offset: u8,
}

impl Column {
    pub fn width(self) -> usize {
        tag::column_width(self.kind).unwrap_or(8)
    }
}

/// What decides how narrow some integers can be.
#[derive(Clone, Copy, Default)]
pub struct Spread {
    /// The bits of all of them, those of a negative one inverted.
    magnitude: u64,
    has_negative: bool,
}

impl Spread {
    #[inline]
    pub fn add(&mut self, bits: u64, is_signed: bool) {
        let is_negative = is_signed && (bits as i64) < 0;
        self.magnitude |= if is_negative { !bits } else { bits };
        self.has_negative |= is_negative;
    }

    /// The narrowest tag that holds them all. A run of single numbers has no tag of three bytes.
    pub fn kind(self, has_u24: bool) -> u8 {
        match (self.has_negative, self.magnitude) {
            (false, ..0x100) => tag::U8,
            (false, ..0x1_0000) => tag::U16,
            (false, ..0x100_0000) if has_u24 => tag::U24,
            (false, ..0x1_0000_0000) => tag::U32,
            (false, _) => tag::U64,
            (true, ..0x80) => tag::I8,
            (true, ..0x8000) => tag::I16,
            (true, ..0x8000_0000) => tag::I32,
            (true, _) => tag::I64,
        }
    }

    fn add_column<const WIDTH: usize>(&mut self, rows: &[u8], stride: usize, column: Column) {
        let (offset, is_signed) = (usize::from(column.offset), tag::is_signed(column.kind));
        for row in rows.chunks_exact(stride) {
            // At the top of the word, a shift carries the sign down.
            let mut bytes = [0; 8];
            bytes[8 - WIDTH..].copy_from_slice(&row[offset..offset + WIDTH]);
            let (top, shift) = (u64::from_le_bytes(bytes), 64 - 8 * WIDTH);
            self.add(if is_signed { (top as i64 >> shift) as u64 } else { top >> shift }, is_signed);
        }
    }
}

/// The narrowest tag for a column.
fn narrowest(rows: &[u8], stride: usize, column: Column, has_u24: bool) -> u8 {
    let (mut spread, width) = (Spread::default(), column.width());
    if width == 1 || !tag::is_integer(column.kind) {
        return column.kind;
    }
    for block in rows.chunks(BLOCK * stride) {
        match width {
            2 => spread.add_column::<2>(block, stride, column),
            4 => spread.add_column::<4>(block, stride, column),
            _ => spread.add_column::<8>(block, stride, column),
        }
        if tag::column_width(spread.kind(has_u24)) >= Some(width) {
            return column.kind;
        }
    }
    spread.kind(has_u24)
}

/// The rows of a block, and where one column lies in each.
struct Place<Bytes> {
    rows: Bytes,
    stride: usize,
    offset: usize,
}

fn copy_column<const WIDTH: usize>(from: &Place<&[u8]>, to: Place<&mut [u8]>) {
    for (wide, narrow) in from.rows.chunks_exact(from.stride).zip(to.rows.chunks_exact_mut(to.stride)) {
        narrow[to.offset..to.offset + WIDTH].copy_from_slice(&wide[from.offset..from.offset + WIDTH]);
    }
}

/// Narrows the rows from `start` to the end of `out`, and puts what becomes of their `columns` in
/// `narrowed`. Gives the new stride.
pub fn narrow(
    out: &mut Output,
    start: usize,
    columns: &[Column],
    narrowed: &mut [Column],
    has_u24: bool,
) -> usize {
    let (end, wide_stride) = (out.len(), columns.iter().map(|column| column.width()).sum());
    let mut stride = 0;
    for (column, narrow) in columns.iter().zip(&mut *narrowed) {
        let kind = narrowest(&out.written()[start..], wide_stride, *column, has_u24);
        *narrow = Column { kind, offset: stride as u8 };
        stride += narrow.width();
    }
    if stride == wide_stride {
        return stride;
    }

    // Each block is narrowed into room behind the rows, and moved to its place from there.
    let block_len = (BLOCK * wide_stride).min(end - start);
    out.append(block_len);
    let (rows, spare) = out.written_mut().split_at_mut(end);
    let (mut read, mut written) = (start, start);
    while read < end {
        let block = &rows[read..end.min(read + block_len)];
        for (column, narrow) in columns.iter().zip(&*narrowed) {
            let from = Place { rows: block, stride: wide_stride, offset: column.offset.into() };
            let to = Place { rows: &mut *spare, stride, offset: narrow.offset.into() };
            match narrow.width() {
                1 => copy_column::<1>(&from, to),
                2 => copy_column::<2>(&from, to),
                3 => copy_column::<3>(&from, to),
                4 => copy_column::<4>(&from, to),
                _ => copy_column::<8>(&from, to),
            }
        }
        let len = block.len() / wide_stride * stride;
        rows[written..written + len].copy_from_slice(&spare[..len]);
        (read, written) = (read + block_len, written + len);
    }
    out.truncate(written);
    stride
}
