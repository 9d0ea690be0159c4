use std::fmt::Debug;
use std::rc::Rc;
use std::sync::Arc;

use scylla_ser::graph::Shared;
use scylla_ser::poly::{Bag, BagValue, MaybeKnown, register};
use scylla_ser::{ErrorKind, Settings, Value, from_json, polymorphic, serializable, to_json};
use serde::{Deserialize, Serialize};

use crate::common::*;

#[polymorphic]
trait Item: Debug {}

#[serializable(version = 2, alias = "Weapon", old_names = ["Blade"])]
#[migration(from = 1, to = 2, edit = |weapon| _ = weapon.rename("power", "damage"))]
#[derive(Serialize, Deserialize, Debug, PartialEq)]
struct Sword {
    damage: u8,
}

#[derive(Serialize, Deserialize, Debug)]
struct Potion {
    #[serde(rename = "$type")]
    kind: f32,
}

#[serializable(version = 2)]
#[migration(from = 1, to = 2, adds = [], with = |coins| Coins(coins.0 * 100))]
#[derive(Serialize, Deserialize, Debug)]
struct Coins(u32);

#[derive(Serialize, Deserialize, Debug)]
struct Key;

#[derive(Serialize, Deserialize, Debug)]
struct Stack<T>(Vec<T>);

#[serializable]
#[derive(Serialize, Deserialize, Debug)]
struct Pouch {
    lining: Rc<str>,
    items: Vec<Box<dyn Item>>,
}

#[polymorphic]
impl Item for Sword {}
#[polymorphic]
impl Item for Potion {}
#[polymorphic]
impl Item for Coins {}
#[polymorphic(old_names = ["Lockpick"])]
impl Item for Key {}
#[polymorphic(name = "Bytes")]
impl Item for Stack<u8> {}
#[polymorphic(name = "Swords")]
impl Item for Stack<Sword> {}
#[polymorphic]
impl Item for Pouch {}

fn items() -> Vec<Box<dyn Item>> {
    let swords = Stack(vec![Sword { damage: 1 }, Sword { damage: 2 }]);
    vec![
        Box::new(Sword { damage: 9 }),
        Box::new(Potion { kind: 0.1 }),
        Box::new(Coins(5)),
        Box::new(Key),
        Box::new(Stack(vec![1u8])),
        Box::new(swords),
    ]
}

#[test]
fn a_struct_has_one_type_and_anything_else_a_value() {
    assert_eq!(
        to_json(&items()[..5]).unwrap(),
        concat!(
            r#"[{"$type":"Weapon","$version":2,"damage":9},{"$type":"Potion","$$type":0.1},"#,
            r#"{"$type":"Coins","$version":2,"$value":5},{"$type":"Key","$value":null},{"$type":"Bytes","$value":[1]}]"#
        )
    );
}

#[test]
fn objects_round_trip_wherever_they_stand() {
    #[derive(Serialize, Deserialize, Debug)]
    #[serde(tag = "kind")]
    enum Buffered {
        Holds { items: Vec<Box<dyn Item>> },
    }
    let pouch = || Box::new(Pouch { lining: "felt".into(), items: items() }) as Box<dyn Item>;
    let value = (
        items(),
        [pouch(), pouch(), pouch()],
        Buffered::Holds { items: items() },
        Shared::<Rc<dyn Item>>(Rc::new(Coins(1))),
    );
    loads_like(&value, &value);
    let again: Vec<Box<dyn Item>> = serde_json::from_str(&serde_json::to_string(&items()).unwrap()).unwrap();
    assert_eq!(format!("{again:?}"), format!("{:?}", items()));
}

#[test]
fn send_and_sync_objects_take_only_types_that_are() {
    let sword = Shared::<Arc<dyn Item + Send + Sync>>(Arc::new(Sword { damage: 1 }));
    loads_like(&sword, &sword);
    let pouch: Box<dyn Item> = Box::new(Pouch { lining: "".into(), items: vec![] });
    fails_to_load::<Box<dyn Item + Send>>(&pouch, ErrorKind::UnknownType, "", &["Pouch", "Send"]);
}

