//! Marked types: versions, migrations and metadata.

mod adapters;
mod adds;
mod ambiguity;
mod attributes;
#[path = "../common/mod.rs"]
mod common;
mod context;
mod differential;
mod field_types;
mod keys;
mod large_edits;
mod lossless;
mod metadata;
mod nested;
mod odd_changes;
mod other_formats;
mod ownership;
mod patches;
mod quick_paths;
mod renames;
mod repeats;
mod shared_objects;
mod steps;
mod swallowed;
mod variants;
