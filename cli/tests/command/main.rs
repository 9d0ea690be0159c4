//! The command, run as a user would.

mod diff;
mod mend;

use std::cell::RefCell;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::rc::Rc;

use scylla_ser::value::Key;
use scylla_ser::{Settings, Value, polymorphic, serializable};
use serde::{Deserialize, Serialize};

fn command(folder: &Path, arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_scylla-ser"));
    command
        .current_dir(folder)
        .args(arguments.split(' '))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    command
}

fn pipe(folder: &Path, arguments: &str, input: &[u8]) -> Output {
    let mut child = command(folder, arguments).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input).unwrap();
    child.wait_with_output().unwrap()
}

#[track_caller]
fn succeeds(folder: &Path, arguments: &str) -> String {
    let output = pipe(folder, arguments, b"");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
fn fails(folder: &Path, arguments: &str, input: &[u8], words: &str) {
    let output = pipe(folder, arguments, input);
    let message = String::from_utf8(output.stderr).unwrap();
    assert!(
        output.status.code() == Some(1) && output.stdout.is_empty() && message.contains(words),
        "{message}"
    );
}

#[polymorphic]
trait Item {
    fn weight(&self) -> u128;
}

#[serializable(version = 3)]
#[derive(Serialize, Deserialize)]
struct Anvil(u128);

#[polymorphic]
impl Item for Anvil {
    fn weight(&self) -> u128 {
        self.0
    }
}

#[serializable(version = 2)]
#[derive(Serialize, Deserialize)]
struct Room {
    gold: u32,
    items: Vec<Box<dyn Item>>,
    exit: Option<Rc<RefCell<Room>>>,
}

fn folder_with_save() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    let hall = Rc::new(RefCell::new(Room { gold: 250, items: vec![Box::new(Anvil(u128::MAX))], exit: None }));
    hall.borrow_mut().exit = Some(hall.clone());
    scylla_ser::save(folder.path().join("a.save"), &Room { gold: 0, items: vec![], exit: Some(hall) })
        .unwrap();
    folder
}

#[test]
fn a_save_is_edited_by_hand_and_the_game_loads_it() {
    let folder = folder_with_save();
    let folder = folder.path();
    succeeds(folder, "convert a.save a.json");
    let json = std::fs::read_to_string(folder.join("a.json")).unwrap();
    assert_eq!(json, succeeds(folder, "show a.save"));
    assert!(pipe(folder, "convert - b.save", json.replace("250", "999").as_bytes()).status.success());
    assert_eq!(succeeds(folder, "check b.save"), "ok: Binary, checksum matches, 1 pointees, 1 references\n");
    let hall = scylla_ser::load::<Room>(folder.join("b.save")).unwrap().exit.unwrap();
    assert_eq!((hall.borrow().gold, hall.borrow().items[0].weight()), (999, u128::MAX));
    assert!(Rc::ptr_eq(hall.borrow().exit.as_ref().unwrap(), &hall));
}

#[test]
fn encrypted_saves_need_their_key() {
    let folder = folder_with_save();
    let folder = folder.path();
    std::fs::write(folder.join("key"), "07".repeat(32) + "\n").unwrap();
    succeeds(folder, "convert a.save b.save --to binary --compress --encrypt-with key");
    Settings::default().encryption_key([7; 32]).load::<Room>(folder.join("b.save")).unwrap();
    assert_eq!(succeeds(folder, "show b.save --key-file key"), succeeds(folder, "show a.save"));
    fails(folder, "show b.save", b"", "--key-file");
}

#[test]
fn check_finds_damage_and_a_failed_run_leaves_its_output() {
    let folder = folder_with_save();
    let folder = folder.path();
    let save = std::fs::read(folder.join("a.save")).unwrap();
    fails(folder, "check", &[&save[..40], &[!save[40]], &save[41..]].concat(), "checksum");
    fails(
        folder,
        "check",
        br#"[{"$id":1},{"$id":1},{"$ref":2},{"$$ref":3,"a":1,"a":2}]"#,
        "[1]: duplicate `$id` 1\nscylla-ser: [2]: `$ref` 2 has no `$id`\nscylla-ser: [3]: duplicate key `a`\n",
    );
    fails(folder, "convert - a.save", b"{\"gold\": 1,}", "trailing comma");
    fails(folder, "show missing.save", b"", "missing.save");
    assert_eq!(std::fs::read(folder.join("a.save")).unwrap(), save);
    assert_eq!(pipe(folder, "frobnicate", b"").status.code(), Some(2));
}

