//! What user code sees behind a link while the load runs, and what a forward link leaves alone.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashSet};
use std::rc::{Rc, Weak};

use rust_decimal::Decimal;
use scylla_ser::graph::{Shared, SharedCell};
use scylla_ser::{ErrorKind, Settings, from_json, serializable};
use serde::{Deserialize, Deserializer, Serialize};

use crate::common::*;
use crate::{Back, Link, keyed, link};

#[test]
fn a_hash_through_a_weak_parent_sees_that_parent() {
    #[serializable]
    #[derive(Serialize, Deserialize)]
    struct Guild {
        name: String,
        members: HashSet<Shared<Rc<Member>>>,
    }
    #[serializable]
    #[derive(Serialize, Deserialize)]
    struct Member {
        guild: Back<Guild>,
        number: u8,
    }
    impl Member {
        fn key(&self) -> (Option<String>, u8) {
            (self.guild.upgrade().map(|guild| guild.borrow().name.clone()), self.number)
        }
    }
    keyed!(Member);

    let guilds = ["Red", "Blue"].map(|name| {
        let guild = link(Guild { name: name.into(), members: HashSet::new() });
        let member = |number| Shared(Rc::new(Member { guild: Rc::downgrade(&guild), number }));
        let members = (0..20).map(member).collect();
        guild.borrow_mut().members = members;
        SharedCell(guild)
    });
    each_load(&guilds, |guilds: [SharedCell<Link<Guild>>; 2]| {
        for guild in guilds {
            let members = &guild.borrow().members;
            assert_eq!(members.iter().filter(|member| members.contains(member)).count(), 20);
        }
    });
}

/// Towns whose streets note the name of the town that they lead to, as they load.
macro_rules! sees_the_linked_town {
    ($street:ident) => {
        #[serializable]
        #[derive(Serialize, Deserialize)]
        struct Town {
            name: String,
            streets: Vec<$street>,
        }

        let names = ["Ash", "Moor", "Vale"];
        let towns = names.map(|name| SharedCell(link(Town { name: name.into(), streets: vec![] })));
        for town in &towns {
            // Links lead back, to the town itself, and forward.
            let streets = towns.iter().map(|to| $street { to: Rc::downgrade(to), sign: String::new() });
            town.borrow_mut().streets = streets.collect();
        }
        each_load(&towns, |towns: [SharedCell<Link<Town>>; 3]| {
            for town in &towns {
                let signs: Vec<_> = town.borrow().streets.iter().map(|street| street.sign.clone()).collect();
                assert_eq!(signs, names);
            }
        });
    };
}

#[test]
fn a_from_conversion_sees_the_node_that_its_link_leads_to() {
    #[serializable]
    #[derive(Serialize, Deserialize, Clone)]
    #[serde(from = "SharedCell<Back<Town>>", into = "SharedCell<Back<Town>>")]
    struct Street {
        to: Back<Town>,
        sign: String,
    }
    impl From<SharedCell<Back<Town>>> for Street {
        fn from(SharedCell(to): SharedCell<Back<Town>>) -> Self {
            Self { sign: to.upgrade().map(|town| town.borrow().name.clone()).unwrap_or_default(), to }
        }
    }
    impl From<Street> for SharedCell<Back<Town>> {
        fn from(street: Street) -> Self {
            Self(street.to)
        }
    }

    sees_the_linked_town!(Street);
}

#[test]
fn a_hand_written_deserialize_sees_the_node_that_its_link_leads_to() {
    #[derive(Serialize)]
    #[serde(transparent)]
    struct Street {
        #[serde(with = "scylla_ser::graph::cell")]
        to: Back<Town>,
        #[serde(skip)]
        sign: String,
    }
    impl<'de> Deserialize<'de> for Street {
        fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
            let SharedCell::<Back<Town>>(to) = SharedCell::deserialize(deserializer)?;
            Ok(Self { sign: to.upgrade().map(|town| town.borrow().name.clone()).unwrap_or_default(), to })
        }
    }

    sees_the_linked_town!(Street);
}

