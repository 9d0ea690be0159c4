//! Tags, `flatten` and `untagged` on marked types have quick paths for repeated values, which must agree with the rest.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use scylla_ser::custom::{Context, CustomSerializer};
use scylla_ser::tokens::{TokenReader, TokenWriter};
use scylla_ser::{ErrorKind, Position, Result, serializable};
use serde::{Deserialize, Serialize};

use crate::common::{binary, fails_to_load, loads_as, round_trips, usual_settings};

macro_rules! marked {
    ($($item:item)*) => {$(#[serializable] #[derive(Serialize, Deserialize, Debug, Clone, PartialEq)] $item)*};
}

macro_rules! plain {
    ($($item:item)*) => {$(#[derive(Serialize, Deserialize, Debug, Clone, PartialEq)] $item)*};
}

/// Long enough for every name, layout and stamp to have its number.
fn list<T>(make: impl Fn(u8) -> T) -> Vec<T> {
    (0..60).map(make).collect()
}

marked! {
    struct Place { x: i32, #[serde(skip_serializing_if = "Option::is_none")] floor: Option<u8> }
}

fn place(at: u8) -> Place {
    Place { x: at.into(), floor: at.is_multiple_of(7).then_some(at) }
}

#[test]
fn every_kind_of_variant_comes_back_under_each_tag() {
    macro_rules! check {
        ($($tagging:tt)*) => {{
            marked! {
                #[serde($($tagging)*)]
                enum Deed {
                    Wait,
                    Rest {},
                    Walk { #[serde(skip_serializing_if = "Option::is_none")] speed: Option<u8>, steps: u16 },
                    Go(Place),
                    Sort(BTreeMap<String, u8>),
                    Look { near: bool, #[serde(flatten)] place: Place },
                }
            }
            round_trips(&list(|at| match at % 6 {
                0 => Deed::Wait,
                1 => Deed::Rest {},
                2 => Deed::Walk { speed: (at % 4 == 0).then_some(at), steps: at.into() },
                3 => Deed::Go(place(at)),
                4 => Deed::Sort([("a".into(), at)].into()),
                _ => Deed::Look { near: true, place: place(at) },
            }));
        }};
    }
    check!(tag = "kind");
    check!(tag = "kind", content = "with");
    check!(tag = "$kind");
}

#[test]
fn a_repeated_internal_tag_takes_one_byte() {
    marked! {
        #[serde(tag = "kind")]
        enum Weather { Thunderstorm, Drizzle }
    }
    let size = |count| binary().serialize(&vec![Weather::Thunderstorm; count]).unwrap().len();
    // A stamp, a layout and a name.
    assert_eq!(size(21) - size(20), 3);
}

#[test]
fn an_error_in_a_late_tagged_variant_has_its_path() {
    macro_rules! check {
        ($path:literal, $($tagging:tt)*) => {{
            mod old {
                use super::*;
                marked! { #[serde($($tagging)*)] pub enum Deed { Walk { steps: u16 } } }
            }
            marked! { #[serde($($tagging)*)] enum Deed { Walk { steps: u8 } } }
            let deeds = list(|at| old::Deed::Walk { steps: u16::from(at) * 5 });
            fails_to_load::<Vec<Deed>>(&deeds, ErrorKind::Data, $path, &["260"]);
        }};
    }
    check!("[52].steps", tag = "kind");
    check!("[52].with.steps", tag = "kind", content = "with");
}

#[test]
fn tagged_variants_with_one_layout_and_other_fields_are_told_apart() {
    plain! {
        #[serde(tag = "kind")]
        enum Old { Swap { from: u8, to: u8 }, Move { from: u8, to: u8 } }
    }
    marked! {
        #[serde(tag = "kind")]
        enum New { Swap { from: u8, to: u8 }, Move { to: u8, from: u8 } }
    }
    loads_as(
        &list(|at| if at % 2 == 0 { Old::Swap { from: at, to: 1 } } else { Old::Move { from: at, to: 1 } }),
        &list(|at| if at % 2 == 0 { New::Swap { from: at, to: 1 } } else { New::Move { from: at, to: 1 } }),
    );
}

#[test]
fn a_flattened_struct_comes_back_in_each_place_among_its_hosts_fields() {
    marked! {
        struct First { #[serde(flatten)] place: Place, name: String }
        struct Between {
            #[serde(default, skip_serializing_if = "String::is_empty")] name: String,
            #[serde(flatten)] place: Place,
            #[serde(skip_serializing_if = "Option::is_none")] owner: Option<First>,
        }
        struct Alone { #[serde(flatten)] place: Place }
    }
    let first = |at: u8| First { place: place(at), name: at.to_string() };
    round_trips(&list(first));
    round_trips(&list(|at| Between {
        name: "a".repeat((at % 3).into()),
        place: place(at),
        owner: at.is_multiple_of(2).then(|| first(at)),
    }));
    round_trips(&list(|at| Alone { place: place(at) }));
}

#[test]
fn an_old_flattened_struct_runs_its_step_each_time() {
    mod old {
        use super::*;
        marked! {
            pub struct Purse { pub gold: u32 }
            pub struct Trader { pub name: String, #[serde(flatten)] pub purse: Purse }
            #[serde(tag = "kind")]
            pub enum Loot { Coins(Purse) }
        }
    }
    #[serializable(version = 2)]
    #[migration(from = 1, to = 2, adds = [], with = |old| Self { gold: old.gold * 100 })]
    #[derive(Serialize, Deserialize, Debug, Clone, PartialEq)]
    struct Purse {
        gold: u32,
    }
    marked! {
        struct Trader { name: String, #[serde(flatten)] purse: Purse }
        #[serde(tag = "kind")]
        enum Loot { Coins(Purse) }
    }
    let (old, new) = (|at: u8| old::Purse { gold: at.into() }, |at: u8| Purse { gold: u32::from(at) * 100 });
    let traders = list(|at| Trader { name: "Ada".into(), purse: new(at) });
    loads_as(&list(|at| old::Trader { name: "Ada".into(), purse: old(at) }), &traders);
    loads_as(&list(|at| old::Loot::Coins(old(at))), &list(|at| Loot::Coins(new(at))));
    round_trips(&traders);
}

#[test]
fn a_host_that_gains_a_key_of_its_flattened_struct_takes_it_every_time() {
    mod old {
        use super::*;
        marked! { pub struct Sign { #[serde(flatten)] pub place: Place } }
    }
    marked! { struct Sign { #[serde(flatten)] place: Place, floor: Option<u8> } }
    loads_as(
        &list(|at| old::Sign { place: Place { x: 1, floor: Some(at) } }),
        &list(|at| Sign { place: Place { x: 1, floor: None }, floor: Some(at) }),
    );
}

#[test]
fn a_custom_serializer_reads_a_flattened_struct_that_looks_current() {
    struct Nowhere;

    impl CustomSerializer<Place> for Nowhere {
        fn write(&self, _: &Place, out: &mut impl TokenWriter, _: &Context) -> Result<()> {
            out.write_null()
        }

        fn read(&self, input: &mut impl TokenReader, _: &Context) -> Result<Place> {
            input.skip().map(|()| Place { x: -1, floor: None })
        }
    }
    marked! { struct Sign { text: String, #[serde(flatten)] place: Place } }
    for settings in usual_settings() {
        let bytes = settings.serialize(&list(|at| Sign { text: "Inn".into(), place: place(at) })).unwrap();
        let loaded: Vec<Sign> = settings.serializer(Nowhere).deserialize(&bytes).unwrap();
        assert!(loaded.iter().all(|sign| sign.place.x == -1));
    }
}

#[test]
fn without_ids_pointers_in_and_behind_a_flattened_struct_keep_their_pointees() {
    type Coins = Rc<RefCell<u8>>;
    marked! {
        struct Pouch { inside: Coins }
        struct Thief { #[serde(flatten)] pouch: Pouch, hidden: Coins, stolen: Coins, spare: Coins }
    }
    let thieves = list(|at| {
        let (inside, hidden) = (Rc::new(RefCell::new(at)), Rc::new(RefCell::new(at + 100)));
        Thief { stolen: inside.clone(), spare: hidden.clone(), pouch: Pouch { inside }, hidden }
    });
    for settings in usual_settings().map(|settings| settings.emit_ids(false)) {
        let loaded: Vec<Thief> = settings.unpack(&settings.pack(&thieves).unwrap()).unwrap();
        assert_eq!(loaded, thieves);
        assert!(loaded.iter().all(|thief| Rc::ptr_eq(&thief.stolen, &thief.pouch.inside)));
    }
}

#[test]
fn each_kind_of_value_finds_its_untagged_variant() {
    marked! {
        #[serde(untagged)]
        enum Setting {
            Unset,
            Flag(bool),
            Count(u8),
            Ratio(f32),
            Name(String),
            Range(u8, u8),
            Names(Vec<String>),
            Point { x: i8, y: i8 },
            Size { width: i8, height: Option<i8> },
            At(Place),
        }
    }
    let settings = list(|at| match at % 11 {
        0 => Setting::Unset,
        1 => Setting::Flag(true),
        2 => Setting::Count(at),
        3 => Setting::Ratio(0.5),
        4 => Setting::Ratio(-1.0e30),
        5 => Setting::Name("true".into()),
        6 => Setting::Range(1, at),
        7 => Setting::Names(vec!["a".into(); 3]),
        8 => Setting::Point { x: 1, y: 2 },
        9 => Setting::Size { width: 1, height: Some(2) },
        _ => Setting::At(place(at)),
    });
    round_trips(&settings);

    // JSON spells this number as a string.
    marked! {
        #[serde(untagged)]
        enum Limit { Off(bool), At(f32) }
    }
    round_trips(&list(|_| Limit::At(f32::INFINITY)));
}

#[test]
fn a_wrapped_text_that_looks_like_markers_stays_text() {
    marked! {
        #[derive(Eq, PartialOrd, Ord)]
        struct Name(String);
    }
    plain! {
        struct Tag { name: Name }
        struct Dog { #[serde(flatten)] tag: Tag }
    }
    for text in [r#"{"$value":"a"}"#, r#"{"$ref":1}"#] {
        let name = Name(text.into());
        round_trips(&list(|at| BTreeMap::from([(name.clone(), at)])));
        round_trips(&list(|at| BTreeMap::from([(Some(name.clone()), at)])));
        round_trips(&list(|_| Dog { tag: Tag { name: name.clone() } }));
    }
}

#[test]
fn a_marked_type_holds_marked_types_that_borrow() {
    marked! {
        struct Word<'a> { text: &'a str }
        struct Line<'a> {
            #[serde(borrow)] first: Word<'a>,
            #[serde(borrow)] rest: Vec<Option<Word<'a>>>,
            #[serde(borrow, flatten)] last: Word<'a>,
        }
        #[serde(untagged)]
        enum Entry<'a> { #[serde(borrow)] Line(Line<'a>) }
    }
    let word = |text| Word { text };
    let entries =
        list(|_| Entry::Line(Line { first: word("a"), rest: vec![Some(word("b")), None], last: word("c") }));
    for settings in usual_settings() {
        let bytes = settings.serialize(&entries).unwrap();
        assert_eq!(settings.deserialize::<Vec<Entry<'_>>>(&bytes).unwrap(), entries);
    }
}

#[test]
fn a_repeated_key_of_a_struct_that_flattens_is_found_in_its_place() {
    marked! { struct Sign { text: String, width: u8, #[serde(flatten)] place: Place } }
    let error =
        scylla_ser::from_json::<Sign>("{\"width\":1,\n\"text\":\"a\",\n\"width\":2,\"x\":1}").unwrap_err();
    assert!(error.message().contains("duplicate field `width`"), "{error}");
    assert!(matches!(error.position(), Some(Position::Text { line: 3, .. })), "{error}");
}
