use std::fs;
use std::path::Path;

use scylla_ser::custom::{Context, CustomSerializer};
use scylla_ser::file::Snapshot;
use scylla_ser::tokens::{TokenReader, TokenWriter};
use scylla_ser::{ErrorKind, Result, Settings, serializable};
use serde::{Deserialize, Serialize};

use crate::common::*;
use crate::container::{containers, forged};

#[serializable(alias = "Summary")]
#[derive(Serialize, Deserialize, Debug, PartialEq)]
struct Summary {
    place: String,
    minutes: u32,
}

fn summary() -> Summary {
    Summary { place: "Harbour".into(), minutes: 95 }
}

fn body() -> Vec<String> {
    vec!["a long and repetitive line".into(); 3]
}

fn packed(settings: &Settings) -> Vec<u8> {
    settings.snapshot(&body()).unwrap().with_summary(settings.snapshot(&summary()).unwrap()).pack().unwrap()
}

fn summary_end(file: &[u8]) -> usize {
    42 + u32::from_le_bytes(file[30..34].try_into().unwrap()) as usize
}

#[test]
fn a_summary_comes_back_by_every_route() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("slot");
    for settings in containers().into_iter().chain([Settings::default()]) {
        let file = packed(&settings);
        fs::write(&path, &file).unwrap();
        assert_eq!(settings.load_summary(&path).unwrap(), Some(summary()));
        assert_eq!(settings.load::<Vec<String>>(&path).unwrap(), body());
        let opened = Snapshot::open(file, &settings).unwrap();
        assert_eq!(opened.summary().unwrap().load::<Summary>().unwrap(), summary());
        assert_eq!(settings.unpack_summary(&opened.pack().unwrap()).unwrap(), Some(summary()));

        settings.save(&path, &body()).unwrap();
        assert_eq!(settings.load_summary::<Summary>(&path).unwrap(), None);
    }
}

#[test]
fn any_damage_in_front_of_the_document_is_found_without_reading_that() {
    for settings in containers() {
        let file = packed(&settings);
        let read = |bytes: &[u8]| settings.unpack_summary::<Summary>(bytes).map_err(|error| error.kind());
        for at in 0..file.len() {
            assert_eq!(read(&file[..at]), Err(ErrorKind::Corrupt), "cut at {at}");
            for bit in 0..8 {
                let mut damaged = file.clone();
                damaged[at] ^= 1 << bit;
                let expected =
                    if at < summary_end(&file) { Err(ErrorKind::Corrupt) } else { Ok(Some(summary())) };
                assert_eq!(read(&damaged), expected, "changed at {at}");
                assert_eq!(settings.unpack::<Vec<String>>(&damaged).unwrap_err().kind(), ErrorKind::Corrupt);
            }
        }
        let prose = ["x".repeat(summary_end(&file)).as_bytes(), &file[summary_end(&file)..]].concat();
        assert_eq!([read(&prose), read(&[&file[..], &[0]].concat())], [const { Err(ErrorKind::Corrupt) }; 2]);
    }
}

#[test]
fn a_false_length_under_a_true_checksum_is_damage() {
    let settings = Settings::compact_binary();
    let no_room = forged(settings.pack(&1).unwrap(), 9, &[8]);
    for file in [no_room, forged(packed(&settings), 30, &[0xff; 4]), forged(packed(&settings), 30, &[0; 4])] {
        assert_eq!(settings.unpack_summary::<Summary>(&file).unwrap_err().kind(), ErrorKind::Corrupt);
        assert_eq!(settings.unpack::<Vec<String>>(&file).unwrap_err().kind(), ErrorKind::Corrupt);
    }
}

/// Release 0.1.0 verifies just this, and then calls any flag above 4 newer.
#[test]
fn the_frame_covers_the_summary_so_that_earlier_releases_ask_for_an_update() {
    for file in containers().iter().map(packed) {
        assert_eq!(file[18..26], (file.len() as u64 - 30).to_le_bytes());
        assert!(forged(file.clone(), 0, &[]) == file && file[8] == 1 && file[9] & 8 != 0);
    }
}

#[test]
fn a_summary_is_migrated_and_checked_as_any_value() {
    #[serializable(version = 2, old_names = ["Summary"])]
    #[migration(from = 1, to = 2, renames = [("place", "area")])]
    #[derive(Serialize, Deserialize, Debug)]
    struct Later {
        area: String,
    }
    let settings = Settings::compact_binary();
    assert_eq!(settings.unpack_summary::<Later>(&packed(&settings)).unwrap().unwrap().area, "Harbour");

    #[derive(Serialize, Deserialize)]
    struct Lopsided {
        #[serde(skip_serializing)]
        _lost: u8,
    }
    let lopsided = settings.snapshot(&Lopsided { _lost: 1 }).unwrap();
    let error = settings.snapshot(&1).unwrap().with_summary(lopsided).pack().unwrap_err();
    assert_error(&error, ErrorKind::Data, "", &["would not load", "summary"]);
}

