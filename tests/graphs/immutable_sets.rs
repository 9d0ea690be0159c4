//! Sets and maps whose keys lead to immutable values, which cannot be filled in place.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap, HashMap, HashSet, VecDeque};
use std::hash::Hash;
use std::rc::{Rc, Weak};

use scylla_ser::graph::{Shared, SharedCell};
use scylla_ser::{ErrorKind, serializable};
use serde::{Deserialize, Serialize};

use crate::common::*;
use crate::sets::Tagged;
use crate::{Back, Link, keyed, link};

/// Declares a `Member` that hashes the name of the `$guild` to which it has a bare `Weak`.
macro_rules! member_of {
    ($guild:ty) => {
        #[serializable]
        #[derive(Serialize, Deserialize)]
        struct Member {
            guild: Weak<$guild>,
            number: u8,
        }
        impl Member {
            fn key(&self) -> (u8, u8) {
                (self.guild.upgrade().expect("the guild is alive").name, self.number)
            }

            fn all_of(guild: &Rc<$guild>) -> impl Iterator<Item = Self> {
                (0..20).map(|number| Self { guild: Rc::downgrade(guild), number })
            }
        }
        keyed!(Member);
    };
}

pub fn found<T: Eq + Hash>(set: &HashSet<T>) -> usize {
    set.iter().filter(|member| set.contains(member)).count()
}

#[test]
fn a_set_behind_a_pointer_to_a_cell_may_hash_through_a_bare_weak() {
    #[serializable]
    #[derive(Serialize, Deserialize)]
    struct Guild {
        name: u8,
        members: Link<HashSet<Member>>,
        veterans: Link<Tagged<HashSet<Shared<Rc<Member>>>>>,
    }
    member_of!(Guild);

    let veterans = link(Tagged::Peers { peers: HashSet::new() });
    let guild = Rc::new(Guild { name: 7, members: Link::default(), veterans });
    guild.members.borrow_mut().extend(Member::all_of(&guild));
    let peers = Member::all_of(&guild).map(|member| Shared(Rc::new(member))).collect();
    *guild.veterans.borrow_mut() = Tagged::Peers { peers };
    each_load(&Shared(guild), |guild: Shared<Rc<Guild>>| {
        let Tagged::Peers { peers } = &*guild.veterans.borrow();
        assert_eq!((found(&guild.members.borrow()), found(peers)), (20, 20));
    });
}

#[test]
fn a_set_in_a_cell_may_hash_the_address_of_a_value_that_is_built_twice() {
    #[serializable]
    #[derive(Serialize, Deserialize)]
    struct Town {
        roster: Link<HashSet<Citizen>>,
        crest: Option<Rc<Crest>>,
    }
    #[serializable]
    #[derive(Serialize, Deserialize)]
    struct Crest {
        town: Back<Town>,
    }
    #[serializable]
    #[derive(Serialize, Deserialize)]
    struct Citizen {
        town: Back<Town>,
        number: u8,
    }
    impl Citizen {
        fn key(&self) -> (Option<*const Crest>, u8) {
            let crest = self.town.upgrade().and_then(|town| town.borrow().crest.as_ref().map(Rc::as_ptr));
            (crest, self.number)
        }
    }
    keyed!(Citizen);

    let town = link(Town { roster: Link::default(), crest: None });
    town.borrow_mut().crest = Some(Rc::new(Crest { town: Rc::downgrade(&town) }));
    let citizens = (0..20).map(|number| Citizen { town: Rc::downgrade(&town), number });
    town.borrow().roster.borrow_mut().extend(citizens);
    each_load(&SharedCell(town), |town: SharedCell<Link<Town>>| {
        assert_eq!(found(&town.borrow().roster.borrow()), 20);
    });
}

