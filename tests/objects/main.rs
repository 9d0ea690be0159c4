//! Trait objects, the bag, and custom serializers.

#[path = "../common/mod.rs"]
mod common;
mod custom;
mod erased;
mod traits;
mod unknown;
