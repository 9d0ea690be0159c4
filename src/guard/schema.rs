//! The stored shape of a type and of everything in it. It is kept as JSON beside the samples.

use std::collections::{HashSet, VecDeque};

use serde::{Deserialize, Serialize};

use crate::codec::{Body, Renames};

/// Types refer to each other by their place in the list, so nothing depends on Rust's names.
#[derive(Serialize, Deserialize)]
pub(super) struct Schema {
    /// The root comes first.
    pub types: Vec<Type>,
    /// Further roots: the types that were named to the guard.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub included: Vec<Member>,
    /// The places whose pointers serde copies. Only today's schema has these.
    #[serde(skip)]
    pub copied: Vec<String>,
    /// Whether today's settings store a marked type's first version with no markers.
    #[serde(skip)]
    pub is_bare: bool,
}

/// One part of a schema: a root, and which of [`Shape::parts`] to take at each type from there.
#[derive(Clone, Default)]
pub(super) struct Place {
    pub root: usize,
    pub path: Vec<usize>,
}

impl Place {
    pub fn root(root: usize) -> Self {
        Self { root, path: Vec::new() }
    }

    pub fn then(&self, choice: usize) -> Self {
        Self { root: self.root, path: [&self.path[..], &[choice]].concat() }
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Type {
    /// For messages. Empty for a scalar or a collection.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub name: String,
    /// For a marked type: its stored name, its version, and the older versions that it can load.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub marked: Option<Marked>,
    pub shape: Shape,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Marked {
    pub name: String,
    pub version: u32,
    pub migrates_from: Vec<u32>,
    /// Only today's schema has these.
    #[serde(skip)]
    pub routes: Vec<Route>,
}

/// What a chain of steps lets old data differ in.
pub(super) struct Route {
    pub from: u32,
    /// It has an `edit` or `convert` step, which may change anything.
    pub reshapes: bool,
    pub body: &'static Body,
    pub adds: Vec<&'static str>,
    pub renames: Vec<Renames>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Shape {
    /// serde does not say: an untagged or internally tagged enum, flattened fields, a `Value`.
    #[default]
    Opaque,
    Scalar(String),
    Option(usize),
    Newtype(usize),
    Seq(usize),
    Map(usize, usize),
    Tuple(Vec<usize>),
    /// Aliases are listed as members too.
    Struct {
        fields: Vec<Member>,
        required: Vec<String>,
        /// The fields that the game's JSON leaves out when they are zero or `None`.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        omitted: Vec<String>,
    },
    Enum(Vec<Member>),
    Trait(Vec<Member>),
}

pub(super) type Member = (String, usize);

/// The place of the member with this name, and its type.
pub(super) fn find(members: &[Member], name: &str) -> Option<(usize, usize)> {
    members.iter().position(|(member, _)| member == name).map(|at| (at, members[at].1))
}

impl Schema {
    /// A record may have been damaged, so an index that leads nowhere gives an opaque type.
    pub fn get(&self, index: usize) -> &Type {
        static UNKNOWN: Type = Type { name: String::new(), marked: None, shape: Shape::Opaque };
        self.types.get(index).unwrap_or(&UNKNOWN)
    }

    /// The types that a path leads through, from its root to its end.
    pub fn along(&self, root: usize, path: &[usize]) -> impl Iterator<Item = usize> {
        let parts = path.iter().scan(root, |index, choice| {
            *index = self.get(*index).shape.parts().get(*choice).copied().unwrap_or(usize::MAX);
            Some(*index)
        });
        [root].into_iter().chain(parts)
    }

    pub fn at(&self, root: usize, path: &[usize]) -> &Type {
        self.get(self.along(root, path).last().unwrap_or(root))
    }

    pub fn roots(&self) -> impl Iterator<Item = usize> {
        [0].into_iter().chain(self.included.iter().map(|(_, index)| *index))
    }

    /// The one marked type that is stored under `name`, and the shortest way to it.
    pub fn only_marked(&self, name: &str) -> Option<(usize, Place)> {
        let is_named =
            |index: &usize| self.get(*index).marked.as_ref().is_some_and(|marked| marked.name == name);
        let [wanted] = (0..self.types.len()).filter(is_named).collect::<Vec<_>>()[..] else { return None };
        let mut pending: VecDeque<_> = self.roots().map(|root| (root, Place::root(root))).collect();
        let mut visited = HashSet::new();
        while let Some((index, place)) = pending.pop_front() {
            if index == wanted {
                return Some((index, place));
            } else if visited.insert(index) {
                let parts = self.get(index).shape.parts().into_iter().enumerate();
                pending.extend(parts.map(|(choice, part)| (part, place.then(choice))));
            }
        }
        None
    }

    /// Whether this recorded schema describes the same data as `today`.
    ///
    /// The order of the list, and which equal types share an entry, depend on how a release traces them,
    /// so the two are walked side by side. The first release did not note which fields are left out, so
    /// that counts only if they must be `exactly` the same.
    pub fn is_same_as(&self, today: &Self, exactly: bool) -> bool {
        if self.included.len() != today.included.len() {
            return false;
        }
        let (mut pending, mut visited) =
            (self.roots().zip(today.roots()).collect::<Vec<_>>(), HashSet::new());
        while let Some(pair) = pending.pop() {
            let (Some(old), Some(new)) = (self.types.get(pair.0), today.types.get(pair.1)) else {
                return false;
            };
            if !visited.insert(pair) {
                continue;
            }
            if old.marked.as_ref().map(Marked::stored) != new.marked.as_ref().map(Marked::stored)
                || !old.shape.has_outline_of(&new.shape, exactly)
            {
                return false;
            }
            pending.extend(old.shape.parts().into_iter().zip(new.shape.parts()));
        }
        true
    }
}

impl Marked {
    fn stored(&self) -> (&str, u32, &[u32]) {
        (&self.name, self.version, &self.migrates_from)
    }
}

impl Shape {
    /// Whether this recorded shape equals today's, but for the types of its parts.
    fn has_outline_of(&self, today: &Self, exactly: bool) -> bool {
        let same_names = |old: &[Member], new: &[Member]| {
            old.iter().map(|(name, _)| name).eq(new.iter().map(|(name, _)| name))
        };
        match (self, today) {
            (Self::Scalar(old), Self::Scalar(new)) => old == new,
            (Self::Tuple(old), Self::Tuple(new)) => old.len() == new.len(),
            // A traced list ends at the first field that refuses made-up data, so a record may have fewer.
            (
                Self::Struct { fields: old, required: was, omitted: left_out },
                Self::Struct { fields: new, required, omitted },
            ) => same_names(old, new) && required.starts_with(was) && (!exactly || left_out == omitted),
            (Self::Enum(old), Self::Enum(new)) | (Self::Trait(old), Self::Trait(new)) => same_names(old, new),
            _ => std::mem::discriminant(self) == std::mem::discriminant(today),
        }
    }

    pub fn is_scalar(&self, name: &str) -> bool {
        matches!(self, Self::Scalar(scalar) if scalar == name)
    }

    pub fn parts(&self) -> Vec<usize> {
        match self {
            Self::Opaque | Self::Scalar(_) => Vec::new(),
            Self::Option(inner) | Self::Newtype(inner) | Self::Seq(inner) => vec![*inner],
            Self::Map(key, value) => vec![*key, *value],
            Self::Tuple(elements) => elements.clone(),
            Self::Struct { fields: members, .. } | Self::Enum(members) | Self::Trait(members) => {
                members.iter().map(|(_, index)| *index).collect()
            }
        }
    }
}

impl Type {
    /// What a message calls it.
    pub fn describe(&self) -> &str {
        match &self.shape {
            _ if !self.name.is_empty() => &self.name,
            Shape::Scalar(name) => name,
            Shape::Option(_) => "an option",
            Shape::Seq(_) => "a sequence",
            Shape::Map(..) => "a map",
            Shape::Tuple(_) => "a tuple",
            _ => "a struct",
        }
    }
}

/// The least and greatest integer that a scalar holds exactly.
pub(super) fn range(scalar: &str) -> Option<(i128, u128)> {
    let (kind, bits) = scalar.split_at_checked(1)?;
    let unused = 128u32.checked_sub(bits.parse().ok()?)?;
    match (kind, bits) {
        ("u", _) => Some((0, u128::MAX.checked_shr(unused)?)),
        ("i", _) => Some((i128::MIN.checked_shr(unused)?, u128::MAX.checked_shr(unused + 1)?)),
        ("f", "32") => Some((-(1 << 24), 1 << 24)),
        ("f", "64") => Some((-(1 << 53), 1 << 53)),
        _ => None,
    }
}
