//! The struct layouts that the writer has defined.
//!
//! serde names a struct's fields one at a time, so a layout is known only at the struct's end. The
//! layouts of one struct form a tree, and each field is one step down it.

use crate::binary::{Output, tag};

/// The field that first came after a node, and the node that it leads to.
#[derive(Clone, Copy, Default)]
struct Prediction {
    /// Where the field's name lies, or 0.
    address: usize,
    len: u32,
    next: u32,
}

struct Node {
    /// The node before it, and the stored name of the field between the two.
    parent: Option<(u32, &'static str)>,
    children: Vec<(&'static str, u32)>,
    defined_at: usize,
}

#[derive(Default)]
pub(super) struct Layouts {
    /// These three are by node.
    predictions: Vec<Prediction>,
    /// The number of the layout that ends there, or 0.
    numbers: Vec<u16>,
    nodes: Vec<Node>,
    defined: u16,
}

impl Layouts {
    pub fn defined(&self) -> usize {
        self.defined.into()
    }

    #[inline]
    pub fn clear(&mut self) {
        self.predictions.clear();
        self.numbers.clear();
        self.nodes.clear();
        self.defined = 0;
    }

    /// The next number for a layout, or 0 if none is left.
    pub fn add_number(&mut self) -> u16 {
        self.defined.checked_add(1).inspect(|next| self.defined = *next).unwrap_or(0)
    }

    pub fn add(&mut self, parent: Option<(u32, &'static str)>) -> u32 {
        self.predictions.push(Prediction::default());
        self.numbers.push(0);
        self.nodes.push(Node { parent, children: Vec::new(), defined_at: 0 });
        self.nodes.len() as u32 - 1
    }

    /// The node after `field`, if that is the very string that came first.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn predicted(&self, node: u32, field: &'static str) -> Option<u32> {
        let prediction = self.predictions.get(node as usize)?;
        (prediction.address == field.as_ptr().addr() && prediction.len as usize == field.len())
            .then_some(prediction.next)
    }

    /// The node after the field with this stored name.
    #[inline]
    pub fn step(&mut self, node: u32, stored: &'static str) -> u32 {
        let children = &self.nodes[node as usize].children;
        let by_address = children.iter().find(|(field, _)| std::ptr::eq(*field, stored));
        match by_address.or_else(|| children.iter().find(|(field, _)| *field == stored)) {
            Some(&(_, child)) => child,
            None => self.branch(node, stored),
        }
    }

    #[cold]
    fn branch(&mut self, node: u32, stored: &'static str) -> u32 {
        let child = self.add(Some((node, stored)));
        self.nodes[node as usize].children.push((stored, child));
        let prediction = &mut self.predictions[node as usize];
        // A name that may be a marker must be looked at each time.
        if prediction.address == 0
            && !stored.starts_with('$')
            && let Ok(len) = stored.len().try_into()
        {
            *prediction = Prediction { address: stored.as_ptr().addr(), len, next: child };
        }
        child
    }

    /// Whether the layout that ends at `node` has this number.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn ends_with(&self, node: u32, number: u16) -> bool {
        self.numbers.get(node as usize) == Some(&number)
    }

    /// The number of the layout that ends at `node`, if a reader will know it by offset `start`.
    #[inline]
    pub fn number(&self, node: u32, start: usize) -> Option<u16> {
        let number = self.numbers[node as usize];
        // A record inside this one may have defined the layout, too late for a reader.
        (number != 0 && self.nodes[node as usize].defined_at <= start).then_some(number)
    }

    /// The number of the layout that ends at `node`, and the tag that defines it at `start`.
    #[cold]
    pub fn define(&mut self, node: u32, start: usize) -> (u16, Output) {
        if self.numbers[node as usize] == 0 {
            self.numbers[node as usize] = self.add_number();
        }
        let number = self.numbers[node as usize];
        self.nodes[node as usize].defined_at = start;

        let parent = |node: u32| self.nodes[node as usize].parent;
        let path: Vec<_> = std::iter::successors(parent(node), |(node, _)| parent(*node)).collect();
        let mut definition = Output::default();
        definition.counted(tag::DEFINE_RECORD, number.into());
        definition.varint(path.len() as u64);
        for (_, field) in path.iter().rev() {
            definition.text(field.as_bytes());
        }
        (number, definition)
    }
}