#[test]
fn a_forward_link_keeps_a_users_id_key() {
    #[serializable]
    #[derive(Serialize, Deserialize, Debug)]
    struct Notes {
        #[serde(flatten)]
        rest: BTreeMap<String, u32>,
    }
    #[serializable]
    #[derive(Serialize, Deserialize, Debug)]
    struct Journal {
        open_at: Back<Notes>,
        notes: Link<Notes>,
    }

    let notes = link(Notes { rest: [("$id".into(), 2)].into() });
    let journal = Journal { open_at: Rc::downgrade(&notes), notes };
    loads_like(&journal, &journal);
}

#[serializable]
#[derive(Deserialize, Debug)]
struct Shop {
    first: Rc<u8>,
    prices: Vec<Decimal>,
    second: Rc<u8>,
}

#[test]
fn a_forward_link_keeps_a_decimals_digits() {
    let digits = "79228162514264337593543950.335";
    let json = format!(r#"{{"first":{{"$ref":1}},"prices":[{digits}],"second":{{"$id":1,"$value":1}}}}"#);
    let shop: Shop = from_json(&json).unwrap();
    assert!(Rc::ptr_eq(&shop.first, &shop.second));
    assert_eq!(shop.prices[0].to_string(), digits);
}

#[test]
fn a_forward_link_keeps_an_errors_path_and_position() {
    let (reference, definition) = (r#"{"$ref":1}"#, r#"{"$id":1,"$value":1}"#);
    let [forward, backward] = [(reference, definition), (definition, reference)].map(|(first, second)| {
        let json = format!("{{\"first\":{first},\n\"prices\":[1,true],\n\"second\":{second}}}");
        from_json::<Shop>(&json).unwrap_err()
    });
    assert_eq!((forward.path(), forward.to_string()), ("prices[1]", backward.to_string()));
}

#[test]
fn a_set_hashed_by_what_a_step_adds_keeps_and_finds_its_members() {
    #[serializable]
    #[derive(Serialize, Deserialize)]
    struct Old {
        rank: u8,
        peers: Vec<Back<Old>>,
    }
    #[serializable(version = 2)]
    #[migration(from = 1, to = 2, adds = ["badge"], with = |old| Self { badge: old.rank + 10, ..old })]
    #[derive(Serialize, Deserialize)]
    struct Officer {
        rank: u8,
        badge: u8,
        peers: HashSet<ByBadge>,
    }
    #[derive(Serialize, Deserialize)]
    struct ByBadge(SharedCell<Back<Officer>>);
    impl ByBadge {
        fn key(&self) -> Option<u8> {
            self.0.upgrade().map(|officer| officer.borrow().badge)
        }
    }
    keyed!(ByBadge);

    let old: Vec<_> = (0..5).map(|rank| SharedCell(link(Old { rank, peers: vec![] }))).collect();
    for officer in &old {
        officer.borrow_mut().peers = old.iter().map(|peer| Rc::downgrade(peer)).collect();
    }
    each_load(&old, |officers: Vec<SharedCell<Link<Officer>>>| {
        for (badge, officer) in (10..).zip(&officers) {
            let peers = &officer.borrow().peers;
            assert_eq!(officer.borrow().badge, badge);
            assert_eq!(peers.iter().filter(|peer| peers.contains(peer)).count(), 5);
        }
    });
}

#[test]
fn a_set_finds_its_members_without_ids() {
    #[serializable]
    #[derive(Serialize, Deserialize)]
    struct Old {
        size: u8,
        members: Vec<Link<OldMember>>,
    }
    #[serializable]
    #[derive(Serialize, Deserialize)]
    struct OldMember {
        guild: Back<Old>,
        number: Rc<Rc<u8>>,
    }
    #[serializable(version = 2)]
    #[migration(from = 1, to = 2, adds = [], with = |old| Self { size: old.size + 1, ..old })]
    #[derive(Serialize, Deserialize)]
    struct Guild {
        size: u8,
        members: HashSet<Seat>,
    }
    #[serializable]
    #[derive(Serialize, Deserialize)]
    struct Member {
        guild: Back<Guild>,
        number: Rc<Rc<u8>>,
    }
    #[derive(Serialize, Deserialize)]
    struct Seat(SharedCell<Link<Member>>);
    impl Seat {
        fn key(&self) -> (Option<u8>, u8) {
            let member = self.0.borrow();
            (member.guild.upgrade().map(|guild| guild.borrow().size), **member.number)
        }
    }
    keyed!(Seat);

    let old = [20, 30].map(|size| {
        let guild = link(Old { size, members: vec![] });
        let member =
            |number| link(OldMember { guild: Rc::downgrade(&guild), number: Rc::new(Rc::new(number)) });
        guild.borrow_mut().members = (0..size).map(member).collect();
        SharedCell(guild)
    });
    for settings in usual_settings().map(|settings| settings.emit_ids(false)) {
        let guilds: [SharedCell<Link<Guild>>; 2] =
            settings.deserialize(&settings.serialize(&old).unwrap()).unwrap();
        for guild in guilds {
            let Guild { size, members } = &*guild.borrow();
            assert_eq!(members.iter().filter(|seat| members.contains(seat)).count() + 1, usize::from(*size));
        }
    }
}

#[test]
fn a_conversion_inside_a_stand_in_never_finds_another_nodes_data() {
    #[serializable]
    #[derive(Serialize, Deserialize)]
    struct Town {
        name: String,
        twin: Back<Town>,
        road: Option<Road>,
        capital: Option<Link<Town>>,
    }
    /// Leads to a town, and looks on to that town's twin.
    #[serializable]
    #[derive(Serialize, Deserialize, Clone)]
    #[serde(from = "SharedCell<Link<Town>>", into = "SharedCell<Link<Town>>")]
    struct Road(Link<Town>);
    thread_local!(static SEEN: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) });
    impl From<SharedCell<Link<Town>>> for Road {
        fn from(SharedCell(to): SharedCell<Link<Town>>) -> Self {
            let twin = to.borrow().twin.upgrade();
            SEEN.with_borrow_mut(|seen| seen.extend(twin.map(|twin| twin.borrow().name.clone())));
            Self(to)
        }
    }
    impl From<Road> for SharedCell<Link<Town>> {
        fn from(road: Road) -> Self {
            Self(road.0)
        }
    }

    let town = |name: &str| link(Town { name: name.into(), twin: Back::new(), road: None, capital: None });
    let [ash, moor, vale] = ["Ash", "Moor", "Vale"].map(town);
    // When Moor's stand-in is read, Ash is finished, and its twin has not been met.
    ash.borrow_mut().twin = Rc::downgrade(&vale);
    moor.borrow_mut().twin = Rc::downgrade(&moor);
    moor.borrow_mut().road = Some(Road(ash.clone()));
    moor.borrow_mut().capital = Some(moor.clone());
    vale.borrow_mut().road = Some(Road(ash.clone()));
    #[serializable]
    #[derive(Serialize, Deserialize)]
    struct Realm(Link<Town>, Link<Town>, Link<Town>);
    each_load(&Realm(ash, moor, vale), |_: Realm| {
        let seen = SEEN.take();
        assert!(!seen.is_empty() && seen.iter().all(|name| name == "Vale"), "{seen:?}");
    });
}

