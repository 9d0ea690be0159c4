//! What Json.NET and System.Text.Json wrote.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::fmt::Debug;
use std::rc::{Rc, Weak};

use rust_decimal::Decimal;
use scylla_ser::graph::{Shared, SharedCell};
use scylla_ser::poly::{Bag, BagValue};
use scylla_ser::{Settings, Value, polymorphic, serializable};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_with::base64::Base64;

use crate::common::reorder_keys;
use crate::data;

/// The document of this shape from each writer, as written and with its keys reordered.
fn documents<T: DeserializeOwned>(shape: &str) -> Vec<(&'static str, T)> {
    let load = |writer| {
        let written = std::fs::read(data(&format!("dotnet/{writer}-{shape}.json"))).unwrap();
        [reorder_keys(&written, false), reorder_keys(&written, true), written].map(|bytes| {
            (
                writer,
                Settings::default()
                    .dotnet(true)
                    .deserialize(&bytes)
                    .unwrap_or_else(|error| panic!("{writer}: {error}")),
            )
        })
    };
    ["jsonnet-objects", "jsonnet-all", "stj"].into_iter().flat_map(load).collect()
}

/// Declares marked structs with C#'s field names.
macro_rules! classes {
    ($($name:ident { $($field:ident: $type:ty),* })*) => {$(
        #[serializable]
        #[derive(Serialize, Deserialize, Debug)]
        #[serde(rename_all = "PascalCase")]
        struct $name { $($field: $type),* }
    )*};
}

classes! {
    Entity { name: String, hp: i32, parent: Weak<RefCell<Entity>>, children: Vec<Rc<RefCell<Entity>>> }
    Weapon { name: String, damage: i32 }
    Potion { name: String, heal: f32 }
    Inventory { gold: i32, items: Vec<Box<dyn Item>> }
    Player { name: String, inventory: Rc<RefCell<Inventory>>, tags: Rc<Vec<String>> }
    Party { players: Vec<Player> }
    Loot { items: Vec<Option<Rc<dyn Item>>>, equipped: Rc<dyn Item> }
    Dicts { names: BTreeMap<i32, String>, slots: HashMap<i32, Rc<dyn Item>>, mixed: BTreeMap<String, Mixed>, empty: HashMap<String, i32> }
    Bagged { mixed: Bag }
    Vec3 { x: f32, y: f32, z: f32 }
}

#[polymorphic]
trait Item: Debug {}
#[polymorphic]
impl Item for Weapon {}
#[polymorphic]
impl Item for Potion {}
#[polymorphic]
impl BagValue for Weapon {}
#[polymorphic]
impl BagValue for Potion {}
#[polymorphic]
impl BagValue for Vec3 {}

#[derive(Serialize, Deserialize, Debug)]
#[serde(untagged)]
enum Mixed {
    Item(Shared<Rc<dyn Item>>),
    Other(Value),
}

const SWORD: &str = r#"Weapon { name: "Sword", damage: 12 }"#;
const ELIXIR: &str = r#"Potion { name: "Elixir", heal: 25.5 }"#;

#[test]
#[ignore = "needs the folder named by SCYLLA_TEST_DATA"]
fn trees_keep_their_parents() {
    fn describe(node: &Rc<RefCell<Entity>>) -> String {
        let entity = node.borrow();
        assert!(
            entity.children.iter().all(|child| Rc::ptr_eq(&child.borrow().parent.upgrade().unwrap(), node))
        );
        format!("{} {}({})", entity.name, entity.hp, entity.children.iter().map(describe).collect::<String>())
    }
    for (_, SharedCell(root)) in documents("tree") {
        assert_eq!(describe(&root), "root 100(a 50(a1 10()a2 20())b 60(b1 30()))");
        assert!(root.borrow().parent.upgrade().is_none());
    }
}

