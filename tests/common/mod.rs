//! Drives every route through the library.

#![allow(dead_code, reason = "each test binary uses a part")]

use std::fmt::Debug;
use std::marker::PhantomData;
use std::process::Command;
use std::rc::Rc;

use scylla_ser::graph::Shared;
use scylla_ser::{Error, ErrorKind, Format, Result, Settings, Value, serializable};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub fn binary() -> Settings {
    Settings::default().format(Format::Binary)
}

/// The three presets, plain binary, and both formats with all left out that can be.
pub fn presets() -> [Settings; 6] {
    let bare = |settings: Settings| settings.type_info(false).version_info(false);
    [
        Settings::default(),
        Settings::readable_json(),
        binary(),
        Settings::compact_binary(),
        bare(Settings::default().skip_defaults(true)),
        bare(binary()),
    ]
}

/// Reorders the keys of every object, as `jq -S` or a database would.
pub fn reorder_keys(json: &[u8], reversed: bool) -> Vec<u8> {
    use serde_json::value::RawValue;
    fn write(raw: &RawValue, reversed: bool, out: &mut String) {
        let parts: Vec<(String, &RawValue)> = match raw.get().as_bytes()[0] {
            b'[' => serde_json::from_str::<Vec<_>>(raw.get())
                .unwrap()
                .into_iter()
                .map(|item| (String::new(), item))
                .collect(),
            b'{' => {
                let entries: std::collections::BTreeMap<String, &RawValue> =
                    serde_json::from_str(raw.get()).unwrap();
                let entries = entries
                    .into_iter()
                    .map(|(key, value)| (serde_json::to_string(&key).unwrap() + ":", value));
                if reversed { entries.rev().collect() } else { entries.collect() }
            }
            _ => return out.push_str(raw.get()),
        };
        out.push_str(&raw.get()[..1]);
        for (index, (key, value)) in parts.into_iter().enumerate() {
            out.push_str(if index == 0 { "" } else { "," });
            out.push_str(&key);
            write(value, reversed, out);
        }
        out.push_str(&raw.get()[raw.get().len() - 1..]);
    }
    let mut out = String::new();
    write(serde_json::from_slice(json).unwrap(), reversed, &mut out);
    out.into_bytes()
}

/// Every way of storing `value`, with the settings that load it: each preset, JSON with its keys
/// reordered, and each format converted to the other.
pub fn routes<T: Serialize + ?Sized>(value: &T) -> Vec<(String, Settings, Vec<u8>)> {
    let stored = |settings: &Settings| {
        settings.serialize(&value).unwrap_or_else(|error| panic!("{error} under {settings:?}"))
    };
    let mut routes: Vec<_> = presets()
        .into_iter()
        .enumerate()
        .map(|(index, settings)| {
            let bytes = stored(&settings);
            (format!("preset {index}"), settings, bytes)
        })
        .collect();
    let (json, compact) = (Settings::default(), Settings::compact_binary());
    for reversed in [false, true] {
        let reordered = reorder_keys(&stored(&json), reversed);
        let document: Value = json.clone().max_depth(256).deserialize(&reordered).unwrap();
        let converted = compact.clone().max_depth(256).serialize(&document).unwrap();
        routes.push((format!("keys reversed: {reversed}, in binary"), binary(), converted));
        routes.push((format!("keys reversed: {reversed}"), json.clone(), reordered));
    }
    for (from, to) in [(&json, &compact), (&compact, &json), (&binary(), &binary())] {
        let document: Value = from.deserialize(&stored(from)).unwrap();
        routes.push((
            format!("{:?} converted to {:?}", from.get_format(), to.get_format()),
            to.clone(),
            to.serialize(&document).unwrap(),
        ));
    }
    routes
}

/// A stored document.
#[track_caller]
pub fn stored(json: &str) -> Value {
    scylla_ser::from_json(json).unwrap()
}

/// Holds any value behind an `edit` step that changes nothing.
#[serializable(version = 2)]
#[migration(from = 1, to = 2, edit = |_| ())]
#[derive(Deserialize)]
struct EmptyEdit<T> {
    inner: T,
}

#[derive(Serialize)]
struct BeforeEmptyEdit<T> {
    inner: T,
}

