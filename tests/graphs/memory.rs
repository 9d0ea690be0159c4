//! What a small file can make a load hold, by the most memory that a process of its own has held.

use std::rc::{Rc, Weak};

use scylla_ser::ErrorKind;
use scylla_ser::graph::Shared;
use serde::{Deserialize, Serialize};

use crate::common::*;

fn peak_bytes() -> usize {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    peak.trim_end_matches("kB").trim().parse::<usize>().unwrap() * 1024
}

#[derive(Serialize, Deserialize)]
struct Row {
    cells: Vec<Option<String>>,
}

/// A cell is one byte when stored, and 24 when loaded.
fn repeated_row(cells: usize, times: usize) -> Vec<Shared<Rc<Row>>> {
    vec![Shared(Rc::new(Row { cells: vec![None; cells] })); times]
}

#[test]
fn copies_are_charged_by_the_values_that_they_make() {
    if is_own_process("copies_are_charged_by_the_values", |_| ()) {
        let bytes = binary().serialize(&repeated_row(100_000, 127)).unwrap();
        let error = binary().deserialize::<Vec<Row>>(&bytes).err().unwrap();
        assert!(error.kind() == ErrorKind::Limit && error.message().contains("max_expansion"), "{error}");
        assert!(peak_bytes() < 1000 * bytes.len(), "{} bytes took {}", bytes.len(), peak_bytes());
    }
}

/// Holds a field that today's type has no more, between a link and its pointee.
#[derive(Serialize)]
struct Skipping<T> {
    early: Shared<Weak<u8>>,
    removed: T,
    late: Shared<Rc<u8>>,
}

impl<T> Skipping<T> {
    fn new(removed: T) -> Self {
        let late = Shared(Rc::new(1));
        Self { early: Shared(Rc::downgrade(&late)), removed, late }
    }
}

#[derive(Deserialize)]
struct Skipped {
    early: Shared<Weak<u8>>,
    late: Shared<Rc<u8>>,
}

#[test]
fn a_forward_link_does_not_buffer_ignored_fields() {
    if is_own_process("a_forward_link_does_not_buffer", |_| ()) {
        let bytes = binary().serialize(&Skipping::new(vec![(); 4_000_000])).unwrap();
        let new: Skipped = binary().deserialize(&bytes).unwrap();
        assert!(Rc::ptr_eq(&new.early.upgrade().unwrap(), &new.late));
        assert!(peak_bytes() < 64 << 20, "{} bytes took {}", bytes.len(), peak_bytes());
    }
}

/// Files of 10 kB that LZ4 expands to 2.4 MB, in which each byte makes as much as it can.
#[cfg(feature = "compression")]
mod compressed {
    use std::collections::BTreeMap;

    use scylla_ser::poly::MaybeKnown;
    use scylla_ser::{Settings, polymorphic, serializable};
    use serde::de::DeserializeOwned;

    use super::*;
    use crate::{Back, Link, link};

    const BYTES: usize = 2_400_000;

    /// A sequence that takes no memory.
    struct Repeated<T>(T, usize);

