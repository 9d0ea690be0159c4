//! Marked structs of scalars and names, which a collection writes with no word to the writer.

use std::collections::BTreeMap;

use fastrand::Rng;
use scylla_ser::{ErrorKind, Settings, serializable};
use serde::ser::SerializeSeq;
use serde::{Deserialize, Serialize, Serializer};

use crate::common::{binary, round_trips};

macro_rules! marked {
    ($($item:item)*) => {$(#[serializable] #[derive(Serialize, Deserialize, Debug, Clone, PartialEq)] $item)*};
}

marked! {
    enum Rarity { Common, #[serde(rename = "rare")] Rare, #[serde(other)] Unknown }
    struct Place { x: f32, depth: f64 }
    struct Item {
        name: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        count: Option<u64>,
        rarity: Rarity,
        curse: Option<Rarity>,
        place: Option<Place>,
        tags: Vec<String>,
        note: Option<Option<String>>,
        is_new: bool,
    }
    struct Bag { items: Vec<Item> }
    struct Shelf { by_number: BTreeMap<u32, Item>, few: [Item; 3] }
}

#[serializable(alias = "Bag")]
#[derive(Serialize)]
struct CarefulBag {
    #[serde(serialize_with = "one_by_one")]
    items: Vec<Item>,
}

fn one_by_one<S: Serializer>(items: &[Item], serializer: S) -> Result<S::Ok, S::Error> {
    let mut sequence = serializer.serialize_seq(Some(items.len()))?;
    items.iter().try_for_each(|item| sequence.serialize_element(item))?;
    sequence.end()
}

/// Now and then it is too long to be written quickly.
fn text(rng: &mut Rng) -> String {
    let len = if rng.u8(..20) == 0 { rng.usize(100..140) } else { rng.usize(..20) };
    (0..len).map(|_| ['a', 'z', 'é'][rng.usize(..3)]).collect()
}

fn item(rng: &mut Rng) -> Item {
    let rarity = |rng: &mut Rng| [Rarity::Common, Rarity::Rare, Rarity::Unknown][rng.usize(..3)].clone();
    let tags = if rng.u8(..40) == 0 { rng.usize(120..135) } else { rng.usize(..4) };
    Item {
        name: text(rng),
        count: rng.bool().then(|| rng.u64(..) >> rng.u8(..64)),
        rarity: rarity(rng),
        curse: rng.bool().then(|| rarity(rng)),
        place: rng.bool().then(|| Place { x: rng.f32(), depth: rng.u8(..4).into() }),
        tags: (0..tags).map(|_| text(rng)).collect(),
        note: (rng.u8(..10) == 0).then(|| rng.bool().then(|| text(rng))),
        is_new: rng.bool(),
    }
}

fn items(count: usize) -> Vec<Item> {
    let mut rng = Rng::with_seed(count as u64);
    (0..count).map(|_| item(&mut rng)).collect()
}

#[test]
fn a_list_has_the_bytes_of_its_elements_written_one_by_one() {
    let (bag, careful) = (Bag { items: items(2000) }, CarefulBag { items: items(2000) });
    for settings in [binary(), Settings::compact_binary(), binary().type_info(false), Settings::default()] {
        assert!(settings.serialize(&bag).unwrap() == settings.serialize(&careful).unwrap());
        assert!(settings.unpack::<Bag>(&settings.pack(&bag).unwrap()).unwrap() == bag);
    }
}

#[test]
fn they_come_back_out_of_maps_and_arrays() {
    round_trips(&Shelf { by_number: (0..).zip(items(100)).collect(), few: items(3).try_into().unwrap() });
}

#[test]
fn they_count_as_deep_as_they_are() {
    let mut shallow = items(20);
    for item in &mut shallow {
        item.place = None;
    }
    let bag = Bag { items: shallow };
    // The bag, its list, an item and its tags.
    let enough = binary().max_depth(4);
    assert_eq!(enough.deserialize::<Bag>(&enough.serialize(&bag).unwrap()).unwrap(), bag);

    // The first value teaches the writer every tag, so the second could be written quickly.
    let error = enough.clone().max_depth(5).serialize(&(&bag, (&bag,))).unwrap_err();
    assert_eq!((error.kind(), error.path()), (ErrorKind::Limit, "[1][0].items[0].tags"));
}

#[test]
fn their_options_count_against_the_limit() {
    type Twice<T> = Option<Option<T>>;
    marked! {
        struct Chain { next: Twice<Twice<Twice<Twice<Box<Chain>>>>>, end: Twice<Twice<Twice<End>>> }
        struct End { places: Vec<Option<Place>>, name: Option<String> }
    }
    fn twice<T>(value: T) -> Twice<T> {
        Some(Some(value))
    }

    let place = Place { x: 1.0, depth: 1.0 };
    for end in [
        End { places: vec![Some(place.clone())], name: None },
        End { places: vec![], name: Some("a".into()) },
    ] {
        // 47 links and the end use up all 382 options.
        let last = Chain { next: None, end: twice(twice(twice(end))) };
        let link = |next, _| Chain { next: twice(twice(twice(twice(Box::new(next))))), end: None };
        let value = ([place.clone(), place.clone(), place.clone()], (0..47).fold(last, link));
        assert_eq!(binary().serialize(&value).unwrap_err().kind(), ErrorKind::Limit);
    }
}
