use scylla_ser::serializable;
use serde::{Deserialize, Serialize};

#[serializable]
#[derive(Serialize, Deserialize)]
struct Skipped(u8, #[serde(skip_serializing)] u8, u8);

#[serializable]
#[derive(Serialize, Deserialize)]
struct SometimesSkipped(u8, #[serde(skip_serializing_if = "Option::is_none")] Option<u8>, u8);

#[serializable]
#[derive(Serialize, Deserialize)]
enum InAVariant {
    Walk(u8, #[serde(skip_serializing)] u8, u8),
}

fn main() {}
