use std::cell::RefCell;
use std::rc::{Rc, Weak};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use scylla_ser::graph::{Scope, Shared, SharedCell};
use scylla_ser::{ErrorKind, Value, polymorphic, serializable, to_json};
use serde::{Deserialize, Serialize};

use crate::common::*;
use crate::{ALIVE, Back, Counted, Link, link};

#[serializable]
#[derive(Serialize, Deserialize)]
struct Frozen {
    next: RefCell<Vec<Rc<Frozen>>>,
    cell: Option<Link<Rc<Frozen>>>,
}

fn frozen() -> Rc<Frozen> {
    Rc::new(Frozen { next: RefCell::default(), cell: None })
}

#[test]
fn a_strong_cycle_with_no_cell_is_refused() {
    let own = frozen();
    own.next.borrow_mut().push(own.clone());
    fails_to_save(&Shared(own), ErrorKind::Reference, "next[0]", &["strong cycle", "Weak"]);

    // Too long for the writer to see at once.
    let last = frozen();
    let first =
        (0..100).fold(last.clone(), |next, _| Rc::new(Frozen { next: vec![next].into(), cell: None }));
    last.next.borrow_mut().push(first.clone());
    for settings in presets() {
        let error = settings.serialize(&Shared(first.clone())).unwrap_err();
        assert!(
            error.kind() == ErrorKind::Reference
                && error.path().ends_with("next[0]")
                && error.message().contains("strong cycle"),
            "{error}"
        );
    }
}

#[polymorphic]
trait Part {}

#[serializable]
#[derive(Serialize, Deserialize)]
struct Bolt {
    whole: Weak<dyn Part>,
}

#[polymorphic]
impl Part for Bolt {}

#[test]
fn a_bare_weak_back_to_a_trait_object_is_refused() {
    let bolt: Rc<dyn Part> = Rc::new_cyclic(|me: &Weak<Bolt>| Bolt { whole: me.clone() });
    fails_to_save(&Shared(bolt), ErrorKind::Reference, "whole", &["RefCell<Weak"]);
}

#[test]
fn one_allocation_as_two_types_is_refused() {
    let bolt = Rc::new(Bolt { whole: Weak::<Bolt>::new() });
    fails_to_save(
        &(Shared(bolt.clone()), Shared::<Rc<dyn Part>>(bolt)),
        ErrorKind::Reference,
        "[1]",
        &["also saved as"],
    );
    round_trips(&(Shared(Arc::<str>::default()), Shared(Arc::<[u8]>::default())));
}

#[test]
fn a_link_to_outside_the_save_is_refused_or_dropped_on_request() {
    let (inside, outside) = (link(1), link(2));
    let links = ([&inside, &outside].map(|cell| SharedCell(Rc::downgrade(cell))), SharedCell(inside.clone()));
    fails_to_save(
        &links,
        ErrorKind::Reference,
        "[0][1]",
        &["nothing in the save owns", "drop_outside_links"],
    );
    for settings in presets().map(|settings| settings.drop_outside_links(true)) {
        let (links, _owner): ([SharedCell<Back<u8>>; 2], SharedCell<Link<u8>>) =
            settings.deserialize(&settings.serialize(&links).unwrap()).unwrap();
        assert_eq!(links.map(|link| link.upgrade().map(|cell| *cell.borrow())), [Some(1), None]);
    }
}

#[test]
fn a_borrowed_cell_or_a_poisoned_lock_is_refused() {
    let cell = link(1);
    let _borrow = cell.borrow_mut();
    fails_to_save(&[SharedCell(cell.clone())], ErrorKind::Reference, "[0]", &["mutably borrowed"]);
    let lock = Arc::new(Mutex::new(1));
    assert!(std::panic::catch_unwind(|| lock.lock().map(|_guard| panic!("on purpose"))).is_err());
    fails_to_save(&SharedCell(lock), ErrorKind::Reference, "", &["poisoned"]);
}

