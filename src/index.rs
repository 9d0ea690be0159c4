//! What one pass over a document finds out, for readers that must look ahead.

use std::cell::OnceCell;

use foldhash::HashMap;

use crate::envelope::{Header, Id};
use crate::error::Result;

pub(crate) struct Index {
    /// The markers of every object that has any, by the object's offset.
    headers: HashMap<usize, Header>,
    /// Definitions that are not objects with an `$id` entry.
    prefixed: Vec<(Id, usize)>,
    /// `None` for an id that is defined twice.
    definitions: OnceCell<HashMap<Id, Option<usize>>>,
}

impl Index {
    pub fn new(headers: HashMap<usize, Header>, prefixed: Vec<(Id, usize)>) -> Self {
        Self { headers, prefixed, definitions: OnceCell::new() }
    }

    pub fn header(&self, offset: usize) -> Header {
        self.headers.get(&offset).cloned().unwrap_or_default()
    }

    /// Where `id` is defined, if anywhere.
    pub fn definition(&self, id: &Id) -> Result<Option<usize>> {
        let definitions = self.definitions.get_or_init(|| {
            let named =
                self.headers.iter().filter_map(|(offset, header)| Some((header.id.clone()?, *offset)));
            let mut definitions = HashMap::default();
            for (id, offset) in named.chain(self.prefixed.iter().cloned()) {
                definitions.entry(id).and_modify(|known| *known = None).or_insert(Some(offset));
            }
            definitions
        });
        definitions.get(id).map(|offset| offset.ok_or_else(|| id.duplicate())).transpose()
    }
}
