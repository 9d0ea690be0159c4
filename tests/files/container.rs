use scylla_ser::{ErrorKind, Position, Settings};

use crate::common::*;

fn sample() -> Vec<String> {
    vec!["a long and repetitive line".repeat(3); 3]
}

pub fn containers() -> Vec<Settings> {
    let all = vec![Settings::compact_binary()];
    #[cfg(feature = "compression")]
    let all = [all, vec![binary().compress(true), Settings::default().compress(true)]].concat();
    #[cfg(feature = "encryption")]
    let all =
        all.into_iter().flat_map(|settings| [settings.clone().encryption_key([1; 32]), settings]).collect();
    all
}

#[test]
fn every_single_byte_change_and_truncation_is_detected() {
    for settings in containers() {
        let file = settings.pack(&sample()).unwrap();
        assert_eq!(settings.unpack::<Vec<String>>(&file).unwrap(), sample());
        let kind = |bytes: &[u8]| settings.unpack::<Vec<String>>(bytes).unwrap_err().kind();
        for at in 0..file.len() {
            assert_eq!(kind(&file[..at]), ErrorKind::Corrupt, "cut at {at}");
            for change in 1..=255 {
                let mut damaged = file.clone();
                damaged[at] ^= change;
                assert_eq!(kind(&damaged), ErrorKind::Corrupt, "changed at {at}");
            }
        }
        assert_eq!([kind(&[&file[..], &[0]].concat()), kind(&vec![0; file.len()])], [ErrorKind::Corrupt; 2]);
    }
}

#[test]
fn a_zeroed_first_sector_is_corruption() {
    for settings in containers() {
        let mut file = settings.pack(&(0..5000u32).collect::<Vec<_>>()).unwrap();
        file[..512].fill(0);
        assert_eq!(settings.unpack::<Vec<u32>>(&file).unwrap_err().kind(), ErrorKind::Corrupt);
    }
}

/// Changes a header and mends the checksum, as an attacker or a later release could.
pub fn forged(mut file: Vec<u8>, at: usize, bytes: &[u8]) -> Vec<u8> {
    file[at..at + bytes.len()].copy_from_slice(bytes);
    let checksum = crc32fast::hash(&[&file[..26], &file[30..]].concat());
    file[26..30].copy_from_slice(&checksum.to_le_bytes());
    file
}

#[test]
fn a_later_container_asks_for_an_update() {
    for (at, byte) in [(8, 2), (9, 16), (9, 32), (9, 40)] {
        let error = binary().unpack::<u8>(&forged(binary().pack(&1u8).unwrap(), at, &[byte])).unwrap_err();
        assert_error(&error, ErrorKind::NewerVersion, "", &["newer scylla_ser"]);
    }
}

#[cfg(not(all(feature = "compression", feature = "encryption")))]
#[test]
fn a_missing_feature_is_named() {
    let (flag, feature) =
        if cfg!(feature = "compression") { (4, "`encryption`") } else { (2, "`compression`") };
    let error = binary().unpack::<u8>(&forged(binary().pack(&1u8).unwrap(), 9, &[flag])).unwrap_err();
    assert_error(&error, ErrorKind::Unsupported, "", &[feature]);
}

#[cfg(feature = "compression")]
#[test]
fn decompressed_size_is_limited() {
    let (settings, zeros) = (binary().compress(true), vec![0u8; 100_000]);
    let file = settings.pack(&zeros).unwrap();
    assert!(file.len() < 1000 && binary().max_input(100_005).unpack::<Vec<u8>>(&file).unwrap() == zeros);
    assert_error(
        &binary().max_input(100_004).unpack::<Vec<u8>>(&file).unwrap_err(),
        ErrorKind::Limit,
        "",
        &["max_input"],
    );
    for stated in [1u64 << 29, 100_006, 10] {
        assert_eq!(
            binary().unpack::<Vec<u8>>(&forged(file.clone(), 10, &stated.to_le_bytes())).unwrap_err().kind(),
            ErrorKind::Corrupt
        );
    }
}

