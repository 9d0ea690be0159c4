//! Every definition of a document, cut loose from where it stands.

use std::rc::Rc;

use serde::de::{Deserialize, DeserializeSeed, Deserializer};

use super::table::{Loader, loader};
use crate::envelope::{Id, Marker};
use crate::error::Result;
use crate::limits::Expansion;
use crate::session::{self, Mode};
use crate::stack::with_stack;
use crate::text_key::TextKey;
use crate::value::{Key, Object, Shallow, Value};

/// All that the graph code needs from a format: to read the document again.
pub(crate) trait Source {
    /// The document's size in bytes.
    fn len(&self) -> usize;

    /// The value at an offset that the format gave out, or at 0.
    fn read(&self, offset: usize, part: Part) -> Result<Value>;
}

#[derive(Clone, Copy)]
pub(crate) enum Part {
    Whole,
    /// See [`Shallow`].
    Shallow,
}

impl<'de> DeserializeSeed<'de> for Part {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        match self {
            Self::Whole => Value::deserialize(deserializer),
            Self::Shallow => Shallow::default().deserialize(deserializer),
        }
    }
}

pub(crate) struct ValueSource(pub Value);

impl Source for ValueSource {
    fn len(&self) -> usize {
        self.0.weight()
    }

    fn read(&self, _: usize, _: Part) -> Result<Value> {
        Ok(self.0.clone())
    }
}

pub(crate) fn offer_source(source: impl FnOnce() -> Rc<dyn Source>) {
    if session::mode() == Mode::Tracking && loader(|loader| loader.source.is_none()) {
        let source = source();
        loader(|loader| loader.source = Some(source));
    }
}

#[derive(Default)]
pub(super) struct Definition {
    /// With links in place of the definitions inside it. Null if there is none.
    value: Value,
    /// It may be the user's data: its id is not a number, or it lies in a key's text.
    doubtful: bool,
    duplicate: bool,
    /// It holds no pointers.
    pub leaf: bool,
}

pub(super) struct Definitions {
    /// By node.
    pub by_node: Vec<Definition>,
    expansion: Expansion,
}

fn link_to(id: &Id, moved: bool) -> Value {
    let id = match id {
        Id::Number(number) => Value::from(*number),
        Id::Text(text) => Value::from(text.as_str()),
    };
    Object::from_iter([(Key::link(moved), id)]).into()
}

#[derive(Default)]
struct Splitter {
    found: Vec<(Id, Definition)>,
    pointers: usize,
}

impl Splitter {
    fn split(&mut self, value: &mut Value, in_key: bool) {
        let object = match value {
            Value::Array(items) => return items.iter_mut().for_each(|item| self.split(item, in_key)),
            Value::Some(inner) => return self.split(inner, in_key),
            Value::Object(object) => object,
            _ => return,
        };
        let pointers = self.pointers;
        object.children_mut().for_each(|child| self.split(child, in_key));
        for mut key in object.pointer_keys().flat_map(|text| TextKey::transient(text).parsed()) {
            self.split(&mut key, true);
        }
        if !object.has_markers() {
            return;
        }
        let header = object.header();
        if header.reference.is_some() {
            self.pointers += 1;
            object.take_marker(Marker::Defs);
        }
        let Some(id) = header.id else { return };
        let stored =
            if id.is_numeric() { std::mem::replace(value, link_to(&id, true)) } else { value.clone() };
        let doubtful = in_key || !id.is_numeric();
        self.found.push((
            id,
            Definition { value: stored, doubtful, duplicate: false, leaf: pointers == self.pointers },
        ));
        self.pointers += 1;
    }
}

/// Reads the whole document, once.
fn ensure_definitions() -> Result<()> {
    let Some(source) = loader(|loader| loader.source.clone().filter(|_| loader.definitions.is_none())) else {
        return Ok(());
    };
    let mut splitter = Splitter::default();
    with_stack(session::options().max_depth, || {
        source.read(0, Part::Whole).map(|mut whole| splitter.split(&mut whole, false))
    })
    .map_err(session::fatal)?;
    let mut definitions =
        Definitions { by_node: Vec::new(), expansion: Expansion::new(source.len(), &session::options()) };
    let duplicate = loader(|loader| {
        for (id, definition) in splitter.found {
            let node = loader.node(&id);
            definitions.by_node.resize_with(definitions.by_node.len().max(node + 1), Definition::default);
            let known = &mut definitions.by_node[node];
            match (known.doubtful, definition.doubtful) {
                _ if known.value.is_null() => *known = definition,
                (false, false) => return Some(id),
                (true, false) => *known = definition,
                (true, true) => known.duplicate = true,
                (false, true) => {}
            }
        }
        loader.definitions = Some(definitions);
        None
    });
    duplicate.map_or(Ok(()), |id| Err(session::fatal(id.duplicate())))
}

impl Loader {
    pub(super) fn definition(&self, node: usize) -> Option<&Definition> {
        self.definitions.as_ref()?.by_node.get(node).filter(|definition| !definition.value.is_null())
    }
}

/// The node of `id`, which is known to be defined once.
pub(super) fn defined_node(id: &Id) -> Result<usize> {
    ensure_definitions()?;
    let found = loader(|loader| {
        let node = loader.find(id).ok_or_else(|| id.undefined())?;
        match loader.definition(node) {
            Some(definition) if definition.duplicate => Err(id.duplicate()),
            None if loader.nodes[node].held.is_none() => Err(id.undefined()),
            _ => Ok(node),
        }
    });
    found.map_err(session::fatal)
}

pub(super) fn definition_of(node: usize) -> Result<Value> {
    loader(|loader| {
        let definition = loader.definition(node).ok_or_else(|| loader.nodes[node].id.undefined());
        definition.map(|definition| definition.value.clone())
    })
}

/// The definition of `id`, for a type that is not a pointer.
pub(crate) fn copy_definition(id: &Id) -> Result<Value> {
    if session::mode() != Mode::Tracking {
        return Err(id.undefined().with_hint("under another format, wrap the value in graph::Scope"));
    }
    let copy = definition_of(defined_node(id)?)?;
    let weight = copy.weight();
    let charged =
        loader(|loader| loader.definitions.as_mut().map_or(Ok(()), |all| all.expansion.spend(weight)));
    charged.map(|()| copy).map_err(session::fatal)
}

/// Replaces the pointers inside `value` with links that an `edit` can move but not enter. Returns
/// whether there may be any.
#[inline]
pub(crate) fn make_links_opaque(value: &mut Value) -> bool {
    fn replace(value: &mut Value) {
        let header = value
            .as_object()
            .filter(|object| object.has_markers() && object.link().is_none())
            .map(Object::header);
        match header.map(|header| (header.reference, header.id)) {
            Some((Some(id), _)) if id.is_numeric() => *value = link_to(&id, false),
            Some((None, Some(id))) if id.is_numeric() => *value = link_to(&id, true),
            _ => value.iter_mut().for_each(replace),
        }
    }
    let tracking = session::has_state() && session::mode() == Mode::Tracking && session::options().emit_ids;
    let has_pointers = tracking && loader(|loader| loader.source.is_some());
    if has_pointers {
        value.iter_mut().for_each(replace);
    }
    has_pointers
}
