use scylla_ser::serializable;
use serde::Deserialize;

#[serializable(version = 3)]
#[migration(from = 1, to = 2, convert = |old: u8| FinishedTooSoon(old))]
#[migration(from = 2, to = 3, edit = |_| ())]
#[derive(Deserialize)]
struct FinishedTooSoon(u8);

struct Unreadable;

#[serializable(version = 2)]
#[migration(from = 1, to = 2, convert = |_: u8| Unreadable)]
#[derive(Deserialize)]
struct NeverFinished(u8);

fn main() {}
