//! The binary format's records, whose layouts are found by their names and read by position.

use scylla_ser::binary::{Deserializer, Serializer};
use scylla_ser::{ErrorKind, Value, from_slice_tagged, to_vec_tagged};
use serde::ser::SerializeStruct;
use serde::{Deserialize, Serialize};

use crate::common::*;

const NAMES: [&str; 11] = [
    "",
    "a",
    "aa",
    "aaa",
    "aaaa",
    "aaaaaaaaa",
    "a_name_of_more_than_sixteen_bytes_1",
    "a_name_of_more_than_sixteen_bytes_2",
    "$$id",
    "b",
    "c",
];

/// A struct with any fields in any order, some skipped, and more of its kind inside.
struct Any(&'static str, Vec<(&'static str, Option<Vec<Any>>)>);

impl Serialize for Any {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields = serializer.serialize_struct(self.0, self.1.len())?;
        for (name, value) in &self.1 {
            match value {
                Some(value) => fields.serialize_field(name, value)?,
                None => fields.skip_field(name)?,
            }
        }
        fields.end()
    }
}

fn any(random: &mut fastrand::Rng, depth: usize) -> Any {
    let mut names = NAMES;
    if random.u8(..4) == 0 {
        random.shuffle(&mut names);
    }
    let fields = names[..random.usize(..=names.len())].iter().map(|&name| {
        let inner = (0..random.usize(..=depth)).map(|_| any(random, depth - 1)).collect();
        (name, (random.u8(..8) != 0).then_some(inner))
    });
    let fields = fields.collect();
    Any(NAMES[random.usize(..2)], fields)
}

#[test]
fn thousands_of_layouts_each_keep_their_names() {
    let mut random = fastrand::Rng::with_seed(7);
    let structs: Vec<_> = (0..300).map(|_| any(&mut random, 2)).collect();
    let loaded: Value = from_slice_tagged(&to_vec_tagged(&structs).unwrap()).unwrap();
    assert!(scylla_ser::to_json(&loaded).unwrap() == scylla_ser::to_json(&structs).unwrap());
}

#[test]
fn structs_that_leave_their_list_of_fields_at_any_place_keep_their_names() {
    // Each name begins at the same address.
    let letters: &'static str = "abcdefghij".repeat(7).leak();
    let field = |len: usize, is_stored: bool| (&letters[..len], is_stored.then(Vec::new));
    let all = |count: usize| (1..=count).map(|len| field(len, true)).collect::<Vec<_>>();
    for count in [3, 64, 70] {
        let mut structs: Vec<_> = (0..3).map(|_| Any("Wide", all(count))).collect();
        for at in 0..count {
            let (mut skipping, mut renamed) = (all(count), all(count));
            (skipping[at], renamed[at].0) = (field(at + 1, false), "");
            structs.extend([skipping, renamed, all(at), all(count)].map(|fields| Any("Wide", fields)));
        }
        let loaded: Value = from_slice_tagged(&to_vec_tagged(&structs).unwrap()).unwrap();
        assert!(scylla_ser::to_json(&loaded).unwrap() == serde_json::to_string(&structs).unwrap());
    }
}

#[test]
fn instances_of_a_generic_struct_share_a_layout() {
    #[derive(Serialize, Deserialize, Debug, PartialEq)]
    struct Pair<T> {
        left: T,
        right: T,
    }
    let both = |n: u8| (Pair { left: n, right: 0 }, Pair { left: n.to_string(), right: String::new() });
    round_trips(&(0..5).map(both).collect::<Vec<_>>());
}

#[test]
fn two_old_fields_that_are_now_aliases_are_not_read_by_position() {
    #[derive(Serialize)]
    struct Old {
        a: u8,
        b: u8,
        c: u8,
    }
    #[derive(Deserialize, Debug)]
    #[expect(dead_code, reason = "it never loads")]
    struct New {
        #[serde(alias = "a")]
        b: u8,
        c: u8,
    }
    let bytes = to_vec_tagged(&[1, 2, 3].map(|a| Old { a, b: 0, c: 0 })).unwrap();
    let error = from_slice_tagged::<(Value, Value, New)>(&bytes).unwrap_err();
    assert_error(&error, ErrorKind::Data, "[2]", &["duplicate field `b`"]);
}

#[test]
fn one_serializer_writes_documents_that_each_stand_alone() {
    #[derive(Serialize, Deserialize, Debug, PartialEq, Clone)]
    struct Point {
        x: u8,
    }
    let (points, mut bytes) = (vec![Point { x: 1 }; 3], Vec::new());
    let mut serializer = Serializer::new(&mut bytes);
    points.serialize(&mut serializer).unwrap();
    let too_deep = (0..70).fold(Value::Null, |inner, _| [inner].into());
    assert_eq!((&points, too_deep).serialize(&mut serializer).unwrap_err().kind(), ErrorKind::Limit);
    points.serialize(&mut serializer).unwrap();
    assert_eq!(bytes, to_vec_tagged(&points).unwrap().repeat(2));

    let mut deserializer = Deserializer::new(&bytes);
    assert_eq!(Vec::<Point>::deserialize(&mut deserializer).unwrap(), points);
    assert!(deserializer.end().is_err());
    let error = u8::deserialize(&mut deserializer).unwrap_err();
    assert_eq!(error.position(), Some(scylla_ser::Position::Offset(bytes.len() / 2)));
    assert_eq!(Vec::<Point>::deserialize(&mut deserializer).unwrap(), points);
    deserializer.end().unwrap();
}

