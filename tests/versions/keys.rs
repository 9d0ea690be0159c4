//! Steps on the keys of a map.

use std::cell::RefCell;
use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::{Rc, Weak};

use indexmap::IndexMap;
use scylla_ser::graph::SharedCell;
use scylla_ser::{ErrorKind, serializable};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};

use crate::common::*;

#[serializable]
#[derive(Serialize, Deserialize, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum OldOre {
    Tin,
    Copper,
    Iron,
    Lead,
    Zinc,
    Slag,
}

#[serializable(version = 2, old_names = ["OldOre"])]
#[migration(from = 1, to = 2, renames = [("Tin", "Copper")])]
#[derive(Serialize, Deserialize, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Ore {
    Copper,
    Iron,
    #[serde(other)]
    Slag,
}

#[serializable]
#[derive(Serialize, Deserialize, Debug, PartialEq)]
struct Holder<T> {
    stock: T,
}

#[track_caller]
fn is_refused<T: DeserializeOwned>(stored: &impl Serialize, path: &str) {
    for error in load_errors::<T>(stored) {
        assert_error(&error, ErrorKind::Migration, path, &["two keys", "holds the map"]);
    }
}

#[test]
fn keys_that_a_step_merges_fail_the_load_in_any_map() {
    #[serializable]
    #[derive(Deserialize)]
    #[expect(dead_code, reason = "it never loads")]
    struct Shares {
        stock: BTreeMap<Ore, Rc<u8>>,
    }
    let stock = BTreeMap::from([(OldOre::Tin, 5), (OldOre::Copper, 70)]);
    is_refused::<BTreeMap<Ore, u8>>(&stock, "");
    is_refused::<HashMap<Ore, u8>>(&stock, "");
    is_refused::<IndexMap<Ore, u8>>(&stock, "");
    is_refused::<Shares>(&Holder { stock }, "stock");
}

#[test]
fn a_marked_holder_also_finds_keys_that_merge_in_a_part() {
    #[serializable]
    #[derive(Serialize, Deserialize, Debug, PartialEq, Eq, PartialOrd, Ord)]
    struct Ingot {
        ore: Ore,
        grade: u8,
    }
    #[derive(Serialize, PartialEq, Eq, PartialOrd, Ord)]
    struct OldIngot {
        ore: OldOre,
        grade: u8,
    }
    #[serializable]
    #[derive(Deserialize, Debug, PartialEq)]
    struct Forge {
        stock: BTreeMap<Ingot, u8>,
    }
    let old = |grade: u8| {
        let (tin, copper) =
            (OldIngot { ore: OldOre::Tin, grade }, OldIngot { ore: OldOre::Copper, grade: 1 });
        Holder { stock: BTreeMap::from([(tin, 5), (copper, 70)]) }
    };
    is_refused::<Forge>(&old(1), "stock");
    let copper = |grade: u8| Ingot { ore: Ore::Copper, grade };
    loads_as(&old(2), &Forge { stock: [(copper(1), 70), (copper(2), 5)].into() });
}

#[test]
fn a_marked_holder_also_finds_keys_that_merge_with_no_step() {
    #[serializable]
    #[derive(Serialize, Deserialize, PartialEq, Eq, Hash)]
    enum Metal {
        #[serde(alias = "Tin")]
        Copper,
    }
    #[serializable]
    #[derive(Deserialize)]
    #[expect(dead_code, reason = "it never loads")]
    struct Store {
        stock: HashMap<Metal, u8>,
    }
    is_refused::<Store>(&Holder { stock: BTreeMap::from([(OldOre::Tin, 5), (OldOre::Copper, 70)]) }, "stock");
}

