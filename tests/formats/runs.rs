//! Sequences of fixed-size records, which are stored as typed runs.

use std::collections::{BTreeSet, VecDeque};
use std::fmt::Debug;
use std::num::NonZeroU8;
use std::rc::Rc;

use scylla_ser::custom::{Context, CustomSerializer};
use scylla_ser::tokens::{BinaryReader, TokenReader, TokenWriter};
use scylla_ser::{
    ErrorKind, Result, Settings, Value, from_slice_tagged, serializable, to_value, to_vec_tagged,
};
use serde::de::DeserializeOwned;
use serde::ser::{SerializeSeq, SerializeStruct};
use serde::{Deserialize, Serialize};

use crate::common::{assert_error, binary, load_errors, loads_as, round_trips};

const ROWS: u8 = 46;

macro_rules! plain {
    ($($item:item)*) => {$(#[derive(Serialize, Deserialize, Debug, Clone, PartialEq)] $item)*};
}

macro_rules! marked {
    ($($item:item)*) => {$(#[serializable] #[derive(Serialize, Deserialize, Debug, Clone, PartialEq)] $item)*};
}

plain! {
    struct Point { x: i32, y: i32 }
    struct Mixed { tile: Tile, id: Id, pair: (u8, f64), grid: [[i8; 2]; 9] }
}

marked! {
    struct Tile { height: i16, owner: u64, seen: bool }
    struct Id(u32);
    struct Span(u16, Id);
    struct Body { place: glam::Vec3, home: Point, span: Span, weights: [f32; 12], #[serde(skip)] cached: u8 }
    struct World { tiles: Vec<Tile>, border: [Point; 10], fixed: [Tile; 40], pairs: Vec<[f64; 2]> }
}

fn point(n: i32) -> Point {
    Point { x: n, y: -300 * n }
}

fn tile(n: i32) -> Tile {
    Tile { height: n as i16 - 5, owner: 70_000 * n as u64, seen: n % 3 == 0 }
}

fn list<T>(len: i32, make: impl Fn(i32) -> T) -> Vec<T> {
    (0..len).map(make).collect()
}

/// Requires that `value` is a run under both presets, passes the check, and comes back by every route.
#[track_caller]
fn is_run<T: Serialize + DeserializeOwned + PartialEq + Debug>(value: &T) {
    for settings in [binary(), Settings::compact_binary()] {
        let bytes = settings.serialize(value).unwrap();
        assert_eq!(bytes[0], ROWS);
        let json = |document: Value| document.to_string();
        assert_eq!(json(from_slice_tagged(&bytes).unwrap()), json(to_value(value).unwrap()));
        assert_eq!(&settings.unpack::<T>(&settings.pack(value).unwrap()).unwrap(), value);
    }
    round_trips(value);
}

#[test]
fn records_of_numbers_are_rows() {
    for len in [8, 9, 300] {
        is_run(&list(len, point));
        is_run(&list(len, tile));
        is_run(&list(len, |n| Id(n as u32)));
        is_run(&list(len, |n| n % 2 == 0));
        is_run(&list(len, |n| (n, [n as f32; 3])));
        is_run(&list(len, point).into_iter().collect::<VecDeque<_>>());
        is_run(&(0..len).map(|n| (n, 7u8)).collect::<BTreeSet<_>>());
    }
    assert_ne!(to_vec_tagged(&list(7, point)).unwrap()[0], ROWS);
}

#[test]
fn marked_and_plain_types_hold_each_other_in_a_row() {
    is_run(&list(20, |n| Mixed { tile: tile(n), id: Id(9), pair: (n as u8, 0.1), grid: [[-n as i8, 4]; 9] }));
    is_run(&list(20, |n| Body {
        place: glam::Vec3::splat(n as f32),
        home: point(n),
        span: Span(n as u16, Id(1 << n)),
        weights: [0.5; 12],
        cached: 0,
    }));
    let world = World {
        tiles: list(50, tile),
        border: std::array::from_fn(|n| point(n as i32)),
        fixed: std::array::from_fn(|n| tile(n as i32)),
        pairs: list(30, |n| [n.into(), 0.3]),
    };
    round_trips(&vec![world; 3]);
}

/// The elements of a sequence, given one at a time so that they are never rows.
struct OneByOne<'a, T>(&'a [T]);

impl<T: Serialize> Serialize for OneByOne<'_, T> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        let mut sequence = serializer.serialize_seq(Some(self.0.len()))?;
        self.0.iter().try_for_each(|element| sequence.serialize_element(element))?;
        sequence.end()
    }
}

/// Requires that `elements` have the JSON that they would have one by one, also in a key and between other values.
#[track_caller]
fn prints_alike<T: Serialize>(elements: &[T]) {
    struct Keyed<K>(K);
    impl<K: Serialize> Serialize for Keyed<K> {
        fn serialize<S: serde::Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
            serializer.collect_map([(&self.0, (1, Some(&self.0), "last"))])
        }
    }

    for switches in 0..32 {
        let is_on = |bit: u8| switches >> bit & 1 == 1;
        let settings = Settings::default().pretty(is_on(0)).skip_nulls(is_on(1)).skip_defaults(is_on(2));
        let settings = settings.type_info(is_on(3)).version_info(is_on(4));
        let text = |json: Result<Vec<u8>>| String::from_utf8(json.unwrap()).unwrap();
        let expected = text(settings.serialize(&Keyed(OneByOne(elements))));
        assert_eq!(text(settings.serialize(&Keyed(elements))), expected);
    }
}

#[test]
fn rows_have_the_json_of_their_elements() {
    let floats = [0.0, -0.0, f32::NAN, f32::INFINITY, f32::NEG_INFINITY, 7.038531e-26, f32::MAX, 0.1, 1e-40];
    prints_alike(&floats);
    prints_alike(&floats.map(|float| (float, f64::from(float))));
    prints_alike(&[i64::MIN, -1, 0, i64::MAX]);
    prints_alike(&list(9, |n| (n as i8 - 4, u64::MAX - n as u64, n % 2 == 0)));
    prints_alike(&list(300, tile));
    prints_alike(&list(9, |n| Span(n as u16, Id(7))));
    prints_alike(&list(9, |n| Mixed {
        tile: tile(n),
        id: Id(9),
        pair: (n as u8, 0.1),
        grid: [[-n as i8, 4]; 9],
    }));
    prints_alike(&list(9, |n| Body {
        place: glam::Vec3::splat(n as f32),
        home: point(n),
        span: Span(0, Id(1 << n)),
        weights: [0.5; 12],
        cached: 0,
    }));
}

#[test]
fn rows_differ_by_any_byte_of_a_name() {
    struct Named(&'static str);
    impl Serialize for Named {
        fn serialize<S: serde::Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
            let mut fields = serializer.serialize_struct("Named", 1)?;
            fields.serialize_field(self.0, &1u8)?;
            fields.end()
        }
    }

    let name = "\0b\"defghijklmnopqr";
    for len in 1..=name.len() {
        let changed = (0..len).map(|at| format!("{}_{}", &name[..at], &name[at + 1..len]));
        for other in changed.chain([name[..len - 1].to_owned(), format!("{}\0", &name[..len])]) {
            let other = other.leak() as &str;
            let rows = list(10, |n| Named(if n == 8 { other } else { &name[..len] }));
            let expected = serde_json::to_string(&rows).unwrap();
            assert_eq!(scylla_ser::to_json(&rows).unwrap(), expected);
            assert_eq!(
                from_slice_tagged::<Value>(&to_vec_tagged(&rows).unwrap()).unwrap().to_string(),
                expected
            );
        }
    }
}

#[test]
fn a_row_takes_only_the_bytes_of_its_numbers() {
    let size = |settings: &Settings, len| settings.serialize(&list(len, |n| tile(n % 100))).unwrap().len();
    assert_eq!(size(&binary(), 2000) - size(&binary(), 1000), 1000 * (2 + 8 + 1));
    let compact = Settings::compact_binary();
    assert_eq!(size(&compact, 2000) - size(&compact, 1000), 1000 * (1 + 3 + 1));
}

#[test]
fn narrowed_columns_keep_every_integer() {
    marked! { struct Integers(u16, i16, u32, i32, u64, i64); }
    let mut rng = fastrand::Rng::with_seed(46);
    for _ in 0..300 {
        let (bits, len, has_negative) = (rng.u32(0..64), rng.usize(8..300), rng.bool());
        let mut row = || {
            // The edges of a width are what matters.
            let number = (1i64 << bits).wrapping_add(rng.i64(-1..=0)) >> rng.u32(..2);
            let signed = if has_negative && rng.bool() { number.wrapping_neg() } else { number };
            Integers(number as u16, signed as i16, number as u32, signed as i32, number as u64, signed)
        };
        let rows: Vec<_> = (0..len).map(|_| row()).collect();
        let bytes = Settings::compact_binary().serialize(&rows).unwrap();
        assert_eq!(from_slice_tagged::<Vec<Integers>>(&bytes).unwrap(), rows);
        assert_eq!(
            from_slice_tagged::<Value>(&bytes).unwrap().to_string(),
            to_value(&rows).unwrap().to_string()
        );
        let numbers: Vec<i64> = rows.iter().map(|row| row.5).collect();
        let bytes = Settings::compact_binary().serialize(&numbers).unwrap();
        assert_eq!(from_slice_tagged::<Vec<i64>>(&bytes).unwrap(), numbers);
    }
}

#[test]
fn rows_end_at_the_first_element_of_another_shape() {
    plain! {
        #[serde(untagged)]
        enum Reading { Heat { heat: u8 }, Cold { cold: u8 }, Wide { heat: f32 } }
        struct Sparse { #[serde(default, skip_serializing_if = "is_zero")] a: u8, #[serde(default)] b: u8 }
    }
    fn is_zero(number: &u8) -> bool {
        *number == 0
    }
    for odd in [1, 7, 128, 129, 199] {
        for other in [Reading::Cold { cold: 1 }, Reading::Wide { heat: 0.5 }] {
            is_run(&list(200, |n| if n == odd { other.clone() } else { Reading::Heat { heat: n as u8 } }));
        }
        is_run(&list(200, |n| Sparse { a: u8::from(n != odd), b: n as u8 }));
    }
}

#[test]
fn changed_types_read_the_rows_of_old_ones() {
    plain! {
        struct Reordered { y: i64, #[serde(default)] z: u8, x: Option<f64> }
        struct Holder { x: Id }
        struct Flat { #[serde(flatten)] rest: Point }
    }
    marked! {
        struct Shared { x: Rc<i32> }
        #[serde(untagged)]
        enum Size { Small(u8), Large(i64) }
        #[serde(untagged)]
        enum SizedPoint { Known { x: Size } }
    }
    let points = list(20, point);
    loads_as(&points, &list(20, |n| Reordered { y: point(n).y.into(), z: 0, x: Some(n.into()) }));
    loads_as(&points, &list(20, |n| Holder { x: Id(n as u32) }));
    loads_as(&points, &list(20, |n| Flat { rest: point(n) }));
    loads_as(&points, &list(20, |n| Shared { x: Rc::new(n) }));
    let size = |n| if n == 0 { Size::Small(0) } else { Size::Large(tile(n).owner as i64) };
    let bytes = to_vec_tagged(&list(20, |n| Point { x: tile(n).owner as i32, y: 0 })).unwrap();
    assert_eq!(
        from_slice_tagged::<Vec<SizedPoint>>(&bytes).unwrap(),
        list(20, |n| SizedPoint::Known { x: size(n) })
    );
    let bytes = to_vec_tagged(&list(20, |n| tile(n).owner)).unwrap();
    assert_eq!(from_slice_tagged::<Vec<Size>>(&bytes).unwrap(), list(20, size));
}

#[test]
fn every_kind_of_step_runs_on_each_row() {
    macro_rules! check {
        ($($step:tt)*) => {{
            #[serializable(version = 2, old_names = ["Tile"])]
            $($step)*
            #[derive(Serialize, Deserialize, Debug, PartialEq)]
            struct Land { seen: bool, level: i32, owner: u64 }

            let land = |Tile { height, owner, seen }| Land { seen, level: height.into(), owner };
            loads_as(&list(40, tile), &list(40, |n| land(tile(n))));
        }};
    }
    check!(#[migration(from = 1, to = 2, renames = [("height", "level")])]);
    check!(#[migration(from = 1, to = 2, edit = |land| _ = land.rename("height", "level"))]);
    check!(#[migration(from = 1, to = 2, convert = |old: Tile| Land { seen: old.seen, level: old.height.into(), owner: old.owner })]);

    #[serializable(version = 3, old_names = ["Tile"])]
    #[migration(from = 1, to = 2, renames = [("height", "level")])]
    #[migration(from = 2, to = 3, adds = ["depth"], with = |sea| Sea { depth: -sea.level, ..sea })]
    #[derive(Serialize, Deserialize, Debug, PartialEq)]
    struct Sea {
        depth: i16,
        level: i16,
    }
    loads_as(&list(40, tile), &list(40, |n| Sea { depth: -tile(n).height, level: tile(n).height }));
}

#[test]
fn a_number_that_does_not_fit_is_an_error_with_its_path() {
    plain! {
        struct Small { x: u8, y: i32 }
        struct Positive { count: NonZeroU8 }
        struct Count { count: u8 }
    }
    for settings in [binary(), Settings::compact_binary()] {
        let bytes = settings.serialize(&list(300, point)).unwrap();
        assert_error(
            &from_slice_tagged::<Vec<Small>>(&bytes).unwrap_err(),
            ErrorKind::Data,
            "[256].x",
            &["256"],
        );
        let bytes = settings.serialize(&list(300, |n| Count { count: u8::from(n != 77) })).unwrap();
        assert_eq!(from_slice_tagged::<Vec<Positive>>(&bytes).unwrap_err().path(), "[77].count");
        assert!(from_slice_tagged::<[Count; 20]>(&bytes).is_err());
    }
}

#[test]
fn a_type_that_swallows_errors_still_gets_its_data() {
    fn or_zero<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<i8, D::Error> {
        Ok(i8::deserialize(deserializer).unwrap_or(0))
    }
    plain! { struct Lenient { #[serde(deserialize_with = "or_zero")] x: i8, y: i32 } }
    loads_as(&list(30, point), &list(30, |n| Lenient { x: n as i8, y: point(n).y }));
}

#[test]
fn a_custom_serializer_keeps_its_type_out_of_rows() {
    struct Doubled;

    impl CustomSerializer<Id> for Doubled {
        fn write(&self, id: &Id, out: &mut impl TokenWriter, _: &Context) -> Result<()> {
            out.write_u32(id.0 * 2)
        }

        fn read(&self, input: &mut impl TokenReader, _: &Context) -> Result<Id> {
            Ok(Id(input.read_u32()? / 2))
        }
    }
    let (settings, spans) = (binary().serializer(Doubled), list(20, |n| Span(1, Id(n as u32))));
    let bytes = settings.serialize(&spans).unwrap();
    assert_eq!(settings.deserialize::<Vec<Span>>(&bytes).unwrap(), spans);
    assert_eq!(from_slice_tagged::<Vec<(u16, u32)>>(&bytes).unwrap()[19], (1, 38));
}

#[test]
fn a_run_is_skipped_and_its_definitions_still_count() {
    plain! {
        struct Before { dropped: Vec<Tile>, kept: Vec<Tile>, last: Tile }
        struct After { kept: Vec<Tile>, last: Tile }
    }
    let before = Before { dropped: list(9, tile), kept: list(12, tile), last: tile(4) };
    loads_as(&before, &After { kept: list(12, tile), last: tile(4) });
}

#[test]
fn the_token_reader_shows_rows_as_objects() {
    let bytes = to_vec_tagged(&list(9, point)).unwrap();
    let mut tokens = BinaryReader::new(&bytes);
    assert_eq!(tokens.array_len().unwrap(), 9);
    tokens.read_start_array().unwrap();
    for n in 0..9 {
        assert_eq!(tokens.read_value::<Point>().unwrap(), point(n));
    }
    tokens.read_end_array().unwrap();
}

#[test]
fn rows_count_as_deep_as_their_values() {
    let nested = list(20, |n| ((((n, 0),),),));
    let bytes = to_vec_tagged(&nested).unwrap();
    for (depth, fits) in [(4, false), (5, true)] {
        assert_eq!(binary().max_depth(depth).serialize(&nested).is_ok(), fits);
        assert_eq!(binary().max_depth(depth).deserialize::<Vec<((((i32, i32),),),)>>(&bytes).is_ok(), fits);
    }
}

#[test]
fn a_malformed_run_is_refused() {
    let cases: [(&[u8], &str); 8] = [
        (&[47, 2, 0], "outside the template"),
        (&[46, 0, 0, 0, 152], "does not fit its rows"),
        (&[46, 2, 1, 7, 7, 0, 47, 2, 0], "does not fit its rows"),
        (&[46, 2, 1, 7, 7, 0, 154, 47, 2, 1, 47, 2, 0], "out of its place"),
        (&[46, 1, 1, 7, 0, 154, 47, 2, 0, 217, b'a'], "holds more than"),
        (&[46, 1, 1, 7, 0, 153, 153, 153, 153, 153, 153, 153, 153, 47, 2, 0], "does not fit its rows"),
        (&[46, 1, 1, 2, 0, 47, 1, 0], "a boolean is 0 or 1"),
        (&[46, 8, 0xff, 0xff, 0x7f, 0], "cut off"),
    ];
    for (bytes, words) in cases {
        let error = from_slice_tagged::<Value>(bytes).unwrap_err();
        assert!(error.kind() == ErrorKind::Syntax && error.message().contains(words), "{bytes:?}: {error}");
    }
}

/// Damage anywhere must give the quick path and the general one the same value, or an error.
#[test]
fn a_damaged_run_reads_the_same_on_every_path() {
    let sound = Settings::compact_binary().serialize(&[list(12, tile), list(12, tile)]).unwrap();
    let mut rng = fastrand::Rng::with_seed(47);
    let mut loaded = 0;
    for _ in 0..4000 {
        let mut bytes = sound.clone();
        let at = rng.usize(..bytes.len());
        bytes[at] = if rng.bool() { rng.u8(..) } else { bytes[at].wrapping_add(1) };
        let general = from_slice_tagged::<Value>(&bytes).and_then(scylla_ser::from_value::<Vec<Vec<Tile>>>);
        if let Ok(quick) = from_slice_tagged::<Vec<Vec<Tile>>>(&bytes) {
            assert_eq!(quick, general.unwrap(), "{bytes:?}");
            loaded += 1;
        }
    }
    assert!(loaded > 1000, "{loaded}");
}

#[test]
fn a_record_around_a_run_may_have_the_layout_of_its_rows() {
    plain! { struct Wrapper<T> { v: T } }
    round_trips(&vec![Wrapper { v: vec![] }, Wrapper { v: vec![Wrapper { v: 1u8 }; 8] }]);
}

#[test]
fn rows_with_long_names_load_as_a_value() {
    plain! { struct Plain { this_field_has_a_name_that_is_far_longer_than_the_one_byte_which_each_of_the_rows_would_store_for_its_value: u8 } }
    marked! { struct Marked { this_field_has_a_name_that_is_far_longer_than_the_one_byte_which_each_of_the_rows_would_store_for_its_value: u8 } }
    let plain = Plain { this_field_has_a_name_that_is_far_longer_than_the_one_byte_which_each_of_the_rows_would_store_for_its_value: 1 };
    let marked = Marked { this_field_has_a_name_that_is_far_longer_than_the_one_byte_which_each_of_the_rows_would_store_for_its_value: 1 };
    for bytes in
        [to_vec_tagged(&vec![plain; 100_000]).unwrap(), to_vec_tagged(&vec![marked; 100_000]).unwrap()]
    {
        let document: Value = from_slice_tagged(&bytes).unwrap();
        assert_eq!(document.as_array().unwrap().len(), 100_000);
    }
}

#[test]
fn an_adapter_may_stand_between_a_sequence_and_its_marked_rows() {
    struct Tracked(Tile);
    impl Serialize for Tracked {
        fn serialize<S: serde::Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
            serde_path_to_error::serialize(&self.0, serializer)
                .map_err(serde_path_to_error::Error::into_inner)
        }
    }
    let bytes = to_vec_tagged(&list(9, |n| Tracked(tile(n)))).unwrap();
    assert_eq!(from_slice_tagged::<Vec<Tile>>(&bytes).unwrap(), list(9, tile));
}

#[test]
fn an_element_that_drains_itself_is_refused() {
    struct Draining(std::cell::RefCell<Vec<u8>>);
    impl Serialize for Draining {
        fn serialize<S: serde::Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
            serializer.collect_seq(self.0.borrow_mut().drain(..))
        }
    }
    struct Taking<T>(std::cell::Cell<T>);
    impl<T: Serialize + Default> Serialize for Taking<T> {
        fn serialize<S: serde::Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
            self.0.take().serialize(serializer)
        }
    }
    for settings in [binary(), Settings::default()] {
        let outcomes = [
            settings.serialize(&list(9, |_| Draining(vec![1, 2].into()))),
            settings.serialize(&list(9, |n| (n, Taking(Some(n).into())))),
            settings.serialize(&list(9, |n| Taking(n.to_string().into()))),
        ];
        for error in outcomes.map(Result::unwrap_err) {
            assert!(error.to_string().contains("serialized again"), "{error}");
        }
        let numbers = settings.serialize(&list(9, |n| (Taking((n + 1).into()),))).unwrap();
        assert_eq!(settings.deserialize::<Vec<(i32,)>>(&numbers).unwrap(), list(9, |n| (n + 1,)));
    }
}

#[test]
fn trying_an_erased_element_as_a_row_takes_no_id() {
    marked! { struct Holder { name: Rc<String> } }
    let name = Rc::new("Ashford".to_owned());
    let erased = list(9, |_| Box::new(Holder { name: name.clone() }) as Box<dyn erased_serde::Serialize>);
    let loaded: Vec<Holder> = from_slice_tagged(&to_vec_tagged(&erased).unwrap()).unwrap();
    assert_eq!(loaded[0].name, name);
    assert!(Rc::ptr_eq(&loaded[0].name, &loaded[8].name));
}

#[test]
fn a_run_of_numbers_loads_into_any_list_that_holds_them() {
    let small = list(20, |n| n as u8 * 12);
    loads_as(&small, &list(20, |n| n as u16 * 12));
    loads_as(&small, &list(20, |n| i64::from(n) * 12));
    loads_as(&small, &list(20, |n| n as f32 * 12.0));
    for error in load_errors::<Vec<i8>>(&small) {
        assert_eq!(error.path(), "[11]", "{error}");
    }
}

#[test]
fn rows_of_floats_load_into_any_list_of_points_that_holds_them() {
    marked! { struct Mesh { places: Vec<[f32; 3]>, outline: Vec<[f64; 2]> } }
    let places = list(300, |n| [n as f32, -0.5, f32::MAX]);
    is_run(&places);
    is_run(&list(9, |n| [f64::from(n) / 3.0; 4]));
    round_trips(&Mesh { places, outline: list(300, |n| [f64::from(n) / 7.0, -1e300]) });

    // These have the width of two `f32`s, and other numbers.
    loads_as(&list(20, |n| [n as u32, 7]), &list(20, |n| [n as f32, 7.0]));
    loads_as(&list(20, |n| (0.5f32, n)), &list(20, |n| [0.5, n as f32]));
    for error in load_errors::<Vec<[f32; 2]>>(&list(20, |n| (n as f32, [0u8; 0]))) {
        assert_error(&error, ErrorKind::Data, "[0][1]", &["f32"]);
    }

    let bytes = to_vec_tagged(&list(20, |n| [n as f32; 2])).unwrap();
    assert!(binary().max_depth(2).deserialize::<Vec<[f32; 2]>>(&bytes).is_ok());
    let error = binary().max_depth(1).deserialize::<Vec<[f32; 2]>>(&bytes).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Limit);
}
