//! Sets and maps whose keys lead to values that are still loading.

use std::cell::RefCell;
use std::collections::HashSet;
use std::hash::{Hash, Hasher};
use std::rc::{Rc, Weak};

use scylla_ser::graph::{Shared, SharedCell};
use scylla_ser::serializable;
use serde::{Deserialize, Serialize};

use crate::common::*;
use crate::{Back, Link, link};

/// Makes `$key` compare and hash by its method `key`.
macro_rules! keyed {
    ($key:ty) => {
        impl PartialEq for $key {
            fn eq(&self, other: &Self) -> bool {
                self.key() == other.key()
            }
        }
        impl Eq for $key {}
        impl PartialOrd for $key {
            fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
                Some(self.cmp(other))
            }
        }
        impl Ord for $key {
            fn cmp(&self, other: &Self) -> std::cmp::Ordering {
                self.key().cmp(&other.key())
            }
        }
        impl Hash for $key {
            fn hash<H: Hasher>(&self, state: &mut H) {
                self.key().hash(state);
            }
        }
    };
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "kind")]
enum Tagged<T> {
    Peers { peers: T },
}

#[test]
fn a_step_sees_its_parent_as_stored_if_serdes_buffer_holds_only_lists() {
    #[serializable]
    #[derive(Serialize, Deserialize)]
    struct Old {
        gold: u32,
        parents: Tagged<Vec<SharedCell<Back<Old>>>>,
        children: Vec<Link<Old>>,
    }
    #[serializable(version = 2)]
    #[migration(from = 1, to = 2, adds = [], with = inherit)]
    #[derive(Serialize, Deserialize)]
    struct New {
        gold: u32,
        parents: Tagged<Vec<SharedCell<Back<New>>>>,
        children: Vec<Link<New>>,
    }
    fn inherit(node: New) -> New {
        let Tagged::Peers { peers } = &node.parents;
        let inherited: u32 = peers.iter().map(|parent| parent.upgrade().unwrap().borrow().gold).sum();
        New { gold: node.gold * 100 + inherited, ..node }
    }

    let node = |gold, peers| link(Old { gold, parents: Tagged::Peers { peers }, children: vec![] });
    let root = node(1, vec![]);
    let child = node(2, vec![SharedCell(Rc::downgrade(&root))]);
    child.borrow_mut().children.push(node(3, vec![SharedCell(Rc::downgrade(&child))]));
    root.borrow_mut().children.push(child);
    each_load(&SharedCell(root), |root: SharedCell<Link<New>>| {
        let line =
            std::iter::successors(Some(root.0.clone()), |node| node.borrow().children.first().cloned());
        assert_eq!(line.map(|node| node.borrow().gold).collect::<Vec<_>>(), [100, 201, 302]);
    });
}

#[test]
fn a_set_of_pointees_in_serdes_buffer_loads_without_ids() {
    #[serializable]
    #[derive(Serialize, Deserialize)]
    struct Guild {
        members: Tagged<HashSet<Shared<Rc<Member>>>>,
    }
    #[serializable]
    #[derive(Serialize, Deserialize)]
    struct Member {
        guild: Back<Guild>,
        number: u8,
    }
    impl Member {
        fn key(&self) -> u8 {
            self.number
        }
    }
    keyed!(Member);

    let guild = link(Guild { members: Tagged::Peers { peers: HashSet::new() } });
    let peers = (0..5).map(|number| Shared(Rc::new(Member { guild: Rc::downgrade(&guild), number })));
    let peers = peers.collect();
    guild.borrow_mut().members = Tagged::Peers { peers };
    for settings in usual_settings().map(|settings| settings.emit_ids(false)) {
        let bytes = settings.serialize(&SharedCell(guild.clone())).unwrap();
        let guild: SharedCell<Link<Guild>> = settings.deserialize(&bytes).unwrap();
        let Tagged::Peers { peers } = &guild.borrow().members;
        assert_eq!(peers.iter().filter(|peer| peers.contains(peer)).count(), 5);
    }
}

#[test]
fn a_set_may_hash_through_a_weak_in_a_cell_to_an_immutable_value() {
    #[serializable]
    #[derive(Serialize, Deserialize)]
    struct Guild {
        name: u8,
        members: RefCell<HashSet<Member>>,
    }
    #[serializable]
    #[derive(Serialize, Deserialize)]
    struct Member {
        guild: RefCell<Weak<Guild>>,
        number: u8,
    }
    impl Member {
        fn key(&self) -> (Option<u8>, u8) {
            (self.guild.borrow().upgrade().map(|guild| guild.name), self.number)
        }
    }
    keyed!(Member);

    let guild = Rc::new(Guild { name: 7, members: RefCell::default() });
    let member = |number| Member { guild: RefCell::new(Rc::downgrade(&guild)), number };
    guild.members.borrow_mut().extend((0..20).map(member));
    each_load(&Shared(guild), |guild: Shared<Rc<Guild>>| {
        let members = guild.members.borrow();
        assert_eq!(members.iter().filter(|member| members.contains(member)).count(), 20);
    });
}