#[test]
fn a_marked_holder_finds_merged_keys_whatever_the_types_of_its_map() {
    #[derive(Deserialize, PartialEq, Eq, PartialOrd, Ord, Hash)]
    enum PlainMetal {
        #[serde(alias = "Tin")]
        Copper,
    }
    #[derive(Deserialize)]
    struct PlainAmount(#[expect(dead_code, reason = "it never loads")] u8);

    // With today's name and version on the holder, JSON takes its quick path.
    macro_rules! refuses {
        ($stored:expr, $map:ty) => {{
            #[serializable]
            #[derive(Deserialize)]
            #[expect(dead_code, reason = "it never loads")]
            struct Holder {
                stock: $map,
            }
            println!("checking {}", stringify!($map));
            is_refused::<Holder>(&$stored, "stock");
        }};
    }
    let by_ore = Holder { stock: BTreeMap::from([(OldOre::Tin, 5), (OldOre::Copper, 70)]) };
    refuses!(by_ore, HashMap<PlainMetal, u8>);
    refuses!(by_ore, BTreeMap<PlainMetal, PlainAmount>);
    refuses!(by_ore, BTreeMap<PlainMetal, Rc<u8>>);
    refuses!(by_ore, IndexMap<Rc<PlainMetal>, u8>);

    let by_pair = Holder { stock: BTreeMap::from([((OldOre::Tin, 1), 5), ((OldOre::Copper, 1), 70)]) };
    refuses!(by_pair, HashMap<(Ore, u8), u8>);
    refuses!(by_pair, BTreeMap<(Ore, u8), PlainAmount>);
    refuses!(by_pair, BTreeMap<(Ore, u8), Rc<u8>>);
}

#[test]
fn a_pair_whose_other_part_differs_stays_a_key_of_its_own() {
    #[serializable]
    #[derive(Deserialize, Debug, PartialEq)]
    struct Forge {
        stock: BTreeMap<(Ore, u8), u8>,
    }
    let old = Holder { stock: BTreeMap::from([((OldOre::Tin, 2), 5), ((OldOre::Copper, 1), 70)]) };
    loads_as(&old, &Forge { stock: [((Ore::Copper, 1), 70), ((Ore::Copper, 2), 5)].into() });
}

#[test]
fn an_edit_step_finds_a_key_that_looks_like_json_as_it_was_saved_in_either_format() {
    #[serializable(version = 2)]
    #[migration(from = 1, to = 2, edit = |cell| cell.as_array_mut().into_iter().for_each(|cell| cell.reverse()))]
    #[derive(Deserialize, Debug, PartialEq, Eq, PartialOrd, Ord)]
    struct Cell([i32; 2]);

    #[serializable(version = 2)]
    #[migration(from = 1, to = 2, edit = |label| *label = label.as_str().map(str::to_uppercase).into())]
    #[derive(Serialize, Deserialize, Debug, PartialEq, Eq, PartialOrd, Ord)]
    struct Label(String);

    for settings in usual_settings() {
        let texts = settings.serialize(&BTreeMap::from([("[true]", 1), ("null", 2)])).unwrap();
        let labels = [(Label("[TRUE]".into()), 1), (Label("NULL".into()), 2)];
        assert_eq!(settings.deserialize::<BTreeMap<_, u8>>(&texts).unwrap(), labels.into());
        let old = settings.serialize(&BTreeMap::from([([5, 1], 7)])).unwrap();
        assert_eq!(settings.deserialize::<BTreeMap<_, u8>>(&old).unwrap(), [(Cell([1, 5]), 7)].into());
    }
}

#[test]
fn a_merge_is_no_error_where_it_loses_no_entry() {
    let two_maps = [BTreeMap::from([(OldOre::Tin, 5), (OldOre::Iron, 1)]), [(OldOre::Copper, 70)].into()];
    loads_as(&two_maps, &[BTreeMap::from([(Ore::Copper, 5), (Ore::Iron, 1)]), [(Ore::Copper, 70)].into()]);

    let in_values =
        BTreeMap::from([(1, BTreeSet::from([OldOre::Tin, OldOre::Copper])), (2, [OldOre::Tin].into())]);
    loads_as(&in_values, &BTreeMap::from([(1, BTreeSet::from([Ore::Copper])), (2, [Ore::Copper].into())]));
}

#[test]
fn keys_that_fall_to_serde_other_may_merge() {
    #[serializable]
    #[derive(Deserialize, Debug, PartialEq)]
    struct Heap {
        stock: BTreeMap<Ore, u8>,
    }
    let stock = BTreeMap::from([(OldOre::Lead, 3), (OldOre::Zinc, 3), (OldOre::Slag, 3)]);
    loads_as(&stock, &BTreeMap::from([(Ore::Slag, 3)]));
    loads_as(&Holder { stock }, &Heap { stock: [(Ore::Slag, 3)].into() });
}

#[test]
fn a_removed_variant_does_not_replace_the_entry_of_the_one_that_takes_it() {
    #[serializable]
    #[derive(Deserialize, Debug, PartialEq)]
    struct Heap {
        stock: BTreeMap<Ore, u8>,
    }
    #[serializable]
    #[derive(Deserialize, Debug, PartialEq)]
    struct Shares {
        stock: HashMap<Ore, Rc<u8>>,
    }
    let old = Holder { stock: IndexMap::from([(OldOre::Lead, 1), (OldOre::Slag, 7), (OldOre::Zinc, 3)]) };
    loads_as(&old, &Heap { stock: [(Ore::Slag, 7)].into() });
    loads_as(&old, &Shares { stock: [(Ore::Slag, Rc::new(7))].into() });
}

#[test]
fn keys_that_refer_to_removed_variants_may_merge() {
    #[serializable]
    #[derive(Serialize, Deserialize, Debug, PartialEq)]
    struct Mine<T: Ord + 'static> {
        seen: Vec<Rc<T>>,
        stock: BTreeMap<Rc<T>, u8>,
    }
    let seen = [OldOre::Lead, OldOre::Zinc].map(Rc::new);
    let old = Mine { stock: seen.clone().map(|ore| (ore, 3)).into(), seen: seen.into() };
    let slag = Rc::new(Ore::Slag);
    loads_as(&old, &Mine { seen: vec![slag.clone(); 2], stock: [(slag, 3)].into() });
}

