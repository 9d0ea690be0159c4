//! An object from a removed mod keeps its pointers.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::{Rc, Weak};

use scylla_ser::poly::MaybeKnown;
use scylla_ser::{Settings, polymorphic, serializable};
use serde::{Deserialize, Serialize};

use crate::common::*;

type Mana = Rc<RefCell<u32>>;

#[polymorphic]
trait Charm {
    fn pools(&self) -> [&Mana; 2];
}

#[serializable]
#[derive(Serialize, Deserialize)]
struct Wand {
    shared: Mana,
    private: Mana,
}

#[polymorphic]
impl Charm for Wand {
    fn pools(&self) -> [&Mana; 2] {
        [&self.shared, &self.private]
    }
}

#[serializable]
#[derive(Serialize, Deserialize)]
struct Witch {
    before: Vec<Mana>,
    charms: Vec<MaybeKnown<dyn Charm>>,
    after: Vec<Mana>,
}

/// Two wands of a type that is not registered. They share one pool with the witch, and another only
/// with each other.
const SAVES: [&str; 2] = [
    r#"{"before":[{"$id":1,"$value":10}],"after":[],"charms":[
        {"$type":"Removed","shared":{"$ref":1},"private":{"$id":2,"$value":20}},
        {"$type":"Removed","shared":{"$ref":1},"private":{"$ref":2}}]}"#,
    r#"{"before":[],"after":[{"$ref":1}],"charms":[
        {"$type":"Removed","shared":{"$id":1,"$value":10},"private":{"$id":2,"$value":20}},
        {"$type":"Removed","shared":{"$ref":1},"private":{"$ref":2}}]}"#,
];

/// Saves `witch`, and loads her with the mod installed again.
fn with_the_mod_back(witch: &Witch) -> [Witch; 3] {
    usual_settings().map(|settings| {
        let file = settings.pack(witch).unwrap();
        settings.alias("Removed", "Wand").unpack(&file).unwrap()
    })
}

fn pools(witch: &Witch, charm: usize) -> [&Mana; 2] {
    witch.charms[charm].known().unwrap().pools()
}

#[test]
fn its_sharing_survives_new_ids_and_changed_values() {
    for save in SAVES {
        each_load(&stored(save), |mut witch: Witch| {
            let pool = witch.before.pop().or(witch.after.pop()).unwrap();
            *pool.borrow_mut() += 1;
            witch.before = vec![Mana::default(), Mana::default()];
            witch.after = vec![pool];
            for witch in with_the_mod_back(&witch) {
                let (first, second) = (pools(&witch, 0), pools(&witch, 1));
                assert_eq!(first.map(|pool| *pool.borrow()), [11, 20]);
                assert!(Rc::ptr_eq(first[0], &witch.after[0]));
                assert!(Rc::ptr_eq(first[0], second[0]) && Rc::ptr_eq(first[1], second[1]));
            }
        });
    }
}

#[test]
fn it_keeps_what_it_points_to_when_the_other_owners_are_gone() {
    for save in SAVES {
        each_load(&stored(save), |mut witch: Witch| {
            let witch = Witch { before: vec![], charms: witch.charms.split_off(1), after: vec![] };
            for witch in with_the_mod_back(&witch) {
                assert_eq!(pools(&witch, 0).map(|pool| *pool.borrow()), [10, 20]);
            }
        });
    }
}

#[test]
fn objects_from_two_saves_do_not_share_by_their_old_ids() {
    let [mut first, second] = SAVES.map(|save| scylla_ser::from_json::<Witch>(save).unwrap());
    first.charms.extend(second.charms);
    for witch in with_the_mod_back(&first) {
        assert!(Rc::ptr_eq(pools(&witch, 2)[1], pools(&witch, 3)[1]));
        assert!(!Rc::ptr_eq(pools(&witch, 0)[1], pools(&witch, 2)[1]));
    }
}

#[test]
fn the_report_lists_it() {
    let (_, report) = Settings::default().deserialize_with_report::<Witch>(SAVES[0].as_bytes()).unwrap();
    assert_eq!(report.to_string(), "kept 2 of the unknown type `Removed`\n");
}

