#!/bin/sh
# How fast a game's debug build saves and loads, with the library optimised and without.
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
export CARGO_TARGET_DIR="${CARGO_TARGET_DIR:-$root/target}"
package=$CARGO_TARGET_DIR/debug_speed

mkdir -p "$package/src"
cp "$root/Cargo.lock" "$package"
cat >"$package/Cargo.toml" <<END
[package]
name = "debug_speed"
edition = "2024"

[workspace]

[dependencies]
scylla_ser = { path = "$root" }
serde = { version = "1", features = ["derive"] }
serde_json = "1"
END
cat >"$package/src/main.rs" <<'END'
use serde::{Deserialize, Serialize};

macro_rules! units {
    ($($(#[$mark:meta])? $name:ident)*) => {$(
        $(#[$mark])?
        #[derive(Serialize, Deserialize)]
        struct $name { name: String, level: u32, x: f32, y: f32 }
    )*};
}

units!(#[scylla_ser::serializable] Marked Plain);

/// The least of five times, in milliseconds.
fn time<R>(work: impl Fn() -> R) -> f64 {
    let once = |_| {
        let start = std::time::Instant::now();
        let _result = work();
        start.elapsed().as_secs_f64() * 1e3
    };
    (0..5).map(once).fold(f64::MAX, f64::min)
}

fn main() {
    let unit = |level| Plain { name: format!("unit {level}"), level, x: level as f32 * 0.37, y: 1.5 };
    let plain: Vec<_> = (0..100_000).map(unit).collect();
    let (settings, json) = (scylla_ser::Settings::compact_binary(), serde_json::to_vec(&plain).unwrap());
    let marked: Vec<Marked> = settings.unpack(&settings.pack(&plain).unwrap()).unwrap();
    let file = settings.pack(&marked).unwrap();
    println!(
        "| {} | {:.0} ms | {:.0} ms | {:.0} ms | {:.0} ms / {:.0} ms |",
        std::env::args().nth(1).unwrap(),
        time(|| settings.serialize(&marked).unwrap()),
        time(|| settings.pack(&marked).unwrap()),
        time(|| settings.unpack::<Vec<Marked>>(&file).unwrap()),
        time(|| serde_json::to_vec(&plain).unwrap()),
        time(|| serde_json::from_slice::<Vec<Plain>>(&json).unwrap()),
    );
}
END
cd "$package"

printf '| 100,000 marked units | `serialize` | `pack` | `unpack` | serde_json, write / read |\n|---|---|---|---|---|\n'
cargo run --quiet -- "Nothing optimised"
cargo run --quiet --config 'profile.dev.package.scylla_ser.opt-level = 3' -- "The library optimised"
