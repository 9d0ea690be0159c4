//! The stored shape of a type and of everything in it. It is kept as JSON beside the samples.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use crate::codec::{Body, Renames};

/// Types refer to each other by their place in the list, so nothing depends on Rust's names.
#[derive(Serialize, Deserialize)]
pub(super) struct Schema {
    /// The root comes first.
    pub types: Vec<Type>,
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

/// What a chain of `with` and `renames` steps lets old data differ in.
pub(super) struct Route {
    pub from: u32,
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
    },
    Enum(Vec<Member>),
    Trait(Vec<Member>),
}

pub(super) type Member = (String, usize);

impl Schema {
    /// Whether this recorded schema describes the same data as `today`.
    ///
    /// The order of the list, and which equal types share an entry, depend on how a release traces them,
    /// so the two are walked side by side.
    pub fn is_same_as(&self, today: &Self) -> bool {
        let (mut pending, mut visited) = (vec![(0, 0)], HashSet::new());
        while let Some(pair) = pending.pop() {
            let (Some(old), Some(new)) = (self.types.get(pair.0), today.types.get(pair.1)) else {
                return false;
            };
            if !visited.insert(pair) {
                continue;
            }
            if old.marked.as_ref().map(Marked::stored) != new.marked.as_ref().map(Marked::stored)
                || !old.shape.has_outline_of(&new.shape)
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
    fn has_outline_of(&self, today: &Self) -> bool {
        let same_names = |old: &[Member], new: &[Member]| {
            old.iter().map(|(name, _)| name).eq(new.iter().map(|(name, _)| name))
        };
        match (self, today) {
            (Self::Scalar(old), Self::Scalar(new)) => old == new,
            (Self::Tuple(old), Self::Tuple(new)) => old.len() == new.len(),
            // A traced list ends at the first field that refuses made-up data, so a record may have fewer.
            (Self::Struct { fields: old, required: was }, Self::Struct { fields: new, required }) => {
                same_names(old, new) && required.starts_with(was)
            }
            (Self::Enum(old), Self::Enum(new)) | (Self::Trait(old), Self::Trait(new)) => same_names(old, new),
            _ => std::mem::discriminant(self) == std::mem::discriminant(today),
        }
    }

    fn parts(&self) -> Vec<usize> {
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
