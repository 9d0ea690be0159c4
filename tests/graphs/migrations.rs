use std::cell::RefCell;
use std::collections::{BTreeMap, HashSet};
use std::hash::{Hash, Hasher};
use std::mem::ManuallyDrop;
use std::rc::{Rc, Weak};

use scylla_ser::graph::{Shared, SharedCell};
use scylla_ser::{ErrorKind, serializable};
use serde::{Deserialize, Serialize};

use crate::common::*;
use crate::{Back, Link, link};

#[serializable]
#[derive(Serialize, Deserialize)]
struct Old {
    gold: u32,
    parent: Back<Old>,
    children: Vec<Link<Old>>,
}

/// A line of descent whose gold counts up from 1.
fn family(generations: u32) -> SharedCell<Link<Old>> {
    SharedCell((1..generations).rev().fold(
        link(Old { gold: generations, parent: Back::new(), children: vec![] }),
        |child, gold| {
            let parent = link(Old { gold, parent: Back::new(), children: vec![child.clone()] });
            child.borrow_mut().parent = Rc::downgrade(&parent);
            parent
        },
    ))
}

#[test]
fn a_step_sees_what_it_owns_migrated_and_its_parent_as_stored() {
    #[serializable(version = 2)]
    #[migration(from = 1, to = 2, adds = ["inherited", "total"], with = migrate)]
    #[derive(Serialize, Deserialize)]
    struct New {
        gold: u32,
        inherited: u32,
        total: u32,
        parent: Back<New>,
        children: Vec<Link<New>>,
    }
    fn migrate(mut node: New) -> New {
        node.inherited = node.parent.upgrade().map_or(0, |parent| parent.borrow().gold);
        assert_eq!(node.inherited, node.gold - 1);
        node.gold *= 100;
        node.total = node.gold + node.children.iter().map(|child| child.borrow().total).sum::<u32>();
        node
    }
    for generations in [3, 200] {
        each_load(&family(generations), |root: SharedCell<Link<New>>| {
            let (root, total) = (root.borrow(), 50 * generations * (generations + 1));
            assert_eq!((root.total, root.children[0].borrow().inherited), (total, 1));
        });
    }
    let (_, report) = binary()
        .deserialize_with_report::<SharedCell<Link<New>>>(&binary().serialize(&family(200)).unwrap())
        .unwrap();
    assert_eq!(report.steps[0].count, 200);
}

#[test]
fn a_step_in_an_immutable_tree_sees_its_parent_too() {
    #[serializable(version = 2)]
    #[migration(from = 1, to = 2, adds = [], with = |node| Node { inherited: node.parent.borrow().upgrade().map(|parent| parent.gold), parent: node.parent.clone(), ..node })]
    #[derive(Serialize, Deserialize)]
    struct Node {
        gold: u32,
        inherited: Option<u32>,
        parent: RefCell<Weak<Node>>,
        children: Vec<Rc<Node>>,
    }
    each_load(&family(2), |root: Shared<Rc<Node>>| {
        assert!(
            root.children[0].inherited == Some(1)
                && Rc::ptr_eq(&root.children[0].parent.borrow().upgrade().unwrap(), &root)
        );
    });
}

#[test]
fn a_step_that_writes_through_a_back_link_fails_the_load() {
    #[serializable(version = 2)]
    #[migration(from = 1, to = 2, adds = [], with = pay_parent)]
    #[derive(Serialize, Deserialize)]
    struct New {
        gold: u32,
        parent: Back<New>,
        children: Vec<Link<New>>,
    }
    fn pay_parent(node: New) -> New {
        node.parent.upgrade().inspect(|parent| parent.borrow_mut().gold += 1);
        node
    }
    for error in load_errors::<SharedCell<Link<New>>>(&family(3)) {
        assert!(error.kind() == ErrorKind::Migration && error.message().contains("wrote through"), "{error}");
    }
}

#[serializable]
#[derive(Serialize, Deserialize)]
struct Pair {
    left: Link<Old>,
    right: Link<Old>,
}

fn pair() -> Pair {
    let root = family(2).0;
    Pair { right: root.borrow().children[0].clone(), left: root.clone() }
}

#[serializable]
#[derive(Serialize, Deserialize)]
struct Middle {
    child: Link<Old>,
    spare: Link<Old>,
}