#[cfg(feature = "encryption")]
#[test]
fn each_key_problem_has_its_own_message() {
    let keyed = binary().encryption_key([1; 32]);
    let file = keyed.pack(&sample()).unwrap();
    assert!(file != keyed.pack(&sample()).unwrap() && !String::from_utf8_lossy(&file).contains("line"));
    let cases = [
        (binary().encryption_key([2; 32]), file.clone(), "wrong key"),
        (keyed.clone(), forged(file.clone(), 9, &[5]), "tampered"),
        (binary(), file, "give its key"),
        (keyed.clone(), binary().pack(&sample()).unwrap(), "not encrypted"),
        (keyed, b"[]".to_vec(), "not encrypted"),
    ];
    for (settings, file, words) in cases {
        assert_error(&settings.unpack::<Vec<String>>(&file).unwrap_err(), ErrorKind::Key, "", &[words]);
    }
}

#[test]
fn an_overwritten_header_is_damage_and_no_fault_of_the_type() {
    let settings = Settings::compact_binary();
    let save = settings.pack(&vec!["a long line of text".to_owned(); 200]).unwrap();
    for (filler, len) in [(0, 2), (0, 512), (0xff, 512), (0x41, 4), (0x05, 512)] {
        let mut damaged = save.clone();
        damaged[..len].fill(filler);
        let error = settings.unpack::<Vec<String>>(&damaged).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Corrupt, "{len} bytes of {filler}: {error}");
    }
}

#[test]
fn a_first_sector_overwritten_with_anything_is_corruption() {
    let texts =
        ["The quick brown fox. ", " ", "\n", "{\"log\": 1}\n", "[INFO] up\r\n", "2031-01-01 ", "<p>", "é"];
    let mut rng = fastrand::Rng::with_seed(1);
    let mut sectors: Vec<Vec<u8>> = texts.map(|text| text.bytes().cycle().take(512).collect()).into();
    sectors.extend((0..12).map(|_| (0..512).map(|_| rng.u8(..)).collect()));
    let numbers: Vec<u32> = (0..300).map(|_| rng.u32(..)).collect();
    for settings in containers() {
        let save = settings.pack(&numbers).unwrap();
        for sector in &sectors {
            let damaged = [sector, &save[512..]].concat();
            let errors = [
                settings.unpack::<Vec<u32>>(&damaged).unwrap_err(),
                settings.unpack::<scylla_ser::Value>(&damaged).unwrap_err(),
            ];
            assert!(errors.iter().all(|error| error.kind() == ErrorKind::Corrupt), "{errors:?}");
        }
        let prose = [&sectors[0], &save[512..]].concat();
        assert_eq!(settings.peek::<()>(&prose).unwrap_err().kind(), ErrorKind::Corrupt);
        // A small save is overwritten whole.
        assert_eq!(settings.unpack::<u8>(&sectors[0]).unwrap_err().kind(), ErrorKind::Corrupt);
    }
    let json = Settings::default().pack(&numbers).unwrap();
    let error = binary().unpack::<Vec<u32>>(&[&sectors[0], &json[512..]].concat()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Corrupt);
}

#[test]
fn a_mistake_in_edited_json_keeps_its_line_and_column() {
    let mistakes: [(&[u8], usize); 7] = [
        (b"{\n\"gold\": 1,\n}", 3),
        (b"{\n\"gold\": 1", 2),
        (b"// mine\n{\"gold\": 1}", 1),
        (b"x{\"gold\": 1}", 1),
        (b"\n\"gold\": 1}", 2),
        (b"{\n\"name\": \"Ren\xe9\"}", 2),
        (b"{\n\"name\": \"\x1b\"}", 2),
    ];
    for (text, expected) in mistakes {
        let error = binary().unpack::<scylla_ser::Value>(text).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Syntax, "{error}");
        assert!(matches!(error.position(), Some(Position::Text { line, .. }) if line == expected), "{error}");
    }
}
