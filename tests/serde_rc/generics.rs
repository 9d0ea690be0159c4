//! With serde's `rc` feature on, a pointer given as a type parameter has a serde impl that copies it.
//! Run with `cargo test --features serde/rc,guard --test serde_rc`.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use scylla_ser::{ErrorKind, Settings, serializable};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

#[serializable]
#[derive(Serialize, Deserialize)]
struct Pair<T> {
    left: T,
    right: T,
}

#[track_caller]
fn stays_shared_or_is_refused<T: Serialize + DeserializeOwned + Clone>(value: T, is_one: fn(&T, &T) -> bool) {
    let pair = Pair { left: value.clone(), right: value };
    for settings in [Settings::default(), Settings::compact_binary()] {
        match settings.serialize(&pair) {
            Ok(bytes) => {
                let loaded: Pair<T> = settings.deserialize(&bytes).unwrap();
                assert!(is_one(&loaded.left, &loaded.right), "the pointee was copied");
            }
            Err(error) => assert_eq!(error.kind(), ErrorKind::Reference, "{error}"),
        }
    }
}

#[test]
fn a_marked_generic_type_does_not_copy_a_pointer() {
    stays_shared_or_is_refused(Rc::new(1u8), Rc::ptr_eq);
    stays_shared_or_is_refused(Arc::new(1u8), Arc::ptr_eq);
    stays_shared_or_is_refused(Rc::new(RefCell::new(1u8)), Rc::ptr_eq);
}

#[test]
fn a_marked_generic_type_does_not_copy_a_pointer_in_a_container() {
    stays_shared_or_is_refused(vec![Rc::new(1u8)], |left, right| Rc::ptr_eq(&left[0], &right[0]));
}

#[cfg(feature = "guard")]
#[test]
fn the_guard_lists_the_pointers_that_serde_would_copy() {
    use scylla_ser::graph::Shared;
    use scylla_ser::guard::{Guard, Recording};

    #[derive(Serialize, Deserialize, Default)]
    struct Handle(Arc<u8>);
    #[derive(Serialize, Deserialize, Default)]
    struct Plain {
        leader: Option<Rc<u8>>,
        party: Vec<Rc<u8>>,
        reserve: Vec<Rc<u8>>,
        handle: Handle,
        kept: Vec<Shared<Rc<u8>>>,
        names: Vec<Rc<str>>,
    }
    #[serializable]
    #[derive(Serialize, Deserialize, Default)]
    struct Save {
        plain: Plain,
        kept: Vec<Rc<u8>>,
    }

    let folder = tempfile::tempdir().unwrap();
    let check = |recording| Guard::new(folder.path()).recording(recording).check(&Save::default());
    let copied = ["Handle", "Plain.leader", "Plain.party", "Plain.reserve"]
        .map(|place| format!("{place} holds a pointer that serde's `rc` feature copies"));
    assert_eq!(check(Recording::Harmless).unwrap_err().problems(), copied);
    check(Recording::Accept).unwrap();
    check(Recording::Never).unwrap();
}