#[test]
fn a_removed_variant_keeps_its_place_in_a_map_with_an_order() {
    #[serializable]
    #[derive(Deserialize)]
    struct Shelf {
        stock: IndexMap<Ore, Rc<u8>>,
    }
    let stock = IndexMap::from([(OldOre::Iron, 1), (OldOre::Lead, 2), (OldOre::Tin, 3)]);
    let old = Holder { stock };
    for settings in usual_settings() {
        let shelf: Shelf = settings.deserialize(&settings.serialize(&old).unwrap()).unwrap();
        let entries: Vec<_> = shelf.stock.into_iter().map(|(ore, amount)| (ore, *amount)).collect();
        assert_eq!(entries, [(Ore::Iron, 1), (Ore::Slag, 2), (Ore::Copper, 3)]);
    }
}

#[test]
fn a_removed_variant_excuses_no_merge_of_other_keys() {
    #[serializable]
    #[derive(Deserialize)]
    #[expect(dead_code, reason = "it never loads")]
    struct Forge {
        stock: BTreeMap<(Ore, u8), u8>,
    }
    #[serializable]
    #[derive(Deserialize)]
    #[expect(dead_code, reason = "it never loads")]
    struct Shares {
        stock: BTreeMap<(Ore, u8), Rc<u8>>,
    }
    let keys = [OldOre::Lead, OldOre::Tin, OldOre::Copper];
    let old = Holder { stock: IndexMap::from(keys.map(|ore| ((ore, 1), 5))) };
    is_refused::<Forge>(&old, "stock");
    is_refused::<Shares>(&old, "stock");
}

#[test]
fn a_map_with_an_adapter_for_its_pointers_finds_merged_keys() {
    #[derive(Deserialize)]
    #[expect(dead_code, reason = "it never loads")]
    struct Shares {
        #[serde(with = "scylla_ser::graph::shared")]
        stock: BTreeMap<(Ore, u8), Rc<u8>>,
    }
    let stock = BTreeMap::from([((OldOre::Tin, 1), 5), ((OldOre::Copper, 1), 70)]);
    is_refused::<Shares>(&Holder { stock }, "stock");
}

#[test]
fn keys_with_a_link_back_to_their_holder_do_not_merge() {
    macro_rules! town {
        ($town:ident, $claim:ident, $ore:ty) => {
            #[serializable]
            #[derive(Serialize, Deserialize, Default)]
            struct $town {
                stock: BTreeMap<$claim, u8>,
            }
            #[serializable]
            #[derive(Serialize, Deserialize)]
            struct $claim {
                ore: $ore,
                town: Weak<RefCell<$town>>,
            }
            impl Ord for $claim {
                fn cmp(&self, other: &Self) -> Ordering {
                    self.ore.cmp(&other.ore)
                }
            }
            impl PartialOrd for $claim {
                fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
                    Some(self.cmp(other))
                }
            }
            impl PartialEq for $claim {
                fn eq(&self, other: &Self) -> bool {
                    self.ore == other.ore
                }
            }
            impl Eq for $claim {}
        };
    }
    town!(OldTown, OldClaim, OldOre);
    town!(Town, Claim, Ore);
    for settings in usual_settings() {
        let load = |ores: [OldOre; 2]| {
            let old = Rc::new(RefCell::new(OldTown::default()));
            old.borrow_mut().stock = ores.map(|ore| (OldClaim { ore, town: Rc::downgrade(&old) }, 5)).into();
            settings
                .deserialize::<SharedCell<Rc<RefCell<Town>>>>(&settings.serialize(&SharedCell(old)).unwrap())
        };
        assert_eq!(load([OldOre::Tin, OldOre::Iron]).unwrap().borrow().stock.len(), 2);
        let error = load([OldOre::Tin, OldOre::Copper]).err().unwrap();
        assert!(error.to_string().contains("two keys"), "{error}");
    }
}

