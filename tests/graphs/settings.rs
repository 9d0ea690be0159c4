use std::rc::Rc;

use scylla_ser::graph::SharedCell;
use scylla_ser::{ErrorKind, References, Settings, serializable};
use serde::{Deserialize, Serialize};

use crate::common::*;
use crate::{Back, Link, link};

#[serializable]
#[derive(Serialize, Deserialize, Default)]
struct Entity {
    parent: Option<Link<Entity>>,
    watcher: Back<Entity>,
    children: Vec<Link<Entity>>,
}

type Root = SharedCell<Link<Entity>>;

fn family() -> Root {
    let root = link(Entity::default());
    let child = link(Entity { parent: Some(root.clone()), watcher: Rc::downgrade(&root), children: vec![] });
    root.borrow_mut().children.push(child);
    SharedCell(root)
}

fn both(change: fn(Settings) -> Settings) -> [Settings; 2] {
    [Settings::default(), binary()].map(|settings| change(settings.type_info(false).version_info(false)))
}

#[test]
fn error_refuses_any_repeat_but_takes_long_chains() {
    let mut chain = vec![link(Entity::default())];
    (0..300)
        .for_each(|at| chain.push(link(Entity { children: vec![chain[at].clone()], ..Entity::default() })));
    for settings in both(|settings| settings.references(References::Error)) {
        assert_error(
            &settings.serialize(&family()).unwrap_err(),
            ErrorKind::Reference,
            "children[0].parent",
            &["second time"],
        );
        settings.pack(&SharedCell(chain[300].clone())).unwrap();
    }
}

#[test]
fn ignore_writes_null_where_it_can() {
    let [json, binary] = both(|settings| settings.references(References::Ignore));
    assert_eq!(
        json.serialize(&family()).unwrap(),
        br#"{"parent":null,"watcher":null,"children":[{"parent":null,"watcher":null,"children":[]}]}"#
    );
    assert!(
        binary.deserialize::<Root>(&binary.serialize(&family()).unwrap()).unwrap().borrow().children[0]
            .borrow()
            .parent
            .is_none()
    );
    assert_error(
        &json.serialize(&vec![family(); 2]).unwrap_err(),
        ErrorKind::Reference,
        "[1]",
        &["Option or a Weak"],
    );
}

#[test]
fn without_ids_pointers_are_counted() {
    for settings in both(|settings| settings.emit_ids(false)) {
        let (first, second) = (family(), family());
        let bytes = settings.serialize(&[&first, &second, &second]).unwrap();
        assert!(!String::from_utf8_lossy(&bytes).contains("$id"));
        let [first, second, again]: [Root; 3] = settings.deserialize(&bytes).unwrap();
        assert!(Rc::ptr_eq(&second, &again) && !Rc::ptr_eq(&first, &second));
        let child = second.borrow().children[0].clone();
        assert!(
            Rc::ptr_eq(child.borrow().parent.as_ref().unwrap(), &second)
                && Rc::ptr_eq(&child.borrow().watcher.upgrade().unwrap(), &second)
        );

        first.borrow_mut().watcher = Rc::downgrade(&second);
        assert_error(
            &settings.serialize(&[first, second]).unwrap_err(),
            ErrorKind::Reference,
            "[0].watcher",
            &["emit_ids"],
        );
    }
}
