//! Adapters around our deserializer hide no marker.

use std::fmt;
use std::rc::Rc;

use scylla_ser::binary::Deserializer as Binary;
use scylla_ser::{ErrorKind, serializable, to_vec_tagged};
use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use crate::common::*;

#[serializable(version = 2)]
#[migration(from = 1, to = 2, adds = [], with = |old| Self { edge: old.edge * 10 })]
#[derive(Serialize, Deserialize, Debug, PartialEq)]
struct Axe {
    edge: u32,
}

#[serializable(version = 2)]
#[migration(from = 1, to = 2, edit = |rack| _ = rack.rename("tools", "axes"))]
#[derive(Serialize, Deserialize, Debug, PartialEq)]
struct Rack {
    axes: Vec<Axe>,
    owners: [Rc<String>; 2],
}

/// Checks that `load` leaves current data as it is, migrates old data once, and refuses newer data.
fn keeps_markers(load: impl Fn(&mut Binary) -> scylla_ser::Result<Rack>) {
    let owner = Rc::new(String::from("Ada"));
    let rack = Rack { axes: vec![Axe { edge: 30 }, Axe { edge: 4 }], owners: [owner.clone(), owner] };
    let old = stored(
        r#"{"tools":[{"edge":3},{"$version":2,"edge":4}],"owners":[{"$id":1,"$value":"Ada"},{"$ref":1}]}"#,
    );
    for settings in [binary(), scylla_ser::Settings::compact_binary(), binary().type_info(false)] {
        for bytes in [settings.serialize(&rack).unwrap(), settings.serialize(&old).unwrap()] {
            let loaded = load(&mut Binary::new(&bytes)).unwrap();
            assert_eq!(loaded, rack);
            assert!(Rc::ptr_eq(&loaded.owners[0], &loaded.owners[1]));
        }
    }
    let newer = to_vec_tagged(&stored(r#"{"$type":"Rack","$version":3}"#)).unwrap();
    assert_eq!(load(&mut Binary::new(&newer)).unwrap_err().kind(), ErrorKind::NewerVersion);
}

#[test]
fn serde_path_to_error_hides_no_marker() {
    keeps_markers(|binary| serde_path_to_error::deserialize(binary).map_err(|error| error.into_inner()));
}

#[test]
fn serde_ignored_hides_no_marker_and_reports_none() {
    keeps_markers(|binary| serde_ignored::deserialize(binary, |path| panic!("{path} was ignored")));
}

#[test]
fn serde_stacker_hides_no_marker() {
    keeps_markers(|binary| Rack::deserialize(serde_stacker::Deserializer::new(binary)));
}

#[test]
fn serde_path_to_error_sees_the_path_into_a_marked_type() {
    let bytes = to_vec_tagged(&stored(r#"[{"$type":"Axe","$version":2,"edge":-1}]"#)).unwrap();
    let error = serde_path_to_error::deserialize::<_, Vec<Axe>>(&mut Binary::new(&bytes)).unwrap_err();
    assert_eq!(error.path().to_string(), "[0].edge");
}

#[test]
fn serde_ignored_sees_the_unknown_fields_of_a_marked_type() {
    let bytes = to_vec_tagged(&stored(r#"{"$type":"Axe","$version":2,"edge":1,"rust":2}"#)).unwrap();
    let mut ignored = Vec::new();
    let axe: Axe =
        serde_ignored::deserialize(&mut Binary::new(&bytes), |path| ignored.push(path.to_string())).unwrap();
    assert_eq!((axe, ignored), (Axe { edge: 1 }, vec!["rust".to_owned()]));
}

/// An adapter that wraps each visitor, and passes on no hint but a struct's.
struct Hintless<T>(T);

impl<'de, V: Visitor<'de>> Visitor<'de> for Hintless<V> {
    type Value = V::Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.expecting(f)
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, inner: D) -> Result<V::Value, D::Error> {
        self.0.visit_newtype_struct(inner)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<V::Value, A::Error> {
        self.0.visit_seq(items)
    }

    fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<V::Value, A::Error> {
        self.0.visit_map(entries)
    }
}

impl<'de, D: Deserializer<'de>> Deserializer<'de> for Hintless<D> {
    type Error = D::Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, D::Error> {
        self.0.deserialize_any(Hintless(visitor))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, D::Error> {
        self.0.deserialize_struct(name, fields, Hintless(visitor))
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit unit_struct
        newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}

#[test]
fn an_adapter_that_drops_hints_hides_no_marker() {
    let bytes = to_vec_tagged(&Axe { edge: 3 }).unwrap();
    assert_eq!(Axe::deserialize(Hintless(&mut Binary::new(&bytes))).unwrap(), Axe { edge: 3 });
}
