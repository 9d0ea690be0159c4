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

#[test]
fn a_small_number_that_its_type_checks_is_only_a_number() {
    #[derive(Component, Serialize, Deserialize, Clone, Debug, PartialEq)]
    #[serde(try_from = "u64", into = "u64")]
    struct Die(u64);

    impl TryFrom<u64> for Die {
        type Error = &'static str;

        fn try_from(pips: u64) -> Result<Self, Self::Error> {
            if (1..=6).contains(&pips) { Ok(Self(pips)) } else { Err("no side of a die") }
        }
    }

    impl From<Die> for u64 {
        fn from(die: Die) -> Self {
            die.0
        }
    }

    let mut app = game();
    app.save_component_as::<Die>("Die").spawn("die", Die(2));
    let bytes = app.save();
    app.load(&bytes);
    assert_eq!(app.get("die"), Some(&Die(2)));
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
