//! With serde's `rc` feature on, a pointer given as a type parameter has a serde impl that copies it.
//! Run with `cargo test --features serde/rc --test serde_rc`.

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