#[test]
fn pointers_keep_their_identity_through_edit_and_convert() {
    #[serializable(version = 4)]
    #[migration(from = 1, to = 2, edit = |pair| {
        pair["right"] = pair["right"].clone();
        pair["left"] = pair["left"].take();
    })]
    #[migration(from = 2, to = 3, convert = |old: Pair| Middle { child: old.right, spare: old.left })]
    #[migration(from = 3, to = 4, edit = |pair| {
        pair["roots"] = vec![pair["spare"].clone(); 2].into();
    })]
    #[derive(Serialize, Deserialize)]
    struct New {
        child: Link<Old>,
        roots: Vec<Link<Old>>,
    }
    each_load(&pair(), |new: New| {
        assert!(
            Rc::ptr_eq(&new.roots[0], &new.roots[1])
                && Rc::ptr_eq(&new.child.borrow().parent.upgrade().unwrap(), &new.roots[0])
        );
        assert_eq!((Rc::strong_count(&new.roots[0]), Rc::strong_count(&new.child)), (2, 2));
    });
}

#[test]
fn an_edit_may_drop_a_definition_but_not_enter_it() {
    #[serializable(version = 2)]
    #[migration(from = 1, to = 2, edit = |pair| _ = pair.remove("left"))]
    #[derive(Deserialize)]
    struct Dropped {
        right: Link<Old>,
    }
    #[serializable(version = 2)]
    #[migration(from = 1, to = 2, edit = |pair| pair["left"]["gold"] = 1.into())]
    #[derive(Deserialize)]
    struct Entered {}
    each_load(&pair(), |new: Dropped| {
        assert!(new.right.borrow().gold == 2 && new.right.borrow().parent.upgrade().is_none())
    });
    fails_to_load::<Entered>(&pair(), ErrorKind::Migration, "", &["wrote into a pointer"]);
}

#[test]
fn reading_through_a_pointer_fails_the_step() {
    #[serializable(version = 2)]
    #[migration(from = 1, to = 2, edit = |pair| _ = pair["left"].get("gold"))]
    #[derive(Deserialize)]
    struct Asked {}
    #[serializable(version = 2)]
    #[migration(from = 1, to = 2, edit = |pair| pair["gold"] = pair["right"]["gold"].clone())]
    #[derive(Deserialize)]
    struct Indexed {}

    fails_to_load::<Asked>(&pair(), ErrorKind::Migration, "", &["pointer"]);
    fails_to_load::<Indexed>(&pair(), ErrorKind::Migration, "", &["pointer"]);
}

#[test]
fn renaming_or_removing_behind_a_pointer_fails_the_step() {
    #[derive(Serialize, Deserialize)]
    struct Stats {
        hp: Option<u8>,
    }

    #[derive(Serialize)]
    struct Old {
        stats: Shared<Rc<Stats>>,
    }

    #[serializable(version = 2)]
    #[migration(from = 1, to = 2, edit = |old| _ = old["stats"].rename("hp", "health"))]
    #[derive(Deserialize)]
    struct New {}

    for error in load_errors::<New>(&Old { stats: Shared(Rc::new(Stats { hp: Some(1) })) }) {
        assert_error(&error, ErrorKind::Migration, "", &["pointer"]);
    }
}

#[test]
fn an_edit_step_on_a_strong_cycle_keeps_the_cycle() {
    #[serializable]
    #[derive(Serialize, Deserialize)]
    struct Launch {
        hp: u32,
        target: Option<Link<Launch>>,
    }
    #[serializable(version = 2)]
    #[migration(from = 1, to = 2, edit = |unit| _ = unit.rename("hp", "health"))]
    #[derive(Serialize, Deserialize)]
    struct Duelist {
        health: u32,
        target: Option<Link<Duelist>>,
    }

    let first = link(Launch { hp: 1, target: None });
    first.borrow_mut().target = Some(link(Launch { hp: 2, target: Some(first.clone()) }));
    each_load(&SharedCell(first), |SharedCell::<Link<Duelist>>(first)| {
        let second = first.borrow().target.clone().unwrap();
        assert_eq!((first.borrow().health, second.borrow().health), (1, 2));
        assert!(Rc::ptr_eq(second.borrow().target.as_ref().unwrap(), &first));
    });
}

