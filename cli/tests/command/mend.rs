//! `get` and `set`.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::rc::Rc;

use scylla_ser::file::Snapshot;
use scylla_ser::{Format, Settings, serializable};
use serde::{Deserialize, Serialize};

use crate::{Room, fails, folder_with_save, pipe, succeeds};

#[serializable(version = 2)]
#[migration(from = 1, to = 2, adds = [], with = |hero| Self { level: 0, ..hero })]
#[derive(Serialize, Deserialize, Debug, Clone)]
struct Hero {
    level: u32,
    name: String,
    mood: Mood,
}

#[derive(Serialize, Deserialize, Debug, Clone)]
enum Mood {
    Calm,
    Angry(char),
}

/// It would not load from JSON.
#[derive(Serialize, Deserialize, Debug, Clone)]
struct Loose {
    #[serde(flatten)]
    odds: BTreeMap<String, BTreeMap<u8, f32>>,
}

#[derive(Serialize, Deserialize, Debug, Clone, Copy)]
struct Point {
    x: f32,
    seen: bool,
}

#[serializable]
#[derive(Serialize, Deserialize, Debug, Clone)]
struct Game {
    party: Vec<Hero>,
    loose: Loose,
    tiles: Vec<u16>,
    points: Vec<Point>,
    ratio: f64,
    purses: [Rc<u32>; 2],
    #[serde(with = "serde_bytes")]
    picture: Vec<u8>,
}

fn game() -> Game {
    let hero = |level| Hero { level, name: "Ada".into(), mood: Mood::Angry('!') };
    let purse = Rc::new(5);
    Game {
        party: (1..=4).map(hero).collect(),
        loose: Loose { odds: [("loot".into(), [(1, f32::NAN), (2, 0.1)].into())].into() },
        tiles: (300..320).collect(),
        points: vec![Point { x: 1.5, seen: false }; 20],
        ratio: 0.0,
        purses: [purse.clone(), purse],
        picture: vec![1, 2],
    }
}

#[test]
fn set_changes_one_value_of_a_binary_save() {
    type Edit = fn(&mut Game);
    let edits: [(&str, Edit); 17] = [
        ("party[2].level 70000", |game| game.party[2].level = 70000),
        ("party[0].name \"Grace\"", |game| game.party[0].name = "Grace".into()),
        ("party[1].mood \"Calm\"", |game| game.party[1].mood = Mood::Calm),
        ("party[1] {\"level\":9,\"name\":\"\",\"mood\":\"Calm\"}", |game| {
            game.party[1] = Hero { level: 9, name: String::new(), mood: Mood::Calm };
        }),
        ("party []", |game| game.party.clear()),
        ("loose.loot[2] \"Infinity\"", |game| {
            _ = game.loose.odds.get_mut("loot").unwrap().insert(2, f32::INFINITY)
        }),
        ("loose.loot {\"1\":\"NaN\",\"7\":3}", |game| {
            game.loose.odds.insert("loot".into(), [(1, f32::NAN), (7, 3.0)].into());
        }),
        ("tiles[5] 7", |game| game.tiles[5] = 7),
        ("tiles[19] 65535", |game| game.tiles[19] = 65535),
        ("points[0].x -0.1", |game| game.points[0].x = -0.1),
        ("points[12].x 3", |game| game.points[12].x = 3.0),
        ("points[19].seen true", |game| game.points[19].seen = true),
        ("points[7] {\"seen\":true,\"x\":2}", |game| game.points[7] = Point { x: 2.0, seen: true }),
        ("ratio 0.1", |game| game.ratio = 0.1),
        ("ratio -0.0", |game| game.ratio = -0.0),
        ("purses[1] 6", |game| game.purses = [6, 6].map(Rc::new)),
        ("picture [9]", |game| game.picture = vec![9]),
    ];
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a");
    for settings in [Settings::compact_binary(), Settings::default().format(Format::Binary)] {
        for (arguments, edit) in edits {
            let mut expected = game();
            settings.save(&path, &expected).unwrap();
            succeeds(folder.path(), &format!("set a {arguments}"));
            edit(&mut expected);
            let loaded: Game = settings.load(&path).unwrap();
            assert_eq!(format!("{loaded:?}"), format!("{expected:?}"), "{arguments}");
            assert!(Rc::ptr_eq(&loaded.purses[0], &loaded.purses[1]));
        }
    }
}

