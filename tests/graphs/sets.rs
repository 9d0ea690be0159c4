//! Sets and maps whose keys lead to values that are still loading.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashSet, LinkedList};
use std::hash::Hash;
use std::rc::{Rc, Weak};

use scylla_ser::graph::{Shared, SharedCell};
use scylla_ser::serializable;
use serde::{Deserialize, Serialize};

use crate::common::*;
use crate::immutable_sets::found;
use crate::{Back, Link, keyed, link};

#[derive(Serialize, Deserialize)]
#[serde(tag = "kind")]
pub enum Tagged<T> {
    Peers { peers: T },
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Untagged<T> {
    Peers { peers: T },
}

#[derive(Serialize, Deserialize)]
struct Flattened<T> {
    #[serde(flatten)]
    inner: Untagged<T>,
}

/// Five officers who all know each other, in a set under `$holder` that hashes what a step adds.
macro_rules! finds_peers_under {
    ($holder:ident, $peers:ident, $($shape:tt)*) => {{
        #[serializable]
        #[derive(Serialize, Deserialize)]
        struct Old {
            rank: u8,
            known: Option<$holder<Vec<SharedCell<Back<Old>>>>>,
        }
        #[serializable(version = 2)]
        #[migration(from = 1, to = 2, adds = ["badge"], with = |old| Self { badge: old.rank + 10, ..old })]
        #[derive(Serialize, Deserialize)]
        struct Officer {
            rank: u8,
            badge: u8,
            known: Option<$holder<HashSet<ByBadge>>>,
        }
        #[derive(Serialize, Deserialize)]
        struct ByBadge(SharedCell<Back<Officer>>);
        impl ByBadge {
            fn key(&self) -> Option<u8> {
                self.0.upgrade().map(|officer| officer.borrow().badge)
            }
        }
        keyed!(ByBadge);

        let old: Vec<_> = (0..5).map(|rank| SharedCell(link(Old { rank, known: None }))).collect();
        for officer in &old {
            let $peers = old.iter().map(|peer| SharedCell(Rc::downgrade(peer))).collect();
            officer.borrow_mut().known = Some($($shape)*);
        }
        each_load(&old, |officers: Vec<SharedCell<Link<Officer>>>| {
            for officer in &officers {
                let officer = officer.borrow();
                let $($shape)* = officer.known.as_ref().unwrap();
                assert_eq!($peers.iter().filter(|peer| $peers.contains(peer)).count(), 5);
            }
        });
    }};
}

#[test]
fn a_set_in_serdes_buffer_finds_its_members_by_what_a_step_adds() {
    finds_peers_under!(Tagged, peers, Tagged::Peers { peers });
    finds_peers_under!(Untagged, peers, Untagged::Peers { peers });
    finds_peers_under!(Flattened, peers, Flattened { inner: Untagged::Peers { peers } });
}

#[test]
fn a_map_in_serdes_buffer_keeps_its_keys_by_what_a_stand_in_leaves_out() {
    #[serializable]
    #[derive(Serialize, Deserialize)]
    struct Town {
        name: u8,
        twin: Back<Town>,
        tolls: Tagged<BTreeMap<ByTwin, u8>>,
    }
    #[derive(Serialize, Deserialize)]
    struct ByTwin(SharedCell<Back<Town>>);
    impl ByTwin {
        fn key(&self) -> Option<u8> {
            Some(self.0.upgrade()?.borrow().twin.upgrade()?.borrow().name)
        }
    }
    keyed!(ByTwin);

    let town = |name| Town { name, twin: Back::new(), tolls: Tagged::Peers { peers: BTreeMap::new() } };
    let towns = [0, 1, 2, 3].map(|name| SharedCell(link(town(name))));
    for (town, twin) in towns.iter().zip(towns.iter().rev()) {
        town.borrow_mut().twin = Rc::downgrade(twin);
    }
    let peers = towns.iter().map(|town| (ByTwin(SharedCell(Rc::downgrade(town))), town.borrow().name));
    let peers = peers.collect();
    towns[0].borrow_mut().tolls = Tagged::Peers { peers };
    for settings in usual_settings() {
        let towns: [SharedCell<Link<Town>>; 4] =
            settings.deserialize(&settings.serialize(&towns).unwrap()).unwrap();
        let Tagged::Peers { peers } = &towns[0].borrow().tolls;
        assert_eq!(peers.values().copied().collect::<Vec<_>>(), [3, 2, 1, 0]);
    }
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

/// A guild whose members are defined under `$holder`, in a set that hashes the member who leads their guild.
macro_rules! guild_under {
    ($holder:ident) => {{
        #[serializable]
        #[derive(Serialize, Deserialize)]
        struct Guild {
            members: $holder<HashSet<Shared<Rc<Member>>>>,
            leader: Back<Guild>,
            name: u8,
        }
        #[serializable]
        #[derive(Serialize, Deserialize)]
        struct Member {
            guild: Back<Guild>,
            number: u8,
        }
        impl Member {
            fn key(&self) -> (Option<u8>, u8) {
                let leader = self.guild.upgrade().and_then(|guild| guild.borrow().leader.upgrade());
                (leader.map(|leader| leader.borrow().name), self.number)
            }
        }
        keyed!(Member);

        let guild =
            link(Guild { members: $holder::Peers { peers: HashSet::new() }, leader: Back::new(), name: 7 });
        guild.borrow_mut().leader = Rc::downgrade(&guild);
        let peers = (0..20).map(|number| Shared(Rc::new(Member { guild: Rc::downgrade(&guild), number })));
        let peers = peers.collect();
        guild.borrow_mut().members = $holder::Peers { peers };
        let found = |guild: SharedCell<Link<Guild>>| {
            let $holder::Peers { peers } = &guild.borrow().members;
            peers.iter().filter(|peer| peers.contains(peer)).count()
        };
        (SharedCell(guild), found)
    }};
}

#[test]
fn without_ids_a_set_of_pointees_that_link_back_needs_a_marked_holder() {
    #[serializable]
    #[derive(Serialize, Deserialize)]
    #[serde(tag = "kind")]
    enum Marked<T> {
        Peers { peers: T },
    }

    for settings in usual_settings().map(|settings| settings.emit_ids(false)) {
        let (guild, found) = guild_under!(Tagged);
        let saved_plain = settings.serialize(&guild).unwrap();
        let loaded = settings.deserialize(&saved_plain).map(found);
        for error in [loaded.unwrap_err(), settings.pack(&guild).unwrap_err()] {
            assert!(error.message().contains("#[serializable]"), "{error}");
        }
        let (guild, found) = guild_under!(Untagged);
        assert!(settings.deserialize(&settings.serialize(&guild).unwrap()).map(found).is_err());
        let (guild, found) = guild_under!(Marked);
        assert_eq!(found(settings.unpack(&settings.pack(&guild).unwrap()).unwrap()), 20);
        assert_eq!(found(settings.deserialize(&saved_plain).unwrap()), 20);
    }
}

/// Declares a `Town` whose `allies` hash the name of each ally's liege, which a stand-in has no link to.
macro_rules! town {
    ($(#[$marking:meta])* $town:ident, $ally:ident { $(#[$reading:meta])* allies: $collection:ident }) => {
        $(#[$marking])*
        #[derive(Serialize, Deserialize)]
        struct $town {
            name: u8,
            liege: SharedCell<Back<$town>>,
            vassal: Option<SharedCell<Link<$town>>>,
            $(#[$reading])*
            allies: $collection<$ally>,
        }
        #[derive(Serialize, Deserialize)]
        struct $ally(SharedCell<Back<$town>>);
        impl $ally {
            fn key(&self) -> Option<u8> {
                Some(self.0.upgrade()?.borrow().liege.upgrade()?.borrow().name)
            }
        }
        keyed!($ally);
    };
}

#[test]
fn a_set_that_the_users_code_collects_from_a_list_finds_its_members() {
    fn from_list<'de, D, K>(deserializer: D) -> Result<HashSet<K>, D::Error>
    where
        D: serde::Deserializer<'de>,
        K: Deserialize<'de> + Eq + Hash,
    {
        Ok(Vec::deserialize(deserializer)?.into_iter().collect())
    }
    #[derive(Deserialize)]
    struct Old {
        name: u8,
        liege: SharedCell<Back<Converted>>,
        vassal: Option<SharedCell<Link<Converted>>>,
        allies: Vec<ConvertedAlly>,
    }
    fn convert(Old { name, liege, vassal, allies }: Old) -> Converted {
        Converted { name, liege, vassal, allies: allies.into_iter().collect() }
    }
    town!(Listed, ListedAlly { allies: Vec });
    town!(
        Plain,
        PlainAlly {
            #[serde(deserialize_with = "from_list")]
            allies: HashSet
        }
    );
    town!(
        #[serializable]
        Marked,
        MarkedAlly {
            #[serde(deserialize_with = "from_list")]
            allies: HashSet
        }
    );
    town!(
        #[serializable(version = 2)]
        #[migration(from = 1, to = 2, convert = convert)]
        Converted,
        ConvertedAlly { allies: HashSet }
    );

    let town = |name| link(Listed { name, liege: SharedCell(Back::new()), vassal: None, allies: vec![] });
    let towns = [1, 2, 3, 4].map(town);
    for pair in towns.windows(2) {
        pair[0].borrow_mut().vassal = Some(SharedCell(pair[1].clone()));
        pair[1].borrow_mut().liege = SharedCell(Rc::downgrade(&pair[0]));
    }
    towns[3].borrow_mut().allies = [1, 2].map(|at| ListedAlly(SharedCell(Rc::downgrade(&towns[at])))).into();
    macro_rules! check {
        ($($town:ty),*) => {$(
            each_load(&SharedCell(towns[0].clone()), |first: SharedCell<Link<$town>>| {
                let next = |town: &Link<$town>| town.borrow().vassal.as_ref().map(|vassal| vassal.0.clone());
                let last = std::iter::successors(Some(first.0.clone()), next).last().unwrap();
                assert_eq!(found(&last.borrow().allies), 2);
            });
        )*};
    }
    check!(Plain, Marked, Converted);
}

#[test]
fn a_list_or_the_values_of_a_map_may_have_a_bare_weak_to_their_holder() {
    #[serializable]
    #[derive(Serialize, Deserialize)]
    struct Guild {
        name: u8,
        boxed: Box<[Member]>,
        linked: LinkedList<Member>,
        by_name: BTreeMap<String, Member>,
    }
    #[serializable]
    #[derive(Serialize, Deserialize)]
    struct Member {
        guild: Weak<Guild>,
    }

    let guild = Rc::new_cyclic(|me| {
        let member = || Member { guild: me.clone() };
        let by_name = [("Ann".to_owned(), member())].into();
        Guild { name: 7, boxed: [member()].into(), linked: [member()].into(), by_name }
    });
    each_load(&Shared(guild), |guild: Shared<Rc<Guild>>| assert_eq!(Rc::weak_count(&guild), 3));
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

#[test]
fn a_step_in_a_pointee_with_no_serialize_is_not_run_twice() {
    #[serializable]
    #[derive(Serialize, Deserialize)]
    struct Old {
        gold: u32,
        parent: Back<Old>,
        children: Vec<Link<Old>>,
    }
    #[serializable(version = 2)]
    #[migration(from = 1, to = 2, adds = [], with = inherit)]
    #[derive(Deserialize)]
    struct New {
        gold: u32,
        parent: Back<New>,
        #[allow(dead_code, reason = "only the load fills it")]
        children: HashSet<Child>,
    }
    #[serializable]
    #[derive(Deserialize)]
    #[serde(transparent)]
    struct Child {
        node: Link<New>,
    }
    impl Child {
        fn key(&self) -> usize {
            Rc::as_ptr(&self.node).addr()
        }
    }
    keyed!(Child);
    fn inherit(node: New) -> New {
        New { gold: node.gold * 100 + node.parent.upgrade().map_or(0, |parent| parent.borrow().gold), ..node }
    }

    let root = link(Old { gold: 1, parent: Back::new(), children: vec![] });
    let child = link(Old { gold: 2, parent: Rc::downgrade(&root), children: vec![] });
    root.borrow_mut().children.push(child);
    for error in load_errors::<Child>(&SharedCell(root)) {
        assert!(error.message().contains("derive Serialize"), "{error}");
    }
}

#[test]
fn a_set_in_serdes_buffer_finds_its_members_though_they_have_no_serialize() {
    #[serializable]
    #[derive(Serialize, Deserialize)]
    struct Saved {
        name: u8,
        twin: Back<Saved>,
        known: Tagged<Vec<SharedCell<Back<Saved>>>>,
    }
    #[serializable]
    #[derive(Deserialize)]
    struct Town {
        name: u8,
        twin: Back<Town>,
        known: Tagged<HashSet<ByTwin>>,
    }
    #[serializable]
    #[derive(Deserialize)]
    #[serde(transparent)]
    struct ByTwin {
        town: Back<Town>,
    }
    impl ByTwin {
        fn key(&self) -> Option<u8> {
            Some(self.town.upgrade()?.borrow().twin.upgrade()?.borrow().name)
        }
    }
    keyed!(ByTwin);
    #[serializable]
    #[derive(Deserialize)]
    #[serde(transparent)]
    struct Land {
        towns: Vec<Link<Town>>,
    }

    let town = |name| Saved { name, twin: Back::new(), known: Tagged::Peers { peers: Vec::new() } };
    let towns = [0, 1, 2, 3].map(|name| SharedCell(link(town(name))));
    for (town, twin) in towns.iter().zip(towns.iter().rev()) {
        town.borrow_mut().twin = Rc::downgrade(twin);
    }
    let peers = towns.iter().map(|town| SharedCell(Rc::downgrade(town))).collect();
    towns[0].borrow_mut().known = Tagged::Peers { peers };
    for settings in usual_settings() {
        let land: Land = settings.deserialize(&settings.serialize(&towns).unwrap()).unwrap();
        let Tagged::Peers { peers } = &land.towns[0].borrow().known;
        assert_eq!(peers.iter().filter(|peer| peers.contains(peer)).count(), 4);
    }
}
