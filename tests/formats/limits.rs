use std::cell::Cell;
use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, DefaultHasher, RandomState};
use std::rc::Rc;

use scylla_ser::graph::Shared;
use scylla_ser::tokens::{BinaryReader, JsonReader, TokenReader};
use scylla_ser::{ErrorKind, Format, Result, Settings, Value, from_json, from_slice_tagged, serializable};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};

use crate::common::*;

#[track_caller]
fn assert_limit<T>(result: Result<T>, setter: &str) {
    let Err(error) = result else { panic!("{setter} was not enforced") };
    assert!(error.kind() == ErrorKind::Limit && error.message().contains(setter), "{error:?}");
}

/// Loads through each entry point that takes a stream or a file.
fn each_stream<T: DeserializeOwned>(settings: &Settings, bytes: &[u8]) -> Vec<Result<T>> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("save"), bytes).unwrap();
    vec![settings.deserialize_from(bytes), settings.unpack(bytes), settings.load(folder.path().join("save"))]
}

/// Loads through each entry point that takes settings and a type.
fn each_entry<T: DeserializeOwned>(settings: &Settings, bytes: &[u8]) -> Vec<Result<T>> {
    let mut results = each_stream(settings, bytes);
    results.push(settings.deserialize(bytes));
    results.push(settings.deserialize_with_report(bytes).map(|(value, _)| value));
    if settings.get_format() == Format::Binary {
        results.push(T::deserialize(&mut settings.binary_deserializer(bytes)));
    }
    results
}

/// Saves through each entry point that takes settings.
fn each_exit<T: Serialize + DeserializeOwned>(settings: &Settings, value: &T) -> [Result<()>; 7] {
    let folder = tempfile::tempdir().unwrap();
    [
        settings.serialize(value).map(drop),
        settings.serialize_into(std::io::sink(), value),
        settings.pack(value).map(drop),
        settings.save(folder.path().join("save"), value),
        settings.save_unchecked(folder.path().join("save"), value),
        settings.to_value(value).map(drop),
        value.serialize(&mut settings.binary_serializer(&mut Vec::new())),
    ]
}

fn read_as_tokens<T: DeserializeOwned>(settings: &Settings, bytes: &[u8]) -> Result<T> {
    match settings.get_format() {
        Format::Binary => BinaryReader::with_settings(bytes, settings).read_value(),
        Format::Json => JsonReader::with_settings(str::from_utf8(bytes).unwrap(), settings).read_value(),
    }
}

fn counts_alike<T: Serialize + DeserializeOwned>(nest: impl Fn(usize) -> T) {
    for settings in presets() {
        let at_limit = settings.serialize(&nest(64)).unwrap();
        assert!(each_entry::<T>(&settings, &at_limit).iter().all(Result::is_ok));
        settings.deserialize::<Value>(&at_limit).unwrap();

        read_as_tokens::<T>(&settings, &at_limit).unwrap();
        assert!(each_exit(&settings, &nest(64)).iter().all(Result::is_ok));

        each_exit(&settings, &nest(65)).into_iter().for_each(|result| assert_limit(result, "max_depth"));
        settings.from_value::<T>(settings.to_value(&nest(64)).unwrap()).unwrap();

        let past_limit = settings.clone().max_depth(65).serialize(&nest(65)).unwrap();
        each_entry::<T>(&settings, &past_limit)
            .into_iter()
            .for_each(|result| assert_limit(result, "max_depth"));
        assert_limit(settings.deserialize::<Value>(&past_limit), "max_depth");
        assert_limit(read_as_tokens::<T>(&settings, &past_limit), "max_depth");
    }
}

