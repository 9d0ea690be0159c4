use std::collections::BTreeMap;
use std::path::Path;
use std::rc::Rc;

use scylla_ser::guard::{Guard, Recording};
use scylla_ser::{Settings, Value, polymorphic, serializable};
use serde::de::{DeserializeOwned, DeserializeSeed};
use serde::{Deserialize, Deserializer, Serialize};

/// One patch's types. The sample has no pets, so only the schema can show a change to them.
macro_rules! patch {
    ($module:ident: $(#[$save:meta])* { $($fields:tt)* } Pet { $($pet:tt)* } Mood { $($moods:tt)* }) => {
        mod $module {
            use super::*;

            $(#[$save])*
            #[derive(Serialize, Deserialize, Default)]
            pub struct Save { id: uuid::Uuid, pets: BTreeMap<uuid::Uuid, Rc<Pet>>, $($fields)* }

            #[derive(Serialize, Deserialize)]
            struct Pet { mood: Mood, friends: Vec<Pet>, $($pet)* }

            #[derive(Serialize, Deserialize)]
            enum Mood { $($moods)* }
        }
    };
}

mod colony;
mod steps;

patch!(first: #[serializable] { gold: u32, title: Option<String> } Pet { age: u8, tag: Option<u16> } Mood { Calm, Angry(u8) });
patch!(harmless: #[serializable] { gold: Option<u64>, #[serde(default)] stars: Vec<u8> }
    Pet { tag: Option<u32>, #[serde(alias = "age")] years: scylla_ser::graph::Shared<Rc<i16>> } Mood { Sleepy, Angry(f32), Calm });
patch!(renamed: #[serializable] { gold: u32, rank: Option<String> } Pet { age: u8, label: Option<u16> } Mood { Calm, Angry(u8) });
patch!(retyped: #[serializable] { gold: u16, title: Option<String> } Pet { age: u8, tag: Option<u16>, legs: u8 } Mood { Calm, Angry(String) });
patch!(fewer_moods: #[serializable] { gold: u32, title: Option<String> } Pet { age: u8, tag: Option<u16> } Mood { Calm });
patch!(bumped: #[serializable(version = 2)] #[migration(from = 1, to = 2, edit = |save| save.rename("title", "rank"))]
    { gold: u32, rank: Option<String> } Pet { age: u8 } Mood { Calm, Angry(u8) });
patch!(dropped_step: #[serializable(version = 2)] { gold: u32, rank: Option<String> } Pet { age: u8 } Mood { Calm, Angry(u8) });

fn check<T: Serialize + DeserializeOwned + Default>(folder: &Path, recording: Recording) -> Vec<String> {
    Guard::new(folder)
        .recording(recording)
        .check(&T::default())
        .err()
        .map_or(vec![], |failure| failure.problems().to_vec())
}

fn shipped<T: Serialize + DeserializeOwned + Default>() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    assert_eq!(check::<T>(folder.path(), Recording::Harmless), [""; 0]);
    folder
}

fn problems<T: Serialize + DeserializeOwned + Default>(folder: &tempfile::TempDir) -> Vec<String> {
    check::<T>(folder.path(), Recording::Harmless)
}

fn count_files(folder: &tempfile::TempDir) -> usize {
    folder.path().read_dir().unwrap().count()
}

#[test]
fn harmless_changes_pass_and_get_a_sample_each() {
    let folder = shipped::<first::Save>();
    assert_eq!((problems::<first::Save>(&folder), count_files(&folder)), (vec![], 3));
    assert_eq!((problems::<harmless::Save>(&folder), count_files(&folder)), (vec![], 6));
}

#[test]
fn harmful_changes_are_named_and_write_nothing() {
    let folder = shipped::<first::Save>();
    assert_eq!(
        problems::<renamed::Save>(&folder),
        [
            "Pet.tag seems to be renamed to `label`, so its stored value is dropped",
            "Save.title seems to be renamed to `rank`, so its stored value is dropped"
        ]
    );
    assert_eq!(
        problems::<retyped::Save>(&folder),
        [
            "Mood::Angry changed from u8 to string",
            "Pet.legs is new and has no default, so old saves lack it",
            "Save.gold changed from u32 to u16"
        ]
    );
    assert_eq!(problems::<fewer_moods::Save>(&folder), ["Mood no longer has the variant `Angry`"]);
    assert_eq!(count_files(&folder), 3);
}

#[test]
fn a_version_bump_excuses_a_change_until_its_step_is_dropped() {
    let folder = shipped::<first::Save>();
    assert_eq!(problems::<bumped::Save>(&folder), [""; 0]);
    let problems = problems::<dropped_step::Save>(&folder);
    assert!(
        problems[0] == "Save has no migration path from version 1 to version 2"
            && problems[1].contains("no longer loads"),
        "{problems:?}"
    );
}

#[test]
fn a_new_field_must_be_in_adds_or_renames() {
    patch!(undeclared: #[serializable(version = 2)] #[migration(from = 1, to = 2, adds = [], with = |save| save)]
        { coins: u32, stamina: u8 } Pet {} Mood { Calm, Angry(u8) });
    patch!(declared: #[serializable(version = 3)] #[migration(from = 1, to = 2, renames = [("gold", "coins")])]
        #[migration(from = 2, to = 3, adds = ["stamina"], with = |save| save)]
        { coins: u32, stamina: u8 } Pet {} Mood { Calm, Angry(u8) });

    let folder = shipped::<first::Save>();
    let lacks = |field| {
        format!(
            "Save.{field} is new, has no default and is in no step's `adds`, so saves of version 1 lack it"
        )
    };
    assert_eq!(problems::<undeclared::Save>(&folder)[..2], ["coins", "stamina"].map(lacks));
    assert_eq!(problems::<declared::Save>(&folder), [""; 0]);
}

#[test]
fn a_renamed_variant_is_followed_to_its_new_fields() {
    #[serializable]
    #[derive(Serialize, Deserialize)]
    enum Before {
        Walk { x: u8 },
        Hit(u8, u8),
    }
    #[serializable(version = 3)]
    #[migration(from = 1, to = 2, renames = [("Walk", "Move")])]
    #[migration(from = 2, to = 3, adds = ["Move.y", "Hit.2"], with = |order| order)]
    #[derive(Serialize, Deserialize)]
    enum After {
        Move { x: u8, y: u8, z: u8 },
        Hit(u8, u8, u8),
    }
    assert_eq!(
        problems::<Vec<After>>(&shipped::<Vec<Before>>()),
        ["After.Move.z is new, has no default and is in no step's `adds`, so saves of version 1 lack it"]
    );
}

#[test]
fn a_change_can_be_accepted_but_never_in_ci() {
    let folder = shipped::<first::Save>();
    let failure =
        Guard::new(folder.path()).recording(Recording::Never).check(&renamed::Save::default()).unwrap_err();
    assert!(failure.to_string().contains("SCYLLA_GUARD=accept"));
    assert!(
        check::<harmless::Save>(folder.path(), Recording::Never)[0].contains("no sample of today's schema")
            && count_files(&folder) == 3
    );
    assert_eq!(check::<renamed::Save>(folder.path(), Recording::Accept), [""; 0]);
    assert_eq!(check::<renamed::Save>(folder.path(), Recording::Never), [""; 0]);
}

#[test]
fn trait_objects_and_flattened_fields_are_guarded_too() {
    macro_rules! with_items {
        ($module:ident, $name:literal, $field:ident, $flat:ident) => {
            mod $module {
                use super::*;

                #[polymorphic]
                pub trait Item {}
                #[derive(Serialize, Deserialize)]
                struct Sword {
                    $field: Option<u8>,
                }
                #[polymorphic]
                impl Item for Sword {}
                #[polymorphic(name = $name)]
                impl Item for u8 {}

                #[derive(Serialize, Deserialize)]
                struct Flat {
                    $flat: Option<u8>,
                    same: u8,
                }
                impl Default for Flat {
                    fn default() -> Self {
                        Self { $flat: Some(1), same: 0 }
                    }
                }
                #[derive(Serialize, Deserialize, Default)]
                struct Outer {
                    #[serde(flatten)]
                    flat: Flat,
                }
                #[derive(Serialize, Deserialize, Default)]
                pub struct Save {
                    items: Vec<Box<dyn Item>>,
                    outer: Outer,
                }
            }
        };
    }
    with_items!(before, "Coin", edge, mana);
    with_items!(after, "Token", bite, magic);
    assert_eq!(
        problems::<after::Save>(&shipped::<before::Save>()),
        [
            "Save.outer.mana seems to be renamed to `magic`, so its stored value is dropped",
            "Sword.edge seems to be renamed to `bite`, so its stored value is dropped",
            "dyn Item no longer has the type `Coin`",
        ]
    );
}

#[test]
fn a_renamed_variant_is_followed_to_its_renamed_fields() {
    #[serializable]
    #[derive(Serialize, Deserialize)]
    enum Before {
        Knight { rank: u8 },
        Lord { lands: u8 },
    }
    #[serializable(version = 2)]
    #[migration(from = 1, to = 2, renames = [
        ("Knight", "Squire"), ("Lord", "Knight"), ("Knight.rank", "Squire.year"), ("Lord.lands", "Knight.fiefs"),
    ])]
    #[derive(Serialize, Deserialize)]
    enum After {
        Squire { year: u8 },
        Knight { fiefs: u8 },
    }
    assert_eq!(problems::<Vec<After>>(&shipped::<Vec<Before>>()), [""; 0]);
}

#[test]
fn a_variant_may_gain_optional_fields_and_lose_its_last() {
    patch!(before: #[serializable] {} Pet {} Mood { Calm, Sad, Angry { at: u8 } });
    patch!(after: #[serializable] {} Pet {} Mood { Calm { since: Option<String> }, Sad(Option<u8>), Angry });
    patch!(needy: #[serializable] {} Pet {} Mood { Calm { since: String }, Sad, Angry { at: u8 } });
    assert_eq!(
        problems::<needy::Save>(&shipped::<before::Save>()),
        ["Mood::Calm.since is new and has no default, so old saves lack it"]
    );
    assert_eq!(problems::<after::Save>(&shipped::<before::Save>()), [""; 0]);
}

#[test]
fn a_field_that_an_earlier_patch_removed_is_not_taken_for_a_new_one() {
    patch!(fewer: #[serializable] { gold: u32 } Pet { age: u8, tag: Option<u16> } Mood { Calm, Angry(u8) });
    patch!(more: #[serializable] { gold: u32, motto: Option<String> } Pet { age: u8, tag: Option<u16> } Mood { Calm, Angry(u8) });
    let folder = shipped::<first::Save>();
    assert_eq!([problems::<fewer::Save>(&folder), problems::<more::Save>(&folder)].concat(), [""; 0]);
}

#[test]
fn a_game_that_saves_only_in_binary_needs_no_json_sample() {
    /// JSON has one text for both variants.
    #[derive(Serialize, Deserialize)]
    #[serde(untagged)]
    enum Reading {
        Number(f32),
        Text(String),
    }

    let binary = |folder| Guard::new(folder).settings(Settings::compact_binary());
    for guard in [binary, Guard::new] {
        let folder = tempfile::tempdir().unwrap();
        let guard = guard(folder.path().to_owned());
        guard.clone().recording(Recording::Harmless).check(&Reading::Number(f32::NAN)).unwrap();
        guard.recording(Recording::Never).check(&Reading::Number(f32::NAN)).unwrap();
        assert!(folder.path().join("001.save").exists() && count_files(&folder) == 2);
    }
    let folder = tempfile::tempdir().unwrap();
    let in_json = Guard::new(folder.path()).settings(Settings::default()).recording(Recording::Harmless);
    assert!(in_json.check(&Reading::Number(f32::NAN)).is_err());
}

#[test]
fn a_sample_that_cannot_be_saved_again_is_told_from_one_that_cannot_load() {
    #[derive(Serialize, Deserialize, Default)]
    enum Before {
        #[default]
        Ghost,
    }
    #[derive(Serialize, Deserialize, Default)]
    enum After {
        #[serde(skip_serializing)]
        Ghost,
        #[default]
        Wolf,
    }

    let folder = shipped::<Before>();
    let found = problems::<After>(&folder);
    assert!(
        found.len() == 2 && found.iter().all(|problem| problem.contains("loads, but cannot be saved again")),
        "{found:?}"
    );
    for name in ["001.json", "001.save"] {
        std::fs::remove_file(folder.path().join(name)).unwrap();
    }
    assert!(problems::<Before>(&folder)[0].ends_with("001.save is missing"));
}

#[test]
fn a_seed_is_guarded_with_the_types_that_it_includes() {
    macro_rules! world {
        ($module:ident, $field:ident) => {
            mod $module {
                use super::*;

                #[derive(Serialize, Deserialize)]
                pub struct Health {
                    pub $field: Option<u8>,
                }

                /// Has no `Deserialize`, and shows its components to no tracer.
                #[derive(Serialize)]
                pub struct World(pub Vec<Health>);

                pub struct Seed;

                impl<'de> DeserializeSeed<'de> for Seed {
                    type Value = World;

                    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<World, D::Error> {
                        let components = Value::deserialize(deserializer)?;
                        Vec::deserialize(components).map(World).map_err(serde::de::Error::custom)
                    }
                }
            }
        };
    }
    world!(before, hp);
    world!(after, life);

    let folder = tempfile::tempdir().unwrap();
    let guard = Guard::new(folder.path()).recording(Recording::Harmless);
    let check_before =
        |guard: Guard| guard.include::<before::Health>().check_seed(|| before::Seed, &before::World(vec![]));
    check_before(guard.clone()).unwrap();
    check_before(guard.clone().recording(Recording::Never)).unwrap();
    let failure =
        guard.include::<after::Health>().check_seed(|| after::Seed, &after::World(vec![])).unwrap_err();
    assert_eq!(
        failure.problems(),
        ["Health.hp seems to be renamed to `life`, so its stored value is dropped"]
    );
}
