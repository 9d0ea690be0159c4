use std::collections::HashSet;
use std::fs;
use std::rc::Rc;
use std::time::{Duration, SystemTime};

use scylla_ser::file::{SlotName, Slots, backup_path};
use scylla_ser::graph::Shared;
use scylla_ser::{ErrorKind, Settings};

use crate::common::*;
use crate::summaries::settings_that_load_otherwise;

fn slots() -> (tempfile::TempDir, Slots) {
    let folder = tempfile::tempdir().unwrap();
    let slots = Slots::new(folder.path().join("game/saves"), Settings::compact_binary());
    (folder, slots)
}

fn names(slots: &Slots) -> Vec<String> {
    slots.list::<u32>().unwrap().iter().map(|slot| slot.name.to_string()).collect()
}

#[test]
fn slots_are_listed_newest_first_with_their_summaries() {
    let (_folder, slots) = slots();
    assert!(names(&slots).is_empty() && !slots.delete("a").unwrap() && !slots.folder().exists());
    for (minutes, name) in (1..).zip(["b", "c", "a", "c"]) {
        slots.save(name, &name.repeat(3), &minutes).unwrap();
    }
    slots.write("bare", slots.settings().snapshot(&0).unwrap()).unwrap();
    for stranger in ["notes.txt", "slot-%0061.save", "slot-a (copy).save", "auto-01.save", "slot-%d800.save"]
    {
        fs::write(slots.folder().join(stranger), "").unwrap();
    }
    fs::create_dir(slots.path("folder").unwrap()).unwrap();

    let listed = slots.list::<u32>().unwrap();
    let summaries: Vec<_> = listed.iter().map(|slot| slot.summary.clone().unwrap()).collect();
    assert_eq!(names(&slots), ["bare", "c", "a", "b"]);
    assert_eq!(summaries, [None, Some(4), Some(3), Some(1)]);
    assert_eq!(listed[1].size, fs::metadata(slots.path("c").unwrap()).unwrap().len());
    assert_eq!(slots.load::<String>(&listed[1].name).unwrap(), "ccc");
    assert_eq!(slots.load::<String>("d").unwrap_err().io_kind(), Some(std::io::ErrorKind::NotFound));
}

#[test]
fn a_damaged_slot_is_shown_as_damaged_and_hides_no_other() {
    let (_folder, slots) = slots();
    type Damage = fn(&mut Vec<u8>);
    let damages: [(&str, Damage); 7] = [
        ("sound", |_| {}),
        ("document", |file| file[900] ^= 1),
        ("header", |file| file[9] ^= 8),
        ("summary", |file| file[42] ^= 1),
        ("length", |file| file.truncate(900)),
        ("empty", Vec::clear),
        ("text", |file| file[..512].fill(b'x')),
    ];
    for (name, damage) in damages {
        slots.save(name, &vec![u32::MAX; 300], &1).unwrap();
        let mut file = fs::read(slots.path(name).unwrap()).unwrap();
        damage(&mut file);
        fs::write(slots.path(name).unwrap(), file).unwrap();
    }
    let listed = slots.list::<u32>().unwrap();
    assert_eq!(listed.len(), damages.len());
    for slot in listed {
        let name = slot.name.to_string();
        assert_eq!(slot.is_damaged(), name != "sound" && name != "document", "{name}");
        let verified = slots.verify(&slot.name).map_err(|error| error.kind());
        assert_eq!(verified, if name == "sound" { Ok(()) } else { Err(ErrorKind::Corrupt) }, "{name}");
    }
    let other_type = slots.list::<String>().unwrap().into_iter().find(|slot| slot.name == "sound".into());
    assert!(other_type.is_some_and(|slot| slot.summary.is_err() && !slot.is_damaged()));
}

