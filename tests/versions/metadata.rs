use scylla_ser::migrate::{StepKind, TypeInfo, find_type, marked_types};
use scylla_ser::{ErrorKind, Settings, serializable};
use serde::{Deserialize, Serialize};

use crate::common::*;

#[serializable(version = 4, alias = "Campaign", old_names = ["Story"])]
#[migration(from = 1, to = 2, edit = |_| ())]
#[migration(from = 2, to = 3, adds = [], with = |same| same)]
#[migration(from = 3, to = 4, adds = [], with = |same| same)]
#[migration(from = 2, to = 4, adds = [], with = |same| same)]
#[derive(Serialize, Deserialize, Debug)]
#[serde(rename_all = "camelCase")]
struct Game {
    #[scylla(required)]
    slot_title: String,
    #[serde(skip)]
    #[allow(dead_code, reason = "it is here to be skipped")]
    cache: u8,
    world: Vec<Cell>,
}

#[derive(Serialize, Deserialize, Debug, Clone)]
struct Cell {
    height: u8,
}

#[test]
fn a_type_describes_itself() {
    let info = TypeInfo::of::<Game>();
    assert_eq!(
        (info.name(), info.rust_name(), info.version(), info.steps().len()),
        ("Campaign", "Game", 4, 4)
    );
    let fields: Vec<_> =
        info.fields().iter().map(|field| (field.name, field.rust_name, field.required)).collect();
    assert_eq!(fields, [("slotTitle", "slot_title", true), ("world", "world", false)]);
    let path =
        |from, to| Some(info.path(from, to)?.iter().map(|step| (step.to, step.kind)).collect::<Vec<_>>());
    assert_eq!(path(1, 4), Some(vec![(2, StepKind::Edit), (4, StepKind::With)]));
    assert_eq!((path(2, 3), path(4, 4), path(4, 1)), (Some(vec![(3, StepKind::With)]), Some(vec![]), None));
    assert!(["Campaign", "Story"].iter().all(|name| std::ptr::eq(find_type(name).unwrap(), info)));
    assert!(find_type("Game").is_none() && marked_types().iter().any(|listed| std::ptr::eq(*listed, info)));
}

#[test]
fn the_start_up_check_finds_duplicates_and_gaps() {
    #[serializable(alias = "Twin")]
    #[derive(Serialize)]
    struct Castor;
    #[serializable(version = 2, alias = "Twin")]
    #[derive(Serialize)]
    struct Pollux;

    let about_twins = |settings: Settings| {
        let problems = settings.check_types().unwrap_err();
        assert!(problems.iter().all(|problem| !problem.message().contains("Campaign")));
        problems
            .iter()
            .filter(|problem| problem.message().contains("Twin"))
            .map(|problem| problem.kind())
            .collect::<Vec<_>>()
    };
    assert_eq!(about_twins(Settings::default()), [ErrorKind::UnknownType, ErrorKind::Migration]);
    assert_eq!(
        about_twins(Settings::default().edit_step::<Pollux>(1, 2, |_| Ok(()))),
        [ErrorKind::UnknownType]
    );
}

#[test]
fn a_load_reports_its_steps_and_the_fields_it_dropped() {
    let old = r#"[{"slotTitle":"a","moon":1,"world":[{"height":1,"wet":true},{"height":2,"wet":false}]},
        {"$version":3,"slotTitle":"b","world":[{"height":1,"wet":true}]}]"#;
    for (_, settings, bytes) in routes(&scylla_ser::from_json::<scylla_ser::Value>(old).unwrap()) {
        let (_, report) = settings.deserialize_with_report::<Vec<Game>>(&bytes).unwrap();
        let expected = "migrated 1 Campaign from version 1 to 2 (edit)\nmigrated 1 Campaign from version 2 to 4 (with)\n\
            migrated 1 Campaign from version 3 to 4 (with)\nignored `wet` in 3 Cell\nignored `moon` in 1 Game\n";
        assert_eq!(report.to_string(), expected);
    }
}

#[test]
fn a_slot_menu_reads_only_the_start() {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Slot {
        slot_title: String,
    }
    let game = Game { slot_title: "Act II".into(), cache: 0, world: vec![Cell { height: 1 }; 50] };
    for (route, settings, bytes) in routes(&game) {
        let (root, slot) = (settings.peek::<()>(&bytes).unwrap(), settings.peek::<Slot>(&bytes).unwrap());
        assert_eq!(
            (root.version, slot.version, slot.fields.slot_title.as_str()),
            (4, 4, "Act II"),
            "{route}"
        );
    }
    let json = scylla_ser::to_json(&game).unwrap();
    let start = Settings::default().peek::<Slot>(&json.as_bytes()[..70]).unwrap();
    assert_eq!((start.type_name.as_deref(), start.fields.slot_title.as_str()), (Some("Campaign"), "Act II"));
    assert_eq!(binary().peek::<()>(&binary().pack(&5).unwrap()).unwrap().version, 1);
    assert_eq!(Settings::default().peek::<()>(b"{hello").unwrap_err().kind(), ErrorKind::Syntax);
}