#[test]
fn a_summary_counts_toward_the_size_limit_of_a_save_as_of_a_load() {
    let (settings, text) = (binary().max_input(1000), "x".repeat(600));
    let snapshot = || settings.snapshot(&text).unwrap();
    assert_error(
        &snapshot().with_summary(snapshot()).pack().unwrap_err(),
        ErrorKind::Limit,
        "",
        &["max_input"],
    );
    let file = binary().snapshot(&1).unwrap().with_summary(snapshot()).pack().unwrap();
    assert_eq!(binary().max_input(100).unpack_summary::<String>(&file).unwrap_err().kind(), ErrorKind::Limit);
}

#[cfg(feature = "encryption")]
#[test]
fn a_summary_is_encrypted_with_its_save_and_bound_to_it() {
    let keyed = binary().encryption_key([1; 32]);
    let file = packed(&keyed);
    assert!(!String::from_utf8_lossy(&file).contains("Harbour"));
    for (settings, file) in
        [(binary(), &file), (binary().encryption_key([2; 32]), &file), (keyed.clone(), &packed(&binary()))]
    {
        assert_eq!(settings.unpack_summary::<Summary>(file).unwrap_err().kind(), ErrorKind::Key);
    }

    let end = summary_end(&file);
    let mut swapped = [&file[..42], &packed(&keyed)[42..end], &file[end..]].concat();
    let own = crc32fast::hash(&[&swapped[..26], &swapped[30..38], &swapped[42..end]].concat());
    swapped = forged(swapped, 38, &own.to_le_bytes());
    assert_error(&keyed.unpack::<Vec<String>>(&swapped).unwrap_err(), ErrorKind::Key, "", &["tampered"]);
}

#[test]
fn frozen_summaries_load() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/frozen/summaries");
    let files = [
        ("binary.sav", Settings::default()),
        ("json.sav", Settings::default()),
        #[cfg(all(feature = "compression", feature = "encryption"))]
        ("lz4-key.sav", Settings::default().encryption_key([7; 32])),
    ];
    for (name, settings) in files {
        assert_eq!(settings.load_summary(folder.join(name)).unwrap(), Some(summary()), "{name}");
        assert_eq!(settings.load::<Vec<String>>(folder.join(name)).unwrap(), body(), "{name}");
    }
}

/// Each differs from `compact_binary` in the setting that is named beside it.
pub fn settings_that_load_otherwise() -> Vec<(&'static str, Settings)> {
    struct Doubled;
    impl CustomSerializer<u16> for Doubled {
        fn write(&self, value: &u16, writer: &mut impl TokenWriter, _: &Context) -> Result<()> {
            writer.write_u16(value * 2)
        }

        fn read(&self, reader: &mut impl TokenReader, _: &Context) -> Result<u16> {
            Ok(reader.read_u16()? / 2)
        }
    }

    let usual = Settings::compact_binary;
    vec![
        #[cfg(feature = "encryption")]
        ("encryption_key", usual().encryption_key([7; 32])),
        ("serializer", usual().serializer(Doubled)),
        ("skip_defaults", Settings::default().skip_defaults(true)),
        ("emit_ids", usual().emit_ids(false)),
        ("version_info", usual().version_info(false)),
        ("dotnet", usual().dotnet(true)),
        ("max_depth", usual().max_depth(65)),
        ("max_input", usual().max_input(u64::MAX)),
        ("max_expansion", usual().max_expansion(129)),
    ]
}

#[test]
fn a_summary_that_its_save_would_load_otherwise_is_refused() {
    let with_summary = |settings: &Settings, of_summary: &Settings| {
        settings.snapshot(&body()).unwrap().with_summary(of_summary.snapshot(&summary()).unwrap()).pack()
    };
    let usual = Settings::compact_binary();
    for (setting, other) in settings_that_load_otherwise() {
        assert_error(&with_summary(&usual, &other).unwrap_err(), ErrorKind::Data, "", &[setting, "summary"]);
        let file = with_summary(&other, &other.clone().check_shape(false)).unwrap();
        assert_eq!(other.unpack_summary(&file).unwrap(), Some(summary()));
    }
    let file = with_summary(&usual, &Settings::readable_json()).unwrap();
    assert_eq!(usual.unpack_summary(&file).unwrap(), Some(summary()));
}
