//! A menu of slots beside one load, a save in a crowded folder, and `diff` beside `check`.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use scylla_ser::file::Slots;
use scylla_ser::{Settings, serializable};
use scylla_ser_benches::records::{Player, many, player};
use scylla_ser_benches::{Bench, duration, print_table};
use serde::{Deserialize, Serialize};

#[serializable]
#[derive(Serialize, Deserialize)]
struct Summary {
    place: String,
    seconds_played: u64,
    thumbnail: Vec<u8>,
}

/// Players that take about this many bytes in compact binary.
fn players(bytes: usize) -> Vec<Player> {
    let sample = Settings::compact_binary().serialize(&many::<_, Vec<_>>(1000, player)).unwrap();
    many(bytes * 1000 / sample.len(), player)
}

fn menu(bench: &mut Bench) {
    let (game, compact) = (players(5_000_000), Settings::compact_binary());
    let cases = [
        ("plain", compact.clone(), 0),
        ("plain, 16 kB thumbnails", compact.clone(), 16_000),
        ("compressed and encrypted", compact.compress(true).encryption_key([7; 32]), 0),
    ];
    let rows = cases.map(|(name, settings, thumbnail)| {
        let folder = tempfile::tempdir().unwrap();
        let slots = Slots::new(folder.path(), settings);
        let summary =
            Summary { place: "Harbour".into(), seconds_played: 5700, thumbnail: vec![9; thumbnail] };
        slots.save("0", &game, &summary).unwrap();
        for number in 1..100 {
            std::fs::copy(slots.path("0").unwrap(), slots.path(number.to_string()).unwrap()).unwrap();
        }
        let listed = slots.list::<Summary>().unwrap();
        assert!(listed.len() == 100 && listed.iter().all(|slot| matches!(slot.summary, Ok(Some(_)))));
        let list = bench.time(name, "list", || slots.list::<Summary>().unwrap());
        let load = bench.time(name, "load", || slots.load::<Vec<Player>>("0").unwrap());
        vec![name.into(), duration(list), duration(load), format!("{:.3}", list / load)]
    });
    print_table(&["Slots of 5 MB", "List 100", "Load one", "Ratio"], rows);
}

fn crowded_folder(bench: &mut Bench) {
    let rows = [0, 20_000].map(|others| {
        let folder = tempfile::tempdir().unwrap();
        (0..others).for_each(|number| std::fs::write(folder.path().join(number.to_string()), "").unwrap());
        let save = || scylla_ser::save(folder.path().join("slot"), &1).unwrap();
        vec![others.to_string(), duration(bench.time(&format!("{others} files"), "save", save))]
    });
    print_table(&["Other files in the folder", "A small save"], rows);
}

fn build_command() -> PathBuf {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let arguments =
        ["build", "--quiet", "--release", "--package", "scylla_ser_cli", "--target-dir", "target"];
    assert!(Command::new(env!("CARGO")).current_dir(&root).args(arguments).status().unwrap().success());
    root.join("target/release/scylla-ser")
}

fn diff_beside_check() {
    let (program, folder) = (build_command(), tempfile::tempdir().unwrap());
    let fastest = |arguments: &[&str], code| {
        let times = (0..2).map(|_| {
            let start = Instant::now();
            let status =
                Command::new(&program).current_dir(&folder).args(arguments).stdout(Stdio::null()).status();
            assert_eq!(status.unwrap().code(), Some(code));
            start.elapsed()
        });
        times.min().unwrap().as_nanos() as f64
    };
    let row = |name: &str| {
        let (check, diff) = (fastest(&["check", "old"], 0), fastest(&["diff", "old", "new"], 1));
        vec![name.into(), duration(check), duration(diff), format!("{:.2}", diff / check)]
    };
    let (old, new) = (folder.path().join("old"), folder.path().join("new"));
    let before = players(50_000_000);
    let mut after = before.clone();
    let mut rng = fastrand::Rng::with_seed(1);
    after.iter_mut().step_by(100).for_each(|changed| *changed = player(&mut rng));

    scylla_ser::save_unchecked(&old, &before).and(scylla_ser::save_unchecked(&new, &after)).unwrap();
    let mut rows = vec![row("a list, 1% changed")];
    scylla_ser::save_unchecked(&new, &after[1..]).unwrap();
    rows.push(row("the same, and the first removed"));
    for (path, players) in [(&old, &before), (&new, &after)] {
        scylla_ser::save_unchecked(path, &(0u32..).zip(players).collect::<HashMap<_, _>>()).unwrap();
    }
    rows.push(row("a hash map in another order, 1% changed"));
    print_table(&["Saves of 50 MB", "`check` on one", "`diff` on two", "Ratio"], rows);
}

fn main() {
    let mut bench = Bench::default();
    menu(&mut bench);
    crowded_folder(&mut bench);
    diff_beside_check();
}
