//! Compiled into both crates, so its two types have one module path and one place in the source.

#[scylla_ser::serializable]
#[derive(serde::Serialize, serde::Deserialize)]
pub struct Purse {
    pub gold: u32,
}