#[test]
fn set_keeps_the_container_the_summary_and_the_other_bytes() {
    let folder = tempfile::tempdir().unwrap();
    let (folder, path) = (folder.path(), folder.path().join("a"));
    fs::write(folder.join("key"), [7; 32]).unwrap();
    let settings = Settings::compact_binary().compress(true).encryption_key([7; 32]);
    let mut game = game();
    settings
        .snapshot(&game)
        .unwrap()
        .with_summary(settings.snapshot(&["Harbour".to_owned()]).unwrap())
        .write(&path)
        .unwrap();

    assert_eq!(succeeds(folder, "set a party[2].level 5 --key-file key"), "party[2].level: 3 -> 5\n");
    succeeds(folder, "set a tiles[3] 999 --key-file key");
    succeeds(folder, "set a [0] \"Cave\" --summary --key-file key");
    succeeds(folder, "set a points[12].x 0.1 --key-file key");
    succeeds(folder, "set a points[0].seen true --key-file key");
    (game.party[2].level, game.tiles[3], game.points[12].x, game.points[0].seen) = (5, 999, 0.1, true);
    let saved = Snapshot::read(&path, &settings).unwrap();
    assert!(saved.is_compressed() && saved.bytes() == settings.serialize(&game).unwrap());

    succeeds(folder, "convert a b --to binary --key-file key");
    assert_eq!(succeeds(folder, "get b [0] --summary"), "\"Cave\"\n");
    let bare = pipe(folder, "set - [1] 5", &scylla_ser::to_vec_tagged(&[1u8, 2].to_vec()).unwrap()).stdout;
    assert_eq!(scylla_ser::from_slice_tagged::<Vec<u8>>(&bare).unwrap(), [1, 5]);
}

#[test]
fn set_keeps_the_rest_of_a_json_text() {
    let folder = tempfile::tempdir().unwrap();
    let text =
        "\u{feff}{\r\n\t\"é\": 1.100000000000000000001 ,\r\n\t\"a.b\": [ 1, \"x,\" ],\r\n\t\"z\": 2\r\n}\r\n";
    for (arguments, old, new) in [("[\"a.b\"][1] null", "\"x,\"", "null"), ("z 2.50", ": 2\r", ": 2.50\r")] {
        fs::write(folder.path().join("a"), text).unwrap();
        succeeds(folder.path(), &format!("set a {arguments}"));
        assert_eq!(fs::read_to_string(folder.path().join("a")).unwrap(), text.replace(old, new));
    }
}

#[test]
fn paths_lead_through_links_and_markers() {
    let folder = folder_with_save();
    let folder = folder.path();
    assert_eq!(succeeds(folder, "get a.save exit.exit.exit.gold"), "250\n");
    assert_eq!(succeeds(folder, "get a.save #1.items[0].$type"), "\"Anvil\"\n");
    succeeds(folder, "set a.save exit.items[0] 8");
    succeeds(folder, "set a.save exit.exit null");
    let hall = scylla_ser::load::<Room>(folder.join("a.save")).unwrap().exit.unwrap();
    assert!(hall.borrow().items[0].weight() == 8 && hall.borrow().exit.is_none());
}

#[test]
fn a_refused_edit_leaves_the_save() {
    let folder = tempfile::tempdir().unwrap();
    let (folder, path) = (folder.path(), folder.path().join("a"));
    scylla_ser::save(&path, &game()).unwrap();
    let before = fs::read(&path).unwrap();
    let refusals = [
        ("set a party[9].level 1", "`party` has 4 elements"),
        ("set a party[0].lvl 1", "its keys are: $type, $version, level"),
        ("set a ratio.x 1", "not an array or an object"),
        ("set a picture[0] 1", "only as a whole"),
        ("set a party[0 1", "not a path"),
        ("set a party[0].name Bob", "needs its quotes"),
        ("set a purses[0] null", "`$ref` 1 has no `$id`"),
        ("get a #9", "nothing has"),
    ];
    for (arguments, words) in refusals {
        fails(folder, arguments, b"", words);
    }
    assert_eq!(fs::read(&path).unwrap(), before);
}

#[derive(Serialize, Deserialize, Debug, Clone, PartialEq)]
enum Label {
    Letter(char),
    Word(String),
}

#[serializable(version = 3)]
#[derive(Serialize, Deserialize, Debug, Clone, Copy, PartialEq)]
struct Cell {
    height: u32,
}

