//! What user code sees behind a link while the load runs, and what a forward link leaves alone.

use std::collections::{BTreeMap, HashSet};
use std::hash::{Hash, Hasher};
use std::rc::Rc;

use rust_decimal::Decimal;
use scylla_ser::graph::{Shared, SharedCell};
use scylla_ser::{from_json, serializable};
use serde::{Deserialize, Deserializer, Serialize};

use crate::common::*;
use crate::{Back, Link, link};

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
    impl PartialEq for Member {
        fn eq(&self, other: &Self) -> bool {
            self.key() == other.key()
        }
    }
    impl Eq for Member {}
    impl Hash for Member {
        fn hash<H: Hasher>(&self, state: &mut H) {
            self.key().hash(state);
        }
    }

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
fn a_set_hashed_by_what_a_step_changes_finds_its_members() {
    #[serializable]
    #[derive(Serialize, Deserialize)]
    struct Old {
        rank: u8,
        peers: Vec<Back<Old>>,
    }
    #[serializable(version = 2)]
    #[migration(from = 1, to = 2, adds = [], with = |old| Self { rank: old.rank + 10, ..old })]
    #[derive(Serialize, Deserialize)]
    struct Officer {
        rank: u8,
        peers: HashSet<ByRank>,
    }
    #[derive(Serialize, Deserialize)]
    struct ByRank(SharedCell<Back<Officer>>);
    impl ByRank {
        fn rank(&self) -> Option<u8> {
            self.0.upgrade().map(|officer| officer.borrow().rank)
        }
    }
    impl PartialEq for ByRank {
        fn eq(&self, other: &Self) -> bool {
            self.rank() == other.rank()
        }
    }
    impl Eq for ByRank {}
    impl Hash for ByRank {
        fn hash<H: Hasher>(&self, state: &mut H) {
            self.rank().hash(state);
        }
    }

    let old: Vec<_> = (0..5).map(|rank| SharedCell(link(Old { rank, peers: vec![] }))).collect();
    for officer in &old {
        officer.borrow_mut().peers = old.iter().map(|peer| Rc::downgrade(peer)).collect();
    }
    each_load(&old, |officers: Vec<SharedCell<Link<Officer>>>| {
        for (rank, officer) in (10..).zip(&officers) {
            let peers = &officer.borrow().peers;
            assert_eq!(officer.borrow().rank, rank);
            assert_eq!(peers.iter().filter(|peer| peers.contains(peer)).count(), 5);
        }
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
