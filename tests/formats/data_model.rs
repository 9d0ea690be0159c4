use std::collections::BTreeMap;
use std::fmt;
use std::net::IpAddr;

use fastrand::Rng;
use scylla_ser::{ErrorKind, Settings, from_slice_tagged, to_vec_tagged};
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_bytes::ByteBuf;

use crate::common::*;

/// Floats by their bits, so that NaN and -0.0 compare.
#[derive(Serialize, Deserialize, Debug, Clone, Copy)]
struct Exact<T>(T);

impl<T: fmt::Debug> PartialEq for Exact<T> {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}
impl<T: fmt::Debug> Eq for Exact<T> {}
impl<T: fmt::Debug> PartialOrd for Exact<T> {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}
impl<T: fmt::Debug> Ord for Exact<T> {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        format!("{:?}", self.0).cmp(&format!("{:?}", other.0))
    }
}

#[derive(Serialize, Deserialize, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Unit;

#[derive(Serialize, Deserialize, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Record {
    #[serde(skip_serializing_if = "Option::is_none")]
    first: Option<Box<Any>>,
    #[serde(rename = "$ref")]
    second: u8,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    third: Vec<Any>,
}

#[derive(Serialize, Deserialize, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Any {
    Nothing,
    #[serde(rename = "$id")]
    U8(u8),
    Small(bool, char, i8, i16, u16, (), Unit),
    Large {
        a: i32,
        b: u32,
        c: i64,
        d: u64,
        e: i128,
        f: u128,
    },
    Floats(Exact<f32>, Exact<f64>),
    Text(String),
    Bytes(ByteBuf),
    Runs(Vec<u8>, Vec<i32>, Vec<u64>, Vec<Exact<f32>>, [u16; 9]),
    Options(Option<Option<Option<()>>>, Option<Box<Any>>),
    List(Vec<Any>),
    Record(Record),
    Keyed(BTreeMap<Any, Any>),
    ByText(BTreeMap<String, u8>, BTreeMap<Option<String>, Any>),
    ByScalar(BTreeMap<i64, ()>, BTreeMap<(bool, char), u8>, BTreeMap<Exact<f32>, u8>, BTreeMap<u128, u8>),
}

fn text(rng: &mut Rng) -> String {
    const TRICKY: [&str; 16] = [
        "",
        "$id",
        "$$id",
        "$ref",
        "$type",
        "$version",
        "$value",
        "$some",
        "$defs",
        "NaN",
        "null",
        "7",
        "[1]",
        "{\"$some\":null}",
        "\"\\\n\0\u{2028}",
        "\u{1f409}",
    ];
    if rng.bool() {
        TRICKY[rng.usize(..16)].into()
    } else {
        (0..rng.usize(..40)).map(|_| rng.char(..)).collect()
    }
}

fn some<T, C: FromIterator<T>>(rng: &mut Rng, most: usize, mut make: impl FnMut(&mut Rng) -> T) -> C {
    (0..rng.usize(..=most)).map(|_| make(rng)).collect()
}

fn bits(rng: &mut Rng) -> u128 {
    let bits = rng.u128(..) >> rng.u32(..128);
    if rng.bool() { bits } else { !bits }
}

fn single(rng: &mut Rng) -> Exact<f32> {
    let special = [0.0, -0.0, f32::NAN, f32::INFINITY, f32::NEG_INFINITY, f32::MAX, 7.038531e-26, 1e-45];
    Exact(if rng.bool() { special[rng.usize(..8)] } else { f32::from_bits(rng.u32(..)) })
}

