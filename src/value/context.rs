//! Where a [`Value`] stands while it is read.

use super::{Reader, Value};
use crate::error::Result;
use crate::graph;
use crate::limits::Depth;
use crate::session::{self, CopyDepth};

/// Reading with links cut: wherever the type can do without a part that holds an unfinished
/// pointer, that part is left out.
#[derive(Clone, Copy)]
pub(crate) struct Cut {
    /// 0 keeps every enum's variant. Later attempts try the variants in turn.
    pub attempt: u16,
}

#[derive(Clone, Copy)]
pub(crate) struct Context {
    pub depth: Depth,
    /// The value is a map key, so a string may stand for something else.
    pub key: bool,
    /// The value is another type's object, of which an enum takes one entry.
    pub flattened: bool,
    /// The value lies in a collection that may order or hash it.
    pub keyed: bool,
    /// The value lies in a copy made for a `$ref`, which may lead to itself.
    pub copied: bool,
    pub cut: Option<Cut>,
}

impl Context {
    pub fn new() -> Self {
        let in_copy = session::current(|current| current.copy_depth.get());
        let depth = in_copy.unwrap_or_else(|| Depth::total_only(session::options().max_depth));
        Self { depth, key: false, flattened: false, keyed: false, copied: in_copy.is_some(), cut: None }
    }

    /// For a value out of serde's buffer, which does not say how deep in it the value lay. Copies
    /// could repeat that uncounted depth without end, so within one it is charged at a flat rate.
    pub fn buffered() -> Result<Self> {
        let mut context = Self::new();
        context.depth.descend(if context.copied { 16 } else { 0 }).map(|()| context)
    }

    /// Steps, custom serializers and serde's buffer each take a value out and read it anew. While
    /// the result lives, they go on from this depth.
    #[inline]
    pub(super) fn publish(self) -> Option<CopyDepth> {
        self.copied.then(|| CopyDepth::set(Some(self.depth)))
    }

    #[inline]
    pub fn reader(self, value: Value) -> Reader {
        Reader { value, context: self }
    }

    pub(super) fn in_key(self) -> Self {
        Self { keyed: true, ..self }
    }

    #[inline]
    pub(super) fn inside(mut self) -> Result<Self> {
        self.depth.enter()?;
        Ok(Self { key: false, flattened: false, ..self })
    }

    #[inline]
    pub(super) fn cuts(self, value: &Value) -> bool {
        self.cut.is_some() && graph::holds_unfinished(value)
    }
}
