//! An `edit` step decodes only the entries that it touches, and nothing shows that but the cost.

use std::sync::Mutex;

use scylla_ser::{ErrorKind, Value, from_json, serializable, to_value};
use serde::{Deserialize, Serialize};

use crate::common::*;

#[derive(Serialize, Deserialize, Debug, PartialEq, Clone)]
struct Unit {
    name: String,
    level: u32,
}

#[derive(Serialize)]
struct Old {
    /// The first of them defines the layout that the second list uses.
    dead: Vec<Unit>,
    units: Vec<Unit>,
}

fn units() -> Vec<Unit> {
    (0..40).map(|level| Unit { name: format!("unit {level}"), level }).collect()
}

/// Loads an `Old` by this step, and requires `army` to hold its units.
macro_rules! moves_units {
    ($step:expr) => {{
        #[serializable(version = 2)]
        #[migration(from = 1, to = 2, edit = $step)]
        #[derive(Deserialize, Debug, PartialEq)]
        struct Save {
            army: Vec<Unit>,
        }
        loads_as(&Old { dead: units(), units: units() }, &Save { army: units() });
    }};
}

#[test]
fn every_way_to_an_entry_shows_what_is_stored() {
    moves_units!(|save| save.rename("units", "army"));
    moves_units!(|save| save["army"] = save["units"].clone());
    moves_units!(|save| save["army"] = save["units"].take());
    moves_units!(|save| save["army"] = save.remove("units").unwrap());
    moves_units!(|save| save["army"] = save.insert("units", 0).unwrap());
    moves_units!(|save| save["army"] = save.as_object().unwrap().iter().next().unwrap().1.clone());
    moves_units!(|save| {
        let army = save.iter_mut().next().unwrap().take();
        save.insert("army", army)
    });
    moves_units!(|save| save["army"] = save.as_object().cloned().unwrap().into_iter().next().unwrap().1);
    moves_units!(|save| save["army"] = from_json::<Value>(&save.to_string()).unwrap()["units"].take());
    moves_units!(|save| {
        assert_eq!(*save, to_value(&Old { dead: units(), units: units() }).unwrap());
        save.as_object_mut().unwrap().retain(|_, list| list[39]["level"] == 39);
        save.rename("dead", "army")
    });
}

#[test]
fn the_whole_value_can_be_moved_inside_another() {
    #[derive(Deserialize, Debug, PartialEq)]
    struct World {
        units: Vec<Unit>,
    }
    #[serializable(version = 2)]
    #[migration(from = 1, to = 2, edit = |save| *save = [("world", save.take())].into_iter().collect())]
    #[derive(Deserialize, Debug, PartialEq)]
    struct Save {
        world: World,
    }

    loads_as(&Old { dead: units(), units: units() }, &Save { world: World { units: units() } });
}

#[test]
fn a_step_may_read_on_another_thread_or_keep_what_it_was_given() {
    moves_units!(|save| {
        let army = std::thread::scope(|scope| scope.spawn(|| save["units"].clone()).join().unwrap());
        save.insert("army", army)
    });

    static KEPT: Mutex<Vec<Value>> = Mutex::new(Vec::new());
    moves_units!(|save| {
        KEPT.lock().unwrap().push(save.clone());
        save.rename("units", "army")
    });
    let (kept, expected) = (KEPT.lock().unwrap(), to_value(&units()).unwrap());
    assert!(!kept.is_empty() && kept.iter().all(|save| save["units"] == expected));
}

#[test]
fn an_entry_that_cannot_be_decoded_fails_the_load_if_it_is_touched() {
    #[serializable(version = 2)]
    #[migration(from = 1, to = 2, edit = |save| save["is_empty"] = save["prices"].is_null().into())]
    #[derive(Deserialize, Debug)]
    struct Save {
        #[expect(dead_code, reason = "it never loads")]
        is_empty: bool,
    }

    let error =
        from_json::<Save>(r#"{"prices":{"a rather long name":1,"a rather long name":2}}"#).unwrap_err();
    assert_error(&error, ErrorKind::Data, "", &["duplicate key"]);
}

#[test]
fn an_untouched_entry_is_read_where_it_is_stored() {
    #[serializable(version = 2)]
    #[migration(from = 1, to = 2, edit = |save| save.rename("units", "army"))]
    #[derive(Deserialize, Debug)]
    struct Save {
        #[expect(dead_code, reason = "it never loads")]
        army: Vec<Unit>,
    }

    // Only what is read from the caller's input has a position of its own.
    let json = "{\"units\":[{\"name\":\"a rather long name\",\n\"level\":true}]}";
    let error = from_json::<Save>(json).unwrap_err();
    assert!(error.to_string().ends_with("(at army[0].level, line 2 column 9)"), "{error}");
}

#[test]
fn each_row_of_a_run_keeps_its_own_numbers() {
    type Path = [(f32, f32); 7];
    #[derive(Serialize)]
    struct Row {
        route: Path,
    }
    #[serializable(version = 2)]
    #[migration(from = 1, to = 2, edit = |walker| walker.rename("route", "path"))]
    #[derive(Deserialize, Debug, PartialEq)]
    struct Walker {
        path: Path,
    }

    let paths = || (0..20).map(|row| [(row as f32, 0.5); 7]);
    let rows: Vec<_> = paths().map(|route| Row { route }).collect();
    loads_as(&rows, &paths().map(|path| Walker { path }).collect::<Vec<_>>());
}

#[test]
fn small_documents_behind_one_another_are_each_edited() {
    #[serializable(version = 2)]
    #[migration(from = 1, to = 2, edit = |save| save.rename("units", "army"))]
    #[derive(Deserialize)]
    struct Save {
        army: Vec<Unit>,
    }

    let one = binary().serialize(&Old { dead: Vec::new(), units: units() }).unwrap();
    let bytes = one.repeat(200);
    let mut documents = scylla_ser::binary::Deserializer::new(&bytes);
    for _ in 0..200 {
        assert_eq!(Save::deserialize(&mut documents).unwrap().army, units());
    }
    documents.end().unwrap();
}
