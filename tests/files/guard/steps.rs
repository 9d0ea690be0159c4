//! A version bump excuses only what its steps deal with. Each faulty patch stands beside its right twin.
//!
//! The samples are defaults, so they hold no pet and no variant but the first.

use super::*;

patch!(launch: #[serializable] { gold: u64, title: Option<String> } Pet { tag: Option<u16> } Mood { Calm, Angry(u8) });

const NONE: [&str; 0] = [];

fn since_launch<T: Serialize + DeserializeOwned + Default>() -> Vec<String> {
    problems::<T>(&shipped::<launch::Save>())
}

/// A patch whose root has this step.
macro_rules! stepped {
    ($kind:ident = $step:expr; $($types:tt)*) => {{
        patch!(patched: #[serializable(version = 2)] #[migration(from = 1, to = 2, adds = [], $kind = $step)] $($types)*);
        since_launch::<patched::Save>()
    }};
}

fn each_pet(save: &mut Value, edit: impl Fn(&mut Value) -> bool) {
    for pet in save["pets"].iter_mut() {
        edit(pet);
    }
}

#[test]
fn a_typo_in_an_edit_is_found() {
    macro_rules! renaming {
        ($old:literal, $new:literal) => {
            stepped!(edit = |save| save.rename($old, $new);
                { gold: u64, rank: Option<String> } Pet { tag: Option<u16> } Mood { Calm, Angry(u8) })
        };
    }
    let typo = ["Save.title seems to be renamed to `rank`, so its stored value is dropped"];
    assert_eq!(renaming!("titel", "rank"), typo);
    assert_eq!(renaming!("title", "rnak"), typo);
    assert_eq!(renaming!("title", "rank"), NONE);
}

fn peasant() -> Option<String> {
    Some("peasant".into())
}

#[test]
fn a_typo_is_found_behind_a_default_and_across_a_change_of_type() {
    macro_rules! defaulted {
        ($old:literal) => {
            stepped!(edit = |save| save.rename($old, "rank");
                { gold: u64, #[serde(default = "peasant")] rank: Option<String> } Pet { tag: Option<u16> } Mood { Calm, Angry(u8) })
        };
    }
    macro_rules! numbered {
        ($old:literal) => {
            stepped!(edit = |save| save["rank"] = save[$old].as_str().map(str::len).into();
                { gold: u64, rank: Option<u8> } Pet { tag: Option<u16> } Mood { Calm, Angry(u8) })
        };
    }
    let typo = ["Save.title seems to be renamed to `rank`, so its stored value is dropped"];
    assert_eq!([defaulted!("titel"), numbered!("titel")], [typo; 2]);
    assert_eq!([defaulted!("title"), numbered!("title")], [NONE; 2]);
}

#[test]
fn a_convert_that_forgets_a_field_is_found() {
    #[derive(Serialize, Deserialize, Default)]
    struct Before {
        pet: Option<String>,
    }
    macro_rules! converting {
        ($pet:expr) => {{
            #[serializable(version = 2)]
            #[migration(from = 1, to = 2, convert = |old: Before| Self { pet: old.pet.filter(|_| $pet) })]
            #[derive(Serialize, Deserialize, Default)]
            struct After {
                pet: Option<String>,
            }
            problems::<After>(&shipped::<Before>())
        }};
    }
    assert_eq!(converting!(false), ["After.pet comes up empty, since a step drops its stored value"]);
    assert_eq!(converting!(true), NONE);
}

#[test]
fn a_nested_variant_is_guarded_while_the_root_is_bumped_for_another_reason() {
    let lost = ["Mood no longer has the variant `Angry`"];
    assert_eq!(
        stepped!(with = |save| save; { gold: u64 } Pet { tag: Option<u16> } Mood { Calm, Cross(u8) }),
        lost
    );
    assert_eq!(
        stepped!(edit = |_| (); { gold: u64 } Pet { tag: Option<u16> } Mood { Calm, Cross(u8) }),
        lost
    );
    assert_eq!(
        stepped!(edit = |_| (); { gold: u64 } Pet { tag: Option<u16> } Mood { Calm, Cross(u8), #[serde(other)] Odd }),
        lost
    );
    assert_eq!(
        stepped!(with = |save| save; { gold: u64 } Pet { tag: Option<u16> } Mood { Calm, #[serde(alias = "Angry")] Cross(u8) }),
        NONE
    );
}

#[test]
fn an_edit_may_rename_a_variant_that_the_sample_lacks() {
    macro_rules! jobs {
        ($(#[$attribute:meta])* $name:ident, $variant:ident) => {
            #[derive(Serialize, Deserialize)]
            enum Job {
                Idle,
                $variant { depth: u8 },
            }
            $(#[$attribute])*
            #[derive(Serialize, Deserialize, Default)]
            pub struct $name {
                jobs: Vec<Job>,
            }
        };
    }
    let folder = {
        jobs!(Before, Dig);
        shipped::<Before>()
    };
    jobs!(
        #[serializable(version = 2)]
        #[migration(from = 1, to = 2, edit = |save| save["jobs"].iter_mut().for_each(|job| _ = job.rename_variant("Dig", "Mine")))]
        After,
        Mine
    );
    assert_eq!(problems::<After>(&folder), NONE);
}

#[test]
fn a_unit_struct_may_not_become_an_option() {
    #[derive(Serialize, Deserialize, Default)]
    pub struct Tamed;
    #[serializable]
    #[derive(Serialize, Deserialize, Default)]
    pub struct Marked;
    #[derive(Serialize, Deserialize, Default)]
    struct Before {
        tamed: Tamed,
        marked: Marked,
    }
    macro_rules! optional {
        ($(#[$step:meta])*) => {{
            $(#[$step])*
            #[derive(Serialize, Deserialize, Default)]
            struct After {
                tamed: Option<Tamed>,
                marked: Option<Marked>,
            }
            problems::<After>(&shipped::<Before>())
        }};
    }
    let emptied = ["After.tamed became an option, so a stored unit loads as None"];
    assert_eq!(optional!(), emptied);
    assert_eq!(
        optional!(#[serializable(version = 2)] #[migration(from = 1, to = 2, edit = |_| ())]),
        emptied
    );
    assert_eq!(
        optional!(#[serializable(version = 2)] #[migration(from = 1, to = 2, edit = |save| save.insert("tamed", Some(())))]),
        NONE
    );
}

#[test]
fn an_integer_may_not_become_a_float_that_cannot_hold_it() {
    macro_rules! retyping {
        ($kind:ident = $step:expr; $gold:ty) => {
            stepped!($kind = $step; { gold: $gold } Pet { tag: Option<f32> } Mood { Calm, Angry(u8) })
        };
    }
    assert_eq!(retyping!(with = |save| save; f32), ["Save.gold changed from u64 to f32"]);
    assert_eq!(retyping!(edit = |_| (); f64), ["Save.gold changed from u64 to f64"]);
    assert_eq!(retyping!(edit = |_| (); u32), ["Save.gold changed from u64 to u32"]);
    assert_eq!(retyping!(edit = |_| (); u128), NONE);
    assert_eq!(
        retyping!(edit = |save| save["gold"] = save["gold"].as_u64().map(|gold| gold.min(999)).into(); f32),
        NONE
    );
}

#[test]
fn a_field_that_json_left_out_may_not_get_a_default() {
    fn full() -> u8 {
        100
    }
    macro_rules! hero {
        ($folder:ident $(, #[$default:meta])?) => {{
            #[serializable]
            #[derive(Serialize, Deserialize)]
            struct Hero {
                $(#[$default])?
                health: u8,
            }
            let guard = Guard::new($folder.path()).settings(Settings::default().skip_defaults(true));
            let checked = guard.recording(Recording::Harmless).check(&Hero { health: 40 });
            checked.err().map_or(vec![], |failure| failure.problems().to_vec())
        }};
    }
    let folder = tempfile::tempdir().unwrap();
    assert_eq!(hero!(folder), NONE);
    assert_eq!(
        hero!(folder, #[serde(default = "full")]),
        ["Hero.health was left out of JSON when it was empty, and no longer loads as that"]
    );
    assert_eq!(hero!(folder, #[serde(default)]), NONE);
}

#[test]
fn a_field_that_a_step_supplies_needs_no_default() {
    macro_rules! moving {
        ($key:literal) => {
            stepped!(edit = |save| {
                let gold = save["gold"].take();
                each_pet(save, |pet| {
                    pet["friends"] = Value::Array(vec![]);
                    pet.insert($key, gold.clone()).is_some()
                });
            }; { title: Option<String> } Pet { tag: Option<u16>, gold: u64 } Mood { Calm, Angry(u8) })
        };
    }
    assert_eq!(moving!("gold"), NONE);
    assert_eq!(moving!("glod"), ["Pet.gold is new and has no default, so old saves lack it"]);
}

#[test]
fn a_field_that_moves_with_no_step_is_found() {
    patch!(moved: #[serializable] { gold: u64 } Pet { tag: Option<u16>, title: Option<String> } Mood { Calm, Angry(u8) });
    assert_eq!(
        since_launch::<moved::Save>(),
        ["Save.title seems to have moved to Pet.title, but its stored value is dropped"]
    );
}

#[test]
fn an_edit_is_followed_where_serde_shows_no_shape() {
    #[derive(Serialize, Deserialize)]
    struct Name {
        pet: String,
    }
    #[derive(Serialize, Deserialize)]
    struct Before {
        age: u8,
        #[serde(flatten)]
        name: Name,
    }
    impl Default for Before {
        fn default() -> Self {
            Self { age: 1, name: Name { pet: "Rex".into() } }
        }
    }
    macro_rules! renaming {
        ($old:literal) => {{
            #[serializable(version = 2)]
            #[migration(from = 1, to = 2, edit = |save| save.rename($old, "pet_name"))]
            #[derive(Serialize, Deserialize, Default)]
            struct After {
                age: u8,
                pet_name: Option<String>,
            }
            problems::<After>(&shipped::<Before>())
        }};
    }
    assert_eq!(
        renaming!("pte"),
        ["After.pet seems to be renamed to `pet_name`, so its stored value is dropped"]
    );
    assert_eq!(renaming!("pet"), NONE);
}
