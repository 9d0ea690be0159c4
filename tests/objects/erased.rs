//! What an entity system needs: types that are chosen at run time, their names, and values that no type claims.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use scylla_ser::binary::Outline;
use scylla_ser::erased::{DynSeed, DynSerialize};
use scylla_ser::migrate::StoredNames;
use scylla_ser::poly::UnknownValue;
use scylla_ser::{Settings, serializable};
use serde::{Deserialize, Serialize};

#[serializable(alias = "ErasedSpot", old_names = ["ErasedPlace"])]
#[derive(Serialize, Deserialize, Clone, Debug, PartialEq)]
struct Spot {
    height: f32,
    owner: u64,
}

#[serializable]
#[derive(Serialize, Deserialize)]
struct Purse(Rc<RefCell<u32>>);

#[serializable]
#[derive(Serialize, Deserialize)]
struct Knot(Option<Rc<RefCell<Knot>>>);

#[test]
fn an_erased_value_has_the_bytes_of_its_type() {
    let spots = vec![Spot { height: 1.5, owner: 3 }; 20];
    let seed = DynSeed::<Vec<Spot>>::new::<Vec<Spot>>();
    for settings in [Settings::compact_binary(), Settings::default()] {
        let bytes = settings.serialize(&spots as &dyn DynSerialize).unwrap();
        assert_eq!(bytes, settings.serialize(&spots).unwrap());
        assert_eq!(settings.deserialize_seed(&seed, &bytes).unwrap(), spots);
    }
}

#[test]
fn marked_and_plain_types_tell_their_stored_names() {
    #[derive(Deserialize)]
    #[serde(rename = "Mood")]
    enum Temper {}

    let marked = StoredNames::of::<Spot>().unwrap();
    assert_eq!((marked.name, marked.old_names), ("ErasedSpot", &["ErasedPlace"][..]));
    assert_eq!(StoredNames::of::<Temper>().unwrap().name, "Mood");
    assert_eq!(StoredNames::of::<Vec<Spot>>(), None);
}

#[test]
fn an_unknown_value_stays_shared_with_a_known_one() {
    let gold = Rc::new(RefCell::new(5));
    for settings in [Settings::compact_binary(), Settings::default()] {
        let file = settings.pack(&(Purse(gold.clone()), Purse(gold.clone()))).unwrap();
        let partly: (UnknownValue, Purse) = settings.unpack(&file).unwrap();
        *partly.1.0.borrow_mut() = 6;
        let (first, second): (Purse, Purse) = settings.unpack(&settings.pack(&partly).unwrap()).unwrap();
        assert!(Rc::ptr_eq(&first.0, &second.0));
        assert_eq!(*first.0.borrow(), 6);
    }
}

#[test]
fn an_outline_finds_every_u64_and_pointee() {
    let spots: Vec<_> = (1..=10).map(|owner| Spot { height: 0.5, owner }).collect();
    let value = (spots, 99u32, vec![11u64, 12], BTreeMap::from([(13u64, -1i64)]), Purse(Rc::default()));
    let bytes = scylla_ser::to_vec_tagged(&value).unwrap();
    let outline = Outline::of(&bytes).unwrap();
    let number_at = |&offset: &usize| u64::from_le_bytes(*bytes[offset..].first_chunk().unwrap());
    assert_eq!(outline.u64_offsets.iter().map(number_at).collect::<Vec<_>>(), Vec::from_iter(1..=13));
    assert_eq!(outline.pointees, 1);
}

#[test]
fn the_copy_of_a_check_can_be_inspected() {
    let snapshot = Settings::compact_binary().snapshot_seed(&vec![1u8, 2]).unwrap();
    let bytes = snapshot.bytes().to_vec();
    let (checked, last) = snapshot.check_and_inspect(std::marker::PhantomData, Vec::<u8>::pop).unwrap();
    assert_eq!((checked.bytes(), last), (&bytes[..], Some(2)));
}

#[test]
fn an_inspected_copy_is_freed_with_its_cycles() {
    let json = br#"{"$type":"Knot","$value":{"$id":1,"$value":{"$type":"Knot","$value":{"$ref":1}}}}"#;
    let snapshot = scylla_ser::file::Snapshot::open(json.to_vec(), &Settings::default()).unwrap();
    let inspect = |knot: &mut Knot| Rc::downgrade(knot.0.as_ref().unwrap());
    let weak = snapshot.inspect_seed(std::marker::PhantomData, inspect).unwrap();
    assert_eq!(weak.strong_count(), 0);
}
