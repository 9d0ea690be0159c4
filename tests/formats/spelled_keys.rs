//! The first struct of its kind in a binary document, whose names are spelled out.

use std::fmt;

use scylla_ser::{ErrorKind, from_slice_tagged, to_vec_tagged};
use serde::de::{self, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use crate::common::{assert_error, binary, fails_to_load, loads_as};

#[derive(Serialize)]
struct Stored {
    level: i32,
    retired: bool,
    name: &'static str,
}

const STORED: Stored = Stored { level: -3, retired: true, name: "scout" };

#[derive(Deserialize, Debug, PartialEq)]
struct Reordered<L> {
    name: String,
    #[serde(alias = "level")]
    rank: L,
}

#[test]
fn names_are_found_in_any_order() {
    loads_as(&STORED, &Reordered { name: "scout".into(), rank: -3 });
    let bytes = to_vec_tagged(&STORED).unwrap();
    let (_, report) = binary().deserialize_with_report::<Reordered<i32>>(&bytes).unwrap();
    assert!(report.to_string().contains("retired"), "{report}");
}

#[test]
fn an_error_has_the_name_that_is_stored() {
    fails_to_load::<Reordered<u8>>(&STORED, ErrorKind::Data, "level", &["-3"]);
}

#[test]
fn an_unknown_name_is_refused_where_the_type_asks_for_that() {
    #[derive(Deserialize, Debug, PartialEq)]
    #[serde(deny_unknown_fields)]
    struct Strict {
        level: i32,
        name: String,
    }
    let error = from_slice_tagged::<Strict>(&to_vec_tagged(&STORED).unwrap()).unwrap_err();
    assert!(error.to_string().contains("unknown field `retired`"), "{error}");
}

#[test]
fn an_unknown_name_must_still_be_text() {
    let mut bytes = to_vec_tagged(&STORED).unwrap();
    let name = bytes.windows(7).position(|window| window == b"retired").unwrap();
    bytes[name + 3] = 0xff;
    assert_error(
        &from_slice_tagged::<Reordered<i32>>(&bytes).unwrap_err(),
        ErrorKind::Syntax,
        "",
        &["UTF-8"],
    );
}

/// What people keep of the derive's output when they copy it: the names of its types, and only `visit_str`.
#[derive(Debug, PartialEq)]
struct Trimmed(usize);

impl<'de> Deserialize<'de> for Trimmed {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct __Field(usize);

        impl<'de> Deserialize<'de> for __Field {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                deserializer.deserialize_identifier(Letters).map(Self)
            }
        }

        /// Counts the letters of a name, or of all the names of a struct.
        struct Letters;

        impl<'de> Visitor<'de> for Letters {
            type Value = usize;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("names")
            }

            fn visit_str<E: de::Error>(self, name: &str) -> Result<usize, E> {
                Ok(name.len())
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<usize, A::Error> {
                let mut letters = 0;
                while let Some(__Field(len)) = map.next_key()? {
                    map.next_value::<de::IgnoredAny>()?;
                    letters += len;
                }
                Ok(letters)
            }
        }

        deserializer.deserialize_struct("Trimmed", &["level", "name"], Letters).map(Self)
    }
}

#[test]
fn a_name_that_is_not_taken_as_bytes_is_given_as_text() {
    loads_as(&STORED, &Trimmed("levelretiredname".len()));
}