#[test]
fn a_set_beside_an_immutable_value_may_hash_through_a_bare_weak_to_it() {
    #[serializable]
    #[derive(Serialize, Deserialize)]
    struct Town {
        roster: Rc<HashSet<Member>>,
        guild: Rc<Guild>,
    }
    #[serializable]
    #[derive(Serialize, Deserialize)]
    struct Guild {
        name: u8,
        me: Weak<Guild>,
    }
    member_of!(Guild);

    let guild = Rc::new_cyclic(|me| Guild { name: 7, me: me.clone() });
    let town = Town { roster: Rc::new(Member::all_of(&guild).collect()), guild };
    each_load(&Shared(Rc::new(town)), |town: Shared<Rc<Town>>| assert_eq!(found(&town.roster), 20));
}

#[test]
fn a_set_inside_an_immutable_value_may_have_members_with_a_bare_weak_to_it() {
    #[serializable]
    #[derive(Serialize, Deserialize)]
    struct Guild {
        ranks: BTreeMap<Rc<Member>, u8>,
        recruits: RefCell<HashSet<Member>>,
    }
    #[serializable]
    #[derive(Serialize, Deserialize)]
    struct Member {
        guild: Weak<Guild>,
        number: u8,
    }
    impl Member {
        fn key(&self) -> u8 {
            self.number
        }
    }
    keyed!(Member);

    let guild = Rc::new_cyclic(|me| {
        let members = || (0..20).map(|number| Member { guild: me.clone(), number });
        let ranks = members().map(|member| (Rc::new(member), 1)).collect();
        Guild { ranks, recruits: RefCell::new(members().collect()) }
    });
    binary().pack(&Shared(guild.clone())).unwrap();
    each_load(&Shared(guild), |guild: Shared<Rc<Guild>>| {
        assert!(guild.ranks.keys().map(|member| member.number).eq(0..20));
        assert_eq!((found(&guild.recruits.borrow()), Rc::weak_count(&guild)), (20, 40));
    });
}

/// Declares a `Member` whose key is its place in the `seating` of its `$guild`, if that is alive.
macro_rules! seated_in {
    ($guild:ty, |$seat:ident, $number:ident| $key:expr) => {
        #[serializable]
        #[derive(Serialize, Deserialize)]
        struct Member {
            guild: Weak<$guild>,
            number: u8,
        }
        impl Member {
            fn key(&self) -> impl Ord + Hash + use<> {
                let $number = self.number;
                let $seat = self.guild.upgrade().map(|guild| guild.seating[usize::from($number)]);
                $key
            }

            fn all_of(guild: &Rc<$guild>) -> impl Iterator<Item = Self> {
                (0..20).map(|number| Self { guild: Rc::downgrade(guild), number })
            }
        }
        keyed!(Member);
    };
}

fn seating() -> Vec<u8> {
    (0..20).rev().collect()
}

#[test]
fn a_set_in_a_cell_inside_an_immutable_value_may_hash_through_a_bare_weak_to_it() {
    #[serializable]
    #[derive(Serialize, Deserialize, Default)]
    struct Guild {
        seating: Vec<u8>,
        hashed: RefCell<HashSet<Member>>,
        sorted: RefCell<BTreeSet<Rc<Member>>>,
        dues: RefCell<Vec<HashMap<Rc<Member>, u8>>>,
    }
    seated_in!(Guild, |seat, number| (seat, number));

    let guild = Rc::new(Guild { seating: seating(), ..Guild::default() });
    guild.hashed.borrow_mut().extend(Member::all_of(&guild));
    guild.sorted.borrow_mut().extend(Member::all_of(&guild).map(Rc::new));
    guild.dues.borrow_mut().push(Member::all_of(&guild).map(|member| (Rc::new(member), 5)).collect());
    binary().pack(&Shared(guild.clone())).unwrap();
    each_load(&Shared(guild), |guild: Shared<Rc<Guild>>| {
        assert_eq!(found(&guild.hashed.borrow()), 20);
        assert!(guild.sorted.borrow().iter().map(|member| member.number).eq((0..20).rev()));
        assert!(Member::all_of(&guild).all(|member| guild.dues.borrow()[0].get(&member) == Some(&5)));
    });
}

