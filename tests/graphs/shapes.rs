use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::num::NonZeroU32;
use std::rc::{Rc, Weak};
use std::sync::{Arc, Mutex, RwLock};

use scylla_ser::graph::{Scope, Shared, SharedCell};
use scylla_ser::{ErrorKind, from_json, polymorphic, serializable, to_json};
use serde::de::DeserializeSeed;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::common::*;
use crate::{Back, Link, link};

#[serializable]
#[derive(Serialize, Deserialize)]
struct Scene {
    id: Uuid,
    parent: Back<Scene>,
    mesh: Rc<str>,
    children: Vec<Link<Scene>>,
}

fn scene(depth: u32, parent: Back<Scene>, mesh: &Rc<str>) -> Link<Scene> {
    let node =
        link(Scene { id: Uuid::from_u128(depth.into()), parent, mesh: mesh.clone(), children: vec![] });
    node.borrow_mut().children =
        (0..depth.min(2)).map(|_| scene(depth - 1, Rc::downgrade(&node), mesh)).collect();
    node
}

fn check_scene(node: &Link<Scene>, depth: u32) {
    let scene = node.borrow();
    assert_eq!(
        (scene.id.as_u128(), scene.children.len() as u32, Rc::strong_count(node)),
        (depth.into(), depth.min(2), 1)
    );
    for child in &scene.children {
        assert!(
            Rc::ptr_eq(&child.borrow().parent.upgrade().unwrap(), node)
                && Rc::ptr_eq(&child.borrow().mesh, &scene.mesh)
        );
        check_scene(child, depth - 1);
    }
}

#[test]
fn a_tree_with_parent_links_is_written_in_place() {
    let root = SharedCell(scene(6, Back::new(), &"cube".into()));
    assert!(!to_json(&root).unwrap().contains("$defs"));
    each_load(&root, |loaded: SharedCell<Link<Scene>>| check_scene(&loaded, 6));
    check_scene(
        &serde_json::from_str::<Scope<SharedCell<_>>>(&serde_json::to_string(&Scope(&root)).unwrap())
            .unwrap(),
        6,
    );
    check_scene(
        &rmp_serde::from_slice::<Scope<SharedCell<_>>>(&rmp_serde::to_vec_named(&Scope(&root)).unwrap())
            .unwrap(),
        6,
    );
}

#[test]
fn the_public_binary_types_keep_identity_and_run_a_seed_once() {
    struct Counting<'a>(&'a mut u8);
    impl<'de> DeserializeSeed<'de> for Counting<'_> {
        type Value = Vec<SharedCell<Link<Scene>>>;

        fn deserialize<D: serde::Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
            *self.0 += 1;
            Deserialize::deserialize(deserializer)
        }
    }
    let root = SharedCell(scene(2, Back::new(), &"cube".into()));
    let (mut alone, mut listed, mut runs) = (Vec::new(), Vec::new(), 0);
    root.serialize(&mut scylla_ser::binary::Serializer::new(&mut alone)).unwrap();
    check_scene(&SharedCell::deserialize(&mut scylla_ser::binary::Deserializer::new(&alone)).unwrap(), 2);
    let leaf_first = [SharedCell(root.borrow().children[0].clone()), root.clone()];
    leaf_first.serialize(&mut scylla_ser::binary::Serializer::new(&mut listed)).unwrap();
    let loaded =
        Counting(&mut runs).deserialize(&mut scylla_ser::binary::Deserializer::new(&listed)).unwrap();
    assert!(runs == 1 && Rc::ptr_eq(&loaded[0].borrow().parent.upgrade().unwrap(), &loaded[1]));
}