#[test]
fn an_edit_never_reads_null_for_what_a_pointer_holds() {
    #[derive(Serialize, Deserialize)]
    struct Town {
        name: String,
    }
    #[serializable]
    #[derive(Serialize, Deserialize)]
    struct Launch {
        home: Rc<Town>,
    }
    #[serializable(version = 2)]
    #[migration(from = 1, to = 2, edit = |hero| hero["born"] = hero["home"]["name"].clone())]
    #[derive(Deserialize, Debug)]
    #[allow(dead_code, reason = "only `Debug` reads it")]
    struct Hero {
        born: Option<String>,
    }

    never_loads_wrongly(
        &Launch { home: Town { name: "Moor".into() }.into() },
        &Hero { born: Some("Moor".into()) },
    );
}

#[derive(Serialize, Deserialize)]
#[serde(bound = "T: Serialize + serde::de::DeserializeOwned + 'static")]
struct ByAddress<T>(SharedCell<Link<T>>);

impl<T> PartialEq for ByAddress<T> {
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }
}

impl<T> Eq for ByAddress<T> {}

impl<T> Hash for ByAddress<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Rc::as_ptr(&self.0).hash(state);
    }
}

#[test]
fn a_step_in_a_set_may_read_through_a_back_link_what_no_step_changes() {
    #[serializable(version = 2)]
    #[migration(from = 1, to = 2, adds = ["inherited"], with = inherit)]
    #[derive(Serialize, Deserialize)]
    struct New {
        gold: u32,
        inherited: u32,
        parent: Back<New>,
        children: HashSet<ByAddress<New>>,
    }
    fn inherit(node: New) -> New {
        New { inherited: node.parent.upgrade().map_or(0, |parent| parent.borrow().gold), ..node }
    }
    each_load(&family(3), |root: SharedCell<Link<New>>| {
        let line = std::iter::successors(Some(root.0.clone()), |node| {
            node.borrow().children.iter().next().map(|child| child.0.0.clone())
        });
        assert_eq!(line.map(|node| node.borrow().inherited).collect::<Vec<_>>(), [0, 1, 2]);
    });
}

#[test]
fn a_step_whose_result_would_change_when_a_set_is_built_again_fails_the_load() {
    #[serializable(version = 2)]
    #[migration(from = 1, to = 2, adds = [], with = inherit)]
    #[derive(Serialize, Deserialize)]
    struct New {
        gold: u32,
        parent: Back<New>,
        children: HashSet<ByAddress<New>>,
    }
    fn inherit(node: New) -> New {
        New { gold: node.gold * 100 + node.parent.upgrade().map_or(0, |parent| parent.borrow().gold), ..node }
    }
    for error in load_errors::<SharedCell<Link<New>>>(&family(3)) {
        assert_error(&error, ErrorKind::Migration, "", &["built twice", "step of the root"]);
    }
}

#[test]
fn a_step_sees_its_parent_as_stored_also_beside_a_value_made_by_new_cyclic() {
    #[serializable]
    #[derive(Serialize, Deserialize)]
    struct Crest {
        me: Weak<Crest>,
    }
    #[derive(Serialize, Deserialize)]
    #[serde(bound = "T: Serialize + serde::de::DeserializeOwned + 'static")]
    struct House<T> {
        crest: Shared<Rc<Crest>>,
        head: SharedCell<Link<T>>,
    }
    #[serializable(version = 2)]
    #[migration(from = 1, to = 2, adds = [], with = inherit)]
    #[derive(Serialize, Deserialize)]
    struct New {
        gold: u32,
        parent: Back<New>,
        children: Vec<Link<New>>,
    }
    fn inherit(node: New) -> New {
        New { gold: node.gold * 100 + node.parent.upgrade().map_or(0, |parent| parent.borrow().gold), ..node }
    }
    let house = House { crest: Shared(Rc::new_cyclic(|me| Crest { me: me.clone() })), head: family(3) };
    each_load(&Shared(Rc::new(house)), |house: Shared<Rc<House<New>>>| {
        let line =
            std::iter::successors(Some(house.head.0.clone()), |node| node.borrow().children.first().cloned());
        assert_eq!(line.map(|node| node.borrow().gold).collect::<Vec<_>>(), [100, 201, 302]);
        assert!(house.crest.me.ptr_eq(&Rc::downgrade(&house.crest)));
    });
}