#[test]
#[ignore = "needs the folder named by SCYLLA_TEST_DATA"]
fn shared_objects_and_lists_stay_shared() {
    for (writer, Party { players }) in documents("shared") {
        let [alice, bob] = &players[..] else { panic!("{players:?}") };
        assert!(Rc::ptr_eq(&alice.inventory, &bob.inventory) && *bob.tags == ["red", "coop"]);
        assert_eq!(Rc::ptr_eq(&alice.tags, &bob.tags), writer != "jsonnet-objects");
        assert_eq!(
            format!("{:?}", bob.inventory.borrow()),
            format!("Inventory {{ gold: 250, items: [{SWORD}, {ELIXIR}] }}")
        );
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Copies {
        #[serde(default)]
        players: Vec<Copies>,
        #[serde(default)]
        tags: Vec<String>,
    }
    for (_, party) in documents::<Copies>("shared") {
        assert_eq!(party.players[1].tags, ["red", "coop"]);
    }
}

#[test]
#[ignore = "needs the folder named by SCYLLA_TEST_DATA"]
fn polymorphic_lists_keep_their_identities() {
    for (_, Loot { items, equipped }) in documents("poly") {
        assert_eq!(
            format!("{items:?}"),
            format!("[Some({SWORD}), Some({ELIXIR}), None, Some({SWORD}), Some({SWORD})]")
        );
        let is_equipped =
            items.iter().map(|item| item.as_ref().is_some_and(|item| Rc::ptr_eq(item, &equipped)));
        assert_eq!(is_equipped.collect::<Vec<_>>(), [true, false, false, false, true]);
    }
}

#[test]
#[ignore = "needs the folder named by SCYLLA_TEST_DATA"]
fn dictionaries_lose_their_ids() {
    for (_, Dicts { names, slots, mixed, empty }) in documents("dicts") {
        assert_eq!(format!("{names:?}"), r#"{-5: "minus five", 1: "one", 2147483647: "max"}"#);
        assert!(empty.is_empty() && slots.len() == 3 && Rc::ptr_eq(&slots[&0], &slots[&7]));
        assert!(matches!(&mixed["shared"], Mixed::Item(item) if Rc::ptr_eq(item, &slots[&0])));
        assert!(matches!(&mixed["long"], Mixed::Other(number) if *number == i64::MAX) && mixed.len() == 12);
        assert_eq!(format!("{:?}", mixed["fresh"]), r#"Item(Shared(Potion { name: "Brew", heal: 1.5 }))"#);
    }
    for (writer, Bagged { mixed }) in documents("dicts") {
        assert_eq!(
            (mixed.get("int"), mixed.get("double"), mixed.get("null")),
            (Some(&42i64), Some(&1.5), Some(&()))
        );
        assert_eq!(
            (mixed.get::<String>("bytes").unwrap().as_str(), mixed.get::<Weapon>("shared").unwrap().damage),
            ("AQID", 7)
        );
        assert_eq!(
            ["array", "list"].map(|name| mixed.get::<Value>(name).unwrap().to_string()),
            ["[1,2,3]", r#"[1,"two",3.5]"#]
        );
        // System.Text.Json gives it no `$type`.
        assert_eq!(mixed.get::<Vec3>("vec").map(|vec| vec.z), (writer != "stj").then_some(3.0));
    }
}

#[test]
#[ignore = "needs the folder named by SCYLLA_TEST_DATA"]
fn scalars_are_exact() {
    #[derive(serde_repr::Deserialize_repr, Debug, PartialEq)]
    #[repr(u8)]
    enum Faction {
        Neutral,
        Friend,
        Foe,
    }
    #[serde_with::serde_as]
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Scalars {
        f_na_n: f32,
        f_neg_inf: f32,
        f_tenth: f32,
        f_max: f32,
        f_epsilon: f32,
        d_pos_inf: f64,
        d_neg_zero: f64,
        d_whole: f64,
        d_max: f64,
        d_epsilon: f64,
        d_sum: f64,
        dec_max: Decimal,
        dec_min: Decimal,
        dec_tiny: Decimal,
        dec_price: Decimal,
        dec_whole: Decimal,
        char_cjk: char,
        char_nul: char,
        long_min: i64,
        long_above53: i64,
        u_long_max: u64,
        #[serde_as(as = "Base64")]
        bytes: Vec<u8>,
        #[serde_as(as = "Option<Base64>")]
        null_bytes: Option<Vec<u8>>,
        text: String,
        faction: Faction,
        no_int: Option<i32>,
    }
    for (_, s) in documents::<Scalars>("scalars") {
        assert!(s.f_na_n.is_nan());
        assert_eq!(
            [s.f_neg_inf, s.f_tenth, s.f_max, s.f_epsilon],
            [f32::NEG_INFINITY, 0.1, f32::MAX, f32::from_bits(1)]
        );
        let doubles = [s.d_pos_inf, s.d_neg_zero, s.d_whole, s.d_max, s.d_epsilon, s.d_sum];
        assert_eq!(
            doubles.map(f64::to_bits),
            [f64::INFINITY, -0.0, 3.0, f64::MAX, f64::from_bits(1), 0.1 + 0.2].map(f64::to_bits)
        );
        assert_eq!(
            [s.dec_max, s.dec_min, s.dec_tiny, s.dec_whole],
            [Decimal::MAX, Decimal::MIN, Decimal::new(1, 28), 5.into()]
        );
        assert_eq!((s.dec_price.to_string(), s.char_cjk, s.char_nul), ("19.990".into(), '\u{9f8d}', '\0'));
        assert_eq!((s.long_min, s.long_above53, s.u_long_max), (i64::MIN, (1 << 53) + 1, u64::MAX));
        assert_eq!(
            (s.bytes, s.null_bytes, s.faction, s.no_int),
            (vec![0, 1, 2, 251, 239, 190, 255], None, Faction::Foe, None)
        );
        assert_eq!(s.text, "q\" b\\ n\n t\t <&> \u{e9} \u{2028} \u{1F409}");
    }
}