fn any(rng: &mut Rng, depth: u32) -> Any {
    let inner = |rng: &mut Rng| any(rng, depth - 1);
    match rng.u8(..if depth == 0 { 9 } else { 14 }) {
        0 => Any::Nothing,
        1 => Any::U8(rng.u8(..)),
        2 => Any::Small(rng.bool(), rng.char(..), rng.i8(..), bits(rng) as i16, bits(rng) as u16, (), Unit),
        3 => Any::Large {
            a: bits(rng) as _,
            b: bits(rng) as _,
            c: bits(rng) as _,
            d: bits(rng) as _,
            e: bits(rng) as _,
            f: bits(rng),
        },
        4 => Any::Floats(
            single(rng),
            Exact(if rng.bool() { single(rng).0.into() } else { f64::from_bits(rng.u64(..)) }),
        ),
        5 => Any::Text(text(rng)),
        6 => Any::Bytes(ByteBuf::from(some::<_, Vec<_>>(rng, 20, |rng| rng.u8(..)))),
        7 => {
            let shift = rng.u32(..64);
            let (bytes, signed) =
                (some(rng, 12, |rng| rng.u8(..)), some(rng, 12, |rng| rng.i32(..) >> (shift / 2)));
            Any::Runs(
                bytes,
                signed,
                some(rng, 12, |rng| rng.u64(..) >> shift),
                some(rng, 12, single),
                [bits(rng) as u16; 9],
            )
        }
        8 => Any::ByScalar(
            some(rng, 3, |rng| (bits(rng) as i64, ())),
            some(rng, 3, |rng| ((rng.bool(), rng.char(..)), 1)),
            some(rng, 3, |rng| (single(rng), 2)),
            some(rng, 3, |rng| (bits(rng), 3)),
        ),
        9 => Any::Options(
            [None, Some(None), Some(Some(None)), Some(Some(Some(())))][rng.usize(..4)],
            rng.bool().then(|| inner(rng).into()),
        ),
        10 => Any::List(some(rng, 5, inner)),
        11 => Any::Record(Record {
            first: rng.bool().then(|| inner(rng).into()),
            second: rng.u8(..),
            third: some(rng, 2, inner),
        }),
        12 => Any::Keyed(some(rng, 3, |rng| (inner(rng), inner(rng)))),
        _ => Any::ByText(
            some(rng, 4, |rng| (text(rng), rng.u8(..))),
            some(rng, 3, |rng| (rng.bool().then(|| text(rng)), inner(rng))),
        ),
    }
}

#[test]
fn arbitrary_values_round_trip_by_every_route() {
    for seed in 0..300 {
        println!("seed {seed}");
        let rng = &mut Rng::with_seed(seed);
        round_trips(&some::<_, Vec<_>>(rng, 6, |rng| any(rng, 3)));
    }
}

#[test]
fn damaged_documents_never_panic_and_what_loads_saves_again() {
    let rng = &mut Rng::with_seed(1);
    let mut loaded = 0;
    for _ in 0..40 {
        for (_, settings, bytes) in routes(&some::<_, Vec<_>>(rng, 4, |rng| any(rng, 2))) {
            for _ in 0..15 {
                assert!(settings.deserialize::<Vec<Any>>(&bytes[..rng.usize(..bytes.len())]).is_err());
                let mut damaged = bytes.clone();
                damaged[rng.usize(..bytes.len())] =
                    if rng.bool() { rng.u8(..) } else { bytes[rng.usize(..bytes.len())] };
                _ = settings.deserialize::<scylla_ser::Value>(&damaged);
                if let Ok(value) = settings.deserialize::<Vec<Any>>(&damaged) {
                    assert_eq!(
                        settings.deserialize::<Vec<Any>>(&settings.serialize(&value).unwrap()).unwrap(),
                        value
                    );
                    loaded += 1;
                }
            }
        }
    }
    assert!(loaded > 100, "only {loaded} damaged documents loaded");
}

#[derive(Serialize, Deserialize, Debug, PartialEq, Clone)]
struct Point {
    x: i32,
    y: Option<Option<u8>>,
}

const POINT: Point = Point { x: -3, y: Some(None) };