#[test]
fn each_type_migrates_and_old_names_keep_loading() {
    let old = stored(
        r#"[{"$type":"Blade","power":3},{"$type":"Coins","$version":1,"$value":2},{"$type":"Lockpick"}]"#,
    );
    loads_like::<Vec<Box<dyn Item>>>(
        &old,
        &vec![Box::new(Sword { damage: 3 }), Box::new(Coins(200)), Box::new(Key)],
    );
    for settings in
        presets().map(|settings| settings.alias("Stick", "LegacySword").alias("LegacySword", "Weapon"))
    {
        let old = settings.serialize(&stored(r#"{"$type":"Stick","power":3}"#)).unwrap();
        assert!(
            to_json(&settings.deserialize::<Box<dyn Item>>(&old).unwrap()).unwrap().contains("\"Weapon\"")
        );
    }
}

#[test]
fn only_the_traits_own_types_are_created() {
    type Items = Vec<Box<dyn Item>>;
    fails_to_load::<Items>(
        &stored(r#"[{"$type":"string","$value":"x"}]"#),
        ErrorKind::UnknownType,
        "[0]",
        &["`string`", "Item", "Key, Potion"],
    );
    fails_to_load::<Items>(&stored(r#"[{"damage":1}]"#), ErrorKind::UnknownType, "[0]", &["needs a `$type`"]);
    fails_to_load::<Items>(
        &stored(r#"[{"$type":"Key","$version":2}]"#),
        ErrorKind::NewerVersion,
        "[0]",
        &["Key"],
    );
}

#[test]
fn kind_and_path_survive_the_trait_object() {
    let nested = |inner| {
        stored(&format!(
            r#"[{{"$type":"Pouch","lining":"","items":[{{"$type":"Swords","$value":[{inner}]}}]}}]"#
        ))
    };
    fails_to_load::<Vec<Box<dyn Item>>>(
        &nested(r#"{"$version":3}"#),
        ErrorKind::NewerVersion,
        "[0].items[0][0]",
        &["version 3"],
    );
    fails_to_load::<Vec<Box<dyn Item>>>(
        &nested(r#"{"$version":2,"damage":-1}"#),
        ErrorKind::Data,
        "[0].items[0][0].damage",
        &["-1"],
    );
}

#[test]
fn duplicate_names_fail_the_save() {
    #[polymorphic]
    trait Spell {}
    #[derive(Serialize, Deserialize)]
    struct Fire;
    #[derive(Serialize, Deserialize)]
    struct Flame;
    #[polymorphic]
    impl Spell for Fire {}
    #[polymorphic(name = "Fire")]
    impl Spell for Flame {}
    fails_to_save(
        &[Box::new(Flame) as Box<dyn Spell>],
        ErrorKind::UnknownType,
        "[0]",
        &["duplicate name `Fire`", "Flame"],
    );
    assert_eq!(scylla_ser::check_types().unwrap_err().len(), 1);
}

#[test]
fn an_unknown_object_is_written_back_unchanged() {
    type Kept = (Vec<MaybeKnown<dyn Item>>, [Shared<Rc<MaybeKnown<dyn Item>>>; 2]);
    let json = concat!(
        r#"[[{"$type":"Wand","$version":7,"$$id":1,"spells":[{"$type":"Zap"}]},{"$type":"Key","$value":null}],"#,
        r#"[{"$id":1,"$type":"Orb","$value":3},{"$ref":1}]]"#
    );
    each_load(&stored(json), |kept: Kept| {
        assert!(
            matches!(&kept.0[..], [MaybeKnown::Unknown(wand), MaybeKnown::Known(_)] if wand.type_name() == "Wand")
        );
        assert_eq!(stored(&to_json(&kept).unwrap()), stored(json));
        binary().pack(&kept).unwrap();
    });
    assert_eq!(to_json(&from_json::<Kept>(json).unwrap()).unwrap(), json);
}

#[test]
fn traits_that_use_typetag_work_as_they_are() {
    macro_rules! representations {
        ($($name:ident ($($arguments:tt)*))*) => {$(
            #[typetag::serde($($arguments)*)]
            trait $name: Debug {}
            #[typetag::serde]
            impl $name for Sword {}
            #[typetag::serde]
            impl $name for Stack<u8> {}
            #[typetag::serde]
            impl $name for Coins {}

            let value: Vec<Box<dyn $name>> = vec![Box::new(Sword { damage: 1 }), Box::new(Stack(vec![1])), Box::new(Coins(2))];
            for settings in presets() {
                let loaded: Vec<Box<dyn $name>> = settings.deserialize(&settings.serialize(&value).unwrap()).unwrap();
                assert_eq!(format!("{loaded:?}"), format!("{value:?}"));
            }
        )*};
    }
    representations!(External() Internal(tag = "type") Adjacent(tag = "type", content = "value"));
    let error = from_json::<Vec<Box<dyn External>>>(r#"[{"Sword":{"$version":3}}]"#).unwrap_err();
    assert_error(&error, ErrorKind::NewerVersion, "[0].Sword", &["version 3"]);
}

#[polymorphic]
impl BagValue for Sword {}

#[test]
fn a_bag_gives_back_each_values_own_type() {
    let mut bag = Bag::new();
    bag.insert("small", 1u8);
    bag.insert("large", u128::MAX);
    bag.insert("ratio", f32::NAN);
    bag.insert("text", String::from("NaN"));
    bag.insert("sword", Sword { damage: 4 });
    each_load(&bag, |bag: Bag| {
        assert_eq!(
            (bag.get("small"), bag.get::<u16>("small"), bag.get("large")),
            (Some(&1u8), None, Some(&u128::MAX))
        );
        assert_eq!(
            (bag.get("text"), bag.get("sword")),
            (Some(&String::from("NaN")), Some(&Sword { damage: 4 }))
        );
        assert!(bag.get::<f32>("ratio").unwrap().is_nan());
    });
    let by_hand: Bag = Settings::default().deserialize(br#"{"n":-1,"x":1.5,"list":[1]}"#).unwrap();
    assert_eq!(
        (by_hand.get("n"), by_hand.get("x"), by_hand.get("list")),
        (Some(&-1i64), Some(&1.5), Some(&Value::from([1])))
    );
}

#[test]
fn an_unknown_wrapper_keeps_the_markers_of_what_it_wraps() {
    #[polymorphic]
    trait Modded: Debug {}
    #[derive(Serialize, Deserialize, Debug)]
    struct Sheath(Sword);
    #[derive(Serialize, Deserialize, Debug)]
    struct Curse(Box<dyn Modded>);
    #[polymorphic]
    impl Modded for Sheath {}
    #[polymorphic]
    impl Modded for Curse {}

    let cursed: Box<dyn Modded> = Box::new(Curse(Box::new(Sheath(Sword { damage: 3 }))));
    each_load(&cursed, |kept: MaybeKnown<dyn Item>| {
        assert_eq!(kept.known().map(|_| ()), None);
        each_load(&kept, |back: Box<dyn Modded>| assert_eq!(format!("{back:?}"), format!("{cursed:?}")));
    });
}

/// Where the linker drops an impl, `.ci/platforms` shows the rest.
#[test]
fn registering_a_linked_type_changes_nothing() {
    let unknown = || from_json::<Box<dyn Item>>(r#"{"$type":"Wand"}"#).unwrap_err();
    let before = unknown();
    assert_error(&before, ErrorKind::UnknownType, "", &["poly::register"]);
    register::<dyn Item, Sword>().and(register::<dyn BagValue, Sword>()).unwrap();
    assert_eq!(unknown().message(), before.message());
    each_load(&(Box::new(Sword { damage: 4 }) as Box<dyn Item>), |item: Box<dyn Item>| {
        assert_eq!(format!("{item:?}"), "Sword { damage: 4 }");
    });
}
