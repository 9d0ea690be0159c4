//! Rows whose bytes a marked type takes as they are, and rows that only look as if it could.

use std::fmt::Debug;

use scylla_ser::{ErrorKind, from_slice_tagged, serializable, to_vec_tagged};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::common::{assert_error, loads_as, round_trips};

macro_rules! marked {
    ($($item:item)*) => {$(#[serializable] #[derive(Serialize, Deserialize, Debug, Clone, PartialEq)] $item)*};
}

macro_rules! named {
    ($name:literal: $($item:item)*) => {$(
        #[serializable(alias = $name)] #[derive(Serialize, Deserialize, Debug, Clone, PartialEq)] $item
    )*};
}

marked! {
    struct Holder<T> { rows: Vec<T> }
    struct Pair<T> { first: T, second: T }
}

const LEN: i32 = 300;

fn list<T>(make: impl Fn(i32) -> T) -> Vec<T> {
    (0..LEN).map(make).collect()
}

/// A marked struct reads its own list in another loop than serde's `Vec` does, so each case is tried in both.
macro_rules! rows_load_as {
    ($old:ty => $new:ty, $make_old:expr, $make_new:expr) => {{
        named! { "Rows": struct OldRows { rows: Vec<$old> } struct NewRows { rows: Vec<$new> } }
        loads_as(&list::<$old>($make_old), &list::<$new>($make_new));
        loads_as(&OldRows { rows: list($make_old) }, &NewRows { rows: list($make_new) });
    }};
}

#[test]
fn every_kind_of_field_keeps_its_place() {
    marked! {
        struct Id(i64);
        struct Span(u16, i8);
        struct All {
            byte: u8, flag: bool, id: Id, short: i16, #[serde(skip)] cached: u32, spans: [Span; 3], word: u32,
            single: f32, signed: i32, double: f64, long: u64,
        }
    }
    let all = |n: i32| All {
        byte: n as u8,
        flag: n % 3 == 0,
        id: Id(i64::MIN + i64::from(n)),
        short: -100 * n as i16,
        cached: 0,
        spans: [1, 2, 3].map(|at| Span(60_000 + n as u16, -at)),
        word: u32::MAX - n as u32,
        single: n as f32 / 7.0,
        signed: -70_000 * n,
        double: f64::from(n) / 3.0,
        long: u64::MAX - n as u64,
    };
    rows_load_as!(All => All, all, all);
}

#[test]
fn a_row_of_the_same_width_with_other_fields_is_read_by_its_template() {
    named! { "Row":
        struct Old { low: u16, high: u32 }
        struct Swapped { high: u32, low: u16 }
        struct Resized { low: u32, high: u16 }
        struct Floating { low: u16, high: f32 }
        struct Replaced { low: u16, #[serde(default)] other: u32 }
    }
    let old = |n| Old { low: n as u16, high: 1000 + n as u32 };
    rows_load_as!(Old => Swapped, old, |n| Swapped { low: n as u16, high: 1000 + n as u32 });
    rows_load_as!(Old => Resized, old, |n| Resized { low: n as u32, high: 1000 + n as u16 });
    rows_load_as!(Old => Floating, old, |n| Floating { low: n as u16, high: 1000.0 + n as f32 });
    rows_load_as!(Old => Replaced, old, |n| Replaced { low: n as u16, other: 0 });
}

#[test]
fn a_field_that_a_nested_struct_has_gained_takes_no_bytes() {
    named! { "Inner": struct OldInner { x: u32 } struct NewInner { x: u32, #[serde(default)] y: u32 } }
    named! { "Outer": struct Old { inner: OldInner, last: u32 } struct New { inner: NewInner, last: u32 } }
    let old = |n| Old { inner: OldInner { x: n as u32 }, last: 7 };
    rows_load_as!(Old => New, old, |n| New { inner: NewInner { x: n as u32, y: 0 }, last: 7 });
}

#[test]
fn a_gained_field_that_stores_nothing_has_its_default_in_every_row() {
    marked! { struct Cache { #[serde(skip)] hits: u8, #[serde(skip)] misses: u8 } }
    fn warm() -> Cache {
        Cache { hits: 9, misses: 1 }
    }
    named! { "Inner": struct OldInner { x: u32 } struct NewInner { x: u32, #[serde(default = "warm")] cache: Cache } }
    named! { "Outer": struct Old { inner: OldInner, last: u32 } struct New { inner: NewInner, last: u32 } }
    let old = list(|n| Old { inner: OldInner { x: n as u32 }, last: 7 });
    let new = list(|n| New { inner: NewInner { x: n as u32, cache: warm() }, last: 7 });
    assert_eq!(from_slice_tagged::<Vec<New>>(&to_vec_tagged(&old).unwrap()).unwrap(), new);
}

#[test]
fn a_step_runs_on_rows_that_have_todays_fields() {
    named! { "Coin": struct Old { worth: u32 } }
    #[serializable(version = 2, alias = "Coin")]
    #[migration(from = 1, to = 2, adds = [], with = |coin| Self { worth: coin.worth * 100 })]
    #[derive(Serialize, Deserialize, Debug, Clone, PartialEq)]
    struct New {
        worth: u32,
    }
    rows_load_as!(Old => New, |n| Old { worth: n as u32 }, |n| New { worth: 100 * n as u32 });
}

#[test]
fn instances_of_a_generic_struct_do_not_take_each_others_bytes() {
    fn pair<T: From<u16>>(n: u16) -> Pair<T> {
        Pair { first: n.into(), second: (n + 1).into() }
    }
    fn loads<T: DeserializeOwned + PartialEq + Debug>(expected: &T) {
        loads_as(&(0..9).map(pair::<u32>).collect::<Vec<_>>(), expected);
    }
    let whole = pair::<u32>;
    loads(&(whole(0), whole(1), whole(2), whole(3), whole(4), whole(5), pair::<f32>(6), whole(7), whole(8)));
    round_trips(&Holder { rows: list(|n| pair::<u32>(n as u16)) });
}

#[test]
fn a_boolean_that_is_neither_is_an_error_in_any_row() {
    marked! { struct Lamp { mark: u32, lit: bool } }
    let mark = 0x5eed_0000;
    let mut bytes = to_vec_tagged(&list(|n| Lamp { mark: mark + n as u32, lit: true })).unwrap();
    let row = bytes.windows(4).position(|window| window == (mark + 200).to_le_bytes()).unwrap();
    bytes[row + 4] = 2;
    let error = from_slice_tagged::<Vec<Lamp>>(&bytes).unwrap_err();
    assert_error(&error, ErrorKind::Syntax, "[200].lit", &[]);
}