#[test]
fn whatever_a_player_types_stays_a_name() {
    let (folder, slots) = slots();
    let slots = Slots::new(slots.folder(), binary().keep_backup(true));
    let longest = "龍".repeat(48);
    let typed = [
        "../x",
        "..\\x",
        "/x",
        "..",
        ".",
        "",
        " ",
        "_",
        "CON",
        "con",
        "nul.txt",
        "COM1",
        "a:b",
        "a*?<>|\"",
        "a",
        "A",
        "+a",
        "%0041",
        "a.",
        "a ",
        "é",
        "e\u{301}",
        "É",
        "🐉",
        "\0",
        "\u{1b}[2J",
        "auto-1",
        "Autosave 1",
        &longest,
    ];
    for (number, name) in (0u32..).zip(typed) {
        slots.save(name, &0, &0).and(slots.save(name, &number, &number)).unwrap();
    }
    let listed = slots.list::<u32>().unwrap();
    assert_eq!(listed.len(), typed.len());
    for slot in listed {
        let number = slot.summary.unwrap().unwrap();
        assert_eq!((slots.load(&slot.name).unwrap(), &slot.name), (number, &typed[number as usize].into()));
        assert!(!slot.name.to_string().contains(char::is_control));
    }
    let files =
        slots.folder().read_dir().unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let files: HashSet<_> = files.filter(|name| name.is_ascii()).map(|name| name.to_lowercase()).collect();
    assert_eq!(files.len(), 2 * typed.len());
    assert_eq!(folder.path().join("game").read_dir().unwrap().count(), 1);
    assert_error(&slots.save(longest + "龍", &0, &0).unwrap_err(), ErrorKind::Data, "", &["too long"]);
}

/// Players have these files, so the names must never change.
#[test]
fn file_names_are_fixed() {
    let slots = Slots::new("", binary());
    let file = |name: SlotName| slots.path(name).unwrap().into_os_string();
    assert_eq!(file("Act 2-b: é🐉".into()), "slot-+act_2-b%003a_%00e9%d83d%dc09.save");
    assert_eq!(file(SlotName::Autosave(17)), "auto-17.save");
}

#[test]
fn delete_takes_the_backup_too() {
    let (_folder, slots) = slots();
    let slots = Slots::new(slots.folder(), binary().keep_backup(true));
    slots.save("a", &1, &1).and(slots.save("a", &2, &2)).unwrap();
    assert_eq!(scylla_ser::load::<u8>(backup_path(slots.path("a").unwrap())).unwrap(), 1);
    assert_eq!(names(&slots), ["a"]);
    assert!(slots.delete("a").unwrap() && !slots.delete("a").unwrap());
    assert_eq!(slots.folder().read_dir().unwrap().count(), 0);
}

#[test]
fn autosaves_rotate_whatever_the_clock_says() {
    let (_folder, slots) = slots();
    slots.save("auto-1", &0, &0).unwrap();
    for round in 1..=11 {
        assert_eq!(slots.autosave(&round, &1).unwrap(), SlotName::Autosave(round));
    }
    assert_eq!(names(&slots), ["Autosave 11", "Autosave 10", "Autosave 9", "auto-1"]);

    let oldest = fs::File::options().write(true).open(slots.path(SlotName::Autosave(9)).unwrap());
    oldest.unwrap().set_modified(SystemTime::now() + Duration::from_secs(86_400)).unwrap();
    let slots = slots.keep_autosaves(2);
    slots.autosave(&12, &1).unwrap();
    assert_eq!(names(&slots), ["Autosave 12", "Autosave 11", "auto-1"]);

    let too_large = binary().max_input(1).snapshot(&13).unwrap();
    assert_eq!(slots.write_autosave(too_large).unwrap_err().kind(), ErrorKind::Limit);
    assert_eq!((names(&slots).len(), slots.load(SlotName::Autosave(11)).unwrap()), (3, 11));
}

#[test]
fn only_serializing_and_loading_need_the_thread_of_the_value() {
    let (_folder, slots) = slots();
    let snapshot = |number: u8| slots.settings().snapshot(&Shared(Rc::new(number))).unwrap();
    let (taken, worker) = (snapshot(7).with_summary(snapshot(8)), slots.clone());
    let read =
        std::thread::spawn(move || worker.read(worker.write_autosave(taken)?)).join().unwrap().unwrap();
    let loaded = [&read, read.summary().unwrap()].map(|part| **part.load::<Shared<Rc<u8>>>().unwrap());
    assert_eq!(loaded, [7, 8]);
}

#[test]
fn autosaves_that_overlap_are_all_kept() {
    let (_folder, slots) = slots();
    std::thread::scope(|scope| {
        for thread in 0..4 {
            let own = Slots::new(slots.folder(), binary()).keep_autosaves(100);
            scope
                .spawn(move || (0..5).for_each(|round| _ = own.autosave(&0, &(thread * 5 + round)).unwrap()));
        }
    });
    let saved: HashSet<_> =
        slots.list::<u32>().unwrap().into_iter().flat_map(|slot| slot.summary.unwrap()).collect();
    assert_eq!(saved, (0..20).collect());

    slots.save(SlotName::Autosave(u64::MAX), &1, &1).unwrap();
    assert_error(&slots.autosave(&2, &2).unwrap_err(), ErrorKind::Data, "", &["last number"]);
}