#[test]
fn pointers_are_found_in_containers_and_through_aliases() {
    #[derive(Serialize, Deserialize, PartialEq, Eq, PartialOrd, Ord, Hash)]
    struct Plain(u8);
    type Table = HashMap<Plain, Vec<(u8, Option<Link<u8>>)>>;
    type Named = BTreeMap<Rc<str>, Link<Vec<Link<u8>>>>;
    type Maybe<T> = Option<T>;
    #[serializable]
    #[derive(Serialize, Deserialize)]
    struct All<T> {
        table: Table,
        named: Named,
        keyed: BTreeMap<Link<u8>, Rc<RefCell<u8>>>,
        set: BTreeSet<Rc<RefCell<u8>>>,
        mixed: (Rc<str>, [Rc<RefCell<u8>>; 1], Box<[Rc<T>]>, Result<Rc<T>, u8>),
        queue: RefCell<VecDeque<Weak<RefCell<u8>>>>,
        ordered: indexmap::IndexMap<u8, Rc<[T]>>,
        twice: Rc<Rc<RefCell<u8>>>,
        locks: (Arc<Mutex<u8>>, Arc<RwLock<u8>>, std::sync::Weak<Mutex<u8>>),
        optional: Maybe<Rc<Option<u8>>>,
        dead: (Weak<str>, Option<Weak<u8>>),
    }
    let (cell, name, plain, mutex) = (link(1), Rc::<str>::from("a"), Rc::new(2u16), Arc::new(Mutex::new(3)));
    let all = All {
        table: [(Plain(1), vec![(1, Some(cell.clone()))])].into(),
        named: [(name.clone(), link(vec![cell.clone()]))].into(),
        keyed: [(link(9), cell.clone()), (cell.clone(), cell.clone())].into(),
        set: [cell.clone(), link(2)].into(),
        mixed: (name, [cell.clone()], [plain.clone()].into(), Ok(plain)),
        queue: RefCell::new([Rc::downgrade(&cell)].into()),
        ordered: [(1, [1, 2].into())].into(),
        twice: Rc::new(cell.clone()),
        locks: (mutex.clone(), Arc::default(), Arc::downgrade(&mutex)),
        optional: Some(Rc::new(None)),
        dead: (Rc::downgrade(&"gone".into()), Some(Weak::new())),
    };
    each_load(&all, |all: All<u16>| {
        let cell = &all.mixed.1[0];
        assert_eq!(
            (Rc::strong_count(cell), Rc::weak_count(cell), all.keyed.len(), all.set.len()),
            (8, 1, 2, 2)
        );
        assert_eq!(
            (
                Rc::strong_count(&all.mixed.0),
                Rc::strong_count(&all.mixed.2[0]),
                Arc::weak_count(&all.locks.0)
            ),
            (2, 2, 1)
        );
        assert_eq!((all.optional.as_deref(), &*all.ordered[&1]), (Some(&None), &[1, 2][..]));
        assert!(all.dead.0.upgrade().is_none() && all.dead.1.unwrap().upgrade().is_none());
    });
}

#[test]
fn a_tuple_or_an_array_of_pointers_takes_only_its_own_length() {
    #[serializable]
    #[derive(Serialize)]
    struct List {
        parts: Vec<Rc<u8>>,
    }
    #[serializable]
    #[derive(Deserialize)]
    struct Tuple {
        parts: (Rc<u8>, Rc<u8>),
    }
    #[serializable]
    #[derive(Deserialize)]
    struct Array {
        parts: [Rc<u8>; 2],
    }
    let list = |len: usize| List { parts: std::iter::repeat_n(Rc::new(7), len).collect() };
    each_load(&list(2), |Tuple { parts }| assert!(Rc::ptr_eq(&parts.0, &parts.1)));
    each_load(&list(2), |Array { parts }| assert!(Rc::ptr_eq(&parts[0], &parts[1])));
    for len in [0, 1, 3] {
        for error in load_errors::<Tuple>(&list(len)).into_iter().chain(load_errors::<Array>(&list(len))) {
            assert!(error.path() == "parts" && error.message().contains("length"), "{error}");
        }
    }
}

