//! One document gives one result, whichever path reads it.

use serde::Serialize;
use serde::de::DeserializeOwned;

use scylla_ser::{Format, Result, Settings, Value};

use crate::party::{edited, mended, padded, plain, today};
use crate::resave::is_fair_refusal;
use crate::specimen::{Camp, World};

/// What a value is compared by. `None` if it is one that may be refused.
type Describe<T> = fn(&T) -> Option<String>;

fn debug<T: std::fmt::Debug>(value: &T) -> Option<String> {
    Some(format!("{value:?}"))
}

/// For a graph, which `Debug` would not show the sharing of.
fn json<T: Serialize>(value: &T) -> Option<String> {
    saved(&Settings::default(), value).map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
}

fn binary() -> Settings {
    Settings::default().format(Format::Binary)
}

fn all_settings() -> [Settings; 6] {
    [
        binary(),
        Settings::compact_binary(),
        binary().dotnet(true),
        Settings::default(),
        Settings::default().skip_nulls(true).skip_defaults(true),
        Settings::default().dotnet(true),
    ]
}

fn settings_for(input: &[u8]) -> Settings {
    if input.starts_with(b"{") { Settings::default() } else { binary() }
}

fn saved<T: Serialize>(settings: &Settings, value: &T) -> Option<Vec<u8>> {
    match settings.serialize(value) {
        Ok(bytes) => Some(bytes),
        Err(error) if is_fair_refusal(&error) => None,
        Err(error) => panic!("what loaded does not save: {error}"),
    }
}

/// Panics if two paths read `input`, or the value that it holds, differently.
pub fn check(input: &[u8]) {
    if let Some(party) = load_by_each_path::<today::Party>(input, debug) {
        survives_each_route(&party, debug);
        is_read_alike_by_other_types(&party);
    }
    if let Some(world) = load_by_each_path::<World>(input, json) {
        survives_each_route(&world, json);
    }
    if let Some(camp) = load_by_each_path::<Camp>(input, json) {
        survives_each_route(&camp, json);
    }
}

/// The party that `input` holds, as other settings or the padded types store it. Any number is a `choice`.
pub fn stored_otherwise(input: &[u8], choice: u32) -> Option<Vec<u8>> {
    let (from, all) = (settings_for(input), all_settings());
    let to = &all[choice as usize / 2 % all.len()];
    if choice.is_multiple_of(2) {
        to.serialize(&from.deserialize::<today::Party>(input).ok()?).ok()
    } else {
        to.serialize(&from.deserialize::<padded::Party>(input).ok()?).ok()
    }
}

/// Loads any document directly, through a `Value`, and converted to each format. A path may refuse what
/// another passes over, such as a damaged string in an unknown field, but it may not give another value.
fn load_by_each_path<T: DeserializeOwned>(input: &[u8], describe: Describe<T>) -> Option<T> {
    let settings = settings_for(input);
    let loaded: T = settings.deserialize(input).ok()?;
    let expected = describe(&loaded);
    let compare = |path: &str, other: Result<T>| {
        if let Ok(other) = other {
            assert_eq!(describe(&other), expected, "{path}");
        }
    };
    let (reported, _) = settings.deserialize_with_report(input).expect("a report changes no outcome");
    compare("with a report", Ok(reported));
    if let Ok(document) = settings.deserialize::<Value>(input) {
        for to in [binary(), Settings::default()] {
            let converted = to.serialize(&document).and_then(|bytes| to.deserialize(&bytes));
            compare(&format!("converted to {:?}", to.get_format()), converted);
        }
        compare("through a Value", settings.from_value(document));
    }
    Some(loaded)
}

/// What our own writer stores, every path must read.
fn survives_each_route<T: Serialize + DeserializeOwned>(value: &T, describe: Describe<T>) {
    let expected = describe(value);
    for settings in all_settings() {
        let Some(bytes) = saved(&settings, value) else { continue };
        let direct: T = settings.deserialize(&bytes).expect("what was saved loads");
        assert_eq!(describe(&direct), expected, "{settings:?}");
        let document: Value = settings.deserialize(&bytes).expect("what was saved is a document");
        let through_value: T = settings.from_value(document).expect("its document loads");
        assert_eq!(describe(&through_value), expected, "through a Value, {settings:?}");
    }
}

fn is_read_alike_by_other_types(party: &today::Party) {
    let expected = debug(party);
    for settings in [binary(), Settings::compact_binary(), Settings::default()] {
        let Some(bytes) = saved(&settings, party) else { continue };
        let mended: mended::Party = settings.deserialize(&bytes).expect("`with` steps load it");
        assert_eq!(debug(&mended), expected, "after `with` steps, {settings:?}");
        let edited: edited::Party = settings.deserialize(&bytes).expect("`edit` steps load it");
        assert_eq!(debug(&edited), expected, "after `edit` steps, {settings:?}");

        let padded: padded::Party = settings.deserialize(&bytes).expect("types with more fields load it");
        let bytes = settings.serialize(&padded).expect("they save it");
        let planned: today::Party = settings.deserialize(&bytes).expect("their save loads");
        assert_eq!(debug(&planned), expected, "by a plan, {settings:?}");

        // A marked wrapper keeps an envelope around a text that looks like one, which serde's derive does not expect.
        if expected.as_ref().is_some_and(|party| party.contains(r#"Text("{\"$"#)) {
            continue;
        }
        let bare = settings.type_info(false).version_info(false);
        let plain: plain::Party = bare
            .deserialize(&bare.serialize(party).expect("it saves bare"))
            .expect("serde's derive loads it");
        assert_eq!(debug(&plain), expected, "by serde's derive, {bare:?}");
        let bytes = bare.serialize(&plain).expect("serde's derive saves it");
        let marked: today::Party = bare.deserialize(&bytes).expect("its save loads");
        assert_eq!(debug(&marked), expected, "from serde's derive, {bare:?}");
    }
}
