use std::path::PathBuf;
use std::rc::Rc;

use scylla_ser::{Settings, Value};

use crate::resave;
use crate::specimen::{self, Camp, Land, Plain, World};

fn path(name: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "tests", "frozen", name].iter().collect()
}

fn load<T: serde::de::DeserializeOwned>(name: &str, settings: &Settings) -> T {
    settings.load(path(name)).unwrap_or_else(|error| panic!("{error}"))
}

#[test]
fn plain_data_loads() {
    for name in ["plain.json", "plain.bin", "plain-compact.bin", "plain.sav"] {
        assert_eq!(load::<Plain>(name, &Settings::default()), specimen::plain(), "{name}");
    }
}

#[test]
fn typed_runs_load() {
    let meaning = std::fs::read_to_string(path("runs/land.json")).unwrap();
    for name in ["runs/land.bin", "runs/land-compact.bin", "runs/land.json"] {
        assert_eq!(load::<Land>(name, &Settings::default()), specimen::land(), "{name}");
        assert_eq!(load::<Value>(name, &Settings::default()).to_string(), meaning, "{name}");
    }
}

#[cfg(feature = "compression")]
#[test]
fn compressed_files_load() {
    for name in ["plain-lz4.sav", "plain-json-lz4.sav"] {
        assert_eq!(load::<Plain>(name, &Settings::default()), specimen::plain(), "{name}");
    }
}

#[cfg(all(feature = "compression", feature = "encryption"))]
#[test]
fn encrypted_files_load() {
    for name in ["plain-key.sav", "plain-json-lz4-key.sav"] {
        assert_eq!(load::<Plain>(name, &Settings::default().encryption_key([7; 32])), specimen::plain());
    }
}

#[test]
fn graphs_load_with_their_identity() {
    let files =
        [("world.json", 2), ("world.bin", 2), ("world-v1.json", 2), ("ring.json", 60), ("ring.bin", 60)];
    for (name, size) in files {
        let world: World = load(name, &Settings::default().dotnet(name == "world-v1.json"));
        assert_eq!(world.rooms.len(), size, "{name}");
        for (at, room) in world.rooms.iter().enumerate() {
            let room = room.borrow();
            assert!(Rc::ptr_eq(&room.exits[0], &world.rooms[(at + 1) % size]), "{name}");
            assert!(Rc::ptr_eq(&room.parent.upgrade().unwrap(), &world.rooms[0]), "{name}");
            assert_eq!((&*room.name, Rc::strong_count(&room.name)), ("cave", size), "{name}");
        }
        assert_eq!(format!("{:?}", world.loot), format!("{:?}", specimen::world(1).loot), "{name}");
        assert_eq!(format!("{:?}", world.relics[0]), "Sword { damage: 99 }", "{name}");
        assert!(Rc::ptr_eq(&world.relics[0], &world.relics[1]), "{name}");
    }
}

#[test]
fn flattened_types_load_with_their_own_version() {
    for name in ["camp.json", "camp.bin", "camp-v1.json"] {
        assert_eq!(load::<Camp>(name, &Settings::default()), specimen::camp(), "{name}");
    }
}

macro_rules! forms_load {
    ($test:ident, $module:ident, $prefix:literal) => {
        #[test]
        fn $test() {
            use crate::forms::$module::{Forms, Positional, Values, forms, positional, values};
            let file = |name: &str| std::fs::read(path(&format!("forms/{}-{name}", $prefix))).unwrap();
            for name in [
                "default.json",
                "readable.json",
                "tagged.bin",
                "compact.sav",
                "sparse.json",
                "bare.json",
                "bare.bin",
            ] {
                let settings = Settings::default().skip_defaults(name == "sparse.json");
                let loaded: Forms =
                    settings.unpack(&file(name)).unwrap_or_else(|error| panic!("{name}: {error}"));
                assert_eq!(format!("{loaded:?}"), format!("{:?}", forms()), "{name}");
                assert!(Rc::ptr_eq(&loaded.named.early.upgrade().unwrap(), &loaded.named.cells[1]), "{name}");
                assert!(Rc::ptr_eq(&loaded.shared_objects[0], &loaded.shared_objects[1]), "{name}");
            }
            let named: [Values; 2] = [
                serde_json::from_slice(&file("serde_json.json")).unwrap(),
                rmp_serde::from_slice(&file("named.msgpack")).unwrap(),
            ];
            assert_eq!(format!("{named:?}"), format!("{:?}", [values(), values()]));
            assert_eq!(
                postcard::from_bytes::<Positional>(&file("positional.postcard")).unwrap(),
                positional()
            );
            assert_eq!(
                rmp_serde::from_slice::<Positional>(&file("positional.msgpack")).unwrap(),
                positional()
            );

            // The writer has a choice in binary, and in bare JSON, where a `$value` shield is needed
            // only around a value that has markers.
            let sparse = Settings::default().skip_nulls(true).skip_defaults(true);
            let written = [
                ("default.json", Settings::default().serialize(&forms()).unwrap()),
                ("readable.json", Settings::readable_json().serialize(&forms()).unwrap()),
                ("sparse.json", sparse.serialize(&forms()).unwrap()),
                ("serde_json.json", serde_json::to_vec(&values()).unwrap()),
                ("named.msgpack", rmp_serde::to_vec_named(&values()).unwrap()),
                ("positional.postcard", postcard::to_stdvec(&positional()).unwrap()),
                ("positional.msgpack", rmp_serde::to_vec(&positional()).unwrap()),
            ];
            for (name, bytes) in written {
                assert_eq!(String::from_utf8_lossy(&bytes), String::from_utf8_lossy(&file(name)), "{name}");
            }
        }
    };
}

forms_load!(every_form_of_a_marked_type_loads_at_version_one, first, "v1");
forms_load!(every_form_of_a_marked_type_loads_at_version_two, second, "v2");

#[test]
fn rare_tags_mean_what_their_json_says() {
    for name in ["rare-tags", "range-ends", "short-numbers"] {
        let document: Value = load(&format!("{name}.bin"), &Settings::default());
        let expected = std::fs::read_to_string(path(&format!("{name}.json"))).unwrap();
        assert_eq!(scylla_ser::to_json(&document).unwrap(), expected.trim_end());
    }
}

#[test]
fn changed_and_cut_files_are_refused_or_load_and_save_again() {
    type Check = fn(&[u8]) -> bool;
    let cases: [(Check, &[&str]); 5] = [
        (resave::binary, &["rare-tags.bin", "plain.bin", "plain-compact.bin"]),
        (resave::binary, &["runs/land.bin", "runs/land-compact.bin"]),
        (resave::binary, &["world.bin", "ring.bin", "camp.bin"]),
        (resave::json, &["plain.json", "world.json", "world-v1.json", "camp-v1.json"]),
        (resave::container, &["plain.sav", "summaries/binary.sav", "summaries/json.sav"]),
    ];
    let mut random = fastrand::Rng::with_seed(8);
    for (check, names) in cases {
        for name in names {
            let file = std::fs::read(path(name)).unwrap();
            assert!(check(&file), "{name}");
            for _ in 0..300 {
                let mut changed = file.clone();
                for _ in 0..random.usize(1..4) {
                    let other = if random.bool() { random.u8(..) } else { file[random.usize(..file.len())] };
                    changed[random.usize(..file.len())] = other;
                }
                check(&changed);
                check(&file[..random.usize(..file.len())]);
            }
        }
    }
}