#[test]
fn check_gives_each_finding_once_with_a_path() {
    let json = br#"{"party":[{"x":{"$ref":9}},{"x":{"$ref":9},"a":1,"a":2,"a":3}],
        "far":{"$ref":1,"$defs":[{"$id":1,"odd key":{"$type":"A","$version":0}}]}}"#;
    let output = pipe(Path::new("."), "check", json);
    let expected = [
        "scylla-ser: party[0].x: `$ref` 9 has no `$id` (in 2 places)",
        "scylla-ser: party[1]: duplicate key `a`",
        "scylla-ser: #1[\"odd key\"]: `$version` is 0, not a whole number from 1",
    ];
    assert_eq!(String::from_utf8(output.stderr).unwrap().lines().collect::<Vec<_>>(), expected);
    assert_eq!(output.status.code(), Some(1));
}

#[test]
fn convert_refuses_what_would_not_load_and_warns_of_what_may_not() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    fails(folder, "convert - out", br#"{"owner":{"$ref":2}}"#, "owner: `$ref` 2 has no `$id`");
    fails(folder, "convert - out", br#"{"a":1,"a":2}"#, "--force");
    let mixed_keys = Value::from_iter([(Key::from(Value::from(1)), 1), (Key::from("1"), 2)]);
    fails(folder, "convert - out", &scylla_ser::to_vec_tagged(&mixed_keys).unwrap(), "duplicate key `1`");
    assert!(!folder.join("out").exists());
    assert!(pipe(folder, "convert - out --force", br#"{"owner":{"$ref":2}}"#).status.success());

    let doubts: [(&[u8], &str); 2] = [
        (&scylla_ser::to_vec_tagged(&[f32::NAN]).unwrap(), "scylla-ser set"),
        (br#"[{"$type":"A","x":1},{"$type":"A"}]"#, "skip_defaults"),
    ];
    for (input, words) in doubts {
        let output = pipe(folder, "convert - out", input);
        assert!(
            output.status.success() && String::from_utf8(output.stderr).unwrap().contains(words),
            "{words}"
        );
    }
}

#[test]
fn show_folds_long_arrays_and_loses_nothing() {
    let json = br#"{"tiles":[1,2,3,4,5,"]"],"short":[1],"units":[{"x":[1]},{},[2],3,4]}"#;
    let folded = String::from_utf8(pipe(Path::new("."), "show --fold=4", json).stdout).unwrap();
    let expected = r#"{
  "tiles": [
    1, 2, 3, 4,
    5, "]"
  ],
  "short": [
    1
  ],
  "units": [
    { "x": [ 1 ] },
    {},
    [ 2 ],
    3, 4
  ]
}
"#;
    assert_eq!(folded, expected);
}

#[test]
fn stats_lists_types_and_the_largest_fields() {
    let stats = succeeds(folder_with_save().path(), "stats a.save --top 2");
    let rows: Vec<_> =
        stats.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    assert_eq!(rows[2..5], ["count version type", "1 3 Anvil", "2 2 Room"], "{stats}");
    assert!(
        rows[7].ends_with("1 exit") && rows[8].starts_with("28 ") && rows[8].ends_with("1 exit.items"),
        "{stats}"
    );
}

#[test]
fn control_characters_are_escaped() {
    let hostile = "{\"$type\":\"\\u001b[2J\u{9b}\",\"\u{202e}\u{7f}\":1,\"\u{202e}\u{7f}\":1}";
    let folder = folder_with_save();
    let all = [
        "show",
        "show --sort-keys --fold",
        "stats",
        "check",
        "convert",
        "diff a.save -",
        "get - .",
        "get - x",
    ];
    for arguments in all {
        let output = pipe(folder.path(), arguments, hostile.as_bytes());
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(
            text.contains("\\u202e\\u007f")
                && text.chars().all(|c| c == '\n' || c == ' ' || c.is_ascii_graphic()),
            "{text}"
        );
    }
}

#[test]
fn a_closed_pipe_is_no_error() {
    let mut child = command(Path::new("."), "show").spawn().unwrap();
    drop(child.stdout.take());
    child.stdin.take().unwrap().write_all(b"[1]").unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty());
}

#[test]
#[ignore = "needs the folder named by SCYLLA_TEST_DATA"]
fn real_files_survive_convert_both_ways() {
    let real =
        PathBuf::from(std::env::var("SCYLLA_TEST_DATA").expect("SCYLLA_TEST_DATA names the data folder"))
            .join("real");
    let folder = tempfile::tempdir().unwrap();
    let parse =
        |text: &str| serde_json::from_str::<serde_json::Value>(text.trim_start_matches('\u{feff}')).unwrap();
    let converted = real.read_dir().unwrap().map(|entry| {
        let original = std::fs::read_to_string(entry.unwrap().path()).unwrap();
        assert!(pipe(folder.path(), "convert - a.save", original.as_bytes()).status.success());
        assert!(parse(&succeeds(folder.path(), "convert a.save")) == parse(&original));
    });
    assert_eq!(converted.count(), 6);
}
