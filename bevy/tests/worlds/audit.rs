//! Telling links from numbers, when a world is saved and when a later patch loads it.

use std::collections::BTreeSet;

use crate::common::*;

#[test]
fn an_unvisited_list_of_all_the_entities_is_refused_in_whatever_order_the_world_has_them() {
    #[derive(Resource, Serialize, Deserialize)]
    struct TurnOrder(Vec<Entity>);

    for is_reversed in [false, true] {
        let mut app = game();
        let mut all: Vec<Entity> = (0..20).map(|_| app.world_mut().spawn_empty().id()).collect();
        if is_reversed {
            all.reverse();
        }
        app.world_mut().insert_batch(all.iter().map(|entity| (*entity, (Save, Health(1)))));
        app.save_resource::<TurnOrder>().insert_resource(TurnOrder(all));
        assert_mentions(&app.refusal(), &["resources.TurnOrder[0]", "#[entities]"]);
    }
}

#[test]
fn an_unvisited_entity_is_refused_though_another_variant_takes_any_number() {
    #[derive(Component, Serialize, Deserialize)]
    #[serde(untagged)]
    enum Owner {
        Local(Entity),
        Remote(u64),
    }

    let mut app = game();
    let player = app.save_component_as::<Owner>("Owner").spawn("player", Owner::Remote(1 << 32));
    app.save();
    app.spawn("sword", Owner::Local(player));
    assert_mentions(&app.refusal(), &["components.Owner", "#[entities]"]);
}

#[test]
fn a_set_of_packed_cells_is_not_taken_for_entities() {
    #[derive(Resource, Serialize, Deserialize)]
    struct Explored(BTreeSet<u64>);

    let cells = BTreeSet::from([2, 3, 0xFFFF_FFFE, 0xFFFF_FFFF, 1 << 32, 2 << 32]);
    let mut app = game();
    app.spawn("scout", ());
    let bytes = app.save_resource::<Explored>().insert_resource(Explored(cells.clone())).save();
    app.load(&bytes);
    assert_eq!(app.world().resource::<Explored>().0, cells);
}

/// It takes the bits of a world's first entities, and nothing that a trial puts in their place.
type Colour = Ranged<1, 0xFFFF_FFFF>;

#[test]
fn a_number_that_its_type_checks_is_only_a_number() {
    assert_comes_back(|_, _| Unmapped::<Die>(Ranged(2)));
    assert_comes_back(|_, _| Unmapped::<[Colour; 2]>([Ranged(0xFFFF_FFFF), Ranged(0xFFFF_FFF0)]));
}

#[test]
fn a_number_whose_type_panics_on_other_values_is_only_a_number() {
    #[derive(Serialize, Deserialize, Clone, Debug, PartialEq)]
    #[serde(from = "usize", into = "usize")]
    struct Floor(usize);

    impl From<usize> for Floor {
        fn from(floor: usize) -> Self {
            assert!((1..10).contains(&floor));
            Self(floor)
        }
    }

    impl From<Floor> for usize {
        fn from(floor: Floor) -> Self {
            floor.0
        }
    }

    assert_comes_back(|_, _| Unmapped(Floor(2)));
}

#[test]
fn an_unvisited_entity_after_a_checked_number_is_refused() {
    #[derive(Component, Serialize, Deserialize)]
    #[serde(untagged)]
    enum Beam {
        At { colour: Colour, target: Entity },
        Off {},
    }

    #[derive(Component, Serialize, Deserialize)]
    #[serde(untagged)]
    enum Ray {
        At(Colour, Entity),
        Through(u64, u64),
    }

    let white: Colour = Ranged(0xFFFF_FFFF);
    assert_refused("put #[entities]", |a, _| Unmapped((white, a)));
    assert_refused("put #[entities]", |a, _| Unmapped((vec![white; 20], a)));
    assert_refused("put #[entities]", |target, _| Beam::At { colour: white, target });
    assert_refused("put #[entities]", |a, _| Ray::At(white, a));
}