#[test]
fn it_keeps_its_sharing_when_another_thread_saves_it() {
    use std::sync::{Arc, Mutex};

    #[serializable]
    #[derive(Serialize, Deserialize)]
    struct Coven {
        charms: Vec<MaybeKnown<dyn Charm + Send + Sync>>,
        after: Vec<Arc<Mutex<u32>>>,
    }

    let coven = std::thread::spawn(|| scylla_ser::from_json::<Coven>(SAVES[1]).unwrap()).join().unwrap();
    *coven.after[0].lock().unwrap() += 1;
    let json = scylla_ser::to_json(&coven).unwrap().replace("Removed", "Wand");
    let witch: Witch = scylla_ser::from_json(&json.replace(r#""Coven""#, r#""Witch","before":[]"#)).unwrap();
    assert!(Rc::ptr_eq(pools(&witch, 1)[0], &witch.after[0]) && *witch.after[0].borrow() == 11);
}

#[test]
fn it_may_be_shared_and_link_back_to_its_owner() {
    #[serializable]
    #[derive(Serialize, Deserialize)]
    struct Chest {
        charms: Vec<Rc<MaybeKnown<dyn Charm>>>,
    }
    type Root = scylla_ser::graph::SharedCell<Rc<RefCell<Chest>>>;

    let json = concat!(
        r#"{"$id":1,"$type":"Chest","$version":1,"charms":[{"$id":2,"$type":"Gem","owner":{"$ref":1}},"#,
        r#"{"$id":3,"$type":"Coin","$value":{"$ref":2}},{"$ref":3}]}"#
    );
    each_load(&stored(json), |chest: Root| {
        assert_eq!(Rc::strong_count(&chest), 1);
        for settings in usual_settings() {
            let again: Root = settings.unpack(&settings.pack(&chest).unwrap()).unwrap();
            assert_eq!(stored(&scylla_ser::to_json(&again).unwrap()), stored(json));
        }
    });
}

#[test]
fn a_known_weak_to_what_only_it_owns_is_saved_as_that_link() {
    #[serializable]
    #[derive(Serialize, Deserialize)]
    struct Spy {
        early: Weak<RefCell<u32>>,
        charms: Vec<MaybeKnown<dyn Charm>>,
        late: Weak<RefCell<u32>>,
    }
    let save = stored(
        r#"{"early":{"$ref":1},"late":{"$ref":2},"charms":[
            {"$type":"Removed","shared":{"$id":1,"$value":10},"private":{"$id":2,"$value":20}}]}"#,
    );
    each_load(&save, |spy: Spy| {
        for settings in usual_settings() {
            let again: Spy = settings.unpack(&settings.pack(&spy).unwrap()).unwrap();
            let file = settings.pack(&again).unwrap();
            let spy: Spy = settings.alias("Removed", "Wand").unpack(&file).unwrap();
            let [shared, private] = spy.charms[0].known().unwrap().pools();
            assert!(spy.early.ptr_eq(&Rc::downgrade(shared)) && spy.late.ptr_eq(&Rc::downgrade(private)));
            assert_eq!((*shared.borrow(), *private.borrow()), (10, 20));
        }
    });
}

#[test]
#[allow(clippy::mutable_key_type, reason = "the keys are not changed")]
fn it_keeps_pointers_that_are_the_keys_of_a_map() {
    #[serializable]
    #[derive(Serialize, Deserialize)]
    struct Ledger {
        debts: BTreeMap<Mana, u8>,
    }
    #[polymorphic]
    impl Charm for Ledger {
        fn pools(&self) -> [&Mana; 2] {
            let mut keys = self.debts.keys();
            [(); 2].map(|()| keys.next().unwrap())
        }
    }
    let [first, second] = [10, 20].map(|mana| Rc::new(RefCell::new(mana)));
    let ledger = Ledger { debts: [(first.clone(), 1), (second.clone(), 2)].into() };
    let witch =
        Witch { before: vec![first], charms: vec![MaybeKnown::Known(Box::new(ledger))], after: vec![second] };
    let json = scylla_ser::to_json(&witch).unwrap().replace("Ledger", "Burnt");
    each_load(&stored(&json), |mut witch: Witch| {
        witch.before.insert(0, Mana::default());
        for settings in usual_settings() {
            let file = settings.pack(&witch).unwrap();
            let witch: Witch = settings.alias("Burnt", "Ledger").unpack(&file).unwrap();
            let [first, second] = pools(&witch, 0);
            assert!(Rc::ptr_eq(first, &witch.before[1]) && Rc::ptr_eq(second, &witch.after[0]));
        }
    });
}
