//! parking_lot's locks as cells.

use std::sync::{Arc, Weak};

use parking_lot::{Mutex, RwLock};
use scylla_ser::graph::SharedCell;
use scylla_ser::{ErrorKind, serializable};
use serde::{Deserialize, Serialize};

use crate::common::*;

#[serializable]
#[derive(Serialize, Deserialize)]
struct Room {
    number: u8,
    next: Option<Arc<Mutex<Room>>>,
    map: Arc<RwLock<Vec<Weak<Mutex<Room>>>>>,
}

#[test]
fn cycles_through_both_locks_load() {
    let map = Arc::new(RwLock::new(Vec::new()));
    let first = Arc::new(Mutex::new(Room { number: 1, next: None, map: map.clone() }));
    let second = Arc::new(Mutex::new(Room { number: 2, next: Some(first.clone()), map: map.clone() }));
    *map.write() = vec![Arc::downgrade(&second), Arc::downgrade(&first)];
    first.lock().next = Some(second);
    each_load(&SharedCell(first), |SharedCell::<Arc<Mutex<Room>>>(first)| {
        let second = first.lock().next.clone().unwrap();
        assert!(Arc::ptr_eq(second.lock().next.as_ref().unwrap(), &first));
        assert!(Arc::ptr_eq(&first.lock().map, &second.lock().map));
        let map = first.lock().map.clone();
        let numbers: Vec<_> = map.read().iter().map(|room| room.upgrade().unwrap().lock().number).collect();
        assert_eq!(numbers, [2, 1]);
    });
}

#[test]
fn a_held_lock_fails_the_save_instead_of_hanging_it() {
    let (mutex, rw_lock) = (Arc::new(Mutex::new(1u8)), Arc::new(RwLock::new(1u8)));
    let _held = (mutex.lock(), rw_lock.write());
    for saved in
        [binary().serialize(&[SharedCell(mutex.clone())]), binary().serialize(&[SharedCell(rw_lock.clone())])]
    {
        assert_error(&saved.unwrap_err(), ErrorKind::Reference, "[0]", &["lock"]);
    }
}
