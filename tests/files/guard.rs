use std::collections::BTreeMap;
use std::path::Path;
use std::rc::Rc;

use scylla_ser::guard::{Guard, Recording};
use scylla_ser::{polymorphic, serializable};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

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

patch!(first: #[serializable] { gold: u32, title: Option<String> } Pet { age: u8, tag: Option<u16> } Mood { Calm, Angry(u8) });
patch!(harmless: #[serializable] { gold: Option<u64>, #[serde(default)] stars: Vec<u8> }
    Pet { tag: Option<u32>, #[serde(alias = "age")] years: scylla_ser::graph::Shared<Rc<i16>> } Mood { Sleepy, Angry(f32), Calm });
patch!(renamed: #[serializable] { gold: u32, rank: Option<String> } Pet { age: u8, label: Option<u16> } Mood { Calm, Angry(u8) });
patch!(retyped: #[serializable] { gold: u16, title: Option<String> } Pet { age: u8, tag: Option<u16>, legs: u8 } Mood { Calm, Angry(String) });
patch!(fewer_moods: #[serializable] { gold: u32, title: Option<String> } Pet { age: u8, tag: Option<u16> } Mood { Calm });
patch!(bumped: #[serializable(version = 2)] #[migration(from = 1, to = 2, edit = |save| _ = save.rename("title", "rank"))]
    { gold: u32, rank: Option<String> } Pet { age: u8 } Mood { Calm });
patch!(dropped_step: #[serializable(version = 2)] { gold: u32, rank: Option<String> } Pet { age: u8 } Mood { Calm });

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
        { coins: u32, stamina: u8 } Pet {} Mood { Calm });
    patch!(declared: #[serializable(version = 3)] #[migration(from = 1, to = 2, renames = [("gold", "coins")])]
        #[migration(from = 2, to = 3, adds = ["stamina"], with = |save| save)]
        { coins: u32, stamina: u8 } Pet {} Mood { Calm });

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