#[test]
fn an_untagged_enum_gives_no_other_variant_a_map_whose_named_keys_a_step_merges() {
    #[serializable(version = 2)]
    #[migration(from = 1, to = 2, adds = [], with = |old| old)]
    #[derive(Serialize, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
    struct Year(u32);

    #[serializable(version = 3, old_names = ["Year"])]
    #[migration(from = 1, to = 3, adds = [], with = |old| Self(old.0 / 10))]
    #[migration(from = 2, to = 3, adds = [], with = |old| Self(old.0 / 10))]
    #[derive(Deserialize, PartialEq, Eq, PartialOrd, Ord)]
    struct Era(u32);

    #[serializable]
    #[derive(Deserialize)]
    #[serde(untagged)]
    #[expect(dead_code, reason = "it never loads")]
    enum Annals {
        Eras(BTreeMap<Era, u8>),
        Anything(IgnoredAny),
    }
    for error in load_errors::<Annals>(&BTreeMap::from([(Year(11), 5), (Year(12), 70)])) {
        assert!(error.to_string().contains("two keys"), "{error}");
    }
}

#[test]
fn an_untagged_enum_goes_on_when_a_wrong_guess_merges_keys() {
    #[serializable]
    #[derive(Serialize, Deserialize, Debug, PartialEq)]
    #[serde(untagged)]
    enum Stock {
        Ores(BTreeMap<Ore, u8>),
        Names(BTreeMap<String, u8>),
    }
    let names = Stock::Names([("Copper".into(), 1), ("Tin".into(), 2)].into());
    loads_as(&names, &names);
}

#[test]
fn a_key_that_was_saved_twice_excuses_no_other_merge() {
    #[derive(Serialize, PartialEq, Eq, PartialOrd, Ord)]
    #[serde(transparent)]
    struct Placed(OldOre, #[serde(skip)] u8);

    let keys =
        [Placed(OldOre::Iron, 1), Placed(OldOre::Iron, 2), Placed(OldOre::Tin, 1), Placed(OldOre::Copper, 1)];
    let old = binary().serialize(&BTreeMap::from(keys.map(|key| (key, 5)))).unwrap();
    let error = binary().deserialize::<BTreeMap<Ore, u8>>(&old).unwrap_err();
    assert!(error.to_string().contains("two keys"), "{error}");
}

#[test]
fn a_map_that_was_saved_with_one_key_twice_still_loads() {
    #[serializable(version = 2)]
    #[migration(from = 1, to = 2, adds = [], with = |old| old)]
    #[derive(Serialize, Deserialize, Debug, PartialEq, Eq, PartialOrd, Ord)]
    struct Friend {
        name: String,
    }
    #[derive(Serialize, PartialEq, Eq, PartialOrd, Ord)]
    struct OldFriend {
        name: &'static str,
        #[serde(skip)]
        address: u8,
    }
    #[serializable]
    #[derive(Deserialize)]
    struct Circle {
        stock: BTreeMap<Friend, u8>,
    }
    let stock = BTreeMap::from([1, 2].map(|address| (OldFriend { name: "gone", address }, 5)));
    let old = binary().serialize(&Holder { stock }).unwrap();
    let loaded = binary().deserialize::<Circle>(&old).unwrap();
    assert_eq!(loaded.stock, [(Friend { name: "gone".into() }, 5)].into());
}

#[test]
fn a_with_step_that_merges_keys_fails_the_load() {
    #[serializable(version = 2)]
    #[migration(from = 1, to = 2, adds = [], with = |old| Self(old.0 / 10))]
    #[derive(Serialize, Deserialize, Debug, PartialEq, Eq, PartialOrd, Ord)]
    struct Decade(u32);

    is_refused::<BTreeMap<Decade, u8>>(&BTreeMap::from([(11, 1), (12, 2)]), "");
    loads_as(&BTreeMap::from([(11, 1), (22, 2)]), &BTreeMap::from([(Decade(1), 1), (Decade(2), 2)]));
}

#[test]
fn an_edit_step_finds_the_number_or_the_text_of_a_key_in_either_format() {
    #[serializable(version = 2)]
    #[migration(from = 1, to = 2, edit = |id| *id = id.as_u64().map(|id| id + 100).into())]
    #[derive(Deserialize, Debug, PartialEq, Eq, PartialOrd, Ord)]
    struct Shifted(u32);

    #[serializable(version = 2)]
    #[migration(from = 1, to = 2, edit = |id| *id = id.as_str().map(str::len).into())]
    #[derive(Deserialize, Debug, PartialEq, Eq, PartialOrd, Ord)]
    struct Length(u32);

    for settings in usual_settings() {
        let numbers = settings.serialize(&BTreeMap::from([(1, 5)])).unwrap();
        assert_eq!(settings.deserialize::<BTreeMap<_, u8>>(&numbers).unwrap(), [(Shifted(101), 5)].into());
        let texts = settings.serialize(&BTreeMap::from([("700", 5)])).unwrap();
        assert_eq!(settings.deserialize::<BTreeMap<_, u8>>(&texts).unwrap(), [(Length(3), 5)].into());
    }
    assert_eq!(stored(r#""1""#).as_u64(), None);
}