#[test]
fn such_a_set_may_lie_in_any_of_stds_simple_containers() {
    #[serializable]
    #[derive(Serialize, Deserialize, Default)]
    struct Guild {
        seating: Vec<u8>,
        boxed: Box<RefCell<HashSet<Member>>>,
        array: [RefCell<HashSet<Member>>; 1],
        tuple: (u8, (RefCell<HashSet<Member>>,)),
        queue: RefCell<VecDeque<HashSet<Member>>>,
        heap: RefCell<BinaryHeap<Member>>,
    }
    seated_in!(Guild, |seat, number| (seat, number));
    fn sets(guild: &Guild) -> [&RefCell<HashSet<Member>>; 3] {
        [&guild.boxed, &guild.array[0], &guild.tuple.1.0]
    }

    let guild = Rc::new(Guild { seating: seating(), ..Guild::default() });
    for set in sets(&guild) {
        set.borrow_mut().extend(Member::all_of(&guild));
    }
    guild.queue.borrow_mut().push_back(Member::all_of(&guild).collect());
    guild.heap.borrow_mut().extend(Member::all_of(&guild));
    each_load(&Shared(guild), |guild: Shared<Rc<Guild>>| {
        assert_eq!(sets(&guild).map(|set| found(&set.borrow())), [20; 3]);
        assert_eq!(found(&guild.queue.borrow()[0]), 20);
        assert_eq!(guild.heap.borrow().peek().unwrap().number, 0);
    });
}

#[track_caller]
fn loses_keys<T: Serialize + serde::de::DeserializeOwned + 'static>(root: Rc<T>) {
    let root = Shared(root);
    for settings in usual_settings() {
        let loaded =
            settings.serialize(&root).and_then(|bytes| settings.deserialize::<Shared<Rc<T>>>(&bytes));
        for error in [loaded.map(drop).unwrap_err(), settings.pack(&root).unwrap_err()] {
            assert_eq!(error.kind(), ErrorKind::Reference, "{error}");
            assert!(error.message().contains("RefCell<Weak<_>>"), "{error}");
        }
    }
}

#[test]
fn a_shared_set_that_cannot_be_sorted_again_is_refused() {
    #[serializable]
    #[derive(Serialize, Deserialize, Default)]
    struct Guild {
        seating: Vec<u8>,
        members: RefCell<Rc<HashSet<Member>>>,
    }
    seated_in!(Guild, |seat, number| (seat, number));

    let guild = Rc::new(Guild { seating: seating(), ..Guild::default() });
    *guild.members.borrow_mut() = Rc::new(Member::all_of(&guild).collect());
    loses_keys(guild);
}

#[test]
fn a_set_whose_members_are_equal_while_their_bare_weak_is_dead_is_refused() {
    #[serializable]
    #[derive(Serialize, Deserialize)]
    struct Guild {
        seating: Vec<u8>,
        members: RefCell<HashSet<Member>>,
    }
    seated_in!(Guild, |seat, number| seat);

    let guild = Rc::new(Guild { seating: seating(), members: RefCell::default() });
    guild.members.borrow_mut().extend(Member::all_of(&guild));
    loses_keys(guild);
}

#[test]
fn an_immutable_set_that_hashes_through_a_bare_weak_to_its_owner_is_refused() {
    #[serializable]
    #[derive(Serialize, Deserialize)]
    struct Guild {
        seating: Vec<u8>,
        chapters: RefCell<Vec<Rc<Chapter>>>,
    }
    #[serializable]
    #[derive(Serialize, Deserialize)]
    struct Chapter {
        members: BTreeSet<Member>,
    }
    seated_in!(Guild, |seat, number| (seat, number));

    let guild = Rc::new(Guild { seating: seating(), chapters: RefCell::default() });
    guild.chapters.borrow_mut().push(Rc::new(Chapter { members: Member::all_of(&guild).collect() }));
    loses_keys(guild);
}