fn set_time(slots: &Slots, name: impl Into<SlotName>, hours: u64) {
    let file = fs::File::options().write(true).open(slots.path(name).unwrap()).unwrap();
    file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(1_700_000_000 + hours * 3600)).unwrap();
}

#[test]
fn autosaves_are_listed_by_their_numbers_whatever_the_clock_says() {
    let (_folder, slots) = slots();
    for hours in [1, 99, 3] {
        set_time(&slots, slots.autosave(&0, &0).unwrap(), hours);
    }
    for (name, hours) in [("early", 2), ("late", 4)] {
        slots.save(name, &0, &0).unwrap();
        set_time(&slots, name, hours);
    }
    assert_eq!(names(&slots), ["late", "Autosave 3", "Autosave 2", "early", "Autosave 1"]);
}

#[test]
fn a_damaged_autosave_never_takes_the_place_of_a_good_one() {
    for settings in [Settings::compact_binary(), Settings::default()] {
        let folder = tempfile::tempdir().unwrap();
        let slots = Slots::new(folder.path(), settings);
        let autosave = |round: u32| slots.write_autosave(slots.settings().snapshot(&[round; 9]).unwrap());
        for round in 1..=3 {
            autosave(round).unwrap();
        }
        fs::write(slots.path(SlotName::Autosave(2)).unwrap(), "").unwrap();
        let mut file = fs::read(slots.path(SlotName::Autosave(3)).unwrap()).unwrap();
        *file.last_mut().unwrap() ^= 1;
        fs::write(slots.path(SlotName::Autosave(3)).unwrap(), file).unwrap();

        autosave(4).and(autosave(5)).unwrap();
        assert_eq!(slots.load::<[u32; 9]>(SlotName::Autosave(1)).unwrap(), [1; 9]);
        autosave(6).unwrap();
        assert_eq!(names(&slots), ["Autosave 6", "Autosave 5", "Autosave 4"]);
    }
}

#[test]
fn a_json_slot_that_is_cut_off_anywhere_is_listed_as_damaged() {
    let folder = tempfile::tempdir().unwrap();
    let slots = Slots::new(folder.path(), Settings::default());
    let is_damaged = |file: &[u8]| {
        fs::write(slots.path("a").unwrap(), file).unwrap();
        slots.list::<u32>().unwrap()[0].is_damaged()
    };
    let file = r#"{"hero":{"name":"Zoë","bag":[1,[2]]},"turn":30}"#.as_bytes();
    for len in 0..file.len() {
        assert!(is_damaged(&file[..len]), "cut at {len}");
    }
    assert!(!is_damaged(file) && !is_damaged(&["\u{feff}".as_bytes(), file].concat()));
}

#[test]
fn a_snapshot_that_the_slots_would_load_otherwise_is_refused() {
    let (_folder, slots) = slots();
    slots.save("a", &1, &1).unwrap();
    for (setting, other) in settings_that_load_otherwise() {
        let snapshot = || other.snapshot_unchecked(&2).unwrap();
        for error in
            [slots.write("a", snapshot()).unwrap_err(), slots.write_autosave(snapshot()).unwrap_err()]
        {
            assert_error(&error, ErrorKind::Data, "", &[setting, "Slots::settings"]);
        }
    }
    assert_eq!((names(&slots).len(), slots.load("a").unwrap()), (1, 1));
}

#[test]
fn a_snapshot_may_differ_in_how_it_is_written_and_still_gets_a_backup() {
    let (_folder, slots) = slots();
    let slots = Slots::new(slots.folder(), binary().keep_backup(true));
    slots.save("a", &1, &1).unwrap();
    slots.write("a", Settings::readable_json().check_shape(false).snapshot(&2).unwrap()).unwrap();
    assert_eq!(slots.load::<u8>("a").unwrap(), 2);
    assert_eq!(scylla_ser::load::<u8>(backup_path(slots.path("a").unwrap())).unwrap(), 1);
}

#[cfg(feature = "encryption")]
#[test]
fn encrypted_slots_take_only_a_snapshot_with_their_key() {
    let (_folder, slots) = slots();
    let slots = Slots::new(slots.folder(), binary().encryption_key([7; 32]));
    slots.write("a", binary().encryption_key([7; 32]).snapshot(&1).unwrap()).unwrap();
    for other in [binary(), binary().encryption_key([8; 32])] {
        let error = slots.write("a", other.snapshot(&2).unwrap()).unwrap_err();
        assert_error(&error, ErrorKind::Data, "", &["encryption_key"]);
    }
    assert_eq!(slots.load::<u8>("a").unwrap(), 1);
}
