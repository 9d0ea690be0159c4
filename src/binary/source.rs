//! A copy of a binary document, for the graph code to read parts of again.

use std::cell::RefCell;

use serde::de::DeserializeSeed;

use super::de::Reader;
use super::tag;
use crate::error::Result;
use crate::graph::{Part, Source};
use crate::limits::Depth;
use crate::session;
use crate::value::Value;

pub(crate) struct BinarySource {
    bytes: Box<[u8]>,
    /// How far the bytes have been searched for definitions of names, layouts and stamps, and
    /// where those are.
    searched: RefCell<(usize, Vec<usize>)>,
}

impl BinarySource {
    pub fn new(bytes: &[u8]) -> Self {
        Self { bytes: bytes.into(), searched: RefCell::default() }
    }
}

impl Source for BinarySource {
    fn len(&self) -> usize {
        self.bytes.len()
    }

    fn read(&self, offset: usize, part: Part) -> Result<Value> {
        let options = session::options();
        let mut de = Reader::new(&self.bytes, &options);
        (de.source_shared, de.reporting, de.depth) = (true, false, Depth::total_only(options.max_depth));
        let (searched, definitions) = &mut *self.searched.borrow_mut();
        for &definition in definitions.iter() {
            de.input.seek(definition);
            de.input.token()?;
        }
        de.input.seek(*searched);
        while *searched < offset {
            if matches!(de.input.peek(), Some(tag::DEFINE_NAME | tag::DEFINE_RECORD | tag::DEFINE_STAMP)) {
                definitions.push(*searched);
            }
            de.input.token()?;
            *searched = de.offset();
        }
        de.input.seek(offset);
        part.deserialize(&mut de)
    }
}
