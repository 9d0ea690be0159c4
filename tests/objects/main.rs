//! Trait objects, the bag, and custom serializers.

#[path = "../common/mod.rs"]
mod common;
mod custom;
mod traits;
mod unknown;