#[test]
fn two_serializers_may_be_open_at_once() {
    use serde::ser::{SerializeSeq, Serializer as _};
    let (shared, mut first, mut second) = (scylla_ser::graph::Shared(std::rc::Rc::new(7u8)), vec![], vec![]);
    let (mut a, mut b) = (Serializer::new(&mut first), Serializer::new(&mut second));
    let mut lists = [a.serialize_seq(Some(2)).unwrap(), b.serialize_seq(Some(2)).unwrap()];
    for at in [0, 1, 0, 1] {
        lists[at].serialize_element(&shared).unwrap();
    }
    lists.into_iter().for_each(|list| list.end().unwrap());
    assert_eq!([first, second], [0; 2].map(|_| to_vec_tagged(&[&shared, &shared]).unwrap()));
    assert_eq!(serde_json::to_string(&[&shared, &shared]).unwrap(), "[7,7]");
}

#[test]
fn layouts_whose_names_hash_to_one_sum_stay_apart() {
    #[derive(Serialize, Deserialize, Debug, PartialEq, Default, Clone)]
    #[serde(default, rename = "Data")]
    struct First {
        stringified: u8,
        show: u8,
        adjusted: u8,
        carry: u8,
    }
    #[derive(Serialize, Deserialize, Debug, PartialEq, Default)]
    #[serde(default, rename = "Data")]
    struct Second {
        falsy: u8,
        print: u8,
        list: u8,
        nextafterf: u8,
    }

    round_trips(&(vec![First::default(); 2], Second { falsy: 1, print: 2, list: 3, nextafterf: 4 }));
}

#[test]
fn a_visitors_size_does_not_change_what_it_is_given() {
    struct Padded<const SIZE: usize>([u8; SIZE]);
    impl<const SIZE: usize> Drop for Padded<SIZE> {
        fn drop(&mut self) {}
    }
    impl<const SIZE: usize> serde::de::Visitor<'_> for Padded<SIZE> {
        type Value = u64;

        fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
            f.write_str("a number")
        }

        fn visit_u64<E>(self, number: u64) -> Result<u64, E> {
            Ok(number)
        }
    }
    fn read<const SIZE: usize>() -> u64 {
        let bytes = to_vec_tagged(&7u64).unwrap();
        serde::Deserializer::deserialize_any(&mut Deserializer::new(&bytes), Padded([0; SIZE])).unwrap()
    }

    assert_eq!([read::<0>(), read::<60>(), read::<61>(), read::<62>()], [7; 4]);
}

#[test]
fn a_plain_struct_that_lacks_fields_gets_its_own_defaults_in_every_record() {
    #[derive(Serialize)]
    struct Stored {
        name: String,
        level: u16,
        last: bool,
    }

    #[derive(Deserialize, Debug, PartialEq)]
    struct Grown<Level> {
        name: String,
        #[serde(default = "mule")]
        mount: Option<String>,
        level: Level,
        pet: Option<u8>,
        last: bool,
    }

    #[derive(Deserialize, Debug, PartialEq)]
    struct Reordered {
        last: bool,
        pet: Option<u8>,
        level: u16,
    }

    fn mule() -> Option<String> {
        Some("mule".into())
    }

    let levels = || 250..260;
    let stored: Vec<_> = levels().map(|level| Stored { name: "Ada".into(), level, last: true }).collect();
    let grown = |level| Grown { name: "Ada".into(), mount: mule(), level, pet: None, last: true };
    loads_as(&stored, &levels().map(grown).collect::<Vec<_>>());
    loads_as(&stored, &levels().map(|level| Reordered { last: true, pet: None, level }).collect::<Vec<_>>());
    fails_to_load::<Vec<Grown<u8>>>(&stored, ErrorKind::Data, "[6].level", &["256"]);
}

#[test]
fn a_string_of_any_short_length_loads_whole() {
    for last in ["", "a", "\0", "é", "語", "🦀"] {
        let texts: Vec<String> = (0..40).map(|len| "x".repeat(len) + last).collect();
        round_trips(&texts);
    }
}

#[test]
fn documents_of_changing_sizes_leave_nothing_in_each_other() {
    let (settings, mut used) = (binary(), Vec::new());
    for len in [3000, 10, 0, 2040, 5, 100_000, 200, 2050, 1] {
        let text = "y".repeat(len);
        let bytes = to_vec_tagged(&text).unwrap();
        assert_eq!(from_slice_tagged::<&str>(&bytes).unwrap(), text);
        used.clear();
        settings.serialize_append(&mut used, &text).unwrap();
        assert_eq!(used, bytes);
        // The room that the last document called for is not handed on.
        assert!(bytes.capacity() < 4 * len.max(5000));
    }
}

#[test]
fn an_element_that_reads_nothing_is_passed_in_an_array_of_unknown_length() {
    #[derive(Debug, PartialEq)]
    struct Unread;

    impl<'de> Deserialize<'de> for Unread {
        fn deserialize<D: serde::Deserializer<'de>>(_: D) -> Result<Self, D::Error> {
            Ok(Self)
        }
    }

    struct Uncounted;

    impl Serialize for Uncounted {
        fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            serializer.collect_seq(["a", "b", "c"].into_iter().filter(|_| true))
        }
    }

    let bytes = to_vec_tagged(&(Uncounted, 7)).unwrap();
    assert_eq!(from_slice_tagged::<(Vec<Unread>, u8)>(&bytes).unwrap(), (vec![Unread, Unread, Unread], 7));
}