#[test]
fn saving_while_another_thread_locks_in_the_opposite_order_succeeds() {
    #[serializable]
    #[derive(Serialize, Deserialize)]
    struct Room {
        inner: Option<Arc<Mutex<Room>>>,
    }
    let inner = Arc::new(Mutex::new(Room { inner: None }));
    let outer = SharedCell(Arc::new(Mutex::new(Room { inner: Some(inner.clone()) })));
    let done = AtomicBool::new(false);
    let saves: Vec<_> = std::thread::scope(|threads| {
        threads.spawn(|| {
            while !done.load(Ordering::Relaxed) {
                drop((inner.lock(), outer.lock()));
                std::thread::yield_now();
            }
        });
        let saves = (0..2000).map(|_| binary().serialize(&outer)).collect();
        done.store(true, Ordering::Relaxed);
        saves
    });
    for save in saves {
        assert!(
            binary()
                .deserialize::<SharedCell<Arc<Mutex<Room>>>>(&save.unwrap())
                .unwrap()
                .lock()
                .unwrap()
                .inner
                .is_some()
        );
    }
}

#[test]
fn other_formats_need_a_scope_for_cycles_and_weak_links() {
    let cycle = frozen();
    cycle.next.borrow_mut().push(cycle.clone());
    assert!(serde_json::to_string(&Shared(cycle)).unwrap_err().to_string().contains("graph::Scope"));
    let owner = link(1);
    let weak = SharedCell(Rc::downgrade(&owner));
    assert!(serde_json::to_string(&weak).unwrap_err().to_string().contains("graph::Scope"));
    assert!(
        serde_json::to_string(&Scope(&weak)).unwrap_err().to_string().contains("nothing in the save owns")
    );
}

#[test]
fn broken_references_are_errors_even_under_untagged() {
    #[derive(Deserialize)]
    #[serde(untagged)]
    #[expect(dead_code, reason = "it never loads")]
    enum Lenient {
        Pointer(Shared<Rc<u8>>),
        Anything(Value),
    }
    let duplicate = stored(r#"[{"$id":1,"$value":1},{"$id":1,"$value":2}]"#);
    fails_to_load::<Vec<Shared<Rc<u8>>>>(
        &stored(r#"[{"$ref":4}]"#),
        ErrorKind::Reference,
        "[0]",
        &["`$ref` 4 has no `$id`"],
    );
    fails_to_load::<Vec<Shared<Rc<u8>>>>(&duplicate, ErrorKind::Reference, "[1]", &["duplicate `$id` 1"]);
    for error in load_errors::<Lenient>(&stored(r#"{"$ref":4}"#)) {
        assert_error(&error, ErrorKind::Reference, "", &["no `$id`"]);
    }
    let shared = Shared(Rc::new(1u8));
    fails_to_load::<(Shared<Rc<u8>>, Shared<Rc<u16>>)>(
        &(&shared, &shared),
        ErrorKind::Reference,
        "[1]",
        &["two types"],
    );
    fails_to_save(&(&shared, &duplicate), ErrorKind::Reference, "", &["earlier document"]);
}

#[test]
fn a_test_load_frees_its_cycles_and_a_panic_leaves_no_state() {
    #[serializable]
    #[derive(Serialize, Deserialize)]
    struct Knot {
        next: Option<Link<Knot>>,
        life: Counted,
    }
    struct Panics;
    impl<'de> Deserialize<'de> for Panics {
        fn deserialize<D: serde::Deserializer<'de>>(_: D) -> Result<Self, D::Error> {
            panic!("on purpose")
        }
    }
    let knot = SharedCell(link(Knot { next: None, life: Counted::new() }));
    knot.borrow_mut().next = Some(knot.0.clone());
    for settings in presets() {
        settings.pack(&knot).unwrap();
        let bytes = settings.serialize(&(&knot, 0)).unwrap();
        let load = std::panic::AssertUnwindSafe(|| {
            settings.deserialize::<(SharedCell<Link<Knot>>, Panics)>(&bytes).is_ok()
        });
        assert!(std::panic::catch_unwind(load).is_err());
        assert_eq!(ALIVE.get(), 1);
    }
    assert_eq!(serde_json::to_string(&Shared(Rc::new(1))).unwrap(), "1");
}

#[test]
fn calls_nest() {
    struct Embedded(Shared<Rc<u8>>);
    impl Serialize for Embedded {
        fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            to_json(&self.0).unwrap().serialize(serializer)
        }
    }
    let shared = Shared(Rc::new(1));
    let json = to_json(&(&shared, Embedded(shared.clone()), &shared)).unwrap();
    assert_eq!(json, r#"[{"$id":1,"$value":1},"{\"$id\":1,\"$value\":1}",{"$ref":1}]"#);
}
