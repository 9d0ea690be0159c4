use scylla_ser::serializable;
use serde::Deserialize;

#[serializable(version = 2)]
#[migration(from = 2, to = 1, adds = [], with = |same| same)]
#[derive(Deserialize)]
struct Backward;

#[serializable(version = 2)]
#[migration(from = 2, to = 3, adds = [], with = |same| same)]
#[derive(Deserialize)]
struct PastTheVersion;

#[serializable(version = 2)]
#[migration(from = 1, to = 2, adds = [], with = |same| same)]
#[migration(from = 1, to = 2, edit = |_| ())]
#[derive(Deserialize)]
struct Twice;

#[serializable(version = 2)]
#[migration(from = 1, to = 2)]
#[derive(Deserialize)]
struct NoFunction;

#[serializable(version = 3)]
#[migration(from = 1, to = 2, adds = [], with = |same| same)]
#[migration(from = 2, to = 3, edit = |_| ())]
#[derive(Deserialize)]
struct WithBeforeEdit;

#[serializable(version = 2)]
#[migration(from = 1, to = 2, edit = |_| ())]
#[derive(Deserialize)]
struct EditAndBorrow<'a> {
    name: &'a str,
}

fn main() {}
