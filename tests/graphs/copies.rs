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

/// Tests of the most memory that the process has held.
#[cfg(target_os = "linux")]
mod memory {
    use scylla_ser::ErrorKind;

    use super::*;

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

    #[cfg(feature = "compression")]
    #[test]
    fn copies_are_charged_by_the_size_of_the_compressed_file() {
        if is_own_process("copies_are_charged_by_the_size", |_| ()) {
            let settings = scylla_ser::Settings::compact_binary().compress(true);
            let rows = repeated_row(1_000_000, 127);
            let file = settings.snapshot_unchecked(&rows).unwrap().pack().unwrap();
            assert!(file.len() < 10_000);
            assert_eq!(settings.unpack::<Vec<Row>>(&file).err().unwrap().kind(), ErrorKind::Limit);
            assert!(peak_bytes() < 256 << 20, "{} bytes took {}", file.len(), peak_bytes());
        }
    }

    #[test]
    fn a_forward_link_does_not_buffer_ignored_fields() {
        #[derive(Serialize)]
        struct Old {
            early: Shared<std::rc::Weak<u8>>,
            removed: Vec<()>,
            late: Shared<Rc<u8>>,
        }
        #[derive(Deserialize)]
        struct New {
            early: Shared<std::rc::Weak<u8>>,
            late: Shared<Rc<u8>>,
        }

        if is_own_process("a_forward_link_does_not_buffer", |_| ()) {
            let late = Shared(Rc::new(1));
            let old = Old { early: Shared(Rc::downgrade(&late)), removed: vec![(); 4_000_000], late };
            let bytes = binary().serialize(&old).unwrap();
            let new: New = binary().deserialize(&bytes).unwrap();
            assert!(Rc::ptr_eq(&new.early.upgrade().unwrap(), &new.late));
            assert!(peak_bytes() < 64 << 20, "{} bytes took {}", bytes.len(), peak_bytes());
        }
    }
}
