//! Other people's files, read from the folder named by `SCYLLA_TEST_DATA`.

#[path = "../common/mod.rs"]
mod common;
mod dotnet;
#[path = "../../examples/openciv3/model.rs"]
mod openciv3;

use std::path::PathBuf;

use common::*;
use openciv3::{LaterSave, Save, TileV2};
use scylla_ser::{Value, binary, from_json, from_slice_tagged, to_json};

fn data(path: &str) -> PathBuf {
    PathBuf::from(std::env::var("SCYLLA_TEST_DATA").expect("SCYLLA_TEST_DATA names the data folder"))
        .join(path)
}

#[test]
#[ignore = "needs the folder named by SCYLLA_TEST_DATA"]
fn a_real_save_round_trips_and_its_tiles_migrate() {
    let save: Save = scylla_ser::load(data("real/openciv3-save.json")).unwrap();
    let expected: Vec<TileV2> = save.game_data.map.tiles.iter().cloned().map(TileV2::from).collect();
    assert!(expected.len() == 3200 && expected.iter().any(|tile| tile.rivers != 0));
    for settings in presets() {
        let bytes = settings.serialize(&save).unwrap();
        assert!(settings.unpack::<Save>(&settings.pack(&save).unwrap()).unwrap() == save);
        assert!(settings.deserialize::<Save>(&bytes).unwrap() == save);
        let (migrated, report) = settings.deserialize_with_report::<LaterSave>(&bytes).unwrap();
        assert!(migrated.game_data.map.tiles == expected && report.steps[0].count == 3200);
    }
}

#[test]
#[ignore = "needs the folder named by SCYLLA_TEST_DATA"]
fn every_file_goes_through_binary_and_back() {
    let parse = |text: &str| serde_json::from_str::<serde_json::Value>(text).unwrap();
    let files = ["real", "json-conformance"].into_iter().flat_map(|folder| data(folder).read_dir().unwrap());
    let checked = files.map(|entry| {
        let path = entry.unwrap().path();
        let text = std::fs::read_to_string(&path).unwrap();
        let (document, unmarked): (Value, _) =
            (from_json(&text).unwrap(), text.trim_start_matches('\u{feff}'));
        let original = parse(unmarked);
        for settings in [common::binary(), scylla_ser::Settings::compact_binary()] {
            let again: Value = from_slice_tagged(&settings.serialize(&document).unwrap()).unwrap();
            assert!(again == document && parse(&to_json(&again).unwrap()) == original, "{}", path.display());
        }
        let mut bytes = Vec::new();
        serde_transcode::transcode(
            &mut serde_json::Deserializer::from_str(unmarked),
            &mut binary::Serializer::new(&mut bytes),
        )
        .unwrap();
        let again =
            to_json(&serde_transcode::Transcoder::new(&mut binary::Deserializer::new(&bytes))).unwrap();
        assert!(parse(&again) == original, "{}", path.display());
    });
    assert_eq!(checked.count(), 101);
}