#[derive(Serialize, Deserialize, Debug, Clone, PartialEq)]
struct Board {
    first: Vec<Cell>,
    labels: Vec<Label>,
    rows: Vec<Cell>,
    run: Vec<u32>,
    keys: BTreeMap<char, char>,
}

#[test]
fn set_keeps_every_other_tag_when_definitions_go_or_a_run_is_outgrown() {
    type Edit = fn(&mut Board);
    let edits: [(&str, Edit); 12] = [
        ("first[0].height 70000", |board| board.first[0].height = 70000),
        (r#"first[0] {"height":9}"#, |board| board.first[0].height = 9),
        ("first[0].$version 3", |_| {}),
        ("first []", |board| board.first.clear()),
        (r#"labels[1] {"Word":"w"}"#, |board| board.labels[1] = Label::Word("w".into())),
        (r#"labels[2].Letter "é""#, |board| board.labels[2] = Label::Letter('é')),
        ("rows[0].height 70000", |board| board.rows[0].height = 70000),
        ("rows[9].height 70000", |board| board.rows[9].height = 70000),
        ("rows[19].height 2", |board| board.rows[19].height = 2),
        (r#"rows[4] {"height":300}"#, |board| board.rows[4].height = 300),
        ("run[3] 70000", |board| board.run[3] = 70000),
        (r#"keys {"a":"z"}"#, |board| _ = board.keys.insert('a', 'z')),
    ];
    let chars = |bytes: &[u8]| bytes.windows(5).filter(|bytes| matches!(bytes, [13, _, 0, 0, 0])).count();
    let folder = tempfile::tempdir().unwrap();
    let (settings, path) = (Settings::compact_binary(), folder.path().join("a"));
    for (arguments, edit) in edits {
        let mut board = Board {
            first: vec![Cell { height: 1 }; 3],
            labels: vec![Label::Letter('x'); 4],
            rows: vec![Cell { height: 1 }; 20],
            run: vec![1; 20],
            keys: [('a', 'b')].into(),
        };
        settings.save(&path, &board).unwrap();
        succeeds(folder.path(), &format!("set a {arguments}"));
        succeeds(folder.path(), "convert a a --to binary --compress");
        edit(&mut board);
        let saved = Snapshot::read(&path, &settings).unwrap();
        assert_eq!(saved.load::<Board>().unwrap(), board, "{arguments}");
        assert_eq!(chars(saved.bytes()), chars(&settings.serialize(&board).unwrap()), "{arguments}");
    }
}

#[test]
fn set_keeps_a_decimal_a_decimal() {
    let document =
        |cents: u128, run: &[u8]| [&[154, 12][..], &(cents | 2 << 112).to_le_bytes(), run].concat();
    let set = |arguments| pipe(Path::new("."), arguments, &document(1999, &[26, 2, 1, 7])).stdout;
    assert_eq!(set("set - [1][0] 256"), document(1999, &[153, 5, 0, 1]));
    assert_eq!(set("set - [0] \"2.50\""), document(250, &[26, 2, 1, 7]));
}

#[test]
fn long_json_numbers_keep_their_digits() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    fs::write(folder.join("a"), r#"{"s":"\"1.5","x":0.1,"y":0.10000000000000000001}"#).unwrap();
    assert_eq!(succeeds(folder, "get a x") + &succeeds(folder, "get a y"), "0.1\n0.10000000000000000001\n");
    assert_eq!(succeeds(folder, "set a x 1e-400"), "x: 0.1 -> 1e-400\n");
    assert!(succeeds(folder, "show a").contains(": 0.10000000000000000001\n"));
    fails(folder, "convert a b", b"", "1e-400 would be rounded");
    succeeds(folder, "convert a b --force");
    fails(folder, "set b s 0.10000000000000000001", b"", "would round");
}

#[test]
fn an_element_that_only_moves_keeps_its_kind() {
    let settings = Settings::compact_binary();
    let before = settings.serialize(&(1.5f32, 2u8, 'c', "de")).unwrap();
    let after = pipe(Path::new("."), r#"set - . ["de","c",1.5,2]"#, &before).stdout;
    assert_eq!(after, settings.serialize(&("de", 'c', 1.5f32, 2u8)).unwrap());
}

#[test]
fn a_shared_scalar_can_become_an_object() {
    let before = [154, 28, 1, 2, 7, 29, 1];
    let after = pipe(Path::new("."), r#"set - [1] {"x":8}"#, &before).stdout;
    assert_eq!(pipe(Path::new("."), "get - [0].x", &after).stdout, b"8\n");
}