#[test]
fn a_patch_that_leaves_a_link_after_a_checked_number_unvisited_fails_the_load() {
    #[derive(MapEntities, Serialize, Deserialize)]
    struct Throw(Die, #[entities] Entity);

    #[derive(MapEntities, Serialize, Deserialize)]
    #[serde(tag = "kind", content = "value")]
    enum Turn {
        Roll(Die),
        Hit(#[entities] Entity),
    }

    #[derive(MapEntities, Serialize, Deserialize)]
    #[serde(untagged)]
    enum Bet {
        On {
            pips: Die,
            #[entities]
            player: Entity,
        },
        Pass {},
    }

    let two = Ranged(2);
    assert_patch_fails::<_, Unmapped<Throw>>(|a, _| Mapped(Throw(two, a)));
    assert_patch_fails::<_, Unmapped<Bet>>(|player, _| Mapped(Bet::On { pips: two, player }));
    assert_patch_fails::<_, Unmapped<Vec<Turn>>>(|a, _| {
        Mapped((0..13).map(|_| Turn::Roll(two)).chain([Turn::Hit(a)]).collect::<Vec<_>>())
    });
}

#[test]
fn one_unvisited_link_among_many_checked_numbers_fails_the_load() {
    #[derive(MapEntities, Serialize, Deserialize)]
    struct Throw {
        pips: Die,
        #[entities]
        at: Option<Entity>,
    }

    let mut old = bare_game();
    let victim = old.save_component_as::<Mapped<Vec<Throw>>>("Log").spawn("victim", ());
    let throws = (0..5000).map(|turn| Throw { pips: Ranged(2), at: (turn == 4321).then_some(victim) });
    old.spawn("log", Mapped(throws.collect::<Vec<_>>()));

    let mut new = bare_game();
    new.save_component_as::<Unmapped<Vec<Throw>>>("Log");
    let error = new.world_mut().load_from_bytes(&old.save()).unwrap_err();
    assert_mentions(error.message(), &["components.Log", "[4321].at", "#[entities]"]);
}

fn save_with_targets(count: usize, settings: Settings) -> Vec<u8> {
    let mut app = game();
    let prey = app.use_settings(settings).spawn("prey", ());
    app.spawn("hunter", Target(prey));
    app.world_mut().spawn_batch((1..count).map(|_| (Save, Target(prey))));
    app.save()
}

#[test]
fn a_patch_that_would_leave_an_old_link_unvisited_fails_the_load() {
    #[derive(Component, Serialize, Deserialize)]
    #[serde(rename = "Target")]
    struct Careless(Entity);

    #[serializable(version = 2, old_names = ["Target"])]
    #[migration(from = 1, to = 2, convert = |prey: Entity| Self { prey, den: Entity::PLACEHOLDER })]
    #[derive(Component, Serialize, Deserialize)]
    struct Chase {
        prey: Entity,
        #[entities]
        den: Entity,
    }

    let patches: [fn(&mut App) -> &mut App; 2] =
        [App::save_component::<Careless>, App::save_component::<Chase>];
    for (count, settings) in [1, 1100].into_iter().zip(both_formats()) {
        let bytes = save_with_targets(count, settings);
        for patch in patches {
            let error = patch(&mut bare_game()).world_mut().load_from_bytes(&bytes).unwrap_err();
            assert_mentions(error.message(), &["components.Target", "#[entities]"]);
        }
    }
}

#[test]
fn a_step_may_drop_a_link() {
    #[serializable(version = 2, old_names = ["Target"])]
    #[migration(from = 1, to = 2, convert = |_prey: Entity| Self { hunger: 2 })]
    #[derive(Component, Serialize, Deserialize)]
    struct Hungry {
        hunger: u64,
    }

    let mut app = bare_game();
    app.save_component::<Hungry>().load(&save_with_targets(1, Settings::compact_binary()));
    assert_eq!(app.get::<Hungry>("hunter").unwrap().hunger, 2);
}

#[test]
fn an_unvisited_entity_that_a_load_would_take_for_a_link_is_refused() {
    #[derive(Component, Serialize, Deserialize)]
    struct MadeUp(Entity);

    let mut app = game();
    app.save_component::<MadeUp>().spawn("odd", MadeUp(Entity::from_bits(2)));
    assert_mentions(&app.refusal(), &["components.MadeUp", "#[entities]"]);
}

#[test]
fn checked_numbers_in_a_long_chain_of_pointers_are_only_numbers() {
    #[serializable]
    #[derive(Component, Serialize, Deserialize)]
    struct Throw {
        pips: Die,
        #[entities]
        at: Entity,
        before: Option<std::sync::Arc<Throw>>,
    }

    let mut throw = Throw { pips: Ranged(2), at: Entity::PLACEHOLDER, before: None };
    for _ in 0..100 {
        throw = Throw { pips: Ranged(2), at: Entity::PLACEHOLDER, before: Some(throw.into()) };
    }
    let mut app = bare_game();
    app.save_component::<Throw>().spawn("log", throw);
    let bytes = app.save();
    app.load(&bytes);
    assert_eq!(app.save(), bytes);
}

#[test]
fn a_patch_that_leaves_a_link_in_a_checked_struct_unvisited_fails_the_load() {
    #[derive(MapEntities, Serialize, Deserialize, Clone)]
    struct Fields {
        #[entities]
        members: Vec<Entity>,
        turn: usize,
    }

    #[derive(Serialize, Deserialize)]
    #[serde(try_from = "Fields")]
    struct Party {
        members: Vec<Entity>,
        turn: usize,
    }

    impl TryFrom<Fields> for Party {
        type Error = &'static str;

        fn try_from(Fields { members, turn }: Fields) -> Result<Self, Self::Error> {
            if turn < members.len() { Ok(Self { members, turn }) } else { Err("nobody's turn") }
        }
    }

    assert_patch_fails::<_, Unmapped<Party>>(|a, b| Mapped(Fields { members: vec![a, b, a], turn: 2 }));
}

#[test]
fn an_unvisited_entity_that_must_match_another_field_is_refused() {
    #[derive(Serialize, Deserialize, Clone)]
    #[serde(try_from = "(Entity, Entity)", into = "(Entity, Entity)")]
    struct Twice(Entity);

    impl TryFrom<(Entity, Entity)> for Twice {
        type Error = &'static str;

        fn try_from((first, second): (Entity, Entity)) -> Result<Self, Self::Error> {
            if first == second { Ok(Self(first)) } else { Err("two entities") }
        }
    }

    impl From<Twice> for (Entity, Entity) {
        fn from(twice: Twice) -> Self {
            (twice.0, twice.0)
        }
    }

    #[derive(Component, Serialize, Deserialize)]
    #[serde(untagged)]
    enum Echo {
        Of(Twice),
        Silent(()),
    }

    assert_refused("#[entities]", |a, _| Unmapped(Twice(a)));
    assert_refused("#[entities]", |a, _| Echo::Of(Twice(a)));
}