/// Defines a version 2 of [`Citizen`] with this step.
macro_rules! citizen {
    ($name:ident, $step:expr) => {
        #[serializable(version = 2)]
        #[migration(from = 1, to = 2, adds = ["seen"], with = $step)]
        #[derive(Serialize, Deserialize)]
        struct $name {
            gold: u32,
            seen: u32,
            skills: BTreeMap<String, Vec<u16>>,
            friend: Back<$name>,
        }
    };
}

#[serializable]
#[derive(Serialize, Deserialize)]
struct Citizen {
    gold: u32,
    skills: BTreeMap<String, Vec<u16>>,
    friend: Back<Citizen>,
}

/// Their gold counts up from 0, and each is a friend of the seventh after.
fn town() -> Vec<SharedCell<Link<Citizen>>> {
    // So many names that a writer numbers them.
    let skills = || (0..40).map(|skill| (format!("skill {skill}"), vec![skill; 9])).collect();
    let town: Vec<_> =
        (0..30).map(|gold| link(Citizen { gold, skills: skills(), friend: Back::new() })).collect();
    for (at, citizen) in town.iter().enumerate() {
        citizen.borrow_mut().friend = Rc::downgrade(&town[(at + 7) % town.len()]);
    }
    town.into_iter().map(SharedCell).collect()
}

#[test]
fn a_closure_that_touches_no_link_runs_once_on_every_node() {
    citizen!(Taxed, |old| Self { gold: old.gold + 100, seen: old.gold, ..old });
    each_load(&town(), |town: Vec<SharedCell<Link<Taxed>>>| {
        for (citizen, at) in town.iter().zip(0..) {
            let citizen = citizen.borrow();
            assert_eq!((citizen.gold, citizen.seen, citizen.skills.len()), (at + 100, at, 40));
            assert!(Rc::ptr_eq(&citizen.friend.upgrade().unwrap(), &town[(at as usize + 7) % 30]));
        }
    });
}

#[test]
fn a_closure_that_reaches_a_link_in_any_way_finds_the_right_data_there() {
    macro_rules! sees_its_friend {
        ($step:expr) => {{
            citizen!(New, $step);
            impl New {
                fn friends_gold(&self) -> u32 {
                    self.friend.upgrade().unwrap().borrow().gold
                }
            }
            each_load(&town(), |town: Vec<SharedCell<Link<New>>>| {
                assert!(town.iter().all(|citizen| citizen.borrow().seen == citizen.borrow().friends_gold()));
            });
        }};
    }
    sees_its_friend!(|old| Self { seen: old.friend.upgrade().unwrap().borrow().gold, ..old });
    sees_its_friend!(|old| Self { seen: old.friends_gold(), ..old });
    sees_its_friend!(|mut old| {
        old.seen = Self::friends_gold(&old);
        old
    });
}

#[test]
fn user_code_on_part_of_a_node_finds_the_right_data_behind_a_link_in_any_container() {
    macro_rules! sees_through {
        ($links:ty, $hold:expr, $find:expr) => {{
            #[serializable]
            #[derive(Serialize, Deserialize)]
            struct Circle {
                links: $links,
            }
            #[serializable(version = 2, old_names = ["Circle"])]
            #[migration(from = 1, to = 2, adds = ["seen"], with = |old| Self { seen: gold(&old.links), ..old })]
            #[derive(Serialize, Deserialize)]
            struct Stepped {
                links: $links,
                seen: u32,
            }
            #[serializable]
            #[derive(Deserialize)]
            #[serde(from = "Circle")]
            struct Converted(u32);
            impl From<Circle> for Converted {
                fn from(circle: Circle) -> Self {
                    Self(gold(&circle.links))
                }
            }
            fn gold(links: &$links) -> u32 {
                let find: fn(&$links) -> &Back<u32> = $find;
                *find(links).upgrade().unwrap().borrow()
            }

            // The purses come last, so each link leads forward.
            let purses: Vec<_> = (1..=3).map(|gold| SharedCell(link(gold))).collect();
            let hold: fn(Back<u32>) -> $links = $hold;
            let circles: Vec<_> = purses.iter().map(|purse| Circle { links: hold(Rc::downgrade(purse)) }).collect();
            each_load(&(&circles, &purses), |(circles, _): (Vec<Stepped>, Vec<SharedCell<Link<u32>>>)| {
                assert!(circles.iter().map(|circle| circle.seen).eq(1..=3));
            });
            each_load(&(&circles, &purses), |(circles, _): (Vec<Converted>, Vec<SharedCell<Link<u32>>>)| {
                assert!(circles.iter().map(|circle| circle.0).eq(1..=3));
            });
        }};
    }
    sees_through!((u8, Back<u32>), |link| (1, link), |links| &links.1);
    sees_through!([Back<u32>; 2], |link| [Back::new(), link], |links| &links[1]);
    sees_through!(BTreeMap<u8, Back<u32>>, |link| [(1, link)].into(), |links| &links[&1]);
    sees_through!(Vec<(Back<u32>, String)>, |link| vec![(link, "near".into())], |links| &links[0].0);
}

