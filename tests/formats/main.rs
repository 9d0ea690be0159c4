//! Plain data in both formats.

mod binary_spec;
#[path = "../common/mod.rs"]
mod common;
mod data_model;
mod digits;
mod dotnet;
mod dotnet_documents;
mod ecosystem;
mod errors;
mod flat;
mod json;
mod layouts;
mod limits;
mod packed_rows;
mod runs;
mod spelled_keys;
mod tokens;
mod user_keys;
mod value;
