use std::collections::BTreeMap;

use scylla_ser::{ErrorKind, Settings, Value, serializable, to_json};
use serde::{Deserialize, Serialize};

use crate::common::*;

#[test]
fn the_character_recipe_takes_the_jump() {
    #[serializable(version = 3)]
    #[migration(from = 1, to = 2, adds = ["Stamina"], with = |old| Self { stamina: 50, ..old })]
    #[migration(from = 2, to = 3, adds = ["MaxStamina"], with = Self::fill_stamina)]
    #[migration(from = 1, to = 3, adds = ["Stamina", "MaxStamina"], with = |old| Self { stamina: 100, max_stamina: 100, ..old })]
    #[derive(Serialize, Deserialize, Debug, PartialEq)]
    #[serde(rename_all = "PascalCase")]
    struct CharacterSave {
        name: String,
        level: i32,
        stamina: i32,
        max_stamina: i32,
    }
    impl CharacterSave {
        fn fill_stamina(self) -> Self {
            Self { max_stamina: self.stamina, ..self }
        }
    }
    let hero = |stamina| CharacterSave { name: "Hero".into(), level: 5, stamina, max_stamina: stamina };
    loads_as(&stored(r#"{"$version":1,"Name":"Hero","Level":5}"#), &hero(100));
    loads_as(&stored(r#"{"Name":"Hero","Level":5}"#), &hero(100));
    loads_as(&stored(r#"{"$version":2,"Name":"Hero","Level":5,"Stamina":7}"#), &hero(7));
    round_trips(&hero(0));
    fails_to_load::<CharacterSave>(
        &stored(r#"{"$version":3,"Name":"Hero","Level":5}"#),
        ErrorKind::Data,
        "",
        &["missing field `Stamina`"],
    );
}

#[serializable(version = 2, alias = "PlayerV2")]
#[migration(from = 1, to = 2, adds = ["level", "secret_inventory_size"], with = |old| Self { level: old.level.max(1), ..old })]
#[derive(Serialize, Deserialize, Debug, PartialEq)]
struct PlayerSave {
    #[serde(rename = "name")]
    display_name: String,
    level: i32,
    #[scylla(required)]
    hp: f32,
    #[serde(skip)]
    max_hp_cached: f32,
    secret_inventory_size: i32,
}

#[test]
fn the_player_recipe_locks_its_names() {
    let player = PlayerSave {
        display_name: "Hero".into(),
        level: 1,
        hp: 75.5,
        max_hp_cached: 0.0,
        secret_inventory_size: 0,
    };
    assert_eq!(
        to_json(&player).unwrap(),
        r#"{"$type":"PlayerV2","$version":2,"name":"Hero","level":1,"hp":75.5,"secret_inventory_size":0}"#
    );
    loads_as(&stored(r#"{"$type":"Whatever","name":"Hero","hp":75.5}"#), &player);
}

#[test]
fn each_failure_has_its_own_error() {
    #[serializable(version = 4, alias = "Tower")]
    #[migration(from = 2, to = 3, edit = |_| Err::<(), _>("no floors"))]
    #[migration(from = 3, to = 4, adds = [], with = |_| Err::<Self, _>(std::fmt::Error))]
    #[derive(Serialize, Deserialize, Debug)]
    struct Tower {}

    let tower = |version| stored(&format!(r#"{{"at":[{{"$type":"Tower","$version":{version}}}]}}"#));
    type Towers = BTreeMap<String, Vec<Tower>>;
    fails_to_load::<Towers>(
        &tower(1),
        ErrorKind::Migration,
        "at[0]",
        &["Tower", "no migration", "version 1", "version 4"],
    );
    fails_to_load::<Towers>(
        &tower(2),
        ErrorKind::Migration,
        "at[0]",
        &["Tower", "version 2 to version 3", "no floors"],
    );
    fails_to_load::<Towers>(
        &tower(3),
        ErrorKind::Migration,
        "at[0]",
        &["version 3 to version 4", "formatting"],
    );
    fails_to_load::<Towers>(
        &tower(5),
        ErrorKind::NewerVersion,
        "at[0]",
        &["Tower", "version 5", "version 4"],
    );
    fails_to_load::<Towers>(&tower(-1), ErrorKind::Data, "at[0]", &["$version"]);
    fails_to_load::<PlayerSave>(&stored(r#"{"name":"Hero"}"#), ErrorKind::Data, "", &["missing field `hp`"]);
    fails_to_load::<PlayerSave>(&tower(1)["at"][0], ErrorKind::UnknownType, "", &["PlayerV2", "Tower"]);

    #[derive(Deserialize, Debug)]
    #[serde(untagged)]
    #[expect(dead_code, reason = "it never loads")]
    enum Either {
        Tower(Tower),
        Anything(Value),
    }
    for error in load_errors::<Either>(&tower(5)["at"][0]) {
        assert_eq!(error.kind(), ErrorKind::NewerVersion);
    }
}

#[derive(Serialize, Deserialize)]
struct WalletV1(String);

#[derive(Deserialize)]
struct WalletV3 {
    coins: u32,
}

#[derive(Serialize, Deserialize)]
struct WalletV4 {
    copper: u32,
}

#[serializable(version = 6)]
#[migration(from = 1, to = 2, convert = |old: WalletV1| old.0.parse().map(|copper| WalletV4 { copper }))]
#[migration(from = 2, to = 3, edit = |wallet| _ = wallet.rename("copper", "coins"))]
#[migration(from = 3, to = 4, convert = |old: WalletV3| WalletV4 { copper: old.coins * 10 })]
#[migration(from = 4, to = 5, convert = |old: WalletV4| Wallet { gold: old.copper / 100, copper: old.copper % 100, rich: false })]
#[migration(from = 5, to = 6, adds = ["rich"], with = |wallet| Wallet { rich: wallet.gold > 10, ..wallet })]
#[derive(Serialize, Deserialize, Debug, PartialEq, Clone)]
struct Wallet {
    gold: u32,
    copper: u32,
    rich: bool,
}

const WALLET: Wallet = Wallet { gold: 12, copper: 30, rich: true };

#[test]
fn the_three_kinds_of_step_mix_in_one_chain() {
    loads_as(&WalletV1("123".into()), &WALLET);
    for old in [r#"2,"copper":123"#, r#"3,"coins":123"#, r#"4,"copper":1230"#, r#"5,"gold":12,"copper":30"#] {
        loads_as(&stored(&format!("{{\"$version\":{old}}}")), &WALLET);
    }
    fails_to_load::<Wallet>(
        &WalletV1("x".into()),
        ErrorKind::Migration,
        "",
        &["version 1 to version 2", "invalid digit"],
    );
}

#[test]
fn an_edit_sees_no_markers_of_its_own_and_nested_values_as_stored() {
    #[serializable(version = 2)]
    #[migration(from = 1, to = 2, edit = edit)]
    #[derive(Serialize, Deserialize, Debug, PartialEq)]
    struct Owner {
        purse: Wallet,
        exact: (u128, f32, f64, BTreeMap<i8, Option<Option<u8>>>),
    }
    fn edit(owner: &mut Value) {
        assert!(owner.get("$type").is_none() && owner.get("$version").is_none());
        assert_eq!((&owner["wallet"]["$version"], &owner["wallet"]["coins"]), (&3.into(), &123.into()));
        owner.rename("wallet", "purse");
    }
    #[serializable]
    #[derive(Serialize)]
    struct Old<T> {
        wallet: Value,
        exact: T,
    }
    let exact = (u128::MAX, 7.038531e-26, f64::INFINITY, BTreeMap::from([(-1, Some(None))]));
    loads_as(
        &Old { wallet: stored(r#"{"$version":3,"coins":123}"#), exact: &exact },
        &Owner { purse: WALLET, exact: exact.clone() },
    );
}

#[test]
fn missing_fields_are_mended_only_in_old_data() {
    #[derive(Serialize, Deserialize, Debug, PartialEq)]
    struct Lives(u8);
    impl Default for Lives {
        fn default() -> Self {
            Self(3)
        }
    }
    #[serializable(version = 2)]
    #[migration(from = 1, to = 2, adds = ["Boss.lives", "Minion.id"], with = |same| same)]
    #[derive(Serialize, Deserialize, Debug, PartialEq)]
    #[serde(tag = "kind")]
    enum Mob {
        Boss {
            lives: Lives,
            #[serde(default = "seven")]
            level: u8,
            pair: Pair,
        },
        Minion {
            id: std::num::NonZeroU8,
        },
    }
    fn seven() -> u8 {
        7
    }
    #[serializable(version = 2)]
    #[migration(from = 1, to = 2, adds = ["1"], with = |pair| Pair(pair.0, pair.1 + pair.0))]
    #[derive(Serialize, Deserialize, Debug, PartialEq)]
    struct Pair(u8, u8);

    loads_as(
        &stored(r#"{"kind":"Boss","pair":[4]}"#),
        &Mob::Boss { lives: Lives(3), level: 7, pair: Pair(4, 4) },
    );
    fails_to_load::<Mob>(&stored(r#"{"kind":"Minion"}"#), ErrorKind::Data, "", &["missing field `id`"]);
    fails_to_load::<Mob>(
        &stored(r#"{"kind":"Boss","pair":{"$version":2,"$value":[4]}}"#),
        ErrorKind::Data,
        "pair",
        &["invalid length 1"],
    );
}

#[test]
fn nested_types_migrate_wherever_they_stand() {
    macro_rules! world {
        ($module:ident, $field:ident, $item:item) => {
            mod $module {
                use super::*;

                #[serializable(version = 1)]
                #[derive(Serialize, Deserialize, Debug, PartialEq)]
                pub struct World {
                    list: Vec<Option<Item>>,
                    keyed: BTreeMap<Item, Item>,
                    pointer: std::rc::Rc<Item>,
                    internal: Internal,
                    untagged: Untagged,
                    flat: Flat,
                    #[serde(flatten)]
                    own: Item,
                }
                #[derive(Serialize, Deserialize, Debug, PartialEq)]
                #[serde(tag = "kind")]
                enum Internal {
                    Holds(Item),
                }
                #[derive(Serialize, Deserialize, Debug, PartialEq)]
                #[serde(untagged)]
                enum Untagged {
                    Holds(Item),
                }
                #[derive(Serialize, Deserialize, Debug, PartialEq)]
                struct Flat {
                    #[serde(flatten)]
                    item: Item,
                }
                $item

                impl Item {
                    fn new($field: u8) -> Self {
                        Self { $field }
                    }
                }

                pub fn world() -> World {
                    let (internal, untagged, flat) = (Internal::Holds(Item::new(4)), Untagged::Holds(Item::new(5)), Flat { item: Item::new(6) });
                    let keyed = [(Item::new(8), Item::new(2))].into();
                    World { list: vec![Some(Item::new(1)), None], keyed, pointer: Item::new(3).into(), internal, untagged, flat, own: Item::new(7) }
                }
            }
        };
    }
    world!(
        unmarked,
        old,
        #[derive(Serialize, Deserialize, Debug, PartialEq, Eq, PartialOrd, Ord)]
        struct Item {
            old: u8,
        }
    );
    world!(
        marked,
        old,
        #[serializable]
        #[derive(Serialize, Deserialize, Debug, PartialEq, Eq, PartialOrd, Ord)]
        struct Item {
            old: u8,
        }
    );
    world!(
        today,
        new,
        #[serializable(version = 2)]
        #[migration(from = 1, to = 2, edit = |item| _ = item.rename("old", "new"))]
        #[derive(Serialize, Deserialize, Debug, PartialEq, Eq, PartialOrd, Ord)]
        struct Item {
            new: u8,
        }
    );
    loads_as(&unmarked::world(), &today::world());
    loads_as(&marked::world(), &today::world());
    round_trips(&today::world());
}

#[test]
fn steps_added_at_run_time_join_the_search() {
    #[serializable(version = 5)]
    #[migration(from = 4, to = 5, adds = [], with = |relic| Relic { power: relic.power + 1 })]
    #[derive(Serialize, Deserialize, Debug, PartialEq)]
    struct Relic {
        power: u32,
    }
    for preset in presets() {
        let settings = preset
            .clone()
            .edit_step::<Relic>(1, 2, |relic| {
                relic.rename("might", "force").then_some(()).ok_or("no might".into())
            })
            .convert_step(2, 3, |old: BTreeMap<String, u32>| Ok(Relic { power: old["force"] * 2 }))
            .with_step(3, 4, &[], |relic: Relic| Ok(Relic { power: relic.power * 10 }));
        let old = preset.serialize(&stored(r#"{"might":2}"#)).unwrap();
        assert_eq!(settings.deserialize::<Relic>(&old).unwrap(), Relic { power: 41 });
        assert_eq!(preset.deserialize::<Relic>(&old).unwrap_err().kind(), ErrorKind::Migration);
        let jump = settings.clone().edit_step::<Relic>(1, 5, |relic| {
            relic["power"] = 9.into();
            Ok(())
        });
        assert_eq!(jump.deserialize::<Relic>(&old).unwrap(), Relic { power: 9 });
        assert_error(
            &settings.deserialize::<Relic>(&preset.serialize(&stored("{}")).unwrap()).unwrap_err(),
            ErrorKind::Migration,
            "",
            &["no might"],
        );
    }
}

#[test]
fn a_map_key_is_bare_at_version_one_only() {
    #[serializable]
    #[derive(Serialize, Deserialize, Debug, PartialEq, Eq, PartialOrd, Ord)]
    struct Slot<T>(T);
    #[serializable(version = 2, alias = "Place")]
    #[migration(from = 1, to = 2, adds = [], with = |slot| NewSlot(slot.0 + 100))]
    #[derive(Serialize, Deserialize, Debug, PartialEq, Eq, PartialOrd, Ord)]
    struct NewSlot(u32);

    let (old, new) = (BTreeMap::from([(Slot(1u32), 2)]), BTreeMap::from([(NewSlot(101), 2)]));
    assert_eq!(to_json(&old).unwrap(), r#"{"1":2}"#);
    assert_eq!(binary().serialize(&old).unwrap(), binary().serialize(&BTreeMap::from([(1u32, 2)])).unwrap());
    assert_eq!(to_json(&new).unwrap(), r#"{"{\"$type\":\"Place\",\"$version\":2,\"$value\":101}":2}"#);
    loads_as(&old, &new);
    round_trips(&new);
    round_trips(&BTreeMap::from([
        (Slot(String::from("{\"$version\":2}")), 1),
        (Slot(String::from("$id")), 2),
    ]));
    assert_eq!(
        serde_json::from_str::<BTreeMap<NewSlot, i32>>(&serde_json::to_string(&old).unwrap()).unwrap(),
        new
    );
}

#[test]
fn a_wrapper_and_its_content_keep_their_own_versions() {
    #[serializable(version = 2)]
    #[migration(from = 1, to = 2, adds = [], with = |safe| Safe(Wallet { gold: safe.0.gold + 1, ..safe.0 }))]
    #[derive(Serialize, Deserialize, Debug, PartialEq)]
    #[serde(transparent)]
    struct Safe(Wallet);
    #[serializable]
    #[derive(Serialize, Deserialize, Debug, PartialEq)]
    struct FirstSafe(Wallet);

    round_trips(&(Safe(WALLET), FirstSafe(WALLET)));
    loads_as(&WALLET, &Safe(Wallet { gold: 13, ..WALLET }));
    loads_as(&FirstSafe(WALLET), &Safe(Wallet { gold: 13, ..WALLET }));
}

#[test]
fn zeros_left_out_of_json_reach_a_plain_old_type() {
    #[serializable]
    #[derive(Serialize, Default)]
    struct Written {
        count: u8,
        name: String,
        list: Vec<u8>,
    }
    #[derive(Deserialize)]
    struct Old {
        count: u8,
        name: String,
        list: Vec<u8>,
    }
    #[serializable(version = 2)]
    #[migration(from = 1, to = 2, convert = |old: Old| Total(usize::from(old.count) + old.name.len() + old.list.len()))]
    #[derive(Deserialize, Debug, PartialEq)]
    struct Total(usize);

    let settings = Settings::default().skip_defaults(true);
    assert_eq!(
        settings.deserialize::<Total>(&settings.serialize(&Written::default()).unwrap()).unwrap(),
        Total(0)
    );
}

#[test]
fn an_edit_may_end_in_a_call_that_returns_what_it_found() {
    #[serializable(version = 4)]
    #[migration(from = 1, to = 2, edit = |hero| hero.rename("hp", "health"))]
    #[migration(from = 2, to = 3, edit = |hero| hero.rename("absent", "title"))]
    #[migration(from = 3, to = 4, edit = |hero| hero.insert("level", 1))]
    #[derive(Deserialize, Debug, PartialEq)]
    struct Hero {
        health: u8,
        title: Option<String>,
        level: u8,
    }

    loads_as(&stored(r#"{"hp":4}"#), &Hero { health: 4, title: None, level: 1 });
}

#[test]
fn an_added_with_step_in_front_of_an_edit_is_told_what_is_wrong() {
    #[serializable(version = 3)]
    #[migration(from = 2, to = 3, edit = |_| ())]
    #[derive(Deserialize, Debug)]
    struct Late {}

    let settings = Settings::default().with_step::<Late>(1, 2, &[], Ok);
    let error = settings.deserialize::<Late>(b"{}").unwrap_err();
    let message = "cannot migrate Late from version 1: the `with` step from version 1 to 2 loads it as today's type, \
                   so the `edit` step from version 2 to 3 cannot follow; make the first an `edit` step";
    assert_eq!((error.kind(), error.message()), (ErrorKind::Migration, message));
    assert!(settings.check_types().unwrap_err().iter().any(|error| error.message() == message));
}

#[test]
fn a_long_run_of_old_records_is_converted_row_by_row() {
    #[derive(Serialize, Deserialize)]
    struct Old {
        hp: u8,
        x: f32,
    }
    #[serializable]
    #[derive(Serialize)]
    struct Tile {
        hp: u8,
        x: f32,
    }
    #[serializable(version = 3, old_names = ["Tile"])]
    #[migration(from = 1, to = 2, convert = |Old { hp, x }| (hp < 200).then_some(Self { x, health: hp.into() }).ok_or("too tough"))]
    #[migration(from = 2, to = 3, adds = [], with = |old| Self { health: old.health * 2, ..old })]
    #[derive(Deserialize, Debug, PartialEq)]
    struct Ground {
        x: f32,
        health: u32,
    }

    let tiles = |end: u8| (0..end).map(|hp| Tile { hp, x: hp.into() }).collect::<Vec<_>>();
    let ground: Vec<_> = (0..50u8).map(|hp| Ground { x: hp.into(), health: u32::from(hp) * 2 }).collect();
    loads_as(&tiles(50), &ground);
    fails_to_load::<Vec<Ground>>(&tiles(250), ErrorKind::Migration, "[200]", &["too tough"]);
}
