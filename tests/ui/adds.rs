use scylla_ser::serializable;
use serde::Deserialize;

#[serializable(version = 2)]
#[migration(from = 1, to = 2, with = |same| same)]
#[derive(Deserialize)]
struct NoList {
    stamina: u8,
}

#[serializable(version = 2)]
#[migration(from = 1, to = 2, adds = ["stamnia"], with = |same| same)]
#[derive(Deserialize)]
struct Misspelled {
    stamina: u8,
}

#[serializable(version = 2)]
#[migration(from = 1, to = 2, adds = ["max_stamina"], with = |same| same)]
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RustName {
    max_stamina: u8,
}

#[serializable(version = 2)]
#[migration(from = 1, to = 2, adds = ["2"], with = |same| same)]
#[derive(Deserialize)]
struct PastTheEnd(u8, u8);

#[serializable(version = 2)]
#[migration(from = 1, to = 2, adds = ["mana"], with = |same| same)]
#[derive(Deserialize)]
enum NoVariant {
    Cast { mana: u8 },
}

#[serializable(version = 2)]
#[migration(from = 1, to = 2, adds = ["stamina"])]
#[derive(serde::Serialize, Deserialize)]
struct NoStep<T> {
    stamina: T,
}

// Using a type that has been refused adds no error.
fn main() {
    let refused: NoStep<u8> = scylla_ser::from_json("").unwrap();
    scylla_ser::to_json(&refused).unwrap();
}
