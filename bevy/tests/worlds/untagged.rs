//! Untagged enums, in which a link and a number look the same.

use std::collections::BTreeSet;
use std::num::NonZeroU64;

use crate::common::*;

/// Declares an untagged enum twice: as it is, and marked.
macro_rules! plain_and_marked {
    ($plain:ident, $marked:ident { $($variants:tt)* }) => {
        #[derive(MapEntities, Serialize, Deserialize, Debug, PartialEq, Eq, PartialOrd, Ord)]
        #[serde(untagged)]
        enum $plain { $($variants)* }

        #[serializable]
        #[derive(MapEntities, Serialize, Deserialize, Debug, PartialEq)]
        #[serde(untagged)]
        enum $marked { $($variants)* }
    };
}

plain_and_marked!(LinkFirst, MarkedLinkFirst { Link(#[entities] Entity), Number(u64) });
plain_and_marked!(NumberFirst, MarkedNumberFirst { Number(u64), Link(#[entities] Entity) });

/// Each is a valid `Entity`. The first is the placeholder, and the fourth is a world's first entity.
const NUMBERS: [u64; 6] = [1, 2, 5000, 0xFFFF_FFFF, 0x1A3_F800_0000, u64::MAX - 9];

#[test]
fn the_first_variant_comes_back() {
    assert_comes_back(|a, _| Mapped(LinkFirst::Link(a)));
    assert_comes_back(|a, _| Mapped(MarkedLinkFirst::Link(a)));
    for number in NUMBERS {
        assert_comes_back(|_, _| Mapped(NumberFirst::Number(number)));
        assert_comes_back(|_, _| Mapped(MarkedNumberFirst::Number(number)));
    }
}

#[test]
fn a_number_that_would_load_as_a_link_is_refused() {
    for number in NUMBERS {
        assert_refused("untagged", |_, _| Mapped(LinkFirst::Number(number)));
    }
    assert_refused("untagged", |a, _| Mapped(vec![LinkFirst::Link(a), LinkFirst::Number(7)]));
    assert_refused("untagged", |_, _| Mapped(BTreeSet::from([LinkFirst::Number(7)])));
    assert_refused("#[entities]", |_, _| Unmapped(LinkFirst::Number(2)));
}

#[test]
fn a_link_that_would_load_as_a_number_is_refused() {
    #[derive(MapEntities, Serialize, Deserialize)]
    #[serde(untagged)]
    enum After<T> {
        Number(T),
        Link(#[entities] Entity),
    }

    assert_refused("untagged", |a, _| Mapped(NumberFirst::Link(a)));
    assert_refused("untagged", |a, _| Unmapped(NumberFirst::Link(a)));
    assert_refused("untagged", |a, _| Mapped(vec![NumberFirst::Number(7), NumberFirst::Link(a)]));
    assert_refused("untagged", |a, _| Mapped(After::<usize>::Link(a)));
    assert_refused("untagged", |a, _| Mapped(After::<NonZeroU64>::Link(a)));
    assert_refused("untagged", |a, _| Mapped(After::<Die>::Link(a)));
    assert_refused("untagged", |a, _| Mapped(After::<Ranged<1, 0xFFFF_FFFF>>::Link(a)));
    assert_refused("", |a, _| Mapped(After::<i64>::Link(a)));
    assert_refused("", |a, _| Mapped(After::<u32>::Link(a)));
    assert_refused("", |a, _| Mapped(After::<f64>::Link(a)));
}

#[test]
fn a_marked_enum_refuses_its_second_variant() {
    assert_refused("", |a, _| Mapped(MarkedNumberFirst::Link(a)));
    assert_refused("", |a, _| Unmapped(MarkedNumberFirst::Link(a)));
    assert_refused("#[entities]", |a, _| Unmapped(MarkedLinkFirst::Link(a)));
    for number in NUMBERS {
        assert_refused("", |_, _| Mapped(MarkedLinkFirst::Number(number)));
        assert_refused("", |_, _| Unmapped(MarkedLinkFirst::Number(number)));
    }
}

#[test]
fn a_number_that_no_entity_has_comes_back() {
    assert_comes_back(|_, _| Mapped(LinkFirst::Number(0)));
    assert_comes_back(|_, _| Mapped(MarkedLinkFirst::Number(1 << 32)));
}

#[test]
fn a_dead_link_is_still_a_link() {
    let mut app = bare_game();
    let gone = app.save_component_as::<Mapped<LinkFirst>>("Aim").spawn("gone", ());
    app.spawn("archer", Mapped(LinkFirst::Link(gone)));
    app.world_mut().despawn(gone);
    for _ in 0..2 {
        let bytes = app.save();
        assert_eq!(app.load(&bytes).dead_links, 1);
    }
}

#[test]
fn variants_that_differ_in_more_than_the_number_come_back() {
    #[derive(MapEntities, Serialize, Deserialize, Debug, PartialEq)]
    #[serde(untagged)]
    enum Order {
        Attack(#[entities] Entity, String),
        Follow(#[entities] Entity, bool),
        Roll(Die, ()),
        Walk(u64, u64),
    }

    assert_comes_back(|a, _| Mapped(Order::Follow(a, true)));
    assert_comes_back(|_, _| Mapped(Order::Roll(Ranged(2), ())));
    assert_comes_back(|_, _| Mapped(Order::Walk(2, 3)));
    assert_comes_back(|_, _| Mapped(vec![Order::Follow(Entity::PLACEHOLDER, true), Order::Walk(1, 1)]));
}

#[test]
fn a_checked_number_in_front_of_a_link_comes_back() {
    #[derive(MapEntities, Serialize, Deserialize, Debug, PartialEq)]
    #[serde(untagged)]
    enum Aim {
        Lane(Die),
        At(#[entities] Entity),
    }

    assert_comes_back(|_, _| Mapped(Aim::Lane(Ranged(2))));
}

#[test]
fn a_patch_that_leaves_the_link_of_an_untagged_enum_unvisited_fails_the_load() {
    assert_patch_fails::<_, Unmapped<LinkFirst>>(|a, _| Mapped(LinkFirst::Link(a)));
    assert_patch_fails::<_, Unmapped<MarkedLinkFirst>>(|a, _| Mapped(MarkedLinkFirst::Link(a)));
}

#[test]
fn an_ambiguous_enum_is_found_among_placeholders() {
    #[derive(MapEntities, Serialize, Deserialize, Debug, PartialEq)]
    struct Hand {
        #[entities]
        slots: [Entity; 20],
        #[entities]
        aim: Option<LinkFirst>,
    }

    let hands = |last: Option<LinkFirst>| {
        let aims = (0..13).map(|_| None).chain([last]);
        aims.map(|aim| Hand { slots: [Entity::PLACEHOLDER; 20], aim }).collect::<Vec<_>>()
    };
    let mut app = bare_game();
    app.save_component_as::<Mapped<Vec<Hand>>>("Hands").spawn("idle", Mapped(hands(None)));
    app.save();
    app.spawn("aiming", Mapped(hands(Some(LinkFirst::Number(1)))));
    assert_mentions(&app.refusal(), &["components.Hands", "untagged"]);
}

#[test]
fn a_number_in_one_variant_of_several_fields_is_not_loaded_as_a_link() {
    plain_and_marked!(Shot, MarkedShot { At { #[entities] target: Entity, power: u8 }, Along { target: u64, power: u8 } });

    assert_comes_back(|target, _| Mapped(Shot::At { target, power: 1 }));
    assert_comes_back(|target, _| Mapped(MarkedShot::At { target, power: 1 }));
    assert_refused("untagged", |_, _| Mapped(Shot::Along { target: 9, power: 1 }));
    assert_refused("#[entities]", |target, _| Unmapped(Shot::At { target, power: 1 }));
}

#[test]
fn marked_variants_that_differ_in_more_than_the_number_come_back() {
    plain_and_marked!(Order, MarkedOrder {
        Attack(#[entities] Entity, String),
        Walk(u64, u64),
        Guard { #[entities] at: Entity, hours: u8 },
        Wait { at: u64 },
    });

    assert_comes_back(|_, _| Mapped(MarkedOrder::Walk(2, 3)));
    assert_comes_back(|_, _| Mapped(MarkedOrder::Wait { at: 2 }));
    assert_comes_back(|_, _| Mapped(Order::Wait { at: 2 }));
}