#[test]
fn an_untagged_enum_tells_forward_links_apart_by_their_pointees() {
    #[serializable]
    #[derive(Serialize, Deserialize)]
    #[serde(untagged)]
    enum Target {
        Number(Back<u8>),
        Text(Back<String>),
    }
    #[serializable]
    #[derive(Serialize, Deserialize)]
    struct Quest {
        targets: Vec<Target>,
        number: Link<u8>,
        text: Link<String>,
    }

    let (number, text) = (link(1), link(String::from("Moor")));
    let targets = vec![Target::Text(Rc::downgrade(&text)), Target::Number(Rc::downgrade(&number))];
    each_load(&Quest { targets, number, text }, |quest: Quest| {
        let [Target::Text(text), Target::Number(number)] = &quest.targets[..] else {
            panic!("other variants")
        };
        assert!(text.ptr_eq(&Rc::downgrade(&quest.text)) && number.ptr_eq(&Rc::downgrade(&quest.number)));
    });
}

#[test]
fn an_error_on_a_cycle_has_the_path_of_the_value_at_fault() {
    #[serializable]
    #[derive(Serialize, Deserialize)]
    struct Unit {
        allies: Vec<Link<Unit>>,
        health: u8,
    }
    let unit = |id, ally: &str, health| format!(r#"{{"$id":{id},"allies":[{ally}],"health":{health}}}"#);
    for (healths, path) in
        [([1, 1, -1], "allies[0].allies[0].health"), ([1, -1, 1], "allies[0].health"), ([-1, 1, 1], "health")]
    {
        for back in 1..=3 {
            let third = unit(3, &format!(r#"{{"$ref":{back}}}"#), healths[2]);
            let first = unit(1, &unit(2, &third, healths[1]), healths[0]);
            fails_to_load::<SharedCell<Link<Unit>>>(&stored(&first), ErrorKind::Data, path, &["-1"]);
        }
    }
}

#[test]
fn an_error_has_the_path_of_its_definition_whatever_link_led_to_it() {
    #[serializable(version = 2)]
    #[migration(from = 1, to = 2, adds = [], with = |unit| unit)]
    #[derive(Serialize, Deserialize)]
    struct Unit {
        rival: Weak<RefCell<Unit>>,
        friend: Option<Link<Unit>>,
        squad: Vec<Link<Unit>>,
        health: u8,
    }
    #[serializable]
    #[derive(Serialize, Deserialize)]
    struct Frozen {
        rival: Weak<Frozen>,
        squad: Vec<Rc<Frozen>>,
        health: u8,
    }
    const PATHS: [&str; 4] = ["health", "squad[0].health", "squad[0].squad[0].health", "squad[1].health"];
    let mut random = fastrand::Rng::with_seed(19);
    for faulty in (0..PATHS.len()).cycle().take(200) {
        let mut unit = |id: usize, squad: &[String]| {
            let (rival, health) = (random.usize(..PATHS.len()), if id == faulty { -1 } else { 1 });
            let friend = match random.usize(..2 * PATHS.len()) {
                friend if friend < PATHS.len() => format!(r#"{{"$ref":{friend}}}"#),
                _ => "null".to_owned(),
            };
            let squad = squad.join(",");
            format!(
                r#"{{"$id":{id},"rival":{{"$ref":{rival}}},"friend":{friend},"squad":[{squad}],"health":{health}}}"#
            )
        };
        let innermost = unit(2, &[]);
        let squad = [unit(1, &[innermost]), unit(3, &[])];
        let document = stored(&unit(0, &squad));
        fails_to_load::<SharedCell<Link<Unit>>>(&document, ErrorKind::Data, PATHS[faulty], &["-1"]);
        fails_to_load::<Shared<Rc<Frozen>>>(&document, ErrorKind::Data, PATHS[faulty], &["-1"]);
    }
}

#[test]
fn a_key_that_is_no_longer_optional_stays_shared() {
    #[serializable]
    #[derive(Serialize, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
    struct Ware {
        weight: u8,
    }
    #[serializable]
    #[derive(Serialize, Deserialize)]
    struct Prices<K: Ord> {
        first: Rc<Ware>,
        by_item: BTreeMap<K, u8>,
        last: Rc<Ware>,
    }
    type Item = Shared<Rc<Ware>>;

    let (first, last) = (Rc::new(Ware { weight: 3 }), Rc::new(Ware { weight: 4 }));
    let by_item = [(Some(Item::from(first.clone())), 1), (Some(Item::from(last.clone())), 2)].into();
    let old = Prices { first, by_item, last };
    for settings in [Settings::default(), Settings::compact_binary()] {
        let loaded: Prices<Item> = settings.deserialize(&settings.serialize(&old).unwrap()).unwrap();
        let keys: Vec<&Item> = loaded.by_item.keys().collect();
        assert!(Rc::ptr_eq(keys[0], &loaded.first) && Rc::ptr_eq(keys[1], &loaded.last));
    }
}
