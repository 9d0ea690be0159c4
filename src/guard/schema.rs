//! The stored shape of a type and of everything in it. It is kept as JSON beside the samples.

use serde::{Deserialize, Serialize};

/// Types refer to each other by their place in the list, so nothing depends on Rust's names.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Schema {
    /// The root comes first.
    pub types: Vec<Type>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Type {
    /// For messages. Empty for a scalar or a collection.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub name: String,
    /// For a marked type: its stored name, its version, and the older versions that it can load.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub marked: Option<Marked>,
    pub shape: Shape,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Marked {
    pub name: String,
    pub version: u32,
    pub migrates_from: Vec<u32>,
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