#[test]
fn a_pointer_in_json_loads_alike_whether_or_not_it_is_just_as_printed() {
    #[serializable]
    #[derive(Serialize, Deserialize, Debug, PartialEq)]
    struct Purse {
        gold: u32,
        #[serde(default)]
        note: String,
    }
    #[serializable]
    #[derive(Serialize, Deserialize, Debug, PartialEq)]
    struct Odd {
        #[serde(rename = "$id", default)]
        id: u32,
    }
    #[serializable]
    #[derive(Deserialize, Debug)]
    struct Purses {
        all: Vec<Link<Purse>>,
    }
    let load = |first: &str, second: &str| {
        scylla_ser::from_json::<Purses>(&format!(r#"{{"all":[{first},{second}]}}"#))
    };
    let (printed, link) = (r#"{"$id":1,"$type":"Purse","$version":1,"gold":5,"note":""}"#, r#"{"$ref":1}"#);
    for definition in [
        printed,
        r#"{"$id":1,"$type":"Purse","$version":1,"gold":5}"#,
        r#"{"$id":1,"$type":"Purse","$version":1,"note":"","gold":5}"#,
        r#"{"$id":1,"$type":"Purse","$version":1,"gold":5,"removed":[1]}"#,
        r#"{"$type":"Purse","$id":1,"$version":1,"gold":5}"#,
        r#"{"$id":1,"$value":{"gold":5}}"#,
    ] {
        for (first, second) in [(definition, link), (link, definition)] {
            let all = load(first, second).unwrap().all;
            assert!(Rc::ptr_eq(&all[0], &all[1]), "{definition}");
            assert_eq!(*all[0].borrow(), Purse { gold: 5, note: String::new() });
        }
    }
    for (first, second, kind, path) in [
        (printed, printed, ErrorKind::Reference, "all[1]"),
        (printed, r#"{"$ref":2}"#, ErrorKind::Reference, "all[1]"),
        (printed, r#"{"$ref":-1}"#, ErrorKind::Reference, "all[1]"),
        (r#"{"$id":1,"$type":"Purse","$version":2,"gold":5}"#, link, ErrorKind::NewerVersion, "all[0]"),
        (r#"{"$id":1,"$type":"Purse","$version":1,"gold":"5"}"#, link, ErrorKind::Data, "all[0].gold"),
        (r#"{"$id":1,"$type":"Purse","$version":1,"note":""}"#, link, ErrorKind::Data, "all[0]"),
    ] {
        let error = load(first, second).unwrap_err();
        assert_eq!((error.kind(), error.path()), (kind, path), "{error}");
    }

    let odd = Rc::new(Odd { id: 9 });
    #[serializable]
    #[derive(Serialize, Deserialize)]
    struct Odds {
        all: Vec<Rc<Odd>>,
    }
    each_load(&Odds { all: vec![odd.clone(), odd] }, |Odds { all }| {
        assert!(all[0].id == 9 && Rc::ptr_eq(&all[0], &all[1]));
    });
}

#[test]
fn plain_types_use_adapters() {
    #[derive(Serialize, Deserialize)]
    #[serde(tag = "kind")]
    enum Party {
        Players {
            #[serde(with = "scylla_ser::graph::cell")]
            bags: Vec<Link<u8>>,
            #[serde(with = "scylla_ser::graph::shared", default)]
            name: Option<Arc<str>>,
            #[serde(with = "scylla_ser::graph::boxed")]
            path: Rc<std::path::Path>,
            motto: Shared<Arc<str>>,
        },
    }
    let name = Arc::<str>::from("a");
    let party = Party::Players {
        bags: vec![link(1); 2],
        name: Some(name.clone()),
        path: std::path::Path::new("a").into(),
        motto: Shared(name),
    };
    let check = |Party::Players { bags, name, motto, .. }| {
        assert!(Rc::ptr_eq(&bags[0], &bags[1]) && Arc::ptr_eq(&name.unwrap(), &motto));
    };
    each_load(&party, |Scope(party)| check(party));
    for (_, settings, bytes) in routes(&party) {
        check(settings.deserialize(&bytes).unwrap());
    }

    // serde buffers this root, and reads its fields only after its one call to a deserializer has returned.
    let bytes = binary().serialize(&party).unwrap();
    let deserializer = || binary().binary_deserializer(&bytes);
    check(Scope::deserialize(&mut deserializer()).unwrap().0);
    let error = Party::deserialize(&mut deserializer()).err().unwrap();
    assert!(error.message().contains("graph::Scope"), "{error}");
}

#[test]
fn an_absent_optional_pointer_is_none() {
    #[serializable]
    #[derive(Deserialize)]
    struct Holder {
        pet: Option<Rc<u8>>,
    }
    assert!(from_json::<Holder>("{}").unwrap().pet.is_none());
}

#[test]
fn strong_cycles_need_no_default_and_no_option() {
    #[serializable]
    #[derive(Serialize, Deserialize)]
    struct Ring {
        id: NonZeroU32,
        next: Next,
    }
    #[serializable]
    #[derive(Serialize, Deserialize)]
    enum Next {
        To(Link<Ring>),
        Nowhere,
    }
    for len in 1..4 {
        let nodes: Vec<_> =
            (1..=len).map(|id| link(Ring { id: id.try_into().unwrap(), next: Next::Nowhere })).collect();
        nodes
            .iter()
            .zip(nodes.iter().cycle().skip(1))
            .for_each(|(node, next)| node.borrow_mut().next = Next::To(next.clone()));
        each_load(&SharedCell(nodes[0].clone()), |SharedCell::<Link<Ring>>(first)| {
            let mut node = first.clone();
            for id in 1..=len {
                assert_eq!(node.borrow().id.get(), id);
                let Next::To(next) = std::mem::replace(&mut node.borrow_mut().next, Next::Nowhere) else {
                    panic!("cut at {id}")
                };
                node = next;
            }
            assert!(Rc::ptr_eq(&node, &first));
        });
    }
}

#[test]
fn the_rust_books_tree_loads_from_either_end() {
    #[serializable]
    #[derive(Serialize, Deserialize)]
    struct Node {
        value: i32,
        parent: RefCell<Weak<Node>>,
        children: RefCell<Vec<Rc<Node>>>,
    }
    let leaf = Rc::new(Node { value: 3, parent: RefCell::default(), children: RefCell::default() });
    let branch =
        Rc::new(Node { value: 5, parent: RefCell::default(), children: RefCell::new(vec![leaf.clone()]) });
    *leaf.parent.borrow_mut() = Rc::downgrade(&branch);
    for order in [[&leaf, &branch], [&branch, &leaf]] {
        each_load(&order.map(|node| Shared(node.clone())), |mut nodes: [Shared<Rc<Node>>; 2]| {
            nodes.sort_by_key(|node| node.value);
            let [leaf, branch] = nodes;
            assert!(
                Rc::ptr_eq(&leaf.parent.borrow().upgrade().unwrap(), &branch)
                    && Rc::ptr_eq(&branch.children.borrow()[0], &leaf)
            );
            assert_eq!(
                (Rc::strong_count(&leaf), Rc::strong_count(&branch), Rc::weak_count(&branch)),
                (2, 1, 1)
            );
        });
    }
}

#[test]
fn values_made_by_new_cyclic_keep_their_bare_weak_links() {
    #[serializable]
    #[derive(Serialize, Deserialize)]
    struct Gadget {
        me: Weak<Gadget>,
        parent: Weak<Gadget>,
        parts: Vec<Rc<Gadget>>,
    }
    fn gadget(depth: u8, parent: Weak<Gadget>) -> Rc<Gadget> {
        Rc::new_cyclic(|me| Gadget {
            me: me.clone(),
            parent,
            parts: (0..depth).map(|_| gadget(depth - 1, me.clone())).collect(),
        })
    }
    fn count(gadget: &Rc<Gadget>) -> usize {
        assert!(Rc::ptr_eq(&gadget.me.upgrade().unwrap(), gadget));
        assert!(gadget.parts.iter().all(|part| Rc::ptr_eq(&part.parent.upgrade().unwrap(), gadget)));
        1 + gadget.parts.iter().map(count).sum::<usize>()
    }
    each_load(&Shared(gadget(3, Weak::new())), |loaded: Shared<Rc<Gadget>>| assert_eq!(count(&loaded), 16));
}

#[test]
fn trait_objects_are_shared_and_lie_on_cycles() {
    #[polymorphic]
    trait Actor {
        fn parts(&self) -> (&Vec<Link<Box<dyn Actor>>>, Weak<dyn Actor>);
    }
    #[serializable]
    #[derive(Serialize, Deserialize)]
    struct Wolf {
        pack: Vec<Link<Box<dyn Actor>>>,
        me: RefCell<Weak<dyn Actor>>,
    }
    #[polymorphic]
    impl Actor for Wolf {
        fn parts(&self) -> (&Vec<Link<Box<dyn Actor>>>, Weak<dyn Actor>) {
            (&self.pack, self.me.borrow().clone())
        }
    }
    let wolf = |pack| Wolf { pack, me: RefCell::new(Weak::<Wolf>::new()) };
    let cell: Link<Box<dyn Actor>> = link(Box::new(wolf(vec![])));
    *cell.borrow_mut() = Box::new(wolf(vec![cell.clone()]));
    let leader = Rc::new(wolf(vec![cell]));
    *leader.me.borrow_mut() = Rc::downgrade(&leader) as _;
    each_load(&Shared::<Rc<dyn Actor>>(leader), |Shared::<Rc<dyn Actor>>(leader)| {
        let (pack, me) = leader.parts();
        assert!(
            Rc::ptr_eq(&me.upgrade().unwrap(), &leader)
                && Rc::ptr_eq(&pack[0].borrow().parts().0[0], &pack[0])
        );
        assert!(pack[0].borrow().parts().1.upgrade().is_none());
    });
}

#[test]
fn sets_keyed_by_content_keep_their_members() {
    #[serializable]
    #[derive(Serialize, Deserialize)]
    struct Person {
        name: Option<Rc<str>>,
        friends: BTreeSet<ByName>,
    }
    #[derive(Serialize, Deserialize)]
    struct ByName(#[serde(with = "scylla_ser::graph::cell")] Link<Person>);
    impl Ord for ByName {
        fn cmp(&self, other: &Self) -> std::cmp::Ordering {
            self.0.borrow().name.cmp(&other.0.borrow().name)
        }
    }
    impl PartialOrd for ByName {
        fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
            Some(self.cmp(other))
        }
    }
    impl PartialEq for ByName {
        fn eq(&self, other: &Self) -> bool {
            self.cmp(other).is_eq()
        }
    }
    impl Eq for ByName {}

    let people =
        ["c", "a", "b"].map(|name| link(Person { name: Some(name.into()), friends: BTreeSet::new() }));
    for person in &people {
        let friends = people.iter().cloned().map(ByName).collect();
        person.borrow_mut().friends = friends;
    }
    each_load(&people.map(ByName), |people: [ByName; 3]| {
        assert!(
            people.iter().all(|person| people.iter().all(|friend| person
                .0
                .borrow()
                .friends
                .contains(friend)))
        );
    });
}

#[test]
fn references_resolve_forward_into_removed_fields_and_by_any_id() {
    #[derive(Deserialize, Debug, PartialEq)]
    #[serde(deny_unknown_fields)]
    struct Bag {
        gold: u8,
    }
    #[serializable]
    #[derive(Deserialize)]
    struct Party {
        first: Rc<Bag>,
        copy: Bag,
        second: Rc<Bag>,
    }
    for (id, reference) in [("7", "7"), ("\"7\"", "7"), ("\"bag\"", "\"bag\"")] {
        let reference = format!("{{\"$ref\":{reference}}}");
        let json = format!(
            r#"{{"first":{reference},"copy":{reference},"removed":[{{"gold":5,"$id":{id}}}],"second":{reference}}}"#
        );
        let party: Party = from_json(&json).unwrap();
        assert!(
            Rc::ptr_eq(&party.first, &party.second) && *party.first == party.copy && party.copy.gold == 5
        );
    }
}

#[test]
fn a_struct_may_gain_or_lose_its_pointer() {
    #[serializable(version = 2)]
    #[derive(Serialize, Deserialize, Debug, PartialEq, Clone)]
    struct Marked {
        n: u8,
    }
    #[derive(Serialize, Deserialize, Debug, PartialEq, Clone)]
    #[serde(deny_unknown_fields)]
    struct Plain {
        n: Option<u8>,
    }
    #[derive(Serialize, Deserialize, Debug, PartialEq, Clone)]
    struct Flat {
        #[serde(flatten)]
        rest: BTreeMap<String, u8>,
    }
    let (marked, plain, flat) =
        (Marked { n: 1 }, Plain { n: Some(2) }, Flat { rest: [("a".into(), 3)].into() });
    let pointers = (
        vec![Shared(Rc::new(marked.clone())); 3],
        vec![Shared(Rc::new(plain.clone())); 3],
        vec![Shared(Rc::new(flat.clone())); 3],
    );
    let values = (vec![marked; 3], vec![plain; 3], vec![flat; 3]);
    loads_as(&pointers, &values);
    loads_as(&values, &pointers);
}
