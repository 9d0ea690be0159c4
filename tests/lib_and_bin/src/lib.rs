//! A library that registers its types in the same order as the binary of the same name.

pub mod common;

#[scylla_ser::polymorphic]
pub trait Item: std::fmt::Debug {}

#[derive(serde::Serialize, serde::Deserialize, Debug)]
pub struct Sword;

#[scylla_ser::polymorphic]
impl Item for Sword {}