    impl<T: Serialize> Serialize for Repeated<T> {
        fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            serializer.collect_seq(std::iter::repeat_n(&self.0, self.1))
        }
    }

    /// Structs of one field, one inside the other. Each is one byte when stored.
    struct Nested(usize, &'static str);

    impl Serialize for Nested {
        fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            use serde::ser::SerializeStruct;
            let Some(depth) = self.0.checked_sub(1) else { return serializer.serialize_unit() };
            let mut record = serializer.serialize_struct("Nested", 1)?;
            record.serialize_field(self.1, &Self(depth, self.1))?;
            record.end()
        }
    }

    fn nested(field: &'static str) -> Repeated<Nested> {
        Repeated(Nested(39, field), BYTES / 40)
    }

    fn packed(value: &impl Serialize) -> Vec<u8> {
        packed_by(Settings::compact_binary(), value)
    }

    fn packed_by(settings: Settings, value: &impl Serialize) -> Vec<u8> {
        settings.compress(true).snapshot_unchecked(value).unwrap().pack().unwrap()
    }

    /// The load may succeed or meet a limit, but must stay under 256 MB.
    #[track_caller]
    fn stays_small<T: DeserializeOwned>(file: Vec<u8>) {
        assert!(file.len() <= 10_240, "the file has {} bytes", file.len());
        let error = Settings::default().unpack::<T>(&file).err();
        println!("{} bytes took {} MB: {error:?}", file.len(), peak_bytes() / 1_000_000);
        assert!(error.is_none_or(|error| error.kind() == ErrorKind::Limit) && peak_bytes() < 256_000_000);
    }

    macro_rules! cases {
        ($($name:ident: $type:ty = $file:expr;)*) => {$(
            #[test]
            fn $name() {
                if is_own_process(stringify!($name), |_| ()) {
                    stays_small::<$type>($file);
                }
            }
        )*};
    }

    #[derive(Serialize)]
    struct Old<T> {
        data: T,
    }

    #[serializable(version = 2)]
    #[migration(from = 1, to = 2, edit = |old| _ = old["data"].as_array().map(Vec::len))]
    #[derive(Deserialize)]
    struct Edited {}

    #[polymorphic]
    trait Modded {}

    #[serializable]
    #[derive(Serialize)]
    struct Removed<T: Serialize> {
        data: T,
    }

    #[serializable]
    #[derive(Serialize, Deserialize)]
    struct Links {
        data: Vec<Rc<u8>>,
    }

    #[serializable(version = 3)]
    #[migration(from = 1, to = 2, convert = |old: Links| old)]
    #[migration(from = 2, to = 3, edit = |_| ())]
    #[derive(Deserialize)]
    struct Relinked {}

    #[serializable]
    #[derive(Serialize, Deserialize)]
    struct Chunk {
        cells: Vec<Option<String>>,
        around: Vec<Back<Chunk>>,
    }

    #[serializable]
    #[derive(Serialize, Deserialize)]
    struct Chunks(Vec<Link<Chunk>>);

    /// A large pointee with links to later ones, which need something to point to meanwhile.
    fn chunks() -> Chunks {
        let chunks: Vec<_> = (0..10).map(|_| link(Chunk { cells: vec![], around: vec![] })).collect();
        let around = chunks[1..].iter().map(Rc::downgrade).collect();
        chunks[0].replace(Chunk { cells: vec![None; BYTES], around });
        Chunks(chunks)
    }

    /// Arrays around a null, deeper than any type could be.
    fn deep() -> impl Serialize {
        struct Deep(usize);
        impl Serialize for Deep {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                let Some(depth) = self.0.checked_sub(1) else { return serializer.serialize_unit() };
                [Self(depth)].serialize(serializer)
            }
        }
        Repeated(Deep(3999), BYTES / 4000)
    }

    /// A key that is stored once, and each time may be the JSON of a pointer.
    fn spelled_key() -> impl Serialize {
        Repeated(BTreeMap::from([(r#"["$id"]"#, ())]), BYTES / 5)
    }

    /// An object with one key over and over.
    struct Entries;

    impl Serialize for Entries {
        fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            serializer.collect_map(std::iter::repeat_n(("", ()), BYTES / 2))
        }
    }

    #[serializable]
    #[derive(Deserialize)]
    struct Flattened {
        #[serde(flatten)]
        _inner: Nothing,
    }

    #[serializable]
    #[derive(Deserialize)]
    struct Nothing {}

    /// Each is one byte in a typed run.
    fn rows() -> impl Serialize {
        Repeated(Old { data: Old { data: 1u8 } }, BYTES)
    }

    cases! {
        a_list_of_the_entries_of_a_large_object: Flattened = packed(&Entries);
        an_edit_of_a_typed_run: Edited = packed(&Old { data: rows() });
        copies_of_a_large_value: Vec<Row> = packed(&repeated_row(1_000_000, 127));
        an_edit_of_many_nulls: Edited = packed(&Old { data: Repeated((), BYTES) });
        an_edit_of_many_short_lists: Edited = packed(&Old { data: Repeated([[[[[[[()]]]]]]], BYTES / 8) });
        an_edit_of_many_records: Edited = packed(&Old { data: nested("a") });
        an_edit_of_many_long_names: Edited = packed(&Old { data: nested("a_name_that_is_too_long_to_be_inline") });
        an_edit_of_json: Edited =
            packed_by(Settings::default(), &Old { data: Repeated([[[[[[[0]]]]]]], BYTES / 16) });
        an_unknown_object_of_many_records: MaybeKnown<dyn Modded> = packed(&Removed { data: nested("a") });
        an_unknown_object_with_a_large_pointee: MaybeKnown<dyn Modded> =
            packed(&Removed { data: Shared(Rc::new(Pointee)) });
        pointers_that_a_step_hands_back: Relinked = packed(&Links { data: std::iter::repeat_n(Rc::new(0), BYTES / 2).collect() });
        blanks_of_a_large_pointee: Chunks = packed(&chunks());
        an_index_of_deep_arrays: Skipped = packed_by(Settings::compact_binary().max_depth(4096), &Skipping::new(deep()));
        an_index_of_keys_that_spell_pointers: Skipped = packed(&Skipping::new(spelled_key()));
    }

    #[test]
    fn a_report_of_many_ignored_fields() {
        const NAME: &str = "a_name_that_is_long_enough_to_fill_the_memory_if_each_of_its_uses_had_a_copy_of_it_\
                            in_the_journal_of_the_load";
        if is_own_process("a_report_of_many_ignored_fields", |_| ()) {
            #[derive(Deserialize)]
            struct Empty {}
            let file = packed(&Repeated(Nested(1, NAME), BYTES / 2));
            assert!(file.len() <= 10_240, "the file has {} bytes", file.len());
            let snapshot = scylla_ser::file::Snapshot::open(file, &Settings::default()).unwrap();
            let (list, report) =
                snapshot.load_seed_with_report(std::marker::PhantomData::<Vec<Empty>>).unwrap();
            assert_eq!(report.ignored_fields[0].count, list.len());
            assert!(peak_bytes() < 64_000_000, "it took {} bytes", peak_bytes());
        }
    }

    /// Loads as nothing, so that it may be behind a pointer.
    #[derive(Deserialize)]
    struct Pointee;

    impl Serialize for Pointee {
        fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            nested("a").serialize(serializer)
        }
    }
}
