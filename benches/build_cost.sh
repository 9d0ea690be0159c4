#!/bin/sh
# What 100 types cost to build with `save` and `load`, against the same types on serde_json.
#
# Prints the CPU seconds for the one crate that holds the types, without its dependencies, and the
# size of its stripped release binary. Needs GNU time and strip.
#
# Usage: benches/build_cost.sh [debug] [release]
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
export CARGO_TARGET_DIR="${CARGO_TARGET_DIR:-$root/target}"
export CARGO_INCREMENTAL=0
package=$CARGO_TARGET_DIR/build_cost
count=100
[ $# -gt 0 ] || set -- debug release

# Usage: program TYPE_ATTRIBUTE ROOT_ATTRIBUTE LOAD SAVE
program() {
    echo 'use serde::{Deserialize, Serialize};'
    for n in $(seq $count); do
        echo "$1 #[derive(Serialize, Deserialize, Default)]"
        echo "struct Type$n { id$n: u32, name$n: String, weight$n: f32, tags$n: Vec<u16>, owner$n: Option<u64> }"
    done
    echo "$2 #[derive(Serialize, Deserialize, Default)] struct Root {"
    for n in $(seq $count); do echo "field$n: Type$n,"; done
    echo '}'
    echo 'fn main() { let path = std::env::args().nth(1).unwrap();'
    echo "let root: Root = if std::fs::exists(&path).unwrap() { $3.unwrap() } else { Root::default() };"
    echo "$4.unwrap(); }"
}

mkdir -p "$package/src/bin"
cp "$root/Cargo.lock" "$package"
cat >"$package/Cargo.toml" <<END
[package]
name = "build_cost"
edition = "2024"

[workspace]

[dependencies]
scylla_ser = { path = "$root" }
serde = { version = "1", features = ["derive"] }
serde_json = "1"
END
mark='#[scylla_ser::serializable]'
load='scylla_ser::load(&path)'
save='scylla_ser::save(&path, &root)'
program '' '' 'serde_json::from_slice(&std::fs::read(&path).unwrap())' \
    'std::fs::write(&path, serde_json::to_vec(&root).unwrap())' >"$package/src/bin/on_serde_json.rs"
program "$mark" "$mark" "$load" "$save" >"$package/src/bin/marked.rs"
program '' "$mark" "$load" "$save" >"$package/src/bin/plain_under_marked_root.rs"
echo 'fn main() {}' >"$package/src/bin/dependencies.rs"
cd "$package"

# Usage: row LABEL VALUE UNIT. The first row of a group sets `baseline`.
row() {
    : "${baseline:=$2}"
    awk -v label="$1" -v value="$2" -v unit="$3" -v baseline="$baseline" \
        'BEGIN { printf "| %s | %.2f %s | %.2f |\n", label, value, unit, value / baseline }'
}

programs='on_serde_json marked plain_under_marked_root'
printf '| Measure | Cost | Over serde_json |\n|---|---|---|\n'
for profile; do
    flag=
    [ "$profile" = debug ] || flag=--release
    cargo build --quiet $flag --bin dependencies
    baseline=
    for name in $programs; do
        touch "src/bin/$name.rs"
        env time -f '%U %S' -o seconds cargo build --quiet $flag --bin "$name"
        row "$profile build, $name" "$(awk '{ print $1 + $2 }' seconds)" s
        # The first run saves, and the second loads what it saved.
        rm -f sample
        "$CARGO_TARGET_DIR/$profile/$name" sample
        "$CARGO_TARGET_DIR/$profile/$name" sample
    done
    [ "$profile" = release ] || continue
    baseline=
    for name in $programs; do
        strip -o stripped "$CARGO_TARGET_DIR/release/$name"
        row "stripped size, $name" "$(wc -c <stripped | awk '{ print $1 / 1e6 }')" MB
    done
done
