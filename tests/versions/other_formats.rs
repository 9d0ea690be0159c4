use std::cell::RefCell;
use std::rc::Rc;

use scylla_ser::graph::{Scope, SharedCell};
use scylla_ser::serializable;
use serde::{Deserialize, Serialize};
use serde_test::{Configure, Token, assert_de_tokens, assert_tokens};

use crate::common::*;

#[serializable]
#[derive(Serialize, Deserialize)]
struct Sword1 {
    damage: u8,
    rust: u8,
}

#[serializable(version = 2, alias = "Sword")]
#[migration(from = 1, to = 2, adds = ["edge"], with = |sword| Sword { edge: sword.damage * 2, ..sword })]
#[derive(Serialize, Deserialize, Debug, PartialEq)]
struct Sword {
    damage: u8,
    edge: u8,
}

#[serializable(version = 2)]
#[migration(from = 1, to = 2, edit = |sword| _ = sword.rename("rust", "wear"))]
#[derive(Serialize, Deserialize, Debug, PartialEq)]
struct Edited {
    wear: u8,
}

#[serializable(version = 2)]
#[migration(from = 1, to = 2, convert = |old: Sword1| Converted::Blade(old.damage + old.rust))]
#[derive(Serialize, Deserialize, Debug, PartialEq)]
enum Converted {
    Blade(u8),
}

const OLD: Sword1 = Sword1 { damage: 3, rust: 4 };
const SWORD: Sword = Sword { damage: 3, edge: 6 };

macro_rules! formats_with_names {
    ($($test:ident: $write:path, $read:path;)*) => {$(
        #[test]
        fn $test() {
            let old = $write(&OLD).unwrap();
            assert_eq!(($read(&old).ok(), $read(&old).ok()), (Some(SWORD), Some(Edited { wear: 4 })));
            assert_eq!($read(&old).ok(), Some(Converted::Blade(7)));
            assert_eq!($read(&$write(&SWORD).unwrap()).ok(), Some(SWORD));
            assert_eq!($read(&$write(&Converted::Blade(1)).unwrap()).ok(), Some(Converted::Blade(1)));
            let newer: Result<Sword1, _> = $read(&$write(&Edited { wear: 4 }).unwrap());
            assert!(newer.err().unwrap().to_string().contains("version 2"));
        }
    )*};
}

formats_with_names! {
    serde_json_keeps_versions: serde_json::to_string, serde_json::from_str;
    toml_keeps_versions: toml::to_string, toml::from_str;
    ron_keeps_versions: ron::to_string, ron::from_str;
    named_messagepack_keeps_versions: rmp_serde::to_vec_named, rmp_serde::from_slice;
}

#[test]
fn a_positional_format_runs_only_convert_steps() {
    let old = postcard::to_stdvec(&(OLD, 9u8)).unwrap();
    assert_eq!(postcard::from_bytes(&old), Ok((Converted::Blade(7), 9u8)));
    assert!(postcard::from_bytes::<Sword>(&old).is_err() && postcard::from_bytes::<Edited>(&old).is_err());
    let today = (SWORD, Converted::Blade(1), 9u8);
    assert_eq!(postcard::from_bytes(&postcard::to_stdvec(&today).unwrap()).as_ref(), Ok(&today));
    assert_eq!(rmp_serde::from_slice(&rmp_serde::to_vec(&today).unwrap()).ok(), Some(today));
    let error = rmp_serde::from_slice::<Sword>(&rmp_serde::to_vec(&OLD).unwrap()).unwrap_err();
    assert!(error.to_string().contains("only a declared `convert`"), "{error}");
}

#[test]
fn marked_types_emit_these_tokens() {
    use Token::{NewtypeVariant, Str, Struct, StructEnd, U8, U32};
    let markers = |name, version| [Str("$type"), Str(name), Str("$version"), U32(version)];
    let fields = [Str("damage"), U8(3), Str("edge"), U8(6), StructEnd];
    assert_tokens(&SWORD, &[&[Struct { name: "Sword", len: 4 }], &markers("Sword", 2)[..], &fields].concat());
    assert_de_tokens(&SWORD, &[Struct { name: "Sword", len: 1 }, Str("damage"), U8(3), StructEnd]);
    let payload = [Str("$value"), NewtypeVariant { name: "Converted", variant: "Blade" }, U8(1), StructEnd];
    let tokens = [&[Struct { name: "Converted", len: 3 }], &markers("Converted", 2)[..], &payload].concat();
    assert_tokens(&Converted::Blade(1).readable(), &tokens);
}