macro_rules! representations {
    ($($name:ident $(#[$attribute:meta])?;)*) => {$(
        #[derive(Serialize, Deserialize, Debug, PartialEq)]
        $(#[$attribute])?
        enum $name {
            Unit,
            Newtype(Point),
            Fields { address: IpAddr, weights: Vec<f32> },
        }

        round_trips(&[0, 1, 2].map(|_| {
            [$name::Unit, $name::Newtype(POINT), $name::Fields { address: [10, 0, 0, 1].into(), weights: vec![0.1; 9] }]
        }));
    )*};
}

#[test]
fn all_four_enum_representations_round_trip() {
    representations! {
        External;
        Internal #[serde(tag = "$type")];
        Adjacent #[serde(tag = "t", content = "c")];
        Untagged #[serde(untagged)];
    }
}

#[test]
fn binary_keeps_keys_and_floats_under_flatten() {
    #[derive(Serialize, Deserialize, Debug, PartialEq)]
    struct Inner {
        by_pair: BTreeMap<(u8, i64), Exact<f64>>,
        bytes: ByteBuf,
    }
    #[derive(Serialize, Deserialize, Debug, PartialEq)]
    struct Outer {
        #[serde(flatten)]
        inner: Inner,
        #[serde(flatten)]
        rest: BTreeMap<String, char>,
    }
    let by_pair = [((1, -9), Exact(f64::NAN)), ((2, 0), Exact(0.0)), ((3, 0), Exact(0.5))].into();
    let value =
        Outer { inner: Inner { by_pair, bytes: vec![1, 2].into() }, rest: [("$id".into(), '7')].into() };
    for settings in [binary(), Settings::compact_binary()] {
        assert_eq!(settings.deserialize::<Outer>(&settings.serialize(&value).unwrap()).unwrap(), value);
    }
}

#[test]
fn a_visitor_with_only_visit_map_is_never_given_a_sequence() {
    #[derive(Debug, PartialEq)]
    struct ByHand(i32);

    impl<'de> Visitor<'de> for ByHand {
        type Value = Self;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a point")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self, A::Error> {
            let (_, x) = map.next_entry::<&str, i32>()?.unwrap();
            map.next_entry::<String, serde::de::IgnoredAny>()?;
            Ok(Self(x))
        }
    }

    impl<'de> Deserialize<'de> for ByHand {
        fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
            deserializer.deserialize_struct("Point", &["x", "y"], Self(0))
        }
    }

    let bytes = to_vec_tagged(&[POINT; 6]).unwrap();
    let mixed: (Point, Point, Point, ByHand, Point, ByHand) = from_slice_tagged(&bytes).unwrap();
    assert_eq!((mixed.3, mixed.4, mixed.5), (ByHand(-3), POINT, ByHand(-3)));
}

#[test]
fn harmless_changes_need_no_migration() {
    #[derive(Serialize, Clone)]
    enum OldKind {
        Kept,
    }
    #[derive(Serialize, Clone)]
    struct Old {
        removed: Vec<Point>,
        narrow: u8,
        single: f32,
        plain: i16,
        bytes: Vec<u8>,
        kind: OldKind,
        former: u8,
        point: Point,
    }
    #[derive(Deserialize, Debug, PartialEq, Clone)]
    enum Kind {
        Added,
        Kept,
    }
    #[derive(Deserialize, Debug, PartialEq, Clone)]
    struct New {
        point: Point,
        kind: Kind,
        #[serde(with = "serde_bytes")]
        bytes: Vec<u8>,
        plain: Option<i16>,
        single: f64,
        narrow: i128,
        #[serde(alias = "former")]
        current: u8,
        added: Option<u8>,
    }
    let old = Old {
        removed: vec![POINT; 3],
        narrow: 200,
        single: 1.5,
        plain: -2,
        bytes: vec![1, 200],
        kind: OldKind::Kept,
        former: 4,
        point: POINT,
    };
    let new = New {
        point: POINT,
        kind: Kind::Kept,
        bytes: vec![1, 200],
        plain: Some(-2),
        single: 1.5,
        narrow: 200,
        current: 4,
        added: None,
    };
    loads_as(&vec![old; 4], &vec![new; 4]);
}

#[test]
fn a_number_that_does_not_fit_is_an_error() {
    fails_to_load::<Vec<u8>>(&vec![1u32, 2, 300], ErrorKind::Data, "[2]", &["300", "u8"]);
    fails_to_load::<u64>(&-1, ErrorKind::Data, "", &["-1"]);
    fails_to_load::<f32>(&1e300, ErrorKind::Data, "", &["f32"]);
    fails_to_load::<i32>(&1.5, ErrorKind::Data, "", &["1.5"]);
}

