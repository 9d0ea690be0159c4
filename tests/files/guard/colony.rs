//! One game through five patches, as in the manual. Each build has only the types that it changes.

use scylla_ser::Result;

use super::*;

struct Items(&'static [&'static str]);

fn settings() -> Settings {
    Settings::compact_binary().step_context(Items(&["none", "axe", "rope"]))
}

#[derive(Serialize, Deserialize, Debug, PartialEq)]
enum Activity {
    Idle,
    Sleep,
    Mine { depth: u8 },
    Enchant { rune: String },
}

#[derive(Serialize, Deserialize, Debug, PartialEq)]
enum State {
    Awake,
    Asleep,
}

macro_rules! marked {
    ($(#[$attribute:meta])* $name:ident { $($field:ident: $type:ty),* $(,)? }) => {
        $(#[$attribute])*
        #[derive(Serialize, Deserialize, Debug, PartialEq)]
        pub(super) struct $name { $(pub $field: $type),* }
    };
}

mod launch {
    use super::*;

    marked!(#[serializable] Colony { mayor: Colonist, stock: Vec<Stack>, runes: Vec<String> });
    marked!(#[serializable] Colonist { pet: Option<String>, coins: u32, activity: Activity });
    marked!(
        #[serializable]
        Stack { item: String, count: u8 }
    );

    pub(super) fn stock() -> Vec<Stack> {
        vec![Stack { item: "rope".into(), count: 3 }]
    }

    pub(super) fn sample() -> Colony {
        let mayor = Colonist { pet: Some("Rex".into()), coins: 900, activity: Activity::Mine { depth: 4 } };
        Colony { mayor, stock: stock(), runes: vec!["ice".into()] }
    }
}

/// Patch 1 renames two fields.
macro_rules! renaming {
    ($module:ident, $pet:literal) => {
        mod $module {
            use super::*;

            marked!(#[serializable] Colony { mayor: Colonist, stock: Vec<launch::Stack>, runes: Vec<String> });
            marked!(
                #[serializable(version = 2)]
                #[migration(from = 1, to = 2, edit = |old| old.rename($pet, "pet_name") & old.rename("coins", "gold"))]
                Colonist { pet_name: Option<String>, gold: u32, activity: Activity }
            );

            pub(super) fn sample() -> Colony {
                let mayor = Colonist { pet_name: Some("Rex".into()), gold: 900, activity: Activity::Mine { depth: 4 } };
                Colony { mayor, stock: launch::stock(), runes: vec!["ice".into()] }
            }
        }
    };
}
renaming!(renamed, "pet");
renaming!(renamed_with_typo, "pte");

fn rename_fields(colonist: &mut Value) {
    colonist.rename("pet", "pet_name");
    colonist.rename("coins", "gold");
}

fn take_gold<Colonist: scylla_ser::migrate::Migratable>(colony: &mut Value) -> Result<()> {
    colony["treasury"] = colony["mayor"].migrate_to::<Colonist>(2)?["gold"].take();
    Ok(())
}

/// Patch 2 moves the mayor's gold to the colony.
macro_rules! moving {
    ($module:ident, $step:expr) => {
        mod $module {
            use super::*;

            marked!(
                #[serializable(version = 2)]
                #[migration(from = 1, to = 2, edit = $step)]
                Colony { mayor: Colonist, treasury: u32, stock: Vec<launch::Stack>, runes: Vec<String> }
            );
            marked!(
                #[serializable(version = 2)]
                #[migration(from = 1, to = 2, edit = rename_fields)]
                Colonist { pet_name: Option<String>, activity: Activity }
            );

            pub(super) fn sample() -> Colony {
                let mayor = Colonist { pet_name: Some("Rex".into()), activity: Activity::Mine { depth: 4 } };
                Colony { mayor, treasury: 900, stock: launch::stock(), runes: vec!["ice".into()] }
            }
        }
    };
}
moving!(moved, take_gold::<Colonist>);
moving!(moved_as_stored, |colony| colony["treasury"] = colony["mayor"]["gold"].as_u64().unwrap_or(0).into());

fn split(colonist: &mut Value, rests: &[&str]) {
    let activity = colonist.remove("activity").unwrap_or_default();
    colonist["state"] = if activity == "Sleep" { "Asleep" } else { "Awake" }.into();
    if rests.iter().all(|rest| activity != *rest) {
        colonist["job"] = activity;
    }
}

/// Patch 3 splits `Activity` in two, patch 4 stores items by their number, and patch 5 removes the runes.
macro_rules! later {
    ($module:ident, $rests:expr, { $($jobs:tt)* }, $stack:ty, $stock:expr, $version:literal $(, $runes:ident)? $(; $step:expr)?) => {
        mod $module {
            use super::*;

            marked!(
                #[serializable(version = 2)]
                #[migration(from = 1, to = 2, edit = take_gold::<Colonist>)]
                Colony { mayor: Colonist, treasury: u32, stock: Vec<$stack> $(, $runes: Vec<String>)? }
            );
            marked!(
                #[serializable(version = $version)]
                #[migration(from = 1, to = 2, edit = rename_fields)]
                #[migration(from = 2, to = 3, edit = |colonist| split(colonist, &$rests))]
                $(#[migration(from = 3, to = 4, edit = $step)])?
                Colonist { pet_name: Option<String>, job: Option<Job>, state: State }
            );

            #[derive(Serialize, Deserialize, Debug, PartialEq)]
            pub(super) enum Job { Mine { depth: u8 }, $($jobs)* }

            pub(super) fn sample() -> Colony {
                let mayor = Colonist { pet_name: Some("Rex".into()), job: Some(Job::Mine { depth: 4 }), state: State::Awake };
                Colony { mayor, treasury: 900, stock: $stock $(, $runes: vec!["ice".into()])? }
            }
        }
    };
}

macro_rules! numbering {
    ($module:ident, $key:literal) => {
        mod $module {
            use super::*;

            marked!(
                #[serializable(version = 2)]
                #[migration(from = 1, to = 2, context = Items, edit = |stack, items| {
                    stack["id"] = items.0.iter().position(|name| stack[$key] == *name).into();
                })]
                Stack { id: Option<u16>, count: u8 }
            );

            pub(super) fn stock() -> Vec<Stack> {
                vec![Stack { id: Some(2), count: 3 }]
            }
        }
    };
}
numbering!(ids, "item");
numbering!(ids_with_typo, "name");

fn end_enchanting(colonist: &mut Value) {
    if colonist["job"].get("Enchant").is_some() {
        colonist.remove("job");
    }
}

const RESTS: [&str; 2] = ["Idle", "Sleep"];

later!(parted, RESTS, { Enchant { rune: String } }, launch::Stack, launch::stock(), 3, runes);
later!(parted_in_part, ["Idle"], { Enchant { rune: String } }, launch::Stack, launch::stock(), 3, runes);
later!(numbered, RESTS, { Enchant { rune: String } }, ids::Stack, ids::stock(), 3, runes);
later!(
    numbered_with_typo,
    RESTS,
    { Enchant { rune: String } },
    ids_with_typo::Stack,
    ids_with_typo::stock(),
    3,
    runes
);
later!(unmodded, RESTS, {}, ids::Stack, ids::stock(), 4; end_enchanting);
later!(unmodded_in_part, RESTS, {}, ids::Stack, ids::stock(), 4; |_| ());

#[test]
fn a_save_of_each_patch_loads_into_the_last() {
    for settings in [settings(), settings().format(scylla_ser::Format::Json)] {
        let saves = [
            settings.pack(&launch::sample()),
            settings.pack(&renamed::sample()),
            settings.pack(&moved::sample()),
            settings.pack(&parted::sample()),
            settings.pack(&numbered::sample()),
            settings.pack(&unmodded::sample()),
        ];
        for save in saves {
            assert_eq!(settings.unpack::<unmodded::Colony>(&save.unwrap()).unwrap(), unmodded::sample());
        }
        let enchant = Activity::Enchant { rune: "ice".into() };
        for (activity, state) in
            [(Activity::Sleep, State::Asleep), (Activity::Idle, State::Awake), (enchant, State::Awake)]
        {
            let mut old = launch::sample();
            old.mayor.activity = activity;
            let mayor = settings.unpack::<unmodded::Colony>(&settings.pack(&old).unwrap()).unwrap().mayor;
            assert_eq!((mayor.job, mayor.state), (None, state));
        }
    }
}

#[test]
fn each_faulty_patch_fails_the_guard_and_its_right_twin_passes() {
    let folder = tempfile::tempdir().unwrap();
    let guard = Guard::new(folder.path()).settings(settings()).recording(Recording::Harmless);
    macro_rules! patches {
        ($($faulty:ident $($problem:literal)+, $right:ident;)*) => {$(
            assert_eq!(guard.check(&$faulty::sample()).unwrap_err().problems(), [$($problem),+]);
            guard.check(&$right::sample()).unwrap();
        )*};
    }
    guard.check(&launch::sample()).unwrap();
    patches! {
        renamed_with_typo "Colonist.pet seems to be renamed to `pet_name`, so its stored value is dropped", renamed;
        moved_as_stored "Colonist.coins seems to have moved to Colony.treasury, but its stored value is dropped", moved;
        parted_in_part "no step deals with Activity::Sleep", parted;
        numbered_with_typo "Stack.item seems to be renamed to `id`, so its stored value is dropped", numbered;
        unmodded_in_part "Job no longer has the variant `Enchant`" "no step deals with Activity::Enchant", unmodded;
    }
    guard.recording(Recording::Never).check(&unmodded::sample()).unwrap();
    assert_eq!(count_files(&folder), 12);
}
