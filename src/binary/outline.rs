//! One flat pass over a document, for code that looks for handles in values whose types it does not know.

use super::{Input, Rows, Token, tag};
use crate::error::Result;

/// Where a binary document has its `u64`s, and how many pointees it defines.
///
/// An entity system's handles are stored as `u64`s, so this lists every place that may hold one. The compact preset
/// narrows numbers, and a narrowed one is not listed.
///
/// ```
/// let bytes = scylla_ser::to_vec_tagged(&(1u32, 2u64))?;
/// let outline = scylla_ser::binary::Outline::of(&bytes)?;
/// let [offset] = outline.u64_offsets[..] else { panic!() };
/// assert_eq!(bytes[offset..offset + 8], 2u64.to_le_bytes());
/// # Ok::<(), scylla_ser::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Outline {
    /// The offset of the eight little-endian bytes of each `u64`, also in runs and as a map's key.
    pub u64_offsets: Vec<usize>,
    /// How many values have an Id tag.
    pub pointees: usize,
}

impl Outline {
    /// Reads every tag of `document`. It does not check that they nest properly.
    pub fn of(document: &[u8]) -> Result<Self> {
        let (tables, mut outline) = (Default::default(), Self::default());
        let mut input = Input::new(document, &tables);
        while let Some(next) = input.peek() {
            match input.token()? {
                Token::Number(_) if next == tag::U64 => outline.u64_offsets.push(input.offset() - 8),
                Token::Run(tag::U64, numbers) => {
                    let start = input.offset_of(numbers);
                    outline.u64_offsets.extend((start..start + numbers.len()).step_by(8));
                }
                Token::Rows(rows) => outline.add_rows(rows, input)?,
                Token::Id(_) => outline.pointees += 1,
                _ => {}
            }
        }
        Ok(outline)
    }

    fn add_rows(&mut self, rows: Rows, input: Input<'_>) -> Result<()> {
        let mut template = input.at(rows.template);
        while template.offset() < rows.end {
            match template.payload_of(tag::COLUMN) {
                Some(&[tag::U64, offset]) => {
                    let first = rows.first_row + usize::from(offset);
                    self.u64_offsets.extend((0..rows.count).map(|row| first + row * rows.stride));
                }
                Some(_) => {}
                None => _ = template.token()?,
            }
        }
        Ok(())
    }
}
