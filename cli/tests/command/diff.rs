//! `diff`, and the text that `show` gives git.

#![expect(clippy::mutable_key_type, reason = "the keys are hashed by address")]

use std::cell::RefCell;
use std::collections::HashMap;
use std::hash::{Hash, Hasher};
use std::path::Path;
use std::rc::{Rc, Weak};

use scylla_ser::{Settings, serializable};
use serde::{Deserialize, Serialize};

use crate::{pipe, succeeds};

#[track_caller]
fn changes(folder: &Path, arguments: &str) -> Vec<String> {
    let output = pipe(folder, &format!("diff {arguments}"), b"");
    let lines: Vec<_> = String::from_utf8(output.stdout).unwrap().lines().map(String::from).collect();
    let message = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(if lines.is_empty() { 0 } else { 1 }), "{message}");
    lines
}

#[track_caller]
fn between(old: &str, new: &str, flags: &str) -> Vec<String> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("a"), old).and(std::fs::write(folder.path().join("b"), new)).unwrap();
    changes(folder.path(), format!("a b {flags}").trim())
}

#[serializable(version = 2)]
#[derive(Serialize, Deserialize, Default)]
struct Unit {
    number: usize,
    speed: f32,
    rival: Weak<RefCell<Unit>>,
    next: Option<Rc<RefCell<Unit>>>,
}

#[serializable]
#[derive(Serialize, Deserialize)]
struct ByAddress(Rc<RefCell<Unit>>);

impl Hash for ByAddress {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Rc::as_ptr(&self.0).hash(state);
    }
}

impl PartialEq for ByAddress {
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for ByAddress {}

#[serializable]
#[derive(Serialize, Deserialize)]
struct World {
    grudges: HashMap<ByAddress, u8>,
    units: HashMap<String, Rc<RefCell<Unit>>>,
    tiles: HashMap<(i8, i8), f64>,
    nicknames: HashMap<Option<String>, u128>,
    #[serde(with = "serde_bytes")]
    picture: Vec<u8>,
}

/// Each call gives its maps another order, and so its pointees other ids. Only every tenth unit has a name.
fn world(count: usize) -> (World, Vec<Rc<RefCell<Unit>>>) {
    let unit = |number| Rc::new(RefCell::new(Unit { number, speed: 0.1 * number as f32, ..Unit::default() }));
    let all: Vec<_> = (0..count).map(unit).collect();
    for (number, unit) in all.iter().enumerate() {
        unit.borrow_mut().rival = Rc::downgrade(&all[number * 7 % count]);
        unit.borrow_mut().next = all.get(number + 1).cloned();
    }
    let world = World {
        grudges: HashMap::new(),
        units: all
            .iter()
            .step_by(10)
            .map(|unit| (format!("u{}", unit.borrow().number), unit.clone()))
            .collect(),
        tiles: (0..30).map(|at| ((at, -at), [0.0, 0.1, f64::NAN][at as usize % 3])).collect(),
        nicknames: [None, Some("null"), Some("Ada")].map(|name| (name.map(String::from), u128::MAX)).into(),
        picture: vec![1, 2, 3],
    };
    (world, all)
}

#[test]
fn one_state_is_equal_whatever_the_format_key_order_and_ids() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    std::fs::write(folder.join("key"), [7; 32]).unwrap();
    let keyed = Settings::compact_binary().compress(true).encryption_key([7; 32]);
    for (name, settings) in [("a", Settings::compact_binary()), ("b", Settings::default()), ("c", keyed)] {
        let (mut world, all) = world(200);
        settings.save(folder.join(name), &world).unwrap();
        world.grudges = (0..20).map(|at| (ByAddress(all[at * 3].clone()), at as u8)).collect();
        settings.save(folder.join(format!("{name}2")), &world).unwrap();
    }
    for arguments in
        ["a b", "b a", "a c --key-file key", "a2 b2", "b2 c2 --key-file key", "a2 b2 --ignore-order"]
    {
        assert_eq!(changes(folder, arguments), [""; 0], "{arguments}");
    }
    assert_ne!(succeeds(folder, "show a"), succeeds(folder, "show b"));
    let sorted = succeeds(folder, "show --sort-keys --fold a");
    assert_eq!(sorted, succeeds(folder, "show --sort-keys --fold b"));
    std::fs::write(folder.join("sorted"), sorted).unwrap();
    assert_eq!(changes(folder, "a sorted"), [""; 0]);
}

