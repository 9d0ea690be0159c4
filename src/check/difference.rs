//! Finding and naming the place where two shapes differ.

use foldhash::HashMap;

use super::node::{Kind, Role, Step, Summary};
use super::shape::Shape;
use super::{CURE, misnamed};
use crate::error::Error;
use crate::markers::Marker;

/// One value of a shape.
#[derive(Clone, Copy)]
struct Place<'s> {
    shape: &'s Shape,
    node: usize,
}

impl<'s> Place<'s> {
    fn root(shape: &'s Shape) -> Self {
        Self { shape, node: shape.nodes.len() - 1 }
    }

    fn summary(self) -> Summary {
        self.shape.nodes[self.node].summary
    }

    fn step(self) -> Step {
        self.shape.nodes[self.node].step
    }

    fn name(self) -> Option<&'s str> {
        if let Step::Name(at) = self.step() { Some(&self.shape.names[at]) } else { None }
    }

    /// Its contents in their order, without pointees.
    fn children(self) -> Vec<Self> {
        let (nodes, mut children, mut end) = (&self.shape.nodes, Vec::new(), self.node);
        while end > nodes[self.node].first {
            if nodes[end - 1].step != Step::Pointee {
                children.push(Self { node: end - 1, ..self });
            }
            end = nodes[end - 1].first;
        }
        children.reverse();
        children
    }

    /// Gives `error` the path to this value.
    fn locate(self, mut error: Error) -> Error {
        let holders = self.shape.nodes[self.node..].iter().filter(|node| node.first <= self.node);
        for node in holders {
            error = match node.step {
                Step::Index(index) => error.in_index(index),
                Step::Name(at) if Marker::of(&self.shape.names[at]).is_some() => error,
                Step::Name(at) | Step::Key(at) => error.in_key(&self.shape.names[at]),
                Step::Through | Step::Pointee => error,
            };
        }
        error
    }
}

/// The first of `these` for which `those` have no equal left.
fn unmatched<'s>(these: &[Place<'s>], those: &[Place<'s>]) -> Option<Place<'s>> {
    let identity = |place: &Place<'s>| (place.name(), place.summary().hash());
    let mut counts = HashMap::<_, usize>::default();
    for place in those {
        *counts.entry(identity(place)).or_default() += 1;
    }
    // Values that have kept their position are matched first, so that the one to blame is left.
    let mut moved = Vec::new();
    for (at, place) in these.iter().enumerate() {
        match counts.get_mut(&identity(place)) {
            Some(count) if those.get(at).map(identity) == Some(identity(place)) => *count -= 1,
            _ => moved.push(*place),
        }
    }
    moved.into_iter().find(|place| match counts.get_mut(&identity(place)) {
        Some(count @ 1..) => {
            *count -= 1;
            false
        }
        _ => true,
    })
}

/// Says how two shapes differ. Both have their nodes.
pub(super) fn find<'s>(saved: &'s Shape, loaded: &'s Shape) -> Error {
    let (mut before, mut after) = (Place::root(saved), Place::root(loaded));
    if before.summary().hash() == after.summary().hash() {
        let pointees =
            |shape: &'s Shape| shape.pointees.iter().map(|&node| Place { shape, node }).collect::<Vec<_>>();
        let (old, new) = (pointees(saved), pointees(loaded));
        match (unmatched(&old, &new), unmatched(&new, &old)) {
            (Some(lost), Some(gained)) if old.len() == new.len() => (before, after) = (lost, gained),
            (lost, gained) => {
                let message = format!("{} shared values would load as {}", old.len(), new.len());
                return lost.or(gained).unwrap_or(before).locate(Error::data(message).with_hint(CURE));
            }
        }
    }
    loop {
        match compare(before, after) {
            Ok(inner) => (before, after) = inner,
            Err(difference) => return difference,
        }
    }
}

/// For two values that differ: the children that do, or else the difference itself.
fn compare<'s>(before: Place<'s>, after: Place<'s>) -> Result<(Place<'s>, Place<'s>), Error> {
    let (old, new) = (before.summary(), after.summary());
    match (old.role, new.role) {
        (Role::Misnamed(_), _) => {
            let message =
                "the field is written under this name but read under another, so its value would be lost";
            return Err(before.locate(Error::data(message).with_hint(misnamed::CURE)));
        }
        (Role::MapEntry, Role::Ordinary | Role::Misnamed(_)) => {
            return Err(before.locate(Error::data(
                "this entry of a flattened map would load into the field of the same name; give it another key, \
                 or store the map without `flatten`",
            )));
        }
        _ => {}
    }
    // Only a marked enum notes its variant.
    if old.untagged != new.untagged && old.untagged != 0 {
        return Err(before.locate(Error::data(
            "it would load as another variant of its untagged enum; give the enum a tag, put this variant \
             first, or let each variant hold a #[serializable] type of its own",
        )));
    }
    let here = |message: &str| Err(before.locate(Error::data(message).with_hint(CURE)));
    if old.kind != new.kind {
        return here(&format!("{} would load as {}", describe(old.kind), describe(new.kind)));
    }
    if matches!(old.kind, Kind::Array | Kind::Map) && old.len != new.len {
        let contents = if old.kind == Kind::Array { "elements" } else { "entries" };
        return here(&format!("{} {contents} would load as {}", old.len, new.len));
    }
    let (olds, news) = (before.children(), after.children());
    if old.kind == Kind::Object {
        let first_absent = |these: &[Place<'s>], those: &[Place<'s>]| {
            let names: foldhash::HashSet<_> = those.iter().map(|place| place.name()).collect();
            these.iter().find_map(|place| place.name().filter(|&name| !names.contains(&Some(name))))
        };
        match (first_absent(&olds, &news), first_absent(&news, &olds)) {
            (Some(lost), _) => return here(&format!("the entry `{lost}` would be lost")),
            (_, Some(gained)) => return here(&format!("it would gain the entry `{gained}`")),
            (None, None) => {}
        }
    }
    let changed = unmatched(&olds, &news).and_then(|old| match old.name() {
        Some(name) => Some((old, *news.iter().find(|new| new.name() == Some(name))?)),
        None => Some((old, unmatched(&news, &olds)?)),
    });
    match (changed, old.kind) {
        (Some(children), _) => Ok(children),
        (None, Kind::Variant) => here("it would load as another variant"),
        (None, Kind::Number) => here("it would load as another kind of number"),
        (None, Kind::Array | Kind::Map) => here("its contents would load as another kind of value"),
        (None, _) => here("it would load as another type"),
    }
}

fn describe(kind: Kind) -> &'static str {
    match kind {
        Kind::Null => "null",
        Kind::Bool => "a boolean",
        Kind::Number => "a number",
        Kind::Char => "a char",
        Kind::Text => "a string",
        Kind::Bytes => "bytes",
        Kind::Some => "a `Some` that holds `None`",
        Kind::Array => "a sequence",
        Kind::Map => "a map",
        Kind::Object => "a struct",
        Kind::Variant => "a variant",
        Kind::Pointer => "a pointer",
        Kind::Exempt => "a value that converts itself",
    }
}
