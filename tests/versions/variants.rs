//! Variants that gain or lose their payload, with no step.

use scylla_ser::{ErrorKind, serializable};
use serde::{Deserialize, Serialize};

use crate::common::*;

/// Runs a test on a plain enum, and on a marked one under each kind of tag.
macro_rules! each_form {
    ($test:ident) => {
        $test!();
        $test!(serializable);
        $test!(serializable, serde(tag = "t"));
        $test!(serializable, serde(tag = "t", content = "c"));
    };
}

macro_rules! order {
    ($name:ident $(, $attribute:meta)* => $variants:tt) => {
        $(#[$attribute])*
        #[derive(Serialize, Deserialize, Debug, PartialEq, Clone)]
        enum $name $variants
    };
}

fn reports<T: serde::de::DeserializeOwned>(old: &impl Serialize, expected: &str) {
    for settings in usual_settings() {
        let (_, report) = settings.deserialize_with_report::<T>(&settings.serialize(old).unwrap()).unwrap();
        assert_eq!(report.to_string(), expected, "{settings:?}");
    }
}

#[test]
fn a_unit_variant_gains_its_first_optional_field() {
    macro_rules! gains {
        ($($attribute:meta),*) => {{
            order!(Old $(, $attribute)* => { Wait });
            order!(New $(, $attribute)* => { Wait { until: Option<u8>, #[serde(default)] turns: u8 } });
            loads_as(&vec![Old::Wait; 3], &vec![New::Wait { until: None, turns: 0 }; 3]);
        }};
    }
    each_form!(gains);
}

#[test]
fn a_unit_variant_gains_optional_elements() {
    macro_rules! gains {
        ($($attribute:meta),*) => {{
            order!(Old $(, $attribute)* => { Wait, Rest });
            order!(New $(, $attribute)* => { Wait(Option<u8>), Rest(#[serde(default)] u8, #[serde(default)] u8) });
            loads_as(&[Old::Wait, Old::Rest], &[New::Wait(None), New::Rest(0, 0)]);
        }};
    }
    gains!();
    gains!(serializable);
}

#[test]
fn a_unit_variant_gains_no_field_that_it_needs() {
    macro_rules! refuses {
        ($($attribute:meta),*) => {{
            order!(Old $(, $attribute)* => { Wait, Rest });
            order!(New $(, $attribute)* => { Wait { turns: u8 }, Rest(u8) });
            for old in [Old::Wait, Old::Rest] {
                fails_to_load::<New>(&old, ErrorKind::Data, "", &["unit variant"]);
            }
        }};
    }
    refuses!();
    refuses!(serializable);
}

#[test]
fn a_unit_variant_gains_the_fields_that_a_step_adds() {
    #[serializable(version = 2)]
    #[migration(from = 1, to = 2, adds = ["Wait.turns"], with = |_| Self::Wait { turns: 3 })]
    #[derive(Deserialize, Debug, PartialEq)]
    enum Order {
        Wait { turns: u8 },
    }

    loads_as(&"Wait", &Order::Wait { turns: 3 });
}

#[test]
fn a_struct_variant_loses_its_last_field() {
    macro_rules! loses {
        ($($attribute:meta),*) => {{
            order!(Old $(, $attribute)* => { Wait { turns: Vec<u8> } });
            order!(New $(, $attribute)* => { Wait });
            let old = (vec![Old::Wait { turns: vec![1] }; 3], 7);
            loads_as(&old, &(vec![New::Wait; 3], 7));
            reports::<(Vec<New>, u8)>(&old, "ignored `turns` in 3 \n");
        }};
    }
    each_form!(loses);
}

#[test]
fn a_payload_with_no_field_names_is_not_dropped() {
    order!(Old => { Wait(u8) });
    order!(New => { Wait });
    fails_to_load::<New>(&Old::Wait(1), ErrorKind::Data, "Wait", &["expected unit"]);
}

#[test]
fn the_other_variant_takes_a_removed_one_with_its_payload() {
    macro_rules! takes {
        ($($attribute:meta),*) => {{
            order!(Old $(, $attribute)* => { Cast { spell: String }, Dance, Wait });
            order!(New $(, $attribute)* => { Wait, #[serde(other)] Unknown });
            let cast = Old::Cast { spell: "Fire".into() };
            let old = [cast.clone(), Old::Dance, cast, Old::Wait];
            loads_as(&old, &[New::Unknown, New::Unknown, New::Unknown, New::Wait]);
            reports::<[New; 4]>(
                &old,
                "dropped the unknown variant `Cast` in 2 New\ndropped the unknown variant `Dance` in 1 New\n",
            );
        }};
    }
    each_form!(takes);

    order!(Old => { Give(u8, String), Pay(u8) });
    order!(New => { #[serde(other)] Unknown });
    loads_as(&[Old::Give(1, "gem".into()), Old::Pay(2)], &[New::Unknown, New::Unknown]);
}

#[test]
fn an_untagged_variant_keeps_data_that_another_could_be_made_to_fit() {
    order!(Line, serializable => { Wait { until: Option<u8> }, #[serde(untagged)] Say(String) });
    round_trips(&Line::Say("Wait".into()));

    order!(Order, serializable => { Wait { until: Option<u8> } });
    #[derive(Serialize, Deserialize, Debug, PartialEq)]
    #[serde(untagged)]
    enum Plain {
        Order(Order),
        Say(String),
    }
    round_trips(&Plain::Say("Wait".into()));
}
