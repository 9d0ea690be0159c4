//! Passing values without reading them.

use super::{Input, NO_ROW, Tables, Token, short_id, tag};
use crate::error::Result;

impl Input<'_> {
    /// Passes the next value if its size is known without looking inside it.
    #[inline]
    pub fn skip_at_once(&mut self) -> bool {
        let size = match *self.rest {
            [tag::STRING | tag::PROPERTY_NAME, len @ ..0x80, ..] => 2 + usize::from(len),
            [tag::SIZED_ARRAY..=tag::SIZED_ENVELOPE, a, b, c, d, ..]
                if self.tables.borrow().is_transcoded =>
            {
                u32::from_le_bytes([a, b, c, d]) as usize
            }
            [tag::COLUMN, ..] if self.row != NO_ROW => 3,
            [tag, ..] => tag::FIXED_SIZE[usize::from(tag)].into(),
            [] => 0,
        };
        size != 0 && self.rest.split_off(..size).is_some()
    }

    /// Passes one value, without recursing. Definitions inside it still count.
    #[inline]
    pub fn skip(&mut self) -> Result<()> {
        if self.skip_at_once() { Ok(()) } else { self.skip_tokens() }
    }

    /// Passes values until none is `owed` or one has a rare tag, and gives how many are owed then. It also
    /// stops at a tag that holds or names other values, unless `may_pass` agrees.
    #[inline]
    pub fn skip_usual(&mut self, mut owed: usize, mut may_pass: impl FnMut(u8, &Tables) -> bool) -> usize {
        // The place stays in a register, which it would not as a part of `self`.
        let (bytes, mut at, tables) = (self.rest, 0, self.tables.borrow());
        while owed > 0
            && let Some(&tag) = bytes.get(at)
        {
            let (size, contents) = match tag::FIXED_SIZE[usize::from(tag)] {
                0 => match (tag, bytes.get(at + 1), tables.contents(tag)) {
                    _ if !may_pass(tag, &tables) => break,
                    (_, _, Some(contents)) => (1, contents),
                    (tag::ID | tag::REF, ..) => match short_id(&bytes[at..]) {
                        Some((_, rest)) => (bytes.len() - at - rest.len(), usize::from(tag == tag::ID)),
                        None => break,
                    },
                    (tag::STRING | tag::PROPERTY_NAME, Some(&len @ ..0x80), _) => (2 + usize::from(len), 0),
                    _ => break,
                },
                size => (size.into(), 0),
            };
            if at + size > bytes.len() {
                break;
            }
            (at, owed) = (at + size, (owed - 1).saturating_add(contents));
        }
        self.rest = &bytes[at..];
        owed
    }

    fn skip_tokens(&mut self) -> Result<()> {
        // Values still owed to counted containers, and the same for each open-ended one entered.
        let mut owed = 1usize;
        let mut open = Vec::new();
        loop {
            owed = self.skip_usual(owed, |_, _| true);
            if owed == 0 && open.is_empty() {
                return Ok(());
            }
            let start = self.offset();
            let mut contents = 0;
            if !self.skip_at_once() {
                match self.token().map_err(|error| error.at_offset(start))? {
                    opening @ (Token::Array(None) | Token::Map(None)) => {
                        open.push((owed.saturating_sub(1), matches!(opening, Token::Map(_))));
                        owed = 0;
                        continue;
                    }
                    closing @ (Token::EndArray | Token::EndObject) => match open.pop() {
                        Some((outer, is_map))
                            if owed == 0 && is_map == matches!(closing, Token::EndObject) =>
                        {
                            owed = outer;
                            continue;
                        }
                        _ => return Err(closing.misplaced().at_offset(start)),
                    },
                    token => contents = token.contents(),
                }
            }
            owed = owed.saturating_sub(1).saturating_add(contents);
        }
    }
}
