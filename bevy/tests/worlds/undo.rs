//! A saved value wins over what hooks and observers do to it during a load.

use std::sync::{Arc, Mutex};

use bevy_ecs::entity_disabling::Disabled;

use crate::common::*;

#[derive(Component, Serialize, Deserialize)]
struct Frozen;

#[derive(Component, Serialize, Deserialize, Debug, PartialEq)]
#[component(immutable)]
struct Rank(u8);

#[derive(Component, Serialize, Deserialize)]
#[require(Health(100))]
struct Knight;

/// Saves, lets `observe` add observers, and loads. The loaded world must then save the same.
#[track_caller]
fn assert_load_is_exact(app: &mut App, observe: impl FnOnce(&mut App) -> &mut App) {
    let bytes = app.save();
    let report = observe(app).load(&bytes);
    assert_eq!(report.overridden, [""; 0]);
    assert_eq!(document(&app.save()), document(&bytes));
}

#[test]
fn a_value_wins_over_its_own_observers_in_both_forms_of_a_column() {
    for count in [3, 1100] {
        let mut app = game();
        app.world_mut().spawn_batch((0..count).map(|health| (Save, Health(health))));
        assert_load_is_exact(&mut app, |app| {
            app.add_observer(|added: On<Add<Health>>, mut all: Query<&mut Health>| {
                all.get_mut(added.entity).unwrap().bypass_change_detection().0 = 100;
            })
        });
    }
}

#[test]
fn an_insert_observer_runs_once_for_a_value_that_is_written_back() {
    #[derive(Resource, Default)]
    struct Runs(u32);

    let mut app = game();
    app.init_resource::<Runs>().spawn("hero", Health(5));
    assert_load_is_exact(&mut app, |app| {
        app.add_observer(|on: On<Insert<Health>>, mut all: Query<&mut Health>, mut runs: ResMut<Runs>| {
            all.get_mut(on.entity).unwrap().0 *= 2;
            runs.0 += 1;
        })
    });
    assert_eq!(app.world().resource::<Runs>().0, 1);
}

#[test]
fn a_resource_wins_over_its_own_observer() {
    let mut app = game();
    assert_load_is_exact(app.insert_resource(Score(3)), |app| {
        app.add_observer(|_: On<Insert<Score>>, mut score: ResMut<Score>| score.0 += 1)
    });
}

#[test]
fn a_component_that_an_observer_removes_comes_back_with_its_saved_value() {
    let mut app = game();
    app.save_component::<Frozen>().insert_resource(Score(1)).spawn("statue", (Frozen, Health(7)));
    assert_load_is_exact(&mut app, |app| {
        app.add_observer(|added: On<Add<Frozen>>, mut commands: Commands| {
            commands.entity(added.entity).remove::<Health>();
            commands.remove_resource::<Score>();
        })
        .add_observer(|added: On<Add<Health>>, mut all: Query<&mut Health>| {
            all.get_mut(added.entity).unwrap().0 = 100;
        })
    });
}

#[test]
fn an_immutable_component_that_an_observer_replaces_comes_back() {
    let mut app = game();
    app.save_component::<Frozen>().save_component::<Rank>().spawn("captain", (Frozen, Rank(3)));
    assert_load_is_exact(&mut app, |app| {
        app.add_observer(|added: On<Add<Frozen>>, mut commands: Commands| {
            commands.entity(added.entity).insert(Rank(0));
        })
    });
}

#[test]
fn what_the_removal_of_a_requirement_and_disabling_set_off_is_undone() {
    let mut app = game();
    let corpse = app.save_component::<Knight>().insert_resource(Score(10)).spawn("corpse", Knight);
    app.world_mut().entity_mut(corpse).remove::<Health>();
    app.spawn("sleeper", Disabled);
    assert_load_is_exact(&mut app, |app| {
        app.add_observer(|_: On<Remove<Health>>, mut score: ResMut<Score>| score.0 += 10)
            .add_observer(|_: On<Add<Disabled>>, mut score: ResMut<Score>| score.0 += 1)
    });
}

#[test]
fn children_keep_their_order_and_parent_when_an_observer_adopts_them() {
    let mut app = game();
    let level = app.save_component::<Frozen>().spawn("level", ());
    let cave = app.spawn("cave", ());
    app.spawn("ice", (Frozen, ChildOf(level)));
    app.spawn("rock", ChildOf(level));
    app.spawn("icicle", (Frozen, ChildOf(cave)));
    app.spawn("bat", ChildOf(cave));
    assert_load_is_exact(&mut app, |app| {
        app.add_observer(|added: On<Add<Frozen>>, names: Query<(Entity, &Name)>, mut commands: Commands| {
            let (level, _) = names.iter().find(|(_, name)| name.as_str() == "level").unwrap();
            commands.entity(added.entity).insert(ChildOf(level));
        })
    });
    assert_eq!(app.sources::<Children>("level"), ["ice", "rock"]);
    assert_eq!(app.sources::<Children>("cave"), ["icicle", "bat"]);
}

#[test]
fn a_change_behind_a_pointer_or_to_its_sharing_is_undone() {
    #[serializable]
    #[derive(Component, Serialize, Deserialize)]
    struct Larder(Arc<Mutex<u32>>);

    #[serializable]
    #[derive(Resource, Serialize, Deserialize)]
    struct Stock(Arc<Mutex<u32>>);

    let changes: [fn(&mut Larder); 2] =
        [|larder| *larder.0.lock().unwrap() = 0, |larder| larder.0 = Arc::new(Mutex::new(8))];
    for change in changes {
        let (mut app, food) = (game(), Arc::new(Mutex::new(8)));
        app.save_component::<Larder>().save_resource::<Stock>().insert_resource(Stock(food.clone()));
        app.spawn("den", Larder(food));
        assert_load_is_exact(&mut app, |app| {
            app.add_observer(move |added: On<Add<Larder>>, mut all: Query<&mut Larder>| {
                change(&mut all.get_mut(added.entity).unwrap());
            })
        });
    }
}

#[test]
fn a_type_that_an_observer_never_lets_be_is_reported() {
    let mut app = game();
    app.save_component::<Rank>().insert_resource(Score(1)).spawn("general", Rank(9));
    let bytes = app.save();
    app.add_observer(
        |on: On<Insert<Rank>>, all: Query<&Rank>, mut score: ResMut<Score>, mut commands: Commands| {
            score.0 += 1;
            if all.get(on.entity).unwrap().0 > 5 {
                commands.entity(on.entity).insert(Rank(5));
            }
        },
    );
    assert_eq!(app.load(&bytes).overridden, ["Rank"]);
    assert_eq!((app.get("general"), app.world().resource()), (Some(&Rank(5)), &Score(1)));
}