/// Loads `document` from between a reference and its later definition.
fn load_under_forward_link<U: DeserializeOwned>(settings: &Settings, document: Value) -> Result<U> {
    let (early, late) = (stored(r#"{"$ref":4000000}"#), stored(r#"{"$id":4000000,"$value":7}"#));
    let bytes = settings.serialize(&[early, document, late])?;
    let (early, loaded, late): (Shared<Rc<u8>>, U, Shared<Rc<u8>>) = settings.deserialize(&bytes)?;
    assert!(Rc::ptr_eq(&early, &late));
    Ok(loaded)
}

/// Loads `value` as `U` in the ways that a plain `deserialize` does not take.
fn each_detour<U: DeserializeOwned>(
    value: &(impl Serialize + ?Sized),
    mut check: impl FnMut(&str, Result<U>),
) {
    check("from_value", scylla_ser::to_value(value).and_then(scylla_ser::from_value));
    // A seed is never read straight from serde_json.
    let json = Settings::default().serialize(value).unwrap();
    check("a seed in JSON", Settings::default().deserialize_seed(PhantomData, &json));
    for settings in [Settings::default(), Settings::compact_binary()] {
        // The detours put a level around the value.
        let settings = settings.max_depth(256);
        let format = settings.get_format();

        let document = settings.deserialize(&settings.serialize(value).unwrap()).unwrap();
        check(&format!("a forward link in {format:?}"), load_under_forward_link(&settings, document));

        let old = settings.serialize(&BeforeEmptyEdit { inner: value }).unwrap();
        let edited = settings.deserialize::<EmptyEdit<U>>(&old);
        check(&format!("an empty edit in {format:?}"), edited.map(|edited| edited.inner));
    }
    let bytes = binary().serialize(value).unwrap();
    let adapted = serde_path_to_error::deserialize(&mut binary().binary_deserializer(&bytes));
    check("an adapter", adapted.map_err(serde_path_to_error::Error::into_inner));
}

/// Stores `value` by every route, loads it as `U`, and hands that to `check`. Beyond [`routes`], it
/// goes through `from_value`, a forward link, an empty `edit` step and an adapter.
#[track_caller]
pub fn each_load<U: DeserializeOwned>(value: &(impl Serialize + ?Sized), mut check: impl FnMut(U)) {
    for (route, settings, bytes) in routes(value) {
        match settings.deserialize(&bytes) {
            Ok(loaded) => {
                println!("checking {route}");
                check(loaded);
            }
            Err(error) => panic!("{route}: {error:?}\n{:.2000}", String::from_utf8_lossy(&bytes)),
        }
    }
    each_detour(value, |route, loaded| {
        println!("checking {route}");
        check(loaded.unwrap_or_else(|error| panic!("{route}: {error:?}")));
    });
}

/// Loads another program's `json` as `U`, and hands that to `check`: from a slice, a reader and a file, with
/// its keys reordered, through a `Value`, converted to binary, behind an `edit` step and under an adapter.
#[track_caller]
pub fn each_import<U: DeserializeOwned>(settings: &Settings, json: &[u8], mut check: impl FnMut(U)) {
    let mut check =
        |route: &str, loaded: Result<U>| {
            println!("checking {route}");
            check(loaded.unwrap_or_else(|error| {
                panic!("{route}: {error:?}\n{:.2000}", String::from_utf8_lossy(json))
            }));
        };
    check("a slice", settings.deserialize(json));
    check("a reader", settings.deserialize_from(json));
    check("a file", settings.unpack(json));
    check("sorted keys", settings.deserialize(&reorder_keys(json, false)));
    check("reversed keys", settings.deserialize(&reorder_keys(json, true)));
    check("its own Value", settings.deserialize(json).and_then(|document| settings.from_value(document)));

    let document: Value = Settings::default().deserialize(&reorder_keys(json, true)).unwrap();
    let (converted, in_binary) =
        (binary().serialize(&document).unwrap(), settings.clone().format(Format::Binary));
    check("a Value", settings.from_value(document.clone()));
    check("binary", in_binary.deserialize(&converted));
    // The settings reach a value that serde buffers only if that is not the root.
    let listed = binary().serialize(&[&document]).unwrap();
    let adapted = serde_path_to_error::deserialize(&mut in_binary.binary_deserializer(&listed));
    check(
        "an adapter",
        adapted.map(|[loaded]: [U; 1]| loaded).map_err(serde_path_to_error::Error::into_inner),
    );

    let edited = settings.deserialize::<EmptyEdit<U>>(&[br#"{"inner":"#, json, b"}"].concat());
    check("an empty edit", edited.map(|edited| edited.inner));
}

/// As [`loads_as`], but compares what `Debug` prints, so NaN equals itself.
#[track_caller]
pub fn loads_like<U: DeserializeOwned + Debug>(value: &impl Serialize, expected: &U) {
    each_load(value, |loaded: U| assert_eq!(format!("{loaded:?}"), format!("{expected:?}")));
}

/// The settings of `save`, of `to_vec_tagged` and of `to_json`.
pub fn usual_settings() -> [Settings; 3] {
    [Settings::compact_binary(), binary(), Settings::default()]
}

/// Saves `old` with the check and loads it as `New`. Either may be refused, but no other value than
/// `expected` may come out.
#[track_caller]
pub fn never_loads_wrongly<Old, New>(old: &Old, expected: &New)
where
    Old: Serialize + DeserializeOwned,
    New: DeserializeOwned + Debug,
{
    for settings in usual_settings() {
        match settings.pack(old).and_then(|file| settings.unpack::<New>(&file)) {
            Ok(loaded) => assert_eq!(format!("{loaded:?}"), format!("{expected:?}"), "{settings:?}"),
            Err(error) => println!("refused in {:?}: {error}", settings.get_format()),
        }
    }
}

#[track_caller]
pub fn loads_as<U: DeserializeOwned + PartialEq + Debug>(value: &impl Serialize, expected: &U) {
    each_load(value, |loaded: U| assert_eq!(&loaded, expected));
}

#[track_caller]
pub fn round_trips<T: Serialize + DeserializeOwned + PartialEq + Debug>(value: &T) {
    loads_as(value, value);
}

/// The errors of loading `value` as `U`, from JSON and from binary.
#[track_caller]
pub fn load_errors<U: DeserializeOwned>(value: &impl Serialize) -> [Error; 2] {
    [Settings::default(), binary()].map(|settings| {
        match settings.deserialize::<U>(&settings.serialize(value).unwrap()) {
            Ok(_) => panic!("it loaded from {:?}", settings.get_format()),
            Err(error) => error,
        }
    })
}

#[track_caller]
pub fn assert_error(error: &Error, kind: ErrorKind, path: &str, words: &[&str]) {
    assert_eq!((error.kind(), error.path()), (kind, path), "{error}");
    for word in words {
        assert!(error.message().contains(word), "{word:?} is not in: {error}");
    }
}

#[track_caller]
pub fn fails_to_load<U: DeserializeOwned>(
    value: &impl Serialize,
    kind: ErrorKind,
    path: &str,
    words: &[&str],
) {
    for error in load_errors::<U>(value) {
        assert_error(&error, kind, path, words);
        assert!(error.position().is_some(), "{error}");
    }
}

#[track_caller]
pub fn fails_to_save(value: &impl Serialize, kind: ErrorKind, path: &str, words: &[&str]) {
    for settings in [Settings::default(), binary()] {
        assert_error(&settings.serialize(value).unwrap_err(), kind, path, words);
    }
}

pub fn on_small_stack(work: impl FnOnce() + Send + 'static) {
    std::thread::Builder::new().stack_size(2 << 20).spawn(work).unwrap().join().unwrap();
}

/// Says whether this process runs only the test whose name contains `test`. If not, starts one that
/// does, and requires it to pass. For tests that could crash, or that measure the whole process.
#[track_caller]
pub fn is_own_process(test: &str, prepare: impl FnOnce(&mut Command)) -> bool {
    const MARK: &str = "SCYLLA_TEST_OWN_PROCESS";
    if std::env::var_os(MARK).is_some() {
        return true;
    }
    let mut command = Command::new(std::env::current_exe().unwrap());
    prepare(command.args([test, "--nocapture"]).env(MARK, "1"));
    let output = command.output().unwrap();
    let printed = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && printed.contains(" 1 passed"), "{}: {printed}", output.status);
    false
}