#[test]
fn adapters_emit_these_tokens() {
    use Token::{Str, Struct, StructEnd, Tuple, TupleEnd, U8, U32};
    let pair = [(); 2].map({
        let cell = SharedCell(Rc::new(RefCell::new(7u8)));
        move |()| cell.clone()
    });
    assert_tokens(&pair, &[Tuple { len: 2 }, U8(7), U8(7), TupleEnd]);
    let definition = [Struct { name: "Shared", len: 2 }, Str("$id"), U32(1), Str("$value"), U8(7), StructEnd];
    let reference = [Struct { name: "Ref", len: 1 }, Str("$ref"), U32(1), StructEnd];
    assert_tokens(&Scope(pair), &[&[Tuple { len: 2 }], &definition[..], &reference, &[TupleEnd]].concat());
}

#[test]
fn an_adapter_around_our_deserializer_loads_marked_types() {
    use serde_test::{Configure, Readable};

    #[serializable(version = 2)]
    #[migration(from = 1, to = 2, adds = [], with = |old| Self { level: old.level + 1 })]
    #[derive(Serialize, Deserialize, Debug, PartialEq)]
    struct Monk {
        level: u8,
    }

    let json = r#"[{"$version":2,"level":1},{"level":1}]"#;
    let monks: Readable<Vec<Monk>> = scylla_ser::from_json(json).unwrap();
    assert_eq!(monks, vec![Monk { level: 1 }, Monk { level: 2 }].readable());
    let bytes = scylla_ser::to_vec_tagged(&monks).unwrap();
    assert_eq!(scylla_ser::from_slice_tagged::<Readable<Vec<Monk>>>(&bytes).unwrap(), monks);
}

#[test]
fn an_old_value_inside_a_current_one_migrates_in_each_format_with_names() {
    #[serializable(version = 2)]
    #[derive(Serialize, Deserialize, Debug, PartialEq)]
    struct Armoury<T> {
        racks: Vec<T>,
        spare: Option<T>,
    }

    let old = Armoury { racks: vec![OLD, OLD], spare: Some(OLD) };
    let today = Armoury { racks: vec![SWORD, SWORD], spare: Some(SWORD) };
    assert_eq!(today, serde_json::from_str(&serde_json::to_string(&old).unwrap()).unwrap());
    assert_eq!(today, toml::from_str(&toml::to_string(&old).unwrap()).unwrap());
    assert_eq!(today, ron::from_str(&ron::to_string(&old).unwrap()).unwrap());
    assert_eq!(today, rmp_serde::from_slice(&rmp_serde::to_vec_named(&old).unwrap()).unwrap());
}

#[test]
fn ron_from_before_the_type_was_marked_is_version_one() {
    assert_eq!(ron::from_str::<Sword>("(damage: 3)").unwrap(), SWORD);
    assert_eq!(ron::from_str::<Sword>("Sword(damage: 3)").unwrap(), SWORD);
}

#[test]
fn a_side_call_to_another_format_takes_none_of_a_saves_ids() {
    #[serializable]
    #[derive(Serialize, Deserialize)]
    struct Hero {
        home: Rc<String>,
        location: Rc<String>,
    }
    /// Writes a log line on the way.
    fn logged<S: serde::Serializer>(hero: &Hero, serializer: S) -> Result<S::Ok, S::Error> {
        let line = serde_json::to_string(hero).unwrap();
        assert_eq!(line, r#"{"$type":"Hero","$version":1,"home":"Moor","location":"Moor"}"#);
        hero.serialize(serializer)
    }
    #[derive(Serialize, Deserialize)]
    struct Game {
        #[serde(serialize_with = "logged")]
        hero: Hero,
    }

    let home = Rc::new(String::from("Moor"));
    each_load(&Game { hero: Hero { location: home.clone(), home } }, |Game { hero }| {
        assert!(*hero.home == "Moor" && Rc::ptr_eq(&hero.home, &hero.location));
    });
}
