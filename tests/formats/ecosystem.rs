use std::collections::BTreeSet;
use std::time::Duration;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_with::base64::Base64;
use serde_with::{DisplayFromStr, serde_as};
use slotmap::{DefaultKey, SlotMap};

use crate::common::*;

bitflags::bitflags! {
    #[derive(Serialize, Deserialize, Debug, PartialEq, Clone)]
    struct Flags: u8 {
        const A = 1;
        const B = 2;
    }
}

#[derive(Serialize, Deserialize, Debug, Clone)]
struct Slots(SlotMap<DefaultKey, String>);

impl PartialEq for Slots {
    fn eq(&self, other: &Self) -> bool {
        self.0.iter().eq(&other.0)
    }
}

#[serde_as]
#[scylla_ser::serializable]
#[derive(Serialize, Deserialize, Debug, PartialEq, Clone)]
struct Kit {
    transform: (glam::Vec3, glam::Quat, glam::Mat4, glam::IVec2),
    ids: BTreeSet<uuid::Uuid>,
    when: (jiff::Timestamp, jiff::civil::Date, Duration),
    ordered: IndexMap<String, u8>,
    slots: (Slots, DefaultKey),
    flags: Flags,
    price: rust_decimal::Decimal,
    #[serde_as(as = "Base64")]
    blob: Vec<u8>,
    #[serde_as(as = "Option<DisplayFromStr>")]
    large: Option<u128>,
}

#[derive(Serialize, Deserialize, Debug, PartialEq)]
struct Flattened {
    #[serde(flatten)]
    kit: Kit,
}

#[derive(Serialize, Deserialize, Debug, PartialEq)]
#[serde(untagged)]
enum Untagged {
    Number(u8),
    Kit(Box<Kit>),
}

#[test]
fn ecosystem_types_round_trip_also_under_flatten_and_untagged() {
    let mut slots = SlotMap::new();
    let (removed, key) = (slots.insert("gone".to_owned()), slots.insert("kept".to_owned()));
    slots.remove(removed);
    let kit = Kit {
        transform: (
            glam::vec3(0.1, -0.0, 3e20),
            glam::Quat::from_rotation_x(1.0),
            glam::Mat4::from_rotation_y(0.3),
            glam::IVec2::MIN,
        ),
        ids: [uuid::Uuid::from_u128(7), uuid::Uuid::max()].into(),
        when: (
            jiff::Timestamp::from_second(1_700_000_000).unwrap(),
            jiff::civil::date(2024, 2, 29),
            Duration::MAX,
        ),
        ordered: [("z".into(), 1), ("a".into(), 2)].into(),
        slots: (Slots(slots), key),
        flags: Flags::A | Flags::B,
        price: "79228162514264337593543950.335".parse().unwrap(),
        blob: vec![0, 255, 7],
        large: Some(u128::MAX),
    };
    round_trips(&(
        kit.clone(),
        Flattened { kit: kit.clone() },
        Untagged::Kit(kit.into()),
        Untagged::Number(1),
    ));
}

#[test]
fn serde_jsons_raw_values_load_wherever_they_stand() {
    use serde_json::value::RawValue;
    #[scylla_ser::serializable(version = 2)]
    #[migration(from = 1, to = 2, edit = |_| ())]
    #[derive(Deserialize)]
    struct Edited(Box<RawValue>);

    let raw = RawValue::from_string(r#"{"a":[1,2]}"#.into()).unwrap();
    for settings in presets() {
        let bytes = settings.serialize(&[&raw; 3]).unwrap();
        let (borrowed, owned, edited): (&RawValue, Box<RawValue>, Edited) =
            settings.deserialize(&bytes).unwrap();
        assert_eq!([borrowed.get(), owned.get(), edited.0.get()], [raw.get(); 3]);
    }
}

#[test]
fn digits_from_arbitrary_precision_are_stored_as_numbers_if_that_is_exact() {
    #[derive(Serialize)]
    #[serde(rename = "$serde_json::private::Number")]
    struct Digits {
        #[serde(rename = "$serde_json::private::Number")]
        digits: &'static str,
    }

    let bytes =
        scylla_ser::to_vec_tagged(&["7", "-7", "1.5", "1.10"].map(|digits| Digits { digits })).unwrap();
    let loaded: (u8, i8, f64, std::collections::BTreeMap<String, String>) =
        scylla_ser::from_slice_tagged(&bytes).unwrap();
    assert_eq!(loaded, (7, -7, 1.5, [("$serde_json::private::Number".into(), "1.10".into())].into()));
}
