//! Steps that use what the caller gives to the load.

use std::collections::BTreeMap;
use std::sync::Arc;

use scylla_ser::{ErrorKind, Settings, Value, serializable};
use serde::{Deserialize, Serialize};

use crate::common::*;

struct Items(BTreeMap<&'static str, u16>);

struct Prices(u32);

fn items() -> Items {
    Items([("axe", 7)].into())
}

fn number_item(stack: &mut Value, items: &Items) -> Result<(), &'static str> {
    let id = stack["item"].as_str().and_then(|name| items.0.get(name)).ok_or("no such item")?;
    stack["item"] = (*id).into();
    Ok(())
}

#[derive(Serialize)]
struct Named {
    item: String,
}

#[serializable(version = 4)]
#[migration(from = 1, to = 2, context = Items, convert = |name: String, items| Named { item: name.repeat(items.0.len()) })]
#[migration(from = 2, to = 3, context = Items, edit = number_item)]
#[migration(from = 3, to = 4, context = Prices, adds = ["price"], with = |stack, prices| Self { price: prices.0, ..stack })]
#[derive(Serialize, Deserialize, Debug, PartialEq)]
struct Stack {
    item: u16,
    price: u32,
}

#[test]
fn every_kind_of_step_gets_the_context_of_its_type() {
    for (route, settings, bytes) in routes(&["axe", "axe"]) {
        let settings =
            settings.step_context(Arc::new(items())).step_context(Prices(1)).step_context(Prices(30));
        let loaded: [Stack; 2] = settings.deserialize(&bytes).unwrap();
        assert_eq!(loaded, [7; 2].map(|item| Stack { item, price: 30 }), "{route}");
    }
}

#[test]
fn an_absent_context_is_named() {
    let words = ["Stack from version 1 to version 2", "context::Items`", "Settings::step_context"];
    fails_to_load::<Vec<Stack>>(&["axe"], ErrorKind::Migration, "[0]", &words);
    let error = serde_json::from_str::<Stack>(r#""axe""#).unwrap_err();
    assert!(error.to_string().contains("Settings::step_context"), "{error}");
    round_trips(&Stack { item: 7, price: 30 });
}

#[test]
fn an_absent_context_does_not_send_the_data_to_another_variant() {
    #[derive(Deserialize, Debug, PartialEq)]
    #[serde(untagged)]
    enum Loot {
        Stack(Stack),
        Note(String),
    }

    let error = scylla_ser::from_json::<Loot>(r#""axe""#).unwrap_err();
    assert_error(&error, ErrorKind::Migration, "", &["Settings::step_context"]);
    let settings = Settings::default().step_context(items()).step_context(Prices(2));
    assert_eq!(settings.deserialize::<Loot>(br#""axe""#).unwrap(), Loot::Stack(Stack { item: 7, price: 2 }));
}
