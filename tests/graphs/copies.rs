//! A `$ref` where today's type has a plain value.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::rc::Rc;

use scylla_ser::graph::Shared;
use scylla_ser::serializable;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::common::*;

#[test]
fn a_reference_to_any_plain_value_is_a_copy_or_an_error() {
    fn check<T: Serialize + DeserializeOwned + Debug + Clone + 'static>(value: T) {
        let shared = Shared(Rc::new(value.clone()));
        let old = (shared.clone(), shared.clone());
        never_loads_wrongly(&old, &(shared, value.clone()));
        never_loads_wrongly(&old, &(value.clone(), value));
    }
    check(BTreeMap::from([("axe".to_owned(), 50u32)]));
    check(vec![1u32, 2]);
    check(Some(5u32));
    check(None::<BTreeMap<String, u32>>);
    check(7u32);
    check(String::from("Moor"));
}

#[test]
fn a_reference_under_an_internal_tag_is_copied() {
    #[derive(Serialize, Deserialize, Debug, PartialEq, Default)]
    #[serde(default)]
    struct Stats {
        power: u32,
    }
    #[serializable]
    #[derive(Serialize)]
    #[serde(tag = "kind")]
    enum Old {
        Duel { left: Rc<Stats>, right: Rc<Stats> },
    }
    #[serializable]
    #[derive(Deserialize, Debug, PartialEq)]
    #[serde(tag = "kind")]
    enum New {
        Duel { left: Stats, right: Stats },
    }

    let stats = Rc::new(Stats { power: 9 });
    loads_as(
        &Old::Duel { left: stats.clone(), right: stats },
        &New::Duel { left: Stats { power: 9 }, right: Stats { power: 9 } },
    );
}