#[test]
fn a_change_behind_pointers_is_one_line_with_a_path_that_get_takes() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    for (name, settings, speed) in [("a", Settings::compact_binary(), 1.5), ("b", Settings::default(), 2.5)] {
        let (mut world, all) = world(400);
        world.units.retain(|name, _| name == "u0");
        all.iter().for_each(|unit| unit.borrow_mut().rival = Weak::new());
        [2, 399].into_iter().for_each(|at| all[at].borrow_mut().speed = speed);
        settings.save(folder.join(name), &world).unwrap();
    }
    let lines = changes(folder, "a b");
    assert!(lines.len() == 2 && lines[0] == "units.u0.next.next.speed: 1.5 -> 2.5", "{lines:?}");
    let far = lines[1].strip_suffix(": 1.5 -> 2.5").unwrap();
    assert!(far.starts_with('#') && succeeds(folder, &format!("get a {far}")) == "1.5\n");
    assert_eq!(succeeds(folder, "show --sort-keys a").matches("\"number\"").count(), 400);
}

#[test]
fn each_kind_of_change_is_one_line() {
    let cases = [
        (r#"{"party":[{},{},{"level":4}]}"#, r#"{"party":[{},{},{"level":5}]}"#, "party[2].level: 4 -> 5"),
        (r#"{"a":1,"b":2}"#, r#"{"b":2,"a":1,"c d":[3]}"#, r#"["c d"]: added [3]"#),
        (r#"{"a":1,"b":2}"#, r#"{"b":2}"#, "a: removed 1"),
        ("[1,2,3,4,5]", "[1,9,2,3,4,5]", "[1]: added 9"),
        (r#"[{"x":1},{"x":2},{"x":3}]"#, r#"[{"x":2},{"x":3}]"#, r#"[0]: removed {"x":1}"#),
        ("[1,2,3,4]", "[2,3,4,1]", ".: in another order"),
        (r#"{"Walk":1}"#, r#"{"Run":1}"#, r#".: {"Walk":1} -> {"Run":1}"#),
        (r#"[{"$id":1,"$value":7},{"$ref":1}]"#, r#"[{"$ref":5},{"$id":5,"$value":8}]"#, "[0]: 7 -> 8"),
        (r#"{"$type":"A","$version":1}"#, r#"{"$type":"A","$version":2}"#, "$version: 1 -> 2"),
        (r#"{"$type":"A","x":1}"#, r#"{"$type":"B","x":1}"#, r#"$type: "A" -> "B""#),
        (r#"{"$type":"A","x":1}"#, r#"{"$type":"B"}"#, r#".: {"$type":"A","x":1} -> {"$type":"B"}"#),
        (r#"[{"$id":1,"x":1},{"$ref":1}]"#, r#"[{"$id":"1","x":2},{"$ref":1.0}]"#, "[0].x: 1 -> 2"),
        ("[0.0]", "[-0.0]", "[0]: 0.0 -> -0.0"),
        ("[9007199254740993]", "[9007199254740992.0]", "[0]: 9007199254740993 -> 9007199254740992.0"),
        (r#"[{"$$ref":1}]"#, r#"[{"$$ref":2}]"#, "[0].$$ref: 1 -> 2"),
        (
            r#"[{"$id":1,"$value":7},{"$ref":1}]"#,
            r#"[{"$id":1,"$value":7},{"$id":2,"$value":7}]"#,
            "[1]: link to [0] -> 7",
        ),
        (
            r#"{"target":{"$id":1,"hp":1},"foes":[{"$ref":1},{"$id":2,"hp":2}]}"#,
            r#"{"target":{"$id":1,"hp":2},"foes":[{"$id":2,"hp":1},{"$ref":1}]}"#,
            "target: link to foes[0] -> link to foes[1]",
        ),
    ];
    for (old, new, line) in cases {
        assert_eq!(between(old, new, ""), [line]);
    }
    assert_eq!(between("[5,[1,2]]", "[5.0,[2,1]]", ""), ["[1][0]: 1 -> 2", "[1][1]: 2 -> 1"]);
    assert_eq!(between("[50000000001,50000000002]", "[50000000002,50000000001]", "--ignore-order"), [""; 0]);
    assert_eq!(between("[[1,2],5,6]", "[7,5,[2,1]]", "--ignore-order"), ["[0]: 6 -> 7"]);
}

#[test]
fn trouble_exits_with_two() {
    let folder = crate::folder_with_save();
    let troubles: [(&str, &[u8]); 4] = [
        ("diff a.save missing", b""),
        ("diff - a.save", b"{"),
        ("diff a.save -", br#"[{"$id":1},{"$id":1}]"#),
        ("diff a.save a.save --summary", b""),
    ];
    for (arguments, input) in troubles {
        let output = pipe(folder.path(), arguments, input);
        assert!(output.status.code() == Some(2) && output.stdout.is_empty(), "{arguments}");
    }
}

#[test]
fn numbers_are_compared_with_all_their_digits() {
    let (old, new) = ("[0.10000000000000000001]", "[0.10000000000000000002]");
    assert_eq!(between(old, new, ""), ["[0]: 0.10000000000000000001 -> 0.10000000000000000002"]);
    assert_eq!(between(old, "[0.1]", "").len(), 1);
    assert_eq!(between(old, "[1.00000000000000000010e-1]", ""), [""; 0]);
    assert_eq!(between("[1.00000001,1.00000002]", "[1.00000002,1.00000001]", "--ignore-order"), [""; 0]);
}

#[test]
fn look_alikes_are_not_taken_for_each_other() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    for (name, change) in [("a", 0), ("b", 0), ("c", 100)] {
        let (mut world, _) = world(0);
        let all: Vec<Rc<RefCell<Unit>>> = (0..30).map(|_| Rc::default()).collect();
        // Rings of several sizes, and then units that only their grudges tell apart.
        for ring in [&all[..3], &all[3..6], &all[6..12], &all[12..14], &all[14..16]] {
            for (at, unit) in ring.iter().enumerate() {
                unit.borrow_mut().rival = Rc::downgrade(&ring[(at + 1) % ring.len()]);
            }
        }
        let grudge = |at: usize| at.max(16) as u8 + if at == 20 { change } else { 0 };
        world.grudges = (0..30).map(|at| (ByAddress(all[at].clone()), grudge(at))).collect();
        scylla_ser::save(folder.join(name), &world).unwrap();
    }
    assert_eq!(changes(folder, "a b"), [""; 0]);
    let lines = changes(folder, "a c");
    assert!(lines.len() == 1 && lines[0].ends_with(": 20 -> 120"), "{lines:?}");

    let sets = |id| format!(r#"{{"all":[{{"$id":1,"x":0}},{{"$id":2,"x":0}}],"some":[[{{"$ref":{id}}}]]}}"#);
    assert_eq!(between(&sets(1), &sets(2), "--ignore-order"), [""; 0]);
}

#[test]
fn a_float_printed_with_seventeen_digits_converts_and_equals_its_binary() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("a"), "[-65.613616999999977]").unwrap();
    succeeds(folder.path(), "convert a b");
    assert_eq!(changes(folder.path(), "a b"), [""; 0]);
    assert_eq!(between("[0.1]", "[0.10000000000000001]", "").len(), 1);
}
