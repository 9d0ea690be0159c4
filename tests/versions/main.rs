//! Marked types: versions, migrations and metadata.

mod ambiguity;
mod attributes;
#[path = "../common/mod.rs"]
mod common;
mod metadata;
mod other_formats;
mod patches;
mod steps;