#[test]
fn strings_and_bytes_are_borrowed() {
    #[derive(Serialize, Deserialize, Debug, PartialEq, Clone)]
    struct View<'a> {
        name: &'a str,
        data: &'a [u8],
    }
    let views = vec![
        View { name: "sword", data: &[] },
        View { name: "", data: &[1, 2, 3] },
        View { name: "x", data: &[9] },
    ];
    for settings in [binary(), Settings::compact_binary()] {
        assert_eq!(settings.deserialize::<Vec<View>>(&settings.serialize(&views).unwrap()).unwrap(), views);
    }
}

#[test]
fn many_layouts_of_one_struct_round_trip() {
    #[derive(Serialize, Deserialize, Debug, PartialEq, Default)]
    #[serde(default)]
    struct Sparse {
        #[serde(skip_serializing_if = "Option::is_none")]
        a: Option<u8>,
        #[serde(skip_serializing_if = "Option::is_none")]
        b: Option<u8>,
        #[serde(skip_serializing_if = "Option::is_none")]
        c: Option<u8>,
        #[serde(skip_serializing_if = "Option::is_none")]
        d: Option<u8>,
        #[serde(skip_serializing_if = "Option::is_none")]
        e: Option<u8>,
        #[serde(skip_serializing_if = "Option::is_none")]
        f: Option<u8>,
        #[serde(skip_serializing_if = "Option::is_none")]
        g: Option<u8>,
        #[serde(skip_serializing_if = "Option::is_none")]
        inner: Option<Box<Sparse>>,
    }
    fn sparse(rng: &mut Rng) -> Sparse {
        let [a, b, c, d, e, f, g] = [(); 7].map(|()| rng.bool().then_some(1));
        Sparse { a, b, c, d, e, f, g, inner: rng.bool().then(|| sparse(rng).into()) }
    }
    let rng = &mut Rng::with_seed(7);
    round_trips(&(0..1500).map(|_| sparse(rng)).collect::<Vec<_>>());
}

#[test]
fn what_is_left_out_does_not_return_as_a_serde_default() {
    fn three() -> u8 {
        3
    }
    fn some_three() -> Option<u8> {
        Some(3)
    }
    #[derive(Serialize, Deserialize, Debug, PartialEq)]
    struct Plain {
        #[serde(default = "three")]
        lives: u8,
        pet: Option<u8>,
        wrapped: Exact<Option<u8>>,
    }
    #[scylla_ser::serializable]
    #[derive(Serialize, Deserialize, Debug, PartialEq)]
    enum Mode {
        Timed {
            #[serde(default = "some_three")]
            limit: Option<u8>,
        },
    }
    #[scylla_ser::serializable]
    #[derive(Serialize, Deserialize, Debug, PartialEq)]
    struct Marked {
        #[serde(default = "three")]
        lives: u8,
        #[serde(default = "some_three")]
        continues: Option<u8>,
        gold: u32,
        minus_zero: Exact<f32>,
        name: String,
        some_zero: Option<u8>,
        none: Option<u8>,
        plain: Plain,
        mode: Mode,
    }
    let plain = Plain { lives: 0, pet: None, wrapped: Exact(None) };
    let mode = Mode::Timed { limit: None };
    let value = Marked {
        lives: 0,
        continues: None,
        gold: 0,
        minus_zero: Exact(-0.0),
        name: String::new(),
        some_zero: Some(0),
        none: None,
        plain,
        mode,
    };
    let settings =
        Settings::default().skip_nulls(true).skip_defaults(true).type_info(false).version_info(false);
    let json = settings.serialize(&value).unwrap();
    assert_eq!(
        str::from_utf8(&json).unwrap(),
        r#"{"lives":0,"continues":null,"minus_zero":-0.0,"some_zero":0,"plain":{"lives":0,"wrapped":null},"mode":{"Timed":{"limit":null}}}"#
    );
    assert_eq!(settings.deserialize::<Marked>(&json).unwrap(), value);
    round_trips(&value);
}