#[test]
fn a_closure_that_writes_deep_inside_a_later_node_fails_the_load() {
    citizen!(Teaching, |old| {
        let friend = old.friend.upgrade().unwrap();
        friend.borrow_mut().skills.get_mut("skill 39").unwrap()[8] += 1;
        old
    });
    for error in load_errors::<Vec<SharedCell<Link<Teaching>>>>(&town()) {
        assert!(error.kind() == ErrorKind::Migration && error.message().contains("wrote through"), "{error}");
    }
}

#[test]
fn a_step_outside_any_pointee_does_not_count_for_values_that_are_built_twice() {
    #[serializable]
    #[derive(Deserialize)]
    struct Hero {
        friend: Back<Hero>,
    }

    #[serializable(version = 2)]
    #[migration(from = 1, to = 2, adds = [], with = |old| Self { zoom: old.zoom * 2 + old.tilt, ..old })]
    #[derive(Deserialize)]
    struct Camera {
        zoom: u32,
        tilt: u32,
    }

    // With a step on their cycle, these two would need `Serialize`.
    #[serializable]
    #[derive(Deserialize)]
    struct Guild {
        members: Vec<Link<Member>>,
    }

    #[serializable]
    #[derive(Deserialize)]
    struct Member {
        guild: Option<Rc<Guild>>,
    }

    #[serializable]
    #[derive(Deserialize)]
    struct World {
        first: Link<Hero>,
        camera: Camera,
        guild: Rc<Guild>,
        second: Link<Hero>,
    }

    let json = r#"{"first":{"$id":8,"friend":{"$ref":9}},"camera":{"zoom":1,"tilt":0},
        "guild":{"$id":1,"members":[{"$id":2,"guild":{"$ref":1}}]},"second":{"$id":9,"friend":null}}"#;
    let world: World = scylla_ser::from_json(json).unwrap();
    assert_eq!(world.camera.zoom, 2);
    assert!(Rc::ptr_eq(&world.first.borrow().friend.upgrade().unwrap(), &world.second));
    assert!(Rc::ptr_eq(&world.guild.members[0].borrow_mut().guild.take().unwrap(), &world.guild));
}

#[test]
fn a_closure_cannot_write_unnoticed_through_a_link_that_needs_no_drop() {
    type Leaked = ManuallyDrop<Back<Giver>>;

    fn store<S: serde::Serializer>(link: &Leaked, serializer: S) -> Result<S::Ok, S::Error> {
        SharedCell(Weak::clone(link)).serialize(serializer)
    }

    fn leak<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Leaked, D::Error> {
        SharedCell::deserialize(deserializer).map(|SharedCell(link)| ManuallyDrop::new(link))
    }

    #[serializable(version = 2)]
    #[migration(from = 1, to = 2, adds = [], with = |old| {
        old.friend.upgrade().unwrap().borrow_mut().gold += 1;
        old
    })]
    #[derive(Serialize, Deserialize)]
    struct Giver {
        gold: u32,
        #[serde(serialize_with = "store", deserialize_with = "leak")]
        friend: Leaked,
    }

    for error in load_errors::<Vec<SharedCell<Link<Giver>>>>(&town()) {
        assert!(error.kind() == ErrorKind::Migration && error.message().contains("wrote through"), "{error}");
    }
}