#[test]
fn depth_is_counted_alike_on_save_and_load() {
    #[derive(Serialize, Deserialize)]
    struct List(Vec<List>);
    #[derive(Serialize, Deserialize)]
    struct Map(BTreeMap<u8, Map>);
    #[serializable]
    #[derive(Serialize, Deserialize)]
    struct Struct {
        next: Option<Box<Struct>>,
    }
    #[serializable]
    #[derive(Serialize, Deserialize)]
    enum Enum {
        End,
        Next(Box<Enum>),
    }
    counts_alike(|depth| (1..depth).fold(List(vec![]), |inner, _| List(vec![inner])));
    counts_alike(|depth| (1..depth).fold(Map([].into()), |inner, _| Map([(0, inner)].into())));
    counts_alike(|depth| (0..depth).fold(Enum::End, |inner, _| Enum::Next(inner.into())));
    let structs =
        |depth| (1..depth).fold(Struct { next: None }, |inner, _| Struct { next: Some(inner.into()) });
    counts_alike(structs);
    counts_alike(|depth| vec![[Shared(Rc::new(structs(depth)))]]);
}

#[test]
fn no_input_or_setting_overflows_the_stack() {
    #[derive(Serialize, Deserialize)]
    struct Endless(Option<Box<Endless>>);
    #[derive(Deserialize)]
    #[serde(untagged)]
    #[expect(dead_code, reason = "it never loads")]
    enum Buffered {
        List(Vec<Buffered>),
    }
    on_small_stack(|| {
        let json = ["[", "{\"a\":", "{\"$id\":1,\"a\":", "{\"$value\":", "{\"$some\":"]
            .map(|open| (Format::Json, open.repeat(200_000).into_bytes()));
        let binary = [&[19][..], &[23], &[28, 1], &[27, 14, 0], &[132, 0, 0, 1], &[25, 1]]
            .map(|open| (Format::Binary, open.repeat(200_000)));
        for (format, bytes) in json.into_iter().chain(binary) {
            for settings in [Settings::default(), Settings::default().max_depth(usize::MAX)]
                .map(|settings| settings.format(format))
            {
                assert_limit(settings.deserialize::<Value>(&bytes), "max_depth");
                assert_limit(settings.deserialize::<Buffered>(&bytes), "max_depth");
                assert!(settings.deserialize::<Endless>(&bytes).is_err());
                assert!(settings.deserialize::<IgnoredAny>(&bytes).is_err());
                assert!(match format {
                    Format::Binary => BinaryReader::with_settings(&bytes, &settings).skip().is_err(),
                    Format::Json =>
                        JsonReader::with_settings(str::from_utf8(&bytes).unwrap(), &settings).skip().is_err(),
                });
            }
        }
        assert_limit(from_json::<Endless>("5"), "max_depth");
        assert!(
            from_json::<BTreeMap<u8, u8>>("{\"1\":1}").is_ok()
                && from_slice_tagged::<Vec<Endless>>(&[26, 2, 1, 5]).is_err()
        );
        let deep = Settings::default().max_depth(4096);
        let text = "[".repeat(4096) + &"]".repeat(4096);
        assert_eq!(
            deep.serialize(&deep.deserialize::<Value>(text.as_bytes()).unwrap()).unwrap(),
            text.as_bytes()
        );
        assert!(deep.deserialize::<Buffered>(text.as_bytes()).is_ok());
    });
}

#[test]
fn a_skipped_value_may_be_of_any_depth() {
    #[derive(Deserialize)]
    struct Empty {}
    on_small_stack(|| {
        from_json::<Empty>(&format!("{{\"a\":{}{}}}", "[".repeat(500_000), "]".repeat(500_000))).unwrap();
        from_slice_tagged::<Empty>(&[&[16, 18, 1, b'a'][..], &[19; 500_000], &[20; 500_000], &[17]].concat())
            .unwrap();
    });
}

