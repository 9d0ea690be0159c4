//! The documents in `tests/dotnet`, which Json.NET and System.Text.Json wrote.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Debug;

use scylla_ser::{Settings, polymorphic, serializable};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_with::base64::Base64;

use crate::common::each_import;

fn imports<T: DeserializeOwned>(settings: &Settings, name: &str, check: impl FnMut(T)) {
    println!("reading {name}");
    let path = format!("{}/tests/dotnet/documents/{name}.json", env!("CARGO_MANIFEST_DIR"));
    each_import(settings, &std::fs::read(path).unwrap(), check);
}

#[test]
fn collections_load_with_and_without_their_type_names() {
    #[derive(Deserialize, Debug, PartialEq, Eq, Hash)]
    enum Faction {
        Foe,
    }
    #[serializable]
    #[derive(Deserialize, Debug)]
    #[serde(rename_all = "PascalCase")]
    #[expect(dead_code, reason = "it is only printed")]
    struct Point {
        x: f32,
        y: f32,
        z: f32,
    }
    /// Declares the same struct with or without the mark, and checks each document with it.
    macro_rules! check_as {
        ($(#[$mark:meta])?) => {{
            #[serde_with::serde_as]
            $(#[$mark])?
            #[derive(Deserialize, Debug)]
            #[serde(rename_all = "PascalCase")]
            #[expect(dead_code, reason = "it is only printed")]
            struct Typed {
                words: HashMap<String, String>,
                sorted: BTreeMap<String, String>,
                table: indexmap::IndexMap<String, String>,
                titles: BTreeMap<String, String>,
                empty: HashMap<String, String>,
                nested: BTreeMap<i32, HashMap<String, i32>>,
                flags: BTreeMap<bool, i32>,
                standing: HashMap<Faction, i32>,
                letters: HashMap<char, i32>,
                #[serde_as(as = "Base64")]
                bytes: Vec<u8>,
                #[serde_as(as = "Base64")]
                boxed: Vec<u8>,
                #[serde_as(as = "Vec<Option<Base64>>")]
                chunks: Vec<Option<Vec<u8>>>,
                points: [Point; 1],
                seen: std::collections::HashSet<i32>,
                route: Vec<i32>,
            }
            for name in NAMES {
                imports(&Settings::default().dotnet(true), name, |typed: Typed| {
                    assert_eq!(format!("{typed:?}"), EXPECTED);
                });
            }
        }};
    }
    const NAMES: [&str; 6] = [
        "jsonnet-names-objects-typed",
        "jsonnet-names-auto-typed",
        "jsonnet-names-all-typed",
        "jsonnet-names-full-ids-typed",
        "stj-plain-typed",
        "stj-ids-typed",
    ];
    const EXPECTED: &str = concat!(
        r#"Typed { words: {"hello": "Hello, world"}, sorted: {"a": "b"}, table: {"c": "d"}, "#,
        r#"titles: {"Ada": "Countess"}, empty: {}, nested: {-1: {"hp": 3}}, flags: {false: 0, true: 1}, "#,
        "standing: {Foe: -5}, letters: {'é': 1}, bytes: [1, 2, 4], boxed: [1, 2, 4], ",
        "chunks: [Some([255]), Some([]), None], points: [Point { x: 1.0, y: 2.0, z: 3.0 }], seen: {7}, route: [4, 5] }",
    );
    check_as!();
    check_as!(#[serializable]);
}

#[test]
fn numbered_types_load_by_their_aliases() {
    #[polymorphic]
    trait Figure: Debug {}
    macro_rules! figures {
        ($($name:ident),*) => {$(
            #[serializable]
            #[derive(Serialize, Deserialize, Debug)]
            #[serde(rename_all = "PascalCase")]
            struct $name { size: i32 }
            #[polymorphic]
            impl Figure for $name {}
        )*};
    }
    figures!(Disc, Slab, Blob);
    #[serializable]
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Numbered {
        shapes: Vec<Box<dyn Figure>>,
    }

    let settings = Settings::default().dotnet(true).alias("1", "Disc").alias("0", "Slab").alias("-7", "Blob");
    for name in ["stj-plain-numbered", "stj-ids-numbered"] {
        imports(&settings, name, |Numbered { shapes }| {
            assert_eq!(format!("{shapes:?}"), "[Disc { size: 1 }, Slab { size: 2 }, Blob { size: 3 }]");
        });
    }
}