#[test]
fn input_size_is_limited_for_readers_and_files() {
    let text = "x".repeat(1000);
    for settings in [Settings::default(), binary()] {
        let (bytes, file) = (settings.serialize(&text).unwrap(), settings.pack(&text).unwrap());
        let (at_limit, too_small) = (
            settings.clone().max_input(bytes.len() as u64),
            settings.clone().max_input(bytes.len() as u64 - 1),
        );
        assert!(
            each_entry::<String>(&at_limit, &bytes).iter().all(Result::is_ok)
                && at_limit.unpack::<String>(&file).is_ok()
        );
        each_stream::<String>(&too_small, &bytes)
            .into_iter()
            .for_each(|result| assert_limit(result, "max_input"));
        assert_limit(too_small.unpack::<String>(&file), "max_input");
        assert_limit(too_small.pack(&text), "max_input");
        assert_limit(at_limit.deserialize_from::<String>(std::io::repeat(b' ')), "max_input");
    }
}

#[test]
fn copies_are_limited() {
    #[serializable]
    #[derive(Serialize)]
    struct Doubling {
        halves: Vec<Rc<Doubling>>,
    }
    #[derive(Deserialize)]
    #[expect(dead_code, reason = "only its size matters")]
    struct Copied {
        halves: Vec<Copied>,
    }
    let doubling = |times| {
        (0..times).fold(Doubling { halves: vec![] }, |half, _| Doubling {
            halves: std::iter::repeat_n(Rc::new(half), 2).collect(),
        })
    };
    for settings in [Settings::default(), binary()].map(|settings| settings.max_expansion(1)) {
        assert!(settings.deserialize::<Copied>(&settings.serialize(&doubling(5)).unwrap()).is_ok());
        let bomb = settings.serialize(&doubling(25)).unwrap();
        each_entry::<Copied>(&settings, &bomb)
            .into_iter()
            .for_each(|result| assert_limit(result, "max_expansion"));
        assert_limit(settings.from_value::<Copied>(settings.deserialize(&bomb).unwrap()), "max_expansion");
    }
    assert_limit(from_json::<Copied>(r#"{"$id":1,"halves":[{"$ref":1}]}"#), "max_depth");
}

#[test]
fn a_copy_of_itself_meets_the_depth_limit_however_it_is_read_anew() {
    #[serializable(version = 2)]
    #[migration(from = 1, to = 2, edit = |_| ())]
    #[derive(Deserialize)]
    #[expect(dead_code, reason = "it never loads")]
    struct Edited {
        parts: Vec<Edited>,
    }
    #[serializable]
    #[derive(Deserialize)]
    #[expect(dead_code, reason = "it never loads")]
    struct Buffered {
        parts: Vec<Part>,
    }
    #[derive(Deserialize)]
    #[serde(tag = "kind")]
    #[expect(dead_code, reason = "it never loads")]
    enum Part {
        Whole { inner: Buffered },
    }
    on_small_stack(|| {
        for text in
            [r#"{"$id":1,"parts":[{"$ref":1}]}"#, r#"{"parts":{"$id":1,"$value":[{"parts":{"$ref":1}}]}}"#]
        {
            assert_limit(from_json::<Edited>(text), "max_depth");
        }
        let buffered = r#"{"$id":1,"parts":[{"kind":"Whole","inner":{"$ref":1}}]}"#;
        assert_limit(from_json::<Buffered>(buffered), "max_depth");
    });
}

#[test]
fn a_value_of_ids_around_ids_saves_as_deep_as_it_loads() {
    let loaded =
        (1..300).filter_map(|ids| from_slice_tagged::<Value>(&[[28, 1].repeat(ids), vec![0]].concat()).ok());
    assert_eq!(loaded.map(|value| binary().serialize(&value).is_ok()).collect::<Vec<_>>(), [true; 95]);
}

#[test]
fn repeated_names_are_limited() {
    // A 1 KiB name, used `uses` times in all. The input is small, so it counts as 64 KiB.
    let names =
        |uses: usize| [&[19, 128, 1, 0x80, 8][..], &[b'n'; 1024], &vec![192; uses - 1], &[20]].concat();
    let settings = binary().max_expansion(2);
    assert!(each_entry::<Vec<String>>(&settings, &names(128)).iter().all(Result::is_ok));
    assert!(BinaryReader::with_settings(&names(128), &settings).skip().is_ok());
    each_entry::<Vec<String>>(&settings, &names(129))
        .into_iter()
        .for_each(|result| assert_limit(result, "max_expansion"));
    assert_limit(settings.deserialize::<Value>(&names(129)), "max_expansion");
    assert_limit(BinaryReader::with_settings(&names(129), &settings).skip(), "max_expansion");
    assert_limit(Value::deserialize(&mut settings.binary_deserializer(&names(129))), "max_expansion");
}

#[test]
fn long_names_are_limited_even_where_no_type_is_shown_them() {
    #[serializable]
    #[derive(Deserialize)]
    struct Empty {}
    #[derive(Deserialize)]
    enum Other {
        #[serde(other)]
        Unknown,
    }
    #[serializable]
    #[derive(Deserialize)]
    struct Flattening {
        #[serde(flatten)]
        _empty: Empty,
    }
    fn is_limited<T: DeserializeOwned>(first: &[&[u8]], again: &[u8]) {
        let list = |uses: usize| [&[19][..], &first.concat(), &again.repeat(uses), &[20]].concat();
        let settings = binary().max_expansion(1);
        assert!(settings.deserialize::<Vec<T>>(&list(50)).is_ok());
        assert_limit(settings.deserialize::<Vec<T>>(&list(1000)), "max_expansion");
    }
    let name = [&[0x80, 8][..], &[b'n'; 1024]].concat();
    is_limited::<Other>(&[&[128, 1], &name], &[192]);
    is_limited::<Empty>(&[&[132, 1, 2, 1], &name, &[16, 17]], &[136, 16, 17]);
    is_limited::<Empty>(&[&[130, 1, 1], &name, &[0]], &[160, 0]);
    is_limited::<Flattening>(&[&[130, 1, 1], &name, &[0]], &[160, 0]);
}

/// CI's time limit would end a load that went over all the keys again for each reference.
#[test]
fn many_references_to_a_wide_pointee_load_through_a_marked_wrapper() {
    const COUNT: usize = 100_000;
    #[derive(Deserialize)]
    struct Wide {
        gold: u32,
    }
    #[serializable]
    #[derive(Deserialize)]
    struct Handle(Rc<Wide>);

    let unknown_keys: String = (0..COUNT).map(|key| format!(r#","k{key}":0"#)).collect();
    let references = r#",{"$ref":"1"}"#.repeat(COUNT);
    let json = format!(r#"[{{"$id":"1","gold":7{unknown_keys}}}{references}]"#);
    let handles: Vec<Handle> = from_json(&json).unwrap();
    assert_eq!(handles.len(), COUNT + 1);
    assert!(handles.iter().all(|handle| handle.0.gold == 7 && Rc::ptr_eq(&handle.0, &handles[0].0)));
}

#[test]
fn a_map_too_large_to_reserve_at_once_is_not_hashed_again_and_again() {
    thread_local!(static HASHED: Cell<usize> = const { Cell::new(0) });

    #[derive(Default)]
    struct Counting(RandomState);

    impl BuildHasher for Counting {
        type Hasher = DefaultHasher;

        fn build_hasher(&self) -> DefaultHasher {
            HASHED.set(HASHED.get() + 1);
            self.0.build_hasher()
        }
    }

    #[serializable]
    #[derive(Serialize, Deserialize)]
    struct Chests {
        by_id: HashMap<u32, Option<[u64; 32]>, Counting>,
    }

    let saved =
        scylla_ser::to_vec_tagged(&Chests { by_id: (0..50_000).map(|id| (id, None)).collect() }).unwrap();
    HASHED.set(0);
    assert_eq!(scylla_ser::from_slice_tagged::<Chests>(&saved).unwrap().by_id.len(), 50_000);
    assert!(HASHED.get() < 65_000, "{} keys were hashed", HASHED.get());
}
